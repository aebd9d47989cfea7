"""The page passes axe-core, fits a small pane, and works with no mouse."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.helpers.browsing import link
from tests.helpers.samples import temperature

pytestmark = pytest.mark.slow


def assert_passes_axe(page):
    violations = Axe().run(page).response["violations"]
    assert [(each["id"], node["html"], node["failureSummary"]) for each in violations for node in each["nodes"]] == []


def test_each_state_passes_axe_and_each_menu_fits_a_small_pane(visit, page):
    panes = [{"path": "/u", "kind": "scatter", "against": "/t"}, {"kind": "table"}, {"kind": "slices"}]
    app = visit(link("air.nc", path="/t", cells=[[0, 5, 5]], panes=panes)).wait_for_picture()
    for theme, tab, content in (("light", "Storage", "canvas.grid"), ("dark", "File", ".treemap")):
        page.emulate_media(color_scheme=theme)
        app.get_by_role("tab", name=tab).click()
        expect(app.locator(f".inspector :is(table, {content})").first).to_be_visible()
        assert_passes_axe(page)
    page.set_viewport_size({"width": 500, "height": 400})
    assert app.settle().plot()["height"] > 50
    for theme, name, entry in (("dark", "Compute", "Anomaly"), ("light", "More", "Subtract"), ("dark", "Share", "CSV")):
        page.emulate_media(color_scheme=theme)
        app.get_by_role("button", name=name, exact=True).press("Enter")
        expect(menu := app.locator(".menu[open] > div")).to_contain_text(entry)
        expect(menu.locator("button").last).to_be_in_viewport(ratio=0.99)
        assert_passes_axe(page)
    app.get_by_label("Make a figure").press("Enter")
    app.get_by_label("Own size").fill("huge")
    page.keyboard.press("Enter")
    expect(app.get_by_role("dialog").get_by_role("alert")).to_be_in_viewport(ratio=0.99)
    assert_passes_axe(page)
    page.keyboard.press("Escape")
    expect(app.get_by_role("button", name="Share", exact=True)).to_be_focused()
    page.emulate_media(color_scheme="light")
    page.keyboard.press("?")
    expect(app.get_by_role("dialog", name="Keys")).to_be_visible()
    assert_passes_axe(page)


def test_the_keyboard_reads_pins_zooms_and_draws_a_box(visit, page):
    app = visit(link("air.nc", path="/t", kind="image", zoom=[101, 199, -39, 39])).wait_for_picture()
    picture = app.get_by_role("application", name="Picture", exact=True)
    for key in ("ArrowRight", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown"):  # To 152°E, 12.5°S.
        picture.press(key)
    expect(app.locator(".readout b")).to_have_text(f"{temperature()[0, 20, 30]:.1f} K")
    picture.press("Enter")
    expect(app.locator(".detailHead")).to_contain_text("Series along time")
    with app.settle().new_frame():
        picture.press("+")
    assert app.plot()["x"] == pytest.approx([126.48, 175.48])
    app.get_by_label("Draw a box").press("Enter")
    for key in ("Enter", "End", *["ArrowUp"] * 5, "Enter"):
        picture.press(key)
    expect(app.locator(".detailHead")).to_contain_text("Box")
    with app.settle().new_frame():
        picture.press("ArrowRight")
    assert app.plot()["x"] == pytest.approx([131.38, 180.38])
    with app.new_frame():
        picture.press("0")
    assert app.plot()["x"][1] - app.plot()["x"][0] > 350
