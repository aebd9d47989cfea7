"""The work behind a frame. It runs in the worker, on a copy of the pane's state."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from explorer.api.formulas import is_formula
from explorer.conventions.assembled import has_values, notes_on
from explorer.conventions.communities.nexus import default_signal
from explorer.conventions.main_variable import main_variable
from explorer.decode.array import Array
from explorer.decode.device import Device
from explorer.diagnose.keras_files import ModelSummary, model_summary
from explorer.errors import ExplorerError, FileChangedError, FormulaError, NodeNotFoundError
from explorer.job import Job
from explorer.store.file import File, Snapshot
from explorer.store.model import NodeInfo, join
from explorer.views.anchors import anchors_of
from explorer.views.fitting import carried_over, fit, offered_kinds, with_gained_axes
from explorer.views.frame import Frame, draw, draw_first
from explorer.views.linking import Shared, draw_following, slider_keys
from explorer.views.opening import request_for, scene_for, wait_unless_preview_fits
from explorer.views.picture import Drawn, Picture
from explorer.views.placement import in_section, on_earth
from explorer.views.request import Request
from explorer.views.scene import Scene
from explorer.views.sweeps import SweepSlider
from explorer.views.view import View
from explorer.views.workspace import OwnCurve

_SWEEPS_AHEAD = 24


@dataclass(frozen=True, eq=False)
class Response:
    """All that the page shows of one pane, so that showing it takes no read."""

    snapshot: Snapshot | None = None
    """The version of the file that was read."""
    node: NodeInfo | None = None
    """What is selected, which may be a group while a variable is drawn."""
    formula: str = ""
    """The view's path, if that is a formula."""
    inspects_result: bool = False
    """Whether the formula's result is selected. `node` is then the root."""
    frame: Frame | None = None
    view: View | None = None
    """What the pane's view becomes: the frame's own, with any colours that are held. None leaves it as it is."""
    kinds: list[str] = field(default_factory=list)
    """The kinds of view that suit the variable."""
    positions: list[str] = field(default_factory=list)
    """For each axis, the coordinate at its slider."""
    sweeps: SweepSlider | None = None
    """A further slider, after those of the axes."""
    difference_title: str = ""
    caption: str = ""
    offer: Shared = field(default_factory=Shared)
    """What linked panes could take from the frame."""
    moved: Shared = field(default_factory=Shared)
    """The part of `offer` that the user has just set, and that linked panes follow."""
    anchors: dict[str, Any] = field(default_factory=dict)
    """The fields that tie `view` to coordinates in a link."""
    partial: bool = False
    """Whether more of the frame is still to come."""
    model: ModelSummary | None = None
    """The summary of a Keras file, which is shown for its root group."""
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    """Why nothing is drawn."""

    @property
    def stored_view(self) -> View | None:
        """The view for a link or a workspace, with the coordinates that its indices stand for."""
        return self.view and dataclasses.replace(self.view, **self.anchors)

    @property
    def is_current(self) -> bool:
        """Whether none of the files that it was drawn from has changed."""
        request = self.frame.request if self.frame else None
        scenes = [each for each in (request.scene, request.other) if each] if request else []
        snapshots = {self.snapshot, *(each for scene in scenes for each in scene.array.chunks.snapshots)}
        try:
            return all(each.is_current(each.source.version()) for each in snapshots if each)
        except ExplorerError:
            return False

    def with_frame(self, frame: Frame, partial: bool = False) -> "Response":
        scene, view = frame.request.scene, frame.request.view
        if isinstance(frame.drawn, Picture) and frame.drawn.settled and view.hold:
            view = frame.drawn.lend_colours(view)
        positions = frame.request.positions
        return dataclasses.replace(
            self,
            frame=frame,
            view=view,
            kinds=offered_kinds(scene, view.kind),
            positions=positions,
            sweeps=SweepSlider.of(frame.request),
            difference_title=frame.difference_title,
            caption=frame.request.caption,
            offer=Shared.offered_by(frame),
            anchors={} if view.at else anchors_of(frame.request, positions),
            partial=partial,
        )


