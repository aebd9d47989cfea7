"""The units of a variable, and the sizes of those that coordinates come in. The spellings are UDUNITS's."""

import math
import re
from typing import Literal

from explorer.store.model import VariableInfo, text_attribute

Quantity = Literal["length", "angle", "pressure", "time"]

_PREFIXES = {
    "": 1.0,
    "mega": 1e6,
    "kilo|k": 1e3,
    "hecto|h": 1e2,
    "deci|d": 1e-1,
    "centi|c": 1e-2,
    "milli|m": 1e-3,
    "micro|u|µ|μ": 1e-6,
    "nano|n": 1e-9,
}
_DEGREE = r"deg(rees?|s)?"
_PREFIXED: dict[str, tuple[Quantity, float]] = {
    r"m|met(er|re)s?": ("length", 1),
    r"rad(ians?)?": ("angle", 180 / math.pi),
    r"pa|pascals?": ("pressure", 1),
    r"bars?": ("pressure", 1e5),
    r"s|sec(ond)?s?": ("time", 1),
}
_PLAIN: dict[str, tuple[Quantity, float]] = {
    r"(international_)?(ft|f(oo|ee)t)": ("length", 0.3048),
    r"(us_)?survey_f(oo|ee)t|us[_-]ft|ftus|foot_us": ("length", 1200 / 3937),
    r"yd|yards?": ("length", 0.9144),
    r"mi|miles?": ("length", 1609.344),
    r"nmile|nautical_miles?": ("length", 1852),
    rf"°|(arc_|angular_)?{_DEGREE}|{_DEGREE}_?(e(ast)?|n(orth)?)": ("angle", 1),
    rf"{_DEGREE}_?(w(est)?|s(outh)?)": ("angle", -1),
    r"mb": ("pressure", 100),  # To UDUNITS it is a millibarn, which no file means.
    r"atm": ("pressure", 101325),
    r"min(ute)?s?": ("time", 60),
    r"h|hrs?|hours?": ("time", 3600),
    r"d|days?": ("time", 86400),
}
_FACTORS = {spelling: factor for spellings, factor in _PREFIXES.items() for spelling in spellings.split("|")}
_MULTIPLE = re.compile(r"(\d+\.?\d*(?:e[+-]?\d+)?)?[ *]*(.*)", re.DOTALL)


def units_of(info: VariableInfo) -> str:
    """Durations in memory have their units in their coding alone."""
    stated = (text_attribute(info.attrs, name) for name in ("units", "Units", "unit"))
    return next(filter(None, stated), "") or (text_attribute(info.coding or {}, "units") if is_timedelta(info) else "")


def is_timedelta(info: VariableInfo) -> bool:
    """Whether it is a `timedelta64` in memory, or was one before xarray wrote it."""
    return any(text.startswith("timedelta") for text in (info.type_name, text_attribute(info.attrs, "dtype")))


def measure(units: str) -> tuple[Quantity, float] | None:
    """What the units measure, and their size in metres, degrees east or north, pascals or seconds."""
    # Only the case tells mega from milli.
    multiple, name = _MULTIPLE.findall(re.sub(r"\bM(?=([Pp][Aa]|m)$)", "mega", units.strip()).lower())[0]
    name = name.replace(" ", "_")
    readings = [(name, 1.0, _PLAIN)]
    readings += [(name.removeprefix(each), size, _PREFIXED) for each, size in _FACTORS.items() if name.startswith(each)]
    for rest, factor, units_by_form in readings:
        for form, (quantity, size) in units_by_form.items():
            if re.fullmatch(form, rest):
                return quantity, factor * size * float(multiple or 1)
    return None


def size_of(units: str, quantity: Quantity) -> float | None:
    found = measure(units)
    return found[1] if found and found[0] == quantity else None


def factor_between(units: str, wanted: str) -> float | None:
    """What turns a number in `units` into one in `wanted`; None if that is not known."""
    if units == wanted:
        return 1.0
    ours, theirs = measure(units), measure(wanted)
    return ours[1] / theirs[1] if ours and theirs and ours[0] == theirs[0] and theirs[1] else None


def with_units(title: str, units: str) -> str:
    return title if units in ("", "1", "-") or f"[{units}]" in title or f"({units})" in title else f"{title} ({units})"
