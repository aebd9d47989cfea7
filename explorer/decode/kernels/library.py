"""Loads the kernels in the background, once there has been enough work to justify it. Nothing waits for them.

A process of low priority compiles them once for each machine. If it fails, only `h5nc doctor` tries again. numba is
optional, and is never imported here, so it cannot hold the GIL, take memory, or be caught halfway by an exit or a fork.
"""

import contextlib
import importlib.util
import os
import subprocess
import sys
import threading
from collections.abc import Callable

from explorer import background
from explorer.decode.kernels import code_cache
from explorer.store import extras
from explorer.workers import wire

_LOAD_AFTER_S, _COMPILE_AFTER_S = 0.05, 1.5
"""Loading takes 0.05 s of a core, and compiling 5 s."""
_KILLED = (-9, -15)
"""The statuses of a compiler that was stopped from outside, and so may well succeed the next time."""
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from explorer.decode.kernels.machine_code import serve; serve()"


class Library:
    def __init__(self) -> None:
        self.functions: dict[str, Callable[..., int]] = {}
        """The kernels by name. It stays empty until they are ready, or if they cannot be compiled."""
        self.problem: str | None = "H5NC_KERNELS is 0" if os.environ.get("H5NC_KERNELS") == "0" else None
        self._worked_s = 0.0
        self._searched = self._compiled = self._exiting = self._urgent = False
        self._thread: threading.Thread | None = None
        self._compiler: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        """Held while LLVM is in use, so that a fork or an exit waits for it."""

    def note_work(self, seconds: float) -> None:
        self._worked_s += seconds
        if self._worked_s > (_COMPILE_AFTER_S if self._searched else _LOAD_AFTER_S):
            self._start(may_compile=self._worked_s > _COMPILE_AFTER_S)

    def wait(self) -> bool:
        """Loads or compiles the kernels now. If that fails, it returns False and `problem` says why."""
        self._urgent = True
        for _ in range(2):  # A thread that is already running may only be looking in the cache.
            self._start(may_compile=True)
            if self._thread:
                self._thread.join()
        return bool(self.functions)

    def stop(self) -> None:
        with self._lock:
            self._exiting = True
            if self._compiler:
                self._compiler.kill()
                self._compiler.wait()

    def hold(self) -> None:
        self._lock.acquire()

    def resume(self) -> None:
        self._lock.release()

    def disown(self) -> None:
        """After a fork. It keeps what is loaded, but a loader's many workers must not each start a compiler."""
        self._thread = self._compiler = None
        self._compiled = True
        self._lock.release()

    def _start(self, may_compile: bool) -> None:
        if self.functions or self.problem or self._compiled or (self._thread and self._thread.is_alive()):
            return
        self._searched, self._compiled = True, may_compile
        self._thread = background.start("kernels", lambda: self._get(may_compile), self.stop)

    def _get(self, may_compile: bool) -> None:
        try:
            with self._lock:
                if self._exiting:
                    return
                if not importlib.util.find_spec("numba"):
                    raise RuntimeError("numba is not installed (pip install numba)")
                if code := code_cache.load():
                    self._link(code)
                if self.functions or not may_compile:
                    return
                extras.check("fast", "compiling them")
                if not self._urgent and (reason := code_cache.failure()):
                    raise RuntimeError(reason)
                if not (code_cache.claim() or self._urgent):
                    self._worked_s, self._compiled = 0.0, False
                    return
                compiler = self._compiler = _start_compiler()
            code, errors = compiler.communicate()
            if compiler.returncode:
                reason = errors.decode(errors="replace").strip().rpartition("\n")[2] or "the compiler stopped"
                if not self._exiting and compiler.returncode not in _KILLED:
                    code_cache.note_failure(reason)
                raise RuntimeError(reason)
            with self._lock:
                if not self._exiting:
                    self._link(code)
                    code_cache.save(code)
        except Exception as error:  # NumPy gives the same values.
            self.problem = str(error) or type(error).__name__

    def _link(self, code: bytes) -> None:
        from explorer.decode.kernels.machine_code import link

        self.functions = link(code)


def _start_compiler() -> "subprocess.Popen[bytes]":
    import psutil

    compiler = subprocess.Popen(
        [sys.executable, "-c", _BOOT, *map(os.path.abspath, sys.path)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")},
        **wire.DETACHED,
    )
    with contextlib.suppress(psutil.Error):
        psutil.Process(compiler.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    return compiler


library = Library()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=library.hold, after_in_parent=library.resume, after_in_child=library.disown)
