"""The arrays behind xarray's variables, and the conversions that they apply to what they read."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.coders import CFDatetimeCoder
from xarray.core import indexing

from explorer.api.handle import ComputedHandle, Handle
from explorer.decode.times import TimeCoding
from explorer.errors import ExplorerError

EXACT_IN_DOUBLE = 2**53
NOT_A_TIME = np.iinfo(np.int64).min


def lazy_array(
    handle: Handle | ComputedHandle, dtype: np.dtype, as_numbers: bool, convert: Callable[[Any], Any] | None
) -> Any:
    """The data of an `xarray.Variable`. xarray's API reference lists these parts of `indexing` for backends."""
    return indexing.LazilyIndexedArray(_Values(handle, dtype, as_numbers, convert), _everything(len(handle.shape)))


@functools.cache
def _everything(rank: int) -> indexing.BasicIndexer:
    """Sharing this key among thousands of variables saves building and checking it for each."""
    return indexing.BasicIndexer((slice(None),) * rank)


class _Values(BackendArray):
    def __init__(
        self, handle: Handle | ComputedHandle, dtype: np.dtype, as_numbers: bool, convert: Callable[[Any], Any] | None
    ) -> None:
        self.handle, self.shape, self.dtype = handle, handle.shape, dtype
        self._as_numbers, self._convert = as_numbers, convert

    def __getitem__(self, key: Any) -> Any:
        if key is _everything(len(self.shape)):  # Taking a key apart costs as much as reading a small variable.
            return self._read(key.tuple)
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        values = self.handle.read(key, self._as_numbers)
        try:
            values = self._convert(values) if self._convert else values
            # Dates that NumPy cannot name come as objects, whatever was expected.
            return values if values.dtype.kind == "O" and self.dtype.kind == "M" else _unmasked(values, self.dtype)
        except ExplorerError as error:
            raise ExplorerError(f"{self.handle.file.name}: {self.handle.path}: {error}") from None


def _unmasked(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    data = np.ma.getdata(values)
    advice = "open it with scan_integers=True, which looks at every value before it chooses a type"
    may_round = dtype.kind == "f" and data.dtype.kind in "iu" and data.dtype.itemsize == 8 and np.ma.count(values)
    if may_round and max(-int(values.min()), int(values.max())) > EXACT_IN_DOUBLE:
        raise ExplorerError(f"it has integers that {dtype} would round; {advice}")
    if data.dtype.kind in "Mm" or (data.dtype.kind == dtype.kind == "V"):
        return data
    data = data.astype(dtype, copy=False)
    if np.ma.is_masked(values):
        if dtype.kind not in "fcO":
            raise ExplorerError(f"it has missing values, which xarray's {dtype} cannot hold; {advice}")
        data[np.ma.getmaskarray(values)] = np.nan
    return data


def as_durations(values: np.ndarray) -> np.ndarray:
    """Whole numbers as xarray's coder of durations takes them."""
    return np.ma.filled(values.astype(np.int64), NOT_A_TIME)


@dataclass(frozen=True)
class Dates:
    """Dates of the type and resolution that xarray gives, from our reading of the units. Missing ones stay so."""

    coding: TimeCoding
    coder: CFDatetimeCoder

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        values = np.ma.getdata(numbers)
        present = ~(np.ma.getmaskarray(numbers) | self.coding.is_no_time(values))
        found = self._decode(values[present] if present.any() else np.zeros(1, values.dtype))
        dates = np.full(values.shape, None if found.dtype == object else "NaT", found.dtype)
        dates[present] = found[: present.sum()]
        return dates

    def _decode(self, values: np.ndarray) -> np.ndarray:
        coding = self.coding
        unit = next((name for name, ns in _UNITS.items() if ns == coding.unit_ns), None)
        if unit is None:
            unit, values = "days", values * 7.0  # Weeks, which xarray does not know.
        start = coding.reference.isoformat(" ", "microseconds" if coding.reference_ns else "auto")
        units = f"{unit} since {start}" + (f"{coding.reference_ns:03}" if coding.reference_ns else "")
        try:
            return self.coder.decode(xr.Variable("n", values, {"units": units, "calendar": coding.calendar})).values
        except (ValueError, OverflowError) as error:
            coding.decode(values)  # It names the value that is no date, if there is one.
            raise ExplorerError(" ".join(str(error.__cause__ or error).split())) from None


_UNITS = {
    "days": 86400 * 10**9,
    "hours": 3600 * 10**9,
    "minutes": 60 * 10**9,
    "seconds": 10**9,
    "milliseconds": 10**6,
    "microseconds": 10**3,
    "nanoseconds": 1,
}
