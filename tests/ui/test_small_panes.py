"""A quarter of JupyterLab at 1366 × 768, with and without its side bar: nothing is cut off or out of reach."""

import netCDF4
import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import link
from tests.helpers.samples import weather


def assert_whole(locator):
    for each in locator.all():
        expect(each).to_be_in_viewport(ratio=0.99)
        assert each.evaluate("(element) => element.scrollWidth <= element.clientWidth + 1")


@pytest.mark.parametrize(("width", "height"), [(530, 300), (660, 325)])
def test_everything_fits(visit, page, folder, width, height):
    with netCDF4.Dataset(weather(folder / "runs" / "precise.nc"), "a") as file:
        file["time"].units = "hours since 2020-02-28 00:00:07.125"
    page.set_viewport_size({"width": width, "height": height})
    app = visit(link("runs/precise.nc")).wait_for_picture()
    expect(app.locator(".summary")).to_contain_text("2,552")
    assert_whole(app.locator(".summary dd"))
    expect(app.get_by_label("Go to time")).to_have_value("2020-02-28 00:00:07.125")
    assert_whole(app.get_by_label("Go to time"))
    assert_whole(app.get_by_label("Formula", exact=True))
    app.menu("Compute")
    expect(app.locator(".compute")).to_contain_text("Anomaly")
    assert_whole(app.locator(".compute"))
    page.keyboard.press("Escape")
    app.click(302, -45)
    expect(app.locator(".detail canvas:not(.raster)").first).to_be_in_viewport(ratio=0.7)
    expect(app.settle().hover(302, -30)).to_contain_text("stored")
    assert_whole(app.locator(".readout > *"))
    app.menu("More")
    assert_whole(app.locator(".more"))
    last = app.locator(".more fieldset").last
    app.locator(".more").hover()
    page.mouse.wheel(0, 2000)
    assert_whole(last)


def test_a_series_leaves_a_comparison_its_width(visit, page):
    page.set_viewport_size({"width": 660, "height": 325})
    app = visit(link("air.nc", other=["é #1.nc", "/t"], cells=[[0, 5, 5]])).wait_for_picture()
    expect(app.locator(".detailHead")).to_contain_text("Series along time")
    assert min(app.plot(number)["width"] for number in (0, 1)) > 50


def test_a_note_keeps_the_case_of_a_name(visit):
    app = visit(link("air.nc")).wait_for_picture()
    upload = {"name": "big.json", "mimeType": "application/json", "buffer": bytes(7_000_000)}
    app.locator("input[type=file][accept='.json']").first.set_input_files(upload)
    expect(app.locator(".notes")).to_contain_text("big.json is over the limit")
