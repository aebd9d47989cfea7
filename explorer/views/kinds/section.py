"""A vertical cut in real heights: along a dimension, a route or a run of profiles, or a radar's RHI."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.store.model import Cell
from explorer.views import colours
from explorer.views.capabilities import Capabilities
from explorer.views.columns import MOST_CELLS, Columns, Values, written
from explorer.views.columns_in_view import ColumnsInView
from explorer.views.courses import Course, course_of
from explorer.views.heights import Heights, extent_of
from explorer.views.kinds import Kind
from explorer.views.painting import paint, shows_single_cells
from explorer.views.picture import Cells, Drawn, Picture, Raster
from explorer.views.placement import centres, in_section, room
from explorer.views.request import Request
from explorer.views.routes import places_of_line
from explorer.views.samples import NO_COLOUR
from explorer.views.scene import Scene
from explorer.views.view import View
from explorer.wording import place_words

_GROUND, _GROUND_COLOUR = 255, "#7a6552"
_MOST_CELLS_DRAWN = 2**22
_COLUMNS_FOR_HOME = 1024


def _is_rhi(scene: Scene) -> bool:
    return isinstance(scene.places, SweepPlaces) and bool(scene.places.of_mode("rhi"))


def rank(scene: Scene) -> int:
    if scene.plottable and _is_rhi(scene):
        return 75
    return 3 if scene.plottable and scene.level_axis is not None and (scene.profiles or scene.long_axes[1:]) else 0


def fit_axes(scene: Scene, view: View) -> tuple[int | None, int | None]:
    if isinstance(scene.places, SweepPlaces):
        return scene.places.ray_axis, scene.places.gate_axis
    if scene.profiles:
        return scene.level_axis, None
    others = [axis for axis in scene.long_axes if axis != scene.level_axis]
    horizontal = scene.places.horizontal if scene.places else ()
    usual = max(others, key=lambda axis: (axis not in view.reduce, axis in horizontal, axis))
    return scene.level_axis, view.x if view.x in others and not view.route else usual


def start(request: Request, drawn: Drawn) -> dict[str, Any]:
    """From a map, it follows the line that is drawn there, or else runs through the pins."""
    view, geometry = request.view, request.geometry
    if not (isinstance(drawn, Picture) and drawn.projection and geometry and request.scene.takes_route):
        return {}
    if view.line:
        return {"route": places_of_line(view.line, drawn.projection)}
    if len(view.cells) < 2 or view.route:
        return {}
    pins = (geometry.centres(tuple(np.array([cell[axis]]) for axis in geometry.axes)) for cell in view.cells)
    return {"route": [(lon.item(), lat.item()) for lon, lat in pins if np.isfinite(lon + lat).all()]}


def draw(request: Request) -> Picture:
    if not _is_rhi(request.scene):
        return _draw_columns(request)
    picture = paint(request, in_section(request))
    if request.sweep and np.isnan(request.sweep.centre[2]):
        picture.notes.append("The radar's altitude is unknown, so heights are above its antenna.")
    return picture


@dataclass(frozen=True, eq=False)
class _Layers:
    """Where the cells of some columns begin and end on the upright axis."""

    order: np.ndarray
    """Each column's levels by rising position, and then those that have none."""
    edges: np.ndarray
    """One more than the levels, in that order. Past a column's last they are NaN."""
    ground: np.ndarray

    @classmethod
    def of(cls, columns: Columns, heights: Heights) -> "_Layers":
        middles = columns.each_cell(heights.at)
        order = np.argsort(middles, axis=0, kind="stable")
        middles, each = np.take_along_axis(middles, order, axis=0), np.arange(len(columns))
        ground = columns.each_column(heights.ground) if heights.ground else np.full(len(columns), np.nan)
        if heights.axis:
            levels = columns.request.cells_along(columns.level_axis)
            edges = np.sort(heights.axis.edges(np.arange(levels.start, levels.stop + 1)))[:, None].repeat(len(each), 1)
            last = np.full(len(each), len(levels) - 1)
        else:
            edges, last = np.full((len(middles) + 1, len(each)), np.nan), np.isfinite(middles).sum(axis=0) - 1
            edges[1:-1] = (middles[:-1] + middles[1:]) / 2
            edges[0] = np.where(last > 0, 2 * middles[0] - edges[1], middles[0] - 0.5)
            edges[last + 1, each] = 2 * middles[last, each] - edges[last, each]
            if columns.level_count == columns.request.scene.shape[columns.level_axis]:
                # The lowest level of a grid that follows the terrain ends on it.
                end, lowest = (last + 1, last) if heights.down else (0 * last, 0 * last)
                is_near = np.abs(ground - middles[lowest, each]) < 2 * np.abs(edges[end, each] - middles[lowest, each])
                edges[end, each] = np.where(is_near, ground, edges[end, each])
        if heights.down or heights.are_pressures:  # Nothing lies above the surface, or at a pressure below zero.
            least = middles[0] / 2 if heights.is_log else 0
            edges[0] = np.where(middles[0] >= 0, np.maximum(edges[0], least), edges[0])
        if heights.is_log:  # A level at or below zero has no place, and no height.
            edges = np.maximum(edges, edges[edges > 0].min(initial=np.inf))
        return cls(order, heights.positions(edges), heights.positions(ground))

    def levels_at(self, column: int, positions: np.ndarray) -> np.ndarray:
        """-1 where there is none."""
        edges = self.edges[:, column]
        edges = edges[np.isfinite(edges)]
        found = np.searchsorted(edges, positions, "right") - 1
        return np.where(
            (found >= 0) & (found < len(edges) - 1), self.order[found.clip(0, len(self.order) - 1), column], -1
        )

    def overlapping(self, low: float, high: float) -> np.ndarray:
        """By level and column."""
        found = np.zeros(self.order.shape, bool)
        np.put_along_axis(found, self.order, (self.edges[1:] > low) & (self.edges[:-1] < high), axis=0)
        return found


