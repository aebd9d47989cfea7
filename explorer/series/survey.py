"""Looks at every file of a series: its times, its grid, and how it stores its variables."""

import hashlib
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.decode import recipe, times
from explorer.decode.array import Array
from explorer.decode.masks import Masked
from explorer.decode.recipe import Recipe
from explorer.decode.threads import thread_count
from explorer.decode.times import TimeCoding
from explorer.errors import ExplorerError, NodeNotFoundError
from explorer.series.outline import Outline
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.model import CODING_ATTRIBUTES, QuickScan, VariableInfo, text_attribute
from explorer.store.source import Source, Version

NO_TIME = np.iinfo(np.int64).min
_UNIX_EPOCH_JULIAN_DAY = 2440588
_REAL_CALENDARS = ("standard", "proleptic_gregorian")
_BATCH = 50
_VARIABLES_IN_ALL_FILES = 2000
"""How many variables are looked at ahead, over all files. The others are checked as they are read."""


@dataclass(frozen=True)
class Form:
    """What a variable's stored numbers are, and what they mean."""

    recipe: Recipe
    time: TimeCoding | None
    units: str
    calendar: str | None
    """One name for the two calendars that agree since 1582."""

    @classmethod
    def of(cls, array: Array) -> "Form":
        return cls.made(array.recipe, array.time, text_attribute(array.attrs, "units"))

    @classmethod
    def made(cls, how: Recipe, time: TimeCoding | None, units: str) -> "Form":
        how = Recipe(how.stored, how.dtype, how.rules, how.scale, how.offset)  # Its notes are no difference.
        return cls(
            how, time, "" if time else units, time.calendar.replace("proleptic_gregorian", "standard") if time else None
        )

    def stores_like(self, other: "Form") -> bool:
        return (self.recipe, repr(self.time)) == (other.recipe, repr(other.time))


@dataclass(eq=False)
class Member:
    source: Source
    version: Version | None = None
    problem: str | None = None
    """Why it cannot be placed in the series."""
    timeless: bool = False
    """Whether that is only because it has no time coordinate."""
    times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """Microseconds since 1970 in its calendar."""
    stored_times: Any = None
    grid: dict[str, str] = field(default_factory=dict)
    """Each coordinate in words, which are equal only if its values are."""
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    forms: dict[str, Form] = field(default_factory=dict)


def microseconds(coding: TimeCoding, numbers: np.ndarray) -> np.ndarray:
    """Since 1970 in the same calendar, with NO_TIME for missing ones."""
    start = coding.reference
    epoch = (
        _UNIX_EPOCH_JULIAN_DAY
        if coding.calendar in _REAL_CALENDARS
        else start.replace(year=1970, month=1, day=1).toordinal()
    )
    origin = ((start.toordinal() - epoch) * 86400 + start.hour * 3600 + start.minute * 60 + start.second) * 10**6
    values = np.ma.getdata(numbers)
    missing = np.ma.getmaskarray(numbers) | coding.is_no_time(values)
    elapsed = coding.elapsed_us(np.where(missing, values.dtype.type(0), values))
    return np.where(missing, NO_TIME, elapsed + (origin + start.microsecond))


def coordinate_text(values: np.ndarray) -> str:
    """Single precision, in which some files of a set store what others store in double."""
    flat = np.ma.getdata(values).reshape(-1)
    if flat.dtype.kind in "iuf":
        flat = np.ma.filled(values.astype(np.float32 if flat.dtype.kind == "f" else float), np.nan).reshape(-1)
        content = np.nan_to_num(flat.astype(float) + 0, nan=np.inf).tobytes()
        ends = f" from {flat[0]:g} to {flat[-1]:g}" if flat.size else ""
    else:
        content, ends = repr(flat.tolist()).encode(), ""
    return f"{flat.size} values{ends} (checksum {hashlib.sha256(content).hexdigest()[:8]})"


