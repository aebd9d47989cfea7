"""The names of values: HDF5 enums, and CF flags (CF 3.5)."""

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.decode.array import Array
from explorer.decode.masks import Masked
from explorer.decode.recipe import Recipe
from explorer.errors import ExplorerError
from explorer.store.model import Attributes


@dataclass(frozen=True)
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
        if array.info.dtype == bool or array.is_mask:
            return cls({0: "false", 1: "true"})
        return cls.stated(array.attrs, array.recipe) if array.info.dtype.kind in "iuf" else cls()

    @classmethod
    def stated(cls, attrs: Attributes, recipe: Recipe) -> "Flags":
        """Those that CF's attributes give."""
        if "flag_meanings" not in attrs:
            return cls()
        listed = [str(each) for each in np.ravel(attrs["flag_meanings"])]
        meanings = listed if len(listed) > 1 else "".join(listed).replace(",", " ").split()
        with contextlib.suppress(ValueError, OverflowError):
            masks, values = (
                _stored_numbers(attrs.get(name, ()), recipe.stored) for name in ("flag_masks", "flag_values")
            )
            if not masks:
                physical = recipe.unpack(values).tolist() if recipe.packed else values
                return cls(dict(zip(physical, meanings, strict=True)))
            if not recipe.packed or recipe.unpack([0, 1]).tolist() == [0, 1]:
                return cls(masks=tuple(zip(map(int, masks), map(int, values or masks), meanings, strict=True)))
        return cls()

    def __bool__(self) -> bool:
        return bool(self.categories or self.masks)

    def meaning(self, value: float | None) -> str:
        """The name of a physical value's category, or of the flags that are set in it."""
        if not self.masks or value is None or not math.isfinite(value) or value != int(value):
            return self.categories.get(value, "")
        return ", ".join(name for mask, wanted, name in self.masks if int(value) & mask == wanted)

    def joined_with(self, other: "Flags") -> "Flags":
        """These, and the other's further categories. Each keeps its value if that is free."""
        categories = dict(self.categories)
        for value, name in other.categories.items() if categories else ():
            if name not in categories.values():
                categories[max(categories) + 1 if value in categories else value] = name
        return Flags(categories, self.masks)

    def recode(self, values: np.ndarray, target: "Flags") -> np.ndarray:
        """The physical values that mean in `target` what these mean here. It raises if there are none."""
        given = np.ma.getdata(values)
        missing = np.ma.getmaskarray(values) | (given != given)
        if bool(self.masks) != bool(target.masks):
            raise ExplorerError("only one has flag masks")
        if self.masks:
            bits = self._recoded_bits(np.where(missing, 0, given).astype(np.int64), ~missing, target)
            return Masked(bits.view(np.uint64) if given.dtype == np.uint64 else bits, missing)
        codes = {name: value for value, name in target.categories.items()}
        recoded = given.astype(np.result_type(given.dtype, np.int64, *map(type, target.categories)))
        for value in np.unique(given[~missing]).tolist():
            if (name := self.categories.get(value)) != target.categories.get(value):
                if name not in codes:
                    raise ExplorerError(
                        f"its value {value:g} means {name or 'nothing'}, which the other has no value for"
                    )
                recoded[given == value] = codes[name]
        return Masked(recoded, missing)

    def _recoded_bits(self, bits: np.ndarray, valid: np.ndarray, target: "Flags") -> np.ndarray:
        ours, theirs = (
            [(_int64(mask), _int64(value), name) for mask, value, name in each.masks] for each in (self, target)
        )
        recoded = bits & ~np.bitwise_or.reduce([mask for mask, _, _ in ours])
        if (recoded & np.bitwise_or.reduce([mask for mask, _, _ in theirs])).any():
            raise ExplorerError("it sets bits that have a meaning only in the other")
        codes = {name: value for _, value, name in theirs}
        for mask, value, name in ours:
            if (cells := (bits & mask == value) & valid).any():
                if name not in codes:
                    raise ExplorerError(f"it sets the flag {name}, which the other does not have")
                recoded = np.where(cells, recoded | (value if (mask, value, name) in theirs else codes[name]), recoded)
        return np.asarray(recoded)


def _int64(bits: int) -> int:
    return bits - 2**64 if bits >= 2**63 else bits


def _stored_numbers(attribute: Any, stored: np.dtype) -> list[Any]:
    numbers = np.ravel(attribute)
    if numbers.dtype.kind == "U":  # Such as "0b, 1b", which is how CDL writes bytes.
        found = re.findall(r"0x[\da-f]+|-?\d+(?:\.\d*)?", " ".join(numbers).lower())
        numbers = np.array([float(each) if "." in each else int(each, 16 if "x" in each else 10) for each in found])
    if numbers.dtype.kind not in "iuf" or stored.kind not in "iuf":
        raise ValueError
    if stored.kind == "f":
        return list(numbers.astype(stored).tolist())
    # netCDF-3 has no unsigned types, so the same bits are written with either sign.
    size, limits = 256**stored.itemsize, np.iinfo(stored)
    return [(each - limits.min) % size + limits.min if -size // 2 <= each < size else each for each in numbers.tolist()]
