"""Arrows from components that lie between the picture's cells, on another grid, or in other files."""

import json

import netCDF4
import numpy as np
import pytest

import explorer
from explorer.conventions.vectors import files_of_components, vector_pairs
from explorer.views.layout import Layout
from explorer.views.other_files import other_files, with_files_renamed
from explorer.views.view import View
from tests.helpers import model_files as made
from tests.helpers.drawing import frame_of
from tests.helpers.samples import grid, put


def arrows_of(frame):
    """The longitude and the latitude of each arrow on a plate carrée, its bearing from east, and its length."""
    drawn = frame.drawn
    x, y = (each.reshape(-1, 6)[:, :2] for each in (drawn.strokes[-1].x, drawn.strokes[-1].y))
    across = np.diff(x).ravel() / (drawn.x.end - drawn.x.start) * drawn.aspect
    shafts = across + 1j * np.diff(y).ravel() / (drawn.y.end - drawn.y.start)
    known = np.abs(shafts) > 0
    assert known.sum() > 20
    return x.mean(axis=1)[known], y.mean(axis=1)[known], np.angle(shafts[known], deg=True), np.abs(shafts[known])


def columns_at(frame, lon, lat):
    return frame.drawn.locate(lon, lat)[3]


def test_wrf_winds_are_brought_to_the_mass_points_and_turned(tmp_path):
    frame = frame_of(made.wrfout(tmp_path / "f.nc"), "/T", arrows=["/U", "/V"])
    lon, lat, angles, lengths = arrows_of(frame)
    np.testing.assert_allclose(angles, -made.wrf_projection(1).get_factors(lon, lat).meridian_convergence, atol=0.3)
    np.testing.assert_allclose(lengths / (columns_at(frame, lon, lat) + 0.5), lengths.max() / 11.5, rtol=1e-3)


@pytest.mark.parametrize(("path", "settings"), [("/temp", {}), ("/u", {}), ("/w", {}), ("/temp", {"reduce": [0]})])
def test_roms_currents_follow_the_grid(tmp_path, path, settings):
    frame = frame_of(made.roms_history(tmp_path / "f.nc"), path, arrows=["/u", "/v"], **settings)
    np.testing.assert_allclose(arrows_of(frame)[2], 30, atol=0.3)


def nemo_arrows(folder):
    return [f"file('{folder}/run_grid_U.nc')['vozocrtx']", f"file('{folder}/run_grid_V.nc')['vomecrty']"]


def test_nemo_currents_come_from_two_other_files_at_the_same_date(tmp_path):
    path = made.nemo_files(tmp_path, days=(1, 2, 3))
    frame = frame_of(path, index=[1, 1, 0, 0], arrows=nemo_arrows(tmp_path))
    lon, lat, angles, lengths = arrows_of(frame)
    np.testing.assert_allclose(angles, 30, atol=0.3)
    np.testing.assert_allclose(lengths / (columns_at(frame, lon, lat) - 0.5), lengths.max() / 10.5, rtol=1e-3)
    assert "no values at time_counter 2020-01-01" in frame_of(path, arrows=nemo_arrows(tmp_path)).drawn.notes[-1]


def test_components_on_another_grid_are_found_by_place(tmp_path):
    with grid(tmp_path / "f.nc") as file:
        put(file, "t", ("lat", "lon"), np.arange(36 * 72).reshape(36, 72))
        put(file, "y", ("y",), [60, 0, -60], units="degrees_north")
        put(file, "x", ("x",), [-120, 0, 120], units="degrees_east")
        put(file, "u", ("y", "x"), np.ones((3, 3)))
        put(file, "v", ("y", "x"), np.outer([1, 0, -1], [1, 1, 1]))
    _, lat, angles, _ = arrows_of(frame_of(tmp_path / "f.nc", "/t", arrows=["/u", "/v"]))
    np.testing.assert_allclose(angles, 45 * np.sign(lat) * (np.abs(lat) > 30), atol=0.3)
    assert "not on the same grid" in frame_of(tmp_path / "f.nc", "/t", kind="image", arrows=["/u", "/v"]).drawn.notes[0]


def test_components_of_a_merged_series(tmp_path):
    for name in "uv":
        with grid(tmp_path / f"{name}_2020.nc") as file:
            put(file, name, ("time", "lat", "lon"), np.ones((6, 36, 72)))
    np.testing.assert_allclose(arrows_of(frame_of(str(tmp_path / "*.nc"), "/u", arrows=["/u", "/v"]))[2], 45, atol=0.3)


@pytest.mark.filterwarnings("ignore:.*under the same names")
def test_staggered_components_of_a_merged_series(tmp_path):
    made.nemo_files(tmp_path)
    frame = frame_of(str(tmp_path / "*.nc"), "/votemper", index=[1, 0, 0, 0], arrows=["/vozocrtx", "/vomecrty"])
    np.testing.assert_allclose(arrows_of(frame)[2], 30, atol=0.3)
    store = explorer.open(str(tmp_path / "*.nc"))
    np.testing.assert_allclose(store["vomecrty"].lonlat((0, 0)), made.turned_places(0.5, 0))
    with pytest.raises(explorer.ExplorerError, match="not on one grid"):
        store["vozocrtx"] + store["vomecrty"]


def test_components_with_no_dimension_in_common_are_merged(tmp_path):
    for name, dims, shape in (("ubar", ("eta_rho", "xi_u"), (4, 4)), ("vbar", ("eta_v", "xi_rho"), (3, 5))):
        with netCDF4.Dataset(tmp_path / f"{name}_2020.nc", "w") as file:
            put(file, "time", ("time",), [0, 1], units="days since 2020-01-01")
            put(file, name, ("time", *dims), np.ones((2, *shape)))
    frame = frame_of(str(tmp_path / "*.nc"), "/ubar", arrows=["/ubar", "/vbar"])
    assert "arrows" in frame.drawn.legend[-1][1]


def test_the_command_and_a_link_name_the_other_files(tmp_path, h5nc):
    path = made.nemo_files(tmp_path)
    arrows = ["file('run_grid_U.nc')['vozocrtx']", "file('run_grid_V.nc')['vomecrty']"]
    moved = with_files_renamed(Layout.of(View().changed(arrows=arrows)), lambda name: f"runs/{name}")
    assert other_files(moved) == ["runs/run_grid_U.nc", "runs/run_grid_V.nc"]
    for number, option in enumerate((["--arrows", *arrows], ["--view", json.dumps({"v": 1, "arrows": arrows})])):
        assert h5nc("plot", path, "-o", tmp_path / f"{number}.svg", *option)[0] == 0
        assert "(vozocrtx and vomecrty)</text>" in (tmp_path / f"{number}.svg").read_text()
    status, _, errors = h5nc("plot", path, "-o", tmp_path / "none.svg", "--arrows", "votemper", "absent")
    assert status and "absent" in errors


def test_the_names_of_components_and_of_their_files():
    names = (
        "U",
        "V",
        "XLAT_U",
        "XLAT_V",
        "mask_u",
        "mask_v",
        "water_u",
        "water_v",
        "u_eastward",
        "v_northward",
        "x",
        "y",
    )
    pairs = [label for label, _ in vector_pairs({name: name for name in names})]
    assert pairs == ["U, V", "water_u, water_v", "u_eastward, v_northward"]
    assert files_of_components("run_grid_T.nc", "thetao") == ["run_grid_U.nc", "run_grid_V.nc"]
    assert "ua_day_2020.nc" in files_of_components("va_day_2020.nc", "va")
    assert "v_2020.nc" in files_of_components("u_2020.nc", "u10")
