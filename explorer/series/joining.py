"""Puts the files of a series in order, and finds what keeps them from joining."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from explorer.conventions.time_axis import NO_TIME
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError, NodeNotFoundError
from explorer.series import grids
from explorer.series.breaks import FileTimes, breaks
from explorer.series.outline import Outline
from explorer.series.survey import Member
from explorer.store.file import Snapshot
from explorer.wording import shape_text

Opener = Callable[[Member], Snapshot]
_LEFT_OUT = "it is left out"


@dataclass(frozen=True, eq=False)
class Stretch:
    """The steps that one file gives: along each time axis, all but the first `skipped`."""

    member: Member
    skipped: dict[str, int] = field(default_factory=dict)

    def start(self, time: str) -> int:
        return self.skipped.get(time, 0)

    def times(self, time: str) -> np.ndarray:
        return self.member.times[time][self.start(time) :]


@dataclass(frozen=True)
class Note:
    code: str
    """Its code among the findings of `check`."""
    path: str
    text: str
    remedy: str | None = None
    """For a conflict, which by default is an error: what is done about it otherwise."""

    def __str__(self) -> str:
        return f"{self.text}; {self.remedy}." if self.remedy else f"{self.text}."


class Joined:
    """The files that fit, in order of time, with notes on the others."""

    def __init__(self, members: list[Member], outline: Outline, opener: Opener) -> None:
        self.outline, self._open = outline, opener
        self.notes: list[Note] = []
        placed = sorted(self._dated(members), key=lambda member: int(_present(member.times[outline.time]).min()))
        if placed:
            placed = self._on_one_grid(self._alike(placed))
        self.stretches = self._in_time(placed) if placed else []

    @property
    def conflicts(self) -> list[Note]:
        return [each for each in self.notes if each.remedy]

    def settle(self) -> None:
        """Gives the time axis to what differs between the files, and takes it from further times that do not."""
        outline, members = self.outline, [each.member for each in self.stretches]
        others = list(outline.times)[1:]
        still = [t for t in others if all(np.array_equal(each.times[t], members[0].times[t]) for each in members)]
        for time in others:
            if time not in still:
                self._follow(time)
        labels = {label for each in outline.described_by.values() for label in each}
        varying, constant = [], []
        for path in outline.static:
            array = outline.labels.arrays[path]
            is_label = path in labels or path in outline.bounds
            if len(members) == 1:
                constant.append(path)
            elif path not in members[0].digests:
                if is_label:  # The labels of a variable are compared when that is read.
                    constant.append(path)
                elif not (array.shape or "grid_mapping_name" in array.attrs or "topology_dimension" in array.attrs):
                    varying.append(path)
            elif outline.is_place(path) or not (odd := self._first_to_differ(path, members)):
                constant.append(path)
            elif self._can_gain_time(array, members):
                varying.append(path)
                if path not in outline.bounds and (array.shape or (is_label and not array.time)):
                    text = f"{path} is not the same in {_name(members[0])} and {_name(odd)}, so it has a time axis"
                    self.notes.append(Note("sibling-grid", path, text))
            else:
                text = f"{path} is not the same in {_name(members[0])} and {_name(odd)}, so only one file can give it"
                self.notes.append(Note("sibling-grid", path, text))
        self.outline = outline.settled(still, varying, constant)

    def _dated(self, members: list[Member]) -> list[Member]:
        dated = []
        for member in members:
            if member.problem and not member.timeless:
                self.notes.append(Note("unreadable", "/", member.problem, _LEFT_OUT))
            elif member.problem or not _present(member.times[self.outline.time]).size:
                why = member.problem or f"{member.source.name} has no time steps"
                self.notes.append(Note("unchecked", "/", f"{why}, so {_LEFT_OUT}"))
            else:
                dated.append(member)
        return dated

    def _alike(self, members: list[Member]) -> list[Member]:
        """Those that agree with most others on calendars, shapes and units."""
        traits = [_traits(member, self.outline) for member in members]
        usual = dict(Counter(tuple(each.items()) for each in traits).most_common(1)[0][0])
        model = _name(members[traits.index(usual)])
        for member, own in zip(members, traits, strict=True):
            if key := next((key for key in usual | own if own.get(key) != usual.get(key)), None):
                code, path, what = key
                text = f"{_name(member)} {what} {own.get(key)}, but {model} has {usual.get(key)}"
                if key not in own or key not in usual:
                    text = f"{_name(member)} has mismatched variables beside {model}: only one has {path}"
                self.notes.append(Note(code, path, text, _LEFT_OUT))
        return [member for member, own in zip(members, traits, strict=True) if own == usual]

    def _on_one_grid(self, members: list[Member]) -> list[Member]:
        outline = self.outline
        arrays = outline.labels.arrays
        labels = [path for path in members[0].digests if path in outline.grid or outline.is_place(path)]
        # Variables with the same labels are compared once.
        models = {(arrays[path].dims, *outline.described_by[path]): path for path in reversed(outline.along)}

        def difference(ours: Member, theirs: Member) -> str | None:
            unequal = {path for path in labels if ours.digests[path] != theirs.digests[path]}
            for path in reversed(models.values()):
                fixed = [each for each in outline.described_by[path] if each in unequal]
                if fixed and (reason := self._grid_difference(path, ours, theirs, fixed)):
                    return reason
            return None

        model, reasons = grids.outliers(members, lambda each: tuple(each.digests[path] for path in labels), difference)
        for number, reason in sorted(reasons.items()):
            text = f"{_name(members[number])} has a mismatched grid beside {_name(model)}: {reason}"
            self.notes.append(Note("sibling-grid", "/", text, _LEFT_OUT))
        return [member for number, member in enumerate(members) if number not in reasons]

    def _grid_difference(self, path: str, ours: Member, theirs: Member, fixed: list[str]) -> str | None:
        try:
            first, second = (Array.at(self._open(each), path) for each in (ours, theirs))
            return self.outline.labels.match(first, second, self.outline.free_axes(path), fixed).reason
        except NodeNotFoundError:
            return None  # Reading the variable will say that it is absent.
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            return str(error)

    def _first_to_differ(self, path: str, members: list[Member]) -> Member | None:
        outline = self.outline
        deciding = [path, *(each for each in outline.described_by[path] if each in members[0].digests)]
        distinct: dict[tuple[bytes | None, ...], Member] = {}
        for member in members:
            distinct.setdefault(tuple(member.digests[each] for each in deciding), member)
        others = (each for each in list(distinct.values())[1:] if each.digests[path])
        return next((each for each in others if not outline.labels.is_same_in(self._open(each), path)), None)

    def _can_gain_time(self, array: Array, members: list[Member]) -> bool:
        path = array.path
        bounds_an_axis = path in self.outline.bounds and len(array.shape) > 1
        is_part_of_axis = bounds_an_axis or any(dim.scale == path for dim in array.dims)
        return not is_part_of_axis and all(each.shapes.get(path) == array.info.shape for each in members)

    def _in_time(self, members: list[Member]) -> list[Stretch]:
        time, skipped = self.outline.time, {}
        files = [FileTimes(_name(each), _present(each.times[time])) for each in members]
        for file in files:
            if (np.diff(file.times) <= 0).any():
                text = f"The times in {file.name} repeat or go back, and are kept in that order"
                self.notes.append(Note("coordinate-order", time, text))
        for each in breaks(files, str(members[0].forms[time].calendar)):
            name, times = files[each.number].name, members[each.number].times[time]
            if each.code == "time-gap":
                self.notes.append(Note(each.code, time, f"There is a gap in time: {name} {each.text}"))
                continue
            count = skipped[each.number] = _steps_up_to(times, each.reached)
            done = _LEFT_OUT if count == len(times) else f"its first {count} of {len(times)} steps are left out"
            self.notes.append(Note(each.code, time, f"{name} overlaps in time: it {each.text}", done))
        stretches = [Stretch(each, {time: skipped[n]} if n in skipped else {}) for n, each in enumerate(members)]
        return [each for each in stretches if len(each.times(time))]

    def _follow(self, time: str) -> None:
        """A further time axis goes in the files' order. Its repeats are dropped only where the files overlap."""
        stretches = [each for each in self.stretches if _present(each.member.times[time]).size]
        files = [FileTimes(_name(each.member), _present(each.member.times[time])) for each in stretches]
        repeats = []
        for each in breaks(files, str(self.stretches[0].member.forms[time].calendar)):
            stretch, text = stretches[each.number], f"{files[each.number].name} {each.text}"
            if each.code == "time-gap":
                self.notes.append(Note(each.code, time, f"There is a gap in {time}: {text}"))
            elif stretch.skipped:
                stretch.skipped[time] = _steps_up_to(stretch.member.times[time], each.reached)
            else:
                repeats.append(f"The times of {time} repeat or go back, and are kept in that order: {text}")
        self.notes += [Note("time-overlap", time, text) for text in repeats[:1]]


