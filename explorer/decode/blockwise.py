"""Providers that cost little more than reading their inputs: another description, a selection, a formula by cell."""

import contextlib
import functools
import math
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import replace

import numpy as np

from explorer.decode import queries, tasks
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded, Piece
from explorer.decode.computed import ComputedChunks, FromInputs, Watching
from explorer.decode.corrected import CorrectedChunks
from explorer.decode.device import Device, Served, Work
from explorer.decode.masks import Masked
from explorer.decode.plan import Block, Plan
from explorer.decode.provider import Provider, Selectable
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Pick, Selection, as_key, within
from explorer.decode.stored import StoredChunks
from explorer.decode.tasks import Read, Step, Task, Tasks
from explorer.job import Job, Share
from explorer.store.model import Box, Storage, VariableInfo
from explorer.store.nested_reads import nested

TaskFor = Callable[[tuple[Pick, ...], bool, Job | None], Task]
"""Gives the task for the picked cells. The flag asks for the inputs' chunks to stay cached."""
_Stored = StoredChunks | CorrectedChunks


class Redescribed:
    """The chunks of another provider, under another name or with other attributes."""

    def __init__(self, source: Provider, info: VariableInfo) -> None:
        self.source: Provider = undescribed(source)
        self.info, self.shape, self.nbytes = info, source.shape, source.nbytes
        self.identity, self.mutable, self.snapshots = source.identity, source.mutable, source.snapshots
        self.label = f"{self.snapshots[0].name}: {info.path}" if self.snapshots else info.path

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        return self.source.plan(picks, skip_unwritten)

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        return self.source.map(plan, work, keep, device, job)

    def verify(self, since: float) -> None:
        self.source.verify(since)

    def read_small(self, picks: tuple[Pick, ...]) -> np.ndarray | None:
        return self.source.read_small(picks)

    def read_ahead(self, picks: tuple[Pick, ...]) -> bool:
        return self.source.read_ahead(picks)


class BlockwiseChunks(FromInputs):
    """Has a device compute its blocks, and caches only its inputs.

    Along each axis, a chunk of the inputs begins where the index plus the offset is a multiple of the chunk's side.
    Blocks are cut there, so that no chunk is decoded twice. `key` must tell apart all that is made of the same inputs.
    `waste` is how many cells of the inputs are decoded for each one that is used.
    """

    def __init__(
        self,
        info: VariableInfo,
        task_for: TaskFor,
        key: Hashable,
        inputs: Sequence[Provider],
        offsets: Sequence[int],
        waste: int = 1,
    ) -> None:
        super().__init__(info, inputs)
        self.task_for, self.offsets = task_for, tuple(offsets)
        largest = [undescribed(each) for each in inputs if math.prod(each.info.shape) >= math.prod(info.shape)]
        self.follows_passes: bool = bool(largest) and all(
            each.follows_passes if isinstance(each, BlockwiseChunks) else not isinstance(each, _Stored)
            for each in largest
        )
        """Whether its largest inputs are all reductions, next to which its own work is small."""
        sizes = (each.cell_bytes if isinstance(each, BlockwiseChunks) else each.info.dtype.itemsize for each in largest)
        self.cell_bytes: int = max(info.dtype.itemsize, waste * max(sizes, default=0))
        """What is decoded for each cell. It decides the size of blocks, and whether they are worth caching."""
        self.identity: Hashable = (key, *(each.identity for each in inputs))

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        return Plan(picks, self.shape, self.cell_bytes)

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        blocks = Plan(tuple(map(_shifted, plan.all_picks, self.offsets)), self.shape, self.cell_bytes)
        if queries.are_queried(self.snapshots) and not self.follows_passes:
            blocks = queries.in_requests(blocks, self.shape, self.info.dtype.itemsize)
        if self.follows_passes:
            results = self._in_turn(blocks, work, keep, job)
        else:
            # Tasks are made ahead of their results, so only those of a single block can tell of their progress.
            told = job if len(blocks) == 1 else job and job.silent()
            of_block = functools.partial(self._task, keep=keep, job=told, watching=told)
            results = device.compute(Tasks(of_block, self.info, self.snapshots), blocks, work, keep)
        done = reported = 0
        with contextlib.closing(results):
            for served in results:
                done += served.chunks
                share = done * plan.chunk_count // blocks.chunk_count - reported
                reported += share
                yield served._replace(chunks=share)

    def _in_turn(self, plan: Plan, work: Work, keep: bool, job: Job | None) -> Generator[Served, None, None]:
        """One block after another, so that the passes over the inputs can report their progress and their drafts."""
        work, done = getattr(work, "on_host", None) or work, 0
        for block in plan:
            share = Share(job, done, block.chunk_count, plan.chunk_count) if job else None
            task = self._task(plan, block, keep, share, job)
            yield Served(work(tasks.piece_of(task, block.where)), block.chunk_count, "CPU")
            done += block.chunk_count

    def _task(self, plan: Plan, block: Block, keep: bool, job: Job | None, watching: Job | None) -> Task:
        picks = (_shifted(pick, -offset) for pick, offset in zip(plan.picks(block), self.offsets, strict=True))
        return with_passes_done(self.task_for(tuple(picks), keep, job and job.silent()), job, watching, block.where)


