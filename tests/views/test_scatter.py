"""Scatters and mixed colour images, against NumPy."""

import dataclasses
import io

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import explorer
from explorer.compute import binning, points
from explorer.errors import CancelledError, ExplorerError
from explorer.job import Job
from explorer.store.file import File
from explorer.ui.downloads import values_file
from explorer.views.code import values_code
from explorer.views.frame import draw
from explorer.views.on_screen import as_xarray
from explorer.views.summary import summarise
from tests.helpers import point_files
from tests.helpers.commands import run_h5nc
from tests.helpers.drawing import code_at, frame_of


@pytest.fixture(scope="module")
def ocean(tmp_path_factory):
    path = point_files.ocean(tmp_path_factory.mktemp("points") / "ocean.nc")
    return path, xr.load_dataset(path)


def copied(frame):
    found = {}
    exec(values_code(frame), found)
    return found


def saved(frame, format="csv"):
    data = io.BytesIO(values_file(File(frame.request.scene.array.snapshot.source), frame, format, Job())[2])
    return pd.read_csv(data) if format == "csv" else data


def flat(*variables):
    values = [each.transpose(*variables[0].dims).values.ravel() for each in xr.broadcast(*variables)]
    known = ~(pd.isna(values[0]) | pd.isna(values[1]))
    return [each[known] for each in values]


@pytest.mark.parametrize("tail", [0.02, 5])
def test_points_outside_the_first_blocks_extent_are_counted(tmp_path, monkeypatch, tail):
    monkeypatch.setattr(points, "_BLOCK_CELLS", 3000)
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 40_000))
    x[7000], y[31_000], y[9000] = 1.1 + tail, -1.1 - tail, np.nan
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, values in (("x", x), ("y", y)):
            file.create_dataset(name, data=values, chunks=(1000,))
    density = frame_of(tmp_path / "a.h5", "/y", (102, 62), against="x").drawn.gathered.density
    assert (density.counts.shape == (31, 51)) == (tail == 5)  # A far point takes a second pass.
    counts = np.histogram2d(y, x, density.counts.shape, (density.area[2:], density.area[:2]))[0]
    assert counts.sum() == len(x) - 1
    np.testing.assert_array_equal(density.counts, counts)


def test_a_density_has_numpys_counts_and_means(ocean, monkeypatch):
    path, data = ocean
    monkeypatch.setattr(points, "_BLOCK_CELLS", 5000)
    frame = frame_of(path, "/temp", (202, 102), against="salt", colour_by="depth", sliders=[])
    y, x, depth = flat(data.temp, data.salt, data.depth)
    density = frame.drawn.gathered.density
    area = {"bins": density.counts.shape, "range": (density.area[2:], density.area[:2])}
    counts = np.histogram2d(y.astype(float), x.astype(float), **area)[0]
    assert counts.sum() == len(x) > points.MOST_LISTED
    np.testing.assert_array_equal(density.counts, counts)
    sums = np.histogram2d(y.astype(float), x.astype(float), weights=depth, **area)[0]
    np.testing.assert_allclose(density.third[counts > 0], sums[counts > 0] / counts[counts > 0])
    np.testing.assert_array_equal(frame.drawn.raster.pixels < 248, counts > 0)


def test_a_bin_shows_its_commonest_category(ocean):
    path, data = ocean
    frame = frame_of(path, "/temp", (20, 20), against="salt", colour_by="basin", sliders=[])
    y, x, basin = flat(data.temp, data.salt, data.basin)
    area = frame.drawn.gathered.density.area
    each = np.histogramdd((y, x, basin), (10, 10, [0.5, 1.5, 2.5, 3.5]), (area[2:], area[:2], None))[0]
    expected = np.where(each.any(axis=2), each.argmax(axis=2) + 1, np.nan)
    np.testing.assert_array_equal(frame.drawn.gathered.density.third, expected)
    assert [text for _, text in frame.drawn.legend] == ["west", "middle", "east"]


def test_a_zoom_gives_the_same_points_everywhere(ocean):
    path, data = ocean
    frame = frame_of(path, "/temp", against="salt", colour_by="basin", sliders=[], zoom=[34, 34.5, 8, 12])
    y, x, basin = flat(data.temp, data.salt, data.basin)
    kept = (x >= 34) & (x <= 34.5) & (y >= 8) & (y <= 12)
    assert kept.sum() > 100 and not frame.drawn.raster
    np.testing.assert_array_equal(np.sort(np.concatenate([each.y for each in frame.drawn.dots])), np.sort(y[kept]))
    found, table, selection = copied(frame), saved(frame), as_xarray(frame, None)
    for ours in (found["values"], table["temp"], selection):
        np.testing.assert_allclose(ours, y[kept], 1e-6)
    for ours in (found["values_x"], table["salt"], selection.salt):
        np.testing.assert_allclose(ours, x[kept], 1e-6)
    assert list(table["basin"]) == [["west", "middle", "east"][each - 1] for each in basin[kept]]
    np.testing.assert_allclose(xr.load_dataset(saved(frame, "netcdf"))["temp"], y[kept])
    facts = dict(summarise(frame.request, frame.drawn, False).facts)
    assert float(facts["mean"]) == pytest.approx(y[kept].mean()) and facts["count"] == f"{kept.sum():,}"
    first = table.iloc[0]
    readout = frame.drawn.readout(x[kept][0], y[kept][0], Job())
    assert readout["value"] == f"basin {first['basin']}"
    assert readout["index"] == str([int(first[f"{dim}_index"]) for dim in data.temp.dims])


