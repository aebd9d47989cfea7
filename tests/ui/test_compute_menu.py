"""Each entry of the Compute menu gives what xarray does, for what is on screen."""

import contextlib

import numpy as np
import pytest

import explorer
from explorer.job import Job
from explorer.ui.compute_menu import compute_menu
from tests.helpers import grids
from tests.helpers.model_files import WATER, roms_history
from tests.helpers.ocean import anomaly, area_mean, write_ocean


@pytest.fixture(scope="module")
def ocean(tmp_path_factory):
    path = tmp_path_factory.mktemp("menu") / "ocean.nc"
    return path, write_ocean(path)


def offered(file, path, **view):
    """The message of each entry, by its group and its label."""
    with contextlib.closing(explorer.explore(file, path, **view).session) as session:
        session.worker.wait("frame")
        groups = compute_menu(session.pane.response, session.open_other, Job())
    return {f"{title}: {each['label']}": each["message"] for title, buttons in groups for each in buttons}


def computed(file, message):
    with explorer.open(file) as store:
        return store.compute(message["text"]).to_xarray().load()


def per_year(values):
    years = (values.time - values.time[0]) / np.timedelta64(1, "D") / 365.25
    return values.assign_coords(time=years.values).polyfit("time", 1).polyfit_coefficients.sel(degree=1)


@pytest.mark.parametrize(
    ("path", "entry", "expected"),
    [
        ("sst", "Average: Time mean", lambda ds: ds.sst.mean("time")),
        ("sst", "Average: Zonal mean", lambda ds: ds.sst.mean("lon")),
        ("sst", "Average: Area mean", lambda ds: area_mean(ds.sst)),
        ("sst", "In time: Climatology", lambda ds: ds.sst.groupby("time.month").mean()),
        ("sst", "In time: Anomaly", lambda ds: anomaly(ds.sst)),
        ("u", "In time: Trend", lambda ds: per_year(ds.u)),
        ("sst", "In time: Yearly means", lambda ds: ds.sst.resample(time="YS").mean()),
        ("sst", "Over time: Standard deviation", lambda ds: ds.sst.std("time")),
        ("sst", "Over lat and lon: Missing share", lambda ds: ds.sst.isnull().mean(["lat", "lon"])),
        ("v", "Combine: Speed from u, v", lambda ds: np.hypot(ds.u, ds.v)),
        ("sst", "Mask: Keep where qc is good", lambda ds: ds.sst.where(ds.qc == 0)),
        ("sst", "Mask: Hide where sky has ice", lambda ds: ds.sst.where(ds.sky < 2)),
        ("sst", "Convert to: degC", lambda ds: ds.sst - 273.15),
        ("sst.anomaly()", "Convert to: degF", lambda ds: anomaly(ds.sst) * 1.8),
        ("sst", "Select: Niño-3.4 region", lambda ds: ds.sst.sel(lat=slice(5, -5), lon=slice(190, 240))),
        ("sst.fillna(0).trend()", "Convert to: K decade-1", lambda ds: per_year(ds.sst.fillna(0)) * 10),
        ("u - v", "Average: Time mean", lambda ds: (ds.u - ds.v).mean("time")),
        ("/sea level", "Over time: Maximum", lambda ds: ds["sea level"].max("time")),
    ],
)
def test_an_entry_gives_xarrays_answer(ocean, path, entry, expected):
    file, dataset = ocean
    np.testing.assert_allclose(computed(file, offered(file, path)[entry]), expected(dataset), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("lon", [np.arange(2.5, 360, 5), np.arange(177.5, -180, -5)])
@pytest.mark.parametrize("centre", [0, 180])
def test_a_region_is_selected_across_the_seam(tmp_path, lon, centre):
    sst = write_ocean(file := tmp_path / "ocean.nc", lon=lon).sst
    area = [centre - 11, centre + 21, -11, 6]
    menu = offered(file, "sst", centre=[centre, 0], box=area, zoom=area)
    for label, lats, lons in (("box", (-7.5, 2.5), (-7.5, 17.5)), ("region in view", (-12.5, 7.5), (-12.5, 22.5))):
        found = computed(file, menu[f"Select: The {label}"]).sortby(["lat", "lon"])
        lat, east = (np.arange(first, last + 1, 5) for first, last in (lats, lons))
        wanted = sst.assign_coords(lon=sst.lon % 360).sel(lat=lat, lon=(east + centre) % 360)
        np.testing.assert_array_equal(found, wanted)


def test_a_box_on_a_projected_grid_takes_its_cells(tmp_path):
    sample = grids.write_grid(tmp_path / "grid.nc", "projected")
    found = computed(
        sample.file,
        offered(sample.file, "v", kind="image", coordinates=[[1, ""], [2, ""]], box=[0.5, 2.5, -0.5, 1.5])[
            "Select: The box"
        ],
    )
    np.testing.assert_array_equal(found, sample.values[:, :2, 1:3])


def test_what_does_not_apply_is_not_offered(ocean):
    file, _ = ocean
    assert not [each for each in offered(file, "sst.mean('time')") if "time" in each.lower() or "qc" in each]
    assert "Convert to: K decade-1" not in offered(file, "sst")
    assert "Select: Niño-3.4 region" not in offered(file, "sst.sel(lon=slice(100, 210))")
    assert {each for each in offered(file, "u") if "Convert" in each} == {
        "Convert to: km h-1",
        "Convert to: knot",
        "Convert to: mm day-1",
    }


def test_a_difference_on_screen_is_reduced_as_it_is(ocean):
    file, dataset = ocean
    view = {"other": ["", "/v"], "difference": True}
    app = explorer.explore(file, "u", **view, **offered(file, "u", **view)["Over time: Mean"]["fields"])
    np.testing.assert_allclose(app.selection, (dataset.u - dataset.v).mean("time"), atol=1e-6)
    app.session.close()


def test_a_mask_without_flag_meanings_is_offered(tmp_path):
    path = roms_history(tmp_path / "f.nc")
    found = computed(path, offered(path, "/temp")["Mask: Keep where mask_rho is not 0"])
    np.testing.assert_array_equal(found.notnull()[0, 0], WATER)
