"""The three components on one page."""

from typing import Any, ClassVar

from panel.custom import Child

from explorer.ui.browser import StoreBrowser
from explorer.ui.component import Component, script, static
from explorer.ui.inspector import EncodingInspector
from explorer.ui.viewer import ArrayViewer


class Page(Component):
    browser = Child()
    viewer = Child()
    inspector = Child()

    _esm = script("page.js")
    _stylesheets: ClassVar = [static("base.css"), static("page.css")]

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        for name, kind in (("viewer", ArrayViewer), ("browser", StoreBrowser), ("inspector", EncodingInspector)):
            setattr(self, name, kind(self.session, sizing_mode="stretch_both"))
