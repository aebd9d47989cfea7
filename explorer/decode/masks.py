"""Masked arithmetic without branches, on NumPy or CuPy arrays."""

from typing import Any

import numpy as np


def filled(values: Any, missing: Any, constant: Any) -> Any:
    """Like `np.where(missing, constant, values)`, which is up to ten times slower on a speckled mask."""
    if values.dtype.itemsize > 8:
        return np.where(missing, values.dtype.type(constant), values)
    unsigned = np.dtype(f"u{values.dtype.itemsize}")
    pattern = values.dtype.type(constant).view(unsigned)
    if not pattern:
        return (values.view(unsigned) * ~missing).view(values.dtype)
    bits = values.view(unsigned) ^ pattern
    bits *= ~missing
    bits ^= pattern
    return bits.view(values.dtype)
