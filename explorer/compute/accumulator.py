"""The one streaming reduction: statistics, overviews and reductions over axes all read their answers from it.

It reads a selection once, on the array's device, in memory that follows the bins and not the cells. The sums of a long
pass are saved in the disk cache, where any later process finds them.
"""

import copy
import functools
import itertools
import math
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.compute.bins import BinBox, Bins
from explorer.compute.continuing import Continuation
from explorer.compute.moments import Moments
from explorer.compute.piece_sums import Weights, sum_piece
from explorer.compute.ranges import RangeLog, Ranges
from explorer.compute.saved import Saved, is_worth_saving
from explorer.compute.sparse_sums import sparse_source, sum_entries
from explorer.compute.sums import MOST_DAMAGE, Sums, merge_results, repeated
from explorer.decode.array import Array, Errors, check_errors
from explorer.decode.blocks import Damage, Piece, blank
from explorer.decode.cluster import warn_if_unsent
from explorer.decode.device import Portable
from explorer.decode.plan import Plan
from explorer.decode.selection import Selection, within
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.model import Cell
from explorer.store.objects import FROM_CACHE

STATISTICS = ("min", "max", "count", "sum", "mean", "std")
_OF_A_COORDINATE = ("min_at", "max_at", "slope")


class Accumulator:
    """Gathers some of `STATISTICS` for each bin of a selection. Missing and damaged cells are left out.

    The product of `weights`, each of which broadcasts against the selection, weighs the mean and the standard
    deviation. A cell whose weight is not above zero is left out of everything. To have `cells` tell the bins that
    were never written, put "unwritten" among the `wanted`, and for the `exact` sum of integers, "whole".
    With "seen", the results are right for the cells that have been read, even while it runs.

    A `coordinate` of doubles, with the selection's rank, allows three more: "min_at" and "max_at" are its least value
    at which the extreme lies, and "slope" is that of the least-squares line.
    """

    def __init__(
        self,
        array: Array,
        selection: Selection,
        bins: Bins,
        wanted: Collection[str],
        weights: Sequence[Any] = (),
        coordinate: np.ndarray | None = None,
    ) -> None:
        self._coordinate = coordinate
        self._array, self._selection, self._bins, self._recipe = array, selection, bins, array.recipe
        self._weights = _separated(weights, bins) if len(weights) else ()
        self._falling = bool(self._recipe.scale is not None and self._recipe.scale < 0)
        self._needed = _needed(frozenset(wanted), bool(self._weights), self._falling)
        self._sums = Sums(bins.all_bins)
        self._sizes = selection.size if bins.is_single or not selection.size else bins.sizes(bins.all_cells)
        self._served: set[str] = set()
        has_range = bins.is_single and self._needed >= {"min", "max"}
        self._log = RangeLog(len(bins.shape), self._recipe.stored) if has_range else None
        self.damage: tuple[Damage, ...] = ()

    def run(self, errors: Errors = "raise", job: Job | None = None) -> "Accumulator":
        for _ in self.steps(errors, job):
            pass
        return self

    def steps(self, errors: Errors, job: Job | None, keep: bool | None = None) -> Iterator[BinBox]:
        """Like `run`, but yields the box of bins that each piece has added to. `keep` is that of `Array.scan`."""
        array, picks = self._array, self._selection.picks
        if not is_worth_saving(array, picks):
            yield from self._read(errors, job, keep)
            return
        check_errors(errors)
        bins, wanted = self._bins, (self._needed, self._weights, self._coordinate)
        saved = Saved(array, (picks, bins, wanted))
        if state := saved.load(job):
            self._served.add("disk cache")
            self._sums.arrays = _arrays_in(state)
            if self._log:
                self._log.earlier = Ranges(*state["ranges"])
            yield bins.all_bins
            return
        series = Continuation.of(array, picks, bins, wanted) if saved.name else None
        earlier = series and series.earlier()
        if series and earlier:
            yield from self._continue(series, *earlier, errors, job, keep)
        else:
            yield from self._read(errors, job, keep)
        took_s = saved.elapsed_s + (earlier[0]["took_s"] if earlier else 0)
        state = {"sums": self._sums.arrays, "ranges": self._log and self._log.ranges().columns, "took_s": took_s}
        if not self.damage and saved.save(state | (series.state if series else {}), took_s) and series:
            series.point_to(str(saved.name))

    def _continue(
        self,
        series: Continuation,
        state: dict[str, Any],
        positions: np.ndarray,
        pairs: np.ndarray,
        errors: Errors,
        job: Job | None,
        keep: bool | None,
    ) -> Iterator[BinBox]:
        """Starts from the saved sums of the steps at `positions`, and reads the others."""
        axis, picks, runs = series.axis, self._selection.picks, series.runs_beside(positions)
        self._sums.take_over(_arrays_in(state), axis, pairs, self._bins)
        if self._log:
            self._log.earlier = Ranges(*state["ranges"]).moved(axis, positions)
        for number, run in enumerate(runs):
            plan = self._array.chunks.plan((*picks[:axis], within(picks[axis], run), *picks[axis + 1 :]))
            plan.start_at(axis, run.start)
            yield from self._scan(plan, errors, job and job.share(number, 1, len(runs)), keep)
        self._array.chunks.verify(FROM_CACHE)
        yield self._bins.all_bins

    def _add(self, sums: Sums) -> None:
        self._sums.add(sums, self._bins)
        if self._log and "min" in sums.arrays and sums.arrays["min"] <= sums.arrays["max"]:
            self._log.add(sums.cells or self._bins.all_cells, sums.arrays["min"], sums.arrays["max"])

    def _read(self, errors: Errors, job: Job | None, keep: bool | None) -> Iterator[BinBox]:
        array, bins = self._array, self._bins
        warn_if_unsent(array, self._selection)
        if (matrix := sparse_source(array)) and not self._weights and self._coordinate is None:
            started = time.monotonic()
            for entries in matrix.entries(self._selection.picks, errors, job):
                if entries.damage:
                    sums = sum_piece(self._recipe, bins, self._needed, self._weights, None, entries.dense())[0]
                    self.damage = (*self.damage, *entries.damage)[:MOST_DAMAGE]
                else:
                    sums = sum_entries(self._recipe, bins, self._needed, entries)
                self._add(sums)
                yield sums.box
            matrix.verify(started)
            return
        plan = array.chunks.plan(self._selection.picks, skip_unwritten=self._coordinate is None)
        yield from self._scan(plan, errors, job, keep)

    def _scan(self, plan: Plan, errors: Errors, job: Job | None, keep: bool | None) -> Iterator[BinBox]:
        bins = self._bins
        work = Portable(sum_piece, self._recipe, bins, self._needed, self._weights, self._coordinate)
        work.reduces = bins.reduced_axes
        work.merge, work.variant = functools.partial(merge_results, bins), (self._needed, len(self._weights))
        for sums, damage in self._array.scan(plan, work, errors, job, keep, self._served):
            self._add(sums)
            if damage:
                self.damage = (*self.damage, *damage)[:MOST_DAMAGE]
            yield sums.box
        if plan.sparse:
            self._add_unwritten(plan)

    def with_draft(self, piece: Piece) -> tuple["Accumulator", BinBox]:
        """A copy to which a piece that is not yet final has been added, and the bins of that piece."""
        other, sums = copy.copy(self), sum_piece(self._recipe, self._bins, self._needed, self._weights, None, piece)[0]
        other._sums = copy.deepcopy(self._sums)
        other._sums.add(sums, self._bins)
        return other, sums.box

    @property
    def device(self) -> str:
        """What served it, in words for the user."""
        return "CPU + GPU" if len(self._served) > 1 else next(iter(self._served), "CPU")

    def results(self, names: Collection[str], dtype: Any = np.float64) -> dict[str, np.ndarray]:
        """Wanted statistics in physical units, as new arrays of floats. An empty bin has NaN, and a count of zero."""
        count, shape = self.count(), self._bins.shape
        found = {name: np.empty(shape, dtype) for name in names}
        has_values = self._needed.difference(["unwritten", "seen"]) <= self._sums.arrays.keys()
        empty = None if np.count_nonzero(count) == np.size(count) else count == 0
        with np.errstate(all="ignore"):
            for name, out in found.items():
                out[...] = count if name == "count" else self.value(name, dtype) if has_values else np.nan
                if empty is not None and name != "count":
                    np.copyto(out, np.nan, where=empty)
        return found

    def count(self) -> Any:
        """How many values each bin holds, as integers that broadcast to the shape of the bins."""
        absent = self._sums.arrays.get("absent")
        return self.sizes() if absent is None else self.sizes() - absent

    def ranges(self) -> Ranges:
        """Of each piece, in physical units. It needs a single bin, whose "min" and "max" are wanted."""
        assert self._log
        found = self._log.ranges()
        ends = [self._unpacked(each, self._recipe.dtype) for each in (found.lows, found.highs)]
        return Ranges(found.starts, found.stops, *(ends[::-1] if self._falling else ends))

    def sizes(self) -> Any:
        """Like `count`, with the absent cells too."""
        return self._sums.arrays.get("seen", self._sizes)

    def value(self, name: str, dtype: Any = np.float64) -> Any:
        """A statistic of the bins that hold a value, which for a single bin is a scalar. NumPy may warn of the others.

        The extremes have the variable's own type, so that 64 bits stay exact. The mean is unpacked as `dtype`.
        """
        arrays, recipe = self._sums.arrays, self._recipe
        if name in ("min", "max"):
            return self._unpacked(arrays[_stored_name(name, self._falling)], recipe.dtype)
        if name in ("min_at", "max_at"):
            return arrays[_stored_name(name, self._falling)]
        scale = 1.0 if recipe.scale is None else float(recipe.scale)
        if name == "slope":
            mean_x = np.divide(arrays["x"], self.count())
            spread = arrays["xx"] - arrays["x"] * mean_x
            # With a single value of the coordinate, only rounding is left of the spread.
            is_line = (self.count() > 1) & (spread > 1e-14 * arrays["xx"])
            return np.where(is_line, np.divide(arrays["xy"] - arrays["total"] * mean_x, spread) * scale, np.nan)
        if name == "sum":
            return arrays["total"] * scale + self.count() * float(recipe.offset or 0)
        if not (moments := arrays.get("moments")):
            above, below = (arrays["weighted"], arrays["weight"]) if self._weights else (arrays["total"], self.count())
            return self._unpacked(np.divide(above, below), dtype)
        # Distances from an infinite value mean nothing. The mean is then that value, or NaN if both signs occur.
        lowest, highest = arrays["min"], arrays["max"]
        infinite = (lowest == -math.inf) | (highest == math.inf)
        if name == "std":
            return _where(infinite, np.nan, moments.variance() ** 0.5 * abs(scale))
        mean = self._unpacked(_where(infinite, lowest + highest, moments.origin + moments.shift), dtype)
        if recipe.packed:  # Unpacking can round the extremes to single precision, and so past the mean.
            return np.minimum(np.maximum(mean, self.value("min")), self.value("max"))
        return mean

    def exact(self, name: str) -> np.ndarray:
        """The "min", "max" or "whole" sum of integers that are not packed, as a new array. Empty bins hold anything."""
        dtype, arrays = self._recipe.dtype, self._sums.arrays
        if name != "whole":
            return np.array(np.broadcast_to(np.array(arrays.get(name, 0)).astype(dtype), self._bins.shape))
        whole, dtype = arrays.get(name, 0), np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
        sums = np.array(whole % 2**64 if isinstance(whole, int) else whole.view(np.uint64), np.uint64).view(dtype)
        if (np.abs(sums - np.float64(arrays.get("total", 0))) > 2.0**62).any():
            raise ExplorerError(f"{self._array.label}: a sum does not fit {dtype.name}; use astype('float64') first")
        return np.array(np.broadcast_to(sums, self._bins.shape))

    def cells(self) -> np.ndarray | None:
        """A `Cell` for each bin that tells the wholly unwritten and the partly damaged; None if no cell is either."""
        unwritten, damaged = map(self._sums.arrays.get, ("unwritten", "damaged"))
        if unwritten is None and damaged is None:
            return None
        cells = np.zeros(self._bins.shape, np.uint8)
        if unwritten is not None:
            np.copyto(cells, Cell.UNWRITTEN.value, where=unwritten >= self._sizes)
        if damaged is not None:
            np.copyto(cells, Cell.DAMAGED.value, where=damaged > 0)
        return cells

    def _unpacked(self, stored: Any, dtype: Any) -> Any:
        values = np.array(stored, dtype, copy=self._recipe.packed or None)
        if self._recipe.packed:
            self._recipe.unpack_in_place(values)
        return values

    def _add_unwritten(self, plan: Plan) -> None:
        """Adds the cells that a sparse plan leaves out. They all hold the fill value, so one stands for the rest."""
        bins, piece = self._bins, unwritten_piece(self._array)

        def left_out(weights: Weights) -> np.ndarray:
            left = np.broadcast_to(bins.sizes(bins.all_cells, weights), bins.shape).copy()
            for block in plan:
                left[bins.holding(block.where)] -= bins.sizes(block.where, weights)
            return left

        counts = kept = weight = left_out(())
        if self._weights:
            kept = left_out(tuple((each > 0).astype(np.float64) for each in self._weights)).astype(counts.dtype)
            weight = left_out(self._weights)
        cell = sum_piece(self._recipe, Bins.over(piece.values.shape, ()), self._needed, (), None, piece)[0]
        self._add(repeated(cell, self._recipe, bins, counts, kept, weight))


