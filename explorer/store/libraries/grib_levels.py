"""The level of a GRIB field, from the numbers in its message. ecCodes' own `level` is rounded, and has no units."""

from collections.abc import Callable
from typing import NamedTuple

_VORTICITY = "K m2 kg-1 s-1"
_UNITS: dict[int, dict[int, tuple[str, int]]] = {
    1: {
        **dict.fromkeys((100, 115, 116), ("hPa", 0)),
        **dict.fromkeys((103, 105, 160), ("m", 0)),
        **dict.fromkeys((104, 106), ("m", 2)),
        **dict.fromkeys((107, 119), ("1", -4)),
        **dict.fromkeys((108, 120), ("1", -2)),
        **dict.fromkeys((111, 112), ("cm", 0)),
        20: ("K", -2),
        101: ("hPa", 1),
        113: ("K", 0),
        117: (_VORTICITY, -9),
        125: ("m", -2),
        210: ("hPa", -2),
    },
    2: {
        **dict.fromkeys((102, 103, 106, 117, 160, 161), ("m", 0)),
        **dict.fromkeys((20, 107), ("K", 0)),
        100: ("hPa", -2),
        108: ("Pa", 0),
        109: (_VORTICITY, 0),
    },
}
"""By edition and type of level (code tables 3 and 4.5): the units, and the power of ten that gives them."""
_LAYERS_1 = (101, 104, 106, 108, 110, 112, 114, 116, 120, 121, 128, 141)
_GROUND, _FROM_GROUND, _SIGN_BIT = 1, (103, 106, 108), 2**31


class Level(NamedTuple):
    ends: tuple[float, float]
    """They differ only for a layer, and not even then if one of them is missing."""
    units: str | None


def level_of(edition: int, number: Callable[[str], int | None]) -> Level:
    """`number` gives a key of the message, or None if that is missing."""
    if edition == 1:
        kind = number("indicatorOfTypeOfLevel")
        stated = [(number(key), 0) for key in (("topLevel", "bottomLevel") if kind in _LAYERS_1 else ("level",))]
    else:
        kind, second = number("typeOfFirstFixedSurface"), number("typeOfSecondFixedSurface")
        stated = [_surface(number, "First"), *([_surface(number, "Second")] if second == kind else [])]
        if kind == _GROUND and second in _FROM_GROUND:
            kind, stated = second, [(0, 0), _surface(number, "Second")]
    units, power = _UNITS.get(edition, {}).get(kind or 0, (None, 0))
    # Parsing rounds once, so 995e-3 is 0.995.
    ends = [float(f"{digits}e{power - scale}") for digits, scale in stated if digits is not None] or [0.0]
    return Level((ends[0], ends[-1]), units)


def _surface(number: Callable[[str], int | None], which: str) -> tuple[int | None, int]:
    digits = number(f"scaledValueOf{which}FixedSurface")
    if digits is not None and digits >= _SIGN_BIT:  # ecCodes reads it as unsigned, but GFS has a negative vorticity.
        digits = _SIGN_BIT - digits
    return digits, number(f"scaleFactorOf{which}FixedSurface") or 0
