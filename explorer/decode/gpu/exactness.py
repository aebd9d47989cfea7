"""Where a GPU's arithmetic would differ from the CPU's, so that the CPU must do the work.

CuPy compiles with -ftz=true, which takes every subnormal float32 for zero. And a GPU's arithmetic gives a
NaN of its own, where the CPU's keeps the one that it was given.
"""

from typing import Any

import numpy as np

from explorer.decode.device import Portable, Work
from explorer.decode.masks import any_set
from explorer.decode.recipe import Recipe
from explorer.store.model import VariableInfo

_SMALLEST_SAFE = 2.0**-100
"""Integers times a float32 of this size, plus another, are never subnormal."""


def has_subnormals(values: Any) -> bool:
    if values.dtype != np.float32:
        return False
    magnitudes = values.view(np.uint32) & np.uint32(0x7FFFFFFF)
    magnitudes -= np.uint32(1)  # Zero wraps around.
    return int(magnitudes.min()) < 0x007FFFFF


class Inexact(Exception):
    """The card would change a value, or has lost one, so the CPU must do this block."""


def narrowed(values: Any, dtype: np.dtype) -> Any:
    """Like `astype`, but raises `Inexact` where a GPU would round a double to zero and the CPU would not."""
    may_flush = values.dtype == np.float64 and dtype == np.float32 and not isinstance(values, np.ndarray | np.generic)
    if may_flush and any_set((np.absolute(values) < 2.0**-126) & (values != 0)):
        raise Inexact
    return values.astype(dtype, copy=False)


def is_exact_number(number: Any) -> bool:
    return number is None or not (np.iscomplexobj(number) or 0 < abs(float(number)) < _SMALLEST_SAFE)


def is_exact_on_card(recipe: Recipe) -> bool:
    limits = [each for rule in recipe.rules for each in (rule.marker, rule.low, rule.high)]
    is_real = recipe.stored.kind in "iufb" and recipe.stored.itemsize <= 8
    return is_real and all(map(is_exact_number, (recipe.scale, recipe.offset, *limits)))


def suits_card(info: VariableInfo, work: Work) -> bool:
    if not (isinstance(work, Portable) and info.shape and is_exact_on_card(work.recipe)):
        return False
    if work.reads and work.recipe.packed and work.recipe.stored.kind == "f":
        return False
    return is_exact_number(info.storage.fill) and is_exact_number(info.storage.padding)
