"""A variable's `encoding`, with which `to_netcdf` writes the same values back."""

from typing import Any

import numpy as np

from explorer.decode import codecs
from explorer.decode.array import Array
from explorer.decode.recipe import Recipe
from explorer.store.model import Attributes


def storage_encoding(array: Array, dims: tuple[str, ...]) -> dict[str, Any]:
    """Of the compressors, it names only deflate, since no other is written by every engine."""
    info, storage = array.info, array.info.storage
    filters = {each.id: each for each in storage.filters}
    deflate = filters.get(codecs.DEFLATE)
    dtype = info.dtype if info.dtype.isnative or info.dtype.names else info.dtype.newbyteorder("=")
    if info.enum:
        dtype = np.dtype(dtype, metadata={"enum": dict(info.enum), "enum_name": f"{info.name}_t"})
    encoding = {
        "dtype": dtype,
        "contiguous": not (storage.chunks or storage.filters),
        "chunksizes": storage.chunks,
        "zlib": bool(deflate),
        "complevel": deflate.options[0] if deflate and deflate.options else 0,
        "shuffle": codecs.SHUFFLE in filters,
        "fletcher32": codecs.FLETCHER32 in filters,
        "source": array.snapshot.source.path or array.snapshot.name,
        "original_shape": info.shape,
    }
    if preferred := storage.chunks or (storage.tile if storage.layout == "series" else None):
        encoding["preferred_chunks"] = dict(zip(dims, preferred, strict=False))
    return encoding


def take_packing(recipe: Recipe, attrs: Attributes, encoding: dict[str, Any], can_be_missing: bool) -> None:
    """Moves the attributes that the recipe has applied into the encoding."""
    for name, applied in (("scale_factor", recipe.scale), ("add_offset", recipe.offset)):
        if applied is not None and name in attrs:
            given = attrs.pop(name)
            encoding[name] = given if isinstance(given, np.number) else applied
    declared = encoding["dtype"]
    markers = {rule.name: rule.marker.view(declared.type) for rule in reversed(recipe.rules) if rule.marker is not None}
    for name in ("_FillValue", "missing_value"):
        given = np.ravel(attrs.get(name, ()))
        if given.size == 1 and given.dtype.kind == declared.kind == "f" and np.isnan(given[0]):
            markers[name] = given[0]
    if "_FillValue" in attrs:
        del attrs["_FillValue"]
        if "_FillValue" in markers:
            encoding["_FillValue"] = markers["_FillValue"]
    if "missing_value" in attrs:
        # xarray writes one marker only, so a second stays an attribute.
        marker = markers.get("missing_value", encoding.get("_FillValue"))
        same = np.array_equal(marker or 0, encoding.get("_FillValue", marker) or 0, equal_nan=True)
        if marker is not None and same and np.size(attrs["missing_value"]) == 1:
            del attrs["missing_value"]
            encoding["missing_value"] = marker
    marked = "_FillValue" in encoding or "missing_value" in encoding
    if can_be_missing and recipe.rules and declared.kind != "f" and not marked:
        encoding["_FillValue"], marked = _hidden_value(recipe).view(declared.type), True
    unsigned = attrs.pop("_Unsigned", None)
    if unsigned is not None and (marked or recipe.stored == declared):
        encoding["_Unsigned"] = unsigned
    elif recipe.stored != declared:
        # xarray writes `_Unsigned` only beside a marker.
        encoding["dtype"] = recipe.stored
        for name in {"_FillValue", "missing_value"} & set(encoding):
            encoding[name] = encoding[name].view(recipe.stored)


def _hidden_value(recipe: Recipe) -> Any:
    rule = recipe.rules[0]
    if rule.marker is not None:
        return rule.marker
    ends = np.iinfo(recipe.stored)
    return recipe.stored.type(ends.min if rule.high is None else ends.max)
