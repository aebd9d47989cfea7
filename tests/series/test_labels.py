"""A series equals its files read one by one and aligned by label, or says why not. xarray reads the files."""

import warnings

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.errors import SeriesWarning
from explorer.series import survey
from tests.helpers.samples import put
from tests.helpers.series_files import write

STATIONS, WEATHER = ["Oslo", "Lima", "Perth"], ["clear", "rain", "snow"]
CLASHES = {
    "flipped": {"level": [20.0, 10.0]},
    "in kilometres": {"level_units": "km"},
    "in other terms": {"level_units": "hPa"},
    "another station": {"stations": ["Oslo", "Lima", "Quito"]},
    "another projection": {"origin": -137.0},
}
HARMLESS = {"nothing": {}, "converted": {"level": [0.01, 0.02], "level_units": "km"}, "single": {"level_type": "f4"}}


def dataset(
    day,
    stations=STATIONS,
    weather=WEATHER,
    level=(10.0, 20.0),
    level_units="m",
    level_type="f8",
    origin=-75.0,
    orbit=7,
    height=2.0,
):
    """Two days. Each value tells its day, its station and its level, and it rains where day and station are odd."""
    days, code = np.array([day, day + 1]), np.array([sum(map(ord, each)) for each in stations])
    times = np.datetime64("2020-01-01") + days.astype("m8[D]")
    sky = np.where((days[:, None] + code) % 2, weather.index("rain"), weather.index(weather[-1])).astype("i1")
    flags = {"flag_values": np.arange(len(weather), dtype="i1"), "flag_meanings": " ".join(weather)}
    values = days[:, None, None] * 1e4 + code[:, None] + [0.25, 0.5]
    return xr.Dataset(
        {
            "v": (("time", "station", "level"), values, {"grid_mapping": "crs"}),
            "sky": (("time", "station"), sky, flags),
            "rain": (("time1", "station"), days[:1, None] + code / 2),
            "id": ("station", stations, {"cf_role": "timeseries_id"}),
            "elevation": ("station", code * 2),
            "orbit": orbit,
            "crs": ((), 0, {"grid_mapping_name": "geostationary", "longitude_of_projection_origin": origin}),
        },
        {
            "time": times,
            "time1": times[:1] + np.timedelta64(12, "h"),
            "level": ("level", np.array(level, level_type), {"units": level_units}),
            "height": ((), height, {"units": "m"}),
        },
    )


def meanings(variable):
    names = dict(zip(variable.attrs["flag_values"].tolist(), variable.attrs["flag_meanings"].split(), strict=True))
    return variable.copy(data=np.vectorize(names.get, otypes=["U9"])(variable.values))


def opened(source, **options):
    with warnings.catch_warnings(action="ignore", category=SeriesWarning):
        return explorer.open(source, **options)


def save(folder, datasets, format="NETCDF4"):
    for number, each in enumerate(datasets):
        each.to_netcdf(folder / f"{number}.nc", format=format)
    return folder


variations = st.fixed_dictionaries(
    {
        "stations": st.permutations(STATIONS),
        "weather": st.permutations(WEATHER) | st.just(["rain", "hail"]),
        "orbit": st.sampled_from([7, 8]),
        "height": st.sampled_from([2.0, 2.0, 10.0]),
    }
)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(variations, st.sampled_from(list(HARMLESS))), min_size=3, max_size=3),
    st.none() | st.sampled_from(list(CLASHES)),
    st.sampled_from(["NETCDF4", "NETCDF3_64BIT"]),
)
def test_a_series_equals_its_files_aligned_by_label_or_says_why_not(tmp_path_factory, changes, clash, format):
    options = [varied | HARMLESS[name] for varied, name in changes]
    options[1] = changes[1][0] | CLASHES[clash] if clash else options[1]
    folder = save(tmp_path_factory.mktemp("files"), [dataset(2 * n, **each) for n, each in enumerate(options)], format)
    if clash:
        with pytest.raises(explorer.ExplorerError, match=r"1\.nc has a mismatched grid"):
            explorer.open(folder)
    store = opened(folder, errors="mask" if clash else "raise")
    ours, kept = store.to_xarray(), (0, 2) if clash else (0, 1, 2)
    assert (ours.sizes["time"], ours.sizes["time1"]) == (2 * len(kept), len(kept))
    for number in kept:
        theirs = xr.load_dataset(folder / f"{number}.nc")
        theirs = theirs.isel(station=[list(theirs["id"].values).index(each) for each in ours["id"].values])
        part = ours.sel(time=theirs["time"].values, time1=theirs["time1"].values)
        for name in ("v", "rain", "elevation", "orbit", "height"):
            assert (part[name].variable == theirs[name].variable).all(), name
        assert (meanings(part["sky"]).values == meanings(theirs["sky"]).values).all()


