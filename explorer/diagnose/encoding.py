"""How a variable is stored, under xarray's keys and some of our own."""

import math
from typing import Any

from explorer.decode import codecs
from explorer.decode.array import Array
from explorer.store import filter_ids
from explorer.store.chunk_index import chunk_grid
from explorer.store.model import Filter

_SZIP, _NBIT, _SCALE_OFFSET, _BZIP2, _BLOSC, _BLOSC2 = 4, 5, 6, 307, 32001, 32026
_NOT_COMPRESSORS = (codecs.SHUFFLE, codecs.FLETCHER32, codecs.CRC32C, filter_ids.OTHER, _NBIT, _SCALE_OFFSET)
_BLOSC_CODECS = dict(enumerate(filter_ids.BLOSC_CODECS))
_BLOSC_FILTERS = dict(enumerate(("no shuffle", "byte shuffle", "bit shuffle", "delta", "truncated precision")))
_SZIP_NEAREST_NEIGHBOUR = 32
_CF_KEYS = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "_Encoding")


def encoding_of(array: Array) -> dict[str, Any]:
    """Reads metadata only."""
    if not array.is_stored:
        coding = {key: array.coding[key] for key in _CF_KEYS if key in array.coding}
        return {"dtype": array.info.dtype, "layout": "computed", **coding}
    info, storage, snapshot = array.stored.info, array.info.storage, array.snapshot
    filters = {each.id: each for each in storage.filters}
    compressor = next((each for each in storage.filters if each.id not in _NOT_COMPRESSORS), None)
    library = snapshot.library or ("zarr-python" if snapshot.keyed_chunks else "libhdf5")
    encoding: dict[str, Any] = {
        "dtype": info.dtype,
        "source": snapshot.source.path or snapshot.name,
        "original_shape": info.shape,
        "contiguous": storage.layout == "contiguous",
        "chunksizes": storage.chunks,
        "zlib": codecs.DEFLATE in filters,
        "complevel": _level(compressor),
        "shuffle": codecs.SHUFFLE in filters,
        "fletcher32": codecs.FLETCHER32 in filters,
        # h5py's name for deflate
        "compression": compressor and ("gzip" if compressor.id == codecs.DEFLATE else compressor.name),
    }
    if storage.chunks:
        encoding["preferred_chunks"] = {dim.name: side for dim, side in zip(array.dims, storage.chunks, strict=False)}
    encoding |= {key: info.attrs[key] for key in _CF_KEYS if key in info.attrs}
    if info.translation:
        encoding["convention"] = info.translation.convention
    if array.time:
        encoding |= {"units": info.attrs.get("units"), "calendar": info.attrs.get("calendar", array.time.calendar)}
    return encoding | {
        "type": info.type_name,
        "byte_order": byte_order(array),
        "layout": storage.layout,
        "filters": [{"id": each.id, "name": each.name, "options": list(each.options)} for each in storage.filters],
        "chunk_count": storage.chunks and math.prod(chunk_grid(storage.shape, storage.chunks)),
        "stored_bytes": snapshot.remember(("stored", info.path), lambda: snapshot.reader.stored_bytes(info.path)),
        "logical_bytes": math.prod(info.shape) * info.dtype.itemsize,
        "storage_fill": storage.fill,
        "enum": info.enum and dict(info.enum),
        "sources": list(storage.sources),
        "decoder": "explorer" if array.stored.decodable or storage.layout in ("memory", "series") else library,
        "notes": list(array.notes),
    }


def byte_order(array: Array) -> str | None:
    dtype = (array.stored if array.is_stored else array).info.dtype
    parts = [dtype[name].base for name in dtype.names] if dtype.names else [dtype]
    orders = {part.str[0] for part in parts} - {"|"}
    return "mixed" if len(orders) > 1 else {"<": "little", ">": "big"}[orders.pop()] if orders else None


def filter_text(each: Filter) -> str:
    """Its name, and the parameters that the writer chose."""
    name, options = each.name, each.options
    if each.id in (codecs.DEFLATE, codecs.GZIP, codecs.ZSTD, _BZIP2) and options:
        return f"{name} {_level(each)}"
    if each.id == codecs.BITSHUFFLE and len(options) > 4:
        return name + {2: "-LZ4", 3: "-zstd"}.get(options[4], "")
    if each.id in (_BLOSC, _BLOSC2) and len(options) > 5:
        codec = options[6] if len(options) > 6 else 0
        first = _BLOSC_FILTERS.get(options[5], f"filter {options[5]}")
        return f"{name} ({_BLOSC_CODECS.get(codec, f'codec {codec}')} {_level(each)}, {first})"
    if each.id == _SZIP and len(options) > 1:
        coding = "nearest neighbour" if options[0] & _SZIP_NEAREST_NEIGHBOUR else "entropy coding"
        return f"{name} ({coding}, {options[1]} pixels a block)"
    if each.id == _SCALE_OFFSET and len(options) > 1:
        kept = f"{options[1]} decimal digits" if options[0] == 0 else f"{options[1] or 'the fewest lossless'} bits"
        return f"{name} ({kept})"
    return name


def _level(compressor: Filter | None) -> int:
    place = (
        {codecs.DEFLATE: 0, codecs.GZIP: 0, codecs.ZSTD: 0, _BZIP2: 0, _BLOSC: 4, _BLOSC2: 4}.get(compressor.id)
        if compressor
        else None
    )
    if compressor is None or place is None or place >= len(compressor.options):
        return 0
    level = compressor.options[place]
    return level - 2**32 if level >= 2**31 else level  # Zstandard's fast levels are negative.
