"""The objects of a store in a folder, and of one in a zip."""

import functools
import io
import os
import stat
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from cachetools import LRUCache

from explorer import locks
from explorer.errors import ExplorerError
from explorer.store.confinement import Confinement
from explorer.store.objects import MARKERS, Read, changed, file_stamp, file_stamps, watch_of
from explorer.store.source import Source, Version, failure, fill, is_recent, read_bytes

_HELD_BYTES = 2**27
_ZIP_FAILURES = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, struct.error)
_LOCAL_HEADER = struct.Struct("<26xHH")
"""It ends with the lengths of the name and the extra field, after which a member's bytes begin."""


class FolderObjects:
    slow = False
    concurrency = 0

    def __init__(self, name: str, top: str, confinement: Confinement) -> None:
        self._name, self._top, self._confinement, self._watch = name, top, confinement, watch_of(top)

    def sizes(self, keys: Sequence[str], prefetch_bytes: int = 0) -> list[int | None]:
        found = [self._status(key) for key in keys]
        return [status.st_size if status and stat.S_ISREG(status.st_mode) else None for status in found]

    def read(self, reads: Sequence[Read]) -> list[int]:
        counts = []
        for key, start, buffer in reads:
            try:
                descriptor = os.open(self._path(key), _READING)
                try:
                    counts.append(fill(descriptor, buffer, start))
                    self._note(key, os.fstat(descriptor))
                finally:
                    os.close(descriptor)
            except FileNotFoundError:
                self._note(key, None)
                raise changed(self._name) from None
            except OSError as error:
                raise failure(f"{self._name}: {key}", error) from None
        return counts

    def members(self, folder: str) -> dict[str, bool]:
        if not ((status := self._status(folder)) and stat.S_ISDIR(status.st_mode)):
            return {}
        try:
            with os.scandir(self._path(folder)) as listing:
                return {each.name: each.is_dir() for each in listing}
        except OSError as error:
            raise failure(f"{self._name}: {folder}", error) from None

    def confirm(self, keys: Sequence[str]) -> None:
        self._watch.confirm(self._name, keys, functools.partial(file_stamps, self._top))

    def seen_in(self, folder: str) -> list[str]:
        return self._watch.seen_in(folder)

    def describes_others(self, keys: Sequence[str]) -> None:
        self._watch.describing.update(keys)

    def address(self, folder: str) -> int | None:
        return status.st_ino or None if (status := self._status(folder)) else None

    def _path(self, key: str) -> str:
        path = f"{self._top}/{key}"
        if self._confinement.root:
            self._confinement.check(path, f"{self._name}: {key}")
        return path

    def _status(self, key: str) -> os.stat_result | None:
        try:
            status = os.stat(self._path(key))
        except (FileNotFoundError, NotADirectoryError):
            status = None
        except (OSError, ValueError) as error:
            raise failure(f"{self._name}: {key}", error) from None
        self._note(key, status)
        return status

    def _note(self, key: str, status: os.stat_result | None) -> None:
        self._watch.note(self._name, key, status and file_stamp(status), sure=not (status and is_recent(status)))


_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class _Stream(io.RawIOBase):
    """A source as the file object that `zipfile` takes."""

    def __init__(self, source: Source, version: Version) -> None:
        self._source, self._version, self._position = source, version, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._version.size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = read_bytes(self._source, self._version, self._position, self._version.size if size < 0 else size)
        self._position += len(data)
        return data


class ZipObjects:
    """The store may lie in a folder of the zip. Of entries with one name, the last counts."""

    def __init__(self, source: Source, version: Version) -> None:
        self._source, self._version, self.slow, self.concurrency = source, version, source.slow, source.concurrency
        try:
            self._zip = zipfile.ZipFile(_Stream(source, version))
        except _ZIP_FAILURES:
            raise ExplorerError(f"{source.name}: this is a zip archive that is truncated or damaged") from None
        entries = {each.filename.lstrip("/"): each for each in self._zip.infolist() if not each.filename.endswith("/")}
        folders = {name.removesuffix(last) for name in entries if (last := name.rpartition("/")[2]) in MARKERS}
        top = min(folders, key=len, default="")
        self.holds_a_store = bool(folders) and all(each.startswith(top) for each in folders)
        self._entries = {name[len(top) :]: each for name, each in entries.items() if name.startswith(top)}
        self._held: LRUCache[str, bytes] = LRUCache(_HELD_BYTES, len)
        """Shards that the zip compresses, which would otherwise be inflated again for each chunk."""

    def sizes(self, keys: Sequence[str], prefetch_bytes: int = 0) -> list[int | None]:
        return [self._entries[key].file_size if key in self._entries else None for key in keys]

    def read(self, reads: Sequence[Read]) -> list[int]:
        counts = []
        for key, start, buffer in reads:
            entry = self._entries[key]
            is_plain = entry.compress_type == zipfile.ZIP_STORED and not entry.flag_bits & 1
            try:
                counts.append((self._read_plain if is_plain else self._read_compressed)(entry, start, buffer))
            except _ZIP_FAILURES:
                counts.append(0)
        return counts

    def members(self, folder: str) -> dict[str, bool]:
        return self._folders.get(folder, {})

    def confirm(self, keys: Sequence[str]) -> None:
        """The zip's own version covers all of them."""

    def seen_in(self, folder: str) -> list[str]:
        return []

    def describes_others(self, keys: Sequence[str]) -> None:
        pass

    def address(self, folder: str) -> int | None:
        return None

    @functools.cached_property
    def _folders(self) -> dict[str, dict[str, bool]]:
        found: dict[str, dict[str, bool]] = defaultdict(dict)
        for key in self._entries:
            folder, parts = "", key.split("/")
            for depth, part in enumerate(parts, start=1):
                found[folder][part] = depth < len(parts)
                folder += f"{part}/"
        return found

    def _read_plain(self, entry: zipfile.ZipInfo, start: int, buffer: Any) -> int:
        """`zipfile` would read under one lock, and from the member's start."""
        header = read_bytes(self._source, self._version, entry.header_offset, _LOCAL_HEADER.size)
        offset = entry.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(header))
        view = memoryview(buffer)[: max(0, entry.file_size - start)]
        (count,) = self._source.read_into(self._version, [offset + start], [view])
        return 0 if count == entry.file_size and zlib.crc32(view) != entry.CRC else count

    def _read_compressed(self, entry: zipfile.ZipInfo, start: int, buffer: Any) -> int:
        if len(buffer) < entry.file_size <= _HELD_BYTES // 2:
            with locks.bookkeeping:
                whole = self._held.get(entry.filename)
            if whole is None:
                whole = self._zip.read(entry)
                with locks.bookkeeping:
                    self._held[entry.filename] = whole
            data = whole[start : start + len(buffer)]
        else:
            with self._zip.open(entry) as stream:
                stream.seek(start)
                data = stream.read(len(buffer))
        memoryview(buffer)[: len(data)] = data
        return len(data)
