"""Groups and variables as lazy xarray objects, for `to_xarray()` and for xarray's engine "explorer".

We mask, unpack and join text. xarray finds the coordinates, durations and booleans, as it does for any engine.
"""

import contextlib
from typing import Any

import xarray as xr

from explorer.api.nodes import Group
from explorer.api.to_xarray.datasets import Builder
from explorer.api.to_xarray.decoding import Decoding
from explorer.api.variable import Variable
from explorer.conventions.references import auxiliary_coordinates
from explorer.decode.array import Array
from explorer.errors import ExplorerError


def dataset(group: Group) -> xr.Dataset:
    builder = Builder(group.store, Decoding(as_indexed=True))
    return _with_coordinates(builder, builder.members(group.path)[0], group.attrs)


def data_array(variable: Variable) -> xr.DataArray:
    builder = Builder(variable.store, Decoding(as_indexed=True))
    array = Array.at(builder.snapshot, variable.path, variable.is_raw, variable.store.device)
    return _with_coordinates(builder, [array], {})[variable.name]


def _with_coordinates(builder: Builder, arrays: list[Array], attrs: dict[str, Any]) -> xr.Dataset:
    """Coordinates come along from other groups too."""
    by_name, coordinates = {array.info.name: array for array in arrays}, set()
    paths = {path: each for each in arrays for path in (*(d.scale for d in each.dims), *auxiliary_coordinates(each))}
    for path, user in paths.items():
        with contextlib.suppress(ExplorerError):
            if path:
                found = user.sibling(path)
                coordinates.add(by_name.setdefault(found.info.name, found).info.name)
    built = builder.dataset(list(by_name.values()), attrs).set_coords(sorted(coordinates))
    indexed = {name: each.variable for name, each in built.coords.items() if each.dims == (name,)}
    return built.assign_coords(xr.Coordinates(indexed))
