"""The part of an axis that is on screen, and its ticks."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.conventions.axis import Axis
from explorer.views import ticks
from explorer.views.picture import Ruler

_SHORT_LABEL = 12


@dataclass(frozen=True, eq=False)
class Span:
    """The cells of an axis that are on screen, in bins of `factor`."""

    cells: range
    factor: int
    edges: np.ndarray


def span_of(axis: Axis, low: float, high: float, pixels: float, every_cell: bool = False) -> Span:
    """With `every_cell`, there are no more bins than pixels, so that none is lost in drawing."""
    first, last = sorted(axis.nearest(np.array([low, high])).tolist())
    start, end = axis.extent
    shown = max(0.0, min(high, end) - max(low, start)) / (high - low)
    ratio = (last - first + 1) / max(1.0, pixels * shown)
    factor = max(1, math.ceil(ratio) if every_cell else round(ratio))
    # Bins start at multiples of the factor, so that the picture does not shimmer as it is dragged.
    cells = range(first // factor * factor, min(axis.length, (last // factor + 1) * factor))
    return Span(cells, factor, axis.edges(np.append(np.arange(cells.start, cells.stop, factor), cells.stop)))


def span_of_curve(axis: Axis, low: float, high: float, pixels: float) -> Span:
    span = span_of(axis, low, high, pixels, every_cell=True)
    if span.factor == 1:  # One more cell on each side, so that the line runs to the edges.
        cells = range(max(0, span.cells.start - 1), min(axis.length, span.cells.stop + 1))
        span = Span(cells, 1, axis.edges(np.arange(cells.start, cells.stop + 1)))
    return span


def ruler_of(axis: Axis, low: float, high: float, most_ticks: float, reverse: bool = False) -> Ruler:
    if axis.time:
        marks = ticks.dates(low, high, most_ticks, axis.time)
    elif axis.placed and axis.in_degrees:
        marks = ticks.degrees(low, high, most_ticks, "WE" if axis.role == "lon" else "SN")
    else:
        scale = axis.shown_per_position
        marks = [
            (at / scale, text) for at, text in ticks.linear(low * scale, high * scale, most_ticks, not axis.placed)
        ]
        if axis.coordinate and axis.coordinate.encoding:
            marks = [(at, axis.text(int(at))[:16]) for at, _ in marks if 0 <= at < axis.length]
            if any(len(text) > _SHORT_LABEL for _, text in marks):  # Long ones would run into each other.
                marks = marks[::2]
    return Ruler(axis.label, *((high, low) if reverse else (low, high)), marks, axis)
