"""Products, powers and conversions of units, in UDUNITS's spellings.

Products and powers are worked out on the symbols alone. Pint is slow to load, so only a conversion asks it, and not
one between temperatures.
"""

import functools
import math
import re
from fractions import Fraction
from typing import Any

from explorer.errors import ExplorerError

Powers = dict[str, Fraction]
"""The exponent of each symbol. A number, such as the 1000 of "1000 m", is a symbol too."""

_TOKEN = re.compile(
    r"\s*(?:(?P<number>\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)(?:(?:\^|\*\*)(?P<of_number>[+-]?\d+))?"
    r"|(?P<symbol>[^\W\d]+|°[^\W\d]*|%|\))(?:(?:\^|\*\*)?(?P<exponent>[+-]?\d{1,3}))?|(?P<sign>[(/*.·]))"
)
_SUPERSCRIPTS = str.maketrans("⁻¹²³⁴", "-1234")
_TEMPERATURE = re.compile(r"(?:\bdeg(?:rees?|s)?|°)[ _]?(?:(c)(?:elsius)?|(k)(?:elvin)?|(f)(?:ahrenheit)?)\b", re.I)
_IN_KELVIN = {"K": (1.0, 0.0), "kelvin": (1.0, 0.0), "degC": (1.0, 273.15), "degF": (5 / 9, 459.67 * 5 / 9)}
"""The size of a step, and where zero lies."""
DAYS_IN_YEAR = 365.25
"""In a `conversion`."""
_OF_YEARS = re.compile(r"(kilo|mega|[kMG])?(a|yr|years?)|months?|decades?|centur(y|ies)|millenni(um|a)")
_FOR_PINT = [
    (re.compile(pattern, re.IGNORECASE), name)
    for pattern, name in {
        r"degc|celsius": "degC",
        r"degf|fahrenheit": "degF",
        r"degk|kelvins?": "kelvin",
        r"°|deg(rees?|s)?(_?(e(ast)?|n(orth)?|t(rue)?))?": "degree",
        r"(?-i:mb)|millibars?": "millibar",
        r"hpa": "hectopascal",
        r"gpm|met(er|re)s?": "meter",
        r"kts?|knots?": "knot",
        r"decades?": "decayear",  # To Pint, a decade is a factor of ten.
        r"%": "percent",
        r"ppmv": "ppm",
        r"(?-i:Sv)": "sverdrup",
        r"fraction|dimensionless|unitless": "dimensionless",
    }.items()
]


def powers_of(units: str) -> Powers | None:
    """None for text that is no product of symbols."""
    text = _TEMPERATURE.sub(lambda found: "deg" + found[found.lastindex or 0].upper(), units.strip())
    text = re.sub(r"\bper\b", "/", text.translate(_SUPERSCRIPTS))
    groups: list[tuple[Powers, int]] = [({}, 1)]
    at, sign = 0, 1
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            return None
        at, symbol = token.end(), token["symbol"] or token["number"]
        if token["sign"] == "(":
            groups.append(({}, sign))
        elif symbol:
            factor = {} if symbol == "1" else {symbol: Fraction(1)}
            if symbol == ")":
                if len(groups) == 1:
                    return None
                factor, sign = groups.pop()
            exponent = sign * int(token["exponent"] or token["of_number"] or 1)
            for name, each in factor.items():
                groups[-1][0][name] = groups[-1][0].get(name, Fraction(0)) + each * exponent
        sign = -1 if token["sign"] == "/" else 1
    is_whole = len(groups) == 1 and sign == 1 and text and "since" not in groups[0][0]
    return {name: each for name, each in groups[0][0].items() if each} if is_whole else None


