"""Numbers and dates as people type them."""

import contextlib
import datetime
import math
import re

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.axis import HELD_CELLS, Axis
from explorer.conventions.unit_algebra import conversion, is_temperature, power_of_year
from explorer.conventions.units import factor_between, size_of
from explorer.decode.times import TimeCoding
from explorer.errors import ExplorerError

_DATE = re.compile(
    r"(?P<year>\d{1,4})(?:[-/. ](?P<month>\d\d?)(?:[-/. ](?P<day>\d\d?))?)?"
    r"(?:[T ]+(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:\.\d+)?))?)?)? ?(?:Z|UTC)?",
    re.IGNORECASE,
)
_COMPACT_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)(?:[T ]?(\d\d)(\d\d)?)?")
_NUMBER = re.compile(r"(?P<sign>[+-]?) ?(?P<digits>[\d.,]+(?: [\d.,]+)*(?:[eE][+-]?\d+)?) ?(?P<units>(?:[^\d.,\s].*)?)")
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?)(?P<degrees>\d+) ?[°º:] ?(?P<minutes>[0-5]?\d(?:[.,]\d+)?) ?"
    r"(?:['\u2032\u2019:] ?(?:(?P<seconds>[0-5]?\d(?:[.,]\d+)?) ?(?:[\"\u2033\u201d]|'')?)?)?"
)
_DEGREES = ("°", "º", "deg", "degree", "degrees")
_SIDES = {"lon": {"e": 1, "w": -1}, "lat": {"n": 1, "s": -1}}


def number(text: str, units: str = "", role: str | None = None, is_difference: bool = False) -> float:
    """In `units`. It may end in any units that convert to those: `850 hPa`. With a compass side it is in degrees.

    A difference of temperatures converts without an offset.
    """
    cleaned, offset = " ".join(text.replace("\N{MINUS SIGN}", "-").split()), 0.0
    side = _SIDES.get(role or "", {}).get(cleaned[-1:].lower()) if not cleaned[-2:-1].isalpha() else None
    cleaned = cleaned[:-1].rstrip() if side else cleaned
    if role in _SIDES and (angle := _SEXAGESIMAL.fullmatch(cleaned)):
        sign, size = (
            angle["sign"],
            int(angle["degrees"]) + _plain(angle["minutes"]) / 60 + _plain(angle["seconds"]) / 3600,
        )
    elif parts := _NUMBER.fullmatch(cleaned.removesuffix(f" {units}")):
        sign, size = parts["sign"], _size(text, parts["digits"], role)
        factor, offset = _conversion(text, parts["units"], units, role, is_difference)
        size *= factor
    else:
        sign, size = "", math.nan
    if not math.isfinite(size):
        raise ExplorerError(f"{text!r} is not a number" + (f" in {units}" if units else ""))
    if side and sign == "-":
        raise ExplorerError(f"{text!r} has both a minus and a compass side; give only one of them")
    size *= -1 if sign == "-" else side or 1
    # An offset has ten decimals, and the noise beyond them would make 140 degF differ from 333.15 K.
    return round(size + offset, 10) if offset else size


def levels(text: str) -> int | list[float]:
    """A count, or numbers with commas or spaces between them. One number with a comma after it is a list too."""
    if re.fullmatch(r"\s*\d{1,9}\s*", text):
        return int(text)
    return [number(each) for each in re.split(r"[,;\s]+", text) if each]


def _plain(digits: str | None) -> float:
    return float((digits or "0").replace(",", "."))


def _size(text: str, digits: str, role: str | None) -> float:
    if " " in digits and (role in _SIDES or not re.fullmatch(r"\d{1,3}( \d{3})+([.,]\d+)?", digits)):
        example = ", such as 45.5 or 45°30'" if role in _SIDES else ""
        raise ExplorerError(f"{text!r} could be two numbers; give one{example}")
    digits = digits.replace(" ", "")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise ExplorerError(f"{text!r} could be thousands or a decimal; leave out the comma, or use a point")
    thousands = re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d*|,\d{3})", digits)
    try:
        return _plain(digits.replace(",", "") if thousands else digits)
    except ValueError:
        return math.nan


