"""In Chromium: one profile of a ragged array at a time."""

import pytest
from playwright.sync_api import expect

from tests.helpers import sampling_files
from tests.helpers.browsing import link

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("features")
    sampling_files.write_casts(top / "casts.nc")
    return top


def test_a_profile_is_chosen_by_its_identifier_and_kept_in_the_link(visit):
    app = visit(link("casts.nc")).wait_for_picture()
    app.get_by_role("button", name="One profile at a time").click()
    position = app.get_by_label("Go to profile")
    expect(position).to_have_value("107")
    with app.new_frame():
        position.fill("105")
        position.press("Enter")
    app.page.wait_for_function("() => location.href.includes('105')")
    app.page.reload()
    app.wait_for_picture()
    expect(position).to_have_value("105")
    app.hover(0.65, 6)
    expect(app.locator(".readout")).to_contain_text("5.5 degC")
    app.get_by_role("button", name="All together").click()
    expect(position).to_have_count(0)
