"""In Chromium: the formula bar, the Compute menu, and results in the tree."""

import pytest
import xarray as xr
from playwright.sync_api import expect

from tests.helpers.browsing import link
from tests.helpers.ocean import anomaly, area_mean, write_ocean
from tests.helpers.samples import holes, weather


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("bar")
    write_ocean(top / "ocean.nc")
    weather(top / "air.nc")
    holes(top / "holes.h5")
    return top


def bar_of(app):
    return app.get_by_label("Formula", exact=True)


def enter(app, text):
    bar_of(app).fill(text)
    bar_of(app).press("Enter")


def test_a_nino_anomaly_with_the_mouse_alone(visit, folder):
    app = visit(link("ocean.nc", path="/u")).wait_for_picture()
    app.choose("/sst")
    app.drag("Draw a box for its statistics", (190, -5), (240, 5))
    for label in ("The box", "Area mean", "Anomaly"):
        app.compute(label)
    formula = "sst.sel(lat=slice(-5, 5), lon=slice(190, 240)).area_mean().anomaly('time.month')"
    expect(bar_of(app)).to_have_value(formula)
    expect(app.get_by_role("tree", name="Results").get_by_role("treeitem")).to_have_count(3)
    expect(app.locator(".root.inspector")).to_contain_text(formula)
    app.get_by_role("tab", name="Storage").click()
    expect(app.locator(".root.inspector").get_by_role("button", name="Show sst")).to_be_visible()
    app.menu("Share")
    with app.page.expect_download() as download:
        app.get_by_role("button", name="netCDF").click()
    download.value.save_as(saved := folder.parent / "nino.nc")
    with xr.open_dataset(folder / "ocean.nc") as ocean, xr.open_dataset(saved) as found:
        expected = anomaly(area_mean(ocean.sst.sel(lat=slice(5, -5), lon=slice(190, 240))))
        xr.testing.assert_allclose(found.sst.reset_coords(drop=True), expected)
    app.reload()
    expect(bar_of(app.wait_for_picture())).to_have_value(formula)


def test_names_are_completed_and_a_mistake_leaves_the_picture(visit):
    app = visit(link("air.nc", path="/t", index=[2, 0, 0])).wait_for_picture()
    bar, keyboard = bar_of(app), app.page.keyboard
    expect(bar).to_have_value("t")
    bar.select_text()
    keyboard.type("sk")
    expect(app.get_by_role("listbox")).to_have_text("skin")
    keyboard.press("Tab")
    keyboard.type(".to_")
    app.get_by_role("option", name="to_units(").click()
    keyboard.type("'K') - tt")
    keyboard.press("Enter")
    expect(app.locator(".mistake")).to_contain_text("character 22")
    expect(app.locator(".mistake")).to_contain_text("did you mean t")
    expect(app.hover(2, 87).locator("b")).to_have_text("220.0 K")
    keyboard.press("Backspace")
    with app.new_frame():
        keyboard.press("Enter")
    expect(app.locator(".mistake")).to_be_hidden()
    expect(app.get_by_label("Go to time")).to_have_value("2020-02-28 12:00")
    expect(app.hover(12, 87).locator("b")).to_have_text("2.0 K")


def test_frames_do_not_disturb_what_is_being_typed(visit):
    app = visit(link("air.nc", path="/t")).wait_for_picture()
    bar = bar_of(app)
    bar.fill("t + 1")
    bar.press("ArrowLeft")
    with app.new_frame():
        app.item("/u").dispatch_event("click")  # As a screen reader does, which leaves the focus where it is.
    app.page.keyboard.type("2")
    expect(bar).to_have_value("t + 21")
    bar.press("Escape")
    expect(bar).to_have_value("u")


def test_a_result_behaves_like_a_variable(visit):
    app = visit(link("air.nc", path="/t")).wait_for_picture()
    app.compute("Anomaly")
    assert app.colour_at(100, 0) != app.colour_at(75, 60)  # The second is missing.
    app.menu("Compute")
    expect(app.locator(".compute")).to_contain_text("Trend")
    app.page.keyboard.press("Escape")
    app.click(17, -12)
    expect(app.viewer.locator(".detail")).to_contain_text("lat 12.5°S, lon 17.5°E")
    app.settle().drag("Draw a box for its statistics", (101, -19), (119, -1))
    expect(app.viewer.locator(".detail")).to_contain_text("min-25max-25")
    app.menu("More")
    app.pick("Contours of", "skin")
    expect(app.locator(".notes")).to_be_hidden()
    app.page.keyboard.press("Escape")
    app.choose("/u")
    expect(bar_of(app)).to_have_value("u")
    app.choose("t.anomaly('time.month')", "Results")
    expect(app.hover(2, 87).locator("b")).to_have_text("-25.0 K")
    app.choose("/holes.h5", "Files")  # It has no t.
    expect(app.locator(".problem")).to_have_count(0)
    expect(app.get_by_role("tree", name="Results")).to_be_hidden()


def test_a_links_formula_stays_text_and_can_be_mended(visit, folder):
    markup = "<img src=x onerror=alert(1)>"
    app = visit(link("air.nc", path=f"tt.assign_attrs(units={markup!r})"))
    expect(app.locator(".problem")).to_contain_text("did you mean t")
    expect(bar_of(app)).to_have_value(f"tt.assign_attrs(units={markup!r})")
    enter(app, f"t.assign_attrs(units={markup!r})")
    expect(app.wait_for_picture().get_by_role("tree", name="Results")).to_contain_text(markup)
    expect(app.locator("img[src=x]")).to_have_count(0)
    weather(outside := folder.parent / "outside.nc")
    enter(app, f"file('../{outside.name}').t")
    expect(app.locator(".mistake")).to_contain_text("outside the served folder")


def test_an_old_links_reduction_can_be_undone(visit):
    app = visit(link("air.nc", path="/t", reduce=[0])).wait_for_picture()
    expect(app.hover(2, 87).locator("b")).to_have_text("225.0 K")
    app.press("Undo the reduction")
    expect(app.get_by_role("slider", name="time")).to_be_visible()
    expect(app.hover(7, 87).locator("b")).to_have_text("200.01 K")
