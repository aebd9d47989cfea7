"""Meshes whose nodes have only an x and a y, and no grid mapping that would put them on Earth."""

import functools
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.earth.finding import on_mesh
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.sphere import TangentPlane, blocks
from explorer.conventions.earth.topology import plane_nodes
from explorer.conventions.references import named
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.errors import ExplorerError


@dataclass(frozen=True, eq=False)
class FlatMesh:
    """It is laid on the sphere, so that the searches of meshes serve it. Those places are never shown."""

    x: Array
    y: Array
    plane: TangentPlane
    places: Places
    geometry: Geometry

    @classmethod
    def of(cls, array: Array) -> "FlatMesh | None":
        mesh = next(iter(named(array, "mesh")), None)
        if not (mesh and (nodes := plane_nodes(mesh))):
            return None
        ends = (each.namespace.remember(("ends", each.path), functools.partial(_ends, each)) for each in nodes)
        plane = TangentPlane(*ends)
        places = on_mesh(array, None, plane)
        geometry = places and places.geometry((0,) * len(array.shape))
        return cls(*nodes, plane, places, geometry) if places and geometry else None

    @property
    def axis(self) -> int:
        return self.geometry.axes[0]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The ends along x and along y, without a few cells that lie far from all the others."""
        if not self.geometry.has_strays:
            return (*self.plane.x_ends, *self.plane.y_ends)
        x, y = self.plane.forward(*self.geometry.outline)
        margin = 0.03 * max(np.ptp(x), np.ptp(y)) or 1.0
        return x.min() - margin, x.max() + margin, y.min() - margin, y.max() + margin

    def centres(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.plane.forward(*self.geometry.centres((cells,)))

    def locate(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The cell at each point, or -1."""
        return self.geometry.locate(*self.plane.inverse(*np.broadcast_arrays(x, y)))[0]


def _ends(coordinate: Array) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for block in blocks(coordinate.shape[0]):
        values = floats(coordinate, as_slice(block))
        known = np.isfinite(values)
        low, high = values.min(initial=low, where=known), values.max(initial=high, where=known)
    if not low < high:
        raise ExplorerError(f"all the nodes of its mesh have the same {coordinate.info.name}")
    return float(low), float(high)
