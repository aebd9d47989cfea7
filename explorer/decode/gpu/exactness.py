"""Where a GPU's arithmetic would differ from the CPU's, so that the CPU must do the work.

CuPy compiles with -ftz=true, which takes every subnormal float32 for zero. And a GPU's arithmetic gives a
NaN of its own, where the CPU's keeps the one that it was given.
"""

from typing import Any

import numpy as np

from explorer.decode.chunks import Chunks
from explorer.decode.device import Portable, Work

_SMALLEST_SAFE = 2.0**-100
"""Integers times a float32 of this size, plus another, are never subnormal."""


def has_subnormals(values: Any) -> bool:
    if values.dtype != np.float32:
        return False
    magnitudes = values.view(np.uint32) & np.uint32(0x7FFFFFFF)
    magnitudes -= np.uint32(1)  # Zero wraps around.
    return int(magnitudes.min()) < 0x007FFFFF


def suits_card(chunks: Chunks, work: Work) -> bool:
    if not isinstance(work, Portable) or chunks.dtype.kind not in "iufb" or chunks.dtype.itemsize > 8:
        return False
    recipe = work.recipe
    if not chunks.shape or (work.reads and recipe.packed and recipe.stored.kind == "f"):
        return False
    constants = [recipe.scale, recipe.offset, chunks.storage.fill, chunks.storage.padding]
    constants += [each for rule in recipe.rules for each in (rule.marker, rule.low, rule.high)]
    return not any(each is not None and 0 < abs(float(each)) < _SMALLEST_SAFE for each in constants)
