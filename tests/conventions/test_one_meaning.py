"""The app, Python and the exports give each cell the same place and the same value."""

import io
import re

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer import formats
from explorer.decode.array import Array
from explorer.formats import csv_writer, netcdf
from explorer.formats.slabs import Slabs
from tests.helpers.drawing import cell, frame_of, under_cursor
from tests.helpers.fresh_files import fresh  # noqa: F401
from tests.helpers.grids import GRIDS, apart_km, write_grid
from tests.helpers.samples import put
from tests.helpers.strategies import outer


def parts(length):
    index = st.integers(0, length - 1)
    return index | st.slices(length).filter(lambda part: range(length)[part]) | st.lists(index, min_size=1, unique=True)


def place_in(text):
    """From the readout's words, such as "41.2000°N, 3.5000°W" or "lat 41.2°N, lon 3.5°W"."""
    signs = {"N": 1, "S": -1, "E": 1, "W": -1}
    found = {side in "EW": float(number) * signs[side] for number, side in re.findall(r"([\d.e-]+)°([NSEW])", text)}
    return found[True], found[False]


def tidy_places(table):
    for lon, lat in (("longitude", "latitude"), ("Longitude", "Latitude"), ("XLONG", "XLAT"), ("node_x", "node_y")):
        if lon in table:
            return table[lon].to_numpy(), table[lat].to_numpy()
    return table["lon"].to_numpy(), table["lat"].to_numpy()


@pytest.mark.parametrize("kind", GRIDS)
@settings(max_examples=12)
@given(data=st.data(), lon0=st.sampled_from([-123.5, -4.0, 10.25, 176.0, 355.0]), lat0=st.integers(-60, 60))
def test_the_readout_lonlat_tidy_and_a_reopened_export_agree(fresh, kind, data, lon0, lat0):  # noqa: F811
    sample = write_grid(fresh(), kind, lon0, lat0)
    key = tuple(data.draw(parts(length)) for length in sample.values.shape)
    values, lon, lat = (outer(each, key) for each in (sample.values, sample.lon, sample.lat))
    store = explorer.open(sample.file)

    found = store[sample.path].lonlat(key)
    assert np.shape(found[0]) == np.shape(found[1]) == np.shape(values)
    assert apart_km(*found, lon, lat).max() < 0.001

    array = Array.at(store.file.snapshot(), sample.path)
    slabs, text = Slabs.of_selection(array, array.select(key)), io.BytesIO()
    csv_writer.write(slabs, text, tidy=True)
    table = pd.read_csv(io.BytesIO(text.getvalue()))
    np.testing.assert_array_equal(table["v"], np.ravel(values))
    assert apart_km(*tidy_places(table), np.ravel(lon), np.ravel(lat)).max() < 0.001

    netcdf.save(slabs, export := fresh(), force=False)
    with netCDF4.Dataset(export) as file:
        np.testing.assert_array_equal(file["v"][...], values)
        assert set(getattr(file["v"], "coordinates", "").split()) <= set(file.variables)
    assert apart_km(*explorer.open(export)["v"].lonlat(), lon, lat).max() < 0.001

    index = tuple(data.draw(st.integers(0, length - 1)) for length in sample.values.shape)
    frame = frame_of(sample.file, sample.path, size=(240, 160), kind="map", index=index)
    x, y = (each.item() for each in frame.drawn.projection.forward(sample.lon[index], sample.lat[index]))
    assert cell(frame, x, y) == index
    shown = under_cursor(frame, x, y)
    assert float(shown["value"]) == sample.values[index]
    assert apart_km(*place_in(shown["place"]), sample.lon[index], sample.lat[index]) < 0.02


