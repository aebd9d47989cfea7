"""Both sides of a selection and their difference, reduced to a screen."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.analysis.diff.cells import physical
from explorer.analysis.overview import overview
from explorer.analysis.rewrite import chunk_shapes, tiles
from explorer.analysis.statistics import require_numbers
from explorer.decode.array import Array
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.job import Job


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Arrays of one shape. Each bin spans `steps` cells."""

    first: np.ndarray
    second: np.ndarray
    difference: np.ndarray
    """Second less first, at the cell of each bin where that is largest, so that one changed cell shows."""
    one_sided: np.ndarray
    """The bins with a cell that is missing on one side only."""
    steps: tuple[int, ...]


def side_by_side(
    first: Array, second: Array, selection: Selection, shape: tuple[int, ...], job: Job | None = None
) -> SideBySide:
    """`shape` bounds each axis that the selection keeps, of which there must be one or more."""
    job, whole = job or Job(), selection.shape
    for array in (first, second):
        require_numbers(array, "a difference")
    if first.shape != second.shape:
        raise ExplorerError(f"{first.path} has another shape in each file, so the two cannot be subtracted")
    sides = [overview(each, shape, selection, None, "mask", job.silent()) for each in (first, second)]
    steps = tuple(max(1, -(-length // most)) for length, most in zip(whole, shape, strict=True))
    highest, lowest = np.full((2, *sides[0].shape), np.nan)
    one_sided, done = np.zeros(sides[0].shape, bool), 0
    for box in tiles.boxes(whole, chunk_shapes.general(whole, 1, 2**22)):
        part = selection
        for axis, cells in zip(selection.kept_axes, box, strict=True):
            part = part.narrowed(axis, cells.start, cells.stop)
        a, b = (_numbers(each, part, first, job) for each in (first, second))
        with np.errstate(invalid="ignore"):
            gap = np.where(a == b, 0, b - a)
        bins = tuple(
            slice(cells.start // step, (cells.stop - 1) // step + 1) for cells, step in zip(box, steps, strict=True)
        )
        for out, combine, values in (
            (highest, np.fmax, gap),
            (lowest, np.fmin, gap),
            (one_sided, np.logical_or, np.isnan(a) != np.isnan(b)),
        ):
            for axis, (cells, step) in enumerate(zip(box, steps, strict=True)):
                starts = np.arange(bins[axis].start, bins[axis].stop) * step - cells.start
                values = combine.reduceat(values, np.maximum(starts, 0), axis)
            out[bins] = combine(out[bins], values)
        done += gap.size
        job.report(done, math.prod(whole))
    return SideBySide(sides[0], sides[1], np.where(-lowest > highest, lowest, highest), one_sided, steps)


def _numbers(array: Array, selection: Selection, model: Array, job: Job) -> np.ndarray:
    raw = array.sibling(array.path, raw=True).numbers(selection, "mask", job.silent())
    values, missing = physical(array, np.ma.getdata(raw), model)
    return np.where(missing | np.ma.getmaskarray(raw), np.nan, values.astype(np.float64))
