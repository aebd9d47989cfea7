"""Where the cells of a section lie on its upright axis, and the values between them, for its contours."""

from dataclasses import dataclass

import numpy as np

from explorer.views.columns import Columns
from explorer.views.heights import Heights


@dataclass(frozen=True, eq=False)
class Stacks:
    """Where the cells of some columns begin and end on the upright axis."""

    order: np.ndarray
    """Each column's levels by rising position, and then those that have none."""
    middles: np.ndarray
    """The positions of the levels, in that order."""
    edges: np.ndarray
    """One more than the levels, in that order. Past a column's last they are NaN."""
    ground: np.ndarray
    down: bool

    @classmethod
    def of(cls, columns: Columns, heights: Heights) -> "Stacks":
        middles = columns.each_cell(heights.at)
        order = np.argsort(middles, axis=0, kind="stable")
        middles, each = np.take_along_axis(middles, order, axis=0), np.arange(len(columns))
        ground = columns.each_column(heights.ground) if heights.ground else np.full(len(columns), np.nan)
        if heights.axis:
            levels = columns.request.cells_along(columns.level_axis)
            edges = np.sort(heights.axis.edges(np.arange(levels.start, levels.stop + 1)))[:, None].repeat(len(each), 1)
            last = np.full(len(each), len(levels) - 1)
        else:
            edges, last = np.full((len(middles) + 1, len(each)), np.nan), np.isfinite(middles).sum(axis=0) - 1
            edges[1:-1] = (middles[:-1] + middles[1:]) / 2
            edges[0] = np.where(last > 0, 2 * middles[0] - edges[1], middles[0] - 0.5)
            edges[last + 1, each] = 2 * middles[last, each] - edges[last, each]
            if columns.level_count == columns.request.scene.shape[columns.level_axis]:
                # The lowest level of a grid that follows the terrain ends on it.
                end, lowest = (last + 1, last) if heights.down else (0 * last, 0 * last)
                is_near = np.abs(ground - middles[lowest, each]) < 2 * np.abs(edges[end, each] - middles[lowest, each])
                edges[end, each] = np.where(is_near, ground, edges[end, each])
        if heights.down or heights.are_pressures:  # Nothing lies above the surface, or at a pressure below zero.
            least = middles[0] / 2 if heights.is_log else 0
            edges[0] = np.where(middles[0] >= 0, np.maximum(edges[0], least), edges[0])
        if heights.is_log:  # A level at or below zero has no place, and no height.
            edges = np.maximum(edges, edges[edges > 0].min(initial=np.inf))
        middles, edges, ground = map(heights.positions, (middles, edges, ground))
        return cls(order, middles, edges, ground, heights.down)

    def levels_at(self, column: int, positions: np.ndarray) -> np.ndarray:
        """-1 where there is none."""
        edges = self.edges[:, column]
        edges = edges[np.isfinite(edges)]
        found = np.searchsorted(edges, positions, "right") - 1
        return np.where(
            (found >= 0) & (found < len(edges) - 1), self.order[found.clip(0, len(self.order) - 1), column], -1
        )

    def overlapping(self, low: float, high: float) -> np.ndarray:
        """By level and column."""
        found = np.zeros(self.order.shape, bool)
        np.put_along_axis(found, self.order, (self.edges[1:] > low) & (self.edges[:-1] < high), axis=0)
        return found

    def is_buried(self, column: int, positions: np.ndarray) -> np.ndarray:
        return np.asarray(positions > self.ground[column] if self.down else positions < self.ground[column])

    def interpolated(self, numbers: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """`numbers` is by level and column, and the result by position and column.

        A missing neighbour has no weight, so the values reach the edge of each cell that has one, and no further.
        """
        found = np.full((len(positions), numbers.shape[1]), np.nan)
        for column, (order, middles) in enumerate(zip(self.order.T, self.middles.T, strict=True)):
            if not (placed := np.isfinite(middles)).any():
                continue
            levels, values = self.levels_at(column, positions), numbers[:, column]
            own = np.where((levels < 0) | self.is_buried(column, positions), np.nan, values[levels])
            between = np.interp(positions, middles[placed], values[order[placed]])
            found[:, column] = np.where(np.isfinite(between + own), between, own)
        return found
