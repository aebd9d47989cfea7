"""Describes the variables in one of many similar files, and asks libhdf5 only about a header of a new kind."""

import functools
import struct
from collections.abc import Callable, Hashable
from typing import NamedTuple

from explorer.errors import NodeNotFoundError
from explorer.store.hdf5 import headers, heaps
from explorer.store.hdf5.attributes import BARE_DIMENSION, NETCDF_MARKERS, NON_COORDINATE, Attribute
from explorer.store.hdf5.file_bytes import Answers, FileBytes
from explorer.store.hdf5.header_cache import Header, HeaderCache
from explorer.store.hdf5.headers import ATTRIBUTE, ATTRIBUTE_INFO, LINK, LINK_INFO, UnusualError
from explorer.store.model import NodeInfo, VariableInfo, join, lineage
from explorer.store.source import Source, Version

_GROUP_INFO, _SYMBOL_TABLE, _MODIFIED = 0x0A, 0x11, 0x12
_TELLING = (b"_NCProperties", b"_nc3_strict", b"NX_class")
"""The attributes of a group that bear on how its variables are described."""
_LISTS_OF_REFERENCES = b"\x19\x00\x00\x00\x10\x00\x00\x00\x17\x00\x00\x00\x08\x00\x00\x00"
_MOST_SEARCHED = 200
_Axis = tuple[str, Hashable, bool, bool]
"""The path and the key of its scale, whether that is a bare dimension, and whether netCDF marked it."""


class Found(NamedTuple):
    info: VariableInfo
    data: int | None
    """The address of its contiguous values or of its chunk index; None if nothing was written."""


class _Group(NamedTuple):
    links: tuple[tuple[bytes, int | None], ...]
    """Each one's name, and its address if it is a hard link."""
    is_ordered: bool
    telling: frozenset[bytes]
    rare_types: frozenset[bytes]
    """Those of its attributes, which libhdf5 must accept to open it."""


class ArchiveFile(FileBytes):
    def __init__(
        self,
        source: Source,
        version: Version,
        answers: Answers,
        known: HeaderCache,
        from_libhdf5: Callable[[str], NodeInfo],
    ) -> None:
        """`answers` and `known` are shared with the other files. `from_libhdf5` describes a path the slow way."""
        super().__init__(source, version, answers)
        self.known, self.from_libhdf5 = known, from_libhdf5

    def variable(self, path: str) -> Found | None:
        """None if it is absent. Whatever the bytes do not prove raises one of `PARSING_ERRORS`."""
        if path == "/":
            raise UnusualError
        groups = [self.shared(_group, self.root)]
        for name in path.split("/")[1:-1]:
            if (address := _member(groups[-1], name)) is None:
                return None
            groups.append(self.shared(_group, address))
        return self.shared(_variable, path, *groups)


def _group(file: FileBytes, address: int) -> _Group:
    found, attributes, is_ordered = list(headers.messages(file.read, address)), [], None
    links: dict[bytes, int | None] = {}
    for kind, flags, _, message in found:
        if flags & headers.UNUSUAL_FLAGS:
            raise UnusualError
        if kind == LINK:
            name, target = _link(message)
            if name in links:
                raise UnusualError
            links[name] = target
        elif kind == ATTRIBUTE:
            attributes.append(Attribute.of(message))
        elif kind in (LINK_INFO, ATTRIBUTE_INFO):
            found += heaps.dense_messages(file, kind, message, _TELLING)
            is_ordered = bool(message[1] & 1) if kind == LINK_INFO else is_ordered
        elif kind == _SYMBOL_TABLE and not links:
            links, is_ordered = dict(file.shared(heaps.symbol_table, message)), False
        elif kind not in (_GROUP_INFO, _MODIFIED):
            raise UnusualError
    if is_ordered is None:
        raise UnusualError
    telling = frozenset([each.name for each in attributes if each.name in _TELLING])
    rare_types = frozenset([each.datatype for each in attributes if not each.is_plain])
    return _Group(tuple(sorted(links.items())), is_ordered, telling, rare_types)


@functools.lru_cache(4096)
def _link(message: bytes) -> tuple[bytes, int | None]:
    """The name, and the address if it is a hard link (HDF5 File Format Specification, IV.A.2.g)."""
    version, flags = message[:2]
    is_hard = not flags & 8 or not message[2]
    at, width = 2 + (1 if flags & 8 else 0) + (8 if flags & 4 else 0) + (1 if flags & 16 else 0), 1 << (flags & 3)
    end = at + width + headers.number(message, at, width)
    if version != 1 or flags > 31 or not at + width < end <= len(message) or (flags & 16 and message[at - 1] > 1):
        raise UnusualError
    return message[at + width : end], struct.unpack_from("<Q", message, end)[0] if is_hard else None


