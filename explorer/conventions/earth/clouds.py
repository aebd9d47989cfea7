"""Points that come with no corners: stations, which stay dots, and the centres of a model's cells, which fill them."""

import re
from collections.abc import Sequence

import numpy as np

from explorer.conventions.alignment import Aligned, Indices
from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.meshes import neighbours_along
from explorer.conventions.earth.sphere import on_sphere
from explorer.conventions.roles import is_identifier, role_of
from explorer.decode.array import Array

_OBSERVATIONS = re.compile(r"station|stn|site|obs|report|profile|prof$|track|traj|sounding|time|recnum", re.IGNORECASE)
_FEWEST_CELLS, _FEWEST_UNEVEN_CELLS = 150, 10_000
_AROUND = 6
"""A point's spacing is the distance to the furthest of so many neighbours."""


class Cloud(Geometry):
    """A place belongs to the nearest point, unless it is further from that point than its own neighbours are."""

    def __init__(self, points: Geometry, has_gaps: bool = True) -> None:
        super().__init__(points.axes, points.lengths, (points.key, "filled"), points.centres)
        self._points, self._has_gaps = points, has_gaps

    def locate(self, lon: np.ndarray, lat: np.ndarray) -> Indices:
        neighbours, places = neighbours_along(self._points), on_sphere(lon, lat)
        if not (self._has_gaps and len(neighbours.sample)):
            return (neighbours.nearest(places, 2),)
        spacings = neighbours.distances(neighbours.sample, _AROUND)[:, -1]
        # A point that lies alone, such as an island, reaches no further than most.
        found = neighbours.nearest(places, 0.75 * np.percentile(spacings, 98))
        apart = np.linalg.norm(places - neighbours.points[found], axis=-1)
        far = (found >= 0) & (apart > 0.75 * spacings.min())
        points, which = np.unique(found[far], return_inverse=True)
        reach = 0.75 * neighbours.distances(neighbours.points[points], _AROUND)[:, -1]
        found[far] = np.where(apart[far] <= reach[which], found[far], -1)
        return (found,)


def are_observations(owner: Array, axes: Sequence[int], coords: Sequence[Aligned]) -> bool:
    """Whether the file says so, or gives each point a name or a time."""
    along = (each.array for each in coords if set(each.long_axes) & set(axes))
    return (
        "featureType" in owner.namespace.node("/").attrs
        or any(_OBSERVATIONS.search(owner.dims[axis].name) for axis in axes)
        or any(not each.numeric or is_identifier(each) or role_of(each) == "t" for each in along)
    )


def filled_if_global(points: Geometry) -> Geometry:
    """Points are cells if they cover the globe, or are evenly spaced over its oceans or its land."""
    count = points.lengths[0]
    if count < _FEWEST_CELLS or (share := _share_of_globe(points)) < 0.4:
        return points
    neighbours = neighbours_along(points)
    distances = neighbours.distances(neighbours.sample, _AROUND)
    # Along a track the ratio is a third, and for points that lie at random it is often less.
    is_even = np.mean(distances[:, 0] > 0.4 * distances[:, -1]) > 0.7
    if share == 1 and (is_even or count >= _FEWEST_UNEVEN_CELLS):
        turns = np.arange(2000)
        everywhere = on_sphere(turns * 137.508, np.degrees(np.arcsin((turns + 0.5) / 1000 - 1)))
        nearest = neighbours.points[neighbours.nearest(everywhere, 2)]
        is_near = np.linalg.norm(everywhere - nearest, axis=-1) < neighbours.distances(nearest, _AROUND)[:, -1]
        if is_near.mean() > 0.97:
            return Cloud(points, has_gaps=False)
    return Cloud(points) if is_even else points


def _share_of_globe(points: Geometry) -> float:
    """The share of 72 parts of equal area that hold a point."""
    lon, lat = points.outline
    counts = np.histogram2d(lon % 360, np.sin(np.radians(lat)), (12, 6), ((0, 360), (-1, 1)))[0]
    return float((counts > 0).mean())
