"""Links, workspaces and typed JSON that 0.1.0 wrote still open whole.

The files in 0.1.0/ were written by that release, on the samples of `released_samples`. Never write them again: users
hold such files. Each link is kept with every field that its view had, so a default that changes its meaning shows too.
"""

import fractions
import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy import sparse

import explorer
from explorer import formats
from explorer.formats import typed_json
from tests.helpers.browsing import Explorer, chromium, served, watched_page
from tests.helpers.drawing import curve, painted
from tests.helpers.grids import unit_vectors
from tests.helpers.released_samples import typed_values, write_files

FIXTURES = Path(__file__).with_name("0.1.0")
LINKS = json.loads((FIXTURES / "links.json").read_text(encoding="utf-8"))
VALUES = typed_values()
AREAS = np.broadcast_to(np.cos(np.radians(np.arange(-87.5, 90, 5)))[:, None], (6, 36, 72))


def behind_the_globe(lon, lat):
    """The cells of which no part faces a viewer above this place."""
    parts = np.linspace(-2.499, 2.499, 25)
    lons, lats = (np.add.outer(np.arange(first, -first + 1, 5), parts) for first in (-177.5, -87.5))
    return (unit_vectors(lons[None, :, None], lats[:, None, :, None]) @ unit_vectors(lon, lat) < 0).all(axis=(2, 3))


CELLS = {
    "map": lambda v: v["t"][3],
    "zoomed map": lambda v: v["t"][2, 14:24, 38:48],
    "robinson with layers": lambda v: v["t"][4],
    "globe with pins": lambda v: np.ma.masked_where(behind_the_globe(22.5, 42.5), v["u"][1])[
        8:
    ],  # From 42.5°N, the horizon is at 47.5°S.
    "zoomed globe": lambda v: v["t"][5, 16:20, 50:58],  # 0.1 and 0.3 Earth radii are 5.7° and 17.5°.
    "zoomed line": lambda v: v["t"][2:4, 9, 11],
    "north polar": lambda v: v["v"][5, 18:],
    "south polar": lambda v: v["v"][0, :18],
    "box": lambda v: v["t"][1],
    "stored values": lambda v: v["stored t"][2],
    "zonal mean": lambda v: v["t"].mean(axis=2).T,
    "weighted mean": lambda v: np.ma.average(v["t"], (1, 2), AREAS),
    "unweighted mean": lambda v: v["t"].mean(axis=(1, 2)),
    "sum over time": lambda v: v["t"].sum(axis=0),
    "min over time": lambda v: v["t"].min(axis=0),
    "max over time": lambda v: v["t"].max(axis=0),
    "std over time": lambda v: v["t"].std(axis=0),
    "missing over time": lambda v: v["t"].mask.mean(axis=0),
    "line with overlays": lambda v: v["t"][:, 20, 30],
    "side by side": lambda v: v["t"][2],
    "difference from another file": lambda v: v["t"][3] - v["later t"][3],
    "image with a profile": lambda v: v["counts"][3],
    "turned and zoomed image": lambda v: v["counts"][1, 10:20, 30:50].T,
    "phase": lambda v: np.angle(v["wave"]),
    "field": lambda v: v["events"]["angle"],
    "table of records": lambda v: v["events"][100:200],
    "table": lambda v: v["counts"][2, 10:, 24:48],
    "colour": lambda v: v["photo"],
    "value": lambda v: v["exposure"],
    "awkward name": lambda v: v["größe & form/µ=1+2#"],
}
"""For each link, the cells that it shows, from the values that netCDF4 and h5py read."""

