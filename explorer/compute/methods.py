"""The ways to reduce cells to one value: the type and attributes of each result, and how the accumulator gives it."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.accumulator import Accumulator
from explorer.compute.elementwise import DIFFERENCE, true_units
from explorer.compute.fusion import stored_as
from explorer.compute.labels import ABOUT_THE_GRID, Labels
from explorer.compute.operations import Cells
from explorer.compute.statistics import require_numbers
from explorer.conventions.unit_algebra import is_temperature, product
from explorer.decode.array import Array
from explorer.decode.computed import computed_info
from explorer.errors import ExplorerError
from explorer.store.model import Dimension, VariableInfo, text_attribute

_CELL_METHODS = {
    "mean": "mean",
    "sum": "sum",
    "min": "minimum",
    "max": "maximum",
    "std": "standard_deviation",
    "var": "variance",
    "median": "median",
}
"""In the words of CF's appendix E."""
_OF_DATES = ("mean", "min", "max", "median", "quantile")
_MOST_SHARES = 1024


@dataclass(frozen=True)
class Method:
    name: str
    """One of `_CELL_METHODS`, "count" or "quantile"."""
    skipna: bool | None = None
    min_count: int | None = None
    ddof: int = 0
    q: Any = 0.5
    """A share between 0 and 1, or a tuple of them."""

    def __post_init__(self) -> None:
        if self.skipna not in (None, True, False):
            raise ExplorerError(f"skipna must be True or False, not {self.skipna!r:.60}")
        require_whole("min_count", 0 if self.min_count is None else self.min_count, 0)
        require_whole("ddof", self.ddof, 0)
        if isinstance(self.q, list | range) or (isinstance(self.q, np.ndarray) and self.q.ndim):
            object.__setattr__(self, "q", tuple(self.q))
        is_share = (isinstance(each, numbers.Real) and 0 <= float(each) <= 1 for each in self.shares)
        if not (0 < len(self.shares) <= _MOST_SHARES and all(is_share)):
            raise ExplorerError(f"q must be from 0 to 1, or up to {_MOST_SHARES} such numbers, not {self.q!r:.60}")

    @property
    def shares(self) -> tuple[float, ...]:
        return self.q if isinstance(self.q, tuple) else (self.q,)

    @property
    def sorts(self) -> bool:
        return self.name in ("median", "quantile")

    def check(self, array: Array) -> None:
        require_numbers(array, f"a {self.name}")
        if array.time and self.name not in (*_OF_DATES, "count"):
            raise ExplorerError(f"{array.label} holds dates, which have no {self.name}; .raw has its numbers")

    def info(self, array: Array, has_empty_bins: bool) -> VariableInfo:
        """The type and coding of the result, as those of a single cell."""
        dtype, marker, is_truth = float_type(array), None, False
        if self.name == "count":
            dtype = np.dtype(np.int64)
        elif self.name == "quantile":
            dtype = np.dtype(np.float64)
        elif exact := self._exact(array):
            dtype = np.dtype(bool) if array.is_mask else array.recipe.dtype
            can_be_missing = has_empty_bins or array.recipe.needs_mask
            if exact == "whole":
                dtype = np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
                can_be_missing = has_empty_bins or self.skipna is False or bool(self.min_count)
            is_truth = dtype.kind == "b"
            dtype, marker = stored_as(Cells(np.empty(0, dtype), True if can_be_missing else None))
        coding = date_coding(array) if self.name in _OF_DATES else {}
        info = single_cell(dtype, coding | ({} if marker is None else {"_FillValue": marker}))
        return replace(info, type_name="bool") if is_truth else info

    def wanted(self, array: Array) -> tuple[str, ...]:
        """What to ask of the accumulator."""
        return (self._exact(array) or ("std" if self.name == "var" else self.name),)

    def values(self, array: Array, found: Accumulator, info: VariableInfo, is_grouped: bool) -> np.ndarray:
        """Of the type that `info` has. A group with no cells has no sum, though an axis with none has zero."""
        count, sizes = found.count(), found.sizes()
        if self.name == "count":
            return found.results(["count"], np.int64)["count"]
        least = self.min_count or 0 if self.name == "sum" else self.ddof + 1
        gaps = np.less(count, np.maximum(least, sizes) if self.skipna is False else least)
        gaps = gaps | (sizes == 0) if is_grouped else gaps
        if exact := self._exact(array):
            values = found.exact(exact).astype(info.dtype)
            if (marker := (info.coding or {}).get("_FillValue")) is not None:
                if ((values == marker) & ~gaps).any():
                    raise ExplorerError(f"{array.label}: a result is {marker}, which marks missing integers")
                np.copyto(values, marker, where=gaps)
            return values
        (values,) = found.results(self.wanted(array)).values()
        with np.errstate(all="ignore"):
            if self.name == "sum":
                np.copyto(values, 0, where=count == 0)
            if self.ddof:
                values *= np.sqrt(np.divide(count, count - self.ddof))
            if self.name == "var":
                values *= values
            np.copyto(values, np.nan, where=gaps)
            return values.astype(info.dtype, copy=False)

    def labelled(self, array: Array, labels: Labels, over: str, remark: str = "") -> Labels:
        """The attributes of the result. `over` is what `cell_methods` has before the method, such as "lat: lon:"."""
        if self.name == "count":
            return of_another_quantity(array, labels, "number of values of", "1")
        units = product((true_units(array), 2)) if self.name == "var" else true_units(array)
        labels = with_units(array, labels, units, is_difference=self.name == "std")
        if self.name == "quantile":
            labels = labels.without_companions(["quantile"])
            dims = ("quantile",) if isinstance(self.q, tuple) else ()
            return labels.with_coordinate("quantile", np.array(self.q, np.float64), dims)
        earlier = text_attribute(labels.attrs, "cell_methods")
        own = f"{over} {_CELL_METHODS[self.name]} {remark}" if over else ""
        return labels.with_attrs(cell_methods=f"{earlier} {own}".strip())

    def _exact(self, array: Array) -> str | None:
        """The accumulator's name for it, if the result is made of integers."""
        if array.recipe.dtype.kind == "f":
            return None
        return {"min": "min", "max": "max", "sum": "whole"}.get(self.name)


