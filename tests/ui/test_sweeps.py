"""The slider over a radar's sweeps."""

import pyproj
import pytest
from playwright.sync_api import expect

from tests.helpers import radar_files
from tests.helpers.browsing import Explorer, served


@pytest.mark.slow
def test_the_slider_steps_from_one_variable_to_the_next(page, tmp_path):
    with served(radar_files.odim(tmp_path / "a.h5", ((0.5, 36), (1.5, 36), (4.0, 72)))) as (address, _):
        page.goto(address)
        app = Explorer(page).wait_for_picture()
        app.get_by_role("slider", name="elevation").focus()
        for angle in ("1.5°", "4.0°"):
            page.keyboard.press("ArrowRight")
            expect(app.get_by_label("Go to elevation")).to_have_value(angle)
        lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(radar_files.SITE["lon"], radar_files.SITE["lat"], 182, 50400)
        expect(app.settle().hover(lon, lat)).to_contain_text("[36, 50]")
