"""Runs a native library in child processes of its own, so that its crashes, hangs and messages stay there."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, TypeVar

from explorer import limits
from explorer.errors import ExplorerError, LibraryError
from explorer.store.source import Source, Version, read_bytes
from explorer.wording import size_text
from explorer.workers import hdf5_child
from explorer.workers.hdf5 import Caller, Pool

T = TypeVar("T")
_COPY_BYTES = 2**24


@dataclass(frozen=True)
class ChildFile:
    """One version of a file, as a child knows it."""

    path: str | None
    """None if the parent must send the bytes."""
    version: Version

    @contextlib.contextmanager
    def opened(self, start: int, stop: int) -> Iterator[IO[bytes]]:
        """An unbuffered file that stands at these bytes. If they had to be copied, it holds nothing else."""
        with open(self.path, "rb", buffering=0) if self.path else tempfile.TemporaryFile(buffering=0) as stream:
            if not self.path:
                self.copy_to(stream, start, stop)
            stream.seek(start if self.path else 0)
            yield stream

    def copy_to(self, stream: IO[bytes], start: int, stop: int) -> None:
        if stop - start > (most := limits.download_bytes()):
            raise ExplorerError(
                f"its library needs a copy of it on disk, which would be over the limit of {size_text(most)} "
                "(H5NC_DOWNLOAD_LIMIT_MB)"
            )
        for offset in range(start, stop, _COPY_BYTES):
            data = memoryview(hdf5_child.fetch(offset, min(_COPY_BYTES, stop - offset)))
            while data:
                data = data[stream.write(data) :]


class IsolatedFile:
    """Calls functions that take a `ChildFile` first. Their modules must import the library only inside them."""

    def __init__(self, source: Source, version: Version, pool: Pool, library: str) -> None:
        self.name, self._library = source.name, library
        self._file = ChildFile(source.path, version)
        self._caller = Caller(source.name, functools.partial(read_bytes, source, version), children=pool)

    def call(self, function: Callable[..., T], *args: Any) -> T:
        try:
            return self._caller.call(_explained, self._library, function, self._file, *args)
        except LibraryError as error:
            if error.hung:
                raise
        # The child may have been killed while it was idle, or had its memory corrupted by an earlier file.
        return self._caller.call(_explained, self._library, function, self._file, *args)

    def call_for_each(self, function: Callable[..., list[T]], items: list[Any]) -> list[T | str]:
        """An item that takes the library down costs that item alone, which then gives the reason."""
        try:
            return list(self.call(function, items))
        except LibraryError as error:
            if len(items) == 1:
                return [str(error).removeprefix(f"{self.name}: ")]
        return [self.call_for_each(function, [item])[0] for item in items]


def reason_of(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def _explained(library: str, function: Callable[..., T], *args: Any) -> T:
    try:
        return function(*args)
    except ExplorerError:
        raise
    except OSError as error:
        raise ExplorerError(f"cannot be read: {error.strerror or reason_of(error)}") from None
    except Exception as error:
        why = reason_of(error)
        raise ExplorerError(f"{library} cannot read it; the file may be damaged or truncated ({why})") from None


def serve(when_idle: Callable[[], None] = lambda: None) -> None:
    """The `main` of a library's child."""
    os.chdir(os.sep)
    hdf5_child.serve(lambda: None, when_idle)
