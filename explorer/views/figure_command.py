"""The command and the Python that save a figure again."""

import os
import shlex
from urllib.parse import urlencode

from explorer.errors import ExplorerError
from explorer.store.source import Source
from explorer.views import links
from explorer.views.code import view_code
from explorer.views.layout import Layout
from explorer.views.other_files import other_files, with_files_renamed
from explorer.views.reading_code import local_target


def figure_command(file: str | list[str], layout: Layout, output: str, size: tuple[float, float]) -> str:
    """`layout` names other files by their full paths. `size` is that of a plot on screen."""
    paths = [file] if isinstance(file, str) else file
    if len(paths) > 1:
        raise ExplorerError("A command needs one file, folder or glob. Copy the code instead.")
    others = other_files(layout)
    top = os.path.commonpath([os.path.dirname(each) for each in (paths[0], *others)])
    view = links.to_text(with_files_renamed(layout, lambda name: os.path.relpath(name, top)))
    # Only a whole link says which folder the other files are named from.
    view = "?" + urlencode({"file": os.path.relpath(paths[0], top), "view": view}) if others else view
    root = [] if top == os.path.dirname(paths[0]) else ["--root", top]
    sized = [] if layout.first.figure_size else ["--size", "{:.0f}x{:.0f}".format(*size)]
    return shlex.join(["h5nc", "plot", paths[0], "--view", view, *root, *sized, "-o", output])


def path_in_link(name: str, linked_file: str, source: Source, root: str | None) -> str:
    """The full path of a file that a link names, when `source` stands for the link's own `linked_file`.

    A link may come from anybody, so it reaches only what is inside `root`, by default the folder of `source`.
    """
    target = local_target(source) or ""
    home = os.path.abspath(os.path.dirname(target if isinstance(target, str) else target[0]))
    start = os.path.dirname(linked_file)
    if not linked_file and home.endswith(os.sep + os.path.dirname(name)):
        start = os.path.dirname(name)  # A view without its link is named from a folder above.
    if os.path.isabs(name) and not os.path.isabs(start):
        path = os.path.normpath(name)
    else:
        path = os.path.normpath(os.path.join(home, os.path.relpath(name, start or ".")))
    top = os.path.abspath(root or home)
    if os.path.commonpath([top, path]) != top:
        raise ExplorerError(f"the link names {name!r:.60}, which is outside the folder {top}; --root widens it")
    return path


def figure_code(file: str | list[str], layout: Layout, output: str, size: tuple[float, float]) -> str:
    sized = "" if layout.first.figure_size else ", size=({:.0f}, {:.0f})".format(*size)
    return f"{view_code(file, layout)}.save_figure({output!r}{sized})\n"
