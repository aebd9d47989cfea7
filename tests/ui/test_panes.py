"""Several panes on one session: each has its own file and view."""

import threading

import netCDF4
import numpy as np
import pytest

from explorer.errors import ExplorerError
from explorer.ui.inspector import EncodingInspector
from explorer.ui.starting import session_for
from explorer.ui.viewer import ArrayViewer
from explorer.views.layout import Layout
from explorer.views.readout import readout
from explorer.views.view import View
from tests.helpers.clock import settle
from tests.helpers.samples import weather

CELL = (20, 3)


@pytest.fixture
def session(tmp_path):
    """Its panes show `t` at step 1 and `skin` at step 4 of a.nc."""
    weather(tmp_path / "b.nc", shift=1)
    weather(tmp_path / "a.nc")
    settle()
    opened = session_for(tmp_path / "a.nc", Layout.of(View(path="/t", index=(1, 0, 0))))
    opened.set_linked([])
    opened.add_pane(View(path="/skin", index=(4, 0, 0)))
    opened.worker.wait()
    yield opened
    opened.close()


def assert_panes_show(session, path, *expected):
    """Each of `expected` is a variable's name and a time step, or None for a pane on another file."""
    session.worker.wait("frame")
    with netCDF4.Dataset(path) as file:
        for pane, (name, step) in (pair for pair in zip(session.panes, expected, strict=True) if pair[1]):
            request = pane.response.frame.request
            assert (request.view.path, request.view.index[0]) == (f"/{name}", step)
            shown = float(readout(request, (step, *CELL))["value"].split()[0])
            assert shown == pytest.approx(file[name][step, *CELL], rel=1e-6)


def poll_until_drawn(session):
    session.worker.wait("frame", "watch")
    session.poll()
    session.worker.wait("frame", "watch")


def test_each_pane_has_its_own_variable_position_and_size(session, tmp_path):
    first, second = session.panes
    assert_panes_show(session, tmp_path / "a.nc", ("t", 1), ("skin", 4))
    with session.worker.lock:  # Both requests are under way at once, and neither may cancel the other.
        first.step(0, 2)
        second.select("/u")
    assert_panes_show(session, tmp_path / "a.nc", ("t", 2), ("u", 4))
    second.change({"zoom": [41, 69, 41, 59], "cmap": "magma"})
    second.resize(200, 100, 1)
    session.worker.wait("frame")
    assert (first.view.zoom, first.view.cmap, first.size) == (None, "viridis", (720, 460))
    assert first.response.snapshot is second.response.snapshot


def test_the_active_pane_alone_moves_to_another_file_and_keeps_its_view(session, tmp_path):
    first, second = session.panes
    session.open("b.nc")
    assert_panes_show(session, tmp_path / "b.nc", None, ("skin", 4))
    assert_panes_show(session, tmp_path / "a.nc", ("t", 1), None)
    session.open("absent.nc")
    session.worker.wait("frame")
    assert "absent.nc" in second.response.problem and not second.response.frame and first.response.frame
    session.open("a.nc")
    assert_panes_show(session, tmp_path / "a.nc", ("t", 1), ("skin", 4))
    assert first.file is second.file


def test_every_pane_follows_a_change_on_disk(session, tmp_path):
    weather(tmp_path / "new.nc", shift=5).replace(tmp_path / "a.nc")
    poll_until_drawn(session)
    assert_panes_show(session, tmp_path / "a.nc", ("t", 1), ("skin", 4))


def test_panes_that_compare_with_different_files_each_follow_theirs(session, tmp_path):
    weather(tmp_path / "c.nc", shift=2)
    for pane, name in zip(session.panes, ("b.nc", "c.nc"), strict=True):
        pane.change({"path": "/t", "other": [name, "/t"], "difference": True})
        session.worker.wait("frame")
    weather(tmp_path / "new.nc", shift=5).replace(tmp_path / "b.nc")
    poll_until_drawn(session)
    for pane, name in zip(session.panes, ("b.nc", "c.nc"), strict=True):
        request = pane.response.frame.request
        cell = (request.view.index[0], *CELL)
        with netCDF4.Dataset(tmp_path / "a.nc") as ours, netCDF4.Dataset(tmp_path / name) as theirs:
            expected = ours["t"][cell] - theirs["t"][cell]
        np.testing.assert_allclose(float(readout(request, cell)["value"].split()[0]), expected, atol=1e-4)


def test_a_formula_comes_back_once_the_other_file_does(session, tmp_path):
    (pane := session.pane).select("t - file('c.nc').t")
    poll_until_drawn(session)
    assert "no such file" in pane.response.problem
    weather(tmp_path / "c.nc", shift=2)
    poll_until_drawn(session)
    assert float(readout(pane.response.frame.request, (0, *CELL))["value"].split()[0]) == pytest.approx(-2, abs=1e-3)


def test_components_show_the_pane_that_they_are_given(session):
    viewers = [ArrayViewer(session, pane=pane) for pane in session.panes]
    inspector = EncodingInspector(session, pane=session.panes[1])
    viewers[1].on_step(0, 5)
    viewers[1].tell("only here")
    session.worker.wait()
    assert [(each.state["tools"]["about"].split()[0], each.state["frame"]["index"][0]) for each in viewers] == [
        ("/t", 1),
        ("/skin", 5),
    ]
    assert all(each.state["template"] and each.state["summary"]["facts"] for each in viewers)
    assert [each.state["notices"]["notes"] for each in viewers] == [[], ["Only here"]]
    assert inspector.state["details"]["path"] == "/skin"


def test_removing_a_pane_cancels_its_work_and_leaves_the_others(session, tmp_path):
    first, second = session.panes
    started, stopped = threading.Event(), threading.Event()

    def endless(job):
        started.set()
        while not job.cancelled:
            stopped.wait(0.005)
        stopped.set()

    second.worker.submit("summary", endless)
    assert started.wait(30) and session.worker.busy("summary")
    session.remove_pane(second)
    assert stopped.wait(30)
    first.step(0, 3)
    assert_panes_show(session, tmp_path / "a.nc", ("t", 3))
    with pytest.raises(ExplorerError, match="has been removed"):
        ArrayViewer(session, pane=second)
    with pytest.raises(ExplorerError, match="last pane"):
        session.remove_pane(first)
