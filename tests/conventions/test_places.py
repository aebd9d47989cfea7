"""Cells are where their files say. The answers for ../shared/faults/inputs are those of the script that wrote them."""

import netCDF4
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay

import explorer
from explorer import formats
from explorer.conventions.earth.polygons import Polygons
from explorer.conventions.earth.sphere import padded_corners
from explorer.views import colours, typed
from explorer.views.frame import draw
from tests.helpers.drawing import cell, frame_of, under_cursor
from tests.helpers.grids import EAST, NORTH, apart_km, sheared, write_grid
from tests.helpers.samples import grid, put


@pytest.fixture(scope="module")
def inputs(shared):
    return shared / "faults" / "inputs"


def value_at(frame, lon, lat):
    return float(under_cursor(frame, *(each.item() for each in frame.drawn.projection.forward(lon, lat)))["value"])


@pytest.mark.parametrize(
    ("name", "path", "step", "lon", "lat"),
    [
        ("lambert_one_parallel.nc", "/v", (), -87.6, 41.9),
        ("feet.nc", "/v", (), -122.4, 37.8),
        ("south_polar.nc", "/v", (), -63, -68),
        ("moving_nest.nc", "/v", (2,), -86, 26),
        ("land_blocks.nc", "/v", (), -66, 18),
        ("group_paths.nc", "/P/S/v", (), 14, 41),
        ("swath_by_name.nc", "/geophysical_data/v", (), 14, 41),
        ("ugrid_subset.nc", "/v", (), 2, 55),
    ],
)
def test_the_mark_is_in_its_place_in_the_file_its_export_and_its_rewrite(inputs, tmp_path, name, path, step, lon, lat):
    (tmp_path / "export.nc").write_bytes(formats.encode(explorer.open(inputs / name)[path], "netcdf"))
    explorer.rewrite(inputs / name, tmp_path / "cut.nc", variables=[path])
    for file, where in ((inputs / name, path), (tmp_path / "export.nc", "/v"), (tmp_path / "cut.nc", path)):
        variable = explorer.open(file)[where]
        marked = variable[step] == 1
        assert apart_km(*(each[marked].mean() for each in variable.lonlat(step)), lon, lat) < 20
        assert value_at(frame_of(file, where, size=(300, 200), index=[*step, 0, 0][: variable.ndim]), lon, lat) == 1


def test_a_moving_nest_of_a_real_model(shared):
    path = shared / "communities/xwrf/mercator_sample.nc"
    with netCDF4.Dataset(path) as file:
        for name, suffix, index in (("T2", "", (3, 10, 30)), ("U", "_U", (2, 4, 20, 48))):
            lon, lat = (float(file[each + suffix][index[0], index[-2], index[-1]]) for each in ("XLONG", "XLAT"))
            assert explorer.open(path)[name].lonlat(index) == (lon, lat)
            assert cell(frame_of(path, f"/{name}", index=index), lon, lat) == index


def test_steps_that_repeat_the_same_places_share_one_grid(tmp_path):
    sample = write_grid(tmp_path / "f.nc", "moving nest")
    with netCDF4.Dataset(sample.file, "a") as file:
        file["XLONG"][1], file["XLAT"][1] = file["XLONG"][0], file["XLAT"][0]
    scene = frame_of(sample.file, "/v").request.scene
    first, second, third = (scene.geometry_at((at, 0, 0)).key for at in range(3))
    assert first == second != third


def test_blocks_with_no_place_are_not_drawn(inputs):
    frame = frame_of(inputs / "land_blocks.nc", "/v")
    assert frame.drawn.x.start > -90 and frame.drawn.x.end < -48
    assert not (frame.drawn.raster.pixels == colours.MISSING).any()
    assert np.isnan(explorer.open(inputs / "land_blocks.nc")["v"].lonlat((3, 30))).all()


@pytest.mark.parametrize("placeholder", [0, -1])
def test_a_real_cell_at_a_placeholders_place_stays(tmp_path, placeholder):
    lon, lat = np.meshgrid(np.arange(-3.0, 4), np.arange(-3.0, 4))
    lon[5:, 4:] = lat[5:, 4:] = placeholder
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "nav_lon", ("y", "x"), lon, **EAST)
        put(file, "nav_lat", ("y", "x"), lat, **NORTH)
        put(file, "v", ("y", "x"), np.ones((7, 7)))
    lon[5:, 4:] = np.nan
    np.testing.assert_array_equal(explorer.open(tmp_path / "f.nc")["v"].lonlat()[0], lon)


def test_a_graded_mesh_has_no_holes(inputs):
    frame = frame_of(inputs / "graded_mesh.nc", "/v", zoom=[0.01, 7.99, 50.1, 57.9])
    assert (frame.drawn.raster.pixels != colours.OUTSIDE).all()


