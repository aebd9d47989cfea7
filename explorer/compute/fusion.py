"""Joins the steps of a formula into one program, which reads each input once and works on cache-sized pieces."""

import functools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from explorer.compute.operations import Cells, apply, is_portable
from explorer.compute.sparse_sums import sparse_source
from explorer.decode import tasks, tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.blockwise import BlockwiseChunks, offsets_of, raw_task, undescribed
from explorer.decode.computed import computed_info
from explorer.decode.gpu.exactness import is_exact_on_card
from explorer.decode.masks import any_set, filled
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Pick, Selection
from explorer.decode.sparse import SparseChunks
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Attributes, Box, Dimension, VariableInfo

_PIECE_CELLS, _PIECE_CELLS_ON_CARD = 2**18, 2**23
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


class _Coding(NamedTuple):
    """What a block needs to know of an input, whose raw values it is given."""

    label: str
    axes: tuple[int, ...]
    """Where its axes lie among the result's."""
    recipe: Recipe
    is_mask: bool

    def spread(self, values: Any, rank: int) -> Any:
        """With the result's axes, and a length of one along those that it lacks."""
        lengths = dict(zip(self.axes, values.shape, strict=True))
        ordered = values.transpose(*np.argsort(self.axes).tolist()) if len(self.axes) > 1 else values
        return ordered.reshape([lengths.get(axis, 1) for axis in range(rank)])

    def cells(self, raw: Any, damaged: Any = None) -> Cells:
        recipe, missing = self.recipe, None
        values = recipe.native(raw if isinstance(raw, np.ndarray) else np.ascontiguousarray(raw, like=raw))
        if recipe.packed or not values.size:
            raw, values = values, np.empty_like(values, recipe.dtype, "C")
            if values.size:
                recipe.apply(raw, values)
        elif recipe.rules:
            missing = recipe.missing(values)
        if damaged is not None:
            missing = damaged if missing is None else missing | damaged
        if recipe.needs_mask:
            missing = np.zeros_like(values, bool) if missing is None else missing
        elif missing is not None:  # The result marks damage by itself, so any number will do for an integer.
            values, missing = filled(values, missing, np.nan if values.dtype.kind in "fc" else 0), None
        return Cells(values > 0 if self.is_mask else values, missing)


@dataclass(frozen=True, eq=False)
class _Compiled:
    """A program with no files in it. It takes NumPy arrays, and CuPy's too if each of its steps is portable."""

    steps: tuple[Step | Cells | _Coding, ...]
    """Each is an operation, a number, or the next of the inputs."""
    result: int

    def every_step(self, inputs: list[Cells]) -> list[Cells]:
        found, remaining = list[Cells](), iter(inputs)
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, Step):
                    values, missing = apply(step.operation, [found[each] for each in step.operands])
                    found.append(Cells(np.asarray(values) if isinstance(values, np.generic) else values, missing))
                else:
                    found.append(step if isinstance(step, Cells) else next(remaining))
        return found

    def block(
        self, shape: tuple[int, ...], dtype: np.dtype, marker: Any, *given: Decoded, part: Box | None = None
    ) -> Decoded:
        """With `part`, it gives only those cells of the block, whose inputs must have no damage."""
        inputs, all_damaged, damage = [], None, list[Damage]()
        for coding, found in zip((each for each in self.steps if isinstance(each, _Coding)), given, strict=True):
            damaged = None if found.cells is None else coding.spread(found.cells, len(shape))
            inputs.append((coding, coding.spread(found.values, len(shape)), damaged))
            if damaged is not None:
                cells = np.broadcast_to(damaged, shape)
                all_damaged = cells.copy() if all_damaged is None else all_damaged | cells
                damage += (Damage(each.chunk, f"{each.reason} (in {coding.label})") for each in found.damage)
        if part:
            inputs, shape = [(coding, _within(raw, part), None) for coding, raw, _ in inputs], tiles.box_shape(part)
        out = np.empty(shape, dtype, like=inputs[0][1])
        room = _PIECE_CELLS if isinstance(out, np.ndarray) else _PIECE_CELLS_ON_CARD
        for box in tiles.boxes(shape, tiles.grown_tile(shape, (1,) * len(shape), room)):
            pieces = [
                coding.cells(_within(raw, box), None if damaged is None else np.asarray(_within(damaged, box) > 0))
                for coding, raw, damaged in inputs
            ]
            values, missing = self.every_step(pieces)[self.result]
            if marker is not None:
                values = values.astype(dtype, copy=False)
                if dtype.itemsize == 8 and any_set((values == marker) & ~missing):
                    raise ExplorerError(f"a result is {marker}, which marks missing integers")
                values = filled(values, missing, marker) if any_set(missing) else values
            tiles.part_of(out, box)[...] = values
        return Decoded(out, all_damaged, tuple(damage))


