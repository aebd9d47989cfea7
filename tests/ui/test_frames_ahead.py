"""The frames that are drawn ahead, and wait in the browser."""

import io

import netCDF4
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from explorer.ui import drawing
from explorer.ui.components.viewer import Viewer
from explorer.ui.starting import session_for
from explorer.views import links
from explorer.views.layout import USUAL_LINKS, Layout, PaneView
from explorer.views.view import View
from tests.helpers.browsing import Explorer, link, served
from tests.helpers.clock import settle
from tests.helpers.grids import write_grid
from tests.helpers.model_files import wrfout
from tests.helpers.ocean import write_ocean

STEPS = 40
GREYS = {"cmap": "grey", "limits": (0.0, 100.0)}
# While `held` is a list, what the page sends goes into it, as on a line that has stalled.
HOLD_MESSAGES = """{
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) {
        if (window.held) held.push(() => send.call(this, data));
        else send.call(this, data);
    };
    window.release = () => { const all = held; window.held = null; for (const each of all) each(); };
}"""


def write_days(path, shift=0):
    """Each cell is twice its day, plus its column."""
    with netCDF4.Dataset(path, "w") as file:
        for name, length in (("time", STEPS), ("y", 4), ("x", 6)):
            file.createDimension(name, length)
        file.createVariable("time", "f8", ("time",))[:] = np.arange(STEPS)
        file["time"].units = "days since 2001-01-01"
        values = 2 * np.arange(STEPS)[:, None, None] + np.arange(6) + np.zeros((4, 1))
        file.createVariable("v", "f4", ("time", "y", "x"))[:] = values + shift
    settle()


class Script:
    """Keeps the messages as the page does."""

    def __init__(self, session):
        self.session, self.viewer, self.state, self.waiting = session, Viewer(session), {}, []
        self.answers = []
        self.viewer.host = "standalone"
        self.viewer.listeners.append(self.receive)
        self.act("ready")

    def receive(self, message):
        if "ahead" in message.get("changes", {}):
            self.waiting = []
        self.state |= message.get("changes", {})
        if "waiting" in message:
            assert message["run"] == self.state["ahead"]["number"]
            self.waiting.append(message["waiting"])
        self.answers.append(message)

    def act(self, action, **fields):
        self.viewer.receive({"action": action, **fields})
        assert self.session.worker.wait("frame", "ahead", "press", "pin", "check", "save", timeout_s=60)

    @property
    def frames(self):
        found = (each.get("waiting") or each.get("changes", {}).get("frame") for each in self.answers)
        return list(filter(None, found))

    @property
    def positions(self):
        return [frame["index"][0] for frame in self.waiting]


@pytest.fixture
def script(tmp_path):
    write_days(tmp_path / "a.nc")
    session = session_for(tmp_path / "a.nc", Layout.of(View(path="/v", index=(5, 0, 0), **GREYS)))
    yield Script(session)
    session.close()


def corner_value(pane):
    """By its colour, to within half a band."""
    drawn = pane["drawn"]
    return pytest.approx(100 * (int(drawn["raster"]["pixels"][0, 0]) + 0.5) / drawn["bar"]["levels"], abs=0.3)


def test_a_step_takes_the_frame_that_waits_and_its_pixels_travel_once(script, monkeypatch):
    (waiting,) = script.waiting
    assert (waiting["positions"][0], corner_value(waiting["panes"][0])) == ("2001-01-07 00:00", 12)
    drawn, draw = [], drawing.draw
    monkeypatch.setattr(drawing, "draw", lambda request: drawn.append(request.view.index[0]) or draw(request))
    script.act("step", axis=0, position=6)
    (sent,) = script.state["frame"]["panes"]
    assert (sent["serial"], sent["was_sent"], sent["drawn"]) == (waiting["panes"][0]["serial"], True, None)
    assert drawn == [7, 8]
    script.act("ready")  # Another page has none of the frames.
    assert corner_value(script.state["frame"]["panes"][0]) == 12 and script.positions == [7, 8]
    script.act("step", axis=0, position=5)
    assert script.positions == [4, 3]
    script.act("undo")
    assert script.state["frame"]["index"][0] == 6


@pytest.mark.parametrize(
    ("action", "fields"),
    [
        ("change", {"fields": {"cmap": "magma"}}),
        ("resize", {"width": 300, "height": 200, "density": 2}),
        ("zoom", {"pane": 0, "area": [0.5, 2.5, 0.5, 2.5]}),
        ("add_pane", {}),
        ("pair", {"field": "limits", "texts": ["1", "2"]}),
        ("select", {"path": "2 * v"}),
    ],
)
def test_frames_that_wait_are_void_as_soon_as_anything_else_is_asked_for(script, action, fields):
    with script.session.worker.lock:
        script.viewer.receive({"action": action, **fields})
        assert (script.state["ahead"], script.waiting) == (None, [])
    script.act("dismiss")
    assert script.positions == [6]


