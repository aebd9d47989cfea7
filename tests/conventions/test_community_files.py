"""The answers that independent libraries give for the public files in ../shared/communities/expected.json."""

import json

import numpy as np
import pyproj
import pytest

import explorer
from tests.helpers.public_files import SHARED

EXPECTED = SHARED / "communities" / "expected.json"
KINDS = ("main", "stats", "lonlat", "vertical", "area_mean", "table", "coordinate")
CHECKS = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else []


def of_kind(kind):
    checks = [each for each in CHECKS if kind in each]
    ids = [f"{each['file'].rpartition('/')[2]}:{each.get('path', '')}" for each in checks]
    return pytest.mark.parametrize("check", checks or [None], ids=ids or ["absent"])


@pytest.fixture
def store(shared, check):
    with explorer.open(shared / check["file"]) as opened:
        yield opened


def test_every_check_is_of_one_known_kind(shared):
    assert {sum(kind in check for kind in KINDS) for check in CHECKS} == {1}


@of_kind("main")
def test_the_first_view(shared, check):
    app = explorer.explore(shared / check["file"])
    try:
        assert app.view.path in check["main"]
    finally:
        app.close()


@of_kind("stats")
def test_statistics(shared, h5nc, check):
    status, output, errors = h5nc("stats", shared / check["file"], check["path"], "--json")
    assert status == 0, errors
    found = json.loads(output)
    assert {name: found[name] for name in check["stats"]} == pytest.approx(check["stats"], rel=1e-6)


@of_kind("lonlat")
def test_places(store, check):
    wanted = check["lonlat"]
    lon, lat = store[check["path"]].lonlat(tuple(wanted["index"]))
    *_, metres = pyproj.Geod(ellps="WGS84").inv(float(lon), float(lat), wanted["lon"], wanted["lat"])
    assert metres <= 1000 * wanted["km"]


@of_kind("vertical")
def test_heights(store, check):
    wanted = check["vertical"]
    found = store[check["path"]].vertical(tuple(wanted["index"]))
    assert float(found) == pytest.approx(wanted["value"], abs=wanted["tolerance"])


@of_kind("area_mean")
def test_area_means(store, check):
    wanted, variable = check["area_mean"], store[check["path"]]
    at = {dim: index for dim, index in zip(variable.dims, wanted["index"], strict=True) if index is not None}
    mean = variable.area_mean()
    found = np.asarray(mean[tuple(at.get(dim, slice(None)) for dim in mean.dims)]).item()
    assert found == pytest.approx(wanted["value"], abs=wanted["tolerance"])


@of_kind("table")
def test_tables(store, check):
    wanted, frame = check["table"], store.to_pandas(check["path"])
    name = wanted["column"]
    column = frame[name] if name in frame.columns else frame.index.get_level_values(name)
    assert len(frame) == wanted["rows"]
    assert list(column)[wanted["row"]] == pytest.approx(wanted["value"])


@of_kind("coordinate")
def test_coordinates(store, check):
    wanted, variable = check["coordinate"], store[check["path"]]
    assert variable.coords[variable.dims[wanted["axis"]]][wanted["index"]] == pytest.approx(wanted["value"])
