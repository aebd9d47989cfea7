"""The filters of HDF5 and Zarr that we undo ourselves, keyed by filter id. Each releases the GIL."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from explorer.decode.kernels import calls
from explorer.decode.threads import in_order, spare_threads
from explorer.store.filter_ids import (
    BITSHUFFLE,
    BLOSC,
    CRC32C,
    DEFLATE,
    FLETCHER32,
    GZIP,
    LZF,
    SHUFFLE,
    SIZED_LZ4,
    ZSTD,
)

_SHARE_BYTES = 2**21
"""A chunk is split among threads only if each gets this much of it."""
_BITSHUFFLE_LZ4 = 2
CPU_ONLY = (LZF, BLOSC, GZIP, CRC32C, SIZED_LZ4)
BYTE_SHUFFLE, _BIT_SHUFFLE, _UNSPLIT_LZ4 = 0x01, 0x04, 0x30
"""Flags in a Blosc frame's header."""
MOST_FRAME_BYTES = 2**29
_BLOSC_HEADER = struct.Struct("<BBBBIII")
Options = tuple[int, ...]


class CodecError(Exception):
    """The stored bytes are not what the filter wrote."""


@dataclass(frozen=True)
class Codec:
    undo: Callable[[Any, Options, Any], Any]
    """Takes stored bytes, options and a buffer. Returns what the filter was given, in the buffer if it fits."""
    growth: int | None = None
    """The bytes that the filter adds; None for a compressor."""
    accepts: Callable[[Options, int], bool] = lambda options, size: True


class BloscFrame:
    """Wraps HDF5's bytes in a Blosc 1 frame, to use Blosc's SIMD byte and bit transposes on them.

    HDF5's shuffle and bitshuffle filters do what Blosc's do. imagecodecs has Blosc with SIMD on every platform,
    whereas its own bitshuffle is scalar and the dedicated packages lack wheels. The layout is that of c-blosc's
    README_CHUNK_FORMAT: a header, each block's offset, then each block behind its length. The caller fills `body`.
    A block whose length equals its decoded size counts as not compressed.
    """

    def __init__(self, blocks: int, body_bytes: int) -> None:
        self._body_start = _BLOSC_HEADER.size + 4 * blocks
        self._frame = np.empty(self._body_start + body_bytes, np.uint8)
        self.body = self._frame[self._body_start :]

    def decode(self, starts: np.ndarray, shuffle: int, itemsize: int, block_bytes: int, out: np.ndarray) -> None:
        flags = _UNSPLIT_LZ4 | shuffle
        _BLOSC_HEADER.pack_into(self._frame.data, 0, 2, 1, flags, itemsize, out.size, block_bytes, self._frame.size)
        self._frame[_BLOSC_HEADER.size : self._body_start].view("<i4")[:] = starts + self._body_start
        imagecodecs.blosc_decode(self._frame, numthreads=1, out=out)


def _inflate(data: Any, options: Options, out: np.ndarray) -> Any:
    # In its zlib form, libdeflate verifies the Adler-32 checksum.
    return imagecodecs.deflate_decode(data, out=out)


def _gunzip(data: Any, options: Options, out: np.ndarray) -> Any:
    return imagecodecs.gzip_decode(data, out=out)


def _unlz4(data: Any, options: Options, out: np.ndarray) -> Any:
    return imagecodecs.lz4_decode(memoryview(data)[4:], out=out)


def _unzstd(data: Any, options: Options, out: np.ndarray) -> Any:
    return imagecodecs.zstd_decode(data, out=out)


def _unlzf(data: Any, options: Options, out: np.ndarray) -> Any:
    return imagecodecs.lzf_decode(data, out=out)


def _unblosc(data: Any, options: Options, out: np.ndarray) -> Any:
    # Blosc keeps within the sizes that its header states, so it is those that must be checked.
    size, _, stored_size = struct.unpack_from("<4xIII", data)
    if size != out.size or stored_size > len(data):
        raise CodecError("its Blosc header is wrong")
    return imagecodecs.blosc_decode(data, numthreads=1, out=out)


def unshuffle(data: Any, options: Options, out: np.ndarray | None) -> np.ndarray:
    planes = np.frombuffer(data, np.uint8)
    out = out if out is not None and out.size == planes.size else np.empty_like(planes)
    width = options[0]
    whole = planes.size - planes.size % width
    for byte, plane in enumerate(planes[:whole].reshape(width, -1)):
        out[byte:whole:width] = plane
    out[whole:] = planes[whole:]
    return out


def matches_fletcher32(stored: int, computed: int) -> bool:
    # Before release 1.6.3, libhdf5 swapped the bytes of each half on little-endian machines.
    return stored in (computed, (computed & 0x00FF00FF) << 8 | (computed >> 8) & 0x00FF00FF)


def _check_fletcher32(data: Any, options: Options, out: np.ndarray | None) -> Any:
    view = memoryview(data)
    if len(view) < 4 or not matches_fletcher32(
        int.from_bytes(view[-4:], "little"), imagecodecs.h5checksum_fletcher32(view[:-4])
    ):
        raise CodecError("its Fletcher-32 checksum does not match")
    return _without_checksum(view, out)


def crc32c(data: Any) -> bytes:
    import google_crc32c  # It comes with zarr.

    return int(google_crc32c.value(bytes(data))).to_bytes(4, "little")


