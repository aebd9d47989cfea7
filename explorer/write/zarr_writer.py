"""Writes a Zarr 3 store: zarr-python makes the metadata, and our threads encode the chunks."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr

from explorer.decode.array import Array
from explorer.decode.blocks import blank
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.filter_ids import (
    BLOSC,
    CRC32C,
    DEFLATE,
    FLETCHER32,
    GZIP,
    SHUFFLE,
    ZSTD,
    blosc_configuration,
    blosc_filter,
)
from explorer.store.model import Attributes, Filter, NodeInfo, VariableInfo
from explorer.store.netcdf3 import default_fill
from explorer.store.tree import share
from explorer.store.zarr.attributes import fill_to_json, to_json
from explorer.write import chunk_shapes, reading
from explorer.write.encoders import encode
from explorer.write.hdf5.blueprint import NewVariable
from explorer.write.settings import Settings
from explorer.write.targets import target_of
from explorer.write.transfer import Transfer, whole_chunk

_WRITTEN = (GZIP, ZSTD, BLOSC, CRC32C)
"""The codecs of the Zarr 3 specification, which every reader has."""


def transfer_to_zarr(array: Array, settings: Settings, dims: tuple[str, ...]) -> Transfer:
    info, storage = array.info, array.info.storage
    if info.null or (info.dtype.hasobject and not info.text_encoding):
        raise ExplorerError(f"{array.label} cannot be carried over: Zarr has no type for {info.type_name} values")
    if settings.contiguous:
        raise ExplorerError("Zarr has no contiguous storage; --codec none leaves the chunks uncompressed")
    if settings.codec in ("bzip2", "lzf"):
        raise ExplorerError(f"Zarr 3 does not have the {settings.codec} codec; choose deflate or zstd")
    target = target_of(info, settings, False, anew=True)
    chunks = target.chunks or (chunk_shapes.general(info.shape, info.dtype.itemsize) if info.shape else ())
    is_same_codec = (settings.codec, settings.level, settings.shuffle, settings.fletcher32) == (None,) * 4
    keeps_codecs = bool(array.stored.keyed) and is_same_codec and all(each.id in _WRITTEN for each in storage.filters)
    filters = storage.filters if keeps_codecs else _in_zarr(target.filters, info.dtype.itemsize)
    dtype = info.dtype.newbyteorder("<")
    if dtype.names:  # Zarr has no padding between fields.
        dtype = np.dtype([(name, dtype[name]) for name in dtype.names])
    if dtype.hasobject:
        filters = () if settings.codec == "none" else (Filter(ZSTD, "zstd", (3,)),)
    kept = keeps_codecs and storage.direct and (chunks, dtype, target.keep_bits) == (storage.chunks, info.dtype, None)
    variable = NewVariable(info.path, info.shape, dtype, dims, chunks, filters, storage.fill, kept)
    if storage.shape == info.shape and info.shape:
        return Transfer(array, variable, target.keep_bits)
    return Transfer(array, variable, target.keep_bits, lambda box: reading.read_box(array, box))


def write(folder: Path, groups: Sequence[NodeInfo], transfers: Sequence[Transfer], budget_bytes: int, job: Job) -> None:
    sizes = [1 + math.prod(each.variable.shape) for each in transfers]
    done, total = 0, sum(sizes)
    with warnings.catch_warnings():
        # It warns of consolidated metadata and of fixed-width text, both of which xarray writes too.
        warnings.filterwarnings("ignore", "(?s).*(Zarr format 3|Zarr V3) specification")
        for group in groups:
            zarr.create_group(folder, path=group.path, zarr_format=3, attributes=_json(group.attrs))
        for transfer, size in zip(transfers, sizes, strict=True):
            _write_array(folder, transfer, budget_bytes, share(job, done, size, total))
            done += size
        zarr.consolidate_metadata(folder)
    job.report(total, total)


def _write_array(folder: Path, transfer: Transfer, budget_bytes: int, job: Job) -> None:
    variable, info = transfer.variable, transfer.array.info
    is_text, sides = variable.dtype.hasobject, variable.chunks or ()
    fill = blank(variable.dtype, variable.fill)[()]
    try:
        array = zarr.create_array(
            folder,
            name=variable.path,
            shape=variable.shape,
            chunks=sides,
            dtype=str if is_text else np.dtype(variable.dtype.descr if variable.dtype.names else variable.dtype.str),
            fill_value=_text(fill) if is_text else fill,
            compressors=[_codec(each) for each in variable.filters],
            dimension_names=variable.dims or None,
            zarr_format=3,
        )
    except (TypeError, ValueError) as error:
        raise ExplorerError(f"{transfer.array.label} cannot be carried over: {error}") from None
    marker = default_fill(info.dtype) if _may_need_marker(info) else None
    done, total, has_marker = 0, math.prod(variable.shape), False

    def watched(values: np.ndarray) -> None:
        nonlocal has_marker
        has_marker = has_marker or bool((values == marker).any())

    job.report(0, total)
    watching = replace(transfer, watch=None if marker is None else watched)
    for (origin, mask, data), cells in watching.parts(budget_bytes, folder.parent, job):
        if is_text:
            texts = np.array([_text(each) for each in whole_chunk(data, sides, fill).flat], object)
            data = encode(np.frombuffer(numcodecs.VLenUTF8().encode(texts), np.uint8), variable.filters)
        elif mask is None:
            data = encode(data, variable.filters)
        key = array.metadata.encode_chunk_key(tuple(start // side for start, side in zip(origin, sides, strict=True)))
        path = folder / variable.path.lstrip("/") / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(data))
        job.report(min(done := done + cells, total), total)
    # Zarr has no default fill value, so a variable that relies on netCDF's must declare it.
    is_marked = marker is not None and (has_marker or (done < total and fill == marker))
    array.update_attributes(_attributes(info, variable.attrs | ({"_FillValue": marker} if is_marked else {})))


def _may_need_marker(info: VariableInfo) -> bool:
    return info.has_default_fill and "_FillValue" not in info.attrs and info.dtype.itemsize > 1 and not info.enum


def _attributes(info: VariableInfo, added: Attributes) -> dict[str, Any]:
    attrs = info.attrs | added
    if info.enum:
        attrs = {"flag_values": list(info.enum.values()), "flag_meanings": " ".join(info.enum)} | attrs
    found, declared = _json(attrs), np.ravel(attrs.get("_FillValue", ()))
    found.pop("_FillValue", None)  # xarray refuses one that is not a number of the array's type.
    is_number = declared.size and declared.dtype.kind in "iuf" and info.dtype.kind in "iuf"
    if is_number and (info.dtype.kind == "f" or np.isfinite(declared[0])):
        found["_FillValue"] = fill_to_json(declared[0], info.dtype)
    return found


def _json(attrs: Attributes) -> dict[str, Any]:
    return {name: to_json(value) for name, value in attrs.items()}


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _in_zarr(filters: Sequence[Filter], itemsize: int) -> tuple[Filter, ...]:
    """Zarr 3 shuffles only inside Blosc, and has CRC-32C for a checksum."""
    ids = [each.id for each in filters]
    compressor = next((each for each in filters if each.id not in (SHUFFLE, FLETCHER32)), None)
    is_zstd = compressor is not None and compressor.id == ZSTD
    level = 0 if compressor is None else compressor.options[0] if compressor.id in (DEFLATE, ZSTD) else 4
    found = []
    if SHUFFLE in ids and itemsize < 256:
        # Blosc's level n is Zstandard's 2n - 1.
        codec, level = ("zstd", min((level + 1) // 2, 9)) if is_zstd else ("zlib", level)
        found.append(blosc_filter(codec, level, 1, itemsize))
    elif compressor:
        found.append(Filter(ZSTD, "zstd", (level,)) if is_zstd else Filter(GZIP, "gzip", (level,)))
    return (*found, Filter(CRC32C, "crc32c")) if FLETCHER32 in ids else tuple(found)


def _codec(each: Filter) -> dict[str, Any]:
    if each.id == CRC32C:
        return {"name": "crc32c"}
    options = blosc_configuration(each) if each.id == BLOSC else {"level": each.options[0]}
    return {"name": each.name, "configuration": (options | {"checksum": False}) if each.id == ZSTD else options}