Preview = Callable[[Response], None]


@dataclass(frozen=True)
class Moved:
    """What the user has moved in a pane since it was last drawn. There it leads, and elsewhere it follows."""

    axes: frozenset[int] = frozenset()
    zoom: bool = False

    def shown_by(self, response: Response) -> Response:
        assert response.frame
        keys = [key for axis, key in slider_keys(response.frame.request).items() if axis in self.axes]
        positions = {key: response.offer.positions[key] for key in keys}
        moved = Shared(positions, response.offer.zooms if self.zoom else {}, runs=response.offer.runs)
        return dataclasses.replace(response, moved=moved)


@dataclass(frozen=True, eq=False, kw_only=True)
class PaneState:
    """A copy of all that decides a pane's next frame. The worker draws from it while the pane goes on changing."""

    file: File
    view: View
    selected: str | None
    """The node chosen in the tree, which may be another than the view's."""
    previous: tuple[View, Scene] | None
    """What was on screen before the variable or the file changed."""
    shown: Scene | None
    """The view's variable as it is on screen."""
    chosen: frozenset[str]
    """The settings that the user made."""
    shared: Shared
    moved: Moved
    drawn_before: bool
    """Whether the view's variable has been drawn from this file already."""
    to_last_frame: bool
    size: tuple[float, float]
    density: float
    curves: tuple[OwnCurve, ...]
    device: Device
    open_other: Callable[[str], Snapshot]

    def draw(self, job: Job, preview: Preview | None = None) -> Response:
        wait_unless_preview_fits(self.file, self.view)
        return self.file.consistently(lambda snapshot: self._respond(snapshot, job, preview))

    def _respond(self, snapshot: Snapshot, job: Job, preview: Preview | None) -> Response:
        view, selected = self.view, self.selected
        if (selected or view.path or "/") == "/" and (model := model_summary(snapshot, job)):
            return Response(snapshot, snapshot.node("/"), view=View(), model=model)
        earlier = self.previous[0].path if self.previous else None
        if earlier and not (view.path or self._suits(snapshot, earlier)):
            earlier = None
        node, path, notes = _resolve(snapshot, view.path or earlier, selected, asked=bool(view.path))
        if self.drawn_before and path != view.path and selected in (None, view.path):
            # The file is being rewritten, or has lost this variable: wait for it, and show no other in its place.
            return Response(snapshot, snapshot.node("/"), problem=f"{view.path} is no longer in the file.")
        if path is None:
            problem = f"{node.path} cannot be opened: {node.problem}" if node.problem else "This file has no variables."
            return Response(snapshot, node, notes=notes, problem=problem)
        formula = path if is_formula(snapshot, path) else ""
        response = Response(snapshot, node, formula, bool(formula) and selected in (None, formula), notes=notes)
        return self._with_variable(response, path, job, preview)

    def _suits(self, snapshot: Snapshot, path: str) -> bool:
        """A formula goes along to another file only if it can be worked out there."""
        try:
            if is_formula(snapshot, path):
                scene_for(snapshot, View(path=path), self.device, self.open_other)
        except FormulaError:
            return False
        return True

    def _with_variable(self, response: Response, path: str, job: Job, preview: Preview | None) -> Response:
        assert response.snapshot
        request, moved = None, self.moved
        try:
            request, unfit, unpositioned = self._request(response.snapshot, path, job)
            response = dataclasses.replace(response, notes=response.notes + unfit)
            if self.to_last_frame and (axis := _growing_axis(request)) is not None:
                request = request.stepped(axis, request.scene.shape[axis] - 1)
                moved = Moved(moved.axes | {axis}, moved.zoom)

            def draw_frame(followed: Request) -> Frame:
                def show_part(drawn: Drawn) -> None:
                    if preview:
                        preview(moved.shown_by(response.with_frame(Frame(followed, drawn), partial=True)))

                may_search = unpositioned and not self.shared.positions
                return (draw_first if may_search else draw)(dataclasses.replace(followed, preview=show_part))

            shared = dataclasses.replace(self.shared, zooms={}) if moved.zoom else self.shared
            return moved.shown_by(response.with_frame(draw_following(request, shared, draw_frame, moved.axes)))
        except FileChangedError:
            raise
        except ExplorerError as error:
            job.check()
            response = dataclasses.replace(response, problem=str(error))
            # The controls stay when a frame fails, so that another slice or kind can be tried.
            return moved.shown_by(response.with_frame(Frame(request, Drawn()))) if request else response

    def _request(self, snapshot: Snapshot, path: str, job: Job) -> tuple[Request, list[str], bool]:
        """Also gives notes on what did not fit, and whether the sliders have yet to be given a position."""
        another = path != self.view.path
        view = View(path=path) if another and self.view.path else dataclasses.replace(self.view, path=path)
        scene = scene_for(snapshot, view, self.device, self.open_other)
        if self.previous and another:
            view = carried_over(*self.previous, view, scene, self.chosen)
            scene = scene_for(snapshot, view, self.device, self.open_other)
        elif self.shown and not another and (moved := with_gained_axes(view, self.shown, scene)) is not view:
            view, scene = moved, scene_for(snapshot, moved, self.device, self.open_other)
        request, notes = request_for(scene, view, self.open_other)
        request = dataclasses.replace(request, size=self.size, density=self.density, job=job, curves=self.curves)
        unpositioned = not view.at and (not view.index or (another and not any(view.index)))
        return request, notes, unpositioned


