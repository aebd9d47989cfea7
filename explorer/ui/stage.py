"""The panes as the viewer sends them, and what lies under the pointer in each."""

import dataclasses
import itertools
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from explorer.conventions.units import with_units
from explorer.job import Job
from explorer.ui import messages, payloads
from explorer.ui.drawing import Response
from explorer.ui.pane import Pane
from explorer.views.comparing import names_of
from explorer.views.frame import Frame
from explorer.views.measures import Plane, point_in
from explorer.views.picture import Picture, Stroke
from explorer.views.readout import cell_at, readout
from explorer.views.unit_text import with_typeset_units

_FINEST_PX = 2


class Stage:
    """It remembers what it has sent, so that the script draws only the panes that have changed."""

    def __init__(self) -> None:
        self._serials = itertools.count(1)
        self._sent: dict[Pane, tuple[Response, messages.PaneFrame]] = {}
        self._waiting: dict[Response, messages.PaneFrame] = {}
        """What the script has been sent of the frames that are drawn ahead."""
        self._backdrops: list[tuple[tuple[Stroke, ...], tuple[float, float]]] = []

    def serial_of(self, pane: Pane) -> int:
        return self._sent[pane][1]["serial"] if pane in self._sent else 0

    def sent(self, responses: Mapping[Pane, Response] | None = None) -> tuple[list[Frame | None], list[int]]:
        """The panes' frames and their serials: those on screen, or those of a step that waits."""
        pairs = [self._payload(pane, responses[pane]) if responses else each for pane, each in self._sent.items()]
        return [response.frame for response, _ in pairs], [sent["serial"] for _, sent in pairs]

    def waiting(self, responses: Mapping[Pane, Response], active: Pane) -> messages.Frame:
        """The frame of a step that has been drawn ahead."""
        drawn = {pane: self._payload(pane, responses[pane]) for pane in self._sent}
        frame = self.without_sent(self._frame(drawn, active))
        self._waiting |= dict(drawn.values())
        return frame

    def keep_waiting(self, responses: Collection[Response]) -> None:
        """Forgets that it has sent any but these."""
        self._waiting = {response: sent for response, sent in self._waiting.items() if response in responses}

    def without_sent(self, frame: messages.Frame) -> messages.Frame:
        """Leaves out the pictures that wait in the browser."""
        serials = {sent["serial"] for sent in self._waiting.values() if sent.get("drawn")}
        panes: list[messages.PaneFrame] = [
            each | {"drawn": None, "was_sent": True} if each["serial"] in serials else each for each in frame["panes"]
        ]
        return frame | {"panes": panes}

    def changes(self, panes: Sequence[Pane], active: Pane, is_opening: bool) -> messages.ViewerState:
        self._sent = {pane: self._payload(pane, pane.response) for pane in panes}
        frame = self._frame(self._sent, active)
        if not (active.file or is_opening):
            frame["panes"][0]["hint"] = "Choose a file."
        pictures = [_picture(pane.response.frame) for pane in panes]
        backdrops = [(each.backdrop if each else (), pane.size) for each, pane in zip(pictures, panes, strict=True)]
        if backdrops == self._backdrops:
            return {"frame": frame}
        self._backdrops = backdrops
        if len(panes) == 1:
            return {"frame": frame, "backdrops": [payloads.strokes(backdrops[0][0])]}
        thinned = (_thinned(each, pane.size) if each else [] for each, pane in zip(pictures, panes, strict=True))
        return {"frame": frame, "backdrops": list(map(payloads.strokes, thinned))}

    def _frame(self, drawn: Mapping[Pane, tuple[Response, messages.PaneFrame]], active: Pane) -> messages.Frame:
        titles = _titles({pane: response for pane, (response, _) in drawn.items()})
        shown = [sent | {"title": title} for (_, sent), title in zip(drawn.values(), titles, strict=True)]
        frame = payloads.frame(drawn[active][0])
        return frame | {"serial": next(self._serials), "panes": shown, "active": list(drawn).index(active)}

    def _payload(self, pane: Pane, response: Response) -> tuple[Response, messages.PaneFrame]:
        if pane in self._sent and self._sent[pane][0] is response:
            return self._sent[pane]
        return response, self._waiting.get(response) or payloads.pane(response, pane.opened.name, next(self._serials))


