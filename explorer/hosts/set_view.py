"""Changing the view from Python, where the next line expects the change to have been made."""

from collections.abc import Mapping
from typing import Any

from explorer.api.formulas import is_formula
from explorer.api.resolving import array_at
from explorer.errors import ExplorerError
from explorer.store.model import join
from explorer.ui.session import Session
from explorer.ui.starting import check_fit
from explorer.views.view import fields_reset_by


def variable_path(session: Session, path: object) -> str:
    """Raises if the open file has no such node, or the formula has a mistake."""
    session.worker.wait("frame")
    if session.file is None:
        raise ExplorerError("No file is open.")
    if not isinstance(path, str):
        raise ExplorerError(f"{path!r:.60} is not a valid path")
    if is_formula(snapshot := session.file.snapshot(), path):
        array_at(snapshot, path, False, session.device, session.open_other)
        return path
    return snapshot.find(join("/", path)).path


def set_view(session: Session, settings: Mapping[str, Any], must_fit: bool = False) -> None:
    """Another `path` keeps only what fits the new variable, as a click in the tree does.

    With `must_fit`, a setting that does not fit the variable raises, where the page would take the nearest.
    """
    rest = {name: value for name, value in settings.items() if name != "path"}
    session.pane.view.changed(**rest)  # Raises before anything has changed.
    if "path" in settings:
        session.pane.select(variable_path(session, settings["path"]))
    if "path" in settings or session.pane.response.frame is None:
        session.worker.wait("frame")
    view = session.pane.view
    if rest and must_fit and session.file and view.path:
        asked = view.without(fields_reset_by(rest, ())).changed(**rest)
        check_fit(session.file.snapshot(), asked, session, rest)
    if rest:
        session.pane.change(rest)
