"""A closer look at part of a picture: the series at pinned cells, a profile along a line, or a box."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.compute.reduction import Reduced, reduce_over
from explorer.conventions.alignment import floats, spread
from explorer.conventions.earth.sphere import EARTH_RADIUS_M
from explorer.conventions.units import units_of
from explorer.decode.selection import Pick
from explorer.errors import ExplorerError
from explorer.views import ticks
from explorer.views.box_image import box_image
from explorer.views.curves import Curve, chart
from explorer.views.kinds import kind_of
from explorer.views.picture import INK, SERIES_COLOURS, Cells, Dots, Drawn, Picture, Ruler, Stroke
from explorer.views.readout import place_text
from explorer.views.region import in_box
from explorer.views.request import REDUCTION_WORDS, Request, damage_notes
from explorer.views.routes import Route, samples_of_each_cell
from explorer.views.rulers import ruler_of, span_of
from explorer.views.unit_text import typeset, with_typeset_units

_MOST_MASK_CELLS = 2**24
_ROOM_FOR_A_NAME_PX = 150
"""A lower chart has only the units beside its value axis."""


@dataclass(eq=False)
class Probe:
    title: str
    picture: Picture | None
    facts: list[tuple[str, str]] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    subject: str = ""
    """What a box's series or image is of, such as "area-weighted mean in the box"."""
    along: int | None = None
    """The axis that the curves run along. A profile has none."""
    pins: list[Request] = field(default_factory=list)
    """For each pinned cell, the line through it."""
    cells: Cells = field(default_factory=dict)
    """The cell of each of a profile's points."""
    points: tuple[np.ndarray, np.ndarray] | None = None
    """Where those points are on the plot."""
    distance_units: str = ""
    image: Request | None = None
    """What the picture is of, if it is the box's image over other axes."""


def mark_probes(request: Request, picture: Picture) -> None:
    """Draws the pins, the line and the box on the picture that they belong to."""
    view = request.view
    if request.can.select_range and view.box:
        ends = np.repeat(view.box[:2] if picture.free == "width" else view.box[2:], 3)
        across = np.tile([-1, 2, np.nan], 2)
        x, y = (ends, across) if picture.free == "width" else (across, ends)
        picture.strokes.append(Stroke(x, y, INK, 1.5))
    if not request.can.probe:
        return
    for number, cell in enumerate(view.cells):
        x, y = _position(request, picture, cell)
        picture.dots += [Dots(x, y, "#ffffff", 12), Dots(x, y, SERIES_COLOURS[number % len(SERIES_COLOURS)], 8)]
    paths = [(view.line[:2], view.line[2:])] if view.line else []
    if view.box:
        x0, x1, y0, y1 = view.box
        paths.append(((x0, x1, x1, x0, x0), (y0, y0, y1, y1, y0)))  # type: ignore[arg-type]
    if view.route and picture.projection:
        with contextlib.suppress(ExplorerError):  # The section says what is wrong with it.
            paths.append(picture.projection.line(*Route(view.route).outline()))  # type: ignore[arg-type]
            picture.dots.append(Dots(*picture.projection.forward(*np.array(view.route[:1]).T), "#111111", 7))
    for xs, ys in paths:
        picture.strokes += [
            Stroke(np.array(xs), np.array(ys), *style) for style in (("#ffffff", 3.5), ("#111111", 1.5))
        ]
    if view.line:
        picture.dots.append(Dots(np.array(view.line[:1]), np.array(view.line[2:3]), "#111111", 7))


def probe(
    request: Request, picture: Picture, size: tuple[float, float], draft: Callable[[Probe], None] | None = None
) -> Probe | None:
    """`draft` gets what there is so far of an image that takes long."""
    view = request.view
    if view.box and (request.can.select_range or (request.can.probe and not view.line)):
        return _box(request, picture, size, draft)
    if not request.can.probe:
        return None
    if view.line:
        return _profile(request, picture, size)
    return _series(request, size) if view.cells and request.along is not None else None


