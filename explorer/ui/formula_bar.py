"""The formula bar's actions, and those of the Compute menu beside it."""

import dataclasses

from explorer.api.formulas import MOST_CHARACTERS, is_formula
from explorer.api.lazy import name_in_formula
from explorer.api.resolving import array_at
from explorer.errors import ExplorerError, FormulaError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import join
from explorer.ui import messages
from explorer.ui.completion import completions
from explorer.ui.component import Component
from explorer.ui.compute_menu import compute_menu


class FormulaBar:
    def __init__(self, viewer: Component[messages.ViewerState]) -> None:
        self._viewer = viewer

    def text(self) -> str | None:
        viewer = self._viewer
        response = viewer.pane.response
        if response.model or not response.snapshot:
            return None
        return response.formula or (name_in_formula(response.frame.request.scene.array.path) if response.frame else "")

    def on_formula(self, text: str) -> None:
        """Checks it first, so that a mistake leaves the picture as it is."""
        viewer = self._viewer
        session, pane, file, formula = viewer.session, viewer.pane, viewer.pane.file, text.strip()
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
            viewer.send({"text": text, "mistake": message[:1].upper() + message[1:], "column": column})

        def done(found: str | FormulaError) -> None:
            if isinstance(found, FormulaError):
                refuse(str(found), None if found.column is None else text.index(formula) + found.column)
            elif file is pane.file:
                pane.select(found)

        viewer.worker.submit("formula", lambda job: file.consistently(check), done, refuse)

    def on_complete(self, text: str) -> None:
        viewer = self._viewer
        if (snapshot := viewer.pane.response.snapshot) and len(text) <= MOST_CHARACTERS:
            viewer.worker.submit("complete", lambda job: completions(snapshot, text), viewer.send)

    def on_compute_menu(self) -> None:
        viewer = self._viewer
        response, frame = viewer.pane.response, viewer.pane.shown_frame()

        folder, name = viewer.session.folder, viewer.pane.opened.name

        def files_beside() -> list[str]:
            return folder.files_beside(name) if folder else []

        def work(job: Job) -> messages.ComputeMenu:
            current = dataclasses.replace(
                response, frame=dataclasses.replace(frame, request=frame.request.for_job(job))
            )
            return {"entries": compute_menu(current, viewer.session.open_other, job, files_beside)}

        def failed(message: str) -> None:
            viewer.send({"entries": []})
            viewer.tell(message)

        viewer.worker.submit("compute menu", work, viewer.send, failed)
