"""GRIB files that ecCodes wrote. The values of each field count up from a number that tells which field it is."""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest

import explorer
from explorer.store.libraries import grib
from tests.helpers.http_server import FolderServer

COUNT = np.arange(24.0).reshape(4, 6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grib")
    subprocess.run([sys.executable, "-P", Path(__file__).parents[2] / "helpers/grib_files.py", folder], check=True)
    return folder


def dates(*texts):
    return np.array([f"2024-{text}" for text in texts], "datetime64[ns]")


@pytest.mark.parametrize(
    "name",
    [
        *("over_greenwich", "westward", "by_column", "gaussian", "reduced", "rotated"),
        *("lambert", "lambert_1", "polar", "mercator", "equal_area"),
    ],
)
def test_each_value_lies_where_eccodes_puts_it(folder, name):
    values, lon, lat = np.load(folder / f"{name}.npy")
    variable = explorer.open(folder / f"{name}.grib")["msl"]
    order = np.argsort(variable[...].ravel())
    ours = [np.broadcast_to(each, variable.shape).ravel()[order] for each in variable.lonlat()]
    np.testing.assert_array_equal(variable[...].ravel()[order], values)
    np.testing.assert_allclose((ours[0] - lon + 180) % 360 - 180, 0, atol=1e-3)
    np.testing.assert_allclose(ours[1], lat, atol=1e-3)


def test_every_other_row_may_run_backwards(folder):
    variable, expected = explorer.open(folder / "mercator_to_and_fro.grib")["msl"], COUNT.copy()
    expected[1::2] = COUNT[1::2, ::-1]
    np.testing.assert_array_equal(variable[...], expected)
    np.testing.assert_allclose(variable.lonlat()[0].ravel(), np.load(folder / "mercator.npy")[1], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "axis", "labels", "units", "firsts"),
    [
        ("t", "isobaricInhPa", [1, 1.5, 962.5], "hPa", [1, 0, 2]),
        ("q", "depthBelowLandLayer", [0.05, 0.25, 1], "m", [0, 2, 1]),
        ("swvl4", "depthBelowLandLayer1", 100, "cm", 0),
        ("u", "sigma", 0.995, "1", 0),
        ("t2m", "time1", [1709208000, 1709208030], "seconds since 1970-01-01", [0, 30]),
    ],
)
def test_levels_and_times_are_exact(folder, name, axis, labels, units, firsts):
    variable = explorer.open(folder / "levels.grib")[name]
    along = variable.coords[axis]
    assert (along.raw[...].tolist(), along.attrs["units"], variable[..., 0, 0].tolist()) == (labels, units, firsts)


def test_accumulations_keep_their_names_and_periods_through_a_series(folder):
    store = explorer.open(folder / "rain")
    for name, hours in (("tp", [3, 6, 9]), ("tp_2", [3, 3, 3])):
        assert store[name][:, 0, 0].tolist() == hours
        assert np.broadcast_to(store[name].coords[f"{name}_period"][...], 3).tolist() == hours


def test_no_field_is_dropped(folder):
    store = explorer.open(folder / "forecast.grib2")
    firsts = {"t_surface": 1, "t2m": 2, "u10": 3, "tp": 4, "tp_2": 5}
    for name, first in firsts.items():
        np.testing.assert_array_equal(store[name][...], [6000 + first + COUNT, 12000 + first + COUNT])
    aloft = store["t_isobaricInhPa"]
    np.testing.assert_array_equal(aloft[:, :, 0, 0], [[6500, 6850], [np.nan, 12850]])
    np.testing.assert_array_equal(aloft.coords["time"][...], dates("02-29T06", "02-29T12"))
    assert aloft.coords["isobaricInhPa"][...].tolist() == [500, 850]
    periods = [each[...].tolist() for rain in ("tp", "tp_2") for n, each in store[rain].coords.items() if "period" in n]
    assert periods == [[6, 12], [3, 3]]


