"""Compares two variables of one shape, and decodes no more of them than it must."""

import functools
import math
import time
from collections.abc import Iterator

import numpy as np

from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import blank
from explorer.decode.cluster import cluster_for
from explorer.decode.threads import in_order
from explorer.decode.value_text import value_text
from explorer.diagnose.diff.cells import Tally, Tolerance, compare
from explorer.diagnose.diff.difference import Difference
from explorer.diagnose.diff.metadata import are_equal
from explorer.job import Job
from explorer.store.chunk_index import chunk_grid
from explorer.store.model import Box
from explorer.write.reading import read_box
from explorer.write.transfer import written_chunks

_TILE_BYTES = 2**27
_SLAB_CELLS = 2**17
_FEW_CHUNKS = 64


def compare_values(first: Array, second: Array, tolerance: Tolerance, job: Job) -> Difference | None:
    started, tally = time.monotonic(), Tally()
    if not math.prod(first.shape):
        return None
    size, tile_bytes = math.prod(first.shape) * first.info.dtype.itemsize, _TILE_BYTES
    if cluster := cluster_for(first.device, size, first.snapshot, second.snapshot):
        tile_bytes = min(tile_bytes, cluster.task_bytes(size))
    groups, count, same_bytes = _suspect_groups(first, second, tile_bytes)
    shared = first, second, tolerance, same_bytes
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
        return None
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
        return compare(first, second, (a, b), origin, tolerance)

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


def _suspect_groups(first: Array, second: Array, tile_bytes: int) -> tuple[Iterator[np.ndarray | Box], int, bool]:
    """Boxes, or sets of chunks, with every cell that may differ; their number; and if stored bytes can be compared."""
    shape, rank, alike = first.shape, len(first.shape), _decode_alike(first, second)
    ours, theirs = first.info.storage, second.info.storage
    unit = first.chunks.shape[:rank]
    widest = max(
        256 if each.dtype.hasobject else max(each.info.dtype.itemsize, each.dtype.itemsize // 4)
        for each in (first, second)
    )
    tile = tiles.tile_shape(shape, unit, second.chunks.shape[:rank], widest, tile_bytes)
    fills = blank(first.info.dtype, ours.fill), blank(second.info.dtype, theirs.fill)
    # Then a chunk that neither has written is the same in both.
    skippable = alike and ours.shape == theirs.shape == shape and ours.chunks and theirs.chunks and are_equal(*fills)
    same_bytes = skippable and (ours.chunks, ours.filters) == (theirs.chunks, theirs.filters)
    same_bytes = same_bytes and first.info.type_name == second.info.type_name and not first.info.dtype.hasobject
    written = [written_chunks(each, unit) for each in (first, second)] if skippable else [None]
    groups: Iterator[np.ndarray | Box] = tiles.boxes(shape, tile)
    count = math.prod(chunk_grid(shape, tile))
    if all(each is not None for each in written):
        by_tile = tiles.by_tile(np.unique(np.concatenate(written), axis=0), unit, tile)  # type: ignore[arg-type]
        groups, count = map(np.array, by_tile.values()), len(by_tile)
    elif same_bytes:
        groups = (_coords_in(box, unit) for box in tiles.boxes(shape, tile))
    return groups, count, bool(same_bytes)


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
    here, there = (each.stored.index().locate(coords) for each in (first, second))
    differs = (here.sizes != there.sizes) | (here.filter_masks != there.filter_masks)
    rows = np.flatnonzero(~differs & (here.sizes > 0))
    a, b = (each.stored.fetch(each.stored.index().locate(coords[rows])).data for each in (first, second))
    differs[rows] = [x is None or y is None or bytes(x) != bytes(y) for x, y in zip(a, b, strict=True)]
    return differs
