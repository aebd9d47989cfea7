"""The cells in view, and those in a box. Statistics, `selection`, saved values and copied code all ask here.

The answer depends on the view alone: not on the size of the screen, nor on how much was read to draw it.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.conventions.alignment import Indices
from explorer.conventions.axis import Axis
from explorer.conventions.earth.geometry import Geometry, Rectilinear
from explorer.conventions.earth.sphere import TangentPlane
from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.decode.cache import cache
from explorer.decode.selection import Pick, as_array
from explorer.job import Job
from explorer.views.picture import Drawn, Picture, Table
from explorer.views.projection import Projection
from explorer.views.request import Request
from explorer.views.samples import own_coordinate, positions_of
from explorer.views.view import Rectangle

_BLOCK_CELLS = 2**20
"""So many places are worked out at once. A larger grid is searched cell by cell only near the area's border."""
_BORDER_POINTS, _INNER_POINTS = 4096, 100
_SLIVER = 1e-6
"""An overlap of less than this share is rounding, and the cell only touches the border."""


@dataclass(frozen=True, eq=False)
class Region:
    picks: dict[int, Pick]
    """The rows and columns that hold its cells, for the axis that runs up and then the one that runs across."""
    runs: np.ndarray | None = None
    """Where its cells do not fill those: a row, a first column and a column to stop at, for each run of cells."""
    turns: dict[int, int] = field(default_factory=dict)
    """For an axis whose seam lies inside it, how many of the picks come after the others on screen."""
    key: Hashable = None
    """Equal only for equal runs."""
    tile_rows: int = 0
    """Where `picks` begins with an axis of tiles, the rows in each. `runs` counts rows through all the tiles."""
    order: dict[int, np.ndarray] = field(default_factory=dict)
    """For the axis of a table's sorted rows, its picks as they are on screen."""

    @property
    def nbytes(self) -> int:
        return 256 + sum(getattr(each, "nbytes", 0) for each in (self.runs, *self.picks.values()))

    @property
    def count(self) -> int:
        if self.runs is None:
            return math.prod(map(len, self.picks.values()))
        return int((self.runs[:, 2] - self.runs[:, 1]).sum())

    def in_order(self, axis: int) -> Pick:
        """The picks, with neighbours on screen next to each other."""
        pick, turn = self.picks[axis], self.turns.get(axis)
        return np.roll(as_array(pick), -turn) if turn else self.order.get(axis, pick)

    def mask(self, picks: Sequence[Pick] | None = None) -> np.ndarray:
        """Which cells of these rows and columns it holds. By default they are its own, in ascending order."""
        assert self.runs is not None
        *tiles, rows, columns = sides = list(map(as_array, picks or self.picks.values()))
        rows = np.add.outer(tiles[0] * self.tile_rows, rows).ravel() if tiles else rows
        runs = self.runs[np.isin(self.runs[:, 0], rows)]
        steps = np.zeros((len(rows), len(columns) + 1), np.int8)
        for side, step in ((1, 1), (2, -1)):
            np.add.at(steps, (np.searchsorted(rows, runs[:, 0]), np.searchsorted(columns, runs[:, side])), step)
        return (np.cumsum(steps[:, :-1], axis=1, dtype=np.int8) > 0).reshape([len(side) for side in sides])

    def mask_in_order(self) -> np.ndarray:
        return np.roll(self.mask(), [-self.turns.get(axis, 0) for axis in self.picks], tuple(range(len(self.picks))))


def in_view(request: Request, drawn: Drawn) -> Region:
    """The cells of which any part is on screen. A station is in view if its place is."""
    if isinstance(drawn, Table) and drawn.matching:
        down, rows = request.shown[0], drawn.matching.rows(request.job)
        return Region(drawn.picks | {down: _as_pick(np.sort(rows))}, order={down: rows} if len(rows) else {})
    if not isinstance(drawn, Picture):
        return Region(drawn.picks)
    (x0, x1), (y0, y1) = (sorted((ruler.start, ruler.end)) for ruler in (drawn.x, drawn.y))
    geometry, projection = request.geometry, drawn.projection
    hides_some = request.can.cut_columns or (geometry and projection and _needs_a_search(geometry, projection))
    if request.can.lay_flat and (mesh := request.scene.flat_mesh):
        hides_some = mesh.geometry.has_strays
    if not (request.view.zoom or hides_some):
        return Region({axis: request.cells_along(axis) for axis in request.shown})
    return _within(request, drawn, (x0, x1, y0, y1), partly=True)


def in_box(request: Request, picture: Picture) -> Region:
    """The cells whose centres are in the view's box."""
    assert request.view.box
    return _within(request, picture, request.view.box, partly=False)


def _needs_a_search(geometry: Geometry, projection: Projection) -> bool:
    """Whether a map that is not zoomed may hide some cells, or show them in another order."""
    if geometry.scattered or (projection.flat and isinstance(geometry, Rectilinear)):
        return True
    return not np.isfinite(projection.forward(*geometry.outline)[0]).all()


