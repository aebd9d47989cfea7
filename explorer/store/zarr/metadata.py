"""What an array's metadata says of its values and its chunks. zarr-python interprets it."""

import json
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from zarr.core.buffer import default_buffer_prototype
from zarr.core.metadata import ArrayV2Metadata, ArrayV3Metadata
from zarr.storage import MemoryStore, StorePath

from explorer.errors import ExplorerError
from explorer.store import filter_ids
from explorer.store.model import Attributes, Filter

_SAFE_CODECS = {
    *("bytes", "transpose", "sharding_indexed", "vlen-utf8", "vlen-bytes"),
    *("blosc", "bz2", "gzip", "lz4", "lzma", "pcodec", "zfpy", "zlib", "zstd"),
    *("adler32", "crc32", "crc32c", "fletcher32", "jenkins_lookup3"),
    *("astype", "base64", "bitround", "categorize", "delta", "fixedscaleoffset", "packbits", "quantize", "shuffle"),
}
"""A store can name any codec that is installed, and some of those run code from the store, as pickle does."""
_LEVELLED = {"zlib": filter_ids.DEFLATE, "gzip": filter_ids.GZIP, "zstd": filter_ids.ZSTD, "bz2": filter_ids.BZIP2}
_PLAIN = {"lz4": filter_ids.SIZED_LZ4, "fletcher32": filter_ids.FLETCHER32}
_TIME_UNITS = {
    "D": "days",
    "h": "hours",
    "m": "minutes",
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
}
Codec = tuple[str, dict[str, Any]]
"""A name and its configuration."""

# It would be said of each array, to someone who is only reading.
warnings.filterwarnings("ignore", "Numcodecs codecs are not in the Zarr version 3 specification")


@dataclass(frozen=True)
class Sharding:
    counts: tuple[int, ...]
    """The chunks in one shard along each axis."""
    index_at_start: bool
    has_checksum: bool

    @property
    def index_bytes(self) -> int:
        return 16 * math.prod(self.counts) + 4 * self.has_checksum


class ArrayMetadata:
    """Raises whatever zarr-python does for a document that it cannot use."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.version = document["zarr_format"]
        for name in _all_codecs(document):
            if name not in _SAFE_CODECS:
                why = "could run code from the store" if "pickle" in name else "is not known"
                raise ExplorerError(f"its codec {name!r:.40} {why}, so it is not read")
        if document.get("storage_transformers"):
            raise ExplorerError("it has a storage transformer, which is not known")
        whole = _parsed(document)
        self.shape: tuple[int, ...] = whole.shape
        self.key_of = whole.encode_chunk_key
        self.chunks: tuple[int, ...] = whole.chunk_grid.chunk_shape
        self.sharding: Sharding | None = None
        codecs = _codecs(document)
        if [name for name, _ in codecs] == ["sharding_indexed"] and (sharding := _sharding(codecs[0][1], self.chunks)):
            self.sharding, self.chunks = sharding, tuple(codecs[0][1]["chunk_shape"])
            grid = {"name": "regular", "configuration": {"chunk_shape": self.chunks}}
            document = document | {"codecs": codecs[0][1]["codecs"], "chunk_grid": grid}
            codecs = _codecs(document)
        if 0 in self.chunks and all(self.shape):
            raise ExplorerError("its chunks have no cells")
        self.chunks = tuple(max(1, side) for side in self.chunks)
        self._one_chunk = _parsed(document | {"shape": self.chunks})
        """The metadata of an array that is just one chunk of this one."""

        self._native = np.dtype(whole.dtype.to_native_dtype())
        self.dtype, self.time_attrs = _stored_type(self._native)
        order = next((options.get("endian") for name, options in codecs if name == "bytes"), None)
        if order and not self.dtype.hasobject:
            self.dtype = self.dtype.newbyteorder(">" if order == "big" else "<")
        self.is_text = self.dtype.kind in "OS"
        self.filters = tuple(_filter(*each, self._native.itemsize) for each in codecs if not _changes_nothing(*each))
        if document.get("order") == "F" and sum(side > 1 for side in self.chunks) > 1:
            self.filters = (Filter(filter_ids.OTHER, "Fortran order"), *self.filters)
        self.direct = not self.dtype.hasobject and _is_same_bytes(self._native, self.dtype)
        self.fill = None
        if document["fill_value"] is not None and not (self._native.kind in "OT" and document["fill_value"] == 0):
            self.fill = self._as_stored(np.array(whole.fill_value, self._native))[()]

    def decode(self, data: bytes) -> np.ndarray:
        """One whole chunk, through zarr-python's codecs."""
        key = self._one_chunk.encode_chunk_key((0,) * len(self.chunks))
        store = MemoryStore({key: default_buffer_prototype().buffer.from_bytes(data)})
        values = zarr.Array(zarr.AsyncArray(self._one_chunk, StorePath(store)))[...]
        return self._as_stored(np.asarray(values, self._native).reshape(self.chunks))

    def _as_stored(self, values: np.ndarray) -> np.ndarray:
        if self.dtype.hasobject and not self.dtype.names:
            texts = [
                each.encode(errors="replace") if isinstance(each, str) else each for each in values.ravel().tolist()
            ]
            return np.array([each or b"" for each in texts], object).reshape(values.shape)
        if values.dtype.kind in "Mm":
            return values.astype(f"{values.dtype.kind}8[{_time_unit(values.dtype)}]").view(np.int64).astype(self.dtype)
        if values.dtype.names and not self.direct:
            found = np.empty(values.shape, self.dtype)
            for name in values.dtype.names:
                found[name] = np.char.encode(values[name]) if values[name].dtype.kind == "U" else values[name]
            return found
        return values.astype(self.dtype, copy=False)


