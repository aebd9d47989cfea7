"""HDF5 types and values as plain NumPy, with nothing of h5py left in them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from cachetools import LRUCache, cached
from h5py import h5a, h5g, h5l, h5o, h5r, h5t

from explorer import limits
from explorer.store.hdf5.attributes import BOOKKEEPING
from explorer.store.hdf5.links import shown
from explorer.store.model import Attributes
from explorer.wording import size_text

_FEW_REFERENCES = 4
_CLASS_NAMES = {
    h5t.TIME: "time",
    h5t.BITFIELD: "bit field",
    h5t.OPAQUE: "opaque",
    h5t.COMPOUND: "compound",
    h5t.REFERENCE: "reference",
    h5t.ENUM: "enum",
    h5t.VLEN: "variable-length",
    h5t.ARRAY: "array",
    h5t.STRING: "string",
    h5t.FLOAT: "float",
    h5t.INTEGER: "integer",
}


@dataclass(frozen=True, eq=False)
class StoredType:
    name: str
    dtype: Any
    """As h5py reads it; None if NumPy has nothing like it."""
    in_memory: Any = None
    """The HDF5 type to read it as."""
    direct: bool = False
    is_text: bool = False


# Each h5py object costs microseconds to make, and a file of thousands of variables has only a few types.
@cached(LRUCache(1024), key=lambda type_id: type_id.encode())
def stored_type(type_id: Any) -> StoredType:
    try:
        if (dated := _with_dates_as_integers(type_id)) is not None:
            # libhdf5 converts no times, so the records are read as they are stored.
            return StoredType("compound", dated, type_id.copy())
        dtype = type_id.dtype
        is_text = bool(h5py.check_string_dtype(dtype.base))
        return StoredType(type_name(type_id, dtype), dtype, memory_type(type_id), is_direct(type_id, dtype), is_text)
    except (TypeError, ValueError, RuntimeError):
        return StoredType(type_name(type_id, None), None)


def _with_dates_as_integers(type_id: Any) -> np.dtype | None:
    """pandas stores an index of dates as a field of HDF5's 32-bit time type, which h5py does not know."""
    if type_id.get_class() != h5t.COMPOUND:
        return None
    numbers = range(type_id.get_nmembers())
    if all(type_id.get_member_class(number) != h5t.TIME for number in numbers):
        return None
    members = [type_id.get_member_type(number) for number in numbers]
    fields: Any = {
        "names": [type_id.get_member_name(number).decode() for number in numbers],
        "formats": ["<i4" if each.equal(h5t.UNIX_D32LE) else each.dtype for each in members],
        "offsets": [type_id.get_member_offset(number) for number in numbers],
        "itemsize": type_id.get_size(),
    }
    dtype: np.dtype = np.dtype(fields)
    return None if dtype.hasobject else dtype


def type_name(type_id: Any, dtype: np.dtype | None) -> str:
    kind = type_id.get_class()
    name = _CLASS_NAMES.get(kind, "complex")
    if dtype is None:
        return f"{8 * type_id.get_size()}-bit {name}"
    if kind in (h5t.INTEGER, h5t.FLOAT) or dtype.kind in "bc":
        return dtype.name
    if kind == h5t.STRING and not type_id.is_variable_str():
        return "char" if dtype.itemsize == 1 else f"string({dtype.itemsize})"
    return name


def is_direct(type_id: Any, dtype: np.dtype) -> bool:
    """Whether libhdf5 would hand over the stored bytes with no conversion."""
    if dtype.hasobject or dtype.subdtype or dtype.itemsize != type_id.get_size():
        return False
    if dtype.kind == "S":
        return bool(
            type_id.get_strpad() == h5t.STR_NULLPAD
            or (dtype.itemsize == 1 and type_id.get_strpad() == h5t.STR_NULLTERM)
        )
    return bool(type_id.get_class() == h5t.OPAQUE or type_id.equal(h5t.py_create(dtype, logical=True)))


def memory_type(type_id: Any) -> Any:
    # libhdf5 converts an opaque type only to one with the same tag, and PyTables's truth values only to bit fields.
    if type_id.get_class() in (h5t.OPAQUE, h5t.BITFIELD):
        return type_id.copy()
    dtype = type_id.dtype
    if not (_has_bit_field(type_id) and (dtype.subdtype or dtype.names)):
        return h5t.py_create(dtype)
    if dtype.subdtype:
        return h5t.array_create(memory_type(type_id.get_super()), dtype.shape)
    compound = h5t.create(h5t.COMPOUND, dtype.itemsize)
    for number, name in enumerate(dtype.names):
        member = memory_type(type_id.get_member_type(number))
        compound.insert(type_id.get_member_name(number), dtype.fields[name][1], member)
    return compound


def _has_bit_field(type_id: Any) -> bool:
    kind = type_id.get_class()
    if kind == h5t.COMPOUND:
        return any(_has_bit_field(type_id.get_member_type(number)) for number in range(type_id.get_nmembers()))
    return _has_bit_field(type_id.get_super()) if kind == h5t.ARRAY else bool(kind == h5t.BITFIELD)


