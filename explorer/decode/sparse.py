"""The provider of a compressed sparse matrix, whose cells are zero unless they are stored."""

import copy
import math
from collections.abc import Callable, Generator, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from explorer.decode.array import Array, Errors
from explorer.decode.blocks import Damage, Decoded, Piece
from explorer.decode.cache import cache
from explorer.decode.computed import FromInputs, computed_info
from explorer.decode.device import Device, Served, Work
from explorer.decode.plan import Plan
from explorer.decode.selection import Pick, Selection, within
from explorer.errors import DamagedDataError, ExplorerError
from explorer.job import Job
from explorer.store.model import Attributes, Box, Cell, Dimension, Storage, VariableInfo

_BATCH_ENTRIES, _BATCH_LINES, _DENSE_CELLS = 2**20, 2**18, 2**21
_Picks = tuple[Pick, Pick]


@dataclass(frozen=True, eq=False)
class Entries:
    """The stored values in a box of a selection. No two are in one cell."""

    where: Box
    values: np.ndarray
    line_axis: int | None
    """The axis whose cells are stored one after the other, unless the selection has dropped it."""
    counts: np.ndarray
    """How many values each of those lines has."""
    positions: np.ndarray
    """Where each value lies along the other axis."""
    lost: np.ndarray | None = None
    """Marks the lines that damage has spoilt, which have no values here. Such a box can be made dense."""
    damage: tuple[Damage, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(side.stop - side.start for side in self.where)

    def look_up(self, axis: int, per_cell: np.ndarray) -> np.ndarray:
        """For each value, the item of `per_cell` at its position along one axis of the box."""
        return np.repeat(per_cell, self.counts) if axis == self.line_axis else per_cell.take(self.positions)

    def dense(self) -> Piece:
        values, cells = np.zeros(self.shape, self.values.dtype), None
        values[tuple(self.look_up(axis, np.arange(length)) for axis, length in enumerate(self.shape))] = self.values
        if self.lost is not None:
            cells = np.zeros(self.shape, np.uint8)
            lines = cells[np.newaxis] if self.line_axis is None else np.moveaxis(cells, self.line_axis, 0)
            lines[self.lost] = Cell.DAMAGED
        return Piece(values, cells, self.where, self.damage)


class _Spans(NamedTuple):
    """Where some lines begin and end among the stored values. A line whose offsets are lost is empty."""

    starts: np.ndarray
    stops: np.ndarray
    lost: np.ndarray
    reason: str

    def part(self, first: int, last: int) -> "_Spans":
        return _Spans(self.starts[first:last], self.stops[first:last], self.lost[first:last], self.reason)


class SparseChunks(FromInputs):
    """A line is a row if `line_axis` is 0 (CSR), and a column if it is 1 (CSC). Line i is at `starts[i]:starts[i + 1]`.

    `indices` and `values` may be None where nothing is stored.
    """

    def __init__(
        self,
        path: str,
        shape: tuple[int, ...],
        dims: tuple[Dimension, ...],
        line_axis: int,
        stored: tuple[Array, Array | None, Array | None],
        attrs: Attributes | None = None,
        dtype: Any = None,
    ) -> None:
        self._starts, self._indices, self._values = starts, indices, values = stored
        if len(shape) != 2 or min(shape) < 0:
            raise ExplorerError(f"a sparse matrix cannot have the shape {shape}")
        if starts.shape != (shape[line_axis] + 1,) or starts.dtype.kind not in "iu":
            raise ExplorerError(
                f"{starts.path} does not hold the {shape[line_axis] + 1:,} offsets that its shape needs"
            )
        if indices and (len(indices.shape) != 1 or indices.dtype.kind not in "iu"):
            raise ExplorerError(f"{indices.path} is not a list of integers")
        if (values and values.shape) != (indices and indices.shape) or (values and values.dtype.kind not in "iufbc"):
            raise ExplorerError("a sparse matrix needs one number for each index")
        dtype = np.dtype(values.dtype if values else dtype).newbyteorder("=")
        across = max(1, min(shape[1 - line_axis], _DENSE_CELLS))
        lines = max(1, min(shape[line_axis], _DENSE_CELLS // across))
        info = computed_info(path, shape, dims, dtype, (across, lines) if line_axis else (lines, across), attrs)
        super().__init__(replace(info, type_name=f"sparse {dtype.name}"), [each.chunks for each in stored if each])
        self.stored_count = values.shape[0] if values else 0
        self._line_axis, self._width = line_axis, shape[1 - line_axis]
        self._window: _Picks = range(shape[0]), range(shape[1])
        self._kept: tuple[int, ...] = (0, 1)
        self._stored_type = dtype
        self._functions: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()
        self.identity: Hashable = ("sparse", shape, line_axis, dtype.str, *(each.identity for each in stored if each))

    def selected(self, selection: Selection) -> "SparseChunks | None":
        """The same matrix cut to a selection, if that keeps an axis and the order of the cells."""
        if not ((kept := selection.kept_axes) and selection.is_in_order):
            return None
        part = copy.copy(self)
        part._window, part._kept = self._in_matrix(selection.picks), tuple(self._kept[axis] for axis in kept)
        part.shape = tuple(max(1, min(self.shape[axis], len(selection.picks[axis]))) for axis in kept)
        storage, dims = Storage("computed", selection.shape, tile=part.shape), self.info.dims
        part.info = replace(self.info, shape=selection.shape, dims=tuple(dims[axis] for axis in kept), storage=storage)
        part.nbytes = math.prod(part.shape) * self.info.dtype.itemsize
        part.identity = (self.identity, selection.key)
        return part

    def mapped(self, function: Callable[[np.ndarray], np.ndarray], info: VariableInfo, key: Hashable) -> "SparseChunks":
        """A function of each value, as `info` describes it. It must give zero for zero, and `key` names it."""
        result = copy.copy(self)
        result._functions = (*self._functions, function)
        result.info = replace(info, storage=self.info.storage)
        result.nbytes = math.prod(self.shape) * info.dtype.itemsize
        result.identity = (self.identity, key)
        return result

    def plan(self, picks: tuple[Pick, ...], skip_unwritten: bool = False) -> Plan:
        return Plan(picks, self.shape, self.info.dtype.itemsize)

    def map(self, plan: Plan, work: Work, keep: bool, device: Device, job: Job | None) -> Generator[Served, None, None]:
        """The pieces are dense, and take no notice of the plan's blocks."""
        work, done, reported = getattr(work, "on_host", None) or work, 0, 0
        for entries in self.entries(plan.all_picks, "mask", job and job.silent(), _DENSE_CELLS):
            done += math.prod(entries.shape)
            share = done * plan.chunk_count // plan.cell_count - reported
            reported += share
            yield Served(work(entries.dense()), share, "CPU")

    def entries(
        self, picks: tuple[Pick, ...], errors: Errors, job: Job | None, most_cells: int | None = None
    ) -> Iterator[Entries]:
        """Covers the picked cells with boxes of whole lines. Time follows the values that are stored in those lines."""
        window, line_axis = self._in_matrix(picks), self._line_axis
        lines, across = window[line_axis], window[1 - line_axis]
        if not (len(lines) and len(across)):
            return
        most_lines = max(1, most_cells // len(across)) if most_cells else _BATCH_LINES
        dense_lines = max(1, _DENSE_CELLS // len(across))
        own_axis = self._kept.index(line_axis) if line_axis in self._kept else None
        # A pass over a large matrix would only push out what is worth keeping.
        keep = 16 * self.stored_count * len(lines) / (self._starts.shape[0] - 1) <= cache.budget / 2
        for top in range(0, len(lines), _BATCH_LINES):
            spans = self._spans(lines[top : top + _BATCH_LINES], job)
            totals, first, damaged_until = np.concatenate([[0], np.cumsum(spans.stops - spans.starts)]), 0, 0
            while first < len(spans.starts):
                fitting = int(np.searchsorted(totals, totals[first] + _BATCH_ENTRIES, "right")) - 1
                last = min(max(fitting, first + 1), first + (dense_lines if first < damaged_until else most_lines))
                found, counts, indices, values = self._read(spans.part(first, last), across, job, keep)
                sides = {line_axis: slice(top + first, top + last), 1 - line_axis: slice(0, len(across))}
                entries = Entries(tuple(sides[axis] for axis in self._kept), values, own_axis, counts, indices)
                if found.lost.any():
                    line = int(lines[top + first + found.lost.argmax()])
                    damage = Damage((0, line) if line_axis else (line, 0), found.reason)
                    if errors == "raise":
                        raise DamagedDataError(f"{self.label}: {damage}", damage.chunk)
                    if last - first > dense_lines:
                        damaged_until = last
                        continue
                    entries = replace(entries, lost=found.lost, damage=(damage,))
                yield entries
                first = last
                if job:
                    job.report(top + last, len(lines))

    def _in_matrix(self, picks: tuple[Pick, ...]) -> _Picks:
        window = list(self._window)
        for axis, pick in zip(self._kept, picks, strict=True):
            window[axis] = within(window[axis], pick)
        return window[0], window[1]

    def _spans(self, lines: Pick, job: Job | None) -> _Spans:
        following = range(lines.start + 1, lines.stop + 1, lines.step) if isinstance(lines, range) else lines + 1
        found = [_read(self._starts, each, job, True) for each in (lines, following)]
        starts, stops = (each.values.astype(np.int64) for each in found)
        lost, reason = _lost_among(found)
        if reason:
            ends = np.maximum.accumulate(np.where(lost, 0, stops))
            starts, stops = np.where(lost, ends, starts), np.where(lost, ends, stops)
        if starts[0] < 0 or stops[-1] > self.stored_count or (stops < starts).any() or (starts[1:] < stops[:-1]).any():
            raise ExplorerError(f"{self.label}: the offsets in {self._starts.path} do not rise within its values")
        return _Spans(starts, stops, lost, reason)

    def _read(
        self, spans: _Spans, across: Pick, job: Job | None, keep: bool
    ) -> tuple[_Spans, np.ndarray, np.ndarray, np.ndarray]:
        """Gives the spans with any further damage, each line's count, the positions in `across`, and the values."""
        counts = spans.stops - spans.starts
        ends = np.cumsum(counts)
        if not (ends[-1] and self._indices and self._values):
            return spans, counts, np.empty(0, np.int64), np.empty(0, self.info.dtype)
        pick: Pick = range(spans.starts[0], spans.stops[-1])
        if len(pick) != ends[-1]:
            pick = np.arange(ends[-1]) + np.repeat(spans.stops - ends, counts)
        found = [_read(each, pick, job, keep) for each in (self._indices, self._values)]
        indices, values = (each.values for each in found)
        damaged, reason = _lost_among(found)
        if reason:
            lost = spans.lost | (np.diff(np.searchsorted(np.flatnonzero(damaged), ends), prepend=0) > 0)
            sound, spans = np.repeat(~lost, counts), spans._replace(lost=lost, reason=reason)
            counts, indices, values = np.where(lost, 0, counts), indices[sound], values[sound]
        if len(indices) and (indices.min() < 0 or indices.max() >= self._width):
            raise ExplorerError(f"{self.label}: {self._indices.path} has an index outside the matrix")
        indices = indices if indices.dtype == np.int32 else indices.astype(np.int64, copy=False)
        if len(across) < self._width:
            counts, indices, values = _at_indices(across, counts, indices, values)
        counts, indices, values = _added_up(counts, indices, values.astype(self._stored_type, copy=False), len(across))
        for function in self._functions:
            values = function(values) if len(values) else np.empty(0, self.info.dtype)
        return spans, counts, indices, values


def _read(array: Array, pick: Pick, job: Job | None, keep: bool) -> Decoded:
    found = array.with_damage(Selection.in_storage_order((pick,)), job and job.silent(), keep)
    damage = tuple(Damage(each.chunk, f"{each.reason} (in {array.path})") for each in found.damage)
    return Decoded(np.ma.getdata(found.values), found.cells, damage)


def _lost_among(reads: list[Decoded]) -> tuple[np.ndarray, str]:
    """Marks the items that are damaged in any of several lists of one length. The reason is empty if none is."""
    lost, reason = np.zeros(len(reads[0].values), bool), ""
    for each in reads:
        if each.damage:
            lost, reason = lost | (each.cells > 0), each.damage[0].reason
    return lost, reason


def _added_up(
    counts: np.ndarray, indices: np.ndarray, values: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values that share a cell add up."""
    ends = np.cumsum(counts)
    if _are_sorted(indices, ends):
        return counts, indices, values
    from scipy.sparse import csr_array

    matrix = csr_array((values, indices, np.concatenate([[0], ends])), (len(counts), width))
    matrix.sum_duplicates()
    return np.diff(matrix.indptr), matrix.indices, matrix.data


def _are_sorted(indices: np.ndarray, ends: np.ndarray) -> bool:
    """Whether the indices rise within every line, or fall within every line."""
    joints = ends[(ends > 0) & (ends < len(indices))] - 1
    for compare in (np.greater, np.less):
        in_order = compare(indices[1:], indices[:-1])
        in_order[joints] = True
        if in_order.all():
            return True
    return False


def _at_indices(
    across: Pick, counts: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values at the picked indices, with their positions in that pick."""
    low, high = int(across[0]), int(across[-1])
    kept = np.flatnonzero(indices == low if low == high else (indices >= low) & (indices <= high))
    if isinstance(across, range):
        positions, rest = np.divmod(indices[kept] - across.start, across.step)
        hit = rest == 0
    else:
        positions = np.searchsorted(across, indices[kept])
        hit = across[positions] == indices[kept]
    kept = kept[hit]
    return np.diff(np.searchsorted(kept, np.cumsum(counts)), prepend=0), positions[hit], values[kept]
