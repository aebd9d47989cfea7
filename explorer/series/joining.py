"""Puts the files of a series in order, and finds what keeps them from joining."""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.conventions.communities.hdf_eos import structure_text
from explorer.conventions.roles import is_timing
from explorer.conventions.time_axis import NO_TIME
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError, NodeNotFoundError
from explorer.series import grids
from explorer.series.breaks import FileTimes, breaks, spans, steps_within
from explorer.series.outline import Outline
from explorer.series.survey import SurveyedFile
from explorer.store.file import Snapshot
from explorer.wording import shape_text

Opener = Callable[[SurveyedFile], Snapshot]
LEFT_OUT = "it is left out"


@dataclass(frozen=True, eq=False)
class Stretch:
    """The steps that one file gives: along each time axis, all but the first `skipped`."""

    file: SurveyedFile
    skipped: dict[str, int] = field(default_factory=dict)

    def start(self, time: str) -> int:
        return self.skipped.get(time, 0)

    def times(self, time: str) -> np.ndarray:
        return self.file.times[time][self.start(time) :]


@dataclass(frozen=True)
class Note:
    code: str | None
    """Its code among the findings of `check`. A note that only says what was done has none."""
    path: str
    text: str
    remedy: str | None = None
    """For a conflict, which by default is an error: what is done about it otherwise."""
    file: str | None = None
    """For a conflict between members or between variables: the name of the file that does not fit."""

    def __str__(self) -> str:
        return f"{self.text}; {self.remedy}." if self.remedy else f"{self.text}."


