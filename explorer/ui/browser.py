"""The store browser: the folder's files, and a lazy tree of the open one."""

import functools
import time
from collections.abc import Callable
from typing import Any, ClassVar

from explorer.diagnose.search import Match, search
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import File
from explorer.store.model import parent
from explorer.ui.assets import script, static
from explorer.ui.component import Component
from explorer.ui.messages import BrowserAction, BrowserState, Row, TreeName, TreeWindow
from explorer.ui.tree import Contents, Files, Layout, Provider, node_row
from explorer.ui.worker import Worker

_MOST_ROWS = 200
_MOST_MATCHES = 5000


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


class StoreBrowser(Component[BrowserState]):
    """A tree of the folder's files and of the open file's groups, variables and links, with search.

    Args:
        source: Anything that `explorer.explore` takes, or another component's `session`, to stay in step with it.
        pane: Which of that session's panes it follows. By default, the first.
        **params: Panel's parameters, such as `height` in pixels.

    Example:
        >>> from explorer.ui.browser import StoreBrowser
        >>> app = explorer.explore("climate.nc")
        >>> browser = StoreBrowser(app.session, height=400)
    """

    _esm = script("browser.js")
    _stylesheets: ClassVar = [static("base.css"), static("browser.css")]
    _actions = BrowserAction

    def __init__(self, source: Any, **params: Any) -> None:
        super().__init__(source, **params)
        worker = self.pane.worker
        self._trees = {
            "files": _Tree(worker, "files", lambda window: self.publish({"files": window})),
            "contents": _Tree(worker, "contents", lambda window: self.publish({"contents": window})),
        }
        self._file: File | None = None
        self._snapshot, self._text = None, ""
        self._matches: list[Match] = []
        self._chosen_here: str | None = None
        self._searching, self._found_window = False, (0, 32)
        with worker.lock:
            self.on_list_files()
        self.session.param.watch(lambda event: self.on_list_files(), "folder")
        self.watch_pane(self._update, "response")

    def on_list_files(self) -> None:
        files = self._trees["files"]
        files.set_provider(Files(self.session.folder) if self.session.folder else None, keep=True)
        files.refresh()

    def on_window(self, tree: TreeName, start: int, stop: int) -> None:
        window = max(0, start), min(stop, max(0, start) + _MOST_ROWS)
        if tree == "found":
            self._found_window = window
            self._show_matches()
        else:
            self._trees[tree].window = window
            self._trees[tree].refresh()

    def on_toggle(self, tree: TreeName, key: str, position: int, expand: bool) -> None:
        self._trees[tree].toggle(key, position, expand)

    def on_choose(self, tree: TreeName, key: str) -> None:
        if tree == "files":
            self.session.open(key.lstrip("/"))
            self._update()
        else:
            self._chosen_here = key if tree == "contents" else None
            self.pane.select(key)

    def on_series(self) -> None:
        """Opens all the files beside the open one."""
        self.session.open(self.session.file_name.rpartition("/")[0] or ".")
        self._update()

    def on_search(self, text: str) -> None:
        snapshot, worker, self._text = self.pane.response.snapshot, self.pane.worker, text.strip()[:200]
        self._matches, self._searching, self._found_window = [], True, (0, 32)
        if not (self._text and snapshot):
            worker.cancel("search")
            worker.cancel("found")
            self.publish({"found": {}})
            return
        matches, words = self._matches, self._text

        def work(job: Job) -> None:
            report, shown, due = job.on_progress, 0, 0.0

            def progress(done: int, total: int) -> None:
                nonlocal shown, due
                if report:
                    report(done, total)
                if len(matches) > shown and time.monotonic() > due:
                    shown, due = len(matches), time.monotonic() + 0.3
                    worker.post(job, self._show_matches)

            job.on_progress = progress
            for match in search(snapshot, words, job):
                matches.append(match)
                if len(matches) >= _MOST_MATCHES:
                    return

        def finish(_: object) -> None:
            self._searching = False
            self._show_matches()

        worker.submit("search", work, finish, finish, label="Searching")

    def _show_matches(self) -> None:
        snapshot, (start, stop), total = self.pane.response.snapshot, self._found_window, len(self._matches)
        page, selected = self._matches[start:stop], self.pane.response.node and self.pane.response.node.path
        count = "No match" if not total else "1 match" if total == 1 else f"{total:,} matches"
        status = f"{count} so far…" if self._searching else f"The first {count}" if total >= _MOST_MATCHES else count

        def row(match: Match) -> Row:
            try:
                found = node_row(snapshot.node(match.path))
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
            }

        if snapshot and self._text:
            self.pane.worker.submit("found", work, lambda window: self.publish({"found": window}))

    def _update(self) -> None:
        session, files, contents = self.session, self._trees["files"], self._trees["contents"]
        self.publish({"title": session.file.name.replace("\\", "/").rpartition("/")[2] if session.file else ""})
        if files.selected != (key := "/" + session.file_name if session.file_name else None):
            files.select(key)
            files.refresh()
        snapshot, node = self.pane.response.snapshot, self.pane.response.node
        path, changed = node and node.path, snapshot is not self._snapshot
        another = changed and session.file is not self._file
        if changed:
            contents.set_provider(snapshot and Contents(snapshot), keep=not another)
            self._file, self._snapshot = session.file, snapshot
            self.on_search(self._text)
        if path != contents.selected or another:
            contents.select(path, reveal=path != self._chosen_here)
            self._chosen_here = None
            self._show_matches()
        elif not changed:
            return
        contents.refresh(quickly=changed)
