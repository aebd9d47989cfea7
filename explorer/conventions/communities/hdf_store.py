"""The frames and series of pandas's HDFStore, in its fixed and its table format. `pandas.io.pytables` defines them."""

import datetime
import functools
import math
import re
import zoneinfo
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.conventions.assembly import Assembly
from explorer.conventions.pickles import Named, as_label, read_pickle
from explorer.conventions.tables import (
    OBJECTS,
    Column,
    Rows,
    attempted,
    categorical,
    is_nan,
    objects,
    table,
    undecoded,
)
from explorer.decode.array import Array
from explorer.decode.cache import cache
from explorer.decode.selection import as_index
from explorer.errors import CancelledError, ExplorerError, FileChangedError, NodeNotFoundError
from explorer.store.file import Snapshot
from explorer.store.model import NodeInfo, join, text_attribute

_MOST_COLUMNS = 2**16
_PERIODS = {
    "Y|A|Y-DEC|A-DEC|YearEnd 12": ("Y", 1),
    "Q|Q-DEC|QuarterEnd 12": ("M", 3),
    "M|MonthEnd": ("M", 1),
    "D|Day": ("D", 1),
    "h|H|Hour": ("h", 1),
    "min|T|Minute": ("m", 1),
    "s|S|Second": ("s", 1),
}
"""Periods count from 1970, as NumPy's dates do. Each has NumPy's unit, and how many of those it lasts."""
_UNIX_EPOCH_ORDINAL = datetime.date(1970, 1, 1).toordinal()


def assemble(snapshot: Snapshot, node: NodeInfo) -> Assembly | None:
    kind = text_attribute(node.attrs, "pandas_type")
    if node.kind != "group" or kind not in ("frame", "series", "frame_table", "series_table"):
        return None
    stored = _Stored(snapshot, node)
    if kind.endswith("_table"):
        return table(node.path, _table_columns(stored), stored.array("table").chunks)
    index_name = "axis1" if kind == "frame" else "index"
    index = [replace(each, is_index=True) for each in _fixed_index(stored, index_name)]
    if len({each.length for each in index}) != 1:
        raise ExplorerError("the levels of its index differ in length")
    columns = _fixed_frame(stored, index[0].length) if kind == "frame" else _fixed_series(stored, index[0].length)
    source = stored.array(f"{index_name}_label0" if stored.is_multiple(index_name) else index_name)
    return table(node.path, [*index, *columns], source.chunks)


@dataclass(frozen=True, eq=False)
class _Stored:
    """The group of one frame or series."""

    snapshot: Snapshot
    group: NodeInfo

    def array(self, name: str) -> Array:
        return Array.at(self.snapshot, join(self.group.path, name), raw=True)

    def is_multiple(self, index: str) -> bool:
        return text_attribute(self.group.attrs, f"{index}_variety") == "multi"

    def value(self, name: str, node: NodeInfo | None = None) -> Any:
        """An attribute. PyTables pickles all but numbers and text, and knows a pickle by its final full stop."""
        node = node or self.group
        found = node.attrs.get(name)
        if not (isinstance(found, str) and found.endswith(".")):
            return found.item() if isinstance(found, np.generic) else found
        # Such a pickle holds accented letters as Latin-1, which the attribute's text has lost.
        reader = self.snapshot.hdf5
        data = reader.attribute_bytes(node.path, name) if reader and "\ufffd" in found else found.encode()
        try:
            return read_pickle(data)
        except ExplorerError:
            return found

    def text(self, name: str, node: NodeInfo | None = None) -> str:
        return found if isinstance(found := self.value(name, node), str) else ""


@dataclass(frozen=True)
class _Coding:
    """What pandas notes beside the stored values of a column."""

    kind: str
    encoding: str
    missing_text: str | None = None
    zone: Any = None
    frequency: Any = None
    """Set for periods in an index."""


