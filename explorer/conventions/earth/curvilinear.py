"""Grids with two axes that list where each cell is: curvilinear grids and swaths."""

import math
from collections.abc import Hashable

import numpy as np

from explorer.conventions.alignment import Indices
from explorer.conventions.earth.geometry import Centres, Geometry
from explorer.conventions.earth.sphere import Neighbours, heading, on_sphere, step_between
from explorer.decode.cache import cache

_HELD_CELLS = 2**20


def neighbours_of(geometry: Geometry, ranges: tuple[range, ...]) -> Neighbours:
    def build() -> Neighbours:
        return Neighbours(on_sphere(*geometry.centres(tuple(np.arange(r.start, r.stop, r.step) for r in ranges))))

    return cache.get_or_load(("neighbours", geometry.key, ranges), build)


class Curvilinear(Geometry):
    """A large grid is searched at a stride first, then again over the part that turned out to matter."""

    def __init__(
        self, axes: tuple[int, ...], lengths: tuple[int, ...], key: Hashable, centres: Centres, signs: tuple[int, ...]
    ) -> None:
        """`signs` has -1 for an axis whose x or y falls as its index grows."""
        super().__init__(axes, lengths, key, centres)
        self._signs = signs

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

    def headings(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stride = math.ceil(math.sqrt(math.prod(self.lengths) / _HELD_CELLS))
        neighbours = neighbours_of(self, tuple(range(0, length, stride) for length in self.lengths))
        grid = neighbours.points
        cell = np.unravel_index(neighbours.nearest(on_sphere(lon, lat), 2).clip(0), grid.shape[:2])
        along_y, along_x = (sign * heading(lon, lat, _step(grid, cell, axis)) for axis, sign in enumerate(self._signs))
        return along_x, along_y

    def _search(self, ranges: tuple[range, ...], places: np.ndarray) -> Indices:
        neighbours = neighbours_of(self, ranges)
        grid = neighbours.points
        coarse = grid[:: max(1, len(grid) // 64)], grid[:, :: max(1, grid.shape[1] // 64)]
        steps = np.concatenate(
            [
                np.linalg.norm(np.diff(each, axis=axis), axis=-1).ravel()
                for each, axis in zip(coarse, (1, 0), strict=True)
            ]
        )
        reach = 1.5 * np.percentile(steps[np.isfinite(steps)], 99.5) if np.isfinite(steps).any() else 0
        nearest = neighbours.nearest(places, reach)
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
        for side, index, shift, step, length in zip(ranges, cell, shifts, (down, across), self.lengths, strict=True):
            cells = np.rint(side.start + (index + np.where(regular, shift, 0)) * side.step).astype(np.int64)
            # Beside a long and narrow cell at the edge, a place can be near and yet several cells outside.
            inside &= regular | ~(((index == 0) & (shift < -1.5)) | ((index == len(side) - 1) & (shift > 1.5)))
            off = np.flatnonzero((cells < 0) | (cells >= length))
            # Where the grid goes on from its other end, a place just past this end is on the seam, and not outside.
            own = grid[cell[0][off], cell[1][off]]
            beyond = own + np.sign(shift[off, None]) * step[off]
            other = neighbours.nearest(beyond, reach)
            apart = np.linalg.norm(grid.reshape(-1, 3)[other] - beyond, axis=-1)
            inside[off] &= (other >= 0) & (apart < np.linalg.norm(step[off], axis=-1) / 2)
            found.append(cells.clip(0, length - 1))
        # A cell that has no place holds none, though its neighbours' steps point to it.
        held = tuple(
            ((each - side.start) // side.step).clip(0, len(side) - 1) for each, side in zip(found, ranges, strict=True)
        )
        inside &= ~np.isnan(grid[(*held, 0)])
        result = np.full((2, len(places)), -1)
        result[:, near[inside]] = [each[inside] for each in found]
        return tuple(result)


def _step(grid: np.ndarray, cell: tuple[np.ndarray, ...], axis: int) -> np.ndarray:
    def beside(sign: int) -> np.ndarray:
        moved = list(cell)
        moved[axis] = np.clip(cell[axis] + sign, 0, grid.shape[axis] - 1)
        return np.asarray(grid[tuple(moved)])

    return step_between(beside(-1), grid[cell], beside(1))
