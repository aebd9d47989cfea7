"""Serves a plan on one card: it loads the chunks that are not resident, and has the worker do the work."""

import contextlib
import functools
import math
from collections.abc import Callable, Generator, Hashable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from explorer import background, limits
from explorer.decode.blocks import Decoded, Piece
from explorer.decode.chunks import Chunks, Index
from explorer.decode.cpu import CPU, block_tasks, run_tasks
from explorer.decode.device import Portable, Served, Work, reading
from explorer.decode.gpu import staging
from explorer.decode.gpu.client import UPLOAD_SLOTS, WorkerClient
from explorer.decode.gpu.exactness import suits_card
from explorer.decode.gpu.resident import OnCard, Resident, Share
from explorer.decode.plan import Block, Plan
from explorer.decode.recipe import Recipe
from explorer.decode.tasks import Read, Step, Task, Tasks, run
from explorer.decode.threads import queued_on
from explorer.store.chunk_index import UNWRITTEN, Locations, chunk_grid
from explorer.store.model import Filter
from explorer.workers.gpu import Fault

Route = Literal["card", "hybrid"]
"""Where chunks are decompressed: on the card, or on the CPU for the card to finish."""

_MOST_BLOCK_MB = 1024
_MOST_BLOCK_CHUNKS = 2**17
_TRIAL_MB = 16
_MOST_COMPUTED_MB = 128
"""A block of a formula is smaller, since the inputs that the host computes for it travel through a pipe."""


class _ForTheCpu(Exception):
    """A block with damage, which only the CPU reports, or with values that the card would change."""


class _Upload(NamedTuple):
    """A batch that is on the card, but not yet decoded."""

    slab: int
    starts: np.ndarray
    """Where each chunk starts in it."""


