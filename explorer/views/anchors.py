"""Ties a stored view to coordinates, so that it shows the same date or level after the file has gained others."""

import dataclasses
from collections.abc import Mapping, Sequence

from explorer.conventions.axis import Axis
from explorer.decode import times
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute
from explorer.views import typed
from explorer.views.kinds import kind_of
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.view import Labels, View

_AREAS = ("zoom", "line", "box")


def anchors_of(request: Request, positions: Sequence[str]) -> dict[str, object]:
    """The fields that tie the request's view to coordinates. `positions` has the text at each slider."""
    view, axes = request.view, request.scene.axes
    at = [(axes[axis].name, positions[axis]) for axis in request.slider_axes if axes[axis].coordinate]
    timed = [axis for axis in request.shown if axes[axis].time]
    dated = list(_dated_sides(request).values())
    time_units = text_attribute(dated[0].coding, "units") if dated else None
    if not timed:
        return {"at": tuple(at), "time_units": time_units}
    if not request.can.plot:
        corner = {view.x: view.page[1], view.y: view.page[0]}
        at += [
            (axes[axis].name, axes[axis].text(corner[axis])) for axis in timed if 0 < corner[axis] < axes[axis].length
        ]
    return {
        "at": tuple(at),
        "cells_at": tuple(
            tuple((axes[axis].name, axes[axis].text(cell[axis])) for axis in timed) for cell in view.cells
        ),
        "time_units": time_units,
    }


def _dated_sides(request: Request) -> dict[int, Array]:
    """By where its two ends start in a rectangle, each side that gives a zoom, a line or a box in dates."""
    view = request.view
    if not any(getattr(view, name) for name in _AREAS):
        return {}
    try:
        sides = kind_of(view).sides(request)
    except ExplorerError:  # Drawing the view says what is wrong with it.
        request.job.check()
        return {}
    return {start: each for start, each in zip((0, 2), sides, strict=True) if each and each.time}


def resolved(view: View, scene: Scene, notes: list[str]) -> View:
    """Turns the coordinates of a view, whose axes have been fitted, into this variable's positions."""
    if not (view.at or view.cells_at or view.time_units):
        return view
    if scene.array.snapshot.provisional:  # Most of the series has yet to be looked at.
        return view
    starts = dict(enumerate(view.index)) | {view.x: view.page[1], view.y: view.page[0]}
    found = _cells(scene, view.at, starts, notes)
    fixed = () if kind_of(view).can.cross_hair else (view.x, view.y)
    index = tuple(at if axis in fixed else found.get(axis, at) for axis, at in enumerate(view.index))
    page = found.get(view.y, view.page[0]), found.get(view.x, view.page[1])
    cells = list(view.cells)
    for number, (cell, labels) in enumerate(zip(view.cells, view.cells_at, strict=False)):
        moved = _cells(scene, labels, dict(enumerate(cell)), notes)
        cells[number] = tuple(moved.get(axis, at) for axis, at in enumerate(cell))
    view = dataclasses.replace(view, index=index, page=page, cells=tuple(cells))
    return dataclasses.replace(_in_own_time_units(view, scene), at=(), cells_at=(), time_units=None)


def _cells(scene: Scene, labels: Labels, stored: Mapping[int | None, int], notes: list[str]) -> dict[int | None, int]:
    """The cell that each label names, by axis. A name that two axes have stands for each in turn."""
    found: dict[int | None, int] = {}
    for name, text in labels:
        number = next((n for n, axis in enumerate(scene.axes) if axis.name == name and n not in found), None)
        if number is None:
            notes.append(f"{scene.array.info.name} has no dimension {name!r:.60}.")
        elif scene.shape[number]:
            found[number] = _cell(scene.axes[number], text, stored[number], notes)
    return found


def _cell(axis: Axis, text: str, stored: int, notes: list[str]) -> int:
    stored = min(max(stored, 0), axis.length - 1)
    if axis.text_with_units(stored) == text:  # It tells apart the cells that share a coordinate.
        return stored
    try:
        cell = typed.nearest_cell(axis, text)
    except ExplorerError as error:
        notes.append(f"{axis.name} stays at {axis.text_with_units(stored)}: {error}.")
        return stored
    if not typed.names_cell(axis, text, cell):
        notes.append(f"{axis.name} has no {text:.60}, so this is the nearest, {axis.text_with_units(cell)}.")
    return cell


def _in_own_time_units(view: View, scene: Scene) -> View:
    """A series counts time from the start of its first file, which changes when an earlier one arrives."""
    dated = _dated_sides(Request(scene, view, kind_of(view).can)) if view.time_units else {}
    for start, side in dated.items():
        own = side.time if side.time == dated[min(dated)].time else None  # The units are those of the first.
        stored = own and view.time_units and times.resolve({"units": view.time_units, "calendar": own.calendar})[0]
        if not (own and stored) or stored == own:
            continue
        shift = (stored.reference - own.reference).total_seconds() * 1e9 / own.unit_ns
        for name in _AREAS:
            if area := list(getattr(view, name) or ()):
                area[start : start + 2] = (at * stored.unit_ns / own.unit_ns + shift for at in area[start : start + 2])
                view = view.changed(**{name: area})
    return view