@pytest.mark.parametrize("then", ["hover", "dismiss"])
def test_a_frame_of_a_file_that_has_changed_since_is_drawn_again(script, tmp_path, then):
    with script.session.worker.lock:  # No poll comes between.
        write_days(tmp_path / "a.nc", shift=50)
        script.viewer.receive({"action": "step", "axis": 0, "position": 6})
        script.viewer.receive({"action": then})
    script.act("hover")
    assert corner_value(script.state["frame"]["panes"][0]) == 62
    assert corner_value(script.waiting[0]["panes"][0]) == 64


def test_an_action_right_behind_a_step_acts_on_the_frame_that_the_page_showed(script):
    with script.session.worker.lock:  # They come together, as from a kernel that has been busy.
        script.viewer.receive({"action": "step", "axis": 0, "position": 6})
        script.viewer.receive({"action": "save", "format": "npy", "along": None, "rate": 10})
    script.act("dismiss")
    saved = b"".join(bytes(each["part"]) for each in script.answers if "download" in each)
    assert np.load(io.BytesIO(saved))[0].tolist() == [12, 13, 14, 15, 16, 17]


def ocean(path, **view):
    write_ocean(path)
    return Layout.of(View(**{"path": "/sst", **view}))


def ocean_and_its_anomaly(path):
    return Layout(ocean(path, projection="robinson").panes + Layout.of(View(path="sst.anomaly()")).panes)


def two_lengths_of_time(path):
    """The second file ends first, and its pane then says what it lacks."""
    write_ocean(path).isel(time=slice(2)).to_netcdf(path.with_name("b.nc"))
    return Layout((PaneView(View(path="/sst")), PaneView(View(path="/sst"), "b.nc")), USUAL_LINKS | {"colours"})


def grid(kind):
    def write(path):
        write_grid(path, kind)
        return Layout.of(View(path="/v"))

    return write


def levels(path):
    wrfout(path)
    return Layout.of(View(path="/T"))


def described(frame):
    """All but the serials."""
    panes = [{name: each[name] for name in each if name not in ("serial", "was_sent")} for each in frame["panes"]]
    return {**frame, "panes": panes, "serial": None}


@pytest.mark.parametrize(
    ("write", "axis"),
    [
        (ocean_and_its_anomaly, 0),
        (two_lengths_of_time, 0),
        (grid("faces"), 0),
        pytest.param(levels, 1, marks=pytest.mark.slow),
        pytest.param(grid("curvilinear"), 0, marks=pytest.mark.slow),
        pytest.param(lambda path: ocean(path, hold=False, overlays=("/u",)), 0, marks=pytest.mark.slow),
    ],
)
def test_a_frame_that_waits_is_the_one_that_a_step_would_draw(tmp_path, monkeypatch, write, axis):
    """Pixels, colour bar, caption, notes and link are compared with those of a session that draws nothing ahead."""
    layout = write(tmp_path / "a.nc")
    settle()
    ahead, plain = (Script(session_for(tmp_path / "a.nc", layout)) for _ in range(2))
    monkeypatch.setattr(plain.session.ahead, "_start_along_slider", lambda: None)
    plain.act("ready")
    compared = 0
    for position in range(1, min(4, ahead.state["tools"]["sliders"][axis]["length"])):
        waiting = next((each for each in ahead.waiting if each["index"][axis] == position), None)
        known = {pane["serial"]: pane for each in ahead.frames for pane in each["panes"] if pane.get("drawn")}
        for each in (ahead, plain):
            each.act("step", axis=axis, position=position)
        if waiting:
            panes = [pane | {"drawn": known[pane["serial"]]["drawn"]} for pane in waiting["panes"]]
            np.testing.assert_equal(described(waiting | {"panes": panes}), described(plain.state["frame"]))
            assert links.from_text(waiting["link"]["view"])[0].panes[0].view.index[axis] == position
            compared += 1
    assert compared
    for each in (ahead, plain):
        each.session.close()


def test_no_frame_waits_that_needs_other_coastlines(tmp_path):
    layout = grid("moving nest")(tmp_path / "a.nc")
    script = Script(session_for(tmp_path / "a.nc", layout))
    assert (script.state["ahead"], script.waiting) == (None, [])
    script.session.close()


def test_linked_panes_wait_together(script, tmp_path):
    write_days(tmp_path / "b.nc", shift=10)
    script.session.add_pane(View(path="/v", **GREYS), "b.nc")
    script.act("dismiss")
    number = script.state["ahead"]["number"]
    for position in (6, 7):
        waiting = next(frame["panes"] for frame in script.waiting if frame["index"][0] == position)
        assert list(map(corner_value, waiting)) == [2 * position, 2 * position + 10]
        script.act("step", axis=0, position=position)
        assert [each["serial"] for each in script.state["frame"]["panes"]] == [each["serial"] for each in waiting]
    assert script.state["ahead"]["number"] == number


def test_a_play_has_more_frames_waiting_but_fewer_on_a_large_screen(script):
    ahead = script.session.ahead
    script.act("step", axis=0, position=6, rate=60)
    assert 2 <= len(ahead.waiting) <= 8
    script.act("resize", width=4000, height=4000, density=2)
    script.act("step", axis=0, position=7, rate=60)
    assert len(ahead.waiting) == 1


