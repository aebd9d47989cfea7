"""The running sums of a box of bins, and how two sets of them merge."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.compute.bins import BinBox, Bins, shape_of
from explorer.compute.moments import Moments
from explorer.decode import tiles
from explorer.decode.blocks import Damage
from explorer.decode.recipe import Recipe
from explorer.store.model import Box

MOST_DAMAGE = 1000
"""So many damaged chunks are named. All are marked."""
_COUNTS = ("seen", "absent", "unwritten", "damaged")
EXTREMES: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
POSITIONS = {"min_at": "min", "max_at": "max"}
"""The arrays that tell where an extreme lies, with the name of that extreme."""
_MERGES_OF_NUMBERS: dict[str, Any] = {"min": min, "max": max, "moments": Moments.merged}
_TILE_CELLS = 2**13


@dataclass(slots=True, eq=False)
class Sums:
    """Arrays with an entry for each bin of `box`, in stored units. One that is left out holds nothing yet.

    - `seen`, `absent`, `unwritten` and `damaged` count cells. Absent ones are missing, damaged or of weight zero.
    - `min`, `max` and `total` are of the other cells, as are `weight` and `weighted`, the sum of weight times value.
    - `moments` is a `Moments`.
    - `whole` is the total of integers in 64 bits, which wraps around but never rounds.
    - `min_at` and `max_at` are the least coordinate at which the extreme lies, or infinity.
    - `x`, `xx` and `xy` are the sums of the coordinate, of its square, and of its product with the value.

    Where a selection is a single bin, Python's numbers take the place of the arrays. They merge many times quicker.
    """

    box: BinBox
    arrays: dict[str, Any] = field(default_factory=dict)
    cells: Box | None = None
    """For the sums of a piece, where it lies."""

    @classmethod
    def of(cls, bins: Bins, box: BinBox, arrays: dict[str, Any], cells: Box | None = None) -> "Sums":
        if bins.is_single:
            arrays = {name: _as_numbers(name, each) for name, each in arrays.items()}
        return cls(box, arrays, cells)

    def add(self, other: "Sums", bins: Bins) -> None:
        """`other` lies within this box, and is not changed."""
        if bins.is_single:
            for name, part in other.arrays.items():
                if (ours := self.arrays.get(name)) is None:
                    self.arrays[name] = part
                elif name in POSITIONS:
                    self.arrays[name] = float(self._first_position(name, other, ...))
                else:
                    self.arrays[name] = _MERGES_OF_NUMBERS.get(name, operator.add)(ours, part)
            return
        where = bins.within(other.box, self.box)
        is_copy = np.ndarray in map(type, where)
        for name, part in other.arrays.items():
            if name not in self.arrays:
                self.arrays[name] = self._empty(name, part, bins)
        with np.errstate(all="ignore"):
            for name, part in other.arrays.items():
                arrays = self.arrays[name] if name == "moments" else [self.arrays[name]]
                ours = [each[where] for each in arrays]
                if name == "moments":
                    _merge_moments(ours, part)
                elif name in POSITIONS:
                    ours[0][...] = self._first_position(name, other, where)
                else:
                    EXTREMES.get(name, np.add)(ours[0], part, out=ours[0], casting="unsafe")
                for array, merged in zip(arrays, ours if is_copy else (), strict=False):
                    array[where] = merged

    def take_over(self, arrays: dict[str, Any], axis: int, pairs: np.ndarray, bins: Bins) -> None:
        """Starts from the sums of other bins. Along `axis`, the rows of `pairs` give their numbers there and here."""
        if bins.is_single:
            self.arrays = arrays
            return
        theirs, ours = ((*[slice(None)] * axis, each) for each in pairs)
        for name, part in arrays.items():
            whole = self.arrays[name] = self._empty(name, part, bins)
            for target, source in zip(whole, part, strict=True) if name == "moments" else [(whole, part)]:
                target[ours] = source[theirs]

    def _first_position(self, name: str, other: "Sums", where: Any) -> Any:
        """The extremes themselves must not have been merged yet, so `arrays` lists the positions before them."""
        extreme = POSITIONS[name]
        ours, theirs = self.arrays[extreme], other.arrays[extreme]
        ours, our_place = (each if where is ... else each[where] for each in (ours, self.arrays[name]))
        is_before = operator.le if extreme == "min" else operator.ge
        our_place = np.where(is_before(ours, theirs), our_place, np.inf)
        return np.minimum(our_place, np.where(is_before(theirs, ours), other.arrays[name], np.inf))

    def _empty(self, name: str, part: Any, bins: Bins) -> Any:
        shape = shape_of(self.box)
        if name in POSITIONS:
            return np.full(shape, np.inf)
        if name == "whole":
            return np.zeros(shape, np.int64)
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
    merged = Sums(bins.holding(cells), cells=cells)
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
    arrays: dict[str, Any] = {name: counts for name in ("seen", "unwritten") if name in one}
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
    if "whole" in one:
        arrays["whole"] = kept * np.int64(one["whole"])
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
