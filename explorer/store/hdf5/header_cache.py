"""Describes a netCDF variable whose object header matches that of one which libhdf5 has described.

h5py takes 0.4 ms for a variable, and files of thousands repeat a few types, shapes and attributes. So headers are
split into their messages (HDF5 File Format Specification, IV.A.2), and equal bytes get the answer that
libhdf5 gave before. Whatever is unusual is left to libhdf5.
"""

import struct
from collections.abc import Callable, Hashable
from typing import IO, Any, TypeVar

import numpy as np
from h5py import h5o

from explorer.store.hdf5 import headers
from explorer.store.hdf5.headers import ATTRIBUTE, ATTRIBUTE_INFO, LAYOUT, UNDEFINED, UnusualError
from explorer.store.hdf5.links import shown
from explorer.store.hdf5.values import BOOKKEEPING, attribute_value
from explorer.store.model import NodeInfo, VariableInfo

T = TypeVar("T")
_PLAIN = {0x01, 0x03, 0x04, 0x05, 0x0B}
"""Dataspace, datatype, the two fill values and the filters."""
_ATTRIBUTE_SIZES = struct.Struct("<BBHHH")
_SCALAR = b"\x02\x00\x00\x00"
_MOST_REMEMBERED = 4096


class HeaderCache:
    """For the members of one group, in a file with no user block whose addresses have 8 bytes."""

    def __init__(self, trusts_numbers: Callable[[VariableInfo], bool]) -> None:
        """`trusts_numbers` says whether a variable's dimensions follow from its _Netcdf4Coordinates."""
        self._trusts_numbers = trusts_numbers
        self._described: dict[Hashable, VariableInfo] = {}
        self._values: dict[bytes, Any] = {}

    def describe(
        self, stream: IO[bytes], address: int, group: Any, name: bytes, path: str, from_libhdf5: Callable[[], NodeInfo]
    ) -> NodeInfo:
        """Describes a header that libhdf5 has accepted. `from_libhdf5` describes it the slow way."""
        try:
            key, offset, attributes = _split(stream, address)
            if known := self._described.get(key):
                attrs = {shown(own): self._value(group, name, own, message) for _, own, message in sorted(attributes)}
                storage = known.storage if offset is None else _quick_replace(known.storage, offset=offset)
                return _quick_replace(known, path=path, address=("", address), attrs=attrs, storage=storage)
        except Exception:
            return from_libhdf5()
        info = from_libhdf5()
        if isinstance(info, VariableInfo) and not info.problem and len(self._described) < _MOST_REMEMBERED:
            as_expected = (info.storage.shape, info.storage.offset) == (info.shape, offset)
            if as_expected and self._trusts_numbers(info):
                self._described[key] = info
        return info

    def _value(self, group: Any, name: bytes, attribute: bytes, message: bytes) -> Any:
        value = self._values.get(message)
        if value is None:
            value = _text(message)
            value = attribute_value(h5o.open(group, name), attribute, netcdf=True) if value is None else value
            if len(self._values) < _MOST_REMEMBERED and len(message) < 1024:
                self._values[message] = value
        return value.copy() if isinstance(value, np.ndarray | list) else value


def _quick_replace(original: T, **fields: Any) -> T:
    """Like `dataclasses.replace`, which would be a quarter of the time that a cached description takes."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **fields)
    return copy


def _split(stream: IO[bytes], address: int) -> tuple[Hashable, int | None, list[tuple[int, bytes, bytes]]]:
    """Splits a header into three parts.

    They are a key that determines type, shape and storage; the offset of contiguous data; and each attribute's order of
    creation, name and message.
    """

    def read(start: int, size: int) -> bytes:
        stream.seek(start)
        return stream.read(size)

    key: list[Any] = []
    offset, attributes = None, []
    for kind, flags, order, message in headers.messages(read, address):
        if order is None:  # netCDF tracks the order of attributes.
            raise UnusualError
        if kind in _PLAIN:
            key.append((kind, flags, message))
        elif kind == ATTRIBUTE and message[0] == 3 and not flags & 2:
            name = message[9 : 8 + message[2] + 256 * message[3]]
            if name not in BOOKKEEPING:
                attributes.append((order, name, message))
            else:  # Each variable's list of references is in another place, so its numbers stand in for it.
                key.append((kind, 0, name if name == b"DIMENSION_LIST" else message))
        elif kind == LAYOUT:
            layout, offset = _without_address(message)
            key.append((kind, 0, layout))
        elif not (kind == ATTRIBUTE_INFO and message[2 + 2 * (message[1] & 1) :][:8] == UNDEFINED):
            raise UnusualError  # Such as attributes that are kept in a heap.
    if not any(b"_Netcdf4Coordinates" in each[2] for each in key) or any(each[1] == b"CLASS" for each in attributes):
        raise UnusualError
    return tuple(sorted(key)), offset, attributes


def _without_address(layout: bytes) -> tuple[bytes, int | None]:
    version, kind = layout[:2]
    if kind == 1 and version >= 3:  # Contiguous.
        unwritten = layout[2:10] == UNDEFINED
        return (layout, None) if unwritten else (layout[:2] + layout[10:], int.from_bytes(layout[2:10], "little"))
    if kind == 2 and version == 3:  # Chunked. The address is that of the index.
        return layout[:3] + layout[11:], None
    raise UnusualError


def _text(message: bytes) -> str | None:
    """The value of an attribute that is one string of fixed length, as netCDF writes text."""
    _, flags, name_size, type_size, space_size = _ATTRIBUTE_SIZES.unpack_from(message)
    kind, space, data = 9 + name_size, 9 + name_size + type_size, 9 + name_size + type_size + space_size
    if flags or message[kind] != 0x13 or message[kind + 1] & 0x0F > 1 or message[space:data] != _SCALAR:
        return None
    text = message[data : data + int.from_bytes(message[kind + 4 : kind + 8], "little")].rstrip(b"\0")
    return None if b"\0" in text else text.decode(errors="replace")
