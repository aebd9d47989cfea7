"""One person's view of one file, and the requests that keep it drawn. There is no Panel here."""

import dataclasses
import functools
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import param

from explorer.decode.device import Device
from explorer.decode.gpu.auto import AUTO
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import File, Snapshot
from explorer.store.model import join
from explorer.store.source import Version
from explorer.ui.drawing import Answer, Order, draw_ahead
from explorer.ui.folder import Folder
from explorer.ui.worker import CANCELLED, Worker
from explorer.views.frame import Frame
from explorer.views.picture import Picture
from explorer.views.request import Request
from explorer.views.view import COLOUR_FIELDS, View, fields_reset_by
from explorer.views.workspace import OwnCurve, Workspace

_POLL_S = 0.4


class Session(param.Parameterized):
    """Methods return at once; the parameters change when the worker has answered."""

    snapshot = param.Parameter(doc="The version of the file that is on screen.")
    node = param.Parameter(doc="What is selected, which may be a group while a variable is drawn.")
    view = param.Parameter(View(), doc="What was last asked for. It is fitted to the variable once that is drawn.")
    shown = param.Parameter(doc="What was last drawn.")
    model = param.Parameter(doc="The summary of a Keras file, which is shown for its root group.")
    problem = param.String(doc="Why nothing is drawn.")
    notes = param.List(doc="What did not go as asked.")
    progress = param.Dict({}, doc="For each lane that is taking a while, its label and how far it is.")
    cell = param.Parameter(doc="The index of the cell that was last clicked.")
    follow = param.Boolean(doc="Whether to move to each new frame of a growing file.")

    def __init__(self, folder: Folder | None, device: Device) -> None:
        super().__init__()
        self.folder, self.device = folder, device
        self.file: File | None = None
        self.file_name = ""
        """What a link calls the file; empty if it is not in the folder."""
        self.worker = Worker(lambda progress: setattr(self, "progress", progress))
        self.size, self.density = Request.size, Request.density
        self.curves: tuple[OwnCurve, ...] = ()
        self._selected: str | None = None
        self._chosen: set[str] = set()
        self._carry_from: Request | None = None
        self._last_drawn: tuple[File | None, str | None] = None, None
        self._device_notice: str | None = None
        self._tried: Version | None = None
        self._others: dict[str, File] = {}
        if device is AUTO:
            AUTO.warm_up()
        _watcher().add(self)

    def open(self, file: File | str, view: View | None = None, notes: list[str] | None = None) -> None:
        """A name is a file of the folder. With no view, it keeps the one on screen if that fits."""
        with self.worker.lock:
            self._carry_from = self._last_request() if view is None else None
            self.file, self.file_name, self._selected = None, "", None
            self.param.update(view=view or View(), notes=notes or [], node=None)
            self._chosen |= {name for name in COLOUR_FIELDS if getattr(self.view, name)}
            try:
                self.file = self._folder().open(file, not any(self.view.index)) if isinstance(file, str) else file
                if self.folder and (name := file if isinstance(file, str) else file.source.path):
                    self.file_name = self.folder.name_of(name)
            except ExplorerError as error:
                self.worker.cancel("frame")
                self._fail(str(error))
                return
            self._draw()

    def open_first(self) -> None:
        """Opens the folder's first file, if it has one."""
        folder = self._folder()

        self.worker.submit(
            "frame",
            lambda job: folder.first_file(),
            lambda name: self.open(name) if name else self._fail(""),
            self._fail,
        )

    def select(self, path: str) -> None:
        with self.worker.lock:
            self._selected, self._carry_from, self.curves = join("/", path), self._last_request(), ()
            self.notes = []
            self._draw()

    def change(self, fields: Mapping[str, Any]) -> None:
        """Takes the fields of a `View` as JSON has them. Raises if one is not valid."""
        with self.worker.lock:
            # Limits, zoom and the rest belong to the variable that they were set for.
            before = self.view if fields.get("path", self.view.path) == self.view.path else View()
            changed = {
                name
                for name in fields
                if getattr(before.changed(**{name: fields[name]}), name) != getattr(before, name)
            }
            resets = fields_reset_by(changed, self._chosen)
            view = before.changed(**dict.fromkeys(resets) | dict(fields))
            self._chosen = (self._chosen - resets - set(fields)) | {name for name in fields if fields[name] is not None}
            if "path" in changed:
                self._selected, self._carry_from = None, None
            self.param.update(view=view, notes=[])
            self._draw(stepped_from=before.index if changed == {"index"} else None)

    def show(self, fields: Mapping[str, Any]) -> None:
        """Like `change`, but from the usual view and not from this one."""
        with self.worker.lock:
            self.view, self._chosen = View(), set()
            self.change(fields)

    def use_curves(self, curves: tuple[OwnCurve, ...]) -> None:
        with self.worker.lock:
            self.curves = curves
            self._draw()

    def workspace(self) -> Workspace:
        return Workspace(self.file_name, self.view, self.curves)

    def restore(self, workspace: Workspace, notes: list[str]) -> None:
        """On the file that it was saved from if that is in the folder, and otherwise on the open one."""
        with self.worker.lock:
            elsewhere = workspace.file and workspace.file != self.file_name
            if elsewhere and not (self.folder and self.folder.has(workspace.file)):
                elsewhere, notes = False, [*notes, f"{workspace.file} is not here, so its view is shown on this file."]
            self.curves = workspace.curves
            self.open(workspace.file if elsewhere or not self.file else self.file, workspace.view, notes)

    def step(self, axis: int, position: int) -> None:
        index = self.view.index
        self.change({"index": [position if number == axis else at for number, at in enumerate(index)]})

    def resize(self, width: float, height: float, density: float) -> None:
        size, density = (min(max(round(width), 60), 4000), min(max(round(height), 60), 4000)), min(max(density, 1), 2)
        with self.worker.lock:
            if (size, density) != (self.size, self.density):
                self.size, self.density = size, density
                self._draw()

    def redraw(self) -> None:
        with self.worker.lock:
            self._draw()

    def current_frame(self) -> Frame:
        """What is on screen, or is about to be, drawn on the calling thread."""
        with self.worker.lock:
            work = self._drawing(previews=False)
        answer = work(Job())
        if not answer.shown:
            raise ExplorerError(answer.problem or "No variable is on screen.")
        return answer.shown.frame

    def open_other(self, name: str) -> Snapshot:
        if name not in self._others:
            self._others = {name: self._folder().open(name)}
        return self._others[name].snapshot()

    def close(self) -> None:
        self.worker.close()
        _watcher().discard(self)
        self.file, self._carry_from, self._others, self._last_drawn = None, None, {}, (None, None)
        with param.discard_events(self):
            self.param.update(snapshot=None, shown=None)

    def poll(self) -> None:
        """Redraws if the file has changed."""
        file, seen = self.file, self.snapshot
        # Asking a server costs a request, and a file object is its owner's to use.
        if not file or (file.source.slow and not self.follow) or self.worker.busy("frame") or self.worker.busy("watch"):
            return
        other = self.shown and self.shown.frame.request.other
        other_file = self._others.get(self.view.other[0]) if other and self.view.other else None

        def changed(job: Job) -> bool:
            if not seen:  # Opening it again could hang libhdf5 again, so that waits for other bytes.
                tried, self._tried = self._tried, file.source.version()
                return tried != self._tried
            return file.snapshot() is not seen or bool(other_file and other_file.snapshot() is not other.array.snapshot)

        def gone(message: str) -> None:
            if seen and file is self.file:
                self._draw()

        self.worker.submit(
            "watch", changed, lambda differs: self._draw(following=self.follow) if differs else None, gone
        )

    def _folder(self) -> Folder:
        if self.folder is None:
            raise ExplorerError("This page has no folder to open files from.")
        return self.folder

    def _last_request(self) -> Request | None:
        shown = self.shown
        return (
            dataclasses.replace(shown.frame.request, view=self.view)
            if shown and shown.frame.request.view.path == self.view.path
            else None
        )

    def _draw(self, stepped_from: tuple[int, ...] | None = None, following: bool = False) -> None:
        if self.file is None:
            return
        if stepped_from is None:
            self.worker.cancel("ahead")
        work = self._drawing(previews=True, following=following)
        self.worker.submit("frame", work, functools.partial(self._show, stepped_from), self._fail, label="Reading")

    def _drawing(self, previews: bool, following: bool = False) -> Callable[[Job], Answer]:
        file, problem = self.file, self.problem
        order = Order(
            view=self.view,
            selected=self._selected,
            carry_from=self._carry_from,
            chosen=frozenset(self._chosen),
            drawn_before=self._last_drawn == (file, self.view.path),
            following=following,
            size=self.size,
            density=self.density,
            curves=self.curves,
            device=self.device,
            open_other=self.open_other,
        )

        def work(job: Job) -> Answer:
            def preview(answer: Answer) -> None:
                self.worker.post(job, functools.partial(self._publish, answer))

            if file is None:
                raise ExplorerError(problem or "No file is open.")
            return file.consistently(lambda snapshot: order.answer(snapshot, job, preview if previews else None))

        return work

    def _publish(self, answer: Answer) -> None:
        view = View() if answer.model else self.view
        if answer.shown:
            drawn, view = answer.shown.frame.drawn, answer.shown.frame.request.view
            if isinstance(drawn, Picture) and drawn.settled and view.hold:
                view = drawn.lend_colours(view)
            self._last_drawn = self.file, view.path
        self._carry_from = None
        notice, self._device_notice = self._device_notice, self.device.notice
        notes = list(
            dict.fromkeys(self.notes + answer.notes + ([self.device.notice] if notice != self._device_notice else []))
        )
        self.param.update(
            snapshot=answer.snapshot,
            node=answer.node,
            shown=answer.shown,
            model=answer.model,
            view=view,
            problem=answer.problem,
            notes=notes,
        )

    def _show(self, stepped_from: tuple[int, ...] | None, answer: Answer) -> None:
        self._publish(answer)
        if answer.shown and not answer.problem and isinstance(answer.shown.frame.drawn, Picture):
            request = dataclasses.replace(answer.shown.frame.request, view=self.view, size=self.size, preview=None)
            self.worker.submit("ahead", functools.partial(draw_ahead, request, stepped_from))

    def _fail(self, message: str) -> None:
        if message == CANCELLED:
            self.notes = ["Reading was cancelled, so the picture is not that of these settings."]
        else:
            self.param.update(snapshot=None, node=None, shown=None, model=None, problem=message)


@functools.cache
def _watcher() -> "weakref.WeakSet[Session]":
    sessions: weakref.WeakSet[Session] = weakref.WeakSet()

    def poll_all() -> None:
        for session in list(sessions.copy()):
            session.poll()

    def watch() -> None:
        while True:
            time.sleep(_POLL_S)
            try:
                poll_all()
            except RuntimeError:  # A session came or went meanwhile.
                continue

    threading.Thread(target=watch, name="h5nc-watch", daemon=True).start()
    return sessions
