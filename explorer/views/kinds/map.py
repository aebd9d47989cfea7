"""Whatever has longitudes and latitudes, on a map with coastlines."""

import math

from explorer.views.capabilities import Capabilities
from explorer.views.kinds import Kind
from explorer.views.outlines import outlines
from explorer.views.painting import paint
from explorer.views.picture import Picture
from explorer.views.placement import on_earth
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.tracks import track_axis, with_tracks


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


def draw(request: Request) -> Picture:
    placement = on_earth(request)
    assert placement.projection
    backdrop = outlines(placement.projection, placement.extent, request.view.coastlines)
    picture = paint(request, placement, with_tracks(request, placement, backdrop))
    is_trimmed = not request.view.zoom and placement.projection.name != "robinson"
    if is_trimmed and request.geometry and request.geometry.has_strays:
        picture.notes.append("A few positions lie far from all the others. The Robinson projection takes them in.")
    return picture


_CAN = Capabilities(
    derive=True, plot=True, project=True, scale_values=True, map_colours=True, probe=True, add_layers=True
)
KIND = Kind("map", rank, axes, draw, _CAN, order=1)
