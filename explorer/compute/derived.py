"""Arrays that are computed from others: a part of each cell, a difference, a reduction.

Each is an `Array` over a reader that computes its chunks, so that it is drawn, cached, measured and
exported like any other.
"""

import contextvars
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.compute.reduction import cell_states, reduce_over, values_and_cells
from explorer.decode.array import Array
from explorer.errors import DamagedDataError, ExplorerError
from explorer.job import Job
from explorer.store.chunk_index import ChunkIndex, chunk_grid
from explorer.store.file import Snapshot
from explorer.store.listing import Listing
from explorer.store.model import Box, BoxValues, Storage
from explorer.store.source import Version

current_job: contextvars.ContextVar[Job | None] = contextvars.ContextVar("current_job", default=None)
"""The reader contract has no job, but computing one chunk of a reduction can take minutes."""

_COMPLEX_PARTS: dict[str, Callable[[Any], Any]] = {
    "amplitude": np.abs,
    "phase": np.angle,
    "real": np.real,
    "imaginary": np.imag,
}
_CHUNK_CELLS = 2**21
_MOST_CHUNKS = 2**22
_MOST_IN_FIELD = 64


class _Computed(Listing):
    """Both the source and the reader of one derived array."""

    path: str | None = None
    slow = False
    concurrency = 1  # Its inputs are read in parallel, on the threads that it would otherwise wait on.

    def __init__(
        self,
        like: Array,
        key: Hashable,
        shape: tuple[int, ...],
        chunks: tuple[int, ...],
        compute: Callable[[Box], BoxValues],
    ) -> None:
        self.name, self._compute = like.snapshot.name, compute
        self._version, self._grid = Version(0, key), chunk_grid(shape, chunks)
        self.info = replace(
            like.info,
            attrs={},
            coding={},
            files=(),
            shape=shape,
            dims=like.dims,
            dtype=np.dtype(np.float64),
            storage=Storage("chunked", shape, chunks),
            netcdf=False,
            enum=None,
        )
        super().__init__(self.name, [self.info])

    def version(self, since: float | None = None) -> Version:
        return self._version

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        raise TypeError("a derived array has no stored bytes")

    def format(self) -> str:
        return "derived"

    def chunk_index(self, path: str, coords: np.ndarray | None) -> ChunkIndex:
        if coords is None:
            if math.prod(self._grid) > _MOST_CHUNKS:
                raise ExplorerError(f"{path} is too large to compute from all at once; zoom in first")
            coords = np.argwhere(np.ones(self._grid, bool))
        return ChunkIndex.from_rows(self._grid, np.pad(coords, ((0, 0), (0, 3))))

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        return [self._compute(box) for box in boxes]


def _derive(
    like: Array, key: Hashable, shape: tuple[int, ...], shown: Sequence[int], compute: Callable[[Box], BoxValues]
) -> Array:
    # Whole source chunks along the axes on screen, and one cell along the others.
    chunks, room = [1] * len(shape), _CHUNK_CELLS
    for axis in sorted(shown, reverse=True):
        side = min(like.chunks.shape[axis], shape[axis])
        share = room if axis == min(shown) else math.isqrt(room)
        chunks[axis] = max(1, min(shape[axis], max(side, share // side * side)))
        room = max(1, room // chunks[axis])
    if like.info.storage.layout == "memory":
        key = key, object()  # Its owner can change it, so nothing computed from it is used again.
    computed = _Computed(like, (key, tuple(chunks)), shape, tuple(chunks), compute)
    return Array.at(Snapshot(computed, computed.version(), computed), like.path)


def parts_of(array: Array) -> list[str]:
    """The real numbers that can be taken from each cell of a complex or compound variable."""
    dtype = array.info.dtype
    if dtype.kind == "c" or dtype.names == ("real", "imag"):
        return list(_COMPLEX_PARTS)
    return list(columns_of(dtype))


def columns_of(dtype: np.dtype) -> dict[str, tuple[str, tuple[int, ...]]]:
    """A compound's numbers by name, each as its field and its index in that field."""
    return {
        name + (str(list(index)) if index else ""): (name, index)
        for name in dtype.names or ()
        if dtype[name].base.kind in "iufb" and math.prod(dtype[name].shape) <= _MOST_IN_FIELD
        for index in np.ndindex(dtype[name].shape)
    }


def part(array: Array, name: str, shown: Sequence[int]) -> Array:
    def compute(box: Box) -> BoxValues:
        selection, cells, damage = array.select(box), None, None
        try:
            values = array.read(selection, "raise", current_job.get())
        except DamagedDataError:
            values = np.ma.getdata(array.read(selection, "mask", current_job.get()))
            cells, found = cell_states(array, selection)
            damage = str(found[0])
        if values.dtype.names == ("real", "imag"):
            values = values["real"] + 1j * values["imag"]
        if values.dtype.kind == "c":
            numbers = _COMPLEX_PARTS[name](values)
        else:
            field, index = columns_of(values.dtype)[name]
            numbers = values[field][(slice(None),) * values.ndim + index]
        return BoxValues(numbers.astype(np.float64), cells, damage)

    return _derive(array, (array.identity, "part", name), array.shape, shown, compute)


def difference(first: Array, second: Array, shown: Sequence[int]) -> Array:
    def compute(box: Box) -> BoxValues:
        ours, theirs = (values_and_cells(each, each.select(box), current_job.get()) for each in (first, second))
        with np.errstate(invalid="ignore"):
            values = np.subtract(ours.values, theirs.values, dtype=np.float64)  # type: ignore[arg-type]
        damaged = ours if ours.damage else theirs
        return BoxValues(values, damaged.cells, damaged.damage)

    return _derive(first, (first.identity, "minus", second.identity), first.shape, shown, compute)


def reduced(
    array: Array, axes: tuple[int, ...], how: str, weights: dict[int, np.ndarray], shown: Sequence[int]
) -> Array:
    """The reduced axes stay, with a length of one, so that every axis keeps its number."""

    def compute(box: Box) -> BoxValues:
        selection = array.select(tuple(slice(None) if axis in axes else side for axis, side in enumerate(box)))
        factors = [
            along.reshape([-1 if each == axis else 1 for each in range(len(box))]) for axis, along in weights.items()
        ]
        if how == "missing":
            result = reduce_over(array, selection, axes, (), ("count",), current_job.get())
            share = 1 - result.values["count"] / math.prod(array.shape[axis] for axis in axes)
            return BoxValues(share, result.cells, result.damage)
        result = reduce_over(array, selection, axes, factors, (how,), current_job.get())
        return BoxValues(result.values[how], result.cells, result.damage)

    shape = tuple(1 if axis in axes else length for axis, length in enumerate(array.shape))
    return _derive(array, (array.identity, how, axes, tuple(weights)), shape, shown, compute)
