"""Reductions over axes and bins, with weights, against NumPy over what h5py reads, on each device."""
# ruff: noqa: F811

import itertools
import statistics
import warnings

import h5py
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.compute.accumulator import STATISTICS, Accumulator
from explorer.compute.bins import Bins, LabelledBins
from explorer.compute.reduction import reduce_over
from explorer.decode import cluster, plan
from explorer.decode.array import Array
from explorer.store.model import Cell
from tests.helpers.cards import card  # noqa: F401
from tests.helpers.fresh_files import fresh  # noqa: F401
from tests.helpers.strategies import noise

FILL = 9
shapes = st.lists(st.integers(1, 12), min_size=1, max_size=3).map(tuple)
packings = st.sampled_from([{}, {"scale_factor": 0.25, "add_offset": 3.0}, {"scale_factor": -2.0}])


@pytest.fixture(scope="module", params=["cpu", "gpu", "dask"])
def open_array(request):
    """Opens /v of a file on the device, and checks at the end that this device did the work."""
    options, served = {"device": request.param}, set()

    def opened(path):
        store = explorer.open(path, **options)
        return Array.at(store.file.snapshot(), "/v", device=store.device)

    def scan(self, plan, work, errors="raise", job=None, keep=None, devices=None, real=Array.scan):
        yield from real(self, plan, work, errors, job, keep, devices)
        served.update(devices or ())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Array, "scan", scan)
        if request.param == "dask":
            patch.setattr(cluster, "LEAST_TASK_BYTES", 0)
            patch.setattr(cluster, "BLOCK_BYTES", 1)
            settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False, "protocol": "tcp"}
            with LocalCluster(n_workers=1, **settings) as workers, Client(workers, set_as_default=False) as client:
                options = {"scheduler": client}
                yield opened
        else:
            if request.param == "gpu":
                request.getfixturevalue("card")
            yield opened
    assert request.param in map(str.lower, served)


def write(path, values, chunks, written=1.0, attrs=(), fill=FILL, **options):
    """Writes about that share of the chunks. Gives the physical values, with NaN for the missing."""
    attrs, rng = dict(attrs), np.random.default_rng(values.size)
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("v", values.shape, values.dtype, chunks=chunks, fillvalue=fill, **options)
        dataset.attrs.update(attrs | {"_FillValue": values.dtype.type(FILL)})
        for box in dataset.iter_chunks():
            if rng.random() < written:
                dataset[box] = values[box]
        stored = dataset[...].astype("f8")
    return np.where(stored == FILL, np.nan, stored * attrs.get("scale_factor", 1) + attrs.get("add_offset", 0))


def of_one_bin(values, weights):
    kept = ~np.isnan(values) & (weights > 0)
    values, weights = values[kept], weights[kept]
    if not values.size:
        return dict.fromkeys(STATISTICS, np.nan) | {"count": 0}
    with warnings.catch_warnings(action="ignore"):
        mean = np.average(values, weights=weights)
        std = np.sqrt(np.average((values - mean) ** 2, weights=weights))
        return dict(zip(STATISTICS, (values.min(), values.max(), values.size, values.sum(), mean, std), strict=True))


def assert_equals_numpy(found, values, weights, bins):
    expected = {name: np.empty(bins.shape) for name in found}
    for at in np.ndindex(bins.shape):
        sides = zip(at, bins.factors, bins.leads, strict=True)
        box = tuple(slice(max(0, n * factor - lead), (n + 1) * factor - lead) for n, factor, lead in sides)
        for name, value in of_one_bin(values[box], weights[box]).items():
            if name in expected:
                expected[name][at] = value
    size = np.abs(values[np.isfinite(values)]).max(initial=1)
    for name, each in expected.items():
        exact = name in ("min", "max", "count")
        np.testing.assert_allclose(found[name], each, 0 if exact else 1e-11, 0 if exact else 1e-12 * size, err_msg=name)


