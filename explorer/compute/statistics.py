"""Exact statistics and histograms, reduced block by block."""

import functools
import math
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage, Piece, blank
from explorer.decode.cache import Sized, cache
from explorer.decode.device import Portable
from explorer.decode.kernels import calls
from explorer.decode.masks import filled
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Cell

T = TypeVar("T")
S = TypeVar("S", bound=Sized)
_STEP, _LANES = 2**18, 2**10
"""Doubles that fit the processor's last cache, and its first."""
_SMALL = 2**16 - 1
"""A lane's squares of integers up to this size add up exactly in a double."""


@dataclass(frozen=True)
class Stats:
    """Of the values that are not missing. With none, the first four are NaN.

    `std` divides by `count`, as NumPy does. For times it is in the variable's own units.
    """

    min: Any
    max: Any
    mean: Any
    std: float
    count: int
    missing: int
    nbytes: ClassVar[int] = 256


@dataclass(frozen=True)
class Moments:
    """Of stored values. Merging is exact for the extremes, and stable for the rest (Chan et al., 1979)."""

    count: int = 0
    lowest: Any = None
    highest: Any = None
    above_lowest: float = 0.0
    """The mean less `lowest`, which keeps its precision for values far from zero."""
    squares: float = 0.0
    nbytes: ClassVar[int] = 256

    def merge(self, other: "Moments") -> "Moments":
        if not (self.count and other.count):
            return self if self.count else other
        low, high = (self, other) if self.lowest <= other.lowest else (other, self)
        count = low.count + high.count
        gap = float(high.lowest - low.lowest) + high.above_lowest - low.above_lowest
        squares = low.squares + high.squares + gap * gap * (low.count * high.count / count)
        return Moments(
            count, low.lowest, max(low.highest, high.highest), low.above_lowest + gap * (high.count / count), squares
        )

    def repeated(self, times: int) -> "Moments":
        return Moments(self.count * times, self.lowest, self.highest, self.above_lowest, self.squares * times)


def screened(recipe: Recipe, piece: Piece) -> tuple[Any, Any, Any, Any]:
    """Native values, which of them are missing or damaged (None if none is), and the extremes of them all."""
    values = recipe.native(piece.values)
    values = values.view(np.uint8) if values.dtype == bool else values
    missing, lowest, highest = recipe.screen(values)
    if piece.damage:
        damaged = piece.cells == Cell.DAMAGED
        missing = damaged if missing is None else missing | damaged
    return values, missing, lowest, highest


def piece_moments(recipe: Recipe, piece: Piece) -> tuple[Moments, tuple[Damage, ...]]:
    if not piece.damage and (found := _in_one_pass(recipe, piece.values)):
        return found, ()
    values, missing, lowest, highest = screened(recipe, piece)
    values = values.reshape(-1)
    count = values.size - (0 if missing is None else int(np.count_nonzero(missing)))
    if not count:
        return Moments(), piece.damage
    # Measuring from one of the values keeps the sum of squares from cancelling. Missing cells take
    # that same value, where they change neither the sums nor the extremes.
    first = values[0 if missing is None else int(missing.argmin())].item()
    if missing is not None:
        values = filled(values, missing.reshape(-1), first)
        lowest, highest = values.min(), values.max()
    lowest, highest = (float(each) if values.dtype.kind == "f" else int(each) for each in (lowest, highest))
    if _needs_no_sums(lowest, highest):
        return Moments(count, lowest, highest), piece.damage
    if values.dtype.kind != "f" and max(-lowest, highest) <= _SMALL and isinstance(values, np.ndarray):
        (total, squares), absent = _lane_sums(values, 0).astype(np.int64).sum(axis=1).tolist(), values.size - count
        return _exactly(count, lowest, highest, total - absent * first, squares - absent * first**2), piece.damage
    origin = first
    if values.dtype.kind != "f" and values.dtype.itemsize == 8:
        # A double would round these before the subtraction.
        values, origin = values.view(np.uint64) - np.uint64(lowest % 2**64), first - lowest
    return _from_distances(count, lowest, highest, first, _distance_sums(values, float(origin))), piece.damage


def _in_one_pass(recipe: Recipe, raw: Any) -> Moments | None:
    """Through a kernel, which gives the same bits."""
    if recipe.stored.kind == "f" and (floats := calls.add_in_lanes(recipe, raw, _LANES)):
        if not floats[0]:
            return Moments()
        return Moments(*floats[:3]) if _needs_no_sums(*floats[1:3]) else _from_distances(*floats)
    if recipe.stored.kind in "iu" and (integers := calls.add_up(recipe, raw)):
        if not integers[0]:
            return Moments()
        return _exactly(*integers) if max(-integers[1], integers[2]) <= _SMALL else None
    return None


def _needs_no_sums(lowest: Any, highest: Any) -> bool:
    return lowest == highest or not math.isfinite(highest - lowest)


def _exactly(count: int, lowest: Any, highest: Any, total: int, squares: int) -> Moments:
    return Moments(count, lowest, highest, (total - count * lowest) / count, (count * squares - total**2) / count)


def _from_distances(count: int, lowest: Any, highest: Any, first: Any, sums: np.ndarray) -> Moments:
    with np.errstate(over="ignore", invalid="ignore"):
        total, squares = sums.sum(axis=1).tolist()
    mean = total / count
    return Moments(count, lowest, highest, float(first - lowest) + mean, max(0.0, squares - total * mean))


def _distance_sums(values: Any, origin: float) -> np.ndarray:
    """A row that adds up to the distances from `origin`, and one that adds up to their squares."""
    if isinstance(values, np.ndarray):
        return _lane_sums(values, origin)
    distances = values.astype(np.float64)
    distances -= origin
    total = float(distances.sum())
    distances *= distances
    return np.array([[total], [float(distances.sum())]])


