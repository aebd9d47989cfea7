"""The filters that we apply ourselves, and lossy rounding. Each releases the GIL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from explorer.decode.codecs import crc32c
from explorer.decode.recipe import Recipe
from explorer.errors import ExplorerError
from explorer.store.filter_ids import (
    BLOSC,
    BZIP2,
    CRC32C,
    DEFLATE,
    FLETCHER32,
    GZIP,
    LZF,
    SHUFFLE,
    ZSTD,
    blosc_configuration,
)
from explorer.store.model import Filter


@dataclass(frozen=True)
class Encoder:
    id: int
    name: str
    library_name: str
    """The codec's name in imagecodecs."""
    levels: range
    default_level: int = 0

    def compress(self, data: Any, level: int) -> bytes:
        options = {"level": level} if self.levels else {}
        room = len(data) + len(data) // 16 + 1024  # Compressing random bytes makes them a little longer.
        return getattr(imagecodecs, f"{self.library_name}_encode")(data, out=room, **options)

    def expand(self, data: Any, out: np.ndarray) -> Any:
        return getattr(imagecodecs, f"{self.library_name}_decode")(data, out=out)

    def filter(self, level: int | None) -> Filter:
        if level is not None and level not in self.levels:
            known = f"has levels {self.levels[0]} to {self.levels[-1]}" if self.levels else "has no levels"
            raise ExplorerError(f"{self.name} {known}, so level {level} cannot be used")
        return Filter(self.id, self.name, (level or self.default_level,) if self.levels else ())

    def level_of(self, stored: Filter) -> int | None:
        return stored.options[0] if stored.options and stored.options[0] in self.levels else None


ENCODERS = {
    each.name: each
    for each in (
        Encoder(DEFLATE, "deflate", "deflate", range(1, 10), 4),
        Encoder(ZSTD, "zstd", "zstd", range(1, 23), 3),
        Encoder(BZIP2, "bzip2", "bz2", range(1, 10), 9),
        Encoder(LZF, "lzf", "lzf", range(0)),
    )
}
BY_ID = {each.id: each for each in ENCODERS.values()}


def encode(values: np.ndarray, filters: Sequence[Filter]) -> Any:
    """The stored bytes of one whole chunk. A shuffle must come first, and a checksum last."""
    data: Any = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    for each in filters:
        if each.id == SHUFFLE:
            data = _shuffle(data, values.itemsize)
        elif each.id == FLETCHER32:
            data = bytes(data) + imagecodecs.h5checksum_fletcher32(data).to_bytes(4, "little")
        elif each.id == CRC32C:
            data = bytes(data) + crc32c(data)
        elif each.id == GZIP:
            data = imagecodecs.gzip_encode(data, level=each.options[0], out=len(data) + len(data) // 16 + 1024)
        elif each.id == BLOSC:
            data = _blosc(data, each)
        else:
            data = BY_ID[each.id].compress(data, each.options[0] if each.options else 0)
    return data


def _blosc(data: Any, blosc: Filter) -> bytes:
    options = blosc_configuration(blosc)
    named = {"compressor": options["cname"], "shuffle": options["shuffle"], "typesize": options["typesize"]}
    return imagecodecs.blosc_encode(data, options["clevel"], numthreads=1, **named)


def _shuffle(data: np.ndarray, width: int) -> np.ndarray:
    planes = np.empty((width, data.size // width), np.uint8)
    if width in (2, 4, 8):
        # Narrowing casts are vectorised, whereas a strided copy of bytes is not.
        words = data.view(f"<u{width}")
        for byte, plane in enumerate(planes):
            np.right_shift(words, 8 * byte, out=plane, casting="unsafe")
    else:
        planes[:] = data.reshape(-1, width).T
    return planes.reshape(-1)


def round_bits(values: np.ndarray, keep_bits: int, recipe: Recipe) -> np.ndarray:
    """Rounds to the nearest with `keep_bits` of mantissa, ties to even. No cell starts or stops being missing."""
    native = values.astype(values.dtype.newbyteorder("="))
    dropped = np.finfo(native.dtype).nmant - keep_bits
    if dropped <= 0:
        return values
    bits = native.reshape(-1).view(f"u{native.itemsize}")
    bits = bits + ((bits >> dropped & 1) + ((1 << dropped - 1) - 1))
    rounded = (bits >> dropped << dropped).view(native.dtype).reshape(native.shape)
    exact = ~(np.isfinite(native) & np.isfinite(rounded))
    for rule in recipe.rules:
        exact |= rule.hides(native) | rule.hides(rounded)
    return np.where(exact, native, rounded).astype(values.dtype, copy=False)