def require_whole(name: str, value: Any, least: int, most: float = math.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not least <= int(value) <= min(most, 2**62)
    ):
        span = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise ExplorerError(f"{name} must be a whole number {span}, not {value!r:.60}")


def float_type(array: Array) -> np.dtype:
    """Single precision stays single, as in xarray, though all sums are made in double."""
    is_single = array.recipe.dtype.kind == "f" and array.recipe.dtype.itemsize <= 4 and not array.time
    return np.dtype(np.float32 if is_single else np.float64)


def single_cell(dtype: Any, coding: dict[str, Any] | None = None) -> VariableInfo:
    return computed_info("/values", (), (), dtype, (), None, coding)


def with_shape(
    info: VariableInfo, dims: tuple[str, ...], shape: tuple[int, ...], tile: tuple[int, ...]
) -> VariableInfo:
    shaped = computed_info(info.path, shape, tuple(map(Dimension, dims)), info.dtype, tile, None, info.coding)
    return replace(shaped, type_name=info.type_name)


def date_coding(array: Array) -> dict[str, Any]:
    """The attributes that make dates of its numbers, if they are dates."""
    return {name: array.coding[name] for name in ("units", "calendar") if array.time and name in array.coding}


def with_units(array: Array, labels: Labels, units: str, is_difference: bool = False) -> Labels:
    labels = labels.with_attrs(units=units, Units=None, unit=None)
    return labels.with_attrs(units_metadata=DIFFERENCE) if is_difference and is_temperature(units) else labels


def of_another_quantity(array: Array, labels: Labels, what: str, units: str, is_difference: bool = False) -> Labels:
    """Keeps only the attributes that tell where the cells are."""
    title = text_attribute(array.attrs, "long_name") or array.info.name
    attrs = {name: value for name, value in labels.attrs.items() if name in ("coordinates", *ABOUT_THE_GRID)}
    return with_units(array, replace(labels, attrs=attrs | {"long_name": f"{what} {title}"}), units, is_difference)
