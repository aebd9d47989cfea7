"""Files of different variables, and of the members of an ensemble, against xarray's reading of each."""

import itertools
import json
import pickle
import shutil

import netCDF4
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.errors import SeriesWarning
from explorer.series import survey
from explorer.ui.folder import Folder
from tests.helpers.http_server import FolderServer
from tests.helpers.samples import put

LAT, LON = np.arange(3.0), np.arange(4.0)
pytestmark = pytest.mark.filterwarnings("ignore::explorer.errors.SeriesWarning")


def write(path, name, days, seed=0, *, lat=LAT, levels=0, scale=None, units="m/s", scalars=None, attrs=None, **options):
    """`days` of None makes a file with no time."""
    path.parent.mkdir(exist_ok=True)
    with netCDF4.Dataset(path, "w", **options) as file:
        file.setncatts(attrs or {})
        dims, shape = ["lat", "lon"], [len(lat), len(LON)]
        if levels:
            put(file, "level", ("level",), np.arange(levels), units="hPa")
            dims, shape = ["level", *dims], [levels, *shape]
        if days is not None:
            file.createDimension("time", None)
            hours = (np.asarray(days) - days[0]) * 24
            put(file, "time", ("time",), hours, units=f"hours since 2020-01-{days[0] + 1:02}", bounds="ends")
            put(file, "ends", ("time", "two"), np.stack([hours, hours + 24], 1))
            dims, shape = ["time", *dims], [len(days), *shape]
        put(file, "lat", ("lat",), lat, units="degrees_north")
        put(file, "lon", ("lon",), LON, units="degrees_east")
        for scalar, value in (scalars or {}).items():
            put(file, scalar, (), value, "i4")
        random = np.random.default_rng([seed, *name.encode(), *(days or ())])
        values = np.ma.masked_less(random.integers(0, 200, shape) / 4, 5)
        stated = {"units": units} | ({"scale_factor": scale} if scale else {})
        stated |= {"coordinates": " ".join(scalars)} if scalars else {}
        put(file, name, dims, values, "i2" if scale else "f4", {"fill_value": -99}, **stated)
    return path


def by_xarray(paths):
    return xr.concat([xr.load_dataset(each) for each in paths], "time", "minimal", "minimal", "equals")


def codes(folder):
    return {each.code for each in explorer.check(folder)} & {"time-overlap", "sibling-grid"}


@settings(max_examples=20, deadline=None)
@given(st.data())
def test_any_variables_members_and_periods_are_as_in_xarray(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("parts")
    names = data.draw(st.lists(st.sampled_from("uvw"), min_size=1, max_size=3, unique=True))
    members = data.draw(st.lists(st.integers(0, 12), min_size=1, max_size=3, unique=True).map(sorted))
    evidence = data.draw(st.sampled_from(["realization", "variant_label", "names"]))
    dim = "realization" if evidence == "realization" else "member"
    stacks = []
    for name in names:
        runs, levels = [], data.draw(st.sampled_from([0, 2]))
        for member in members:
            if evidence != "names" or not runs:
                cuts = [0, *sorted(data.draw(st.sets(st.integers(1, 4), max_size=2))), 5]
            stated = {
                "realization": {"scalars": {"realization": member}},
                "variant_label": {"attrs": {"variant_label": f"r{member}"}},
                "names": {},
            }[evidence]
            paths = [
                write(
                    folder / f"{name}_r{member}_{start}.nc",
                    name,
                    list(range(start, stop)),
                    member,
                    levels=levels,
                    scale=data.draw(st.sampled_from([None, 0.25, 0.125])),
                    format=data.draw(st.sampled_from(["NETCDF4", "NETCDF3_64BIT_OFFSET"])),
                    **stated,
                )
                for start, stop in itertools.pairwise(cuts)
            ]
            run = by_xarray(paths).set_coords("ends")
            runs.append(
                run if evidence == "realization" or len(members) == 1 else run.assign_coords(member=f"r{member}")
            )
        stacks.append(xr.concat(runs, dim, "all", "different", "equals") if len(runs) > 1 else runs[0])
    expected = xr.merge(stacks, "equals", "exact")
    store = explorer.open(folder)
    xr.testing.assert_equal(store.to_xarray().load().set_coords("ends"), expected)
    assert len(store.notes) == (len(members) > 1)
    theirs = expected[names[0]].variable
    key = tuple(data.draw(st.slices(n) | st.lists(st.integers(0, n - 1), min_size=1, max_size=3)) for n in theirs.shape)
    np.testing.assert_array_equal(explorer.open(folder)[names[0]][key], theirs[key].values)


@pytest.fixture(scope="module")
def winds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("winds")
    for name, member, day in itertools.product("uv", (1, 2), (0, 2)):
        write(folder / f"{name}_m{member}_{day}.nc", name, [day, day + 1], member)
    return folder


def wind(folder, name):
    return np.stack([by_xarray(sorted(folder.glob(f"{name}_m{member}_*.nc")))[name] for member in (1, 2)])


def test_every_way_to_open_gives_the_same(winds):
    with pytest.warns(SeriesWarning, match="stacked along member by their names: m1, m2"):
        store = explorer.open(winds)
    expected = wind(winds, "v")
    with FolderServer(winds) as server:
        urls = [f"{server.url}/{each.name}" for each in winds.iterdir()]
        for source in (winds / "*.nc", [winds / "v_*.nc", winds / "u_*.nc"], urls):
            np.testing.assert_array_equal(explorer.open(source)["v"][...], expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(store["v"]))[...], expected)
    np.testing.assert_array_equal(store["v"].to_dask().compute(), expected)
    np.testing.assert_array_equal(xr.open_dataset(str(winds / "*.nc"), engine="explorer")["v"], expected)
    assert Folder(str(winds)).open(".").snapshot().node("/v").shape == expected.shape
    assert not codes(winds) and not codes(store)


