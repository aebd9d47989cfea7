"""Discrete levels, filled and labelled contours, arrow ends and the reference arrow."""

import numpy as np
import pytest

from tests.helpers import grids
from tests.helpers.drawing import code_at, frame_of
from tests.helpers.samples import LAT, LON, grid, put

RAMP = np.add.outer(np.arange(6.0), np.arange(10.0) * 10)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    path = tmp_path_factory.mktemp("levels") / "world.nc"
    lon, lat = np.meshgrid(LON, LAT)
    with grid(path) as file:
        put(file, "v", ("lat", "lon"), lat + 30 * np.sin(np.radians(lon)))
        put(file, "north", ("lat", "lon"), lat)
        put(file, "u", ("lat", "lon"), np.where(lat > 0, 30.0, 5.0), units="m/s")
        put(file, "calm", ("lat", "lon"), 0 * lat, units="m/s")
    return path


@pytest.mark.parametrize("count", [2, 7, 12])
def test_a_count_gives_so_many_bands_with_round_edges(count):
    picture = frame_of(RAMP + 0.123, levels=count).drawn
    edges = np.array(picture.colour_bar.edges)
    assert len(set(picture.colour_bar.colours)) == count and edges.tolist() == edges.round(1).tolist()
    np.testing.assert_array_equal(picture.raster.pixels, np.digitize(RAMP + 0.123, edges) - 1)


def test_a_value_on_an_edge_is_in_the_band_above_and_those_beyond_have_their_own_colours():
    values = np.float32([[0.05, 0.1, 0.7, 0.9], [1, 1.5, np.nan, 0.69]])
    picture = frame_of(values, levels=[0.1, 0.7, 1]).drawn
    (low, high), (under, over) = picture.colour_bar.colours, picture.colour_bar.ends
    shown = np.take(picture.palette, picture.raster.pixels).tolist()
    assert shown == [[under, low, high, high], [high, over, "#bdbdbd", low]] and len({under, low, high, over}) == 4


def test_levels_may_be_an_array_and_are_whole_decades_where_those_fit():
    assert frame_of(RAMP, levels=np.arange(0, 101, 50)).drawn.colour_bar.edges == (0, 50, 100)
    assert frame_of(RAMP * 9 + 2, levels=3, scale="log").drawn.colour_bar.edges == (1, 10, 100, 1000)


def test_a_diverging_map_keeps_its_middle_at_zero():
    colours = frame_of(RAMP - 20, levels=[-5, 0, 1, 2, 50], cmap="blue to red").drawn.colour_bar.colours
    assert [each[1:3] > each[5:] for each in colours] == [False, True, True, True]  # Whether it is more red than blue.


@pytest.mark.parametrize(
    ("limits", "ends"), [([0, 95], [0, 0]), ([1, 95], [1, 0]), ([-5, 90], [0, 1]), ([1, 90], [1, 1])]
)
def test_only_an_end_that_clips_has_an_arrow(limits, ends):
    assert list(map(bool, frame_of(RAMP, limits=limits).drawn.colour_bar.ends)) == ends


def test_values_on_the_far_side_of_the_globe_give_no_arrow(world):
    frame = frame_of(world, "/north", projection="orthographic", centre=[0, 60], limits=[-40, 50])
    assert list(map(bool, frame.drawn.colour_bar.ends)) == [False, True]


@pytest.mark.parametrize("projection", ["plate carrée", "mollweide", "north polar"])
def test_filled_contours_follow_the_field_between_the_cells(world, projection):
    edges = np.arange(-120.0, 121, 10)
    frame = frame_of(world, "/v", (300, 200), filled=True, levels=edges.tolist(), projection=projection, centre=[0, 0])
    pixels, (x0, x1, y0, y1) = frame.drawn.raster.pixels, frame.drawn.raster.extent
    y, x = ((np.arange(n) + 0.5) / n for n in pixels.shape)
    lon, lat = np.broadcast_arrays(*frame.drawn.projection.inverse(x0 + x * (x1 - x0), y0 + y[:, None] * (y1 - y0)))
    exact = lat + 30 * np.sin(np.radians(lon))
    clear = (np.abs(lat) < 87) & (np.abs(exact % 10 - 5) < 4.9)
    np.testing.assert_array_equal(pixels[clear], np.digitize(exact[clear], edges) - 1)


def test_filled_contours_on_a_curvilinear_grid_and_an_image(tmp_path):
    lon, lat = grids.sheared(10, 40)
    dims = "j i"
    variables = {"lon": (dims, lon, grids.EAST), "lat": (dims, lat, grids.NORTH)}
    grids.write_variables(tmp_path / "f.nc", variables | {"v": (dims, lat, {"coordinates": "lon lat"})})
    frame = frame_of(tmp_path / "f.nc", "/v", filled=True, levels=[39, 41.3, 45])
    assert [code_at(frame, x, y) for x in (12, 13.3, 15.1) for y in (41.27, 41.33)] == [0, 1] * 3
    frame = frame_of(RAMP, filled=True, levels=[0, 34, 100])
    assert [code_at(frame, x, 2) for x in (3.15, 3.25)] == [0, 1]


def test_a_contours_label_stands_on_its_level_in_a_gap(world):
    picture = frame_of(world, "/v", contours="/north", contour_levels=[-30, 45], contour_labels=True).drawn
    assert {(each.text, round(each.y), round(each.angle, 3)) for each in picture.labels} == {
        ("−30", -30, 0),
        ("45", 45, 0),
    }
    (line,) = picture.strokes
    assert all(np.nanmin(np.hypot(line.x - each.x, line.y - each.y)) > 4 for each in picture.labels)


def test_arrows_are_as_long_as_the_reference_says(world):
    picture = frame_of(world, "/v", arrows=["/u", "/calm"], reference_arrow=10).drawn
    x, y = (each.reshape(-1, 6) for each in (picture.strokes[-1].x, picture.strokes[-1].y))
    assert picture.reference.text == "10 m s⁻¹"
    np.testing.assert_allclose((x[:, 1] - x[:, 0]) / 360 / picture.reference.length, np.where(y[:, 0] > 0, 3, 0.5))


def test_the_reference_is_the_same_at_any_size(world):
    found = {
        frame_of(world, "/v", size, arrows=["/v", "/north"]).drawn.reference.text for size in ((90, 60), (900, 600))
    }
    assert len(found) == 1
