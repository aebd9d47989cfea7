"""A node in words. The inspector, `h5nc info` and the notebook's repr all show these."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.conventions.assembled import array_of, assembly_of, notes_on
from explorer.conventions.meaning import dims_of
from explorer.decode import text
from explorer.decode.array import Array
from explorer.decode.recipe import Rule
from explorer.decode.value_text import value_text
from explorer.diagnose.assemblies import columns_of, summary
from explorer.diagnose.encoding import encoding_of, filter_text
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.store.hdf5.contract import Declaration
from explorer.store.model import ChannelFactors, NodeInfo, PixelMask, VariableInfo, text_attribute
from explorer.wording import dtype_text, shape_text, size_text

MOST_ROWS = 2000
_CHARACTERS_A_VALUE = 10


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[tuple[str, str]]
    types: dict[str, str] = field(default_factory=dict)
    """The stored type and shape of each row that is an attribute."""


def shown_shape(info: VariableInfo) -> tuple[int, ...] | None:
    return None if info.null else info.shape[: len(info.shape) - text.is_char_array(info)]


def brief(info: NodeInfo) -> str:
    """Shape, type and size, or where a link leads."""
    if isinstance(info, VariableInfo):
        size = size_text(math.prod(info.shape) * info.dtype.itemsize)
        kind = "text" if text.is_char_array(info) else info.type_name
        return " · ".join([shape_text(shown_shape(info)), kind, *([] if info.dtype.hasobject else [size])])
    return "named type" if info.kind == "type" else text_attribute(info.attrs, "NX_class")


def summary_line(snapshot: Snapshot, info: NodeInfo) -> str:
    assembly = assembly_of(snapshot, info)
    parts = [
        summary(assembly.chunks) if assembly else brief(info),
        text_attribute(info.attrs, "long_name")[:80],
        info.link and f"→ {info.link}",
        info.problem and f"({info.problem})",
    ]
    return "  ".join(part for part in parts if part)


def sections(snapshot: Snapshot, info: NodeInfo, longest: int | None = None) -> list[Section]:
    """Reads metadata only. A list shows its first 100 values, or with `longest` about that many characters."""
    as_text: Callable[[Any], str] = value_text
    if longest:
        as_text = functools.partial(value_text, longest=longest, most_items=longest // _CHARACTERS_A_VALUE)
    declared = _declaration(snapshot, info)
    general = [(name, value) for name, value in (("Link to", info.link), ("Problem", info.problem)) if value]
    found = []
    if isinstance(info, VariableInfo):
        array = Array.at(snapshot, info.path)
        found = [
            Section("Dimensions", _dimensions(array, declared)),
            Section("Values", _values(array, declared, as_text)),
            Section("Storage", _storage(array, as_text)),
        ]
    elif info.path == "/":
        general.append(("Format", snapshot.remember("format", snapshot.reader.format)))
        if snapshot.version.size or not (snapshot.version.is_folder or snapshot.library):  # Those state no size.
            general.append(("Size", size_text(snapshot.version.size)))
    elif info.kind == "type" and declared.dtype is not None:
        general += [("Defines", declared.type_name), *_parts(declared.dtype, declared.enum, as_text)]
    listed = list(info.attrs.items())[:MOST_ROWS]
    attrs = [(name, as_text(value)) for name, value in listed]
    types = {name: _attribute_type(value, declared.attributes.get(name)) for name, value in listed}
    if len(info.attrs) > MOST_ROWS:
        attrs.append(("…", f"{len(info.attrs) - MOST_ROWS:,} more"))
    everything = [
        Section("File" if info.path == "/" else info.kind.capitalize(), general),
        Section("Read as", _assembled(snapshot, info)),
        *found,
        Section("Attributes", attrs, types),
    ]
    return [section for section in everything if section.rows]


def _assembled(snapshot: Snapshot, info: NodeInfo) -> list[tuple[str, str]]:
    """The array that a community's module makes of the node, where that is not the stored one."""
    notes = [("Note", note) for note in notes_on(snapshot, info)]
    if not (assembly := assembly_of(snapshot, info)):
        return notes
    array = array_of(snapshot, info.path)
    rows = [("Array", summary(assembly.chunks)), ("Dimensions", ", ".join(dim.name for dim in array.dims))]
    return [*(row for row in rows if row[1]), *_rules(array, value_text), *columns_of(assembly.chunks), *notes]


def rule_text(rule: Rule) -> str:
    if rule.marker is not None:
        return f"equal to {rule.marker!s}"
    return " or ".join(
        f"{word} {limit!s}" for word, limit in (("below", rule.low), ("above", rule.high)) if limit is not None
    )


def _declaration(snapshot: Snapshot, info: NodeInfo) -> Declaration:
    if not snapshot.hdf5 or info.kind == "link":
        return Declaration({})
    try:
        return snapshot.remember(("declaration", info.path), functools.partial(snapshot.hdf5.declaration, info.path))
    except ExplorerError:
        return Declaration({})  # All else that is known of a damaged object is still worth showing.


def _attribute_type(value: Any, declared: tuple[str, tuple[int, ...] | None] | None) -> str:
    """Where the format declares no more than the value shows, the value tells."""
    values = np.asarray(value if declared is None else 0)
    name, shape = declared or ("text" if values.dtype.kind in "OSU" else dtype_text(values.dtype), values.shape)
    return name if shape == () else f"{name}, empty" if shape is None else f"{name} [{shape_text(shape)}]"


