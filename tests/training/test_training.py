import datetime
import json
import multiprocessing
import pickle
import sys
import types
from collections import Counter

import cftime
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.training import batches, choosing, insolation, missing_share, model_summary, split, valid_samples, weights
from explorer.training.samples import Samples
from tests.helpers.strategies import assert_same

COUNT = 100
FIELD = np.arange(COUNT * 4 * 8, dtype="f4").reshape(COUNT, 4, 8)
FIELD[3, 0, 0], FIELD[50, :2], FIELD[99], FIELD[7, 1, 1] = np.nan, np.nan, np.nan, -1e20
FIELD.flags.writeable = False


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("training") / "samples.nc"
    with netCDF4.Dataset(path, "w") as file:
        for name, length in zip(("time", "y", "x"), FIELD.shape, strict=True):
            file.createDimension(name, length)
        field = file.createVariable("field", "f4", ("time", "y", "x"), zlib=True, chunksizes=(10, 3, 5), fill_value=-9)
        field[:] = np.ma.masked_invalid(FIELD)
        file.createVariable("number", ">i4", "time", endian="big")[:] = np.arange(COUNT)
        file.createVariable("label", "i2", "time", fill_value=-1)[:] = np.ma.masked_equal(np.arange(COUNT), 20)
    return path


@pytest.fixture(params=["numpy", "xarray", "dask", "variables"])
def data(request, path):
    if request.param == "numpy":
        with netCDF4.Dataset(path) as file:
            yield {name: file[name][:] for name in file.variables}
        return
    chunks = {"chunks": {}} if request.param == "dask" and pytest.importorskip("dask") else {}
    with (
        explorer.open(path)
        if request.param == "variables"
        else xr.open_dataset(path, engine="netcdf4", **chunks) as opened
    ):
        yield opened


def test_valid_samples(data, monkeypatch):
    def dropped(*arrays, **options):
        return sorted(set(range(COUNT)) - set(valid_samples(*arrays, **options).tolist()))

    monkeypatch.setattr(choosing, "_TILE_CELLS", 300)
    assert dropped(data["field"], data["label"]) == [3, 20, 50, 99]
    assert dropped(data["number"], data["field"], large_fill=True) == [3, 7, 50, 99]
    assert dropped(data["field"], data["label"], threshold=0.5) == [20, 50, 99]
    assert dropped(data["field"], None, threshold=1) == [99]
    assert dropped({name: data[name] for name in ("field", "label")}, threshold=0.5) == [99]


def test_missing_dates_and_datasets():
    dataset = xr.Dataset({"day": ("t", np.array(["2020", "NaT", "2021"], "M8[s]")), "v": ("t", [1, 2, np.nan])})
    assert valid_samples(dataset).tolist() == [0]
    assert valid_samples(np.array([None, cftime.DatetimeNoLeap(1, 1, 1)]), [1, 2]).tolist() == [1]
    with pytest.raises(ExplorerError, match="first dimension"):
        valid_samples(dataset.assign(fixed=("x", [1, 2, 3])))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_missing_share(path, axis, monkeypatch):
    monkeypatch.setattr(choosing, "_TILE_CELLS", 200)
    with explorer.open(path) as store:
        found = missing_share(store["field"], axis, job=explorer.Job())
    expected = np.isnan(FIELD).mean(tuple({0, 1, 2} - {axis}))
    assert_same(found, expected)
    assert_same(missing_share(xr.DataArray(FIELD), axis - 3), expected)
    assert_same(missing_share({"field": FIELD, "whole": np.ones(FIELD.shape)}, axis), expected / 2)
    with pytest.raises(ExplorerError, match="no axis 3"):
        missing_share(FIELD, 3)


@given(st.integers(0, 50), st.integers(0, 50), st.sampled_from(["first", "last", "random"]), st.integers(0, 9))
def test_split(train_size, test_size, method, seed):
    count = train_size + test_size
    train, test = (each.tolist() for each in split(count, test_size, method, seed))
    assert (sorted(train + test), len(test)) == (list(range(count)), test_size)
    assert (train, test) == (sorted(train), sorted(test))
    assert test == {"first": list(range(test_size)), "last": list(range(train_size, count))}.get(
        method, split(count, test_size, method, seed)[1].tolist()
    )


def test_split_by_share_and_seed():
    assert [len(split(100, share)[1]) for share in (0.07, 0.2, np.float32(0.1), 0.001)] == [7, 20, 10, 1]
    assert len({tuple(split(FIELD, 10, "random", seed)[1]) for seed in range(5)}) == 5


