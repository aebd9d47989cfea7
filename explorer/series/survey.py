"""Looks at every file of a series: its times, its labels, and how it stores its variables."""

import contextlib
import itertools
import math
import os
import time
import weakref
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from explorer.conventions.flags import Flags
from explorer.conventions.time_axis import NO_TIME, calendar_of, microseconds, spelled_microseconds
from explorer.decode import recipe, times
from explorer.decode.array import Array
from explorer.decode.masks import Masked
from explorer.decode.recipe import Recipe
from explorer.decode.threads import thread_count
from explorer.decode.times import TimeCoding
from explorer.disk_cache import entries
from explorer.errors import DamagedDataError, ExplorerError, FileChangedError, NodeNotFoundError
from explorer.series import direct, grids
from explorer.series.outline import Outline
from explorer.store.archive import Archive
from explorer.store.file import File, Snapshot
from explorer.store.hdf5.headers import PARSING_ERRORS
from explorer.store.hdf5.parsed_file import Found, ParsedFile
from explorer.store.model import Attributes, QuickScan, ScanDepth, VariableInfo, is_scanned, text_attribute
from explorer.store.source import HeldSource, Source, Version

T = TypeVar("T")
_BATCH, _MOST_FORMS = 50, 1024
_VARIABLES_IN_ALL_FILES = 2000
"""How many variables with a time axis, and how many without, are looked at ahead. Others are checked when read."""
_CELLS_IN_ALL_FILES = 2**21
"""How much is read ahead of the variables without a time axis."""
_PAUSE_S = 0.1
"""A busy machine, or the start of the child, can hold a thread up for so long."""
_FEW_FILES = 100
"""Of so many files, opening each in full takes well under a second."""


@dataclass(frozen=True)
class Form:
    """What a variable's stored numbers are, and what they mean."""

    recipe: Recipe
    time: TimeCoding | None
    units: str
    calendar: str | None
    flags: Flags
    statement: Any = field(default=None, compare=False)
    """The arguments of `stated` that gave it, if the disk cache can hold them."""

    @classmethod
    def of(cls, array: Array) -> "Form":
        return cls.made(array.recipe, array.time, text_attribute(array.attrs, "units"), Flags.of(array))

    @classmethod
    def made(cls, how: Recipe, time: TimeCoding | None, units: str, flags: Flags) -> "Form":
        how = Recipe(how.stored, how.dtype, how.rules, how.scale, how.offset)  # Its notes are no difference.
        return cls(how, time, "" if time else units, calendar_of(time) if time else None, flags)

    @classmethod
    def stated(cls, dtype: np.dtype, attrs: Attributes, netcdf: bool) -> "Form":
        """By these attributes alone."""
        arrays = ((name, np.asarray(value)) for name, value in attrs.items() if is_scanned(name, "coding"))
        key = dtype, netcdf, *[(name, each.dtype, each.tobytes()) for name, each in arrays]
        if not (form := _forms.get(key)):
            coding = times.resolve(attrs)[0] if dtype.kind in "iuf" else None
            how = recipe.resolve(dtype, attrs, netcdf)
            if len(_forms) > _MOST_FORMS:
                _forms.clear()
            form = cls.made(how, coding, text_attribute(attrs, "units"), Flags.stated(attrs, how))
            form = _forms[key] = replace(form, statement=_statement(dtype, attrs, netcdf))
        return form

    @classmethod
    def restated(cls, saved: list[Any]) -> "Form":
        """From its `statement` and its calendar."""
        dtype, attrs, netcdf, calendar = saved
        form = cls.stated(np.dtype(dtype), attrs, netcdf)
        return form if form.calendar == calendar else replace(form, calendar=calendar)

    def stores_like(self, other: "Form") -> bool:
        return self is other or (self.recipe, repr(self.time)) == (other.recipe, repr(other.time))


_forms: dict[Hashable, Form] = {}


def _statement(dtype: np.dtype, attrs: Attributes, netcdf: bool) -> tuple[str, Attributes, bool] | None:
    attrs = {name: value for name, value in attrs.items() if is_scanned(name, "coding")}
    is_plain = np.dtype(dtype.str) == dtype and all(map(entries.holds, attrs.values()))
    return (dtype.str, attrs, bool(netcdf)) if is_plain else None


