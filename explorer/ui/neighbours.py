"""The variables and files beside the one on screen, which the menus offer."""

import contextlib
from dataclasses import dataclass, field

from explorer.conventions.alignment import Aligned
from explorer.conventions.assembled import array_of
from explorer.conventions.vectors import files_of_components
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo, parent
from explorer.ui.folder import Folder

_MOST_SIBLINGS = 200


@dataclass(frozen=True)
class Neighbours:
    """The variables and files that could be drawn with this one."""

    variables: list[VariableInfo] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    components: dict[str, list[VariableInfo]] = field(default_factory=dict)
    """By file, the variables of those that may hold a component of a wind or a current."""
    columns: list[str] = field(default_factory=list)
    """The paths of a table's columns that describe the variable's rows."""


def variables_beside(array: Array, job: Job) -> list[VariableInfo]:
    return _variables_in(array.snapshot, parent(array.path), job)


def texts_beside(array: Array, job: Job) -> list[str]:
    """The paths of the text that runs along one of its axes."""
    nodes = _variables_in(array.snapshot, parent(array.path), job, "SOU")
    texts = (array_of(array.snapshot, node.path) for node in nodes if node.text_encoding and not node.problem)
    return [each.path for each in texts if len(each.shape) == 1 and each.shape[0] > 1 and Aligned.of(array, each)]


def _variables_in(snapshot: Snapshot, group: str, job: Job, kinds: str = "iufb") -> list[VariableInfo]:
    nodes = []
    for start in range(0, _MOST_SIBLINGS, 25):  # In small pages, so that a frame never waits long for the reader.
        job.check()
        nodes += snapshot.children(group, start, start + 25)
    return [node for node in nodes if isinstance(node, VariableInfo) and node.dtype.kind in kinds]


def files_with(path: str, folder: Folder, beside: str, job: Job) -> list[str]:
    """The other files of a folder that have a variable at this path. Each is opened, so it takes a while."""
    found = []
    for name in folder.files_beside(beside):
        job.check()
        with contextlib.suppress(ExplorerError), contextlib.closing(folder.open(name)) as file:
            if file.snapshot().find(path).kind == "variable":
                found.append(name)
    return found


def components_beside(path: str, folder: Folder, beside: str, job: Job) -> dict[str, list[VariableInfo]]:
    """The variables of the files whose names differ from this one's as a vector's components do."""
    home, slash, own = beside.rpartition("/")
    wanted = {home + slash + name for name in files_of_components(own, path.rpartition("/")[2])}
    found = {}
    for name in sorted(wanted - {beside}):
        with contextlib.suppress(ExplorerError), contextlib.closing(folder.open(name)) as file:
            found[name] = _variables_in(file.snapshot(), parent(path), job)
        job.check()
    return found
