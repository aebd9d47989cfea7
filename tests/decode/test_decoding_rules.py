"""Each rule of docs/decoding.md over its whole kind, against the specifications, netCDF4 and cftime."""

import io
import warnings

import cftime
import h5py
import netCDF4
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.decode.array import Array
from explorer.decode.times import time_text
from explorer.diagnose.hidden_cells import hidden_cells
from tests.helpers.strategies import assert_same

SIGNED = [order + kind for kind in ("i1", "i2", "i4", "i8") for order in "<>"]
INTEGERS = SIGNED + [each.replace("i", "u") for each in SIGNED]
NUMBERS = [*INTEGERS, "<f4", ">f4", "<f8", ">f8"]
CALENDARS = [
    "standard",
    "gregorian",
    "proleptic_gregorian",
    "julian",
    "noleap",
    "365_day",
    "all_leap",
    "366_day",
    "360_day",
]


def variable(values, dtype=None, netcdf=True, **attrs):
    with h5py.File(stream := io.BytesIO(), "w") as file:
        if netcdf:
            file.attrs["_NCProperties"] = "version=2"
        file.create_dataset("v", data=np.array(values, dtype)).attrs.update(attrs)
    return explorer.open(stream)["v"]


def listed(variable):
    """The values with None for missing, once reading, statistics and the count of hidden cells agree on them."""
    values = [None if each != each else each for each in variable[...].tolist()]
    present = [each for each in values if each is not None]
    stats = variable.stats()
    assert (stats.count, stats.min, stats.max) == (len(present), min(present), max(present))
    assert sum(count for _, count in causes(variable)) == stats.missing
    return values


def causes(variable, key=...):
    array = Array.at(variable.store.file.snapshot(), variable.path)
    return hidden_cells(array, array.select(key))


@pytest.mark.parametrize("dtype", SIGNED)
def test_unsigned_reinterprets_values_markers_and_limits(dtype):
    top, stored = 256 ** np.dtype(dtype).itemsize, [-1, -2, -3, -4, 1, 0]
    attrs = {"_FillValue": -1, "missing_value": -4, "valid_range": [1, -3]}
    attrs = {name: np.array(value, dtype) for name, value in attrs.items()}
    for spelling in ("true", "True", np.bytes_("true")):
        assert listed(variable(stored, dtype, _Unsigned=spelling, **attrs)) == [None, None, top - 3, None, 1, None]
    assert listed(variable(stored, dtype, _Unsigned="false")) == stored


@pytest.mark.parametrize("limit_type", ["i2", ">i4", "u1", "f8"])
def test_bytes_whose_limits_exceed_127_are_unsigned(limit_type):
    limits = np.array([0, 250], limit_type)
    assert listed(variable([-6, -5, 3], "i1", valid_range=limits)) == [250, None, 3]
    assert listed(variable([-6, -5, 3], "i1", valid_max=limits[1])) == [250, None, 3]
    assert listed(variable([-6, 3], "i1", valid_range=np.array([-200, 200], "i2"))) == [-6, 3]


@pytest.mark.parametrize("dtype", NUMBERS)
def test_limits_are_inclusive_and_markers_match_before_unpacking(dtype):
    def typed(value):
        return np.array(value, dtype)

    stored = [1, 2, 3, 4, 5, 6]
    assert listed(variable(stored, dtype, valid_range=typed([2, 5]))) == [None, 2, 3, 4, 5, None]
    assert listed(variable(stored, dtype, valid_min=typed(6), valid_max="none")) == [None] * 5 + [6]
    packed = variable(
        stored, dtype, _FillValue=typed(2), missing_value=typed([4, 6]), scale_factor=2.0, valid_max=typed(4)
    )
    assert listed(packed) == [2, None, 6, None, None, None]
    assert causes(packed) == [("_FillValue", 1), ("missing_value", 2), ("valid_max", 1)]


