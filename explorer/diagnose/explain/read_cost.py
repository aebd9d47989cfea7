"""What a read costs, from its plan and the chunk index. No values are read."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.decode.array import Array
from explorer.decode.plan import touched_along
from explorer.decode.selection import Selection
from explorer.write.chunk_shapes import time_axis


@dataclass(frozen=True)
class ReadCost:
    """What one read would cost."""

    name: str
    """Which read it is, such as "map" or "series"."""
    shape: tuple[int, ...]
    """The shape of the cells that it selects."""
    chunks: int
    """The number of chunks touched, written or not. For data that is not chunked, the pieces that it is read in."""
    wanted_bytes: int
    """The size of the selected cells, in their stored type."""
    read_bytes: int
    """The bytes read from the file."""
    decoded_bytes: int
    """The bytes that decoding gives, wanted or not."""

    @property
    def amplification(self) -> float:
        """Decoded bytes over wanted bytes."""
        return self.decoded_bytes / self.wanted_bytes if self.wanted_bytes else 1.0


def read_cost(array: Array, selection: Selection, name: str = "selection") -> ReadCost:
    shape, selection = selection.shape, stored_selection(array, selection)
    plan, itemsize = array.chunks.plan(selection.picks), array.info.dtype.itemsize
    read = decoded = min(plan.decoded_bytes, math.prod(array.info.shape) * itemsize)
    if array.info.storage.chunks:
        index = array.stored.index()
        sizes = index.locations.sizes[touched(array, selection, index.coords())]
        read, decoded = int(sizes.sum()), len(sizes) * array.chunks.nbytes
    elif array.info.storage.layout == "contiguous" and array.info.storage.offset is None:
        read = decoded = 0
    return ReadCost(name, shape, plan.chunk_count, selection.size * itemsize, read, decoded)


def read_costs(array: Array, selection: Selection | None = None) -> list[ReadCost]:
    """For the selection if one is given, then for a map, a series and a sample."""
    selections = ({"selection": selection} if selection else {}) | typical_selections(array)
    return [read_cost(array, each, name) for name, each in selections.items()]


def typical_selections(array: Array) -> dict[str, Selection]:
    """A map, a time series and one step of the first axis, each through the middle of the variable."""
    rank = len(array.shape)
    if not rank or not all(array.shape):
        return {}
    along = min(time_axis(array.info), rank - 1)
    plane = [axis for axis in range(rank) if axis != along or rank == 2][-2:]
    kept = {"map": plane, "series": [along], "sample": list(range(1, rank))}
    return {
        name: array.select(tuple(slice(None) if axis in axes else n // 2 for axis, n in enumerate(array.shape)))
        for name, axes in kept.items()
        if axes or name == "sample"
    }


def stored_selection(array: Array, selection: Selection) -> Selection:
    """Adds the last axis of a char array, which holds the characters of each string."""
    return (
        selection.with_whole_axis(array.info.shape[-1]) if len(selection.picks) < len(array.info.shape) else selection
    )


def touched(array: Array, selection: Selection, coords: np.ndarray) -> np.ndarray:
    """Which of these chunks hold a selected cell."""
    inside = np.ones(len(coords), bool)
    for along, pick, side in zip(coords.T, selection.picks, array.chunks.shape, strict=True):
        numbers = touched_along(pick, side)
        inside &= (
            (along >= numbers.start) & (along < numbers.stop) if isinstance(numbers, range) else np.isin(along, numbers)
        )
    return inside
