"""Which chunks a selection touches, and in which batches. Planning does no I/O."""

import copy
import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from explorer.decode.selection import Pick, as_array

BLOCK_BYTES = 2**20
"""Small chunks are batched up to this, so that Python's overhead is paid once for many."""
GATHERED_BYTES = 2**23
"""Small pieces are put together before the CF rules are applied, if they make no more than this."""
_LONE_CHUNK_BYTES = 2**17
"""A chunk this large is a block by itself, which any other selection then finds in the cache."""
_SMALL_PIECE_CELLS = 2**16


class _AxisPart(NamedTuple):
    """One block's share of one axis."""

    chunks: Pick
    """Chunk numbers."""
    length: int
    key: Hashable
    local: slice | np.ndarray
    """The picked cells, once those chunks are laid side by side."""
    where: slice
    """Their positions in the result."""


class Block:
    """A rectangle of chunks: the unit of decoding, caching and reducing. Each field has one entry for each axis."""

    __slots__ = ("chunk_count", "chunks", "counts", "key", "local", "where")
    chunks: tuple[Pick, ...]
    counts: tuple[int, ...]
    key: tuple[Hashable, ...]
    local: tuple[slice | np.ndarray, ...]
    where: tuple[slice, ...]

    def __init__(self, parts: Sequence[_AxisPart]) -> None:
        fields = zip(*parts, strict=True) if parts else [()] * 5  # A scalar has no axes.
        self.chunks, self.counts, self.key, self.local, self.where = fields
        self.chunk_count = math.prod(self.counts)

    @property
    def coords(self) -> np.ndarray:
        """The grid coordinates of each chunk, in C order."""
        rank = len(self.counts)
        coords = np.empty((*self.counts, rank), np.int64)
        for axis, numbers in enumerate(self.chunks):
            along = numbers[0] if len(numbers) == 1 else as_array(numbers).reshape(-1, *[1] * (rank - axis - 1))
            coords[..., axis] = along
        return coords.reshape(self.chunk_count, rank)


def lone_chunk_key(coord: Sequence[int]) -> tuple[Hashable, ...]:
    """The `key` of the block that holds only this chunk."""
    return tuple([range(number, number + 1) for number in coord])