def with_passes_done(task: Task, job: Job | None, watching: Job | None = None, where: Box = ()) -> Task:
    """Reads the inputs that are computed, such as a mean. `watching` may want drafts of the cells at `where`."""
    passes = [each for each in tasks.reads_in(task) if each.is_pass]
    for number, read in enumerate(passes):
        share = job.share(number, 1, len(passes)) if job else None
        if isinstance(watching, Watching) and share and read is passes[-1]:
            share = _Drafts(share, watching, task, read, where)
        task = tasks.with_read_done(task, read, read.function(share))
    return task


class _Drafts(Watching):
    """Turns the drafts of the one input that a task still waits for into drafts of the task's own block."""

    def __init__(self, job: Job, watching: Watching, task: Task, read: Read, where: Box) -> None:
        super().__init__()
        self._job, self._watching, self._task, self._read, self._where = job, watching, task, read, where

    def check(self) -> None:
        self._job.check()

    def report(self, done: int, total: int) -> None:
        self._job.report(done, total)

    def draft(self, so_far: Callable[[], Piece | None]) -> None:
        def own() -> Piece | None:
            piece, selection = so_far(), self._read.selection
            if not piece or piece.values.shape != selection.picked_shape:
                return None
            found = tasks.arranged(selection.orders, Decoded(piece.values, piece.cells, piece.damage))
            return tasks.piece_of(tasks.with_read_done(self._task, self._read, found), self._where)

        self._watching.draft(own)


def raw_task(array: Array, selection: Selection, keep: bool, job: Job | None) -> Task:
    """The task that gives the raw values of some cells."""
    chunks = undescribed(array.chunks)
    if isinstance(chunks, BlockwiseChunks):
        arrange = functools.partial(tasks.arranged, selection.orders)
        return Step(arrange, (chunks.task_for(selection.picks, keep, job),), portable=True)
    raw = array if array.raw and array.chunks is chunks else Array(chunks, True, array.device)
    is_pass = not isinstance(chunks, _Stored)
    read = functools.partial(_read, raw, selection, keep or is_pass)
    return Read(read, selection, chunks if isinstance(chunks, StoredChunks) else None, is_pass)


def physical_task(array: Array, selection: Selection, keep: bool, job: Job | None) -> Task:
    """The task that gives what `array.with_damage` does, for numbers."""
    return Step(functools.partial(_physical, array.recipe), (raw_task(array, selection, keep, job),))


@nested()
def _read(raw: Array, selection: Selection, keep: bool, job: Job | None) -> Decoded:
    found = raw.with_damage(selection, job, keep)
    return replace(found, values=np.ma.getdata(found.values)) if found.cells is not None else found


