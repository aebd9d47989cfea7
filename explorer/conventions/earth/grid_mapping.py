"""CF's grid mappings (appendix F), as PROJ's projections.

pyproj has its own translation, but it ignores the origin of a cone that has one standard parallel, takes the pole of
a polar grid from the sign of its parallel, and gives a cone of equal area a second parallel on the equator.
"""

import contextlib
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.conventions.earth.sphere import EARTH_RADIUS_M, LonLat
from explorer.conventions.units import measure, units_of
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import Attributes, text_attribute

_LONGITUDES = (
    "longitude_of_projection_origin",
    "longitude_of_central_meridian",
    "straight_vertical_longitude_from_pole",
)
_CYLINDERS = ("merc", "cea", "eqc")
_UNSTATED = ("", "unknown", "undefined")


class _Parameters:
    """The attributes of a grid mapping, which some files write as text."""

    def __init__(self, attrs: Attributes) -> None:
        self.attrs = attrs

    def numbers(self, name: str) -> list[float]:
        value = self.attrs.get(name, ())
        try:
            found = np.ravel(value.replace(",", " ").split() if isinstance(value, str) else value)
            numbers = [float(str(each)) for each in found]  # By way of text, 0.9996 in single precision is 0.9996.
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            raise ExplorerError(f"its {name} is not a number")
        return numbers

    def number(self, *names: str, default: float | None = None) -> float:
        """The first of these that is given."""
        found = next((numbers[0] for name in names if (numbers := self.numbers(name))), default)
        if found is None:
            raise ExplorerError(f"it has no {names[0]}")
        return found

    @property
    def lon(self) -> float:
        return self.number(*_LONGITUDES)

    @property
    def lat(self) -> float:
        return self.number("latitude_of_projection_origin", default=0)

    @property
    def scale(self) -> float:
        return self.number("scale_factor_at_projection_origin", "scale_factor_at_central_meridian", default=1)


Definition = dict[str, Any]


def _centred(name: str) -> Callable[[_Parameters], Definition]:
    return lambda p: {"proj": name, "lon_0": p.lon, "lat_0": p.lat, "k_0": p.scale}


def _cone(name: str) -> Callable[[_Parameters], Definition]:
    def define(p: _Parameters) -> Definition:
        parallels = p.numbers("standard_parallel") or [p.number("standard_parallel", "latitude_of_projection_origin")]
        origin = p.number("latitude_of_projection_origin", default=parallels[0] if len(parallels) == 1 else 0)
        return _centred(name)(p) | {"lat_0": origin, "lat_1": parallels[0], "lat_2": parallels[-1]}

    return define


def _cylinder(name: str) -> Callable[[_Parameters], Definition]:
    def define(p: _Parameters) -> Definition:
        parallel = p.number("standard_parallel", default=0)
        scale = {"lat_ts": parallel} if parallel else {"k_0": p.scale}
        return {"proj": name, "lon_0": p.number(*_LONGITUDES, default=0), **scale}

    return define


def _polar(p: _Parameters) -> Definition:
    parallel = p.number("standard_parallel", default=90)
    pole = math.copysign(90, p.lat or p.number("standard_parallel"))
    if pole > 0 > parallel:
        raise ExplorerError(f"its origin is in the north, and its standard parallel, {parallel:g}, in the south")
    # Southern grids often give the parallel without its sign.
    scale = {"k_0": p.scale} if abs(parallel) == 90 else {"lat_ts": math.copysign(parallel, pole)}
    return {"proj": "stere", "lon_0": p.lon, "lat_0": pole, **scale}


def _geostationary(p: _Parameters) -> Definition:
    sweep, fixed = (text_attribute(p.attrs, f"{name}_angle_axis").lower() for name in ("sweep", "fixed"))
    sweep = sweep or {"x": "y", "y": "x"}.get(fixed, "")
    if sweep not in ("x", "y") or sweep == fixed:
        raise ExplorerError("it must name x or y as either its sweep_angle_axis or its fixed_angle_axis")
    return {"proj": "geos", "lon_0": p.lon, "h": p.number("perspective_point_height"), "sweep": sweep}


def _rotated(p: _Parameters) -> Definition:
    return {
        "proj": "ob_tran",
        "o_proj": "longlat",
        "o_lat_p": p.number("grid_north_pole_latitude"),
        "o_lon_p": p.number("north_pole_grid_longitude", default=0),
        "lon_0": 180 + p.number("grid_north_pole_longitude"),
    }


