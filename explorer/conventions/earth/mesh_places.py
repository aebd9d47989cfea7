"""Places that follow from the nodes of a mesh."""

from collections.abc import Sequence

import numpy as np

from explorer.conventions.alignment import Indices, spread
from explorer.conventions.earth.clouds import Cloud
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.meshes import Mesh
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.sphere import LonLat, TangentPlane, on_sphere, to_lonlat
from explorer.conventions.earth.topology import Connectivity
from explorer.decode.array import Array
from explorer.decode.selection import as_slice


class MeshPlaces(Places):
    """Faces or edges whose places follow from those of their nodes."""

    def __init__(self, owner: Array, axis: int, elements: Connectivity, faces: Connectivity | None) -> None:
        super().__init__(owner, [axis], (*elements.sources, *(faces.sources if faces else ())))
        self._elements, self._faces = elements, faces
        self.key = self.key, elements.plane

    def lonlat(self, indices: Indices) -> LonLat:
        corners = on_sphere(*self._elements.corners(indices[self.axes[0]]))
        corners[:, 1:][(corners[:, 1:] == corners[:, :-1]).all(axis=-1)] = np.nan  # Padding can repeat a corner.
        if isinstance(self._elements.plane, TangentPlane):
            corners /= corners[..., :1]  # The mean is taken in the plane.
        lon, lat = (spread(each, self.axes, len(indices)) for each in to_lonlat(np.nansum(corners, axis=1)))
        return lon, lat

    def geometry(self, index: Sequence[int]) -> Geometry | None:
        self._elements.check()
        if not self._faces:
            return Cloud(self._points_at(index))
        return Mesh(self._points_at(index), self._faces.polygons, "face" if self._faces is self._elements else "edge")

    def areas(self, indices: Indices) -> np.ndarray | None:
        if self._faces is not self._elements:
            return None
        self._elements.check()
        return spread(self._elements.areas(indices[self.axes[0]]), self.axes, len(indices))


class NodePlaces(Places):
    """The nodes of a mesh, whose places follow from their x and y."""

    def __init__(self, owner: Array, axis: int, faces: Connectivity) -> None:
        super().__init__(owner, [axis], faces.sources)
        self._faces = faces
        self.key = self.key, faces.plane, "nodes"

    def lonlat(self, indices: Indices) -> LonLat:
        found = self._faces.node_places(as_slice(indices[self.axes[0]]))
        lon, lat = (spread(each, self.axes, len(indices)) for each in found)
        return lon, lat

    def geometry(self, index: Sequence[int]) -> Geometry | None:
        self._faces.check()
        return Mesh(self._points_at(index), self._faces.polygons, "node")

    def areas(self, indices: Indices) -> np.ndarray | None:
        self._faces.check()
        return spread(self._faces.node_areas()[indices[self.axes[0]]], self.axes, len(indices))
