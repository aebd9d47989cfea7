"""The WRF model, which is known by the names of its dimensions."""

from explorer.conventions.hints import Hints
from explorer.decode.array import Array


def applies(array: Array) -> bool:
    return any(dim.name.startswith(("south_north", "bottom_top")) for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    hints.upward = {axis for axis, dim in enumerate(array.dims) if dim.name.startswith(("south_north", "bottom_top"))}
    hints.along_grid = True
