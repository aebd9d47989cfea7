"""The running sums of a box of bins: how a piece gives them, on any device, and how two sets of them merge."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.compute.bins import Bins, cut
from explorer.compute.moments import Moments, distances, is_wide_integer, summarise
from explorer.decode import tiles
from explorer.decode.blocks import Damage, Piece
from explorer.decode.masks import filled
from explorer.decode.recipe import Recipe
from explorer.store.model import Box, Cell

Weights = tuple[np.ndarray, ...]
"""Doubles with the selection's rank, none negative. Their product is a cell's weight, and no two share an axis."""

MOST_DAMAGE = 1000
"""So many damaged chunks are named. All are marked."""
_COUNTS = ("absent", "unwritten", "damaged")
_EXTREMES: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
_MERGES_OF_NUMBERS: dict[str, Any] = {"min": min, "max": max, "moments": Moments.merged}
_IN_A_SUMMARY = frozenset({"min", "max", "moments"})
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
                    _EXTREMES.get(name, np.add)(ours[where], part, out=ours[where], casting="unsafe")

    def _empty(self, name: str, part: Any, bins: Bins) -> Any:
        shape = tiles.box_shape(self.box)
        if name == "moments":
            return Moments(*[np.zeros(shape) for _ in part])
        if name in _EXTREMES:
            return np.full(shape, _neutral(name, part.dtype), part.dtype)
        return np.zeros(shape, bins.count_type if name in _COUNTS else np.float64)


def _merge_moments(ours: list[np.ndarray], theirs: Moments) -> None:
    """In place, and in tiles so small that the many temporaries stay in the processor's cache."""
    shape = ours[0].shape
    parts = [np.broadcast_to(each, shape) for each in theirs]
    for tile in tiles.boxes(shape, tiles.grown_tile(shape, (1,) * len(shape), _TILE_CELLS)):
        merged = Moments(*[each[tile] for each in ours]).merged(
            Moments(*[each[tile].astype(np.float64, copy=False) for each in parts])
        )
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


def sum_piece(recipe: Recipe, bins: Bins, needed: frozenset[str], weights: Weights, piece: Piece) -> Result:
    """The `needed` arrays for the bins that a piece falls into, and `absent` and `damaged` if it has such cells."""
    values, box = native_numbers(recipe, piece), bins.holding(piece.where)
    plain = needed == _IN_A_SUMMARY and not (weights or piece.damage) and isinstance(values, np.ndarray)
    with np.errstate(all="ignore"):
        if plain and bins.is_single:
            return Sums(box, _of_one_bin(recipe, values)), ()
        return Sums.of(bins, box, _of_any_bins(recipe, bins, needed, weights, piece, values)), piece.damage


def native_numbers(recipe: Recipe, piece: Piece) -> Any:
    values = recipe.native(piece.values)
    return values.view(np.uint8) if recipe.stored.kind == "b" else values


def repeated(cell: Sums, recipe: Recipe, bins: Bins, counts: np.ndarray, kept: np.ndarray, weight: np.ndarray) -> Sums:
    """The sums of one cell without weights, as they would be if each bin held it `counts` times.

    `kept` of those have a weight above zero, and `weight` is their total.
    """
    one, some, box = cell.arrays, kept > 0, bins.all_bins
    arrays: dict[str, Any] = {"unwritten": counts} if "unwritten" in one else {}
    if one.get("absent"):
        return Sums.of(bins, box, arrays | {"absent": counts})
    arrays["absent"] = counts - kept
    for name in _EXTREMES.keys() & one.keys():
        dtype = np.dtype(np.uint8) if recipe.stored.kind == "b" else recipe.stored
        arrays[name] = np.where(some, np.array(one[name], dtype), np.array(_neutral(name, dtype), dtype))
    for name, times in (("total", kept), ("weighted", weight), ("weight", weight)):
        if name in one:
            with np.errstate(all="ignore"):
                arrays[name] = np.where(some, float(one[name]) * times, 0)
    if "moments" in one:
        arrays["moments"] = Moments(*(np.where(some, each, 0.0) for each in one["moments"]._replace(weight=weight)))
    return Sums.of(bins, box, arrays)


def _of_one_bin(recipe: Recipe, values: np.ndarray) -> dict[str, Any]:
    if not (found := summarise(recipe, values)):
        return {"absent": values.size}
    absent = values.size - int(found.moments.weight)
    return {"absent": absent, "min": found.lowest, "max": found.highest, "moments": found.moments}


