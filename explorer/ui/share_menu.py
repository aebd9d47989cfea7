"""The Share menu's actions: links, code, saved files and workspaces."""

import base64
import dataclasses
import functools
import os

from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui import downloads, messages, sharing
from explorer.ui.component import Component
from explorer.ui.detail_panel import DetailPanel
from explorer.ui.figure_sheet import figure_requests, pictured
from explorer.ui.frames_ahead import Step
from explorer.views import links
from explorer.views.code import probe_code, values_code
from explorer.views.figure import FIGURE_FORMATS
from explorer.views.figure_command import figure_code, figure_command
from explorer.views.view import PAGE_FIELDS
from explorer.views.workspace import Workspace


class ShareMenu:
    def __init__(self, viewer: Component[messages.ViewerState], detail: DetailPanel) -> None:
        self._viewer, self._detail = viewer, detail

    def link(self, step: Step | None = None) -> messages.Link:
        """That of a step that waits, or else of what is on screen."""
        viewer = self._viewer
        session, refusal = viewer.session, ""
        name, layout = viewer.panes[0].opened.name, session.layout(viewer.panes, step)
        if viewer.state["host"] == "notebook":
            try:
                name, layout = sharing.as_jupyter_names(session, viewer.panes, step)
            except ExplorerError as error:
                refusal = str(error)
        return {
            "file": name,
            "is_file": viewer.panes[0].opened.is_one_file,
            "refusal": refusal,
            "view": links.to_text(layout),
            # On Binder a server's own address dies with it, so a shared link launches the repository.
            "binder": os.environ.get("BINDER_LAUNCH_HOST", "") + os.environ.get("BINDER_PERSISTENT_REQUEST", ""),
        }

    def on_save(self, format: str, along: int | None, rate: float) -> None:
        """A figure has every pane that shows a picture. The values are the active pane's."""
        viewer = self._viewer
        frame, file = viewer.pane.shown_frame(), viewer.pane.file
        assert file
        if format in FIGURE_FORMATS:
            work = functools.partial(
                downloads.figure_file, figure_requests(viewer.session, viewer.panes, viewer.pane), format, along, rate
            )
        else:
            work = functools.partial(downloads.values_file, file, frame, format)
        viewer.worker.submit("save", work, lambda file: downloads.send(*file, viewer.send), viewer.tell, label="Saving")

    def on_save_detail(self, format: str) -> None:
        viewer = self._viewer
        frame, file = viewer.pane.shown_frame(), viewer.pane.file
        assert file
        work = functools.partial(downloads.probe_file, file, frame, format)
        viewer.worker.submit("save", work, lambda file: downloads.send(*file, viewer.send), viewer.tell, label="Saving")

    def on_save_workspace(self) -> None:
        viewer = self._viewer
        downloads.send("workspace.json", "application/json", viewer.session.workspace().dumps().encode(), viewer.send)

    def on_workspace(self, name: str, data: str) -> None:
        viewer = self._viewer
        viewer.session.restore(*Workspace.loads(base64.b64decode(data)))

    def on_code(self, purpose: messages.CodePurpose) -> None:
        viewer = self._viewer
        viewer.pane.shown_frame()
        frames = [pane.response.frame for pane in viewer.panes if pane.response.frame]

        has_curves = purpose == "values" and self._detail.has_picture
        probed = sharing.by_full_paths(viewer.session, [viewer.pane]) if has_curves else None

        def answer(code: str) -> None:
            viewer.send({"code": code, "purpose": purpose})

        def work(job: Job) -> str:
            code = values_code(*(dataclasses.replace(frame, request=frame.request.for_job(job)) for frame in frames))
            return code + (probe_code(*probed) if probed else "")

        if purpose == "values":
            viewer.worker.submit("code", work, answer, viewer.tell)
        elif purpose == "notebook":
            answer(sharing.notebook_code(viewer.session, viewer.panes))
        else:
            request = figure_requests(viewer.session, viewer.panes, viewer.pane).requests[0]
            file, layout = sharing.by_full_paths(viewer.session, pictured(viewer.panes, viewer.pane))
            page = {name: getattr(request.view, name) for name in PAGE_FIELDS}
            write = figure_code if purpose == "figure_code" else figure_command
            answer(write(file, layout.changed(**page), f"{downloads.stem(request)}.pdf", request.size))
