"""Finds the cell at a place, which is what a map needs. The grids here do it by their two axes."""

import abc
import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from explorer.conventions.alignment import Indices
from explorer.conventions.axis import Axis
from explorer.conventions.earth.grid_mapping import GridMapping
from explorer.conventions.earth.sphere import LonLat, heading, on_sphere

Centres = Callable[[Indices], LonLat]


@dataclass(frozen=True)
class PlaneAxes:
    """The two axes of a grid that lies square in some projection."""

    y: Axis
    x: Axis
    mapping: GridMapping | None = None
    """None for latitude and longitude."""
    cells: tuple[range, ...] | None = None
    """The rows and columns of a grid that is cut down."""

    @property
    def extent(self) -> list[tuple[float, float]]:
        """The two ends along x, and those along y."""
        rows, columns = self.cells or (range(self.y.length), range(self.x.length))
        sides = (self.x, columns), (self.y, rows)
        return [tuple(axis.edges(np.array([cells.start, cells.stop])).tolist()) for axis, cells in sides]


class Geometry(abc.ABC):
    """The horizontal grid of a variable at one step. Angles are in degrees."""

    scattered = False
    """Whether the cells are points with no area, such as stations."""
    plane_axes: PlaneAxes | None = None

    def __init__(self, axes: tuple[int, ...], lengths: tuple[int, ...], key: Hashable, centres: Centres) -> None:
        self.axes, self.lengths = axes, lengths
        """One axis, or those of y and x, which may follow that of the tiles."""
        self.key = key
        """Equal only for equal grids."""
        self.centres = centres
        """The places of all combinations of some indices along `axes`."""

    @property
    def nbytes(self) -> int:
        """What `sample` and `outline` take, once they are worked out."""
        return 32 * math.prod(min(length, self._most_sampled) for length in self.lengths)

    @property
    def _most_sampled(self) -> int:
        return 150 if len(self.lengths) > 1 else 200_000

    @abc.abstractmethod
    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        """The cell at each place, as an index along each of `axes`; -1 where there is none."""

    def headings(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which way x and y grow at each place, as east + 1j * north."""
        return np.ones(lon.shape, complex), np.full(lon.shape, 1j)

    @cached_property
    def sample(self) -> LonLat:
        """The places of a lattice of cells, from the first to the last."""
        return self.centres(tuple(lattice(range(length), self._most_sampled) for length in self.lengths))

    @cached_property
    def outline(self) -> LonLat:
        """Enough places to tell how far the grid reaches, without stray ones."""
        lon, lat = self.sample
        kept = np.isfinite(lon) & np.isfinite(lat) & ~self._strays
        return lon[kept], lat[kept]

    @property
    def has_strays(self) -> bool:
        """Whether a few places lie so far from all the others that `extent` leaves them out."""
        return bool(self._strays.any())

    @cached_property
    def _strays(self) -> np.ndarray:
        lon, lat = self.sample
        found = np.isfinite(lon) & np.isfinite(lat)
        found[found] = _are_stray(lon[found], lat[found])
        return np.asarray(found)

    @cached_property
    def extent(self) -> tuple[float, float, float, float]:
        """West, east, south and north. East exceeds 180 where the grid crosses the date line."""
        lon, lat = self.outline
        if not lon.size:
            return -180, 180, -90, 90
        ring = np.unique(lon % 360)
        gaps = np.diff(ring, append=ring[0] + 360)
        west = (ring[(gaps.argmax() + 1) % len(ring)] + 180) % 360 - 180
        width, height = 360 - gaps.max(), np.ptp(lat)
        margin = max(width, height, 0.02) * max(0.03, min(0.5, 0.6 / np.sqrt(len(lon))))
        south, north = max(-90, lat.min() - margin), min(90, lat.max() + margin)
        if width + 2 * margin > 330:
            return -180, 180, south, north
        return west - margin, west + width + margin, south, north

    @cached_property
    def mean_headings(self) -> tuple[complex, complex]:
        """Which way the index of each of two axes grows, over the whole grid. It is short where that varies."""
        lon, lat = self.sample
        points = on_sphere(lon, lat)
        along = (
            heading(lon[:-1], lat[:-1], np.diff(points, axis=0)),
            heading(lon[:, :-1], lat[:, :-1], np.diff(points, axis=1)),
        )
        first, second = (complex(np.nansum(each) / max(1, np.isfinite(each).sum())) for each in along)
        if max(abs(first), abs(second)) > 0.3:
            return first, second
        # Around a pole no way is north. The picture must at least not be mirrored.
        turn = np.nansum((along[0][:, :-1] * along[1][:-1].conjugate()).imag)
        return 1j if turn >= 0 else -1j, 1


def _are_stray(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Up to one place in a hundred is stray, if it is five times as far from the middle as the rest, and 500 km."""
    if len(lon) < 8:
        return np.zeros(len(lon), bool)
    points = on_sphere(lon, lat)
    apart = np.linalg.norm(points - np.median(points[:: len(lon) // 1000 + 1], axis=0), axis=-1)
    furthest = np.sort(apart)[-1 - max(1, len(lon) // 100) :]
    # A mesh may have few cells far from its coast, but no such gap before them.
    after_gap = furthest[1:][furthest[1:] > np.maximum(0.08, 5 * furthest[:-1])]
    return np.asarray(apart >= after_gap.min(initial=np.inf))


def lattice(cells: range, most: int) -> np.ndarray:
    return np.unique(np.linspace(cells[0], cells[-1], min(most, len(cells))).astype(np.int64))


class Rectilinear(Geometry):
    """One axis of latitude and one of longitude, both in degrees."""

    def __init__(self, axes: tuple[int, int], lat: Axis, lon: Axis) -> None:
        def centres(indices: Indices) -> LonLat:
            east, north = np.meshgrid(lon.centres(indices[1]), lat.centres(indices[0]))
            return east, north

        super().__init__(axes, (lat.length, lon.length), (lat.key, lon.key), centres)
        self._lat, self._lon, self.plane_axes = lat, lon, PlaneAxes(lat, lon)

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        return self._lat.cells_at(lat), self._lon.cells_at(_wrapped(lon, self._lon, 360))

    @property
    def has_strays(self) -> bool:
        return False

    @cached_property
    def extent(self) -> tuple[float, float, float, float]:
        return self.extent_of(tuple(range(length) for length in self.lengths))

    def extent_of(self, cells: tuple[range, ...]) -> tuple[float, float, float, float]:
        (south, north), (west, east) = (
            sorted([axis.bounds(np.array([side[0]]))[0].item(), axis.bounds(np.array([side[-1]]))[1].item()])
            for axis, side in zip((self._lat, self._lon), cells, strict=True)
        )
        if (after := self._lon.gaps[(self._lon.gaps > cells[1][0]) & (self._lon.gaps <= cells[1][-1])]).size:
            # A region that was cut out across 0° keeps its longitudes in order, with the rest of Earth in between.
            gaps = np.sort([self._lon.bounds(after - 1)[1], self._lon.bounds(after)[0]], axis=0)
            low, high = gaps[:, (gaps[1] - gaps[0]).argmax()].tolist()
            if high - low > max(90, 360 - (east - west)):
                west, east = high - 360, low
        return west, min(east, west + 360), max(south, -90), min(north, 90)


class Projected(Geometry):
    """Two axes in the plane of a grid mapping."""

    def __init__(self, axes: tuple[int, int], y: Axis, x: Axis, mapping: GridMapping, key: Hashable) -> None:
        def centres(indices: Indices) -> LonLat:
            return mapping.inverse(x.centres(indices[1])[None, :], y.centres(indices[0])[:, None])

        super().__init__(axes, (y.length, x.length), (y.key, x.key, key), centres)
        self._y, self._x, self._mapping, self.plane_axes = y, x, mapping, PlaneAxes(y, x, mapping)

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        x, y = self._mapping.forward(lon, lat)
        return self._y.cells_at(y), self._x.cells_at(_wrapped(x, self._x, self._mapping.period))

    def headings(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = self._mapping.forward(lon, lat)
        dx, dy = (1e-3 * np.ptp(axis.extent) / axis.length for axis in (self._x, self._y))
        here = on_sphere(*self._mapping.inverse(x, y))
        along_x, along_y = (on_sphere(*self._mapping.inverse(*there)) - here for there in ((x + dx, y), (x, y + dy)))
        return heading(lon, lat, along_x), heading(lon, lat, along_y)


def _wrapped(positions: np.ndarray, axis: Axis, period: float | None) -> np.ndarray:
    if not period:
        return positions
    low, high = axis.extent
    wrapped = low + (positions - low) % period
    # Rounding must not open a seam in a grid that goes all the way round.
    return np.minimum(wrapped, high) if high - low > period * (1 - 3e-5) else wrapped


class Window(Geometry):
    """A grid without the cells outside some ranges of its axes. Those that remain keep their indices."""

    def __init__(self, whole: Geometry, ranges: Mapping[int, range]) -> None:
        self._ranges = tuple(ranges.get(axis, range(n)) for axis, n in zip(whole.axes, whole.lengths, strict=True))

        def centres(indices: Indices) -> LonLat:
            inside = self._holds(np.ix_(*indices))
            lon, lat = whole.centres(indices)
            return np.where(inside, lon, np.nan), np.where(inside, lat, np.nan)

        super().__init__(whole.axes, whole.lengths, (whole.key, self._ranges), centres)
        self._whole, self.scattered = whole, whole.scattered
        self.plane_axes = whole.plane_axes and replace(whole.plane_axes, cells=self._ranges)

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        found = self._whole.locate(lon, lat)
        return tuple(np.where((c >= r.start) & (c < r.stop), c, -1) for c, r in zip(found, self._ranges, strict=True))

    def headings(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._whole.headings(lon, lat)

    @cached_property
    def sample(self) -> LonLat:
        return self.centres(tuple(lattice(each, self._most_sampled) for each in self._ranges))

    @cached_property
    def extent(self) -> tuple[float, float, float, float]:
        return self._whole.extent_of(self._ranges) if isinstance(self._whole, Rectilinear) else super().extent

    def _holds(self, cells: Indices) -> np.ndarray:
        tests = ((each >= side.start) & (each < side.stop) for each, side in zip(cells, self._ranges, strict=True))
        return np.asarray(np.logical_and.reduce(np.broadcast_arrays(*tests)))
