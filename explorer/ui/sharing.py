"""How another page or a notebook finds the files that a session shows."""

import os
from collections.abc import Sequence
from dataclasses import replace

from explorer.errors import ExplorerError
from explorer.ui.folder import Folder
from explorer.ui.frames_ahead import Step
from explorer.ui.pane import Pane
from explorer.ui.session import Session
from explorer.views.code import view_code
from explorer.views.layout import Layout
from explorer.views.opening import unused_settings
from explorer.views.other_files import other_files, with_files_renamed
from explorer.views.reading_code import local_target


def notebook_code(session: Session, panes: Sequence[Pane]) -> str:
    """It names the files by their full paths, so it runs from any folder."""
    return view_code(*by_full_paths(session, panes))


def by_full_paths(session: Session, panes: Sequence[Pane]) -> tuple[str | list[str], Layout]:
    """The first pane's file and the layout, without the settings that `explore` would refuse."""
    target = panes[0].file and local_target(panes[0].file.source)
    if not target:
        raise ExplorerError("code can be written only for a local file")
    layout = _with_full_paths(session, session.layout(panes))
    unused = (unused_settings(frame.request) if (frame := pane.response.frame) else () for pane in panes)
    kept = (replace(each, view=each.view.without(names)) for each, names in zip(layout.panes, unused, strict=True))
    return target, replace(layout, panes=tuple(kept))


def as_jupyter_names(session: Session, panes: Sequence[Pane], step: Step | None = None) -> tuple[str, Layout]:
    """A notebook's file and layout as Jupyter's own explorer names them. Raises if that cannot open them."""
    target = panes[0].file and local_target(panes[0].file.source)
    paths = [target] if isinstance(target, str) else target or []
    if len(paths) != 1:
        raise ExplorerError("A link needs one file, folder or glob on disk.")
    if not session.jupyter_root:
        raise ExplorerError(
            "A link needs JupyterLab or Notebook 7, with the explorer installed in its own environment."
        )
    root, layout = Folder(session.jupyter_root), _with_full_paths(session, session.layout(panes, step))
    for each in (*paths, *other_files(layout)):
        if not root.has(each):
            raise ExplorerError(f"No link can open {each}, which is outside the folder that Jupyter serves.")
    return root.name_of(paths[0]), with_files_renamed(layout, root.name_of)


def _with_full_paths(session: Session, layout: Layout) -> Layout:
    folder = session.folder
    return with_files_renamed(layout, lambda name: os.path.join(folder.top, name)) if folder else layout
