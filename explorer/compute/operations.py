"""One step of a formula, on NumPy or CuPy arrays. What is missing stays missing, and integers stay exact."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.decode.gpu.exactness import is_exact_number, narrowed
from explorer.decode.masks import any_set, filled
from explorer.errors import ExplorerError

COMPARISONS = frozenset(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
_BITWISE = frozenset(["bitwise_and", "bitwise_or", "bitwise_xor", "invert"])
_NEVER_GROW = _BITWISE | {"minimum", "maximum", "fmin", "fmax", "positive", "floor", "ceil", "trunc", "conjugate"}
_DIVISIONS = frozenset(["floor_divide", "remainder", "fmod"])
_SKIP_MISSING = frozenset(["fmin", "fmax"])
_EXACT_IN_DOUBLE = 2**53
_NUMBERS = (int, float, complex, np.generic)
_PORTABLE = COMPARISONS | (_NEVER_GROW - _SKIP_MISSING - {"floor", "ceil", "trunc", "conjugate"})
_PORTABLE |= {"where", "fillna", "isnull", "astype", "isnan", "isfinite", "isinf", "logical_and", "logical_or"}
_PORTABLE_FOR_FLOATS = frozenset(
    [
        *("add", "subtract", "multiply", "divide", "negative", "absolute", "square", "sqrt", "hypot", "power"),
        *("floor", "ceil", "trunc", "rint", "exp", "expm1", "log", "log2", "log10", "log1p", "deg2rad", "rad2deg"),
        *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh"),
    ]
)


class Cells(NamedTuple):
    values: Any
    """An array, or one of Python's numbers, which takes the type of the other operand."""
    missing: Any = None
    """A mask for integers and truth values, if any can be missing. Floats have NaN."""


def apply(operation: np.ufunc | str, operands: Sequence[Cells]) -> Cells:
    """`operation` is a ufunc, or one of "where", "fillna", "isnull", "astype" and "round"."""
    if isinstance(operation, str):
        return _OTHERS[operation](*operands)
    name, kinds = operation.__name__, {_kind(each) for each in operands}
    if name in ("isnan", "isfinite", "isinf"):
        return Cells(
            operation(_floats(operands[0], np.dtype(np.float64)) if kinds & set("iub") else operands[0].values)
        )
    if name in COMPARISONS or name.startswith("logical_") or name == "signbit":
        return Cells(operation(*(each.values for each in operands)), _any([missing_in(each) for each in operands]))
    if kinds == {"b"} and name in _NEVER_GROW:
        return _keeping_type(operation, operands)
    inverse = name == "reciprocal" or (name == "power" and type(operands[1].values) is int and operands[1].values < 0)
    if kinds <= set("iub") and "l" * operation.nin + "->l" in operation.types and not inverse:
        return _keeping_type(operation, operands) if name in _NEVER_GROW else _exact(operation, operands)
    dtype = _float_type(operands)
    values = [_floats(each, dtype, name in ("add", "subtract")) for each in operands]
    # A GPU takes subnormal singles for zero. In doubles it can tell when it would give one.
    widens = dtype == np.float32 and (name == "hypot" or any(map(_is_on_card, values)))
    if widens:
        values = [each.astype(np.float64) if _is_array(each) else np.float64(np.float32(each)) for each in values]
    if widens and name == "hypot":  # No square overflows a double, and this takes half the time of NumPy's own.
        first, second = values  # They are copies.
        first *= first
        second *= second
        total = np.add(first, second, out=first if first.shape == second.shape != () else None)
        return Cells(narrowed(np.sqrt(total, out=total if total.shape else None), dtype))
    result = operation(*values)
    if name in ("power", "float_power", "hypot", "heaviside", "copysign"):  # NaN ** 0 and hypot(NaN, inf) are numbers.
        gaps = _any([np.isnan(each) for each in values if _is_array(each) or each != each])
        result = np.where(gaps, np.nan, result) if gaps is not None and any_set(gaps) else result
    return Cells(narrowed(result, dtype) if widens else result)


def is_portable(operation: np.ufunc | str, operands: Sequence[Cells]) -> bool:
    """Whether `apply` can do this on a GPU. Only the types of the arrays count."""
    name, values = getattr(operation, "__name__", operation), [each.values for each in operands]
    types = [each.dtype for each in values if hasattr(each, "dtype")]
    numbers = [each for each in values if not _is_array(each)]
    if not all(each.kind in "iub" or each in (np.float32, np.float64) for each in types):
        return False
    whole = [each for each in types if each.kind in "iu"]
    fits = all(_fits(number, dtype) for number in numbers if type(number) is int for dtype in whole or [np.dtype(int)])
    # NumPy compares signed with unsigned 64-bit integers exactly, and CuPy as doubles.
    if not (fits and all(map(is_exact_number, numbers))) or np.uint64 in whole:
        return False
    has_floats = name == "divide" or any(_kind(each) == "f" for each in operands)
    return name in _PORTABLE or (has_floats and name in _PORTABLE_FOR_FLOATS)


