"""Tables that give the faces or edges of a mesh as lists of its nodes: UGRID's, and MPAS's."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.earth.geometry import lattice
from explorer.conventions.earth.grid_mapping import GridMapping
from explorer.conventions.earth.meshes import check_size, kept_search
from explorer.conventions.earth.polygons import Polygons
from explorer.conventions.earth.sphere import (
    LonLat,
    TangentPlane,
    blocks,
    on_sphere,
    polygon_areas,
    possible_lat,
    possible_lon,
)
from explorer.conventions.references import find_variable, named
from explorer.conventions.roles import degrees_per_unit, earth_role, role_of
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.errors import ExplorerError
from explorer.store.model import text_attribute

_MOST_CORNERS = 12
Plane = GridMapping | TangentPlane


def earth_nodes(mesh: Array) -> tuple[Array, Array] | None:
    """The longitudes and the latitudes of a UGRID mesh's nodes."""
    nodes = {earth_role(each.info): each for each in named(mesh, "node_coordinates") if len(each.shape) == 1}
    return (nodes["lon"], nodes["lat"]) if "lon" in nodes and "lat" in nodes else None


def plane_nodes(mesh: Array) -> tuple[Array, Array] | None:
    """Their x and y, which UGRID lists in that order unless they say which is which."""
    listed = (each for each in named(mesh, "node_coordinates") if len(each.shape) == 1 and each.numeric)
    nodes = sorted(listed, key=lambda each: role_of(each) == "y")
    nodes = [each for each in nodes if role_of(each) in ("x", "y", None)]
    return (nodes[0], nodes[1]) if len(nodes) > 1 else None


def element_table(mesh: Array, location: str) -> tuple[Array, int] | None:
    """The table of each face's or edge's nodes, and its axis that runs over those elements."""
    table = next(iter(named(mesh, f"{location}_node_connectivity")), None)
    if not (table and table.numeric and len(table.shape) == 2):
        return None
    if dimension := text_attribute(mesh.attrs, f"{location}_dimension"):
        return table, int(table.dims[1].name == dimension)
    return table, int(table.shape[0] <= _MOST_CORNERS < table.shape[1])


