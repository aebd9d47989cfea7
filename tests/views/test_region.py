"""The cells in view, on grids where they are not the range that is read."""

import io

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import explorer
from explorer.ui import downloads
from explorer.views import colours, region
from explorer.views.code import values_code
from explorer.views.on_screen import as_xarray
from explorer.views.summary import summarise
from tests.helpers import series_files
from tests.helpers.drawing import frame_of
from tests.helpers.grids import EAST, NORTH, write_grid
from tests.helpers.samples import LON, put, temperature, weather


def facts(frame):
    return dict(summarise(frame.request, frame.drawn, whole=False).facts)


def selection(path, frame):
    return as_xarray(frame, explorer.open(path).file)


def saved(path, frame, format):
    return io.BytesIO(downloads.values_file(explorer.open(path).file, frame, format, explorer.Job())[2])


def copied(frame):
    exec(values_code(frame), scope := {})
    return scope["values"]


def test_only_the_stations_of_florida_are_in_a_view_of_florida(shared):
    path = shared / "corpus/geocat/95031800_sao.cdf"
    with netCDF4.Dataset(path) as file:
        lon, lat, values = (file[name][:].filled(np.nan) for name in ("lon", "lat", "T"))
    expected = values[(lon >= -88) & (lon <= -79) & (lat >= 24) & (lat <= 31)]
    frame = frame_of(path, "/T", zoom=[-88, -79, 24, 31])
    assert (facts(frame)["count"], facts(frame)["min"]) == (
        str(np.isfinite(expected).sum()),
        f"{np.nanmin(expected):.7g}",
    )
    np.testing.assert_array_equal([selection(path, frame), copied(frame)], [expected] * 2)
    table = pd.read_csv(saved(path, frame, "csv"))
    assert len(table) == len(expected) and table.lat.between(24, 31).all()


def test_a_zoom_on_a_mesh_takes_the_faces_that_reach_into_it(shared):
    path = shared / "corpus/geocat/triangular_grid_ICON.nc"
    with netCDF4.Dataset(path) as file:
        lon, lat = (np.degrees(file[name][:]) for name in ("clon", "clat"))
    found = selection(path, frame_of(path, zoom=[-20, 20, -10, 10]))
    beyond = np.maximum(np.abs(lon) - 20, np.abs(lat) - 10)
    assert set(lon[beyond <= 0]) < set(np.degrees(found.clon.values)) < set(lon[beyond <= 2])


def test_a_map_that_is_not_zoomed_has_every_row_on_any_screen(tmp_path):
    path = weather(tmp_path / "air.nc")
    np.testing.assert_allclose(
        np.load(saved(path, frame_of(path, size=(20, 10)), "npy")), temperature()[0].filled(np.nan)
    )


@pytest.mark.parametrize("centre", [None, [0, 0]])
def test_a_region_across_the_seam_is_in_the_order_of_the_screen(tmp_path, centre):
    path, columns = weather(tmp_path / "air.nc"), [69, 70, 71, 0, 1]
    frame, expected = frame_of(path, zoom=[-14, 9, -9, 9], centre=centre), temperature()[0, 16:20][:, columns]
    assert colours.OUTSIDE not in frame.drawn.raster.pixels and facts(frame)["count"] == "20"
    with netCDF4.Dataset("saved", memory=saved(path, frame, "netcdf").read()) as file:
        assert list(file["lon"][:]) == list(LON[columns])
        np.testing.assert_allclose([file["t"][:], copied(frame), selection(path, frame)], [expected] * 3)


@pytest.mark.parametrize("kind", ["map", "image"])
def test_a_zoom_may_give_the_longitudes_that_the_axis_shows(shared, kind):
    path = shared / "corpus/iris-sample-data/A1B_north_america.nc"
    found = selection(path, frame_of(path, kind=kind, zoom=[-120, -90, 30, 50]))
    with xr.open_dataset(path) as dataset:
        np.testing.assert_array_equal(
            found, dataset.air_temperature[0].sel(longitude=slice(240, 270), latitude=slice(30, 50))
        )


def test_a_transposed_table_is_saved_as_it_is_shown(tmp_path):
    path = weather(tmp_path / "air.nc")
    frame = frame_of(path, kind="table", x=0, y=2, index=[0, 20, 0])
    table = pd.read_csv(saved(path, frame, "csv"), index_col=0)
    assert (table.index.name, list(table.index), table.columns[1]) == ("lon \\ time", list(LON), "2020-02-28T06:00:00")
    np.testing.assert_allclose([table, np.load(saved(path, frame, "npy"))], [temperature()[:, 20].T] * 2)


def test_a_selection_has_the_names_and_the_labels_of_the_screen(tmp_path):
    with h5py.File(path := tmp_path / "scan.nxs", "w") as file:
        file.attrs.update(NX_class="NXdata", signal="counts", axes=["angle", "tof"])
        file.update(counts=np.arange(16.0).reshape(4, 4), angle=[5, 6, 7, 8], tof=[10, 20, 30, 40])
        file["more/plain"] = np.zeros((50, 60))
    frame = frame_of(path)
    found = selection(path, frame)
    assert list(found.dims) == [axis.name for axis in frame.request.scene.axes]
    assert (found[1, 2].angle.item(), found[1, 2].tof.item()) == (6, 30)
    part = selection(path, frame_of(path, "/more/plain", zoom=[10, 12, 30, 31]))
    assert {dim: part[dim].values.tolist() for dim in part.dims} == {"dim_0": [30, 31], "dim_1": [10, 11, 12]}


