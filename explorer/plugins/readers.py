"""The contract of a reader in another package. Its entry point gives what `file_format` returns."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer import entry_points
from explorer.store.confinement import Confinement
from explorer.store.libraries.catalogue import Catalogue, LibraryReader
from explorer.store.model import Attributes, Box, BoxValues, Dimension, join, parent
from explorer.store.readers import Content, Format, Opened

__all__ = ["Bytes", "Contents", "StoredVariable", "file_format"]


@dataclass(frozen=True)
class Bytes:
    """One version of a file, which may be local, remote or in memory."""

    size: int
    read: Callable[[int, int], bytes]
    """Takes an offset and a count, and gives fewer bytes only at the end of the file. Any thread may call it."""


@dataclass(frozen=True)
class StoredVariable:
    dims: Mapping[str, int]
    """The length of each dimension, in order. A variable of a dimension's name, in the same group, labels it."""
    dtype: Any
    """A NumPy type. Texts have `str` or `object`. Dates are numbers, with CF's `units`."""
    read: Callable[[Box], np.ndarray]
    """Takes a slice for each dimension, with its start and stop, and gives the stored values there."""
    attrs: Attributes = field(default_factory=dict)
    """CF's attributes mask and unpack the values, as in a netCDF file."""
    tile: tuple[int, ...] | None = None
    """The shape that is best read at a time."""


@dataclass(frozen=True)
class Contents:
    variables: Mapping[str, StoredVariable]
    """By path. The groups above a variable are implied."""
    attrs: Attributes = field(default_factory=dict)


def file_format(
    name: str, *, suffixes: tuple[str, ...], recognises: Callable[[bytes], bool], describe: Callable[[Bytes], Contents]
) -> Format:
    """`recognises` gets a file's first 1,024 bytes. `describe` should read no more than it needs to list the file."""

    def open_file(content: Content, confinement: Confinement) -> Opened:
        file_name = content.source.name
        with entry_points.reported(f"{file_name}: the {name} reader"):
            contents = describe(Bytes(content.version.size, content.read))
            catalogue = _catalogue(contents, f"{file_name}: the {name} reader")
        return Opened(LibraryReader(file_name, name, catalogue), library=f"the {name} reader")

    return Format(name, lambda content: recognises(content.head), open_file, suffixes=tuple(map(str.lower, suffixes)))


def _catalogue(contents: Contents, reader: str) -> Catalogue:
    catalogue = Catalogue("plug-in", _attributes(contents.attrs))
    variables = {join("/", path): each for path, each in contents.variables.items()}

    def dimension(group: str, name: str, length: int) -> Dimension:
        labels = variables.get(path := join(group, name))
        return Dimension(name, path if labels and dict(labels.dims) == {name: length} else None)

    for path, each in variables.items():
        dims = tuple(dimension(parent(path), name, length) for name, length in each.dims.items())
        read = functools.partial(_read, each, f"{reader}, on {path},")
        shape = tuple(map(int, each.dims.values()))
        catalogue.add_variable(path, dims, shape, _stored_type(each), _attributes(each.attrs), read, each.tile)
    return catalogue


def _stored_type(variable: StoredVariable) -> np.dtype:
    """Only those that the other readers give, so that every view and export takes them."""
    dtype = np.dtype(variable.dtype)
    if dtype.kind in "mM":
        raise TypeError(f"it gives {dtype}; give dates and durations as numbers, with CF's `units`")
    return np.dtype(object) if dtype.kind == "U" else dtype


def _attributes(attrs: Attributes) -> Attributes:
    """As the other readers give them: a text, a list of texts, or NumPy's numbers."""
    arrays = {name: np.asarray(value) for name, value in attrs.items()}
    if odd := [name for name, each in arrays.items() if each.dtype.kind not in "biufcU"]:
        raise TypeError(f"the attribute {odd[0]} holds neither numbers nor texts")
    return {name: each.tolist() if each.dtype.kind == "U" else each[()] for name, each in arrays.items()}


def _read(variable: StoredVariable, reader: str, boxes: list[Box]) -> list[BoxValues]:
    found = []
    for box in boxes:
        cells = [range(length)[each] for each, length in zip(box, variable.dims.values(), strict=True)]
        with entry_points.reported(reader):
            # A copy, because the values are unpacked in place, and the plug-in may keep its array.
            values = np.array(variable.read(tuple(slice(each.start, each.stop) for each in cells)))
            if values.shape != (shape := tuple(max(0, each.stop - each.start) for each in cells)):
                raise ValueError(f"it gave the shape {values.shape} for {shape}")
            values = values.astype(_stored_type(variable), casting="safe", copy=False)
        steps: Any = (*(slice(None, None, each.step) for each in cells), ...)
        found.append(BoxValues(values[steps]))
    return found
