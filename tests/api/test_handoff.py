"""Values handed to NumPy, DLPack, pandas and Arrow, and arrays taken from other libraries."""

import gc
from types import SimpleNamespace

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import explorer
from explorer.api import columns
from explorer.store.memory import is_array, memory_file

GRID = np.arange(12, dtype=">i4").reshape(3, 4)
KIND = h5py.enum_dtype({"rain": 5, "snow": -2, "hail": 9}, ">i2")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("handoff") / "plain.h5"
    record = [
        ("id", ">i8"),
        ("note", h5py.string_dtype()),
        ("at", [("x", "f4"), ("y", ">f4")]),
        ("pair", "u1", (2,)),
        ("tag", "S4"),
    ]
    with h5py.File(path, "w") as file:
        file.create_dataset("grid", data=GRID, chunks=(2, 3), compression="gzip")
        file["empty"], file["scalar"], file["waves"] = np.zeros((0, 3), ">f4"), 2.5, np.complex64([1 + 2j, 3])
        file["table"] = np.array(
            [(2**62 + 1, "x", (1, 2), (3, 4), "é".encode()), (7, "ü", (5, 6), (7, 8), b"")], record
        )
        file.create_dataset("kinds", data=[9, 5, 5, 1], dtype=KIND)
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        file["names"] = ["a", "bé"]
    return explorer.open(path)


@pytest.fixture(scope="module")
def cf(tmp_path_factory):
    path = tmp_path_factory.mktemp("handoff") / "cf.nc"
    flags = {"flag_values": np.int8([1, 2, -56]), "flag_meanings": "good  bad unknown", "_Unsigned": "true"}
    declared = {
        "count": ("i8", [2**62 + 1, -1, 3, 4], -1, {}),
        "heat": ("i2", [2, -1, 6, 8], -1, {"scale_factor": np.float32(0.5)}),
        "quality": ("i1", [2, -56, -1, 2], -1, flags),
        "bits": ("i1", [1, 2, 3, 0], None, {"flag_masks": np.int8([1, 2]), "flag_meanings": "low high"}),
        "time": ("f8", [0, 1, -1, 3], -1, {"units": "days since 2000-02-28"}),
        "model_time": ("f8", [0, 2, -1, 3], -1, {"units": "days since 2000-02-28", "calendar": "360_day"}),
    }
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("row", 4)
        for name, (dtype, values, fill, attrs) in declared.items():
            file.createVariable(name, dtype, ("row",), fill_value=fill)[:] = values
            file[name].setncatts(attrs)
    return explorer.open(path)


@pytest.mark.parametrize("take", [np.asarray, np.from_dlpack])
def test_a_variable_is_an_array(plain, cf, take):
    for variable in (plain["grid"], plain["grid"].raw):
        take(variable)[...] = -1
        np.testing.assert_array_equal(take(variable), GRID)
    assert take(plain["empty"]).shape == (0, 3)
    assert take(plain["scalar"]) == 2.5
    np.testing.assert_array_equal(take(cf["heat"]), [1, np.nan, 3, 4])


@pytest.mark.parametrize("key", [np.s_[::-1, ::2], np.s_[[2, 0], ::-1], np.s_[:, 1], np.s_[:0]], ids=str)
def test_a_read_is_shared_without_a_copy_and_outlives_us(plain, key):
    values = plain["grid"][key]
    shared = np.from_dlpack(values)
    assert values.flags.c_contiguous
    assert not values.size or shared.ctypes.data == values.__array_interface__["data"][0]
    del values
    gc.collect()
    np.testing.assert_array_equal(shared, GRID[key])


def test_a_mask_is_never_lost(cf):
    for lose in (np.asarray, np.from_dlpack, lambda variable: np.from_dlpack(variable[...])):
        with pytest.raises(explorer.ExplorerError, match="float"):
            lose(cf["count"])
    np.testing.assert_array_equal(np.asarray(cf["count"], float), [2.0**62, np.nan, 3, 4])
    assert np.from_dlpack(cf["count"][2:]).tolist() == [3, 4]


@pytest.mark.parametrize(("name", "way"), [("ragged", "to_arrow"), ("names", "to_arrow"), ("table", "FIELD")])
def test_what_has_no_buffer_is_refused_with_the_way_to_convert_it(plain, name, way):
    for take in (np.from_dlpack, explorer.Variable.to_cupy):
        with pytest.raises(explorer.ExplorerError, match=way):
            take(plain[name])