def test_on_dask(winds):
    with Client(n_workers=1, processes=False, dashboard_address=None) as client:
        total = client.submit(lambda each: np.nansum(each[...]), explorer.open(winds)["v"]).result()
    assert total == np.nansum(wind(winds, "v"))


def test_the_commands(winds, h5nc, tmp_path):
    expected = wind(winds, "v")
    status, output, errors = h5nc("stats", winds, "v", "--json")
    assert (status, json.loads(output)["count"]) == (0, np.isfinite(expected).sum()) and "stacked" in errors
    assert b"series of 8 files" in h5nc("info", winds)[1] and h5nc("info", winds, "member")[0] == 0
    assert h5nc("plot", winds, "v", "-o", tmp_path / "map.png")[0] == 0
    assert h5nc("export", winds, "v", "-o", tmp_path / "v.nc")[0] == 0
    with xr.open_dataset(tmp_path / "v.nc") as saved:
        np.testing.assert_array_equal(saved["v"].sel(member="m2"), expected[1])
    assert h5nc("export", winds, "v", "-o", winds / "v_m2_2.nc", "--force")[0] == 2
    assert h5nc("diff", winds, winds / "*.nc")[:2] == (0, b"")


def test_variables_keep_their_own_times_and_heights(tmp_path):
    paths = {
        "t": write(tmp_path / "t.nc", "t", [0, 1, 2], scalars={"height": 2}),
        "u": write(tmp_path / "u.nc", "u", [1, 3, 5], scalars={"height": 10}),
        "v": write(tmp_path / "v.nc", "v", [1, 3, 5], scalars={"height": 10}),
        "w": write(tmp_path / "w.nc", "w", [0, 1, 2], scalars={"height": 10}),
    }
    store = explorer.open(tmp_path)
    assert [store[name].dims[0] for name in paths] == ["time", "time_u", "time_u", "time"]
    assert "time is time_u" in store.notes[0] and not codes(tmp_path)
    for name, path in paths.items():
        ours, theirs = store[name], xr.load_dataset(path)
        time, height = ours.coords[ours.dims[0]], store[ours.attrs["coordinates"]]
        np.testing.assert_array_equal(ours[...], theirs[name])
        np.testing.assert_array_equal(time[...], theirs["time"])
        np.testing.assert_array_equal(store[time.attrs["bounds"]][...], theirs["ends"])
        assert height[...] == theirs["height"]


def test_levels_follow_their_own_surface_pressure(tmp_path):
    for name, pressure in (("q", 1.0), ("t", 1.0), ("u", 2.0)):
        with netCDF4.Dataset(write(tmp_path / f"{name}.nc", name, [0, 1], levels=2), "a") as file:
            put(file, "ps", ("time", "lat", "lon"), np.full((2, 3, 4), pressure), units="Pa")
            put(file, "top", (), 0.0, units="Pa")
            file["level"].setncatts({"standard_name": "atmosphere_sigma_coordinate", "units": "1"})
            file["level"].formula_terms = "sigma: level ps: ps ptop: top"
    store = explorer.open(tmp_path)
    assert [float(store[name].vertical((0, 1, 0, 0))) for name in "qtu"] == [1, 1, 2]
    assert store["t"].dims == store["q"].dims


