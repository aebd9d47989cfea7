"""Sends a viewer's script the steps that are drawn ahead, and what lies under the pointer in each frame."""

from collections.abc import Callable
from typing import get_args

from explorer.job import Job
from explorer.ui import messages, payloads
from explorer.ui.component import Component
from explorer.ui.detail_panel import DetailPanel
from explorer.ui.frames_ahead import Step
from explorer.ui.share_menu import ShareMenu
from explorer.ui.stage import Stage, under_pointer
from explorer.views.probe_results import probe_readout


class StepSender:
    def __init__(
        self, viewer: Component[messages.ViewerState], stage: Stage, detail: DetailPanel, share_menu: ShareMenu
    ) -> None:
        self._viewer, self._stage, self._detail, self._share_menu = viewer, stage, detail, share_menu
        self._sent: list[Step] = []
        self._hovered: list[Step] = []
        self._hover: tuple[float, float, int] | None = None

    def completed(self, frame: messages.Frame, step: Step | None = None) -> messages.Frame:
        """Adds what concerns all the panes to the frame of a step that waits, or else to that on screen."""
        linked, first = self._viewer.session.links.linked, self._viewer.panes[0]
        frame = frame | {"linked": [name for name in get_args(messages.LinkName) if name in linked]}
        if first.opened.name or first.response.frame or first.response.model:
            frame["link"] = self._share_menu.link(step)
        return frame

    def show_ahead(self) -> None:
        viewer, ahead = self._viewer, self._viewer.session.ahead
        if not ((run := ahead.offered) and run.leader is viewer.pane):
            self._sent = self._hovered = []
            self._stage.keep_waiting(())
            viewer.publish({"ahead": None})
            return
        viewer.publish({"ahead": {"number": run.number, "axis": run.axis, "stride": run.stride, "click": run.click}})
        self._stage.keep_waiting({response for step in ahead.steps for response in step.responses.values()})
        for step in ahead.waiting:
            if step not in self._sent:
                frame = self.completed(self._stage.waiting(step.responses, viewer.pane), step)
                viewer.send({"waiting": frame, "run": run.number})
        self._sent = steps = ahead.waiting
        if self._hover and (readouts := [self._readout_in(step) for step in steps if step not in self._hovered]):

            def send(answers: list[messages.HoverAnswer]) -> None:
                self._hovered = steps
                for answer in answers:
                    viewer.send(answer)

            viewer.worker.submit("hover ahead", lambda job: [each(job) for each in readouts], send)

    def show_readout(self) -> None:
        """For a new frame under a pointer that is at rest."""
        if self._hover:
            self._answer(self._readout_in(None))

    def on_echo(self, token: float) -> None:
        self._viewer.send({"echo": token})

    def on_hover(self, x: float | None = None, y: float = 0, pane: int = 0) -> None:
        self._hover, self._hovered = None if x is None else (x, y, pane), []
        self._viewer.worker.cancel("hover ahead")
        self._answer(self._readout_in(None))

    def on_hover_detail(self, x: float, y: float) -> None:
        self._hover, detail = None, self._detail.shown
        self._viewer.worker.cancel("hover ahead")

        def work(job: Job) -> messages.HoverAnswer:
            texts = detail and probe_readout(detail[0].request.for_job(job), detail[1], x, y)
            return {"readout": payloads.readout(texts) if texts else None, "cursors": []}

        self._answer(work)

    def _answer(self, work: Callable[[Job], messages.HoverAnswer]) -> None:
        send = self._viewer.send
        self._viewer.worker.submit("hover", work, send, lambda why: send({"readout": {"value": why}, "cursors": []}))

    def _readout_in(self, step: Step | None) -> Callable[[Job], messages.HoverAnswer]:
        """The work that finds what is under the pointer in a step that waits, or else on screen."""
        frames, serials = self._stage.sent(step.responses if step else None)
        point, pane = (self._hover[:2], self._hover[2]) if self._hover else (None, 0)
        is_linked = len(frames) > 1 and "cursor" in self._viewer.session.links.linked
        return lambda job: under_pointer(frames, point, pane, is_linked, job) | {"serials": serials}