class Card:
    """Creating it starts the worker. `on_fault` is told why it failed, after which the CPU does everything."""

    def __init__(self, on_fault: Callable[[str], None]) -> None:
        self.worker, self._on_fault, self.failed = WorkerClient(), on_fault, False
        try:
            self.name, free_bytes = self.worker.call("start")
        except BaseException:
            self.worker.stop()
            raise
        self.resident = Resident(int(limits.setting("H5NC_GPU_CACHE_MB", free_bytes / 4 / 2**20) * 2**20))
        # Work needs up to 16 times a block's bytes, where bytes become doubles.
        self._block_mb = max(1, min(_MOST_BLOCK_MB, free_bytes // 32 // 2**20))
        # Calls are never made on the caller's thread, where Ctrl-C could cut one in half.
        self._threads = background.pool("gpu", 2)
        self._uploaders = background.pool("gpu-upload", UPLOAD_SLOTS)

    def takes(self, chunks: Chunks, work: Work) -> bool:
        fits = 2 * chunks.nbytes + 2**16 <= self.worker.slot_bytes
        return not self.failed and fits and chunks.storage.layout != "memory" and suits_card(chunks.info, work)

    def blocks_of(self, chunks: Chunks, plan: Plan, work: Portable) -> Plan:
        size_mb = self._block_mb
        if work.reads and not work.stays_on_card:  # The result waits in host memory until it is placed.
            picked = plan.cell_count * work.recipe.dtype.itemsize / max(1, plan.decoded_bytes)
            size_mb = min(size_mb, math.ceil(self.worker.slot_bytes / 2**20 / max(picked, 1e-9)))
        return plan.coarser(size_mb, _MOST_BLOCK_CHUNKS, work.reduces)

    def lacking(self, chunks: Chunks, plan: Plan) -> int:
        """How many of the plan's chunks are not resident, or were decoded without a check for damage."""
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
            return block, self._attempt(functools.partial(self._serve, chunks, index, block, work, route, stay))

        with self._freeing(), contextlib.closing(queued_on(self._threads, serve, plan, 2)) as served:
            for block, step in served:
                yield from [step] if step else CPU.map(chunks, plan.within(block), work, keep)

    def compute(self, tasks: Tasks, plan: Plan, work: Portable, keep: bool) -> Generator[Served, None, None]:
        """Runs whole tasks where their steps are portable. For the others, the card only decodes the inputs."""

        def on_host(part: Plan) -> Iterator[Served]:
            with contextlib.closing(run_tasks(block_tasks(tasks, part, keep), work)) as steps:
                yield from (each._replace(device="CPU" if self.failed else "CPU + GPU") for each in steps)

        if not (len(plan) and self._leads_to_card(tasks.of_block(plan, next(iter(plan))))):
            yield from on_host(plan)
            return
        coarse = plan.coarser(max(1, min(self._block_mb // 4, _MOST_COMPUTED_MB)), _MOST_BLOCK_CHUNKS, work.reduces)
        stay = plan.decoded_bytes <= self.resident.budget_bytes

        def serve(each: tuple[Block, Task]) -> tuple[Block, Served | None]:
            return each[0], self._attempt(functools.partial(self._serve_task, *each, work, stay))

        blocks = ((block, self._with_host_steps_done(tasks.of_block(coarse, block))) for block in coarse)
        with self._freeing(), contextlib.closing(queued_on(self._threads, serve, blocks, 2)) as served:
            for block, step in served:
                yield from [step] if step else on_host(coarse.within(block))

    def compile_for(self, chunks: Chunks, plan: Plan, work: Portable, route: Route) -> None:
        """Has CuPy compile what this work needs, also for missing cells and unwritten chunks that may come later."""
        first = plan.within(next(iter(plan.coarser(_TRIAL_MB, first=work.reduces))))
        trial = Portable(_with_every_kind_of_cell, work.recipe, work)
        list(self.map(chunks, first, trial, False, route, stay=False))
        block = next(iter(self.blocks_of(chunks, first, trial)))
        self._threads.submit(self.worker.run, "run", OnCard(chunks.grid, block, []), trial).result()

    def _attempt(self, serve: Callable[[], Served]) -> Served | None:
        """None leaves the block to the CPU."""
        try:
            return None if self.failed else serve()
        except _ForTheCpu:
            return None
        except Fault as fault:
            self._fail(str(fault))
            return None

    @contextlib.contextmanager
    def _freeing(self) -> Iterator[None]:
        try:
            yield
        finally:
            if not self.failed:
                self.worker.free_when_idle()

    def _serve(
        self, chunks: Chunks, index: Index | None, block: Block, work: Portable, route: Route, stay: bool
    ) -> Served:
        with self._loaded(chunks, index, block, route, stay) as (source, served):
            if (result := self.worker.run("run", source, work)) is None:
                raise _ForTheCpu
            return Served(result, block.chunk_count, served)

    def _leads_to_card(self, task: Task) -> bool:
        """Whether portable steps alone lead to a variable that the card can decode."""
        if isinstance(task, Read) and (chunks := task.stored):
            return self.takes(chunks, reading(Recipe.unchanged(chunks.dtype)))
        return isinstance(task, Step) and task.portable and any(map(self._leads_to_card, task.inputs))

    def _with_host_steps_done(self, task: Task) -> Task:
        if not self._leads_to_card(task):
            return run(task)
        if isinstance(task, Step):
            return replace(task, inputs=tuple(map(self._with_host_steps_done, task.inputs)))
        return task

    def _serve_task(self, block: Block, task: Task, work: Portable, stay: bool) -> Served:
        devices = {"GPU"}

        def loaded(part: Task) -> Any:
            if isinstance(part, Step):
                return replace(part, inputs=tuple(map(loaded, part.inputs)))
            if isinstance(part, Decoded):
                if part.cells is not None:
                    raise _ForTheCpu
                return part
            assert part.stored
            plan = part.stored.plan(part.selection.picks).coarser(self._block_mb, _MOST_BLOCK_CHUNKS)
            if len(plan) != 1:
                raise _ForTheCpu
            whole = self._loaded(part.stored, part.stored.index_for(plan), next(iter(plan)), "card", stay)
            source, served = held.enter_context(whole)
            devices.add(served)
            return source._replace(orders=part.selection.orders)

        with contextlib.ExitStack() as held:
            if (result := self.worker.run("run_task", loaded(task), block.where, work)) is None:
                raise _ForTheCpu
        return Served(result, block.chunk_count, "GPU" if len(devices) == 1 else "CPU + GPU")

    @contextlib.contextmanager
    def _loaded(
        self, chunks: Chunks, index: Index | None, block: Block, route: Route, stay: bool
    ) -> Iterator[tuple[OnCard, str]]:
        """Holds a block's chunks on the card, and tells what decoded them."""
        if chunks.keyed:
            chunks.keyed.confirm(block.coords)
        elif chunks.snapshot.version.is_folder:
            stay = False  # A series of stores could not confirm them later.
        positions, variable = _positions(chunks, block), _resident_key(chunks, route)
        shares, lacking = self.resident.find(variable, positions, use=True)
        served, undecoded = "GPU", set[int]()

        def load(rows: np.ndarray, where: Locations, on_cpu: bool) -> np.ndarray:
            """Makes slabs of these chunks, and returns those that it could not."""
            sizes = np.full(len(where.sizes), chunks.nbytes) if on_cpu else where.sizes
            batches, undo = staging.batches(rows, sizes[rows], self.worker.slot_bytes), chunks.storage.filters

            def upload(batch: np.ndarray) -> _Upload | None:
                found = self._upload(chunks, block.coords[batch], staging.subset(where, batch), on_cpu)
                undecoded.update([found.slab] if found else [])
                return found

            left = [rows[:0]]
            # The next batches are read and uploaded while the worker decodes this one.
            with contextlib.closing(queued_on(self._uploaders, upload, batches, UPLOAD_SLOTS)) as uploads:
                for batch, found in zip(batches, uploads, strict=True):
                    if found and self._decode(chunks, found, sizes[batch], () if on_cpu else undo):
                        undecoded.discard(found.slab)
                        self.resident.add(found.slab, variable, positions[batch], len(batch) * chunks.nbytes, stay)
                        shares.append(Share(found.slab, batch, np.arange(len(batch))))
                    elif on_cpu:
                        raise _ForTheCpu
                    else:
                        left.append(batch)
            return np.concatenate(left)

        try:
            if len(lacking):
                where = chunks.locate(block.coords, index)
                lacking = lacking[where.offsets[lacking] != UNWRITTEN]
                if route == "card" and staging.card_can_undo(chunks):
                    ordinary = staging.ordinary(chunks, block.coords, where)[lacking]
                    lacking = np.union1d(lacking[~ordinary], load(lacking[ordinary], where, on_cpu=False))
                if len(lacking):
                    load(lacking, where, on_cpu=True)
                    served = "CPU + GPU" if chunks.storage.filters or not chunks.decodable else served
            yield OnCard(chunks.grid, block, shares), served
        finally:
            if dropped := [*self.resident.release(shares), *undecoded]:
                self.worker.call("drop", dropped)

    def _upload(self, chunks: Chunks, coords: np.ndarray, where: Locations, on_cpu: bool) -> _Upload | None:
        """Sends chunks as they are stored, or decodes them `on_cpu` first. None if any cannot be read."""
        with self.worker.slot() as (start, slot):
            staged = (
                staging.stage_decoded(chunks, coords, where, slot)
                if on_cpu
                else staging.stage_stored(chunks, where, slot)
            )
            if staged is None:
                return None
            (starts, used), slab = staged, self.resident.new_number()
            self.worker.call("upload", slab, slice(start, start + used), channel="uploads")
        return _Upload(slab, starts)

    def _decode(self, chunks: Chunks, upload: _Upload, sizes: np.ndarray, undo: tuple[Filter, ...]) -> bool:
        """Whether the upload has become a slab. If not, the CPU can still decode it for the card."""
        refusal = self.worker.call("decode", upload.slab, upload.starts, sizes, undo, chunks.grid)
        if refusal == "corrupt":
            self.resident.discard_all()
        if refusal in ("corrupt", "inexact"):
            raise _ForTheCpu
        return refusal is None

    def _fail(self, reason: str) -> None:
        self.failed = True
        self._on_fault(reason)


def _resident_key(chunks: Chunks, route: Route) -> Hashable:
    """Chunks that were decoded without a check for damage are kept apart, so that `auto` never uses them."""
    return (
        chunks.identity if route == "hybrid" or staging.card_notices_damage(chunks) else ("unchecked", chunks.identity)
    )


def _with_every_kind_of_cell(recipe: Recipe, work: Work, piece: Piece) -> tuple[None, tuple[()]]:
    """Runs `work` on the piece, and again with values that every rule must test and with marks on its cells."""
    work(piece)
    values = recipe.native(piece.values).copy()
    if (kind := values.dtype.kind) != "b":
        extremes: Any = [np.nan] if kind == "f" else [np.iinfo(values.dtype).min, np.iinfo(values.dtype).max]
        values.reshape(-1)[: len(extremes)] = np.asarray(np.array(extremes[: values.size], values.dtype), like=values)
    work(Piece(values, np.zeros_like(values, np.uint8), piece.where))
    return None, ()


def _positions(chunks: Chunks, block: Block) -> np.ndarray:
    return np.ravel_multi_index(tuple(block.coords.T), chunk_grid(chunks.info.shape, chunks.shape))
