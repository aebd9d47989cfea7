"""The limits that come from a cgroup, with its files laid out as the kernel's documentation gives them."""

import os

import h5py
import psutil
import pytest

import explorer
from explorer import limits

GIB = 2**30
LAYOUTS = {
    "version 2, in a container": ("0::/", {"memory.max": GIB, "cpu.max": "150000 100000"}),
    "version 2, limited from above": (
        "0::/users/one",
        {
            "users/memory.max": GIB,
            "users/cpu.max": "200000 100000",
            "users/one/memory.max": "max",
            "users/one/cpu.max": "max 100000",
        },
    ),
    "version 1, with the host's names": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
        {"memory/memory.limit_in_bytes": GIB, "cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 100000},
    ),
}
UNLIMITED = {"memory/memory.limit_in_bytes": 2**63 - 4096, "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}


@pytest.fixture
def enter(tmp_path, monkeypatch):
    def enter(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        limits._cgroup_bytes.cache_clear()

    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in ("H5NC_CACHE_MB", "H5NC_READ_LIMIT_MB"):
        monkeypatch.delenv(name, raising=False)
    yield enter
    limits._cgroup_bytes.cache_clear()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_cgroup_sets_the_limits(enter, layout, tmp_path):
    enter(*LAYOUTS[layout])
    assert (limits.cores(), limits.cache_bytes()) == (2, GIB // 8)
    with h5py.File(tmp_path / "large.h5", "w") as file:
        file.create_dataset("v", (800, 2**20), "u1", chunks=(1, 2**20))
    variable = explorer.open(tmp_path / "large.h5")["v"]
    assert variable[:4].shape == (4, 2**20)
    with pytest.raises(explorer.ExplorerError, match="over the limit"):
        variable[...]


def test_without_a_limit_the_machine_counts(enter):
    enter("4:memory:/\n2:cpu:/", UNLIMITED)
    assert (limits.cores(), limits.cache_bytes()) == (64, 256 * 2**20)
    assert limits.read_bytes() == psutil.virtual_memory().total
