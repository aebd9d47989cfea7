"""The pools of child processes that run libhdf5 and other libraries, which can hang or crash on a damaged file."""

import atexit
import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from explorer import limits
from explorer.errors import ExplorerError, LibraryError
from explorer.workers import wire

P = ParamSpec("P")
T = TypeVar("T")
_MOST_CHILDREN = 4
_WAIT_FOR_IDLE_S = 0.3
"""A new child takes about this long to start, so a busy one is first given as long to finish."""

_TICK_S = 0.1

_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from {} import main; main()"
_ENVIRONMENT = {
    "HDF5_USE_FILE_LOCKING": "FALSE",
    # libhdf5 must look for other files only where `Navigator.candidates` does.
    "HDF5_EXTFILE_PREFIX": "${ORIGIN}",
    "HDF5_EXT_PREFIX": "",
    "HDF5_VDS_PREFIX": "",
    "HDFEXTDIR": "",
    "OPENBLAS_NUM_THREADS": "1",
}


class Child:
    def __init__(self, library: str, main_module: str) -> None:
        self._library = library
        self.process = subprocess.Popen(
            [sys.executable, "-c", _BOOT.format(main_module), *(os.path.abspath(entry) for entry in sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT,
            **wire.DETACHED,
        )
        self._started = False
        self._seconds_left: list[float] | None = None
        """The time until a silent child counts as hung. Each wait has a list of its own, so a late tick harms none."""
        self._hung = False
        threading.Thread(target=self._watch, name="h5nc-watchdog", daemon=True).start()

    def call(self, call: wire.Call, name: str, fetch: Callable[[int, int], bytes] | None) -> tuple[str, Any]:
        """Returns ("result", value) or ("error", exception). `fetch(offset, size)` serves the child's reads."""
        assert self.process.stdin and self.process.stdout
        timeout_s = call.timeout_s
        try:
            if call.answered and not self._started:
                if failure := wire.receive(self.process.stdout)[1]:
                    raise ExplorerError(f"the reader that runs {self._library} could not start: {failure}")
                self._started = True
            wire.send(self.process.stdin, call)
            if not call.answered:
                return "result", None
            while True:
                self._seconds_left = [timeout_s]
                kind, payload = wire.receive(self.process.stdout)
                self._seconds_left = None
                if kind == "fetch":
                    assert fetch
                    wire.send(self.process.stdin, fetch(*payload))
                elif kind != "alive":
                    return kind, payload
        except (EOFError, OSError, pickle.UnpicklingError):
            what = f"gave no answer in {timeout_s:g} s (H5NC_TIMEOUT_S)" if self._hung else "crashed"
            raise LibraryError(f"{name}: {self._library} {what}; the file is probably damaged", self._hung) from None

    def preload(self, modules: Sequence[str]) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # The first call tells why a child could not start.
            for name in modules:
                call = wire.Call(importlib.import_module, (name,), {}, limits.library_timeout_s(), False, False)
                wire.send(self.process.stdin, call)

    def stop(self) -> None:
        self.process.kill()
        with contextlib.suppress(OSError), self.process:
            pass

    def _watch(self) -> None:
        while self.process.poll() is None:
            time.sleep(_TICK_S)
            # Counting ticks, not the clock, forgives the time that this process was itself suspended.
            if seconds_left := self._seconds_left:
                seconds_left[0] -= _TICK_S
                if seconds_left[0] < -_TICK_S:
                    self._hung = True
                    self.process.kill()


class Pool:
    """One child serves everything until it is busy for long; then another starts."""

    def __init__(self, library: str, main_module: str, *, shares_work: bool = False) -> None:
        """`main_module` has the children's `main`. With `shares_work`, many short waits also start another child."""
        self._library, self._main_module, self._shares_work = library, main_module, shares_work
        self.forget()
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.disown)

    def forget(self) -> None:
        self.children: list[Child] = []
        self._idle: list[Child] = []
        self._changed = threading.Condition()
        self._waited_s = 0.0

    def disown(self) -> None:
        """After a fork: the children are the parent's, and must still see their pipe close when it goes."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        for child in self.children:
            for pipe in (child.process.stdin, child.process.stdout):
                if pipe and not pipe.closed:
                    os.dup2(nowhere, pipe.fileno(), inheritable=False)
            child.process.returncode = 0
        os.close(nowhere)
        self.forget()

    def warm_up(self, *modules: str) -> None:
        """Starts the first child without waiting for it. It imports these `modules` while the parent starts up."""
        with self._changed:
            if not self.children:
                self._idle.append(self._start(modules))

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
                started = time.monotonic()
                is_stuck = not self._changed.wait(_WAIT_FOR_IDLE_S) and len(self.children) < _MOST_CHILDREN
                self._waited_s += time.monotonic() - started
                if not self._idle and (is_stuck or self._is_overworked()):
                    self._waited_s = 0.0
                    return self._start()

    def _is_overworked(self) -> bool:
        has_room = self._shares_work and len(self.children) < min(_MOST_CHILDREN, limits.cores())
        return has_room and self._waited_s > _WAIT_FOR_IDLE_S

    def _start(self, modules: Sequence[str] = ()) -> Child:
        self.children.append(Child(self._library, self._main_module))
        if modules:
            self.children[-1].preload(modules)
        return self.children[-1]


pool = Pool("libhdf5", "explorer.store.hdf5.child")


@dataclass(frozen=True)
class Caller:
    """Runs functions in a child, on behalf of one file. The modules that define them must not import h5py."""

    name: str
    """The file's name, with which each error starts."""
    fetch: Callable[[int, int], bytes] | None = None
    """Gives the file's bytes by offset and size, where the child cannot open the file itself."""
    waits: bool = True
    """If False, a call returns None at once, and its errors are lost."""
    by_value: bool = False
    """How results are pickled; see `wire.pickled`."""
    children: Pool = pool

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Raises `LibraryError` if the child hangs or crashes."""
        call = wire.Call(function, args, kwargs, limits.library_timeout_s(), self.waits, self.by_value)
        with self.children.borrow() as child:
            kind, payload = child.call(call, self.name, self.fetch)
        if kind == "error":
            raise type(payload)(f"{self.name}: {payload}")
        return payload
