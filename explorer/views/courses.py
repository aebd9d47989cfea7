"""What runs across a section: a route, a dimension, or a run of profiles by time or distance."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from explorer.conventions.axis import HELD_CELLS
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.views import ticks
from explorer.views.columns import Columns
from explorer.views.heights import extent_of
from explorer.views.picture import Ruler
from explorer.views.request import Request
from explorer.views.routes import Route, crossing, distances_km
from explorer.views.rulers import ruler_of

_DISTANCE = "distance (km)"
_WIDEST = 4
"""A profile reaches no further than this many usual steps into a gap."""


@dataclass(frozen=True, eq=False)
class Course:
    """The columns from left to right, and where each begins and ends."""

    columns: Columns
    starts: np.ndarray
    ends: np.ndarray
    centres: np.ndarray
    extent: tuple[float, float]
    ruler: Callable[[float, float, float], Ruler]
    """It takes the two ends and the most ticks."""
    distances: np.ndarray | None = None
    """In kilometres, where those place the columns."""
    times: Array | None = None
    """Set where they place the columns."""
    note: str = ""

    def columns_at(self, positions: np.ndarray, reach: float) -> np.ndarray:
        """-1 where there is none. In a gap, a column that ends within `reach` counts, or a narrow one would be lost."""
        found = np.searchsorted(self.starts, positions, "right") - 1
        return np.where((found >= 0) & (positions <= self.ends[found] + reach), found, -1)


def course_of(request: Request) -> Course:
    if request.gathered_axes:
        return _along_route(request)
    columns, ways = _columns(request), spacings(request)
    builders = {"time": _by_time, "distance": _by_distance, "dimension": _by_dimension}
    wanted = request.view.spacing
    for way in sorted(ways, key=lambda each: each != wanted):
        if course := builders[way](columns):
            note = (
                ""
                if wanted in (None, way)
                else f"These columns do not differ in {wanted}, so that does not place them."
            )
            return replace(course, note=note)
    raise ExplorerError("There are no profiles here.")


def spacings(request: Request) -> list[str]:
    """The ways to space the columns, the likeliest first. It reads no values."""
    scene, view = request.scene, request.view
    if request.gathered_axes or scene.level_axis is None or not request.can.cut_columns:
        return []
    number = scene.profiles.axis if scene.profiles else view.x
    assert number is not None
    axis, places = scene.axes[number], scene.places
    is_timed = any(each.array.time and each.long_axes == (number,) for each in scene.coords.every)
    is_placed = axis.placed and not scene.profiles
    spanned = {*view.reduce, *([] if scene.profiles else [scene.level_axis])}
    moves = places and number in places.axes and not spanned & set(places.axes)
    ways = [*(["time"] if is_timed and not (is_placed and axis.time) else []), *(["distance"] if moves else [])]
    return ["dimension", *ways] if is_placed and axis.role else [*ways, "dimension"]


def _columns(request: Request) -> Columns:
    if request.scene.profiles:
        return Columns.of_ragged(request)
    assert request.view.x is not None
    cells = request.cells_along(request.view.x)
    if len(cells) > 8 * HELD_CELLS:
        raise ExplorerError(f"A section has at most {8 * HELD_CELLS:,} columns; select fewer.")
    return Columns(request, {request.view.x: np.arange(cells.start, cells.stop)})


def _linear(label: str, whole: bool = False) -> Callable[[float, float, float], Ruler]:
    return lambda low, high, most: Ruler(label, low, high, ticks.linear(low, high, most, whole))


def _along_route(request: Request) -> Course:
    places, geometry = request.view.route, request.geometry
    assert geometry
    found = crossing(places, geometry, request.job)
    if not len(found.starts):
        raise ExplorerError("The route crosses no cell of the grid.")
    columns, middles = Columns(request, found.cells), (found.starts + found.ends) / 2
    return Course(columns, found.starts, found.ends, middles, (0, Route(places).length_km), _linear(_DISTANCE), middles)


def _by_dimension(columns: Columns) -> Course | None:
    if columns.rows and columns.numbers is not None:
        numbers = columns.rows.numbers[columns.numbers].astype(float)
        return _around(columns, numbers, _linear("profile", whole=True), "dimension")
    ((number, cells),) = columns.cells.items()
    axis = columns.request.scene.axes[number]
    order = np.arange(len(cells))[:: 1 if axis.rising else -1]
    is_thinned = axis.role != "t" and axis.gaps.size == axis.length - 1
    bounds = (axis.edges(cells[order]), axis.edges(cells[order] + 1)) if is_thinned else axis.bounds(cells[order])
    starts, ends = np.sort(bounds, axis=0)

    def ruler(low: float, high: float, most: float) -> Ruler:
        return ruler_of(axis, low, high, most, reverse=axis.degrees_per_position < 0)

    middles, extent = axis.centres(cells[order]), (float(starts[0]), float(ends[-1]))
    times = axis.coordinate if axis.time else None
    return Course(columns.taken(order), starts, ends, middles, extent, ruler, times=times)


def _by_time(columns: Columns) -> Course | None:
    times = columns.labels[0]
    coding = times.array.time
    assert coding

    def ruler(low: float, high: float, most: float) -> Ruler:
        return Ruler("time", low, high, ticks.dates(low, high, most / 1.2, coding))

    course = _around(columns, columns.each_column(times.floats), ruler, "time")
    return course and replace(course, times=times.array)


def _by_distance(columns: Columns) -> Course | None:
    assert columns.lonlat
    lon, lat = columns.lonlat
    placed, km = np.isfinite(lon + lat), np.full(len(columns), np.nan)
    km[placed] = distances_km(lon[placed], lat[placed])
    return _around(columns, km, _linear(_DISTANCE), "distance")


def _around(
    columns: Columns, positions: np.ndarray, ruler: Callable[[float, float, float], Ruler], spacing: str
) -> Course | None:
    """Each column reaches halfway to the next. None if the positions do not differ."""
    order = np.argsort(positions, kind="stable")[: np.isfinite(positions).sum()]
    centres, first, counts = np.unique(positions[order], return_index=True, return_counts=True)
    if len(centres) < (1 if spacing == "dimension" else 2):
        return None
    steps = np.diff(centres) if len(centres) > 1 else np.ones(1)
    if columns.request.scene.samples:
        steps = np.minimum(steps, 2 * _WIDEST * np.median(steps))
    starts, ends = (
        centres - np.r_[steps[0], steps][: len(centres)] / 2,
        centres + np.r_[steps, steps[-1]][: len(centres)] / 2,
    )
    # Columns at one position share its width.
    widths, ranks = np.repeat((ends - starts) / counts, counts), np.arange(len(order)) - np.repeat(first, counts)
    starts = np.repeat(starts, counts) + ranks * widths
    distances, extent = positions[order] if spacing == "distance" else None, extent_of(np.r_[starts, ends])
    middles = np.where(np.repeat(counts, counts) > 1, starts + widths / 2, positions[order])
    return Course(columns.taken(order), starts, starts + widths, middles, extent, ruler, distances)
