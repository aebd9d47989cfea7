"""The array that a path stands for, where a community's module assembles it from what is stored.

`Array.at` gives only what is stored. It serves `check`, `diff`, `rewrite` and xarray's engine.
"""

from collections.abc import Callable

from explorer.conventions.assembly import Assembly
from explorer.conventions.communities import (
    argo,
    cfradial,
    dectris,
    encoded_frames,
    hdf_store,
    imaris,
    matlab,
    nwb_tables,
    single_cell,
)
from explorer.decode.array import Array
from explorer.decode.cpu import CPU
from explorer.decode.device import Device
from explorer.decode.namespace import Namespace
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo

_ASSEMBLERS: tuple[Callable[[Snapshot, NodeInfo], Assembly | None], ...] = (
    argo.assemble,
    cfradial.assemble,
    dectris.assemble,
    imaris.assemble,
    encoded_frames.assemble,
    single_cell.assemble,
    hdf_store.assemble,
    nwb_tables.assemble,
    matlab.assemble,
)
"""Each is asked about every group and variable that is listed or opened, so it must say None at no cost.

It raises an ExplorerError for a node that claims its convention and breaks it. It reads metadata, and no long array.
"""


class _AssemblyNamespace(Namespace):
    """An assembly keeps its path, so the groups above it must be there, though they tell nothing about it."""

    def node(self, path: str) -> NodeInfo:
        is_group = path not in self.variables and any(each.startswith(f"{path}/") for each in self.variables)
        return NodeInfo(path=path, kind="group") if is_group else super().node(path)


def array_of(snapshot: Snapshot, path: str, raw: bool = False, device: Device = CPU) -> Array:
    """The assembled array if there is one, and else the stored one. A variable's raw values are always as stored."""

    def build() -> Array:
        node = snapshot.find(path)
        found = None if raw and node.kind == "variable" else _assemble(snapshot, node)
        if isinstance(found, str) and node.kind == "group":
            raise ExplorerError(f"{snapshot.name}: {found}")
        if not isinstance(found, Assembly):
            return Array.at(snapshot, path, raw, device)
        chunks = found.raw_chunks if raw and found.raw_chunks else found.chunks
        namespace = _AssemblyNamespace((*found.companions, chunks), snapshot.node("/").attrs)
        namespace.takes_hints = found.takes_hints
        return Array(chunks, raw, device, namespace)

    return snapshot.remember(("array of", path, raw, device), build)


def assembly_of(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    found = _assemble(snapshot, node)
    return found if isinstance(found, Assembly) else None


def has_values(snapshot: Snapshot, node: NodeInfo) -> bool:
    """Whether it is a variable, or a group that is one array."""
    return node.kind == "variable" or assembly_of(snapshot, node) is not None


def notes_on(snapshot: Snapshot, node: NodeInfo) -> list[str]:
    """Why a node is shown as it is stored, or what its assembly leaves undecoded."""
    found = _assemble(snapshot, node)
    return [found] if isinstance(found, str) else list(found.notes) if found else []


def _assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | str | None:
    """Text says why the node could not be assembled."""

    def attempt() -> Assembly | str | None:
        try:
            return next(filter(None, (assemble(snapshot, node) for assemble in _ASSEMBLERS)), None)
        except (CancelledError, FileChangedError):
            raise
        except (ExplorerError, ValueError, TypeError, LookupError, OverflowError) as error:
            return f"{node.path} can be read only as it is stored: {str(error).removeprefix(f'{snapshot.name}: ')}"

    if node.kind not in ("group", "variable") or node.problem:
        return None
    return snapshot.remember(("assembly", node.path), attempt)
