"""Which nodes a rewrite copies."""

from collections.abc import Iterable

from explorer.conventions.references import find_variable
from explorer.decode.array import Array
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo, join, parent, text_attribute

_NAMING_ATTRIBUTES = (
    *("coordinates", "bounds", "climatology", "grid_mapping"),
    *("ancillary_variables", "cell_measures", "formula_terms"),
)


def with_companions(snapshot: Snapshot, paths: Iterable[str]) -> list[str]:
    """These variables, then their coordinates and the others that their attributes name (CF appendix A)."""
    found = list(dict.fromkeys(paths))
    known = set(found)
    for path in found:
        array = Array.at(snapshot, path, raw=True)
        words = " ".join(text_attribute(array.attrs, name) for name in _NAMING_ATTRIBUTES).replace(",", " ").split()
        named = (find_variable(array, word.removesuffix(":")) for word in words)
        for other in (*(dim.scale for dim in array.dims), *named):
            if other and other not in known:
                known.add(other)
                found.append(other)
    return found


def chosen_nodes(snapshot: Snapshot, nodes: list[NodeInfo], names: Iterable[str]) -> list[NodeInfo]:
    """The named variables and groups, with their companions, their other names and the groups above them."""
    tops = [snapshot.find(join("/", name)) for name in names]
    addresses = {top.address for top in tops} - {None}
    paths = {top.path for top in tops} | {node.path for node in nodes if node.address in addresses and not node.link}
    inside = [node for node in nodes if not paths.isdisjoint(lineage(node.path))]
    variables = with_companions(snapshot, (node.path for node in inside if isinstance(node, VariableInfo)))
    addresses = {snapshot.node(path).address for path in variables} - {None}
    paths = {*variables, *(node.path for node in inside), *(node.path for node in nodes if node.address in addresses)}
    paths = {"/", *(above for path in paths for above in lineage(path))}
    return [node for node in nodes if node.path in paths]


def lineage(path: str) -> list[str]:
    """A path and each group above it."""
    paths = [path]
    while paths[-1] != "/":
        paths.append(parent(paths[-1]))
    return paths
