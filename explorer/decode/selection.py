"""Outer indexing, normalised once."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.errors import SelectionError

_SELECTION_CHARACTERS = re.compile(r"[0-9_:,.+ \[\]()-]*")
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\ufeff": "", "\N{ZERO WIDTH SPACE}": ""})

Pick = range | np.ndarray
"""Indices along one axis: ascending, with no repeats."""


@dataclass(frozen=True, eq=False)
class Selection:
    """Cells are read in storage order. `arrange` then gives them the order and shape that were asked for."""

    picks: tuple[Pick, ...]
    orders: tuple[int | slice | np.ndarray, ...]
    """For each axis, how the caller's result indexes the picked cells: 0 drops the axis."""

    @classmethod
    def of(cls, key: Any, shape: tuple[int, ...]) -> "Selection":
        pairs = list(map(_normalise, _expand(key, len(shape)), shape, range(len(shape))))
        return cls(*zip(*pairs, strict=True)) if pairs else cls((), ())

    @classmethod
    def in_storage_order(cls, picks: tuple[Pick, ...]) -> "Selection":
        """These cells, with every axis kept."""
        return cls(picks, (slice(None),) * len(picks))

    @property
    def picked_shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.picks))

    @property
    def size(self) -> int:
        return math.prod(self.picked_shape)

    @property
    def most_cells(self) -> int:
        """The size of the result, which exceeds `size` where a list asks for a cell more than once."""
        return math.prod(self.shape) if np.ndarray in map(type, self.orders) else self.size

    @property
    def kept_axes(self) -> list[int]:
        return [axis for axis, order in enumerate(self.orders) if not isinstance(order, int)]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.indices(axis)) for axis in self.kept_axes)

    @property
    def is_in_order(self) -> bool:
        """Whether each cell is asked for once, and in storage order."""
        pairs = ((self.indices(axis), self.picks[axis]) for axis in self.kept_axes)
        return all(a == b if type(a) is type(b) is range else np.array_equal(a, b) for a, b in pairs)

    @property
    def key(self) -> Hashable:
        """A cache key, which two selections share only if they give the same cells in the same arrangement."""
        kept = (each if isinstance(each, range) else each.tobytes() for each in map(self.indices, self.kept_axes))
        axes = zip(self.picks, self.orders, strict=True)
        return tuple(kept), tuple(pick[0] if isinstance(order, int) else None for pick, order in axes)

    def indices(self, axis: int) -> range | np.ndarray:
        """The indices along one axis, in the order that was asked for."""
        pick: Any = self.picks[axis]
        return pick if isinstance(self.orders[axis], int) else pick[self.orders[axis]]

    def with_whole_axis(self, length: int) -> "Selection":
        return Selection((*self.picks, range(length)), (*self.orders, slice(None)))

    def narrowed(self, axis: int, start: int, stop: int) -> "Selection":
        """The part that gives positions `start:stop` of the result along one axis."""
        indices = self.indices(axis)[start:stop]
        pick, order = _from_range(indices) if isinstance(indices, range) else _from_list(indices)
        picks, orders = list(self.picks), list(self.orders)
        picks[axis], orders[axis] = pick, order
        return Selection(tuple(picks), tuple(orders))

    def arrange(self, picked: np.ndarray) -> np.ndarray:
        """Gives the picked cells the order and shape that were asked for. A 0-d result stays an array."""
        return outer_index(picked, self.orders)


def as_array(pick: Pick) -> np.ndarray:
    return np.arange(pick.start, pick.stop, pick.step) if isinstance(pick, range) else pick


def within(cells: range | np.ndarray, pick: Pick) -> range | np.ndarray:
    """The cells at these positions among some others."""
    if isinstance(pick, range):
        return cells[pick.start : pick.stop : pick.step]
    return cells.start + cells.step * pick if isinstance(cells, range) else cells[pick]


def as_index(pick: Pick) -> slice | np.ndarray:
    return slice(pick.start, pick.stop, pick.step) if isinstance(pick, range) else pick


def as_slice(indices: np.ndarray) -> slice | np.ndarray:
    """A run of indices is read faster as a slice."""
    if len(indices) and indices[-1] - indices[0] == len(indices) - 1 and (np.diff(indices) == 1).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


def as_key(cells: range | np.ndarray) -> slice | np.ndarray:
    """Like `as_index`, for indices in any order."""
    if not isinstance(cells, range):
        return cells
    return slice(cells.start, None if cells.stop < 0 else cells.stop, cells.step) if cells else slice(0)


