"""Parts, differences and reductions as arrays, against NumPy."""

import pickle

import h5py
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.compute import derived
from explorer.compute.statistics import statistics
from explorer.decode import cluster
from explorer.decode.array import Array
from explorer.errors import DamagedDataError, ExplorerError
from explorer.job import Job
from explorer.store.memory import memory_file
from explorer.store.model import Cell
from tests.helpers.samples import holes

SHAPE = (6, 9, 11)
A, B, REAL, IMAGINARY = np.random.default_rng(0).normal(size=(4, *SHAPE))
A[2, 3, 4] = np.nan


def array_in(source, path):
    return Array.at(explorer.open(source).file.snapshot(), path)


def in_memory(values):
    return Array.at(memory_file(xarray.DataArray(values, name="v")).snapshot(), "/v")


def read(array, key=..., **options):
    return array.read(array.select(key), **options)


def outer(values, key):
    return values[np.ix_(*(np.arange(length)[part] for length, part in zip(values.shape, key, strict=True)))]


def keys(shape):
    along = (st.slices(length) | st.lists(st.integers(0, length - 1), min_size=1, max_size=4) for length in shape)
    return st.tuples(*along)


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    path = tmp_path_factory.mktemp("derived") / "f.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=A, chunks=(2, 4, 5), compression="gzip")
        file["b"], file["z"] = B, REAL + 1j * IMAGINARY
    return {name: array_in(path, f"/{name}") for name in "abz"}


@given(key=keys(SHAPE), shown=st.sets(st.integers(0, 2)))
def test_any_selection_of_a_difference_of_a_part(arrays, key, shown):
    found = derived.difference(arrays["a"], derived.part(arrays["z"], "imaginary", [*shown]), [*shown])
    np.testing.assert_array_equal(read(found, key), outer(A - IMAGINARY, key))


@given(key=keys(SHAPE), rows=st.lists(st.integers(-1, 8), min_size=9, max_size=9), columns=st.permutations(range(11)))
def test_a_difference_pairs_cells_in_the_order_given(arrays, key, rows, columns):
    found = derived.difference(arrays["a"], arrays["b"], (1, 2), {1: np.array(rows), 2: np.array(columns)})
    expected = A - B[:, rows][:, :, columns]
    expected[:, np.array(rows) < 0] = np.nan
    np.testing.assert_array_equal(read(found, key), outer(expected, key))


@given(key=keys((6, 1, 11)), seed=st.integers(0, 3))
def test_weights_broadcast_and_are_cached_by_content(arrays, key, seed):
    areas, widths = np.random.default_rng(seed).uniform(1, 2, (9, 11)), np.arange(1.0, 10).reshape(9, 1)
    found = derived.reduced(arrays["b"], (1,), "mean", [areas, widths], (0, 2))
    expected = np.average(B, 1, np.broadcast_to(areas * widths, SHAPE), keepdims=True)
    np.testing.assert_allclose(read(found, key), outer(expected, key), atol=1e-12)
    assert found.identity == derived.reduced(arrays["b"], (1,), "mean", [areas.copy(), widths], (0, 2)).identity


def test_orders_and_weights_that_do_not_fit_are_refused(arrays):
    a, b = arrays["a"], arrays["b"]
    with pytest.raises(ExplorerError, match="a cell for each"):
        derived.difference(a, b, (1, 2), {1: np.arange(8)})
    with pytest.raises(ExplorerError, match="out of range"):
        derived.difference(a, b, (1, 2), {1: np.arange(1, 10)})
    with pytest.raises(ExplorerError, match="do not fit"):
        derived.reduced(a, (1,), "mean", [np.ones(9)], (0, 2))


def test_damage_stays_marked_and_names_its_file(tmp_path):
    image, zeros = array_in(holes(tmp_path / "holes.h5"), "/image"), in_memory(np.zeros((20, 20)))
    flipped = derived.difference(zeros, image, (0, 1), {0: np.arange(20)[::-1]})
    damaged = np.zeros((20, 20), bool)
    damaged[:10, 10:] = True
    found = flipped.with_damage(flipped.select())
    np.testing.assert_array_equal(found.cells == Cell.DAMAGED, damaged)
    assert np.isnan(found.values[damaged]).all() and read(flipped, np.s_[19, :3]).tolist() == [-1, -2, -3]
    with pytest.raises(DamagedDataError, match=r"\[10, 10\].*holes\.h5"):
        read(flipped)
    mean = derived.reduced(flipped, (0,), "mean", (), (1,))
    np.testing.assert_array_equal(mean.with_damage(mean.select(0)).cells == Cell.DAMAGED, damaged.any(axis=0))


def test_a_change_to_an_array_in_memory_shows_in_what_is_computed_from_it():
    values = np.ones((4, 4))
    total = derived.reduced(in_memory(values), (0,), "sum", (), (1,))
    assert statistics(total, total.select()).max == 4
    values[0] = 7
    assert statistics(total, total.select()).max == 10


def test_a_reduction_reports_its_progress_to_the_job_of_the_read(arrays):
    shares = []
    read(
        derived.reduced(arrays["a"], (0, 1), "std", (), (2,)), job=Job(lambda done, total: shares.append(done / total))
    )
    assert len(shares) > 1 and shares == sorted(shares) and shares[-1] == 1


def test_it_pickles_where_its_inputs_do(arrays):
    found = derived.reduced(derived.difference(arrays["a"], arrays["b"], (1, 2)), (0,), "max", (), (1, 2))
    copy = pickle.loads(cluster._pickled(found))
    np.testing.assert_array_equal(read(copy, 0), np.nanmax(A - B, axis=0))
    assert copy.identity == found.identity
