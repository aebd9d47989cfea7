"""Profiles and series whose samples each have their own height or time, which need not be in order."""

from dataclasses import replace

import numpy as np

from explorer.compute.labels import Labels, held
from explorer.conventions.alignment import Aligned, floats
from explorer.conventions.axis import HELD_CELLS, Axis, cell_texts
from explorer.conventions.flags import Flags
from explorer.conventions.references import named
from explorer.conventions.roles import is_identifier
from explorer.conventions.units import units_of
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute
from explorer.views.curves import Curve, chart
from explorer.views.picture import Cells, Picture
from explorer.views.request import Request
from explorer.views.rulers import ruler_of
from explorer.views.scene import Scene
from explorer.views.view import View
from explorer.wording import place_words

_LABELS = ("CYCLE_NUMBER",)
_LONGEST_TITLE = 32
NO_COLOUR = "#00000000"


def own_coordinate(scene: Scene, view: View) -> Aligned | None:
    """The height or time of each sample of a curve, where its axis alone does not place them."""
    samples = scene.samples
    if not samples or view.y is not None or view.x != samples.axis or view.x in dict(view.coordinates):
        return None
    axis, coordinate = scene.axes[samples.axis], samples.coordinate
    is_placed = axis.placed and axis.coordinate and axis.coordinate.path == coordinate.array.path
    has_several = any(each.axis == samples.axis for each in scene.features) if axis.length <= HELD_CELLS else False
    if (is_placed and not has_several) or axis.length > HELD_CELLS or set(view.reduce) & set(coordinate.long_axes):
        return None
    return coordinate


def positions_of(request: Request, coordinate: Aligned) -> np.ndarray:
    """For every cell along the curve's axis, at the sliders' positions. They are NaN outside the request's window."""
    assert request.view.x is not None
    number, indices = request.view.x, [np.array([at]) for at in request.view.index]
    indices[number], shown = np.arange(request.scene.shape[number]), request.cells_along(number)
    found = coordinate.floats(tuple(indices)).ravel()
    return np.where((indices[number] >= shown.start) & (indices[number] < shown.stop), found, np.nan)


def draw_samples(request: Request, coordinate: Aligned) -> Picture:
    scene, view = request.scene, request.view
    assert view.x is not None and scene.samples
    number, upright = view.x, scene.samples.are_levels
    positions, values = positions_of(request, coordinate), _values(request)
    curves, notes = [_curve(request, positions, values)], []
    for path in scene.hints.companions if view.overlays is None else view.overlays:
        try:
            theirs = request.for_companion(path)[0]
            own = own_coordinate(theirs.scene, theirs.view)
            curves.append(_curve(theirs, positions_of(theirs, own) if own else positions, _values(theirs)))
        except ExplorerError as error:
            request.job.check()
            notes.append(str(error))
    axis = _axis_over(coordinate, np.concatenate([each.positions for each in curves]))
    home = axis.centres(np.arange(2)).tolist()
    low, high = (view.zoom[2:] if upright else view.zoom[:2]) if view.zoom else home
    length_px = request.size[1] if upright else request.size[0]
    curves += [Curve(name, x, y) for name, x, y in request.curves]
    picture = chart(
        [each.on_screen(low, high, length_px) for each in curves],
        ruler_of(axis, low, high, length_px / (55 if upright else 110), reverse=upright and axis.down),
        request.label,
        request.size,
        scale_name=view.scale or "linear",
        limits=view.limits,
        upright=upright,
        names=scene.flags.meaning if scene.flags.categories and not request.is_derived else None,
    )
    across = (picture.x.start, picture.x.end) if upright else (picture.y.start, picture.y.end)
    picture.home = (*across, home[0], home[1]) if upright else (home[0], home[1], *across)
    picture.picks, picture.factors = {number: range(len(positions))}, {number: 1}
    scale = picture.value_scale
    assert scale

    def locate(x: np.ndarray, y: np.ndarray) -> Cells:
        along, value = (y, x) if upright else (x, y)
        # Several features may have a sample at one height, so the value decides among them.
        apart = ((positions - along[:, None]) / (high - low)) ** 2
        apart += np.nan_to_num(scale.fractions(values) - value[:, None], nan=0.2) ** 2 / 25
        return {number: np.where(np.isnan(apart).all(axis=1), -1, np.nan_to_num(apart, nan=np.inf).argmin(axis=1))}

    picture.locate = locate
    picture.notes += notes
    if all(np.isnan(each.values).all() for each in curves):
        picture.notes.append("There are no values here.")
    picture.legend += feature_legend(request)
    return picture


