"""The lazy array viewer."""

import base64
import dataclasses
import functools
import os
from typing import Any, ClassVar, Literal

from explorer.api.formulas import MOST_CHARACTERS, is_formula
from explorer.api.lazy import name_in_formula
from explorer.api.resolving import array_at
from explorer.errors import ExplorerError, FormulaError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import join
from explorer.ui import controls, downloads, messages, payloads, sharing
from explorer.ui.assets import script, static
from explorer.ui.completion import completions
from explorer.ui.component import Component
from explorer.ui.compute_menu import compute_menu
from explorer.ui.plot_template import plot_template
from explorer.views import links, typed
from explorer.views.code import values_code
from explorer.views.frame import Frame
from explorer.views.picture import Picture
from explorer.views.probes import Probe, probe
from explorer.views.readout import cell_at, readout
from explorer.views.request import Request
from explorer.views.summary import Summary, summarise
from explorer.views.workspace import OwnCurve, Workspace, own_curve
from explorer.wording import size_text

_PROBE_HEIGHT_PX = 110
_SETTLE_S = 0.25
"""Statistics wait for the sliders to rest."""
_MOST_PINS = 8


class ArrayViewer(Component[messages.ViewerState]):
    """Draws a variable as a map, an image, a line or a table, with a slider for every other dimension.

    Args:
        source: Anything that `explorer.explore` takes, or another component's `session`, to stay in step with it.
        pane: Which of that session's panes it follows. By default, the first.
        **params: Panel's parameters, such as `height` in pixels.

    Example:
        >>> from explorer.ui.viewer import ArrayViewer
        >>> viewer = ArrayViewer(t2m, height=400)
    """

    _esm = script("viewer.js")
    _stylesheets: ClassVar = [static("base.css"), static("viewer.css")]
    _actions = messages.ViewerAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        self._neighbours = controls.Neighbours()
        self._neighbours_of: Any = None
        self._backdrop: tuple[Any, ...] = ()
        self._whole, self._serial = False, 0
        self._hover: tuple[float, float, int] | None = None
        self._probed: Any = None
        self.host = "notebook"
        self.pane.worker.submit(
            "template", lambda job: plot_template(), lambda template: self.publish({"template": template}), self.tell
        )
        self.session.param.watch(lambda event: self._show_tools(), "follow")
        self.session.param.watch(lambda event: self._show(), "jupyter_root")
        self.watch_pane(self._show, "response")
        self.watch_pane(self._show_notices, "notes", "progress")

    @property
    def host(self) -> messages.Host:
        """Where the page runs, which decides how links are made."""
        return self.state["host"]

    @host.setter
    def host(self, host: messages.Host) -> None:
        self.publish({"host": host})

    def on_change(self, fields: messages.ViewFields) -> None:
        self.pane.change(fields)

    def on_pair(self, field: str, texts: list[str]) -> None:
        frame = self._shown_frame()
        usual = frame.drawn.limits if field == "limits" and isinstance(frame.drawn, Picture) else None
        kinds = [(frame.request.units, None)] * 2 if field == "limits" else [("°", "lon"), ("°", "lat")]
        values = None
        if any(text.strip() for text in texts):
            pairs = enumerate(zip(texts, kinds, strict=False))
            values = [typed.number(text, *kind) if text.strip() or not usual else usual[n] for n, (text, kind) in pairs]
        if field == "limits" and values and not values[0] < values[1]:
            raise ExplorerError("the lower limit must be below the upper one")
        self.pane.change({field: values})

    def on_step(self, axis: int, position: int) -> None:
        self.pane.step(axis, position)

    def on_jump(self, axis: int, text: str) -> None:
        axes, sweeps = self._shown_frame().request.scene.axes, self.pane.response.sweeps
        if sweeps and axis == len(axes):
            self.pane.step(axis, sweeps.nearest(text))
            return
        along = axes[axis]
        self.pane.worker.submit(
            "jump", lambda job: typed.cell(along, text), functools.partial(self.pane.step, axis), self.tell
        )

    def on_resize(self, width: float, height: float, density: float) -> None:
        self.pane.resize(width, height, density)

    def on_follow(self, on: bool) -> None:
        self.session.follow = on

    def on_cancel(self, lane: str) -> None:
        self.pane.worker.cancel(lane, tell=True)

    def on_dismiss(self) -> None:
        self.pane.notes = []

    def on_scope(self, whole: bool) -> None:
        self._whole = whole
        self._summarise(delay_s=0)

    def on_hover(self, x: float | None = None, y: float = 0, picture: int = 0) -> None:
        self._hover = None if x is None else (x, y, picture)
        whole = self.pane.response.frame
        frame = whole.panes[picture] if whole and 0 <= picture < len(whole.panes) else None

        def work(job: Job) -> messages.Readout | None:
            if x is None or not (frame and isinstance(frame.drawn, Picture)):
                return None
            request = _with_job(frame, job)
            cell = cell_at(request, frame.drawn, x, y)
            return None if cell is None else payloads.readout(readout(request, cell))

        def answer(found: messages.Readout | None) -> None:
            self.send({"readout": found})

        self.pane.worker.submit("hover", work, answer, lambda problem: answer({"value": problem}))

    def on_pin(self, x: float, y: float) -> None:
        frame = self._shown_frame()

        def pin(cell: tuple[int, ...] | None) -> None:
            if cell is None:
                return
            self.pane.cell = cell
            shown, cells = frame.request.shown, self.pane.view.cells
            others = [each for each in cells if any(each[axis] != cell[axis] for axis in shown)]
            if frame.request.can.probe:
                # A click on a pin takes it away.
                self.pane.change({"cells": others if len(others) < len(cells) else [*cells, cell][-_MOST_PINS:]})

        if isinstance(drawn := frame.drawn, Picture):
            self.pane.worker.submit("pin", lambda job: cell_at(_with_job(frame, job), drawn, x, y), pin, self.tell)

    def on_more(self) -> None:
        """Looks for files to compare with only now, since it has to open each."""
        session, path = self.session, self._shown_frame().request.scene.array.path
        if session.folder and session.is_one_file:
            where = path, session.folder, session.file_name

            def work(job: Job) -> dict[str, Any]:
                return {
                    "components": controls.components_beside(*where, job),
                    "files": controls.files_with(*where, job),
                }

            self.pane.worker.submit("other files", work, lambda found: self._set_neighbours(**found), self.tell)

    def on_close_detail(self) -> None:
        """A box or a profile lies over the pins' series, which comes back when it is closed."""
        view = self.pane.view
        self.pane.change({"line": None, "box": None} if view.line or view.box else {"cells": None})

    def on_save(self, format: str, along: int | None, rate: float) -> None:
        frame = self._shown_frame()
        frame = dataclasses.replace(frame, request=dataclasses.replace(frame.request, view=self.pane.response.view))
        assert self.session.file
        work = functools.partial(downloads.prepare, self.session.file, frame, self.pane.size, format, along, rate)
        self.pane.worker.submit("save", work, lambda file: downloads.send(*file, self.send), self.tell, label="Saving")

    def on_select(self, path: str) -> None:
        self.pane.select(path)

    def on_formula(self, text: str) -> None:
        """Checks it first, so that a mistake leaves the picture as it is."""
        session, file, formula = self.session, self.session.file, text.strip()
        if file is None:
            raise ExplorerError("no file is open")

        def check(snapshot: Snapshot) -> str | FormulaError:
            """Gives the path to show. A variable that is only named is shown as the stored one."""
            try:
                if not is_formula(snapshot, formula):
                    return snapshot.find(join("/", formula)).path
                array = array_at(snapshot, formula, False, session.device, session.open_other)
            except FormulaError as error:
                return error
            return array.path if array.is_stored and array.snapshot is snapshot and not array.raw else formula

        def refuse(message: str, column: int | None = None) -> None:
            self.send({"text": text, "mistake": message[:1].upper() + message[1:], "column": column})

        def done(found: str | FormulaError) -> None:
            if isinstance(found, FormulaError):
                refuse(str(found), None if found.column is None else text.index(formula) + found.column)
            elif file is session.file:
                self.pane.select(found)

        self.pane.worker.submit("formula", lambda job: file.consistently(check), done, refuse)

    def on_complete(self, text: str) -> None:
        if (snapshot := self.pane.response.snapshot) and len(text) <= MOST_CHARACTERS:
            self.pane.worker.submit("complete", lambda job: completions(snapshot, text), self.send)

    def on_compute_menu(self) -> None:
        response, frame = self.pane.response, self._shown_frame()

        def work(job: Job) -> messages.ComputeMenu:
            current = dataclasses.replace(response, frame=dataclasses.replace(frame, request=_with_job(frame, job)))
            return {"entries": compute_menu(current, self.session.open_other, job)}

        def failed(message: str) -> None:
            self.send({"entries": []})
            self.tell(message)

        self.pane.worker.submit("compute menu", work, self.send, failed)

    def on_curve(self, name: str, data: str) -> None:
        request = self._shown_frame().request

        def add(curve: OwnCurve) -> None:
            self.pane.set_curves((*self.pane.curves, curve)[-_MOST_PINS:])

        axis = request.scene.axes[request.shown[-1]]
        self.pane.worker.submit(
            "upload", lambda job: own_curve(name[:80], base64.b64decode(data), axis), add, self.tell
        )

    def on_forget_curves(self) -> None:
        self.pane.set_curves(())

    def on_save_workspace(self) -> None:
        downloads.send("workspace.json", "application/json", self.session.workspace().dumps().encode(), self.send)

    def on_workspace(self, name: str, data: str) -> None:
        self.session.restore(*Workspace.loads(base64.b64decode(data)))

    def on_too_large(self, name: str, most: int) -> None:
        self.tell(f"{name} is over the limit of {size_text(most)}.")

    def on_code(self, purpose: Literal["values", "notebook"]) -> None:
        frame = self._shown_frame()

        def answer(code: str) -> None:
            self.send({"code": code, "purpose": purpose})

        def work(job: Job) -> str:
            return values_code(dataclasses.replace(frame, request=_with_job(frame, job)))

        if purpose == "values":
            self.pane.worker.submit("code", work, answer, self.tell)
        else:
            answer(sharing.notebook_code(self.session, self.pane.stored_view))

    def _shown_frame(self) -> Frame:
        if not self.pane.response.frame:
            raise ExplorerError("no variable is on screen")
        return self.pane.response.frame

    def _show(self) -> None:
        self._serial += 1
        response = self.pane.response
        if response.frame:
            self._show_frame()
            return
        for lane in ("summary", "probe", "hover"):
            self.pane.worker.cancel(lane)
        self._probed = None
        tools: messages.Tools | None = None
        frame: messages.Frame = {"serial": self._serial, "problem": response.problem}
        if self.session.file_name:
            frame["link"] = self._link()
        if response.model:
            tools = {"title": "Keras model", "about": f"{len(response.model.layers)} layers"}
            frame |= {"drawn": payloads.model(response.model), "link": self._link()}
        elif not (response.problem or self.session.file or self.session.worker.busy("frame")):
            frame["hint"] = "Choose a file."
        self.publish({"tools": tools, "frame": frame, "formula": self._formula(), "summary": None, "detail": None})

    def _formula(self) -> str | None:
        response = self.pane.response
        if response.model or not response.snapshot:
            return None
        return response.formula or (name_in_formula(response.frame.request.scene.array.path) if response.frame else "")

    def _link(self) -> messages.Link:
        session, refusal = self.session, ""
        name, view = session.file_name, self.pane.stored_view
        if self.host == "notebook":
            try:
                name, view = sharing.as_jupyter_names(session, view)
            except ExplorerError as error:
                refusal = str(error)
        return {
            "file": name,
            "is_file": session.is_one_file,
            "refusal": refusal,
            "view": links.to_text(view),
            # On Binder a server's own address dies with it, so a shared link launches the repository.
            "binder": os.environ.get("BINDER_LAUNCH_HOST", "") + os.environ.get("BINDER_PERSISTENT_REQUEST", ""),
        }

    def _show_frame(self) -> None:
        session, response = self.session, self.pane.response
        frame, view = response.frame, self.pane.view
        scene, file = frame.request.scene, session.file
        if self._neighbours_of != (key := (file, view.path)):
            self._neighbours, self._neighbours_of, self._whole = controls.Neighbours(), key, False
            self.pane.worker.cancel("other files")
            work = functools.partial(controls.variables_beside, scene.array)
            self.pane.worker.submit(
                "neighbours", work, lambda found: self._set_neighbours(variables=found), delay_s=_SETTLE_S
            )
        sent = payloads.frame(response, view, session.file_name) | {"serial": self._serial, "link": self._link()}
        changes: messages.ViewerState = {"tools": self._tools(), "frame": sent, "formula": self._formula()}
        backdrop = frame.drawn.backdrop if isinstance(frame.drawn, Picture) else ()
        if backdrop is not self._backdrop:
            self._backdrop, changes["backdrop"] = backdrop, payloads.strokes(backdrop)
        self.publish(changes)
        if not response.partial:
            if self._hover:
                self.on_hover(*self._hover)
            self._summarise(_SETTLE_S)
            self._probe()

    def _tools(self) -> messages.Tools:
        return controls.tools(self.pane.response, self.pane.view, self._neighbours, self.session.follow)

    def _show_tools(self) -> None:
        if self.pane.response.frame:
            self.publish({"tools": self._tools()})

    def _set_neighbours(self, **found: Any) -> None:
        self._neighbours = dataclasses.replace(self._neighbours, **found)
        self._show_tools()

    def _show_notices(self) -> None:
        progress = [(lane, label, fraction) for lane, (label, fraction) in self.pane.progress.items()]
        self.publish({"notices": {"notes": list(self.pane.notes), "progress": progress}})

    def _summarise(self, delay_s: float) -> None:
        frame, whole = self.pane.response.frame, self._whole
        if not frame or self.pane.response.problem:
            self.pane.worker.cancel("summary")
            self.publish({"summary": None})
            return

        def show(found: Summary | None) -> None:
            self.publish({"summary": payloads.summary(found, self._serial, whole) if found else None})

        def failed(message: str) -> None:
            self._whole = False
            show(Summary([("", message)], [], ("", "")))

        def work(job: Job) -> Summary | None:
            found = summarise(_with_job(frame, job), frame.drawn, whole)
            if found and frame.beside:
                return dataclasses.replace(found, facts=[*found.facts, ("of", "the left picture")])
            return found

        self.pane.worker.submit("summary", work, show, failed, label="Statistics", delay_s=delay_s)

    def _probe(self) -> None:
        frame, view, worker = self._shown_frame(), self.pane.view, self.pane.worker
        if not (isinstance(drawn := frame.drawn, Picture) and (view.cells or view.line or view.box)):
            worker.cancel("probe")
            self._probed = None
            self.publish({"detail": None})
            return
        # A series along the slider that is moving does not change, and must not start again with each step.
        along = frame.request.along
        index = tuple(0 if axis == along and not (view.line or view.box) else at for axis, at in enumerate(view.index))
        key = frame.request.scene, self.pane.size[0], dataclasses.replace(view, index=index, zoom=None, limits=None)
        if key == self._probed:
            return
        self._probed, size = key, (self.pane.size[0], _PROBE_HEIGHT_PX)

        def show(found: Probe | None) -> None:
            choices = controls.along_control(frame.request, view)
            self.publish({"detail": payloads.probe(found, choices) if found else None})

        def failed(message: str) -> None:
            self.publish({"detail": {"title": message}})

        def work(job: Job) -> Probe | None:
            found = probe(_with_job(frame, job), drawn, size)
            if found and frame.beside:
                return dataclasses.replace(found, title=f"{found.title}, in the left picture")
            return found

        delay_s = _SETTLE_S if view.box and self.state.get("detail") else 0
        worker.submit("probe", work, show, failed, label="Reading the series", delay_s=delay_s)


def _with_job(frame: Frame, job: Job) -> Request:
    return dataclasses.replace(frame.request, job=job, preview=None)
