"""The ways in which the CPU reads stored values, in the order in which they are tried.

A path returns None to leave the read to the next one. The last can read anything, and the others are shortcuts that
must give the same values. benchmarks/read_paths.py times each shortcut switched off.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from explorer.decode import buffers, codecs, pipeline, queries
from explorer.decode.blocks import Decoded, Piece, assemble, side_by_side
from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.loading import decode_block
from explorer.decode.plan import BLOCK_BYTES, GATHERED_BYTES, Block, Plan, lone_chunk_key
from explorer.decode.selection import Pick, outer_index
from explorer.decode.tiles import part_of
from explorer.decode.unchunked import read_picked


class BlockReader:
    """Reads the blocks of one plan. With `keep`, they stay in the cache.

    `result` is the array that the pieces will be copied to, if they may be decoded there instead.
    """

    def __init__(self, chunks: Chunks, plan: Plan, keep: bool, result: np.ndarray | None = None) -> None:
        self.chunks, self.plan, self.keep = chunks, plan, keep and not chunks.bypasses_cache
        self.result = result if chunks.decodable and not self.keep else None
        self.index = chunks.index_for(plan) if len(plan) else None
        self._paths = [path.read for path in PATHS if isinstance(path, BlockPath) and path.suits(chunks)]

    def read(self, block: Block) -> Piece:
        for path in self._paths:
            if (piece := path(self, block)) is not None:
                return piece
        raise AssertionError("the last path reads any block")


class SmallPath(NamedTuple):
    """Reads a whole selection into a new array without a device, whose bookkeeping would take longer."""

    name: str
    suits: Callable[[Chunks], bool]
    read: Callable[[Chunks, Sequence[Pick]], np.ndarray | None]


class BlockPath(NamedTuple):
    """Reads one block of a plan."""

    name: str
    suits: Callable[[Chunks], bool]
    read: Callable[[BlockReader, Block], Piece | None]


def small_paths(chunks: Chunks) -> list[SmallPath]:
    if chunks.info.problem or chunks.grid.padded or chunks.mutable or chunks.dtype.hasobject:
        return []
    return [path for path in PATHS if isinstance(path, SmallPath) and path.suits(chunks)]


def _cached_cell(chunks: Chunks, picks: Sequence[Pick]) -> np.ndarray | None:
    if (cell := _only_cell(picks)) is None:
        return None
    coord, inside = _chunk_of(chunks, cell)
    found = cache.get((chunks.identity, lone_chunk_key(coord)))
    if not found or found.damage:
        return None
    if chunks.keyed:
        chunks.keyed.confirm(np.array([coord], np.int64))
    return found.values[(*[slice(at, at + 1) for at in inside], ...)].copy()


def _cached_pieces(chunks: Chunks, picks: Sequence[Pick]) -> np.ndarray | None:
    """Copies small pieces of blocks that are all cached, as each map of a loop needs if its chunks span many steps."""
    if not 0 < math.prod(map(len, picks)) * chunks.dtype.itemsize <= GATHERED_BYTES:
        return None
    plan, found = Plan(picks, chunks.shape, chunks.dtype.itemsize), []
    if not plan.has_small_pieces:
        return None
    for block in plan:
        if (decoded := _cached(chunks, block)) is None or decoded.damage:
            return None
        found.append((block, decoded.values))
    out = np.empty(plan.shape, chunks.dtype)
    for block, values in found:
        out[block.where] = outer_index(values, block.local)
    return out


def _unfiltered_cell(chunks: Chunks, picks: Sequence[Pick]) -> np.ndarray | None:
    if (cell := _only_cell(picks)) is None:
        return None
    if chunks.unchunked:
        offset = (chunks.storage.offset or 0) + sum(map(operator.mul, cell, chunks.strides))
    else:
        coord, inside = _chunk_of(chunks, cell)
        if (entry := chunks.sound_entry(chunks.cached_index(), coord)) is None:
            return None
        offset = entry[0] + int(np.ravel_multi_index(inside, chunks.shape)) * chunks.dtype.itemsize
    data = bytearray(chunks.dtype.itemsize)
    if chunks.source.read_into(chunks.version, [offset], [data]) != [len(data)]:
        return None
    return np.ndarray((1,) * len(cell), chunks.dtype, data)


def _small_unchunked(chunks: Chunks, picks: Sequence[Pick]) -> np.ndarray | None:
    shape = tuple(map(len, picks))
    if not 0 < math.prod(shape) * chunks.dtype.itemsize <= BLOCK_BYTES:
        return None
    values = read_picked(chunks, picks, 2 * BLOCK_BYTES, np.empty(shape, chunks.dtype))
    return None if values is None else np.ascontiguousarray(values)


def _unchunked(reader: BlockReader, block: Block) -> Piece | None:
    into = None if reader.result is None else part_of(reader.result, block.where)
    values = read_picked(reader.chunks, reader.plan.picks(block), 2 * block.chunk_count * reader.chunks.nbytes, into)
    return None if values is None else Piece(values, None, block.where)


def _unfiltered_layers(reader: BlockReader, block: Block) -> Piece | None:
    """Reads only the layers, along the first axis, that the block picks from each chunk."""
    chunks, layers = reader.chunks, block.local[0]
    if reader.index is None or block.counts[0] > 1 or not isinstance(layers, slice):
        return None
    depth, layer_bytes = layers.stop - layers.start, chunks.nbytes // chunks.shape[0]
    if depth > chunks.shape[0] // 2:
        return None
    where = reader.index.locate(block.coords)
    if not chunks.sound(where.offsets, where.sizes).all():
        return None
    rows = np.empty((block.chunk_count, depth * layer_bytes), np.uint8)
    offsets = (where.offsets + layers.start * layer_bytes).tolist()
    if sum(chunks.source.read_into(chunks.version, offsets, list(rows))) < rows.size:
        return None
    values = side_by_side(rows.view(chunks.dtype).reshape(-1, depth, *chunks.shape[1:]), block.counts)
    return Piece(outer_index(values, (slice(None, None, layers.step), *block.local[1:])), None, block.where)


def _query(reader: BlockReader, block: Block) -> Piece:
    values = queries.read_picks(reader.chunks.snapshot, reader.chunks.info, reader.plan.picks(block), reader.keep)
    return Piece(values, None, block.where)


def _cached_block(reader: BlockReader, block: Block) -> Piece | None:
    found = _cached(reader.chunks, block)
    return None if found is None else found.piece(block)


def _bitshuffle_part(reader: BlockReader, block: Block) -> Piece | None:
    """Decodes only what the block picks of a chunk that is not kept. A pixel's series needs 8 KB of each frame."""
    chunks, width = reader.chunks, reader.chunks.dtype.itemsize
    if reader.keep or (entry := _lone_entry(reader, block)) is None:
        return None
    ends = [(each.start, each.stop - 1) if isinstance(each, slice) else each[[0, -1]] for each in block.local]
    first, last = np.ravel_multi_index(tuple(ends), chunks.shape).tolist()
    wanted = range(first * width, (last + 1) * width)
    if 2 * len(wanted) > chunks.nbytes or (stored := _stored_bytes(chunks, entry)) is None:
        return None
    rows = np.empty((1, chunks.nbytes), np.uint8)
    try:
        codecs.unbitshuffle(stored, chunks.storage.filters[0].options, rows[0], wanted)
    except pipeline.FAILURES:
        return _decode_lone(chunks, block, stored, rows).piece(block)  # This finds the reason to report.
    return Decoded(np.ndarray(chunks.shape, chunks.dtype, rows)).piece(block)


