"""Lazy reductions against xarray, NumPy and CDO, over random files, calendars, chunks and gaps."""
# ruff: noqa: F811

import operator
import os
import pickle
import shutil
import subprocess
import sys
import warnings

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.compute import binning, grouping, quantiles, reducing, rolling
from explorer.decode import plan
from explorer.decode.array import Array
from explorer.decode.cache import cache
from explorer.decode.paths import BlockReader
from explorer.errors import CancelledError, DamagedDataError, ExplorerError
from tests.helpers.cards import card  # noqa: F401
from tests.helpers.fresh_files import fresh  # noqa: F401
from tests.helpers.grids import GRIDS, write_grid

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::xarray.SerializationWarning")
needs_cdo = pytest.mark.skipif(not shutil.which("cdo") and os.environ.get("CI") != "true", reason="it needs CDO")
DIMS = ("time", "lat", "lon")
CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
STATISTICS = ["mean", "sum", "min", "max", "std", "var", "count", "median"]
FILL = -99


def write(path, values, times, calendar="standard", chunks=None, dims=DIMS, fill=FILL, attrs=(), **options):
    sizes = dict(zip(dims, values.shape, strict=True))
    with netCDF4.Dataset(path, "w") as file:
        for name, length in sizes.items():
            file.createDimension(name, length)
        edges = np.linspace(-90, 90, sizes["lat"] + 1)
        for name, cells, about in (
            ("time", times, {"units": "hours since 1999-11-28 03:00", "calendar": calendar}),
            ("lat", (edges[1:] + edges[:-1]) / 2, {"units": "degrees_north"}),
            ("lon", np.arange(sizes["lon"]) * 360 / sizes["lon"], {"units": "degrees_east"}),
        ):
            file.createVariable(name, "f8", (name,)).setncatts(about)
            file[name][:] = cells
        file.createVariable("v", values.dtype, dims, chunksizes=chunks, fill_value=fill, **options)[:] = values
        file["v"].setncatts({"units": "K", **dict(attrs)})
    return path


