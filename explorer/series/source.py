"""The files of a series as one source."""

import copy
import glob
import hashlib
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from explorer.decode.threads import in_order, thread_count
from explorer.errors import ExplorerError
from explorer.store.confinement import Confinement
from explorer.store.finding import expand, is_folder_or_glob, is_remote_glob, remote_matches, source_for
from explorer.store.source import LocalSource, Source, Version
from explorer.store.urls import redacted

_FEW_FILES = 32
_TRUST_SERVERS_S = 60.0
_TRUST_S = 1.0
"""How long the list of many files is served without looking again. Values are always confirmed."""


class SeriesSource:
    """The files, and a version that changes when any of them does."""

    path: str | None = None
    slow = False

    def __init__(
        self, given: list[Any], confinement: Confinement, name: str | None, options: dict[str, Any] | None
    ) -> None:
        self.confinement = confinement
        self._parts = [part for each in given for part in _parts_of(each, options)]
        first = self._parts[0] if isinstance(self._parts[0], str) else self._parts[0].name
        first = redacted(given[0]) if is_remote_glob(given[0]) else first
        self.name = name or (f"{first} and {len(given) - 1:,} more" if len(given) > 1 else first)
        self._folder = (
            os.getcwd() if any(isinstance(each, str) and not os.path.isabs(each) for each in self._parts) else ""
        )
        remote = any(getattr(each, "concurrency", 0) for each in self._parts)
        self.concurrency = 2 * thread_count() + 1 if remote else 0
        """Remote files are waited for on other threads than read them: no other source has an odd number."""
        self._listed: tuple[float, list[Source]] | None = None
        self._known: tuple[float, Version] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_listed": None, "_known": None}

    def given_paths(self) -> list[str]:
        """The folders, globs and files that it was given, in full. It is empty if any of them is not on disk."""
        paths = [os.path.join(self._folder, each) if isinstance(each, str) else each.path for each in self._parts]
        return [each for each in paths if each] if all(paths) else []

    def files(self) -> list[Source]:
        listed = self._listed
        if not listed or (time.monotonic() - listed[0] > _TRUST_S or len(listed[1]) <= _FEW_FILES):
            found: dict[Any, Source] = {}
            for part in self._parts:
                for source in self._matches(part) if isinstance(part, str) else [part]:
                    found.setdefault(source.path or id(source), source)
            listed = self._listed = time.monotonic(), list(found.values())
        return listed[1]

    def version(self, since: float | None = None) -> Version:
        now, known, listed = time.monotonic(), self._known, self._listed
        if (
            known
            and listed
            and len(listed[1]) > _FEW_FILES
            and (self.concurrency or not known[1].is_folder)
            and known[0] >= (now - _TRUST_S if since is None else since)
        ):
            return known[1]
        # A file that has come during a read does not change what was read.
        files = listed[1] if listed and since is not None else self.files()
        # Asking many servers takes long, so those of a long series are asked when their files are read, or each minute.
        asked = since if len(files) <= _FEW_FILES or not self.concurrency else now - _TRUST_SERVERS_S
        versions = list(in_order(lambda each: self.version_of(each, asked), files, 16 if self.concurrency else 1))
        present = [(each.path or each.name, v) for each, v in zip(files, versions, strict=True) if v]
        doubt = max((each.doubt + 1 for each in versions if each and each.doubt is not None), default=None)
        stamp = self._digest([(name, each.size, each.stamp) for name, each in present], len(files))
        portable = self._digest(
            [(name, each.size, each.portable_stamp or each.stamp) for name, each in present], len(files)
        )
        size, has_stores = sum(each.size for _, each in present), any(each.is_folder for _, each in present)
        version = Version(size, stamp, doubt, portable_stamp=portable, is_folder=has_stores)
        written_s = max((each.written_s for _, each in present), default=0.0)
        self._known = now, replace(version, written_s=written_s, lasts=all(each and each.lasts for each in versions))
        return self._known[1]

    def _digest(self, *parts: object) -> bytes:
        return hashlib.sha256(repr((self.confinement, parts)).encode(errors="backslashreplace")).digest()

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        raise ExplorerError(f"{self.name}: a series has no bytes of its own; give one of its files")

    def _matches(self, pattern: str) -> list[Source]:
        """Its files keep the names that the pattern gives them, wherever this process has gone since."""
        whole = os.path.expanduser(pattern)
        start = "" if os.path.isabs(whole) else os.path.join(self._folder, "")
        top = start + whole if os.path.isdir(start + whole) else glob.escape(start) + whole
        try:
            paths = expand([top], self.confinement, nearest=True)
        except ExplorerError:
            where = "is in this folder" if os.path.isdir(top) else "matches"
            raise ExplorerError(f"{self.name}: no HDF5 or netCDF file {where}") from None
        sources = [LocalSource(path) for path in paths]
        for source in sources:
            # A page is told nothing of where its folder is.
            source.name = (
                os.path.relpath(source.name, self.confinement.root)
                if self.confinement.root
                else source.name.removeprefix(start)
            )
        return list(sources)

    def version_of(self, source: Source, since: float | None = 0.0) -> Version | None:
        try:
            return source.version(since)
        except ExplorerError:
            return None


def _parts_of(given: Any, options: dict[str, Any] | None) -> list[str | Source]:
    """A local folder or glob stays a text, to be listed again. A server is asked for its list once."""
    if is_remote_glob(given):
        return [source_for(url, options) for url in remote_matches(given, options)]
    if is_folder_or_glob(given):
        return [os.fsdecode(given)]
    return [given if hasattr(given, "read_into") else source_for(given, options)]


class PartSource:
    """Stands for some files of one version of a series. The whole series confirms that version after each read."""

    path: str | None = None
    slow = False

    def __init__(self, within: Source, name: str, version: Version) -> None:
        self.name, self._version = name, version
        # The threads that read the whole wait for those that read a part, so each needs a pool of its own size.
        self.concurrency = within.concurrency + 2 if within.concurrency else 0

    def named(self, name: str) -> "PartSource":
        twin = copy.copy(self)
        twin.name = name
        return twin

    def version(self, since: float | None = None) -> Version:
        return self._version

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        raise TypeError("a series has no bytes of its own")