def _traits(member: Member, outline: Outline) -> dict[tuple[str, str, str], str]:
    """Each key is a code, a path, and the words that lead up to the value."""
    traits = {
        ("sibling-grid", time, f"has at {time} the calendar"): str(member.forms[time].calendar) for time in member.times
    }
    for path, shape in member.shapes.items():
        if not (along := outline.along.get(path)) or along.time not in member.times:
            continue
        fits = along.added or shape[along.axis : along.axis + 1] == member.times[along.time].shape
        cells = shape[: along.axis] + shape[along.axis + 1 :] if fits and not along.added else shape
        size = f"{shape_text(cells)} cells {'a step' if fits else 'in all'}"
        traits["sibling-grid", path, f"has a mismatched grid: at {path} it has"] = size
        traits["sibling-packing", path, f"has mismatched units: at {path} it has"] = repr(member.forms[path].units)
    return traits


def _steps_up_to(times: np.ndarray, reached: int) -> int:
    if _present(times).max() <= reached:
        return len(times)
    return int(np.flatnonzero((times <= reached) & (times != NO_TIME))[-1]) + 1


def _present(times: np.ndarray) -> np.ndarray:
    return times[times != NO_TIME]


def _name(member: Member) -> str:
    return os.path.normpath(member.source.name) if member.source.path else member.source.name
