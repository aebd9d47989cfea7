"""Values as palette codes. A frame is one byte a pixel; the value under the cursor comes from the file."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.conventions.alignment import floats
from explorer.store.model import Cell
from explorer.views.levels import band_edges, edge_ticks, with_round_edges
from explorer.views.picture import ColourBar
from explorer.views.request import Request
from explorer.views.scales import Scale, finite_sample, fitting_scale
from explorer.views.ticks import Ticks

LEVELS = 248
OUTSIDE, MISSING, UNWRITTEN, DAMAGED = range(LEVELS, LEVELS + 4)
STATES = {MISSING: ("#bdbdbd", "missing"), UNWRITTEN: ("#e6d8b8", "never written"), DAMAGED: ("#ff00c8", "damaged")}
COLOUR_MAPS = {
    "viridis": "bids:viridis",
    "inferno": "bids:inferno",
    "magma": "bids:magma",
    "cividis": "cividis:cividis",
    "turbo": "google:turbo",
    "thermal": "cmocean:thermal",
    "haline": "cmocean:haline",
    "rain": "cmocean:rain",
    "grey": "matlab:gray",
    "grey, reversed": "matlab:gray_r",
    "blue to red": "colorbrewer:RdBu_r",
    "brown to green": "colorbrewer:BrBG",
    "cyclic": "matplotlib:twilight",
}
_ANOMALY = re.compile(r"anom|differen|bias\b|residual|tendency|wind|velocity", re.IGNORECASE)
MOST_CATEGORIES = 40
_FILLED_LEVELS = 10
_CLEAR = "#00000000"
_ARBITRARY_ZERO = ("degc", "celsius", "°c", "c", "degrees_c", "degree_celsius", "degrees_celsius", "deg_c", "dbz", "db")
"""Their zero is not a middle, unless the variable is an anomaly."""


@dataclass(frozen=True, eq=False)
class Colouring:
    codes: np.ndarray
    palette: tuple[str, ...]
    bar: ColourBar | None = None
    legend: tuple[tuple[str, str], ...] = ()
    scale: Scale | None = None
    cmap: str | None = None
    settled: bool = False


@functools.cache
def ramp(name: str, count: int = LEVELS) -> tuple[str, ...]:
    from cmap import Colormap

    colours = Colormap(name)
    if name == "cmocean:rain" and colours(0.0).rgba.r < 0.5:  # Older releases have it back to front.
        colours = colours.reversed()
    return _hex(colours(np.linspace(0, 1, count), bytes=True))


def _hex(rows: np.ndarray) -> tuple[str, ...]:
    return tuple("#" + bytes(row[:3]).hex() for row in rows.astype(np.uint8))


def palette_of(colours: tuple[str, ...]) -> tuple[str, ...]:
    return (*colours, *(STATES[code][0] if code in STATES else _CLEAR for code in range(len(colours), 256)))


def has_categories(request: Request) -> bool:
    flags = request.scene.flags
    named = 0 < len(flags.categories) <= MOST_CATEGORIES or bool(flags.masks)
    is_scaled = request.view.cmap or request.view.levels or request.view.filled
    return not request.is_derived and not is_scaled and (named or bool(request.scene.hints.palette))


def colour(request: Request, values: np.ndarray, notes: list[str], every: str) -> Colouring:
    """`every` says what the values are, for the note that they are all the same."""
    return (has_categories(request) and _by_category(request, values)) or _by_scale(request, values, notes, every)


def mark_states(
    codes: np.ndarray, values: np.ndarray, cells: np.ndarray | None, pending: np.ndarray | None
) -> np.ndarray:
    np.copyto(codes, MISSING, where=np.isnan(values))
    if cells is not None:
        codes[cells == Cell.UNWRITTEN], codes[cells == Cell.DAMAGED] = UNWRITTEN, DAMAGED
    if pending is not None:
        codes[pending] = OUTSIDE
    return codes


def state_legend(codes: np.ndarray) -> list[tuple[str, str]]:
    return [entry for code, entry in STATES.items() if (codes == code).any()]


def _by_scale(request: Request, values: np.ndarray, notes: list[str], every: str) -> Colouring:
    view, scene = request.view, request.scene
    levels = view.levels or (_FILLED_LEVELS if view.filled else None)
    if isinstance(levels, tuple):
        view = replace(view, limits=(levels[0], levels[-1]))
    decided = view.limits and view.scale
    usable = values if decided else _without_sentinels(request, values)
    name = view.scale or scene.hints.scale or ("log" if _spans_decades(request, usable) else "linear")
    if view.limits and name != "log":
        scale, settled = Scale(name, *view.limits), True
    else:
        scale, settled = fitting_scale(name, usable, view.limits, 0.5, notes)
        if not settled and (known := values[np.isfinite(values)]).size and known.min() == known.max():
            notes.append(f"{every} here is {known[0]:.7g}.")
    cmap = view.cmap if view.cmap in COLOUR_MAPS else "viridis"
    signed = view.difference or _ANOMALY.search(f"{scene.title} {scene.array.info.name}")
    lesser, greater = sorted((-scale.low, scale.high))
    balanced = (
        settled and lesser > 0 and (signed or (lesser > greater / 5 and scene.units.lower() not in _ARBITRARY_ZERO))
    )
    if view.part == "phase":
        cmap, scale = view.cmap or "cyclic", scale if view.limits else Scale(name, -np.pi, np.pi)
    elif (view.cmap is None and (balanced or view.difference)) or (" to " in cmap and scale.low < 0 < scale.high):
        cmap, reach = view.cmap or "blue to red", max(abs(scale.low), abs(scale.high))
        scale = scale if view.limits or scale.name == "log" else Scale(scale.name, -reach, reach)
    if isinstance(levels, int) and not view.limits and view.part != "phase":
        scale = with_round_edges(scale, levels)

    source = COLOUR_MAPS.get(cmap, COLOUR_MAPS["viridis"])
    edges = tuple(band_edges(scale, levels).tolist()) if levels else ()
    if isinstance(levels, tuple):
        # What lies beyond edges that the user listed has colours of its own, whose codes follow the bands'.
        under, *bands, over = _about_zero(source, edges) if " to " in cmap else ramp(source, len(edges) + 1)
        colours, beyond = tuple(bands), (under, over)
    else:
        colours = ramp(source, levels or LEVELS)
        beyond = colours[0], colours[-1]
    label = "" if scene.array.time and not request.is_derived else request.label
    bar = ColourBar(label, colours, bar_ticks(request, scale, edges, request.size[1] / 55), beyond, edges)
    palette = palette_of((*colours, *beyond) if levels else colours)
    return Colouring(codes_of(values, scale, edges), palette, clipped(bar, scale, values), (), scale, cmap, settled)


def _about_zero(source: str, edges: tuple[float, ...]) -> tuple[str, ...]:
    """The colours of a diverging map for the bands and what lies beyond them. Its middle stays at zero."""
    below, above = sum(each <= 0 for each in edges), sum(each >= 0 for each in edges)
    if not (below and above):
        return ramp(source, len(edges) + 1)
    side, middle = max(below, above), len(edges) + 1 - below - above
    return ramp(source, 2 * side + middle)[side - below : side + middle + above]


def codes_of(values: np.ndarray, scale: Scale, edges: tuple[float, ...]) -> np.ndarray:
    """A value on an edge belongs to the band above it, and one on the last edge to the last band."""
    if edges:
        count, bounds = len(edges) - 1, _as_precise_as(values, edges)
        codes = np.searchsorted(bounds[1:-1], values, "right").astype(np.uint8)
        codes[values < bounds[0]], codes[values > bounds[-1]] = count, count + 1
        return codes
    steps = scale.fractions(values)
    steps *= LEVELS
    with np.errstate(invalid="ignore"):
        return steps.clip(0, LEVELS - 1, out=steps).astype(np.uint8)


def _as_precise_as(values: np.ndarray, edges: tuple[float, ...]) -> np.ndarray:
    """0.1 in single precision is on the edge at 0.1, though it is a little more."""
    with np.errstate(over="ignore"):
        return np.array(edges, values.dtype if values.dtype.kind == "f" else float)


def clipped(bar: ColourBar, scale: Scale, values: np.ndarray) -> ColourBar:
    """The bar with an arrow only at each end beyond which one of these values lies."""
    low, high = _as_precise_as(values, bar.edges or (scale.low, scale.high))[[0, -1]]
    under, over = bar.ends
    return replace(bar, ends=(under if (values < low).any() else None, over if (values > high).any() else None))


def bar_ticks(request: Request, scale: Scale, edges: tuple[float, ...], most: float) -> Ticks:
    """About `most` round values, or up to three times as many edges."""
    time = None if request.is_derived else request.scene.array.time
    if edges and time:
        dates = scale.ticks(max(4, most), time)
        return [
            (float(np.interp(scale.values(np.array(at)), edges, np.linspace(0, 1, len(edges)))), text)
            for at, text in dates
        ]
    return edge_ticks(np.array(edges), max(2, 3 * most)) if edges else scale.ticks(max(4, most), time)


def _without_sentinels(request: Request, values: np.ndarray) -> np.ndarray:
    """Detectors mark the gaps between modules with the type's largest value, in too many pixels for a percentile."""
    dtype = request.scene.array.recipe.dtype
    if (
        dtype.kind not in "iu"
        or dtype.itemsize < 2
        or request.is_derived
        or not (values >= 0.999 * np.iinfo(dtype).max).any()
    ):
        return values
    # A pixel that is only partly gap has a mean far above any count.
    ordinary = values < np.iinfo(dtype).max / (4096 if dtype.itemsize > 2 else 32)
    return values[ordinary] if 2 * ordinary.sum() > values.size else values


