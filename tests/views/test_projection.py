"""Projections that a paper asks for, with their graticule and borders."""

import netCDF4
import numpy as np
import pyproj
import pytest

from explorer.views.on_screen import OnScreen
from explorer.views.region import in_box
from tests.helpers import grids
from tests.helpers.drawing import cell, frame_of
from tests.helpers.samples import grid, put, weather

LON, LAT = np.arange(-119.5, -60), np.arange(25.5, 55)
PROJ = {
    "lambert": "+proj=lcc +lat_0=40 +lat_1=30 +lat_2=50",
    "mercator": "+proj=merc",
    "mollweide": "+proj=moll",
}


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    path = tmp_path_factory.mktemp("projections") / "region.nc"
    with grid(path, LAT, LON) as file:
        put(file, "v", ("lat", "lon"), np.add.outer(LAT, LON))
    return path


@pytest.mark.parametrize("name", PROJ)
def test_readout_pins_boxes_and_zoom_agree_with_proj(region, name):
    x, y = pyproj.Proj(PROJ[name] + " +lon_0=-90 +R=1")(*np.meshgrid(LON, LAT))
    box = [x[10, 10] + 1e-4, x[10, 30] + 1e-4, y[5, 20] + 1e-4, y[20, 20] + 1e-4]
    inside = (x > box[0]) & (x < box[1]) & (y > box[2]) & (y < box[3])
    frame = frame_of(region, projection=name, box=box, cells=[[7, 50]])
    assert cell(frame, x[3, 4], y[3, 4]) == (3, 4)
    assert (frame.drawn.dots[-1].x[0], frame.drawn.dots[-1].y[0]) == pytest.approx((x[7, 50], y[7, 50]))
    assert in_box(frame.request, frame.drawn).count == inside.sum()
    assert inside.sum() < OnScreen.of(frame_of(region, projection=name, zoom=box)).region.count < 1.3 * inside.sum()


def test_the_graticules_labels_stand_where_their_lines_leave_the_plot(region):
    picture, proj = frame_of(region, projection="lambert").drawn, pyproj.Proj(PROJ["lambert"] + " +lon_0=-90 +R=1")
    assert len(picture.x.ticks) > 2 and len(picture.y.ticks) > 2
    for at, text in picture.x.ticks:
        assert proj(at, picture.y.start, inverse=True)[0] == pytest.approx(-float(text.removesuffix("°W")), abs=0.02)
    for at, text in picture.y.ticks:
        assert proj(picture.x.start, at, inverse=True)[1] == pytest.approx(float(text.removesuffix("°N")), abs=0.02)
    assert not frame_of(region, projection="lambert", graticule=False).drawn.x.ticks


def test_the_border_of_canada_follows_the_49th_parallel(region):
    def crosses_montana(**settings):
        lines = frame_of(region, **settings).drawn.backdrop
        return any(((np.abs(each.x + 110) < 1) & (np.abs(each.y - 49) < 0.05)).any() for each in lines)

    assert crosses_montana(borders=True) and not crosses_montana()


def test_earth_is_drawn_only_once(tmp_path):
    path = weather(tmp_path / "f.nc")
    assert cell(frame_of(path, projection="mercator"), 3.3, 0) is None
    assert cell(frame_of(path, projection="lambert"), 0, 2) is None  # That is in the gap of the unrolled cone.
    assert cell(frame_of(path, projection="mollweide"), 2.7, 1.3) is None


def test_the_files_own_projection_shows_its_grid_square(tmp_path):
    sample = grids.write_grid(tmp_path / "f.nc", "projected")
    with netCDF4.Dataset(sample.file) as file:
        x, y = (file[name][:] * 0.3048 / 6371000 for name in "xy")  # They are in feet.
    frame = frame_of(sample.file, sample.path, projection="native")
    half = abs(x[1] - x[0]) / 2
    assert frame.drawn.home[:2] == pytest.approx((x.min() - half, x.max() + half), rel=1e-4)
    assert cell(frame, x[2], y[5])[-2:] == (5, 2) and frame.drawn.raster.pixels.max() < 248


def test_a_grid_with_no_projection_of_its_own_says_so(tmp_path, h5nc):
    sample = grids.write_grid(tmp_path / "f.nc", "curvilinear")
    status, _, errors = h5nc("plot", sample.file, sample.path, "--projection", "native", "-o", tmp_path / "f.png")
    assert status and "projection of its own" in errors
