"""Which rows of a table pass its filters, and in what order.

The columns are read in batches. Only the rows up to the wanted page are kept, so memory does not follow the table.
"""

import operator
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer import limits
from explorer.compute import derived
from explorer.compute.elementwise import holds_differences, true_units
from explorer.compute.statistics import summary
from explorer.conventions.alignment import spread
from explorer.conventions.flags import Flags
from explorer.conventions.tables import Rows, column_of, objects, table_of
from explorer.conventions.units import is_timedelta
from explorer.decode import text
from explorer.decode.array import Array
from explorer.decode.selection import Pick
from explorer.decode.times import TimeCoding
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.views import typed
from explorer.views.request import Request
from explorer.wording import nearest_name

Values = tuple[np.ndarray, np.ndarray]
"""A column's values in some rows, and which of them are missing."""
Test = Callable[[np.ndarray, np.ndarray], np.ndarray]

ONLY_COLUMN = "values"
_BATCH_ROWS, _BATCH_BYTES, _LEAST_KEPT = 2**18, 2**23, 2**13
_BYTES_TO_SORT_A_ROW = 48
_SIGNS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_ON_MISSING = ("missing", "not missing")
_CONDITION = re.compile(f"({'|'.join(_SIGNS)})? *(.*)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Key:
    """A column as something to compare: numbers, dates as numbers, the codes of categories, or text."""

    read: Callable[[Pick, Job], Values]
    is_text: bool = False
    names: Mapping[Any, str] = field(default_factory=dict)
    time: TimeCoding | None = None
    units: str = ""
    only_names: bool = False
    """Whether the numbers behind `names` are a table's codes, which nobody sees."""
    is_difference: bool = False


@dataclass(frozen=True, eq=False)
class Filter:
    name: str
    key: Key
    text: str
    alternatives: list[list[Test]]

    @classmethod
    def of(cls, name: str, key: Key, text: str) -> "Filter":
        return cls(name, key, text, [[_condition(key, each) for each in group] for group in _conditions(text)])

    def passes(self, values: Values) -> np.ndarray:
        return np.any([np.all([test(*values) for test in group], axis=0) for group in self.alternatives], axis=0)

    @property
    def takes_missing(self) -> bool:
        return bool(self.passes((np.zeros(1), np.ones(1, bool)))[0])

    def may_pass(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """For each range of numbers, False only if none in it passes."""
        groups = [[_may_hold(self.key, each, lows, highs) for each in group] for group in _conditions(self.text)]
        return np.any([np.all(group, axis=0) for group in groups], axis=0)


@dataclass(frozen=True, eq=False)
class Ordered:
    first: np.ndarray
    """The numbers of the first rows."""
    count: int
    """How many rows pass the filters."""

    @property
    def nbytes(self) -> int:
        return self.first.nbytes


@dataclass(frozen=True, eq=False)
class MatchingRows:
    request: Request
    filters: Sequence[Filter]
    sort: Key | None
    count: int

    def rows(self, job: Job) -> np.ndarray:
        if self.count * _BYTES_TO_SORT_A_ROW > limits.read_bytes():
            raise ExplorerError(f"{self.count:,} rows are too many to put in order; filter them further")
        return ordered(self.request.for_job(job), self.filters, self.sort, self.count).first

    def masked(self, array: Array, job: Job) -> Array:
        request, down = self.request, self.request.shown[0]

        def keeps(picks: tuple[Pick, ...]) -> np.ndarray:
            passes = [each.passes(each.key.read(picks[down], job.silent())) for each in self.filters]
            return spread(np.all(passes, axis=0), [down], len(picks))

        key = request.shown, request.view.index, tuple((each.name, each.text) for each in self.filters)
        return derived.masked(array, keeps, key, request.shown) if self.filters else array


def column_names(request: Request, columns: range) -> list[str]:
    """What `sort` and `filters` call these columns: a field's name, or the index of a matrix's column."""
    if request.view.x is not None:
        return list(map(str, columns))
    names = request.values().dtype.names or (ONLY_COLUMN,)
    return [names[column] for column in columns]


def key_of(request: Request, name: str) -> Key:
    array, view = request.values(), request.view
    assert view.y is not None
    down, picks = view.y, {}
    if view.x is not None:
        if not (name.isdecimal() and int(name) < array.shape[view.x]):
            raise ExplorerError(
                f"the columns are numbered from 0 to {array.shape[view.x] - 1}, and {name!r:.60} is none"
            )
        picks = {view.x: range(int(name), int(name) + 1)}
    elif name not in (names := array.dtype.names or (ONLY_COLUMN,)):
        raise ExplorerError(f"there is no column {name!r:.60}; {nearest_name(name, names)}")
    if table := table_of(array):
        column = table.columns[name]
        array = column_of(array, name)
        if array.encoding:
            return Key(lambda rows, job: _texts(column.cells(Rows(rows, job=job))), is_text=True)

    def read(rows: Pick, job: Job) -> np.ndarray:
        selection = array.select(request.key({**picks, down: rows}))
        return (array.numbers if array.numeric else array.read)(selection, "mask", job).reshape(-1)

    if array.numeric:
        return numeric_key(request, array, read)
    if array.encoding or array.dtype.kind == "S":
        return Key(lambda rows, job: _texts(read(rows, job)), is_text=True)
    dtype = array.dtype[name] if array.dtype.names and view.x is None else array.dtype
    about: Any = dtype.metadata or {}  # h5py notes enums and strings there.
    if dtype.kind in "iufb":
        enum = about.get("enum", {"false": 0, "true": 1} if dtype.kind == "b" else {})
        return Key(
            lambda rows, job: _numbers(read(rows, job)[name]), names={code: label for label, code in enum.items()}
        )
    if dtype.kind == "S" or about.get("vlen") in (str, bytes):
        return Key(lambda rows, job: _texts(read(rows, job)[name]), is_text=True)
    raise ExplorerError(f"the cells of {name!r:.60} are neither numbers, dates nor text")


def numeric_key(request: Request, array: Array, read: Callable[[Pick, Job], np.ndarray]) -> Key:
    marker = -(2**63) if is_timedelta(array.info) else None
    return Key(
        lambda rows, job: _numbers(read(rows, job), marker),
        names={} if array.raw else Flags.of(array).categories,
        time=array.time,
        units=true_units(array) if table_of(request.scene.array) else request.units,
        only_names=array.info.type_name == "categorical",
        is_difference=request.shows_differences or holds_differences(array),
    )


def _numbers(found: np.ndarray, marker: int | None = None) -> Values:
    values = np.ma.getdata(found)
    missing = np.ma.getmaskarray(found) | (
        values != values if marker is None else (values != values) | (values == marker)
    )
    return values.view(np.uint8) if values.dtype == bool else values, missing


def _texts(found: np.ndarray) -> Values:
    """Empty text counts as missing."""
    values = np.ma.getdata(found)
    if values.dtype.kind == "S" or isinstance(next(iter(values), None), bytes):
        values = text.decode(values, "utf-8")
    if values.dtype == object and not set(map(type, values)) <= {str}:
        values = objects("" if each is None else str(each) for each in values)
    values = values.astype(np.dtypes.StringDType())
    return values, np.ma.getmaskarray(found) | (values == "")


def _conditions(text: str) -> list[list[str]]:
    """Conditions may be joined by " & " and, less tightly, by " | "."""
    return [[each.strip() for each in group.split(" & ")] for group in text.split(" | ")]


def _may_hold(key: Key, condition: str, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    parts = _CONDITION.fullmatch(condition)
    assert parts
    sign, operand = parts.groups()
    if key.names or condition.lower() in _ON_MISSING:
        return np.ones(len(lows), bool)
    if sign in (None, "=", "=="):
        first, _, last = (each.strip() for each in operand.partition(".."))
        return np.logical_and(_on_numbers(key, ">=", first)(highs), _on_numbers(key, "<=", last or first)(lows))
    return np.logical_or(*map(_on_numbers(key, sign, operand), (lows, highs)))


def _condition(key: Key, condition: str) -> Test:
    if condition.lower() in _ON_MISSING:
        return lambda values, missing: missing if condition.lower() == "missing" else ~missing
    parts = _CONDITION.fullmatch(condition)
    assert parts
    sign, operand = parts.groups()
    if not operand:
        raise ExplorerError(f"{condition!r} lacks something to compare with")
    if key.is_text:
        compare = _on_text(sign, operand)
    elif key.names and (key.only_names or operand in key.names.values() or not re.match(r"[-+.]?\d", operand)):
        compare = _on_categories(key.names, sign, operand)
    else:
        compare = _on_numbers(key, sign, operand)
    return lambda values, missing: compare(values) & ~missing


def _on_text(sign: str | None, operand: str) -> Callable[[np.ndarray], np.ndarray]:
    if sign:
        return lambda values: _SIGNS[sign](values, operand)
    wanted = operand.lower()
    return lambda values: np.fromiter((wanted in each.lower() for each in values.tolist()), bool, len(values))


def _on_categories(names: Mapping[Any, str], sign: str | None, operand: str) -> Callable[[np.ndarray], np.ndarray]:
    """A whole name means that category alone. Greater and less follow the categories' own order."""
    exact = [code for code, name in names.items() if name == operand]
    exact = exact or [code for code, name in names.items() if name.lower() == operand.lower()]
    if not sign:
        codes = exact or [code for code, name in names.items() if operand.lower() in name.lower()]
        return lambda values: np.isin(values, codes)
    if not exact:
        raise ExplorerError(f"there is no category {operand!r:.60}; {nearest_name(operand, list(names.values()))}")
    return lambda values: _SIGNS[sign](values, exact[0])


def _on_numbers(key: Key, sign: str | None, operand: str) -> Callable[[np.ndarray], np.ndarray]:
    """A date stands for all of its year, month, day, hour or minute."""
    first, dots, last = (each.strip() for each in operand.partition(".."))
    if dots and not sign:
        above, below = _on_numbers(key, ">=", first), _on_numbers(key, "<=", last)
        return lambda values: above(values) & below(values)
    if not key.time:
        # Python's own numbers are compared in the column's precision, so 0.1 finds the 0.1 of single precision.
        is_whole = re.fullmatch(r"[+-]?\d{1,30}", operand)
        number = int(operand) if is_whole else typed.number(operand, key.units, is_difference=key.is_difference)
        return lambda values: _SIGNS[sign or "="](values, number)
    start, stop = np.array(typed.period(operand, key.time))
    stop = max(stop, np.nextafter(start, np.inf))

    def compare(values: np.ndarray) -> np.ndarray:
        side = (values >= stop).astype(np.int8) - (values < start)
        return _SIGNS[sign or "="](side, 0)

    return compare


def ordered(request: Request, filters: Sequence[Filter], sort: Key | None, wanted: int) -> Ordered:
    """At least the first `wanted` rows. Equal ones keep their order, and missing ones come last either way."""
    array, view, job = request.values(), request.view, request.job
    assert view.y is not None
    length, most = array.shape[view.y], _LEAST_KEPT
    while most < wanted:
        most *= 8

    def compute() -> Ordered:
        best, unsorted, count, started = _Best(most, view.descending), [np.empty(0, np.int64)], 0, time.monotonic()
        step = _batch_rows(array, view.y or 0)
        for start in range(0, length, step):
            job.report(start, length)
            rows, read = range(start, min(start + step, length)), dict[str | None, Values]()
            passes = np.ones(len(rows), bool)
            for each in filters:
                if passes.any():
                    read[each.name] = each.key.read(rows, job.silent())
                    passes &= each.passes(read[each.name])
            count += int(np.count_nonzero(passes))
            if sort and passes.any():
                values, missing = read.get(view.sort) or sort.read(rows, job.silent())
                best.add(values, passes & ~missing, start)
                passes &= missing
            if sum(map(len, unsorted)) < most:
                unsorted.append(np.flatnonzero(passes)[:most] + start)
        array.chunks.verify(started)
        return Ordered(np.concatenate([best.rows(), *unsorted])[:most], count)

    at = tuple(at for axis, at in enumerate(view.index) if axis not in request.shown)
    settings = tuple((each.name, each.text) for each in filters), sort and (view.sort, view.descending)
    return summary(array, ("rows", request.shown, at, settings, most), compute)


def _batch_rows(array: Array, axis: int) -> int:
    if table_of(array):
        return _BATCH_ROWS
    side = array.chunks.shape[axis]
    rows = min(_BATCH_ROWS, _BATCH_BYTES // max(1, array.dtype.itemsize))
    return max(1, min(max(side, rows // side * side), 16 * rows))


class _Best:
    """The first rows in the order of their values. Rows must be added in their stored order."""

    def __init__(self, most: int, descending: bool) -> None:
        self._most, self._descending = most, descending
        self._values, self._rows = list[np.ndarray](), list[np.ndarray]()
        self._last: np.ndarray | None = None

    def add(self, values: np.ndarray, usable: np.ndarray, start: int) -> None:
        if self._last is not None:
            usable = usable & (values > self._last if self._descending else values < self._last)
        found = np.flatnonzero(usable)
        self._values.append(values[found])
        self._rows.append(found + start)
        if sum(map(len, self._rows)) > 2 * self._most:
            self._trim()
            self._last = self._values[0][-1:]

    def rows(self) -> np.ndarray:
        if not self._rows:
            return np.empty(0, np.int64)
        self._trim()
        return self._rows[0]

    def _trim(self) -> None:
        values, rows = np.concatenate(self._values), np.concatenate(self._rows)
        if self._descending:  # Equal values must still keep their order.
            order = (len(values) - 1 - np.argsort(values[::-1], kind="stable"))[::-1][: self._most]
        else:
            order = np.argsort(values, kind="stable")[: self._most]
        self._values, self._rows = [values[order]], [rows[order]]
