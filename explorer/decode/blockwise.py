"""Providers that cost little more than reading their inputs: another description, a selection, a formula by cell."""

import functools
import math
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import replace

import numpy as np

from explorer.decode import buffers
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded, Piece
from explorer.decode.computed import FromInputs
from explorer.decode.corrected import CorrectedChunks
from explorer.decode.device import Device, Served, Work
from explorer.decode.plan import BLOCK_BYTES, Block, Plan
from explorer.decode.provider import Provider
from explorer.decode.selection import Pick, Selection, as_array, as_key
from explorer.decode.stored import StoredChunks
from explorer.decode.threads import in_order, spare_threads
from explorer.job import Job
from explorer.store.model import Storage, VariableInfo

Pending = Callable[[], Decoded]
"""The rest of a read, which any thread may do."""
Begin = Callable[[tuple[Pick, ...], bool, Job | None], Pending]
"""Begins on the picked cells, on the caller's thread. The flag asks for the inputs' chunks to stay cached."""
_MOST_JOINED_BLOCKS = 4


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

    def read_ahead(self, picks: tuple[Pick, ...], plan: Plan) -> bool:
        return self.source.read_ahead(picks, plan)


class BlockwiseChunks(FromInputs):
    """Computes blocks on the decode threads, and caches only its inputs.

    Along each axis, a chunk of the inputs begins where the index plus the offset is a multiple of the chunk's side.
    Blocks are cut there, so that no chunk is decoded twice. `key` must tell apart all that is made of the same inputs.
    `waste` is how many cells of the inputs are decoded for each one that is used.
    """

    def __init__(
        self,
        info: VariableInfo,
        begin: Begin,
        key: Hashable,
        inputs: Sequence[Provider],
        offsets: Sequence[int],
        waste: int = 1,
    ) -> None:
        super().__init__(info, inputs)
        self.begin, self.offsets = begin, tuple(offsets)
        largest = (undescribed(each) for each in inputs if math.prod(each.info.shape) >= math.prod(info.shape))
        sizes = (each.cell_bytes if isinstance(each, BlockwiseChunks) else each.info.dtype.itemsize for each in largest)
        self.cell_bytes: int = max(info.dtype.itemsize, waste * max(sizes, default=0))
        """What is decoded for each cell. It decides the size of blocks, and whether they are worth caching."""
        self.identity: Hashable = (key, *(each.identity for each in inputs))

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        return Plan(picks, self.shape, self.cell_bytes)

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        buffers.keep_freed_memory()
        work, job = getattr(work, "on_host", None) or work, job and job.silent()
        blocks = Plan(tuple(map(_shifted, plan.all_picks, self.offsets)), self.shape, self.cell_bytes)
        if not keep and blocks.decoded_bytes > 16 * _MOST_JOINED_BLOCKS * BLOCK_BYTES:
            blocks = blocks.coarser(_MOST_JOINED_BLOCKS)

        def begin(block: Block) -> tuple[Block, Pending]:
            picks = (_shifted(pick, -offset) for pick, offset in zip(blocks.picks(block), self.offsets, strict=True))
            return block, self.begin(tuple(picks), keep, job)

        def finish(begun: tuple[Block, Pending]) -> tuple[object, int]:
            block, found = begun[0], begun[1]()
            return work(Piece(found.values, found.cells, block.where, found.damage)), block.chunk_count

        done = reported = 0
        results = in_order(finish, map(begin, blocks), spare_threads())
        try:
            for result, count in results:
                done += count
                share = done * plan.chunk_count // blocks.chunk_count - reported
                reported += share
                yield Served(result, share, "CPU")
        finally:
            results.close()


def begin_read(array: Array, selection: Selection, keep: bool, job: Job | None) -> Pending:
    """Like `array.with_damage`, in two steps.

    What may take a long pass, such as a mean, is read at once, while the caller can still share it among threads.
    """
    chunks = undescribed(array.chunks)
    if isinstance(chunks, StoredChunks | CorrectedChunks):
        return functools.partial(array.with_damage, selection, job, keep)
    if isinstance(chunks, BlockwiseChunks):
        pending = chunks.begin(selection.picks, keep, job)
        return lambda: array.finished(pending(), selection)
    found = array.with_damage(selection, job, keep=True)
    return lambda: found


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
    raw, offsets = Array(array.chunks, True, array.device), offsets_of(array.chunks)
    grids = [_chunks_along(indices[axis], array.chunks.shape[axis], offsets[axis]) for axis in kept]
    storage = Storage("computed", selection.shape, tile=tuple(side for side, _ in grids))
    new = replace(info, shape=selection.shape, dims=tuple(info.dims[axis] for axis in kept), storage=storage)

    def begin(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Pending:
        within = dict(zip(kept, picks, strict=True))
        key = (as_key(_taken(cells, within[at])) if at in within else int(cells[0]) for at, cells in enumerate(indices))
        pending = begin_read(raw, raw.select(tuple(key)), keep, job)
        return lambda: replace(found := pending(), values=np.ma.getdata(found.values))

    waste = max(1, math.prod(array.chunks.shape) // math.prod(side for side, _ in grids))
    key = ("selected", selection.key)
    chunks = BlockwiseChunks(new, begin, key, [array.chunks], [offset for _, offset in grids], waste)
    return Array(chunks, array.raw, array.device)


def undescribed(chunks: Provider) -> Provider:
    return chunks.source if isinstance(chunks, Redescribed) else chunks


def _is_whole(cells: range | np.ndarray, length: int) -> bool:
    return cells == range(length) if isinstance(cells, range) else np.array_equal(cells, np.arange(length))


def _shifted(pick: Pick, by: int) -> Pick:
    return range(pick.start + by, pick.stop + by, pick.step) if isinstance(pick, range) else pick + by


def _taken(cells: range | np.ndarray, pick: Pick) -> range | np.ndarray:
    if isinstance(pick, range):
        return cells[pick.start : pick.stop : pick.step]
    return cells.start + cells.step * as_array(pick) if isinstance(cells, range) else cells[pick]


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
