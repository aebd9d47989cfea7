"""Contours and arrows lie where the grid puts them."""

import netCDF4
import numpy as np
import pytest

from tests.helpers.drawing import frame_of
from tests.helpers.grids import EAST, NORTH
from tests.helpers.samples import LAT, LON, grid, put


def arrow_angles(frame):
    """In degrees from the right, anticlockwise, as they look on the screen."""
    drawn = frame.drawn
    across, up = (
        np.diff(each.reshape(-1, 6)[:, :2]).ravel() / (ruler.end - ruler.start)
        for each, ruler in ((drawn.strokes[-1].x, drawn.x), (drawn.strokes[-1].y, drawn.y))
    )
    angles = np.degrees(np.arctan2(up, across * drawn.aspect))
    assert np.isfinite(angles).sum() > 20
    return angles[np.isfinite(angles)]


def off_level(values, step):
    values = values[np.isfinite(values)]
    assert values.size > 20
    return np.abs((values + step / 2) % step - step / 2).max()


def test_contours_are_straight_over_uneven_levels(tmp_path):
    levels = np.array([1000, 925, 850, 700, 500, 200, 100, 10])
    with grid(tmp_path / "f.nc") as file:
        put(file, "level", ("level",), levels, units="hPa")
        put(file, "v", ("level", "lat"), levels[:, None] / 10 + LAT)
    frame = frame_of(tmp_path / "f.nc", "/v", contours="/v")
    (line,) = frame.drawn.strokes
    assert off_level(line.y / 10 + line.x, float(frame.drawn.legend[-1][1].split()[4])) < 1e-9


def test_contours_on_a_map_of_uneven_latitudes_cross_the_seam_of_the_grid(tmp_path):
    lat = np.array([-80, -75, -40, -5, 0, 5, 40, 75, 80])
    with grid(tmp_path / "f.nc", lat) as file:
        put(file, "v", ("lat", "lon"), np.tile(lat[:, None], len(LON)))
    (line,) = frame_of(tmp_path / "f.nc", "/v", contours="/v", centre=[0, 0]).drawn.strokes
    assert off_level(line.y, 20) < 0.3
    assert ((line.x[:-1] * line.x[1:] < 0) & (np.abs(line.x[1:]) < 5)).sum() >= 7 and np.nanmax(
        np.abs(np.diff(line.x))
    ) < 6


def test_contours_stop_at_a_gap(tmp_path):
    with grid(tmp_path / "f.nc", LAT, [0, 5, 10, 15, 340, 345, 350, 355]) as file:
        put(file, "v", ("lat", "lon"), np.tile(LAT[:, None], 8))
    (line,) = frame_of(tmp_path / "f.nc", "/v", kind="image", contours="/v").drawn.strokes
    assert np.nanmax(np.abs(np.diff(line.x))) == 5


@pytest.mark.parametrize("kind", ["map", "image"])
def test_a_wind_along_a_polar_grid_points_one_way(shared, kind):
    frame = frame_of(shared / "faults/inputs/grid_winds.nc", "/u", kind=kind, arrows=["/u", "/w"])
    np.testing.assert_allclose(arrow_angles(frame), 0, atol=0.5)


@pytest.mark.parametrize(
    ("names", "on_map", "on_image"), [(("x_wind", "y_wind"), 30, 0), (("eastward_wind", "northward_wind"), 0, -30)]
)
def test_winds_on_a_turned_grid(tmp_path, names, on_map, on_image):
    j, i = np.mgrid[-10:10, -10:10]
    place = (i + 1j * j) * np.exp(1j * np.radians(30)) / 10
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "lon", ("y", "x"), place.real, **EAST)
        put(file, "lat", ("y", "x"), place.imag, **NORTH)
        for name, standard, speed in zip("uv", names, (5, 0), strict=True):
            put(file, name, ("y", "x"), np.full(i.shape, speed), standard_name=standard)
    for kind, angle in (("map", on_map), ("image", on_image)):
        frame = frame_of(tmp_path / "f.nc", "/u", kind=kind, arrows=["/u", "/v"])
        np.testing.assert_allclose(arrow_angles(frame), angle, atol=0.5)
