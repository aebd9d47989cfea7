"""Three orthogonal planes of a volume through one cross-hair, or the maximum along each of its axes.

The main plane lies at its own coordinates. The other two lie beyond its right and lower edges, in the same plot.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.binning import Binned
from explorer.compute.derived import kept_whole
from explorer.conventions.alignment import floats
from explorer.conventions.axis import Axis
from explorer.conventions.units import factor_between
from explorer.decode.array import Array
from explorer.decode.cache import cache
from explorer.views import colours
from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.painting import shows_single_cells
from explorer.views.picture import Cells, Drawn, Picture, Raster, Ruler, Stroke
from explorer.views.placement import bins_at, centres, reversed_axes, room
from explorer.views.request import Request, damage_notes
from explorer.views.rulers import Span, ruler_of, span_of
from explorer.views.scene import Scene

_GAP = 0.04
"""Between the planes, as a share of the longest side."""
_UNCALIBRATED_DEPTH = 0.5
"""Where the axes do not share a unit, the side planes have this share of the main one's width or height."""
_FEWEST_CELLS = 8
_LEAST_KEPT_BYTES, _MOST_OF_CACHE = 2**20, 0.85


def rank(scene: Scene) -> int:
    return 3 if scene.plottable and scene.volume_axes else 0


def is_offered(scene: Scene) -> bool:
    """Not for a run in time, nor for what lies on a map, which has sections."""
    is_solid = all(scene.shape[axis] >= _FEWEST_CELLS and not scene.is_time(axis) for axis in scene.volume_axes)
    return is_solid and not scene.places


def axes(scene: Scene) -> tuple[int, int]:
    return scene.volume_axes[1], scene.volume_axes[2]


def start(request: Request, drawn: Drawn | None = None) -> dict[str, Any]:
    """The cross-hair starts at the last pin, and else in the middle of each axis that has not been moved."""
    scene, view = request.scene, request.view
    pin = view.cells[-1] if view.cells else None
    index = [pin[axis] if pin and axis in request.shown else at for axis, at in enumerate(view.index)]
    return {
        "index": [
            scene.shape[n] // 2 if n in scene.volume_axes and not (at or pin) else at for n, at in enumerate(index)
        ]
    }


@dataclass(frozen=True, eq=False)
class _Band:
    """The stretch of one of the plot's sides that shows one axis. There, a position is `shift + scale * coordinate`."""

    number: int
    axis: Axis
    scale: float = 1.0
    shift: float = 0.0

    @property
    def extent(self) -> tuple[float, float]:
        low, high = sorted(self.shift + self.scale * each for each in self.axis.extent)
        return low, high

    def coordinates(self, positions: Any) -> np.ndarray:
        return (np.asarray(positions) - self.shift) / self.scale

    def position_of(self, cell: int) -> float:
        return self.shift + self.scale * float(self.axis.centres(np.array([cell]))[0])

    def visible(self, low: float, high: float) -> tuple[float, float, float] | None:
        """The least and the greatest coordinate on screen, and their share of the plot's side."""
        start, end = max(low, self.extent[0]), min(high, self.extent[1])
        first, last = sorted(self.coordinates([start, end]).tolist())
        return (first, last, (end - start) / (high - low)) if start < end else None


@dataclass(frozen=True, eq=False)
class _Side:
    """The main plane's band and the depth's, as far as they are on screen."""

    bands: tuple[_Band, _Band]
    spans: list[Span | None]
    lookup: np.ndarray
    """Each pixel's bin, counted through both bands, or -1."""
    ruler: Ruler

    @classmethod
    def of(
        cls,
        bands: tuple[_Band, _Band],
        ends: tuple[float, ...],
        pixels: int,
        most_ticks: float,
        falls: bool,
        every: bool,
    ) -> "_Side":
        spans: list[Span | None] = []
        lookup, count, marks = np.full(pixels, -1), 0, list[tuple[float, str]]()
        for band in bands:
            shown = band.visible(*ends)
            span = shown and span_of(band.axis, shown[0], shown[1], pixels * shown[2], every)
            spans.append(span)
            if shown and span:
                bins = bins_at(span, band.axis, band.coordinates(centres(ends[0], ends[1], pixels)), 0)
                lookup, count = np.where(bins >= 0, bins + count, lookup), count + len(span.edges) - 1
                own = ruler_of(band.axis, shown[0], shown[1], most_ticks * shown[2]).ticks
                found = [(band.shift + band.scale * at, text) for at, text in own]
                least = 0.4 * (ends[1] - ends[0]) / most_ticks
                marks += [mark for mark in found if all(abs(mark[0] - at) > least for at, _ in marks)]
        in_order = sorted((band for band in bands if band.visible(*ends)), key=lambda band: band.extent, reverse=falls)
        label = "   |   ".join(band.axis.label for band in in_order)
        start, end = ends[::-1] if falls else ends
        return cls(bands, spans, lookup, Ruler(label, start, end, sorted(marks), bands[0].axis))


