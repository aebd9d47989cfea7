"""Where the cells of an axis begin and end, and what its values are called."""

import io

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import explorer
from explorer import formats
from explorer.views import colours, typed
from tests.helpers.drawing import cell, code_at, frame_of, under_cursor
from tests.helpers.samples import put


def profiles(path, times, bounds=None):
    with netCDF4.Dataset(path, "w") as file:
        put(file, "time", ("time",), times, units="minutes since 2024-05-01")
        put(file, "height", ("height",), np.arange(4) * 100, units="m", positive="up")
        put(file, "v", ("time", "height"), np.repeat(times, 4).reshape(-1, 4))
        if bounds is not None:
            file["time"].bounds = "tb"
            put(file, "tb", ("time", "nv"), bounds)
    return path


def test_a_gap_between_bounds_is_left_empty(shared):
    frame = frame_of(shared / "faults/inputs/time_gap.nc", "/v")
    assert [cell(frame, minute, 0) for minute in (118.5, 125, 600, 1070, 1079.5)] == [
        (59, 0),
        None,
        None,
        None,
        (60, 0),
    ]
    marked = (frame.drawn.raster.pixels == code_at(frame, 118, 0)).mean()
    assert code_at(frame, 300, 0) == colours.OUTSIDE and 0 < marked < 6 / 1200


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_step_with_no_bounds_is_a_gap_and_a_change_of_rate_is_not(tmp_path, order):
    times = np.r_[0:10, 200, 400:410, 420:600:20][::order]
    frame = frame_of(profiles(tmp_path / "f.nc", times), "/v", kind="image", size=(2400, 100))
    shown = [(at := cell(frame, minute, 0)) and times[at[0]] for minute in (9.4, 50, 200.3, 300, 411, 429, 431)]
    assert shown == [9, None, 200, None, 409, 420, 440]


def test_cells_narrower_than_a_pixel_still_show(tmp_path):
    times = np.arange(10) * 1000.0
    frame = frame_of(profiles(tmp_path / "f.nc", times, np.c_[times, times + 0.01]), "/v", kind="image")
    assert len(np.unique(frame.drawn.raster.pixels)) == 11


def test_bounds_that_overlap_or_have_no_width_are_not_used(tmp_path):
    times = np.arange(10) * 10.0
    for number, half in enumerate((0, 30)):
        path = profiles(tmp_path / f"{number}.nc", times, np.c_[times - half, times + half])
        assert [cell(frame_of(path, "/v", kind="image"), minute, 0)[0] for minute in (14, 16)] == [1, 2]


@pytest.mark.parametrize("stored", ["in memory", "as nanoseconds"])
def test_a_duration_is_shown_in_a_unit_that_suits_it(tmp_path, stored):
    lead = (np.arange(4) * 6).astype("m8[h]").astype("m8[us]" if stored == "in memory" else "m8[ns]")
    forecast = xr.DataArray(np.arange(48.0).reshape(4, 3, 4), {"lead": lead}, ("lead", "y", "x"), "v")
    if stored == "in memory":
        source = forecast
        table = pd.read_csv(io.BytesIO(formats.encode(forecast, "csv", tidy=True)))
    else:
        forecast.to_netcdf(source := tmp_path / "f.nc", encoding={"lead": {"units": "nanoseconds"}})
        table = pd.read_csv(io.BytesIO(formats.encode(explorer.open(source)["v"], "csv", tidy=True)))
    np.testing.assert_array_equal(pd.to_timedelta(table["lead"])[::12], lead)
    frame = frame_of(source, "/v", kind="image", index=[3, 0, 0])
    assert frame.request.caption == "lead 18 h"
    assert typed.cell(frame.request.scene.axes[0], "12 h") == typed.cell(frame.request.scene.axes[0], "12") == 2
    ruler = frame_of(source, "/v", kind="line", x=0).drawn.x
    assert ruler.label == "lead (h)" and "10" in dict(ruler.ticks).values()


