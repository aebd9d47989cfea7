"""Groups and variables as lazy xarray objects, for `to_xarray()` and for xarray's engine "explorer".

We mask, unpack and join text. xarray finds the coordinates, durations and booleans, as it does for any engine.
"""

from collections.abc import Callable, Hashable
from typing import Any

import xarray as xr

from explorer.api.to_xarray.datasets import Builder, Handles
from explorer.api.to_xarray.decoding import Decoding
from explorer.conventions.alignment import Aligned
from explorer.conventions.communities import hints_for
from explorer.conventions.meaning import Meaning, coords_of_each
from explorer.conventions.references import named
from explorer.conventions.supplement import Supplemented, differs_from_file
from explorer.decode.array import Array, Errors
from explorer.decode.device import Device
from explorer.errors import DamagedDataError
from explorer.store.file import File


def dataset(file: File, group: str, device: Device, errors: Errors, alone: Callable[[str], xr.DataArray]) -> xr.Dataset:
    """`alone` gives one variable by its path, as `with_implied` has it."""
    builder = Builder(file, device, errors, Decoding(as_indexed=True))
    arrays = builder.members(group)[0]
    plain = _with_coordinates(builder, arrays, builder.snapshot.find(group).attrs)
    on_each_grid: dict[Hashable, list[Array]] = {}
    for array in (each for each in arrays if each.shape and each.info.name in plain.data_vars):
        on_each_grid.setdefault((array.dims, array.shape), []).append(array)
    described = {}
    for sharing in on_each_grid.values():
        hints = hints_for(sharing[0])
        if (hints.implied or hints.names) and (found := alone(sharing[0].path)).shape == sharing[0].shape:
            described[tuple(each.info.name for each in sharing)] = found
    return _with_shared_implied(plain, described) if described else plain


def _with_shared_implied(plain: xr.Dataset, described: dict[tuple[str, ...], xr.DataArray]) -> xr.Dataset:
    """`described` has one example for the names of the variables on each grid.

    A dataset has one name for a dimension and one coordinate of a name, so what the grids dispute is left out.
    """
    wanted: dict[Hashable, set[Hashable]] = {}
    for names, example in described.items():
        for old, new in zip(plain[names[0]].dims, example.dims, strict=True):
            wanted.setdefault(old, set()).update(() if str(new).startswith("phony_dim_") else [new])
    renamed: dict[Hashable, Hashable] = {}
    for old, (new, *disputed) in ((old, list(names)) for old, names in wanted.items() if names):
        is_free = new not in plain.variables or plain[new].dims == (old,)
        if is_free and not disputed and new not in (*plain.dims, *renamed.values()):
            renamed[old] = new
    found, added = plain.swap_dims(renamed) if renamed else plain, dict[Hashable, list[xr.Variable]]()
    for names, example in described.items():
        dims = dict(zip(example.dims, found[names[0]].dims, strict=True))
        for name in (each for each in example.coords if each not in plain.variables):
            variable = example[name].variable.to_base_variable().copy(deep=False)
            variable.dims = [dims[dim] for dim in variable.dims]
            added.setdefault(name, []).append(variable)
        if (mapping := example.attrs.get("grid_mapping")) in added:
            for name in names:
                found[name].attrs.setdefault("grid_mapping", mapping)
    return found.assign_coords({name: each[0] for name, each in added.items() if len({v.dims for v in each}) == 1})


def data_array(file: File, array: Array, errors: Errors, handles: Handles) -> xr.DataArray:
    builder = Builder(file, array.device, errors, Decoding(as_indexed=True), handles)
    return _with_coordinates(builder, [array], {})[array.info.name]


def with_implied(plain: xr.DataArray, meaning: Meaning, lazy: Callable[[str], xr.Variable]) -> xr.DataArray:
    """Adds the attributes, coordinates and grid mapping that a community implies. `lazy` gives one by its path."""
    array = meaning.array
    if plain.ndim != len(array.shape):
        return plain
    names = zip(plain.dims, meaning.dims, array.dims, strict=True)
    renamed = {old: new for old, new, dim in names if new != dim.name and new not in plain.dims}
    renamed = {old: new for old, new in renamed.items() if new not in plain.coords or plain[new].dims == (old,)}
    found = plain.swap_dims(renamed) if renamed else plain
    if not isinstance(array, Supplemented):
        return found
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
