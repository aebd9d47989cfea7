"""Which nodes a rewrite copies."""

from collections.abc import Iterable

from explorer.conventions.meaning import Meaning
from explorer.conventions.subset import with_companions
from explorer.decode.array import Array
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, join, lineage


def chosen_nodes(snapshot: Snapshot, nodes: list[NodeInfo], names: Iterable[str]) -> list[NodeInfo]:
    """The named variables and groups, with their companions, their other names and the groups above them."""
    tops = [snapshot.find(join("/", name)) for name in names]
    addresses = {top.address for top in tops} - {None}
    paths = {top.path for top in tops} | {node.path for node in nodes if node.address in addresses and not node.link}
    inside = [node for node in nodes if not paths.isdisjoint(lineage(node.path))]
    arrays = (Array.at(snapshot, node.path) for node in inside if isinstance(node, VariableInfo))
    stored = [array for array in with_companions(arrays) if array.is_stored]
    variables = [path for array in stored for path in (array.path, *_stated_in(array))]
    addresses = {snapshot.node(path).address for path in variables} - {None}
    paths = {*variables, *(node.path for node in inside), *(node.path for node in nodes if node.address in addresses)}
    paths = {"/", *(above for path in paths for above in lineage(path))}
    return [node for node in nodes if node.path in paths]


def _stated_in(array: Array) -> tuple[str, ...]:
    """The nodes from which a community's convention takes the variable's packing and its implied coordinates."""
    translation = array.info.translation
    return (*(translation.nodes if translation else ()), *Meaning.of(array).hints.stated_in)
