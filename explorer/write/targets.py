"""Settings applied to one variable: the chunks and filters that it will have."""

import difflib
import math
from dataclasses import dataclass, replace

from explorer import limits
from explorer.decode.codecs import CRC32C, DEFLATE, FLETCHER32, GZIP, SHUFFLE
from explorer.errors import ExplorerError
from explorer.store.model import Filter, VariableInfo, text_attribute
from explorer.wording import size_text
from explorer.write import chunk_shapes
from explorer.write.encoders import BY_ID, ENCODERS
from explorer.write.settings import Settings

_COORDINATE_UNITS = ("degrees_n", "degree_n", "degrees_e", "degree_e")
_LIKE_ZARRS = {GZIP: DEFLATE, CRC32C: FLETCHER32}
"""HDF5's filter for the same job as one of Zarr's."""


@dataclass(frozen=True)
class Target:
    chunks: tuple[int, ...] | None
    filters: tuple[Filter, ...]
    kept: bool = False
    """Whether the stored bytes can be copied as they are."""
    keep_bits: int | None = None


def target_of(info: VariableInfo, settings: Settings, netcdf: bool, anew: bool = False) -> Target:
    """With `anew`, the chunks are encoded again even if nothing about them changes."""
    storage = info.storage
    in_place = storage.layout in ("chunked", "contiguous", "compact")
    keep_bits = settings.keep_bits if can_round(info) else None
    growing = next((dim.name for dim in info.dims if dim.unlimited), None)
    if not storage.shape or info.null:
        return Target(None, (), in_place and not keep_bits, keep_bits)
    if settings.contiguous:
        if growing:
            raise ExplorerError(f"{info.path} cannot be contiguous: its dimension {growing} is unlimited")
        return Target(None, (), storage.layout == "contiguous" and not keep_bits, keep_bits)

    asked = asked_chunks(info, settings)
    filters = _filters(info, settings, rechunked=asked not in (None, storage.chunks), rounded=bool(keep_bits))
    if netcdf and settings.codec == "lzf":
        raise ExplorerError("netCDF readers do not have the lzf codec; choose deflate, zstd or bzip2")
    is_joined = storage.layout == "series" and storage.filters  # Its tile is a chunk of its first file.
    chunks = asked or storage.chunks or (storage.tile if is_joined else None)
    if not chunks and (filters or growing or settings.contiguous is False):
        chunks = _default_chunks(info)
    if chunks and (size := math.prod(chunks) * info.dtype.itemsize) >= limits.CHUNK_BYTES:
        raise ExplorerError(f"{info.path}: a chunk of {size_text(size)} is over HDF5's limit; name more dimensions")
    untouched = (settings.codec, settings.level, settings.shuffle, settings.fletcher32) == (None,) * 4
    same = untouched or _signature(filters) == _signature(storage.filters)
    if in_place and chunks == storage.chunks and same and not (keep_bits or anew):
        return Target(chunks, storage.filters, kept=True)
    return Target(chunks, filters, keep_bits=keep_bits)


def require_fitting_chunks(settings: Settings, infos: list[VariableInfo]) -> None:
    names = list(dict.fromkeys(dim.name for info in infos for dim in info.dims))
    for name, _ in settings.chunks or ():
        if name is None and all(len(info.dims) != len(settings.chunks or ()) for info in infos):
            raise ExplorerError(f"the chunks have {len(settings.chunks or ())} sides, but no variable has that many")
        if name is not None and name not in names:
            near = difflib.get_close_matches(str(name).lower(), names, 1)
            hint = f"did you mean {near[0]}?" if near else f"there are {', '.join(names[:12]) or 'none'}"
            raise ExplorerError(f"no variable has the dimension {name}; {hint}")


def can_round(info: VariableInfo) -> bool:
    """Rounding spares coordinates and times, which are small, and wrong if two neighbours become equal."""
    units = text_attribute(info.attrs, "units").lower()
    locates = chunk_shapes.is_coordinate(info) or " since " in units or units.startswith(_COORDINATE_UNITS)
    return info.dtype.kind == "f" and not locates


def asked_chunks(info: VariableInfo, settings: Settings) -> tuple[int, ...] | None:
    shape = info.storage.shape
    if settings.purpose and len(shape) - (info.dtype == "S1") > 1:
        return chunk_shapes.for_purpose(settings.purpose, shape, info.dtype.itemsize, chunk_shapes.time_axis(info))
    if not settings.chunks:
        return None
    named = dict(settings.chunks)
    if None in named:
        sides = [side for _, side in settings.chunks]
    else:
        sides = [named.get(dim.name, -1) for dim in info.dims if any(each.name in named for each in info.dims)]
    if len(sides) != len(shape):
        return None
    return tuple(
        max(1, length if side == -1 else side if dim.unlimited else min(side, length))
        for side, length, dim in zip(sides, info.shape, info.dims, strict=True)
    )


def _default_chunks(info: VariableInfo) -> tuple[int, ...]:
    sides = chunk_shapes.general(info.storage.shape, info.dtype.itemsize)
    # A record that is large enough to be a chunk is read and appended by itself.
    by_record = info.dims[0].unlimited and math.prod(sides[1:]) * info.dtype.itemsize >= 2**14
    return (1, *sides[1:]) if by_record else sides


def _filters(info: VariableInfo, settings: Settings, rechunked: bool, rounded: bool) -> tuple[Filter, ...]:
    if info.dtype.hasobject:
        return ()  # The chunks hold only pointers, and netCDF-C refuses to filter them.
    filters_now = (replace(each, id=_LIKE_ZARRS.get(each.id, each.id)) for each in info.storage.filters)
    present = {each.id: each for each in filters_now}
    own = next((each for each in present.values() if each.id not in (SHUFFLE, FLETCHER32)), None)
    codec = settings.codec
    if codec is None and own and own.id in BY_ID and not rechunked:
        codec = BY_ID[own.id].name
    elif codec is None:
        codec = "deflate" if own or rechunked or rounded or settings.level is not None else "none"
    encoder, filters = ENCODERS.get(codec), []
    shuffle = settings.shuffle
    if shuffle is None:
        inherits = own.id in BY_ID and encoder if own else not encoder and not settings.codec
        shuffle = SHUFFLE in present if inherits else bool(encoder) and info.dtype.itemsize > 1
    if shuffle:
        filters.append(Filter(SHUFFLE, "shuffle", (info.dtype.itemsize,)))
    if encoder:
        inherited = encoder.level_of(own) if own and own.id == encoder.id else None
        filters.append(encoder.filter(inherited if settings.level is None else settings.level))
    if FLETCHER32 in present if settings.fletcher32 is None else settings.fletcher32:
        filters.append(Filter(FLETCHER32, "fletcher32"))
    return tuple(filters)


def _signature(filters: tuple[Filter, ...]) -> list[tuple[int, int | None]]:
    return [(each.id, BY_ID[each.id].level_of(each) if each.id in BY_ID else None) for each in filters]
