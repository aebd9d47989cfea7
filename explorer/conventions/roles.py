"""What a coordinate measures, from its units, its attributes or its name (CF chapter 4)."""

import re

from explorer.decode.array import Array
from explorer.store.model import Attributes, NodeInfo, text_attribute

_PRESSURES = re.compile(r"[hk]?pa|pascals?|hectopascals?|[md]?bars?|mb|millibars?|decibars?|atm", re.IGNORECASE)
_ANGLES = re.compile(r"|deg(ree)?s?|°|rad(ian)?s?", re.IGNORECASE)
_NAMES = {
    "lon": re.compile(r"(nav_|x|c|grid_)?lon(g|gitudes?|s)?(_?\d|_rho|cell|vertex|edge)?", re.IGNORECASE),
    "lat": re.compile(r"(nav_|x|c|grid_)?lat(itudes?|s)?(_?\d|_rho|cell|vertex|edge)?", re.IGNORECASE),
}


def units_of(attrs: Attributes) -> str:
    return text_attribute(attrs, "units") or text_attribute(attrs, "Units") or text_attribute(attrs, "unit")


def earth_role(info: NodeInfo) -> str | None:
    """Gives "lon" or "lat" for true longitudes and latitudes, and not for those of a rotated pole."""
    units, standard = units_of(info.attrs).lower(), text_attribute(info.attrs, "standard_name")
    if standard in ("grid_longitude", "grid_latitude"):
        return None
    for role, word, side in (("lon", "longitude", "e(ast)?"), ("lat", "latitude", "n(orth)?")):
        named = standard == word or _NAMES[role].fullmatch(info.name)
        if re.fullmatch(f"degrees?[_ ]?{side}", units) or (named and _ANGLES.fullmatch(units)):
            return role
    return None


def role_of(coordinate: Array | None, dimension: str) -> str | None:
    """One of "lon", "lat", "x", "y", "z" and "t", or None."""
    if coordinate is None:
        return "t" if dimension.lower() == "time" else None
    attrs = coordinate.attrs
    standard, axis = text_attribute(attrs, "standard_name"), text_attribute(attrs, "axis").lower()
    if role := earth_role(coordinate.info):
        return role
    if coordinate.time or axis == "t" or standard == "time" or dimension.lower() == "time":
        return "t"
    if axis == "x" or standard in ("projection_x_coordinate", "grid_longitude"):
        return "x"
    if axis == "y" or standard in ("projection_y_coordinate", "grid_latitude"):
        return "y"
    vertical = axis == "z" or "positive" in attrs or standard in ("height", "altitude") or points_down(coordinate)
    return "z" if vertical else None


def points_down(coordinate: Array | None) -> bool:
    if coordinate is None:
        return False
    if _PRESSURES.fullmatch(units_of(coordinate.attrs)):
        return True
    if positive := text_attribute(coordinate.attrs, "positive").lower():
        return positive == "down"
    return "depth" in (text_attribute(coordinate.attrs, "standard_name"), coordinate.info.name.lower()[:5])
