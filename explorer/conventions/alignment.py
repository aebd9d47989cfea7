"""Lays one variable along the axes of another, as a coordinate lies along its data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.conventions.units import is_timedelta
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.job import Job
from explorer.store.model import Dimension

Indices = tuple[np.ndarray, ...]
"""For each of some axes, indices along it. Together they stand for all their combinations."""


def floats(array: Array, key: Any = ..., job: Job | None = None) -> np.ndarray:
    """Physical numbers as doubles, with NaN for any that is missing or damaged."""
    values = as_floats(array.numbers(array.select(key), "mask", job), np.float64)
    # xarray writes a missing duration as the least 64-bit integer.
    return np.where(values == -(2.0**63), np.nan, values) if is_timedelta(array.info) else values


def as_floats(numbers: np.ndarray, dtype: Any) -> np.ndarray:
    """Numbers that were read, with NaN for the masked ones. Floats of that type are not copied."""
    return np.ma.filled(numbers.astype(dtype, copy=False), np.nan)


def spread(values: np.ndarray, axes: Sequence[int], rank: int) -> np.ndarray:
    """Puts the leading axes of `values` at these places among `rank`, with a length of one at the others."""
    ordered = values.transpose(*np.argsort(axes), *range(len(axes), values.ndim))
    return np.expand_dims(ordered, [axis for axis in range(rank) if axis not in axes])


def matching_axes(owner: Array, other: Array) -> list[int | None]:
    """For each axis of `other`, the same one of `owner`: by name, or by length where there are no names."""

    def same(ours: int, theirs: int) -> bool:
        return owner.shape[ours] == other.shape[theirs] and _may_be_one(owner.dims[ours], other.dims[theirs])

    # Where lengths repeat, axes that are side by side in both are the likeliest to be meant.
    count = len(other.shape)
    starts = range(len(owner.shape) - count + 1)
    for start in starts if count < 2 else reversed(starts):
        if all(same(start + theirs, theirs) for theirs in range(count)):
            return list(range(start, start + count))
    found: list[int | None] = []
    for theirs in range(count):
        found.append(next((ours for ours in range(len(owner.shape)) if ours not in found and same(ours, theirs)), None))
    return found


def _may_be_one(ours: Dimension, theirs: Dimension) -> bool:
    if ours.named and theirs.named:
        return ours.name == theirs.name
    return not (ours.scale and theirs.scale) or ours.scale == theirs.scale


@dataclass(frozen=True, eq=False)
class Aligned:
    array: Array
    axes: tuple[int | None, ...]
    """For each of its axes, the owner's. It is None for an axis of length one that the owner lacks."""

    @classmethod
    def of(cls, owner: Array, array: Array) -> "Aligned | None":
        """None if it has an axis that the owner lacks."""
        axes = matching_axes(owner, array)
        fits = all(axis is not None or length == 1 for axis, length in zip(axes, array.shape, strict=True))
        return cls(array, tuple(axes)) if fits and not array.info.problem else None

    @property
    def long_axes(self) -> tuple[int, ...]:
        """The owner's axes along which it can vary, in its own order."""
        return tuple(axis for axis, n in zip(self.axes, self.array.shape, strict=False) if axis is not None and n > 1)

    def with_array(self, array: Array) -> "Aligned":
        """Another with the same leading axes, such as its raw values or its bounds. Further axes are read whole."""
        return Aligned(array, self.axes)

    def key(self, indices: Indices) -> tuple[Any, ...]:
        return tuple(0 if axis is None else as_slice(indices[axis]) for axis in self.axes)

    def laid_out(self, values: np.ndarray, rank: int) -> np.ndarray:
        """What `key` read, in a shape that broadcasts against the owner's cells."""
        return spread(values, [axis for axis in self.axes if axis is not None], rank)

    def floats(self, indices: Indices) -> np.ndarray:
        """Its numbers at these cells of the owner, in a shape that broadcasts against them."""
        return self.laid_out(floats(self.array, self.key(indices)), len(indices))
