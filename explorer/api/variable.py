"""A lazy array in a store."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.api import columns, handoff
from explorer.api.arithmetic import Arithmetic
from explorer.api.handle import ComputedHandle, Handle
from explorer.api.reducing import Reducing
from explorer.api.selecting import Selecting
from explorer.compute import search, statistics
from explorer.compute.expression import detached
from explorer.compute.labels import implied_coordinate
from explorer.compute.methods import require_whole
from explorer.compute.overview import overview
from explorer.compute.reduction import reduce
from explorer.conventions.meaning import Meaning, dims_of
from explorer.conventions.supplement import differs_from_file
from explorer.conventions.tables import column_of, table_of
from explorer.decode.array import Array, Errors
from explorer.diagnose.encoding import encoding_of
from explorer.job import Job
from explorer.wording import dtype_text


class Variable(Selecting, Arithmetic, Reducing):
    """A lazy array in a store. Indexing it reads physical values: masked, unpacked, and with times as dates.

    Each axis takes an integer, a slice, a list or a boolean mask, which selects along that axis alone (outer indexing).
    Missing floats are NaN, and integers that can be missing come as masked arrays. `np.asarray` and `from_dlpack` read
    all of it. Arithmetic, NumPy's ufuncs and methods such as `isel` give lazy variables: see [computing](computing.md).

    Example:
        >>> t2m[7, ::2, [3, 5]].shape
        (91, 2)
    """

    @property
    def raw(self) -> "Variable":
        """The same variable with its raw values, as h5py gives them: not masked, unpacked or turned into dates."""
        return self._sibling(f"{self.formula}.raw", self.path, raw=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._with_array(lambda array: array.shape)

    @property
    def dims(self) -> tuple[str, ...]:
        """The name of each axis, as the file or its convention gives it."""
        return self._with_array(dims_of)

    @property
    def dtype(self) -> np.dtype:
        """The type that indexing gives. `encoding["dtype"]` is the stored one."""
        return self._with_array(lambda array: array.dtype)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of cells."""
        return math.prod(self.shape)

    @property
    def coords(self) -> dict[str, "Variable"]:
        """Its coordinates by name, as lazy variables. It reads no data.

        They are those of its axes, those that its attributes name, and those that a convention implies. An axis's
        coordinate is also under the axis's name in `dims`.

        Example:
            >>> t2m.coords["lat"].dims
            ('lat',)
        """

        def by_name(array: Array) -> dict[str, Array]:
            meaning, dims = Meaning.of(array), dims_of(array)
            found = {dims[axis]: each for axis, each in meaning.coords.on_axes.items()}
            for each in (aligned.array for aligned in meaning.coords.every):
                found[each.info.name if found.get(each.info.name, each).path == each.path else each.path] = each
            return found

        def variable(name: str, array: Array) -> Variable:
            formula = f"{self.formula}.coords[{name!r}]"
            if differs_from_file(array):
                return self._derive(formula, implied_coordinate, array.path)
            return self._sibling(formula, array.path)

        return {name: variable(name, array) for name, array in self._with_array(by_name).items()}

    def lonlat(self, key: Any = ...) -> tuple[Any, Any]:
        """The longitude and the latitude of some cells, on any grid. It reads coordinates only.

        Args:
            key: The cells, as in indexing. The default is all of them.

        Returns:
            Degrees east and degrees north, each with the shape of `variable[key]`, and NaN where unknown.

        Example:
            >>> lon, lat = t2m.lonlat((0, slice(3), slice(4)))
            >>> lon.shape
            (3, 4)
        """
        lon, lat = self._with_array(lambda array: Meaning.of(array).lonlat(array.select(key)))
        return lon[()], lat[()]

    def vertical(self, key: Any = ...) -> Any:
        """The height, depth or pressure of some cells. A model's levels are worked out by their `formula_terms`.

        Args:
            key: The cells, as in indexing. The default is all of them.

        Returns:
            Numbers in the file's units, with the shape of `variable[key]`, and NaN where unknown.

        Example:
            >>> t2m.vertical((0, 0, slice(2))).shape
            (2,)
        """
        return self._with_array(lambda array: Meaning.of(array).vertical(array.select(key)))[()]

    def area_weights(self, key: Any = ...) -> Any:
        """The weights that the app gives some cells in a mean over an area.

        Args:
            key: The cells, as in indexing. The default is all of them.

        Returns:
            Numbers in proportion to the cells' areas, with the shape of `variable[key]`, and 0 where unknown.

        Example:
            >>> mean = np.average(t2m[0], weights=t2m.area_weights(0))
        """
        return self._with_array(lambda array: Meaning.of(array).weights_of_cells(array.select(key)))[()]

    @property
    def encoding(self) -> dict[str, Any]:
        """How it is stored, as a dict with xarray's keys and some more. It reads no values."""
        return copy.deepcopy(self._with_array(encoding_of))

    def __getitem__(self, key: Any) -> Any:
        return self._column(key) if isinstance(key, str) and self._has_column(key) else self.read(key)

    def _has_column(self, name: str) -> bool:
        return self._with_array(lambda array: bool((table := table_of(array)) and name in table.columns))

    def _column(self, name: str) -> "Variable":
        return self._derive(f"{self.formula}[{name!r}]", column_of, name)

    def read(self, key: Any = ..., *, errors: Errors | None = None, job: Job | None = None) -> Any:
        """Reads values as indexing does, with options.

        Args:
            key: The cells to use, as in indexing. By default, all.
            errors: "raise" or "mask", in place of the store's setting for damaged chunks.
            job: A `Job`, for progress and cancelling.

        Returns:
            A new NumPy array, or a scalar if `key` leaves no axis.

        Example:
            >>> t2m.read(np.s_[0, :10], errors="mask").shape
            (10, 360)
        """
        errors = errors or self.store.errors
        values = self._with_array(lambda array: array.read(array.select(key), errors, job, ahead=True))
        return values if values.ndim else values[()]

    def stats(self, key: Any = ..., *, errors: Errors | None = None, job: Job | None = None) -> statistics.Stats:
        """Computes exact statistics, in memory that does not grow with the data.

        Args:
            key: The cells to use, as in indexing. By default, all.
            errors: "raise" or "mask", in place of the store's setting for damaged chunks.
            job: A `Job`, for progress and cancelling.

        Returns:
            `Stats`, in the variable's units.

        Example:
            >>> found = store["lat"].stats()
            >>> print(found.min, found.max, found.count)
            -90.0 90.0 181
        """

        def measure(array: Array) -> statistics.Stats:
            found = statistics.statistics(array, array.select(key), errors or self.store.errors, job)
            return statistics.as_dates(array, found)

        return self._with_array(measure)

    def locate(
        self, extreme: str, key: Any = ..., *, errors: Errors | None = None, job: Job | None = None
    ) -> tuple[int, ...]:
        """Finds the first cell that holds the least or the greatest value. After `stats`, it reads only that piece.

        Args:
            extreme: "min" or "max".
            key: The cells to search, as in indexing. By default, all.
            errors: "raise" or "mask", in place of the store's setting for damaged chunks.
            job: A `Job`, for progress and cancelling.

        Returns:
            The cell's index along each axis of the variable.

        Example:
            >>> bool(t2m[t2m.locate("max")] == t2m.stats().max)
            True
        """
        errors = errors or self.store.errors
        return self._with_array(lambda array: search.locate(array, extreme, array.select(key), errors, job))

    def find(
        self, key: Any = ..., *, limit: int | None = None, errors: Errors | None = None, job: Job | None = None
    ) -> np.ndarray:
        """Finds the cells where a condition holds, without reading [the pieces that cannot match](cache.md#searching).

        Args:
            key: The cells to search, as in indexing. By default, all.
            limit: The most cells to give. By default, all.
            errors: "raise" or "mask", in place of the store's setting for damaged chunks.
            job: A `Job`, for progress and cancelling.

        Returns:
            A row of indices into the variable for each cell that is neither zero nor missing, as `np.argwhere` gives.

        Example:
            >>> (store["lat"] > 88).find().tolist()
            [[0], [1]]
        """
        require_whole("limit", 1 if limit is None else limit, 1)
        errors = errors or self.store.errors
        return self._with_array(lambda array: search.true_cells(array, array.select(key), limit, errors, job))

    def overview(
        self,
        shape: int | Sequence[int],
        key: Any = ...,
        *,
        how: str | None = None,
        errors: Errors | None = None,
        job: Job | None = None,
    ) -> np.ndarray:
        """Reads a selection and shrinks it, in bins of ceil(length / shape) cells along each axis.

        Args:
            shape: The most bins along each axis of the selection.
            key: The cells to use, as in indexing. By default, all.
            how: "mean", "min", "max", or "peak" for whichever extreme stands out more. Images default to the mean,
                and series to the peak, so that a spike shows.
            errors: "raise" or "mask", in place of the store's setting for damaged chunks.
            job: A `Job`, for progress and cancelling.

        Returns:
            Floats in the variable's units, with NaN where a bin has no value.

        Example:
            >>> t2m.overview((100, 90), np.s_[7]).shape
            (91, 90)
        """
        return self._with_array(
            lambda array: overview(array, shape, array.select(key), how, errors or self.store.errors, job)
        )

    def reduce(
        self, how: str, dims: str | int | Sequence[str | int], key: Any = ..., *, job: Job | None = None
    ) -> np.ndarray:
        """Reduces a selection over some dimensions, without weights. It streams, and leaves missing values out.

        Args:
            how: "mean", "sum", "min", "max", "std" or "count".
            dims: The dimensions to reduce over, by name or by position in the variable.
            key: The cells to use, as in indexing. By default, all.
            job: A `Job`, for progress and cancelling.

        Returns:
            A NumPy array of doubles, without those dimensions.

        Example:
            >>> t2m.reduce("mean", "time").shape
            (181, 360)
        """
        return self._with_array(lambda array: reduce(array, how, dims, array.select(key), self.store.errors, job))

    def to_dask(self, chunk_bytes: int | None = None) -> Any:
        """The physical values as a lazy Dask array, each of whose chunks is made of whole stored chunks.

        Args:
            chunk_bytes: The size that a Dask chunk may grow to. By default, Dask's `array.chunk-size`.

        Example:
            >>> t2m.to_dask().mean(axis=0).shape
            (181, 360)
        """
        from explorer.api.to_dask import to_dask

        return self._with_array(lambda array: to_dask(self._handles()(array), array, chunk_bytes))

    def to_xarray(self) -> Any:
        """The variable as a lazy `xarray.DataArray`, with its coordinates.

        Example:
            >>> t2m.to_xarray().sel(lat=45, lon=10).dims
            ('time',)
        """
        from explorer.api.to_xarray import data_array, with_implied

        def implied(path: str) -> Any:
            coordinate = self._derive(self.formula, implied_coordinate, path)
            return coordinate._with_array(lambda array: plain(coordinate, array)).variable

        def plain(variable: Variable, array: Array) -> Any:
            return data_array(self.store.file, array, self.store.errors, variable._handles())

        return self._with_array(lambda array: with_implied(plain(self, array), Meaning.of(array), implied))

    def to_holoviews(
        self, kind: str | None = None, *, x: str | None = None, y: str | None = None, pixels: str = "mean"
    ) -> Any:
        """A HoloViews `DynamicMap` of images or curves, which reads at the screen's resolution on each zoom.

        Its key dimensions are those that are not on screen. See [your own plots](dashboards.md#your-own-plots).

        Args:
            kind: "map", "image", "line" or "colour". By default, the one that suits the variable, or `x` and `y`.
            x: The dimension that runs across an image or a line.
            y: The dimension that runs up an image.
            pixels: "mean" or "max", of the cells under one pixel of an image or a map.

        Example:
            >>> [dimension.name for dimension in t2m.to_holoviews().kdims]
            ['time']
        """
        from explorer.ui.dynamic_map import dynamic_map

        return dynamic_map(self.expression, self.store.errors == "raise", kind, x, y, pixels)

    def to_cupy(self, key: Any = ..., *, dtype: Any = None, job: Job | None = None) -> Any:
        """Reads a selection into a new `cupy.ndarray`. It needs the `gpu` extra and a card.

        Args:
            key: The cells to use, as in indexing. By default, all.
            dtype: The type of the result. Integers with missing values need a float type, to hold NaN.
            job: A `Job`, for progress and cancelling.

        Example:
            >>> t2m.to_cupy(np.s_[0]).shape
            (181, 360)
        """
        return self._with_array(lambda array: handoff.to_cupy(array, array.select(key), dtype, self.store.errors, job))

    def to_pandas(self, key: Any = ...) -> Any:
        """Reads a selection as a `Series`, or a compound as a `DataFrame`. Enums and flags become categoricals.

        Args:
            key: The cells to read, as in indexing. It must leave one axis.

        Example:
            >>> len(t2m.to_pandas(np.s_[:, 45, 190]))
            37
        """
        found = self._columns(key)
        return columns.to_frame(found) if self.dtype.names else columns.to_series(found[0])

    def to_arrow(self, key: Any = ...) -> Any:
        """Reads a selection as a `pyarrow.Array`, or a compound as a `pyarrow.Table`. It needs `pyarrow`.

        Args:
            key: The cells to read, as in indexing. It must leave one axis.

        Example:
            >>> store["lat"].to_arrow(np.s_[:2]).to_pylist()
            [90.0, 89.0]
        """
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

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {length}" for dim, length in zip(self.dims, self.shape, strict=True))
        return f"<explorer.Variable {self.path} ({sizes}) {dtype_text(self.dtype)}{' raw' if self.is_raw else ''}>"

    def _columns(self, key: Any) -> list[columns.Column]:
        return self._with_array(lambda array: columns.read(array, array.select(key), self.store.errors))

    def _handles(self) -> Callable[[Array], Handle | ComputedHandle]:
        """Makes what xarray and Dask hold, for this variable and its companions."""
        if self._applied:
            return functools.partial(ComputedHandle, detached(self._applied), errors=self.store.errors)
        return functools.partial(Handle, self.store.file.twin(), errors=self.store.errors)

    def _sibling(self, formula: str, path: str, raw: bool = False) -> "Variable":
        return self._derive(formula, Array.sibling, path, raw) if self._applied else Variable(self.store, path, raw)

    def _repr_html_(self) -> str | None:
        return None if self._applied else super()._repr_html_()