class Survey:
    def __init__(self, first: Snapshot, outline: Outline, confinement: Confinement, file_count: int) -> None:
        self._first, self._outline, self._confinement = first, outline, confinement
        infos = {node.path: node for node in outline.nodes if isinstance(node, VariableInfo)}
        numeric = [path for path in outline.axes if infos[path].dtype.kind in "iuf" and not infos[path].enum]
        fields = sorted(set(numeric) - {outline.time}, key=lambda path: (-len(infos[path].shape), path))
        self._fields = fields[: max(1, _VARIABLES_IN_ALL_FILES // file_count)]
        self._wanted = dict.fromkeys(self._fields, False) | dict.fromkeys([outline.time, *outline.grid], True)
        self.key = (outline.time, *self._wanted)
        """Equal for surveys that look at the same things."""
        self._known: dict[Hashable, Any] = {}

    def members(self, sources: Sequence[Source]) -> list[Member]:
        batch = 1 if sources and sources[0].concurrency else _BATCH
        batches = [sources[start : start + batch] for start in range(0, len(sources), batch)]
        # The threads mostly wait, for children or servers.
        with ThreadPoolExecutor(16 if batch == 1 else min(4, thread_count() + 1)) as executor:
            try:
                return [member for members in executor.map(self._batch, batches) for member in members]
            finally:
                executor.shutdown(cancel_futures=True)

    def _batch(self, sources: Sequence[Source]) -> list[Member]:
        members = [Member(source) for source in sources]
        for member in members:
            try:
                if member.source.path:
                    self._confinement.check(member.source.path, member.source.name)
                member.version = member.source.version()
            except ExplorerError as error:
                member.problem = str(error)
        sound = [member for member in members if not member.problem]
        for member, scans in zip(sound, self._quick_looks(sound), strict=True):
            try:
                if not (scans and self._take(member, scans) and not self._is_ragged(member)):
                    self._take(member, File(member.source, self._confinement).consistently(self._proper_look))
            except ExplorerError as error:
                text = str(error)
                member.problem = text if text.startswith(member.source.name) else f"{member.source.name}: {text}"
        return members

    def _quick_looks(self, members: list[Member]) -> Sequence[dict[str, QuickScan] | None]:
        hdf5, paths = self._first.hdf5, [member.source.path for member in members if member.source.path]
        try:
            if hdf5 and members and len(paths) == len(members):
                return hdf5.quick_scan(paths, self._wanted)
        except ExplorerError:
            pass  # One of them took libhdf5 down; a look at each will tell which.
        return [None] * len(members)

    def _is_ragged(self, member: Member) -> bool:
        """netCDF pads what is shorter than its unlimited dimension, which a quick look does not see."""
        axes, length = self._outline.axes, (len(member.times),)
        lengths = (
            member.shapes[path][axes[path] : axes[path] + 1] for path in set(self._fields) - self._outline.stacked
        )
        return any(each != length for each in lengths)

    def _proper_look(self, snapshot: Snapshot) -> dict[str, QuickScan]:
        scans = {}
        for path, with_values in self._wanted.items():
            try:
                info = snapshot.node(path)
            except NodeNotFoundError:
                continue
            if isinstance(info, VariableInfo):
                array = Array.at(snapshot, path, raw=info.dtype.kind in "iuf")
                coding = {name: info.attrs[name] for name in CODING_ATTRIBUTES if name in info.attrs}
                values = array.read(array.select()) if with_values else None
                scans[path] = QuickScan(info.shape, info.dtype, coding, info.netcdf, values)
        return scans

    def _take(self, member: Member, scans: dict[str, QuickScan]) -> bool:
        outline = self._outline
        member.shapes = {path: each.shape for path, each in scans.items() if path in outline.axes}
        member.forms = {path: self._form(scans[path]) for path in member.shapes}
        time = member.forms[outline.time].time if outline.time in scans else None
        if not time or len(member.shapes[outline.time]) != (outline.time not in outline.stacked):
            member.problem, member.timeless = f"{member.source.name} has no dates at {outline.time}", not time
            return False
        member.times = microseconds(time, self._physical(scans[outline.time])).reshape(-1)
        member.stored_times = np.ravel(scans[outline.time].values)  # type: ignore[arg-type]
        member.grid = {path: self._text(scans[path]) if path in scans else "none" for path in outline.grid}
        return True

    def _form(self, scan: QuickScan) -> Form:
        key = scan.dtype, scan.netcdf, _coding_key(scan)
        if key not in self._known:
            time = times.resolve(scan.coding)[0] if scan.dtype.kind in "iuf" else None
            how = recipe.resolve(scan.dtype, scan.coding, scan.netcdf)
            self._known[key] = Form.made(how, time, text_attribute(scan.coding, "units"))
        return self._known[key]

    def _physical(self, scan: QuickScan) -> np.ndarray:
        assert scan.values is not None
        if scan.dtype.kind not in "iuf" or not scan.values.size:
            return scan.values
        how = self._form(scan).recipe
        values = np.empty(scan.values.shape, how.dtype)
        missing = how.apply(scan.values, values)
        return values if missing is None else Masked(values, missing)

    def _text(self, scan: QuickScan) -> str:
        assert scan.values is not None
        if scan.values.dtype.hasobject:
            return coordinate_text(scan.values)
        key = hashlib.sha256(scan.values.tobytes()).digest(), self._form(scan).recipe
        if key not in self._known:
            self._known[key] = coordinate_text(self._physical(scan))
        return self._known[key]


def _coding_key(scan: QuickScan) -> Hashable:
    arrays = ((name, np.asarray(value)) for name, value in scan.coding.items())
    return tuple((name, each.dtype, each.tobytes()) for name, each in arrays)
