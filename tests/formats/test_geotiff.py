"""Each value of a GeoTIFF lies where its file puts it. The tags are read as the GeoTIFF specification says."""

import io

import numpy as np
import pyproj
import pytest
import tifffile

import explorer
from explorer import formats
from explorer.job import Job
from explorer.ui import downloads
from tests.helpers import grids
from tests.helpers.drawing import frame_of
from tests.helpers.samples import LAT, LON, grid, put


def read(data):
    """The values, the longitude and latitude of each pixel's centre, and the value that stands for missing."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        values, keys, nodata = file.asarray(), file.geotiff_metadata, file.pages[0].tags.valueof(42113)
    code = keys.get("GeographicTypeGeoKey") or keys.get("ProjectedCSTypeGeoKey")
    crs = pyproj.CRS(int(code) if code else keys["PCSCitationGeoKey"].removeprefix("ESRI PE String = "))
    rows, columns = np.indices(values.shape[-2:]) + 0.5
    (across, down, _), (left, top) = keys["ModelPixelScale"], keys["ModelTiepoint"][3:5]
    assert across > 0 and down > 0 and keys["GTRasterTypeGeoKey"] == 1
    to_degrees = pyproj.Transformer.from_crs(crs, crs.source_crs or crs.geodetic_crs, always_xy=True)
    return values, *to_degrees.transform(left + columns * across, top - rows * down), nodata


def field(lon, lat):
    return lon % 360 + 1000 * lat


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    path = tmp_path_factory.mktemp("geotiff") / "world.nc"
    values = field(*np.meshgrid(LON, LAT[::-1]))
    with grid(path, LAT[::-1], LON) as file:
        put(file, "v", ("lat", "lon"), values)
        put(file, "turned", ("lon", "lat"), values.T)
        put(file, "steps", ("step", "lat", "lon"), [values - 1, values + 1])
        put(file, "more", ("member", "step", "lat", "lon"), np.zeros((2, 2, *values.shape)))
        put(file, "counts", ("lat", "lon"), np.where(values < 0, -9, 7).astype("i2"), missing_value=np.int16(-9))
    return path


@pytest.mark.parametrize(
    "formula", ["v", "turned", "steps.mean('step')", "v.isel(lon=slice(3, 40, 2))", "v.sel(lon=slice(-30, 40))"]
)
def test_longitudes_and_latitudes(world, formula):
    values, lon, lat, nodata = read(formats.encode(explorer.open(world).compute(formula), "geotiff"))
    np.testing.assert_allclose(values, field(lon, lat))
    assert nodata == "nan"


def test_a_further_dimension_gives_bands_and_missing_integers_are_nodata(world, h5nc, tmp_path):
    assert h5nc("export", world, "steps", "-o", tmp_path / "f.tif")[0] == 0
    values, lon, lat, _ = read((tmp_path / "f.tif").read_bytes())
    np.testing.assert_allclose(values, [field(lon, lat) - 1, field(lon, lat) + 1])
    values, lon, lat, nodata = read(formats.encode(explorer.open(world)["counts"], "tif"))
    np.testing.assert_array_equal(values, np.where(field(lon, lat) < 0, float(nodata), 7))


def test_a_projected_grid(tmp_path):
    sample = grids.write_grid(tmp_path / "f.nc", "projected")
    values, lon, lat, _ = read(formats.encode(explorer.open(sample.file)[sample.path], "geotiff"))
    order = slice(None, None, 1 if sample.lat[0, 0, 0] > sample.lat[0, -1, 0] else -1)
    np.testing.assert_array_equal(values, sample.values[:, order])
    assert grids.apart_km(lon, lat, sample.lon[0, order], sample.lat[0, order]).max() < 0.001


@pytest.mark.parametrize(("path", "settings"), [("/v", {}), ("/turned", {}), ("/steps", {"reduce": [0]})])
def test_the_page_saves_the_cells_in_view_across_the_seam(world, path, settings):
    frame = frame_of(world, path, zoom=[-20, 30, 0, 20], **settings)
    values, lon, lat, _ = read(downloads.values_file(explorer.open(world).file, frame, "geotiff", Job())[2])
    assert values.shape == (4, 10)
    np.testing.assert_allclose(values, field(lon, lat))


@pytest.mark.parametrize(
    ("formula", "words"),
    [("more", "select from member and step"), ("lat", "holds a map")],
)
def test_what_no_geotiff_can_hold_is_refused(world, formula, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        formats.encode(explorer.open(world).compute(formula), "geotiff")


def test_a_gaussian_grid_keeps_each_of_its_rows_and_says_that_they_moved(tmp_path):
    lat = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(48)[0]))
    with grid(tmp_path / "f.nc", lat, LON) as file:
        put(file, "v", ("lat", "lon"), field(*np.meshgrid(LON, lat)), "f8")
    data = formats.encode(explorer.open(tmp_path / "f.nc")["v"], "geotiff")
    values, lon, placed, _ = read(data)
    np.testing.assert_allclose(values, field(lon, lat[::-1, None]))
    assert np.abs(lon).max() <= 180
    assert np.abs(placed[::-1, 0] - lat).max() < 0.1 and b'name="resampling"' in data


def test_a_stretched_grid_loses_no_row(tmp_path):
    lat = np.array([0, 0.5, 1, 2, 4, 8, 16])
    with grid(tmp_path / "f.nc", lat, LON) as file:
        put(file, "v", ("lat", "lon"), np.meshgrid(LON, lat)[1])
    values, _, placed, _ = read(formats.encode(explorer.open(tmp_path / "f.nc")["v"], "geotiff"))
    np.testing.assert_array_equal(values, lat[np.abs(placed[..., None] - lat).argmin(axis=-1)])
    assert set(values.ravel()) == set(lat)


@pytest.mark.parametrize(("kind", "lon0"), [("curvilinear", 176), ("faces", 10), ("moving nest", 10)])
def test_other_grids_are_resampled_to_degrees(tmp_path, kind, lon0):
    sample = grids.write_grid(tmp_path / "f.nc", kind, lon0)
    values, lon, lat, _ = read(formats.encode(explorer.open(sample.file)[sample.path].isel(time=2), "geotiff"))
    rows = np.abs(lat[:, :1] - sample.lat[2].ravel()).argmin(axis=0)
    columns = np.abs((lon[:1].T - sample.lon[2].ravel() + 180) % 360 - 180).argmin(axis=0)
    np.testing.assert_array_equal(values[rows, columns], sample.values[2].ravel())
    assert np.isnan(values[0, 0])


@pytest.mark.parametrize(("kind", "words"), [("stations", "points with no area"), ("moving nest", "moves along time")])
def test_points_and_the_steps_of_a_moving_grid_are_refused(tmp_path, kind, words):
    sample = grids.write_grid(tmp_path / "f.nc", kind)
    with pytest.raises(explorer.ExplorerError, match=words):
        formats.encode(explorer.open(sample.file)[sample.path], "geotiff")
