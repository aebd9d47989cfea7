"""The encoding inspector."""

import functools
import math
from typing import Any, ClassVar

import param

from explorer.analysis.describe import sections
from explorer.analysis.hidden_cells import hidden_cells
from explorer.decode.array import Array
from explorer.job import Job
from explorer.store.model import VariableInfo
from explorer.ui.component import Component, script, static

_COUNTED_AT_ONCE = 2**23
"""The hidden cells of a larger variable are counted on request."""


class EncodingInspector(Component):
    """Attributes, dimensions, and how the selected node is stored."""

    details = param.Dict({})
    hidden = param.Dict({})

    _esm = script("inspector.js")
    _stylesheets: ClassVar = [static("base.css"), static("inspector.css")]
    _state = ("details", "hidden")

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        self._node: Any = None
        self.follow(self._update, "node", "snapshot")

    def on_count(self) -> None:
        session, node = self.session, self.session.node
        snapshot, self.hidden = session.snapshot, {"status": "Counting…"}

        def work(job: Job) -> dict[str, Any]:
            array = Array.at(snapshot, node.path, device=session.device)
            counts = [[rule, f"{count:,}"] for rule, count in hidden_cells(array, array.select(), job) if count]
            return {"rows": counts, "status": "" if counts else "None."}

        def failed(message: str) -> None:
            self.hidden = {"status": message, "offer": True}

        session.worker.submit(
            "hidden", work, functools.partial(setattr, self, "hidden"), failed, label="Counting", delay_s=0.2
        )

    def on_raw(self) -> None:
        self.session.change({"raw": True})

    def _update(self) -> None:
        snapshot, node, worker = self.session.snapshot, self.session.node, self.session.worker
        if node is self._node:
            return
        self._node = node
        worker.cancel("hidden")
        if not (node and snapshot):
            worker.cancel("details")
            self.param.update(details={}, hidden={})
            return

        def work(job: Job) -> list[Any]:
            return [[section.title, [list(row) for row in section.rows]] for section in sections(snapshot, node)]

        def show(found: list[Any] | str) -> None:
            found = [["Problem", [["", found]]]] if isinstance(found, str) else found
            countable = (
                isinstance(node, VariableInfo) and node.dtype.kind in "iuf" and not node.problem and all(node.shape)
            )
            self.param.update(
                details={"path": node.path, "sections": found}, hidden={"offer": True} if countable else {}
            )
            if countable and not snapshot.source.slow and math.prod(node.shape) <= _COUNTED_AT_ONCE:
                self.on_count()

        worker.submit("details", work, show, show)