@settings(max_examples=15)
@given(seed=st.integers(0, 99), count=st.integers(4, 300), lon0=st.sampled_from([0.0, 180.0]))
def test_a_place_is_in_the_triangle_that_scipy_finds(seed, count, lon0):
    """In the gnomonic projection, great circles are straight lines."""
    random = np.random.default_rng(seed)
    nodes, places = random.normal(0, 0.2, (count, 2)) ** 3, random.normal(0, 0.02, (500, 2))
    mesh = Delaunay(nodes)

    def lonlat(points):
        x, y = np.moveaxis(points, -1, 0)
        return lon0 + np.degrees(np.arctan(x)), np.degrees(np.arctan2(y, np.hypot(1, x)))

    found = Polygons(padded_corners(*lonlat(nodes[mesh.simplices]))).holding(*lonlat(places))
    np.testing.assert_array_equal(found, mesh.find_simplex(places))


def test_a_concave_face_and_a_face_around_the_pole():
    nan = np.nan
    faces = Polygons(
        padded_corners(
            np.array([[0, 4, 4, 2, 0], [0, 120, 240, nan, nan]]), np.array([[0, 0, 4, 1, 4], [80, 80, 80, nan, nan]])
        )
    )
    assert faces.holding(np.array([0.5, 3.5, 2, 2, 77]), np.array([2.5, 2.5, 0.5, 3, 89])).tolist() == [0, 0, 0, -1, 1]


def test_values_on_nodes_fill_the_mesh_and_nothing_else(tmp_path):
    sample = write_grid(tmp_path / "f.nc", "nodes")
    frame = frame_of(sample.file, "/v", zoom=[9, 15, 39, 44])
    assert [cell(frame, *place) for place in ((10.2, 40.1), (10.3, 40.4), (9.9, 41))] == [(0, 0), (0, 10), None]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("marker", [np.inf, -9999])
def test_a_node_with_an_impossible_place_stretches_no_face(tmp_path, marker):
    sample = write_grid(tmp_path / "f.nc", "faces")
    with netCDF4.Dataset(sample.file, "a") as file:
        file["node_x"][-1] = marker
    assert apart_km(*explorer.open(sample.file)["v"].lonlat(), sample.lon, sample.lat).max() < 40


def test_mpas_cells_cover_the_globe(shared):
    frame = frame_of(shared / "corpus/uxarray/mesh.QU.1920km.151026.nc", "/areaCell", size=(200, 100))
    assert (frame.drawn.raster.pixels != colours.OUTSIDE).all()


def test_degrees_west(tmp_path):
    with grid(tmp_path / "f.nc", [0, 5, 10], [60, 70, 80, 90]) as file:
        file["lon"].units = "degree_west"
        put(file, "v", ("lat", "lon"), np.tile([60, 70, 80, 90], (3, 1)))
    frame = frame_of(tmp_path / "f.nc", "/v")
    assert value_at(frame, -80, 5) == 80 and under_cursor(frame, -80, 5)["place"].endswith("lon 80.0°W")
    assert [typed.cell(frame.request.scene.axes[1], text) for text in ("80", "80°W")] == [2, 2]
    image = frame_of(tmp_path / "f.nc", "/v", kind="image").drawn
    assert image.x.start > image.x.end


@pytest.mark.parametrize("rows", [1, -1])
@pytest.mark.parametrize("columns", [1, -1])
@pytest.mark.parametrize("dims", [("y", "x"), ("x", "y")])
def test_a_curvilinear_image_has_north_up_and_east_right(tmp_path, rows, columns, dims):
    j, i = np.mgrid[:20, :30][:, ::rows, ::columns]
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name, values, attrs in (("lon", i + 0.2 * j, EAST), ("lat", j - 0.2 * i, NORTH), ("v", j, {})):
            put(file, name, dims, values if dims[0] == "y" else values.T, **attrs)
    frame = frame_of(tmp_path / "f.nc", "/v", kind="image")
    x, y, variable = frame.drawn.x, frame.drawn.y, explorer.open(tmp_path / "f.nc")["v"]
    origin, right, top = (
        variable.lonlat(cell(frame, *at)) for at in ((x.start, y.start), (x.end, y.start), (x.start, y.end))
    )
    assert right[0] - origin[0] == 29 and top[1] - origin[1] == 19


def test_wrf_images_are_not_upside_down(shared):
    for axes in ({}, {"y": 1, "x": 3}, {"y": 2, "x": 0}):
        drawn = frame_of(shared / "communities/xwrf/mercator_sample.nc", "/U", kind="image", **axes).drawn
        assert drawn.y.start < drawn.y.end and drawn.x.start < drawn.x.end