def given_names(array: Array) -> list[str]:
    """The name that the file or its convention gives each axis, or "" for none."""
    return [name if dim.named or name != dim.name else "" for dim, name in zip(array.dims, dims_of(array), strict=True)]


def _dimensions(array: Array, declared: Declaration) -> list[tuple[str, str]]:
    if array.info.null:
        return [("Shape", "empty (null dataspace)")]
    maxima = dict(enumerate(declared.maximum_shape))
    names = dict(enumerate(given_names(array)))
    return [
        (
            names.get(axis) or (dim.name if dim.named else f"dim_{axis}"),
            f"{length:,}"
            + (", unlimited" if dim.unlimited else "")
            + (f", at most {most:,}" if (most := maxima.get(axis)) and most > length else "")
            + (f" ({stored:,} written)" if stored != length else ""),
        )
        for axis, (dim, length, stored) in enumerate(
            zip(array.info.dims, array.info.shape, array.info.storage.shape, strict=True)
        )
    ]


def _values(array: Array, declared: Declaration, as_text: Callable[[Any], str]) -> list[tuple[str, str]]:
    info, recipe = array.stored.info if array.is_stored else array.info, array.recipe
    order = encoding_of(array)["byte_order"]
    stored = info.type_name + (f", {order}-endian" if order else "")
    if array.numeric and recipe.stored.kind != array.info.dtype.kind:
        stored += ", read as unsigned"
    physical = "date" if array.time else "text" if array.encoding else dtype_text(array.dtype)
    rows = [("Stored type", stored), ("Physical type", physical)]
    if declared.named_type:
        rows.append(("Named type", declared.named_type))
    if declared.precision:
        rows.append(("Precision", "{} bits, from bit {}".format(*declared.precision)))
    rows += _parts(info.dtype, info.enum, as_text)
    return rows + _rules(array, as_text)


def _rules(array: Array, as_text: Callable[[Any], str]) -> list[tuple[str, str]]:
    """What turns stored values into physical ones."""
    info, recipe, rows = array.stored.info if array.is_stored else array.info, array.recipe, []
    if translation := info.translation:
        rows.append(("Convention", translation.convention))
        rows += [(name, f"{as_text(info.attrs.get(name))} ({source})") for name, source in translation.sources.items()]
        if isinstance(correction := translation.correction, ChannelFactors):
            rows.append(("Channel factors", f"along axis {correction.axis}, before the offset ({correction.source})"))
        elif isinstance(correction, PixelMask):
            rows.append(("Missing if", f"its pixel is masked ({correction.source})"))
    if recipe.packed:
        scale = "" if recipe.scale is None else f" × {recipe.scale!s}"
        offset = "" if recipe.offset is None else f" {'−' if recipe.offset < 0 else '+'} {abs(recipe.offset)!s}"
        rows.append(("Packing", f"stored{scale}{offset}"))
    rows += [("Missing if", f"{rule_text(rule)} ({rule.label})") for rule in recipe.rules]
    if array.time:
        rows += [
            ("Time units", text_attribute(info.attrs, "units") or "those of its coordinate"),
            ("Calendar", array.time.calendar),
        ]
    return rows + [("Note", note) for note in array.notes]


def _parts(dtype: np.dtype, enum: dict[str, int] | None, as_text: Callable[[Any], str]) -> list[tuple[str, str]]:
    rows = [(f"Field {name}", _field_text(dtype[name])) for name in (dtype.names or ())[:MOST_ROWS]]
    return [*rows, ("Members", as_text([f"{name} = {code}" for name, code in enum.items()]))] if enum else rows


def _field_text(dtype: np.dtype) -> str:
    return f"{shape_text(dtype.shape)} of {dtype_text(dtype.base)}" if dtype.shape else dtype_text(dtype.base)


def _storage(array: Array, as_text: Callable[[Any], str]) -> list[tuple[str, str]]:
    storage, encoding = array.info.storage, encoding_of(array)
    stored, logical = encoding["stored_bytes"], encoding["logical_bytes"]
    rows: list[tuple[str, str]] = [("Layout", "in memory" if storage.layout == "memory" else storage.layout)]
    if storage.chunks:
        rows.append(("Chunk shape", f"{shape_text(storage.chunks)} ({size_text(array.chunks.nbytes)})"))
        rows.append(("Chunks", f"{encoding['chunk_count']:,}"))
    if storage.layout != "memory" and not array.snapshot.library:
        rows.append(("Filters", " → ".join(map(filter_text, storage.filters)) or "none"))
    keyed = array.stored.keyed
    if keyed and not keyed.is_quick_to_list:
        rows += [("Stored size", f"about {size_text(stored)}, from a sample"), ("Logical size", size_text(logical))]
    elif array.info.dtype.hasobject and keyed:
        rows.append(("Stored size", size_text(stored)))
    elif array.info.dtype.hasobject:
        rows.append(("Stored size", f"{size_text(stored)}, without the variable-length parts"))
    elif logical and not stored and storage.layout in ("HDF4", "series"):
        rows.append(("Logical size", size_text(logical)))  # pyhdf does not tell the size of what is compressed.
    else:
        ratio = f" ({logical / stored:.3g} : 1)" if 0 < stored != logical else ""
        rows += [("Stored size", size_text(stored) + ratio), ("Logical size", size_text(logical))]
    if storage.fill is not None:
        rows.append(("Unwritten cells", value_text(storage.fill, 200)))
    if storage.sources:
        rows.append(("Sources", as_text([path.rpartition("/")[2] for path in storage.sources])))
    return [*rows, ("Decoded by", encoding["decoder"])]
