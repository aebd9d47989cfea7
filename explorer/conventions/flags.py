"""The names of values: HDF5 enums, and CF flags (CF 3.5)."""

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.decode.array import Array


@dataclass(frozen=True, eq=False)
class Flags:
    """It is false where no value has a name."""

    categories: Mapping[Any, str] = field(default_factory=dict)
    """By physical value. Each cell has at most one."""
    masks: tuple[tuple[int, int, str], ...] = ()
    """Each is a mask, the value of those bits, and a meaning. A cell can have several."""

    @classmethod
    def of(cls, array: Array) -> "Flags":
        """Attributes that do not fit together name nothing."""
        if array.info.enum:
            return cls({value: name for name, value in array.info.enum.items()})
        if array.info.dtype == bool:
            return cls({0: "false", 1: "true"})
        if array.info.dtype.kind not in "iuf" or "flag_meanings" not in array.attrs:
            return cls()
        listed = [str(each) for each in np.ravel(array.attrs["flag_meanings"])]
        meanings = listed if len(listed) > 1 else "".join(listed).replace(",", " ").split()
        with contextlib.suppress(ValueError, OverflowError):
            masks, values = (_stored_numbers(array, name) for name in ("flag_masks", "flag_values"))
            if not masks:
                physical = array.recipe.unpack(values).tolist() if array.recipe.packed else values
                return cls(dict(zip(physical, meanings, strict=True)))
            if not array.recipe.packed or array.recipe.unpack([0, 1]).tolist() == [0, 1]:
                return cls(masks=tuple(zip(map(int, masks), map(int, values or masks), meanings, strict=True)))
        return cls()

    def __bool__(self) -> bool:
        return bool(self.categories or self.masks)

    def meaning(self, value: float | None) -> str:
        """The name of a physical value's category, or of the flags that are set in it."""
        if not self.masks or value is None or not math.isfinite(value) or value != int(value):
            return self.categories.get(value, "")
        return ", ".join(name for mask, wanted, name in self.masks if int(value) & mask == wanted)


def _stored_numbers(array: Array, name: str) -> list[Any]:
    numbers, stored = np.ravel(array.attrs.get(name, ())), array.recipe.stored
    if numbers.dtype.kind == "U":  # Such as "0b, 1b", which is how CDL writes bytes.
        found = re.findall(r"0x[\da-f]+|-?\d+(?:\.\d*)?", " ".join(numbers).lower())
        numbers = np.array([float(each) if "." in each else int(each, 16 if "x" in each else 10) for each in found])
    if numbers.dtype.kind not in "iuf":
        raise ValueError
    if stored.kind == "f":
        return list(numbers.astype(stored).tolist())
    # netCDF-3 has no unsigned types, so the same bits are written with either sign.
    size, limits = 256**stored.itemsize, np.iinfo(stored)
    return [(each - limits.min) % size + limits.min if -size // 2 <= each < size else each for each in numbers.tolist()]
