"""Groups that are tables: AnnData's frames, pandas's HDFStore and NWB's DynamicTables."""

import datetime
import io
import json
import pickle
import zoneinfo

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import explorer
from tests.helpers.drawing import frame_of
from tests.helpers.table_files import anndata, encoded, pickled, pickled_block, pytables_table, texts

OBS = pd.DataFrame(
    {
        "kind": pd.Categorical(["T", None, "B"], ["T", "B", "NK"], ordered=True),
        "size": [1.5, np.nan, 3.0],
        "reads": pd.array([2**60 + 1, None, 0], "Int64"),
        "kept": pd.array([None, True, False], "boolean"),
        "donor": ["é", None, ""],
        "batch": pd.Categorical([7, 7, 5]),
    },
    ["c0", "c1", "c2"],
)
TIMES = pd.date_range("2020-03-28", periods=3, tz="Europe/Berlin", unit="ns", name="when")


@pytest.fixture
def cells(tmp_path):
    with h5py.File(anndata(tmp_path / "a.h5ad", sparse.csr_array(np.eye(3))), "a") as file:
        obs = file["obs"]
        obs.attrs["column-order"] = texts(*OBS)
        encoded(obs.create_group("kind"), "categorical", ordered=True).update(
            codes=np.int8([0, -1, 1]), categories=texts("T", "B", "NK")
        )
        obs.update({"size": OBS["size"].values, "batch": np.int8([1, 1, 0]), "__categories/batch": [5, 7]})
        obs["batch"].attrs["categories"] = obs["__categories/batch"].ref
        for name, encoding, values in (
            ("reads", "integer", [2**60 + 1, 9, 0]),
            ("kept", "boolean", [True, True, False]),
            ("donor", "string-array", texts("é", "x", "")),
        ):
            encoded(obs.create_group(name), f"nullable-{encoding}").update(values=values, mask=OBS[name].isna().values)
    return tmp_path / "a.h5ad"


def test_every_encoding_of_a_column(cells):
    with explorer.open(cells) as store:
        pd.testing.assert_frame_equal(store.to_pandas("obs"), OBS)
        pd.testing.assert_frame_equal(store.to_pandas("obs", [2, 0, 0]), OBS.iloc[[2, 0, 0]])
        pd.testing.assert_frame_equal(store.compute("obs[1:]").to_pandas(), OBS[1:])
        assert store.to_pandas("obs", np.s_[:0]).shape == (0, 6)
        assert store.to_arrow("obs").to_pylist()[1] == {"index": "c1", "kept": True, "batch": 7} | dict.fromkeys(
            ("kind", "size", "reads", "donor")
        )
        assert store["obs"]["kind"]["codes"][:].tolist() == [0, -1, 1]
        assert store["obs/reads"][:].tolist() == [2**60 + 1, None, 0]
    drawn = frame_of(cells, "/obs").drawn
    assert (drawn.columns, drawn.rows[2]) == (["index", *OBS], ["c2", "B", "3.0", "0", "False", "", "5"])
    assert frame_of(cells, "/obs", kind="line", part="size").drawn.strokes


def test_exports_have_the_names_and_the_categories(cells, h5nc):
    written = pd.read_csv(io.BytesIO(h5nc("export", cells, "obs", "--format", "csv")[1]), index_col="index")
    assert (list(written), written["kind"]["c2"], written["batch"].tolist()) == (list(OBS), "B", [7, 7, 5])
    assert json.loads(h5nc("export", cells, "obs")[1])[0]["reads"] == 2**60 + 1
    assert h5nc("export", cells, "obs", "-o", cells.with_suffix(".nc"))[0] == 0
    pd.testing.assert_series_equal(
        explorer.open(cells.with_suffix(".nc"))["kind"].to_pandas().astype(object),
        OBS["kind"].astype(object).reset_index(drop=True),
    )
    with xr.open_dataset(cells.with_suffix(".nc")) as found:
        assert found["size"].sel(index="c2") == 3
    assert b"kind: 3 ordered categories" in h5nc("info", cells, "obs")[1]


def test_a_column_that_cannot_be_decoded_keeps_its_place(cells):
    with h5py.File(cells, "a") as file:
        file["obs/kind"].attrs["encoding-type"] = "awkward-array"
        del file["obs/size"]
        file["obs/size"] = [1.0]
    with pytest.warns(explorer.UndecodedWarning) as caught:
        found = explorer.open(cells).to_pandas("obs")
    assert (list(found), found["kind"]["c0"], found["batch"]["c0"]) == (list(OBS), "<not decoded>", 7)
    assert "awkward-array" in str(caught[0].message)
    assert "it has 1 rows" in str(caught[1].message)


