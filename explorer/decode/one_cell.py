"""One cell without a plan, which would take far longer than the read. Scripts ask for them in loops."""

from collections.abc import Sequence

import numpy as np

from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.unchunked import is_unchunked


def stored_cell(chunks: Chunks, cell: Sequence[int]) -> np.ndarray | None:
    """With every axis of length 1. None if it is not at hand, or if anything about it is unusual."""
    if chunks.info.problem or chunks.grid.padded or chunks.storage.layout == "memory":
        return None
    numbers = [at // side for at, side in zip(cell, chunks.shape, strict=True)]
    inside = [at % side for at, side in zip(cell, chunks.shape, strict=True)]
    if not chunks.cheap:
        found = cache.get((chunks.identity, tuple([range(number, number + 1) for number in numbers])))
        return None if found is None or found.damage else found.values[(*[slice(at, at + 1) for at in inside], ...)]
    if is_unchunked(chunks):
        offset = (chunks.storage.offset or 0) + sum(map(int.__mul__, cell, chunks.strides))
    elif chunks.storage.chunks and (index := cache.get(("index", chunks.identity))) is not None:
        start, size, _ = index.find(numbers) or (0, 0, 0)
        if size != chunks.nbytes or start + chunks.nbytes > chunks.version.size:
            return None
        offset = start + int(np.ravel_multi_index(inside, chunks.shape)) * chunks.dtype.itemsize
    else:
        return None
    data = bytearray(chunks.dtype.itemsize)
    if chunks.source.read_into(chunks.version, [offset], [data]) != [len(data)]:
        return None
    return np.ndarray((1,) * len(cell), chunks.dtype, data)
