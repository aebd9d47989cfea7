"""The attributes of numbers and text, from their messages (HDF5 File Format Specification, IV.A.2.m)."""

import functools
import itertools
import math
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from explorer.store.hdf5 import headers, heaps
from explorer.store.hdf5.file_bytes import FileBytes
from explorer.store.hdf5.headers import UnusualError

BOOKKEEPING = {
    b"DIMENSION_LIST",
    b"REFERENCE_LIST",
    b"_NCProperties",
    b"_Netcdf4Dimid",
    b"_Netcdf4Coordinates",
    b"_nc3_strict",
}
BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
NON_COORDINATE = b"_nc4_non_coord_"
NETCDF_MARKERS = (b"_Netcdf4Dimid", b"_Netcdf4Coordinates")
_SIZES = struct.Struct("<BBHHH")
_NULL_SPACE = b"\x02\x00\x00\x02"
_TEXTS = {bytes([0x13, padding | charset << 4, 0, 0]) for padding in (0, 1) for charset in (0, 1)}
_VARIABLE_TEXTS = {struct.pack("<4BI4BIHH", 0x19, 1, charset, 0, 16, 0x10, 0, 0, 0, 1, 0, 8) for charset in (0, 1)}


def _number_type(dtype: np.dtype) -> bytes:
    """The datatype message (IV.A.2.d) of one of NumPy's numbers."""
    bits, is_big = 8 * dtype.itemsize, dtype.str[0] == ">"
    if dtype.kind != "f":
        return struct.pack("<BB2xIHH", 0x10, is_big | (8 if dtype.kind == "i" else 0), dtype.itemsize, 0, bits)
    limits = np.finfo(dtype)
    fields = limits.nmant, limits.nexp, 0, limits.nmant, limits.maxexp - 1
    return struct.pack("<3BxIHH4BI", 0x11, 0x20 | is_big, bits - 1, dtype.itemsize, 0, bits, *fields)


_CODES = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")
NUMBERS = {_number_type(each): each for each in (np.dtype(order + code) for order in "<>" for code in _CODES)}

_REFERENCE = struct.pack("<II", 0x17, 8)
_LISTS_OF_REFERENCES = struct.pack("<II", 0x19, 16) + _REFERENCE
_MOST_BYTES = 2**16
"""Larger attributes are subject to the user's limit."""


def _types_of_users() -> Iterator[bytes]:
    """A scale's REFERENCE_LIST, as each version of libhdf5's high-level library and of the message has it."""
    for size, axis, code in itertools.product((12, 16), (b"dimension", b"index"), ("<i4", "<u4")):
        number = _number_type(np.dtype(code))
        members = (b"dataset", 0, _REFERENCE), (axis, 8, number)
        old = (name + bytes(8 - len(name) % 8) + struct.pack("<I28x", at) + kind for name, at, kind in members)
        yield struct.pack("<BHxI", 0x16, 2, size) + b"".join(old)
        yield struct.pack("<BHxI", 0x36, 2, size) + b"".join(b"%b\0%c%b" % each for each in members)


_USERS = set(_types_of_users())


def is_text(datatype: bytes) -> bool:
    """Of a fixed length, and padded with zeros."""
    return datatype[:4] in _TEXTS and len(datatype) == 8


class Attribute(NamedTuple):
    name: bytes
    datatype: bytes
    shape: tuple[int, ...] | None
    """None for a null dataspace."""
    data: bytes
    is_plain: bool
    """Whether it holds numbers or text."""

    @classmethod
    def of(cls, message: bytes) -> "Attribute":
        return _small_attribute(message) if len(message) < 1024 else _attribute(message)

    @property
    def lists_scales(self) -> bool:
        return self.datatype == _LISTS_OF_REFERENCES

    @property
    def lists_users(self) -> bool:
        return self.datatype in _USERS

    @property
    def is_known(self) -> bool:
        return self.is_plain or self.lists_scales or self.lists_users

    def value(self, file: FileBytes, netcdf: bool) -> Any:
        """What `values.attribute_value` gives."""
        if len(self.data) > _MOST_BYTES:
            raise UnusualError
        shape = () if netcdf and self.shape == (1,) else self.shape
        if dtype := NUMBERS.get(self.datatype):
            values = np.frombuffer(self.data, dtype).astype(dtype.newbyteorder("="))
            return values if shape is None else values.reshape(shape)[()]
        if self.datatype in _VARIABLE_TEXTS:
            items = heaps.sequences(file, self.data, 1)
        elif self.is_plain and self.shape == ():
            items = [self.data.rstrip(b"\0")]
        elif self.is_plain:
            data, size = self.data, headers.number(self.datatype, 4)
            items = [data[at : at + size].rstrip(b"\0") for at in range(0, len(data), size)]
        else:
            raise UnusualError
        if len(shape or ()) > 1 or b"\0" in b"".join(items):
            raise UnusualError
        texts = [each.decode(errors="replace") for each in items]
        return texts if shape else "".join(texts)


def _attribute(message: bytes) -> Attribute:
    version, flags, name_size, type_size, space_size = _SIZES.unpack_from(message)
    if version == 3 and not flags and message[8] <= 1:
        name_at, type_at, space_at = 9, 9 + name_size, 9 + name_size + type_size
        at = space_at + space_size
    elif version == 1 and not flags:  # Each part is padded to 8 bytes.
        name_at, type_at, space_at, at = itertools.accumulate(
            (n + 7) & ~7 for n in (8, name_size, type_size, space_size)
        )
    else:
        raise UnusualError
    name, datatype = message[name_at : name_at + name_size], message[type_at : type_at + type_size]
    shape, size, is_plain = _form(datatype, message[space_at : space_at + space_size])
    if at + size > len(message) or name_size < 2 or name.find(0) != name_size - 1:
        raise UnusualError
    return Attribute(name[:-1], datatype, shape, message[at : at + size], is_plain)


@functools.lru_cache(1024)
def _form(datatype: bytes, space: bytes) -> tuple[tuple[int, ...] | None, int, bool]:
    """An attribute's shape, the size of its values, and whether they are numbers or text."""
    if not (itemsize := headers.number(datatype, 4, 4)):
        raise UnusualError
    shape = None if space == _NULL_SPACE else headers.dataspace(space)[0]
    is_plain = datatype in NUMBERS or datatype in _VARIABLE_TEXTS or is_text(datatype)
    return shape, 0 if shape is None else math.prod(shape) * itemsize, is_plain


_small_attribute = functools.lru_cache(4096)(_attribute)
