"""Searches a file's names and attributes."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Label, join
from explorer.store.tree import PAGE


@dataclass(frozen=True)
class Match:
    path: str
    where: str
    """The attribute that matched, with its value; empty for a match in the name."""


def search(snapshot: Snapshot, text: str, job: Job | None = None) -> Iterator[Match]:
    """Nodes whose name, or whose name and attributes together, hold every word of `text` in any case.

    A group's names are searched before its attributes, which take far longer to read.
    """
    words = text.casefold().split()
    job = job or Job()
    root = snapshot.node("/")
    if found := _in_attributes(Label("", "group", None, root.attrs), "/", words):
        yield found
    groups, seen = deque(["/"]), {root.address}
    done = total = 0
    while groups:
        group = groups.popleft()
        try:
            names = snapshot.reader.names(group, 0, None)
            total += len(names)
            named = {name for name in names if _in_name(join(group, name), words)}
            yield from (Match(join(group, name), "") for name in names if name in named)
            for start in range(0, len(names), PAGE):
                job.report(done, total)
                for label in snapshot.reader.labels(group, start, start + PAGE):
                    done, path = done + 1, join(group, label.name)
                    if label.kind == "group" and (label.address or path) not in seen:
                        seen.add(label.address or path)  # type: ignore[arg-type]
                        groups.append(path)
                    if label.name not in named and (found := _in_attributes(label, path, words)):
                        yield found
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            continue  # The tree shows what is wrong with this group; the others can still be searched.


def _in_name(path: str, words: list[str]) -> bool:
    path = path.casefold()
    return all(word in (path if "/" in word else path.rpartition("/")[2]) for word in words)


def _in_attributes(label: Label, path: str, words: list[str]) -> Match | None:
    lines = [f"{name}: {_searchable(value)}" for name, value in label.attrs.items()]
    whole = " ".join([label.name, *lines]).casefold()
    if lines and all(word in whole for word in words):
        return Match(path, max(lines, key=lambda line: sum(word in line.casefold() for word in words))[:200])
    return None


def _searchable(value: Any) -> str:
    return " ".join(map(str, value.flat[:100])) if isinstance(value, np.ndarray) else str(value)
