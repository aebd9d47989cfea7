"""Groups and variables as lazy xarray objects, for `to_xarray()` and for xarray's engine "explorer".

We mask, unpack and join text. xarray finds the coordinates, durations and booleans, as it does for any engine.
"""

from collections.abc import Callable
from typing import Any

import xarray as xr

from explorer.api.to_xarray.datasets import Builder, Handles
from explorer.api.to_xarray.decoding import Decoding
from explorer.conventions.alignment import Aligned
from explorer.conventions.meaning import Meaning, coords_of_each
from explorer.conventions.references import named
from explorer.conventions.supplement import Supplemented, differs_from_file
from explorer.decode.array import Array, Errors
from explorer.decode.device import Device
from explorer.errors import DamagedDataError
from explorer.store.file import File


def dataset(file: File, group: str, device: Device, errors: Errors) -> xr.Dataset:
    builder = Builder(file, device, errors, Decoding(as_indexed=True))
    return _with_coordinates(builder, builder.members(group)[0], builder.snapshot.find(group).attrs)


def data_array(file: File, array: Array, errors: Errors, handles: Handles) -> xr.DataArray:
    builder = Builder(file, array.device, errors, Decoding(as_indexed=True), handles)
    return _with_coordinates(builder, [array], {})[array.info.name]


def with_implied(plain: xr.DataArray, meaning: Meaning, lazy: Callable[[str], xr.Variable]) -> xr.DataArray:
    """Adds the attributes, coordinates and grid mapping that a community implies. `lazy` gives one by its path."""
    array = meaning.array
    if not isinstance(array, Supplemented) or plain.ndim != len(array.shape):
        return plain
    found = plain
    for axis in (axis for axis, dim in enumerate(array.dims) if not dim.named):
        # Under the name of its coordinate, an axis can be selected by it.
        own = meaning.coords.on_axes.get(axis)
        names = (own.info.name if own else None, meaning.hints.names.get(axis))
        if name := next((each for each in names if each and each not in (*found.dims, *found.coords)), None):
            found = found.rename({found.dims[axis]: name})
    added = {}
    for each in (*meaning.coords.every, *(Aligned(mapping, ()) for mapping in named(array, "grid_mapping"))):
        if differs_from_file(each.array) and None not in each.axes and len(each.axes) == len(each.array.shape):
            variable = lazy(each.array.path).to_base_variable().copy(deep=False)
            variable.dims = [found.dims[axis] for axis in each.axes if axis is not None]
            variable.encoding.pop("coordinates", None)
            added[each.array.info.name] = variable
    attrs = {name: value for name, value in meaning.hints.attrs.get(array.path, {}).items() if name != "coordinates"}
    found.encoding.pop("coordinates", None)
    return found.assign_coords(added).assign_attrs(attrs)


def _with_coordinates(builder: Builder, arrays: list[Array], attrs: dict[str, Any]) -> xr.Dataset:
    """Coordinates come along from other groups too."""
    by_name, coordinates = {array.info.name: array for array in arrays}, set()
    for coords in dict.fromkeys(coords_of_each(arrays)):
        for found in (each.array for each in coords.every):
            coordinates.add(by_name.setdefault(found.info.name, found).info.name)
    built = builder.dataset(list(by_name.values()), attrs)
    if further := coordinates - set(built.coords):  # Setting even none would copy every variable.
        built = built.set_coords(sorted(further))
    indexed = {name: each.variable for name, each in built.coords.items() if each.dims == (name,)}
    return built.assign_coords(xr.Coordinates({name: each for name, each in indexed.items() if _loads(each)}))


def _loads(coordinate: xr.Variable) -> bool:
    """An axis that is damaged, or differs among the files of a series, gets no index. It raises when it is read."""
    try:
        coordinate.load()
    except DamagedDataError:
        return False
    return True
