"""Lines over a grid: the great circles between a route's places, and the cells that a line crosses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.sphere import EARTH_RADIUS_M, LonLat, dot, on_sphere, to_lonlat
from explorer.decode.cache import cache
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.views.picture import Cells
from explorer.views.projection import Projection
from explorer.views.scene import Scene
from explorer.views.view import Rectangle, View

Place = tuple[float, float]
"""A longitude and a latitude."""

_SAMPLES = 1000
"""A line has at least these, and more wherever they would skip a cell."""
_HALVINGS = 20
_MOST_SAMPLES = 2**22
_GRAZE = 1e-7
"""A cell that holds less than this share of a route is only touched at its corner."""
_LONGEST_LEG_KM = 15_000
_MOST_LEGS = 32
_MOST_STRAY = 0.001
"""The share of a drawn line's length by which its route may leave it, which is about a pixel."""


def distances_km(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """From the first place to each, along great circles through all those between."""
    points = on_sphere(lon, lat)
    angles = np.arctan2(np.linalg.norm(np.cross(points[:-1], points[1:]), axis=-1), dot(points[:-1], points[1:]))
    return np.append(0, np.cumsum(angles))[: len(points)] * (EARTH_RADIUS_M / 1000)


class Route:
    def __init__(self, places: Sequence[Place]) -> None:
        lon, lat = np.array(places, float).T
        reached = distances_km(lon, lat)
        moves = np.append(True, np.diff(reached) > 1e-6)
        self._points, self._reached = on_sphere(lon, lat)[moves], reached[moves]
        self.length_km = float(reached[-1])
        if moves.sum() < 2:
            raise ExplorerError("The route has no length; give it two different places.")
        if (np.diff(reached) > math.pi * EARTH_RADIUS_M / 1000 - 0.01).any():
            raise ExplorerError("No single great circle joins opposite ends of the Earth; add a place between them.")

    def at(self, km: np.ndarray) -> LonLat:
        leg = (np.searchsorted(self._reached, km, "right") - 1).clip(0, len(self._reached) - 2)
        behind, ahead = (
            np.sin(each / (EARTH_RADIUS_M / 1000))[:, None]
            for each in (km - self._reached[leg], self._reached[leg + 1] - km)
        )
        lon, lat = to_lonlat(ahead * self._points[leg] + behind * self._points[leg + 1])
        # Rounding errors would make a route along the border of two cells jump between them.
        return lon.round(9), lat.round(9)

    def outline(self) -> LonLat:
        return self.at(np.union1d(np.linspace(0, self.length_km, 400), self._reached))


def takes_route(scene: Scene, view: View) -> bool:
    return bool(scene.takes_route and scene.geometry and not set(scene.geometry.axes) & set(view.reduce))


def route_across(scene: Scene, view: View) -> tuple[Place, ...]:
    """One through the middle of the grid, or none if the view can have no route."""
    if not (scene.geometry and takes_route(scene, view)):
        return ()
    west, east, south, north = scene.geometry.extent
    lon, lat = (np.interp([0.3, 0.7], [0, 1], ends).round(4).tolist() for ends in ((west, east), (south, north)))
    return tuple(zip(lon, lat, strict=True))


def places_of_line(line: Rectangle, projection: Projection) -> list[Place]:
    """The ends of a line on a map, and as many places between them as keep the great circles on that line."""
    lon, lat = projection.inverse(np.linspace(*line[:2], _SAMPLES), np.linspace(*line[2:], _SAMPLES))
    on_earth = np.isfinite(lon + lat)
    lon, lat = lon[on_earth], lat[on_earth]
    if len(lon) < 2:
        return []
    turned = np.ptp(np.unwrap(lon, period=360)) if projection.flat else 0
    length_km, points = distances_km(lon, lat)[-1], on_sphere(lon, lat)
    legs = math.ceil(max(length_km / _LONGEST_LEG_KM, turned / 170, 1))
    picked = np.linspace(0, len(lon) - 1, legs + 1).astype(int)
    while len(picked) <= _MOST_LEGS:
        # A point's distance from the plane of its leg's great circle is how far the route strays there.
        leg = (np.searchsorted(picked, np.arange(len(lon)), "right") - 1).clip(max=len(picked) - 2)
        normals = np.cross(points[picked[:-1]], points[picked[1:]])
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True).clip(min=1e-12)
        stray_km = np.abs(dot(points, normals[leg])) * (EARTH_RADIUS_M / 1000)
        if stray_km.max() <= _MOST_STRAY * length_km or stray_km.argmax() in picked:
            break
        picked = np.union1d(picked, stray_km.argmax())
    return list(zip(lon[picked].round(6).tolist(), lat[picked].round(6).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Crossing:
    """The cells along a route, in order, and the kilometres at which it enters and leaves each."""

    cells: Cells
    starts: np.ndarray
    ends: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes * (2 + len(self.cells))


def crossing(places: tuple[Place, ...], geometry: Geometry, job: Job) -> Crossing:
    route = Route(places)

    def locate(shares: np.ndarray) -> Cells:
        job.check()
        return dict(zip(geometry.axes, geometry.locate(*route.at(shares * route.length_km)), strict=True))

    def build() -> Crossing:
        shares, found = samples_of_each_cell(locate, find_borders=True)
        cells = np.array(list(found.values()))
        cells[:, (cells < 0).any(axis=0)] = -1
        after = np.flatnonzero(np.diff(cells).any(axis=0)) + 1
        borders, cells = np.r_[0, (shares[after - 1] + shares[after]) / 2, 1], cells[:, np.r_[0, after]]
        kept, km = (cells[0] >= 0) & (np.diff(borders) > _GRAZE), borders * route.length_km
        return Crossing(dict(zip(found, cells[:, kept], strict=True)), km[:-1][kept], km[1:][kept])

    return cache.get_or_load(("crossing", geometry.key, geometry.axes, places), build)


def samples_of_each_cell(locate: Callable[[np.ndarray], Cells], find_borders: bool = False) -> tuple[np.ndarray, Cells]:
    """Points that miss no cell which a line crosses, as shares of its length, and their cells."""
    shares = evenly = np.linspace(0, 1, _SAMPLES)
    found = locate(shares)
    axes, cells = list(found), np.array(list(found.values()))
    # On a grid, cells that share a side have nothing between them. The numbers of a mesh's cells do not tell that.
    most_apart = 1 if len(axes) > 1 and not find_borders else 0
    for _ in range(_HALVINGS):
        after = np.flatnonzero(np.abs(np.diff(cells)).sum(axis=0) > most_apart) + 1
        if not after.size:
            break
        if len(shares) + after.size > _MOST_SAMPLES:
            raise ExplorerError("The line crosses too many cells; draw a shorter one.")
        middles = (shares[after - 1] + shares[after]) / 2
        new = np.array(list(locate(middles).values()))
        shares, cells = np.insert(shares, after, middles), np.insert(cells, after, new, axis=1)
        # The first and the last point in each cell are enough.
        changes = np.diff(cells).any(axis=0)
        kept = np.r_[True, changes] | np.r_[changes, True] | np.isin(shares, evenly)
        shares, cells = shares[kept], cells[:, kept]
    return shares, dict(zip(axes, cells, strict=True))
