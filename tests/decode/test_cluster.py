"""Statistics, formulas, check and diff on a real scheduler with worker processes on loopback."""

import json
import os
import shutil
import signal

import h5py
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import explorer
from explorer.api.check import check
from explorer.api.diff import diff
from explorer.decode import cluster
from explorer.decode.cache import cache
from explorer.decode.paths import BlockReader
from tests.helpers import samples
from tests.helpers.series_files import field, write

SHAPE, CHUNKS = (96, 200, 300), (4, 100, 150)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1, "memory_limit": 0}
    with LocalCluster(n_workers=2, **options) as workers, Client(workers, set_as_default=False) as client:
        yield client
        for each in cluster._clients.values():
            each.close()


@pytest.fixture(autouse=True)
def tasks(monkeypatch):
    """Makes tasks small, and counts the results that come back."""
    results, run = [], cluster.Cluster.run

    def counted(*args):
        for result in run(*args):
            results.append(result)
            yield result

    monkeypatch.setattr(cluster, "LEAST_TASK_BYTES", 2**19)
    monkeypatch.setattr(cluster, "MOST_TASK_BYTES", 2**20)
    monkeypatch.setattr(cluster.Cluster, "run", counted)
    cache.clear()
    return results


@pytest.fixture(scope="module")
def stored():
    return np.random.default_rng(0).integers(-100, 1000, SHAPE, "i2")


@pytest.fixture(scope="module")
def expected(stored):
    return np.where(stored == -1, np.nan, stored * 0.5 + 10)


@pytest.fixture(scope="module")
def path(tmp_path_factory, stored):
    with h5py.File(path := tmp_path_factory.mktemp("cluster") / "v.h5", "w") as file:
        values = file.create_dataset("v", data=stored, chunks=CHUNKS, fletcher32=True)
        values.attrs.update(_FillValue=np.int16(-1), scale_factor=0.5, add_offset=10.0)
        values.dims[0].label = "time"
    return path


def assert_statistics(found, values):
    assert (found.min, found.max, found.missing) == (np.nanmin(values), np.nanmax(values), np.isnan(values).sum())
    assert (found.mean, found.std) == pytest.approx((np.nanmean(values), np.nanstd(values)), rel=1e-12)


def test_statistics(client, path, expected, tasks):
    variable = explorer.open(path, scheduler=client)["v"]
    assert_statistics(variable.stats(), expected)
    assert len(tasks) > 8
    assert_statistics(variable.stats(np.s_[3::2, [150, 7], 5:]), expected[3::2, [150, 7], 5:])
    tasks.clear()
    np.testing.assert_array_equal(variable[...], expected)
    with pytest.warns(UserWarning, match="workers cannot open"):
        assert_statistics(explorer.open(path.read_bytes(), scheduler=client)["v"].stats(), expected)
    assert not tasks  # Values and bytes do not travel.


@pytest.mark.parametrize(
    ("how", "dims", "axis"), [("mean", "time", 0), ("std", [0, 2], (0, 2)), ("max", -1, 2), ("sum", (1, 2), (1, 2))]
)
def test_reductions(client, path, expected, tasks, how, dims, axis):
    for scheduler in (None, client):
        found = explorer.open(path, scheduler=scheduler)["v"].reduce(how, dims)
        np.testing.assert_allclose(found, getattr(np, f"nan{how}")(expected, axis), rtol=1e-12)
    assert len(tasks) > 8


@pytest.mark.parametrize(
    "formula",
    [
        "v[50:2:-1, 7:, 9]",
        "(v * v[0]).where(v > 300).max('time')",
        "(v - v.mean('time'))[:, 90:110]",
        "v[:, :100].rolling(time=3, center=True).max().min('time')",
        "(v + 1)[:8].quantile([0.25, 0.5], 'time')",
        "(v + 1)[:12].median()",
    ],
)
def test_formulas_run_on_the_workers(client, path, expected, tasks, formula, monkeypatch):
    oracle = eval(formula, {"v": xr.DataArray(expected, dims=("time", "y", "x"))}).values
    monkeypatch.setattr(BlockReader, "read", None)  # This process cannot decode now, but the workers can.
    found = explorer.open(path, scheduler=client).compute(formula)
    np.testing.assert_allclose(found[...], oracle, rtol=1e-12, atol=1e-9)
    assert tasks


def test_a_detector_s_mask_holds_on_the_workers(client, stored, tmp_path, tasks):
    frames, bad = stored[:16].astype("u2"), stored[20] < 0
    with h5py.File(path := tmp_path / "scan.h5", "w") as file:
        detector = file.create_group("entry/instrument/detector")
        detector.attrs["NX_class"] = "NXdetector"
        detector["detectorSpecific/pixel_mask"] = bad.astype("u4")
        detector.create_dataset("data", data=frames, chunks=CHUNKS)
    values = np.where(bad | (frames == 65535), np.nan, frames)
    variable = explorer.open(path, scheduler=client)["entry/instrument/detector/data"]
    for each, scale in ((variable, 1), (variable * 0.5, 0.5)):
        tasks.clear()
        assert_statistics(each.stats(), values * scale)
        assert tasks


def test_a_sparse_matrix_says_that_it_stays_here(client, tmp_path, tasks):
    with h5py.File(path := tmp_path / "cells.h5ad", "w") as file:
        matrix = file.create_group("X")
        matrix.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (400, 400)})
        matrix.update(data=np.ones(400), indices=np.arange(400), indptr=np.arange(401))
    with pytest.warns(UserWarning, match="not by Dask"):
        assert explorer.open(path, scheduler=client)["X"].stats().mean == pytest.approx(1 / 400)
    assert not tasks


