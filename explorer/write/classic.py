"""What a copy of a netCDF-3 file needs beyond its nodes: unused dimensions, and text as it is stored."""

import functools

import numpy as np

from explorer.errors import ExplorerError
from explorer.store import netcdf3
from explorer.store.file import Snapshot
from explorer.store.model import Attributes
from explorer.store.source import read_bytes
from explorer.write.hdf5.blueprint import RESERVED_ATTRIBUTES, NewDimension


class _ExactHeader(netcdf3._Header):
    def attributes(self) -> Attributes:
        attrs = {}
        for _ in self.items(netcdf3._ATTRIBUTE_TAG):
            name, dtype = self.name(), self.dtype()
            data = self.take(self.count() * dtype.itemsize)
            attrs[name] = data if dtype.kind == "S" else np.frombuffer(data, dtype).astype(dtype.newbyteorder("="))
        return attrs


def classic_header(snapshot: Snapshot) -> tuple[list[NewDimension], dict[str, Attributes]]:
    """The dimensions, and the attributes of each path."""
    read = functools.partial(read_bytes, snapshot.source, snapshot.version)
    header = _ExactHeader(snapshot.name, snapshot.version.size, read)
    header.count()
    declared = [(header.name(), header.count()) for _ in header.items(netcdf3._DIMENSION_TAG)]
    attrs = {"/": header.attributes()}
    attrs["/"].pop("_NCProperties", None)  # It names the library that wrote a netCDF-4 file, and is written anew.
    for _ in header.items(netcdf3._VARIABLE_TAG):
        variable = header.variable([length for _, length in declared])
        attrs[f"/{variable.name}"] = variable.attrs
    for name in (*(name for name, _ in declared), *(path[1:] for path in attrs)):
        if "/" in name:
            raise ExplorerError(f"{snapshot.name}: {name} cannot be carried over: netCDF-4 allows no / in a name")
    for path, named in attrs.items():
        for name in sorted(RESERVED_ATTRIBUTES & named.keys()):
            raise ExplorerError(
                f"{snapshot.name}: {path} cannot be carried over: netCDF-4 reserves the attribute {name}"
            )
    return [NewDimension("/", name, length, not length) for name, length in declared], attrs
