"""Statistics and overviews against NumPy over what netCDF4 or h5py reads, on each device."""
# ruff: noqa: F811

import statistics
import warnings

import h5py
import netCDF4
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.compute.statistics import histogram
from explorer.decode import plan
from explorer.decode.array import Array
from explorer.store.source import LocalSource
from tests.helpers.cards import card  # noqa: F401
from tests.helpers.clock import settle
from tests.helpers.fresh_files import fresh  # noqa: F401
from tests.helpers.strategies import chunk_shapes, keys, noise, outer, shapes

packings = st.sampled_from([{}, {"scale_factor": 0.25, "add_offset": 3.0}, {"scale_factor": -2.0}])
types = st.sampled_from(["i1", "u2", "i2", "i4", "f4", "f8"])


def write(path, shape, chunks, dtype, packing):
    values = noise(shape, dtype)
    values[np.random.default_rng(1).random(shape) < 0.3] = 9
    with netCDF4.Dataset(path, "w") as file:
        dims = [file.createDimension(f"d{axis}", length).name for axis, length in enumerate(shape)]
        variable = file.createVariable("v", dtype, dims, fill_value=9, chunksizes=chunks, zlib=True)
        variable[: max(1, shape[0] * 2 // 3)] = values[: max(1, shape[0] * 2 // 3)]
        variable.setncatts(packing)
    with netCDF4.Dataset(path) as file:
        return file["v"][...].astype("f8").filled(np.nan)


def binned(values, shape, reduce):
    factors = [max(1, -(-length // most)) for length, most in zip(values.shape, shape, strict=True)]
    padded = np.pad(values, [(0, -n % f) for n, f in zip(values.shape, factors, strict=True)], constant_values=np.nan)
    grouped = padded.reshape([each for n, f in zip(padded.shape, factors, strict=True) for each in (n // f, f)])
    with warnings.catch_warnings(action="ignore"):
        return reduce(grouped, axis=tuple(range(1, grouped.ndim, 2)))


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu":
        request.getfixturevalue("card")
    return request.param


@given(data=st.data(), shape=shapes, dtype=types, packing=packings)
def test_statistics_and_histogram_equal_numpy(fresh, device, data, shape, dtype, packing):
    path = fresh()
    key = tuple(
        sorted({i % n for i in part}) if isinstance(part, list) else part
        for part, n in zip(data.draw(keys(shape)), shape, strict=True)
    )
    expected = outer(write(path, shape, data.draw(chunk_shapes(shape)), dtype, packing), key)
    present = expected[~np.isnan(expected)]
    with pytest.MonkeyPatch.context() as patch, explorer.open(path, device=device) as store:
        patch.setattr(plan, "BLOCK_BYTES", data.draw(st.sampled_from([1, 500, 2**20])))
        found = store["v"].stats(key)
        array = Array.at(store.file.snapshot(), "/v", device=store.device)
        counts = histogram(array, array.select(key), -64, 64, 16)
    assert (found.count, found.missing) == (present.size, expected.size - present.size)
    assert counts.tolist() == np.histogram(present, 16, (-64, 64))[0].tolist()
    if present.size:
        assert (found.min, found.max) == (present.min(), present.max())
        assert (found.mean, found.std) == pytest.approx((present.mean(), present.std()), rel=1e-10, abs=1e-10)
    else:
        assert np.isnan([found.min, found.max, found.mean, found.std]).all()


@pytest.mark.parametrize(("how", "reduce"), [("mean", np.nanmean), ("min", np.nanmin), ("max", np.nanmax)])
@given(data=st.data(), shape=shapes, dtype=types, packing=packings)
def test_overview_equals_numpy(fresh, device, how, reduce, data, shape, dtype, packing):
    path = fresh()
    key = data.draw(
        st.tuples(*(st.sampled_from([slice(None), slice(n // 3, None, 2), slice(None, None, -1)]) for n in shape))
    )
    key = (data.draw(st.sampled_from([key[0], 0])), *key[1:]) if len(shape) > 1 else key
    expected = outer(write(path, shape, data.draw(chunk_shapes(shape)), dtype, packing), key)
    most = data.draw(st.tuples(*[st.integers(1, 30)] * expected.ndim))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "BLOCK_BYTES", data.draw(st.sampled_from([1, 500, 2**20])))
        found = explorer.open(path, device=device)["v"].overview(most, key, how=how)
    np.testing.assert_allclose(found, binned(expected, most, reduce), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        np.int64([2**62 + 1, 2**62 + 4, 2**62 + 10]),
        np.uint64([2**64 - 1, 2**64 - 3, 2**64 - 9]),
        np.int64([-(2**63), 2**63 - 1, 5]),
        1e9 + np.array([0.25, 0.5, 1.5]),
        np.longdouble([1.5, 4, 10]),
        np.float16([60000, 65504, 1]),
        np.array([True, False, True]),
    ],
    ids=lambda values: str(values[0]),
)
@pytest.mark.parametrize("block_bytes", [1, 2**20])
def test_statistics_stay_exact_far_from_zero(tmp_path, device, monkeypatch, values, block_bytes):
    monkeypatch.setattr(plan, "BLOCK_BYTES", block_bytes)
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(2,))
    found, exact = (
        explorer.open(tmp_path / "f.h5", device=device)["v"].stats(),
        (values.astype(float) if values.dtype.kind == "f" else values).tolist(),
    )
    assert (found.min, found.max) == (min(exact), max(exact))
    assert found.std == pytest.approx(statistics.pstdev(exact), rel=1e-12)
    assert found.mean == pytest.approx(statistics.mean(exact), rel=1e-15, abs=1e-15 * max(exact))


@pytest.mark.parametrize(
    ("values", "mean"), [([1, np.inf, 2], np.inf), ([1, -np.inf, np.nan], -np.inf), ([np.inf, -np.inf], np.nan)]
)
def test_infinities_count_as_numpy_counts_them(tmp_path, device, values, mean):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["v"] = values
    found = explorer.open(tmp_path / "f.h5", device=device)["v"].stats()
    np.testing.assert_equal([found.min, found.max, found.mean], [np.nanmin(values), np.nanmax(values), mean])


@pytest.mark.parametrize("spike", [1e6, -1e6])
def test_a_spike_survives_every_overview_of_a_series(tmp_path, device, spike):
    values = noise(200_000, "f4")
    values[123_457] = spike
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(2000,), compression="gzip")
    variable = explorer.open(tmp_path / "f.h5", device=device)["v"]
    for reach in (70_000, 5000, 900, 499, 10):
        assert spike in variable.overview(500, np.s_[123_457 - reach : 123_457 + reach])


def test_a_sparse_variable_costs_only_its_written_chunks(tmp_path, device):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        sparse = file.create_dataset("v", (10**5,) * 3, "f4", chunks=(1, 64, 64), fillvalue=2, compression="gzip")
        sparse[5, 1000:1010, 99_990:] = 12
        file.create_dataset("line", (10**15,), "i2", chunks=(100,))[7] = 50
        file.create_dataset("unwritten", (10**6, 10**6), "i2", fillvalue=4)
    store = explorer.open(tmp_path / "f.h5", device=device)
    found = store["v"].stats()
    assert (found.min, found.max, found.count) == (2, 12, 10**15)
    assert found.mean == pytest.approx(2 + 1000 / 10**15, rel=1e-15)
    expected = np.full((100, 100), 2.0)
    expected[1, 99] = 2 + 1000 / 10**6
    np.testing.assert_allclose(store["v"].overview((100, 100), 5), expected, rtol=1e-7)
    assert store["line"].overview(10).tolist() == [50] + [0] * 9
    assert store["unwritten"].stats().mean == 4


def test_asking_again_reads_nothing(tmp_path, monkeypatch):
    write(tmp_path / "f.nc", (20, 30), (5, 5), "i2", {})
    settle()
    variable = explorer.open(tmp_path / "f.nc")["v"]
    first = variable.stats(), variable.overview((4, 4))
    monkeypatch.setattr(LocalSource, "read_into", None)
    assert variable.stats() == first[0]
    np.testing.assert_array_equal(variable.overview((4, 4)), first[1])


def test_progress_is_reported_and_a_job_can_be_cancelled(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "BLOCK_BYTES", 1)
    write(tmp_path / "f.nc", (20, 30), (5, 5), "i2", {})
    seen = []
    job = explorer.Job(lambda done, total: (seen.append((done, total)), done == 3 and job.cancel()))
    with pytest.raises(explorer.CancelledError):
        explorer.open(tmp_path / "f.nc")["v"].stats(job=job)
    assert seen == [(1, 24), (2, 24), (3, 24)]
