"""Selection by value, against xarray where it has an answer."""

import datetime

import netCDF4
import numpy as np
import pytest
import xarray as xr

import explorer
from explorer.compute import lookup
from explorer.errors import SelectionError
from explorer.store.memory import memory_file
from tests.helpers import grids


def along(name, labels, **attrs):
    """A variable whose values are its positions."""
    array = xr.DataArray(np.arange(len(labels)), {name: (name, labels, attrs)}, name="v")
    return explorer.Store(memory_file(array))["v"]


@pytest.mark.parametrize("calendar", ["standard", "360_day", "noleap"])
@pytest.mark.parametrize("step_h", [6, 24])
@pytest.mark.parametrize(
    "label", ["2007", "2007-07", "2007-07-21", "2007-07-21T00", slice("2007-02", "2007-03-05"), slice(None, "2006")]
)
def test_partial_dates_select_as_in_xarray(calendar, step_h, label, tmp_path):
    with netCDF4.Dataset(tmp_path / "t.nc", "w") as file:
        file.createDimension("time", 1200)
        grids.put(file, "time", ("time",), np.arange(1200) * step_h, units="hours since 2006-12-01", calendar=calendar)
        grids.put(file, "v", ("time",), np.arange(1200))
    with explorer.open(tmp_path / "t.nc") as store, xr.open_dataset(tmp_path / "t.nc") as dataset:
        ours, theirs = store["v"].sel(time=label), dataset["v"].sel(time=label)
        assert (ours.shape, ours[...].tolist()) == (theirs.shape, theirs.values.tolist())


def test_a_date_takes_the_cell_that_holds_it_but_not_a_neighbour():
    months = along("time", np.array(["2007-05-16", "2007-06-16", "2007-08-16", "2007-09-16"], "M8[s]"))
    assert int(months.sel(time="2007-06-21")) == int(months.sel(time=np.datetime64("2007-06-10"))) == 1
    for label, reason in (
        ("2007-07", "no cell"),
        ("2009", "runs from 2007-05"),
        ("2007-02-30", "has no"),
        (3, "not a date"),
    ):
        with pytest.raises(SelectionError, match=reason):
            months.sel(time=label)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
@pytest.mark.parametrize(("frequency", "shift_days"), [("MS", 0), ("MS", 15), ("ME", 0)])
def test_a_day_takes_its_own_month_wherever_the_month_is_dated(frequency, shift_days, calendar):
    dates = xr.date_range("2001-01", periods=12, freq=frequency, calendar=calendar) + datetime.timedelta(shift_days)
    months = along("time", dates)
    for label in ("2001-03-01", "2001-03-20T18:00", "2001-03-30", np.datetime64("2001-03-29")):
        assert months.sel(time=label)[...].ravel().tolist() == [2]
    assert months.sel(time=["2001-03", "2001-08", "2001-12-30"])[...].tolist() == [2, 7, 11]
    with pytest.raises(SelectionError, match="no cell"):
        months.sel(time="2000-12-30")


def test_a_month_takes_its_own_year_and_a_list_takes_one_time_each():
    years = along("time", np.array(["2000", "2001", "2002"], "M8[s]"))
    assert int(years.sel(time="2001-09")) == 1
    with pytest.raises(SelectionError, match="2 times in '2001'"):
        along("time", np.array(["2001-02", "2001-03"], "M8[s]")).sel(time=["2001"])


def test_scattered_rows_and_columns_keep_their_areas():
    lat, lon = np.arange(80.0, -81, -10), np.arange(0.0, 360, 10)
    coords = {"lat": ("lat", lat, {"units": "degrees_north"}), "lon": ("lon", lon, {"units": "degrees_east"})}
    array = xr.DataArray(np.add.outer(lat, lon), coords, ("lat", "lon"), name="v")
    variable = explorer.Store(memory_file(array))["v"]
    for chosen in ({"lat": [0, 10, 60]}, {"lon": [180, 0, 10]}, {"lat": [60, -10, 0], "lon": [0, 10, 40]}):
        theirs = array.sel(chosen)
        expected = float(theirs.weighted(np.cos(np.radians(theirs.lat))).mean())
        assert float(variable.sel(chosen).area_mean()) == pytest.approx(expected)


