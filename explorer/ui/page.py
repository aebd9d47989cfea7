"""The three components on one page."""

from typing import Any, ClassVar

import numpy as np
from panel.custom import Child

from explorer import formats
from explorer.errors import ExplorerError
from explorer.ui import messages
from explorer.ui.assets import script, static
from explorer.ui.browser import StoreBrowser
from explorer.ui.component import Component
from explorer.ui.inspector import EncodingInspector
from explorer.ui.viewer import ArrayViewer


class Page(Component[messages.PageState]):
    """It also publishes, as `kept`, what a link does not hold, which its host gives back after a reload."""

    browser = Child()
    viewer = Child()
    inspector = Child()

    _esm = script("page.js")
    _stylesheets: ClassVar = [static("base.css"), static("page.css")]
    _actions = messages.PageAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        for name, component in (("viewer", ArrayViewer), ("browser", StoreBrowser), ("inspector", EncodingInspector)):
            setattr(self, name, component(self.session, pane=self.pane, sizing_mode="stretch_both"))
        self._kept_curves = self.pane.curves
        self.publish({"panels": {}})
        self.session.param.watch(lambda event: self._keep(), "follow")
        self.watch_pane(self._keep_new_curves, "response")

    def set_host(self, host: messages.Host) -> None:
        self.viewer.host = host
        self.publish({"host": host})

    def on_panel(self, name: str, visible: bool) -> None:
        self.publish({"panels": self.state["panels"] | {name: visible}})
        self._keep()

    def on_restore(self, kept: str) -> None:
        stored = formats.loads(kept)
        try:
            panels = {str(name): bool(visible) for name, visible in stored["panels"].items()}
            curves = tuple((str(name), np.asarray(x, float), np.asarray(y, float)) for name, x, y in stored["curves"])
            follow = bool(stored["follow"])
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ExplorerError("the page's settings from before the reload cannot be read") from None
        self.publish({"panels": panels})
        self.session.follow = follow
        if curves:
            self.pane.set_curves(curves)
        self._keep()

    def _keep_new_curves(self) -> None:
        if self.pane.curves is not self._kept_curves:
            self._keep()

    def _keep(self) -> None:
        self._kept_curves = self.pane.curves
        kept = {"panels": self.state["panels"], "follow": self.session.follow, "curves": self.pane.curves}
        self.publish({"kept": formats.dumps(kept)})
