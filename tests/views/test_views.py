"""First views, colours, derived values and what is taken away from them."""

import io
import json
import xml.etree.ElementTree as ET

import cftime
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import explorer
from explorer.conventions import axis
from explorer.ui import downloads
from explorer.views import colours, figure, links, ticks
from explorer.views.code import values_code
from explorer.views.layout import Layout
from explorer.views.on_screen import as_xarray
from explorer.views.probes import probe
from explorer.views.summary import summarise
from explorer.views.typed import cell as typed_cell
from explorer.views.view import View
from explorer.views.workspace import own_curve
from tests.helpers.drawing import cell, code_at, curve, frame_of, under_cursor
from tests.helpers.samples import LAT, LON, holes, put, temperature, weather
from tests.helpers.strategies import noise


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return weather(tmp_path_factory.mktemp("views") / "weather.nc")


def hdf5(tmp_path, values, **attrs):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("v", data=values).attrs.update(attrs)
    return tmp_path / "f.h5"


def test_it_opens_on_a_map_of_the_main_variable_with_exact_values(sample):
    frame = frame_of(sample, index=[2, 0, 0])
    assert (frame.request.view.path, frame.request.view.kind) == ("/t", "map")
    assert frame.request.caption == "time 2020-02-28 12:00"
    with netCDF4.Dataset(sample) as file:
        expected = file["t"][2, 20, 3]
    assert under_cursor(frame, 17, -12) == {
        "value": f"{expected} K",
        "place": "lat 12.5°S, lon 17.5°E",
        "index": "[2, 20, 3]",
        "remark": "stored 14003",
    }
    assert under_cursor(frame_of(sample, raw=True), 17, -12)["value"] == "12003"


def test_missing_unwritten_damaged_and_zero_all_look_different(tmp_path):
    frame = frame_of(holes(tmp_path / "f.h5"))
    places = [(5, 5), (15, 5), (5, 15), (15, 15)]
    assert len({frame.drawn.palette[code_at(frame, *place)] for place in places}) == 4
    assert [under_cursor(frame, *place)["value"] for place in places] == ["0.0", "missing", "never written", "damaged"]
    assert [text for _, text in frame.drawn.legend] == ["missing", "never written", "damaged"]
    assert "[10, 10]" in frame.drawn.notes[0]
    table = frame_of(tmp_path / "f.h5", kind="table").drawn
    assert [table.rows[y][x] for x, y in places] == ["0.0", "missing", "never written", "damaged"]
    line = frame_of(tmp_path / "f.h5", kind="line", x=1, index=[15, 0])
    assert [code_at(line, x, 0) for x in (5, 15)] == [colours.UNWRITTEN, colours.DAMAGED]
    mean = frame_of(tmp_path / "f.h5", kind="line", x=1, reduce=[0])
    assert code_at(mean, 15, 0) == colours.DAMAGED and "[10, 10]" in mean.drawn.notes[0]


@pytest.mark.parametrize("held", [2**19, 100])
def test_a_spike_shows_at_every_zoom_and_gives_its_value(tmp_path, monkeypatch, held):
    monkeypatch.setattr(axis, "HELD_CELLS", held)
    values, times = noise(300_000, "f4"), np.arange(300_000.0) ** 1.2
    values[123_457] = 1e6
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "s", ("s",), times)
        put(file, "v", ("s",), values, "f4")
    for reach in (1e6, 3e4, 2000, 100):
        frame = frame_of(tmp_path / "f.nc", zoom=[times[123_457] - reach, times[123_457] + reach, 0, 1])
        positions, drawn = curve(frame)
        assert len(drawn) <= 2 * 724 and drawn.max() == pytest.approx(1e6)
        assert abs(positions[drawn.argmax()] - times[123_457]) <= reach / 200
        assert under_cursor(frame, positions[drawn.argmax()], 0.9)["index"] == "[123457]"


