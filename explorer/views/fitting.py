"""Makes any view one that its variable can show, and notes what had to change."""

import dataclasses
from typing import Any

from explorer.views.anchors import resolved
from explorer.views.colours import COLOUR_MAPS
from explorer.views.comparing import grid_match
from explorer.views.kinds import Kind, kinds
from explorer.views.projection import projections_for
from explorer.views.routes import route_across, takes_route
from explorer.views.scene import Scene
from explorer.views.view import COLOUR_FIELDS, View, fields_where


def suitable_kinds(scene: Scene) -> dict[str, int]:
    return {name: rank for name, kind in kinds().items() if (rank := kind.rank(scene))}


def offered_kinds(scene: Scene, current: str | None) -> list[str]:
    """Among them are the other ways to show what the current one's own fields ask for."""
    fields = {*kinds()[current].asked_by} if current in kinds() else set()
    suitable = (kinds()[name] for name in suitable_kinds(scene))
    return [
        each.name for each in suitable if each.name == current or fields & {*each.asked_by} or each.is_offered(scene)
    ]


def fit(view: View, scene: Scene, other: Scene | None = None) -> tuple[View, list[str]]:
    notes, shape, ranks = [], scene.shape, suitable_kinds(scene)
    changes: dict[str, Any] = {}
    name = view.kind if view.kind in ranks else max(ranks, key=lambda each: ranks[each])
    if view.kind not in (None, name):
        notes.append(f"{scene.array.info.name} cannot be shown as a {view.kind}, so this is its {name}.")
        changes["zoom"] = None
    kind = kinds()[name or ""]
    y, x = _axes(view, scene, kind, notes)
    shown = {y, x, *(scene.geometry.axes if kind.can.project and scene.geometry else ())}

    if view.route and not takes_route(scene, view):
        changes["route"] = ()
        if kind.can.cut_columns:
            notes.append(f"{scene.array.info.name} has no levels on a map for a route to cross.")
    elif (
        kind.can.cut_columns and not view.route and view.x is None and scene.geometry and len(scene.geometry.axes) != 2
    ):
        changes["route"] = route_across(scene, view)  # The numbers of a mesh's cells lead nowhere.
    middles = {axis: shape[axis] // 2 for axis in scene.volume_axes} if kind.can.cross_hair else {}
    first = [middles.get(axis, at) for axis, at in enumerate(_first_index(scene))]
    asked = (*view.index, *first[len(view.index) :])
    index = tuple(min(max(0, at), max(0, length - 1)) for at, length in zip(asked, shape, strict=False))
    if view.index and index != view.index and not view.at:
        notes.append(f"The position {list(view.index)} does not fit the shape {list(shape)}, so this is the nearest.")
    if view.cmap and view.cmap not in COLOUR_MAPS:
        notes.append(f"There is no colour map {view.cmap!r}.")
        changes["cmap"] = None
    if view.projection and scene.geometry and view.projection not in projections_for(scene.geometry):
        notes.append(f"{scene.array.info.name} has no projection of its own, so this is the usual one.")
        changes |= {"projection": None, "zoom": None}
    if view.part and view.part not in scene.parts:
        notes.append(f"{scene.array.info.name} has no part {view.part!r}.")
    numeric = scene.plottable and kind.can.derive
    reduce = tuple(sorted({axis for axis in view.reduce if 0 <= axis < len(shape) and axis not in shown and numeric}))
    if dropped := [scene.axes[axis].name for axis in view.reduce if axis in shown]:
        notes.append(f"{' and '.join(dropped)} cannot be both on screen and reduced over, so it is not reduced.")
    if view.difference and other and (reason := grid_match(scene, other).reason):
        notes.append(f"There is no difference to show: {reason}.")
    elif view.difference and other and other.units != scene.units:
        notes.append(f"The units differ, {scene.units or 'none'} and {other.units or 'none'}, and are not converted.")
    subtracts = bool(view.difference and other and numeric and not grid_match(scene, other).reason)
    changes |= {
        "kind": name,
        "x": x,
        "y": y,
        "index": index,
        "part": view.part if view.part in scene.parts else _usual_part(scene),
        "reduce": reduce,
        "difference": subtracts,
        "other": view.other if subtracts else None,
        "cells": tuple(
            c for c in view.cells if len(c) == len(shape) and all(0 <= i < n for i, n in zip(c, shape, strict=True))
        ),
        "along": view.along if view.along in scene.long_axes else None,
    }
    view = resolved(dataclasses.replace(view, **changes), scene, notes)
    return _in_own_longitudes(view, scene) if kind.can.plot and not kind.can.project else view, notes


def _in_own_longitudes(view: View, scene: Scene) -> View:
    """An axis that is stored from 0° to 360° shows 120°W, so a zoom may give -120 for it."""
    for start, number in ((0, view.x), (2, view.y)):
        if view.zoom and number is not None and (axis := scene.axes[number]).role == "lon" and axis.in_degrees:
            zoom, (west, east) = list(view.zoom), axis.extent
            low, high = zoom[start : start + 2]
            shift = 360 * round(((west + east) - (low + high)) / 720)
            if axis.placed and (high <= west or low >= east) and high + shift > west and low + shift < east:
                zoom[start : start + 2] = low + shift, high + shift
                view = dataclasses.replace(view, zoom=tuple(zoom))  # type: ignore[arg-type]
    return view


def _first_index(scene: Scene) -> tuple[int, ...]:
    return tuple(length - 1 if axis == scene.hints.surface_last else 0 for axis, length in enumerate(scene.shape))


def _usual_part(scene: Scene) -> str | None:
    measured = (name for name in scene.parts if name.lower() not in ("index", "id", "time", "timestamp"))
    return next(measured, next(iter(scene.parts), None))


def _axes(view: View, scene: Scene, kind: Kind, notes: list[str]) -> tuple[int | None, int | None]:
    if kind.fit_axes:
        return kind.fit_axes(scene, view)
    usual = kind.axes(scene)
    if not kind.can.choose_axes:
        return usual
    usual = _suited_axes(view, scene, usual)
    every = range(len(scene.shape))
    if any(axis is not None and axis not in every for axis in (view.y, view.x)):
        notes.append(f"{scene.array.info.name} has only {len(every)} dimensions, so these are its usual axes.")
    y, x = (
        None if default is None else axis if axis in every else default
        for axis, default in zip((view.y, view.x), usual, strict=True)
    )
    if y is not None and y == x:
        spare = next(axis for axis in (*usual, *every) if axis is not None and axis != x)
        return (y, spare) if view.x is None else (spare, x)
    return y, x


def _suited_axes(view: View, scene: Scene, usual: tuple[int | None, int | None]) -> tuple[int | None, int | None]:
    """The usual axes, but for a curve that follows the pins' series, and for axes that are reduced over."""
    y, x = usual
    if y is None and view.cells and view.along in scene.long_axes:
        x = view.along
    spare = [axis for axis in scene.long_axes if axis not in (*view.reduce, y, x)]
    if len(spare) >= sum(axis in view.reduce for axis in (y, x)):
        x, y = (spare.pop() if axis in view.reduce else axis for axis in (x, y))
    return y, x


def with_gained_axes(view: View, before: Scene, scene: Scene) -> View:
    """The same view of a variable that has gained leading axes, as a series does when more members come."""
    count = len(scene.shape) - len(before.shape)
    names = [[axis.name for axis in each.axes] for each in (before, scene)]
    if count < 1 or len(view.index) != len(before.shape) or names[1][count:] != names[0]:
        return view
    start, axes = (0,) * count, {"x": view.x, "y": view.y, "along": view.along}
    moved: dict[str, Any] = {name: axis + count for name, axis in axes.items() if axis is not None}
    return dataclasses.replace(
        view,
        index=(*start, *view.index),
        cells=tuple((*start, *cell) for cell in view.cells),
        reduce=tuple(axis + count for axis in view.reduce),
        coordinates=tuple((axis + count, path) for axis, path in view.coordinates),
        **moved,
    )


def carried_over(previous: View, before: Scene, view: View, scene: Scene, chosen: frozenset[str]) -> View:
    """Keeps the zoom, the slice and the colours on a change to a variable with the same grid.

    `chosen` names the settings that the user made. Limits belong to their units, and go with them.
    """
    same_axes = [(a.name, a.length) for a in before.axes] == [(a.name, a.length) for a in scene.axes]
    suits = before.plottable and scene.plottable and previous.kind in suitable_kinds(scene)
    if suits and before.may_lack_grid_file and not scene.may_lack_grid_file:
        suits = False  # It was given its grid to be seen on that.
    if not (same_axes and suits and grid_match(before, scene).identical):
        positions = {
            (a.name, a.length): at
            for a, dim, at in zip(before.axes, before.array.dims, previous.index, strict=False)
            if dim.named
        }
        starts = zip(scene.axes, _first_index(scene), strict=True)
        return dataclasses.replace(view, index=tuple(positions.get((a.name, a.length), at) for a, at in starts))
    names = fields_where(lambda setting: setting.carried)
    names += [name for name in fields_where(lambda setting: setting.sticky) if name in chosen]
    comparable = (previous.limits and not previous.fitted_limits) or scene.units not in ("", "1", "-")
    # An anomaly has the units of its variable, and quite another range.
    comparable = comparable and before.array.is_stored and scene.array.is_stored
    if before.units == scene.units and comparable and not previous.difference:
        names += [*COLOUR_FIELDS, "fitted_limits"]
    if kinds()[previous.kind or ""].can.pair_values:  # Its zoom is in the units of the values.
        names.remove("zoom")
    if previous.contours == previous.path and not before.array.is_stored:
        previous = dataclasses.replace(previous, contours=view.path)  # Only the formula on screen can be contoured.
    return dataclasses.replace(view, **{name: getattr(previous, name) for name in names})
