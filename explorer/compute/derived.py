"""Arrays that are computed from others: a part of each cell, a difference, a reduction.

They are drawn, cached and measured like stored ones. In each function, `shown` has the axes that will be read along,
which decide the shape of the chunks.
"""

import functools
import hashlib
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.compute.reduction import Reduced, reduce_over
from explorer.conventions.tables import column_of, table_of
from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage, Decoded, Piece
from explorer.decode.cache import cache
from explorer.decode.computed import Compute, ComputedChunks, computed_info, is_watched, offer_draft
from explorer.decode.selection import Pick, Selection, as_array, as_index, as_slice, outer_index
from explorer.errors import ExplorerError
from explorer.job import Job

_COMPLEX_PARTS: dict[str, Callable[[Any], Any]] = {
    "amplitude": np.abs,
    "phase": np.angle,
    "real": np.real,
    "imaginary": np.imag,
}
_CHUNK_CELLS = 2**21
_MOST_IN_FIELD = 64


def parts_of(array: Array) -> list[str]:
    """The real numbers that can be taken from each cell of a complex or compound variable."""
    dtype = array.info.dtype
    if dtype.kind == "c" or dtype.names == ("real", "imag"):
        return list(_COMPLEX_PARTS)
    names, table = list(columns_of(dtype)), table_of(array)
    return sorted(names, key=lambda name: table.columns[name].is_index) if table else names  # The first is shown first.


def columns_of(dtype: np.dtype) -> dict[str, tuple[str, tuple[int, ...]]]:
    """A compound's numbers by name, each as its field and its index in that field."""
    return {
        name + (str(list(index)) if index else ""): (name, index)
        for name in dtype.names or ()
        if dtype[name].base.kind in "iufb" and math.prod(dtype[name].shape) <= _MOST_IN_FIELD
        for index in np.ndindex(dtype[name].shape)
    }


def part(array: Array, name: str, shown: Sequence[int]) -> Array:
    """One of `parts_of(array)`."""
    if table_of(array):  # Its other columns need not be read.
        column = column_of(array, name)
        return _derive(
            [column], "numbers", array.shape, shown, functools.partial(_masked, column, lambda picks: np.True_)
        )
    return _derive([array], ("part", name), array.shape, shown, functools.partial(_part, array, name))


def difference(
    first: Array, second: Array, shown: Sequence[int], order: Mapping[int, np.ndarray] | None = None
) -> Array:
    """`first` minus `second`, on the grid of `first`.

    Along an axis that is in `order`, index i of `first` is paired with index `order[axis][i]` of `second`. An index
    of -1 stands for a cell that `second` lacks, and gives a missing value.
    """
    order = {axis: np.array(indices, np.int64) for axis, indices in sorted((order or {}).items())}
    paired = tuple(len(order[axis]) if axis in order else length for axis, length in enumerate(second.shape))
    if paired != first.shape or not order.keys() <= set(range(len(paired))):
        raise ExplorerError(f"{second.label} does not have a cell for each cell of {first.label}")
    for axis, indices in order.items():
        if ((indices < -1) | (indices >= second.shape[axis])).any():
            raise ExplorerError(f"{second.label}: the order along axis {axis} has an index that is out of range")
    key = ("minus", *((axis, digest(indices)) for axis, indices in order.items()))
    return _derive([first, second], key, first.shape, shown, functools.partial(_difference, first, second, order))


def reduced(
    array: Array,
    axes: tuple[int, ...],
    how: str,
    weights: Sequence[np.ndarray],
    shown: Sequence[int],
    within: Mapping[int, range] | None = None,
) -> Array:
    """The reduced axes stay, with a length of one, so that every axis keeps its number.

    `how` is what `reduce_over` can give, or "missing" for the share of missing cells. Each of `weights` broadcasts
    against the array, and their product weighs the cells. Along an axis that is in `within`, only those cells count.
    """
    weights = [np.array(each, ndmin=len(array.shape)) for each in weights]
    for each in weights:
        fits = (side in (1, length) for side, length in zip(each.shape, array.shape, strict=True))
        if each.ndim != len(array.shape) or not all(fits):
            raise ExplorerError(f"{array.label}: weights of shape {each.shape} do not fit its shape, {array.shape}")
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(array.shape))
    over = {axis: (within or {}).get(axis, range(array.shape[axis])) for axis in axes}
    compute = functools.partial(_reduced, array, over, how, weights)
    return _derive([array], (how, *over.items(), *map(digest, weights)), shape, shown, compute, whole_chunks=True)


