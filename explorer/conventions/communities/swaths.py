"""Satellite products that name their dimensions in an attribute (GPM) or keep coordinates aside (HDF-EOS5)."""

from explorer.conventions.hints import Hints
from explorer.conventions.roles import points_down
from explorer.decode.array import Array
from explorer.store.model import VariableInfo, join, parent, text_attribute


def applies(array: Array) -> bool:
    return "DimensionNames" in array.attrs or parent(array.path).endswith("/Data Fields")


def refine(array: Array, hints: Hints) -> None:
    names = text_attribute(array.attrs, "DimensionNames").split(",")
    if len(names) == len(array.shape) and all(names):
        hints.names = dict(enumerate(names))
        return
    for node in array.snapshot.children(join(parent(parent(array.path)), "Geolocation Fields"), 0, 50):
        fits = isinstance(node, VariableInfo) and len(node.shape) == 1 and array.shape.count(node.shape[0]) == 1
        if fits and points_down(level := array.sibling(node.path)):
            axis = array.shape.index(level.shape[0])
            hints.coordinates[axis], hints.names[axis] = node.path, node.name
