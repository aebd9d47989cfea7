"""The types of pandas and SciPy that typed JSON allows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from explorer.errors import ExplorerError
from explorer.formats.typed_core import JsonType, by_attributes

_NULLABLE = {
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
    "b": pd.arrays.BooleanArray,
}


def _string_type(storage: str, missing: Any = pd.NA) -> Any:
    """pandas 2.2 has only the kind whose missing value is NA, and so takes no second argument."""
    return pd.StringDtype(storage) if missing is pd.NA or pd.__version__ < "2.3" else pd.StringDtype(storage, missing)


def _column(values: Any) -> Any:
    """What a series or an index holds: a NumPy array if its type is NumPy's."""
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _index(state: list[Any]) -> Any:
    values, name, frequency = state
    index = pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    return index if frequency is None else type(index)(index, freq=frequency)


def _index_state(index: Any) -> list[Any]:
    frequency = index.freq if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) else None
    if frequency and (type(frequency) is pd.DateOffset or pd.tseries.frequencies.to_offset(index.freqstr) != frequency):
        raise ExplorerError(f"typed JSON holds only frequencies with a name, not {frequency}; set index.freq = None")
    return [_column(index), index.name, frequency and index.freqstr]


def _series(values: Any, index: Any = None, name: Any = None, attrs: Any = ()) -> Any:
    series = pd.Series(values, index, values.dtype, name)
    series.attrs = attrs
    return series


def _frame_state(frame: Any) -> list[Any]:
    return [[_column(each) for _, each in frame.items()], frame.index, frame.columns, frame.attrs]


def _frame(state: list[Any]) -> Any:
    values, index, columns, attrs = state
    frame = pd.DataFrame(dict(enumerate(map(_series, values))), index=None if values else index)
    frame.index, frame.columns, frame.attrs = index, columns, attrs
    return frame


def _zoned(naive: Any, zone: Any) -> Any:
    """A zone given as text would make pandas open the file of that name."""
    if isinstance(zone, str):
        raise TypeError("a time zone is not text")
    return naive if zone is None else naive.tz_localize("UTC").tz_convert(zone)


def _csr(kind: Any) -> JsonType:
    def from_state(state: list[Any]) -> Any:
        matrix = kind(tuple(state[:3]), shape=state[3])
        matrix.check_format(full_check=True)  # SciPy's loops trust the indices.
        matrix.indices, matrix.indptr = matrix.indices.astype(state[1].dtype), matrix.indptr.astype(state[2].dtype)
        return matrix

    return JsonType(
        f"scipy.{kind.__name__}", (kind,), lambda each: [each.data, each.indices, each.indptr, each.shape], from_state
    )


CODECS = (
    _csr(sparse.csr_matrix),
    _csr(sparse.csr_array),
    JsonType("pandas.DataFrame", (pd.DataFrame,), _frame_state, _frame),
    JsonType(
        "pandas.Series",
        (pd.Series,),
        lambda each: [_column(each), each.index, each.name, each.attrs],
        lambda state: _series(*state),
    ),
    JsonType(
        "pandas.Index",
        (pd.Index, pd.DatetimeIndex, pd.TimedeltaIndex, pd.PeriodIndex, pd.IntervalIndex, pd.CategoricalIndex),
        _index_state,
        _index,
    ),
    by_attributes("pandas.RangeIndex", pd.RangeIndex, "start", "stop", "step", "name"),
    JsonType(
        "pandas.MultiIndex",
        (pd.MultiIndex,),
        lambda each: [list(each.levels), list(each.codes), list(each.names)],
        lambda state: pd.MultiIndex(state[0], state[1], names=state[2]),
    ),
    JsonType(
        "pandas.Categorical",
        (pd.Categorical,),
        lambda each: [each.codes, each.categories, each.ordered],
        lambda state: pd.Categorical.from_codes(*state[:3]),
    ),
    JsonType(
        "pandas.nullable",
        tuple(_NULLABLE.values()),
        lambda each: [each.to_numpy(each.dtype.numpy_dtype, na_value=0), each.isna()],
        lambda state: _NULLABLE[state[0].dtype.kind](*state[:2]),
    ),
    JsonType(
        "pandas.strings",
        (pd.arrays.StringArray, pd.arrays.ArrowStringArray),
        lambda each: [each.to_numpy(object, na_value=None).tolist(), each.dtype.storage, each.dtype.na_value],
        lambda state: pd.array(state[0], _string_type(*state[1:])),
    ),
    JsonType(
        "pandas.dates",
        (pd.arrays.DatetimeArray,),
        lambda each: [each.to_numpy(f"M8[{each.unit}]"), each.tz],
        lambda state: _zoned(pd.DatetimeIndex(state[0]), state[1]).array,
    ),
    JsonType(
        "pandas.periods",
        (pd.arrays.PeriodArray,),
        lambda each: [each.asi8, each.freqstr],
        lambda state: pd.PeriodIndex.from_ordinals(state[0], freq=state[1]).array,
    ),
    JsonType(
        "pandas.intervals",
        (pd.arrays.IntervalArray,),
        lambda each: [each.left, each.right, each.closed],
        lambda state: pd.arrays.IntervalArray.from_arrays(*state[:3]),
    ),
    JsonType(
        "pandas.Timestamp",
        (pd.Timestamp,),
        lambda each: [each.asm8, each.tz],
        lambda state: _zoned(pd.Timestamp(state[0]), state[1]),
    ),
    JsonType("pandas.Timedelta", (pd.Timedelta,), lambda each: each.asm8, pd.Timedelta),
    JsonType("pandas.NA", (type(pd.NA),), lambda _: None, lambda _: pd.NA),
    JsonType("pandas.NaT", (type(pd.NaT),), lambda _: None, lambda _: pd.NaT),
)
