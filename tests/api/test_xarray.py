"""The engine "explorer" and `to_xarray()`, against xarray's own engines and netCDF4."""

import io
import pickle
import subprocess
import sys
import warnings

import cftime
import h5py
import hdf5plugin  # noqa: F401
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.api.to_xarray import integers
from explorer.store.source import LocalSource
from tests.helpers import samples
from tests.helpers.public_files import CHECKS, CORPUS, FILES, as_lists

pytestmark = pytest.mark.filterwarnings("ignore")
_LARGEST = 3e6


def ours(source, **options):
    return xr.open_dataset(source, engine="explorer", **options)


@pytest.fixture(scope="module")
def weather(tmp_path_factory):
    path = samples.weather(tmp_path_factory.mktemp("xarray") / "weather.nc")
    with netCDF4.Dataset(path, "a") as file:
        samples.put(file, "time_bounds", ("time", "ends"), np.stack([samples.HOURS, samples.HOURS + 6], 1))
        file["time"].bounds = "time_bounds"
        file["t"].setncatts({"coordinates": "height", "grid_mapping": "crs"})
        samples.put(file, "crs", (), 0, "i4")
        samples.put(file, "lead", ("time",), samples.HOURS, "i4", units="hours")
        samples.put(file, "flags", ("time",), np.ma.masked_equal(samples.HOURS, 6), "i2", {"fill_value": -9})
        names = np.array(["a", "bé", "", "d", "e", "f"])
        samples.put(file, "names", ("time",), names, str)
        file.createDimension("letters", 3)
        codes = file.createVariable("codes", "S1", ("time", "letters"))
        codes._Encoding = "utf-8"
        codes[:] = names
        samples.put(file.createGroup("a").createGroup("b"), "deep", ("n",), [1.5, 2.5], units="m")
    return path


def same_attribute(mine, theirs):
    if isinstance(theirs, h5py.Reference) or (getattr(theirs, "dtype", None) is not None and theirs.dtype.hasobject):
        return True  # References come as paths, which test_hdf5_features checks.
    if isinstance(mine, str) and "\ufffd" in mine:
        return True  # Rule 20.
    return np.array_equal(mine, theirs) or np.array_equal(mine, theirs, equal_nan=np.asarray(mine).dtype.kind == "f")


def assert_same_attributes(mine, theirs):
    assert list(mine) == list(theirs) or set(mine) == set(theirs)
    assert [name for name in mine if not same_attribute(mine[name], theirs[name])] == []


def hidden_by_netcdf4(path, group, name):
    with netCDF4.Dataset(path) as file:
        return np.ma.getmaskarray((file if group == "/" else file[group])[name][...])


def assert_same_values(mine, theirs, hidden):
    """Rules 3 and 6 hide more than xarray does, and netCDF4 says which cells. Rule 19 makes text of characters."""
    a, b = mine.values, theirs.values
    if a.dtype.kind == "U" and b.dtype.kind in "SO":
        texts = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in b.flat]
        assert all(x == y or (y != y and not x.strip()) for x, y in zip(a.flat, texts, strict=True))
    elif a.dtype.hasobject and not isinstance(next(b.flat, None), cftime.datetime | bytes | str | float):
        assert a.shape == b.shape  # References and ragged rows.
    elif a.dtype.kind == "f" and b.dtype.kind in "iuf" and (np.isnan(a) != np.isnan(b)).any():
        np.testing.assert_array_equal(a, np.where(hidden(), np.nan, b))
    elif a.dtype.kind == "f" and b.dtype == np.int64 and "_FillValue" in theirs.encoding:
        np.testing.assert_array_equal(a, b)  # Rule 4: xarray leaves masked durations as integers.
    elif a.dtype.kind == b.dtype.kind == "f" and a.dtype != b.dtype:  # Rule 10.
        assert a.dtype == np.float64
        np.testing.assert_allclose(a, b, rtol=1e-6, atol=1e-6 * np.nanmax(np.abs(a), initial=0))
    else:
        assert a.dtype.kind == b.dtype.kind and (a.dtype.kind in "SUV" or a.dtype == b.dtype.newbyteorder("="))
        assert a.tobytes() == b.tobytes() or mine.equals(theirs)


