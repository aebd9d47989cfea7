"""Maps put each value where the file says that it is."""

import h5py
import netCDF4
import numpy as np
import pyproj
import pytest

from explorer.conventions.earth import curvilinear
from explorer.views import colours
from explorer.views.view import PROJECTIONS
from tests.helpers.drawing import cell, code_at, frame_of, painted, under_cursor
from tests.helpers.samples import LAT, LON, grid, put, weather

DEGREES = {"lat": {"units": "degrees_north"}, "lon": {"units": "degrees_east"}}


def field(lon, lat):
    """Smooth, and different in every direction."""
    return lat + 30 * np.sin(np.radians(lon))


def assert_shows_field(frame, places, tolerance):
    assert frame.request.view.kind == "map"
    for lon, lat in places:
        x, y = (each.item() for each in frame.drawn.projection.forward(lon, lat))
        assert painted(frame, x, y) == pytest.approx(field(lon, lat), abs=tolerance)
        assert float(under_cursor(frame, x, y)["value"]) == pytest.approx(field(lon, lat), abs=tolerance)


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
@pytest.mark.parametrize(
    "lat", [LAT, LAT[::-1], 90 * np.sin(np.linspace(-1.4, 1.4, 60))], ids=["falling", "rising", "uneven"]
)
@pytest.mark.parametrize(
    "lon", [LON, LON - 180, np.roll(LON, 36), LON[::-1]], ids=["0-360", "180", "rolled", "falling"]
)
def test_north_is_up_and_east_is_right_whatever_the_storage_order(tmp_path, order, lat, lon):
    values = field(*np.meshgrid(lon, lat))
    with grid(tmp_path / "f.nc", lat, lon) as file:
        put(file, "v", order, values if order[0] == "lat" else values.T)
    frame = frame_of(tmp_path / "f.nc", limits=[-120, 120])
    assert frame.drawn.y.start < frame.drawn.y.end and frame.drawn.x.start < frame.drawn.x.end
    assert_shows_field(frame, [(12, 52), (-122, -33), (178, 3), (-178, 3)], 4.5)


@pytest.mark.parametrize("projection", PROJECTIONS)
def test_projections_agree_with_proj(tmp_path, projection):
    with grid(tmp_path / "f.nc") as file:
        put(file, "v", ("lat", "lon"), field(*np.meshgrid(LON, LAT)))
    frame = frame_of(tmp_path / "f.nc", projection=projection, centre=[0, 0], limits=[-120, 120])
    lon, lat = 32.5, -42.5 if projection == "south polar" else 42.5
    name = {
        "robinson": "robin",
        "mollweide": "moll",
        "mercator": "merc",
        "lambert": "lcc +lat_0=1 +lat_1=-14 +lat_2=16",
        "orthographic": "ortho",
        "north polar": "stere +lat_0=90",
        "south polar": "stere +lat_0=-90",
    }
    x, y = pyproj.Proj(f"+proj={name[projection]} +R=1")(lon, lat) if projection in name else (lon, lat)
    assert cell(frame, x, y) == (list(LAT).index(lat), 6)
    assert painted(frame, x, y) == pytest.approx(field(lon, lat), abs=1)


def test_coastlines_are_where_the_coasts_are(tmp_path):
    frame = frame_of(weather(tmp_path / "f.nc"))
    coast = frame.drawn.backdrop[-1]
    for lon, lat in ((18.4, -34.3), (360 - 9.2, 38.7), (151.2, -33.9)):  # Cape Town, Lisbon, Sydney
        assert np.nanmin(np.hypot(coast.x - lon, coast.y - lat)) < 1
    assert np.nanmin(np.hypot(coast.x - 220, coast.y + 45)) > 15  # The South Pacific
    assert np.nanmax(np.abs(np.diff(coast.x))) < 30
    assert not frame_of(tmp_path / "f.nc", coastlines=False).drawn.backdrop


