"""Meshes that UGRID does not describe, cubed spheres, point clouds, and grids in other files."""

import os

import numpy as np
import pytest

import explorer
from explorer.errors import ExplorerError
from explorer.store.confinement import Confinement
from explorer.store.file import File
from explorer.store.source import LocalSource
from explorer.views.on_screen import OnScreen
from explorer.views.region import in_box
from tests.helpers.drawing import cell, frame_of
from tests.helpers.grids import (
    EAST,
    NORTH,
    apart_km,
    areas_by_pyproj,
    even_points,
    exported,
    lonlat_of,
    sphere_of_triangles,
    unit_vectors,
    write_variables,
)

LON, LAT, TABLE, CENTRES = sphere_of_triangles(60)
AREAS = areas_by_pyproj(LON[TABLE], LAT[TABLE])
ON_FACES, ON_NODES = np.arange(len(TABLE)) ** 2.0, np.arange(60) ** 2.0
UUID = "a27b8de6-18c4-11e4-820a-b5b098c6a5c0"


def check_faces(v, tmp_path):
    assert apart_km(*v.lonlat(), *CENTRES).max() < 0.01
    assert v.area_mean()[()] == pytest.approx(np.average(ON_FACES, weights=AREAS))
    near_corner = lonlat_of(np.array([8, 1, 1]) @ unit_vectors(LON, LAT)[TABLE[7]])
    assert v.sel(lon=near_corner[0], lat=near_corner[1])[()] == ON_FACES[7]
    north = CENTRES[1] >= 0
    part = exported(v.sel(lat=slice(0, 90)), tmp_path / "part.nc")
    assert part.area_mean()[()] == pytest.approx(np.average(ON_FACES[north], weights=AREAS[north]))


def fvcom(**changes):
    variables = {"lon": ("node", LON, EAST), "lat": ("node", LAT, NORTH), "nv": ("three nele", TABLE.T + 1, {})}
    return variables | {"u": ("nele", ON_FACES, {"mesh": "fvcom_mesh"}), "zeta": ("node", ON_NODES, {})} | changes


def icon_grid(path, uuid=UUID):
    variables = {}
    for side, name, centres, nodes in (("lon", "longitude", CENTRES[0], LON), ("lat", "latitude", CENTRES[1], LAT)):
        attrs = {"units": "radian", "standard_name": f"grid_{name}", "bounds": f"c{side}_vertices"}
        variables[f"c{side}"] = "cell", np.radians(centres), attrs
        variables[f"c{side}_vertices"] = "cell nv", np.radians(nodes[TABLE]), {}
    return write_variables(path, variables, uuidOfHGrid=uuid)


def icon_output(path, **attrs):
    return write_variables(path, {"v": ("ncells", ON_FACES, {})}, **attrs)


@pytest.mark.parametrize("table", [{}, {"nv": ("three nele", TABLE.T, {"start_index": 0})}, "ADCIRC"])
def test_coastal_models(tmp_path, table):
    variables = fvcom() if table == "ADCIRC" else fvcom(**table)
    if table == "ADCIRC":
        variables |= {"x": variables.pop("lon"), "y": variables.pop("lat"), "element": ("nele n", TABLE + 1, {})}
        variables = {name: each for name, each in variables.items() if name not in ("nv", "lon", "lat")}
    store = explorer.open(write_variables(tmp_path / "f.nc", variables))
    check_faces(store["u"], tmp_path)
    weights = np.bincount(TABLE.ravel(), np.repeat(AREAS, 3))
    for zeta in (store["zeta"], exported(store["zeta"], tmp_path / "zeta.nc")):
        assert zeta.area_mean()[()] == pytest.approx(np.average(ON_NODES, weights=weights))
        assert zeta.sel(lon=LON[9] + 1, lat=LAT[9])[()] == 81


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"nv": ("three nele", TABLE.T * 3, {})}, "numbers nodes that are not in the file"),
        ({"lon": ("node", 0 * LON, EAST), "lat": ("node", 0 * LAT, NORTH)}, "the same longitude and latitude"),
    ],
)
def test_a_broken_mesh_gives_a_line_and_a_note(tmp_path, changes, words):
    frame = frame_of(write_variables(tmp_path / "f.nc", fvcom(**changes)), "/zeta")
    assert frame.request.view.kind == "line" and words in " ".join(frame.drawn.notes)


