"""An open file: it hands out snapshots, and notices when the bytes behind them change."""

import difflib
import functools
import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import LRUCache

from explorer.errors import ExplorerError, FileChangedError, NodeNotFoundError
from explorer.store import signature
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.model import NodeInfo, Reader, VariableInfo, parent
from explorer.store.netcdf3 import Netcdf3Reader
from explorer.store.reach import Reach
from explorer.store.source import LocalSource, Source, Version, read_bytes

T = TypeVar("T")


class Snapshot:
    """One version of a file, and of the other files that its links have led to so far."""

    def __init__(self, source: Source, version: Version, reader: Reader, *, growing: bool = False) -> None:
        self.source, self.version, self.reader = source, version, reader
        self.name = source.name
        self.growing = growing
        """A SWMR writer has the file: it changes all the time, but stays consistent."""
        self._others: dict[str, Version | None] = {}
        self._remembered: LRUCache[Hashable, Any] = LRUCache(4096)
        self._lock = threading.Lock()

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keeps something small that was worked out from this version."""
        with self._lock:
            if key in self._remembered:
                return cast(T, self._remembered[key])
        value = make()
        with self._lock:
            return cast(T, self._remembered.setdefault(key, value))

    def node(self, path: str) -> NodeInfo:
        return self.remember(("node", path), lambda: self._watch(self.reader.node(path)))

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        nodes = self.reader.children(path, start, stop)
        return [self.remember(("node", node.path), functools.partial(self._watch, node)) for node in nodes]

    def count(self, path: str) -> int:
        return self.remember(("count", path), lambda: self.reader.count(path))

    def find(self, path: str) -> NodeInfo:
        """Like `node`, for a path that someone typed: a miss suggests the nearest name."""
        try:
            return self.node(path)
        except NodeNotFoundError as error:
            group, name = parent(path), path.rpartition("/")[2]
            names = self.reader.names(group, 0, 2000) if self.find(group).kind == "group" else []
            near = [n for n in names if n.lower() == name.lower()] or difflib.get_close_matches(name, names, 1)
            raise NodeNotFoundError(f"{error}; did you mean {near[0]}?" if near else str(error)) from None

    def bytes_of(self, info: VariableInfo) -> tuple[Source, Version]:
        """The source that a variable's offsets refer to."""
        if info.storage.file is None:
            return self.source, self.version
        source = LocalSource(info.storage.file)
        return source, self._others[info.storage.file] or source.version()

    def identity(self, info: VariableInfo) -> Hashable:
        """Equal for two variables only if their raw values are equal."""
        return (self.version, info.path, tuple(self._others[file] for file in info.files))

    def is_current(self, version: Version) -> bool:
        return version == self.version and all(_version_of(f) == v for f, v in list(self._others.items()))

    def verify(self, info: VariableInfo, since: float) -> None:
        """Raises if a read that began at `since` (monotonic) may be stale, or mix two versions of the file."""
        if self.growing:
            return
        pairs = [(self.source.version(since), self.version), *((_version_of(f), self._others[f]) for f in info.files)]
        if any(
            (now and now.stamp, now and now.size) != (then and then.stamp, then and then.size) for now, then in pairs
        ):
            raise FileChangedError(f"{self.name}: the file changed while it was being read")

    def _watch(self, node: NodeInfo) -> NodeInfo:
        for file in node.files:
            self._others.setdefault(file, _version_of(file))
        return node


class File:
    """Opens nothing for longer than a read, and never takes a lock."""

    def __init__(self, source: Source, reach: Reach | None = None, reader: Reader | None = None) -> None:
        self.source, self.name = source, source.name
        self.reach = reach or Reach()
        self.closed = False
        self._reader = reader
        self._snapshot: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        """The file as it is now. It is the same object until the file changes."""
        if self.closed:
            raise ExplorerError(f"{self.name}: the store is closed")
        if self.source.path:
            self.reach.check(self.source.path, self.name)
        version = self.source.version()
        if not (self._snapshot and self._snapshot.is_current(version)):
            self._snapshot = self._open(version)
        return self._snapshot

    def consistently(self, work: Callable[[Snapshot], T]) -> T:
        """Runs `work` on the current snapshot, and again if the file changes under it."""
        for _ in range(2):
            try:
                return work(self.snapshot())
            except FileChangedError:
                continue
        return work(self.snapshot())

    def close(self) -> None:
        self.closed = True
        if self._snapshot and isinstance(self._snapshot.reader, IsolatedReader) and os.name == "nt":
            self._snapshot.reader.release()  # Windows cannot delete a file that the child has open.
        self._snapshot = None

    def _open(self, version: Version) -> Snapshot:
        if self._reader:
            return Snapshot(self.source, version, self._reader)
        read = functools.partial(read_bytes, self.source, version)
        kind, offset = signature.identify(self.name, version.size, read)
        if kind == "netcdf3":
            return Snapshot(self.source, version, Netcdf3Reader(self.name, version.size, read))
        swmr = signature.open_for_swmr(read(offset, 12))
        reader = cast(Reader, IsolatedReader(self.source, version, self.reach, swmr=swmr))
        snapshot = Snapshot(self.source, version, reader, growing=swmr)
        snapshot.remember("format", reader.format)  # A file that libhdf5 refuses fails here, not later.
        return snapshot


def _version_of(path: str) -> Version | None:
    try:
        return LocalSource(path).version()
    except ExplorerError:
        return None
