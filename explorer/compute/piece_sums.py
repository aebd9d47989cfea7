"""The accumulator's step for one piece. It is portable work: the same lines run on NumPy and CuPy arrays."""

import functools
import math
from typing import Any

import numpy as np

from explorer.compute.bins import Bins, cut
from explorer.compute.moments import Moments, distances, is_wide_integer, summarise
from explorer.compute.sums import EXTREMES, Result, Sums, neutral
from explorer.decode.blocks import Piece
from explorer.decode.masks import filled
from explorer.decode.recipe import Recipe
from explorer.store.model import Cell

Weights = tuple[np.ndarray, ...]
"""Doubles with the selection's rank, none negative. Their product is a cell's weight, and no two share an axis."""

_IN_A_SUMMARY = frozenset({"min", "max", "moments"})


def sum_piece(
    recipe: Recipe, bins: Bins, needed: frozenset[str], weights: Weights, coordinate: np.ndarray | None, piece: Piece
) -> Result:
    """The `needed` arrays for the bins that a piece falls into, and `absent` and `damaged` if it has such cells."""
    values = native_numbers(recipe, piece)
    with np.errstate(all="ignore"):
        if bins.is_single and needed == _IN_A_SUMMARY and not (weights or piece.damage) and type(values) is np.ndarray:
            return Sums(bins.all_bins, _of_one_bin(recipe, values), piece.where), ()
        arrays = _of_any_bins(recipe, bins, needed, weights, coordinate, piece, values)
    return Sums.of(bins, bins.holding(piece.where), arrays, piece.where), piece.damage


def native_numbers(recipe: Recipe, piece: Piece) -> Any:
    values = recipe.native(piece.values)
    return values.view(np.uint8) if recipe.stored.kind == "b" else values


def screened(recipe: Recipe, piece: Piece, values: Any) -> tuple[Any, Any, Any]:
    """Which of a piece's native `values` are missing or damaged (None if none is), and the extremes of integers."""
    missing, lowest, highest = (recipe.missing(values), 0, 0) if values.dtype.kind == "f" else recipe.screen(values)
    if piece.damage:
        damaged = piece.cells == Cell.DAMAGED.value
        missing = damaged if missing is None else missing | damaged
    return missing, lowest, highest


def _of_one_bin(recipe: Recipe, values: np.ndarray) -> dict[str, Any]:
    if not (found := summarise(recipe, values)):
        return {"absent": values.size}
    absent = values.size - int(found.moments.weight)
    return {"absent": absent, "min": found.lowest, "max": found.highest, "moments": found.moments}


def _of_any_bins(
    recipe: Recipe, bins: Bins, needed: frozenset[str], weights: Weights, coordinate: Any, piece: Piece, values: Any
) -> dict[str, Any]:
    missing, lowest, highest = screened(recipe, piece, values)
    cells, arrays = _Cells(bins, piece, values, missing, weights), dict[str, Any]()
    if "seen" in needed:
        arrays["seen"] = bins.sizes(piece.where)
    if cells.absent is not None:
        arrays["absent"] = cells.count(cells.absent)
    if piece.cells is not None and "unwritten" in needed:
        arrays["unwritten"] = cells.count(piece.cells == Cell.UNWRITTEN.value)
    if piece.damage:
        arrays["damaged"] = cells.count(piece.cells == Cell.DAMAGED.value)
    x = None if coordinate is None else np.asarray(cut(coordinate, piece.where), like=values)
    for name in EXTREMES.keys() & needed:
        present = cells.present(values, neutral(name, values.dtype))
        extreme = bins.fold(present, piece.where, EXTREMES[name], values.dtype)
        if f"{name}_at" in needed:
            arrays[f"{name}_at"] = cells.least(x, values != bins.unfold(extreme, piece.where))
        arrays[name] = extreme
    if "xy" in needed:
        x = cells.present(x)
        for name, factor in (("x", None), ("xx", x), ("xy", cells.present(values))):
            arrays[name] = bins.fold(x if factor is None else x * factor, piece.where, np.add, np.float64)
    if "total" in needed or "weighted" in needed:
        terms, dtype = cells.present(values), _sum_type(values, cells.most_in_a_bin, lowest, highest)
        if "total" in needed:
            arrays["total"] = bins.fold(terms, piece.where, np.add, dtype)
        if "whole" in needed:
            is_exact = arrays["total"].dtype.kind != "f"
            whole = arrays["total"] if is_exact else bins.fold(terms.astype(np.int64), piece.where, np.add, np.int64)
            arrays["whole"] = whole.astype(np.int64)
        if "weighted" in needed:
            arrays["weighted"], arrays["weight"] = cells.weighted_sum(terms, dtype), cells.weight()
    if "moments" in needed:
        arrays["moments"] = cells.moments(arrays["min"])
    return arrays


