"""Means over an area weigh each cell by its size. The sizes to compare with are pyproj's, on a sphere."""

import netCDF4
import numpy as np
import pyproj
import pytest

import explorer
from explorer.views.code import values_code
from explorer.views.probes import probe
from tests.helpers.drawing import frame_of
from tests.helpers.grids import EAST, NORTH, RADIUS, from_south_polar, triangles, write_grid
from tests.helpers.samples import grid, put

SPHERE = pyproj.Geod(a=RADIUS, b=RADIUS)


def areas_of(lon, lat):
    """The last axis runs over the corners."""
    pairs = zip(lon.reshape(-1, lon.shape[-1]), lat.reshape(-1, lat.shape[-1]), strict=True)
    return np.abs([SPHERE.polygon_area_perimeter(*pair)[0] for pair in pairs]).reshape(lon.shape[:-1])


def corners(edges):
    return np.stack([edges[:-1, :-1], edges[:-1, 1:], edges[1:, 1:], edges[1:, :-1]], axis=-1)


def box(path, area, **settings):
    frame = frame_of(path, "/v", size=(200, 150), box=area, **settings)
    return probe(frame.request, frame.drawn, (300, 200))


def reduced(frame):
    array = frame.request.values()
    return array.read(array.select()).ravel()


def test_a_region_stored_across_0_degrees(shared):
    path = shared / "faults/inputs/split_mean.nc"
    np.testing.assert_allclose(reduced(frame_of(path, "/v", kind="line", x=0, reduce=[1, 2])), 2)
    assert float(dict(box(path, [-40, 40, 20, 70]).facts)["mean"]) == pytest.approx(2)


@pytest.mark.parametrize("source", ["cell_measures", "bounds", "bounds row by row", "absent cell_measures", "centres"])
def test_sea_ice_on_a_curvilinear_grid(tmp_path, source):
    def place(j, i):
        return i * 2 + 0.3 * j, 30 + 1.4 * j

    j, i = np.mgrid[:40, :30]
    lon, lat = (corners(each) for each in place(*np.mgrid[:41, :31] - 0.5))
    areas, ice = areas_of(lon, lat), np.stack([j > 24, j > 30]) * 100.0
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name, centres, bounds, attrs in zip(("lon", "lat"), place(j, i), (lon, lat), (EAST, NORTH), strict=True):
            put(file, name, ("j", "i"), centres, **attrs)
            if "bounds" in source or "absent" in source:
                file[name].bounds = f"{name}_b"
                put(file, f"{name}_b", ("j", "i", "corner"), bounds[..., [0, 1, 3, 2]] if "row" in source else bounds)
        put(file, "v", ("time", "j", "i"), ice, coordinates="lat lon")
        if "cell_measures" in source:
            file["v"].cell_measures = "area: areacello"
        if source == "cell_measures":
            areas = areas * (1 + (i > 9))  # What the file states holds, whatever the shape of the cells.
            put(file, "areacello", ("i", "j"), areas.T)
    expected = [np.average(each, weights=areas) for each in ice]
    found = box(tmp_path / "f.nc", [-10, 80, 20, 90])
    assert "weighted" in found.title and float(dict(found.facts)["mean"]) == pytest.approx(expected[0], 1e-3)
    np.testing.assert_allclose(found.curves[0].values, expected, 1e-3)
    frame = frame_of(tmp_path / "f.nc", "/v", kind="line", x=0, reduce=[1, 2])
    exec(values_code(frame), copied := {})
    np.testing.assert_allclose([reduced(frame), copied["values"]], [expected] * 2, 1e-3)


def test_a_meridian_that_is_stored_twice_counts_once(tmp_path):
    lon = np.arange(0, 361, 90)
    with grid(tmp_path / "f.nc", [-45, 45], lon) as file:
        put(file, "v", ("lat", "lon"), np.tile(lon % 360 == 0, (2, 1)))
    assert explorer.open(tmp_path / "f.nc")["v"].area_mean()[()] == pytest.approx(1 / 4)


