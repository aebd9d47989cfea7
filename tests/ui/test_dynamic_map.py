"""`Variable.to_holoviews`, against NumPy."""

import cftime
import holoviews as hv
import netCDF4
import numpy as np
import pyproj
import pytest
import xarray as xr

import explorer
from explorer.store.memory import memory_file
from tests.helpers import radar_files
from tests.helpers.browsing import watched_page
from tests.helpers.panel_serve import panel_served

VALUES = np.random.default_rng(0).normal(size=(3, 800, 1400)).astype("f4")


def write(path, calendar="360_day"):
    with netCDF4.Dataset(path, "w") as file:
        for name, values, units in (
            ("time", [58, 59, 60], "days since 2000-01-01"),
            ("depth", np.arange(800) * 2.0, "m"),
            ("range", np.arange(1400) + 100.0, "km"),
        ):
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
            file[name].units = units
        file["time"].calendar, file["depth"].positive = calendar, "down"
        file.createVariable("echo", "f4", ("time", "depth", "range"))[:] = VALUES
        file["echo"].setncatts({"units": "dB", "long_name": "echo strength"})
    return path


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    return explorer.open(write(tmp_path_factory.mktemp("holoviews") / "echo.nc"))["echo"]


def test_an_image_is_binned_to_the_screen_and_a_zoom_reaches_the_cells(echo):
    plot, day = (echo * 2).to_holoviews(), cftime.Datetime360Day(2000, 2, 30)
    assert plot.kdims[0].values[1] == day
    image = plot[day]
    assert [each.pprint_label for each in image.kdims] == ["range (km)", "depth (m)"]
    means = 2 * VALUES[1].reshape(400, 2, 700, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(image.dimension_values(2, flat=False), means, atol=1e-5)
    plot.event(x_range=(110, 119), y_range=(28, 20))
    image = plot[day]
    np.testing.assert_array_equal(image.dimension_values(0, expanded=False), np.arange(110, 120))
    np.testing.assert_array_equal(image.dimension_values(2, flat=False), 2 * VALUES[1, 10:15, 10:20])
    figure = hv.render(plot.opts(width=333) * hv.Points([(112, 22)]))
    assert figure.width == 333 and figure.y_range.start > figure.y_range.end


def test_a_dimension_may_be_called_height():
    values = xr.DataArray(VALUES[:, :4, :5], {"height": [2, 10, 50]}, ("height", "y", "x"), "wind")
    plot = explorer.Store(memory_file(values))["wind"].to_holoviews()
    plot.streams[1].event(width=300, height=200)
    np.testing.assert_array_equal(plot[10].dimension_values(2, flat=False), VALUES[1, :4, :5])
    assert hv.render(plot).title.text == "height: 2"


def test_time_on_an_axis(echo, tmp_path):
    figure = hv.render(echo.isel(depth=0, range=0).to_holoviews())
    assert "2000-02-30" in "".join(figure.xaxis[0].major_label_overrides.values())
    real = explorer.open(write(tmp_path / "real.nc", "standard"))["echo"]
    plot = real.to_holoviews(x="time", y="depth", pixels="max")
    plot.event(x_range=(np.datetime64("2000-02-29"), np.datetime64("2000-03-01")), y_range=(0, 8))
    image = plot[103.0]
    assert image.vdims[0].pprint_label == "echo strength (dB)"
    np.testing.assert_array_equal(image.dimension_values(0, False), np.array(["2000-02-29", "2000-03-01"], "M8[us]"))
    np.testing.assert_array_equal(image.dimension_values(2, flat=False), VALUES[1:, :5, 3].T)
    assert real.to_holoviews()[np.datetime64("2000-02-29", "us")].range(2)[1] < VALUES[1].max()
    hv.render(plot)


def test_a_long_curve_keeps_its_spike():
    values = np.sin(np.arange(300_000) / 1000)
    values[123_456] = 9
    plot = explorer.Store(memory_file(values))["values"].to_holoviews()
    assert len(plot[()]) <= 1400 and plot[()].range(1) == (values.min(), 9)
    plot.event(x_range=(123_450, 123_460), y_range=(0, 1))
    np.testing.assert_array_equal(plot[()].dimension_values(1), values[123_449:123_462])


@pytest.mark.parametrize("shape", [(30, 40), (1200,)], ids=["curvilinear", "cells"])
def test_a_map_is_in_degrees(tmp_path, shape):
    rows, columns = np.mgrid[:30, :40]
    lon, lat = -20.0 + columns + 0.3 * rows, 30.0 + rows - 0.2 * columns
    with netCDF4.Dataset(tmp_path / "map.nc", "w") as file:
        dims = [file.createDimension(f"n{axis}", length).name for axis, length in enumerate(shape)]
        for name, values, units in (("lon", lon, "degrees_east"), ("lat", lat, "degrees_north"), ("v", lon * lat, "K")):
            file.createVariable(name, "f8", dims)[:] = values.reshape(shape)
            file[name].units = units
        file["v"].coordinates = "lon lat"
    plot = explorer.open(tmp_path / "map.nc")["v"].to_holoviews()
    assert plot[()][lon[20, 5], lat[20, 5]] == pytest.approx(lon[20, 5] * lat[20, 5])
    plot.event(x_range=(-5, 5), y_range=(35, 42))
    assert plot[()].range(0) == (-5, 5)
    assert plot[()][lon[12, 15], lat[12, 15]] == pytest.approx(lon[12, 15] * lat[12, 15])


def test_a_colour_image_is_rgb():
    values = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype="u1")
    plot = explorer.Store(memory_file(values))["values"].to_holoviews()
    plot.event(x_range=(4, 9), y_range=(2, 5))
    image = plot[()]
    assert isinstance(image, hv.RGB)
    np.testing.assert_array_equal(np.dstack([image.dimension_values(n, flat=False) for n in "RGB"]), values[2:6, 4:10])
    figure = hv.render(plot)
    assert figure.y_range.start > figure.y_range.end