def test_the_oldest_anndata(tmp_path):
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file["obs"] = np.array([(b"c0", 1, 0.5), (b"c1", 0, 1.5)], [("index", "S2"), ("type", "i1"), ("n", "f4")])
        file.update(
            {"var": np.array([(b"g",)], [("index", "S1")]), "uns/type_categories": [b"a", b"b"], "X": [[3], [4]]}
        )
    with explorer.open(tmp_path / "a.h5ad") as store:
        assert store.to_pandas("obs").to_dict("index") == {"c0": {"type": "b", "n": 0.5}, "c1": {"type": "a", "n": 1.5}}
        assert store["X"].sel(obs="c1", var="g")[...] == 4


def array(group, name, values, /, **attrs):
    group.create_dataset(name, data=values).attrs.update(transposed=1, **attrs)


def test_a_fixed_frame_with_two_levels_of_rows(tmp_path, h5nc):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("f")
        group.attrs.update(pandas_type="frame", nblocks=4, axis1_variety="multi", axis1_nlevels=2, encoding="UTF-8")
        array(group, "axis0", np.bytes_([b"y", "é".encode(), b"t", b"x", b"odd"]), kind="string", name=pickled(None))
        array(group, "axis1_level0", np.bytes_([b"p", b"q"]), kind="string", name="key")
        array(group, "axis1_level1", TIMES.asi8, kind="datetime64", name=pickled(None), tz="Europe/Berlin")
        group.update(axis1_label0=np.int8([1, 1, 0]), axis1_label1=np.int8([0, 2, 1]))
        for block, names in enumerate((["x", "y"], ["é"], ["t"], ["odd"])):
            array(group, f"block{block}_items", np.bytes_([each.encode() for each in names]), kind="string")
        array(group, "block0_values", np.arange(6).reshape(3, 2))
        pickled_block(group, "block1_values", np.array([["a"], [np.nan], ["漢"]], object))
        array(group, "block2_values", [[0], [-(2**63)], [60]], value_type="datetime64[s]")
        pickled_block(group, "block3_values", np.array([[range(2)], [1], [datetime.date(2020, 3, 4)]], object))
    wanted = pd.DataFrame(
        {
            "y": [1, 3, 5],
            "é": ["a", None, "漢"],
            "t": np.array([0, "NaT", 60], "M8[s]"),
            "x": [0, 2, 4],
            "odd": ["<pickled range, not decoded>", 1, "2020-03-04"],
        },
        pd.MultiIndex.from_arrays([["q", "q", "p"], TIMES[[0, 2, 1]]], names=["key", None]),
    )
    pd.testing.assert_frame_equal(explorer.open(tmp_path / "a.h5").to_pandas("f"), wanted)
    assert json.loads(h5nc("stats", tmp_path / "a.h5", "f['y']", "--json")[1])["mean"] == 3


@pytest.fixture
def appended(tmp_path):
    fields = [("index", "i8"), ("values_block_0", "f4", (2,)), ("values_block_1", "u1", (1,)), ("c", "i1"), ("s", "S3")]
    rows = zip(TIMES.asi8, [[1, 2], [3, 4], [5, 6]], [[1], [0], [1]], [1, -1, 0], [b"a", b"nan", b""], strict=True)
    info = {"index": {"tz": zoneinfo.ZoneInfo("Europe/Berlin"), "index_name": "when"}, "c": {"ordered": True}}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("t")
        group.attrs.update(pandas_type="frame_table", nan_rep="nan", levels=1, info=pickled(info))
        group.attrs["non_index_axes"] = pickled([(1, ["c", "°C", "ok", 7, "s"])])
        table = pytables_table(group, np.array(list(rows), fields), ["values_block_1"])
        table.attrs.update(index_kind="datetime64", values_block_1_dtype="bool", c_meta="category")
        for field, names in zip(table.dtype.names[1:], (["°C", 7], ["ok"], ["c"], ["s"]), strict=True):
            table.attrs[f"{field}_kind"] = pickled(names)
        pytables_table(
            group.create_group("meta/c/meta"), np.array([(0, b"lo"), (1, b"hi")], [("index", "i8"), ("values", "S2")])
        )
    return tmp_path / "a.h5"


def test_a_table_with_pickled_names_a_time_zone_and_categories(appended):
    columns = {"c": pd.Categorical(["hi", None, "lo"], ["lo", "hi"], True), "°C": np.float32([1, 3, 5])}
    columns |= {"ok": [True, False, True], 7: np.float32([2, 4, 6]), "s": ["a", None, ""]}
    with explorer.open(appended) as store:
        pd.testing.assert_frame_equal(store.to_pandas("t"), pd.DataFrame(columns, TIMES), check_freq=False)
        assert store.to_arrow("t")["when"].to_pylist() == list(TIMES)
        assert store["t"]["°C"].sel(when="2020-03-28T23:00")[...] == 3
        later = store["t"].isel(when=slice(1, None))["°C"]
        assert (later[:].tolist(), later.sel(when="2020-03-28T23:00")[...]) == ([3, 5], 3)
        assert store.compute("t.isel(when=slice(1, None)).ok")[:].tolist() == [False, True]


