"""Grids that are numbered row by row: reduced Gaussian ones (CF appendix F), and gathered ones (CF 8.2)."""

from typing import Self

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.earth.geometry import Geometry, Rectilinear
from explorer.conventions.earth.numbered import NumberedGrid
from explorer.conventions.earth.places import axis_of
from explorer.conventions.earth.sphere import EARTH_RADIUS_M, LonLat, blocks
from explorer.conventions.references import find_variable, named, words
from explorer.conventions.roles import degrees_per_unit, earth_role
from explorer.decode.array import Array
from explorer.decode.recipe import numbers_in
from explorer.errors import ExplorerError


class ReducedGrid(NumberedGrid):
    """Rows of latitude from pole to pole, each with its own count of cells, evenly spaced eastwards from `west`."""

    def __init__(self, lat: np.ndarray, counts: np.ndarray, west: np.ndarray | float) -> None:
        self._lat, self._counts, self._west = lat, counts, np.broadcast_to(west, lat.shape)
        self._starts = np.append(0, np.cumsum(counts))
        self._pole = 90.0 if lat[0] > lat[-1] else -90.0
        self._edges = np.r_[self._pole, (lat[1:] + lat[:-1]) / 2, -self._pole]
        self.size = int(self._starts[-1])

    @classmethod
    def of_mapping(cls, mapping: Array) -> Self:
        each_row, added_up = (named(mapping, f"{kind}points_per_latitude") for kind in ("", "accumulated_"))
        table = next(iter(each_row + added_up), None)
        if not (table and table.numeric and len(table.shape) == 1):
            raise ExplorerError("its reduced Gaussian grid has no table of points_per_latitude")
        rows = find_variable(mapping, next(iter(words(mapping.attrs, "latitude_dimension")), table.dims[0].name))
        if not (rows and rows.numeric and rows.shape == table.shape):
            raise ExplorerError("its reduced Gaussian grid has no latitude for each row")
        lat = floats(rows) * degrees_per_unit(rows.info)
        counts = floats(table) if each_row else np.diff(floats(table), prepend=0)
        if not (_reaches_both_poles(lat) and (counts >= 1).all()):
            raise ExplorerError("the rows of its reduced Gaussian grid do not run from pole to pole")
        order = np.argsort(-lat)  # The cells are numbered from the north, whichever way the tables run.
        west = numbers_in("", mapping.attrs.get("longitude_of_first_meridian", 0), [])
        if west.size != 1:
            raise ExplorerError("the longitude_of_first_meridian of its grid is not a number")
        grid = cls(lat[order], counts[order].astype(np.int64), float(west[0]))
        grid.sources = mapping, table, rows
        return grid

    @classmethod
    def of_points(cls, points: Geometry) -> Self | None:
        """The grid that has each of these points at its centre, if there is one."""
        (count,) = points.lengths
        first = points.centres((np.arange(min(4, count)),))[1]
        if count < 12 or np.ptp(first) != 0 or abs(first[0]) < 45:
            return None
        lat = np.concatenate([points.centres((block,))[1] for block in blocks(count)])
        starts = np.flatnonzero(np.diff(lat, prepend=np.nan) != 0)
        if not _reaches_both_poles(lat[starts]):
            return None
        grid = cls(lat[starts], np.diff(starts, append=count), points.centres((starts,))[0])
        apart = ((points.centres((block,))[0] - grid.lonlat(block)[0] + 180) % 360 - 180 for block in blocks(count))
        return grid if grid._counts.min() > 2 and all(np.abs(each).max() < 2e-3 for each in apart) else None

    def lonlat(self, numbers: np.ndarray) -> LonLat:
        rows = self._rows(numbers)
        return self._west[rows] + (numbers - self._starts[rows]) * 360 / self._counts[rows], self._lat[rows]

    def areas(self, numbers: np.ndarray) -> np.ndarray:
        bands = 2 * np.pi * EARTH_RADIUS_M**2 * np.abs(np.diff(np.sin(np.radians(self._edges))))
        return np.asarray((bands / self._counts)[self._rows(numbers)])

    def number_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        rows = np.searchsorted(-self._pole * self._edges[1:-1], -self._pole * lat)
        columns = np.floor((lon - self._west[rows]) / 360 * self._counts[rows] + 0.5).astype(np.int64)
        return np.asarray(self._starts[rows] + columns % self._counts[rows])

    def _rows(self, numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._starts, numbers, "right") - 1


def _reaches_both_poles(lat: np.ndarray) -> bool:
    steps = np.diff(lat)
    if not (steps.size and ((steps > 0).all() or (steps < 0).all())):
        return False
    ends = 90 - np.array([lat.max(), -lat.min()])
    return bool((ends > -0.001).all() and (ends <= 1.01 * np.median(np.abs(steps))).all())


class GatheredGrid(NumberedGrid):
    """The cells of a grid of latitudes and longitudes, counted as if its `dimensions` were one."""

    def __init__(self, dimensions: list[Array], lat: int, lon: int) -> None:
        self.sources, self._shape = tuple(dimensions), tuple(each.shape[0] for each in dimensions)
        self.size, self._where = int(np.prod(self._shape)), (lat, lon)
        self._lat, self._lon = (axis_of(dimensions[each], as_degrees=True) for each in self._where)
        if not (self._lat.placed and self._lon.placed):
            raise ExplorerError("the latitudes or longitudes that it was gathered from are not in order")

    @classmethod
    def of_list(cls, index: Array) -> Self | None:
        """None unless a latitude and a longitude were compressed, and nothing else."""
        found = [each for name in words(index.attrs, "compress") if (each := find_variable(index, name))]
        roles = [earth_role(each.info) if each.numeric and len(each.shape) == 1 else None for each in found]
        if len(words(index.attrs, "compress")) != 2 or set(roles) != {"lat", "lon"}:
            return None
        return cls(found, roles.index("lat"), roles.index("lon"))

    def lonlat(self, numbers: np.ndarray) -> LonLat:
        rows, columns = self._cells(numbers)
        return self._lon.centres(columns), self._lat.centres(rows)

    def areas(self, numbers: np.ndarray) -> np.ndarray:
        rows, columns = self._cells(numbers)
        south, north = np.sin(np.radians(np.clip(self._lat.bounds(rows), -90, 90)))
        west, east = np.radians(self._lon.bounds(columns))
        return np.asarray(np.abs((north - south) * (east - west)) * EARTH_RADIUS_M**2)

    def number_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        rows, columns = Rectilinear((0, 1), self._lat, self._lon).locate(lon, lat)
        outer, inner = (rows, columns) if self._where == (0, 1) else (columns, rows)
        return np.where((rows < 0) | (columns < 0), -1, outer * self._shape[1] + inner)

    def _cells(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = np.divmod(numbers, self._shape[1])
        return cells[self._where[0]], cells[self._where[1]]
