"""The lazy array viewer."""

import base64
import dataclasses
import functools
import os
from typing import Any, ClassVar, get_args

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
from explorer.ui.compute_menu import compute_menu
from explorer.ui.drawing import Response
from explorer.ui.figure_sheet import figure_controls, figure_requests, pictured, typed_change
from explorer.ui.pane import Pane
from explorer.ui.plot_template import plot_template
from explorer.ui.probe_controls import BOX_SIDES, box_controls, probe_controls, typed_box
from explorer.ui.quantity_controls import columns_beside
from explorer.ui.stage import Stage, under_pointer
from explorer.ui.view_parameters import ViewParameters
from explorer.views import links, typed
from explorer.views.box_image import image_view
from explorer.views.code import probe_code, values_code
from explorer.views.figure import FIGURE_FORMATS, preview
from explorer.views.figure_command import figure_code, figure_command
from explorer.views.frame import Frame
from explorer.views.layout import Layout
from explorer.views.linking import LinkedRequests
from explorer.views.picture import Picture
from explorer.views.probe_results import probe_readout
from explorer.views.probes import Probe, probe
from explorer.views.readout import cell_at
from explorer.views.summary import Summary, summarise
from explorer.views.view import COLOUR_FIELDS, PAGE_FIELDS
from explorer.views.workspace import OwnCurve, Workspace, own_curve
from explorer.wording import size_text

_PROBE_HEIGHT_PX, _BOX_IMAGE_HEIGHT_PX = 110, 190
_SETTLE_S = 0.25
"""Statistics wait for the sliders to rest."""
_PATIENCE_S = 0.15
"""A pane waits so long for those that follow it."""
_MOST_PINS = 8