def _thinned(picture: Picture, size: tuple[float, float]) -> list[Stroke]:
    """The backdrop without the points that are too close to tell apart. Painting coastlines is most of a step."""
    rulers, strokes = (picture.x, picture.y), []
    step = _FINEST_PX * max(abs(ruler.end - ruler.start) / px for ruler, px in zip(rulers, size, strict=True))
    for stroke in picture.backdrop:
        cells = np.floor(np.stack([stroke.x, stroke.y]) / step)
        # NaN differs from everything, so each line keeps its break and both its ends.
        kept = np.diff(cells, prepend=np.nan).any(axis=0) | np.isnan(np.append(stroke.x[1:], np.nan))
        strokes.append(dataclasses.replace(stroke, x=stroke.x[kept], y=stroke.y[kept]))
    return strokes


def _titles(panes: Mapping[Pane, Response]) -> list[str]:
    """A pane that is alone has a title only for a difference. Files are named where they differ."""
    if len(panes) == 1:
        return [response.difference_title for response in panes.values()]
    frames = {pane: response.frame for pane, response in panes.items() if response.frame}
    names = dict(zip(frames, names_of(*(frame.request.scene for frame in frames.values())), strict=True))
    has_several_files = len({pane.file for pane in panes}) > 1

    def subject(pane: Pane) -> str:
        request = frames[pane].request
        short = with_units(request.scene.array.info.name, request.units)
        name = panes[pane].formula or (request.label if request.is_derived else short)
        if request.can.pair_values and (picture := _picture(frames[pane])):  # A small pane has no titles on its axes.
            name = f"{picture.y.label} against {picture.x.label}"
        return with_typeset_units(name)

    subjects = {pane: subject(pane) for pane in frames}

    def title(pane: Pane) -> str:
        """A narrow pane cuts off the end, so what tells it from the others comes first."""
        request, name = frames[pane].request, subjects[pane]
        if has_several_files:
            file = names[pane].removesuffix(request.scene.array.path)
            is_in_others = any(subjects[each] == name and each.file is not pane.file for each in frames)
            name = file + name if is_in_others or not file else f"{name} in {file.removesuffix(': ')}"
        return request.view.title or panes[pane].difference_title or name

    return [title(pane) if pane in frames else pane.opened.name for pane in panes]


def under_pointer(
    frames: Sequence[Frame | None], point: tuple[float, float] | None, pane: int, is_linked: bool, job: Job
) -> messages.HoverAnswer:
    """The readout at a point of one pane and, if the cursor is linked, that place and its value in every pane."""
    frame = frames[pane] if 0 <= pane < len(frames) else None
    if not (point and frame and (picture := _picture(frame))):
        return {"readout": None, "cursors": []}
    own, cursors = _readout(frame, *point, job), list[messages.Cursor]()
    for number, other in enumerate(frames if is_linked else ()):
        if number == pane:
            cursors.append({"pane": number, "x": None, "y": None, "value": own["value"] if own else ""})
        elif other and (theirs := _picture(other)):
            x, y = point_in(theirs, Plane.of(picture), *point)
            is_whole = all(each is not None for each, side in zip((x, y), Plane.of(theirs).sides, strict=True) if side)
            # Along a curve's values, the pointer's own height chooses between the extremes of a pixel.
            at = point[0] if x is None else x, point[1] if y is None else y
            found = _readout(other, *at, job) if is_whole and (x, y) != (None, None) else None
            cursors.append({"pane": number, "x": x, "y": y, "value": found["value"] if found else ""})
    return {"readout": own, "cursors": cursors}


def _picture(frame: Frame | None) -> Picture | None:
    return frame.drawn if frame and isinstance(frame.drawn, Picture) else None


def _readout(frame: Frame, x: float, y: float, job: Job) -> messages.Readout | None:
    assert isinstance(frame.drawn, Picture)
    if frame.drawn.readout:
        found = frame.drawn.readout(x, y, job)
        return payloads.readout(found) if found else None
    request = frame.request.for_job(job)
    cell = cell_at(request, frame.drawn, x, y)
    return None if cell is None else payloads.readout(readout(request, cell))
