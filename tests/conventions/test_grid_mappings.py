"""Each of CF's grid mappings, against Snyder's formulas for a sphere (USGS Professional Paper 1395) and EPSG."""

import netCDF4
import numpy as np
import pyproj
import pytest
from numpy import arcsin, arctan, arctan2, cos, degrees, log, pi, radians, sin, sqrt, tan

import explorer
from tests.helpers.drawing import cell, frame_of
from tests.helpers.grids import RADIUS, apart_km, unit_vectors
from tests.helpers.samples import put

HEIGHT = 35_786_000.0


def azimuthal(lat0, stretch):
    """`stretch` gives k' from the cosine of the angle from the centre."""

    def forward(lam, phi):
        p0 = radians(lat0)
        k = stretch(sin(p0) * sin(phi) + cos(p0) * cos(phi) * cos(lam))
        return k * cos(phi) * sin(lam), k * (cos(p0) * sin(phi) - sin(p0) * cos(phi) * cos(lam))

    return forward


def conic(n, rho, lat0):
    return lambda lam, phi: (rho(phi) * sin(n * lam), rho(radians(lat0)) - rho(phi) * cos(n * lam))


def lambert(first, second, lat0):
    p1, p2 = radians([first, second])
    n = sin(p1) if first == second else log(cos(p1) / cos(p2)) / log(tan(pi / 4 + p2 / 2) / tan(pi / 4 + p1 / 2))
    return conic(n, lambda phi: cos(p1) / n * (tan(pi / 4 + p1 / 2) / tan(pi / 4 + phi / 2)) ** n, lat0)


def albers(first, second, lat0):
    p1, p2 = radians([first, second])
    n = (sin(p1) + sin(p2)) / 2
    return conic(n, lambda phi: sqrt(cos(p1) ** 2 + 2 * n * (sin(p1) - sin(phi))) / n, lat0)


def transverse(lam, phi):
    return 0.9996 * np.arctanh(cos(phi) * sin(lam)), 0.9996 * (arctan2(tan(phi), cos(lam)) - radians(49))


def oblique(lam, phi):
    """Mercator's about a great circle with an azimuth of 30° at 40°N, turned so that north is up there."""
    centre, east, north = unit_vectors(0, 40), unit_vectors(90, 0), unit_vectors(0, 130)
    alpha, point = radians(30), unit_vectors(degrees(lam), degrees(phi))
    along, right = cos(alpha) * north + sin(alpha) * east, cos(alpha) * east - sin(alpha) * north
    u, v = 0.99 * arctan2(point @ along, point @ centre), 0.99 * np.arctanh(point @ right)
    return v * cos(alpha) + u * sin(alpha), u * cos(alpha) - v * sin(alpha)


def scanning(sweep):
    """The satellite's two angles, as lengths at its height, in radii."""

    def forward(lam, phi):
        towards, east, north = 1 + HEIGHT / RADIUS - cos(phi) * cos(lam), cos(phi) * sin(lam), sin(phi)
        if sweep == "x":
            angles = arctan(east / np.hypot(towards, north)), arctan(north / towards)
        else:
            angles = arctan(east / towards), arctan(north / np.hypot(towards, east))
        return np.array(angles) * HEIGHT / RADIUS

    return forward


def mercator(k):
    return lambda lam, phi: (k * lam, k * log(tan(pi / 4 + phi / 2)))


def stereographic(lat0, k):
    return azimuthal(lat0, lambda c: 2 * k / (1 + c))