def test_one_bright_pixel_is_found_by_maximum_and_ignored_by_the_limits(tmp_path):
    values = np.random.default_rng(0).poisson(10, (1500, 1500)).astype("u4")
    values[777, 1111], values[:, 100:140] = 5_000_000, 2**32 - 1  # A hot pixel, and a gap between modules.
    path = hdf5(tmp_path, values)
    assert frame_of(path).drawn.limits[1] < 20
    brightest = frame_of(path, pixels="max", limits=[0, 1e6])
    assert code_at(brightest, 1111, 777) == colours.LEVELS - 1
    assert under_cursor(brightest, 1110, 778)["index"] == "[777, 1111]"
    assert max(brightest.drawn.raster.pixels.shape) <= 460
    zoomed = frame_of(path, zoom=[1100, 1120, 770, 790])
    assert zoomed.drawn.raster.pixels.shape == (21, 21)


@pytest.mark.parametrize(
    ("values", "settings", "note"),
    [
        (np.full((4, 4), np.nan), {}, "no values"),
        (np.full((4, 4), 7.0), {}, "Every value here is 7"),
        (-1 - np.eye(4), {"scale": "log"}, "scale is linear"),
        (np.eye(4) * 9 - 1, {"scale": "log"}, "below zero"),
    ],
)
def test_awkward_values_give_a_picture_and_a_note(tmp_path, values, settings, note):
    frame = frame_of(hdf5(tmp_path, values), **settings)
    assert note in " ".join(frame.drawn.notes)
    assert frame.drawn.raster.pixels.shape == (4, 4)


@pytest.mark.parametrize("name", colours.COLOUR_MAPS)
def test_every_colour_map_draws(sample, name):
    assert len(set(frame_of(sample, cmap=name).drawn.colour_bar.colours)) > 200


def test_scales_and_the_diverging_map(tmp_path):
    path = hdf5(tmp_path, [[1, 10, 100, 1000, 10_000]] * 2)
    log = frame_of(path, kind="image", scale="log", limits=[1, 1e4])
    assert [code_at(log, x, 0) for x in range(5)] == pytest.approx([0, 62, 124, 186, 247], abs=1)
    path = hdf5(tmp_path, np.tile([-60.0, -1, 0, 1, 100], (5, 1)))
    signed = frame_of(path)
    assert (signed.drawn.cmap, signed.drawn.limits) == ("blue to red", (-100, 100))
    codes = [int(code_at(frame_of(path, scale="symlog"), x, 0)) for x in range(5)]
    assert codes[2] == 124 and codes[3] - 124 == pytest.approx(124 - codes[1], abs=1) and codes[3] > 160


@pytest.mark.parametrize("style", ["2014", "on the signal", "numbered"])
def test_nexus_names_the_plot_in_every_style(tmp_path, style):
    with h5py.File(tmp_path / "f.nxs", "w") as file:
        file["big"] = np.zeros((50, 50))
        group = file.create_group("scan/plot")
        file["scan"].attrs["NX_class"], group.attrs["NX_class"] = "NXentry", "NXdata"
        group["counts"], group["angle"], group["tof"] = (
            np.arange(48.0).reshape(6, 8),
            np.arange(6) * 10,
            np.arange(9) ** 2,
        )
        if style == "2014":
            group.attrs.update(signal="counts", axes=["angle", "tof"], tof_indices=1)
        elif style == "on the signal":
            group["counts"].attrs.update(signal=np.bytes_("1"), axes="angle:tof")
        else:
            group["counts"].attrs["signal"], group["tof"].attrs["axis"], group["angle"].attrs["axis"] = 1, 1, 2
    frame = frame_of(tmp_path / "f.nxs")
    assert (frame.request.view.path, frame.drawn.x.label, frame.drawn.y.label) == ("/scan/plot/counts", "tof", "angle")
    assert cell(frame, 8.9, 20) == (2, 2) and cell(frame, 9.1, 20) == (2, 3)  # Nine edges of eight bins.


def test_nexus_errors_auxiliary_signals_and_log_scale(tmp_path):
    with h5py.File(tmp_path / "f.nxs", "w") as file:
        file.attrs.update(NX_class="NXdata", signal="i", axes="q", auxiliary_signals=["fit"])
        file.attrs["SILX_style"] = json.dumps({"signal_scale_type": "log"})
        file.update(i=[100.0, 10, 1], q=[1, 2, 3], fit=[90.0, 9, 2], i_errors=[10, 1, 0.5])
    frame = frame_of(tmp_path / "f.nxs", limits=[0.1, 1000])
    assert frame.drawn.scale == "log"
    np.testing.assert_allclose(curve(frame, 0)[1].reshape(3, 3)[:, :2], [[90, 110], [9, 11], [0.5, 1.5]])
    np.testing.assert_allclose([curve(frame, 1)[1], curve(frame, 2)[1]], [[100, 10, 1], [90, 9, 2]])


