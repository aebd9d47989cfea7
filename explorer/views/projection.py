"""How Earth is laid on the screen. A plate carrée's units are degrees; the others' are Earth radii."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from explorer.conventions.earth.geometry import Geometry
from explorer.conventions.earth.grid_mapping import GridMapping
from explorer.conventions.earth.sphere import on_sphere
from explorer.views.view import PROJECTIONS, Rectangle

PLATE_CARREE, NATIVE = "plate carrée", "native"
_DEFINITIONS = {
    "robinson": "+proj=robin +lon_0={lon}",
    "mollweide": "+proj=moll +lon_0={lon}",
    "mercator": "+proj=merc +lon_0={lon}",
    "lambert": "+proj=lcc +lon_0={lon} +lat_0={middle} +lat_1={low} +lat_2={high}",
    "orthographic": "+proj=ortho +lon_0={lon} +lat_0={lat}",
    "north polar": "+proj=stere +lat_0=90 +lon_0={lon}",
    "south polar": "+proj=stere +lat_0=-90 +lon_0={lon}",
}
WHOLE_EARTH = ("robinson", "mollweide")
_CUT_OPEN = (PLATE_CARREE, *WHOLE_EARTH, "mercator", "lambert")
"""These part along the meridian opposite their centre."""
_LATITUDES = {"north polar": (0, 90), "south polar": (-90, 0), "mercator": (-85, 85)}


def projections_for(geometry: Geometry) -> list[str]:
    """Only a grid with two axes in a plane has a projection of its own."""
    return [name for name in PROJECTIONS if name != NATIVE or geometry.plane_axes]


@dataclass(frozen=True)
class Projection:
    name: str
    lon: float
    lat: float
    spread: float = 0
    """How far a cone's standard parallels lie from its middle, in degrees."""
    mapping: GridMapping | None = None
    """That of the file, for its own projection."""
    middle_x: float = field(default=0, repr=False)
    """The middle of the file's grid. Where x goes round the Earth, the map parts opposite it."""

    @classmethod
    def for_grid(cls, geometry: Geometry, name: str | None, centre: tuple[float, float] | None) -> "Projection":
        west, east, south, north = geometry.extent
        if name == NATIVE:
            if (axes := geometry.plane_axes) and axes.mapping:
                lon, lat = float(west + east) / 2, float(south + north) / 2
                return cls(name, lon, lat, mapping=axes.mapping, middle_x=sum(axes.x.extent) / 2)
            name = PLATE_CARREE
        if name is None:
            around = east - west > 330
            name = "north polar" if around and south > 15 else "south polar" if around and north < -15 else PLATE_CARREE
        lon = 0 if name.endswith("polar") and east - west > 330 else (west + east) / 2
        usual_lat = 45 if name == "lambert" else 25
        lon, lat = centre or (lon, usual_lat if north - south > 150 else (south + north) / 2)
        # Parallels a sixth of the way in from each edge spread the error in scale evenly.
        spread = float(min(15, (north - south) / 3)) if name == "lambert" else 0
        return cls(name, float(np.clip(lon, -720, 720)), float(np.clip(lat, -90, 90)), spread)

    def showing(self, area: Rectangle) -> "Projection":
        """A plate carrée turns as little as it must to fill the area, whichever way that counts its longitudes."""
        low, high = sorted((area[1] - 180, area[0] + 180))
        return replace(self, lon=min(max(self.lon, low, -720), high, 720)) if self.flat else self

    @property
    def flat(self) -> bool:
        return self.name == PLATE_CARREE

    @property
    def latitudes(self) -> tuple[float, float]:
        """The southmost and the northmost that it shows. Some projections stretch a pole without end."""
        if self.name != "lambert":
            return _LATITUDES.get(self.name, (-90, 90))
        reach = 20 if abs(self.lat) >= 30 else 70
        return (-reach, 90) if self.lat >= 0 else (-90, reach)

    @cached_property
    def _proj(self) -> Any:
        import pyproj

        # A cone cannot touch at the equator or at a pole.
        middle = math.copysign(min(max(abs(self.lat), 1), 89 - self.spread), self.lat or 1)
        cone = {"middle": middle, "low": middle - self.spread, "high": middle + self.spread}
        return pyproj.Proj(_DEFINITIONS[self.name].format(lon=self.lon, lat=self.lat, **cone) + " +R=1")

    def forward(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN for a place that cannot be seen."""
        lon, lat = np.broadcast_arrays(np.asarray(lon, float), np.asarray(lat, float))
        if self.flat:
            return self.lon - 180 + (lon - self.lon + 180) % 360, lat
        if mapping := self.mapping:
            x, y = mapping.forward(lon, lat)
            if period := mapping.period:
                x = self.middle_x + (x - self.middle_x + period / 2) % period - period / 2
            return x * mapping.radii_per_unit[0], y * mapping.radii_per_unit[1]
        x, y = self._proj(lon, lat)
        seen = np.isfinite(x) & self._shows(lat)
        return np.where(seen, x, np.nan), np.where(seen, y, np.nan)

    def line(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `forward`, with a break wherever a line leaves at one edge of the map and comes back at the other."""
        x, y = self.forward(lon, lat)
        if self.mapping:
            on_earth = np.linalg.norm(np.diff(on_sphere(lon, lat), axis=0), axis=-1)
            is_jump = np.hypot(np.diff(x), np.diff(y)) > 15 * on_earth + 1e-6
        elif self.name in _CUT_OPEN:
            is_jump = np.abs(np.diff((lon - self.lon + 180) % 360)) > 180
        else:
            return x, y
        jumps = np.flatnonzero(is_jump) + 1
        return np.insert(x, jumps, np.nan), np.insert(y, jumps, np.nan)

    def inverse(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN off the globe. A plate carrée keeps the shapes that it is given, so a row and a column stay cheap."""
        if self.flat:
            return np.where(np.abs(x - self.lon) <= 180, x, np.nan), np.where(np.abs(y) <= 90, y, np.nan)
        x, y = np.broadcast_arrays(x, y)
        if mapping := self.mapping:
            lon, lat = mapping.inverse(x / mapping.radii_per_unit[0], y / mapping.radii_per_unit[1])
        else:
            lon, lat = self._proj(x, y, inverse=True)
        seen = np.isfinite(lon) & self._shows(lat)
        if self.name in ("mercator", "lambert", NATIVE):
            # Beyond the cut, PROJ goes round the Earth a second time.
            with np.errstate(invalid="ignore"):
                back = self.forward(lon, lat)
                seen &= np.hypot(back[0] - x, back[1] - y) < 1e-3
        return np.where(seen, lon, np.nan), np.where(seen, lat, np.nan)

    def home(self, geometry: Geometry) -> Rectangle:
        """The least that shows the whole grid."""
        west, east, south, north = geometry.extent
        if self.flat:
            shift = round((self.lon - (west + east) / 2) / 360) * 360
            whole = west + shift < self.lon - 180.001 or east + shift > self.lon + 180.001
            return (
                (self.lon - 180, self.lon + 180, south, north) if whole else (west + shift, east + shift, south, north)
            )
        if self.mapping and (axes := geometry.plane_axes):
            sides = zip(axes.extent, self.mapping.radii_per_unit, strict=True)
            (x0, x1), (y0, y1) = (sorted((low * factor, high * factor)) for (low, high), factor in sides)
            return x0, x1, y0, y1
        is_global = east - west > 330 and north - south > 120
        if is_global or ((axes := geometry.plane_axes) and not axes.mapping):
            lats = np.linspace(south, north, 181)
            lats = lats.clip(*self.latitudes) if self.name in _CUT_OPEN else lats
            places = tuple(np.meshgrid(np.linspace(west + 1e-6, east - 1e-6, 361), lats))
        else:
            places = geometry.sample if self.name in WHOLE_EARTH and geometry.has_strays else geometry.outline
        x, y = self.forward(*places)
        if not np.isfinite(x).any():
            return -1.02, 1.02, -1.02, 1.02
        fills = self.name == "mercator" and geometry.plane_axes and np.nanmax(y) > np.nanmin(y)
        margin = 0 if fills else 0.02 * max(np.nanmax(x) - np.nanmin(x), np.nanmax(y) - np.nanmin(y), 1e-4)
        return np.nanmin(x) - margin, np.nanmax(x) + margin, np.nanmin(y) - margin, np.nanmax(y) + margin

    def horizon(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points just inside the line at which the map ends, in order along it. The file's own has none."""
        if self.name in _CUT_OPEN and not self.flat:
            corners = self.lon + np.array([-1, 1, 1, -1, -1]) * (180 - 1e-7), np.take(self.latitudes, [0, 0, 1, 1, 0])
            steps = np.linspace(0, 4, count // 4 * 4 + 1)
            return self.forward(*(np.interp(steps, range(5), side) for side in corners))
        radius = {"orthographic": 1, "north polar": 2, "south polar": 2}.get(self.name, 0) * (1 - 1e-9)
        angles = np.linspace(0, 2 * np.pi, count if radius else 0)
        return radius * np.cos(angles), radius * np.sin(angles)

    def _shows(self, lat: np.ndarray) -> Any:
        south, north = self.latitudes
        return (lat >= south) & (lat <= north)
