"""A closer look at part of a picture: the series at pinned cells, a profile along a line, or a box."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.compute.reduction import Reduced, reduce_over
from explorer.conventions.alignment import floats, spread
from explorer.decode.selection import Pick
from explorer.errors import ExplorerError
from explorer.views import ticks
from explorer.views.curves import Curve, chart
from explorer.views.picture import SERIES_COLOURS, Dots, Picture, Ruler, Stroke
from explorer.views.placement import covering
from explorer.views.readout import place_text
from explorer.views.request import Request, damage_notes
from explorer.views.rulers import ruler_of, span_of

_PROFILE_SAMPLES = 1000
_EARTH_RADIUS_KM = 6371.0
_MOST_MASK_CELLS = 2**24


@dataclass(eq=False)
class Probe:
    title: str
    picture: Picture | None
    facts: list[tuple[str, str]] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)


def mark_probes(request: Request, picture: Picture) -> None:
    """Draws the pins, the line and the box on the picture that they belong to."""
    view = request.view
    if not request.can.probe:
        return
    for number, cell in enumerate(view.cells):
        x, y = _position(request, picture, cell)
        picture.dots += [Dots(x, y, "#ffffff", 12), Dots(x, y, SERIES_COLOURS[number % len(SERIES_COLOURS)], 8)]
    paths = [(view.line[:2], view.line[2:])] if view.line else []
    if view.box:
        x0, x1, y0, y1 = view.box
        paths.append(((x0, x1, x1, x0, x0), (y0, y0, y1, y1, y0)))  # type: ignore[arg-type]
    for xs, ys in paths:
        picture.strokes += [
            Stroke(np.array(xs), np.array(ys), *style) for style in (("#ffffff", 3.5), ("#111111", 1.5))
        ]
    if view.line:
        picture.dots.append(Dots(np.array(view.line[:1]), np.array(view.line[2:3]), "#111111", 7))


def probe(request: Request, picture: Picture, size: tuple[float, float]) -> Probe | None:
    view = request.view
    if not request.can.probe:
        return None
    if view.line:
        return _profile(request, picture, size)
    if view.box:
        return _box(request, picture, size)
    return _series(request, size) if view.cells and view.along is not None else None


def _position(request: Request, picture: Picture, cell: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    geometry, projection = request.geometry, picture.projection
    if geometry and projection:
        x, y = projection.forward(*geometry.centres(tuple(np.array([cell[axis]]) for axis in geometry.axes)))
        return x.ravel(), y.ravel()
    y, x = (request.scene.axes[axis].centres(np.array([cell[axis]])) for axis in request.shown)
    return x, y


def _series(request: Request, size: tuple[float, float]) -> Probe:
    view, number = request.view, request.view.along
    assert number is not None
    axis = request.scene.axes[number]
    span, curves, notes = span_of(axis, *axis.extent, size[0], every_cell=True), [], []
    array = request.values((number,), reduce=number not in view.reduce)
    for cell in view.cells:
        picks = {shown: range(cell[shown], cell[shown] + 1) for shown in request.shown} | {number: span.cells}
        binned = request.bins(array, array.select(request.key(picks)), {number: span.factor}, ("min", "max"))
        curves.append(Curve.of_bins(place_text(request, cell, number), axis, span, binned))
        notes += damage_notes(binned)
    picture = _small_chart(request, curves, ruler_of(axis, *axis.extent, size[0] / 110), size)
    picture.notes += list(dict.fromkeys(notes))
    picture.legend = [(SERIES_COLOURS[n % len(SERIES_COLOURS)], curve.label) for n, curve in enumerate(curves)]
    return Probe(f"Series along {axis.name}", picture, curves=curves)


def _small_chart(request: Request, curves: list[Curve], along: Ruler, size: tuple[float, float]) -> Picture:
    return chart(curves, along, request.units, size, scale_name=request.view.scale or "linear")


def _profile(request: Request, picture: Picture, size: tuple[float, float]) -> Probe:
    assert request.view.line and picture.locate
    x0, x1, y0, y1 = request.view.line
    x, y = np.linspace(x0, x1, _PROFILE_SAMPLES), np.linspace(y0, y1, _PROFILE_SAMPLES)
    found = picture.locate(x, y)
    inside = np.flatnonzero(np.min(list(found.values()), axis=0) >= 0)
    array, values = request.values(), np.full(_PROFILE_SAMPLES, np.nan)
    # Short stretches, so that a diagonal reads a narrow band of chunks and not their whole rectangle.
    for stretch in np.array_split(inside, math.ceil(len(inside) / 50)) if len(inside) else ():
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
        distance, units = np.append(0, np.nancumsum(steps)) * _EARTH_RADIUS_KM, "km"
    elif up.placed == across.placed and (not up.placed or (up.units == across.units and not up.time)):
        distance, units = np.hypot(x - x0, y - y0), up.units if up.placed else "cells"
    else:
        distance, units = np.linspace(0, 100, _PROFILE_SAMPLES), "%"
    length = float(distance[-1]) or 1.0
    along = Ruler(
        f"along the line ({units})" if units else "along the line", 0, length, ticks.linear(0, length, size[0] / 90)
    )
    curves = [Curve(request.label, distance, values)]
    return Probe("Profile, from the dot", _small_chart(request, curves, along, size), curves=curves)


def _box(request: Request, picture: Picture, size: tuple[float, float]) -> Probe:
    view, scene = request.view, request.scene
    names = ("mean", "std", "min", "max", "sum", "count")
    found, weighted = _over_box(request, picture, names, {})
    if not found:
        raise ExplorerError("No cell has its centre in the box.")
    facts = [
        (name, f"{found.values[name].item():.7g}" if name != "count" else f"{found.values[name].item():,.0f}")
        for name in names
    ]
    if found.damage:
        facts.append(("left out", found.damage))
    result = Probe("Box, weighted by area" if weighted else "Box", None, facts)
    if view.along is None or view.along in request.shown:
        return result
    axis = scene.axes[view.along]
    if picture.projection and scene.places and view.along in scene.places.other_axes and scene.moves:
        # The box stays where it is on Earth, so it holds other cells at each step.
        indices = ((*view.index[: view.along], at, *view.index[view.along + 1 :]) for at in range(axis.length))
        steps = (replace(request, view=replace(view, index=index)) for index in indices)
        parts = [
            _over_box(step, picture, ("mean",), {view.along: range(at, at + 1)})[0] for at, step in enumerate(steps)
        ]
    else:
        parts = [_over_box(request, picture, ("mean",), {view.along: range(axis.length)})[0]]
    means = np.concatenate([part.values["mean"].ravel() if part else [np.nan] for part in parts])
    result.curves = [Curve("mean", axis.centres(np.arange(axis.length)), means)]
    result.title += f", and its mean along {axis.name}"
    result.picture = _small_chart(
        request, [result.curves[0].thinned(size[0])], ruler_of(axis, *axis.extent, size[0] / 110), size
    )
    result.picture.notes += [part.damage for part in parts if part and part.damage][:1]
    return result


def _over_box(
    request: Request, picture: Picture, names: tuple[str, ...], along: dict[int, Pick]
) -> tuple[Reduced | None, bool]:
    """The reduction of the box at each of the cells `along`, or None if it is empty; and whether it is weighted."""
    picks, mask = _cells_in_box(request, picture)
    if not all(len(pick) for pick in picks.values()):
        return None, False
    view = request.view
    here = {axis: range(at, at + 1) for axis, at in enumerate(view.index)}
    weights = request.area_weights(tuple(picks), here | picks | along)
    masks = [] if mask is None else [spread(mask, list(picks), len(view.index))]
    array = request.values((*picks, *along), reduce=not along.keys() & set(view.reduce))
    selection = array.select(request.key(picks | along))
    return reduce_over(array, selection, tuple(picks), [*weights, *masks], names, request.job), bool(weights)


def _cells_in_box(request: Request, picture: Picture) -> tuple[dict[int, Pick], np.ndarray | None]:
    """The cells whose centres are in the box: a rectangle of the grid and, if they do not fill it, a mask."""
    scene, box, projection = request.scene, request.view.box, picture.projection
    assert box
    if not (projection and (geometry := request.geometry)):
        picks: dict[int, Pick] = {}
        for number, (low, high) in zip(request.shown, (box[2:], box[:2]), strict=True):
            axis = scene.axes[number]
            cells = span_of(axis, low, high, math.inf).cells
            ends = axis.centres(np.array([cells[0], cells[-1]]))
            outside = (ends < low) | (ends > high)
            picks[number] = cells[int(outside[0]) : len(cells) - int(outside[1])]
        return picks, None

    near = [np.arange(length) for length in geometry.lengths]
    if len(near) == 2:
        found = geometry.locate(
            *projection.inverse(np.linspace(*box[:2], 200)[None, :], np.linspace(*box[2:], 200)[:, None])
        )
        for position, (under, length) in enumerate(zip(found, geometry.lengths, strict=True)):
            reach, hit = max(2, length // 100), np.unique(under[under >= 0])
            near[position] = np.array(
                covering(np.concatenate([hit - reach, hit + reach]).clip(0, length - 1), 1, length)[0]
            )
    if math.prod(map(len, near)) > _MOST_MASK_CELLS:
        raise ExplorerError("The box is too large for a map; draw it on the image instead.")
    x, y = projection.forward(*geometry.centres(tuple(near)))
    mask = (x >= box[0]) & (x <= box[1]) & (y >= box[2]) & (y <= box[3])
    used = [mask.any(axis=tuple(set(range(mask.ndim)) - {position})) for position in range(mask.ndim)]
    mask = mask[np.ix_(*used)]
    return dict(
        zip(geometry.axes, (cells[kept] for cells, kept in zip(near, used, strict=True)), strict=True)
    ), None if mask.all() else mask
