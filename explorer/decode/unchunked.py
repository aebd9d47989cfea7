"""Reads the picked cells of contiguous data and netCDF-3 records straight from their offsets in the file."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from explorer.decode.chunks import Chunks
from explorer.decode.selection import Pick, as_array, outer_index

_READ_BYTES = 2**14
"""One more call to read costs about as much as reading this many more bytes."""


def read_picked(chunks: Chunks, picks: Sequence[Pick], most_bytes: int, into: np.ndarray | None) -> np.ndarray | None:
    """The cells, in `into` if they can be read straight there.

    None if the file is too short, or if they are so scattered that it would cost over `most_bytes`.
    """
    strides, itemsize, lengths = chunks.strides, chunks.dtype.itemsize, [len(pick) for pick in picks]
    firsts, extents = [int(pick[0]) for pick in picks], [int(pick[-1] - pick[0]) + 1 for pick in picks]
    # Each index of the axes before `split` gets one read, from the first to the last picked cell of the others.
    spans = [itemsize]
    for extent, stride in zip(reversed(extents), reversed(strides), strict=True):
        spans.insert(0, spans[0] + (extent - 1) * stride)
    cost, split = min((math.prod(lengths[:axis]) * (span + _READ_BYTES), axis) for axis, span in enumerate(spans))
    start = (chunks.storage.offset or 0) + sum(first * stride for first, stride in zip(firsts, strides, strict=True))
    if cost > most_bytes + _READ_BYTES or start + spans[0] > chunks.version.size:
        return None
    steps = ((as_array(picks[axis]) - firsts[axis]) * strides[axis] for axis in range(split))
    offsets, span = functools.reduce(np.add.outer, steps, np.array(start)).ravel().tolist(), spans[split]
    if into is not None and not (into.flags.c_contiguous and into.nbytes == span * len(offsets)):
        into = None
    runs = np.empty(len(offsets) * span, np.uint8) if into is None else into.reshape(-1).view(np.uint8)
    view = runs.data
    buffers = [view[at : at + span] for at in range(0, runs.size, span)]
    if sum(chunks.source.read_into(chunks.version, offsets, buffers)) < runs.size:
        return None
    if into is not None:
        return into
    outer = [span * math.prod(lengths[axis + 1 : split]) for axis in range(split)]
    around = np.ndarray(lengths[:split] + extents[split:], chunks.dtype, view, strides=outer + strides[split:])
    inner = (slice(None, None, pick.step) if isinstance(pick, range) else pick - pick[0] for pick in picks[split:])
    return outer_index(around, (*[slice(None)] * split, *inner))
