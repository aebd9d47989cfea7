"""The encoding inspector."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from explorer.decode.array import Array
from explorer.diagnose.diff.difference import Difference
from explorer.diagnose.diff.files import diff
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import VariableInfo
from explorer.ui import reports
from explorer.ui.assets import script, static
from explorer.ui.component import Component
from explorer.ui.messages import Block, ChunkColouring, InspectorAction, InspectorState, Section, ViewFields
from explorer.ui.reports import button, text
from explorer.views.on_screen import key_on_screen

_COUNTED_AT_ONCE = 2**23
"""The hidden cells of a larger variable are counted on request."""
_TABS = {
    "Details": ("Hidden cells",),
    "Storage": ("Chunk map", "Read cost", "One cell", "What if"),
    "File": ("Sizes", "Check", "Compare"),
}
_COUNT_BUTTON = button("Count them", {"action": "count"})
_CHECK_BUTTON = button("Check every chunk", {"action": "check"})


class EncodingInspector(Component[InspectorState]):
    """Shows how the selected node is stored, why the file is as large or as slow as it is, and what is wrong with it.

    Args:
        source: Anything that `explorer.explore` takes, or another component's `session`, to stay in step with it.
        pane: Which of that session's panes it follows. By default, the first.
        **params: Panel's parameters, such as `height` in pixels.

    Example:
        >>> from explorer.ui.inspector import EncodingInspector
        >>> inspector = EncodingInspector(t2m)
    """

    _esm = script("inspector.js")
    _stylesheets: ClassVar = [static("base.css"), static("inspector.css")]
    _actions = InspectorAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        self._tab = "Details"
        self._made_for: dict[str, Any] = {}
        self._blocks: dict[str, list[Block]] = {}
        self._chunk_style: tuple[ChunkColouring, bool] = "size", False
        self._compared: tuple[str, list[Difference], set[str]] = "", [], set()
        self.watch_pane(self._update, "response", "cell")

    def on_tab(self, name: str) -> None:
        self._tab = name if name in _TABS else "Details"
        self._update()
        self._show_panels()

    def on_select(self, path: str) -> None:
        self.pane.select(path)

    def on_change(self, fields: ViewFields) -> None:
        self.pane.change(fields)

    def on_count(self) -> None:
        array = self._array()
        self._fill("Hidden cells", lambda job: reports.hidden(array(), job), "Counting", retry=_COUNT_BUTTON)

    def on_chunks(self, by: ChunkColouring, verify: bool) -> None:
        array, overlaid = self._array(), self.pane.view.layer == "chunks"
        self._chunk_style = by, verify
        self._fill("Chunk map", lambda job: reports.chunks(array(), by, verify, overlaid, job), "Mapping chunks")

    def on_what_if(self, values: dict[str, str]) -> None:
        names = {each["name"] for each in reports.what_if_form({})["fields"]}
        array, typed = (
            self._array(),
            {name: value.strip() for name, value in values.items() if name in names and value.strip()},
        )
        self._fill(
            "What if",
            lambda job: reports.estimates(array(), typed, job),
            "Estimating",
            above=[reports.what_if_form(typed)],
        )

    def on_check(self) -> None:
        snapshot, device = self.pane.response.snapshot, self.session.device
        self._fill(
            "Check",
            lambda job: reports.findings(snapshot, device, job),
            "Checking",
            retry=_CHECK_BUTTON,
        )

    def on_compare(self, values: dict[str, str]) -> None:
        session, name, snapshot = self.session, values["file"], self.pane.response.snapshot
        form = self._blocks["Compare"][0]
        if form["type"] != "form":
            raise ExplorerError("there is no file to compare with")

        def work(job: Job) -> list[Block]:
            other = session.open_other(name)
            found = diff(snapshot, other, device=session.device, job=job)
            self._compared = name, found, set()
            return reports.differences(snapshot, other, found, set())

        self._fill("Compare", work, "Comparing", above=[form | {"values": values}])

    def on_unfold(self, path: str) -> None:
        (name, found, expanded), session = self._compared, self.session
        expanded ^= {path}
        snapshot, toggled = self.pane.response.snapshot, set(expanded)
        self._fill(
            "Compare",
            lambda job: reports.differences(snapshot, session.open_other(name), found, toggled),
            above=self._blocks["Compare"][:1],
        )

    def on_show_difference(self, path: str) -> None:
        name, found, _ = self._compared
        index = next((each.index for each in found if each.path == path and each.index), ())
        self.pane.replace_view({"path": path, "other": [name, path], "both": True, "index": list(index)})

    def _array(self) -> Callable[[], Array]:
        snapshot, path, device = self.pane.response.snapshot, self.pane.response.node.path, self.session.device
        return lambda: Array.at(snapshot, path, device=device)

    def _fill(
        self,
        title: str,
        work: Callable[[Job], list[Block]],
        label: str | None = None,
        above: list[Block] | None = None,
        retry: Block | None = None,
    ) -> None:
        """Work with a label may take a while, and says so meanwhile."""

        def failed(message: str) -> None:
            self._set(title, [*(above or []), text(message), *([retry] if retry else [])])

        if label:
            self._set(title, [*(above or []), text(f"{label}…")])
        self.pane.worker.submit(
            title, work, lambda blocks: self._set(title, [*(above or []), *blocks]), failed, label=label, delay_s=0.15
        )

    def _set(self, title: str, blocks: list[Block]) -> None:
        self._blocks[title] = blocks
        self._show_panels()

    def _show_panels(self) -> None:
        sections = [(title, self._blocks[title]) for title in _TABS[self._tab] if self._blocks.get(title)]
        self.publish({"panels": {"tabs": list(_TABS), "tab": self._tab, "sections": sections}})

    def _outdated(self, title: str, *key: Any, clear: bool = True) -> bool:
        """Whether a section was made for something else. If so, its work is cancelled."""
        if self._made_for.get(title) == key:
            return False
        self._made_for[title] = key
        self.pane.worker.cancel(title)
        if clear:
            self._set(title, [])
        return True

    def _update(self) -> None:
        snapshot, node = self.pane.response.snapshot, self.pane.response.node
        if self._outdated("details", snapshot, node):
            self._show_details()
        variable = (
            node if snapshot and isinstance(node, VariableInfo) and not node.problem and all(node.shape) else None
        )
        if (
            self._tab == "Details"
            and self._outdated("Hidden cells", variable)
            and variable
            and variable.dtype.kind in "iuf"
        ):
            quick = not snapshot.source.slow and math.prod(variable.shape) <= _COUNTED_AT_ONCE
            if quick:
                self.on_count()
            else:
                self._set("Hidden cells", [_COUNT_BUTTON])
        elif self._tab == "Storage":
            self._update_storage(variable)
        elif self._tab == "File":
            self._update_file()

    def _show_details(self) -> None:
        snapshot, node = self.pane.response.snapshot, self.pane.response.node

        def show(sections: list[Section]) -> None:
            self.publish({"details": {"path": node.path, "sections": sections}})

        def failed(message: str) -> None:
            show([("Problem", [text(message)])])

        if node and snapshot:
            self.pane.worker.submit("details", lambda job: reports.details(snapshot, node), show, failed)
        else:
            self.publish({"details": None})

    def _update_storage(self, variable: VariableInfo | None) -> None:
        pane = self.pane
        if not variable or variable.storage.layout == "memory":
            for title in _TABS["Storage"]:
                self._outdated(title, None)
            return
        frame = pane.response.frame if pane.view.path == variable.path else None
        array, shape = self._array(), frame.request.scene.shape if frame else ()
        if self._outdated("What if", variable):
            self._chunk_style = self._chunk_style[0], False
            self._set("What if", [reports.what_if_form({})])
        if self._outdated("Chunk map", variable, pane.view.layer == "chunks"):
            self.on_chunks(*self._chunk_style)
        if not frame:
            return
        key = tuple(slice(None) if axis in pane.view.reduce else part for axis, part in enumerate(key_on_screen(frame)))
        if self._outdated("Read cost", variable, repr(key), clear=False):
            self._fill("Read cost", lambda job: reports.costs(array(), array().select(key)))
        clicked = pane.cell if pane.cell and len(pane.cell) == len(shape) else tuple(length // 2 for length in shape)
        cell = tuple(
            min(clicked[axis], shape[axis] - 1) if axis in frame.request.shown else at
            for axis, at in enumerate(pane.view.index)
        )
        if self._outdated("One cell", variable, cell, clear=False):
            self._fill("One cell", lambda job: reports.cell(array(), cell[: len(array().shape)]))

    def _update_file(self) -> None:
        snapshot, folder, name = self.pane.response.snapshot, self.session.folder, self.session.file_name
        outdated = [title for title in _TABS["File"] if self._outdated(title, snapshot)]
        if not (outdated and snapshot and snapshot.version.size):
            return
        self._fill("Sizes", lambda job: reports.treemap(snapshot, job), "Measuring")
        self._set("Check", [_CHECK_BUTTON])
        self._fill("Compare", lambda job: [reports.compare_form(folder.files_beside(name) if folder and name else [])])