class ArrayViewer(ViewParameters):
    """Draws a variable as a map, an image, a line or a table, with a slider for every other dimension.

    Its parameters `path`, `position` (the first slider's index), `zoom` and `selection` (the cells on screen) drive
    the active pane and follow it.

    Args:
        source: Anything that `explorer.explore` takes, or another component's `session`, to stay in step with it.
        pane: One of that session's panes, to show alone. By default, it shows them all.
        **params: Those parameters and Panel's, such as `height` in pixels.

    Example:
        >>> from explorer.ui.viewer import ArrayViewer
        >>> viewer = ArrayViewer(t2m, height=400)
    """

    _esm = script("viewer.js")
    _stylesheets: ClassVar = [static("base.css"), static("viewer.css"), static("detail.css")]
    _actions = messages.ViewerAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        self._neighbours = controls.Neighbours()
        self._neighbours_of: Any = None
        self._stage = Stage()
        self._described: Response | None = None
        self._whole = False
        self._hover: tuple[float, float, int] | None = None
        self._probed: Any = None
        self._detail: tuple[Frame, Probe] | None = None
        self._is_making_figure = False
        self._previewed: list[Response] = []
        self.host = "notebook"
        self.worker.submit(
            "template", lambda job: plot_template(), lambda template: self.publish({"template": template}), self.tell
        )
        self.session.param.watch(lambda event: self._show_tools(), "follow")
        self.session.param.watch(lambda event: self._show(), "jupyter_root")
        self.session.param.watch(lambda event: self._show_notices(), "progress")
        with self.worker.lock:
            self.session.watch_panes(self._show_together)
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
    def panes(self) -> list[Pane]:
        """Those that it shows."""
        return [self._own_pane] if self._own_pane else self.session.panes

    def on_change(self, fields: messages.ViewFields) -> None:
        if page := {name: value for name, value in fields.items() if name in PAGE_FIELDS}:
            self.panes[0].change(page)
        if len(page) < len(fields) or not page:
            self.pane.change({name: value for name, value in fields.items() if name not in page})

    def on_text(self, field: messages.TypedField, text: str) -> None:
        self.on_change(typed_change(field, text))

    def on_figure_sheet(self, open: bool) -> None:
        self._is_making_figure, self._previewed = open, []
        self._show_figure()
        if open:
            self.on_more()

    def on_pair(self, field: str, texts: list[str]) -> None:
        frame = self._shown_frame()
        if field in BOX_SIDES and isinstance(frame.drawn, Picture):
            work = functools.partial(typed_box, frame.drawn, self.pane.view.box, field, texts)
            self.worker.submit("box", lambda job: work(), lambda box: self.pane.change({"box": box}), self.tell)
            return
        usual = frame.drawn.limits if field == "limits" and isinstance(frame.drawn, Picture) else None
        kinds = [(frame.request.units, None)] * 2 if field == "limits" else [("°", "lon"), ("°", "lat")]
        values = None
        if any(text.strip() for text in texts):
            pairs = enumerate(zip(texts, kinds, strict=False))
            values = [typed.number(text, *kind) if text.strip() or not usual else usual[n] for n, (text, kind) in pairs]
        if field == "limits" and values and not values[0] < values[1]:
            raise ExplorerError("the lower limit must be below the upper one")
        self.pane.change({field: values})

    def on_step(self, axis: int, position: int, gesture: float | None = None) -> None:
        with self.session.history.gesture(gesture and ("step", gesture)):
            self.session.step(self.pane, axis, position)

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
        axes, sweeps = self._shown_frame().request.scene.axes, self.pane.response.sweeps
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

    def on_hover(self, x: float | None = None, y: float = 0, pane: int = 0) -> None:
        self._hover = None if x is None else (x, y, pane)
        frames = [each.response.frame for each in self.panes]
        is_linked = len(frames) > 1 and "cursor" in self.session.links.linked

        def work(job: Job) -> messages.HoverAnswer:
            return under_pointer(frames, None if x is None else (x, y), pane, is_linked, job)

        def failed(problem: str) -> None:
            self.send({"readout": {"value": problem}, "cursors": []})

        self.worker.submit("hover", work, self.send, failed)

    def on_hover_detail(self, x: float, y: float) -> None:
        self._hover, detail = None, self._detail

        def work(job: Job) -> messages.HoverAnswer:
            texts = detail and probe_readout(detail[0].request.for_job(job), detail[1], x, y)
            return {"readout": payloads.readout(texts) if texts else None, "cursors": []}

        self.worker.submit("hover", work, self.send, lambda why: self.send({"readout": {"value": why}, "cursors": []}))

    def on_pin(self, x: float, y: float) -> None:
        frame, pane = self._shown_frame(), self.pane

        def pin(cell: tuple[int, ...] | None) -> None:
            if cell is None:
                return
            pane.cell = cell
            shown, cells = frame.request.shown, pane.view.cells
            others = [each for each in cells if any(each[axis] != cell[axis] for axis in shown)]
            if frame.request.can.cross_hair:
                pane.change({"index": cell})
            elif frame.request.can.probe:
                # A click on a pin takes it away.
                pane.change({"cells": others if len(others) < len(cells) else [*cells, cell][-_MOST_PINS:]})

        if isinstance(drawn := frame.drawn, Picture):
            self.worker.submit("pin", lambda job: cell_at(frame.request.for_job(job), drawn, x, y), pin, self.tell)

    def on_more(self) -> None:
        """Looks for files to compare with only now, since it has to open each."""
        session, frame = self.session, self.pane.response.frame
        if frame and session.folder and self.pane.opened.is_one_file:
            where = frame.request.scene.array.path, session.folder, self.pane.opened.name

            def work(job: Job) -> dict[str, Any]:
                return {
                    "components": controls.components_beside(*where, job),
                    "files": controls.files_with(*where, job),
                }

            self.worker.submit("other files", work, lambda found: self._set_neighbours(**found), self.tell)

    def on_close_detail(self) -> None:
        """A box or a profile lies over the pins' series, which comes back when it is closed."""
        view = self.pane.view
        self.pane.change({"line": None, "box": None} if view.line or view.box else {"cells": None})

    def on_save(self, format: str, along: int | None, rate: float) -> None:
        """A figure has every pane that shows a picture. The values are the active pane's."""
        frame, file = self._shown_frame(), self.pane.file
        assert file
        if format in FIGURE_FORMATS:
            work = functools.partial(downloads.figure_file, self._figure_requests(), format, along, rate)
        else:
            work = functools.partial(downloads.values_file, file, frame, format)
        self.worker.submit("save", work, lambda file: downloads.send(*file, self.send), self.tell, label="Saving")

    def on_save_detail(self, format: str) -> None:
        frame, file = self._shown_frame(), self.pane.file
        assert file
        work = functools.partial(downloads.probe_file, file, frame, format)
        self.worker.submit("save", work, lambda file: downloads.send(*file, self.send), self.tell, label="Saving")

    def on_select(self, path: str) -> None:
        self.pane.select(path)

    def on_formula(self, text: str) -> None:
        """Checks it first, so that a mistake leaves the picture as it is."""
        session, pane, file, formula = self.session, self.pane, self.pane.file, text.strip()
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
            elif file is pane.file:
                pane.select(found)

        self.worker.submit("formula", lambda job: file.consistently(check), done, refuse)

    def on_complete(self, text: str) -> None:
        if (snapshot := self.pane.response.snapshot) and len(text) <= MOST_CHARACTERS:
            self.worker.submit("complete", lambda job: completions(snapshot, text), self.send)

    def on_compute_menu(self) -> None:
        response, frame = self.pane.response, self._shown_frame()

        folder, name = self.session.folder, self.pane.opened.name

        def files_beside() -> list[str]:
            return folder.files_beside(name) if folder else []

        def work(job: Job) -> messages.ComputeMenu:
            current = dataclasses.replace(
                response, frame=dataclasses.replace(frame, request=frame.request.for_job(job))
            )
            return {"entries": compute_menu(current, self.session.open_other, job, files_beside)}

        def failed(message: str) -> None:
            self.send({"entries": []})
            self.tell(message)

        self.worker.submit("compute menu", work, self.send, failed)

    def on_curve(self, name: str, data: str) -> None:
        request = self._shown_frame().request

        def add(curve: OwnCurve) -> None:
            self.pane.set_curves((*self.pane.curves, curve)[-_MOST_PINS:])

        axis = request.scene.axes[request.shown[-1]]
        self.worker.submit("upload", lambda job: own_curve(name[:80], base64.b64decode(data), axis), add, self.tell)

    def on_forget_curves(self) -> None:
        self.pane.set_curves(())

    def on_save_workspace(self) -> None:
        downloads.send("workspace.json", "application/json", self.session.workspace().dumps().encode(), self.send)

    def on_workspace(self, name: str, data: str) -> None:
        self.session.restore(*Workspace.loads(base64.b64decode(data)))

    def on_too_large(self, name: str, most: int) -> None:
        self.tell(f"{name} is over the limit of {size_text(most)}.")

    def on_code(self, purpose: messages.CodePurpose) -> None:
        self._shown_frame()
        frames = [pane.response.frame for pane in self.panes if pane.response.frame]

        has_curves = purpose == "values" and self._detail and self._detail[1].picture
        probed = sharing.by_full_paths(self.session, [self.pane]) if has_curves else None

        def answer(code: str) -> None:
            self.send({"code": code, "purpose": purpose})

        def work(job: Job) -> str:
            code = values_code(*(dataclasses.replace(frame, request=frame.request.for_job(job)) for frame in frames))
            return code + (probe_code(*probed) if probed else "")

        if purpose == "values":
            self.worker.submit("code", work, answer, self.tell)
        elif purpose == "notebook":
            answer(sharing.notebook_code(self.session, self.panes))
        else:
            request = self._figure_requests().requests[0]
            file, layout = sharing.by_full_paths(self.session, pictured(self.panes, self.pane))
            page = {name: getattr(request.view, name) for name in PAGE_FIELDS}
            write = figure_code if purpose == "figure_code" else figure_command
            answer(write(file, layout.changed(**page), f"{downloads.stem(request)}.pdf", request.size))

    def _shown_frame(self) -> Frame:
        if not self.pane.response.frame:
            raise ExplorerError("no variable is on screen")
        return self.pane.response.frame

    def _figure_requests(self) -> LinkedRequests:
        return figure_requests(self.session, self.panes, self.pane)

    def _show_together(self) -> None:
        """Linked panes change on screen at one moment, unless one of them is slow."""
        if not any(pane.is_following and pane.is_drawing for pane in self.panes):
            self._show()
        elif not self.worker.busy("show"):
            self.worker.submit("show", lambda job: None, lambda _: self._show(), delay_s=_PATIENCE_S)

    def _show(self) -> None:
        self.worker.cancel("show")
        session, pane, history = self.session, self.pane, self.session.history
        response, changes = pane.response, self._stage.changes(self.panes, pane, self.session.worker.busy("frame"))
        frame = changes["frame"]
        assert frame
        frame["linked"] = [name for name in get_args(messages.LinkName) if name in session.links.linked]
        first = self.panes[0]
        if first.opened.name or first.response.frame or first.response.model:
            frame["link"] = self._link()
        changes["history"] = {"step": history.step, "can_undo": history.can_undo, "can_redo": history.can_redo}
        if response.frame:
            self._find_neighbours()
        self.publish(changes | {"tools": self._tools(), "formula": self._formula()})
        if self._is_making_figure:
            self._show_figure()
        if self._hover and not response.partial:
            self.on_hover(*self._hover)
        if response is not self._described and not response.partial:
            self._described = response
            self._summarise(_SETTLE_S)
            self._probe()

    def _formula(self) -> str | None:
        response = self.pane.response
        if response.model or not response.snapshot:
            return None
        return response.formula or (name_in_formula(response.frame.request.scene.array.path) if response.frame else "")

    def _link(self) -> messages.Link:
        session, refusal = self.session, ""
        name, layout = self.panes[0].opened.name, session.layout(self.panes)
        if self.host == "notebook":
            try:
                name, layout = sharing.as_jupyter_names(session, self.panes)
            except ExplorerError as error:
                refusal = str(error)
        return {
            "file": name,
            "is_file": self.panes[0].opened.is_one_file,
            "refusal": refusal,
            "view": links.to_text(layout),
            # On Binder a server's own address dies with it, so a shared link launches the repository.
            "binder": os.environ.get("BINDER_LAUNCH_HOST", "") + os.environ.get("BINDER_PERSISTENT_REQUEST", ""),
        }

    def _find_neighbours(self) -> None:
        if self._neighbours_of != (key := (self.pane.file, self._shown_frame().request.view.path)):
            self._neighbours, self._neighbours_of, self._whole = controls.Neighbours(), key, False
            self.worker.cancel("other files")
            array = self._shown_frame().request.scene.array

            def work(job: Job) -> dict[str, Any]:
                return {"variables": controls.variables_beside(array, job), "columns": columns_beside(array)}

            self.worker.submit("neighbours", work, lambda found: self._set_neighbours(**found), delay_s=_SETTLE_S)

    def _tools(self) -> messages.Tools | None:
        session, response = self.session, self.pane.response
        if response.model:
            return {"title": "Keras model", "about": f"{len(response.model.layers)} layers"}
        if not response.frame:
            return None
        request, count = response.frame.request, len(session.panes)
        panes = [] if self._own_pane else controls.pane_controls(request, self._neighbours, count, session.links.linked)
        tools = controls.tools(response, response.view, self._neighbours, session.follow, panes)
        drawn = response.frame.drawn
        if box := isinstance(drawn, Picture) and box_controls(request, drawn, response.view):
            tools["more"].append(("Box", box))
        return tools

    def _show_tools(self) -> None:
        self.publish({"tools": self._tools()})

    def _set_neighbours(self, **found: Any) -> None:
        self._neighbours = dataclasses.replace(self._neighbours, **found)
        self._show_tools()
        self._show_figure()

    def _show_figure(self) -> None:
        """The sheet's controls, and a new preview once the panes have been drawn."""
        frame, responses = self.pane.response.frame, [pane.response for pane in self.panes]
        if not (self._is_making_figure and frame and isinstance(frame.drawn, Picture)):
            self.worker.cancel("preview")
            self.publish({"figure": None, "preview": None})
            return
        self.publish({"figure": figure_controls(frame, self.pane.view, self.panes[0].view, self._neighbours)})
        if any(each.partial for each in responses) or list(map(id, responses)) == list(map(id, self._previewed)):
            return
        self._previewed, panes = responses, self._figure_requests()

        def show(png: bytes | None, about: str, stale: bool = False) -> None:
            self.publish({"preview": {"png": png, "about": about, "stale": stale}})

        show(None, "", stale=True)
        self.worker.submit(
            "preview",
            lambda job: preview(panes.for_job(job)),
            lambda found: show(*found),
            lambda why: show(None, why[:1].upper() + why[1:]),
        )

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

    def _probe(self) -> None:
        frame, view, worker = self.pane.response.frame, self.pane.view, self.worker
        if not (frame and isinstance(drawn := frame.drawn, Picture) and (view.cells or view.line or view.box)):
            worker.cancel("probe")
            self._probed = self._detail = None
            self.publish({"detail": None})
            return
        # A series along the slider that is moving does not change, and must not start again with each step.
        along = frame.request.along
        index = tuple(0 if axis == along and not (view.line or view.box) else at for axis, at in enumerate(view.index))
        key = frame.request.scene, self.pane.size[0], dataclasses.replace(view, index=index, zoom=None, limits=None)
        if key == self._probed:
            return
        is_image = bool(view.box and view.along is None and image_view(frame.request))
        size = self.pane.size[0] * min(2, len(self.panes)), _BOX_IMAGE_HEIGHT_PX if is_image else _PROBE_HEIGHT_PX
        self._probed = key

        def show(found: Probe | None) -> None:
            self._detail = (frame, found) if found else None
            self.publish({"detail": payloads.probe(found, probe_controls(frame.request, view)) if found else None})

        def failed(message: str) -> None:
            self._detail = None
            self.publish({"detail": {"title": message}})

        def work(job: Job) -> Probe | None:
            request = frame.request.for_job(job)
            return probe(request, drawn, size, lambda draft: worker.post(job, functools.partial(show, draft)))

        delay_s = _SETTLE_S if view.box and self.state.get("detail") else 0
        worker.submit(
            "probe",
            work,
            show,
            failed,
            label="Reading the image" if is_image else "Reading the series",
            delay_s=delay_s,
        )
