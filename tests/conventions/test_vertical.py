"""Heights, depths and pressures, against CF's appendix D worked by hand and other libraries' answers for real files."""

import json
from math import exp, sinh, tanh

import netCDF4
import numpy as np
import pytest

import explorer
from explorer import formats
from tests.helpers.samples import put

NAN = np.nan
STRETCH = 0.6 * sinh(-2.5) / sinh(5) + 0.4 * (tanh(0) / (2 * tanh(2.5)) - 0.5)
MIDDLE = -30 + 10 * tanh(2 * 0.5 / 20 * (100 - 90))
OCEAN = {"eta": 2.0, "depth": 100.0}
FORMULAS = [
    ("atmosphere_ln_pressure_coordinate", {"p0": 1000.0, "lev": [0, 2]}, [1000, 1000 * exp(-2)]),
    ("atmosphere_sigma_coordinate", {"sigma": [1, 0.5], "ps": 900.0, "ptop": 100.0}, [900, 500]),
    ("atmosphere_sigma_coordinate", {"sigma": [1, 0.5], "PS": 900.0}, [900, 450]),
    ("atmosphere_hybrid_sigma_pressure_coordinate", {"a": [0, 0.1], "b": [1, 0.5], "ps": 900.0, "p0": 1e3}, [900, 550]),
    ("atmosphere_hybrid_sigma_pressure_coordinate", {"ap": [0, 30], "b": [1, 0.5], "ps": 900.0}, [900, 480]),
    ("atmosphere_hybrid_height_coordinate", {"a": [10, 500], "b": [1, 0.5], "orog": 200.0}, [210, 600]),
    (
        "atmosphere_sleve_coordinate",
        {"a": [0, 0.5], "b1": [1, 0.5], "b2": [1, 0.1], "ztop": 1e4, "zsurf1": 80.0, "zsurf2": 10.0},
        [90, 5041],
    ),
    ("ocean_sigma_coordinate", {"sigma": [0, -0.5], **OCEAN}, [2, -49]),
    ("ocean_s_coordinate", {"s": [0, -0.5], "a": 5.0, "b": 0.4, "depth_c": 10.0, **OCEAN}, [2, 1 - 5 + 90 * STRETCH]),
    ("ocean_s_coordinate_g1", {"s": [0, -0.5], "C": [0, -0.2], "depth_c": 10.0, **OCEAN}, [2, -23 + 2 * 0.77]),
    ("ocean_s_coordinate_g2", {"s": [0, -0.5], "C": [0, -0.2], "depth_c": 10.0, **OCEAN}, [2, 2 - 102 * 25 / 110]),
    ("ocean_sigma_z_coordinate", {"sigma": [-0.5, NAN], "zlev": [NAN, -70], "depth_c": 40.0, **OCEAN}, [-19, -70]),
    (
        "ocean_sigma_z_coordinate",
        {"sigma": [-0.5, 0], "zlev": [0, -70], "depth_c": 40.0, "nsigma": 1.0, **OCEAN},
        [-19, -70],
    ),
    (
        "ocean_double_sigma_coordinate",
        {"sigma": [0.5, 1.5], "depth": 100.0, "z1": -20.0, "z2": -40.0, "a": 0.5, "href": 90.0, "k_c": 1.0},
        [MIDDLE / 2, MIDDLE + (100 - MIDDLE) / 2],
    ),
]


def write(path, name, terms, units=None):
    """The terms that belong to the surface have an axis for it."""
    with netCDF4.Dataset(path, "w") as file:
        formula = " ".join(f"{term}: the_{term}" for term in terms)
        put(file, "lev", ("lev",), [0, 1], standard_name=name, formula_terms=formula)
        for term, values in terms.items():
            surface = term.lower() in ("ps", "orog", "eta", "depth", "zsurf1")
            dims = ("x",) if surface else ("lev",) * np.ndim(values)
            put(file, f"the_{term}", dims, [values] * 3 if surface else values, units=(units or {}).get(term, ""))
        put(file, "v", ("x", "lev"), np.zeros((3, 2)))
    return explorer.open(path)["v"]


@pytest.mark.parametrize(("name", "terms", "expected"), FORMULAS, ids=[each[0] for each in FORMULAS])
def test_each_formula_in_the_file_and_in_its_export(tmp_path, name, terms, expected):
    variable = write(tmp_path / "f.nc", name, terms)
    np.testing.assert_allclose(variable.vertical(), [expected] * 3)
    np.testing.assert_allclose(variable.vertical((1, [1, 0])), expected[::-1])
    np.testing.assert_allclose(explorer.open(formats.encode(variable, "netcdf"))["v"].vertical(0), expected)


def test_terms_in_other_units_are_converted(tmp_path):
    terms = {"ap": [0, 30], "b": [1, 0.5], "ps": 90000.0}
    variable = write(tmp_path / "f.nc", FORMULAS[3][0], terms, {"ap": "hPa", "ps": "Pa"})
    assert variable.vertical(0).tolist() == [90000, 48000]


def test_a_term_that_is_absent_is_named(tmp_path):
    write(tmp_path / "f.nc", *FORMULAS[1][:2])
    with netCDF4.Dataset(tmp_path / "f.nc", "a") as file:
        file.renameVariable("the_ps", "other")
    with pytest.raises(explorer.ExplorerError, match="the_ps"):
        explorer.open(tmp_path / "f.nc")["v"].vertical()


def test_a_plain_level_is_its_coordinate_and_a_numbered_one_is_unknown(tmp_path):
    with netCDF4.Dataset(tmp_path / "f.nc", "w") as file:
        for name, units in (("plev", "hPa"), ("k", "1")):
            put(file, name, (name,), [850, 500], units=units, axis="Z")
            put(file, f"on_{name}", (name,), [0, 0])
    store = explorer.open(tmp_path / "f.nc")
    assert store["on_plev"].vertical().tolist() == [850, 500] and np.isnan(store["on_k"].vertical()).all()


@pytest.mark.parametrize("name", ["dbofs_sample", "o3_AERmon", "small_theta_colpex", "13857_prof"])
def test_real_files(shared, name):
    checks = json.loads((shared / "communities/expected.json").read_text())
    (check,) = (each for each in checks if name in each["file"] and "vertical" in each)
    expected = check["vertical"]
    found = explorer.open(shared / check["file"])[check["path"]].vertical(tuple(expected["index"]))
    assert found == pytest.approx(expected["value"], abs=expected["tolerance"])
