"""Gets the values of one block on the CPU: from the cache, the file or the reader."""

import numpy as np

from explorer.decode import buffers, codecs, pipeline
from explorer.decode.blocks import Decoded, Piece, assemble, side_by_side
from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.plan import Block
from explorer.decode.selection import outer_index
from explorer.store.chunk_index import UNWRITTEN, ChunkIndex, Locations


def load(chunks: Chunks, index: ChunkIndex | None, block: Block, keep: bool) -> Decoded:
    """Without `keep`, only the cells that the block picks are sure to be right."""
    if chunks.cheap:
        return decode_block(chunks, index, block)
    key = (chunks.identity, block.key)
    if keep:

        def decode() -> Decoded:
            alone = chunks.ours and block.chunk_count == 1
            return decode_block(chunks, index, block, buffers.lasting(chunks.nbytes)[None] if alone else None)

        return cache.get_or_load(key, decode)
    return cache.get(key) or _picked_part(chunks, index, block) or decode_block(chunks, index, block)


def load_in_place(chunks: Chunks, index: ChunkIndex | None, block: Block, target: np.ndarray) -> Piece | None:
    """Decodes whole chunks straight into the result, if there they lie one after the other."""
    last_split = max((axis for axis, count in enumerate(block.counts) if count > 1), default=0)
    whole = target.nbytes == block.chunk_count * chunks.nbytes and target.flags.c_contiguous
    if not whole or max(chunks.shape[:last_split], default=1) > 1 or (chunks.identity, block.key) in cache:
        return None
    decoded = decode_block(chunks, index, block, target.reshape(block.chunk_count, -1).view(np.uint8))
    return Piece(target, decoded.cells, block.where, decoded.damage)


def load_layers(chunks: Chunks, index: ChunkIndex | None, block: Block) -> Piece | None:
    """Of sound chunks with no filters, reads only the layers along the first axis that the block picks."""
    if index is None or not (chunks.ours and chunks.cheap) or chunks.grid.padded or block.counts[0] > 1:
        return None
    layers, layer_bytes = block.local[0], chunks.nbytes // chunks.shape[0]
    if not isinstance(layers, slice) or (depth := layers.stop - layers.start) > chunks.shape[0] // 2:
        return None
    where = index.locate(block.coords)
    if (where.sizes != chunks.nbytes).any() or where.offsets.max() + chunks.nbytes > chunks.version.size:
        return None
    rows = buffers.empty((block.chunk_count, depth * layer_bytes))
    offsets = (where.offsets + layers.start * layer_bytes).tolist()
    if sum(chunks.source.read_into(chunks.version, offsets, list(rows))) < rows.size:
        return None
    values = side_by_side(rows.view(chunks.dtype).reshape(-1, depth, *chunks.shape[1:]), block.counts)
    return Piece(outer_index(values, (slice(None, None, layers.step), *block.local[1:])), None, block.where)


def decode_block(chunks: Chunks, index: ChunkIndex | None, block: Block, rows: np.ndarray | None = None) -> Decoded:
    if (sound := _sound_chunk(chunks, index, block, rows)) is not None:
        return sound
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
            damage = stored.damage | pipeline.decode_chunks(filters, stored.data, where.filter_masks.tolist(), rows)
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


def _sound_chunk(chunks: Chunks, index: ChunkIndex | None, block: Block, rows: np.ndarray | None) -> Decoded | None:
    """The usual block, without the bookkeeping for many chunks, which would hold the GIL for longer than the read."""
    if not chunks.storage.filters or (stored := _stored_chunk(chunks, index, block)) is None:
        return None
    rows = buffers.empty((1, chunks.nbytes)) if rows is None else rows
    if pipeline.decode_chunks(chunks.storage.filters, [stored], [0], rows):
        return None
    values = np.ndarray(chunks.shape, chunks.dtype, rows)
    values.flags.writeable = False
    return Decoded(values)


def _picked_part(chunks: Chunks, index: ChunkIndex | None, block: Block) -> Decoded | None:
    """Of one sound bitshuffle chunk, only what the block picks: a pixel's series needs 8 KB of each frame."""
    filters, width = chunks.storage.filters, chunks.dtype.itemsize
    if block.chunk_count > 1 or len(filters) != 1 or filters[0].id != codecs.BITSHUFFLE:
        return None
    ends = [(each.start, each.stop - 1) if isinstance(each, slice) else each[[0, -1]] for each in block.local]
    first, last = np.ravel_multi_index(tuple(ends), chunks.shape).tolist()
    wanted = range(first * width, (last + 1) * width)
    if 2 * len(wanted) > chunks.nbytes or (stored := _stored_chunk(chunks, index, block)) is None:
        return None
    values = np.empty(chunks.shape, chunks.dtype)
    try:
        codecs.unbitshuffle(stored, filters[0].options, values.reshape(-1).view(np.uint8), wanted)
    except pipeline.FAILURES:
        return None
    return Decoded(values)


def _stored_chunk(chunks: Chunks, index: ChunkIndex | None, block: Block) -> memoryview | None:
    """The bytes of a block's only chunk, if it is all there and every filter was applied."""
    if block.chunk_count > 1 or index is None or not chunks.ours or chunks.grid.padded:
        return None
    offset, size, skipped = index.find([int(numbers[0]) for numbers in block.chunks]) or (0, 0, 0)
    if skipped or size == chunks.nbytes or not chunks.plausible(size):
        return None
    stored = buffers.empty(size).data
    return stored if chunks.source.read_into(chunks.version, [offset], [stored]) == [size] else None
