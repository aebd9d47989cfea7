"""The store browser: the folder's files, and a lazy tree of the open one."""

import functools
import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from explorer.diagnose.search import Match, search
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import File, Snapshot
from explorer.store.model import parent
from explorer.ui.assets import script, static
from explorer.ui.component import Component
from explorer.ui.messages import BrowserAction, BrowserState, Row, SeriesOffer, TreeName, TreeWindow
from explorer.ui.tree import Contents, Files, Layout, Provider, node_row
from explorer.ui.worker import CANCELLED, Worker

_MOST_ROWS = 200
_MOST_MATCHES = 5000
_LIST_EVERY_S, _LISTING_SHARE = 1.0, 0.02
"""The files are listed again this often, or so much less often that it takes only this share of the time."""


@dataclass
class _Search:
    query: str = ""
    matches: list[Match] = field(default_factory=list)
    is_running: bool = False
    problem: str = ""
    """Why it stopped short."""
    is_outdated: bool = False
    """Whether the file has changed since it began."""

    def status(self) -> str:
        total = len(self.matches)
        count = "1 match" if total == 1 else f"{total:,} matches"
        if self.is_running:
            return f"{count} so far…" if total else "Searching…"
        if self.problem:
            stopped = "The search was cancelled" if self.problem == CANCELLED else self.problem.rstrip(".")
            return f"{stopped}, with {count} so far." if total else f"{stopped}."
        return f"The first {count}" if total >= _MOST_MATCHES else count if total else "No match"


