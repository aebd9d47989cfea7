"""Notebooks, on a real kernel in a real JupyterLab."""

import shutil
from pathlib import Path
from urllib.parse import unquote

import nbformat
import numpy as np
import pytest
import xarray as xr
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer
from tests.helpers.lab import check_widgets_survive_reopening, expect_position, shown_value, step, true_value
from tests.helpers.ocean import anomaly, area_mean

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


def saved_size(lab, name):
    lab.command("docmanager:save")
    return (lab.server.root / name).stat().st_size


@pytest.mark.slow
def test_sliders_stay_live_between_cells_and_the_notebook_stays_small(lab, server):
    lab.visit().notebook("live.ipynb", "import explorer\napp = explorer.explore('climate.nc')\napp", "", "")
    app = lab.shown_by(0)
    size = saved_size(lab, "live.ipynb")
    step(app, 3)
    assert shown_value(app, 30, 40) == true_value(server, "t2m", 3, 30, 40)
    assert saved_size(lab, "live.ipynb") == size < 5000
    assert lab.front.locator(".jp-Cell").count() == 3  # The keys were not taken for the notebook's shortcuts.

    printed = lab.run(1, "print(app.selection.sel(lon=30, lat=40).item())").inner_text()
    assert float(printed) == true_value(server, "t2m", 3, 30, 40)
    lab.run(1, "app.show_view(path='u10', index=[9, 0, 0])")
    expect_position(app, 9)
    lab.output(0).scroll_into_view_if_needed()
    step(app, 1)
    assert shown_value(app, 30, 40) == true_value(server, "u10", 10, 30, 40)

    app.menu("Share")
    with lab.page.expect_download() as download:
        app.get_by_label("Save as png").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    app.get_by_label("Copy link").click()
    link = app.get_by_label("The link").input_value()

    lab.command("docmanager:save")
    lab.page.wait_for_timeout(1200)  # Lab saves its layout after a pause.
    lab.page.reload()
    lab.started()
    expect_position(Explorer(lab.page, lab.output(0)).wait_for_picture(), 10)
    lab.page.goto(link)
    assert shown_value(Explorer(lab.page).wait_for_picture(), 30, 40) == true_value(server, "u10", 10, 30, 40)


@pytest.mark.slow
def test_a_step_under_a_busy_kernel_has_its_own_value_link_and_saved_values(lab, server):
    lab.visit().notebook("busy.ipynb", "import explorer, os, time\nexplorer.explore('climate.nc')", "")
    app = lab.shown_by(0)
    app.get_by_role("slider").focus()
    assert shown_value(app, 30, 40) == true_value(server, "t2m", 0, 30, 40)
    step(app, 1)
    lab.page.wait_for_timeout(500)
    kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
    code = "while not os.path.exists('go'): time.sleep(0.05)"
    lab.page.evaluate(f"(code) => void {kernel}.requestExecute({{ code }})", code)
    app.get_by_role("slider").press("ArrowRight")
    expect_position(app, 2)
    assert float(app.locator(".readout b").inner_text().split()[0]) == true_value(server, "t2m", 2, 30, 40)
    app.menu("Share")
    app.get_by_label("Copy link").click()
    assert "[2,0,0]" in unquote(app.get_by_label("The link").input_value())
    with lab.page.expect_download() as download:
        app.get_by_label("Save as npy").click()
        (server.root / "go").touch()
    assert np.load(download.value.path())[90 - 40, 30 + 180] == true_value(server, "t2m", 2, 30, 40)


