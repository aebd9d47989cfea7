"""The provider of chunks that a file stores."""

import contextlib
import functools
import hashlib
from collections.abc import Generator

import numpy as np

from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.device import Device, Served, Work
from explorer.decode.gpu.in_place import map_in_place
from explorer.decode.paths import BlockReader, SmallPath, small_paths
from explorer.decode.plan import Plan
from explorer.decode.selection import Pick
from explorer.decode.threads import submit, thread_count
from explorer.job import Job
from explorer.store.source import LocalSource

_CACHE_SHARE = 4
"""The current read and those ahead of it must fit in the cache's budget divided by this."""
_MOST_DIGEST_BYTES = 2**26


class StoredChunks(Chunks):
    """`Chunks` tells the devices where the bytes are. This class has a device decode them."""

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        # A block is decoded in moments, so it is enough that the caller checks the job between blocks.
        if self.on_card is not None:
            return map_in_place(self.on_card, self, plan, work, keep)
        return device.map(self, plan, work, keep)

    def read_small(self, picks: tuple[Pick, ...]) -> np.ndarray | None:
        for path in self._small_paths:
            if (values := path.read(self, picks)) is not None:
                return values
        return None

    def read_ahead(self, picks: tuple[Pick, ...]) -> bool:
        return self._read_ahead.follow(picks)

    def digest(self, picks: tuple[Pick, ...]) -> bytes | None:
        """A hash of the compressed chunks that hold these cells; None unless that is quicker than decoding them."""
        plan = self.plan(picks)
        compressed = self.decodable and self.storage.chunks and self.storage.filters
        if not compressed or self.source.slow or plan.decoded_bytes > _MOST_DIGEST_BYTES:
            return None
        where = self.locate(plan.touched_chunks(), self.index_for(plan))
        found = hashlib.sha256(where.sizes.tobytes() + where.filter_masks.tobytes())
        for data in self.fetch(where).data:
            found.update(b"" if data is None else data)
        return found.digest()

    @functools.cached_property
    def _small_paths(self) -> list[SmallPath]:
        return small_paths(self)

    @functools.cached_property
    def _read_ahead(self) -> "ReadAhead":
        return ReadAhead(self)


class ReadAhead:
    """Notices a loop that steps through a variable, and decodes its next chunks on the threads that would be idle."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        # A file object must not be touched between its owner's calls, and a server's bytes may cost money.
        self._enabled = (
            chunks.decodable and not chunks.bypasses_cache and type(chunks.source) is LocalSource and thread_count() > 1
        )
        self._last: tuple[Pick, ...] = ()
        self._move: tuple[int, int] | None = None
        self._reached = self._furthest = -1
        """Along the loop's axis, the last chunk that the loop has reached, and the last that has been asked for."""

    def follow(self, picks: tuple[Pick, ...]) -> bool:
        """Tells whether this read continues a loop, and so should use the cache. Two equal steps make a loop."""
        if not self._enabled:
            return False
        move = _move_between(self._last, picks)
        continues, self._last, self._move = move == self._move, picks, move
        if not (move and continues):
            self._furthest = self._reached = -1
            return False
        axis, shift = move
        cells, side, length = picks[axis], self._chunks.shape[axis], self._chunks.info.shape[axis]
        assert isinstance(cells, range)
        if cells[-1] // side == self._reached:
            return True
        plan = self._chunks.plan(picks)
        steps = min(-(-thread_count() // len(plan)), cache.budget // _CACHE_SHARE // (plan.decoded_bytes + 1) - 1)
        if steps <= 0:
            self._furthest = self._reached = -1
            return False
        self._reached = cells[-1] // side
        for _ in range(steps):
            # The first read to come that reaches into another chunk.
            by = -(-(side - cells[-1] % side) // shift) * shift
            cells = range(cells.start + by, cells.stop + by, cells.step)
            if cells[-1] >= length:
                break
            if cells[-1] // side > self._furthest:
                self._furthest = cells[-1] // side
                self._fetch(self._chunks.plan((*picks[:axis], cells, *picks[axis + 1 :])))
        return True

    def _fetch(self, plan: Plan) -> None:
        """It ignores failures, which the read that needs those chunks will report."""
        with contextlib.suppress(Exception):
            reader = BlockReader(self._chunks, plan, keep=True)
            for block in plan:
                submit(reader.read, block)


def _move_between(before: tuple[Pick, ...], after: tuple[Pick, ...]) -> tuple[int, int] | None:
    """The axis and the distance, if the selection has only moved forwards along one axis."""
    if len(before) != len(after) or np.ndarray in map(type, before + after) or not all(after):
        return None
    moved = [axis for axis, pick in enumerate(after) if pick != before[axis]]
    if len(moved) != 1:
        return None
    old, new = before[moved[0]], after[moved[0]]
    shift = int(new[0] - old[0]) if len(old) == len(new) else 0
    return (moved[0], shift) if shift > 0 and new[-1] - old[-1] == shift else None
