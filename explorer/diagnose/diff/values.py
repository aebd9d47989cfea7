"""Compares two variables of one shape, and decodes no more of them than it must."""

import functools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import blank
from explorer.decode.cluster import cluster_for
from explorer.decode.threads import in_order
from explorer.decode.value_text import value_text
from explorer.diagnose.diff.cells import Tally, Tolerance, compare, hold_other_numbers
from explorer.diagnose.diff.difference import Difference
from explorer.diagnose.diff.metadata import are_equal
from explorer.job import Job
from explorer.store.chunk_index import Locations, chunk_grid
from explorer.store.model import Box
from explorer.write.reading import read_box
from explorer.write.transfer import written_chunks

_TILE_BYTES = 2**27
_SLAB_CELLS = 2**17
_FEW_CHUNKS = 64


@dataclass(frozen=True)
class _Plan:
    groups: Iterator[np.ndarray | Box]
    """Boxes, or sets of chunks, with every cell that must be looked at."""
    count: int
    """The number of groups."""
    same_bytes: bool = False
    """Whether chunks with equal stored bytes have equal values."""
    unwritten: Tally = field(default_factory=Tally)
    """The result for the other cells, which neither file has written."""


def compare_values(first: Array, second: Array, tolerance: Tolerance, job: Job) -> Difference | None:
    started = time.monotonic()
    if not math.prod(first.shape):
        return None
    size, tile_bytes = math.prod(first.shape) * first.info.dtype.itemsize, _TILE_BYTES
    if cluster := cluster_for(first.device, size, first.snapshot, second.snapshot):
        tile_bytes = min(tile_bytes, cluster.task_bytes(size))
    plan = _plan(first, second, tolerance, tile_bytes, job)
    groups, count, tally = plan.groups, plan.count, plan.unwritten
    shared = first, second, tolerance, plan.same_bytes
    if cluster:
        parts: Iterator[Tally] = cluster.run(_compare_group, (*shared, None), groups)
    else:
        parts = (_compare_group(*shared, job, group) for group in groups)
    job.report(0, count)
    for done, part in enumerate(parts, start=1):
        tally = tally.merge(part)
        job.report(done, count)
    for array in (first, second):
        array.snapshot.verify(array.info, started)
    if not tally.count:
        if not tally.stored_differently:
            return None
        message = "equal values are stored as different numbers, such as 0 and -0, or two markers for missing"
        return Difference(first.path, "encoding", message, "stored values")
    a, b = (value_text(each.read(each.select(tally.index))[()], 200) for each in (first, second))
    what = "the first is" if tally.largest is None else f"the largest difference is {_number(tally.largest)},"
    message = f"{tally.count:,} of {math.prod(first.shape):,} cells differ; {what} at {list(tally.index)}: {a} → {b}"
    return Difference(first.path, "values", message, None, a, b, tally.count, tally.largest, tally.index)


def _compare_group(
    first: Array, second: Array, tolerance: Tolerance, same_bytes: bool, job: Job | None, group: np.ndarray | Box
) -> Tally:
    boxes = [group] if isinstance(group, tuple) else _suspect_boxes(first, second, same_bytes, group)
    return functools.reduce(
        Tally.merge, (_compare_box(first, second, tolerance, box, job or Job()) for box in boxes), Tally()
    )


def _compare_box(first: Array, second: Array, tolerance: Tolerance, box: Box, job: Job) -> Tally:
    raw = read_box(first, _with_chars(first, box), job), read_box(second, _with_chars(second, box), job)
    alike = _decode_alike(first, second)

    def one(slab: Box) -> Tally:
        a, b = (tiles.part_of(each, slab) for each in raw)
        if alike and not a.dtype.hasobject and a.tobytes() == b.tobytes():
            return Tally()
        origin = tuple(outer.start + inner.start for outer, inner in zip(box, slab, strict=True))
        tally = compare(first, second, (a, b), origin, tolerance)
        if alike and not tally.count and tolerance == Tolerance():
            return Tally(stored_differently=hold_other_numbers(a, b))
        return tally

    shape, ones = tiles.box_shape(box), (1,) * len(box)
    slabs = tiles.boxes(shape, tiles.tile_shape(shape, ones, ones, 1, _SLAB_CELLS))
    return functools.reduce(Tally.merge, in_order(one, slabs), Tally())


def _number(value: float) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _with_chars(array: Array, box: Box) -> Box:
    return (*box, *(slice(0, length) for length in array.info.shape[len(box) :]))


def _decode_alike(first: Array, second: Array) -> bool:
    """Whether equal stored values are equal physical ones."""
    a, b = ((each.info.dtype, each.info.shape, each.recipe, each.encoding, repr(each.time)) for each in (first, second))
    return a == b