def test_dimension_scales_and_chosen_variables_become_axes(tmp_path):
    with h5py.File(hdf5(tmp_path, [5.0, 6, 7]), "a") as file:
        file.update(energy=[10, 20, 40], wavelength=[3, 2, 1])
        file["energy"].make_scale()
        file["v"].dims[0].attach_scale(file["energy"])
    assert list(curve(frame_of(tmp_path / "f.h5", "/v"))[0]) == [10, 20, 40]
    assert list(curve(frame_of(tmp_path / "f.h5", "/v", coordinates=[[0, "/wavelength"]]))[0]) == [3, 2, 1]
    assert list(curve(frame_of(tmp_path / "f.h5", "/v", coordinates=[[0, ""]]))[0]) == [0, 1, 2]


def test_colour_images_keep_their_colours(tmp_path):
    photo = np.zeros((8, 12, 3), "u1")
    photo[0, 0], photo[7, 11] = (255, 0, 0), (1, 2, 3)
    planes = {"CLASS": "IMAGE", "IMAGE_SUBCLASS": "IMAGE_TRUECOLOR", "INTERLACE_MODE": "INTERLACE_PLANE"}
    for values, attrs in ((photo, {}), (photo.transpose(2, 0, 1), planes)):
        frame = frame_of(hdf5(tmp_path, values, **attrs))
        assert [list(code_at(frame, *place).tobytes()) for place in ((0, 0), (11, 7))] == [
            [255, 0, 0, 255],
            [1, 2, 3, 255],
        ]
        assert frame.drawn.y.start > frame.drawn.y.end
        assert under_cursor(frame, 11, 7)["value"] == "1, 2, 3"


@pytest.mark.parametrize(
    ("part", "expected"),
    [(None, [5, 2]), ("phase", [np.arctan2(4, 3), -np.pi / 2]), ("real", [3, 0]), ("imaginary", [4, -2])],
)
def test_parts_of_complex_numbers(tmp_path, part, expected):
    np.testing.assert_allclose(curve(frame_of(hdf5(tmp_path, [3 + 4j, -2j]), part=part))[1], expected, atol=1e-12)


def test_a_compound_is_a_table_whose_columns_can_be_plotted(tmp_path):
    path = hdf5(
        tmp_path, np.array([(n, n / 2, b"<b>") for n in range(250)], [("id", ">i2"), ("gain", "f4"), ("tag", "S3")])
    )
    page = frame_of(path, page=[200, 0]).drawn
    assert (page.columns, page.rows[1], len(page.rows)) == (["id", "gain", "tag"], ["201", "100.5", "<b>"], 50)
    np.testing.assert_allclose(curve(frame_of(path, kind="line", part="gain"))[1], np.arange(250) / 2, atol=1e-9)


def test_each_number_of_an_array_field_is_a_column(tmp_path):
    records = np.array([([1, 2],), ([3, 4],)], [("block", "f4", (2,))])
    frame, scope = frame_of(hdf5(tmp_path, records), kind="line", part="block[1]"), {}
    exec(values_code(frame), scope)
    np.testing.assert_allclose([curve(frame)[1], scope["values"]], [[2, 4], [2, 4]])


def test_categories_have_a_named_legend_and_are_never_averaged(tmp_path):
    stripes = np.tile(np.int8([1, 9]), (1200, 600))
    frame = frame_of(hdf5(tmp_path, stripes, flag_values=np.int8([1, 5, 9]), flag_meanings="sea ice land"))
    assert [text for _, text in frame.drawn.legend] == ["1 sea", "5 ice", "9 land"]
    assert 1 not in frame.drawn.raster.pixels
    assert under_cursor(frame, 3, 3)["value"] == "9 land"
    flags = frame_of(hdf5(tmp_path, np.uint8([[0, 5]] * 2), flag_masks=np.uint8([1, 2, 4]), flag_meanings="a b c"))
    assert under_cursor(flags, 1, 0)["value"] == "5 a, c"
    states = np.array([2, 0], h5py.enum_dtype({"off": 0, "busy": 2}))
    assert frame_of(hdf5(tmp_path, states), kind="table").drawn.rows == [["2 busy"], ["0 off"]]


