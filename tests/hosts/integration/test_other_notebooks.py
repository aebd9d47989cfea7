"""Notebook 7, Voilà and marimo."""

import secrets

import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer
from tests.helpers.hosting import check_picture_and_slider
from tests.helpers.lab import expect_position, write_lab_settings, write_notebook
from tests.helpers.panel_serve import free_port
from tests.helpers.processes import private_environment, running
from tests.helpers.programs import find_program
from tests.helpers.samples import weather

pytestmark = pytest.mark.slow
CELL = "import explorer\nexplorer.explore('air.nc', height=450)"
MARIMO_NOTEBOOK = """import marimo

app = marimo.App(width="full")


@app.cell
def _():
    import explorer

    shown = explorer.explore("air.nc", height=450)
    shown
    return (shown,)


@app.cell
def _(shown):
    shown.inspector
"""


@pytest.fixture(autouse=True)
def neighbour(root):
    weather(root / "other.nc", shift=1)


def listed_files(app):
    return app.get_by_role("tree", name="Files").get_by_text(".nc")


def test_notebook_7_shows_a_file_and_goes_on_in_a_notebook(page, root, tmp_path):
    port, token = free_port(), secrets.token_hex(16)
    (root / "runs").mkdir()
    write_lab_settings(tmp_path / "config")
    words = [find_program("jupyter-notebook"), "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    words += ["--log-level=WARN", "--LanguageServerManager.autodetect=False", "--expose-app-in-browser"]
    words += ["--LabApp.extension_manager=readonly"]
    with running(words, port, cwd=root, env=private_environment(tmp_path) | {"JUPYTER_TOKEN": token}):
        page.goto(f"http://127.0.0.1:{port}/tree?token={token}")
        with page.context.expect_page() as opened:
            page.get_by_text("air.nc").dblclick()
        tab = opened.value
        check_picture_and_slider(app := Explorer(tab))

        # Another file takes over the same page, and its address.
        app.item("/other.nc", "Files").click()
        tab.wait_for_url("**/edit/other.nc?*")
        check_picture_and_slider(app, position=1, shift=1)
        tab.wait_for_function("JSON.parse(history.state.h5nc.view).index[0] === 2")
        tab.reload()
        expect_position(app.wait_for_picture(), 2)
        assert page.context.pages == [page, tab]

        app.menu("Share")
        with page.context.expect_page() as opened:
            app.get_by_label("Open in notebook").click()
        notebook = opened.value
        notebook.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        notebook.set_viewport_size({"width": 1366, "height": 1300})
        notebook.locator(".jp-Cell .cm-content").first.press("Control+Enter")
        check_picture_and_slider(Explorer(notebook), position=2, shift=1)

        page.get_by_text("runs").click(button="right")
        with page.context.expect_page() as opened:
            page.get_by_text("Open in the HDF5 and netCDF Explorer").click()
        opened.value.wait_for_url("**/h5nc/?file=runs*", wait_until="commit")
    # Notebook raises this error of its own while it loads its settings.
    page.faults[:] = [each for each in page.faults if "reading 'schema'" not in each]


def test_voila_shows_a_cell_and_no_other_file(page, root, tmp_path):
    port = free_port()
    write_notebook(root / "air.ipynb", CELL)
    page.route("https://cdn.jsdelivr.net/npm/@fortawesome/**", lambda route: route.abort())  # Voilà's own icons.
    words = [find_program("voila"), "air.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}"]
    with running(words, port, cwd=root, env=private_environment(tmp_path)):
        page.goto(f"http://127.0.0.1:{port}/")
        check_picture_and_slider(app := Explorer(page))
        expect(listed_files(app)).to_have_text(["air.nc"])


def test_marimo_shows_the_app_a_component_and_no_other_file(page, root, tmp_path):
    port = free_port()
    (root / "air.py").write_text(MARIMO_NOTEBOOK)
    words = [find_program("marimo"), "run", "air.py", "--headless", "--host=127.0.0.1", f"--port={port}"]
    with running(words, port, cwd=root, env=private_environment(tmp_path) | {"MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}):
        page.goto(f"http://127.0.0.1:{port}/")
        check_picture_and_slider(app := Explorer(page))
        expect(listed_files(app)).to_have_text(["air.nc"])
        expect(page.get_by_text("stored × 0.01 + 100.0")).to_have_count(2)