def test_files_with_no_time_merge(tmp_path):
    paths = [write(tmp_path / f"{name}.nc", name, None) for name in ("land", "orog")]
    for more in ([], [write(tmp_path / "later" / "u.nc", "u", [0, 1])]):
        store = explorer.open([*paths, *more])
        xr.testing.assert_equal(store.to_xarray().load(), xr.merge(map(xr.load_dataset, [*paths, *more]), "equals"))
        assert not store.notes


def test_stations_in_another_order_go_by_name(tmp_path):
    for path, name, order in (("a_m1", "a", [0, 1, 2]), ("a_m2", "a", [2, 0, 1]), ("b", "b", [1, 2, 0])):
        with netCDF4.Dataset(tmp_path / f"{path}.nc", "w") as file:
            put(file, "time", ("time",), [0], units="days since 2020-01-01")
            put(file, "id", ("station",), order, "i4", cf_role="timeseries_id")
            put(file, name, ("time", "station"), [np.add(order, 10 * (path == "a_m2"))], coordinates="id")
    store = explorer.open(tmp_path)
    assert store["a"][...].tolist() == [[[0, 1, 2]], [[10, 11, 12]]]
    assert (store["b"][...].tolist(), store["id"][...].tolist()) == ([[0, 1, 2]], [0, 1, 2])


def test_files_of_several_members_join_along_their_axis(tmp_path):
    random = np.random.default_rng(0)
    coords = {"time": np.array(["2020-01-01", "2020-01-02"], "M8[ns]"), "lat": LAT}
    parts = [
        xr.Dataset({"t": (("time", "number", "lat"), random.random((2, len(each), 3)))}, coords | {"number": each})
        for each in ([0], [1, 2], [10, 11])
    ]
    for name, part in zip("cab", parts, strict=True):
        part.to_netcdf(tmp_path / f"{name}.nc")
    xr.testing.assert_equal(explorer.open(tmp_path).to_xarray().load(), xr.concat(parts, "number"))
    assert not codes(tmp_path)
    parts[1].isel(number=[1]).to_netcdf(tmp_path / "d.nc")
    with pytest.raises(explorer.ExplorerError, match="not one series"):
        explorer.open(tmp_path)


def test_a_scenario_continues_each_member_and_models_are_members(tmp_path):
    for model, variant, (experiment, day) in itertools.product("AB", ("r1", "r2"), (("past", 0), ("future", 2))):
        attrs = {"source_id": model, "variant_label": variant, "experiment_id": experiment}
        write(tmp_path / f"{model}{variant}{day}.nc", "t", [day, day + 1], attrs=attrs)
    store = explorer.open(tmp_path)
    assert (store["member"][...].tolist(), store["t"].shape[:2]) == (["A_r1", "A_r2", "B_r1", "B_r2"], (4, 4))
    assert "variant_label" not in store.attrs


@pytest.mark.parametrize(
    "names",
    [
        ("t.nc", "t (1).nc"),
        ("t.nc", "t_restart.nc"),
        ("t.nc", "t.nc4"),
        ("t_v1.nc", "t_v2.nc"),
        ("t_old.nc", "t_new.nc"),
        ("t_2020.nc", "t_2021.nc"),
        ("t_2020_01.nc", "t_2020_02.nc"),
        ("a_x.nc", "b_y.nc"),
    ],
)
def test_a_second_version_is_no_member(tmp_path, names):
    for seed, name in enumerate(names):
        write(tmp_path / name, "t", [0, 1], seed)
    with pytest.raises(explorer.ExplorerError, match="overlaps in time"):
        explorer.open(tmp_path)
    assert explorer.open(tmp_path, errors="mask")["t"].shape == (2, 3, 4) and codes(tmp_path) == {"time-overlap"}


MISTAKES = {
    "a copy": lambda path: shutil.copy(path.with_name("t_a.nc"), path),
    "packed anew": lambda path: write(path, "t", [0, 1], 1, scale=0.3),
    "a restart": lambda path: write(path, "t", [1, 2], 3),
}


