"""The store browser, as a Panel component."""

from explorer.ui.components.browser import Browser
from explorer.ui.messages import BrowserState
from explorer.ui.panel_component import PanelComponent


class StoreBrowser(Browser, PanelComponent[BrowserState]):
    """A tree of the folder's files and of the open file's groups, variables and links, with search.

    Args:
        source: Anything that `explorer.explore` takes, or another component's `session`, to stay in step with it.
        pane: Which of that session's panes it follows. By default, the active one.
        **params: Panel's parameters, such as `height` in pixels.

    Example:
        >>> from explorer.ui.browser import StoreBrowser
        >>> app = explorer.explore("climate.nc")
        >>> browser = StoreBrowser(app.session, height=400)
    """