@pytest.mark.parametrize("kind", ["rectilinear", "projected", "curvilinear"])
def test_a_part_of_a_map_is_a_map_of_that_part(tmp_path, h5nc, monkeypatch, kind):
    requests = []
    monkeypatch.setattr("explorer.views.figure.save", lambda panes, *args: requests.extend(panes.requests) or b"")
    sample = write_grid(tmp_path / "f.nc", kind)
    assert h5nc("plot", sample.file, "v", "--select", "1,2:5,:", "-o", tmp_path / "a.png")[0] == 0
    frame = draw(requests[0])
    assert frame.request.view.kind == "map" and list(frame.drawn.picks[1]) == [2, 3, 4]
    assert value_at(frame, sample.lon[1, 3, 4], sample.lat[1, 3, 4]) == sample.values[1, 3, 4]


@pytest.mark.parametrize("dims", [("drifter", "time"), ("time", "drifter"), ("drifter", "obs")])
def test_drifters_are_dots_that_move_and_nothing_is_painted_between_them(tmp_path, dims):
    lon, lat = np.array([[0.0], [20], [40]]) + np.arange(5), np.array([[0.0], [30], [5]]) + np.zeros(5)
    order = np.transpose if dims[0] == "time" else np.asarray
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.featureType = "trajectory"
        put(file, "lon", dims, order(lon), units="degrees_east")
        put(file, "lat", dims, order(lat), units="degrees_north")
        put(file, "v", dims, order(lon), coordinates="lon lat")
    index = (4, 1) if dims[0] == "time" else (1, 4)
    frame = frame_of(tmp_path / "a.nc", "/v", kind="map", index=index)
    assert cell(frame, 24, 30) == index
    assert cell(frame, 20, 30) is cell(frame, 14, 15) is None


def test_a_hover_and_a_box_on_a_nest_do_not_read_its_other_steps(tmp_path):
    sample = write_grid(tmp_path / "a.nc", "moving nest")
    frame = frame_of(sample.file, "/v", box=(10, 15, 40, 45))
    assert "°N" in under_cursor(frame, sample.lon[0, 3, 3], sample.lat[0, 3, 3])["place"]
    assert frame.request.area_weights((1, 2), {0: range(1)})
    assert "moves" not in vars(frame.request.scene)


def test_the_nodes_of_a_mesh_that_moves_are_no_grid_of_times_and_nodes(tmp_path):
    sample = write_grid(tmp_path / "a.nc", "nodes")
    with netCDF4.Dataset(sample.file, "a") as file:
        put(file, "lon", ("time", "node"), sample.lon + 20 * np.arange(3)[:, None], units="degrees_east")
        put(file, "lat", ("time", "node"), sample.lat, units="degrees_north")
        file["v"].coordinates = "lon lat"
    assert cell(frame_of(sample.file, "/v", index=(2, 0)), sample.lon[2, 30] + 40, sample.lat[2, 30]) == (2, 30)


@pytest.mark.parametrize(("kind", "attribute"), [("faces", "mesh"), ("moving nest", "coordinates")])
def test_a_name_that_leads_nowhere_is_noted_if_it_costs_the_map(tmp_path, kind, attribute):
    sample = write_grid(tmp_path / "a.nc", kind)
    with netCDF4.Dataset(sample.file, "a") as file:
        for name in {"mesh", "XLONG"} & set(file.variables):
            file.renameVariable(name, "renamed")
    (note,) = frame_of(sample.file, "/v").drawn.notes
    assert note.startswith(f"Its {attribute} attribute names")


def test_stations_have_no_contours(tmp_path):
    sample = write_grid(tmp_path / "a.nc", "stations")
    drawn = frame_of(sample.file, "/v", contours="/v").drawn
    assert drawn.notes == ["Points have no contours, since nothing is known between them."]


def test_the_readout_gives_a_place_in_degrees_west_once(tmp_path):
    sample = write_grid(tmp_path / "a.nc", "degrees west")
    assert under_cursor(frame_of(sample.file, "/v"), 12, 37)["place"] == "lat 37.0°N, lon 12.0°E"


@pytest.mark.parametrize("steps_in_chunk", [1, 2])
def test_compressed_steps_share_a_grid_only_while_the_nest_stands_still(tmp_path, steps_in_chunk):
    lon, lat = np.stack([sheared(lon0, 40) for lon0 in (10, 10, 10, 30)], axis=1)
    dims, storage = ("time", "y", "x"), {"zlib": True, "chunksizes": (steps_in_chunk, 4, 5)}
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        put(file, "XLONG", dims, lon, storage=storage, units="degrees_east")
        put(file, "XLAT", dims, lat, storage=storage, units="degrees_north")
        put(file, "v", dims, lon)
    scene = frame_of(tmp_path / "a.nc", "/v").request.scene
    keys = [scene.geometry_at((step, 0, 0)).key for step in range(4)]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert cell(frame_of(tmp_path / "a.nc", "/v", index=(3, 0, 0)), lon[3, 2, 6], lat[3, 2, 6]) == (3, 2, 6)
