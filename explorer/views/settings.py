"""How a field of `View` is declared: its parser, and when it is reset or kept."""

import enum
import itertools
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

MOST_LEVELS = 100
Parser = Callable[[Any], Any]
"""Takes a value as JSON has it. Raises TypeError, ValueError or OverflowError if it is not valid."""


class Aspect(enum.Flag):
    """A part of the view that some settings change and others depend on."""

    NONE = 0
    KIND = enum.auto()
    AXES = enum.auto()
    """What a position on the plot means."""
    VALUES = enum.auto()
    """Which quantity is drawn."""
    RANGE = enum.auto()
    """Which limits suit that quantity. Limits that the user set outlast a change of it."""
    HOLD = enum.auto()
    """Whether limits are kept at all."""
    PROBE = enum.auto()
    """Which part of the picture is examined below it."""
    CONTOURS = enum.auto()
    """Which quantity the contours show."""
    ARROWS = enum.auto()
    """Which quantity the arrows show."""


@dataclass(frozen=True)
class Setting:
    parse: Parser
    _: KW_ONLY
    changes: Aspect = Aspect.NONE
    reset_by: Aspect = Aspect.NONE
    """It returns to its default when another setting changes one of these aspects."""
    sticky: bool = False
    """Once the user has chosen it, it is not reset, and it carries over to another variable on the same grid."""
    carried: bool = False
    """It always carries over to another variable on the same grid."""
    names_variables: bool = False
    """It holds the paths of other variables, which mean nothing in another file."""


def _require(value: Any, valid: bool) -> Any:
    if not valid:
        raise ValueError
    return value


def text(value: Any) -> str:
    return _require(value, isinstance(value, str) and len(value) < 4096)


def flag(value: Any) -> bool:
    return _require(value, isinstance(value, bool))


def integer(value: Any) -> int:
    return _require(int(value), not isinstance(value, bool | str) and int(value) == value and abs(value) < 2**63)


def number(value: Any) -> float:
    return _require(float(value), not isinstance(value, bool | str) and math.isfinite(value) and abs(value) < 1e300)


def one_of(*choices: str) -> Parser:
    return lambda value: _require(value, value in choices)


def list_of(parse: Parser, most: int = 64) -> Parser:
    return lambda values: tuple(map(parse, _sequence(values, most)))


def tuple_of(*parsers: Parser) -> Parser:
    return lambda values: tuple(
        parse(each) for parse, each in zip(parsers, _sequence(values, len(parsers)), strict=True)
    )


def _sequence(values: Any, most: int) -> list[Any] | tuple[Any, ...]:
    return _require(values, isinstance(values, list | tuple) and len(values) <= most)


def labels(value: Any) -> tuple[tuple[str, str], ...]:
    """Pairs of a name and a text, or a mapping. A number or a date stands for its text."""
    pairs = _sequence(list(value.items()) if isinstance(value, dict) else value, 64)
    return tuple(tuple_of(text, lambda each: text(str(each)))(pair) for pair in pairs)


segment = tuple_of(number, number, number, number)


def area(value: Any) -> tuple[float, float, float, float]:
    x0, x1, y0, y1 = segment(value)
    return _require((min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1)), x0 != x1 and y0 != y1)


def interval(value: Any) -> tuple[float, float]:
    low, high = tuple_of(number, number)(value)
    return _require((low, high), low < high)


def between(low: float, high: float) -> Parser:
    return lambda value: _require(number(value), low <= value <= high)


def count_or_list(value: Any) -> int | tuple[float, ...]:
    """How many levels there are, or their rising values."""
    value = list(value[: MOST_LEVELS + 2]) if isinstance(value, range) or getattr(value, "ndim", 0) == 1 else value
    if not isinstance(value, list | tuple):
        return _require(integer(value), 2 <= value <= MOST_LEVELS)
    values = list_of(number, MOST_LEVELS + 1)(value)
    return _require(values, bool(values) and all(low < high for low, high in itertools.pairwise(values)))


def count_or_edges(value: Any) -> int | tuple[float, ...]:
    """A band has two edges."""
    return _require(levels := count_or_list(value), isinstance(levels, int) or len(levels) > 1)


def places(value: Any) -> tuple[tuple[float, float], ...]:
    """None at all, or at least two pairs of a longitude and a latitude."""
    found = list_of(tuple_of(number, number))(value)
    return _require(found, len(found) != 1 and all(abs(lon) <= 720 and abs(lat) <= 90 for lon, lat in found))
