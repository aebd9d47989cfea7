"""Finds the cells of one axis by the values of its coordinate."""

import bisect
import datetime
import math
from functools import cached_property
from typing import Any

import numpy as np

from explorer.conventions.axis import HELD_CELLS, Axis, cell_texts
from explorer.conventions.dates import period_us
from explorer.conventions.references import bounds_of
from explorer.conventions.roles import is_identifier
from explorer.conventions.units import is_timedelta, size_of
from explorer.decode.selection import as_key
from explorer.errors import SelectionError
from explorer.store.model import text_attribute
from explorer.wording import nearest_name

_DAY_US = 86400 * 10**6
_RESOLUTIONS_US = (_DAY_US, 3600 * 10**6, 60 * 10**6, 10**6)


class Lookup:
    """Values are in the units in which the axis is shown. Dates are microseconds since its reference."""

    def __init__(self, axis: Axis, nearest: bool = False) -> None:
        self._axis, self._nearest, self._coordinate = axis, nearest, axis.coordinate
        self._time = axis.coordinate and axis.coordinate.time
        is_turned = axis.coordinate and text_attribute(axis.coordinate.attrs, "standard_name") == "grid_longitude"
        self.period = abs(360 / axis.degrees_per_position) if axis.role == "lon" else 360 if is_turned else None
        self.turns: np.ndarray | None = None
        """After a slice of longitudes that wrapped: what to add to each one, so that it lies within the slice."""

    def key(self, label: Any) -> Any:
        """What to index the axis with."""
        if self._coordinate is None:
            return _as_position(label)
        if isinstance(label, slice):
            step = label.step and _as_position(label.step)
            if step is not None and not (isinstance(step, int) and step > 0):
                raise SelectionError(f"the step of a slice of {self._axis.name} counts cells, so it cannot be {step!r}")
            cells = self._slice(label.start, label.stop)[::step]
            self.turns = None if self.turns is None else self.turns[::step]
            return as_key(cells)
        if isinstance(label, list | tuple | range) or np.ndim(label):
            if len(label) and all(isinstance(each, bool | np.bool_) for each in label):
                return np.asarray(label)
            return [cell for each in label for cell in self._matches(each)]
        label = label[()] if isinstance(label, np.ndarray) else label
        if self._time and isinstance(label, str):
            return self._date(label)
        found = self._matches(label)
        return found[0] if len(found) == 1 else found

    def _matches(self, label: Any) -> list[int]:
        """As in xarray, a text that several cells have picks them all."""
        if not (self._axis.length and self._coordinate and not self._coordinate.numeric):
            return [self._one(label)]
        if (text := str(label).strip()) not in self._cells_by_text:
            nearest = nearest_name(text, list(self._cells_by_text)[:5000])
            raise SelectionError(f"{self._axis.name} has no {label!r:.60}; {nearest}")
        return self._cells_by_text[text]

    def _one(self, label: Any) -> int:
        axis = self._axis
        if not axis.length:
            raise self._outside(label)
        assert self._coordinate
        value = self._value(label)
        if len(exact := self._between(value, value)):
            return int(exact[0])
        if self._time and not self._nearest and (cell := self._by_calendar(label)) is not None:
            return cell
        if self._nearest and axis.length <= HELD_CELLS:
            apart = np.abs(self._held.astype(np.float64) - value)
            apart = np.minimum(apart % self.period, -apart % self.period) if self.period else apart
            # As in xarray, the larger of two that are equally near.
            return int(np.lexsort((-self._held.astype(np.float64), np.where(self._known, apart, np.inf)))[0])
        if not axis.placed or is_identifier(self._coordinate):
            raise SelectionError(
                f"{axis.name} has no {label!r:.60}, and its values are labels, not the middles of cells"
            )
        if (cell := self._cell_at(value)) < 0:
            raise self._outside(label)
        return cell

    def _by_calendar(self, label: Any) -> int | None:
        """The one time within a partial date, or that of its month or year among monthly or yearly values.

        Such values are dated at the start, the middle or the end, so halfway between two is not where they part.
        """
        assert self._time and self._coordinate
        start, end = period_us(label, self._time)
        cells = self._between(start, end - 1)
        if len(cells) > 1:
            raise SelectionError(f"{self._axis.name} has {len(cells)} times in {label!r}; give it alone, or a slice")
        if len(cells):
            return int(cells[0])
        steps = np.abs(np.diff(self._read(slice(HELD_CELLS))))
        if not len(steps) or bounds_of(self._coordinate):
            return None
        days = steps.min() / _DAY_US
        if not (28 <= days <= 31 or 360 <= days <= 366):
            return None
        date = self._time.reference + datetime.timedelta(microseconds=start)
        year = f"{'-' if date.year < 0 else ''}{abs(date.year):04}"
        start, end = period_us(year if days > 31 else f"{year}-{date.month}", self._time)
        cells = self._between(start, end - 1)
        if not len(cells):
            raise self._outside(label)
        return int(cells[0]) if len(cells) == 1 else None

    def _cell_at(self, value: float) -> int:
        axis = self._axis
        position = value * 1000 / self._time.unit_ns if self._time else value / axis.shown_per_position
        low, high = axis.extent
        if self.period and not low <= position <= high:
            position = low + (position - low) % self.period
            position = min(position, high) if high - low > self.period * (1 - 3e-5) else position
        return int((axis.nearest if self._nearest else axis.cells_at)(np.array([position]))[0])

    def _date(self, text: str) -> Any:
        """As in xarray, the axis stays if its times are finer than the text, or are not NumPy's dates."""
        assert self._time
        start, end = period_us(text, self._time)
        cells = self._between(start, end - 1)
        if self._nearest or not self._axis.length:
            return self._one(text)
        sample = self._read(slice(HELD_CELLS))
        if len(cells):
            reference = self._time.reference
            clock_us = (
                (reference.hour * 60 + reference.minute) * 60 + reference.second
            ) * 10**6 + reference.microsecond
            resolution = next((each for each in _RESOLUTIONS_US if not ((sample + clock_us) % each).any()), 1)
            is_one = len(cells) == 1 and end - start <= resolution and self._time.dtype != object
            return int(cells[0]) if is_one else as_key(cells)
        # A day picks the month that holds it, but a day that is missing from daily values picks no other.
        if len(sample) > 1 and end - start >= np.abs(np.diff(sample)).min():
            raise self._outside(text)
        return self._one(text)

    def _slice(self, start: Any, stop: Any) -> range | np.ndarray:
        if not (self._coordinate and self._coordinate.numeric):
            first = [0] if start is None else self._matches(start)
            last = [self._axis.length - 1] if stop is None else self._matches(stop)
            return range(min(first + last), max(first + last) + 1)
        if start is None or stop is None:
            # An open end is that of the axis, as in xarray.
            given = None if start is None and stop is None else self._span(stop if start is None else start)
            if given is None:
                return range(self._axis.length)
            upwards = (stop is None) == self._axis.rising
            return self._between(given[0], math.inf) if upwards else self._between(-math.inf, given[1])
        (a, a_end), (b, b_end) = self._span(start), self._span(stop)
        if self.period and self._axis.length <= HELD_CELLS:
            west, east = (a, b) if self._axis.rising else sorted((a, b))
            return self._around(west, east, self.period)
        return self._between(a, b_end) if a <= b_end else self._between(b, a_end)

    def _around(self, west: float, east: float, period: float) -> range | np.ndarray:
        """From `west` onwards to `east`, across the end of the axis if need be."""
        if math.isinf(west) or math.isinf(east):
            return self._between(west, east)
        east = east if east >= west else west + (east - west) % period
        values = self._held.astype(np.float64)
        slack = period * (2e-7 if self._held.dtype == np.float32 else 1e-12)
        turns = np.where(
            (values >= west - slack) & (values <= east + slack), 0, -np.floor((values - west + slack) / period)
        )
        moved = values + turns * period
        inside = moved <= east + slack
        if not turns[inside].any():
            return _as_range(np.flatnonzero(inside))
        # Some grids repeat their first meridian at the end.
        inside &= (turns == 0) | ~np.isin(np.round(values % period, 5), np.round(values[turns == 0] % period, 5))
        cells = np.flatnonzero(inside)
        cells = cells[np.argsort(moved[cells] if self._axis.rising else -moved[cells], kind="stable")]
        self.turns = turns[cells] * period if turns[cells].any() else None
        return _as_range(cells)

    def _between(self, low: float, high: float) -> range | np.ndarray:
        """The cells whose values lie from `low` to `high`, inclusive."""
        axis = self._axis
        if axis.length <= HELD_CELLS:
            with np.errstate(over="ignore"):  # NumPy rounds Python's numbers to the precision of the coordinate.
                return _as_range(np.flatnonzero((self._held >= low) & (self._held <= high) & self._known))
        if not axis.placed:
            raise SelectionError(f"{axis.name} is long and not in order, so it cannot be searched; use isel")
        sign, cells = 1 if axis.rising else -1, range(axis.length)

        def value(cell: int) -> Any:
            return sign * self._read(slice(cell, cell + 1))[0].item()

        first, last = sorted((sign * low, sign * high))
        return range(bisect.bisect_left(cells, first, key=value), bisect.bisect_right(cells, last, key=value))

    def _span(self, label: Any) -> tuple[float, float]:
        if self._time:
            start, end = period_us(label, self._time)
            return start, end - 1
        return self._value(label), self._value(label)

    def _value(self, label: Any) -> float:
        if self._time:
            return period_us(label, self._time)[0]
        if isinstance(label, np.timedelta64 | datetime.timedelta) and (unit_s := size_of(self._axis.units, "time")):
            return float(np.timedelta64(label) / np.timedelta64(1, "s")) / unit_s
        return as_number(label, self._axis.name)

    def _read(self, key: slice) -> np.ndarray:
        coordinate, axis = self._coordinate, self._axis
        assert coordinate
        if coordinate.shape[0] > axis.length:
            centres = axis.centres(np.arange(*key.indices(axis.length)))
            return self._time.elapsed_us(centres) if self._time else centres
        numbers = np.ma.filled(coordinate.numbers(coordinate.select(key), "mask"), 0)
        if self._time:
            return self._time.elapsed_us(np.where(self._time.is_no_time(numbers), 0, numbers))
        return numbers / round(1 / axis.shown_per_position) if is_timedelta(coordinate.info) else numbers

    @cached_property
    def _held(self) -> np.ndarray:
        return self._read(slice(None))

    @cached_property
    def _known(self) -> Any:
        coordinate = self._coordinate
        if self._axis.placed or not coordinate or coordinate.shape[0] > self._axis.length:
            return True
        numbers = coordinate.numbers(coordinate.select(), "mask")
        return ~(np.ma.getmaskarray(numbers) | (self._time.is_no_time(np.ma.getdata(numbers)) if self._time else False))

    @cached_property
    def _cells_by_text(self) -> dict[str, list[int]]:
        assert self._coordinate
        found: dict[str, list[int]] = {}
        for cell, text in enumerate(cell_texts(self._coordinate, slice(None))):
            found.setdefault(text.strip(), []).append(cell)
        return found

    def _outside(self, label: Any) -> SelectionError:
        axis = self._axis
        reach = f"runs from {axis.text(0)} to {axis.text(axis.length - 1)}" if axis.length else "is empty"
        return SelectionError(f"{axis.name} has no cell at {label!r:.60}; it {reach}")


def as_number(label: Any, name: str) -> float:
    """A command line gives numbers as text."""
    number = label.item() if isinstance(label, np.generic) else label
    for kind in (int, float) if isinstance(label, str) else ():
        try:
            number = kind(label)
            break
        except ValueError:
            continue
    if isinstance(number, bool) or not isinstance(number, int | float) or number != number:
        raise SelectionError(f"{name} takes numbers, not {label!r:.60}")
    return number if isinstance(number, float) or abs(number) < 2**64 else math.inf if number > 0 else -math.inf


def _as_position(label: Any) -> Any:
    """An axis with no coordinate is selected by position."""
    if isinstance(label, slice):
        return slice(*map(_as_position, (label.start, label.stop, label.step)))
    if isinstance(label, list):
        return list(map(_as_position, label))
    return as_number(label, "an axis with no coordinate") if isinstance(label, str) else label


def _as_range(cells: np.ndarray) -> range | np.ndarray:
    if len(cells) and (np.diff(cells) != 1).any():
        return cells
    return range(int(cells[0]), int(cells[-1]) + 1) if len(cells) else range(0)
