"""NeXus NXdata, in the style of 2014 onwards and the older ones, and canSAS's variant."""

import re
from typing import Any

import numpy as np

from explorer.conventions.hints import Hints
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, join, parent, text_attribute
from explorer.store.tree import members

_MOST_MEMBERS = 200


def applies(array: Array) -> bool:
    if not array.is_stored:
        return False
    group = array.snapshot.node(parent(array.path)).attrs
    return any(
        name in attrs for attrs in (group, array.attrs) for name in ("NX_class", "signal", "axes", "interpretation")
    )


def refine(array: Array, hints: Hints) -> None:
    snapshot, home, name, rank = array.snapshot, parent(array.path), array.info.name, len(array.shape)
    group = snapshot.node(home)
    interpretation = text_attribute(array.attrs, "interpretation")
    if interpretation == "spectrum" and rank:
        hints.series_axis = rank - 1
    if interpretation in ("rgb-image", "rgba-image") and rank > 2 and array.shape[-1] in (3, 4):
        hints.colour_axis = rank - 1

    def shape_of(member: str) -> tuple[int, ...] | None:
        try:
            return getattr(snapshot.node(join(home, member)), "shape", None)
        except ExplorerError:
            return None

    signal = signal_of(snapshot, group)
    if signal and shape_of(signal) != array.info.shape:
        return
    named = _names(group.attrs.get("axes", group.attrs.get(f"{signal}_axes", array.attrs.get("axes"))))
    for position, member in enumerate(named or _numbered_axes(snapshot, group, rank)):
        is_free = member not in (".", name) and join(home, member) not in hints.coordinates.values()
        shape = shape_of(member) if is_free else None
        stated = [int(each) for each in np.ravel(group.attrs.get(f"{member}_indices", ())) if str(each).isdigit()]
        # Files disagree on the order of the axes, so the lengths have the last word.
        for axis in [*stated[:1], position, *reversed(range(rank))] if shape and len(shape) == 1 else ():
            if axis < rank and axis not in hints.coordinates and shape and shape[0] - array.shape[axis] in (0, 1):
                hints.coordinates[axis], hints.names[axis] = join(home, member), member
                break

    errors = [f"{name}_errors", *_names(array.attrs.get("uncertainties", array.attrs.get("uncertainty")))]
    if name == signal:
        errors.append("errors")
    hints.errors = next((join(home, each) for each in errors if shape_of(each) == array.info.shape), None)
    if name == signal:
        others = _names(group.attrs.get("auxiliary_signals"))
        hints.companions = tuple(join(home, each) for each in others if shape_of(each) == array.info.shape)
    style = text_attribute(group.attrs, "SILX_style")
    small_angle = text_attribute(group.attrs, "canSAS_class") == "SASdata" and name == signal
    if (
        small_angle
        or re.search(r'"signal_scale_type"\s*:\s*"log"', style)
        or text_attribute(array.attrs, "scaling") == "log"
    ):
        hints.scale = "log"


def default_signal(snapshot: Snapshot, path: str, depth: int = 0) -> str | None:
    """Follows `default` from this group, or else the first NXentry and NXdata, to a signal."""
    group = snapshot.node(path)
    if group.kind != "group" or depth > 6:
        return None
    candidates = [
        join(path, each) for each in (signal_of(snapshot, group), text_attribute(group.attrs, "default")) if each
    ]
    if not candidates or "NX_class" in group.attrs or not depth:
        classes = {label.name: text_attribute(label.attrs, "NX_class") for label in snapshot.reader.labels(path, 0, 24)}
        candidates += [
            join(path, n) for kind in ("NXdata", "NXentry", "NXsubentry") for n in classes if classes[n] == kind
        ]
    for candidate in candidates:
        try:
            node = snapshot.node(candidate)
            if found := candidate if isinstance(node, VariableInfo) else default_signal(snapshot, candidate, depth + 1):
                return found
        except ExplorerError:
            continue
    return None


def signal_of(snapshot: Snapshot, group: NodeInfo) -> str | None:
    if name := text_attribute(group.attrs, "signal"):
        return name
    if text_attribute(group.attrs, "NX_class") not in ("NXdata", "NXmonitor"):
        return None
    fields = [node for node in _fields(snapshot, group) if node.kind == "variable"]
    marked = (node.name for node in fields if _number(node, "signal") == 1)
    return next(marked, None) or next((node.name for node in fields if node.name.startswith("data")), None)


def _fields(snapshot: Snapshot, group: NodeInfo) -> list[NodeInfo]:
    return snapshot.remember(
        ("fields", group.path),
        lambda: [node for node, _ in zip(members(snapshot, group.path), range(_MOST_MEMBERS), strict=False)],
    )


def _numbered_axes(snapshot: Snapshot, group: NodeInfo, rank: int) -> list[str]:
    """The oldest style: each axis has `axis`, counted from 1 for the fastest, and `primary` breaks ties."""
    if text_attribute(group.attrs, "NX_class") != "NXdata":
        return []
    names = ["."] * rank
    for node in sorted(_fields(snapshot, group), key=lambda node: _number(node, "primary") == 1):
        if 0 < _number(node, "axis") <= rank:
            names[-_number(node, "axis")] = node.name
    return names


def _number(node: NodeInfo, name: str) -> int:
    text = "".join(str(each) for each in np.ravel(node.attrs.get(name, ()))).strip()
    return int(text) if text.isdigit() else 0


def _names(value: Any) -> list[str]:
    if isinstance(value, list) and len(value) != 1:
        return [str(each).strip() for each in value]
    text = value[0] if isinstance(value, list) else value
    return [each.strip(" '\"") for each in re.split("[:,]", text.strip("[]"))] if isinstance(text, str) and text else []
