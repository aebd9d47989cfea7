"""One-dimensional variables and compound tables as pandas and Arrow columns."""

import datetime
import importlib
import itertools
import time
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cftime
import numpy as np

from explorer.conventions.assembled import array_of, has_values
from explorer.conventions.communities.sampling import along_samples
from explorer.conventions.flags import Flags
from explorer.conventions.tables import TableChunks, table_of
from explorer.decode import text
from explorer.decode.array import Array, Errors
from explorer.decode.device import Device
from explorer.decode.selection import Selection
from explorer.decode.times import time_text
from explorer.errors import ExplorerError, SelectionError, UndecodedWarning
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo, join
from explorer.store.tree import members


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: np.ndarray
    """In native byte order. For a categorical, positions in `categories`, with -1 where it is missing."""
    missing: np.ndarray | None = None
    categories: Any = None
    """A list of names, or the `Column` of a table's categories."""
    ordered: bool = False
    zone: datetime.tzinfo | None = None
    is_index: bool = False
    label: Hashable = ...
    """What pandas calls it, if that is not its `name`."""


def read(array: Array, selection: Selection, errors: Errors) -> list[Column]:
    if len(selection.shape) != 1:
        raise SelectionError(
            f"{array.label}: a column needs one dimension, and the selection has {len(selection.shape)}; "
            "pass a key that leaves one, or use to_xarray()"
        )
    if table := table_of(array):
        return _of_table(table, selection, errors)
    if not array.raw and array.dtype != bool and (names := Flags.of(array).categories):
        numbers = array.numbers(selection, errors)
        codes = np.ma.getdata(numbers)
        return [_categorical(array.info.name, codes, np.ma.getmaskarray(numbers) | (codes != codes), names)]
    values = array.read(selection, errors)
    return list(_flattened("" if values.dtype.names else array.info.name, values, array.info.dtype, array.raw))


def read_many(snapshot: Snapshot, paths: str | Sequence[str], key: Any, errors: Errors, device: Device) -> list[Column]:
    if isinstance(paths, str) and not has_values(snapshot, snapshot.find(join("/", paths))):
        nodes = [node for node in members(snapshot, join("/", paths)) if isinstance(node, VariableInfo)]
        arrays = [array_of(snapshot, node.path, False, device) for node in nodes]
        arrays = [array for array in arrays if len(array.shape) == 1]
    else:
        listed = [paths] if isinstance(paths, str) else paths
        arrays = [array_of(snapshot, join("/", path), False, device) for path in listed]
    arrays = along_samples(arrays)
    selections = [array.select(key) for array in arrays]
    by_shape = {selection.shape: array.path for array, selection in zip(arrays, selections, strict=True)}
    if len(by_shape) != 1:
        found = ", ".join(f"{path} has {shape}" for shape, path in list(by_shape.items())[:4]) or "there is none"
        raise SelectionError(f"{snapshot.name}: a table needs 1-D variables of one length, but {found}; list the paths")
    owned = [
        (array, each) for array, part in zip(arrays, selections, strict=True) for each in read(array, part, errors)
    ]
    uses = Counter(column.name for _, column in owned)
    return [
        column
        if uses[column.name] == 1
        else replace(column, name=f"{array.path}.{column.name}" if array.dtype.names else array.path)
        for array, column in owned
    ]


def _of_table(table: TableChunks, selection: Selection, errors: Errors) -> list[Column]:
    """It goes through the rows once, since several columns may share their stored chunks."""
    started, parts = time.monotonic(), {name: list[np.ndarray]() for name in table.columns}
    for rows in table.batches(selection.picks[0], errors):
        for name, each in table.columns.items():
            parts[name].append(each.codes(rows) if each.categories else each.read(rows))
    found = []
    for name, each in table.columns.items():
        if each.note:
            warnings.warn(f"{table.label}: {each.note}", UndecodedWarning, stacklevel=2)
        values = selection.arrange(np.ma.concatenate(parts.pop(name)))
        missing = np.ma.getmaskarray(values) if each.nullable or np.ma.is_masked(values) else None
        column = Column(name, np.ma.getdata(values), missing, None, each.ordered, each.zone, each.is_index, each.label)
        if each.categories:
            categories = Column(name, each.all_categories(), zone=each.categories.zone)
            column = replace(column, missing=column.values < 0, categories=categories)
        found.append(column)
    table.verify(started)
    return found


def _categorical(name: str, values: np.ndarray, missing: np.ndarray, names: Mapping[Any, str]) -> Column:
    """Every declared name is a category, so codes agree between selections. An undeclared value is its own."""
    found, positions = np.unique(values[~missing], return_inverse=True)
    names = dict(sorted(names.items())) | {each: str(each) for each in found.tolist() if each not in names}
    uses, code_of = Counter(names.values()), {value: code for code, value in enumerate(names)}
    codes = np.full(len(values), -1, np.min_scalar_type(-len(names) - 1))
    codes[~missing] = np.array([code_of[each] for each in found.tolist()], codes.dtype)[positions]
    categories = [label if uses[label] == 1 else f"{label} ({value})" for value, label in names.items()]
    return Column(name, codes, missing, categories)