@pytest.mark.parametrize(
    ("name", "attrs"),
    [
        ("triangles.nc", {"grid_file_uri": "http://grids.example/public/triangles.nc"}),
        ("renamed_grid.nc", {"grid_file_uri": "icon_grid_0001.nc", "uuidOfHGrid": UUID.upper()}),
    ],
)
def test_icon_finds_its_grid_once_it_is_there(tmp_path, name, attrs):
    path = icon_output(tmp_path / "out.nc", **attrs)
    icon_grid(tmp_path / "another_grid.nc", "0" * 32)
    assert "is not in this folder" in " ".join(frame_of(path, "/v").drawn.notes)
    icon_grid(tmp_path / name)
    check_faces(explorer.open(path)["v"], tmp_path)
    assert cell(frame_of(path, "/v"), CENTRES[0][5], CENTRES[1][5]) == (5,)


def test_a_grid_outside_the_served_folder_is_not_read(tmp_path):
    (served := tmp_path / "served").mkdir()
    os.symlink(icon_grid(tmp_path / "grid.nc"), served / "grid.nc")
    path = icon_output(served / "out.nc", grid_file_uri="../grid.nc")
    confined = explorer.Store(File(LocalSource(str(path)), Confinement(str(served))))
    assert np.isnan(confined["v"].lonlat()).all() and not np.isnan(explorer.open(path)["v"].lonlat()).any()


@pytest.mark.parametrize("kind", ["ICON", "FVCOM", "UGRID", "MPAS", "ESMF", "SCRIP"])
def test_a_grid_file_that_the_user_names(tmp_path, kind):
    topology = {"cf_role": "mesh_topology", "node_coordinates": "x y", "face_node_connectivity": "faces"}
    nodes, rad = {"x": ("n", LON, EAST), "y": ("n", LAT, NORTH)}, np.radians
    degrees = {"units": "degrees"}
    variables = {
        "FVCOM": fvcom(),
        "UGRID": nodes | {"topology": ("", 0, topology), "faces": ("f three", TABLE, {})},
        "MPAS": {
            **{f"{side}Cell": ("nCells", rad(each), {}) for side, each in zip(("lon", "lat"), CENTRES, strict=True)},
            "lonVertex": ("nVertices", rad(LON), {}),
            "latVertex": ("nVertices", rad(LAT), {}),
            "verticesOnCell": ("nCells most", TABLE + 1, {}),
            "nEdgesOnCell": ("nCells", 0 * TABLE[:, 0] + 3, {}),
        },
        "ESMF": {
            "nodeCoords": ("nodeCount coordDim", np.c_[LON, LAT], degrees),
            "elementConn": ("elementCount most", TABLE + 1, {}),
            "elementMask": ("elementCount", 0 * TABLE[:, 0] + 1, {}),
        },
        "SCRIP": {
            "grid_corner_lon": ("grid_size n", LON[TABLE], {}),
            "grid_corner_lat": ("grid_size n", LAT[TABLE], {}),
            "grid_imask": ("grid_size", 0 * TABLE[:, 0] + 1, {}),
            "grid_center_lon": ("grid_size", CENTRES[0], degrees),
            "grid_center_lat": ("grid_size", CENTRES[1], degrees),
        },
    }
    grid = icon_grid(tmp_path / "g.nc") if kind == "ICON" else write_variables(tmp_path / "g.nc", variables[kind])
    store = explorer.open(icon_output(tmp_path / "out.nc"))
    v = store["v"].with_grid(explorer.open(grid))
    assert v.formula == "v.with_grid(file('g.nc'))"
    check_faces(store.compute(v.formula), tmp_path)
    with pytest.raises(ExplorerError, match="has no mesh"):
        store["v"].isel(ncells=slice(7)).with_grid(explorer.open(grid))


@pytest.mark.parametrize(("model", "flip", "is_used"), [("A", 1, True), ("B", 1, False), ("A", -1, False)])
def test_cmip_areas_beside_the_file(tmp_path, model, flip, is_used):
    lat, areas, values = np.array([-30.0, 30]), np.array([[1.0, 2], [3, 10]]), np.array([[1.0, 2], [3, 4]])
    axes = {"lon": ("lon", [90.0, 270], EAST), "lat": ("lat", lat, NORTH)}
    tas = {"tas": ("lat lon", values, {"cell_measures": "area: areacella"})}
    store = explorer.open(write_variables(tmp_path / "tas.nc", axes | tas, source_id="A"))
    theirs = axes | {"lat": ("lat", lat[::flip], NORTH), "areacella": ("lat lon", areas, {})}
    write_variables(tmp_path / "areacella_fx_A_piControl_r1i1p1f1_gn.nc", theirs, source_id=model)
    for each in (store["tas"], store["tas"] * 1, exported(store["tas"], tmp_path / "copy.nc")):
        assert each.area_mean()[()] == pytest.approx(np.average(values, weights=areas if is_used else None))


