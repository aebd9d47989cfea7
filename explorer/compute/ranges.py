"""The least and the greatest value of each piece of a pass, which let a later search skip most of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.store.model import Box

_MOST_ROWS = 2**15
"""Beyond this, neighbours are joined, so that memory does not grow with the file."""


@dataclass(frozen=True, eq=False)
class Ranges:
    """A row for each box of a selection. Every value that is not missing lies in a box, within the range of that box.

    Boxes may overlap.
    """

    starts: np.ndarray
    stops: np.ndarray
    """Positions among the picked cells, with a column for each axis."""
    lows: np.ndarray
    highs: np.ndarray

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.columns)

    @property
    def columns(self) -> list[np.ndarray]:
        return [self.starts, self.stops, self.lows, self.highs]

    def moved(self, axis: int, positions: np.ndarray) -> "Ranges":
        """For a selection in which the cells along one axis have these rising positions."""
        starts, stops = self.starts.copy(), self.stops.copy()
        starts[:, axis], stops[:, axis] = positions[starts[:, axis]], positions[stops[:, axis] - 1] + 1
        return Ranges(starts, stops, self.lows, self.highs)


class RangeLog:
    """Collects the ranges of stored values as the pieces come."""

    def __init__(self, rank: int, dtype: np.dtype) -> None:
        self._rank, self._dtype = rank, np.dtype(np.uint8) if dtype.kind == "b" else dtype
        self._new: list[tuple[Box, Any, Any]] = []
        self.earlier: Ranges | None = None

    def add(self, cells: Box, low: Any, high: Any) -> None:
        self._new.append((cells, low, high))
        if len(self._new) >= _MOST_ROWS // 2:
            self.ranges()

    def ranges(self) -> Ranges:
        new, shape = self._new, (len(self._new), self._rank)
        columns = [
            np.array([[side.start for side in row[0]] for row in new], np.int64).reshape(shape),
            np.array([[side.stop for side in row[0]] for row in new], np.int64).reshape(shape),
            *(np.array([row[at] for row in new], self._dtype) for at in (1, 2)),
        ]
        if self.earlier:
            columns = list(map(np.concatenate, zip(self.earlier.columns, columns, strict=True)))
        if len(columns[0]) > _MOST_ROWS:
            columns = _joined(columns)
        self._new, self.earlier = [], Ranges(*columns)
        return self.earlier


def _joined(columns: list[np.ndarray]) -> list[np.ndarray]:
    """Joins neighbours into at most half the rows, with about as many cells in each."""
    ends = np.cumsum(np.prod(columns[1] - columns[0], axis=1, dtype=np.float64))
    firsts = np.unique(np.floor(ends / ends[-1] * (_MOST_ROWS // 2 - 1)), return_index=True)[1]
    merges = np.minimum, np.maximum, np.minimum, np.maximum
    return [merge.reduceat(each, firsts) for merge, each in zip(merges, columns, strict=True)]