@pytest.mark.parametrize("clash", CLASHES)
def test_check_names_the_file_that_a_series_refuses(tmp_path, clash):
    save(tmp_path, [dataset(0), dataset(2, **CLASHES[clash]), dataset(4, **HARMLESS["single"])])
    with pytest.raises(explorer.ExplorerError) as refusal:
        explorer.open(tmp_path)
    found = [each for each in explorer.check(tmp_path) if each.code == "sibling-grid"]
    assert {each.file[-4:] for each in found} == {"1.nc"}
    assert found[0].message.partition(": ")[2].partition(". Align")[0] in str(refusal.value)


def test_check_finds_other_orders_flags_and_heights(tmp_path):
    changes = [{}, {}, {"stations": STATIONS[::-1]}, {"weather": WEATHER[::-1]}, {"height": 10.0}]
    save(tmp_path, [dataset(2 * number, **each) for number, each in enumerate(changes)])
    found = {(each.file[-4:], each.code) for each in explorer.check(tmp_path) if each.code.startswith("sibling")}
    assert found == {("2.nc", "sibling-grid"), ("3.nc", "sibling-packing"), ("4.nc", "sibling-grid")}
    (note,) = opened(tmp_path).notes
    assert "/height is not the same" in note and "4.nc" in note


def test_each_group_is_joined_along_its_own_time(tmp_path):
    for day in (0, 2):
        with netCDF4.Dataset(tmp_path / f"{day}.nc", "w") as file:
            for name, steps in (("a", [day, day + 1]), ("b", [day + 0.5])):
                put(group := file.createGroup(name), "time", ("obs",), steps, units="days since 2020-01-01")
                put(group, "v", ("obs",), np.multiply(steps, 10))
            put(file, "time", ("time",), [day], units="days since 2020-01-01")
            put(file, "month", ("month",), [15, 45], units="days since 1990-01-01")
            put(file, "normal", ("month",), [1, 2])
    store = explorer.open(tmp_path)
    assert [store[path][...].tolist() for path in ("a/v", "b/v", "normal")] == [[0, 10, 20, 30], [5, 25], [1, 2]]


def test_flag_masks_and_enums_are_joined_by_meaning(tmp_path):
    for day, names in ((0, ["cloud", "land"]), (1, ["land", "cloud"])):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day]), "a") as file:
            bits = {"flag_masks": np.uint8([1, 2]), "flag_meanings": " ".join(names)}
            put(file, "quality", ("time",), [1 << names.index("land")], "u1", **bits)
            kind = file.createEnumType("u1", "kind", {name: value for value, name in enumerate(names)})
            file.createVariable("cover", kind, ("time",))[0] = names.index("land")
            put(file, "new", ("time",), [1], "u1", flag_masks=np.uint8([1]), flag_meanings=names[0])
    store = opened(tmp_path)
    assert (store["quality"][...].tolist(), store["cover"].to_pandas().tolist()) == ([2, 2], ["land", "land"])
    with pytest.raises(explorer.ExplorerError, match=r"1\.nc.*mismatched flags.*land"):
        store["new"][...]


@pytest.mark.parametrize("surveyed", [True, False])
def test_what_has_no_time_axis_is_never_just_the_first_files(tmp_path, monkeypatch, surveyed):
    if not surveyed:
        monkeypatch.setattr(survey, "_VARIABLES_IN_ALL_FILES", 1)
    for day in (0, 2):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day, day + 1]), "a") as file:
            put(file, "orbit", (), day)
            put(file, "land", ("lat",), np.full(5, day))
    store = opened(tmp_path)
    assert (store["orbit"][...].tolist(), store["height"][...].tolist()) == ([0, 0, 2, 2], [0, 10, 20, 30, 40])
    if surveyed:
        assert store["land"][:, 0].tolist() == [0, 0, 2, 2] and "/land is not the same" in store.notes[0]
        assert "/land" in [each.path for each in explorer.check(tmp_path) if each.code == "sibling-grid"]
    else:
        with pytest.raises(explorer.ExplorerError, match=r"2\.nc.*not the same as in"):
            store["land"][...]


