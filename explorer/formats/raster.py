"""A map's cells as even pixels with north up, which is the only kind of grid that a GeoTIFF can hold."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.conventions.alignment import Indices
from explorer.conventions.axis import Axis
from explorer.conventions.earth.geometry import Geometry, PlaneAxes
from explorer.conventions.earth.sphere import LonLat
from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.conventions.meaning import Meaning
from explorer.decode.selection import Selection, as_array
from explorer.errors import ExplorerError

_EVEN = 0.01
"""A cell may lie this share of a step from where an even spacing puts it, since coordinates are rounded."""
_MOST_PIXELS_PER_CELL = 8
"""Along an uneven axis, on average."""
_PIXELS = 2**18, 2**24
"""The fewest and the most for a grid with no axes of its own. In between, it gets four for each cell."""


@dataclass(frozen=True, eq=False)
class Raster:
    crs: Any
    corner: tuple[float, float]
    """The west and north edges, in the units of `crs`."""
    pixel_size: tuple[float, float]
    axes: tuple[int, ...]
    """The variable's horizontal ones."""
    cells: Indices
    """The index along each of `axes` of the cell under each pixel, or -1. They broadcast to rows and columns."""
    is_resampled: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(each.shape for each in self.cells))

    @property
    def has_holes(self) -> bool:
        return any(each.min() < 0 for each in self.cells)

    def cells_under(self, rows: slice) -> Indices:
        return tuple(each[rows] if len(each) > 1 else each for each in self.cells)


def raster_of(label: str, meaning: Meaning, selection: Selection) -> Raster:
    if not selection.size:
        raise ExplorerError(f"{label}: nothing is selected, and a GeoTIFF cannot be empty")
    picks = [selection.indices(axis) for axis in range(len(meaning.shape))]
    first, places = [int(pick[0]) for pick in picks], meaning.places
    if not (places and (geometry := meaning.geometry_at(first))):
        raise ExplorerError(f"{label}: a GeoTIFF holds a map, and this has no longitudes and latitudes that make one")
    if geometry.scattered:
        raise ExplorerError(f"{label}: a GeoTIFF holds cells, and these are points with no area; CSV can hold them")
    if meaning.moves and (moving := [axis for axis in places.other_axes if len(picks[axis]) > 1]):
        name = meaning.axes[moving[0]].name
        raise ExplorerError(f"{label}: a GeoTIFF has one grid, and this one moves along {name}; select one step")
    if isinstance(places, SweepPlaces) and (sweep := places.sweep_at(first, "ppi")):
        rays = as_array(picks[places.ray_axis])
        if rays.min() < sweep.rays.start or rays.max() >= sweep.rays.stop:
            raise ExplorerError(
                f"{label}: a GeoTIFF holds one sweep; select its rays, such as {sweep.rays.start}:{sweep.rays.stop}"
            )
    cells = [as_array(picks[axis]) for axis in geometry.axes]
    if geometry.plane_axes:
        return _on_own_axes(geometry.axes, geometry.plane_axes, cells[0], cells[1])
    return _in_degrees(label, _Selected(geometry, cells))


@dataclass(frozen=True, eq=False)
class _Side:
    cells: np.ndarray
    start: float
    """The outer edge of the first pixel."""
    step: float
    is_resampled: bool


def _on_own_axes(axes: tuple[int, ...], plane: PlaneAxes, rows: np.ndarray, columns: np.ndarray) -> Raster:
    import pyproj

    y, x = _centres_and_bounds(plane.y, rows), _centres_and_bounds(plane.x, columns)
    if period := plane.mapping.period if plane.mapping else 360:
        x = x + (_in_one_piece(x[0], period) - x[0])
    crs = pyproj.CRS("EPSG:4326")
    if plane.mapping:
        crs, x, y = plane.mapping.in_crs(x, y)
    elif x[0].min() >= 180 or abs(np.ptp(x) - 360) < 1e-3:  # A GIS has its world from 180°W to 180°E.
        x = x - 360 * (x[0] >= 180)
    down, across = _side(plane.y, rows, -y), _side(plane.x, columns, x)
    cells, is_resampled = (down.cells[:, None], across.cells[None, :]), down.is_resampled or across.is_resampled
    return Raster(crs, (across.start, -down.start), (across.step, down.step), axes, cells, is_resampled)


