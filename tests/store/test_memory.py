"""xarray objects as stores: what is on a GPU stays there, and what is lazy stays lazy."""

import numpy as np
import xarray

import explorer
from explorer.api.handle import Handle
from explorer.store.memory import memory_file
from tests.helpers.cards import card  # noqa: F401

VALUES = np.arange(600, dtype="f4").reshape(20, 30)


def test_a_gpu_array_inside_xarray_is_found(card):  # noqa: F811
    import cupy

    dataset = xarray.Dataset({"there": (("y", "x"), cupy.asarray(VALUES)), "here": (("y", "x"), VALUES)})
    store = explorer.Store(memory_file(dataset))
    assert list(store.file.snapshot().reader.on_card) == ["/there"]
    assert np.array_equal(store["there"][3], VALUES[3])


def test_a_lazy_variable_is_not_loaded_by_opening_it(tmp_path, monkeypatch):
    xarray.Dataset({"v": (("y", "x"), VALUES)}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    dataset = xarray.open_dataset(tmp_path / "a.nc", engine="explorer")
    sizes, real = [], Handle.read
    monkeypatch.setattr(Handle, "read", lambda *args: sizes.append((values := real(*args)).size) or values)
    variable = explorer.Store(memory_file(dataset))["v"]
    assert sum(sizes) == 0
    assert np.array_equal(variable[3], VALUES[3])
    assert sum(sizes) > 0
