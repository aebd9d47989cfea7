"""The worker and the session, with races controlled by events."""

import gc
import subprocess
import sys
import threading
import weakref

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.compute import binning
from explorer.decode import plan
from explorer.decode.cache import cache
from explorer.decode.chunks import Chunks
from explorer.ui.browser import StoreBrowser
from explorer.ui.inspector import EncodingInspector
from explorer.ui.page import PanelPage
from explorer.ui.starting import session_for
from explorer.ui.tree import Layout
from explorer.ui.viewer import ArrayViewer
from explorer.ui.worker import Worker
from tests.helpers.clock import settle
from tests.helpers.samples import temperature, weather


@pytest.fixture
def sample(tmp_path):
    path = weather(tmp_path / "air.nc")
    settle()
    return path


@pytest.fixture
def reads(monkeypatch):
    """The thread of every read of compressed chunks."""
    threads, fetch = [], Chunks.fetch

    def noting(*args, **options):
        threads.append(threading.current_thread())
        return fetch(*args, **options)

    monkeypatch.setattr(Chunks, "fetch", noting)
    return threads


def test_the_newest_request_wins_and_overtaken_work_is_cancelled():
    worker, started, release, ran, answers = Worker(print), threading.Event(), threading.Event(), [], []

    def slow(job):
        started.set()
        release.wait()
        ran.append(("slow", job.cancelled))
        return "slow"

    worker.submit("frame", slow, answers.append)
    started.wait()
    for name in ("skipped", "newest"):
        worker.submit("frame", lambda job, name=name: (ran.append((name, job.cancelled)), name)[1], answers.append)
    worker.submit("other", lambda job: "other lane", answers.append)
    worker.wait("other")
    release.set()
    worker.wait()
    assert (ran, answers) == ([("slow", True), ("newest", False)], ["other lane", "newest"])


def test_long_work_shows_progress_and_can_be_cancelled():
    shown, moving, failures = [], threading.Event(), []
    worker = Worker(lambda progress: (shown.append(progress), moving.set()))

    def endless(job):
        while True:
            job.report(1, 4)

    worker.submit("summary", endless, failed=failures.append, label="Statistics")
    assert moving.wait(30)
    worker.cancel("summary", tell=True)
    assert (shown[0], shown[-1], failures) == ({"summary": ("Statistics", 0.25)}, {}, ["Cancelled."])


def test_no_read_runs_on_the_callers_thread_and_the_next_frames_are_read_ahead(sample, reads):
    page = PanelPage(sample)
    session = page.session
    session.worker.wait()
    reads.clear()
    cache.clear()
    page.viewer.on_step(0, 1)
    page.viewer.receive({"action": "hover", "x": 10, "y": 10})
    page.browser.on_search("temp")
    session.worker.wait()
    assert reads and threading.current_thread() not in reads
    for position in (2, 3):
        reads.clear()
        session.pane.view = session.pane.view.changed(index=[position, 0, 0])
        assert session.pane.current_frame().request.view.index[0] == position and not reads


def test_a_large_image_appears_in_part_first(tmp_path, monkeypatch):
    monkeypatch.setattr(binning, "_PREVIEW_S", 0)
    monkeypatch.setattr(plan, "BLOCK_BYTES", 1)
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("v", data=np.arange(10_000.0).reshape(100, 100), chunks=(10, 100))
    session, frames = session_for(tmp_path), []
    with session.worker.lock:
        session.pane.param.watch(lambda event: frames.append(event.new), "response")
        cache.clear()
        session.open("f.h5")
    session.worker.wait()
    drawn = [(each.frame.drawn.raster.pixels < 248).mean() for each in frames]
    assert frames[0].partial and 0 < drawn[0] < 1
    assert not frames[-1].partial and drawn[-1] == 1


def test_limits_hold_between_frames_and_belong_to_their_units(sample):
    session = session_for(sample)

    def limits_after(action, *args):
        session.worker.wait("frame")
        action(*args)
        session.worker.wait("frame")
        return session.pane.response.frame.drawn.limits

    first = limits_after(session.pane.redraw)
    assert limits_after(session.pane.step, 0, 5) == limits_after(session.pane.select, "/skin") == first
    assert limits_after(session.pane.change, {"limits": None})[0] == pytest.approx(252, abs=1)
    assert limits_after(session.pane.select, "/u")[1] < 10 and session.pane.view.index[0] == 5


def test_the_selection_is_what_is_on_screen(sample):
    app = explorer.explore(sample, index=[2, 0, 0], zoom=[41, 69, 41, 59])
    with xr.open_dataset(sample) as dataset:
        xr.testing.assert_allclose(app.selection, dataset.t[2, 6:10, 8:14])
        app.show_view(kind="line", x=0, index=[0, 20, 3])
        xr.testing.assert_allclose(app.selection, dataset.t[:, 20, 3])


def test_each_component_works_alone(sample):
    browser, inspector, viewer = (kind(sample) for kind in (StoreBrowser, EncodingInspector, ArrayViewer))
    for each in (browser, inspector, viewer):
        each.session.worker.wait()
    assert [row["name"] for row in browser.state["contents"]["rows"]] == [
        "time",
        "lat",
        "lon",
        "t",
        "skin",
        "u",
        "v",
        "height",
    ]
    assert inspector.state["panels"]["sections"][0][1][0]["rows"][0][1] == str(temperature().mask.sum())
    assert viewer.state["frame"]["panes"][0]["drawn"]["type"] == "picture"


def test_pages_share_one_cache_and_a_closed_one_is_freed(sample):
    pages = [PanelPage(sample)]
    pages[0].session.worker.wait()
    used = cache.used
    pages += [PanelPage(sample) for _ in range(19)]
    for page in pages:
        page.session.worker.wait()
    assert cache.used < 1.5 * used
    sessions = [weakref.ref(page.session) for page in pages]
    for page in pages:
        page.session.close()
    del page, pages
    for _ in range(50):
        gc.collect()
        if not any(each() for each in sessions):
            return
        threading.Event().wait(0.1)
    pytest.fail("a closed session is still held")


def test_importing_explorer_and_reading_load_no_ui(sample):
    script = "import explorer, sys; explorer.open(sys.argv[1])['t'][0]; "
    script += "print(*{'panel', 'bokeh', 'cupy', 'h5py'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script, sample], text=True).strip() == ""


class Nested:
    top = "/"

    def __init__(self, tree):
        self.tree = tree

    def at(self, key):
        node = self.tree
        for part in filter(None, key.split("/")):
            node = node[int(part)]
        return node

    def count(self, key):
        return len(self.at(key))

    def rows(self, key, start, stop):
        return [{"key": f"{key.rstrip('/')}/{number}"} for number in range(self.count(key))[start:stop]]


@given(
    st.recursive(st.just([]), lambda inner: st.lists(inner, max_size=5), max_leaves=40),
    st.randoms(),
    st.integers(0, 30),
)
def test_a_window_of_the_tree_equals_a_slice_of_all_its_rows(tree, random, start):
    expanded, rows = {}, []

    def flatten(node, key, above):
        for number, child in enumerate(node):
            rows.append((f"{key}/{number}", above))
            if random.random() < 0.7:
                expanded[rows[-1][0]] = number
                flatten(child, rows[-1][0], len(rows) - 1)

    flatten(tree, "", -1)
    layout = Layout(Nested(tree), expanded)
    assert layout.height == len(rows)
    assert [(row["key"], row["parent"]) for row in layout.window(start, start + 7)] == rows[start : start + 7]
    assert [layout.row_number(key, int(key.rpartition("/")[2])) for key, _ in rows] == list(range(len(rows)))
