"""A lazy xarray or Dask array never gives a new file's values under the old one's coordinates."""

import os
import shutil
from dataclasses import replace

import h5py
import netCDF4
import pytest
import xarray as xr

import explorer
from explorer.store.source import LocalSource
from tests.helpers.clock import settle
from tests.helpers.samples import put


def write(path, days, value, time_name="time"):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        put(file, time_name, ("time",), list(days), units="days since 2024-01-01")
        put(file, "v", ("time",), [value] * len(days), coordinates=time_name)
    os.utime(path, ns=(1_600_000_000_123_456_789,) * 2)
    settle()  # The change time of the next write must differ.
    return path


@pytest.mark.parametrize("time_name", ["time", "when"])
@pytest.mark.parametrize("days", [range(3), range(31, 36)], ids=["same size and date", "longer"])
@pytest.mark.parametrize("put_in_place", [os.replace, shutil.copy2], ids=["another inode", "the same inode"])
def test_a_replaced_file_is_refused(tmp_path, put_in_place, days, time_name):
    path = write(tmp_path / "latest.nc", range(3), 1, time_name)
    lazy = xr.open_dataset(path, engine="explorer")["v"], explorer.open(path)["v"].to_dask()
    put_in_place(write(tmp_path / "new", days, 2, time_name), path)
    for each in lazy:
        with pytest.raises(explorer.ExplorerError, match="has changed since"):
            each.compute()


def test_a_longer_file_with_the_same_first_dates_is_no_append(tmp_path):
    lazy = xr.open_dataset(write(tmp_path / "latest.nc", range(3), 1), engine="explorer")
    os.replace(write(tmp_path / "new", range(5), 2), tmp_path / "latest.nc")
    with pytest.raises(explorer.ExplorerError, match="has changed"):
        lazy.load()


def test_a_replaced_link_target_is_refused(tmp_path):
    write(tmp_path / "target.nc", range(3), 1)
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["v"] = h5py.ExternalLink("target.nc", "/v")
    lazy = explorer.open(tmp_path / "master.h5")["v"].to_dask()
    assert lazy.compute().tolist() == [1, 1, 1]
    os.replace(write(tmp_path / "new", range(3), 2), tmp_path / "target.nc")
    with pytest.raises(explorer.ExplorerError, match="has changed"):
        lazy.compute()


def test_a_series_may_gain_later_files_but_not_earlier_ones(tmp_path):
    write(tmp_path / "b.nc", [2, 3], 1)
    lazy = explorer.open(tmp_path)["v"].to_dask()
    write(tmp_path / "c.nc", [4, 5], 2)
    assert lazy.compute().tolist() == [1, 1]
    write(tmp_path / "a.nc", [0, 1], 3)
    with pytest.raises(explorer.ExplorerError, match="has changed"):
        lazy.compute()


def test_a_series_sees_a_replacement_of_the_same_size_and_date(tmp_path):
    write(tmp_path / "a.nc", [0, 1], 1)
    write(tmp_path / "b.nc", [2, 3], 2)
    series = explorer.open(tmp_path)["v"]
    assert series[...].tolist() == [1, 1, 2, 2]
    os.replace(write(tmp_path / "new", [2, 3], 9), tmp_path / "b.nc")
    assert series[...].tolist() == explorer.open(tmp_path)["v"][...].tolist() == [1, 1, 9, 9]


def test_another_machine_numbers_inodes_in_its_own_way(tmp_path):
    here = LocalSource(str(write(tmp_path / "a.nc", [0], 1))).version()
    mirror = LocalSource(str(shutil.copy2(tmp_path / "a.nc", tmp_path / "b.nc"))).version()
    newer = LocalSource(str(shutil.copy(tmp_path / "a.nc", tmp_path / "c.nc"))).version()
    assert here.matches(replace(mirror, machine="another"))
    assert not here.matches(mirror) and not here.matches(replace(newer, machine="another"))
