"""Finds cells by their values. It reads only the pieces whose range, as the statistics found it, allows a match."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from explorer import limits
from explorer.compute.bounds import possibly_true
from explorer.compute.ranges import Ranges
from explorer.compute.statistics import measured, require_numbers
from explorer.decode import tiles
from explorer.decode.array import Array, Errors
from explorer.decode.selection import Selection, within
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Box

_READ_CELLS, _FEW_CELLS = 2**22, 2**14
Test = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes physical numbers and which of them are missing, and tells which match."""


def locate(array: Array, extreme: str, selection: Selection, errors: Errors, job: Job | None) -> tuple[int, ...]:
    """The indices in the array of the first selected cell that holds the "min" or the "max"."""
    if extreme not in ("min", "max"):
        raise ExplorerError(f"the extreme must be 'min' or 'max', not {extreme!r:.60}")
    require_numbers(array, "a search")
    ranges = measured(array, selection, errors, job).ranges
    if not len(ends := ranges.lows if extreme == "min" else ranges.highs):
        raise ExplorerError(f"{array.label}: no cell has a value, so there is no {extreme}imum")
    value = ends.min() if extreme == "min" else ends.max()
    boxes = boxes_of(ranges, ends == value)
    found = first_cells(array, selection, boxes, lambda values, missing: (values == value) & ~missing, 1, errors, job)
    if not len(found):
        raise ExplorerError(f"{array.label}: the cell with its {extreme}imum can no longer be read")
    return tuple(found[0].tolist())


def true_cells(condition: Array, selection: Selection, limit: int | None, errors: Errors, job: Job | None) -> Any:
    """The indices of the selected cells that are neither zero nor missing."""
    require_numbers(condition, "a search")
    compared, is_possible = possibly_true(condition)
    ranges = measured(compared, selection, errors, job).ranges
    boxes = boxes_of(ranges, is_possible(ranges.lows, ranges.highs))
    return first_cells(
        condition, selection, boxes, lambda values, missing: (values != 0) & ~missing, limit, errors, job
    )


def boxes_of(ranges: Ranges, chosen: np.ndarray) -> list[Box]:
    """The chosen boxes, in the order of their first cells. Neighbours are joined, to be decoded side by side."""
    joined: list[Box] = []
    for start, stop in sorted(zip(ranges.starts[chosen].tolist(), ranges.stops[chosen].tolist(), strict=True)):
        box = tuple(map(slice, start, stop))
        while joined and (union := _union(joined[-1], box)) is not None:
            box = union
            joined.pop()
        joined.append(box)
    return joined


def first_cells(
    array: Array,
    selection: Selection,
    boxes: list[Box],
    test: Test,
    limit: int | None,
    errors: Errors,
    job: Job | None,
    after: int = -1,
) -> np.ndarray:
    """A row of indices for each of the first cells in these boxes that pass, in storage order.

    It skips the cells up to the one that has the flat position `after` in the selection.
    """
    shape, done, total = selection.picked_shape, 0, sum(math.prod(tiles.box_shape(box)) for box in boxes)
    found, count, last = [np.empty(0, np.int64)], 0, selection.size
    for box in boxes:
        for part in _parts(box, array.chunks.shape):
            if _flat([side.start for side in part], shape) > last:
                break
            if _flat([side.stop - 1 for side in part], shape) <= after:
                continue
            picks = (
                within(pick, range(side.start, side.stop)) for pick, side in zip(selection.picks, part, strict=True)
            )
            cells = array.numbers(Selection.in_storage_order(tuple(picks)), errors, job and job.silent())
            values = np.ma.getdata(cells)
            passing = np.argwhere(test(values, np.ma.getmaskarray(cells) | (values != values)))
            flat = _flat((passing + np.array([side.start for side in part], np.int64)).T, shape)
            flat = np.broadcast_to(flat, len(passing))
            found.append(flat[flat > after][:limit])
            count += len(found[-1])
            if limit is not None and count >= limit:
                found = [np.unique(np.concatenate(found))[:limit]]
                count = len(found[0])
                last = int(found[0][-1]) if count == limit else last
            if count > _FEW_CELLS and count * 8 * (len(shape) + 2) > limits.read_bytes():
                raise ExplorerError(f"{array.label}: the cells that match are too many for one read; give a limit")
            done += values.size
            if job:
                job.report(done, total)
    flat = np.unique(np.concatenate(found))
    indices = np.empty((len(flat), len(shape)), np.int64)
    for axis in reversed(range(len(shape)) if len(flat) else ()):
        flat, positions = np.divmod(flat, shape[axis])
        indices[:, axis] = within(selection.picks[axis], positions)
    return indices


def _parts(box: Box, chunk: tuple[int, ...]) -> Iterator[Box]:
    shape = tiles.box_shape(box)
    for part in tiles.boxes(shape, tiles.grown_tile(shape, chunk, _READ_CELLS)):
        yield tuple(slice(a.start + b.start, a.stop + b.start) for a, b in zip(part, box, strict=True))


def _flat(positions: Any, shape: tuple[int, ...]) -> Any:
    flat = 0
    for along, length in zip(positions, shape, strict=True):
        flat = flat * length + along
    return flat


def _union(first: Box, second: Box) -> Box | None:
    """The box that two make, if the second continues the first."""
    differing = [axis for axis, side in enumerate(first) if side != second[axis]]
    if len(differing) != 1 or first[axis := differing[0]].stop != second[axis].start:
        return None
    return (*first[:axis], slice(first[axis].start, second[axis].stop), *first[axis + 1 :])
