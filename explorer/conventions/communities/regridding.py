"""The grid files of regridding programs: SCRIP's, and ESMF's unstructured meshes."""

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import find_variable
from explorer.conventions.units import units_of
from explorer.decode.array import Array
from explorer.decode.selection import as_slice

_SIDES = (("lon", "longitude"), ("lat", "latitude"))


def applies(array: Array) -> bool:
    return len(array.dims) == 1 and array.dims[0].name in ("grid_size", "elementCount")


def refine(array: Array, hints: Hints) -> None:
    if all(find_variable(array, f"grid_center_{side}") for side, _ in _SIDES):
        _scrip(array, hints)
    elif (nodes := find_variable(array, "nodeCoords")) and (table := find_variable(array, "elementConn")):
        _esmf(array, nodes, table, hints)


def _scrip(array: Array, hints: Hints) -> None:
    for side, name in _SIDES:
        if centres := find_variable(array, f"grid_center_{side}"):
            corners = {"bounds": f"grid_corner_{side}"} if find_variable(array, f"grid_corner_{side}") else {}
            hints.describe(centres.path, standard_name=name, **corners)
            hints.auxiliary += (centres.path,)


def _esmf(array: Array, nodes: Array, table: Array, hints: Hints) -> None:
    if nodes.shape[1:] != (2,) or table.shape[:-1] != array.shape or not units_of(nodes.info).startswith("deg"):
        return
    for column, (side, name) in enumerate(_SIDES):

        def read(rows: np.ndarray, column: int = column) -> np.ndarray:
            return floats(nodes, (as_slice(rows), column))

        attrs, along = {"standard_name": name, "units": "degrees"}, {nodes.dims[0].name: nodes.shape[0]}
        hints.implied.append(Implied(f"node_{side}", (), read, attrs, further=along, is_coordinate=False, key="ESMF"))
    topology = {
        "cf_role": "mesh_topology",
        "topology_dimension": 2,
        "node_coordinates": "node_lon node_lat",
        "face_node_connectivity": table.info.name,
        "face_dimension": array.dims[0].name,
    }
    hints.implied.append(Implied("mesh", (), 0, topology, is_coordinate=False))
    hints.describe(table.path, start_index=table.attrs.get("start_index", 1))
    hints.describe(array.path, mesh="mesh", location="face")
    hints.stated_in += (nodes.path,)
