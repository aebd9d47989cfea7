"""Profiles, sections and slices, against NumPy and pyproj."""

import io
import itertools
from unittest import mock

import h5py
import netCDF4
import numpy as np
import pyproj
import pytest
import xarray as xr
from click.testing import CliRunner

import explorer
from explorer.decode.cache import cache
from explorer.decode.stored import StoredChunks
from explorer.errors import ExplorerError
from explorer.hosts.cli import plot
from explorer.job import Job
from explorer.ui import downloads
from explorer.views.code import values_code
from explorer.views.colours import MISSING, UNWRITTEN
from explorer.views.fitting import offered_kinds
from explorer.views.frame import draw
from explorer.views.kinds import slices
from explorer.views.on_screen import as_xarray
from explorer.views.probe_results import with_probes
from explorer.views.projection import Projection
from explorer.views.routes import Route, places_of_line
from explorer.views.summary import summarise
from tests.helpers import grids, model_files, sampling_files
from tests.helpers.column_files import AIR, LAT, LON, PRESSURE, SURFACE, VOLUME, X, Y, write_atmosphere, write_tomogram
from tests.helpers.drawing import cell, code_at, curve, frame_of, painted, under_cursor
from tests.helpers.samples import weather

SPHERE = pyproj.Geod(a=6371000, b=6371000)


@pytest.fixture(scope="module")
def air(tmp_path_factory):
    return write_atmosphere(tmp_path_factory.mktemp("columns") / "air.nc")


@pytest.fixture(scope="module")
def tomogram(air):
    return write_tomogram(air.with_name("tomogram.nc"))


def on_screen(frame, path):
    """`selection`, once the copied code, the saved files and the statistics have been found to agree with it."""
    file, ran = explorer.open(path).file, {}
    found = as_xarray(frame, file)
    exec(values_code(frame), ran)
    np.testing.assert_allclose(ran["values"], found, rtol=1e-6)
    saved = {name: downloads.values_file(file, frame, name, Job())[2] for name in ("npy", "netcdf", "csv")}
    np.testing.assert_array_equal(np.load(io.BytesIO(saved["npy"])), found)
    np.testing.assert_array_equal(xr.open_dataset(io.BytesIO(saved["netcdf"]))[found.name], found)
    facts = dict(summarise(frame.request, frame.drawn, False).facts)
    assert facts["count"] == f"{int(found.count()):,}"
    assert float(facts["mean"]) == pytest.approx(float(found.astype(float).mean()), rel=1e-6)
    return found


def test_a_kind_has_a_button_only_where_it_suits(air, tomogram, tmp_path):
    def offered(path, variable):
        return set(offered_kinds(frame_of(path, variable).request.scene, None)) & {"profile", "section", "slices"}

    assert offered(air, "/air") == {"profile", "section"}
    assert offered(air, "/ps") == offered(weather(tmp_path / "w.nc"), "/t") == set()
    assert offered(tomogram, "/density") == offered(np.zeros((9, 9, 9)), None) == {"slices"}


def test_a_profile_is_at_its_real_pressures(air):
    frame = frame_of(air, "/air", kind="profile", index=[1, 0, 18, 36], log_pressure=True)
    np.testing.assert_allclose(curve(frame), [np.log10(PRESSURE[1, :, 18, 36]), AIR[1, :, 18, 36]])
    assert frame.drawn.y.start > frame.drawn.y.end
    assert (4.0, "10000") in frame.drawn.y.ticks
    assert cell(frame, 0.5, np.log10(PRESSURE[1, 3, 18, 36])) == (1, 3, 18, 36)
    np.testing.assert_allclose(on_screen(frame, air).air_pressure[:, 0], PRESSURE[1, :, 18, 36])


def test_profiles_at_the_pins_and_at_each_time(air):
    frame = frame_of(air, "/air", kind="profile", index=[2, 0, 0, 0], cells=[[0, 1, 18, 36], [0, 1, 3, 70]])
    assert frame.request.slider_axes == [0]
    np.testing.assert_array_equal(on_screen(frame, air), AIR[2][:, [18, 3], [36, 70]])
    frame = frame_of(air, "air * 2", kind="profile", index=[0, 0, 5, 6], y=0, zoom=[0, 1, 20_000, 90_000])
    np.testing.assert_array_equal(on_screen(frame, air), 2 * AIR[:, 2:5, 5, 6].T)
    assert [text[:15] for _, text in frame.drawn.legend] == [f"time 2020-01-0{day}" for day in (1, 2, 3)]


