"""Describes a variable whose object header matches that of one which libhdf5 has described.

h5py takes 0.4 ms for a variable, and more to open its file. Yet the variables of a large file, and the files of an
archive, repeat a few types and ways of storage. So a header is split into what libhdf5 must interpret, for which equal
bytes get the answer that it gave before, and the shape, address and attributes, which are read here.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from explorer import limits
from explorer.store.hdf5 import headers, heaps
from explorer.store.hdf5.attributes import BOOKKEEPING, Attribute
from explorer.store.hdf5.file_bytes import FileBytes
from explorer.store.hdf5.headers import ATTRIBUTE, ATTRIBUTE_INFO, DATASPACE, LAYOUT, UNDEFINED, UnusualError
from explorer.store.model import NodeInfo, VariableInfo

T = TypeVar("T")
_PLAIN = {0x03, 0x04, 0x05, 0x0B}
"""The datatype, the two fill values and the filters."""
_MODIFIED = 0x12
_HEAP_ID_BYTES = 16
_MOST_REMEMBERED = 4096


class Header(NamedTuple):
    """The header of a dataset."""

    address: int
    key: Hashable
    """All that we leave to libhdf5: the type, the way of storage, and the rarer types of attributes."""
    shape: tuple[int, ...]
    growing: tuple[bool, ...]
    """Whether each axis is unlimited."""
    data: int | None
    """The address of contiguous values or of the chunk index; None if nothing was written."""
    size: int | None
    """The bytes of contiguous values; None for chunks."""
    attributes: dict[bytes, Attribute]
    """In the order of their creation."""

    @classmethod
    def at(cls, file: FileBytes, address: int) -> "Header":
        key: list[Any] = []
        found, spaces, layouts = [], [], []
        for message in headers.messages(file.read, address):
            kind, flags, _, content = message
            if flags & headers.UNUSUAL_FLAGS:
                raise UnusualError
            if kind == ATTRIBUTE:
                found.append(message)
            elif kind in _PLAIN:
                key.append((kind, flags, content))
            elif kind == DATASPACE:
                spaces.append(content)
            elif kind == LAYOUT:
                layouts.append(content)
            elif kind == ATTRIBUTE_INFO:
                found += heaps.dense_messages(file, kind, content)
            elif kind != _MODIFIED:
                raise UnusualError
        (space,), (layout,) = spaces, layouts
        if layout[:2] == b"\x03\x01":  # Contiguous.
            data, size, layout = layout[2:10], headers.number(layout, 10), layout[:2]
        elif layout[:2] == b"\x03\x02":  # Chunked.
            data, size, layout = layout[3:11], None, layout[:3] + layout[11:]
        else:
            raise UnusualError
        shape, most = headers.dataspace(space)
        growing = tuple([each == headers.UNLIMITED for each in most])
        found.sort(key=lambda each: each[2] or 0)
        attributes = {
            each.name: each for each in (Attribute.of(each[3]) for each in found if not each[1] & headers.UNUSUAL_FLAGS)
        }
        orders = [each[2] for each in found if each[2] is not None]
        if len(attributes) < len(found) or len(set(orders)) < len(orders):
            raise UnusualError
        where = None if data == UNDEFINED else headers.number(data)
        if where is not None and size is not None:
            file.read(where + size, 0)  # libhdf5 refuses values that end beyond the file.
        key = [*sorted(key), *sorted({each.datatype for each in attributes.values() if not each.is_plain})]
        return cls(address, (*key, layout, growing), shape, growing, where, size, attributes)

    def text(self, file: FileBytes, name: bytes) -> str:
        """An attribute's text, or "" if it is absent."""
        text = self.attributes[name].value(file, netcdf=True) if name in self.attributes else ""
        if not isinstance(text, str):
            raise UnusualError
        return text

    def is_scale(self, file: FileBytes) -> bool:
        return self.text(file, b"CLASS") == "DIMENSION_SCALE"


class HeaderCache:
    def __init__(self) -> None:
        self._described: dict[Hashable, VariableInfo] = {}

    def describe(self, file: FileBytes, header: Header, path: str, context: Hashable) -> VariableInfo | None:
        """None unless such a header has been learnt.

        `context` must determine all that lies outside the header: the dimensions, that none is longer than the
        variable, and the file's conventions.
        """
        known = self._described.get((header.key, context))
        return known and _described_like(known, file, header, path)

    def learn(self, file: FileBytes, header: Header, context: Hashable, info: NodeInfo) -> VariableInfo:
        """Takes libhdf5's description of a header, which is unusual unless we would have read the same from it."""
        if not isinstance(info, VariableInfo) or info.problem or info.link or info.files:
            raise UnusualError
        ours = _described_like(info, file, header, info.path)
        if _facts(ours) != _facts(info):
            raise UnusualError
        if len(self._described) < _MOST_REMEMBERED:
            self._described[header.key, context] = ours
        return ours


def _described_like(known: VariableInfo, file: FileBytes, header: Header, path: str) -> VariableInfo:
    shape, offset = header.shape, None if header.size is None else header.data
    if math.prod(max(1, length) for length in shape) > limits.CELLS // known.dtype.itemsize:
        raise UnusualError
    cell_bytes = _HEAP_ID_BYTES if known.dtype.hasobject else known.dtype.itemsize
    if header.size not in (None, math.prod(shape) * cell_bytes):
        raise UnusualError
    hidden = BOOKKEEPING | {b"CLASS", b"NAME"} if known.netcdf and header.is_scale(file) else BOOKKEEPING
    names = header.attributes if known.netcdf else sorted(header.attributes)
    attrs = {name.decode(): header.attributes[name].value(file, known.netcdf) for name in names if name not in hidden}
    storage = _quick_replace(known.storage, shape=shape, offset=offset if header.size else None)
    return _quick_replace(known, path=path, address=("", header.address), shape=shape, attrs=attrs, storage=storage)


def _facts(info: VariableInfo) -> tuple[Any, ...]:
    values = [(name, type(value), np.asarray(value).tobytes()) for name, value in info.attrs.items()]
    return info.address, info.shape, info.storage.shape, info.storage.offset, values


def _quick_replace(original: T, **fields: Any) -> T:
    """Like `dataclasses.replace`, which would be a quarter of the time that a cached description takes."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **fields)
    return copy