def test_names_that_are_not_plain_give_numbered_columns(appended):
    with h5py.File(appended, "a") as file:
        file["t/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps([datetime.date.min, len], 0))
    with pytest.warns(explorer.UndecodedWarning, match="cannot be read safely"):
        assert explorer.open(appended).to_pandas("t")["values_block_0[1]"].tolist() == [2, 4, 6]


def test_ragged_columns_and_references_of_nwb(tmp_path, h5nc):
    with h5py.File(tmp_path / "a.nwb", "w") as file:
        units, shank = file.create_group("units"), file.create_group("general/shank")
        units.attrs.update(neurodata_type="Units", colnames=texts("spikes", "group", "waves", "mean", "electrodes"))
        units.update(id=[10, 11, 12], spikes=np.arange(12.0), spikes_index=np.uint8([2, 2, 12]), electrodes=[4, 0, 2])
        units.update(waves=[1, 2, 3, 4], waves_index=[1, 3, 4], waves_index_index=[2, 2, 3], mean=np.eye(3))
        units["group"] = np.array([shank.ref] * 3, h5py.ref_dtype)
    with explorer.open(tmp_path / "a.nwb") as store:
        found = store.to_arrow("units").to_pydict()
        assert found["spikes"] == [[0, 1], [], list(range(2, 12))]
        assert (found["waves"], found["mean"]) == ([[[1], [2, 3]], [], [[4]]], np.eye(3).tolist())
        row = store.to_pandas("units", [0, 2]).loc[12]
        assert (row["group"], row["electrodes"], row["spikes"][0]) == ("/general/shank", 2, 2)
    assert frame_of(tmp_path / "a.nwb").drawn.rows[2][1].endswith("9.0, … (10 values)]")
    written = pd.read_csv(io.BytesIO(h5nc("export", tmp_path / "a.nwb", "units", "--format", "csv")[1]))
    assert json.loads(written["waves"][0]) == [[1], [2, 3]]


def test_a_table_with_an_index_of_dates(tmp_path):
    days = [datetime.date(2020, 2, 29), datetime.date(1960, 1, 1)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("t")
        group.attrs["pandas_type"] = "frame_table"
        records = np.array([(day.toordinal(), 1.5) for day in days], [("index", "i4"), ("x", "f8")])
        pytables_table(group, records, dates=["index"]).attrs.update(index_kind="date", x_kind=pickled(["x"]))
    frame = explorer.open(tmp_path / "a.h5").to_pandas("t")
    assert (frame.index.date.tolist(), frame["x"].tolist()) == (days, [1.5, 1.5])


def test_a_table_in_xarray_has_its_categories_beside_its_plain_columns(cells):
    store = explorer.open(cells)
    frame, dataset = store.to_pandas("obs"), store["obs"].to_xarray()
    assert {dataset[name].dims for name in frame.columns} == {("index",)}
    for name in frame.select_dtypes("category"):
        assert dataset[name].attrs["categories"] == list(map(str, frame[name].cat.categories))
        np.testing.assert_array_equal(dataset[name].fillna(-1), frame[name].cat.codes)


def test_damage_in_a_table_costs_only_its_rows(tmp_path, h5nc):
    with h5py.File(anndata(tmp_path / "a.h5ad", sparse.csr_array(np.eye(6))), "a") as file:
        file["obs"].attrs["column-order"] = texts("depth", "name")
        file["obs/name"] = texts(*"abcdef")
        depth = file.create_dataset("obs/depth", data=np.arange(6.0), chunks=(2,), compression="gzip")
        depth.id.write_direct_chunk((2,), b"not deflated")
    with pytest.raises(explorer.DamagedDataError):
        explorer.open(tmp_path / "a.h5ad")["obs"][:]
    store, wanted = explorer.open(tmp_path / "a.h5ad", errors="mask"), [0, 1, np.nan, np.nan, 4, 5]
    np.testing.assert_array_equal(store.to_pandas("obs")["depth"], wanted)
    np.testing.assert_array_equal(store["obs"][:]["depth"].filled(np.nan), wanted)
    np.testing.assert_array_equal(store["obs"].isel(index=slice(1, None))[:]["depth"].filled(np.nan), wanted[1:])