@pytest.mark.parametrize("route", [[(150, -20), (-150, 30)], [(10, 60), (170, 70), (175, -3)], [(30, -40), (30, 40)]])
def test_a_route_follows_great_circles(air, route):
    frame = frame_of(air, "/air", kind="section", route=route, index=[1, 0, 0, 0])
    legs = [SPHERE.inv(*start, *end) for start, end in itertools.pairwise(route)]
    reached = np.cumsum([0, *(leg[2] / 1000 for leg in legs)])
    assert frame.drawn.x.end == pytest.approx(reached[-1])
    found = on_screen(frame, air)
    rows, columns = found.lat_index.values, found.lon_index.values
    assert (np.abs(np.diff(rows)) <= 1).all()
    assert ((np.diff(columns) + 1) % 72 <= 2).all()
    for km, row, column in zip(found.distance.values, rows, columns, strict=True):
        leg = np.searchsorted(reached, km) - 1
        lon, lat, _ = SPHERE.fwd(*route[leg], legs[leg][0], 1000 * (km - reached[leg]))
        assert max(abs((lon - LON[column] + 180) % 360 - 180), abs(lat - LAT[row])) <= 2.5 + 1e-6
    np.testing.assert_array_equal(found, AIR[1][:, rows, columns])
    np.testing.assert_allclose(found.air_pressure, PRESSURE[1][:, rows, columns])
    np.testing.assert_allclose(found.ground, SURFACE[1, rows, columns])


def test_a_section_has_its_cells_and_its_ground_at_their_pressures(air):
    frame = frame_of(air, "/air", kind="section", index=[0, 0, 18, 0], limits=[0, float(AIR[0].max())])
    for level, column in ((4, 36), (4, 5), (1, 70)):
        point = LON[column], PRESSURE[0, level, 18, column]
        assert cell(frame, *point) == (0, level, 18, column)
        assert painted(frame, *point) == pytest.approx(AIR[0, level, 18, column], abs=AIR[0].size / 248)
        assert f"air pressure {point[1]:.6g} Pa" in under_cursor(frame, *point)["place"]
    assert cell(frame, LON[36], SURFACE[0, 18, 36] - 400) == (0, 5, 18, 36)
    assert cell(frame, LON[36], SURFACE[0, 18, 36] + 400) is None
    assert (frame.drawn.palette[code_at(frame, LON[36], 90_000)], "ground") in frame.drawn.legend
    zoomed = frame_of(air, "/air", kind="section", index=[0, 0, 18, 0], zoom=[151, 199, 50_000, 60_000])
    found = on_screen(zoomed, air)
    np.testing.assert_array_equal(found.fillna(-1), np.where(found.isnull(), -1, AIR[0, 3:5, 18, 30:40]))
    assert 10 < found.count() < found.size


@pytest.mark.parametrize("settings", [{"index": [0, 0, 18, 0]}, {"route": [(150, -20), (-150, 30)]}], ids=str)
def test_contours_of_pressure_are_level_over_a_mountain(tmp_path, settings):
    path = write_atmosphere(tmp_path / "air.nc")
    with netCDF4.Dataset(path, "a") as file:
        sampling_files.put(file, "p", ["lon", "time", "lat", "lev"], PRESSURE.transpose(3, 0, 2, 1))
    levels = [20_000, 50_000]
    line = frame_of(path, "/air", kind="section", contours="/p", contour_levels=levels, **settings).drawn.strokes[0]
    np.testing.assert_allclose(np.unique(line.y[np.isfinite(line.y)].round(3)), levels)


@pytest.mark.parametrize("zoom", [None, [2.2, 7.5, 12, 70]])
def test_a_sloping_field_has_straight_contours_between_uneven_cells(zoom):
    depth, along = np.array([5.0, 10, 30, 80, 200]), np.array([0.0, 1, 3, 4, 8, 9])
    labels = {"depth": ("depth", depth, {"positive": "down", "units": "m"}), "s": along}
    array = xr.DataArray(depth[:, None] + 10 * along, labels, name="v")
    edges = [0, 60, 100, 150, 300]
    frame = frame_of(array, "/v", kind="section", contours="/v", filled=True, levels=edges, zoom=zoom)
    x, y = frame.drawn.strokes[0].x, frame.drawn.strokes[0].y
    inside = (x > 0.1) & (x < 8.9) & (y > 6) & (y < 199)
    assert inside.sum() > 100
    assert np.abs((y + 10 * x)[inside, None] - edges).min(axis=1).max() < 1e-6
    for x, y in itertools.product((2.3, 4.6, 7.3), (20, 45, 65)):
        assert code_at(frame, x, y) == np.searchsorted(edges, y + 10 * x) - 1


