"""A community's packing gives the same physical values everywhere, except where CF alone is promised."""

import pickle

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import explorer

STORED = np.arange(-6, 6, dtype="i2").reshape(6, 2)
VOLTS = STORED * 0.25 + 3


@pytest.fixture
def recording(tmp_path):
    with h5py.File(tmp_path / "recording.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        file.create_group("series").attrs["neurodata_type"] = "TimeSeries"
        file.create_dataset("series/data", data=STORED).attrs.update(conversion=0.25, offset=3.0, unit="volts")
    return tmp_path / "recording.nwb"


def test_python_gives_physical_values_and_raw_the_stored_ones(recording):
    store = explorer.open(recording)
    data = store["series/data"]
    np.testing.assert_array_equal(data[...], VOLTS)
    np.testing.assert_array_equal(data.raw[...], STORED)
    np.testing.assert_array_equal((data * 2)[...], VOLTS * 2)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(data.to_xarray())), VOLTS)
    np.testing.assert_array_equal(store["series"].to_xarray()["data"], VOLTS)
    assert dict(data.attrs) == {"conversion": 0.25, "offset": 3.0, "unit": "volts"}


def test_the_xarray_engine_applies_cf_alone(recording):
    opened = xr.open_dataset(recording, engine="explorer", group="series", phony_dims="access")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(opened))["data"], STORED)
    assert opened["data"].attrs["conversion"] == 0.25


def test_an_export_is_packed_as_cf_and_a_rewrite_stays_as_stored(recording, tmp_path, h5nc):
    h5nc("export", str(recording), "series/data", "-o", str(tmp_path / "out.nc"))
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        np.testing.assert_array_equal(file["data"][...], VOLTS)
        assert file["data"].units == "volts"
    np.testing.assert_array_equal(explorer.open(tmp_path / "out.nc")["data"][...], VOLTS)
    h5nc("rewrite", str(recording), str(tmp_path / "copy.nwb"))
    with h5py.File(tmp_path / "copy.nwb") as file:
        np.testing.assert_array_equal(file["series/data"], STORED)
        assert set(file["series/data"].attrs) == {"conversion", "offset", "unit"}


def test_the_description_names_the_source_of_each_rule(recording, h5nc):
    assert "0.25 (/series/data@conversion)" in str(h5nc("info", recording, "series/data"))


def test_a_broken_scale_leaves_the_stored_values_with_a_note_and_no_units(recording):
    with h5py.File(recording, "a") as file:
        file["series/data"].attrs["conversion"] = np.nan
    data = explorer.open(recording)["series/data"]
    np.testing.assert_array_equal(data[...], STORED)
    assert "conversion is not one finite number" in data.encoding["notes"][0]
    assert "units" not in data.to_xarray().attrs
