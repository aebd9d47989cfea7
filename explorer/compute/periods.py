"""Sorts the cells of a time axis into groups, such as months of the year, or into periods, in any calendar."""

import datetime
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cftime
import numpy as np

from explorer.conventions.time_axis import NO_TIME, microseconds
from explorer.decode.times import TimeCoding
from explorer.errors import ExplorerError

DAY_US = 86_400 * 10**6
_FIXED_US = {"D": DAY_US, "h": 3600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1000}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}
_FREQUENCY = re.compile(
    rf"(?P<count>[1-9]\d{{0,5}})?(?:(?P<fixed>{'|'.join(_FIXED_US)})|W(?:-(?P<weekday>{'|'.join(_WEEKDAYS)}))?"
    rf"|(?P<unit>[MQY])(?P<side>[SE])(?:(?<!M.)-(?P<month>{'|'.join(_MONTHS)}))?)",
    re.ASCII,
)
SEASONS = np.array(["DJF", "MAM", "JJA", "SON"])
_DAYS_IN_YEAR = {"noleap": 365, "all_leap": 366, "360_day": 360, "julian": 365.25}
_FIRST_GREGORIAN_DAY = 2_299_161
_MOST_PERIODS = 2**24


class Dates:
    """The dates of a time axis that are not missing. `present` tells which those are."""

    def __init__(self, coding: TimeCoding, numbers: np.ndarray) -> None:
        self._coding, self._is_whole = coding, numbers.dtype.kind != "f"
        times = microseconds(coding, numbers)
        self.present = times != NO_TIME
        self.us = times[self.present]
        """Microseconds since 1970."""
        self.days = self.us // DAY_US + self._epoch
        """Julian day numbers, or their like in a model's calendar."""

    @property
    def year(self) -> np.ndarray:
        return self._by_month[0]

    @property
    def month(self) -> np.ndarray:
        return self._by_month[1]

    @property
    def day(self) -> np.ndarray:
        return self.days - self._by_month[2]

    @property
    def day_of_year(self) -> np.ndarray:
        return self.days - self._by_month[3]

    @property
    def months(self) -> np.ndarray:
        """Months since the year 0, which is 1 BC in a calendar that has no such year."""
        lacks_zero = not self._coding.reference.has_year_zero
        return (self.year + ((self.year < 0) & lacks_zero)) * 12 + self.month - 1

    def start_of_month(self, months: int) -> int:
        """The day on which one of `months` begins."""
        year = months // 12
        year -= 1 if year <= 0 and not self._coding.reference.has_year_zero else 0
        with warnings.catch_warnings(action="ignore", category=cftime.CFWarning):
            return int(type(self._coding.reference)(year, months % 12 + 1, 1).toordinal())

    def midnight(self, days: np.ndarray) -> np.ndarray:
        return (days - self._epoch) * DAY_US

    def numbers(self, us: np.ndarray) -> np.ndarray:
        """These times in the units of the axis."""
        coding = self._coding
        elapsed = us - microseconds(coding, np.zeros((), np.int64))
        if coding.unit_ns == 1:
            return np.asarray(elapsed * 1000 - coding.reference_ns)
        whole, rest = np.divmod(elapsed, coding.unit_ns // 1000)
        return np.asarray(whole if self._is_whole and not rest.any() else whole + rest / (coding.unit_ns // 1000))

    @cached_property
    def _epoch(self) -> int:
        return int(type(self._coding.reference)(1970, 1, 1).toordinal())

    @cached_property
    def _by_month(self) -> list[np.ndarray]:
        """The year, the month, and the eves of the month and of the year. cftime is asked once for each month."""
        days, rows, at = np.unique(self.days), [], 0
        calendar, date = self._coding.calendar, self._coding.reference
        with warnings.catch_warnings(action="ignore", category=cftime.CFWarning):
            while at < len(days):
                day = int(days[at])
                # `fromordinal` would count the years from 4713 BC each time, which takes 2 ms.
                date += datetime.timedelta(days=day - date.toordinal())
                rows.append((day, date.year, date.month, day - date.day, day - date.dayofyr))
                end = day - date.day + 1 + date.daysinmonth
                skips_days = calendar == "standard" and day < _FIRST_GREGORIAN_DAY < end
                at = max(at + 1, int(np.searchsorted(days, _FIRST_GREGORIAN_DAY if skips_days else end)))
        starts, *columns = np.array(rows, np.int64).reshape(-1, 5).T
        row = np.searchsorted(starts, self.days, "right") - 1
        return [column[row] for column in columns]


FIELDS: dict[str, Callable[[Dates], np.ndarray]] = {
    "year": lambda dates: dates.year,
    "season": lambda dates: SEASONS[dates.month % 12 // 3],
    "quarter": lambda dates: (dates.month + 2) // 3,
    "month": lambda dates: dates.month,
    "dayofyear": lambda dates: dates.day_of_year,
    "day": lambda dates: dates.day,
    "dayofweek": lambda dates: dates.days % 7,
    "hour": lambda dates: dates.us % DAY_US // _FIXED_US["h"],
    "minute": lambda dates: dates.us % _FIXED_US["h"] // _FIXED_US["min"],
}
"""What dates can be grouped by, under xarray's names."""


@dataclass(frozen=True, eq=False)
class Groups:
    labels: np.ndarray
    """The group of each cell, or -1 for a cell that is in none."""
    values: np.ndarray
    """The coordinate of each group."""
    bounds: np.ndarray | None = None

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + 3 * self.values.nbytes

    @classmethod
    def by_value(cls, values: np.ndarray, present: np.ndarray) -> "Groups":
        """One for each value, in sorted order. `values` are those of the cells that are `present`."""
        distinct, numbers = np.unique(values, return_inverse=True)
        return cls(_with_gaps(numbers, present), distinct)


def periods(dates: Dates, frequency: str) -> Groups:
    """Every period from the first date to the last, with the labels that pandas gives them."""
    if not (isinstance(frequency, str) and (parts := _FREQUENCY.fullmatch(frequency))):
        raise ExplorerError(
            f"{frequency!r:.60} is not a frequency; give one such as 'YS', 'QS-DEC', 'MS', 'ME', '5D', '6h' or '10min'"
        )
    if not len(dates.us):
        return Groups(_with_gaps(dates.us, dates.present), dates.numbers(dates.us), np.empty((0, 2)))
    count, labels_the_end = int(parts["count"] or 1), not parts["fixed"] and parts["side"] != "S"
    if parts["fixed"]:
        steps, size, anchor = dates.us, _FIXED_US[parts["fixed"]], int(dates.us.min()) // DAY_US * DAY_US
        first = anchor + (int(steps.min()) - anchor) // (size * count) * size * count
    else:
        if parts["unit"]:
            steps, size = dates.months, _MONTHS_IN[parts["unit"]]
            anchor = _MONTHS.index(parts["month"]) + labels_the_end if parts["month"] else 0
        else:
            steps, size, anchor = dates.days, 7, _WEEKDAYS.index(parts["weekday"] or "SUN") + 1
        # The first period begins with the first date's unit, or ends with it.
        first = anchor + ((int(steps.min()) - anchor) // size - (count - 1 if labels_the_end else 0)) * size
    if size * count * (1 if parts["fixed"] else 31 * DAY_US if parts["unit"] else DAY_US) > 2**60:
        raise ExplorerError(f"the frequency {frequency!r} is longer than any calendar")
    numbers = (steps - first) // (size * count)
    if (total := int(numbers.max()) + 1) > _MOST_PERIODS:
        raise ExplorerError(f"the frequency {frequency!r} gives {total:,} periods, over the limit of {_MOST_PERIODS:,}")
    edges = first + np.arange(total + 1) * (size * count)
    if parts["unit"]:
        edges = np.array([dates.start_of_month(each) for each in edges.tolist()])
    edges = edges if parts["fixed"] else dates.midnight(edges)
    stamps = edges[1:] - DAY_US if labels_the_end else edges[:-1]
    table = dates.numbers(np.stack([stamps, edges[:-1], edges[1:]], axis=1))
    return Groups(_with_gaps(numbers, dates.present), table[:, 0], table[:, 1:])


def days_in_year(coding: TimeCoding) -> float:
    """On average."""
    return _DAYS_IN_YEAR.get(coding.calendar, 365.2425)


def _with_gaps(numbers: np.ndarray, present: np.ndarray) -> np.ndarray:
    labels = np.full(len(present), -1, np.int32)
    labels[present] = numbers
    return labels
