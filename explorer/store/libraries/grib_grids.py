"""GRIB's grids in CF's terms: their axes, coordinates and grid mappings."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explorer.store.libraries.grib_child import Keys
from explorer.store.model import Attributes

LATITUDE = {"units": "degrees_north", "standard_name": "latitude"}
LONGITUDE = {"units": "degrees_east", "standard_name": "longitude"}


class Axis(NamedTuple):
    name: str
    length: int
    values: Callable[[], np.ndarray] | None = None
    attrs: Attributes | None = None


@dataclass(frozen=True)
class Grid:
    keys: Keys
    axes: tuple[Axis, ...]
    mapping: Attributes = field(default_factory=dict)
    lists_places: bool = False
    """Whether ecCodes must give the longitude and latitude of each point."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.length for axis in self.axes)

    def arranged(self, values: np.ndarray, are_places: bool = False) -> np.ndarray:
        """A message's values, as rows and columns. ecCodes lists places as if all rows ran the same way."""
        if len(self.axes) == 1:
            return values
        by_column = self.keys.get("jPointsAreConsecutive")
        lines = values.reshape(self.shape[::-1] if by_column else self.shape)
        if self.keys.get("alternativeRowScanning") and not are_places:
            lines = lines.copy()
            lines[1::2] = lines[1::2, ::-1]
        return lines.T if by_column else lines


def grid_of(keys: Keys) -> Grid:
    columns, rows, kind = keys.get("Ni", 0), keys.get("Nj", 0), keys["gridType"]
    if columns * rows != keys["count"] or not columns:
        return Grid(keys, (Axis("values", keys["count"]),), lists_places=keys["has places"])
    try:
        if kind in ("regular_ll", "regular_gg"):
            return Grid(keys, _angles(keys, ("latitude", LATITUDE), ("longitude", LONGITUDE)))
        if kind == "rotated_ll" and not keys.get("angleOfRotationInDegrees"):
            return _rotated(keys)
        if kind in _PROJECTIONS:
            return _projected(keys)
    except KeyError:
        pass  # The message marks a number as missing, and ecCodes may know what to do without it.
    return Grid(keys, (Axis("y", rows), Axis("x", columns)), lists_places=keys["has places"])


def _angles(keys: Keys, up: tuple[str, Attributes], across: tuple[str, Attributes]) -> tuple[Axis, Axis]:
    """The corners are used, because the increments are rounded and may be absent."""
    (lat_first, lat_last), (first, last) = (
        [keys[f"{name}Of{end}GridPointInDegrees"] for end in ("First", "Last")] for name in ("latitude", "longitude")
    )
    sign = -1 if keys.get("iScansNegatively") else 1
    if sign * (last - first) <= 0 and keys["Ni"] > 1:
        west, east = (first, last)[::sign]
        first, last = ((west - 360, east) if west >= 180 else (west, east + 360))[::sign]

    def latitudes() -> np.ndarray:
        if len(keys.get("rows", ())) == keys["Nj"]:
            return np.array(keys["rows"][:: -1 if lat_first > lat_last else 1])
        return np.linspace(lat_first, lat_last, keys["Nj"])

    longitudes = functools.partial(np.linspace, first, last, keys["Ni"])
    return Axis(up[0], keys["Nj"], latitudes, up[1]), Axis(across[0], keys["Ni"], longitudes, across[1])


def _rotated(keys: Keys) -> Grid:
    up, across = ((f"r{name[:3]}", {"units": "degrees", "standard_name": f"grid_{name}"}) for name in _ANGLES)
    mapping = {
        "grid_mapping_name": "rotated_latitude_longitude",
        "grid_north_pole_latitude": -keys["latitudeOfSouthernPoleInDegrees"],
        "grid_north_pole_longitude": keys["longitudeOfSouthernPoleInDegrees"] % 360 - 180,
    }
    return Grid(keys, _angles(keys, up, across), mapping)


_ANGLES = ("latitude", "longitude")