def _spans_decades(request: Request, values: np.ndarray) -> bool:
    """Counts with a few strong peaks, which is what detectors give."""
    array = request.scene.array
    if (
        array.info.netcdf
        or array.dtype.kind not in "iu"
        or array.dtype.itemsize < 2
        or request.is_derived
        or not (sample := finite_sample(values)).size
    ):
        return False
    low, middle, high = np.percentile(sample, [20, 50, 99.5])
    return bool(low >= 0 and high > 100 and high > 40 * middle)


def by_many_categories(names: Mapping[Any, str], values: np.ndarray) -> Colouring:
    """For up to `LEVELS` of them. Each has a colour of its own, and the legend names the commonest."""
    # White and near black would be lost on one theme's background.
    distinct = tuple(each for each in ramp("glasbey:glasbey", 256) if each not in ("#ffffff", "#000033"))
    order, colours = sorted(names), distinct[: len(names)]
    codes = np.searchsorted(order, values).clip(0, len(order) - 1).astype(np.uint8)
    is_named = np.take(order, codes) == values
    counts = np.bincount(codes[is_named], minlength=len(order))
    present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    legend = [(colours[code], names[order[code]][:60]) for code in sorted(present[:MOST_CATEGORIES])]
    if rest := present[MOST_CATEGORIES:]:
        legend.append((_CLEAR, f"and {len(rest)} rarer ones"))
    return Colouring(np.where(is_named, codes, np.uint8(MISSING)), palette_of(colours), None, tuple(legend))


