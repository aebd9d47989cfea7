"""A vertical cut in real heights: along a dimension, a route or a run of profiles, or a radar's RHI."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.errors import ExplorerError
from explorer.store.model import Cell
from explorer.views import colours
from explorer.views.capabilities import Capabilities
from explorer.views.columns import MOST_CELLS, Values, written
from explorer.views.columns_in_view import ColumnsInView
from explorer.views.contours import trace
from explorer.views.courses import Course, course_of
from explorer.views.heights import Heights, extent_of
from explorer.views.kinds import Kind
from explorer.views.layers import add_contours
from explorer.views.painting import paint, shows_single_cells
from explorer.views.picture import Cells, Drawn, Picture, Raster
from explorer.views.placement import centres, in_section, room
from explorer.views.request import Request
from explorer.views.routes import Place, places_of_line
from explorer.views.samples import NO_COLOUR
from explorer.views.scene import Scene
from explorer.views.stacks import Stacks
from explorer.views.ticks import angle_text
from explorer.views.view import View

_GROUND, _GROUND_COLOUR = 255, "#7a6552"
_MOST_CELLS_DRAWN = 2**22
_COLUMNS_FOR_HOME = 1024
_WIDEST_GAP = 0.25
"""Contours cross a gap between two columns that is less than this share of the way between their centres."""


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
    """From a map, it follows the line that is drawn there, or runs through the pins, or else through the middle."""
    view, geometry = request.view, request.geometry
    if not (isinstance(drawn, Picture) and drawn.projection and geometry and request.scene.takes_route):
        return {}
    if view.line:
        return {"route": places_of_line(view.line, drawn.projection)}
    if not (view.cells or view.route or any(view.index[axis] for axis in geometry.axes)):
        return {"index": [request.scene.shape[n] // 2 if n in geometry.axes else at for n, at in enumerate(view.index)]}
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


def _draw_columns(request: Request) -> Picture:
    view, heights, course = request.view, Heights.of(request), course_of(request)
    home = (*course.extent, *_upright_extent(course, heights))
    area = view.zoom or home
    width, height, across, up = room(request, None)
    across = max(1, min(across, _MOST_CELLS_DRAWN // course.columns.level_count))
    x, y = centres(*area[:2], across), centres(*area[2:], up)
    under = course.columns_at(x, (area[1] - area[0]) / across)
    in_view = np.flatnonzero((course.ends > area[0]) & (course.starts < area[1]))
    pixel_of = ((course.centres[in_view] - area[0]) / (area[1] - area[0]) * across).clip(0, across - 1).astype(int)
    # Only columns with the same levels have a mean, and no pixel may hold two categories.
    may_bin = heights.axis and len(in_view) * course.columns.level_count <= MOST_CELLS
    if may_bin := may_bin and not shows_single_cells(request):
        under = _with_narrow_columns(under, in_view, pixel_of)
    read = np.unique(under[under >= 0])
    if (view.filled or view.contours) and len(read) >= len(in_view) > 0:  # Contours need the columns beyond the edges.
        read = np.union1d(read, np.clip([read[0] - 1, read[-1] + 1], 0, len(course.columns) - 1))
    columns, own = course.columns.taken(read), np.where(under >= 0, np.searchsorted(read, under), -1)
    stacks, notes = Stacks.of(columns, heights), list(filter(None, (*heights.notes, course.note)))
    is_binned = may_bin and 0 < len(read) < len(in_view)
    if not is_binned and len(read) < len(in_view) * (1 if view.pixels == "max" else 0.5):
        notes.append("Each pixel shows the column at its centre.")

    def values_of(how: str, companion: tuple[Request, dict[int, int]] | None = None) -> Values:
        if not is_binned:
            return columns.values(companion)
        bins = np.where(np.isin(in_view, read), np.searchsorted(read, in_view), own[pixel_of])
        starts = np.searchsorted(np.maximum.accumulate(bins), np.arange(len(read))).clip(max=len(bins) - 1)
        return _binned(course.columns.taken(in_view).values(companion), starts, how)

    def at_each_pixel(values: Values) -> np.ndarray:
        return _between_columns(stacks.interpolated(written(values), y), course, read, own, x)

    found = values_of(view.pixels)
    colouring = colours.colour(request, written(found), notes, "Every value")
    codes = colours.mark_states(colouring.codes, found.numbers, found.states, None)
    strips = np.full((len(read) + 1, up), colours.OUTSIDE, np.uint8)
    for column in range(len(read)):
        levels = stacks.levels_at(column, y)
        strips[column] = np.where(levels >= 0, codes[levels, column], colours.OUTSIDE)
        strips[column, stacks.is_buried(column, y)] = _GROUND
    pixels = np.ascontiguousarray(strips[own].T)
    if view.filled and colouring.scale and colouring.bar:
        # In the values' own precision, 0.1 is on the edge at 0.1.
        smooth = at_each_pixel(found).astype(np.result_type(request.values().recipe.dtype, np.float32))
        pixels = np.where(np.isnan(smooth), pixels, colours.codes_of(smooth, colouring.scale, colouring.bar.edges))

    def locate(x: np.ndarray, y: np.ndarray) -> Cells:
        numbers, levels = np.full(len(x), -1), np.full(len(x), -1)
        for at, pixel in enumerate(((x - area[0]) / (area[1] - area[0]) * across).clip(0, across - 1).astype(int)):
            if (number := own[pixel]) >= 0 and not stacks.is_buried(number, y[at]):
                numbers[at], levels[at] = number, stacks.levels_at(number, y[at])
        return columns.cells_at(levels, numbers)

    gathered = ColumnsInView(
        course.columns.taken(in_view),
        heights,
        lambda shown: Stacks.of(shown, heights).overlapping(*area[2:]),
        "column",
        None if course.distances is None else course.distances[in_view],
    )
    if np.isnan(found.numbers).all():
        notes.append("There are no values here.")
    scale, ground = colouring.scale, [(_GROUND_COLOUR, "ground")] if (strips == _GROUND).any() else []
    ends = [(NO_COLOUR, _ends_text(view.route))] if view.route else []
    picture = Picture(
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
    if view.contours:
        try:
            companion = None if view.contours == view.path else request.for_companion(view.contours)
            field = at_each_pixel(values_of("mean", companion))
            lines_at = functools.partial(trace, x[::2], y[::2], field[::2, ::2])
            add_contours(request, picture, (width, height), companion[0] if companion else request, field, lines_at)
        except ExplorerError as error:
            request.job.check()
            picture.notes.append(str(error))
    return picture


def _ends_text(route: tuple[Place, ...]) -> str:
    """A short route gets more decimals."""
    extent = np.ptp(np.unwrap(route, period=360, axis=0), axis=0).max()
    decimals = max(2, 3 - math.ceil(math.log10(extent or 1)))
    places = (
        f"{angle_text(round(lat, decimals), 'SN')}, {angle_text(round(lon, decimals), 'WE')}"
        for lon, lat in (route[0], route[-1])
    )
    return "from {} to {}".format(*places)


def _with_narrow_columns(under: np.ndarray, columns: np.ndarray, pixel_of: np.ndarray) -> np.ndarray:
    """A column between two pixels' centres takes its pixel from a wide one, which would all show the mean of both."""
    is_shared = (under < 0) | np.append(under[1:] == under[:-1], False) | np.append(False, under[1:] == under[:-1])
    takes = ~np.isin(columns, under) & is_shared[pixel_of]
    under = under.copy()
    under[pixel_of[takes]] = columns[takes]
    return under


