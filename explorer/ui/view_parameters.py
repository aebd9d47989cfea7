"""The viewer's parameters, through which Panel's widgets and `pn.bind` drive it and follow it."""

import asyncio
import dataclasses
import functools
import threading
from typing import Any, ClassVar

import param
from param.parameterized import resolve_ref, resolve_value

from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui import messages
from explorer.ui.panel_component import PanelComponent
from explorer.ui.set_view import set_view
from explorer.views.on_screen import as_xarray
from explorer.views.selecting import view_of_selection
from explorer.views.view import COLOUR_FIELDS

_SETTABLE = ("path", "position", "zoom")


class _Selection(param.Dynamic):
    """It holds only what the viewer puts there. Any other value moves the pane, so watchers always get cells."""

    __slots__ = ()

    def __set__(self, viewer: Any, value: Any) -> None:
        if viewer is None or value is viewer._own_selection:
            super().__set__(viewer, value)
        else:
            viewer._set_on_pane("selection", value)
            viewer._follow_pane()


class ViewParameters(PanelComponent[messages.ViewerState]):
    """They describe the component's pane. `ArrayViewer` says what each holds."""

    __abstract = True
    _rename: ClassVar = dict.fromkeys((*_SETTABLE, "selection"))
    """Panel then keeps them out of the page's model."""

    # They have no `doc`, which a widget would render as Markdown. That fails with linkify-it-py 3.
    path = param.String(allow_refs=False)
    position = param.Integer(0, bounds=(0, None), allow_refs=False)
    zoom = param.Parameter(allow_refs=False)
    selection = _Selection(allow_refs=False)

    def __init__(self, source: Any, **params: Any) -> None:
        given = {name: params.pop(name) for name in (*_SETTABLE, "selection") if name in params}
        # A function is called each time that the parameter is read, so the cells cost nothing until then.
        self._lazy_selection = self._own_selection = lambda: self._cells_on_screen()
        super().__init__(source, selection=self._lazy_selection, **params)
        self._following = threading.local()
        self._selected: object = None
        try:
            self._loop: asyncio.AbstractEventLoop | None = asyncio.get_running_loop()
        except RuntimeError:
            self._loop = None
        for name, value in given.items():
            self._set_on_pane(name, resolve_value(value, recursive=False))
            # One of param's own references would end as soon as the user moved the pane.
            if resolve_ref(value):
                param.bind(functools.partial(setattr, self, name), value, watch=True)
        self._driver = self.param.watch(self._drive, list(_SETTABLE))
        self.watch_pane(self._pane_changed, "view", "response")

    @property
    def _synced_params(self) -> list[str]:
        """Panel reads each of these for every page, and reading `selection` draws a frame."""
        return [name for name in super()._synced_params if name not in self._rename]

    def __repr__(self, depth: int = 0) -> str:
        """Panel's own would read `selection` too."""
        return f"{type(self).__name__}(path={self.path!r}, position={self.position})"

    def _cells_on_screen(self) -> Any:
        pane = self.pane
        shows_none = not (pane.is_drawing or pane.response.frame)
        return None if shows_none or not pane.file else as_xarray(pane.current_frame(), pane.file)

    def _drive(self, *events: Any) -> None:
        followed = getattr(self._following, "values", {}).items()
        changes = {event.name: event.new for event in events if (event.name, event.new) not in followed}
        try:
            for name in filter(changes.__contains__, _SETTABLE):
                self._set_on_pane(name, changes[name])
        finally:
            if changes:
                self._follow_pane()

    def _set_on_pane(self, name: str, value: Any) -> None:
        if name == "selection":
            set_view(self.session, view_of_selection(self.pane.current_frame(), value), must_fit=True, pane=self.pane)
            return
        if name != "position":
            set_view(self.session, {name: value}, pane=self.pane)
            return
        if self.pane.response.frame is None:
            self.session.worker.wait("frame")
        axis, length = self.pane.first_slider
        if not 0 <= value < length:
            raise ExplorerError(f"position must be from 0 to {length - 1}, not {value}")
        if axis is not None:
            # A widget's slider gives no sign of where a drag ends, so a run of positions is one step of undo.
            with self.session.worker.lock, self.session.history.gesture("position"):
                self.pane.step(axis, value)

    def _is_watched(self, *names: str) -> bool:
        watchers = (each for name in names for each in self.param.watchers.get(name, {}).get("value", ()))
        return any(each is not self._driver for each in watchers)

    def _pane_changed(self) -> None:
        """The user's callbacks belong on the thread that made the viewer, not on the one that delivers frames."""
        if self._loop and not self._loop.is_closed() and self._is_watched(*_SETTABLE, "selection"):
            self._loop.call_soon_threadsafe(self._follow_pane)
        else:
            self._follow_pane()

    def _follow_pane(self) -> None:
        with self.session.worker.lock:
            pane = self.pane
            view, (axis, length) = pane.view, pane.first_slider
            if view.path is None and pane.is_drawing:
                return  # Another file is being opened, and its variable is not known yet.
            self._renew_selection()
        position = min(view.index[axis], length - 1) if axis is not None and axis < len(view.index) else 0
        values = {"path": view.path or "", "position": max(0, position), "zoom": view.zoom}
        outer, self._following.values = getattr(self._following, "values", {}), values
        try:
            if self.param.position.bounds != (bounds := (0, max(1, length - 1))):  # A slider needs two ends.
                self.param.position.bounds = bounds
            self.param.update({name: value for name, value in values.items() if getattr(self, name) != value})
        finally:
            self._following.values = outer

    def _renew_selection(self) -> None:
        """Watchers get the cells whenever those are others, which a change of colours does not make them."""
        pane = self.pane
        frame, file = pane.response.frame, pane.file
        if not self._is_watched("selection"):
            if self._own_selection is not self._lazy_selection:
                self._selected = None
                self._set_selection(self._lazy_selection)
            return
        if not (frame and file) or pane.is_drawing or pane.response.problem:
            return
        selected = pane.response.snapshot, frame.request.view.without(COLOUR_FIELDS)
        if selected == self._selected:
            return
        self._selected = selected

        def deliver(cells: Any) -> None:
            if self._loop and not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._set_selection, cells)
            else:
                self._set_selection(cells)

        def work(job: Job) -> Any:
            return as_xarray(dataclasses.replace(frame, request=frame.request.for_job(job)), file)

        self.worker.submit("selection", work, deliver, self.tell)

    def _set_selection(self, cells: Any) -> None:
        self._own_selection = self.selection = cells
