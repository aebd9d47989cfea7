"""The histogram and statistics beside the picture."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from explorer.compute import derived
from explorer.compute.statistics import as_dates, histogram, statistics
from explorer.conventions.alignment import spread
from explorer.decode.array import Array
from explorer.decode.selection import Pick
from explorer.decode.value_text import value_text
from explorer.errors import ExplorerError
from explorer.views.picture import Drawn, InView, Picture, Table
from explorer.views.region import in_view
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
    if isinstance(drawn, Picture) and drawn.values_view and not whole:
        request = replace(request, view=drawn.values_view)
    if not drawn.gathered:
        values = request.values()
        values_in_view: Callable[[], InView] = functools.partial(_in_view, request, drawn, values)
    elif theirs := drawn.gathered.summarised(request.job):
        values, values_in_view = theirs
    else:
        return None
    array, selection, cells = (values, values.select(), math.prod(values.shape)) if whole else values_in_view()
    found = statistics(array, selection, "mask", request.job)
    try:
        shown = as_dates(values, found)
    except ExplorerError:
        shown = found
    facts = [(name, _text(getattr(shown, name))) for name in ("min", "max", "mean", "std") if found.count]
    facts += [("count", f"{found.count:,}"), ("missing", f"{cells - found.count:,}")]
    low, high = float(found.min), float(found.max)
    if not 0 < high - low < math.inf:
        return Summary(facts, [], ("", ""))
    bins = _BINS
    if values.recipe.dtype.kind != "f":  # Whole numbers to a bin, or the bars would comb.
        width = math.ceil((high - low + 1) / _BINS)
        bins = math.ceil((high - low + 1) / width)
        low, high = low - 0.5, low - 0.5 + bins * width
    counts = histogram(array, selection, low, high, bins, "mask", request.job)
    ends = ("", "") if values.time else (short_number(float(found.min)), short_number(float(found.max)))
    return Summary(facts, counts.tolist(), ends)


def _in_view(request: Request, drawn: Drawn, array: Array) -> InView:
    if isinstance(drawn, Table) and drawn.matching:
        down = request.shown[0]
        selection = array.select(request.key(drawn.picks | {down: range(array.shape[down])}))
        cells = selection.size // array.shape[down] * drawn.matching.count
        return drawn.matching.masked(array, request.job), selection, cells
    region, channel = in_view(request, drawn), {axis: range(array.shape[axis]) for axis in request.whole_axes}
    selection = array.select(request.key(region.picks | channel))
    if region.runs is None:
        return array, selection, selection.size
    axes = list(region.picks)

    def keeps(picks: tuple[Pick, ...]) -> np.ndarray:
        return spread(region.mask([picks[axis] for axis in axes]), axes, len(picks))

    return derived.masked(array, keeps, region.key, axes), selection, region.count


def _text(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float | np.floating) else value_text(value)
