"""The provider of chunks that are computed from other arrays when they are read."""

import math
from collections.abc import Callable, Generator, Hashable, Sequence
from typing import Any

import numpy as np

from explorer.decode.blocks import Decoded, Piece
from explorer.decode.cache import cache
from explorer.decode.device import Device, Served, Work
from explorer.decode.plan import Block, Plan
from explorer.decode.provider import Provider
from explorer.decode.selection import Pick, as_array
from explorer.job import Job
from explorer.store.model import Attributes, Dimension, Storage, VariableInfo

Compute = Callable[[tuple[Pick, ...], Job | None], Decoded]
"""Gives the picked cells in storage order, with every axis kept, and marks those that damage has spoilt."""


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


class ComputedChunks:
    """Calls `compute` for the cells that are read. It pickles if `compute` and `inputs` do.

    `key` must tell apart all that is computed from the same `inputs`. A read that takes most of a block computes all
    of it, for the cache. With `whole_chunks` any read does, which suits cells that each cost a long pass.
    """

    def __init__(
        self,
        info: VariableInfo,
        compute: Compute,
        key: Hashable,
        inputs: Sequence[Provider],
        whole_chunks: bool = False,
    ) -> None:
        assert info.storage.tile is not None
        self.info, self.shape = info, info.storage.tile
        self._compute, self._inputs, self._whole_chunks = compute, tuple(inputs), whole_chunks
        self.nbytes = math.prod(self.shape) * info.dtype.itemsize
        self.identity: Hashable = (key, self.shape, *(each.identity for each in inputs))
        self.mutable = any(each.mutable for each in inputs)
        self.snapshots = tuple(dict.fromkeys(snapshot for each in inputs for snapshot in each.snapshots))
        self.label = f"{self.snapshots[0].name}: {info.path}" if self.snapshots else info.path

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        return Plan(picks, self.shape, self.info.dtype.itemsize)

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        """Works on the caller's thread, so that the inputs can be decoded on all the others."""
        work, done = getattr(work, "on_host", None) or work, 0
        for block in plan:
            share = job and _Share(job, done, block.chunk_count, plan.chunk_count)
            yield Served(work(self._piece(plan, block, keep, share)), block.chunk_count, "CPU")
            done += block.chunk_count

    def verify(self, since: float) -> None:
        for each in self._inputs:
            each.verify(since)

    def read_small(self, picks: tuple[Pick, ...]) -> None:
        return None

    def read_ahead(self, picks: tuple[Pick, ...], plan: Plan) -> bool:
        return False

    def _piece(self, plan: Plan, block: Block, keep: bool, job: Job | None) -> Piece:
        key, picks = (self.identity, block.key), tuple(plan.picks(block))
        if (cached := cache.get(key)) is not None:
            return cached.piece(block)
        whole = tuple(map(_cells_of, block.chunks, self.shape, self.info.shape))
        takes_most = 2 * math.prod(map(len, picks)) >= math.prod(map(len, whole))
        if keep and not self.mutable and (takes_most or self._whole_chunks):
            return cache.get_or_load(key, lambda: self._compute(whole, job)).piece(block)
        found = self._compute(picks, job)
        return Piece(found.values, found.cells, block.where, found.damage)


def _cells_of(chunks: Pick, side: int, length: int) -> Pick:
    """The indices that these chunks span along one axis."""
    if isinstance(chunks, range):
        return range(chunks.start * side, min(chunks.stop * side, length))
    cells = np.add.outer(as_array(chunks) * side, np.arange(side)).ravel()
    return cells[cells < length]


class _Share(Job):
    """The job of one block, whose progress counts as the block's share of the whole read."""

    def __init__(self, whole: Job, before: int, chunks: int, total: int) -> None:
        super().__init__()
        self._whole, self._before, self._chunks, self._total = whole, before, chunks, total

    def check(self) -> None:
        self._whole.check()

    def report(self, done: int, total: int) -> None:
        self._whole.report(self._before * total + self._chunks * done, self._total * total)
