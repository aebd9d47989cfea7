"""Reduces a selection to bins, block by block, in memory that follows the bins alone."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compute.statistics import require_numbers, screened, summary, unwritten_piece
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage, Piece
from explorer.decode.device import Portable
from explorer.decode.masks import filled
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Selection
from explorer.job import Job
from explorer.store.model import Cell

_PREVIEW_S = 0.12
_MERGES: dict[str, Any] = {"min": np.minimum, "max": np.maximum, "damaged": np.maximum}
"""How two parts of a bin combine, where not by addition."""


@dataclass(frozen=True, eq=False)
class Binned:
    """Physical numbers with the selection's picked axes, NaN where a bin holds none."""

    layers: dict[str, np.ndarray]
    """Those asked for among "mean", "min" and "max"."""
    cells: np.ndarray | None
    """A `Cell` for each bin that is wholly unwritten or partly damaged; None if no bin is either."""
    damage: tuple[Damage, ...] = ()
    pending: np.ndarray | None = None
    """In a preview, the bins that nothing has been read for yet."""
    device: str = "CPU"
    """What served it: "CPU", "GPU" or "CPU + GPU"."""

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.layers.values()) + (0 if self.cells is None else self.cells.nbytes)


@dataclass(frozen=True, eq=False)
class Partial:
    """One piece's share of the bins that it overlaps, in stored units."""

    where: tuple[slice, ...]
    sums: dict[str, Any]


