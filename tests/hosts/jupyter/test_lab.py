"""Tabs of a real JupyterLab."""

import re
import shutil
import subprocess
import sys
import time
import urllib.error
from urllib.parse import parse_qs, urlsplit

import h5py
import numpy as np
import psutil
import pytest
import xarray as xr
from playwright.sync_api import expect

from explorer.store.readers import SUFFIXES
from explorer.views.layout import Layout
from explorer.views.view import View
from explorer.views.workspace import Workspace
from tests.helpers.browsing import Explorer, watched_page
from tests.helpers.lab import expect_position, running_lab, shown_value, step, true_value
from tests.helpers.processes import is_alive
from tests.helpers.zarr_stores import quiet, weather

FACTORY = "HDF5 and netCDF Explorer"


def test_a_double_click_shows_the_file_and_lab_never_touches_it(lab, server):
    requests, before = [], (server.root / "climate.nc").read_bytes()
    lab.page.on("request", lambda request: requests.append(request))
    app = lab.visit().double_click("climate.nc").wait_for_picture()
    step(app, 2)
    assert shown_value(app, 30, 40) == true_value(server, "t2m", 2, 30, 40)

    lab.front.locator(".h5nc-Panel").focus()
    lab.page.keyboard.press("Control+s")
    lab.page.wait_for_timeout(500)
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)
    about_it = [request for request in requests if "climate.nc" in urlsplit(request.url).path]
    assert {request.method for request in about_it} == {"GET"}
    assert not [
        each.url for each in about_it if "/files/" in each.url or "content=1" in each.url or "hash=1" in each.url
    ]
    assert not list(server.root.glob(".ipynb_checkpoints/*.nc"))
    assert (server.root / "climate.nc").read_bytes() == before

    light = lab.front.locator(".root.viewer").evaluate("(each) => getComputedStyle(each).backgroundColor")
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(lab.front.locator(".root.dark")).to_have_count(4)
    expect(app.viewer).not_to_have_css("background-color", light)
    lab.command("apputils:change-theme", theme="JupyterLab Light")
    expect(lab.front.locator(".root.dark")).to_have_count(0)


def test_a_formula_is_typed_and_completed_in_a_tab(lab, server):
    app = lab.visit().double_click("climate.nc").wait_for_picture()
    app.viewer.get_by_label("Formula", exact=True).select_text()
    lab.page.keyboard.type("-u1")
    expect(app.viewer.get_by_role("listbox")).to_have_text("u10")
    lab.page.keyboard.press("Tab")
    with app.new_frame():
        lab.page.keyboard.press("Enter")
    assert -shown_value(app, 30, 40) == true_value(server, "u10", 0, 30, 40)


def test_every_usual_name_opens_it_and_others_can(lab, server, tmp_path):
    with h5py.File(tmp_path / "elsewhere.bin", "w") as file:
        file["ramp"] = np.arange(600.0).reshape(20, 30)
    (server.root / "deep").mkdir()
    for name in ("é #1 %41&?.NC", "run.0042"):
        (server.root / "deep" / name).symlink_to(tmp_path / "elsewhere.bin")
    (server.root / "deep" / "page.h5").write_text("<html>Please log in</html>")

    lab.visit("deep/é #1 %41&?.NC")
    expect(lab.current_tab).to_have_text("é #1 %41&?.NC")
    assert shown_value(lab.explorer().wait_for_picture(), 7, 3) == 97

    opener = "(name) => jupyterapp.docRegistry.defaultWidgetFactory(name).name"
    for suffix in (*SUFFIXES, ".cdf", ".hdf"):
        assert {lab.page.evaluate(opener, name) for name in (f"a{suffix}", f"a.b{suffix.upper()}")} == {FACTORY}
    assert FACTORY not in {lab.page.evaluate(opener, name) for name in ("a.txt", "a.ipynb", "run.0042")}

    lab.file("run.0042").click(button="right")
    lab.page.get_by_text("Open With").hover()
    lab.page.get_by_text(FACTORY, exact=True).click()
    expect(lab.current_tab).to_have_text("run.0042")
    assert shown_value(lab.explorer().wait_for_picture(), 7, 3) == 97
    expect(lab.double_click("page.h5").get_by_role("alert").first).to_contain_text("an HTML page")


