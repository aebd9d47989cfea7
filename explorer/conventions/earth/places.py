"""The three ways in which files say where cells are: listed, by a grid mapping, and by a mesh's connectivity."""

import abc
import hashlib
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, spread
from explorer.conventions.axis import Axis
from explorer.conventions.earth.curvilinear import Curvilinear
from explorer.conventions.earth.geometry import Centres, Geometry, Projected, Rectilinear, lattice
from explorer.conventions.earth.grid_mapping import GridMapping
from explorer.conventions.earth.meshes import Mesh, Stations
from explorer.conventions.earth.sphere import (
    EARTH_RADIUS_M,
    LonLat,
    on_sphere,
    padded_corners,
    polygon_areas,
    possible_lat,
    possible_lon,
    step_between,
    to_lonlat,
)
from explorer.conventions.earth.topology import Connectivity
from explorer.conventions.references import bounds_of
from explorer.conventions.roles import degrees_per_unit, role_of
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute

_MOST_MESH_CELLS = 2**23
_NEAR_M = 1000
_PLACEHOLDERS = (0, -1)
"""What ocean models and satellites write for both coordinates of a block that they have no place for."""


class Places(abc.ABC):
    """Where the cells of one variable are. Indices and results have all its axes, and results broadcast."""

    def __init__(self, owner: Array, axes: Sequence[int], sources: Sequence[Array]) -> None:
        self.owner, self.sources = owner, tuple(sources)
        self.axes = tuple(dict.fromkeys(axes))
        """Those along which the place can change."""
        self.horizontal = _horizontal_axes(owner, self.axes, sources)
        """The one or two that make a map. The grid can move along the others, as a nest that follows a storm does."""
        self.key: Hashable = tuple(each.identity for each in sources), self.axes

    @abc.abstractmethod
    def lonlat(self, indices: Indices) -> LonLat: ...

    @abc.abstractmethod
    def geometry(self, index: Sequence[int]) -> Geometry | None:
        """The grid at these positions of the other axes; None if its cells make no map."""

    @abc.abstractmethod
    def areas(self, indices: Indices) -> np.ndarray | None:
        """In square metres, with NaN where unknown; None for points."""

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(self.owner.shape[axis] for axis in self.horizontal)

    @property
    def other_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in self.axes if axis not in self.horizontal)

    def _centres_at(self, index: Sequence[int]) -> Centres:
        axes = self.horizontal

        def centres(along: Indices) -> LonLat:
            indices = tuple(
                along[axes.index(axis)] if axis in axes else np.array([at]) for axis, at in enumerate(index)
            )
            shape = tuple(map(len, indices))
            lon, lat = (
                np.moveaxis(np.broadcast_to(each, shape), axes, range(len(axes))).reshape([len(a) for a in along])
                for each in self.lonlat(indices)
            )
            return lon, lat

        return centres

    def _fingerprint(self, index: Sequence[int]) -> Hashable:
        """It is equal for steps that have the same places, to judge by a lattice of cells."""
        sample = self._centres_at(index)(tuple(lattice(range(length), 150) for length in self.lengths))
        return hashlib.sha256(np.array(sample).tobytes()).digest()

    def _listed_geometry(self, index: Sequence[int], signs: tuple[int, ...] = (1, 1)) -> Geometry:
        centres, key = self._centres_at(index), self.key
        if self.other_axes:
            # Most models repeat the same places at each step, and those steps then share their maps.
            key = key, self._fingerprint(index)
        if len(self.horizontal) == 2:
            return Curvilinear(self.horizontal, self.lengths, key, centres, signs)
        _check_size(self.lengths[0])
        return Stations(self.horizontal, self.lengths, key, centres)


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
        if not (axes := _own_axes(self.lat, self.lon)):
            return None
        lat, lon = axes
        if np.abs(lat.centres(np.array([0, lat.length - 1]))).max() > 90.001:
            raise ExplorerError(f"{lat.name} goes beyond the poles")
        return Rectilinear((self.lat.long_axes[0], self.lon.long_axes[0]), lat, lon)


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
        return _own_axes(self._y, self._x, as_degrees=False)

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


class MeshPlaces(Places):
    """Faces or edges whose places follow from those of their nodes."""

    def __init__(self, owner: Array, axis: int, elements: Connectivity, faces: Connectivity | None) -> None:
        super().__init__(owner, [axis], (*elements.sources, *(faces.sources if faces else ())))
        self._elements, self._faces = elements, faces

    def lonlat(self, indices: Indices) -> LonLat:
        corners = on_sphere(*self._elements.corners(indices[self.axes[0]]))
        corners[:, 1:][(corners[:, 1:] == corners[:, :-1]).all(axis=-1)] = np.nan  # Padding can repeat a corner.
        lon, lat = (spread(each, self.axes, len(indices)) for each in to_lonlat(np.nansum(corners, axis=1)))
        return lon, lat

    def geometry(self, index: Sequence[int]) -> Geometry | None:
        _check_size(self.lengths[0])
        faces = self._faces.corners if self._faces else None
        return Mesh(
            self.axes[0], self.lengths[0], self.key, self._centres_at(index), faces, self._faces is self._elements
        )

    def areas(self, indices: Indices) -> np.ndarray | None:
        if self._faces is not self._elements:
            return None
        return spread(
            polygon_areas(padded_corners(*self._elements.corners(indices[self.axes[0]]))), self.axes, len(indices)
        )


def _horizontal_axes(owner: Array, axes: tuple[int, ...], sources: Sequence[Array]) -> tuple[int, ...]:
    timeless = [axis for axis in axes if role_of(None, owner.dims[axis].name) != "t"]
    if len(axes) > 2:
        chosen = [*(axis for axis in axes if axis not in timeless), *timeless][-2:]
        return tuple(axis for axis in axes if axis in chosen)
    # The scans of a swath make a grid, but the tracks of drifters (CF 9.3) or of a mesh's nodes do not.
    features = text_attribute(owner.namespace.node("/").attrs, "featureType").lower()
    is_in_time = len(timeless) == 1 and (features.startswith("timeseries") or "mesh" in owner.attrs)
    are_points = features.startswith("trajectory") or is_in_time
    if len(axes) == 2 and are_points and len(sources[0].shape) > 1:
        return tuple(timeless[:1]) or axes
    return axes


def axis_of(coordinate: Array, as_degrees: bool) -> Axis:
    """A coordinate with one dimension, as an axis."""
    name, length = coordinate.info.name, coordinate.shape[0]
    key = "axis of places", coordinate.path, as_degrees
    return coordinate.namespace.remember(key, lambda: Axis(name, length, coordinate, as_degrees))


def _own_axes(y: Aligned, x: Aligned, as_degrees: bool = True) -> tuple[Axis, Axis] | None:
    """None unless each runs in order along an axis of its own."""
    if not all(len(each.axes) == len(each.long_axes) == 1 for each in (y, x)) or y.axes == x.axes:
        return None
    up, across = (axis_of(each.array, as_degrees) for each in (y, x))
    return (up, across) if up.placed and across.placed else None


def _check_size(cells: int) -> None:
    if cells > _MOST_MESH_CELLS:
        raise ExplorerError(f"its mesh has {cells:,} cells, over the limit of {_MOST_MESH_CELLS:,}")
