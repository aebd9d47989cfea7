"""A convention: the attribute `element_size_um` is a cell's size along each axis."""

import numpy as np

from explorer.plugins.conventions import Array, Hints, MetadataError, evenly_spaced


def applies(array: Array) -> bool:
    return "element_size_um" in array.attrs


def refine(array: Array, hints: Hints) -> None:
    sizes = np.ravel(array.attrs["element_size_um"])
    if len(sizes) != len(array.shape) or len(sizes) > 3:
        raise MetadataError("element_size_um does not give one size for each of z, y and x.")
    for axis, name in enumerate("zyx"[-len(sizes) :]):
        hints.implied.append(evenly_spaced(name, axis, 0, float(sizes[axis]), {"units": "um"}))
