"""One pass over every chunk of a variable, which collects its damage, its range and its likely undeclared fills."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Piece
from explorer.decode.device import Summarising
from explorer.decode.recipe import Recipe
from explorer.diagnose.check.findings import MOST_CHUNKS
from explorer.job import Job
from explorer.store.model import Cell

_USUAL_FILLS = (
    *(-999999, -99999, -9999.99, -9999.9, -9999, -999.99, -999.9, -999, -99.99, -99.9, -99, 9999, 99999, 999999),
    *(-(2**31), 1 - 2**31, -32768, -32767, 32767, 65535, 2**31 - 1, 2**32 - 1),
    *(sign * size for sign in (1, -1) for size in (1e15, 1e20, 1e30, 1e34, 1e35, 1e36, 9.969209968386869e36, 1e38)),
)


@dataclass
class ValueScan:
    """What a pass found. Counts and extremes are of the raw values that are neither missing, unwritten nor damaged."""

    count: int = 0
    suspects: Counter[Any] = field(default_factory=Counter)
    """How many cells hold each extreme that is a usual fill value, or an end of a packed type."""
    lowest: Any = None
    highest: Any = None
    """`lowest` and `highest` leave the suspects out."""
    hidden: Counter[str] = field(default_factory=Counter)
    """The cells that each rule is the first to hide."""
    damage: list[Damage] = field(default_factory=list)
    damaged: int = 0

    def add(self, other: "ValueScan") -> None:
        self.count += other.count
        self.suspects += other.suspects
        self.hidden += other.hidden
        if other.lowest is not None:
            self.lowest = other.lowest if self.lowest is None else min(self.lowest, other.lowest)
            self.highest = other.highest if self.highest is None else max(self.highest, other.highest)


def scan_values(array: Array, job: Job) -> ValueScan:
    plan = array.chunks.plan(tuple(map(range, array.info.storage.shape)), skip_unwritten=True)
    numeric, found = array.info.dtype.kind in "iuf" and not array.info.enum, ValueScan()
    work = Summarising(_scan_piece, array.recipe, _suspects(array.recipe)) if numeric else Summarising(_only_damage)
    for part, damage in array.scan(plan, work, "mask", job, keep=False):
        found.add(part)
        found.damaged += len(damage)
        found.damage += damage[: MOST_CHUNKS - len(found.damage)]
    return found


def type_ends(recipe: Recipe) -> tuple[int, int]:
    """The least and the greatest integer that is not a marker."""
    low, high = np.iinfo(recipe.stored).min, np.iinfo(recipe.stored).max
    markers = {int(rule.marker) for rule in recipe.rules if rule.marker is not None}
    return min(set(range(low, low + len(markers) + 1)) - markers), max(
        set(range(high - len(markers), high + 1)) - markers
    )


def _suspects(recipe: Recipe) -> frozenset[Any]:
    if recipe.stored.kind == "f":
        with np.errstate(over="ignore"):
            return frozenset(
                each for each in np.array(_USUAL_FILLS).astype(recipe.stored).tolist() if np.isfinite(each)
            )
    return frozenset(
        (*(_USUAL_FILLS if recipe.stored.itemsize > 1 else ()), *(type_ends(recipe) if recipe.packed else ()))
    )


def _only_damage(piece: Piece) -> tuple[ValueScan, tuple[Damage, ...]]:
    return ValueScan(), piece.damage


def _scan_piece(recipe: Recipe, suspects: frozenset[Any], piece: Piece) -> tuple[ValueScan, tuple[Damage, ...]]:
    values, found = recipe.native(piece.values), ValueScan()
    values = (values if piece.cells is None else values[piece.cells == Cell.VALID]).reshape(-1)
    if not values.size:
        return found, piece.damage
    low, high = _extremes(values)
    absent, left_out = None, 0
    for rule in recipe.rules:
        if rule.reaches(low, high):
            absent = rule.hides(values) if absent is None else absent | rule.hides(values)
            found.hidden[rule.name] += (count := int(np.count_nonzero(absent))) - left_out
            left_out = count
    found.count = values.size - left_out
    for _ in range(2):
        if left_out == values.size:
            return found, piece.damage
        if left_out:
            low, high = _extremes(_without(values, absent))
        ends = suspects & {low, high}
        if not ends or found.suspects:
            break
        for end in ends:
            equal = values == end
            found.suspects[end] = int(np.count_nonzero(equal))
            absent, left_out = equal if absent is None else absent | equal, left_out + found.suspects[end]
    if low == low:
        found.lowest, found.highest = low, high
    return found, piece.damage


def _extremes(values: np.ndarray) -> tuple[Any, Any]:
    """The least and the greatest value, which are NaN only if all values are."""
    low, high = values.min(), values.max()
    if low != low:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return low.item(), high.item()


def _without(values: np.ndarray, absent: Any) -> np.ndarray:
    """Replaces the absent values by a present one. Bit operations do that faster than boolean indexing."""
    bits = values.view(f"u{values.itemsize}") if values.itemsize <= 8 else None
    if bits is None:
        return values[~absent]
    change = bits ^ bits[absent.argmin()]
    change *= absent
    change ^= bits
    return change.view(values.dtype)
