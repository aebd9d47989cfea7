"""Matches the nodes of two files by path."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, parent
from explorer.store.tree import every_node


@dataclass
class Pair:
    """What one path leads to in each file."""

    path: str
    first: NodeInfo | None
    second: NodeInfo | None
    same_as: tuple[str | None, str | None] = (None, None)
    """In each file, an earlier path that is a hard link to the same object."""
    members: tuple[list[str], list[str]] = ([], [])
    """The names in each group, in the order of its file."""


def matched_nodes(first: Snapshot, second: Snapshot, job: Job) -> list[Pair]:
    """Every path, in the order of a printed tree. Members of a group that one file lacks are left out.

    A group with several paths is entered once for each different group that it meets in the other file.
    """
    trees = _Tree(first, job), _Tree(second, job)
    pairs, entered = [Pair("/", trees[0].root, trees[1].root)], set()
    paths_in_aliases: set[str] = set()  # A group's second name is reported, but not that of each member too.
    for pair in pairs:
        a, b = pair.first, pair.second
        if not (a and b):
            continue
        if pair.path not in paths_in_aliases:
            pair.same_as = trees[0].earlier_path(a), trees[1].earlier_path(b)
        are_soft_links = all(node.link and not node.files for node in (a, b))
        if a.kind == b.kind == "group" and not are_soft_links and (key := (_identity(a), _identity(b))) not in entered:
            entered.add(key)
            ours, theirs = trees[0].members(a), trees[1].members(b)
            pair.members = list(ours), list(theirs)
            inside = [Pair(path, ours.get(path), theirs.get(path)) for path in sorted(ours | theirs)]
            pairs += inside
            if any(pair.same_as) or a.link or b.link or pair.path in paths_in_aliases:
                paths_in_aliases.update(each.path for each in inside)
    return sorted(pairs, key=lambda each: each.path.split("/"))


class _Tree:
    """One file's nodes. They are all listed first, since turning from one file to the other reopens them."""

    def __init__(self, snapshot: Snapshot, job: Job) -> None:
        nodes = {node.path: node for node in every_node(snapshot, job)}
        self.root = nodes["/"]
        self._members: dict[Hashable, list[NodeInfo]] = defaultdict(list)
        self._first_paths: dict[Hashable, str] = {}
        for path, node in nodes.items():
            if path != "/":
                self._members[_identity(nodes[parent(path)])].append(node)

    def members(self, group: NodeInfo) -> dict[str, NodeInfo]:
        """By their paths under this path of the group."""
        nodes = {f"{group.path.rstrip('/')}/{node.name}": node for node in self._members[_identity(group)]}
        return {path: node if node.path == path else replace(node, path=path) for path, node in nodes.items()}

    def earlier_path(self, node: NodeInfo) -> str | None:
        first = node.path if node.link else self._first_paths.setdefault(_identity(node), node.path)
        return None if first == node.path else first


def _identity(node: NodeInfo) -> Hashable:
    return node.address or node.path
