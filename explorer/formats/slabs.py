"""Values on their way to a file, a slab at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from explorer.decode.array import Array, Errors
from explorer.decode.selection import Selection
from explorer.job import Job

_SLAB_BYTES = 2**25
Slab = tuple[tuple[int, ...], np.ndarray]
"""The index of a slab's first cell, and its values, which keep every axis."""


@dataclass(frozen=True)
class Slabs:
    label: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], Iterator[Slab]]
    """One pass over the values, in C order."""
    may_be_masked: bool = False

    @classmethod
    def of_values(cls, values: np.ndarray) -> "Slabs":
        return cls(
            "the array", values.shape, values.dtype, lambda: iter([((0,) * values.ndim, values)]), np.ma.isMA(values)
        )

    @classmethod
    def of_selection(
        cls, array: Array, selection: Selection, errors: Errors = "raise", job: Job | None = None
    ) -> "Slabs":
        def read() -> Iterator[Slab]:
            done = 0
            room = max(1, _SLAB_BYTES // (256 if array.dtype.hasobject else array.dtype.itemsize))
            for start, part in _split(array, selection, 0, room):
                if job:
                    job.report(done, math.prod(selection.shape))
                values = array.read(part, errors)
                done += values.size
                yield start, values

        masked = (array.recipe.needs_mask and not array.time) or (errors == "mask" and array.dtype.kind not in "fcM")
        return cls(array.label, selection.shape, array.dtype, read, masked)


def _split(array: Array, selection: Selection, depth: int, room: int) -> Iterator[tuple[tuple[int, ...], Selection]]:
    shape = selection.shape
    if math.prod(shape) <= room:
        yield (0,) * len(shape), selection
        return
    axis = selection.kept_axes[depth]
    step, side = max(1, room // math.prod(shape[depth + 1 :])), array.chunks.shape[axis]
    step = step // side * side or step  # Whole chunks, so that none is decoded twice.
    for first in range(0, shape[depth], step):
        for start, part in _split(array, selection.narrowed(axis, first, first + step), depth + 1, room):
            yield (*start[:depth], first, *start[depth + 1 :]), part