def test_matlab_arrays_are_the_right_way_round(tmp_path):
    matrix = np.array([[1.0, 2, 3], [4, 5, 6]])
    assert frame_of(hdf5(tmp_path, matrix.T, MATLAB_class="double"), kind="table").drawn.rows[0] == [
        "1.0",
        "2.0",
        "3.0",
    ]
    assert under_cursor(frame_of(tmp_path / "f.h5"), 2, 0)["value"] == "3.0"
    assert frame_of(hdf5(tmp_path, np.uint16([[104], [233]]), MATLAB_class="char")).drawn.text == "hé"


def test_scalars_and_text_show_as_such(tmp_path, sample):
    assert (frame_of(sample, "/height").drawn.text, frame_of(sample, "/height").drawn.units) == ("2.0", "m")
    assert frame_of(hdf5(tmp_path, "two\nlines")).drawn.text == "two\nlines"
    assert frame_of(hdf5(tmp_path, ["é", "b"])).drawn.rows == [["é"], ["b"]]


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "julian", "all_leap"])
@pytest.mark.parametrize("days", [0.01, 2, 200, 40_000])
def test_time_axes_are_labelled_in_their_own_calendar(tmp_path, calendar, days):
    units = "days since 2001-02-27"
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "time", ("time",), np.linspace(0, days, 9), units=units, calendar=calendar)
        put(file, "v", ("time",), np.arange(9))
    marks = frame_of(tmp_path / "f.nc").drawn.x.ticks
    assert 2 <= len(marks) <= 8
    for at, text in marks:
        assert all(part in cftime.num2date(at + 1e-9, units, calendar).isoformat() for part in text.split())


@pytest.mark.parametrize(
    ("number", "typed", "expected"),
    [
        *((0, text, 4) for text in ("2020-02-29", " 2020/2/29 01:00 ", "2020-02-28T23:00:00Z", "20200229", "#4")),
        *((1, text, 20) for text in ("-12.5", "−12,5", "12.5°S", "12.5 s", "-1.25e1")),
        *((2, text, 70) for text in ("352", "-8", "8W")),
    ],
)
def test_typing_a_date_or_a_coordinate_finds_its_cell(sample, number, typed, expected):
    assert typed_cell(frame_of(sample).request.scene.axes[number], typed) == expected


@pytest.mark.parametrize(
    ("number", "typed", "cause"),
    [
        (0, "01/02/2020", "year first"),
        (0, "1/2/20", "year first"),
        (0, "2020-02-30", "has no"),
        (1, "1,000", "thousands"),
        (1, "north", "not a number"),
        (1, "nan", "not a number"),
    ],
)
def test_ambiguous_or_wrong_typing_names_the_cause(sample, number, typed, cause):
    with pytest.raises(explorer.ExplorerError, match=cause):
        typed_cell(frame_of(sample).request.scene.axes[number], typed)


@pytest.mark.parametrize("how", ["mean", "sum", "min", "max", "std"])
def test_reductions_equal_xarray(sample, monkeypatch, how):
    monkeypatch.setattr("explorer.decode.plan.BLOCK_BYTES", 4000)
    with xr.open_dataset(sample) as dataset:
        over_time = getattr(dataset.t, how)("time", **{"min_count": 1} if how == "sum" else {})
        by_area = dataset.t.weighted(np.cos(np.radians(dataset.lat))) if how in ("mean", "std") else dataset.t
        over_space = getattr(by_area, how)(("lat", "lon"))
    file = explorer.open(sample).file
    xr.testing.assert_allclose(as_xarray(frame_of(sample, reduce=[0], reduction=how), file), over_time, rtol=1e-12)
    series = frame_of(sample, kind="line", reduce=[1, 2], reduction=how)
    xr.testing.assert_allclose(as_xarray(series, file), over_space, rtol=1e-9)
    assert ("area-weighted" in series.request.caption) == (how in ("mean", "std"))


