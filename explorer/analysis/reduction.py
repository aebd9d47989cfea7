"""Mean, sum, extremes and standard deviation over some axes, streamed by chunk."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.decode.array import Array
from explorer.decode.blocks import Damage
from explorer.decode.selection import Selection
from explorer.errors import DamagedDataError
from explorer.job import Job
from explorer.store.model import BoxValues, Cell

_SLAB_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Reduced:
    values: dict[str, np.ndarray]
    """By name, with a length of one along the reduced axes; NaN where no value was present."""
    cells: np.ndarray | None
    """Marks the results that a damaged chunk should have been part of."""
    damage: str | None


def cell_states(array: Array, selection: Selection) -> tuple[np.ndarray, list[Damage]]:
    """A `Cell` for each picked cell that tells the unwritten and damaged ones, and the damaged chunks."""
    stored = Array.at(array.snapshot, array.path, raw=True)
    rank = len(selection.picks)
    picks = (*selection.picks, *(range(min(1, length)) for length in stored.shape[rank:]))  # A string's first letter.
    cells = np.zeros(tuple(map(len, picks)), np.uint8)
    damage: list[Damage] = []
    for piece, found in stored.scan(stored.chunks.plan(picks), lambda piece: (piece, piece.damage), "mask"):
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
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(selection.picked_shape))
    totals = _Totals(shape, axes, set(wanted))
    cells, damage, done = None, None, 0
    quiet = job and job.silent()
    for where in _slabs(array, selection):
        part = Selection(tuple(pick[side] for pick, side in zip(selection.picks, where, strict=True)), selection.orders)
        read = values_and_cells(array, part, quiet)
        assert read.values is not None
        factors = [
            each[tuple(side if n > 1 else slice(None) for side, n in zip(where, each.shape, strict=True))]
            for each in weights
        ]
        target = tuple(slice(None) if axis in axes else side for axis, side in enumerate(where))
        totals.add(target, read.values, math.prod(factors) if factors else None)
        if read.cells is not None:
            cells = np.zeros(shape, np.uint8) if cells is None else cells
            cells[target] |= (read.cells == Cell.DAMAGED).any(axes, keepdims=True) * np.uint8(Cell.DAMAGED)
            damage = damage or read.damage
        done += read.values.size
        if job:
            job.report(done, selection.size)
    return Reduced({name: totals.result(name) for name in wanted}, cells, damage)


class _Totals:
    def __init__(self, shape: tuple[int, ...], axes: tuple[int, ...], wanted: set[str]) -> None:
        self._axes, self._wanted = axes, wanted
        self._sums = {name: np.zeros(shape) for name in ("count", "weight", "weighted", "sum", "squares")}
        self._sums |= {name: np.full(shape, np.nan) for name in ("min", "max")}

    def add(self, target: tuple[slice, ...], values: np.ndarray, weights: Any) -> None:
        sums = {name: each[target] for name, each in self._sums.items()}

        def total(terms: np.ndarray) -> np.ndarray:
            return terms.sum(self._axes, np.float64, keepdims=True)

        if weights is not None and not weights.all():
            values = np.where(weights > 0, values, np.nan)
        for name, extreme in (("min", np.fmin), ("max", np.fmax)):
            if name in self._wanted:
                extreme(sums[name], extreme.reduce(values, self._axes, keepdims=True), out=sums[name])
        if self._wanted <= {"min", "max"}:
            return
        present = values == values
        values = np.where(present, values, 0)
        count = total(present)
        sums["count"] += count
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            plain = total(values)
            sums["sum"] += plain
            weight, weighted = (
                (count, plain) if weights is None else (total(present * weights), total(values * weights))
            )
            if "std" in self._wanted:
                mean = weighted / weight
                deviations = np.where(present, values - mean, 0) ** 2
                sums["squares"] += total(deviations if weights is None else deviations * weights)
                # The spread between this slab's mean and the mean so far (Chan et al., 1979).
                between = (
                    (mean - sums["weighted"] / sums["weight"]) ** 2
                    * weight
                    * sums["weight"]
                    / (weight + sums["weight"])
                )
                sums["squares"] += np.where((weight > 0) & (sums["weight"] > 0), between, 0)
            sums["weight"] += weight
            sums["weighted"] += weighted

    def result(self, name: str) -> np.ndarray:
        sums = self._sums
        with np.errstate(invalid="ignore", divide="ignore"):
            if name in ("mean", "std"):
                return (
                    sums["weighted"] / sums["weight"] if name == "mean" else np.sqrt(sums["squares"] / sums["weight"])
                )
        return np.where(sums["count"] > 0, sums["sum"], np.nan) if name == "sum" else sums[name]


def _slabs(array: Array, selection: Selection) -> Iterator[tuple[slice, ...]]:
    """Positions in the selection, in rectangles of whole chunks."""
    lengths = selection.picked_shape
    sides = [max(1, min(side, length)) for side, length in zip(array.chunks.shape, lengths, strict=False)]
    for axis in reversed(range(len(sides))):
        sides[axis] = min(lengths[axis], sides[axis] * max(1, _SLAB_CELLS // math.prod(sides)))
    starts = (range(0, length, side) for length, side in zip(lengths, sides, strict=True))
    for corner in itertools.product(*starts):
        yield tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