def test_a_cubed_sphere_is_one_map(tmp_path):
    a, b = np.meshgrid(*[np.tan(np.linspace(-1, 1, 5) * np.pi / 4)] * 2)
    corners = np.array([np.roll(np.stack([0 * a + s, a, b], -1), k, -1) for s in (1, -1) for k in range(3)])
    around = np.stack([corners[:, :-1, :-1], corners[:, :-1, 1:], corners[:, 1:, 1:], corners[:, 1:, :-1]], -2)
    (lon, lat), values = lonlat_of(around.sum(axis=-2)), np.arange(96.0).reshape(6, 4, 4) ** 2
    variables = {
        "Xdim": ("Xdim", np.arange(4.0), EAST),
        "Ydim": ("Ydim", np.arange(4.0), NORTH),
        "lons": ("nf Ydim Xdim", lon, EAST),
        "lats": ("nf Ydim Xdim", lat, NORTH),
        "corner_lons": ("nf YCdim XCdim", lonlat_of(corners)[0], EAST),
        "corner_lats": ("nf YCdim XCdim", lonlat_of(corners)[1], NORTH),
        "cubed_sphere": ("", 0, {"grid_mapping_name": "gnomonic cubed-sphere"}),
        "v": ("time nf Ydim Xdim", values[None], {"coordinates": "lons lats", "grid_mapping": "cubed_sphere"}),
    }
    path, areas = write_variables(tmp_path / "f.nc", variables), areas_by_pyproj(*lonlat_of(around))
    v, box = explorer.open(path)["v"], (np.abs(lon) <= 60) & (np.abs(lat - 20) <= 40)
    assert v.area_mean()[0] == pytest.approx(np.average(values, weights=areas))
    part = exported(v.sel(lon=slice(-60, 60), lat=slice(-20, 60)), tmp_path / "part.nc")
    assert part.area_mean()[0] == pytest.approx(np.average(values[box], weights=areas[box]))
    frame = frame_of(path, "/v", box=[-60, 60, -20, 60], contours="/v")
    assert not frame.request.slider_axes and not frame.drawn.notes
    for at in ((0, 0, 0), (2, 1, 3), (5, 3, 2)):
        assert cell(frame, lon[at], lat[at]) == (0, *at) and v.sel(lon=lon[at], lat=lat[at])[0] == values[at]
    assert not frame_of(path, "/v", reduce=[1]).request.view.reduce
    region = in_box(frame.request, frame.drawn)
    np.testing.assert_array_equal(values[np.ix_(*region.picks.values())][region.mask()], values[box])
    seen = OnScreen.of(frame_of(path, "/v", zoom=[-60, 60, -20, 60])).as_xarray(explorer.open(path).file).values
    assert set(values[box]) < set(seen[~np.isnan(seen)]) < set(values.ravel())


def write_points(path, lon, lat, dim="n", **attrs):
    variables = {"lon": (dim, lon, EAST), "lat": (dim, lat, NORTH), "v": (dim, lat, {"coordinates": "lon lat"})}
    return write_variables(path, variables, **attrs)


@pytest.mark.parametrize(
    ("kind", "filled"), [("global", 1), ("ocean", 0.7), ("station", 0), ("feature", 0), ("track", 0), ("random", 0)]
)
def test_only_the_cells_of_a_global_model_are_filled(tmp_path, kind, filled):
    lon, lat = even_points(3000)
    if kind == "ocean":
        lon, lat = lon[lon > 120], lat[lon > 120]
    elif kind == "track":
        lon, lat = np.arange(3000) * 1.57 % 360, 80 * np.sin(np.radians(np.arange(3000) * 1.7))
    elif kind == "random":
        lon = np.random.default_rng(0).permutation(lon)
    attrs = {"featureType": "point"} if kind == "feature" else {}
    path = write_points(tmp_path / "f.nc", lon, lat, "station" if kind == "station" else "n", **attrs)
    geometry = frame_of(path, "/v", size=(90, 45), kind="map").request.geometry
    places = even_points(499)
    (found,) = geometry.locate(places[0] + 1, places[1])
    assert geometry.scattered == (not filled) and (found >= 0).mean() == pytest.approx(filled, abs=0.03)
    nearest = apart_km(places[0][:, None] + 1, places[1][:, None], lon, lat).argmin(axis=1)
    np.testing.assert_array_equal(found[found >= 0], nearest[found >= 0])


