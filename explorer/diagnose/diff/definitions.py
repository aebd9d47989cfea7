"""Compares what reading hides: the exact bytes and types of attributes, scales, fill values, and the like."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from explorer.diagnose.diff.difference import Difference
from explorer.diagnose.diff.metadata import changed, differing
from explorer.diagnose.diff.pairs import Pair
from explorer.store import netcdf3
from explorer.store.definition import Definition, StoredAttribute, dimension_text, exact_text, shortened
from explorer.store.file import Snapshot
from explorer.store.model import Attributes
from explorer.store.source import read_bytes

_BOOKKEEPING = {
    *("REFERENCE_LIST", "CLASS", "NAME", "_Netcdf4Dimid", "_Netcdf4Coordinates"),
    *("_NCProperties", "_nc3_strict", "superblock version"),
}
_IMPLIED_BY = {
    "stored type": ("type", "fields", "members"),
    "filter options": ("filters", "type", "layout"),
    "fill value": ("_FillValue", "type"),
    "allocation time": ("layout",),
    "sources": ("layout",),
    "dataspace": ("shape", "dimensions", "layout"),
}
"""An aspect is left out where one of these, which are plainer, differs already."""


def definitions_of(snapshot: Snapshot, paths: list[str]) -> Sequence[Definition | None]:
    """None for a node that has no header of its own, as in a series."""
    if snapshot.hdf5:
        return snapshot.hdf5.definitions(paths)
    if not format_of(snapshot).startswith("netCDF-3"):
        return [None] * len(paths)
    known = snapshot.remember("definitions", lambda: _classic_definitions(snapshot))
    return [known.get(path) for path in paths]


def format_of(snapshot: Snapshot) -> str:
    return snapshot.remember("format", snapshot.reader.format)


def compare_definitions(
    pair: Pair, first: Definition, second: Definition, known: list[Difference], formats: tuple[str, str]
) -> Iterator[Difference]:
    """What differs besides `known`, the differences that have been found at this path."""
    path = pair.path
    named = {each.name for each in known if each.kind != "attribute" or each.name == "_FillValue"}
    are_hdf5 = not any(each.startswith("netCDF-3") for each in formats)
    yield from _attributes(pair, first, second, known, are_hdf5)
    if are_hdf5:
        yield from differing(path, "tree", first.structure, second.structure)
        for each in differing(path, "encoding", first.encoding, second.encoding):
            if named.isdisjoint(_IMPLIED_BY.get(each.name or "", ())):
                yield each
        if first.regions != second.regions and first.regions and second.regions and None not in named:
            yield Difference(path, "values", "its region references select other cells", "regions")
    if all(each.startswith("netCDF") for each in formats):
        lengths = ({f"dimension {name}": text for name, text in each.dimensions.items()} for each in (first, second))
        yield from differing(path, "tree", *lengths)
        yield from _order(path, "dimensions", first.dimensions, second.dimensions)
        yield from _order(path, "members", *pair.members)
        if pair.first and pair.second:
            yield from _order(path, "attributes", pair.first.attrs, pair.second.attrs)


def is_bookkeeping(difference: Difference) -> bool:
    """Whether it is in a library's own records, which change as a side effect of changes anywhere in the file."""
    return difference.kind == "encoding" and difference.name in _BOOKKEEPING


def _attributes(
    pair: Pair, first: Definition, second: Definition, known: list[Difference], are_hdf5: bool
) -> Iterator[Difference]:
    path, shown = pair.path, {name for node in (pair.first, pair.second) if node for name in node.attrs}
    reported = {each.name for each in known if each.kind == "attribute"}
    has_other_dimensions = any(each.kind == "tree" and each.name == "dimensions" for each in known)
    for name in first.attributes | second.attributes:
        a, b = first.attributes.get(name), second.attributes.get(name)
        values = a.value if a else None, b.value if b else None
        if name in reported or not (name in shown or are_hdf5):
            continue
        if any(each and each.value is None for each in (a, b)):
            yield Difference(path, "attribute", f"{name} cannot be compared, because it cannot be read", name)
        elif name == "DIMENSION_LIST":
            if values[0] != values[1] and not has_other_dimensions:
                yield changed(path, "tree", "scales", *values)
        elif values[0] != values[1]:
            yield changed(path, "attribute" if name in shown else "encoding", name, *values)
        elif a and b and a.type != b.type and are_hdf5 and name in shown:
            yield changed(path, "encoding", f"type of {name}", a.type, b.type)


def _order(path: str, what: str, first: Iterable[str], second: Iterable[str]) -> Iterator[Difference]:
    shared = set(first) & set(second)
    ours, theirs = ([name.rpartition("/")[2] for name in side if name in shared] for side in (first, second))
    if ours != theirs:
        yield changed(path, "encoding", f"order of {what}", shortened(", ".join(ours)), shortened(", ".join(theirs)))


def _classic_definitions(snapshot: Snapshot) -> dict[str, Definition]:
    def stored(attrs: Attributes) -> dict[str, StoredAttribute]:
        return {name: StoredAttribute(exact_text(np.asarray(value))) for name, value in attrs.items()}

    read = functools.partial(read_bytes, *snapshot.content)
    header = netcdf3.read_header(snapshot.name, snapshot.content[1].size, read, as_stored=True)
    root = Definition(stored(header.attrs), {name: dimension_text(length, not length) for name, length in header.dims})
    return {"/": root} | {f"/{each.name}": Definition(stored(each.attrs)) for each in header.variables}