def _by_category(request: Request, values: np.ndarray) -> Colouring | None:
    scene, hints = request.scene, request.scene.hints
    if hints.palette:
        table = scene.array.sibling(hints.palette)
        if table.shape[1:] != (3,) or not table.numeric:
            return None
        known = np.nan_to_num(floats(table))
        present = np.unique(values[np.isfinite(values)])
        # A palette has 256 entries, and the codes leave room for 248.
        present = (
            present[np.unique(np.linspace(0, len(present) - 1, LEVELS).round().astype(int))]
            if len(present)
            else np.zeros(1)
        )
        codes = np.searchsorted(present, values).clip(0, len(present) - 1).astype(np.uint8)
        return Colouring(codes, palette_of(_hex(known[present.astype(int).clip(0, len(known) - 1)])))
    present = np.unique(values[np.isfinite(values)])
    # Declared categories come first and in order, so that each keeps its colour from frame to frame.
    order = list(dict.fromkeys([*sorted(scene.flags.categories), *present.tolist()]))
    if not 0 < len(order) <= MOST_CATEGORIES:
        return None
    colours = ramp("tab10", 10) if len(order) <= 10 else ramp("tab20", 20) + ramp("tab20b", 20)
    colours = (
        *(each for each in colours if each not in ("#7f7f7f", "#c7c7c7")),
        "#393b79",
        "#ffd92f",
    )  # Grey is for missing.
    ranks = np.argsort(order)
    codes = ranks[np.searchsorted(np.sort(order), values).clip(0, len(order) - 1)].astype(np.uint8)
    legend = tuple(
        (colours[n], f"{code:.15g} {scene.flags.meaning(code)}"[:60].strip()) for n, code in enumerate(order)
    )
    return Colouring(codes, palette_of(colours), None, legend)