@pytest.mark.slow
def test_tabs_come_back_after_a_reload_and_follow_their_files(lab, server):
    shutil.copyfile(server.root / "climate.nc", server.root / "old name.nc")
    lab.visit().page.locator(".jp-LauncherCard", has_text="HDF5 and netCDF").click()
    expect(lab.current_tab).to_have_text("climate.nc")
    step(lab.explorer().wait_for_picture(), 1)
    app = lab.double_click("old name.nc").wait_for_picture()

    app.choose("/u10")
    step(app, 3)
    app.get_by_label("Show or hide the inspector").click()
    lab.page.evaluate("jupyterapp.serviceManager.contents.rename('old name.nc', 'new name.nc')")
    expect(lab.current_tab).to_have_text("new name.nc")
    while '"file": "new name.nc"' not in server.request(f"lab/api/workspaces/{lab.workspace}").read().decode():
        lab.page.wait_for_timeout(200)
    lab.page.wait_for_timeout(1000)  # Lab saves its layout apart from that, after a pause.

    lab.page.reload()
    expect(lab.started().tabs.filter(has_text=".nc")).to_have_text(["climate.nc", "new name.nc"])
    assert shown_value(lab.explorer().wait_for_picture(), 30, 40) == true_value(server, "u10", 3, 30, 40)
    expect(lab.explorer().get_by_label("Encoding inspector")).to_be_hidden()
    lab.tabs.filter(has_text="climate.nc").click()
    expect_position(lab.explorer(), 1)
    assert len(server.explorers()) == 1


@pytest.mark.slow
def test_a_link_and_a_notebook_both_reproduce_the_view(lab, server):
    app = lab.visit().double_click("climate.nc").wait_for_picture()
    app.choose("/v10")
    step(app, 2)
    app.menu("Share")
    app.get_by_label("Copy link").click()
    link = app.get_by_label("The link").input_value()
    assert link.startswith(f"{server.url}h5nc/?")
    assert set(parse_qs(urlsplit(link).query)) == {"file", "view"}

    app.get_by_label("Open in notebook").click()
    expect(lab.current_tab).to_contain_text(".ipynb")
    cell = Explorer(lab.page, lab.output(0)).wait_for_picture()
    assert shown_value(cell, 30, 40) == true_value(server, "v10", 2, 30, 40)

    page = lab.page.context.new_page()
    page.goto(f"{link}&token={server.token}")
    assert shown_value(Explorer(page).wait_for_picture(), 30, 40) == true_value(server, "v10", 2, 30, 40)


@pytest.mark.slow
def test_a_tab_says_that_its_process_died_and_recovers(lab, server):
    app = lab.visit().double_click("climate.nc").wait_for_picture()
    step(app, 2)
    notice = lab.front.locator(".h5nc-Panel-notice")
    server.explorers()[0].kill()
    expect(notice).to_have_text("The explorer stopped. Starting it again…")
    expect(notice).to_be_hidden()

    # A view that kills it every time must not be opened again and again.
    server.explorers()[0].terminate()
    expect(notice).to_contain_text("stopped again")
    notice.get_by_role("button", name="Try again").click()
    expect(notice).to_be_hidden()
    step(app.wait_for_picture(), 1)
    assert shown_value(app, 30, 40) == true_value(server, "t2m", 3, 30, 40)


