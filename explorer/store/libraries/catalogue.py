"""The adapter for formats that a library decodes: a list of nodes, each variable with a function that reads it."""

import math
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from explorer.store.listing import Listing
from explorer.store.model import (
    Attributes,
    Box,
    BoxValues,
    Dimension,
    Layout,
    NodeInfo,
    Storage,
    VariableInfo,
    join,
    lineage,
    parent,
)

ReadBoxes = Callable[[list[Box]], list[BoxValues]]


class Catalogue:
    """Collects the nodes of a file. The groups above a node are implied."""

    def __init__(self, layout: Layout, attrs: Attributes, problem: str | None = None) -> None:
        self._layout = layout
        self.nodes = {"/": NodeInfo(path="/", kind="group", attrs=attrs, problem=problem)}
        self.reads: dict[str, ReadBoxes] = {}
        self.stored_bytes: dict[str, int] = {}
        """For the variables that take another space than their values would."""

    def free_path(self, group: str, name: str) -> str:
        return unique(join(group, name.replace("/", "\N{DIVISION SLASH}").strip(".") or "unnamed"), self.nodes)

    def add(self, node: NodeInfo) -> None:
        for group in reversed(lineage(parent(node.path))):
            self.nodes.setdefault(group, NodeInfo(path=group, kind="group"))
        self.nodes[node.path] = node

    def add_unreadable(self, path: str, why: str) -> None:
        self.add(NodeInfo(path=path, kind="link", problem=why))

    def add_variable(
        self,
        path: str,
        dims: tuple[Dimension, ...],
        shape: tuple[int, ...],
        dtype: Any,
        attrs: Attributes,
        read: ReadBoxes,
        tile: tuple[int, ...] | None = None,
        default_fill: bool = False,
    ) -> None:
        """Texts have the type `object`, and are read as bytes."""
        dtype = np.dtype(dtype)
        info = VariableInfo(
            path=path,
            attrs={name: np.float64(each) if type(each) is float else each for name, each in attrs.items()},
            shape=shape,
            dims=dims,
            dtype=dtype,
            type_name={"O": "string", "S": "char"}.get(dtype.kind, dtype.name),
            storage=Storage(self._layout, shape, tile=tile),
            netcdf=True,
            default_fill=default_fill,
            text_encoding="utf-8" if dtype.hasobject else None,
        )
        self.add(info)
        self.reads[path] = read


class LibraryReader(Listing):
    def __init__(self, name: str, format_name: str, catalogue: Catalogue) -> None:
        super().__init__(name, catalogue.nodes.values())
        self._format, self._catalogue = format_name, catalogue

    def format(self) -> str:
        return self._format

    def stored_bytes(self, path: str) -> int:
        return self._catalogue.stored_bytes.get(path, super().stored_bytes(path))

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        return self._catalogue.reads[path](boxes)


def from_array(values: Callable[[], np.ndarray]) -> ReadBoxes:
    return lambda boxes: [BoxValues(np.asarray(values()[box])) for box in boxes]


def tile_of(shape: tuple[int, ...], most_cells: int) -> tuple[int, ...]:
    """A run of the cells in C order, which takes whole rows from the last axis on."""
    sides = (most_cells // max(1, math.prod(shape[axis + 1 :])) for axis in range(len(shape)))
    return tuple(max(1, min(length, side)) for length, side in zip(shape, sides, strict=True))


def unique(name: str, taken: Container[str]) -> str:
    """The name itself, or else the first that is free of name_2, name_3 and so on."""
    found, number = name, 1
    while found in taken:
        number += 1
        found = f"{name}_{number}"
    return found
