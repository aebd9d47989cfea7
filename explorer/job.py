"""The cancel token and progress callback that long work carries."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from explorer.errors import CancelledError

T = TypeVar("T")
_thread = threading.local()


class Job:
    """Reports the progress of a long call, and lets any thread cancel it. Pass it as that call's `job`.

    Args:
        on_progress: Is called with the work done and the total, in the call's own units.

    Example:
        >>> job = explorer.Job(on_progress=lambda done, total: None)
        >>> job.cancel()
        >>> t2m.reduce("max", "lon", job=job)
        Traceback (most recent call last):
        explorer.errors.CancelledError: cancelled
    """

    def __init__(self, on_progress: Callable[[int, int], None] | None = None) -> None:
        self.cancelled = False
        self.on_progress = on_progress

    def cancel(self) -> None:
        """Makes the call raise `CancelledError` soon. It returns at once."""
        self.cancelled = True

    def check(self) -> None:
        if self.cancelled:
            raise CancelledError("cancelled")

    def report(self, done: int, total: int) -> None:
        self.check()
        if self.on_progress:
            self.on_progress(done, total)

    def silent(self) -> "Job":
        # For a step of the work: it is cancelled with this job, but its progress is not reported.
        return _Step(self)

    def share(self, before: int, size: int, total: int) -> "Job":
        # For a step that is `size` of the `total` work, and comes after `before` of it.
        return Share(self, before, size, total)


class Share(Job):
    """The job of one step, whose progress counts as that step's share of the whole."""

    def __init__(self, whole: Job, before: int, size: int, total: int) -> None:
        super().__init__()
        self.whole, self._before, self._size, self._total = whole, before, size, total

    def check(self) -> None:
        self.whole.check()

    def report(self, done: int, total: int) -> None:
        self.whole.report(self._before * total + self._size * done, self._total * total)


class _Step(Job):
    def __init__(self, whole: Job) -> None:
        super().__init__()
        self._whole = whole

    def check(self) -> None:
        self._whole.check()


def served_jobs() -> tuple[Job, ...]:
    """The jobs that this thread works for. A wait for a server ends when one of them is cancelled."""
    return getattr(_thread, "jobs", ())


def serving(jobs: tuple[Job, ...], work: Callable[..., T], *args: Any) -> T:
    """Does the work for these jobs too, which the readers below are not given."""
    before = served_jobs()
    _thread.jobs = before + jobs
    try:
        return work(*args)
    finally:
        _thread.jobs = before


def made_for(job: Job | None, results: Iterator[T]) -> Iterator[T]:
    """The same results. The thread serves the job while it makes each."""
    return iter(lambda: serving((job,), next, results), object()) if job else results
