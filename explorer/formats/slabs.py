"""Values on their way to a file, a slab at a time."""

import contextvars
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.expression import with_array
from explorer.decode.array import Array, Errors
from explorer.decode.cache import cache
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.formats.streaming import Streamed, read_ahead
from explorer.job import Job
from explorer.store.memory import is_xarray, memory_file

_SLAB_BYTES = 2**24
_PART_CELLS = 2**18
Slab = tuple[tuple[int, ...], np.ndarray]
"""The index of a slab's first cell, and its values, which keep every axis."""


@dataclass(frozen=True)
class Origin:
    """Where the values are, for the formats that also want coordinates or attributes."""

    array: Array
    selection: Selection
    errors: Errors
    job: Job | None


@dataclass(frozen=True)
class Slabs:
    label: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], Iterator[Slab]]
    """One pass over the values, in C order."""
    origin: Callable[[], Origin]
    may_be_masked: bool = False
    sparse: Any = None
    """The SciPy CSR matrix, if the values are one."""

    @classmethod
    def of_values(cls, values: Any) -> "Slabs":
        """From a variable, a `DataArray`, a SciPy sparse matrix, or whatever NumPy makes an array of."""
        if hasattr(values, "is_raw"):
            return with_array(
                values.expression, lambda array: cls.of_selection(array, array.select(), values.store.errors)
            )
        if hasattr(values, "keys") and not hasattr(values, "shape"):
            raise ExplorerError(f"a {type(values).__name__} is not one array; give one of its variables")
        if is_xarray(values):
            origin = _in_memory(values)
            return cls.of_selection(origin.array, origin.selection)
        if hasattr(values, "tocsr"):
            matrix = values.reshape(-1, values.shape[-1]).tocsr(copy=True)
            matrix.sum_duplicates()
            step = max(1, _PART_CELLS // max(1, matrix.shape[1]))
            firsts = range(0, max(1, matrix.shape[0]), step)

            def rows() -> Iterator[Slab]:
                return (((first, 0), matrix[first : first + step].toarray()) for first in firsts)

            return cls(
                "the matrix", matrix.shape, matrix.dtype, rows, lambda: _in_memory(matrix.toarray()), False, matrix
            )
        try:
            held = values if np.ma.isMA(values) else np.asarray(values)
        except ValueError:  # Rows of unequal length.
            held = np.fromiter(values, object)
        whole = (0,) * held.ndim, held
        return cls(
            "the array", held.shape, held.dtype, lambda: iter([whole]), lambda: _in_memory(held), np.ma.isMA(held)
        )

    @classmethod
    def of_selection(
        cls, array: Array, selection: Selection, errors: Errors = "raise", job: Job | None = None
    ) -> "Slabs":
        def read() -> Iterator[Slab]:
            done, total = 0, math.prod(selection.shape)
            cell_bytes = 256 if array.dtype.hasobject else max(1, array.dtype.itemsize)
            room, most = (max(1, size // cell_bytes) for size in (_SLAB_BYTES, max(_SLAB_BYTES, cache.budget // 2)))
            source, context = array if total <= room else Streamed.like(array), contextvars.copy_context()

            def load(piece: tuple[tuple[int, ...], Selection]) -> Slab:
                return piece[0], context.run(source.read, piece[1], errors, job and job.silent())

            pieces = _split(array, selection, 0, room, most)
            for start, values in map(load, pieces) if total <= room else read_ahead(load, pieces):
                if job:
                    job.report(done, total)
                done += values.size
                yield start, values
            if job:
                job.report(total, total)

        masked = (array.recipe.needs_mask and not array.time) or (errors == "mask" and array.dtype.kind not in "fcM")
        return cls(
            array.label, selection.shape, array.dtype, read, lambda: Origin(array, selection, errors, job), masked
        )

    def parts(self) -> Iterator[Slab]:
        """Like `read`, in smaller slabs: text takes many times the room of the numbers."""
        for slab in self.read():
            yield from _smaller(slab)

    def without_masks(self, format: str) -> "Slabs":
        """Integers become floats with NaN if any is missing, which takes a pass of its own to find out."""
        dtype = self.dtype
        if not self.may_be_masked:
            return self
        if dtype.kind not in "fc" and any(_any_masked(slab) for _, slab in self.read()):
            if dtype.kind not in "iub" or dtype.itemsize == 8:
                raise self.refusal(format, f"missing values among {dtype.name} ones")
            dtype = np.result_type(dtype, np.float32)
        if dtype.kind in "fc":
            return self.with_nan(dtype)
        return self._converted(dtype, np.ma.getdata)

    def with_nan(self, dtype: np.dtype) -> "Slabs":
        """Values that may be masked become floats of this type, with NaN for the missing ones."""
        if not self.may_be_masked:
            return self
        return self._converted(dtype, lambda slab: np.ma.filled(slab.astype(dtype, copy=False), np.nan))

    def _converted(self, dtype: np.dtype, unmask: Callable[[np.ndarray], np.ndarray]) -> "Slabs":
        def read() -> Iterator[Slab]:
            return ((start, unmask(slab)) for start, slab in self.read())

        return replace(self, dtype=dtype, read=read, may_be_masked=False)

    def refusal(self, format: str, what: str, other: str = "JSON") -> ExplorerError:
        return ExplorerError(f"{self.label}: {format} cannot hold {what}; {other} can")


def _any_masked(values: np.ndarray) -> bool:
    return bool(np.ascontiguousarray(np.ma.getmask(values)).view(bool).any())  # A record's mask is a record.


def _in_memory(values: Any) -> Origin:
    name = "values"
    if hasattr(values, "coords"):
        name = name if values.name is None or values.name in values.coords else str(values.name).replace("/", "_")
        values = values.rename(name)
    array = Array.at(memory_file(values).snapshot(), f"/{name}")
    return Origin(array, array.select(), "raise", None)


def _split(
    array: Array, selection: Selection, depth: int, room: int, most: int
) -> Iterator[tuple[tuple[int, ...], Selection]]:
    """Slabs of about `room` cells, or of up to `most` where that spares chunks from being decoded twice."""
    shape = selection.shape
    if math.prod(shape) <= room:
        yield (0,) * len(shape), selection
        return
    axis, row = selection.kept_axes[depth], math.prod(shape[depth + 1 :])
    side, indices = array.chunks.shape[axis], selection.indices(axis)
    step = room // row // side * side or max(1, min(side, most // row))
    into_chunk = indices.start % side if isinstance(indices, range) and indices.step == 1 and step >= side else 0
    for edge in range(-into_chunk, shape[depth], step):
        first = max(0, edge)
        part = selection.narrowed(axis, first, edge + step)
        for start, piece in _split(array, part, depth + 1, most if step > 1 else room, most):
            yield (*start[:depth], first, *start[depth + 1 :]), piece


def _smaller(slab: Slab) -> Iterator[Slab]:
    start, values = slab
    if values.size <= _PART_CELLS:
        yield slab
        return
    axis = next(axis for axis, length in enumerate(values.shape) if length > 1)
    step = max(1, _PART_CELLS // math.prod(values.shape[axis + 1 :]))
    for first in range(0, values.shape[axis], step):
        part = values[(slice(None),) * axis + (slice(first, first + step),)]
        yield from _smaller(((*start[:axis], start[axis] + first, *start[axis + 1 :]), part))
