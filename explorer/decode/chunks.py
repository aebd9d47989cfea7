"""Where a stored variable's chunks are, and how to fetch their bytes.

Contiguous data, netCDF-3 records and whatever only libhdf5 can read get synthetic chunks, so that every
layout can be read in the same way.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer import limits
from explorer.decode import pipeline, queries
from explorer.decode.blocks import Grid, blank
from explorer.decode.cache import cache
from explorer.decode.plan import BLOCK_BYTES, Plan
from explorer.decode.selection import Pick
from explorer.errors import ExplorerError
from explorer.store.chunk_index import UNWRITTEN, ChunkIndex, Locations, chunk_grid
from explorer.store.file import Snapshot
from explorer.store.model import KeyedChunks, VariableInfo
from explorer.store.objects import FROM_CACHE
from explorer.wording import size_text

_ROW_BYTES = 2**14
"""Synthetic chunks are small so that a time series reads little; neighbours merge into one read."""
_GAP_BYTES = 2**12
_MANY_KEYED = 2**15
_FEW_CHUNKS, _SMALL_INDEX = 16, 512
"""Up to 16 chunks are looked up singly, unless the whole index has under 512 and is as quick to list."""
Index = ChunkIndex | KeyedChunks


@dataclass(frozen=True, eq=False)
class StoredBytes:
    """Stored bytes for some chunks: None for one that was never written, or that is in `damage`."""

    data: list[Any]
    damage: dict[int, str]


class Chunks:
    """One variable of one version of a file. `Provider` describes the fields that computed variables have too."""

    def __init__(self, snapshot: Snapshot, info: VariableInfo) -> None:
        self.snapshot, self.info, self.storage = snapshot, info, info.storage
        self.source, self.version = snapshot.bytes_of(info)
        self.keyed = snapshot.keyed_chunks(info.path) if snapshot.keyed_chunks else None
        """Set where the chunks lie in objects of their own, which are looked up as they are read."""
        self.identity = snapshot.identity(info)
        self.snapshots: tuple[Snapshot, ...] = (snapshot,)
        self.label, self.dtype = f"{snapshot.name}: {info.path}", info.dtype
        self.shape = self._chunk_shape()
        self.grid = Grid(self.dtype, self.shape, info.shape, self.storage)
        self.nbytes = self.grid.chunk_bytes
        self.decodable = self.storage.direct and pipeline.can_decode(self.storage.filters, self.nbytes)
        """Whether our own codecs can decode the chunks. Otherwise the file's reader does."""
        self.bypasses_cache = (
            self.storage.layout == "memory"
            or (self.decodable and not self.storage.filters and not self.source.slow)
            or (snapshot.version.is_folder and not self.keyed)
        )
        """Whether the chunks are held already: in memory, in the system's page cache, or by the stores of a series."""
        in_one_piece = self.decodable and self.bypasses_cache and not self.storage.chunks and not self.grid.padded
        self.unchunked = in_one_piece and self.storage.offset is not None and self.storage.offset < self.version.size
        """Whether each cell's offset in the file follows from its index."""
        self.is_queried = queries.is_queried(info)
        """Whether a server is asked for the picked cells alone."""
        self.mutable = self.storage.layout == "memory"
        self.on_card: Any = getattr(snapshot.reader, "on_card", {}).get(info.path) if self.mutable else None
        """The CuPy array, if the variable is one."""

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        """With `skip_unwritten`, a variable that is mostly unwritten gets a sparse plan."""
        if self.info.problem:
            raise ExplorerError(f"{self.label}: {self.info.problem}")
        if self.nbytes > limits.CHUNK_BYTES:
            limit = size_text(limits.CHUNK_BYTES)
            raise ExplorerError(
                f"{self.label}: one chunk decodes to {size_text(self.nbytes)}, over the limit of {limit}"
            )
        plan = Plan(picks, self.shape, self.dtype.itemsize)
        if self.is_queried:
            return queries.in_requests(plan, self.shape, self.dtype.itemsize)
        if skip_unwritten and len(plan) > 64 and self._unwritten_cells_are_alike() and self._is_worth_listing(plan):
            if self.storage.chunks and 8 * len(self.index()) < plan.chunk_count:
                plan.restrict_to(self.index().coords())
            elif self.storage.layout == "contiguous" and self.storage.offset is None:
                plan.restrict_to(np.empty((0, len(picks)), np.int64))
        return plan

    def verify(self, since: float) -> None:
        self.snapshot.verify(self.info, since)

    @property
    def is_listable(self) -> bool:
        """Whether the whole index costs less than reading the chunks does."""
        return not self.keyed or self.keyed.is_quick_to_list

    def lookup(self) -> Index:
        """What locates any chunk. A store is asked for just the chunks that are wanted."""
        return self.keyed or self.index()

    def index(self) -> ChunkIndex:
        if self.keyed and ("index", self.identity) in cache:
            self.keyed.verify(FROM_CACHE)
        return cache.get_or_load(("index", self.identity), lambda: self.snapshot.chunk_index(self.info, None))

    def cached_index(self) -> ChunkIndex | None:
        return None if self.keyed else cache.get(("index", self.identity))

    def index_for(self, plan: Plan) -> Index | None:
        """The index, or the part of it that the plan needs. Data that is not chunked has none."""
        if not self.storage.chunks:
            return None
        if self.keyed:
            return self.keyed
        total = math.prod(chunk_grid(self.storage.shape, self.shape))
        if plan.chunk_count > _FEW_CHUNKS or total < _SMALL_INDEX or self.cached_index() is not None:
            return self.index()
        coords = plan.touched_chunks()
        key = ("index", self.identity, coords.tobytes())
        some = cache.get_or_load(key, lambda: self.snapshot.chunk_index(self.info, coords))
        # Only the whole index tells a chunk that was never written from one whose entry is damaged.
        return some if all(map(some.find, coords.tolist())) else self.index()

    def locate(self, coords: np.ndarray, index: Index | None) -> Locations:
        if index is not None:
            return index.locate(coords)
        origins, nothing = self.origins(coords), np.zeros(len(coords), np.int64)
        extents = np.clip(np.array(self.storage.shape, np.int64) - origins, 0, self.shape)
        sizes = extents.prod(axis=1, dtype=np.int64) * self.dtype.itemsize
        if self.storage.offset is None:
            never_written = self.storage.layout == "contiguous"
            return Locations(np.where(never_written | (sizes == 0), UNWRITTEN, 0), sizes, nothing)
        offsets = min(self.storage.offset, limits.CELLS) + origins @ np.array(self.strides, np.int64)
        return Locations(np.where(sizes > 0, offsets, UNWRITTEN), sizes, nothing)

    @functools.cached_property
    def strides(self) -> list[int]:
        """The bytes from one index to the next along each axis, for data that is not chunked."""
        strides = [math.prod(self.storage.shape[axis + 1 :]) * self.dtype.itemsize for axis in range(len(self.shape))]
        return [self.storage.record_stride, *strides[1:]] if self.storage.layout == "records" else strides

    def origins(self, coords: np.ndarray) -> np.ndarray:
        """The index of each chunk's first cell."""
        return coords * np.array(self.shape, np.int64)

    def sound(self, offsets: Any, sizes: Any) -> Any:
        """Whether index entries have a possible size and lie within the file. It takes numbers or arrays."""
        return self._possible(sizes) & (offsets + sizes <= self.version.size)

    def sound_entry(self, index: Index | None, coord: Sequence[int]) -> tuple[int, int] | None:
        """The offset and size of one chunk, if it is written, its entry is sound, and no filter was skipped."""
        offset, size, skipped = (index and index.find(coord)) or (0, 0, 0)
        return (offset, size) if self.sound(offset, size) and not skipped else None

    def fetch(self, where: Locations) -> StoredBytes:
        """Reads filtered chunks. Those that lie close together come in one read."""
        absurd = ~self._possible(where.sizes)
        written = where.offsets != UNWRITTEN
        damage = dict.fromkeys(np.flatnonzero(written & absurd).tolist(), self._bad_entry)
        data: list[Any] = [None] * len(written)
        rows = np.flatnonzero(written & ~absurd)
        rows = rows[np.argsort(where.offsets[rows], kind="stable")]
        starts = where.offsets[rows]
        stops = starts + where.sizes[rows]
        runs = _runs(np.abs(starts[1:] - stops[:-1]) > _GAP_BYTES, len(rows))
        offsets = [int(starts[first]) for first, _ in runs]
        buffers = [np.empty(stops[a:b].max() - starts[a], np.uint8).data for a, b in runs]
        counts = self.source.read_into(self.version, offsets, buffers) if runs else []
        spans = list(zip(rows.tolist(), starts.tolist(), stops.tolist(), strict=True))
        for (first, last), offset, buffer, count in zip(runs, offsets, buffers, counts, strict=True):
            for row, start, stop in spans[first:last]:
                if stop - offset > count:
                    damage[row] = self._truncation(stop)
                else:
                    data[row] = buffer[start - offset : stop - offset]
        return StoredBytes(data, damage)

    def fetch_plain(self, where: Locations, out: np.ndarray) -> dict[int, str]:
        """Reads unfiltered chunks straight into their rows. Returns the reason for each that is damaged."""
        written = where.offsets != UNWRITTEN
        wrong = written & ~self._possible(where.sizes)
        damage = dict.fromkeys(np.flatnonzero(wrong).tolist(), self._bad_entry)
        rows = np.flatnonzero(written & ~wrong)
        starts, sizes = where.offsets[rows], where.sizes[rows]
        apart = (np.diff(rows) != 1) | (np.diff(starts) != self.nbytes) | (sizes[:-1] != self.nbytes)
        runs, flat = _runs(apart, len(rows)), out.reshape(-1).data
        row_starts, offsets, row_stops = (
            (rows * self.nbytes).tolist(),
            starts.tolist(),
            (rows * self.nbytes + sizes).tolist(),
        )
        buffers = [flat[row_starts[first] : row_stops[last - 1]] for first, last in runs]
        counts = self.source.read_into(self.version, [offsets[first] for first, _ in runs], buffers) if runs else []
        for (first, last), buffer, count in zip(runs, buffers, counts, strict=True):
            if count < len(buffer):
                for lost in range(first + count // self.nbytes, last):
                    damage[int(rows[lost])] = self._truncation(offsets[lost] + int(sizes[lost]))
        return damage

    def _possible(self, sizes: Any) -> Any:
        """No filter grows a chunk much, so a larger size is damage, and must not be allocated.

        This is all that `fetch` checks before it reads, since a SWMR writer may have added to the file.
        """
        if self.decodable and self.storage.chunks and not self.storage.filters:
            return sizes == self.nbytes
        return (sizes > 0) & (sizes <= 2 * self.nbytes + 2**16)

    def _unwritten_cells_are_alike(self) -> bool:
        """Whether all cells outside the written chunks read alike. Padding need not equal the fill value."""
        fill, padding = (blank(self.dtype, each).tobytes() for each in (self.storage.fill, self.storage.padding))
        return not self.grid.padded or fill == padding

    def _is_worth_listing(self, plan: Plan) -> bool:
        """Listing objects takes about as long as looking each one up, which a read does anyway."""
        if not self.keyed:
            return True
        total = math.prod(chunk_grid(self.storage.shape, self.shape))
        return not self.keyed.concurrency and plan.chunk_count > max(_MANY_KEYED, min(total // 8, 2**20))

    @property
    def _bad_entry(self) -> str:
        if self.keyed:
            return "its size is impossible, or its shard's index is damaged"
        return "its entry in the chunk index is damaged"

    def _truncation(self, needed: int) -> str:
        if self.keyed:
            return "its stored bytes are cut short or corrupt"
        return f"the file is truncated: it has {self.version.size:,} bytes, and these values end at byte {needed:,}"

    def _chunk_shape(self) -> tuple[int, ...]:
        """The file's own, or else a synthetic one that takes whole rows from the last axis on."""
        storage = self.storage
        if given := storage.chunks or storage.tile:
            return given
        room = max(1, (_ROW_BYTES if storage.direct else BLOCK_BYTES) // self.dtype.itemsize)
        if self.dtype.hasobject:
            room = 8192 if self.info.text_encoding else 1024
        elif storage.layout == "virtual" and len(storage.shape) > 2:
            # Sources usually hold a frame in a chunk, which each smaller box would decode again.
            room = max(room, min(math.prod(storage.shape[-2:]), 2**26 // self.dtype.itemsize))
        shape = []
        for length in reversed(storage.shape):
            pieces = -(-max(1, length) // room)
            shape.append(-(-max(1, length) // pieces))
            room = room // shape[-1] if pieces == 1 else 1
        if storage.layout == "records" and storage.record_stride != math.prod(storage.shape[1:]) * self.dtype.itemsize:
            shape[-1] = 1  # Other variables' records lie between.
        return tuple(reversed(shape))


def _runs(breaks: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Splits range(count) after each position where `breaks` is true."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), count]
    return list(itertools.pairwise(edges)) if count else []