def touched_along(pick: Pick, side: int) -> Pick:
    """The numbers of the chunks that hold these cells of one axis."""
    if not len(pick):
        return range(0)
    if isinstance(pick, range) and pick.step <= side:
        return range(pick[0] // side, pick[-1] // side + 1)
    return np.unique(as_array(pick) // side)


class _Axis:
    """The touched chunks of one axis, in groups. A plain slice stays a range, however long it is."""

    def __init__(self, pick: Pick, chunk: int) -> None:
        self.pick, self.chunk = pick, chunk
        self.origin = 0
        """The position in the result of its first cell."""
        self.touched = touched_along(pick, chunk)
        self.group_by(1)

    def group_by(self, size: int) -> None:
        self.size = size
        # Groups start at multiples of their size, so that overlapping selections share most blocks.
        self._lead = self.touched[0] % size if isinstance(self.touched, range) and size < len(self.touched) else 0
        self.groups = -(-(len(self.touched) + self._lead) // size)
        self._parts: dict[int, _AxisPart] = {}

    def part(self, group: int) -> _AxisPart:
        if (part := self._parts.get(group)) is None:
            if len(self._parts) > 256:
                self._parts.clear()
            part = self._parts[group] = self._part(group)
        return part

    def groups_of(self, chunks: np.ndarray) -> np.ndarray:
        """The group of each chunk number, or -1 if it is not touched."""
        if isinstance(self.touched, range):
            at = chunks - self.touched.start
            found = (at >= 0) & (at < len(self.touched))
        else:
            at = np.searchsorted(self.touched, chunks)
            found = self.touched[np.minimum(at, len(self.touched) - 1)] == chunks
        return np.where(found, (at + self._lead) // self.size, -1)

    def _part(self, group: int) -> _AxisPart:
        chunks = self.touched[max(0, group * self.size - self._lead) : (group + 1) * self.size - self._lead]
        first, last = int(chunks[0]), int(chunks[-1])
        origin = first * self.chunk
        where = slice(self._position(origin), self._position((last + 1) * self.chunk))
        cells = self.pick[where]
        where = slice(self.origin + where.start, self.origin + where.stop)
        if last - first + 1 != len(chunks):
            cells = as_array(cells)
            spread = np.searchsorted(chunks, cells // self.chunk) * self.chunk + cells % self.chunk
            return _AxisPart(chunks, len(chunks), as_array(chunks).tobytes(), spread, where)
        numbers = range(first, last + 1)
        local = slice(cells[0] - origin, cells[-1] - origin + 1, cells.step) if type(cells) is range else cells - origin
        return _AxisPart(numbers, len(numbers), numbers, local, where)

    def _position(self, cell: int) -> int:
        if isinstance(self.pick, range):
            return min(len(self.pick), max(0, -((self.pick.start - cell) // self.pick.step)))
        return int(np.searchsorted(self.pick, cell))


class Plan:
    """The blocks of a selection, in storage order."""

    def __init__(self, picks: Sequence[Pick], chunk_shape: Sequence[int], itemsize: int) -> None:
        self._axes = [_Axis(pick, chunk) for pick, chunk in zip(picks, chunk_shape, strict=True)]
        self._chunk_bytes = math.prod(chunk_shape) * itemsize
        self._only: np.ndarray | None = None
        self._is_fixed = False
        self.chunk_count = math.prod(len(axis.touched) for axis in self._axes)
        self._group(1 if self._chunk_bytes >= _LONE_CHUNK_BYTES else min(BLOCK_BYTES // self._chunk_bytes, 4096))

    def _group(self, room: int, first: Sequence[int] = ()) -> None:
        self._blocks: list[Block] | None = None
        others = [axis for number, axis in enumerate(self._axes) if number not in first] if first else self._axes
        for axis in reversed(others + [self._axes[number] for number in first]):
            axis.group_by(max(1, min(room, len(axis.touched))))
            room //= axis.size
        self._length = math.prod([axis.groups for axis in self._axes])

    def coarser(self, blocks: int, most_chunks: int = 4096, first: Sequence[int] = ()) -> "Plan":
        """The same cells, in blocks of that many times BLOCK_BYTES. A sparse or fixed plan stays as it is.

        Blocks grow along the `first` axes before the others.
        """
        if self.sparse or self._is_fixed:
            return self
        plan = copy.copy(self)
        plan._axes = [copy.copy(axis) for axis in self._axes]
        plan._group(min(blocks * BLOCK_BYTES // max(1, self._chunk_bytes), most_chunks), first)
        return plan

    def fixed(self, chunks: int) -> "Plan":
        """The same cells, in blocks of that many chunks, which `coarser` leaves alone."""
        plan = self.coarser(-(-chunks * self._chunk_bytes // BLOCK_BYTES), chunks)
        plan._is_fixed = True
        return plan

    def within(self, block: Block) -> "Plan":
        """The cells of one block of a coarser plan, in blocks of the usual size."""
        plan = copy.copy(self)
        plan._axes, plan._only, plan._is_fixed, plan.chunk_count = [], None, False, block.chunk_count
        for axis, pick, where in zip(self._axes, self.picks(block), block.where, strict=True):
            plan._axes.append(_Axis(pick, axis.chunk))
            plan._axes[-1].origin = where.start
        return plan.coarser(1)

    def start_at(self, axis: int, position: int) -> None:
        """Makes it a part of a larger selection, in which its first cell has this position along one axis."""
        self._axes[axis].origin = position

    def picks(self, block: Block) -> list[Pick]:
        """The cells that a block gives, as indices into the variable."""
        spans = zip(self._axes, block.where, strict=True)
        return [axis.pick[where.start - axis.origin : where.stop - axis.origin] for axis, where in spans]

    @property
    def all_picks(self) -> tuple[Pick, ...]:
        return tuple(axis.pick for axis in self._axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([len(axis.pick) for axis in self._axes])

    @property
    def cell_count(self) -> int:
        return math.prod(self.shape)

    @property
    def decoded_bytes(self) -> int:
        return self.chunk_count * self._chunk_bytes

    @property
    def has_small_pieces(self) -> bool:
        """Whether its blocks each give so few cells that Python's overhead outweighs the work on them."""
        return self.cell_count < _SMALL_PIECE_CELLS * len(self)

    @property
    def row_blocks(self) -> int:
        """How many blocks in a row share the outermost part of the result."""
        return math.prod([axis.groups for axis in self._axes if axis.groups > 1][1:])

    @property
    def sparse(self) -> bool:
        return self._only is not None

    def restrict_to(self, written: np.ndarray) -> None:
        """Leaves out every chunk but these, given by grid coordinates. The rest hold only the fill value."""
        for axis in self._axes:
            axis.group_by(1)
        groups = np.stack([axis.groups_of(written[:, number]) for number, axis in enumerate(self._axes)], axis=1)
        self._only = groups[(groups >= 0).all(axis=1)]
        self.chunk_count = len(self._only)

    def touched_chunks(self) -> np.ndarray:
        """The grid coordinates of every touched chunk. It is meant for small plans."""
        return np.concatenate([block.coords for block in self])

    def __len__(self) -> int:
        return self._length if self._only is None else len(self._only)

    def __iter__(self) -> Iterator[Block]:
        if self._only is None and 0 < len(self) <= 256:
            if self._blocks is None:
                parts = ([*map(axis.part, range(axis.groups))] for axis in self._axes)
                self._blocks = list(map(Block, itertools.product(*parts)))
            return iter(self._blocks)
        rows = self._all_groups() if self._only is None else map(np.ndarray.tolist, self._only)
        return (Block(tuple(map(_Axis.part, self._axes, groups))) for groups in rows)

    def _all_groups(self) -> Iterator[list[int]]:
        # itertools.product would first list every group of every axis.
        for number in range(len(self)):
            groups = []
            for axis in reversed(self._axes):
                number, group = divmod(number, axis.groups)
                groups.append(group)
            yield groups[::-1]
