"""Draws a view. The app and `h5nc plot` both come through here."""

import ast
import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.api.formulas import is_formula, parse
from explorer.views.comparing import comparison, names_of
from explorer.views.kinds import kind_of
from explorer.views.picture import Drawn, Picture
from explorer.views.probes import mark_probes
from explorer.views.request import Request
from explorer.views.unit_text import with_typeset_units
from explorer.views.view import View


@dataclass(frozen=True, eq=False)
class Frame:
    request: Request
    drawn: Drawn
    lacking: str = ""
    """Says which time or level of the linked panes this variable lacks, and which it shows instead."""
    own_caption: str | None = None
    """Only a probe's picture has one, in a figure. It stands in place of the request's."""

    @property
    def difference_title(self) -> str:
        """What is subtracted from what, or "". It names the other's position if that is not ours."""
        request = self.request
        if not (request.other and request.view.difference):
            return ""
        title = " minus ".join(names_of(request.scene, request.other))
        if (subtracted := _subtracted(request)) and _positions(subtracted) != _positions(request):
            title += f" at {subtracted.caption}"
        return title


def titles_of(frames: Sequence[Frame]) -> list[str]:
    """What each pane subtracts, or else its file and variable if the panes' files differ, or else nothing."""
    scenes = [frame.request.scene for frame in frames]
    if len({(scene.array.snapshot.source.path, scene.array.snapshot.name) for scene in scenes}) == 1:
        return [frame.difference_title for frame in frames]
    # A result's own path is made up, and its formula is its title already.
    names = (
        name if scene.array.is_stored else name.removesuffix(f": {scene.array.path}")
        for name, scene in zip(names_of(*scenes), scenes, strict=True)
    )
    return [frame.difference_title or name for frame, name in zip(frames, names, strict=True)]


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


def draw(request: Request) -> Frame:
    return Frame(request, _draw_one(request))


def draw_first(request: Request) -> Frame:
    """For a variable that has just been chosen: if its first frame is empty or flat, look for one that is not."""
    first = draw(request)
    if not _is_flat(first):
        return first
    for index in _other_positions(request):
        view = dataclasses.replace(request.view, index=index)
        frame = draw(dataclasses.replace(request, view=view, preview=None))
        if not _is_flat(frame):
            return frame
    return first


def _is_flat(frame: Frame) -> bool:
    """Whether it is a picture of one colour, or a profile or a series with no values."""
    if not isinstance(picture := frame.drawn, Picture):
        return False
    if picture.colour_bar:
        return not picture.settled
    is_curve = frame.request.scene.samples and frame.request.view.y is None and not picture.raster
    return bool(is_curve) and not any(np.isfinite(each.x + each.y).any() for each in picture.strokes)


def _other_positions(request: Request) -> Iterator[tuple[int, ...]]:
    """Other levels, and then later times, since a model often starts from rest."""
    scene, index = request.scene, request.view.index
    levels = [axis for axis in scene.long_axes if axis not in request.shown and scene.axes[axis].role != "t"]
    if levels and not any(index) and math.prod(scene.shape) < 5e7:
        for share in (0.5, 0.75, 0.9, 0.25):
            yield tuple(int(length * share) if axis in levels else 0 for axis, length in enumerate(scene.shape))
    if (time := scene.with_role("t")) is not None and time in request.free_axes:
        for step in sorted({1, scene.shape[time] - 1}):
            yield (*index[:time], step, *index[time + 1 :])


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
    if request.view.filled and request.can.map_colours and not request.can.add_contours:
        drawn.notes.append("Only a map, an image or a section has filled contours, so these are the cells.")
    if isinstance(drawn, Picture):
        drawn.title = _title(request)
        _set_labels(request.view, drawn)
        drawn.levels = request.view.levels
        mark_probes(request, drawn)
    return drawn


def _title(request: Request) -> str:
    """A result keeps its variable's long name, which suits a part of it, but does not tell a deviation from a mean."""
    path = request.view.path or "/"
    if not is_formula(request.scene.array.snapshot, path):
        return request.scene.title
    match parse(path):
        case ast.Call(ast.Attribute(ast.Name() | ast.Call(ast.Name("var")), "sel"), [], named):
            fixed = [(each.arg, each.value) for each in named if isinstance(each.value, ast.Constant | ast.UnaryOp)]
            texts = (f"{name} {getattr(value, 'value', None) or ast.unparse(value)}" for name, value in fixed)
            return ", ".join([request.scene.title, *texts])
    return path


def _set_labels(view: View, picture: Picture) -> None:
    """The user's own stay exactly as they were typed."""

    def chosen(own: str | None, usual: str) -> str:
        return with_typeset_units(usual) if own is None else own

    picture.x = dataclasses.replace(picture.x, label=chosen(view.x_label, picture.x.label))
    picture.y = dataclasses.replace(picture.y, label=chosen(view.y_label, picture.y.label))
    if bar := picture.colour_bar:
        picture.colour_bar = dataclasses.replace(bar, label=chosen(view.bar_label, bar.label))
