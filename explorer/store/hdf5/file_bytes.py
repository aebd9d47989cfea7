"""The metadata of one HDF5 file, and answers that are shared among all files which hold the same bytes."""

import operator
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from explorer.store.hdf5.headers import UNDEFINED, UnusualError, checked, number
from explorer.store.hdf5.superblock import SIGNATURE
from explorer.store.source import Source, Version, read_bytes

T = TypeVar("T")
_HEAD_BYTES, _PAGE_BYTES, _MOST_PAGES = 2**15, 2**13, 64
_MOST_ANSWER_BYTES, _MOST_BYTES, _ENTRY_BYTES = 2**20, 2**24, 2**11
_FIRST_SUPERBLOCK = SIGNATURE + struct.pack("<8BHHIQ", 0, 0, 0, 0, 0, 8, 8, 0, 4, 16, 0, 0) + UNDEFINED
_LATER_SUPERBLOCK = b"\x08\x08\x00" + bytes(8) + UNDEFINED
"""Both say that addresses are plain, that all sizes are the default ones, and that no writer has the file open."""


class _Answer(NamedTuple):
    value: Any
    reads: dict[tuple[int, int], bytes]
    """All the bytes that it was worked out from, by offset and size."""
    offsets: list[int]
    end: int


class Answers:
    """The latest answer to each question that `FileBytes.shared` was asked."""

    def __init__(self) -> None:
        self.latest: dict[Hashable, _Answer] = {}
        self._held = 0

    def keep(self, question: Hashable, value: Any, reads: dict[tuple[int, int], bytes]) -> None:
        size = sum(map(len, reads.values()))
        if size > _MOST_ANSWER_BYTES:
            return
        self._held += size + _ENTRY_BYTES
        if self._held > _MOST_BYTES:
            self.latest, self._held = {}, 0
        self.latest[question] = _Answer(value, reads, [each[0] for each in reads], max(map(sum, reads), default=0))


class FileBytes:
    """Reads one version of a file in pages. It is for one thread, and is unusual unless its superblock is plain."""

    def __init__(self, source: Source, version: Version, answers: Answers) -> None:
        self.source, self.version, self._answers = source, version, answers
        self._head = head = read_bytes(source, version, 0, _HEAD_BYTES)
        self._pages: dict[int, bytes] = {}
        self._reads: dict[tuple[int, int], bytes] | None = None
        self._end = len(head)
        if head.startswith(_FIRST_SUPERBLOCK) and head[48:64] == UNDEFINED + bytes(8) and number(head, 72) < 2:
            self._end, self.root = number(head, 40), number(head, 64)
        elif head[8:9] in (b"\x02", b"\x03") and checked(self.read, 0, 48, SIGNATURE).startswith(_LATER_SUPERBLOCK, 9):
            self._end, self.root = number(head, 28), number(head, 36)
        else:
            raise UnusualError
        if self._end > version.size:
            raise UnusualError

    def read(self, offset: int, size: int) -> bytes:
        """Exactly these bytes, which must lie within the file."""
        if size < 0 or offset + size > self._end:
            raise UnusualError
        data = self._head[offset : offset + size] if offset + size <= len(self._head) else self._far(offset, size)
        if len(data) != size:
            raise UnusualError
        if self._reads is not None:
            self._reads[offset, size] = data
        return data

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        """Like a `Source`, but never short. Large reads skip the pages, unless a shared answer will rest on them."""
        sizes = list(map(len, buffers))
        if self._reads is not None or max(sizes) <= _PAGE_BYTES:
            for offset, buffer in zip(offsets, buffers, strict=True):
                buffer[:] = self.read(offset, len(buffer))
        elif (
            max(map(operator.add, offsets, sizes)) > self._end
            or self.source.read_into(version, offsets, buffers) != sizes
        ):
            raise UnusualError
        return sizes

    def shared(self, work: Callable[..., T], *args: Hashable) -> T:
        """Gives `work(self, *args)`, which must depend on nothing but its arguments and the bytes that it reads.

        If this file has the bytes that the last such call read, in whichever file, it gets that call's answer.
        """
        question, outer = (work, args), self._reads
        known = self._answers.latest.get(question)
        if known and known.end <= self._end and self._holds(known):
            value, reads = cast(T, known.value), known.reads
        else:
            reads = self._reads = {}
            try:
                value = work(self, *args)
            finally:
                self._reads = outer
            self._answers.keep(question, value, reads)
        if outer is not None:
            outer.update(reads)
        return value

    def _holds(self, known: _Answer) -> bool:
        if known.end <= len(self._head):
            return all(map(self._head.startswith, known.reads.values(), known.offsets))
        return all(
            self._head.startswith(data, offset) if offset + size <= len(self._head) else self._far(offset, size) == data
            for (offset, size), data in known.reads.items()
        )

    def _far(self, offset: int, size: int) -> bytes:
        page, at = divmod(offset, _PAGE_BYTES)
        if not size or at + size > 2 * _PAGE_BYTES:
            return read_bytes(self.source, self.version, offset, size)
        if page not in self._pages:
            if len(self._pages) > _MOST_PAGES:
                self._pages.clear()
            # Pages overlap, so that a small structure always lies in one.
            self._pages[page] = read_bytes(self.source, self.version, page * _PAGE_BYTES, 2 * _PAGE_BYTES)
        return self._pages[page][at : at + size]
