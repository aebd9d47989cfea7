"""Which variable a file is about."""

import math
import re
from collections import deque

from explorer.conventions.communities.nexus import default_signal
from explorer.conventions.references import referring_attributes, words
from explorer.conventions.roles import earth_role
from explorer.conventions.units import units_of
from explorer.errors import ExplorerError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, VariableInfo

_MOST_NODES, _MOST_IN_GROUP = 320, 64
_SUPPORTING = re.compile(
    r"(^|_)(bnds|bounds|vertices|qc|flags?|mask|errors?|index|ids?|d?time|date|count|quality|palette|weights?)($|_)"
    r"|Precision|Conn$|Coords$|Mask$|^index|On(Cell|Edge|Vertex)$|^[xyz](Cell|Edge|Vertex)$|_ADJUSTED|^PRES$|^elev|^boundary",
    re.IGNORECASE,
)
_HIDDEN_GROUP = re.compile(r"/(_i_|#refs#|#subsystem#|optimizer_weights|specifications)")


def main_variable(snapshot: Snapshot, group: str = "/") -> str | None:
    """What NeXus names as the default, or else the likeliest of the first few hundred nodes."""
    try:
        if signal := default_signal(snapshot, group):
            return signal
    except ExplorerError:
        pass
    variables = [node for node in _survey(snapshot, group) if isinstance(node, VariableInfo)]
    referred = {
        word.rpartition("/")[2]
        for node in variables
        for name in (*referring_attributes(node.attrs), "PALETTE")
        for word in words(node.attrs, name)
    }
    return max(variables, key=lambda node: _merit(node, referred)).path if variables else None


def _survey(snapshot: Snapshot, top: str) -> list[NodeInfo]:
    found: list[NodeInfo] = []
    groups, seen = deque([top]), {snapshot.node(top).address}
    while groups and len(found) < _MOST_NODES:
        try:
            nodes = snapshot.children(groups.popleft(), 0, _MOST_IN_GROUP)
        except ExplorerError:
            continue
        found += nodes
        for node in nodes:
            if node.kind == "group" and (node.address or node.path) not in seen and not _HIDDEN_GROUP.search(node.path):
                seen.add(node.address or node.path)  # type: ignore[arg-type]
                groups.append(node.path)
    return found


def _merit(node: VariableInfo, referred: set[str]) -> tuple[float, ...]:
    size = math.prod(node.shape)
    supporting = (
        node.name in referred
        or any(dim.scale == node.path for dim in node.dims)
        or bool(earth_role(node) or _SUPPORTING.search(node.name))
        or "cf_role" in node.attrs
        or " since " in units_of(node)
    )
    numbers = node.dtype.kind in "iufbc" or bool(node.dtype.names)
    long = [length for length in node.shape if length > 5]
    # Among variables of about one size, the first in the file wins.
    scale = round(math.log(math.prod(long), 4))
    return (
        not node.problem and size > 0,
        numbers and size > 1,
        not supporting,
        min(2, len(long)),
        scale,
        0 if long else size,
        bool(units_of(node)),
        -node.path.count("/"),
    )