def _resolve(
    snapshot: Snapshot, path: str | None, selected: str | None, asked: bool
) -> tuple[NodeInfo, str | None, list[str]]:
    """The node to inspect, the variable to draw, and a note if the one asked for is not there."""
    notes: list[str] = []
    for wanted in filter(None, (selected, path)):
        if is_formula(snapshot, wanted):
            return snapshot.node("/"), wanted, notes
        try:
            node = snapshot.find(join("/", wanted))
        except NodeNotFoundError as error:
            if asked or wanted == selected:
                notes.append(str(error))
            continue
        notes += notes_on(snapshot, node)
        if has_values(snapshot, node) or node.kind == "link":
            return node, None if node.kind == "link" else node.path, notes
        if wanted != selected:
            return node, main_variable(snapshot, node.path) if node.kind == "group" else None, notes
        # A group with nothing of its own to show leaves the picture as it is.
        signal = default_signal(snapshot, node.path) if node.kind == "group" else None
        return node, signal or _resolve(snapshot, path, None, False)[1], notes
    main = main_variable(snapshot)
    node = snapshot.node(main or "/")
    return node, main, notes + notes_on(snapshot, node)


def _growing_axis(request: Request) -> int | None:
    free, dims = request.free_axes, request.scene.array.dims
    return next((each for each in free if dims[each].unlimited), free[0] if free else None)


def draw_next_sweeps(request: Request, sweeps: SweepSlider, job: Job) -> None:
    """Each sweep lies differently on the screen, so the placements of all are worth having ready for a jump."""
    ours, count = request.scene.array, len(sweeps.angles)
    near = (1, 2, -1)
    for step in (*near, *range(3, min(count - 1, _SWEEPS_AHEAD))) if not request.other else ():
        job.check()
        view = request.view.changed(**sweeps.fields_at(request.view, (sweeps.position + step) % count))
        scene = request.scene
        if view.path and view.path != request.view.path:
            scene = Scene.of(Array.at(ours.snapshot, view.path, ours.raw, ours.device))
        ahead = dataclasses.replace(request, scene=scene, view=fit(view, scene)[0], job=job)
        if step in near:
            Response().with_frame(draw(ahead))
        elif ahead.sweep and ahead.view.kind == request.view.kind:
            (on_earth if ahead.can.project else in_section)(ahead)
