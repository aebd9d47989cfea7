"""WRF's and ROMS's times, places, heights and areas, against the models' own formulas and pyproj."""

import netCDF4
import numpy as np
import pytest

import explorer
from explorer import formats
from explorer.conventions.alignment import floats
from explorer.conventions.meaning import Meaning
from explorer.decode.array import Array
from explorer.views.frame import draw_first
from tests.helpers import model_files as made
from tests.helpers.drawing import frame_of, under_cursor
from tests.helpers.samples import put


def exported(variable):
    return explorer.open(formats.encode(variable, "netcdf"))[variable.name]


def between(values, axis):
    values = np.moveaxis(values, axis, 0)
    return np.moveaxis((values[1:] + values[:-1]) / 2, 0, axis)


def heights_of(path, name):
    return Meaning.of(Array.at(explorer.open(path).file.snapshot(), name)).heights


def test_wrf_times_select_and_group(tmp_path):
    t2 = explorer.open(made.wrfout(tmp_path / "f.nc"))["T2"]
    assert t2.sel(time="2020-02-01T00:00")[0, 0] == 0 and t2.sel(Time="2020-01-31T18:00")[0, 0] == 18
    assert t2.groupby("time.month").mean()[:, 0, 0].tolist() == [18, 0]
    assert exported(t2).coords["Time"][1] == np.datetime64("2020-02-01")


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_64BIT_OFFSET"])
def test_a_series_of_wrf_files_is_joined_by_its_times(tmp_path, file_format):
    for name, hours in (("a", [18]), ("b", [6, 12]), ("c", [0])):
        made.wrfout(tmp_path / f"wrfout_{name}", [f"2020-03-01_{hour:02}:00:00" for hour in hours], format=file_format)
    store = explorer.open(str(tmp_path / "wrfout_*"))
    assert store["T2"][:, 0, 0].tolist() == [0, 6, 12, 18]
    assert store["T2"].sel(time="2020-03-01T12:00")[0, 0] == 12
    assert store["Times"][3] == "2020-03-01_18:00:00"
    assert store["W"].vertical((2, 1, 0, 3)) == pytest.approx(made.wrf_height(1, 1, 3))


def test_the_fixed_fields_of_wrf_have_no_dates(tmp_path):
    path = made.wrfout(tmp_path / "geo_em.nc", ["0000-00-00_00:00:00"], places=("_M", "_U", "_V"))
    terrain = explorer.open(path)["HGT"]
    assert "time" not in terrain.coords
    np.testing.assert_allclose(terrain.lonlat(0), made.wrf_places(1), atol=1e-4)


@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("places", [("", "_U", "_V"), ("",), ()], ids=["all", "mass", "none"])
def test_wrf_places_and_areas(tmp_path, kind, places):
    store = explorer.open(made.wrfout(tmp_path / "f.nc", kind=kind, places=places))
    for name, more in (("T", (0, 0)), ("U", (0, 1)), ("V", (1, 0))):
        np.testing.assert_allclose(store[name].lonlat((1, 0)), made.wrf_places(kind, *more), atol=2e-3)
    lon, lat = made.wrf_places(kind, 0, 1)
    np.testing.assert_allclose(store["U"].coords["x_stag"][:], made.wrf_projection(kind)(lon, lat)[0][0], atol=2)
    shares = store["T2"].area_weights(0) * made.wrf_projection(kind).get_factors(*made.wrf_places(kind)).areal_scale
    np.testing.assert_allclose(shares, shares.mean(), rtol=1e-4)