def _decoded(length: int, dtype: np.dtype, read: Callable[[Rows], np.ndarray], coding: _Coding) -> Column:
    def converted(to: Any, convert: Callable[[np.ndarray], np.ndarray], **more: Any) -> Column:
        return Column(None, length, np.dtype(to), lambda rows: convert(read(rows)), **more)

    if dtype.kind == "S":
        encoding = coding.encoding or "utf-8"
        b"a".decode(encoding, "replace")  # It raises for one that is unknown, or is not for text.

        def texts(stored: np.ndarray) -> np.ndarray:
            found = ((each or b"").decode(encoding, "replace") for each in stored.tolist())
            return objects(None if each == coding.missing_text else each for each in found)

        return converted(object, texts, is_text=True)
    if dtype.kind not in "iufcb":
        raise ExplorerError(f"pandas does not store {dtype} values")
    if time := re.fullmatch(r"(datetime64|timedelta64)(?:\[(s|ms|us|ns)(?:, .*)?\])?", coding.kind):
        to, zone = f"{time[1]}[{time[2] or 'ns'}]", _zone(coding.zone)
        note = "A time zone is not known, so its times are in UTC" if coding.zone and not zone else None
        zone = (zone or datetime.UTC) if coding.zone and time[1] == "datetime64" else None
        return converted(to, lambda stored: _as_times(stored, to), zone=zone, note=note)
    if coding.kind == "date":
        return converted("M8[s]", lambda stored: _as_times(stored - _UNIX_EPOCH_ORDINAL, "M8[D]").astype("M8[s]"))
    if coding.kind.startswith("period") or coding.frequency:
        name = _frequency(coding.frequency) if coding.frequency else coding.kind[7:-1]
        if step := next((step for names, step in _PERIODS.items() if name in names.split("|")), None):
            return converted("M8[s]", lambda stored: _as_times(stored, f"M8[{step[1]}{step[0]}]").astype("M8[s]"))
        return converted(dtype, np.asarray, note=f"Periods of {name!r:.40} are given by their numbers")
    native = np.dtype(bool) if coding.kind == "bool" else dtype.newbyteorder("=")
    return converted(native, lambda stored: stored.astype(native))


def _as_times(numbers: np.ndarray, dtype: str) -> np.ndarray:
    return np.ma.filled(numbers.astype(np.int64), -(2**63)).view(dtype)


def _frequency(offset: Any) -> str:
    """The name of an offset's class, and the month that it ends in if it has one."""
    if not isinstance(offset, Named):
        return offset if isinstance(offset, str) else ""
    months = [each for each in offset.arguments[2:3] if isinstance(each, int) and 0 < each <= 12]
    return " ".join([offset.name, *map(str, months)])


def _zone(stated: Any) -> datetime.tzinfo | None:
    """From a name, or from the pickled zone of datetime, zoneinfo or pytz."""
    try:
        match stated:
            case Named("_UTC" | "tzutc"):
                return datetime.UTC
            case Named("timezone", (Named("timedelta", (int(days), int(seconds), *_)), *_)):
                return datetime.timezone(datetime.timedelta(days, seconds))
            case Named("FixedOffset", (int(minutes),)):
                return datetime.timezone(datetime.timedelta(minutes=minutes))
            case Named("_p" | "ZoneInfo", (str(name), *_)) | str(name):
                key = name.removeprefix("dateutil/").rpartition("zoneinfo/")[2]
                return zoneinfo.ZoneInfo(key) if key in _zone_names() else None
    except (ValueError, OverflowError, OSError, zoneinfo.ZoneInfoNotFoundError):
        pass
    return None


@functools.cache
def _zone_names() -> set[str]:
    """zoneinfo would try to import a package for any other name."""
    return zoneinfo.available_timezones()


def _label(value: Any) -> Hashable:
    try:
        return as_label(value)
    except ExplorerError:
        return None


# The fixed format


def _fixed_series(stored: _Stored, length: int) -> list[Column]:
    label = _label(stored.value("name"))
    return [attempted("values" if label is None else label, length, _fixed_values, stored, "values", length, 0, 1)]


def _fixed_frame(stored: _Stored, length: int) -> list[Column]:
    order, found = _labels(stored, "axis0"), {}
    for block in range(int(stored.value("nblocks"))):
        labels = _labels(stored, f"block{block}_items")
        for position, label in enumerate(labels):
            place = f"block{block}_values", length, position, len(labels)
            found[repr(label)] = attempted(label, length, _fixed_values, stored, *place)
    if len(found) > len(order) or len(set(map(repr, order))) < len(order):
        raise ExplorerError("its blocks do not have the columns that it lists")
    return [found.get(repr(label)) or undecoded(label, length, "no block holds it") for label in order]


def _labels(stored: _Stored, name: str) -> list[Hashable]:
    levels = _fixed_index(stored, name)
    if levels[0].length > _MOST_COLUMNS:
        raise ExplorerError(f"it has over {_MOST_COLUMNS:,} columns")
    cells = (each.cells(Rows(range(each.length))) for each in levels)
    labels = [list(each) if each.dtype.kind in "Mm" else each.tolist() for each in cells]
    return labels[0] if len(labels) == 1 else list(zip(*labels, strict=True))


def _fixed_index(stored: _Stored, name: str) -> list[Column]:
    if not stored.is_multiple(name):
        return [_fixed_level(stored, name)]
    levels = []
    for number in range(int(stored.value(f"{name}_nlevels"))):
        level, codes = _fixed_level(stored, f"{name}_level{number}"), _fixed_level(stored, f"{name}_label{number}")
        levels.append(_looked_up(categorical(codes, level)))
    if not levels:
        raise ExplorerError(f"{name} has no levels")
    return levels


