"""Confirms that a read saw one state of a file that is being written.

Appending changes a file's size and times just as overwriting does. So a guard records a checksum of everything that is
read, and afterwards reads it again. If both passes agree, those bytes were all in the file at the same moment.
"""

import functools
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from explorer import locks
from explorer.errors import ExplorerError
from explorer.store.model import Box, BoxValues, NodeInfo, Reader, VariableInfo
from explorer.store.source import Source, Version
from explorer.workers.wire import pickled

_SPOT_CHECKS = 32
"""A long export is confirmed after each part. Of the parts confirmed before, this many reads are tried again."""


class WriteGuard:
    def __init__(self, source: Source, reader: Reader, reopen: Callable[[], Reader], *, by_value: bool) -> None:
        """Appending to HDF5 moves and rewrites chunks, so `by_value` compares values, which libhdf5 then reads."""
        self._reopen = reopen
        self._reads: list[tuple[Callable[[Reader], int], int]] = []
        """Each read, as a function that repeats it and gives its checksum, and the checksum that it first had."""
        self._confirmed = 0
        self._lock = locks.Lock()
        self.source: Any = _RecordingSource(source, self._reads.append)
        self.reader: Any = _RecordingReader(reader, self._reads.append) if by_value else reader

    def confirms(self, info: VariableInfo) -> bool:
        """Whether the file still has this variable, at least as long, and every recorded read gives the same."""
        with self._lock:
            done, count = self._confirmed, len(self._reads)
            reads = self._reads[: done : 1 + done // _SPOT_CHECKS] + self._reads[done:count]
            try:
                reader = self._reopen()
                if not (_extends(reader.node(info.path), info) and all(reread(reader) == crc for reread, crc in reads)):
                    return False
            except ExplorerError:
                return False
            self._confirmed = count
            return True


def _extends(now: NodeInfo, then: VariableInfo) -> bool:
    def description(info: VariableInfo) -> bytes:
        storage = info.storage
        return _as_bytes(
            (info.attrs, str(info.dtype), len(info.shape), storage.chunks, storage.offset, storage.record_stride)
        )

    return (
        isinstance(now, VariableInfo)
        and description(now) == description(then)
        and all(new >= old for new, old in zip(now.storage.shape, then.storage.shape, strict=True))
    )


def _as_bytes(value: Any) -> bytes:
    return pickled(value, by_value=True)  # Otherwise equal values could differ.


def _checksum(parts: Iterable[Any]) -> int:
    return functools.reduce(lambda total, part: zlib.crc32(part, total), parts, 0)


class _Proxy:
    def __init__(self, target: Any, record: Callable[[tuple[Callable[[Reader], int], int]], None]) -> None:
        self._target, self._record = target, record

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


class _RecordingSource(_Proxy):
    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        def read(into: Sequence[Any]) -> tuple[list[int], int]:
            counts = self._target.read_into(version, offsets, into)
            return counts, _checksum(memoryview(each)[:count] for each, count in zip(into, counts, strict=True))

        sizes, (counts, checksum) = list(map(len, buffers)), read(buffers)
        self._record((lambda _: read(list(map(bytearray, sizes)))[1], checksum))
        return counts


class _RecordingReader(_Proxy):
    def node(self, path: str) -> NodeInfo:
        return _through_reader(self._target.node(path))

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        return list(map(_through_reader, self._target.children(path, start, stop)))

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        def read(reader: Any) -> list[BoxValues]:
            reader.release()  # What libhdf5 has cached may point to space that has been used again.
            return reader.read_boxes(path, boxes)

        answers = read(self._target)
        self._record((lambda reader: _values_checksum(read(reader)), _values_checksum(answers)))
        return answers


def _values_checksum(answers: list[BoxValues]) -> int:
    return _checksum(_as_bytes(each.values) for each in answers)


def _through_reader(node: NodeInfo) -> NodeInfo:
    return replace(node, storage=replace(node.storage, direct=False)) if isinstance(node, VariableInfo) else node
