"""Meshes whose nodes have x and y: on a map by their grid mapping, or else in their own plane."""

import contextlib

import netCDF4
import numpy as np
import pyproj
import pytest

import explorer
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui.compute_menu import compute_menu
from explorer.views.probes import probe
from explorer.views.readout import place_text
from explorer.views.region import in_box, in_view
from tests.helpers.drawing import cell, frame_of
from tests.helpers.grids import exported, write_variables

X = np.array([0, 4, 4, 0, 10.0]) * 1000 + 60_000
Y = np.array([0, 0, 3, 3, 0.0]) * 1000 + 420_000
TABLE = np.array([[0, 1, 2], [0, 2, 3], [1, 4, 2]])
VALUES, AREAS = np.array([1.0, 2, 7]), np.array([6e6, 6e6, 9e6])
CENTRES = X[TABLE].mean(axis=1), Y[TABLE].mean(axis=1)
RD_NEW = pyproj.CRS(28992)


def write_mesh(path, mapping=None, names_its_mesh=True, with_grid=True):
    named = {"grid_mapping": "crs"} if mapping else {}
    on = {place: ({"mesh": "m", "location": place} if names_its_mesh else {}) | named for place in ("face", "node")}
    topology = {"cf_role": "mesh_topology", "node_coordinates": "nx ny", "face_node_connectivity": "faces"}
    grid = {
        "m": ("", 0, topology),
        "nx": ("nodes", X, {"units": "m"}),
        "ny": ("nodes", Y, {"units": "m"}),
        "faces": ("nFaces three", TABLE, {}),
        "depth": ("nodes", X / 1000, on["node"]),
        **({"crs": ("", 0, mapping)} if mapping else {}),
    }
    values = {"v": ("time nFaces", [VALUES, 2 * VALUES], on["face"])}
    return write_variables(path, values | (grid if with_grid else {}))


def write_cartesian_fvcom(path):
    zeros = {
        name: ("node", 0 * X, {"units": units}) for name, units in (("lon", "degrees_east"), ("lat", "degrees_north"))
    }
    nodes = {"x": ("node", X, {"units": "meters"}), "y": ("node", Y, {"units": "meters"}), **zeros}
    values = {"v": ("time nele", [VALUES, 2 * VALUES], {}), "depth": ("node", X / 1000, {"coordinates": "lat lon"})}
    return write_variables(path, nodes | values | {"nv": ("three nele", TABLE.T + 1, {})})


@pytest.mark.parametrize(
    "write",
    [
        write_mesh,
        lambda path: write_mesh(path, names_its_mesh=False),
        lambda path: write_mesh(path, {"grid_mapping_name": "Unknown projected", "epsg": 0, "EPSG_code": "EPSG:0"}),
        write_cartesian_fvcom,
    ],
    ids=["UGRID", "xugrid", "Delft3D", "FVCOM"],
)
def test_a_mesh_with_no_place_on_earth_is_drawn_in_its_plane(tmp_path, write):
    path = write(tmp_path / "f.nc")
    frame = frame_of(path, "/v", box=(62_000, 70_000, 420_000, 421_500), along=0)
    assert (frame.request.view.kind, frame.drawn.home) == ("mesh", (60_000, 70_000, 420_000, 423_000))
    assert [cell(frame, *point) for point in zip(*CENTRES, strict=True)] == [(0, 0), (0, 1), (0, 2)]
    assert cell(frame, 69_000, 422_500) is None
    assert place_text(frame.request, (0, 2)).startswith("x 66000, y 421000")
    assert list(in_box(frame.request, frame.drawn).picks[1]) == [0, 2]
    np.testing.assert_allclose(probe(frame.request, frame.drawn, (400, 200)).curves[0].values, [4.6, 9.2])
    assert cell(frame_of(path, "/depth"), 68_500, 420_200) == (4,)
    v = explorer.open(path)["v"]
    for each in (v, v * 1, exported(v, tmp_path / "copy.nc")):
        np.testing.assert_allclose(each.area_mean()[0], np.average(VALUES, weights=AREAS))
    np.testing.assert_allclose(v.area_weights(0), AREAS)


def test_a_zoom_on_a_flat_mesh_has_the_faces_in_view(tmp_path):
    path = write_mesh(tmp_path / "f.nc")
    frame = frame_of(path, "/v", zoom=(67_000, 68_000, 420_100, 420_500))
    assert list(in_view(frame.request, frame.drawn).picks[1]) == [2]


@pytest.mark.parametrize(
    "mapping", [{"crs_wkt": RD_NEW.to_wkt()}, {"grid_mapping_name": "Unknown projected", "epsg": 28992}]
)
def test_a_grid_mapping_puts_a_mesh_on_the_map(tmp_path, mapping):
    to_degrees = pyproj.Transformer.from_crs(RD_NEW, RD_NEW.geodetic_crs, always_xy=True).transform
    store = explorer.open(path := write_mesh(tmp_path / "f.nc", mapping))
    np.testing.assert_allclose(store["depth"].lonlat(), to_degrees(X, Y))
    bare = explorer.open(write_mesh(tmp_path / "bare.nc", with_grid=False))["v"]
    for each in (store["v"], bare.with_grid(store), exported(store["v"], tmp_path / "copy.nc")):
        np.testing.assert_allclose(each.lonlat(0), to_degrees(*CENTRES), atol=1e-4)
        np.testing.assert_allclose(each.area_weights(0), AREAS, rtol=0.01)
    assert cell(frame_of(path, "/v", kind="map"), *to_degrees(64_100, 420_100)) == (0, 2)
    assert store["depth"].sel(dict(zip(("lon", "lat"), to_degrees(68_500, 420_200), strict=True)))[...] == 70


def test_the_app_offers_the_files_whose_grid_fits(tmp_path):
    write_mesh(tmp_path / "out2d_1.nc")
    for name in ("salt_1.nc", "salt_2.nc"):
        write_mesh(tmp_path / name, with_grid=False)
    (tmp_path / "broken_grid.nc").write_bytes(b"no netCDF")
    with contextlib.closing(explorer.explore(tmp_path / "salt_1.nc", "/v").session) as session:
        session.worker.wait("frame")
        assert any("Grid from" in note for note in session.pane.response.frame.request.scene.notes)
        groups = dict(
            compute_menu(
                session.pane.response, session.open_other, Job(), lambda: ["broken_grid.nc", "salt_2.nc", "out2d_1.nc"]
            )
        )
        session.pane.select(groups["Grid from"][0]["message"]["text"])
        session.worker.wait("frame")
        assert session.pane.view.kind == "mesh"
    assert [each["message"]["text"] for each in groups["Grid from"]] == ["v.with_grid(file('out2d_1.nc'))"]


def test_flat_meshes_are_combined_only_if_they_are_the_same(tmp_path):
    ours, same, other = (write_mesh(tmp_path / f"{name}.nc") for name in "abc")
    with netCDF4.Dataset(other, "a") as file:
        file["nx"][4] += 900
    v = explorer.open(ours)["v"]
    assert not (v - explorer.open(same)["v"])[...].any()
    with pytest.raises(ExplorerError, match="x and y of their meshes differ"):
        v - explorer.open(other)["v"]


def test_some_nodes_of_a_flat_mesh_are_no_mesh(tmp_path):
    part = explorer.open(write_mesh(tmp_path / "f.nc"))["depth"].isel(nodes=slice(2, 4))
    copy = exported(part, tmp_path / "copy.nc")
    assert "mesh" not in copy.attrs
    np.testing.assert_array_equal(copy.coords["nx"][:], X[2:4])