def _lane_sums(values: np.ndarray, origin: float) -> np.ndarray:
    """NumPy adds rows one after the other, so the order of adding is fixed, and a kernel can keep to it."""
    sums = np.zeros((2, _LANES))
    for start in range(0, values.size, _STEP):
        part = values[start : start + _STEP]
        rows = np.empty((1 + -(-part.size // _LANES), _LANES))
        distances = rows[1:].reshape(-1)
        distances[: part.size], distances[part.size :] = part, origin
        with np.errstate(over="ignore", invalid="ignore"):
            if origin:
                distances -= origin
            rows[0] = sums[0]
            rows.sum(axis=0, out=sums[0])
            distances *= distances
            rows[0] = sums[1]
            rows.sum(axis=0, out=sums[1])
    return sums


def moments(array: Array, selection: Selection, errors: Errors = "raise", job: Job | None = None) -> Moments:
    def measure() -> Moments:
        work = Portable(piece_moments, array.recipe)
        parts = (part.repeated(times) for part, times in _weighted(array, selection, work, errors, job))
        return functools.reduce(Moments.merge, parts, Moments())

    return summary(array, ("moments", selection.key, errors), measure)


def statistics(array: Array, selection: Selection, errors: Errors = "raise", job: Job | None = None) -> Stats:
    """Reads the selection once, in memory that does not grow with it. Times stay numbers: see `as_dates`."""
    require_numbers(array, "statistics")
    found, recipe = moments(array, selection, errors, job), array.recipe
    missing = selection.size - found.count
    if not found.count:
        return Stats(math.nan, math.nan, math.nan, math.nan, 0, missing)
    ends = sorted(recipe.unpack(each).item() for each in (found.lowest, found.highest))
    scale = 1.0 if recipe.scale is None else float(recipe.scale)
    if math.isinf(found.lowest) or math.isinf(found.highest):
        return Stats(ends[0], ends[1], ends[0] + ends[1], math.nan, found.count, missing)
    mean = (found.lowest + found.above_lowest) * scale + float(recipe.offset or 0)
    std = math.sqrt(found.squares / found.count) * abs(scale)
    return Stats(ends[0], ends[1], min(max(mean, float(ends[0])), float(ends[1])), std, found.count, missing)


def as_dates(array: Array, stats: Stats) -> Stats:
    if not (array.time and stats.count):
        return stats
    low, high, mean = (array.time.decode(np.array(each))[()] for each in (stats.min, stats.max, stats.mean))
    return Stats(low, high, mean, stats.std, stats.count, stats.missing)


def piece_histogram(recipe: Recipe, low: float, high: float, bins: int, piece: Piece) -> tuple[Any, tuple[Damage, ...]]:
    values, missing, _, _ = screened(recipe, piece)
    values = (values.reshape(-1) if missing is None else values[~missing]).astype(recipe.dtype)
    recipe.unpack_in_place(values)
    values = values.astype(np.float64)
    inside = values[(values >= low) & (values <= high)]
    positions = np.minimum(((inside - low) * (bins / (high - low))).astype(np.int64), bins - 1)
    return (np.bincount(positions, minlength=bins) if positions.size else np.zeros(bins, np.int64)), piece.damage


def histogram(
    array: Array,
    selection: Selection,
    low: float,
    high: float,
    bins: int,
    errors: Errors = "raise",
    job: Job | None = None,
) -> np.ndarray:
    """Exact counts in equal bins from `low` to `high`, both included."""

    def count() -> np.ndarray:
        work = Portable(piece_histogram, array.recipe, low, high, bins)
        return sum(
            (part * times for part, times in _weighted(array, selection, work, errors, job)), np.zeros(bins, np.int64)
        )

    require_numbers(array, "a histogram")
    return summary(array, ("histogram", selection.key, low, high, bins, errors), count).copy()


def _weighted(
    array: Array,
    selection: Selection,
    work: Callable[[Piece], tuple[T, tuple[Damage, ...]]],
    errors: Errors,
    job: Job | None,
) -> Iterator[tuple[T, int]]:
    """Each block's result with weight 1, then one unwritten cell's, weighted by how many were left out."""
    plan = array.chunks.plan(selection.picks, skip_unwritten=True)
    for result, _ in array.scan(plan, work, errors, job):
        yield result, 1
    if plan.sparse:
        covered = sum(math.prod(part.stop - part.start for part in block.where) for block in plan)
        yield work(unwritten_piece(array))[0], selection.size - covered


def unwritten_piece(array: Array) -> Piece:
    """One cell that was never written."""
    rank = len(array.info.shape)
    value = blank(array.info.dtype, array.info.storage.fill).reshape((1,) * rank)
    return Piece(value, np.full(value.shape, Cell.UNWRITTEN, np.uint8), (slice(0, 1),) * rank)


def summary(array: Array, key: Hashable, compute: Callable[[], S]) -> S:
    """Caches a small result, so that asking again reads nothing."""
    if array.chunks.mutable:
        return compute()
    key = (array.identity, array.device, key)
    if (found := cache.get(key)) is None:
        found = compute()
        cache.put(key, found)
    else:
        array.chunks.verify(time.monotonic())
    return found


def require_numbers(array: Array, purpose: str) -> None:
    if not array.numeric:
        reason = (
            array.info.problem
            or f"it holds {array.info.type_name} values, and {purpose} can only be made of real numbers"
        )
        raise ExplorerError(f"{array.label}: {reason}")