@pytest.mark.parametrize(
    "call",
    [
        lambda: split(10, 11),
        lambda: split(10, 1.5),
        lambda: split(-1, 0.5),
        lambda: split(10, 2, "middle"),
        lambda: split(10, 2, "random", -1),
        lambda: valid_samples(FIELD, FIELD[1:]),
        lambda: valid_samples(FIELD, FIELD, 50),
        lambda: valid_samples([FIELD, FIELD]),
        lambda: valid_samples([[1], [1, 2]]),
        lambda: batches(),
        lambda: batches(FIELD, batch_size=0),
        lambda: batches(FIELD, indices=[COUNT]),
        lambda: next(iter(batches(np.ma.masked_equal([1, 2], 2)))),
        lambda: insolation([1.5], [0], [0]),
        lambda: insolation(["June"], [0], [0]),
        lambda: insolation(["2020-01-01"], [120], [0]),
        lambda: insolation(["2020-01-01"], np.zeros((2, 3)), np.zeros((3, 2))),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ExplorerError):
        call()


@pytest.mark.parametrize("memory_mb", [1e-6, 0.01, 256])
def test_an_epoch_has_each_sample_once_with_its_target(data, memory_mb):
    chosen = np.r_[5:COUNT, 5]
    epoch = batches(data["field"], {"n": data["number"]}, batch_size=14, indices=chosen, seed=1, memory_mb=memory_mb)
    found = list(epoch)
    order = np.concatenate([target["n"] for _, target in found])
    assert [len(x) for x, _ in found] == [14] * 6 + [12] and len(epoch) == 7
    assert sorted(order) == sorted(chosen) and order.tolist() != sorted(order)
    assert_same(np.concatenate([x for x, _ in found]), FIELD[order])
    assert_same(epoch[-1][0], found[-1][0])
    assert all(
        type(each) is np.ndarray and each.dtype.isnative and each.flags.writeable
        for each in (found[0][0], found[0][1]["n"])
    )


def test_the_order_follows_the_seed():
    def order(**options):
        return np.concatenate(list(batches(np.arange(COUNT), batch_size=8, **options))).tolist()

    assert order(seed=1) == order(seed=1) != order(seed=2)
    assert order(shuffle=False, drop_last=True) == list(range(96))
    assert list(batches(FIELD, indices=[])) == []


@pytest.fixture
def chunk_rows_read(monkeypatch):
    counts, read = Counter(), Samples.read
    monkeypatch.setattr(Samples, "read", lambda self, key: counts.update(set(key // 10)) or read(self, key))
    return counts


def test_few_chunks_are_read_twice(path, chunk_rows_read):
    with explorer.open(path) as store:
        list(batches(store["field"], batch_size=4, seed=0, memory_mb=0.009))
    assert chunk_rows_read.total() <= 12  # Ten rows of chunks, and two edges between three windows.


@pytest.mark.parametrize("workers", [2, 3, 40])
def test_loader_workers_share_out_an_epoch(path, workers, monkeypatch, chunk_rows_read):
    """A DataLoader gives each worker a copy of the dataset, and deals the indices out in turn."""
    info = types.SimpleNamespace(num_workers=workers)
    monkeypatch.setitem(sys.modules, "torch.utils.data", types.SimpleNamespace(get_worker_info=lambda: info))
    with explorer.open(path) as store:
        epoch = batches(store["field"], batch_size=4, memory_mb=0.003)
        copies = [pickle.loads(pickle.dumps(epoch)) for _ in range(workers)]
    found = np.concatenate([copies[number % workers][number] for number in range(len(epoch))])
    assert_same(np.sort(found[:, 3, 0]), FIELD[:, 3, 0])
    assert workers == 40 or chunk_rows_read.total() <= 18 + 3 * (workers - 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_batches_in_another_process(path, start):
    with explorer.open(path) as store:
        epoch = batches(store["field"], batch_size=16)
        expected = list(epoch)
        with multiprocessing.get_context(start).Pool(1) as pool:
            assert_same(np.concatenate(pool.map(epoch.__getitem__, range(len(epoch)))), np.concatenate(expected))


@pytest.mark.parametrize(
    ("time", "lat", "lon", "value", "noon"),
    [  # From the formula that DLWP's models were trained with.
        ("2020-06-21 12:00", 23.5, 0, 0.9683, 0.9683),
        ("2020-01-03 06:00", -30, 90, 1.0266, 1.0265),
        ("2021-03-21 18:00", 45, 270, 0.7092, 0.7126),
        ("2021-12-21 12:00", 80, 0, 0, 0),
        ("2019-09-10 03:00", 10, 150, 0.9497, 0.9826),
    ],
)
def test_insolation_matches_dlwp(time, lat, lon, value, noon):
    date = datetime.datetime.fromisoformat(time)
    zoned = pd.DatetimeIndex([time], tz="UTC").tz_convert("Asia/Tokyo")
    for times in ([time], [date], np.array([time], "M8[ns]"), zoned, [cftime.DatetimeGregorian(*date.timetuple()[:5])]):
        assert insolation(times, [lat], [lon]).item() == pytest.approx(value, abs=1e-4)
        assert insolation(times, [lat], [lon], 1361, daily=True).item() / 1361 == pytest.approx(noon, abs=1e-4)


def test_insolation_on_grids():
    times, lat, lon = np.array(["1850-03-01T05", "NaT"], "M8[h]"), np.linspace(-90, 90, 181), np.arange(360.0)
    light = insolation(times, xr.DataArray(lat), lon)
    assert (light.shape, light.dtype, light[0].min(), np.isnan(light[1]).all()) == ((2, 181, 360), "f4", 0, True)
    assert_same(insolation(times, *np.meshgrid(lat, lon, indexing="ij")), light)
    # A sphere catches a quarter of the light that its surface could.
    assert np.average(light[0].mean(1), weights=np.cos(np.radians(lat))) == pytest.approx(light[0].max() / 4, rel=1e-3)
    year = [cftime.Datetime360Day(1, 1, 1) + datetime.timedelta(day) for day in range(361)]
    steps = np.abs(np.diff(insolation(year, [60], [0], daily=True).ravel()))
    assert steps[-1] < 0.002  # Its year closes without a jump.


def test_a_real_keras_model(shared):
    path = shared / "corpus/keras/tiny_XCEPTION_KDEF.hdf5"
    with explorer.open(path) as store, h5py.File(path) as file:
        summary, found, top = model_summary(store.file.snapshot()), weights(store), file["model_weights"]
        expected = {
            name.decode(): top[layer][name][()]
            for layer in top.attrs["layer_names"]
            for name in top[layer].attrs["weight_names"]
        }
        listed = json.loads(file.attrs["model_config"])["config"]["layers"]
    assert list(found) == list(expected)
    assert {each.name: each.type for each in summary.layers} == {each["name"]: each["class_name"] for each in listed}
    assert summary.parameters == sum(each.size for each in expected.values())
    assert summary.layers[0].input_shape == (None, 64, 64, 1)
    assert {("optimizer", "Adam"), ("lr", "0.001"), ("loss", "categorical_crossentropy")} <= set(summary.settings)
    for weight in (each for layer in summary.layers for each in layer.weights):
        assert_same(np.from_dlpack(found[weight.name]), expected[weight.name])
        assert_same(weight.counts, np.histogram(expected[weight.name].astype("f8"), len(weight.counts))[0])


def test_weights_alone_with_faults(tmp_path, path):
    with h5py.File(tmp_path / "old.h5", "w") as file:
        file.attrs.update(layer_names0=[b"a"], layer_names1=[b"b"], model_config="{")
        file["a/kernel"], file["b/kernel"] = np.array([1, np.nan, np.inf, 3], ">f4"), np.zeros(2)
        file["a"].attrs["weight_names"] = file["b"].attrs["weight_names"] = ["kernel"]
    assert_same(np.from_dlpack(weights(tmp_path / "old.h5")["a/kernel"]), [1, np.nan, np.inf, 3])
    with explorer.open(tmp_path / "old.h5") as store:
        (faulty,), (zeros,) = (each.weights for each in model_summary(store.file.snapshot()).layers)
    assert (faulty.nans, faulty.infinities, faulty.low, faulty.high, sum(faulty.counts), max(zeros.counts)) == (
        1,
        1,
        1,
        3,
        2,
        2,
    )
    with h5py.File(tmp_path / "new.weights.h5", "w") as file:
        file["layers/dense/vars/0"], file["optimizer/vars/0"] = np.eye(2), 1
        file.create_group("vars")
    assert list(weights(tmp_path / "new.weights.h5")) == ["dense/0"]
    with explorer.open(path) as store, pytest.raises(ExplorerError, match="not a Keras model"):
        assert model_summary(store.file.snapshot()) is None
        weights(store)
