"""Radar files. Places come from pyproj's geodesics, and heights from the formulas of CfRadial 1.4, section 7.1."""

import h5py
import netCDF4
import numpy as np
import pyproj
import pytest

import explorer
from explorer.views import colours, region
from explorer.views.on_screen import as_xarray
from explorer.views.sweeps import SweepSlider
from explorer.views.view import View
from tests.helpers import radar_files
from tests.helpers.drawing import cell, code_at, frame_of, under_cursor
from tests.helpers.radar_files import RANGES, SITE, numbered

GEOD, RADIUS = pyproj.Geod(ellps="WGS84"), 4 / 3 * 6371e3


def beam(slant, elevation):
    tilt = np.radians(elevation)
    height = np.sqrt(slant**2 + RADIUS**2 + 2 * slant * RADIUS * np.sin(tilt)) - RADIUS
    return RADIUS * np.arcsin(slant * np.cos(tilt) / (RADIUS + height)), height + SITE["height"]


def place(azimuth, slant, elevation):
    lon, lat, _ = GEOD.fwd(SITE["lon"], SITE["lat"], azimuth, beam(slant, elevation)[0])
    return lon % 360, lat  # The site is beside the date line.


def apart(found, wanted):
    return GEOD.inv(*map(float, found), *wanted)[2]


def test_odim_values_take_the_nearest_packing_which_quality_does_not_inherit(tmp_path):
    store = explorer.open(radar_files.odim(tmp_path / "a.h5"))
    np.testing.assert_array_equal(store["dataset1/data2/data"][:3, 0], [-27, np.nan, -26])
    assert store["dataset1/data2/data"].to_xarray().sel(azimuth=25, range=500).attrs["units"] == "dBZ"
    assert store["dataset1/quality1/data"][0, 0] == 3


@pytest.mark.parametrize(("version", "rstart"), [("V2_2", 2.0), ("V2_4", 2000.0)])
def test_odim_gates(tmp_path, version, rstart):
    variable = explorer.open(radar_files.odim(tmp_path / "a.h5", version=version, rstart=rstart))["dataset1/data1/data"]
    for ray in (0, 8, 20, 35):
        assert apart(variable.lonlat((ray, 90)), place(5 + 10 * ray, 92500, 4)) < 15
    assert variable.vertical((3, 90)) == pytest.approx(beam(92500, 4)[1])
    assert apart(variable.isel(azimuth=8, range=90).lonlat(), place(85, 92500, 4)) < 15


def test_an_odim_volume_opens_on_its_lowest_reflectivity_with_a_slider(tmp_path):
    frame = frame_of(radar_files.odim(tmp_path / "a.h5"))
    slider = SweepSlider.of(frame.request)
    assert (frame.request.view.path, frame.request.view.kind) == ("/dataset2/data1/data", "map")
    assert (slider.angles, slider.changes[1]["path"]) == ([0.5, 4], "/dataset1/data2/data")
    assert cell(frame, *place(359, 70400, 0.5)) == (71, 70)
    assert cell(frame, *place(1, 100200, 0.5)) is None


@pytest.mark.parametrize("broken", [{"rscale": "wide"}, {"rscale": 0.0}, {"nrays": 7}, {"elangle": np.nan}])
def test_broken_odim_gives_an_image_and_a_note(tmp_path, broken):
    frame = frame_of(radar_files.odim(tmp_path / "a.h5", **broken))
    assert frame.request.view.kind == "image"
    assert next(iter(broken)) in frame.drawn.notes[0]


@pytest.mark.parametrize("units", ["m", "km"])
def test_an_odim_composite(tmp_path, units):
    projdef = "+proj=laea +lat_0=55 +lon_0=10 +ellps=WGS84"
    project = pyproj.Proj(projdef)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("what").attrs["object"] = "COMP"
        where = file.create_group("where").attrs
        where.update(projdef=f"{projdef} +units={units}", xscale=2000, yscale=1000, xsize=30, ysize=20)
        for corner, point in {"UL": (0, 20000), "LR": (60000, 0)}.items():
            where[f"{corner}_lon"], where[f"{corner}_lat"] = project(*point, inverse=True)
        file["dataset1/data1/data"] = np.ones((20, 30))
    variable = explorer.open(tmp_path / "a.h5")["dataset1/data1/data"]
    assert apart(variable.lonlat((2, 5)), project(11000, 17500, inverse=True)) < 0.1


