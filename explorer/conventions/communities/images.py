"""The HDF5 Image and Palette Specification, and bytes that are shaped like a photograph."""

import numpy as np

from explorer.conventions.hints import Hints
from explorer.decode.array import Array
from explorer.store.model import text_attribute


def applies(array: Array) -> bool:
    return array.numeric and len(array.shape) >= 2


def refine(array: Array, hints: Hints) -> None:
    shape, subclass = array.shape, text_attribute(array.attrs, "IMAGE_SUBCLASS")
    # A result keeps the attribute, but not the palette that it names.
    if subclass == "IMAGE_INDEXED" and "PALETTE" in array.attrs and array.is_stored:
        hints.palette = str(np.ravel(array.attrs["PALETTE"])[0])
    if len(shape) < 3:
        return
    if subclass == "IMAGE_TRUECOLOR":
        axis = len(shape) - (3 if text_attribute(array.attrs, "INTERLACE_MODE") == "INTERLACE_PLANE" else 1)
        hints.colour_axis = axis if shape[axis] in (3, 4) else None
    elif array.dtype == np.uint8 and shape[-1] in (3, 4) and min(shape[-3:-1]) >= 8 and not array.dims[-1].scale:
        hints.colour_axis = len(shape) - 1
