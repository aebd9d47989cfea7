"""An open file: it hands out snapshots, and notices when the bytes behind them change."""

import contextlib
import copy
import difflib
import functools
import itertools
import time
import uuid
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Self, TypeVar, cast

import numpy as np
from cachetools import LRUCache

from explorer import locks
from explorer.disk_cache.keys import TransientError
from explorer.errors import CancelledError, ExplorerError, FileChangedError, NodeNotFoundError, SelectionError
from explorer.store.chunk_index import ChunkIndex
from explorer.store.concurrent_writes import WriteGuard
from explorer.store.confinement import Confinement
from explorer.store.hdf5 import chunk_tree, headers
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.hdf5.superblock import has_swmr_writer
from explorer.store.model import KeyedChunks, NodeInfo, Reader, StepOrigins, VariableInfo, parent
from explorer.store.prefetch import MemberPrefetcher
from explorer.store.readers import open_reader
from explorer.store.source import LocalSource, Source, Version

T = TypeVar("T")
_LIVE_S = 10
"""A file that was written to this recently may be written to again."""
_ATTEMPTS, _RETRY_FOR_S = 4, 3.0


class _GuardedSince(float):
    """Tells apart what is cached in memory under each guard. A result on disk is the same with or without one."""

    def lasting_key(self) -> None:
        return None