def test_the_faces_and_the_nodes_of_a_mesh(tmp_path):
    lon, lat, faces = triangles(10, 60)
    areas = areas_of(lon[faces], lat[faces])
    for kind, expected in (("faces", areas), ("nodes", np.bincount(faces.ravel(), np.repeat(areas / 3, 3)))):
        sample = write_grid(tmp_path / kind, kind, 10, 60)
        np.testing.assert_allclose(explorer.open(sample.file)["v"].area_weights(0), expected, 1e-6)


def test_a_projected_grid(tmp_path):
    x, y = 1e5 + (np.arange(10) - 0.5) * 9e4, 1e6 - (np.arange(8) - 0.5) * 8e4
    expected = areas_of(*(corners(each) for each in np.broadcast_arrays(*from_south_polar(x, y[:, None], 71))))
    variable = explorer.open(write_grid(tmp_path / "f.nc", "projected").file)["v"]
    np.testing.assert_allclose(variable.area_weights((1, slice(None, None, -2))), expected[::-2], 1e-6)


@pytest.mark.parametrize(
    ("name", "path", "key", "mean", "tolerance"),
    [
        ("corpus/iris-sample-data/orca2_votemper.nc", "votemper", ..., 17.809737, 0.2),
        (
            "corpus/iris-test-data/lfric_ngvat_2D_72t_face_half_levels_main_conv_rain.nc",
            "conv_rain",
            40,
            3.0069925e-05,
            3e-7,
        ),
        ("communities/smmregrid/tas-healpix2.nc", "tas", 4, 288.60736, 0.1),
    ],
)
def test_the_means_that_other_libraries_give(shared, name, path, key, mean, tolerance):
    variable = explorer.open(shared / name)[path]
    found = np.ma.average(np.ma.masked_invalid(variable[key]), weights=variable.area_weights(key))
    assert found == pytest.approx(mean, abs=tolerance)


def test_mpas_areas_are_those_in_its_file(shared):
    with netCDF4.Dataset(path := shared / "corpus/uxarray/mesh.QU.1920km.151026.nc") as file:
        expected = file["areaCell"][:] / file["areaCell"][:].sum()
    found = explorer.open(path)["areaCell"].area_weights()
    np.testing.assert_allclose(found / found.sum(), expected, 1e-4)


def test_stations_are_not_weighted(tmp_path):
    assert box(write_grid(tmp_path / "f.nc", "stations").file, [0, 30, 30, 50], kind="map").title.startswith("Box, and")


def test_a_box_stays_on_earth_while_the_grid_moves(tmp_path):
    sample = write_grid(tmp_path / "f.nc", "moving nest")
    found = box(sample.file, [9, 13.05, 30, 50], weighted=False)
    inside = (sample.lon >= 9) & (sample.lon <= 13.05)
    expected = [
        values[cells].mean() if cells.any() else np.nan for values, cells in zip(sample.values, inside, strict=True)
    ]
    assert np.isnan(expected).tolist() == [False, False, True]
    np.testing.assert_allclose(found.curves[0].values, expected)


@pytest.mark.parametrize("with_bounds", [False, True])
def test_latitudes_out_of_order_are_still_weighted(tmp_path, with_bounds):
    lat = np.array([15.0, -75, 75, -15, 45, -45])
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        put(file, "lat", ("lat",), lat, units="degrees_north", bounds="ends" if with_bounds else "")
        put(file, "ends", ("lat", "two"), np.c_[lat - 15, lat + 15])
        put(file, "lon", ("lon",), [0, 10], units="degrees_east")
        put(file, "v", ("lat", "lon"), np.ones((6, 2)))
    weights = explorer.open(tmp_path / "a.nc")["v"].area_weights()[:, 0]
    bands = np.sin(np.radians(lat + 15)) - np.sin(np.radians(lat - 15))
    np.testing.assert_allclose(weights / weights.sum(), bands / 2)
