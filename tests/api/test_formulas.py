"""Formulas as text: their answers against xarray's, their mistakes, and their limits."""

import json
import pickle
import shutil
import subprocess
from urllib.parse import urlencode

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.api import formulas
from explorer.errors import ExplorerError, FormulaError
from explorer.hosts.demo import write_demo
from tests.helpers.grids import put

SIZES = {"time": 8, "lat": 4, "lon": 5}


@pytest.fixture(scope="module")
def climate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formulas")
    write_demo(folder)
    shutil.copy(folder / "climate.nc", folder / "other.nc")
    return folder / "climate.nc"


@pytest.fixture(scope="module")
def store(climate):
    with explorer.open(climate) as store:
        yield store


def write_random(path, draw):
    random = np.random.default_rng(draw(st.integers(0, 99)))
    with netCDF4.Dataset(path, "w") as file:
        for name, length in SIZES.items():
            file.createDimension(name, length)
        calendar = draw(st.sampled_from(["standard", "360_day", "noleap"]))
        put(file, "time", ("time",), 15 * np.arange(8) + 0.5, units="days since 2007-01-01", calendar=calendar)
        put(file, "lat", ("lat",), [-30, -10, 10, 30], units="degrees_north")
        put(file, "lon", ("lon",), 10 * np.arange(5), units="degrees_east")
        for name in "abc":
            dims = draw(st.permutations(list(SIZES)))[: 3 if name == "a" else draw(st.integers(1, 3))]
            shape, is_packed = [SIZES[dim] for dim in dims], draw(st.booleans())
            chunks = [draw(st.integers(1, length)) for length in shape]
            variable = file.createVariable(
                name, "i2" if is_packed else "f8", dims, "zlib", chunksizes=chunks, fill_value=-999
            )
            if is_packed:
                variable.scale_factor = 0.25
            gaps = random.random(shape) < draw(st.sampled_from([0, 0.3]))
            variable[:] = np.ma.array(random.integers(-20, 20, shape) / 4, mask=gaps)


def _steps(inner):
    def formatted(patterns, *parts):
        return st.builds(lambda pattern, *given: pattern.format(*given), st.sampled_from(patterns), *parts)

    unary = ["-{}", "abs({})", "sqrt({})", "({} ** 2)", "(2.5 - {})", "({}).fillna(1)", "({}).clip(-1, 2)"]
    binary = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "maximum({}, {})", "({}).where({} > 0)"]
    return formatted(unary, inner) | formatted(binary, inner, inner)


_SELECTIONS = [
    *("sel(time='2007-02')", "sel(time=slice('2007-01-20', '2007-03'))", "sel(lat=10)", "sel(lon=slice(5, 30))"),
    *("isel(time=[5, 0, 5])", "isel(lon=slice(None, None, -2))", "isel(time=-1, lat=slice(1, 4))", "isel()"),
]
_REDUCTIONS = ["", ".mean('lon')", ".max('lon')", ".count('lon')"]


@given(
    st.data(),
    st.recursive(st.sampled_from("abc"), _steps, max_leaves=6),
    st.sampled_from(_SELECTIONS),
    st.sampled_from(_REDUCTIONS),
)
def test_random_formulas_equal_xarray(tmp_path_factory, data, inner, selection, reduction):
    path = tmp_path_factory.mktemp("random") / "random.nc"
    write_random(path, data.draw)
    text = f"((a + {inner}).{selection} * a.{selection}){reduction}"
    with explorer.open(path) as store, xr.open_dataset(path) as dataset, np.errstate(all="ignore"):
        names = {"sqrt": np.sqrt, "maximum": np.maximum, **dataset.load().data_vars}
        ours, theirs = store.compute(text), eval(text, names)
        assert ours.dims == theirs.dims
        xr.testing.assert_allclose(ours.to_xarray().load(), theirs)
        np.testing.assert_array_equal(store.compute(ours.formula)[...], ours[...])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t2m[0, 3:5] - 2**3", lambda of: of["t2m"][0, 3:5] - 8),
        ("var('/u10')[1] / np.sqrt(4)", lambda of: of["u10"][1] / 2),
        ("where(-10 < lat <= 10, 1, pi)", lambda of: np.where((of["lat"] > -10) & (of["lat"] <= 10), 1, np.pi)),
        ("(u10 - file('other.nc').v10)[2]", lambda of: of["u10"][2] - of["v10"][2]),
        ("cos(deg2rad(t2m.lat)) * t2m.coords['lat']", lambda of: np.cos(np.deg2rad(of["lat"])) * of["lat"]),
        ("u10/v10", lambda of: of["u10"] / of["v10"]),
    ],
)
def test_what_a_formula_can_say(store, climate, text, expected):
    with xr.open_dataset(climate) as dataset:
        found = pickle.loads(pickle.dumps(store.compute(text)))
        np.testing.assert_allclose(found[...], expected(dataset), 1e-5, 1e-5)
        np.testing.assert_array_equal(store.compute(found.formula)[...], found[...])


