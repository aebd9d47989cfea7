"""Runs a component's script in a page that Panel did not build: a notebook, JupyterLab, or that of `h5nc view`.

Panel's own way into such a page needs a set-up call, and then either the internet or 7 MB in the saved
notebook. Here scripts and frames travel as messages, which are never saved. static/bridge.js is the other end.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

import bokeh
from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Serializer

from explorer.errors import ExplorerError
from explorer.ui import messages
from explorer.ui.assets import bokeh_script
from explorer.ui.component import Component

Send = Callable[[messages.FromBridge, list[bytes]], None]


def send_bokeh(send: Send, loaded: list[str]) -> None:
    """Sends BokehJS, unless the page has this version already."""
    if bokeh.__version__ not in loaded:
        send({"version": bokeh.__version__}, [bokeh_script().read_bytes()])


class Bridge:
    """`send` takes a message's JSON and its buffers, and is called from any thread."""

    def __init__(self, component: Component[Any], send: Send) -> None:
        self._components, self._session, self._send = component.parts(), component.session, send
        self._is_mounted = False
        for name, each in self._components.items():
            each.listeners.append(functools.partial(self._forward, name))

    def receive(self, content: object) -> None:
        """Raises if it is not a message for a bridge."""
        if isinstance(content, dict) and "mount" in content:
            self._mount(messages.checked(content, messages.Mount))
            return
        addressed = messages.checked(content, messages.FromComponent)
        if addressed["name"] not in self._components:
            raise ExplorerError(f"the page has no component {addressed['name']!r:.40}")
        self._components[addressed["name"]].receive(addressed["message"])

    def _mount(self, request: messages.Mount) -> None:
        """Each place that shows the component asks once: a second cell, say, or the page after a reload."""
        send_bokeh(self._send, request["loaded"])
        with self._session.worker.lock:
            self._session.jupyter_root = os.path.expanduser(request.get("root", ""))
        sources: list[messages.ComponentSource] = [
            {"name": name, "script": each._esm, "styles": "\n".join(each._stylesheets)}
            for name, each in self._components.items()
        ]
        self._send_encoded({"mount": request["mount"], "components": sources})
        # The state follows unasked, which spares the first picture a round trip.
        with self._session.worker.lock:
            self._is_mounted = True
            for each in self._components.values():
                each.receive({"action": "ready"})

    def _forward(self, name: str, message: messages.ToScript) -> None:
        if self._is_mounted:
            self._send_encoded({"name": name, "message": message})

    def _send_encoded(self, data: messages.Sources | messages.ToComponent) -> None:
        """It is encoded as a Bokeh server would, so that the script gets the same arrays in every host."""
        encoded = Serializer().serialize(data)
        buffers = encoded.buffers or []
        self._send(
            {"version": bokeh.__version__, "data": serialize_json(encoded), "ids": [each.id for each in buffers]},
            [each.to_bytes() for each in buffers],
        )
