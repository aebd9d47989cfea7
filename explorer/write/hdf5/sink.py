"""The file being written. It runs in the child, and is open only for the length of one call."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from h5py import h5s, h5z

from explorer.errors import ExplorerError
from explorer.workers.hdf5_child import still_working
from explorer.write.hdf5.blueprint import NewVariable, Parts

_BUILT_IN = {1, 2, 3, 4, 5, 6, 32000}
_FLETCHER32, _BITSHUFFLE = 3, 32008


class WriteError(ExplorerError):
    """The system refused a write."""


class _Disk(io.FileIO):
    """Records a failed write and hides it from libhdf5, which could then not close the file, and might crash."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        size = len(view)
        with self._noting_failure():
            while view and not self.failure:
                view = view[super().write(view) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            super().truncate(size)
        return size or 0

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


@contextlib.contextmanager
def opened(path: str, mode: str, **options: Any) -> Iterator[h5py.File]:
    """The format is that of HDF5 1.8, which every reader has, unless an object needs a later one."""
    with _Disk(path, "r+") as disk:
        try:
            with h5py.File(disk, mode, libver=("v108", "latest"), **options) as file:
                yield file
        finally:
            if disk.failure:
                raise WriteError(f"cannot be written: {disk.failure.strerror}") from None


def set_filters(creation: Any, variable: NewVariable) -> None:
    for each in variable.filters:
        if each.id not in _BUILT_IN:
            import hdf5plugin  # noqa: F401
        # The bitshuffle plugin puts its version and the element size before the options that it is given.
        options = each.options[3:] if each.id == _BITSHUFFLE else each.options
        creation.set_filter(each.id, h5z.FLAG_MANDATORY if each.id == _FLETCHER32 else h5z.FLAG_OPTIONAL, options)


def set_fill(creation: Any, variable: NewVariable, is_utf8: bool) -> None:
    """`is_utf8` gives the character set of a string type, since libhdf5 does not convert between the two."""
    if isinstance(variable.fill, bytes):
        if variable.fill:  # h5py takes every string's fill as a variable-length one.
            creation.set_fill_value(np.array(bytes(variable.fill), h5py.string_dtype("utf-8" if is_utf8 else "ascii")))
    elif variable.fill is not None and not variable.dtype.hasobject:
        creation.set_fill_value(np.array(variable.fill, variable.dtype))


def slab_spaces(dataset: Any, origin: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Any, Any]:
    """The dataspaces of a box in memory and in the file."""
    stored = dataset.get_space()
    if shape:
        stored.select_hyperslab(origin, shape)
    return h5s.create_simple(shape), stored


def write(path: str, parts: Parts) -> None:
    with opened(path, "r+") as file:
        for name, items in parts.items():
            dataset = file[name]
            stored, rank = dataset.id, dataset.ndim
            for origin, filter_mask, data in items:
                still_working()
                if filter_mask is not None:
                    stored.write_direct_chunk(origin[:rank], data, filter_mask)
                elif data.dtype.hasobject:
                    stored.write(*slab_spaces(stored, origin, data.shape), data.view(dataset.dtype))
                else:
                    stored.write(*slab_spaces(stored, origin, data.shape), data, stored.get_type())
