"""The CPU device: it reads and decodes blocks on threads."""

import functools
import time
from collections.abc import Generator

import numpy as np

from explorer.decode import buffers, codecs, pipeline
from explorer.decode.blocks import Decoded, Piece, assemble
from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.device import Step, Work
from explorer.decode.kernels.library import library
from explorer.decode.plan import Block, Plan
from explorer.decode.threads import in_order, thread_count
from explorer.decode.unchunked import is_unchunked, read_picked
from explorer.store.chunk_index import UNWRITTEN, ChunkIndex, Locations

_PASS_BLOCKS = 4
"""Threads hand the GIL over at every NumPy call, so a long pass makes fewer and larger ones."""
_LARGE_CHUNK_BYTES = 2**20
"""Laying such chunks side by side would cost more than that saves."""
_SMALL_PIECE_CELLS = 2**16


class CpuDevice:
    name = "cpu"
    notice = None

    def map(self, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Step, None, None]:
        buffers.keep_freed_memory()
        result = getattr(work, "lands_in", None) if chunks.ours and (chunks.cheap or not keep) else None
        work = getattr(work, "on_host", None) or work
        long_pass, unchunked = not keep and len(plan) > 16 * thread_count(), is_unchunked(chunks)
        if chunks.nbytes < _LARGE_CHUNK_BYTES and (long_pass or (chunks.ours and chunks.cheap and len(plan) > 1)):
            plan = plan.coarser(_PASS_BLOCKS if long_pass or unchunked else 2)
        index = chunks.index_for(plan) if len(plan) else None

        def step(block: Block) -> Step:
            started = time.thread_time()
            into = None if result is None else result[(*block.where, ...)]
            if unchunked:
                values = read_picked(chunks, plan.picks(block), 2 * block.chunk_count * chunks.nbytes, into)
                piece = None if values is None else Piece(values, None, block.where)
            else:
                piece = None if into is None else _in_place(chunks, index, block, into)
            found = work(piece or load(chunks, index, block, keep).piece(block))
            if not library.functions:
                library.note_work(time.thread_time() - started)
            return Step(found, block.chunk_count, "CPU")

        if 1 < len(plan) <= 1024 and plan.cell_count < _SMALL_PIECE_CELLS * len(plan) and is_cached(chunks, plan):
            return in_order(step, plan, threads=1)  # Waking a thread would take longer than the work.
        return in_order(step, plan, chunks.source.concurrency)


def is_cached(chunks: Chunks, plan: Plan) -> bool:
    return all((chunks.identity, block.key) in cache for block in plan)


def load(chunks: Chunks, index: ChunkIndex | None, block: Block, keep: bool) -> Decoded:
    decode = functools.partial(decode_block, chunks, index, block)
    if chunks.cheap:
        return decode()
    key = (chunks.identity, block.key)
    if keep:
        return cache.get_or_load(key, decode)
    return cache.get(key) or _picked_part(chunks, index, block) or decode()


def _in_place(chunks: Chunks, index: ChunkIndex | None, block: Block, target: np.ndarray) -> Piece | None:
    """Decodes whole chunks straight into the result, if there they lie one after the other."""
    last_split = max((axis for axis, count in enumerate(block.counts) if count > 1), default=0)
    whole = target.nbytes == block.chunk_count * chunks.nbytes and target.flags.c_contiguous
    if not whole or max(chunks.shape[:last_split], default=1) > 1 or (chunks.identity, block.key) in cache:
        return None
    decoded = decode_block(chunks, index, block, target.reshape(block.chunk_count, -1).view(np.uint8))
    return Piece(target, decoded.cells, block.where, decoded.damage)