@pytest.mark.parametrize("kind", GRIDS)
def test_an_export_and_a_rewrite_of_one_variable_still_map(tmp_path, kind):
    sample = write_grid(tmp_path / "in.nc", kind)
    (tmp_path / "export.nc").write_bytes(formats.encode(explorer.open(sample.file)[sample.path], "netcdf"))
    explorer.rewrite(sample.file, tmp_path / "cut.nc", variables=[sample.path])
    original = frame_of(sample.file, sample.path, kind="map").drawn.raster.pixels
    for name, path in (("export.nc", "/v"), ("cut.nc", sample.path)):
        np.testing.assert_array_equal(frame_of(tmp_path / name, path, kind="map").drawn.raster.pixels, original)
        assert apart_km(*explorer.open(tmp_path / name)[path].lonlat(), sample.lon, sample.lat).max() < 0.001


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("rectilinear", {"time", "lat", "lon"}),
        ("paths in coordinates", {"time", "longitude", "latitude"}),
        ("swath by name", {"time", "longitude", "latitude"}),
        ("swath without dimensions", {"Longitude", "Latitude"}),
        ("nodes", {"time", "node_x", "node_y"}),
        ("stations", {"time", "lon", "lat"}),
    ],
)
def test_python_and_xarray_get_the_same_coordinates(tmp_path, kind, names):
    sample = write_grid(tmp_path / "f.nc", kind)
    variable = explorer.open(sample.file)[sample.path]
    assert set(variable.coords) == set(variable.to_xarray().coords) == names
    for name, coordinate in variable.coords.items():
        np.testing.assert_array_equal(variable.to_xarray()[name], coordinate[...])


def test_a_cut_mesh_loses_the_tables_that_number_its_faces(tmp_path, h5nc):
    sample = write_grid(tmp_path / "f.nc", "faces")
    with netCDF4.Dataset(sample.file, "a") as file:
        put(file, "beside", ("face", "corner"), np.zeros((96, 3)), "i4")
        file["mesh"].face_face_connectivity = "beside"
    for select, kept in ((":,:", True), (":,10:30", False)):
        assert h5nc("export", sample.file, "v", "--select", select, "-o", tmp_path / "out.nc", "--force")[0] == 0
        with netCDF4.Dataset(tmp_path / "out.nc") as file:
            assert ("beside" in file.variables) == ("face_face_connectivity" in file["mesh"].ncattrs()) == kept
            assert file["corners"].shape[0] == file["v"].shape[1]


def test_companions_of_one_name_in_two_groups_stay_apart(tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "/a/q", ("n",), [1, 2], units="degrees_east")
        put(file, "/b/q", ("n",), [3, 4], units="degrees_north")
        put(file, "/b/area", ("n",), [5, 6])
        put(file, "/a/v", ("n",), [0, 0], coordinates="q ../b/q", cell_measures="area: /b/area volume: elsewhere")
    (tmp_path / "out.nc").write_bytes(formats.encode(explorer.open(tmp_path / "f.nc")["a/v"], "netcdf"))
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert [file[name][:].tolist() for name in file["v"].coordinates.split()] == [[1, 2], [3, 4]]
        assert file["v"].cell_measures == "area: area volume: elsewhere"


@pytest.mark.parametrize(
    ("name", "path", "lon", "lat"),
    [("argo/13857_prof.nc", "TEMP", "LONGITUDE", "LATITUDE"), ("geocat/95031800_sao.cdf", "T", "lon", "lat")],
)
def test_each_tidy_row_of_observations_has_its_position(shared, name, path, lon, lat):
    table = pd.read_csv(io.BytesIO(formats.encode(explorer.open(shared / "corpus" / name)[path], "csv", tidy=True)))
    with netCDF4.Dataset(shared / "corpus" / name) as file:
        each = file[path].size // file[lon].size
        known = np.ma.filled((np.abs(file[lon][:]) <= 360) & (np.abs(file[lat][:]) <= 90), False)
        for column in (lon, lat):
            np.testing.assert_allclose(table[column], np.repeat(np.where(known, file[column][:], np.nan), each), 1e-6)


def test_a_variable_with_no_place_has_nan_and_no_weights(tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "v", ("a", "b"), np.eye(3))
    variable = explorer.open(tmp_path / "f.nc")["v"]
    assert np.isnan([*variable.lonlat(0), variable.vertical(0)]).all() and variable.coords == {}
    with pytest.raises(explorer.ExplorerError, match="areas"):
        variable.area_weights()


def slabs_of(file, path, key=..., raw=False):
    array = Array.at(explorer.open(file).file.snapshot(), path, raw)
    return Slabs.of_selection(array, array.select(key))