def _lone_chunk(reader: BlockReader, block: Block) -> Piece | None:
    """Spares a block of one chunk the bookkeeping for many, which would hold the GIL for longer than the read."""
    if (entry := _lone_entry(reader, block)) is None:
        return None

    def decode(rows: np.ndarray | None) -> Decoded:
        if (stored := _stored_bytes(reader.chunks, entry)) is None:
            return decode_block(reader.chunks, reader.index, block, rows)
        return _decode_lone(reader.chunks, block, stored, rows)

    return _load(reader, block, decode)


def _any_block(reader: BlockReader, block: Block) -> Piece:
    return _load(reader, block, functools.partial(decode_block, reader.chunks, reader.index, block))


def _caches_numbers(chunks: Chunks) -> bool:
    """A server's chunks are left out, since asking whether each has changed takes threads."""
    is_slow_to_confirm = chunks.keyed and chunks.keyed.concurrency
    return chunks.dtype.kind in "iufb" and not (chunks.bypasses_cache or chunks.is_queried or is_slow_to_confirm)


def _is_unfiltered(chunks: Chunks) -> bool:
    return chunks.decodable and chunks.bypasses_cache and not chunks.grid.padded


def _is_filtered(chunks: Chunks) -> bool:
    return chunks.decodable and bool(chunks.storage.filters) and not chunks.grid.padded


def _is_bitshuffled(chunks: Chunks) -> bool:
    return _is_filtered(chunks) and [each.id for each in chunks.storage.filters] == [codecs.BITSHUFFLE]


