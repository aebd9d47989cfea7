"""The pool of child processes that run libhdf5, which can hang or crash on a damaged file."""

import atexit
import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from explorer import limits
from explorer.errors import ExplorerError
from explorer.store.hdf5 import wire

_MOST_CHILDREN = 4
_PATIENCE_S = 0.3
"""About what a new child costs: wait this long for a busy one first."""

_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from explorer.store.hdf5.child import serve; serve()"
_ENVIRONMENT = {
    "HDF5_USE_FILE_LOCKING": "FALSE",
    # Linked files are looked for beside the file that names them, and nowhere else.
    "HDF5_EXTFILE_PREFIX": "${ORIGIN}",
    "HDF5_VDS_PREFIX": "",
    "OPENBLAS_NUM_THREADS": "1",
}


class Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, *(os.path.abspath(entry) for entry in sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is for the parent.
        )
        self._started = False
        self._deadline: float | None = None
        self._hung = False
        threading.Thread(target=self._watch, name="h5nc-watchdog", daemon=True).start()

    def call(self, request: wire.OpenRequest, method: str, args: tuple[Any, ...], fetch: Callable[..., bytes]) -> Any:
        """Returns ("result", value) or ("error", exception). `fetch(offset, size)` serves the child's reads."""
        assert self.process.stdin and self.process.stdout
        timeout_s = limits.library_timeout_s()
        try:
            if not self._started:
                if failure := wire.receive(self.process.stdout)[1]:
                    raise ExplorerError(f"the HDF5 reader could not start: {failure}")
                self._started = True
            wire.send(self.process.stdin, request, method, args, timeout_s)
            while True:
                self._deadline = time.monotonic() + timeout_s
                kind, payload = wire.receive(self.process.stdout)
                self._deadline = None
                if kind == "fetch":
                    wire.send(self.process.stdin, fetch(*payload))
                elif kind != "alive":
                    return kind, payload
        except (EOFError, OSError):
            what = f"gave no answer in {timeout_s:g} s (H5NC_TIMEOUT_S)" if self._hung else "crashed"
            raise ExplorerError(f"{request.name}: libhdf5 {what}; the file is probably damaged") from None

    def stop(self) -> None:
        self.process.kill()
        with contextlib.suppress(OSError), self.process:
            pass

    def _watch(self) -> None:
        while self.process.poll() is None:
            time.sleep(0.25)
            deadline = self._deadline
            if deadline and time.monotonic() > deadline:
                self._hung = True
                self.process.kill()


class Pool:
    """One child serves everything until it is busy for long; then another starts."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.children: list[Child] = []
        self._idle: list[Child] = []
        self._changed = threading.Condition()

    def warm_up(self) -> None:
        """Starts the first child without waiting for it."""
        with self._changed:
            if not self.children:
                self._idle.append(self._start())

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Child]:
        child = self._take()
        try:
            yield child
        except BaseException:
            # Its answer may still be on the way, and would be taken for the next caller's.
            child.stop()
            raise
        finally:
            with self._changed:
                self._idle.append(child)
                self._changed.notify()

    def stop(self) -> None:
        for child in self.children:
            child.process.kill()

    def _take(self) -> Child:
        with self._changed:
            while True:
                for child in [each for each in self._idle if each.process.poll() is not None]:
                    child.stop()
                    self._idle.remove(child)
                    self.children.remove(child)
                if self._idle:
                    # The oldest has the files open already.
                    child = min(self._idle, key=self.children.index)
                    self._idle.remove(child)
                    return child
                if not self.children:
                    return self._start()
                if not self._changed.wait(_PATIENCE_S) and not self._idle and len(self.children) < _MOST_CHILDREN:
                    return self._start()

    def _start(self) -> Child:
        self.children.append(Child())
        return self.children[-1]


pool = Pool()
atexit.register(pool.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.forget)
