"""Builds a lazy dataset of some arrays."""

import functools
import math
import warnings
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.backends import AbstractDataStore, StoreBackendEntrypoint

from explorer.api.handle import ComputedHandle, Handle
from explorer.api.to_xarray.decoding import Decoding
from explorer.api.to_xarray.dimensions import DimensionNames
from explorer.api.to_xarray.encodings import storage_encoding, take_packing
from explorer.api.to_xarray.integers import IntegerTypes
from explorer.api.to_xarray.lazy import Dates, as_durations, lazy_array
from explorer.decode import times
from explorer.decode.array import Array, Errors
from explorer.decode.device import Device
from explorer.errors import ExplorerError
from explorer.store.file import File
from explorer.store.model import Attributes, NodeInfo, VariableInfo, text_attribute

Handles = Callable[[Array], Handle | ComputedHandle]
_PAGE = 400
_MOST_STRINGS_HELD = 2**16
"""xarray reads strings of variable length as it opens a file, to find their width. More than these stay lazy."""
_TIME_KEYS = ("units", "calendar")
_DURATION_UNITS = ("days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds")
"""By these alone xarray decodes durations if it is asked to, and its older releases do so by default."""
_FOR_XARRAY = frozenset(
    [
        "dtype",
        "coordinates",
        "bounds",
        "grid_mapping",
        "climatology",
        "geometry",
        "node_coordinates",
        "node_count",
        "part_node_count",
        "interior_ring",
        "cell_measures",
        "formula_terms",
    ]
)
"""The attributes that xarray's own decoding acts on."""


class _Parts(NamedTuple):
    """A variable as a tuple. A dataset takes that as it is, whereas it would copy an `xarray.Variable`."""

    dims: tuple[str, ...]
    data: Any
    attrs: Attributes
    encoding: dict[str, Any]


class _Undecoded(AbstractDataStore):
    """Variables and attributes in the form in which xarray takes them for decoding."""

    def __init__(self, variables: dict[str, xr.Variable], attrs: Attributes) -> None:
        self._variables, self._attrs = variables, attrs

    def get_variables(self) -> dict[str, xr.Variable]:
        return self._variables

    def get_attrs(self) -> Attributes:
        return self._attrs


