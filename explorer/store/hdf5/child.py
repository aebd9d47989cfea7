"""The child process: it answers reader calls until its parent goes."""

import contextlib
import gc
import io
import os
import signal
import threading
import time
from typing import IO, TYPE_CHECKING, Any

from explorer.errors import ExplorerError
from explorer.workers import wire

if TYPE_CHECKING:
    from explorer.store.hdf5.reader import Hdf5Reader

_MOST_READERS = 16
_IDLE_S = 3


class _ParentFile(io.RawIOBase):
    """A file whose bytes the parent fetches, so file objects and credentials stay there."""

    def __init__(self, server: "_Server", size: int) -> None:
        self._server, self._size, self._position = server, size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        wire.send(self._server.output, "fetch", (self._position, len(buffer)))
        self._server.arm(0)
        (data,) = wire.receive(self._server.input)
        self._server.arm(self._server.timeout_s)
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Server:
    def __init__(self, input: IO[bytes], output: IO[bytes]) -> None:
        self.input, self.output = input, output
        self.timeout_s = 0.0
        self._readers: dict[int, Hdf5Reader] = {}
        self._lock = threading.Lock()
        self._last_sign = time.monotonic()

    def run(self) -> None:
        threading.Thread(target=self._release_when_idle, daemon=True).start()
        while True:
            request, method, args, self.timeout_s = wire.receive(self.input)
            with self._lock:
                self._last_sign = time.monotonic()
                self.arm(self.timeout_s)
                answer = self._answer(request, method, args)
                self.arm(0)
            if wire.is_answered(method):
                wire.send(self.output, *answer, by_value=method == "read_boxes")

    def arm(self, timeout_s: float) -> None:
        """The parent ends a hung child. This ends one whose parent was killed meanwhile."""
        if hasattr(signal, "alarm"):
            signal.alarm(int(2 * timeout_s + 2) if timeout_s else 0)

    def still_working(self) -> None:
        if time.monotonic() - self._last_sign > self.timeout_s / 4:
            self._last_sign = time.monotonic()
            self.arm(self.timeout_s)
            wire.send(self.output, "alive", None)

    def _answer(self, request: wire.OpenRequest, method: str, args: tuple[Any, ...]) -> tuple[str, Any]:
        from explorer.store.hdf5.failures import explain
        from explorer.store.hdf5.links import NeedsSwmr

        try:
            try:
                return "result", getattr(self._reader(request), method)(*args)
            except NeedsSwmr:
                self._release()
                return "result", getattr(self._reader(request), method)(*args)
        except ExplorerError as error:
            return "error", type(error)(f"{request.name}: {error}")
        except Exception as error:
            where = f"{args[0]}: " if args else ""
            return "error", ExplorerError(f"{request.name}: {where}{explain(error)}")

    def _reader(self, request: wire.OpenRequest) -> "Hdf5Reader":
        from explorer.store.hdf5.reader import Hdf5Reader

        reader = self._readers.pop(request.token, None)
        if not reader or reader is not self._active:
            # libhdf5 shares what it has cached among all handles on a file, which would serve one
            # snapshot the metadata of another. So only one reader has files open at a time.
            self._release()
            with contextlib.suppress(OSError):
                os.chdir(request.folder)
        if not reader:
            reader = Hdf5Reader(request, request.path or _ParentFile(self, request.size), self.still_working)
        self._readers[request.token] = self._active = reader
        if len(self._readers) > _MOST_READERS:
            del self._readers[next(iter(self._readers))]
        return reader

    _active: "Hdf5Reader | None" = None

    def _release(self) -> None:
        if self._active:
            active, self._active = self._active, None
            active.release()
            os.chdir(os.sep)

    def _release_when_idle(self) -> None:
        # An open handle keeps a deleted file's space, and on Windows keeps its owner from replacing it.
        while True:
            time.sleep(1)
            with self._lock:
                if time.monotonic() - self._last_sign > _IDLE_S:
                    self._release()


def _adjust_limits() -> None:
    with contextlib.suppress(ImportError, OSError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash must leave nothing in the user's folder.
        # libhdf5 keeps every source of a virtual dataset open.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if hard > 0 else 10240, hard))


def serve() -> None:
    _adjust_limits()
    input, output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Some filter plugins print.
    try:
        import explorer.store.hdf5.reader  # noqa: F401
        from explorer.store.hdf5 import plugins

        plugins.hold_back()
        gc.freeze()  # Describing a page makes thousands of objects, and each collection would visit every module.
    except Exception as error:
        wire.send(output, "started", repr(error))
        return
    wire.send(output, "started", None)
    try:
        _Server(input, output).run()
    finally:
        os._exit(0)
