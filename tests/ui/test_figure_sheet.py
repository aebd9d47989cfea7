"""In Chromium: the sheet on which a figure is made, and the page's own colour bar and labels."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import link

pytestmark = pytest.mark.slow


def test_a_figure_made_on_the_sheet_is_the_one_that_its_command_saves(visit, h5nc, tmp_path):
    app = visit(link("air.nc", path="/t", projection="mollweide")).wait_for_picture()
    app.page.set_viewport_size({"width": 500, "height": 400})
    app.menu("Share")
    app.get_by_label("Make a figure").click()
    sheet, title = app.get_by_role("dialog", name="Figure"), r"$a_1$ \b <i>"
    app.pick("Width", "89 mm, 1 column")
    app.pick("Levels", "6")
    app.press("Filled contours")
    sheet.get_by_label("Own levels").fill("3, 2")
    app.page.keyboard.press("Enter")
    expect(sheet.get_by_role("alert")).to_contain_text("rising numbers")
    with app.new_frame():
        sheet.get_by_label("Title").fill(title)
        app.page.keyboard.press("Enter")
    expect(sheet.get_by_role("status")).to_contain_text("89 ×")
    expect(sheet.get_by_role("img", name="Preview of the figure")).to_be_visible()
    with app.page.expect_download() as download:
        sheet.get_by_label("Save PDF").click()
    sheet.get_by_label("Copy the command").click()
    words = shlex.split(sheet.get_by_label("The command", exact=True).input_value())
    assert h5nc(*words[1:-1], tmp_path / "again.pdf")[0] == 0
    assert download.value.path().read_bytes() == (tmp_path / "again.pdf").read_bytes()
    app.page.keyboard.press("Escape")
    expect(sheet).to_be_hidden()
    expect(app.viewer.get_by_role("heading", level=1)).to_have_text(title)
    expect(app.viewer.locator(".annotations .bands polygon")).to_have_count(6)
    expect(app.viewer.locator(".annotations .labels")).to_contain_text("0°")


def test_the_colour_bar_has_an_arrow_at_the_end_that_clips(visit):
    app = visit(link("air.nc", path="/t", levels=[-1e6, -1e5, -1e4])).wait_for_picture()
    arrow, plot = app.viewer.locator(".annotations .arrows polygon"), app.plot()
    expect(arrow).to_have_count(1)
    assert arrow.bounding_box()["y"] == pytest.approx(plot["top"], abs=1)
    assert arrow.bounding_box()["x"] > plot["left"] + plot["width"]