class Snapshot:
    """One version of a file, and of the other files that its links have led to so far."""

    def __init__(self, source: Source, version: Version, reader: Reader, *, growing: bool = False) -> None:
        self.source, self.version, self.reader = source, version, reader
        self.name = source.name
        self.growing = growing
        """A SWMR writer has the file: it changes all the time, but stays consistent."""
        self.disturbed = False
        """Whether the file has changed during a read."""
        self.notes: list[str] = []
        """Warnings for the user, such as the gaps in a series."""
        self.provisional = False
        """Whether a more complete snapshot of the same version is being prepared."""
        self.origin: File | None = None
        """The same file, unopened, for another process to open."""
        self.hdf5: IsolatedReader | None = None
        """For an HDF5 file, the reader that answers what only libhdf5 knows."""
        self.plain_hdf5 = False
        """Whether it is HDF5 whose addresses we can follow without libhdf5."""
        self.keyed_chunks: Callable[[str], KeyedChunks] | None = None
        """Gives the chunks of a variable by its path, if they lie in objects of their own, as in Zarr."""
        self.library: str | None = None
        """What decodes all the values, where the format has no chunks that we can read ourselves."""
        self.content: tuple[Source, Version] = source, version
        """The bytes that the reader's offsets refer to. They are the file's own, unless it is gzipped."""
        self._guard: WriteGuard | None = None
        self._guarded: tuple[float, Reader] | None = None
        self._others: dict[str, Version | None] = {}
        self._reached: set[str] = set()
        self._remembered: LRUCache[Hashable, Any] = LRUCache(4096)
        self._prefetcher = MemberPrefetcher()

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keeps something small that was worked out from this version."""
        with locks.bookkeeping:
            if key in self._remembered:
                return cast(T, self._remembered[key])
        value = make()
        with locks.bookkeeping:
            return cast(T, self._remembered.setdefault(key, value))

    def node(self, path: str) -> NodeInfo:
        return self.remember(("node", path), lambda: self._describe(path))

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        nodes = self.reader.children(path, start, stop)
        return [self.remember(("node", node.path), functools.partial(self._reach, node)) for node in nodes]

    def count(self, path: str) -> int:
        return self.remember(("count", path), lambda: self.reader.count(path))

    def chunk_index(self, info: VariableInfo, coords: np.ndarray | None) -> ChunkIndex:
        """All the written chunks, or at least the sound ones among `coords`."""
        if self.plain_hdf5 and info.address and not (info.storage.file or self._guard):
            try:
                return chunk_tree.read_index(*self.content, info.address[1], info.storage, coords)
            except headers.UnusualError:
                pass
            except chunk_tree.DamagedIndexError:
                raise ExplorerError(f"{self.name}: {info.path}: its chunk index is damaged") from None
        return self.reader.chunk_index(info.path, coords)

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
        if self.keyed_chunks:
            return (chunks := self.keyed_chunks(info.path)), chunks.version()
        if info.storage.file is None:
            return (self._guard.source, self.version) if self._guard else self.content
        source = LocalSource(info.storage.file)
        return source, self._others[info.storage.file] or source.version()

    def identity(self, info: VariableInfo) -> Hashable:
        """Equal for two variables only if their raw values are equal."""
        others = tuple(self._others[file] for file in info.files)
        return (self.version.key, info.path, others, self._guarded and self._guarded[0])

    def lasting_key(self) -> Hashable:
        """What a result on disk rests on: this file, and all that it has led to, which a served folder may confine."""
        if self.growing or self.disturbed:
            raise TransientError
        others = tuple(sorted(self._others.copy().items()))
        # Machines that share a home folder can each have a file with the same inode.
        return self.source.path, self.version, others, others and self.origin and self.origin.confinement

    @property
    def is_scattered(self) -> bool:
        """Whether even a small read may be slow, because it waits for a server or opens many files."""
        return bool(self.source.concurrency)

    def step_origins(self, info: VariableInfo) -> StepOrigins | None:
        """Only a series has them."""
        return None

    def first_hand(self) -> "Snapshot":
        """A snapshot of the same file that owes nothing to the disk cache."""
        return self

    def versions(self, info: VariableInfo) -> dict[str | None, Version | None]:
        """The versions that a variable depends on: this file's under None, and those of linked files by path."""
        return {None: self.version, **{file: self._others[file] for file in info.files if file in self._others}}

    def depends_on(self, path: str) -> None:
        """From now on this version ends when that other file changes, appears or goes."""
        self._others.setdefault(path, _version_of(path))

    def local_files(self) -> list[str]:
        """The paths of this file, and of the others that hold the nodes which have been looked at."""
        return [each for each in (self.source.path, *self._reached, *self._others) if each]

    def is_current(self, version: Version) -> bool:
        same = version is self.version or version == self.version
        return same and (not self._others or all(_version_of(f) == v for f, v in list(self._others.items())))

    def verify(self, info: VariableInfo, since: float) -> None:
        """Raises if a read that began at `since` (monotonic) may be stale, or mix two versions of the file."""
        if self.keyed_chunks:
            self.keyed_chunks(info.path).verify(since)
        now = self.source.version(since)
        if now is self.version and not info.files:
            return
        if _is_intact(self.source, self.version, now) and all(
            _is_intact(LocalSource(file), self._others[file], _version_of(file)) for file in info.files
        ):
            return
        self.disturbed = True
        if not (self._guard and now.inode == self.version.inode and self._guard.confirms(info)):
            raise FileChangedError(f"{self.name}: the file changed while it was being read")

    def guard_against_writes(self, guard: WriteGuard) -> None:
        """From now on, reads survive a writer that leaves what they read alone."""
        self._guard, self._guarded, self.reader = guard, (_GuardedSince(time.monotonic()), self.reader), guard.reader

    def drop_guard_if_quiet(self) -> None:
        """The guard makes reads slower, so it is removed once this version has lasted a while."""
        guarded = self._guarded
        if guarded and time.monotonic() - guarded[0] > _LIVE_S:
            with locks.bookkeeping:
                self._guard, self._guarded, self.reader = None, None, guarded[1]
                self._remembered.clear()

    def _describe(self, path: str) -> NodeInfo:
        if self.plain_hdf5 and self.source.path and not self._guard:
            # Any error here comes again below, where this member is asked for alone.
            with contextlib.suppress(ExplorerError):
                page = self._prefetcher.page_for(self.reader, path)
                for node in self.reader.children(*page) if page else ():
                    if not node.problem:
                        self.remember(("node", node.path), functools.partial(self._reach, node))
        with locks.bookkeeping:
            found = self._remembered.get(("node", path))
        return found or self._reach(self.reader.node(path))

    def _reach(self, node: NodeInfo) -> NodeInfo:
        self._reached.update(node.files)
        return self._watch(node)

    def _watch(self, node: NodeInfo) -> NodeInfo:
        """Records the versions of the other files that a node depends on."""
        for file in node.files:
            self.depends_on(file)
        return node