def test_a_radars_sweeps_are_a_key_dimension(tmp_path):
    plot = explorer.open(radar_files.cfradial(tmp_path / "f.nc"))["DBZ"].to_holoviews()
    lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(radar_files.SITE["lon"], radar_files.SITE["lat"], 265, 20450)
    assert [plot[sweep][lon, lat] for sweep in plot.kdims[0].values] == [17_020, 53_020]
    assert hv.render(plot).title.text == "sweep: 1, at 5.0°"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"x": "lon"}, "no dimension 'lon'"), ({"kind": "map"}, "only as 'image' or 'line'"), ({"pixels": "x"}, "pixels")],
)
def test_what_cannot_be_drawn_is_refused(echo, options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        echo.to_holoviews(**options)


_IMAGE = """() => {
    const models = [...(window.Bokeh?.documents[0]?.all_models ?? [])];
    const data = models.find((each) => each.data?.image)?.data;
    return data && { shape: data.image[0].shape, x: data.x[0], y: data.y[0], first: [...data.image[0].slice(0, 5)] };
}"""


@pytest.mark.slow
def test_a_zoom_in_the_browser_reads_the_cells(browser, tmp_path):
    write(tmp_path / "echo.nc")
    (tmp_path / "own.py").write_text(
        "import explorer, holoviews as hv, panel as pn\n"
        "hv.extension('bokeh')\n"
        "plot = explorer.open('echo.nc')['echo'].to_holoviews().opts(active_tools=['box_zoom'], invert_yaxis=False)\n"
        "pn.panel(plot * hv.Points([(800, 800)]).opts(color='red', size=9)).servable()\n"
    )
    with panel_served(tmp_path, "own.py") as address, watched_page(browser) as page:
        page.goto(f"{address}/own")
        assert page.wait_for_function(_IMAGE).json_value()["shape"][1] <= 700
        page.get_by_text("2000-02-29").wait_for()
        page.locator(".bk-events").first.hover(position={"x": 300, "y": 150})
        page.mouse.down()
        page.locator(".bk-events").first.hover(position={"x": 330, "y": 180})
        page.mouse.up()
        page.wait_for_function(f"({_IMAGE})().shape[1] < 200")
        found = page.evaluate(_IMAGE)
        page.screenshot(path=tmp_path / "zoomed.png")
    row, column = round((found["y"] + 1) / 2), round(found["x"] - 99.5)
    assert row > 0 < column
    np.testing.assert_array_equal(found["first"], VALUES[0, row, column : column + 5])
