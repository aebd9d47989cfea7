"""The lazy array viewer."""

import base64
import dataclasses
import functools
from typing import Any, ClassVar, cast

from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui import messages, payloads
from explorer.ui.assets import script, static
from explorer.ui.component import Component
from explorer.ui.detail_panel import SETTLE_S, DetailPanel
from explorer.ui.drawing import Response
from explorer.ui.figure_sheet import FigureSheet, typed_change
from explorer.ui.finder import Finder
from explorer.ui.formula_bar import FormulaBar
from explorer.ui.more_menu import more_menu, pane_controls
from explorer.ui.neighbours import Neighbours, components_beside, files_with, variables_beside
from explorer.ui.plot_template import plot_template
from explorer.ui.probe_controls import BOX_SIDES, typed_box
from explorer.ui.quantity_controls import columns_beside
from explorer.ui.share_menu import ShareMenu
from explorer.ui.stage import Stage
from explorer.ui.step_sender import StepSender
from explorer.ui.toolbar import tools
from explorer.views import typed
from explorer.views.layout import Layout
from explorer.views.picture import Picture
from explorer.views.readout import cell_at
from explorer.views.summary import Summary, summarise
from explorer.views.view import COLOUR_FIELDS, PAGE_FIELDS
from explorer.views.workspace import OwnCurve, own_curve
from explorer.wording import size_text

_PATIENCE_S = 0.15
"""A pane waits so long for those that follow it."""
_MOST_PINS = 8
_MOST_RATE = 1000
_STEPPING = ("step", "hover", "echo")


