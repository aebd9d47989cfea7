"""Sizes, shapes and types in the words that people use."""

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
