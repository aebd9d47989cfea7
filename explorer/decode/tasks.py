"""How one block of a formula is computed, as a tree that pickles. Threads, Dask and the GPU all run these."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from explorer.decode.blocks import Decoded, Piece
from explorer.decode.chunks import Chunks
from explorer.decode.plan import Block, Plan
from explorer.decode.selection import Selection, outer_index
from explorer.job import Job
from explorer.store.file import Snapshot
from explorer.store.model import Box, VariableInfo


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