PATHS: tuple[SmallPath | BlockPath, ...] = (
    SmallPath("cached cell", lambda chunks: not chunks.bypasses_cache, _cached_cell),
    SmallPath("cached pieces", _caches_numbers, _cached_pieces),
    SmallPath("unfiltered cell", _is_unfiltered, _unfiltered_cell),
    SmallPath("small unchunked", lambda chunks: chunks.unchunked, _small_unchunked),
    BlockPath("query", lambda chunks: chunks.is_queried, _query),
    BlockPath("unchunked", lambda chunks: chunks.unchunked, _unchunked),
    BlockPath(
        "unfiltered layers", lambda chunks: _is_unfiltered(chunks) and bool(chunks.storage.chunks), _unfiltered_layers
    ),
    BlockPath("cached block", lambda chunks: not chunks.bypasses_cache, _cached_block),
    BlockPath("bitshuffle part", _is_bitshuffled, _bitshuffle_part),
    BlockPath("lone chunk", _is_filtered, _lone_chunk),
    BlockPath("any block", lambda chunks: True, _any_block),
)


def _cached(chunks: Chunks, block: Block) -> Decoded | None:
    found: Decoded | None = cache.get((chunks.identity, block.key))
    if found is not None and chunks.keyed:
        chunks.keyed.confirm(block.coords)
    return found


def _load(reader: BlockReader, block: Block, decode: Callable[[np.ndarray | None], Decoded]) -> Piece:
    """Has `decode` fill a row of bytes for each chunk: in the cache, in the result, or with None in its own memory."""
    chunks = reader.chunks
    if reader.keep:

        def decode_for_cache() -> Decoded:
            return decode(
                buffers.for_cache(chunks.nbytes)[None] if chunks.decodable and block.chunk_count == 1 else None
            )

        return cache.get_or_load((chunks.identity, block.key), decode_for_cache).piece(block)
    if (target := _place_in_result(reader, block)) is None:
        return decode(None).piece(block)
    decoded = decode(target.reshape(block.chunk_count, -1).view(np.uint8))
    return Piece(target, decoded.cells, block.where, decoded.damage)


def _place_in_result(reader: BlockReader, block: Block) -> np.ndarray | None:
    """The block's part of the result, if its chunks lie there whole and one after the other."""
    if reader.result is None:
        return None
    chunks, target = reader.chunks, part_of(reader.result, block.where)
    last_split = max((axis for axis, count in enumerate(block.counts) if count > 1), default=0)
    whole = target.nbytes == block.chunk_count * chunks.nbytes and target.flags.c_contiguous
    return target if whole and max(chunks.shape[:last_split], default=1) == 1 else None


def _only_cell(picks: Sequence[Pick]) -> list[int] | None:
    return [int(pick[0]) for pick in picks] if math.prod(map(len, picks)) == 1 else None


def _chunk_of(chunks: Chunks, cell: list[int]) -> tuple[list[int], list[int]]:
    """The grid coordinates of the cell's chunk, and the cell's index in it."""
    return list(map(operator.floordiv, cell, chunks.shape)), list(map(operator.mod, cell, chunks.shape))


def _lone_entry(reader: BlockReader, block: Block) -> tuple[int, int] | None:
    """The offset and size of a block's only chunk, if it went through every filter."""
    if block.chunk_count > 1:
        return None
    entry = reader.chunks.sound_entry(reader.index, [int(numbers[0]) for numbers in block.chunks])
    # One of full size may be an edge chunk that was left unfiltered: see `loading.maybe_unfiltered`.
    return None if entry is None or entry[1] == reader.chunks.nbytes else entry


def _stored_bytes(chunks: Chunks, entry: tuple[int, int]) -> memoryview | None:
    """None if the file has become shorter."""
    offset, size = entry
    stored = np.empty(size, np.uint8).data
    return stored if chunks.source.read_into(chunks.version, [offset], [stored]) == [size] else None


def _decode_lone(chunks: Chunks, block: Block, stored: memoryview, rows: np.ndarray | None) -> Decoded:
    rows = np.empty((1, chunks.nbytes), np.uint8) if rows is None else rows
    damage = pipeline.decode_chunks(chunks.storage.filters, [stored], [0], rows)
    values = np.ndarray(chunks.shape, chunks.dtype, rows)
    decoded = assemble(chunks.grid, block, values[None], np.zeros(1, bool), damage) if damage else Decoded(values)
    decoded.values.flags.writeable = False
    return decoded
