"""A formula as a view's path: from Python, and in somebody's link."""

import shutil

import h5py
import numpy as np
import pytest
import xarray as xr
from playwright.sync_api import expect

import explorer
from explorer.compute import binning
from explorer.views.code import values_code
from explorer.views.workspace import Workspace
from tests.helpers import grids
from tests.helpers.browsing import link
from tests.helpers.clock import settle


@pytest.fixture
def projected(tmp_path):
    sample = grids.write_grid(tmp_path / "grid.nc", "projected")
    shutil.copy(sample.file, tmp_path / "other.nc")
    settle()
    return sample


def test_a_lazy_variable_is_shown_as_its_formula(projected):
    with explorer.open(projected.file) as store:
        app = explorer.explore(store["v"].isel(time=[2, 0]) * 2 - 1)
    assert (app.view.path, app.view.kind) == ("(v.isel(time=[2, 0]) * 2) - 1", "map")
    np.testing.assert_array_equal(np.sort(app.selection, None), projected.values[2].ravel() * 2 - 1)
    app.session.close()


def test_a_variable_of_two_files_keeps_its_grid_mapping(projected):
    with explorer.open(projected.file) as store, explorer.open(projected.file.with_name("other.nc")) as other:
        app = explorer.explore(store["v"] + other["v"])
    assert app.view.kind == "map"
    np.testing.assert_array_equal(np.sort(app.selection, None), projected.values[0].ravel() * 2)
    shown = explorer.Store(app.session.file)[app.view.path]
    np.testing.assert_allclose(shown.lonlat(), (projected.lon, projected.lat), atol=0.02)
    app.session.close()


def test_a_formula_is_a_path_and_has_code(projected):
    app = explorer.explore(projected.file, "v + 1", kind="image")
    app.show_view(path="file('other.nc').v.isel(time=1) * v", index=[0, 0, 2])
    names = {}
    exec(values_code(app.session.pane.current_frame()), names)
    np.testing.assert_array_equal(names["values"], app.selection)
    np.testing.assert_array_equal(np.sort(app.selection, None), (projected.values[1] * projected.values[2]).ravel())
    with pytest.raises(explorer.FormulaError, match="did you mean v"):
        app.show_view(path="vv + 1")
    app.session.close()


def test_a_formula_takes_stored_contours_and_comes_back_from_a_workspace(projected, tmp_path):
    app = explorer.explore(projected.file, "-v", contours="/v")
    assert not app.session.pane.current_frame().drawn.notes
    app.save_workspace(tmp_path / "saved.json")
    again = explorer.explore(projected.file, workspace=tmp_path / "saved.json")
    assert (again.view.path, float(again.selection.min())) == ("-v", -projected.values[0].max())
    app.session.close()
    again.session.close()


def test_a_result_keeps_its_contours_but_not_its_limits_and_is_in_a_workspace(projected, tmp_path):
    app = explorer.explore(projected.file, "v + 1", contours="v + 1", limits=[0, 1], index=[1, 0, 0])
    app.session.worker.wait("frame")
    app.show_view(path="v * 2")
    app.session.worker.wait("frame")
    assert (app.view.contours, app.session.pane.response.frame.drawn.notes) == ("v * 2", [])
    assert app.view.limits != (0, 1)
    saved = app.session.workspace().dumps().encode()
    app.show_view(path="v")
    app.session.restore(*Workspace.loads(saved))
    (tmp_path / "saved.json").write_bytes(saved)
    again = explorer.explore(projected.file, workspace=tmp_path / "saved.json").session
    assert list(again.results_of(again.pane)) == ["v + 1", "v * 2"]
    again.close()
    np.testing.assert_array_equal(np.sort(app.selection, None), projected.values[1].ravel() * 2)
    app.session.close()


def test_a_long_mean_is_drawn_as_far_as_it_has_come(tmp_path, monkeypatch):
    monkeypatch.setattr(binning, "_PREVIEW_S", -1)
    values = np.arange(64, dtype="f4")[:, None, None] + np.zeros((512, 512), "f4")
    encoding = {"a": {"chunksizes": (1, 512, 512), "zlib": True, "complevel": 1}}
    xr.Dataset({"a": (("time", "y", "x"), values)}).to_netcdf(tmp_path / "long.nc", encoding=encoding)
    session, drawn = explorer.explore(tmp_path / "long.nc").session, []
    session.worker.wait()
    session.pane.param.watch(lambda event: drawn.append(event.new), "response")
    session.pane.select("a.mean('time')")
    session.worker.wait("frame")
    first, last = (np.mean(each.frame.drawn.limits) for each in (drawn[0], drawn[-1]))
    assert drawn[0].partial and not drawn[-1].partial
    assert first < last == pytest.approx(31.5)
    session.close()


def test_a_link_draws_its_formula(visit, folder):
    app = visit(link("air.nc", path="t.to_units('degC').sel(lon=slice(-60, 60))")).wait_for_picture()
    expect(app.viewer).to_contain_text("°C")


@pytest.mark.parametrize("name", ["../secret.nc", "leads_out.nc"])
def test_a_link_reaches_no_file_outside_the_served_folder(visit, folder, name):
    xr.Dataset({"hidden": ("x", [1.0, 2.0])}).to_netcdf(folder.parent / "secret.nc")
    (folder / "leads_out.nc").symlink_to(folder.parent / "secret.nc")
    try:
        app = visit(link("air.nc", path=f"file({name!r}).hidden + 1"))
        expect(app.viewer).to_contain_text("outside the served folder", timeout=60_000)
    finally:
        (folder / "leads_out.nc").unlink()


def test_a_part_of_an_indexed_image_is_drawn(tmp_path):
    with h5py.File(tmp_path / "image.h5", "w") as file:
        file["colours"], file["image"] = np.eye(3, dtype="u1") * 255, np.eye(4, dtype="u1")
        file["image"].attrs.update(CLASS="IMAGE", IMAGE_SUBCLASS="IMAGE_INDEXED", PALETTE=file["colours"].ref)
    app = explorer.explore(tmp_path / "image.h5", "image[:2, :3]")
    np.testing.assert_array_equal(app.selection, np.eye(2, 3))
    assert not app.session.pane.response.problem
    app.session.close()


def test_a_listed_result_loses_its_shape_when_the_file_changes(tmp_path):
    def write(length):
        xr.Dataset({"a": ("x", np.arange(length))}).to_netcdf(tmp_path / "new.nc")
        (tmp_path / "new.nc").replace(tmp_path / "a.nc")
        settle()

    def shapes_after(formula):
        session.pane.select(formula)
        assert session.worker.wait("frame", timeout_s=60)
        return {text: info and info.shape for text, info in session.results_of(session.pane).items()}

    write(3)
    session = explorer.explore(tmp_path / "a.nc").session
    shapes_after("a + 1")
    assert shapes_after("a * 2") == {"a + 1": (3,), "a * 2": (3,)}
    write(5)
    assert shapes_after("a * 2") == {"a + 1": None, "a * 2": (5,)}
    session.close()
