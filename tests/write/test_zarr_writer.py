"""Rewriting to and from Zarr gives what xarray reads back, and never costs the user a file."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

import explorer
from tests.helpers.zarr_stores import VALUES, contents, quiet, weather

pytestmark = quiet


@pytest.fixture
def source(tmp_path):
    weather().to_zarr(tmp_path / "a.zarr")
    return tmp_path / "a.zarr"


@pytest.mark.parametrize(
    ("options", "codecs"),
    [
        ({}, ["zstd"]),
        ({"chunks": {"time": 4}, "codec": "zstd", "shuffle": True}, ["blosc"]),
        ({"codec": "deflate", "shuffle": False, "fletcher32": True}, ["gzip", "crc32c"]),
    ],
)
def test_zarr_from_zarr(source, options, codecs):
    explorer.rewrite(source, target := source.with_name("b.zarr"), **options)
    xr.testing.assert_identical(xr.open_zarr(target, chunks=None), xr.open_zarr(source, chunks=None))
    assert [each.to_dict()["name"] for each in zarr.open_array(target / "t").compressors] == codecs


@pytest.mark.parametrize("version", [2, 3])
def test_to_netcdf_and_back(tmp_path, version):
    weather().to_zarr(tmp_path / "a.zarr", zarr_format=version)
    explorer.rewrite(tmp_path / "a.zarr", tmp_path / "b.nc")
    explorer.rewrite(tmp_path / "b.nc", tmp_path / "c.zarr", variables=["t", "packed", "name", "is_wet", "height"])
    expected = xr.open_zarr(tmp_path / "a.zarr", chunks=None)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "b.nc", engine="netcdf4"), expected)
    assert explorer.open(tmp_path / "b.nc")["count"].stats().max == 65535  # It is netCDF's default fill for uint16.
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "c.zarr", chunks=None), expected.drop_vars("count"))


@pytest.mark.parametrize(("options", "version"), [({}, 2), ({"zarr_format": 3}, 3), ({"codec": "deflate"}, 2)])
def test_zarr_2_stays_zarr_2_and_can_be_zipped(source, options, version):
    explorer.rewrite(source, old := source.with_name("b.zarr"), zarr_format=2)
    explorer.rewrite(old, target := source.with_name("c.zarr.zip"), **options)
    with zarr.storage.ZipStore(target) as zipped:
        found = xr.open_zarr(zipped, chunks=None, zarr_format=version)
        xr.testing.assert_identical(found, xr.open_zarr(source, chunks=None))
    assert len(list(source.parent.iterdir())) == 3


def test_an_absent_chunk_keeps_its_value_in_zarr_2(tmp_path):
    group = zarr.create_group(tmp_path / "a.zarr")
    group.create_array("v", shape=(4,), chunks=(2,), dtype="i4", fill_value=7, dimension_names=["x"])[:2] = [0, 7]
    explorer.rewrite(tmp_path / "a.zarr", tmp_path / "b.zarr", zarr_format=2)
    assert_array_equal(xr.open_zarr(tmp_path / "b.zarr", chunks=None)["v"], [0, 7, 7, 7])


def test_shards_are_written_and_kept(source):
    explorer.rewrite(source, sharded := source.with_name("b.zarr"), shards={"time": 3, "lon": 5})
    explorer.rewrite(sharded, target := source.with_name("c.zarr"), codec="deflate")
    for each in (sharded, target):
        assert zarr.open_array(each / "t").shards == (4, 6, 5)
        xr.testing.assert_identical(xr.open_zarr(each, chunks=None), xr.open_zarr(source, chunks=None))


@pytest.mark.parametrize(
    ("name", "options", "why"),
    [
        ("b.nc", {"zarr_format": 2}, "ends in .zarr"),
        ("b.zarr", {"zarr_format": 4}, "2 or 3"),
        ("b.zarr", {"zarr_format": 2, "shards": {"time": 4}}, "no shards"),
        ("b.zarr", {"shards": {"tim": 4}}, "did you mean time"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(source, name, options, why):
    with pytest.raises(explorer.ExplorerError, match=why):
        explorer.rewrite(source, source.with_name(name), **options)


@pytest.mark.parametrize(("kind", "version"), [("NETCDF3_CLASSIC", 3), ("NETCDF4", 3), ("NETCDF4", 2)])
def test_what_netcdf_masks_stays_masked(tmp_path, kind, version):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=kind) as file:
        file.createDimension("time", None)
        file.createVariable("full", "i4", ("time",))[:3] = [1, 2, 3]
        file.createVariable("short", "i2", ("time",))[:1] = 7
    explorer.rewrite(tmp_path / "a.nc", tmp_path / "a.zarr", zarr_format=version)
    found = xr.open_zarr(tmp_path / "a.zarr", chunks=None)
    assert_array_equal(found["short"], [7, np.nan, np.nan])
    assert_array_equal(found["full"].values, np.array([1, 2, 3], "i4"), strict=True)


def test_plain_hdf5_gets_dimensions_and_its_links_get_values(tmp_path):
    waves = VALUES * 1j
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["g/v"], file["g/waves"], file["g/link"] = VALUES.astype(">i4"), waves, h5py.SoftLink("/g/v")
    explorer.rewrite(tmp_path / "a.h5", tmp_path / "a.zarr")
    explorer.rewrite(tmp_path / "a.zarr", tmp_path / "a.nc")
    for found in (
        xr.open_zarr(tmp_path / "a.zarr", group="g", chunks=None),
        xr.load_dataset(tmp_path / "a.nc", group="g", engine="netcdf4", auto_complex=True),
    ):
        assert_array_equal(found["link"], VALUES)
        assert_array_equal(found["waves"], waves)


def test_bytes_that_are_not_text_are_refused_and_not_replaced(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=[b"\xff"], dtype=h5py.string_dtype("ascii"))
    with pytest.raises(explorer.ExplorerError, match="not UTF-8"):
        explorer.rewrite(tmp_path / "a.h5", tmp_path / "a.zarr")


def test_a_cancelled_or_failed_rewrite_loses_nothing(source):
    explorer.rewrite(source, target := source.with_name("b.zarr"))
    (source / "t/c/2/1/0").write_bytes(b"damaged")
    before = contents(source.parent)
    job = explorer.Job(lambda done, total: done and job.cancel())
    with pytest.raises(explorer.CancelledError):
        explorer.rewrite(source, target, force=True, job=job)
    with pytest.raises(explorer.DamagedDataError):
        explorer.rewrite(source, target, force=True, codec="none")
    assert contents(source.parent) == before and len(list(source.parent.iterdir())) == 2
    explorer.rewrite(source, target, force=True, variables="height")
    assert list(zarr.open_group(target)) == ["height"] and len(list(source.parent.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("folder.zarr", "not a Zarr store"),
        ("mixed.zarr", "holds notes.txt"),
        ("nested.zarr", "holds old.zarr"),
        ("linked.zarr", "holds it"),
        ("a.zarr", "is the input"),
        ("a.zarr/inner.zarr", "lies in it"),
        ("a.zarr/zarr.json", "holds a part of it"),
    ],
)
def test_force_replaces_only_another_store(source, name, why):
    zarr.create_group(source.with_name("mixed.zarr"))
    for each in ("nested.zarr", "nested.zarr/old.zarr", "linked.zarr", "linked.zarr/g"):
        zarr.create_group(source.parent / each)
    (source / "g").symlink_to(source.parent / "linked.zarr/g")
    source.with_name("folder.zarr").mkdir()
    for each in ("folder.zarr", "mixed.zarr"):
        (source.with_name(each) / "notes.txt").write_text("mine")
    before = contents(source.parent)
    with pytest.raises(explorer.ExplorerError, match=why):
        explorer.rewrite(source, source.parent / name, force=True)
    assert contents(source.parent) == before


def test_unsigned_limits_keep_their_meaning(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 3)
        variable = file.createVariable("v", "i2", "x")
        variable[:] = [4, -536, -3]
        variable.setncatts({"_Unsigned": "true", "valid_range": np.array([0, -6], "i2")})
    explorer.rewrite(tmp_path / "a.nc", tmp_path / "b.zarr")
    explorer.rewrite(tmp_path / "b.zarr", tmp_path / "c.nc")
    assert explorer.open(tmp_path / "b.zarr")["v"].stats().max == 65000
    with netCDF4.Dataset(tmp_path / "c.nc") as copy:
        assert copy["v"].valid_range.dtype == np.int16


def test_a_scalar_zero_stays_a_number_in_zarr_2(tmp_path):
    zarr.create_group(tmp_path / "a.zarr", zarr_format=2).create_array("n", data=np.array(0.0), fill_value=0)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["n"] = 0.0
    explorer.rewrite(tmp_path / "b.h5", tmp_path / "c.zarr", zarr_format=2)
    assert [explorer.open(tmp_path / name)["n"][...] for name in ("a.zarr", "c.zarr")] == [0, 0]
    assert xr.open_zarr(tmp_path / "c.zarr", chunks=None)["n"] == 0


@pytest.mark.parametrize(("name", "dtype"), [("a\\b", "f4"), ("zarr.json", "f4"), ("table", [("xy", "f4", (2,))])])
def test_what_zarr_would_garble_is_refused(tmp_path, name, dtype):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[name] = np.ones(3, dtype)
    with pytest.raises(explorer.ExplorerError, match="cannot be carried over"):
        explorer.rewrite(tmp_path / "a.h5", tmp_path / "b.zarr")
