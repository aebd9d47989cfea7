"""The three components on one page."""

import itertools
from typing import Any, ClassVar

from explorer import formats
from explorer.errors import ExplorerError
from explorer.ui import messages
from explorer.ui.assets import script, static
from explorer.ui.component import Component
from explorer.ui.components.browser import Browser
from explorer.ui.components.inspector import Inspector
from explorer.ui.components.viewer import Viewer
from explorer.views.workspace import OwnCurve, stored_curves


class Page(Component[messages.PageState]):
    """It also publishes, as `kept`, what a link does not hold, which its host gives back after a reload."""

    _esm: ClassVar[Any] = script("page.js")
    _stylesheets: ClassVar = [static("base.css"), static("page.css")]
    _actions = messages.PageAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        self.viewer, self.browser, self.inspector = self._new_parts()
        self._kept_curves, self._kept_results = self._curves(), self._results()
        self.publish({"panels": {}})
        self.session.param.watch(lambda event: self._keep(), "follow")
        self.session.watch_panes(self._panes_changed)
        self._panes_changed()

    def parts(self) -> dict[str, Component[Any]]:
        return {"": self, "viewer": self.viewer, "browser": self.browser, "inspector": self.inspector}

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
            curves = stored_curves([stored["curves"], *stored.get("curves_of_panes", ())])
            follow = bool(stored["follow"])
            results = [list(map(str.strip, each)) for each in stored.get("results", ())]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ExplorerError("the page's settings from before the reload cannot be read") from None
        self.publish({"panels": panels})
        self.session.follow = follow
        self.session.add_results(results)
        self.browser.list_results()
        for pane, own in zip(self.session.panes, curves, strict=False):
            if own:
                pane.curves = own
                pane.redraw()
        self._keep()

    def _new_parts(self) -> tuple[Viewer, Browser, Inspector]:
        session, pane = self.session, self._own_pane
        return Viewer(session, pane=pane), Browser(session, pane=pane), Inspector(session, pane=pane)

    def _curves(self) -> list[tuple[OwnCurve, ...]]:
        return [pane.curves for pane in self.session.panes]

    def _results(self) -> list[list[str]]:
        return [list(self.session.results_of(pane)) for pane in self.session.panes]

    def _panes_changed(self) -> None:
        panes = self.session.panes
        self.publish({"pane": panes.index(self.pane) if len(panes) > 1 and self.pane in panes else None})
        pairs = itertools.zip_longest(self._curves(), self._kept_curves, fillvalue=())
        # A link's own formula is drawn before the page connects, and must not take the place of what the page has kept.
        has_new_results = bool(self.listeners) and self._results() != self._kept_results
        if has_new_results or any(now is not kept for now, kept in pairs):
            self._keep()

    def _keep(self) -> None:
        first, *others = self._kept_curves = self._curves()
        self._kept_results = self._results()
        kept = {"panels": self.state["panels"], "follow": self.session.follow, "curves": first}
        self.publish({"kept": formats.dumps(kept | {"curves_of_panes": others, "results": self._kept_results})})
