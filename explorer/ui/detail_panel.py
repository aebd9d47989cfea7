"""The series, the profile or the box below the picture."""

import dataclasses
import functools
from typing import Any

from explorer.job import Job
from explorer.ui import messages, payloads
from explorer.ui.component import Component
from explorer.ui.probe_controls import probe_controls
from explorer.views.box_image import image_view
from explorer.views.frame import Frame
from explorer.views.picture import Picture
from explorer.views.probes import Probe, probe

_PROBE_HEIGHT_PX, _BOX_IMAGE_HEIGHT_PX = 110, 190
SETTLE_S = 0.25
"""Statistics wait for the sliders to rest."""


class DetailPanel:
    def __init__(self, viewer: Component[messages.ViewerState]) -> None:
        self._viewer = viewer
        self._probed: Any = None
        self.shown: tuple[Frame, Probe] | None = None

    @property
    def has_picture(self) -> bool:
        return bool(self.shown and self.shown[1].picture)

    def on_close_detail(self) -> None:
        """A box or a profile lies over the pins' series, which comes back when it is closed."""
        viewer = self._viewer
        view = viewer.pane.view
        viewer.pane.change({"line": None, "box": None} if view.line or view.box else {"cells": None})

    def show(self) -> None:
        viewer = self._viewer
        frame, view, worker = viewer.pane.response.frame, viewer.pane.view, viewer.worker
        if not (frame and isinstance(drawn := frame.drawn, Picture) and (view.cells or view.line or view.box)):
            worker.cancel("probe")
            self._probed = self.shown = None
            viewer.publish({"detail": None})
            return
        # A series along the slider that is moving does not change, and must not start again with each step.
        along = frame.request.along
        is_series = not (view.line or view.box)
        read_at = [None if axis == along and is_series else at for axis, at in enumerate(view.index)]
        index = tuple(at or 0 for at in read_at)
        key = frame.request.scene, viewer.pane.size[0], dataclasses.replace(view, index=index, zoom=None, limits=None)
        if key == self._probed:
            return
        is_image = bool(view.box and view.along is None and image_view(frame.request))
        size = viewer.pane.size[0] * min(2, len(viewer.panes)), _BOX_IMAGE_HEIGHT_PX if is_image else _PROBE_HEIGHT_PX
        self._probed = key

        def show(found: Probe | None) -> None:
            self.shown = (frame, found) if found else None
            detail = payloads.probe(found, probe_controls(frame.request, view), read_at) if found else None
            viewer.publish({"detail": detail})

        def failed(message: str) -> None:
            self.shown = None
            viewer.publish({"detail": {"title": message}})

        def work(job: Job) -> Probe | None:
            request = frame.request.for_job(job)
            return probe(request, drawn, size, lambda draft: worker.post(job, functools.partial(show, draft)))

        delay_s = SETTLE_S if view.box and viewer.state.get("detail") else 0
        worker.submit(
            "probe",
            work,
            show,
            failed,
            label="Reading the image" if is_image else "Reading the series",
            delay_s=delay_s,
        )
