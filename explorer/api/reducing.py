"""The methods of a variable that reduce lazily, and those of its groups and windows."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar

import numpy as np

from explorer.api.arithmetic import SYMBOLS
from explorer.api.lazy import Lazy, also_for_numpy, call_text
from explorer.compute import grouping, reducing, rolling
from explorer.compute.labels import axis_of
from explorer.compute.methods import Method
from explorer.decode.array import Array
from explorer.errors import ExplorerError

V = TypeVar("V", bound=Lazy)


class Reducing(Lazy):
    @also_for_numpy
    def mean(self, dim: Any = None, *, skipna: bool | None = None) -> Self:
        """The mean over some dimensions, without weights, as a lazy variable. `area_mean` is the weighted one.

        Args:
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing. By default, such cells are left out.

        Example:
            >>> t2m.mean("time").dims
            ('lat', 'lon')
        """
        return self._over("mean", dim, skipna=skipna)

    @also_for_numpy
    def sum(self, dim: Any = None, *, skipna: bool | None = None, min_count: int | None = None) -> Self:
        """The sum over some dimensions. Integers and truth values add up exactly, in 64 bits.

        Args:
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing.
            min_count: With fewer values than this, the sum is missing. By default, the sum of none is zero.

        Example:
            >>> print((t2m > 0).sum("time").dtype)
            int64
        """
        return self._over("sum", dim, skipna=skipna, min_count=min_count)

    @also_for_numpy
    def min(self, dim: Any = None, *, skipna: bool | None = None) -> Self:
        """The least value over some dimensions.

        Args:
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing.

        Example:
            >>> t2m.min(["lat", "lon"]).dims
            ('time',)
        """
        return self._over("min", dim, skipna=skipna)

    @also_for_numpy
    def max(self, dim: Any = None, *, skipna: bool | None = None) -> Self:
        """The greatest value over some dimensions.

        Args:
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing.

        Example:
            >>> print(store["lat"].max()[...])
            90.0
        """
        return self._over("max", dim, skipna=skipna)

    @also_for_numpy
    def std(self, dim: Any = None, *, skipna: bool | None = None, ddof: int = 0) -> Self:
        """The standard deviation over some dimensions.

        Args:
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing.
            ddof: The sum of squares is divided by the number of values less this.

        Example:
            >>> t2m.std("time", ddof=1).dims
            ('lat', 'lon')
        """
        return self._over("std", dim, skipna=skipna, ddof=ddof)

    @also_for_numpy
    def var(self, dim: Any = None, *, skipna: bool | None = None, ddof: int = 0) -> Self:
        """The variance over some dimensions.

        Args:
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing.
            ddof: The sum of squares is divided by the number of values less this.

        Example:
            >>> t2m.var("time").attrs["units"]
            'K2'
        """
        return self._over("var", dim, skipna=skipna, ddof=ddof)

    def count(self, dim: Any = None) -> Self:
        """The number of cells that are not missing, over some dimensions.

        Args:
            dim: A dimension, or a list of them. By default, all.

        Example:
            >>> print(store["lat"].count()[...])
            181
        """
        return self._over("count", dim)

    def median(self, dim: Any = None, *, skipna: bool | None = None) -> Self:
        """The exact median over some dimensions. A large variable is read in several passes.

        Args:
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing.

        Example:
            >>> print(store["lat"].median()[...])
            0.0
        """
        return self._over("median", dim, skipna=skipna)

    def quantile(self, q: Any, dim: Any = None, *, skipna: bool | None = None) -> Self:
        """Exact quantiles, interpolated linearly, over some dimensions.

        Args:
            q: A share from 0 to 1. A list of them gives the result a first dimension, `quantile`.
            dim: A dimension, or a list of them. By default, all.
            skipna: With False, one missing cell makes the result missing.

        Example:
            >>> t2m.quantile([0.1, 0.9], "time").dims
            ('quantile', 'lat', 'lon')
        """
        method = Method("quantile", skipna, q=q)
        formula = self._call("quantile", q, *_given(dim), **_options(skipna=skipna))
        return self._derive(formula, reducing.over, method, dim)

    def idxmin(self, dim: Any = None) -> Self:
        """The coordinate at which the least value along one dimension first lies.

        Args:
            dim: The dimension. A variable with only one needs none.

        Example:
            >>> t2m.idxmin("lat").dims
            ('time', 'lon')
        """
        return self._derive(self._call("idxmin", *_given(dim)), reducing.place_of_extreme, "min", dim)

    def idxmax(self, dim: Any = None) -> Self:
        """The coordinate at which the greatest value along one dimension first lies.

        Args:
            dim: The dimension. A variable with only one needs none.

        Example:
            >>> print(t2m.idxmax("time").dtype)
            datetime64[us]
        """
        return self._derive(self._call("idxmax", *_given(dim)), reducing.place_of_extreme, "max", dim)

    def area_mean(self) -> Self:
        """The mean over the horizontal dimensions, on any grid, with each cell weighted by its area.

        Example:
            >>> t2m.area_mean().dims
            ('time',)
        """
        return self._derive(self._call("area_mean"), reducing.area_mean)

    def anomaly(self, group: Any = None) -> Self:
        """Each cell less the mean of its group.

        Args:
            group: As in `groupby`, and by default the month. With a dimension, the mean is that along all of it.

        Example:
            >>> t2m.anomaly("time.hour").dims
            ('time', 'lat', 'lon')
        """
        return self._derive(self._call("anomaly", *_given(group)), grouping.anomaly, group)

    def trend(self, dim: Any = None) -> Self:
        """The slope of the least-squares line: per year along dates, and otherwise per unit of the coordinate.

        Args:
            dim: The dimension along which the line runs. By default, that of time.

        Example:
            >>> t2m.trend("time").attrs["units"]
            'K year-1'
        """
        return self._derive(self._call("trend", *_given(dim)), reducing.trend, dim)

    def groupby(self, group: str) -> "Grouped[Self]":
        """Sorts the cells along one dimension into groups, to be reduced with `mean`, `sum` and the like.

        Args:
            group: A field of dates, such as "time.month", or a coordinate whose equal values make the groups.

        Example:
            >>> t2m.groupby("time.hour").mean().dims
            ('hour', 'lat', 'lon')
        """
        axis = self._with_array(lambda array: grouping.by_group(array, group).axis)
        return Grouped(self, self._call("groupby", group), axis, grouping.grouped, group)

    def resample(self, indexer: Mapping[str, str] | None = None, **by_name: str) -> "Grouped[Self]":
        """Cuts a time axis of any calendar into periods, to be reduced with `mean`, `sum` and the like.

        Args:
            indexer: For a dimension whose name is not Python's.
            **by_name: The dimension, with a frequency such as "YS", "QS-DEC", "MS", "5D" or "6h".

        Example:
            >>> t2m.resample(time="YS").max().shape
            (1, 181, 360)
        """
        dim, frequency = _only("resample", "time='MS'", indexer, by_name)
        axis = self._with_array(lambda array: grouping.by_period(array, dim, frequency).axis)
        return Grouped(self, self._call("resample", **{dim: frequency}), axis, grouping.resampled, dim, frequency)

    def rolling(
        self, dim: Mapping[str, int] | None = None, min_periods: int | None = None, center: bool = False, **by_name: int
    ) -> "Windows[Self]":
        """A window that moves along one dimension, to be reduced with `mean`, `sum` and the like.

        Args:
            dim: For a dimension whose name is not Python's.
            min_periods: With fewer values in its window, a result is missing. By default, it needs them all.
            center: Whether a result lies at the middle of its window, rather than at the end.
            **by_name: The dimension, with the number of cells in the window.

        Example:
            >>> t2m.rolling(time=5, center=True).mean().shape
            (37, 181, 360)
        """
        name, size = _only("rolling", "time=5", dim, by_name)
        window = rolling.Window(name, size, center, min_periods)
        axis = self._with_array(lambda array: axis_of(array, name))
        options = _options(min_periods=min_periods, center=center)
        sizes = ([], {name: size}) if name.isidentifier() and not dim else ([{name: size}], {})
        return Windows(self, self._call("rolling", *sizes[0], **sizes[1], **options), axis, rolling.rolled, window)

    def _over(self, name: str, dim: Any, **options: Any) -> Self:
        formula = self._call(name, *_given(dim), **_options(**options))
        return self._derive(formula, reducing.over, Method(name, **options), dim)


class Windows(Generic[V]):
    """What `rolling` gives. Its methods give lazy variables. Their `dim` can only name the dimension in question."""

    def __init__(self, variable: V, formula: str, axis: int, function: Callable[..., Array], *arguments: Any) -> None:
        self.formula = formula
        self._variable, self._axis, self._function, self._arguments = variable, axis, function, arguments

    def mean(self, dim: Any = None) -> V:
        """The mean of each."""
        return self._reduce("mean", dim)

    def sum(self, dim: Any = None) -> V:
        """The sum of each."""
        return self._reduce("sum", dim)

    def min(self, dim: Any = None) -> V:
        """The least value of each."""
        return self._reduce("min", dim)

    def max(self, dim: Any = None) -> V:
        """The greatest value of each."""
        return self._reduce("max", dim)

    def std(self, dim: Any = None, *, ddof: int = 0) -> V:
        """The standard deviation of each."""
        return self._reduce("std", dim, ddof=ddof)

    def var(self, dim: Any = None, *, ddof: int = 0) -> V:
        """The variance of each."""
        return self._reduce("var", dim, ddof=ddof)

    def count(self, dim: Any = None) -> V:
        """The number of values in each."""
        return self._reduce("count", dim)

    def __repr__(self) -> str:
        return f"<explorer.{type(self).__name__} {self.formula}>"

    def _reduce(self, name: str, dim: Any, **options: Any) -> V:
        variable, method = self._variable, Method(name, **options)
        if dim is not None and (dim is ... or variable._with_array(lambda array: axis_of(array, dim)) != self._axis):
            raise ExplorerError(
                f"{self.formula} is reduced along its own dimension; reduce the result over {dim!r:.60}"
            )
        shares = _given(options.pop("q", None))
        formula = f"{self.formula}.{call_text(name, *shares, **_options(**options))}"
        return variable._derive(formula, self._function, method, *self._arguments)


def _operator(ufunc: np.ufunc) -> Callable[..., Any]:
    def method(self: "Grouped[V]", other: Any) -> V:
        if self._function is not grouping.grouped or not isinstance(other, Lazy):
            raise ExplorerError("an operator takes what groupby gives, and a variable with a value for each group")
        formula = f"({self.formula} {SYMBOLS[ufunc]} {other.formula})"
        return self._variable._derive(formula, grouping.combined, ufunc, *self._arguments, other)

    return method


class Grouped(Windows[V]):
    """What `groupby` and `resample` give. Its methods give lazy variables, and take a variable's options."""

    __add__, __sub__ = _operator(np.add), _operator(np.subtract)
    __mul__, __truediv__ = _operator(np.multiply), _operator(np.divide)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)

    def mean(self, dim: Any = None, *, skipna: bool | None = None) -> V:
        """The mean of each group."""
        return self._reduce("mean", dim, skipna=skipna)

    def sum(self, dim: Any = None, *, skipna: bool | None = None, min_count: int | None = None) -> V:
        """The sum of each group."""
        return self._reduce("sum", dim, skipna=skipna, min_count=min_count)

    def min(self, dim: Any = None, *, skipna: bool | None = None) -> V:
        """The least value of each group."""
        return self._reduce("min", dim, skipna=skipna)

    def max(self, dim: Any = None, *, skipna: bool | None = None) -> V:
        """The greatest value of each group."""
        return self._reduce("max", dim, skipna=skipna)

    def std(self, dim: Any = None, *, skipna: bool | None = None, ddof: int = 0) -> V:
        """The standard deviation of each group."""
        return self._reduce("std", dim, skipna=skipna, ddof=ddof)

    def var(self, dim: Any = None, *, skipna: bool | None = None, ddof: int = 0) -> V:
        """The variance of each group."""
        return self._reduce("var", dim, skipna=skipna, ddof=ddof)

    def median(self, dim: Any = None, *, skipna: bool | None = None) -> V:
        """The exact median of each group."""
        return self._reduce("median", dim, skipna=skipna)

    def quantile(self, q: Any, dim: Any = None, *, skipna: bool | None = None) -> V:
        """Exact quantiles of each group."""
        return self._reduce("quantile", dim, q=q, skipna=skipna)


def _given(argument: Any) -> list[Any]:
    return [] if argument is None or argument is ... else [argument]


def _options(**options: Any) -> dict[str, Any]:
    """Those that differ from their defaults, for a formula's text."""
    return {name: value for name, value in options.items() if value or (name == "skipna" and value is not None)}


def _only(method: str, example: str, mapping: Any, by_name: Mapping[str, Any]) -> tuple[str, Any]:
    given = [*mapping.items(), *by_name.items()] if isinstance(mapping, Mapping) else list(by_name.items())
    if len(given) != 1 or not isinstance(given[0][0], str) or not isinstance(mapping, Mapping | None):
        raise ExplorerError(f"{method} takes one dimension by name, as in {method}({example})")
    return given[0]
