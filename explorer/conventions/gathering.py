"""A variable's values at a table of indices, which may repeat, and in which -1 stands for no cell."""

from typing import Any

import numpy as np

from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.selection import as_slice
from explorer.job import Job
from explorer.store.model import PACKING_ATTRIBUTES, Attributes


def can_gather(array: Array) -> bool:
    return bool(array.numeric or array.encoding) and not array.info.problem


def gathered_type(array: Array) -> np.dtype:
    """That of its physical numbers. Dates stay numbers, and text is UTF-8 bytes."""
    dtype = np.dtype(object) if array.encoding else array.recipe.dtype.newbyteorder("=")
    return np.dtype(np.int8) if dtype.kind == "b" else dtype


def gathered_attrs(array: Array, attrs: Attributes) -> Attributes:
    """The values are unpacked, and integers need a marker for the missing ones."""
    kept = {name: value for name, value in attrs.items() if name not in (*PACKING_ATTRIBUTES, "_Encoding")}
    dtype = gathered_type(array)
    return kept | {"_FillValue": _blank(dtype)} if dtype.kind in "iu" else kept


def gather(array: Array, axis: int, cells: np.ndarray, key: tuple[Any, ...] = (), job: Job | None = None) -> Decoded:
    """The axes of `cells` take the place of `axis`. `key` has slices or lists for the other axes."""
    dtype, known = gathered_type(array), cells >= 0
    wanted, positions = np.unique(np.where(known, cells, max(0, cells.max(initial=0))), return_inverse=True)
    selection = array.select((*key[:axis], as_slice(wanted), *key[axis:]))
    if array.encoding:
        texts = np.ma.filled(array.read(selection, "mask", job), "")
        found = Decoded(np.array([str(each).encode() for each in texts.flat], object).reshape(texts.shape))
    else:
        found = array.with_damage(selection, job)
    positions = positions.reshape(cells.shape)
    padding: tuple[Any, ...] = (*[slice(None)] * axis, ~known)
    values = np.ma.filled(found.values.astype(dtype), _blank(dtype)).take(positions, axis)
    values[padding] = _blank(dtype)
    if found.cells is None:
        return Decoded(values)
    states = found.cells.take(positions, axis)
    states[padding] = 0
    return Decoded(values, states, found.damage)


def _blank(dtype: np.dtype) -> Any:
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max)
    return b"" if dtype.hasobject else np.nan
