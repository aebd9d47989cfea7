"""A later process gives the same answers without a pass, and never those of another version."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import explorer
from explorer.errors import DamagedDataError
from explorer.store import source
from tests.helpers.clock import settle
from tests.helpers.http_server import FolderServer
from tests.helpers.ocean import area_mean, write_ocean

JOBS = {
    "statistics": (lambda v: [v.stats().min, v.stats().mean, v.stats().std], lambda x: [x.min(), x.mean(), x.std()]),
    "part": (lambda v: v.stats(np.s_[3:9]).mean, lambda x: x[3:9].mean()),
    "other part": (lambda v: v.stats(np.s_[4:10]).mean, lambda x: x[4:10].mean()),
    "overview": (lambda v: v.overview((1, *v.shape[1:]), how="max")[0], lambda x: x.max("time")),
    "time mean": (lambda v: v.mean("time")[...], lambda x: x.mean("time")),
    "climatology": (lambda v: v.groupby("time.month").mean()[...], lambda x: x.groupby("time.month").mean()),
    "spread": (lambda v: v.groupby("time.month").std()[...], lambda x: x.groupby("time.month").std()),
    "area mean": (lambda v: v.area_mean()[...], area_mean),
    "median": (lambda v: v.median("time")[...], lambda x: x.median("time")),
    "quantile": (lambda v: v.quantile(0.9, "time")[...], lambda x: x.quantile(0.9, "time")),
    "formula": (lambda v: (v - 273.15).stats().max, lambda x: (x - 273.15).max()),
    "other formula": (lambda v: (v - 273).stats().max, lambda x: (x - 273).max()),
}


@pytest.fixture(scope="module")
def ocean(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "ocean.nc"
    write_ocean(path)
    settle()
    return path, xr.load_dataset(path)


def ramp(path, start=0, length=1000):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=np.arange(start, start + length, dtype="f8"), chunks=(100,), fletcher32=True)
    return path


def mean_of(target, **options):
    with explorer.open(target, **options) as store:
        return store["x"].stats().mean


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_second_look_reads_nothing(disk, ocean):
    path, dataset = ocean
    first = {name: ours(explorer.open(path)["sst"]) for name, (ours, _) in JOBS.items()}
    assert disk.reads_of("/sst")
    for name, (ours, theirs) in JOBS.items():
        disk.restart()
        found = ours(explorer.open(path)["sst"])
        assert not disk.reads_of("/sst"), name
        np.testing.assert_array_equal(found, first[name], strict=True)
        np.testing.assert_allclose(found, theirs(dataset.sst), rtol=1e-4, err_msg=name)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("fault", ["corrupt", "no folder", "full", "off"])
def test_the_answer_does_not_depend_on_the_cache(disk, tmp_path, monkeypatch, fault):
    path = ramp(tmp_path / "a.h5")
    settle()
    mean_of(path)
    (entry,) = disk.entries()
    if fault == "corrupt":
        entry.write_bytes(entry.read_bytes().replace(b"999", b"998")[:-1] + b"?")
    elif fault == "no folder":
        shutil.rmtree(disk.path)
        disk.path.touch()
    elif fault == "full":
        entry.unlink()
        monkeypatch.setenv("H5NC_DISK_CACHE_MB", "0.0001")
    else:
        monkeypatch.setenv("H5NC_DISK_CACHE_MB", "0")
    disk.restart()
    assert mean_of(path) == 499.5
    assert disk.reads_of("/x")


def test_with_the_cache_off_nothing_is_written(disk, ocean, monkeypatch):
    monkeypatch.setenv("H5NC_DISK_CACHE_MB", "0")
    disk.restart()
    explorer.open(ocean[0])["sst"].stats()
    assert not disk.path.exists()


def test_the_tests_and_the_benchmarks_have_it_off():
    assert os.environ["H5NC_DISK_CACHE_MB"] == "0"
    code = "import benchmarks, explorer.limits as limits; print(limits.disk_cache_bytes())"
    options = {"env": os.environ | {"H5NC_DISK_CACHE_MB": "5"}, "cwd": Path(__file__).parents[2]}
    assert subprocess.check_output([sys.executable, "-c", code], **options).strip() == b"0"


def test_a_change_that_keeps_size_and_modification_time_is_seen(disk, tmp_path):
    path = ramp(tmp_path / "a.h5")
    before = path.stat()
    settle()
    assert mean_of(path) == 499.5
    assert disk.entries()
    with h5py.File(path, "r+") as file:
        file["x"][0] = 1000
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    settle()
    disk.restart()
    assert mean_of(path) == 500.5


@pytest.mark.parametrize("ahead_s", [0, 60], ids=["whole seconds", "a server's clock is ahead"])
def test_a_change_within_the_clocks_tick_is_seen(disk, tmp_path, monkeypatch, ahead_s):
    path, now_ns, stat = ramp(tmp_path / "a.h5"), (int(time.time()) + ahead_s) * 10**9, os.stat

    def stopped(target, *args, **options):
        status = stat(target, *args, **options)
        times = {"st_mtime_ns": now_ns, "st_ctime_ns": now_ns}
        return os.stat_result(status, times) if str(target) == str(path) else status

    monkeypatch.setattr(os, "stat", stopped)
    monkeypatch.setattr(source, "_serial", iter(lambda: 0, 1))  # As it begins in each process.
    assert mean_of(path) == 499.5
    with h5py.File(path, "r+") as file:
        file["x"][0] = 1000
    disk.restart()
    assert mean_of(path) == 500.5
    assert not disk.entries()


@pytest.mark.parametrize("path", ["link", "virtual", "external"])
def test_a_change_to_a_file_that_holds_the_values_is_seen(disk, tmp_path, path):
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file["link"] = h5py.ExternalLink("a.h5", "x")
        layout = h5py.VirtualLayout((1000,), "f8")
        layout[:] = h5py.VirtualSource("a.h5", "x", (1000,))
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("external", (1000,), "f8", external=[(str(tmp_path / "a.raw"), 0, 8000)])
    for start in (0, 0, 5):
        if start or not disk.entries():
            ramp(tmp_path / "a.h5", start)
            np.arange(start, start + 1000.0).tofile(tmp_path / "a.raw")
            settle()
        disk.restart()
        with explorer.open(tmp_path / "main.h5") as store:
            assert store[path].stats().mean == 499.5 + start
        assert disk.entries()


def test_a_pass_that_met_damage_is_not_saved(disk, tmp_path):
    path = ramp(tmp_path / "a.h5")
    path.write_bytes(path.read_bytes().replace(np.float64(999).tobytes(), bytes(8)))
    settle()
    assert mean_of(path, errors="mask") == 449.5
    disk.restart()
    with pytest.raises(DamagedDataError):
        mean_of(path)


def test_a_url_is_saved_without_its_credentials_and_confirmed_by_its_server(disk, tmp_path):
    path = ramp(tmp_path / "private-name.h5")
    with FolderServer(tmp_path) as server:
        url = server.url.replace("//", "//someone:hunter2@") + f"/{path.name}?token=sesame"
        options = {"storage_options": {"headers": {"X-Key": "swordfish"}}}
        assert mean_of(url, **options) == 499.5
        (entry,) = disk.entries()
        for word in (b"someone", b"hunter2", b"sesame", b"swordfish", b"private-name", b"127.0.0.1"):
            assert word not in entry.read_bytes() + bytes(entry)
        disk.restart()
        assert mean_of(url, **options) == 499.5
        assert not disk.reads_of("/x")
        ramp(path, 5)
        assert mean_of(url, **options) == 504.5


_LOOK = """
import sys, explorer
from explorer.compute import accumulator, saved
saved.LEAST_BYTES, saved.LEAST_S, saved.BYTES_PER_S = 0, 0, 1e12
read = accumulator.Accumulator._read
accumulator.Accumulator._read = lambda *args: print("read") or read(*args)
print(explorer.open(sys.argv[1])["x"].stats().mean)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache folder by XDG_CACHE_HOME")
def test_a_new_process_trusts_only_the_same_code_and_packages(tmp_path):
    path, site = ramp(tmp_path / "a.h5"), tmp_path / "site"
    shutil.copytree(Path(explorer.__file__).parent, site / "explorer")
    (metadata := site / "extra-1.0.dist-info").mkdir()
    (metadata / "entry_points.txt").write_text("[h5nc.views]\nextra = extra:KIND\n")
    (site / "extra").mkdir()
    (site / "extra/__init__.py").touch()
    settings = {"XDG_CACHE_HOME": str(tmp_path), "H5NC_DISK_CACHE_MB": "", "H5NC_KERNELS": "0", "PYTHONPATH": str(site)}

    def reads():
        command = [sys.executable, "-c", _LOOK, path]
        *lines, mean = subprocess.check_output(command, env=os.environ | settings, cwd=site, text=True).split()
        assert mean == "499.5"
        return bool(lines)

    time.sleep(0.3)
    assert reads()
    assert not reads()
    (site / "explorer/compute/sums.py").touch()
    assert reads()
    (site / "extra/table.csv").touch()
    assert reads()
    metadata.rename(site / "extra-1.1.dist-info")
    assert reads()
    assert len(list((tmp_path / "h5nc-explorer/results").iterdir())) == 4