@pytest.mark.parametrize(
    ("dtype", "attrs", "stored", "names"),
    [
        ("i1", {"flag_values": "0b, 1b", "flag_meanings": "good, bad"}, [1, 0], ["bad", "good"]),
        ("i1", {"flag_values": np.int8([0, -1]), "flag_meanings": "a b", "_Unsigned": "true"}, [-1, 0], ["b", "a"]),
        ("i1", {"flag_values": np.int16([0, 255]), "flag_meanings": "a b"}, [-1, 0], ["b", "a"]),
        ("f4", {"flag_values": [0.5, 1.1], "flag_meanings": "half more"}, [1.1, 0.5], ["more", "half"]),
        ("i2", {"flag_values": [1, 2], "flag_meanings": ["sea ice", "open water"]}, [2, 1], ["open water", "sea ice"]),
        ("i2", {"flag_values": [1, 2], "flag_meanings": "a b", "scale_factor": 1.0}, [2, 1], ["b", "a"]),
        ("i2", {"flag_values": [1, 2], "flag_meanings": "a b", "scale_factor": 0.1}, [2, 1], ["b", "a"]),
    ],
)
def test_the_app_and_pandas_name_the_same_flags(tmp_path, dtype, attrs, stored, names):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "v", ("y", "x"), [stored] * 2, dtype).setncatts(attrs)
    assert explorer.open(tmp_path / "f.nc")["v"].to_pandas(0).tolist() == names
    image, table = (frame_of(tmp_path / "f.nc", "/v", kind=kind) for kind in ("image", "table"))
    for texts in ([under_cursor(image, x, 0)["value"] for x in (0, 1)], table.drawn.rows[0]):
        assert [text.split(" ", 1)[1] for text in texts] == names


def test_longitudes_that_are_no_angles_get_a_few_plain_ticks(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        put(file, "lon", ("lon",), [0, 1e6, 2e6, 3e6], units="degrees_east")
        put(file, "v", ("y", "lon"), np.arange(12).reshape(3, 4))
    marks = frame_of(tmp_path / "a.nc", "/v", kind="image").drawn.x.ticks
    assert 2 < len(marks) < 20
    assert not any("°" in text for _, text in marks)


def test_the_edges_of_more_bins_than_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr("explorer.conventions.axis.HELD_CELLS", 2)
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file.attrs.update(NX_class="NXdata", signal="counts", axes="tof")
        file.update(counts=[1, 2, 3, 4], tof=[0.0, 10, 20, 40, 80])
    (axis,) = frame_of(tmp_path / "a.nxs", "/counts").request.scene.axes
    assert axis.extent == (0, 80)
    assert axis.centres(np.arange(4)).tolist() == [5, 15, 30, 60]
    assert [axis.cells_at(np.array([at])).item() for at in (9.0, 39.0, 41.0, 79.0)] == [0, 2, 3, 3]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("bounded", [False, True])
def test_an_outage_in_a_long_record_is_left_empty(tmp_path, order, bounded):
    times = np.r_[0:300_007, 500_000:800_000, 800_020:800_100][::order].astype(float)
    path = profiles(tmp_path / "f.nc", times, np.c_[times, times + 1] if bounded else None)
    frame = frame_of(path, "/v", kind="image")
    minutes = (1000, 299_000, 303_000, 400_000, 497_000, 501_000)
    assert [code_at(frame, each, 0) == colours.OUTSIDE for each in minutes] == [False, False, True, True, True, False]
    shown = [(at := cell(frame, minute, 0)) and times[at[0]] for minute in (300_006.4, 303_000, 500_000.7)]
    assert shown == [300_006, None, 500_000 if bounded else 500_001]
    close = frame_of(path, "/v", kind="image", zoom=(799_950, 800_050, -50, 350))
    assert [code_at(close, each, 0) == colours.OUTSIDE for each in (799_999, 800_002, 800_021)] == [False, True, False]
    with pytest.raises(explorer.ExplorerError):
        explorer.open(path)["v"].sel(time="2025-02-01T00:00")


def test_the_bounds_of_a_long_even_axis_are_drawn(tmp_path):
    times = np.arange(600_000) * 10.0
    path = profiles(tmp_path / "f.nc", times, np.c_[times, times + 2])
    frame = frame_of(path, "/v", kind="image", zoom=(5000, 5100, -50, 350))
    assert [code_at(frame, each, 0) == colours.OUTSIDE for each in (5011, 5014, 5018)] == [False, True, True]
