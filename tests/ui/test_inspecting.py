"""The inspector's panes, and what the viewer takes from and gives to files of the user's own."""

import itertools
import shutil

import h5py
import netCDF4
import numpy as np
from playwright.sync_api import expect

from tests.helpers.browsing import link
from tests.helpers.samples import weather


def test_the_storage_tab_maps_prices_and_traces(visit, folder):
    app = visit(link("air.nc", index=[2, 0, 0])).wait_for_picture()
    inspector = app.locator(".root.inspector")
    app.get_by_role("tab", name="Storage").click()
    expect(inspector.get_by_role("img", name="Chunk map")).to_be_visible()
    expect(inspector).to_contain_text("written24")
    with h5py.File(folder / "air.nc") as file:
        read = sum(file["t"].id.get_chunk_info_by_coord((2, y, x)).size for y in (0, 18) for x in (0, 36))
    expect(inspector.get_by_role("row").nth(1)).to_have_text(f"this view4{read / 1000:.3g} kB5.18 kB")
    app.click(17, -12)
    expect(inspector).to_contain_text("The cell at [2, 20, 3]")
    expect(inspector).to_contain_text((14003).to_bytes(2, "little").hex(" "))
    app.press("Draw it on the picture")
    expect(app.locator(".root.viewer .keys").first).to_contain_text("edges of chunks")
    app.get_by_label("Codec").select_option("none")
    app.get_by_label("Estimate").click()
    expect(inspector.locator(".item")).to_contain_text("31.1 kB")  # 6 × 36 × 72 × 2 bytes
    expect(inspector.locator("code")).to_contain_text("h5nc rewrite")
    app.get_by_label("Level").fill("many")
    app.get_by_label("Estimate").click()
    expect(inspector).to_contain_text("the level")


def test_the_file_tab_measures_checks_and_compares(visit, folder):
    for name in ("before.nc", "later.nc"):
        weather(folder / "runs" / name)
    with netCDF4.Dataset(folder / "runs" / "later.nc", "a") as file:
        file["u"][4, 20, 3] = 9
    app = visit(link("runs/before.nc")).wait_for_picture()
    inspector = app.locator(".root.inspector")
    app.get_by_role("tab", name="File").click()
    app.press("/v: 62.2 kB")
    expect(app.get_by_role("heading", level=1)).to_have_text("v")
    inspector.get_by_label("With").select_option("runs/later.nc")
    app.get_by_label("Compare the files").click()
    expect(inspector.locator(".item.differs button")).to_have_text(["u"])
    with app.new_frame():
        inspector.locator(".item.differs button").click()
    expect(app.holder(2).locator("canvas:not(.raster)").first).to_be_visible()
    for pane, value in enumerate(("5.0 m/s", "9.0 m/s", "-4.0 m/s")):
        expect(app.hover(17, -12, pane).locator("b")).to_have_text(value)
    app.choose("/holes.h5", "Files")
    app.get_by_label("Check every chunk").click()
    expect(inspector.locator(".item.fault")).to_contain_text("/image: damaged-chunk")


def test_an_own_curve_and_a_workspace(visit, page, tmp_path):
    (tmp_path / "mine.csv").write_text("\ufeffhours;kelvin\r\n0;150,5\r\n30;400\r\n")
    app = visit(link("air.nc", kind="line", index=[0, 20, 3])).wait_for_picture()
    app.menu("More")
    with app.new_frame():
        app.get_by_label("Your own curve…").set_input_files(tmp_path / "mine.csv")
    app.page.keyboard.press("Escape")
    app.menu("Share")
    with page.expect_download() as saved:
        app.get_by_label("Save the workspace").click()
    shutil.copy(saved.value.path(), tmp_path / "workspace.json")
    app = visit("file=zoo.h5").wait_for_picture()
    with app.new_frame():
        app.get_by_label("Open…").set_input_files(tmp_path / "workspace.json")
    expect(app.locator(".root.viewer .keys").first).to_contain_text("mine.csv")
    pixels = app.pixels()
    rows, columns = np.nonzero((pixels[..., 0] > 200) & (pixels[..., 2] < 100))
    height, width = pixels.shape[:2]
    # It spans the value axis, whose margins are 4%, from hour 0 to hour 30 of -3 to 33.
    np.testing.assert_allclose([rows.min() / height, rows.max() / height], [0.037, 0.963], atol=0.01)
    np.testing.assert_allclose([columns.min() / width, columns.max() / width], [3 / 36, 33 / 36], atol=0.01)
    app.get_by_label("Open…").set_input_files(tmp_path / "mine.csv")
    expect(app.locator(".notes")).to_contain_text("not valid JSON")


