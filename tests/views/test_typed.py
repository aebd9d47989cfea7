"""What people type beside a slider."""

import netCDF4
import numpy as np
import pytest

import explorer
from explorer.views import finding, typed
from tests.helpers.drawing import frame_of
from tests.helpers.grids import EAST, NORTH
from tests.helpers.samples import put

AXES = {
    "time": (np.arange(12) * 6 + 3, {"units": "hours since 2020-03-01"}),
    "plev": ([1e5, 85e3, 5e4, 1e3, 100], {"units": "Pa"}),
    "depth": ([5, 15, 500, 2000], {"units": "m", "positive": "down"}),
    "lat": (np.arange(-60, 61, 0.5), NORTH),
    "lon": (np.arange(230, 300), EAST),
}


@pytest.fixture(scope="module")
def axes(tmp_path_factory):
    with netCDF4.Dataset(path := tmp_path_factory.mktemp("typed") / "f.nc", "w") as file:
        for name, (values, attrs) in AXES.items():
            put(file, name, (name,), values, **attrs)
        file.createVariable("v", "f4", tuple(AXES))
    return {axis.name: axis for axis in frame_of(path, "/v", (60, 60)).request.scene.axes}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        *(("plev", text, 85e3) for text in ("850 hPa", "850mb", "85 kPa", "85000", "85 000 Pa", "8.5e4", "0,85 bar")),
        ("plev", "1000", 1e3),
        *(("depth", text, value) for text, value in (("2 km", 2000), ("0", 5), ("50 ft", 15), ("480 metres", 500))),
        *(
            ("lat", text, -45.5)
            for text in ("45°30'S", "-45:30", "45.5 s", "45° 29' 59\" S", "-45.5 degrees", "-45.5°")
        ),
        *(("lon", text, 240) for text in ("120W", "-120", "240°E", "240 degrees_east")),
        *(
            ("time", text, hours)
            for text, hours in (("2020", 3), ("2020-03", 3), ("2020-03-02", 27), ("20200302T10", 33))
        ),
    ],
)
def test_units_are_converted(axes, name, text, expected):
    assert AXES[name][0][typed.cell(axes[name], text)] == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("plev", "850", "did you mean 850 hPa"),
        ("plev", "3", "outside plev"),
        ("plev", "2000 hPa", "outside plev"),
        ("plev", "850 m", "not a number in Pa"),
        ("time", "2021", "runs from 2020-03-01 03:00 to 2020-03-03 21:00"),
        ("time", "2020-02-29", "outside time"),
        ("time", "#12", "from 0 to 11"),
        ("lat", "45 30", "two numbers"),
        ("lat", "-45°S", "both a minus and a compass side"),
        ("lat", "75N", "outside lat"),
        ("lat", "45E", "not a number"),
        ("lon", "10", "outside lon"),
        ("depth", "", "not a number"),
    ],
)
def test_what_is_out_of_range_or_unclear_is_refused(axes, name, text, cause):
    with pytest.raises(explorer.ExplorerError, match=cause):
        typed.cell(axes[name], text)


@pytest.mark.parametrize(
    ("text", "units", "expected"),
    [
        *((text, "K", 333.15) for text in ("60 degC", "60°C", "60 °c", "60 Celsius", "140 °F", "333.15 k")),
        ("-273.14 degC", "kelvin", 0.01),
        ("273.15 K", "degrees_C", 0),
        ("36 km/h", "m s-1", 10),
        ("5 %", "1", 0.05),
        *((text, "Pa", 5e6) for text in ("5 MPa", "5 MPA", "5E6", "50 BAR")),
        ("5 mPa", "MPa", 5e-9),
        ("5 mpa", "MPa", 5),
        ("2 Mm", "km", 2000),
    ],
)
def test_a_value_takes_any_units_of_its_kind(text, units, expected):
    assert typed.number(text, units) == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("text", "units", "advice"),
    [
        ("60 C", "K", "degC, degF or K"),
        ("3 kg", "m s-1", "without units"),
        *(
            (text, units, "without units")
            for text, units in (("1 K/day", "K year-1"), ("5 %", "degrees"), ("5 *", "%"))
        ),
    ],
)
def test_other_units_are_refused_with_what_to_type(text, units, advice):
    with pytest.raises(explorer.ExplorerError, match=advice):
        typed.number(text, units)


@pytest.mark.parametrize(
    ("path", "settings", "cell"),
    [
        ("/t", {}, (0, 1, 1)),
        ("/change", {}, (0, 0, 1)),
        ("/t", {"reduce": [0], "reduction": "std"}, (0, 1, 0)),
    ],
)
def test_a_difference_of_temperatures_is_found_without_the_offset(tmp_path, path, settings, cell):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name in "zyx":
            file.createDimension(name, 2)
        put(file, "t", tuple("zyx"), [[[270.0, 272], [274, 276]], [[270, 272], [284, 276]]], units="K")
        put(file, "change", tuple("zyx"), np.arange(8.0).reshape(2, 2, 2) * 3, units="K", long_name="anomaly")
    frame = frame_of(tmp_path / "f.nc", path, (60, 60), **settings)
    assert finding.next_match(frame, frame.request, "> 2 degC", None, False).cell == cell