def test_dates_formulas_sliders_and_log_axes(ocean):
    path, data = ocean
    frame = frame_of(path, "temp - 10", against="time", log_axes="y")
    y, x = flat(data.temp - 10, data.time)
    assert f"{(y <= 0).sum():,} points are not above zero" in frame.drawn.notes[0]
    np.testing.assert_array_equal(copied(frame)["values_x"], x[y > 0])
    frame = frame_of(path, "temp - 10", against="time", log_axes="y", zoom=[0.5, 1.5, 0, 1])
    kept = (x == data.time.values[1]) & (y >= 1) & (y <= 10)
    np.testing.assert_allclose(copied(frame)["values"], y[kept], 1e-6)
    np.testing.assert_array_equal(as_xarray(frame, None).time, x[kept])
    frame = frame_of(path, "/temp", against="salt", index=[2, 0, 0, 0])
    assert frame.request.slider_axes == [0]
    np.testing.assert_allclose(as_xarray(frame, None), flat(data.temp[2], data.salt[2])[0], 1e-6)


def test_a_variable_is_repeated_along_the_axes_that_it_lacks(ocean):
    path, data = ocean
    frame = frame_of(path, "/depth", against="temp")
    assert frame.drawn.y.start > frame.drawn.y.end
    np.testing.assert_array_equal(
        copied(frame)["values"], flat(data.depth.broadcast_like(data.temp).transpose("depth", ...), data.temp)[0]
    )
    with pytest.raises(ExplorerError, match="not on the same grid"):
        frame_of(path, "/depth", against="lat")
    with pytest.raises(ExplorerError, match="differ"):
        frame_of(path, "temp.isel(depth=slice(0, 2))", against="salt.isel(depth=slice(2, 4))")


def test_an_axis_that_is_out_of_order_opens_as_a_scatter():
    x = np.array([3.0, 1, np.nan, 2, 5])
    frame = frame_of(xr.DataArray([1, 2, 3, 4, 5], {"field": x}, "field", "moment"))
    (dots,) = frame.drawn.dots
    assert (dots.x.tolist(), dots.y.tolist(), frame.drawn.notes) == ([3, 1, 2, 5], [1, 2, 4, 5], [])


def test_a_coordinate_that_places_nothing_leaves_the_line():
    for x in ([np.nan] * 3, [2.0] * 3):
        assert frame_of(xr.DataArray([1, 2, 3], {"x": x}, "x", "y")).request.view.kind == "line"


def test_a_dimension_gives_its_index_or_the_centres_of_its_bins(tmp_path):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        data = file.create_group("data")
        data.attrs.update(NX_class="NXdata", signal="counts", axes="flight")
        data.update(flight=[0.0, 2, 6, 7], counts=[5, 6, 7])
    frame = frame_of(tmp_path / "a.nxs", "/data/counts", against="flight")
    assert frame.drawn.dots[0].x.tolist() == copied(frame)["values_x"].tolist() == [1, 4, 6.5]
    named = frame_of(xr.DataArray([1, 2, 3], {"site": list("abc")}, "site", "y"), against="site")
    assert named.drawn.dots[0].x.tolist() == [0, 1, 2]


def test_a_scan_over_two_motors_opens_on_both(tmp_path):
    x, y, counts = np.tile([0.0, 1, 2], 2), np.repeat([5.0, 6], 3), np.arange(6.0)
    with h5py.File(tmp_path / "scan.nxs", "w") as file:
        data = file.create_group("data")
        data.attrs.update(NX_class="NXdata", signal="counts", axes="x", x_indices=0, y_indices=0)
        data.update(x=x, y=y, counts=counts)
        data["x"].attrs["units"] = data["y"].attrs["units"] = "mm"
    found = copied(frame_of(tmp_path / "scan.nxs", "/data/counts"))
    np.testing.assert_array_equal([found["values_x"], found["values"], found["values_colour"]], [x, y, counts])


