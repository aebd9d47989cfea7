"""The header of a dataset of numbers or characters (HDF5 File Format Specification, IV.A.2)."""

import functools
import math
import struct
from typing import Any, NamedTuple

import numpy as np

from explorer import limits
from explorer.store.filter_ids import NAMES
from explorer.store.hdf5 import headers, heaps
from explorer.store.hdf5.attributes import BOOKKEEPING, NUMBERS, Attribute, is_text
from explorer.store.hdf5.file_bytes import FileBytes
from explorer.store.hdf5.headers import (
    ATTRIBUTE,
    ATTRIBUTE_INFO,
    CHUNKED_BY_TREE,
    DATASPACE,
    LAYOUT,
    MODIFIED,
    UNDEFINED,
    UNUSUAL_FLAGS,
    UnusualError,
)
from explorer.store.model import Attributes, Filter, Storage

_DATATYPE, _OLD_FILL, _FILL, _FILTERS = 0x03, 0x04, 0x05, 0x0B
_OF_DATASETS = {DATASPACE, _DATATYPE, _OLD_FILL, _FILL, LAYOUT, _FILTERS, MODIFIED}
_CONTIGUOUS = (b"\x03\x01", b"\x04\x01")
_NEVER = 1
_MOST_OPTIONS = 16


class Header(NamedTuple):
    """The header of any object. What is not an attribute is interpreted only when it is asked for."""

    attributes: dict[bytes, Attribute]
    """In the order of their creation."""
    messages: dict[int, bytes | None]
    """The others, by type. None stands for one that is repeated, or has unusual flags."""

    @classmethod
    def at(cls, file: FileBytes, address: int) -> "Header":
        found, others = [], dict[int, bytes | None]()
        for message in headers.messages(file.read, address):
            kind, flags, _, content = message
            if kind == ATTRIBUTE:
                found.append(message)
            elif kind != ATTRIBUTE_INFO:
                others[kind] = None if flags & UNUSUAL_FLAGS or kind in others else content
            elif flags & UNUSUAL_FLAGS:
                raise UnusualError
            else:
                found += heaps.dense_messages(file, kind, content)
        found.sort(key=lambda each: each[2] or 0)
        attributes = {each.name: each for each in [Attribute.of(m[3]) for m in found if not m[1] & UNUSUAL_FLAGS]}
        orders = [each[2] for each in found if each[2] is not None]
        if len(attributes) < len(found) or len(set(orders)) < len(orders):
            raise UnusualError
        return cls(attributes, others)

    @classmethod
    def without_data(cls, file: FileBytes, address: int) -> "Header":
        """As if nothing had been written. Most files of an archive differ only in where their values are."""
        header = file.shared(cls.at, address)
        layout = header.messages.get(LAYOUT) or b""
        if layout[:2] in _CONTIGUOUS and header.data is not None:
            file.read(header.data + headers.number(layout, 10), 0)  # libhdf5 refuses values that end beyond the file.
            layout = layout[:2] + UNDEFINED + layout[10:]
        elif layout.startswith(CHUNKED_BY_TREE):
            layout = layout[:3] + UNDEFINED + layout[11:]
        return cls(header.attributes, header.messages | {LAYOUT: layout})

    @property
    def data(self) -> int | None:
        """The address of contiguous values or of the chunk index; None if nothing was written."""
        layout = self.messages[LAYOUT] or b""
        at = 3 if layout.startswith(CHUNKED_BY_TREE) else 2
        return None if layout.startswith(UNDEFINED, at) else headers.number(layout, at)

    @property
    def is_dataset(self) -> bool:
        return DATASPACE in self.messages

    @property
    def space(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shape, and the most that it may grow to."""
        return headers.dataspace(self.messages[DATASPACE] or b"")

    def text(self, file: FileBytes, name: bytes) -> str:
        """An attribute's text, or "" if it is absent."""
        text = self.attributes[name].value(file, netcdf=True) if name in self.attributes else ""
        if not isinstance(text, str):
            raise UnusualError
        return text

    def is_scale(self, file: FileBytes) -> bool:
        return self.text(file, b"CLASS") == "DIMENSION_SCALE"

    def attrs(self, file: FileBytes, netcdf: bool) -> Attributes:
        """What `values.read_attributes` gives."""
        hidden = BOOKKEEPING | {b"CLASS", b"NAME"} if netcdf and self.is_scale(file) else BOOKKEEPING
        if not all(each.is_known for each in self.attributes.values()):
            raise UnusualError
        names = self.attributes if netcdf else sorted(self.attributes)
        return {name.decode(): self.attributes[name].value(file, netcdf) for name in names if name not in hidden}

    def stored(self) -> tuple[np.dtype, Storage]:
        found: dict[int, Any] = self.messages
        if None in found.values() or not found.keys() <= _OF_DATASETS:
            raise UnusualError
        dtype, is_direct, fill = _cells(found[_DATATYPE], found[_FILL])
        (shape, most), layout = self.space, found[LAYOUT]
        if math.prod([length or 1 for length in shape]) > limits.CELLS // dtype.itemsize:
            raise UnusualError
        if layout.startswith(CHUNKED_BY_TREE):
            chunks, filters = _chunking(layout[2:3] + layout[11:], found.get(_FILTERS), most, dtype.itemsize)
            return dtype, Storage("chunked", shape, chunks, filters, is_direct, fill=fill)
        kind, size = struct.unpack_from("<2s8xQ", layout)
        is_contiguous = kind in _CONTIGUOUS and shape == most and _FILTERS not in found
        if not is_contiguous or size != math.prod(shape) * dtype.itemsize:
            raise UnusualError
        return dtype, Storage("contiguous", shape, direct=is_direct, fill=fill)


@functools.lru_cache(256)
def _cells(datatype: bytes, fill: bytes) -> tuple[np.dtype, bool, Any]:
    """Their type, whether NumPy lays it out as it is stored, and what unwritten ones read as (d and f)."""
    # The first version of the header pads each message to 8 bytes.
    dtype, is_direct = NUMBERS.get(datatype[: 20 if datatype[0] & 15 else 12]), True
    if dtype is None:
        if not is_text(datatype) or not 0 < (size := headers.number(datatype, 4)) < 2**16:
            raise UnusualError
        dtype, is_direct = np.dtype(f"S{size}"), size == 1 or bool(datatype[1] & 1)
    if fill[0] == 2 and 0 < fill[1] < 4 and fill[3] < 2:
        when, at = fill[2], 4 if fill[3] else 0
    elif fill[0] == 3 and fill[1] < 0x30 and fill[1] & 3:
        when, at = fill[1] >> 2 & 3, 2 if fill[1] & 0x20 else 0
    else:
        raise UnusualError
    (size,) = struct.unpack_from("<I", fill, at) if at else (0,)
    if when > 2 or size not in (0, dtype.itemsize):
        raise UnusualError
    value = np.frombuffer(fill, dtype, 1, at + 4)[0] if size else None
    if isinstance(value, bytes) and b"\0" in value:
        raise UnusualError
    return dtype, is_direct, None if when == _NEVER else value


@functools.lru_cache(256)
def _chunking(
    layout: bytes, pipeline: bytes | None, most: tuple[int, ...], itemsize: int
) -> tuple[tuple[int, ...], tuple[Filter, ...]]:
    """`layout` is the count of a chunk's sides, and those sides. The last is the size of an element (i)."""
    *sides, last = struct.unpack_from(f"<{layout[0]}I", layout, 1)
    fit = all(0 < side <= length for side, length in zip(sides, most, strict=True))
    if not (sides and fit and last == itemsize and math.prod(sides) * itemsize < 2**32):
        raise UnusualError
    return tuple(sides), () if pipeline is None else _filters(pipeline)


def _filters(message: bytes) -> tuple[Filter, ...]:
    """The second version leaves out the padding, and the names of libhdf5's own filters (l)."""
    version, count = message[:2]
    if version not in (1, 2) or not 0 < count <= 32:
        raise UnusualError
    at, found = 8 if version == 1 else 2, []
    for _ in range(count):
        (code,) = struct.unpack_from("<H", message, at)
        has_name = version == 1 or code >= 256
        name_size = headers.number(message, at + 2, 2) if has_name else 0
        flags, options = struct.unpack_from("<HH", message, at := at + (4 if has_name else 2))
        name, at = message[at + 4 : at + 4 + name_size], at + 4 + name_size
        if flags > 1 or options > _MOST_OPTIONS or (name and name[-1]) or (version == 1 and name_size % 8):
            raise UnusualError
        found.append(Filter(code, NAMES[code], struct.unpack_from(f"<{options}I", message, at)))
        at += 4 * (options + (options % 2 if version == 1 else 0))
    if at > len(message):
        raise UnusualError
    return tuple(found)
