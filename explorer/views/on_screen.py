"""The cells that a frame shows, at full resolution and with their coordinates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer import limits
from explorer.api.resolving import variable_of
from explorer.api.store import Store
from explorer.api.variable import Variable
from explorer.conventions.earth.mesh_places import MeshPlaces
from explorer.conventions.earth.numbered import NumberedPlaces
from explorer.decode.array import Array
from explorer.decode.selection import Pick, Selection, as_array, as_index
from explorer.store.file import File
from explorer.views.frame import Frame
from explorer.views.picture import Picture
from explorer.views.region import Region, in_view
from explorer.views.scene import Scene


@dataclass(frozen=True, eq=False)
class OnScreen:
    frame: Frame
    region: Region
    cells: dict[int, Pick]
    """The indices along each axis that is kept. The axes and the indices are both in the screen's order."""

    @classmethod
    def of(cls, frame: Frame) -> "OnScreen":
        """For a frame whose values are not `gathered`."""
        if isinstance(frame.drawn, Picture) and frame.drawn.values_view:
            frame = replace(frame, request=replace(frame.request, view=frame.drawn.values_view))
        request = frame.request
        region = in_view(request, frame.drawn)
        whole = {axis: range(request.scene.shape[axis]) for axis in request.whole_axes}
        return cls(frame, region, {axis: region.in_order(axis) for axis in region.picks} | whole)

    @property
    def key(self) -> tuple[Any, ...]:
        return _key(self.frame, self.cells)

    @property
    def is_transposed(self) -> bool:
        return list(self.cells) != sorted(self.cells)

    @property
    def is_plain(self) -> bool:
        """Whether `selection` alone gives these values from the file."""
        return not (self.frame.request.shows_derived or self.is_transposed or self.region.runs is not None)

    def selection(self) -> tuple[Array, Selection]:
        """With the axes in storage order, and with the cells that fill the region out to a rectangle."""
        request = self.frame.request
        array = request.values() if request.shows_derived else request.scene.array
        return array, array.select(self.key)

    def as_xarray(self, file: File) -> Any:
        """It is lazy if it `is_plain`. Cells that only fill the region out to a rectangle are missing."""
        request = self.frame.request
        names = dimension_names(request.scene)
        found = _renamed(request.scene, file, names)
        reduced = {names[axis] for axis in request.view.reduce}
        found = found.drop_vars([name for name, each in found.coords.items() if reduced & set(each.dims)])[self.key]
        found = found.assign_coords(self._further_coordinates(found, names))
        if self.is_plain:
            return found
        if request.shows_derived:
            array, selection = self.selection()
            found = found.copy(deep=False, data=array.read(selection, "mask", request.job))
            found.attrs, found.encoding = {"long_name": request.label, "units": request.units}, {}
        found = found.compute().transpose(*(names[axis] for axis in self.cells))
        return found if self.region.runs is None else found.where(self.region.mask_in_order())

    def _further_coordinates(self, found: Any, names: list[str]) -> dict[str, Any]:
        """What labels the screen, and is no coordinate of the variable to xarray."""
        scene, view = self.frame.request.scene, self.frame.request.view
        places, further = scene.places, dict[str, Any]()
        if isinstance(places, MeshPlaces | NumberedPlaces) and places.axes and (faces := places.axes[0]) in self.cells:
            along = scene.array.select(tuple(part if n == faces else 0 for n, part in enumerate(self.key)))
            sides = ("longitude", "degrees_east"), ("latitude", "degrees_north")
            for (name, units), degrees in zip(sides, scene.lonlat(along), strict=True):
                further[name] = names[faces], degrees, {"units": units}
        for number, axis in enumerate(scene.axes):
            dims, part = (names[number],) if number in self.cells else (), self.key[number]
            if number in view.reduce:
                continue
            if coordinate := axis.coordinate:
                name = coordinate.info.name
                if name in found.coords and found[name].dims == dims:
                    continue
                if coordinate.shape[0] > axis.length:  # It has the edges of the cells.
                    values = axis.centres(np.arange(axis.length)[part])
                else:
                    values = coordinate.read(coordinate.select(part), "mask")
                attrs = {"units": axis.units} if axis.units and not coordinate.time else {}
                further[names[number] if name in found.coords or name in further else name] = dims, values, attrs
            elif dims and len(self.cells[number]) < axis.length and not (places and number in places.axes):
                further[names[number]] = dims, as_array(self.cells[number])
        return further


def key_read(frame: Frame) -> tuple[Any, ...]:
    """What was read to draw the frame, which is often more than the cells in view."""
    request = frame.request
    return _key(frame, frame.drawn.picks | {axis: range(request.scene.shape[axis]) for axis in request.whole_axes})


def as_xarray(frame: Frame, file: File) -> Any:
    if gathered := frame.drawn.gathered:
        return gathered.as_xarray(frame.request.job, limits.read_bytes())
    return OnScreen.of(frame).as_xarray(file)


def dimension_names(scene: Scene) -> list[str]:
    """The names on screen. One that a variable uses twice gets its axis's number the second time."""
    names = [axis.name for axis in scene.axes]
    return [f"{name}_{number}" if name in names[:number] else name for number, name in enumerate(names)]


def _key(frame: Frame, cells: dict[int, Pick]) -> tuple[Any, ...]:
    """The sliders' axes and the reduced ones are dropped."""
    view = frame.request.view
    return tuple(
        as_index(cells[axis]) if axis in cells else 0 if axis in view.reduce else at
        for axis, at in enumerate(view.index)
    )


def _renamed(scene: Scene, file: File, names: list[str]) -> Any:
    """The whole variable as a lazy `DataArray` with these dimensions."""
    array = scene.array
    stored = Variable(Store(file, "mask", array.device), array.path, array.raw)
    whole = (stored if array.is_stored else variable_of(array)).to_xarray()
    # Where axes have no names, xarray matches them by length, which can put a coordinate on the wrong one.
    known = {each.array.info.name: each.axes for each in scene.coords.every}

    def along(variable: Any, axes: Any) -> Any:
        if len(axes) != variable.ndim or None in axes:
            axes = [whole.dims.index(dim) for dim in variable.dims]
        renamed = variable.to_base_variable().copy(deep=False)
        renamed.dims = [names[axis] for axis in axes]
        return renamed

    coords = {name: along(each.variable, known.get(name, ())) for name, each in whole.coords.items()}
    found = type(whole)(along(whole.variable, range(whole.ndim)), coords, name=whole.name)
    found.encoding = whole.encoding
    return found
