"""The parts that are stacked or merged into one series: how two compare, and the reader over several."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.conventions.meaning import Meaning
from explorer.conventions.references import bounds_of, named
from explorer.conventions.same_grid import same_bounds
from explorer.conventions.staggering import half_a_cell_apart
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.errors import CancelledError, DamagedDataError, ExplorerError, FileChangedError
from explorer.series import grids
from explorer.series.joining import Note
from explorer.series.pieces import Cells, Key, PieceReader, SeriesSnapshot, read_piece, split_along
from explorer.store.file import Snapshot
from explorer.store.model import Attributes, Dimension, NodeInfo, Storage, VariableInfo
from explorer.store.source import Source, Version

_COMPARED_CELLS = 2**20
_COMPARED_FILES = 16
"""Of a variable that is larger, or runs through more files, only the two ends are compared ahead."""


@dataclass(frozen=True, eq=False)
class Part:
    """Files that open as one by themselves: a run in time, a stack of such runs, or one file with no time."""

    snapshot: Snapshot
    files: list[Source]
    fields: list[str]
    joined: dict[str, Dimension]
    """The coordinates along which its files are joined, by path. They are no part of its grid."""
    file_format: str

    @property
    def name(self) -> str:
        return self.snapshot.name

    @functools.cached_property
    def labels(self) -> grids.Labels:
        return grids.Labels.of(self.snapshot)

    def runs_through_files(self, array: Array) -> bool:
        return any(dim in self.joined.values() for dim in array.dims)


@dataclass
class Alignment:
    """How the grid of one part lies on that of another."""

    reason: str | None = None
    """Why it does not."""
    orders: dict[str, np.ndarray | None] = field(default_factory=dict)
    """For each dimension in common, by name: the second's index for each of the first's cells, if it is another."""
    agreed: set[str] = field(default_factory=set)
    """The labels that the same-grid rule has found to agree."""


def align(
    ours: Part, theirs: Part, pairs: Iterable[tuple[str, str]], free: Collection[str] = (), may_stagger: bool = False
) -> Alignment:
    """Compares each pair of variables by the same-grid rule, on the dimensions that both have, other than `free`.

    With `may_stagger`, they may list places of their own that lie half a cell apart, as NEMO's files do.
    """
    found, seen = Alignment(), set()
    free = {*free, *(dim.name for part in (ours, theirs) for dim in part.joined.values())}
    for pair in pairs:
        a, b = ours.labels.arrays[pair[0]], theirs.labels.arrays[pair[1]]
        key = a.dims, b.dims, *ours.labels.described_by[a.path], "", *theirs.labels.described_by[b.path]
        names = [dim.name for dim in a.dims if dim.name not in free and dim.name in {each.name for each in b.dims}]
        if key in seen or not names:
            continue
        seen.add(key)
        try:
            first, second = _meaning_on(names, ours, a), _meaning_on(names, theirs, b)
            match = ours.labels.match_meanings(first, second)
            if match.reason and may_stagger and (apart := _staggered_dimensions(first, second)):
                found.orders |= dict.fromkeys(apart)
                names = [name for name in names if name not in apart]
                first, second = _meaning_on(names, ours, a), _meaning_on(names, theirs, b)
                match = ours.labels.match_meanings(first, second)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            return Alignment(str(error))
        if match.reason:
            return Alignment(match.reason)
        found.orders |= {name: match.orders.get(axis) for axis, name in enumerate(names)}
        found.agreed |= _compared_labels(first) & _compared_labels(second)
        for axis, coordinate in first.coords.on_axes.items():
            bounds, other = bounds_of(coordinate), second.coords.on_axes.get(axis)
            others = bounds_of(other) if other and other.path == coordinate.path else None
            if bounds and others and same_bounds(bounds, others, coordinate.path):
                found.agreed |= {bounds.path} & {others.path}
    return found


def _staggered_dimensions(ours: Meaning, theirs: Meaning) -> list[str]:
    """The second's places will have new names, so its `coordinates` attribute must lead to them."""
    listed = {each.path for each in named(theirs.array, "coordinates") if len(each.shape) == 2}
    places = theirs.places
    if not (places and ours.shape == theirs.shape and {each.path for each in places.sources} <= listed):
        return []
    return (
        [theirs.array.dims[axis].name for axis in places.horizontal] if half_a_cell_apart(ours.places, places) else []
    )


def _meaning_on(names: list[str], part: Part, array: Array) -> Meaning:
    """What a variable would mean if it had only these dimensions. That takes its labels, and never its values."""
    axes = [[dim.name for dim in array.dims].index(name) for name in names]
    shape, on_axes = tuple(array.shape[axis] for axis in axes), part.labels.on_axes(array.path)
    dims = tuple(array.dims[axis] for axis in axes)
    info = replace(array.info, shape=shape, dims=dims, dtype=np.dtype(float), storage=Storage("series", shape))
    chosen = tuple((new, on_axes[old]) for new, old in enumerate(axes) if old in on_axes)
    return Meaning(Array.of(part.snapshot, replace(info, text_encoding=None)), chosen)