def test_a_pixel_of_many_columns_shows_their_mean_or_their_maximum():
    values = np.tile(np.arange(4000.0) % 2, (3, 1))
    values[1, 1235] = 10
    array = xr.DataArray(values, {"depth": ("depth", [1, 2, 3], {"positive": "down", "units": "m"})}, ("depth", "ping"))
    mean, most = (
        frame_of(array, None, (100, 80), kind="section", pixels=how, limits=[0, 10]) for how in ("mean", "max")
    )
    assert [painted(mean, 2500, 2), painted(most, 2500, 2), painted(most, 1235, 2)] == pytest.approx(
        [0.5, 1, 10], abs=0.05
    )


@pytest.mark.parametrize("how", ["mean", "max"])
def test_a_narrow_column_colours_one_pixel_and_not_its_wide_neighbour(tmp_path, how):
    edges = np.array([0, 30.6, 30.7, 60, 100])
    variables = {
        "depth": ("depth", [1, 2], {"positive": "down", "units": "m"}),
        "x": ("x", (edges[1:] + edges[:-1]) / 2, {"units": "m", "bounds": "ends"}),
        "ends": ("x two", np.c_[edges[:-1], edges[1:]], {}),
        "t": ("depth x", np.tile([1, 9, np.nan, 3], (2, 1)), {}),
    }
    grids.write_variables(path := tmp_path / "t.nc", variables)
    frame = frame_of(path, "/t", (100, 80), kind="section", pixels=how, limits=[0, 10])
    assert [painted(frame, x, 1) for x in (5, 29.5, 30.65, 80)] == pytest.approx([1, 1, 9, 3], abs=0.05)
    assert code_at(frame, 31.5, 1) == code_at(frame, 55, 1) == MISSING


def test_a_zonal_mean_says_that_its_levels_have_no_one_pressure(air):
    frame = frame_of(air, "/air", kind="section", reduce=[3], weighted=False)
    np.testing.assert_allclose(on_screen(frame, air), AIR[0].mean(axis=2))
    assert "vary along lon" in frame.drawn.notes[0]


def test_a_section_of_a_series(tmp_path):
    paths = [str(write_atmosphere(tmp_path / f"{n}.nc", part)) for n, part in enumerate((slice(1), slice(1, 3)))]
    frame = frame_of(paths, "/air", kind="section", x=0, index=[0, 0, 4, 9])
    np.testing.assert_array_equal(on_screen(frame, paths), AIR[:, :, 4, 9].T)


def test_sections_of_roms_and_wrf(tmp_path):
    path, (lon, lat) = model_files.roms_history(tmp_path / "roms.nc"), model_files.turned_places()
    route = [(lon[2, 1], lat[2, 1]), (lon[2, 11], lat[2, 11])]
    found = on_screen(frame_of(path, "/temp", kind="section", route=route), path)
    np.testing.assert_allclose(found.altitude, model_files.roms_heights(2, model_files.S_RHO)[0, :, 2, 1:])
    np.testing.assert_allclose(found.ground, -model_files.DEPTH[2, 1:])
    np.testing.assert_array_equal(found[0], [*range(11, 19), 0, 0, 0])  # The last three are land.
    path = model_files.wrfout(tmp_path / "wrf.nc")
    found = on_screen(frame_of(path, "/T", kind="section", index=[1, 0, 3, 0]), path)
    level, column = np.ogrid[:3, : model_files.COLUMNS]
    np.testing.assert_allclose(found.height, model_files.wrf_height(1, level + 0.5, column), rtol=1e-5)


