"""Opens the many similar files of a series, and asks libhdf5 only about what their bytes do not prove."""

import contextlib
from collections.abc import Callable
from typing import Any, cast

from explorer.errors import FileChangedError
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.hdf5.archive_file import ArchiveFile
from explorer.store.hdf5.file_bytes import Answers
from explorer.store.hdf5.header_cache import HeaderCache
from explorer.store.hdf5.headers import PARSING_ERRORS, UnusualError
from explorer.store.model import NodeInfo, Reader
from explorer.store.source import Source, Version


class Archive:
    """What has been learnt from the files so far. Threads can share it."""

    def __init__(self, confinement: Confinement) -> None:
        self.confinement = confinement
        self._answers, self._headers = Answers(), HeaderCache()

    def open(self, source: Source, version: Version, snapshot: Snapshot | None = None) -> ArchiveFile:
        """Raises one of `PARSING_ERRORS` unless it is a plain local HDF5 file. `snapshot` is its own, if it is open."""
        return self._bytes_of(source, version, self._opener(source, version, snapshot))

    def snapshot(self, source: Source, version: Version) -> Snapshot:
        """Like a `File`'s, but libhdf5 opens the file only when it is needed."""
        in_full = self._opener(source, version)
        try:
            self._bytes_of(source, version, in_full)
        except PARSING_ERRORS:
            return File(source, self.confinement).snapshot()
        reader = _ProvenReader(lambda: self._bytes_of(source, version, in_full), in_full)
        snapshot = Snapshot(source, version, cast(Reader, reader))
        snapshot.plain_hdf5 = True
        return snapshot

    def _bytes_of(self, source: Source, version: Version, in_full: Callable[[], Snapshot]) -> ArchiveFile:
        if not source.path or version.is_folder:
            raise UnusualError
        self.confinement.check(source.path, source.name)
        return ArchiveFile(source, version, self._answers, self._headers, lambda path: in_full().node(path))

    def _opener(self, source: Source, version: Version, snapshot: Snapshot | None = None) -> Callable[[], Snapshot]:
        """Opens that version of the file with libhdf5, at most once."""

        def in_full() -> Snapshot:
            nonlocal snapshot
            snapshot = snapshot or File(source, self.confinement).snapshot()
            if not snapshot.version.matches(version):
                raise FileChangedError(f"{source.name}: the file changed while it was being read")
            return snapshot

        return in_full


class _ProvenReader:
    """Describes the variables that the bytes prove, and passes all else on to libhdf5's reader."""

    def __init__(self, read: Callable[[], ArchiveFile], in_full: Callable[[], Snapshot]) -> None:
        self._read, self._in_full = read, in_full

    def node(self, path: str) -> NodeInfo:
        with contextlib.suppress(*PARSING_ERRORS):
            if found := self._read().variable(path):
                return found.info
        return self._in_full().reader.node(path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._in_full().reader, name)