@dataclass(eq=False)
class SurveyedFile:
    """What the survey found in one file. The dictionaries are by path."""

    source: Source
    version: Version | None = None
    problem: str | None = None
    """Why it cannot be placed in the series."""
    timeless: bool = False
    """Whether that is only because it has no time coordinate."""
    times: dict[str, np.ndarray] = field(default_factory=dict)
    """Microseconds since 1970 in its calendar."""
    stored_times: dict[str, np.ndarray] = field(default_factory=dict)
    digests: dict[str, bytes | None] = field(default_factory=dict)
    """Of the labels and other variables that do not run through time. None stands for one that is absent."""
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    forms: dict[str, Form] = field(default_factory=dict)
    _dates: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return name_of(self.source)

    def dates(self, time: str) -> np.ndarray:
        """The times along one axis, without the missing ones."""
        if (dates := self._dates.get(time)) is None:
            times = self.times.get(time, np.empty(0, np.int64))
            dates = self._dates[time] = times[times != NO_TIME]
        return dates

    def fail(self, error: ExplorerError) -> None:
        text = str(error)
        self.problem = text if text.startswith(self.source.name) else f"{self.source.name}: {text}"

    def confirmed(self, snapshot: Snapshot) -> Snapshot:
        """Raises unless the snapshot is of the version that was surveyed."""
        if not snapshot.version.matches(self.version):
            raise FileChangedError(f"{snapshot.name}: the file changed while it was being read")
        return snapshot


def name_of(source: Source) -> str:
    return os.path.normpath(source.name) if source.path else source.name


