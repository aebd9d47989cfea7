"""Reads the version 1 B-tree that indexes the chunks of netCDF-4 and of most HDF5 (File Format Specification, III.A.1).

h5py makes a Python object of each chunk, and libhdf5 visits every node to find one. Here a node is an array, a level
is one read, and a few chunks cost only the paths to them. Nodes that are unusual are left to libhdf5.
"""

import functools
import math
import struct
from collections.abc import Iterator
from typing import cast

import numpy as np

from explorer import limits
from explorer.store.chunk_index import ChunkIndex, Locations, chunk_grid, flatten
from explorer.store.hdf5 import headers
from explorer.store.hdf5.file_bytes import FileBytes
from explorer.store.hdf5.headers import UnusualError
from explorer.store.model import Storage
from explorer.store.source import Source, Version, read_bytes

_MOST_ENTRIES = 64
"""A node has at most this many, unless the writer asked for larger nodes."""
_NODES_AT_ONCE, _MOST_LOST_CHUNKS = 1024, 2**20


class DamagedIndexError(Exception):
    """The index is too damaged to tell which chunks are lost."""


def read_index(
    source: Source, version: Version, header: int, storage: Storage, coords: np.ndarray | None
) -> ChunkIndex:
    """All the written chunks, or at least the sound ones among `coords`. `header` is the dataset's address."""
    assert storage.chunks
    found = headers.messages(functools.partial(read_bytes, source, version), header)
    layout = next((message for kind, _, _, message in found if kind == headers.LAYOUT), b"")
    rank = len(storage.chunks)
    # The last side is the size of an element.
    if layout[:3] != headers.CHUNKED_BY_TREE + bytes([rank + 1]) or len(layout) < 11 + 4 * rank:
        raise UnusualError
    root, *sides = struct.unpack_from(f"<Q{rank}I", layout, 3)
    if tuple(sides) != storage.chunks:
        raise UnusualError
    shape, grid = np.array(sides, np.uint64), chunk_grid(storage.shape, storage.chunks)
    wanted = None if coords is None else _sortable(coords.astype(np.uint64) * shape)
    leaves = () if layout[3:11] == headers.UNDEFINED else _leaves(source, version, root, rank, wanted)
    rows = np.concatenate([np.empty((0, 4), np.int64), *(_rows(entries, shape, grid) for entries in leaves)])
    if not ((rows[:1, 0] >= 0).all() and (rows[1:, 0] > rows[:-1, 0]).all()):
        rows = _with_damage_marked(rows, math.prod(grid), complete=coords is None)
    positions, *columns = np.ascontiguousarray(rows.T)
    return ChunkIndex(grid, positions, Locations(*columns))


def complete_index(file: FileBytes, root: int, storage: Storage) -> tuple[list[int], list[int]]:
    """The address and size of every chunk, in C order. It is unusual if one is unwritten or has skipped a filter."""
    assert storage.chunks
    origins, found = _all_origins(storage.shape, storage.chunks), []
    for entries in _leaves(cast(Source, file), file.version, root, len(storage.chunks), None):
        found.append(entries)
        if len(found) > len(origins):
            raise UnusualError
    entries = found[0] if len(found) == 1 else np.concatenate(found)
    if entries["origin"].tobytes() != origins.data.tobytes() or any(entries["skipped"].tolist()):
        raise UnusualError
    return entries["address"].tolist(), entries["size"].tolist()


@functools.lru_cache(64)
def _all_origins(shape: tuple[int, ...], chunks: tuple[int, ...]) -> np.ndarray:
    return (np.indices(chunk_grid(shape, chunks)).reshape(len(shape), -1).T * chunks).astype("<u8", order="C")


def _rows(entries: np.ndarray, shape: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """A row for each entry: its position in the grid (-1 if it has none), address, size and filter mask."""
    coords, misplaced = np.divmod(entries["origin"], shape)
    placed = ((coords < np.array(grid, np.uint64)) & (misplaced == 0)).all(axis=1)
    rows = np.empty((len(entries), 4), np.int64)
    rows[:, 0] = np.where(placed, flatten(coords.view(np.int64), grid), -1)
    rows[:, 1] = np.minimum(entries["address"], limits.CELLS)
    rows[:, 2], rows[:, 3] = entries["size"], entries["skipped"]
    return rows


def _with_damage_marked(rows: np.ndarray, total: int, complete: bool) -> np.ndarray:
    """The tree has no checksums, but its keys must rise. libhdf5 would give a misplaced chunk as never written.

    Entries that break the order are dropped. They may have stood for any chunk between their sound neighbours, so
    each of those gets the size zero, which marks it as damaged.
    """
    kept = np.flatnonzero(rows[:, 0] >= 0)
    falls = np.flatnonzero(np.diff(rows[kept, 0]) <= 0)
    kept = np.delete(kept, np.append(falls, falls + 1))
    breaks = np.flatnonzero(np.diff(kept, prepend=-1, append=len(rows)) > 1) if complete else ()
    bounds = np.concatenate([[-1], rows[kept, 0], [total]]).tolist()
    gaps = [range(bounds[at] + 1, bounds[at + 1]) for at in breaks]
    if (np.diff(rows[kept, 0]) <= 0).any() or sum(map(len, gaps)) > _MOST_LOST_CHUNKS:
        raise DamagedIndexError
    lost = np.array([(position, 0, 0, 0) for gap in gaps for position in gap], np.int64).reshape(-1, 4)
    rows = np.concatenate([rows[kept], lost])
    return rows[rows[:, 0].argsort()]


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
        addresses, level = _children_holding(wanted, np.concatenate(children)), level - 1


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


def _children_holding(wanted: np.ndarray | None, entries: np.ndarray) -> list[int]:
    """The addresses of the children that hold the wanted chunks. Each holds those from its key up to the next."""
    if wanted is None:
        return entries["address"].tolist()
    keys = _sortable(entries["origin"])
    if (keys[1:] <= keys[:-1]).any():
        raise UnusualError
    return entries["address"][sorted({*np.maximum(keys.searchsorted(wanted, "right") - 1, 0).tolist()})].tolist()


def _sortable(origins: np.ndarray) -> np.ndarray:
    """Gives each origin as a string of big-endian numbers, since those sort as the tree does."""
    return np.ascontiguousarray(origins, ">u8").view(f"S{8 * origins.shape[1]}")[:, 0]


@functools.cache
def _entry_type(rank: int) -> np.dtype:
    return np.dtype(
        [("size", "<u4"), ("skipped", "<u4"), ("origin", "<u8", (rank,)), ("unused", "<u8"), ("address", "<u8")]
    )