@pytest.mark.parametrize("path", ["/DBZ", "DBZ + 0"])
def test_a_map_shows_one_sweep_of_a_cfradial_volume(tmp_path, path):
    file = radar_files.cfradial(tmp_path / "a.nc")
    slider = SweepSlider.of(frame_of(file, path).request)
    assert slider.angles == pytest.approx([1, 5])
    frame = frame_of(file, path, **slider.changes[1])
    assert cell(frame, *place(3, 80500, 5)) == (36 + 27, 80)
    assert region.in_view(frame.request, frame.drawn).picks == {0: range(36, 72), 1: range(100)}
    assert frame.drawn.limits[0] >= 36000 and frame.drawn.limits[1] < 72000


def test_an_rhi_is_drawn_by_distance_and_altitude(tmp_path):
    file = radar_files.cfradial(tmp_path / "a.nc")
    frame = frame_of(file, "/DBZ", kind="section")
    for elevation, ray in ((10, 73), (150, 101)):
        x, y = np.divide(beam(RANGES[30], elevation), 1000)
        assert cell(frame, x, y) == (ray, 30)
    assert code_at(frame, 95, 0.5) == colours.OUTSIDE
    zoomed = frame_of(file, "/DBZ", kind="section", zoom=[-30, -10, 2, 8])
    x, y = np.divide(beam(RANGES, 5.0 * np.arange(1, 35)[:, None]), 1000)
    inside = numbered(106)[72:][(x >= -30) & (x <= -10) & (y >= 2) & (y <= 8)]
    found = as_xarray(zoomed, explorer.open(file).file).values
    assert set(found[~np.isnan(found)]) == set(inside)


def test_ragged_rays_end_in_missing_values(tmp_path):
    gates = np.r_[np.full(36, 100), np.full(36, 60), 0, np.full(33, 30)]
    file = radar_files.cfradial(tmp_path / "a.nc", gates)
    variable = explorer.open(file)["DBZ"]
    np.testing.assert_array_equal(variable[...], np.where(np.arange(100) < gates[:, None], numbered(106), np.nan))
    assert variable.raw.shape == (gates.sum(),)
    assert variable.coords["gate_altitude"][40, 50] == pytest.approx(beam(RANGES[50], 5)[1])
    frame = frame_of(file, index=[36, 0])
    assert under_cursor(frame, *place(95, 50500, 5))["value"] == "36050.0 dBZ"


def test_the_groups_of_cfradial_2_are_a_volume(tmp_path):
    frame = frame_of(radar_files.cfradial2(tmp_path / "a.nc"), "/sweep_0/DBZH")
    slider = SweepSlider.of(frame.request)
    assert (slider.angles, slider.position, slider.nearest("1.2°")) == ([1, 3], 1, 0)
    assert cell(frame, *place(123, 20500, 3)) == (12, 20)


def test_sweeps_that_end_before_they_begin_give_an_image_and_a_note(tmp_path):
    frame = frame_of(radar_files.cfradial(tmp_path / "a.nc", ends=(35, 5, 105)), "/DBZ")
    assert frame.request.view.kind == "image" and "sweep_end_ray_index" in frame.drawn.notes[0]


def test_an_exported_volume_opens_as_it_did(tmp_path, h5nc):
    assert h5nc("export", radar_files.cfradial(tmp_path / "a.nc"), "DBZ", "-o", tmp_path / "b.nc")[0] == 0
    frame = frame_of(tmp_path / "b.nc", index=[40, 0])
    assert (cell(frame, *place(3, 80500, 5)), frame.drawn.notes) == ((36 + 27, 80), [])


