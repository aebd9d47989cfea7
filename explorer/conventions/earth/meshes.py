"""Cells along one axis: the faces of a mesh, its nodes or edges, and stations."""

from collections.abc import Callable, Hashable

import numpy as np

from explorer.conventions.alignment import Indices
from explorer.conventions.earth.curvilinear import neighbours_of
from explorer.conventions.earth.geometry import Centres, Geometry
from explorer.conventions.earth.sphere import LonLat, Neighbours, dot, east_and_north, on_sphere, padded_corners
from explorer.decode.cache import cache

_BATCH = 2**15
_FAN = 4


class Polygons:
    """Finds the polygon that holds each place, however much their sizes and shapes differ."""

    def __init__(self, corners: LonLat) -> None:
        self._corners = padded_corners(*corners)
        centres = self._corners.mean(axis=1)
        self._centres = Neighbours(centres)
        self._order = self._centres.in_order
        # A tree of boxes, in which each holds a few neighbours. A polygon bulges out of the box of its corners.
        ordered = self._corners[self._order]
        radii = np.linalg.norm(ordered - centres[self._order, None], axis=-1).max(axis=1, keepdims=True)
        self._reach = 2 * float(np.median(radii)) if radii.size else 0.0
        bulge = radii**2 + 3e-7
        low, high = (ordered.min(axis=1) - bulge).astype(np.float32), (ordered.max(axis=1) + bulge).astype(np.float32)
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []
        while not self._levels or len(low) > 1:
            spare = ((0, -len(low) % _FAN if len(low) else _FAN), (0, 0))
            low, high = (np.pad(each, spare, constant_values=np.nan).reshape(-1, _FAN, 3) for each in (low, high))
            self._levels.insert(0, (np.moveaxis(low, 2, 0).copy(), np.moveaxis(high, 2, 0).copy()))
            low, high = np.fmin.reduce(low, axis=1), np.fmax.reduce(high, axis=1)
        self.nbytes = self._corners.nbytes + 2 * self._centres.nbytes

    def holding(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """The number of each place's polygon, or -1."""
        shape = np.broadcast_shapes(lon.shape, lat.shape)
        lon, lat = (np.broadcast_to(each, shape).ravel() for each in (lon, lat))
        found = np.full(lon.size, -1)
        for start in range(0, lon.size, _BATCH):
            batch = slice(start, start + _BATCH)
            found[batch] = self._batch(lon[batch], lat[batch])
        return found.reshape(shape)

    def _batch(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        places, (east, north) = on_sphere(lon, lat), east_and_north(lon, lat)
        found = np.full(len(places), -1)

        def test(rows: np.ndarray, polygons: np.ndarray) -> None:
            for start in range(0, len(rows), _BATCH):
                r, p = rows[start : start + _BATCH], polygons[start : start + _BATCH]
                inside = _holds(self._corners[p], east[r], north[r])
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
                inside &= (low[axis][boxes] <= at) & (at <= high[axis][boxes])
            pairs, members = np.nonzero(inside)
            rows, boxes = rows[pairs], boxes[pairs] * _FAN + members
        test(rows, self._order[boxes])
        return found


def _holds(corners: np.ndarray, east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """Whether a line eastward from each place crosses its polygon's sides an odd number of times.

    Neighbours get the very same answer for the side that they share, so no place falls between them.
    """
    u, v = dot(corners, east[:, None]), dot(corners, north[:, None])
    next_u, next_v = np.roll(u, -1, axis=1), np.roll(v, -1, axis=1)
    crosses = ((v > 0) != (next_v > 0)) & ((u * next_v - next_u * v) * np.sign(next_v - v) > 0)
    return np.asarray(np.logical_xor.reduce(crosses, axis=1))


class Mesh(Geometry):
    """`faces` gives the corners of the mesh's polygons, where they are known.

    Values that are not `on_faces` lie on nodes or edges, and a place in the mesh takes the nearest one's.
    """

    def __init__(
        self,
        axis: int,
        length: int,
        key: Hashable,
        centres: Centres,
        faces: Callable[[], LonLat] | None,
        on_faces: bool,
    ) -> None:
        super().__init__((axis,), (length,), key, centres)
        self._faces, self._on_faces = faces, on_faces

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        if not (faces := self._faces):
            neighbours = neighbours_of(self, (range(self.lengths[0]),))
            return (neighbours.nearest(on_sphere(lon, lat), neighbours.spacing()),)
        found = cache.get_or_load(("polygons", self.key), lambda: Polygons(faces())).holding(lon, lat)
        if self._on_faces:
            return (found,)
        neighbours, places, inside = neighbours_of(self, (range(self.lengths[0]),)), on_sphere(lon, lat), found >= 0
        found[inside] = neighbours.nearest(places[inside], 2)
        found[~inside] = neighbours.nearest(places[~inside], 1e-9)  # A node on the rim is itself in the mesh.
        return (found,)


class Stations(Geometry):
    """They are drawn as dots, so a pixel's station is found on the screen and not on the sphere."""

    scattered = True

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        return (neighbours_of(self, (range(self.lengths[0]),)).nearest(on_sphere(lon, lat), 1e-6),)
