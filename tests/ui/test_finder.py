"""In Chromium: going to the extremes, and to the cells that meet a condition."""

import json
from urllib.parse import parse_qs, urlsplit

import netCDF4
import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import link
from tests.helpers.samples import grid, put, temperature


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top, values = tmp_path_factory.mktemp("finder"), temperature().data
    values[2, 5, 7], values[2, 30, 60], values[4, 20, 3], values[1, 9, 9] = 400, 410, 450, 100
    with grid(top / "air.nc") as file:
        put(file, "t", ("time", "lat", "lon"), values, units="K")
    return top


def view_in(url):
    return json.loads(parse_qs(urlsplit(url).query)["view"][0])


@pytest.mark.slow
def test_extremes_and_matches_are_brought_on_screen(visit, folder):
    app = visit(link("air.nc", path="/t", zoom=[100, 120, -10, 10], cells=[[0, 1, 1]])).wait_for_picture()

    def shows(text, index):
        expect(app.locator(".notes")).to_contain_text(text)
        expect(app.get_by_role("button", name="Highest")).to_be_hidden()
        app.wait_for_url(lambda url: view_in(url).get("cells") == [[0, 1, 1], index])

    app.menu("More")
    app.menu("Highest")
    shows("Maximum: 450", [4, 20, 3])
    assert not view_in(app.url).get("zoom")
    app.menu("More")
    app.get_by_label("Value", exact=True).fill("> 117 °C")
    app.page.keyboard.press("Enter")
    shows("Found: 400", [2, 5, 7])
    app.menu("Next frame")
    shows("Found: 450", [4, 20, 3])
    app.menu("Next cell")
    expect(app.viewer).to_contain_text("No later cell meets the condition > 117 °C")
    app.menu("Next cell")
    shows("Found: 400", [2, 5, 7])
    app.menu("Next cell")
    shows("Found: 410", [2, 30, 60])
    app.menu("End search")
    expect(app.get_by_role("button", name="Next cell")).to_be_hidden()
    expect(app.locator(".notes")).to_contain_text("Found: 410")
    with netCDF4.Dataset(folder / "air.nc", "a") as file:
        file["t"][2, 30, 60] = 280
    expect(app.locator(".notes")).not_to_contain_text("Found")
