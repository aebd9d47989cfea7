"""A component in a notebook's cell, as an ipywidget that runs the component's own script.

Panel's way into a notebook needs a set-up call, and then either the internet or 7 MB in the saved file.
Here the scripts and the frames travel as the widget's messages, which are never saved.
"""

import functools
from pathlib import Path
from typing import Any

import anywidget
import bokeh
from bokeh.core.serialization import Serializer
from bokeh.util.paths import static_path

from explorer.ui.component import Component, static

_USUAL_HEIGHT_PX = 660


class Cell(anywidget.AnyWidget):
    _esm = f"const BOKEH_VERSION = {bokeh.__version__!r};\n{static('cell.js')}"

    def __init__(self, component: Component, **traits: Any) -> None:
        width = f"{component.width}px" if component.width else "auto"
        layout = {"height": f"{component.height or _USUAL_HEIGHT_PX}px", "width": width, "flex": "1 1 auto"}
        super().__init__(layout=layout, **traits)
        children = {name: each for name, each in component.param.values().items() if isinstance(each, Component)}
        self._session, self._components = component.session, {"": component, **children}
        self._seen = False
        for name, each in self._components.items():
            each.param.watch(functools.partial(self._send_changes, name), list(each._state))
            each.listeners.append(functools.partial(self._send_message, name))
        self.on_msg(self._receive)

    def __repr__(self) -> str:
        file = self._session.file
        return f"<explorer on {file.name if file else 'a folder'}: run this cell to see it>"

    def _receive(self, _: Any, content: dict[str, Any], buffers: Any) -> None:
        if "view" in content:
            self._welcome(content["view"], content["needsBokeh"])
        elif "message" in content:
            self._components[content["name"]]._handle_msg(content["message"])

    def _welcome(self, view: str, needs_bokeh: bool) -> None:
        """Each place that shows the widget asks once: a second cell, say, or the page after a reload."""
        if needs_bokeh:
            self.send({"bokeh": True}, [Path(static_path(), "js", "bokeh.min.js").read_bytes()])
        with self._session.worker.lock:
            self._seen = True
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
        """Encoded as a Bokeh server would, so that the script gets the same arrays in either host."""
        if self._seen and self.comm:
            encoded = Serializer().serialize(data)
            buffers = encoded.buffers or []
            content = {"data": encoded.content, "ids": [buffer.id for buffer in buffers]}
            self.send(content, [buffer.to_bytes() for buffer in buffers])


def shown_in_cell(component: Component) -> Any:
    return Cell(component)._repr_mimebundle_()
