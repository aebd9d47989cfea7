"""A session on whatever the user hands over."""

import dataclasses
import os
from collections.abc import Collection
from typing import Any

from explorer.api.as_file import as_file
from explorer.api.formulas import is_formula
from explorer.api.nodes import Group, Node
from explorer.api.resolving import array_at, formula_for_view
from explorer.api.store import Store
from explorer.api.variable import Variable
from explorer.conventions.assembled import has_values
from explorer.conventions.main_variable import main_variable
from explorer.decode.devices import resolve
from explorer.errors import ExplorerError
from explorer.series.file import series_file
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.finding import is_folder_or_glob, source_for
from explorer.store.memory import is_array, memory_file
from explorer.store.model import join, parent
from explorer.store.objects import is_plain_folder
from explorer.store.urls import is_url
from explorer.ui.folder import Folder
from explorer.ui.session import Session
from explorer.views import typed
from explorer.views.arrows import component_of
from explorer.views.kinds import kinds
from explorer.views.layout import Layout
from explorer.views.linking import Shared, at_positions
from explorer.views.opening import request_for, scene_for, unused_settings, wait_unless_preview_fits
from explorer.views.other_files import other_files, with_files_renamed
from explorer.views.request import Request
from explorer.views.view import View
from explorer.views.workspace import Workspace

_REPLACEABLE = (
    "kind",
    "projection",
    "x",
    "y",
    "index",
    "cmap",
    "part",
    "difference",
    "other",
    "reduce",
    "cells",
    "along",
)


def session_for(
    source: Any,
    layout: Layout | None = None,
    *,
    device: str | None = None,
    storage_options: dict[str, Any] | None = None,
    saved: Workspace | None = None,
    notes: list[str] | None = None,
) -> Session:
    """Raises at once for a file that is missing or foreign, and for a layout that does not fit it.

    One that came from `saved`, which is a link or a workspace, is fitted to the file with a note.
    """
    layout, chosen = layout or Layout(), resolve(device or "auto")
    view = layout.first
    sources = source if isinstance(source, list | tuple) else [source]
    if storage_options and not any(isinstance(each, str) and is_url(each) for each in sources):
        raise ExplorerError("storage_options are only for a URL")
    if isinstance(source, str | os.PathLike) and is_plain_folder(os.path.expanduser(source)):
        folder = Folder(os.path.abspath(os.path.expanduser(source)))
        session = Session(folder, chosen)
        if layout == Layout() and not saved:
            session.open_first()
            return session
        name = (saved and saved.file) or folder.first_file()
        if not name:
            raise ExplorerError(f"{source} has no HDF5 or netCDF file of its own to show this view on")
        _show(session, folder.open(name), name, layout, saved, notes)
        return session
    if isinstance(source, Variable) and source.is_computed:
        # As a formula it has links and code, and follows its file.
        formula = formula_for_view(source)
        view = view.changed(path=view.path or formula or source.path)
        source = source.store if formula else Store(as_file(source.expression), device=source.store.device)
    if isinstance(source, Node):
        # A file of its own, so that the app outlives the `with` block that closes the store.
        file = source.store.file.twin()
        group = parent(source.path) if source.kind == "variable" else source.path
        path = join(group, view.path) if view.path else source.path
        if view.path and path not in Group(source.store, "/") and is_formula(file.snapshot(), view.path):
            path = view.path
        view = view.changed(path=path, raw=view.raw or getattr(source, "is_raw", False))
        chosen = chosen if device else source.store.device
    elif isinstance(source, list | tuple) or is_folder_or_glob(source):
        file = series_file(
            source, lenient=True, progressive=not (any(view.index) or view.at), storage_options=storage_options
        )
    elif is_array(source) and not isinstance(source, bytes | bytearray | memoryview):
        file = memory_file(source)
    else:
        file = File(source_for(source, storage_options), Confinement())
    around, layout = _folder_around(file, layout.with_first(view), saved)
    session = Session(around, chosen, folder_is_private=True)
    _show(session, file, file, layout, saved, notes)
    return session


def _folder_around(file: File, layout: Layout, saved: Workspace | None) -> tuple[Folder | None, Layout]:
    """The deepest folder that holds the file and the others that the layout names, which then names them so."""
    path, names = file.source.path, other_files(layout)
    start = os.path.dirname(path) if path else os.getcwd()
    if (
        path
        and saved
        and other_files(saved.layout) == names
        and path.endswith(own := os.path.normpath("/" + saved.file))
    ):
        start = path.removesuffix(own)  # A saved view names its files from the folder that was served.
    others = {name: os.path.normpath(os.path.join(start, os.path.expanduser(name))) for name in names}
    if not (paths := [each for each in (path, *others.values()) if each]):
        return None, layout
    folder = Folder(os.path.commonpath(map(os.path.dirname, paths)))
    return folder, with_files_renamed(layout, lambda name: folder.name_of(others[name]))


