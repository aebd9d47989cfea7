"""The CF attributes of a numeric variable, resolved once into a recipe that any device can apply.

The array code calls only NumPy functions that CuPy also answers. docs/decoding.md gives the rules.
"""

import functools
import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from explorer.decode.kernels import calls
from explorer.store.model import PACKING_ATTRIBUTES, Attributes, Translation
from explorer.store.netcdf3 import default_fill


@dataclass(frozen=True)
class Rule:
    """Hides the stored values that equal `marker`, or that lie below `low` or above `high`."""

    name: str
    marker: Any = None
    low: Any = None
    high: Any = None
    source: str | None = field(default=None, compare=False)
    """Where a community's convention states it, if CF's attribute `name` is only its translation."""

    @property
    def label(self) -> str:
        return self.source or self.name

    def reaches(self, lowest: Any, highest: Any) -> bool:
        if self.marker is not None:
            return bool(lowest <= self.marker <= highest)
        return bool((self.low is not None and lowest < self.low) or (self.high is not None and highest > self.high))

    def hides(self, values: Any) -> Any:
        if self.marker is not None:
            return values == self.marker
        if self.low is None or self.high is None:
            return values > self.high if self.low is None else values < self.low
        return (values < self.low) | (values > self.high)


@dataclass(frozen=True)
class Recipe:
    stored: np.dtype
    """The stored type in native byte order, and with its true signedness."""
    dtype: np.dtype
    """The type of the result."""
    rules: tuple[Rule, ...] = ()
    scale: Any = None
    offset: Any = None
    notes: tuple[str, ...] = ()
    """Where the attributes were ignored, or read other than to the letter."""

    @classmethod
    def unchanged(cls, dtype: np.dtype) -> "Recipe":
        native = dtype.newbyteorder("=")
        return cls(native, native)

    @property
    def packed(self) -> bool:
        return self.scale is not None or self.offset is not None

    @property
    def needs_mask(self) -> bool:
        """Whether missing values need a mask, because the result has no NaN."""
        return bool(self.rules) and self.dtype.kind != "f"

    def with_sources(self, translation: Translation) -> "Recipe":
        sources = (translation.markers.get(each.marker, translation.sources.get(each.name)) for each in self.rules)
        rules = tuple(replace(rule, source=source) for rule, source in zip(self.rules, sources, strict=True))
        return replace(self, rules=rules, notes=(*translation.notes, *self.notes))

    def native(self, raw: Any) -> Any:
        return (raw if raw.dtype.isnative else raw.astype(raw.dtype.newbyteorder())).view(self.stored)

    def screen(self, values: Any) -> tuple[Any, Any, Any]:
        """Which native values are missing (None if none is), and the extremes of them all.

        Finding the extremes is quick, and for most chunks it shows that no rule needs to be applied.
        """
        lowest, highest = values.min(), values.max()
        return self._missing_between(values, lowest, highest), lowest, highest

    def missing(self, values: Any) -> Any:
        """Like the mask of `screen`. Markers mostly lie beyond one end of the values, so one extreme is enough."""
        if all(rule.marker is not None and rule.marker > 0 for rule in self.rules):
            return self._missing_between(values, -math.inf, values.max())
        if all(rule.marker is not None and rule.marker <= 0 for rule in self.rules):
            return self._missing_between(values, values.min(), math.inf)
        return self.screen(values)[0]

    def _missing_between(self, values: Any, lowest: Any, highest: Any) -> Any:
        has_nan = lowest != lowest or highest != highest
        missing = np.isnan(values) if has_nan else None
        for rule in self.rules:
            if has_nan or rule.reaches(lowest, highest):
                missing = rule.hides(values) if missing is None else missing | rule.hides(values)
        return missing

    def apply(self, raw: Any, out: Any) -> Any:
        """Writes physical values into `out`. Returns a mask if any is missing and the type has no NaN."""
        if not (self.rules or self.packed) and raw.dtype.kind == self.stored.kind:
            out[...] = raw
            return None
        values = self.native(raw)
        if not self.needs_mask and (self.rules or self.packed) and calls.unpack(self, values, out):
            return None
        missing = self.missing(values) if self.rules else None
        out[...] = values
        if missing is not None and not self.needs_mask:
            np.copyto(out, np.nan, where=missing)
            missing = None
        self.unpack_in_place(out)
        return missing

    def unpack_in_place(self, values: Any) -> None:
        # Two steps, each rounded: a fused multiply-add would differ between devices.
        with np.errstate(over="ignore", invalid="ignore"):
            if self.scale is not None:
                values *= self.scale
            if self.offset is not None:
                values += self.offset

    def unpack(self, values: Any) -> Any:
        """Physical values of stored ones that are known not to be missing."""
        result = np.array(values, self.dtype)
        self.unpack_in_place(result)
        return result[()]


