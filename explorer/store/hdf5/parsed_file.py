"""Describes the common groups and variables of a file from its bytes, exactly as `reader` does with libhdf5.

h5py takes 0.4 ms for a variable, and more to open its file. Whatever is rare or damaged raises one of `PARSING_ERRORS`.
"""

import functools
import struct
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from explorer.errors import NodeNotFoundError
from explorer.store.hdf5 import headers, heaps
from explorer.store.hdf5.attributes import BARE_DIMENSION, NETCDF_MARKERS, NON_COORDINATE, Attribute
from explorer.store.hdf5.dataset_header import Header
from explorer.store.hdf5.file_bytes import Answers, FileBytes
from explorer.store.hdf5.headers import ATTRIBUTE, ATTRIBUTE_INFO, LINK, LINK_INFO, MODIFIED, UNLIMITED, UnusualError
from explorer.store.model import Dimension, NodeInfo, VariableInfo, join, lineage
from explorer.store.source import Source, Version

_GROUP_INFO, _SYMBOL_TABLE = 0x0A, 0x11
_TELLING = (b"_NCProperties", b"_nc3_strict", b"NX_class")
"""The attributes of a group that bear on how its variables are described."""
_MOST_SEARCHED = 200


class _Axis(NamedTuple):
    dim: Dimension
    is_marked: bool
    """Whether netCDF marked it."""
    number: bytes
    """Its _Netcdf4Dimid as it is stored, if it has one."""


_Axes = tuple[_Axis | None, ...]


class Found(NamedTuple):
    info: VariableInfo
    """Its storage has no offset, so that files can share it."""
    data: int | None
    """The address of its contiguous values or of its chunk index; None if nothing was written."""


@dataclass(frozen=True)
class _Group:
    members: frozenset[tuple[bytes, int | None]]
    """The links, in a form that keeps its hash."""
    is_ordered: bool
    telling: frozenset[bytes]
    links: dict[bytes, int | None] = field(compare=False)
    """Each name's address if it is a hard link, in h5py's order."""


class ParsedFile(FileBytes):
    def __init__(self, source: Source, version: Version, answers: Answers) -> None:
        super().__init__(source, version, answers)
        self._by_numbers: dict[Hashable, _Axes] = {}

    def format(self) -> str:
        root = self.shared(_group, self.root)
        if not _is_netcdf(self, root):
            return "HDF5"
        return "netCDF-4 classic model" if b"_nc3_strict" in root.telling else "netCDF-4"

    def variable(self, path: str) -> Found | None:
        """None if it is absent."""
        groups = self._groups(path.rpartition("/")[0])
        address = _member(groups[-1], path.rpartition("/")[2]) if groups else None
        if address is None or not (info := self.shared(_variable, path, address, *groups)):
            return None
        return Found(info, self.shared(Header.at, address).data)

    def node(self, path: str) -> NodeInfo:
        groups = self._groups(path.rpartition("/")[0])
        address = self.root if path == "/" else _member(groups[-1], path.rpartition("/")[2]) if groups else None
        if address is None:
            raise NodeNotFoundError(f"{self.source.name}: no group or variable {path}")
        if not (header := self.shared(Header.at, address)).is_dataset:
            self.shared(_group, address)
            attrs = header.attrs(self, _is_netcdf(self, groups[0]))
            return NodeInfo(path=path, kind="group", attrs=attrs, address=("", address))
        if not (info := _variable(self, path, address, *groups, by_numbers=self._by_numbers)):
            raise NodeNotFoundError(f"{self.source.name}: {path} is a dimension with no variable")
        if info.storage.chunks or not all(info.shape):
            return info
        return replace(info, storage=replace(info.storage, offset=header.data))

    def names(self, path: str, stop: int | None, most_opened: int) -> Iterator[str]:
        """A group's members. Only their headers tell netCDF's dimensions, which are not listed, from its variables."""
        root, *_ = groups = self._groups(path)
        links = groups[-1].links
        may_hide = _is_netcdf(self, root) or _is_netcdf(self, groups[-1])
        if may_hide and min(len(links), len(links) if stop is None else stop) > most_opened:
            raise UnusualError
        addresses = self.ahead([each for each in links.values() if each is not None])
        for name, address in links.items():
            if not may_hide or address is None or not _is_bare(self, self.shared(Header.at, next(addresses))):
                yield name.removeprefix(NON_COORDINATE).decode()

    def members(self, path: str, listed: Callable[[], list[str]]) -> Iterator[NodeInfo | None]:
        """None stands for one that is unusual. `listed` gives their names, once the group has proved common."""
        links, names = self._groups(path)[-1].links, listed()
        for name, _ in zip(names, self.ahead([links.get(each.encode()) or 0 for each in names]), strict=True):
            try:
                yield self.node(join(path, name))
            except (NodeNotFoundError, *headers.PARSING_ERRORS):
                yield None

    def _groups(self, path: str) -> list[_Group]:
        """Those from the root to this one; none if it is absent."""
        groups = [self.shared(_group, self.root)]
        for name in filter(None, path.split("/")):
            if (address := _member(groups[-1], name)) is None:
                return []
            groups.append(self.shared(_group, address))
        return groups


