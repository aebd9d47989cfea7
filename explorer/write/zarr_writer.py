"""Writes a Zarr store: zarr-python makes the metadata, and our threads encode the chunks."""

import contextlib
import math
import operator
import os
import struct
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

import numcodecs
import numpy as np
import zarr

from explorer.decode.array import Array
from explorer.decode.blocks import blank
from explorer.decode.codecs import crc32c
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.chunk_index import chunk_grid
from explorer.store.filter_ids import (
    BLOSC,
    BLOSC_SHUFFLES,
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
from explorer.store.objects import MARKERS
from explorer.store.tree import share
from explorer.store.zarr.attributes import fill_to_json, to_json
from explorer.store.zarr.chunks import ChunkObjects
from explorer.write import chunk_shapes, reading
from explorer.write.encoders import ENCODERS, encode
from explorer.write.hdf5.blueprint import NewVariable
from explorer.write.settings import ChunkRequest, Settings
from explorer.write.targets import asked_chunks, target_of
from explorer.write.transfer import Transfer, whole_chunk, written_chunks

_WRITTEN = {2: (DEFLATE, GZIP, ZSTD, BLOSC), 3: (GZIP, ZSTD, BLOSC, CRC32C)}
"""The codecs that nearly every reader of each version has."""
_ENTRY = struct.Struct("<QQ")
"""A chunk's start and size in the index of its shard."""
_MOST_IN_SHARD = 2**20


@dataclass(frozen=True)
class Layout:
    """The options that only Zarr has."""

    version: int
    shards: ChunkRequest | None = None

    def __post_init__(self) -> None:
        if self.version not in _WRITTEN:
            raise ExplorerError(f"the Zarr format must be 2 or 3, not {self.version!r:.40}")
        if self.version == 2 and self.shards:
            raise ExplorerError("Zarr 2 has no shards; --zarr-format 3 gives Zarr 3")

    def chunks_in_shard(self, transfer: Transfer) -> tuple[int, ...] | None:
        """Along each axis. The input's shards are kept unless its chunks change."""
        info, sides, keyed = transfer.array.info, transfer.variable.chunks, transfer.array.stored.keyed
        if self.version == 2 or not sides:
            return None
        if not (asked := asked_chunks(info, Settings(chunks=self.shards))):
            is_kept = isinstance(keyed, ChunkObjects) and keyed.is_sharded and sides == info.storage.chunks
            return cast(ChunkObjects, keyed).counts if is_kept else None
        counts = chunk_grid(asked, sides)
        if math.prod(counts) > _MOST_IN_SHARD:
            raise ExplorerError(f"{info.path}: a shard would hold over {_MOST_IN_SHARD:,} chunks; name more dimensions")
        return counts


def transfer_to_zarr(array: Array, settings: Settings, dims: tuple[str, ...], version: int) -> Transfer:
    info, storage = array.info, array.info.storage
    if info.null:
        raise ExplorerError(f"{array.label} cannot be carried over: it has no shape, which every Zarr array needs")
    if info.dtype.hasobject and not info.text_encoding:
        raise ExplorerError(f"{array.label} cannot be carried over: Zarr has no type for {info.type_name} values")
    if _has_array_field(info.dtype):
        raise ExplorerError(f"{array.label} cannot be carried over: zarr-python has no type for a field with a shape")
    if settings.contiguous:
        raise ExplorerError("Zarr has no contiguous storage; --codec none leaves the chunks uncompressed")
    if settings.codec in ("bzip2", "lzf"):
        raise ExplorerError(f"few Zarr readers have the {settings.codec} codec; choose deflate or zstd")
    if settings.fletcher32 and version == 2:
        raise ExplorerError("few Zarr 2 readers have checksums; --zarr-format 3 gives Zarr 3")
    target = target_of(info, settings, False, anew=True)
    chunks = target.chunks or (chunk_shapes.general(info.shape, info.dtype.itemsize) if info.shape else ())
    is_same_codec = (settings.codec, settings.level, settings.shuffle, settings.fletcher32) == (None,) * 4
    present = tuple(each for each in storage.filters if each.name != "vlen-utf8")
    is_common = all(each.id in _WRITTEN[version] for each in present) and (version == 3 or len(present) < 2)
    keeps_codecs = bool(array.stored.keyed) and is_same_codec and is_common
    filters = present if keeps_codecs else _in_zarr(target.filters, info.dtype.itemsize, version)
    dtype = info.dtype.newbyteorder("<")
    if dtype.names:  # Zarr has no padding between fields.
        dtype = np.dtype([(name, dtype[name]) for name in dtype.names])
    if dtype.hasobject and not keeps_codecs and (encoder := ENCODERS.get(settings.codec or "zstd")):
        filters = _in_zarr([encoder.filter(settings.level)], 1, version)  # `target_of` leaves text unfiltered.
    kept = keeps_codecs and storage.direct and (chunks, dtype, target.keep_bits) == (storage.chunks, info.dtype, None)
    variable = NewVariable(info.path, info.shape, dtype, dims, chunks, filters, storage.fill, kept)
    # xarray takes Zarr 2's fill value for the missing one. Any other value must be written out where a chunk is absent.
    may_lack_chunks = version == 3 or not dims or _fills_with_missing(info)
    if storage.shape == info.shape and info.shape and (may_lack_chunks or _is_known_to_be_whole(array)):
        return Transfer(array, variable, target.keep_bits)
    return Transfer(array, replace(variable, kept=False), target.keep_bits, lambda box: reading.read_box(array, box))


def write(
    folder: Path, groups: Sequence[NodeInfo], transfers: Sequence[Transfer], layout: Layout, budget_bytes: int, job: Job
) -> None:
    sizes = [1 + math.prod(each.variable.shape) for each in transfers]
    done, total, version = 0, sum(sizes), cast(Literal[2, 3], layout.version)
    for path in (*(each.path for each in groups), *(each.variable.path for each in transfers)):
        # zarr-python takes a backslash for a slash, and the other names are those of its own files.
        if "\\" in path or path.rpartition("/")[2] in (*MARKERS, ".zattrs", ".zmetadata", ".", ".."):
            raise ExplorerError(f"{path} cannot be carried over: Zarr does not allow that name")
    with warnings.catch_warnings():
        # It warns of consolidated metadata and of fixed-width text, both of which xarray writes too.
        warnings.filterwarnings("ignore", "(?s).*(Zarr format 3|Zarr V3) specification")
        for group in groups:
            zarr.create_group(folder, path=group.path, zarr_format=version, attributes=_json(group.attrs))
        for transfer, size in zip(transfers, sizes, strict=True):
            _write_array(folder, transfer, layout, budget_bytes, share(job, done, size, total))
            done += size
        zarr.consolidate_metadata(folder)
    job.report(total, total)


@contextlib.contextmanager
def zipped(archive: Path, job: Job) -> Iterator[Path]:
    """Gives a folder, whose files then move into the zip. It does not compress them again."""
    with tempfile.TemporaryDirectory(".partial", ".", archive.parent) as folder:
        yield Path(folder)
        with zipfile.ZipFile(archive, "w") as out:
            for file in (Path(top, name) for top, _, names in os.walk(folder) for name in names):
                job.check()
                out.write(file, file.relative_to(folder))
                file.unlink()


def _write_array(folder: Path, transfer: Transfer, layout: Layout, budget_bytes: int, job: Job) -> None:
    variable, info = transfer.variable, transfer.array.info
    sides, fill = variable.chunks or (), blank(variable.dtype, variable.fill)[()]
    counts, top = layout.chunks_in_shard(transfer), folder / variable.path.lstrip("/")
    # This refuses a type before any value is read. The fill value and attributes are known only afterwards.
    key_of = _described({}, transfer, layout, {}).metadata.encode_chunk_key
    marker = default_fill(info.dtype) if _may_need_marker(info) else None
    done, total, has_marker = 0, math.prod(variable.shape), False

    def watched(values: np.ndarray) -> None:
        nonlocal has_marker
        has_marker = has_marker or bool((values == marker).any())

    job.report(0, total)
    watching = replace(transfer, watch=None if marker is None else watched)
    for (origin, mask, data), cells in watching.parts(budget_bytes, folder.parent, job):
        if variable.dtype.hasobject:
            texts = np.array([_text(each, transfer) for each in whole_chunk(data, sides, fill).flat], object)
            data = encode(np.frombuffer(numcodecs.VLenUTF8().encode(texts), np.uint8), variable.filters)
        elif mask is None:
            data = encode(data, variable.filters)
        coord = tuple(map(operator.floordiv, origin, sides))
        path = top / key_of(tuple(map(operator.floordiv, coord, counts)) if counts else coord)
        path.parent.mkdir(parents=True, exist_ok=True)
        if counts:
            _add_to_shard(path, counts, coord, bytes(data))
        else:
            path.write_bytes(bytes(data))
        job.report(min(done := done + cells, total), total)
    for shard in filter(Path.is_file, top.rglob("*")) if counts else ():
        _add_checksum(shard, counts or ())
    # Zarr has no default fill value, so a variable that relies on netCDF's must declare it.
    is_marked = marker is not None and (has_marker or (done < total and fill == marker))
    _described(folder, transfer, layout, variable.attrs | ({"_FillValue": marker} if is_marked else {}))


def _described(store: Path | dict[str, Any], transfer: Transfer, layout: Layout, added: Attributes) -> Any:
    """Writes an array's metadata."""
    variable, info, counts = transfer.variable, transfer.array.info, layout.chunks_in_shard(transfer)
    is_text, sides, attrs = variable.dtype.hasobject, variable.chunks or (), info.attrs | added
    if info.enum:
        attrs = {"flag_values": list(info.enum.values()), "flag_meanings": " ".join(info.enum)} | attrs
    missing, fill = _missing_value(info.dtype, attrs), blank(variable.dtype, variable.fill)[()]
    stated = _json({name: value for name, value in attrs.items() if name != "_FillValue"})
    options: dict[str, Any] = {"fill_value": _text(fill, transfer) if is_text else fill, "zarr_format": layout.version}
    if layout.version == 3:
        stated |= {} if missing is None else {"_FillValue": fill_to_json(missing, info.dtype)}
        options |= {"dimension_names": variable.dims or None, "compressors": list(map(_codec, variable.filters))}
    else:
        options["compressors"] = _version_2_codec(variable.filters[0]) if variable.filters else None
        if variable.dims or not variable.shape:
            stated["_ARRAY_DIMENSIONS"], options["fill_value"] = list(variable.dims), missing
        elif missing is not None:
            stated["_FillValue"] = to_json(missing)
    if counts:
        options["shards"] = {"shape": tuple(map(operator.mul, sides, counts)), "index_location": "start"}
    dtype = str if is_text else np.dtype(variable.dtype.descr if variable.dtype.names else variable.dtype.str)
    try:
        return zarr.create_array(
            store, name=variable.path, shape=variable.shape, chunks=sides, dtype=dtype, attributes=stated, **options
        )
    except (TypeError, ValueError) as error:
        raise ExplorerError(f"{transfer.array.label} cannot be carried over: {error}") from None


def _add_to_shard(path: Path, counts: tuple[int, ...], coord: tuple[int, ...], data: bytes) -> None:
    """The index comes first, so that chunks can be appended in any order with none of them held in memory."""
    if not path.exists():
        path.write_bytes(b"\xff" * (_ENTRY.size * math.prod(counts) + 4))
    with path.open("r+b") as shard:
        start = shard.seek(0, os.SEEK_END)
        shard.write(data)
        shard.seek(_ENTRY.size * int(np.ravel_multi_index(coord, counts, "wrap")))
        shard.write(_ENTRY.pack(start, len(data)))


def _add_checksum(path: Path, counts: tuple[int, ...]) -> None:
    with path.open("r+b") as shard:
        shard.write(crc32c(shard.read(_ENTRY.size * math.prod(counts))))


def _has_array_field(dtype: np.dtype) -> bool:
    return any(dtype[name].shape or _has_array_field(dtype[name]) for name in dtype.names or ())


def _is_known_to_be_whole(array: Array) -> bool:
    return array.stored.is_listable and written_chunks(array, array.chunks.shape) is None


def _fills_with_missing(info: VariableInfo) -> bool:
    missing = default_fill(info.dtype) if _may_need_marker(info) else _missing_value(info.dtype, info.attrs)
    return missing is not None and np.array_equal(blank(info.dtype, info.storage.fill), missing, equal_nan=True)


def _may_need_marker(info: VariableInfo) -> bool:
    return info.has_default_fill and "_FillValue" not in info.attrs and info.dtype.itemsize > 1 and not info.enum


def _missing_value(dtype: np.dtype, attrs: Attributes) -> Any:
    """None unless the `_FillValue` is a number of the array's type, since xarray refuses any other."""
    declared = np.ravel(attrs.get("_FillValue", ()))
    if not (declared.size and declared.dtype.kind in "iuf" and dtype.kind in "iuf"):
        return None
    with np.errstate(all="ignore"):
        value = declared[0].astype(dtype.type)
    return value if dtype.kind == "f" or value == declared[0] else None


def _json(attrs: Attributes) -> dict[str, Any]:
    return {name: to_json(value) for name, value in attrs.items()}


def _text(value: Any, transfer: Transfer) -> str:
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        raise ExplorerError(f"{transfer.array.label} cannot be carried over: {value!r:.40} is not UTF-8") from None


def _in_zarr(filters: Sequence[Filter], itemsize: int, version: int) -> tuple[Filter, ...]:
    """Zarr shuffles only inside Blosc. Zarr 3 has CRC-32C for a checksum, and Zarr 2 none."""
    ids = [each.id for each in filters]
    compressor = next((each for each in filters if each.id not in (SHUFFLE, FLETCHER32)), None)
    is_zstd = compressor is not None and compressor.id == ZSTD
    level = 0 if compressor is None else compressor.options[0] if compressor.id in (DEFLATE, ZSTD) else 4
    found = []
    if SHUFFLE in ids and itemsize < 256:
        # Blosc's level n is Zstandard's 2n - 1.
        codec, level = ("zstd", min((level + 1) // 2, 9)) if is_zstd else ("zlib", level)
        found.append(blosc_filter(codec, level, 1, itemsize))
    elif is_zstd:
        found.append(Filter(ZSTD, "zstd", (level,)))
    elif compressor:
        found.append(Filter(GZIP, "gzip", (level,)) if version == 3 else Filter(DEFLATE, "deflate", (level,)))
    return (*found, Filter(CRC32C, "crc32c")) if FLETCHER32 in ids and version == 3 else tuple(found)


def _codec(each: Filter) -> dict[str, Any]:
    if each.id == CRC32C:
        return {"name": "crc32c"}
    options = blosc_configuration(each) if each.id == BLOSC else {"level": each.options[0]}
    return {"name": each.name, "configuration": (options | {"checksum": False}) if each.id == ZSTD else options}


def _version_2_codec(each: Filter) -> Any:
    if each.id == BLOSC:
        options = blosc_configuration(each)
        return numcodecs.Blosc(options["cname"], options["clevel"], BLOSC_SHUFFLES.index(options["shuffle"]))
    return {DEFLATE: numcodecs.Zlib, GZIP: numcodecs.GZip, ZSTD: numcodecs.Zstd}[each.id](each.options[0])
