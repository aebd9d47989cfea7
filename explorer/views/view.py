"""Everything that decides what is on screen. Links, workspaces and the page's controls all speak this."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.errors import ExplorerError

Rectangle = tuple[float, float, float, float]
"""x0, x1, y0, y1, in the units of the plot's axes."""

SCALES = ("linear", "log", "symlog")
REDUCTIONS = ("mean", "sum", "min", "max", "std", "missing")
PROJECTIONS = ("plate carrée", "robinson", "orthographic", "north polar", "south polar")


@dataclass(frozen=True)
class View:
    """A field left at None takes the default that suits the variable. Axes are given by position."""

    path: str | None = None
    kind: str | None = None
    x: int | None = None
    y: int | None = None
    index: tuple[int, ...] = ()
    raw: bool = False
    part: str | None = None
    """Of a complex number, or the field of a compound."""
    coordinates: tuple[tuple[int, str], ...] = ()
    """Variables chosen to label axes; "" stands for the plain index."""
    zoom: Rectangle | None = None
    page: tuple[int, int] = (0, 0)
    """The first row and column of a table."""

    cmap: str | None = None
    scale: str | None = None
    limits: tuple[float, float] | None = None
    hold: bool = True
    """Whether the limits stay as they are from frame to frame."""
    pixels: str = "mean"
    """How the cells under one pixel are reduced."""

    projection: str | None = None
    centre: tuple[float, float] | None = None
    """Longitude and latitude."""
    coastlines: bool = True
    contours: str | None = None
    arrows: tuple[str, str] | None = None
    layer: str | None = None
    """The "chunks", or the "sunlight" at the top of the atmosphere."""

    reduce: tuple[int, ...] = ()
    reduction: str = "mean"
    weighted: bool = True
    overlays: tuple[str, ...] | None = None
    other: tuple[str, str] | None = None
    """A file ("" for this one) and a path to compare with."""
    difference: bool = False
    both: bool = False
    """Whether the difference is shown under the two that are side by side."""

    cells: tuple[tuple[int, ...], ...] = ()
    """Pinned cells, whose series are shown."""
    along: int | None = None
    line: Rectangle | None = None
    box: Rectangle | None = None

    def to_json(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        values = {field.name: (getattr(self, field.name), field.default) for field in dataclasses.fields(self)}
        return {name: json_value(value) for name, (value, default) in values.items() if value != default}

    def merged(self, fields: Mapping[str, Any]) -> tuple["View", list[str]]:
        """With these fields changed, and what was wrong with any that had to be left out."""
        changes, faults = {}, []
        for name, value in fields.items():
            try:
                changes[name] = _DEFAULTS[name] if value is None else _READERS[name](value)
            except KeyError:
                faults.append(f"{str(name)[:40]!r} is not a setting of the view")
            except (TypeError, ValueError, OverflowError):
                faults.append(f"{value!r:.60} is not a valid {name}")
        return dataclasses.replace(self, **changes), faults

    def changed(self, **fields: Any) -> "View":
        view, faults = self.merged(fields)
        if faults:
            raise ExplorerError(faults[0])
        return view


def json_value(value: Any) -> Any:
    return [json_value(each) for each in value] if isinstance(value, tuple) else value


def _check(value: Any, sound: bool) -> Any:
    if not sound:
        raise ValueError
    return value


def _text(value: Any) -> str:
    return _check(value, isinstance(value, str) and len(value) < 4096)


def _flag(value: Any) -> bool:
    return _check(value, isinstance(value, bool))


def _integer(value: Any) -> int:
    return _check(int(value), not isinstance(value, bool | str) and int(value) == value and abs(value) < 2**63)


def _number(value: Any) -> float:
    return _check(float(value), not isinstance(value, bool | str) and math.isfinite(value) and abs(value) < 1e300)


def _one_of(*choices: str) -> Callable[[Any], str]:
    return lambda value: _check(value, value in choices)


def _each(read: Callable[[Any], Any], most: int = 64) -> Callable[[Any], tuple[Any, ...]]:
    return lambda values: tuple(map(read, _check(values, isinstance(values, list | tuple) and len(values) <= most)))


def _row(*reads: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    return lambda values: tuple(read(each) for read, each in zip(reads, _each(lambda v: v)(values), strict=True))


_rectangle = _row(_number, _number, _number, _number)


def _area(value: Any) -> Rectangle:
    x0, x1, y0, y1 = _rectangle(value)
    return _check((min(x0, x1), max(x0, x1), min(y0, y1), max(y0, y1)), x0 != x1 and y0 != y1)


def _limits(value: Any) -> tuple[float, float]:
    low, high = _row(_number, _number)(value)
    return _check((low, high), low < high)


_DEFAULTS: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(View)}
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("path", "kind", "part", "cmap", "contours"), _text),
    "layer": _one_of("chunks", "sunlight"),
    **dict.fromkeys(("x", "y", "along"), _integer),
    **dict.fromkeys(("raw", "hold", "coastlines", "weighted", "difference", "both"), _flag),
    **dict.fromkeys(("index", "reduce"), _each(_integer)),
    **dict.fromkeys(("arrows", "other"), _row(_text, _text)),
    **dict.fromkeys(("zoom", "box"), _area),
    "line": _rectangle,
    "coordinates": _each(_row(_integer, _text)),
    "page": _row(_integer, _integer),
    "scale": _one_of(*SCALES),
    "limits": _limits,
    "pixels": _one_of("mean", "max"),
    "projection": _one_of(*PROJECTIONS),
    "centre": _row(_number, _number),
    "reduction": _one_of(*REDUCTIONS),
    "overlays": _each(_text, 12),
    "cells": _each(_each(_integer), 12),
}
