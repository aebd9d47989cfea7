"""A Dask cluster as a device. Its workers open the file themselves, and send back only what they reduce it to."""

import io
import itertools
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from explorer import locks
from explorer.decode.array import Array
from explorer.decode.blocks import Piece
from explorer.decode.blockwise import runs_on_device
from explorer.decode.chunks import Chunks
from explorer.decode.corrected import CorrectedChunks
from explorer.decode.cpu import CPU, block_tasks, run_tasks
from explorer.decode.device import Device, Served, Work, summarises
from explorer.decode.plan import BLOCK_BYTES, Block, Plan
from explorer.decode.provider import Provider
from explorer.decode.selection import Selection
from explorer.decode.tasks import Task, Tasks
from explorer.errors import ClusterError, ExplorerError, FileChangedError
from explorer.store.file import File, Snapshot
from explorer.store.model import Box
from explorer.store.objects import watch_array
from explorer.store.source import StreamSource, Version
from explorer.store.urls import without_secrets

R = TypeVar("R")
LEAST_TASK_BYTES, MOST_TASK_BYTES = 2**23, 2**28
"""A task's size in decoded values. Less than the least is quicker to do here than to send."""
_TASKS_PER_THREAD = 4
_CONNECT_S = 10


class Cluster:
    name = "dask"
    notice = None

    def __init__(self, client: Any, local: Device = CPU) -> None:
        """`local` reads values, and does what is too small to send."""
        self.client, self.local = client, local

    @property
    def threads(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def task_bytes(self, total_bytes: int) -> int:
        return min(max(total_bytes // (_TASKS_PER_THREAD * self.threads), LEAST_TASK_BYTES), MOST_TASK_BYTES)

    def map(self, chunks: Chunks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        if not (summarises(work) and cluster_for(self, plan.decoded_bytes, chunks.snapshot)):
            yield from self.local.map(chunks, plan, work, keep)
            return
        coarse, merge = self._in_tasks(plan, work), getattr(work, "merge", None)
        size = self.task_bytes(plan.decoded_bytes)
        blocks, each = iter(coarse), max(1, size // chunks.nbytes) if plan.sparse else 1
        tasks = iter(lambda: list(itertools.islice(blocks, each)), [])
        for steps in self.run(_decode_blocks, (chunks, coarse, work, merge), tasks):
            yield from steps

    def compute(self, tasks: Tasks, plan: Plan, work: Work, keep: bool) -> Generator[Served, None, None]:
        """Work that cannot be sent, such as that of an export, is done here, on the values that come back."""
        if not (tasks.snapshots and cluster_for(self, plan.decoded_bytes, *tasks.snapshots)):
            yield from self.local.compute(tasks, plan, work, keep)
            return
        coarse, is_sent = self._in_tasks(plan, work), summarises(work)
        shares = ((block.where, list(block_tasks(tasks, coarse.within(block), False))) for block in coarse)
        shared = (work, getattr(work, "merge", None)) if is_sent else (_unchanged, None)
        here = getattr(work, "on_host", None) or work
        for steps in self.run(_compute_blocks, shared, shares):
            yield from steps if is_sent else (each._replace(result=here(each.result)) for each in steps)

    def _in_tasks(self, plan: Plan, work: Work) -> Plan:
        size = self.task_bytes(plan.decoded_bytes)
        return plan.coarser(size // BLOCK_BYTES, most_chunks=2**16, first=getattr(work, "reduces", ()))

    def run(
        self, function: Callable[..., R], shared: tuple[Any, ...], items: Iterable[Any]
    ) -> Generator[R, None, None]:
        """Yields `function(*shared, item)` in order. Few tasks are out at a time, so memory stays flat.

        The scheduler gives a lost worker's tasks to another.
        """
        from distributed import KilledWorker

        client, remaining = self.client, iter(items)
        queued: deque[Any] = deque()
        try:
            if not (threads := sum(client.nthreads().values())):
                warnings.warn("the Dask scheduler has no workers yet; waiting for one", stacklevel=2)
            # As the result of a task it is sent once, and, unlike scattered data, made again if its holder dies.
            job = client.submit(bytes, _pickled((function, shared)), pure=False)

            def submit(count: int) -> None:
                if batch := [_pickled(item) for item in itertools.islice(remaining, count)]:
                    queued.extend(client.map(_perform, batch, job=job, key=f"h5nc{function.__name__}", pure=False))

            submit(_TASKS_PER_THREAD * max(2, threads))
            while queued:
                failure, result = pickle.loads(queued[0].result())
                queued.popleft()
                if failure:
                    raise failure
                submit(1)
                yield result
        except KilledWorker:
            raise ClusterError("the same task killed several Dask workers; they may have too little memory") from None
        except (CancelledError, OSError, ImportError, RuntimeError) as error:
            raise ClusterError(f"the Dask cluster failed: {_one_line(error)}") from None
        finally:
            for future in queued:
                future.release()


def cluster_for(device: Device, decoded_bytes: int, *snapshots: Snapshot) -> Cluster | None:
    """The cluster, if `device` is one, the work is worth sending, and its workers can open these files."""
    if not (isinstance(device, Cluster) and decoded_bytes > LEAST_TASK_BYTES):
        return None
    if held := [each.name for each in snapshots if not (each.origin and can_travel(each.origin))]:
        warnings.warn(f"Dask's workers cannot open {held[0]}, so this process reads it itself", stacklevel=2)
    return None if held else device


def warn_if_unsent(array: Array, selection: Selection) -> None:
    """For a pass that the user expects of the cluster."""
    is_large = selection.size * array.info.dtype.itemsize > LEAST_TASK_BYTES
    if isinstance(array.device, Cluster) and is_large and not runs_on_device(array.chunks):
        warnings.warn(f"{array.label} is put together in this process, and not by Dask's workers", stacklevel=2)


def can_travel(file: File) -> bool:
    """Whether another process can open it. Bytes, file objects and arrays in memory exist only in this one."""
    return not (isinstance(file.source, StreamSource) or file.in_memory)


def on_scheduler(scheduler: Any, local: Device) -> Device:
    """`scheduler` is an address, a `distributed.Client` or a Dask cluster. With None, the work stays on `local`."""
    if scheduler is None:
        return local
    if hasattr(scheduler, "submit") and hasattr(scheduler, "nthreads"):
        return Cluster(scheduler, local)
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not isinstance(address, str) or not address.strip():
        raise ExplorerError(f"scheduler must be an address or a distributed.Client, not {scheduler!r:.60}")
    return Cluster(_client(address.strip()), local)


_clients: dict[str, Any] = {}
_connecting = locks.Lock()


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ExplorerError("a scheduler needs Dask (pip install 'h5nc-explorer[dask]')") from None
    with _connecting:
        if address not in _clients or _clients[address].status != "running":
            try:
                _clients[address] = Client(address, timeout=_CONNECT_S, set_as_default=False)
            except Exception as error:  # It depends on the protocol.
                shown = without_secrets(address)
                raise ClusterError(f"no Dask scheduler answers at {shown}: {_one_line(error)}") from None
        return _clients[address]


def _one_line(error: BaseException) -> str:
    return " ".join(without_secrets(str(error)).split()) or type(error).__name__


class _Pickler(pickle.Pickler):
    """Replaces each object that holds an open file with a call that opens the same version of that file."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CorrectedChunks) or (isinstance(value, Array) and value.is_stored):
            _watch_stores(value.stored)
        elif isinstance(value, Chunks):
            _watch_stores(value)
        if isinstance(value, Snapshot):
            return _reopened, (value.origin, value.version)
        if isinstance(value, CorrectedChunks):
            return _corrected_chunks, (value.stored.snapshot, value.info.path)
        if isinstance(value, Array) and value.is_corrected:
            return Array, (value.chunks, value.raw)
        if isinstance(value, Array) and value.is_stored:
            return Array.at, (value.snapshot, value.path, value.raw)
        if isinstance(value, Chunks):
            return _chunks, (value.snapshot, value.info.path)
        return NotImplemented


def _watch_stores(chunks: Chunks) -> None:
    """The workers read the objects, but the results are cached here, so this process must notice when they change."""
    snapshot, path = chunks.snapshot, chunks.info.path
    if snapshot.version.is_folder:
        sources = getattr(snapshot.source, "files", lambda: [snapshot.source])  # A series has many.
        snapshot.remember(("watched", path), lambda: [watch_array(each.path, path) for each in sources() if each.path])


def _pickled(value: Any) -> bytes:
    """Tasks carry bytes, so that nothing is opened on the scheduler, and a failure to open is the task's own."""
    stream = io.BytesIO()
    _Pickler(stream, protocol=5).dump(value)
    return stream.getvalue()


def _reopened(file: File, version: Version) -> Snapshot:
    try:
        snapshot = file.snapshot()
    except ExplorerError as error:
        raise ClusterError(f"{error} (on a Dask worker, which must see the file at the same path)") from None
    if not (version.matches(snapshot.version) or (snapshot.growing and snapshot.version.may_continue(version))):
        raise FileChangedError(f"{file.name}: a Dask worker sees another version of the file")
    return snapshot


def _chunks(snapshot: Snapshot, path: str) -> Chunks:
    return Array.at(snapshot, path, raw=True).stored


def _corrected_chunks(snapshot: Snapshot, path: str) -> Provider:
    return Array.at(snapshot, path).chunks


def _perform(item: bytes, job: bytes) -> bytes:
    """Our own errors come back as results. They are about the file, so they do not belong in the worker's log."""
    try:
        function, shared = pickle.loads(job)
        return pickle.dumps((None, function(*shared, pickle.loads(item))), protocol=5)
    except ExplorerError as error:
        return pickle.dumps((error, None))


def _decode_blocks(
    chunks: Chunks, plan: Plan, work: Work, merge: Callable[..., Any] | None, blocks: list[Block]
) -> list[Served]:
    started, steps = time.monotonic(), []
    for block in blocks:
        steps += _merged(CPU.map(chunks, plan.within(block), work, keep=False), merge, block.where)
    chunks.snapshot.verify(chunks.info, started)
    return steps


def _compute_blocks(
    work: Work, merge: Callable[..., Any] | None, share: tuple[Box, list[tuple[Block, Task]]]
) -> list[Served]:
    where, blocks = share
    return _merged(run_tasks(blocks, work), merge, where)


def _merged(steps: Iterable[Served], merge: Callable[..., Any] | None, where: Box) -> list[Served]:
    """One step for those that fill a box, if their results can be merged."""
    if not merge:
        return [each._replace(device="Dask") for each in steps]
    counts: list[int] = []

    def results() -> Iterator[Any]:
        for each in steps:
            counts.append(each.chunks)
            yield each.result

    return [Served(merge(where, results()), sum(counts), "Dask")]


def _unchanged(piece: Piece) -> Piece:
    return piece