@pytest.mark.parametrize("order", "<>")
def test_a_marker_of_another_type_is_rounded_to_the_variables(order):
    assert listed(variable([1e20, -99.9, 1], order + "f4", missing_value=[1e20, -99.9])) == [None, None, 1]
    assert listed(variable([-999, 1], order + "i2", missing_value=-999.0)) == [None, 1]
    assert listed(variable([-999, 1], order + "i2", missing_value="-999")) == [None, 1]
    # Cast to 16 bits, these would become 4464 and 0.
    assert listed(variable([4464, 0], order + "i2", missing_value=[70000, 1e36])) == [4464, 0]
    assert listed(variable([np.inf, 1], order + "f4", missing_value=1e300)) == [np.inf, 1]


@pytest.mark.parametrize("dtype", NUMBERS)
def test_default_fills(dtype):
    fill = np.array(netCDF4.default_fillvals[dtype[1:]], dtype).item()
    one = np.array(1, dtype)
    by_default = fill if dtype[2] == "1" else None
    assert listed(variable([fill, 1, 2], dtype, missing_value=one)) == [by_default, None, 2]
    assert listed(variable([fill, 1, 2], dtype, _FillValue=one)) == [fill, None, 2]
    assert listed(variable([fill, 1, 2], dtype, netcdf=False)) == [fill, 1, 2]


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("attribute_type", ["<f4", ">f4", "f8", "i1"])
def test_the_unpacked_type(dtype, attribute_type):
    found = variable(
        [100, 0], dtype, scale_factor=np.array([3], attribute_type), add_offset=np.array(-2, attribute_type)
    )
    assert found.dtype == ("f4" if attribute_type[1:] == "f4" and dtype[2] in "12" else "f8")
    assert listed(found) == [298, -2]


@pytest.mark.parametrize("text", ["0.5", " 0.5 ", "5e-1", "0.5f", np.bytes_("0.5")])
def test_numbers_as_text(text):
    assert listed(variable([3], "i2", scale_factor=text, add_offset="10")) == [11.5]


@pytest.mark.parametrize("dtype", ["<i8", ">i8", "<u8", ">u8"])
def test_64_bits_stay_exact(dtype):
    big = int(np.iinfo(dtype).max) - 4
    found = variable(
        [big, big + 1, big + 2], dtype, _FillValue=np.array(big + 1, dtype), valid_max=np.array(big + 1, dtype)
    )
    assert listed(found) == [big, None, None]


@pytest.mark.parametrize("dtype", SIGNED[2:])
@pytest.mark.parametrize("sign", [1, -1])
def test_float_limits_on_packed_integers_are_unpacked_units(dtype, sign):
    packing = {
        "scale_factor": np.float32(0.5 * sign),
        "add_offset": np.float32(300),
        "valid_range": np.float32([150, 350.2]),
    }
    found = variable(np.array([-301, -300, 100, 101]) * sign, dtype, **packing)
    assert listed(found) == [None, 150, 350, None]
    assert "unpacked" in found.encoding["notes"][0]


@pytest.mark.parametrize("kind", [np.float32, np.float64, lambda value: np.float64(np.float32(value))])
@pytest.mark.parametrize(("scale", "offset"), [(0.1, 3276.5), (0.01, 327.65), (1e-7, 0.0032765), (0.001, 32.765)])
def test_zero_rain_survives_a_lower_limit_of_zero(kind, scale, offset):
    packing = {"scale_factor": kind(scale), "add_offset": kind(offset), "valid_min": kind(0)}
    assert np.isnan(variable([-32766, -32765], "i2", **packing)[:]).tolist() == [True, False]


def texts(dates):
    return [None if each is None or each != each else time_text(each) for each in dates]


@pytest.mark.parametrize("calendar", CALENDARS)
@given(
    unit=st.sampled_from(["days", "hours", "minutes", "seconds", "milliseconds", "day", "hr", "min", "secs", "s", "d"]),
    start=st.sampled_from(["1-1-1", "1582-10-04 12:00", "1582-10-15", "1850-1-1 0:0:0", "2000-02-28T23:59:59Z"]),
    dtype=st.sampled_from([">i2", "<i4", ">i8", "<u4", ">f4", "<f8"]),
    numbers=st.lists(st.integers(0, 30000), min_size=1, max_size=3),
)
def test_dates_equal_cftime(calendar, unit, start, dtype, numbers):
    from explorer.decode import times

    units, numbers = f"{unit} since {start}", (np.array(numbers) / 4).astype(dtype)
    coding, _ = times.resolve({"units": units, "calendar": calendar})
    expected = cftime.num2date(numbers.astype("f8"), units, calendar)
    assert texts(coding.decode(numbers.astype(dtype[1:]))) == texts(expected)