def test_a_stray_position_does_not_stretch_the_map(tmp_path):
    path = write_points(tmp_path / "f.nc", np.r_[np.linspace(150, 152, 30), 0], np.r_[np.linspace(-35, -33, 30), 0])
    drawn = frame_of(path, "/v").drawn
    assert 149 < drawn.home[0] < 150 and 152 < drawn.home[1] < 153 and "far from all the others" in drawn.notes[0]
    frame = frame_of(path, "/v", projection="robinson")
    assert cell(frame, *(each.item() for each in frame.drawn.projection.forward(0, 0))) == (30,)
    assert frame.drawn.home[3] > 0


@pytest.mark.parametrize(
    ("units", "stored", "dates"),
    [
        ("day as %Y%m%d.%f", [20000228.75, 20000229.5, 20000301], ["2000-02-28T18", "2000-02-29T12", "2000-03-01"]),
        ("month as %Y%m.%f", [200011.5, 200012.5, 200101.5], ["2000-11", "2000-12", "2001-01"]),
        ("year as %Y.%f", [1999, 2000, 2001], ["1999", "2000", "2001"]),
    ],
)
def test_a_series_is_joined_by_absolute_times(tmp_path, units, stored, dates):
    """The dates are those that `cdo showtimestamp` gives."""
    for step, name in enumerate("ba"):
        time = ("time", stored[step : step + 1], {"units": units, "bounds": "time_bnds"})
        bounds = ("time bnds", [stored[step : step + 2]], {})
        write_variables(tmp_path / f"{name}.nc", {"time": time, "time_bnds": bounds, "v": ("time", [1.0 + step], {})})
    series, expected = explorer.open(tmp_path / "*.nc"), np.array(dates, "M8[s]")
    assert series["v"][:].tolist() == [1, 2]
    np.testing.assert_array_equal(series["time"][:], expected[:2])
    np.testing.assert_array_equal(series["time_bnds"][:], [expected[:2], expected[1:]])
    assert explorer.open(tmp_path / "b.nc")["time"].raw[:].tolist() == stored[:1]


def test_absolute_times_that_are_no_dates_stay_numbers(tmp_path):
    path = write_variables(tmp_path / "f.nc", {"time": ("time", [0.0, 20010101], {"units": "day as %Y%m%d.%f"})})
    assert explorer.open(path)["time"][:].tolist() == [0, 20010101]


def test_the_absolute_times_of_icon_are_dates(tmp_path):
    time = {"time": ("time", [20981118.5, 20990301.25], {"units": "day as %Y%m%d.%f"})}
    v = explorer.open(write_variables(tmp_path / "f.nc", time | {"v": ("time", [1.0, 2.0], {})}))["v"]
    for each in (v, exported(v, tmp_path / "copy.nc")):
        np.testing.assert_array_equal(each.coords["time"][:], np.array(["2098-11-18T12", "2099-03-01T06"], "M8[s]"))
        assert each.sel(time="2099")[:].tolist() == [2]


@pytest.mark.parametrize("zoom", [None, (-60, 80, -40, 40)])
def test_the_maximum_of_a_pixel_loses_no_cell_of_a_mesh(tmp_path, zoom):
    lon, lat = even_points(20_000)
    peaks = np.flatnonzero((np.abs((lon + 180) % 360 - 180) < 50) & (np.abs(lat) < 30))[[3, 900, 2000]]
    values = np.random.default_rng(0).random(len(lon))
    values[peaks] = 9
    places = {"lon": ("cell", lon, EAST), "lat": ("cell", lat, NORTH)}
    path = write_variables(tmp_path / "f.nc", places | {"v": ("cell", values, {"coordinates": "lon lat"})})
    frame = frame_of(path, "/v", (40, 20), pixels="max", zoom=zoom, limits=(0, 9))
    pixels = frame.drawn.raster.pixels
    assert (pixels > 100).sum() == 3
    assert [cell(frame, (lon[at] + 180) % 360 - 180, lat[at]) for at in peaks] == [(at,) for at in peaks]
