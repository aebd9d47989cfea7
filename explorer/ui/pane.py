"""What each pane has to itself: a file, a view, a size and a frame, and the requests that keep it drawn."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import param

from explorer.decode.device import Device
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import File, Snapshot
from explorer.ui.drawing import Moved, PaneState, Response, draw_next_sweeps
from explorer.ui.open_file import OpenFile
from explorer.ui.worker import CANCELLED, Worker
from explorer.views.frame import Frame
from explorer.views.kinds import kinds
from explorer.views.linking import Shared
from explorer.views.picture import Picture
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.view import COLOUR_FIELDS, View, fields_reset_by
from explorer.views.workspace import OwnCurve

_MOST_AXES = 64
TakeAhead = Callable[["Pane", PaneState, tuple[int, ...] | None, bool], Response | None]


class Pane(param.Parameterized):
    """A `Session` makes one. Its methods return at once, and its parameters change when the worker answers."""

    view = param.Parameter(View(), doc="What was last asked for. It is fitted to the variable once that is drawn.")
    response = param.Parameter(Response(), doc="What was last drawn, or why nothing was.")
    notes = param.List(doc="What did not go as asked.")
    progress = param.Dict({}, doc="For each lane that is taking a while, its label and how far it is.")
    cell = param.Parameter(doc="The index of the cell that was last clicked.")

    def __init__(
        self,
        parent: Worker,
        device: Device,
        open_other: Callable[[str], Snapshot],
        before_edit: Callable[[], None],
        take_ahead: TakeAhead,
    ) -> None:
        super().__init__()
        self.worker = Worker(functools.partial(setattr, self, "progress"), parent)
        self.size, self.density = Request.size, Request.density
        self.curves: tuple[OwnCurve, ...] = ()
        self.opened = OpenFile()
        self.shared = Shared()
        """What it has in common with the panes that it is linked to. Each frame is drawn there."""
        self.is_following = False
        """Whether the frame that was last asked for is one that follows another pane."""
        self._device, self._open_other, self._before_edit = device, open_other, before_edit
        self._take_ahead = take_ahead
        self._ready: Response | None = None
        """What was drawn ahead for the last request. The worker publishes it once it has seen that it is current."""
        self._followed = Shared()
        self._moved = Moved()
        self._selected: str | None = None
        self._chosen: set[str] = set()
        self._previous: tuple[View, Scene] | None = None
        self._last_drawn: tuple[File | None, str | None] = None, None
        self._device_notice: str | None = None
        self.search_notes: list[str] = []
        """Those of the notes that tell what a search found. They hold for one version of the file."""

    @property
    def file(self) -> File | None:
        return self.opened.file

    @property
    def is_drawing(self) -> bool:
        return self.worker.busy("frame")

    @property
    def chosen(self) -> frozenset[str]:
        """The settings that the user made."""
        return frozenset(self._chosen)

    @property
    def first_slider(self) -> tuple[int | None, int]:
        """The axis and the length of the first slider that can move, or None and 1."""
        frame = self.response.frame
        axes = frame.request.free_axes if frame else []
        return (axes[0], frame.request.scene.shape[axes[0]]) if axes else (None, 1)

    @property
    def stored_view(self) -> View:
        """The view for a link or a workspace, with the coordinates that its indices stand for."""
        return (self.response.view == self.view and self.response.stored_view) or self.view

    def show_file(
        self,
        opened: OpenFile,
        view: View | None = None,
        notes: list[str] | None = None,
        chosen: frozenset[str] | None = None,
    ) -> None:
        """With no view, it keeps as much of the one on screen as fits the new file.

        `chosen` names the view's settings that the user made. By default, its colours count as such.
        """
        with self.worker.lock:
            self._previous = None if view else self._on_screen() or self._previous
            self.opened, self._selected, self._moved = opened, None, Moved()
            self.param.update(view=view or View(), notes=notes or [])
            colours = {name for name in COLOUR_FIELDS if getattr(self.view, name)}
            self._chosen = self._chosen | colours if chosen is None else set(chosen)
            if opened.problem:
                self.fail(opened.problem)
            else:
                self._draw()

    def select(self, path: str) -> None:
        """Moves to a node of the file or to a formula, and keeps as much of the view as fits it."""
        with self.worker.lock:
            self._before_edit()
            self._selected, self._previous, self.curves, self._moved = path, self._on_screen(), (), Moved()
            self.notes = []
            self._draw()

    def change(self, fields: Mapping[str, Any]) -> None:
        """Takes the fields of a `View` as JSON has them. Raises if one is not valid."""
        with self.worker.lock:
            # Limits, zoom and the rest belong to the variable that they were set for.
            before = self.view if fields.get("path", self.view.path) == self.view.path else View()
            fields = {**self._started(before, fields), **fields}
            asked = before.changed(**fields)
            self._before_edit()
            self._note_move(before, asked, fields)
            changed = {name for name in fields if getattr(asked, name) != getattr(before, name)}
            chosen = self._chosen - {"limits"} if before.fitted_limits else self._chosen | {"limits"}
            reset = fields_reset_by(changed, chosen)
            if before.fitted_limits and self._leaves_its_level(before, asked):
                reset.add("limits")
            if "kind" in changed and "index" not in fields:
                asked = _through_last_pin(asked)
            reset -= set(fields)
            given = {name for name, value in fields.items() if value is not None}
            self._chosen = (self._chosen - reset - set(fields)) | given
            if "path" in changed:
                self._selected, self._previous = None, None
            self.param.update(view=asked.without(reset), notes=[])
            self._draw(stepped_from=before.index if changed == {"index"} else None)

    def step(self, axis: int, position: int) -> None:
        """The slider over a radar's sweeps comes after the last axis."""
        if (sweeps := self.response.sweeps) and axis == len(self.view.index):
            with self.worker.lock:
                chosen = self._chosen
                self.change(sweeps.fields_at(self.view, position))
                self._chosen = chosen
            return
        with self.worker.lock:
            # It leads even if it is there already, as it is when it shows its nearest to a time that it lacks.
            self._moved = Moved(self._moved.axes | {axis}, self._moved.zoom)
            self.change({"index": [position if number == axis else at for number, at in enumerate(self.view.index)]})

    def stepped(self, view: View, index: tuple[int, ...]) -> View:
        """What a view of the variable on screen would become if the sliders were moved."""
        asked = view.changed(index=index)
        return asked.without(["limits"]) if view.fitted_limits and self._leaves_its_level(view, asked) else asked

    def state_after(self, response: Response) -> PaneState:
        """What it would draw from once it shows this response, which is of the variable on screen."""
        assert self.file
        return dataclasses.replace(self._state(self.file), view=response.view or self.view, moved=Moved())

    def follow(self, shared: Shared) -> None:
        """Draws again if that changes its frame. What the user has asked of it is drawn first."""
        self.shared, frame, offer = shared, self.response.frame, self.response.offer
        if not frame or (self.is_drawing and not self.is_following):
            return
        wanted = shared.concerning([offer])
        if wanted == self._followed.concerning([offer]):
            return
        if wanted.is_shown_in(offer) and not (self.is_drawing or frame.lacking):
            self._followed = shared
        else:
            self._draw(stepped_from=self.view.index, is_following=True)

    def catch_up(self) -> bool:
        """Publishes a frame that was drawn ahead without waiting for the worker. Returns whether there was one."""
        if not ((ready := self._ready) and self.is_drawing):
            return False

        def checked(is_current: bool) -> None:
            if not (is_current or self.is_drawing) and self.response is ready:
                self.redraw()

        self.worker.cancel("frame")
        self._finish(ready)
        self.worker.submit("check", lambda job: ready.is_current, checked)
        return True

    def set_curves(self, curves: tuple[OwnCurve, ...]) -> None:
        with self.worker.lock:
            self._before_edit()
            self.curves = curves
            self._draw()

    def resize(self, width: float, height: float, density: float) -> None:
        size, density = (min(max(round(width), 60), 4000), min(max(round(height), 60), 4000)), min(max(density, 1), 2)
        with self.worker.lock:
            if (size, density) != (self.size, self.density):
                self.size, self.density = size, density
                self._draw()

    def redraw(self, to_last_frame: bool = False) -> None:
        """For a file that has changed. The view stays on its dates and levels, whose indices may now be others."""
        with self.worker.lock:
            if not to_last_frame:
                self.view = self.stored_view
            self._forget_search()
            self._draw(to_last_frame=to_last_frame)

    def shown_frame(self) -> Frame:
        if not self.response.frame:
            raise ExplorerError("no variable is on screen")
        return self.response.frame

    def current_frame(self) -> Frame:
        """Draws what is on screen, or is about to be, on the calling thread."""
        with self.worker.lock:
            if self.file is None:
                raise ExplorerError(self.response.problem or "No file is open.")
            state = self._state(self.file)
        response = state.draw(Job())
        if not response.frame:
            raise ExplorerError(response.problem or "No variable is on screen.")
        return response.frame

    def fail(self, message: str) -> None:
        """Shows the message in place of a frame."""
        self.worker.cancel("frame")
        self.response = Response(problem=message)

    def close(self) -> None:
        """Cancels its work, and lets go of the file."""
        self.worker.close()
        self.opened, self._previous, self._last_drawn, self._ready = OpenFile(), None, (None, None), None
        with param.discard_events(self):
            self.response = Response()

    def _started(self, before: View, fields: Mapping[str, Any]) -> dict[str, Any]:
        """What a newly chosen kind takes over from the picture."""
        frame, kind = self.response.frame, kinds().get(str(fields.get("kind")))
        if not (frame and kind and kind.start and kind.name != before.kind and before.path == frame.request.view.path):
            return {}
        request = dataclasses.replace(frame.request, view=before)
        return kind.start(request, frame.drawn) if kind.rank(request.scene) and len(fields) == 1 else {}

    def _forget_search(self) -> None:
        if any(each in self.search_notes for each in self.notes):
            self.notes = [each for each in self.notes if each not in self.search_notes]

    def _on_screen(self) -> tuple[View, Scene] | None:
        frame = self.response.frame
        return (self.view, frame.request.scene) if frame and frame.request.view.path == self.view.path else None

    def _note_move(self, before: View, after: View, fields: Collection[str]) -> None:
        """Linked panes follow the sliders and the zoom that the user has moved."""
        frame, names = self.response.frame, dict(after.at) if "at" in fields else {}
        if frame and before.index:
            axes = {n for n, (old, new) in enumerate(itertools.zip_longest(before.index, after.index)) if old != new}
            axes |= {number for number, axis in enumerate(frame.request.scene.axes) if axis.name in names}
        else:
            axes = set(range(_MOST_AXES)) if names or "index" in fields else set()
        self._moved = Moved(self._moved.axes | axes, self._moved.zoom or "zoom" in fields)

    def _leaves_its_level(self, before: View, after: View) -> bool:
        """Whether a slider other than time has moved, or a section is cut elsewhere."""
        if not (frame := self.response.frame):
            return False
        if frame.request.can.cut_columns and (before.route, before.x) != (after.route, after.x):
            return True
        moved = [axis for axis, (old, new) in enumerate(zip(before.index, after.index, strict=False)) if old != new]
        named = [name for name, _ in after.at]
        request = frame.request
        return any(axis in moved or request.scene.axes[axis].name in named for axis in request.level_axes)

    def _state(self, file: File, to_last_frame: bool = False) -> PaneState:
        on_screen = self._on_screen()
        return PaneState(
            file=file,
            view=self.view,
            selected=self._selected,
            previous=self._previous,
            shown=on_screen[1] if on_screen else None,
            chosen=self.chosen,
            shared=self.shared,
            moved=self._moved,
            drawn_before=self._last_drawn == (file, self.view.path),
            to_last_frame=to_last_frame,
            size=self.size,
            density=self.density,
            curves=self.curves,
            device=self._device,
            open_other=self._open_other,
        )

    def _draw(
        self, stepped_from: tuple[int, ...] | None = None, to_last_frame: bool = False, is_following: bool = False
    ) -> None:
        if self.file is None:
            return
        if stepped_from is None:
            self.worker.cancel("sweeps")
        state = self._state(self.file, to_last_frame)
        self._followed, self.is_following = self.shared, is_following
        ready = self._ready = self._take_ahead(self, state, stepped_from, is_following)

        def work(job: Job) -> Response:
            if ready and ready.is_current:
                return ready
            if ready:
                self.worker.post(job, functools.partial(setattr, self, "_ready", None))
            return state.draw(job, lambda partial: self.worker.post(job, functools.partial(self._publish, partial)))

        def failed(message: str) -> None:
            if message == CANCELLED:
                self.notes = ["Reading was cancelled, so the picture is not that of these settings."]
            else:
                self.fail(message)

        self.worker.submit("frame", work, self._finish, failed, label="Reading")

    def _finish(self, response: Response) -> None:
        self._moved, self._ready = Moved(), None
        self._publish(response)
        if response.sweeps and response.frame and isinstance(response.frame.drawn, Picture):
            request = dataclasses.replace(response.frame.request, view=self.view, size=self.size, preview=None)
            self.worker.submit("sweeps", functools.partial(draw_next_sweeps, request, response.sweeps))

    def _publish(self, response: Response) -> None:
        view = response.view or self.view
        if response.frame:
            self._last_drawn = self.file, view.path
        self._previous = None
        if response.snapshot is not self.response.snapshot:  # Any frame may meet a change before the poll does.
            self._forget_search()
        notes = self.notes + response.notes
        if (notice := self._device.notice) and notice != self._device_notice:
            notes.append(notice)
        self._device_notice = notice
        self.param.update(response=response, view=view, notes=list(dict.fromkeys(notes)))


def _through_last_pin(view: View) -> View:
    """Another kind of view has sliders for axes that were on screen. They start at the pin."""
    if not view.cells:
        return view
    pairs = enumerate(zip(view.index, view.cells[-1], strict=False))
    return dataclasses.replace(view, index=tuple(pin if axis in (view.x, view.y) else at for axis, (at, pin) in pairs))
