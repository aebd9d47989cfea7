"""Mean, sum, extremes and standard deviation over some axes, streamed by chunk."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.statistics import require_numbers
from explorer.decode import tiles
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage
from explorer.decode.cluster import cluster_for
from explorer.decode.selection import Selection, outer_index
from explorer.errors import DamagedDataError, ExplorerError, SelectionError
from explorer.job import Job
from explorer.store.model import Box, BoxValues, Cell

_SLAB_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Reduced:
    values: dict[str, np.ndarray]
    """By name, with a length of one along the reduced axes; NaN where no value was present."""
    cells: np.ndarray | None
    """Marks the results that a damaged chunk should have been part of."""
    damage: str | None


def cell_states(array: Array, selection: Selection, job: Job | None = None) -> tuple[np.ndarray, list[Damage]]:
    """A `Cell` for each picked cell that tells the unwritten and damaged ones, and the damaged chunks."""
    stored = Array(array.chunks, raw=True)
    rank = len(selection.picks)
    picks = (*selection.picks, *(range(min(1, length)) for length in stored.shape[rank:]))  # A string's first letter.
    cells = np.zeros(tuple(map(len, picks)), np.uint8)
    damage: list[Damage] = []
    for piece, found in stored.scan(stored.chunks.plan(picks), lambda piece: (piece, piece.damage), "mask", job):
        damage += found
        if piece.cells is not None:
            cells[piece.where] = piece.cells
    return cells.max(axis=tuple(range(rank, cells.ndim)), initial=0), damage


def values_and_cells(array: Array, selection: Selection, job: Job | None) -> BoxValues:
    """Physical numbers as floats, with NaN for missing ones, and which of them are damaged."""
    cells, damage = None, None
    try:
        numbers = array.numbers(selection, "raise", job)
    except DamagedDataError:
        numbers = array.numbers(selection, "mask", job)
        cells, found = cell_states(array, selection)
        damage = str(found[0])
    return BoxValues(
        numbers if numbers.dtype.kind == "f" else np.ma.filled(numbers.astype(np.float64), np.nan), cells, damage
    )


def reduce(
    array: Array, how: str, dims: Any, selection: Selection, errors: Errors = "raise", job: Job | None = None
) -> np.ndarray:
    """One reduction of any selection, over dimensions that are named or numbered. It drops those axes."""
    require_numbers(array, "a reduction")
    if how not in _NEEDS:
        raise ExplorerError(f"how must be one of {', '.join(_NEEDS)}, not {how!r}")
    names, axes = [dim.name for dim in array.dims], set()
    for dim in dims if isinstance(dims, list | tuple) else [dims]:
        found = {axis for axis, name in enumerate(names) if dim in (name, axis, axis - len(names))}
        if not found:
            raise SelectionError(f"{array.label} has no dimension {dim!r}; it has {', '.join(names) or 'none'}")
        axes |= found
    if any(len(selection.indices(axis)) != len(selection.picks[axis]) for axis in axes):
        raise SelectionError(f"{array.label}: the selection repeats an index along a dimension that it reduces")
    in_order = Selection(selection.picks, (slice(None),) * len(names))
    reduced = reduce_over(array, in_order, tuple(sorted(axes)), (), (how,), job)
    if reduced.damage and errors == "raise":
        raise DamagedDataError(f"{array.label}: {reduced.damage}")
    return outer_index(reduced.values[how], tuple(0 if n in axes else o for n, o in enumerate(selection.orders)))[()]


def reduce_over(
    array: Array,
    selection: Selection,
    axes: tuple[int, ...],
    weights: Sequence[np.ndarray],
    wanted: Sequence[str],
    job: Job | None = None,
) -> Reduced:
    """`selection` must keep every axis, in storage order. `wanted` is any of mean, sum, min, max, std and count.

    The product of `weights`, each of which broadcasts against the selection, weighs the mean and the
    standard deviation. A cell of weight zero is left out of everything.
    """
    reduction = _Reduction(array, selection, axes, tuple(weights), frozenset(wanted))
    itemsize = array.info.dtype.itemsize
    if cluster := cluster_for(array.device, selection.size * itemsize, *array.chunks.snapshots):
        # A task reaches far along the reduced axes, so that what it sends back is small beside what it reads.
        parts = list(reduction.parts(cluster.task_bytes(selection.size * itemsize) // itemsize, first=axes))
        totals = reduction.merged(parts, cluster.run(_reduce_part, (reduction,), parts), job)
    else:
        totals = reduction.totals(job)
    return Reduced({name: totals.result(name) for name in wanted}, totals.cells, totals.damage)


@dataclass(frozen=True, eq=False)
class _Reduction:
    array: Array
    selection: Selection
    axes: tuple[int, ...]
    weights: tuple[np.ndarray, ...]
    wanted: frozenset[str]

    def totals(self, job: Job | None) -> "_Totals":
        slabs, quiet = list(self.parts(_SLAB_CELLS)), job and job.silent()
        return self.merged(slabs, (self.within(where).of_slab(quiet) for where in slabs), job)

    def parts(self, cells: int, first: tuple[int, ...] = ()) -> Iterator[Box]:
        """Positions in the selection, in rectangles of whole chunks that grow along the `first` axes first."""
        lengths = self.selection.picked_shape
        return tiles.boxes(lengths, tiles.grown_tile(lengths, self.array.chunks.shape, cells, first))

    def within(self, where: Box) -> "_Reduction":
        picks = tuple(pick[side] for pick, side in zip(self.selection.picks, where, strict=True))
        weights = tuple(
            each[tuple(side if n > 1 else slice(None) for side, n in zip(where, each.shape, strict=True))]
            for each in self.weights
        )
        return replace(self, selection=Selection(picks, self.selection.orders), weights=weights)

    def of_slab(self, job: Job | None) -> "_Totals":
        read = values_and_cells(self.array, self.selection, job)
        assert read.values is not None
        weights = math.prod(self.weights) if self.weights else None
        totals = _Totals(_sums(read.values, weights, self.axes, self.wanted))
        if read.cells is not None:
            totals.cells = (read.cells == Cell.DAMAGED).any(self.axes, keepdims=True) * np.uint8(Cell.DAMAGED)
            totals.damage = read.damage
        return totals

    def merged(self, parts: list[Box], found: Iterable["_Totals"], job: Job | None) -> "_Totals":
        shape = tuple(1 if axis in self.axes else n for axis, n in enumerate(self.selection.picked_shape))
        totals, done = _Totals.empty(shape, self.wanted), 0
        for where, part in zip(parts, found, strict=True):
            totals.merge(tuple(slice(None) if axis in self.axes else side for axis, side in enumerate(where)), part)
            done += math.prod(tiles.box_shape(where))
            if job:
                job.report(done, self.selection.size)
        return totals


def _reduce_part(reduction: _Reduction, where: Box) -> "_Totals":
    return reduction.within(where).totals(None)


_NEEDS = {
    "min": {"min"},
    "max": {"max"},
    "count": {"count"},
    "sum": {"count", "sum"},
    "mean": {"weight", "weighted"},
    "std": {"weight", "weighted", "squares"},
}
_EXTREMES = {"min": np.fmin, "max": np.fmax}


def _sums(values: np.ndarray, weights: Any, axes: tuple[int, ...], wanted: frozenset[str]) -> dict[str, np.ndarray]:
    def total(terms: np.ndarray) -> np.ndarray:
        return terms.sum(axes, np.float64, keepdims=True)

    if weights is not None and not weights.all():
        values = np.where(weights > 0, values, np.nan)
    sums = {name: each.reduce(values, axes, keepdims=True) for name, each in _EXTREMES.items() if name in wanted}
    if wanted <= _EXTREMES.keys():
        return sums
    present = values == values
    values = np.where(present, values, 0)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        count, plain = total(present), total(values)
        weight, weighted = (count, plain) if weights is None else (total(present * weights), total(values * weights))
        sums |= {"count": count, "sum": plain, "weight": weight, "weighted": weighted}
        if "std" in wanted:
            deviations = np.where(present, values - weighted / weight, 0) ** 2
            sums["squares"] = total(deviations if weights is None else deviations * weights)
    return {name: sums[name] for each in wanted for name in _NEEDS[each]}


@dataclass(eq=False)
class _Totals:
    sums: dict[str, np.ndarray]
    cells: np.ndarray | None = None
    damage: str | None = None

    @classmethod
    def empty(cls, shape: tuple[int, ...], wanted: frozenset[str]) -> "_Totals":
        names = {name for each in wanted for name in _NEEDS[each]}
        return cls({name: np.full(shape, np.nan if name in _EXTREMES else 0.0) for name in names})

    def merge(self, target: Box, part: "_Totals") -> None:
        where: Any = (*target, ...)
        ours, theirs = {name: each[where] for name, each in self.sums.items()}, part.sums
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            if "squares" in ours:
                # The spread between the two means (Chan et al., 1979).
                a, b = ours["weight"], theirs["weight"]
                between = (theirs["weighted"] / b - ours["weighted"] / a) ** 2 * a * b / (a + b)
                ours["squares"] += np.where((a > 0) & (b > 0), between, 0)
            for name, each in ours.items():
                _EXTREMES.get(name, np.add)(each, theirs[name], out=each)
        if part.cells is not None:
            if self.cells is None:
                self.cells = np.zeros(next(iter(self.sums.values())).shape, np.uint8)
            self.cells[where] |= part.cells
            self.damage = self.damage or part.damage

    def result(self, name: str) -> np.ndarray:
        sums = self.sums
        with np.errstate(invalid="ignore", divide="ignore"):
            if name == "mean":
                return sums["weighted"] / sums["weight"]
            if name == "std":
                return np.sqrt(sums["squares"] / sums["weight"])
        return np.where(sums["count"] > 0, sums["sum"], np.nan) if name == "sum" else sums[name]
