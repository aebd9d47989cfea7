"""Reads the version 1 B-tree that indexes the chunks of netCDF-4 and of most HDF5 (File Format Specification, III.A.1).

h5py makes a Python object of each chunk, and libhdf5 visits every node to find one. Here a node is an array, a level
is one read, and a few chunks cost only the paths to them. Whatever is unusual or damaged is left to libhdf5.
"""

import functools
import struct
from collections.abc import Iterator

import numpy as np

from explorer import limits
from explorer.store.chunk_index import ChunkIndex, chunk_grid
from explorer.store.hdf5 import headers
from explorer.store.hdf5.headers import UnusualError
from explorer.store.model import Storage
from explorer.store.source import Source, Version, read_bytes

_CHUNKED_BY_TREE = b"\x03\x02"
"""The version and class of such a layout message (IV.A.2.i)."""
_MOST_ENTRIES = 64
"""Unless the writer asked for larger nodes."""
_NODES_AT_ONCE = 1024


def read_index(
    source: Source, version: Version, header: int, storage: Storage, coords: np.ndarray | None
) -> ChunkIndex:
    """At least the written chunks among `coords`, or all of them. `header` is the dataset's address."""
    assert storage.chunks
    found = headers.messages(functools.partial(read_bytes, source, version), header)
    layout = next((message for kind, _, _, message in found if kind == headers.LAYOUT), b"")
    rank = len(storage.chunks)
    # The last side is the size of an element.
    if layout[:3] != _CHUNKED_BY_TREE + bytes([rank + 1]) or len(layout) < 11 + 4 * rank:
        raise UnusualError
    root, *sides = struct.unpack_from(f"<Q{rank}I", layout, 3)
    if tuple(sides) != storage.chunks:
        raise UnusualError
    shape = np.array(sides, np.uint64)
    wanted = None if coords is None else _sortable(coords.astype(np.uint64) * shape)
    parts = [np.empty((0, rank + 3), np.int64)]
    for entries in () if layout[3:11] == headers.UNDEFINED else _leaves(source, version, root, rank, wanted):
        rows = np.empty((len(entries), rank + 3), np.uint64)
        rows[:, :rank], misplaced = np.divmod(entries["origin"], shape)
        rows[:, -3], rows[:, -2], rows[:, -1] = entries["address"], entries["size"], entries["skipped"]
        if misplaced.any() or entries["byte"].any() or rows.max(initial=0) > limits.CELLS:
            raise UnusualError
        parts.append(rows.view(np.int64))
    return ChunkIndex.from_rows(chunk_grid(storage.shape, storage.chunks), np.concatenate(parts))


def _leaves(source: Source, version: Version, root: int, rank: int, wanted: np.ndarray | None) -> Iterator[np.ndarray]:
    addresses, level = [root], None
    while addresses:
        if len(set(addresses)) < len(addresses) or max(addresses) >= version.size:
            raise UnusualError
        children = []
        for first in range(0, len(addresses), _NODES_AT_ONCE):
            level, entries = _nodes(source, version, addresses[first : first + _NODES_AT_ONCE], rank, level)
            if level:
                children.append(entries)
            else:
                yield entries
        if not level:
            return
        addresses, level = _leading_to(wanted, np.concatenate(children)), level - 1


def _nodes(source: Source, version: Version, at: list[int], rank: int, level: int | None) -> tuple[int, np.ndarray]:
    """The level that these nodes share, and all their entries."""
    entry = _entry_type(rank)
    buffers = [bytearray(24 + _MOST_ENTRIES * entry.itemsize) for _ in at]
    parts = []
    for node, size in zip(buffers, source.read_into(version, at, buffers), strict=True):
        signature, own_level, count = struct.unpack_from("<5sBH", node)
        level, end = own_level if level is None else level, 24 + count * entry.itemsize
        if signature != b"TREE\x01" or own_level != level or end > size or (level and not count):
            raise UnusualError
        parts.append(node[24:end])
    assert level is not None
    return level, np.frombuffer(b"".join(parts), entry)


def _leading_to(wanted: np.ndarray | None, entries: np.ndarray) -> list[int]:
    """A child holds the chunks from its own key up to the next child's."""
    if wanted is None:
        return entries["address"].tolist()
    keys = _sortable(entries["origin"])
    if (keys[1:] <= keys[:-1]).any():
        raise UnusualError
    return entries["address"][sorted({*np.maximum(keys.searchsorted(wanted, "right") - 1, 0).tolist()})].tolist()


def _sortable(origins: np.ndarray) -> np.ndarray:
    """Strings of big-endian numbers sort as the tree does."""
    return np.ascontiguousarray(origins, ">u8").view(f"S{8 * origins.shape[1]}")[:, 0]


@functools.cache
def _entry_type(rank: int) -> np.dtype:
    return np.dtype(
        [("size", "<u4"), ("skipped", "<u4"), ("origin", "<u8", (rank,)), ("byte", "<u8"), ("address", "<u8")]
    )
