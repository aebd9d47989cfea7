"""Panes follow each other by coordinate, whatever their calendars, units and grids."""

import json
import shlex

import netCDF4
import numpy as np
import panel as pn
import pyproj
import pytest
from click.testing import CliRunner

import explorer
from explorer.hosts.cli import plot
from explorer.job import Job
from explorer.ui import sharing
from explorer.ui.stage import under_pointer
from explorer.ui.viewer import ArrayViewer
from explorer.views import links
from explorer.views.code import values_code
from tests.helpers import radar_files
from tests.helpers.drawing import under_cursor
from tests.helpers.samples import put

MODEL = {"days": np.arange(56, 64), "levels": [1000, 850, 500], "lon": np.arange(5, 360, 10)}
OTHER = {"days": np.arange(57, 63), "levels": [500, 700, 850], "lon": np.arange(-177.5, 180, 5)}
"""Its year has 360 days, so its day 59 is 30 February, and its day 60 is the model's 1 March."""


def value(day, level, lat, lon):
    return day * 1e4 + level + lat / 100 + lon % 360 / 1e3


def write(path, days, levels, lon, calendar, hours, pascals):
    lat = np.arange(-85, 90, 10)
    with netCDF4.Dataset(path, "w") as file:
        time, level = ("t", "plev") if pascals > 1 else ("time", "level")
        put(file, time, (time,), days * hours, units=f"{'hours' if hours > 1 else 'days'} since 2020-01-01")
        file[time].calendar = calendar
        put(file, level, (level,), np.multiply(levels, pascals), units="Pa" if pascals > 1 else "hPa")
        put(file, "lat", ("lat",), lat, units="degrees_north")
        put(file, "lon", ("lon",), lon, units="degrees_east")
        put(file, "v", (time, level, "lat", "lon"), value(*np.ix_(days, levels, lat, lon)), units="K")


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linked")
    write(folder / "model.nc", **MODEL, calendar="standard", hours=1, pascals=1)
    write(folder / "other.nc", **OTHER, calendar="360_day", hours=24, pascals=100)
    return folder


@pytest.fixture
def start(top):
    apps = []

    def explore(*panes, **settings):
        settings |= {"panes": list(panes)} if panes else {}
        apps.append(explorer.explore(top / "model.nc", **settings))
        return apps[-1]

    yield explore
    for app in apps:
        app.close()


def frames(app):
    app.session.worker.wait("frame")
    return [pane.response.frame for pane in app.session.panes]


def shown(app):
    """Each pane's day of the year and level, from its values."""
    values = [float(under_cursor(frame, 15, 5)["value"].split()[0]) for frame in frames(app)]
    return [divmod(int(each), 10_000) for each in values]


def act(app, action, **fields):
    frames(app)
    app.viewer.receive({"action": action, **fields})
    frames(app)


def test_time_and_level_are_matched_across_calendars_and_units(start):
    app = start({"file": "other.nc"}, at={"time": "2020-03-02", "level": "850 hPa"})
    assert shown(app) == [(61, 850), (61, 850)] and not frames(app)[1].lacking
    act(app, "activate", pane=1)
    act(app, "step", axis=1, position=0)
    assert shown(app) == [(61, 500), (61, 500)]
    act(app, "link", name="level", on=False)
    act(app, "step", axis=1, position=2)
    act(app, "step", axis=0, position=0)
    assert shown(app) == [(58, 500), (57, 850)]  # Both are 28 February.
    act(app, "link", name="level", on=True)
    assert shown(app) == [(58, 850), (57, 850)]


