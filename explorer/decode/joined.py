"""Several arrays that are stored alike, side by side as one."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.blockwise import BlockwiseChunks, raw_task
from explorer.decode.selection import Pick, Selection
from explorer.decode.tasks import Step, Task
from explorer.job import Job
from explorer.store.model import VariableInfo


class Part(NamedTuple):
    """One array's share of a read."""

    array: Array
    """Of raw values."""
    picks: tuple[Pick, ...]
    where: tuple[int | slice, ...]
    """Their place along the leading axes of the result."""
    origin: tuple[int, ...]
    """The index of the array's first cell in the whole."""


def joined(
    info: VariableInfo, parts: Callable[[tuple[Pick, ...]], Iterable[Part]], inputs: Sequence[Array]
) -> BlockwiseChunks:
    """`parts` divides the picked cells among the arrays. `inputs` must have one from each file."""

    def task_for(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Task:
        shares = list(parts(picks))
        reads = (raw_task(each.array, Selection.in_storage_order(each.picks), keep, job) for each in shares)
        places = [(each.where, each.origin) for each in shares]
        return Step(functools.partial(_side_by_side, tuple(map(len, picks)), info.dtype, places), tuple(reads))

    key = ("joined", info.path, info.shape)
    return BlockwiseChunks(info, task_for, key, [each.chunks for each in inputs], (0,) * len(info.shape))


def _side_by_side(shape: tuple[int, ...], dtype: np.dtype, places: list[Any], *parts: Decoded) -> Decoded:
    is_one = len(parts) == 1
    values = parts[0].values.astype(dtype, copy=False).reshape(shape) if is_one else np.empty(shape, dtype)
    cells, damage = None, list[Damage]()
    for (where, origin), part in zip(places, parts, strict=True):
        if not is_one:
            values[where] = part.values
        if part.cells is not None:
            cells = np.zeros(shape, np.uint8) if cells is None else cells
            cells[where] = part.cells
        damage += [replace(each, chunk=_shifted(each.chunk, origin)) for each in part.damage]
    return Decoded(values, cells, tuple(damage))


def _shifted(index: tuple[int, ...], origin: tuple[int, ...]) -> tuple[int, ...]:
    padded = (0,) * (len(origin) - len(index)) + index
    return tuple(at + start for at, start in zip(padded, origin, strict=True))