@st.composite
def files(draw, fresh, steps=(1, 5, 24, 24 * 11, 24 * 47)):
    """Gives the variable, and the same in xarray."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    sizes = {"time": draw(st.integers(1, 40)), "lat": draw(st.integers(1, 4)), "lon": draw(st.integers(1, 5))}
    dims = draw(st.sampled_from([DIMS, DIMS, ("lat", "time", "lon"), ("lon", "lat", "time")]))
    shape, dtype = [sizes[dim] for dim in dims], draw(st.sampled_from(["f4", "f8", "i2", "i8"]))
    values = (rng.integers(-20, 20, shape) * (0.37 if dtype[0] == "f" else 1)).astype(dtype)
    gaps = draw(st.sampled_from([None, 0, 0.3, 0.9]))
    values[rng.random(shape) < (gaps or 0)] = FILL
    strides = rng.choice([1, 1, 1, 9] if draw(st.booleans()) else [1], sizes["time"])
    times = np.cumsum(strides * draw(st.sampled_from(steps))) + draw(st.integers(0, 9000))
    chunks = [draw(st.sampled_from([1, length]) | st.integers(1, length)) for length in shape]
    attrs = draw(st.sampled_from([{}, {"scale_factor": -0.5, "add_offset": 7.0}])) if dtype == "i2" else {}
    calendar = draw(st.sampled_from(CALENDARS))
    path = write(fresh(), values, times, calendar, chunks, dims, None if gaps is None else FILL, attrs)
    return explorer.open(path)["v"], xr.load_dataset(path, engine="netcdf4")["v"]


def assert_same(data, make, theirs):
    """A random part, and then all of it, in blocks and passes of a random size."""
    with pytest.MonkeyPatch.context() as patch:
        if data.draw(st.booleans()):
            patch.setattr(plan, "BLOCK_BYTES", 1)
            for name in ("_CHUNK_CELLS", "_MOST_CHUNK_CELLS"):
                patch.setattr(reducing, name, 6)
            patch.setattr(rolling, "_CHUNK_CELLS", 4)
            patch.setattr(rolling, "_MOST_READ_CELLS", 30)
            patch.setattr(grouping, "_MOST_GROUP_CELLS", 10)
            patch.setattr(quantiles, "SORTED_BYTES", data.draw(st.sampled_from([40, 400])))
        ours = make()
        assert ours.dims == theirs.dims
        parts = (st.sampled_from([slice(None), slice(n // 2, None, 3), n - 1, [n - 1, 0]]) for n in ours.shape)
        for key in (data.draw(st.tuples(*parts)), (slice(None),) * ours.ndim):
            found = np.ma.filled(np.ma.asarray(ours[key]).astype("f8"), np.nan)
            np.testing.assert_allclose(found, theirs[key].values, rtol=2e-6, atol=2e-5)
    assert set(ours.coords) == set(theirs.coords)
    for name, each in theirs.coords.items():
        np.testing.assert_array_equal(ours.coords[name][...], each.values)


def options_for(data, name):
    choices = {"skipna": st.sampled_from([None, False])} if name != "count" else {}
    choices |= {"sum": {"min_count": st.sampled_from([None, 1, 3])}, "std": {"ddof": st.integers(0, 1)}}.get(name, {})
    options = data.draw(st.fixed_dictionaries(choices))
    return options | {"min_count": None} if options.get("skipna") is False and name == "sum" else options


@settings(max_examples=80)
@given(data=st.data(), name=st.sampled_from([*STATISTICS, "quantile"]))
def test_reductions_over_dimensions_equal_xarrays(fresh, data, name):
    ours, theirs = data.draw(files(fresh))
    dim = data.draw(st.none() | st.sampled_from(DIMS) | st.lists(st.sampled_from(DIMS), min_size=1, unique=True))
    given = [data.draw(st.sampled_from([0.3, [0, 0.95, 1]])), dim] if name == "quantile" else [dim]
    options = options_for(data, name)
    expected = getattr(theirs.astype("f8"), name)(*given, **options)
    assert_same(data, lambda: getattr(ours, name)(*given, **options), expected)


@given(data=st.data(), name=st.sampled_from([*STATISTICS, "quantile"]))
def test_groups_equal_xarrays(fresh, data, name):
    ours, theirs = data.draw(files(fresh))
    fields = ["month", "season", "hour", "dayofyear", "year", "day"]
    group, options = "time." + data.draw(st.sampled_from(fields)), options_for(data, name)
    options |= {"q": data.draw(st.sampled_from([0.3, [0, 0.95]]))} if name == "quantile" else {}
    expected = getattr(theirs.astype("f8").groupby(group), name)(**options)
    assert_same(data, lambda: getattr(ours.groupby(group), name)(**options), expected)


@settings(max_examples=100)
@given(data=st.data(), name=st.sampled_from(STATISTICS))
def test_periods_equal_xarrays(fresh, data, name):
    long = ["YS", "YE", "2YS", "YS-JUL", "YE-MAR", "QS", "QS-DEC", "QE", "2QE-NOV", "MS", "ME", "5MS", "2ME", "30D"]
    frequency = data.draw(st.sampled_from([*long, "D", "3D", "7h", "90min", "W", "2W-WED"]))
    ours, theirs = data.draw(
        files(fresh) if frequency in long else files(fresh, (1,) if "min" in frequency else (1, 5))
    )
    if "W" in frequency and theirs.time.dtype == object:
        return  # xarray has weeks in NumPy's calendar only.
    expected = getattr(theirs.astype("f8").resample(time=frequency), name)()
    expected = expected.fillna(0) if name == "count" else expected
    assert_same(data, lambda: getattr(ours.resample(time=frequency), name)(), expected)


@given(data=st.data(), name=st.sampled_from(STATISTICS[:-1]), dim=st.sampled_from(["time", "lon"]))
def test_windows_equal_xarrays(fresh, data, name, dim):
    ours, theirs = data.draw(files(fresh))
    size = data.draw(st.integers(1, theirs.sizes[dim] + 2))
    window = {dim: size, "center": data.draw(st.booleans()), "min_periods": data.draw(st.none() | st.integers(1, size))}
    options = {"ddof": data.draw(st.integers(0, 1))} if name == "std" else {}
    with xr.set_options(use_bottleneck=False, use_numbagg=False):
        expected = getattr(theirs.astype("f8").rolling(**window), name)(**options)
    assert_same(data, lambda: getattr(ours.rolling(**window), name)(**options), expected)


@given(data=st.data(), name=st.sampled_from(["idxmin", "idxmax"]), dim=st.sampled_from(DIMS))
def test_the_places_of_extremes_equal_xarrays(fresh, data, name, dim):
    ours, theirs = data.draw(files(fresh))
    if dim != "time":
        return assert_same(data, lambda: getattr(ours, name)(dim), getattr(theirs, name)(dim))
    numbered = getattr(theirs.assign_coords(time=np.arange(theirs.sizes["time"])), name)(dim).values
    found, known = getattr(ours, name)(dim)[...], ~np.isnan(numbered)
    np.testing.assert_array_equal(found[known], theirs.time.values[numbered[known].astype(int)])
    assert set(found[~known].tolist()) <= {None}


@given(data=st.data(), group=st.sampled_from([None, "time.season", "time.hour", "time", "lon"]))
def test_anomalies_equal_xarrays(fresh, data, group):
    ours, theirs = data.draw(files(fresh))
    theirs = theirs.astype("f8")
    if group in DIMS:
        expected = theirs - theirs.mean(group)
    else:
        groups = theirs.groupby(group or "time.month")
        expected = (groups - groups.mean()).reset_coords(drop=True).transpose(*theirs.dims)
    assert_same(data, lambda: ours.anomaly(group), expected)


@settings(max_examples=30)
@given(data=st.data(), group=st.sampled_from(["time.month", "time.season"]), over=st.sampled_from([[], ["lon"]]))
def test_arithmetic_with_a_base_period_equals_xarrays(fresh, data, group, over):
    ours, theirs = data.draw(files(fresh))
    operation = data.draw(st.sampled_from([operator.sub, operator.mul]))

    def relative(v):
        return operation(v.groupby(group), v.isel(time=slice(9)).groupby(group).max().max(over))

    assert_same(
        data, lambda: relative(ours), relative(theirs.astype("f8")).reset_coords(drop=True).transpose(*theirs.dims)
    )


@given(data=st.data(), dim=st.sampled_from(["time", "lon"]))
def test_trends_equal_numpys_fit(fresh, data, dim):
    ours, theirs = data.draw(files(fresh, (24 * 11, 24 * 47)))
    days = {"noleap": 365, "all_leap": 366, "360_day": 360, "julian": 365.25}.get(theirs.time.encoding["calendar"])
    x = ours.coords["time"].raw[...] / 24 / (days or 365.2425) if dim == "time" else theirs.lon.values

    def slope(y):
        known = ~np.isnan(y)
        return np.polyfit(x[known], y[known], 1)[0] if known.sum() > 1 else np.nan

    expected = xr.apply_ufunc(slope, theirs.astype("f8"), input_core_dims=[[dim]], vectorize=True)
    assert_same(data, lambda: ours.trend(dim), expected)


@pytest.fixture(scope="module")
def climate(tmp_path_factory):
    rng = np.random.default_rng(0)
    values = (280 + 9 * rng.standard_normal((150, 36, 72)) + np.arange(36)[:, None]).astype("f4")
    values[rng.random(values.shape) < 0.1] = FILL
    path = tmp_path_factory.mktemp("climate") / "climate.nc"
    attrs = {"standard_name": "air_temperature", "cell_methods": "time: point"}
    return write(path, values, np.arange(150) * 24 * 7.0, "noleap", (4, 18, 36), attrs=attrs, zlib=True)


@needs_cdo
@pytest.mark.parametrize(
    ("operators", "ours", "tolerance"),
    [
        ("fldmean", lambda v: v.area_mean(), 1e-5),  # The sides of CDO's cells are great circles.
        ("yearmean -fldmean", lambda v: v.area_mean().resample(time="YS").mean(), 1e-5),
        ("fldmean -selindexbox,3,20,25,36", lambda v: v.isel(lon=slice(2, 20), lat=slice(24, 36)).area_mean(), 1e-5),
        ("ymonmean", lambda v: v.groupby("time.month").mean(), 1e-7),
        ("yseasmean", lambda v: v.groupby("time.season").mean().isel(season=[0, 2, 1, 3]), 1e-7),
        ("ydaymax", lambda v: v.groupby("time.dayofyear").max(), 0),
        ("seasmean", lambda v: v.resample(time="QS-DEC").mean(), 1e-7),
        ("yearsum -gtc,300", lambda v: (v > 300).resample(time="YS").sum(min_count=1), 0),
        ("timstd", lambda v: v.std("time"), 1e-6),
    ],
)
def test_area_means_and_climatologies_equal_cdos(climate, tmp_path, operators, ours, tolerance):
    subprocess.run(["cdo", "-s", "-b", "F64", *operators.split(), climate, tmp_path / "cdo.nc"], check=True)
    expected = xr.load_dataset(tmp_path / "cdo.nc", decode_times=False)["v"].values.squeeze()
    found = np.ma.filled(np.ma.asarray(ours(explorer.open(climate)["v"])[...]).astype("f8"), np.nan)
    np.testing.assert_allclose(found, expected, rtol=tolerance)


@pytest.mark.parametrize("kind", GRIDS)
def test_an_area_mean_weighs_the_cells_of_any_grid(tmp_path, kind):
    sample = write_grid(tmp_path / "grid.nc", kind)
    v = explorer.open(tmp_path / "grid.nc")[sample.path]
    if kind.startswith("stations"):
        with pytest.raises(ExplorerError, match="does not tell the areas"):
            v.area_mean()
        return
    expected = np.average(v[...], tuple(range(1, v.ndim)), v.area_weights())
    np.testing.assert_allclose(v.area_mean()[...], expected, 1e-6)
    np.testing.assert_allclose(v.area_mean()[1], expected[1], 1e-6)
    np.testing.assert_allclose(v.isel({v.dims[0]: 1}).area_mean()[...], expected[1], 1e-6)


def test_an_area_mean_takes_what_is_left_of_a_grid(climate):
    v, theirs = explorer.open(climate)["v"], xr.load_dataset(climate)["v"].astype("f8")
    for part in (lambda v: v.mean("lon"), lambda v: v.isel(lat=3), lambda v: v.isel(lat=[3]), lambda v: v.isel(lon=0)):
        weighted = part(theirs).weighted(np.cos(np.radians(part(theirs).lat)))
        expected = weighted.mean([dim for dim in part(theirs).dims if dim != "time"])
        np.testing.assert_allclose(part(v).area_mean()[...], expected, 1e-6)


@needs_cdo
@pytest.mark.parametrize("formula", ["v.groupby('time.season').mean()", "v.resample(time='YS').median()"])
def test_an_export_opens_in_xarray_and_cdo(climate, tmp_path, formula):
    subprocess.run([sys.executable, "-m", "explorer", "export", climate, formula, "-o", tmp_path / "a.nc"], check=True)
    subprocess.run(["cdo", "-s", "copy", tmp_path / "a.nc", tmp_path / "b.nc"], check=True, capture_output=True)
    expected = eval(formula, {"v": xr.load_dataset(climate)["v"]})
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "a.nc")["v"], expected)
    np.testing.assert_allclose(xr.load_dataset(tmp_path / "b.nc")["v"], expected, rtol=1e-5)


def test_results_are_labelled_for_what_they_hold(climate):
    v = explorer.open(climate)["v"]

    def labels(result):
        return [result.attrs.get(name) for name in ("units", "standard_name", "cell_methods")]

    assert labels(v.area_mean().max("time")) == ["K", "air_temperature", "time: point area: mean time: maximum"]
    assert labels(v.std(["lon", "lat"]))[2] == "time: point lat: lon: standard_deviation"
    assert labels(v.count("time")) == ["1", None, None]
    assert labels(v.trend()) == ["K year-1", None, None]
    assert labels(v.groupby("time.year").mean().trend("year"))[0] == "K year-1"
    assert labels(v.anomaly()) == ["K", None, "time: point"]
    assert labels(v.idxmax("lat")) == ["degrees_north", None, None]
    for spread in (v.anomaly().max(), v.std()):  # A difference of temperatures converts without an offset.
        assert spread.to_units("degC")[...] == spread[...]
    assert [v.mean().dtype, v.quantile(0.5).dtype, (v > 0).sum().dtype, (v > 0).max().dtype] == ["f4", "f8", "i8", bool]

    def bounds(array):
        found = array.sibling("/" + array.sibling("/time").attrs["bounds"])
        return [[str(date)[:10] for date in row] for row in found.read(found.select())[:2]]

    for frequency in ("QS-DEC", "QE-NOV"):
        found = v.resample(time=frequency).mean()._with_array(bounds)
        assert found == [["1999-09-01", "1999-12-01"], ["1999-12-01", "2000-03-01"]]


def test_numpys_functions_still_read_and_results_pickle(climate):
    store = explorer.open(climate)
    lat, v = store["lat"], store["v"]
    for name in ("mean", "sum", "min", "max", "std", "median"):
        assert getattr(np, name)(lat) == getattr(np, name)(lat[...])
    np.testing.assert_array_equal(np.mean(v, axis=0), v[...].mean(axis=0))
    result = v.anomaly().rolling(time=3, center=True).mean().groupby("time.season").quantile([0.1]).area_mean()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result))[...], result[...])
    assert result.formula == (
        "v.anomaly().rolling(time=3, center=True).mean().groupby('time.season').quantile([0.1]).area_mean()"
    )
    assert lat.max().median()[...] == lat[-1]
    assert store["time"].max()[...] == store["time"][-1]


def test_a_gpu_gives_the_cpus_answers(climate, card):
    for formula in (
        "v.groupby('time.month').std()",
        "v.area_mean()",
        "v.idxmax('time').raw",
        "v.trend()",
        "v.median()",
    ):
        cache.clear()
        found = explorer.open(climate, device="gpu").compute(formula)[...]
        cache.clear()
        np.testing.assert_allclose(found, explorer.open(climate, device="cpu").compute(formula)[...], 1e-6)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_long_integers_stay_exact_or_are_refused(tmp_path, dtype):
    values = np.array([[2**61 + 1, 2**63 - 1], [2**60 + 2, 2**63 - 2], [3, 2**63 - 3]], dtype)
    with h5py.File(tmp_path / "long.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(1, 1))
    v = explorer.open(tmp_path / "long.h5")["v"]
    assert v.isel(phony_dim_1=[0, 0]).sum(0)[0] == v.isel(phony_dim_1=0).sum()[...] == 2**61 + 2**60 + 6
    assert v.min(0)[...].tolist() == [3, 2**63 - 3]
    assert v.idxmin(0)[...].tolist() == [2, 2]
    for total in (v.sum(0), v.sum()):
        with pytest.raises(ExplorerError, match="does not fit"):
            total[...]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u2", "i4", "i8", "?"])
def test_quantiles_by_counting_are_exact(tmp_path, monkeypatch, dtype):
    values = (
        (np.random.default_rng(1).standard_normal((3, 500)) * 30).astype("i2" if dtype == "u2" else "f8").astype(dtype)
    )
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(2, 100))
    monkeypatch.setattr(quantiles, "SORTED_BYTES", 100)
    v, shares = explorer.open(tmp_path / "v.h5")["v"], [0, 0.013, 0.5, 1]
    for axis in (None, 1):
        np.testing.assert_allclose(v.quantile(shares, axis)[...], np.quantile(values.astype("f8"), shares, axis), 1e-14)


def test_missing_and_unordered_times_are_left_out_or_sorted(tmp_path):
    values = np.arange(4.0).reshape(4, 1, 1)
    v = explorer.open(write(tmp_path / "v.nc", values, [24 * 40, np.nan, 0, 24 * 41]))["v"]
    np.testing.assert_array_equal(v.resample(time="MS").mean()[:, 0, 0], [2, np.nan, 1.5])
    np.testing.assert_array_equal(v.anomaly()[:, 0, 0], [-1.5, np.nan, 0, 1.5])
    empty = v.isel(time=slice(0))
    assert empty.groupby("time.month").mean().shape == empty.resample(time="MS").sum()[...].shape == (0, 1, 1)
    assert np.isnan([empty.mean()[...], empty.median()[...], empty.trend()[0, 0]]).all()
    assert empty.count()[...] == empty.sum()[...] == 0


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda v: v.mean("tiem"), "did you mean time"),
        (lambda v: v.groupby("time.mont"), "did you mean month"),
        (lambda v: v.groupby("lat.month"), "does not hold dates"),
        (lambda v: v.groupby("time.month").mean("lat"), "its own dimension"),
        (lambda v: v.resample(time="M"), "not a frequency"),
        (lambda v: v.resample(time="ms"), "over the limit"),
        (lambda v: v.resample(), "one dimension"),
        (lambda v: v.rolling(time=0), "at least 1"),
        (lambda v: v.rolling(time=2, min_periods=3), "from 1 to 2"),
        (lambda v: v.resample(time="999999YS"), "longer than any calendar"),
        (lambda v: v.quantile([0.1], "lat").quantile(0.1, "lon"), "dimension quantile already"),
        (lambda v: v.quantile(50), "from 0 to 1"),
        (lambda v: v.std(ddof=0.5), "whole number"),
        (lambda v: v.idxmax(), "one dimension"),
        (lambda v: v.area_mean().area_mean(), "no horizontal dimension"),
        (lambda v: v.mean("time").trend(), "no time axis"),
        (lambda v: v.coords["time"].sum(), "holds dates"),
    ],
)
def test_mistakes_are_named_at_once(climate, make, words):
    with pytest.raises(ExplorerError, match=words):
        make(explorer.open(climate)["v"])


@pytest.fixture
def decoded(monkeypatch):
    """The chunks of /v that are decoded, with repeats."""
    seen = []

    def read(self, block, real=BlockReader.read):
        if len(block.counts) == 3:
            seen.extend(map(tuple, block.coords.tolist()))
        return real(self, block)

    cache.clear()
    monkeypatch.setattr(BlockReader, "read", read)
    return seen


@pytest.mark.parametrize(
    ("make", "key", "chunks"),
    [
        (lambda v: v.mean("time"), ..., 38 * 4),
        (lambda v: v.mean("time"), (3, 4), 38),
        (lambda v: v.groupby("time.month").std(), ..., 38 * 4),
        (lambda v: v.resample(time="MS").median(), ..., 38 * 4),
        (lambda v: v.resample(time="MS").max(), 0, 4),
        (lambda v: v.area_mean(), 9, 4),
        (lambda v: v.rolling(time=3).mean(), (8, 0), 2 * 2),
    ],
)
def test_a_part_decodes_only_its_chunks_and_each_once(climate, decoded, make, key, chunks):
    result = make(explorer.open(climate)["v"])
    assert not decoded
    result[key]
    assert len(decoded) == len(set(decoded)) == chunks


@pytest.mark.parametrize(
    ("make", "spoilt"),
    [
        (lambda v: v.mean("time"), np.s_[2:, :]),
        (lambda v: v.count("time"), np.s_[2:, :]),
        (lambda v: v.median("time"), np.s_[2:, :]),
        (lambda v: v.idxmax("time").raw, np.s_[2:, :]),
        (lambda v: v.trend(), np.s_[2:, :]),
        (lambda v: v.area_mean(), np.s_[1]),
        (lambda v: v.resample(time="2D").max(), np.s_[0, 2:]),
        (lambda v: v.resample(time="2D").quantile([0.5]), np.s_[0, 2:]),
        (lambda v: v.rolling(time=2, min_periods=1).sum(), np.s_[1:3, 2:]),
        (lambda v: v.anomaly("time.month"), np.s_[:3, 2:]),
    ],
)
@pytest.mark.parametrize("sorted_bytes", [8, 2**20])
def test_damage_spoils_only_the_cells_that_need_it(tmp_path, monkeypatch, make, spoilt, sorted_bytes):
    monkeypatch.setattr(quantiles, "SORTED_BYTES", sorted_bytes)
    path = write(tmp_path / "v.nc", np.ones((6, 4, 3)), np.arange(6) * 24, chunks=(1, 2, 3), zlib=True)
    with h5py.File(path, "r+") as file:
        file["v"].id.write_direct_chunk((1, 2, 0), b"not deflated")
    result = make(explorer.open(path)["v"])
    expected = np.zeros(result.shape, bool)
    expected[spoilt] = True
    np.testing.assert_array_equal(np.ma.getmaskarray(np.ma.masked_invalid(result.read(errors="mask"))), expected)
    with pytest.raises(DamagedDataError, match=r"the chunk at \[1, 2, 0\]"):
        result[...]
    assert np.isfinite(result[tuple(np.argwhere(~expected)[0])])


@pytest.mark.parametrize(
    "make", [lambda v: v.groupby("time.month").mean(), lambda v: v.median("time"), lambda v: v.median()]
)
def test_a_long_pass_reports_progress_and_can_be_cancelled(climate, monkeypatch, make):
    cache.clear()
    monkeypatch.setattr(plan, "BLOCK_BYTES", 1)
    monkeypatch.setattr(quantiles, "SORTED_BYTES", 2**19)
    result, shares = make(explorer.open(climate)["v"]), []
    job = explorer.Job(lambda done, total: job.cancel())
    with pytest.raises(CancelledError):
        result.read(job=job)
    result.read(job=explorer.Job(lambda done, total: shares.append(done / total)))
    assert len(shares) > 20 and shares == sorted(shares) and shares[-1] == 1


@pytest.mark.parametrize(("formula", "factor"), [("v.mean('time')", 1), ("(v.mean('time') * 2)[::-1] + v[0]", 2)])
def test_a_picture_shows_the_mean_of_what_has_been_read(tmp_path, monkeypatch, formula, factor):
    values = np.broadcast_to(np.arange(5.0)[:, None, None], (5, 2, 3))
    path = write(tmp_path / "v.nc", values, np.arange(5), chunks=(1, 2, 3), zlib=True)
    monkeypatch.setattr(plan, "BLOCK_BYTES", 1)
    monkeypatch.setattr(binning.Previews, "draft", lambda self, so_far: self._show(so_far()))
    shown = []

    def draw(array: Array):
        return binning.bin_selection(
            array, array.select(), (1, 1), preview=lambda each: shown.append(each.layers["mean"])
        )

    with warnings.catch_warnings(action="error"):
        explorer.open(path).compute(formula)._with_array(draw)
    assert [each[1, 2] / factor for each in shown] == [0, 0.5, 1, 1.5, 2, 2]


@pytest.mark.parametrize(("calendar", "days"), [("360_day", 360), ("noleap", 365), ("standard", 365.2425)])
def test_a_trend_converts_with_its_calendar_s_year(tmp_path, calendar, days):
    two_a_day = np.arange(5.0).reshape(5, 1, 1) * 2
    trend = explorer.open(write(tmp_path / "v.nc", two_a_day, np.arange(5) * 24, calendar))["v"].trend()
    daily = trend.to_units("K day-1")
    found = (trend, daily, (-trend).mean().to_units("K/h"), trend.to_units("K decade-1"), daily + trend)
    assert [float(each.max()) for each in found] == pytest.approx([2 * days, 2, -2 / 24, 20 * days, 4], 1e-12)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_differences_rounding_and_fields_of_dates_equal_xarray_s(tmp_path, calendar):
    values = np.random.default_rng(0).integers(-99, 99, (30, 2, 3)).astype("i2")
    path = write(tmp_path / "v.nc", values, np.arange(30) * 415, calendar, (4, 2, 2))
    store, theirs = explorer.open(path), xr.load_dataset(path)["v"].astype("f8")
    for formula in (
        "v.diff('time')",
        "v[::-1].diff('lon', 2)",
        "(v / 8).round(2)",
        "v.round(-1)",
        "v.where(v.time.dt.month == 3)",
        "v.where(v.time.dt.season == 'JJA')",
        "v.idxmax('time').dt.dayofyear",
        "v.time.dt.hour",
    ):
        found, expected = store.compute(formula).to_xarray(), eval(formula, {"v": theirs})
        xr.testing.assert_equal(found.astype("f8"), expected.astype("f8"))


def test_a_mask_may_cover_more_than_the_selection(tmp_path):
    values = np.random.default_rng(0).random((6, 4, 8))
    v = explorer.open(write(tmp_path / "v.nc", values, np.arange(6) * 24))["v"]
    part = v.isel(time=[4, 1], lat=slice(2, 0, -1)).sel(lon=slice(-50, 50))
    expected = values[[4, 1]][:, 2:0:-1][:, :, [7, 0, 1]]
    np.testing.assert_array_equal(part.where(v > 0.5)[...], np.where(expected > 0.5, expected, np.nan))
    np.testing.assert_array_equal(part.where(part > 2).fillna(v)[...], expected)
    later = explorer.open(write(tmp_path / "later.nc", values, np.arange(6) * 24 + 1))["v"]
    with pytest.raises(ExplorerError, match="time coordinates differ"):
        part.where(later > 0.5)


@needs_cdo
@pytest.mark.parametrize(
    ("formula", "name", "expected"),
    [
        ("v.mean('time').to_units('degC')[:2]", "time", np.datetime64("2000-01-27T03")),
        ("v[1] * 2", "time", np.datetime64("1999-12-28T03")),
        ("v.quantile(0.5, 'time')", "quantile", 0.5),
        ("v.groupby('time.season').mean()", "season", ["DJF", "MAM", "SON"]),
        ("v.groupby('time.season').mean().sel(season='MAM')", "season", "MAM"),
    ],
)
def test_an_export_lists_its_coordinates_as_cf_asks(tmp_path, h5nc, formula, name, expected):
    path, out = write(tmp_path / "v.nc", np.ones((5, 3, 4)), np.arange(5) * 720), tmp_path / "out.nc"
    assert h5nc("export", path, formula, "-o", out)[0] == 0
    subprocess.run(["cdo", "-s", "infon", out], capture_output=True, check=True)
    with netCDF4.Dataset(out) as file:
        assert name in file["v"].coordinates.split()
        assert "coordinates" not in file.ncattrs()
    written = xr.load_dataset(out)
    np.testing.assert_array_equal(written["v"][name], expected)
    assert name in explorer.open(out)["v"].coords
    if "mean('time')" in formula:
        np.testing.assert_array_equal(written["time_bnds"], xr.load_dataset(path)["time"][[0, -1]])


def test_a_mask_is_not_cut_by_labels_that_repeat():
    labels = {"depth": [0.0, 10, 0, 10]}
    both = xr.Dataset({"v": ("depth", [1.0, 2, 3, 4]), "qc": ("depth", [0, 0, 1, 1])}, labels)
    store = explorer.open(bytes(both.to_netcdf(engine="h5netcdf")))
    with pytest.raises(ExplorerError, match="not on one grid"):
        store["v"].isel(depth=slice(2, 4)).where(store["qc"] == 1)


def test_a_coordinate_has_steps_too(climate):
    steps = explorer.open(climate)["lat"].diff("lat")
    lat = xr.load_dataset(climate)["lat"].values
    np.testing.assert_array_equal([steps[:], steps.coords["lat"][:]], [np.diff(lat), lat[1:]])