@pytest.mark.parametrize("lon", [[170, 175, -180, -175, -170], [170, 175, 180, 185, 190], [0, 5, 345, 350, 355]])
def test_a_region_across_a_seam_stays_in_one_piece(tmp_path, lon):
    with grid(tmp_path / "f.nc", [0, 5, 10], lon) as file:
        put(file, "v", ("lat", "lon"), field(*np.meshgrid(lon, [0, 5, 10])))
    frame = frame_of(tmp_path / "f.nc", limits=[-20, 20])
    assert frame.drawn.x.end - frame.drawn.x.start == 25
    assert_shows_field(frame, [(each, 5) for each in lon], 0.2)


def test_a_zoom_across_the_seam_reads_only_both_ends(tmp_path):
    lon = np.arange(0.25, 360, 0.5)
    with grid(tmp_path / "f.nc", LAT, lon) as file:
        put(file, "v", ("lat", "lon"), field(*np.meshgrid(lon, LAT)))
    frame = frame_of(tmp_path / "f.nc", centre=[0, 0], zoom=[-5, 5, 0, 10], limits=[-10, 20])
    assert list(frame.drawn.picks[1]) == [*range(10), *range(710, 720)]
    assert_shows_field(frame, [(-3.25, 2.5), (4.25, 7.5)], 0.2)


def test_cell_bounds_decide_where_a_cell_ends(tmp_path):
    with grid(tmp_path / "f.nc", [5, 15, 40]) as file:
        put(file, "lat_bnds", ("lat", "nv"), [[0, 6], [6, 39], [39, 60]])
        file["lat"].bounds = "lat_bnds"
        put(file, "v", ("lat", "lon"), np.ones((3, 72)))
    frame = frame_of(tmp_path / "f.nc")
    assert [cell(frame, 10, lat)[0] for lat in (5.9, 6.1, 38.9, 39.1, 59)] == [0, 1, 1, 2, 2]


@pytest.mark.parametrize("held", [2**20, 500])
def test_a_curvilinear_grid_across_the_date_line(tmp_path, monkeypatch, held):
    monkeypatch.setattr(curvilinear, "_HELD_CELLS", held)
    j, i = np.mgrid[-30:30, -40:40] * 0.5
    lon, lat = (180 + 0.8 * i - 0.6 * j + 180) % 360 - 180, 10 + 0.6 * i + 0.8 * j
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name, values in (("lat", lat), ("lon", lon)):
            put(file, name, ("j", "i"), values, **DEGREES[name])
        put(file, "v", ("j", "i"), field(lon, lat), coordinates="lon lat")
    frame = frame_of(tmp_path / "f.nc", limits=[-40, 60])
    assert frame.drawn.x.end - frame.drawn.x.start < 60
    assert_shows_field(frame, [(179, 10), (-170, 15), (172, 0)], 0.8)
    for row, column in ((0, 0), (17, 33), (59, 79)):
        assert cell(frame, lon[row, column] % 360, lat[row, column]) == (row, column)
    assert code_at(frame, 158, 32) == colours.OUTSIDE


@pytest.mark.parametrize(
    ("mapping", "proj", "units", "step"),
    [
        (
            {
                "grid_mapping_name": "lambert_conformal_conic",
                "standard_parallel": [30.0, 60.0],
                "longitude_of_central_meridian": 10.0,
                "latitude_of_projection_origin": 45.0,
                "earth_radius": 6371000.0,
                "false_easting": 300.0,
            },
            "+proj=lcc +lat_1=30 +lat_2=60 +lon_0=10 +lat_0=45 +R=6371000 +x_0=300000 +units=km",
            "km",
            50,
        ),
        (
            {
                "grid_mapping_name": "rotated_latitude_longitude",
                "grid_north_pole_latitude": 40.0,
                "grid_north_pole_longitude": -170.0,
            },
            "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +R=1 +to_meter=0.0174532925199",
            "degrees",
            0.5,
        ),
    ],
    ids=["lambert", "rotated pole"],
)
def test_a_grid_mapping_places_the_cells(tmp_path, mapping, proj, units, step):
    axis = np.arange(-20, 21) * step
    lon, lat = pyproj.Proj(proj)(*np.meshgrid(axis, axis), inverse=True)
    if units == "degrees":  # The rotated grid's origin is 50°N 10°E; turn the sphere by hand.
        x, y = np.radians(np.meshgrid(axis, axis))
        tilt = np.radians(50)
        lat = np.degrees(np.arcsin(np.sin(y) * np.cos(tilt) + np.cos(y) * np.cos(x) * np.sin(tilt)))
        lon = 10 + np.degrees(
            np.arctan2(np.cos(y) * np.sin(x), np.cos(y) * np.cos(x) * np.cos(tilt) - np.sin(y) * np.sin(tilt))
        )
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name in "yx":
            put(file, name, (name,), axis, units=units, axis=name.upper())
        put(file, "crs", (), 0, **mapping)
        put(file, "v", ("y", "x"), field(lon, lat), grid_mapping="crs")
    frame = frame_of(tmp_path / "f.nc")
    for row, column in ((1, 1), (20, 20), (38, 5)):
        assert cell(frame, lon[row, column], lat[row, column]) == (row, column)


