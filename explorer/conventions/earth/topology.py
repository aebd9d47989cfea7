"""Tables that give the faces or edges of a mesh as lists of its nodes: UGRID's, and MPAS's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.earth.sphere import LonLat, padded_corners, polygon_areas, possible_lat, possible_lon
from explorer.conventions.references import find_variable, named
from explorer.conventions.roles import degrees_per_unit, earth_role
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.store.model import text_attribute

_MOST_CORNERS = 12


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

    @classmethod
    def of_ugrid(cls, mesh: Array, location: str) -> "Connectivity | None":
        nodes = {earth_role(each.info): each for each in named(mesh, "node_coordinates") if len(each.shape) == 1}
        table = next(iter(named(mesh, f"{location}_node_connectivity")), None)
        if not (table and table.numeric and len(table.shape) == 2 and "lon" in nodes and "lat" in nodes):
            return None
        if dimension := text_attribute(mesh.attrs, f"{location}_dimension"):
            transposed = table.dims[1].name == dimension
        else:
            transposed = table.shape[0] <= _MOST_CORNERS < table.shape[1]
        first = np.ravel(table.attrs.get("start_index", 0))
        return cls(table, int(transposed), int(first.size > 0 and str(first[0])[:1] == "1"), nodes["lon"], nodes["lat"])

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

    def nodes(self, elements: np.ndarray | None = None) -> np.ndarray:
        """A row of node numbers, from 0, for each element. An unused corner is -1."""
        rows = slice(None) if elements is None else as_slice(elements)
        numbers = (floats(self.table, (slice(None), rows)).T if self.axis else floats(self.table, rows)) - self.first
        used = (numbers >= 0) & (numbers < self.lon.shape[0])
        if self.counts:
            used &= np.arange(numbers.shape[1]) < floats(self.counts, rows)[:, None]
        return np.where(used, numbers, -1).astype(np.int64)

    def corners(self, elements: np.ndarray | None = None) -> LonLat:
        numbers = self.nodes(elements)
        used = numbers[numbers >= 0]
        span = slice(int(used.min()), int(used.max()) + 1) if used.size else slice(0, 0)
        at = np.where(numbers >= 0, numbers - span.start, -1)
        lon, lat = (
            np.append(floats(each, span) * degrees_per_unit(each.info), np.nan)[at] for each in (self.lon, self.lat)
        )
        known = possible_lon(lon) & possible_lat(lat)
        return np.where(known, lon, np.nan), np.where(known, lat, np.nan)

    @cached_property
    def node_areas(self) -> np.ndarray:
        """Each face gives an equal share of its area to each of its nodes."""
        numbers, areas = self.nodes(), np.nan_to_num(polygon_areas(padded_corners(*self.corners())))
        used = (numbers >= 0) & (numbers != np.roll(numbers, 1, axis=1))
        shares = np.broadcast_to((areas / np.maximum(1, used.sum(axis=1)))[:, None], numbers.shape)
        return np.bincount(numbers[used], shares[used], self.lon.shape[0])
