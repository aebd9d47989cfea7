"""What a community's convention says that stored numbers mean, and its translation into CF's attributes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from explorer.decode.recipe import as_stored, numbers_in
from explorer.errors import NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import Attributes, ChannelFactors, Correction, NodeInfo, Translation, VariableInfo


class Stated(NamedTuple):
    """A value as the file has it, and the attribute or dataset that it is from."""

    value: Any
    source: str


@dataclass(frozen=True)
class Packing:
    """The physical value is stored × `scale` + `offset`. Whatever the file does not state is None."""

    convention: str
    scale: Stated | None = None
    offset: Stated | None = None
    missing: tuple[Stated | None, ...] = ()
    """Markers, which are compared with stored values. Each may hold several."""
    units: Stated | None = None
    attrs: Mapping[str, Stated | None] = field(default_factory=dict)
    """Further attributes of CF, such as `long_name` or `valid_range`. The variable's own take precedence."""
    replaces: tuple[str, ...] = ()
    """The variable's attributes that are translated here. An export must lose them, or they would apply twice."""
    notes: tuple[str, ...] = ()
    correction: Correction | None = None


@dataclass(frozen=True)
class Metadata:
    """The rest of a variable's file. Whatever is absent comes as None."""

    snapshot: Snapshot
    read: Callable[[VariableInfo], np.ndarray]
    """Gives all the stored values of a dataset."""
    used: list[str] = field(default_factory=list)
    """The paths of the nodes that have stated something, which a partial rewrite must bring along."""

    def node(self, path: str) -> NodeInfo | None:
        def look() -> NodeInfo | None:
            try:
                return self.snapshot.node(path)
            except NodeNotFoundError:
                return None

        return self.snapshot.remember(("node if any", path), look)

    def attrs(self, path: str) -> Attributes:
        return node.attrs if (node := self.node(path)) else {}

    def attribute(self, name: str, *paths: str) -> Stated | None:
        """The attribute of the first of these nodes that has it."""
        path = next((path for path in paths if name in self.attrs(path)), None)
        if path is None:
            return None
        self.used.append(path)
        return Stated(self.attrs(path)[name], f"{path}@{name}")

    def variable(self, *paths: str) -> VariableInfo | None:
        """The first of these datasets that exists."""
        node = next((node for node in map(self.node, paths) if isinstance(node, VariableInfo)), None)
        if node:
            self.used.append(node.path)
        return node

    def dataset(self, *paths: str) -> Stated | None:
        """The values of the first of these datasets that exists."""
        node = self.variable(*paths)
        return None if node is None else Stated(self.read(node), node.path)


def one_number(stated: Stated) -> np.number | None:
    """None unless it is finite. It may be written as text, or repeated in an array."""
    numbers = numbers_in(stated.source, stated.value, [])
    return numbers[0] if numbers.size and np.isfinite(numbers[0]) and (numbers == numbers[0]).all() else None


def translate(info: VariableInfo, packing: Packing, nodes: tuple[str, ...]) -> VariableInfo:
    """The same variable, with attributes by which CF's rules give the convention's values."""
    attrs = {name: value for name, value in info.attrs.items() if name not in packing.replaces}
    notes, stated = list(packing.notes), dict(packing.attrs)
    factors = _factors(info, packing, notes)
    if factors is not None:  # Values that stay as they are stored are not in the physical units.
        stated |= factors | {"units": packing.units}
    added = {name: each for name, each in stated.items() if each and name not in attrs}
    attrs |= {name: each.value for name, each in added.items()}
    markers = _markers(info, packing, notes)
    values = list(markers)
    if values and "_FillValue" not in attrs:
        attrs["_FillValue"] = values.pop(0)
    if values:
        values = [*numbers_in("missing_value", attrs.get("missing_value", np.empty(0, info.dtype)), []), *values]
        attrs["missing_value"] = np.array(values) if len(values) > 1 else values[0]
    sources = {name: each.source for name, each in added.items()}
    correction = None if factors is None and isinstance(packing.correction, ChannelFactors) else packing.correction
    translation = Translation(packing.convention, sources, markers, tuple(notes), nodes, correction)
    return replace(info, attrs=attrs, translation=translation)


def _factors(info: VariableInfo, packing: Packing, notes: list[str]) -> dict[str, Stated] | None:
    """None if one of the two is broken, since the other alone would give wrong values."""
    found = {}
    for name, stated, neutral in (("scale_factor", packing.scale, 1), ("add_offset", packing.offset, 0)):
        if stated is None:
            continue
        if (number := one_number(stated)) is None:
            notes.append(f"the values are left as stored, because {stated.source} is not one finite number")
            return None
        if number != neutral:
            found[name] = Stated(number if isinstance(number, np.floating) else np.float64(number), stated.source)
    if found and not (info.attrs.keys() - packing.replaces).isdisjoint(("scale_factor", "add_offset")):
        notes += [f"{each.source} is not applied: the variable has CF's packing too" for each in found.values()]
        return {}
    return found


def _markers(info: VariableInfo, packing: Packing, notes: list[str]) -> dict[Any, str]:
    """The source of each marker that CF's attributes do not have already."""
    dtype, found = info.dtype.newbyteorder("="), dict[Any, str]()
    own = [numbers_in(name, info.attrs[name], []) for name in ("_FillValue", "missing_value") if name in info.attrs]
    known = {as_stored(value, dtype, dtype) for values in own for value in values}
    for stated in filter(None, packing.missing):
        values = numbers_in(stated.source, stated.value, notes)
        for value in values[values == values]:
            if (marker := as_stored(value, dtype, dtype)) is None:
                notes.append(f"{stated.source} {value} is ignored: no {dtype.name} equals it")
            elif marker not in known:
                found.setdefault(marker, stated.source)
    return found