def missing_in(cells: Cells) -> Any:
    """A mask, or None if nothing can be missing."""
    if _kind(cells) not in "fc":
        return cells.missing
    return np.isnan(cells.values) if _is_array(cells.values) or cells.values != cells.values else None


def _is_array(values: Any) -> bool:
    return not isinstance(values, _NUMBERS)


def _is_on_card(values: Any) -> bool:
    return _is_array(values) and not isinstance(values, np.ndarray)


def _as_array(values: Any) -> Any:
    return values if _is_array(values) else np.asarray(values)


def _typed(values: Any) -> Any:
    """What `np.result_type` takes in their place."""
    return values.dtype if _is_array(values) else values


def _kind(cells: Cells) -> str:
    return "i" if type(cells.values) is int else str(_as_array(cells.values).dtype.kind)


def _any(masks: Sequence[Any]) -> Any:
    given = [each for each in masks if each is not None]
    return functools.reduce(np.logical_or, given) if given else None


def _float_type(operands: Sequence[Cells]) -> np.dtype:
    """NumPy's type, except that integers alone give doubles, and nothing gives half precision."""
    arrays = [each.values for each in operands if hasattr(each.values, "dtype")]
    has_floats = any(each.dtype.kind in "fc" for each in arrays)
    return np.result_type(*(_typed(each.values) for each in operands), np.float32 if has_floats else np.float64)


def _floats(cells: Cells, dtype: np.dtype, exactly: bool = False) -> Any:
    values = cells.values
    if not _is_array(values):
        return values
    if exactly and values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        present = _present(cells)
        if present.size and max(-int(present.min()), int(present.max())) > _EXACT_IN_DOUBLE:
            raise ExplorerError("its integers are too long for a float to hold; use astype('float64') to round them")
    values = narrowed(values, dtype)
    return values if cells.missing is None else np.where(cells.missing, np.nan, values)


def _present(cells: Cells) -> Any:
    """The values, with zero for those that are missing."""
    values = _as_array(cells.values)
    return values if cells.missing is None else np.where(cells.missing, values.dtype.type(0), values)


def _common_integers(operands: Sequence[Cells]) -> list[Any]:
    """The values in one integer type that holds them all."""
    values = [each.values for each in operands]
    dtype = np.result_type(*map(_typed, values))
    if dtype.kind == "b" or (dtype.kind != "f" and all(_fits(each, dtype) for each in values if type(each) is int)):
        return values
    unsigned = any(each >= 2**63 for each in values if type(each) is int)
    return [_converted(each, np.dtype(np.uint64 if unsigned else np.int64)) for each in operands]


def _fits(number: float, dtype: np.dtype) -> bool:
    return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)


def _converted(cells: Cells, dtype: np.dtype) -> Any:
    values = _present(cells)
    for end in (values.min(), values.max()) if values.size else ():
        if not _fits(end.item() if hasattr(end, "item") else end, dtype):
            raise ExplorerError(f"{end} does not fit {dtype.name}; use astype('float64') first")
    return values.astype(dtype)


def _keeping_type(operation: np.ufunc, operands: Sequence[Cells]) -> Cells:
    values, masks = _common_integers(operands), [each.missing for each in operands]
    if operation.__name__ not in _SKIP_MISSING:
        return Cells(operation(*values), _any(masks))
    first, second = (False if each is None else each for each in masks)
    result = operation(np.where(first, values[1], values[0]), np.where(second, values[0], values[1]))
    return Cells(result, None if any(each is None for each in masks) else first & second)