class Program:
    """Steps in the order in which they are done. Each method adds one, and returns its position."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.dims, self.shape = tuple(sizes), tuple(sizes.values())
        self.steps: dict[Step, int] = {}
        self.given: dict[int, Any] = {}
        """The number or the `Input` of each step that is one, by position."""
        self.final = 0
        """The position of the step that gives the result."""

    def number(self, value: Any) -> int:
        return self._add(Step("number", (type(value), repr(value))), value)

    def input(self, array: Array, dims: tuple[str, ...]) -> int:
        """If the array is itself a program's result, that program's steps are taken over."""
        inner = getattr(undescribed(array.chunks), "task_for", None)
        if not (isinstance(inner, Program) and inner.dims == dims and not array.raw):
            return self._add(Step("input", (array.identity, dims)), Input(array, dims))
        moved: list[int] = []
        for step, at in inner.steps.items():
            own = step if at in inner.given else Step(step.operation, tuple(moved[each] for each in step.operands))
            moved.append(self._add(own, inner.given.get(at)))
        return moved[inner.final]

    def step(self, operation: Any, *operands: int) -> int:
        return self._add(Step(operation, operands))

    def result(self, position: int, coding: Attributes | None = None) -> Array:
        """The array of one step's values. No steps may be added afterwards."""
        self.final = position
        self._inputs = {at: each for at, each in self.given.items() if isinstance(each, Input)}
        self._compiled = _Compiled(tuple(self._compiled_step(*each) for each in self.steps.items()), position)
        codings = [each for each in self._compiled.steps if isinstance(each, _Coding)]
        # The types of the steps do not depend on the values, so empty inputs tell them.
        examples = self._compiled.every_step([each.cells(np.empty(0, each.recipe.stored)) for each in codings])
        example = examples[position]
        self._dtype, self._marker = stored_as(example)
        self._is_portable = all(is_exact_on_card(each.recipe) for each in codings) and all(
            is_portable(step.operation, [examples[each] for each in step.operands])
            for step in self._compiled.steps
            if isinstance(step, Step)
        )
        sides, offsets = self._chunk_grid()
        coding = (coding or {}) | ({} if self._marker is None else {"_FillValue": self._marker})
        info = computed_info("/values", self.shape, tuple(map(Dimension, self.dims)), self._dtype, sides, None, coding)
        info = replace(info, type_name="bool") if example.values.dtype == bool else info
        steps = (step if step.operation != "input" else step.operands[1] for step in self.steps)
        arrays = [each.array for each in self._inputs.values()]
        key: Hashable = (self.dims, position, *steps, *(each.raw for each in arrays))
        if matrix := self._as_sparse(info, key):
            return Array(matrix, False, arrays[0].device)
        self._sides = sides
        # An array whose store was given a cluster or the GPU brings it along, wherever in the formula it stands.
        device = max((each.device for each in arrays), key=lambda each: each.name in ("dask", "gpu"))
        return Array(BlockwiseChunks(info, self, key, [each.chunks for each in arrays], offsets), False, device)

    def __call__(self, picks: tuple[Pick, ...], keep: bool, job: Job | None) -> tasks.Step:
        inputs = []
        for each in self._inputs.values():
            axes = [self.dims.index(dim) for dim in each.dims]
            # Other blocks will want the chunks of an input that is broadcast, or that this block cuts through.
            is_shared = math.prod(each.array.shape) < math.prod(self.shape) or any(
                self._sides[axis] % side and self._sides[axis] < self.shape[axis]
                for axis, side in zip(axes, each.array.chunks.shape, strict=True)
            )
            selection = Selection.in_storage_order(tuple(picks[axis] for axis in axes))
            inputs.append(raw_task(each.array, selection, keep or is_shared, job))
        block = functools.partial(self._compiled.block, tuple(map(len, picks)), self._dtype, self._marker)
        return tasks.Step(block, tuple(inputs), self._is_portable and bool(picks), in_parts=True)

    def _as_sparse(self, info: VariableInfo, key: Hashable) -> SparseChunks | None:
        """A formula of one sparse matrix that leaves zeros as they are need visit only the stored values."""
        first, *others = self._inputs.values()
        if others or first.dims != self.dims or not (matrix := sparse_source(first.array)):
            return None

        def of_values(values: np.ndarray) -> np.ndarray:
            line = Decoded(values.reshape(shape := (*[1] * (len(self.dims) - 1), len(values))))
            return self._compiled.block(shape, self._dtype, self._marker, line).values.reshape(-1)

        # The bytes tell 0 from -0, whose reciprocals differ.
        keeps_zeros = not any(of_values(np.zeros(1, matrix.info.dtype)).tobytes())
        return matrix.mapped(of_values, info, key) if keeps_zeros else None

    def _add(self, step: Step, given: Any = None) -> int:
        position = self.steps.setdefault(step, len(self.steps))
        if given is not None:
            self.given[position] = given
        return position

    def _compiled_step(self, step: Step, at: int) -> Step | Cells | _Coding:
        if not (given := self._inputs.get(at)):
            return Cells(self.given[at]) if at in self.given else step
        array = given.array
        return _Coding(array.label, tuple(map(self.dims.index, given.dims)), array.recipe, array.is_mask)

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


def _within(numbers: Any, box: Box) -> Any:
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