@given(
    data=st.data(),
    shape=shapes,
    dtype=st.sampled_from(["i1", "u2", ">i2", "i4", "f2", "f4", "f8"]),
    packing=packings,
    wanted=st.just(set(STATISTICS)) | st.sets(st.sampled_from(STATISTICS), min_size=1),
)
def test_any_bins_and_weights_equal_numpy(fresh, open_array, data, shape, dtype, packing, wanted):
    rng, path = np.random.default_rng(data.draw(st.integers(0, 9))), fresh()
    values = noise(shape, dtype)
    values[rng.random(shape) < data.draw(st.sampled_from([0, 0.3]))] = FILL
    if values.dtype.kind == "f" and data.draw(st.booleans()):
        values.flat[rng.integers(values.size, size=3)] = [np.inf, -np.inf, np.nan]
    chunks = data.draw(st.tuples(*(st.sampled_from([1, length]) | st.integers(1, length) for length in shape)))
    written, fill = data.draw(st.sampled_from([1, 0.6, 0.05])), data.draw(st.sampled_from([FILL, 5]))
    values = write(path, values, chunks, written, packing, fill)
    key = data.draw(st.tuples(*(st.sampled_from([slice(None), slice(n // 3, None, 2)]) for n in shape)))
    values = values[key]
    if data.draw(st.booleans()):
        bins = Bins.over(values.shape, tuple(data.draw(st.sets(st.integers(0, len(shape) - 1)))))
    else:
        factors = data.draw(st.tuples(*(st.integers(1, length) for length in values.shape)))
        bins = Bins.of_size(values.shape, factors, data.draw(st.tuples(*(st.integers(0, f - 1) for f in factors))))
    weight_shapes = data.draw(st.lists(st.tuples(*(st.sampled_from([1, n]) for n in values.shape)), max_size=2))
    weights = [rng.choice([0, 0.25, 1, 3, 7.5], each) for each in weight_shapes]
    array = open_array(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "BLOCK_BYTES", data.draw(st.sampled_from([1, 1, 100, 2**20])))
        found = Accumulator(array, array.select(key), bins, wanted, weights).run().results(wanted)
    assert_equals_numpy(found, values, np.prod(np.broadcast_arrays(np.ones(values.shape), *weights), axis=0), bins)


@given(data=st.data(), shape=shapes, dtype=st.sampled_from(["i1", ">i2", "f4"]), packing=packings)
@settings(max_examples=30)
def test_labelled_bins_positions_and_slopes_equal_numpy(fresh, open_array, data, shape, dtype, packing):
    rng, path = np.random.default_rng(data.draw(st.integers(0, 9))), fresh()
    values = rng.integers(5, 12, shape).astype(dtype)
    chunks = data.draw(st.tuples(*(st.integers(1, length) for length in shape)))
    values = write(path, values, chunks, data.draw(st.sampled_from([1, 0.05])), packing, 5)
    axis, count = data.draw(st.integers(0, len(shape) - 1)), data.draw(st.integers(1, 5))
    labels, x = rng.integers(count, size=shape[axis]), np.arange(shape[axis]) ** 2.0
    bins, array = LabelledBins.along(shape, axis, labels, count), open_array(path)
    along = x.reshape([-1 if each == axis else 1 for each in range(len(shape))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "BLOCK_BYTES", data.draw(st.sampled_from([1, 100, 2**20])))
        found = Accumulator(array, array.select(), bins, STATISTICS).run().results(STATISTICS)
        placed = ("min_at", "max_at", "slope")
        found |= Accumulator(array, array.select(), bins, placed, coordinate=along).run().results(placed)
        if dtype != "f4" and not packing:
            whole = Accumulator(array, array.select(), bins, ["whole"]).run().exact("whole")
            np.testing.assert_array_equal(whole, np.nan_to_num(found["sum"]))
    for at in np.ndindex(bins.shape):
        line = values[(*at[:axis], slice(None), *at[axis + 1 :])]
        inside = (labels == at[axis]) & ~np.isnan(line)
        y, expected = line[inside], of_one_bin(line[inside], np.ones(inside.sum())) | dict.fromkeys(placed, np.nan)
        expected |= {"min_at": x[inside][y.argmin()], "max_at": x[inside][y.argmax()]} if len(y) else {}
        expected |= {"slope": np.polyfit(x[inside], y, 1)[0]} if len(y) > 1 else {}
        assert {name: each[at] for name, each in found.items()} == pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("start", [np.int64(2**62 + 1), np.uint64(2**64 - 99), np.int64(-(2**63)), 1e15], ids=str)
@pytest.mark.parametrize("chunks", [(1, 3), (4, 2)])
def test_the_spread_along_an_axis_stays_exact_far_from_zero(tmp_path, open_array, monkeypatch, start, chunks):
    monkeypatch.setattr(plan, "BLOCK_BYTES", 1)
    values = np.random.default_rng(0).integers(0, 90, (9, 3)).astype(type(start)) + start
    write(tmp_path / "f.h5", values, chunks)
    array = open_array(tmp_path / "f.h5")
    found = reduce_over(array, array.select(), (0,), (), ("std",)).values["std"]
    assert found[0] == pytest.approx([statistics.pstdev(column) for column in values.T.tolist()], rel=1e-12)


@pytest.mark.parametrize("length", [2**15 - 1, 2**15 + 1])
def test_sums_of_short_integers_never_overflow(tmp_path, monkeypatch, length):
    monkeypatch.setattr(plan, "BLOCK_BYTES", 1)
    values = np.full((length, 2), 65535, "u2")
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("v", data=np.pad(values, ((4095, 0), (0, 0))), chunks=(4096, 2))
    # The first piece is one row, whose sums are of 16 bits too.
    found = explorer.open(tmp_path / "f.h5")["v"].reduce("sum", 0, np.s_[4095:])
    assert found.tolist() == values.sum(0).tolist()


def test_unwritten_storage_is_never_read_even_with_weights(tmp_path, open_array):
    side = 10**5
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("v", (3, side, side), "f4", chunks=(1, 50, 50), fillvalue=2)[1, 10:20, :4] = 1002
    rows, columns = np.arange(side)[:, None] % 2, np.arange(side) + 1.0
    array = open_array(tmp_path / "f.h5")
    found = reduce_over(array, array.select(), (1, 2), (rows, columns), STATISTICS).values
    assert found["count"].ravel().tolist() == [side * side / 2] * 3
    assert found["max"].ravel().tolist() == [2, 1002, 2]
    raised = 1000 * rows[10:20].sum() * columns[:4].sum() / (rows.sum() * columns.sum())
    assert found["mean"].ravel() == pytest.approx([2, 2 + raised, 2], rel=1e-14)


def test_damage_is_left_out_and_marked(tmp_path, open_array):
    values = write(path := tmp_path / "f.h5", noise((6, 8), "f4"), (2, 4), fletcher32=True)
    with h5py.File(path) as file:
        offset = file["v"].id.get_chunk_info_by_coord((2, 4)).byte_offset
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(b"damage")
    values[2:4, 4:] = np.nan
    array = open_array(path)
    found = reduce_over(array, array.select(), (0,), (), STATISTICS)
    assert_equals_numpy(found.values, values, np.ones(values.shape), Bins.over(values.shape, (0,)))
    assert found.cells.tolist() == [[Cell.VALID] * 4 + [Cell.DAMAGED] * 4]
    assert [each.chunk for each in found.damage] == [(2, 4)]
    with pytest.raises(explorer.DamagedDataError, match=r"\[2, 4\]"):
        reduce_over(array, array.select(), (0,), (), ("mean",), errors="raise")


def test_a_dask_task_sends_back_one_small_result(tmp_path, monkeypatch):
    values = write(tmp_path / "f.h5", noise((64, 4, 8192), "f8"), (1, 2, 8192))
    results = []

    def run(self, function, shared, items):
        results.extend(function(*shared, item) for item in items)
        return results

    monkeypatch.setattr(cluster.Cluster, "run", run)
    monkeypatch.setattr(cluster.Cluster, "task_bytes", lambda self, total_bytes: total_bytes // 2)
    monkeypatch.setattr(cluster, "BLOCK_BYTES", plan.BLOCK_BYTES)
    store = explorer.open(tmp_path / "f.h5")
    array = Array.at(store.file.snapshot(), "/v", device=cluster.Cluster(None))
    found = reduce_over(array, array.select(), (0,), (), ("mean",)).values["mean"]
    np.testing.assert_allclose(found[0], values.mean(0), atol=1e-10)
    assert [step.result[0].arrays["total"].size for step in itertools.chain(*results)] == [2 * 8192] * 2


def test_empty_selections_scalars_and_unfit_weights(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["v"], file["one"] = np.ones((3, 4)), 2.5
    store = explorer.open(tmp_path / "f.h5")
    assert store["v"].reduce("count", 0, np.s_[:0]).tolist() == [0] * 4
    assert np.isnan(store["v"].reduce("std", (0, 1), np.s_[:0]))
    assert store["v"].reduce("mean", 1, np.s_[:0]).shape == (0,)
    assert (store["one"].reduce("sum", ()), store["one"].stats().mean) == (2.5, 2.5)
    array = Array.at(store.file.snapshot(), "/v")
    with pytest.raises(explorer.ExplorerError, match=r"weights of shape \(3,\)"):
        reduce_over(array, array.select(), (0,), [np.ones(3)], ("mean",))
