"""Sorted and filtered tables, against pandas."""

import io

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import explorer
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.ui.downloads import values_file
from explorer.views import row_order
from explorer.views.code import values_code
from explorer.views.summary import summarise
from tests.helpers import point_files
from tests.helpers.drawing import frame_of

COUNT = 1200


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("rows") / "table.h5ad"
    frame = pd.DataFrame(
        {
            "size": np.where(random.random(COUNT) < 0.1, np.nan, random.integers(0, 40, COUNT) / 10).astype("f4"),
            "kind": pd.Categorical.from_codes(random.integers(-1, 3, COUNT), ["T cell", "B cell", "NK T cell"]),
            "name": random.choice(["Ash", "birch", "Émile", "ash tree", ""], COUNT),
            "big": pd.Series(random.integers(0, 50, COUNT) + 2**60, dtype="Int64").mask(random.random(COUNT) < 0.1),
        }
    )
    with h5py.File(path, "w") as file:
        point_files.data_frame(file, "obs", frame)
        file["records"] = np.rec.fromarrays([frame["size"], np.char.encode(list(frame["name"]))], names="size,name")
    return path, frame.assign(name=frame["name"].mask(frame["name"] == ""))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(row_order, "_BATCH_ROWS", 250)
    monkeypatch.setattr(row_order, "_LEAST_KEPT", 100)


def rows_of(*arguments, **settings):
    drawn = frame_of(*arguments, kind="table", **settings).drawn
    assert not drawn.notes
    return [int(label.split()[0]) for label in drawn.labels], drawn.shape[0]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    ("node", "name"),
    [*(("obs", name) for name in ("size", "kind", "name", "big")), ("records", "name"), ("records", "size")],
)
def test_rows_are_in_pandas_order(table, node, name, descending):
    path, frame = table
    expected = frame.sort_values(name, ascending=not descending, kind="stable").index
    for first in (0, 1050):
        assert rows_of(path, node, sort=name, descending=descending, page=[first, 0])[0] == list(expected[first:][:100])


@pytest.mark.parametrize(
    ("filters", "query"),
    [
        ({"size": "0.1"}, "0.09 < size < 0.11"),
        ({"size": "1..2", "kind": "T cell"}, "1 <= size <= 2 and kind == 'T cell'"),
        ({"size": "< 1 | missing"}, "size < 1 or size.isna()"),
        ({"size": "> 1 & != 2"}, "size > 1 and size != 2"),
        ({"kind": "nk"}, "kind == 'NK T cell'"),
        ({"kind": "!= B cell"}, "kind != 'B cell' and kind.notna()"),
        ({"name": "ASH"}, "name in ['Ash', 'ash tree']"),
        ({"name": "= Ash", "big": "not missing"}, "name == 'Ash' and big.notna()"),
        ({"big": str(2**60 + 1)}, f"big == {2**60 + 1}"),
        ({"size": "> 99"}, "size > 99"),
    ],
)
def test_filters_keep_pandas_rows(table, filters, query):
    expected = table[1].query(query, engine="python").index
    assert rows_of(table[0], "obs", filters=filters) == (list(expected[:100]), len(expected))


def test_dates_and_the_columns_of_a_matrix():
    random = np.random.default_rng(0)
    dates = pd.Series(random.permutation(pd.date_range("2020-01-30", periods=300, freq="6h")))
    for text, kept in (
        ("2020-02", dates.dt.month == 2),
        ("> 2020-02", dates.dt.month > 2),
        ("<= 2020-01-31", dates.dt.month == 1),
    ):
        expected = dates[kept].sort_values().index
        found = rows_of(xr.DataArray(dates.values, name="when"), sort="values", filters={"values": text})
        assert found == (list(expected[:100]), len(expected))
    matrix = random.integers(0, 9, (30, 4))
    expected = pd.DataFrame(matrix)[matrix[:, 1] > 3].sort_values(2, kind="stable")
    drawn = frame_of(matrix, kind="table", sort="2", filters={"1": "> 3"}).drawn
    assert drawn.rows == expected.astype(str).values.tolist()


def test_saved_values_and_code_give_every_matching_row(table):
    path, frame = table
    expected = frame.query("size > 1").sort_values("size", ascending=False, kind="stable")
    shown, found = frame_of(path, "obs", sort="size", descending=True, filters={"size": "> 1"}, page=[100, 0]), {}
    exec(values_code(shown), found)
    saved = pd.read_csv(io.BytesIO(values_file(explorer.open(path).file, shown, "csv", Job())[2]))
    for ours in (found["values"]["index"], saved.iloc[:, 0]):
        assert list(map(int, ours)) == list(expected.index)
    assert [int(row[0]) for row in shown.drawn.rows] == list(expected.index[100:200])
    facts = dict(summarise(shown.request, shown.drawn, False).facts)
    assert (facts["count"], float(facts["mean"])) == (str(len(expected)), pytest.approx(expected["size"].mean()))


def test_the_matching_rows_of_a_matrix_with_labels(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 400))
    array = xr.DataArray(values, {"band": [4, 5, 6], "depth": np.arange(400.0)}, name="v")
    array.to_netcdf(tmp_path / "a.nc")
    shown, found = frame_of(tmp_path / "a.nc", "v * 2", kind="table", y=1, x=0, sort="2", filters={"0": "> 0"}), {}
    expected = (2 * array).T.to_pandas().loc[lambda rows: rows[4] > 0].sort_values(6)
    exec(values_code(shown), found)
    np.testing.assert_array_equal(found["values"], expected)
    saved = values_file(explorer.open(tmp_path / "a.nc").file, shown, "csv", Job())[2]
    np.testing.assert_allclose(pd.read_csv(io.BytesIO(saved)), expected.reset_index())
    assert dict(summarise(shown.request, shown.drawn, False).facts)["count"] == str(expected.size)


def test_a_filter_that_cannot_be_read(table):
    drawn = frame_of(table[0], "obs", filters={"size": "> big"}).drawn
    assert drawn.shape[0] == COUNT and "is not a number" in drawn.notes[0]
    with pytest.raises(ExplorerError, match="did you mean size"):
        explorer.explore(table[0], "obs", sort="sise")
