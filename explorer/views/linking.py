"""What linked panes share, and how a pane follows it. The app and `h5nc plot` both link their panes here."""

import dataclasses
import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from explorer.conventions.axis import Axis
from explorer.conventions.references import bounds_of
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.views import typed
from explorer.views.colours import has_categories
from explorer.views.frame import Frame, draw
from explorer.views.layout import USUAL_LINKS
from explorer.views.measures import Measure, Plane, zoom_in
from explorer.views.picture import Picture
from explorer.views.request import Request
from explorer.views.view import COLOUR_FIELDS, Labels, Rectangle

_TIME = "time"
_LATE_DAY = re.compile(r"(?<=\d{4}-\d\d-)(29|30|31)")


@dataclass(frozen=True)
class Run:
    """Where a slider stands among several dates."""

    date: str
    step: int
    first_day: str
    last_day: str

    @classmethod
    def of(cls, request: Request, number: int) -> "Run | None":
        axis = request.scene.axes[number]
        if not (axis.coordinate and axis.coordinate.time and axis.length > 1):
            return None

        def days() -> list[str]:
            return sorted(axis.text(at).partition(" ")[0] for at in (0, axis.length - 1))

        first, last = request.scene.array.snapshot.remember(("first and last day", axis.key), days)
        return cls(request.positions[number], request.view.index[number], first, last)

    def overlaps(self, other: "Run") -> bool:
        return self.first_day <= other.last_day and other.first_day <= self.last_day


@dataclass(frozen=True)
class Shared:
    """Coordinates and colours that panes have in common, or that one frame has to offer."""

    positions: Mapping[str, str] = field(default_factory=dict)
    """By what a slider measures, its coordinate as one would type it."""
    zooms: Mapping[Plane, Rectangle | None] = field(default_factory=dict)
    colours: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    """By the units of the values, those of the view's `COLOUR_FIELDS`."""
    runs: Mapping[str, Run] = field(default_factory=dict)
    """The run that each date in `positions` comes from. A pane that covers another period takes its step instead."""

    @classmethod
    def at_sliders(cls, request: Request) -> "Shared":
        keys = slider_keys(request)
        runs = {key: run for axis, key in keys.items() if (run := Run.of(request, axis))}
        return cls({key: _position(request, axis) for axis, key in keys.items()}, runs=runs)

    @classmethod
    def offered_by(cls, frame: Frame) -> "Shared":
        request, picture, sliders = frame.request, frame.drawn, cls.at_sliders(frame.request)
        if not isinstance(picture, Picture):
            return sliders
        key = _colour_key(request)
        has_colours = key is not None and picture.colour_bar and picture.settled
        colours = {str(key): tuple(getattr(picture, name) for name in COLOUR_FIELDS)} if has_colours else {}
        return dataclasses.replace(sliders, zooms={Plane.of(picture): request.view.zoom}, colours=colours)

    def only(self, linked: Collection[str]) -> "Shared":
        positions = {
            key: text
            for key, text in self.positions.items()
            if ("time" if key.startswith(_TIME) else "level") in linked
        }
        zooms, colours = self.zooms if "zoom" in linked else {}, self.colours if "colours" in linked else {}
        return Shared(positions, zooms, colours, _runs_at(positions, [self]))

    def concerning(self, offers: Iterable["Shared"]) -> "Shared":
        """The part that has a bearing on one of these frames."""
        offers = list(offers)
        keys, planes = {key for each in offers for key in each.positions}, [at for each in offers for at in each.zooms]
        return Shared(
            {key: text for key, text in self.positions.items() if key in keys},
            {source: area for source, area in self.zooms.items() if any(plane.sources(source) for plane in planes)},
            {key: each for key, each in self.colours.items() if any(key in offer.colours for offer in offers)},
            {key: run for key, run in self.runs.items() if key in keys},
        )

    def is_shown_in(self, offer: "Shared") -> bool:
        """Whether a frame with this offer is where it should be. For the result of `concerning` that offer."""
        colours = self.colours.items() <= offer.colours.items()
        zooms = not self.zooms or offer.zooms.items() <= self.zooms.items()
        return colours and zooms and self.positions.items() <= offer.positions.items()

    def led_by(self, moved: "Shared") -> "Shared":
        """After the user has moved a pane. Its zoom replaces each that has a side in common with it."""
        kept = {
            source: area
            for source, area in self.zooms.items()
            if not any(plane.sources(source) or source.sources(plane) for plane in moved.zooms)
        }
        positions = {**self.positions, **moved.positions}
        return Shared(positions, {**moved.zooms, **kept}, self.colours, _runs_at(positions, [moved, self]))

    def filled_from(self, offers: Iterable["Shared"]) -> "Shared":
        """What is not shared yet comes from the first frame that has it."""
        positions, zooms, colours, offers = dict(self.positions), dict(self.zooms), dict(self.colours), list(offers)
        for offer in offers:
            positions, colours = {**offer.positions, **positions}, {**offer.colours, **colours}
            zooms |= {plane: area for plane, area in offer.zooms.items() if area and plane not in zooms}
        return Shared(positions, zooms, colours, _runs_at(positions, [self, *offers]))


