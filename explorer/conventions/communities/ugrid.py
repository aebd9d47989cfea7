"""UGRID's variables that do not name their mesh, as xugrid writes them. Their dimensions tell it."""

import functools
import re

from explorer.conventions.grid_files import variables_of
from explorer.conventions.hints import Hints
from explorer.conventions.references import named, referring_attributes
from explorer.decode.array import Array
from explorer.store.model import parent, text_attribute

_OF_A_MESH = re.compile(r"(^|_)n?(face|node|edge)s?($|_)|Face|Node|Edge")


def applies(array: Array) -> bool:
    if {"mesh", "location"} <= array.attrs.keys() or not (array.is_stored and parent(array.path) == "/"):
        return False
    is_claimed = "ugrid" in text_attribute(array.namespace.node("/").attrs, "Conventions").lower()
    return is_claimed or any(_OF_A_MESH.search(dim.name) for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    if "mesh" in hints.attrs.get(array.path, ()):
        return
    meshes = array.snapshot.remember(("mesh topologies",), functools.partial(_meshes, array))
    for mesh in named(array, "mesh") or meshes:
        if any(each.path == array.path for name in referring_attributes(mesh.attrs) for each in named(mesh, name)):
            hints.is_metadata = True
            return
        for location in ("face", "node", "edge"):
            if _dimension(mesh, location) in (dim.name for dim in array.dims):
                hints.describe(array.path, mesh=mesh.info.name, location=location)
                return


def _meshes(array: Array) -> list[Array]:
    return [each for each in variables_of(array.snapshot) if text_attribute(each.attrs, "cf_role") == "mesh_topology"]


def _dimension(mesh: Array, location: str) -> str:
    lists = named(mesh, "node_coordinates" if location == "node" else f"{location}_node_connectivity")
    first = next((each.dims[0].name for each in lists if each.dims), "")
    return text_attribute(mesh.attrs, f"{location}_dimension") or first
