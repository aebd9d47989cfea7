"""A link shows the same dates after its series has gained others."""

import json

import numpy as np
import pytest

import explorer
from explorer.views import links
from tests.helpers import series_files
from tests.helpers.column_files import write_atmosphere
from tests.helpers.drawing import frame_of


@pytest.fixture
def reopen(tmp_path):
    """Opens a view of some days, and then its link once others have come that count time from another day."""
    apps = []

    def run(days, late, **settings):
        for group, options in ((days, settings), (late, None)):
            for day in group:
                series_files.write(tmp_path / f"{day:02}.nc", [day], own_units=day in late)
            options = options or {"link": apps[0].viewer.state["frame"]["link"]["view"]}
            apps.append(explorer.explore(str(tmp_path / "*.nc"), "/t", **options))
            apps[-1].session.worker.wait("frame")
        return apps

    yield run
    for app in apps:
        app.close()


@pytest.mark.parametrize(
    "settings",
    [
        {"index": [2, 0, 0]},
        {"index": [0, 0, 0]},
        {"kind": "line", "x": 0, "zoom": [100, 130, 0, 1]},
        {"kind": "table", "x": 2, "y": 0, "page": [2, 0]},
    ],
    ids=str,
)
def test_a_link_keeps_its_dates(reopen, tmp_path, settings):
    before, after = reopen([1, 3, 4, 5], [0, 2], **settings)
    days = {2: 4, 0: 1}[settings["index"][0]] if "index" in settings else [4, 5]
    np.testing.assert_array_equal(after.selection.time, np.datetime64("2020-01-01") + np.array(days))
    assert after.session.pane.notes == [] and after.view.at == ()
    assert json.loads(before.viewer.state["frame"]["link"]["view"])["v"] == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"against": "time", "zoom": [90, 130, -1e9, 1e9]},
        {"against": "t", "up": "time", "zoom": [-1e9, 1e9, 90, 130]},
    ],
    ids=str,
)
def test_a_zoom_on_the_dates_of_a_scatter(reopen, settings):
    after = reopen([1, 3, 4, 5], [0, 2], **settings)[1].selection
    times = after if "up" in settings else after.time
    np.testing.assert_array_equal(np.unique(times), np.datetime64("2020-01-01") + np.array([4, 5]))


def test_the_zoom_of_a_profile_for_each_time_is_no_date(tmp_path):
    zoom, path = (0, 1, 20_000, 90_000), write_atmosphere(tmp_path / "air.nc")
    frame = frame_of(path, "/air", kind="profile", y=0, zoom=zoom, time_units="days since 2019-01-01")
    assert frame.request.view.zoom == zoom


def test_a_pin_on_a_time_axis_keeps_its_date(reopen):
    assert reopen([1, 3, 4], [0, 2], kind="image", x=2, y=0, cells=[[1, 0, 5]])[1].view.cells == ((3, 0, 5),)


def test_a_workspace_keeps_its_date_and_says_when_that_has_gone(tmp_path):
    path = series_files.write(tmp_path / "f.nc", [0, 1, 2, 3])
    explorer.explore(path, "/t", at={"time": "2020-01-03"}).save_workspace(tmp_path / "w.json")
    app = explorer.explore(series_files.write(tmp_path / "g.nc", [2, 3]), workspace=tmp_path / "w.json")
    assert (app.view.index[0], app.session.pane.notes) == (0, [])
    app = explorer.explore(series_files.write(tmp_path / "h.nc", [0, 3, 4]), workspace=tmp_path / "w.json")
    assert app.view.index[0] == 1 and "has no 2020-01-03" in app.session.pane.notes[0]


@pytest.mark.parametrize(
    ("at", "cause"), [({"time": 2031}, "outside time"), ({"lat": 2}, "no slider"), ({"z": 1}, "no slider")]
)
def test_a_position_that_cannot_be_taken_raises(tmp_path, at, cause):
    with pytest.raises(explorer.ExplorerError, match=cause):
        explorer.explore(series_files.write(tmp_path / "f.nc", [0, 1]), "/t", at=at)


def test_a_series_of_many_files_finds_the_date_and_pins_along_time_once_it_is_whole(tmp_path):
    for day in range(20):
        series_files.write(tmp_path / f"{day:02}.nc", [day])
    link = json.dumps({"v": 2, "path": "/t", "index": [0, 0, 0], "at": [["time", "2020-01-05 00:00"]]})
    assert explorer.explore(str(tmp_path / "*.nc"), link=link).selection[0, 0] == 254
    app = explorer.explore(tmp_path)
    app.session.show("*.nc", *links.from_text(link))  # As a page does, which shows the first file meanwhile.
    while app.session.worker.wait("frame") and app.session.pane.response.snapshot.provisional:
        app.session.poll()
        app.session.worker.wait()
    app.viewer.on_pin(3, 3)
    app.session.worker.wait()
    assert (app.view.index[0], app.viewer.state["detail"]["title"]) == (4, "Series along time")
    app.close()


def test_an_open_view_keeps_its_date_when_an_earlier_day_arrives(tmp_path):
    for day in (1, 3, 4):
        series_files.write(tmp_path / f"{day:02}.nc", [day])
    app = explorer.explore(str(tmp_path / "*.nc"), "/t", index=[1, 0, 0])
    for late, position in ((2, 2), (0, 3)):
        app.session.worker.wait("frame")
        series_files.write(tmp_path / f"{late:02}.nc", [late])
        app.session.poll()
        app.session.worker.wait("watch")
        assert app.view.index[0] == position
        assert app.selection.time == np.datetime64("2020-01-04")
    app.close()
