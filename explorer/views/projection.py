"""How Earth is laid on the screen. A plate carrée's units are degrees; the others' are Earth radii."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from explorer.conventions.earth.geometry import Geometry
from explorer.views.view import Rectangle

PLATE_CARREE = "plate carrée"
_DEFINITIONS = {
    "robinson": "+proj=robin +lon_0={lon}",
    "orthographic": "+proj=ortho +lon_0={lon} +lat_0={lat}",
    "north polar": "+proj=stere +lat_0=90 +lon_0={lon}",
    "south polar": "+proj=stere +lat_0=-90 +lon_0={lon}",
}


@dataclass(frozen=True)
class Projection:
    name: str
    lon: float
    lat: float

    @classmethod
    def for_grid(cls, geometry: Geometry, name: str | None, centre: tuple[float, float] | None) -> "Projection":
        west, east, south, north = geometry.extent
        if name is None:
            around = east - west > 330
            name = "north polar" if around and south > 15 else "south polar" if around and north < -15 else PLATE_CARREE
        lon = 0 if name.endswith("polar") and east - west > 330 else (west + east) / 2
        lon, lat = centre or (lon, 25 if north - south > 150 else (south + north) / 2)
        return cls(name, float(np.clip(lon, -720, 720)), float(np.clip(lat, -90, 90)))

    def showing(self, area: Rectangle) -> "Projection":
        """A plate carrée turns as little as it must to fill the area, whichever way that counts its longitudes."""
        low, high = sorted((area[1] - 180, area[0] + 180))
        return replace(self, lon=min(max(self.lon, low, -720), high, 720)) if self.flat else self

    @property
    def flat(self) -> bool:
        return self.name == PLATE_CARREE

    @cached_property
    def _proj(self) -> Any:
        import pyproj

        return pyproj.Proj(_DEFINITIONS[self.name].format(lon=self.lon, lat=self.lat) + " +R=1")

    def forward(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN for a place that cannot be seen."""
        lon, lat = np.broadcast_arrays(np.asarray(lon, float), np.asarray(lat, float))
        if self.flat:
            return self.lon - 180 + (lon - self.lon + 180) % 360, lat
        x, y = self._proj(lon, lat)
        seen = np.isfinite(x) & self._shows(lat)
        return np.where(seen, x, np.nan), np.where(seen, y, np.nan)

    def line(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `forward`, with a break wherever a line leaves at one edge of the map and comes back at the other."""
        x, y = self.forward(lon, lat)
        if self.name not in (PLATE_CARREE, "robinson"):
            return x, y
        jumps = np.flatnonzero(np.abs(np.diff((lon - self.lon + 180) % 360)) > 180) + 1
        return np.insert(x, jumps, np.nan), np.insert(y, jumps, np.nan)

    def inverse(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN off the globe. A plate carrée keeps the shapes that it is given, so a row and a column stay cheap."""
        if self.flat:
            return np.where(np.abs(x - self.lon) <= 180, x, np.nan), np.where(np.abs(y) <= 90, y, np.nan)
        lon, lat = self._proj(*np.broadcast_arrays(x, y), inverse=True)
        seen = np.isfinite(lon) & self._shows(lat)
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
        lon, lat = np.meshgrid(np.linspace(west, east, 361), np.linspace(south, north, 181))
        places = geometry.sample if self.name == "robinson" and geometry.has_strays else geometry.outline
        x, y = self.forward(*((lon, lat) if east - west > 330 and north - south > 120 else places))
        if not np.isfinite(x).any():
            return -1.02, 1.02, -1.02, 1.02
        margin = 0.02 * max(np.nanmax(x) - np.nanmin(x), np.nanmax(y) - np.nanmin(y), 1e-4)
        return np.nanmin(x) - margin, np.nanmax(x) + margin, np.nanmin(y) - margin, np.nanmax(y) + margin

    def horizon(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points just inside the circle at which a globe or a polar map ends. Other maps have none."""
        radius = {"orthographic": 1, "north polar": 2, "south polar": 2}.get(self.name, 0) * (1 - 1e-9)
        angles = np.linspace(0, 2 * np.pi, count if radius else 0)
        return radius * np.cos(angles), radius * np.sin(angles)

    def _shows(self, lat: np.ndarray) -> Any:
        return {"north polar": lat >= 0, "south polar": lat <= 0}.get(self.name, True)
