"""Opens the many similar files of a series, so that what they have in common is parsed once."""

from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.hdf5.file_bytes import Answers
from explorer.store.hdf5.headers import PARSING_ERRORS, UnusualError
from explorer.store.hdf5.parsed_file import ParsedFile
from explorer.store.readers import parsing_reader
from explorer.store.source import Source, Version


class Archive:
    """What has been learnt from the files so far. Threads can share it."""

    def __init__(self, confinement: Confinement) -> None:
        self.confinement = confinement
        self._answers = Answers()

    def open(self, source: Source, version: Version) -> ParsedFile:
        """Raises one of `PARSING_ERRORS` unless it is a plain local HDF5 file."""
        if not source.path or version.is_folder:
            raise UnusualError
        self.confinement.check(source.path, source.name)
        return ParsedFile(source, version, self._answers)

    def snapshot(self, source: Source, version: Version) -> Snapshot:
        """Like a `File`'s, but sooner."""
        try:
            opened = parsing_reader(self.open(source, version), self.confinement)
        except PARSING_ERRORS:
            return File(source, self.confinement).snapshot()
        snapshot = Snapshot(source, version, opened.reader)
        snapshot.hdf5, snapshot.plain_hdf5 = opened.hdf5, True
        return snapshot
