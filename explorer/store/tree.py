"""Walks through the nodes of a file, and divides a job's progress among them."""

from collections.abc import Iterator
from typing import Any

from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo

PAGE = 200


def members(snapshot: Snapshot, group: str, job: Job | None = None) -> Iterator[NodeInfo]:
    start = 0
    while page := snapshot.children(group, start, start + PAGE):
        if job:
            job.check()
        yield from page
        if len(page) < PAGE:
            return
        start += PAGE


def walk(snapshot: Snapshot, top: str = "/", job: Job | None = None) -> Iterator[NodeInfo]:
    """Every node from `top` down, depth first, as a tree is printed."""
    yield (first := snapshot.find(top))
    seen = {first.address or first.path}
    stack = [members(snapshot, first.path, job)] if first.kind == "group" else []
    while stack:
        if (node := next(stack[-1], None)) is None:
            stack.pop()
            continue
        yield node
        if _enters(node, seen, external=True):
            stack.append(members(snapshot, node.path, job))


def every_node(snapshot: Snapshot, job: Job | None = None, external: bool = True) -> Iterator[NodeInfo]:
    """Breadth first, so that what has several paths comes first under its shortest.

    A group that cannot be listed comes a second time, as a link with the problem.
    """
    yield (root := snapshot.node("/"))
    groups, seen = ["/"], {root.address or root.path}
    for group in groups:
        try:
            for node in members(snapshot, group, job):
                yield node
                if _enters(node, seen, external):
                    groups.append(node.path)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            yield NodeInfo(path=group, kind="link", problem=str(error).removeprefix(f"{snapshot.name}: "))


def _enters(node: NodeInfo, seen: set[Any], external: bool) -> bool:
    """Each group is entered once. Soft links are only listed, and external ones too unless `external`."""
    if node.kind != "group" or (node.link and not (external and node.files)) or (node.address or node.path) in seen:
        return False
    seen.add(node.address or node.path)
    return True


def share(job: Job, start: int, size: int, total: int) -> Job:
    """A job whose progress fills `size` of the whole job's `total`, from `start`."""
    return Job(lambda done, whole: job.report(start + size * done // max(1, whole), total))
