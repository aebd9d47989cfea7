"""One person's view of one file, and the requests that keep it drawn. There is no Panel here."""

import dataclasses
import functools
import threading
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import param

from explorer.decode.device import Device
from explorer.decode.gpu.auto import AUTO
from explorer.errors import ExplorerError, FileChangedError, NodeNotFoundError
from explorer.job import Job
from explorer.store.file import File, Snapshot
from explorer.store.model import NodeInfo, join
from explorer.store.signature import SUFFIXES
from explorer.store.source import Version
from explorer.training.keras_files import ModelSummary, model_summary
from explorer.ui.folder import Folder
from explorer.ui.worker import Worker
from explorer.views.conventions.nexus import default_signal
from explorer.views.fitting import carried_over, suitable_kinds
from explorer.views.frame import Frame, draw, draw_first
from explorer.views.main_variable import main_variable
from explorer.views.opening import request_for, scene_for
from explorer.views.picture import Drawn, Picture
from explorer.views.request import Request
from explorer.views.view import View
from explorer.views.workspace import OwnCurve, Workspace

_FRAMES_AHEAD = 2
_POLL_S = 0.4
_COLOURS = {"limits": None, "cmap": None, "scale": None}
_GEOMETRY = {"zoom": None, "line": None, "box": None, "page": None}
_RESETS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("raw", "part", "reduce", "reduction", "difference", "other"), _COLOURS),
    **dict.fromkeys(("x", "y", "coordinates", "projection", "centre"), _GEOMETRY),
    "kind": _GEOMETRY | _COLOURS | {"x": None, "y": None},
    "scale": {"limits": None},
    "hold": {"limits": None},
    "pixels": {"limits": None},
    "line": {"box": None},
    "box": {"line": None},
    "cells": {"box": None, "line": None},
}
"""What loses its meaning when a setting changes."""


@dataclass(frozen=True, eq=False)
class Shown:
    """A frame, with all else that took a read to describe it."""

    frame: Frame
    kinds: list[str]
    positions: list[str]
    """The coordinate at each slider."""
    partial: bool = False


@dataclass(frozen=True, eq=False)
class _Answer:
    snapshot: Snapshot
    node: NodeInfo
    shown: Shown | None
    notes: list[str]
    problem: str = ""
    model: ModelSummary | None = None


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
            self._chosen |= {name for name in _COLOURS if getattr(self.view, name)}
            try:
                self.file = self._folder().open(file) if isinstance(file, str) else file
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

        def first(job: Job) -> str | None:
            return next(
                (each.name for each in folder.entries() if each.name.lower().endswith(SUFFIXES) and not each.is_folder),
                None,
            )

        self.worker.submit("frame", first, lambda name: self.open(name) if name else self._fail(""), self._fail)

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
            resets = {
                name: None
                for each in changed
                for name in _RESETS.get(each, {})
                if name not in ("cmap", "scale") or name not in self._chosen
            }
            view = before.changed(**resets | dict(fields))
            self._chosen = (self._chosen - set(resets) - set(fields)) | {
                name for name in fields if fields[name] is not None
            }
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

    def _drawing(self, previews: bool, following: bool = False) -> Any:
        """A snapshot of the state, as the work of drawing it."""
        file, view, selected, carry_from, chosen = (
            self.file,
            self.view,
            self._selected,
            self._carry_from,
            set(self._chosen),
        )
        on_screen = self._last_drawn == (file, view.path)
        size, density, curves = self.size, self.density, self.curves

        def answer(job: Job, snapshot: Snapshot) -> _Answer:
            if (selected or view.path or "/") == "/" and (model := model_summary(snapshot, job)):
                return _Answer(snapshot, snapshot.node("/"), None, [], model=model)
            node, path, notes = _resolve(
                snapshot, view.path or (carry_from and carry_from.view.path) or None, selected, bool(view.path)
            )
            if view.path and path != view.path and on_screen and not selected:
                # The file is being rewritten, or has lost this variable: wait for it, and show no other in its place.
                return _Answer(snapshot, snapshot.node("/"), None, [], f"{view.path} is no longer in the file.")
            if path is None:
                problem = (
                    f"{node.path} cannot be opened: {node.problem}" if node.problem else "This file has no variables."
                )
                return _Answer(snapshot, node, None, notes, problem)
            wanted = (
                view if path == view.path else View(path=path) if view.path else dataclasses.replace(view, path=path)
            )
            try:
                scene = scene_for(snapshot, wanted, self.device)
                if carry_from and path != view.path:
                    wanted = carried_over(carry_from.view, carry_from.scene, wanted, scene, chosen)
                    scene = scene_for(snapshot, wanted, self.device)
                request, unfit = request_for(scene, wanted, self.open_other)
                request = dataclasses.replace(request, size=size, density=density, job=job, curves=curves)
                request = _at_last_frame(request) if following else request

                def preview(drawn: Drawn) -> None:
                    partial = _Answer(snapshot, node, _describe(Frame(request, drawn), partial=True), notes + unfit)
                    self.worker.post(job, lambda: self._publish(partial))

                request = dataclasses.replace(request, preview=preview if previews else None)
                frame = (
                    draw(request) if any(wanted.index) or (wanted.index and path == view.path) else draw_first(request)
                )
                return _Answer(snapshot, node, _describe(frame), notes + unfit)
            except FileChangedError:
                raise
            except ExplorerError as error:
                job.check()
                return _Answer(snapshot, node, _describe_failure(snapshot, wanted, self), notes, str(error))

        def work(job: Job) -> _Answer:
            if file is None:
                raise ExplorerError(self.problem or "No file is open.")
            return file.consistently(functools.partial(answer, job))

        return work

    def _publish(self, answer: _Answer) -> None:
        view = View() if answer.model else self.view
        if answer.shown:
            drawn, view = answer.shown.frame.drawn, answer.shown.frame.request.view
            if isinstance(drawn, Picture) and drawn.settled and view.hold:
                view = dataclasses.replace(view, limits=drawn.limits, scale=drawn.scale, cmap=drawn.cmap)
            self._last_drawn = self.file, view.path
        self._carry_from = None
        notice, self._device_notice = self._device_notice, self.device.notice
        notes = list(dict.fromkeys(self.notes + answer.notes + [self.device.notice] * (notice != self._device_notice)))
        self.param.update(
            snapshot=answer.snapshot,
            node=answer.node,
            shown=answer.shown,
            model=answer.model,
            view=view,
            problem=answer.problem,
            notes=notes,
        )

    def _show(self, stepped_from: tuple[int, ...] | None, answer: _Answer) -> None:
        self._publish(answer)
        if answer.shown and not answer.problem and isinstance(answer.shown.frame.drawn, Picture):
            request = dataclasses.replace(answer.shown.frame.request, view=self.view, size=self.size, preview=None)
            self.worker.submit("ahead", functools.partial(_draw_ahead, request, stepped_from))

    def _fail(self, message: str) -> None:
        if message == "Cancelled.":
            self.notes = ["Reading was cancelled, so the picture is not that of these settings."]
        else:
            self.param.update(snapshot=None, node=None, shown=None, model=None, problem=message)