def test_a_section_of_a_mesh_takes_the_triangles_under_its_route(tmp_path):
    lon, lat, faces, _ = grids.sphere_of_triangles(300)
    mesh = {"cf_role": "mesh_topology", "topology_dimension": 2, "node_coordinates": "lon lat"}
    values = np.arange(3.0 * len(faces)).reshape(3, -1)
    variables = {
        "mesh": ("", np.array(0), mesh | {"face_node_connectivity": "faces"}),
        "lon": ("node", lon, {"units": "degrees_east"}),
        "lat": ("node", lat, {"units": "degrees_north"}),
        "faces": ("face corner", faces, {}),
        "depth": ("depth", np.array([1.0, 5, 9]), {"units": "m", "positive": "down"}),
        "v": ("depth face", values, {"mesh": "mesh", "location": "face"}),
    }
    grids.write_variables(path := tmp_path / "mesh.nc", variables)
    assert frame_of(path, "/v", kind="section").request.view.route
    found = on_screen(frame_of(path, "/v", kind="section", route=[(130, -20), (-120, 40)]), path)
    np.testing.assert_array_equal(found, values[:, found.face_index])
    count, heading = found.distance.size, SPHERE.inv(130, -20, -120, 40)[0]
    places = SPHERE.fwd([130] * count, [-20] * count, [heading] * count, 1000 * found.distance.values)[:2]
    # A point is in a triangle if it is a sum of its corners with no weight below zero.
    corners = grids.unit_vectors(lon, lat)[faces[found.face_index]].transpose(0, 2, 1)
    assert count > 15
    assert (np.linalg.solve(corners, grids.unit_vectors(*map(np.array, places))[..., None]) > -1e-9).all()


def test_a_run_of_profiles(tmp_path):
    path = sampling_files.write_argo(tmp_path / "argo.nc", "RRR")
    frame = frame_of(path, "/TEMP", kind="section")
    assert cell(frame, 25010, 118) == (1, 2)
    assert cell(frame, 25010, 400) is None
    np.testing.assert_allclose(on_screen(frame, path), 25 - sampling_files.PRESSURE.T / 25)
    by_distance = on_screen(frame_of(path, "/TEMP", kind="section", spacing="distance"), path)
    np.testing.assert_allclose(
        np.diff(by_distance.distance), np.divide(SPHERE.line_lengths([-20, -21, 60], [10, 11, -30]), 1000)
    )
    order = sampling_files.write_casts(path := tmp_path / "casts.nc", indexed=True)
    expected = [[0.5, 3.5, 7.5], [1.5, 4.5, 8.5], [2.5, 5.5, np.nan], [np.nan, 6.5, np.nan]]
    for kind in ("profile", "section"):
        np.testing.assert_array_equal(on_screen(frame := frame_of(path, "/temp", kind=kind), path), expected)
    assert order[cell(frame, 2, 6.1)[0]] == 5  # The samples of this profile are not in order of depth.


def test_routes_that_cannot_be_followed(air):
    for route, message in (([(5, 5), (365, 5)], "no length"), ([(0, 10), (180, -10)], "opposite ends")):
        with pytest.raises(ExplorerError, match=message):
            frame_of(air, "/air", kind="section", route=route)
    long_way = places_of_line((-170, 170, 0, 0), Projection("plate carrée", 0, 0))
    assert Route(long_way).length_km == pytest.approx(6371 * np.radians(340))


@pytest.mark.parametrize("line", [(-60, 60, 60, 60), (-60, 40, -40, 50), (10, 10, -30, 70), (4, 4.01, 52, 52.02)])
def test_the_route_of_a_drawn_line_stays_on_it(line):
    places = places_of_line(line, Projection("plate carrée", 0, 0))
    lon, lat = Route(places).outline()
    x0, x1, y0, y1 = line
    length = np.hypot(x1 - x0, y1 - y0)
    assert np.abs((lon - x0) * (y1 - y0) - (lat - y0) * (x1 - x0)).max() / length < 0.002 * length
    assert len(places) == 2 or (x0 != x1 and length > 1)


def lines_of(frame):
    """Where the cross-hair's lines lie: across in the main plane and the one beside it, and up in that below."""
    x, y = frame.drawn.strokes[0].x, frame.drawn.strokes[0].y
    return x[0], y[3], x[6], y[15]


def test_slices_share_a_cross_hair_a_scale_and_the_true_shape(tomogram):
    frame = frame_of(tomogram, "/density", kind="slices", index=[3, 5, 7], limits=[0, VOLUME.size])
    x, y, beside, below = lines_of(frame)
    assert (x, y) == (X[7], Y[5])
    # A step along z is 2 µm: 2,000 of x's nanometres, and 2 of y's micrometres.
    for point, expected in (
        ((X[1], Y[2]), (3, 2, 1)),
        ((beside + 8000, Y[9]), (7, 9, 7)),
        ((X[15], below - 4), (5, 5, 15)),
    ):
        assert cell(frame, *point) == expected
        assert painted(frame, *point) == pytest.approx(VOLUME[expected], abs=VOLUME.size / 248)
    assert cell(frame, beside, below) is None
    x0, x1, y0, y1 = frame.drawn.home
    assert frame.drawn.aspect == pytest.approx((x1 - x0) / 1000 / (y1 - y0))
    np.testing.assert_array_equal(on_screen(frame, tomogram), VOLUME[3])
    assert frame_of(tomogram, "/density", kind="slices").request.view.index == (6, 8, 10)


