"""Numbers and dates as people type them."""

import datetime
import math
import re

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.axis import HELD_CELLS, Axis
from explorer.decode.times import TimeCoding
from explorer.errors import ExplorerError

_DATE = re.compile(
    r"(?P<year>\d{1,4})(?:[-/. ](?P<month>\d\d?)(?:[-/. ](?P<day>\d\d?))?)?"
    r"(?:[T ]+(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:\.\d+)?))?)?)? ?(?:Z|UTC)?",
    re.IGNORECASE,
)
_COMPACT_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)(?:[T ]?(\d\d)(\d\d)?)?")
_SIDES = {"lon": {"e": 1, "w": -1}, "lat": {"n": 1, "s": -1}}


def number(text: str, units: str = "", role: str | None = None) -> float:
    """It may end in its units, or in a compass side: `850 hPa`, `45.5°S`."""
    cleaned = "".join(text.replace("\N{MINUS SIGN}", "-").lower().split()).removesuffix("".join(units.lower().split()))
    sign = _SIDES.get(role or "", {}).get(cleaned[-1:])
    cleaned = (cleaned[:-1] if sign else cleaned).removesuffix("°")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cleaned):
        raise ExplorerError(f"{text!r} could be thousands or a decimal; leave out the comma, or use a point")
    thousands = re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+(\.\d*|,\d{3})", cleaned)
    try:
        value = float(cleaned.replace(",", "" if thousands else "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ExplorerError(f"{text!r} is not a number" + (f" in {units}" if units else ""))
    return value * (sign or 1)


def date(text: str, coding: TimeCoding) -> float:
    """In the coding's own units. The year comes first, and the rest may be left out."""
    cleaned = " ".join(text.split())
    if compact := _COMPACT_DATE.fullmatch(cleaned):
        cleaned = "{}-{}-{} {}:{}".format(*compact.groups("0"))
    parts = _DATE.fullmatch(cleaned)
    if not parts or (len(parts["year"]) < 3 and parts["day"] and coding.reference.year > 99):
        raise ExplorerError(f"{text!r} is not a date with its year first, such as 2020-03-01 06:00")
    year, month, day = (int(parts[name] or 1) for name in ("year", "month", "day"))
    hours, minutes, seconds = (float(parts[name] or 0) for name in ("hour", "minute", "second"))
    try:
        if hours > 24 or minutes > 59 or seconds > 60:
            raise ValueError
        midnight = coding.reference.replace(year=year, month=month, day=day, hour=0, minute=0, second=0, microsecond=0)
    except ValueError:
        raise ExplorerError(f"the {coding.calendar} calendar has no {text}") from None
    elapsed = midnight - coding.reference + datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return elapsed.total_seconds() * 1e9 / coding.unit_ns


def _position(axis: Axis, text: str) -> float:
    value = number(text, axis.units, axis.role)
    if axis.role in _SIDES and text[-1:].lower() in _SIDES[axis.role]:
        return value / axis.degrees_per_position  # With a compass side, it is in degrees.
    return value / axis.shown_per_position


def cell(axis: Axis, text: str) -> int:
    """The cell nearest to a typed date or coordinate. `#12` is always an index."""
    coordinate, text = axis.coordinate, text.strip()
    if coordinate is None or text.startswith("#"):
        return int(np.clip(round(number(text.lstrip("#"))), 0, axis.length - 1))
    if not coordinate.numeric:
        names = [name.casefold() for name in axis.texts(range(min(axis.length, HELD_CELLS)))]
        starting = (cell for cell, name in enumerate(names) if name.startswith(text.casefold()))
        if (cell := names.index(text.casefold()) if text.casefold() in names else next(starting, None)) is None:
            raise ExplorerError(f"{axis.name} has no {text!r}")
        return cell
    value = date(text, coordinate.time) if coordinate.time else _position(axis, text)
    if axis.placed and axis.length > HELD_CELLS:
        return int(axis.nearest(np.array([value]))[0])
    distances = np.abs((axis.centres(np.arange(axis.length)) if axis.placed else floats(coordinate)) - value)
    if axis.role == "lon" and axis.in_degrees:
        distances = np.minimum(distances % 360, -distances % 360)
    return int(np.nan_to_num(distances, nan=np.inf).argmin())
