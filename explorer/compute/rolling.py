"""Lazy, labelled reductions over a window that moves along one axis."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compute.labels import Labels, axis_of
from explorer.compute.methods import Method, date_coding, float_type, require_whole, single_cell, with_shape
from explorer.compute.moments import Moments
from explorer.conventions.alignment import as_floats
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.blockwise import BlockwiseChunks, offsets_of, physical_task
from explorer.decode.selection import Pick, as_array, as_index, as_slice
from explorer.decode.tasks import Step
from explorer.errors import ExplorerError
from explorer.job import Job

_WINDOWS_IN_CHUNK = 8
"""Neighbouring chunks both read the window between them, so this limits what is decoded twice."""
_CHUNK_CELLS, _MOST_READ_CELLS, _SLAB_CELLS = 2**21, 2**23, 2**16
_MERGES: dict[str, np.ufunc] = {"min": np.fmin, "max": np.fmax}


@dataclass(frozen=True)
class Window:
    dim: Any
    size: int
    center: bool = False
    min_periods: int | None = None
    """So many of its cells must hold a value. By default, all."""

    def __post_init__(self) -> None:
        require_whole("a window", self.size, 1)
        require_whole("min_periods", self.size if self.min_periods is None else self.min_periods, 1, self.size)
        if self.center not in (True, False):
            raise ExplorerError(f"center must be True or False, not {self.center!r:.60}")


def rolled(array: Array, method: Method, window: Window) -> Array:
    """The result has the array's shape, and is made of floats."""
    method.check(array)
    axis, labels = axis_of(array, window.dim), Labels.of(array)
    length, dtype = array.shape[axis], np.dtype(np.float64) if method.name == "count" else float_type(array)
    before = window.size // 2 if window.center else window.size - 1
    before, after = (min(each, max(0, length - 1)) for each in (before, window.size - 1 - before))
    width, least = int(before + after + 1), window.min_periods or window.size

    def task_for(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Step:
        starts = as_array(picks[axis]) - before
        needed = _covered(starts, width)
        real = needed[(needed >= 0) & (needed < length)]
        outside = int(np.searchsorted(needed, 0))
        padding = [(outside, len(needed) - len(real) - outside) if at == axis else (0, 0) for at in range(len(picks))]
        key = tuple(as_slice(real) if at == axis else as_index(pick) for at, pick in enumerate(picks))
        chosen = as_slice(np.searchsorted(needed, starts))
        slide = functools.partial(_slid, method, axis, width, least, padding, chosen, tuple(map(len, picks)), dtype)
        return Step(slide, (physical_task(array, array.select(key), keep, job),))

    coding = {} if method.name == "count" else date_coding(array)
    info = with_shape(single_cell(dtype, coding), labels.dims, array.shape, _chunk_shape(array, axis, width))
    key = ("rolling", method, axis, before, after, least, array.raw)
    values = Array(BlockwiseChunks(info, task_for, key, [array.chunks], offsets_of(array.chunks)), False, array.device)
    remark = f"(comment: over a moving window of {window.size} steps)"
    return method.labelled(array, labels, f"{labels.dims[axis]}:", remark).attach(values, labels.dims)


def _slid(
    method: Method,
    axis: int,
    width: int,
    least: int,
    padding: list[tuple[int, int]],
    chosen: slice | np.ndarray,
    shape: tuple[int, ...],
    dtype: np.dtype,
    found: Decoded,
) -> Decoded:
    """The results of the `chosen` windows along the values, once those are padded with missing ones."""
    out, key = np.empty(shape, dtype), (*[slice(None)] * axis, chosen)
    across = tuple(1 if at == axis else n for at, n in enumerate(shape))
    room = _SLAB_CELLS // (found.values.shape[axis] + sum(padding[axis]))
    for box in tiles.boxes(across, tiles.grown_tile(across, (1,) * out.ndim, room)):
        slab = (*box[:axis], slice(None), *box[axis + 1 :])
        values = np.pad(as_floats(found.values[slab], np.float64), padding, constant_values=np.nan)
        with np.errstate(all="ignore"):
            out[slab] = _of_windows(method, values, axis, width, least)[key]
    if found.cells is None:
        return Decoded(out)
    (cells,) = _merged_windows([np.pad(found.cells, padding)], axis, width, _each(np.maximum))
    return Decoded(out, cells[key], found.damage if cells[key].any() else ())


def _chunk_shape(array: Array, axis: int, width: int) -> tuple[int, ...]:
    sides = [max(1, min(side, length)) for side, length in zip(array.chunks.shape, array.shape, strict=True)]
    step, sides[axis] = sides[axis], 1
    wanted = max(width, min(_WINDOWS_IN_CHUNK * (width - 1), _CHUNK_CELLS // math.prod(sides)))
    along = -(-wanted // step) * step
    across = tiles.grown_tile(tuple(sides), (1,) * len(sides), max(_MOST_READ_CELLS // (along + width), 1))
    return (*across[:axis], along, *across[axis + 1 :])


def _covered(starts: np.ndarray, width: int) -> np.ndarray:
    """The indices, in order, that lie in any of the windows with these rising starts."""
    lengths = np.minimum(np.diff(starts, append=starts[-1] + width), width)
    return np.asarray(np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()))


def _of_windows(method: Method, values: np.ndarray, axis: int, width: int, least: int) -> np.ndarray:
    """One value for each whole window of `values`, in which NaN is missing."""
    present = ~np.isnan(values)
    (count,) = _merged_windows([present.astype(np.min_scalar_type(width))], axis, width, _each(np.add))
    if method.name == "count":
        result = count
    elif method.name in _MERGES:
        (result,) = _merged_windows([values], axis, width, _each(_MERGES[method.name]))
    elif method.name in ("std", "var"):
        zeros = np.zeros(values.shape)
        cells = [present.astype(np.float64), np.where(present, values, 0), zeros, np.where(np.isinf(values), np.nan, 0)]
        squares = _merged_windows(cells, axis, width, lambda a, b: list(Moments(*a).merged(Moments(*b))))[-1]
        result, least = squares / (count - np.float64(method.ddof)), max(least, method.ddof + 1)
        result = np.sqrt(result) if method.name == "std" else result
    else:
        (total,) = _merged_windows([np.where(present, values, 0)], axis, width, _each(np.add))
        result = total if method.name == "sum" else total / count
    return np.where(count >= np.int64(least), result, np.nan)


Arrays = list[np.ndarray]


def _each(merge: np.ufunc) -> Callable[[Arrays, Arrays], Arrays]:
    return lambda first, second: list(map(merge, first, second))


def _merged_windows(cells: Arrays, axis: int, width: int, merge: Callable[[Arrays, Arrays], Arrays]) -> Arrays:
    """Builds each window from runs of 1, 2, 4 and more cells. A running sum would carry one cell's error onwards."""

    def part(arrays: Arrays, start: int, length: int) -> Arrays:
        return [each[(*[slice(None)] * axis, slice(start, start + length))] for each in arrays]

    count, runs, size, done = cells[0].shape[axis] - width + 1, cells, 1, 0
    result: Arrays = []
    while done < width:
        if width & size:
            result = merge(result, part(runs, done, count)) if result else part(runs, done, count)
            done += size
        if done < width:
            length = runs[0].shape[axis] - size
            runs, size = merge(part(runs, 0, length), part(runs, size, length)), 2 * size
    return result
