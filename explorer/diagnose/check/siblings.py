"""Compares the files of one folder by the rules that join a series, and on how they store the same variable."""

import copy
import functools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from explorer.conventions.roles import is_timing
from explorer.conventions.time_axis import NO_TIME, calendar_of, microseconds
from explorer.decode.array import Array
from explorer.decode.value_text import value_text
from explorer.diagnose.check.findings import Finding
from explorer.diagnose.diff.metadata import filters_text
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.series import grids
from explorer.series.breaks import FileTimes, breaks, overlapping
from explorer.series.file import series_file
from explorer.series.outline import Outline
from explorer.series.pieces import SeriesSnapshot
from explorer.series.survey import name_of
from explorer.store.file import File, Snapshot
from explorer.store.model import FLAG_ATTRIBUTES
from explorer.wording import shape_text

Opener = Callable[[str], Snapshot]
_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "units", *FLAG_ATTRIBUTES)
_MOST_CELLS = 2**22
"""Longer time axes, and larger variables that have none, are not compared."""
_REMEDIES = {
    "sibling-encoding": "If that was not meant, `h5nc rewrite` can make them match.",
    "sibling-packing": "Decode each file before joining them, and do not write the result with one file's attributes.",
    "sibling-grid": "Align or regrid it, or leave it out when joining the files.",
    "time-gap": "Look for data that is missing there.",
    "time-overlap": "Drop the repeated times before joining them.",
}


@dataclass(frozen=True, eq=False)
class Times:
    path: str
    calendar: str
    values: np.ndarray
    """Microseconds since 1970, without the missing ones."""


@dataclass(frozen=True)
class Grid:
    """Equal for two files only if they put a variable on the same grid."""

    dims: tuple[tuple[str, int | None], ...]
    """Names and lengths. The axes along which files are joined have no length."""
    digests: tuple[tuple[str, bytes | None], ...]
    """Of its labels, by path."""
    values: bytes | None
    """The digest of its own values, if a series expects them to be the same in every file."""


@dataclass(frozen=True)
class Traits:
    """What should be the same for one variable in every file of a set."""

    file: str
    path: str
    aspects: dict[str, str]
    grid: Grid
    times: Times | None


def traits_of(array: Array) -> Traits:
    info, outline = array.info, _outline(array.snapshot)
    lengths = zip(info.shape, info.storage.chunks or info.shape, strict=True)
    sides = ["all" if side >= length > 1 else str(side) for length, side in lengths]
    layout = f"chunks of {shape_text(tuple(sides))}" if info.storage.chunks else info.storage.layout  # type: ignore[arg-type]
    packing = [f"{name} {value_text(info.attrs[name], 200)}" for name in _PACKING if name in info.attrs]
    aspects = {
        "encoding": f"{layout}, {filters_text(info)}",
        "packing": ", ".join([info.type_name, *(each for each in packing if " since " not in each)]),
    }
    along = outline.along.get(array.path) if outline else None
    times = _times(array.sibling(along.time)) if along else None
    return Traits(array.snapshot.name, array.path, aspects, _grid(array, outline), times)


def _outline(snapshot: Snapshot) -> Outline | None:
    def make() -> Outline | None:
        try:
            return Outline.of(snapshot)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            return None  # It has no time coordinate.

    return snapshot.remember("outline", make)


def _grid(array: Array, outline: Outline | None) -> Grid:
    snapshot, path, labels = array.snapshot, array.path, grids.Labels.of(array.snapshot)
    free = {array.dims[axis] for axis in (outline.free_axes(path) if outline else ())}
    free |= {dim for axis, dim in enumerate(array.dims) if dim.unlimited or not (axis or dim.named)}
    described = (labels.arrays[each] for each in labels.describing(path))
    along = outline.along if outline else {}
    fixed = [each.path for each in described if not (is_timing(each) or each.path in along or free & set(each.dims))]
    constant = outline and not free and 1 < math.prod(array.shape) <= _MOST_CELLS and path in outline.static
    compared = outline and constant and not outline.is_place(path)
    return Grid(
        tuple((dim.name, None if dim in free else length) for dim, length in zip(array.dims, array.shape, strict=True)),
        tuple((each, grids.digest_at(snapshot, each, labels.depth(each))) for each in fixed),
        grids.digest_at(snapshot, path, "values") if compared else None,
    )


def _times(coordinate: Array) -> Times | None:
    def read() -> Times | None:
        if not coordinate.time or math.prod(coordinate.shape) > _MOST_CELLS:
            return None
        values = microseconds(coordinate.time, coordinate.numbers(coordinate.select(), "mask")).reshape(-1)
        values = values[values != NO_TIME]
        return Times(coordinate.path, calendar_of(coordinate.time), values) if values.size else None

    return coordinate.snapshot.remember(("sibling times", coordinate.path), read)


def gaps_in(coordinate: Array) -> list[Finding]:
    """For a time coordinate of a file that is checked alone."""
    times = _times(coordinate)
    return list(_breaks_in_time([(coordinate.snapshot.name, times)])) if times else []


def series_findings(snapshot: Snapshot) -> Iterator[Finding]:
    """What was noted when a series was joined."""
    if snapshot.provisional:
        yield Finding(snapshot.name, "/", "unchecked", f"{snapshot.notes[0]} Check again when that is done.")
    elif isinstance(snapshot, SeriesSnapshot):
        for note in snapshot.all_notes:
            if note.code:
                yield Finding(snapshot.name, note.path, note.code, f"{note} {_REMEDIES.get(note.code, '')}".strip())


