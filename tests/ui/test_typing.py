"""Typing at a person's speed, while the page is redrawn around the caret."""

import json
import threading
from urllib.parse import parse_qs, urlsplit

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.helpers.browsing import link
from tests.helpers.samples import weather

KEY_MS = 90


def type_slowly(app, *parts):
    for part in parts:
        if part in ("Tab", "Enter"):
            app.page.keyboard.press(part)
            app.page.wait_for_timeout(3 * KEY_MS)
        else:
            app.page.keyboard.type(part, delay=KEY_MS)


def view_of(app):
    return json.loads(parse_qs(urlsplit(app.evaluate("location.href")).query)["view"][0])


def start_in(field):
    field.click()
    field.select_text()


@pytest.mark.parametrize(("low", "high"), [("270", "290"), ("400", "420.5")])
def test_both_limits_are_taken_as_typed(visit, low, high):
    app = visit(link("air.nc")).wait_for_picture()
    app.menu("More")
    start_in(app.get_by_label("Limits, first"))
    type_slowly(app, low, "Tab", high[:1])
    expect(app.locator(".notes")).to_be_empty()
    with app.new_frame():
        type_slowly(app, high[1:], "Enter")
    assert view_of(app)["limits"] == [float(low), float(high)]
    expect(app.get_by_label("Limits, second")).to_be_focused()
    expect(app.get_by_label("Limits, second")).to_have_value(high)


def test_the_centre_is_taken_when_the_focus_leaves_it(visit):
    app = visit(link("air.nc", projection="orthographic")).wait_for_picture()
    app.menu("More")
    start_in(app.get_by_label("Centre (°E, °N), first"))
    with app.new_frame():
        type_slowly(app, "120", "Tab", "-35", "Tab")
    assert view_of(app)["centre"] == [120, -35]


@pytest.mark.slow
def test_fields_outlast_a_file_that_keeps_changing(visit, folder):
    path, stop = folder / "runs" / "live.h5", threading.Event()
    with h5py.File(path, "w", libver="latest") as file:
        frames = file.create_dataset(
            "frames", data=np.ones((2, 400, 30)), maxshape=(None, 400, 30), chunks=(1, 400, 30)
        )
        file.swmr_mode = True

        def grow():
            while not stop.wait(0.15):
                frames.resize(len(frames) + 1, axis=0)
                frames[-1] = np.arange(30) * len(frames)
                frames.flush()

        writer = threading.Thread(target=grow)
        writer.start()
        try:
            app = visit(link("runs/live.h5", path="/frames"))
            inspector = app.locator(".root.inspector")
            app.menu("More")
            start_in(app.get_by_label("Limits, first"))
            type_slowly(app, "-1.250000", "Tab", "77.500000", "Enter")
            expect(app.get_by_label("Limits, first")).to_have_value("-1.25")
            app.wait_for_url(lambda url: "limits" in url)
            assert view_of(app)["limits"] == [-1.25, 77.5]

            app.get_by_role("tab", name="Storage").click()
            app.get_by_label("Codec").select_option("zstd")
            app.get_by_label("Level").click()
            type_slowly(app, "3", "Tab", "Tab", "2, 100, 30", "Enter")
            expect(inspector.locator(".item b")).to_have_text("--chunks 2,100,30 --codec zstd --level 3")
            expect(inspector).to_contain_text("has changed since")
            app.get_by_role("tab", name="File").click()
            app.get_by_label("Check every chunk").click()
            expect(inspector).to_contain_text("has changed since")
            expect(inspector).to_contain_text("Every chunk decodes")
            expect(inspector.locator(".treemap")).to_be_visible()

            app.get_by_label("Table", exact=True).click()
            start_in(app.get_by_label("First of the rows"))
            type_slowly(app, "00000000217", "Enter")
            expect(app.locator("tbody th").first).to_have_text("217")
        finally:
            stop.set()
            writer.join()


def test_the_time_box_outlasts_a_new_variable(visit, folder):
    weather(folder / "runs" / "typed.nc")
    app = visit(link("runs/typed.nc")).wait_for_picture()
    app.get_by_label("Go to time").click()
    type_slowly(app, "2020-02-")
    with app.new_frame():
        app.item("/u").dispatch_event("click")
    type_slowly(app, "28 06:00", "Enter")
    expect(app.get_by_role("slider")).to_have_value("1")