def _scales(scene: Scene) -> tuple[float, float] | None:
    """The true sizes of a unit along the depth and of one upwards, in those across; None if they share no measure."""
    depth, up, across = (scene.axes[number] for number in scene.volume_axes)
    if not (depth.placed or up.placed or across.placed):
        return 1.0, 1.0
    if not (depth.placed and up.placed and across.placed) or depth.time or across.time or up.time:
        return None
    deep, tall = (
        1.0 if each.units == across.units else factor_between(each.units, across.units) for each in (depth, up)
    )
    return (deep, tall) if deep and tall else None


def _layout(request: Request, falls: tuple[bool, bool]) -> tuple[list[tuple[_Band, _Band]], float | None]:
    """The bands upwards and across, and the size of a unit upwards in those across, if the picture keeps its shape."""
    scene = request.scene
    depth, up, across = (_Band(number, scene.axes[number]) for number in scene.volume_axes)
    deep, tall, wide = (float(np.ptp(each.extent)) for each in (depth, up, across))
    true = _scales(scene)
    if true and max(sides := (deep * true[0], tall * true[1], wide)) < 200 * min(sides):
        scales, gaps = (true[0] / true[1], true[0]), (_GAP * max(sides) / true[1], _GAP * max(sides))
    else:
        true, gaps = None, (_GAP * tall, _GAP * wide)
        scales = _UNCALIBRATED_DEPTH * tall / deep, _UNCALIBRATED_DEPTH * wide / deep
    bands = []
    # The depth runs away from the main plane: downwards below it, and to the right beside it. A height stays upright.
    is_height = depth.axis.role == "z" and depth.axis.placed and not depth.axis.down
    for main, scale, gap, sign, turned in (
        (up, scales[0], gaps[0], 1 if falls[0] else -1, is_height),
        (across, scales[1], gaps[1], -1 if falls[1] else 1, False),
    ):
        edge, scale = main.extent[sign > 0] + sign * gap, -sign * scale if turned else sign * scale
        bands.append((main, replace(depth, scale=scale, shift=edge - scale * depth.extent[turned])))
    return bands, true and true[1]


def draw(request: Request) -> Picture:
    scene, view, falls = request.scene, request.view, reversed_axes(request)
    bands, unit = _layout(request, falls)
    (y0, y1), (x0, x1) = ((min(ends := [*main.extent, *depth.extent]), max(ends)) for main, depth in bands)
    area = view.zoom or (x0, x1, y0, y1)
    aspect = unit and min(max((area[1] - area[0]) / (area[3] - area[2]) / unit, 1 / 200), 200)
    width, height, columns, rows = room(request, aspect)
    how = "max" if view.maximum else view.pixels
    up = _Side.of(bands[0], area[2:], rows, height / 55, falls[0], how == "max")
    across = _Side.of(bands[1], area[:2], columns, width / 75, falls[1], how == "max")

    counts = [[len(span.edges) - 1 if span else 0 for span in side.spans] for side in (up, across)]
    planes, notes = dict[tuple[int, int], Binned](), list[str]()
    for row, column in ((0, 0), (0, 1), (1, 0)):
        if (tall := up.spans[row]) and (wide := across.spans[column]):
            spans = {up.bands[row].number: tall, across.bands[column].number: wide}
            planes[row, column] = _plane(request, spans, how)
            notes += damage_notes(planes[row, column])
    values = np.concatenate([each.layers[how].ravel() for each in planes.values()] or [np.empty(0)])
    states = None
    if any(each.cells is not None for each in planes.values()):
        parts = (
            np.zeros(each.layers[how].size, np.uint8) if each.cells is None else each.cells for each in planes.values()
        )
        states = np.concatenate([each.ravel() for each in parts])
    written = values if states is None else np.where(states == 0, values, np.nan)
    colouring = colours.colour(request, written, notes, "Every pixel")
    codes = colours.mark_states(colouring.codes, values, states, None)
    sheet, done = np.full((sum(counts[0]) + 1, sum(counts[1]) + 1), colours.OUTSIDE, np.uint8), 0
    for row, column in planes:
        tall_count, wide_count = counts[0][row], counts[1][column]
        part, done = codes[done : done + tall_count * wide_count], done + tall_count * wide_count
        is_turned = up.bands[row].number > across.bands[column].number
        top, left = row * counts[0][0], column * counts[1][0]
        laid = part.reshape(wide_count, tall_count).T if is_turned else part.reshape(tall_count, wide_count)
        sheet[top : top + tall_count, left : left + wide_count] = laid
    scale, depth = colouring.scale, scene.volume_axes[0]
    main = {side.bands[0].number: side.spans[0] for side in (up, across)}
    strokes, crossings = _cross_hair(request, bands)
    return Picture(
        x=across.ruler,
        y=up.ruler,
        home=(x0, x1, y0, y1),
        aspect=aspect,
        raster=Raster(sheet.take(up.lookup, axis=0).take(across.lookup, axis=1), area),
        palette=colouring.palette,
        colour_bar=colouring.bar,
        strokes=strokes,
        handles=crossings,
        legend=[*colouring.legend, *colours.state_legend(codes)],
        limits=(scale.low, scale.high) if scale else None,
        scale=scale.name if scale else None,
        cmap=colouring.cmap,
        settled=colouring.settled,
        picks={number: span.cells if span else range(0) for number, span in main.items()},
        locate=lambda x, y: _locate(request, bands, x, y),
        values_view=replace(view, reduce=(depth,), reduction="max") if view.maximum else None,
        notes=list(dict.fromkeys(notes)),
        served_by=next((each.device for each in planes.values()), ""),
    )


