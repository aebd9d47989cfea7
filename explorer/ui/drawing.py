"""The work behind a frame. It runs in the worker, on a snapshot of the session's state."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from explorer.conventions.communities.nexus import default_signal
from explorer.conventions.main_variable import main_variable
from explorer.decode.device import Device
from explorer.errors import ExplorerError, FileChangedError, NodeNotFoundError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, join
from explorer.training.keras_files import ModelSummary, model_summary
from explorer.views.fitting import carried_over, suitable_kinds
from explorer.views.frame import Frame, draw, draw_first
from explorer.views.opening import request_for, scene_for
from explorer.views.picture import Drawn
from explorer.views.request import Request
from explorer.views.view import View
from explorer.views.workspace import OwnCurve

_FRAMES_AHEAD = 2


@dataclass(frozen=True, eq=False)
class Shown:
    """A frame, with all else that took a read to describe it."""

    frame: Frame
    kinds: list[str]
    positions: list[str]
    """The coordinate at each slider."""
    partial: bool

    @classmethod
    def of(cls, frame: Frame, partial: bool = False) -> "Shown":
        scene, index = frame.request.scene, frame.request.view.index
        positions = [
            axis.text_with_units(index[number]) if axis.length and number not in frame.request.shown else ""
            for number, axis in enumerate(scene.axes)
        ]
        return cls(frame, list(suitable_kinds(scene)), positions, partial)


@dataclass(frozen=True, eq=False)
class Answer:
    snapshot: Snapshot
    node: NodeInfo
    shown: Shown | None = None
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    model: ModelSummary | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Order:
    """What is to be drawn."""

    view: View
    selected: str | None
    """The node chosen in the tree, which may be another than the view's."""
    carry_from: Request | None
    """What was on screen before the variable or the file changed."""
    chosen: frozenset[str]
    """The settings that the user made."""
    drawn_before: bool
    following: bool
    size: tuple[float, float]
    density: float
    curves: tuple[OwnCurve, ...]
    device: Device
    open_other: Callable[[str], Snapshot]

    def answer(self, snapshot: Snapshot, job: Job, preview: Callable[[Answer], None] | None) -> Answer:
        view, selected = self.view, self.selected
        if (selected or view.path or "/") == "/" and (model := model_summary(snapshot, job)):
            return Answer(snapshot, snapshot.node("/"), model=model)
        earlier = self.carry_from.view.path if self.carry_from else None
        node, path, notes = _resolve(snapshot, view.path or earlier, selected, asked=bool(view.path))
        if self.drawn_before and path != view.path and selected in (None, view.path):
            # The file is being rewritten, or has lost this variable: wait for it, and show no other in its place.
            return Answer(snapshot, snapshot.node("/"), problem=f"{view.path} is no longer in the file.")
        if path is None:
            problem = f"{node.path} cannot be opened: {node.problem}" if node.problem else "This file has no variables."
            return Answer(snapshot, node, None, notes, problem)

        request = None
        try:
            request, unfit, fresh = self._request(snapshot, path, job)
            notes, fitted = notes + unfit, request

            def show_part(drawn: Drawn) -> None:
                if preview:
                    preview(Answer(snapshot, node, Shown.of(Frame(fitted, drawn), partial=True), notes))

            frame = (draw_first if fresh else draw)(dataclasses.replace(request, preview=show_part))
            return Answer(snapshot, node, Shown.of(frame), notes)
        except FileChangedError:
            raise
        except ExplorerError as error:
            job.check()
            # The controls stay when a frame fails, so that another slice or kind can be tried.
            return Answer(snapshot, node, Shown.of(Frame(request, Drawn())) if request else None, notes, str(error))

    def _request(self, snapshot: Snapshot, path: str, job: Job) -> tuple[Request, list[str], bool]:
        """Also gives notes on what did not fit, and whether the sliders have no place of their own yet."""
        another = path != self.view.path
        view = View(path=path) if another and self.view.path else dataclasses.replace(self.view, path=path)
        scene = scene_for(snapshot, view, self.device)
        if self.carry_from and another:
            view = carried_over(self.carry_from.view, self.carry_from.scene, view, scene, self.chosen)
            scene = scene_for(snapshot, view, self.device)
        request, notes = request_for(scene, view, self.open_other)
        request = dataclasses.replace(request, size=self.size, density=self.density, job=job, curves=self.curves)
        fresh = not view.index or (another and not any(view.index))
        return _at_last_frame(request) if self.following else request, notes, fresh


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


def _at_last_frame(request: Request) -> Request:
    free, array = request.free_axes, request.scene.array
    axis = next((each for each in free if array.dims[each].unlimited), free[0] if free else None)
    index = tuple(array.shape[number] - 1 if number == axis else at for number, at in enumerate(request.view.index))
    return dataclasses.replace(request, view=dataclasses.replace(request.view, index=index))


def draw_ahead(request: Request, stepped_from: tuple[int, ...] | None, job: Job) -> None:
    """Draws the next frames in the direction of travel, which leaves what they read in the cache."""
    index, shape = request.view.index, request.scene.shape
    if request.view.reduce or not (free := request.free_axes):
        return
    moved = stepped_from and len(stepped_from) == len(index) and stepped_from != index
    step = np.subtract(index, stepped_from) if moved else np.eye(len(index), dtype=int)[free[0]]  # type: ignore[arg-type]
    for count in range(1, 1 + (_FRAMES_AHEAD if moved else 1)):
        ahead = tuple(((index + count * step) % shape).tolist())
        draw(dataclasses.replace(request, view=dataclasses.replace(request.view, index=ahead), job=job))
