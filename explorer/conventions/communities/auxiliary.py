"""A CF auxiliary coordinate stands in for a dimension that has no coordinate of its own."""

from explorer.conventions.communities import Hints
from explorer.conventions.references import auxiliary_coordinates
from explorer.conventions.roles import role_of
from explorer.decode.array import Array


def applies(array: Array) -> bool:
    return "coordinates" in array.attrs


def refine(array: Array, hints: Hints) -> None:
    for other in map(array.sibling, auxiliary_coordinates(array)):
        if len(other.shape) == 1 and (other.encoding or role_of(other, "") in ("t", "z")):
            for axis, dim in enumerate(array.dims):
                if dim.named and dim.name == other.dims[0].name:
                    hints.coordinates.setdefault(axis, other.path)
