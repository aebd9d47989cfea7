"""The inside of a library's child process: it runs the calls that its parent sends, until the parent goes."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from explorer.errors import ExplorerError
from explorer.workers import wire

_IDLE_S = 3


class _Parent:
    """The pipes to the parent, and the deadline of the call that is running."""

    def __init__(self) -> None:
        self.input, self.output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # Some filter plugins print.
        self.timeout_s = 0.0
        self.last_heartbeat = time.monotonic()

    def restart_deadline(self) -> None:
        self.last_heartbeat = time.monotonic()
        _end_process_after(int(2 * self.timeout_s + 2))


_parent: _Parent


def still_working() -> None:
    """Long work calls this often, so that the parent does not take it for a hang."""
    if time.monotonic() - _parent.last_heartbeat > _parent.timeout_s / 4:
        _parent.restart_deadline()
        wire.send(_parent.output, "alive", None)


def fetch(offset: int, size: int) -> bytes:
    """Asks the parent for bytes of the file that the running call is about."""
    wire.send(_parent.output, "fetch", (offset, size))
    _end_process_after(0)
    (data,) = wire.receive(_parent.input)
    _parent.restart_deadline()
    return data


def serve(prepare: Callable[[], None], when_idle: Callable[[], None]) -> None:
    """Runs `prepare` once, and then each call. `when_idle` runs between calls, once there has been none for a while."""
    global _parent
    _adjust_limits()
    _parent = _Parent()
    try:
        prepare()
        gc.freeze()  # Describing a page makes thousands of objects, and each collection would visit every module.
    except Exception as error:
        wire.send(_parent.output, "started", repr(error))
        return
    wire.send(_parent.output, "started", None)
    busy = threading.Lock()
    threading.Thread(target=_watch_for_idleness, args=(busy, when_idle), daemon=True).start()
    try:
        while True:
            (call,) = wire.receive(_parent.input)
            with busy:
                answer = _answer(call)
            if call.answered:
                wire.send(_parent.output, *answer, by_value=call.by_value)
    finally:
        os._exit(0)


def _answer(call: wire.Call) -> tuple[str, Any]:
    _parent.timeout_s = call.timeout_s
    _parent.restart_deadline()
    try:
        return "result", call.function(*call.args, **call.kwargs)
    except ExplorerError as error:
        return "error", error
    finally:
        _end_process_after(0)


def _watch_for_idleness(busy: threading.Lock, when_idle: Callable[[], None]) -> None:
    while True:
        time.sleep(1)
        with busy:
            if time.monotonic() - _parent.last_heartbeat > _IDLE_S:
                when_idle()


def _end_process_after(seconds: int) -> None:
    """The parent ends a hung child. This ends one whose parent was killed meanwhile. Zero cancels it."""
    if hasattr(signal, "alarm"):
        signal.alarm(seconds)


def _adjust_limits() -> None:
    if sys.platform == "win32":
        return
    with contextlib.suppress(OSError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash must leave nothing in the user's folder.
        # libhdf5 keeps every source of a virtual dataset open. macOS may refuse a soft limit above 10,240.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (10240 if hard == resource.RLIM_INFINITY else hard, hard))
