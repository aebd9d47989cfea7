"""Where a file's bytes go, as a tree with a treemap's rectangles."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.series.source import SeriesSource
from explorer.store.file import File, Snapshot
from explorer.store.model import VariableInfo, lineage, parent
from explorer.store.tree import every_node

Rectangle = tuple[float, float, float, float]
"""Left, top, width and height within the unit square."""
_Member = tuple[str, str, str | None, int]
"""The first four fields of a `Share`."""
_Space = tuple[dict[str, int], dict[tuple[str, str], int]]
"""The bytes of each variable by its path, and of all else by its name and kind."""


@dataclass(frozen=True)
class Share:
    """A part of a file's bytes."""

    name: str
    """Its label."""
    kind: str
    """One of "group", "variable", "others", "metadata", "user block", "unused", "heap" and "unreadable"."""
    path: str | None
    """The node to select, if there is one."""
    stored_bytes: int
    """Its size in the file."""
    rectangle: Rectangle
    """Its place in a treemap: left, top, width and height within the unit square."""
    children: tuple["Share", ...] = ()
    """Its parts, largest first. They add up to `stored_bytes`."""

    def leaves(self) -> Iterator["Share"]:
        """The shares that tile the rectangle."""
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


def sizes(snapshot: Snapshot, group: str = "/", most: int = 300, aspect: float = 1.5, job: Job | None = None) -> Share:
    """Reads metadata only. Shares below 1/`most` of the whole are merged. `aspect` is width over height."""
    if snapshot.find(group).kind != "group":
        raise ExplorerError(f"{snapshot.name}: {group} is not a group")
    stored, overheads = snapshot.remember("space", lambda: _space(snapshot, job))
    totals: dict[str, int] = defaultdict(int)
    for path, size in stored.items():
        for each in lineage(path):
            totals[each] += size
    members: dict[str, list[_Member]] = defaultdict(list)
    for path, size in totals.items():
        if path != "/":
            members[parent(path)].append(
                (path.rpartition("/")[2], "variable" if path in stored else "group", path, size)
            )
    members["/"] += [(name, kind, None, size) for (name, kind), size in overheads.items() if size > 0]
    whole = sum(size for *_, size in members[group])

    def build(name: str, kind: str, path: str | None, size: int, area: Rectangle) -> Share:
        ranked = sorted(members[path], key=lambda each: -each[3]) if kind == "group" and path else []
        parts: list[_Member] = []
        small: list[_Member] = []
        for rank, each in enumerate(ranked):
            shown = each[3] * most >= whole or not each[2] or (rank < 20 and path == group)
            (parts if shown else small).append(each)
        if len(small) > 1:
            small = [(f"{len(small):,} others", "others", path, sum(each[3] for each in small))]
        parts = sorted(parts + small, key=lambda each: -each[3]) if parts or path == group else []
        areas = _split([each[3] for each in parts], area, aspect)
        return Share(
            name, kind, path, size, area, tuple(build(*each, at) for each, at in zip(parts, areas, strict=True))
        )

    return build(snapshot.name if group == "/" else group, "group", group, whole, (0.0, 0.0, 1.0, 1.0))


def _space(snapshot: Snapshot, job: Job | None) -> _Space:
    size, reader = snapshot.content[1].size, snapshot.reader
    if isinstance(snapshot.source, SeriesSource):
        return _space_of_series(snapshot, snapshot.source, job or Job())
    if snapshot.hdf5:
        stored, metadata, user_block, uses_heap, unreadable = snapshot.hdf5.space()
    else:
        infos = [node for node in every_node(snapshot, job) if isinstance(node, VariableInfo)]
        stored = {info.path: count for info in infos if (count := reader.stored_bytes(info.path))}
        metadata = min([size, *(info.storage.offset or size for info in infos)])
        user_block, uses_heap, unreadable = 0, False, ()
        if snapshot.library:
            left = size - sum(stored.values())
            is_untold = any(all(info.shape) and info.path not in stored for info in infos if info.shape)
            name = "variables of unknown size, and metadata" if is_untold else "metadata and the rest"
            return stored, {(name, "metadata"): left} if left > 0 else {}
        if snapshot.keyed_chunks:
            return stored, {("metadata", "metadata"): size - sum(stored.values())} if size else {}
    rest = ("variable-length data and unused", "heap") if uses_heap else ("unused", "unused")
    if unreadable:
        names = ", ".join(unreadable[:3]) + (f" and {len(unreadable) - 3:,} more" if len(unreadable) > 3 else "")
        rest = f"unreadable ({names}), {rest[0]}", "unreadable"
    left = size - sum(stored.values()) - metadata - user_block
    return stored, {("metadata", "metadata"): metadata, ("user block", "user block"): user_block, rest: left}


def _space_of_series(snapshot: Snapshot, source: SeriesSource, job: Job) -> _Space:
    """Adds up the files, since one does not tell how well the others compress."""
    variables = {node.path for node in every_node(snapshot, job)}
    stored: Counter[str] = Counter()
    overheads: Counter[tuple[str, str]] = Counter()
    files = source.files()
    for done, member in enumerate(files):
        job.report(done, len(files))
        try:
            own, own_overheads = File(member, source.confinement).consistently(lambda each: _space(each, None))
        except ExplorerError:
            version = source.version_of(member)
            overheads["unreadable files", "unreadable"] += version.size if version else 0
            continue
        overheads.update(own_overheads)
        for path, size in own.items():
            if path in variables:
                stored[path] += size
            else:
                overheads["variables that are not in the series", "others"] += size
    return stored, overheads


def _split(weights: list[int], area: Rectangle, aspect: float) -> list[Rectangle]:
    """Cuts across the longer side into two parts of about equal weight, and so on."""
    if len(weights) < 2:
        return [area] * len(weights)
    sums = list(itertools.accumulate(weights))
    count = min(bisect.bisect_left(sums, sums[-1] / 2) + 1, len(weights) - 1)
    (left, top, width, height), part = area, sums[count - 1] / sums[-1]
    if width * aspect >= height:
        halves = (left, top, width * part, height), (left + width * part, top, width * (1 - part), height)
    else:
        halves = (left, top, width, height * part), (left, top + height * part, width, height * (1 - part))
    return _split(weights[:count], halves[0], aspect) + _split(weights[count:], halves[1], aspect)