POINTS = {
    "map": ((22.5, 42.5), (26, 40)),
    "zoomed map": ((22.5, 2.5), (4, 2)),
    "globe with pins": ((0, 0), (18, 40)),
    "zoomed globe": ((0.04, 0.04), (2, 4)),
    "stored values": ((22.5, 42.5), (26, 40)),
    "zonal mean": ((130, 20), (20, 3)),
    "std over time": ((22.5, 42.5), (26, 40)),
    "difference from another file": ((22.5, 42.5), (26, 40)),
    "turned and zoomed image": ((12, 45), (15, 2)),
    "phase": ((7, 3), (3, 7)),
}
"""A point of the plot, and which of those cells is painted there."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_files(top := tmp_path_factory.mktemp("released"))
    return top


@pytest.fixture(scope="module")
def values(folder):
    with (
        netCDF4.Dataset(folder / "weather.nc") as weather,
        netCDF4.Dataset(folder / "later.nc") as later,
        h5py.File(folder / "scan.h5") as scan,
    ):
        found = {name: variable[:] for name, variable in weather.variables.items()} | {"later t": later["t"][:]}
        weather.set_auto_maskandscale(False)
        names = "counts", "wave", "events", "photo", "exposure", "größe & form/µ=1+2#"
        return found | {"stored t": weather["t"][:]} | {name: scan[name][()] for name in names}


@pytest.fixture
def explore():
    apps = []

    def start(*arguments, **options):
        apps.append(explorer.explore(*arguments, **options))
        return apps[-1]

    yield start
    for app in apps:
        app.close()


@pytest.fixture
def follow(explore, folder):
    def open_link(name):
        link = LINKS[name]["link"]
        return explore(folder / parse_qs(urlsplit(link).query)["file"][0], link=link)

    return open_link


def frame_of(app):
    return app.session.pane.current_frame()


def assert_opened_whole(app, name, values):
    saved, view = LINKS[name]["view"], app.view
    assert json.loads(json.dumps({field: getattr(view, field) for field in saved})) == saved
    assert app.session.pane.notes + frame_of(app).drawn.notes == []
    shown, expected = app.selection.values, CELLS[name](values)
    assert shown.shape == expected.shape
    if expected.dtype.names:
        assert shown.tolist() == expected.tolist()
    else:
        np.testing.assert_allclose(shown, np.ma.filled(expected.astype("f8"), np.nan), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", LINKS)
def test_a_link_opens_whole(follow, values, name):
    assert_opened_whole(follow(name), name, values)


@pytest.mark.parametrize("name", POINTS)
def test_a_link_paints_the_right_cell(follow, values, name):
    frame, (point, index) = frame_of(follow(name)), POINTS[name]
    low, high = frame.drawn.limits
    expected = np.clip(CELLS[name](values)[index], low, high)
    assert painted(frame, *point) == pytest.approx(expected, abs=(high - low) / 248)


def test_a_link_shows_the_other_variable_and_the_difference(follow, values):
    (session := follow("side by side").session).worker.wait("frame")
    frames = [pane.response.frame for pane in session.panes]
    assert frames[0].drawn.limits == frames[1].drawn.limits == tuple(LINKS["side by side"]["view"]["limits"])
    ours, theirs = values["t"][2, 26, 40], values["skin"][2, 26, 40]
    for pane, value in zip(frames, (ours, theirs, ours - theirs), strict=True):
        low, high = pane.drawn.limits
        assert painted(pane, 22.5, 42.5) == pytest.approx(np.clip(value, low, high), abs=(high - low) / 248)


def test_a_link_opens_in_the_browser(folder, values):
    with served(folder) as (url, _), chromium() as browser, watched_page(browser) as page:
        for name, point, text in (
            ("zoomed map", (22.5, 2.5), f"{values['t'][2, 18, 40]:.2f}".rstrip("0")),
            ("awkward name", (3, 2), str(values["größe & form/µ=1+2#"][2, 3])[:7]),
        ):
            page.goto(f"{url}&{urlsplit(LINKS[name]['link']).query}")
            expect(Explorer(page).wait_for_picture().hover(*point)).to_contain_text(text)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("workspaces/*.json")), ids=lambda path: path.stem)
def test_a_workspace_chooses_its_file_and_opens_whole(explore, folder, values, path):
    assert_opened_whole(explore(folder, workspace=path), path.stem.replace("_", " "), values)


def test_a_workspace_draws_its_curves(explore, folder, values):
    frame = frame_of(explore(folder, workspace=FIXTURES / "workspaces/line_with_overlays.json"))
    assert [label for _, label in frame.drawn.legend][2:] == ["station.csv", "forecast.json"]
    expected = [
        (range(6), values["t"][:, 20, 30]),
        (range(6), values["skin"][:, 20, 30]),
        ([1, 2, 4], [271.5, np.nan, 288.25]),
        (range(6), range(280, 286)),
    ]
    for number, points in enumerate(expected):
        np.testing.assert_allclose(curve(frame, number), np.array(points, float), rtol=1e-6)


@pytest.fixture(scope="module")
def loaded():
    return formats.loads((FIXTURES / "typed.json").read_bytes())


@pytest.mark.parametrize("name", VALUES)
def test_typed_json_gives_back_the_value(loaded, name):
    found, expected = loaded[name], VALUES[name]
    assert type(found) is type(expected)
    if isinstance(expected, np.random.Generator | np.random.RandomState):
        assert found.random(3).tolist() == expected.random(3).tolist()
    elif sparse.issparse(expected):
        np.testing.assert_array_equal(found.toarray(), expected.toarray(), strict=True)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(found, expected, exact=True)
    elif isinstance(expected, pd.Series | pd.DataFrame):
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), check_exact=True)
        assert found.attrs == expected.attrs
    else:
        assert repr(found) == repr(expected)
        assert not isinstance(expected, np.ndarray) or found.dtype.metadata == expected.dtype.metadata


def test_typed_json_finds_a_registered_type_by_its_name(monkeypatch):
    monkeypatch.setattr(typed_json, "_registered", {})
    formats.register(fractions.Fraction, fractions.Fraction.as_integer_ratio, lambda pair: fractions.Fraction(*pair))
    assert formats.loads((FIXTURES / "registered_type.json").read_bytes()) == fractions.Fraction(2, 3)