def _conversion(text: str, typed: str, units: str, role: str | None, is_difference: bool) -> tuple[float, float]:
    """The scale and offset from the units that were typed. Where `units` are degrees west, so is a plain degree."""
    in_degrees = "deg" in units.lower() or (role in _SIDES and "rad" not in units.lower())
    is_same = typed.lower().replace(" ", "") in ("", units.lower().replace(" ", ""))
    # Units that are typed without capitals may stand for any. Otherwise the case tells mega from milli.
    if (is_same and typed == typed.lower()) or (typed.lower() in _DEGREES and in_degrees):
        return 1.0, 0.0
    if (factor := factor_between(typed, units)) is not None or is_same:
        return 1.0 if factor is None else factor, 0.0
    # To Pint an angle is a plain number, and so is a stray sign. The length of a year depends on the calendar.
    is_angle = role in _SIDES or any(size_of(each, "angle") for each in (typed, units))
    is_named = typed[0].isalpha() or typed[0] in "°%"
    if units and is_named and not is_angle and power_of_year(typed) == power_of_year(units):
        with contextlib.suppress(ExplorerError):
            return conversion(typed, units, is_difference)
    others = "degC, degF or K" if is_temperature(units) else "units that convert to them"
    advice = f" in {units}; give it without units, or in {others}" if units else ""
    raise ExplorerError(f"{text!r} is not a number{advice}")


def date(text: str, coding: TimeCoding) -> float:
    """In the coding's own units. The year comes first, and the rest may be left out."""
    parts = _date_parts(text)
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


def cell(axis: Axis, text: str) -> int:
    """Like `nearest_cell`, but raises for a date or a coordinate that is off the axis, or whose units are unclear."""
    found, text = nearest_cell(axis, text), text.strip()
    if not (axis.coordinate and axis.coordinate.numeric) or text.startswith("#") or names_cell(axis, text, found):
        return found
    is_pressure, hint = size_of(axis.units, "pressure"), ""
    if is_pressure and text[-1].isdigit():
        meant = (f"{text} {units}" for units in ("hPa", "Pa"))
        if other := next((each for each in meant if names_cell(axis, each, nearest_cell(axis, each))), None):
            raise ExplorerError(f"{axis.name} is in {axis.units}, and has no {text}; did you mean {other}?")
        hint = "; type the units if you mean others"
    centres = axis.centres(np.array([0, axis.length - 1])) if axis.placed else floats(axis.coordinate)
    low, high = axis.extent if axis.placed else (np.nanmin(centres), np.nanmax(centres))
    if is_pressure:  # The top level's cell may reach to zero and beyond.
        low = max(low, 0.9 * np.nanmin(centres))
    elif axis.role == "z" and 0 < low < (high - low) / axis.length:  # The surface belongs to the first level.
        low = 0
    start, end = _period(axis, text)
    if axis.role == "lon" and axis.in_degrees:
        start = end = low + (start - low) % 360
    if not (start <= high and (end > low or start >= low)):
        ends = (0, axis.length - 1) if axis.placed else (np.nanargmin(centres), np.nanargmax(centres))
        first, last = (axis.text_with_units(int(each)) for each in ends)
        raise ExplorerError(f"{text!r} is outside {axis.name}, which runs from {first} to {last}{hint}")
    return found