def plain_dtype(dtype: np.dtype) -> np.dtype:
    """Without h5py's metadata, whose classes would make the parent import h5py."""
    if dtype.subdtype:
        return np.dtype((plain_dtype(dtype.base), dtype.shape))
    if dtype.fields is None:
        return np.dtype(dtype.str)
    fields = [dtype.fields[name] for name in dtype.names or ()]
    formats, offsets = [_field_dtype(field[0]) for field in fields], [field[1] for field in fields]
    return np.dtype({"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize})  # type: ignore[call-overload]


def _field_dtype(dtype: np.dtype) -> np.dtype:
    """A field has no other place for the names of an enum."""
    members = h5py.check_enum_dtype(dtype)
    return np.dtype(dtype.str, metadata={"enum": dict(members)}) if members else plain_dtype(dtype)


class Converter:
    """Turns what h5py read from one object into plain values. A reference becomes its target's path."""

    def __init__(self, object_id: Any) -> None:
        self._id, self._references = object_id, 0

    def array(self, values: np.ndarray) -> np.ndarray:
        dtype = plain_dtype(values.dtype)
        if not dtype.hasobject:
            return values.view(dtype)
        if h5py.check_string_dtype(values.dtype):  # Its elements are plain bytes already.
            return values.astype(dtype)
        plain = np.empty(values.shape, dtype)
        for name in dtype.names or ():
            plain[name] = self.array(values[name])
        if not dtype.names:
            plain.reshape(-1)[:] = np.fromiter(map(self._element, values.flat), object, values.size)
        return plain

    def _element(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self.array(value)
        if isinstance(value, h5r.Reference):
            try:
                return shown(self._target(value)) if value else ""
            except (KeyError, OSError, RuntimeError, ValueError):
                return "<dangling reference>"
        return value

    def _target(self, reference: Any) -> bytes:
        """libhdf5 searches the file anew for each name, so for many references it is walked once."""
        self._references += 1
        if self._references > _FEW_REFERENCES:
            target = h5o.get_info(h5r.dereference(reference, self._id))
            if path := _paths_by_address(target.fileno, self._id).get(target.addr):
                return path
        return h5r.get_name(reference, self._id) or b""


@cached(LRUCache(1), key=lambda file_number, object_id: file_number)
def _paths_by_address(file_number: int, object_id: Any) -> dict[int, bytes]:
    """The first path to each object, in the order in which libhdf5's own search goes."""
    paths: dict[int, bytes] = {}

    def note(name: bytes, link: Any) -> None:
        if link.type == h5l.TYPE_HARD:
            paths.setdefault(link.u, b"/" + name)

    root = h5g.open(object_id, b"/")  # Its links do not keep it open.
    root.links.visit(note, info=True, order=h5py.h5.ITER_NATIVE)
    return paths


def read_attribute(object_id: Any, name: bytes) -> np.ndarray | None:
    """The attribute as h5py's low-level interface gives it; None for a null dataspace."""
    attribute = h5a.open(object_id, name)
    return read_opened(attribute, stored_type(attribute.get_type()))


def read_opened(attribute: Any, kind: StoredType) -> np.ndarray | None:
    if kind.dtype is None:
        raise TypeError(f"NumPy has nothing like its type ({kind.name})")
    shape = attribute.shape
    if shape is None:
        return None
    size = math.prod(shape) * kind.dtype.itemsize
    if size > 2**16 and size > limits.attribute_bytes():
        raise ValueError(f"it is over the limit of {size_text(limits.attribute_bytes())} (H5NC_ATTRIBUTE_LIMIT_MB)")
    values = np.zeros(shape, kind.dtype)
    attribute.read(values, mtype=kind.in_memory)
    return values


def read_text(object_id: Any, name: bytes) -> str:
    """An attribute's text, or "" if it is absent, unreadable or something else."""
    try:
        values = read_attribute(object_id, name) if h5a.exists(object_id, name) else None
    except (KeyError, OSError, RuntimeError, TypeError, ValueError):
        return ""
    first = values.flat[0] if values is not None and values.size else None
    return first.decode(errors="replace") if isinstance(first, bytes) else ""


def attribute_names(object_id: Any, by_creation: bool, still_working: Callable[[], None]) -> list[bytes]:
    """In the order of their creation or of their names."""
    found: list[tuple[int, bytes]] = []

    def note(name: bytes, info: Any = None) -> None:
        still_working()
        found.append((info.corder if info and info.corder_valid else len(found) if info else 0, name))

    # Asked for any order but its own, libhdf5 reads every attribute before it gives the first.
    h5a.iterate(object_id, note, order=h5py.h5.ITER_NATIVE, info=by_creation)
    return [name for _, name in sorted(found)]


def read_attributes(object_id: Any, netcdf: bool, still_working: Callable[[], None]) -> Attributes:
    """One that cannot be read is replaced by the reason, and leaves its siblings alone."""
    names = attribute_names(object_id, netcdf, still_working)
    hidden = BOOKKEEPING
    if netcdf and b"CLASS" in names and read_text(object_id, b"CLASS") == "DIMENSION_SCALE":
        hidden = hidden | {b"CLASS", b"NAME"}
    attrs = {}
    for name in names:
        if name not in hidden:
            still_working()
            try:
                attrs[shown(name)] = attribute_value(object_id, name, netcdf)
            except Exception as error:
                attrs[shown(name)] = f"<unreadable: {error}>"
    return attrs


def attribute_value(object_id: Any, name: bytes, netcdf: bool) -> Any:
    attribute = h5a.open(object_id, name)
    kind = stored_type(attribute.get_type())
    values = read_opened(attribute, kind)
    if values is None:
        return "" if kind.is_text else np.empty(0, plain_dtype(kind.dtype))
    if netcdf and values.shape == (1,):
        values = values.reshape(())
    if kind.is_text:
        texts = [(item or b"").decode(errors="replace") for item in values.ravel().tolist()]
        return np.array(texts, object).reshape(values.shape).tolist() if values.ndim else texts[0]
    values = Converter(object_id).array(values)
    return values.astype(values.dtype.newbyteorder("="), copy=False)[()]
