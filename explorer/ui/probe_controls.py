"""The controls of the series, the profile or the box below the picture, and a box that is typed."""

from typing import Any

import numpy as np

from explorer.decode.times import time_text
from explorer.errors import ExplorerError
from explorer.ui.controls import button, choice
from explorer.ui.messages import Control
from explorer.views import typed
from explorer.views.box_image import image_view
from explorer.views.picture import Picture
from explorer.views.request import REDUCTION_WORDS, Request
from explorer.views.view import BOX_STATISTICS, Rectangle, View

BOX_SIDES = ("box_x", "box_y")


def probe_controls(request: Request, view: View) -> list[Control]:
    if view.line:
        return _in_depth(request, view)
    names = [axis.name for axis in request.scene.axes]
    axes = [axis for axis in request.series_axes if not (view.box and axis in request.shown)]
    options: list[tuple[str, Any]] = [(names[axis], axis) for axis in axes]
    if image := view.box and image_view(request):
        options.insert(0, (" and ".join(names[axis] for axis in (image.y, image.x) if axis is not None), None))
    controls: list[Control] = []
    if view.box and options:
        words = [(REDUCTION_WORDS.get(name, name), name) for name in BOX_STATISTICS]
        controls.append(choice("Draw its", view.statistic, words, "statistic"))
    if len(options) > 1:
        controls.append(choice("Along", view.along if image else request.along, options, "along"))
    return controls + _in_depth(request, view)


def _in_depth(request: Request, view: View) -> list[Control]:
    """Buttons that take the line or the pins of a map down through its levels."""
    scene, several = request.scene, len(view.cells) > 1
    if not (request.can.project and scene.has_levels) or view.box:
        return []
    buttons: list[Control] = []
    if scene.takes_route and (view.line or several):
        buttons.append(button(f"Section {'along the line' if view.line else 'through the pins'}", {"kind": "section"}))
    if not (view.line or scene.profiles):
        buttons.append(button("Profiles at the pins" if several else "Profile at the pin", {"kind": "profile"}))
    return buttons


def box_controls(request: Request, picture: Picture, view: View) -> list[Control]:
    """The ends of each side, for those who type. A map has them only where its axes are degrees."""
    if not (request.can.probe or (request.can.select_range and request.free_axes)):
        return []
    controls: list[Control] = []
    for side, ruler in enumerate((picture.x, picture.y)):
        if picture.free != ("height", "width")[side] and (not picture.projection or picture.projection.flat):
            ends, axis = np.array(view.box[2 * side : 2 * side + 2] if view.box else []), ruler.axis
            if axis and axis.time:
                texts = [time_text(each).replace("T", " ") for each in axis.time.decode(ends)]
            else:
                texts = [f"{each * (axis.shown_per_position if axis else 1):.7g}" for each in ends]
            label = f"Box in {axis.name if axis else ruler.label}"
            controls.append({"type": "pair", "label": label, "field": BOX_SIDES[side], "values": texts or ["", ""]})
    return controls


def typed_box(picture: Picture, box: Rectangle | None, field: str, texts: list[str]) -> list[float]:
    """An end that was never given is that of the picture."""
    side = BOX_SIDES.index(field)
    ruler, in_view = (picture.x, picture.y)[side], [sorted((each.start, each.end)) for each in (picture.x, picture.y)]
    axis, ends = ruler.axis, list(in_view[side])
    role = axis.role if axis else ("lon", "lat")[side] if picture.projection else None
    for end, text in enumerate(texts[:2]):
        if text.strip() and axis and axis.time:
            ends[end] = float(np.sort(axis.bounds(np.array([typed.cell(axis, text)])), axis=None)[end])
        elif text.strip():
            units, scale = (axis.units, axis.shown_per_position) if axis else ("°" if role else "", 1)
            ends[end] = typed.number(text, units, role) / scale
            if role == "lon" and (not axis or axis.in_degrees) and not in_view[0][0] <= ends[end] <= in_view[0][1]:
                ends[end] += 360 * round((np.mean(in_view[side]) - ends[end]) / 360)
    if not ends[0] < ends[1]:
        raise ExplorerError("the box's first end must come before its second")
    area = list(box or (*in_view[0], *in_view[1]))
    area[2 * side : 2 * side + 2] = ends
    return area
