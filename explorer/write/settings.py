"""What a rewrite is asked for, from options, typed text or xarray's encoding dictionaries."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from explorer.errors import ExplorerError
from explorer.store.model import VariableInfo
from explorer.write.encoders import ENCODERS

PURPOSES = ("maps", "series", "samples")
CODECS = (*ENCODERS, "none")
_ALIASES = {"zlib": "deflate", "gzip": "deflate", "zstandard": "zstd"}
ChunkRequest = tuple[tuple[str | None, int], ...]
"""Each side with its dimension's name, or with None where they are given by position. -1 is the whole length."""


@dataclass(frozen=True)
class Settings:
    """A field that is None keeps what the input has. Build one with `Settings.of`, which refuses contradictions."""

    purpose: str | None = None
    chunks: ChunkRequest | None = None
    codec: str | None = None
    level: int | None = None
    shuffle: bool | None = None
    fletcher32: bool | None = None
    contiguous: bool | None = None
    keep_bits: int | None = None
    """Lossy: the bits of each float's mantissa that survive rounding."""

    @classmethod
    def of(
        cls, chunks: Any = None, codec: Any = None, level: Any = None, keep_bits: Any = None, **rest: Any
    ) -> "Settings":
        """`chunks` is a mapping by dimension, a shape, or either as text."""
        settings = cls(
            chunks=None if chunks is None else _chunk_request(chunks),
            codec=None if codec is None else _codec_name(codec),
            level=None if level is None else _whole_number("the level", level),
            keep_bits=None if keep_bits is None else _whole_number("the number of bits to keep", keep_bits),
            **rest,
        )
        if settings.level == 0 and settings.codec in (None, "deflate", "none"):
            settings = replace(settings, codec="none", level=None)  # As in netCDF.
        settings._refuse_contradictions()
        return settings

    def over(self, general: "Settings") -> "Settings":
        """Completes the settings for one variable with those for the whole file that do not contradict them."""
        if self.contiguous:
            general = Settings(keep_bits=general.keep_bits)
        if self.chunks:
            general = replace(general, purpose=None)
        if self.codec and self.codec != general.codec:
            general = replace(general, level=None)
        if self.level is not None and general.codec == "none":
            general = replace(general, codec=None)
        if self.needs_chunks:
            general = replace(general, contiguous=None)
        own = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}
        return replace(general, **own)

    @property
    def needs_chunks(self) -> bool:
        filtered = self.codec not in (None, "none") or self.level is not None or self.shuffle or self.fletcher32
        return bool(filtered or self.purpose or self.chunks)

    def options(self) -> list[str]:
        """The same settings as arguments of `h5nc rewrite`."""
        chunks = self.chunks and ",".join(f"{name}={side}" if name else str(side) for name, side in self.chunks)
        valued = {"for": self.purpose, "chunks": chunks, "codec": self.codec, "level": self.level}
        valued["keep-bits"] = self.keep_bits
        words = [word for name, value in valued.items() if value is not None for word in (f"--{name}", str(value))]
        for name, wanted in (("shuffle", self.shuffle), ("fletcher32", self.fletcher32)):
            words += [] if wanted is None else [f"--{name}" if wanted else f"--no-{name}"]
        return [*words, "--contiguous"] if self.contiguous else words

    def _refuse_contradictions(self) -> None:
        if self.purpose not in (None, *PURPOSES):
            raise ExplorerError(f"a file can be rewritten for {', '.join(PURPOSES)}, not for {self.purpose!r}")
        if self.purpose and self.chunks:
            raise ExplorerError("--for and --chunks contradict each other: each chooses the chunk shape")
        if self.contiguous and self.needs_chunks:
            raise ExplorerError("contiguous storage contradicts chunks, compression, shuffle and Fletcher-32")
        if self.codec == "none" and self.level is not None:
            raise ExplorerError(f"compression level {self.level} contradicts no compression")
        if self.codec in ENCODERS:
            ENCODERS[self.codec].filter(self.level)
        if self.keep_bits is not None and not 1 <= self.keep_bits <= 52:
            raise ExplorerError(f"the number of bits to keep must be from 1 to 52, not {self.keep_bits}")


def _whole_number(what: str, value: Any) -> int:
    try:
        if isinstance(value, bool):
            raise TypeError
        return int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        raise ExplorerError(f"{what} must be a whole number, not {value!r:.40}") from None


def _codec_name(codec: Any) -> str:
    name = str(codec).strip().lower()
    name = _ALIASES.get(name, name)
    if name not in CODECS:
        raise ExplorerError(f"the codec {codec!r:.40} cannot be written; choose from {', '.join(CODECS)}")
    return name


def _chunk_request(chunks: Any) -> ChunkRequest:
    if isinstance(chunks, str):
        chunks = _parse_chunks(chunks)
    pairs = chunks.items() if isinstance(chunks, Mapping) else ((None, side) for side in np.ravel(chunks).tolist())
    request = tuple((name, -1 if side is None else _whole_number("a chunk's side", side)) for name, side in pairs)
    if not request or any(side < 1 and side != -1 for _, side in request):
        raise ExplorerError("each side of a chunk must be 1 or more, or -1 for the whole dimension")
    return request


