"""Runs a component's script in a page that Panel did not build: a notebook, or JupyterLab itself.

Panel's own way into such a page needs a set-up call, and then either the internet or 7 MB in the saved
notebook. Here scripts and frames travel as messages, which are never saved. static/bridge.js is the other end.
"""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Protocol

import bokeh
from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Serializer
from bokeh.util.paths import static_path

from explorer.ui.session import Session

Send = Callable[[dict[str, Any], list[bytes]], None]


class Bridged(Protocol):
    """What a bridge needs of a `Component`. That class shows itself through a bridge, so it is not imported here."""

    param: Any
    width: int | None
    height: int | None
    listeners: list[Callable[[Any], None]]
    _esm: ClassVar[Any]
    _stylesheets: ClassVar[Any]
    _state: ClassVar[tuple[str, ...]]

    @property
    def session(self) -> Session: ...

    def parts(self) -> Mapping[str, "Bridged"]: ...

    def _handle_msg(self, data: Any) -> None: ...


def send_bokeh(send: Send, loaded: list[str]) -> None:
    """Sends BokehJS, unless the page has this version already."""
    if bokeh.__version__ not in loaded:
        send({"version": bokeh.__version__}, [Path(static_path(), "js", "bokeh.min.js").read_bytes()])


class Bridge:
    """`send` takes a message's JSON and its buffers, and is called from any thread."""

    def __init__(self, component: Bridged, send: Send) -> None:
        self._components, self._session, self._send = component.parts(), component.session, send
        self._displayed = False
        for name, each in self._components.items():
            if each._state:
                each.param.watch(functools.partial(self._send_changes, name), list(each._state))
            each.listeners.append(functools.partial(self._send_message, name))

    def receive(self, content: dict[str, Any]) -> None:
        if "view" in content:
            send_bokeh(self._send, content["loaded"])
            self._send_parts(content["view"])
        # "ready" would only send again the state that came with the parts.
        elif "message" in content and content["message"] != {"action": "ready"}:
            self._components[content["name"]]._handle_msg(content["message"])

    def _send_parts(self, view: str) -> None:
        """Each place that shows the component asks once: a second cell, say, or the page after a reload."""
        with self._session.worker.lock:
            self._displayed = True
            parts = [
                {
                    "name": name,
                    "script": each._esm,
                    "styles": "\n".join(each._stylesheets),
                    "state": {key: getattr(each, key) for key in (*each._state, "host") if key in each.param},
                }
                for name, each in self._components.items()
            ]
            self._post({"view": view, "parts": parts})

    def _send_changes(self, name: str, *events: Any) -> None:
        self._post({"name": name, "changes": {event.name: event.new for event in events}})

    def _send_message(self, name: str, message: Any) -> None:
        self._post({"name": name, "message": message})

    def _post(self, data: dict[str, Any]) -> None:
        """Encoded as a Bokeh server would, so that the script gets the same arrays in every host."""
        if self._displayed:
            encoded = Serializer().serialize(data)
            buffers = encoded.buffers or []
            content = {"version": bokeh.__version__, "data": serialize_json(encoded), "ids": [b.id for b in buffers]}
            self._send(content, [buffer.to_bytes() for buffer in buffers])