@pytest.mark.parametrize("name", FILES)
def test_corpus_equals_the_other_engines(shared, name):
    path = CORPUS / name
    groups, compared = xr.open_groups(path, engine="explorer"), 0
    # netCDF-C can crash on plain HDF5.
    with explorer.open(path) as store:
        engines = {"HDF5": ["h5netcdf"]}.get(store.format, ["netcdf4", "h5netcdf"][: 1 + h5py.is_hdf5(path)])
    for engine in engines if "g_traverse" not in name else []:  # xarray follows its loop of groups for minutes.
        try:
            expected = xr.open_groups(path, engine=engine)
        except Exception:
            continue
        assert list(groups) == list(expected)
        for group, theirs in expected.items():
            mine = groups[group]
            assert (set(mine.data_vars), set(mine.coords)) == (set(theirs.data_vars), set(theirs.coords))
            assert_same_attributes(mine.attrs, theirs.attrs)
            for key, variable in theirs.variables.items():
                assert (mine.variables[key].dims, mine.variables[key].shape) == (variable.dims, variable.shape), key
                assert_same_attributes(mine.variables[key].attrs, variable.attrs)
                part = () if variable.size < _LARGEST else (slice(0, 200),) * variable.ndim
                if "lzo" in name:  # No installed filter reads it.
                    with pytest.raises(explorer.ExplorerError, match="lzo"):
                        mine.variables[key].load()
                elif variable.size < _LARGEST or "_FillValue" in variable.encoding:
                    hidden = lambda key=key, group=group, part=part: hidden_by_netcdf4(path, group, key)[part]  # noqa: E731
                    assert_same_values(mine.variables[key][part], variable[part], hidden)
                    compared += 1
            theirs.close()
    if not compared:
        assert groups  # No other engine opens it.


@pytest.mark.parametrize("check", [each for each in CHECKS if "values" in each], ids=lambda c: c["file"] + c["path"])
def test_the_cases_read_as_the_specifications_say(shared, check):
    group, _, name = check["path"].rpartition("/")
    assert as_lists(ours(shared / "cases" / check["file"], group=group)[name].values[()]) == check["values"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"group": "a/b"},
        {"drop_variables": ["u", "lat"]},
        {"drop_variables": "t"},
        {"mask_and_scale": False},
        {"mask_and_scale": {"t": False}},
        {"decode_times": False},
        {"decode_times": xr.coders.CFDatetimeCoder(time_unit="s")},
        {"decode_timedelta": True},
        {"decode_coords": False},
        {"decode_coords": "all"},
        {"concat_characters": False},
        {"use_cftime": True},
        {"decode_cf": False},
        {"chunks": {}},
    ],
    ids=" ".join,
)
def test_options_act_as_in_h5netcdf(weather, options):
    with xr.open_dataset(weather, engine="h5netcdf", **options) as theirs, ours(weather, **options) as mine:
        assert all(mine[name].chunks == theirs[name].chunks for name in mine.variables if name != "names")
        xr.testing.assert_identical(mine, theirs)
        kinds = [{name: each[name].dtype for name in each.variables if name != "codes"} for each in (mine, theirs)]
        assert kinds[0] == kinds[1]
        assert mine.encoding["unlimited_dims"] == theirs.encoding["unlimited_dims"]


@pytest.mark.parametrize("phony_dims", ["access", "sort"])
@pytest.mark.parametrize("group", [None, "b", "b/c"])
def test_phony_dimensions_are_named_as_in_h5netcdf(tmp_path, phony_dims, group):
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        for path, shape in {
            "x": (2, 3, 2),
            "y": (3, 4),
            "a/x": (5,),
            "b/x": (3, 6),
            "b/c/x": (6, 6),
            "d/x": (7,),
        }.items():
            file[path] = np.ones(shape)
    for opener in (xr.open_dataset, xr.open_datatree):
        with opener(tmp_path / "plain.h5", engine="h5netcdf", phony_dims=phony_dims, group=group) as theirs:
            mine = opener(tmp_path / "plain.h5", engine="explorer", phony_dims=phony_dims, group=group)
            xr.testing.assert_identical(mine, theirs)


def indexer(length):
    cell = st.integers(-length, length - 1)
    points = st.lists(cell, min_size=3, max_size=3).map(lambda each: xr.DataArray(each, dims="point"))
    return cell | st.slices(length) | st.lists(cell, max_size=5).map(lambda each: np.array(each, int)) | points