class Builder:
    def __init__(
        self, file: File, device: Device, errors: Errors, decoding: Decoding, handles: Handles | None = None
    ) -> None:
        self.snapshot = file.snapshot()
        self.dimensions = DimensionNames(decoding.as_indexed)
        self._device, self._decoding, self._masks_damage = device, decoding, errors == "mask"
        # As with xarray's own engines, values can still be read after closing.
        self._handles = handles or functools.partial(Handle, file.twin(), errors=errors)
        self._integers = IntegerTypes(self.snapshot.source.slow, decoding.scan_integers)

    def array(self, info: VariableInfo, raw: bool = False) -> Array:
        make = Array.translated if self._decoding.as_indexed else Array.of  # The engine applies CF alone.
        return make(self.snapshot, info, raw, self._device)

    def members(self, group: str) -> tuple[list[Array], list[NodeInfo]]:
        """A group's variables and groups. libhdf5 describes each page while the one before is turned into arrays."""
        arrays, groups, starts = [], [], range(0, self.snapshot.count(group), _PAGE)

        def page_at(start: int) -> list[NodeInfo]:
            return self.snapshot.children(group, start, start + _PAGE)

        with ThreadPoolExecutor(1) as ahead:
            for page in (ahead.map if len(starts) > 1 else map)(page_at, starts):
                arrays += [self.array(node) for node in page if isinstance(node, VariableInfo)]
                groups += [node for node in page if node.kind == "group"]
        return arrays, groups

    def dataset(self, arrays: list[Array], attrs: Attributes, dropped: Collection[str] = ()) -> xr.Dataset:
        """The dataset has no indexes, so no coordinate is read yet."""
        arrays = self._with_characters_apart(arrays)
        names = self.dimensions.for_group([(array.info, array.shape) for array in arrays])
        kept = [(array, dims) for array, dims in zip(arrays, names, strict=True) if array.info.name not in dropped]
        # The smallest come first, so that most integers are seen whole.
        by_size = sorted(kept, key=lambda pair: math.prod(pair[0].shape))
        owners = {text_attribute(array.attrs, "bounds"): array for array in arrays if array.time}
        built = {array.info.name: self._variable(array, dims, owners.get(array.info.name)) for array, dims in by_size}
        variables = {array.info.name: built[array.info.name] for array, _ in kept}
        attrs, coordinates = self._let_xarray_decode(variables, self._attributes(attrs))
        coords = {name: each for name, each in variables.items() if name in coordinates or each.dims == (name,)}
        values = {name: each for name, each in variables.items() if name not in coords}
        dataset = xr.Dataset(values, xr.Coordinates(coords, indexes={}), attrs)
        axes = (pair for array, dims in kept for pair in zip(array.dims, dims, strict=True))
        dataset.encoding = {"unlimited_dims": {name for dim, name in axes if dim.unlimited and dim.named}}
        return dataset

    def _let_xarray_decode(self, variables: dict[str, Any], attrs: Attributes) -> tuple[Attributes, set[Any]]:
        """Decodes `variables` in place, and returns the attributes that remain and the names of the coordinates.

        xarray takes 0.1 ms for each variable, so it gets only those that it may change or that an attribute names.
        """
        decoding = self._decoding
        links = {name: _FOR_XARRAY & each.attrs.keys() for name, each in variables.items()}
        texts = [str(variables[name].attrs[key]) for name, keys in links.items() for key in keys]
        texts.append(str(attrs.get("coordinates", "")))
        named = {word for text in texts for word in text.replace(":", " ").split()}
        stored_text = {
            name for name, each in variables.items() if "_FillValue" in each.attrs and each.data.dtype.kind == "S"
        }
        named |= stored_text
        handed = {
            name: xr.Variable(*each)
            for name, each in variables.items()
            if links[name] or name in named or str(each.attrs.get("units")) in _DURATION_UNITS
        }
        # It would fail on any of those attributes that is not text.
        held_back = {
            name: {key: each.attrs.pop(key) for key in sorted(links[name]) if not isinstance(each.attrs[key], str)}
            for name, each in handed.items()
        }
        decoded = StoreBackendEntrypoint().open_dataset(
            _Undecoded(handed, attrs),
            concat_characters=False,
            mask_and_scale={
                name: name in stored_text and decoding.masks(name) and not decoding.as_indexed for name in handed
            },
            decode_times=False,
            decode_coords=decoding.decode_coords,
            decode_timedelta={name: decoding.duration_coder(name) for name in handed},
        )
        for name, own in held_back.items():
            variables[name] = decoded.variables[name]
            variables[name].attrs.update(own)
        return decoded.attrs, set(decoded.coords)

    def _with_characters_apart(self, arrays: list[Array]) -> list[Array]:
        """xarray joins characters only along a dimension that is used for nothing else."""
        chars = [array for array in arrays if len(array.shape) < len(array.info.shape)]
        if not chars or self._decoding.as_indexed:
            return arrays
        used = {dim.name for array in arrays for dim in array.dims} | {array.info.name for array in arrays}
        joins = self._decoding.joins_characters
        apart = {each.path for each in chars if each.info.dims[-1].name in used or not joins(each.info.name)}
        return [self.array(array.info, raw=True) if array.path in apart else array for array in arrays]

    def _variable(self, array: Array, dims: tuple[str, ...], owner: Array | None) -> _Parts:
        """`owner` is the time whose cell bounds it holds."""
        attrs, encoding = self._attributes(array.attrs), storage_encoding(array, dims)
        if array.raw or not (array.encoding or array.info.dtype.kind in "iuf"):
            data: Any = self._lazy(array, array.dtype if array.dtype.names else array.dtype.newbyteorder("="))
        elif array.encoding:
            data = self._text(array, attrs, encoding)
        else:
            data = self._numbers(array, attrs, encoding, owner)
        if data.dtype.kind == "S" and isinstance(attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.bytes_(attrs["_FillValue"].encode())
        return _Parts(dims, data, attrs, encoding)

    def _numbers(self, array: Array, attrs: Attributes, encoding: dict[str, Any], owner: Array | None) -> Any:
        decoding, name, time = self._decoding, array.info.name, array.time
        inherited = {key: owner.attrs[key] for key in _TIME_KEYS if key in owner.attrs} if owner else {}
        if (time or owner) and not decoding.as_indexed:
            time = times.resolve(inherited | array.coding)[0]
        if not decoding.masks(name):
            array = self.array(array.info, raw=True)
        recipe, dtype, convert = array.recipe, array.recipe.dtype, None
        coder = time and decoding.time_coder(name)
        data = self._dates(array, None if decoding.as_indexed else Dates(time, coder)) if time and coder else None
        if data is not None:
            encoding |= inherited | {key: attrs.pop(key) for key in _TIME_KEYS if key in attrs}
        elif recipe.needs_mask and str(attrs.get("dtype")).startswith("timedelta") and decoding.duration_coder(name):
            dtype, convert = np.dtype(np.int64), as_durations
        elif recipe.needs_mask or (self._masks_damage and dtype.kind in "iu"):
            dtype = self._integers.of(array)
        if not array.raw:
            dated = data is not None and any(rule.name != "netCDF default fill" for rule in recipe.rules)
            take_packing(recipe, attrs, encoding, dtype.kind in "fO" or dated)
        return self._lazy(array, dtype, True, convert) if data is None else data

    def _dates(self, array: Array, convert: Dates | None) -> Any:
        """None if the first or last number is no date. As in xarray, those two decide the type."""
        ends = [tuple(slice(at, at + 1 or None) for _ in array.shape) for at in (0, -1)]
        try:
            numbers = np.ma.concatenate([array.numbers(array.select(key), "mask").reshape(-1) for key in ends])
            with warnings.catch_warnings(action="ignore"):
                dtype = (convert or array.time.decode)(numbers).dtype  # type: ignore[union-attr]
        except ExplorerError as error:
            warnings.warn(f"{array.path} is left as numbers: {error}", xr.SerializationWarning, stacklevel=2)
            return None
        return self._lazy(array, dtype, convert is not None, convert)

    def _text(self, array: Array, attrs: Attributes, encoding: dict[str, Any]) -> Any:
        info, decoding = array.info, self._decoding
        fixed, chars = info.dtype.kind == "S", len(array.shape) < len(info.shape)
        wanted = chars or "_Encoding" in attrs if fixed else decoding.decode_vlen_strings
        if not (wanted or decoding.as_indexed):
            return self._lazy(array.sibling(array.path, raw=True), info.dtype)
        if decoding.masks(info.name) and "_FillValue" in attrs:
            del attrs["_FillValue"]  # xarray cannot write text that has one.
        if "_Encoding" in attrs:
            encoding["_Encoding"] = attrs.pop("_Encoding")
        if chars:
            encoding["char_dim_name"] = info.dims[-1].name
        else:
            encoding["dtype"] = str
        lazy = self._lazy(array, array.dtype)
        if fixed or decoding.as_indexed or math.prod(array.shape) > _MOST_STRINGS_HELD:
            return lazy
        try:
            return array.read(array.select()).astype(str)
        except ExplorerError:
            return lazy

    def _lazy(self, array: Array, dtype: np.dtype, as_numbers: bool = False, convert: Any = None) -> Any:
        return lazy_array(self._handles(array), dtype, as_numbers, convert)

    def _attributes(self, attrs: Attributes) -> Attributes:
        """Returns copies. xarray's engines read even plain HDF5 as netCDF, where one value is never an array."""
        if self._decoding.as_indexed:
            return {name: each.copy() if isinstance(each, np.ndarray | list) else each for name, each in attrs.items()}
        return {name: _unwrapped(each) for name, each in attrs.items() if name not in ("CLASS", "NAME")}


def _unwrapped(value: Any) -> Any:
    if isinstance(value, np.ndarray | list):
        return value[0] if len(value) == 1 else value.copy()
    return value
