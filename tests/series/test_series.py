"""Files that continue each other in time, against netCDF4's reading of each."""

import json
import os
import pickle
import shutil
import time
import warnings

import cftime
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.decode import plan
from explorer.errors import SeriesWarning
from explorer.series import survey
from explorer.series.file import series_file
from explorer.series.source import SeriesSource
from explorer.store.confinement import Confinement
from explorer.workers.hdf5 import Caller
from tests.helpers.clock import settle
from tests.helpers.http_server import FolderServer
from tests.helpers.samples import put
from tests.helpers.series_files import LAT, field, write

START = np.datetime64("2020-01-01")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Twelve days in files of unequal length, packing and format, whose names are not in order of time."""
    folder = tmp_path_factory.mktemp("archive")
    write(folder / "t_c.nc", range(3), packing=(0.125, 250.0))
    write(folder / "t_a.nc", range(3, 8), packing=(0.0625, 200.0))
    write(folder / "t_d.nc", [8], format="NETCDF3_64BIT_DATA")
    write(folder / "t_b.nc", range(9, 12))
    (folder / "README.txt").write_text("Not data.")
    return folder


def opened(source, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        store = explorer.open(source, **options)
    assert [str(each.message) for each in caught if each.category is SeriesWarning] == store.notes
    return store


def days_of(store):
    return ((store["time"][...] - START) / np.timedelta64(1, "D")).tolist()


def test_a_folder_a_glob_and_a_list_open_alike(archive, monkeypatch, tmp_path):
    monkeypatch.chdir(archive)
    stores = [
        opened(each)
        for each in (archive, "t_*.nc", ".", sorted(archive.glob("*.nc")), ["t_[ab].nc", "t_c.nc", "t_d.nc"])
    ]
    monkeypatch.chdir(tmp_path)
    for store in stores:
        t = store["t"]
        assert (store.notes, t.shape, t.dims, t.attrs) == ([], (12, 5, 7), ("time", "lat", "lon"), {"units": "K"})
        np.testing.assert_array_equal(t[...], field(range(12)).filled(np.nan))
        assert days_of(store) == list(range(12))
        assert (store["ends"][:, 1] == START + np.arange(1, 13)).all()
        assert store["height"][...].tolist() == [0, 10, 20, 30, 40]
        np.testing.assert_array_equal(store["count"][...], [*range(4), np.nan, *range(5, 12)])


def part(length):
    cell = st.integers(-length, length - 1)
    return cell | st.slices(length) | st.lists(cell, min_size=1, max_size=5)


@given(st.tuples(part(12), part(5), part(7)))
def test_any_selection(archive, key):
    expected = xr.Variable(("a", "b", "c"), field(range(12)).filled(np.nan))[key].values
    np.testing.assert_array_equal(explorer.open(archive)["t"][key], expected)


def test_a_list_of_urls(archive):
    with FolderServer(archive) as server:
        store = opened([f"{server.url}/t_{each}.nc" for each in "abcd"])
        np.testing.assert_array_equal(store["t"][...], field(range(12)).filled(np.nan))


def test_a_glob_over_an_index_page(archive, h5nc):
    links = ["../", "?C=N", "t_a.nc", "./t_b.nc", "/all/t_c.nc", "t%5Fd.nc", "README.txt", "/other/t_e.nc", "//["]

    def index(handler):
        if not (folder := handler.path.partition("?")[0]).endswith("/"):
            return False
        page = "".join(f'<A HREF="{each}">' for each in (["all/"] if folder == "/" else links)).encode()
        return handler.answer(200, length=len(page)) and handler.wfile.write(page)

    with FolderServer(archive) as server:
        server.intercept = index
        store = opened(f"{server.url}/a*/t_*.nc?token=secret")
        np.testing.assert_array_equal(store["t"][...], field(range(12)).filled(np.nan))
        assert all(each.endswith("?token=secret") for each in server.requests) and "secret" not in repr(store)
        assert h5nc("check", f"{server.url}/all/t_*.nc")[0] in (0, 1) and "/all/t_c.nc" in server.requests
        with pytest.raises(explorer.ExplorerError, match="no file matches"):
            explorer.open(f"{server.url}/all/u_*.nc")


@pytest.mark.parametrize("pattern", ["*/t.nc", "*/*.nc", "*/t*", "*/*"])
def test_a_remote_glob_skips_what_a_local_one_does(archive, tmp_path, pattern):
    (top := tmp_path / "top").mkdir()
    (top / "README").write_text("By year")
    (top / "empty").mkdir()
    for each in "abcd":
        (top / each).mkdir()
        shutil.copy(archive / f"t_{each}.nc", top / each / "t.nc")
        (top / each / "t.nc.md5").write_text("0" * 32)

    def index(handler):
        if not (folder := top / handler.path[1:]).is_dir():
            return False
        page = "".join(f'<a href="{each.name}{"/" * each.is_dir()}">' for each in folder.iterdir()).encode()
        handler.answer(200, length=len(page))
        handler.wfile.write(page)
        return True

    with FolderServer(top) as server:
        server.intercept, server.has_folders = index, True
        for start in (top, server.url, f"file://{top}"):
            np.testing.assert_array_equal(opened(f"{start}/{pattern}")["t"][...], field(range(12)).filled(np.nan))


def test_a_glob_over_a_file_system(archive, tmp_path):
    packed = shutil.make_archive(tmp_path / "all", "zip", archive)
    for pattern in (f"zip://t_*.nc::file://{packed}", f"file://{archive}/t_*.nc"):
        np.testing.assert_array_equal(opened(pattern)["t"][...], field(range(12)).filled(np.nan))


@pytest.mark.parametrize(("name", "options"), [("a.nc", {}), ("b.nc", {"purpose": "series"}), ("c.zarr", {})])
def test_rewrite_joins_the_files(archive, tmp_path, name, options):
    done = explorer.rewrite(archive, tmp_path / name, **options)
    with xr.open_dataset(done.path, **{"consolidated": False} if "zarr" in name else {}) as joined:
        np.testing.assert_array_equal(joined["t"], field(range(12)).filled(np.nan))
        np.testing.assert_array_equal(joined["ends"][:, 1], START + np.arange(1, 13))
        np.testing.assert_array_equal(joined["count"], np.where(np.arange(12) == 4, np.nan, np.arange(12)))
        assert joined["time"][-1] == START + 11 and joined["height"].values.tolist() == (10 * LAT).tolist()
        assert "zarr" in name or joined.encoding["unlimited_dims"] == {"time"}
        assert not options or joined["t"].encoding["chunksizes"][0] == 12


def test_rewrite_keeps_what_the_files_share(tmp_path):
    for day in range(2):
        with netCDF4.Dataset(
            write(tmp_path / f"{day}.nc", [2 * day, 2 * day + 1], packing=(0.125, 250.0)), "a"
        ) as file:
            kinds = file.createEnumType("u1", "kinds", {"sea": 0, "land": 1})
            file.createVariable("kind", kinds, ("time",), fill_value=0)[:] = np.uint8([1, day])
            file.createVariable("name", str, ("time",))[:] = np.array(["é", f"{day}"], object)
    with netCDF4.Dataset(explorer.rewrite(tmp_path / "?.nc", tmp_path / "all.nc").path) as file:
        assert (file["t"].dtype, file["t"].chunking(), file["t"].filters()["zlib"]) == ("i2", [2, 3, 4], True)
        assert file["t"][:].tolist() == field(range(4)).tolist() and file["name"][:].tolist() == ["é", "0", "é", "1"]
        assert file["kind"].datatype.enum_dict == {"sea": 0, "land": 1} and file["kind"][:].tolist() == [1, None, 1, 1]
        assert file.dimensions["time"].isunlimited()


def test_a_formula_asks_the_files_for_their_versions_once_and_is_never_stale(tmp_path, monkeypatch):
    for day in range(40):
        write(tmp_path / f"{day:02}.nc", [day])
    monkeypatch.setattr(plan, "BLOCK_BYTES", 1)
    formula, asked, real = (opened(tmp_path)["t"] + 1), [], SeriesSource.version_of
    monkeypatch.setattr(SeriesSource, "version_of", lambda *args: asked.append(args[1]) or real(*args))
    np.testing.assert_array_equal(formula[...], field(range(40)).filled(np.nan) + 1)
    assert 40 <= len(asked) <= 200
    with netCDF4.Dataset(tmp_path / "20.nc", "a") as file:
        file["t"][0] = 5
    assert (formula[...][20] == 6).all()


def test_libhdf5_is_not_asked_about_each_file(tmp_path, monkeypatch):
    for day in range(12):
        write(tmp_path / f"{day:02}.nc", [day], packing=(0.125, 250.0 - day))
    asked, call = set(), Caller.call
    monkeypatch.setattr(Caller, "call", lambda self, *args, **more: asked.add(self.name) or call(self, *args, **more))
    monkeypatch.setattr(survey, "_VARIABLES_IN_ALL_FILES", 1)  # Each file has its own fill value for `count`.
    store = opened(tmp_path)
    np.testing.assert_array_equal(store["t"][...], field(range(12)).filled(np.nan))
    assert store["ends"][-1, 1] == START + 12 and not asked


def test_a_file_that_changes_on_the_server(tmp_path):
    for day in (0, 2):
        os.utime(write(tmp_path / f"{day}.nc", [day, day + 1]), (1e9, 1e9))
    with FolderServer(tmp_path) as server:
        variable = opened([f"{server.url}/{day}.nc" for day in (0, 2)])["t"]
        assert variable[...][2, 0, 0] == field([2])[0, 0, 0]
        with netCDF4.Dataset(tmp_path / "2.nc", "a") as file:
            file["t"][0, 0, 0] = 999
        os.utime(tmp_path / "2.nc", (1.1e9, 1.1e9))
        assert variable[...][2, 0, 0] == 999


def test_statistics_xarray_and_pickles(archive):
    store, expected = opened(archive), field(range(12))
    stats = store["t"].stats()
    assert (stats.count, stats.min, stats.max) == (expected.count(), expected.min(), expected.max())
    assert (stats.mean, stats.std) == pytest.approx((expected.mean(), expected.std()))
    theirs = xr.concat([xr.load_dataset(archive / f"t_{each}.nc")["t"] for each in "cadb"], "time")
    xr.testing.assert_equal(pickle.loads(pickle.dumps(store.to_xarray()))["t"], theirs)
    xr.testing.assert_equal(xr.open_dataset(str(archive / "t_*.nc"), engine="explorer")["t"], theirs)


def test_files_that_store_alike_keep_their_stored_values(tmp_path):
    for day in (0, 2):
        write(tmp_path / f"{day}.nc", [day, day + 1], packing=(0.125, 250.0), own_units=False)
    store = opened(tmp_path)
    assert store["time"].raw[...].tolist() == [0, 24, 48, 72] and store["t"].attrs["scale_factor"] == 0.125
    assert store["t"].raw[:, 0, 0].tolist() == [0, 8, 16, 24]


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "julian"])
def test_other_calendars(tmp_path, calendar):
    for day in (57, 59, 61):
        write(tmp_path / f"{day}.nc", [day, day + 1], calendar=calendar)
    store = opened(tmp_path)
    assert not store.notes
    assert list(store["time"][...]) == list(cftime.num2date(np.arange(57, 63), "days since 2020-01-01", calendar))


@pytest.mark.parametrize("dims", [(), ("time",)])
def test_files_of_one_moment_are_stacked(tmp_path, dims):
    for day in range(3):
        with netCDF4.Dataset(tmp_path / f"{day}.nc", "w") as file:
            put(file, "time", dims, [0] if dims else 0, units=f"days since 2020-01-0{day + 1}")
            put(file, "lat", ("lat",), LAT)
            put(file, "t", ("lat", "lon"), field([day])[0], coordinates="time")
    store = opened(tmp_path)
    assert (days_of(store), store["t"].dims, store["lat"].shape) == ([0, 1, 2], ("time", "lat", "lon"), (5,))
    np.testing.assert_array_equal(store["t"][...], field(range(3)).filled(np.nan))


@pytest.mark.parametrize("days", [([0, 1], [2, 3], [6, 7]), ([0], [1], [3])], ids=["steps", "one each"])
def test_a_gap_is_told(tmp_path, days):
    for number, each in enumerate(days):
        write(tmp_path / f"{number}.nc", each)
    store = opened(tmp_path)
    (note,) = store.notes
    assert (
        "gap" in note
        and f"2.nc starts at {START + days[2][0]}" in note
        and f"1.nc ends at {START + days[1][-1]}" in note
    )
    assert days_of(store) == [day for each in days for day in each]


def test_months_are_no_gaps_and_files_without_times_are_told(tmp_path):
    for day in (0, 31, 60, 91):
        write(tmp_path / f"m{day}.nc", [day])
    write(tmp_path / "z_empty.nc", [])
    with netCDF4.Dataset(tmp_path / "a_land.nc", "w") as file:
        put(file, "land", ("lat",), LAT)
    store = opened(tmp_path)
    assert days_of(store) == [0, 31, 60, 91]
    assert ["a_land.nc has no dates" in store.notes[0], "z_empty.nc has no time steps" in store.notes[1]] == [True] * 2
    assert len(store.notes) == 2


MISFITS = {
    "overlaps in time": (lambda path: write(path, [3, 4, 5]), [0, 1, 2, 3, 4, 5]),
    "overlaps in time: it starts at 2020-01-03": (lambda path: write(path, [2, 3]), [0, 1, 2, 3]),
    "mismatched grid": (lambda path: write(path, [4, 5], lat=LAT[::-1]), [0, 1, 2, 3]),
    "mismatched units": (lambda path: write(path, [4, 5], units="degC"), [0, 1, 2, 3]),
    "calendar": (lambda path: write(path, [4, 5], calendar="noleap"), [0, 1, 2, 3]),
    "HTML": (lambda path: path.write_text("<!DOCTYPE html><html>Not found</html>"), [0, 1, 2, 3]),
}


@pytest.mark.parametrize("word", MISFITS)
def test_a_misfit_is_refused_or_told(tmp_path, word):
    make, days = MISFITS[word]
    write(tmp_path / "a.nc", [0, 1])
    write(tmp_path / "b.nc", [2, 3])
    make(tmp_path / "odd.nc")
    with pytest.raises(explorer.ExplorerError, match=f"odd.nc.*{word}"):
        explorer.open(tmp_path)
    store = opened(tmp_path, errors="mask")
    assert len(store.notes) == 1 and word in store.notes[0] and "left out" in store.notes[0]
    assert days_of(store) == days
    np.testing.assert_array_equal(store["t"][...], field(days).filled(np.nan))


def test_what_the_survey_passes_over_is_checked_as_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_VARIABLES_IN_ALL_FILES", 1)
    for day in (0, 2):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day, day + 1]), "a") as file:
            put(file, "u", ("time",), [1, 2], units=f"m{day}")
            put(file, "v", ("time",), [1.5, 2], "i2", scale_factor=0.5 / (1 + day))
            put(file, "w", ("time",), [1, 2.1], "f8" if day else "f4")
            put(file, "x", ("time", "lat"), np.ones((2, 5)), coordinates="where")
            put(file, "where", ("lat",), LAT + day)
            put(file, "y" if day else "z", ("time",), [1, 2])
    store = opened(tmp_path)
    assert store["v"][...].tolist() == [1.5, 2, 1.5, 2]
    assert store["count"][...].tolist() == [0, 1, 2, 3]
    for name, word in {
        "u": "mismatched units",
        "w": "cannot hold",
        "x": "mismatched grid",
        "z": "no group or variable",
    }.items():
        with pytest.raises(explorer.ExplorerError, match=f"2.nc.*{word}"):
            store[name][...]
        assert np.isnan(store[name].read(errors="mask")).reshape(4, -1).all(axis=1).tolist() == [0, 0, 1, 1]


def test_it_follows_files_that_come_and_change(tmp_path):
    write(tmp_path / "a.nc", [0, 1])
    store = opened(tmp_path)
    assert store["t"].stats().max == field([1]).max()
    write(tmp_path / "b.nc", [2, 3])
    assert store["t"].stats().max == field([3]).max()
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as file:
        file["t"][0, 0, 0] = 999
    assert store["t"][0, 0, 0] == store["t"].stats().max == 999


def test_it_follows_the_files_that_its_files_link_to(tmp_path):
    def store_frames(day, value):
        with h5py.File(tmp_path / f"{day}.frames", "w") as file:
            file["frames"] = np.full((1, 3), value)
        settle()

    for day in (0, 1):
        with h5py.File(tmp_path / f"{day}.h5", "w") as file:
            file["time"], file["frames"] = [day], h5py.ExternalLink(f"{day}.frames", "frames")
            file["time"].attrs["units"] = "days since 2020-01-01"
            file["time"].make_scale()
        store_frames(day, day)
    frames = opened(tmp_path / "*.h5")["frames"]
    assert frames[...].max() == 1
    store_frames(1, 9)
    assert frames[...].max() == 9


def test_the_first_snapshot_does_not_wait_for_every_file(tmp_path):
    for day in range(20):
        write(tmp_path / f"t{day}.nc", [day + (day == 19)])
    file = series_file(tmp_path, Confinement(str(tmp_path)), name="here", progressive=True)
    early = file.snapshot()
    assert early.provisional and early.node("/t").shape == (1, 5, 7) and "t0.nc alone" in early.notes[0]
    deadline = time.monotonic() + 60
    while file.snapshot() is early and time.monotonic() < deadline:
        time.sleep(0.02)
    whole = file.snapshot()
    assert not whole.provisional and whole.node("/t").shape == (20, 5, 7)
    assert "gap" in whole.notes[0] and str(tmp_path) not in whole.notes[0]


def test_a_series_stays_within_its_reach(tmp_path):
    (served := tmp_path / "served").mkdir()
    write(served / "a.nc", [0, 1])
    (served / "b.nc").symlink_to(write(tmp_path / "private.nc", [2, 3]))
    snapshot = series_file(served, Confinement(str(served)), lenient=True).snapshot()
    assert snapshot.node("/t").shape[0] == 2 and "b.nc is outside the served folder" in snapshot.notes[0]


def test_what_is_no_series_says_so(tmp_path):
    for source, word in ((tmp_path, "no HDF5 or netCDF file"), (tmp_path / "*.nc", "no HDF5 or netCDF"), ([], "empty")):
        with pytest.raises(explorer.ExplorerError, match=word):
            explorer.open(source)
    with netCDF4.Dataset(tmp_path / "a[1].nc", "w") as file:
        put(file, "time", ("time",), [1, 2], units="months since 2000-01-01")
    assert explorer.open(tmp_path / "a[1].nc")["time"].shape == (2,)
    with pytest.raises(explorer.ExplorerError, match=r"no time coordinate.*months"):
        explorer.open(tmp_path)


def test_the_commands(archive, h5nc, tmp_path):
    folder, expected = shutil.copytree(archive, tmp_path / "copy"), field([*range(12), 20])
    write(folder / "t_e.nc", [20])
    status, output, errors = h5nc("stats", folder / "t_*.nc", "t", "--json")
    assert (status, json.loads(output)["count"], errors.count("\n")) == (0, expected.count(), 1) and "gap" in errors
    assert json.loads(h5nc("info", folder, "t", "--json")[1])["shape"] == [13, 5, 7]
    assert b"series of 5 files" in h5nc("info", folder)[1] and h5nc("info", folder, "t")[0] == 0
    assert json.loads(h5nc("export", folder, "t", "--select", ":,0,0")[1]) == expected[:, 0, 0].tolist()
    assert h5nc("plot", folder, "-o", tmp_path / "map.png")[0] == 0
    assert h5nc("export", folder, "t", "-o", tmp_path / "joined.nc")[0] == 0
    with xr.open_dataset(tmp_path / "joined.nc") as joined:
        np.testing.assert_array_equal(joined["t"], expected.filled(np.nan))
        assert joined["time"][-1] == START + 20
    assert h5nc("export", folder, "t", "-o", folder / "t_a.nc", "--force")[0] == 2
    assert h5nc("rewrite", folder, folder / "t_a.nc", "--force")[0] == 2
    assert h5nc("diff", folder, folder / "t_*.nc")[:2] == (0, b"")
    assert b"12" in h5nc("diff", folder, archive)[1]
    assert h5nc("explain", "cost", folder, "t")[0] == 0


def test_a_time_beyond_any_calendar_costs_its_own_file(tmp_path):
    for number, name in enumerate("abc"):
        write(tmp_path / f"t_{name}.nc", range(2 * number, 2 * number + 2))
    with netCDF4.Dataset(tmp_path / "t_c.nc", "a") as file:
        file["time"][0] = 1e300
    store = opened(tmp_path, errors="mask")
    np.testing.assert_array_equal(store["t"][...], field(range(4)).filled(np.nan))
    assert [each for each in store.notes if "beyond any calendar" in each and "t_c.nc" in each] == store.notes[:1]
