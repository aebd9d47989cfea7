"""Grids that list where each cell is: curvilinear grids, swaths, meshes and stations.

Cells are found by their centres on the unit sphere, where the date line and the poles are nothing special.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from explorer.conventions.earth.geometry import Geometry, Indices
from explorer.decode.cache import cache

Reader = Callable[[Indices], tuple[np.ndarray, np.ndarray]]
_HELD_CELLS = 2**20
_BATCH = 2**16


def on_sphere(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    lon, lat = np.broadcast_arrays(np.radians(lon), np.radians(lat))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


class Neighbours:
    """Finds the nearest of some points, leaving out those that are NaN."""

    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree

        self.points = points
        flat = points.reshape(-1, points.shape[-1])
        known = np.flatnonzero(np.isfinite(flat).all(axis=1))
        self._tree = KDTree(flat[known], balanced_tree=False, compact_nodes=False)
        self._numbers = np.append(known, -1)
        self.nbytes = 4 * points.nbytes

    def nearest(self, places: np.ndarray, within: float, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Distances and flat indices, with -1 where no point is near enough."""
        distances, found = self._tree.query(
            np.nan_to_num(places, nan=1e30), count, distance_upper_bound=within, workers=-1
        )
        return distances, self._numbers[found]

    def spacing(self) -> float:
        """The distance between neighbours, where they are furthest apart."""
        sample = self._tree.data[:: max(1, self._tree.n // 4000)]
        distances = self._tree.query(sample, 4)[0][:, 1:]
        return float(distances[np.isfinite(distances)].max(initial=1e-6))


class Listed(Geometry):
    def __init__(self, axes: tuple[int, ...], lengths: tuple[int, ...], key: Hashable, read: Reader) -> None:
        self.axes, self.lengths, self.key, self._read = axes, lengths, key, read

    def centres(self, indices: Indices) -> tuple[np.ndarray, np.ndarray]:
        return self._read(indices)

    def _neighbours(self, ranges: tuple[range, ...]) -> Neighbours:
        def build() -> Neighbours:
            return Neighbours(on_sphere(*self._read(tuple(np.array(each) for each in ranges))))

        return cache.get_or_load(("neighbours", self.key, ranges), build)


class Curvilinear(Listed):
    """A large grid is searched at a stride first, then again over the part that turned out to matter."""

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        places = on_sphere(lon, lat)
        window, stride = tuple(range(length) for length in self.lengths), None
        while True:
            finer = math.ceil(math.sqrt(math.prod(map(len, window)) / _HELD_CELLS))
            if finer != stride:
                stride = finer
                found = self._search(tuple(side[::stride] for side in window), places.reshape(-1, 3))
            hit = found[0] >= 0
            narrower = tuple(
                range(max(0, each[hit].min() - 2 * stride), min(length, each[hit].max() + 2 * stride + 1))
                for each, length in zip(found, self.lengths, strict=True)
                if hit.any()
            )
            if (
                stride == 1
                or not narrower
                or math.ceil(math.sqrt(math.prod(map(len, narrower)) / _HELD_CELLS)) >= stride
            ):
                return tuple(each.reshape(places.shape[:-1]) for each in found)
            window = narrower

    def _search(self, ranges: tuple[range, ...], places: np.ndarray) -> Indices:
        neighbours = self._neighbours(ranges)
        grid = neighbours.points
        coarse = grid[:: max(1, len(grid) // 64)], grid[:, :: max(1, grid.shape[1] // 64)]
        steps = np.concatenate(
            [
                np.linalg.norm(np.diff(each, axis=axis), axis=-1).ravel()
                for each, axis in zip(coarse, (1, 0), strict=True)
            ]
        )
        reach = 1.5 * np.percentile(steps[np.isfinite(steps)], 99.5) if np.isfinite(steps).any() else 0
        nearest = neighbours.nearest(places, reach)[1]
        near = np.flatnonzero(nearest >= 0)
        cell = np.unravel_index(nearest[near], grid.shape[:2])
        # Where each place lies from its nearest centre, in units of the grid's own steps.
        offset = places[near] - grid[cell]
        down, across = (_step(grid, cell, axis) for axis in (0, 1))
        dd, da, aa, od, oa = (
            np.einsum("ij,ij->i", *pair)
            for pair in ((down, down), (down, across), (across, across), (offset, down), (offset, across))
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            shifts = (od * aa - oa * da) / (dd * aa - da * da), (oa * dd - od * da) / (dd * aa - da * da)
        regular = (np.abs(shifts[0]) < 1.5) & (np.abs(shifts[1]) < 1.5)
        # Where a scanner's lines overlap, the steps say little, and nearness must do.
        inside = regular | (np.einsum("ij,ij->i", offset, offset) < np.maximum(dd, aa))
        found = []
        for side, index, shift, length in zip(ranges, cell, shifts, self.lengths, strict=True):
            found.append(np.rint(side.start + (index + np.where(regular, shift, 0)) * side.step).astype(np.int64))
            inside &= (found[-1] >= 0) & (found[-1] < length)
        result = np.full((2, len(places)), -1)
        result[:, near[inside]] = [each[inside] for each in found]
        return tuple(result)


def _step(grid: np.ndarray, cell: tuple[np.ndarray, ...], axis: int) -> np.ndarray:
    """One step along an axis: the shorter of those ahead and behind, since the longer may jump a seam."""

    def towards(sign: int) -> np.ndarray:
        moved = list(cell)
        moved[axis] = np.clip(cell[axis] + sign, 0, grid.shape[axis] - 1)
        return sign * (grid[tuple(moved)] - grid[cell])

    steps = towards(1), towards(-1)
    sizes = [np.einsum("ij,ij->i", each, each) for each in steps]
    ahead, behind = (np.where(size > 0, size, np.inf) for size in sizes)
    alike = np.isfinite(ahead) & (ahead < 4 * behind) & (behind < 4 * ahead)
    return np.where(alike[:, None], (steps[0] + steps[1]) / 2, np.where((ahead < behind)[:, None], *steps))


class Mesh(Listed):
    """Cells along one axis. Where their corners are known, a place must lie inside them."""

    def __init__(self, axis: int, length: int, key: Hashable, read: Reader, corners: Callable[[], Any] | None) -> None:
        super().__init__((axis,), (length,), key, read)
        self._corners = corners

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        places = on_sphere(lon, lat)
        neighbours, flat = self._neighbours((range(self.lengths[0]),)), places.reshape(-1, 3)
        if not self._corners:
            return (neighbours.nearest(flat, neighbours.spacing())[1].reshape(places.shape[:-1]),)
        sides = cache.get_or_load(("sides", self.key), lambda: _sides(self._corners()))  # type: ignore[misc]
        found, reach = np.full(len(flat), -1), 2 * neighbours.spacing()
        for start in range(0, len(flat), _BATCH):
            left = np.arange(start, min(start + _BATCH, len(flat)))
            for count in (1, 8):  # The nearest centre is nearly always the right one.
                candidates = neighbours.nearest(flat[left], reach, count)[1].reshape(len(left), count)
                left, candidates = left[candidates[:, 0] >= 0], candidates[candidates[:, 0] >= 0]
                inside = ~(np.einsum("pcsk,pk->pcs", sides[candidates], flat[left]) < -1e-12).any(axis=2) & (
                    candidates >= 0
                )
                hit = inside.any(axis=1)
                found[left[hit]] = candidates[hit, inside[hit].argmax(axis=1)]
                left = left[~hit]
        return (found.reshape(places.shape[:-1]),)


def _sides(corners: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """For each side of each cell, the normal of its great circle that points into the cell."""
    points = on_sphere(*corners)
    points = np.where(np.isnan(points), points[:, :1], points)  # Cells with fewer corners.
    normals = np.cross(points, np.roll(points, -1, axis=1) - points)
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-300)
    return normals * np.sign(np.einsum("csk,ck->c", normals, points.mean(axis=1)))[:, None, None]


class Stations(Listed):
    """Drawn as dots, so they are found on the screen and not on the sphere."""

    scattered = True

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        return (self._neighbours((range(self.lengths[0]),)).nearest(on_sphere(lon, lat), 1e-6)[1],)