def test_it_starts_on_demand_behind_the_login_and_stops_with_jupyter(tmp_path):
    with running_lab(tmp_path) as server:
        assert "/login" in server.request("h5nc/", token=False).url
        with pytest.raises(urllib.error.HTTPError, match="403"):
            server.request("h5nc/tab", token=False, Upgrade="websocket")
        assert not server.explorers()
        assert server.request("h5nc/").url.endswith("h5nc/")
        (process,) = server.explorers()
        family = [process, *process.children()]
        assert not [each for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
        server.request("api/shutdown", "POST")
        deadline = time.monotonic() + 20
        while any(map(is_alive, family)):
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.mark.slow
def test_on_binder_a_link_launches_the_repository(browser, demo, monkeypatch):
    monkeypatch.setenv("BINDER_LAUNCH_HOST", "https://binder.example/")
    monkeypatch.setenv("BINDER_PERSISTENT_REQUEST", "v2/gh/owner/name/0123")
    with running_lab(demo[0].parent) as server, watched_page(browser) as page:
        page.goto(f"{server.url}h5nc/?file=climate.nc&token={server.token}")
        step(app := Explorer(page).wait_for_picture(), 2)
        app.menu("Share")
        app.get_by_label("Copy link").click()
        launch, _, query = app.get_by_label("The link").input_value().partition("?")
        assert launch == "https://binder.example/v2/gh/owner/name/0123"
        assert server.token not in query
        page.goto(server.url + parse_qs(query)["urlpath"][0])
        expect_position(app.wait_for_picture(), 2)


def test_the_entry_point_costs_jupyter_no_imports():
    code = "import sys, explorer.hosts.lab as lab; lab.proxy_settings(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "panel", "h5py", "psutil"} & set(loaded)


def ramps(folder, *names):
    """Each file's one variable is a ramp that starts at a thousand times the file's number."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        with h5py.File(folder / name, "w") as file:
            file["ramp"] = np.arange(600.0).reshape(20, 30) + 1000 * number


@pytest.mark.slow
def test_a_tab_is_the_file_that_it_shows(lab, server):
    folder = server.root / "tabs"
    ramps(folder, "a.h5", "b.h5", "c.h5")
    (folder / "d.h5").write_text("<html>Please log in</html>")
    app = lab.visit("tabs/a.h5").only_explorer().wait_for_picture()
    app.choose("/tabs/b.h5", "Files")
    expect(lab.tabs.filter(has_text=".h5")).to_have_text(["b.h5"])
    expect(app.get_by_role("tree", name="Files")).to_be_focused()
    assert shown_value(app, 7, 3) == 1097

    lab.page.evaluate("jupyterapp.serviceManager.contents.delete('tabs/a.h5')")
    lab.tab_menu().filter(has_text="Rename").click()
    lab.answer("e.h5")
    expect(lab.current_tab).to_have_text("e.h5")
    assert sorted(each.name for each in folder.glob("*.h5")) == ["c.h5", "d.h5", "e.h5"]
    assert shown_value(app.wait_for_picture(), 7, 3) == 1097

    # A file that fails to open is the tab's file too.
    app.item("/tabs/d.h5", "Files").click()
    expect(lab.current_tab).to_have_text("d.h5")
    app.item("/tabs/c.h5", "Files").click()
    expect(lab.current_tab).to_have_text("c.h5")
    lab.page.evaluate("void jupyterapp.commands.execute('docmanager:save-as')")
    lab.answer("tabs/f.h5")
    expect(lab.current_tab).to_have_text("f.h5")
    assert (folder / "f.h5").read_bytes() == (folder / "c.h5").read_bytes()
    lab.page.evaluate("void jupyterapp.commands.execute('docmanager:save-as')")
    lab.answer("tabs/e.h5")
    expect(lab.page.locator(".jp-Dialog")).to_contain_text("Not saved")
    lab.page.locator(".jp-Dialog .jp-Dialog-button").click()

    app.wait_for_picture()
    lab.tab_menu().filter(has_text="Delete").click()
    lab.page.locator(".jp-Dialog .jp-mod-warn").click()
    expect(lab.tabs.filter(has_text=".h5")).to_have_count(0)
    while (folder / "f.h5").exists():
        lab.page.wait_for_timeout(50)
    assert sorted(each.name for each in folder.glob("*.h5")) == ["c.h5", "d.h5", "e.h5"]

    # The closed tab's plot raised an error at this.
    lab.page.evaluate("document.body.dataset.jpThemeLight = 'false'")

    lab.page.locator(".jp-LauncherCard", has_text="HDF5 and netCDF").click()
    expect(lab.current_tab).to_have_text("c.h5")
    lab.page.evaluate("jupyterapp.serviceManager.contents.rename('tabs/c.h5', 'tabs/g.h5')")
    expect(lab.current_tab).to_have_text("g.h5")


@pytest.mark.slow
def test_a_series_is_no_files_tab_and_opens_in_a_notebook(lab, server):
    (folder := server.root / "days").mkdir()
    with xr.open_dataset(server.root / "climate.nc") as climate:
        for day in range(2):
            climate[["t2m"]].isel(time=[day]).to_netcdf(folder / f"day{day}.nc")
    app = lab.visit("days/day0.nc").only_explorer().wait_for_picture()
    app.get_by_role("button", name="Open as one series").click()
    expect(lab.tabs.filter(has_text="day0.nc")).to_have_count(0)
    expect(lab.tab_menu().filter(has_text=re.compile("Delete|Rename|Download"))).to_have_count(0)
    lab.page.keyboard.press("Escape")
    step(app.wait_for_picture(), 1)

    lab.command("filebrowser:go-to-path", path="/")  # Lab complains if the folder that it lists is renamed.
    with app.new_frame():
        lab.page.evaluate("jupyterapp.serviceManager.contents.rename('days', 'dates')")
    app.wait_for_picture().menu("Share")
    app.get_by_label("Open in notebook").click()
    expect(lab.current_tab).to_contain_text(".ipynb")
    cell = Explorer(lab.page, lab.output(0)).wait_for_picture()
    assert shown_value(cell, 30, 40) == true_value(server, "t2m", 1, 30, 40)


@pytest.mark.slow
def test_a_comparison_in_a_subfolder_goes_to_a_notebook_and_back_into_a_link(lab, server):
    ramps(server.root / "pair", "a.h5", "b.h5")
    app = lab.visit("pair/a.h5").only_explorer().wait_for_picture()
    view = View(path="/ramp", other=("pair/b.h5", "/ramp"), difference=True)
    workspace = Workspace("pair/a.h5", Layout.of(view)).dumps().encode()
    app.menu("Share")
    with app.new_frame():
        upload = {"name": "pair.json", "mimeType": "application/json", "buffer": workspace}
        app.locator("input[type=file][accept='.json']").first.set_input_files(upload)
    assert shown_value(app, 7, 3) == -1000
    app.get_by_label("Open in notebook").click()
    expect(lab.current_tab).to_contain_text(".ipynb")
    cell = Explorer(lab.page, lab.output(0)).wait_for_picture()
    assert shown_value(cell, 7, 3) == -1000

    cell.menu("Share")
    cell.get_by_label("Copy link").click()
    page = lab.page.context.new_page()
    page.goto(cell.get_by_label("The link").input_value())
    assert shown_value(Explorer(page).wait_for_picture(), 7, 3) == -1000


@pytest.mark.slow
def test_panes_and_undo_work_in_a_tab_and_in_the_notebook_that_it_opens(lab, server):
    app = lab.visit("climate.nc").only_explorer().wait_for_picture()
    app.menu("More")
    app.pick("Compare with", "u10")
    lab.page.keyboard.press("Escape")
    step(app, 2)
    with app.new_frame():
        lab.page.keyboard.press("Control+z")
    app.menu("Share")
    app.get_by_label("Open in notebook").click()
    expect(lab.current_tab).to_contain_text(".ipynb")
    cell = Explorer(lab.page, lab.output(0)).wait_for_picture()
    step(cell, 2)
    with cell.new_frame():
        lab.page.keyboard.press("Control+z")
    assert shown_value(cell, 30, 40) == true_value(server, "t2m", 2, 30, 40)
    theirs = cell.locator(".paneHead b").nth(1).inner_text()
    assert float(theirs.split()[0]) == true_value(server, "u10", 2, 30, 40)


@pytest.mark.slow
def test_a_pinned_series_is_read_out_and_saved(lab, server):
    app = lab.visit().double_click("climate.nc").wait_for_picture()
    with app.new_frame():
        app.click(30, 40)
    with xr.open_dataset(server.root / "climate.nc") as file:
        expected = file.t2m.sel(lon=30, lat=40).values
    app.viewer.locator(".detail .cover").press("End")
    expect(app.viewer.locator(".readout")).to_contain_text(f"[{len(expected) - 1}, ")
    app.menu("Share")
    with lab.page.expect_download() as saving:
        app.get_by_label("Save the curves as npy").click()
    np.testing.assert_allclose(np.load(saving.value.path())[:, 0], expected, rtol=1e-6)


@pytest.mark.slow
@quiet
def test_a_zarr_folder_opens_from_its_menu(lab, server):
    weather().to_zarr(server.root / "weather.zarr")
    try:
        lab.visit().file("weather.zarr").click(button="right")
        lab.page.get_by_text("Open in the HDF5 and netCDF Explorer").click()
        expect(lab.current_tab).to_have_text("weather.zarr")
        lab.explorer().wait_for_picture()
        expect(lab.front.get_by_role("tree", name="Contents").get_by_text("is_wet")).to_be_visible()
    finally:
        shutil.rmtree(server.root / "weather.zarr")