def test_wrf_heights_on_every_kind_of_point(tmp_path):
    path = made.wrfout(tmp_path / "f.nc")
    store, (step, level, _, column) = explorer.open(path), np.ogrid[:2, :4, :1, : made.COLUMNS]
    sides = np.clip(np.arange(made.COLUMNS + 1) - 0.5, 0, made.COLUMNS - 1)
    for name, at in (("W", (level, column)), ("T", (level[:, :3] + 0.5, column)), ("U", (level[:, :3] + 0.5, sides))):
        variable = store[name]
        expected = np.broadcast_to(made.wrf_height(step, *at), variable.shape)
        np.testing.assert_allclose(variable.vertical(), expected, atol=1e-3)
        np.testing.assert_allclose(exported(variable.isel(south_north=2)).vertical(), expected[:, :, 2], atol=1e-3)
        np.testing.assert_allclose((variable + 1).max("time").vertical(), expected.mean(0), atol=1e-3)
    heights = heights_of(path, "/U")
    assert (heights.units, heights.positive) == ("m", "up")
    np.testing.assert_allclose(floats(heights.ground.array)[0, 0], 10 * sides)
    assert np.isnan(store["T2"].vertical((0, 0, 0)))


def test_a_rewrite_of_one_variable_keeps_its_times_and_heights(tmp_path, h5nc):
    h5nc("rewrite", made.wrfout(tmp_path / "f.nc"), tmp_path / "out.nc", "--variables", "T")
    found = explorer.open(tmp_path / "out.nc")["T"].sel(time="2020-02-01T00:00")
    assert found.vertical((0, 0, 2)) == pytest.approx(made.wrf_height(1, 0.5, 2))


def test_a_projection_that_cannot_be_leaves_the_listed_places(tmp_path):
    with netCDF4.Dataset(made.wrfout(tmp_path / "f.nc"), "a") as file:
        file.TRUELAT2 = -30.0
    drawn = frame_of(tmp_path / "f.nc", "/HGT").drawn
    assert drawn.projection and "MAP_PROJ" in drawn.notes[0]


@pytest.mark.parametrize(
    ("form", "stated_in"),
    [(1, "formula_terms"), (2, "formula_terms"), (2, "variables"), (1, "attributes"), (2, "attributes")],
)
def test_roms_heights_on_every_kind_of_point(tmp_path, form, stated_in):
    store = explorer.open(made.roms_history(tmp_path / "f.nc", form, stated_in))
    rho = made.roms_heights(form, made.S_RHO)
    cases = {"temp": rho, "u": between(rho, 3), "v": between(rho, 2), "vort": between(between(rho, 2), 3)}
    for name, expected in (cases | {"w": made.roms_heights(form, made.S_W)}).items():
        np.testing.assert_allclose(store[name].vertical(), expected)
        np.testing.assert_allclose(store[name].vertical((1, 2, [4, 0], -1)), expected[1, 2, [4, 0], -1])
    for name in ("temp", "u"):
        part = store[name].isel({"s_rho": [2, 0], store[name].dims[-1]: slice(3, 6)})
        np.testing.assert_allclose(exported(part).vertical(), cases[name][:, [2, 0], :, 3:6])
        np.testing.assert_allclose((2 * store[name]).mean("ocean_time").vertical(), cases[name].mean(0))
        np.testing.assert_allclose(store[name].resample(ocean_time="MS").mean().vertical(), cases[name])


def test_roms_levels_without_the_sea_surface_are_at_rest(tmp_path):
    with netCDF4.Dataset(made.roms_history(tmp_path / "f.nc", 1, "formula_terms"), "a") as file:
        file.renameVariable("zeta", "other")
    s = made.S_RHO[1]
    expected = 20 * (s - s**3) + made.DEPTH * s**3
    np.testing.assert_allclose(explorer.open(tmp_path / "f.nc")["temp"].vertical((0, 1)), expected)
    assert "at rest" in frame_of(tmp_path / "f.nc", "/temp").drawn.notes[-1]


