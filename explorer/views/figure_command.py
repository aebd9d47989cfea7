"""The command and the Python that save a figure again."""

import os
import shlex
from urllib.parse import urlencode

from explorer.errors import ExplorerError
from explorer.views import links
from explorer.views.code import view_code
from explorer.views.layout import Layout
from explorer.views.other_files import other_files, with_files_renamed


def figure_command(file: str | list[str], layout: Layout, output: str, size: tuple[float, float]) -> str:
    """`layout` names other files by their full paths. `size` is that of a plot on screen."""
    paths = [file] if isinstance(file, str) else file
    if len(paths) > 1:
        raise ExplorerError("A command needs one file, folder or glob. Copy the code instead.")
    home = os.path.dirname(paths[0])
    others = other_files(layout)
    if outside := [each for each in others if os.path.commonpath([home, each]) != home]:
        raise ExplorerError(
            f"A command cannot reach {outside[0]}, outside the first file's folder. Copy the code instead."
        )
    view = links.to_text(with_files_renamed(layout, lambda name: os.path.relpath(name, home)))
    # Only a whole link says which folder the other files are named from.
    view = "?" + urlencode({"file": os.path.basename(paths[0]), "view": view}) if others else view
    sized = [] if layout.first.figure_size else ["--size", "{:.0f}x{:.0f}".format(*size)]
    return shlex.join(["h5nc", "plot", paths[0], "--view", view, *sized, "-o", output])


def figure_code(file: str | list[str], layout: Layout, output: str, size: tuple[float, float]) -> str:
    sized = "" if layout.first.figure_size else ", size=({:.0f}, {:.0f})".format(*size)
    return f"{view_code(file, layout)}.save_figure({output!r}{sized})\n"
