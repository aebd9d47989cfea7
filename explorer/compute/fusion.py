"""Joins the steps of a formula into one program, which reads each input once and works on cache-sized pieces."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from explorer.compute.operations import Cells, apply
from explorer.conventions.alignment import spread
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.blockwise import BlockwiseChunks, Pending, begin_read, offsets_of, undescribed
from explorer.decode.computed import computed_info
from explorer.decode.selection import Pick, Selection
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Attributes, Box, Dimension

_PIECE_CELLS = 2**17
_MOST_CHUNK_CELLS = 2**23


class Step(NamedTuple):
    """Steps are equal if they give the same values, which is how a repeated part of a formula is done once."""

    operation: Any
    """What `operations.apply` takes, or "input" or "number"."""
    operands: tuple[Any, ...]
    """The positions of earlier steps, or what tells the input or the number from others."""


@dataclass(frozen=True, eq=False)
class Input:
    array: Array
    dims: tuple[str, ...]


class Program:
    """Steps in the order in which they are done. Each method adds one, and returns its position."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.dims, self.shape = tuple(sizes), tuple(sizes.values())
        self._steps: dict[Step, int] = {}
        self._given: dict[int, Any] = {}
        self._result = 0

    def number(self, value: Any) -> int:
        return self._add(Step("number", (type(value), repr(value))), value)

    def input(self, array: Array, dims: tuple[str, ...]) -> int:
        """If the array is itself a program's result, that program's steps are taken over."""
        inner = getattr(undescribed(array.chunks), "begin", None)
        if not (isinstance(inner, Program) and inner.dims == dims and not array.raw):
            return self._add(Step("input", (array.identity, dims)), Input(array, dims))
        moved: list[int] = []
        for step, at in inner._steps.items():
            own = step if at in inner._given else Step(step.operation, tuple(moved[each] for each in step.operands))
            moved.append(self._add(own, inner._given.get(at)))
        return moved[inner._result]

    def step(self, operation: Any, *operands: int) -> int:
        return self._add(Step(operation, operands))

    def result(self, position: int, coding: Attributes | None = None) -> Array:
        """The array of one step's values. No steps may be added afterwards."""
        self._result = position
        self._inputs = {at: each for at, each in self._given.items() if isinstance(each, Input)}
        self._unconverted = {at: _unconverted(each.array) for at, each in self._inputs.items()}
        example = self._run({at: _no_cells(each.array) for at, each in self._inputs.items()})
        self._dtype, self._marker = stored_as(example)
        sides, offsets = self._chunk_grid()
        coding = (coding or {}) | ({} if self._marker is None else {"_FillValue": self._marker})
        info = computed_info("/values", self.shape, tuple(map(Dimension, self.dims)), self._dtype, sides, None, coding)
        info = replace(info, type_name="bool") if example.values.dtype == bool else info
        steps = (step if step.operation != "input" else step.operands[1] for step in self._steps)
        arrays = [each.array for each in self._inputs.values()]
        key: Hashable = (self.dims, position, *steps, *(each.raw for each in arrays))
        self._sides = sides
        return Array(
            BlockwiseChunks(info, self, key, [each.chunks for each in arrays], offsets), False, arrays[0].device
        )

    def __call__(self, picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Pending:
        pending = {}
        for at, each in self._inputs.items():
            axes = [self.dims.index(dim) for dim in each.dims]
            # Other blocks will want the chunks of an input that is broadcast, or that this block cuts through.
            is_shared = math.prod(each.array.shape) < math.prod(self.shape) or any(
                self._sides[axis] % side and self._sides[axis] < self.shape[axis]
                for axis, side in zip(axes, each.array.chunks.shape, strict=True)
            )
            selection = Selection.in_storage_order(tuple(picks[axis] for axis in axes))
            pending[at] = axes, begin_read(self._unconverted[at], selection, keep or is_shared, job)
        return lambda: self._finish(tuple(map(len, picks)), pending)

    def _add(self, step: Step, given: Any = None) -> int:
        position = self._steps.setdefault(step, len(self._steps))
        if given is not None:
            self._given[position] = given
        return position

    def _finish(self, shape: tuple[int, ...], pending: Mapping[int, tuple[list[int], Pending]]) -> Decoded:
        inputs, damaged, damage = {}, None, list[Damage]()
        for at, (axes, read) in pending.items():
            array, found = self._inputs[at].array, read()
            inputs[at] = spread(found.values, axes, len(shape)) if axes else found.values
            if found.cells is not None:
                cells = np.broadcast_to(spread(found.cells, axes, len(shape)) if axes else found.cells, shape)
                damaged = cells.copy() if damaged is None else damaged | cells
                damage += (Damage(each.chunk, f"{each.reason} (in {array.label})") for each in found.damage)
        out = np.empty(shape, self._dtype)
        for box in tiles.boxes(shape, tiles.grown_tile(shape, (1,) * len(shape), _PIECE_CELLS)):
            values, missing = self._run({at: self._cells(at, _within(each, box)) for at, each in inputs.items()})
            part = tiles.part_of(out, box)
            part[...] = values
            if self._marker is not None:
                if values.dtype.itemsize == 8 and ((part == self._marker) & ~missing).any():
                    raise ExplorerError(f"a result is {self._marker}, which marks missing integers")
                np.copyto(part, self._marker, where=missing)
        return Decoded(out, damaged, tuple(damage))

    def _cells(self, at: int, numbers: np.ndarray) -> Cells:
        array = self._inputs[at].array
        if self._unconverted[at] is not array:
            raw, numbers = np.ma.getdata(numbers), np.empty(numbers.shape, array.recipe.dtype)
            array.recipe.apply(raw, numbers)
        return _cells_of(array, numbers)

    def _run(self, inputs: Mapping[int, Cells]) -> Cells:
        found: list[Cells] = []
        with np.errstate(all="ignore"):
            for step, at in self._steps.items():
                if at in self._given:
                    found.append(inputs[at] if at in inputs else Cells(self._given[at]))
                else:
                    values, missing = apply(step.operation, [found[each] for each in step.operands])
                    found.append(Cells(np.asarray(values), missing))
        return found[self._result]

    def _chunk_grid(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The sides and offsets of chunks that hold whole chunks of the largest inputs, as far as memory allows."""
        inputs = sorted(self._inputs.values(), key=lambda each: -math.prod(each.array.shape))
        largest = [each for each in inputs if math.prod(each.array.shape) == math.prod(inputs[0].array.shape)]
        grids = []
        for dim, length in zip(self.dims, self.shape, strict=True):
            along = [each for each in largest if dim in each.dims] or [each for each in inputs if dim in each.dims]
            grids.append(max(_grid_along(each, dim, length) for each in along))
        sides = [side for side, _ in grids]
        least = [
            _grid_along(inputs[0], dim, n)[0] if dim in inputs[0].dims else 1
            for dim, n in zip(self.dims, self.shape, strict=True)
        ]
        for axis, unit in enumerate(least):
            while math.prod(sides) > _MOST_CHUNK_CELLS and sides[axis] > unit:
                sides[axis] = max(unit, sides[axis] // 2 // unit * unit)
        return tuple(sides), tuple(offset % side for side, (_, offset) in zip(sides, grids, strict=True))


def _grid_along(source: Input, dim: str, length: int) -> tuple[int, int]:
    axis = source.dims.index(dim)
    side, offset = source.array.chunks.shape[axis], offsets_of(source.array.chunks)[axis]
    return (side, offset) if offset + length > side else (max(1, length), 0)


def _unconverted(array: Array) -> Array:
    """Packed values are read raw, which takes less memory, and each piece is unpacked just before it is used."""
    return Array(array.chunks, True, array.device) if array.recipe.packed else array


def _cells_of(array: Array, numbers: np.ndarray) -> Cells:
    values = np.ma.getdata(numbers)
    # Damage alone gives a mask too, but the result marks that by itself.
    missing = np.ma.getmaskarray(numbers) if array.recipe.needs_mask else None
    if np.ma.is_masked(numbers) and missing is None:
        values = np.where(np.ma.getmaskarray(numbers), values.dtype.type(0), values)
    return Cells(np.asarray(values > 0) if array.is_mask else values, missing)


def _no_cells(array: Array) -> Cells:
    """The types of a program's steps do not depend on the values, so an empty input tells them."""
    return _cells_of(array, np.empty(0, array.recipe.dtype))


def _within(numbers: np.ndarray, box: Box) -> np.ndarray:
    key: Any = (*(part if n > 1 else slice(None) for part, n in zip(box, numbers.shape, strict=False)), ...)
    return numbers[key]


def stored_as(example: Cells) -> tuple[np.dtype, Any]:
    """The type of the chunks, and the marker of missing integers, for which there must be a number to spare."""
    dtype = example.values.dtype
    if example.missing is None:
        return dtype, None
    if dtype.kind == "b":
        return np.dtype(np.int8), np.int8(-1)
    if dtype.itemsize < 8:
        dtype = np.dtype(f"i{2 * dtype.itemsize}")
    return dtype, dtype.type(np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max - 1)
