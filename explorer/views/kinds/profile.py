"""Values against real height, depth or pressure: one column, those under the pins, or all along a dimension."""

import numpy as np

from explorer.views import colours
from explorer.views.capabilities import Capabilities
from explorer.views.columns import Columns, written
from explorer.views.columns_in_view import ColumnsInView
from explorer.views.curves import Curve, chart
from explorer.views.heights import Heights, extent_of
from explorer.views.kinds import Kind
from explorer.views.picture import SERIES_COLOURS, Cells, Picture
from explorer.views.request import Request
from explorer.views.samples import coordinate_text, feature_legend
from explorer.views.scene import Scene
from explorer.views.view import View
from explorer.wording import place_words

_MOST_PROFILES, _MOST_CELLS = 1000, 2**21
_MOST_POINTS = 60_000
"""All the curves together are drawn with about so many pixels' extremes."""
_NAMED_OF_MANY = 3


def rank(scene: Scene) -> int:
    return 3 if scene.plottable and scene.level_axis is not None else 0


def is_offered(scene: Scene) -> bool:
    """A single profile is already its line."""
    return scene.has_levels and (len(scene.long_axes) > 1 or bool(scene.profiles))


def fit_axes(scene: Scene, view: View) -> tuple[int | None, int | None]:
    """A profile is drawn for each cell along `y`, if there is one."""
    is_free = view.y in scene.long_axes and view.y not in (scene.level_axis, *view.reduce) and not scene.profiles
    return view.y if is_free else None, scene.level_axis


def draw(request: Request) -> Picture:
    scene, view, heights = request.scene, request.view, Heights.of(request)
    columns, notes = _columns(request), heights.notes
    if len(columns) > (most := max(1, min(_MOST_PROFILES, _MOST_CELLS // columns.level_count))):
        notes.append(f"These are {most:,} of the {len(columns):,} profiles, evenly spaced.")
        columns = columns.taken(np.linspace(0, len(columns) - 1, most).round().astype(int))
    positions, found = heights.positions(columns.each_cell(heights.at)), columns.values()
    values = np.where(np.isnan(positions), np.nan, written(found))
    home = extent_of(positions, 0.02)
    low, high = view.zoom[2:] if view.zoom else home
    pixels = min(request.size[1], _MOST_POINTS / max(1, len(columns)))
    curves = [
        _curve(name, colour, positions[:, number], values[:, number]).on_screen(low, high, pixels)
        for number, (name, colour) in enumerate(zip(_names(columns), _colours(len(columns)), strict=True))
    ]
    picture = chart(
        curves or [Curve("", np.empty(0), np.empty(0))],
        heights.ruler(low, high, request.size[1]),
        request.label,
        request.size,
        scale_name=view.scale or "linear",
        limits=view.limits,
        upright=True,
        names=scene.flags.meaning if scene.flags.categories and not request.is_derived else None,
    )
    scale = picture.value_scale
    assert scale

    def locate(x: np.ndarray, y: np.ndarray) -> Cells:
        up = (positions.ravel() - y[:, None]) / (high - low)
        across = np.nan_to_num(scale.fractions(values).ravel() - x[:, None], nan=1) if len(curves) > 1 else 0
        apart = np.nan_to_num(up**2 + across**2, nan=np.inf)
        if not np.isfinite(apart).any():
            return columns.cells_at(np.full(len(x), -1), np.full(len(x), -1))
        return columns.cells_at(*np.divmod(apart.argmin(axis=1), len(columns)))

    picture.home, picture.locate = (picture.x.start, picture.x.end, *home), locate
    in_view = (positions >= low) & (positions <= high)
    picture.gathered = ColumnsInView(columns, heights, lambda _: in_view, "profile_number")
    picture.picks, picture.served_by = {columns.level_axis: request.cells_along(columns.level_axis)}, found.device
    picture.notes += notes + found.notes + (["There are no values here."] if np.isnan(values).all() else [])
    picture.legend = [entry for entry in picture.legend if entry[1]] if len(curves) > 1 else feature_legend(request)
    return picture


def _columns(request: Request) -> Columns:
    if request.scene.profiles:
        return Columns.of_ragged(request)
    if (axis := request.view.y) is not None:
        return Columns(request, {axis: np.array(request.cells_along(axis))})
    return Columns(request, {n: np.array([cell[n] for cell in request.view.cells]) for n in request.gathered_axes})


def _curve(name: str, colour: str, positions: np.ndarray, values: np.ndarray) -> Curve:
    """A sample with no height is left out, and does not break the line."""
    placed = ~np.isnan(positions)
    return Curve(name, positions[placed], values[placed], colour=colour)


def _colours(count: int) -> tuple[str, ...]:
    """A few have the colours of the pins. Many run through a colour map, without its palest end."""
    if count <= len(SERIES_COLOURS):
        return SERIES_COLOURS[:count]
    ramp = colours.ramp(colours.COLOUR_MAPS["viridis"])
    return tuple(ramp[at] for at in np.linspace(30, len(ramp) - 15, count).astype(int))


def _names(columns: Columns) -> list[str]:
    """Of many profiles, only the first, the middle and the last are named."""
    count = len(columns)
    named = np.linspace(0, count - 1, count if count <= len(SERIES_COLOURS) else _NAMED_OF_MANY).astype(int)
    names = dict(zip(named.tolist(), _told_apart(columns.taken(named)), strict=True)) if count > 1 else {}
    return [names.get(number, "") for number in range(count)]


def _told_apart(columns: Columns) -> list[str]:
    """By their places, by the first of their times and names that differs, or else by their axes."""
    scene, index = columns.request.scene, columns.request.view.index
    cells = [
        tuple(int(columns.cells[axis][number]) if axis in columns.cells else at for axis, at in enumerate(index))
        for number in range(len(columns))
    ]
    if len(columns.cells) > 1 and columns.lonlat and np.isfinite(columns.lonlat).all():
        return list(map(place_words, *columns.lonlat))
    for label in columns.labels if scene.samples else ():
        if len(set(texts := [coordinate_text(label, cell) for cell in cells])) == len(cells):
            return texts
    if columns.rows:
        return [f"profile {number}" for number in columns.rows.numbers[columns.numbers]]
    axes = {number: scene.axes[number] for number in columns.cells}
    return [", ".join(f"{axis.name} {axis.text_with_units(cell[n])}" for n, axis in axes.items()) for cell in cells]


_CAN = Capabilities(derive=True, plot=True, scale_values=True, stack_profiles=True)
KIND = Kind(
    "profile",
    rank,
    lambda scene: fit_axes(scene, View()),
    draw,
    _CAN,
    order=3,
    is_offered=is_offered,
    fit_axes=fit_axes,
    sides=lambda request: (None, None),
)
