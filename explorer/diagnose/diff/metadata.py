"""Compares two nodes without reading their values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer.decode.value_text import value_text
from explorer.diagnose.diff.difference import Difference, Kind
from explorer.store.definition import shortened
from explorer.store.model import NodeInfo, VariableInfo
from explorer.wording import shape_text
from explorer.write.encoders import BY_ID

_LONGEST = 200


def compare_nodes(first: NodeInfo, second: NodeInfo) -> Iterator[Difference]:
    path = first.path
    if first.kind != second.kind:
        yield changed(path, "tree", "kind", first.kind, second.kind)
        return
    yield from differing(path, "tree", _structure(first), _structure(second))
    yield from differing(path, "attribute", first.attrs, second.attrs)
    if isinstance(first, VariableInfo) and isinstance(second, VariableInfo):
        yield from differing(path, "encoding", _encoding(first), _encoding(second))


def differing(path: str, kind: Kind, ours: dict[str, Any], theirs: dict[str, Any]) -> Iterator[Difference]:
    """A difference for each name whose values are unequal, or which one side lacks."""
    for name in ours | theirs:
        if name not in ours or name not in theirs or not are_equal(ours[name], theirs[name], typed=True):
            yield changed(path, kind, name, *_texts(ours.get(name), theirs.get(name)))


def changed(path: str, kind: Kind, name: str, first: str | None, second: str | None) -> Difference:
    message = f"{name}: {'absent' if first is None else first} → {'absent' if second is None else second}"
    return Difference(path, kind, message, name, first, second)


def are_equal(first: Any, second: Any, typed: bool = False) -> bool:
    """NaN equals NaN. With `typed`, numbers must also be of the same type."""
    if isinstance(first, bytes | str) and isinstance(second, bytes | str):
        return first == second
    a, b = np.asarray(first), np.asarray(second)
    if a.shape != b.shape or a.dtype.names != b.dtype.names:
        return False
    if typed and a.dtype.kind in "iufc" and a.dtype.str[1:] != b.dtype.str[1:]:
        return False
    if a.dtype.names:
        return all(are_equal(a[name], b[name], typed) for name in a.dtype.names)
    if a.dtype.hasobject and b.dtype.hasobject:
        return all(x is y or (x is not None and are_equal(x, y, typed)) for x, y in zip(a.flat, b.flat, strict=True))
    if "V" in (a.dtype.kind, b.dtype.kind):
        return a.tobytes() == b.tobytes()
    return bool(((a == b) | ((a != a) & (b != b))).all())


def filters_text(info: VariableInfo) -> str:
    levels = (BY_ID[each.id].level_of(each) if each.id in BY_ID else None for each in info.storage.filters)
    names = (f"{each.name} {level or ''}".strip() for each, level in zip(info.storage.filters, levels, strict=True))
    return " + ".join(names) or "no filters"


def _texts(*values: Any) -> list[str | None]:
    texts = [None if each is None else value_text(each, _LONGEST) for each in values]
    if texts[0] != texts[1]:
        return texts
    if all(isinstance(each, str) for each in values):  # They differ only after the place where they were cut.
        return [shortened(each) for each in values]
    arrays = map(np.asarray, values)
    return [f"{text} ({each.dtype.name}, {shape_text(each.shape)})" for text, each in zip(texts, arrays, strict=True)]


def _structure(node: NodeInfo) -> dict[str, str]:
    found = {"link": node.link} if node.link else {}
    if isinstance(node, VariableInfo):
        found["shape"] = shape_text(None if node.null else node.shape)
        found["dimensions"] = ", ".join(f"{dim.name} (unlimited)" if dim.unlimited else dim.name for dim in node.dims)
    return found


def _encoding(info: VariableInfo) -> dict[str, Any]:
    storage, fields = info.storage, info.dtype.names or ()
    found = {
        "type": f"{info.type_name}, big-endian" if info.dtype.str[0] == ">" else info.type_name,
        "layout": f"chunks of {shape_text(storage.chunks)}" if storage.chunks else storage.layout,
        "filters": filters_text(info),
    }
    if fields:
        found["fields"] = ", ".join(f"{name} {info.dtype[name]}" for name in fields)
    if info.enum:
        found["members"] = ", ".join(f"{name} = {code}" for name, code in sorted(info.enum.items()))
    return found