@pytest.mark.parametrize("kind", ["curvilinear", "projected", "faces", "stations"])
def test_saved_values_say_where_each_cell_is(tmp_path, kind):
    sample = write_grid(tmp_path / "f.nc", kind)
    x0, x1, y0, y1 = frame_of(sample.file).drawn.home
    frame = frame_of(sample.file, zoom=[x0, (x0 + x1) / 2, y0, (y0 + y1) / 2])
    table = pd.read_csv(saved(sample.file, frame, "csv"))
    lat = table["lat" if "lat" in table else "latitude"]
    assert 0 < len(table) < sample.values[0].size
    np.testing.assert_allclose(lat, sample.lat.ravel()[table.v.astype(int)], atol=1e-6)
    again = explorer.open(saved(sample.file, frame, "netcdf").read())["v"]
    known = np.isfinite(again[...])
    np.testing.assert_allclose(again.lonlat()[1][known], lat, atol=1e-6)


@pytest.mark.parametrize("settings", [{"zoom": [20, 41, 22, 43]}, {"projection": "orthographic", "centre": [-55, 0]}])
def test_a_large_grid_is_searched_only_near_the_border(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(region, "_BLOCK_CELLS", 2000)
    row, column = np.mgrid[:300, :310]
    lon, lat = 0.2 * column + 0.05 * row, 0.2 * row - 0.03 * column
    with netCDF4.Dataset(path := tmp_path / "f.nc", "w") as file:
        put(file, "lon", ("y", "x"), lon, **EAST)
        put(file, "lat", ("y", "x"), lat, **NORTH)
        put(file, "v", ("y", "x"), numbers := row * 310 + column, "i4")
    beyond = np.maximum(np.abs(lon - 30.5), np.abs(lat - 32.5)) - 10.5 if "zoom" in settings else lon - 35
    frame = frame_of(path, "/v", **settings)
    found = selection(path, frame).values
    shown = found[np.isfinite(found)]
    assert set(numbers[beyond < -1e-9]) <= set(shown) <= set(numbers[beyond < 0.2])
    assert (facts(frame)["count"], facts(frame)["missing"]) == (f"{len(shown):,}", "0")


def test_code_is_copied_for_a_series_and_for_cells_that_are_arrays(tmp_path):
    for day in range(3):
        series_files.write(tmp_path / f"{day}.nc", [day], packing=(1 / 8, 250 + day))
    np.testing.assert_array_equal(
        copied(frame_of(tmp_path, "/t", index=[2, 0, 0])), series_files.field([2])[0].filled(np.nan)
    )
    values = np.arange(72, dtype="i4").reshape(4, 3, 2, 3)
    with h5py.File(tmp_path / "arrays.h5", "w") as file:
        file.create_dataset("v", (4,), ("i4", (3, 2, 3)))[...] = values
    np.testing.assert_array_equal(copied(frame_of(tmp_path / "arrays.h5", index=[2, 1, 0, 0])), values[2, 1])


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("hdfview/tattr2.h5", "/g2/array3D"),
        ("hdfview/bug0365_dset_degree_sign.h5", None),
        ("argo/13857_prof.nc", "/STATION_PARAMETERS"),
        ("jhdf/test_scalar_empty_datasets_latest.hdf5", "/empty_int_16"),
    ],
)
def test_code_is_copied_for_awkward_variables(shared, name, path):
    frame = frame_of(shared / "corpus" / name, path)
    np.testing.assert_array_equal(copied(frame), selection(shared / "corpus" / name, frame).values)


def test_a_grid_that_goes_round_the_earth_has_no_seam(shared):
    geometry = frame_of(shared / "corpus/iris-sample-data/orca2_votemper.nc", size=(99, 99)).request.geometry
    rows, columns = geometry.locate(np.linspace(78, 80, 401)[None], np.linspace(-70, 10, 81)[:, None])
    assert rows.min() >= 0 and set(columns.ravel()) == {179, 0}


@pytest.mark.parametrize("frames", [2, 2**16])
def test_a_selection_of_integers_has_nan_where_a_virtual_source_is_absent(tmp_path, frames):
    counts = np.arange(600, dtype="i4").reshape(20, 30)
    layout = h5py.VirtualLayout((frames, 20, 30), "i4")
    layout[0] = h5py.VirtualSource(".", "counts", (20, 30))
    layout[-1, :10] = h5py.VirtualSource(".", "counts", (20, 30))[:10]
    layout[-1, 10:] = h5py.VirtualSource("gone.h5", "counts", (10, 30))
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file["counts"] = counts
        file.create_virtual_dataset("frames", layout)
    app = explorer.explore(tmp_path / "virtual.h5", "frames", index=[frames - 1, 0, 0])
    np.testing.assert_array_equal(app.selection, np.where(counts < 300, counts, np.nan))
    app.show_view(path="/counts")
    assert app.selection.dtype == counts.dtype
    app.close()
