"""Gzipped files."""

import gzip

import netCDF4
import numpy as np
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
