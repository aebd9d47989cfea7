"""How another page or a notebook finds the files that a session shows."""

import os

from explorer.errors import ExplorerError
from explorer.ui.folder import Folder
from explorer.ui.session import Session
from explorer.views.code import local_target, view_code
from explorer.views.other_files import other_files, with_files_renamed
from explorer.views.view import View


def notebook_code(session: Session, view: View) -> str:
    """It names the files by their full paths, so it runs from any folder."""
    target = session.file and local_target(session.file.source)
    if not target:
        raise ExplorerError("code can be written only for a local file")
    return view_code(target, _with_full_paths(session, view))


def as_jupyter_names(session: Session, view: View) -> tuple[str, View]:
    """A notebook's file and view as Jupyter's own explorer names them. Raises if that cannot open them."""
    target = session.file and local_target(session.file.source)
    paths = [target] if isinstance(target, str) else target or []
    if len(paths) != 1:
        raise ExplorerError("A link needs one file, folder or glob on disk.")
    if not session.jupyter_root:
        raise ExplorerError("A link needs the explorer installed in Jupyter's own environment.")
    root, view = Folder(session.jupyter_root), _with_full_paths(session, view)
    for each in (*paths, *other_files(view)):
        if not root.has(each):
            raise ExplorerError(f"No link can open {each}, which is outside the folder that Jupyter serves.")
    return root.name_of(paths[0]), with_files_renamed(view, root.name_of)


def _with_full_paths(session: Session, view: View) -> View:
    folder = session.folder
    return with_files_renamed(view, lambda name: os.path.join(folder.top, name)) if folder else view
