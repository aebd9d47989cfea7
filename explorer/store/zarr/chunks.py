"""Where the chunks of one array are: each in an object of its own, or many in a shard."""

import contextlib
import itertools
import math
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

import google_crc32c
import numpy as np
from cachetools import LRUCache

from explorer import limits, locks
from explorer.errors import ExplorerError
from explorer.store.chunk_index import UNWRITTEN, ChunkIndex, Locations, chunk_grid, flatten
from explorer.store.objects import FROM_CACHE, Objects
from explorer.store.source import Version
from explorer.store.zarr.metadata import ArrayMetadata

DAMAGED = -1
"""The size of a chunk whose shard has a damaged index."""
_ABSENT = 2**64 - 1
_FEW_OBJECTS, _MOST_REQUESTS = 256, 20_000
_SAMPLED = _SMALL_ARRAY = 64
_INDEX_CACHE_BYTES = 2**24


class ChunkObjects:
    """The `KeyedChunks` of one array. Its objects lie one after another, each at the start of an equal span."""

    path: str | None = None

    def __init__(
        self, name: str, objects: Objects, folder: str, metadata: ArrayMetadata, described_by: list[str], is_axis: bool
    ) -> None:
        """`described_by` are the keys of its metadata. `is_axis` says that it is a dimension's coordinate."""
        self.name, self.slow, self.concurrency = name, objects.slow, objects.concurrency
        self._objects, self._folder, self._metadata, self._described_by = objects, folder, metadata, described_by
        self._sharding, self.is_sharded = metadata.sharding, bool(metadata.sharding)
        self.counts = self._sharding.counts if self._sharding else (1,) * len(metadata.shape)
        """The chunks in one object along each axis."""
        self._chunk_grid = chunk_grid(metadata.shape, metadata.chunks)
        self._grid = chunk_grid(self._chunk_grid, self.counts)
        self._object_count = math.prod(self._grid)
        self._span = limits.CELLS // max(1, self._object_count)
        chunk_bytes = math.prod(metadata.chunks) * metadata.dtype.itemsize
        self._most_bytes = 2 * chunk_bytes + 2**16
        if self._span < 2 * self._most_bytes * math.prod(self.counts):
            raise ExplorerError("it is impossibly large")
        self._version = Version(limits.CELLS, None)
        self._indexes: LRUCache[int, np.ndarray] = LRUCache(_INDEX_CACHE_BYTES, lambda index: index.nbytes)
        self._used: dict[int, str] = {}
        """The key of each object that has been looked up, by its position."""
        # Any small array may hold positions, bounds or a mesh.
        self._may_be_coordinate = is_axis or (len(self._grid) <= 3 and self._object_count <= _SMALL_ARRAY)

    def version(self, since: float | None = None) -> Version:
        return self._version

    @property
    def is_quick_to_list(self) -> bool:
        return self._object_count <= _FEW_OBJECTS or not self.concurrency

    def locate(self, coords: np.ndarray, to_read: bool = True) -> Locations:
        offsets, sizes = np.full(len(coords), UNWRITTEN), np.zeros(len(coords), np.int64)
        rows = np.flatnonzero((coords < self._chunk_grid).all(axis=1))
        positions = self._positions(coords[rows])
        if self._sharding:
            inside = flatten(coords[rows] % self.counts, self.counts)
            order = np.argsort(positions, kind="stable")
            shards, firsts = np.unique(positions[order], return_index=True)
            parts = np.split(order, firsts[1:]) if len(order) else []
            for position, index, part in zip(shards.tolist(), self._shard_indexes(shards.tolist()), parts, strict=True):
                if index is not None:
                    starts, sizes[rows[part]] = index[inside[part]].T
                    offsets[rows[part]] = np.where(starts < 0, UNWRITTEN, position * self._span + starts)
        else:
            found = self._objects.sizes(self._keys(positions.tolist()), self._most_bytes if to_read else 0)
            known = np.array([-1 if size is None else size for size in found], np.int64)
            offsets[rows], sizes[rows] = np.where(known < 0, UNWRITTEN, positions * self._span), np.maximum(known, 0)
        return Locations(offsets, sizes, np.zeros(len(coords), np.int64))

    def find(self, coord: Sequence[int]) -> tuple[int, int, int] | None:
        position = inside = 0
        for number, count, length in zip(coord, self.counts, self._grid, strict=True):
            position, inside = position * length + number // count, inside * count + number % count
        if not self._sharding:
            (size,) = self._objects.sizes(self._keys([position]), self._most_bytes)
            return None if size is None else (position * self._span, size, 0)
        (index,) = self._shard_indexes([position])
        start, length = (-1, 0) if index is None else index[inside].tolist()
        return None if start < 0 else (position * self._span + start, length, 0)

    def index(self, coords: np.ndarray | None) -> ChunkIndex:
        """The written chunks among `coords`, or all of them."""
        rank = len(self._grid)
        rows = [np.empty((0, rank + 3), np.int64)]
        for batch in self._candidates() if coords is None else [coords]:
            where = self.locate(batch, to_read=False)
            rows.append(np.c_[batch, where.offsets, where.sizes, where.filter_masks][where.offsets != UNWRITTEN])
        return ChunkIndex.from_rows(self._chunk_grid, np.concatenate(rows))

    def stored_bytes(self) -> int:
        """An estimate from a sample of the objects, unless they are quick to list."""
        if self.is_quick_to_list:
            return sum(size or 0 for size in self._objects.sizes(self._keys(self._listed().tolist())))
        sample = random.Random(0).sample(range(self._object_count), _SAMPLED)
        return sum(size or 0 for size in self._objects.sizes(self._keys(sample))) * self._object_count // _SAMPLED

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        places = [divmod(offset, self._span) for offset in offsets]
        keys = self._keys([position for position, _ in places])
        return self._objects.read(list(zip(keys, (start for _, start in places), buffers, strict=True)))

    def confirm(self, coords: np.ndarray) -> None:
        self._objects.confirm(self._keys(list(set(self._positions(coords).tolist()))))

    def verify(self, since: float) -> None:
        used = self._objects.seen_in(self._folder) if since == FROM_CACHE else []
        # Asking a server about many takes too long. The watch gets to them in turn.
        self._objects.confirm([*self._described_by, *(used[-_FEW_OBJECTS:] if self.concurrency else used)])

    def place_of(self, offset: int) -> tuple[str, int]:
        position, start = divmod(offset, self._span)
        return self._keys([position])[0], start

    def _positions(self, coords: np.ndarray) -> np.ndarray:
        return flatten(coords // self.counts, self._grid) if self._grid else np.zeros(len(coords), np.int64)

    def _keys(self, positions: list[int]) -> list[str]:
        for position in positions:
            if position not in self._used:
                coord, rest = [], position
                for length in reversed(self._grid):
                    rest, number = divmod(rest, length)
                    coord.append(number)
                self._used[position] = self._folder + self._metadata.key_of(tuple(coord[::-1]))
                if self._may_be_coordinate:
                    self._objects.describes_others([self._used[position]])
        return [self._used[position] for position in positions]

    def _shard_indexes(self, positions: list[int]) -> list[np.ndarray | None]:
        """For each chunk of each shard, its start and size. The start of one that was never written is -1."""
        assert self._sharding
        with locks.bookkeeping:
            found = {position: self._indexes.get(position) for position in positions}
        # Reading a chunk confirms its shard, but nothing is read for a chunk that the shard lacks.
        self._objects.confirm(self._keys([at for at, index in found.items() if index is not None and index.min() < 0]))
        wanted = [position for position, index in found.items() if index is None]
        sizes = zip(wanted, self._objects.sizes(self._keys(wanted)), strict=True)
        present, length = {position: size for position, size in sizes if size is not None}, self._sharding.index_bytes
        reads = [
            (key, 0 if self._sharding.index_at_start else max(0, size - length), bytearray(min(size, length)))
            for key, size in zip(self._keys(list(present)), present.values(), strict=True)
        ]
        for (position, size), (_, _, data), count in zip(
            present.items(), reads, self._objects.read(reads), strict=True
        ):
            found[position] = index = self._checked(bytes(data[:count]), size)
            with locks.bookkeeping, contextlib.suppress(ValueError):  # One index can be larger than the cache.
                self._indexes[position] = index
        return list(found.values())

    def _checked(self, data: bytes, shard_bytes: int) -> np.ndarray:
        assert self._sharding
        count = math.prod(self.counts)
        if len(data) != self._sharding.index_bytes or (
            self._sharding.has_checksum and google_crc32c.value(data[:-4]) != int.from_bytes(data[-4:], "little")
        ):
            return np.broadcast_to(np.array([0, DAMAGED]), (count, 2))
        stored = np.frombuffer(data, "<u8", 2 * count).reshape(count, 2)
        index = stored.astype(np.int64)
        index[(stored > shard_bytes).any(axis=1) | (stored.sum(axis=1) > shard_bytes)] = 0, DAMAGED
        index[(stored == _ABSENT).all(axis=1)] = -1, 0
        return index

    def _candidates(self) -> Iterator[np.ndarray]:
        """The coordinates of the chunks in the objects that may exist, in batches."""
        listed, rank = self._listed(), len(self._grid)
        inside = np.indices(self.counts).reshape(rank, -1).T
        step = max(1, 2**16 // len(inside))
        for start in range(0, len(listed), step):
            firsts = np.stack(np.unravel_index(listed[start : start + step], self._grid), axis=1) * self.counts
            yield (firsts[:, None] + inside).reshape(-1, rank)

    def _listed(self) -> np.ndarray:
        """The positions of the objects that may exist."""
        if self._object_count <= _FEW_OBJECTS:
            return np.arange(self._object_count)
        if self.concurrency and self._object_count > _MOST_REQUESTS:
            raise ExplorerError(
                f"{self.name}: listing its chunks would ask the server about {self._object_count:,} objects, which is "
                f"over the limit of {_MOST_REQUESTS:,}; download the store, or rewrite it to a local one"
            )
        if self.concurrency:
            return np.arange(self._object_count)
        first = self._metadata.key_of((0,) * len(self._grid))
        pattern = re.compile(re.escape(first).replace("0", "(0|[1-9][0-9]{0,17})"))
        keys = [""]
        for _ in first.split("/"):
            keys = [f"{key}{name}/" for key in keys for name in self._objects.members(self._folder + key) or ()]
        matches = filter(None, (pattern.fullmatch(key[:-1]) for key in keys))
        numbers = itertools.chain.from_iterable(map(int, each.groups()) for each in matches)
        coords = np.fromiter(numbers, np.int64).reshape(-1, len(self._grid))
        return np.sort(flatten(coords[(coords < self._grid).all(axis=1)], self._grid))
