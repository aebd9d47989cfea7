"""Mean, sum, extremes and standard deviation over some axes of a selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compute.accumulator import STATISTICS, Accumulator
from explorer.compute.bins import Bins
from explorer.compute.statistics import require_numbers
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage
from explorer.decode.selection import Selection, outer_index
from explorer.errors import DamagedDataError, ExplorerError, SelectionError
from explorer.job import Job
from explorer.store.model import BoxValues


@dataclass(frozen=True, eq=False)
class Reduced:
    values: dict[str, np.ndarray]
    """By name, with a length of one along the reduced axes; NaN where no value was present."""
    cells: np.ndarray | None
    """Marks the results that a damaged chunk should have been part of."""
    damage: tuple[Damage, ...]
    """The damaged chunks that were left out."""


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
    if how not in STATISTICS:
        raise ExplorerError(f"how must be one of {', '.join(STATISTICS)}, not {how!r}")
    names, axes = [dim.name for dim in array.dims], set()
    for dim in dims if isinstance(dims, list | tuple) else [dims]:
        found = {axis for axis, name in enumerate(names) if dim in (name, axis, axis - len(names))}
        if not found:
            raise SelectionError(f"{array.label} has no dimension {dim!r}; it has {', '.join(names) or 'none'}")
        axes |= found
    if any(len(selection.indices(axis)) != len(selection.picks[axis]) for axis in axes):
        raise SelectionError(f"{array.label}: the selection repeats an index along a dimension that it reduces")
    in_order = Selection(selection.picks, (slice(None),) * len(names))
    reduced = reduce_over(array, in_order, tuple(sorted(axes)), (), (how,), job, errors)
    return outer_index(reduced.values[how], tuple(0 if n in axes else o for n, o in enumerate(selection.orders)))[()]


def reduce_over(
    array: Array,
    selection: Selection,
    axes: tuple[int, ...],
    weights: Sequence[np.ndarray],
    wanted: Sequence[str],
    job: Job | None = None,
    errors: Errors = "mask",
    on_step: Callable[[Callable[[], Reduced]], None] | None = None,
) -> Reduced:
    """`selection` must keep every axis, in storage order. `wanted` is any of mean, sum, min, max, std and count.

    The product of `weights`, each of which broadcasts against the selection, weighs the mean and the
    standard deviation. A cell of weight zero is left out of everything. Damage is marked, unless `errors` raises.
    After each piece, `on_step` gets a function that gives the result so far.
    """
    require_numbers(array, "a reduction")
    bins = Bins.over(selection.picked_shape, tuple(axes))
    found = Accumulator(array, selection, bins, (*wanted, "seen") if on_step else wanted, weights)

    def so_far() -> Reduced:
        return Reduced(found.results(wanted), found.cells(), found.damage)

    for _ in found.steps(errors, job):
        if on_step:
            on_step(so_far)
    return so_far()
