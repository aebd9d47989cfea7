"""Pins, profiles and boxes as results: on the page, saved, in code and in figures. NumPy has the answers."""

import json

import cftime
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from playwright.sync_api import expect

import explorer
from explorer.compute import binning
from explorer.errors import CancelledError
from explorer.views import colours
from explorer.views.probe_results import probe_of, probe_readout
from explorer.views.probes import probe
from tests.helpers.browsing import link
from tests.helpers.drawing import frame_of

LAT, LON = np.arange(-18.0, 20, 4), np.arange(5.0, 360, 10)
SST = np.random.default_rng(1).normal(300, 2, (24, 10, 36)).astype("f4")
SCAN = np.random.default_rng(2).poisson(20, (5, 7, 12, 16)).astype("u2")
NINO = SST[:, 4:6, 19:24].astype(float)
NINO_BOX = [190, 240, -5, 5]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("curves")
    with netCDF4.Dataset(top / "sst.nc", "w") as file:
        for name, values, units in (
            ("time", np.arange(24) * 30 + 29, "days since 2000-01-01"),
            ("lat", LAT, "degrees_north"),
            ("lon", LON, "degrees_east"),
        ):
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
            file[name].units = units
        file["time"].calendar = "360_day"
        file.createVariable("sst", "f4", ("time", "lat", "lon"))[:] = SST
        file["sst"].units = "K"
    with h5py.File(top / "scan.h5", "w") as file:
        file["scan"], file["spectra"] = SCAN, SCAN[:, :, 0]
    return top


def curves(file, path=None, **view):
    app = explorer.explore(file, path, **view)
    try:
        return app.curves
    finally:
        app.close()


@pytest.mark.parametrize("how", ["mean", "sum", "min", "max"])
def test_a_box_gives_each_statistic_as_a_series_or_an_image(folder, how):
    series = curves(folder / "sst.nc", box=NINO_BOX, statistic=how)  # Its two rows have the same area.
    np.testing.assert_allclose(series, getattr(NINO, how)(axis=(1, 2)), rtol=1e-7)
    assert series.time.values[1] == cftime.Datetime360Day(2000, 2, 30) and series.units == "K"
    image = curves(folder / "scan.h5", "/scan", box=[2.5, 8.5, 0.5, 4.5], statistic=how)
    np.testing.assert_allclose(image, getattr(SCAN[:, :, 1:5, 3:9], how)(axis=(2, 3)), rtol=1e-6)


def test_a_range_of_dates_gives_a_map(folder):
    image = curves(folder / "sst.nc", kind="line", box=[80, 190, 0, 1])
    np.testing.assert_allclose(image, SST[2:6].mean(axis=0), rtol=1e-6)
    np.testing.assert_array_equal(image.lon, LON)


def test_pins_and_profiles_have_their_coordinates_and_a_readout(folder):
    pins = [[0, 2, 3], [0, 7, 30]]
    series = curves(folder / "sst.nc", cells=pins)
    np.testing.assert_array_equal(series, SST[:, [2, 7], [3, 30]])
    assert (series.lat.values.tolist(), series.lon.values.tolist()) == ([-10, 10], [35, 305])
    frame = frame_of(folder / "sst.nc", cells=pins)
    found = probe_of(frame)
    height = float(found.picture.value_scale.fractions(SST[1, 7, 30:31])[0])
    texts = probe_readout(frame.request, found, 60, height)
    assert texts["value"] == f"{SST[1, 7, 30]!s} K" and texts["place"].startswith("time 2000-02-30")

    profile = curves(folder / "sst.nc", line=[15, 95, -14, 10], index=[3, 0, 0])
    np.testing.assert_array_equal(profile, SST[3, np.searchsorted(LAT, profile.lat), np.searchsorted(LON, profile.lon)])
    assert set(profile.lon.values) == set(LON[1:10]) and profile.distance.units == "km"
    with pytest.raises(explorer.ExplorerError, match="Pin a cell"):
        curves(folder / "sst.nc")


@pytest.mark.parametrize(
    ("view", "suffix"), [({"box": NINO_BOX}, "nc"), ({"cells": [[0, 2, 3]]}, "csv"), ({"line": [5, 55, 2, 2]}, "csv")]
)
def test_the_command_draws_and_saves_them(h5nc, folder, tmp_path, view, suffix):
    figure, saved = tmp_path / "figure.svg", tmp_path / f"curves.{suffix}"
    words = ["plot", folder / "sst.nc", "--view", json.dumps({"v": 2, **view}), "-o", figure, "--curves", saved]
    status, _, errors = h5nc(*words)
    assert status == 0, errors
    assert "(b) " in figure.read_text()
    if "box" in view:
        with xr.open_dataset(saved) as file:
            np.testing.assert_allclose(file.sst, NINO.mean(axis=(1, 2)), rtol=1e-7)
            assert (file.sst.units, file.time.dt.calendar) == ("K", "360_day")
    else:
        rows = pd.read_csv(saved)
        steps = np.arange(24) if "cells" in view else 0
        expected = SST[steps, np.searchsorted(LAT, rows.lat), np.searchsorted(LON, rows.lon)]
        np.testing.assert_array_equal(rows.sst.astype("f4"), expected)
        assert set(rows.units) == {"K"}