@given(st.tuples(indexer(6), indexer(36), indexer(72)))
def test_basic_outer_and_vectorised_indexing(weather, key):
    expected = xr.Variable(("time", "lat", "lon"), samples.temperature().filled(np.nan))
    key = tuple(getattr(each, "variable", each) for each in key)
    xr.testing.assert_allclose(ours(weather).variables["t"][key], expected[key])


def test_opening_reads_no_large_variable(tmp_path, monkeypatch):
    with netCDF4.Dataset(tmp_path / "large.nc", "w") as file:
        samples.put(file, "counts", ("t", "y", "x"), np.ones((40, 500, 1000)), "i4", {"chunksizes": (1, 500, 1000)})
        samples.put(file, "floats", ("y", "x"), np.ones((500, 1000)))
    read, real = [], LocalSource.read_into
    monkeypatch.setattr(LocalSource, "read_into", lambda *args: read.extend(map(len, args[3])) or real(*args))
    assert ours(tmp_path / "large.nc")["counts"].dtype == np.int32
    assert sum(read) < 5e6  # A sample of its 80 MB.


def test_integers_make_room_for_missing_values_and_stay_exact(tmp_path, monkeypatch):
    path, big = tmp_path / "integers.nc", 2**62 + 1
    with netCDF4.Dataset(path, "w") as file:
        samples.put(file, "whole", ("n",), [1, 2, 3], "i4")
        samples.put(file, "filled", ("n",), np.ma.masked_equal([1, 2, 3], 3), "i4", {"chunksizes": (1,)})
        samples.put(file, "ids", ("n",), np.ma.masked_equal([big, 2, 3], 3), "i8", {"fill_value": -1})
        file.createVariable("unwritten", "i2", ("n",), chunksizes=(1,))[:2] = 5
    data = ours(path)
    assert data["whole"].dtype == np.int32
    np.testing.assert_array_equal(data["filled"], [1, 2, np.nan])
    assert data["ids"].values[0] == big and data["ids"].isnull().values.tolist() == [False, False, True]
    # As if they were too large to look at.
    monkeypatch.setattr(integers, "_LOCAL_BYTES", 0)
    monkeypatch.setattr(integers, "_SAMPLE_CELLS", 1)
    np.testing.assert_array_equal(ours(path)["unwritten"], [5, 5, np.nan])
    with pytest.raises(explorer.ExplorerError, match="scan_integers"):
        ours(path)["filled"].load()
    np.testing.assert_array_equal(ours(path, scan_integers=True)["filled"], [1, 2, np.nan])


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_encoding_round_trips(weather, tmp_path, engine):
    ours(weather).to_netcdf(tmp_path / "copy.nc", engine=engine)
    with netCDF4.Dataset(weather) as before, netCDF4.Dataset(tmp_path / "copy.nc") as after:
        for name, variable in before.variables.items():
            copy = after[name]
            assert (copy.dtype, copy.dimensions) == (variable.dtype, variable.dimensions)
            assert copy.filters() == variable.filters()
            assert np.ma.array(copy[...]).tolist() == np.ma.array(variable[...]).tolist()
        assert after["t"].chunking() == [1, 18, 36]
        assert after["t"].scale_factor == 0.01 and after.dimensions["time"].isunlimited()


def test_every_netcdf_case_survives_being_written_back(shared, tmp_path):
    written = 0
    for path in sorted((shared / "cases").glob("*.nc")):
        try:
            data = ours(path).load()
        except explorer.ExplorerError:
            continue
        data = data.drop_vars(
            [name for name, each in data.variables.items() if each.dtype == object and each.isnull().any()]
        )
        data.to_netcdf(tmp_path / path.name, engine="netcdf4")
        xr.testing.assert_equal(ours(tmp_path / path.name), data)
        written += 1
    assert written > 5


def test_bytes_and_file_objects_open_and_pickle(weather):
    with xr.open_dataset(weather, engine="h5netcdf") as theirs, open(weather, "rb") as stream:
        for source in (weather, str(weather), weather.read_bytes(), io.BytesIO(weather.read_bytes()), stream):
            with ours(source) as mine:
                pickled = pickle.dumps(mine)
            xr.testing.assert_identical(pickle.loads(pickled), theirs)
            xr.testing.assert_identical(mine.copy(deep=True), theirs)


