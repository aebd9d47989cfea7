"""Finds the polygon that holds a place on the sphere, among millions of any size and shape."""

from collections.abc import Callable
from typing import Self

import numpy as np

from explorer.conventions.earth.sphere import LonLat, Neighbours, blocks, dot, on_sphere, padded_corners

_BATCH = 2**15
_TESTS = 2**13
"""So many polygons are tested at once, which fit the processor's cache."""
_FAN = 4
_MOST_SMALL = 2**21
"""To save memory, more polygons share their boxes, and hold their corners in single precision, to half a metre."""


class Polygons:
    """`table` has a row of numbers of `points` for each polygon. Without it, `points` has a row of corners for each."""

    def __init__(self, points: np.ndarray, table: np.ndarray | None = None) -> None:
        self._points, self._table = points, table
        count = len(points if table is None else table)
        centres = np.empty((count, 3))
        for block in blocks(count):
            corners = self._corners(block)
            centres[block] = np.einsum("ijk->ik", corners, dtype=np.float64) / corners.shape[1]
        self._centres = Neighbours(centres)
        order = self._centres.in_order
        size = _FAN if count > _MOST_SMALL else 1
        self._leaves = np.pad(order, (0, -len(order) % size), "edge").reshape(-1, size).astype(np.int32)
        sample = order[:: max(1, len(order) // 4000)]
        radii = np.linalg.norm(self._corners(sample) - centres[sample, None], axis=-1).max(axis=1)
        self._reach = 2 * float(np.median(radii)) if radii.size else 0.0
        self._levels = self._tree_of_boxes()
        held = (points, table, self._centres, self._leaves, *(side for level in self._levels for side in level))
        self.nbytes = sum(each.nbytes for each in held if each is not None)

    @classmethod
    def from_corners(cls, corners: Callable[[np.ndarray], LonLat], count: int) -> Self:
        """`corners` gives a row for each of some polygons."""
        width = corners(np.zeros(1, np.int64))[0].shape[-1]
        points = np.empty((count, width, 3), np.float32 if count > _MOST_SMALL else np.float64)
        for block in blocks(count):
            points[block] = padded_corners(*corners(block))
        return cls(points)

    def holding(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """The number of each place's polygon, or -1."""
        return _in_batches(self._holding, lon, lat)

    def nearest_corner(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """The number of the nearest point of each place's polygon, or -1. One across a spit of land may be nearer."""

        def find(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
            assert self._table is not None
            found = self._holding(lon, lat)
            rows = np.flatnonzero(found >= 0)
            steps = self._corners(found[rows]) - on_sphere(lon[rows], lat[rows])[:, None]
            found[rows] = self._table[found[rows], dot(steps, steps).argmin(axis=1)]
            return found

        return _in_batches(find, lon, lat)

    def _corners(self, polygons: np.ndarray) -> np.ndarray:
        return self._points.take(polygons if self._table is None else self._table.take(polygons, axis=0), axis=0)

    def _tree_of_boxes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """From the root down, the low and high ends of boxes that each hold a few neighbours."""
        low, high = np.empty((2, len(self._leaves), 3), np.float32)
        for block in blocks(len(self._leaves), _BATCH // _FAN):
            corners = self._corners(self._leaves[block].ravel()).reshape(len(block), -1, 3)
            corners = np.ascontiguousarray(corners.swapaxes(0, 1), np.float32)
            ends = corners.min(axis=0), corners.max(axis=0)
            # A polygon bulges out of the box of its corners.
            bulge = dot(ends[1] - ends[0], ends[1] - ends[0])[:, None] / 2 + 3e-7
            low[block], high[block] = ends[0] - bulge, ends[1] + bulge
        levels: list[tuple[np.ndarray, np.ndarray]] = []
        while not levels or len(low) > 1:
            spare = ((0, -len(low) % _FAN if len(low) else _FAN), (0, 0))
            low, high = (np.pad(each, spare, constant_values=np.nan).reshape(-1, _FAN, 3) for each in (low, high))
            levels.insert(0, (np.moveaxis(low, 2, 0).copy(), np.moveaxis(high, 2, 0).copy()))
            low, high = np.fmin.reduce(low, axis=1), np.fmax.reduce(high, axis=1)
        return levels

    def _holding(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        (cos_lon, sin_lon), (cos_lat, sin_lat) = ((np.cos(each), np.sin(each)) for each in np.radians([lon, lat]))
        east, north = (-sin_lon, cos_lon, 0 * lon), (-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat)
        frames = np.array([east, north, (cos_lat * cos_lon, cos_lat * sin_lon, sin_lat)])
        places = frames[2].T
        found = np.full(len(places), -1)

        def test(rows: np.ndarray, polygons: np.ndarray) -> None:
            for start in range(0, len(rows), _TESTS):
                r, p = rows[start : start + _TESTS], polygons[start : start + _TESTS]
                inside = _holds(self._corners(p), frames.take(r, axis=2))
                found[r[inside]] = p[inside]

        # The nearest centre is nearly always the right one.
        nearest = self._centres.nearest(places, self._reach)
        test(rows := np.flatnonzero(nearest >= 0), nearest[rows])
        rows = np.flatnonzero(found < 0)
        boxes, points = np.zeros(len(rows), np.int64), places.T.astype(np.float32)
        for low, high in self._levels:
            inside = np.ones((len(rows), _FAN), bool)
            for axis in range(3):
                at = points[axis, rows, None]
                inside &= (low[axis].take(boxes, axis=0) <= at) & (at <= high[axis].take(boxes, axis=0))
            pairs, members = np.nonzero(inside)
            rows, boxes = rows[pairs], boxes[pairs] * _FAN + members
        test(np.repeat(rows, self._leaves.shape[1]), self._leaves[boxes].ravel())
        return found


def _in_batches(find: Callable[[np.ndarray, np.ndarray], np.ndarray], lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    shape = np.broadcast_shapes(lon.shape, lat.shape)
    lon, lat = (np.broadcast_to(each, shape).ravel() for each in (lon, lat))
    found = np.full(lon.size, -1)
    for batch in blocks(lon.size, _BATCH):
        found[batch] = find(lon[batch], lat[batch])
    return found.reshape(shape)


def _holds(corners: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Whether a line eastward from each place crosses its polygon's sides an odd number of times.

    Neighbours get the very same answer for the side that they share, so no place falls between them. A corner on the
    rim of a mesh is itself inside. `frames` has the directions east, north and up at each place, in its last axis.
    """
    (east, north, up), (x, y, z) = frames, np.ascontiguousarray(corners.T)
    u, v = x * east[0] + y * east[1], x * north[0] + y * north[1] + z * north[2]
    next_u, next_v = np.roll(u, -1, axis=0), np.roll(v, -1, axis=0)
    crosses = ((v > 0) != (next_v > 0)) & ((u * next_v - next_u * v) * np.sign(next_v - v) > 0)
    inside = np.logical_xor.reduce(crosses, axis=0) | (u * u + v * v < 1e-18).any(axis=0)
    # The far side of the sphere looks the same from above.
    return np.asarray(inside & ((x * up[0] + y * up[1] + z * up[2]).sum(axis=0) > 0))
