"""Saved figures: their size, their text, and that nothing runs off the page."""

import io
import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image

import explorer
from explorer.views import figure
from explorer.views.figure_command import figure_code, figure_command
from explorer.views.figure_layout import Page, arrange
from explorer.views.layout import Layout
from explorer.views.unit_text import typeset
from explorer.views.view import View
from tests.helpers.drawing import frame_of
from tests.helpers.samples import LAT, LON, grid, put

AWKWARD = r"a $x_1$ \alpha <b> & 'q' `ls`"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("figures") / "it's here.nc"
    lon, lat = np.meshgrid(LON, LAT)
    with grid(path) as file:
        put(file, "v", ("lat", "lon"), lat + 0 * lon, units="m s-1", long_name=r"cost in $ and \$_")
        meanings = " ".join(f"a_very_long_description_of_the_quality_of_class_{n}" for n in range(12))
        codes = (lon // 30).astype("i1")
        put(file, "flag", ("lat", "lon"), codes, flag_values=np.arange(12, dtype="i1"), flag_meanings=meanings)
    return path


def saved(sample, format, variable="/v", **settings):
    return figure.save(frame_of(sample, variable, size=(300, 200), **settings).request, format)


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_pdf_has_the_size_that_was_asked_for_and_embeds_its_font(sample):
    pdf = saved(sample, "pdf", figure_size="89x60mm")
    size = [float(each) for each in re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", pdf).groups()]
    assert size == pytest.approx([89 / 25.4 * 72, 60 / 25.4 * 72])
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_own_text_and_the_files_stay_text(sample):
    found = texts(svg := saved(sample, "svg", title=AWKWARD + "\x07", x_label="$a$", y_label=""))
    assert {AWKWARD + " ", "$a$", r"cost in $ and \$_ (m s⁻¹)"} <= set(found)
    assert "latitude" not in found and b"@font-face" in svg


@pytest.mark.filterwarnings("ignore:Glyph")
def test_letters_that_the_usual_font_lacks_never_print_as_boxes_unannounced(sample, tmp_path, monkeypatch):
    stix = str(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf"))
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: [stix])
    monkeypatch.setattr("explorer.views.figure_fonts._families", {})
    pdf = saved(sample, "pdf", title="\N{HIRAGANA LETTER NO}")
    assert b"STIXGeneral" in pdf and b"LastResort" not in pdf
    with pytest.raises(explorer.ExplorerError, match="has the letters 海面"):
        saved(sample, "pdf", title="海面")
    assert "海面" in texts(saved(sample, "svg", title="海面"))
    with grid(tmp_path / "f.nc") as file:
        put(file, "v", ("lat", "lon"), np.meshgrid(LON, LAT)[0], long_name="海面")
    (panel,) = arrange([frame_of(tmp_path / "f.nc", "/v")], Page.of(View(), "pdf")).panels
    assert "U+6D77" in panel.notes[0]


def test_a_small_figure_of_a_box_names_it_and_has_several_ticks(tmp_path):
    with grid(tmp_path / "f.nc") as file:
        put(file, "year", ("year",), np.arange(30) * 365, units="days since 1981-06-01")
        put(file, "v", ("year", "lat", "lon"), np.zeros((30, len(LAT), len(LON))))
    found = texts(saved(tmp_path / "f.nc", "svg", box=[190, 240, -5, 5], figure_size="single"))
    assert {"170°W to 120°W, 5°S to 5°N", "1990", "2000", "2010"} <= set(found)
    found = texts(saved(tmp_path / "f.nc", "svg", zoom=[316.6, 317.4, -23.4, -22.6], figure_size="60mm"))
    assert sum(text.endswith("°W") for text in found) > 1


@pytest.mark.parametrize(
    "settings",
    [
        {"variable": "/flag"},
        {"variable": "/flag", "figure_size": "89mm"},
        {"title": "long words " * 20, "bar_label": "a long label " * 8, "figure_size": "89mm"},
        {"projection": "robinson", "figure_size": "3in"},
    ],
)
def test_nothing_runs_off_the_page(sample, settings):
    image = Image.open(io.BytesIO(saved(sample, "png", dpi=120, **settings)))
    pixels = np.asarray(image.convert("RGB"))
    assert (pixels[[0, -1]] == 255).all() and (pixels[:, [0, -1]] == 255).all()
    assert image.width == {"89mm": 420, "3in": 360, None: image.width}[settings.get("figure_size")]


def test_a_legend_loses_no_entry(sample):
    assert sum("quality_of_class" in text for text in texts(saved(sample, "svg", "/flag"))) == 12


def test_a_flat_map_has_its_colour_bar_below_it(sample):
    assert frame_of(sample, "/v", zoom=[0, 360, -10, 10]).drawn.colour_bar.below
    svg = ElementTree.fromstring(saved(sample, "svg", zoom=[0, 360, -10, 10], bar_label="speed", title=""))
    heights = {
        each.text: float(each.get("y")) for each in svg.iter("{http://www.w3.org/2000/svg}text") if each.get("y")
    }
    assert heights["speed"] > heights["0"] > heights["longitude"]


def test_the_copied_command_and_code_save_the_same_file(sample, h5nc, tmp_path):
    settings = {"path": "/v", "title": AWKWARD, "levels": 6, "projection": "mollweide", "dpi": 60}
    layout = Layout().changed(**settings, panes=[{"path": "/flag"}])
    words = shlex.split(figure_command(str(sample), layout, str(tmp_path / "command.pdf"), (200, 100)))
    assert h5nc(*words[1:]) == (0, b"", "")
    names = {}
    exec(figure_code(str(sample), layout, str(tmp_path / "code.pdf"), (200, 100)), names)
    names["app"].close()
    assert (tmp_path / "command.pdf").read_bytes() == (tmp_path / "code.pdf").read_bytes()


def test_the_commands_options_are_the_views_fields(sample, h5nc, tmp_path):
    options = "--levels=-30,0,30 --filled --contours v --contour-labels --borders --graticule --size 4in --dpi 50"
    fields = {"levels": [-30, 0, 30], "filled": True, "contours": "/v", "contour_labels": True, "borders": True}
    view = json.dumps({"v": 2, **fields, "graticule": True, "figure_size": "4in", "dpi": 50, "title": "T"})
    assert h5nc("plot", sample, "v", *options.split(), "--title", "T", "-o", tmp_path / "a.svg")[0] == 0
    assert h5nc("plot", sample, "v", "--view", view, "-o", tmp_path / "b.svg")[0] == 0
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--levels 1", "from 2 to 100"),
        ("--levels 3,2,1", "rising"),
        ("--levels 5 --kind line", "--levels needs a view with a colour map"),
        ("--levels 1,2 --limits 0 5", "--limits needs a count"),
        ("--borders --kind image", "--borders needs a map"),
        ("--contour-labels", "needs --contours"),
        ("--contours absent", "absent"),
        ("--kind section", "can be drawn as"),
        ("--cmap magma --kind line", "--cmap needs"),
        ("--size 89", "like 89mm"),
        ("--size 30x30mm --font-size 20", "no room"),
    ],
)
def test_an_option_takes_effect_or_is_refused(sample, h5nc, tmp_path, options, words):
    status, _, errors = h5nc("plot", sample, "v", *options.split(), "-o", tmp_path / "out.pdf")
    assert status and words in errors and not list(tmp_path.iterdir())


def test_python_refuses_what_does_not_fit(sample):
    with pytest.raises(explorer.ExplorerError, match="no colour map"):
        explorer.explore(sample, "/v", kind="line", levels=5)


@pytest.mark.parametrize(
    ("units", "expected"),
    [
        *((each, "m s⁻¹") for each in ("m s-1", "m/s", "m s**-1", "m s^-1", "m.s-1", "m s^{-1}")),
        *((each, "kg m⁻² s⁻¹") for each in ("kg/m2/s", "kg m-2 s-1", "kg/(m2 s)")),
        ("kg kg-1", "kg kg⁻¹"),
        ("1/s", "s⁻¹"),
        ("degC", "°C"),
        ("ug m-3", "µg m⁻³"),
        ("kg CO2 m-2", "kg CO2 m⁻²"),
        *((each, each) for each in ("1e-3", "n/a", "CO2", "days since 2000-1-1", "0-1", "ITS-90", "umbra", "")),
    ],
)
def test_units_are_set_as_in_print(units, expected):
    assert typeset(units) == expected