def test_runs_that_overlap_get_an_axis_for_the_start_and_one_for_the_step(folder):
    found = explorer.open(folder / "runs.grib2")["t2m"].to_xarray()
    assert found.dims == ("number", "reference_time", "step", "latitude", "longitude")
    np.testing.assert_array_equal(found[1, :, :, 0, 0], [[2000, 2012], [2120, 2132]])
    np.testing.assert_array_equal(found.time, [dates("02-29T00", "02-29T12"), dates("02-29T12", "03-01T00")])


@pytest.mark.parametrize("way", ["path", "bytes", "gzip", "url"])
def test_two_fields_in_one_message_after_a_bulletin_header(folder, way):
    data = (folder / "winds.grib2").read_bytes()
    with FolderServer(folder) as server:
        ways = {"path": folder / "winds.grib2", "bytes": data, "gzip": gzip.compress(data)}
        store = explorer.open(ways.get(way) or f"{server.url}/winds.grib2")
        for name, first in (("v10", 200), ("t2m", 300), ("u10", 100)):
            np.testing.assert_array_equal(store[name][...], first + COUNT)
        assert not store.file.snapshot().node("/").problem


@pytest.mark.filterwarnings("error")
def test_a_folder_of_steps_is_a_series(folder):
    found = explorer.open(folder / "steps")["t2m"]
    np.testing.assert_array_equal(found[:, 0, 0], [6002, 12002])
    np.testing.assert_array_equal(found.coords["time"][...], dates("02-29T06", "02-29T12"))
    assert found.coords["step"][...].tolist() == [6, 12]


@pytest.mark.parametrize("damage", ["cut", "start", "end", "length"])
def test_a_lost_message_is_reported_and_the_others_are_read(folder, tmp_path, h5nc, damage):
    data = bytearray((folder / "steps/f006.grib2").read_bytes())
    second = int.from_bytes(data[8:16])
    if damage == "cut":
        del data[-20:]
    else:
        data[second + {"start": 0, "end": second - 1, "length": 14}[damage]] ^= 1
    (tmp_path / "a.grib2").write_bytes(data)
    with pytest.warns(explorer.SeriesWarning, match="cannot be read"):
        np.testing.assert_array_equal(explorer.open(tmp_path / "a.grib2")["t2m"][...], 6002 + COUNT)
    status, output, errors = h5nc("check", tmp_path / "a.grib2")
    assert status == 1
    assert "ECCODES" not in errors
    assert b"a GRIB message cannot be read" in output


def test_the_commands_leave_the_folder_alone(folder, tmp_path, h5nc):
    (inputs := tmp_path / "in").mkdir()
    source = shutil.copy(folder / "forecast.grib2", inputs)
    assert h5nc("rewrite", source, tmp_path / "copy.nc")[0] == 0
    assert h5nc("export", source, "t2m - t_surface", "-o", tmp_path / "formula.npy")[0] == 0
    assert h5nc("check", source)[0] == h5nc("diff", source, folder / "forecast.grib2")[0] == 0
    with netCDF4.Dataset(tmp_path / "copy.nc") as copy:
        np.testing.assert_array_equal(copy["tp_2"][1], 12005 + COUNT)
        assert str(netCDF4.num2date(copy["time"][1], copy["time"].units)) == "2024-02-29 12:00:00"
    assert (np.load(tmp_path / "formula.npy") == 1).all()
    assert [each.name for each in inputs.iterdir()] == ["forecast.grib2"]


def test_a_dead_library_is_started_again(folder):
    store = explorer.open(folder / "runs.grib2")
    grib._pool.stop()
    assert store["t2m"][0, 0, 0, 0, 1] == 1001


def test_the_library_stays_out_of_the_users_process(folder):
    code = "import explorer, sys; print(explorer.open(sys.argv[1])['t2m'][0, 0, 0, 0, 1], 'eccodes' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, folder / "runs.grib2"], text=True)
    assert printed.split() == ["1001.0", "False"]


def test_a_projected_grid_is_rewritten_with_its_mapping(folder, tmp_path):
    explorer.rewrite(folder / "lambert.grib", tmp_path / "a.nc")
    with netCDF4.Dataset(tmp_path / "a.nc") as copy:
        assert copy[copy["msl"].grid_mapping].longitude_of_central_meridian == 262.5
