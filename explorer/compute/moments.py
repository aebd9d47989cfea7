"""Means and variances that keep their precision far from zero, and the quickest way to those of a whole piece."""

import math
from typing import Any, NamedTuple

import numpy as np

from explorer.decode.kernels import calls
from explorer.decode.masks import filled
from explorer.decode.recipe import Recipe

_STEP, _LANES = 2**18, 2**10
"""So many doubles fit the processor's last cache, and its first."""
_SMALL = 2**16 - 1
"""A lane's squares of integers up to this size add up exactly in a double."""
_LOW_BITS = 2**11 - 1
"""Without these bits, a 64-bit integer fits a double."""


class Moments(NamedTuple):
    """Of the stored values of one bin, as numbers, or of many bins, as arrays. All are zero for an empty bin."""

    weight: Any
    """The number of values, or their total weight."""
    origin: Any
    """A double near the values."""
    shift: Any
    """Their mean less `origin`."""
    squares: Any
    """The weighted sum of their squared distances from the mean."""

    def variance(self) -> Any:
        return self.squares / (self.weight + (self.weight == 0))

    def merged(self, other: "Moments") -> "Moments":
        """Follows Chan et al. (1979). It uses operators alone, which are as quick on numbers as on arrays."""
        weight = self.weight + other.weight
        divisor = weight + (weight == 0)
        ours, theirs = self.weight / divisor, other.weight / divisor
        # The joint mean is nearer the heavier side, so measuring from there rounds least.
        origin = self.origin * (ours >= theirs) + other.origin * (ours < theirs)
        our_mean, their_mean = (self.origin - origin) + self.shift, (other.origin - origin) + other.shift
        shift, gap = our_mean * ours + their_mean * theirs, their_mean - our_mean
        squares = self.squares + other.squares + (gap * self.weight) * (gap * theirs)
        mean = origin + shift
        return Moments(weight, mean, shift - (mean - origin), squares)


class Summary(NamedTuple):
    """Of the stored values of a piece that are not missing."""

    lowest: Any
    highest: Any
    moments: Moments


def is_wide_integer(values: Any) -> bool:
    """Whether a double can be too short for these values."""
    return bool(values.dtype.kind != "f" and values.dtype.itemsize == 8)


def distances(values: Any, origin: Any) -> Any:
    """`values - origin` as new doubles, without rounding 64-bit integers before the subtraction."""
    low = values & values.dtype.type(_LOW_BITS) if is_wide_integer(values) else None
    result = (values if low is None else values - low).astype(np.float64)
    result -= origin
    if low is not None:
        result += low
    return result


def summarise(recipe: Recipe, values: np.ndarray) -> Summary | None:
    """Of native values on the host; None if all are missing. The kernels give the same bits as NumPy, in one pass."""
    if recipe.stored.kind == "f" and (floats := calls.add_in_lanes(recipe, values, _LANES)):
        return _from_distances(*floats) if floats[0] else None
    if recipe.stored.kind in "iu" and (integers := calls.add_up(recipe, values)):
        if not integers[0]:
            return None
        if max(-integers[1], integers[2]) <= _SMALL:
            return _from_exact_sums(*integers)
    return _summarise_with_numpy(recipe, values)


def _summarise_with_numpy(recipe: Recipe, values: np.ndarray) -> Summary | None:
    missing, lowest, highest = recipe.screen(values)
    values = values.reshape(-1)
    count = values.size - (0 if missing is None else int(np.count_nonzero(missing)))
    if not count:
        return None
    # Measuring from one of the values keeps the sum of squares from cancelling. Missing cells take
    # that same value, where they change neither the sums nor the extremes.
    first = values[0 if missing is None else int(missing.argmin())].item()
    if missing is not None:
        values = filled(values, missing.reshape(-1), first)
        lowest, highest = values.min(), values.max()
    origin, lowest, highest = float(first), lowest.item(), highest.item()
    if lowest == highest:
        shift = 0.0 if values.dtype.kind == "f" else float(first - int(origin))
        return Summary(lowest, highest, Moments(float(count), origin, shift, 0.0))
    if values.dtype.kind != "f" and max(-lowest, highest) <= _SMALL:
        (total, squares), absent = _lane_sums(values, 0).astype(np.int64).sum(axis=1).tolist(), values.size - count
        return _from_exact_sums(count, lowest, highest, total - absent * first, squares - absent * first**2)
    if is_wide_integer(values):
        rounded_off = float(first - int(origin))
        sums = _lane_sums(distances(values, origin), rounded_off)
        return _from_distances(count, lowest, highest, origin, sums, rounded_off)
    return _from_distances(count, lowest, highest, origin, _lane_sums(values, origin))


def _from_exact_sums(count: int, lowest: Any, highest: Any, total: int, squares: int) -> Summary:
    whole, rest = divmod(total, count)
    spread = (count * squares - total**2) / count
    return Summary(lowest, highest, Moments(float(count), float(whole), rest / count, spread))


def _from_distances(count: int, lowest: Any, highest: Any, origin: float, sums: Any, shift: float = 0.0) -> Summary:
    """`sums` has a row for the distances from `origin + shift`, and one for their squares."""
    if lowest == highest:
        return Summary(lowest, highest, Moments(float(count), origin, shift, 0.0))
    total, squares = sums.sum(axis=1).tolist()
    mean = total / count
    spread = squares - total * mean
    return Summary(lowest, highest, Moments(float(count), origin, shift + mean, 0.0 if spread < 0 else spread))


def _lane_sums(values: np.ndarray, origin: float) -> np.ndarray:
    """NumPy adds rows one after the other, so the order of adding is fixed, and a kernel can keep to it."""
    sums = np.zeros((2, _LANES))
    for start in range(0, values.size, _STEP):
        part = values[start : start + _STEP]
        rows = np.empty((1 + math.ceil(part.size / _LANES), _LANES))
        terms = rows[1:].reshape(-1)
        terms[: part.size], terms[part.size :] = part, origin
        if origin:
            terms -= origin
        rows[0] = sums[0]
        rows.sum(axis=0, out=sums[0])
        terms *= terms
        rows[0] = sums[1]
        rows.sum(axis=0, out=sums[1])
    return sums
