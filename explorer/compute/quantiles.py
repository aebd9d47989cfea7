"""Exact quantiles in bounded memory.

Bins are sorted, as many at a time as fit. In a bin that is too large for that, each pass finds a further digit of the
wanted values, by counting the cells that share the digits found so far.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explorer.compute.piece_sums import native_numbers, screened
from explorer.compute.sums import MOST_DAMAGE
from explorer.decode import tasks, tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded, Piece
from explorer.decode.blockwise import physical_task, with_passes_done
from explorer.decode.cluster import cluster_for
from explorer.decode.device import Summarising
from explorer.decode.recipe import Recipe
from explorer.decode.selection import Pick, Selection, as_array
from explorer.decode.threads import in_order
from explorer.job import Job
from explorer.store.model import Box, Cell

SORTED_BYTES = 2**27
"""So much of the input is held at a time."""
MOST_SORTED_IN_BIN = 2**18
"""For larger bins, counting takes fewer passes than sorting a few of them at a time."""
_MOST_COUNTERS = 2**19
_SLAB_CELLS = 2**18


def quantiles(
    array: Array,
    picks: tuple[Pick, ...],
    axes: tuple[int, ...],
    shares: Sequence[float],
    skips_missing: bool,
    job: Job | None,
    labels: np.ndarray | None = None,
    groups: int = 1,
) -> Decoded:
    """Doubles with a first axis for `shares`, and then the selection's, with a length of one along `axes`.

    With `labels`, which give the group of each cell along the only one of `axes`, that axis has the `groups` instead.
    """
    shape = tuple(groups if axis in axes else len(pick) for axis, pick in enumerate(picks))
    values, cells = np.full((len(shares), *shape), np.nan), np.zeros(shape, np.uint8)
    damage: dict[Damage, None] = {}
    members = [] if labels is None else np.split(np.argsort(labels), np.cumsum(np.bincount(labels, minlength=groups)))
    size = math.prod(map(len, picks)) * array.recipe.dtype.itemsize
    cluster = cluster_for(array.device, size, *array.chunks.snapshots)
    wanted_bytes = cluster.task_bytes(size) if cluster else SORTED_BYTES
    boxes, sorts = _passes(array, picks, axes, shape, members, len(shares), wanted_bytes) if size else ([], True)

    def cells_of(box: Box) -> tuple[Selection, np.ndarray | None]:
        """The cells in these bins, and their labels."""
        within, own = [pick if axis in axes else pick[box[axis]] for axis, pick in enumerate(picks)], None
        if labels is not None:
            chosen = np.sort(np.concatenate(members[box[axes[0]]]))
            within[axes[0]], own = as_array(picks[axes[0]])[chosen], labels[chosen] - box[axes[0]].start
        return Selection.in_storage_order(tuple(within)), own

    def here(number: int, box: Box) -> Decoded:
        (selection, own), share = cells_of(box), job.share(number, 1, len(boxes)) if job else None
        if not sorts:
            return _by_counting(array, selection, axes, shares, skips_missing, tiles.box_shape(box), share)
        found = array.with_damage(selection, share)
        return _by_sorting(axes, own, shares, skips_missing, tiles.box_shape(box), share, found)

    def sorting(box: Box) -> tasks.Task:
        (selection, own), silent = cells_of(box), job and job.silent()
        sort = functools.partial(_by_sorting, axes, own, shares, skips_missing, tiles.box_shape(box), None)
        return tasks.Step(sort, (with_passes_done(physical_task(array, selection, False, silent), silent),))

    boxes = [box for box in boxes if labels is None or any(map(len, members[box[axes[0]]]))]
    if cluster and sorts:
        results: Iterator[Decoded] = cluster.run(tasks.run, (), map(sorting, boxes))
    else:
        results = itertools.starmap(here, enumerate(boxes))
    for done, (box, found) in enumerate(zip(boxes, results, strict=True), 1):
        values[(slice(None), *box)], tiles.part_of(cells, box)[...] = found.values, found.cells
        damage |= dict.fromkeys(found.damage[: MOST_DAMAGE - len(damage)])
        if job:
            job.report(done, len(boxes))
    return Decoded(values, np.broadcast_to(cells, values.shape) if damage else None, tuple(damage))


def _passes(
    array: Array,
    picks: Sequence[Pick],
    axes: Sequence[int],
    shape: tuple[int, ...],
    members: Sequence[Any],
    wanted: int,
    wanted_bytes: int,
) -> tuple[list[Box], bool]:
    """Boxes of bins that are worked on together, and whether they are sorted.

    A box is cut down to `wanted_bytes` of the input only as far as no chunk is then decoded more often.
    """
    in_bin = max(map(len, members)) if members else math.prod(len(picks[axis]) for axis in axes)
    room = SORTED_BYTES // (array.recipe.dtype.itemsize + array.recipe.needs_mask)
    sorts = in_bin <= min(room, MOST_SORTED_IN_BIN) or in_bin * math.prod(shape) <= room
    most = room // in_bin if sorts else max(1, _MOST_COUNTERS // (2 * wanted * 256))
    chunks = [1 if axis in axes else min(side, shape[axis]) for axis, side in enumerate(array.chunks.shape)]
    if sorts and not (members and array.chunks.shape[axes[0]] > 1):
        most = min(most, max(math.prod(chunks), most * wanted_bytes // SORTED_BYTES))
    if math.prod(chunks) > most:
        sides = tiles.grown_tile(tuple(chunks), (1,) * len(chunks), most)
    else:
        grouped = tuple(axes) if sorts and axes and array.chunks.shape[axes[0]] > 1 else ()
        bound = shape if sorts else tuple(1 if axis in axes else length for axis, length in enumerate(shape))
        sides = tiles.grown_tile(bound, tuple(chunks), most, grouped)
    return list(tiles.boxes(shape, sides)), sorts


def _by_sorting(
    axes: tuple[int, ...],
    labels: np.ndarray | None,
    shares: Sequence[float],
    skips_missing: bool,
    bins: tuple[int, ...],
    job: Job | None,
    found: Decoded,
) -> Decoded:
    out, marks = np.full((len(shares), *bins), np.nan), np.zeros(bins, np.uint8)
    rank, last = len(marks.shape), range(-len(axes), 0)

    def slabs() -> Iterator[tuple[tuple[Any, ...], Box]]:
        order = np.argsort(labels) if labels is not None else None
        ends = [0, 0] if labels is None else [0, *np.cumsum(np.bincount(labels)).tolist()]
        for group, (start, stop) in enumerate(itertools.pairwise(ends)):
            along = slice(None) if order is None else order[start:stop]
            in_bin = math.prod(found.values.shape[axis] for axis in axes) if order is None else stop - start
            shape = tuple(1 if axis in axes else length for axis, length in enumerate(marks.shape))
            sides = tiles.grown_tile(shape, (1,) * rank, _SLAB_CELLS // max(1, in_bin))
            for box in tiles.boxes(shape, sides) if in_bin else ():
                source = tuple(along if axis in axes else side for axis, side in enumerate(box))
                yield source, tuple(slice(group, group + 1) if at in axes else side for at, side in enumerate(box))

    def sort(slab: tuple[tuple[Any, ...], Box]) -> None:
        source, box = slab
        part, shape = np.moveaxis(found.values[source], axes, last), tiles.box_shape(box)
        rows = np.ascontiguousarray(np.ma.getdata(part)).reshape(math.prod(shape), -1)
        rows = rows.view(np.uint8) if rows.dtype == bool else rows
        gaps = np.isnan(rows) if rows.dtype.kind == "f" else np.ma.getmaskarray(part).reshape(rows.shape)
        if rows.dtype.kind != "f":
            rows[gaps] = np.iinfo(rows.dtype).max
        rows.sort(axis=1)  # What is missing comes last.
        counts = rows.shape[1] - np.count_nonzero(gaps, axis=1)
        ranks = _ranks(counts, shares)
        ends = np.take_along_axis(rows, ranks.reshape(len(rows), -1), 1).reshape(ranks.shape)
        least = 1 if skips_missing else rows.shape[1]
        out[(slice(None), *box)] = _between(ends, counts, shares, least).reshape(-1, *shape)
        if found.cells is not None:
            marks[box] = found.cells[source].max(axis=axes, keepdims=True)

    for _ in in_order(sort, slabs()):
        if job:
            job.check()
    return Decoded(out, marks, found.damage)


def _by_counting(
    array: Array,
    selection: Selection,
    axes: tuple[int, ...],
    shares: Sequence[float],
    skips_missing: bool,
    shape: tuple[int, ...],
    job: Job | None,
) -> Decoded:
    recipe, marks, wanted = array.recipe, np.zeros(shape, np.uint8), 2 * len(shares)
    width = 8 * recipe.dtype.itemsize
    bits = 16 if width > 8 and marks.size * wanted * 2**16 <= _MOST_COUNTERS else 8
    prefixes = np.zeros((1, *shape), f"u{recipe.dtype.itemsize}")
    damage: list[Damage] = []
    for done in range(0, width, bits):
        tally = np.zeros((len(prefixes), *shape, 2**bits), np.int64)
        work = Summarising(_count_digits, recipe, axes, prefixes, done, bits)
        share = job.share(done, bits, width) if job else None
        for (box, counted, damaged), found in array.scan(array.chunks.plan(selection.picks), work, "mask", share):
            tally[(slice(None), *box)] += counted
            if found and not done:
                marks[box] |= damaged
                damage += found[: MOST_DAMAGE - len(damage)]
        if not done:
            counts = tally[0].sum(axis=-1).reshape(-1)
            ranks = _ranks(counts, shares).reshape(-1, wanted).T.reshape(wanted, *shape, 1)
        below = np.broadcast_to(tally.cumsum(axis=-1), (wanted, *shape, 2**bits))
        passed = below <= ranks
        digits = np.minimum(passed.sum(axis=-1), 2**bits - 1)
        ranks = ranks - (below * passed).max(axis=-1, keepdims=True)
        prefixes = (prefixes << bits if done else prefixes) | digits.astype(prefixes.dtype)
    ends = _from_keys(prefixes, recipe.dtype).reshape(wanted, -1).T.reshape(-1, len(shares), 2)
    least = 1 if skips_missing else selection.size // marks.size
    return Decoded(_between(ends, counts, shares, least).reshape(len(shares), *shape), marks, tuple(damage))


def _count_digits(
    recipe: Recipe, axes: tuple[int, ...], prefixes: np.ndarray, done: int, bits: int, piece: Piece
) -> tuple[tuple[Box, np.ndarray, Any], tuple[Damage, ...]]:
    """For each prefix and bin, how many of the values that begin with that prefix have each next digit."""
    stored = native_numbers(recipe, piece)
    missing, values = screened(recipe, piece, stored)[0], stored.astype(recipe.dtype)
    recipe.unpack_in_place(values)
    keys = _as_keys(values)
    box = tuple(slice(0, 1) if axis in axes else side for axis, side in enumerate(piece.where))
    shape, rest = tiles.box_shape(box), 8 * keys.itemsize - done - bits
    slots = np.arange(math.prod(shape), dtype=np.int32).reshape(shape) << bits
    slots = slots + ((keys >> rest) & (2**bits - 1)).astype(np.int32)
    counted = np.empty((len(prefixes), *shape, 2**bits), np.int32)
    for row, prefix in zip(counted, prefixes[(slice(None), *box)], strict=True):
        chosen = (keys >> (rest + bits)) == prefix if done else np.ones(keys.shape, bool)
        row.flat = np.bincount(slots[chosen if missing is None else chosen & ~missing], minlength=row.size)
    damaged = None
    if piece.damage:
        damaged = (piece.cells == Cell.DAMAGED).any(axis=axes, keepdims=True) * np.uint8(Cell.DAMAGED)
    return (box, counted, damaged), piece.damage


def _as_keys(values: np.ndarray) -> np.ndarray:
    """Unsigned integers that sort as the values do."""
    keys = values.view(f"u{values.itemsize}")
    sign = keys.dtype.type(1 << (8 * keys.itemsize - 1))
    if values.dtype.kind == "f":
        return np.asarray(
            keys ^ ((values.view(f"i{values.itemsize}") >> (8 * keys.itemsize - 1)).view(keys.dtype) | sign)
        )
    return keys ^ sign if values.dtype.kind == "i" else keys


def _from_keys(keys: np.ndarray, dtype: np.dtype) -> np.ndarray:
    sign = keys.dtype.type(1 << (8 * keys.itemsize - 1))
    if dtype.kind == "f":
        return np.where(keys & sign, keys ^ sign, ~keys).view(dtype)
    return (keys ^ sign).view(dtype) if dtype.kind == "i" else keys


def _ranks(counts: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """For each bin and share, the places in sorted order of the two values that the quantile lies between."""
    places = np.multiply.outer(np.maximum(counts - 1, 0), shares)
    return np.stack([np.floor(places), np.ceil(places)], axis=-1).astype(np.int64)


def _between(ends: np.ndarray, counts: np.ndarray, shares: Sequence[float], least: int) -> np.ndarray:
    """Interpolates linearly, from the nearer end. It gives a row for each share, with NaN where a bin has too few."""
    low, high = ends[..., 0].astype(np.float64), ends[..., 1].astype(np.float64)
    way = np.multiply.outer(np.maximum(counts - 1, 0), shares) % 1
    with np.errstate(all="ignore"):
        gap = high - low
        values = np.where(way < 0.5, low + gap * way, high - gap * (1 - way))
        values = np.where(low == high, low, np.where(np.isfinite(gap), values, low * (1 - way) + high * way))
    return np.where(counts >= least, values.T, np.nan)