LON, MERIDIAN, POLE = (
    "longitude_of_projection_origin",
    "longitude_of_central_meridian",
    "straight_vertical_longitude_from_pole",
)
LAT, PARALLEL, SCALE = "latitude_of_projection_origin", "standard_parallel", "scale_factor_at_projection_origin"
K71, P = (1 + sin(radians(71))) / 2, 1 + HEIGHT / RADIUS
CASES = [
    ("albers_conical_equal_area", {MERIDIAN: 20, LAT: 23, PARALLEL: [29.5, 45.5]}, albers(29.5, 45.5, 23), 42),
    ("albers_conical_equal_area", {MERIDIAN: 20, LAT: 23, PARALLEL: 35}, albers(35, 35, 23), 42),
    ("azimuthal_equidistant", {LON: 20, LAT: 40}, azimuthal(40, lambda c: np.arccos(c) / sqrt(1 - c * c)), 52),
    ("lambert_azimuthal_equal_area", {LON: 20, LAT: 40}, azimuthal(40, lambda c: sqrt(2 / (1 + c))), 52),
    ("lambert_conformal_conic", {MERIDIAN: 20, LAT: 38, PARALLEL: [30, 60]}, lambert(30, 60, 38), 42),
    ("lambert_conformal_conic", {MERIDIAN: 20, LAT: 38, PARALLEL: "30, 60"}, lambert(30, 60, 38), 42),
    ("lambert_conformal_conic", {MERIDIAN: 20, LAT: 38, PARALLEL: 25}, lambert(25, 25, 38), 42),
    ("lambert_conformal_conic", {MERIDIAN: 20, PARALLEL: -25}, lambert(-25, -25, -25), -42),
    ("lambert_cylindrical_equal_area", {MERIDIAN: 20, PARALLEL: 60}, lambda lam, phi: (lam / 2, 2 * sin(phi)), 42),
    ("lambert_cylindrical_equal_area", {MERIDIAN: 20, SCALE: 0.8}, lambda lam, phi: (0.8 * lam, sin(phi) / 0.8), 42),
    ("mercator", {LON: 20, PARALLEL: 60}, mercator(0.5), 42),
    ("mercator", {LON: 20, SCALE: 0.9}, mercator(0.9), 42),
    ("mercator", {LON: 20, SCALE: 0.9, PARALLEL: 0}, mercator(0.9), 42),
    ("oblique_mercator", {LON: 20, LAT: 40, SCALE: 0.99, "azimuth_of_central_line": 30}, oblique, 45),
    ("orthographic", {LON: 20, LAT: 40}, azimuthal(40, lambda c: 1), 52),
    ("polar_stereographic", {POLE: 20, LAT: 90, PARALLEL: 71}, stereographic(90, K71), 70),
    ("polar_stereographic", {LON: 20, LAT: 90, SCALE: 0.994}, stereographic(90, 0.994), 70),
    ("polar_stereographic", {POLE: 20, LAT: -90, PARALLEL: -71}, stereographic(-90, K71), -70),
    ("polar_stereographic", {POLE: 20, LAT: -90, PARALLEL: 71}, stereographic(-90, K71), -70),
    ("polar_stereographic", {POLE: 20, PARALLEL: -71}, stereographic(-90, K71), -70),
    ("polar_stereographic", {POLE: 20, LAT: -90, SCALE: 0.994}, stereographic(-90, 0.994), -70),
    ("sinusoidal", {LON: 20}, lambda lam, phi: (lam * cos(phi), phi), 42),
    ("stereographic", {LON: 20, LAT: 40, SCALE: 0.97}, stereographic(40, 0.97), 52),
    ("transverse_mercator", {MERIDIAN: 20, LAT: 49, "scale_factor_at_central_meridian": 0.9996}, transverse, 55),
    (
        "vertical_perspective",
        {LON: 20, LAT: 40, "perspective_point_height": HEIGHT},
        azimuthal(40, lambda c: (P - 1) / (P - c)),
        52,
    ),
    ("geostationary", {LON: 20, "perspective_point_height": HEIGHT, "sweep_angle_axis": "x"}, scanning("x"), 42),
    ("geostationary", {LON: 20, "perspective_point_height": HEIGHT, "sweep_angle_axis": "Y"}, scanning("y"), 42),
    ("geostationary", {LON: 20, "perspective_point_height": HEIGHT, "fixed_angle_axis": "y"}, scanning("x"), 42),
]
LENGTHS = {"m": 1, "km": 1000, "100 km": 1e5, "ft": 0.3048, "US_survey_foot": 1200 / 3937}
ANGLES = {"rad": HEIGHT, "microradian": HEIGHT * 1e-6, "degrees": HEIGHT * pi / 180}


