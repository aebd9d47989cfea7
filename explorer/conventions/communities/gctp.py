"""The projections of HDF-EOS, which are those of the USGS's package GCTP, as CF's grid mappings."""

import math

from explorer.conventions.hints import MetadataError
from explorer.store.model import Attributes

_SPHEROIDS = {
    0: (6378206.4, 6356583.8),
    1: (6378249.145, 6356514.86955),
    2: (6377397.155, 6356078.96284),
    4: (6378388.0, 6356911.94613),
    5: (6378135.0, 6356750.519915),
    8: (6378137.0, 6356752.31414),
    9: (6377563.396, 6356256.91),
    12: (6378137.0, 6356752.314245),
    15: (6378245.0, 6356863.0188),
    19: (6370997.0, 6370997.0),
    20: (6371228.0, 6371228.0),
    21: (6371007.181, 6371007.181),
}
"""The two semi-axes in metres, by `SphereCode`."""
_CONES = {"ALBERS": "albers_conical_equal_area", "LAMCC": "lambert_conformal_conic"}
_CYLINDERS = {"MERCAT": "mercator", "CEA": "lambert_cylindrical_equal_area", "BCEA": "lambert_cylindrical_equal_area"}
_CENTRED = {
    "LAMAZ": "lambert_azimuthal_equal_area",
    "SNSOID": "sinusoidal",
    "STEREO": "stereographic",
    "AZMEQD": "azimuthal_equidistant",
    "ORTHO": "orthographic",
    "TM": "transverse_mercator",
}


def degrees(packed: float) -> float:
    """From DDDMMMSSS.SS."""
    whole, rest = divmod(abs(packed), 1e6)
    minutes, seconds = divmod(rest, 1e3)
    if minutes > 60 or seconds > 60:
        raise MetadataError(f"No map: {packed:g} in its StructMetadata is not in degrees, minutes and seconds")
    return math.copysign(whole + minutes / 60 + seconds / 3600, packed)


def grid_mapping(name: str, stated: list[float], sphere: int, zone: int) -> Attributes:
    """`name` is the projection's without "HE5_GCTP_", and `stated` are its `ProjParams`."""
    p = [*stated, *[0.0] * 8]
    if name == "UTM":
        if not 1 <= abs(zone) <= 60:
            raise MetadataError("No map: its StructMetadata has no UTM zone from 1 to 60")
        meridian = 6 * abs(zone) - 183
        return grid_mapping("TM", [0, 0, 0.9996, 0, meridian * 1e6, 0, 5e5, 1e7 if zone < 0 else 0], sphere, 0)
    lon, lat = degrees(p[4]), degrees(p[5])
    attrs: Attributes = {"longitude_of_projection_origin": lon, "latitude_of_projection_origin": lat}
    if name in _CENTRED:
        attrs["grid_mapping_name"] = _CENTRED[name]
    elif name in _CONES:
        attrs |= {"grid_mapping_name": _CONES[name], "standard_parallel": [degrees(p[2]), degrees(p[3])]}
    elif name in _CYLINDERS:
        attrs = {"grid_mapping_name": _CYLINDERS[name], "longitude_of_projection_origin": lon, "standard_parallel": lat}
    elif name == "PS":
        attrs = {"grid_mapping_name": "polar_stereographic", "straight_vertical_longitude_from_pole": lon}
        attrs |= {"standard_parallel": lat, "latitude_of_projection_origin": math.copysign(90, lat)}
    else:
        raise MetadataError(f"No map: the projection {name!r:.40} of its StructMetadata is not supported")
    if name in (*_CONES, "TM", "CEA", "BCEA"):
        attrs["longitude_of_central_meridian"] = attrs.pop("longitude_of_projection_origin")
    if name == "TM":
        attrs["scale_factor_at_central_meridian"] = p[2]
    major, minor = _semi_axes(abs(p[0]), abs(p[1]), sphere)
    return attrs | {"semi_major_axis": major, "semi_minor_axis": minor, "false_easting": p[6], "false_northing": p[7]}


def _semi_axes(major: float, second: float, sphere: int) -> tuple[float, float]:
    """The second parameter is the minor axis, or the square of the eccentricity, or 0 for a sphere."""
    if major:
        return major, second if second > 1 else major * math.sqrt(1 - second)
    if max(sphere, 0) not in _SPHEROIDS:
        raise MetadataError(f"No map: the SphereCode {sphere} of its StructMetadata is not supported")
    return _SPHEROIDS[max(sphere, 0)]