def _plane(request: Request, spans: dict[int, Span], how: str) -> Binned:
    picks, factors = {n: span.cells for n, span in spans.items()}, {n: span.factor for n, span in spans.items()}
    if how == "mean" and shows_single_cells(request):
        picks, factors = {axis: pick[:: factors[axis]] for axis, pick in picks.items()}, {}
    if request.view.maximum:
        (normal,) = set(request.scene.volume_axes) - spans.keys()
        picks[normal], factors[normal] = range(request.scene.shape[normal]), request.scene.shape[normal]
    array = request.values(tuple(spans)) if request.view.maximum else _for_planes(request, tuple(spans))
    return request.bins(array, array.select(request.key(picks)), factors, (how,))


def _for_planes(request: Request, shown: tuple[int, ...]) -> Array:
    """A volume that fits the cache is kept there whole, unless it is one of many whose planes are cheap to read."""
    array, volume, index = request.scene.array, request.scene.volume_axes, request.view.index
    whole = tuple(range(array.shape[n]) if n in volume else range(at, at + 1) for n, at in enumerate(index))
    size = math.prod(map(len, whole)) * array.info.dtype.itemsize
    is_crossed = not array.is_stored or any(2 * array.chunks.shape[axis] > array.shape[axis] for axis in volume)
    is_steady = not (request.view.part or array.snapshot.growing)
    is_alone = len(request.scene.long_axes) == len(volume)
    most_bytes = _MOST_OF_CACHE * cache.budget
    # Where each move would read all the chunks, keeping most of them is still a gain.
    largest = 2 * most_bytes if is_crossed else most_bytes if is_alone else 0
    if is_steady and _LEAST_KEPT_BYTES < size < largest:
        return kept_whole(array, whole, most_bytes, shown, request.job)
    return request.values(shown)


def _cross_hair(request: Request, bands: list[tuple[_Band, _Band]]) -> tuple[list[Stroke], list[tuple[float, float]]]:
    points, crossings = [], []
    for row, column in ((0, 0), (0, 1), (1, 0)):
        up, across = bands[0][row], bands[1][column]
        y, x = (band.position_of(request.view.index[band.number]) for band in (up, across))
        crossings.append((x, y))
        points += [(x, up.extent[0]), (x, up.extent[1]), (np.nan, np.nan)]
        points += [(across.extent[0], y), (across.extent[1], y), (np.nan, np.nan)]
    xs, ys = np.array(points).T
    return [Stroke(xs, ys, "#111111", 2.5, 0.45), Stroke(xs, ys, "#ffffff", 1, 0.9)], crossings


def _locate(request: Request, bands: list[tuple[_Band, _Band]], x: np.ndarray, y: np.ndarray) -> Cells:
    """In a projection, this is the cell that holds the maximum."""
    volume, index = request.scene.volume_axes, request.view.index
    found = {number: np.full(len(x), -1) for number in volume}
    for row, column in ((0, 0), (0, 1), (1, 0)):
        sides = (bands[0][row], y), (bands[1][column], x)
        cells = {band.number: band.axis.cells_at(band.coordinates(at)) for band, at in sides}
        (normal,) = set(volume) - cells.keys()
        for point in np.flatnonzero(np.min(list(cells.values()), axis=0) >= 0):
            cell = {number: int(each[point]) for number, each in cells.items()} | {normal: index[normal]}
            if request.view.maximum:
                ray = {n: range(at, at + 1) for n, at in cell.items()} | {normal: range(request.scene.shape[normal])}
                values = floats(request.values((normal,)), request.key(ray)).ravel()
                cell[normal] = index[normal] if np.isnan(values).all() else int(np.nanargmax(values))
            for number, at in cell.items():
                found[number][point] = at
    return found


_CAN = Capabilities(plot=True, scale_values=True, map_colours=True, cross_hair=True)
KIND = Kind("slices", rank, axes, draw, _CAN, order=2, is_offered=is_offered, start=start)
