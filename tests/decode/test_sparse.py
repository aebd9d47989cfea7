"""Sparse matrices give what NumPy gives for their dense form, without being made dense."""

import json
import warnings

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import explorer
from explorer.compute.statistics import histogram
from explorer.conventions.assembled import array_of
from explorer.decode import sparse as provider
from explorer.errors import DamagedDataError, ExplorerError
from tests.helpers.table_files import anndata, sparse_group, texts

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.integers(-3, 9, (12, 9)) * (RANDOM.random((12, 9)) < 0.4)
COUNTS[3], COUNTS[:, 2] = 0, np.arange(1, 13)
FLOATS = np.where(COUNTS == 7, np.nan, COUNTS / 4)
DENSE = {"X": COUNTS, "layers/csc": FLOATS, "layers/csr": FLOATS, "layers/truth": COUNTS > 0}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = anndata(tmp_path_factory.mktemp("sparse") / "a.h5ad", sparse.csr_array(COUNTS))
    with h5py.File(path, "a") as file:
        sparse_group(file, "layers/csc", sparse.csc_array(FLOATS))
        sparse_group(file, "layers/csr", sparse.csr_array(FLOATS))
        sparse_group(file, "layers/truth", sparse.csc_array(COUNTS > 0))
        file["layers/dense"], file["obs/depth"] = COUNTS, np.arange(12)
    with explorer.open(path) as opened:
        yield opened


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(provider, "_BATCH_ENTRIES", 7)
    monkeypatch.setattr(provider, "_BATCH_LINES", 5)


def along(length):
    return st.slices(length) | st.lists(st.integers(0, length - 1), min_size=1, max_size=5)


@settings(max_examples=40)
@given(st.sampled_from(list(DENSE)), along(12), along(9), st.sampled_from(["mean", "sum", "min", "max", "std"]))
def test_reads_and_reductions_of_any_selection(store, small_batches, path, rows, columns, how):
    matrix, dense = store[path], DENSE[path][rows][:, columns]
    np.testing.assert_array_equal(matrix[rows, columns], dense)
    part = matrix.isel(obs=rows, var=columns)
    np.testing.assert_array_equal(part[...], dense)
    if dense.size:
        with warnings.catch_warnings(action="ignore"):
            for axis, dim in enumerate(("obs", "var")):
                np.testing.assert_allclose(
                    getattr(part, how)(dim)[...], getattr(np, f"nan{how}")(dense, axis), 1e-6, 1e-12
                )
            found, values = part.stats(), dense.astype(float)
            wanted = [function(values) for function in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
        np.testing.assert_allclose([found.min, found.max, found.mean, found.std], wanted, atol=1e-12)
        assert found.missing == np.isnan(values).sum()


@pytest.mark.parametrize("path", ["layers/csc", "layers/csr"])
def test_pictures_and_histograms(store, small_batches, path):
    bins = FLOATS.reshape(4, 3, 3, 3)
    for how in ("mean", "min", "max"):
        np.testing.assert_allclose(store[path].overview((4, 3), how=how), getattr(np, f"nan{how}")(bins, (1, 3)))
    array = array_of(store.file.snapshot(), f"/{path}")
    assert histogram(array, array.select(), -1, 3, 8).tolist() == np.histogram(FLOATS, 8, (-1, 3))[0].tolist()


@pytest.mark.parametrize("path", ["X", "layers/dense"])
def test_cells_and_genes_have_their_names(store, path, h5nc, tmp_path):
    gene = store[path].sel(var="g4")
    assert (gene[:].tolist(), gene.coords["obs"][11]) == (COUNTS[:, 4].tolist(), "c11")
    assert store[path].sel(obs="c5")[:].tolist() == COUNTS[5].tolist()
    assert store.compute(path).where(store["obs/depth"] > 8).sum("obs")[:].tolist() == COUNTS[9:].sum(0).tolist()
    assert json.loads(h5nc("stats", store.name, path, "--select", "var=g2", "--json")[1])["mean"] == 6.5


def test_a_nested_matrix_is_exported_with_its_names(store, h5nc, tmp_path):
    assert h5nc("export", store.name, "layers/csc", "-o", tmp_path / "out.nc")[0] == 0
    with xr.open_dataset(tmp_path / "out.nc") as written:
        np.testing.assert_array_equal(written["csc"].sel(var="g4"), FLOATS[:, 4])


def test_a_trillion_cells_cost_only_their_stored_values(tmp_path, monkeypatch):
    side = 10**6
    matrix = sparse.csr_array(([2.0, -1.0, 5.0], ([0, 7, side - 1], [3, 3, side - 1])), (side, side))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        sparse_group(file, "m", matrix)
    found = explorer.open(tmp_path / "a.h5")["m"]
    assert found.isel(column=3)[:].sum() == 1
    monkeypatch.delattr(provider.Entries, "dense")
    stats = found.stats()
    assert (stats.min, stats.max, stats.count, stats.mean) == (-1, 5, side**2, pytest.approx(6e-12, rel=1e-12, abs=0))
    assert (np.log1p(abs(found)).stats().max, (found > 0).sum("row")[3]) == (pytest.approx(np.log(6)), 1)
    assert found.overview((2, 2), how="max").tolist() == [[2, 0], [0, 5]]
    assert found.isel(row=slice(1, None)).sum("row")[:5].tolist() == [0, 0, 0, -1, 0]


def test_cell_ranger_has_features_down_and_values_that_share_a_cell_add_up(tmp_path):
    data, indices, starts = [1, 2, 4, 8], [2, 0, 1, 1], [0, 2, 4]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("matrix")
        group.update(data=data, indices=indices, indptr=starts, shape=[3, 2], barcodes=texts("AA", "CC"))
        group.update({"features/name": texts("A", "B", "A"), "features/id": texts("E1", "E2", "E3")})
    matrix = explorer.open(tmp_path / "a.h5")["matrix"]
    assert matrix[...].tolist() == sparse.csc_array((data, indices, starts)).toarray().tolist()
    assert (matrix.stats().max, matrix.sel(feature="B", barcode="CC")[...], matrix.sel(id="E3")[0]) == (12, 12, 1)
    assert matrix.sel(feature="A")[...].tolist() == [[2, 0], [1, 0]]
    assert matrix.sel(feature=["B", "A"], barcode="AA")[...].tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("member", "values", "message"),
    [
        ("indptr", [0, 1], "only as it is stored: .*3 offsets"),
        ("indptr", [0, 2, 1], "do not rise"),
        ("indices", [0, -1], "outside the matrix"),
        ("data", [1.0], "one number for each index"),
    ],
)
def test_a_broken_matrix_says_what_is_wrong(tmp_path, member, values, message):
    with h5py.File(anndata(tmp_path / "a.h5ad", sparse.csr_array(np.eye(2))), "a") as file:
        del file["X"][member]
        file["X"][member] = values
    with explorer.open(tmp_path / "a.h5ad") as store:
        assert store["X"][member][:].tolist() == values
        with pytest.raises(ExplorerError, match=message):
            store.compute("X").stats()


