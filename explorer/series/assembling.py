"""Sorts the files of a series by their variables and then by member, and puts the runs in time together."""

import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer import limits
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.series import saved_survey
from explorer.series.ensemble import ensemble_of
from explorer.series.grids import Labels
from explorer.series.joining import Joined, Note
from explorer.series.merging import Merge
from explorer.series.outline import Outline
from explorer.series.parts import Part
from explorer.series.pieces import SeriesSnapshot
from explorer.series.reader import SeriesReader
from explorer.series.source import PartSource, SeriesSource
from explorer.series.stacking import Stack
from explorer.series.survey import Survey, SurveyedFile, name_of
from explorer.store.archive import Archive
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.source import Source, Version

_MOST_OPEN = 8
_MOST_TRIED = 20
"""How many files with no time are opened, to find one that has it or to merge them."""


@dataclass(eq=False)
class _VariableSet:
    """Files that hold the same variables."""

    first: Snapshot
    outline: Outline
    files: list[Source]
    period: tuple[float, float]

    def takes(self, other: "_VariableSet") -> bool:
        """Files that only lack a variable belong with the rest, where that is reported."""
        lacking = [set(a.outline.fields) - b.outline.labels.data for a, b in ((self, other), (other, self))]
        if not all(lacking):
            return True
        is_related = lacking != [set(self.outline.fields), set(other.outline.fields)]
        return is_related and (self.period[1] < other.period[0] or other.period[1] < self.period[0])


