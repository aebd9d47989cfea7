"""Missing cells, in arithmetic and in results."""

from typing import Any

import numpy as np

from explorer.errors import ExplorerError


class NoBufferError(ExplorerError, BufferError):
    """Values that another library cannot take as they are."""


class Masked(np.ma.MaskedArray):
    """A masked array that refuses DLPack, by which PyTorch or JAX would take the hidden values for real ones."""

    def __dlpack__(self, **options: Any) -> Any:
        if np.ma.is_masked(self):
            raise NoBufferError(
                "DLPack would lose the mask of the missing values; use .filled(VALUE) or .astype(float).filled(np.nan)"
            )
        return self.data.__dlpack__(**options)


def any_set(mask: Any) -> bool:
    """Like `mask.any()`, which CuPy would compile anew for each size."""
    return bool(mask.any() if isinstance(mask, np.ndarray | np.generic) else mask.view(np.uint8).max())


def filled(values: Any, missing: Any, constant: Any) -> Any:
    """Like `np.where(missing, constant, values)`, which is up to ten times slower on a speckled mask.

    It takes NumPy or CuPy arrays.
    """
    if values.dtype.itemsize > 8 or not values.ndim:
        return np.where(missing, values.dtype.type(constant), values)
    unsigned = np.dtype(f"u{values.dtype.itemsize}")
    pattern = values.dtype.type(constant).view(unsigned)
    if not pattern:
        return (values.view(unsigned) * ~missing).view(values.dtype)
    bits = values.view(unsigned) ^ pattern
    bits = np.multiply(bits, ~missing, out=bits) if bits.shape == missing.shape else bits * ~missing
    bits ^= pattern
    return bits.view(values.dtype)