def test_a_difference_subtracts(sample, tmp_path):
    change = frame_of(sample, other=[str(weather(tmp_path / "later.nc", shift=0.5)), "/t"], difference=True)
    assert float(under_cursor(change, 100, 0)["value"].split()[0]) == pytest.approx(-0.5)
    with netCDF4.Dataset(tmp_path / "later.nc", "a") as file:
        file["lat"][:] = LAT / 2
    assert not frame_of(sample, other=[str(tmp_path / "later.nc"), "/t"], difference=True).request.view.difference


def test_one_changed_cell_shows_in_a_reduced_difference(tmp_path):
    with h5py.File(hdf5(tmp_path, noise((1300, 1300), "i4")), "a") as file:
        file["w"] = file["v"][...]
        file["w"][777, 313] += 3
    frame = frame_of(tmp_path / "f.h5", "/v", other=["", "/w"], difference=True)
    assert max(frame.drawn.raster.pixels.shape) <= 460
    assert (code_at(frame, 313, 777), code_at(frame, 320, 777)) == (0, colours.LEVELS // 2)


def test_series_profile_and_box(sample):
    def probed(**settings):
        frame = frame_of(sample, index=[1, 0, 0], **settings)
        return probe(frame.request, frame.drawn, (600, 100))

    values = temperature()
    pins = probed(cells=[[0, 20, 3], [0, 30, 60]]).curves
    np.testing.assert_allclose([pin.values for pin in pins], [values[:, 20, 3], values[:, 30, 60]])
    (profile,) = probed(line=[102.5, 152.5, 2.5, 52.5]).curves
    assert (profile.values[0], profile.values[500], profile.values[-1]) == pytest.approx(
        (values[1, 17, 20], values[1, 12, 25], values[1, 7, 30])
    )
    assert probed(line=[10, 10, 0, 9]).curves[0].positions[-1] == pytest.approx(1000, rel=0.002)  # 9° of latitude
    for kind in ("map", "image"):
        box, cells = probed(kind=kind, box=[41, 69, 41, 59]), values[:, 6:10, 8:14]
        weights = np.broadcast_to(np.cos(np.radians(LAT[6:10]))[:, None], cells.shape)
        np.testing.assert_allclose(box.curves[0].values, np.ma.average(cells, (1, 2), weights))
        assert dict(box.facts)["count"] == str(cells[1].count()) and float(dict(box.facts)["max"]) == cells[1].max()


def test_the_summary_is_of_the_cells_in_view(sample):
    frame = frame_of(sample, kind="image", zoom=[41, 69, 41, 59])
    cells = temperature()[0, 6:10, 8:14]
    found = summarise(frame.request, frame.drawn, whole=False)
    assert float(dict(found.facts)["mean"]) == pytest.approx(cells.mean(), rel=1e-6)
    assert (sum(found.counts), dict(found.facts)["missing"]) == (cells.count(), "8")
    assert sum(summarise(frame.request, frame.drawn, whole=True).counts) == temperature().count()


@pytest.mark.parametrize(
    "settings",
    [
        {"index": [3, 0, 0], "zoom": [41, 69, 41, 59]},
        {"raw": True, "kind": "table"},
        {"kind": "line", "x": 2, "index": [1, 5, 0]},
        {"reduce": [0], "reduction": "max"},
        {"kind": "line", "reduce": [1, 2], "reduction": "std"},
        {"other": ["", "/skin"], "difference": True},
        {"kind": "line", "reduce": [1, 2], "reduction": "missing"},
    ],
    ids=str,
)
def test_copied_code_yields_the_values_on_screen(sample, settings):
    frame, scope = frame_of(sample, **settings), {}
    exec(values_code(frame), scope)
    np.testing.assert_allclose(scope["values"], as_xarray(frame, explorer.open(sample).file), rtol=1e-7)


def test_copied_code_spells_out_our_decoding_and_quotes_names(tmp_path):
    name, scope = "it's \"\n;raise SystemExit#", {}
    with h5py.File(tmp_path / "a'b.h5", "w") as file:
        file.create_dataset(name, data=np.int8([-56, 3, 100])).attrs.update(
            _Unsigned="true", valid_min=np.int8(4), scale_factor=0.5
        )
    exec(values_code(frame_of(tmp_path / "a'b.h5")), scope)
    np.testing.assert_array_equal(scope["values"], [100, np.nan, 50])


@pytest.mark.parametrize(
    "settings", [{"index": [3, 0, 0]}, {"reduce": [0]}, {"other": ["", "/skin"], "difference": True}], ids=str
)
def test_saved_values_are_those_on_screen(sample, settings):
    frame = frame_of(sample, zoom=[41, 69, 41, 59], **settings)
    source = explorer.open(sample).file
    expected = as_xarray(frame, source).values
    saved = {name: downloads.values_file(source, frame, name, explorer.Job())[2] for name in ("netcdf", "csv")}
    with netCDF4.Dataset("saved", memory=saved["netcdf"]) as file:
        np.testing.assert_allclose(file["t"][...].filled(np.nan), expected)
        assert list(file["lat"][:]) == list(LAT[6:10])
    grid = np.genfromtxt(io.BytesIO(saved["csv"]), delimiter=",")
    np.testing.assert_allclose(grid[1:, 1:], expected)
    assert (list(grid[1:, 0]), list(grid[0, 1:])) == (list(LAT[6:10]), list(LON[8:14]))


@pytest.mark.parametrize(
    "text", ["6,1.5\n24,2.5\n", "6,1.5,\n24,2.5,\n", "time,t\n2020-02-28 06:00,1.5\n2020-02-29 00:00,2.5\n"]
)
def test_an_own_curve_in_the_forms_that_people_save(sample, text):
    _, x, y = own_curve("mine.CSV", text.encode(), frame_of(sample).request.scene.axes[0])
    assert (list(x), list(y)) == ([6, 24], [1.5, 2.5])


def test_figures(sample, tmp_path, h5nc):
    assert h5nc("plot", sample, "-o", tmp_path / "a.svg", "--select", "2")[0] == 0
    texts = {each.text for each in ET.parse(tmp_path / "a.svg").iter() if each.tag.endswith("text")}
    assert {"air temperature", "time 2020-02-28 12:00", "air temperature (K)", "latitude", "60°N"} <= texts
    assert h5nc("plot", sample, "t", "-o", tmp_path / "a.png", "--cmap", "grey", "--size", "720x360")[0] == 0
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("L"))
    assert pixels[160, 1000] < 40 and pixels[800, 1000] > 215  # It is cold in the north.
    assert h5nc("plot", sample, "-o", tmp_path / "a.png")[0] == 2
    assert h5nc("plot", sample, "-o", tmp_path / "b.svg", "--select", ":,20,3")[0] == 0
    assert "lat 12.5°S, lon 17.5°E" in (tmp_path / "b.svg").read_text()
    for arguments, cause in (
        (("height",), "not as a picture"),
        (("--select", "9"), "out of range"),
        (("nothing",), "no group"),
    ):
        status, _, errors = h5nc("plot", sample, *arguments, "-o", tmp_path / "c.png")
        assert status == 2 and cause in errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "a.svg", "b.svg"]
    assert Image.open(io.BytesIO(figure.save(frame_of(sample, size=(200, 100)).request, "gif"))).n_frames == 6


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 80)
    | st.floats()
    | st.sampled_from(["/t", "/u", "map", "line", "table", "log", "max", "robinson", "", "?"]),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=6,
)


