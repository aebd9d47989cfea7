"""The first bytes of an HDF5 file (HDF5 File Format Specification, II.A), which we read without libhdf5."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from explorer.errors import ExplorerError
from explorer.store.source import Source, read_bytes

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_LENGTH = 24


@dataclass(frozen=True)
class Superblock:
    offset: int
    """The size of the user block, which comes before it."""
    data: bytes

    @property
    def writer(self) -> Literal["plain", "swmr"] | None:
        """The kind of writer that has the file open, or never closed it, by the consistency flags."""
        if len(self.data) < _LENGTH:
            return None
        version = self.data[8]
        flags = self.data[11 if version >= 2 else 20]
        if version >= 3 and flags & 4:
            return "swmr"
        return "plain" if flags & 1 else None

    @property
    def has_plain_addresses(self) -> bool:
        """Whether addresses and lengths have 8 bytes, and count from the start of the file."""
        if self.offset or len(self.data) < _LENGTH:
            return False
        sizes_at = 13 if self.data[8] < 2 else 9
        return self.data[sizes_at : sizes_at + 2] == b"\x08\x08"


def find(read: Callable[[int, int], bytes], size: int) -> Superblock | None:
    """It lies at byte 0, 512, 1024, 2048 and so on. `read(offset, size)` gives the file's bytes."""
    offset = 0
    while offset < size:
        if (data := read(offset, _LENGTH)).startswith(SIGNATURE):
            return Superblock(offset, data)
        offset = max(512, 2 * offset)
    return None


def has_swmr_writer(source: Source) -> bool:
    try:
        version = source.version()
        found = find(functools.partial(read_bytes, source, version), version.size)
    except ExplorerError:
        return False
    return found is not None and found.writer == "swmr"
