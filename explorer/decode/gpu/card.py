"""Serves a plan on one card: it loads the chunks that are not resident, and has the worker do the work."""

import contextlib
import math
from collections.abc import Callable, Generator
from typing import Literal

import numpy as np

from explorer import background, limits
from explorer.decode.chunks import Chunks
from explorer.decode.cpu import CPU
from explorer.decode.device import Portable, Served, Work
from explorer.decode.gpu import staging
from explorer.decode.gpu.exactness import suits_card
from explorer.decode.gpu.link import Fault, Link
from explorer.decode.gpu.resident import Resident, Share
from explorer.decode.plan import Block, Plan
from explorer.decode.threads import queued_on
from explorer.store.chunk_index import UNWRITTEN, ChunkIndex, Locations, chunk_grid

Route = Literal["card", "hybrid"]
"""Where chunks are decompressed: on the card, or on the CPU for the card to finish."""

_MOST_BLOCK_MB = 1024
_MOST_BLOCK_CHUNKS = 2**17


class _ForTheCpu(Exception):
    """A block with damage, which only the CPU reports, or with values that the card would change."""


class Card:
    """Creating it starts the worker. `on_fault` hears why it failed, after which the CPU does everything."""

    def __init__(self, on_fault: Callable[[str], None]) -> None:
        self.link, self._on_fault, self.failed = Link(), on_fault, False
        try:
            self.name, free_bytes = self.link.call("start")
        except BaseException:
            self.link.stop()
            raise
        self.resident = Resident(int(limits.setting("H5NC_GPU_CACHE_MB", free_bytes / 4 / 2**20) * 2**20))
        # Work needs up to 16 times a block's bytes, where bytes become doubles.
        self._block_mb = max(1, min(_MOST_BLOCK_MB, free_bytes // 32 // 2**20))
        # Calls are never made on the caller's thread, where Ctrl-C could cut one in half.
        self._threads = background.pool("gpu", 2)

    def takes(self, chunks: Chunks, work: Work) -> bool:
        fits = 2 * chunks.nbytes + 2**16 <= self.link.slot_bytes
        return not self.failed and fits and chunks.storage.layout != "memory" and suits_card(chunks, work)

    def blocks_of(self, chunks: Chunks, plan: Plan, work: Portable) -> Plan:
        size_mb = self._block_mb
        if work.reads and not work.stays_on_card:  # The result waits in host memory until it is placed.
            picked = plan.cell_count * work.recipe.dtype.itemsize / max(1, plan.decoded_bytes)
            size_mb = min(size_mb, math.ceil(self.link.slot_bytes / 2**20 / max(picked, 1e-9)))
        return plan.coarser(size_mb, _MOST_BLOCK_CHUNKS)

    def lacking(self, chunks: Chunks, plan: Plan) -> int:
        """How many of the plan's chunks are not resident."""
        if not self.resident.holds(chunks.identity) or plan.decoded_bytes > self.resident.budget_bytes:
            return plan.chunk_count
        return sum(len(self.resident.find(chunks.identity, _positions(chunks, each), use=False)[1]) for each in plan)

    def map(
        self, chunks: Chunks, plan: Plan, work: Portable, keep: bool, route: Route, stay: bool = True
    ) -> Generator[Served, None, None]:
        """`keep` is for the CPU's cache. Chunks stay on the card if they all fit its budget, and `stay` is set."""
        index = chunks.index_for(plan) if len(plan) else None
        plan = self.blocks_of(chunks, plan, work)
        stay = stay and plan.decoded_bytes <= self.resident.budget_bytes

        def serve(block: Block) -> tuple[Block, Served | None]:
            try:
                return block, None if self.failed else self._serve(chunks, index, block, work, route, stay)
            except _ForTheCpu:
                return block, None
            except Fault as fault:
                self._fail(str(fault))
                return block, None

        try:
            with contextlib.closing(queued_on(self._threads, serve, plan, 2)) as served:
                for block, step in served:
                    yield from [step] if step else CPU.map(chunks, plan.within(block), work, keep)
        finally:
            if not self.failed:
                self.link.rest_soon()

    def _serve(
        self, chunks: Chunks, index: ChunkIndex | None, block: Block, work: Portable, route: Route, stay: bool
    ) -> Served:
        positions = _positions(chunks, block)
        shares, lacking = self.resident.find(chunks.identity, positions, use=True)
        served = "GPU"

        def load(rows: np.ndarray, where: Locations, decoded: bool) -> bool:
            number = self._load(chunks, block.coords[rows], staging.subset(where, rows), decoded)
            if number is not None:
                self.resident.add(number, chunks.identity, positions[rows], len(rows) * chunks.nbytes, stay)
                shares.append(Share(number, rows, np.arange(len(rows))))
            return number is not None

        try:
            if len(lacking):
                where, room = chunks.locate(block.coords, index), self.link.slot_bytes
                lacking = lacking[where.offsets[lacking] != UNWRITTEN]
                if route == "card" and staging.card_can_undo(chunks):
                    rows = lacking[staging.ordinary(chunks, block.coords, where)[lacking]]
                    for batch in staging.batches(rows, where.sizes[rows], room):
                        if load(batch, where, decoded=False):
                            lacking = np.setdiff1d(lacking, batch, assume_unique=True)
                for batch in staging.batches(lacking, np.full(len(lacking), chunks.nbytes), room):
                    if not load(batch, where, decoded=True):
                        raise _ForTheCpu
                    served = "CPU + GPU" if chunks.storage.filters or not chunks.ours else served
            result = self.link.run(chunks.grid, block, shares, work, stays_on_card=work.stays_on_card)
            return Served(result, block.chunk_count, served)
        finally:
            if dropped := self.resident.release(shares):
                self.link.call("drop", dropped)

    def _load(self, chunks: Chunks, coords: np.ndarray, where: Locations, decoded: bool) -> int | None:
        """The number of the new slab, or None if something in the batch is not sound."""
        with self.link.slot() as start:
            slot = self.link.staging[start : start + self.link.slot_bytes]
            staged = (
                staging.stage_decoded(chunks, coords, where, slot)
                if decoded
                else staging.stage_stored(chunks, where, slot)
            )
            if staged is None:
                return None
            (starts, used), number = staged, self.resident.new_number()
            sizes, undo = (
                (np.full(len(starts), chunks.nbytes), ()) if decoded else (where.sizes, chunks.storage.filters)
            )
            refusal = self.link.call("load", number, slice(start, start + used), starts, sizes, undo, chunks.grid)
        if refusal == "inexact":
            raise _ForTheCpu
        return None if refusal else number

    def _fail(self, reason: str) -> None:
        self.failed = True
        self._on_fault(reason)


def _positions(chunks: Chunks, block: Block) -> np.ndarray:
    return np.ravel_multi_index(tuple(block.coords.T), chunk_grid(chunks.info.shape, chunks.shape))
