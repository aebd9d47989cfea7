"""What a profile or a section runs along, as choices for the toolbar."""

from typing import Any

from explorer.views.courses import spacings
from explorer.views.request import Request
from explorer.views.routes import route_across
from explorer.views.view import View

Options = list[tuple[str, dict[str, Any]]]
"""Each is a text, and the change of view that choosing it makes."""


def kind_choices(request: Request, view: View) -> list[tuple[str, int, Options]]:
    """A label, the number of the option that is chosen, and the options."""
    scene, found = request.scene, []
    if scene.level_axis is None:
        return []
    axes = [axis for axis in scene.long_axes if axis not in (scene.level_axis, *view.reduce) and not scene.profiles]
    if request.can.stack_profiles:
        options: Options = [("one", {"y": None} | ({"cells": None} if request.gathered_axes else {}))]
        options += [(f"each {scene.axes[axis].name}", {"y": axis}) for axis in axes]
        chosen = 0 if view.y is None else 1 + axes.index(view.y)
        if view.cells[1:] and axes:
            options[0] = "one", {"y": None, "cells": None}
            options.append(("at the pins", {"y": None}))
            chosen = len(options) - 1 if request.gathered_axes else chosen
        found.append(("Profiles", chosen, options))
    if request.can.cut_columns:
        options = [(scene.axes[axis].name, {"x": axis, "route": None, "spacing": None}) for axis in axes]
        if route := view.route or route_across(scene, view):
            options.append(("a route", {"route": [list(place) for place in route]}))
        found.append(
            ("Along", len(options) - 1 if view.route else axes.index(view.x) if view.x in axes else 0, options)
        )
        ways = spacings(request)
        own = None if view.x is None else scene.axes[view.x]
        names = {"dimension": "profile" if not own else "time" if own.time else own.name}
        options = [(names.get(way, way), {"spacing": way}) for way in ways]
        found.append(("By", ways.index(view.spacing) if view.spacing in ways else 0, options))
    return [each for each in found if len(each[2]) > 1]
