"""Profiles, stations and tracks in each layout of CF's chapter 9, and Argo's."""

import io
import pickle

import netCDF4
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import explorer
from explorer.errors import SelectionError
from explorer.views.frame import draw_first
from explorer.views.region import in_view
from tests.helpers import sampling_files as files
from tests.helpers.drawing import curve, frame_of, under_cursor

STATION_OF_SAMPLE = files.STATION_OF_PROFILE[files.PROFILE_OF_SAMPLE]
NAMES = np.array(files.STATIONS)[STATION_OF_SAMPLE]
LAYOUTS = ["incomplete", "contiguous", "indexed", "table"]


@pytest.fixture(scope="module", params=["contiguous", "indexed"])
def casts(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("casts") / "a.nc"
    order = files.write_casts(path, indexed=request.param == "indexed")
    with explorer.open(path) as store:
        yield path, store, order


def test_each_sample_has_the_place_and_time_of_its_station_and_profile(casts):
    _, store, order = casts
    temp, stations = store["temp"], STATION_OF_SAMPLE[order]
    assert_array_equal(temp.lonlat(), [files.STATION_LON[stations], files.STATION_LAT[stations]])
    assert_array_equal(temp.vertical(), files.DEPTH[order])
    assert_array_equal(temp.coords["time"][...], np.datetime64("2020-01-01") + files.PROFILE_OF_SAMPLE[order])
    assert temp.coords["name"][...].tolist() == NAMES[order].tolist()


def test_tables_have_the_station_of_each_sample(casts, h5nc):
    path, store, order = casts
    tidy = pd.read_csv(io.BytesIO(h5nc("export", path, "temp", "--tidy", "--format", "csv")[1]))
    for frame in (tidy, store.to_pandas(), store.to_pandas(["name", "profile", "temp"])):
        assert frame["name"].tolist() == NAMES[order].tolist()
        assert frame["profile"].tolist() == np.array(files.PROFILES)[files.PROFILE_OF_SAMPLE[order]].tolist()
        assert frame["temp"].tolist() == files.TEMPERATURE[order].tolist()


@pytest.mark.parametrize(
    ("formula", "samples"),
    [
        ("temp.sel(profile=105)", [3, 4, 5, 6]),
        ("temp.isel(profile=2)", [3, 4, 5, 6]),
        ("temp.isel(profile=-1)", [7, 8]),
        ("temp.isel(profile=1)", []),
        ("temp.sel(profile=[109, 107])", [7, 8, 0, 1, 2]),
        ("temp.sel(station='Ny-Ålesund')", [3, 4, 5, 6]),
        ("(temp * 1).sel(name='Dateline', profile=107)", [0, 1, 2]),
        ("temp.sel(profile=107, depth=slice(8, 30))", [1, 2]),
    ],
)
def test_a_feature_is_picked_by_name_or_number(casts, formula, samples):
    picked = pickle.loads(pickle.dumps(casts[1].compute(formula)))
    assert_array_equal(picked[...], files.TEMPERATURE[samples])
    assert_array_equal(picked.lonlat()[0], files.STATION_LON[STATION_OF_SAMPLE[samples]])


def test_one_profile_has_one_place_and_a_wrong_name_is_refused(casts, h5nc, tmp_path):
    path, store, _ = casts
    assert h5nc("export", path, "temp", "--select", "profile=105", "-o", tmp_path / "one.nc")[0] == 0
    with netCDF4.Dataset(tmp_path / "one.nc") as file:
        assert (file["lon"][...], file["profile"][...], file["temp"].shape) == (11.5, 105, (4,))
    with pytest.raises(SelectionError, match="profile has no 106"):
        store["temp"].sel(profile=106)
    with pytest.raises(SelectionError, match="along profile"):
        store["temp"].isel(profile=4)


@pytest.mark.parametrize("command", [("export", "temp", "-o"), ("rewrite", "--variables", "temp")])
def test_a_copy_of_one_variable_keeps_its_stations(casts, h5nc, tmp_path, command):
    path, _, order = casts
    status, _, errors = h5nc(command[0], path, *command[1:], tmp_path / "b.nc")
    assert status == 0, errors
    with explorer.open(tmp_path / "b.nc") as store:
        assert_array_equal(store["temp"].lonlat()[1], files.STATION_LAT[STATION_OF_SAMPLE[order]])
        assert_array_equal(store["temp"].sel(profile=109)[...], files.TEMPERATURE[7:])


def test_profiles_are_laid_side_by_side(casts):
    rows, gap = casts[1]["temp"].by_feature("profile"), np.nan
    assert_array_equal(rows[...], [[0.5, 1.5, 2.5, gap], [3.5, 4.5, 5.5, 6.5], [7.5, 8.5, gap, gap]])
    assert_array_equal(rows.vertical(), [[5, 10, 20, gap], [2, 8, 6, 30], [1, 15, gap, gap]])
    assert rows.coords["profile"][...].tolist() == [107, 105, 109]
    assert rows.mean("obs")[...].tolist() == [1.5, 5, 8]
    assert rows.sel(station="Dateline").shape == (2, 4)


def test_a_profile_has_its_values_across_and_its_depth_down(casts):
    frame = frame_of(casts[0], "temp.by_feature('profile')", at={"profile": "105"})
    assert frame.request.caption == "profile 105" and frame.drawn.y.start > frame.drawn.y.end
    np.testing.assert_allclose(curve(frame), [[2, 8, 6, 30], [3.5, 4.5, 5.5, 6.5]])
    assert "Ny-Ålesund" in frame.drawn.legend[0][1]
    found = under_cursor(frame, 0.6, 6.1)
    assert found["value"] == "5.5 degC" and "depth 6.0 m" in found["place"]
    zoomed = frame_of(casts[0], "temp.by_feature('profile')", index=(1, 0), zoom=(0, 1, 7, 31))
    assert list(in_view(zoomed.request, zoomed.drawn).picks[1]) == [1, 3]


def test_all_profiles_open_as_separate_lines(casts):
    frame = frame_of(casts[0])
    assert frame.request.view.path == "/temp" and not frame.drawn.notes
    assert_array_equal(curve(frame)[0], np.insert(files.DEPTH, [3, 7], np.nan))


@pytest.mark.parametrize("counts", [[3, 0, 4, 3], [3, -1, 4, 2]])
def test_counts_that_cannot_be_right_give_a_note_and_no_places(tmp_path, counts):
    files.write_casts(tmp_path / "a.nc", counts=counts)
    frame = frame_of(tmp_path / "a.nc", "/temp")
    assert any("row_size does not fit 9 samples" in note for note in frame.drawn.notes)
    assert not frame.request.scene.places


def test_an_index_from_one_is_not_guessed_at_and_unused_samples_have_no_place(tmp_path):
    files.write_casts(tmp_path / "a.nc", counts=[3, 0, 4, 1])
    with explorer.open(tmp_path / "a.nc") as store:
        assert np.isnan(store["temp"].lonlat()[0]).tolist() == [False] * 8 + [True]
    files.write_casts(tmp_path / "b.nc", indexed=True)
    with netCDF4.Dataset(tmp_path / "b.nc", "a") as file:
        file["parent"][:] += 1
    assert any("parent must count from 0 to 3" in note for note in frame_of(tmp_path / "b.nc", "/temp").drawn.notes)


def pieces(stroke):
    parts = np.split(np.stack([(stroke.x + 180) % 360 - 180, stroke.y], 1), np.flatnonzero(np.isnan(stroke.x)))
    return [kept.round(6).tolist() for each in parts if len(kept := each[~np.isnan(each[:, 0])])]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tracks_are_lines_that_break_between_features_and_at_the_edge_of_the_map(tmp_path, layout):
    path = files.write_tracks(tmp_path / "a.nc", layout)
    east, west = [[170, 0], [175, 2], [-178, 4], [-170, 6]], [[20, 40], [25, 42], [30, 41]]
    frame = frame_of(path, centre=(0, 0), zoom=(-180, 180, -90, 90))
    assert frame.request.view.kind == "map" and pieces(frame.drawn.backdrop[-1]) == [east[:2], east[2:], west]
    name = "buoy" if layout == "table" else "drifter"
    for at, track in (("east", east), ("west", west)):
        frame = frame_of(path, f"sst.by_feature('{name}')", at={name: at})
        assert pieces(frame.drawn.backdrop[-1]) == [track]
        assert under_cursor(frame, frame.drawn.backdrop[-1].x[1], track[1][1])["value"] == f"{track[1][1] + 100}.0"
    with explorer.open(path) as store:
        assert store["sst"].sel(buoy="west")[:3].tolist() == [140, 142, 141]


@pytest.mark.parametrize("shape", ["single", "orthogonal", "incomplete"])
def test_a_series_is_drawn_against_its_own_times(tmp_path, shape):
    times, values = np.array([[0.0, 1, 3], [10, 12, np.nan]]), np.array([[1.0, 2, 3], [4, 5, np.nan]])
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.featureType = "timeSeries"
        own, dims = (0, []) if shape == "single" else (np.s_[:], ["station"])
        files.put(file, "elevation", dims, np.array([7.0, 9])[own], positive="up", units="m")
        files.put(file, "code", dims, np.array([31, 17])[own], cf_role="timeseries_id")
        files.put(file, "x", dims, np.array([1.0, 2])[own], units="degrees_east")
        files.put(file, "y", dims, np.array([3.0, 4])[own], units="degrees_north")
        where = (["station", "obs"], times) if shape == "incomplete" else (["obs"], times[0])
        files.put(file, "when", *where, units="days since 2020-01-01")
        files.put(file, "flow", [*dims, "obs"], values[own])
    frame = frame_of(tmp_path / "a.nc", kind="line", at={} if shape == "single" else {"station": "17"})
    expected = {"single": [[0, 1, 3], [1, 2, 3]], "orthogonal": [[0, 1], [4, 5]], "incomplete": [[10, 12], [4, 5]]}
    np.testing.assert_allclose(np.array(curve(frame))[:, : len(expected[shape][0])], expected[shape])
    assert ("3.0000°N" if shape == "single" else "4.0000°N") in frame.drawn.legend[0][1]


@pytest.mark.parametrize(("modes", "path", "shift"), [("RRR", "/TEMP", 0), ("DAR", "/TEMP_ADJUSTED", 1)])
def test_argo_opens_on_what_its_mode_says_against_pressure(tmp_path, modes, path, shift):
    frame = frame_of(files.write_argo(tmp_path / "a.nc", modes))
    assert frame.request.view.path == path and frame.drawn.y.start > frame.drawn.y.end
    np.testing.assert_allclose(curve(frame, 0), [files.PRESSURE[0] + shift, 25 - files.PRESSURE[0] / 25 + shift / 2])
    assert f"{path[1:]}_QC: bad" in under_cursor(frame, 0.8, 100)["remark"]
    last = frame_of(tmp_path / "a.nc", index=(2, 0))
    np.testing.assert_allclose(curve(last)[0], files.PRESSURE[2])


def test_argo_levels_and_floats_are_picked_by_flag_and_number(tmp_path):
    with explorer.open(files.write_argo(tmp_path / "a.nc", "DAR")) as store:
        good = np.array([[each == "1" for each in row] for row in files.QUALITY])
        expected = np.where(good, 25 - files.PRESSURE / 25, np.nan)
        assert_array_equal(store.compute("TEMP.where(TEMP_QC == 'good')")[...], expected)
        one = "TEMP.sel(CYCLE_NUMBER=2).where(TEMP_QC.sel(CYCLE_NUMBER=2) == 'good')"
        assert_array_equal(store.compute(one)[...], expected[1])
        assert store.compute("DATA_MODE == 'real_time'")[...].tolist() == [False, False, True]
        assert store["TEMP"].sel(PLATFORM_NUMBER="6901234").shape == (2, 4)
        assert store["TEMP_QC"].raw[0].tobytes() == b"1141"


def test_one_level_of_every_profile_is_a_map_with_a_line_for_each_float(tmp_path):
    frame = frame_of(files.write_argo(tmp_path / "a.nc", "RRR"), "TEMP.isel(N_LEVELS=0)")
    assert frame.request.view.kind == "map"
    assert pieces(frame.drawn.backdrop[-1]) == [[[-20, 10], [-21, 11]], [[60, -30]]]


def test_a_sample_has_its_own_depth_and_not_its_stations_altitude(tmp_path):
    files.write_casts(path := tmp_path / "casts.nc")
    with netCDF4.Dataset(path, "a") as file:
        files.put(file, "alt", ["station"], [70.0, 80, 90], units="m", standard_name="height", positive="up")
        file["temp"].coordinates = "time lat lon alt depth"
    temp = explorer.open(path)["temp"]
    assert_array_equal(temp.vertical(), files.DEPTH)
    assert_array_equal(temp.sel(profile=107).vertical(), files.DEPTH[:3])


def test_stations_with_names_in_characters_and_a_growing_axis_go_to_xarray(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", None)
        files.put(file, "name", ["station", "letter"], np.array([list("ab"), list("cd")], "S1"))
        files.put(file, "temp", ["time", "station"], [[1.0, 2.0]], coordinates="name")
    assert explorer.open(tmp_path / "a.nc")["temp"].to_xarray()["name"].values.tolist() == ["ab", "cd"]


def test_depths_on_an_axis_of_their_own_as_in_the_world_ocean_database(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.featureType = "Profile"
        files.put(file, "cast", ["casts"], [5, 6, 7], cf_role="profile_id")
        files.put(file, "z", ["z_obs"], [0.0, 10, 1, 11, 21, 2, 12], units="m", positive="down")
        files.put(file, "z_row_size", ["casts"], [2, 3, 2], sample_dimension="z_obs")
        files.put(file, "Oxygen", ["Oxygen_obs"], np.arange(4.0), coordinates="z")
        files.put(file, "Oxygen_row_size", ["casts"], [2, 0, 2], sample_dimension="Oxygen_obs")
    oxygen = explorer.open(tmp_path / "a.nc")["Oxygen"]
    assert oxygen.vertical().tolist() == [0, 10, 2, 12]
    assert oxygen.sel(cast=7).vertical().tolist() == [2, 12]


def test_argo_opens_on_a_later_profile_if_the_first_is_empty(tmp_path):
    files.write_argo(path := tmp_path / "a.nc", "RRR")
    with netCDF4.Dataset(path, "a") as file:
        file["TEMP"][0] = np.ma.masked
    assert draw_first(frame_of(path, "/TEMP").request).request.view.index[0] == 1
