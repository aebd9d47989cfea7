"""How the cells of a selection fall into bins, and how an array of cells is folded into them on any device."""

import functools
import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.decode import tiles
from explorer.store.model import Box

Shape = tuple[int, ...]
BinBox = tuple[Any, ...]
"""Some bins. Along each axis they are a slice, or along a labelled one perhaps an array of rising numbers."""
_SHORT = 16
"""NumPy reduces an inner axis shorter than this twenty times slower than it combines strided views."""
_FEW_CELLS = 2**9
"""With fewer, the number of calls matters more."""
_FEW_IN_A_GROUP = 2**11
"""Groups of fewer cells are folded in one call, which is slower for each cell."""


@dataclass(frozen=True)
class Bins:
    """Along each axis, bin i holds `factor` cells from position `i * factor - lead` on. The end bins may be short."""

    lengths: Shape
    """Of the selection, in cells."""
    factors: Shape
    leads: Shape
    shape: Shape
    """How many bins each axis has."""

    @classmethod
    def of_size(cls, lengths: Shape, factors: Shape, leads: Shape) -> "Bins":
        shape = tuple(-(-(n + lead) // factor) for n, factor, lead in zip(lengths, factors, leads, strict=True))
        return cls(lengths, factors, leads, shape)

    @classmethod
    @functools.lru_cache(maxsize=64)  # A loop over many small variables meets the same few shapes.
    def over(cls, lengths: Shape, axes: Shape | range) -> "Bins":
        """One bin along each of `axes`, even if it is empty, and a bin for each cell along the others."""
        factors = tuple([max(1, length) if axis in axes else 1 for axis, length in enumerate(lengths)])
        shape = tuple([1 if axis in axes else length for axis, length in enumerate(lengths)])
        return cls(lengths, factors, (0,) * len(lengths), shape)

    @functools.cached_property
    def all_cells(self) -> Box:
        return tuple([slice(0, length) for length in self.lengths])

    @functools.cached_property
    def all_bins(self) -> Box:
        return tuple([slice(0, length) for length in self.shape])

    @functools.cached_property
    def is_single(self) -> bool:
        return math.prod(self.shape) == 1

    @functools.cached_property
    def count_type(self) -> type:
        """An integer type that can count the cells of a bin."""
        return np.int32 if math.prod(self.factors) < 2**31 else np.int64

    @functools.cached_property
    def reduced_axes(self) -> Shape:
        return tuple([axis for axis, factor in enumerate(self.factors) if factor > 1])

    def numbers_along(self, axis: int) -> np.ndarray:
        """The bin of each position along one axis."""
        return (np.arange(self.lengths[axis]) + self.leads[axis]) // self.factors[axis]

    def holding(self, cells: Box) -> BinBox:
        """The bins that these cells fall into."""
        return tuple(map(_bins_along, cells, self.factors, self.leads))

    def within(self, box: BinBox, outer: BinBox) -> BinBox:
        """The same bins, as an index into an array of those of `outer`."""
        return tiles.within(box, outer)

    def sizes(self, cells: Box, weights: Sequence[np.ndarray] = ()) -> np.ndarray:
        """How many of these cells each of their bins holds, or with `weights` their total weight.

        No two weights may vary along the same axis. The result has a length of one along axes where all bins agree.
        """
        common, uneven = 1, [self.fold(cut(each, cells), cells, np.add, np.float64) for each in weights]
        for axis, (side, factor, lead) in enumerate(zip(cells, self.factors, self.leads, strict=True)):
            if factor == 1 or (weights and any(each.shape[axis] > 1 for each in weights)):
                continue
            start, stop = side.start + lead, side.stop + lead
            first, last = start // factor, (stop - 1) // factor
            if first == last or not (start % factor or stop % factor):
                common *= min(stop - start, factor)
            else:
                counts = np.full((last - first + 1, *[1] * (len(cells) - axis - 1)), factor, self.count_type)
                counts[0], counts[-1] = (first + 1) * factor - start, stop - last * factor
                uneven.append(counts)
        return functools.reduce(np.multiply, uneven, np.array(common, self.count_type, ndmin=len(cells)))

    def fold(self, values: Any, cells: Box, merge: np.ufunc, dtype: Any, axes: Collection[int] | None = None) -> Any:
        """Reduces `values`, which lie at `cells`, to their bins with `np.add`, `np.minimum` or `np.maximum`.

        Sums are of `dtype` on the host, and on a GPU doubles or int64. Axes of length one, and any but `axes`, stay.
        """
        for axis, (side, factor, lead) in enumerate(zip(cells, self.factors, self.leads, strict=True)):
            if factor > 1 and values.shape[axis] > 1 and (axes is None or axis in axes):
                values = _fold(values, axis, (side.start + lead) % factor, factor, merge, dtype)
        return values

    def unfold(self, per_bin: Any, cells: Box) -> Any:
        """The value of each cell's bin, as an array that broadcasts against those cells."""
        for axis, (side, factor, lead) in enumerate(zip(cells, self.factors, self.leads, strict=True)):
            if factor > 1 and per_bin.shape[axis] > 1:
                numbers = np.arange(side.start + lead, side.stop + lead) // factor
                per_bin = per_bin[(*[slice(None)] * axis, numbers - numbers[0])]
        return per_bin


@dataclass(frozen=True, eq=False)
class LabelledBins(Bins):
    """Along `axis`, cell i falls into bin `labels[i]`. Along the other axes, each cell has a bin of its own.

    The factor of that axis is no less than its largest bin.
    """

    axis: int
    labels: np.ndarray
    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def along(cls, lengths: Shape, axis: int, labels: np.ndarray, count: int) -> "LabelledBins":
        largest = int(np.bincount(labels, minlength=1).max())
        factors = tuple(max(2, largest) if each == axis else 1 for each in range(len(lengths)))
        return cls(lengths, factors, (0,) * len(lengths), (*lengths[:axis], count, *lengths[axis + 1 :]), axis, labels)

    def numbers_along(self, axis: int) -> np.ndarray:
        return self.labels if axis == self.axis else super().numbers_along(axis)

    def lasting_key(self) -> tuple[Any, ...]:
        return self.lengths, self.shape, self.axis, self.labels

    def holding(self, cells: Box) -> BinBox:
        numbers = np.unique(self.labels[cells[self.axis]])
        is_run = numbers[-1] - numbers[0] == len(numbers) - 1
        along = slice(int(numbers[0]), int(numbers[-1]) + 1) if is_run else numbers
        return (*cells[: self.axis], along, *cells[self.axis + 1 :])

    def within(self, box: BinBox, outer: BinBox) -> BinBox:
        return tuple(map(_positions_in, box, outer))

    def sizes(self, cells: Box, weights: Sequence[np.ndarray] = ()) -> np.ndarray:
        assert not weights
        counts = np.bincount(self.labels[cells[self.axis]], minlength=self.shape[self.axis])
        counts = counts if cells is self.all_cells else counts[counts > 0]
        return counts.astype(self.count_type).reshape([-1 if at == self.axis else 1 for at in range(len(cells))])

    def fold(self, values: Any, cells: Box, merge: np.ufunc, dtype: Any, axes: Collection[int] | None = None) -> Any:
        axis, before = self.axis, (slice(None),) * self.axis
        if values.shape[axis] == 1 or (axes is not None and axis not in axes):
            return values
        labels = self.labels[cells[axis]]
        if (labels[1:] < labels[:-1]).any():
            order = np.argsort(labels, kind="stable")
            values, labels = values[(*before, order)], labels[order]
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        if isinstance(values, np.ndarray) and values.size < _FEW_IN_A_GROUP * len(starts):
            return merge.reduceat(values, starts, axis, dtype)
        spans = itertools.pairwise([*starts.tolist(), len(labels)])
        parts = [_fold(values[(*before, slice(a, b))], axis, 0, b - a, merge, dtype) for a, b in spans]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)

    def unfold(self, per_bin: Any, cells: Box) -> Any:
        if per_bin.shape[self.axis] == 1:
            return per_bin
        ranks = np.unique(self.labels[cells[self.axis]], return_inverse=True)[1]
        return per_bin[(*[slice(None)] * self.axis, ranks)]


def shape_of(box: BinBox) -> Shape:
    return tuple(side.stop - side.start if isinstance(side, slice) else len(side) for side in box)


def cut(values: np.ndarray, box: Box) -> np.ndarray:
    """The part in `box` of an array that broadcasts against the whole."""
    key: Any = (*(side if length > 1 else slice(None) for side, length in zip(box, values.shape, strict=True)), ...)
    return values[key]


def _bins_along(cells: slice, factor: int, lead: int) -> slice:
    return slice((cells.start + lead) // factor, (cells.stop + lead - 1) // factor + 1)


def _positions_in(side: slice | np.ndarray, outer: slice | np.ndarray) -> slice | np.ndarray:
    if isinstance(side, slice):
        start = side.start - outer.start if isinstance(outer, slice) else int(np.searchsorted(outer, side.start))
        return slice(start, start + side.stop - side.start)
    positions: np.ndarray = side - outer.start if isinstance(outer, slice) else np.searchsorted(outer, side)
    return positions


def _fold(values: Any, axis: int, skipped: int, factor: int, merge: np.ufunc, dtype: Any) -> Any:
    if isinstance(values, np.ndarray):
        return _fold_on_host(values, axis, skipped, factor, merge, dtype)
    from explorer.decode.gpu import kernels  # It imports CuPy.

    return kernels.fold(values, axis, skipped, factor, merge, merge is np.add and values.dtype == dtype == np.int64)


def _fold_on_host(values: np.ndarray, axis: int, skipped: int, factor: int, merge: np.ufunc, dtype: Any) -> np.ndarray:
    """The first `skipped` cells of the first bin lie in another piece, and so may the end of the last bin."""
    length, before = values.shape[axis], (slice(None),) * axis
    if skipped + length <= factor:
        return _fold_evenly(values, axis, length, merge, dtype)
    head = min(length, -skipped % factor)
    tail = length - (length - head) % factor
    spans = [(0, head, head), (head, tail, factor), (tail, length, length - tail)]
    parts = [_fold_evenly(values[(*before, slice(a, b))], axis, size, merge, dtype) for a, b, size in spans if b > a]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)


def _fold_evenly(values: np.ndarray, axis: int, factor: int, merge: np.ufunc, dtype: Any) -> np.ndarray:
    before, after = values.shape[:axis], values.shape[axis + 1 :]
    grouped = values.reshape(*before, -1, factor, *after)
    if math.prod(after) >= _SHORT or factor > _SHORT or values.size < _FEW_CELLS:
        return np.asarray(merge.reduce(grouped, axis + 1, dtype))
    members = np.moveaxis(grouped, axis + 1, 0)
    result: np.ndarray = members[0].astype(dtype)
    for member in members[1:]:
        merge(result, member, out=result)
    return result
