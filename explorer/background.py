"""Threads that work behind the user's back, and are brought to an end before the interpreter is.

Python ends a leftover thread by unwinding its stack. Inside C++, which parts of NumPy and SciPy are, that aborts the
whole process.
"""

import atexit
import contextlib
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_PATIENCE_S = 5
"""One that takes longer is waiting for a server or a child, where it does no harm."""

_running: dict[threading.Thread, Callable[[], object] | None] = {}
_exiting = False


def start(name: str, work: Callable[[], object], stop: Callable[[], object] | None = None) -> threading.Thread | None:
    """At exit, `stop` asks it to end, and it is waited for. Gives None if the exit has begun."""

    def run() -> None:
        try:
            if not _exiting:
                work()
        except RuntimeError as error:
            if not is_due_to_exit(error):
                raise
        finally:
            _running.pop(thread, None)

    thread = threading.Thread(target=run, name=f"h5nc-{name}", daemon=True)
    _running[thread] = stop
    try:
        thread.start()
    except RuntimeError as error:
        del _running[thread]
        if not is_due_to_exit(error):
            raise
        return None
    return thread


def pool(name: str, threads: int) -> ThreadPoolExecutor:
    """One that is never shut down. Its first thread is started where no Ctrl-C can arrive.

    Interrupted there, `submit` would leave a thread that the exit waits for, but never tells to stop.
    """
    executor = ThreadPoolExecutor(threads, thread_name_prefix=f"h5nc-{name}")
    if starter := start(f"starting-{name}", lambda: executor.submit(int)):
        starter.join()
    return executor


def is_due_to_exit(error: Exception) -> bool:
    """Python then refuses new threads, pools and tasks, and tells why only in its message."""
    return isinstance(error, RuntimeError) and "shutdown" in str(error)


@atexit.register
def _end_all() -> None:
    global _exiting
    _exiting, deadline = True, time.monotonic() + _PATIENCE_S
    running = _running.copy()
    for stop in filter(None, running.values()):
        stop()
    for thread in running:
        with contextlib.suppress(RuntimeError):  # It has not started, and will find the exit under way.
            thread.join(max(0, deadline - time.monotonic()))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)
