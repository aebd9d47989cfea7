"""Where a variable's chunks are in its file, as NumPy columns."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

UNWRITTEN = -1


@dataclass(frozen=True, eq=False)
class Locations:
    """One row for each chunk asked about. The offset of one that was never written is UNWRITTEN."""

    offsets: np.ndarray
    sizes: np.ndarray
    filter_masks: np.ndarray


@dataclass(frozen=True, eq=False)
class ChunkIndex:
    """The written chunks, sorted by their flat position in the chunk grid."""

    grid: tuple[int, ...]
    positions: np.ndarray
    locations: Locations

    @classmethod
    def from_rows(cls, grid: tuple[int, ...], rows: np.ndarray) -> "ChunkIndex":
        """Each row is a chunk's grid coordinates, then its offset, size and filter mask."""
        rows = rows[((rows[:, :-3] >= 0) & (rows[:, :-3] < grid)).all(axis=1)]
        positions = flatten(rows[:, :-3], grid)
        order = np.argsort(positions, kind="stable")
        return cls(grid, positions[order], Locations(*(rows[order, column] for column in (-3, -2, -1))))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def nbytes(self) -> int:
        return 4 * self.positions.nbytes

    def coords(self) -> np.ndarray:
        if not len(self):
            return np.empty((0, len(self.grid)), np.int64)
        return np.stack(np.unravel_index(self.positions, self.grid), axis=1)

    def locate(self, coords: np.ndarray) -> Locations:
        if not len(self):
            nothing = np.zeros(len(coords), np.int64)
            return Locations(nothing + UNWRITTEN, nothing, nothing)
        wanted = flatten(coords, self.grid)
        rows = np.minimum(np.searchsorted(self.positions, wanted), len(self) - 1)
        found = (self.positions[rows] == wanted) & (coords < self.grid).all(axis=1)
        known = self.locations
        return Locations(
            np.where(found, known.offsets[rows], UNWRITTEN), known.sizes[rows] * found, known.filter_masks[rows] * found
        )

    def find(self, coord: Sequence[int]) -> tuple[int, int, int] | None:
        """The offset, size and filter mask of one written chunk, without the arrays that `locate` makes."""
        position = 0
        for number, length in zip(coord, self.grid, strict=True):
            if number >= length:
                return None
            position = position * length + number
        positions, known = self.positions, self.locations
        row = bisect.bisect_left(positions.data, position)
        if row == len(positions) or positions.item(row) != position:
            return None
        return known.offsets.item(row), known.sizes.item(row), known.filter_masks.item(row)


def chunk_grid(shape: tuple[int, ...], chunks: tuple[int, ...]) -> tuple[int, ...]:
    """How many chunks lie along each axis."""
    return tuple(-(-length // chunk) for length, chunk in zip(shape, chunks, strict=True))


def flatten(coords: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The flat position of each chunk in the grid, in C order."""
    return coords @ np.cumprod((1, *grid[:0:-1]), dtype=np.int64)[::-1]
