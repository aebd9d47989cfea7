"""HDF5 enums and CF flags (CF 3.5) name their values."""

import numpy as np

from explorer.conventions.communities import Hints
from explorer.decode.array import Array
from explorer.store.model import text_attribute


def applies(array: Array) -> bool:
    return bool(array.info.enum) or array.info.dtype == bool or (array.numeric and "flag_meanings" in array.attrs)


def refine(array: Array, hints: Hints) -> None:
    if array.info.enum or array.info.dtype == bool:
        hints.categories = {code: name for name, code in (array.info.enum or {"false": 0, "true": 1}).items()}
        return
    stated = array.attrs["flag_meanings"]
    meanings = (
        stated if isinstance(stated, list) and len(stated) > 1 else text_attribute(array.attrs, "flag_meanings").split()
    )
    masks, values = (_codes(array, name) for name in ("flag_masks", "flag_values"))
    if masks:
        hints.flags = list(zip(masks, values or masks, meanings, strict=True))
    elif not array.recipe.packed:
        hints.categories = dict(zip(values, meanings, strict=True))


def _codes(array: Array, name: str) -> list[int]:
    value = array.attrs.get(name, ())
    codes = np.array(
        [int(word.rstrip("bsBS")) for word in value.replace(",", " ").split()] if isinstance(value, str) else value
    )
    return [int(code) for code in np.ravel(codes).astype(array.recipe.stored)]
