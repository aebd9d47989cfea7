"""How one block of a formula is computed, as a tree that pickles. Threads, Dask and the GPU all run these."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from explorer.decode import tiles
from explorer.decode.blocks import Decoded, Piece
from explorer.decode.chunks import Chunks
from explorer.decode.plan import Block, Plan
from explorer.decode.selection import Selection, outer_index
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Box, VariableInfo

_PART_CELLS, _ROW_CELLS = 2**20, 2**12
"""A part of a block has about so many cells, and so many of them lie in a row."""


@dataclass(frozen=True, eq=False, slots=True)
class Read:
    """The raw values of some cells of an input, which `function` gives as a private copy."""

    function: Callable[[Job | None], Decoded]
    selection: Selection
    stored: Chunks | None
    """The chunks, if the values are just as they hold them."""
    is_pass: bool
    """Whether the input is computed, as a mean is, so that reading it may take a long pass."""


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """Calls `function` with the values of its inputs, which it must not change."""

    function: Callable[..., Decoded]
    inputs: tuple["Task", ...]
    portable: bool = False
    """Whether it also takes CuPy arrays."""
    in_parts: bool = False
    """Whether it can give one box of its cells, which the keyword `part` names, if no input is damaged."""


Task = Step | Read | Decoded


class Tasks(NamedTuple):
    """The tasks of one computed variable."""

    of_block: Callable[[Plan, Block], Task]
    """It first reads the inputs that are computed, on the caller's thread, which can share that work among others."""
    info: VariableInfo
    snapshots: tuple[Snapshot, ...]


def run(task: Task) -> Decoded:
    if isinstance(task, Step):
        return task.function(*map(run, task.inputs))
    return task.function(None) if isinstance(task, Read) else task


def piece_of(task: Task, where: Box) -> Piece:
    found = run(task)
    return Piece(found.values, found.cells, where, found.damage)


def parts_of(task: Task, where: Box, reduces: tuple[int, ...]) -> Iterator[Piece]:
    """Like `piece_of`, but a large block comes in parts, which are long in the axes that the caller `reduces`.

    All of it at once would take fresh memory each time, and would leave the processor's cache before it is reduced.
    """
    shape = tiles.box_shape(where)
    if not (isinstance(task, Step) and task.in_parts and math.prod(shape) > 2 * _PART_CELLS):
        yield piece_of(task, where)
        return
    inputs = tuple(map(run, task.inputs))
    if any(each.cells is not None for each in inputs):
        yield piece_of(replace(task, inputs=inputs), where)
        return
    rows = tiles.grown_tile(shape, (1,) * len(shape), _ROW_CELLS)
    for part in tiles.boxes(shape, tiles.grown_tile(shape, rows, _PART_CELLS, reduces)):
        cells = tuple(slice(a.start + b.start, a.stop + b.start) for a, b in zip(part, where, strict=True))
        yield Piece(task.function(*inputs, part=part).values, None, cells)


def reads_in(task: Task) -> Iterator[Read]:
    if isinstance(task, Step):
        for each in task.inputs:
            yield from reads_in(each)
    elif isinstance(task, Read):
        yield task


def with_read_done(task: Task, read: Read, found: Decoded) -> Task:
    if isinstance(task, Step):
        return replace(task, inputs=tuple(with_read_done(each, read, found) for each in task.inputs))
    return found if task is read else task


def arranged(orders: tuple[object, ...], found: Decoded) -> Decoded:
    """Gives cells in storage order the order and shape of a selection with these `orders`."""
    cells = None if found.cells is None else outer_index(found.cells, orders)
    return Decoded(outer_index(found.values, orders), cells, found.damage)