def test_one_cell_can_be_reduced(store):
    assert float(store.compute("lat[3].median()")) == 87
    assert np.isnan(float(store.compute("(lat[3] + nan).min()")))


def test_a_path_that_exists_wins(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"a": [5], "b": [3], "a-b": [7], "g/e": [1], "e": [2]})
    with explorer.open(tmp_path / "a.h5") as store:
        assert [store.compute(text)[0] for text in ("a-b", "a - b", "g/e", "g.e + e")] == [7, 2, 1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u10 + t2n", r"character 7, 't2n': there is no variable 't2n'; did you mean t2m\?"),
        ("hypo(u10, v10)", r"character 1.*did you mean hypot\?"),
        ("t2m.wher(u10 > 0)", r"character 5.*did you mean where\?"),
        ("t2m.sel(tim=3)", r"did you mean time\?"),
        ("t2m.to('degC')", r"did you mean to_units\?"),
        ("t2m + u10", "'m s-1' cannot be converted to 'K'"),
        ("(t2m + 1", "never closed"),
        ("t2m > 1 and u10 > 1", "write & for and"),
        ("1 + 2", "gives no variable"),
        ("t2m.__class__", "it has no '__class__'"),
        ("t2m.store", "it has no 'store'"),
        ("t2m.to_xarray()", "no method"),
        ("'a'.count('a')", "no method"),
        ("__import__('os')", "no function"),
        ("[x for x in t2m]", "cannot have this"),
        ("'a' * 10**9", "takes variables and numbers"),
        ("t2m + 9**9**9", "character"),
        ("t2m.clip(0, 1, out=None)", "takes no"),
        ("file('https://example.invalid/a.nc').t2m", "not URLs"),
        ("t2m" + " + 1" * 1000, "over the limit of 2,000"),
        ("-" * 100 + "t2m", "nested over 64"),
        ("t2m" + ".anomaly()" * 25, "over 8 anomalies"),
        ("t2m.astype('int64') > 0 & t2m.astype('int64') < 3", "brackets around each comparison"),
        ("t2m.sel(lat=-5:5)", "write a range as slice"),
        ("t2m.sel(time=2024-03)", "date in quotes"),
        ("t2m.time.dt.mnth", "did you mean month"),
        ("t2m.groupby('month').mean()", "as in 'time.month'"),
        ("t2m > 20 degC", "a number takes no units"),
        ("t2m.dt.month", "does not hold dates"),
        ("t2m.diff('time', 4).diff('time', 4).diff('lat')", "differences of differences"),
        (
            "t2m[[" + "0," * 300 + "],[" + "0," * 300 + "]].isel(lon=[" + "0," * 200 + "]) * file('other.nc').t2m",
            "grid",
        ),
    ],
)
def test_a_mistake_gets_one_line(store, text, message):
    with pytest.raises(FormulaError, match=message) as caught:
        store.compute(text)
    assert "\n" not in str(caught.value)


def test_a_result_is_not_much_larger_than_its_inputs(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name in "xy":
            file.createVariable(f"along_{name}", "f4", file.createDimension(name, 10**5).name)
    with explorer.open(tmp_path / "a.nc") as store, pytest.raises(FormulaError, match="10,000,000,000 cells"):
        store.compute("(along_x * along_y)[0, 0]")


_ATOMS = [
    "t2m[0, :2, :3]",
    "lat",
    "time",
    "0",
    "-1",
    "2.5",
    "1e400",
    "10**30",
    "None",
    "True",
    "'time'",
    "'2024'",
    "'K'",
    "[]",
    "1j",
]


def _calls(inner):
    arguments = st.lists(
        inner | st.builds("{}={}".format, st.sampled_from(["time", "lat", "units"]), inner), max_size=3
    )
    return st.one_of(
        st.builds(lambda name, each: f"{name}({', '.join(each)})", st.sampled_from(formulas.FUNCTIONS), arguments),
        st.builds(
            lambda owner, name, each: f"({owner}).{name}({', '.join(each)})",
            st.sampled_from(_ATOMS[:3]) | inner,
            st.sampled_from(formulas.METHODS),
            arguments,
        ),
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "**", "//", "<<", "&", "<", "==", "@"]), inner),
        st.builds("({})[{}]".format, inner, inner),
    )


