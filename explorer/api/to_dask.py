"""A variable as a Dask array whose chunks are whole stored ones."""

import math
from typing import Any

import numpy as np

from explorer.api.handle import ComputedHandle, Handle
from explorer.decode.array import Array
from explorer.errors import ExplorerError


class _Source:
    def __init__(self, handle: Handle | ComputedHandle, dtype: np.dtype) -> None:
        self.handle, self.shape, self.ndim, self.dtype = handle, handle.shape, len(handle.shape), dtype

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        return self.handle.read(key + (slice(None),) * (self.ndim - len(key)))


def to_dask(handle: Handle | ComputedHandle, array: Array, chunk_bytes: int | None = None) -> Any:
    try:
        import dask.array
    except ImportError:
        raise ExplorerError("to_dask needs Dask (pip install 'h5nc-explorer[dask]')") from None
    from dask.base import tokenize
    from dask.utils import parse_bytes

    room = chunk_bytes or parse_bytes(dask.config.get("array.chunk-size"))
    sides = [max(1, min(side, length)) for side, length in zip(array.chunks.shape, array.shape, strict=False)]
    for axis in reversed(range(len(sides))):
        factor = max(1, room // (math.prod(sides) * array.dtype.itemsize))
        sides[axis] = max(1, min(array.shape[axis], sides[axis] * factor))
    masked = array.dtype.kind not in "fcM" and not array.time and (array.recipe.needs_mask or handle.errors == "mask")
    meta = (np.ma.empty if masked else np.empty)((0,) * len(sides), array.dtype)
    name = f"{array.info.name}-{tokenize(handle, sides)}"
    return dask.array.from_array(
        _Source(handle, array.dtype), tuple(sides), name, asarray=False, fancy=False, meta=meta
    )