def _resolve(
    snapshot: Snapshot, path: str | None, selected: str | None, asked: bool
) -> tuple[NodeInfo, str | None, list[str]]:
    """The node to inspect, the variable to draw, and a note if the one asked for is not there."""
    notes = []
    for wanted in filter(None, (selected, path)):
        try:
            node = snapshot.find(join("/", wanted))
        except NodeNotFoundError as error:
            notes += [str(error)] * (asked or wanted == selected)
            continue
        if node.kind in ("variable", "link"):
            return node, node.path if node.kind == "variable" else None, notes
        if wanted != selected:
            return node, main_variable(snapshot, node.path) if node.kind == "group" else None, notes
        # A group with nothing of its own to show leaves the picture as it is.
        signal = default_signal(snapshot, node.path) if node.kind == "group" else None
        return node, signal or _resolve(snapshot, path, None, False)[1], notes
    main = main_variable(snapshot)
    return snapshot.node(main or "/"), main, notes


def _describe(frame: Frame, partial: bool = False) -> Shown:
    request = frame.request
    axes = zip(request.scene.axes, request.view.index, strict=True)
    positions = [
        axis.text_with_units(at) if axis.length and n not in request.shown else "" for n, (axis, at) in enumerate(axes)
    ]
    return Shown(frame, list(suitable_kinds(request.scene)), positions, partial)


def _describe_failure(snapshot: Snapshot, view: View, session: Session) -> Shown | None:
    """The controls stay when a frame fails, so that another slice or kind can be tried."""
    try:
        request, _ = request_for(scene_for(snapshot, view, session.device), view, session.open_other)
        return _describe(Frame(request, Drawn()))
    except ExplorerError:
        return None


def _free_axes(request: Request) -> list[int]:
    return [axis for axis in request.scene.long_axes if axis not in (*request.shown, *request.view.reduce)]


def _at_last_frame(request: Request) -> Request:
    free, array = _free_axes(request), request.scene.array
    axis = next((each for each in free if array.dims[each].unlimited), free[0] if free else None)
    index = tuple(array.shape[number] - 1 if number == axis else at for number, at in enumerate(request.view.index))
    return dataclasses.replace(request, view=dataclasses.replace(request.view, index=index))


def _draw_ahead(request: Request, stepped_from: tuple[int, ...] | None, job: Job) -> None:
    """Draws the next frames in the direction of travel, which leaves what they read in the cache."""
    index, shape = request.view.index, request.scene.shape
    if request.view.reduce or not (free := _free_axes(request)):
        return
    moved = stepped_from and len(stepped_from) == len(index) and stepped_from != index
    step = np.subtract(index, stepped_from) if moved else np.eye(len(index), dtype=int)[free[0]]  # type: ignore[arg-type]
    for count in range(1, 1 + (_FRAMES_AHEAD if moved else 1)):
        ahead = tuple(((index + count * step) % shape).tolist())
        draw(dataclasses.replace(request, view=dataclasses.replace(request.view, index=ahead), job=job))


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