@settings(max_examples=10 * settings().max_examples)
@given(st.recursive(st.sampled_from(_ATOMS), _calls, max_leaves=4) | st.text("t2mla()[]'.,:=+*~ \\\0\né0", max_size=12))
def test_any_text_gives_values_or_one_of_our_errors(store, text):
    try:
        found = store.compute(text)
        values = found[(slice(2),) * found.ndim]
    except ExplorerError as error:
        assert str(error)
    else:
        assert np.shape(values) == tuple(min(2, length) for length in found.shape)


def test_commands_take_formulas_and_values(h5nc, climate, tmp_path):
    with xr.open_dataset(climate) as dataset:
        month = str(dataset["time"].values[20])[:7]
        expected = np.hypot(dataset["u10"], dataset["v10"]).sel(time=month, lat=45)
        expected = expected.where((expected["lon"] % 360 >= 190) & (expected["lon"] % 360 <= 240))
        part = ("--select", f"time={month},lat=45.2,lon=-170:-120")
        found = json.loads(h5nc("stats", climate, "hypot(u10, v10)", *part, "--json")[1])
        assert (found["count"], found["mean"]) == (expected.count(), pytest.approx(float(expected.mean()), 1e-5))
    assert (
        h5nc("plot", climate, "t2m - file('other.nc').t2m", "--select", "lat=-30:30", "-o", tmp_path / "a.png")[0] == 0
    )
    assert "runs from" in h5nc("stats", climate, "t2m", "--select", "lat=100")[2]
    assert "did you mean t2m" in h5nc("stats", climate, "t2n")[2]
    assert (
        "never overwritten"
        in h5nc("export", climate, "file('other.nc').t2m + 1", "-o", climate.with_name("other.nc"), "--force")[2]
    )


def test_a_formula_can_name_a_series(h5nc, tmp_path):
    (tmp_path / "inner").mkdir()
    for name, year in (("inner/v.nc", 1999), ("inner/w_1.nc", 2000), ("inner/w_2.nc", 2001), ("outer.nc", 2002)):
        dates = np.array([f"{year}-01", f"{year}-07"], "M8[ns]")
        xr.Dataset({"v": ("time", [year, year])}, {"time": dates}).to_netcdf(tmp_path / name)
    with explorer.open(tmp_path / "inner/v.nc") as store:
        assert store.compute("file('w_*.nc').v - v.max()")[...].tolist() == [1, 1, 2, 2]
    view = urlencode({"view": json.dumps({"v": 1, "path": "file('..').v"})})
    link = f"http://localhost/?{view}"
    assert "outside the folder" in h5nc("plot", tmp_path / "inner/v.nc", "--view", link, "-o", tmp_path / "a.png")[2]


def test_several_variables_are_exported_at_once(h5nc, climate, tmp_path):
    out, speed = tmp_path / "out.nc", "hypot(u10, v10).rename('speed')"
    assert h5nc("export", climate, "t2m", speed, "--select", "lon=350:10", "-o", out)[0] == 0
    with xr.open_dataset(climate) as dataset, xr.open_dataset(out) as written:
        part = dataset.assign_coords(lon=dataset["lon"] % 360).sel(lon=np.arange(350, 371) % 360)
        np.testing.assert_array_equal(written["t2m"], part["t2m"])
        np.testing.assert_allclose(written["speed"], np.hypot(part["u10"], part["v10"]), 1e-6)
        assert written["lon"].values.tolist() == list(range(350, 371))
        assert speed in written.attrs["history"]
    if shutil.which("cdo"):
        assert b"lonlat" in subprocess.run(["cdo", "-s", "griddes", out], capture_output=True, check=True).stdout
    assert "two variables are named t2m" in h5nc("export", climate, "t2m", "t2m + 1", "-o", tmp_path / "b.nc")[2]
    assert "another lat" in h5nc("export", climate, "t2m[:, :2]", "u10[:, 2:4]", "-o", tmp_path / "b.nc")[2]