def _draw_columns(request: Request) -> Picture:
    view, heights, course = request.view, Heights.of(request), course_of(request)
    home = (*course.extent, *_upright_extent(course, heights))
    area = view.zoom or home
    width, height, across, up = room(request, None)
    across = max(1, min(across, _MOST_CELLS_DRAWN // course.columns.level_count))
    under = course.columns_at(centres(*area[:2], across), (area[1] - area[0]) / across)
    read = np.unique(under[under >= 0])
    columns, y = course.columns.taken(read), centres(*area[2:], up)
    in_view = np.flatnonzero((course.ends > area[0]) & (course.starts < area[1]))
    layers, notes = _Layers.of(columns, heights), list(filter(None, (*heights.notes, course.note)))
    # Only columns with the same levels have a mean, and no pixel may hold two categories.
    may_bin = heights.axis and len(in_view) * columns.level_count <= MOST_CELLS and not shows_single_cells(request)
    if may_bin and 0 < len(read) < len(in_view):
        starts = np.append(0, np.searchsorted(in_view, (read[:-1] + read[1:] + 1) // 2))
        found = _binned(course.columns.taken(in_view).values(), starts, view.pixels)
    else:
        found = columns.values()
        if len(read) < len(in_view) * (1 if view.pixels == "max" else 0.5):
            notes.append("Each pixel shows the column at its centre.")
    colouring = colours.colour(request, written(found), notes, "Every value")
    codes = colours.mark_states(colouring.codes, found.numbers, found.states, None)

    def is_buried(column: int, positions: np.ndarray) -> np.ndarray:
        return np.asarray(positions > layers.ground[column] if heights.down else positions < layers.ground[column])

    strips = np.full((len(read) + 1, up), colours.OUTSIDE, np.uint8)
    for column in range(len(read)):
        levels = layers.levels_at(column, y)
        strips[column] = np.where(levels >= 0, codes[levels, column], colours.OUTSIDE)
        strips[column, is_buried(column, y)] = _GROUND
    pixels = np.ascontiguousarray(strips[np.where(under >= 0, np.searchsorted(read, under), -1)].T)

    def locate(x: np.ndarray, y: np.ndarray) -> Cells:
        numbers, levels = np.full(len(x), -1), np.full(len(x), -1)
        for at, pixel in enumerate(((x - area[0]) / (area[1] - area[0]) * across).clip(0, across - 1).astype(int)):
            if under[pixel] >= 0 and not is_buried(number := int(np.searchsorted(read, under[pixel])), y[at]):
                numbers[at], levels[at] = number, layers.levels_at(number, y[at])
        return columns.cells_at(levels, numbers)

    gathered = ColumnsInView(
        course.columns.taken(in_view),
        heights,
        lambda shown: _Layers.of(shown, heights).overlapping(*area[2:]),
        "column",
        None if course.distances is None else course.distances[in_view],
    )
    if np.isnan(found.numbers).all():
        notes.append("There are no values here.")
    scale, ground = colouring.scale, [(_GROUND_COLOUR, "ground")] if (strips == _GROUND).any() else []
    ends = [(NO_COLOUR, f"from {place_words(*view.route[0])} to {place_words(*view.route[-1])}")] if view.route else []
    return Picture(
        x=course.ruler(area[0], area[1], width / 90),
        y=heights.ruler(area[2], area[3], height),
        home=home,
        raster=Raster(pixels, area),
        palette=(*colouring.palette[:_GROUND], _GROUND_COLOUR),
        colour_bar=colouring.bar,
        legend=[*colouring.legend, *colours.state_legend(strips), *ground, *ends],
        limits=(scale.low, scale.high) if scale else None,
        scale=scale.name if scale else None,
        cmap=colouring.cmap,
        settled=colouring.settled,
        picks={columns.level_axis: request.cells_along(columns.level_axis)},
        locate=locate,
        gathered=gathered,
        notes=notes + found.notes,
        served_by=found.device,
    )


def _binned(values: Values, starts: np.ndarray, how: str) -> Values:
    """The mean or the maximum of each run of columns. Damage in any of them shows."""
    numbers = written(values)
    if how == "max":
        binned = np.fmax.reduceat(numbers, starts, axis=1)
    else:
        known = ~np.isnan(numbers)
        with np.errstate(invalid="ignore"):
            binned = np.add.reduceat(np.where(known, numbers, 0), starts, 1) / np.add.reduceat(known, starts, 1, int)
    damaged = np.logical_or.reduceat(values.states == Cell.DAMAGED, starts, axis=1)
    states = np.where(damaged, np.uint8(Cell.DAMAGED), np.minimum.reduceat(values.states, starts, axis=1))
    return replace(values, numbers=binned, states=states)


def _upright_extent(course: Course, heights: Heights) -> tuple[float, float]:
    """It is rounded outwards where the levels move, so that the axis stays still from step to step."""
    count = len(course.columns)
    most = min(count, _COLUMNS_FOR_HOME, max(1, _MOST_CELLS_DRAWN // course.columns.level_count))
    layers = _Layers.of(course.columns.taken(np.linspace(0, count - 1, most).round().astype(int)), heights)
    low, high = extent_of(np.append(layers.edges, layers.ground))
    if heights.axis:
        return low, high
    step = 2.0 ** np.floor(np.log2((high - low) / 50))
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)


_CAN = Capabilities(derive=True, plot=True, cut_sweeps=True, cut_columns=True, scale_values=True, map_colours=True)
KIND = Kind(
    "section",
    rank,
    lambda scene: fit_axes(scene, View()),
    draw,
    _CAN,
    order=1,
    is_offered=lambda scene: _is_rhi(scene) or scene.has_levels,
    fit_axes=fit_axes,
    start=start,
)