class Joined:
    """The files that fit, in order of time, with notes on the others."""

    def __init__(self, files: list[SurveyedFile], outline: Outline, opener: Opener) -> None:
        self.outline, self._open = outline, opener
        self.notes: list[Note] = []
        if placed := self._dated(files):
            starts = dict(zip(placed, spans([each.dates(outline.time) for each in placed])[0], strict=True))
            placed = self._on_one_grid(self._alike(sorted(placed, key=starts.__getitem__)))
        self.stretches = self._in_time(placed) if placed else []

    @property
    def conflicts(self) -> list[Note]:
        return [each for each in self.notes if each.remedy]

    def settle(self) -> None:
        """Gives the time axis to what differs between the files, and takes it from further times that do not."""
        outline, files = self.outline, [each.file for each in self.stretches]
        others = list(outline.times)[1:]
        still = [t for t in others if all(np.array_equal(each.times[t], files[0].times[t]) for each in files)]
        for time in others:
            if time not in still:
                self._follow(time)
        labels = {label for each in outline.described_by.values() for label in each}
        varying, constant = [], []
        for path in outline.static:
            array = outline.labels.arrays[path]
            is_label = path in labels or path in outline.bounds
            if len(files) == 1:
                constant.append(path)
            elif path not in files[0].digests:
                if path in labels:  # The labels of a variable are compared when that is read.
                    constant.append(path)
                elif not (array.shape or "grid_mapping_name" in array.attrs or "topology_dimension" in array.attrs):
                    varying.append(path)
            elif outline.is_place(path) or not (odd := self._first_to_differ(path, files)):
                constant.append(path)
            elif self._can_gain_time(array, files):
                varying.append(path)
                if path not in outline.bounds and (array.shape or (is_label and not is_timing(array))):
                    text = f"{path} is not the same in {files[0].name} and {odd.name}, so it has a time axis"
                    self.notes.append(Note("sibling-grid", path, text))
            else:
                text = f"{path} is not the same in {files[0].name} and {odd.name}, so only one file can give it"
                self.notes.append(Note("sibling-grid", path, text))
        self.outline = outline.settled(still, varying, constant)

    def _dated(self, files: list[SurveyedFile]) -> list[SurveyedFile]:
        dated = []
        for file in files:
            if file.problem and not file.timeless:
                self.notes.append(Note("unreadable", "/", file.problem, LEFT_OUT))
            elif file.problem or not file.dates(self.outline.time).size:
                why = file.problem or f"{file.source.name} has no time steps"
                self.notes.append(Note("unchecked", "/", f"{why}, so {LEFT_OUT}"))
            else:
                dated.append(file)
        return dated

    def _alike(self, files: list[SurveyedFile]) -> list[SurveyedFile]:
        """Those that agree with most others on calendars, shapes and units."""
        kinds = [(*each.shapes.items(), *map(id, each.forms.values())) for each in files]
        of_kind = {kind: _traits(file, self.outline) for kind, file in dict(zip(kinds, files, strict=True)).items()}
        traits, counts = [of_kind[kind] for kind in kinds], Counter[tuple[Any, ...]]()
        for kind, count in Counter(kinds).items():
            counts[tuple(of_kind[kind].items())] += count
        usual = dict(counts.most_common(1)[0][0])
        model = files[traits.index(usual)].name
        for file, own in zip(files, traits, strict=True):
            if own != usual:
                key = next(key for key in usual | own if own.get(key) != usual.get(key))
                code, path, what = key
                text = f"{file.name} {what} {own.get(key)}, but {model} has {usual.get(key)}"
                if key not in own or key not in usual:
                    text = f"{file.name} has mismatched variables beside {model}: only one has {path}"
                self.notes.append(Note(code, path, text, LEFT_OUT))
        return [file for file, own in zip(files, traits, strict=True) if own == usual]

    def _on_one_grid(self, files: list[SurveyedFile]) -> list[SurveyedFile]:
        outline = self.outline
        arrays = outline.labels.arrays
        labels = [path for path in files[0].digests if path in outline.grid or outline.is_place(path)]
        # Variables with the same labels are compared once.
        models = {(arrays[path].dims, *outline.described_by[path]): path for path in reversed(outline.along)}
        # HDF-EOS2 places a grid by a text, and not by variables.
        is_eos = len(files) > 1 and any(structure_text(each.snapshot) for each in itertools.islice(arrays.values(), 1))
        texts = {each: structure_text(self._open(each)) if is_eos else "" for each in files}

        def difference(ours: SurveyedFile, theirs: SurveyedFile) -> str | None:
            unequal = {path for path in labels if ours.digests[path] != theirs.digests[path]}
            for path in reversed(models.values()):
                fixed = [each for each in outline.described_by[path] if each in unequal]
                may_differ = fixed or texts[ours] != texts[theirs]
                if may_differ and (reason := self._grid_difference(path, ours, theirs, fixed)):
                    return reason
            return None

        model, reasons = grids.outliers(
            files, lambda each: (texts[each], *(each.digests[path] for path in labels)), difference
        )
        for number, reason in sorted(reasons.items()):
            text = f"{files[number].name} has a mismatched grid beside {model.name}: {reason}"
            self.notes.append(Note("sibling-grid", "/", text, LEFT_OUT))
        return [file for number, file in enumerate(files) if number not in reasons]

    def _grid_difference(self, path: str, ours: SurveyedFile, theirs: SurveyedFile, fixed: list[str]) -> str | None:
        try:
            first, second = (Array.at(self._open(each), path) for each in (ours, theirs))
            return self.outline.labels.match(first, second, self.outline.free_axes(path), fixed).reason
        except NodeNotFoundError:
            return None  # Reading the variable will say that it is absent.
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            return str(error)

    def _first_to_differ(self, path: str, files: list[SurveyedFile]) -> SurveyedFile | None:
        outline = self.outline
        deciding = [path, *(each for each in outline.described_by[path] if each in files[0].digests)]
        distinct: dict[tuple[bytes | None, ...], SurveyedFile] = {}
        for file in files:
            distinct.setdefault(tuple(file.digests[each] for each in deciding), file)
        others = (each for each in list(distinct.values())[1:] if each.digests[path])
        return next((each for each in others if not outline.labels.is_same_in(self._open(each), path)), None)

    def _can_gain_time(self, array: Array, files: list[SurveyedFile]) -> bool:
        path = array.path
        bounds_an_axis = path in self.outline.bounds and len(array.shape) > 1
        is_part_of_axis = bounds_an_axis or any(dim.scale == path for dim in array.dims)
        return not is_part_of_axis and all(each.shapes.get(path) == array.info.shape for each in files)

    def _in_time(self, files: list[SurveyedFile]) -> list[Stretch]:
        time, skipped = self.outline.time, {}
        periods = [FileTimes(each.name, each.dates(time)) for each in files]
        steps, owners = steps_within([each.times for each in periods])
        for number in dict.fromkeys(owners[steps <= 0].tolist()):
            text = f"The times in {periods[number].name} repeat or go back, and are kept in that order"
            self.notes.append(Note("coordinate-order", time, text))
        for each in breaks(periods, str(files[0].forms[time].calendar)):
            name, times = periods[each.number].name, files[each.number].times[time]
            if each.code == "time-gap":
                self.notes.append(Note(each.code, time, f"There is a gap in time: {name} {each.text}"))
                continue
            count = skipped[each.number] = _steps_up_to(times, each.reached)
            done = LEFT_OUT if count == len(times) else f"its first {count} of {len(times)} steps are left out"
            self.notes.append(Note(each.code, time, f"{name} overlaps in time: it {each.text}", done))
        stretches = [Stretch(each, {time: skipped[n]} if n in skipped else {}) for n, each in enumerate(files)]
        return [each for each in stretches if len(each.times(time))]

    def _follow(self, time: str) -> None:
        """A further time axis goes in the files' order. Its repeats are dropped only where the files overlap."""
        stretches = [each for each in self.stretches if each.file.dates(time).size]
        periods = [FileTimes(each.file.name, each.file.dates(time)) for each in stretches]
        repeats = []
        for each in breaks(periods, str(self.stretches[0].file.forms[time].calendar)):
            stretch, text = stretches[each.number], f"{periods[each.number].name} {each.text}"
            if each.code == "time-gap":
                self.notes.append(Note(each.code, time, f"There is a gap in {time}: {text}"))
            elif stretch.skipped:
                stretch.skipped[time] = _steps_up_to(stretch.file.times[time], each.reached)
            else:
                repeats.append(f"The times of {time} repeat or go back, and are kept in that order: {text}")
        self.notes += [Note("time-overlap", time, text) for text in repeats[:1]]


def _traits(file: SurveyedFile, outline: Outline) -> dict[tuple[str, str, str], str]:
    """Each key is a code, a path, and the words that lead up to the value."""
    traits = {
        ("sibling-grid", time, f"has at {time} the calendar"): str(file.forms[time].calendar) for time in file.times
    }
    for path, shape in file.shapes.items():
        if not (along := outline.along.get(path)) or along.time not in file.times:
            continue
        fits = along.added or shape[along.axis : along.axis + 1] == file.times[along.time].shape
        cells = shape[: along.axis] + shape[along.axis + 1 :] if fits and not along.added else shape
        size = f"{shape_text(cells)} cells {'a step' if fits else 'in all'}"
        traits["sibling-grid", path, f"has a mismatched grid: at {path} it has"] = size
        traits["sibling-packing", path, f"has mismatched units: at {path} it has"] = repr(file.forms[path].units)
    return traits


def _steps_up_to(times: np.ndarray, reached: int) -> int:
    if times.max() <= reached:
        return len(times)
    return int(np.flatnonzero((times <= reached) & (times != NO_TIME))[-1]) + 1