def nearest_cell(axis: Axis, text: str) -> int:
    """The cell nearest to a typed date or coordinate. `#12` is always an index."""
    coordinate, text = axis.coordinate, text.strip()
    if coordinate is None or text.startswith("#"):
        index = round(number(text.lstrip("#")))
        if not 0 <= index < axis.length:
            raise ExplorerError(f"{text!r} is outside {axis.name}, whose indices run from 0 to {axis.length - 1:,}")
        return index
    if not coordinate.numeric:
        names = [name.strip().casefold() for name in axis.texts(range(min(axis.length, HELD_CELLS)))]
        starting = (cell for cell, name in enumerate(names) if name.startswith(text.casefold()))
        if (cell := names.index(text.casefold()) if text.casefold() in names else next(starting, None)) is None:
            raise ExplorerError(f"{axis.name} has no {text!r}")
        return cell
    start, end = _period(axis, text)
    if axis.placed and axis.length > HELD_CELLS:
        return int(axis.nearest(np.array([start]))[0])
    centres = axis.centres(np.arange(axis.length)) if axis.placed else floats(coordinate)
    distances = np.abs(centres - start)
    if axis.role == "lon" and axis.in_degrees:
        distances = np.minimum(distances % 360, -distances % 360)
    # A day means one of its own steps, though the last of the day before may be nearer to its midnight.
    if (within := (centres >= start - 1e-6 * (end - start)) & (centres < end)).any():
        distances[~within] = np.inf
    return int(np.nan_to_num(distances, nan=np.inf).argmin())


def names_cell(axis: Axis, text: str, cell: int) -> bool:
    """Whether the text gives this cell's own coordinate, and not only one near it."""
    if not (axis.coordinate and axis.coordinate.numeric) or text.startswith("#"):
        return True
    start, end = _period(axis, text)
    own = float(axis.centres(np.array([cell]))[0] if axis.placed else floats(axis.coordinate, cell))
    if axis.coordinate.time:
        return start - 1e-6 * (end - start) <= own < end or axis.text(cell) == text
    if axis.role == "lon" and axis.in_degrees:
        start = own + (start - own + 180) % 360 - 180
    return math.isclose(own, start, rel_tol=1e-6, abs_tol=1e-12) or axis.text_with_units(cell) == text


def _period(axis: Axis, text: str) -> tuple[float, float]:
    """The positions at which what was typed begins and ends. They differ for a date, which may be a whole month."""
    assert axis.coordinate
    if coding := axis.coordinate.time:
        return period(text, coding)
    value = number(text, axis.units, axis.role)
    if axis.role in _SIDES and text[-1:].lower() in _SIDES[axis.role] and not text[-2:-1].isalpha():
        return (value / axis.degrees_per_position,) * 2
    return (value / axis.shown_per_position,) * 2


def period(text: str, coding: TimeCoding) -> tuple[float, float]:
    """When the year, month, day, hour or minute that was typed begins and ends."""
    start, parts = date(text, coding), _date_parts(text)
    assert parts
    if parts["day"]:
        length_s = 1e-6 if parts["second"] else 60 if parts["minute"] else 3600 if parts["hour"] else 86400
        return start, start + length_s * 1e9 / coding.unit_ns
    year, month = divmod(12 * int(parts["year"]) + int(parts["month"] or 12), 12)
    return start, date(f"{year:04}-{month + 1}", coding) if year < 10_000 else math.inf


def _date_parts(text: str) -> re.Match[str] | None:
    cleaned = " ".join(text.split())
    if compact := _COMPACT_DATE.fullmatch(cleaned):
        cleaned = "{}-{}-{}".format(*compact.groups()) + (f" {compact[4]}:{compact[5] or 0}" if compact[4] else "")
    return _DATE.fullmatch(cleaned)


def places(text: str) -> list[tuple[float, float]]:
    """A route, as "-30,45 10°E,50°N". Spaces or semicolons part its places."""
    pairs = [each.split(",") for each in re.split(r"[\s;]+", re.sub(r"\s*,\s*", ",", text.strip(" ;")))]
    if len(pairs) < 2 or any(len(pair) != 2 for pair in pairs):
        raise ExplorerError("a route is two or more places, each a longitude and a latitude, as in -30,45 10,50")
    return [(number(lon, "°", "lon"), number(lat, "°", "lat")) for lon, lat in pairs]
