"""Small reads without a plan, which would take longer than the read. Scripts ask for them in loops."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.plan import BLOCK_BYTES
from explorer.decode.selection import Pick
from explorer.decode.unchunked import read_picked


def stored_cells(chunks: Chunks, picks: Sequence[Pick]) -> np.ndarray | None:
    """A new array. None if they are not at hand, or if anything about them is unusual."""
    shape = tuple(map(len, picks))
    size = math.prod(shape)
    if chunks.info.problem or chunks.grid.padded or chunks.storage.layout == "memory" or chunks.dtype.hasobject:
        return None
    if size == 1:
        cell = [int(pick[0]) for pick in picks]
        return _plain_cell(chunks, cell) if chunks.cheap else _cached_cell(chunks, cell)
    if not (chunks.unchunked and 0 < size * chunks.dtype.itemsize <= BLOCK_BYTES):
        return None
    values = read_picked(chunks, picks, 2 * BLOCK_BYTES, np.empty(shape, chunks.dtype))
    return None if values is None else np.ascontiguousarray(values)


def _cached_cell(chunks: Chunks, cell: list[int]) -> np.ndarray | None:
    numbers, inside = _in_grid(chunks, cell)
    found = cache.get((chunks.identity, tuple([range(number, number + 1) for number in numbers])))
    if not found or found.damage:
        return None
    return found.values[(*[slice(at, at + 1) for at in inside], ...)].copy()


def _plain_cell(chunks: Chunks, cell: list[int]) -> np.ndarray | None:
    offset, data = _offset_of(chunks, cell), bytearray(chunks.dtype.itemsize)
    if offset is None or chunks.source.read_into(chunks.version, [offset], [data]) != [len(data)]:
        return None
    return np.ndarray((1,) * len(cell), chunks.dtype, data)


def _offset_of(chunks: Chunks, cell: list[int]) -> int | None:
    if chunks.unchunked:
        return (chunks.storage.offset or 0) + sum(map(operator.mul, cell, chunks.strides))
    (numbers, inside), index = _in_grid(chunks, cell), cache.get(("index", chunks.identity))
    start, size, _ = (index and index.find(numbers)) or (0, 0, 0)
    if size != chunks.nbytes or start + size > chunks.version.size:
        return None
    return start + int(np.ravel_multi_index(inside, chunks.shape)) * chunks.dtype.itemsize


def _in_grid(chunks: Chunks, cell: list[int]) -> tuple[list[int], list[int]]:
    """The cell's chunk, and its place in that."""
    return list(map(operator.floordiv, cell, chunks.shape)), list(map(operator.mod, cell, chunks.shape))
