"""Merges parts that hold different variables of one grid.

What several parts hold alike is there once. What they hold differently under one name, such as times or a height of
2 m and of 10 m, is there for each, under a name of its own.
"""

import itertools
from dataclasses import dataclass, field, replace

from explorer.conventions.references import bounds_of, named, referring_attributes, words
from explorer.conventions.staggering import by_names
from explorer.conventions.subset import renamed_attributes, unused_name
from explorer.decode.array import Array
from explorer.series import grids
from explorer.series.joining import LEFT_OUT, Note
from explorer.series.parts import Alignment, Origin, Part, PartsReader, Piece, align
from explorer.series.pieces import SeriesSnapshot
from explorer.store.model import Attributes, Dimension, NodeInfo, VariableInfo, parent
from explorer.store.source import Source, Version

_BOUNDS = ("bounds", "climatology")
_MOST_NAMED = 4


@dataclass
class _Tree:
    """What has been merged so far."""

    nodes: dict[str, NodeInfo] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    variants: dict[str, list[str]] = field(default_factory=dict)
    """For each path in the parts, the paths that its different values have here."""
    dims: dict[tuple[str | None, str], tuple[Dimension, int]] = field(default_factory=dict)
    """With their lengths, by coordinate and name."""


class Merge:
    """The parts that lie on the grid of those before them, with notes on the others."""

    def __init__(self, parts: list[Part]) -> None:
        self.notes: list[Note] = []
        self.parts: list[Part] = []
        self._tree = _Tree()
        for part in parts:
            found = self._aligned(part)
            if not found.reason:
                self._add(part, found)
            elif part.joined or not parts[0].joined:
                self.notes.append(Note("sibling-grid", "/", f"{part.name} {found.reason}", LEFT_OUT, part.name))
            else:
                self.notes.append(Note("unchecked", "/", f"{part.name} has no dates and {found.reason}, so {LEFT_OUT}"))

    def snapshot(self, source: Source, version: Version, notes: list[Note]) -> SeriesSnapshot:
        return PartsReader(source, version, self.parts, self._tree.nodes.values(), self._tree.origins, notes).snapshot

    def _aligned(self, part: Part) -> Alignment:
        """The reason, if there is one, can follow the part's name."""
        whole = Alignment()
        for other in self.parts:
            pairs = itertools.product(_one_of_each_grid(other), _one_of_each_grid(part))
            found = align(other, part, pairs, may_stagger=True)
            if found.reason:
                return Alignment(f"has a mismatched grid beside {other.name}: {found.reason}")
            # The first part to have a dimension gives its order.
            whole.orders, whole.agreed = found.orders | whole.orders, whole.agreed | found.agreed
        first = self.parts[0] if self.parts else part
        is_apart = not whole.orders and not any(_are_staggered(other, part) for other in self.parts)
        if first is not part and is_apart and _grid_dims(part) and any(map(_grid_dims, self.parts)):
            dims = ", ".join(_grid_dims(part))
            return Alignment(f"has a mismatched grid beside {first.name}: none of its dimensions ({dims}) is there")
        if first is not part and not (part.joined or whole.agreed):
            return Alignment(f"has no coordinate in common with {first.name}")
        return whole

    def _add(self, part: Part, found: Alignment) -> None:
        self.parts.append(part)
        if moved := _Addition(self._tree, part, found).make():
            told = [f"{_name(old)} is {_name(new)}" for old, new in moved.items()]
            more = f", and {len(told) - _MOST_NAMED:,} more are renamed" if len(told) > _MOST_NAMED else ""
            text = f"{part.name} has other values than {self.parts[0].name} under the same names, so its"
            self.notes.append(Note(None, "/", f"{text} {', '.join(told[:_MOST_NAMED])}{more}"))