@given(
    st.dictionaries(
        st.sampled_from([name for name in View.__dataclass_fields__ if name not in ("path", "other")]),
        json_values,
        max_size=8,
    )
)
def test_any_link_opens_some_view(sample, stored):
    layout, _ = links.from_text(json.dumps(stored))
    assert links.from_text(links.to_text(layout)) == (layout, [])
    view = layout.first
    assert frame_of(sample, "/t", (100, 80), **view.to_json()).request.view.kind in ("map", "image", "line", "table")


def test_a_version_1_link_keeps_its_meaning(sample):
    link = "http://h/?file=w.nc&view=%7B%22v%22%3A1%2C%22kind%22%3A%22image%22%2C%22index%22%3A%5B4%2C0%2C0%5D%2C%22cmap%22%3A%22magma%22%7D"
    assert links.read(link)[1:] == (Layout.of(View(kind="image", index=(4, 0, 0), cmap="magma")), [])


def test_a_sparse_variable_of_any_size_is_drawn_and_summarised(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("cube", (10**5,) * 3, "f4", chunks=(1, 64, 64))[0, 50_000:50_064, :64] = 3
        file.create_dataset("line", (10**15,), "i2", chunks=(100,))[5 * 10**14] = 50
    frame = frame_of(tmp_path / "f.h5", "/cube", pixels="max")
    assert [code_at(frame, 5, y) == colours.UNWRITTEN for y in (50_030, 10)] == [False, True]
    assert dict(summarise(frame.request, frame.drawn, whole=True).facts)["max"] == "3"
    assert np.nanmax(curve(frame_of(tmp_path / "f.h5", "/line"))[1]) == pytest.approx(50)


def test_a_sparse_or_striped_picture_is_not_called_constant(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("sparse", (20, 20), "f4", chunks=(10, 10))[:10, :10] = 1
        file["stripes"] = np.tile([0.0, 2], (120, 60))
    assert frame_of(tmp_path / "f.h5", "/sparse").drawn.notes == ["Every written value here is 1."]
    assert frame_of(tmp_path / "f.h5", "/stripes", (60, 60)).drawn.notes == ["The mean of every pixel here is 1."]


@pytest.mark.parametrize("line", [[0, 5999, 40, 40], [0, 5999, 0, 79], [5999, 0, 70.3, 3.1]])
def test_a_profile_has_every_cell_that_it_crosses(tmp_path, line):
    frame = frame_of(hdf5(tmp_path, np.arange(480_000).reshape(80, 6000)), kind="image", line=line)
    x, y = (np.rint(np.linspace(*ends, 3_000_001)).astype(int) for ends in (line[:2], line[2:]))
    found = probe(frame.request, frame.drawn, (600, 100))
    assert set(y * 6000 + x) <= set(found.curves[0].values) and len(set(found.curves[0].values)) <= 6080
    assert found.picture.limits[1] == (y * 6000 + x).max() and len(found.picture.strokes[0].x) < 3000


def test_a_selection_limits_a_reduction_and_an_animation(sample, tmp_path, h5nc):
    def plot(name, select, **view):
        link = json.dumps({"v": 2, "limits": [200, 290], **view})
        return h5nc("plot", sample, "--view", link, "--select", select, "--size", "200x100", "-o", tmp_path / name)

    assert plot("mean.png", "0:3", reduce=[0])[0] == plot("middle.png", "1")[0] == 0
    mean, middle = (
        np.asarray(Image.open(tmp_path / name), int)[130:310, 290:660] for name in ("mean.png", "middle.png")
    )
    assert np.abs(mean - middle).mean() < 0.1  # The values rise evenly in time.
    assert plot("a.svg", "0:3", reduce=[0])[0] == 0
    assert "mean over time 2020-02-28 00:00 to 2020-02-28 12:00" in (tmp_path / "a.svg").read_text()
    assert plot("a.gif", "2:4")[0] == 0 and Image.open(tmp_path / "a.gif").n_frames == 2
    status, _, errors = plot("b.png", "2:4")
    assert status == 2 and "one index of time" in errors


@pytest.mark.parametrize(("low", "high"), [(304.6, 309.9), (0.11, 0.39), (-4.9e6, 4.9e6)])
def test_a_short_axis_has_two_ticks(low, high):
    assert len(ticks.linear(low, high, 2)) >= 2


def test_the_figure_of_a_formula_is_titled_with_it(sample, tmp_path, h5nc):
    for path, title in (("t.std('time')", ">t.std('time')<"), ("t", ">air temperature<")):
        assert h5nc("plot", sample, path, "-o", tmp_path / "a.svg", "--force")[0] == 0
        assert title in (tmp_path / "a.svg").read_text()