def _within(request: Request, picture: Picture, area: Rectangle, partly: bool) -> Region:
    if request.can.cut_columns:
        return _in_section(request, area)
    if request.can.lay_flat and (mesh := request.scene.flat_mesh):
        key: Hashable = "region", mesh.geometry.key, mesh.axis, area, partly
        return cache.get_or_load(key, lambda: _Search(mesh.geometry, mesh.plane, area, request.job).region(partly, key))
    geometry, projection = request.geometry, picture.projection
    if not (geometry and projection):
        sides = {"both": (area[2:], area[:2]), "width": (area[:2],), "height": (area[2:],)}[picture.free]
        if coordinate := own_coordinate(request.scene, request.view):
            positions, (low, high) = positions_of(request, coordinate), sides[0]
            return Region({request.shown[0]: _as_pick(np.flatnonzero((positions >= low) & (positions <= high)))})
        pairs = zip(request.shown, sides, strict=True)
        return Region({axis: _along_axis(request.scene.axes[axis], *side, partly) for axis, side in pairs})
    key = "region", geometry.key, geometry.axes, projection, area, partly
    if projection.flat and isinstance(geometry, Rectilinear):
        return cache.get_or_load(key, lambda: _on_lon_and_lat(geometry, projection, area, partly))
    return cache.get_or_load(key, lambda: _Search(geometry, projection, area, request.job).region(partly, key))


def _in_section(request: Request, area: Rectangle) -> Region:
    """The gates of an RHI whose centres are in the area, or that lie under its middle."""
    sweep, places = request.sweep, request.scene.places
    assert sweep and isinstance(places, SweepPlaces)
    area = (1000 * area[0], 1000 * area[1], 1000 * area[2], 1000 * area[3])
    x, y = sweep.section(places.ranges)
    inside = (x >= area[0]) & (x <= area[1]) & (y >= area[2]) & (y <= area[3])
    ray, gate = sweep.in_section(np.mean(area[:2], keepdims=True), np.mean(area[2:], keepdims=True))
    inside[ray[ray >= 0] - sweep.rays.start, gate[ray >= 0]] = True
    rows, columns = np.flatnonzero(inside.any(axis=1)) + sweep.rays.start, np.flatnonzero(inside.any(axis=0))
    picks = {places.ray_axis: _as_pick(rows), places.gate_axis: _as_pick(columns)}
    return Region(picks, _runs(inside, sweep.rays.start), key=(places.key, sweep.rays, area))


def _runs(inside: np.ndarray, top: int) -> np.ndarray:
    rows, ends = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
    return np.stack([rows[::2] + top, ends[::2], ends[1::2]], axis=1)


def _along_axis(axis: Axis, low: float, high: float, partly: bool) -> range:
    ends = np.sort(axis.nearest(np.array([low, high])))
    if partly:
        starts, stops = _inset(*np.sort(axis.bounds(ends), axis=0))
    else:
        starts = stops = axis.centres(ends)
    outside = (stops < low) | (starts > high)
    first = int(ends[0] + outside[0])
    return range(first, max(first, int(ends[1] + 1 - outside[1])))


def _inset(low: Any, high: Any) -> tuple[Any, Any]:
    margin = _SLIVER * (high - low)
    return low + margin, high - margin


def _on_lon_and_lat(geometry: Rectilinear, projection: Projection, area: Rectangle, partly: bool) -> Region:
    first = np.zeros(1, np.int64)
    lat = geometry.centres((np.arange(geometry.lengths[0]), first))[1].ravel()
    lon = geometry.centres((first, np.arange(geometry.lengths[1])))[0].ravel()
    x = projection.forward(lon, np.zeros(1))[0]
    inside = (lat >= area[2]) & (lat <= area[3]), (x >= area[0]) & (x <= area[1])
    if partly:
        border = geometry.locate(*projection.inverse(np.array(_inset(*area[:2])), np.array(_inset(*area[2:]))))
        for side, cells in zip(inside, border, strict=True):
            side[cells[cells >= 0]] = True
    rows, columns = (np.flatnonzero(side & all(each.any() for each in inside)) for side in inside)
    east = (lon[columns] - (area[0] + area[1]) / 2 + 180) % 360 * np.sign(lon[1] - lon[0])
    turn = int(east.argmin()) if len(columns) else 0
    # A grid that repeats its first column at its end stays as it is stored.
    turns = {geometry.axes[1]: turn} if turn and (np.diff(np.roll(east, -turn)) > 0).all() else {}
    return Region(dict(zip(geometry.axes, map(_as_pick, (rows, columns)), strict=True)), None, turns)


