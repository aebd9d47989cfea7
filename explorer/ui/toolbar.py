"""The title, the toolbar and the sliders that a frame gets."""

import ast
from typing import Any

from explorer.api.formulas import parse
from explorer.api.lazy import call_text, name_in_formula
from explorer.formats.table import FORMATS
from explorer.ui import quantity_controls
from explorer.ui.controls import button, choice, formula_button, named, switch
from explorer.ui.drawing import Response
from explorer.ui.messages import (
    Button,
    Control,
    DragMode,
    Group,
    Slider,
    Tools,
)
from explorer.ui.neighbours import Neighbours
from explorer.views.colours import COLOUR_MAPS, has_categories
from explorer.views.courses import spacings
from explorer.views.figure import FIGURE_FORMATS
from explorer.views.kinds import kind_of
from explorer.views.picture import Picture
from explorer.views.projection import projections_for
from explorer.views.reading_code import local_target
from explorer.views.request import Request
from explorer.views.routes import route_across
from explorer.views.sweeps import SweepSlider
from explorer.views.tracks import track_axis
from explorer.views.unit_text import typeset, with_typeset_units
from explorer.views.view import SCALES, View


def tools(response: Response, view: View, neighbours: Neighbours, following: bool, more: list[Group]) -> Tools:
    """All that stays the same from step to step. `more` is what the More menu holds."""
    frame = response.frame
    assert frame
    request, scene = frame.request, frame.request.scene
    picture = frame.drawn if isinstance(frame.drawn, Picture) else None
    drag: list[DragMode] = []
    figures = []
    if picture:
        drag = ["pan", "zoom", "line", "box"] if request.can.probe else ["pan", "zoom"]
        if request.can.select_range and request.free_axes:
            drag.append("box")
        figures = [name for name in FIGURE_FORMATS if name != "gif" or request.free_axes]
    may_grow = scene.array.snapshot.growing or any(dim.unlimited for dim in scene.array.dims)
    about = (
        "" if response.formula else view.path,
        with_typeset_units(request.label) if request.shows_derived else typeset(scene.units),
    )
    return {
        "title": view.title or scene.title,
        "about": " · ".join(filter(None, about)),
        "main": [*_main_controls(request, picture, view, response.kinds, neighbours), *_feature_buttons(response)],
        "more": more,
        "computes": scene.plottable and bool(scene.shape),
        "sliders": _sliders(request, response.sweeps),
        "drag": drag,
        "figures": figures,
        "formats": [each.name for each in FORMATS if request.can.project or not each.only_maps],
        "local": bool(local_target(scene.array.snapshot.source)),
        "follow": following if may_grow else None,
    }


def _sliders(request: Request, sweeps: SweepSlider | None) -> list[Slider]:
    """That over sweeps counts as one more axis."""
    axes = request.scene.axes
    found = [Slider(axis=axis, name=axes[axis].name, length=axes[axis].length) for axis in request.slider_axes]
    if sweeps:
        found.append(Slider(axis=len(axes), name=sweeps.name, length=len(sweeps.angles), over_sweeps=True))
    return found


def _main_controls(
    request: Request, picture: Picture | None, view: View, kinds: list[str], neighbours: Neighbours
) -> list[Control]:
    scene, can = request.scene, request.can
    controls: list[Control] = []
    if len(kinds) > 1 and can.slice:
        controls.append(choice("View", view.kind, [(name.capitalize(), name) for name in kinds], "kind", "buttons"))
    if can.choose_axes and len(scene.shape) > 1:
        for name, label in zip(("x", "y"), kind_of(request.view).axis_labels, strict=True):
            if getattr(view, name) is not None:
                controls.append(_axis_choice(label, name, view, [axis.name for axis in scene.axes]))
    controls += _column_choices(request, view)
    if picture and picture.y.is_pressure:
        controls.append(switch("Log pressure", "log_pressure", view.log_pressure))
    if can.cross_hair:
        controls.append(switch("Maximum", "maximum", view.maximum, "The maximum along each axis, in place of a plane"))
    if can.pair_values:
        controls += quantity_controls.scatter_controls(request, neighbours.variables, neighbours.columns)
    if can.mix_channels:
        controls += quantity_controls.channel_controls(request, neighbours.variables)
    if scene.parts and can.slice and not can.pair_values:
        controls.append(choice("Show" if can.plot else "Statistics of", view.part, named(scene.parts), "part"))
    if can.project and scene.geometry:
        projection = picture.projection.name if picture and picture.projection else None
        controls.append(_bare_choice("Projection", "projection", projection, named(projections_for(scene.geometry))))
    if can.map_colours:
        options = named(COLOUR_MAPS)
        if scene.flags or scene.hints.palette:
            options.insert(0, ("categories", None))
        cmap = picture.cmap if picture else view.cmap
        controls.append(_bare_choice("Colour map", "cmap", None if has_categories(request) else cmap, options))
    if can.scale_values:
        scale = (picture.scale if picture else None) or view.scale or "linear"
        controls.append(_bare_choice("Scale", "scale", scale, named(SCALES)))
    if scene.array.info.coding is None:
        controls.append(switch("Raw", "raw", view.raw, "Stored values, without masking, unpacking or dates"))
    if view.reduce:
        controls.append(button("Undo the reduction", {"reduce": None, "reduction": None}))
    return controls


def _axis_choice(label: str, name: str, view: View, names: list[str]) -> Control:
    """Choosing the other axis's dimension swaps the two."""
    other = "y" if name == "x" else "x"
    options = [
        (text, {name: axis} | ({other: getattr(view, name)} if axis == getattr(view, other) else {}))
        for axis, text in enumerate(names)
    ]
    return choice(label, None, options) | {"chosen": getattr(view, name)}


def _bare_choice(label: str, name: str, current: str | None, options: list[tuple[str, Any]]) -> Control:
    """A choice whose options speak for themselves, so that the toolbar need not show its label."""
    return choice(label, current, options, name) | {"bare": True}


def _column_choices(request: Request, view: View) -> list[Control]:
    """What a profile or a section runs along."""
    scene, found = request.scene, []
    if scene.level_axis is None:
        return []
    axes = [axis for axis in scene.long_axes if axis not in (scene.level_axis, *view.reduce) and not scene.profiles]
    if request.can.stack_profiles:
        options: list[tuple[str, Any]] = [("one", {"y": None} | ({"cells": None} if request.gathered_axes else {}))]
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
    return [choice(label, None, options) | {"chosen": at} for label, at, options in found if len(options) > 1]


def operand_text(response: Response) -> str:
    """What is on screen, as a formula that a method can follow."""
    assert response.frame
    text = response.formula or name_in_formula(response.frame.request.scene.array.path)
    return f"({text})" if isinstance(parse(text), ast.BinOp | ast.UnaryOp | ast.Compare) else text


def _feature_buttons(response: Response) -> list[Button]:
    """They lead to one profile, station or track at a time, with a slider, and back to all of them."""
    assert response.frame
    request, scene = response.frame.request, response.frame.request.scene
    if request.is_derived or request.view.raw or not scene.hints.feature_type:
        return []
    call = parse(response.formula) if response.formula else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "by_feature":
        return [formula_button("All together", ast.unparse(call.func.value))]
    names = [each.name for each in scene.features if len(scene.long_axes) == 1 and each.count > 1]
    places, track = scene.places, track_axis(scene)
    if places and len(places.axes) == 2 and track is not None and track not in places.horizontal:
        names += [scene.array.dims[axis].name for axis in places.horizontal]
    return [
        formula_button(f"One {name} at a time", f"{operand_text(response)}.{call_text('by_feature', name)}")
        for name in names
    ]
