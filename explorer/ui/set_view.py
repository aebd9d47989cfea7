"""Changing the view from Python, where the next line expects the change to have been made."""

from collections.abc import Mapping
from typing import Any

from explorer.api.formulas import is_formula
from explorer.api.resolving import array_at
from explorer.errors import ExplorerError
from explorer.store.model import join
from explorer.ui.pane import Pane
from explorer.ui.session import Session
from explorer.ui.starting import checked_layout
from explorer.views.layout import LAYOUT_FIELDS, Layout
from explorer.views.view import COLOUR_FIELDS, fields_reset_by, fields_where

_ALIKE_IN_A_COMPARISON = {"raw", "part", *fields_where(lambda each: each.carried and not each.names_variables)}
_ALIKE_IN_A_COMPARISON -= {"index", "zoom", "cells", *COLOUR_FIELDS}  # The links see to these.


def variable_path(session: Session, path: object, pane: Pane | None = None) -> str:
    """Raises if the pane's file has no such node, or the formula has a mistake."""
    session.worker.wait("frame")
    if (file := (pane or session.pane).file) is None:
        raise ExplorerError("No file is open.")
    if not isinstance(path, str):
        raise ExplorerError(f"{path!r:.60} is not a valid path")
    if is_formula(snapshot := file.snapshot(), path):
        array_at(snapshot, path, False, session.device, session.open_other)
        return path
    return snapshot.find(join("/", path)).path


def comparison_of(session: Session, pane: Pane) -> dict[str, Any]:
    """In Python, the first pane's view has the panes that it is compared with as `other` and `both`."""
    with session.worker.lock:
        return session.layout().comparison if pane is session.panes[0] else {}


def set_view(session: Session, settings: Mapping[str, Any], must_fit: bool = False, pane: Pane | None = None) -> None:
    """Changes a pane, by default the active one. Another `path` keeps what fits, as a click in the tree does.

    With `must_fit`, a setting that does not fit the variable raises, where the page would take the nearest.
    """
    rest = {name: value for name, value in settings.items() if name not in ("path", *LAYOUT_FIELDS)}
    session.pane.view.changed(**rest)  # Raises before anything has changed.
    with session.history.gesture(object()):
        _set_layout(session, {name: value for name, value in settings.items() if name in LAYOUT_FIELDS})
        pane = pane or session.pane
        if "path" in settings:
            pane.select(variable_path(session, settings["path"], pane))
        if "path" in settings or pane.response.frame is None:
            session.worker.wait("frame")
        comparison = comparison_of(session, pane)
        compared = comparison if rest.keys() & {"other", "both", "difference"} else {}
        asked = pane.view.without(fields_reset_by(rest, ())).changed(**compared | rest)
        if rest and must_fit and pane.file and asked.path:
            checked_layout(session, pane.file.snapshot(), Layout.of(asked), rest)
        if compared or (asked.other and not asked.difference):
            session.show(pane.opened.given, Layout.of(asked), curves=[pane.curves])
        elif rest:
            pane.change(rest)
            alike = {name: value for name, value in rest.items() if name in _ALIKE_IN_A_COMPARISON}
            for other in session.panes[1:] if comparison and alike else ():
                other.change(alike)


def _set_layout(session: Session, fields: Mapping[str, Any]) -> None:
    if not fields:
        return
    session.worker.wait("frame")
    layout, first = session.layout().changed(**fields), session.panes[0]
    if fields.keys() <= {"active", "linked"}:
        session.activate(session.panes[layout.active])
        session.set_linked(layout.linked)
        return
    if first.file is None:
        raise ExplorerError("No file is open.")
    layout = checked_layout(session, first.file.snapshot(), layout, ())
    session.show(first.opened.given, layout, curves=[first.curves])