def test_a_pane_that_lacks_the_time_says_so_in_the_app_its_link_its_code_and_its_figure(start, top, tmp_path):
    app = start({"file": "other.nc"}, index=[0, 1, 0, 0])
    assert frames(app)[1].lacking == "No t 2020-02-26 00:00 here; this is the nearest, 2020-02-28 00:00."
    act(app, "activate", pane=1)
    assert shown(app) == [(56, 850), (57, 850)]
    act(app, "step", axis=0, position=2)
    link = links.to_text(app.session.layout())
    exec(sharing.notebook_code(app.session, app.session.panes), copied := {})
    app.save_workspace(tmp_path / "saved.json")
    for each in (app, start(link=link), start(workspace=tmp_path / "saved.json"), copied["app"]):
        first, second = frames(each)
        assert first.lacking.startswith("No time 2020-02-30 00:00 here") and not second.lacking
        assert shown(each)[1] == (59, 850) and each.session.pane is each.session.panes[1]
    copied["app"].close()
    exec(values_code(*frames(app)), names := {})
    np.testing.assert_allclose(names["values_2"], value(59, 850, *np.ix_(np.arange(-85, 90, 10), OTHER["lon"])))
    result = CliRunner().invoke(plot.command, [str(top / "model.nc"), "--view", link, "-o", str(tmp_path / "f.svg")])
    assert result.exit_code == 0, result.exception
    drawn = (tmp_path / "f.svg").read_text()
    assert all(text in drawn for text in ("model.nc: /v", "other.nc: /v", "No time 2020-02-30 00:00 here"))


def test_a_new_variable_or_file_comes_to_the_shared_time(start):
    app = start(at={"time": "2020-03-02", "level": "500 hPa"})
    act(app, "add_pane")
    app.session.open("other.nc")
    assert shown(app) == [(61, 500), (61, 500)]
    act(app, "select", path="v.isel(t=slice(3, 6)) + 1")
    assert shown(app) == [(61, 500), (61, 501)]


def test_a_zoom_and_the_cursor_go_to_other_longitudes_projections_and_times(start):
    robinson, section = {"projection": "robinson", "centre": [0, 0]}, {"kind": "image", "x": 3, "y": 0}
    app = start({"file": "other.nc"}, robinson, {"file": "other.nc", **section}, index=[5, 1, 0, 0])
    act(app, "zoom", pane=0, area=[200, 260, 10, 50])
    _, flat, curved, along = (frame.request.view.zoom for frame in frames(app))
    assert flat == (-160, -100, 10, 50) and along[:2] == (-160, -100)
    x, y = pyproj.Proj("+proj=robin +R=1")([-160, -100, -160, -100], [10, 10, 50, 50])
    np.testing.assert_allclose(curved, (min(x), max(x), min(y), max(y)))
    cursors = under_pointer(frames(app), (226, 24), 0, True, Job())["cursors"]
    found = [float(each["value"].split()[0]) for each in cursors[:3]]
    np.testing.assert_allclose(found, [value(61, 850, 25, lon) for lon in (225, 227.5, 225)], rtol=1e-12)
    assert (cursors[3]["x"], cursors[3]["y"], cursors[3]["value"]) == (-134, None, "")
    act(app, "zoom", pane=2, area=None)
    assert [frame.request.view.zoom for frame in frames(app)] == [None] * 4

    series = {"kind": "line", "x": 0}
    app = start({"file": "other.nc", **series}, **series)
    act(app, "zoom", pane=0, area=[58, 61, 0, 1])  # From 28 February to 2 March.
    assert frames(app)[1].request.view.zoom[:2] == (57 * 24, 61 * 24)


def test_a_zoom_goes_by_value_to_log_axes_and_to_scatters_in_other_units(start):
    section = {"kind": "section", "x": 3}
    app = start({"file": "other.nc", "log_pressure": True, **section}, **section)
    act(app, "zoom", pane=0, area=[20, 60, 600, 800])
    np.testing.assert_allclose(frames(app)[1].request.view.zoom[2:], np.log10([60_000, 80_000]))
    act(app, "zoom", pane=1, area=[20, 60, *np.log10([55_000, 70_000]).tolist()])
    np.testing.assert_allclose(frames(app)[0].request.view.zoom[2:], [550, 700])

    app = start({"against": "lon", "log_axes": "x"}, against="lon")
    act(app, "zoom", pane=0, area=[10, 100, 5e5, 6e5])
    np.testing.assert_allclose(frames(app)[1].request.view.zoom, [1, 2, 5e5, 6e5])
    act(app, "zoom", pane=0, area=[-50, 100, 5e5, 6e5])
    low, high, *_ = frames(app)[1].request.view.zoom
    assert -1 < low < np.log10(5) and high == 2

    app = start({"file": "other.nc", "against": "t", "sliders": []}, against="time", sliders=[])
    act(app, "zoom", pane=0, area=[58, 61, 5e5, 7e5])
    assert frames(app)[1].request.view.zoom[:2] == (57 * 24, 61 * 24)