def _looked_up(coded: Column) -> Column:
    """A level of a MultiIndex is stored as codes, but has its values' own type."""
    level = coded.categories
    assert level
    nullable = level.dtype.kind in "iub"

    def read(rows: Rows) -> np.ndarray:
        cells = coded.cells(rows)
        if not nullable:
            return cells.astype(level.dtype)
        missing = coded.codes(rows) < 0
        return np.ma.array(np.where(missing, 0, cells).astype(level.dtype), mask=missing)

    return replace(level, length=coded.length, read=read, nullable=nullable)


def _fixed_level(stored: _Stored, name: str) -> Column:
    array = stored.array(name)
    node, kind = array.info, stored.text("kind", array.info)
    if _is_pickled(node):
        length = len(_pickled_cells(array).cells)
        column = _pickled_column(array, length, 0, 1)
    else:
        (length,) = (0,) if "shape" in node.attrs else array.shape
        is_period = stored.text("index_class", node) == "period"
        missing_text = (stored.text("nan_rep", node) or None) if "nan_rep" in node.attrs else "nan"
        frequency = stored.value("freq", node) if is_period else None
        coding = _Coding(kind, stored.text("encoding"), missing_text, stored.value("tz", node), frequency)
        column = _decoded(length, array.dtype, lambda rows: rows.of(array), coding)
    if kind == "category" and not name.endswith("_categories"):
        column = categorical(column, _fixed_level(stored, f"{name}_categories"), bool(stored.value("ordered", node)))
    return replace(column, label=_label(stored.value("name", node)))


def _fixed_values(stored: _Stored, name: str, length: int, position: int, width: int) -> Column:
    array = stored.array(name)
    node, kind = array.info, stored.text("value_type", array.info)
    if _is_pickled(node):
        return _pickled_column(array, length, position, width)
    coding = _Coding("bool" if node.type_name == "bit field" else kind, "", zone=stored.value("tz", node))
    if "shape" in node.attrs or not (length or math.prod(array.shape)):  # An empty array may be stored as one cell.
        dtype = np.dtype(kind if re.fullmatch(r"(u?int|float|complex)\d+|bool", kind) else np.int64)
        empty = _decoded(0, dtype, lambda rows: np.empty(0, dtype), coding)
        return Column(None, 0, OBJECTS, lambda rows: objects([]), True) if kind in ("object", "str") else empty
    rows_first = bool(stored.value("transposed", node)) or len(array.shape) == 1
    if array.shape not in ((length, width) if rows_first else (width, length), (length,) if width == 1 else None):
        raise ExplorerError(f"{array.path} does not have its shape")

    def read(rows: Rows) -> np.ndarray:
        if rows_first:
            return rows.of(array).reshape(-1, width)[:, position]
        return array.read(array.select((position, as_index(rows.pick))), rows.errors)

    return _decoded(length, array.dtype, read, coding)


def _is_pickled(node: NodeInfo) -> bool:
    return text_attribute(node.attrs, "PSEUDOATOM") == "object"


@dataclass(frozen=True, eq=False)
class _Pickled:
    cells: np.ndarray
    nbytes: int


def _pickled_cells(array: Array) -> _Pickled:
    """The cells of a pickled NumPy array of objects, in C order. It cannot be read in parts."""

    def load() -> _Pickled:
        data = np.asarray(array.read(array.select(0))[()], np.uint8).tobytes()
        match read_pickle(data):
            case Named("_reconstruct", _, (_, tuple(), Named("dtype"), _, list(items))):
                cells = objects(map(_plain_cell, items))
                return _Pickled(cells, len(data) + 64 * len(cells))
        raise ExplorerError(f"{array.label}: it is a pickle of something other than an array of objects")

    return cache.get_or_load((array.identity, "pickled cells"), load)


def _plain_cell(item: Any) -> Any:
    match item:
        case Named("NA" | "_nat_unpickle" | "__nat_unpickle"):
            return None
        case Named("date" | "datetime", (bytes(packed),)) if len(packed) in (4, 10):
            return _date_text(packed)
        case Named("Decimal", (str(digits),)) if len(digits) <= 100:
            return digits
        case Named(name):
            return f"<pickled {name:.40}, not decoded>"
        case str() | bytes() | None:
            return item
    try:
        return None if is_nan(item) else as_label(item)
    except ExplorerError:
        return f"<pickled {type(item).__name__}, not decoded>"


def _date_text(packed: bytes) -> str:
    """The fields are big-endian. The month's highest bit tells the second of two equal hours, and is left out."""
    text = f"{int.from_bytes(packed[:2]):04}-{packed[2] & 127:02}-{packed[3]:02}"
    if len(packed) == 4:
        return text
    clock = "{:02}:{:02}:{:02}".format(*packed[4:7])
    return f"{text}T{clock}.{int.from_bytes(packed[7:]):06}".removesuffix(".000000")