def feature_legend(request: Request) -> list[tuple[str, str]]:
    """What the sliders leave unsaid of the one feature on screen: its names, its time and its place."""
    scene, cell = request.scene, request.view.index
    spanned, said = {*request.shown, *request.view.reduce}, {each.path for each in scene.coords.on_axes.values()}
    fixed = [each for each in scene.coords.every if not spanned & set(each.long_axes) and each.array.path not in said]
    parts = [
        coordinate_text(each, cell)
        for each in fixed
        if is_identifier(each.array) or each.array.time or each.array.info.name in _LABELS
    ]
    if scene.places and not spanned & set(scene.places.axes):
        lon, lat = (float(each) for each in scene.lonlat(scene.array.select(cell)))
        parts.append("" if np.isnan(lon) else place_words(lon, lat))
    return [(NO_COLOUR, ", ".join(filter(None, parts)))] if any(parts) else []


def sample_texts(request: Request, cell: tuple[int, ...]) -> list[str]:
    """For the readout: a sample's height or time and its feature, where no axis on screen gives them."""
    scene = request.scene
    if not scene.hints.feature_type:
        return []
    own = scene.samples and scene.samples.coordinate
    said = {each.path for each in scene.coords.on_axes.values()}
    return [
        text
        for each in scene.coords.every
        if (each is own or is_identifier(each.array)) and each.array.path not in said
        if set(each.long_axes) & set(request.shown) and not set(each.long_axes) & set(request.view.reduce)
        if (text := coordinate_text(each, cell))
    ]


def flag_texts(scene: Scene, cell: tuple[int, ...]) -> list[str]:
    """What the flags among a variable's `ancillary_variables` say of one cell."""
    texts = []
    for array in named(scene.array, "ancillary_variables"):
        if (flags := Flags.of(array)) and (aligned := Aligned.of(scene.array, array)):
            number = aligned.floats(tuple(np.array([at]) for at in cell)).item()
            if meaning := flags.meaning(number):
                texts.append(f"{array.info.name}: {meaning}")
    return texts


def coordinate_text(coordinate: Aligned, cell: tuple[int, ...]) -> str:
    array, key = coordinate.array, tuple(0 if axis is None else cell[axis] for axis in coordinate.axes)
    if array.numeric and np.isnan(floats(array, key)):
        return ""
    text = cell_texts(array, key)[0].strip()
    if array.time:
        return text[:19].replace("T", " ")
    return text and f"{array.info.name} {text} {'' if is_identifier(array) else units_of(array.info)}".strip()


def _values(request: Request) -> np.ndarray:
    assert request.view.x is not None
    cells = {request.view.x: range(request.scene.shape[request.view.x])}
    return floats(request.values(), request.key(cells), request.job).ravel()


def _curve(request: Request, positions: np.ndarray, values: np.ndarray) -> Curve:
    """It is broken between features."""
    own = [each.rows for each in request.scene.features if each.axis == request.view.x]
    if rows := max(own, key=lambda each: len(each.numbers), default=None):
        cells, breaks = rows.cells_of(np.arange(len(rows.numbers))), rows.offsets[1:-1]
        positions, values = (np.insert(each[cells], breaks, np.nan) for each in (positions, values))
    last = np.flatnonzero(~np.isnan(positions)).max(initial=0) + 1  # The rest is padding.
    return Curve(request.label, positions[:last], np.where(np.isnan(positions), np.nan, values)[:last])


def _axis_over(coordinate: Aligned, positions: np.ndarray) -> Axis:
    """An axis of two cells, whose centres lie just outside the positions."""
    known = positions[np.isfinite(positions)]
    low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
    margin, array = 0.02 * (high - low) or 0.5, coordinate.array
    labels = Labels.of(array)
    kept = {name: value for name, value in labels.attrs.items() if name in ("axis", "units", "calendar")}
    if len(text_attribute(labels.attrs, "long_name")) > _LONGEST_TITLE:
        labels = labels.with_attrs(long_name=None)
    ends = replace(labels, companions={}, scales={}).attach(held([low - margin, high + margin], kept), ("ends",))
    return Axis(array.info.name, 2, ends)