def _projected(keys: Keys) -> Grid:
    if keys.get("earthIsOblate"):
        major, minor = keys["earthMajorAxisInMetres"], keys["earthMinorAxisInMetres"]
        earth = {"semi_major_axis": major, "semi_minor_axis": minor}
    else:
        major = minor = keys["radius"]
        earth = {"earth_radius": major}
    proj, mapping, (across, up) = _PROJECTIONS[keys["gridType"]](keys)
    corner = keys["longitudeOfFirstGridPointInDegrees"], keys["latitudeOfFirstGridPointInDegrees"]

    def along(which: int, step: float, length: int) -> Axis:
        def values() -> np.ndarray:
            import pyproj

            return np.asarray(pyproj.Proj(**proj, a=major, b=minor)(*corner)[which] + step * np.arange(length))

        name = "xy"[which]
        return Axis(name, length, values, {"units": "m", "standard_name": f"projection_{name}_coordinate"})

    y = along(1, up * (1 if keys["jScansPositively"] else -1), keys["Nj"])
    x = along(0, across * (-1 if keys["iScansNegatively"] else 1), keys["Ni"])
    return Grid(keys, (y, x), mapping | earth)


_Projection = tuple[Keys, Attributes, tuple[float, float]]
"""PROJ's parameters, CF's grid mapping, and the metres from one column and from one row to the next."""


def _lambert(keys: Keys) -> _Projection:
    lon, parallels = keys["LoVInDegrees"], (keys["Latin1InDegrees"], keys["Latin2InDegrees"])
    origin = keys.get("LaDInDegrees", parallels[0])
    proj = {"proj": "lcc", "lon_0": lon, "lat_0": origin, "lat_1": parallels[0], "lat_2": parallels[1]}
    mapping = {
        "grid_mapping_name": "lambert_conformal_conic",
        "longitude_of_central_meridian": lon,
        "latitude_of_projection_origin": origin,
        "standard_parallel": np.array(parallels),
    }
    return proj, mapping, (keys["DxInMetres"], keys["DyInMetres"])


def _polar(keys: Keys) -> _Projection:
    lon, origin = keys["orientationOfTheGridInDegrees"], -90.0 if keys["projectionCentreFlag"] & 128 else 90.0
    parallel = float(np.copysign(keys.get("LaDInDegrees", 60.0), origin))
    mapping = {
        "grid_mapping_name": "polar_stereographic",
        "straight_vertical_longitude_from_pole": lon,
        "latitude_of_projection_origin": origin,
        "standard_parallel": parallel,
    }
    proj = {"proj": "stere", "lon_0": lon, "lat_0": origin, "lat_ts": parallel}
    return proj, mapping, (keys["DxInMetres"], keys["DyInMetres"])


def _mercator(keys: Keys) -> _Projection:
    """GRIB names no central meridian. The grid's own middle keeps it clear of the projection's edge."""
    first, last = (keys[f"longitudeOf{end}GridPointInDegrees"] for end in ("First", "Last"))
    sign, parallel = -1 if keys["iScansNegatively"] else 1, keys["LaDInDegrees"]
    lon = (first + sign * (sign * (last - first) % 360 or 360) / 2 + 180) % 360 - 180
    mapping = {"grid_mapping_name": "mercator", "longitude_of_projection_origin": lon, "standard_parallel": parallel}
    return {"proj": "merc", "lon_0": lon, "lat_ts": parallel}, mapping, (keys["DiInMetres"], keys["DjInMetres"])


def _equal_area(keys: Keys) -> _Projection:
    lon, lat = keys["centralLongitudeInDegrees"], keys["standardParallelInDegrees"]
    mapping = {
        "grid_mapping_name": "lambert_azimuthal_equal_area",
        "longitude_of_projection_origin": lon,
        "latitude_of_projection_origin": lat,
    }
    across, up = (keys[f"{axis}DirectionGridLengthInMillimetres"] / 1000 for axis in "xy")
    return {"proj": "laea", "lon_0": lon, "lat_0": lat}, mapping, (across, up)


_PROJECTIONS = {
    "lambert": _lambert,
    "polar_stereographic": _polar,
    "mercator": _mercator,
    "lambert_azimuthal_equal_area": _equal_area,
}
