"""The provider of chunks that are computed from other arrays when they are read."""

import math
import time
from collections.abc import Callable, Generator, Hashable, Sequence
from typing import Any

import numpy as np

from explorer.decode.blocks import Decoded, Piece
from explorer.decode.cache import cache
from explorer.decode.device import Device, Served, Work
from explorer.decode.plan import Block, Plan
from explorer.decode.provider import Provider
from explorer.decode.selection import Pick, Selection, as_array
from explorer.job import Job, Share
from explorer.store.model import Attributes, Dimension, Storage, VariableInfo
from explorer.store.nested_reads import nested
from explorer.store.objects import FROM_CACHE

Compute = Callable[[tuple[Pick, ...], Job | None], Decoded]
"""Gives the picked cells in storage order, with every axis kept, and marks those that damage has spoilt."""


class Watching(Job):
    """The job of a read that wants to see a block while its long pass is still running."""

    def draft(self, so_far: Callable[[], Piece | None]) -> None:
        """`so_far` makes the block's piece from the input that has been read, if it can."""


def is_watched(job: Job | None) -> bool:
    """Whether the job that a `Compute` was given wants drafts."""
    return isinstance(job, _BlockJob) and isinstance(job.whole, Watching)


def offer_draft(job: Job | None, so_far: Callable[[], Decoded]) -> None:
    """For a `Compute` to call, with its own job, as often as it likes."""
    if isinstance(job, _BlockJob) and isinstance(job.whole, Watching):
        job.whole.draft(lambda: job.piece_of(so_far()))


def computed_info(
    path: str,
    shape: tuple[int, ...],
    dims: tuple[Dimension, ...],
    dtype: Any,
    chunk_shape: tuple[int, ...],
    attrs: Attributes | None = None,
    coding: Attributes | None = None,
) -> VariableInfo:
    """Describes a computed variable.

    Its values are physical already, so `attrs` are never applied to them. `coding` has the attributes that are:
    a `_FillValue` that marks missing integers, or the units and calendar of times.
    """
    return VariableInfo(
        path=path,
        shape=shape,
        dims=dims,
        dtype=np.dtype(dtype),
        type_name=np.dtype(dtype).name,
        attrs=attrs or {},
        coding=coding or {},
        storage=Storage("computed", shape, tile=chunk_shape),
    )


class FromInputs:
    """What the providers that work from other providers share."""

    def __init__(self, info: VariableInfo, inputs: Sequence[Provider]) -> None:
        assert info.storage.tile is not None
        self.info, self.shape, self.inputs = info, info.storage.tile, tuple(inputs)
        self.nbytes = math.prod(self.shape) * info.dtype.itemsize
        self.mutable = any(each.mutable for each in inputs)
        self.snapshots = tuple(dict.fromkeys(snapshot for each in inputs for snapshot in each.snapshots))
        self.label = f"{self.snapshots[0].name}: {info.path}" if self.snapshots else info.path
        self._reused_at = -math.inf

    def verify(self, since: float) -> None:
        for each in self.inputs:
            each.verify(FROM_CACHE if self._reused_at >= since else since)

    def cached(self, key: Hashable) -> Decoded | None:
        """What was computed before. `verify` then checks all that it may have been made from."""
        if (found := cache.get(key)) is not None:
            self._reused_at = time.monotonic()
        return found

    def read_small(self, picks: tuple[Pick, ...]) -> None:
        return None

    def read_ahead(self, picks: tuple[Pick, ...]) -> bool:
        return False


class ComputedChunks(FromInputs):
    """Calls `compute` for the cells that are read. It pickles if `compute` and `inputs` do.

    `key` must tell apart all that is computed from the same `inputs`. A read that takes most of a block computes all
    of it, for the cache. With `whole_chunks` any read does. With `keeps_parts`, a smaller read is cached as it is.
    Both suit cells that each cost a long pass. `on_device` says that `compute` has the array's device do the work.
    """

    def __init__(
        self,
        info: VariableInfo,
        compute: Compute,
        key: Hashable,
        inputs: Sequence[Provider],
        whole_chunks: bool = False,
        keeps_parts: bool = False,
        on_device: bool = False,
    ) -> None:
        super().__init__(info, inputs)
        self.on_device = on_device
        self._compute, self._whole_chunks, self._keeps_parts = compute, whole_chunks, keeps_parts
        self.identity: Hashable = (key, self.shape, *(each.identity for each in inputs))

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        return Plan(picks, self.shape, self.info.dtype.itemsize)

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        """Works on the caller's thread, so that the inputs can be decoded on all the others."""
        work, done = getattr(work, "on_host", None) or work, 0
        for block in plan:
            share = _BlockJob(job, done, block.chunk_count, plan.chunk_count) if job else None
            yield Served(work(self._piece(plan, block, keep, share)), block.chunk_count, "CPU")
            done += block.chunk_count

    @nested()
    def _piece(self, plan: Plan, block: Block, keep: bool, job: "_BlockJob | None") -> Piece:
        key, picks = (self.identity, block.key), tuple(plan.picks(block))
        if (cached := self.cached(key)) is not None:
            return cached.piece(block)
        whole = tuple(map(_cells_of, block.chunks, self.shape, self.info.shape))
        takes_most = 2 * math.prod(map(len, picks)) >= math.prod(map(len, whole))
        keep = keep and not self.mutable
        is_whole = keep and (takes_most or self._whole_chunks)

        def piece_of(found: Decoded) -> Piece:
            return found.piece(block) if is_whole else Piece(found.values, found.cells, block.where, found.damage)

        if job:
            job.piece_of = piece_of
        if is_whole:
            return piece_of(cache.get_or_load(key, lambda: self._compute(whole, job)))
        if keep and self._keeps_parts:
            part = (key, Selection.in_storage_order(picks).key)
            return piece_of(self.cached(part) or cache.get_or_load(part, lambda: self._compute(picks, job)))
        return piece_of(self._compute(picks, job))


def _cells_of(chunks: Pick, side: int, length: int) -> Pick:
    """The indices that these chunks span along one axis."""
    if isinstance(chunks, range):
        return range(chunks.start * side, min(chunks.stop * side, length))
    cells = np.add.outer(as_array(chunks) * side, np.arange(side)).ravel()
    return cells[cells < length]


class _BlockJob(Share):
    piece_of: Callable[[Decoded], Piece]
    """Takes the block's piece from what its `Compute` gives."""