def test_the_commands_take_formulas_to_the_workers(client, path, expected, tmp_path, tasks, h5nc):
    how = "--scheduler", client.scheduler.address
    assert json.loads(h5nc("stats", path, "v * 2", *how, "--json")[1])["max"] == 2 * np.nanmax(expected)
    assert len(tasks) > 8
    tasks.clear()
    assert h5nc("export", path, "v[:20] * 2", *how, "-o", tmp_path / "out.npy")[0] == 0 and tasks
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), 2 * expected[:20])
    status, _, errors = h5nc("export", path, "v", *how, "-o", tmp_path / "copy.npy")
    assert status == 2 and "for formulas" in errors


def test_a_reduction_takes_any_selection_and_refuses_nonsense(path, expected):
    variable = explorer.open(path)["v"]
    np.testing.assert_allclose(
        variable.reduce("mean", 0, np.s_[::-2, 5, [9, 2]]), np.nanmean(expected[::-2, 5, [9, 2]], 0)
    )
    for how, dims, word in (("median", 0, "mean"), ("min", "height", "no dimension"), ("min", 3, "no dimension")):
        with pytest.raises(explorer.ExplorerError, match=word):
            variable.reduce(how, dims)


def test_check_and_diff(client, path, tmp_path, tasks):
    other = shutil.copy(path, tmp_path / "other.h5")
    with h5py.File(other, "a") as file:
        file["v"][50, 60, 70], file["v"][90, 1, 1] = 5000, 2000
        offset = file["v"].id.get_chunk_info_by_coord((8, 100, 0)).byte_offset
    (difference,) = diff(path, other, scheduler=client)
    assert (difference.count, difference.index) == (2, (50, 60, 70)) and len(tasks) > 8
    with open(other, "r+b") as stream:
        stream.seek(offset + 9)
        stream.write(b"damage")
    tasks.clear()
    found = check(other, scheduler=client)
    assert [each.chunk for each in found if each.severity == "fault"] == [(8, 100, 0)] and len(tasks) > 8
    assert found == check(other)
    with pytest.raises(explorer.DamagedDataError, match=r"\[8, 100, 0\]"):
        explorer.open(other, scheduler=client)["v"].stats()
    with pytest.raises(explorer.DamagedDataError, match=r"\[8, 100, 0\]"):
        explorer.open(other, scheduler=client).compute("v[4:] + 1").stats()


def test_an_archive_and_the_commands(client, path, expected, tmp_path, tasks, h5nc, monkeypatch):
    for day in (0, 2, 4, 8):
        write(tmp_path / f"{day}.nc", [day, day + 1], packing=(0.125, 250.0 - day))
    address = client.scheduler.address
    findings = json.loads(h5nc("check", tmp_path, "--scheduler", address, "--json")[1])
    assert len(tasks) == 4 and "time-gap" in [each["code"] for each in findings]
    assert findings == json.loads(h5nc("check", tmp_path, "--json")[1])
    assert json.loads(h5nc("stats", path, "v", "--scheduler", address, "--json")[1])["max"] == np.nanmax(expected)
    assert h5nc("diff", path, path, "--scheduler", address)[:2] == (0, b"") and len(tasks) > 20
    monkeypatch.setattr(cluster, "LEAST_TASK_BYTES", 1)
    tasks.clear()
    with pytest.warns(UserWarning, match="gap"):
        series = explorer.open(tmp_path, scheduler=address)
    assert_statistics(series["t"].stats(), field([0, 1, 2, 3, 4, 5, 8, 9]).filled(np.nan))
    assert tasks


def test_to_dask(client, path, expected, tmp_path):
    with explorer.open(path) as store:
        array = store["v"].to_dask(chunk_bytes=2**22)
    assert array.npartitions > 8 and array.dtype == np.float64
    assert all(side % stored == 0 for sides, stored in zip(array.chunks, CHUNKS, strict=True) for side in sides)
    np.testing.assert_array_equal(array[5:50:7, 3].compute(scheduler=client), expected[5:50:7, 3])
    np.testing.assert_array_equal(array.compute(scheduler="threads"), expected)
    with samples.grid(tmp_path / "small.nc") as file:
        samples.put(
            file, "ids", ("time",), np.ma.masked_equal(samples.HOURS + 2**62, 2**62), "i8", {"chunksizes": (2,)}
        )
        samples.put(file, "one", (), 2.5)
    store = explorer.open(tmp_path / "small.nc")
    assert store["ids"].to_dask(16).compute(scheduler="sync").tolist() == [None, *(samples.HOURS[1:] + 2**62)]
    assert store["one"].to_dask().compute(scheduler="sync") == 2.5
    assert store["time"].to_dask().compute(scheduler="sync")[1] == np.datetime64("2020-02-28T06")


def test_a_scheduler_that_is_none_says_so(path, h5nc):
    status, _, errors = h5nc("stats", path, "v", "--scheduler", "nonsense://127.0.0.1")
    assert (status, errors.count("\n")) == (2, 1) and "no Dask scheduler" in errors
    with pytest.raises(explorer.ExplorerError, match="address"):
        explorer.open(path, scheduler=3)


def test_a_worker_that_is_killed_midway_changes_nothing(client, path, expected):
    pids, killed = client.run(os.getpid), []

    def kill_one(done, total):
        if not killed and done > total / 4:
            killed.append((done, total))
            os.kill(next(iter(pids.values())), getattr(signal, "SIGKILL", signal.SIGTERM))

    variable = explorer.open(path, scheduler=client)["v"]
    undisturbed = variable.stats()
    cache.clear()
    assert variable.stats(job=explorer.Job(kill_one)) == undisturbed
    assert_statistics(undisturbed, expected)
    assert killed[0][0] < killed[0][1] / 2 and next(iter(pids)) not in client.nthreads()
