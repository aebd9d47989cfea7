"""The absolute time axes of CDO, ECHAM and ICON, on which 20981118.5 is noon on 18 November 2098."""

import functools

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import variable_at
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.store.model import text_attribute

_UNITS, _SINCE = "day as %Y%m%d.%f", "seconds since 1970-01-01"


def applies(array: Array) -> bool:
    return any(dim.name == "time" and dim.scale not in (None, array.path) for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    axis = [dim.name for dim in array.dims].index("time")
    time = variable_at(array, array.dims[axis].scale or "")
    if not (time and time.numeric and time.shape == (array.shape[axis],) and units_of(time.info) == _UNITS):
        return
    calendar = text_attribute(time.attrs, "calendar") or "proleptic_gregorian"
    seconds = array.namespace.remember(("absolute times", time.path), functools.partial(_seconds, time, calendar))
    attrs = {"standard_name": "time", "units": _SINCE, "calendar": calendar}
    hints.implied.append(Implied("time", (axis,), seconds, attrs, replaces=True, key=time.path))


def _seconds(time: Array, calendar: str) -> np.ndarray:
    """It raises ValueError for a number that is no date."""
    import cftime

    days, fractions = np.divmod(floats(time), 1)
    if not (days < 1e11).all():
        raise ValueError("a time is missing")
    dates = [cftime.datetime(n // 10000, n // 100 % 100, n % 100, calendar=calendar) for n in map(int, days)]
    return np.asarray(cftime.date2num(dates, _SINCE, calendar) + np.round(fractions * 86400))
