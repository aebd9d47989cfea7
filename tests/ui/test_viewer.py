"""In Chromium: limits, pins, comparisons and links keep to what the user chose."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.helpers import series_files
from tests.helpers.browsing import Explorer, link, served
from tests.helpers.samples import grid, holes, put, temperature, weather


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("viewer")
    weather(top / "air.nc")
    holes(top / "holes.h5")
    with grid(top / "levels.nc") as file:
        put(file, "plev", ("plev",), [85000, 20000], units="Pa")
        levels = temperature().data[:, None] - np.array([0, 100])[:, None, None]
        put(file, "t", ("time", "plev", "lat", "lon"), levels, units="K")
    return top


def type_in(app, label, text):
    app.get_by_label(label).select_text()
    app.page.keyboard.type(text, delay=40)
    app.page.keyboard.press("Enter")


def expect_limits(app, low, high):
    def near(address):
        limits = json.loads(parse_qs(urlsplit(address).query)["view"][0]).get("limits")
        return limits == pytest.approx([low, high], abs=1)

    app.settle().wait_for_url(near)


def test_fitted_limits_hold_along_time_and_are_fitted_again_on_another_level(visit):
    app = visit(link("levels.nc")).wait_for_picture()
    type_in(app, "Go to time", "2020-02-28 06:00")
    expect(app.hover(2, 87).locator("b")).to_have_text("210.0 K")
    expect_limits(app, 200, 235.7)
    app.reload()
    type_in(app.wait_for_picture(), "Go to plev", "200")
    expect(app.locator(".notes")).to_contain_text("did you mean 200 hPa")
    type_in(app, "Go to plev", "200 hPa")
    expect_limits(app, 110, 145.7)


def test_typed_limits_outlast_the_maximum_a_log_scale_and_another_level(visit):
    app = visit(link("levels.nc")).wait_for_picture()
    app.menu("More")
    expect(app.get_by_label("Compare with", exact=True)).to_contain_text("t in air.nc")
    with app.new_frame():
        type_in(app, "Limits, first", "0")
    with app.new_frame():
        type_in(app, "Limits, second", "220 K")
    app.pick("A pixel shows its cells'", "maximum")
    app.page.keyboard.press("Escape")
    app.pick("Scale", "log")
    expect(app.locator(".notes")).to_contain_text("cannot start at 0, so it starts at 200")
    assert app.colour_at(180, -30) == app.colour_at(180, -80) != app.colour_at(180, 30)  # The first two are over 220.
    type_in(app, "Go to plev", "200 hPa")
    expect(app.hover(2, 87).locator("b")).to_have_text("100.0 K")
    expect_limits(app, 0, 220)


def test_pins_outlast_a_box_and_the_line_goes_through_them(visit):
    app = visit(link("levels.nc", reduce=[0])).wait_for_picture()
    detail = app.viewer.locator(".detail")
    with app.new_frame():
        app.click(17, -12)
    app.drag("Draw a box for its statistics", (101, -19), (119, -1))
    expect(detail).to_contain_text("Box")
    app.press("Close the series")
    expect(detail).to_contain_text("lat 12.5°S, lon 17.5°E")
    app.press("Line")
    expect(app.get_by_role("slider", name="lat")).to_have_attribute("aria-valuetext", "12.5°S")
    expect(app.hover(17, 0.5).locator("b")).to_have_text(re.compile(r"^245\.03"))  # The mean over time.


def test_compare_offers_only_the_files_that_have_the_variable(visit):
    app = visit(link("air.nc", index=[2, 0, 0])).wait_for_picture()
    app.menu("More")
    options = app.get_by_label("Compare with", exact=True).locator("option").filter(has_text="t in ")
    expect(options).to_have_text(["t in levels.nc"])
    app.pick("Compare with", "t in levels.nc")
    app.page.keyboard.press("Escape")
    expect(app.hover(2, 87, 1).locator("b")).to_have_text("220.0 K")
    expect(app.locator(".paneHead").nth(1)).to_contain_text("levels.nc: t (K)2020-02-28 12:00, plev 85000")


def test_the_statistics_and_the_csv_are_of_a_zoom_across_the_seam(visit, page):
    app = visit(link("air.nc", zoom=[-9, 9, -9, 9])).wait_for_picture()
    expect(app.locator(".summary")).to_contain_text("count16")
    app.menu("Share")
    with page.expect_download() as saved:
        app.get_by_label("Save as csv").click()
    table = pd.read_csv(saved.value.path(), index_col=0)
    assert list(table.columns) == ["352.5", "357.5", "2.5", "7.5"]
    np.testing.assert_allclose(table, temperature()[0, 16:20][:, [70, 71, 0, 1]])


def test_a_link_from_a_globs_server_names_its_series_and_its_date(page, tmp_path):
    for day in (0, 2, 3):
        series_files.write(tmp_path / f"t_{day}.nc", [day])
    with served(tmp_path / "t_*.nc") as (address, _):
        page.goto(address)
        type_in(app := Explorer(page).wait_for_picture(), "Go to time", "2020-01-03")
        page.wait_for_url(lambda url: "2020-01-03" in url)
        query = urlsplit(page.url).query
    assert parse_qs(query)["file"] == ["t_*.nc"]
    series_files.write(tmp_path / "t_1.nc", [1])
    with served(tmp_path) as (address, _):
        page.goto(f"{address}&{query}")
        expect(app.wait_for_picture().hover(0, 0).locator("b")).to_have_text("252.0 K")
