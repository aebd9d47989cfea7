"""The array viewer, as a Panel component."""

from explorer.ui.components.viewer import Viewer
from explorer.ui.view_parameters import ViewParameters


class ArrayViewer(Viewer, ViewParameters):
    """Draws a variable as a map, an image, a line or a table, with a slider for every other dimension.

    Its parameters `path`, `position` (the first slider's index), `zoom` and `selection` (the cells on screen) drive
    the active pane and follow it.

    Args:
        source: Anything that `explorer.explore` takes, or another component's `session`, to stay in step with it.
        pane: One of that session's panes, to show alone. By default, it shows them all.
        **params: Those parameters and Panel's, such as `height` in pixels.

    Example:
        >>> from explorer.ui.viewer import ArrayViewer
        >>> viewer = ArrayViewer(t2m, height=400)
    """