def _show(
    session: Session, file: File, name: File | str, layout: Layout, saved: Workspace | None, notes: list[str] | None
) -> None:
    """`name` is the file itself, or what the session's folder calls it."""
    view = layout.first
    wait_unless_preview_fits(file, view)
    snapshot = file.snapshot()
    view = _with_full_path(session, snapshot, view, check_formula=not saved, must_exist=not notes)
    layout = layout.with_first(view)
    if not saved:
        layout = checked_layout(session, snapshot, layout, view.without(["path"]).to_json())
    session.show(name, layout, notes or (), saved.curves if saved else ())
    session.add_results(saved.results if saved else ())


def _with_full_path(session: Session, snapshot: Snapshot, view: View, check_formula: bool, must_exist: bool) -> View:
    has_settings = view.without(["path"]) != View()
    if view.path and is_formula(snapshot, view.path):
        if check_formula:
            array_at(snapshot, view.path, view.raw, session.device, session.open_other)
    elif view.path or has_settings:
        view = view.changed(path=_variable_path(snapshot, view, has_settings, must_exist))
    return view


def checked_layout(session: Session, snapshot: Snapshot, layout: Layout, given: Collection[str]) -> Layout:
    """Gives the other panes full paths. Raises unless `given` fits the first pane, and their own settings fit them."""
    if given:
        _check_fit(snapshot, layout.first, session, given)
    first, panes = layout.first.to_json(), [layout.panes[0]]
    for pane in layout.panes[1:]:
        theirs = session.open_other(pane.file) if pane.file else snapshot
        view = _with_full_path(session, theirs, pane.view, check_formula=True, must_exist=True)
        panes.append(dataclasses.replace(pane, view=view))
        if own := [name for name, value in view.without(["path"]).to_json().items() if first.get(name) != value]:
            request = _check_fit(theirs, view, session, own)
            if (name := next((each for each in ("at", "index") if each in own), None)) and not layout.linked_at:
                shared = Shared.at_sliders(_first_request(session, snapshot, layout)).only(layout.linked)
                if at_positions(request, shared)[0].view.index != request.view.index:
                    raise ExplorerError(
                        f"{name}={pane.view.to_json()[name]!r} has no effect on a pane that follows the first; "
                        'leave "time" or "level" out of linked'
                    )
    return dataclasses.replace(layout, panes=tuple(panes))


def _first_request(session: Session, snapshot: Snapshot, layout: Layout) -> Request:
    view = _with_full_path(session, snapshot, layout.first, check_formula=False, must_exist=True)
    view = dataclasses.replace(view, path=view.path or main_variable(snapshot))
    return _check_fit(snapshot, view, session, ())


def _check_fit(snapshot: Snapshot, view: View, session: Session, given: Collection[str]) -> Request:
    """Gives the view's request. Raises if drawing would replace or ignore one of the `given` settings."""
    request, notes = request_for(
        scene_for(snapshot, view, session.device, session.open_other), view, session.open_other
    )
    asked = dataclasses.replace(view, reduce=tuple(sorted(set(view.reduce)))).to_json()
    fitted = dataclasses.replace(request.view, index=request.view.index[: len(view.index)]).to_json()
    for name, text in view.at:
        if axis := next((each for each in request.scene.axes if each.name == name), None):
            typed.cell(axis, text)  # It raises for what is out of range or unclear.
        if not axis or request.scene.axes.index(axis) in (*request.shown, *request.view.reduce):
            raise ExplorerError(f"at cannot set {name!r}, which has no slider in this view of {view.path}")
    for name in _REPLACEABLE:
        if name in given and name in asked and asked[name] != fitted.get(name):
            reason = f" ({notes[0].partition(', so ')[0].rstrip('.')})" if notes else ""
            raise ExplorerError(f"{name}={asked[name]!r} does not fit {view.path}{reason}")
    for name, what in unused_settings(request).items():
        if name in given and name in asked:
            raise ExplorerError(f"{name}={asked[name]!r} does not fit {what}")
    own = kinds()[request.view.kind or ""]
    own.check(request)
    for kind in kinds().values():
        others = (each for each in kind.asked_by if each not in own.asked_by)
        if unused := next((each for each in others if each in given and each in asked), None):
            raise ExplorerError(
                f"{unused}={asked[unused]!r} needs a {kind.name} view, and this is a {request.view.kind}"
            )
    companions = {"contours": [view.contours], "overlays": view.overlays}
    for path in (path for name, paths in companions.items() if name in given for path in paths or ()):
        if path and path != view.path:
            request.for_companion(path)  # It raises for a variable that is absent, or on another grid.
    for path in view.arrows or () if "arrows" in given else ():
        component_of(request, path)
    for _, path in view.coordinates if "coordinates" in given else ():
        if path:
            snapshot.find(path)
    return request


def _variable_path(snapshot: Snapshot, view: View, has_settings: bool, must_exist: bool) -> str | None:
    """The full path. Settings belong to a variable, so with those a group stands for its main one."""
    path = join("/", view.path or "/")
    try:
        node = snapshot.find(path)
    except ExplorerError:
        if must_exist:
            raise
        return path
    if has_settings and node.kind == "group" and not has_values(snapshot, node):
        return main_variable(snapshot, node.path) or node.path
    return node.path
