"""The metadata of one HDF5 file, and answers that are shared among all files which hold the same bytes."""

import operator
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from explorer.store.hdf5.headers import UNDEFINED, UnusualError, checked, number
from explorer.store.hdf5.superblock import SIGNATURE
from explorer.store.source import Source, Version, read_bytes

T = TypeVar("T")
_HEAD_BYTES, _PAGE_BYTES, _MOST_PAGES = 2**15, 2**13, 64
_MOST_BYTES, _ENTRY_BYTES = 2**23, 2**11
_FIRST_SUPERBLOCK = SIGNATURE + struct.pack("<8BHHIQ", 0, 0, 0, 0, 0, 8, 8, 0, 4, 16, 0, 0) + UNDEFINED
_LATER_SUPERBLOCK = b"\x08\x08\x00" + bytes(8) + UNDEFINED
"""Both say that addresses are plain, that all sizes are the default ones, and that no writer has the file open."""


@dataclass(eq=False, slots=True)
class _Answer:
    work: Callable[..., Any]
    args: tuple[Hashable, ...]
    version: Version
    """The last one for which it was found to hold."""
    offsets: list[int] = field(default_factory=list)
    reads: list[bytes] = field(default_factory=list)
    parts: list["_Answer"] = field(default_factory=list)
    """The other answers that it was worked out from."""
    end: int = 0
    value: Any = None


class Answers:
    """The latest answer to each question that `FileBytes.shared` was asked."""

    def __init__(self) -> None:
        self.latest: dict[Hashable, _Answer] = {}
        self._held = 0

    def keep(self, question: Hashable, answer: _Answer) -> None:
        self._held += sum(map(len, answer.reads)) + _ENTRY_BYTES
        if self._held > _MOST_BYTES:
            self.latest, self._held = {}, 0
        self.latest[question] = answer


class FileBytes:
    """Reads one version of a file in pages. Each thread needs a copy. It is unusual unless its superblock is plain."""

    def __init__(self, source: Source, version: Version, answers: Answers) -> None:
        self.source, self.version, self._answers = source, version, answers
        self._head = head = read_bytes(source, version, 0, _HEAD_BYTES)
        self._pages: dict[int, bytes] = {}
        self._working_on: _Answer | None = None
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
        if answer := self._working_on:
            answer.offsets.append(offset)
            answer.reads.append(data)
        return data

    def ahead(self, addresses: list[int]) -> Iterator[int]:
        """Gives them back one by one. From a server, what lies at the next few is first fetched all at once."""
        preload = getattr(self.source, "preload", None)
        while addresses:
            count = preload(self.version, addresses) if preload else len(addresses)
            yield from addresses[:count]
            addresses = addresses[count:]

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        """Like a `Source`, but never short. Large reads skip the pages, unless a shared answer will rest on them."""
        sizes = list(map(len, buffers))
        if self._working_on or max(sizes) <= _PAGE_BYTES:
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

        It gets the answer of the last such call, in whichever file, if this file has the bytes which that call read,
        and gives equal answers to the calls which that one made.
        """
        outer, self._working_on = self._working_on, None
        try:
            answer = self._answer(work, args)
        finally:
            self._working_on = outer
        if outer:
            outer.parts.append(answer)
        value: T = answer.value
        return value

    def _answer(self, work: Callable[..., Any], args: tuple[Hashable, ...], failed: _Answer | None = None) -> _Answer:
        """`failed` is already known not to hold."""
        answer = self._answers.latest.get((work, args))
        if answer and answer is not failed and (answer.version is self.version or self._holds(answer)):
            return answer
        answer = self._working_on = _Answer(work, args, self.version)
        answer.value = work(self, *args)
        self._working_on = None
        answer.end = max(map(operator.add, answer.offsets, map(len, answer.reads)), default=0)
        self._answers.keep((work, args), answer)
        return answer

    def _holds(self, answer: _Answer) -> bool:
        if answer.reads:
            has = self._head.startswith if answer.end <= len(self._head) else self._has
            if answer.end > self._end or not all(map(has, answer.reads, answer.offsets)):
                return False
        for part in answer.parts:
            if part.version is self.version or self._holds(part):
                continue
            if self._answer(part.work, part.args, part).value != part.value:
                return False
        answer.version = self.version
        return True

    def _has(self, data: bytes, offset: int) -> bool:
        is_near = offset + len(data) <= len(self._head)
        return self._head.startswith(data, offset) if is_near else self._far(offset, len(data)) == data

    def _far(self, offset: int, size: int) -> bytes:
        page, at = divmod(offset, _PAGE_BYTES)
        if not size or at + size > 2 * _PAGE_BYTES or self.source.concurrency:  # A server's source has its own pages.
            return read_bytes(self.source, self.version, offset, size)
        if (data := self._pages.get(page)) is None:
            if len(self._pages) > _MOST_PAGES:
                self._pages.clear()
            # Pages overlap, so that a small structure always lies in one.
            data = self._pages[page] = read_bytes(self.source, self.version, page * _PAGE_BYTES, 2 * _PAGE_BYTES)
        return data[at : at + size]
