"""Whatever has longitudes and latitudes, on a map with coastlines."""

import dataclasses
import functools
import math
from collections.abc import Callable

from explorer.views.capabilities import Capabilities
from explorer.views.graticule import apart, at_ticks, graticule
from explorer.views.kinds import Kind
from explorer.views.outlines import outlines
from explorer.views.painting import paint
from explorer.views.picture import Picture, Stroke
from explorer.views.placement import Placement, on_earth
from explorer.views.projection import WHOLE_EARTH, Projection
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.tracks import track_axis, with_tracks
from explorer.views.view import View


def rank(scene: Scene) -> int:
    geometry = scene.geometry
    if geometry is None:
        return 0
    if scene.hints.feature_type == "trajectory" and track_axis(scene) is not None:
        return 80
    others = [axis for axis in scene.long_axes if axis not in geometry.axes]
    # A handful of places with long records is about time, and profiles along a track are about height.
    few = math.prod(geometry.lengths) < (20 if geometry.scattered else 5) and bool(others)
    profiles = geometry.scattered and any(scene.axes[axis].role != "t" for axis in others)
    return 5 if few or profiles else 80


def axes(scene: Scene) -> tuple[int | None, int]:
    assert scene.geometry
    *up, across = scene.geometry.axes
    return up[-1] if up else None, across


def draw(request: Request, colour_in: Callable[[Request, Placement, tuple[Stroke, ...]], Picture] = paint) -> Picture:
    view, placement = request.view, on_earth(request)
    projection, area, lines = placement.projection, placement.extent, None
    assert projection
    if has_graticule(view, projection):
        lines = (
            at_ticks(placement.x, placement.y)
            if projection.flat
            else graticule(projection, area, placement.size(request))
        )
    backdrop = _joined(lines.strokes if lines else (), outlines(projection, area, view.coastlines, view.borders))
    picture = colour_in(request, placement, with_tracks(request, placement, backdrop))
    is_trimmed = not view.zoom and projection.name not in WHOLE_EARTH
    if is_trimmed and request.geometry and request.geometry.has_strays:
        picture.notes.append("A few positions lie far from all the others. The Robinson projection takes them in.")
    # A first view is left without labels, which would only crowd it.
    if lines and (view.graticule or view.projection):
        picture.x = dataclasses.replace(picture.x, ticks=lines.x_ticks)
        picture.y = dataclasses.replace(picture.y, ticks=lines.y_ticks)
        picture.labels += apart(lines.labels, area, placement.size(request), picture.labels)
    return picture


def has_graticule(view: View, projection: Projection) -> bool:
    return not projection.flat if view.graticule is None else view.graticule


@functools.lru_cache(maxsize=32)
def _joined(first: tuple[Stroke, ...], second: tuple[Stroke, ...]) -> tuple[Stroke, ...]:
    """The same lines give the same tuple, which is then not sent again."""
    return first + second


_CAN = Capabilities(
    derive=True,
    plot=True,
    project=True,
    scale_values=True,
    map_colours=True,
    probe=True,
    add_contours=True,
    add_layers=True,
)
KIND = Kind("map", rank, axes, draw, _CAN, order=1)