def test_a_volume_in_frames_is_read_once_and_keeps_its_missing_and_unwritten_cells(tmp_path):
    values = np.random.default_rng(1).integers(0, 100, (40, 200, 200), "u1")
    values[33, 20, 150] = 255
    with h5py.File(path := tmp_path / "stack.h5", "w") as file:
        for name, count in (("whole", 40), ("begun", 30)):
            stack = file.create_dataset(name, values.shape, "u1", chunks=(1, 200, 200), compression="gzip")
            stack[:count] = values[:count]
            stack.attrs.update(scale_factor=2.0, _FillValue=np.uint8(255))

    def codes(frame):
        return [code_at(frame, lines_of(frame)[2] + step, 20) for step in (0, 9, 30)]

    settings, stored = {"kind": "slices", "index": [3, 5, 150], "limits": [-0.5, 247.5]}, values[[3, 12], 20, 150]
    assert codes(frame_of(path, "/begun", **settings)) == [*2 * stored, UNWRITTEN]
    assert codes(frame_of(path, "/whole", raw=True, **settings)) == [*stored, 247]
    request = frame_of(path, "/whole", **settings | {"index": [3, 5, 7]}).request
    with mock.patch.object(StoredChunks, "map", side_effect=AssertionError("The file is read again.")):
        assert codes(draw(request.stepped(2, 150))) == [*2 * stored, MISSING]
    with mock.patch.object(slices, "_MOST_OF_CACHE", 0.55 * values.size / cache.budget):  # 22 frames are kept.
        for name, last in (("/whole", MISSING), ("/begun", UNWRITTEN)):
            cache.clear()
            frame = frame_of(path, name, **settings)
            assert codes(frame) == [*2 * stored, last]
            assert code_at(frame, lines_of(frame)[2] + 22, 20) == 2 * values[25, 20, 150]


def test_the_maximum_projection(tomogram):
    frame = frame_of(tomogram, "/density", kind="slices", index=[3, 5, 7], maximum=True, limits=[3000, VOLUME.size])
    _, _, beside, below = lines_of(frame)
    for point, ray in (
        ((X[1], Y[2]), np.s_[:, 2, 1]),
        ((beside, Y[9]), np.s_[3, 9]),
        ((X[15], below), np.s_[3, :, 15]),
    ):
        assert VOLUME[cell(frame, *point)] == VOLUME[ray].max()
        assert painted(frame, *point) == pytest.approx(VOLUME[ray].max(), abs=4)
    np.testing.assert_array_equal(on_screen(frame, tomogram), VOLUME.max(axis=0))
    assert frame.request.caption.startswith("maximum along each axis, ")


def test_a_figure_names_a_formula_and_its_curves(tmp_path):
    variables = {"t": ("time y x", np.arange(24.0).reshape(2, 3, 4), {"units": "degrees_C"})}
    grids.write_variables(path := tmp_path / "t.nc", variables)
    frame = frame_of(path, "hypot(t, t)", (300, 120), cells=[[0, 1, 1]])
    _, series = with_probes([frame])
    scatter = frame_of(path, "hypot(t, t)", against="t")
    assert frame.drawn.colour_bar.label == series.drawn.y.label == scatter.drawn.y.label == "hypot(t, t) (°C)"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["air", "--kind", "profile", "--select", "1,:,18,36", "--log-pressure"], "lat 2.5°N, lon 182.5°E"),
        (["air", "--kind", "section", "--select", "0,:,:,7"], "lon 37.5°E"),
        (
            ["air - 1", "--kind", "section", "--route", "170,-5 170W,5N"],
            "from 5°S, 170°E to 5°N, 170°W",
        ),
        (["air", "--kind", "slices", "--select", "0,1,2,3", "--maximum"], "lat 77.5°S, lon 17.5°E"),
        (["air", "--route", "170,-5 -170,5"], "--route needs a section"),
        (["air", "--kind", "section", "--select", "0,2,:,7"], "runs along lev"),
    ],
)
def test_the_command(air, tmp_path, arguments, expected):
    result = CliRunner().invoke(plot.command, [str(air), *arguments, "-o", str(output := tmp_path / "out.svg")])
    assert expected in (f"{result.exception} {result.output}" if result.exit_code else output.read_text())
