"""Exact statistics and histograms of a selection."""

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from explorer.compute.accumulator import Accumulator, unwritten_piece
from explorer.compute.bins import Bins
from explorer.compute.piece_sums import native_numbers, screened
from explorer.compute.ranges import Ranges
from explorer.compute.saved import saved_values
from explorer.compute.sparse_sums import sparse_source
from explorer.conventions.tables import table_of
from explorer.decode import tiles
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage, Decoded, Piece
from explorer.decode.cache import Sized, cache
from explorer.decode.device import Portable
from explorer.decode.masks import filled
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.objects import FROM_CACHE

S = TypeVar("S", bound=Sized)


@dataclass(frozen=True)
class Stats:
    """Statistics of the values that are not missing. If there is none, `min`, `max`, `mean` and `std` are NaN."""

    min: Any
    """The least value."""
    max: Any
    """The greatest value."""
    mean: Any
    """The mean, without weights."""
    std: float
    """The standard deviation, which divides by `count` as NumPy's does. For times it is in the variable's own units."""
    count: int
    """The number of cells that are not missing."""
    missing: int
    """The number of cells that are."""
    nbytes: ClassVar[int] = 256


class Measured(NamedTuple):
    """What one pass over a selection tells."""

    stats: Stats
    ranges: Ranges

    @property
    def nbytes(self) -> int:
        return self.stats.nbytes + self.ranges.nbytes


def statistics(array: Array, selection: Selection, errors: Errors = "raise", job: Job | None = None) -> Stats:
    """Reads the selection once, in memory that does not grow with it. Times stay numbers: see `as_dates`."""
    return measured(array, selection, errors, job).stats


def measured(array: Array, selection: Selection, errors: Errors, job: Job | None) -> Measured:
    def measure() -> Measured:
        bins = Bins.over(selection.picked_shape, range(len(selection.picks)))
        found = Accumulator(array, selection, bins, ("min", "max", "mean", "std")).run(errors, job)
        if not (count := found.count()):
            return Measured(Stats(math.nan, math.nan, math.nan, math.nan, 0, selection.size), found.ranges())
        low, high = found.value("min").item(), found.value("max").item()
        mean, std = float(found.value("mean")), float(found.value("std"))
        return Measured(Stats(low, high, mean, std, count, selection.size - count), found.ranges())

    require_numbers(array, "statistics")
    return summary(array, ("statistics", selection.key, errors), measure)


def as_dates(array: Array, stats: Stats) -> Stats:
    if not (array.time and stats.count):
        return stats
    low, high, mean = (array.time.decode(np.array(each))[()] for each in (stats.min, stats.max, stats.mean))
    return Stats(low, high, mean, stats.std, stats.count, stats.missing)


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

    def count() -> Decoded:
        first_damage: tuple[Damage, ...] = ()
        work = Portable(piece_histogram, array.recipe, low, high, bins)
        plan, counts = array.chunks.plan(selection.picks, skip_unwritten=True), np.zeros(bins, np.int64)
        if matrix := sparse_source(array):
            zeros = selection.size
            for entries in matrix.entries(selection.picks, errors, job):
                zeros -= len(entries.values) + (int(np.count_nonzero(entries.dense().cells)) if entries.damage else 0)
                counts += work(Piece(entries.values, None, ()))[0] if len(entries.values) else 0
                first_damage = first_damage or entries.damage
            return Decoded(counts + work(unwritten_piece(array))[0] * zeros, None, first_damage)
        for part, damage in array.scan(plan, work, errors, job):
            counts += part
            first_damage = first_damage or damage
        if plan.sparse:
            covered = sum(math.prod(tiles.box_shape(block.where)) for block in plan)
            counts += work(unwritten_piece(array))[0] * (selection.size - covered)
        return Decoded(counts, None, first_damage)

    require_numbers(array, "a histogram")
    key = "histogram", low, high, bins
    saved = functools.partial(saved_values, array, selection.picks, key, job, count)
    return summary(array, (key, selection.key, errors), saved).values.copy()


def piece_histogram(recipe: Recipe, low: float, high: float, bins: int, piece: Piece) -> tuple[Any, tuple[Damage, ...]]:
    values = native_numbers(recipe, piece)
    missing, on_host = screened(recipe, piece, values)[0], isinstance(values, np.ndarray)
    values = (values[~missing] if on_host and missing is not None else values).astype(recipe.dtype)
    recipe.unpack_in_place(values)
    values, scale = values.astype(np.float64), bins / (high - low)
    if not on_host:
        from explorer.decode.gpu import kernels  # It imports CuPy.

        return kernels.histogram(values if missing is None else filled(values, missing, np.nan), low, high, bins), ()
    inside = values[(values >= low) & (values <= high)]
    return np.bincount(np.minimum(((inside - low) * scale).astype(np.int64), bins - 1), minlength=bins), piece.damage


def summary(array: Array, key: Hashable, compute: Callable[[], S]) -> S:
    """Caches a small result, so that asking again reads nothing."""
    # Confirming a result from a remote store takes a request for each chunk, just as making it from cached chunks does.
    is_remote_store = any(each.version.is_folder and each.source.concurrency for each in array.chunks.snapshots)
    if array.chunks.mutable or is_remote_store:
        return compute()
    key = (array.identity, array.device, key)
    if (found := cache.get(key)) is None:
        found = compute()
        cache.put(key, found)
    else:
        array.chunks.verify(FROM_CACHE)
    return found


def require_numbers(array: Array, purpose: str) -> None:
    if not array.numeric:
        reason = (
            array.info.problem
            or f"it holds {array.info.type_name} values, and {purpose} can only be made of real numbers"
        )
        if table := table_of(array):
            reason += f"; name one column, as in var({array.path!r})[{list(table.columns)[-1]!r}]"
        raise ExplorerError(f"{array.label}: {reason}")
