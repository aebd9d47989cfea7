"""Groups and variables as lazy xarray objects, with our decoding."""

import contextlib
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from explorer.analysis.coordinates import auxiliary_coordinates
from explorer.analysis.search import members
from explorer.api.nodes import Group
from explorer.api.variable import Variable
from explorer.decode import codecs
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import VariableInfo

_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "_Encoding")


class _Lazy(BackendArray):
    def __init__(self, variable: Variable, array: Array) -> None:
        self.variable, self.shape, self.dtype = variable, array.shape, _xarray_type(array)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        variable = self.variable
        values = variable._with_array(lambda array: array.read(array.select(key), variable.store.errors))
        if not np.ma.isMA(values):
            return values
        if self.dtype.kind in "fO":
            return np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values).astype(self.dtype))
        if np.ma.is_masked(values):
            raise ExplorerError(
                f"{variable.path} has missing values, which xarray's {self.dtype} cannot hold; index it instead"
            )
        return np.ma.getdata(values)


def _xarray_type(array: Array) -> np.dtype:
    """xarray has no masks, so integers that have missing values become floats, or objects where floats would round."""
    if array.time or not array.recipe.needs_mask:
        return array.dtype
    declared = any(rule.name != "netCDF default fill" for rule in array.recipe.rules)
    if array.dtype.itemsize < 8 and declared:
        return np.result_type(array.dtype, np.float32)
    from explorer.analysis.statistics import statistics

    # One streaming pass tells whether the integers can stay as they are.
    found = statistics(array, array.select(), "mask")
    if not found.missing:
        return array.dtype
    exact = not found.count or max(abs(found.min), abs(found.max)) <= 2**53
    return np.result_type(array.dtype, np.float32) if exact else np.dtype(object)


def _variable(variable: Variable, array: Array, dims: tuple[str, ...]) -> xr.Variable:
    attrs, storage = dict(array.attrs), array.info.storage
    deflate = next((each for each in storage.filters if each.id == codecs.DEFLATE), None)
    ids = {each.id for each in storage.filters}
    encoding: dict[str, Any] = {
        "source": array.snapshot.source.path or array.snapshot.name,
        "original_shape": array.info.shape,
        "chunksizes": storage.chunks,
        "zlib": bool(deflate),
        "complevel": deflate.options[0] if deflate and deflate.options else 0,
        "shuffle": codecs.SHUFFLE in ids,
        "fletcher32": codecs.FLETCHER32 in ids,
    }
    if storage.chunks:
        encoding["preferred_chunks"] = dict(zip(dims, storage.chunks, strict=False))
    if not array.raw:
        applied = (*_PACKING, "coordinates", *(("units", "calendar") if array.time else ()))
        encoding |= {key: attrs.pop(key) for key in applied if key in attrs}
        if array.numeric:
            encoding["dtype"] = array.info.dtype.newbyteorder("=")
    return xr.Variable(dims, indexing.LazilyIndexedArray(_Lazy(variable, array)), attrs, encoding)


class _Builder:
    """Collects variables, and gives dimensions names that fit together in one dataset."""

    def __init__(self, node: Group | Variable) -> None:
        self._store = node.store
        self.snapshot = node.store.file.snapshot()
        self.variables: dict[str, xr.Variable] = {}
        self.coordinates: set[str] = set()
        self._lengths: dict[str, int] = {}
        self._phony: dict[tuple[int, int], str] = {}

    def add(self, path: str, raw: bool = False) -> Array:
        array = Array.at(self.snapshot, path, raw, self._store.device)
        if array.info.name not in self.variables:
            self.variables[array.info.name] = _variable(Variable(self._store, path, raw), array, self._dims(array))
        return array

    def add_coordinates(self, array: Array) -> None:
        for path in [dim.scale for dim in array.dims if dim.scale] + auxiliary_coordinates(array):
            with contextlib.suppress(ExplorerError):
                self.coordinates.add(self.add(path).info.name)

    def build(self, attrs: dict[str, Any]) -> xr.Dataset:
        coords = {name: each for name, each in self.variables.items() if name in self.coordinates}
        return xr.Dataset({name: each for name, each in self.variables.items() if name not in coords}, coords, attrs)

    def _dims(self, array: Array) -> tuple[str, ...]:
        names = []
        for axis, (dim, length) in enumerate(zip(array.dims, array.shape, strict=True)):
            if dim.named and self._lengths.setdefault(dim.name, length) == length:
                names.append(dim.name)
            else:  # As in netCDF, unnamed axes of one length share a dimension, but not within one variable.
                repeat = sum(
                    n == length and d.startswith("phony_dim_") for d, n in zip(names, array.shape[:axis], strict=True)
                )
                names.append(self._phony.setdefault((length, repeat), f"phony_dim_{len(self._phony)}"))
        return tuple(names)


def dataset(group: Group) -> xr.Dataset:
    builder = _Builder(group)
    nodes = [node for node in members(builder.snapshot, group.path) if isinstance(node, VariableInfo)]
    for array in [builder.add(node.path) for node in nodes]:
        builder.add_coordinates(array)
    return builder.build(group.attrs)


def data_array(variable: Variable) -> xr.DataArray:
    builder = _Builder(variable)
    builder.add_coordinates(builder.add(variable.path, variable.is_raw))
    return builder.build({})[variable.name]