def _check_crc32c(data: Any, options: Options, out: np.ndarray | None) -> Any:
    view = memoryview(data)
    if crc32c(view[:-4]) != bytes(view[-4:]):
        raise CodecError("its CRC-32C checksum does not match")
    return _without_checksum(view, out)


def _without_checksum(view: memoryview, out: np.ndarray | None) -> Any:
    if out is None or out.size != len(view) - 4:
        return view[:-4]
    out[:] = view[:-4]
    return out


def bitshuffle_blocks(data: Any, size: int, itemsize: int) -> tuple[np.ndarray, np.ndarray, int, np.ndarray]:
    """Walks a bitshuffle-LZ4 chunk of `size` decoded bytes.

    After a 12-byte header come blocks, each behind a big-endian length, then the last elements that do
    not make a group of eight, as they are. Any bytes after those are ignored, as the HDF5 plugin ignores them.
    Returns where each length is, the lengths, the decoded size of a full block, and the bytes of that tail.
    """
    stated, block_bytes = struct.unpack_from(">QI", data)
    if stated != size or not block_bytes or block_bytes % (8 * itemsize):
        raise CodecError("its bitshuffle header is wrong")
    tail = size % (8 * itemsize)
    count = -(-(size - tail) // block_bytes)
    if 4 * count > len(data):
        raise CodecError("it is too short for its bitshuffle blocks")
    if (edges := calls.walk_blocks(np.frombuffer(data, np.uint8), 12, count)) is None:
        length_at, positions = struct.Struct(">I").unpack_from, [position := 12]
        for _ in range(count):
            positions.append(position := position + 4 + length_at(data, position)[0])
        edges = np.array(positions)
    if edges[-1] + tail > len(data):
        raise CodecError("its bitshuffle blocks do not add up to its length")
    return edges[:-1], np.diff(edges) - 4, block_bytes, np.frombuffer(data, np.uint8)[edges[-1] : edges[-1] + tail]


def unbitshuffle(data: Any, options: Options, out: np.ndarray, wanted: range | None = None) -> np.ndarray:
    """Blocks are independent, so with `wanted` it fills only those that hold these bytes of `out`."""
    stored, itemsize = np.frombuffer(data, np.uint8), options[2]
    starts, lengths, block_bytes, tail = bitshuffle_blocks(data, out.size, itemsize)
    body = out[: out.size - tail.size]
    out[body.size :] = tail
    if wanted:
        first, stop = wanted.start // block_bytes, -(-wanted.stop // block_bytes)
        starts, lengths, body = starts[first:stop], lengths[first:stop], body[first * block_bytes : stop * block_bytes]
    share = -(-len(starts) // max(1, min(spare_threads(), body.size // _SHARE_BYTES)))

    def undo(first: int) -> None:
        some, part = slice(first, first + share), body[first * block_bytes : (first + share) * block_bytes]
        if not calls.unbitshuffle(stored, starts[some] + 4, lengths[some], block_bytes, itemsize, part):
            _unbitshuffle_in_blosc(stored, starts[some], lengths[some], block_bytes, itemsize, part)

    if body.size:
        list(in_order(undo, range(0, len(starts), share)))
    return out


def _unbitshuffle_in_blosc(
    stored: np.ndarray, starts: np.ndarray, lengths: np.ndarray, block_bytes: int, itemsize: int, out: np.ndarray
) -> None:
    stored, starts = stored[starts[0] : starts[-1] + 4 + lengths[-1]], starts - starts[0]
    frame = BloscFrame(len(starts), stored.size)
    frame.body[:] = stored
    frame.body[starts[:, None] + np.arange(4)] = lengths.astype("<i4").view(np.uint8).reshape(-1, 4)
    sizes = np.minimum(block_bytes, out.size - block_bytes * np.arange(len(starts)))
    for start, size in zip(starts[lengths == sizes] + 4, sizes[lengths == sizes], strict=True):
        # LZ4 happened to save nothing, and Blosc would take the block for one that is not compressed.
        if len(imagecodecs.lz4_decode(stored[start : start + size], out=frame.body[start : start + size])) != size:
            raise CodecError("an LZ4 block is too short")
    frame.decode(starts, _BIT_SHUFFLE, itemsize, min(block_bytes, out.size), out)


def _is_bitshuffle_lz4(options: Options, size: int) -> bool:
    if len(options) < 5:
        return False
    itemsize, compressor = options[2], options[4]
    return compressor == _BITSHUFFLE_LZ4 and 0 < itemsize < 256 and not size % itemsize and size < MOST_FRAME_BYTES


CODECS = {
    DEFLATE: Codec(_inflate),
    SHUFFLE: Codec(unshuffle, growth=0, accepts=lambda options, size: bool(options and options[0])),
    FLETCHER32: Codec(_check_fletcher32, growth=4),
    ZSTD: Codec(_unzstd),
    GZIP: Codec(_gunzip),
    SIZED_LZ4: Codec(_unlz4),
    CRC32C: Codec(_check_crc32c, growth=4),
    LZF: Codec(_unlzf),
    BLOSC: Codec(_unblosc),
    BITSHUFFLE: Codec(unbitshuffle, accepts=_is_bitshuffle_lz4),
}
