"""The running sums of a box of bins, and how two sets of them merge."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.compute.bins import Bins
from explorer.compute.moments import Moments
from explorer.decode import tiles
from explorer.decode.blocks import Damage
from explorer.decode.recipe import Recipe
from explorer.store.model import Box

MOST_DAMAGE = 1000
"""So many damaged chunks are named. All are marked."""
_COUNTS = ("absent", "unwritten", "damaged")
EXTREMES: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
_MERGES_OF_NUMBERS: dict[str, Any] = {"min": min, "max": max, "moments": Moments.merged}
_TILE_CELLS = 2**13


@dataclass(slots=True, eq=False)
class Sums:
    """Arrays with an entry for each bin of `box`, in stored units. One that is left out holds nothing yet.

    - `absent`, `unwritten` and `damaged` count cells. Absent ones are missing, damaged or of weight zero.
    - `min`, `max` and `total` are of the other cells, as are `weight` and `weighted`, the sum of weight times value.
    - `moments` is a `Moments`.

    Where a selection is a single bin, Python's numbers take the place of the arrays. They merge many times quicker.
    """

    box: Box
    arrays: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, bins: Bins, box: Box, arrays: dict[str, Any]) -> "Sums":
        return cls(box, {name: _as_numbers(name, each) for name, each in arrays.items()} if bins.is_single else arrays)

    def add(self, other: "Sums", bins: Bins) -> None:
        """`other` lies within this box, and is not changed."""
        if bins.is_single:
            for name, part in other.arrays.items():
                ours = self.arrays.get(name)
                self.arrays[name] = part if ours is None else _MERGES_OF_NUMBERS.get(name, operator.add)(ours, part)
            return
        where: Any = tiles.within(other.box, self.box)
        with np.errstate(all="ignore"):
            for name, part in other.arrays.items():
                if (ours := self.arrays.get(name)) is None:
                    ours = self.arrays[name] = self._empty(name, part, bins)
                if name == "moments":
                    _merge_moments([each[where] for each in ours], part)
                else:
                    EXTREMES.get(name, np.add)(ours[where], part, out=ours[where], casting="unsafe")

    def _empty(self, name: str, part: Any, bins: Bins) -> Any:
        shape = tiles.box_shape(self.box)
        if name == "moments":
            return Moments(*[np.zeros(shape) for _ in part])
        if name in EXTREMES:
            return np.full(shape, neutral(name, part.dtype), part.dtype)
        if name == "total" and part.dtype.kind in "iu" and part.dtype.itemsize <= 2 and math.prod(bins.factors) < 2**15:
            return np.zeros(shape, np.int32)  # No stored type is wider than its sums, so this cannot overflow.
        return np.zeros(shape, bins.count_type if name in _COUNTS else np.float64)


def _merge_moments(ours: list[np.ndarray], theirs: Moments) -> None:
    """In place, and in tiles so small that the many temporaries stay in the processor's cache."""
    shape = ours[0].shape
    parts = [np.broadcast_to(each, shape) for each in theirs]
    for tile in tiles.boxes(shape, tiles.grown_tile(shape, (1,) * len(shape), _TILE_CELLS)):
        other = Moments(*[each[tile].astype(np.float64, copy=False) for each in parts])
        merged = Moments(*[each[tile] for each in ours]).merged(other)
        for array, values in zip(ours, merged, strict=True):
            array[tile] = values


Result = tuple[Sums, tuple[Damage, ...]]


def merge_results(bins: Bins, cells: Box, results: Iterable[Result]) -> Result:
    """One result for the pieces that fill `cells`."""
    merged = Sums(bins.holding(cells))
    damage: tuple[Damage, ...] = ()
    for sums, found in results:
        merged.add(sums, bins)
        damage = (*damage, *found)[:MOST_DAMAGE]
    return merged, damage


def repeated(cell: Sums, recipe: Recipe, bins: Bins, counts: np.ndarray, kept: np.ndarray, weight: np.ndarray) -> Sums:
    """The sums of one cell without weights, as they would be if each bin held it `counts` times.

    `kept` of those have a weight above zero, and `weight` is their total.
    """
    one, some, box = cell.arrays, kept > 0, bins.all_bins
    arrays: dict[str, Any] = {"unwritten": counts} if "unwritten" in one else {}
    if one.get("absent"):
        return Sums.of(bins, box, arrays | {"absent": counts})
    arrays["absent"] = counts - kept
    for name in EXTREMES.keys() & one.keys():
        dtype = np.dtype(np.uint8) if recipe.stored.kind == "b" else recipe.stored
        arrays[name] = np.where(some, np.array(one[name], dtype), np.array(neutral(name, dtype), dtype))
    for name, times in (("total", kept), ("weighted", weight), ("weight", weight)):
        if name in one:
            with np.errstate(all="ignore"):
                arrays[name] = np.where(some, float(one[name]) * times, 0)
    if "moments" in one:
        arrays["moments"] = Moments(*(np.where(some, each, 0.0) for each in one["moments"]._replace(weight=weight)))
    return Sums.of(bins, box, arrays)


def neutral(name: str, dtype: np.dtype) -> Any:
    """The value that changes no minimum, or no maximum."""
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return most if name == "min" else least


def _as_numbers(name: str, array: Any) -> Any:
    if name == "moments":
        return Moments(*[each if isinstance(each, float) else float(each.item()) for each in array])
    return int(array.item()) if name in _COUNTS else array.item()
