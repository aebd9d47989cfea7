"""NWB's channel factors, NXdata's scaling and the masks of DECTRIS detectors, against their specifications."""

import json

import h5py
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.api import explain
from tests.helpers.laboratory_files import eiger, nwb, nxdata

COUNTS = np.random.default_rng(0).integers(-500, 500, (300, 3)).astype("i2")
FACTORS = np.array([1.0, 0.5, -4.0])
VOLTS = COUNTS * 1e-3 * FACTORS + 0.25


@pytest.fixture
def channels(tmp_path):
    attrs = {"conversion": 1e-3, "offset": 0.25, "unit": "volts"}
    return nwb(tmp_path / "a.nwb", COUNTS, attrs, channel_conversion=FACTORS, rate=100.0)


def test_each_channel_has_its_factor_in_every_kind_of_read(channels):
    data = explorer.open(channels)["acquisition/series/data"]
    for key in (..., (5, 2), np.s_[::-7, 1:], np.s_[:, [2, 0]]):
        np.testing.assert_allclose(data[key], VOLTS[key])
        np.testing.assert_array_equal(data.raw[key], COUNTS[key])
    np.testing.assert_allclose(data.mean(data.dims[0])[...], VOLTS.mean(axis=0))
    part = {data.dims[1]: slice(1, 3)}
    np.testing.assert_allclose((data.isel(**part) * 2)[...], VOLTS[:, 1:] * 2)
    np.testing.assert_array_equal(data.raw.isel(**part)[...], COUNTS[:, 1:])
    np.testing.assert_allclose(data.to_xarray(), VOLTS)
    assert data.encoding["dtype"] == "i2"
    assert float(explain.journey(data, (5, 2))[-1].value) == pytest.approx(VOLTS[5, 2])


def test_channel_factors_reach_the_commands(channels, tmp_path, h5nc):
    path = "acquisition/series/data"
    assert json.loads(h5nc("stats", channels, path, "--json")[1])["mean"] == pytest.approx(VOLTS.mean())
    assert b"channel_conversion" in h5nc("info", channels, path)[1]
    h5nc("export", channels, path, "-o", tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        np.testing.assert_allclose(file["data"][...], VOLTS)
    h5nc("rewrite", channels, tmp_path / "part.nwb", "--variables", path)
    np.testing.assert_allclose(explorer.open(tmp_path / "part.nwb")[path][...], VOLTS)


def test_too_few_channel_factors_leave_the_stored_values(tmp_path):
    path = nwb(tmp_path / "a.nwb", COUNTS, {"conversion": 2.0, "unit": "volts"}, channel_conversion=FACTORS[:2])
    data = explorer.open(path)["acquisition/series/data"]
    np.testing.assert_array_equal(data[...], COUNTS)
    assert "channel_conversion" in data.encoding["notes"][0]


def test_nxdata_adds_before_it_scales_both_signals_and_axes(tmp_path):
    k = np.arange(5)
    fields = {"v": k, "scaling_factor": 0.01, "offset": [100.0], "e": k, "e_scaling_factor": 0.5, "e_offset": 1400}
    signal = explorer.open(nxdata(tmp_path / "a.nxs", fields | {"w": k}, signal="v", axes="e"))["entry/data/v"]
    np.testing.assert_allclose(signal[...], (k + 100) * 0.01)
    np.testing.assert_allclose(signal.coords["e"][...], (k + 1400) * 0.5)
    np.testing.assert_array_equal(signal.store["entry/data/w"][...], k)


def test_a_motor_that_is_named_like_an_offset_is_none(tmp_path):
    k = np.arange(5)
    store = explorer.open(nxdata(tmp_path / "a.nxs", {"v": k, "offset": k + 3, "x": k, "x_offset": k}, signal="v"))
    np.testing.assert_array_equal([store["entry/data/v"][...], store["entry/data/x"][...]], [k, k])


@pytest.mark.parametrize("home", ["pixel_mask", "detectorSpecific/pixel_mask"])
@pytest.mark.parametrize("dtype", ["u2", "u4"])
def test_gaps_and_masked_pixels_are_missing(tmp_path, h5nc, home, dtype):
    frames = np.random.default_rng(1).integers(0, 99, (3, 6, 8)).astype(dtype)
    frames[:, 2] = np.iinfo(dtype).max
    mask = np.zeros((6, 8), "u4")
    mask[0, 1], mask[4, 5], mask[5, 0] = 8, 1 << 15, 1 << 31  # The last only marks its pixel.
    expected = np.ma.masked_equal(frames, np.iinfo(dtype).max)
    lone = expected.copy()
    expected[:, [0, 4], [1, 5]] = np.ma.masked
    master = eiger(tmp_path, [frames], {home: mask})
    block = explorer.open(master)["entry/data/data_000001"]
    for key in (..., np.s_[1:, ::-2, [5, 1]]):
        assert block[key].tolist() == expected[key].tolist()
    np.testing.assert_array_equal(block.raw[...], frames)
    assert (block.stats().count, block.stats().max) == (expected.count(), expected.max())
    assert explorer.open(tmp_path / "scan_data_000001.h5")["entry/data/data"][...].tolist() == lone.tolist()
    h5nc("export", master, block.path, "-o", tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert file["data_000001"][...].tolist() == expected.tolist()


def test_the_largest_integer_is_a_value_in_other_detectors_frames(tmp_path):
    path = nxdata(tmp_path / "a.nxs", {"data": np.full((2, 3, 3), 65535, "u2")}, signal="data")
    with h5py.File(path, "a") as file:
        file.create_group("entry/instrument/detector").attrs["NX_class"] = "NXdetector"
    assert explorer.open(path)["entry/data/data"].stats().count == 18


@pytest.mark.parametrize(("description", "missing"), [("Dectris EIGER2 XE 16M", 4), ("A camera", 0)])
def test_a_beamlines_virtual_stack_of_eiger_blocks(tmp_path, description, missing):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["block"] = np.uint32([[[1, 2**32 - 1], [3, 4]]] * 2)
        layout = h5py.VirtualLayout((2, 2, 2), "i4")
        layout[:] = h5py.VirtualSource(file["block"])
        file.create_group("entry/data").attrs["NX_class"] = "NXdata"
        file["entry/data"].create_virtual_dataset("data", layout)
        file.create_group("entry/instrument/detector").update(description=description, pixel_mask=[[0, 0], [8, 0]])
    assert explorer.open(tmp_path / "a.nxs")["entry/data/data"].stats().missing == missing