class _Cells:
    """The cells of one piece, with their weights and which of them are absent. Its sums are for each bin."""

    def __init__(self, bins: Bins, piece: Piece, values: Any, missing: Any, weights: Weights) -> None:
        self._bins, self._where, self._values, self._all_weights = bins, piece.where, values, weights
        self.most_in_a_bin = math.prod(map(min, bins.factors, values.shape))
        self.absent, self._weights = missing, []
        for each in weights:
            self._weights.append(np.asarray(part := cut(each, piece.where), like=values))
            if not part.all():
                absent = np.zeros_like(values, bool) if self.absent is None else self.absent
                self.absent = absent | (self._weights[-1] == 0)

    def present(self, terms: Any, otherwise: Any = 0) -> Any:
        return terms if self.absent is None else filled(terms, self.absent, otherwise)

    def count(self, marked: Any) -> Any:
        return self._bins.fold(marked.view(np.uint8), self._where, np.add, np.min_scalar_type(self.most_in_a_bin))

    def least(self, coordinate: Any, excluded: Any) -> Any:
        excluded = excluded if self.absent is None else excluded | self.absent
        return self._bins.fold(filled(coordinate, excluded, np.inf), self._where, np.minimum, np.float64)

    def weight(self) -> Any:
        if self.absent is None:
            return np.asarray(self._bins.sizes(self._where, self._all_weights).astype(np.float64), like=self._values)
        return self.weighted_sum((~self.absent).view(np.uint8), np.min_scalar_type(self.most_in_a_bin))

    def weighted_sum(self, terms: Any, dtype: Any = np.float64) -> Any:
        """Axes along which no weight varies are folded first, in `dtype`, which leaves few terms to multiply."""
        axes = range(len(self._where))
        varying = {axis for axis in axes if any(each.shape[axis] > 1 for each in self._weights)}
        terms = self._bins.fold(terms, self._where, np.add, dtype, set(axes) - varying)
        if not self._weights:
            return terms
        weighted = terms * functools.reduce(np.multiply, self._weights)
        return self._bins.fold(weighted, self._where, np.add, np.float64, varying)

    def moments(self, lowest: Any) -> Moments:
        """In two passes: the mean as measured from each bin's `lowest` value, and then the distances from that mean."""
        weight = self.weight()
        if self.most_in_a_bin == 1 and not is_wide_integer(self._values):
            return Moments(weight, self.present(self._values), 0.0, 0.0)
        empty = weight == 0
        origin = filled(lowest.astype(np.float64), empty, 0)
        gaps = distances(self.present(self._values), self._bins.unfold(origin, self._where))
        # Absent cells are finite now, so a product clears them, in place. A bin with an infinity has no spread anyway.
        kept = None if self.absent is None else ~self.absent
        if kept is not None:
            gaps *= kept
        shift = self.weighted_sum(gaps) / filled(weight, empty, 1)
        gaps -= self._bins.unfold(shift, self._where)
        if kept is not None:
            gaps *= kept
        gaps *= gaps
        return Moments(weight, origin, shift, self.weighted_sum(gaps))


def _sum_type(values: Any, cells: int, lowest: Any, highest: Any) -> Any:
    """The narrowest type in which so many cells add up without loss."""
    if values.dtype.kind != "f" and isinstance(values, np.ndarray):
        for dtype in (values.dtype, np.dtype(np.int32)):
            limits = np.iinfo(dtype)
            fits = limits.min <= int(lowest) * cells and int(highest) * cells <= limits.max
            if fits and dtype.itemsize >= values.dtype.itemsize:
                return dtype
    return np.float64
