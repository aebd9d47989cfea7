"""Finds the variables that a variable's attributes name (CF 2.7 and 5)."""

import posixpath

from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import VariableInfo, join, parent, text_attribute


def find_variable(array: Array, name: str) -> str | None:
    """A bare name is looked for in the variable's group, then in each group above it."""
    group = parent(array.path)
    while True:
        path = posixpath.normpath(join(group, name))
        try:
            if isinstance(array.snapshot.node(path), VariableInfo):
                return path
        except ExplorerError:
            pass
        if group == "/" or "/" in name:
            return None
        group = parent(group)


def auxiliary_coordinates(array: Array) -> list[str]:
    names = text_attribute(array.attrs, "coordinates").replace(",", " ").split()
    return [path for name in names if (path := find_variable(array, name))]
