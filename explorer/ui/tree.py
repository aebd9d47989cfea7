"""A tree that is listed one window of rows at a time, so its size does not matter."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from explorer.conventions.assembled import assembly_of
from explorer.conventions.communities.odim import quantity_of
from explorer.diagnose import assemblies
from explorer.diagnose.describe import brief
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, parent, text_attribute
from explorer.ui.folder import Entry, Folder
from explorer.ui.messages import Row
from explorer.wording import size_text

PAGE = 32


class Provider(Protocol):
    top: str

    def count(self, key: str) -> int: ...

    def rows(self, key: str, start: int, stop: int) -> list[Row]:
        """The rows say nothing yet of their places in the tree."""

    def position(self, key: str) -> int | None:
        """The key's place among its siblings."""


class Contents:
    """The nodes of a file."""

    top = "/"

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def count(self, key: str) -> int:
        return self._snapshot.count(key) if self._snapshot.node(key).kind == "group" else 0

    def rows(self, key: str, start: int, stop: int) -> list[Row]:
        pages = (self._page(key, first) for first in range(start - start % PAGE, stop, PAGE))
        return [row for page in pages for row in page][start % PAGE :][: stop - start]

    def position(self, key: str) -> int | None:
        name = key.rpartition("/")[2]
        for stop in (256, None):
            if name in (names := self._snapshot.reader.names(parent(key), 0, stop)):
                return names.index(name)
        return None

    def _page(self, key: str, first: int) -> list[Row]:
        snapshot = self._snapshot
        return snapshot.remember(
            ("rows", key, first),
            lambda: [node_row(node, snapshot) for node in snapshot.children(key, first, first + PAGE)],
        )


def node_row(node: NodeInfo, snapshot: Snapshot | None = None) -> Row:
    """A group of this snapshot that is one array has a variable's icon, and can still be expanded."""
    assembly = assembly_of(snapshot, node) if snapshot else None
    shown = assembly.chunks.info if assembly else node
    summary = assemblies.summary(assembly.chunks) if assembly else brief(node)
    detail = node.problem if node.kind == "link" else " ".join(filter(None, (summary, node.link and f"→ {node.link}")))
    about = text_attribute(node.attrs, "long_name") or (quantity_of(snapshot, node.path) if snapshot else "")
    return {
        "key": node.path,
        "name": node.name,
        "kind": shown.kind,
        "detail": detail or "",
        "about": about[:200],
        "expandable": node.kind == "group",
    }


class Files:
    """The files of a folder. Keys start with a slash, as the contents' do."""

    top = "/"

    def __init__(self, folder: Folder) -> None:
        self._entries = functools.cache(lambda key: folder.entries(key.strip("/")))

    def count(self, key: str) -> int:
        return len(self._entries(key))

    def rows(self, key: str, start: int, stop: int) -> list[Row]:
        return list(map(_file_row, self._entries(key)[start:stop]))

    def position(self, key: str) -> int | None:
        return next(
            (number for number, entry in enumerate(self._entries(parent(key))) if "/" + entry.name == key), None
        )


def _file_row(entry: Entry) -> Row:
    return {
        "key": "/" + entry.name,
        "name": entry.name.rpartition("/")[2],
        "kind": "folder" if entry.is_folder else "file",
        "detail": "" if entry.is_folder or not entry.size else size_text(entry.size),
        "expandable": entry.is_folder,
    }


@dataclass
class _Branch:
    key: str
    count: int
    problem: str | None = None
    open: dict[int, "_Branch"] = field(default_factory=dict)

    @property
    def height(self) -> int:
        return self.count + sum(branch.height for branch in self.open.values())


class Layout:
    """Where each row is, given which keys are expanded. With `quickly`, long groups count as their first page."""

    def __init__(self, provider: Provider, expanded: dict[str, int], quickly: bool = False) -> None:
        self._provider, self._expanded, self._quickly = provider, expanded, quickly
        self.cut_short = False
        self._top = self._branch(provider.top)

    @property
    def height(self) -> int:
        return self._top.height

    def window(self, start: int, stop: int) -> list[Row]:
        return list(self._rows(self._top, start, stop, 0, -1))

    def row_number(self, key: str, position: int) -> int | None:
        """The row of a key whose ancestors are expanded."""
        branch, number = self._top, 0
        while True:
            below = next((at for at, each in branch.open.items() if key.startswith(each.key + "/")), None)
            at = position if parent(key) == branch.key else below
            if at is None:
                return None
            number += at + sum(each.height for before, each in branch.open.items() if before < at)
            if parent(key) == branch.key:
                return number
            branch, number = branch.open[at], number + 1

    def _branch(self, key: str) -> _Branch:
        try:
            count = len(self._provider.rows(key, 0, PAGE)) if self._quickly else self._provider.count(key)
        except ExplorerError as error:
            return _Branch(key, 1, str(error))
        self.cut_short |= self._quickly and count == PAGE
        inside = {at: each for each, at in self._expanded.items() if parent(each) == key and each != key and at < count}
        return _Branch(key, count, None, {at: self._branch(inside[at]) for at in sorted(inside)})

    def _rows(self, branch: _Branch, start: int, stop: int, depth: int, above: int) -> Iterator[Row]:
        """`start` and `stop` count from the branch's first row, which follows the row numbered `above`."""
        if branch.problem:
            if start <= 0 < stop:
                yield {
                    "key": branch.key + "/",
                    "name": "cannot be listed",
                    "kind": "link",
                    "detail": branch.problem,
                    "depth": depth,
                    "parent": above,
                }
            return
        first, shift = 0, 0
        for at in [*branch.open, branch.count - 1]:
            low, high = max(first, start - shift), min(at + 1, stop - shift)
            for position, row in enumerate(self._provider.rows(branch.key, low, high) if low < high else (), start=low):
                yield row | {
                    "depth": depth,
                    "position": position,
                    "siblings": branch.count,
                    "parent": above,
                    "expanded": position in branch.open,
                }
            if at in branch.open and at >= first:
                inner, origin = branch.open[at], at + shift + 1
                if origin < stop and origin + inner.height > start:
                    yield from self._rows(inner, start - origin, stop - origin, depth + 1, above + origin)
                shift += inner.height
            first = at + 1
