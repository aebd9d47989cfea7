"""The files that a page may list and open. Names from a browser never lead out of it, nor to a URL."""

import fnmatch
import glob
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

from explorer.errors import ExplorerError
from explorer.series.file import series_file
from explorer.store.confinement import Confinement
from explorer.store.file import File
from explorer.store.finding import is_folder_or_glob, natural
from explorer.store.objects import is_store
from explorer.store.readers import SHARED_SUFFIXES, SUFFIXES, plugin_formats
from explorer.store.source import LocalSource
from explorer.store.urls import is_url

_COUNTER = re.compile(r"(?<![A-Za-z0-9])\d+(?:[-_.:T]\d+)*")
"""A date or a running number in a file's name. The digits of u10 or t2m are neither."""
_MOST_RUNS = 50


@dataclass(frozen=True)
class Entry:
    name: str
    """From the top folder, with forward slashes."""
    is_folder: bool
    size: int = 0


@dataclass(frozen=True)
class Folder:
    top: str
    confinement: Confinement = field(default_factory=Confinement)
    """Where symbolic links, external links and virtual sources may lead."""

    def name_of(self, path: str) -> str:
        """The name that `open` takes for a path, which is absolute or starts at the top folder."""
        if is_url(path):
            raise ExplorerError("This page opens only the files of its own folder, not URLs.")
        for top in (self.top, os.path.realpath(self.top)):
            whole = os.path.normpath(os.path.join(top, path))
            if "\0" not in whole and (whole + os.sep).startswith(top.rstrip(os.sep) + os.sep):
                return os.path.relpath(whole, top).replace(os.sep, "/")
        advice = "; --root widens it" if self.confinement.root else ""
        raise ExplorerError(f"{path} is outside the served folder{advice}")

    def has(self, name: str) -> bool:
        """Whether it has this file or folder, or a match for this glob."""
        try:
            name = self.name_of(name)
        except ExplorerError:
            return False
        path = os.path.join(self.top, name)
        return os.path.lexists(path) or (
            is_folder_or_glob(path) and any(glob.iglob(name, root_dir=self.top, recursive=True))
        )

    def open(self, name: str, at_once: bool = False) -> File:
        """A folder or a glob opens as one series; with `at_once`, on its first file until all are looked at."""
        name = self.name_of(name)
        if is_folder_or_glob(os.path.join(self.top, name)):
            pattern = os.path.normpath(os.path.join(self.top, name))
            pattern = pattern if os.path.isdir(pattern) else os.path.join(glob.escape(self.top), name)
            shown = os.path.basename(self.top) if name == "." else name
            return series_file(pattern, self.confinement, name=shown, lenient=True, progressive=at_once)
        source = LocalSource(os.path.join(self.top, name))
        source.name = name
        return File(source, self.confinement)

    def entries(self, name: str = "") -> list[Entry]:
        """Folders, then the files that are named like a format that is read, or have no extension to tell by."""
        path = os.path.join(self.top, self.name_of(name))
        self.confinement.check(path, name)
        found, suffixes = [], SUFFIXES + SHARED_SUFFIXES
        suffixes += tuple(suffix for each in plugin_formats() for suffix in each.suffixes)
        try:
            with os.scandir(path) as listing:
                for each in listing:
                    suffix = os.path.splitext(each.name)[1].lower()
                    wanted = each.name.lower().endswith(suffixes) or not re.fullmatch(r"\.[a-z]\w*", suffix)
                    if (
                        not each.name.startswith(".")
                        and each.name != "__pycache__"
                        and (entry := self._entry(name, each, wanted))
                    ):
                        found.append(entry)
        except OSError as error:
            raise ExplorerError(f"{name or 'The folder'} cannot be listed: {error.strerror}") from None
        return sorted(found, key=lambda entry: (not entry.is_folder, natural(entry.name)))

    def first_file(self) -> str | None:
        """The first with an extension of HDF5 or netCDF. One that other formats also use is the second choice."""
        names = [each.name for each in self.entries() if not each.is_folder]
        return next(
            (name for ends in (SUFFIXES, SHARED_SUFFIXES) for name in names if name.lower().endswith(ends)), None
        )

    def files_beside(self, name: str) -> list[str]:
        """The first few hundred other files in the same folder."""
        entries = self.entries(name.rpartition("/")[0])
        return [each.name for each in entries if not each.is_folder and each.name != name][:400]

    def series_in(self, name: str) -> list[str]:
        """What can be opened as a series in a folder: the folder, and a glob for each of several runs of files."""
        entries = self.entries(name)
        files = [each.name.rpartition("/")[2] for each in entries if not each.is_folder]
        # A folder of years is one series, but the top folder's subfolders need have nothing in common.
        if len(files) < 2 and (files or not name or not entries):
            return []
        runs: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for file in files:
            runs[tuple(map(glob.escape, _COUNTER.split(file)))].append(file)
        patterns = []
        for parts, members in [each for each in runs.items() if len(each[1]) > 1][:_MOST_RUNS]:
            star_suffices = len(fnmatch.filter(files, "*".join(parts))) == len(members)
            patterns.append(f"{glob.escape(name)}/{('*' if star_suffices else '[0-9]*').join(parts)}".lstrip("/"))
        return [name or ".", *patterns] if len(patterns) > 1 else [name or "."]

    def _entry(self, folder: str, each: os.DirEntry[str], wanted: bool) -> Entry | None:
        name = f"{folder}/{each.name}".lstrip("/")
        try:
            if each.is_symlink() and not self.confinement.allows(each.path):
                return Entry(name, False) if wanted else None  # Opening it says why it cannot be opened.
            if each.is_dir():
                return Entry(name, not is_store(each.path))
            return Entry(name, False, each.stat().st_size) if wanted else None
        except OSError:
            return Entry(name, False) if wanted else None