def test_a_series_gives_the_points_of_all_its_files(ocean, tmp_path):
    data = ocean[1].drop_encoding()
    for step in range(3):
        data.isel(time=[step]).to_netcdf(tmp_path / f"{step}.nc")
    frame = frame_of(str(tmp_path / "*.nc"), "/temp", against="salt", sliders=[])
    for ours in (copied(frame)["values_x"], as_xarray(frame, None).salt):
        np.testing.assert_array_equal(ours, flat(data.temp, data.salt)[1])


def test_an_embedding_is_coloured_by_a_column(tmp_path):
    path, umap, kinds = point_files.cells(tmp_path / "cells.h5ad")
    frame = frame_of(path, "/obsm/X_umap", colour_by="obs/cell_type")
    for (colour, name), dots in zip(frame.drawn.legend, frame.drawn.dots, strict=True):
        assert dots.colour == colour
        np.testing.assert_array_equal(np.c_[dots.x, dots.y], umap[kinds == name])
    found = copied(frame)
    np.testing.assert_array_equal(np.c_[found["values_x"], found["values"]], umap)
    frame = frame_of(path, "/obs", against="cell_type", up="counts", zoom=[0.5, 2.5, 0, 9999])
    assert list(copied(frame)["values_x"]) == [each for each in kinds if each in ("T cell", "NK cell")]
    frame = frame_of(path, "/obs", kind="scatter", against="obsm.X_umap[:, 0]", up="counts")
    np.testing.assert_array_equal(copied(frame)["values_x"], umap[:, 0])


def test_fields_of_a_compound_and_damage(tmp_path):
    records = np.rec.fromarrays([np.arange(9.0) % 4, np.arange(9) ** 2], names="a,b")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["table"] = records
        for name in "xy":
            file.create_dataset(name, data=np.arange(40.0), chunks=(10,), compression="gzip")
        file["x"].id.write_direct_chunk((10,), b"broken")
    found = copied(frame_of(tmp_path / "a.h5", "/table", against="a", up="b"))
    assert (found["values_x"] == records.a).all() and (found["values"] == records.b).all()
    drawn = frame_of(tmp_path / "a.h5", "/y", against="x").drawn
    assert drawn.dots[0].y.tolist() == [*range(10), *range(20, 40)] and len(drawn.notes) == 1


def test_drafts_come_first_and_a_pass_can_be_cancelled(ocean, monkeypatch):
    request = frame_of(ocean[0], "/salt", against="lat").request
    monkeypatch.setattr(points, "_BLOCK_CELLS", 1000)
    monkeypatch.setattr(binning, "_PREVIEW_S", -1)
    job, drafts = Job(), []
    view = request.view.changed(sliders=[])
    with pytest.raises(CancelledError):
        draw(dataclasses.replace(request, view=view, job=job, preview=lambda each: (drafts.append(each), job.cancel())))
    assert 0 < drafts[0].gathered.density.counts.sum() < ocean[1].salt.count()


def test_three_variables_or_bands_are_each_stretched(ocean):
    path, data = ocean
    cases = (
        ({"channels": ["temp", "salt * 2", "basin"]}, (data.temp[0, 0], data.salt[0, 0] * 2, data.basin)),
        ({"bands": [1, 3, 2, 0]}, data.temp[0, [3, 2, 0]]),
    )
    for settings, channels in cases:
        frame = frame_of(path, "/temp", **settings)
        expected = np.stack([each.transpose("lat", "lon") for each in channels], axis=-1).astype(float)
        low, high = np.nanpercentile(expected, [2, 98], axis=(0, 1))
        known, pixels = ~np.isnan(expected).any(axis=-1), frame.drawn.raster.pixels
        rgb = pixels.view(np.uint8).reshape(*pixels.shape, 4)[..., :3]
        np.testing.assert_allclose(rgb[known], ((expected - low) / (high - low)).clip(0, 1)[known] * 255, atol=0.51)
        assert (rgb[~known] == 0xBD).all()
        for ours in (copied(frame)["values"], as_xarray(frame, None), np.load(saved(frame, "npy"))):
            np.testing.assert_allclose(ours, expected, 1e-6)


@pytest.mark.slow
def test_the_command_and_python_refuse_what_does_not_fit(ocean, tmp_path):
    path, out = ocean[0], tmp_path / "a.svg"
    run_h5nc(
        "plot",
        path,
        "temp",
        "--kind",
        "scatter",
        "--against",
        "salt",
        "--colour-by",
        "basin",
        "--select",
        "0,:3",
        "-o",
        out,
    )
    assert all(text in out.read_text() for text in ("salinity", "middle"))
    assert (
        "needs --kind scatter" in run_h5nc("plot", path, "temp", "--kind", "map", "--against", "salt", "-o", out).stderr
    )
    with pytest.raises(ExplorerError, match="nothing"):
        explorer.explore(path, "/temp", against="nothing")
    with pytest.raises(ExplorerError, match="bands 0 to"):
        explorer.explore(path, "/temp", bands=[1, 0, 1, 99])


