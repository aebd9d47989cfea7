"""Places that a file lists, as longitudes and latitudes."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, spread
from explorer.conventions.earth.clouds import Cloud, filled_if_global
from explorer.conventions.earth.geometry import Geometry, Rectilinear
from explorer.conventions.earth.meshes import Mesh, Stations, Tiles, kept_search
from explorer.conventions.earth.numbered import NumberedCells
from explorer.conventions.earth.places import Places, own_axes
from explorer.conventions.earth.polygons import Polygons
from explorer.conventions.earth.rows import ReducedGrid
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
from explorer.conventions.references import bounds_of, terms
from explorer.conventions.roles import degrees_per_unit
from explorer.decode.array import Array
from explorer.errors import ExplorerError

_PLACEHOLDERS = (0, -1)
"""What ocean models and satellites write for both coordinates of a block that they have no place for."""


class ListedPlaces(Places):
    """Longitudes and latitudes of any shape: axes, a curvilinear grid, stations, or one point."""

    def __init__(
        self,
        owner: Array,
        lon: Aligned,
        lat: Aligned,
        faces: Connectivity | None = None,
        on: str = "",
        may_be_cells: bool = False,
    ) -> None:
        """`faces` are those of the mesh, and `on` tells whether the values are on each "face", "edge" or "node".

        Points with neither stay dots, unless they `may_be_cells` and cover much of the globe.
        """
        super().__init__(
            owner, (*lat.long_axes, *lon.long_axes), (lon.array, lat.array, *(faces.sources if faces else ()))
        )
        self.lon, self.lat, self._faces, self._on = lon, lat, faces, on
        self._may_be_cells = may_be_cells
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
        if not geometry.scattered:
            return geometry
        if len(self.horizontal) == 3:
            return self._tiles(geometry, index)
        if self._faces:
            self._faces.check()
            return Mesh(geometry, self._faces.polygons, self._on)
        if self._has_bounds:
            return self._within_bounds(geometry, lambda cells: self._corners_at(index, (cells,)))
        if self._rows:
            return NumberedCells(geometry, self._rows)
        if self._on or (self._may_be_cells and "area" in terms(self.owner, "cell_measures")):
            return Cloud(geometry)
        return filled_if_global(geometry) if self._may_be_cells else geometry

    def areas(self, indices: Indices) -> np.ndarray | None:
        if self._faces and self._on in ("face", "node") and self.horizontal:
            self._faces.check()
            cells = indices[self.horizontal[0]]
            areas = self._faces.node_areas()[cells] if self._on == "node" else self._faces.areas(cells)
            return spread(areas, self.horizontal, len(indices))
        if self._has_bounds:
            corners = padded_corners(*self._corners(indices))
            if corners.shape[-2] != 4:
                return polygon_areas(corners)
            # Some files give the corners row by row, not in turn. The order that encloses most is the right one.
            orders = ([0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3])
            return np.asarray(np.max([polygon_areas(corners[..., order, :]) for order in orders], axis=0))
        if self._rows:
            return spread(self._rows.areas(indices[self.axes[0]]), self.axes, len(indices))
        if len(self.horizontal) < 2:
            return None
        return np.asarray(np.linalg.norm(np.cross(*self._steps(indices)), axis=-1) * EARTH_RADIUS_M**2)

    def _steps(self, indices: Indices) -> tuple[np.ndarray, np.ndarray]:
        """One step along each of the last two horizontal axes. Cells share neighbours, so each is placed once."""
        y, x = self.horizontal[-2:]
        around, at = list(indices), {}
        for axis in (y, x):
            beside = np.concatenate([self._moved(indices, axis, by)[axis] for by in (-1, 0, 1)])
            around[axis], positions = np.unique(beside, return_inverse=True)
            at[axis] = positions.reshape(3, -1)
        points = on_sphere(*self.lonlat(tuple(around)))
        columns, rows = points.take(at[x][1], x), points.take(at[y][1], y)
        down, across = [columns.take(each, y) for each in at[y]], [rows.take(each, x) for each in at[x]]
        return step_between(*down), step_between(*across)

    @cached_property
    def _rows(self) -> ReducedGrid | None:
        """The reduced grid whose points these are, as GRIB and IFS list them."""
        if len(self.axes) != 1 or self.separable or not self._may_be_cells:
            return None
        points = self._points_at((0,) * len(self.owner.shape))
        return self.owner.namespace.remember(("reduced grid", self.key), lambda: ReducedGrid.of_points(points))

    def _within_bounds(self, points: Geometry, corners: Callable[[np.ndarray], LonLat]) -> Mesh:
        count, key = points.lengths[0], ("polygons", points.key, *(each.array.identity for each in self._bounds))
        return Mesh(points, lambda: kept_search(key, count, lambda: Polygons.from_corners(corners, count)))

    def _tiles(self, whole: Geometry, index: Sequence[int]) -> Tiles:
        def in_a_row(read: Callable[[Indices], LonLat], cells: np.ndarray) -> LonLat:
            sides = [np.unique(each, return_inverse=True) for each in np.unravel_index(cells, whole.lengths)]
            lon, lat = (each[tuple(at for _, at in sides)] for each in read(tuple(side for side, _ in sides)))
            return lon, lat

        count = math.prod(whole.lengths)
        points = Stations((0,), (count,), (whole.key, "in a row"), lambda along: in_a_row(whole.centres, along[0]))
        corners = partial(in_a_row, partial(self._corners_at, index))
        cells = self._within_bounds(points, corners) if self._has_bounds else Cloud(points)
        return Tiles(whole.axes, whole.lengths, whole.centres, cells)

    def _corners_at(self, index: Sequence[int], along: Indices) -> LonLat:
        """For all combinations of some indices along the horizontal axes, with a last axis for the corners."""
        axes = self.horizontal
        found = self._corners(self._indices_at(index, along))
        lon, lat = (np.moveaxis(each, axes, range(len(axes))).reshape(*map(len, along), -1) for each in found)
        return lon, lat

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
