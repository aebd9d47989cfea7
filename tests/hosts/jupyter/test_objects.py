"""The app, its widget and the reprs as Python objects, and under `panel serve`."""

import html
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import ipywidgets
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.decode.array import Array

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture
def app(demo):
    app = explorer.explore(demo[0])
    yield app
    app.close()


def test_traits_steer_the_app_and_follow_it(app, demo):
    widget, slider, seen = app.widget(), ipywidgets.IntSlider(4), []
    assert ipywidgets.VBox([slider, widget]).children[1] is app.widget()
    ipywidgets.link((slider, "value"), (widget, "position"))
    widget.observe(lambda change: seen.append(change.new), "path")
    assert (widget.path, widget.index[0]) == ("/t2m", 4)

    widget.path = "u10"
    slider.value = 7
    with netCDF4.Dataset(demo[0]) as file:
        np.testing.assert_allclose(app.selection.sortby("lat", ascending=False), file["u10"][7], atol=1e-5)
    widget.index = (11, 0, 0)
    assert slider.value == 11
    app.show_view(path="/v10", index=[2, 0, 0])
    assert (slider.value, seen) == (2, ["/u10", "/v10"])
    slider.value = 100
    assert widget.position == app.view.index[0] == 36


def test_a_workspace_restores_the_view_on_the_file_that_is_named(app, demo, tmp_path):
    saved = tmp_path / "saved.json"
    app.show_view(path="/u10", index=[5, 0, 0], cells=[[5, 40, 60]])
    app.save_workspace(saved)
    for source in (demo[0].parent, shutil.copy(demo[0], demo[0].with_name("copy.nc"))):
        again = explorer.explore(source, workspace=saved)
        assert (again.view.path, again.view.index[0], again.view.cells) == ("/u10", 5, ((5, 40, 60),))
        assert again.session.pane.opened.name == ("climate.nc" if source.is_dir() else "copy.nc")
        again.close()
    source.unlink()
    with pytest.raises(explorer.ExplorerError, match="never overwritten"):
        app.save_workspace(demo[0], force=True)
    with pytest.raises(explorer.ExplorerError, match="cannot be read"):
        explorer.explore(demo[0], workspace=tmp_path / "none.json")


def test_another_variable_does_not_keep_the_old_colour_limits(app):
    assert app.view.limits[0] > 200
    app.show_view(path="/u10")
    assert app.view.limits[0] < 0


@pytest.mark.parametrize(("name", "value"), [("path", "/nothing"), ("index", ("a",))])
def test_a_wrong_trait_is_refused_and_changes_nothing(app, name, value):
    widget = app.widget()
    with pytest.raises(explorer.ExplorerError):
        setattr(widget, name, value)
    assert (widget.path, widget.index, app.view.path) == ("/t2m", (0, 0, 0), "/t2m")


def test_explore_leaves_no_large_import_running_behind_the_users_own(tmp_path):
    """With an empty cache folder, HoloViews has to compose the plot. Later processes need not import it."""
    code = (
        "import sys, numpy, explorer; explorer.explore(numpy.eye(3)); print('holoviews.plotting.bokeh' in sys.modules)"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    answers = [subprocess.check_output([sys.executable, "-c", code], env=environment).strip() for _ in range(2)]
    assert answers == [b"True", b"False"]


def test_a_script_ends_cleanly_while_the_worker_is_inside_compiled_code():
    code = """if True:
        import threading, numpy, explorer
        begun = threading.Event()
        def work(job):
            while True:
                job.check()
                begun.set()
                numpy.fft.fft(numpy.ones(10**5))  # C++, without the GIL.
        explorer.explore(numpy.eye(3)).session.worker.submit("test", work)
        begun.wait()
    """
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_reprs_read_no_data_and_keep_text_as_text(tmp_path, monkeypatch):
    name = "<script>alert(1)<b>"
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(name, data=np.zeros((40, 30), "i2"), chunks=(10, 30), compression="gzip").attrs[name] = name
        file["lost"] = h5py.SoftLink("/nowhere")
        for number in range(100):
            file.create_group(f"many/{number}")
    monkeypatch.setattr(Array, "read", lambda *args, **options: pytest.fail("it read data"))
    with explorer.open(tmp_path / "a.h5") as store:
        top, variable, many = (each._repr_html_() for each in (store, store[name], store["many"]))
    for text in (top, variable):
        assert html.escape(name) in text and "<script" not in text and "40 × 30" in text
    assert "/nowhere" in top and "10 × 30" in variable and "60 more" in many
    assert store._repr_html_() is None


@pytest.mark.parametrize(
    ("remote", "spec"),
    [
        ("git@github.com:owner/name.git", "gh/owner/name"),
        ("https://user:secret@github.com/owner/name/", "gh/owner/name"),
        ("ssh://git@example.org:2222/a/b/name.git", "git/https%3A%2F%2Fexample.org%2Fa%2Fb%2Fname.git"),
    ],
)
def test_binder_links_come_from_the_remote(remote, spec):
    launch_address = runpy.run_path(str(ROOT / "binder/link.py"))["launch_address"]
    assert launch_address(remote) == f"https://mybinder.org/v2/{spec}/HEAD"
    with pytest.raises(SystemExit, match="public repository"):
        launch_address("/a/local/clone")