_DEFINITIONS: dict[str, Callable[[_Parameters], Definition]] = {
    "albers_conical_equal_area": _cone("aea"),
    "azimuthal_equidistant": _centred("aeqd"),
    "geostationary": _geostationary,
    "lambert_azimuthal_equal_area": _centred("laea"),
    "lambert_conformal_conic": _cone("lcc"),
    "lambert_cylindrical_equal_area": _cylinder("cea"),
    "latitude_longitude": lambda p: {"proj": "longlat"},
    "mercator": _cylinder("merc"),
    "oblique_mercator": lambda p: (
        {"proj": "omerc", "lonc": p.lon, "lat_0": p.lat, "k_0": p.scale}
        | {"alpha": p.number("azimuth_of_central_line")}
    ),
    "orthographic": _centred("ortho"),
    "polar_stereographic": _polar,
    "rotated_latitude_longitude": _rotated,
    "sinusoidal": lambda p: {"proj": "sinu", "lon_0": p.number(*_LONGITUDES, default=0)},
    "stereographic": _centred("stere"),
    "transverse_mercator": _centred("tmerc"),
    "vertical_perspective": lambda p: _centred("nsper")(p) | {"h": p.number("perspective_point_height")},
}


def _figure_of_earth(p: _Parameters) -> Definition:
    """WGS 84's, unless the mapping gives or names another."""
    import pyproj

    if major := p.number("semi_major_axis", "earth_radius", default=0):
        flattening = p.number("inverse_flattening", default=0)
        minor = p.number("semi_minor_axis", default=major * (1 - 1 / flattening) if flattening else major)
        metres = 1000 if 6000 < major < 7000 else 1  # netCDF-Java and EUMETSAT have written kilometres.
        return {"a": major * metres, "b": minor * metres}
    lookups: dict[str, Callable[[str], Any]] = {
        "reference_ellipsoid_name": pyproj.crs.Ellipsoid.from_name,
        "horizontal_datum_name": lambda name: pyproj.crs.Datum.from_name(name).ellipsoid,
        "geographic_crs_name": lambda name: pyproj.CRS(name).ellipsoid,
    }
    for attribute, look_up in lookups.items():
        with contextlib.suppress(pyproj.exceptions.CRSError):
            if (name := text_attribute(p.attrs, attribute)).lower() not in _UNSTATED and (found := look_up(name)):
                return {"a": found.semi_major_metre, "b": found.semi_minor_metre}
    return {"ellps": "WGS84"}


def projection_of(attrs: Attributes) -> Any:
    """PROJ's function from degrees to metres, for attributes that are known to be sound."""
    import pyproj

    stated = _Parameters(attrs)
    return pyproj.Proj(_DEFINITIONS[attrs["grid_mapping_name"]](stated) | _figure_of_earth(stated))


def _prime_meridian(p: _Parameters) -> float:
    import pyproj

    name = text_attribute(p.attrs, "prime_meridian_name")
    if "longitude_of_prime_meridian" in p.attrs or name.lower() in (*_UNSTATED, "greenwich"):
        return p.number("longitude_of_prime_meridian", default=0)
    return _meridian_degrees(pyproj.crs.PrimeMeridian.from_name(name))


def _meridian_degrees(meridian: Any) -> float:
    return math.degrees(meridian.longitude * meridian.unit_conversion_factor) if meridian else 0.0


def leaves_places_alone(mapping: Array) -> bool:
    """Whether longitudes and latitudes on axes mean what they say. Telling that needs no PROJ."""
    name = text_attribute(mapping.attrs, "grid_mapping_name")
    shifted = name == "latitude_longitude" and np.any(
        np.ravel(mapping.attrs.get("longitude_of_prime_meridian", 0)) != 0
    )
    return not (shifted or name.startswith("rotated"))


def projected_corners(attrs: Attributes, places: np.ndarray) -> np.ndarray:
    """Rows of longitude and latitude as rows of x and y in metres, for a mapping that is known to be one of CF's."""
    import pyproj

    stated = _Parameters(attrs)
    try:
        project = pyproj.Proj(_DEFINITIONS[attrs["grid_mapping_name"]](stated) | _figure_of_earth(stated))
    except pyproj.exceptions.ProjError:
        raise ExplorerError("PROJ refuses its parameters") from None
    origin = [stated.number(f"false_{side}ing", default=0) for side in ("east", "north")]
    return np.stack(project(*places.T), axis=-1) + origin


