"""One dimension of a variable: its label, and where each of its cells begins and ends."""

import bisect
import math
import re
from typing import Any

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.references import bounds_of
from explorer.conventions.roles import Role, degrees_per_unit, points_down, role_of
from explorer.conventions.units import is_timedelta, size_of, units_of, with_units
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.decode.value_text import value_text
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.store.model import text_attribute
from explorer.wording import short_number

HELD_CELLS = 2**19
"""A longer coordinate stays in the file, and is searched there. Its bounds and gaps are found where they are needed."""
_NEIGHBOURS = 3
"""So many cells on each side decide where a cell begins and ends."""
_FINEST_GAP = 1 / 2048
"""As a share of the stretch that many positions cover: a narrower gap in a long axis is not searched for."""
_FEWEST_THINNED = 16
"""With so many gaps, one after each cell, a horizontal axis was thinned. Its cells are drawn without them."""
_GAP_STEPS = 4
"""Without bounds, a step this many times as long as those on both its sides is a gap."""
_DURATIONS = (("d", 86400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


class Axis:
    """Positions are in the coordinate's own units, or are indices where it has none that can be used.

    With `as_degrees`, a longitude's or a latitude's are in degrees east or north.
    """

    def __init__(self, name: str, length: int, coordinate: Array | None, as_degrees: bool = False) -> None:
        self.name, self.length, self.coordinate = name, length, coordinate
        self.key = name, length, coordinate and coordinate.identity, as_degrees
        """Equal for the same axis in any session."""
        self.role: Role | None = role_of(coordinate, name)
        self.units = units_of(coordinate.info) if coordinate else ""
        """Those in which its coordinate is shown."""
        self.shown_per_position = 1.0
        """What turns a position into `units`. It is not 1 for a duration, which is stored in tiny units."""
        degrees = degrees_per_unit(coordinate.info) if coordinate and self.role in ("lon", "lat") else None
        self._factor = degrees if as_degrees and degrees else 1.0
        self.degrees_per_position = degrees / self._factor if degrees else 0.0
        """For a longitude or a latitude, what turns a position into degrees east or north; for any other axis, 0."""
        self.note: str | None = None
        self.placed = False
        """Whether the coordinate decides the positions."""
        self.rising = True
        self.gaps = np.empty(0, np.int64)
        """The cells that do not begin where the one before ends. For a long axis, see `gaps_among`."""
        self.is_searched = False
        """Whether the axis is so long that its cells' bounds are worked out only when they are asked for."""
        self._period: float | None = None
        self._stated: Array | None = None
        self._edges = self._centres = self._starts = self._ends = np.empty(0)
        if coordinate and coordinate.numeric and length:
            try:
                self._place(coordinate)
            except (CancelledError, FileChangedError):
                raise
            except ExplorerError as error:
                self.coordinate, self.note = None, f"{name} is shown by index: {error}"
        self.time = coordinate.time if coordinate and self.placed else None
        self.down = bool(coordinate and self.placed and points_down(coordinate))

    @property
    def in_degrees(self) -> bool:
        return self.degrees_per_position == 1

    @property
    def label(self) -> str:
        if not (self.placed and self.coordinate):
            return self.name
        title = text_attribute(self.coordinate.attrs, "long_name")
        title = title if 0 < len(title) <= 48 and " since " not in title else self.coordinate.info.name
        if self.time:
            return title if self.time.dtype != object else f"{title} ({self.time.calendar} calendar)"
        return with_units(title, self.units)

    @property
    def extent(self) -> tuple[float, float]:
        first, last = self.edges(np.array([0, self.length])).tolist()
        return min(first, last), max(first, last)

    def edges(self, indices: np.ndarray) -> np.ndarray:
        """Where these cells part from those before them, which in a gap is its middle. `length` is the last end."""
        if not self.placed:
            return indices - 0.5
        if self._edges.size:
            return self._edges[indices]
        if self.coordinate and self.coordinate.shape[0] > self.length:
            return floats(self.coordinate, indices) * self._factor
        # Between cells that are far apart, half a cell is not worth reading their bounds for.
        if self._stated and (indices.size <= 8 or _are_close(indices)):
            starts, ends = self._bounds_nearby(np.clip(np.stack([indices, indices - 1]), 0, self.length - 1))
            inner = (starts[0] + ends[1]) / 2
            return np.where(indices == 0, starts[0], np.where(indices == self.length, ends[1], inner))
        return self._halfway(indices)

    def _halfway(self, indices: np.ndarray) -> np.ndarray:
        before, after = (self.centres(np.clip(indices + step, 0, self.length - 1)) for step in (-1, 0))
        return (before + after) / 2

    def bounds(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where these cells begin and end, in the direction in which the axis runs."""
        if self.gaps.size:
            return self._starts[indices], self._ends[indices]
        if self.is_searched:
            return self._bounds_nearby(indices)
        return self.edges(indices), self.edges(indices + 1)

    def gaps_among(self, cells: np.ndarray, least: float) -> np.ndarray:
        """The `gaps` from the first of these rising cells to the last, where the centres are over `least` apart.

        A long axis is halved wherever it advances by more than `least`, so little of it is read.
        """
        if not self.is_searched:
            gaps = self.gaps[(self.gaps > cells[0]) & (self.gaps <= cells[-1])]
            return gaps[np.abs(self.centres(gaps) - self.centres(gaps - 1)) > least]
        cells = np.unique(cells)
        centres = self.centres(cells)
        while (wide := np.flatnonzero((np.abs(np.diff(centres)) > least) & (np.diff(cells) > 1))).size:
            middles = (cells[wide] + cells[wide + 1]) // 2
            cells, centres = np.insert(cells, wide + 1, middles), np.insert(centres, wide + 1, self.centres(middles))
        after = cells[1:][np.abs(np.diff(centres)) > least]
        starts, ends = self._bounds_nearby(np.stack([after, after - 1]))
        return after[starts[0] > ends[1] if self.rising else starts[0] < ends[1]]

    def in_gaps(self, positions: np.ndarray, gaps: np.ndarray, reach: float) -> np.ndarray:
        """Whether each position lies in one of these gaps, further than `reach` from the cells beside it."""
        if not gaps.size:
            return np.zeros(positions.shape, bool)
        sign = 1 if self.rising else -1
        opens, closes = sign * self.bounds(gaps - 1)[1] + reach, sign * self.bounds(gaps)[0] - reach
        last_opened = np.searchsorted(opens, sign * positions) - 1
        return (last_opened >= 0) & (sign * positions < closes[last_opened])

    def centres(self, indices: np.ndarray) -> np.ndarray:
        if not (self.placed and self.coordinate):
            return indices.astype(np.float64)
        if self._centres.size:
            return self._centres[indices]
        if self.coordinate.shape[0] > self.length:
            return (self.edges(indices) + self.edges(indices + 1)) / 2
        return floats(self.coordinate, indices) * self._factor

    def cells_at(self, positions: np.ndarray, reach: float = 0) -> np.ndarray:
        """The cell that holds each position, or -1. In a gap, a cell that ends within `reach` counts."""
        low, high = self.extent
        inside = (positions >= low) & (positions <= high)
        cells = self.nearest(np.where(inside, positions, low))
        if self.role in ("lon", "lat", "x", "y") and self.gaps.size == self.length - 1 >= _FEWEST_THINNED:
            return np.where(inside, cells, -1)
        # On a long axis, `nearest` is exact for one or two positions.
        if self.gaps.size or (self.is_searched and positions.size < 3):
            start, end = self.bounds(cells)
            inside &= (positions >= np.minimum(start, end) - reach) & (positions <= np.maximum(start, end) + reach)
        elif self.is_searched and inside.any():
            ends = np.clip([cells[inside].min() - 1, cells[inside].max() + 1], 0, self.length - 1)
            inside &= ~self.in_gaps(positions, self.gaps_among(ends, np.ptp(positions[inside]) * _FINEST_GAP), reach)
        return np.where(inside, cells, -1)

    def nearest(self, positions: np.ndarray) -> np.ndarray:
        """The cell that holds each position, or else the nearest."""
        sign = 1 if self.rising else -1
        if not self.placed:
            found = np.floor(np.clip(positions + 0.5, 0, self.length)).astype(np.int64)
        elif self._edges.size:
            found = np.searchsorted(sign * self._edges, sign * positions, "right") - 1
        else:
            # Only the two ends are searched for in the file; the rest lie among 65,536 edges between them.
            edges = self._halfway if self.is_searched else self.edges
            ends = [
                bisect.bisect_right(range(self.length), each, key=lambda i: sign * edges(np.array([i]))[0])
                for each in {(sign * positions).min(), (sign * positions).max()}
            ]
            knots = np.unique(
                np.linspace(max(0, min(ends) - 1), max(ends), 2 if positions.size < 3 else 2**16).astype(np.int64)
            )
            knots = np.union1d(knots, np.clip(np.add.outer(ends, [-2, -1, 0, 1]), 0, self.length))
            found = knots[np.maximum(0, np.searchsorted(sign * self.edges(knots), sign * positions, "right") - 1)]
        return np.clip(found, 0, self.length - 1)

    def texts(self, cells: range) -> list[str]:
        """The coordinate of each cell, exactly; its index if it has none."""
        coordinate = self.coordinate
        if coordinate is None:
            return [str(cell) for cell in cells]
        if coordinate.shape[0] > self.length:
            return [short_number(each) for each in self.centres(np.array(cells, int))]
        key = slice(cells.start, cells.stop)
        if is_timedelta(coordinate.info) and coordinate.numeric:
            return [f"{each:.15g}" for each in floats(coordinate, key) * self.shown_per_position]
        texts = cell_texts(coordinate, key)
        return [re.sub(r"T(\d\d:\d\d)(:00$)?", r" \1", text) for text in texts] if coordinate.time else texts

    def text(self, cell: int) -> str:
        return self.texts(range(cell, cell + 1))[0]

    def text_with_units(self, cell: int) -> str:
        text = self._brief_text(cell)
        if not self.coordinate or self.coordinate.time or self.units in ("", "1"):
            return text
        if self.role in ("lon", "lat") and abs(sign := degrees_per_unit(self.coordinate.info)) == 1:
            sides = "EW" if self.role == "lon" else "NS"
            return (
                f"{text.removeprefix('-')}°{sides[text.startswith('-') == (sign > 0)]}" if text[-1].isdigit() else text
            )
        return f"{text} {self.units}"

    def _brief_text(self, cell: int) -> str:
        """A coordinate that was computed has 17 digits. Those below a thousandth of its cell say nothing."""
        text = self.text(cell)
        if len(text) <= 10 or self.time or not self.placed or "." not in text:
            return text
        width = np.ptp(self.bounds(np.array([cell]))) * self.shown_per_position
        return repr(round(float(text), 3 - math.floor(math.log10(width)))) if 0 < width < math.inf else text

    def _place(self, coordinate: Array) -> None:
        held = self.length <= HELD_CELLS
        stated = floats(coordinate, ... if held else np.linspace(0, self.length - 1, 65).astype(np.int64))
        if is_timedelta(coordinate.info):
            self.units, self.shown_per_position = duration_units(stated, self.units)
        values = stated = stated * self._factor
        period = None
        if self.role == "lon" or text_attribute(coordinate.attrs, "standard_name") == "grid_longitude":
            period = abs(360 / degrees_per_unit(coordinate.info) * self._factor)
        if period and held and np.isfinite(values).all() and not _monotonic(values):
            values = np.unwrap(values, period=period)  # It crosses the date line.
        if not _monotonic(values):
            self.note = f"{self.name} is shown by index: {coordinate.info.name} has gaps or is not in order"
            return
        self.placed, self.rising = True, bool(values[-1] >= values[0])
        self._period = period
        if (bounds := bounds_of(coordinate)) and bounds.shape[1] == 2:
            self._stated = bounds
        if not held:
            self.is_searched = coordinate.shape[0] == self.length
            return
        if len(values) > self.length:  # These are the edges of a histogram's bins.
            self._edges, self._centres = values, (values[:-1] + values[1:]) / 2
            return
        starts, ends = self._bounds_of_run(values, floats(self._stated) if self._stated else None)
        self._centres, self._starts, self._ends = values, starts, ends
        self.gaps = np.flatnonzero(starts[1:] > ends[:-1] if self.rising else starts[1:] < ends[:-1]) + 1
        self._edges = np.concatenate([starts[:1], (starts[1:] + ends[:-1]) / 2, ends[-1:]])
        if self.role == "lat" and self.in_degrees and np.abs(values).max() <= 90 and np.abs(self._edges).max() > 92:
            self._edges = self._edges.clip(-90, 90)

    def _bounds_of_run(self, centres: np.ndarray, stated: np.ndarray | None) -> np.ndarray:
        """The starts and the ends of consecutive cells, as two rows."""
        sign = 1 if self.rising else -1  # The rules are for an axis that rises.
        pairs = None if stated is None else _stated_bounds(sign * centres, sign * stated * self._factor, self._period)
        return sign * np.array(pairs or _implied_bounds(sign * centres, self._period, may_have_gaps=self.role != "z"))

    def _bounds_nearby(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Reads only these cells and their neighbours."""
        if not indices.size:
            return np.empty(indices.shape), np.empty(indices.shape)
        if _are_close(indices):
            cells = np.arange(indices.min() - _NEIGHBOURS, indices.max() + _NEIGHBOURS + 1)
        else:
            cells = np.unique(np.add.outer(indices, np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)))
        cells = cells[(cells >= 0) & (cells < self.length)]
        assert self.coordinate
        centres = floats(self.coordinate, as_slice(cells)) * self._factor
        stated = floats(self._stated, as_slice(cells)) if self._stated else None
        runs = np.split(np.arange(len(cells)), np.flatnonzero(np.diff(cells) > 1) + 1)
        found = [self._bounds_of_run(centres[run], None if stated is None else stated[run]) for run in runs]
        starts, ends = np.concatenate(found, axis=1)[:, np.searchsorted(cells, indices)]
        return starts, ends


def _are_close(indices: np.ndarray) -> bool:
    """Whether all the cells from the first of them to the last are few enough to be read at once."""
    return bool(np.ptp(indices) < 16 * indices.size)


def unordered_bounds(coordinate: Array) -> np.ndarray | None:
    """The starts and the ends of cells that are not in order, as two rows; None if they cannot be told."""
    if coordinate.shape[0] > HELD_CELLS:
        return None
    if (bounds := bounds_of(coordinate)) and bounds.shape[1] == 2:
        return floats(bounds).T
    values = floats(coordinate)
    known = np.unique(values[np.isfinite(values)])
    if len(known) < 2:
        return None
    ends = np.array(_implied_bounds(known, None, may_have_gaps=True))
    return np.where(np.isfinite(values), ends[:, np.searchsorted(known, values).clip(max=len(known) - 1)], np.nan)


def cell_texts(array: Array, key: Any, job: Job | None = None) -> list[str]:
    selection = array.select(key)
    try:
        values = array.read(selection, "mask", job)
    except ExplorerError:
        if not array.time:
            raise
        values = array.numbers(selection, "mask", job)  # They are too large to be dates.
    flat = values.reshape(-1)
    return [value_text(each, 400) for each in (np.ma.getdata(flat) if flat.dtype.names else flat)]


def duration_units(values: np.ndarray, units: str) -> tuple[str, float]:
    """The largest unit of time in which all these durations are whole, and what turns them into it."""
    if own_s := size_of(units, "time"):
        known = values[np.isfinite(values)]
        for name, size_s in _DURATIONS:
            if size_s <= own_s * 1.001 or (known.any() and not (known % round(size_s / own_s)).any()):
                return name, own_s / size_s
    return units, 1.0


def _monotonic(values: np.ndarray) -> bool:
    """Repeats are allowed, as among the times of a detector that reports faster than its clock ticks."""
    steps = np.diff(values)
    return bool(
        np.isfinite(values).all() and ((steps >= 0).all() or (steps <= 0).all()) and (len(values) < 2 or steps.any())
    )


def _stated_bounds(
    centres: np.ndarray, pairs: np.ndarray, period: float | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """None unless each cell has a width, holds its centre, and does not overlap the next."""
    if period:  # The cell on the seam may have its bounds on both sides of it, as in 359.5 and 0.5.
        pairs = pairs - period * np.rint((pairs - centres[:, None]) / period)
    starts, ends = np.sort(pairs, axis=1).T
    # Bounds are often rounded to single precision.
    slack = np.maximum(1e-3 * (ends - starts), 2.5e-7 * np.abs(centres) * (pairs.astype(np.float32) == pairs).all())
    slack = np.minimum(slack, 0.1 * (ends - starts))
    between = starts[1:] - ends[:-1]
    holds_centres = (ends > starts) & (centres >= starts - slack) & (centres <= ends + slack)
    if not (holds_centres.all() and (between >= -slack[1:]).all()):
        return None
    # Some files end each day at 23:59:59, and each month on its last day.
    joined = between <= np.maximum(slack[1:], 0.04 * np.minimum((ends - starts)[1:], (ends - starts)[:-1]))
    return starts, np.append(np.where(joined, starts[1:], ends[:-1]), ends[-1])


def _implied_bounds(centres: np.ndarray, period: float | None, may_have_gaps: bool) -> tuple[np.ndarray, np.ndarray]:
    """Cells meet halfway between their centres. Beside a gap or an end, a cell is as wide as on its other side."""
    if len(centres) == 1:
        half = max(1.0, abs(centres[0]) * 1e-9) / 2
        return centres - half, centres + half
    steps = np.diff(centres)
    middles = centres[:-1] + steps / 2
    # The shorter of the two steps on each side, so that one cell between two gaps does not hide them.
    padded = np.pad(np.where(steps > 0, steps, np.nan), 2, constant_values=np.nan)
    before, after = np.fmin(padded[:-4], padded[1:-3]), np.fmin(padded[3:-1], padded[4:])
    usual = np.fmax(before, after)
    # A step at either end has nothing to compare with on one side, and may be the last of a coarse stretch.
    gap = (steps > _GAP_STEPS * usual) & may_have_gaps & (len(steps) > 2)
    if period:
        usual = np.where(np.isnan(usual), period - steps, usual)
        gap |= (steps > period / 2) & (usual > 0)
    before, after = (np.where(gap, np.where(np.isnan(side), usual, side), steps) for side in (before, after))
    starts = np.append(centres[0] - before[0] / 2, np.where(gap, centres[1:] - after / 2, middles))
    ends = np.append(np.where(gap, centres[:-1] + before / 2, middles), centres[-1] + after[-1] / 2)
    return starts, ends