def _flattened(name: str, values: np.ndarray, declared: np.dtype, raw: bool) -> Iterator[Column]:
    """A field within a field is `outer.inner`, and each cell of an array field is `field[i]`."""
    if values.ndim > 1:
        for index in np.ndindex(values.shape[1:]):
            yield from _flattened(f"{name}{list(index)}", values[(slice(None), *index)], declared, raw)
    elif values.dtype.names:
        for field in values.dtype.names:
            yield from _flattened(f"{name}.{field}" if name else field, values[field], declared.base[field], raw)
    else:
        data, missing = np.ma.getdata(values), np.ma.getmaskarray(values) if np.ma.isMA(values) else None
        about: Any = declared.base.metadata or {}  # h5py notes an enum there.
        if not raw and about.get("enum"):
            names = {value: label for label, value in about["enum"].items()}
            yield _categorical(name, data, np.ma.getmaskarray(values), names)
            return
        if not raw and (
            data.dtype.kind == "S" or (data.dtype.kind == "O" and isinstance(next(iter(data), None), bytes))
        ):
            data = text.decode(data, "utf-8")
        elif data.dtype.kind == "V":
            data = np.array(data.tolist(), object)
        yield Column(name, data if data.dtype.isnative else data.astype(data.dtype.newbyteorder("=")), missing)


def to_series(column: Column) -> Any:
    pd, values, missing = _library("pandas"), column.values, column.missing
    if column.categories is not None:
        names = (
            to_series(column.categories).rename(None) if isinstance(column.categories, Column) else column.categories
        )
        try:
            values = pd.Categorical.from_codes(values, names, column.ordered)
        except (ValueError, TypeError) as error:
            raise ExplorerError(f"{column.name}: pandas cannot hold its categories ({error})") from None
    elif column.zone:
        values = pd.DatetimeIndex(values, tz="UTC").tz_convert(column.zone)
    elif missing is not None and values.dtype.kind in "iub":
        values = (pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray)(values, missing)
    elif missing is not None and missing.any():
        values = np.where(missing, np.nan, values if values.dtype.kind in "fc" else values.astype(object))
    return pd.Series(values, name=column.name, copy=False)


def to_frame(columns: list[Column]) -> Any:
    pd = _library("pandas")
    index, others = ([each for each in columns if each.is_index == wanted] for wanted in (True, False))
    if index and len(index) > sum(each.is_index for each in itertools.takewhile(lambda each: each.is_index, columns)):
        index, others = [], columns  # The columns are of several tables.
    rows = pd.RangeIndex(len(columns[0].values))
    frame = pd.DataFrame({column.name: to_series(column) for column in others}, rows, copy=False)
    labels = [each.label for each in others]
    if labels and ... not in labels and len(set(labels)) == len(labels):
        frame.columns = pd.Index(labels)
    index = [each if each.missing is None or each.missing.any() else replace(each, missing=None) for each in index]
    if len(index) > 1:
        frame.index = pd.MultiIndex.from_arrays(list(map(to_series, index)), names=[each.label for each in index])
    elif index:
        frame.index = pd.Index(to_series(index[0])).set_names([index[0].label])
    return frame


def to_arrow(column: Column) -> Any:
    pa, values, missing = _library("pyarrow"), column.values, column.missing
    if column.categories is not None:
        listed = column.categories
        names = to_arrow(listed) if isinstance(listed, Column) else pa.array(listed, pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(values, mask=missing), names, ordered=column.ordered)
    if column.zone:
        return pa.array(to_series(column))
    if values.dtype.kind == "c":
        parts = [to_arrow(Column(column.name, part, missing)) for part in (values.real, values.imag)]
        return pa.StructArray.from_arrays(parts, ["real", "imag"])
    if values.dtype.kind == "f":
        missing = np.isnan(values) if missing is None else missing | np.isnan(values)
    elif values.dtype.kind == "S":
        values = values.astype(object)  # Arrow would cut each at its first NUL.
    elif values.dtype.kind == "O":
        values = np.frompyfunc(_for_arrow, 1, 1)(values)
    try:
        return pa.array(values, mask=missing if missing is not None and missing.any() else None)
    except pa.ArrowException as error:
        raise ExplorerError(f"{column.name}: Arrow cannot hold these values ({error}); use to_pandas()") from None


def _for_arrow(cell: Any) -> Any:
    """Arrow's timestamps have only the real calendar, and its lists have one dimension."""
    if isinstance(cell, np.ndarray) and (cell.ndim > 1 or cell.dtype.hasobject):
        return list(map(_for_arrow, cell))
    return time_text(cell) if isinstance(cell, cftime.datetime) else cell


def to_table(columns: list[Column]) -> Any:
    return _library("pyarrow").table({column.name: to_arrow(column) for column in columns})


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ExplorerError(f"this needs {name} (pip install {name})") from None
