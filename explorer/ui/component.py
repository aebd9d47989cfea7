"""What the page's components share. Python sends each its state as data, and gets actions back."""

import functools
import logging
import re
from collections.abc import Callable
from importlib import resources
from typing import Any, ClassVar

import param
from panel.custom import JSComponent

from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui.session import Session
from explorer.ui.starting import session_for

_log = logging.getLogger("explorer")
_IMPORT = re.compile(r'^import [^;]*? from "\./(.*?)";\n', re.MULTILINE)


@functools.cache
def static(name: str) -> str:
    return resources.files(__package__).joinpath("static", name).read_text(encoding="utf-8")


def script(name: str) -> str:
    """A module with those that it imports written in, because a notebook has nowhere to fetch them from."""
    parts: dict[str, str] = {}

    def include(each: str) -> None:
        for needed in _IMPORT.findall(static(each)):
            if needed not in parts:
                include(needed)
        parts[each] = _IMPORT.sub("", static(each))

    include(name)
    return "\n".join(parts.values())


class Component(JSComponent):
    """The browser's message {"action": "zoom", ...} calls `on_zoom` with the rest as keywords.

    `source` is a `Session` to share with other components, or anything that `explorer.explore` takes.
    """

    __abstract = True
    _state: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: Any, **params: Any) -> None:
        self._session = source if isinstance(source, Session) else session_for(source)
        self.listeners: list[Callable[[Any], None]] = []
        """Who else hears the messages to the page."""
        sizing = {} if "sizing_mode" in params else {"sizing_mode": "stretch_width", "height": 660}
        super().__init__(**{"margin": 0, **sizing, **params})

    @property
    def session(self) -> Session:
        return self._session

    def follow(self, callback: Any, *names: str) -> None:
        """Calls it now, and whenever one of these parameters of the session changes."""
        with self.session.worker.lock:
            self.session.param.watch(lambda *events: callback(), list(names))
            callback()

    def on_ready(self) -> None:
        self._send_state({name: getattr(self, name) for name in self._state})

    def tell(self, message: str) -> None:
        self.session.notes = [message[:1].upper() + message[1:]]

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
