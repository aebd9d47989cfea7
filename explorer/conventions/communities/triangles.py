"""FVCOM and ADCIRC, whose triangles are numbered from 1, and whose files often lack UGRID's description of them."""

from explorer.conventions.alignment import floats
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import find_variable, named, words
from explorer.conventions.roles import earth_role
from explorer.decode.array import Array
from explorer.store.model import text_attribute

_LOCATIONS = {"node": "node", "nele": "face"}
_TABLES = ("nv", "element")
_NODE_NAMES = (("lon", "lat"), ("longitude", "latitude"), ("x", "y"))


def applies(array: Array) -> bool:
    return any(dim.name in _LOCATIONS for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    table = next((each for name in _TABLES if (each := find_variable(array, name)) and _is_table(each)), None)
    nodes = next(filter(None, (_pair(array, names, "node") for names in _NODE_NAMES)), "")
    if table and not _has_places(array, nodes):  # A Cartesian run may have zeros for its longitudes.
        nodes = f"{nodes} {_pair(array, ('x', 'y'), 'node', on_earth=False)}".strip()
    if not (table and nodes) or table.path == array.path:
        return
    if "start_index" not in table.attrs:
        hints.describe(table.path, start_index=1)
    location = next(_LOCATIONS[dim.name] for dim in array.dims if dim.name in _LOCATIONS)
    if named(array, "mesh"):
        hints.describe(array.path, location=text_attribute(array.attrs, "location") or location)
        return
    topology = {
        "cf_role": "mesh_topology",
        "topology_dimension": 2,
        "node_coordinates": nodes,
        "face_node_connectivity": table.info.name,
        "face_dimension": "nele",
    }
    if centres := _pair(array, ("lonc", "latc"), "nele"):
        topology["face_coordinates"] = centres
    name = next(iter(words(array.attrs, "mesh")), "triangle_mesh").rpartition("/")[2]
    hints.implied.append(Implied(name, (), 0, topology, is_coordinate=False))
    hints.describe(array.path, mesh=name, location=location)


def _has_places(array: Array, nodes: str) -> bool:
    found = (find_variable(array, name) for name in nodes.split())
    return any(each and each.numeric and floats(each, slice(3)).any() for each in found)


def _is_table(array: Array) -> bool:
    return array.numeric and len(array.shape) == 2 and 3 in array.shape and "nele" in (dim.name for dim in array.dims)


def _pair(array: Array, names: tuple[str, str], dimension: str, on_earth: bool = True) -> str:
    """The two names, if they are a longitude and a latitude along that dimension, or else an x and a y."""
    found = (find_variable(array, name) for name in names)
    roles = [earth_role(each.info) for each in found if each and [dim.name for dim in each.dims] == [dimension]]
    return " ".join(names) if roles == (["lon", "lat"] if on_earth else [None, None]) else ""