@pytest.mark.parametrize("formula", ["X/2", "X > 1", "X + 1", "X * X", "1 / -(X * 1.0)", "X/X.sum()", "abs(X) ** 0.5"])
def test_arithmetic_gives_what_it_does_on_the_dense_matrix(store, small_batches, formula):
    with np.errstate(all="ignore"):
        wanted = eval(formula, {"X": COUNTS})
    found = store.compute(formula)
    np.testing.assert_allclose(found[...], wanted)
    np.testing.assert_allclose(found.isel(var=4)[...], wanted[:, 4])
    np.testing.assert_allclose(found.max("obs")[...], wanted.max(0))


@pytest.mark.parametrize(("member", "rows"), [("data", [2, 3]), ("indices", [2, 3]), ("indptr", [5, 6, 7])])
def test_damage_costs_only_the_lines_that_it_touches(tmp_path, monkeypatch, member, rows):
    monkeypatch.setattr(provider, "_DENSE_CELLS", 8)
    dense = np.tile([1.0, 0, 2, 3], (7 + (member == "indptr"), 1))
    with h5py.File(anndata(tmp_path / "a.h5ad", sparse.csr_array(dense)), "a") as file:
        values = file["X"].pop(member)[:]
        damaged = file["X"].create_dataset(member, data=values, chunks=(6,), compression="gzip")
        damaged.id.write_direct_chunk((6,), b"not deflated")
    dense[rows] = np.nan
    with pytest.raises(DamagedDataError, match=f"/X/{member}"):
        explorer.open(tmp_path / "a.h5ad")["X"].stats()
    matrix = explorer.open(tmp_path / "a.h5ad", errors="mask")["X"]
    np.testing.assert_array_equal(matrix[...], dense)
    np.testing.assert_array_equal(matrix.isel(obs=rows[0])[...], dense[rows[0]])
    np.testing.assert_array_equal(matrix.sum("var")[...], dense.sum(1))
    assert (matrix.stats().missing, matrix.stats().mean) == (4 * len(rows), 1.5)
    array = array_of(matrix.store.file.snapshot(), "/X")
    assert histogram(array, array.select(), 0, 4, 4, "mask").tolist() == [len(dense) - len(rows)] * 4


def test_a_comparison_leaves_nan_missing(store, small_batches):
    found, wanted = store["layers/csc"] > 0, np.where(np.isnan(FLOATS), np.nan, FLOATS > 0)
    assert (found.stats().missing, found.stats().mean) == (np.isnan(FLOATS).sum(), pytest.approx(np.nanmean(wanted)))
    assert found.stats().missing
    np.testing.assert_array_equal(found[...].astype(float).filled(np.nan), wanted)
    np.testing.assert_allclose(found.mean("obs")[...], np.nanmean(wanted, 0), 1e-6)
    np.testing.assert_array_equal((found * 2).sum("var")[...], 2 * np.nansum(wanted, 1))
