import collections
import datetime
import json
import re
import sys
import zoneinfo
from pathlib import Path

import cftime
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from explorer import ExplorerError
from explorer.formats import dumps, loads, register, typed_json

OSLO = zoneinfo.ZoneInfo("Europe/Oslo")


def again(value):
    text = dumps(value)
    json.loads(text.encode(), parse_constant=pytest.fail)
    found = loads(text)
    assert type(found) is type(value)
    return found


def forged(tag, state):
    return json.dumps({"h5nc_typed_json": 1, "value": {"$type": tag, "state": state}})


@pytest.fixture
def empty_registry(monkeypatch):
    monkeypatch.setattr(typed_json, "_registered", {})


atoms = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.just("$type")


@given(st.recursive(atoms, lambda each: st.lists(each) | st.tuples(each, each) | st.dictionaries(atoms, each)))
def test_nested_python_values(value):
    assert repr(again(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        {1, (2, b"3")},
        frozenset(),
        (slice(1, None, -2), ..., 10**30, complex(-0.0, np.inf), bytearray(b"\xff"), "\udcb0"),
        {"$type": "tuple", "state": []},
        datetime.datetime(2020, 10, 25, 2, 30, 0, 7, OSLO, fold=1),
        [datetime.date(1, 2, 3), datetime.time(4, tzinfo=datetime.UTC), datetime.timedelta(-1, 2, 3)],
        [cftime.Datetime360Day(0, 2, 30, 1, 2, 3, 4), cftime.datetime(1500, 2, 29, calendar="julian")],
        [np.float32(0.1), np.uint64(2**64 - 1), np.bool_(1), np.str_(""), np.bytes_(b"a"), np.longdouble(1) / 3],
        [np.datetime64("NaT", "s"), np.timedelta64(3, "ns"), np.complex64(1j), np.zeros((), "i2,f4")[()]],
        [np.dtype(">i2"), np.dtype("M8[3h]"), np.dtype("i1,(2,)f8", align=True), np.dtype(object)],
        np.array([np.arange(2), np.arange(2.0), None], object),
        np.array([("a", 1), ((1, 2), 2)], [("o", object), ("n", "i1")]),
        np.ma.array([[1, 2**62]], mask=[[True, False]], fill_value=7),
        [pd.Timestamp("2020-01-01 00:00:00.000000001", tz=OSLO), pd.Timedelta(1), pd.NA, pd.NaT],
    ],
    ids=lambda value: type(value).__name__,
)
def test_listed_types(value):
    assert repr(again(value)) == repr(value)


