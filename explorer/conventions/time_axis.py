"""Which coordinates are the times of a whole file, and one scale on which the times of several files compare."""

import contextlib
import datetime
import re
from collections.abc import Sequence

import cftime
import numpy as np

from explorer.decode.array import Array
from explorer.decode.times import TimeCoding, time_text
from explorer.errors import ExplorerError
from explorer.store.model import parent, text_attribute

NO_TIME = np.iinfo(np.int64).min
_SPELLED = re.compile(rb"(\d{4}-\d\d-\d\d)[_T ](\d\d)[:_](\d\d)[:_](\d\d)")


def time_coordinates(name: str, arrays: Sequence[Array]) -> list[Array]:
    """One for each time axis among the variables of the file `name`. The first is the likeliest to be the file's."""

    def merit(array: Array) -> tuple[bool, ...]:
        marks = _is_scale(array), _is_called_time(array), _is_marked_as_time(array)
        return *marks, bool(array.dims), bool(array.dims and array.dims[0].unlimited)

    times = [each for each in arrays if each.time and len(each.shape) <= 1 and all(dim.named for dim in each.dims)]
    spelled = [each for each in arrays if is_spelled_time(each) and not each.dims[0].scale]
    if not (times or spelled):
        why = next((f" ({each.path}: {n})" for each in arrays for n in each.notes if "into dates" in n), "")
        raise ExplorerError(f"{name} has no time coordinate{why}")
    found: dict[object, Array] = {}
    for each in (*spelled[:1], *sorted(times, key=merit, reverse=True)):
        if not found or is_time_axis(each):
            found.setdefault((each.dims, parent(each.path)), each)
    return list(found.values())


def is_time_axis(array: Array) -> bool:
    """Other dates, such as the day on which each station opened, do not make their axis one of time."""
    if not (array.time and len(array.shape) == 1 and array.dims[0].named):
        return False
    return _is_scale(array) or (_is_marked_as_time(array) and not array.dims[0].scale)


def is_spelled_time(array: Array) -> bool:
    """Whether it is WRF's `Times`, which has dates as characters. A file of fixed fields has no real date there."""
    info = array.info
    if not (info.name == "Times" and info.dtype == "S1" and len(info.shape) == 2 and info.shape[0] and info.netcdf):
        return False

    def starts_with_date() -> bool:
        raw = array.sibling(array.path, raw=True)
        return bool(spelled_microseconds(raw.numbers(raw.select(slice(1)), "mask"))[0] != NO_TIME)

    return array.namespace.remember(("spelled time", array.path), starts_with_date)


def spelled_microseconds(characters: np.ndarray) -> np.ndarray:
    """Like `microseconds`, for rows such as 2005-08-28_12:00:00."""
    found = np.full(len(characters), NO_TIME)
    for number, row in enumerate(np.ma.getdata(characters)):
        with contextlib.suppress(ValueError):
            if parts := _SPELLED.match(row.tobytes()):
                found[number] = np.datetime64((b"%sT%s:%s:%s" % parts.groups()).decode(), "us").astype(np.int64)
    return found


def _is_scale(array: Array) -> bool:
    return bool(array.dims and array.dims[0].scale == array.path)


def _is_marked_as_time(array: Array) -> bool:
    return _is_called_time(array) or text_attribute(array.attrs, "axis") == "T"


def _is_called_time(array: Array) -> bool:
    return "time" in (array.info.name.lower(), text_attribute(array.attrs, "standard_name"))


def calendar_of(coding: TimeCoding) -> str:
    """The two calendars that agree since 1582 have one name."""
    return "standard" if coding.calendar == "proleptic_gregorian" else coding.calendar


def microseconds(coding: TimeCoding, numbers: np.ndarray) -> np.ndarray:
    """Since 1970 in the same calendar, with NO_TIME for missing ones."""
    start = coding.reference
    days = start.toordinal() - start.replace(year=1970, month=1, day=1).toordinal()
    origin = (days * 86400 + start.hour * 3600 + start.minute * 60 + start.second) * 10**6 + start.microsecond
    values = np.ma.getdata(numbers)
    missing = np.ma.getmask(numbers) | coding.is_no_time(values)
    if not np.count_nonzero(missing):
        return np.asarray(coding.elapsed_us(values) + origin)
    return np.where(missing, NO_TIME, coding.elapsed_us(np.where(missing, values.dtype.type(0), values)) + origin)


def date_text(since_1970_us: int, calendar: str) -> str:
    return time_text(cftime.datetime(1970, 1, 1, calendar=calendar) + datetime.timedelta(microseconds=since_1970_us))
