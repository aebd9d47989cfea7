"""How another page or a notebook finds the files that a session shows."""

import dataclasses
import os

from explorer.errors import ExplorerError
from explorer.ui.folder import Folder
from explorer.ui.session import Session
from explorer.views.code import local_target, view_code
from explorer.views.view import View


def notebook_code(session: Session, view: View) -> str:
    """It names the files by their full paths, so it runs from any folder."""
    target = session.file and local_target(session.file.source)
    if not target:
        raise ExplorerError("code can be written only for a local file")
    return view_code(target, _with_full_path(session, view))


def as_jupyter_names(session: Session, view: View) -> tuple[str, View]:
    """A notebook's file and view as Jupyter's own explorer names them. Raises if that cannot open them."""
    path = session.file and session.file.source.path
    if not (path and session.jupyter_root):
        raise ExplorerError("A link needs a file on disk, and the explorer installed in Jupyter's own environment.")
    root, view = Folder(session.jupyter_root), _with_full_path(session, view)
    for each in filter(None, (path, view.other and view.other[0])):
        if not root.has(each):
            raise ExplorerError(f"No link can open {each}, which is outside the folder that Jupyter serves.")
    if view.other and view.other[0]:
        view = dataclasses.replace(view, other=(root.name_of(view.other[0]), view.other[1]))
    return root.name_of(path), view


def _with_full_path(session: Session, view: View) -> View:
    if not (view.other and view.other[0] and session.folder):
        return view
    return dataclasses.replace(view, other=(os.path.join(session.folder.top, view.other[0]), view.other[1]))
