"""Byte sources: their contract, and those for a local file and a file object."""

import hashlib
import io
import itertools
import os
import platform
import stat
import time
import uuid
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Any, NamedTuple, Protocol, Self

from explorer import limits, locks
from explorer.disk_cache.keys import TransientError
from explorer.errors import ExplorerError
from explorer.store.objects import file_stamp, folder_generation, is_store
from explorer.store.urls import without_secrets

_serial = itertools.count()
_WRITE_S = 0.25
_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class _VersionKey(NamedTuple):
    size: int
    stamp: Hashable
    doubt: int | None

    def lasting_key(self) -> Hashable:
        if self.doubt is not None:
            raise TransientError
        return self.size, self.stamp


@dataclass(frozen=True)
class Version:
    """Equal versions hold equal bytes."""

    size: int
    stamp: Hashable
    """For a local file: its device, inode, modification time and change time. No program can set the last."""
    doubt: int | None = None
    """Unique while the file is so new that another write could leave its stamp unchanged.

    A store of many objects always has one, which is the generation of its `Watch`.
    """
    inode: Hashable = field(default=None, compare=False)
    written_s: float = field(default=0.0, compare=False)
    """When a local file last changed, by the wall clock."""
    portable_stamp: Hashable = field(default=None, compare=False)
    """The part of the stamp that another machine sees too, if it does not see all of it."""
    machine: str = field(default=platform.node(), compare=False)
    is_folder: bool = field(default=False, compare=False)
    """Whether it is a store of many objects, whose size is 0, or a series that has such stores."""
    lasts: bool = field(default=False, compare=False)
    """Whether another process that sees the same stamp, at any later time, sees the same bytes."""

    @property
    def key(self) -> _VersionKey:
        """Equal where the versions are, and quicker to hash."""
        return _VersionKey(self.size, self.stamp, self.doubt)

    def lasting_key(self) -> Hashable:
        """What stands for it in a key of the disk cache."""
        # A write sets the file's times before it has put its bytes there, and a server's clock may be ahead of ours.
        if not self.lasts or time.time() < self.written_s + _WRITE_S:
            raise TransientError
        return self.key.lasting_key()

    def token(self, source: "Source") -> int | None:
        """Like `lasting_key`, for each of many files: 63 bits and never zero, or None if it would raise."""
        try:
            digest = hashlib.blake2s(ascii((source.path, self.lasting_key())).encode(), digest_size=8).digest()
        except TransientError:
            return None
        return int.from_bytes(digest) >> 1 or 1

    def matches(self, other: "Version | None") -> bool:
        """Whether nothing shows that the file has changed. This is the one test of that."""
        if other is None or self.size != other.size:
            return False
        if self.machine == other.machine or self.portable_stamp is None:
            return self.stamp == other.stamp
        return self.portable_stamp == other.portable_stamp

    def may_continue(self, earlier: "Version") -> bool:
        """Whether appending could have made this version of the earlier one. Replacing a file changes its inode."""
        return self.size >= earlier.size and (self.inode == earlier.inode or self.machine != earlier.machine)


class Source(Protocol):
    name: str
    """Safe to show: it holds no credentials."""
    path: str | None
    """Set for a local file, which libhdf5 can open by itself."""
    slow: bool
    """Whether reading the same bytes again costs more than caching them."""
    concurrency: int
    """How many reads it takes to hide its latency; 0 if it has none."""

    def version(self, since: float | None = None) -> Version:
        """A source for which asking is slow may answer from memory, but from no earlier than `since` (monotonic)."""

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        """Fills each byte buffer from its offset. Returns the counts, which are short at the end of the file."""


def read_bytes(source: Source, version: Version, offset: int, size: int) -> bytes:
    buffer = bytearray(max(0, min(size, version.size - offset)))
    return bytes(buffer[: source.read_into(version, [offset], [buffer])[0]]) if buffer else b""


class LocalSource:
    """Holds no handle between reads, so the file can be replaced or deleted on any system."""

    slow = False
    concurrency = 0

    def __init__(self, path: str) -> None:
        self.name = path
        self.path: str | None = os.path.abspath(os.path.expanduser(path))
        self._settled: Version | None = None

    def version(self, since: float | None = None) -> Version:
        assert self.path
        try:
            status = os.stat(self.path)
        except (OSError, ValueError) as error:
            raise failure(self.name, error) from None
        if (known := self._settled) and known.stamp == file_stamp(status):
            return known
        if stat.S_ISDIR(status.st_mode) and is_store(self.path):
            return replace(_version_from(status), size=0, doubt=folder_generation(self.path, since), is_folder=True)
        if stat.S_ISDIR(status.st_mode):
            raise ExplorerError(f"{self.name}: this is a folder, not a file")
        if not stat.S_ISREG(status.st_mode):
            raise ExplorerError(f"{self.name}: not a regular file")
        version = _version_from(status)
        self._settled = version if version.doubt is None else None
        return version

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        with HeldSource(self) as held:
            return held.read_into(version, offsets, buffers)


