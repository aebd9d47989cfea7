"""A group that a community's module assembles into one array works wherever a variable does."""

import dataclasses
import json

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import explorer
from explorer.conventions import assembled
from explorer.conventions.assembly import Assembly
from explorer.decode.array import Array
from explorer.decode.blockwise import Redescribed
from explorer.errors import ExplorerError
from explorer.store.model import Dimension
from explorer.ui.tree import Contents

VALUES, X = np.arange(12.0).reshape(3, 4), [10.0, 20.0, 30.0, 40.0]


def assemble(snapshot, node):
    if "wraps" not in node.attrs:
        return None
    values, x = (Array.at(snapshot, f"{node.path}/{name}") for name in (node.attrs["wraps"], "x"))
    dims = Dimension("y"), Dimension("x", x.path)
    return Assembly(
        Redescribed(values.chunks, dataclasses.replace(values.info, path=node.path, dims=dims)),
        (Redescribed(x.chunks, dataclasses.replace(x.info, dims=dims[1:])),),
    )


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(assembled, "_ASSEMBLERS", (assemble,))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, wraps in (("whole", "values"), ("broken", "absent")):
            file[f"{name}/values"], file[f"{name}/x"] = VALUES, X
            file[name].attrs["wraps"] = wraps
    return tmp_path / "a.h5"


def test_it_is_a_variable_and_still_a_group(path):
    with explorer.open(path) as store:
        whole = store["whole"]
        assert (list(whole), whole.kind, whole.attrs) == (["values", "x"], "group", {"wraps": "values"})
        assert whole["x"][:].tolist() == whole.coords["x"][:].tolist() == X
        assert whole[1].tolist() == whole.raw[1].tolist() == VALUES[1].tolist()
        assert whole.sel(x=20)[:].tolist() == store.compute("whole.sel(x=20)")[:].tolist() == [1, 5, 9]
        assert store.compute("whole.values.max()")[...] == 11
        assert set(whole.to_xarray().variables) == {"values", "x", "whole"}
        assert whole.to_xarray()["whole"].sel(x=40).values.tolist() == [3, 7, 11]
        assert store.compute("whole").to_xarray().sel(x=40).values.tolist() == [3, 7, 11]
        row = Contents(store.file.snapshot()).rows("/", 1, 2)[0]
        assert (row["kind"], row["expandable"]) == ("variable", True)
    with xr.open_dataset(path, engine="explorer", group="whole", phony_dims="sort") as stored:
        assert set(stored.variables) == {"values", "x"}


def test_the_commands_take_it_as_a_path(path, h5nc):
    assert json.loads(h5nc("stats", path, "whole", "--select", "x=20", "--json")[1])["mean"] == 5
    assert h5nc("export", path, "whole", "-o", path.with_name("out.nc"))[0] == 0
    with netCDF4.Dataset(path.with_name("out.nc")) as written:
        assert (written["whole"][:].tolist(), written["x"][:].tolist()) == (VALUES.tolist(), X)


def test_the_app_shows_it_and_says_why_another_is_only_a_group(path):
    app = explorer.explore(path, path="/whole")
    assert app.view.path == "/whole"
    assert app.selection.values.tolist() == VALUES.tolist()
    app.close()
    with explorer.open(path) as store:
        assert type(store["broken"]) is explorer.Group
        with pytest.raises(ExplorerError, match=r"only as it is stored: .*absent"):
            store.compute("broken")