@pytest.mark.slow
def test_every_kind_of_source_and_each_component_alone(lab):
    setup = """import io, h5py, numpy as np, xarray as xr, explorer
ramp = np.arange(600.0).reshape(20, 30)
with h5py.File("ramp.h5", "w") as file:
    file["ramp"] = ramp
    file["ramp"].attrs["note"] = "<img src=x onerror=alert(1)> $x^2$"
data, store = open("ramp.h5", "rb").read(), explorer.open("ramp.h5")"""
    lab.visit().notebook("sources.ipynb", setup, "").run(0)
    sources = ("data", "io.BytesIO(data)", "store", "store['ramp']", "ramp", "xr.Dataset({'a': (('y', 'x'), ramp)})")
    for source in sources:
        assert shown_value(lab.shown_by(1, f"explorer.explore({source}, height=500)"), 7, 3) == 97, source

    assert shown_value(lab.shown_by(1, "explorer.explore(store).viewer"), 7, 3) == 97
    expect(lab.output(1).locator(".root")).to_have_count(1)
    expect(lab.run(1, "explorer.explore(store).browser").get_by_role("tree", name="Contents")).to_contain_text("ramp")
    for shown in ("explorer.explore(store, 'ramp').inspector", "store['ramp']"):
        output = lab.run(1, shown)
        expect(output.get_by_text("<img src=x onerror=alert(1)> $x^2$")).to_be_visible()
        expect(output.locator("img, mjx-container")).to_have_count(0)

    completions = """async (code) => (await jupyterapp.shell.currentWidget.sessionContext.session.kernel
        .requestComplete({ code, cursor_pos: code.length })).content.matches"""
    assert any(match.startswith("ramp") for match in lab.page.evaluate(completions, "store['ra"))


@pytest.fixture
def example(lab, server):
    def run(name):
        shutil.copytree(
            server.root,
            server.root / "data",
            ignore=lambda _, names: set(names) - {"climate.nc", "detector.nxs"},
            dirs_exist_ok=True,
        )
        shutil.copy(EXAMPLES / name, server.root)
        lab.visit().open_notebook(name)
        for number, cell in enumerate(nbformat.read(EXAMPLES / name, 4).cells):
            if cell.cell_type == "code":
                lab.run(number)
        expect(lab.front.locator(".root.viewer").first).to_be_attached()
        return lab

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("name", "pictures"), [("climate.ipynb", (1, 10)), ("detector.ipynb", (1, 5))])
def test_the_examples_run(example, name, pictures):
    lab = example(name)
    for number in pictures:
        lab.output(number).scroll_into_view_if_needed()
        assert Explorer(lab.page, lab.output(number)).wait_for_picture().pixels().std(axis=(0, 1)).max() > 10


@pytest.mark.slow
def test_the_nino_example_gives_xarrays_anomaly_by_code_and_by_mouse(example, server):
    lab = example("nino.ipynb")
    with xr.open_dataset(server.root / "data/sst.nc") as ocean:
        expected = anomaly(area_mean(ocean.sst.sel(lat=slice(-5, 5), lon=slice(190, 240))))
    for number, clicks in ((3, ()), (5, ("Niño-3.4 region", "Area mean", "Anomaly"))):
        lab.output(number).scroll_into_view_if_needed()
        app = Explorer(lab.page, lab.output(number)).wait_for_picture()
        for label in clicks:
            app.compute(label)
        expect(app.viewer.locator(".summary:not(.stale)")).to_contain_text("count240")
        shown = map(float, app.viewer.locator(".summary dd").all_inner_texts()[:2])
        assert list(shown) == pytest.approx([float(expected.min()), float(expected.max())], abs=1e-4)


@pytest.mark.slow
def test_traits_link_both_ways_in_the_ipywidgets_example(example, server):
    lab = example("ipywidgets.ipynb")
    output = lab.output(2)
    output.scroll_into_view_if_needed()
    app = Explorer(lab.page, output.locator(".root.page")).wait_for_picture()
    readout, dropdown = output.locator(".widget-readout"), output.locator(".widget-dropdown select")

    step(app, 2)
    expect(readout).to_have_text("2")
    app.choose("/v10")
    expect(dropdown).to_have_value("/v10")
    expect(output.get_by_text("v10: from")).to_be_visible()

    readout.fill("20")
    readout.press("Enter")
    expect_position(app, 20)
    with app.new_frame():
        dropdown.select_option("/u10")
    assert shown_value(app, 30, 40) == true_value(server, "u10", 20, 30, 40)


@pytest.mark.slow
def test_widgets_survive_closing_and_reopening_a_notebook(lab):
    check_widgets_survive_reopening(lab.visit())