@pytest.mark.parametrize("kind", ["odim", "cfradial", "ragged"])
def test_a_rewrite_of_one_field_keeps_what_places_it(tmp_path, h5nc, kind):
    gates = np.full(106, 100) if kind == "ragged" else None
    file = radar_files.odim(tmp_path / "a") if kind == "odim" else radar_files.cfradial(tmp_path / "a", gates)
    path, cell, angles = ("dataset1/data1/data", (9, 50), (95, 4)) if kind == "odim" else ("DBZ", (36, 50), (95, 5))
    assert h5nc("rewrite", file, tmp_path / "b", "--variables", path)[0] == 0
    assert apart(explorer.open(tmp_path / "b")[path].lonlat(cell), place(angles[0], 50500, angles[1])) < 15


def test_axes_have_the_same_names_and_coordinates_everywhere(tmp_path, h5nc):
    with explorer.open(file := radar_files.odim(tmp_path / "a.h5")) as store:
        sweep, dataset = store["dataset1/data1/data"], store["dataset1/data1"].to_xarray()
        assert sweep.dims == (sweep + 1).dims == sweep.to_xarray().dims == dataset["data"].dims == ("azimuth", "range")
        assert sweep.mean("azimuth").dims == ("range",)
        assert not any(name.startswith("phony") for name in sweep.coords)
        lon = sweep.lonlat((0, 1))[0]
    assert dataset.sel(azimuth=5, range=RANGES[1])["gate_longitude"] == lon
    assert b"data(azimuth, range)" in h5nc("info", file)[1]


def test_an_odim_rhi(tmp_path):
    file = radar_files.odim(tmp_path / "a.h5", [(0, 36)], az_angle=40.0, angles=np.arange(36) + 0.5)
    frame = frame_of(file)
    assert frame.request.view.kind == "section"
    assert cell(frame, 10.5 * np.cos(np.radians(20.5)), 0.12 + 10.5 * np.sin(np.radians(20.5))) == (20, 10)


def test_the_rays_of_a_moving_radar_start_where_it_is(tmp_path):
    with netCDF4.Dataset(file := radar_files.cfradial2(tmp_path / "a.nc"), "a") as opened:
        track = opened["sweep_0"].createGroup("georeference")
        for name, values in (("longitude", 10 + np.arange(36) / 500), ("latitude", 50), ("altitude", 9000)):
            track.createVariable(name, "f8", ("time",))[:] = values
    # At 3° of elevation and from 9 km up, the gate is 50.4 km away along the ground.
    lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(10 + 30 / 500, 50, 305, 50410)
    np.testing.assert_allclose(explorer.open(file)["sweep_0/DBZH"].lonlat((30, 50)), (lon, lat), atol=1e-3)
    assert cell(frame_of(file, "/sweep_0/DBZH"), lon, lat) == (30, 50)


def test_contours_and_a_difference_follow_the_slider_to_the_next_sweeps_fields(tmp_path):
    velocity = "/dataset2/data2/data"
    file = radar_files.odim(tmp_path / "a.h5")
    request = frame_of(file, contours=velocity, other=["", velocity], difference=True, cmap="magma").request
    view = View().changed(**SweepSlider.of(request).fields_at(request.view, 1))
    assert (view.path, view.cmap, view.difference) == ("/dataset1/data2/data", "magma", True)
    assert view.contours == view.other[1] == "/dataset1/data1/data"


def test_an_odim_sector_and_attributes_that_are_arrays_of_one(tmp_path):
    with h5py.File(file := radar_files.odim(tmp_path / "a.h5", startaz=342.0, stopaz=54.0), "a") as opened:
        for name in ("dataset1/data2/what", "dataset2/data1/what"):
            opened[name].attrs["quantity"] = np.array([b"DBZH"])
    assert frame_of(file).request.scene.units == "dBZ"
    assert explorer.open(file)["dataset2/data1/data"].coords["azimuth"][[0, 71]].tolist() == [342.5, 53.5]
