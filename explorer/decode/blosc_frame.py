"""Borrows Blosc's SIMD byte and bit transposes, by wrapping HDF5's bytes in a Blosc 1 frame.

HDF5's shuffle and bitshuffle filters do what Blosc's do. imagecodecs has Blosc with SIMD on every
platform, where its own bitshuffle is scalar and the dedicated packages lack wheels. The layout is that
of c-blosc's README_CHUNK_FORMAT: a header, each block's offset, then each block behind its length.
"""

import struct

import imagecodecs
import numpy as np

from explorer.decode import buffers

BYTE_SHUFFLE, BIT_SHUFFLE = 0x01, 0x04
MOST_BYTES = 2**29
_UNSPLIT_LZ4 = 0x30
_HEADER = struct.Struct("<BBBBIII")


class BloscFrame:
    """The caller fills `body`. A block whose length equals its decoded size counts as not compressed."""

    def __init__(self, blocks: int, body_bytes: int) -> None:
        self._body_start = _HEADER.size + 4 * blocks
        self._frame = buffers.empty(self._body_start + body_bytes)
        self.body = self._frame[self._body_start :]

    def decode(self, starts: np.ndarray, shuffle: int, itemsize: int, block_bytes: int, out: np.ndarray) -> None:
        flags = _UNSPLIT_LZ4 | shuffle
        _HEADER.pack_into(self._frame.data, 0, 2, 1, flags, itemsize, out.size, block_bytes, self._frame.size)
        self._frame[_HEADER.size : self._body_start].view("<i4")[:] = starts + self._body_start
        imagecodecs.blosc_decode(self._frame, numthreads=1, out=out)
