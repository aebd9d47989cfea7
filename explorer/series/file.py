"""A series as a `File`. It follows its folder as files come, go and change."""

import contextlib
import threading
import time
from typing import Any, Self

from explorer import background, locks
from explorer.errors import ExplorerError
from explorer.series.assembling import Assembly, first_with_time
from explorer.series.source import SeriesSource
from explorer.series.survey import SurveyedFile
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.source import Version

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
        self._surveyed: dict[Any, SurveyedFile] = {}
        """What the survey found, so that only a file that has changed is looked at again."""
        self._preview = _Preview() if progressive else None
        self._uses_disk_cache = True

    def first_hand(self) -> Self:
        twin = type(self)(self.source, self._lenient)
        twin.closed, twin._uses_disk_cache = self.closed, False
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        revive, (kind, state) = super().__reduce__()
        return revive, (kind, state | {"_preview": None})

    def snapshot(self) -> Snapshot:
        early = self._preview.snapshot(self) if self._preview and not self.closed else None
        return early or super().snapshot()

    def wait_for_all_files(self) -> None:
        """Afterwards, no snapshot is provisional."""
        if self._preview and self.snapshot().provisional:
            self._preview.finished.wait()

    def _open(self, version: Version, disturbed: bool) -> Snapshot:
        assembly = Assembly(self.source, version, self._lenient, self._surveyed, self._uses_disk_cache)
        try:
            snapshot = assembly.snapshot()
            if not self._uses_disk_cache:
                snapshot.share_no_values()
            return snapshot
        finally:
            self._surveyed = {key: each for key, each in assembly.surveyed.items() if not each.problem}


class _Preview:
    """One file, while a thread looks at the rest. That starts once there has been time to draw."""

    _DELAY_S = 0.15

    def __init__(self) -> None:
        self._lock, self._done = locks.Lock(), False
        self._early: Snapshot | None = None
        self.finished = threading.Event()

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
            first = first_with_time(files, series.confinement, series.name)[0].source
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
            self.finished.set()
