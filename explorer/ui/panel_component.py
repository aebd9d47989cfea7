"""Makes a component one of Panel's, for layouts, `panel serve` and notebooks."""

import functools
from typing import Any, TypeVar

import panel as pn
from bokeh.document import Document
from bokeh.models import CustomJS
from panel.custom import JSComponent
from panel.io.resources import get_dist_path

from explorer.job import Job
from explorer.ui import messages
from explorer.ui.assets import static
from explorer.ui.component import Component

_State = TypeVar("_State", bound=messages.State)


class PanelComponent(Component[_State], JSComponent):
    __abstract = True

    def __init__(self, source: Any, **params: Any) -> None:
        sizing = {} if "sizing_mode" in params else {"sizing_mode": "stretch_width", "height": 660}
        super().__init__(source, **{"margin": 0, **sizing, **params})
        if pn.state.curdoc and pn.state.curdoc.session_context:
            self.session.withhold_private_folder()

    def _get_model(self, doc: Document, *args: Any, **options: Any) -> Any:
        """Panel calls this to put the component on a page."""
        if doc.session_context:
            self.session.withhold_private_folder()
            # Panel sets this only while it writes the HTML. A page that connects late gets a new document with no
            # HTML, whose stylesheets would then come from Panel's CDN.
            doc.template_variables.setdefault("dist_url", get_dist_path())
            doc.js_on_event("connection_lost", CustomJS(code=f"{static('lost.js')}export default connectionLost;"))
        return super()._get_model(doc, *args, **options)

    def _handle_msg(self, data: object) -> None:
        """Panel calls this with each message from a page that it has built."""
        with self.session.worker.lock:
            if self._send_through_panel not in self.listeners:
                self.listeners.append(self._send_through_panel)
            self.receive(data)

    def _send_through_panel(self, message: messages.ToScript) -> None:
        """Panel keeps messages in order only if they all come from one thread."""
        self.session.worker.post(Job(), functools.partial(self._send_msg, message))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self._display_()._repr_mimebundle_()

    def _display_(self) -> Any:
        """marimo asks for this first. It would otherwise show a Panel page, which needs the internet."""
        from explorer.ui.notebook_cell import NotebookCell

        return NotebookCell(self, (self.width, self.height))
