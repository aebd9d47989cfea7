"""What a server offers when it was given a file, and not a folder."""

import os
from dataclasses import dataclass

from explorer.errors import ExplorerError
from explorer.store.file import File
from explorer.store.objects import is_store
from explorer.store.source import LocalSource
from explorer.ui.folder import Entry, Folder


@dataclass(frozen=True)
class NamedFiles(Folder):
    """A folder of which only `names` can be listed and opened. Their links lead wherever `confinement` allows."""

    names: tuple[str, ...] = ()

    def name_of(self, path: str) -> str:
        name = super().name_of(path)
        if name not in self.names:
            raise ExplorerError(f"{path} is not served: this page was started on a file, and not on its folder.")
        return name

    def open(self, name: str, at_once: bool = False) -> File:
        """A name is never read as a glob, which would match other files once its own had gone."""
        source = LocalSource(os.path.join(self.top, self.name_of(name)))
        source.name = self.name_of(name)
        return File(source, self.confinement)

    def series_in(self, name: str) -> list[str]:
        return []

    def entries(self, name: str = "") -> list[Entry]:
        paths = {each: os.path.join(self.top, each) for each in self.names if not name}
        files = [Entry(each, False, os.path.getsize(path)) for each, path in paths.items() if os.path.isfile(path)]
        return files + [Entry(each, False) for each, path in paths.items() if is_store(path)]
