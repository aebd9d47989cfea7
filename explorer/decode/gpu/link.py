"""Both ends of the line to the worker process, with its watchdog and the staging memory that they share."""

import atexit
import contextlib
import mmap
import os
import queue
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer import limits
from explorer.decode.gpu import results
from explorer.workers import wire

SLOT_BYTES = 2**27
_SLOTS = 3
"""Two for batches on their way up, so that one is read while the other is decoded, and one for results."""
_REST_AFTER_S = 2
_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from explorer.decode.gpu.link import serve; serve(int(sys.argv[1]))"


class Fault(Exception):
    """The worker is of no further use."""


class Link:
    def __init__(self) -> None:
        self.slot_bytes = SLOT_BYTES
        # Unlike /dev/shm, which containers keep small, this counts as ordinary memory.
        descriptor = os.memfd_create("h5nc-staging")
        try:
            os.ftruncate(descriptor, _SLOTS * self.slot_bytes)
            self.staging = np.frombuffer(mmap.mmap(descriptor, 0), np.uint8)
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, str(descriptor), *map(os.path.abspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[descriptor],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent.
            )
        finally:
            os.close(descriptor)
        self._owner = os.getpid()
        atexit.register(self.stop)
        self._lock = threading.RLock()
        self._failure: str | None = None
        self._resting: threading.Timer | None = None
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(1, _SLOTS):
            self._free.put(slot * self.slot_bytes)

    @contextlib.contextmanager
    def slot(self) -> Iterator[int]:
        """Where `slot_bytes` of the staging memory start that are the caller's to fill."""
        start = self._free.get()
        try:
            yield start
        finally:
            self._free.put(start)

    def call(self, method: str, *args: Any) -> Any:
        with self._lock:
            if not self._failure:
                self._failure, answer = self._exchange(method, args)
                if not self._failure:
                    return answer
                self.stop()
            raise Fault(self._failure)

    def _exchange(self, method: str, args: tuple[Any, ...]) -> Any:
        assert self.process.stdin and self.process.stdout
        timeout_s, answers = limits.setting("H5NC_GPU_TIMEOUT_S", 30), select.poll()
        answers.register(self.process.stdout, select.POLLIN)
        try:
            wire.send(self.process.stdin, method, args, timeout_s)
            if answers.poll(1000 * timeout_s):
                return wire.receive(self.process.stdout)
        except (EOFError, OSError):
            return "its worker crashed", None
        return f"it gave no answer in {timeout_s:g} s (H5NC_GPU_TIMEOUT_S)", None

    def run(self, *args: Any, stays_on_card: bool) -> Any:
        """Calls the worker's `run`, and collects the arrays of its result."""
        collect = self._adopt if stays_on_card else self._download
        with self._lock:
            rest, arrays = self.call("run", *args)
            return results.join(rest, lambda n: collect(n, *arrays[n]) if isinstance(arrays[n], tuple) else arrays[n])

    def rest_soon(self) -> None:
        """Lets the worker free its temporary memory, unless more work comes first."""

        def rest() -> None:
            with contextlib.suppress(Fault):
                self.call("rest")

        if self._resting:
            self._resting.cancel()
        timer = threading.Timer(_REST_AFTER_S, rest)
        timer.daemon = True
        timer.start()
        self._resting = timer

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if os.getpid() == self._owner:
            self.process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # A hung driver can keep it for long.
                self.process.wait(1)
            with self._lock:
                self._failure = self._failure or "its worker was stopped"
                for pipe in filter(None, (self.process.stdin, self.process.stdout)):
                    with contextlib.suppress(OSError):
                        pipe.close()

    def _download(self, number: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        array = np.empty(shape, dtype)
        flat = array.reshape(-1).view(np.uint8)
        for start in range(0, flat.size, self.slot_bytes):
            staged = slice(0, min(self.slot_bytes, flat.size - start))
            self.call("download", number, start, staged)
            flat[start : start + staged.stop] = self.staging[staged]
        return array

    def _adopt(self, number: int, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        """Copies within the card, into memory of this process, which outlives the worker."""
        import cupy

        cuda, array = cupy.cuda, cupy.empty(shape, dtype)
        try:
            address = cuda.runtime.ipcOpenMemHandle(self.call("export", number))
        except cuda.runtime.CUDARuntimeError:  # Some systems, such as WSL, cannot share a card's memory.
            return self._download(number, shape, dtype)
        try:
            memory = cuda.UnownedMemory(address, array.nbytes, None)
            array[...] = cupy.ndarray(shape, dtype, cuda.MemoryPointer(memory, 0))
            cuda.get_current_stream().synchronize()
        finally:
            cuda.runtime.ipcCloseMemHandle(address)
        return array


def serve(descriptor: int) -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # CUDA's libraries print.
    worker = None
    answer: tuple[str | None, Any]
    try:
        while True:
            method, args, timeout_s = wire.receive(requests)
            signal.alarm(int(2 * timeout_s + 2))  # The parent ends a hang, unless it was killed meanwhile.
            try:
                if worker is None:
                    from explorer.decode.gpu.worker import CardWorker

                    worker = CardWorker(np.frombuffer(mmap.mmap(descriptor, 0), np.uint8))
                answer = None, getattr(worker, method)(*args)
            except MemoryError:
                answer = "its memory is full", None
            except Exception as error:
                answer = " ".join(str(error).split())[:300] or type(error).__name__, None
            signal.alarm(0)
            wire.send(answers, *answer)
    finally:
        os._exit(0)
