"""The HDF5 files that a libhdf5 child has open.

The parent imports this module to name its functions, so h5py is imported only inside them.
"""

import contextlib
import importlib
import io
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from explorer.errors import ExplorerError
from explorer.store.hdf5.contract import OpenRequest
from explorer.store.hdf5.failures import NeedsSwmr, explain
from explorer.workers import hdf5_child

if TYPE_CHECKING:
    from explorer.store.hdf5.reader import Hdf5Reader

T = TypeVar("T")
_MOST_READERS = 16


class _ParentFile(io.RawIOBase):
    """A file whose bytes the parent fetches, so file objects and credentials stay there."""

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = hdf5_child.fetch(self._position, len(buffer))
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Readers:
    """The most recent readers, of which only one has files open.

    libhdf5 shares what it has cached among all handles on a file, so a second reader could be served the metadata of
    another version.
    """

    def __init__(self) -> None:
        self._by_token: dict[int, Hdf5Reader] = {}
        self._active: Hdf5Reader | None = None

    def activate(self, request: OpenRequest) -> "Hdf5Reader":
        reader = self._by_token.pop(request.token, None)
        if not reader or reader is not self._active:
            self.release()
            with contextlib.suppress(OSError):
                os.chdir(request.folder)
        if not reader:
            from explorer.store.hdf5.reader import Hdf5Reader

            reader = Hdf5Reader(request, request.path or _ParentFile(request.size), hdf5_child.still_working)
        self._by_token[request.token] = self._active = reader
        if len(self._by_token) > _MOST_READERS:
            del self._by_token[next(iter(self._by_token))]
        return reader

    def release(self) -> None:
        """An open handle keeps a deleted file's space, and on Windows keeps its owner from replacing it."""
        if self._active:
            active, self._active = self._active, None
            active.release()
            os.chdir(os.sep)


_readers = _Readers()


def with_reader(request: OpenRequest, work: "Callable[[Hdf5Reader], T]") -> T:
    """Runs `work` on the file's reader, and again in SWMR mode if a linked file turns out to need that."""
    try:
        return work(_readers.activate(request))
    except NeedsSwmr:
        _readers.release()
        return work(_readers.activate(request))


def answer(request: OpenRequest, method: str, *args: Any, **kwargs: Any) -> Any:
    """Runs a method of `Hdf5Contract`."""
    try:
        return with_reader(request, lambda reader: getattr(reader, method)(*args, **kwargs))
    except ExplorerError:
        raise
    except Exception as error:
        where = f"{args[0]}: " if args and isinstance(args[0], str) else ""
        raise ExplorerError(f"{where}{explain(error)}") from None


def main() -> None:
    hdf5_child.serve(_load_libhdf5, _readers.release)


def _load_libhdf5() -> None:
    from explorer.store.hdf5.opening import defer_plugin_paths

    importlib.import_module("explorer.store.hdf5.reader")
    defer_plugin_paths()