def test_the_heights_and_the_sea_floor_as_arrays(tmp_path):
    heights = heights_of(made.roms_history(tmp_path / "f.nc"), "/v")
    assert (heights.units, heights.positive, heights.ground.axes) == ("meter", "up", (2, 3))
    np.testing.assert_allclose(floats(heights.values.array), between(made.roms_heights(2, made.S_RHO), 2))
    np.testing.assert_allclose(floats(heights.ground.array), -between(made.DEPTH, 0))


def test_roms_places_areas_and_land(tmp_path):
    store = explorer.open(path := made.roms_history(tmp_path / "f.nc"))
    np.testing.assert_allclose(store["u"].lonlat((0, 0)), made.turned_places(0, 0.5, columns=11), atol=1e-5)
    with netCDF4.Dataset(path) as file:
        values = file["temp"][0, 0]
    np.testing.assert_array_equal(store["temp"][0, 0], values)
    assert any("mask_rho is not 0" in note for note in frame_of(path, "/temp").drawn.notes)
    sea = store.compute("temp.where(mask_rho != 0)")
    for each in (sea, exported(sea)):
        np.testing.assert_array_equal(each[0, 0], np.where(made.WATER, values, np.nan))
        assert each.area_mean()[0, 0] == pytest.approx(np.average(values, weights=made.WATER * made.DEPTH))


def test_roms_opens_on_its_top_level(tmp_path):
    assert frame_of(made.roms_history(tmp_path / "f.nc"), "/temp").request.view.index == (0, 2, 0, 0)


def test_the_readout_tells_the_height(tmp_path):
    frame = frame_of(made.roms_history(tmp_path / "f.nc"), "/temp", index=[1, 0, 0, 0])
    lon, lat = made.turned_places()
    expected = made.roms_heights(2, made.S_RHO)[1, 0, 4, 2]
    assert under_cursor(frame, lon[4, 2], lat[4, 2])["place"].endswith(f"altitude {expected:.6g} meter")


def test_terms_on_a_grid_that_only_its_places_tell_to_be_staggered(tmp_path):
    """The level is auxiliary, and no attribute names it."""
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "lat", ("lat",), [0, 1, 2], units="degrees_north")
        put(file, "lon", ("lon",), [10, 11, 12, 13], units="degrees_east")
        put(file, "slon", ("slon",), [10.5, 11.5, 12.5, 13.5], units="degrees_east")
        put(file, "orog", ("lon", "lat"), np.outer([0, 10, 30, 70], [1, 1, 1]), units="m")
        formula = {"standard_name": "atmosphere_hybrid_height_coordinate", "formula_terms": "a: a b: b orog: orog"}
        put(file, "a", ("k",), [5, 100], units="m", **formula)
        put(file, "b", ("k",), [1, 0.5])
        put(file, "u", ("k", "lat", "slon"), np.zeros((2, 3, 4)))
    u = explorer.open(tmp_path / "f.nc")["u"]
    assert u.vertical((0, 1)).tolist() == u.isel(k=0).vertical(1).tolist() == [10, 25, 55, 75]


def test_cdo_s_coefficients_of_all_levels_and_the_logarithm_of_the_surface_pressure(tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        name = "hybrid_sigma_pressure"
        put(file, "lev", ("lev",), [2, 4], standard_name=name, formula_terms="ap: hyam b: hybm ps: lnsp")
        put(file, "hyam", ("nhym",), [10, 20, 30, 0], units="Pa")
        put(file, "hybm", ("nhym",), [0, 0.25, 0.5, 1])
        put(file, "lnsp", ("x",), np.log([1000, 800]))
        put(file, "t", ("lev", "x"), np.zeros((2, 2)))
    np.testing.assert_allclose(explorer.open(tmp_path / "f.nc")["t"].vertical(), [[270, 220], [1000, 800]])


def test_fvcom_s_faces_and_levels(shared):
    path = shared / "communities/extract-model/test_leofs_fvcom.nc"
    with netCDF4.Dataset(path) as file:
        nodes = file["zeta"][0] + file["siglay"][1].astype(float) * (file["h"][:] + file["zeta"][0])
        expected = nodes[file["nv"][:, 200:205] - 1].mean(axis=0)
    u = explorer.open(path)["u"]
    np.testing.assert_allclose(u.vertical((0, 1, slice(200, 205))), expected, rtol=1e-5)
    np.testing.assert_allclose(u.isel(nele=slice(200, 205)).vertical((0, 1)), expected, rtol=1e-5)


def test_nothing_is_drawn_beyond_an_edge_of_narrow_cells(tmp_path):
    j, i = np.mgrid[:20, :8]
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "lon", ("y", "x"), i, **made.EAST)
        put(file, "lat", ("y", "x"), j / 10, **made.NORTH)
        put(file, "v", ("y", "x"), i + j)
    rows, _ = frame_of(tmp_path / "f.nc", "/v").request.geometry.locate(np.full(4, 3.0), np.array([-0.4, 0, 1.9, 2.3]))
    assert rows.tolist() == [-1, 0, 19, -1]


