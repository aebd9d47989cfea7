"""Going through every node of a file, one share of a job at a time."""

from collections.abc import Iterator

from explorer.analysis.search import members
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo


def every_node(snapshot: Snapshot, job: Job | None = None, external: bool = True) -> Iterator[NodeInfo]:
    """Breadth first. Soft links are listed and not entered; external ones are entered if `external` says so.

    A group that cannot be listed comes a second time, as a link with the problem.
    """
    root = snapshot.node("/")
    yield root
    groups, seen = ["/"], {root.address or root.path}
    for group in groups:
        try:
            for node in members(snapshot, group, job):
                yield node
                entered = node.kind == "group" and (not node.link or (external and bool(node.files)))
                if entered and (node.address or node.path) not in seen:
                    seen.add(node.address or node.path)
                    groups.append(node.path)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            yield NodeInfo(path=group, kind="link", problem=str(error).removeprefix(f"{snapshot.name}: "))


def share(job: Job, start: int, size: int, total: int) -> Job:
    """A job whose progress fills `size` of the whole job's `total`, from `start`."""
    return Job(lambda done, whole: job.report(start + size * done // max(1, whole), total))
