"""The type of integers that can be missing. xarray has no masks, and wants a type before anything is read."""

import math

import numpy as np

from explorer.api.to_xarray.lazy import EXACT_IN_DOUBLE
from explorer.compute.statistics import statistics
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.chunk_index import chunk_grid

_LOCAL_BYTES, _REMOTE_BYTES = 2**25, 2**18
"""How much one dataset reads in order to choose types."""
_SAMPLE_CELLS = 2**20


class IntegerTypes:
    """Floats where a marker is declared, as in xarray. Other integers stay so unless some are seen to be missing."""

    def __init__(self, slow: bool, everything: bool) -> None:
        self._slow, self._everything = slow, everything
        self._room = _REMOTE_BYTES if slow else _LOCAL_BYTES

    def of(self, array: Array) -> np.dtype:
        exact = array.recipe.dtype
        floats = np.result_type(exact, np.float32)
        declared = any(rule.name in ("_FillValue", "missing_value") for rule in array.recipe.rules)
        if declared and exact.itemsize < 8:
            return floats
        size = math.prod(array.shape) * exact.itemsize
        whole = self._everything or size <= self._room or any(dim.scale == array.path for dim in array.dims)
        if size <= self._room:
            self._room -= size
        try:
            found = statistics(array, array.select(... if whole else self._sample(array)), "mask")
            missing = bool(found.missing) or (not whole and (declared or _lacks_cells(array)))
        except ExplorerError:
            return floats if declared else exact  # Reading it will say what is wrong.
        if found.count and max(-found.min, found.max) > EXACT_IN_DOUBLE:
            return np.dtype(object) if missing else exact
        return floats if missing or declared else exact

    def _sample(self, array: Array) -> tuple[slice, ...]:
        """The first map, or as much of it as lies in a few chunks."""
        sides = list(array.chunks.shape)
        if self._slow or math.prod(sides) > 16 * _SAMPLE_CELLS:
            return (slice(0, 0),) * len(sides)
        for axis in reversed(range(len(sides))):
            sides[axis] = min(array.shape[axis], sides[axis] * max(1, _SAMPLE_CELLS // math.prod(sides)))
        return tuple(map(slice, sides))


def _lacks_cells(array: Array) -> bool:
    """Whether some cells have no stored value, and so read as missing."""
    storage = array.info.storage
    if storage.layout == "virtual" and (hdf5 := array.snapshot.hdf5) and hdf5.absent_sources(array.path):
        return True
    if not array.recipe.needs_mask:
        return False
    if storage.shape != array.info.shape or (storage.layout == "contiguous" and storage.offset is None):
        return True
    if not (storage.chunks and array.is_stored) or array.snapshot.source.slow:
        return False
    return len(array.stored.index()) < math.prod(chunk_grid(storage.shape, storage.chunks))
