"""Places as points on the unit sphere, where the date line and the poles are nothing special."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

EARTH_RADIUS_M = 6_371_000.0
LonLat = tuple[np.ndarray, np.ndarray]
"""In degrees, with NaN where unknown."""


def blocks(count: int, size: int = 2**17) -> Iterator[np.ndarray]:
    """The indices of so many cells, in runs whose places take little memory."""
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def possible_lon(lon: np.ndarray) -> np.ndarray:
    """Other longitudes are fill values that nothing declares."""
    return np.asarray(np.abs(lon) <= 720)


def possible_lat(lat: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(lat) <= 90.001)


def on_sphere(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    lon, lat = np.broadcast_arrays(np.radians(lon), np.radians(lat))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def to_lonlat(points: np.ndarray) -> LonLat:
    """The points need not be on the sphere. Its centre is nowhere."""
    x, y, z = np.moveaxis(np.where(points.any(axis=-1, keepdims=True), points, np.nan), -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def east_and_north(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors along the surface."""
    return on_sphere(lon + 90, np.zeros_like(lat)), on_sphere(lon, lat + 90)


def heading(lon: np.ndarray, lat: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The direction of a step from each place, as a complex number of length one: east + 1j * north."""
    east, north = (dot(step, each) for each in east_and_north(lon, lat))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((east + 1j * north) / np.hypot(east, north))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...k,...k->...", a, b))


def padded_corners(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Polygons, with their corners along the last axis. One with fewer corners repeats its first."""
    points = on_sphere(lon, lat)
    return np.where(np.isnan(points).any(axis=-1, keepdims=True), points[..., :1, :], points)


def polygon_areas(corners: np.ndarray) -> np.ndarray:
    """In square metres, for sides that are great circles."""
    a, b, c = corners[..., :1, :], corners[..., 1:-1, :], corners[..., 2:, :]
    # The solid angle of each triangle of a fan (Van Oosterom and Strackee, 1983). Its sign makes up for concave parts.
    angles = 2 * np.arctan2(dot(a, np.cross(b - a, c - a)), 1 + dot(a, b) + dot(b, c) + dot(c, a))
    return np.asarray(np.abs(angles.sum(axis=-1)) * EARTH_RADIUS_M**2)


def step_between(behind: np.ndarray, here: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """One step of a grid. Where the two steps differ much it is the shorter, since the longer may jump a seam."""
    steps = ahead - here, here - behind
    forward, backward = (np.where((size := dot(each, each)) > 0, size, np.inf) for each in steps)
    alike = np.isfinite(forward) & (forward < 4 * backward) & (backward < 4 * forward)
    return np.where(alike[..., None], (steps[0] + steps[1]) / 2, np.where((forward < backward)[..., None], *steps))


@dataclass(frozen=True)
class TangentPlane:
    """A rectangle that touches the sphere, seen from its centre. Its straight lines are great circles."""

    x_ends: tuple[float, float]
    y_ends: tuple[float, float]

    @property
    def _radius(self) -> float:
        return 5 * max(self.x_ends[1] - self.x_ends[0], self.y_ends[1] - self.y_ends[0])

    def inverse(self, x: np.ndarray, y: np.ndarray) -> LonLat:
        east, north = (x - sum(self.x_ends) / 2) / self._radius, (y - sum(self.y_ends) / 2) / self._radius
        return np.degrees(np.arctan(east)), np.degrees(np.arctan2(north, np.hypot(1, east)))

    def forward(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        east, north = np.tan(np.radians(lon)), np.tan(np.radians(lat)) / np.cos(np.radians(lon))
        return sum(self.x_ends) / 2 + east * self._radius, sum(self.y_ends) / 2 + north * self._radius

    def areas(self, corners: np.ndarray) -> np.ndarray:
        """Like `polygon_areas`, in the plane's own units."""
        points = (corners[..., 1] + 1j * corners[..., 2]) / corners[..., 0]
        sides = points - points[..., :1]
        return np.asarray(np.abs((sides[..., :-1].conj() * sides[..., 1:]).imag.sum(axis=-1)) * self._radius**2 / 2)


class Neighbours:
    """Finds the nearest of some points, leaving out those that are NaN."""

    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree

        self.points = points
        flat = points.reshape(-1, points.shape[-1])
        known = np.isfinite(flat[:, 0] + flat[:, 1] + flat[:, -1])
        # Where all are known, the tree shares their memory.
        self._numbers = None if known.all() else np.append(np.flatnonzero(known), -1)
        held = flat if self._numbers is None else flat[known]
        self._tree = KDTree(held, 16 if len(held) < 2**20 else 48, balanced_tree=False, compact_nodes=False)
        self.nbytes = (2 if self._numbers is None else 4) * points.nbytes

    @property
    def in_order(self) -> np.ndarray:
        """The flat indices of the points, with those that are near each other side by side."""
        return np.asarray(self._tree.indices if self._numbers is None else self._numbers[self._tree.indices])

    @property
    def sample(self) -> np.ndarray:
        """A few thousand of the points."""
        return np.asarray(self._tree.data[:: max(1, self._tree.n // 4000)])

    def nearest(self, places: np.ndarray, within: float) -> np.ndarray:
        """Flat indices, with -1 where no point is near enough."""
        found = self._tree.query(np.nan_to_num(places, nan=1e30), distance_upper_bound=within, workers=-1)[1]
        return np.where(found < self._tree.n, found, -1) if self._numbers is None else self._numbers[found]

    def distances(self, points: np.ndarray, count: int) -> np.ndarray:
        """From each of its own points to the nearest `count` others, in order. Among fewer, the last repeats."""
        found = self._tree.query(points, count + 1, workers=-1)[0]
        return np.maximum.accumulate(np.nan_to_num(found, posinf=1e-6), axis=1)[:, 1:]
