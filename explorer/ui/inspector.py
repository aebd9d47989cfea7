"""The encoding inspector, as a Panel component."""

from explorer.ui.components.inspector import Inspector
from explorer.ui.messages import InspectorState
from explorer.ui.panel_component import PanelComponent


class EncodingInspector(Inspector, PanelComponent[InspectorState]):
    """Shows how the selected node is stored, why the file is as large or as slow as it is, and what is wrong with it.

    Args:
        source: Anything that `explorer.explore` takes, or another component's `session`, to stay in step with it.
        pane: Which of that session's panes it follows. By default, the active one.
        **params: Panel's parameters, such as `height` in pixels.

    Example:
        >>> from explorer.ui.inspector import EncodingInspector
        >>> inspector = EncodingInspector(t2m)
    """
