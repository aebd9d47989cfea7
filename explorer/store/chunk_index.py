"""Where a variable's chunks are in its file, as NumPy columns."""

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
        positions = _flatten(rows[:, :-3], grid)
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
        if len(coords) == 1 and (row := self._row(coords[0].tolist())) is not None:
            return Locations(*[column[row : row + 1].copy() for column in vars(self.locations).values()])
        wanted = _flatten(coords, self.grid)
        rows = np.minimum(np.searchsorted(self.positions, wanted), len(self) - 1)
        found = (self.positions[rows] == wanted) & (coords < self.grid).all(axis=1)
        known = self.locations
        return Locations(
            np.where(found, known.offsets[rows], UNWRITTEN), known.sizes[rows] * found, known.filter_masks[rows] * found
        )

    def _row(self, coord: list[int]) -> int | None:
        """Of one written chunk, in a fifth of the time that arrays would take."""
        position = 0
        for number, length in zip(coord, self.grid, strict=True):
            if number >= length:
                return None
            position = position * length + number
        row = int(self.positions.searchsorted(position))
        return row if row < len(self) and self.positions[row] == position else None


def chunk_grid(shape: tuple[int, ...], chunks: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-length // chunk) for length, chunk in zip(shape, chunks, strict=True))


def _flatten(coords: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    return coords @ np.cumprod((1, *grid[:0:-1]), dtype=np.int64)[::-1]