def _group(file: FileBytes, address: int) -> _Group:
    found, attributes, is_ordered = list(headers.messages(file.read, address)), [], None
    links: list[tuple[int, bytes, int | None]] = []
    for kind, flags, _, message in found:
        if flags & headers.UNUSUAL_FLAGS:
            raise UnusualError
        if kind == LINK:
            links.append(_link(message))
        elif kind == ATTRIBUTE:
            attributes.append(Attribute.of(message))
        elif kind in (LINK_INFO, ATTRIBUTE_INFO):
            found += heaps.dense_messages(file, kind, message, _TELLING)
            is_ordered = bool(message[1] & 1) if kind == LINK_INFO else is_ordered
        elif kind == _SYMBOL_TABLE and not links:
            links, is_ordered = [(0, *each) for each in file.shared(heaps.symbol_table, message).items()], False
        elif kind not in (_GROUP_INFO, MODIFIED):
            raise UnusualError
    by_name = {name: at for _, name, at in sorted(links, key=lambda each: (is_ordered and each[0], each[1]))}
    if is_ordered is None or len(by_name) < len(links) or not all(each.is_known for each in attributes):
        raise UnusualError
    if is_ordered and len({order for order, _, _ in links}) < len(links):
        raise UnusualError
    telling = frozenset([each.name for each in attributes if each.name in _TELLING])
    return _Group(frozenset(by_name.items()), is_ordered, telling, by_name)


@functools.lru_cache(4096)
def _link(message: bytes) -> tuple[int, bytes, int | None]:
    """Its order of creation, its name, and its address if it is hard (HDF5 File Format Specification, IV.A.2.g)."""
    version, flags = message[:2]
    is_hard = not flags & 8 or not message[2]
    order_at, order_size = 3 if flags & 8 else 2, 8 if flags & 4 else 0
    at, width = order_at + order_size + (1 if flags & 16 else 0), 1 << (flags & 3)
    end = at + width + headers.number(message, at, width)
    if version != 1 or flags > 31 or not at + width < end <= len(message) or (flags & 16 and message[at - 1] > 1):
        raise UnusualError
    if b"\0" in (name := message[at + width : end]):
        raise UnusualError
    address = struct.unpack_from("<Q", message, end)[0] if is_hard else None
    return headers.number(message, order_at, order_size), name, address


def _member(group: _Group, name: str) -> int | None:
    encoded = name.encode()
    stored = NON_COORDINATE + encoded if NON_COORDINATE + encoded in group.links else encoded
    if "\\" in name or not name or group.links.get(stored, 0) is None:
        raise UnusualError
    return group.links.get(stored)