def _exact(operation: np.ufunc, operands: Sequence[Cells]) -> Cells:
    """Works in 64 bits. Doubles tell which results may be near the limit, and Python's integers redo those."""
    name, values = operation.__name__, [_present(each) for each in operands]
    given = [each.values for each in operands]
    signed = any(each < 0 if type(each) is int else np.asarray(each).dtype.kind == "i" for each in given)
    has_long = any(each.dtype == np.uint64 for each in values)
    dtype = np.dtype(np.uint64 if has_long and not signed and name not in ("subtract", "negative") else np.int64)
    missing = _any([each.missing for each in operands])
    if name in _DIVISIONS and (isinstance(given[1], np.ndarray) or not given[1]):
        missing, values[1] = _any([missing, values[1] == 0]), np.where(values[1] == 0, 1, values[1])
    if name in ("power", "left_shift", "right_shift") and (values[1] < 0).any():
        raise ExplorerError(f"{name} of integers takes no negative number; use astype('float64') first")
    wrapped = [each.astype(dtype, copy=False) for each in values]
    if name == "power":  # A vast exponent may have wrapped around. Its result is redone below.
        wrapped[1] = np.maximum(wrapped[1], 0)
    result = np.asarray(operation(*wrapped))
    is_short = all(abs(each) < 2**31 if type(each) is int else np.asarray(each).itemsize < 4 for each in given)
    if is_short and name not in ("power", "left_shift"):
        return Cells(result, missing)
    rough = [each.astype(np.float64) for each in values]
    if name == "left_shift":
        size = np.abs(rough[0]) * 2.0 ** np.minimum(rough[1], 100)
    elif name in ("add", "subtract", "multiply", "power", "square"):
        size = np.abs(operation(*rough))
    else:
        size = np.abs(rough[0]) * (rough[1] / np.maximum(1, np.gcd(*values)) if name == "lcm" else 1)
    risky = _any([np.abs(each) >= 2.0**62 for each in (size, *rough)])
    risky = np.broadcast_to(risky if missing is None else risky & ~missing, result.shape)
    if risky.any():
        if np.broadcast_to(np.abs(size), result.shape)[risky].max() > 2.0**66:
            raise ExplorerError(f"the result of {name} does not fit {dtype.name}; use astype('float64') first")
        whole = [np.broadcast_to(each, result.shape)[risky].astype(object) for each in values]
        if name in ("power", "left_shift"):  # With a base of 0, 1 or -1, only the parity of a vast exponent matters.
            whole[1] = np.where(whole[1] > 128, 128 + whole[1] % 2, whole[1])
        exact = np.sign(whole[0]) * (abs(whole[0]) % abs(whole[1])) if name == "fmod" else operation(*whole)
        result[risky] = _converted(Cells(exact), dtype)
    return Cells(result, missing)


def _either(choose_first: Any, first: Cells, second: Cells) -> Cells:
    if {_kind(first), _kind(second)} & set("fc"):
        dtype = _float_type([first, second])
        chosen = np.where(choose_first, _floats(first, dtype, True), _floats(second, dtype, True))
        return Cells(chosen.astype(dtype, copy=False))
    masks = [False if each.missing is None else each.missing for each in (first, second)]
    missing = None if first.missing is None and second.missing is None else np.where(choose_first, *masks)
    return Cells(np.where(choose_first, *_common_integers([first, second])), missing)


def _where(condition: Cells, first: Cells, second: Cells | None = None) -> Cells:
    holds, unknown = _as_array(condition.values).astype(bool, copy=False), missing_in(condition)
    if second is None:
        chosen, unknown = first, _any([unknown, ~holds])
    else:
        chosen = _either(holds, first, second)
    if _kind(chosen) not in "fc":
        return Cells(chosen.values, _any([chosen.missing, unknown]))
    if unknown is None:
        return chosen
    if _is_array(chosen.values) and _is_array(unknown):
        return Cells(filled(chosen.values, unknown, np.nan))
    return Cells(np.where(unknown, np.nan, chosen.values))


def _isnull(cells: Cells) -> Cells:
    missing = missing_in(cells)
    return Cells(np.zeros_like(cells.values, bool) if missing is None else missing)


def _fillna(cells: Cells, other: Cells) -> Cells:
    either = _either(~_isnull(cells).values, cells, other)
    return Cells(either.values) if other.missing is None else either


def _astype(cells: Cells, example: Cells) -> Cells:
    dtype, missing = example.values.dtype, missing_in(cells)
    if dtype.kind in "fc":
        return Cells(_floats(cells, dtype))
    if dtype.kind == "b":
        return Cells(cells.values != 0, missing)
    whole = np.trunc(cells.values) if _kind(cells) == "f" else cells.values
    return Cells(_converted(Cells(whole, missing), dtype), missing)


def _round(cells: Cells, decimals: Cells) -> Cells:
    if _kind(cells) in "fc":
        return Cells(np.round(cells.values, decimals.values))
    if decimals.values >= 0:
        return cells
    unit = Cells(10**-decimals.values)
    below, rest = (_exact(each, [cells, unit]) for each in (np.floor_divide, np.remainder))
    half = unit.values // 2
    rises = (rest.values > half) | ((rest.values == half) & (below.values % 2 == 1))
    return _exact(np.multiply, [_exact(np.add, [below, Cells(np.asarray(rises))]), unit])


_OTHERS: dict[str, Any] = {"where": _where, "fillna": _fillna, "isnull": _isnull, "astype": _astype, "round": _round}
