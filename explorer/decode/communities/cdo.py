"""The absolute time axes of CDO, ECHAM and ICON, on which 20981118.5 is noon on 18 November 2098."""

import functools
import warnings

import cftime
import numpy as np

from explorer.decode.packing import Metadata, Packing
from explorer.store.model import Recoding, VariableInfo, text_attribute

_DIGITS = {"day as %Y%m%d.%f": (1, 0), "month as %Y%m.%f": (100, 1), "year as %Y.%f": (10_000, 101)}
"""The factor and the addend that turn a whole number into YYYYMMDD. CDO reads a month or a year as its first moment."""
_SINCE = "seconds since 1970-01-01"
_NO_DATE = 1e11
"""Numbers from here on are fill values."""


def packing(info: VariableInfo, metadata: Metadata) -> Packing | None:
    attrs = info.attrs
    if info.name == "time_bnds" and info.dims and info.dims[0].scale:
        attrs = metadata.attrs(info.dims[0].scale) | attrs
    if (units := text_attribute(attrs, "units")) not in _DIGITS:
        return None
    calendar = text_attribute(attrs, "calendar") or "proleptic_gregorian"
    convert = functools.partial(_seconds, units, calendar)
    try:
        convert(metadata.read(info))
    except ValueError:
        return Packing("CDO", notes=(f"the numbers are not turned into dates: not all are {calendar:.40} dates",))
    return Packing("CDO", correction=Recoding(units, convert, {"units": _SINCE, "calendar": calendar}))


def _seconds(units: str, calendar: str, stored: np.ndarray) -> np.ndarray:
    factor, addend = _DIGITS[units]
    known = np.abs(stored) < _NO_DATE
    whole, fractions = np.divmod(np.abs(stored[known], dtype=np.float64), 1)
    days, which = np.unique(np.copysign(whole * factor + addend, stored[known]).astype(np.int64), return_inverse=True)
    seconds = np.full(stored.shape, np.nan)
    if days.size:
        with warnings.catch_warnings(action="ignore", category=cftime.CFWarning):
            parts = ((int(n / 10_000), abs(n) // 100 % 100, abs(n) % 100) for n in days.tolist())
            midnights = cftime.date2num([cftime.datetime(*each, calendar=calendar) for each in parts], _SINCE, calendar)
        seconds[known] = np.asarray(midnights)[which] + (np.round(fractions * 86400) if factor == 1 else 0)
    return seconds
