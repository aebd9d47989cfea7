"""Gzipped files."""

import gc
import gzip
import io
import sys
import tarfile

import h5py
import netCDF4
import numpy as np
import psutil
import pytest

import explorer

VALUES = np.arange(60_000, dtype="f4").reshape(200, 300)


@pytest.fixture(params=["NETCDF4", "NETCDF3_CLASSIC"])
def packed(tmp_path, request):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=request.param) as file:
        file.createDimension("y", 200), file.createDimension("x", 300)
        file.createVariable("v", "f4", ("y", "x"), zlib=True)[:] = VALUES
    (tmp_path / "a.nc.gz").write_bytes(gzip.compress((tmp_path / "a.nc").read_bytes(), 1))
    return tmp_path / "a.nc.gz"


def test_it_reads_as_the_plain_file_does(packed, h5nc):
    np.testing.assert_array_equal(explorer.open(packed)["v"][...], VALUES)
    assert h5nc("diff", packed, packed.with_suffix(""))[0] == 0
    assert sorted(each.name for each in packed.parent.iterdir()) == ["a.nc", "a.nc.gz"]
    assert h5nc("rewrite", packed, packed.with_name("b.nc"))[0] == 0
    with netCDF4.Dataset(packed.with_name("b.nc")) as copy:
        np.testing.assert_array_equal(copy["v"][:], VALUES)


def test_what_is_refused(packed, monkeypatch):
    data = packed.read_bytes()
    with pytest.raises(explorer.ExplorerError, match="truncated"):
        explorer.open(data[:-100])
    with pytest.raises(explorer.ExplorerError, match="gzip stream is damaged"):
        explorer.open(data[:-8] + bytes(8))
    monkeypatch.setenv("H5NC_GUNZIP_LIMIT_MB", "0.01")
    with pytest.raises(explorer.ExplorerError, match="H5NC_GUNZIP_LIMIT_MB"):
        explorer.open(packed)


def hdf5_bytes(**options):
    stream = io.BytesIO()
    with h5py.File(stream, "w", **options) as file:
        file["v"] = [1, 2]
    return stream.getvalue()


def test_a_long_user_block_and_an_empty_first_member_hide_nothing():
    data = gzip.compress(b"") + gzip.compress(hdf5_bytes(userblock_size=2**16))
    assert explorer.open(data)["v"][...].tolist() == [1, 2]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_tar_archive_is_not_taken_for_its_first_member(tmp_path, mode):
    (tmp_path / "a.h5").write_bytes(hdf5_bytes())
    with tarfile.open(tmp_path / "archive", mode, format=tarfile.GNU_FORMAT) as archive:
        archive.add(tmp_path / "a.h5", "a.h5")
    with pytest.raises(explorer.ExplorerError, match=r"this is a (tar|gzip) archive"):
        explorer.open(tmp_path / "archive")


@pytest.mark.skipif(sys.platform == "win32", reason="it counts file descriptors")
def test_copies_that_are_no_longer_used_do_not_pile_up():
    data, count = gzip.compress(hdf5_bytes()), psutil.Process().num_fds
    before = count()
    gc.disable()
    try:
        for _ in range(100):
            assert explorer.open(data)["v"][1] == 2
        assert count() - before < 60
    finally:
        gc.enable()
