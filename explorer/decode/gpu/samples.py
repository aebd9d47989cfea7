"""Chunks that are filtered here, so that a card can be checked and timed without a file."""

import struct
from collections.abc import Sequence
from typing import Any, cast

import imagecodecs
import numpy as np

from explorer.decode.chunks import Chunks
from explorer.decode.codecs import BITSHUFFLE, DEFLATE, FLETCHER32, SHUFFLE, ZSTD
from explorer.store.chunk_index import ChunkIndex
from explorer.store.file import Snapshot
from explorer.store.listing import Listing
from explorer.store.memory import MemorySource
from explorer.store.model import Dimension, Filter, Reader, Storage, VariableInfo
from explorer.store.source import Version

_IDS = {"deflate": DEFLATE, "shuffle": SHUFFLE, "fletcher32": FLETCHER32, "zstd": ZSTD, "bitshuffle": BITSHUFFLE}
_BITSHUFFLE_BLOCK_BYTES = 8192


def filters_named(names: tuple[str, ...], itemsize: int) -> tuple[Filter, ...]:
    options = {"shuffle": (itemsize,), "bitshuffle": (0, 4, itemsize, 0, 2), "deflate": (4,)}
    return tuple(Filter(_IDS[name], name, options.get(name, ())) for name in names)


def encode(values: np.ndarray, names: tuple[str, ...]) -> bytes:
    """One chunk, as libhdf5 would store it."""
    data, width = values.tobytes(), values.itemsize
    for name in names:
        if name == "shuffle":
            whole = len(data) - len(data) % width
            data = np.frombuffer(data[:whole], np.uint8).reshape(-1, width).T.tobytes() + data[whole:]
        elif name == "fletcher32":
            data += struct.pack("<I", imagecodecs.h5checksum_fletcher32(data))
        elif name == "bitshuffle":
            data = _bitshuffle(data, width)
        else:
            data = bytes(imagecodecs.deflate_encode(data, 4) if name == "deflate" else imagecodecs.zstd_encode(data))
    return data


def _bitshuffle(data: bytes, width: int) -> bytes:
    body = len(data) - len(data) % (8 * width)
    parts = [struct.pack(">QI", len(data), _BITSHUFFLE_BLOCK_BYTES)]
    for start in range(0, body, _BITSHUFFLE_BLOCK_BYTES):
        block = data[start : min(start + _BITSHUFFLE_BLOCK_BYTES, body)]
        planes = imagecodecs.bitshuffle_encode(block, itemsize=width, blocksize=len(block) // width)
        packed = imagecodecs.lz4_encode(planes)
        parts += [struct.pack(">I", len(packed)), packed]
    return b"".join([*parts, data[body:]])


class _Bytes(MemorySource):
    """Copies without the GIL, as reading a file does."""

    def __init__(self, data: bytes) -> None:
        super().__init__("<sample>")
        self._data = np.frombuffer(data, np.uint8)
        self._version = Version(len(data), self._version.stamp)

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        for offset, buffer in zip(offsets, buffers, strict=True):
            np.frombuffer(buffer, np.uint8)[:] = self._data[offset : offset + len(buffer)]
        return [len(buffer) for buffer in buffers]


class _Indexed(Listing):
    def __init__(self, info: VariableInfo, index: ChunkIndex) -> None:
        super().__init__("<sample>", [info])
        self._index = index

    def chunk_index(self, path: str, coords: np.ndarray | None) -> ChunkIndex:
        return self._index


def sample(rows: np.ndarray, names: tuple[str, ...], repeats: int = 1) -> Chunks:
    """A variable in memory, with a chunk for each row, and all of them `repeats` times."""
    stored = [encode(row, names) for row in rows] * repeats
    sizes, shape = np.array([len(each) for each in stored]), (len(stored), rows.shape[1])
    numbers, zeros = np.arange(len(stored)), np.zeros(len(stored), np.int64)
    index = ChunkIndex.from_rows((len(stored), 1), np.stack([numbers, zeros, sizes.cumsum() - sizes, sizes, zeros], 1))
    info = VariableInfo(
        path="/sample",
        shape=shape,
        dims=(Dimension("chunk"), Dimension("cell")),
        dtype=rows.dtype,
        type_name=rows.dtype.name,
        storage=Storage("chunked", shape, (1, shape[1]), filters_named(names, rows.itemsize), direct=True),
    )
    source = _Bytes(b"".join(stored))
    return Chunks(Snapshot(source, source.version(), cast(Reader, _Indexed(info, index))), info)
