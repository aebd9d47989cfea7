"""Places that follow from a grid mapping and the coordinates in its plane."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, spread
from explorer.conventions.axis import Axis
from explorer.conventions.earth.geometry import Geometry, Projected, lattice
from explorer.conventions.earth.grid_mapping import GridMapping
from explorer.conventions.earth.listed import ListedPlaces
from explorer.conventions.earth.places import Places, own_axes
from explorer.conventions.earth.sphere import (
    EARTH_RADIUS_M,
    LonLat,
    on_sphere,
    padded_corners,
    polygon_areas,
)
from explorer.decode.array import Array

_NEAR_M = 1000


class ProjectedPlaces(Places):
    """Coordinates in the plane of a grid mapping. Where the file also lists the places, those decide."""

    def __init__(self, owner: Array, x: Aligned, y: Aligned, mapping: Array, listed: ListedPlaces | None) -> None:
        sources = (x.array, y.array, mapping, *(listed.sources if listed else ()))
        super().__init__(owner, (*y.long_axes, *x.long_axes), sources)
        self._x, self._y, self.listed = x, y, listed
        key = "grid mapping", mapping.path, x.array.path, y.array.path
        self._mapping = owner.namespace.remember(key, lambda: GridMapping(mapping, x.array, y.array))

    def lonlat(self, indices: Indices) -> LonLat:
        stated = self.listed.lonlat(indices) if self.listed else None
        if stated and not (np.isnan(stated[0]).any() and self._agrees):
            return stated
        lon, lat = self._computed(indices)
        if stated:
            lon, lat = (np.where(np.isnan(own), each, own) for own, each in zip(stated, (lon, lat), strict=True))
        return lon, lat

    def geometry(self, index: Sequence[int]) -> Geometry | None:
        if self.listed and not (self._plane and self._agrees):
            signs = {axis: 1 if each.rising else -1 for axis, each in zip(self.axes, self._axes or (), strict=False)}
            return self.listed.geometry(index, tuple(signs.get(axis, 1) for axis in self.listed.horizontal))
        if self._plane or not set(self._x.long_axes) & set(self._y.long_axes):
            return self._plane
        return self._listed_geometry(index)

    def areas(self, indices: Indices) -> np.ndarray | None:
        if not (self._axes and self._agrees):
            return self.listed.areas(indices) if self.listed else None
        # Neighbours share their corners, so each is projected once.
        (y, rows), (x, columns) = (
            np.unique(np.stack(each.bounds(indices[axis])), return_inverse=True)
            for axis, each in zip(self.axes, self._axes, strict=True)
        )
        lon, lat = self._mapping.inverse(x[None, :], y[:, None])
        corner = rows.reshape(2, -1)[[0, 0, 1, 1]].T[:, None], columns.reshape(2, -1)[[0, 1, 1, 0]].T[None]
        return spread(polygon_areas(padded_corners(lon[corner], lat[corner])), self.axes, len(indices))

    def _computed(self, indices: Indices) -> LonLat:
        return self._mapping.inverse(self._x.floats(indices), self._y.floats(indices))

    @cached_property
    def _axes(self) -> tuple[Axis, Axis] | None:
        return own_axes(self._y, self._x, as_degrees=False)

    @cached_property
    def _plane(self) -> Projected | None:
        return self._axes and Projected((self.axes[0], self.axes[1]), *self._axes, self._mapping, self.key)

    @cached_property
    def _agrees(self) -> bool:
        """Whether the listed places lie in the cells that the mapping gives them. Files often get it wrong."""
        if not self.listed:
            return True
        indices = tuple(
            lattice(range(n), 5) if axis in self.axes else np.zeros(1, int) for axis, n in enumerate(self.owner.shape)
        )
        lon, lat = np.broadcast_arrays(*self.listed.lonlat(indices))
        if self._plane:
            found = zip(self._plane.locate(lon, lat), self.axes, strict=True)
            right = np.logical_and(*(cells == spread(indices[axis], [axis], len(indices)) for cells, axis in found))
        else:  # A row that was cut out of a grid has no cells to hold them, so they must be near.
            apart = np.linalg.norm(on_sphere(lon, lat) - on_sphere(*self._computed(indices)), axis=-1)
            right = apart * EARTH_RADIUS_M < _NEAR_M
        # A cell on a pole, a seam or the rim of a satellite's disc may be found elsewhere.
        return bool((np.isnan(lon) | right).mean() > 0.75)
