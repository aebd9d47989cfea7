"""The columns of levels that a profile or a section shows. Only they are read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from explorer.conventions.alignment import Aligned, Indices
from explorer.conventions.earth.sphere import LonLat
from explorer.conventions.features import Rows
from explorer.conventions.roles import is_identifier
from explorer.conventions.vertical import At
from explorer.errors import ExplorerError
from explorer.store.model import Cell
from explorer.views.picture import Cells
from explorer.views.request import Request, damage_notes

MOST_CELLS = 2**24
_STRETCH = 48
"""A diagonal is read in stretches of so many columns, and not as its whole rectangle."""


@dataclass(frozen=True, eq=False)
class Values:
    """By level and column."""

    numbers: np.ndarray
    states: np.ndarray
    """A `Cell` for each."""
    notes: list[str]
    device: str


@dataclass(frozen=True, eq=False)
class Columns:
    request: Request
    cells: Cells
    """Each column's index along the axes that tell them apart. For a ragged array, that of its first sample."""
    rows: Rows | None = None
    numbers: np.ndarray | None = None
    """For a ragged array, which of the `rows` each column is."""

    @classmethod
    def of_ragged(cls, request: Request) -> "Columns":
        """With the profiles that begin inside the request's window."""
        profiles = request.scene.profiles
        assert profiles
        rows, window = profiles.rows, request.cells_along(profiles.axis)
        every = cls(request, {profiles.axis: rows.first_cells}, rows, np.arange(len(rows.numbers)))
        return every.taken(np.flatnonzero((rows.first_cells >= window.start) & (rows.first_cells < window.stop)))

    def __len__(self) -> int:
        return max(map(len, self.cells.values()), default=1)

    def taken(self, picks: np.ndarray) -> "Columns":
        numbers = None if self.numbers is None else self.numbers[picks]
        return replace(self, cells={axis: each[picks] for axis, each in self.cells.items()}, numbers=numbers)

    @property
    def level_axis(self) -> int:
        assert self.request.scene.level_axis is not None
        return self.request.scene.level_axis

    @property
    def level_count(self) -> int:
        if self.rows:
            return int(self.rows.lengths[self.numbers].max(initial=1))
        return len(self.request.cells_along(self.level_axis))

    @cached_property
    def table(self) -> Cells:
        """Indices that broadcast to levels by columns. Past the end of a ragged profile they are -1."""
        if self.level_count * len(self) > MOST_CELLS:
            raise ExplorerError(f"These {len(self):,} columns have over {MOST_CELLS:,} cells; zoom in or select fewer.")
        if self.rows and self.numbers is not None:
            return {self.level_axis: self.rows.table(self.numbers, np.arange(self.level_count)).T}
        levels = np.array(self.request.cells_along(self.level_axis))[:, None]
        return {self.level_axis: levels} | {axis: each[None, :] for axis, each in self.cells.items()}

    def cells_at(self, level: np.ndarray, column: np.ndarray) -> Cells:
        """-1 where either is."""
        shape, known = (self.level_count, len(self)), (level >= 0) & (column >= 0)
        if not known.any():
            return {self.level_axis: np.full(known.shape, -1)}
        return {n: np.where(known, np.broadcast_to(each, shape)[level, column], -1) for n, each in self.table.items()}

    def each_cell(self, at: At) -> np.ndarray:
        """By level and column."""
        found = np.full((self.level_count, len(self)), np.nan)
        for part, indices, where in self._blocks(self.table):
            found[:, part] = _picked(at(indices), indices, where)
        return np.where(self.table[self.level_axis] >= 0, found, np.nan)

    def each_column(self, at: At) -> np.ndarray:
        found = np.full(len(self), np.nan)
        for part, indices, where in self._blocks({axis: each[None, :] for axis, each in self.cells.items()}):
            found[part] = np.ravel(_picked(at(indices), indices, where))
        return found

    def values(self, companion: tuple[Request, dict[int, int]] | None = None) -> Values:
        """With what `Request.for_companion` gives, they are those of that variable."""
        request, axes = companion or (self.request, {axis: axis for axis in self.table})
        shape = self.level_count, len(self)
        array, notes, device = request.values((axes[self.level_axis],)), list[str](), ""
        numbers, states = np.full(shape, np.nan), np.zeros(shape, np.uint8)
        for part, indices, where in self._blocks(self.table):
            key = request.key({axes[axis]: indices[axis] for axis in self.table})
            binned = request.bins(array, array.select(key), {}, ("max",))
            theirs = {axes[axis]: where[axis] for axis in self.table}
            cells = tuple(theirs.get(axis, 0) for axis in range(len(key)))
            numbers[:, part] = binned.layers["max"][cells]
            if binned.cells is not None:
                states[:, part] = binned.cells[cells]
            notes, device = notes + damage_notes(binned), binned.device
        numbers = np.where(self.table[self.level_axis] >= 0, numbers, np.nan)
        return Values(numbers, states, list(dict.fromkeys(notes))[:3], device)

    @cached_property
    def lonlat(self) -> LonLat | None:
        """None where a column has no one place."""
        places = self.request.scene.places
        spanned = {*self.request.view.reduce, *([] if self.rows else [self.level_axis])}
        if not places or spanned & set(places.axes):
            return None
        return self.each_column(lambda at: places.lonlat(at)[0]), self.each_column(lambda at: places.lonlat(at)[1])

    @property
    def labels(self) -> list[Aligned]:
        """The coordinates that tell the columns apart: their times and names first, and then those of their axes."""
        coords = self.request.scene.coords
        own = {each.identity for each in coords.on_axes.values()}
        found = [
            each
            for each in coords.every
            if len(each.long_axes) == 1 and each.long_axes[0] in self.cells
            if each.array.time or is_identifier(each.array) or (each.array.identity in own and not self.rows)
        ]
        return sorted(found, key=lambda each: (not each.array.time, not is_identifier(each.array)))

    def _blocks(self, cells: Cells) -> Iterator[tuple[slice, Indices, tuple[np.ndarray | int, ...]]]:
        """Some columns at a time: the indices to read along every axis, and where the cells are among those."""
        starts = np.zeros(min(1, len(self)), np.int64)
        if sum(np.ptp(each) > 0 for each in self.cells.values() if len(each)) > 1:
            jumps = np.abs(np.diff(list(self.cells.values()))).max(axis=0) > _STRETCH
            starts = np.union1d(np.arange(0, len(self), _STRETCH), np.flatnonzero(jumps) + 1)
        for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), len(self)], strict=False):
            self.request.job.check()
            indices = [np.array([at]) for at in self.request.view.index]
            where: list[np.ndarray | int] = [0] * len(indices)
            for axis, each in cells.items():
                part = each[:, start:stop] if each.shape[1] > 1 else each
                indices[axis] = np.unique(part[part >= 0])
                where[axis] = np.searchsorted(indices[axis], part)
            yield slice(start, stop), tuple(indices), tuple(where)


def _picked(block: np.ndarray, indices: Indices, where: tuple[np.ndarray | int, ...]) -> np.ndarray:
    return np.asarray(np.broadcast_to(block, tuple(map(len, indices)))[where])


def written(values: Values) -> np.ndarray:
    return np.where(values.states == Cell.UNWRITTEN, np.nan, values.numbers)