def product(*factors: tuple[str, float]) -> str:
    """The units of a product of powers, or "" where one is unknown or the result has a root."""
    total: Powers = {}
    for units, exponent in factors:
        if (powers := powers_of(units)) is None or not abs(exponent) < 100:
            return ""
        for name, each in powers.items():
            total[name] = total.get(name, Fraction(0)) + each * Fraction(exponent).limit_denominator(10**6)
    if any(each.denominator != 1 for each in total.values()):
        return ""
    parts = (
        name if each == 1 else f"{name}^{each}" if name[0].isdigit() else f"{name}{each}"
        for name, each in total.items()
        if each
    )
    return " ".join(parts) or "1"


def conversion(units: str, wanted: str, is_difference: bool = False) -> tuple[float, float]:
    """The scale and the offset that turn numbers in `units` into `wanted`. A difference takes no offset."""
    ours, theirs = powers_of(units), powers_of(wanted)
    if units == wanted or (ours is not None and ours == theirs):
        return 1.0, 0.0
    if (scale := _temperature_scale(units)) and (wanted_scale := _temperature_scale(wanted)):
        (size, zero), (wanted_size, wanted_zero) = scale, wanted_scale
    else:
        (size, zero, kind), (wanted_size, wanted_zero, wanted_kind) = _in_base_units(units), _in_base_units(wanted)
        if kind != wanted_kind:
            raise ExplorerError(f"{units!r:.60} cannot be converted to {wanted!r:.60}")
        if _logarithmic(ours) != _logarithmic(theirs):
            raise ExplorerError(f"{units!r:.60} cannot be converted to {wanted!r:.60}, as one is logarithmic")
    offset = 0.0 if is_difference else (zero - wanted_zero) / wanted_size
    # Pint's own rounding would otherwise show, as in 31.999999999999936 degF.
    return float(f"{size / wanted_size:.15g}"), float(f"{offset:.13g}")


def power_of_year(units: str) -> float:
    """The sum of the exponents of years, and of the units that are defined by them."""
    return float(sum(each for name, each in (powers_of(units) or {}).items() if _OF_YEARS.fullmatch(name)))


def is_temperature(units: str) -> bool:
    names = [_pint_name(name) for name in powers_of(units) or ()]
    return len(names) == 1 and names[0] in _IN_KELVIN


def _temperature_scale(units: str) -> tuple[float, float] | None:
    powers = powers_of(units) or {}
    return _IN_KELVIN.get(_pint_name(*powers)) if list(powers.values()) == [1] else None


def _in_base_units(units: str) -> tuple[float, float, Any]:
    """The size of one step, where zero lies, and what it measures."""
    import pint

    registry, powers = _registry(), powers_of(units)
    total, zero = registry.Quantity(1.0), 0.0
    try:
        if powers is None:
            raise ValueError
        for symbol, exponent in powers.items():
            if symbol[0].isdigit():
                total = total * float(symbol) ** int(exponent)
                continue
            name = _pint_name(symbol)
            origin, one = (registry.Quantity(each, name) for each in (0.0, 1.0))
            total = total * (one - origin).to_base_units() ** int(exponent)
            zero = origin.to_base_units().magnitude if powers == {symbol: 1} else 0.0
        if not 0 < total.magnitude < float("inf"):
            raise ValueError
    except (pint.PintError, ValueError, ArithmeticError):
        raise ExplorerError(f"the units {units!r:.60} are not known") from None
    return total.magnitude, zero, total.dimensionality


def _logarithmic(powers: Powers | None) -> Powers:
    """Those of the units, such as decibels, whose steps differ in size. No scale and offset convert them."""
    found = {}
    for symbol, exponent in (powers or {}).items():
        if not symbol[0].isdigit():
            sizes = [_registry().Quantity(each, _pint_name(symbol)) for each in (0.0, 1.0, 2.0)]
            zero, one, two = (each.to_base_units().magnitude for each in sizes)
            if not math.isclose(two - one, one - zero, rel_tol=1e-6):
                found[str(sizes[0].units)] = exponent
    return found


def _pint_name(symbol: str) -> str:
    return next((name for pattern, name in _FOR_PINT if pattern.fullmatch(symbol)), symbol)


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
