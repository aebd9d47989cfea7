"""A base for readers that know their whole tree once they are open: it answers all questions about nodes."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from explorer.errors import NodeNotFoundError
from explorer.store.chunk_index import ChunkIndex
from explorer.store.model import Label, NodeInfo, VariableInfo, parent


class Listing:
    def __init__(self, name: str, nodes: Iterable[NodeInfo]) -> None:
        self._name = name
        self._nodes = {node.path: node for node in nodes}
        self._members: dict[str, list[NodeInfo]] = defaultdict(list)
        for path, node in self._nodes.items():
            if path != "/":
                self._members[parent(path)].append(node)

    def node(self, path: str) -> NodeInfo:
        if path not in self._nodes:
            raise NodeNotFoundError(f"{self._name}: no group or variable {path}")
        return self._nodes[path]

    def count(self, path: str) -> int:
        return len(self._members[path])

    def names(self, path: str, start: int, stop: int | None) -> list[str]:
        return [node.name for node in self._members[path][start:stop]]

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        return self._members[path][start:stop]

    def labels(self, path: str, start: int, stop: int) -> list[Label]:
        return [Label(node.name, node.kind, node.address, node.attrs) for node in self.children(path, start, stop)]

    def stored_bytes(self, path: str) -> int:
        node = self.node(path)
        return int(np.prod(node.shape)) * node.dtype.itemsize if isinstance(node, VariableInfo) else 0

    def chunk_index(self, path: str, coords: np.ndarray | None) -> ChunkIndex:
        raise TypeError(f"{path} is not chunked")
