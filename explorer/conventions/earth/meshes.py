"""Cells along one axis: the faces of a mesh, its nodes or edges, and stations. Also the tiles of a cubed sphere."""

import os
from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from explorer import limits
from explorer.conventions.alignment import Indices
from explorer.conventions.earth.geometry import Centres, Geometry
from explorer.conventions.earth.polygons import Polygons
from explorer.conventions.earth.sphere import Neighbours, blocks, on_sphere
from explorer.decode.cache import Cache, Sized, cache
from explorer.errors import ExplorerError

T = TypeVar("T", bound=Sized)
_MOST_SMALL_CELLS = 2**19
_MOST_BYTES_PER_CELL = 160
_large_searches = Cache(limits.mesh_bytes)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_large_searches.clear)


def kept_search(key: Hashable, cells: int, build: Callable[[], T]) -> T:
    """What finds places among so many cells. A large one is kept apart, since it would push out all the values."""
    return (_large_searches if cells > _MOST_SMALL_CELLS else cache).get_or_load(key, build)


def check_size(cells: int) -> None:
    if cells > _MOST_SMALL_CELLS and cells > (most := _large_searches.budget // _MOST_BYTES_PER_CELL):
        raise ExplorerError(f"its mesh has {cells:,} cells, over the limit of {most:,}; H5NC_MESH_MB raises it")


def neighbours_along(geometry: Geometry) -> Neighbours:
    def build() -> Neighbours:
        points = np.empty((geometry.lengths[0], 3))
        for block in blocks(len(points)):
            points[block] = on_sphere(*geometry.centres((block,)))
        return Neighbours(points)

    return kept_search(("neighbours", geometry.key), geometry.lengths[0], build)


class Mesh(Geometry):
    """Values that are `on` each "face", "node" or "edge". A place in the mesh takes the nearest node's or edge's."""

    def __init__(self, points: Geometry, faces: Callable[[], Polygons], on: str = "face") -> None:
        super().__init__(points.axes, points.lengths, points.key, points.centres)
        self._faces, self._on = faces, on

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        if self._on == "node":
            return (self._faces().nearest_corner(lon, lat),)
        found = self._faces().holding(lon, lat)
        if self._on != "face":
            neighbours, places, inside = neighbours_along(self), on_sphere(lon, lat), found >= 0
            found[inside] = neighbours.nearest(places[inside], 2)
            found[~inside] = neighbours.nearest(places[~inside], 1e-9)  # An edge on the rim is itself in the mesh.
        return (found,)


class Stations(Geometry):
    """They are drawn as dots, so a pixel's station is found on the screen and not on the sphere."""

    scattered = True

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        return (neighbours_along(self).nearest(on_sphere(lon, lat), 1e-6),)


class Tiles(Geometry):
    """Several grids of one shape, along a first axis. `in_a_row` has all their cells along one axis."""

    def __init__(self, axes: tuple[int, ...], lengths: tuple[int, ...], centres: Centres, in_a_row: Geometry) -> None:
        super().__init__(axes, lengths, (in_a_row.key, lengths), centres)
        self._in_a_row = in_a_row

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        (found,) = self._in_a_row.locate(lon, lat)
        return tuple(np.where(found < 0, -1, each) for each in np.unravel_index(found.clip(0), self.lengths))