def _runs_at(positions: Mapping[str, str], sources: Sequence[Shared]) -> dict[str, Run]:
    """For each date, the run of the first source that stands at it."""
    return {key: run for each in reversed(sources) for key, run in each.runs.items() if run.date == positions.get(key)}


def slider_keys(request: Request) -> dict[int, str]:
    """By axis, what each slider measures. Sliders with the same key move together."""
    keys: dict[int, str] = {}
    for number in request.slider_axes:
        axis = request.scene.axes[number]
        if axis.coordinate and axis.coordinate.time:
            key = f"{_TIME} {axis.name}" if _TIME in keys.values() else _TIME
        else:
            key = Measure.of(axis).name if axis.placed else f"{axis.name} by {'label' if axis.coordinate else 'index'}"
            key = f"{_TIME if request.scene.is_time(number) else 'level'} {key}"
        if key not in keys.values():
            keys[number] = key
    return keys


def draw_following(
    request: Request, shared: Shared, draw_frame: Callable[[Request], Frame] = draw, keep: Collection[int] = ()
) -> Frame:
    """Draws the request at the shared coordinates, except along the axes in `keep`."""
    request, lacking = at_positions(request, shared, keep)
    if (key := _colour_key(request)) is not None and key in shared.colours:
        fields = dict(zip(COLOUR_FIELDS, shared.colours[key], strict=True))
        is_fitted = request.view.fitted_limits or not request.view.limits
        request = dataclasses.replace(request, view=request.view.changed(**fields, fitted_limits=is_fitted))
    frame = draw_frame(request)
    # Only a picture tells what its sides measure, so a zoom takes a second one.
    if shared.zooms and isinstance(picture := frame.drawn, Picture):
        plane, own = Plane.of(picture), frame.request.view.zoom
        source = plane if plane in shared.zooms else next(filter(plane.sources, shared.zooms), None)
        if source and (zoom := zoom_in(picture, own, source, shared.zooms[source])) != own:
            frame = draw_frame(
                dataclasses.replace(frame.request, view=dataclasses.replace(frame.request.view, zoom=zoom))
            )
    return dataclasses.replace(frame, lacking=lacking)