def unwritten_piece(array: Array) -> Piece:
    """One cell that was never written."""
    rank = len(array.info.shape)
    value = blank(array.info.dtype, array.info.storage.fill).reshape((1,) * rank)
    return Piece(value, np.full(value.shape, Cell.UNWRITTEN, np.uint8), (slice(0, 1),) * rank)


def _arrays_in(state: dict[str, Any]) -> dict[str, Any]:
    return {name: Moments(*each) if name == "moments" else each for name, each in state["sums"].items()}


@functools.cache
def _needed(wanted: frozenset[str], weighted: bool, falling: bool) -> frozenset[str]:
    """The arrays of `Sums` that give the wanted statistics."""
    if unknown := wanted.difference(STATISTICS, _OF_A_COORDINATE, ["unwritten", "whole", "seen"]):
        raise ExplorerError(f"a statistic must be one of {', '.join(STATISTICS)}, not {min(unknown)!r}")
    needed = {_stored_name(name, falling) for name in wanted & {"min", "max", "unwritten", "seen"}}
    for name in wanted & {"min_at", "max_at"}:
        needed |= {_stored_name(name, falling), _stored_name(name[:3], falling)}
    if "slope" in wanted:
        needed |= {"total", "x", "xx", "xy"}
    if "whole" in wanted:
        needed |= {"total", "whole"}
    if "sum" in wanted:
        needed |= {"total"}
    if "std" in wanted:
        needed |= {"min", "max", "moments"}
    elif "mean" in wanted:
        needed |= {"weight", "weighted"} if weighted else {"total"}
    return frozenset(needed)


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Like `np.where`, but quick for the numbers of a single bin."""
    if isinstance(condition, bool):
        return chosen if condition else otherwise
    return np.where(condition, chosen, otherwise)


def _stored_name(name: str, falling: bool) -> str:
    """With a negative scale, the least stored value is the greatest physical one."""
    opposites = {"min": "max", "max": "min", "min_at": "max_at", "max_at": "min_at"}
    return opposites.get(name, name) if falling else name


def _separated(weights: Sequence[Any], bins: Bins) -> Weights:
    """Multiplies the weights that share an axis. The others stay apart, as their product could be very large."""
    separate: list[np.ndarray] = []
    for given in weights:
        factor = np.ma.filled(np.ma.asarray(given, np.float64), 0)
        factor = np.where(factor > 0, factor, 0).reshape((1,) * (len(bins.lengths) - factor.ndim) + factor.shape)
        sides = zip(factor.shape, bins.lengths, strict=True)
        if factor.ndim > len(bins.lengths) or any(ours not in (1, length) for ours, length in sides):
            raise ExplorerError(f"weights of shape {np.shape(given)} do not fit a selection of shape {bins.lengths}")
        shares = [any(min(pair) > 1 for pair in zip(factor.shape, each.shape, strict=True)) for each in separate]
        for other in itertools.compress(separate, shares):
            factor = factor * other
        separate = [each for each, shared in zip(separate, shares, strict=True) if not shared] + [factor]
    return tuple(separate)
