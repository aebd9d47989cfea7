"""The dimensions and attributes of a netCDF copy, and whether h5netcdf can write it without loss."""

import functools
from collections import Counter

from explorer.decode.codecs import FLETCHER32, SHUFFLE
from explorer.errors import ExplorerError
from explorer.store import netcdf3
from explorer.store.file import Snapshot
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.model import Attributes, NodeInfo, VariableInfo, lineage, parent
from explorer.store.source import read_bytes
from explorer.write.encoders import BY_ID
from explorer.write.hdf5 import calls
from explorer.write.hdf5.blueprint import RESERVED_ATTRIBUTES, NewDimension

_ATOMIC_TYPES = {"string", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))}
_MOST_VARIABLES = 64
"""h5netcdf rewrites a dimension's list of users for each new one, so larger files are quicker rebuilt directly."""


def expressible_dimensions(source: IsolatedReader, nodes: list[NodeInfo]) -> list[NewDimension] | None:
    """The file's dimensions; None if it holds something that h5netcdf would drop or change.

    h5netcdf has no links or opaque types, creates enums unchunked, and changes netCDF-C's characters and no-fill mode.
    """
    variables = [node for node in nodes if isinstance(node, VariableInfo)]
    plain = all(node.kind in ("group", "variable") and not node.link and "\\x" not in node.path for node in nodes)
    if not plain or len({node.address for node in nodes}) < len(nodes) or len(variables) > _MOST_VARIABLES:
        return None
    if not all(map(_is_plain, variables)):
        return None
    definitions = source.definitions([each.path for each in variables])
    if not all(each and each.encoding["fill time"] == "if set" for each in definitions):
        return None
    groups = [node.path for node in nodes if node.kind == "group"]
    dimensions = source.caller.call(calls.declared_dimensions, source.request, groups)
    for variable in variables:
        visible = [each for each in dimensions if each.group in lineage(parent(variable.path))]
        counts, known = Counter(each.name for each in visible), {each.name: each for each in visible}
        for dim, length in zip(variable.dims, variable.storage.shape, strict=True):
            if counts[dim.name] != 1 or not (dim.unlimited or known[dim.name].length == length != 0):
                return None
    return dimensions


def classic_header(snapshot: Snapshot) -> tuple[list[NewDimension], dict[str, Attributes]]:
    """The dimensions of a netCDF-3 file, unused ones included, and the attributes of each path as they are stored."""
    read = functools.partial(read_bytes, *snapshot.content)
    header = netcdf3.read_header(snapshot.name, snapshot.content[1].size, read, as_stored=True)
    declared, attrs = header.dims, {"/": header.attrs} | {f"/{each.name}": each.attrs for each in header.variables}
    attrs["/"].pop("_NCProperties", None)  # It names the library that wrote a netCDF-4 file, and is written anew.
    for name in (*(name for name, _ in declared), *(path[1:] for path in attrs)):
        if "/" in name:
            raise ExplorerError(f"{snapshot.name}: {name} cannot be carried over: netCDF-4 allows no / in a name")
    for path, named in attrs.items():
        for name in sorted(RESERVED_ATTRIBUTES & named.keys()):
            raise ExplorerError(
                f"{snapshot.name}: {path} cannot be carried over: netCDF-4 reserves the attribute {name}"
            )
    return [NewDimension("/", name, length, not length) for name, length in declared], attrs


def used_dimensions(dimensions: list[NewDimension], nodes: list[NodeInfo]) -> list[NewDimension]:
    used = {
        (group, dim.name)
        for node in nodes
        if isinstance(node, VariableInfo)
        for dim in node.dims
        for group in lineage(parent(node.path))
    }
    return [each for each in dimensions if (each.group, each.name) in used]


def _is_plain(info: VariableInfo) -> bool:
    storage = info.storage
    return (
        info.type_name in _ATOMIC_TYPES
        and not info.null
        and (storage.direct or info.type_name == "string")
        and all(dim.named for dim in info.dims)
        and not (len(info.dims) > 1 and info.dims[0].name == info.name)
        and (bool(storage.chunks) or not any(dim.unlimited for dim in info.dims))
        and all(
            dim.unlimited or side <= n
            for dim, side, n in zip(info.dims, storage.chunks or (), info.shape, strict=False)
        )
        and all(each.id in (SHUFFLE, FLETCHER32, *BY_ID) for each in storage.filters)
        and not (info.dtype.hasobject and storage.filters)
    )
