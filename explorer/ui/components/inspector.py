"""The encoding inspector."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from explorer.decode.array import Array
from explorer.diagnose.diff.difference import Difference
from explorer.diagnose.diff.files import diff
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo
from explorer.ui import reports
from explorer.ui.assets import script, static
from explorer.ui.component import Component
from explorer.ui.messages import Block, ChunkColouring, InspectorAction, InspectorState, Section, ViewFields
from explorer.ui.reports import button, text
from explorer.ui.worker import CANCELLED
from explorer.views.layout import Layout
from explorer.views.on_screen import key_read
from explorer.views.view import View

_COUNTED_AT_ONCE = 2**23
"""The hidden cells of a larger variable are counted on request."""
_TABS = {
    "Details": ("Hidden cells",),
    "Storage": ("Made from", "Chunk map", "Read cost", "One cell", "What if"),
    "File": ("Sizes", "Check", "Compare"),
}
_COUNT_BUTTON = button("Count them", {"action": "count"})
_CHECK_BUTTON = button("Check every chunk", {"action": "check"})
_Work = Callable[[Snapshot, Job], list[Block]]


@dataclass
class _Report:
    """One section, which lasts while it is about the same thing, however often the file changes."""

    subject: tuple[Any, ...] = ()
    form: list[Block] = field(default_factory=list)
    warning: list[Block] = field(default_factory=list)
    """Says that the blocks are out of date."""
    blocks: list[Block] = field(default_factory=list)
    snapshot: Snapshot | None = None
    """The file as it was on screen when the work began."""
    renew: Callable[[], None] | None = None
    """Makes it again for a file that has changed. Work that the user had to ask for is not done again unasked."""
    retry: list[Block] = field(default_factory=list)
    """The button that asks for it again."""


@dataclass
class _Comparison:
    name: str
    other: Snapshot
    found: list[Difference]
    toggled: set[str] = field(default_factory=set)


class Inspector(Component[InspectorState]):
    """Reports on the selected node and its file."""

    _esm: ClassVar[Any] = script("inspector.js")
    _stylesheets: ClassVar = [static("base.css"), static("inspector.css")]
    _actions = InspectorAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        self._tab = "Details"
        self._reports = {title: _Report() for titles in _TABS.values() for title in titles}
        self._detailed: tuple[Any, ...] | None = None
        self._chunk_style: tuple[ChunkColouring, bool] = "size", False
        self._comparison: _Comparison | None = None
        self.session.param.watch(lambda event: self._watch_compared_file(), "polled")
        self.watch_pane(self._update, "response", "cell")

    def on_tab(self, name: str) -> None:
        self._tab = name if name in _TABS else "Details"
        if not self._reports["Compare"].blocks:
            self._reports["Compare"].subject = ()  # The files to compare with are listed again.
        self._update()
        self._show_panels()

    def on_select(self, path: str) -> None:
        self.pane.select(path)

    def on_change(self, fields: ViewFields) -> None:
        self.pane.change(fields)

    def on_count(self) -> None:
        array = self._array()
        self._ask("Hidden cells", lambda snapshot, job: reports.hidden(array(snapshot), job), "Counting", _COUNT_BUTTON)

    def on_chunks(self, by: ChunkColouring, verify: bool) -> None:
        array, overlaid = self._array(), self.pane.view.layer == "chunks"
        self._chunk_style = by, verify

        def work(snapshot: Snapshot, job: Job) -> list[Block]:
            return reports.chunks(array(snapshot), by, verify, overlaid, job)

        if verify:
            again = button("Find damaged chunks", {"action": "chunks", "by": by, "verify": True})
            self._ask("Chunk map", work, "Mapping chunks", again)
        else:
            self._keep_current("Chunk map", work, "Mapping chunks")

    def on_what_if(self, values: dict[str, str]) -> None:
        names, array = {each["name"] for each in reports.what_if_form({})["fields"]}, self._array()
        typed = {name: value.strip() for name, value in values.items() if name in names and value.strip()}
        self._reports["What if"].form = [reports.what_if_form(typed)]
        self._ask("What if", lambda snapshot, job: reports.estimates(array(snapshot), typed, job), "Estimating")

    def on_check(self) -> None:
        device = self.session.device
        self._ask("Check", lambda snapshot, job: reports.findings(snapshot, device, job), "Checking", _CHECK_BUTTON)

    def on_compare(self, values: dict[str, str]) -> None:
        session, name, report = self.session, values["file"], self._reports["Compare"]
        form = report.form[0]
        if form["type"] != "form":
            raise ExplorerError("there is no file to compare with")

        def work(snapshot: Snapshot, job: Job) -> list[Block]:
            other = session.open_other(name)
            found = diff(snapshot, other, device=session.device, job=job)
            self.worker.post(job, lambda: setattr(self, "_comparison", _Comparison(name, other, found)))
            return reports.differences(snapshot, other, found, set())

        report.form, self._comparison = [form | {"values": values}], None
        self._ask("Compare", work, "Comparing")

    def on_unfold(self, path: str) -> None:
        compared, snapshot, report = self._compared(), self.pane.response.snapshot, self._reports["Compare"]
        compared.toggled = toggled = compared.toggled ^ {path}

        def work(job: Job) -> list[Block]:
            return reports.differences(snapshot, self.session.open_other(compared.name), compared.found, toggled)

        self.worker.submit("Compare", work, lambda blocks: self._set(report, blocks), self.tell)

    def on_show_difference(self, path: str) -> None:
        compared = self._compared()
        index = next((each.index for each in compared.found if each.path == path and each.index), ())
        view = View(path=path, index=tuple(map(int, index)), other=(compared.name, path), both=True)
        self.session.show(self.pane.opened.given, Layout.of(view))

    def _compared(self) -> _Comparison:
        if self._comparison is None:
            raise ExplorerError("compare the files first")
        return self._comparison

    def _array(self) -> Callable[[Snapshot], Array]:
        path, device = self.pane.response.node.path, self.session.device
        return lambda snapshot: Array.at(snapshot, path, device=device)

    def _ask(self, title: str, work: _Work, label: str, retry: Block | None = None) -> None:
        """Starts work that the user asked for. It runs to its end, even if the file changes meanwhile."""
        report, file = self._reports[title], self.pane.file
        if file is None:
            raise ExplorerError("no file is open")
        report.renew, report.retry, report.warning = None, [retry] if retry else [], []
        self._set(report, [text(f"{label}…")])
        self._start(title, lambda job: file.consistently(lambda snapshot: work(snapshot, job)), label)

    def _keep_current(self, title: str, work: _Work, label: str | None = None) -> None:
        """Starts work that is done again whenever the file changes. Work with a label says so meanwhile."""
        report = self._reports[title]

        def start() -> None:
            self._start(title, functools.partial(work, self.pane.response.snapshot), label)

        report.renew, report.retry, report.warning = start, [], []
        if label:
            self._set(report, [text(f"{label}…")])
        start()

    def _start(self, title: str, work: Callable[[Job], list[Block]], label: str | None) -> None:
        report = self._reports[title]
        report.snapshot = self.pane.response.snapshot

        def done(blocks: list[Block]) -> None:
            self._set(report, blocks)
            self._notice_changes()

        def failed(message: str) -> None:
            if message == CANCELLED or not report.renew:
                report.snapshot = None
            done([text(message), *report.retry])

        self.worker.submit(title, work, done, failed, label=label, delay_s=0.15)

    def _notice_changes(self) -> None:
        """Renews or marks the finished reports in sight that describe an earlier version of the file."""
        now = self.pane.response.snapshot
        for title in _TABS[self._tab]:
            report = self._reports[title]
            if not (now and report.snapshot) or report.snapshot is now or self.worker.busy(title):
                continue
            if report.renew:
                report.renew()
            elif not now.version.matches(report.snapshot.version) or report.snapshot.provisional:
                self._mark_outdated(title, now.name)

    def _watch_compared_file(self) -> None:
        if self._tab != "File" or not (self._comparison and self._reports["Compare"].snapshot):
            return
        compared = self._comparison

        def mark(is_same: bool) -> None:
            if not is_same and compared is self._comparison and self._reports["Compare"].snapshot:
                self._mark_outdated("Compare", compared.name)

        def is_same(job: Job) -> bool:
            return compared.other.version.matches(compared.other.source.version())

        if not self.worker.busy("Compare", "compared file"):
            self.worker.submit("compared file", is_same, mark, lambda message: mark(False))

    def _mark_outdated(self, title: str, name: str) -> None:
        report = self._reports[title]
        report.snapshot = None
        if title == "Compare" and self._comparison and not self._comparison.found:
            report.blocks = [text(f"{name} has changed since the files matched. Compare them again.")]
        else:
            report.warning = [text(f"{name} has changed since this was worked out."), *report.retry]
        self._show_panels()

    def _set(self, report: _Report, blocks: list[Block]) -> None:
        report.blocks = blocks
        self._show_panels()

    def _set_form(self, title: str, form: Block) -> None:
        self._reports[title].form = [form]
        self._show_panels()

    def _show_panels(self) -> None:
        shown = {title: self._reports[title] for title in _TABS[self._tab]}
        sections = [(title, [*each.form, *each.warning, *each.blocks]) for title, each in shown.items()]
        filled = [(title, blocks) for title, blocks in sections if blocks]
        self.publish({"panels": {"tabs": list(_TABS), "tab": self._tab, "sections": filled}})

    def _is_new(self, title: str, *subject: Any, clear: bool = True) -> bool:
        """Whether a section was made for another file or subject. If so, it starts afresh."""
        old, subject = self._reports[title], (self.pane.response.snapshot and self.pane.file, *subject)
        if old.subject == subject:
            return False
        self.worker.cancel(title)
        self._reports[title] = _Report(subject, blocks=[] if clear else old.blocks)
        self._show_panels()
        return True

    def _update(self) -> None:
        snapshot, node = self.pane.response.snapshot, self.pane.response.node
        if self._detailed != (detailed := (snapshot, node, self._result())):
            self._detailed = detailed
            self._show_details()
        has_cells = snapshot and isinstance(node, VariableInfo) and not node.problem and all(node.shape)
        if self._tab == "Details":
            self._update_hidden_cells(node if has_cells and node.dtype.kind in "iuf" else None)
        elif self._tab == "Storage":
            self._update_storage(node if has_cells else None)
        else:
            self._update_file()
        self._notice_changes()

    def _update_hidden_cells(self, variable: VariableInfo | None) -> None:
        is_quick = (
            variable and not self.pane.response.snapshot.source.slow and math.prod(variable.shape) <= _COUNTED_AT_ONCE
        )
        if not (self._is_new("Hidden cells", variable and variable.path, is_quick) and variable):
            return
        if is_quick:
            array = self._array()
            self._keep_current("Hidden cells", lambda snapshot, job: reports.hidden(array(snapshot), job), "Counting")
        else:
            self._set(self._reports["Hidden cells"], [_COUNT_BUTTON])

    def _result(self) -> Array | None:
        """The formula's result, if that is what is selected."""
        response = self.pane.response
        return response.frame.request.scene.array if response.inspects_result and response.frame else None

    def _show_details(self) -> None:
        snapshot, node, result = self.pane.response.snapshot, self.pane.response.node, self._result()
        formula = self.pane.response.formula

        def show(sections: list[Section]) -> None:
            self.publish({"details": {"path": result.info.name if result else node.path, "sections": sections}})

        def failed(message: str) -> None:
            show([("Problem", [text(message)])])

        if result:
            self.worker.submit("details", lambda job: reports.result_details(result, formula), show, failed)
        elif node and snapshot:
            self.worker.submit("details", lambda job: reports.details(snapshot, node), show, failed)
        else:
            self.worker.cancel("details")
            self.publish({"details": None})

    def _update_storage(self, variable: VariableInfo | None) -> None:
        pane, result = self.pane, self._result()
        if self._is_new("Made from", result and pane.response.formula) and result:
            self._keep_current("Made from", lambda snapshot, job: reports.made_from(self._result() or result, snapshot))
        if not variable or variable.storage.layout == "memory":
            for title in _TABS["Storage"][1:]:
                self._is_new(title, None)
            return
        frame = pane.response.frame if pane.view.path == variable.path else None
        array, shape = self._array(), frame.request.scene.shape if frame else ()
        if self._is_new("What if", variable.path):
            self._chunk_style = self._chunk_style[0], False
            self._set_form("What if", reports.what_if_form({}))
        if self._is_new("Chunk map", variable.path, pane.view.layer == "chunks"):
            self.on_chunks(*self._chunk_style)
        if not frame:
            return
        key = tuple(slice(None) if axis in pane.view.reduce else part for axis, part in enumerate(key_read(frame)))
        if self._is_new("Read cost", variable.path, repr(key), clear=False):
            self._keep_current("Read cost", lambda snapshot, job: reports.costs(array(snapshot), key))
        clicked = pane.cell if pane.cell and len(pane.cell) == len(shape) else tuple(length // 2 for length in shape)
        cell = tuple(
            min(clicked[axis], shape[axis] - 1) if axis in frame.request.shown else at
            for axis, at in enumerate(pane.view.index)
        )
        if self._is_new("One cell", variable.path, cell, clear=False):
            self._keep_current("One cell", lambda snapshot, job: reports.cell(array(snapshot), cell))

    def _update_file(self) -> None:
        snapshot, folder, name = self.pane.response.snapshot, self.session.folder, self.pane.opened.name
        has_bytes = bool(snapshot and (snapshot.version.size or snapshot.version.is_folder))
        if self._is_new("Sizes", has_bytes) and has_bytes:
            self._keep_current("Sizes", reports.treemap, "Measuring")
        if self._is_new("Check", has_bytes) and has_bytes:
            self._set(self._reports["Check"], [_CHECK_BUTTON])
        if self._is_new("Compare", has_bytes) and has_bytes:
            self._comparison = None
            self.worker.submit(
                "Compare",
                lambda job: reports.compare_form(folder.files_beside(name) if folder and name else []),
                functools.partial(self._set_form, "Compare"),
                lambda message: self._set_form("Compare", text(message)),
            )
