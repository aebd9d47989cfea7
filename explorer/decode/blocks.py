"""Decoded blocks, and the pieces of them that a selection picks. Every device uses these."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.decode.buffers import footprint
from explorer.decode.plan import Block
from explorer.decode.selection import outer_index
from explorer.store.model import Cell, Storage


@dataclass(frozen=True, eq=False)
class Grid:
    """The type and layout of a variable's chunks. It pickles, so it can be sent to the GPU's process."""

    dtype: np.dtype
    chunk_shape: tuple[int, ...]
    shape: tuple[int, ...]
    storage: Storage

    @property
    def chunk_bytes(self) -> int:
        return math.prod(self.chunk_shape) * self.dtype.itemsize

    @property
    def padded(self) -> bool:
        """Whether the variable is longer than what is stored, as it can be along an unlimited dimension."""
        return self.storage.shape != self.shape


@dataclass(frozen=True)
class Damage:
    chunk: tuple[int, ...]
    """The index of its first element."""
    reason: str

    def __str__(self) -> str:
        return f"the chunk at {list(self.chunk)} cannot be read: {self.reason}"


@dataclass(slots=True, eq=False)
class Piece:
    """Raw values on their way to a result. They may be the cache's own: never write to them."""

    values: Any
    cells: Any
    """A `Cell` for each value that tells unwritten and damaged ones, or None if there are none."""
    where: tuple[slice, ...]
    damage: tuple[Damage, ...] = ()


@dataclass(slots=True, eq=False)
class Decoded:
    """The raw values of a block's chunks, side by side."""

    values: Any
    cells: Any = None
    damage: tuple[Damage, ...] = ()

    @property
    def nbytes(self) -> int:
        # Strings and ragged rows live outside the array.
        held = 64 * self.values.size + _object_bytes(list(self.values.flat)) if self.values.dtype.hasobject else 0
        return int(footprint(self.values.nbytes) + held + (0 if self.cells is None else self.cells.nbytes))

    def piece(self, block: Block) -> Piece:
        if self.cells is None:
            return Piece(outer_index(self.values, block.local), None, block.where)
        cells = outer_index(self.cells, block.local)
        damaged = bool(self.damage) and bool((cells == Cell.DAMAGED).any())
        return Piece(outer_index(self.values, block.local), cells, block.where, self.damage if damaged else ())


def assemble(
    grid: Grid,
    block: Block,
    stack: Any,
    unwritten: np.ndarray,
    damage: dict[int, str],
    cells: Any = None,
) -> Decoded:
    """Joins a stack of decoded chunks, after filling those that were never written or are damaged."""
    storage = grid.storage
    if cells is None:
        if not (damage or unwritten.any() or grid.padded):
            return Decoded(side_by_side(stack, block.counts))
        cells = np.zeros_like(stack, np.uint8)

    def fill(values: Any, where: Any, value: Any, state: Cell) -> None:
        # CuPy would write -0.0 as 0.0 if it came from the host.
        values[where], cells[where] = np.asarray(blank(stack.dtype, value), like=stack), state.value

    # A reader that recovered part of a chunk has marked the rest itself.
    lost = [row for row in damage if not cells[row].any()]
    for rows, state in ((np.flatnonzero(unwritten), Cell.UNWRITTEN), (np.array(lost), Cell.DAMAGED)):
        if len(rows):
            fill(stack, rows, storage.fill, state)
    values = side_by_side(stack, block.counts)
    cells = side_by_side(cells, block.counts)
    for axis, (numbers, side) in enumerate(zip(block.chunks, grid.chunk_shape, strict=True)):
        if storage.shape[axis] < grid.shape[axis]:
            stored_cells = int(np.clip(storage.shape[axis] - np.asarray(numbers) * side, 0, side).sum())
            fill(values, (slice(None),) * axis + (slice(stored_cells, None),), storage.padding, Cell.UNWRITTEN)
    origins = dict(zip(damage, map(tuple, (block.coords[[*damage]] * grid.chunk_shape).tolist()), strict=True))
    return Decoded(values, cells, tuple(Damage(origins[row], why) for row, why in sorted(damage.items())))


def blank(dtype: np.dtype, value: Any) -> np.ndarray:
    """A 0-d array of `value`, or of what libhdf5 gives where there is no fill value."""
    cell = np.zeros((), dtype)
    if value is not None:
        cell[()] = value
    elif dtype.kind == "O":
        cell[()] = b""
    return cell


def side_by_side(stack: Any, counts: tuple[int, ...]) -> Any:
    """Lays out a stack of chunks, in C order, as one array with `counts` chunks along each axis."""
    if len(stack) == 1:
        return stack.reshape(stack.shape[1:])
    rank, sides = len(counts), stack.shape[1:]
    interleaved = [axis + offset for axis in range(rank) for offset in (0, rank)]
    shape = [math.prod(pair) for pair in zip(counts, sides, strict=True)]
    return stack.reshape(counts + sides).transpose(interleaved).reshape(shape)


def _object_bytes(items: list[Any]) -> int:
    if set(map(type, items)) <= {bytes, str}:
        return sum(map(len, items))
    return sum(len(item) if isinstance(item, bytes | str) else getattr(item, "nbytes", 0) for item in items)