def _of_any_bins(
    recipe: Recipe, bins: Bins, needed: frozenset[str], weights: Weights, piece: Piece, values: Any
) -> dict[str, Any]:
    cells, arrays = piece.where, {}
    most = math.prod(map(min, bins.factors, values.shape))

    def count(marked: Any) -> Any:
        return bins.fold(marked.view(np.uint8), cells, np.add, np.min_scalar_type(most))

    absent, lowest, highest = recipe.screen(values)
    if piece.cells is not None and "unwritten" in needed:
        arrays["unwritten"] = count(piece.cells == Cell.UNWRITTEN.value)
    if piece.damage:
        damaged = piece.cells == Cell.DAMAGED.value
        arrays["damaged"], absent = count(damaged), damaged if absent is None else absent | damaged
    factors = [cut(each, cells) for each in weights]
    for factor in factors:
        if not factor.all():
            absent = np.zeros_like(values, bool) if absent is None else absent
            absent = absent | np.asarray(factor == 0, like=values)
    if absent is not None:
        arrays["absent"] = count(absent)

    def present(terms: Any, neutral: Any = 0) -> Any:
        return terms if absent is None else filled(terms, absent, neutral)

    for name in _EXTREMES.keys() & needed:
        arrays[name] = bins.fold(present(values, _neutral(name, values.dtype)), cells, _EXTREMES[name], values.dtype)
    weigh = functools.partial(_weighted_sum, bins, cells, [np.asarray(each, like=values) for each in factors])
    if needed & {"total", "weighted"}:
        terms, dtype = present(values), _sum_type(values, most, lowest, highest)
        if "total" in needed:
            arrays["total"] = bins.fold(terms, cells, np.add, dtype)
        if "weighted" in needed:
            arrays["weighted"] = weigh(terms, dtype)
    if needed & {"weight", "moments"}:
        if absent is None:
            weight = np.asarray(bins.sizes(cells, weights).astype(np.float64), like=values)
        else:
            weight = weigh((~absent).view(np.uint8), np.min_scalar_type(most))
        if "weight" in needed:
            arrays["weight"] = weight
        if "moments" in needed and most == 1 and not is_wide_integer(values):
            arrays["moments"] = Moments(weight, present(values), 0.0, 0.0)  # Each cell is its bin's mean.
        elif "moments" in needed:
            # Two passes: the mean as measured from the bin's least value, and then the distances from that mean.
            origin = filled(arrays["min"].astype(np.float64), weight == 0, 0)
            gaps = present(distances(values, bins.unfold(origin, cells)))
            shift = weigh(gaps, np.float64) / filled(weight, weight == 0, 1)
            gaps = present(gaps - bins.unfold(shift, cells))
            gaps *= gaps
            arrays["moments"] = Moments(weight, origin, shift, weigh(gaps, np.float64))
    return arrays


def _weighted_sum(bins: Bins, cells: Box, weights: Sequence[Any], terms: Any, dtype: Any) -> Any:
    """Axes along which no weight varies are folded first, which leaves few terms to multiply."""
    even = [axis for axis in range(len(cells)) if all(each.shape[axis] == 1 for each in weights)]
    terms = bins.fold(terms, cells, np.add, dtype, even)
    if not weights:
        return terms
    uneven = set(range(len(cells))).difference(even)
    return bins.fold(terms * functools.reduce(np.multiply, weights), cells, np.add, np.float64, uneven)


def _sum_type(values: Any, cells: int, lowest: Any, highest: Any) -> Any:
    """The narrowest type in which so many cells add up without loss."""
    if values.dtype.kind != "f" and isinstance(values, np.ndarray):
        for dtype in (values.dtype, np.dtype(np.int32)):
            limits = np.iinfo(dtype)
            fits = limits.min <= int(lowest) * cells and int(highest) * cells <= limits.max
            if fits and dtype.itemsize >= values.dtype.itemsize:
                return dtype
    return np.float64


def _neutral(name: str, dtype: np.dtype) -> Any:
    """The value that changes no minimum, or no maximum."""
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return most if name == "min" else least


def _as_numbers(name: str, array: Any) -> Any:
    if name == "moments":
        return Moments(*[each if isinstance(each, float) else float(each.item()) for each in array])
    return int(array.item()) if name in _COUNTS else array.item()