@pytest.mark.parametrize("calendar", CALENDARS)
@pytest.mark.parametrize("dtype", [">i4", "<f4"])
def test_a_missing_time_is_missing_in_every_calendar(calendar, dtype):
    found = variable(
        [netCDF4.default_fillvals[dtype[1:]], 1], dtype, units="days since 2000-1-1", calendar=calendar.upper()
    )
    assert texts(found[:]) == texts([found[0], found[1]]) == [None, "2000-01-02T00:00:00"]


@pytest.mark.parametrize(
    ("units", "expected"),
    [
        ("seconds since 1992-10-8 15:15:42.5 -6:00", "1992-10-08T21:15:43.5"),  # The example in CF 4.4.
        ("seconds since 1992-10-8 15:15:42 -6", "1992-10-08T21:15:43"),
        ("seconds since 1992-10-8 15:15:42 -600", "1992-10-08T21:15:43"),
        ("seconds since 1992-10-08T15:15:42+0530", "1992-10-08T09:45:43"),
        ("seconds since 1992-10-08T15:15:42-00:30", "1992-10-08T15:45:43"),
        ("seconds since 1992-10-08 15:15:42 0:00", "1992-10-08T15:15:43"),
        ("seconds since 1992-10-08 15:15:42 UTC", "1992-10-08T15:15:43"),
        ("  Hours  Since  1992-10-08  ", "1992-10-08T01:00:00"),
        ("hours since 1992-10-08 12", "1992-10-08T13:00:00"),
        ("hours since 1992-10-08 1230", "1992-10-08T13:30:00"),
        ("hours since 19921008", "1992-10-08T01:00:00"),
        ("hours since 19921008T123005Z", "1992-10-08T13:30:05"),
        ("hours since 1992-10-08_12:00:00", "1992-10-08T13:00:00"),
        ("hours since 1992/10/08", "1992-10-08T01:00:00"),
        ("weeks after 1992", "1992-01-08T00:00:00"),
        ("days since 1582-10-04", "1582-10-15T00:00:00"),
        ("microseconds since 1992-10", "1992-10-01T00:00:00.000001"),
        ("ns since 1992-10-08 00:00:00.000000001", "1992-10-08T00:00:00.000000002"),
        ("nanoseconds since 1600-01-01", "1600-01-01T00:00:00"),
    ],
)
def test_spellings_of_time_units(units, expected):
    assert texts(variable([1], "i1", units=units)[:]) == [expected]


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "all_leap", "proleptic_gregorian"])
def test_model_calendars_have_a_year_zero(calendar):
    assert texts(variable([1], units="days since 0-1-1", calendar=calendar)[:]) == ["0000-01-02T00:00:00"]


@pytest.mark.parametrize(
    "attrs",
    [
        {"units": "months since 1960-01-01", "calendar": "360_day"},
        {"units": "years since 1960-01-01"},
        {"units": "days since 2001-02-30"},
        {"units": "days since 2001-02-03 25:00"},
        {"units": "days since 2001-02-03 12:75"},
        {"units": "days since 03-02-2001"},
        {"units": "days since launch"},
        {"units": "days since 0-1-1"},
        {"units": "days since 2000-1-1", "calendar": "none"},
    ],
    ids=str,
)
def test_times_with_no_certain_date_stay_numbers_with_a_note(attrs):
    found = variable([1.5], **attrs)
    assert found[0] == 1.5
    assert "not turned into dates" in found.encoding["notes"][0]


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
@given(number=st.floats() | st.integers(-(2**63), 2**63 - 1), unit=st.sampled_from(["days", "seconds", "ns"]))
def test_any_number_is_a_date_or_a_clear_error(calendar, number, unit):
    from explorer.decode import times

    coding, _ = times.resolve({"units": f"{unit} since 1970-01-01", "calendar": calendar})
    with warnings.catch_warnings(action="error"):
        try:
            assert coding.decode(np.array([number])).shape == (1,)
        except explorer.ExplorerError as error:
            assert "beyond any calendar" in str(error)


