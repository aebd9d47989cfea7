"""Keeps a server, and the links in the files that it opens, inside the served folder."""

import os
from dataclasses import dataclass

from explorer.errors import ExplorerError


@dataclass(frozen=True)
class Confinement:
    """Confines paths to a root folder; with no root, the reader's own permissions are the limit."""

    root: str | None = None

    def allows(self, path: str) -> bool:
        return self.root is None or is_inside(path, self.root)

    def check(self, path: str, shown: str) -> None:
        if not self.allows(path):
            raise ExplorerError(f"{shown} is outside the served folder; --root widens it")


def is_inside(path: str, folder: str) -> bool:
    """Symbolic links count as where they lead."""
    try:
        folder = os.path.realpath(folder)
        return os.path.commonpath([os.path.realpath(path), folder]) == folder
    except ValueError:  # Another drive, or a NUL in the name.
        return False
