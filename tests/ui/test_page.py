"""The real page in Chromium: positions and values, not only that something was drawn."""

import re
from urllib.parse import parse_qs, urlsplit

import netCDF4
import numpy as np
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer, link
from tests.helpers.samples import MARKUP, temperature, weather


def viridis(value, low, high):
    return np.array(colormaps["viridis"]((value - low) / (high - low), bytes=True)[:3], int)


def assert_colour(found, expected):
    assert np.abs(np.subtract(found, expected)).max() <= 5, (found, expected)


def test_a_folder_opens_on_a_picture_that_fits_the_screen(visit):
    app = visit().wait_for_picture()
    expect(app.get_by_role("heading", level=1)).to_have_text("air temperature")
    assert app.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [1366, 768]
    assert (app.plot()["x"], app.plot()["y"]) == ([0, 360], [-90, 90])
    inspector = app.locator(".root.inspector")
    for text in (
        "shuffle → deflate 4",
        "1 × 18 × 36",
        "stored × 0.01 + 100.0",
        "little-endian",
        "time6, unlimited",
        "240",
    ):
        expect(inspector).to_contain_text(text)
    expect(app.locator(".summary")).to_contain_text("count2,552")
    assert "token" not in app.page.url


def test_colours_values_and_the_slider(visit):
    app = visit(link("air.nc", limits=[200, 290], coastlines=False)).wait_for_picture()
    values, slider = temperature(), app.get_by_role("slider", name="time")
    assert_colour(app.colour_at(302, -62), viridis(values[0, 30, 60], 200, 290))
    assert_colour(app.colour_at(72, 57), (189, 189, 189))
    slider.focus()
    with app.new_frame():
        for _ in range(4):
            app.page.keyboard.press("ArrowRight")
    expect(slider).to_have_attribute("aria-valuetext", "2020-02-29 00:00")
    assert_colour(app.colour_at(302, -62), viridis(values[4, 30, 60], 200, 290))
    expect(app.hover(302, -62)).to_have_text(
        re.compile(r"^270\.6 Klat 62\.5°S, lon 302\.5°E\[4, 30, 60\]stored 17060$")
    )
    expect(app.hover(72, 57)).to_contain_text("missing")
    app.press("Raw")
    expect(app.hover(302, -62).locator("b")).to_have_text("17060")
    app.get_by_label("Go to time").fill("2020-02-28 06:00")
    app.page.keyboard.press("Enter")
    expect(slider).to_have_value("1")
    app.get_by_label("Go to time").fill("2/3/20")
    app.page.keyboard.press("Enter")
    expect(app.locator(".notes")).to_contain_text("year first")


def test_playing_moves_the_slider_and_stops(visit):
    app = visit(link("air.nc")).wait_for_picture()
    app.get_by_label("Frames a second").select_option(label="5 fps")
    app.get_by_label("Play along time").click()
    app.wait_for_function("(slider) => slider.ariaValueNow >= 3", arg=app.get_by_role("slider").element_handle())
    app.get_by_label("Play along time").click()
    rested = app.settle().get_by_role("slider").input_value()
    expect(app.hover(2, 87)).to_contain_text(f"[{rested}, 0, 0]")


def test_zoom_reaches_single_cells_and_comes_back(visit):
    app = visit(link("zoo.h5", path="/big")).wait_for_picture()
    assert app.plot()["y"] == [1499.5, -0.5]
    assert app.colour_at(1000, 100)[1] < 40 < 200 < app.colour_at(1000, 1400)[1]  # Row 0 is at the top.
    expect(app.locator(".source")).to_contain_text("mean of 3 × 3 cells")
    app.page.mouse.move(*app.screen(700, 900))
    with app.new_frame():
        for _ in range(6):
            app.page.mouse.wheel(0, -240)
    low, high = app.plot()["x"]
    assert low < 700 < high < low + 700
    app.drag("Drag to zoom", (690, 890), (710, 905))
    expect(app.locator(".source")).not_to_contain_text("mean of")
    expect(app.hover(701, 899).locator("b")).to_have_text(str(899 * 2000 + 701))
    before = app.plot()["x"][0]
    app.drag("Drag to pan", (705, 900), (695, 900))
    assert 8 < app.plot()["x"][0] - before < 12
    app.press("Show all")
    assert app.plot()["x"] == [-0.5, 1999.5]