def _variable(
    file: FileBytes, path: str, address: int, *groups: _Group, by_numbers: dict[Hashable, _Axes] | None = None
) -> VariableInfo | None:
    """`groups` lead from the root to it. `by_numbers` is as in `Dimensions`, and spares a server's scattered heaps."""
    home, header = path.rpartition("/")[0], file.shared(Header.without_data, address)
    dtype, storage = header.stored()
    if _is_bare(file, header):
        return None
    if b"DIMENSION_LABELS" in header.attributes:
        raise UnusualError
    shape, most = header.space
    if listed := header.attributes.get(b"DIMENSION_LIST"):
        numbers, known = header.attributes.get(b"_Netcdf4Coordinates"), {} if by_numbers is None else by_numbers
        axes = known.get((home, shape, numbers)) or file.shared(_listed_axes, listed, shape, home, *groups)
        if numbers and all(axes) and numbers.data == b"".join(each.number for each in axes if each):
            known[home, shape, numbers] = axes
    elif shape and header.is_scale(file):
        (length,) = shape
        axes = (file.shared(_axis, address, length, home, *groups),)
    else:
        axes = (None,) * len(shape)
    dims = [
        axis.dim if axis else Dimension(f"phony_dim_{number}", None, most[number] == UNLIMITED, named=False)
        for number, axis in enumerate(axes)
    ]
    in_netcdf = _is_netcdf(file, groups[0])
    netcdf = in_netcdf or _is_marked(file, header) or any(axis and axis.is_marked for axis in axes)
    is_text = dtype.kind == "S"
    return VariableInfo(
        path=path,
        attrs=header.attrs(file, netcdf),
        address=("", address),
        shape=shape,
        dims=tuple(dims),
        dtype=dtype,
        type_name=_type_name(dtype),
        storage=storage,
        netcdf=netcdf,
        outside_nexus=not in_netcdf and (not home or b"NX_class" not in groups[-1].telling),
        text_encoding="utf-8" if is_text else None,
    )


@functools.lru_cache(64)
def _type_name(dtype: np.dtype) -> str:
    return dtype.name if dtype.kind != "S" else "char" if dtype.itemsize == 1 else f"string({dtype.itemsize})"


def _listed_axes(file: FileBytes, listed: Attribute, shape: tuple[int, ...], home: str, *groups: _Group) -> _Axes:
    if not listed.lists_scales or listed.shape != (len(shape),):
        raise UnusualError
    scales = [struct.unpack("<Q", each)[0] if each else 0 for each in heaps.sequences(file, listed.data, 8)]
    return tuple(
        file.shared(_axis, scale, length, home, *groups) if scale else None
        for scale, length in zip(file.ahead(scales), shape, strict=True)
    )


def _axis(file: FileBytes, address: int, length: int, home: str, *groups: _Group) -> _Axis:
    """What `Dimensions` takes from a scale. An axis that netCDF would pad to a greater length is unusual."""
    homes = zip(reversed(lineage(home or "/")), groups, strict=True)
    ((above, stored),) = ((above, name) for above, group in homes for name, at in group.links.items() if at == address)
    scale = file.shared(Header.without_data, address)
    scale.stored()  # libhdf5 opens it, and leaves the axes without names if that fails.
    (shape, most), is_bare, name = scale.space, _is_bare(file, scale), stored.removeprefix(NON_COORDINATE).decode()
    if most[0] == UNLIMITED:
        users = scale.attributes.get(b"REFERENCE_LIST")
        if max(0 if is_bare else shape[0], file.shared(_longest, users) if users else 0) > length:
            raise UnusualError
    if not all(each.is_known for each in scale.attributes.values()):
        raise UnusualError
    dim = Dimension(name, None if is_bare else join(above, name), most[0] == UNLIMITED)
    number = scale.attributes.get(b"_Netcdf4Dimid")
    return _Axis(dim, _is_marked(file, scale), number.data if number else b"")


def _longest(file: FileBytes, users: Attribute) -> int:
    """A user whose header is damaged may count here, though libhdf5 skips it. That only makes the axis unusual."""
    if not users.lists_users:
        raise UnusualError
    rows = list(struct.iter_unpack(f"<QI{headers.number(users.datatype, 4, 4) - 12}x", users.data))
    addresses = file.ahead([address for address, _ in rows])
    lengths = (headers.stated_shape(file.read, at)[axis] for at, (_, axis) in zip(addresses, rows, strict=True))
    return max(lengths, default=0)


def _is_bare(file: FileBytes, header: Header) -> bool:
    return header.is_dataset and header.text(file, b"NAME").startswith(BARE_DIMENSION)


def _is_marked(file: FileBytes, header: Header) -> bool:
    return not header.attributes.keys().isdisjoint(NETCDF_MARKERS) or _is_bare(file, header)


def _is_netcdf(file: FileBytes, root: _Group) -> bool:
    """See `dimensions.is_netcdf`."""
    if root.telling - {b"NX_class"}:
        return True
    return root.is_ordered and file.shared(_has_marked_member, root)


def _has_marked_member(file: FileBytes, root: _Group) -> bool:
    addresses = [each for each in root.links.values() if each is not None][:_MOST_SEARCHED]
    return any(_is_marked(file, file.shared(Header.at, each)) for each in file.ahead(addresses))