def tidy_table(*arguments, **options):
    stream = io.BytesIO()
    csv_writer.write(slabs_of(*arguments, **options), stream, tidy=True)
    return pd.read_csv(io.BytesIO(stream.getvalue()))


@pytest.mark.parametrize("bins", [slice(None), slice(1, 3), slice(None, None, -1), [3, 0], 2, slice(0)])
def test_the_bins_of_a_histogram_keep_their_edges_in_any_selection(tmp_path, bins):
    edges = np.array([0, 10, 20, 40, 80])
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file.attrs.update(NX_class="NXdata", signal="counts", axes=["angle", "tof"])
        file.update(counts=np.arange(12).reshape(3, 4), angle=[5.0, 6, 7], tof=edges * 2)
        file["tof"].attrs.update(units="us", scale_factor=0.5)
    ends = np.c_[edges[:-1], edges[1:]][bins]
    netcdf.save(slabs_of(tmp_path / "a.nxs", "/counts", (slice(None), bins)), tmp_path / "b.nc", force=False)
    with xr.open_dataset(tmp_path / "b.nc", decode_timedelta=False) as cut:
        np.testing.assert_array_equal(cut["counts"].coords["tof"], ends.mean(axis=-1))
        np.testing.assert_array_equal(cut[cut["tof"].attrs["bounds"]], ends)
    table = tidy_table(tmp_path / "a.nxs", "/counts", (0, bins))
    np.testing.assert_array_equal(table["tof"], np.ravel(ends.mean(axis=-1)))


def test_a_nexus_axis_that_is_also_a_scale_labels_one_dimension(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.setncatts({"NX_class": "NXdata", "signal": "v", "axes": "angle:."})
        put(file, "angle", ("angle",), [5, 6, 7])
        put(file, "v", ("angle", "pixel"), np.eye(3))
    assert list(explorer.open(tmp_path / "a.nc")["v"].coords) == ["angle"]


@pytest.mark.parametrize("fields", ["f4,i2", "i1,f8,i2", "i2,(3,)f8,u1"])
def test_records_that_c_would_pad_are_exported_whole(tmp_path, fields):
    records = np.zeros(5, np.dtype(fields, align=True))
    for number, name in enumerate(records.dtype.names):
        records[name].T[...] = np.arange(5) + 10 * number
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = records
    netcdf.save(slabs_of(tmp_path / "a.h5", "/v"), tmp_path / "b.nc", force=False)
    with netCDF4.Dataset(tmp_path / "b.nc") as file:
        for name in records.dtype.names:
            np.testing.assert_array_equal(file["v"][:][name], records[name])


@pytest.mark.parametrize("raw", [False, True])
def test_tidy_columns_have_names_of_their_own_and_stations_keep_theirs(tmp_path, raw):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        put(file, "v", ("station",), [0, 1], coordinates="name mast/height ground/height")
        put(file, "name", ("station", "letter"), np.array(["ab", "cd"], "S2").view("S1").reshape(2, 2), "S1")
        put(file, "mast/height", ("station",), [3, 4])
        put(file, "ground/height", ("station",), [5, 6])
    assert tidy_table(tmp_path / "a.nc", "/v", raw=raw).to_dict("list") == {
        "station": [0, 1],
        "name": ["ab", "cd"],
        "height": [3, 4],
        "/ground/height": [5, 6],
        "v": [0, 1],
    }


def test_a_row_whose_listed_places_have_holes_is_still_placed_by_its_mapping(tmp_path):
    sample = write_grid(tmp_path / "a.nc", "projected")
    with netCDF4.Dataset(sample.file, "a") as file:
        for name, degrees in (("lon", sample.lon[0]), ("lat", sample.lat[0])):
            put(file, name, ("y", "x"), np.where(np.arange(9) < 4, np.nan, degrees))
    netcdf.save(slabs_of(sample.file, "/v", (0, 2)), tmp_path / "b.nc", force=False)
    assert apart_km(*explorer.open(tmp_path / "b.nc")["v"].lonlat(), sample.lon[0, 2], sample.lat[0, 2]).max() < 0.01