@dataclass(frozen=True, eq=False)
class LinkedRequests:
    """All the panes of a figure."""

    requests: tuple[Request, ...]
    linked: frozenset[str] = USUAL_LINKS
    active: int = 0
    positions: Labels = ()
    """The shared ones. Any other comes from the first pane that has it."""

    def for_job(self, job: Job) -> "LinkedRequests":
        return dataclasses.replace(self, requests=tuple(each.for_job(job) for each in self.requests))

    def stepped(self, axis: int, position: int) -> "LinkedRequests":
        """With a slider of the active pane moved, which the others follow."""
        request = self.requests[self.active].stepped(axis, position)
        requests = (*self.requests[: self.active], request, *self.requests[self.active + 1 :])
        moved = [(key, _position(request, axis)) for number, key in slider_keys(request).items() if number == axis]
        return dataclasses.replace(self, requests=requests, positions=(*self.positions, *moved))

    def draw(self) -> list[Frame]:
        if len(self.requests) == 1:
            return [draw(self.requests[0])]
        sliders = map(Shared.at_sliders, self.requests)
        shared, frames = Shared(dict(self.positions)).filled_from(sliders).only(self.linked), {}
        for number in sorted(range(len(self.requests)), key=lambda number: number != self.active):
            frames[number] = draw_following(self.requests[number], shared)
            shared = shared.filled_from([Shared.offered_by(frames[number]).only(self.linked & {"colours"})])
        drawn = [frames[number] for number in sorted(frames)]
        shared = shared.filled_from(map(Shared.offered_by, drawn)).only(self.linked)
        return [draw_following(frame.request, shared) for frame in drawn] if shared.zooms else drawn


def _position(request: Request, number: int) -> str:
    return request.positions[number] if request.scene.axes[number].coordinate else f"#{request.view.index[number]}"


def _colour_key(request: Request) -> str | None:
    """Equal for the pictures in which one colour can mean one value."""
    if not request.can.map_colours or has_categories(request):
        return None
    return f"difference in {request.units}" if request.view.difference else request.units


def at_positions(request: Request, shared: Shared, keep: Collection[int] = ()) -> tuple[Request, str]:
    """Moves the sliders to the shared positions, and says which of those the variable lacks."""
    view, index, positions, lacking = request.view, list(request.view.index), shared.positions, []
    for number, key in slider_keys(request).items() if positions else ():
        if number in keep or (text := positions.get(key)) in (None, _position(request, number)):
            continue
        axis, remember = request.scene.axes[number], request.scene.array.snapshot.remember
        cell, is_exact = remember(("linked cell", axis.key, text), functools.partial(_cell_for, axis, str(text)))
        index[number] = index[number] if cell is None else cell
        if is_exact:
            continue
        shown = "this is" if cell is None else "this is the nearest,"
        if (leader := shared.runs.get(key)) and (own := Run.of(request, number)) and not own.overlaps(leader):
            index[number] = min(leader.step, axis.length - 1)
            shown = f"this is the {'same' if index[number] == leader.step else 'last'} step of another period,"
        lacking.append(f"No {axis.name} {text} here; {shown} {axis.text_with_units(index[number])}.")
    if view.fitted_limits and any(index[axis] != view.index[axis] for axis in request.level_axes):
        view = view.without(["limits"])
    return dataclasses.replace(request, view=dataclasses.replace(view, index=tuple(index))), " ".join(lacking)


def _cell_for(axis: Axis, text: str) -> tuple[int | None, bool]:
    """The nearest cell, if there is one, and whether it is the very one that the text names."""
    if text.startswith("#"):
        wanted = round(typed.number(text[1:]))
        return min(max(wanted, 0), axis.length - 1), 0 <= wanted < axis.length
    # A date that the calendar lacks has a nearest step too.
    for tried in dict.fromkeys((text, _LATE_DAY.sub("30", text), _LATE_DAY.sub("28", text))):
        try:
            cell = typed.nearest_cell(axis, tried)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            continue
        if not (axis.coordinate and axis.coordinate.numeric):
            return cell, axis.text(cell).strip() == text.strip()
        if typed.names_cell(axis, tried, cell):
            return cell, tried == text
        # A monthly mean stands for each moment within its stated bounds.
        if axis.time and bounds_of(axis.coordinate):
            holding = int(axis.cells_at(np.array([typed.date(tried, axis.time)]))[0])
            if holding >= 0:
                return holding, True
        return cell, False
    return None, False