def _between_columns(
    values: np.ndarray, course: Course, read: np.ndarray, own: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """Interpolates at one height, but not over a gap. `own` has each pixel's column among those `read`, or -1."""
    if not len(read):
        return np.full((len(values), len(x)), np.nan)
    middles = course.centres[read]
    other = (own + np.sign(x - middles[own]).astype(int)).clip(0, len(read) - 1)
    left, right, apart = read[np.minimum(own, other)], read[np.maximum(own, other)], middles[other] - middles[own]
    touches = (apart != 0) & (course.starts[right] - course.ends[left] < _WIDEST_GAP * np.abs(apart))
    shares = np.divide(x - middles[own], apart, out=np.zeros(len(x)), where=touches)
    with np.errstate(invalid="ignore"):
        change = np.nan_to_num(values[:, other] - values[:, own], posinf=0, neginf=0)
    return np.where(own >= 0, values[:, own] + shares * change, np.nan)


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
    stacks = Stacks.of(course.columns.taken(np.linspace(0, count - 1, most).round().astype(int)), heights)
    low, high = extent_of(np.append(stacks.edges, stacks.ground))
    if heights.axis:
        return low, high
    step = 2.0 ** np.floor(np.log2((high - low) / 50))
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)


_CAN = Capabilities(derive=True, plot=True, cut_columns=True, scale_values=True, map_colours=True, add_contours=True)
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
    sides=lambda request: (None if _is_rhi(request.scene) else course_of(request).times, None),
)