def _physical(recipe: Recipe, raw: Decoded) -> Decoded:
    values = np.empty(raw.values.shape, recipe.dtype)
    missing = recipe.apply(raw.values, values) if values.size else None
    if raw.cells is not None and values.dtype.kind == "f":
        values[raw.cells > 0] = np.nan
    elif raw.cells is not None:
        missing = raw.cells > 0 if missing is None else missing | (raw.cells > 0)
    return replace(raw, values=values if missing is None else Masked(values, missing))


def runs_on_device(chunks: Provider) -> bool:
    """False where the caller's own process must put the values together, as those of a sparse matrix or a table."""
    source = undescribed(chunks)
    if isinstance(source, BlockwiseChunks):
        return any(map(runs_on_device, source.inputs))
    return isinstance(source, _Stored) or (isinstance(source, ComputedChunks) and source.on_device)


def offsets_of(chunks: Provider) -> tuple[int, ...]:
    """See `BlockwiseChunks`."""
    source = undescribed(chunks)
    return source.offsets if isinstance(source, BlockwiseChunks) else (0,) * len(source.shape)


def selected(array: Array, selection: Selection) -> Array:
    """Some cells of an array, with its packing and without companions. `selection` has every stored axis."""
    info, kept = array.info, selection.kept_axes
    indices = [selection.indices(axis) for axis in range(len(info.shape))]
    if selection.shape == info.shape and all(_is_whole(*each) for each in zip(indices, info.shape, strict=True)):
        return Array(array.chunks, array.raw, array.device)
    if isinstance(source := undescribed(array.chunks), Selectable) and (part := source.selected(selection)):
        dims = tuple(info.dims[axis] for axis in kept)
        described = replace(info, shape=selection.shape, dims=dims, storage=part.info.storage)
        return Array(Redescribed(part, described), array.raw, array.device)
    raw, offsets = Array(undescribed(array.chunks), True, array.device), offsets_of(array.chunks)
    grids = [_chunks_along(indices[axis], array.chunks.shape[axis], offsets[axis]) for axis in kept]
    storage = Storage("computed", selection.shape, tile=tuple(side for side, _ in grids))
    new = replace(info, shape=selection.shape, dims=tuple(info.dims[axis] for axis in kept), storage=storage)

    def task_for(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Task:
        wanted = dict(zip(kept, picks, strict=True))
        key = (as_key(within(cells, wanted[at])) if at in wanted else int(cells[0]) for at, cells in enumerate(indices))
        return raw_task(raw, raw.select(tuple(key)), keep, job)

    waste = max(1, math.prod(array.chunks.shape) // math.prod(side for side, _ in grids))
    key = ("selected", selection.key)
    chunks = BlockwiseChunks(new, task_for, key, [array.chunks], [offset for _, offset in grids], waste)
    return Array(chunks, array.raw, array.device)


def undescribed(chunks: Provider) -> Provider:
    return chunks.source if isinstance(chunks, Redescribed) else chunks


def _is_whole(cells: range | np.ndarray, length: int) -> bool:
    return cells == range(length) if isinstance(cells, range) else np.array_equal(cells, np.arange(length))


def _shifted(pick: Pick, by: int) -> Pick:
    return range(pick.start + by, pick.stop + by, pick.step) if isinstance(pick, range) else pick + by


def _chunks_along(cells: range | np.ndarray, side: int, offset: int) -> tuple[int, int]:
    """The side and the offset of the source's chunks among these cells. For scattered cells they are typical ones."""
    if not len(cells):
        return 1, 0
    if isinstance(cells, range):
        first, last = ((each + offset) // side for each in (cells[0], cells[-1]))
        if first == last:
            return len(cells), 0
        into = (cells[0] + offset) % side
        return -(-side // abs(cells.step)), (into if cells.step > 0 else side - 1 - into) // abs(cells.step)
    runs = np.diff(np.flatnonzero(np.diff((cells + offset) // side, prepend=-1, append=-1)))
    return int(runs.max()), int(runs.max() - runs[0])