@given(arrays.arrays(arrays.nested_dtypes(max_leaves=3), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_bit_for_bit(values):
    found = again(values.T)
    assert (found.dtype, found.shape, found.tobytes()) == (values.dtype, values.T.shape, values.T.tobytes())
    assert found.flags.writeable


@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_generators_go_on_where_they_were(bits):
    rng, legacy = np.random.Generator(getattr(np.random, bits)(5)), np.random.RandomState(getattr(np.random, bits)(5))
    rng.random(3, "f4"), rng.spawn(1), legacy.normal()
    copy, legacy_copy = again((rng, legacy))
    assert (copy.random(dtype="f4"), copy.spawn(1)[0].random()) == (rng.random(dtype="f4"), rng.spawn(1)[0].random())
    assert legacy_copy.normal(size=2).tolist() == legacy.normal(size=2).tolist()


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
def test_sparse_matrices(kind):
    matrix = kind(np.array([[0, 1.5, 0], [0, 0, 0]], "f4"))
    found = again(matrix)
    assert (found.dtype, found.toarray().tolist()) == (matrix.dtype, matrix.toarray().tolist())


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2, 8, 3, name="n"),
        pd.Index([1.5, np.nan], dtype="f4"),
        pd.Index(["a", None]),
        pd.Index(["a", "b"], dtype=object),
        pd.Index(["a", None], dtype="string[python]"),
        pd.Index([(1, 2), (3, 4)], tupleize_cols=False),
        pd.Index([2**62 + 1, None], dtype="Int64"),
        pd.Index([True, None], dtype="boolean"),
        pd.date_range("2020-01-01", periods=2, freq="MS", tz=OSLO),
        pd.DatetimeIndex(["2020", None]).as_unit("s"),
        pd.timedelta_range(0, periods=2, freq="6h"),
        pd.period_range("2020", periods=2, freq="Q"),
        pd.interval_range(0, 2),
        pd.CategoricalIndex(["b", None], ["b", "a"], ordered=True),
        pd.MultiIndex.from_tuples([("a", 1), ("b", None)], names=["k", None]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_pandas(index):
    pd.testing.assert_index_equal(again(index), index, exact=True)
    series = pd.Series([1, 2] if index.nlevels > 1 else index, index, name=("a", 1))
    pd.testing.assert_series_equal(again(series), series, check_exact=True)
    frame = pd.concat([series, series, series.isna()], axis=1)
    for each in (frame, frame.iloc[:0], frame.iloc[:, :0], pd.DataFrame([[1, 2]], columns=index)):
        pd.testing.assert_frame_equal(again(each), each, check_exact=True)


def test_unlisted_types_are_refused_both_ways():
    endless = []
    endless.append(endless)
    for value in (
        object(),
        len,
        int,
        collections.OrderedDict(),
        np.array([Path()]),
        np.ones(1).view(np.recarray),
        pd.date_range("2020", periods=2, freq=pd.DateOffset(months=2)),
        endless,
    ):
        with pytest.raises(ExplorerError):
            dumps({"a": value})
    with pytest.raises(ExplorerError, match="not a type"):
        loads(forged("this.s", []))
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[1]", "not typed JSON"),
        ("{", "not valid JSON"),
        ('{"h5nc_typed_json": 2, "value": 1}', "version 2"),
        (forged("tuple", 1), "damaged tuple"),
        (forged("bytearray", 10**12), "damaged bytearray"),
        (forged("zoneinfo", "this/x"), "damaged zoneinfo"),
        (forged("numpy.ndarray", {"dtype": "O", "shape": [1], "bytes": [65] * 8}), "damaged numpy"),
        (forged("numpy.ndarray", {"dtype": "f8", "shape": [10**12], "items": [1]}), "damaged numpy"),
        (forged("scipy.csr_array", [[1.0], [99], [0, 1], [1, 2]]), "damaged scipy"),
        (dumps(np.random.RandomState(1)).replace('"pos": 624', '"pos": 99999'), "position"),
    ],
    ids=range(10),
)
def test_damaged_text(text, words):
    with pytest.raises(ExplorerError, match=words):
        loads(text)


def test_the_tree_in_the_docs(empty_registry):
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    names = {}
    exec(next(code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "sklearn" in code), names)
    points = np.random.default_rng(0).random((50, 3))
    assert names["copy"].predict(points).tolist() == names["model"].predict(points).tolist()
    typed_json._registered.clear()
    with pytest.raises(ExplorerError, match="DecisionTreeRegressor"):
        loads(names["text"])


def test_register_replaces_no_listed_type(empty_registry):
    for kind, name in ((tuple, "mine"), (collections.deque, "tuple"), (collections.deque, "pandas.Series")):
        with pytest.raises(ExplorerError, match="already"):
            register(kind, list, kind, name)


def test_info_gives_attributes_without_loss(h5nc, tmp_path):
    attrs = {"scale": np.float32(0.1), "range": np.array([np.nan, np.inf], "f2"), "id": np.uint64(2**64 - 1)}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", (2, 3), ">i2", compression="gzip").attrs.update(attrs | {"empty": h5py.Empty("f4")})
    found = loads(h5nc("info", tmp_path / "a.h5", "v", "--json", "--typed")[1])
    assert (found["shape"], found["encoding"]["dtype"]) == ((2, 3), np.dtype(">i2"))
    assert {name: repr(found["attrs"][name]) for name in attrs} == {name: repr(each) for name, each in attrs.items()}
