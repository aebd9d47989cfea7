"""Each argument of `explore` takes effect or raises."""

import json

import h5py
import numpy as np
import pytest

import explorer
from explorer.ui import sharing
from explorer.views.workspace import Workspace
from tests.helpers import series_files
from tests.helpers.browsing import link

CUBE = np.arange(3 * 20 * 30.0).reshape(3, 20, 30)
SETTINGS = {"index": [2, 0, 0], "cmap": "magma"}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("arguments")
    for name, shift in (("a.h5", 0), ("b.h5", 5), ("runs/c.h5", 7), ("runs/d.h5", 9)):
        (top / name).parent.mkdir(exist_ok=True)
        with h5py.File(top / name, "w") as file:
            file["scan/cube"] = CUBE + shift
    return top


def shown(*arguments, **options):
    app = explorer.explore(*arguments, **options)
    try:
        return app.view, app.selection.values
    finally:
        app.close()


@pytest.mark.parametrize("path", [None, "/", "scan", "/scan/", "scan/cube", "/scan//cube"])
@pytest.mark.parametrize("kind", ["file", "folder", "store"])
def test_settings_hold_however_the_variable_is_named(top, kind, path):
    with explorer.open(top / "a.h5") as store:
        view, values = shown({"file": top / "a.h5", "folder": top, "store": store}[kind], path, **SETTINGS)
    assert (view.path, view.cmap) == ("/scan/cube", "magma")
    np.testing.assert_array_equal(values, CUBE[2])


def test_a_path_starts_from_the_group_that_is_given(top):
    with explorer.open(top / "a.h5") as store:
        np.testing.assert_array_equal(shown(store["scan"], "cube", **SETTINGS)[1], CUBE[2])


def test_a_link_chooses_the_file_of_a_folder(top):
    address = "http://localhost/?" + link("runs/c.h5", path="/scan/cube", index=[1, 0, 0])
    np.testing.assert_array_equal(shown(top, link=address)[1], CUBE[1] + 7)
    np.testing.assert_array_equal(shown(top, link=address, index=[2, 0, 0])[1], CUBE[2] + 7)
    np.testing.assert_array_equal(shown(top, link="http://localhost/?file=b.h5")[1], CUBE[0] + 5)


def test_a_comparison_finds_its_file_wherever_that_is(top):
    for other in (str(top / "b.h5"), "../b.h5"):
        assert (shown(top / "runs/c.h5", other=[other, "/scan/cube"], difference=True)[1] == 2).all()
    address = "http://localhost/?" + link("runs/c.h5", other=["runs/d.h5", "/scan/cube"], difference=True)
    assert (shown(top / "runs/c.h5", link=address)[1] == -2).all()


def test_a_formula_finds_its_files_in_a_notebook_and_in_a_link_from_there(top):
    formula = "scan.cube * 0 + file('runs/d.h5').scan.cube - file('b.h5').scan.cube"
    with h5py.File(top / "runs/d.h5") as first, h5py.File(top / "b.h5") as second:
        expected = first["scan/cube"][0] - second["scan/cube"][0]
    served = explorer.explore(top, link="?" + link("runs/c.h5", path=formula))
    exec(sharing.notebook_code(served.session, served.session.panes), names := {})
    cell = names["app"]
    np.testing.assert_array_equal(cell.selection, expected)
    cell.session.jupyter_root = str(top.parent)
    name, layout = sharing.as_jupyter_names(cell.session, cell.session.panes)
    address = "?" + link(name, path=layout.first.path)
    for source in (top.parent, top / "runs/c.h5"):
        np.testing.assert_array_equal(explorer.explore(source, link=address).selection, expected)


def test_a_glob_has_a_link_from_a_notebook_and_comes_back_from_a_workspace(tmp_path):
    for day in range(3):
        series_files.write(tmp_path / f"t_{day}.nc", [day])
    cell = explorer.explore(str(tmp_path / "t_*.nc"), "t", index=[2, 0, 0])
    cell.session.jupyter_root = str(tmp_path)
    saved = Workspace(*sharing.as_jupyter_names(cell.session, cell.session.panes))
    page = explorer.explore(tmp_path)
    page.session.worker.wait("frame")
    page.session.restore(saved, [])
    np.testing.assert_array_equal(page.selection, series_files.field([2])[0].filled(np.nan))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"path": "nothing"}, "nothing"),
        ({"cmap": "no such"}, "cmap='no such' does not fit"),
        ({"kind": "map"}, "kind='map' does not fit"),
        ({"index": [3, 0, 0]}, r"the shape \[3, 20, 30\]"),
        ({"projection": "robinson"}, "has no map"),
        ({"contours": "/absent"}, "/absent"),
        ({"arrows": ["/scan/cube", "/absent"]}, "/absent"),
        ({"kind": "line", "overlays": ["/absent"]}, "/absent"),
        ({"coordinates": [[2, "/absent"]]}, "/absent"),
        ({"reduce": [7]}, "reduce"),
        ({"difference": True}, "difference"),
        ({"other": ["absent.h5", "/scan/cube"]}, "no such file"),
        ({"storage_options": {"anon": True}}, "only for a URL"),
        ({"link": json.dumps({"v": 1}), "workspace": "saved.json"}, "not both"),
        ({"height": 300.5}, "whole number"),
    ],
)
@pytest.mark.parametrize("name", ["a.h5", "."])
def test_what_cannot_take_effect_raises(top, name, options, cause):
    with pytest.raises(explorer.ExplorerError, match=cause):
        explorer.explore(top / name, **options)


def test_show_view_takes_effect_or_raises():
    app = explorer.explore(CUBE, index=[1, 0, 0])
    before = app.view
    for settings in ({"index": [3, 0, 0]}, {"cmap": "no such"}, {"kind": "map"}, {"contours": "/absent"}):
        with pytest.raises(explorer.ExplorerError, match=r"does not fit|/absent"):
            app.show_view(**settings)
        assert app.view == before
    app.show_view(kind="line", reduce=[1, 2])
    np.testing.assert_allclose(app.selection, CUBE.mean(axis=(1, 2)))


def test_the_height_may_be_a_numpy_integer():
    assert explorer.explore(CUBE, height=np.int64(300)).widget().layout.height == "300px"