def test_copied_code_runs_with_settings_that_were_left_by_another_kind(start):
    app = start({"filled": True, "index": [0, 1, 9, 2]}, filled=True, bar_label="warmth", index=[0, 1, 9, 2])
    for pane in (1, 0):
        act(app, "activate", pane=pane)
        act(app, "change", fields={"kind": "line", "x": 0})
    exec(sharing.notebook_code(app.session, app.session.panes), names := {})
    np.testing.assert_allclose(names["app"].selection, value(MODEL["days"], 850, 5, 25))
    names["app"].close()


def test_a_narrow_pane_begins_its_title_with_what_tells_it_from_the_others(start):
    app = start({"file": "other.nc"}, {"path": "v * 2"})
    frames(app)
    titles = [each["title"] for each in app.viewer.state["frame"]["panes"]]
    assert titles == ["model.nc: v (K)", "other.nc: v (K)", "v * 2 in model.nc"]


def test_a_selection_keeps_the_title_of_its_variable(start):
    paths = "v.sel(time='2020-02-27', lat=slice(0, 50), lon=-5)", "v.sel(level=850).std('time')"
    assert [frames(start(path=each))[0].drawn.title for each in paths] == ["v, time 2020-02-27, lon -5", paths[1]]


def test_a_further_pane_keeps_its_settings_however_its_variable_is_named(start):
    app = start({"path": "v", "kind": "section"}, {"file": "other.nc", "path": "/", "kind": "profile"})
    assert [each.request.view.kind for each in frames(app)] == ["map", "section", "profile"]
    app.show_view(panes=[{"path": "v", "kind": "line"}])
    assert [each.request.view.kind for each in frames(app)] == ["map", "line"]


def test_an_old_comparison_opens_as_panes_that_share_their_colours(start):
    app = start(other=["other.nc", "/v"], index=[5, 1, 0, 0])
    assert shown(app) == [(61, 850), (61, 850)]
    act(app, "activate", pane=1)
    act(app, "change", fields={"limits": [0, 7e5], "cmap": "magma"})
    assert [(frame.drawn.limits, frame.drawn.cmap) for frame in frames(app)] == [((0, 7e5), "magma")] * 2


def test_python_still_reads_changes_and_ends_a_comparison_by_other(start):
    app = start(other=["", "v + 1"])
    assert (app.view.other, app.view.both) == (("", "v + 1"), False)
    for settings, count in (({"both": True}, 3), ({"difference": True}, 1), ({"difference": False, "both": False}, 2)):
        app.show_view(**settings)
        assert (len(frames(app)), app.view.other) == (count, ("", "v + 1"))
        np.testing.assert_allclose(app.selection[0, 0], -1 if count == 1 else value(56, 1000, -85, 5))
    app.show_view(projection="robinson")
    assert [frame.drawn.projection.name for frame in frames(app)] == ["robinson"] * 2
    app.show_view(other=None)
    assert (len(frames(app)), app.view.other) == (1, None)


def test_runs_of_different_periods_step_together_and_say_so(start, top, tmp_path):
    write(top / "later.nc", **MODEL | {"days": np.arange(900, 906)}, calendar="noleap", hours=1, pascals=1)
    app = start(link=json.dumps({"v": 1, "path": "/v", "index": [3, 1, 0, 0], "other": ["later.nc", "/v"]}))
    assert shown(app) == [(59, 850), (903, 850)] and "same step of another period" in frames(app)[1].lacking
    act(app, "step", axis=0, position=7)
    assert shown(app) == [(63, 850), (905, 850)] and "last step" in frames(app)[1].lacking
    act(app, "activate", pane=1)
    act(app, "step", axis=0, position=2)
    again = start(link=links.to_text(app.session.layout()))
    assert shown(app) == shown(again) == [(58, 850), (902, 850)]
    again.save_figure(tmp_path / "f.svg")
    assert "another period, 2020-02-28" in (tmp_path / "f.svg").read_text()


