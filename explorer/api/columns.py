"""One-dimensional variables and compound tables as pandas and Arrow columns."""

import importlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cftime
import numpy as np

from explorer.conventions.assembled import array_of, has_values
from explorer.conventions.communities.sampling import along_samples
from explorer.conventions.flags import Flags
from explorer.decode import text
from explorer.decode.array import Array, Errors
from explorer.decode.device import Device
from explorer.decode.selection import Selection
from explorer.decode.times import time_text
from explorer.errors import ExplorerError, SelectionError
from explorer.store.file import Snapshot
from explorer.store.model import VariableInfo, join
from explorer.store.tree import members


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: np.ndarray
    """In native byte order. For a categorical, positions in `categories`, with -1 where it is missing."""
    missing: np.ndarray | None = None
    categories: list[str] | None = None


def read(array: Array, selection: Selection, errors: Errors) -> list[Column]:
    if len(selection.shape) != 1:
        raise SelectionError(
            f"{array.label}: a column needs one dimension, and the selection has {len(selection.shape)}; "
            "pass a key that leaves one, or use to_xarray()"
        )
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
        values = pd.Categorical.from_codes(values, column.categories)
    elif missing is not None and values.dtype.kind in "iub":
        values = (pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray)(values, missing)
    elif missing is not None and missing.any():
        values = np.where(missing, np.nan, values if values.dtype.kind in "fc" else values.astype(object))
    return pd.Series(values, name=column.name, copy=False)


def to_frame(columns: list[Column]) -> Any:
    return _library("pandas").DataFrame({column.name: to_series(column) for column in columns}, copy=False)


def to_arrow(column: Column) -> Any:
    pa, values, missing = _library("pyarrow"), column.values, column.missing
    if column.categories is not None:
        return pa.DictionaryArray.from_arrays(pa.array(values, mask=missing), pa.array(column.categories, pa.string()))
    if values.dtype.kind == "c":
        parts = [to_arrow(Column(column.name, part, missing)) for part in (values.real, values.imag)]
        return pa.StructArray.from_arrays(parts, ["real", "imag"])
    if values.dtype.kind == "f":
        missing = np.isnan(values) if missing is None else missing | np.isnan(values)
    elif values.dtype.kind == "S":
        values = values.astype(object)  # Arrow would cut each at its first NUL.
    elif values.dtype.kind == "O":  # Arrow's timestamps have only the real calendar.
        values = np.frompyfunc(lambda each: time_text(each) if isinstance(each, cftime.datetime) else each, 1, 1)(
            values
        )
    try:
        return pa.array(values, mask=missing if missing is not None and missing.any() else None)
    except pa.ArrowException as error:
        raise ExplorerError(f"{column.name}: Arrow cannot hold these values ({error}); use to_pandas()") from None


def to_table(columns: list[Column]) -> Any:
    return _library("pyarrow").table({column.name: to_arrow(column) for column in columns})


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ExplorerError(f"this needs {name} (pip install {name})") from None
