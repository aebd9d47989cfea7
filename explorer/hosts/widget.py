"""The app as an ipywidget, whose traits follow the session both ways."""

import asyncio
import threading
from typing import Any

import traitlets

from explorer.hosts.set_view import set_view, variable_path
from explorer.ui.notebook_cell import NotebookCell
from explorer.ui.page import Page
from explorer.ui.session import Session


class ExplorerWidget(NotebookCell):
    """The traits stay in Python: sending them to the page too made every step slower."""

    path = traitlets.Unicode(help="The variable on screen.")
    index = traitlets.Tuple(help="A position on each dimension; those on screen are ignored.")
    position = traitlets.CInt(help="That of the first slider. It stays within the slider's range.")

    def __init__(self, session: Session, page: Page) -> None:
        self._viewer, self._own = page.viewer, threading.local()
        super().__init__(page)
        try:
            self._loop: asyncio.AbstractEventLoop | None = asyncio.get_running_loop()
        except RuntimeError:
            self._loop = None
        session.param.watch(self._follow_soon, ["view", "shown"])
        self.follow()

    def follow(self) -> None:
        """Brings the traits up to date, which tells their observers."""
        with self._session.worker.lock:
            view, slider = self._session.view, self._first_slider()
        position = view.index[slider["axis"]] if slider and slider["axis"] < len(view.index) else 0
        values = {"path": view.path or "", "index": view.index, "position": position}
        outer, self._own.values = getattr(self._own, "values", {}), values
        try:
            with self.hold_trait_notifications():
                for name, value in values.items():
                    setattr(self, name, value)
        finally:
            self._own.values = outer

    def _follow_soon(self, *events: Any) -> None:
        """The user's callbacks belong on the kernel's thread, not on the one that delivers every frame."""
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.follow)
        else:
            self.follow()

    def _first_slider(self) -> dict[str, Any] | None:
        return next((each for each in self._viewer.tools.get("sliders", ()) if each["length"] > 1), None)

    def _is_own(self, name: str, value: Any) -> bool:
        return (name, value) in getattr(self._own, "values", {}).items()

    @traitlets.validate("path", "index", "position")
    def _check(self, proposal: Any) -> Any:
        name, value = proposal.trait.name, proposal.value
        if self._is_own(name, value):
            return value
        if name == "path":
            return variable_path(self._session, value)
        if name == "index":
            return self._session.view.changed(index=value).index
        slider = self._first_slider()
        return min(max(value, 0), slider["length"] - 1) if slider else 0

    @traitlets.observe("path", "index", "position")
    def _lead(self, change: Any) -> None:
        if self._is_own(change.name, change.new):
            return
        if change.name != "position":
            set_view(self._session, {change.name: change.new})
        elif slider := self._first_slider():
            self._session.step(slider["axis"], change.new)
        self.follow()
