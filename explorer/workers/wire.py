"""Messages between a process and its children. It imports nothing heavy, so that a child can be started first."""

import io
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import IO, Any, NamedTuple

DETACHED: dict[str, Any] = {"start_new_session": True}
"""Options of `Popen` that keep Ctrl-C, which is for the parent, from a child."""
if sys.platform == "win32":
    DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}


class Call(NamedTuple):
    """A function for the libhdf5 child to run. It travels by name, so it must be defined at a module's top level."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    timeout_s: float
    answered: bool
    by_value: bool
    """How the answer is pickled; see `pickled`."""


def pickled(value: Any, *, by_value: bool) -> bytes:
    """`by_value` does not track which parts are one object, which is most of the cost of many strings."""
    pickler = pickle.Pickler(stream := io.BytesIO(), protocol=5)
    pickler.fast = by_value
    pickler.dump(value)
    return stream.getvalue()


def send(stream: IO[bytes], *message: Any, by_value: bool = False) -> None:
    data = pickled(message, by_value=by_value)
    stream.write(len(data).to_bytes(8))
    stream.write(data)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    size = int.from_bytes(stream.read(8))
    data = stream.read(size)
    if not size or len(data) < size:
        raise EOFError
    return pickle.loads(data)