def test_a_spike_shows_before_and_after_zooming(visit):
    app = visit(link("zoo.h5", path="/signal")).wait_for_picture()
    for reach in (200_000, 3000, None):
        pixels, (low, high) = app.pixels(), app.plot()["x"]
        drawn = np.flatnonzero((pixels[len(pixels) // 4, :, 2] - pixels[len(pixels) // 4, :, 0]) > 30)
        assert abs(drawn.mean() - (1_234_567 - low) / (high - low) * pixels.shape[1]) < 3
        if reach:
            app.drag("Drag to zoom", (1_234_567 - reach, 0.5), (1_234_567 + 2 * reach, 0.6))


def test_any_two_dimensions_and_the_table(visit):
    app = visit(link("air.nc", index=[0, 20, 0])).wait_for_picture()
    app.press("Image")
    app.pick("Y", "time")
    expect(app.get_by_role("slider", name="lat")).to_have_attribute("aria-valuetext", "12.5°S")
    expect(app.hover(17, 18).locator("b")).to_have_text("250.03 K")
    app.press("Table")
    expect(app.get_by_role("row").nth(21).get_by_role("cell").nth(3)).to_have_text("220.03")
    app.press("Next columns")
    expect(app.get_by_role("row").nth(21).get_by_role("cell").first).to_have_text("220.24")
    app.choose("/height")
    expect(app.locator(".value")).to_have_text("2.0 m")


def test_the_view_survives_a_change_of_variable_and_a_link_restores_it(visit, page):
    app = visit(link("é #1.nc", index=[3, 0, 0])).wait_for_picture()
    app.drag("Drag to zoom", (100, -40), (200, 20))
    app.pick("Colour map", "magma")
    zoomed = app.plot()
    app.choose("/skin")
    assert app.plot() == zoomed
    expect(app.get_by_role("slider")).to_have_value("3")
    picture = app.pixels()
    app.menu("Share")
    app.get_by_label("Copy link").click()
    expect(app.locator(".offered")).to_contain_text("is copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert set(parse_qs(urlsplit(copied).query)) == {"file", "view"}
    page.goto(copied)
    again = Explorer(page).wait_for_picture()
    expect(again.get_by_role("heading", level=1)).to_have_text("skin temperature")
    np.testing.assert_array_equal(again.pixels(), picture)


def test_a_link_that_no_longer_fits_opens_the_nearest_view_and_says_why(visit):
    app = visit(link("air.nc", path="/t", index=[99, 0, 0], cmap="mauve", zoom="x")).wait_for_picture()
    expect(app.get_by_role("slider")).to_have_value("5")
    for reason in ("does not fit", "mauve", "not a valid zoom"):
        expect(app.locator(".notes")).to_contain_text(reason)
    expect(visit("file=air.nc&view=%7B%22v").wait_for_picture().locator(".notes")).to_contain_text("malformed")
    expect(visit(link("air.nc", path="/tt")).wait_for_picture().locator(".notes")).to_contain_text("did you mean t?")


def test_series_profile_box_and_reduction(visit):
    app = visit(link("air.nc")).wait_for_picture()
    app.click(17, -12)
    detail = app.viewer.locator(".detail")
    expect(detail).to_contain_text("lat 12.5°S, lon 17.5°E")
    app.settle().click(302, -62)
    expect(detail.locator(".key")).to_have_count(2)
    expect(app.holder(4).locator("canvas:not(.raster)").first).to_be_visible()
    assert app.plot(4)["x"] == [-3, 33]
    app.settle().drag("Draw a box for its statistics", (101, -19), (119, -1))
    expect(detail).to_contain_text("min218.2max221.23")
    app.drag("Draw a line for its profile", (10, 0), (100, 0))
    expect(detail).to_contain_text("Profile")
    assert abs(app.plot(4)["x"][1] - 10_007) < 200  # A quarter of the equator.
    app.press("Close the series")
    app.compute("Time mean")
    expect(app.get_by_role("slider")).to_have_count(0)
    expect(app.hover(2, 87).locator("b")).to_have_text("225.0 K")


def test_two_files_side_by_side_zoom_together(visit):
    app = visit(link("air.nc")).wait_for_picture()
    app.menu("More")
    app.pick("Compare with", "t in é #1.nc")
    app.page.keyboard.press("Escape")
    expect(app.holder(1).locator("canvas:not(.raster)").first).to_be_visible()
    app.drag("Drag to zoom", (100, -40), (200, 20))
    assert app.plot(0)["x"] == app.plot(1)["x"] != [0, 360]
    expect(app.hover(152, -12, 0).locator("b")).to_have_text("220.3 K")
    expect(app.hover(152, -12, 1).locator("b")).to_have_text("221.3 K")
    app.menu("More")
    app.pick("Subtract", "t in é #1.nc")
    app.page.keyboard.press("Escape")
    expect(app.hover(152, -12).locator("b")).to_have_text("-1.0 K")


def test_a_note_leaves_the_headings_of_panes_in_sight(visit):
    app = visit(link("air.nc", other=["é #1.nc", "/t"])).wait_for_picture()
    app.get_by_label("Go to time").fill("1900")
    app.page.keyboard.press("Enter")
    expect(app.locator(".notes")).to_contain_text("is outside time")
    heading = app.locator(".paneHead").first.bounding_box()
    assert 0 < heading["height"] <= app.locator(".notes").bounding_box()["y"] - heading["y"]


def test_saving_a_figure_and_the_values(visit, page):
    app = visit(link("air.nc", index=[2, 0, 0])).wait_for_picture()
    app.menu("Share")
    with page.expect_download() as saved:
        app.get_by_label("Save as npy").click()
    np.testing.assert_allclose(np.load(saved.value.path()), temperature()[2].filled(np.nan))
    with page.expect_download() as saved:
        app.get_by_label("Save as png").click()
    assert (saved.value.suggested_filename, Image.open(saved.value.path()).format) == ("t.png", "PNG")
    app.get_by_label("Copy as code").click()
    expect(app.get_by_label("The code")).to_have_value(re.compile(r"file\['t'\]\[2, 0:36, 0:72\]"))


def test_a_wide_group_by_keyboard_and_search(visit):
    app = visit("file=runs/wide.h5").wait_for_picture()
    tree, keys = app.get_by_role("tree", name="Contents"), app.page.keyboard
    expect(app.item("/runs/run_00000")).to_have_attribute("aria-setsize", "20000")
    assert tree.get_by_role("treeitem").count() < 30
    tree.focus()
    keys.press("End")
    expect(app.item("/runs/run_19999")).to_be_visible()
    keys.press("ArrowUp")
    keys.press("Enter")
    expect(app.get_by_role("heading", level=1)).to_have_text("run_19998")
    keys.press("ArrowLeft")
    expect(app.item("/runs")).to_be_visible()
    keys.press("ArrowLeft")
    expect(tree.get_by_role("treeitem")).to_have_count(1)
    keys.press("/")
    keys.type("N_1234")
    expect(app.get_by_role("tree", name="Search results").get_by_role("treeitem")).to_have_count(10)
    keys.press("Enter")
    expect(app.get_by_role("heading", level=1)).to_have_text("run_12340")
    app.get_by_label("Search", exact=True).fill("")
    expect(app.item("/runs/run_12340")).to_be_visible()
    app.choose("/air.nc", "Files")
    for text, path in (("skin temp", "/skin"), ("millpond", "/v")):
        app.get_by_label("Search", exact=True).fill(text)
        expect(app.get_by_role("tree", name="Search results").locator(".name")).to_have_text([re.compile(f"^{path}")])


def test_bad_input_is_a_notice_and_the_rest_goes_on(visit):
    app = visit("file=login.nc")
    expect(app.get_by_role("alert")).to_contain_text("HTML page")
    app.choose("/holes.h5", "Files")
    app.wait_for_picture()
    expect(app.locator(".notes")).to_contain_text("[10, 10]")
    expect(app.locator(".keys .key")).to_have_text(["missing", "never written", "damaged"])
    assert_colour(app.colour_at(15, 15), (255, 0, 200))
    assert len({app.colour_at(x, y) for x in (5, 15) for y in (5, 15)}) == 4
    expect(app.hover(5, 15)).to_contain_text("never written")
    app.choose("/zoo.h5", "Files")
    app.choose("/gone")
    expect(app.get_by_role("alert")).to_contain_text("/nowhere does not exist")
    app.choose("/photo")
    assert (app.colour_at(4, 2), app.colour_at(4, 7)) == ((255, 0, 0), (0, 0, 255))


def test_names_and_attributes_stay_text(visit):
    app = visit(link("zoo.h5", path="/" + MARKUP)).wait_for_picture()
    expect(app.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(app.locator(".root.inspector dd").last).to_have_text(MARKUP)
    expect(app.locator("img, strong, mjx-container")).to_have_count(0)
    expect(app.holder().locator(".annotations .quantity")).to_contain_text(f"({MARKUP})")


def test_the_owner_can_overwrite_grow_or_delete_the_file_on_screen(visit, folder):
    path = weather(folder / "runs" / "live.nc")
    app = visit("file=runs/live.nc").wait_for_picture()
    expect(app.hover(2, 87).locator("b")).to_have_text("200.0 K")
    weather(path, shift=7)
    expect(app.locator(".readout b")).to_have_text("207.0 K")
    app.get_by_label("Follow", exact=True).check()
    app.settle()
    with netCDF4.Dataset(path, "a") as file:
        file["time"][6], file["t"][6] = 36, 333
    expect(app.get_by_role("slider")).to_have_value("6")
    expect(app.hover(2, 87).locator("b")).to_have_text("333.0 K")
    path.unlink()
    expect(app.get_by_role("alert")).to_contain_text("no such file")
    weather(path)
    expect(app.get_by_role("heading", level=1)).to_have_text("air temperature")
