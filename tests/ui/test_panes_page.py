"""Panes, undo and the viewer's parameters, in the browser."""

import io
import shutil
from pathlib import Path

import netCDF4
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.helpers.browsing import Explorer, link
from tests.helpers.panel_serve import panel_served
from tests.helpers.samples import temperature

pytestmark = pytest.mark.slow


def kelvin(step, shift=0):
    """At 152°E, 12°S."""
    return f"{temperature()[step, 20, 30] + shift:.1f} K"


def test_a_second_pane_takes_another_file_and_follows_the_slider_and_the_cursor(visit, page):
    app = visit(link("air.nc")).wait_for_picture()
    assert not app.locator(".paneHead:visible, .paneMark:visible, [aria-label=Undo]").count()
    app.menu("More")
    app.press("Add a pane")
    page.keyboard.press("Escape")
    expect(app.locator(".paneMark")).to_have_text(["For pane 2"] * 2)
    app.choose("/é #1.nc", "Files")
    page.keyboard.press("1")
    expect(app.get_by_label("Pane 1", exact=True)).to_have_attribute("aria-pressed", "true")
    with app.new_frame():
        app.get_by_role("slider").press("End")
    app.hover(152, -12)
    expect(app.locator(".paneHead b:visible")).to_have_text([kelvin(5), kelvin(5, 1)])
    app.menu("More")
    app.press("Link time")
    with app.new_frame():
        app.get_by_role("slider").press("Home")
    app.menu("Share")
    with page.expect_download() as download:
        app.get_by_label("Save as png").click()
    width, height = Image.open(io.BytesIO(download.value.path().read_bytes())).size
    assert width > 2 * height
    page.reload()
    app.wait_for_picture().hover(152, -12, 1)
    expect(app.locator(".paneHead b:visible")).to_have_text([kelvin(0), kelvin(5, 1)])


def test_undo_and_the_browsers_back_take_a_drag_as_one_step(visit, page):
    app = visit(link("air.nc")).wait_for_picture()
    slider, formula = app.get_by_role("slider"), app.get_by_label("Formula", exact=True)
    track = slider.bounding_box()
    page.mouse.move(track["x"] + 5, middle := track["y"] + track["height"] / 2)
    page.mouse.down()
    for step in (2, 5):
        page.mouse.move(track["x"] + 5 + (track["width"] - 10) * step / 5, middle)
        expect(slider).to_have_attribute("aria-valuenow", str(step))
    page.mouse.up()
    app.choose("/skin")
    for move, name, step in (
        (page.go_back, "t", 5),
        (lambda: page.keyboard.press("Control+z"), "t", 0),
        (page.go_forward, "t", 5),
        (lambda: page.keyboard.press("Control+Shift+z"), "skin", 5),
        (page.go_back, "t", 5),
    ):
        with app.new_frame():
            move()
        expect(formula).to_have_value(name)
        expect(slider).to_have_attribute("aria-valuenow", str(step))
    expect(app.hover(152, -12).locator("b")).to_have_text(kelvin(5))
    assert "%22%2Ft%22" in page.url
    page.keyboard.press("?")
    expect(app.get_by_role("dialog", name="Keys")).to_contain_text("Undo")
    page.keyboard.press("Escape")
    expect(app.get_by_role("dialog", name="Keys")).to_be_hidden()


def test_panels_widgets_drive_the_viewer_and_follow_it(page, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples/dashboard.py", tmp_path)
    with panel_served(tmp_path, "dashboard.py") as address:
        page.goto(f"{address}/dashboard")
        app = Explorer(page).wait_for_picture()
        page.get_by_label("Variable", exact=True).select_option("/u10")
        expect(app.get_by_label("Formula", exact=True)).to_have_value("u10")
        page.get_by_label("Region").select_option("Australia")
        page.locator(".noUi-handle").press("ArrowRight")
        slider = app.viewer.get_by_role("slider")
        expect(slider).to_have_attribute("aria-valuenow", "1")
        slider.press("End")
        expect(page.locator(".noUi-handle")).to_have_attribute("aria-valuenow", "36.0")
        with netCDF4.Dataset(tmp_path / "data/climate.nc") as file:
            cells = file["u10"][36][abs(file["lat"][:] + 27.5) <= 17.5][:, abs(file["lon"][:] - 135) <= 25]
        expect(page.get_by_text("The greatest of")).to_contain_text(f"{cells.size:,} cells is {cells.max():.2f}")