@dataclass(frozen=True, eq=False)
class Connectivity:
    table: Array
    axis: int
    """The axis of `table` that runs over the elements. The other runs over their corners."""
    first: int
    """The number of the first node."""
    lon: Array
    lat: Array
    counts: Array | None = None
    """How many corners each element has, where the table does not mark the unused ones."""
    plane: Plane | None = None
    """If there is one, `lon` and `lat` are x and y in it."""

    @classmethod
    def of_ugrid(cls, mesh: Array, location: str, plane: Plane | None = None) -> "Connectivity | None":
        nodes = plane_nodes(mesh) if plane else earth_nodes(mesh)
        if not (nodes and (found := element_table(mesh, location))):
            return None
        table, axis = found
        first = np.ravel(table.attrs.get("start_index", 0))
        return cls(table, axis, int(first.size > 0 and str(first[0])[:1] == "1"), *nodes, plane=plane)

    @classmethod
    def of_mpas(cls, centres: Array) -> "Connectivity | None":
        if centres.info.name != "lonCell":
            return None
        names = ("verticesOnCell", "lonVertex", "latVertex", "nEdgesOnCell")
        table, lon, lat, counts = (find_variable(centres, name) for name in names)
        if table and lon and lat and counts and table.shape[:-1] == counts.shape == centres.shape:
            return cls(table, 0, 1, lon, lat, counts)
        return None

    @property
    def length(self) -> int:
        return self.table.shape[self.axis]

    @property
    def sources(self) -> list[Array]:
        return [each for each in (self.table, self.lon, self.lat, self.counts) if each]

    @property
    def key(self) -> Hashable:
        return tuple(each.identity for each in self.sources), self.axis, self.first, self.plane

    def check(self) -> None:
        """Raises if the table cannot be that of these nodes, as when another program has cut only the nodes."""
        check_size(self.length)
        self.table.namespace.remember(("sound mesh", self.key), self._check_sample)

    def _check_sample(self) -> None:
        if not (self.length and self.lon.shape == self.lat.shape and self.lon.numeric and self.lat.numeric):
            raise ExplorerError("its mesh has no faces, or no longitude and latitude for each node")
        elements = lattice(range(self.length), 1000)
        # A regional mesh of MPAS marks unused corners with a node past the last.
        if (self._stated(elements)[:, :3] > self.lon.shape[0]).any():
            raise ExplorerError(f"{self.table.info.name} numbers nodes that are not in the file")
        lon, lat = self.corners(elements)
        if len(np.unique((lon + 1j * lat)[~np.isnan(lon)])) == 1:
            raise ExplorerError("all the nodes of its mesh have the same longitude and latitude")

    def nodes(self, elements: np.ndarray) -> np.ndarray:
        """A row of node numbers, from 0, for each element. An unused corner is -1."""
        numbers = self._stated(elements)
        used = (numbers >= 0) & (numbers < self.lon.shape[0])
        if self.counts:
            used &= np.arange(numbers.shape[1]) < floats(self.counts, as_slice(elements))[:, None]
        return np.where(used, numbers, -1).astype(np.int64)

    def corners(self, elements: np.ndarray) -> LonLat:
        numbers = self.nodes(elements)
        used = numbers[numbers >= 0]
        span = slice(int(used.min()), int(used.max()) + 1) if used.size else slice(0, 0)
        at = np.where(numbers >= 0, numbers - span.start, -1)
        lon, lat = (np.append(each, np.nan)[at] for each in self.node_places(span))
        return lon, lat

    def polygons(self) -> Polygons:
        def build() -> Polygons:
            table = np.empty((self.length, self.table.shape[1 - self.axis]), np.int32)
            for block in blocks(self.length):
                table[block] = self._padded(block)
            return Polygons(self._points(), table)

        return kept_search(("polygons", self.key), self.length, build)

    def areas(self, elements: np.ndarray) -> np.ndarray:
        return self._areas_within(self._points()[self._padded(elements)])

    def node_areas(self) -> np.ndarray:
        """Each face gives an equal share of its area to each of its nodes."""

        def add_up() -> np.ndarray:
            points = self._points()
            sums = np.zeros(len(points))
            for block in blocks(self.length):
                numbers = self._padded(block)
                used = numbers != np.roll(numbers, 1, axis=1)
                shares = np.nan_to_num(self._areas_within(points[numbers])) / np.maximum(1, used.sum(axis=1))
                np.add.at(sums, numbers[used], np.broadcast_to(shares[:, None], numbers.shape)[used])
            return sums[:-1]

        return kept_search(("node areas", self.key), self.length, add_up)

    def _areas_within(self, corners: np.ndarray) -> np.ndarray:
        return self.plane.areas(corners) if isinstance(self.plane, TangentPlane) else polygon_areas(corners)

    def _stated(self, elements: np.ndarray) -> np.ndarray:
        rows = as_slice(elements)
        return (floats(self.table, (slice(None), rows)).T if self.axis else floats(self.table, rows)) - self.first

    def _padded(self, elements: np.ndarray) -> np.ndarray:
        """Like `nodes`, with the first corner again for each that is unused or has no place."""
        numbers = self.nodes(elements)
        return np.where(np.isnan(self._points()[numbers, 0]), numbers[:, :1], numbers)

    def node_places(self, nodes: slice | np.ndarray) -> LonLat:
        if self.plane:
            return self.plane.inverse(floats(self.lon, nodes), floats(self.lat, nodes))
        lon, lat = (floats(each, nodes) * degrees_per_unit(each.info) for each in (self.lon, self.lat))
        known = possible_lon(lon) & possible_lat(lat)
        return np.where(known, lon, np.nan), np.where(known, lat, np.nan)

    def _points(self) -> np.ndarray:
        """The nodes on the unit sphere, and then one that is nowhere."""

        def read() -> np.ndarray:
            points = np.full((self.lon.shape[0] + 1, 3), np.nan)
            for block in blocks(self.lon.shape[0]):
                points[block] = on_sphere(*self.node_places(slice(block[0], block[-1] + 1)))
            return points

        return kept_search(("nodes", self.lon.identity, self.lat.identity, self.plane), self.lon.shape[0], read)