def test_a_thinned_grid_is_drawn_without_holes(tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name, units in (("lat", "degrees_north"), ("lon", "degrees_east")):
            put(file, name, (name,), np.arange(20.0), units=units, bounds=f"{name}_bnds")
            put(file, f"{name}_bnds", (name, "two"), np.arange(20.0)[:, None] + [-0.1, 0.1])
        put(file, "v", ("lat", "lon"), np.arange(400).reshape(20, 20))
    assert under_cursor(frame_of(tmp_path / "f.nc", "/v"), 3.4, 1.6)["index"] == "[2, 3]"


def test_a_model_that_starts_from_rest_opens_on_a_later_time(tmp_path):
    with netCDF4.Dataset(path := made.roms_history(tmp_path / "f.nc"), "a") as file:
        file["temp"][0] = 0
    assert draw_first(frame_of(path, "/temp").request).request.view.index == (1, 2, 0, 0)


def test_the_levels_on_land_follow_from_its_zeros(tmp_path):
    with netCDF4.Dataset(path := made.roms_history(tmp_path / "f.nc"), "a") as file:
        file["zeta"][:] = 0
    assert explorer.open(path)["w"].vertical((0, 0, 0, -1)) == pytest.approx(-made.DEPTH[0, -1])


def test_a_dataset_has_what_wrf_implies(tmp_path):
    dataset = explorer.open(made.wrfout(tmp_path / "f.nc")).to_xarray()
    assert dataset["time"].values[1] == np.datetime64("2020-02-01T00:00")
    assert float(dataset["T"]["height"][1, 0, 0, 2]) == pytest.approx(made.wrf_height(1, 0.5, 2))
    assert dataset[dataset["U"].attrs["grid_mapping"]].attrs["grid_mapping_name"] == "lambert_conformal_conic"


def test_the_heights_of_met_em_and_the_depths_of_the_soil(tmp_path):
    with netCDF4.Dataset(path := made.wrfout(tmp_path / "f.nc", places=("_M",)), "a") as file:
        heights = np.broadcast_to(made.wrf_height(0, *np.ogrid[:3, :1, : made.COLUMNS][::2]), (2, 3, 10, 12))
        put(file, "GHT", ("Time", "num_metgrid_levels", "south_north", "west_east"), heights)
        put(file, "UU", ("Time", "num_metgrid_levels", "south_north", "west_east_stag"), np.ones((2, 3, 10, 13)))
        put(file, "ZS", ("Time", "soil_layers_stag"), [[0.05, 0.25]] * 2, units="m")
        put(file, "TSLB", ("Time", "soil_layers_stag", "south_north", "west_east"), np.ones((2, 2, 10, 12)))
    store = explorer.open(path)
    assert store["UU"].vertical((0, 2, 0, 3)) == made.wrf_height(0, 2, 2.5)
    assert store["TSLB"].vertical((1, 1, 0, 3)) == 0.25
