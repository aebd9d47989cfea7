"""Grids whose cells are known by their numbers. A variable may hold any of those cells, in any order."""

import abc
from collections.abc import Sequence

import numpy as np

from explorer.conventions.alignment import Aligned, Indices
from explorer.conventions.earth.geometry import Geometry, lattice
from explorer.conventions.earth.meshes import kept_search
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.sphere import LonLat
from explorer.decode.array import Array
from explorer.errors import ExplorerError


class NumberedGrid(abc.ABC):
    size: int
    """How many numbers there are, from 0."""
    sources: tuple[Array, ...] = ()

    @abc.abstractmethod
    def lonlat(self, numbers: np.ndarray) -> LonLat: ...

    @abc.abstractmethod
    def areas(self, numbers: np.ndarray) -> np.ndarray:
        """In square metres."""

    @abc.abstractmethod
    def number_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """For places that are known, the number of the finest cell there, or -1."""

    def spans(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last of the finest cells in each, for a grid whose cells differ in size."""
        return numbers, numbers

    def has(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers >= 0) & (numbers < self.size)


class NumberedPlaces(Places):
    """`index` has the number of each of the variable's cells."""

    def __init__(self, owner: Array, index: Aligned, grid: NumberedGrid) -> None:
        if len(index.long_axes) > 1 or not index.array.numeric:
            raise ExplorerError(f"{index.array.info.name} is not a list of the numbers of cells")
        axes = index.long_axes or [axis for axis in index.axes if axis is not None][:1]
        super().__init__(owner, axes, (index.array, *grid.sources))
        self._index, self._grid = index, grid
        # The parameters of an implied grid mapping are not among its values.
        self.key = self.key, repr([each.attrs for each in self.sources])

    def lonlat(self, indices: Indices) -> LonLat:
        numbers = self._numbers(indices)
        lon, lat = np.full(numbers.shape, np.nan), np.full(numbers.shape, np.nan)
        known = numbers >= 0
        lon[known], lat[known] = self._grid.lonlat(numbers[known])
        return lon, lat

    def areas(self, indices: Indices) -> np.ndarray:
        numbers = self._numbers(indices)
        areas, known = np.full(numbers.shape, np.nan), numbers >= 0
        areas[known] = self._grid.areas(numbers[known])
        return areas

    def geometry(self, index: Sequence[int]) -> Geometry:
        points, sample = self._points_at(index), lattice(range(self.lengths[0]), 4096)
        if self.lengths[0] == self._grid.size and np.array_equal(self._numbers_along(sample), sample):
            return NumberedCells(points, self._grid)
        return _SomeCells(points, self._grid, self)

    def in_order(self) -> np.ndarray:
        """Three rows: the first and the last of the finest cells in each known cell, and its position."""
        numbers = self._numbers_along(np.arange(self.lengths[0]))
        positions = np.flatnonzero(numbers >= 0)
        first, last = self._grid.spans(numbers[positions])
        return np.stack([first, last, positions])[:, np.argsort(first, kind="stable")]

    def _numbers_along(self, cells: np.ndarray) -> np.ndarray:
        return self._numbers((cells,) * len(self.owner.shape)).ravel()

    def _numbers(self, indices: Indices) -> np.ndarray:
        """With -1 for one that is missing or impossible. They can be too large for doubles."""
        array = self._index.array
        stored = np.ma.filled(array.numbers(array.select(self._index.key(indices)), "mask").astype(np.int64), -1)
        return self._index.laid_out(np.where(self._grid.has(stored), stored, -1), len(indices))


class NumberedCells(Geometry):
    """All the cells of a grid, in order."""

    def __init__(self, points: Geometry, grid: NumberedGrid) -> None:
        super().__init__(points.axes, points.lengths, points.key, points.centres)
        self._grid = grid

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        lon, lat = np.broadcast_arrays(lon, lat)
        found, known = np.full(lon.shape, -1), np.isfinite(lon) & (np.abs(lat) <= 90)
        found[known] = self._grid.number_at(lon[known], lat[known])
        return (found,)


class _SomeCells(NumberedCells):
    def __init__(self, points: Geometry, grid: NumberedGrid, places: NumberedPlaces) -> None:
        super().__init__(points, grid)
        self._places = places

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        (numbers,) = super().locate(lon, lat)
        first, last, positions = kept_search(("numbers", self.key), self.lengths[0], self._places.in_order)
        at = np.searchsorted(first, numbers, "right") - 1
        return (np.where((at >= 0) & (numbers <= last[at]), positions[at], -1),)