def test_a_keras_file_opens_on_its_summary(visit, folder):
    with h5py.File(folder / "runs" / "model.h5", "w") as file:
        file.attrs["layer_names"] = ["dense"]
        file.create_group("dense").attrs["weight_names"] = ["kernel:0", "bias:0"]
        file["dense/kernel:0"], file["dense/bias:0"] = np.arange(12.0).reshape(3, 4), [0, 1, np.nan, 2]
    app = visit("file=runs/model.h5")
    expect(app.get_by_role("heading", level=1)).to_have_text("Keras model")
    expect(app.locator(".model .facts")).to_contain_text("Parameters16")
    expect(app.locator("mark")).to_have_text("1 NaN")
    expect(app.get_by_role("img", name="Histogram")).to_have_count(2)
    app.locator(".weight").first.click()
    expect(app.wait_for_picture().hover(3, 2).locator("b")).to_have_text("11.0")


def test_a_folder_of_files_opens_as_one_series_and_tells_its_gaps(visit, folder):
    (folder / "days").mkdir()
    for number in (*range(20), 22):
        with netCDF4.Dataset(weather(folder / "days" / f"{number}.nc", shift=number), "a") as file:
            file["time"][:] += 36 * number
    app = visit("file=days/0.nc").wait_for_picture()
    app.get_by_role("button", name="Open as one series").click()
    slider = app.get_by_role("slider")
    expect(slider).to_have_attribute("max", "125")
    expect(app.locator(".notes")).to_contain_text("gap")
    slider.focus()
    app.page.keyboard.press("End")
    expect(app.hover(2, 87).locator("b")).to_have_text("272.0 K")
    assert "file=days&" in app.page.url
    expect(visit("file=days/1?.nc").get_by_role("slider")).to_have_attribute("max", "59")


def test_a_folder_of_variables_and_members_opens_as_one_series(visit, folder):
    (folder / "ensemble").mkdir()
    for prefix, member, number in itertools.product("ab", range(3), range(3)):
        with netCDF4.Dataset(weather(folder / "ensemble" / f"{prefix}_m{member}_{number}.nc", member), "a") as file:
            file["time"][:] += 36 * number
            for name in ("t", "skin", "u", "v"):
                file.renameVariable(name, f"{prefix}_{name}")
    app = visit("file=ensemble/a_m0_0.nc").wait_for_picture()
    kelvin = float(app.hover(2, 87).locator("b").inner_text().split()[0])
    app.get_by_role("button", name="Open as one series").click()
    expect(app.get_by_role("slider")).to_have_count(2)
    notes = app.locator(".notes")
    expect(notes).to_contain_text("stacked along member by their names: m0, m1, m2")
    expect(notes).not_to_contain_text("does not fit")
    app.get_by_role("slider").first.focus()
    app.page.keyboard.press("End")
    expect(app.hover(2, 87).locator("b")).to_contain_text(f"{kelvin + 2:.1f}")
    linked = visit(link("ensemble", path="/b_skin", index=[0, 0, 0, 0])).wait_for_picture()
    expect(linked.get_by_role("slider")).to_have_count(2)
    expect(linked.viewer).to_contain_text("/b_skin")


def test_a_comparison_does_not_outlive_either_file(visit, folder):
    (folder / "pair").mkdir()
    for name in ("a.nc", "b.nc"):
        weather(folder / "pair" / name)
    app = visit(link("pair/a.nc")).wait_for_picture()
    inspector = app.locator(".root.inspector")
    app.get_by_role("tab", name="File").click()
    for name in ("b.nc", "a.nc"):
        app.get_by_label("Compare the files").click()
        expect(inspector).to_contain_text("The files are the same.")
        weather(folder / "pair" / name)
        expect(inspector).to_contain_text(f"pair/{name} has changed")
        expect(inspector).not_to_contain_text("the same")
