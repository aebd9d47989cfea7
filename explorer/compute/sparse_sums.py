"""The accumulator's step for a sparse matrix. It visits the stored values, and counts the zeros."""

import math
from typing import Any

import numpy as np

from explorer.compute.bins import Bins, shape_of
from explorer.compute.moments import Moments, summarise
from explorer.compute.sums import EXTREMES, Sums, neutral
from explorer.decode.array import Array
from explorer.decode.blockwise import undescribed
from explorer.decode.recipe import Recipe
from explorer.decode.sparse import Entries, SparseChunks


def sparse_source(array: Array) -> SparseChunks | None:
    """Its provider, if the array is a sparse matrix whose unstored cells still mean zero."""
    source = undescribed(array.chunks)
    if not isinstance(source, SparseChunks) or array.recipe.packed:
        return None
    missing = _missing(array.recipe, np.zeros(1, array.info.dtype))
    return source if missing is None or not missing[0] else None


def _missing(recipe: Recipe, values: np.ndarray) -> np.ndarray | None:
    """The result of a comparison has a marker for the cells that were NaN."""
    return recipe.missing(values) if recipe.rules and len(values) else None


def sum_entries(recipe: Recipe, bins: Bins, needed: frozenset[str], entries: Entries) -> Sums:
    """What `sum_piece` gives for the same cells, without weights or a coordinate."""
    values = entries.values.view(np.uint8) if entries.values.dtype == bool else entries.values
    box, missing = bins.holding(entries.where), _missing(recipe, values)
    with np.errstate(all="ignore"):
        if bins.is_single and needed == {"min", "max", "moments"}:
            return Sums(box, _of_one_bin(values, missing, math.prod(entries.shape)), entries.where)
        shape = shape_of(box)
        sizes = np.broadcast_to(bins.sizes(entries.where), shape).reshape(-1)
        arrays = _of_any_bins(needed, _bin_numbers(bins, shape, entries), values, missing, sizes)
    shaped = {
        name: Moments(*(part.reshape(shape) for part in each)) if name == "moments" else each.reshape(shape)
        for name, each in arrays.items()
    }
    return Sums.of(bins, box, shaped, entries.where)


def _of_one_bin(values: np.ndarray, missing: np.ndarray | None, size: int) -> dict[str, Any]:
    present = values if missing is None else values[~missing]
    found = summarise(Recipe.unchanged(values.dtype), present) if len(present) else None
    absent, zeros = len(values) - int(found.moments.weight if found else 0), size - len(values)
    extremes = [*(found[:2] if found else ()), *([values.dtype.type(0).item()] if zeros else [])]
    if not extremes:
        return {"absent": absent}
    moments = Moments(float(zeros), 0.0, 0.0, 0.0)
    moments = moments.merged(found.moments) if found else moments
    return {"absent": absent, "min": min(extremes), "max": max(extremes), "moments": moments}


def _bin_numbers(bins: Bins, shape: tuple[int, ...], entries: Entries) -> np.ndarray:
    """The bin of each value, as a flat index into `shape`."""
    numbers = None
    for axis, length in enumerate(shape):
        if length > 1:
            steps = np.arange(length) * math.prod(shape[axis + 1 :])
            per_cell = bins.unfold(steps.reshape([-1 if at == axis else 1 for at in range(len(shape))]), entries.where)
            along = entries.look_up(axis, per_cell.reshape(-1))
            numbers = along if numbers is None else np.add(numbers, along, out=numbers)
    return np.zeros(len(entries.values), np.int64) if numbers is None else numbers


def _of_any_bins(
    needed: frozenset[str], numbers: np.ndarray, values: np.ndarray, missing: np.ndarray | None, sizes: np.ndarray
) -> dict[str, Any]:
    count, present = len(sizes), sizes
    arrays: dict[str, Any] = {"seen": sizes} if "seen" in needed else {}
    if values.dtype.kind == "f":
        missing = np.isnan(values) if missing is None else missing | np.isnan(values)
    if missing is not None and missing.any():
        arrays["absent"] = np.bincount(numbers[missing], minlength=count)
        numbers, values, present = numbers[~missing], values[~missing], sizes - arrays["absent"]
    zeros = present - np.bincount(numbers, minlength=count) if needed & {"min", "max"} else 0
    for name in EXTREMES.keys() & needed:
        arrays[name] = np.full(count, neutral(name, values.dtype), values.dtype)
        arrays[name][zeros > 0] = 0
        EXTREMES[name].at(arrays[name], numbers, values)
    total = np.bincount(numbers, values, count).astype(np.float64) if needed & {"total", "moments"} else 0
    if "total" in needed:
        arrays["total"] = total
    if "whole" in needed:
        arrays["whole"] = np.zeros(count, np.int64)
        np.add.at(arrays["whole"], numbers, values.astype(np.int64))
    if "moments" in needed:
        mean = total / np.maximum(present, 1)
        squares = np.bincount(numbers, (values - mean[numbers]) ** 2, count) + zeros * mean**2
        arrays["moments"] = Moments(present.astype(np.float64), mean, np.zeros(count), squares)
    return arrays
