"""The file that a pane shows."""

import os
from dataclasses import dataclass

from explorer.errors import ExplorerError
from explorer.series.source import SeriesSource
from explorer.store.file import File
from explorer.ui.folder import Folder


@dataclass(frozen=True)
class OpenFile:
    given: File | str = ""
    """What opens it again: its name in the folder, or the file itself."""
    file: File | None = None
    name: str = ""
    """What a link calls it; empty if it is not in the folder."""
    is_one_file: bool = False
    """Whether it is a file on disk, and not a series or a name that is not there."""
    problem: str = ""

    @classmethod
    def of(cls, given: File | str, folder: Folder | None, at_once: bool = True) -> "OpenFile":
        """With `at_once`, a series opens on its first file until all have been looked at."""
        file, name, problem = None, "", ""
        try:
            file = required(folder).open(given, at_once) if isinstance(given, str) else given
            if folder and (path := given if isinstance(given, str) else given.source.path):
                name = folder.name_of(path)
            elif isinstance(file.source, SeriesSource) and len(file.source.given_paths()) == 1:
                name = file.source.name
        except ExplorerError as error:
            problem = str(error)
        return cls(given, file, name, bool(file and file.source.path and os.path.isfile(file.source.path)), problem)

    def is_named(self, given: File | str) -> bool:
        return bool(self.file and given in (self.given, self.file, self.name))


def required(folder: Folder | None) -> Folder:
    if folder is None:
        raise ExplorerError("This page has no folder to open files from.")
    return folder