def reduce_piece(
    recipe: Recipe, factors: tuple[int, ...], leads: tuple[int, ...], wanted: tuple[str, ...], piece: Piece
) -> tuple[Partial, tuple[Damage, ...]]:
    values, missing, lowest, highest = screened(recipe, piece)
    starts = [part.start + lead for part, lead in zip(piece.where, leads, strict=True)]
    fold = functools.partial(_fold, starts, factors)
    counter = np.min_scalar_type(min(math.prod(factors), values.size))
    sums = {}
    if piece.cells is not None:
        sums["unwritten"] = fold((piece.cells == Cell.UNWRITTEN.value).view(np.uint8), np.add, counter)
    if piece.damage:
        sums["damaged"] = fold((piece.cells == Cell.DAMAGED.value).view(np.uint8), np.maximum, np.uint8)
    if missing is not None:
        sums["absent"] = fold(missing.view(np.uint8), np.add, counter)
    least, most = _extremes(values.dtype)
    for name in wanted:
        merge, neutral = {"mean": (np.add, 0), "min": (np.minimum, most), "max": (np.maximum, least)}[name]
        present = values if missing is None else filled(values, missing, neutral)
        dtype = _sum_type(values.dtype, factors, lowest, highest) if name == "mean" else values.dtype
        with np.errstate(invalid="ignore", over="ignore"):
            sums[name] = fold(present, merge, dtype)
    where = tuple(
        slice(start // f, (start + n - 1) // f + 1) for start, f, n in zip(starts, factors, values.shape, strict=True)
    )
    return Partial(where, sums), piece.damage


def _extremes(dtype: np.dtype) -> tuple[Any, Any]:
    return (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _sum_type(dtype: np.dtype, factors: tuple[int, ...], lowest: Any, highest: Any) -> Any:
    """The narrowest type that adds a bin up without loss."""
    cells = math.prod(factors)
    if cells == 1:
        return dtype
    if dtype.kind != "f":
        for candidate in (dtype, np.dtype(np.int32)):
            least, most = _extremes(candidate)
            if least <= int(lowest) * cells and int(highest) * cells <= most and candidate.itemsize >= dtype.itemsize:
                return candidate
    return np.float64


def _fold(starts: list[int], factors: tuple[int, ...], values: Any, merge: Any, dtype: Any) -> Any:
    """Reduces every axis to its bins. The first and last bin of an axis may be partly in other pieces."""
    for axis, (start, factor) in enumerate(zip(starts, factors, strict=True)):
        if factor > 1 and values.shape[axis] > 1:
            length, before = values.shape[axis], (slice(None),) * axis
            head = min(length, -start % factor)
            tail = length - (length - head) % factor
            spans = [(0, head, head), (head, tail, factor), (tail, length, length - tail)]
            parts = [
                _fold_evenly(values[(*before, slice(a, b))], axis, size, merge, dtype) for a, b, size in spans if b > a
            ]
            values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)
    return values


def _fold_evenly(values: Any, axis: int, factor: int, merge: Any, dtype: Any) -> Any:
    before, after = values.shape[:axis], values.shape[axis + 1 :]
    grouped = values.reshape(*before, -1, factor, *after)
    if math.prod(after) >= 16 or factor > 16:
        method = {np.add: functools.partial(grouped.sum, dtype=dtype), np.minimum: grouped.min, np.maximum: grouped.max}
        return method[merge](axis=axis + 1)
    # NumPy reduces a short inner axis twenty times slower than it combines strided views.
    members = np.moveaxis(grouped, axis + 1, 0)
    result = members[0].astype(dtype)
    for member in members[1:]:
        merge(result, member, out=result)
    return result


class Bins:
    """Gathers the partial results. Bin i of an axis holds positions `i * factor - lead` onwards."""

    def __init__(
        self, recipe: Recipe, lengths: tuple[int, ...], factors: tuple[int, ...], leads: tuple[int, ...]
    ) -> None:
        self._recipe = recipe
        sides = [
            np.diff(np.minimum(np.arange(-(-(n + lead) // f) + 1) * f - lead, n).clip(0))
            for n, f, lead in zip(lengths, factors, leads, strict=True)
        ]
        self.shape = tuple(map(len, sides))
        self._counter = np.float32 if math.prod(factors) < 2**24 else np.float64
        outer: Any = np.multiply.outer
        self._sizes = functools.reduce(outer, [each.astype(self._counter) for each in sides], self._counter(1))
        self._sums: dict[str, np.ndarray] = {}
        self._seen = np.zeros(self.shape, bool)

    def add(self, partial: Partial, weight: Any = None) -> None:
        """With `weight`, the partial is one cell, which each bin holds that many times."""
        where: Any = (*partial.where, ...) if weight is None else weight > 0
        self._seen[where] = True
        for name, part in partial.sums.items():
            if name not in self._sums:
                self._sums[name] = self._start(name, part.dtype)
            if weight is not None:
                part = part.item() if name in _MERGES else part.item() * weight[where]
            total = self._sums[name]
            with np.errstate(invalid="ignore", over="ignore"):
                if weight is None:
                    _MERGES.get(name, np.add)(total[where], part, out=total[where])
                else:
                    total[where] = _MERGES.get(name, np.add)(total[where], part)

    def uncovered(
        self, wheres: list[tuple[slice, ...]], factors: tuple[int, ...], leads: tuple[int, ...]
    ) -> np.ndarray:
        """How many cells of each bin lie in none of these pieces."""
        left = np.array(self._sizes, np.float64)
        for where in wheres:
            spans = [
                (part.start + lead, part.stop + lead, f) for part, f, lead in zip(where, factors, leads, strict=True)
            ]
            bins = tuple(slice(start // f, (stop - 1) // f + 1) for start, stop, f in spans)
            shares = [
                np.diff((np.arange(b.start, b.stop + 1) * f).clip(start, stop))
                for b, (start, stop, f) in zip(bins, spans, strict=True)
            ]
            left[bins] -= functools.reduce(np.multiply.outer, shares)
        return left

    def result(
        self, wanted: tuple[str, ...], damage: tuple[Damage, ...], served: set[str], preview: bool = False
    ) -> Binned:
        sums, recipe = self._sums, self._recipe
        present = self._sizes - sums["absent"] if "absent" in sums else self._sizes
        single = recipe.dtype.itemsize <= (4 if recipe.dtype.kind == "f" else 2)
        falling = recipe.scale is not None and recipe.scale < 0
        layers = {}
        for name in wanted:
            stored = sums.get({"min": "max", "max": "min"}.get(name, name) if falling else name)
            layer = np.full(self.shape, np.nan, np.float32 if single else np.float64)
            if stored is not None:
                with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
                    np.copyto(
                        layer,
                        stored / present if name == "mean" else stored,
                        "unsafe",
                        where=(present > 0) & self._seen,
                    )
            recipe.unpack_in_place(layer)
            layer.flags.writeable = False
            layers[name] = layer
        cells = None
        if "unwritten" in sums:
            cells = np.where(sums["unwritten"] >= self._sizes, np.uint8(Cell.UNWRITTEN), np.uint8(Cell.VALID))
            if "damaged" in sums:
                cells[sums["damaged"] > 0] = Cell.DAMAGED
        device = "CPU + GPU" if len(served) > 1 else next(iter(served), "CPU")
        return Binned(layers, cells, damage, ~self._seen if preview else None, device)

    def _start(self, name: str, dtype: np.dtype) -> np.ndarray:
        if name in ("min", "max"):
            return np.full(self.shape, _extremes(dtype)[name == "min"], dtype)
        return np.zeros(self.shape, np.float64 if name == "mean" else self._counter)


def bin_selection(
    array: Array,
    selection: Selection,
    factors: tuple[int, ...],
    wanted: tuple[str, ...] = ("mean",),
    errors: Errors = "raise",
    job: Job | None = None,
    preview: Callable[[Binned], None] | None = None,
    leads: tuple[int, ...] | None = None,
) -> Binned:
    """Bins of `factors` cells along each picked axis. `preview` gets the bins so far while a long pass runs."""
    require_numbers(array, "an overview")
    leads = leads or (0,) * len(factors)
    falling = array.recipe.scale is not None and array.recipe.scale < 0
    stored_wanted = tuple({"min": "max", "max": "min"}.get(name, name) if falling else name for name in wanted)

    def compute() -> Binned:
        bins = Bins(array.recipe, selection.picked_shape, factors, leads)
        work = Portable(reduce_piece, array.recipe, factors, leads, stored_wanted)
        plan = array.chunks.plan(selection.picks, skip_unwritten=True)
        damage: list[Damage] = []
        served: set[str] = set()
        due = time.monotonic() + _PREVIEW_S
        for partial, found in array.scan(plan, work, errors, job, keep=True if preview else None, served=served):
            bins.add(partial)
            damage += found[: 1000 - len(damage)]
            if preview and time.monotonic() > due:
                started = time.monotonic()
                preview(bins.result(wanted, tuple(damage), served, preview=True))
                due = time.monotonic() + max(3 * _PREVIEW_S, 10 * (time.monotonic() - started))
        if plan.sparse:
            bins.add(work(unwritten_piece(array))[0], bins.uncovered([block.where for block in plan], factors, leads))
        return bins.result(wanted, tuple(damage), served)

    return summary(array, ("bins", selection.key, factors, leads, wanted, errors), compute)