class Assembly:
    """One version of a series."""

    def __init__(
        self,
        source: SeriesSource,
        version: Version,
        lenient: bool,
        known: dict[Any, SurveyedFile],
        uses_disk_cache: bool,
    ) -> None:
        """`known` is what earlier surveys found, so that only a file that has changed is looked at again."""
        self._source, self._version, self._lenient, self._known = source, version, lenient, known
        self._files, self._archive = source.files(), Archive(source.confinement)
        self._versions = {id(each): source.version_of(each) for each in self._files}
        self._version_keys = {number: each and each.key for number, each in self._versions.items()}
        self.surveyed: dict[Any, SurveyedFile] = {}
        is_slow = len(self._files) >= saved_survey.LEAST_FILES or source.concurrency
        self._uses_disk_cache = bool(uses_disk_cache and is_slow and limits.disk_cache_bytes())
        self._notes: list[Note] = []
        self._runs: list[list[str]] = []
        self._open = functools.lru_cache(_MOST_OPEN)(lambda each: each.confirmed(self._snapshot_of(each.source)))

    def snapshot(self) -> SeriesSnapshot:
        try:
            first, outline = first_with_time(self._files, self._source.confinement, self._source.name)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            if not (timeless := self._all_timeless()):
                raise
            return self._merged(timeless)
        sets, timeless = self._by_variables(first, outline)
        is_alone = len(sets) == 1 and not timeless
        within = self._source if is_alone else PartSource(self._source, self._source.name, self._version)
        parts = [part for each in sets if (part := self._part(each, within))]
        if not parts:
            self._refuse_conflicts()
            raise ExplorerError(f"{self._source.name}: none of the files has a time step")
        if not is_alone:
            return self._merged([*parts, *timeless])
        assert isinstance(parts[0].snapshot, SeriesSnapshot)
        return self._finished(parts[0].snapshot)

    def _merged(self, parts: list[Part]) -> SeriesSnapshot:
        merge = Merge(parts)
        if any(each.remedy for each in merge.notes):
            merge = Merge(sorted(parts, key=lambda each: -len(each.files)))  # The grid of most files is the right one.
        self._notes[:0] = merge.notes
        return self._finished(merge.snapshot(self._source, self._version, self._notes))

    def _finished(self, snapshot: SeriesSnapshot) -> SeriesSnapshot:
        if not self._lenient:
            self._refuse_conflicts()
        snapshot.runs = self._runs
        snapshot.trusts_disk_cache = self._uses_disk_cache
        return snapshot

    def _refuse_conflicts(self) -> None:
        if conflicts := [each for each in self._notes if each.remedy]:
            more = f" (and {len(conflicts) - 1:,} more)" if len(conflicts) > 1 else ""
            raise ExplorerError(
                f"{self._source.name} is not one series: {conflicts[0].text}{more}; "
                'errors="mask" (--errors mask) joins what fits'
            )

    def _by_variables(self, first: Snapshot, outline: Outline) -> tuple[list[_VariableSet], list[Part]]:
        """The sets of files that have dates, and the files with none that hold variables of their own."""
        main, strangers = self._set_like(first, outline, self._files)
        sets, timeless = [main], list[Part]()
        # Files of one variable tend to be named alike, so this saves asking every file for every set's variables.
        namesakes = defaultdict(list)
        for each in strangers:
            namesakes[re.sub(r"\d{2,}", "", each.name)].append(each)
        tried = 0
        for files in namesakes.values():
            while files:
                snapshot, own = self._outlined(files[0]) if tried < _MOST_TRIED else (None, None)
                if snapshot and own and own.fields:
                    found, files = self._set_like(snapshot, own, files)
                    if home := next((each for each in sets if each.takes(found)), None):
                        home.files += found.files
                        home.period = min(home.period[0], found.period[0]), max(home.period[1], found.period[1])
                    else:
                        sets.append(found)
                    continue
                tried += 1
                source, *files = files
                if snapshot and not own and (part := _timeless_part(source, snapshot)):
                    timeless.append(part)
                else:
                    main.files.append(source)
        held = {path for each in sets for path in each.outline.labels.data}
        new = _with_own_variables(timeless, held)
        main.files += [each.files[0] for each in timeless if each not in new]
        self._runs += [[each.name] for each in new]
        return sets, new

    def _set_like(self, first: Snapshot, outline: Outline, files: list[Source]) -> tuple[_VariableSet, list[Source]]:
        """Those of the files that have the fields of `first` or cannot be read, and the others."""
        survey = self._survey(first, outline)
        own, others = list[SurveyedFile](), list[Source]()
        for each in self._surveyed(survey, files):
            if each.source is first.source or survey.has_fields(each) or (each.problem and not each.timeless):
                own.append(each)
            else:
                others.append(each.source)
        dates = np.concatenate([each.dates(outline.time) for each in own])
        period = (dates.min(), dates.max()) if dates.size else (np.inf, -np.inf)
        return _VariableSet(first, outline, [each.source for each in own], period), others

    def _all_timeless(self) -> list[Part]:
        """The files, if there are a few and each holds variables of its own."""
        opened = [(each, self._outlined(each)[0]) for each in self._files if len(self._files) <= _MOST_TRIED]
        parts = [part for source, snapshot in opened if snapshot and (part := _timeless_part(source, snapshot))]
        return parts if 1 < len(_with_own_variables(parts, set())) == len(self._files) else []

    def _outlined(self, source: Source) -> tuple[Snapshot | None, Outline | None]:
        """The file if it can be opened, and its outline if it has a time."""
        snapshot = None
        try:
            opened = self._snapshot_of(source)
            Labels.of(opened)
            snapshot = opened
            return snapshot, Outline.of(snapshot)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            return snapshot, None

    def _part(self, found: _VariableSet, within: Source) -> Part | None:
        """`within` is the source of the whole series, if the part is that."""
        files = self._surveyed(self._survey(found.first, found.outline), found.files)
        dated = {each: None for each in files if not each.problem and each.dates(found.outline.time).size}
        ensemble = ensemble_of(list(dated), found.outline, self._open)
        if not ensemble:
            return self._run(found, found.files, within)
        self._notes += Joined([each for each in files if each not in dated], found.outline, self._open).notes
        inner = PartSource(within, within.name, self._version)
        runs = {label: self._run(found, [each.source for each in run], inner) for label, run in ensemble.runs.items()}
        stack = Stack(ensemble, {label: run for label, run in runs.items() if run})
        self._notes += stack.notes
        return stack.part(self._named(within, stack.name), self._version, self._notes)

    def _run(self, found: _VariableSet, files: list[Source], within: Source) -> Part | None:
        first, outline = found.first, found.outline
        joined = Joined(self._surveyed(self._survey(first, outline), files), outline, self._open)
        earliest = joined.stretches[0].file.source if joined.stretches else first.source
        if (earliest.path or earliest) != (first.source.path or first.source):
            first = self._snapshot_of(earliest)
            outline = Outline.of(first)
            joined = Joined(self._surveyed(self._survey(first, outline), files), outline, self._open)
        self._runs.append([name_of(each) for each in files])
        if joined.stretches:
            joined.stretches[0].file.confirmed(first)
            joined.settle()
        self._notes += joined.notes
        if not joined.stretches:
            return None
        source = self._named(within, name_of(earliest))
        snapshot = SeriesReader(source, self._version, first, joined, self._archive).snapshot
        used = [each.file.source for each in joined.stretches]
        return Part(snapshot, used, outline.fields, joined.outline.times, _format_of(first))

    def _named(self, within: Source, name: str) -> Source:
        """A part goes by the name of its first file."""
        return within.named(name) if isinstance(within, PartSource) else within

    def _survey(self, first: Snapshot, outline: Outline) -> Survey:
        return Survey(first, outline, self._archive, len(self._files))

    def _surveyed(self, survey: Survey, files: list[Source]) -> list[SurveyedFile]:
        keys = [(each.path or each, survey.key, self._version_keys[id(each)]) for each in files]
        self.surveyed |= {key: self._known[key] for key in keys if self._known and key in self._known}
        stale = {key: each for key, each in zip(keys, files, strict=True) if key not in self.surveyed}
        saved = saved_survey.SavedSurvey(survey, files[0]) if stale and self._uses_disk_cache else None
        if saved:
            found = saved.load([(each, self._versions[id(each)]) for each in stale.values()], self._source.confinement)
            self.surveyed |= {key: each for key, each in zip(stale, found, strict=True) if each}
            stale = {key: each for key, each in stale.items() if key not in self.surveyed}
        self.surveyed |= zip(stale, survey.files(list(stale.values())), strict=True)
        if saved and any(not self.surveyed[key].problem for key in stale):
            saved.save([self.surveyed[key] for key in keys])
        surveyed = [self.surveyed[key] for key in keys]
        for each, source in zip(surveyed, files, strict=True):
            each.source = source
        return surveyed

    def _snapshot_of(self, source: Source) -> Snapshot:
        return File(source, self._source.confinement).snapshot()


def first_with_time(files: list[Source], confinement: Confinement, name: str) -> tuple[Snapshot, Outline]:
    problems = []
    for source in files[:_MOST_TRIED]:
        try:
            return File(source, confinement).consistently(lambda snapshot: (snapshot, Outline.of(snapshot)))
        except ExplorerError as error:
            problems.append(error)
    raise ExplorerError(f"{name} cannot be opened as a series in time: {problems[0]}")


def _timeless_part(source: Source, snapshot: Snapshot) -> Part | None:
    labels = Labels.of(snapshot)
    fields = labels.fields(labels.arrays)
    return Part(snapshot, [source], fields, {}, _format_of(snapshot)) if fields else None


def _with_own_variables(parts: list[Part], held: set[str]) -> list[Part]:
    """Those whose fields are neither `held` nor the fields of another."""
    counts = Counter(path for each in parts for path in each.fields)
    return [each for each in parts if all(counts[path] == 1 and path not in held for path in each.fields)]


def _format_of(snapshot: Snapshot) -> str:
    return snapshot.remember("format", snapshot.reader.format)
