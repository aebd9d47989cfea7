"""A file as CF would have it: with the variables and attributes that a community's convention only implies."""

import copy
import math
from dataclasses import replace

import numpy as np

from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import variable_at
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.blockwise import Redescribed
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.namespace import Namespace
from explorer.decode.provider import Provider
from explorer.decode.selection import Pick, as_array
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, NodeInfo, join, parent

_CHUNK_CELLS = 2**18


def supplemented(array: Array, hints: Hints) -> Array:
    """The variable with the attributes that `hints` add, and with the implied variables among its siblings.

    The implied coordinates are entered in `hints`, by their paths.
    """
    if not (hints.implied or hints.attrs):
        return array
    return Supplement(array, hints).array(array.path, array.raw)


class Supplement(Namespace):
    """What one variable finds around it: the file's variables, and the implied ones in its own group."""

    def __init__(self, owner: Array, hints: Hints) -> None:
        super().__init__((), {})
        self.owner, self._added = owner, hints.attrs
        paths = {join(parent(owner.path), each.name): each for each in hints.implied}
        for path, each in paths.items():
            if each.is_coordinate and len(each.axes) == 1 and each.axes[0] not in hints.coordinates and each.on_axis:
                hints.coordinates[each.axes[0]] = path
                hints.names.setdefault(each.axes[0], each.name)
            elif each.is_coordinate:
                hints.auxiliary += (path,)
            if not isinstance(each.values, Array):
                hints.along[path] = each.axes
        for path, each in paths.items():
            own = (replace(owner.dims[axis], scale=hints.coordinates.get(axis)) for axis in each.axes)
            dims = (*own, *map(Dimension, each.further))
            shape = (*(owner.shape[axis] for axis in each.axes), *each.further.values())
            # An export stores what was implied, and may keep the attributes that implied it.
            if not ((stored := variable_at(owner, path)) and stored.shape == shape and not each.replaces):
                self.variables[path] = _provider(owner, each, path, shape, dims)

    def array(self, path: str, raw: bool) -> Array:
        return self.remember(("array", path, raw), lambda: Supplemented(self, path, raw))

    def node(self, path: str) -> NodeInfo:
        return self.variables[path].info if path in self.variables else self.owner.namespace.node(path)

    def changes(self, path: str) -> bool:
        return path in self.variables or path in self._added

    def described(self, path: str, raw: bool) -> Array:
        """Added attributes decide how a companion is decoded, but never the variable itself."""
        if path in self.variables:
            return Array(self.variables[path], raw, self.owner.device)
        plain = self.owner.sibling(path, raw)
        if not (added := self._added.get(path)):
            return plain
        info = replace(plain.info, attrs=plain.attrs | added)
        if path == self.owner.path:
            found = copy.copy(plain)
            found.info, found.attrs = info, info.attrs
            return found
        chunks = copy.copy(plain.chunks)
        chunks.info = info if info.coding is None else replace(info, coding=info.coding | added)
        found = Array(chunks, raw, plain.device)
        found.identity = ((chunks.identity, repr(added)), raw)
        return found


class Supplemented(Array):
    """A variable as a `Supplement` has it."""

    def __init__(self, supplement: Supplement, path: str, raw: bool) -> None:
        vars(self).update(vars(supplement.described(path, raw)))
        self._namespace = self.supplement = supplement

    def sibling(self, path: str, raw: bool = False) -> Array:
        return self.supplement.array(path, raw)

    @property
    def snapshot(self) -> Snapshot:
        return self.supplement.owner.snapshot


def as_in_file(array: Array) -> Array:
    """The variable that a supplement was made for, without it. Any other is given back as it is."""
    if isinstance(array, Supplemented) and array.path == array.supplement.owner.path:
        return array.supplement.owner.sibling(array.path, array.raw)
    return array


def differs_from_file(array: Array) -> bool:
    """Whether its path alone would not lead to it."""
    return isinstance(array, Supplemented) and array.supplement.changes(array.path)


def _provider(
    owner: Array, implied: Implied, path: str, shape: tuple[int, ...], dims: tuple[Dimension, ...]
) -> Provider:
    values, dtype = implied.values, np.dtype(implied.dtype)
    if isinstance(values, Array):  # It is another file's variable.
        return Redescribed(values.chunks, replace(values.info, path=path, dims=dims, attrs=implied.attrs, link=None))
    if not callable(values):
        values = np.asarray(values)
        if values.dtype.kind in "UO":
            values = np.array([str(each).encode() for each in values.flat], object).reshape(values.shape)
        dtype = values.dtype

    def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        indices = np.ix_(*map(as_array, picks))
        found = values(*indices) if callable(values) else np.broadcast_to(values, shape)[indices]
        return Decoded(np.array(np.broadcast_to(found, tuple(map(len, picks))), dtype, order="C"))

    tile: list[int] = []
    for length in reversed(shape):
        tile.insert(0, max(1, min(length, _CHUNK_CELLS // math.prod(tile))))
    info = computed_info(path, shape, dims, dtype, tuple(tile), implied.attrs)
    info = replace(info, coding=None, text_encoding="utf-8" if dtype.hasobject else None)
    chunks = ComputedChunks(info, compute, ("implied", implied.name), [owner.chunks])
    if implied.key is not None:
        chunks.identity = ("implied", implied.name, implied.key, shape, owner.snapshot.version.key)
    return chunks