class GridMapping:
    """Turns a grid's x and y, in their own units, into longitudes and latitudes on the mapping's datum, and back."""

    def __init__(self, mapping: Array, x: Array, y: Array) -> None:
        import pyproj

        stated = _Parameters(mapping.attrs)
        name = text_attribute(mapping.attrs, "grid_mapping_name")
        try:
            with warnings.catch_warnings(action="ignore"):
                crs = _from_wkt(mapping.attrs)
                # Well-known text holds its own false origin. CF's is in the units of the coordinates.
                self._origin = (0.0, 0.0)
                if crs is None:
                    if name not in _DEFINITIONS:
                        raise ExplorerError("it is not one of CF's")
                    crs = pyproj.CRS(_DEFINITIONS[name](stated) | _figure_of_earth(stated))
                    self._origin = stated.number("false_easting", default=0), stated.number("false_northing", default=0)
                    self._meridian = _prime_meridian(stated)
                else:
                    self._meridian = _meridian_degrees(crs.prime_meridian)
                base = crs.source_crs or crs.geodetic_crs
                self._transformer = pyproj.Transformer.from_crs(base, crs, always_xy=True)
                definition = crs.to_dict()
            self._degrees = math.degrees(base.axis_info[0].unit_conversion_factor)
            self._scales = tuple(_plane_units(each, crs, definition) for each in (x, y))
        except (ExplorerError, pyproj.exceptions.ProjError) as error:
            why = error if isinstance(error, ExplorerError) else "PROJ refuses its parameters"
            raise ExplorerError(f"the grid mapping {name or mapping.info.name!r} cannot be used: {why}") from None
        self._crs, self._key = crs, (crs.srs, self._origin, self._scales, self._meridian)
        per_unit = crs.axis_info[0].unit_conversion_factor / (1 if crs.is_geographic else EARTH_RADIUS_M)
        self.radii_per_unit = self._scales[0] * per_unit, self._scales[1] * per_unit
        """What turns x and y into Earth radii, or into radians on a rotated sphere."""
        self._leaves_earth = definition.get("proj") == "sinu"
        self.period: float | None = None
        """How far along x the same longitude comes again, on a cylinder or a rotated sphere."""
        if crs.is_geographic:
            self.period = abs(math.tau / crs.axis_info[0].unit_conversion_factor / self._scales[0])
        elif definition.get("proj") in _CYLINDERS:
            ends = self.forward(definition.get("lon_0", 0) + self._meridian + np.array([0.0, 90]), np.zeros(2))[0]
            self.period = 4 * abs(float(ends[1] - ends[0]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GridMapping) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def in_crs(self, x: np.ndarray, y: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """A `pyproj.CRS` that says all that the mapping does, and the grid's x and y in its units."""
        import pyproj

        crs, x, y = self._crs, x * self._scales[0], y * self._scales[1]
        east, north = self._origin[0] * self._scales[0], self._origin[1] * self._scales[1]
        if east or north or self._meridian != _meridian_degrees(crs.prime_meridian):
            if crs.is_geographic:
                x, y, east, north = x - east, y - north, 0, 0
            with warnings.catch_warnings(action="ignore"):
                crs = pyproj.CRS(crs.to_dict() | {"x_0": east, "y_0": north, "pm": self._meridian})
        return crs, x, y

    def forward(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = np.broadcast_arrays((lon - self._meridian) / self._degrees, lat / self._degrees)
        x, y = (_finite(each) for each in self._transformer.transform(lon, lat))
        return x / self._scales[0] + self._origin[0], y / self._scales[1] + self._origin[1]

    def inverse(self, x: np.ndarray, y: np.ndarray) -> LonLat:
        """NaN for a point of the plane that is not on Earth."""
        plane = np.broadcast_arrays((x - self._origin[0]) * self._scales[0], (y - self._origin[1]) * self._scales[1])
        lon, lat = (_finite(each) for each in self._transformer.transform(plane[0], plane[1], direction="INVERSE"))
        if self._leaves_earth:  # PROJ wraps the corners of a sinusoidal tile round to the other side.
            on_earth = np.abs(self._transformer.transform(lon, lat)[0] - plane[0]) < 1000
            lon, lat = np.where(on_earth, lon, np.nan), np.where(on_earth, lat, np.nan)
        return lon * self._degrees + self._meridian, lat * self._degrees


def _finite(values: Any) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def _from_wkt(attrs: Attributes) -> Any:
    """None if there is no well-known text or EPSG code that PROJ can read. Those say more than CF's attributes can."""
    import pyproj

    texts = [text_attribute(attrs, name) for name in ("crs_wkt", "spatial_ref")]
    if text_attribute(attrs, "grid_mapping_name") not in _DEFINITIONS:  # Delft3D calls it "Unknown projected".
        texts += [f"EPSG:{code!s}" for code in np.ravel(attrs.get("epsg", ()))[:1]]
        texts += [text_attribute(attrs, name) for name in ("EPSG_code", "epsg_code", "wkt")]
    for text in texts:
        with contextlib.suppress(pyproj.exceptions.CRSError):
            if text:
                crs: Any = pyproj.CRS(text)
                crs = crs.sub_crs_list[0] if crs.is_compound else crs
                crs = crs.source_crs if crs.is_bound else crs
                if crs.geodetic_crs:
                    return crs
    return None


def _plane_units(coordinate: Array, crs: Any, definition: Definition) -> float:
    """What turns a coordinate into the projection's own units."""
    units, own = units_of(coordinate.info), crs.axis_info[0].unit_conversion_factor
    if not units or (crs.is_geographic and not measure(units)):
        return 1.0
    match measure(units):
        case ("angle", degrees) if crs.is_geographic:
            return float(math.radians(degrees) / own)
        case ("angle", degrees) if definition.get("proj") == "geos":  # It is the satellite's scanning angle.
            return float(math.radians(degrees) * definition["h"] / own)
        case ("length", metres) if not crs.is_geographic:
            # Files say "feet" for whichever foot their well-known text has.
            return 1.0 if math.isclose(metres, own, rel_tol=1e-5) else float(metres / own)
    wanted = "an angle" if crs.is_geographic else "a length"
    raise ExplorerError(f"{coordinate.info.name} is in {units!r}, which is not {wanted}")
