"""A lazy array in a store."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from explorer.api import columns, handoff
from explorer.api.nodes import Node, Root
from explorer.compute import statistics
from explorer.compute.overview import overview
from explorer.compute.reduction import reduce
from explorer.decode.array import Array, Errors
from explorer.diagnose.encoding import encoding_of
from explorer.job import Job
from explorer.wording import dtype_text

T = TypeVar("T")


class Variable(Node):
    """Indexing gives physical values: masked, unpacked, and with times as dates.

    Each axis takes an integer, a slice, a list or a boolean mask, and acts by itself (outer indexing).
    Missing floats are NaN; integers that can be missing come as masked arrays.
    """

    def __init__(self, store: Root, path: str, raw: bool = False) -> None:
        super().__init__(store, path)
        self.is_raw = raw

    @property
    def raw(self) -> "Variable":
        """The same variable with its stored values, as h5py gives them."""
        return Variable(self.store, self.path, raw=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._with_array(lambda array: array.shape)

    @property
    def dims(self) -> tuple[str, ...]:
        return self._with_array(lambda array: tuple(dim.name for dim in array.dims))

    @property
    def dtype(self) -> np.dtype:
        """The type that indexing gives. `encoding["dtype"]` is the stored one."""
        return self._with_array(lambda array: array.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def encoding(self) -> dict[str, Any]:
        """How it is stored: xarray's keys, and what xarray leaves out. Reads no data."""
        return copy.deepcopy(self._with_array(encoding_of))

    def __getitem__(self, key: Any) -> Any:
        return self.read(key)

    def read(self, key: Any = ..., *, errors: Errors | None = None, job: Job | None = None) -> Any:
        """Indexing with options. errors="mask" gives damaged cells as missing instead of raising."""
        errors = errors or self.store.errors
        values = self._with_array(lambda array: array.read(array.select(key), errors, job, ahead=True))
        return values if values.ndim else values[()]

    def stats(self, key: Any = ..., *, errors: Errors | None = None, job: Job | None = None) -> statistics.Stats:
        """Exact `min`, `max`, `mean`, `std`, `count` and `missing`, in memory that does not grow with the data."""

        def measure(array: Array) -> statistics.Stats:
            found = statistics.statistics(array, array.select(key), errors or self.store.errors, job)
            return statistics.as_dates(array, found)

        return self._with_array(measure)

    def overview(
        self,
        shape: int | Sequence[int],
        key: Any = ...,
        *,
        how: str | None = None,
        errors: Errors | None = None,
        job: Job | None = None,
    ) -> np.ndarray:
        """A selection reduced to at most `shape`, as floats, with NaN where a bin has no value.

        Each bin spans ceil(length / shape) cells. `how` is "mean", "min", "max", or "peak" for whichever
        extreme stands out more. Images default to the mean, and series to the peak, so that a spike shows.
        """
        return self._with_array(
            lambda array: overview(array, shape, array.select(key), how, errors or self.store.errors, job)
        )

    def reduce(
        self, how: str, dims: str | int | Sequence[str | int], key: Any = ..., *, job: Job | None = None
    ) -> np.ndarray:
        """The "mean", "sum", "min", "max", "std" or "count" of a selection over some dimensions, as doubles.

        It streams, and leaves missing values out. `dims` are names, or positions in the variable.
        """
        return self._with_array(lambda array: reduce(array, how, dims, array.select(key), self.store.errors, job))

    def to_dask(self, chunk_bytes: int | None = None) -> Any:
        """A lazy Dask array. Each chunk is whole stored chunks, up to `chunk_bytes` or Dask's `array.chunk-size`."""
        from explorer.api.to_dask import to_dask

        return self._with_array(lambda array: to_dask(self.store.file, array, self.store.errors, chunk_bytes))

    def to_xarray(self) -> Any:
        """A lazy `xarray.DataArray` with its coordinates."""
        from explorer.api.to_xarray import data_array

        return self._with_array(lambda array: data_array(self.store.file, array, self.store.errors))

    def to_cupy(self, key: Any = ..., *, dtype: Any = None, job: Job | None = None) -> Any:
        """A selection as a new `cupy.ndarray`. Integers with missing values need a float `dtype`, for NaN."""
        return self._with_array(lambda array: handoff.to_cupy(array, array.select(key), dtype, self.store.errors, job))

    def to_pandas(self, key: Any = ...) -> Any:
        """A 1-D selection as a `Series`, or a `DataFrame` if it is a compound. Enums and flags are categoricals."""
        found = self._columns(key)
        return columns.to_frame(found) if self.dtype.names else columns.to_series(found[0])

    def to_arrow(self, key: Any = ...) -> Any:
        """Like `to_pandas`, as a `pyarrow.Array` or `pyarrow.Table`."""
        found = self._columns(key)
        return columns.to_table(found) if self.dtype.names else columns.to_arrow(found[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError(f"{self.path} is in a file, so it cannot be an array without a copy")
        return self._with_array(lambda array: handoff.to_numpy(array, dtype, self.store.errors))

    def __dlpack__(self, **options: Any) -> Any:
        """Reads all of it, into memory that the consumer then owns."""
        return self._with_array(lambda array: handoff.to_buffer(array, self.store.errors)).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # The host.

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self.path} is a scalar, which has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {length}" for dim, length in zip(self.dims, self.shape, strict=True))
        return f"<explorer.Variable {self.path} ({sizes}) {dtype_text(self.dtype)}{' raw' if self.is_raw else ''}>"

    def _columns(self, key: Any) -> list[columns.Column]:
        return self._with_array(lambda array: columns.read(array, array.select(key), self.store.errors))

    def _with_array(self, work: Callable[[Array], T]) -> T:
        return self.store.file.consistently(
            lambda snapshot: work(Array.at(snapshot, self.path, self.is_raw, self.store.device))
        )