@pytest.mark.parametrize("others", ["a", "ab"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_with_a_members_name_is_refused(tmp_path, mistake, others):
    for seed, name in enumerate(others, 1):
        write(tmp_path / f"t_{name}.nc", "t", [0, 1], seed)
    MISTAKES[mistake](tmp_path / "t_c.nc")
    with pytest.raises(explorer.ExplorerError, match="overlaps in time"):
        explorer.open(tmp_path)
    assert any("t_c.nc overlaps" in each for each in explorer.open(tmp_path, errors="mask").notes)
    assert codes(tmp_path) == {"time-overlap"}


@pytest.mark.parametrize(
    "stated", [lambda n: {"scalars": {"number": n}}, lambda n: {"attrs": {"variant_label": f"r{n}"}}]
)
def test_files_that_state_one_member_are_one(tmp_path, stated):
    write(tmp_path / "t_a.nc", "t", [0, 1], 1, **stated(1))
    write(tmp_path / "t_b.nc", "t", [0, 1], 2, **stated(1))
    for more in (0, 1):
        if more:
            write(tmp_path / "t_c.nc", "t", [0, 1], 3, **stated(2))
        with pytest.raises(explorer.ExplorerError, match=r"t_b.nc overlaps in time.*t_a.nc"):
            explorer.open(tmp_path)
    assert explorer.open(tmp_path, errors="mask")["t"].shape == (2, 2, 3, 4)
    assert [each.file for each in explorer.check(tmp_path) if each.code == "time-overlap"] == [str(tmp_path / "t_b.nc")]


MISFITS = {
    "lat coordinates differ": ("v", {"lat": LAT + 0.5}),
    "lat coordinates are in another order": ("v", {"lat": LAT[::-1], "levels": 2}),
    "shapes differ": ("v", {"lat": LAT[:2]}),
    "member like .* lat coordinates differ": ("u", {"lat": LAT + 0.5}),
    "mismatched units": ("u", {"units": "km/h"}),
    "only one has 2020-01-02": ("u", {"days": [0, 2]}),
}


@pytest.mark.parametrize("reason", MISFITS)
def test_a_misfit_is_refused_or_told(tmp_path, reason):
    name, changes = MISFITS[reason]
    paths = [write(tmp_path / f"u{n}.nc", "u", [0, 1], n, scalars={"realization": n}) for n in (1, 2)]
    write(tmp_path / "z.nc", name, **{"days": [0, 1], "scalars": {"realization": 3}} | changes)
    with pytest.raises(explorer.ExplorerError, match=f"z.nc .*{reason}"):
        explorer.open(tmp_path)
    store = explorer.open(tmp_path, errors="mask")
    assert "z.nc" in store.notes[0] and "left out" in store.notes[0] and "v" not in store
    np.testing.assert_array_equal(store["u"][...], [xr.load_dataset(each)["u"] for each in paths])
    assert [each.file for each in explorer.check(tmp_path) if each.code == "sibling-grid"] == [str(tmp_path / "z.nc")]


def test_it_follows_members_that_come_and_change(tmp_path):
    write(tmp_path / "u_a.nc", "u", [0, 1], 1)
    write(tmp_path / "v_a.nc", "v", [0, 1], 1)
    store = explorer.open(tmp_path)
    assert store["v"].shape == (2, 3, 4)
    with netCDF4.Dataset(write(tmp_path / "v_b.nc", "v", [0, 1], 2), "a") as file:
        file["v"][0, 0, 0] = 999
    assert store["v"][1, 0, 0, 0] == store["v"].stats().max == 999


def test_a_stray_file_gives_way_to_the_many(tmp_path):
    write(tmp_path / "a.nc", "a", [0, 1], lat=LAT + 1)
    for day in (0, 2):
        write(tmp_path / f"u_{day}.nc", "u", [day, day + 1])
    store = explorer.open(tmp_path, errors="mask")
    assert store["u"].shape == (4, 3, 4) and "a.nc has a mismatched grid" in store.notes[0]


def test_members_of_one_moment_a_file_in_a_long_archive(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_VARIABLES_IN_ALL_FILES", 1)
    for member, day in itertools.product((4, 7), (0, 1)):
        with netCDF4.Dataset(write(tmp_path / f"{member}{day}.nc", "t", None, member + day), "a") as file:
            put(file, "time", (), day, units="days since 2020-01-01")
            put(file, "realization", (), member, "i4")
    store = explorer.open(tmp_path)
    assert (store["t"].dims, store["realization"][...].tolist()) == (("realization", "time", "lat", "lon"), [4, 7])
    np.testing.assert_array_equal(store["t"][1, 0], xr.load_dataset(tmp_path / "70.nc")["t"])


def test_the_app_waits_for_a_variable_that_the_first_file_lacks(tmp_path):
    for name, day in itertools.product("uv", range(9)):
        write(tmp_path / f"{name}_{day}.nc", name, [day])
    assert explorer.explore(str(tmp_path / "*.nc"), "v").selection.name == "v"
