"""The app as an ipywidget, whose traits are kept in step with the active pane, both ways."""

import asyncio
import contextvars
import threading
from typing import Any

import traitlets
from IPython import get_ipython

from explorer.ui.notebook_cell import NotebookCell
from explorer.ui.page import PanelPage
from explorer.ui.set_view import set_view, variable_path


class ExplorerWidget(NotebookCell):
    """The traits stay in Python: sending them to the page too made every step slower."""

    path = traitlets.Unicode(help="The variable on screen.")
    index = traitlets.Tuple(help="A position on each dimension; those on screen are ignored.")
    position = traitlets.CInt(help="That of the first slider. It stays within the slider's range.")

    def __init__(self, page: PanelPage) -> None:
        self._updating = threading.local()
        self._context = contextvars.copy_context()
        super().__init__(page, (page.width, page.height))
        try:
            self._loop: asyncio.AbstractEventLoop | None = asyncio.get_running_loop()
        except RuntimeError:
            self._loop = None
        self._session.watch_active(self._schedule_update, ("view", "response"))
        self.update_traits()

    def observe(self, *args: Any, **options: Any) -> None:
        """The context tells the kernel which cell is running, so that what the callback prints goes under that cell."""
        self._context = contextvars.copy_context()
        super().observe(*args, **options)

    def update_traits(self) -> None:
        """Brings the traits up to date, which tells their observers."""
        with self._session.worker.lock:
            view, (axis, _) = self._session.pane.view, self._session.pane.first_slider
            if view.path is None and self._session.pane.is_drawing:
                return  # Another file is being opened, and its variable is not known yet.
        position = view.index[axis] if axis is not None and axis < len(view.index) else 0
        values = {"path": view.path or "", "index": view.index, "position": position}
        outer, self._updating.values = getattr(self._updating, "values", {}), values
        try:
            with self.hold_trait_notifications():
                for name, value in values.items():
                    setattr(self, name, value)
        finally:
            self._updating.values = outer

    def _schedule_update(self) -> None:
        """The user's callbacks belong on the kernel's thread, not on the one that delivers every frame."""
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._update_and_report, context=self._context)
        else:
            self.update_traits()

    def _update_and_report(self) -> None:
        try:
            self.update_traits()
        except Exception:
            if not (shell := get_ipython()):
                raise
            shell.showtraceback()

    def _came_from_pane(self, name: str, value: Any) -> bool:
        """Whether `update_traits` is setting this value, so that it came from the pane and need not go back."""
        return (name, value) in getattr(self._updating, "values", {}).items()

    @traitlets.validate("path", "index", "position")
    def _check(self, proposal: Any) -> Any:
        name, value = proposal.trait.name, proposal.value
        if self._came_from_pane(name, value):
            return value
        if name == "path":
            return variable_path(self._session, value)
        if name == "index":
            return self._session.pane.view.changed(index=value).index
        _, length = self._session.pane.first_slider
        return min(max(value, 0), length - 1)

    @traitlets.observe("path", "index", "position")
    def _update_pane(self, change: Any) -> None:
        if self._came_from_pane(change.name, change.new):
            return
        if change.name != "position":
            set_view(self._session, {change.name: change.new})
        elif (axis := self._session.pane.first_slider[0]) is not None:
            self._session.pane.step(axis, change.new)
        self.update_traits()
