"""Compares physical values cell by cell. Missing equals missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.decode import text
from explorer.decode.array import Array
from explorer.diagnose.diff.metadata import are_equal
from explorer.errors import ExplorerError


@dataclass(frozen=True)
class Tolerance:
    """Two numbers match if |first − second| ≤ atol + rtol × |second|, as in NumPy."""

    rtol: float = 0.0
    atol: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if not (isinstance(value, int | float | np.number) and 0 <= value < np.inf):
                raise ExplorerError(f"{name} must be a number, zero or more, not {value!r}")


@dataclass(frozen=True)
class Tally:
    count: int = 0
    largest: Any = None
    index: tuple[int, ...] = ()
    stored_differently: bool = False
    """Whether cells that count as equal hold different numbers, such as 0 and -0, or two markers for missing."""

    def merge(self, other: "Tally") -> "Tally":
        if not (self.count and other.count):
            return self if self.count or (self.stored_differently and not other.count) else other
        worst = min(self, other, key=lambda each: (each.largest is None, -(each.largest or 0), each.index))
        return Tally(self.count + other.count, worst.largest, worst.index)


def compare(
    first: Array, second: Array, raw: tuple[np.ndarray, np.ndarray], origin: tuple[int, ...], tolerance: Tolerance
) -> Tally:
    """`raw` holds the stored values of the same box in each, which starts at `origin`."""
    if first.numeric and second.numeric:
        differs, sizes = _numbers(*physical(first, raw[0], first), *physical(second, raw[1], first), tolerance)
    elif first.encoding and second.encoding:
        differs, sizes = _strings(first, raw[0]) != _strings(second, raw[1]), None
    else:
        differs, sizes = _anything(*raw, tolerance)
    count = int(np.count_nonzero(differs))
    if not count:
        return Tally()
    largest, position = None, np.argmax(differs)
    if sizes is not None and (sizes := np.where(differs & (sizes == sizes), sizes, 0)).any():
        position = sizes.argmax()
        largest = sizes.reshape(-1)[position].item()
    index = np.unravel_index(position, np.shape(differs) if origin else ())
    return Tally(count, largest, tuple(int(a + b) for a, b in zip(origin, index, strict=False)))


def hold_other_numbers(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two arrays of one type differ in any stored number. NaNs of one sign count as one."""
    if a.dtype.names:
        return any(hold_other_numbers(a[name], b[name]) for name in a.dtype.names)
    if a.dtype.hasobject:
        rows = (pair for pair in zip(a.flat, b.flat, strict=True) if all(isinstance(x, np.ndarray) for x in pair))
        return any(hold_other_numbers(*pair) for pair in rows)
    if a.dtype.kind == "c":
        return hold_other_numbers(a.real, b.real) or hold_other_numbers(a.imag, b.imag)
    if a.dtype.kind == "f":
        return bool((((a != b) & ~(np.isnan(a) & np.isnan(b))) | (np.signbit(a) != np.signbit(b))).any())
    return a.dtype.kind in "iu" and bool((a != b).any())


def physical(array: Array, raw: np.ndarray, model: Array) -> tuple[np.ndarray, Any]:
    """The values, with times in the units of `model`, and which are missing."""
    raw = np.atleast_1d(raw)
    values = np.empty(raw.shape, array.recipe.dtype)
    missing = array.recipe.apply(raw, values)
    values = values.view(np.uint8) if values.dtype == bool else values
    own, wanted = array.time, model.time
    if own and wanted and own.calendar == wanted.calendar and own != wanted:
        shift_us = (own.reference - wanted.reference) // np.timedelta64(1, "us").item()
        shift = (shift_us * 1000 + own.reference_ns - wanted.reference_ns) / own.unit_ns
        ratio = own.unit_ns / wanted.unit_ns
        values = (values.astype(np.float64) + shift) * ratio if ratio >= 1 else (values + shift) / round(1 / ratio, 6)
    return values, values != values if missing is None else missing


def _numbers(a: np.ndarray, a_missing: Any, b: np.ndarray, b_missing: Any, tolerance: Tolerance) -> tuple[Any, Any]:
    present = ~(a_missing | b_missing)
    unequal = (a != b) & present
    if not unequal.any():
        return a_missing != b_missing, None
    with np.errstate(invalid="ignore", over="ignore"):
        if a.dtype.kind in "iu" and b.dtype.kind in "iu":
            # Doubles would round 64-bit integers. This wraps around to the true distance.
            gap = a.astype(np.uint64) - b.astype(np.uint64)
            sizes = np.where(a > b, gap, -gap)
        else:
            sizes = np.abs(a.astype(np.result_type(a, b, np.float64)) - b)
        if tolerance.rtol or tolerance.atol:
            bound = tolerance.atol + tolerance.rtol * np.abs(b.astype(np.result_type(b, np.float64)))
            unequal &= ~(np.isfinite(sizes) & (sizes <= bound))
    return unequal | (a_missing != b_missing), np.where(unequal, sizes, 0)


def _strings(array: Array, raw: np.ndarray) -> np.ndarray:
    """Bytes that are not valid text stay distinct."""
    stored = text.join_chars(raw) if len(array.shape) < raw.ndim else raw
    items = stored.ravel().tolist()
    texts = (
        each.decode(array.encoding or "", "surrogateescape") if isinstance(each, bytes) else each for each in items
    )
    return np.fromiter(texts, object, len(items)).reshape(stored.shape or 1)


def _anything(a: np.ndarray, b: np.ndarray, tolerance: Tolerance) -> tuple[Any, Any]:
    a, b = np.atleast_1d(a, b)
    if a.dtype.kind in "iufc" and b.dtype.kind in "iufc" and a.shape == b.shape:
        return _numbers(a, a != a, b, b != b, tolerance)
    if a.dtype.names and a.dtype.names == b.dtype.names:
        differs, largest = np.zeros(a.shape, bool), np.zeros(a.shape)
        for name in a.dtype.names:
            if a[name].shape != b[name].shape:
                return np.ones(a.shape, bool), None
            field, sizes = _anything(a[name], b[name], tolerance)
            inner = tuple(range(a.ndim, field.ndim))
            differs |= field.any(axis=inner)
            largest = largest if sizes is None else np.fmax(largest, sizes.max(axis=inner))
        return differs, largest
    if a.dtype.kind == b.dtype.kind and a.dtype.kind in "Sb":
        return a != b, None
    pairs = zip(a.flat, b.flat, strict=True)
    return np.fromiter((not are_equal(*pair) for pair in pairs), bool, a.size).reshape(a.shape), None
