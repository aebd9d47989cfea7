"""Classic netCDF: CDF-1, CDF-2 and CDF-5, and the default fill values (netCDF User Guide, appendix B)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer import limits
from explorer.errors import ExplorerError
from explorer.store.listing import Listing
from explorer.store.model import Attributes, Box, BoxValues, Dimension, NodeInfo, Storage, VariableInfo
from explorer.wording import size_text

SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_TYPES = dict(enumerate(("i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8"), start=1))
_DIMENSION_TAG, _VARIABLE_TAG, _ATTRIBUTE_TAG = 10, 11, 12
_FORMATS = {1: "netCDF-3 classic", 2: "netCDF-3 64-bit offset", 5: "netCDF-3 64-bit data"}
_DEFAULT_FILLS = {
    "i1": -127,
    "u1": 255,
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.9692099683868690e36,
    "f8": 9.9692099683868690e36,
}


def default_fill(dtype: np.dtype) -> Any:
    """A scalar of this type, or None for a type that has no default. netCDF-4 has the same ones."""
    value = _DEFAULT_FILLS.get(dtype.str[1:])
    return None if value is None else dtype.type(value)


@dataclass(frozen=True)
class DeclaredVariable:
    name: str
    dim_ids: list[int]
    attrs: Attributes
    dtype: np.dtype
    stated_bytes: int
    begin: int


@dataclass(frozen=True)
class Header:
    version: int
    records: int | None
    """None if the writer was streaming, and did not know the count."""
    dims: list[tuple[str, int]]
    """Names and lengths. The unlimited dimension has length 0."""
    attrs: Attributes
    variables: list[DeclaredVariable]
    length: int


def read_header(name: str, size: int, read: Callable[[int, int], bytes], as_stored: bool = False) -> Header:
    """With `as_stored`, text attributes stay bytes, and a single number stays an array."""
    cursor = _Cursor(name, size, read, as_stored)
    records = cursor.count()
    dims = [(cursor.name(), cursor.count()) for _ in cursor.items(_DIMENSION_TAG)]
    attrs, lengths = cursor.attributes(), [length for _, length in dims]
    variables = [cursor.variable(lengths) for _ in cursor.items(_VARIABLE_TAG)]
    streaming = records == 256**cursor.count_bytes - 1
    return Header(cursor.version, None if streaming else records, dims, attrs, variables, cursor.position)


def _damaged(name: str, position: int, what: str) -> ExplorerError:
    return ExplorerError(f"{name}: the netCDF header is damaged near byte {position}: {what}")


class _Cursor:
    """A position in the header, which fetches more of the file as it goes."""

    def __init__(self, name: str, size: int, read: Callable[[int, int], bytes], as_stored: bool) -> None:
        self._name, self._size, self._read, self._as_stored = name, size, read, as_stored
        self._data = b""
        self.position = 0
        self.version = self.take(4)[3]
        self.count_bytes = 8 if self.version == 5 else 4

    def damaged(self, what: str) -> ExplorerError:
        return _damaged(self._name, self.position, what)

    def require(self, size: int) -> None:
        if self.position + size > self._size:
            raise ExplorerError(f"{self._name}: the file is truncated or damaged: it ends inside its header")
        if self.position + size > limits.HEADER_BYTES:
            raise self.damaged(f"it is longer than the limit of {size_text(limits.HEADER_BYTES)}")

    def take(self, size: int) -> bytes:
        start, stop = self.position, self.position + size + -size % 4
        if stop > len(self._data):
            self.require(stop - start)
            self._data += self._read(len(self._data), max(stop, 2**14))
            if stop > len(self._data):
                raise ExplorerError(f"{self._name}: the file is truncated: it ends inside its header")
        self.position = stop
        return self._data[start : start + size]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def count(self) -> int:
        return self.integer(self.count_bytes)

    def name(self) -> str:
        name = self.take(self.count()).rstrip(b"\0").decode(errors="backslashreplace")
        if not name:
            raise self.damaged("a name is empty")
        return name

    def dtype(self) -> np.dtype:
        code = self.integer(4)
        if code not in _TYPES or (code > 6 and self.version != 5):
            raise self.damaged(f"{code} is not a netCDF type")
        return np.dtype(_TYPES[code])

    def items(self, tag: int) -> range:
        found, count = self.integer(4), self.count()
        if found != tag and (found or count):
            raise self.damaged(f"expected list {tag}, found {found}")
        self.require(4 * count)
        return range(count)

    def attributes(self) -> Attributes:
        attrs: Attributes = {}
        for _ in self.items(_ATTRIBUTE_TAG):
            name, dtype = self.name(), self.dtype()
            data = self.take(self.count() * dtype.itemsize)
            if dtype.kind == "S":
                attrs[name] = data if self._as_stored else data.rstrip(b"\0").decode(errors="replace")
            else:
                values = np.frombuffer(data, dtype).astype(dtype.newbyteorder("="))
                attrs[name] = values[0] if len(values) == 1 and not self._as_stored else values
        return attrs

    def variable(self, lengths: list[int]) -> DeclaredVariable:
        name, rank = self.name(), self.count()
        if rank > 32:
            raise self.damaged(f"{name} has {rank} dimensions")
        dim_ids = [self.count() for _ in range(rank)]
        if any(dim >= len(lengths) or (axis and not lengths[dim]) for axis, dim in enumerate(dim_ids)):
            raise self.damaged(f"{name} has impossible dimensions")
        attrs, dtype = self.attributes(), self.dtype()
        return DeclaredVariable(name, dim_ids, attrs, dtype, self.count(), self.integer(4 if self.version == 1 else 8))


class Netcdf3Reader(Listing):
    def __init__(self, name: str, size: int, read: Callable[[int, int], bytes]) -> None:
        header = read_header(name, size, read)
        self._version, records, declared_dims = header.version, header.records, header.dims
        lengths, variables = [length for _, length in declared_dims], header.variables

        recorded = [each for each in variables if each.dim_ids and not lengths[each.dim_ids[0]]]
        slabs = [math.prod(lengths[dim] for dim in each.dim_ids[1:]) * each.dtype.itemsize for each in recorded]
        # A lone record variable is not padded to four bytes.
        stride = slabs[0] if len(slabs) == 1 else sum(slab + -slab % 4 for slab in slabs)
        if records is None:
            last_padding = 3 if len(slabs) > 1 else 0  # The last record may lack it.
            records = max(0, size - recorded[0].begin + last_padding) // stride if recorded else 0

        scales = {each.dim_ids[0] for each in variables if _is_coordinate(each, declared_dims)}
        dims = [
            Dimension(dim, f"/{dim}" if number in scales else None, unlimited=not length)
            for number, (dim, length) in enumerate(declared_dims)
        ]
        nodes, end = [], 0
        for each in variables:
            shape = tuple(lengths[dim] or records for dim in each.dim_ids)
            if math.prod(max(1, n) for n in shape) * each.dtype.itemsize + each.begin + records * stride > limits.CELLS:
                raise _damaged(name, header.length, f"{each.name} is impossibly large")
            if each.begin < header.length and all(shape):
                raise _damaged(name, header.length, f"the data of {each.name} starts inside the header")
            slab = math.prod(lengths[dim] or 1 for dim in each.dim_ids) * each.dtype.itemsize
            if all(shape) and not _agrees(each.stated_bytes, slab):
                raise _damaged(
                    name, header.length, f"{each.name} has {each.stated_bytes} bytes, but its shape needs {slab}"
                )
            node = _describe(each, shape, tuple(dims[dim] for dim in each.dim_ids), stride)
            later_records = records - 1 if node.storage.layout == "records" else 0
            last = each.begin + slab + later_records * stride if all(shape) else 0
            # Reading around the damage of a file that claims terabytes would never end.
            far_too_short = last > max(2**28, 1000 * size)
            nodes.append(replace(node, problem=_truncation(size, last)) if far_too_short else node)
            end = max(end, last)
        # The variables that did arrive can still be read.
        problem = _truncation(size, end) if end > size else None
        super().__init__(name, [NodeInfo(path="/", kind="group", attrs=header.attrs, problem=problem), *nodes])

    def format(self) -> str:
        return _FORMATS[self._version]

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        raise TypeError("classic netCDF is always read directly")


def _agrees(stated: int, needed: int) -> bool:
    """Some writers leave a variable's size out or do not pad it, and past 32 bits they clip it or let it wrap."""
    padded = needed + -needed % 4
    return stated in (0, needed, padded, padded % 2**32, min(padded, 2**32 - 1), min(padded, 2**31 - 1))


def _truncation(size: int, needed: int) -> str:
    return f"the file is truncated: it has {size:,} bytes, and needs {needed:,}"


def _is_coordinate(variable: DeclaredVariable, dims: list[tuple[str, int]]) -> bool:
    rank = len(variable.dim_ids) - 1 if variable.dtype.kind == "S" else len(variable.dim_ids)
    return rank == 1 and dims[variable.dim_ids[0]][0] == variable.name


def _describe(
    variable: DeclaredVariable, shape: tuple[int, ...], dims: tuple[Dimension, ...], stride: int
) -> VariableInfo:
    layout = "records" if dims and dims[0].unlimited else "contiguous"
    return VariableInfo(
        # Old writers let a slash into names, where it would read as a group.
        path="/" + variable.name.replace("/", "\N{DIVISION SLASH}"),
        attrs=variable.attrs,
        shape=shape,
        dims=dims,
        dtype=variable.dtype,
        type_name="char" if variable.dtype.kind == "S" else variable.dtype.name,
        storage=Storage(layout, shape, direct=True, offset=variable.begin, record_stride=stride),  # type: ignore[arg-type]
        netcdf=True,
    )
