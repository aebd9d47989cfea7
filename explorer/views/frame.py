"""Draws a view. The app and `h5nc plot` both come through here."""

import dataclasses
import math
from dataclasses import dataclass

from explorer.errors import ExplorerError
from explorer.views.fitting import fit
from explorer.views.kinds import kind_of
from explorer.views.picture import Drawn, Picture
from explorer.views.probes import mark_probes
from explorer.views.request import Request, comparison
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


def side_by_side(request: Request) -> bool:
    return bool(request.other and not request.view.difference and request.can.plot)


def draw(request: Request) -> Frame:
    if not side_by_side(request):
        return Frame(request, _draw_one(request))
    both = bool(request.view.both and request.other and not comparison(request.scene, request.other).reason)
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
    if isinstance(drawn, Picture):
        drawn.title = request.scene.title
        mark_probes(request, drawn)
    return drawn


def _draw_other(request: Request, drawn: Drawn) -> Frame:
    scene, view = request.other, request.view
    assert scene and isinstance(drawn, Picture)
    # The same colours mean the same values, where the units allow it.
    alike = scene.units == request.scene.units and drawn.colour_bar
    view = drawn.lend_colours(view) if alike else view.without(COLOUR_FIELDS)
    view = dataclasses.replace(
        view.without(fields_where(lambda setting: setting.names_variables)),
        path=scene.array.path,
        cells=view.cells if comparison(request.scene, scene).identical else (),
        index=view.index if len(scene.shape) == len(view.index) else view.index[-len(scene.shape) :],
    )
    if projection := drawn.projection:
        view = dataclasses.replace(view, projection=projection.name, centre=(projection.lon, projection.lat))
    fitted, _ = fit(view, scene)
    if fitted.kind != view.kind:
        raise ExplorerError(f"{scene.array.path} cannot be shown as a {view.kind}.")
    theirs = dataclasses.replace(request, scene=scene, view=fitted, other=None, curves=())
    return Frame(theirs, _draw_one(theirs))
