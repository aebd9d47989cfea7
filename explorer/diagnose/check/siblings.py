"""Compares the files of one folder: how they store the same variable, and whether their times join up."""

import hashlib
import itertools
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from explorer.decode.array import Array
from explorer.decode.value_text import value_text
from explorer.diagnose.check.findings import Finding
from explorer.diagnose.diff.metadata import filters_text
from explorer.wording import shape_text

_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "units")
_LONGEST_AXIS = 2**22
_REMEDIES = {
    "encoding": "If that was not meant, `h5nc rewrite` can make them match.",
    "packing": "Unpack each file before joining them, and do not write the result with one file's packing.",
    "grid": "Regrid it, or leave it out when joining the files.",
}


@dataclass(frozen=True)
class TimeRange:
    """The times of one file, in seconds from its calendar's origin."""

    path: str
    first: float
    last: float
    step: float | None
    texts: tuple[str, str]
    calendar: str


@dataclass(frozen=True)
class Traits:
    """What should be the same for one variable in every file of a set."""

    file: str
    path: str
    aspects: dict[str, str]
    span: TimeRange | None


def traits_of(array: Array) -> Traits:
    info, span, grid = array.info, None, []
    sides: list[str] = []
    for dim, length, side in zip(info.dims, info.shape, info.storage.chunks or info.shape, strict=True):
        scale = array.sibling(dim.scale) if dim.scale else None
        axis = None
        if scale and scale.numeric and len(scale.shape) == 1 and 0 < scale.shape[0] <= _LONGEST_AXIS:
            axis = array.snapshot.remember(("sibling axis", scale.path), lambda scale=scale: _axis(scale))  # type: ignore[misc]
        span = span or (axis if isinstance(axis, TimeRange) else None)
        if not (dim.unlimited or (scale and scale.time) or (not dim.named and not sides)):
            grid.append(f"{dim.name} {length}{axis or ''}")
        sides.append("all" if side >= length > 1 else str(side))
    layout = f"chunks of {shape_text(tuple(sides))}" if info.storage.chunks else info.storage.layout  # type: ignore[arg-type]
    packing = [f"{name} {value_text(info.attrs[name], 60)}" for name in _PACKING if name in info.attrs]
    aspects = {
        "encoding": f"{layout}, {filters_text(info)}",
        "packing": ", ".join([info.type_name, *(each for each in packing if " since " not in each)]),
        "grid": ", ".join(grid) or "none",
    }
    return Traits(array.snapshot.name, array.path, aspects, span)


def _axis(scale: Array) -> TimeRange | str | None:
    values = np.ma.masked_invalid(scale.numbers(scale.select(), "mask")).compressed()
    if not values.size:
        return None
    if not scale.time:
        digest = hashlib.sha256((values.astype(np.float32) + 0).tobytes()).hexdigest()[:6]
        return f" ({values[0]:g} to {values[-1]:g}, checksum {digest})"
    ends, start, unit_s = np.array([values.min(), values.max()]), scale.time.reference, scale.time.unit_ns / 1e9
    origin = start.toordinal() * 86400 + start.hour * 3600 + start.minute * 60 + start.second + start.microsecond / 1e6
    first, last = (origin + float(each) * unit_s for each in ends)
    step = float(np.median(np.diff(np.sort(values)))) * unit_s if values.size > 1 else None
    dates = scale.time.decode(ends)
    calendar = scale.time.calendar.replace("proleptic_gregorian", "standard")
    return TimeRange(scale.path, first, last, step, (value_text(dates[0]), value_text(dates[1])), calendar)


def compare_siblings(traits: list[Traits]) -> list[Finding]:
    families = _families(traits)
    sets: dict[tuple[str, str], list[Traits]] = defaultdict(list)
    for each in traits:
        sets[families[each.file], each.path].append(each)
    found = (finding for members in sets.values() for finding in (*_outliers(members), *_breaks_in_time(members)))
    # Variables share their grid and times, so these would otherwise be reported once for each.
    unique: dict[object, Finding] = {}
    for one in found:
        unique.setdefault((one.file, one.code, one.message, one.code == "sibling-grid" or one.path), one)
    return list(unique.values())


def _families(traits: list[Traits]) -> dict[str, str]:
    """For each file, the first in its folder that has at least half of their variables in common with it."""
    paths: dict[str, set[str]] = defaultdict(set)
    for each in traits:
        paths[each.file].add(each.path)
    firsts: dict[str, list[str]] = defaultdict(list)
    families = {}
    for file, own in paths.items():
        known = firsts[os.path.dirname(os.path.abspath(file))]
        families[file] = next((each for each in known if 2 * len(own & paths[each]) >= len(own | paths[each])), file)
        if families[file] == file:
            known.append(file)
    return families


def _outliers(members: list[Traits]) -> Iterator[Finding]:
    for aspect, remedy in _REMEDIES.items():
        usual, count = Counter(each.aspects[aspect] for each in members).most_common(1)[0]
        model = os.path.basename(next(each.file for each in members if each.aspects[aspect] == usual))
        others = model + (f" and {count - 1} more" if count > 1 else "")
        for each in members:
            if each.aspects[aspect] != usual:
                message = f"its {aspect} is {each.aspects[aspect]}, but in {others} it is {usual}. {remedy}"
                yield Finding(each.file, each.path, f"sibling-{aspect}", message)


def _breaks_in_time(members: list[Traits]) -> Iterator[Finding]:
    for calendar in sorted({each.span.calendar for each in members if each.span}):
        spans = [(each.span, each.file) for each in members if each.span and each.span.calendar == calendar]
        spans.sort(key=lambda pair: pair[0].first)
        steps = [span.step for span, _ in spans if span.step]
        steps = steps or [gap for (a, _), (b, _) in itertools.pairwise(spans) if (gap := b.first - a.first)]
        step, (reached, earlier) = statistics.median_low(steps or [0]), spans[0]
        for span, file in spans[1:]:
            joint = f"it starts at {span.texts[0]}, and {os.path.basename(earlier)} ends at {reached.texts[1]}"
            if span.first <= reached.last:
                yield Finding(file, span.path, "time-overlap", f"{joint}. Drop the repeated times before joining them.")
            elif span.first - reached.last > 1.5 * step:
                yield Finding(file, span.path, "time-gap", f"{joint}. Look for a file that is missing between them.")
            if span.last >= reached.last:
                reached, earlier = span, file
