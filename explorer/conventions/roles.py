"""What a coordinate measures, from its units, its attributes or its name (CF chapter 4)."""

import math
import re
from typing import Literal

from explorer.conventions.units import size_of, units_of
from explorer.decode.array import Array
from explorer.store.model import VariableInfo, text_attribute

Role = Literal["lon", "lat", "x", "y", "z", "t"]

_SUFFIX = r"(_?\d|_rho|cell|vertex|edge)?"
_EARTH: tuple[tuple[Role, str, re.Pattern[str], re.Pattern[str]], ...] = (
    (
        "lon",
        "longitude",
        re.compile(r"degrees?[_ ]?(e(ast)?|w(est)?)", re.IGNORECASE),
        re.compile(r"(nav_|x|c|grid_)?lon(g|gitudes?|s)?" + _SUFFIX, re.IGNORECASE),
    ),
    (
        "lat",
        "latitude",
        re.compile(r"degrees?([_ ]?(n|north|south)|_s)", re.IGNORECASE),
        re.compile(r"(nav_|x|c|grid_)?lat(itudes?|s)?" + _SUFFIX, re.IGNORECASE),
    ),
)
MPAS_LOCATIONS = ("Cell", "Edge", "Vertex")


def earth_role(info: VariableInfo) -> Role | None:
    """Gives "lon" or "lat" for true longitudes and latitudes, and not for those of a rotated pole."""
    units, standard = units_of(info), text_attribute(info.attrs, "standard_name")
    if standard in ("grid_longitude", "grid_latitude"):
        return None
    for role, standard_name, own_units, names in _EARTH:
        if own_units.fullmatch(units):
            return role
        # A name does not outweigh the units of the other direction.
        is_angle = not units or (size_of(units, "angle") and not any(each[2].fullmatch(units) for each in _EARTH))
        if (standard == standard_name or names.fullmatch(info.name)) and is_angle:
            return role
    return None


def degrees_per_unit(info: VariableInfo) -> float:
    """What turns a longitude or a latitude into degrees east or north."""
    if not (units := units_of(info)) and info.name.endswith(MPAS_LOCATIONS):
        return 180 / math.pi  # MPAS gives radians, and often no units.
    return size_of(units, "angle") or 1.0


def role_of(coordinate: Array | None, dimension: str = "") -> Role | None:
    if coordinate is None:
        return "t" if dimension.lower() == "time" else None
    attrs = coordinate.attrs
    standard, axis = text_attribute(attrs, "standard_name"), text_attribute(attrs, "axis").lower()
    if role := earth_role(coordinate.info):
        return role
    if coordinate.time or axis == "t" or standard == "time" or dimension.lower() == "time":
        return "t"
    if axis == "x" or standard in ("projection_x_coordinate", "projection_x_angular_coordinate", "grid_longitude"):
        return "x"
    if axis == "y" or standard in ("projection_y_coordinate", "projection_y_angular_coordinate", "grid_latitude"):
        return "y"
    vertical = axis == "z" or "positive" in attrs or "formula_terms" in attrs or standard in ("height", "altitude")
    return "z" if vertical or points_down(coordinate) else None


def is_timing(array: Array) -> bool:
    """Whether it is a date or one duration, such as a forecast's step. Files of one series differ in those."""
    return bool(array.time or (not array.shape and size_of(units_of(array.info), "time")))


def is_identifier(array: Array) -> bool:
    """Whether it names stations, profiles or trajectories (CF 9.5)."""
    return text_attribute(array.attrs, "cf_role") in ("timeseries_id", "profile_id", "trajectory_id")


def points_down(coordinate: Array) -> bool:
    if size_of(units_of(coordinate.info), "pressure"):
        return True
    if positive := text_attribute(coordinate.attrs, "positive").lower():
        return positive == "down"
    return "depth" in (text_attribute(coordinate.attrs, "standard_name"), coordinate.info.name.lower()[:5])
