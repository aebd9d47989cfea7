"""A table as a list of columns that are read when they are wanted, and as one array of records."""

import datetime
import itertools
import math
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from explorer.conventions.assembly import Assembly
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.blockwise import undescribed
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.device import Device, Served, Work
from explorer.decode.namespace import Namespace
from explorer.decode.plan import Plan
from explorer.decode.provider import Provider
from explorer.decode.selection import Pick, Selection, as_array, within
from explorer.decode.value_text import value_text
from explorer.errors import CancelledError, DamagedDataError, ExplorerError, FileChangedError
from explorer.job import Job
from explorer.store.model import Attributes, Cell, Dimension, VariableInfo, join

_BATCH_BYTES = 2**23
_MOST_NAMED_CATEGORIES = 4096
"""A column with more is text when it stands alone, so that listing it reads nothing long."""
_TIME_UNITS = {"D": "days", "s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
OBJECTS = np.dtype(object)
ReadCells = Callable[[tuple[Pick, ...], Job | None], np.ndarray]


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table, in rising order. Columns that share a stored variable read it once."""

    pick: Pick
    errors: Errors = "raise"
    job: Job | None = None
    damaged: list[np.ndarray] = field(default_factory=list)
    """A read that raises for damage leaves a mask of its rows here."""
    _read: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.pick)

    def of(self, array: Array) -> np.ndarray:
        """These cells along the first axis of a variable."""
        if array.path not in self._read:
            selection = Selection.in_storage_order((self.pick, *map(range, array.shape[1:])))
            try:
                self._read[array.path] = array.read(selection, self.errors, self.job and self.job.silent())
            except DamagedDataError:
                if array.shape == array.info.shape and (cells := array.with_damage(selection).cells) is not None:
                    self.damaged.append(cells.reshape(len(self), -1).any(axis=1))
                raise
        return cast(np.ndarray, self._read[array.path])

    def among(self, kept: Pick) -> "Rows":
        """The rows of a whole table that these are, if only the `kept` ones were counted."""
        if id(kept) not in self._read:
            self._read[id(kept)] = Rows(within(kept, self.pick), self.errors, self.job, self.damaged)
        return cast(Rows, self._read[id(kept)])

    def others(self, pick: Pick) -> "Rows":
        return Rows(pick, self.errors, self.job)


@dataclass(frozen=True, eq=False)
class Column:
    label: Hashable
    """Its name as the library that wrote it had it, which may be a number, a tuple or None."""
    length: int
    dtype: np.dtype
    """Of what `read` gives. Text is `str` among objects, with None where it is missing."""
    read: Callable[[Rows], np.ndarray]
    is_text: bool = False
    nullable: bool = False
    """Whether `read` gives integers or truth values with a mask."""
    categories: "Column | None" = None
    """With these, `read` gives positions among them, and -1 for missing."""
    ordered: bool = False
    zone: datetime.tzinfo | None = None
    """The time zone of dates, which are read in UTC."""
    is_index: bool = False
    preview: Callable[[Rows], list[str]] | None = None
    """Short texts for cells that could take long to read."""
    note: str | None = None
    """Why it is not decoded, or not fully."""

    @property
    def name(self) -> str:
        parts = self.label if isinstance(self.label, tuple) else (self.label,)
        return ".".join(str(each) for each in parts if each not in (None, "")) or (
            "index" if self.is_index else "values"
        )

    @property
    def cell_type(self) -> np.dtype:
        """Of what `cells` gives."""
        return OBJECTS if self.categories or self.nullable else self.dtype

    def all_categories(self) -> np.ndarray:
        assert self.categories
        return self.categories.cells(Rows(range(self.categories.length)))

    def codes(self, rows: Rows) -> np.ndarray:
        assert self.categories
        found = self.read(rows)
        codes = np.ma.filled(found.astype(np.result_type(found.dtype, np.int8) if found.itemsize < 8 else np.int64), -1)
        if len(codes) and not (codes.min() >= -1 and codes.max() < self.categories.length):
            raise ExplorerError(f"the column {self.name!r:.60} has a code that none of its categories has")
        return codes

    def cells(self, rows: Rows) -> np.ndarray:
        """The values themselves in place of codes, and None in place of a mask."""
        if self.categories:
            used, positions = np.unique(self.codes(rows), return_inverse=True)
            named = self.categories.cells(rows.others(used[used >= 0].astype(np.int64)))
            items = list(named) if named.dtype.kind in "Mm" else named.tolist()
            return objects([None, *items] if len(used) > len(items) else items)[positions]
        values = self.read(rows)
        return objects(values.tolist()) if self.nullable else np.ma.getdata(values)

    def texts(self, rows: Rows, longest: int) -> list[str]:
        if self.preview:
            return self.preview(rows)
        cells = self.cells(rows)
        texts = ("missing" if is_nan(each) else value_text(each, longest) for each in cells)
        return [f"[{text}]" if isinstance(cell, np.ndarray) else text for cell, text in zip(cells, texts, strict=True)]


def is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(value != value)


def objects(items: Iterable[Any]) -> np.ndarray:
    """One item for each cell, even where the items are lists of one length."""
    return np.fromiter(items, object)


def stored_column(label: Hashable, array: Array) -> Column:
    """The cells along a variable's first axis. Further axes and records become an array or a dict in each cell."""
    if array.info.problem or not array.shape:
        raise ExplorerError(array.info.problem or f"{array.path} is a single value")
    is_plain = len(array.shape) == 1 and array.dtype.kind in "iufcbMm"

    def read(rows: Rows) -> np.ndarray:
        values = rows.of(array)
        if is_plain:
            return values
        if values.dtype.names:
            return objects(map(_as_dict, np.ma.getdata(values)))
        return objects(values) if values.ndim > 1 else objects(values.tolist())

    is_text = len(array.shape) == 1 and bool(array.encoding or array.info.type_name == "reference")
    nullable = is_plain and array.recipe.needs_mask
    return Column(label, array.shape[0], array.dtype if is_plain else OBJECTS, read, is_text, nullable)


def _as_dict(record: Any) -> Any:
    if isinstance(record, np.void) and record.dtype.names:
        return {name: _as_dict(record[name]) for name in record.dtype.names}
    if isinstance(record, np.ndarray):
        return list(map(_as_dict, record))
    return record.decode(errors="replace") if isinstance(record, bytes) else np.asarray(record).tolist()


def categorical(codes: Column, categories: Column, ordered: bool = False) -> Column:
    if codes.dtype.kind not in "iu":
        raise ExplorerError("the codes of its categories are not integers")
    return replace(codes, categories=categories, ordered=ordered, nullable=False)


def undecoded(label: Hashable, length: int, reason: str) -> Column:
    """A column keeps its place even if it cannot be read."""
    note = f"The column {label!r:.60} is not decoded: {reason}"
    return Column(label, length, OBJECTS, lambda rows: np.full(len(rows), "<not decoded>", object), True, note=note)


def attempted(label: Hashable, length: int, build: Callable[..., Column], *arguments: Any) -> Column:
    """What `build` gives, or else an undecoded column. One broken column must not cost the others."""
    try:
        column = build(*arguments)
    except (CancelledError, FileChangedError):
        raise
    except (ExplorerError, ValueError, TypeError, LookupError) as error:
        return undecoded(label, length, str(error))
    if column.length != length:
        return undecoded(label, length, f"it has {column.length:,} rows, and the table has {length:,}")
    return replace(column, label=label)


class CellChunks(ComputedChunks):
    """Reads just the cells that are wanted, and caches nothing, since a cell can hold a value of any size.

    `preview` gives short texts for such cells, and reads little.
    """

    def __init__(self, info: VariableInfo, read: ReadCells, source: Provider, preview: ReadCells | None = None) -> None:
        super().__init__(info, self._cells, ("cells", info.path), [source])
        self._read, self.preview = read, preview

    def _cells(self, picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        return Decoded(self._read(picks, job))

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        return super().map(plan, work, False, device, job)

    def read_small(self, picks: tuple[Pick, ...]) -> Any:
        is_small = 0 < math.prod(map(len, picks)) * self.info.dtype.itemsize <= _BATCH_BYTES
        found = self._cells(picks, None) if is_small else None
        return None if found is None or found.damage else found.values


class RowChunks(CellChunks):
    """Cells along the rows of a table. Damage costs only the rows that it touches, where those can be told."""

    def __init__(self, info: VariableInfo, read: Callable[[Rows], np.ndarray], source: Provider) -> None:
        super().__init__(info, lambda picks, job: read(Rows(picks[0], job=job)), source)
        self._read_rows = read

    def _cells(self, picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        rows, sound, damage = Rows(picks[0], job=job), np.arange(len(picks[0])), list[Damage]()
        while True:
            try:
                found = self._read_rows(rows)
                break
            except DamagedDataError as error:
                if not len(rows):
                    raise
                lost = rows.damaged[-1] if rows.damaged and rows.damaged[-1].any() else np.ones(len(rows), bool)
                damage.append(Damage((int(rows.pick[lost.argmax()]),), str(error)))
                sound = sound[~lost]
                rows = Rows(as_array(picks[0])[sound], job=job)
        if not damage:
            return Decoded(found)
        values = np.full(len(picks[0]), b"" if self.info.text_encoding else 0, self.info.dtype)
        cells = np.full(len(values), Cell.DAMAGED, np.uint8)
        values[sound], cells[sound] = found, 0
        return Decoded(values, cells, tuple(damage))


class TableChunks(RowChunks):
    """Records whose type has "table" in its metadata. Whoever needs only some columns reads those from `columns`."""

    def __init__(self, path: str, dim: Dimension, columns: Sequence[Column], source: Provider, kind: str) -> None:
        self.columns = dict(zip(_distinct(each.name for each in columns), columns, strict=True))
        dtype = np.dtype([(name, each.cell_type) for name, each in self.columns.items()], metadata={"table": True})
        length = columns[0].length
        info = computed_info(path, (length,), (dim,), dtype, (max(1, min(length, _BATCH_BYTES // dtype.itemsize)),))
        super().__init__(replace(info, type_name=kind), self._records, source)

    def selected(self, selection: Selection) -> "TableChunks | None":
        """Some rows in their order are still a table."""
        if not (selection.kept_axes and selection.is_in_order):
            return None
        (kept,) = selection.picks

        def cut(whole: Callable[[Rows], Any]) -> Callable[[Rows], Any]:
            return lambda rows: whole(rows.among(kept))

        columns = [
            replace(each, length=len(kept), read=cut(each.read), preview=each.preview and cut(each.preview))
            for each in self.columns.values()
        ]
        part = TableChunks(self.info.path, self.info.dims[0], columns, self, self.info.type_name)
        part.identity = (self.identity, selection.key)
        return part

    def batches(self, pick: Pick, errors: Errors) -> Iterator[Rows]:
        """There is always one, so that no rows still give columns of the right types."""
        step = max(self.shape[0], 1024)
        return (Rows(pick[first : first + step], errors) for first in range(0, max(1, len(pick)), step))

    def _records(self, rows: Rows) -> np.ndarray:
        records = np.empty(len(rows), self.info.dtype)
        for name, column in self.columns.items():
            records[name] = column.cells(rows)
        return records


def previews(array: Array, selection: Selection, job: Job | None) -> list[str] | None:
    """Short texts for the selected cells, if they could take long to read."""
    source = undescribed(array.chunks)
    if not (isinstance(source, CellChunks) and source.preview):
        return None
    return list(selection.arrange(source.preview(selection.picks, job)).flat)


def table(path: str, columns: Sequence[Column], source: Provider, kind: str = "table") -> Assembly:
    """The columns have one length. `source` is any variable of the file, by which a change of the file is noticed."""
    index = [each for each in columns if each.is_index]
    dim = Dimension(index[0].name.replace("/", "_") if len(index) == 1 else "row")
    companions: tuple[Provider, ...] = ()
    if len(index) == 1 and (index[0].is_text or index[0].cell_type.kind in "iufMm"):
        dim = replace(dim, scale=join(path, dim.name))
        companions = (column_chunks(join(path, dim.name), dim, index[0], source),)
    notes = tuple(each.note for each in columns if each.note)
    return Assembly(TableChunks(path, dim, columns, source, kind), companions, notes)


def is_table(dtype: np.dtype) -> bool:
    """Whether these are a table's records, which are written with the names of their columns."""
    return "table" in (dtype.metadata or ())


def table_of(array: Array) -> TableChunks | None:
    source = undescribed(array.chunks)
    return source if isinstance(source, TableChunks) else None


def column_of(array: Array, name: str) -> Array:
    """One column of a table, as a variable with the table's index as its coordinate."""
    found = table_of(array)
    if not (found and name in found.columns):
        raise ExplorerError(f"{array.label} has no column {name!r:.60}")
    dim, path = array.dims[0], join(array.path, name.replace("/", "_"))
    chunks = column_chunks(path, dim, found.columns[name], found)
    index = (array.sibling(dim.scale).chunks,) if dim.scale else ()
    chunks.identity = (found.identity, name)  # Two names can give one path.
    return Array(chunks, array.raw, array.device, Namespace((*index, chunks), array.namespace.node("/").attrs))


def column_chunks(path: str, dim: Dimension, column: Column, source: Provider) -> Provider:
    """A column in CF's terms: categories are an enum, dates are numbers with units, and a mask is a fill value."""
    info, read = _in_cf_terms(computed_info(path, (column.length,), (dim,), column.dtype, (2**16,)), column)
    return RowChunks(info, lambda rows: np.array(read(rows), info.dtype), source)


def _in_cf_terms(info: VariableInfo, column: Column) -> tuple[VariableInfo, Callable[[Rows], np.ndarray]]:
    def described(dtype: Any, attrs: Attributes, **fields: Any) -> VariableInfo:
        return replace(info, dtype=np.dtype(dtype), attrs=attrs, coding=attrs, **fields)

    if column.categories and column.categories.length <= _MOST_NAMED_CATEGORIES:
        names = _distinct(map(value_text, column.all_categories()))
        enum = {name: code for code, name in enumerate(names)}
        return described(np.int16, {"_FillValue": np.int16(-1)}, enum=enum, type_name="categorical"), column.codes
    if column.categories or column.is_text:

        def encoded(rows: Rows) -> np.ndarray:
            return objects(b"" if each is None else str(each).encode(errors="replace") for each in column.cells(rows))

        return described(object, {}, text_encoding="utf-8", type_name="string"), encoded
    if column.nullable:
        dtype: Any = np.dtype(np.int8 if column.dtype == bool else np.uint64 if column.dtype == np.uint64 else np.int64)
        fill = dtype.type(np.iinfo(dtype).min or np.iinfo(dtype).max)
        return described(dtype, {"_FillValue": fill}), lambda rows: np.ma.filled(column.read(rows).astype(dtype), fill)
    if column.dtype.kind in "Mm":
        units = _TIME_UNITS[np.datetime_data(column.dtype)[0]]
        dated = {"units": f"{units} since 1970-01-01", "calendar": "proleptic_gregorian"}
        attrs = (dated if column.dtype.kind == "M" else {"units": units}) | {"_FillValue": np.int64(-(2**63))}
        return described(np.int64, attrs), lambda rows: column.cells(rows).view(np.int64)
    return info, column.cells


def _distinct(names: Iterable[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        numbered = (f"{name} ({number})" for number in itertools.count(len(found) + 1))
        found[next(each for each in itertools.chain([name], numbered) if each not in found)] = None
    return list(found)
