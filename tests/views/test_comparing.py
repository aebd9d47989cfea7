"""A difference is matched by coordinate."""

import numpy as np

from explorer.views import figure
from explorer.views.code import values_code
from tests.helpers import series_files
from tests.helpers.drawing import frame_of, under_cursor


def compared(tmp_path, ours, theirs, **settings):
    first, second = (series_files.write(tmp_path / name, days) for name, days in (("a.nc", ours), ("b.nc", theirs)))
    return frame_of(first, "/t", (400, 200), other=[str(second), "/t"], **settings)


def test_a_difference_subtracts_the_same_date_and_says_which_file(tmp_path):
    frame = compared(tmp_path, range(4), range(2, 6), index=[3, 0, 0], difference=True)
    assert (under_cursor(frame, 0, 0)["value"], frame.difference_title) == ("0.0 K", "a.nc: /t minus b.nc: /t")
    assert frame.difference_title in values_code(frame)
    assert frame.difference_title.encode() in figure.save(frame.request, "svg")
    lacking = compared(tmp_path, range(4), range(2, 6), difference=True)
    assert under_cursor(lacking, 0, 0)["value"] == "missing" and "b.nc: /t has no step" in " ".join(lacking.drawn.notes)
    exec(values_code(compared(tmp_path, range(4), range(2, 6), kind="line", x=0, difference=True)), scope := {})
    np.testing.assert_array_equal(scope["values"], [np.nan, np.nan, 0, 0])


def test_files_that_share_no_date_are_subtracted_step_by_step_and_say_so(tmp_path):
    frame = compared(tmp_path, [0, 1], [10, 11], index=[1, 0, 0], difference=True)
    assert under_cursor(frame, 0, 0)["value"] == "-10.0 K"
    assert frame.difference_title == "a.nc: /t minus b.nc: /t at time 2020-01-12 00:00"
