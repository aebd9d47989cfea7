"""Grids whose cells can be found from a longitude and a latitude by their two axes."""

import abc
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from explorer.conventions.axis import Axis, midpoints

Indices = tuple[np.ndarray, ...]


class Geometry(abc.ABC):
    """Where the cells along some axes of a variable are. Angles are in degrees."""

    axes: tuple[int, ...]
    lengths: tuple[int, ...]
    key: Hashable
    """Equal for variables on the same grid."""
    scattered = False
    """Points with no area, such as stations."""

    @abc.abstractmethod
    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        """The cell at each place, as an index along each of `axes`; -1 where there is none."""

    @abc.abstractmethod
    def centres(self, indices: Indices) -> tuple[np.ndarray, np.ndarray]:
        """The longitude and latitude of every combination of these indices."""

    @cached_property
    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        """Enough places to tell how far the grid reaches."""
        most = 150 if len(self.lengths) > 1 else 200_000
        lon, lat = self.centres(tuple(np.unique(np.linspace(0, n - 1, most).astype(int)) for n in self.lengths))
        known = np.isfinite(lon) & np.isfinite(lat)
        return lon[known], lat[known]

    @cached_property
    def extent(self) -> tuple[float, float, float, float]:
        """West, east, south and north. East exceeds 180 where the grid crosses the date line."""
        lon, lat = self.outline
        ring = np.unique(lon % 360)
        gaps = np.diff(ring, append=ring[0] + 360)
        west = (ring[(gaps.argmax() + 1) % len(ring)] + 180) % 360 - 180
        width, height = 360 - gaps.max(), np.ptp(lat)
        margin = max(width, height, 0.02) * max(0.03, min(0.5, 0.6 / np.sqrt(len(lon))))
        south, north = max(-90, lat.min() - margin), min(90, lat.max() + margin)
        return (
            (-180, 180, south, north)
            if width + 2 * margin > 330
            else (west - margin, west + width + margin, south, north)
        )


class Rectilinear(Geometry):
    """One axis of latitude and one of longitude."""

    def __init__(self, axes: tuple[int, int], lat: Axis, lon: Axis) -> None:
        self.axes, self.lengths, self.key = axes, (lat.length, lon.length), (lat.key, lon.key)
        self._lat, self._lon = lat, lon
        self._order: np.ndarray | None = None
        centres = lon.centres(np.arange(lon.length))
        steps = np.abs(np.diff(centres))
        if steps.max() > max(90, 4 * np.median(steps)):
            # A region that was cut out across 0° keeps its longitudes in order, with the rest of Earth in between.
            ordered = np.sort(centres)
            west = ordered[np.diff(ordered).argmax() + 1] - 360
            self._order = np.argsort((centres - west) % 360)
            self._edges = midpoints(west + (centres[self._order] - west) % 360)

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        west, east = self.extent[:2]
        wrapped = west + (lon - west) % 360
        if self._order is not None:
            return self._lat.cells_at(lat), np.append(self._order, -1)[np.searchsorted(self._edges[1:], wrapped)]
        # Rounding must not open a seam in a grid that goes all the way round.
        wrapped = np.minimum(wrapped, east) if east - west > 359.99 else wrapped
        return self._lat.cells_at(lat), self._lon.cells_at(wrapped)

    def centres(self, indices: Indices) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = np.meshgrid(self._lon.centres(indices[1]), self._lat.centres(indices[0]))
        return lon, lat

    @cached_property
    def extent(self) -> tuple[float, float, float, float]:
        west, east = self._lon.extent if self._order is None else self._edges[[0, -1]].tolist()
        south, north = self._lat.extent
        return west, min(east, west + 360), max(south, -90), min(north, 90)


class Projected(Geometry):
    """Two axes in the plane of a CF grid mapping. `scales` turn their units into the projection's."""

    def __init__(self, axes: tuple[int, int], y: Axis, x: Axis, crs: Any, scales: tuple[float, float]) -> None:
        import pyproj

        self.axes, self.lengths, self.key = axes, (y.length, x.length), (y.key, x.key, crs.srs)
        self._y, self._x, self._scales, self._rotated = y, x, scales, crs.is_geographic
        self._transformer = pyproj.Transformer.from_crs(crs.source_crs or crs.geodetic_crs, crs, always_xy=True)

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        lon, lat = np.broadcast_arrays(lon, lat)
        x, y = self._transformer.transform(lon, lat)
        if self._rotated:
            with np.errstate(invalid="ignore"):
                x = self._x.extent[0] + (x - self._x.extent[0]) % 360
        return self._y.cells_at(y / self._scales[0]), self._x.cells_at(x / self._scales[1])

    def centres(self, indices: Indices) -> tuple[np.ndarray, np.ndarray]:
        x, y = np.meshgrid(self._x.centres(indices[1]) * self._scales[1], self._y.centres(indices[0]) * self._scales[0])
        return self._transformer.transform(x, y, direction="INVERSE")
