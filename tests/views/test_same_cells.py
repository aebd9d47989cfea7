"""After any run of actions, all that the page says, saves and copies describes the same cells.

Each cell of the samples has a value of its own, so a value tells which cell it is. xarray reads what is expected.
"""

import csv
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import explorer
from explorer.ui import downloads
from explorer.views.code import values_code
from explorer.views.picture import Picture
from explorer.views.readout import cell_at, readout
from explorer.views.summary import summarise
from tests.helpers.grids import STEPS, write_grid

KINDS = ("rectilinear", "curvilinear", "projected", "moving nest", "faces", "nodes", "stations", "series")
SHARES = st.integers(0, 97).map(lambda n: (n + 0.37) / 98)
"""Shares of the plot's sides, which keep clear of the cells' centres and edges."""
SIDES = st.sampled_from([(0.213, 0.707), (0.011, 0.423), (0.377, 0.983)]) | st.sets(SHARES, min_size=2, max_size=2)


def write_sample(folder, kind):
    """The grids lie across 0°, and the regular one is stored from 356° on. Also gives what `explore` takes."""
    sample = write_grid(folder / "whole.nc", kind.replace("series", "rectilinear"), lon0=-4.0)
    if kind != "series":
        return sample, sample.file
    with xr.open_dataset(sample.file) as whole:
        for step in range(STEPS):
            whole.isel(time=[step]).to_netcdf(folder / f"day_{step}.nc", unlimited_dims=["time"])
    return sample, str(folder / "day_*.nc")