def test_a_link_keeps_the_day_of_a_pane_that_leads_a_mean(start, top):
    with netCDF4.Dataset(top / "mean.nc", "w") as file:
        put(file, "time", ("time",), [58.0, 62.0], units="days since 2020-01-01", bounds="ends")
        put(file, "ends", ("time", "end"), np.array([[56.0, 60.0], [60.0, 64.0]]))
        put(file, "v", ("time", "y", "x"), np.ones((2, 3, 3)))
    app = explorer.explore(top / "mean.nc", "v", panes=[{"file": "model.nc"}], active=1)
    act(app, "step", axis=0, position=7)
    again = explorer.explore(top / "mean.nc", link=links.to_text(app.session.layout()))
    assert [frame.request.view.index[0] for frame in frames(again)] == [1, 7]
    app.close()
    again.close()


def test_radars_follow_each_other_to_the_nearest_elevation(tmp_path):
    radar_files.odim(tmp_path / "b.h5", ((0.4, 36), (3.8, 36), (9.0, 36)))
    app = explorer.explore(
        radar_files.odim(tmp_path / "a.h5", ((0.5, 36), (1.5, 36), (4.0, 72))), panes=[{"file": "b.h5"}]
    )
    act(app, "step", axis=2, position=2)
    assert [frame.request.sweep.angle for frame in frames(app)] == [4.0, 3.8]
    act(app, "undo")
    assert [frame.request.sweep.angle for frame in frames(app)] == [0.5, 0.4]
    app.close()


@pytest.mark.parametrize("first", ["a/run.nc", "a/r*.nc"])
def test_the_copied_command_draws_panes_from_sibling_folders(tmp_path, first):
    for name in "ab":
        (tmp_path / name).mkdir()
        write(tmp_path / name / "run.nc", **MODEL, calendar="standard", hours=1, pascals=1)
    scatter = {"path": "/v", "kind": "scatter", "against": "file('a/run.nc').v + 1"}
    view = json.dumps({"v": 2, "panes": [{"file": "b/run.nc", "path": "v * 2"}, scatter]})
    app, sent = explorer.explore(tmp_path, link=f"?file={first}&view={view}"), []
    app.viewer.listeners.append(sent.append)
    act(app, "code", purpose="figure_command")
    app.close()
    words = [*shlex.split(next(each["code"] for each in sent if "code" in each))[2:-1], str(tmp_path / "f.svg")]
    assert CliRunner().invoke(plot.command, words).exception is None
    assert "v * 2" in (tmp_path / "f.svg").read_text()
    del words[3:5]
    assert "--root widens it" in str(CliRunner().invoke(plot.command, words).exception)


def test_undo_takes_back_a_whole_drag_a_file_and_a_pane(start):
    app = start({"file": "other.nc"}, index=[1, 1, 0, 0])
    for position in (4, 5, 6):
        act(app, "step", axis=0, position=position, gesture=0.5)
    app.session.open("other.nc")
    act(app, "close_pane", pane=1)
    for count, name, day in ((2, "other.nc", 62), (2, "model.nc", 62), (2, "model.nc", 57), (2, "model.nc", 57)):
        act(app, "undo")
        assert (len(app.session.panes), app.session.panes[0].opened.name, shown(app)[0][0]) == (count, name, day)
    act(app, "redo")
    assert shown(app) == [(62, 850), (62, 850)]
    act(app, "step", axis=0, position=4)
    assert not app.session.history.can_redo


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"panes": [{}] * 4}, "4 panes"),
        ({"panes": [{"path": "absent"}]}, "absent"),
        ({"panes": [{"file": "absent.nc"}]}, "no such file"),
        ({"panes": [{"cmap": "none such"}]}, "does not fit"),
        ({"panes": [{"at": {"time": "2020-03-02"}}]}, "follows the first"),
        ({"panes": "v"}, "must be a list"),
        ({"linked": ["space"]}, "not a valid linked"),
        ({"active": 1}, "no pane 1"),
    ],
)
def test_panes_that_cannot_be_shown_raise(start, settings, cause):
    with pytest.raises(explorer.ExplorerError, match=cause):
        start(**settings)