def write(path, x, y, units, step, attribute="crs", **mapping):
    """A grid of three cells each way, whose middle one is at `x` and `y`."""
    with netCDF4.Dataset(path, "w") as file:
        for name, middle in (("x", x), ("y", y)):
            put(file, name, (name,), middle + step * np.array([-1, 0, 1]), units=units, axis=name.upper())
        put(file, "crs", (), 0, **mapping)
        put(file, "v", ("y", "x"), np.eye(3), grid_mapping=attribute)
    return path


def assert_middle_is_at(path, lon, lat, km=0.002):
    assert apart_km(*explorer.open(path)["v"].lonlat((1, 1)), lon, lat) < km


@pytest.mark.parametrize(("name", "parameters", "forward", "lat"), CASES, ids=[each[0] for each in CASES])
def test_each_mapping_in_each_unit_with_and_without_its_options(tmp_path, name, parameters, forward, lat):
    x, y = np.array(forward(radians(13), radians(lat))) * RADIUS
    for number, (units, metres) in enumerate((LENGTHS | (ANGLES if name == "geostationary" else {})).items()):
        origin = {"false_easting": 4e5 / metres, "false_northing": -1e5 / metres} if number % 2 else {}
        meridian = {"longitude_of_prime_meridian": 2.5} if number % 3 == 2 else {}
        sphere = {"earth_radius": RADIUS} if number % 4 else {"semi_major_axis": RADIUS, "inverse_flattening": 0.0}
        at = x / metres + origin.get("false_easting", 0), y / metres + origin.get("false_northing", 0)
        mapping = {"grid_mapping_name": name, **parameters, **origin, **meridian, **sphere}
        path, lon = write(tmp_path / f"{number}.nc", *at, units, 2e4 / metres, **mapping), 35.5 if meridian else 33
        assert_middle_is_at(path, lon, lat)
    frame = frame_of(path, "/v", size=(90, 90), projection="plate carrée")
    assert cell(frame, lon, lat) == (1, 1)


@pytest.mark.parametrize(
    ("pole_lon", "pole_lat", "turn"), [(-170, 40, 0), (177.5, 37.5, 0), (20, -35, 0), (-170, 40, 30)]
)
@pytest.mark.parametrize("units", ["degrees", "radians"])
def test_a_rotated_pole(tmp_path, pole_lon, pole_lat, turn, units):
    """`north_pole_grid_longitude` is the rotated longitude of the true North Pole."""
    up, towards_north_pole = unit_vectors(pole_lon, pole_lat), unit_vectors(pole_lon, pole_lat + 90)
    point = unit_vectors(12, 55)
    x = degrees(arctan2(point @ np.cross(up, towards_north_pole), point @ towards_north_pole)) + turn
    at = np.array([x, degrees(arcsin(point @ up)), 0.5]) * (1 if units == "degrees" else pi / 180)
    pole = {
        "grid_north_pole_longitude": pole_lon,
        "grid_north_pole_latitude": pole_lat,
        "north_pole_grid_longitude": turn,
    }
    path = write(tmp_path / "f.nc", *at[:2], units, at[2], grid_mapping_name="rotated_latitude_longitude", **pole)
    assert_middle_is_at(path, 12, 55)
    assert cell(frame_of(path, "/v", size=(90, 90)), 12, 55) == (1, 1)


BRITAIN = {
    "grid_mapping_name": "transverse_mercator",
    MERIDIAN: -2,
    LAT: 49,
    "false_easting": 4e5,
    "false_northing": -1e5,
}
BRITAIN["scale_factor_at_central_meridian"] = 0.9996012717


