"""Copies attributes and values from one HDF5 file to another in their stored types."""

from collections.abc import Callable, Container
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5r, h5s, h5t

from explorer.errors import ExplorerError
from explorer.store.hdf5.links import address_of, shown
from explorer.store.hdf5.values import attribute_names
from explorer.store.model import Attributes, Box
from explorer.workers.hdf5_child import still_working
from explorer.write.hdf5.sink import slab_spaces

_LOOKUP_ERRORS = (KeyError, OSError, RuntimeError, ValueError)


class ValueCopier:
    """Copies values between two open files. A reference in them is pointed at the copy of its target."""

    def __init__(self, source: Any, target: Any, names: dict[int, bytes]) -> None:
        self._source, self._target = source, target
        self._names = names
        """The path in the output of each address in the input."""
        self._references: dict[int, Any] = {}

    def attributes(
        self, old: Any, new: Any, skip: Container[str] = (), output_type: Callable[[Any], Any] = h5t.TypeID.copy
    ) -> None:
        for name in attribute_names(old, True, still_working):
            still_working()
            if shown(name) in skip:
                continue
            attribute = h5a.open(old, name)
            kind, space = attribute.get_type(), attribute.get_space()
            values = memory = None
            if space.get_simple_extent_type() != h5s.NULL:
                values, memory = _buffer(kind, space.shape)
                attribute.read(values, memory)
                if kind.detect_class(h5t.REFERENCE):
                    values = self._without_absent(name, values)
                    if name == b"REFERENCE_LIST":
                        if not values.size:
                            continue
                        space = h5s.create_simple(values.shape)
                    self._repoint(values)
            copy = h5a.create(new, name, output_type(kind), space)
            if values is not None:
                copy.write(values, memory)

    def values(self, old: Any, new: Any, box: Box) -> None:
        box, kind = box[: old.rank], old.get_type()
        origin, shape = tuple(part.start for part in box), tuple(part.stop - part.start for part in box)
        values, memory = _buffer(kind, shape)
        old.read(*slab_spaces(old, origin, shape), values, memory)
        self._repoint(values)
        new.write(*slab_spaces(new, origin, shape), values, memory)

    def _without_absent(self, name: bytes, values: np.ndarray) -> np.ndarray:
        """Drops from the lists that tie scales to variables each object that was deleted, or is not being copied."""
        if name == b"REFERENCE_LIST" and values.dtype.names and values.ndim == 1:
            return values[[self._address(row[0]) in self._names for row in values]]
        if name == b"DIMENSION_LIST" and values.ndim == 1 and h5py.check_vlen_dtype(values.dtype):
            for axis, scales in enumerate(values):
                values[axis] = scales[np.array([self._address(each) in self._names for each in scales], bool)]
        return values

    def _repoint(self, values: np.ndarray) -> None:
        if values.dtype.names:
            for name in values.dtype.names:
                self._repoint(values[name])
        elif values.dtype.hasobject:
            for index, item in np.ndenumerate(values):
                if isinstance(item, np.ndarray):
                    self._repoint(item)
                elif isinstance(item, h5r.Reference) and item:
                    values[index] = self._reference(item)

    def _reference(self, old: Any) -> Any:
        address = self._address(old)
        if address is None:
            raise ExplorerError("it holds a reference to an object that no longer exists")
        if address not in self._names:
            name = shown(h5r.get_name(old, self._source) or b"an object with no name")
            raise ExplorerError(f"it holds a reference to {name}, which is not being copied")
        if isinstance(old, h5r.RegionReference):
            region = h5r.get_region(old, self._source)
            return h5r.create(self._target, self._names[address], h5r.DATASET_REGION, region)
        if address not in self._references:
            self._references[address] = h5r.create(self._target, self._names[address], h5r.OBJECT)
        return self._references[address]

    def _address(self, reference: Any) -> int | None:
        try:
            return address_of(h5r.dereference(reference, self._source)) if reference else None
        except _LOOKUP_ERRORS:
            return None


def _buffer(kind: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, Any]:
    """An empty array, and the type in which to read into it. Only references are converted on the way."""
    if kind.detect_class(h5t.REFERENCE):
        return np.zeros(shape, kind.dtype), h5t.py_create(kind.dtype)
    return np.zeros(shape, f"V{kind.get_size()}"), kind


def write_attributes(node: Any, attrs: Attributes) -> None:
    """As netCDF-C writes them: bytes as characters, a list as strings, and numbers as a vector."""
    for name, value in attrs.items():
        still_working()
        if isinstance(value, bytes):
            kind = h5t.C_S1.copy()
            kind.set_size(max(1, len(value)))
            attribute = h5a.create(node.id, name.encode(), kind, h5s.create(h5s.SCALAR if value else h5s.NULL))
            if value:
                attribute.write(np.frombuffer(value, np.uint8), kind)
        elif isinstance(value, list):
            node.attrs.create(name, value, dtype=h5py.string_dtype())
        else:
            node.attrs[name] = np.ravel(value) if np.size(value) else h5py.Empty(value.dtype)
