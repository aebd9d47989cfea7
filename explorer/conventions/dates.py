"""Dates as people write them, such as "2007-07", as numbers on a time axis of any calendar."""

import datetime
import re
import warnings
from fractions import Fraction
from typing import Any

import cftime
import numpy as np

from explorer.decode.times import TimeCoding
from explorer.errors import SelectionError

_DATE = re.compile(
    r"(-?\d{4,5})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?)?)?)?)?Z?", re.ASCII
)
_STEPS = ("days", "hours", "minutes", "seconds")


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def period_us(date: Any, coding: TimeCoding) -> tuple[int, int]:
    """Where a date begins and ends, in microseconds since the axis's reference.

    Text stands for all that it leaves open, so "2007-07" is a month. A date object is an instant.
    """
    if isinstance(date, np.datetime64):
        text = str(date.astype("M8[us]"))
    elif isinstance(date, datetime.datetime) and date.tzinfo:
        text = date.astimezone(datetime.UTC).replace(tzinfo=None).isoformat()
    else:
        text = date.isoformat() if hasattr(date, "isoformat") else date
    if not (isinstance(text, str) and (found := _DATE.fullmatch(text.strip()))):
        raise SelectionError(f"{date!r:.60} is not a date; write one as '2007', '2007-07' or '2007-07-21T12:00'")
    fields = [int(each) for each in found.groups()[:6] if each]
    try:
        with warnings.catch_warnings(action="ignore", category=cftime.CFWarning):
            start = _date(coding, *fields) + datetime.timedelta(microseconds=int((found[7] or "").ljust(6, "0")[:6]))
            if not isinstance(date, str) or found[7]:
                end = start + datetime.timedelta(microseconds=1)
            elif len(fields) > 2:
                end = start + datetime.timedelta(**{_STEPS[len(fields) - 3]: 1})
            else:
                year, month = fields[0], fields[1] if len(fields) > 1 else 12
                end = _date(coding, year + month // 12, month % 12 + 1)
            first, last = ((each - coding.reference) // datetime.timedelta(microseconds=1) for each in (start, end))
    except ValueError:
        raise SelectionError(f"the {coding.calendar} calendar has no {text}") from None
    return first, last


def period_numbers(date: Any, coding: TimeCoding) -> tuple[float, float]:
    """Like `period_us`, in the axis's own units."""
    exact = (Fraction(each * 1000 - coding.reference_ns, coding.unit_ns) for each in period_us(date, coding))
    start, end = (int(each) if each.denominator == 1 else float(each) for each in exact)
    return start, end


def _date(coding: TimeCoding, year: int, month: int = 1, day: int = 1, *clock: int) -> Any:
    return type(coding.reference)(year, month, day, *clock)
