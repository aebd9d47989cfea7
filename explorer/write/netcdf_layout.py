"""Decides whether h5netcdf can write a netCDF-4 file without loss, and lays it out if so."""

from collections import Counter

from explorer.decode.codecs import FLETCHER32, SHUFFLE
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.model import NodeInfo, VariableInfo, parent
from explorer.write.contents import lineage
from explorer.write.encoders import BY_ID
from explorer.write.hdf5 import calls
from explorer.write.hdf5.blueprint import NewDimension

_ATOMIC_TYPES = {"char", "string", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))}
_MOST_VARIABLES = 64
"""h5netcdf rewrites a dimension's list of users for each new one, so larger files are quicker rebuilt directly."""


def expressible_dimensions(source: IsolatedReader, nodes: list[NodeInfo]) -> list[NewDimension] | None:
    """The file's dimensions; None if it holds something that h5netcdf would drop or change.

    h5netcdf has no links or opaque types, and creates enums unchunked.
    """
    variables = [node for node in nodes if isinstance(node, VariableInfo)]
    plain = all(node.kind in ("group", "variable") and not node.link and "\\x" not in node.path for node in nodes)
    if not plain or len({node.address for node in nodes}) < len(nodes) or len(variables) > _MOST_VARIABLES:
        return None
    if not all(map(_is_plain, variables)):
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