def test_the_stations_of_a_ragged_array_keep_their_order(tmp_path):
    for day, names in ((0, STATIONS), (1, STATIONS[::-1])):
        data = dataset(2 * day, stations=names)[["id", "time"]]
        data["index"] = "time", [0, 1], {"instance_dimension": "station"}
        data.to_netcdf(tmp_path / f"{day}.nc")
    with pytest.raises(explorer.ExplorerError, match=r"1\.nc.*/id differ"):
        explorer.open(tmp_path)


@pytest.mark.parametrize(
    ("days", "gap"),
    [
        ([0, 1, 2, 6, 7], True),
        ([0, 1, 2, 3, 9], True),
        ([0, 1, 2, 3, 6, 9], False),
        ([0, 31, 60, 91, 121], False),
        ([0, 1, 8, 11, 30, 32, 45], False),
    ],
    ids=["inside", "at the end", "another step", "months", "irregular"],
)
def test_a_gap_inside_a_file(tmp_path, days, gap):
    path = write(tmp_path / "a.nc", days)
    assert ["a.nc has no time between 2020-01-0" in each for each in opened(tmp_path).notes] == ([True] if gap else [])
    assert ("time-gap" in [each.code for each in explorer.check(path)]) == gap
    write(tmp_path / "b.nc", [days[-1] + 1])
    found = [each.file[-4:] for each in explorer.check(tmp_path) if each.code == "time-gap"]
    assert "a.nc" in found or not gap


def test_checking_a_series_reports_its_gaps_and_what_it_left_out(tmp_path):
    for day in (0, 2, 8):
        write(tmp_path / f"{day}.nc", [day, day + 1])
    (tmp_path / "4.nc").write_text("<!DOCTYPE html><html>Not found</html>")
    found = {each.code: each for each in explorer.check(opened(tmp_path, errors="mask"))}
    assert "4.nc" in found["unreadable"].message and found["unreadable"].severity == "fault"
    assert "8.nc starts at 2020-01-09" in found["time-gap"].message


def test_other_cell_bounds_are_another_grid(tmp_path):
    for day in (0, 1):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day]), "a") as file:
            put(file, "edges", ("lat", "two"), np.arange(5.0)[:, None] + np.array([-0.5, 0.5]) / (1 + day))
            file["lat"].bounds = "edges"
    with pytest.raises(explorer.ExplorerError, match=r"1\.nc.*/edges differ"):
        explorer.open(tmp_path)
    assert "sibling-grid" in [each.code for each in explorer.check(tmp_path)]


EDGES = np.arange(5.0)[:, None] + np.array([-0.5, 0.5]) + 0.01


@pytest.mark.parametrize("edges", [EDGES + 1e-13, EDGES.astype("f4").astype("f8"), None], ids=["sum", "single", "none"])
def test_bounds_that_are_rounded_or_left_out_are_the_same_grid(tmp_path, edges):
    for day, own in enumerate([EDGES, edges]):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day]), "a") as file:
            if own is not None:
                put(file, "edges", ("lat", "two"), own)
                put(file, "crs", (), 0, grid_mapping_name="latitude_longitude")
                file["lat"].bounds, file["t"].grid_mapping = "edges", "crs"
    store = explorer.open(tmp_path)
    assert (store["t"][:, 0, 0].tolist(), store["edges"][...].tolist()) == ([250, 251], EDGES.tolist())


def test_bounds_in_other_units_are_the_same_grid(tmp_path):
    for day, (units, size) in enumerate([("m", 1), ("km", 1000)]):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day]), "a") as file:
            put(file, "z", ("z",), np.arange(5.0) / size, units=units, bounds="edges")
            put(file, "edges", ("z", "two"), EDGES / size)
            put(file, "u", ("time", "z"), np.full((1, 5), day))
    assert explorer.open(tmp_path)["u"][:, 0].tolist() == [0, 1]


def test_heights_are_not_joined_with_depths(tmp_path):
    for day, positive in enumerate(["up", "down"]):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day]), "a") as file:
            put(file, "z", ("z",), [1.0, 5.0], units="m", positive=positive)
            put(file, "u", ("time", "z"), np.zeros((1, 2)))
    with pytest.raises(explorer.ExplorerError, match=r"1\.nc.*one counts up"):
        explorer.open(tmp_path)


