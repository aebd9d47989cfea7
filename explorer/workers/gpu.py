"""The child process that runs the GPU's libraries, with its watchdog and the staging memory that it shares.

It knows nothing of what the child does: the caller names a class, and each request calls a method of its instance.
"""

import atexit
import contextlib
import mmap
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
from typing import IO, Any, Literal, get_args

from explorer import limits
from explorer.workers import wire

Channel = Literal["main", "uploads"]
"""Each is served by a thread of its own, so a request on one need not wait for a request on the other."""

_BOOT = "import sys; sys.path[:] = sys.argv[5:]; from explorer.workers.gpu import serve; serve(*sys.argv[1:5])"
_MOST_MESSAGE_CHARACTERS = 300


class Fault(Exception):
    """The child is of no further use."""


def _memory_to_share() -> int:
    """Unlike /dev/shm, which containers keep small, this counts as ordinary memory."""
    if sys.platform != "linux":
        raise Fault("the GPU device needs Linux")
    return os.memfd_create("h5nc-staging")


class GpuProcess:
    """`server` is "module:Class". The child imports it, and creates it from its own view of `staging`."""

    def __init__(self, server: str, staging_bytes: int) -> None:
        with contextlib.ExitStack() as childs_ends:
            memory = _memory_to_share()
            childs_ends.callback(os.close, memory)
            os.ftruncate(memory, staging_bytes)
            self.staging = mmap.mmap(memory, 0)
            self._sockets: dict[Channel, socket.socket] = {}
            descriptors = [memory]
            for channel in get_args(Channel):
                self._sockets[channel], theirs = socket.socketpair()
                descriptors.append(childs_ends.enter_context(theirs).fileno())
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, server, *map(str, descriptors), *map(os.path.abspath, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                **wire.DETACHED,
            )
        self._streams: dict[Channel, Any] = {name: each.makefile("rwb") for name, each in self._sockets.items()}
        self.locks = {channel: threading.RLock() for channel in self._sockets}
        """Whoever holds a channel's lock can make several requests with no other between them."""
        self._failure: str | None = None
        self._parent = os.getpid()
        _running.add(self)

    def call(self, method: str, *args: Any, channel: Channel = "main") -> Any:
        """After any failure the child is ended, and this and all later calls raise `Fault` with the first reason."""
        with self.locks[channel]:
            failure, answer = (self._failure, None) if self._failure else self._exchange(channel, method, args)
        if not failure:
            return answer
        self.stop(failure)
        raise Fault(self._failure)

    def stop(self, reason: str = "its worker was stopped") -> None:
        self._failure = self._failure or reason
        if os.getpid() != self._parent:
            return
        _running.discard(self)
        self.process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # A hung driver can keep it for long.
            self.process.wait(1)
        for channel, lock in self.locks.items():
            with lock, contextlib.suppress(OSError), self._sockets[channel]:
                self._streams[channel].close()

    def disown(self) -> None:
        """After a fork: the child is the parent's, and must still see its sockets close when the parent goes."""
        self._failure = "its worker belongs to another process"
        with open(os.devnull) as nowhere:
            for each in self._sockets.values():
                if each.fileno() >= 0:
                    os.dup2(nowhere.fileno(), each.fileno(), inheritable=False)

    def _exchange(self, channel: Channel, method: str, args: tuple[Any, ...]) -> Any:
        timeout_s = limits.setting("H5NC_GPU_TIMEOUT_S", 30)
        try:
            self._sockets[channel].settimeout(timeout_s)
            wire.send(self._streams[channel], method, args, timeout_s)
            return wire.receive(self._streams[channel])
        except TimeoutError:
            return f"it gave no answer in {timeout_s:g} s (H5NC_GPU_TIMEOUT_S)", None
        except (EOFError, OSError):
            return "its worker crashed", None


def serve(server: str, memory: str, main: str, uploads: str) -> None:
    """The child's side. It ends as soon as either channel closes."""
    instances: list[Any] = []

    def answer(method: str, args: tuple[Any, ...]) -> tuple[str | None, Any]:
        try:
            if not instances:  # An import that fails is then the answer to the first request.
                instances.append(pkgutil.resolve_name(server)(mmap.mmap(int(memory), 0)))
            return None, getattr(instances[0], method)(*args)
        except MemoryError:
            return "its memory is full", None
        except Exception as error:
            return " ".join(str(error).split())[:_MOST_MESSAGE_CHARACTERS] or type(error).__name__, None

    def listen(descriptor: str, has_alarm: bool) -> None:
        try:
            stream: IO[bytes] = socket.socket(fileno=int(descriptor)).makefile("rwb")  # type: ignore[assignment]
            while True:
                method, args, timeout_s = wire.receive(stream)
                if sys.platform != "win32" and has_alarm:  # The parent ends a hang, unless it was killed meanwhile.
                    signal.alarm(int(2 * timeout_s + 2))
                found = answer(method, args)
                if sys.platform != "win32" and has_alarm:
                    signal.alarm(0)
                wire.send(stream, *found)
        finally:
            os._exit(0)

    threading.Thread(target=listen, args=(uploads, False), daemon=True).start()
    listen(main, True)


_running: set[GpuProcess] = set()


@atexit.register
def _stop_all() -> None:
    for each in list(_running):
        each.stop()


def _disown_all() -> None:
    for each in _running:
        each.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