def _compared_labels(meaning: Meaning) -> set[str]:
    arrays = [*meaning.coords.on_axes.values(), *named(meaning.array, "grid_mapping")]
    # Named stations may have moved, so their places have not been compared.
    if meaning.places and not any(map(grids.holds_names, meaning.coords.on_axes.values())):
        arrays += meaning.places.sources
    return {each.path for each in arrays}


@dataclass(frozen=True, eq=False)
class Piece:
    """A variable of one part."""

    part: Part
    array: Array
    orders: Mapping[str, np.ndarray | None] = field(default_factory=dict)

    def orders_for(self, array: Array) -> grids.Orders:
        return {dim: order for dim in array.info.dims if (order := self.orders.get(dim.name)) is not None}

    def equals(self, first: "Piece", key: Sequence[Any]) -> bool:
        """Whether it has the values of `first` at a key of the whole."""
        own = self.orders_for(first.array)
        undone = {dim: np.argsort(order) for dim, order in first.orders_for(first.array).items()}
        orders = dict(own) | {dim: own[dim][order] if dim in own else order for dim, order in undone.items()}
        key = grids.reordered(first.array, key, first.orders_for(first.array))
        return grids.same_values(first.array, self.array, orders, key)

    def seems_equal(self, first: "Piece") -> bool:
        """Compares as much as is cheap. The reader compares the rest."""
        shape, dims = first.array.shape, first.array.dims
        if shape != self.array.shape:
            return False
        tile = list(tiles.grown_tile(shape, (1,) * len(shape), _COMPARED_CELLS))
        if len(first.part.files) > _COMPARED_FILES and first.array.path not in first.part.joined:
            tile = [1 if dim in first.part.joined.values() else side for dim, side in zip(dims, tile, strict=True)]
        start = [slice(side) for side in tile]
        end = [slice(length - side, None) for side, length in zip(tile, shape, strict=True)]
        try:
            return self.equals(first, start) and (tuple(tile) == shape or self.equals(first, end))
        except DamagedDataError:
            return False


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the values of a variable come from."""

    pieces: list[Piece]
    """With no `axis`, the first gives the values, and the others must have the same."""
    axis: int | None = None
    """The axis along which the pieces are stacked."""
    starts: Sequence[int] = ()
    added: bool = False
    """Whether the pieces lack that axis."""
    values: np.ndarray | None = None
    """For labels that no variable of the files holds."""

    def described(self, info: VariableInfo) -> VariableInfo:
        """`info` has the first piece's storage, which is replaced."""
        tile = [*([1] if self.added else []), *self.pieces[0].array.chunks.shape]
        storage = Storage("series", info.shape, filters=info.storage.filters, tile=tuple(tile))
        files = dict.fromkeys(each.path for piece in self.pieces for each in piece.part.files if each.path)
        return replace(info, storage=storage, files=tuple(files), address=None)


def label_variable(dim: Dimension, texts: Sequence[str], attrs: Attributes) -> tuple[VariableInfo, Origin]:
    assert dim.scale
    shape = (len(texts),)
    info = VariableInfo(
        path=dim.scale,
        attrs=attrs,
        shape=shape,
        dims=(dim,),
        dtype=np.dtype(object),
        type_name="string",
        storage=Storage("series", shape, tile=shape),
        text_encoding="utf-8",
    )
    return info, Origin([], values=np.array([each.encode(errors="replace") for each in texts], object))


class PartsReader(PieceReader):
    def __init__(
        self,
        source: Source,
        version: Version,
        parts: Sequence[Part],
        nodes: Iterable[NodeInfo],
        origins: dict[str, Origin],
        notes: list[Note],
    ) -> None:
        super().__init__(source.name, nodes, sum(len(each.files) for each in parts), parts[0].file_format)
        self._origins = origins
        self.snapshot = SeriesSnapshot(source, version, self, notes, parts=[each.snapshot for each in parts])

    def stored_bytes(self, path: str) -> int:
        origin = self._origins[path]
        pieces = origin.pieces[:1] if origin.axis is None else origin.pieces
        return sum(each.part.snapshot.reader.stored_bytes(each.array.path) for each in pieces)

    def _pieces(self, path: str, picks: list[np.ndarray]) -> Iterable[tuple[int, Any, Key]]:
        origin = self._origins[path]
        if origin.axis is None:
            return [(0, ..., tuple(map(as_slice, picks)))]
        return split_along(picks, origin.axis, origin.added, np.asarray(origin.starts))

    def _from_piece(self, number: int, whole: Array, key: Key) -> Cells:
        origin = self._origins[whole.path]
        if origin.values is not None:
            return origin.values[key].copy(), None, None
        piece = origin.pieces[number]
        for other in origin.pieces[1:] if origin.axis is None else ():
            if not other.equals(piece, key):
                raise ExplorerError(
                    f"{other.array.label} is not the same as in {piece.part.name}; open the files of each by themselves"
                )
        return read_piece(whole, piece.array, grids.reordered(piece.array, key, piece.orders_for(piece.array)))