def test_a_press_draws_the_cross_hair_that_a_click_would_bring(script):
    script.act("change", fields={"kind": "slices"})
    script.act("press", x=4, y=1)
    (waiting,) = script.waiting
    assert (waiting["index"], script.state["ahead"]["click"]) == ((5, 1, 4), (4, 1))
    script.act("pin", x=4, y=1)
    assert script.state["frame"]["panes"][0]["serial"] == waiting["panes"][0]["serial"]


@pytest.mark.slow
def test_the_page_shows_a_whole_step_without_python_and_ends_where_python_does(page, tmp_path):
    write_days(tmp_path / "a.nc")
    page.add_init_script(HOLD_MESSAGES)

    def expect_day(day):
        expect(app.get_by_label("Go to time")).to_have_value(f"{np.datetime64('2001-01-01') + day} 00:00")
        expect(slider).to_have_value(str(day))
        expect(readout).to_have_text(f"{2 * day + 3}.0")
        assert app.colour_at(3, 1)[0] == pytest.approx(2.55 * (2 * day + 3), abs=2)

    with served(tmp_path) as (url, _):
        page.goto(f"{url}&{link('a.nc', index=[5, 0, 0], **GREYS)}")
        app = Explorer(page).wait_for_picture()
        slider, readout = app.get_by_role("slider"), app.hover(3, 1).locator("b")
        with app.new_frame():
            slider.press("ArrowRight")
        expect_day(6)
        page.wait_for_timeout(500)
        page.evaluate("window.held = []")
        for day in (7, 8):
            slider.press("ArrowRight")
            expect_day(day)
        page.wait_for_function("decodeURIComponent(location.search).includes('[8,0,0]')")
        slider.press("ArrowRight")
        expect(app.get_by_label("Go to time")).to_have_value("2001-01-09 00:00")  # No more were waiting.
        page.evaluate("release()")
        expect_day(9)
        for key in ["ArrowRight"] * 9 + ["ArrowLeft"] * 3:
            page.keyboard.down(key)
        expect_day(15)
        app.get_by_label("Frames a second").select_option(label="60 fps")
        app.get_by_label("Play along time").click()
        app.wait_for_function("(slider) => slider.ariaValueNow < 15", arg=slider.element_handle())
        app.get_by_label("Play along time").click()
        app.settle().hover(3, 1)
        expect_day(int(slider.input_value()))
        page.keyboard.press("Control+z")
        expect_day(15)
        page.wait_for_function("decodeURIComponent(location.search).includes('[15,0,0]')")


@pytest.mark.slow
def test_no_frame_that_waits_is_shown_after_a_change_that_python_has_yet_to_answer(page, tmp_path):
    write_days(tmp_path / "a.nc")
    page.add_init_script(HOLD_MESSAGES)
    with served(tmp_path) as (url, _):
        page.goto(f"{url}&{link('a.nc', index=[5, 0, 0], box=[0.5, 2.5, 0.5, 2.5], **GREYS)}")
        app = Explorer(page).wait_for_picture()
        slider, detail = app.get_by_role("slider"), app.locator(".root > .detail")
        changes = {6: lambda: app.get_by_label("Colour map").select_option(label="magma"), 8: app.item("/v").click}
        for day, change in changes.items():
            expect(detail).to_have_class("detail")
            page.wait_for_timeout(500)
            page.evaluate("window.held = []")
            slider.press("ArrowRight")
            expect(slider).to_have_attribute("aria-valuenow", str(day))
            expect(detail).to_have_class("detail stale")
            page.evaluate("release()")
            expect(detail).to_have_class("detail")
            page.evaluate("window.held = []")
            change()
            slider.press("ArrowRight")
            assert slider.get_attribute("aria-valuenow") == str(day)
            page.evaluate("release()")
            expect(slider).to_have_attribute("aria-valuenow", str(day + 1))


@pytest.mark.slow
def test_the_first_pixels_do_not_wait_for_the_plot(page, tmp_path):
    write_days(tmp_path / "a.nc")
    # The plot is built after an animation frame, and these are held back.
    page.add_init_script(
        "window.usual = requestAnimationFrame; window.held = []; requestAnimationFrame = (f) => held.push(f)"
    )
    with served(tmp_path) as (url, _):
        page.goto(f"{url}&{link('a.nc', index=[5, 0, 0], zoom=[0.5, 5.5, -0.5, 3.5], **GREYS)}")
        app = Explorer(page)
        expect(app.get_by_label("Go to time")).to_have_value("2001-01-06 00:00")
        early = np.asarray(Image.open(io.BytesIO(app.settle().page.screenshot())).convert("RGB"))
        assert app.holder().evaluate("(holder) => !holder.view")
        page.evaluate("requestAnimationFrame = usual; for (const each of held) requestAnimationFrame(each)")
        app.wait_for_picture()
        for column in (1, 3, 5):
            across, down = map(int, app.screen(column, 1))
            assert early[down, across, 0] == app.colour_at(column, 1)[0] == pytest.approx(2.55 * (10 + column), abs=2)