def _parsed(document: dict[str, Any]) -> Any:
    if document["zarr_format"] == 2:
        if str(document["dtype"]).startswith((">S", "<S")):  # NCZarr gives its characters a byte order.
            document = document | {"dtype": "|" + document["dtype"][1:]}
        if document["dtype"] == "|O" and document["fill_value"] == 0:  # zarr-python 2 wrote this by default.
            document = document | {"fill_value": None}
        return ArrayV2Metadata.from_dict(document | {"filters": document.get("filters") or None, "attributes": {}})
    return ArrayV3Metadata.from_dict(document | {"attributes": {}})


def _codecs(document: dict[str, Any]) -> list[Codec]:
    """In the order in which they were applied."""
    if document.get("zarr_format") == 2:
        listed = [*(document.get("filters") or ()), document.get("compressor")]
        return [(each["id"], {name: each[name] for name in each if name != "id"}) for each in listed if each]
    return list(map(_named, document["codecs"]))


def _named(codec: Any) -> Codec:
    name, options = (codec, {}) if isinstance(codec, str) else (codec["name"], codec.get("configuration") or {})
    if options.get("id", name.removeprefix("numcodecs.")) != name.removeprefix("numcodecs."):
        raise ExplorerError(f"its codec {name!r:.40} names another one, {options['id']!r:.40}")
    return name, options


def _all_codecs(document: dict[str, Any]) -> Iterator[str]:
    for name, options in _codecs(document):
        yield name.removeprefix("numcodecs.")
        if name == "sharding_indexed":
            yield from _all_codecs({"codecs": [*options["codecs"], *options.get("index_codecs", ())]})


def _sharding(options: dict[str, Any], shard: tuple[int, ...]) -> Sharding | None:
    """None for an unusual index. The shard then counts as one chunk, which zarr-python decodes."""
    codecs = list(map(_named, options.get("index_codecs", ())))
    names = [name for name, _ in codecs]
    if not shard or names not in (["bytes"], ["bytes", "crc32c"]) or codecs[0][1].get("endian") == "big":
        return None
    counts = tuple(outer // inner for outer, inner in zip(shard, options["chunk_shape"], strict=True))
    return Sharding(counts, options.get("index_location") == "start", "crc32c" in names)


def _changes_nothing(name: str, options: dict[str, Any]) -> bool:
    return name == "bytes" or (name == "transpose" and list(options["order"]) == sorted(options["order"]))


def _filter(full_name: str, options: dict[str, Any], itemsize: int) -> Filter:
    """HDF5's filter, with its options, where one writes the same bytes."""
    name = full_name.removeprefix("numcodecs.")
    if name in _LEVELLED:
        shown = {"zlib": "deflate", "bz2": "bzip2"}.get(name, name)
        return Filter(_LEVELLED[name], shown, (int(options.get("level", 1)),))
    if name in _PLAIN:
        return Filter(_PLAIN[name], name)
    if name == "crc32c" and options.get("location", "end") == "end":
        return Filter(filter_ids.CRC32C, name)
    if name == "shuffle":
        return Filter(filter_ids.SHUFFLE, name, (int(options.get("elementsize", 4)) or itemsize,))
    if name == "blosc" and options.get("cname", "lz4") in filter_ids.BLOSC_CODECS:
        shuffle = options.get("shuffle", 1)
        shuffle = filter_ids.BLOSC_SHUFFLES.index(shuffle) if isinstance(shuffle, str) else int(shuffle)
        shuffle = shuffle if shuffle >= 0 else 2 if itemsize == 1 else 1
        return filter_ids.blosc_filter(options.get("cname", "lz4"), int(options.get("clevel", 5)), shuffle, itemsize)
    return Filter(filter_ids.OTHER, f"{name} {json.dumps(options)}" if options else name)


def _stored_type(native: np.dtype) -> tuple[np.dtype, Attributes]:
    """The type that an HDF5 file would have, and the attributes that make times of its numbers."""
    if native.kind in "OTU":
        return np.dtype(object), {}
    if native.kind in "Mm":
        unit = _time_unit(native)
        attrs: Attributes = {"_FillValue": np.int64(np.iinfo(np.int64).min), "units": _TIME_UNITS[unit]}
        if native.kind == "M":
            attrs |= {"units": f"{attrs['units']} since 1970-01-01", "calendar": "proleptic_gregorian"}
        return np.dtype(f"{native.str[0]}i8"), attrs
    if native.names and any(native[name].kind == "U" for name in native.names):
        fields = [(name, native[name]) for name in native.names]
        return np.dtype([(name, f"S{each.itemsize}" if each.kind == "U" else each) for name, each in fields]), {}
    return native, {}


def _time_unit(native: np.dtype) -> str:
    unit = np.datetime_data(native)[0]
    return unit if unit in _TIME_UNITS else "D" if unit in "YMW" else "ns"


def _is_same_bytes(native: np.dtype, stored: np.dtype) -> bool:
    if native.kind in "Mm":
        return np.datetime_data(native) == (_time_unit(native), 1)
    return native.newbyteorder("<") == stored.newbyteorder("<")