def _centres_and_bounds(axis: Axis, cells: np.ndarray) -> np.ndarray:
    return np.stack([axis.centres(cells), *axis.bounds(cells)])


def _in_one_piece(x: np.ndarray, period: float) -> np.ndarray:
    """A region across the grid's seam begins after its widest gap."""
    ordered = np.sort(x)
    gaps = np.diff(ordered)
    if not gaps.size or gaps.max() < 1.5 * (period - np.ptp(x)) or np.ptp(gaps) < gaps.max() / 3:
        return x
    return np.where(x > ordered[gaps.argmax()], x - period, x)


def _side(axis: Axis, cells: np.ndarray, positions: np.ndarray) -> _Side:
    """`positions` has rows of the cells' centres and of their two bounds. The pixels run towards larger ones."""
    centres, order = np.unique(positions[0], return_index=True)
    (starts, ends), cells, count = np.sort(positions[1:, order], axis=0), cells[order], len(order)
    step = np.ptp(centres) / (count - 1) if count > 1 else ends[0] - starts[0]
    rounding = 1.2e-7 * np.abs(centres).max() if axis.coordinate and axis.coordinate.dtype == np.float32 else 0
    if np.abs(centres - centres[0] - step * np.arange(count)).max() <= _EVEN * step + rounding:
        return _Side(cells, float(centres[0] - step / 2), float(step), False)
    if (starts[1:] > ends[:-1]).all():  # In a thinned grid, each cell stands for those around it.
        middles = (centres[1:] + centres[:-1]) / 2
        starts, ends = np.append(starts[0], middles), np.append(middles, ends[-1])
    span = ends[-1] - starts[0]
    narrowest = max((ends - starts).min(), span / (_MOST_PIXELS_PER_CELL * count))
    # A nearly even axis, such as a Gaussian grid's, keeps one pixel for each cell.
    for pixels in (count, math.ceil(span / narrowest - 1e-6)):
        middles = starts[0] + (np.arange(pixels) + 0.5) * span / pixels
        found = np.searchsorted(starts, middles, "right") - 1
        is_inside = middles <= ends[found] + _EVEN * narrowest
        if np.array_equal(found[is_inside], np.arange(count)):
            break
    return _Side(np.where(is_inside, cells[found], -1), float(starts[0]), float(span / pixels), True)


class _Selected(Geometry):
    """Some cells of a grid. They are sampled by their place in the selection, and located by their own indices."""

    def __init__(self, whole: Geometry, picks: list[np.ndarray]) -> None:
        self._whole, self._picks = whole, [np.unique(pick) for pick in picks]

        def centres(indices: Indices) -> LonLat:
            return whole.centres(tuple(pick[each] for pick, each in zip(self._picks, indices, strict=True)))

        super().__init__(whole.axes, tuple(map(len, self._picks)), None, centres)

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        """Where every nth row or column is selected, each stands for those around it."""
        found = []
        for cells, pick in zip(self._whole.locate(lon, lat), self._picks, strict=True):
            reach = np.diff(pick).min() // 2 if len(self.axes) > 1 and len(pick) > 1 else 0
            nearest = pick[np.searchsorted(pick, cells - reach).clip(max=len(pick) - 1)]
            found.append(np.where((cells >= 0) & (np.abs(nearest - cells) <= reach), nearest, -1))
        return tuple(found)


def _in_degrees(label: str, geometry: Geometry) -> Raster:
    """Square pixels of longitude and latitude, each with the cell that the map shows at its centre."""
    import pyproj

    west, east, south, north = geometry.extent
    pixels = min(max(4 * math.prod(geometry.lengths), _PIXELS[0]), _PIXELS[1])
    width = math.ceil(math.sqrt(pixels * (east - west) / (north - south)))
    step = float(east - west) / width
    lon = west + (np.arange(width) + 0.5) * step
    lat = north - (np.arange(max(1, round((north - south) / step))) + 0.5) * step
    cells = np.empty((len(geometry.axes), len(lat), width), np.int32)
    for rows in np.array_split(np.arange(len(lat)), math.ceil(pixels / 2**20)):
        cells[:, rows] = np.broadcast_arrays(*geometry.locate(*np.meshgrid(lon, lat[rows])))
    if cells.min(axis=0).max() < 0:
        raise ExplorerError(f"{label}: the selected cells cover no area on a map")
    return Raster(pyproj.CRS("EPSG:4326"), (float(west), float(north)), (step, step), geometry.axes, (*cells,), True)