def _parse_chunks(text: str) -> dict[str, str] | list[str]:
    body = text.replace("\N{MINUS SIGN}", "-").strip().strip("()[]{}").strip(" ,;")
    if re.fullmatch(r"-?\d+(\s*[,;x×\s]\s*-?\d+)*", body):
        return re.findall(r"-?\d+", body)
    # nccopy writes time/96, and Python 'time': 96.
    entry = re.compile(r"""['"]?([^,;=]+?)['"]?\s*[=:/]\s*(-?\d+)(?:\s*[,;]\s*|\s+|$)""")
    pairs, position = [], 0
    while found := entry.match(body, position):
        pairs.append((found[1], found[2]))
        position = found.end()
    if not pairs or position < len(body):
        raise ExplorerError(f"cannot read the chunks {text!r:.80}: write them as time=96,lat=32 or as 96,32,32")
    if len(dict(pairs)) < len(pairs):
        raise ExplorerError(f"the chunks {text!r:.80} name a dimension twice")
    return dict(pairs)


_DESCRIPTIVE_KEYS = {
    *("source", "original_shape", "preferred_chunks", "coordinates", "char_dim_name", "endian", "blosc_shuffle"),
    *("type", "byte_order", "layout", "filters", "chunk_count", "stored_bytes", "logical_bytes", "storage_fill"),
    *("enum", "sources", "decoder", "notes"),
}
_VALUE_KEYS = {
    *("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "_Encoding", "units", "calendar"),
    *("least_significant_digit", "grid_mapping", "bounds"),
}
_CODEC_FLAGS = ("zlib", "zstd", "bzip2", "szip", "blosc")
_STORAGE_KEYS = {
    *("compression", "compression_opts", "complevel", "chunksizes", "chunks", "shuffle", "fletcher32", "contiguous"),
    *("significant_digits", "quantize_mode", *_CODEC_FLAGS),
}


def from_encoding(encoding: Mapping[str, Any], info: VariableInfo) -> Settings:
    """One variable's dictionary, in netCDF4's spelling or in h5py's."""
    if not isinstance(encoding, Mapping):
        raise ExplorerError("an encoding must be a dictionary, such as {'zlib': True, 'complevel': 4}")
    for key, value in encoding.items():
        if key == "dtype" or key in _VALUE_KEYS:
            if not _is_present_value(key, value, info):
                raise ExplorerError(f"{key}={value!r:.40} would change the stored values, which a rewrite keeps")
        elif key not in _STORAGE_KEYS | _DESCRIPTIVE_KEYS:
            raise ExplorerError(f"{key!r:.40} is not an encoding key")
    if (encoding.get("significant_digits") is not None) and encoding.get("quantize_mode") != "BitRound":
        raise ExplorerError("significant_digits needs quantize_mode='BitRound', the only rounding that is offered")
    return Settings.of(
        chunks=_agreed(encoding, "chunksizes", "chunks"),
        codec=_codec_in(encoding),
        level=_agreed(encoding, "complevel", "compression_opts"),
        keep_bits=encoding.get("significant_digits"),
        **{
            key: bool(encoding[key]) for key in ("shuffle", "fletcher32", "contiguous") if encoding.get(key) is not None
        },
    )


def _is_present_value(key: str, value: Any, info: VariableInfo) -> bool:
    try:
        if key == "dtype":
            wanted = np.dtype(value)
            return wanted.str[1:] == info.dtype.str[1:] or (wanted.kind in "OSU" and info.dtype.kind in "OS")
        if key not in info.attrs:
            return value is None or key == "calendar"
        present = np.asarray(info.attrs[key])
        return bool(np.array_equal(np.asarray(value, present.dtype.type), present, present.dtype.kind == "f"))
    except (TypeError, ValueError, OverflowError):
        return False


def _agreed(encoding: Mapping[str, Any], *keys: str) -> Any:
    given = [encoding[key] for key in keys if encoding.get(key) is not None]
    if len(given) == 2 and not np.array_equal(*given):
        raise ExplorerError(f"{keys[0]}={given[0]} contradicts {keys[1]}={given[1]}")
    return given[0] if given else None


def _codec_in(encoding: Mapping[str, Any]) -> str | None:
    named = {_codec_name(flag) for flag in _CODEC_FLAGS if encoding.get(flag)}
    if compression := encoding.get("compression"):
        named.add(_codec_name("deflate" if compression is True else compression))
    if len(named) > 1:
        raise ExplorerError(f"the encoding contradicts itself: it asks for {' and for '.join(sorted(named))}")
    if named == {"deflate"} and encoding.get("zlib") is not None and not encoding["zlib"]:
        raise ExplorerError(f"zlib=False contradicts compression={compression!r}")
    return named.pop() if named else "none" if "zlib" in encoding or "compression" in encoding else None
