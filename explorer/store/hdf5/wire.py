"""Messages between this process and its libhdf5 child. It imports nothing heavy, so the child can start first."""

import pickle
from typing import IO, Any, NamedTuple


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


def send(stream: IO[bytes], *message: Any) -> None:
    data = pickle.dumps(message, protocol=5)
    stream.write(len(data).to_bytes(8))
    stream.write(data)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    size = int.from_bytes(stream.read(8))
    data = stream.read(size)
    if not size or len(data) < size:
        raise EOFError
    return pickle.loads(data)