def _picked_part(chunks: Chunks, index: ChunkIndex | None, block: Block) -> Decoded | None:
    """Of one sound bitshuffle chunk, only what the block picks: a pixel's series needs 8 KB of each frame.

    The other values are rubbish, so it must not be cached.
    """
    filters = chunks.storage.filters
    alone = block.chunk_count == 1 and not chunks.grid.padded
    if not (alone and chunks.ours and [each.id for each in filters] == [codecs.BITSHUFFLE]):
        return None
    ends = [(each.start, each.stop - 1) if isinstance(each, slice) else each[[0, -1]] for each in block.local]
    first, last = np.ravel_multi_index(tuple(ends), chunks.shape).tolist()
    wanted, where = (
        range(first * chunks.dtype.itemsize, (last + 1) * chunks.dtype.itemsize),
        chunks.locate(block.coords, index),
    )
    if (
        2 * len(wanted) > chunks.nbytes
        or where.filter_masks.any()
        or len(maybe_unfiltered(chunks, block.coords, where))
    ):
        return None
    (data,), values = chunks.fetch(where).data, np.empty(chunks.shape, chunks.dtype)
    if data is None:
        return None
    try:
        codecs.unbitshuffle(data, filters[0].options, values.reshape(-1).view(np.uint8), wanted)
    except pipeline.FAILURES:
        return None
    return Decoded(values)


def decode_block(chunks: Chunks, index: ChunkIndex | None, block: Block, rows: np.ndarray | None = None) -> Decoded:
    where = chunks.locate(coords := block.coords, index)
    stack, damage, cells = decode_stack(chunks, coords, where, rows)
    decoded = assemble(chunks.grid, block, stack, where.offsets == UNWRITTEN, damage, cells)
    decoded.values.flags.writeable = False
    return decoded


def decode_stack(
    chunks: Chunks, coords: np.ndarray, where: Locations, rows: np.ndarray | None = None
) -> tuple[np.ndarray, dict[int, str], np.ndarray | None]:
    """The written chunks' values (in `rows` of bytes, if given), the damaged ones, and any `Cell`s the reader gave."""
    shape = (len(coords), *chunks.shape)
    damage: dict[int, str] = {}
    if rows is None and chunks.ours:
        rows = buffers.empty((len(coords), chunks.nbytes))
    stack = np.empty(shape, chunks.dtype) if rows is None else rows.view(chunks.dtype).reshape(shape)
    if rows is None or not chunks.ours:
        theirs = np.flatnonzero(where.offsets != UNWRITTEN)
    else:
        theirs = maybe_unfiltered(chunks, coords, where)
        if filters := chunks.storage.filters:
            stored = chunks.fetch(where)
            damage = stored.damage | pipeline.decode_chunks(filters, stored.data, where.filter_masks, rows)
        else:
            damage = chunks.fetch_plain(where, rows)
    return stack, damage, _ask_reader(chunks, coords, theirs, stack, damage) if len(theirs) else None


def maybe_unfiltered(chunks: Chunks, coords: np.ndarray, where: Locations) -> np.ndarray:
    """Edge chunks that a layout flag may have left unfiltered. h5py does not show the flag, so libhdf5 reads them."""
    full_size = where.sizes == chunks.nbytes
    if not chunks.storage.filters or not full_size.any():
        return np.empty(0, int)
    return np.flatnonzero(full_size & ((coords + 1) * chunks.shape > chunks.storage.shape).any(axis=1))


def _ask_reader(
    chunks: Chunks, coords: np.ndarray, rows: np.ndarray, stack: np.ndarray, damage: dict[int, str]
) -> np.ndarray | None:
    boxes = [chunks.box(coords[row]) for row in rows]
    cells = None
    for row, answer in zip(rows.tolist(), chunks.snapshot.reader.read_boxes(chunks.info.path, boxes), strict=True):
        damage.pop(row, None)
        if answer.damage:
            damage[row] = answer.damage
        if answer.values is not None:
            corner = (row, *map(slice, answer.values.shape), ...)
            stack[corner] = answer.values
            if answer.cells is not None:
                cells = np.zeros(stack.shape, np.uint8) if cells is None else cells
                cells[corner] = answer.cells
    return cells


CPU = CpuDevice()