def test_listed_places_overrule_a_projection_that_disagrees(tmp_path):
    lon, lat = np.meshgrid(np.arange(100.0, 108), np.arange(20.0, 28))
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name in "yx":
            put(file, name, (name,), np.arange(8) * 100, units="km", axis=name.upper())
        for name, values in (("lat", lat), ("lon", lon)):
            put(file, name, ("y", "x"), values, **DEGREES[name])
        put(file, "crs", (), 0, grid_mapping_name="mercator", standard_parallel=0.0)
        put(file, "v", ("y", "x"), np.eye(8), grid_mapping="crs", coordinates="lat lon")
    assert cell(frame_of(tmp_path / "f.nc"), 103, 25) == (5, 3)


def test_an_unknown_projection_gives_the_image_and_a_note(tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name in "yx":
            put(file, name, (name,), np.arange(8), units="m", axis=name.upper())
        put(file, "crs", (), 0, grid_mapping_name="dymaxion")
        put(file, "v", ("y", "x"), np.eye(8), grid_mapping="crs")
    frame = frame_of(tmp_path / "f.nc")
    assert frame.request.view.kind == "image"
    assert "dymaxion" in " ".join(frame.drawn.notes)


@pytest.mark.parametrize("start", [0, 1])
def test_a_ugrid_mesh_fills_its_faces_and_nothing_else(tmp_path, start):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        put(file, "x", ("node",), [0, 4, 4, 0, 5], **DEGREES["lon"])
        put(file, "y", ("node",), [0, 0, 4, 4, 2], **DEGREES["lat"])
        faces = np.ma.masked_less(np.array([[0, 1, 2, 3], [1, 4, 2, -9]]) + start, 0)
        put(file, "faces", ("face", "corner"), faces, "i4", {"fill_value": -1}, start_index=start)
        put(file, "mesh", (), 0, cf_role="mesh_topology", node_coordinates="x y", face_node_connectivity="faces")
        put(file, "v", ("face",), [1, 2], mesh="mesh", location="face")
    frame = frame_of(tmp_path / "f.nc", "/v", zoom=[-1, 6, -1, 5])
    # The square's right-hand side is nearer to the triangle's centre than to its own.
    assert [cell(frame, *place) for place in ((0.2, 3.8), (3.9, 2), (4.2, 2), (4.8, 0.5))] == [(0,), (0,), (1,), None]


def test_stations_are_dots(tmp_path):
    lon, lat = np.meshgrid(np.arange(0, 50, 10.0), np.arange(30, 70, 10.0))
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name, values in (("lat", lat), ("lon", lon)):
            put(file, name, ("station",), values.ravel(), **DEGREES[name])
        put(file, "v", ("station",), field(lon, lat).ravel(), coordinates="lat lon")
    frame = frame_of(tmp_path / "f.nc", limits=[0, 100])
    assert_shows_field(frame, [(0, 30), (40, 60), (20.1, 40.1)], 0.5)
    assert cell(frame, 15, 45) is None


@pytest.mark.parametrize(
    ("attrs", "down"),
    [({"units": "hPa"}, True), ({"units": "m", "positive": "down"}, True), ({"units": "m", "positive": "up"}, False)],
)
def test_depth_and_pressure_point_down(tmp_path, attrs, down):
    with grid(tmp_path / "f.nc") as file:
        put(file, "level", ("level",), [10, 20, 50, 200, 500, 1000], **attrs)
        put(file, "v", ("lat", "level"), np.tile(np.arange(6.0), (36, 1)))
    for kind in ("image", "line"):
        frame = frame_of(tmp_path / "f.nc", "/v", kind=kind, x=1 if kind == "line" else None)
        assert (frame.drawn.y.start > frame.drawn.y.end) == down
        assert frame.drawn.y.label.startswith("level")
    section = frame_of(tmp_path / "f.nc", "/v", limits=[0, 5])
    assert [round(painted(section, 0, level)) for level in (100, 150, 700, 800)] == [2, 3, 4, 5]


def test_contours_follow_their_level_and_arrows_their_wind(tmp_path):
    with grid(tmp_path / "f.nc") as file:
        put(file, "z", ("lat", "lon"), np.tile(LAT[:, None], 72))
        put(file, "u", ("lon", "lat"), np.full((72, 36), -3.0))
        put(file, "v", ("lat", "lon"), np.full((36, 72), 3.0))
    contours, _halo, arrows = frame_of(tmp_path / "f.nc", "/v", contours="/z", arrows=["/u", "/v"]).drawn.strokes
    heights = contours.y[np.isfinite(contours.y)]
    assert np.abs((heights + 10) % 20 - 10).max() < 0.6 and len(np.unique(np.round(heights / 20))) == 9
    across, up = (np.diff(each.reshape(-1, 6)[:, :2]) for each in (arrows.x, arrows.y))
    np.testing.assert_allclose(across, -up, rtol=0.02)
    assert (up > 0).all()


def test_each_written_chunk_gets_a_dot_for_its_stored_size(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("v", (2, 80, 120), "f4", chunks=(1, 40, 60), compression="gzip")
        dataset[1, :40], dataset[1, 40:, :60] = 1, np.random.default_rng(0).random((40, 60))
        small, large = (dataset.id.get_chunk_info_by_coord(at).size for at in ((1, 0, 0), (1, 40, 0)))
    drawn = frame_of(tmp_path / "a.h5", layer="chunks", index=[1, 0, 0]).drawn
    colours = {text: colour for colour, text in drawn.legend}
    places = {each.colour: np.column_stack([each.x, each.y]) for each in drawn.dots}
    np.testing.assert_allclose(places[colours[f"{small} B stored"]], [[30, 20], [90, 20]], atol=1.5)
    np.testing.assert_allclose(places[colours[f"{large / 1000:.3g} kB stored"]], [[30, 60]], atol=1.5)


def test_a_computed_coordinate_is_named_to_a_thousandth_of_its_cell(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, values in (("y", np.arange(5) / 3), ("x", 1e6 + np.arange(7) * 1.25e-6)):
            file.createVariable(name, "f8", (file.createDimension(name, len(values)).name,))[:] = values
        file.createVariable("v", "f4", ("y", "x"))[:] = 1
    y, x = frame_of(tmp_path / "a.nc").request.scene.axes
    assert (y.text_with_units(2), x.text_with_units(1)) == ("0.6667", "1000000.00000125")


def test_chunk_edges_and_sunlight_as_layers(tmp_path):
    path = weather(tmp_path / "f.nc")
    for kind in ("map", "image"):
        (edges,) = frame_of(path, kind=kind, layer="chunks").drawn.strokes
        lines = np.stack([edges.x, edges.y]).reshape(2, -1, 3)[..., :2].transpose(1, 0, 2)
        np.testing.assert_allclose(np.sort(lines, axis=2), [[[180, 180], [-90, 90]], [[0, 360], [0, 0]]], atol=0.5)
    # At noon UTC the Sun is over Greenwich, so dusk crosses the equator a quarter of the way round.
    dusk = frame_of(path, layer="sunlight", index=[2, 0, 0], centre=[0, 0]).drawn.strokes[-1]
    np.testing.assert_allclose(np.abs(dusk.x[np.abs(dusk.y) < 2]), 89, atol=2)
