"""Selection along named dimensions."""

from collections.abc import Mapping
from typing import Any

from explorer.compute.labels import axis_of, subset
from explorer.decode.array import Array
from explorer.errors import SelectionError


def by_position(array: Array, indexers: Mapping[str, Any]) -> Array:
    keys = {axis_of(array, dim): key for dim, key in indexers.items()}
    if len(keys) < len(indexers):
        raise SelectionError(f"{array.label}: {' and '.join(indexers)} name one dimension twice")
    return subset(array, array.select(tuple(keys.get(axis, slice(None)) for axis in range(len(array.shape)))))