def _pickled_column(array: Array, length: int, position: int, width: int) -> Column:
    """Text is stored like this, and so is any other Python object."""

    def read(rows: Rows) -> np.ndarray:
        try:
            cells = _pickled_cells(array).cells
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            return np.full(len(rows), f"<not decoded: {str(error).removeprefix(f'{array.label}: ')}>", object)
        if len(cells) != length * width:
            raise ExplorerError(f"{array.label}: it does not have a value for each row")
        rows_first = bool(array.attrs.get("transposed"))
        column = cells[position::width] if rows_first else cells[position * length : (position + 1) * length]
        return column[as_index(rows.pick)].copy()

    return Column(None, length, OBJECTS, read, is_text=True)


# The table format


def _table_columns(stored: _Stored) -> list[Column]:
    array = stored.array("table")
    if array.info.problem or len(array.shape) != 1 or "index" not in (array.dtype.names or ()):
        raise ExplorerError(array.info.problem or "its table has no index")
    found = [
        column
        for field in array.dtype.names or ()
        if field != "index"
        for column in _field_columns(stored, array, field)
    ]
    match stored.value("non_index_axes"):
        case [(_, list(order))]:
            places = {repr(_label(label)): place for place, label in enumerate(order)}
            found.sort(key=lambda each: places.get(repr(each.label), len(places)))
    levels = stored.value("levels")
    by_label = {repr(each.label): each for each in found}
    if isinstance(levels, list) and levels and all(repr(_label(each)) in by_label for each in levels):
        index = [by_label[repr(each)] for each in levels]
        return [*map(_as_level, index), *(each for each in found if each not in index)]
    label = _label(_about(stored.value("info"), "index").get("index_name"))
    return [replace(attempted(label, array.shape[0], _field_column(stored, array, "index"), 0), is_index=True), *found]


def _as_level(column: Column) -> Column:
    is_unnamed = isinstance(column.label, str) and re.fullmatch(r"level_\d+", column.label)
    return replace(column, is_index=True, label=None if is_unnamed else column.label)


def _about(info: Any, field: str) -> dict[Any, Any]:
    found = info.get(field) if isinstance(info, dict) else None
    return found if isinstance(found, dict) else {}


def _field_columns(stored: _Stored, array: Array, field: str) -> list[Column]:
    width, names = math.prod(array.dtype[field].shape), stored.value(f"{field}_kind", array.info)
    labels = [_label(each) for each in names] if isinstance(names, list) and len(names) == width else [None] * width
    build, columns = _field_column(stored, array, field), []
    for position, label in enumerate(labels):
        numbered = f"{field}[{position}]" if array.dtype[field].shape else field
        column = attempted(numbered if label is None else label, array.shape[0], build, position)
        note = f"The name of the column {numbered!r:.60} cannot be read safely" if label is None else None
        columns.append(replace(column, note=column.note or note))
    return columns


def _field_column(stored: _Stored, array: Array, field: str) -> Callable[[int], Column]:
    """Makes the column at a position within one field of the table."""
    node, dtype = array.info, array.dtype[field]
    about = _about(stored.snapshot.remember(("pandas info", array.path), lambda: stored.value("info")), field)
    kind = stored.text("index_kind" if field == "index" else f"{field}_dtype", node)
    missing_text = stored.text("nan_rep") or "nan"
    if f"{field}_nan_rep" in node.attrs or (field != "index" and stored.value("data_col_nan_rep")):
        missing_text = stored.text(f"{field}_nan_rep", node)
    frequency = about.get("freq") if field == "index" and kind == "integer" else None
    coding = _Coding(kind, stored.text("encoding"), missing_text or None, about.get("tz"), frequency)

    def read(position: int, rows: Rows) -> np.ndarray:
        return rows.of(array)[field].reshape(len(rows), math.prod(dtype.shape))[:, position]

    def build(position: int) -> Column:
        column = _decoded(array.shape[0], dtype.base, functools.partial(read, position), coding)
        if stored.text(f"{field}_meta", node) != "category":
            return column
        return categorical(column, _categories(stored, field), about.get("ordered") is True)

    return build


def _categories(stored: _Stored, field: str) -> Column:
    try:
        series = _Stored(stored.snapshot, stored.snapshot.node(join(stored.group.path, f"meta/{field}/meta")))
    except NodeNotFoundError:  # No table is written for a column that is missing throughout.
        return Column(None, 0, np.dtype(float), lambda rows: np.empty(0))
    array = series.array("table")
    if text_attribute(array.attrs, "values_meta") == "category":
        raise ExplorerError("its categories have categories")
    return _field_column(series, array, "values")(0)