class HeldSource:
    """A local file that stays open for the reads of one `with` block. On NFS, each opening is a request."""

    slow = False
    concurrency = 0

    def __init__(self, source: Source) -> None:
        self.name, self.path, self._source = source.name, source.path, source

    def __enter__(self) -> Self:
        assert self.path
        try:
            self._descriptor = os.open(self.path, _READ_ONLY)
        except OSError as error:
            raise failure(self.name, error) from None
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)
        self._descriptor = -1

    def version(self, since: float | None = None) -> Version:
        return self._source.version(since)

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        try:
            return [fill(self._descriptor, buffer, offset) for offset, buffer in zip(offsets, buffers, strict=True)]
        except OSError as error:
            raise failure(self.name, error) from None


def fill(descriptor: int, buffer: Any, offset: int) -> int:
    """A read may stop short of the end of the file, and a damaged offset may be too far for the system."""
    count = 0
    while count < len(buffer) and 0 <= offset < limits.CELLS:
        if not (more := _read_at(descriptor, [memoryview(buffer)[count:] if count else buffer], offset + count)):
            break
        count += more
    return count


def _seek_and_read(descriptor: int, buffers: list[Any], offset: int) -> int:
    with open(descriptor, "rb", buffering=0, closefd=False) as stream:
        stream.seek(offset)
        return stream.readinto(buffers[0]) or 0


_read_at = getattr(os, "preadv", _seek_and_read)  # Windows lacks it.


class StreamSource:
    """A seekable binary file object. It stays open, and its position is put back after each read."""

    path: str | None = None
    slow = True
    concurrency = 0

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self._stream = stream
        self._lock = locks.Lock()
        self._stamp = uuid.uuid4().int
        self._content = b""

    def __reduce__(self) -> tuple[Any, ...]:
        stream: Any = self._stream
        if _is_on_disk(stream) and isinstance(stream.name, str):
            return LocalSource, (os.path.abspath(stream.name),)  # A descriptor means nothing in another process.
        return StreamSource, (stream, self.name), {"_stamp": self._stamp, "_content": self._content}

    def version(self, since: float | None = None) -> Version:
        with self._borrowed() as stream:
            stream.seek(0, os.SEEK_END)  # This also drops what a buffered stream has read ahead.
            if _is_on_disk(stream):
                return _version_from(os.fstat(stream.fileno()))
            # Until it is written to, a BytesIO gives the very same object, so this costs nothing.
            if isinstance(stream, io.BytesIO):
                before, self._content = self._content, stream.getvalue()
                if before != self._content:
                    self._stamp = uuid.uuid4().int
            return Version(stream.tell(), self._stamp)

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        counts = []
        with self._borrowed() as stream:
            for offset, buffer in zip(offsets, buffers, strict=True):
                if offset >= version.size:
                    counts.append(0)
                    continue
                if _is_on_disk(stream):  # Forked processes share its position, so the read must not depend on that.
                    counts.append(fill(stream.fileno(), buffer, offset))
                    continue
                stream.seek(offset)
                view, count = memoryview(buffer), 0
                while count < len(view) and (data := stream.read(len(view) - count)):
                    view[count : count + len(data)] = data
                    count += len(data)
                counts.append(count)
        return counts

    @contextmanager
    def _borrowed(self) -> Iterator[IO[bytes]]:
        try:
            with self._lock:
                position = self._stream.tell()
                try:
                    yield self._stream
                finally:
                    self._stream.seek(position)
        except Exception as error:  # A file object can raise anything.
            raise failure(self.name, error) from None


def _is_on_disk(stream: IO[bytes]) -> bool:
    return isinstance(getattr(stream, "raw", stream), io.FileIO)


def stamp_on_opening(path: str) -> Hashable:
    """None if it cannot be opened. NFS asks its server on an open, but answers a `stat` from memory for a minute."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return file_stamp(os.fstat(descriptor))
        finally:
            os.close(descriptor)
    except OSError:
        return None


def is_recent(status: os.stat_result) -> bool:
    """Whether another write could leave the file's times as they are."""
    # File times advance in ticks: up to 16 ms, or 2 s on file systems that keep whole seconds.
    tick_ns = 20_000_000 if status.st_mtime_ns % 10**9 else 2 * 10**9
    now_ns = time.time_ns()
    return abs(now_ns - status.st_mtime_ns) < tick_ns or abs(now_ns - status.st_ctime_ns) < tick_ns


def _version_from(status: os.stat_result) -> Version:
    written_ns = max(status.st_mtime_ns, status.st_ctime_ns)
    stamp, doubt = file_stamp(status), next(_serial) if is_recent(status) else None
    return Version(status.st_size, stamp, doubt, stamp[:2], written_ns / 1e9, status.st_mtime_ns, lasts=True)


def failure(name: str, error: Exception) -> ExplorerError:
    if isinstance(error, ExplorerError):
        return error
    if isinstance(error, FileNotFoundError):
        return ExplorerError(f"{name}: no such file")
    # A file object can name a signed URL in it.
    why = without_secrets(str(getattr(error, "strerror", None) or error)) or type(error).__name__
    return ExplorerError(f"{name}: cannot be read: {' '.join(why.split())}")