@pytest.mark.parametrize(
    "figure",
    [
        {"semi_major_axis": 6377563.396, "semi_minor_axis": 6356256.909},
        {"semi_major_axis": 6377563.396, "inverse_flattening": 299.3249646},
        {"semi_major_axis": 6377.563396, "semi_minor_axis": 6356.256909},
        {"reference_ellipsoid_name": "Airy 1830"},
        {"horizontal_datum_name": "Ordnance Survey of Great Britain 1936"},
    ],
    ids=lambda figure: " ".join(figure),
)
def test_each_way_to_give_the_ellipsoid(tmp_path, figure):
    """The Ordnance Survey's worked example, in annexe C of its guide to coordinate systems."""
    path = write(tmp_path / "f.nc", 651409.903, 313177.270, "m", 1000, "crs: x y", **BRITAIN, **figure)
    assert_middle_is_at(path, 1 + 43 / 60 + 4.5177 / 3600, 52 + 39 / 60 + 27.2531 / 3600, km=1e-5)


@pytest.mark.parametrize(
    ("code", "units", "lon", "lat"),
    [(2227, "US_survey_foot", -122.4, 37.8), (2227, "feet", -122.4, 37.8), (3857, "m", 10, 60), (27572, "m", 4, 46)],
)
def test_well_known_text(tmp_path, code, units, lon, lat):
    """EPSG 27572 counts in grads from Paris. Its datum is within 100 m of WGS 84."""
    x, y = pyproj.Transformer.from_crs(4326, code, always_xy=True).transform(lon, lat)
    path = write(tmp_path / "f.nc", x, y, units, 1000, crs_wkt=pyproj.CRS(code).to_wkt())
    assert_middle_is_at(path, lon, lat, km=0.1)
    assert cell(frame_of(path, "/v", size=(90, 90)), lon, lat) == (1, 1)


def test_what_is_off_earth_has_no_place(tmp_path):
    disc = {"grid_mapping_name": "geostationary", LON: 0, "perspective_point_height": HEIGHT, "sweep_angle_axis": "y"}
    for name, x, y, mapping in (("disc", 6e6, 0, disc), ("tile", 1.5e7, 7e6, {"grid_mapping_name": "sinusoidal"})):
        assert np.isnan(explorer.open(write(tmp_path / name, x, y, "m", 1000, **mapping))["v"].lonlat()).all()


def test_a_cylinder_whose_x_runs_past_the_date_line(tmp_path):
    mapping = {"grid_mapping_name": "mercator", LON: 0, PARALLEL: 0, "earth_radius": RADIUS}
    path = write(tmp_path / "f.nc", RADIUS * radians(200), 0, "m", 1e5, **mapping)
    assert cell(frame_of(path, "/v", size=(90, 90)), -160, 0) == (1, 1)


@pytest.mark.parametrize(
    ("units", "mapping", "cause"),
    [
        ("m", {"grid_mapping_name": "polar_stereographic", POLE: 0, LAT: 90, PARALLEL: -71}, "in the south"),
        ("m", {"grid_mapping_name": "orthographic", LAT: 40}, f"no {LON}"),
        ("m", {"grid_mapping_name": "orthographic", LAT: "north", LON: 0}, "not a number"),
        ("m", {"grid_mapping_name": "lambert_conformal_conic", MERIDIAN: 0, PARALLEL: [30, -30]}, "PROJ refuses"),
        ("furlongs", {"grid_mapping_name": "sinusoidal"}, "not a length"),
    ],
)
def test_a_mapping_that_cannot_be_used_names_the_cause(tmp_path, units, mapping, cause):
    path = write(tmp_path / "f.nc", 0, 0, units, 1000, **mapping)
    with pytest.raises(explorer.ExplorerError, match=cause):
        explorer.open(path)["v"].lonlat()
    frame = frame_of(path, "/v")
    assert frame.request.view.kind == "image" and cause in " ".join(frame.drawn.notes)
