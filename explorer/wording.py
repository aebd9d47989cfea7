"""Sizes, shapes and types in the words that people use."""

import difflib
from collections.abc import Iterable

import numpy as np


def size_text(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB", "PB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} EB"


def shape_text(shape: tuple[int, ...] | None) -> str:
    if shape is None:
        return "empty"
    return " × ".join(map(str, shape)) or "scalar"


def dtype_text(dtype: np.dtype) -> str:
    if dtype.names:
        return "compound"
    return {"O": "object", "U": "text", "S": f"bytes{dtype.itemsize}", "V": "opaque"}.get(dtype.kind, dtype.name)


def place_words(lon: float, lat: float) -> str:
    lon = 180 - (180 - lon) % 360
    return f"{abs(lat):.4f}°{'S' if lat < 0 else 'N'}, {abs(lon):.4f}°{'W' if lon < 0 else 'E'}"


def short_number(value: float) -> str:
    """A number in about four digits, for a label."""
    if not np.isfinite(value) or not value or 1e-3 <= abs(value) < 1e6:
        return with_minus_sign(f"{float(f'{value:.5g}'):g}")
    return with_minus_sign(scientific_text(value, 3))


def scientific_text(value: float, digits: int) -> str:
    mantissa, exponent = f"{value:.{digits}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.') if '.' in mantissa else mantissa}e{int(exponent)}"


def with_minus_sign(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text


def nearest_name(name: object, known: Iterable[str]) -> str:
    """What to say after a name that was not found."""
    names = list(known)
    near = [each for each in names if each.lower() == str(name).lower()] or difflib.get_close_matches(
        str(name)[:100], names, 1
    )
    if near:
        return f"did you mean {near[0]}?"
    return (
        f"there {'is' if len(names) < 2 else 'are'} {', '.join(names[:8]) or 'none'}{', …' if len(names) > 8 else ''}"
    )
