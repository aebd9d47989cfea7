"""The decode threads, shared by every request in the process."""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from explorer import background, limits
from explorer.job import Job, served_jobs, serving

T = TypeVar("T")
R = TypeVar("R")


@functools.cache
def thread_count() -> int:
    return max(1, int(limits.setting("H5NC_THREADS", min(limits.cores(), 16))))


@functools.cache
def _executor(threads: int) -> ThreadPoolExecutor:
    return background.pool("decode", threads)


def submit(work: Callable[..., object], *args: object) -> None:
    """Starts work that nobody waits for."""
    _executor(thread_count()).submit(work, *args)


def spare_threads() -> int:
    """How many threads the caller can split its work over: only one on a decode thread, as the others are busy."""
    return 1 if threading.current_thread().name.startswith("h5nc-decode") else thread_count()


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Generator[R, None, None]:
    """Maps in parallel. Few items are queued at a time, so memory stays flat and requests take turns."""
    threads = threads or spare_threads()
    remaining = iter(items)
    head = list(itertools.islice(remaining, 3 * threads))
    if len(head) < 2 or threads == 1:
        yield from map(work, itertools.chain(head, remaining))
        return
    yield from queued_on(_executor(threads), work, itertools.chain(head, remaining), len(head))


def queued_on(executor: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int) -> Generator[R, None, None]:
    """Yields the results in order, with at most `ahead` items queued. Closing it cancels those not yet begun."""
    wanted = Job()
    jobs = (*served_jobs(), wanted)

    def begin(item: T) -> Future[R]:
        try:
            return executor.submit(serving, jobs, work, item)
        except RuntimeError as error:
            if not background.is_due_to_exit(error):
                raise
        # Pools close when the main thread ends, though the user's other threads may still be reading.
        done: Future[R] = Future()
        done.set_result(work(item))
        return done

    remaining = iter(items)
    queued = deque(map(begin, itertools.islice(remaining, ahead)))
    try:
        while queued:
            result = queued.popleft().result()
            queued.extend(map(begin, itertools.islice(remaining, 1)))
            yield result
    finally:
        begun = [future for future in queued if not future.cancel()]
        wanted.cancel()
        wait(begun)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_executor.cache_clear)