class Survey:
    def __init__(self, first: Snapshot, outline: Outline, archive: Archive, file_count: int) -> None:
        self._first, self._outline, self._archive = first, outline, archive
        infos = {path: each.info for path, each in outline.labels.arrays.items()}
        numeric = [path for path in outline.along if infos[path].dtype.kind in "iuf" and not infos[path].enum]
        main = set(outline.fields)
        fields = sorted(
            set(numeric) - set(outline.times), key=lambda path: (path not in main, -len(infos[path].shape), path)
        )
        self._fields = fields[: max(1, _VARIABLES_IN_ALL_FILES // file_count)]
        self.digested = [*outline.grid, *_static_to_read(outline, file_count)]
        self.wanted: dict[str, ScanDepth] = dict.fromkeys(self._fields, "coding")
        self.wanted |= {path: outline.labels.depth(path) for path in [*outline.times, *self.digested]}
        self.key = (*outline.times, *self.wanted)
        """Equal for surveys that look at the same things."""
        self.subject = outline.fields, [(path, outline.free_axes(path)) for path in outline.times]
        """With `wanted` and `digested`, all that decides what is found in a file."""
        self.is_doubtful = False
        """Whether it met damage, or followed links to further files. The files' versions then do not vouch for it."""

    def has_fields(self, file: SurveyedFile) -> bool:
        """Whether a file has dates where the first has, and all of the first's fields that were looked for."""
        wanted = (path for path in self._outline.fields if path in self.wanted)
        return not file.timeless and all(path in file.shapes for path in wanted)

    def files(self, sources: Sequence[Source]) -> list[SurveyedFile]:
        batch = 1 if sources and sources[0].concurrency else _BATCH
        batches = [sources[start : start + batch] for start in range(0, len(sources), batch)]
        found: list[SurveyedFile] = []
        # Threads would only take turns at parsing. They pay once most time goes to waiting for a disk or a child.
        # That is judged by all the batches so far, since any one may have been held up.
        started, busy = time.perf_counter(), time.thread_time()
        while batches and batch > 1:
            found += self._batch(batches.pop(0))
            if len(found) > batch and time.perf_counter() - started > 3 * (time.thread_time() - busy) + _PAUSE_S:
                break
        with ThreadPoolExecutor(16 if batch == 1 else min(4, thread_count() + 1)) as executor:
            try:
                return found + [file for files in executor.map(self._batch, batches) for file in files]
            finally:
                executor.shutdown(cancel_futures=True)

    def _batch(self, sources: Sequence[Source]) -> list[SurveyedFile]:
        files, confinement = [SurveyedFile(source) for source in sources], self._archive.confinement
        for file in files:
            try:
                if file.source.path:
                    confinement.check(file.source.path, file.source.name)
                file.version = file.source.version()
                scans = self._proven_scans(file.source, file.version)
                self._take(file, scans or File(file.source, confinement).consistently(self._full_scan))
            except ExplorerError as error:
                file.fail(error)
        _convert_times(files)
        return files

    def _proven_scans(self, source: Source, version: Version) -> dict[str, QuickScan] | None:
        """None after any error, which opening the file in full then explains."""
        if not (self._first.plain_hdf5 and source.path):
            return None
        with contextlib.suppress(ExplorerError):
            with contextlib.suppress(*PARSING_ERRORS), HeldSource(source) as held:
                file = self._archive.open(held, version)
                scans = {}
                for path, depth in self.wanted.items():
                    if found := file.variable(path):
                        scans[path] = file.shared(
                            _direct_scan, found.info, found.data if depth == "values" else None, depth
                        )
                return scans
            return self._full_scan(self._archive.snapshot(source, version))
        return None

    def _full_scan(self, snapshot: Snapshot) -> dict[str, QuickScan]:
        scans = {}
        for path, depth in self.wanted.items():
            try:
                if isinstance(snapshot.node(path), VariableInfo):
                    scans[path] = grids.scan(Array.at(snapshot, path), depth)
            except NodeNotFoundError:
                continue
            except DamagedDataError:
                if path not in self._outline.static:
                    raise
                scans[path] = grids.scan(Array.at(snapshot, path), "coding")  # The damage costs that variable alone.
                self.is_doubtful = True
        self.is_doubtful |= len(snapshot.local_files()) > 1
        return scans

    def _take(self, file: SurveyedFile, scans: dict[str, QuickScan]) -> None:
        outline = self._outline
        file.shapes = {path: each.shape for path, each in scans.items()}
        file.forms = {path: _form_of(each) for path, each in scans.items()}
        for path in outline.times:
            if path in scans and scans[path].dtype == "S1" and len(scans[path].shape) == 2:
                file.stored_times[path] = np.asarray(scans[path].values)
                file.times[path] = spelled_microseconds(file.stored_times[path])
                file.shapes[path] = file.times[path].shape
                file.forms[path] = replace(file.forms[path], calendar="standard")
                continue
            coding = file.forms[path].time if path in scans else None
            if not coding and path != outline.time:
                continue  # Whether it must have this one depends on the other files.
            if not coding or len(file.shapes[path]) != len(outline.free_axes(path)):
                file.problem = f"{file.source.name} has no dates at {path}"
                file.timeless = not coding
                return
            file.stored_times[path] = np.asarray(scans[path].values).flatten()  # A view would keep its chunk.
        file.digests = {path: _digest_of(scans[path]) if path in scans else None for path in self.digested}


def _once_a_scan(work: Callable[[QuickScan], T]) -> Callable[[QuickScan], T]:
    """Files with the same bytes share one scan."""
    known = weakref.WeakKeyDictionary[QuickScan, T]()
    return lambda scan: known.get(scan) or known.setdefault(scan, work(scan))


_digest_of = _once_a_scan(grids.digest)
_form_of = _once_a_scan(lambda scan: Form.stated(scan.dtype, scan.attrs, scan.netcdf))


def _convert_times(files: list[SurveyedFile]) -> None:
    """Those of files that count alike are converted together, as NumPy takes as long for few times as for many."""
    alike: dict[tuple[str, int], list[SurveyedFile]] = {}
    for file in files:
        for path in file.stored_times:
            if path not in file.times and not file.problem:
                alike.setdefault((path, id(file.forms[path])), []).append(file)
    for (path, _), group in alike.items():
        form, stored = group[0].forms[path], [each.stored_times[path] for each in group]
        assert form.time
        try:
            joined = microseconds(form.time, physical(np.concatenate(stored), form.recipe))
        except ExplorerError as error:
            if len(files) == 1:
                files[0].fail(error)
            for file in group if len(files) > 1 else ():
                _convert_times([file])
            continue
        spans = itertools.pairwise([0, *itertools.accumulate(map(len, stored))])
        for file, (start, stop) in zip(group, spans, strict=True):
            file.times[path] = joined[start:stop]


def _direct_scan(file: ParsedFile, info: VariableInfo, data: int | None, depth: ScanDepth) -> QuickScan:
    file.shared(direct.require_plain, info)
    values = direct.read_box(file, Found(info, data), [slice(0, n) for n in info.shape]) if depth == "values" else None
    # Values that have only moved in the file keep their scan, and so their digest.
    content = depth, None if values is None else values.tobytes()
    if (latest := _latest_scans.get(info)) is None or latest[0] != content:
        latest = _latest_scans[info] = content, grids.scan_of(info, depth, values)
    return latest[1]


_latest_scans: weakref.WeakKeyDictionary[VariableInfo, tuple[Hashable, QuickScan]] = weakref.WeakKeyDictionary()


def _static_to_read(outline: Outline, file_count: int) -> list[str]:
    """The labels of whole files and of named stations, and as many others as are cheap, the smallest first."""
    arrays, static = outline.labels.arrays, outline.static
    labels = {label for path in outline.along for label in outline.described_by[path]}
    small = {(), *(arrays[path].dims for path in outline.grid if grids.holds_names(arrays[path]))}
    chosen = [path for path in static if path in labels and arrays[path].dims in small]
    chosen += [path for path in static if path == outline.numbering and path not in chosen]
    chosen += [path for path in static if path in outline.bounds and len(arrays[path].shape) == 1]
    cheap = [path for path in set(static) - set(chosen) if _is_quick(arrays[path]) or file_count <= _FEW_FILES]
    sizes = sorted((math.prod(arrays[path].info.shape), path) for path in cheap)
    cells = 0
    for size, path in sizes[: _VARIABLES_IN_ALL_FILES // file_count]:
        if (cells := cells + size) * file_count <= _CELLS_IN_ALL_FILES:
            chosen.append(path)
    return chosen


def _is_quick(array: Array) -> bool:
    return array.info.dtype.kind in "iufS" and not (array.info.enum or array.info.translation)


def physical(stored: np.ndarray, how: Recipe) -> np.ndarray:
    values = np.empty(stored.shape, how.dtype)
    missing = how.apply(stored, values) if stored.size else None
    return values if missing is None else Masked(values, missing)