class Session(RuleBasedStateMachine):
    kind = ""
    folder = Path()

    @initialize(across=SIDES, up=SIDES)
    def start(self, across, up):
        """On a zoomed map, where the cells in view differ most from those that are read."""
        self.sample, self.source = write_sample(Path(tempfile.mkdtemp(dir=self.folder)), self.kind)
        with xr.open_dataset(self.sample.file) as dataset:
            self.whole = dataset.v.load()
        self.app = explorer.explore(self.source, "/v")
        self.app.session.pane.resize(120, 90, 1)
        self.step = 0
        self.zoom(across, up)

    def teardown(self):
        if hasattr(self, "app"):
            self.app.close()

    @property
    def frame(self):
        self.app.session.worker.wait("frame")
        return self.app.session.pane.response.frame

    @precondition(lambda self: 0 in self.frame.request.free_axes)
    @rule(step=st.integers(0, STEPS - 1), typed=st.booleans())
    def go_to_a_day(self, step, typed):
        if typed:
            self.app.viewer.on_jump(0, f"2020-01-0{step + 1}")
            self.app.session.worker.wait("jump")
        else:
            self.app.viewer.on_step(0, step)
        self.step = step

    @precondition(lambda self: isinstance(self.frame.drawn, Picture))
    @rule(across=SIDES, up=SIDES)
    def zoom(self, across, up):
        x0, x1, y0, y1 = self.frame.drawn.home
        zoom = [*(x0 + share * (x1 - x0) for share in across), *(y0 + share * (y1 - y0) for share in up)]
        self.app.viewer.on_change({"zoom": zoom})

    @rule(kind=st.sampled_from(["map", "map", "image", "line", "table"]))
    def choose_a_kind(self, kind):
        self.change({"kind": kind})

    @precondition(lambda self: self.frame.request.can.project)
    @rule(
        name=st.sampled_from(["plate carrée", "robinson", "orthographic"]),
        centre=st.sampled_from([None, (0, 0), (-88, 0)]),
    )
    def project(self, name, centre):
        self.change({"projection": name, "centre": centre})

    @precondition(lambda self: self.frame.request.can.choose_axes and len(self.frame.request.shown) == 2)
    @rule()
    def swap_the_axes(self):
        self.change({"x": self.app.view.y, "y": self.app.view.x})

    @precondition(lambda self: 0 not in self.frame.request.shown)
    @rule(reduce=st.sampled_from([[0], []]))
    def take_the_maximum_over_time(self, reduce):
        self.change({"reduce": reduce, "reduction": "max"})

    @precondition(lambda self: isinstance(self.frame.drawn, Picture))
    @rule(across=SHARES, up=SHARES)
    def pin(self, across, up):
        self.app.viewer.on_pin(*self.point(across, up))
        self.app.session.worker.wait("pin")

    def change(self, fields):
        self.app.viewer.on_change(fields)
        self.step = self.app.view.index[0]  # A pin on a time axis sets it.

    def point(self, across, up):
        x, y = self.frame.drawn.x, self.frame.drawn.y
        return x.start + across * (x.end - x.start), y.start + up * (y.end - y.start)

    @invariant()
    def all_describe_the_same_cells(self):
        frame, selection = self.frame, self.app.selection
        assert not self.app.session.pane.response.problem
        shown = selection.values[np.isfinite(selection.values)]
        cells = np.unravel_index(shown.astype(int), self.whole.shape)
        self.check_coordinates(selection, cells)
        self.check_what_is_in_view(frame, shown)
        facts = dict(summarise(frame.request, frame.drawn, whole=False).facts)
        assert (facts["count"], facts["missing"]) == (str(shown.size), "0")
        if shown.size:
            found = [float(facts[name]) for name in ("min", "max", "mean")]
            assert found == pytest.approx([shown.min(), shown.max(), shown.mean(dtype=float)], rel=1e-6)
            self.check_saved_values(frame, selection, shown)
        exec(values_code(frame), scope := {})
        np.testing.assert_array_equal(scope["values"], selection.values)
        again = explorer.explore(self.source, link=self.app.viewer.state["frame"]["link"]["view"])
        try:
            xr.testing.assert_identical(again.selection, selection)
        finally:
            again.close()

    def check_coordinates(self, selection, cells):
        request, known = self.frame.request, np.isfinite(selection.values)
        assert list(selection.dims) == [self.whole.dims[axis] for axis in request.shown]
        if request.view.reduce:
            assert (cells[0] == STEPS - 1).all() and request.caption.endswith("maximum over time")
        elif 0 not in request.shown:
            assert (cells[0] == self.step).all() and f"time 2020-01-0{self.step + 1}" in request.caption
        for name, coordinate in self.whole.coords.items():
            if not (request.view.reduce and "time" in coordinate.dims):
                ours = selection[name].broadcast_like(selection).transpose(*selection.dims).values[known]
                theirs = coordinate.broadcast_like(self.whole).transpose(*self.whole.dims).values[cells]
                np.testing.assert_array_equal(ours, theirs)

    def check_what_is_in_view(self, frame, shown):
        request, drawn = frame.request, frame.drawn
        if not isinstance(drawn, Picture):
            np.testing.assert_array_equal(np.array(drawn.rows, float).ravel(), shown)
            return
        under = set()
        for across, up in np.random.default_rng(0).random((12, 2)):
            if (cell := cell_at(request, drawn, *self.point(across, up))) is not None:
                under.add(float(readout(request, cell)["value"]))
        # The dot of a station that is just outside may reach into the view.
        assert under <= set(shown) or (self.kind == "stations" and request.can.project)
        if not (drawn.projection and drawn.projection.flat):
            return
        step = request.view.index[0]
        values = self.whole.values[-1 if request.view.reduce else step]
        middle, half = (drawn.x.start + drawn.x.end) / 2, (drawn.x.end - drawn.x.start) / 2
        beside = np.abs((self.sample.lon[step] - middle + 180) % 360 - 180) - half
        beyond = np.maximum(
            beside, np.maximum(drawn.y.start - self.sample.lat[step], self.sample.lat[step] - drawn.y.end)
        )
        reach = {"stations": 0, "projected": 7}.get(self.kind, 1)  # How far a cell reaches from its centre, in degrees.
        assert set(values[beyond <= 0]) <= set(shown) <= set(values[beyond <= reach])

    def check_saved_values(self, frame, selection, shown):
        def saved(format):
            return downloads.values_file(self.app.session.file, frame, format, explorer.Job())[2]

        np.testing.assert_array_equal(np.load(io.BytesIO(saved("npy"))), selection.values)
        np.testing.assert_array_equal(np.array(json.loads(saved("json")), float), selection.values)
        header, *rows = csv.reader(io.StringIO(saved("csv").decode()))
        values = [each for row in rows for each in row[1 if "\\" in header[0] else -1 :]]
        np.testing.assert_array_equal(np.array(values, float), shown)
        assert len(header) > 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_the_page_describes_the_same_cells_everywhere(tmp_path, kind):
    machine = type("Machine", (Session,), {"kind": kind, "folder": tmp_path})
    usual = settings()
    run_state_machine_as_test(
        machine, settings=settings(usual, max_examples=usual.max_examples // 15, stateful_step_count=8)
    )