def _member(group: _Group, name: str) -> int | None:
    links, encoded = dict(group.links), name.encode()
    stored = next((each for each in (NON_COORDINATE + encoded, encoded) if each in links), None)
    if "\\" in name or (stored and links[stored] is None):
        raise UnusualError
    return links[stored] if stored else None


def _variable(file: ArchiveFile, path: str, *groups: _Group) -> Found | None:
    """`groups` lead from the root to it."""
    if (address := _member(groups[-1], path.rpartition("/")[2])) is None:
        return None
    header = file.shared(Header.at, address)
    if _is_bare(file, header):
        return None
    if b"DIMENSION_LABELS" in header.attributes:
        raise UnusualError
    if listed := header.attributes.get(b"DIMENSION_LIST"):
        axes = file.shared(_listed_axes, listed, header.shape, path.rpartition("/")[0], *groups)
    elif header.shape and header.is_scale(file):
        (length,) = header.shape
        axes = (_axis(file, address, length, path.rpartition("/")[0], *groups),)
    else:
        axes = ()
    context = axes, _is_marked(file, header), _is_netcdf(file, groups[0]), *[each[1:] for each in groups]
    if not (info := file.known.describe(file, header, path, context)):
        try:
            theirs = file.from_libhdf5(path)
        except NodeNotFoundError:
            raise UnusualError from None
        # Damage that we do not see can cost the axes their names, and sound files must not inherit that.
        names = [dim.name if dim.named else None for dim in getattr(theirs, "dims", ())]
        if names != ([each and each[0].rpartition("/")[2] for each in axes] or [None] * len(header.shape)):
            raise UnusualError
        info = file.known.learn(file, header, context, theirs)
    if info.dtype.hasobject:  # Its fill value lies in a heap, which is each file's own.
        raise UnusualError
    return Found(info, header.data)


def _listed_axes(
    file: FileBytes, listed: Attribute, shape: tuple[int, ...], home: str, *groups: _Group
) -> tuple[_Axis | None, ...]:
    if listed.datatype != _LISTS_OF_REFERENCES or listed.shape != (len(shape),):
        raise UnusualError
    scales = heaps.sequences(file, listed.data, 8)
    return tuple(
        file.shared(_axis, struct.unpack("<Q", scale)[0], length, home, *groups) if scale else None
        for scale, length in zip(scales, shape, strict=True)
    )


def _axis(file: FileBytes, address: int, length: int, home: str, *groups: _Group) -> _Axis:
    """All that `Dimensions` takes from a scale. An axis that netCDF would pad to a greater length is unusual."""
    paths = zip(reversed(lineage(home or "/")), groups, strict=True)
    (path,) = (join(above, name.decode()) for above, group in paths for name, at in group.links if at == address)
    scale = file.shared(Header.at, address)
    is_bare = _is_bare(file, scale)
    if scale.growing[0]:
        users = scale.attributes.get(b"REFERENCE_LIST")
        if max(0 if is_bare else scale.shape[0], file.shared(_longest, users) if users else 0) > length:
            raise UnusualError
    return path, scale.key, is_bare, _is_marked(file, scale)


def _longest(file: FileBytes, users: Attribute) -> int:
    """A user whose header is damaged may count here, though libhdf5 skips it. That only makes the axis unusual."""
    size = headers.number(users.datatype, 4, 4)
    if size not in (12, 16) or users.datatype.find(b"dataset\0") != 8 or users.datatype[16]:
        raise UnusualError
    rows = struct.iter_unpack(f"<QI{size - 12}x", users.data)
    return max((headers.stated_shape(file.read, address)[axis] for address, axis in rows), default=0)


def _is_bare(file: FileBytes, header: Header) -> bool:
    return header.text(file, b"NAME").startswith(BARE_DIMENSION)


def _is_marked(file: FileBytes, header: Header) -> bool:
    return not header.attributes.keys().isdisjoint(NETCDF_MARKERS) or _is_bare(file, header)


def _is_netcdf(file: FileBytes, root: _Group) -> bool:
    """See `dimensions.is_netcdf`."""
    if root.telling - {b"NX_class"}:
        return True
    return root.is_ordered and file.shared(_has_marked_member, root)


def _has_marked_member(file: FileBytes, root: _Group) -> bool:
    if len(root.links) > _MOST_SEARCHED:
        raise UnusualError
    return any(_is_marked(file, file.shared(Header.at, at)) for _, at in root.links if at is not None)