@pytest.mark.parametrize("own_units", [True, False])
def test_the_bounds_of_scalars_gain_the_time_axis_with_them(tmp_path, own_units):
    for day in (1, 2):
        units, hour = (f"hours since 2020-01-0{day}", 0) if own_units else ("hours since 2020-01-01", 24 * day - 24)
        with netCDF4.Dataset(tmp_path / f"{day}.nc", "w") as file:
            put(file, "t", (), hour, units=units, standard_name="time", bounds="ends")
            put(file, "ends", ("two",), [hour, hour + 6])
            put(file, "lead", (), day, bounds="leads")
            put(file, "leads", ("two",), [day - 1, day])
            put(file, "looks", ("look",), [hour + 1, hour + 2], units=units, axis="T")
            put(file, "image", ("y", "x"), np.full((2, 3), day), coordinates="t lead")
    ends = np.array([["2020-01-01T00", "2020-01-01T06"], ["2020-01-02T00", "2020-01-02T06"]], "M8[us]")
    store = opened(tmp_path)
    assert (store["image"][:, 0, 0].tolist(), store["leads"][...].tolist()) == ([1, 2], [[0, 1], [1, 2]])
    np.testing.assert_array_equal(store["ends"][...], ends)
    np.testing.assert_array_equal(store.to_xarray()["ends"], ends)


def test_what_differs_and_cannot_gain_time_is_told_on_opening(tmp_path):
    for day in (1, 2):
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day]), "a") as file:
            put(file, "inputs", ("input",), np.arange(day))
    with pytest.warns(SeriesWarning, match="/inputs is not the same in .* only one file can give it"):
        explorer.open(tmp_path)


@pytest.mark.parametrize("swapped", [False, True])
def test_every_label_of_a_long_axis_is_compared(tmp_path, swapped):
    for day, dtype in enumerate(["i4", "f8"]):
        reaches = np.arange(600_000, dtype=dtype)
        if day and swapped:
            reaches[[550_001, 550_002]] = reaches[[550_002, 550_001]]
        with netCDF4.Dataset(write(tmp_path / f"{day}.nc", [day]), "a") as file:
            put(file, "reach", ("reach",), reaches)
            put(file, "flow", ("time", "reach"), reaches[None], "f4")
    if swapped:
        with pytest.raises(explorer.ExplorerError, match=r"1\.nc.*reach coordinates differ"):
            explorer.open(tmp_path)
    else:
        assert explorer.open(tmp_path)["flow"][:, 550_001].tolist() == [550_001] * 2


def test_corners_too_large_to_survey_are_compared_when_read(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_CELLS_IN_ALL_FILES", 1)
    for day in (0, 1):
        with netCDF4.Dataset(tmp_path / f"{day}.nc", "w") as file:
            put(file, "time", ("time",), [day], units="days since 2020-01-01")
            put(file, "lon", ("y", "x"), [[0, 1], [0, 1]], units="degrees_east", bounds="corners")
            put(file, "lat", ("y", "x"), [[0, 0], [1, 1]], units="degrees_north")
            put(file, "corners", ("y", "x", "four"), np.full((2, 2, 4), day))
            put(file, "v", ("time", "y", "x"), np.ones((1, 2, 2)), coordinates="lon lat")
    with pytest.raises(explorer.ExplorerError, match=r"1\.nc.*not the same as in"):
        opened(tmp_path)["corners"][...]


def test_an_axis_that_differs_between_files_costs_only_itself_in_xarray(tmp_path):
    for day in range(3):
        with netCDF4.Dataset(tmp_path / f"{day}.nc", "w") as file:
            put(file, "time", ("time",), [2 * day, 2 * day + 1], units="days since 2020-01-01")
            put(file, "v", ("time",), [day, -day])
            put(file, "frequency", ("frequency",), [day, day + 1])
    with pytest.warns(explorer.SeriesWarning, match="frequency"):
        dataset = explorer.open(tmp_path).to_xarray()
    assert dataset["v"].sel(time="2020-01-06").item() == -2
    with pytest.raises(explorer.ExplorerError, match="not the same"):
        dataset["frequency"].load()