def test_pickles_load_in_another_process_where_the_default_engine_stays(weather):
    script = """if True:
        import pickle, sys, xarray
        print(xarray.backends.plugins.guess_engine(sys.argv[1]), "explorer.decode" in sys.modules)
        print(*(float(each["t"][1, 2, 3]) for each in pickle.load(sys.stdin.buffer)))"""
    with explorer.open(weather) as store:
        sent = pickle.dumps([ours(weather), ours(weather.read_bytes()), store.to_xarray()])
    words = subprocess.run([sys.executable, "-c", script, weather], input=sent, capture_output=True).stdout.split()
    assert words[:2] == [b"netcdf4", b"False"]
    assert list(map(float, words[2:])) == pytest.approx([212.03] * 3)


def test_datatree_and_mfdataset(weather, tmp_path):
    with xr.open_datatree(weather, engine="h5netcdf") as theirs:
        xr.testing.assert_identical(xr.open_datatree(weather, engine="explorer"), theirs)
    whole = xr.open_dataset(weather, engine="netcdf4")[["t", "u"]].load()
    whole["time"].attrs.clear()
    for start in (0, 2, 4):
        whole.isel(time=slice(start, start + 2)).to_netcdf(tmp_path / f"part{start}.nc")
    xr.testing.assert_equal(xr.open_mfdataset(str(tmp_path / "part*.nc"), engine="explorer").load(), whole)


def test_a_rewritten_file_is_not_read_under_the_old_coordinates(tmp_path):
    path = samples.weather(tmp_path / "w.nc")
    data = ours(path)
    with netCDF4.Dataset(path, "a") as file:
        file["u"][6] = 1
    assert data["u"].values.shape == (6, 36, 72)
    samples.weather(path, shift=1)
    with pytest.raises(explorer.ExplorerError, match="has changed since /t was opened"):
        data["t"].load()


def test_errors_are_those_that_other_engines_raise(weather, tmp_path):
    with pytest.raises(FileNotFoundError):
        ours(tmp_path / "absent.nc")
    with pytest.raises(OSError, match="no group /nowhere"):
        ours(weather, group="nowhere")
    with pytest.raises(TypeError, match="colour"):
        ours(weather, colour=True)
    samples.holes(tmp_path / "holes.h5")
    with pytest.raises(explorer.DamagedDataError):
        ours(tmp_path / "holes.h5").load()
    assert np.isnan(ours(tmp_path / "holes.h5", errors="mask")["image"].values[10:, 10:]).all()


def test_to_xarray_gives_what_indexing_gives(weather):
    with explorer.open(weather) as store, warnings.catch_warnings(action="error"):
        data, one, raw = store.to_xarray(), store["t"].to_xarray(), store["t"].raw.to_xarray()
        for name in store.children[:]:
            if store[name].kind == "variable":
                expected = store[name][...]
                expected = expected.astype(float).filled(np.nan) if np.ma.is_masked(expected) else expected
                np.testing.assert_array_equal(data[name].values, expected)
    assert set(one.coords) == {"time", "lat", "lon", "height"} and one.attrs["units"] == "K"
    assert float(one.sel(time="2020-02-28T06", lat=77.5, lon=17.5)) == pytest.approx(212.03)
    assert raw.dtype == np.int16 and raw.attrs["scale_factor"] == 0.01
    xr.testing.assert_identical(data, ours(weather))


@pytest.mark.parametrize("name", ["dtype", "bounds", "grid_mapping", "cell_measures"])
def test_an_attribute_that_xarray_takes_for_text_may_be_an_array(tmp_path, name):
    with h5py.File(path := tmp_path / "f.h5", "w") as file:
        file["v"], file["height"] = [1.5, 2.5], 2.0
        file["v"].attrs.update({name: [3, 4], "coordinates": "height"})
    with explorer.open(path) as store:
        for found in (store.to_xarray()["v"], store["v"].to_xarray(), ours(path, decode_coords="all")["v"]):
            assert found.values.tolist() == [1.5, 2.5] and found.attrs[name].tolist() == [3, 4]
            assert list(found.coords) == ["height"]
