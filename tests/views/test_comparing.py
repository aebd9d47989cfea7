"""Two variables side by side, and their difference, are matched by coordinate."""

import netCDF4
import numpy as np
import pytest

from explorer.views import figure
from explorer.views.code import values_code
from tests.helpers import series_files
from tests.helpers.drawing import frame_of, under_cursor
from tests.helpers.samples import put


def compared(tmp_path, ours, theirs, **settings):
    first, second = (series_files.write(tmp_path / name, days) for name, days in (("a.nc", ours), ("b.nc", theirs)))
    return frame_of(first, "/t", (400, 200), other=[str(second), "/t"], **settings)


def day_shown(pane):
    return float(under_cursor(pane, 0, 0)["value"].split()[0]) - 250


@pytest.mark.parametrize(
    ("theirs", "step", "day", "title"),
    [
        ([2, 3, 4, 5], 3, 3, "b.nc: /t"),
        ([1, 3], 3, 3, "b.nc: /t"),
        ([2, 3, 4, 5], 0, 2, "b.nc: /t, time 2020-01-03 00:00"),
        ([366, 367, 368, 369], 1, 367, "b.nc: /t, time 2021-01-02 00:00"),
    ],
)
def test_the_second_pane_shows_the_same_date_or_names_its_own(tmp_path, theirs, step, day, title):
    frame = compared(tmp_path, range(4), theirs, index=[step, 0, 0])
    assert (day_shown(frame), day_shown(frame.beside), frame.titles[1]) == (step, day, title)
    assert (f"2020-01-0{step + 1}" in frame.titles[0]) == (day != step)
    exec(values_code(frame), scope := {})
    assert (scope["values"][0, 0], scope["other"][0, 0]) == (250 + step, 250 + day)


def test_levels_are_matched_in_other_units_and_on_another_axis(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "f.nc", "w") as file:
        put(file, "level", ("level",), [1000, 850, 500], units="hPa")
        put(file, "plev", ("plev",), [2e4, 5e4, 7e4, 85e3], units="Pa")
        put(file, "a", ("level", "y", "x"), np.zeros((3, 4, 5)))
        put(file, "b", ("y", "x", "plev"), np.broadcast_to([200, 500, 700, 850], (4, 5, 4)))
    frame = frame_of(path, "/a", other=["", "/b"], kind="image", x=2, y=1, index=[1, 0, 0])
    assert under_cursor(frame.beside, 1, 1)["value"] == "850.0"


def test_a_difference_subtracts_the_same_date_and_says_which_file(tmp_path):
    frame = compared(tmp_path, range(4), range(2, 6), index=[3, 0, 0], difference=True)
    assert (under_cursor(frame, 0, 0)["value"], frame.titles) == ("0.0 K", ["a.nc: /t minus b.nc: /t"])
    assert frame.titles[0] in values_code(frame) and frame.titles[0].encode() in figure.save(frame.request, "svg")
    lacking = compared(tmp_path, range(4), range(2, 6), difference=True)
    assert under_cursor(lacking, 0, 0)["value"] == "missing" and "b.nc: /t has no step" in " ".join(lacking.drawn.notes)
    exec(values_code(compared(tmp_path, range(4), range(2, 6), kind="line", x=0, difference=True)), scope := {})
    np.testing.assert_array_equal(scope["values"], [np.nan, np.nan, 0, 0])


def test_files_that_share_no_date_are_subtracted_step_by_step_and_say_so(tmp_path):
    frame = compared(tmp_path, [0, 1], [10, 11], index=[1, 0, 0], difference=True)
    assert under_cursor(frame, 0, 0)["value"] == "-10.0 K"
    assert frame.titles == ["a.nc: /t minus b.nc: /t at time 2020-01-12 00:00"]