def resolve(dtype: np.dtype, attrs: Attributes, netcdf: bool) -> Recipe:
    plain = dtype.kind in "iuf" and attrs.keys().isdisjoint(PACKING_ATTRIBUTES)
    return _plain(dtype.str, netcdf) if plain else _resolve(dtype, attrs, netcdf)


@functools.cache
def _plain(dtype: str, netcdf: bool) -> Recipe:
    return _resolve(np.dtype(dtype), {}, netcdf)


def _resolve(dtype: np.dtype, attrs: Attributes, netcdf: bool) -> Recipe:
    declared = dtype.newbyteorder("=")
    if declared.kind not in "iuf":
        return Recipe.unchanged(dtype)
    notes: list[str] = []
    found = {name: numbers_in(name, attrs[name], notes) for name in NUMERIC_ATTRIBUTES if name in attrs}
    numbers = {name: values for name, values in found.items() if values.size}
    stored = _signedness(declared, attrs, numbers, notes)
    recipe = _packing(stored, numbers, notes)

    rules: list[Rule] = []
    for name in ("_FillValue", "missing_value"):
        for value in numbers.get(name, ()):
            marker = as_stored(value, declared, stored)
            if marker is None and value == value:
                notes.append(f"{name} {value} is ignored: no {stored.name} equals it")
            elif marker is not None and marker == marker and all(marker != rule.marker for rule in rules):
                rules.append(Rule(name, marker))
    fill = default_fill(declared)
    if netcdf and "_FillValue" not in numbers and declared.itemsize > 1 and fill is not None:
        rules.append(Rule("netCDF default fill", fill.view(stored)))
    rules += _limits(recipe, declared, numbers, notes)
    return replace(recipe, rules=tuple(rules), notes=tuple(notes))


NUMERIC_ATTRIBUTES = (
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "scale_factor",
    "add_offset",
)


def numbers_in(name: str, value: Any, notes: list[str]) -> np.ndarray:
    """An attribute's numbers, which may be written as text. If it has none, `notes` gains a line."""
    values = np.ravel(value)
    if values.dtype.kind == "U":
        words = " ".join(values).replace(", ", " ").strip("[]() ").split()
        # CDL writes a float as 0.5f. Whole numbers stay integers, so that 64 bits stay exact.
        words = [word.removesuffix("f") if word[-2:-1] in "0123456789." else word for word in words]
        for kind in (np.int64, np.float64):
            try:
                return np.array(words).astype(kind)
            except (ValueError, OverflowError):
                continue
    if values.dtype.kind in "iuf":
        return values
    notes.append(f"{name} is ignored: it is not a number")
    return np.empty(0)


def _signedness(declared: np.dtype, attrs: Attributes, numbers: dict[str, np.ndarray], notes: list[str]) -> np.dtype:
    unsigned = np.dtype(f"u{declared.itemsize}") if declared.kind == "i" else declared
    if [str(each).strip().lower() for each in np.ravel(attrs.get("_Unsigned", ""))] == ["true"]:
        return unsigned
    limits = [numbers[name] for name in ("valid_range", "valid_min", "valid_max") if name in numbers]
    packed = "scale_factor" in numbers or "add_offset" in numbers
    stored_limits = [each for each in limits if each.dtype.kind != "f" or not packed]
    if declared == np.int8 and any(each.max() > 127 for each in stored_limits) and all(e.min() >= 0 for e in limits):
        notes.append("the bytes are read as unsigned, because their valid limits exceed 127")
        return unsigned
    return declared


def _packing(stored: np.dtype, numbers: dict[str, np.ndarray], notes: list[str]) -> Recipe:
    given = {}
    for name in ("scale_factor", "add_offset"):
        if name in numbers:
            if (numbers[name] == numbers[name][0]).all() and np.isfinite(numbers[name][0]):
                given[name] = numbers[name][0]
            else:
                notes.append(f"{name} is not applied: it is not one finite number")
    neutral = given.get("scale_factor", 1) == 1 and given.get("add_offset", 0) == 0
    if not given or (neutral and stored.kind != "f" and stored.itemsize == 8):
        return Recipe(stored, stored)
    single = stored.kind != "f" and stored.itemsize <= 2 and all(each.dtype == np.float32 for each in given.values())
    kind = np.float32 if single else np.float64
    scale, offset = (kind(given[name]) if name in given else None for name in ("scale_factor", "add_offset"))
    return Recipe(stored, np.dtype(kind), scale=scale, offset=offset)