def _plan(first: Array, second: Array, tolerance: Tolerance, tile_bytes: int, job: Job) -> _Plan:
    shape, rank = first.shape, len(first.shape)
    ours, theirs = first.info.storage, second.info.storage
    unit = first.chunks.shape[:rank]
    widest = max(
        256 if each.dtype.hasobject else max(each.info.dtype.itemsize, each.dtype.itemsize // 4)
        for each in (first, second)
    )
    tile = tiles.tile_shape(shape, unit, second.chunks.shape[:rank], widest, tile_bytes)
    count = math.prod(chunk_grid(shape, tile))
    same_bytes = (
        bool(ours.chunks)
        and ours.shape == theirs.shape == shape
        and (ours.chunks, ours.filters, first.info.type_name) == (theirs.chunks, theirs.filters, second.info.type_name)
        and not first.info.dtype.hasobject
        and _decode_alike(first, second)
    )
    written = _written_in_either(first, second, unit)
    if written is None:
        # One of them has written every chunk, so no chunk is absent from both.
        boxes = tiles.boxes(shape, tile)
        return _Plan((_coords_in(box, unit) for box in boxes) if same_bytes else boxes, count, same_bytes)

    # The cells that neither has written all compare alike, so one of them answers for the rest.
    by_tile, taken = tiles.by_tile(written, unit, tile), set(map(tuple, written.tolist()))
    absent = next((each for each in _grid_coords(chunk_grid(shape, unit)) if each not in taken), None)
    sample = Tally()
    if absent is not None:
        cell = tuple(slice(part.start, part.start + 1) for part in tiles.box_at(absent, unit, shape))
        sample = _compare_box(first, second, tolerance, cell, job)
    if not sample.count:
        return _Plan(map(np.array, by_tile.values()), len(by_tile), same_bytes, sample)
    whole_tiles = [tiles.box_at(coord, tile, shape) for coord in by_tile]
    rest = math.prod(shape) - sum(math.prod(tiles.box_shape(box)) for box in whole_tiles)
    return _Plan(iter(whole_tiles), len(whole_tiles), False, replace(sample, count=rest))


def _written_in_either(first: Array, second: Array, unit: tiles.Shape) -> np.ndarray | None:
    """The coordinates of the boxes of shape `unit` that hold a written cell; None if all must be taken as written."""
    found = []
    for array in (first, second):
        info, rank = array.info, len(unit)
        padded = info.storage.shape != info.shape
        # Cells beyond the stored extent hold netCDF's padding, which may not be the fill value of those inside it.
        if not rank or (padded and not _pads_with_fill(array)):
            return None
        coords = written_chunks(array, (*unit, *info.shape[rank:]))
        if coords is None and padded:
            coords = _coords_in(tuple(slice(0, length) for length in info.storage.shape[:rank]), unit)
        if coords is None:
            return None
        found.append(coords[:, :rank])
    return np.unique(np.concatenate(found), axis=0)


def _pads_with_fill(array: Array) -> bool:
    storage, dtype = array.info.storage, array.info.dtype
    return are_equal(blank(dtype, storage.padding), blank(dtype, storage.fill))


def _grid_coords(grid: tiles.Shape) -> Iterator[tuple[int, ...]]:
    """Like `np.ndindex`, which lists each axis before it starts."""
    for number in range(grid[0]):
        for rest in _grid_coords(grid[1:]) if len(grid) > 1 else [()]:
            yield (number, *rest)


def _suspect_boxes(first: Array, second: Array, same_bytes: bool, group: np.ndarray) -> list[Box]:
    unit = first.chunks.shape[: len(first.shape)]
    coords = (group[_stored_differently(first, second, group)] if same_bytes else group).tolist()
    if len(coords) > _FEW_CHUNKS or (len(coords) == len(group) and same_bytes):
        return [tiles.around(coords, unit, first.shape)]
    return [tiles.box_at(coord, unit, first.shape) for coord in coords]


def _coords_in(box: Box, unit: tiles.Shape) -> np.ndarray:
    counts = chunk_grid(tiles.box_shape(box), unit)
    return np.indices(counts).reshape(len(unit), -1).T + [
        part.start // side for part, side in zip(box, unit, strict=True)
    ]


def _stored_differently(first: Array, second: Array, coords: np.ndarray) -> np.ndarray:
    here, there = (each.stored.lookup().locate(coords) for each in (first, second))
    differs = (here.sizes != there.sizes) | (here.filter_masks != there.filter_masks)
    differs |= here.sizes <= 0  # It is damaged, or both lack it and may have different fill values.
    rows = np.flatnonzero(~differs)
    a, b = (
        each.stored.fetch(Locations(where.offsets[rows], where.sizes[rows], where.filter_masks[rows])).data
        for each, where in ((first, here), (second, there))
    )
    differs[rows] = [x is None or y is None or bytes(x) != bytes(y) for x, y in zip(a, b, strict=True)]
    return differs
