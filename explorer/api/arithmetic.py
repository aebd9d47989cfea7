"""The operators and methods of a variable that work cell by cell."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Self, TypeVar

import numpy as np

from explorer.api.lazy import Lazy, also_for_numpy
from explorer.compute import elementwise
from explorer.compute.date_fields import date_field
from explorer.compute.methods import require_whole
from explorer.compute.periods import FIELDS
from explorer.errors import ExplorerError
from explorer.wording import nearest_name

V = TypeVar("V", bound=Lazy)
MOST_DIFFERENCES = 4
"""Each further one doubles the work."""
SYMBOLS: dict[np.ufunc, str] = {
    np.add: "+",
    np.subtract: "-",
    np.multiply: "*",
    np.divide: "/",
    np.floor_divide: "//",
    np.remainder: "%",
    np.power: "**",
    np.bitwise_and: "&",
    np.bitwise_or: "|",
    np.bitwise_xor: "^",
    np.left_shift: "<<",
    np.right_shift: ">>",
    np.negative: "-",
    np.positive: "+",
    np.invert: "~",
    np.equal: "==",
    np.not_equal: "!=",
    np.less: "<",
    np.less_equal: "<=",
    np.greater: ">",
    np.greater_equal: ">=",
}


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Arithmetic", *other: Any) -> Any:
        if not all(_is_operand(each) or isinstance(each, np.ndarray) for each in other):
            return NotImplemented
        return self.__array_ufunc__(ufunc, "__call__", *((*other, self) if reflected else (self, *other)))

    return method


def _is_operand(value: Any) -> bool:
    is_single = isinstance(value, int | float | complex | str | np.generic) or hasattr(value, "isoformat")
    return is_single or isinstance(value, Lazy) or (type(value) is np.ndarray and not value.ndim)


class Arithmetic(Lazy):
    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __and__, __rand__ = _operator(np.bitwise_and), _operator(np.bitwise_and, True)
    __or__, __ror__ = _operator(np.bitwise_or), _operator(np.bitwise_or, True)
    __xor__, __rxor__ = _operator(np.bitwise_xor), _operator(np.bitwise_xor, True)
    __lshift__, __rlshift__ = _operator(np.left_shift), _operator(np.left_shift, True)
    __rshift__, __rrshift__ = _operator(np.right_shift), _operator(np.right_shift, True)
    __neg__, __pos__, __invert__ = _operator(np.negative), _operator(np.positive), _operator(np.invert)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __abs__ = _operator(np.absolute)
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Among variables and numbers it is lazy. Otherwise the variables are read, and NumPy does the rest."""
        is_plain = method == "__call__" and not options and ufunc.nout == 1 and not ufunc.signature
        if not (is_plain and getattr(np, ufunc.__name__, None) is ufunc and all(map(_is_operand, inputs))):
            if any(isinstance(each, Lazy) for each in options.get("out", ())):
                return NotImplemented
            options = {name: _read(each) for name, each in options.items()}
            return getattr(ufunc, method)(*map(_read, inputs), **options)
        texts = [f"({text})" if (text := self._argument(each)).startswith("-") else text for each in inputs]
        if symbol := SYMBOLS.get(ufunc):
            formula = f"({symbol}{texts[0]})" if ufunc.nin == 1 else f"({texts[0]} {symbol} {texts[1]})"
        else:
            formula = self._text_of(ufunc.__name__, *inputs)
        return self._combine(formula, ufunc, *inputs)

    def where(self, cond: Any, other: Any = None) -> Self:
        """Keeps the cells where a condition holds.

        Args:
            cond: A variable, such as `qc == 0`. Where it is missing, so is the result.
            other: A number or a variable for the other cells, which are missing by default.

        Example:
            >>> warm = t2m.where(t2m > 300)
            >>> bool(warm.stats().min > 300)
            True
        """
        given = (cond,) if other is None else (cond, other)
        if not isinstance(cond, Lazy):
            raise ExplorerError(f"the condition of where must be a variable, such as qc == 0, not {cond!r:.60}")
        return self._combine(self._call("where", *given), "where", self, *given)

    def fillna(self, value: Any) -> Self:
        """Puts a number, or the cells of another variable, in place of missing values.

        Args:
            value: The number or the variable.

        Example:
            >>> t2m.where(t2m > 300).fillna(0).stats().missing
            0
        """
        return self._combine(self._call("fillna", value), "fillna", self, value)

    def isnull(self) -> Self:
        """Whether each cell is missing."""
        return self._combine(self._call("isnull"), "isnull", self)

    def notnull(self) -> Self:
        """Whether each cell has a value."""
        return self.isnull()._as(self._call("notnull"), np.invert)

    def isin(self, test_elements: Iterable[Any]) -> Self:
        """Whether each cell has one of a few values, or of the meanings of flags.

        Args:
            test_elements: The values or the meanings.

        Example:
            >>> int(store["lat"].isin([0, 45])[...].sum())
            2
        """
        values = [test_elements] if isinstance(test_elements, str) else list(test_elements)
        if not 0 < len(values) <= 64:
            raise ExplorerError(f"isin takes from 1 to 64 values, not {len(values)}")
        return self._derive(self._call("isin", values), elementwise.is_among, values)

    def flag(self, meaning: str) -> Self:
        """Whether each cell has the flag or the bit mask with this meaning, as in `qc.flag("cloud")`.

        Args:
            meaning: A word of `flag_meanings`, or a name of an enum.
        """
        return self._derive(self._call("flag", meaning), elementwise.flag_is_set, meaning)

    @also_for_numpy
    def clip(self, min: Any = None, max: Any = None) -> Self:
        """Limits the values, by numbers or by variables.

        Args:
            min: The least value, or None for no limit.
            max: The greatest value, or None for no limit.

        Example:
            >>> print(store["lat"].clip(-30, 30).stats().max)
            30.0
        """
        formula = self._call("clip", min, max)
        raised = self._as(formula, np.positive) if min is None else self._as(formula, np.maximum, min)
        return raised if max is None else raised._as(formula, np.minimum, max)

    @also_for_numpy
    def round(self, decimals: int = 0) -> Self:
        """Rounds to some decimal places. A half goes to the even side, as in NumPy.

        Args:
            decimals: The number of places. With -1 it rounds to tens.

        Example:
            >>> print((store["lat"] / 7).round(1)[0])
            12.9
        """
        require_whole("decimals", decimals, -18, 18)
        return self._as(self._call("round", decimals), "round", int(decimals))

    def diff(self, dim: Any, n: int = 1) -> Self:
        """Each cell less the one before it along a dimension, at the later one's coordinates.

        Args:
            dim: The dimension, which becomes shorter by `n`.
            n: How many times to take the difference.

        Example:
            >>> t2m.diff("time").shape
            (36, 181, 360)
        """
        require_whole("n", n, 1, MOST_DIFFERENCES)
        return self._derive(self._call("diff", dim, *([] if n == 1 else [n])), elementwise.differenced, dim, n)

    @property
    def dt(self) -> "DateFields[Self]":
        """The fields of its dates, as lazy variables: `year`, `season`, `month`, `dayofyear`, `hour` and the others.

        Example:
            >>> march = t2m.where(t2m.coords["time"].dt.month == 3)
        """
        return DateFields(self)

    def astype(self, dtype: Any) -> Self:
        """Converts to another type of number. A value that the type cannot hold raises when it is read.

        Args:
            dtype: The type, such as "float32".

        Example:
            >>> (t2m > 300).astype("float32").dtype
            dtype('float32')
        """
        try:
            wanted = np.dtype(dtype)
        except (TypeError, ValueError, SyntaxError):
            wanted = np.dtype(object)
        if wanted.kind not in "iufcb":
            raise ExplorerError(f"astype takes a type of number, such as 'float64', not {dtype!r:.60}")
        return self._as(self._call("astype", wanted.name), "astype", wanted.type(0))

    def to_units(self, units: str) -> Self:
        """Converts to other units, which are written as in CF.

        Args:
            units: The new units, such as "mm day-1".

        Example:
            >>> t2m.to_units("degC").attrs["units"]
            'degC'
        """
        if not isinstance(units, str):
            raise ExplorerError(f"units are text, such as 'degC' or 'mm day-1', not {units!r:.60}")
        return self._derive(self._call("to_units", units), elementwise.converted, units)

    def assign_attrs(self, attrs: Mapping[str, Any] | None = None, **by_name: Any) -> Self:
        """The same values with other attributes. None takes one away.

        Args:
            attrs: For attributes whose names are not Python's.
            **by_name: The value of each attribute.

        Example:
            >>> (t2m - 273.15).assign_attrs(units="degC").attrs["units"]
            'degC'
        """
        given = {**(attrs or {}), **by_name}
        return self._derive(self._call("assign_attrs", **given), elementwise.with_attrs, given)

    def rename(self, name: str) -> Self:
        """The same variable under another name.

        Args:
            name: A word with no slash.

        Example:
            >>> np.hypot(store["u10"], store["v10"]).rename("speed").name
            'speed'
        """
        return self._derive(self._call("rename", name), elementwise.renamed, name)

    def __bool__(self) -> bool:
        """`if t2m > 300` must not pass unnoticed."""
        if not self._applied:
            return True
        if self._with_array(lambda array: array.shape):
            raise ExplorerError(
                f"{self.formula:.80} has many cells, so it is neither true nor false; use & | ~ or where"
            )
        return bool(self._only_value())

    def __float__(self) -> float:
        value = self._only_value()
        return float("nan") if value is np.ma.masked else float(value)

    def __int__(self) -> int:
        return int(self._only_value())

    def _only_value(self) -> Any:
        if self._with_array(lambda array: array.shape):
            raise TypeError(f"{self.formula:.80} has dimensions, so it is not one number")
        return self._with_array(lambda array: array.read(array.select(), self.store.errors))[()]

    def _choose(self, x: Any, y: Any) -> Self:
        """What `where(self, x, y)` means in a formula."""
        return self._combine(self._text_of("where", self, x, y), "where", x, self, y)

    def _as(self, formula: str, operation: np.ufunc | str, *others: Any) -> Self:
        return self._combine(formula, operation, self, *others)

    def _combine(self, formula: str, operation: np.ufunc | str, *operands: Any) -> Self:
        if unfit := [each for each in operands if not _is_operand(each)]:
            raise ExplorerError(f"this takes variables and numbers, not a {type(unfit[0]).__name__}")
        single = (each[()] if isinstance(each, np.ndarray) else each for each in operands)
        return self._apply(formula, elementwise.combine, operation, *single)


class DateFields(Generic[V]):
    """What `dt` gives. It has each field that `groupby` takes."""

    def __init__(self, dates: V) -> None:
        self._dates = dates

    def __getattr__(self, field: str) -> V:
        if field not in FIELDS:
            raise AttributeError(f"dates have no {field!r:.60}; {nearest_name(field, FIELDS)}")
        return self._dates._derive(f"{self._dates.formula}.dt.{field}", date_field, field)

    def __dir__(self) -> list[str]:
        return list(FIELDS)


def _read(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Lazy) else value
