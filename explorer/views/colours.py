"""Values as palette codes. A frame is one byte a pixel; the value under the cursor comes from the file."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import floats
from explorer.store.model import Cell
from explorer.views.picture import ColourBar
from explorer.views.request import Request
from explorer.views.scales import Scale, finite_sample, fitting_scale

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
_MOST_CATEGORIES = 40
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

    return _hex(Colormap(name)(np.linspace(0, 1, count), bytes=True))


def _hex(rows: np.ndarray) -> tuple[str, ...]:
    return tuple("#" + bytes(row[:3]).hex() for row in rows.astype(np.uint8))


def palette_of(colours: tuple[str, ...]) -> tuple[str, ...]:
    clear = "#00000000"
    return (*colours, *(STATES[code][0] if code in STATES else clear for code in range(len(colours), 256)))


def has_categories(request: Request) -> bool:
    flags = request.scene.flags
    named = 0 < len(flags.categories) <= _MOST_CATEGORIES or bool(flags.masks)
    return not request.is_derived and not request.view.cmap and (named or bool(request.scene.hints.palette))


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

    steps = scale.fractions(values)
    steps *= LEVELS
    with np.errstate(invalid="ignore"):
        codes = steps.clip(0, LEVELS - 1, out=steps).astype(np.uint8)
    colours = ramp(COLOUR_MAPS.get(cmap, COLOUR_MAPS["viridis"]))
    time = None if request.is_derived else scene.array.time
    bar = ColourBar("" if time else request.label, colours, scale.ticks(max(4, request.size[1] / 55), time))
    return Colouring(codes, palette_of(colours), bar, (), scale, cmap, settled)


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
    if not 0 < len(order) <= _MOST_CATEGORIES:
        return None
    colours = ramp("tableau:tab10", 10) if len(order) <= 10 else ramp("tableau:tab20", 20) + ramp("tableau:tab20b", 20)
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
