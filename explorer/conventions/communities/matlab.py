"""MATLAB 7.3 stores its column-major arrays with the axes in reverse."""

from explorer.conventions.hints import Hints
from explorer.decode.array import Array
from explorer.store.model import text_attribute


def applies(array: Array) -> bool:
    return "MATLAB_class" in array.attrs and len(array.shape) >= 2


def refine(array: Array, hints: Hints) -> None:
    rank = len(array.shape)
    hints.plane = rank - 1, rank - 2
    hints.names = {axis: f"page_{rank - axis}" for axis in range(rank)} | {rank - 1: "row", rank - 2: "column"}
    hints.characters = text_attribute(array.attrs, "MATLAB_class") == "char"
    if array.dtype == "u1" and rank == 3 and array.shape[0] == 3 and min(array.shape[1:]) >= 8:
        hints.colour_axis = 0
