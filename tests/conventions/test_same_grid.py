"""A difference pairs cells that are in the same place, or is refused with the reason."""

import netCDF4
import numpy as np
import pytest

import explorer
from explorer.conventions.meaning import Meaning
from explorer.conventions.same_grid import same_grid
from explorer.decode.array import Array
from explorer.views.code import values_code
from explorer.views.request import comparison
from tests.helpers.drawing import frame_of
from tests.helpers.grids import GRIDS, write_grid
from tests.helpers.samples import put


def difference(first, second, path="/v", **settings):
    """The frame, and the values of the difference; None if it was refused."""
    frame = frame_of(first, path, size=(120, 90), other=[str(second), path], difference=True, **settings)
    array = frame.request.values()
    return frame, array.read(array.select()) if frame.request.view.difference else None


def reason(first, second):
    return comparison(*(frame_of(each, "/v", size=(120, 90)).request.scene for each in (first, second))).reason


@pytest.mark.parametrize("kind", GRIDS)
def test_equal_grids_subtract_and_shifted_ones_do_not(tmp_path, kind):
    first, same, shifted = (
        write_grid(tmp_path / name, kind, lon) for name, lon in zip("abc", (10, 10, 10.25), strict=True)
    )
    assert not difference(first.file, same.file, first.path)[1].any()
    assert difference(first.file, shifted.file, first.path)[1] is None


def test_the_same_x_and_y_in_two_projections(shared):
    assert "projections differ" in reason(*sorted((shared / "faults/inputs/two_projections").iterdir()))


def test_one_cell_that_has_moved_is_found(tmp_path):
    first, second = (write_grid(tmp_path / name, "moving nest").file for name in "ab")
    with netCDF4.Dataset(second, "a") as file:
        file["XLAT"][2, 3, 4] += 0.1
    assert reason(first, second) == "their longitudes and latitudes differ, by 11 km in places"


def test_single_precision_and_other_units_are_the_same_grid(tmp_path):
    for name, dtype, units, level in (("a", "f8", "Pa", 100), ("b", "f4", "hPa", 1)):
        with netCDF4.Dataset(tmp_path / name, "w") as file:
            put(file, "lon", ("lon",), 350 + np.arange(9) / 1000, dtype, units="degrees_east")
            put(file, "plev", ("plev",), np.array([850, 500, 0.3]) * level, dtype, units=units)
            put(file, "v", ("plev", "lon"), np.ones((3, 9)))
    assert reason(tmp_path / "a", tmp_path / "b") is None


def stations(path, order, label):
    with netCDF4.Dataset(path, "w") as file:
        put(file, "lon", ("station",), 10 + np.array(order), units="degrees_east")
        put(file, "lat", ("station",), 50 + np.array(order), units="degrees_north")
        put(file, "v", ("station",), np.array(order) ** 2, coordinates=f"lat lon {label}")
        put(file, "name", ("station",), np.array([f"site {each}" for each in order], object), str)
        put(file, "id", ("station",), np.array(order) + 10**9, "i8", cf_role="timeseries_id")
    return path


@pytest.mark.parametrize("label", ["name", "id"])
def test_stations_in_another_order_are_matched_by_name(tmp_path, label):
    first = stations(tmp_path / "a", [0, 1, 2, 3], label)
    frame, values = difference(first, stations(tmp_path / "b", [2, 0, 3, 1], label), kind="line")
    exec(values_code(frame), copied := {})
    assert values.tolist() == copied["values"].tolist() == [0] * 4
    assert "only one has" in reason(first, stations(tmp_path / "c", [0, 1, 2, 7], label))


def test_stations_in_another_order_with_no_names_are_refused(tmp_path):
    assert "differ" in reason(stations(tmp_path / "a", [0, 1, 2], ""), stations(tmp_path / "b", [2, 0, 1], ""))


def test_flipped_latitudes_and_turned_longitudes_are_matched_and_swapped_axes_refused(tmp_path):
    lat, lon = np.array([-10, 0, 10, 20]), np.array([0, 90, 180, 270])
    for name, y, x, dims in (("a", lat, lon, "yx"), ("b", lat[::-1], lon - 180, "yx"), ("c", lat, lon, "xy")):
        with netCDF4.Dataset(tmp_path / name, "w") as file:
            put(file, "y", ("y",), y, units="degrees_north")
            put(file, "x", ("x",), x, units="degrees_east")
            put(file, "v", tuple(dims), y[:, None] * 1000 + x % 360)
    assert not difference(tmp_path / "a", tmp_path / "b")[1].any()
    assert "another order" in reason(tmp_path / "a", tmp_path / "c")


@pytest.mark.parametrize("units", [("m", "hPa"), ("MPa", "mPa")])
def test_the_same_numbers_in_other_units_are_other_levels(tmp_path, units):
    for number, each in enumerate(units):
        with netCDF4.Dataset(tmp_path / f"{number}.nc", "w") as file:
            put(file, "z", ("z",), [100, 200, 300], units=each)
            put(file, "v", ("z", "x"), np.ones((3, 2)))
    scenes = [frame_of(tmp_path / f"{number}.nc", "/v").request.scene for number in (0, 1)]
    assert comparison(*scenes).reason == f"their z coordinates differ, and are in {units[0]} and {units[1]}"


def test_the_last_labels_of_a_very_long_axis_are_compared(tmp_path):
    length = 2**27 + 2**20
    for number in (0, 1):
        with netCDF4.Dataset(tmp_path / f"{number}.nc", "w") as file:
            file.createDimension("n", length)
            for name in ("n", "v"):
                file.createVariable(name, "i1", ("n",), chunksizes=(2**20,), fill_value=False, zlib=True)
            file["n"][length - 77] = number + 1
    arrays = (Array.at(explorer.open(tmp_path / f"{number}.nc").file.snapshot(), "/v") for number in (0, 1))
    assert same_grid(*map(Meaning.of, arrays)).reason == "their n coordinates differ"
