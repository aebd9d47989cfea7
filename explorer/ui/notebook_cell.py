"""A component in a notebook's cell, as an ipywidget."""

import os
import sys
from typing import Any

import anywidget
import traitlets

from explorer.ui.assets import static
from explorer.ui.bridge import Bridge
from explorer.ui.cell_references import hold_in_running_cell
from explorer.ui.component import Component

_USUAL_HEIGHT_PX = 660
_FIRST_PICTURE_S = 1.5


class NotebookCell(anywidget.AnyWidget):
    _esm = static("bridge.js")
    _style = traitlets.Dict(help="The first layout again, for marimo, which ignores `layout`.").tag(sync=True)

    def __init__(self, component: Component[Any], size: tuple[int | None, int | None], **traits: Any) -> None:
        width = f"{size[0]}px" if size[0] else "auto"
        height = f"{size[1] or _USUAL_HEIGHT_PX}px"
        layout = {"height": height, "width": width, "flex": "1 1 auto", "border": "1px solid #8884"}
        super().__init__(layout=layout, _style=layout, **traits)
        if _has_visitors():
            component.session.withhold_private_folder()
        self._session, bridge = component.session, Bridge(component, self.send)
        self.on_msg(lambda widget, content, buffers: bridge.receive(content))
        hold_in_running_cell(self, component)
        # The worker imports what the first picture needs, which could deadlock with an import in the next cell.
        self._session.worker.wait("template")
        self._session.worker.wait("frame", timeout_s=_FIRST_PICTURE_S)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        hold_in_running_cell(self)
        return super()._repr_mimebundle_(**options)

    def __repr__(self) -> str:
        file = self._session.file
        return f"<explorer on {file.name if file else 'a folder'}: run this cell to see it>"


def _has_visitors() -> bool:
    """Voilà and `marimo run` show a notebook to people who cannot run code, and so cannot reach its author's files."""
    marimo = sys.modules.get("marimo")
    return "VOILA_KERNEL_ID" in os.environ or bool(marimo and marimo.app_meta().mode == "run")
