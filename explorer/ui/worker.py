"""The background worker. Work runs in named lanes, and in each lane the newest request wins."""

import functools
import logging
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from explorer import background
from explorer.errors import CancelledError, ExplorerError
from explorer.job import Job

T = TypeVar("T")
CANCELLED = "Cancelled."
_log = logging.getLogger("explorer")
_QUIET_S, _PROGRESS_S = 0.3, 0.15


@functools.cache
def _delivery_thread() -> ThreadPoolExecutor:
    """Notebooks lose updates unless they all come from one thread."""
    return background.pool("answers", 1)


@dataclass(eq=False)
class _Task:
    lane: str
    job: Job
    work: Callable[[Job], Any]
    done: Callable[[Any], None] | None
    failed: Callable[[str], None] | None
    delay_s: float


class Worker:
    """Answers arrive on one thread, holding `lock`. Whoever else changes the same state must hold it too.

    A worker with a `parent` has lanes of its own, but shares the parent's lock. The parent's `busy`, `wait` and
    `close` cover its children.
    """

    def __init__(
        self, on_progress: Callable[[dict[str, tuple[str, float]]], None] | None = None, parent: "Worker | None" = None
    ) -> None:
        self.lock: threading.RLock = parent.lock if parent else threading.RLock()
        self._changed: threading.Condition = parent._changed if parent else threading.Condition(self.lock)
        self._children: weakref.WeakSet[Worker] = weakref.WeakSet()
        self._newest: dict[str, _Task] = {}
        self._waiting: dict[str, _Task] = {}
        self._running: set[str] = set()
        self._progress: dict[str, tuple[str, float]] = {}
        self._on_progress = on_progress or (lambda progress: None)
        self._closed: bool = parent is not None and parent._closed
        if parent:
            with self.lock:
                parent._children.add(self)

    def submit(
        self,
        lane: str,
        work: Callable[[Job], T],
        done: Callable[[T], None] | None = None,
        failed: Callable[[str], None] | None = None,
        *,
        label: str | None = None,
        delay_s: float = 0,
    ) -> None:
        """Cancels what the lane was doing. Work with a `label` shows its progress once it has lasted a while."""
        task = _Task(lane, Job(), work, done, failed, delay_s)
        if label:
            task.job.on_progress = self._reporter(task, label, time.monotonic() + delay_s + _QUIET_S)
        with self.lock:
            if self._closed:
                return
            self.cancel(lane)
            self._newest[lane] = self._waiting[lane] = task
            if lane not in self._running:
                self._running.add(lane)
                background.start(lane, functools.partial(self._serve, lane), stop=self.close)

    def post(self, job: Job, action: Callable[[], None]) -> None:
        """Runs `action` on the thread that delivers answers, unless the job is cancelled first."""

        def deliver() -> None:
            with self.lock:
                try:
                    if not job.cancelled:
                        action()
                except Exception:
                    _log.exception("an answer could not be shown")

        try:
            _delivery_thread().submit(deliver)
        except RuntimeError:  # The interpreter is shutting down.
            job.cancel()

    def cancel(self, lane: str, tell: bool = False) -> None:
        """With `tell`, the work's `failed` is called with `CANCELLED`."""
        with self.lock:
            self._waiting.pop(lane, None)
            if task := self._newest.get(lane):
                task.job.cancel()
                self._finish(task)
                if tell and task.failed:
                    task.failed(CANCELLED)

    def busy(self, *lanes: str) -> bool:
        """Whether one of these lanes, or with none given any lane, has yet to answer."""
        with self.lock:
            own = any(lane in self._newest for lane in lanes or self._newest)
            return own or any(child.busy(*lanes) for child in self._children)

    def wait(self, *lanes: str, timeout_s: float | None = None) -> bool:
        """Blocks until these lanes, or all, have given their answers."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.busy(*lanes), timeout_s)

    def close(self) -> None:
        with self.lock:
            self._closed = True
            for lane in list(self._newest):
                self.cancel(lane)
            for child in self._children:
                child.close()

    def _serve(self, lane: str) -> None:
        while True:
            with self._changed:
                task = self._waiting.pop(lane, None)
                if task is None:
                    self._running.discard(lane)
                    return
                if task.delay_s and self._changed.wait_for(
                    functools.partial(getattr, task.job, "cancelled"), task.delay_s
                ):
                    continue
            try:
                handler, value = task.done, task.work(task.job)
            except CancelledError:
                handler, value = None, None
            except ExplorerError as error:
                handler, value = task.failed, str(error)
            except MemoryError:
                handler, value = task.failed, "There is not enough memory for this."
            except Exception as error:
                if task.job.cancelled or background.is_due_to_exit(error):
                    continue
                _log.exception("the %s request failed", lane)
                handler, value = (
                    task.failed,
                    f"This failed unexpectedly ({type(error).__name__}); the log has the details.",
                )
            self.post(task.job, functools.partial(self._answer, task, handler, value))

    def _answer(self, task: _Task, handler: Callable[[Any], None] | None, value: Any) -> None:
        self._finish(task)
        if handler:
            handler(value)

    def _finish(self, task: _Task) -> None:
        del self._newest[task.lane]
        self._changed.notify_all()
        if self._progress.pop(task.lane, None):
            self._on_progress(dict(self._progress))

    def _reporter(self, task: _Task, label: str, due: float) -> Callable[[int, int], None]:
        def show(fraction: float) -> None:
            self._progress[task.lane] = label, fraction
            self._on_progress(dict(self._progress))

        def report(done: int, total: int) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + _PROGRESS_S
                self.post(task.job, functools.partial(show, done / max(1, total)))

        return report
