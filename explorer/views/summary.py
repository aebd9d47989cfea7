"""The histogram and statistics beside the picture."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.compute.statistics import as_dates, histogram, statistics
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.views.picture import Drawn
from explorer.views.request import Request
from explorer.wording import short_number

_BINS = 64


@dataclass(frozen=True)
class Summary:
    facts: list[tuple[str, str]]
    counts: list[int]
    ends: tuple[str, str]


def summarise(request: Request, drawn: Drawn, whole: bool) -> Summary | None:
    """Of every cell in view, or in the whole variable: exact, and not of the pixels."""
    if not (request.scene.plottable and request.can.slice):
        return None
    array = request.values()
    channel = {axis: range(array.shape[axis]) for axis in request.whole_axes}
    selection = array.select(... if whole else request.key(drawn.picks | channel))
    found = statistics(array, selection, "mask", request.job)
    try:
        shown = as_dates(array, found)
    except ExplorerError:
        shown = found
    facts = [(name, _text(getattr(shown, name))) for name in ("min", "max", "mean", "std") if found.count]
    facts += [("count", f"{found.count:,}"), ("missing", f"{found.missing:,}")]
    low, high = float(found.min), float(found.max)
    if not 0 < high - low < math.inf:
        return Summary(facts, [], ("", ""))
    bins = _BINS
    if array.recipe.dtype.kind != "f":  # Whole numbers to a bin, or the bars would comb.
        width = math.ceil((high - low + 1) / _BINS)
        bins = math.ceil((high - low + 1) / width)
        low, high = low - 0.5, low - 0.5 + bins * width
    counts = histogram(array, selection, low, high, bins, "mask", request.job)
    ends = ("", "") if array.time else (short_number(float(found.min)), short_number(float(found.max)))
    return Summary(facts, counts.tolist(), ends)


def _text(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float | np.floating) else value_text(value)