def as_stored(value: Any, declared: np.dtype, stored: np.dtype) -> Any:
    """A marker in the stored type; None if no value of that type can equal it."""
    if stored.kind == "f":
        with np.errstate(over="ignore"):
            rounded = value.astype(stored)
        return rounded if np.isfinite(rounded) == np.isfinite(value) else None
    if not np.isfinite(value) or value != int(value):
        return None
    whole = _reinterpret(int(value), declared, stored)
    return stored.type(whole) if np.iinfo(stored).min <= whole <= np.iinfo(stored).max else None


def _reinterpret(value: Any, declared: np.dtype, stored: np.dtype) -> Any:
    return value + 256**stored.itemsize if declared != stored and np.iinfo(declared).min <= value < 0 else value


def _limits(recipe: Recipe, declared: np.dtype, numbers: dict[str, np.ndarray], notes: list[str]) -> list[Rule]:
    if "valid_range" in numbers and len(numbers["valid_range"]) != 2:
        notes.append("valid_range is ignored: it is not two numbers")
    if len(numbers.get("valid_range", ())) == 2:
        name, (low, high) = "valid_range", numbers["valid_range"]
    else:
        low, high = (numbers[each][0] if each in numbers else None for each in ("valid_min", "valid_max"))
        name = " and ".join(each for each in ("valid_min", "valid_max") if each in numbers)
    low, high = (None if each is None or each != each else each for each in (low, high))
    if low is None and high is None:
        return []
    stored = recipe.stored
    if stored.kind == "f":
        with np.errstate(over="ignore"):
            low, high = (None if each is None else each.astype(stored) for each in (low, high))
    else:
        low, high = _integer_limits(recipe, declared, name, (low, high), notes)
    if low is not None and high is not None and low > high:
        notes.append(f"{name} is ignored: no value could satisfy it")
        return []
    if stored.kind != "f":
        low = stored.type(low) if low > np.iinfo(stored).min else None
        high = stored.type(high) if high < np.iinfo(stored).max else None
    return [] if low is None and high is None else [Rule(name, low=low, high=high)]


def _integer_limits(recipe: Recipe, declared: np.dtype, name: str, limits: tuple[Any, Any], notes: list[str]) -> Any:
    least, most = np.iinfo(recipe.stored).min, np.iinfo(recipe.stored).max
    if recipe.packed and recipe.scale != 0 and any(isinstance(each, np.floating) for each in limits):
        low, high = _unpacked_limits(recipe, limits)
        low, high = max(low, least), min(high, most)
        if low <= high:
            notes.append(f"{name} is applied to unpacked values, because it is a float on packed integers")
            return low, high
    low, high = (
        bound
        if each is None
        else _reinterpret(int(each), declared, recipe.stored)
        if each.dtype == declared
        else each.item()
        for each, bound in zip(limits, (least, most), strict=True)
    )
    return math.ceil(min(max(low, least), most + 1)), math.floor(max(min(high, most), least - 1))


def _unpacked_limits(recipe: Recipe, limits: tuple[Any, Any]) -> tuple[Any, Any]:
    """The stored values that unpack to within the limits.

    A value on a limit, such as zero rain, must survive the rounding of the attributes, so each limit gives way by
    that rounding, though never by half a step.
    """
    scale, offset = Fraction(float(1 if recipe.scale is None else recipe.scale)), Fraction(float(recipe.offset or 0))
    ends: list[Any] = []
    for limit, outwards in zip(limits, (-1, 1), strict=True):
        if limit is None or np.isinf(limit):
            ends.append((outwards if limit is None else int(np.sign(limit))) * (1 if scale > 0 else -1) * 2**65)
        else:
            exact = Fraction(float(limit))
            single = abs(scale) < 1e38 and float(np.float32(scale)) == scale  # It was stored in 32 bits.
            precision = Fraction(1, 2**22 if single or limit.dtype == np.float32 else 2**51)
            slack = min((abs(exact) + abs(offset)) * precision, abs(scale) * Fraction(49, 100))
            ends.append((exact + outwards * slack - offset) / scale)
    low, high = ends if scale > 0 else ends[::-1]
    return math.ceil(low), math.floor(high)