class _Tree:
    """One tree's expanded keys and window, and the requests that fill the window."""

    def __init__(self, worker: Worker, lane: str, publish: Callable[[TreeWindow], None]) -> None:
        self._worker, self._lane, self._publish = worker, lane, publish
        self.provider: Provider | None = None
        self.expanded: dict[str, int] = {}
        self.window = 0, 32
        self.selected: str | None = None
        self._to_reveal: str | None = None
        self._to_place: set[str] = set()

    def set_provider(self, provider: Provider | None, keep: bool) -> None:
        """With `keep`, what is expanded stays so, wherever it now is."""
        self._to_place = self._to_place | set(self.expanded) if keep else set()
        self.provider, self.expanded, self.window = provider, {}, self.window if keep else (0, 32)

    def select(self, key: str | None, reveal: bool = True) -> None:
        """A row that the user has just chosen is not revealed, since they may have moved on."""
        self.selected, self._to_reveal = key, key if reveal else None
        while reveal and key and (key := parent(key)) != "/":
            self._to_place.add(key)

    def toggle(self, key: str, position: int, expand: bool) -> None:
        self.expanded = {each: at for each, at in self.expanded.items() if each != key} | (
            {key: position} if expand else {}
        )
        self._to_place = self._to_place - {key}
        self.refresh(quickly=expand)

    def refresh(self, quickly: bool = False) -> None:
        provider, expanded, (start, stop) = self.provider, dict(self.expanded), self.window
        to_place, to_reveal, selected = self._to_place - set(expanded), self._to_reveal, self.selected
        if provider is None:
            self._worker.cancel(self._lane)
            self._publish({})
            return

        def position(key: str) -> int | None:
            try:
                return provider.position(key)
            except ExplorerError:
                return None

        def state(layout: Layout) -> TreeWindow:
            at = position(to_reveal) if to_reveal and to_reveal != "/" else None
            row = None if at is None or not to_reveal else layout.row_number(to_reveal, at)
            first = start if row is None or start <= row < stop else max(0, row - (stop - start) // 2)
            first = min(first, max(0, layout.height - (stop - start)))
            rows = layout.window(first, first + stop - start)
            return {"total": layout.height, "start": first, "rows": rows, "selected": selected, "reveal": row}

        def work(job: Job) -> TreeWindow:
            expanded.update({key: at for key in to_place if (at := position(key)) is not None})
            # Counting a long group takes longer than listing its first page, so that page goes first.
            if quickly and not start and (early := Layout(provider, expanded, quickly=True)).cut_short:
                self._worker.post(job, functools.partial(self._publish, state(early) | {"reveal": None}))
            return state(Layout(provider, expanded))

        def done(found: TreeWindow) -> None:
            self.expanded, self._to_place, self._to_reveal = expanded, set(), None
            self._publish(found)

        self._worker.submit(self._lane, work, done, lambda message: self._publish({"problem": message}))


class Browser(Component[BrowserState]):
    """Lists the files and the open one's nodes, and searches those."""

    _esm: ClassVar[Any] = script("browser.js")
    _stylesheets: ClassVar = [static("base.css"), static("browser.css")]
    _actions = BrowserAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        worker = self.worker
        self._trees = {
            "files": _Tree(worker, "files", lambda window: self.publish({"files": window})),
            "contents": _Tree(worker, "contents", lambda window: self.publish({"contents": window})),
        }
        self._results_shown: tuple[list[Row], str | None] = [], None
        self._file: File | None = None
        self._snapshot, self._search = None, _Search()
        self._chosen_here: str | None = None
        self._found_window = 0, 32
        self._current_folder = ""
        """The folder that was last opened in the list, or else the open file's."""
        self._listing_due = 0.0
        with worker.lock:
            self.on_list_files()
        self.session.param.watch(lambda event: self.on_list_files(), "folder")
        self.session.param.watch(lambda event: self._list_if_due(), "polled")
        self.watch_pane(self._update, "response")

    def on_list_files(self) -> None:
        files = self._trees["files"]
        files.set_provider(Files(self.session.folder) if self.session.folder else None, keep=True)
        files.refresh()
        self._offer_series()

    def on_window(self, tree: TreeName, start: int, stop: int) -> None:
        window = max(0, start), min(stop, max(0, start) + _MOST_ROWS)
        if tree == "found":
            self._found_window = window
            self._show_matches()
        elif tree != "results":
            self._trees[tree].window = window
            self._trees[tree].refresh()

    def on_toggle(self, tree: TreeName, key: str, position: int, expand: bool) -> None:
        self._trees[tree].toggle(key, position, expand)
        if tree == "files":
            self._current_folder = (key if expand else parent(key)).strip("/")
            self._offer_series()

    def on_choose(self, tree: TreeName, key: str) -> None:
        if tree == "files":
            self.session.open(key.lstrip("/"), self.pane)
            self._update()
        else:
            self._chosen_here = key if tree == "contents" else None
            self.pane.select(key)

    def on_series(self, name: str) -> None:
        self.session.open(name, self.pane)
        self._update()

    def on_search(self, text: str) -> None:
        self.worker.cancel("search")
        self.worker.cancel("found")
        self._search, self._found_window = _Search(text[:200]), (0, 32)
        if text.strip() and self.pane.response.snapshot:
            self._run(self._search)
        self.publish({"found": {"query": text, "status": self._search.status()} if self._search.is_running else {}})

    def _list_if_due(self) -> None:
        if self.session.folder and time.monotonic() > self._listing_due and not self.worker.busy("files", "runs"):
            self.on_list_files()

    def _offer_series(self) -> None:
        folder, current, started = self.session.folder, self._current_folder, time.monotonic()

        def work(job: Job) -> list[SeriesOffer]:
            if folder is None:
                return []
            whole = f"Join the files of {current or os.path.basename(folder.top)} into one"
            return [
                {"name": name, "label": "Open as one series", "about": whole}
                if name == (current or ".")
                else {"name": name, "label": name.rpartition("/")[2], "about": f"Join the files {name} into one"}
                for name in folder.series_in(current)
            ]

        def done(offers: list[SeriesOffer]) -> None:
            self._listing_due = started + max(_LIST_EVERY_S, (time.monotonic() - started) / _LISTING_SHARE)
            self.publish({"series": offers})

        self.worker.submit("runs", work, done, lambda message: done([]))

    def _renew_search(self) -> None:
        """Searches a file that has changed again. The old matches stay until the new ones are complete."""
        last = self._search
        is_wanted = last.is_outdated and last.query.strip() and last.problem != CANCELLED
        if is_wanted and self.pane.response.snapshot and not self.worker.busy("search"):
            last.is_outdated = False
            self._run(_Search(last.query))

    def _run(self, running: _Search) -> None:
        file, worker, is_shown = self.pane.file, self.worker, running is self._search
        running.is_running = True

        def work(job: Job) -> None:
            report, shown, due = job.on_progress, 0, 0.0

            def progress(done: int, total: int) -> None:
                nonlocal shown, due
                if report:
                    report(done, total)
                if is_shown and len(running.matches) > shown and time.monotonic() > due:
                    shown, due = len(running.matches), time.monotonic() + 0.3
                    worker.post(job, self._show_matches)

            def collect(snapshot: Snapshot) -> None:
                running.matches = []
                for match in itertools.islice(search(snapshot, running.query, job), _MOST_MATCHES):
                    running.matches.append(match)

            job.on_progress = progress
            assert file
            file.consistently(collect)

        def finish(problem: str | None) -> None:
            running.is_running, running.problem, running.is_outdated = False, problem or "", self._search.is_outdated
            self._search = running
            self._show_matches()
            self._renew_search()

        worker.submit("search", work, finish, finish, label="Searching" if is_shown else None)

    def _show_matches(self) -> None:
        snapshot, (start, stop), last = self.pane.response.snapshot, self._found_window, self._search
        page, selected = last.matches[start:stop], self.pane.response.node and self.pane.response.node.path
        total, status = len(last.matches), last.status()

        def row(match: Match) -> Row:
            try:
                found = node_row(snapshot.node(match.path), snapshot)
            except ExplorerError as error:
                found = {"key": match.path, "name": match.path, "kind": "link", "detail": str(error)}
            return found | {
                "name": match.path,
                "detail": match.where or found["detail"],
                "expandable": False,
                "depth": 0,
            }

        def work(job: Job) -> TreeWindow:
            return {
                "total": total,
                "start": start,
                "rows": list(map(row, page)),
                "selected": selected,
                "status": status,
                "query": last.query,
            }

        if snapshot and last.query.strip():
            self.worker.submit("found", work, lambda window: self.publish({"found": window}))

    def list_results(self) -> None:
        response, results = self.pane.response, self.session.results_of(self.pane)
        rows: list[Row] = [
            {"key": text, "name": text, "kind": "variable", "detail": node_row(info)["detail"] if info else ""}
            for text, info in results.items()
        ]
        selected = response.formula if response.inspects_result else None
        if (rows, selected) != self._results_shown:
            self._results_shown = rows, selected
            reveal = list(results).index(selected) if selected in results else None
            self.publish(
                {"results": {"total": len(rows), "start": 0, "rows": rows, "selected": selected, "reveal": reveal}}
            )

    def _update(self) -> None:
        opened, files, contents = self.pane.opened, self._trees["files"], self._trees["contents"]
        self.publish({"title": opened.file.name.replace("\\", "/").rpartition("/")[2] if opened.file else ""})
        if files.selected != (key := "/" + opened.name if opened.name else None):
            files.select(key)
            files.refresh()
            if opened.is_one_file:
                self._current_folder = opened.name.rpartition("/")[0]
                self._offer_series()
        snapshot, node = self.pane.response.snapshot, self.pane.response.node
        path, changed = node and node.path, snapshot is not self._snapshot
        another = changed and opened.file is not self._file
        self.list_results()
        path = None if self.pane.response.inspects_result else path
        if changed:
            contents.set_provider(snapshot and Contents(snapshot), keep=not another)
            self._file, self._snapshot = opened.file, snapshot
            if another:
                self.on_search(self._search.query)
            else:
                self._search.is_outdated = True
                self._renew_search()
        if path != contents.selected or another:
            contents.select(path, reveal=path != self._chosen_here)
            self._chosen_here = None
            self._show_matches()
        elif not changed:
            return
        contents.refresh(quickly=changed)
