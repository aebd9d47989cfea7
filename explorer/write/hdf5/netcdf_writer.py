"""Lays out a netCDF-4 file through h5netcdf. It runs in the child."""

from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5o, h5p

from explorer.store.hdf5 import dimensions
from explorer.store.hdf5.links import Navigator
from explorer.store.hdf5.values import read_text
from explorer.store.model import join, parent
from explorer.workers.hdf5_child import still_working
from explorer.write.hdf5 import sink
from explorer.write.hdf5.blueprint import RESERVED_ATTRIBUTES, NewDimension, NewNetcdf, NewVariable
from explorer.write.hdf5.copy_values import ValueCopier, write_attributes

_USERS = b"REFERENCE_LIST"


def declared_dimensions(navigator: Navigator, groups: list[str]) -> list[NewDimension]:
    """The dimensions of the input, used or not, in the order of their ids."""
    found = [
        (path, each)
        for path in groups
        for each in dimensions.declared_dimensions(navigator.find(path).id, still_working)
    ]
    found.sort(key=lambda pair: pair[1].number)
    return [NewDimension(path, each.name, each.length, each.unlimited) for path, each in found]


def create(path: str, layout: NewNetcdf, source: Navigator | None) -> dict[str, bytes]:
    """Creates everything but the values. Returns the stored name of each variable.

    With `source`, each node takes the attributes of the same path there, in their stored types.
    """
    import h5netcdf

    names = {}
    with sink.opened(path, "w", track_order=True) as file:
        with h5netcdf.File(file, "w", backend="h5py") as root:
            groups = {each: root if each == "/" else root.create_group(each) for each in layout.groups}
            for dimension in layout.dimensions:
                groups[dimension.group].dimensions[dimension.name] = None if dimension.unlimited else dimension.length
            users = _ScaleUsers(file, layout.dimensions)
            for variable in layout.variables:
                still_working()
                if variable.dims[:1] == (variable.path.rpartition("/")[2],):
                    users.put_back(variable.path)  # A coordinate variable takes over the users of its dimension.
                names[variable.path] = _create_variable(file, groups[parent(variable.path)], variable)
                users.take_out(variable.dims)
            users.put_all_back()
        for variable in layout.variables:
            dataset = file[names[variable.path]]
            if dataset.shape != variable.shape:
                dataset.resize(variable.shape)
        nodes = {group: (file[group], attrs) for group, attrs in layout.groups.items()}
        nodes |= {each.path: (file[names[each.path]], each.attrs) for each in layout.variables}
        for place, (node, attrs) in nodes.items():
            still_working()
            if source:
                old = source.find(place).id
                own = {*RESERVED_ATTRIBUTES} - {"_nc3_strict"}
                if read_text(old, b"CLASS") != "DIMENSION_SCALE":
                    own -= {"CLASS", "NAME"}
                ValueCopier(old, file.id, {}).attributes(old, node.id, {*own, *attrs})
            write_attributes(node, attrs)
    return {place: name.encode() for place, name in names.items()}


class _ScaleUsers:
    """Holds the lists of the variables that use each unlimited dimension outside the file, while variables are created.

    For each new variable, h5netcdf would open every earlier user to find the dimension's length. That takes minutes
    for some thousands, and the length is zero until all are created.
    """

    def __init__(self, file: h5py.File, dimensions: list[NewDimension]) -> None:
        self._file = file
        self._held: dict[str, list[np.ndarray]] = {
            join(each.group, each.name): [] for each in dimensions if each.unlimited
        }

    def take_out(self, dims: tuple[str, ...]) -> None:
        for path, held in self._held.items():
            if path.rpartition("/")[2] in dims and h5a.exists(scale := h5o.open(self._file.id, path.encode()), _USERS):
                attribute = h5a.open(scale, _USERS)
                held.append(np.empty(attribute.shape, held[0].dtype if held else attribute.dtype))
                attribute.read(held[-1])
                attribute.close()
                h5a.delete(scale, _USERS)

    def put_back(self, path: str) -> None:
        if held := self._held.get(path):
            self._file[path].attrs.create(_USERS, np.concatenate(held), dtype=held[0].dtype)
            held.clear()

    def put_all_back(self) -> None:
        for path in self._held:
            self.put_back(path)


def _create_variable(file: h5py.File, group: Any, variable: NewVariable) -> str:
    folder, _, name = variable.path.rpartition("/")
    creation = h5p.create(h5p.DATASET_CREATE)
    sink.set_filters(creation, variable)
    sink.set_fill(creation, variable, is_utf8=variable.dtype.hasobject)
    kind: Any = variable.dtype
    options = {"chunks": variable.chunks, "dcpl": creation}
    if not variable.dims and variable.fill is not None and variable.element is None:
        options["fillvalue"] = variable.fill  # h5py ignores a scalar's creation list.
    if variable.enum:
        from h5netcdf.legacyapi import VLType

        group.create_enumtype(kind, f"{name}_type", variable.enum)
        # Given its own class for enums, h5netcdf ignores chunks, filters and unlimited dimensions.
        kind = VLType(group, f"{name}_type")
        options["fillvalue"] = next(iter(variable.enum.values())) if variable.fill is None else variable.fill
    elif variable.element is not None:
        kind = group.create_vltype(variable.element, f"{name}_type")
    elif kind.names:
        kind = group.create_cmptype(kind, f"{name}_type")
    elif kind.hasobject:
        kind = h5py.string_dtype()
    group.create_variable(name, variable.dims, kind, **options)
    # A variable that shares its name with a dimension, and is not its coordinate, is stored under another.
    stored = next(each for each in (f"{folder}/_nc4_non_coord_{name}", variable.path) if each in file)
    if "_FillValue" in file[stored].attrs:
        del file[stored].attrs["_FillValue"]  # It comes with the other attributes, or not at all.
    return stored
