"""Stored bytes as strings."""

import codecs
from typing import Any

import numpy as np

from explorer.store.model import VariableInfo, text_attribute


def is_char_array(info: VariableInfo) -> bool:
    """netCDF spells strings along the last axis of a char variable (CF 2.2)."""
    return info.netcdf and info.dtype == "S1" and bool(info.shape) and not info.null


def encoding_of(info: VariableInfo) -> tuple[str | None, str | None]:
    """The character set if the variable holds text, and a note if the one that it names is unknown."""
    if not (info.text_encoding or info.dtype.kind == "S"):
        return None, None
    named = text_attribute(info.attrs, "_Encoding") or "utf-8"
    try:
        b"a".decode(named, "replace")
    except (LookupError, ValueError):
        return "utf-8", f"the text is read as UTF-8: the _Encoding {named!r} is not known"
    return codecs.lookup(named).name, None


def join_chars(chars: np.ndarray) -> np.ndarray:
    if not chars.shape[-1]:
        return np.zeros(chars.shape[:-1], "S1")
    return np.ascontiguousarray(chars).view(f"S{chars.shape[-1]}")[..., 0]


def decode(stored: np.ndarray, encoding: str) -> np.ndarray:
    """Fixed-width bytes give NumPy strings of that width; variable-length ones give `str` objects."""
    if stored.dtype.kind == "S" and stored.itemsize and encoding in ("utf-8", "ascii", "iso8859-1"):
        codes = np.ascontiguousarray(stored).view(np.uint8)
        if codes.max(initial=0) < 128:  # Each byte is its own code point.
            return codes.astype(np.uint32).view(f"U{stored.itemsize}").reshape(stored.shape)
    texts = _decode_each(stored.ravel().tolist(), encoding)
    return np.array(texts, f"U{stored.itemsize}" if stored.dtype.kind == "S" else object).reshape(stored.shape)


def _decode_each(items: list[Any], encoding: str) -> list[Any]:
    if encoding == "utf-8" and set(map(type, items)) == {bytes}:
        texts = b"\0".join(items).decode(errors="replace").split("\0")  # One call in place of one each.
        if len(texts) == len(items):
            return texts
    return [each.decode(encoding, "replace") if isinstance(each, bytes) else each for each in items]