def test_a_figure_outlives_an_empty_box(h5nc, folder, tmp_path):
    view = json.dumps({"v": 2, "box": [0, 1, 0, 1]})
    assert h5nc("plot", folder / "sst.nc", "--view", view, "-o", tmp_path / "figure.svg")[0] == 0
    assert "No cell has its centre in the box." in (tmp_path / "figure.svg").read_text()


def test_a_long_image_gives_drafts_and_can_be_cancelled(tmp_path, monkeypatch):
    monkeypatch.setattr(binning, "_PREVIEW_S", 0)
    with h5py.File(tmp_path / "long.h5", "w") as file:
        file.create_dataset("scan", data=np.ones((48, 48, 64, 64), "u1"), chunks=(1, 48, 64, 64), compression="gzip")
    frame, job, drafts = frame_of(tmp_path / "long.h5", box=[3, 60, 3, 60]), explorer.Job(), []

    def cancel(draft):
        drafts.append(draft)
        job.cancel()

    with pytest.raises(CancelledError):
        probe(frame.request.for_job(job), frame.drawn, (200, 200), cancel)
    pixels = drafts[0].picture.raster.pixels
    assert pixels.shape == (48, 48) and dict(drafts[0].facts)["count"] == "3,364"
    assert 0 < (pixels < colours.LEVELS).mean() < 1  # It came before the whole scan was read.


def download(app, label):
    with app.page.expect_download() as saving:
        app.get_by_label(label, exact=True).click()
    return saving.value.path()


@pytest.mark.slow
def test_the_nino_series_is_typed_read_saved_and_copied(visit, tmp_path):
    app = visit(link("sst.nc")).wait_for_picture()
    app.menu("More")
    for side, ends in (("longitude", ("170°W", "120°W")), ("latitude", ("5°S", "5°N"))):
        for end, text in zip(("first", "second"), ends, strict=True):
            app.get_by_label(f"Box in {side}, {end}").fill(text)
        with app.new_frame():
            app.page.keyboard.press("Enter")
    app.page.keyboard.press("Escape")
    app.pick("Draw its", "maximum")
    expect(app.locator(".detailHead")).to_contain_text("its maximum along time")
    expected = NINO.max(axis=(1, 2))
    app.locator(".detail .cover").press("End")
    expect(app.locator(".readout")).to_contain_text(f"{expected[-1]:.7g} Ktime 2001-12-30")
    app.menu("Share")
    rows = pd.read_csv(download(app, "Save the curves as csv"))
    np.testing.assert_array_equal(rows.sst, expected)
    assert rows.time[1].startswith("2000-02-30")
    app.get_by_label("Copy as code").click()
    exec(app.get_by_label("The code").input_value(), names := {})
    np.testing.assert_array_equal(names["curves"], expected)
    names["app"].close()
    app.page.screenshot(path=tmp_path / "series.png")


@pytest.mark.slow
def test_a_range_on_a_spectrum_gives_its_image(visit, tmp_path):
    app = visit(link("scan.h5", path="/spectra", kind="line", statistic="sum")).wait_for_picture()
    app.drag("Draw a box for its statistics", (2.6, 0.5), (8.4, 0.5))
    expected = SCAN[:, :, 0, 3:9].sum(axis=2)
    expect(app.locator(".detail.image canvas:not(.raster)").first).to_be_visible()
    app.settle()
    app.page.mouse.move(*app.screen(4, 1, -1))
    expect(app.locator(".readout b")).to_have_text(f"{expected[1, 4]:.1f}")
    app.page.screenshot(path=tmp_path / "image.png")
    app.menu("Share")
    np.testing.assert_array_equal(np.load(download(app, "Save the box's image as npy")), expected)
    app.page.keyboard.press("Escape")
    app.page.emulate_media(color_scheme="dark")
    app.page.set_viewport_size({"width": 500, "height": 400})
    app.settle().page.screenshot(path=tmp_path / "small.png")
    assert app.evaluate("document.documentElement.scrollWidth") == 500
