"""What the page's components share. Python sends each its state as data, and gets actions back."""

import functools
import logging
from collections.abc import Callable
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui.pane import Pane
from explorer.ui.session import Session
from explorer.ui.starting import session_for

_log = logging.getLogger("explorer")


class Component(JSComponent):
    """The browser's message {"action": "zoom", ...} calls `on_zoom` with the rest as keywords.

    `source` is a `Session` to share with other components, or anything that `explorer.explore` takes.
    The component shows `pane`, which is one of that session's panes and by default its first.
    """

    __abstract = True
    _state: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: Any, *, pane: Pane | None = None, **params: Any) -> None:
        self._session = source if isinstance(source, Session) else session_for(source)
        self._pane = pane or self._session.pane
        if self._pane not in self._session.panes:
            raise ExplorerError("the pane belongs to another session, or has been removed")
        self.listeners: list[Callable[[Any], None]] = []
        """They are called with each message to the page."""
        sizing = {} if "sizing_mode" in params else {"sizing_mode": "stretch_width", "height": 660}
        super().__init__(**{"margin": 0, **sizing, **params})

    @property
    def session(self) -> Session:
        return self._session

    @property
    def pane(self) -> Pane:
        return self._pane

    def watch_pane(self, callback: Callable[[], None], *names: str) -> None:
        """Calls it now, and whenever one of these parameters of the pane changes."""
        with self.pane.worker.lock:
            self.pane.param.watch(lambda *events: callback(), list(names))
            callback()

    def parts(self) -> dict[str, "Component"]:
        """This component, under the empty name, and its children, under the names of their parameters."""
        return {"": self} | {name: each for name, each in self.param.values().items() if isinstance(each, Component)}

    def on_ready(self) -> None:
        self._send_state({name: getattr(self, name) for name in self._state})

    def tell(self, message: str) -> None:
        self.pane.notes = [message[:1].upper() + message[1:]]

    def _param_change(self, *events: Any) -> None:
        """Changes of state go as messages, because Panel drops those made while the page is loading."""
        self._send_state({event.name: event.new for event in events if event.name in self._state})
        if others := [event for event in events if event.name not in self._state]:
            super()._param_change(*others)

    def _send_state(self, changes: dict[str, Any]) -> None:
        if changes and self._models:  # All from one thread, which keeps them in order.
            self.session.worker.post(Job(), functools.partial(super()._send_msg, {"changes": changes}))

    def _send_msg(self, data: Any) -> None:
        super()._send_msg(data)
        for listener in self.listeners:
            listener(data)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        from explorer.ui.notebook_cell import shown_in_cell

        return shown_in_cell(self)

    def _handle_msg(self, data: Any) -> None:
        with self.session.worker.lock, param.parameterized.batch_call_watchers(self):
            try:
                getattr(self, f"on_{data['action']}")(
                    **{name: value for name, value in data.items() if name != "action"}
                )
            except ExplorerError as error:
                self.tell(str(error))
            except (AttributeError, IndexError, KeyError, TypeError, ValueError):
                _log.exception("a message from the page was not understood")
