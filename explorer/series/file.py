"""A series as a `File`. It follows its folder as files come, go and change."""

import contextlib
import functools
import time
from typing import Any

from explorer import background, locks
from explorer.errors import ExplorerError
from explorer.series.joining import Joined
from explorer.series.outline import Outline
from explorer.series.reader import SeriesReader
from explorer.series.source import SeriesSource
from explorer.series.survey import Member, Survey
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.source import Source, Version

_MOST_OPEN = 8
_MOST_TRIED = 20
_AT_ONCE = 16
"""So few files are surveyed in less time than it takes to draw a preview."""


def series_file(
    target: Any,
    confinement: Confinement | None = None,
    *,
    name: str | None = None,
    lenient: bool = False,
    progressive: bool = False,
    storage_options: dict[str, Any] | None = None,
) -> "SeriesFile":
    """`target` is a folder, a glob, or a list of those, of `Source`s or of whatever else can be opened.

    Each snapshot's `notes` report gaps. Files that overlap, differ in grid or cannot be read are refused, or with
    `lenient` left out and noted. With `progressive`, snapshots hold one file until all have been surveyed.
    """
    given = list(target) if isinstance(target, list | tuple) else [target]
    if not given:
        raise ExplorerError("the list of files is empty")
    return SeriesFile(SeriesSource(given, confinement or Confinement(), name, storage_options), lenient, progressive)


class SeriesFile(File):
    source: SeriesSource

    def __init__(self, source: SeriesSource, lenient: bool, progressive: bool = False) -> None:
        super().__init__(source, source.confinement)
        self._lenient = lenient
        self._members: dict[Any, Member] = {}
        """What the survey found, so that only a file that has changed is looked at again."""
        self._preview = _Preview() if progressive else None

    def __reduce__(self) -> tuple[Any, ...]:
        revive, (kind, state) = super().__reduce__()
        return revive, (kind, state | {"_preview": None})

    def snapshot(self) -> Snapshot:
        early = self._preview.snapshot(self) if self._preview and not self.closed else None
        return early or super().snapshot()

    def _open(self, version: Version, disturbed: bool) -> Snapshot:
        files = self.source.files()
        first, outline = _first_with_time(files, self.confinement, self.name)
        joined = self._join(files, first, outline)
        earliest = joined.stretches[0].member.source
        if (earliest.path or earliest) != (first.source.path or first.source):
            first = File(earliest, self.confinement).snapshot()
            joined = self._join(files, first, Outline.of(first))
        joined.stretches[0].member.confirmed(first)
        joined.settle()
        return SeriesReader(self.source, version, first, joined, self.confinement).snapshot

    def _join(self, files: list[Source], first: Snapshot, outline: Outline) -> Joined:
        survey = Survey(first, outline, self.confinement, len(files))
        keys = [(each.path or each, survey.key, self.source.version_of(each)) for each in files]
        stale = {key: each for key, each in zip(keys, files, strict=True) if key not in self._members}
        known = self._members | dict(zip(stale, survey.members(list(stale.values())), strict=True))
        self._members = {key: known[key] for key in keys if not known[key].problem}
        opener = functools.lru_cache(_MOST_OPEN)(
            lambda each: each.confirmed(File(each.source, self.confinement).snapshot())
        )
        joined = Joined([known[key] for key in keys], outline, opener)
        conflicts = joined.conflicts
        if conflicts and not (self._lenient and joined.stretches):
            more = f" (and {len(conflicts) - 1:,} more)" if len(conflicts) > 1 else ""
            raise ExplorerError(
                f"{self.name} is not one series: {conflicts[0].text}{more}; "
                'errors="mask" (--errors mask) joins what fits'
            )
        if not joined.stretches:
            raise ExplorerError(f"{self.name}: none of the files has a time step")
        return joined


def _first_with_time(files: list[Source], confinement: Confinement, name: str) -> tuple[Snapshot, Outline]:
    problems = []
    for source in files[:_MOST_TRIED]:
        try:
            return File(source, confinement).consistently(lambda snapshot: (snapshot, Outline.of(snapshot)))
        except ExplorerError as error:
            problems.append(error)
    raise ExplorerError(f"{name} cannot be opened as a series in time: {problems[0]}")


class _Preview:
    """One file, while a thread looks at the rest. That starts once there has been time to draw."""

    _DELAY_S = 0.15

    def __init__(self) -> None:
        self._lock, self._done = locks.Lock(), False
        self._early: Snapshot | None = None

    def snapshot(self, series: SeriesFile) -> Snapshot | None:
        with self._lock:
            if not (self._done or self._early):
                self._early = self._start(series)
                self._done = not self._early
            return self._early

    def _start(self, series: SeriesFile) -> Snapshot | None:
        files = series.source.files()
        if len(files) <= _AT_ONCE:
            return None
        try:
            first = _first_with_time(files, series.confinement, series.name)[0].source
            early = series_file([first], series.confinement, name=series.name).snapshot()
        except ExplorerError:
            return None
        early.provisional = True
        early.notes = [f"This is {first.name} alone, while the other {len(files) - 1:,} files are being looked at."]
        background.start("series", lambda: self._finish(series))
        return early

    def _finish(self, series: SeriesFile) -> None:
        time.sleep(self._DELAY_S)
        try:
            with contextlib.suppress(ExplorerError):  # The next caller gets the error.
                File.snapshot(series)
        finally:
            with self._lock:
                self._done, self._early = True, None
