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

    def arranged(self, values: np.ndarray) -> np.ndarray:
        """A message's values, as rows and columns."""
        if len(self.axes) == 1:
            return values
        by_column = self.keys.get("jPointsAreConsecutive")
        lines = values.reshape(self.shape[::-1] if by_column else self.shape)
        if self.keys.get("alternativeRowScanning"):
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
        if kind in ("lambert", "polar_stereographic"):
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
    mapping: Attributes
    if keys["gridType"] == "lambert":
        lon, parallels = keys["LoVInDegrees"], (keys["Latin1InDegrees"], keys["Latin2InDegrees"])
        origin = keys.get("LaDInDegrees", parallels[0])
        proj = {"proj": "lcc", "lat_1": parallels[0], "lat_2": parallels[1]}
        mapping = {
            "grid_mapping_name": "lambert_conformal_conic",
            "longitude_of_central_meridian": lon,
            "standard_parallel": np.array(parallels),
        }
    else:
        lon, origin = keys["orientationOfTheGridInDegrees"], -90.0 if keys["projectionCentreFlag"] & 128 else 90.0
        parallel = float(np.copysign(keys.get("LaDInDegrees", 60.0), origin))
        proj = {"proj": "stere", "lat_ts": parallel}
        mapping = {
            "grid_mapping_name": "polar_stereographic",
            "straight_vertical_longitude_from_pole": lon,
            "standard_parallel": parallel,
        }
    if keys.get("earthIsOblate"):
        major, minor = keys["earthMajorAxisInMetres"], keys["earthMinorAxisInMetres"]
        mapping |= {"semi_major_axis": major, "semi_minor_axis": minor}
    else:
        mapping["earth_radius"] = major = minor = keys["radius"]
    corner = keys["longitudeOfFirstGridPointInDegrees"], keys["latitudeOfFirstGridPointInDegrees"]

    def along(which: int, step: float, length: int) -> Axis:
        def values() -> np.ndarray:
            import pyproj

            first = pyproj.Proj(**proj, lon_0=lon, lat_0=origin, a=major, b=minor)(*corner)
            return np.asarray(first[which] + step * np.arange(length))

        name = "xy"[which]
        return Axis(name, length, values, {"units": "m", "standard_name": f"projection_{name}_coordinate"})

    y = along(1, keys["DyInMetres"] * (1 if keys["jScansPositively"] else -1), keys["Nj"])
    x = along(0, keys["DxInMetres"] * (-1 if keys["iScansNegatively"] else 1), keys["Ni"])
    return Grid(keys, (y, x), mapping | {"latitude_of_projection_origin": origin})
