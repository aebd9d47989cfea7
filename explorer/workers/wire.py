"""Messages between this process and its libhdf5 child. It imports nothing heavy, so the child can start first."""

import io
import os
import pickle
from typing import IO, Any, NamedTuple


def is_answered(method: str) -> bool:
    """Only on Windows does the parent need to wait until a file is closed."""
    return method != "release" or os.name == "nt"


class OpenRequest(NamedTuple):
    """Every call names its file, so any child can answer it and a restart loses nothing."""

    token: int
    name: str
    path: str | None
    """None if the child must ask the parent for the bytes."""
    size: int
    root: str | None
    swmr: bool
    folder: str = "/"
    """The working directory, which is the last place where libhdf5 looks for a linked file."""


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
