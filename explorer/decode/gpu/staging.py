"""Fills the staging memory with a batch of chunks, as stored or already decoded."""

import itertools

import numpy as np

from explorer.decode import codecs, pipeline
from explorer.decode.chunks import Chunks
from explorer.decode.loading import decode_stack, maybe_unfiltered
from explorer.decode.threads import in_order
from explorer.store.chunk_index import Locations

_GAP_BYTES = 2**12
_TASK_BYTES = 2**22


def card_can_undo(chunks: Chunks) -> bool:
    """It undoes HDF5's filters, but for LZF, Blosc and a shuffle of what is already compressed."""
    return (
        chunks.decodable
        and not chunks.keyed
        and not any(
            stage.filter.id in codecs.CPU_ONLY or (stage.filter.id == codecs.SHUFFLE and stage.size is None)
            for stage in pipeline.stages(chunks.storage.filters, chunks.nbytes)
        )
    )


def card_notices_damage(chunks: Chunks) -> bool:
    """Whether the card finds all damage that the CPU would. nvCOMP may turn a corrupt zstd stream into wrong values.

    It does report a corrupt LZ4 stream, and deflate has a checksum of its own.
    """
    ids = [each.id for each in chunks.storage.filters]
    return codecs.ZSTD not in ids or codecs.FLETCHER32 in ids


def ordinary(chunks: Chunks, coords: np.ndarray, where: Locations) -> np.ndarray:
    """Which chunks went through every filter, and have a size that fits."""
    found = chunks.sound(where.offsets, where.sizes) & (where.filter_masks == 0)
    if not chunks.storage.filters:
        return found & (where.sizes == chunks.nbytes)  # The last rows of contiguous data may be fewer.
    found[maybe_unfiltered(chunks, coords, where)] = False
    return found


def batches(rows: np.ndarray, sizes: np.ndarray, room: int) -> list[np.ndarray]:
    """Splits `rows` so that each batch's `sizes`, none of which is over `room`, add up to no more than that."""
    ends, edges = np.cumsum(sizes), [0]
    while edges[-1] < len(rows):
        edges.append(int(np.searchsorted(ends, ends[edges[-1]] - sizes[edges[-1]] + room, side="right")))
    return [rows[first:last] for first, last in itertools.pairwise(edges)]


def stage_stored(chunks: Chunks, where: Locations, slot: np.ndarray) -> tuple[np.ndarray, int] | None:
    """Reads chunks as they lie. Gives where each starts and the bytes used, or None if the file is too short."""
    order = np.argsort(where.offsets, kind="stable")
    offsets, sizes = where.offsets[order], where.sizes[order]
    gaps = offsets[1:] - offsets[:-1] - sizes[:-1]
    bridged = (gaps >= 0) & (gaps <= _GAP_BYTES)
    if sizes.sum() + gaps[bridged].sum() > slot.size:
        bridged = gaps == 0
    starts = np.concatenate([[0], np.cumsum(sizes[:-1] + np.where(bridged, gaps, 0))])
    tasks = np.diff(starts // _TASK_BYTES) > 0
    firsts = np.flatnonzero(np.concatenate([[True], ~bridged | tasks]))
    used = int(starts[-1] + sizes[-1])
    reads = zip(offsets[firsts].tolist(), itertools.pairwise([*starts[firsts].tolist(), used]), strict=True)

    def read(task: list[tuple[int, tuple[int, int]]]) -> bool:
        buffers = [slot[start:stop].data for _, (start, stop) in task]
        counts = chunks.source.read_into(chunks.version, [offset for offset, _ in task], buffers)
        return counts == [len(each) for each in buffers]

    grouped = [list(task) for _, task in itertools.groupby(reads, lambda each: each[1][0] // _TASK_BYTES)]
    if not all(list(in_order(read, grouped, chunks.source.concurrency))):
        return None
    return starts[np.argsort(order)], used


def stage_decoded(
    chunks: Chunks, coords: np.ndarray, where: Locations, slot: np.ndarray
) -> tuple[np.ndarray, int] | None:
    """Like `stage_stored`, but decodes them on the CPU's threads. None if any is damaged or only partly there."""
    rows = slot[: len(coords) * chunks.nbytes].reshape(len(coords), -1)
    step = max(1, _TASK_BYTES // 4 // chunks.nbytes)

    def decode(start: int) -> bool:
        part = slice(start, start + step)
        _, damage, cells = decode_stack(chunks, coords[part], subset(where, part), rows[part])
        return not damage and cells is None

    if not all(list(in_order(decode, range(0, len(coords), step), chunks.source.concurrency))):
        return None
    return np.arange(len(coords)) * chunks.nbytes, rows.size


def subset(where: Locations, rows: slice | np.ndarray) -> Locations:
    return Locations(where.offsets[rows], where.sizes[rows], where.filter_masks[rows])