def test_columns_keep_missing_values_and_64_bits(cf):
    frame, table = cf.to_pandas(), cf.to_arrow()
    assert frame["count"].tolist() == [2**62 + 1, pd.NA, 3, 4]
    assert frame["time"].dt.day.fillna(0).tolist() == [28, 29, 0, 2]
    assert frame["model_time"][1].day == 30
    assert frame["bits"].tolist() == [1, 2, 3, 0]
    assert frame.isna().sum().to_dict() == dict.fromkeys(frame, 1) | {"bits": 0}
    assert {name: table[name].null_count for name in table.column_names} == frame.isna().sum().to_dict()
    assert table["count"].to_pylist() == [2**62 + 1, None, 3, 4]
    assert table["heat"].to_pylist() == [1, None, 3, 4]
    assert table["model_time"][1].as_py().startswith("2000-02-30")


def test_flags_and_enums_are_categoricals(plain, cf):
    quality = cf["quality"].to_pandas()
    assert quality.cat.categories.tolist() == ["good", "bad", "unknown"]
    assert quality.cat.codes.tolist() == [1, 2, -1, 1]
    assert cf["quality"].to_pandas(np.s_[:0]).dtype == quality.dtype
    assert cf["quality"].to_arrow().to_pylist() == ["bad", "unknown", None, "bad"]
    assert cf["quality"].raw.to_pandas().tolist() == [2, -56, -1, 2]
    assert plain["kinds"].to_pandas().tolist() == ["hail", "rain", "rain", "1"]
    assert pa.types.is_dictionary(plain["kinds"].to_arrow().type)


def test_xgboost_takes_them_as_categorical_features(cf):
    xgboost = pytest.importorskip("xgboost")
    matrix = xgboost.DMatrix(cf.to_pandas(["quality", "heat"]), enable_categorical=True)
    assert (matrix.feature_types, matrix.num_nonmissing()) == (["c", "float"], 6)


def test_a_compound_is_a_table(plain):
    expected = {
        "id": [2**62 + 1, 7],
        "note": ["x", "ü"],
        "at.x": [1, 5],
        "at.y": [2, 6],
        "pair[0]": [3, 7],
        "pair[1]": [4, 8],
        "tag": ["é", ""],
    }
    assert plain["table"].to_pandas().to_dict("list") == plain["table"].to_arrow().to_pydict() == expected
    assert plain["table"].to_arrow(np.s_[:0]).shape == (0, 7)


def test_an_enum_field_is_a_categorical():
    records = np.array([(5, 1), (-2, 2)], [("kind", KIND), ("x", "f4")])
    frame = explorer.Store(memory_file(records))["values"].to_pandas()
    assert (frame["kind"].tolist(), frame["kind"].dtype) == (["rain", "snow"], "category")


def test_other_kinds_of_column(plain):
    assert plain["ragged"].to_arrow().to_pylist() == [[1, 2], []]
    assert plain["names"].to_arrow().to_pylist() == plain["names"].to_pandas().tolist() == ["a", "bé"]
    assert plain["waves"].to_arrow()[0].as_py() == {"real": 1, "imag": 2}
    assert plain["grid"].raw.to_arrow(np.s_[::-1, 2]).to_pylist() == [10, 6, 2]
    with pytest.raises(explorer.ExplorerError, match="one dimension"):
        plain["grid"].to_pandas()
    with pytest.raises(explorer.ExplorerError, match="one length"):
        plain.to_pandas()


@pytest.mark.parametrize("values", [np.float32([1, np.nan]), np.int64([1, 2])], ids=str)
def test_numeric_columns_are_not_copied(values):
    column = columns.Column("v", values)
    assert np.shares_memory(columns.to_frame([column])["v"].to_numpy(), values)
    assert columns.to_arrow(column).buffers()[1].address == values.ctypes.data


class OnlyDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


@pytest.mark.parametrize(
    "wrap", [OnlyDlpack, lambda values: SimpleNamespace(__array_interface__=values.__array_interface__)]
)
def test_any_object_with_an_array_protocol_is_shown_without_a_copy(wrap):
    values = np.arange(24.0).reshape(4, 6)[::-1, ::2]
    assert is_array(wrap(values))
    variable = explorer.Store(memory_file(wrap(values)))["values"]
    values[0, 0] = 99
    np.testing.assert_array_equal(variable[...], values)


def test_an_object_that_refuses_to_share_gives_one_clear_error():
    with pytest.raises(explorer.ExplorerError, match="cannot be shared"):
        memory_file(OnlyDlpack(GRID))
