"""The three components on one page, as a Panel component."""

from typing import Any

from panel.custom import Child

from explorer.ui.browser import StoreBrowser
from explorer.ui.components.page import Page
from explorer.ui.inspector import EncodingInspector
from explorer.ui.messages import PageState
from explorer.ui.panel_component import PanelComponent
from explorer.ui.viewer import ArrayViewer


class PanelPage(Page, PanelComponent[PageState]):
    browser = Child()
    viewer = Child()
    inspector = Child()

    def _new_parts(self) -> tuple[ArrayViewer, StoreBrowser, EncodingInspector]:
        session = self.session
        options: dict[str, Any] = {"pane": self._own_pane, "sizing_mode": "stretch_both"}
        return ArrayViewer(session, **options), StoreBrowser(session, **options), EncodingInspector(session, **options)
