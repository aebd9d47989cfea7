"""The cells of a mesh that are smaller than a pixel, for a picture that must not lose any of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from explorer.conventions.earth.sphere import blocks
from explorer.decode.selection import Pick
from explorer.job import Job
from explorer.views.view import Rectangle

Positions = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Where the centres of some cells are on the plot."""


@dataclass(frozen=True, eq=False)
class Crowd:
    """The bins whose centres lie in a pixel that shows another, and the flat index of that pixel."""

    bins: np.ndarray
    pixels: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.bins.nbytes + self.pixels.nbytes

    def greatest(self, lookup: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The lookup with each pixel's greatest bin. `values` has one for each bin."""
        first = np.where(lookup < 0, np.nan, values.take(lookup)).ravel()
        own, best, chosen = values.take(self.bins), first.copy(), lookup.ravel().copy()
        np.fmax.at(best, self.pixels, own)
        wins = (own == best.take(self.pixels)) & (own != first.take(self.pixels))
        chosen[self.pixels[wins]] = self.bins[wins]
        return chosen.reshape(lookup.shape)


def pixels_at(area: Rectangle, shape: tuple[int, ...], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Flat indices, with -1 outside the area."""
    columns, rows = (x - area[0]) / (area[1] - area[0]) * shape[1], (y - area[2]) / (area[3] - area[2]) * shape[0]
    seen = (columns >= 0) & (columns < shape[1]) & (rows >= 0) & (rows < shape[0])
    return np.where(seen, np.floor(rows) * shape[1] + np.floor(columns), -1).astype(np.int32)


def every_cell_in(
    area: Rectangle, under: np.ndarray, count: int, positions: Positions, job: Job
) -> tuple[Pick, np.ndarray, Crowd]:
    """From the cell `under` each pixel's centre: the cells to read, each pixel's bin, and the other bins."""
    hidden, pixels = [], []
    for block in blocks(count):
        job.check()
        at = pixels_at(area, under.shape, *positions(block))
        is_hidden = (at >= 0) & (under.take(at) != block)
        hidden.append(block[is_hidden].astype(np.int32 if count < 2**31 else np.int64))
        pixels.append(at[is_hidden])
    cells, used = np.concatenate(hidden), np.zeros(count, bool)
    used[cells] = used[under[under >= 0]] = True
    picks = np.flatnonzero(used) if used.any() else np.zeros(1, np.int64)
    if 2 * len(picks) > picks[-1] - picks[0]:
        first = int(picks[0])
        crowd = Crowd((cells - first).astype(np.int32), np.concatenate(pixels))
        return range(first, int(picks[-1]) + 1), np.where(under < 0, -1, under - first), crowd
    crowd = Crowd(picks.searchsorted(cells).astype(np.int32), np.concatenate(pixels))
    return picks, np.where(under < 0, -1, picks.searchsorted(under)), crowd