@pytest.mark.slow
def test_running_a_cell_again_frees_its_array_unless_a_variable_keeps_it(lab):
    setup = """import weakref, numpy as np, explorer
arrays = []
def ramp():
    values = np.arange(600.0).reshape(20, 30).copy()
    arrays.append(weakref.ref(values))
    return values"""
    alive = "print([number for number, each in enumerate(arrays) if each() is not None])"
    lab.visit().notebook("again.ipynb", setup, "", alive).run(0)
    lab.shown_by(1, "kept = explorer.explore(ramp())\nkept")
    for source in ("app = explorer.explore(ramp())\napp", "explorer.explore(ramp()).viewer") * 2:
        lab.shown_by(1, source)
    assert shown_value(lab.shown_by(1, "del app\nexplorer.explore(ramp())"), 7, 3) == 97
    expect(lab.run(2)).to_have_text("[0, 5]")
    assert shown_value(lab.shown_by(2, "kept"), 7, 3) == 97


@pytest.mark.slow
def test_the_explorer_shares_a_notebook_and_says_when_its_kernel_has_gone(lab, server, tmp_path):
    shown = """import explorer
app = explorer.explore('climate.nc', height=400)
app"""
    observing = """def changed(change):
    print("now", repr(change.new))
    if change.new == "/u10":
        raise ValueError("not that one")
app.widget().observe(changed, "path")"""
    lab.visit().notebook("sharing.ipynb", shown, "app", observing, "", *["\n" * 10] * 4)
    app = lab.shown_by(0)
    lab.shown_by(1)
    lab.run(2)
    lab.run(3, "1 + 1")

    app.viewer.scroll_into_view_if_needed()
    app.choose("/u10")
    expect(lab.output(2)).to_contain_text("now '/u10'")
    expect(lab.output(2)).to_contain_text("ValueError: not that one")
    app.choose("/detector.nxs", "Files")
    expect(lab.output(2)).to_contain_text("now '/entry")
    assert "now ''" not in lab.output(2).inner_text()
    app.choose("/climate.nc", "Files")

    app.get_by_role("slider").focus()
    with lab.page.expect_response(lambda answer: answer.request.method == "PUT" and "sharing.ipynb" in answer.url):
        lab.page.keyboard.press("Control+s")

    downloads = []
    lab.page.on("download", lambda download: downloads.append(download))
    app.menu("Share")
    with lab.page.expect_download():
        app.get_by_label("Save as png").click()
    app.menu("Share")

    home, top = app.plot()["x"], app.plot()["top"]
    lab.page.mouse.move(5, 5)
    app.hover(0, 0)
    lab.page.mouse.wheel(0, 30)
    assert (app.settle().plot()["x"], app.plot()["top"] < top) == (home, True)
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 1")
    lab.page.keyboard.down("Shift")
    with app.new_frame():
        app.hover(-50, -20)
        lab.page.mouse.down()
        lab.page.mouse.move(*app.screen(50, 40), steps=4)
        lab.page.mouse.up()
    lab.page.keyboard.up("Shift")
    assert app.plot()["x"] == pytest.approx([-50, 50], abs=3)
    expect(lab.front.locator(".jp-mod-multiSelected")).to_have_count(0)
    with app.new_frame():
        app.hover(0, 0)
        lab.page.mouse.wheel(0, -100)
    assert len(downloads) == 1

    outside = shutil.copy(server.root / "climate.nc", tmp_path)
    other = lab.shown_by(3, f"explorer.explore({outside!r})")
    other.menu("Share")
    other.get_by_label("Copy link").click()
    expect(other.get_by_role("alert")).to_contain_text("outside the folder that Jupyter serves")

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(lab.output(0)).to_contain_text("The kernel has stopped. Run this cell again.")
    expect(app.get_by_role("slider")).to_have_count(0)
    link = lab.output(0).get_by_role("alert").inner_text().partition("add ")[2]
    zoomed = lab.shown_by(0, f"import explorer\nexplorer.explore('climate.nc', {link})")
    assert -60 < zoomed.plot()["x"][0] < 0
