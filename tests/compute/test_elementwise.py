"""Arithmetic on variables, against Python's integers, NumPy and xarray."""

import operator

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.decode import paths
from explorer.errors import DamagedDataError, ExplorerError
from explorer.store.memory import memory_file


def held(**variables):
    return explorer.Store(memory_file(xr.Dataset(variables)))


def with_units(units, values=(1.0, 2.0)):
    return held(v=("x", list(values), {"units": units, "standard_name": "some_quantity"}))["v"]


@st.composite
def integers(draw):
    limits = np.iinfo(draw(st.sampled_from(["i1", "u1", "i2", "u4", "i4", "i8", "u8"])))
    edges = st.sampled_from([limits.min, limits.max, limits.max // 2 + 1, 0, 1, 3])
    return np.array([draw(edges | st.integers(limits.min, limits.max))], limits.dtype)


@given(
    integers(), integers(), st.sampled_from(["add", "sub", "mul", "floordiv", "mod", "and_", "lt", "eq"]), st.booleans()
)
def test_integers_are_exact_or_refused(a, b, name, as_number):
    store, function = held(a=("x", a), b=("x", b)), getattr(operator, name)
    result = function(store["a"], int(b[0]) if as_number else store["b"])
    if name in ("floordiv", "mod") and not b[0]:
        assert result[0] is np.ma.masked
        return
    expected = function(int(a[0]), int(b[0]))
    try:
        assert int(result[0]) == expected
    except ExplorerError:
        assert max(abs(expected), int(a[0]), int(b[0])) >= 2**63 - 1


def test_a_vast_exponent_is_exact_or_refused():
    store = held(base=("x", np.int8([-1, 0, 2])), exponent=((), np.uint64(2**63 + 1)))
    power = store["base"] ** store["exponent"]
    assert power[:2].tolist() == [-1, 0]
    with pytest.raises(ExplorerError, match="does not fit"):
        power[2]


@pytest.fixture
def flagged(tmp_path):
    with netCDF4.Dataset(tmp_path / "flags.nc", "w") as file:
        file.createDimension("x", 4)
        file.createVariable("v", "f4", ("x",))[:] = [1, 2, np.nan, 4]
        qc = file.createVariable("qc", "i1", ("x",), fill_value=-1)
        qc.setncatts({"flag_values": np.int8([0, 1]), "flag_meanings": "good bad"})
        qc[:] = [0, 1, 0, -1]
        bits = file.createVariable("bits", "u1", ("x",))
        bits.setncatts({"flag_masks": np.uint8([1, 128]), "flag_meanings": "land cloud"})
        bits[:] = [0, 128, 129, 1]
    with explorer.open(tmp_path / "flags.nc") as store:
        yield store


def test_missing_in_gives_missing_out(flagged):
    v, qc = flagged["v"], flagged["qc"]
    assert (v > 1)[...].tolist() == [False, True, None, True]
    assert (v > 1).dtype == bool
    assert (qc * 200)[...].tolist() == [0, 200, 0, None]
    assert (qc // qc)[...].tolist() == [None, 1, None, None]
    assert qc.where(v < 2)[...].tolist() == [0, None, None, None]
    assert qc.fillna(999)[...].tolist() == [0, 1, 0, 999]
    np.testing.assert_array_equal(v.where(qc != 1, -5), [1, -5, np.nan, np.nan])
    np.testing.assert_array_equal(v**0 + qc, [1, 2, np.nan, np.nan])
    assert (v > 1).stats().mean == pytest.approx(2 / 3)
    with pytest.raises(ExplorerError, match="does not fit int8"):
        (v * 100).astype("int8")[...]


def test_flags_are_named_by_their_meaning(flagged):
    assert (flagged["qc"] == "good")[...].tolist() == [True, False, True, None]
    assert flagged["bits"].flag("cloud")[...].tolist() == [False, True, True, False]
    assert (flagged["qc"].fillna(1) == "bad")[...].tolist() == [False, True, False, True]
    assert "flag_meanings" not in (flagged["qc"] + 1).attrs
    with pytest.raises(ExplorerError, match="did you mean cloud"):
        flagged["bits"].flag("cloudy")


@pytest.mark.parametrize(
    ("units", "wanted", "expected"),
    [
        ("K", "degC", -272.15),
        ("degrees_Celsius", "degF", 33.8),
        ("m s**-1", "km/h", 3.6),
        ("kg m-2 s-1", "g/(m^2 day)", 86_400_000),
        ("mb", "Pa", 100),
        ("%", "1", 0.01),
        ("K day-1", "degC/hour", 1 / 24),
        ("1e-3 m", "mm", 1),
        ("dB/km", "decibel m-1", 0.001),
        ("degrees_north", "rad", np.pi / 180),
    ],
)
def test_units_convert(units, wanted, expected):
    found = with_units(units).to_units(wanted)
    assert (found[0], found.attrs["units"]) == (pytest.approx(expected), wanted)


@pytest.mark.parametrize(("units", "wanted"), [("dB", "1"), ("%", "dB"), ("dBm", "dBW"), ("dB km-1", "km-1")])
def test_decibels_are_not_converted_as_if_they_were_linear(units, wanted):
    with pytest.raises(ExplorerError, match="logarithmic"):
        with_units(units).to_units(wanted)


def test_results_have_only_units_that_hold():
    kelvin, speed = with_units("K"), with_units("m s-1")
    results = [kelvin - 273.15, kelvin * 2, np.exp(kelvin), kelvin > 1, kelvin * speed, np.sqrt(speed**2 + speed**2)]
    assert [each.attrs.get("units") for each in results] == [None, None, None, None, "K m s-1", "m s-1"]
    assert not any("standard_name" in each.attrs for each in results)
    assert "units" not in (with_units("months since 2000") - with_units("months since 2000")).attrs
    assert (with_units("m") + with_units("km"))[...].tolist() == [1001, 2002]
    assert (kelvin - with_units("degC")).to_units("degC")[0] == pytest.approx(-273.15)
    for refused in (lambda: kelvin + with_units("m"), lambda: kelvin.to_units("m"), lambda: kelvin.to_units("fooz")):
        with pytest.raises(ExplorerError, match=r"cannot be converted|not known"):
            refused()


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({"standard_name": "surface_temperature_anomaly"}, 1),
        ({"standard_name": "air_temperature standard_error"}, 1),
        ({"long_name": "Daily sea surface temperature anomalies"}, 1),
        ({"cell_methods": "time: standard_deviation"}, 1),
        ({"long_name": "Bias-corrected temperature", "cell_methods": "time: mean"}, -272.15),
        ({"long_name": "Climatology plus anomaly", "units_metadata": "temperature: on_scale"}, -272.15),
    ],
)
def test_a_stored_difference_of_temperatures_converts_without_an_offset(attrs, expected):
    stored = held(v=("x", [1.0], {"units": "K", **attrs}))["v"]
    assert stored.to_units("degC")[0] == pytest.approx(expected)


def test_a_difference_of_temperatures_stays_one():
    anomaly = with_units("degC", (10.0, 14.0)).anomaly("x")
    assert (anomaly > with_units("K", (1.0, 1.0)))[...].tolist() == [False, True]
    assert (anomaly / 2).assign_attrs(units="degC").to_units("K")[...].tolist() == [-1, 1]
    assert float(abs(anomaly).sum().to_units("K")) == 4


def test_a_sum_of_temperatures_takes_no_single_offset():
    with pytest.raises(ExplorerError, match="convert before adding up"):
        with_units("degC").sum().to_units("K")
    assert float(with_units("km").sum().to_units("m")) == 3000


def test_cell_methods_stay_only_where_they_hold():
    mean, peak = (with_units("K").assign_attrs(cell_methods=f"time: {how}") for how in ("mean", "maximum"))
    kept = [mean - 273.15, 2 * peak, mean - mean, peak.to_units("degC")]
    dropped = [mean**2, peak * -1, 1 - peak, peak - peak, mean + peak, mean * mean]
    assert ["cell_methods" in each.attrs for each in kept + dropped] == [True] * 4 + [False] * 6


def grid(lat, dims=("lat", "lon")):
    values = xr.DataArray(np.add.outer(lat, [0, 0.5]), {"lat": lat, "lon": [0.0, 1.0]}, ("lat", "lon"))
    return held(v=values.transpose(*dims))["v"]


def test_cells_are_paired_by_their_labels():
    ours = grid([10.0, 20.0, 30.0])
    assert not np.any((ours - grid([30.0, 10.0, 20.0], ("lon", "lat")))[...])
    assert (ours - ours.coords["lat"])[...].tolist() == [[0, 0.5]] * 3
    assert set((ours.isel(lat=0) - ours.isel(lat=1)).coords) == {"lon"}
    with pytest.raises(ExplorerError, match="lat coordinates differ"):
        ours - grid([11.0, 21.0, 31.0]).isel(lon=0)
    with pytest.raises(ExplorerError, match="lat has 3 cells in one and 2"):
        ours - grid([10.0, 20.0])


def test_axes_of_one_kind_are_paired_whatever_their_names():
    def field(names, lat, days=(0, 1)):
        about = ({}, {"units": "degrees_north"}, {"units": "degrees_east"})
        coords = {
            name: (name, list(cells), attrs)
            for name, cells, attrs in zip(
                names, (np.array(days, "M8[D]").astype("M8[s]"), lat, (0.0, 1.0)), about, strict=True
            )
        }
        return held(v=xr.DataArray(np.zeros((len(days), 1, 2)) + np.array(lat)[:, None], coords, names))["v"]

    model, names = field(("time", "lat", "lon"), [10.0, 20, 30]), ("valid_time", "latitude", "longitude")
    difference = model - field(names, [30.0, 20, 10])
    assert (difference.dims, list(difference.coords)) == (model.dims, list(model.dims))
    assert not difference[...].any()
    for other in (field(names, [10.0, 20]), field(names, [15.0, 25, 35]), field(names, [10.0, 20, 30], (1, 2))):
        with pytest.raises(ExplorerError, match="not on one grid"):
            model - other
    assert (model.mean(["time", "lon"]) * model.mean(["time", "lat"])).dims == ("lat", "lon")


def test_axes_with_no_names_pair_up_as_in_numpy(tmp_path):
    square = np.arange(9.0).reshape(3, 3)
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file.update({"a": square, "b/first": np.zeros(5), "b/row": square[1], "b/same": square.T})
    with netCDF4.Dataset(tmp_path / "twice.nc", "w") as file:
        file.createDimension("n", 3)
        file.createVariable("v", "f8", ("n", "n"))[:] = square
    with explorer.open(tmp_path / "plain.h5") as store, explorer.open(tmp_path / "twice.nc") as other:
        a = store["a"]
        np.testing.assert_array_equal(a - store["b/same"], square - square.T)
        np.testing.assert_array_equal(-store["b/row"] * a, -square[1] * square)
        np.testing.assert_array_equal(a - a.isel({a.dims[1]: 0}), square - square[:, :1])
        np.testing.assert_array_equal(other["v"] * other["v"] + a, square**2 + square)
        with pytest.raises(ExplorerError, match="not on one grid"):
            a + store["b/first"]


@pytest.fixture
def compressed(tmp_path):
    with h5py.File(tmp_path / "big.h5", "w") as file:
        values = np.arange(8 * 2**18, dtype="f4").reshape(8, 512, 512)
        spoilt = file.create_dataset("v", data=values, chunks=(2, 512, 512), compression=1).id.get_chunk_info(3)
    with open(tmp_path / "big.h5", "r+b") as file:
        file.seek(spoilt.byte_offset + 20)
        file.write(bytes(200))
    with explorer.open(tmp_path / "big.h5", device="cpu") as store:
        yield store["v"]


def test_each_chunk_is_read_once(compressed, monkeypatch):
    blocks, read = [], paths.BlockReader.read
    monkeypatch.setattr(paths.BlockReader, "read", lambda self, block: blocks.append(block.key) or read(self, block))
    v = compressed.isel(phony_dim_0=slice(1, 6))
    assert (v * v + v.where(v > 3)).stats().count == 5 * 2**18
    assert len(blocks) == len(set(blocks)) == 3


def test_damage_stays_marked(compressed):
    filled = compressed.fillna(0).isel(phony_dim_0=slice(None, None, -1)) > -1
    assert filled.read(np.s_[:, 0, 0], errors="mask").tolist() == [None] * 2 + [True] * 6
    with pytest.raises(DamagedDataError):
        filled.stats()