class Viewer(Component[messages.ViewerState]):
    """Draws the panes, and takes the actions of their controls."""

    _esm: ClassVar[Any] = script("viewer.js")
    _stylesheets: ClassVar = [static("base.css"), static("viewer.css")]
    _actions = messages.ViewerAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        self._neighbours = Neighbours()
        self._neighbours_of: Any = None
        self._stage = Stage()
        self._described: Response | None = None
        self._whole = False
        self._detail, self._figure, self._formula_bar = DetailPanel(self), FigureSheet(self), FormulaBar(self)
        self._share_menu = ShareMenu(self, self._detail)
        self._finder = Finder(self, self._show_tools, _MOST_PINS)
        self._steps = StepSender(self, self._stage, self._detail, self._share_menu)
        self.host = "notebook"
        self.worker.submit(
            "template", lambda job: plot_template(), lambda template: self.publish({"template": template}), self.tell
        )
        self.session.param.watch(lambda event: self._show_tools(), "follow")
        self.session.param.watch(lambda event: self._show(), "jupyter_root")
        self.session.param.watch(lambda event: self._show_notices(), "progress")
        with self.worker.lock:
            self.session.watch_panes(self._show_together)
            self.session.ahead.watchers.append(self._steps.show_ahead)
            self._show()
        self.watch_pane(self._show_notices, "notes", "progress")

    @property
    def host(self) -> messages.Host:
        """Where the page runs, which decides how links are made."""
        return self.state["host"]

    @host.setter
    def host(self, host: messages.Host) -> None:
        self.publish({"host": host})

    @property
    def _handlers(self) -> list[object]:
        return [self, self._formula_bar, self._share_menu, self._detail, self._finder, self._steps]

    def receive(self, data: object) -> None:
        """The page has shown the steps that it sent before this action, which must act on what the user saw."""
        with self.session.worker.lock:
            if not (isinstance(data, dict) and data.get("action") in _STEPPING):
                self.session.catch_up()
            super().receive(data)

    def send(self, message: messages.ToScript) -> None:
        changes = cast(messages.ViewerState, message.get("changes", {}))
        if frame := changes.get("frame"):
            message = {"changes": changes | {"frame": self._stage.without_sent(frame)}}
        super().send(message)

    def on_ready(self) -> None:
        self.session.ahead.restart()
        super().on_ready()

    def on_change(self, fields: messages.ViewFields) -> None:
        if page := {name: value for name, value in fields.items() if name in PAGE_FIELDS}:
            self.panes[0].change(page)
        if len(page) < len(fields) or not page:
            with self.session.worker.lock, self.session.history.gesture(object()):
                self.pane.change({name: value for name, value in fields.items() if name not in page})
                if "line" in fields:
                    self.session.links.cut_along_line(self.panes, self.pane)

    def on_text(self, field: messages.TypedField, text: str) -> None:
        if field == "find":
            self._finder.find(text)
        else:
            self.on_change(typed_change(field, text))

    def on_figure_sheet(self, open: bool) -> None:
        self._figure.set_open(open)
        self._figure.show(self._neighbours)
        if open:
            self.on_more()

    def on_pair(self, field: str, texts: list[str]) -> None:
        frame = self.pane.shown_frame()
        if field in BOX_SIDES and isinstance(frame.drawn, Picture):
            work = functools.partial(typed_box, frame.drawn, self.pane.view.box, field, texts)
            self.worker.submit("box", lambda job: work(), lambda box: self.pane.change({"box": box}), self.tell)
            return
        usual = frame.drawn.limits if field == "limits" and isinstance(frame.drawn, Picture) else None
        of_values = frame.request.units, None, frame.request.shows_differences
        kinds = [of_values] * 2 if field == "limits" else [("°", "lon", False), ("°", "lat", False)]
        values = None
        if any(text.strip() for text in texts):
            pairs = enumerate(zip(texts, kinds, strict=False))
            values = [typed.number(text, *kind) if text.strip() or not usual else usual[n] for n, (text, kind) in pairs]
        if field == "limits" and values and not values[0] < values[1]:
            raise ExplorerError("the lower limit must be below the upper one")
        self.pane.change({field: values})

    def on_step(self, axis: int, position: int, gesture: float | None = None, rate: float = 0) -> None:
        with self.session.history.gesture(gesture and ("step", gesture)):
            self.session.step(self.pane, axis, position)
        if rate > 0:
            self.session.ahead.play(axis, min(rate, _MOST_RATE))

    def on_zoom(self, pane: int, area: messages.Rectangle | None, gesture: float | None = None) -> None:
        self.on_activate(pane)
        with self.session.history.gesture(gesture and ("zoom", gesture)):
            self.pane.change({"zoom": area})

    def on_add_pane(self, file: str = "", path: str = "") -> None:
        session, leader = self.session, self.pane
        if not path:
            session.add_pane()
            return
        _, beside = Layout.of(self.pane.view.changed(other=[file, path], difference=False)).panes
        with session.history.gesture(object()):
            session.add_pane(beside.view.without(COLOUR_FIELDS), file)
            session.activate(leader)
            session.set_linked(session.links.linked | {"colours"})

    def on_activate(self, pane: int) -> None:
        if not self._own_pane:
            self.session.activate(self.panes[pane])

    def on_close_pane(self, pane: int) -> None:
        self.session.remove_pane(self.panes[pane])

    def on_link(self, name: messages.LinkName, on: bool) -> None:
        linked = self.session.links.linked
        self.session.set_linked(linked | {name} if on else linked - {name})

    def on_undo(self) -> None:
        self.session.history.undo()

    def on_redo(self) -> None:
        self.session.history.redo()

    def on_go_to_step(self, step: int) -> None:
        self.session.history.go_to(step)

    def on_jump(self, axis: int, text: str) -> None:
        axes, sweeps = self.pane.shown_frame().request.scene.axes, self.pane.response.sweeps
        if sweeps and axis == len(axes):
            self.session.step(self.pane, axis, sweeps.nearest(text))
            return
        along = axes[axis]
        self.worker.submit(
            "jump", lambda job: typed.cell(along, text), functools.partial(self.pane.step, axis), self.tell
        )

    def on_resize(self, width: float, height: float, density: float, pane: int = 0) -> None:
        if 0 <= pane < len(self.panes):  # It may have been closed meanwhile.
            self.panes[pane].resize(width, height, density)

    def on_follow(self, on: bool) -> None:
        self.session.follow = on

    def on_cancel(self, lane: str) -> None:
        for worker in (self.worker, self.pane.worker):
            worker.cancel(lane, tell=True)

    def on_dismiss(self) -> None:
        self.pane.notes = []

    def on_scope(self, whole: bool) -> None:
        self._whole = whole
        self._summarise(delay_s=0)

    def on_press(self, x: float, y: float) -> None:
        frame, pane = self.pane.response.frame, self.pane

        def expect(cell: tuple[int, ...] | None) -> None:
            if cell is not None:
                self.session.ahead.expect_click(pane, (x, y), cell)

        if frame and frame.request.can.cross_hair and isinstance(drawn := frame.drawn, Picture):
            self.worker.submit("press", lambda job: cell_at(frame.request.for_job(job), drawn, x, y), expect)

    def on_pin(self, x: float, y: float, gesture: float | None = None) -> None:
        frame, pane = self.pane.shown_frame(), self.pane

        def pin(cell: tuple[int, ...] | None) -> None:
            if cell is None:
                return
            pane.cell = cell
            shown, cells = frame.request.shown, pane.view.cells
            others = [each for each in cells if any(each[axis] != cell[axis] for axis in shown)]
            if frame.request.can.cross_hair:
                with self.session.history.gesture(gesture and ("cross-hair", gesture)):
                    pane.change({"index": cell})
            elif frame.request.can.probe:
                # A click on a pin takes it away.
                pane.change({"cells": others if len(others) < len(cells) else [*cells, cell][-_MOST_PINS:]})

        if clicked := self.session.ahead.clicked(pane, (x, y)):
            pin(clicked)
        elif isinstance(drawn := frame.drawn, Picture):
            self.worker.submit("pin", lambda job: cell_at(frame.request.for_job(job), drawn, x, y), pin, self.tell)

    def on_more(self) -> None:
        """Looks for files to compare with only now, since it has to open each."""
        session, frame = self.session, self.pane.response.frame
        if frame and session.folder and self.pane.opened.is_one_file:
            where = frame.request.scene.array.path, session.folder, self.pane.opened.name

            def work(job: Job) -> dict[str, Any]:
                return {
                    "components": components_beside(*where, job),
                    "files": files_with(*where, job),
                }

            self.worker.submit("other files", work, lambda found: self._set_neighbours(**found), self.tell)

    def on_select(self, path: str) -> None:
        self.pane.select(path)

    def on_curve(self, name: str, data: str) -> None:
        request = self.pane.shown_frame().request

        def add(curve: OwnCurve) -> None:
            self.pane.set_curves((*self.pane.curves, curve)[-_MOST_PINS:])

        axis = request.scene.axes[request.shown[-1]]
        self.worker.submit("upload", lambda job: own_curve(name[:80], base64.b64decode(data), axis), add, self.tell)

    def on_forget_curves(self) -> None:
        self.pane.set_curves(())

    def on_too_large(self, name: str, most: int) -> None:
        self.tell(f"{name} is over the limit of {size_text(most)}.")

    def _show_together(self) -> None:
        """Linked panes change on screen at one moment, unless one of them is slow."""
        if not any(pane.is_following and pane.is_drawing for pane in self.panes):
            self._show()
        elif not self.worker.busy("show"):
            self.worker.submit("show", lambda job: None, lambda _: self._show(), delay_s=_PATIENCE_S)

    def _show(self) -> None:
        self.worker.cancel("show")
        pane, history = self.pane, self.session.history
        response, changes = pane.response, self._stage.changes(self.panes, pane, self.session.worker.busy("frame"))
        frame = changes["frame"]
        assert frame
        changes["frame"] = self._steps.completed(frame)
        changes["history"] = {"step": history.step, "can_undo": history.can_undo, "can_redo": history.can_redo}
        if response.frame:
            self._find_neighbours()
        self.publish(changes | {"tools": self._tools(), "formula": self._formula_bar.text()})
        if self._figure.is_open:
            self._figure.show(self._neighbours)
        if not response.partial:
            self._steps.show_readout()
        self._steps.show_ahead()
        if response is not self._described and not response.partial:
            self._described = response
            self._summarise(SETTLE_S)
            self._detail.show()

    def _find_neighbours(self) -> None:
        if self._neighbours_of != (key := (self.pane.file, self.pane.shown_frame().request.view.path)):
            self._neighbours, self._neighbours_of, self._whole = Neighbours(), key, False
            self.worker.cancel("other files")
            array = self.pane.shown_frame().request.scene.array

            def work(job: Job) -> dict[str, Any]:
                return {"variables": variables_beside(array, job), "columns": columns_beside(array, job)}

            self.worker.submit("neighbours", work, lambda found: self._set_neighbours(**found), delay_s=SETTLE_S)

    def _tools(self) -> messages.Tools | None:
        session, response = self.session, self.pane.response
        if response.model:
            return {"title": "Keras model", "about": f"{len(response.model.layers)} layers"}
        if not response.frame:
            return None
        request, count = response.frame.request, len(session.panes)
        panes = [] if self._own_pane else pane_controls(request, self._neighbours, count, session.links.linked)
        more = more_menu(response.frame, response.view, self._neighbours, panes, self._finder.controls)
        found = tools(response, response.view, self._neighbours, session.follow, more)
        found["main"] += self._finder.buttons(request)
        return found

    def _show_tools(self) -> None:
        self.publish({"tools": self._tools()})

    def _set_neighbours(self, **found: Any) -> None:
        self._neighbours = dataclasses.replace(self._neighbours, **found)
        self._show_tools()
        self._figure.show(self._neighbours)

    def _show_notices(self) -> None:
        running = self.pane.progress | ({} if self._own_pane else self.session.progress)
        progress = [(lane, label, fraction) for lane, (label, fraction) in running.items()]
        self.publish({"notices": {"notes": list(self.pane.notes), "progress": progress}})

    def _summarise(self, delay_s: float) -> None:
        frame, whole, serial = self.pane.response.frame, self._whole, self._stage.serial_of(self.pane)
        if not frame or self.pane.response.problem:
            self.worker.cancel("summary")
            self.publish({"summary": None})
            return

        def show(found: Summary | None) -> None:
            self.publish({"summary": payloads.summary(found, serial, whole) if found else None})

        def failed(message: str) -> None:
            self._whole = False
            show(Summary([("", message)], [], ("", "")))

        def work(job: Job) -> Summary | None:
            return summarise(frame.request.for_job(job), frame.drawn, whole)

        self.worker.submit("summary", work, show, failed, label="Statistics", delay_s=delay_s)