def _position(request: Request, picture: Picture, cell: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    geometry, projection = request.geometry, picture.projection
    if geometry and projection:
        x, y = projection.forward(*geometry.centres(tuple(np.array([cell[axis]]) for axis in geometry.axes)))
        return x.ravel(), y.ravel()
    if request.can.lay_flat and (mesh := request.scene.flat_mesh):
        return mesh.centres(np.array([cell[mesh.axis]]))
    y, x = (request.scene.axes[axis].centres(np.array([cell[axis]])) for axis in request.shown)
    return x, y


def _series(request: Request, size: tuple[float, float]) -> Probe:
    view, number = request.view, request.along
    assert number is not None
    axis = request.scene.axes[number]
    span, curves, notes = span_of(axis, *axis.extent, size[0], every_cell=True), [], []
    pins = [_line_through(request, cell, number) for cell in view.cells]
    for cell, pin in zip(view.cells, pins, strict=True):
        array, key = pin.values(), pin.key({number: span.cells})
        binned = pin.bins(array, array.select(key), {number: span.factor}, ("min", "max"))
        curves.append(Curve.of_bins(place_text(request, cell, number), axis, span, binned))
        notes += damage_notes(binned)
    picture = _small_chart(pins[0], curves, ruler_of(axis, *axis.extent, size[0] / 110), size)
    picture.notes += list(dict.fromkeys(notes))
    picture.legend = [(SERIES_COLOURS[n % len(SERIES_COLOURS)], curve.label) for n, curve in enumerate(curves)]
    picture.factors, picture.locate = {number: span.factor}, lambda x, y: {number: axis.cells_at(x)}
    return Probe(f"Series along {axis.name}", picture, curves=curves, along=number, pins=pins)


def unreduced(request: Request, axis: int) -> Request:
    """A series along an axis that the picture reduces over shows the values that went into it."""
    view = request.view
    return replace(request, view=replace(view, reduce=tuple(each for each in view.reduce if each != axis)))


def _line_through(request: Request, cell: tuple[int, ...], axis: int) -> Request:
    index = tuple(cell[number] if number in request.shown else at for number, at in enumerate(request.view.index))
    view = replace(unreduced(request, axis).view, kind="line", x=axis, y=None, index=index)
    return replace(request, view=view, can=kind_of(view).can)


def _small_chart(request: Request, curves: list[Curve], along: Ruler, size: tuple[float, float]) -> Picture:
    label = with_typeset_units(request.label) if size[1] > _ROOM_FOR_A_NAME_PX else typeset(request.units)
    # A low chart still gets enough ticks to read its values by.
    return chart(curves, along, label, (size[0], max(size[1], 170)), scale_name=request.view.scale or "linear")


def _profile(request: Request, picture: Picture, size: tuple[float, float]) -> Probe:
    assert request.view.line and picture.locate
    x0, x1, y0, y1 = request.view.line

    def locate(shares: np.ndarray) -> Cells:
        assert picture.locate
        request.job.check()
        return picture.locate(x0 + shares * (x1 - x0), y0 + shares * (y1 - y0))

    shares, found = samples_of_each_cell(locate)
    x, y = x0 + shares * (x1 - x0), y0 + shares * (y1 - y0)
    inside = np.flatnonzero(np.min(list(found.values()), axis=0) >= 0)
    array, values = request.values(), np.full(len(shares), np.nan)
    # Short stretches, so that a diagonal reads a narrow band of chunks and not their whole rectangle.
    for stretch in np.array_split(inside, math.ceil(len(inside) / 100)) if len(inside) else ():
        request.job.check()
        picks, positions = zip(
            *(np.unique(cells[stretch], return_inverse=True) for cells in found.values()), strict=True
        )
        block = floats(array, request.key(dict(zip(found, picks, strict=True))), request.job)
        values[stretch] = block[
            tuple(dict(zip(found, positions, strict=True)).get(axis, 0) for axis in range(block.ndim))
        ]

    up, across = (request.scene.axes[axis] for axis in (request.shown[0], request.shown[-1]))
    if projection := picture.projection:
        lon, lat = (np.radians(each) for each in projection.inverse(x, y))
        steps = np.hypot(
            np.diff(lat), ((np.diff(lon) + np.pi) % (2 * np.pi) - np.pi) * np.cos((lat[1:] + lat[:-1]) / 2)
        )
        distance, units = np.append(0, np.nancumsum(steps)) * (EARTH_RADIUS_M / 1000), "km"
    elif request.can.lay_flat and (mesh := request.scene.flat_mesh):
        distance, units = np.hypot(x - x0, y - y0), units_of(mesh.x.info)
    elif up.placed == across.placed and (not up.placed or (up.units == across.units and not up.time)):
        distance, units = np.hypot(x - x0, y - y0), up.units if up.placed else "cells"
    else:
        distance, units = 100 * shares, "%"
    length = float(distance[-1]) or 1.0
    along = Ruler(
        f"along the line ({units})" if units else "along the line", 0, length, ticks.linear(0, length, size[0] / 90)
    )
    curves = [Curve(request.label, distance, values)]
    small = _small_chart(request, [curves[0].thinned(size[0])], along, size)
    return Probe("Profile, from the dot", small, curves=curves, cells=found, points=(x, y), distance_units=units)


def _box(request: Request, picture: Picture, size: tuple[float, float], draft: Callable[[Probe], None] | None) -> Probe:
    view, scene, along, how = request.view, request.scene, request.along, request.view.statistic
    noun = "range" if request.can.select_range else "box"
    names = ("mean", "std", "min", "max", "sum", "count")
    found, weighted = _over_box(request, picture, names, {})
    if not found:
        raise ExplorerError(f"No cell has its centre in the {noun}.")
    facts = [
        (name, f"{found.values[name].item():.7g}" if name != "count" else f"{found.values[name].item():,.0f}")
        for name in names
    ]
    if found.damage:
        facts.append(("left out", str(found.damage[0])))
    result = Probe(noun.capitalize() + (", weighted by area" if weighted else ""), None, facts)
    word = REDUCTION_WORDS.get(how, how)
    result.subject = f"{'area-weighted ' if weighted and how == 'mean' else ''}{word} in the {noun}"
    if view.along is None and (image := box_image(request, picture)):
        result.title += f", and its {word} over {' and '.join(scene.axes[axis].name for axis in image.shown)}"
        result.image = replace(image, size=size)

        def with_picture(drawn: Drawn) -> Probe:
            assert isinstance(drawn, Picture)
            return replace(result, picture=replace(drawn, backdrop=(), strokes=[*drawn.backdrop, *drawn.strokes]))

        preview = (lambda drawn: draft(with_picture(drawn))) if draft else None
        return with_picture(kind_of(image.view).draw(replace(result.image, preview=preview)))
    if along is None or along in request.shown:
        return result
    axis = scene.axes[along]
    if picture.projection and scene.places and along in scene.places.other_axes and scene.moves:
        # The box stays where it is on Earth, so it holds other cells at each step.
        indices = ((*view.index[:along], at, *view.index[along + 1 :]) for at in range(axis.length))
        steps = (replace(request, view=replace(view, index=index)) for index in indices)
        parts = [_over_box(step, picture, (how,), {along: range(at, at + 1)})[0] for at, step in enumerate(steps)]
    else:
        parts = [_over_box(request, picture, (how,), {along: range(axis.length)})[0]]
    values = np.concatenate([part.values[how].ravel() if part else [np.nan] for part in parts])
    result.curves = [Curve(word, axis.centres(np.arange(axis.length)), values)]
    result.along = along
    result.title += f", and its {word} along {axis.name}"
    result.picture = _small_chart(
        request, [result.curves[0].thinned(size[0])], ruler_of(axis, *axis.extent, size[0] / 110), size
    )
    result.picture.notes += [str(part.damage[0]) for part in parts if part and part.damage][:1]
    return result


def _over_box(
    request: Request, picture: Picture, names: tuple[str, ...], along: dict[int, Pick]
) -> tuple[Reduced | None, bool]:
    """The reduction of the box at each of the cells `along`, or None if it is empty; and whether it is weighted."""
    region = in_box(request, picture)
    picks = region.picks
    if not region.count:
        return None, False
    if region.runs is not None and math.prod(map(len, picks.values())) > _MOST_MASK_CELLS:
        raise ExplorerError("The box is too large for a map; draw it on the image instead.")
    view = request.view
    here = {axis: range(at, at + 1) for axis, at in enumerate(view.index)}
    weights = request.area_weights(tuple(picks), here | picks | along)
    masks = [] if region.runs is None else [spread(region.mask(), list(picks), len(view.index))]
    for axis in along:
        request = unreduced(request, axis)
    array = request.values((*picks, *along))
    selection = array.select(request.key(picks | along))
    return reduce_over(array, selection, tuple(picks), [*weights, *masks], names, request.job), bool(weights)
