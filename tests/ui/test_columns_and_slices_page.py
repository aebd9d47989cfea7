"""Profiles, sections and slices, in the browser."""

import contextlib
import io

import numpy as np
import pytest
from playwright.sync_api import expect

import explorer
from explorer.views.on_screen import as_xarray
from explorer.views.view import View
from tests.helpers.browsing import Explorer, link, served
from tests.helpers.column_files import AIR, LAT, LON, PRESSURE, VOLUME, X, Y, write_atmosphere, write_tomogram

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    write_atmosphere(folder / "air.nc")
    write_tomogram(folder / "tomogram.nc")
    with served(folder) as (url, _):
        yield url


def opened(page, address, file, **view):
    page.goto(f"{address}&{link(file, **view)}")
    return Explorer(page).wait_for_picture()


def press(app, name):
    with app.new_frame():
        app.get_by_role("button", name=name, exact=True).click()


def saved(app):
    app.menu("Share")
    with app.page.expect_download() as download:
        app.get_by_label("Save as npy").click()
    app.page.keyboard.press("Escape")
    return np.load(io.BytesIO(download.value.path().read_bytes()))


def test_a_line_across_the_date_line_becomes_a_section(page, address):
    app = opened(page, address, "air.nc", path="/air", centre=[180, 0])
    app.drag("Draw a line for its profile", (LON[30], LAT[18]), (LON[42], LAT[18]))
    press(app, "Section along the line")
    np.testing.assert_array_equal(saved(app), AIR[0, :, 18, 30:43])
    app.press("Log pressure")
    page.reload()
    middle = app.wait_for_picture().plot()["x"][1] / 2
    expect(app.hover(middle, np.log10(PRESSURE[0, 2, 18, 36]))).to_contain_text(f"{AIR[0, 2, 18, 36]} K")
    assert app.colour_at(middle, np.log10(90_000)) == (0x7A, 0x65, 0x52)
    app.menu("More")
    with app.new_frame():
        app.get_by_label("Places (°E,°N)").fill("12,-11 12,11")
        page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    np.testing.assert_array_equal(saved(app), AIR[0, :, 15:21, 2])


def test_pins_become_profiles(page, address):
    app = opened(page, address, "air.nc", path="/air", centre=[180, 0])
    for row, column in ((18, 36), (25, 10)):
        with app.new_frame():
            app.click(LON[column], LAT[row])
    press(app, "Profiles at the pins")
    with app.new_frame():
        app.get_by_role("slider", name="time").press("End")
    np.testing.assert_array_equal(saved(app), AIR[2][:, [18, 25], [36, 10]])
    app.pick("Profiles", "each time")
    np.testing.assert_array_equal(saved(app), AIR[:, :, 25, 10].T)
    expect(app.hover(1, PRESSURE[2, 5, 25, 10])).to_contain_text(f"{AIR[2, 5, 25, 10]} K")


def test_a_click_a_drag_and_the_keys_move_the_cross_hair(page, address):
    app = opened(page, address, "tomogram.nc")
    press(app, "Slices")
    expect(app.get_by_label("Go to y")).to_have_value(f"{Y[8]} um")
    with app.new_frame():
        app.click(X[15], Y[2])
    axes = app.plot()
    page.mouse.move(*app.screen(X[15], Y[2]))
    page.mouse.down()
    page.mouse.move(*app.screen(X[3], Y[12]), steps=6)
    expect(app.get_by_label("Go to y")).to_have_value(f"{Y[12]} um")
    page.mouse.up()
    assert app.settle().plot() == axes
    with app.new_frame():
        app.get_by_role("slider", name="z").press("ArrowRight")
    # The planes are 4% of the longest side apart, and z starts a micrometre before its first cell.
    beside = X[-1] + 250 + 0.04 * 24_000 + 1000
    expect(app.hover(beside + 2 * 2000, Y[1])).to_contain_text(f"{VOLUME[2, 1, 3]}")
    np.testing.assert_array_equal(saved(app), VOLUME[7])
    app.press("Maximum")
    expect(app.hover(beside, Y[4])).to_contain_text(f"{VOLUME[0, 4].max()}")
    np.testing.assert_array_equal(saved(app), VOLUME.max(axis=0))


def test_a_line_cuts_the_section_in_another_pane(tmp_path):
    path = write_atmosphere(tmp_path / "air.nc")
    with contextlib.closing(explorer.explore(path, "/air", centre=[180, 0])) as app:
        session = app.session
        section = session.add_pane(View(path="/air", kind="section"))
        session.activate(session.panes[0])
        session.worker.wait("frame")
        app.viewer.on_change({"line": [LON[30], LON[42], LAT[18], LAT[18]]})
        session.worker.wait("frame")
        np.testing.assert_array_equal(as_xarray(section.current_frame(), section.file), AIR[0, :, 18, 30:43])
        assert section.response.frame.drawn.limits[0] >= AIR[0, 0, 18, 30]
        session.history.undo()
        session.worker.wait("frame")
        assert (session.panes[0].view.line, session.panes[1].view.route) == (None, ())