class _Addition:
    """Puts the variables of one part in the tree."""

    def __init__(self, tree: _Tree, part: Part, found: Alignment) -> None:
        self._tree, self._part, self._found = tree, part, found
        self._paths: dict[str, str] = {}
        self._suffix = _name(part.fields[0]) if part.fields else "2"
        self._coordinates = {dim: path for path, dim in part.joined.items()}

    def make(self) -> dict[str, str]:
        """Gives the new path of each variable that has one."""
        arrays = self._part.labels.arrays
        moved = {path: new for path in arrays if (new := self._path_of(path)) != path}
        references = {path: _name(new) if parent(path) == "/" else new for path, new in moved.items()}
        for node in self._part.labels.nodes:
            if node.path in arrays:
                self._put(arrays[node.path], _references(arrays[node.path], references))
            else:
                self._tree.nodes.setdefault(node.path, node)
        return moved

    def _put(self, array: Array, references: Attributes) -> None:
        tree, info, path = self._tree, array.info, self._paths[array.path]
        piece = Piece(self._part, array, self._found.orders)
        if path not in tree.origins:
            origin = tree.origins[path] = Origin([piece])
            dims = tuple(map(self._dimension, info.dims, info.shape))
            tree.nodes[path] = origin.described(replace(info, path=path, attrs=info.attrs | references, dims=dims))
            tree.variants.setdefault(array.path, []).append(path)
            return
        if not (array.path in self._found.agreed or array.path in self._part.labels.mappings):
            tree.origins[path].pieces.append(piece)
        known = tree.nodes[path]
        if bounds_of(array) and not any(name in known.attrs for name in _BOUNDS):
            bounds = {name: references[name] for name in _BOUNDS if name in references}
            tree.nodes[path] = replace(known, attrs=known.attrs | bounds)

    def _path_of(self, path: str) -> str:
        if path not in self._paths:
            self._paths[path] = path  # Variables may refer to each other.
            if path in self._tree.nodes:
                same = (each for each in self._tree.variants.get(path, ()) if self._is_same(path, each))
                taken = {*self._tree.nodes, *self._part.labels.arrays, *self._paths.values()}
                self._paths[path] = next(same, None) or unused_name(f"{path}_{self._suffix}", taken)
        return self._paths[path]

    def _dimension(self, dim: Dimension, length: int) -> Dimension:
        """A dimension is renamed with its coordinate, and so is one that has none and another length."""
        coordinate = self._coordinates.get(dim, dim.scale)
        name, scale = dim.name, dim.scale
        if coordinate in self._part.labels.arrays and (new := self._path_of(coordinate)) != coordinate:
            name, scale = name + new.removeprefix(coordinate), scale and new
        for each in (name, f"{name}_{length}"):
            found = self._tree.dims.setdefault((scale, each), (replace(dim, name=each, scale=scale), length))
            if found[1] == length:
                break
        return found[0]

    def _is_same(self, path: str, known: str) -> bool:
        """Whether the part's variable is the one that the tree has at `known`."""
        arrays, first, merged = self._part.labels.arrays, self._tree.origins[known].pieces[0], self._tree.nodes[known]
        array = arrays[path]
        if not (isinstance(merged, VariableInfo) and self._has_values_of(array, first, known == path)):
            return False
        own_axis = any(self._coordinates.get(dim, dim.scale) == path for dim in array.dims)
        dims = [dim.name for dim in map(self._dimension, array.dims, array.shape)] if not own_axis else []
        if dims != [dim.name for dim in merged.dims[: len(dims)]]:
            return False
        # Levels are other levels where the surface pressure that they refer to is another.
        for name in set(referring_attributes(array.attrs)) & {"formula_terms", "grid_mapping", "mesh"}:
            needed = {self._path_of(each.path) for each in named(array, name) if each.path in arrays.keys() - {path}}
            held = {_name(word.removesuffix(":")) for word in words(merged.attrs, name)}
            if not set(map(_name, needed)) <= held:
                return False
        return True

    def _has_values_of(self, array: Array, first: Piece, was_compared: bool) -> bool:
        if was_compared and array.path in self._found.agreed:
            return True
        if array.path in self._part.labels.mappings:
            return len({grids.digest(grids.scan(each, "attributes")) for each in (array, first.array)}) == 1
        pairs = [(array, first.array)]
        if array.path in self._part.joined and (own := bounds_of(array)) and (other := bounds_of(first.array)):
            pairs.append((own, other))
        return not array.info.problem and all(
            Piece(self._part, ours, self._found.orders).seems_equal(replace(first, array=theirs))
            for ours, theirs in pairs
        )


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _references(array: Array, names: dict[str, str]) -> Attributes:
    """The attributes that name other variables, with their new names."""
    attrs = renamed_attributes(array, names, ())
    return {name: attrs[name] for name in referring_attributes(array.attrs)}


def _one_of_each_grid(part: Part) -> list[str]:
    arrays, labels = part.labels.arrays, part.labels.described_by
    return list({(arrays[path].dims, *labels[path]): path for path in part.fields}.values())


def _are_staggered(ours: Part, theirs: Part) -> bool:
    """Whether the names of their dimensions say so, as xi_u and xi_rho do."""
    arrays = ([part.labels.arrays[path] for path in _one_of_each_grid(part)] for part in (ours, theirs))
    return any(by_names(*pair)[1] for pair in itertools.product(*arrays))


def _grid_dims(part: Part) -> list[str]:
    dims = (dim for path in part.fields for dim in part.labels.arrays[path].dims if dim not in part.joined.values())
    return list(dict.fromkeys(dim.name for dim in dims))