def test_a_variable_with_its_coordinates_in_another_order(tmp_path):
    random, labels = np.random.default_rng(0), {"lat": [10.0, 20, 30], "lon": [0.0, 5, 10, 15]}
    a, b = (xr.DataArray(random.normal(size=(3, 4)), labels) for _ in "ab")
    turned = b.isel(lat=slice(None, None, -1), lon=[2, 3, 0, 1]).rename(lat="latitude", lon="longitude").T
    xr.Dataset({"a": a, "b": turned}).to_netcdf(tmp_path / "a.nc")
    frame = frame_of(tmp_path / "a.nc", "/a", against="b")
    for found in (saved(frame)["b"], copied(frame)["values_x"], frame.drawn.dots[0].x):
        np.testing.assert_allclose(found, b.values.ravel())


@pytest.mark.parametrize(("kinds", "count"), [(3, 200), (70, 700), (70, 30_000)])
def test_text_colours_points(tmp_path, kinds, count):
    numbers = np.random.default_rng(0).integers(0, kinds, count)
    names = np.array([f"é{each}" if each else "" for each in numbers], object)
    xr.Dataset({"x": ("n", numbers * 1.0), "y": ("n", numbers % 7), "name": ("n", names)}).to_netcdf(tmp_path / "a.nc")
    frame = frame_of(tmp_path / "a.nc", "/y", against="x", colour_by="name")
    picture, legend = frame.drawn, {text: colour for colour, text in frame.drawn.legend}
    assert list(saved(frame)["name"].fillna("")) == list(copied(frame)["values_colour"]) == list(names)
    commonest = np.bincount(numbers)[1:].argmax() + 1
    assert f"é{commonest}" in "".join(picture.readout(commonest, commonest % 7, Job()).values())
    assert len(set(legend.values())) == len(legend) == (3 if kinds == 3 else 42)
    for number in (number for number in range(1, kinds) if f"é{number}" in legend):
        if picture.raster:
            assert picture.palette[code_at(frame, number, number % 7)] == legend[f"é{number}"]
        else:
            assert {dots.colour for dots in picture.dots if number in dots.x} == {legend[f"é{number}"]}


def test_a_text_field_places_points():
    records = np.rec.fromarrays([[1.0, 2, 3, 4], [b"pion", b"muon", b"", b"pion"]], names="energy,particle")
    frame = frame_of(np.asarray(records), kind="scatter", against="particle")
    assert [text for _, text in frame.drawn.x.ticks] == ["muon", "pion"]
    assert saved(frame)[["particle", "energy"]].values.tolist() == [["pion", 1], ["muon", 2], ["pion", 4]]


@pytest.mark.parametrize("is_swath", [False, True])
def test_three_bands_on_a_map(tmp_path, is_swath):
    values = np.random.default_rng(0).integers(0, 256, (4, 18, 36)).astype("f4")
    lon, lat = np.arange(5.0, 360, 10), np.arange(-85.0, 90, 10)
    east, north = {"units": "degrees_east"}, {"units": "degrees_north"}
    if is_swath:
        lons, lats = np.meshgrid(lon / 4 - 45, lat / 4)
        lons = lons + lats / 5
        coords = {"lon": (("y", "x"), lons, east), "lat": (("y", "x"), lats, north)}
    else:
        lons, lats = np.meshgrid((lon + 180) % 360 - 180, lat)
        coords = {"x": ("x", lon, east), "y": ("y", lat, north)}
    xr.DataArray(values, coords, ("band", "y", "x"), "v").to_netcdf(tmp_path / "a.nc")
    settings = {"bands": [0, 3, 1, 0], "limits": [0, 255], "zoom": [-30, 30, -20, 20], "centre": [0, 0]}
    frame = frame_of(tmp_path / "a.nc", "/v", kind="colour on map", **settings)
    assert frame.drawn.backdrop
    for row, column in np.argwhere((np.abs(lons) < 29) & (np.abs(lats) < 19))[::5]:
        colour = np.array([code_at(frame, lons[row, column], lats[row, column])]).view(np.uint8)
        assert list(colour[:3]) == list(values[[3, 1, 0], row, column])
    found = as_xarray(frame, None)
    np.testing.assert_array_equal(copied(frame)["values"], found)
    if is_swath:
        np.testing.assert_allclose(found.longitude, lons[np.ix_(found.y, found.x)])
    else:
        np.testing.assert_array_equal(found.transpose("channel", ...), values[[3, 1, 0], 7:11][..., np.r_[:3, 33:36]])