def test_a_link_reaches_no_pane_outside_the_folder(top, tmp_path):
    (inner := top / "inner").mkdir()
    write(inner / "own.nc", **MODEL, calendar="standard", hours=1, pascals=1)
    view = json.dumps({"v": 2, "panes": [{"file": "../other.nc"}]})
    app = explorer.explore(inner)
    frames(app)
    app.session.show("own.nc", *links.from_text(view))
    assert frames(app)[1] is None and "outside the served folder" in app.session.panes[1].response.problem
    app.close()
    words = [str(inner / "own.nc"), "--view", f"?file=own.nc&view={view}", "-o", str(tmp_path / "f.png")]
    assert "outside the folder" in str(CliRunner().invoke(plot.command, words).exception)


def test_the_parameters_drive_the_viewer_and_follow_it(start):
    app, seen = start(), []
    viewer = app.viewer
    viewer.param.update(path="v * 2", position=3, zoom=(11, 29, 1, 19))
    expected = 2 * value(59, 1000, *np.ix_([5, 15], [15, 25]))
    np.testing.assert_allclose(viewer.selection, expected)
    viewer.param.watch(lambda event: seen.append(event.new), "selection")
    act(app, "step", axis=0, position=4)
    app.session.worker.wait()
    assert (viewer.position, viewer.param.position.bounds) == (4, (0, 7))
    np.testing.assert_allclose(seen[-1], expected + 2e4)
    with pytest.raises(explorer.ExplorerError, match="absent"):
        viewer.path = "absent"
    assert viewer.path == "v * 2"


def test_widgets_and_bound_functions_given_to_a_viewer_keep_driving_it(start):
    step, factor = pn.widgets.IntSlider(end=7, value=2), pn.widgets.IntInput(value=2)
    app = start()
    viewer = ArrayViewer(app.session, position=step, path=pn.bind("v * {}".format, factor), zoom=(11, 19, 1, 9))
    assert viewer.selection.item() == 2 * value(58, 1000, 5, 15)
    act(app, "step", axis=0, position=4)
    step.value, factor.value = 1, 3
    assert viewer.selection.item() == 3 * value(57, 1000, 5, 15)


def test_setting_the_selection_moves_the_sliders_and_the_zoom(start):
    viewer, seen = start().viewer, []
    viewer.selection = {"time": "2020-03-02", "level": "850 hPa", "lat": slice(1, 19), "lon": slice(-169, -141)}
    cells = viewer.selection
    np.testing.assert_allclose(cells, value(61, 850, *np.ix_([5, 15], [195, 205, 215])))
    for settings in (
        {},
        {"projection": "robinson"},
        {"kind": "image"},
        {"kind": "line", "x": 3, "index": [0, 0, 9, 0]},
    ):
        other = start(**settings)
        other.viewer.param.watch(lambda event: seen.append(event.new), "selection")
        other.viewer.selection = cells
        other.session.worker.wait()
        assert other.view.index[:2] == (5, 1) and seen[-1].identical(other.selection)
        assert set(cells.lon.values) <= set(seen[-1].lon.values) <= {185, 195, 205, 215, 225}
    for wrong in ({"depth": 3}, {"lat": 5}, {"time": slice(0, 1)}, {"time": "1990"}, 5):
        with pytest.raises(explorer.ExplorerError):
            viewer.selection = wrong
    viewer.selection = None
    assert viewer.selection.shape == (18, 36)


def test_panel_does_not_read_the_selection_for_a_page_or_a_widget(start, monkeypatch):
    viewer, reads = start().viewer, []
    monkeypatch.setattr("explorer.ui.view_parameters.as_xarray", lambda *arguments: reads.append(arguments))
    pn.Column(viewer, pn.widgets.TextInput.from_param(viewer.param.path)).get_root()
    assert "ArrayViewer" in repr(viewer) and not reads
