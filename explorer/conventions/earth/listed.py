"""Places that a file lists, as longitudes and latitudes."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, spread
from explorer.conventions.earth.geometry import Geometry, Rectilinear
from explorer.conventions.earth.meshes import Mesh
from explorer.conventions.earth.places import Places, own_axes
from explorer.conventions.earth.sphere import (
    EARTH_RADIUS_M,
    LonLat,
    on_sphere,
    padded_corners,
    polygon_areas,
    possible_lat,
    possible_lon,
    step_between,
)
from explorer.conventions.earth.topology import Connectivity
from explorer.conventions.references import bounds_of
from explorer.conventions.roles import degrees_per_unit
from explorer.decode.array import Array
from explorer.errors import ExplorerError

_PLACEHOLDERS = (0, -1)
"""What ocean models and satellites write for both coordinates of a block that they have no place for."""


class ListedPlaces(Places):
    """Longitudes and latitudes of any shape: axes, a curvilinear grid, stations, or one point."""

    def __init__(
        self, owner: Array, lon: Aligned, lat: Aligned, faces: Connectivity | None = None, on: str = ""
    ) -> None:
        """`faces` are those of the mesh, and `on` tells whether the values are on each "face", "edge" or "node"."""
        super().__init__(
            owner, (*lat.long_axes, *lon.long_axes), (lon.array, lat.array, *(faces.sources if faces else ()))
        )
        self.lon, self.lat, self._faces, self._on = lon, lat, faces, on
        self.separable = not set(lon.long_axes) & set(lat.long_axes)
        """Whether each has an axis of its own."""

    def lonlat(self, indices: Indices) -> LonLat:
        lon, lat = self._stated(indices)
        if self.separable:  # Each keeps its own shape, which is a row or a column.
            return np.where(possible_lon(lon), lon, np.nan), np.where(possible_lat(lat), lat, np.nan)
        known = possible_lon(lon) & possible_lat(lat)
        if len(self.horizontal) == 2 and (alike := lon == lat).any():
            alike &= np.isin(lon, _PLACEHOLDERS)
            if alike.any():
                known &= ~(alike & self._repeats(indices, lon))
        if lon.shape == lat.shape and known.all():
            return lon, lat
        return np.where(known, lon, np.nan), np.where(known, lat, np.nan)

    def geometry(self, index: Sequence[int], signs: tuple[int, ...] = (1, 1)) -> Geometry | None:
        if self.separable:
            return self._rectilinear()
        geometry = self._listed_geometry(index, signs)
        if not (geometry.scattered and (self._on or self._has_bounds)):
            return geometry
        (axis,), (length,) = geometry.axes, geometry.lengths
        every = tuple(np.arange(length) if each == axis else np.array([at]) for each, at in enumerate(index))

        def bounds() -> LonLat:
            lon, lat = (each.reshape(length, -1) for each in self._corners(every))
            return lon, lat

        faces: Callable[[], LonLat] | None = (
            self._faces.corners if self._faces else bounds if self._has_bounds else None
        )
        return Mesh(axis, length, geometry.key, geometry.centres, faces, not self._faces or self._on == "face")

    def areas(self, indices: Indices) -> np.ndarray | None:
        if self._faces and self._on in ("face", "node") and self.horizontal:
            cells = indices[self.horizontal[0]]
            if self._on == "node":
                return spread(self._faces.node_areas[cells], self.horizontal, len(indices))
            return spread(polygon_areas(padded_corners(*self._faces.corners(cells))), self.horizontal, len(indices))
        if self._has_bounds:
            corners = padded_corners(*self._corners(indices))
            if corners.shape[-2] != 4:
                return polygon_areas(corners)
            # Some files give the corners row by row, not in turn. The order that encloses most is the right one.
            orders = ([0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3])
            return np.asarray(np.max([polygon_areas(corners[..., order, :]) for order in orders], axis=0))
        if len(self.horizontal) < 2:
            return None
        here = on_sphere(*self.lonlat(indices))
        steps = []
        for axis in self.horizontal:
            behind, ahead = (on_sphere(*self.lonlat(self._moved(indices, axis, by))) for by in (-1, 1))
            steps.append(step_between(behind, here, ahead))
        return np.asarray(np.linalg.norm(np.cross(steps[0], steps[1]), axis=-1) * EARTH_RADIUS_M**2)

    def _fingerprint(self, index: Sequence[int]) -> Hashable:
        """Where each step has chunks of its own, comparing their bytes saves decoding them for every frame."""
        digests = []
        for each in (self.lon, self.lat):
            array = each.array
            steps = {
                own: index[axis] for own, axis in enumerate(each.axes) if axis is not None and axis in self.other_axes
            }
            picks = tuple(
                range(steps[own], steps[own] + 1) if own in steps else range(length)
                for own, length in enumerate(array.shape)
            )
            is_apart = array.is_stored and all(array.chunks.shape[own] == 1 for own in steps)
            digests.append(array.stored.digest(picks) if is_apart else None)
        return tuple(digests) if all(digests) else super()._fingerprint(index)

    def _stated(self, indices: Indices) -> LonLat:
        lon, lat = (each.floats(indices) * degrees_per_unit(each.array.info) for each in (self.lon, self.lat))
        return lon, lat

    def _moved(self, indices: Indices, axis: int, by: int) -> Indices:
        return (*indices[:axis], (indices[axis] + by).clip(0, self.owner.shape[axis] - 1), *indices[axis + 1 :])

    def _repeats(self, indices: Indices, value: np.ndarray) -> np.ndarray:
        """Whether a neighbour of each cell has `value` for both its coordinates, as no real cell's does."""
        found = np.zeros(value.shape, bool)
        for axis in self.horizontal:
            for by in (-1, 1):
                lon, lat = self._stated(moved := self._moved(indices, axis, by))
                another = spread(moved[axis] != indices[axis], [axis], len(indices))
                found = found | (another & (lon == value) & (lat == value))
        return found

    @cached_property
    def _bounds(self) -> list[Aligned]:
        return [each.with_array(bounds) for each in (self.lon, self.lat) if (bounds := bounds_of(each.array))]

    @property
    def _has_bounds(self) -> bool:
        shapes = [each.array.shape for each in self._bounds]
        return len(shapes) == 2 and shapes[0] == shapes[1] and shapes[0][-1] > 2

    def _corners(self, indices: Indices) -> LonLat:
        lon, lat = (
            bounds.floats(indices) * degrees_per_unit(centres.array.info)
            for bounds, centres in zip(self._bounds, (self.lon, self.lat), strict=True)
        )
        return lon, np.where(possible_lat(lat), lat, np.nan)

    def _rectilinear(self) -> Geometry | None:
        if not (axes := own_axes(self.lat, self.lon)):
            return None
        lat, lon = axes
        if np.abs(lat.centres(np.array([0, lat.length - 1]))).max() > 90.001:
            raise ExplorerError(f"{lat.name} goes beyond the poles")
        return Rectilinear((self.lat.long_axes[0], self.lon.long_axes[0]), lat, lon)