@pytest.mark.parametrize("dtype", ["i2", "f4", "u8"])
def test_shorter_variables_are_padded_along_every_unlimited_dimension(tmp_path, dtype):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("a", None), file.createDimension("b", None)
        for name in ("short", "twin"):
            file.createVariable(name, dtype, ("a", "b"), chunksizes=(2, 2))[0, 0] = 5
        file.createVariable("square", dtype, ("b", "b"))[0, 1] = 6
        file.createGroup("g").createVariable("long", dtype, ("a", "b"))[2, 1] = 1
    store = explorer.open(tmp_path / "a.nc")
    for name in ("short", "twin"):
        assert np.ma.masked_invalid(store[name][...]).tolist() == [[5, None], [None, None], [None, None]]
    assert causes(store["short"]) == [("never written", 5)]
    assert (store["square"].dims, store["square"][0, 1]) == (("b", "b"), 6)
    assert store.children == ["short", "twin", "square", "g"]


def test_variables_that_share_a_name_with_a_dimension(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 2), file.createDimension("y", 3), file.createDimension("z", 3)
        file.createVariable("x", "i4", ("y",))[:] = [1, 2, 3]
        file.createVariable("y", "i4", ("y", "x"))[:] = 4
        file.createVariable("w", "i4", ("z", "x")).units = "m"
    store = explorer.open(tmp_path / "a.nc")
    found = {name: (store[name].dims, store[name].attrs) for name in store.children}
    assert found == {"x": (("y",), {}), "y": (("y", "x"), {}), "w": (("z", "x"), {"units": "m"})}


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("types", [["i1"], ["i2"], ["i1", "i2"], ["i2", "f8", "i1"]], ids="+".join)
def test_classic_records_and_their_padding(tmp_path, format, types):
    path, values = tmp_path / "a.nc", np.arange(15).reshape(5, 3)
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.createDimension("t", None), file.createDimension("x", 3)
        for number, each in enumerate(types):
            file.createVariable(each, each, ("t", "x"))[:] = values + number
    data, width = path.read_bytes(), 8 if format.endswith("DATA") else 4
    streaming = data[:4] + b"\xff" * width + data[4 + width :]
    for source in (path, streaming):
        for number, each in enumerate(types):
            assert_same(explorer.open(source)[each][:], values + number)


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize("encoding", [None, "latin-1", "utf-8", "cp1252"])
def test_char_arrays_are_strings(tmp_path, format, encoding):
    names = ["Zürich", "", "a b "]
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=format) as file:
        file.createDimension("n", 3), file.createDimension("letters", 8)
        chars = file.createVariable("v", "S1", ("n", "letters"))
        chars[:] = np.array([each.encode(encoding or "utf-8") for each in names], "S8").view("S1").reshape(3, 8)
        chars.setncatts({"empty": ""} | ({"_Encoding": encoding} if encoding else {}))
    found = explorer.open(tmp_path / "a.nc")["v"]
    assert (found[:].tolist(), found.dims, found.raw.shape, found.attrs["empty"]) == (names, ("n",), (3, 8), "")


def test_hidden_cells_tells_every_cause_apart(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("v", (10**8, 10**7), "f4", chunks=(1, 5), fillvalue=-1, fletcher32=True)
        dataset.attrs.update(_FillValue=np.float32(-1), valid_min=np.float32(0))
        dataset[0, :5] = [-1, -2, -3, np.nan, 0]
        dataset.id.write_direct_chunk((7, 0), b"x" * 24)
    found = explorer.open(tmp_path / "a.h5")["v"]
    assert causes(found) == [
        ("_FillValue", 1),
        ("valid_min", 2),
        ("NaN", 1),
        ("never written", 10**15 - 10),
        ("damaged", 5),
    ]
    assert causes(found, np.s_[:8, 1]) == [("valid_min", 1), ("never written", 6), ("damaged", 1)]
    assert causes(found, np.s_[0, 4]) == []
