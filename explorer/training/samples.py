"""NumPy arrays, xarray objects and variables, as one kind of thing to read samples from."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from explorer.api.variable import Variable
from explorer.errors import ExplorerError
from explorer.store.memory import is_xarray


class Samples:
    """An array whose first axis counts samples. A lazy one stays lazy."""

    def __init__(self, values: Any, name: str) -> None:
        if isinstance(values, list | tuple) and values and hasattr(values[0], "shape") and values[0].shape:
            raise ExplorerError(f"{name}: a list of arrays is ambiguous; put variables in a dict, or stack samples")
        try:
            self.name, self.shape = name, tuple(np.shape(values))
        except ValueError:
            raise ExplorerError(f"{name}: the samples differ in shape") from None
        if not self.shape:
            raise ExplorerError(f"{name}: give an array with samples along its first axis, not {values!r:.60}")
        lazy = hasattr(values, "chunks") or isinstance(values, Variable)
        if is_xarray(values):
            values = getattr(values, "variable", values)  # Indexing a DataArray would also index its coordinates.
        self.values: Any = values if lazy else np.asanyarray(values)
        self.dtype = self.values.dtype
        chunks = getattr(self.values, "chunks", None) or getattr(self.values, "encoding", {}).get("chunksizes") or ()
        sides = [max(1, int(np.max(each))) for each in chunks]  # Dask lists every chunk's length.
        self.chunks = tuple(sides) if len(sides) == len(self.shape) else (1,) * len(self.shape)

    def read(self, key: Any) -> np.ndarray:
        values = self.values[key]
        return np.asanyarray(values.values if is_xarray(values) else values)


def members(values: Any, name: str) -> dict[Any, Samples]:
    """The arrays of a dict or an `xarray.Dataset` by their keys; any other array has the key None."""
    if not isinstance(values, Mapping):
        return {None: Samples(values, name)}
    found = {key: Samples(each, f"{name}[{key!r}]") for key, each in values.items()}
    firsts = {each.dims[0]: key for key, each in values.items()} if is_xarray(values) else {}
    if len(firsts) > 1 or not found:
        starts = ", ".join(f"{key} starts with {dim}" for dim, key in firsts.items()) or "there is none"
        raise ExplorerError(f"{name}: the variables must share their first dimension, but {starts}")
    return found


def common_length(arrays: Iterable[Samples], axis: int = 0) -> int:
    names = {each.shape[axis]: each.name for each in arrays}
    if len(names) != 1:
        lengths = ", ".join(f"{name} has {length}" for length, name in names.items()) or "no array was given"
        raise ExplorerError(f"the arrays must have the same number of samples, but {lengths}")
    return next(iter(names))


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ExplorerError(f"the seed must be a whole number from 0 up, not {seed!r}") from None