def compare_siblings(traits: list[Traits], files: Mapping[str, File]) -> list[Finding]:
    """`files` are by name. Only those whose labels differ in their bytes, or whose times overlap, are opened again."""
    opener = functools.lru_cache(8)(lambda name: copy.copy(files[name]).snapshot())
    runs, found = _runs(traits, files)
    families = {file: (family, runs.get(file)) for file, family in _families(traits).items()}
    sets: dict[Hashable, list[Traits]] = defaultdict(list)
    # Variables share their grids and times, which would otherwise be compared and reported once for each.
    timelines: dict[Hashable, dict[str, Times]] = defaultdict(dict)
    grids_seen: set[Hashable] = set()
    for each in traits:
        sets[families[each.file], each.path].append(each)
        if each.times:
            timelines[families[each.file], each.times.path, each.times.calendar][each.file] = each.times
    for members in sets.values():
        found += _stored_otherwise(members)
        if (key := tuple((each.file, each.grid) for each in members)) not in grids_seen:
            grids_seen.add(key)
            found += _on_another_grid(members, opener)
    for timeline in timelines.values():
        found += _breaks_in_time(list(timeline.items()))
    unique: dict[object, Finding] = {}
    for one in found:
        unique.setdefault((one.file, one.code, one.message, one.code == "sibling-grid" or one.path), one)
    return list(unique.values())


def _runs(traits: list[Traits], files: Mapping[str, File]) -> tuple[dict[str, int], list[Finding]]:
    """Files that cover the same times may be members, or hold different variables. Opening them as a series tells.

    It gives the number of each such file's run in time, and what keeps runs from being stacked or merged.
    """
    folders: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for each in traits:
        if each.times:
            folders[os.path.dirname(os.path.abspath(each.file))].setdefault(each.file, each.times.values)
    runs, found = dict[str, int](), list[Finding]()
    for times in folders.values():
        if not (at_once := set(overlapping(times))):
            continue
        sources = [files[each].source for each in times]
        names = dict(zip(map(name_of, sources), times, strict=True))
        try:
            series = series_file(sources, files[next(iter(times))].confinement, lenient=True).first_hand().snapshot()
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            continue  # What cannot be read is reported under its own name.
        assert isinstance(series, SeriesSnapshot)
        runs |= {names[each]: number for number, run in enumerate(series.runs) for each in run}
        for note in series.all_notes:
            # Files of other variables and other times need have nothing to do with each other.
            if note.file and note.code and names[note.file] in at_once:
                cause = "it" + note.text.removeprefix(note.file)
                found.append(_finding(names[note.file], note.path, note.code, cause))
    return runs, found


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


def _stored_otherwise(members: list[Traits]) -> Iterator[Finding]:
    for aspect in members[0].aspects:
        usual, count = Counter(each.aspects[aspect] for each in members).most_common(1)[0]
        model = os.path.basename(next(each.file for each in members if each.aspects[aspect] == usual))
        others = f"{model} and {count - 1} more" if count > 1 else model
        for each in members:
            if each.aspects[aspect] != usual:
                cause = f"its {aspect} is {each.aspects[aspect]}, but in {others} it is {usual}"
                yield _finding(each.file, each.path, f"sibling-{aspect}", cause)


def _on_another_grid(members: list[Traits], opener: Opener) -> Iterator[Finding]:
    def key(traits: Traits) -> Hashable:
        return traits.grid, traits.times and traits.times.calendar

    model, reasons = grids.outliers(members, key, functools.partial(_grid_difference, opener))
    for number, reason in sorted(reasons.items()):
        cause = f"it does not line up with {os.path.basename(model.file)}: {reason}"
        yield _finding(members[number].file, model.path, "sibling-grid", cause)


def _grid_difference(opener: Opener, ours: Traits, theirs: Traits) -> str | None:
    if ours.times and theirs.times and ours.times.calendar != theirs.times.calendar:
        return f"their calendars are {ours.times.calendar} and {theirs.times.calendar}"
    names = [[name for name, _ in each.grid.dims] for each in (ours, theirs)]
    if names[0] != names[1]:
        return f"their dimensions are ({', '.join(names[0])}) and ({', '.join(names[1])})"
    free = [axis for axis, (_, length) in enumerate(ours.grid.dims) if length is None]
    fixed = dict(ours.grid.digests) | dict(theirs.grid.digests)
    try:
        first, second = (Array.at(opener(each.file), each.path) for each in (ours, theirs))
        labels = grids.Labels.of(first.snapshot)
        found = labels.match(first, second, free, fixed)
        if found.orders:
            return f"their {first.dims[min(found.orders)].name} names are in another order"
        if found.reason or ours.grid.values == theirs.grid.values or labels.is_same_in(second.snapshot, ours.path):
            return found.reason
        return f"{ours.path} has no time axis, and yet its values differ"
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        return None  # What cannot be read is reported under its own name.


def _breaks_in_time(timeline: list[tuple[str, Times]]) -> Iterator[Finding]:
    timeline = sorted(timeline, key=lambda pair: int(pair[1].values.min()))
    files = [FileTimes(os.path.basename(file), times.values) for file, times in timeline]
    for each in breaks(files, timeline[0][1].calendar):
        file, times = timeline[each.number]
        yield _finding(file, times.path, each.code, f"it {each.text}")


def _finding(file: str, path: str, code: str, cause: str) -> Finding:
    return Finding(file, path, code, f"{cause}. {_REMEDIES[code]}")
