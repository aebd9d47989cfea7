"""What says where a variable's values belong, and whether another file says the same.

Labels with equal digests prove that it does. Otherwise the same-grid rule decides.
"""

import functools
import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from explorer.conventions.coords import earth_pair
from explorer.conventions.flags import Flags
from explorer.conventions.meaning import Chosen, Meaning, coords_of_each
from explorer.conventions.references import bounds_of, named, referring_attributes, variable_at
from explorer.conventions.roles import earth_role, is_identifier
from explorer.conventions.same_grid import Match, same_bounds, same_grid
from explorer.conventions.time_axis import calendar_of, microseconds
from explorer.conventions.units import units_of
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.errors import DamagedDataError, NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, QuickScan, ScanDepth, VariableInfo, is_scanned, parent, text_attribute
from explorer.store.tree import every_node

T = TypeVar("T")
Orders = Mapping[Dimension, np.ndarray]
"""For each dimension whose names are in another order in the second file: its index there for each of the first's."""
_NAMING = re.compile(r"(.*_)?(name|id)s?|stations?", re.IGNORECASE)
_MOST_GROUPS = 4
_BLOCK_CELLS = 2**22


class Labels:
    """The variables of one file that describe others: coordinates, grid mappings, meshes and formula terms."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.nodes = list(every_node(snapshot))
        self.arrays = {
            each.path: Array.at(snapshot, each.path) for each in self.nodes if isinstance(each, VariableInfo)
        }
        self.coords = dict(zip(self.arrays, coords_of_each(self.arrays.values()), strict=True))
        self.mappings = {each.path for array in self.arrays.values() for each in named(array, "grid_mapping")}
        self.mappings -= {each.array.path for coords in self.coords.values() for each in coords.every}
        """The grid mappings, of which only the attributes count."""
        self._indexed = {text_attribute(each.attrs, "instance_dimension") for each in self.arrays.values()}
        self._candidates: dict[Dimension, list[Array]] = defaultdict(list)
        for each in self.arrays.values():
            if len(each.shape) == 1 and each.dims[0].named and (holds_names(each) or earth_role(each.info)):
                self._candidates[each.dims[0]].append(each)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Labels":
        return snapshot.remember("labels", lambda: cls(snapshot))

    def on_axes(self, path: str) -> dict[int, str]:
        """The label by which each axis is matched. Files often leave the names of their stations undeclared."""
        coords = self.coords[path]
        found = {axis: each.path for axis, each in coords.on_axes.items()}
        for axis, dim in enumerate(self.arrays[path].dims):
            near = [
                each for each in self._candidates.get(dim, ()) if path.startswith(parent(each.path).rstrip("/") + "/")
            ]
            best = [each for each in near if is_identifier(each)]
            if near and not dim.scale:
                best += [each for each in near if holds_names(each)]
                best += [] if axis in found or earth_pair(coords.every) else near
            if best:
                found[axis] = best[0].path
        return found

    def describing(self, path: str) -> list[str]:
        """The paths of all the labels of a variable."""
        array, coordinates = self.arrays[path], [each.array for each in self.coords[path].every]
        found = [*coordinates, *named(array, "grid_mapping"), *named(array, "cell_measures")]
        found += [term for each in coordinates for term in named(each, "formula_terms")]
        on_axes = (each for each in self.coords[path].on_axes.values() if not each.time)
        found += [bounds for each in on_axes if (bounds := bounds_of(each))]
        for mesh in named(array, "mesh"):
            found += [part for name in referring_attributes(mesh.attrs) for part in named(mesh, name)]
        if indexed := text_attribute(array.attrs, "instance_dimension"):
            found += [each for dim, near in self._candidates.items() if dim.name == indexed for each in near]
        paths = dict.fromkeys([*self.on_axes(path).values(), *(each.path for each in found)])
        return [each for each in paths if each != path and each in self.arrays]

    @functools.cached_property
    def described_by(self) -> dict[str, list[str]]:
        return {path: self.describing(path) for path in self.arrays}

    @functools.cached_property
    def data(self) -> frozenset[str]:
        """The variables that are neither labels nor cell bounds."""
        labels = {label for each in self.described_by.values() for label in each}
        bounds = {found.path for path in labels if (found := bounds_of(self.arrays[path]))}
        return frozenset(self.arrays) - labels - bounds - self.axes

    @functools.cached_property
    def axes(self) -> frozenset[str]:
        """The coordinate variables of the dimensions, and their bounds."""
        scales = {dim.scale for each in self.arrays.values() for dim in each.dims if dim.scale in self.arrays}
        return frozenset(scales | {found.path for path in scales if (found := bounds_of(self.arrays[path]))})

    def fields(self, paths: Iterable[str]) -> list[str]:
        """The data among `paths` that has the most axes. Files of different variables may have the rest in common."""
        ranks = {path: len(self.arrays[path].shape) for path in paths if path in self.data}
        most = max(ranks.values(), default=0)
        return [path for path, rank in ranks.items() if rank == most]

    def depth(self, path: str) -> ScanDepth:
        return "attributes" if path in self.mappings else "values"

    def match(self, ours: Array, theirs: Array, free_axes: Collection[int], fixed: Iterable[str]) -> Match:
        """Compares a variable in two files. `fixed` are those of its labels that must agree."""
        pairs = {path: (variable_at(ours, path), variable_at(theirs, path)) for path in fixed}
        chosen: Chosen = tuple(self.on_axes(ours.path).items())
        bounded = {bounds.path: path for _, path in chosen if (bounds := bounds_of(self.arrays[path]))}
        # Bounds and mappings only say more about the axes, so what one file states holds for both.
        lone = (path for path, (a, b) in pairs.items() if (a is None) != (b is None))
        if needed := [path for path in lone if path not in bounded and path not in self.mappings]:
            return Match(f"only one has {needed[0]}")
        meaning = Meaning.of(ours, chosen)
        found = self.match_meanings(meaning, Meaning.of(theirs, chosen), free_axes)
        compared = {*self.mappings, *(path for _, path in chosen), *(dim.scale for dim in ours.dims)}
        for path, (a, b) in pairs.items() if not found.reason else ():
            if not (a and b) or path in compared or (a.shape and earth_role(a.info) and meaning.places):
                continue
            orders = orders_of(ours, found)
            if not (same_values(a, b, orders) or (path in bounded and same_bounds(a, b, bounded[path]))):
                return Match(f"their values of {path} differ")
        return found

    def match_meanings(self, ours: Meaning, theirs: Meaning, free_axes: Collection[int] = ()) -> Match:
        """Only names may be in another order. Numbers in another order are too often a mistake in the labels."""
        found = same_grid(ours, theirs, free_axes)
        for axis in (ours.axes[number] for number in found.orders):
            # The indices of a ragged array would point to other stations.
            if not (axis.coordinate and _is_text_or_identifier(axis.coordinate)) or axis.name in self._indexed:
                return Match(f"their {axis.name} coordinates are in another order")
        return found

    def is_same_in(self, other: Snapshot, path: str) -> bool:
        """Whether another file has the same values for a variable, once their names are in the same order."""
        ours = self.arrays[path]
        try:
            theirs = Array.at(other, path)
            return same_values(ours, theirs, orders_of(ours, self.match(ours, theirs, (), ())))
        except DamagedDataError:
            return False


def _is_text_or_identifier(array: Array) -> bool:
    return bool(array.encoding) or is_identifier(array)


def holds_names(array: Array) -> bool:
    return is_identifier(array) or bool(array.encoding and _NAMING.fullmatch(array.info.name))


def orders_of(array: Array, found: Match) -> Orders:
    return {array.dims[axis]: order for axis, order in found.orders.items()}


def reordered(array: Array, key: Sequence[Any], orders: Orders) -> tuple[Any, ...]:
    """The key that takes the same cells from the second file."""
    return tuple(orders[dim][part] if dim in orders else part for dim, part in zip(array.info.dims, key, strict=False))


def same_values(ours: Array, theirs: Array, orders: Orders, key: Sequence[Any] | None = None) -> bool:
    """Whether these cells, or all, mean the same. If either file has single precision, that is enough."""
    if (ours.shape, bool(ours.time), Flags.of(ours)) != (theirs.shape, bool(theirs.time), Flags.of(theirs)):
        return False
    if not ours.time and len({units_of(ours.info), units_of(theirs.info)} - {""}) > 1:
        return False
    key = tuple(key or [slice(None)] * len(ours.shape))[: len(ours.shape)]
    here, there = ours.select(key), theirs.select(reordered(ours, key, orders))
    if ours.time and theirs.time:
        a, b = microseconds(ours.time, ours.numbers(here)), microseconds(theirs.time, theirs.numbers(there))
        return calendar_of(ours.time) == calendar_of(theirs.time) and np.array_equal(a, b)
    a, b = ours.read(here), theirs.read(there)
    if "f" in (a.dtype.kind, b.dtype.kind) and {a.dtype.kind, b.dtype.kind} <= set("iuf"):
        precision = np.float32 if np.float32 in (a.dtype, b.dtype) else np.float64
        with np.errstate(over="ignore"):
            a, b = (np.ma.filled(each.astype(precision), np.nan) for each in (a, b))
        return np.array_equal(a, b, equal_nan=True)
    return _content(a) == _content(b) or repr(a.tolist()) == repr(b.tolist())


def scan(array: Array, depth: ScanDepth) -> QuickScan:
    array = array.sibling(array.path)
    raw = array.undecoded()
    return scan_of(array.info, depth, raw.numbers(raw.select()) if depth == "values" else None)


def scan_of(info: VariableInfo, depth: ScanDepth, values: np.ndarray | None) -> QuickScan:
    attrs = {name: value for name, value in info.attrs.items() if is_scanned(name, depth)}
    return QuickScan(info.shape, info.dtype, attrs, info.has_default_fill, values)


def digest(found: QuickScan) -> bytes:
    attrs = sorted((name, _content(np.asarray(value))) for name, value in found.attrs.items())
    values = b"" if found.values is None else _content(found.values)
    return hashlib.sha256(repr((found.netcdf, attrs)).encode() + values).digest()


def digest_at(snapshot: Snapshot, path: str, depth: ScanDepth) -> bytes | None:
    """None if the file has no such variable."""

    def compute() -> bytes | None:
        try:
            raw = Array.at(snapshot, path, raw=True)
        except NodeNotFoundError:
            return None
        total = hashlib.sha256(digest(scan(raw, "coding" if depth == "values" else depth)))
        if depth == "values" and all(raw.shape):
            for box in tiles.boxes(raw.shape, tiles.grown_tile(raw.shape, (1,) * len(raw.shape), _BLOCK_CELLS)):
                total.update(_content(raw.numbers(raw.select(box))))
        return total.digest()

    return snapshot.remember(("digest", path, depth), compute)


def _content(values: np.ndarray) -> bytes:
    if values.dtype.hasobject or np.ma.is_masked(values):
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):  # The rows of ragged data are arrays.
            return repr(values.tolist()).encode()
    return f"{values.dtype.str}{values.shape}".encode() + np.ma.getdata(values).tobytes()


def outliers(
    items: Sequence[T], key: Callable[[T], Hashable], difference: Callable[[T, T], str | None]
) -> tuple[T, dict[int, str]]:
    """One of the largest group of items that agree, and by position how each other item differs from it.

    Items with equal keys agree, so `difference` is asked of only one of them.
    """
    twins: dict[Hashable, list[int]] = defaultdict(list)
    for number, item in enumerate(items):
        twins[key(item)].append(number)
    reasons = functools.cache(lambda first, second: difference(items[first], items[second]))
    groups: list[list[list[int]]] = []
    for numbers in sorted(twins.values(), key=len, reverse=True):
        home = next((each for each in groups[:_MOST_GROUPS] if not reasons(each[0][0], numbers[0])), None)
        if home:
            home.append(numbers)
        else:
            groups.append([numbers])
    usual = max(groups, key=lambda group: sum(map(len, group)))
    model, odd = usual[0][0], (numbers for group in groups if group is not usual for numbers in group)
    return items[model], {each: why for numbers in odd if (why := reasons(model, numbers[0])) for each in numbers}