def outer_index(values: Any, indexers: tuple[Any, ...]) -> Any:
    """Indexes each axis by itself, whereas NumPy would pair the elements of two lists."""
    if np.ndarray not in map(type, indexers):
        return values[(*indexers, ...)]
    for axis, indexer in enumerate(indexers):
        if isinstance(indexer, np.ndarray):
            values = values[(slice(None),) * axis + (indexer,)]
    return values[(*(slice(None) if isinstance(each, np.ndarray) else each for each in indexers), ...)]


def _expand(key: Any, rank: int) -> tuple[Any, ...]:
    parts = key if isinstance(key, tuple) else (key,)
    ellipses = [position for position, part in enumerate(parts) if part is Ellipsis]
    if len(ellipses) > 1:
        raise SelectionError("a selection can hold only one '...'")
    given = len(parts) - len(ellipses)
    if given > rank:
        dimensions = "1 dimension" if rank == 1 else f"{rank} dimensions"
        raise SelectionError(f"too many indices: {given} given for {dimensions}")
    at = ellipses[0] if ellipses else len(parts)
    return (*parts[:at], *[slice(None)] * (rank - given), *parts[at + 1 :])


def _normalise(part: Any, length: int, axis: int) -> tuple[Pick, int | slice | np.ndarray]:
    if type(part) is int and 0 <= part < length:
        return range(part, part + 1), 0
    try:
        if isinstance(part, slice):
            return _from_range(range(length)[part])
        if isinstance(part, bool | np.bool_):
            raise TypeError
        if isinstance(part, int) or not np.ndim(part):
            index = operator.index(part)
            _check_bounds(index, index, length, axis)
            return range(index % length, index % length + 1), 0
        indices = np.asarray(part)
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iub"):
            raise TypeError
    except (TypeError, ValueError):
        why = (
            "its step is zero"
            if isinstance(part, slice) and part.step == 0
            else "use an integer, a slice or a list of integers"
        )
        raise SelectionError(f"{part!r:.60} cannot index axis {axis}: {why}") from None
    if indices.dtype == bool:
        if len(indices) != length:
            raise SelectionError(f"a mask of {len(indices)} values does not fit axis {axis}, of length {length}")
        indices = np.flatnonzero(indices)
    if not len(indices):
        return range(0), slice(None)
    _check_bounds(int(indices.min()), int(indices.max()), length, axis)
    return _from_list(indices.astype(np.int64) % length)


def _check_bounds(lowest: int, highest: int, length: int, axis: int) -> None:
    for index in (lowest, highest):
        if not -length <= index < length:
            raise SelectionError(f"index {index} is out of range for axis {axis}, of length {length}")


def _from_range(indices: range) -> tuple[Pick, slice]:
    if len(indices) < 2:
        return range(indices.start, indices.start + len(indices)), slice(None)
    return (indices, slice(None)) if indices.step > 0 else (indices[::-1], slice(None, None, -1))


def _from_list(indices: np.ndarray) -> tuple[Pick, slice | np.ndarray]:
    if (indices[1:] > indices[:-1]).all():
        return indices, slice(None)
    return np.unique(indices, return_inverse=True)


def parse_selection(text: str) -> tuple[Any, ...]:
    """Reads a selection as it is typed between brackets in Python, such as `0, ::2, [3, 5]`."""
    plain = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    cleaned = re.sub(r"\b0+(?=[0-9])", "", " ".join(plain.strip().strip("'\"").split()))
    if not cleaned:
        return ()
    try:
        if not _SELECTION_CHARACTERS.fullmatch(cleaned):
            raise ValueError
        whole = ast.parse(f"_[{cleaned}]", mode="eval").body
        if not (isinstance(whole, ast.Subscript) and isinstance(whole.value, ast.Name)):
            raise ValueError
        parts = whole.slice.elts if isinstance(whole.slice, ast.Tuple) else [whole.slice]
        return tuple(map(_parse_part, parts))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        # `[0, :]` can only mean `0, :`, whereas `[0, 1]` is a list, as it parsed above.
        if cleaned[0] + cleaned[-1] in ("[]", "()") and len(cleaned) < 200:
            try:
                return parse_selection(cleaned[1:-1])
            except SelectionError:
                pass
        hint = "give an index, a slice or a list for each axis, such as '0,:,10:20' or '-1,::2,[3,5]'"
        raise SelectionError(f"cannot read the selection {text!r:.80}: {hint}") from None


def _parse_part(node: ast.expr) -> Any:
    if isinstance(node, ast.Slice):
        return slice(*(bound and _parse_integer(bound) for bound in (node.lower, node.upper, node.step)))
    if isinstance(node, ast.List):
        return [_parse_integer(each) for each in node.elts]
    if isinstance(node, ast.Constant) and node.value is Ellipsis:
        return Ellipsis
    return _parse_integer(node)


def _parse_integer(node: ast.expr) -> int:
    value = ast.literal_eval(node)
    if type(value) is not int:
        raise ValueError
    return value
