"""Draws a view. The app and `h5nc plot` both come through here."""

import dataclasses
import math
from dataclasses import dataclass

from explorer.errors import ExplorerError
from explorer.views.comparing import comparison, grid_match, names_of, paired_axes, position_beside
from explorer.views.fitting import fit
from explorer.views.kinds import kind_of
from explorer.views.picture import Drawn, Picture
from explorer.views.probes import mark_probes
from explorer.views.request import Request
from explorer.views.view import COLOUR_FIELDS, fields_where


@dataclass(frozen=True, eq=False)
class Frame:
    request: Request
    drawn: Drawn
    beside: "Frame | None" = None
    """The variable that it is compared with."""
    under: "Frame | None" = None
    """Their difference."""

    @property
    def panes(self) -> list["Frame"]:
        return [each for each in (self, self.beside, self.under) if each]

    @property
    def titles(self) -> list[str]:
        """In a comparison, what each pane shows. Where the two are not at the same position, each names its own."""
        request = self.request
        if not (request.other and (self.beside or request.view.difference)):
            return []
        first, second = names_of(request.scene, request.other)
        difference = f"{first} minus {second}"
        if self.beside and (theirs := self.beside.request) and _positions(theirs) != _positions(request):
            first, second = (
                f"{name}, {each.caption}".removesuffix(", ") for name, each in ((first, request), (second, theirs))
            )
        if (subtracted := _subtracted(request)) and _positions(subtracted) != _positions(request):
            difference += f" at {subtracted.caption}"
        return [first, second, difference][: len(self.panes)] if self.beside else [difference]


def _positions(request: Request) -> list[str]:
    return sorted(filter(None, request.positions))


def _subtracted(request: Request) -> Request | None:
    """The other variable's side of a difference, or None if it has no such step."""
    assert request.other
    match = comparison(request.scene, request.other)
    moved = {
        axis: int(match.orders[axis][request.view.index[axis]]) for axis in request.slider_axes if axis in match.orders
    }
    if match.reason or -1 in moved.values():
        return None
    index = tuple(moved.get(axis, at) for axis, at in enumerate(request.view.index))
    return dataclasses.replace(request, scene=request.other, view=dataclasses.replace(request.view, index=index))


def side_by_side(request: Request) -> bool:
    return bool(request.other and not request.view.difference and request.can.plot)


def draw(request: Request) -> Frame:
    if not side_by_side(request):
        return Frame(request, _draw_one(request))
    both = bool(request.view.both and request.other and not grid_match(request.scene, request.other).reason)
    height = max(60, request.size[1] / 2 - 45) if both else request.size[1]
    request = dataclasses.replace(request, size=(max(80, request.size[0] / 2 - 80), height), preview=None)
    drawn = _draw_one(request)
    try:
        view = dataclasses.replace(request.view.without(COLOUR_FIELDS), difference=True, overlays=())
        less = dataclasses.replace(request, view=view)
        return Frame(request, drawn, _draw_other(request, drawn), Frame(less, _draw_one(less)) if both else None)
    except ExplorerError as error:
        request.job.check()
        drawn.notes.append(str(error))
        return Frame(request, drawn)


def draw_first(request: Request) -> Frame:
    """For a variable that has just been chosen: if its first level is empty or flat, look for one that is not."""
    first, scene, view = draw(request), request.scene, request.view
    levels = [axis for axis in scene.long_axes if axis not in request.shown and scene.axes[axis].role != "t"]
    flat = isinstance(first.drawn, Picture) and first.drawn.colour_bar and not first.drawn.settled
    for share in (
        (0.5, 0.75, 0.9, 0.25) if flat and levels and not any(view.index) and math.prod(scene.shape) < 5e7 else ()
    ):
        index = tuple(int(length * share) * (axis in levels) for axis, length in enumerate(scene.shape))
        frame = draw(dataclasses.replace(request, view=dataclasses.replace(view, index=index), preview=None))
        if isinstance(frame.drawn, Picture) and frame.drawn.settled:
            return frame
    return first


def _draw_one(request: Request) -> Drawn:
    drawn = kind_of(request.view).draw(request)
    drawn.notes += [*request.scene.array.snapshot.notes, *request.scene.notes]
    places = request.scene.places
    if request.can.project and places and set(places.other_axes) & set(request.view.reduce) and request.scene.moves:
        drawn.notes.append("The grid moves, so each cell is reduced over several places, and is drawn at one of them.")
    if request.can.plot and not request.can.project:
        drawn.notes += [note for axis in drawn.picks if (note := request.scene.axes[axis].note)]
    if request.view.difference and request.other and not _subtracted(request):
        drawn.notes.append(f"{names_of(request.scene, request.other)[1]} has no step at this time.")
    if isinstance(drawn, Picture):
        # A result keeps its variable's long name, which does not tell a standard deviation from a mean.
        path = request.view.path or "/"
        drawn.title = request.scene.title if path.startswith("/") else path
        mark_probes(request, drawn)
    return drawn


def _draw_other(request: Request, drawn: Drawn) -> Frame:
    scene, view = request.other, request.view
    assert scene and isinstance(drawn, Picture)
    # The same colours mean the same values, where the units allow it.
    alike = scene.units == request.scene.units and drawn.colour_bar
    view = view.without(COLOUR_FIELDS)
    view = drawn.lend_colours(view) if alike else view
    axes, index = paired_axes(request.scene, scene), [0] * len(scene.shape)
    for ours in axes.keys() & request.slider_axes:
        index[axes[ours]] = position_beside(request.scene, scene, (ours, axes[ours]), view.index[ours])
    x, y = (None if axis is None else axes.get(axis) for axis in (view.x, view.y))
    view = dataclasses.replace(
        view.without(["at", "cells_at", *fields_where(lambda setting: setting.names_variables)]),
        path=scene.array.path,
        cells=view.cells if grid_match(request.scene, scene).identical else (),
        index=tuple(index),
        x=x,
        y=y,
        reduce=tuple(axes[axis] for axis in view.reduce if axis in axes),
    )
    if projection := drawn.projection:
        view = dataclasses.replace(view, projection=projection.name, centre=(projection.lon, projection.lat))
    fitted, _ = fit(view, scene)
    if fitted.kind != view.kind:
        raise ExplorerError(f"{scene.array.path} cannot be shown as a {view.kind}.")
    if request.window and not comparison(request.scene, scene).identical:
        raise ExplorerError(f"{scene.array.path} has other cells, so the selection does not apply to it.")
    theirs = dataclasses.replace(request, scene=scene, view=fitted, other=None, curves=())
    return Frame(theirs, _draw_one(theirs))
