"""In Chromium: arrows are offered for staggered components, and for those of other files."""

import pytest
from playwright.sync_api import expect

from tests.helpers import model_files
from tests.helpers.browsing import link


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("arrows")
    model_files.wrfout(top / "wrfout.nc")
    model_files.nemo_files(top)
    return top


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "path", "pair"), [("wrfout.nc", "/T", "U, V"), ("run_grid_T.nc", "/votemper", "vozocrtx, vomecrty")]
)
def test_the_pair_is_offered_and_drawn(visit, file, path, pair):
    app = visit(link(file, path=path, index=[1, 0, 0, 0])).wait_for_picture()
    app.menu("More")
    expect(app.get_by_label("Arrows for", exact=True).locator("option")).to_have_text(["nothing", pair])
    app.pick("Arrows for", pair)
    app.page.keyboard.press("Escape")
    expect(app.viewer).to_contain_text("arrows of ")