@pytest.mark.parametrize("is_long", [False, True])
def test_a_slice_works_whichever_way_the_axis_runs(is_long, monkeypatch):
    if is_long:
        monkeypatch.setattr(lookup, "HELD_CELLS", 2)
    falling = along("lat", np.float32([30, 20, 10, 0, -10]))
    assert falling.sel(lat=slice(0, 20))[...].tolist() == falling.sel(lat=slice(20, 0))[...].tolist() == [1, 2, 3]
    assert falling.sel(lat=slice(5, None))[...].tolist() == [3, 4]
    assert falling.sel(lat=[14, -14.5])[...].tolist() == [2, 4]
    assert int(falling.sel(lat=80, method="nearest")) == 0
    with pytest.raises(SelectionError, match="no cell at 36"):
        falling.sel(lat=36)


def test_single_precision_labels_are_found():
    assert along("x", np.float32([0.1, 0.2, 0.3, 0.4])).sel(x=slice(0.1, 0.3)).shape == (3,)


@pytest.mark.parametrize("first", [0, -180])
@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ((-60, 60), [-60, 0, 60]),
        ((300, 60), [300, 360, 420]),
        ((120, -120), [120, 180, 240]),
        ((-130, -50), [-120, -60]),
    ],
)
def test_longitudes_wrap(first, ends, expected):
    part = along("lon", first + 60.0 * np.arange(6), units="degrees_east").sel(lon=slice(*ends))
    assert part.coords["lon"][...].tolist() == expected
    assert part[...].tolist() == [(each - first) % 360 // 60 for each in expected]


def test_a_coordinate_is_selected_by_its_own_values():
    lon = along("lon", 60.0 * np.arange(6), units="degrees_east").coords["lon"]
    assert lon.sel(lon=slice(2, 130))[...].tolist() == [60, 120]
    assert lon.sel(lon=slice(-70, 70))[...].tolist() == [-60, 0, 60]


def test_names_and_axes_with_no_coordinate():
    stations = along("station", ["Oslo", "Lima"])
    assert int(stations.sel(station="Lima")) == 1
    with pytest.raises(SelectionError, match="did you mean Lima"):
        stations.sel(station="lima")
    with pytest.raises(SelectionError, match="did you mean station"):
        stations.sel(stations="Lima")


@pytest.mark.parametrize("kind", [each for each in grids.GRIDS if each != "degrees west"])
def test_lat_and_lon_work_on_every_grid(kind, tmp_path):
    file, path, values, lon, lat = vars(grids.write_grid(tmp_path / "grid.nc", kind)).values()
    with explorer.open(file) as store:
        step = store[path].isel({store[path].dims[0]: 1})
        values, lon, lat = (each[1].ravel() for each in (values, lon, lat))
        assert float(step.sel(lat=lat[5], lon=lon[5] - 360)) == values[5]
        east, north = np.median(lon) + 0.013, np.median(lat) + 0.013
        box = step.sel(lon=slice(-20, east), lat=slice(north, -90))[...]
        assert sorted(box[np.isfinite(box)]) == sorted(values[(lon <= east) & (lat <= north)])
        with pytest.raises(SelectionError, match="no cell"):
            step.sel(lat=-40, lon=lon[5])


def test_nodes_in_a_box_keep_their_areas(tmp_path):
    file, path, _, lon, _ = vars(grids.write_grid(tmp_path / "grid.nc", "nodes")).values()
    with explorer.open(file) as store:
        east = np.median(lon) + 0.013
        box, masked = store[path].sel(lon=slice(-20, east)), store[path].where(store["node_x"] <= east)
        np.testing.assert_allclose(box.area_mean(), masked.area_mean(), rtol=1e-6)
        assert not np.allclose(box.area_mean(), box.mean("node"))
