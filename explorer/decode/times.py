"""CF time units and calendars (CF 4.4)."""

import datetime
import re
import warnings
from dataclasses import dataclass
from typing import Any

import cftime
import numpy as np

from explorer.errors import ExplorerError
from explorer.store.model import Attributes, text_attribute

_SECOND = 10**9
_UNITS_NS = {
    "weeks?": 7 * 86400 * _SECOND,
    "days?|d": 86400 * _SECOND,
    "hours?|hrs?|h": 3600 * _SECOND,
    "minutes?|mins?": 60 * _SECOND,
    "seconds?|secs?|s": _SECOND,
    "milliseconds?|millisecs?|msecs?|ms": 10**6,
    "microseconds?|microsecs?|usecs?|us": 10**3,
    "nanoseconds?|nanosecs?|nsecs?|ns": 1,
}
_SINCE = re.compile(r"\s*(\w+)\s+(?:since|after|from|ref|@)\s+(.*?)\s*", re.IGNORECASE)
# As in UDUNITS, the date and the clock may each be packed (19700101T1200), and a zone after a clock needs no sign.
_PACKED = re.compile(r"(?<![\d:.+-])(\d{4})(\d\d)(\d\d)(?!\d)"), re.compile(r"^([^T\s]+[T\s]+\d\d)(\d\d)(\d\d)?(?!\d)")
_REFERENCE = re.compile(
    r"""(?P<year>[+-]?\d{1,5}) (?:[-/](?P<month>\d\d?) (?:[-/](?P<day>\d\d?))?)?
    (?:[T_\s]+ (?P<hour>[01]?\d|2[0-4])
        (?::(?P<minute>[0-5]?\d) (?::(?P<second>[0-5]?\d|60) (?:\.(?P<fraction>\d*))?)?)?)?
    \s* (?:Z|UTC|GMT)?
    (?(day) (?:(?:\s*(?P<sign>[+-])|(?(hour)(?<=\s)|(?!)))
        (?P<zone_hour>[01]??\d|2[0-3]) (?::?(?P<zone_minute>[0-5]\d))?)?)""",
    re.VERBOSE | re.IGNORECASE,
)
_CALENDARS = {
    "gregorian": "standard",
    "365_day": "noleap",
    "no_leap": "noleap",
    "366_day": "all_leap",
    "tai": "standard",
}
_UNIX_EPOCH_JULIAN_DAY = 2440588
_GREGORIAN_START = np.datetime64("1582-10-15", "us")
_LONGEST_US = 2**61
_NOT_A_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class TimeCoding:
    unit_ns: int
    reference: Any
    """A cftime date, in UTC."""
    reference_ns: int = 0
    """The part of the reference below a microsecond."""

    @property
    def calendar(self) -> str:
        return str(self.reference.calendar)

    @property
    def dtype(self) -> np.dtype:
        """NumPy's dates are proleptic Gregorian; other calendars come as cftime objects."""
        if self.calendar not in ("standard", "proleptic_gregorian"):
            return np.dtype(object)
        return np.dtype("M8[ns]" if self.unit_ns == 1 and 1678 < self.reference.year < 2262 else "M8[us]")

    @staticmethod
    def is_no_time(values: np.ndarray) -> np.ndarray:
        # xarray writes NaT as the least 64-bit integer.
        return values == _NOT_A_TIME if values.dtype == np.int64 else ~np.isfinite(values)

    def decode(self, numbers: np.ndarray) -> np.ndarray:
        """Missing numbers become NaT, or None among cftime objects."""
        values = np.ma.getdata(numbers)
        missing = np.ma.getmaskarray(numbers) | self.is_no_time(values)
        values = np.where(missing, values.dtype.type(0), values)
        if self.dtype == "M8[ns]":
            start = np.int64(self._unix_us() * 1000 + self.reference_ns)
            if values.size and max(abs(int(each) + int(start)) for each in (values.min(), values.max())) >= 2**63:
                raise self._too_far(values)
            return np.where(missing, _NOT_A_TIME, values.astype(np.int64) + start).view(self.dtype)
        elapsed_us = self.elapsed_us(values)
        if self.dtype != object:
            dates = np.where(missing, _NOT_A_TIME, elapsed_us + self._unix_us()).view(self.dtype)
            # Earlier dates of the standard calendar are Julian, and NumPy would give them other names.
            if self.calendar != "standard" or not (dates < _GREGORIAN_START).any():
                return dates
        objects = np.full(values.shape, None)
        with warnings.catch_warnings(action="ignore", category=cftime.CFWarning):
            objects[~missing] = [self.reference + step for step in elapsed_us[~missing].view("m8[us]").tolist()]
        return objects

    def _unix_us(self) -> int:
        date = self.reference
        seconds = (
            (date.toordinal() - _UNIX_EPOCH_JULIAN_DAY) * 86400 + date.hour * 3600 + date.minute * 60 + date.second
        )
        return int(seconds * 10**6 + date.microsecond)

    def elapsed_us(self, values: np.ndarray) -> np.ndarray:
        if values.size and max(abs(float(values.min())), abs(float(values.max()))) * self.unit_ns / 1000 > _LONGEST_US:
            raise self._too_far(values)
        if self.unit_ns == 1:
            return np.asarray(values.astype(np.float64 if values.dtype.kind == "f" else object) // 1000, np.int64)
        unit_us = self.unit_ns // 1000
        if values.dtype.kind != "f":
            return np.asarray(values.astype(np.int64) * unit_us)
        values = values.astype(np.float64)
        whole = np.floor(values)
        if not np.count_nonzero(values - whole) and unit_us % 10**6 == 0:
            return np.asarray(whole.astype(np.int64) * unit_us)
        elapsed = whole.astype(np.int64) * unit_us + np.rint((values - whole) * unit_us).astype(np.int64)
        # A third of a day is no binary fraction: take the whole second that the double cannot tell it from.
        nearest = (elapsed + 500_000) // 10**6 * 10**6
        return np.where(np.abs(elapsed - nearest) <= np.spacing(np.abs(values)) * unit_us, nearest, elapsed)

    def _too_far(self, values: np.ndarray) -> ExplorerError:
        worst = max(values.min(), values.max(), key=lambda each: abs(float(each)))
        return ExplorerError(f"the time {worst} is beyond any calendar; the raw values show what is stored")


def resolve(attrs: Attributes) -> tuple[TimeCoding | None, str | None]:
    """The coding, or why the units of what looks like a time are left as they are."""
    units = text_attribute(attrs, "units")
    since = _SINCE.fullmatch(" ".join(units[:200].split()))
    if not since:
        return None, None
    unit_ns = next((ns for names, ns in _UNITS_NS.items() if re.fullmatch(names, since[1], re.IGNORECASE)), None)
    parts = _REFERENCE.fullmatch(_unpacked(since[2]))
    if unit_ns is None:
        return None, f"the numbers are not turned into dates: {since[1]} have no fixed length" if parts else None
    if parts is None:
        return None, f"the numbers are not turned into dates: {since[2]!r} is not a date"
    calendar = text_attribute(attrs, "calendar").lower() or "standard"
    calendar = _CALENDARS.get(calendar, calendar)
    fraction_ns = int((parts["fraction"] or "").ljust(9, "0")[:9])
    hour, minute, second, zone_hour, zone_minute = (
        int(parts[name] or 0) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    zone = datetime.timedelta(hours=zone_hour, minutes=zone_minute) * (-1 if parts["sign"] == "-" else 1)
    clock = datetime.timedelta(hours=hour, minutes=minute, seconds=second, microseconds=fraction_ns // 1000)
    try:
        if not int(parts["year"]) and calendar in ("standard", "julian"):
            raise ValueError
        with warnings.catch_warnings(action="ignore", category=cftime.CFWarning):
            day = _DATE_TYPES[calendar](int(parts["year"]), int(parts["month"] or 1), int(parts["day"] or 1))
            return TimeCoding(unit_ns, day + (clock - zone), fraction_ns % 1000), None
    except KeyError:
        return None, f"the numbers are not turned into dates: the calendar {calendar!r} is not known"
    except ValueError:
        return None, f"the numbers are not turned into dates: the {calendar} calendar has no {since[2]}"


def _unpacked(reference: str) -> str:
    date, clock = _PACKED
    return clock.sub(lambda found: ":".join(filter(None, found.groups())), date.sub(r"\1-\2-\3", reference))


_DATE_TYPES = {
    "standard": cftime.DatetimeGregorian,
    "proleptic_gregorian": cftime.DatetimeProlepticGregorian,
    "julian": cftime.DatetimeJulian,
    "noleap": cftime.DatetimeNoLeap,
    "all_leap": cftime.DatetimeAllLeap,
    "360_day": cftime.Datetime360Day,
}


def time_text(date: Any) -> str:
    """YYYY-MM-DDTHH:MM:SS in the date's own calendar, with a fraction only if it has one."""
    if isinstance(date, np.datetime64):
        text = str(date.astype("M8[s]") if date.astype("M8[s]") == date else date)
    else:
        text = date.isoformat()
    return text.rstrip("0") if "." in text else text