def masked(array: Array, keeps: Callable[[tuple[Pick, ...]], np.ndarray], key: Hashable, shown: Sequence[int]) -> Array:
    """The cells that `keeps` is true for, with the others missing. `key` is equal only for equal masks."""
    return _derive([array], ("masked", key), array.shape, shown, functools.partial(_masked, array, keeps))


def kept_whole(array: Array, whole: tuple[range, ...], most_bytes: float, shown: Sequence[int], job: Job) -> Array:
    """For reads within `whole`, which is read now and stays in the cache as one block of raw values.

    A plane that cuts across the chunks then costs no more than one that lies along them. Of a larger `whole`, the
    block has the first frames, and the others are read each time. If some cells are damaged or were never
    written, it gives the array itself.
    """
    along = next(axis for axis, cells in enumerate(whole) if len(cells) > 1)
    count = int(most_bytes * len(whole[along]) / (math.prod(map(len, whole)) * array.info.dtype.itemsize))
    kept = (*whole[:along], whole[along][:count], *whole[along + 1 :])

    def pieces(picks: tuple[Pick, ...], errors: Errors, job: Job | None) -> Iterator[Piece]:
        """They are not kept, or they would push the block out of the cache."""
        found = array.scan(array.chunks.plan(picks), lambda piece: (piece, piece.damage), errors, job, keep=False)
        return (piece for piece, _ in found)

    def load() -> Decoded:
        raw = np.empty(tuple(map(len, kept)), array.info.dtype)
        rest = (*whole[:along], whole[along][count:], *whole[along + 1 :])
        for picks in (kept, rest) if rest[along] else (kept,):
            for piece in pieces(picks, "mask", job):
                if piece.cells is not None and piece.cells.any():
                    return Decoded(np.empty(0))
                if picks is kept:
                    raw[piece.where] = piece.values
        return Decoded(raw)

    def picked(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        job, frames = job and job.silent(), picks[along]
        split = int(np.searchsorted(as_array(frames), kept[along].stop))
        first, rest = ((*picks[:along], each, *picks[along + 1 :]) for each in (frames[:split], frames[split:]))
        parts = []
        if split:
            key = tuple(as_slice(as_array(pick) - span.start) for pick, span in zip(first, kept, strict=True))
            parts.append(outer_index(block, key))
        if split < len(frames):
            parts.append(np.empty(tuple(map(len, rest)), block.dtype))
            for piece in pieces(rest, "raise", job):
                parts[-1][piece.where] = piece.values
        values = np.empty(tuple(map(len, picks)), array.recipe.dtype)
        missing = array.recipe.apply(np.concatenate(parts, along, dtype=block.dtype), values)
        return Decoded(_floats(values if missing is None else np.ma.array(values, mask=missing)).astype(np.float64))

    block = cache.get_or_load(("kept whole", array.chunks.identity, kept), load).values
    return _derive([array], ("kept whole", whole), array.shape, shown, picked) if block.size else array


def _masked(
    array: Array, keeps: Callable[[tuple[Pick, ...]], Any], picks: tuple[Pick, ...], job: Job | None
) -> Decoded:
    found = array.with_damage(Selection.in_storage_order(picks), job and job.silent())
    return replace(found, values=np.where(keeps(picks), _floats(found.values), np.float64(np.nan)))


def _part(array: Array, name: str, picks: tuple[Pick, ...], job: Job | None) -> Decoded:
    found = array.with_damage(Selection.in_storage_order(picks), job and job.silent())
    values = found.values
    if values.dtype.names == ("real", "imag"):
        values = values["real"] + 1j * values["imag"]
    if values.dtype.kind == "c":
        numbers = _COMPLEX_PARTS[name](values)
    else:
        field, index = columns_of(values.dtype)[name]
        numbers = values[field][(slice(None),) * values.ndim + index]
    return replace(found, values=np.array(numbers, np.float64))


def _difference(
    first: Array, second: Array, order: Mapping[int, np.ndarray], picks: tuple[Pick, ...], job: Job | None
) -> Decoded:
    job, key = job and job.silent(), [as_index(pick) for pick in picks]
    ours = first.with_damage(Selection.in_storage_order(picks), job)
    paired = [slice(None)] * len(picks)
    for axis, indices in order.items():
        paired[axis] = np.flatnonzero(indices[key[axis]] >= 0)  # type: ignore[call-overload]
        key[axis] = indices[key[axis]][paired[axis]]
    theirs = second.with_damage(second.select(tuple(key)), job)
    subtrahend, cells = _floats(theirs.values), theirs.cells
    if subtrahend.shape != ours.values.shape:
        where = np.ix_(*(np.arange(len(pick))[each] for pick, each in zip(picks, paired, strict=True)))
        subtrahend = _spread(subtrahend, where, ours.values.shape, np.nan)
        cells = None if cells is None else _spread(cells, where, ours.values.shape, 0)
    with np.errstate(invalid="ignore"):
        values = np.asarray(np.subtract(_floats(ours.values), subtrahend, dtype=np.float64))
    if ours.cells is not None:
        cells = ours.cells if cells is None else ours.cells | cells
    named = (Damage(each.chunk, f"{each.reason} (in {second.label})") for each in theirs.damage)
    return Decoded(values, cells, (*ours.damage, *named))


def _reduced(
    array: Array,
    over: Mapping[int, range],
    how: str,
    weights: Sequence[np.ndarray],
    picks: tuple[Pick, ...],
    job: Job | None,
) -> Decoded:
    axes, inputs = tuple(over), tuple(over.get(axis, pick) for axis, pick in enumerate(picks))
    selection = Selection.in_storage_order(inputs)
    if how == "missing":
        result = reduce_over(array, selection, axes, (), ("count",), job)
        return Decoded(1 - result.values["count"] / math.prod(map(len, over.values())), result.cells, result.damage)

    def decoded(result: Reduced) -> Decoded:
        return Decoded(result.values[how], result.cells, result.damage)

    def offer(so_far: Callable[[], Reduced]) -> None:
        offer_draft(job, lambda: decoded(so_far()))

    picked, on_step = [_picked(each, inputs) for each in weights], offer if is_watched(job) else None
    return decoded(reduce_over(array, selection, axes, picked, (how,), job, on_step=on_step))


def _derive(
    inputs: Sequence[Array],
    key: Hashable,
    shape: tuple[int, ...],
    shown: Sequence[int],
    compute: Compute,
    whole_chunks: bool = False,
) -> Array:
    first = inputs[0]
    info = computed_info(first.path, shape, first.dims, np.float64, _chunk_shape(first, shape, shown))
    key = (key, *(each.raw for each in inputs))
    return Array(ComputedChunks(info, compute, key, [each.chunks for each in inputs], whole_chunks))


def _chunk_shape(source: Array, shape: tuple[int, ...], shown: Sequence[int]) -> tuple[int, ...]:
    """A chunk spans whole chunks of the source along the shown axes, and one cell along the others."""
    chunks, room = [1] * len(shape), _CHUNK_CELLS
    for axis in sorted(shown, reverse=True):
        side = max(1, min(source.chunks.shape[axis], shape[axis]))
        share = room if axis == min(shown) else math.isqrt(room)
        chunks[axis] = max(1, min(shape[axis], max(side, share // side * side)))
        room = max(1, room // chunks[axis])
    return tuple(chunks)


def digest(values: np.ndarray) -> Hashable:
    """A cache key for an array's content."""
    return values.dtype.str, values.shape, hashlib.sha256(np.ascontiguousarray(values).data).digest()


def _picked(weights: np.ndarray, picks: Sequence[Pick]) -> np.ndarray:
    sides = zip(picks, weights.shape, strict=True)
    return outer_index(weights, tuple(slice(None) if length == 1 else as_index(pick) for pick, length in sides))


def _floats(numbers: np.ndarray) -> np.ndarray:
    """Missing integers become NaN."""
    return numbers if numbers.dtype.kind == "f" else np.ma.filled(numbers.astype(np.float64), np.nan)


def _spread(values: np.ndarray, where: Any, shape: tuple[int, ...], elsewhere: float) -> np.ndarray:
    spread = np.full(shape, elsewhere, values.dtype)
    spread[where] = values
    return spread
