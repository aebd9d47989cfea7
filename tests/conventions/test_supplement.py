"""What a community's module implies reaches coordinates, selections, formulas, maps and exports."""

import pickle
import types

import h5py
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.conventions import communities
from explorer.conventions.hints import Implied, MetadataError
from explorer.conventions.meaning import Meaning
from explorer.decode.array import Array

VALUES = np.arange(32.0).reshape(2, 4, 4)


def refine(array, hints):
    hints.implied += [
        Implied("time", (0,), [0, 6], {"units": "hours since 2001-02-03"}),
        Implied("x", (2,), lambda i: 1000.0 * i, {"units": "m", "standard_name": "projection_x_coordinate"}),
        Implied("y", (1,), lambda j: 2000.0 * j, {"units": "m", "standard_name": "projection_y_coordinate"}),
        Implied("tilt", (2, 1), lambda i, j: 10 * i + j),
        Implied("crs", (), 0, {"grid_mapping_name": "sinusoidal", "earth_radius": 6e6}, is_coordinate=False),
    ]
    hints.describe(array.path, units="K", grid_mapping="crs")
    hints.describe("/launch", units="days since 2000-01-01")
    hints.auxiliary += ("/launch",)
    if "broken" in array.attrs:
        raise MetadataError("its rate is no number")


@pytest.fixture
def store(tmp_path, monkeypatch):
    community = types.SimpleNamespace(applies=lambda array: "claim" in array.attrs, refine=refine)
    monkeypatch.setattr(communities, "_COMMUNITIES", (community,))
    with h5py.File(tmp_path / "made.h5", "w") as file:
        file["launch"] = 2.0
        file.create_dataset("v", data=VALUES).attrs["claim"] = 1
        file.create_dataset("w", data=VALUES).attrs.update(claim=1, broken=1)
    return explorer.open(tmp_path / "made.h5")


def test_implied_coordinates_are_listed_and_select(store):
    v = store["v"]
    assert (v + v).attrs["units"] == "K"
    assert v.mean("time").attrs["units"] == "K"
    assert pickle.loads(pickle.dumps(v.coords["x"]))[:].tolist() == [0, 1000, 2000, 3000]
    assert v.coords["tilt"][3, 1] == 31
    assert v.coords["launch"][()] == np.datetime64("2000-01-03")
    assert v.sel(time="2001-02-03T06:00", x=2000)[:].tolist() == VALUES[1, :, 2].tolist()
    for each in (v, v * 2, v.isel(time=[1])):
        assert each.lonlat((0, 3, 0))[1] == pytest.approx(np.degrees(6000 / 6e6))


def test_implied_coordinates_reach_exports(store, tmp_path, h5nc):
    h5nc("export", tmp_path / "made.h5", "v", "-o", tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert file["v"].dimensions == ("time", "y", "x")
        assert (file["v"].units, file["v"].grid_mapping, file["crs"].earth_radius) == ("K", "crs", 6e6)
        assert file["tilt"].dimensions == ("x", "y")
        assert file["y"][:].tolist() == [0, 2000, 4000, 6000]
    h5nc("export", tmp_path / "made.h5", "v", "-o", tmp_path / "out.csv", "--tidy")
    assert "2001-02-03T06:00" in (tmp_path / "out.csv").read_text()


def test_broken_metadata_leaves_a_note_and_no_hints(store):
    assert store["w"].coords == {}
    assert Meaning.of(Array.at(store.file.snapshot(), "/w")).notes == ["its rate is no number"]


def test_implied_coordinates_reach_xarray(store):
    found = pickle.loads(pickle.dumps(store["v"].to_xarray()))
    assert found.sel(time="2001-02-03T06:00", x=2000).values.tolist() == VALUES[1, :, 2].tolist()
    assert (found.units, found.tilt.dims, found.tilt[3, 1], found.crs.earth_radius) == ("K", ("x", "y"), 31, 6e6)
