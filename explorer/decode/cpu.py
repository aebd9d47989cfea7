"""The CPU device: it shares a plan's blocks among threads."""

import contextlib
import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator

from explorer.decode import buffers
from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.decode.device import Served, Work
from explorer.decode.kernels.library import library
from explorer.decode.paths import BlockReader
from explorer.decode.plan import BLOCK_BYTES, Block, Plan
from explorer.decode.tasks import Task, Tasks, parts_of, piece_of
from explorer.decode.threads import in_order, spare_threads, thread_count

_PASS_BLOCKS = 4
"""Threads hand the GIL over at every NumPy call, so a long pass joins this many blocks to make fewer calls."""
_LARGE_CHUNK_BYTES = 2**19
"""Chunks of this size are not joined, since copying them side by side would cost more than it saves."""
_RUN_BYTES = 2**24, 2**26
"""The least and the most that a thread decodes in a row for a large result."""


class CpuDevice:
    name = "cpu"
    notice = None

    def map(self, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        buffers.keep_freed_memory()
        result, writes_result = getattr(work, "lands_in", None), getattr(work, "on_host", None)
        work = writes_result or work
        cached = not chunks.bypasses_cache and is_cached(chunks, plan)
        if not cached:
            plan = _in_larger_blocks(chunks, plan, keep)
        reader = BlockReader(chunks, plan, keep, result)

        def step(block: Block) -> Served:
            started = 0.0 if library.functions else time.thread_time()
            found = work(reader.read(block))
            if not library.functions:
                library.note_work(time.thread_time() - started)
            return Served(found, block.chunk_count, "CPU")

        if cached and plan.has_small_pieces and not (chunks.keyed and chunks.keyed.concurrency):
            return in_order(step, plan, threads=1)  # Waking a thread would take longer than the work.
        if writes_result and not chunks.source.concurrency and plan.cell_count * chunks.dtype.itemsize > _RUN_BYTES[0]:
            return _in_runs(step, plan)
        return in_order(step, plan, chunks.source.concurrency)

    def compute(self, tasks: Tasks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        return run_tasks(block_tasks(tasks, plan, keep), work)


def block_tasks(tasks: Tasks, plan: Plan, keep: bool) -> Iterator[tuple[Block, Task]]:
    """The blocks in which threads compute a plan, each with its task."""
    if not keep and plan.decoded_bytes > 16 * _PASS_BLOCKS * BLOCK_BYTES:
        plan = plan.coarser(_PASS_BLOCKS)
    return ((block, tasks.of_block(plan, block)) for block in plan)


def run_tasks(blocks: Iterable[tuple[Block, Task]], work: Work) -> Generator[Served, None, None]:
    buffers.keep_freed_memory()
    work = getattr(work, "on_host", None) or work
    merge, reduces = getattr(work, "merge", None), getattr(work, "reduces", ())

    def step(each: tuple[Block, Task]) -> Served:
        block, task = each
        pieces = parts_of(task, block.where, reduces) if merge else [piece_of(task, block.where)]
        results = list(map(work, pieces))
        return Served(merge(block.where, results) if merge and results[1:] else results[0], block.chunk_count, "CPU")

    return in_order(step, blocks)


def is_cached(chunks: Chunks, plan: Plan) -> bool:
    return all((chunks.identity, block.key) in cache for block in plan)


def _in_larger_blocks(chunks: Chunks, plan: Plan, keep: bool) -> Plan:
    """Joins blocks, unless they are going to the cache, where other selections look for those of the usual size."""
    if len(plan) < 2 or (keep and not (chunks.decodable and chunks.bypasses_cache)):
        return plan
    if chunks.nbytes >= _LARGE_CHUNK_BYTES and not chunks.source.concurrency:  # For a server, joining saves requests.
        return plan
    if chunks.unchunked or (chunks.decodable and chunks.bypasses_cache and 2 * plan.shape[0] <= chunks.shape[0]):
        return plan.coarser(_PASS_BLOCKS)  # Only a part of each block is read.
    if spare_threads() == 1 and not chunks.source.concurrency:  # There is no other thread to leave a block for.
        return plan.coarser(_PASS_BLOCKS)
    share = plan.decoded_bytes // (BLOCK_BYTES * (2 * chunks.source.concurrency or 4 * thread_count()))
    return plan.coarser(max(1, min(share, _PASS_BLOCKS)))


def _in_runs(step: Callable[[Block], Served], plan: Plan) -> Generator[Served, None, None]:
    """Gives neighbouring blocks to one thread. Two threads that touch one fresh huge page would both clear it."""
    least, most = (max(1, size * len(plan) // plan.decoded_bytes) for size in _RUN_BYTES)

    def runs() -> Iterator[list[Block]]:
        blocks, left, length = iter(plan), len(plan), min(max(plan.row_blocks, least), most)
        # The last ones are shorter, so that the threads finish together.
        while run := list(itertools.islice(blocks, max(1, min(length, left // (2 * thread_count()))))):
            left -= len(run)
            yield run

    with contextlib.closing(in_order(lambda run: list(map(step, run)), runs())) as results:
        for steps in results:
            yield from steps


CPU = CpuDevice()