@dataclass(frozen=True)
class _Search:
    """Looks for the cells of any grid in an area of any map."""

    geometry: Geometry
    projection: Projection | TangentPlane
    area: Rectangle
    job: Job
    tile: int | None = None
    """The one tile of a cubed sphere whose rows and columns are being searched."""

    def region(self, partly: bool, key: Hashable) -> Region:
        axes, lengths = self.geometry.axes, self.geometry.lengths
        if len(axes) == 1:
            blocks = (np.arange(at, min(at + _BLOCK_CELLS, lengths[0])) for at in range(0, lengths[0], _BLOCK_CELLS))
            inside = np.concatenate([self._holds_centres((block,)) for block in blocks])
            if partly and not self.geometry.scattered:
                inside[self._touched()[0]] = True
            return Region({axes[0]: _as_pick(np.flatnonzero(inside))})
        touched, (height, width) = self._touched(), lengths[-2:]
        runs, used = [np.empty((0, 3), np.int64)], np.zeros(width, bool)
        for tile in range(math.prod(lengths[:-2])):
            part, (rows, columns) = self, touched[-2:]
            if len(axes) == 3:
                part, rows, columns = replace(self, tile=tile), rows[touched[0] == tile], columns[touched[0] == tile]
            for top, strip in part._strips((rows, columns)):
                here = (rows >= top) & (rows < top + len(strip)) & partly
                strip[rows[here] - top, columns[here]] = True
                used |= strip.any(axis=0)
                runs.append(_runs(strip, tile * height + top))
        every = np.concatenate(runs)
        sides = (*map(np.unique, np.divmod(every[:, 0], height)), np.flatnonzero(used))
        cells = dict(zip(axes, sides[-len(axes) :], strict=True))
        picks = {axis: _as_pick(each) for axis, each in cells.items()}
        turns = {axis: _turn_at_gap(cells[axis], n) for axis, n in zip(axes, lengths, strict=True) if len(axes) == 2}
        found = Region(picks, every, turns, key, height)
        return Region(picks, None, turns) if found.count == math.prod(map(len, picks.values())) else found

    def _holds_centres(self, indices: Indices) -> np.ndarray:
        self.job.check()
        centres = self.geometry.centres(indices if self.tile is None else (np.array([self.tile]), *indices))
        x, y = (each.reshape([len(side) for side in indices]) for each in self.projection.forward(*centres))
        return np.asarray((x >= self.area[0]) & (x <= self.area[1]) & (y >= self.area[2]) & (y <= self.area[3]))

    def _touched(self) -> Indices:
        """The cells under the area's border, the map's horizon, and a lattice inside them."""
        sides = _inset(*self.area[:2]), _inset(*self.area[2:])
        lattices = [
            np.meshgrid(np.linspace(*sides[0], across), np.linspace(*sides[1], up))
            for across, up in ((_BORDER_POINTS, 2), (2, _BORDER_POINTS), (_INNER_POINTS, _INNER_POINTS))
        ]
        horizon: Any = (
            self.projection.horizon(_BORDER_POINTS) if isinstance(self.projection, Projection) else np.empty((2, 0))
        )
        x, y = (np.concatenate([each[side].ravel() for each in (*lattices, horizon)]) for side in (0, 1))
        inside = (x >= sides[0][0]) & (x <= sides[0][1]) & (y >= sides[1][0]) & (y <= sides[1][1])
        found = np.array(self.geometry.locate(*self.projection.inverse(x[inside], y[inside])))
        return tuple(found[:, (found >= 0).all(axis=0)])

    def _strips(self, touched: Indices) -> Iterator[tuple[int, np.ndarray]]:
        """Some rows at a time: the first one's index, and which of their cells have their centres in the area."""
        height, width = self.geometry.lengths[-2:]
        if height * width <= _BLOCK_CELLS:
            yield 0, self._holds_centres((np.arange(height), np.arange(width)))
            return
        side = max(16, math.ceil(math.sqrt(4 * height * width / _BLOCK_CELLS)))
        corners = self._holds_centres((np.arange(0, height, side), np.arange(0, width, side)))
        near = corners.copy()
        near[touched[0] // side, touched[1] // side] = True
        # A block lies wholly on one side of the border if its corner and those of its neighbours do.
        inside = np.asarray(_neighbourhoods(corners).all(axis=(2, 3)))
        unsure = np.asarray(_neighbourhoods(near).any(axis=(2, 3))) & ~inside
        blocks = np.arange(width) // side
        for number in np.flatnonzero((inside | unsure).any(axis=1)).tolist():
            rows = np.arange(number * side, min(height, (number + 1) * side))
            strip = np.tile(inside[number, blocks], (len(rows), 1))
            if (columns := np.flatnonzero(unsure[number, blocks])).size:
                strip[:, columns] = self._holds_centres((rows, columns))
            yield number * side, strip


def _neighbourhoods(flags: np.ndarray) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(np.pad(flags, (1, 2)), (4, 4))


def _turn_at_gap(cells: np.ndarray, length: int) -> int:
    """A region across a grid's seam holds both its ends, and begins after the widest gap between them."""
    if not (1 < len(cells) < length and cells[0] == 0 and cells[-1] == length - 1):
        return 0
    return int(np.diff(cells).argmax()) + 1


def _as_pick(cells: np.ndarray) -> Pick:
    if not len(cells):
        return range(0)
    return range(int(cells[0]), int(cells[-1]) + 1) if cells[-1] - cells[0] + 1 == len(cells) else cells
