"""HEALPix, reduced Gaussian and gathered grids, against the formulas of their specifications."""

import netCDF4
import numpy as np
import pytest

import explorer
from tests.helpers.drawing import cell, frame_of
from tests.helpers.grids import EAST, NORTH, RADIUS, apart_km, exported, write_variables

NESTED = {"grid_mapping_name": "healpix", "indexing_scheme": "nested", "refinement_level": 5}
INDEX = {"standard_name": "healpix_index"}
ROWS, COUNTS = np.array([70.0, 40, 12, -12, -40, -70]), np.array([5, 9, 12, 12, 9, 5])


def write_healpix(path, mapping, numbers, index=None):
    variables = {"crs": ("", 0, mapping), "v": ("cell", np.asarray(numbers, float), {"grid_mapping": "crs"})}
    return write_variables(path, variables | ({} if index is None else {"cell": ("cell", numbers, index)}))


@pytest.fixture(scope="module")
def listed(shared):
    """The centres of the nested cells of level 5, as another program wrote them."""
    with netCDF4.Dataset(shared / "communities" / "smmregrid" / "tas-healpix2.nc") as file:
        return np.degrees(file["lon"][:].data), np.degrees(file["lat"][:].data)


def check_places(path, lon, lat, areas, name="v"):
    """The values are all different, so each tells which cell was found."""
    v = explorer.open(path)[name]
    values, last = v[:], len(lon) - 1
    assert apart_km(*v.lonlat(), lon, lat).max() < 0.01
    np.testing.assert_allclose(v.area_weights() / v.area_weights().sum(), areas / areas.sum())
    frame = frame_of(path, f"/{name}")
    for at in (0, last // 3, last):
        assert v.sel(lon=lon[at] - 360, lat=lat[at])[()] == values[at]
        assert cell(frame, *(each.item() for each in frame.drawn.projection.forward(lon[at], lat[at]))) == (at,)
    north, part = lat >= 1, v.sel(lat=slice(1, 90))
    for each in (part, exported(part, path.with_name("part.nc"))):
        assert apart_km(*each.lonlat(), lon[north], lat[north]).max() < 0.01
        assert each.area_mean()[()] == pytest.approx(np.average(values[north], weights=areas[north]))
        assert each.sel(lon=lon[north][-1], lat=lat[north][-1])[()] == values[north][-1]
    assert apart_km(*v.isel({v.dims[0]: last}).lonlat(), lon[last], lat[last]) < 0.01


@pytest.mark.parametrize(
    ("mapping", "step", "index"),
    [
        (NESTED, 1, INDEX),
        (NESTED, -7, INDEX),
        ({"grid_mapping_name": "healpix", "healpix_order": "nest", "healpix_nside": 32}, 1, None),
        ({"grid_mapping_name": "healpix", "healpix_order": "nest", "healpix_nside": 32}, 5, {}),
        ({}, 5, {"grid_name": "healpix", "level": 5, "indexing_scheme": "nested"}),
    ],
)
def test_nested_cells(tmp_path, listed, mapping, step, index):
    numbers = np.arange(12288)[::step]
    path = write_healpix(tmp_path / "f.nc", mapping, numbers, index)
    check_places(path, listed[0][numbers], listed[1][numbers], np.ones(len(numbers)))


def test_rings_run_from_north_to_south_and_eastwards(tmp_path, listed):
    order = np.lexsort((listed[0] % 360, -listed[1].round(6)))
    path = write_healpix(tmp_path / "f.nc", NESTED | {"indexing_scheme": "ring"}, np.arange(12288))
    check_places(path, listed[0][order], listed[1][order], np.ones(12288))


@pytest.mark.parametrize("scheme", ["nuniq", "zuniq"])
def test_cells_of_several_levels(tmp_path, listed, scheme):
    levels, nested = np.array([0, 5, 5]), np.array([4, 17, 12000])
    numbers = nested + 4 ** (levels + 1) if scheme == "nuniq" else (2 * nested + 1) * 4 ** (29 - levels)
    path = write_healpix(tmp_path / "f.nc", {"grid_mapping_name": "healpix", "indexing_scheme": scheme}, numbers, INDEX)
    check_places(path, np.r_[0, listed[0][nested[1:]]], np.r_[0, listed[1][nested[1:]]], 0.25**levels)
    v = explorer.open(path)["v"]
    assert v.sel(lon=20, lat=5)[()] == numbers[0]
    assert v.area_weights()[0] == pytest.approx(np.pi * RADIUS**2 / 3)


@pytest.mark.parametrize(
    ("changes", "count", "words"),
    [
        ({"indexing_scheme": ""}, 12288, "indexing_scheme"),
        ({"refinement_level": 99}, 12288, "refinement_level"),
        ({"refinement_level": "five"}, 12288, "refinement_level"),
        ({}, 100, "no index says"),
    ],
)
def test_a_broken_mapping_gives_a_line_and_a_note(tmp_path, changes, count, words):
    frame = frame_of(write_healpix(tmp_path / "f.nc", NESTED | changes, np.arange(count)), "/v")
    assert frame.request.view.kind == "line" and words in " ".join(frame.drawn.notes)


@pytest.mark.parametrize("form", ["CF", "accumulated", "CDO", "listed"])
def test_reduced_grids(tmp_path, form):
    lon, lat = np.concatenate([np.arange(n) * 360 / n for n in COUNTS]), np.repeat(ROWS, COUNTS)
    areas = np.repeat(-np.diff(np.sin(np.radians([90, 55, 26, 0, -26, -55, -90]))) / COUNTS, COUNTS)
    variables = {"lat": ("lat", ROWS, NORTH), "pl": ("lat", COUNTS.cumsum() if form == "accumulated" else COUNTS, {})}
    if form == "listed":
        variables, attrs = {"lon": ("n", lon, EAST), "lat": ("n", lat, NORTH)}, {"coordinates": "lon lat"}
    elif form == "CDO":
        attrs = {"CDI_grid_reduced_points": "pl", "CDI_grid_latitudes": "lat"}
    else:
        table = "points_per_latitude" if form == "CF" else "accumulated_points_per_latitude"
        variables["crs"] = "", 0, {"grid_mapping_name": "reduced_gaussian", table: "pl", "latitude_dimension": "lat"}
        variables["n"] = "n", np.arange(len(lon)), {"standard_name": "reduced_gaussian_index"}
        attrs = {"grid_mapping": "crs"}
    path = write_variables(tmp_path / "f.nc", variables | {"v": ("n", np.arange(len(lon)) ** 2.0, attrs)})
    check_places(path, lon, lat, areas)
    assert explorer.open(path)["v"].sel(lon=-35, lat=56)[()] == 0


def test_gathered_land_points(tmp_path):
    lon, lat, land = np.arange(15.0, 360, 30), np.arange(-75.0, 90, 30), np.array([0, 5, 6, 30, 40, 41, 71])
    variables = {"lon": ("lon", lon, EAST), "lat": ("lat", lat, NORTH), "land": ("land", land, {"compress": "lat lon"})}
    path = write_variables(tmp_path / "f.nc", variables | {"v": ("land", land * 1.0, {})})
    check_places(path, lon[land % 12], lat[land // 12], np.cos(np.radians(lat[land // 12])))
    assert cell(frame_of(path, "/v"), 45, -75) is None