class File:
    """A file as it changes over time. It keeps no handle between reads, and never locks the file."""

    def __init__(self, source: Source, confinement: Confinement | None = None, reader: Reader | None = None) -> None:
        self.source, self.name = source, source.name
        self.confinement = confinement or Confinement()
        self.closed = False
        self._reader = reader
        self._snapshot: Snapshot | None = None
        self._token = uuid.uuid4().int

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling opens nothing. In each process, all copies of one file share what they have read."""
        if self._reader:
            raise TypeError(f"{self.name} is in this process's memory, so it cannot be pickled")
        return _unpickled, (type(self), vars(self) | {"closed": False, "_snapshot": None})

    @property
    def in_memory(self) -> bool:
        return self._reader is not None

    def twin(self) -> Self:
        """The same file, which stays open when this one is closed."""
        twin = copy.copy(self)
        twin.closed = False
        return twin

    def first_hand(self) -> Self:
        """The same file, whose snapshots owe nothing to the disk cache."""
        return self

    def snapshot(self) -> Snapshot:
        """The file as it is now. It is the same object until the file changes."""
        if self.closed:
            raise ExplorerError(f"{self.name}: the store is closed")
        if self.source.path:
            self.confinement.check(self.source.path, self.name)
        for last_try in _attempts():
            version, known = self.source.version(), self._snapshot
            if known and known.is_current(version):
                known.drop_guard_if_quiet()
                return known
            try:
                known = self._open(version, disturbed=bool(known and known.disturbed))
                if not self._reader:
                    known.origin = self.twin()
                    known.origin._snapshot = None
                self._snapshot = known
                return known
            except ExplorerError as error:
                if last_try or not self._is_worth_retrying(error, version):
                    raise
        raise AssertionError

    def consistently(self, work: Callable[[Snapshot], T]) -> T:
        """Runs `work` on the current snapshot, and again if the file changes under it."""
        for last_try in _attempts():
            snapshot = self.snapshot()
            try:
                return work(snapshot)
            except ExplorerError as error:
                if last_try or not self._is_worth_retrying(error, snapshot.version):
                    raise
        raise AssertionError

    def close(self) -> None:
        self.closed = True
        if self._snapshot and self.source.path and (release := getattr(self._snapshot.reader, "release", None)):
            # An open handle keeps a deleted file's space, and on Windows keeps it from being deleted.
            with contextlib.suppress(ExplorerError):
                release()
        self._snapshot = None

    def _is_worth_retrying(self, error: ExplorerError, version: Version) -> bool:
        """A file that is half written looks damaged, so an error counts only if the file has not changed since."""
        if isinstance(error, CancelledError | NodeNotFoundError | SelectionError):
            return False
        if isinstance(error, FileChangedError):
            return True
        now = self.source.version(time.monotonic())
        return not version.matches(now) or (now.is_folder and now != version)

    def _open(self, version: Version, disturbed: bool) -> Snapshot:
        if self._reader:
            return Snapshot(self.source, version, self._reader)
        opened = open_reader(self.source, version, self.confinement)
        snapshot = Snapshot(self.source, version, opened.reader, growing=opened.growing)
        snapshot.hdf5, snapshot.plain_hdf5 = opened.hdf5, opened.plain_hdf5
        snapshot.keyed_chunks, snapshot.library = opened.keyed_chunks, opened.library
        snapshot.notes += opened.notes
        snapshot.content = opened.expanded or snapshot.content
        try:
            snapshot.remember("format", snapshot.reader.format)  # A file that libhdf5 refuses fails here, not later.
        except ExplorerError as error:
            if opened.refusal_hint and not isinstance(error, FileChangedError):
                raise ExplorerError(f"{error}; {opened.refusal_hint}") from None
            raise
        recently_written = abs(time.time() - version.written_s) < _LIVE_S
        if self.source.path and opened.written_in_place and (recently_written or disturbed):

            def reopen() -> Reader:
                return open_reader(self.source, self.source.version(), self.confinement).reader

            snapshot.guard_against_writes(WriteGuard(self.source, opened.reader, reopen, by_value=bool(opened.hdf5)))
        return snapshot


_received: LRUCache[int, File] = LRUCache(64)


def _unpickled(kind: type[File], state: dict[str, Any]) -> File:
    with locks.bookkeeping:
        if (file := _received.get(state["_token"])) is None:
            file = _received[state["_token"]] = object.__new__(kind)
            vars(file).update(state)
        return file


def _attempts() -> Iterator[bool]:
    """Yields whether this try is the last: slow work gets a few tries, and quick work as many as fit a moment."""
    started = time.monotonic()
    for number in itertools.count(1):
        yield number >= _ATTEMPTS and time.monotonic() - started > _RETRY_FOR_S
        time.sleep(min(0.05, 0.001 * number))


def _is_intact(source: Source, then: Version | None, now: Version | None) -> bool:
    """Whether a file holds all that it did: it is unchanged, or a SWMR writer has added to it."""
    if then is None or now is None:
        return then is now
    return then.matches(now) or (then.inode is not None and now.may_continue(then) and has_swmr_writer(source))


def _version_of(path: str) -> Version | None:
    try:
        return LocalSource(path).version()
    except ExplorerError:
        return None
