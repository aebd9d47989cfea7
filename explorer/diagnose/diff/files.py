"""Compares two files: tree, attributes, encoding and values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from explorer.decode.array import Array
from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.diagnose.diff.cells import Tolerance
from explorer.diagnose.diff.difference import KINDS, Difference, Kind
from explorer.diagnose.diff.metadata import compare_nodes
from explorer.diagnose.diff.values import compare_values
from explorer.errors import CancelledError, ClusterError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, lineage, parent
from explorer.store.tree import every_node, share


@dataclass(frozen=True)
class Row:
    """One name in the merged tree."""

    path: str
    kind: str
    sides: str
    """Which files have it: "both", "first" or "second"."""
    differs: tuple[Kind, ...]
    inside: bool
    """Whether something under it differs."""


def diff(
    first: Snapshot,
    second: Snapshot,
    tolerance: Tolerance | None = None,
    ignore: Iterable[str] = (),
    device: Device = CPU,
    job: Job | None = None,
) -> list[Difference]:
    """Empty if the files are the same. `ignore` names kinds of difference to leave out."""
    job, ignored = job or Job(), set(ignore)
    if unknown := ignored - set(KINDS):
        raise ExplorerError(f"{unknown.pop()!r} cannot be ignored; choose from {', '.join(KINDS)}")
    ours, theirs = ({node.path: node for node in every_node(each, job)} for each in (first, second))
    sizes = {path: 1 + math.prod(node.shape) for path, node in ours.items() if isinstance(node, VariableInfo)}
    found: list[Difference] = []
    done, total = 0, sum(sizes.values())
    for path in sorted(ours | theirs, key=lambda each: each.split("/")):
        a, b = ours.get(path) or _node_or_none(first, path), theirs.get(path) or _node_or_none(second, path)
        if a and b:
            found += compare_nodes(a, b)
            if a.kind == b.kind == "link" and not (a.link and b.link):
                found.append(Difference(path, "tree", f"it cannot be compared: {a.problem}", "unreadable"))
        elif _node_or_none(second if a else first, parent(path)):  # Members of an absent group are not listed.
            kinds = (a.kind if a else None, b.kind if b else None)
            found.append(Difference(path, "tree", f"only in {(first if a else second).name}", "presence", *kinds))
        if isinstance(a, VariableInfo) and isinstance(b, VariableInfo) and "values" not in ignored:
            arrays = Array.of(first, a, False, device), Array.of(second, b, False, device)
            found += _values(*arrays, tolerance or Tolerance(), share(job, done, sizes.get(path, 0), total))
        done += sizes.get(path, 0)
    return [each for each in found if each.kind not in ignored]


def _node_or_none(snapshot: Snapshot, path: str) -> NodeInfo | None:
    """The node, if it exists. The walk lists a group that has several paths under only one of them."""
    try:
        return snapshot.node(path)
    except ExplorerError:
        return None


def _values(first: Array, second: Array, tolerance: Tolerance, job: Job) -> Iterator[Difference]:
    if first.shape != second.shape:
        return  # That is reported as a difference in the tree.
    try:
        if problem := first.info.problem or second.info.problem:
            raise ExplorerError(problem)
        chars = [len(each.shape) < len(each.info.shape) for each in (first, second)]
        if any(chars) and not (first.encoding and second.encoding):
            raise ExplorerError("one holds text, and the other does not")
        if difference := compare_values(first, second, tolerance, job):
            yield difference
    except (CancelledError, ClusterError, FileChangedError):
        raise
    except ExplorerError as error:
        yield Difference(first.path, "values", f"the values cannot be compared: {error}", "unreadable")


def merged_tree(
    first: Snapshot,
    second: Snapshot,
    differences: Sequence[Difference],
    group: str = "/",
    start: int = 0,
    stop: int = 200,
) -> list[Row]:
    """A page of one group's names from both files, with those that differ first."""
    kinds: dict[str, dict[Kind, None]] = {}
    for each in differences:
        kinds.setdefault(each.path, {})[each.kind] = None
    above = {path for each in kinds for path in lineage(each)[1:]}
    listings = []
    for snapshot in (first, second):
        node = _node_or_none(snapshot, group)
        names = snapshot.reader.names(group, 0, None) if node and node.kind == "group" else []
        listings.append(dict.fromkeys(f"{group.rstrip('/')}/{name}" for name in names))
    rows = []
    for path in sorted(listings[0] | listings[1], key=lambda each: each not in kinds and each not in above)[start:stop]:
        sides = "second" if path not in listings[0] else "both" if path in listings[1] else "first"
        node = _node_or_none(second if sides == "second" else first, path)
        rows.append(Row(path, node.kind if node else "link", sides, tuple(kinds.get(path, ())), path in above))
    return rows
