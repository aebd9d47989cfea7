"""The three components on one page."""

from typing import Any, ClassVar

from panel.custom import Child

from explorer.ui.assets import script, static
from explorer.ui.browser import StoreBrowser
from explorer.ui.component import Component
from explorer.ui.inspector import EncodingInspector
from explorer.ui.viewer import ArrayViewer


class Page(Component[Any]):
    browser = Child()
    viewer = Child()
    inspector = Child()

    _esm = script("page.js")
    _stylesheets: ClassVar = [static("base.css"), static("page.css")]

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        for name, component in (("viewer", ArrayViewer), ("browser", StoreBrowser), ("inspector", EncodingInspector)):
            setattr(self, name, component(self.session, pane=self.pane, sizing_mode="stretch_both"))
