"""The provider of computed chunks."""

import pickle

import numpy as np
import pytest

from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.cache import cache
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.errors import CancelledError, ExplorerError
from explorer.job import Job
from explorer.store.model import Dimension

SHAPE, CHUNKS, DIMS = (1000, 900), (400, 400), (Dimension("y"), Dimension("x"))


class Products:
    """Computes row * column, and notes the shape of each request."""

    def __init__(self):
        self.shapes = []

    def __call__(self, picks, job):
        self.shapes.append(tuple(map(len, picks)))
        return Decoded(np.multiply.outer(*picks).astype("i4"))


def computed(compute, whole_chunks=False, **described):
    cache.clear()
    info = computed_info("/product", SHAPE, DIMS, "i4", CHUNKS, **described)
    return Array(ComputedChunks(info, compute, "product", [], whole_chunks))


def read(array, key, **options):
    return array.read(array.select(key), **options)


def test_it_has_its_own_description_and_only_its_coding_is_applied():
    array = computed(Products(), attrs={"units": "m2", "scale_factor": 9.0}, coding={"_FillValue": np.int32(6)})
    assert (array.shape, array.dims, array.dtype, array.attrs["units"]) == (SHAPE, DIMS, "i4", "m2")
    assert read(array, np.s_[2, 1:5]).tolist() == [2, 4, None, 8]
    assert read(pickle.loads(pickle.dumps(array)), np.s_[999, 899]) == 999 * 899
    with pytest.raises(ExplorerError, match="/product is computed"):
        array.sibling("/other")


def test_a_small_read_computes_only_its_cells_and_a_large_one_is_cached():
    array = computed(products := Products())
    assert read(array, np.s_[[5, 950], 7]).tolist() == [35, 6650]
    assert products.shapes == [(1, 1), (1, 1)]
    np.testing.assert_array_equal(read(array, np.s_[810:, 800:]), np.multiply.outer(range(810, 1000), range(800, 900)))
    assert read(array, np.s_[805, 850]) == 805 * 850
    assert products.shapes[2:] == [(200, 100)]


def test_costly_cells_are_computed_once_for_their_whole_chunk():
    array = computed(products := Products(), whole_chunks=True)
    assert [read(array, np.s_[3, column]) for column in (4, 399)] == [12, 1197]
    assert products.shapes == [CHUNKS]


def test_cancelling_the_read_stops_the_computation_of_a_chunk():
    def compute(picks, job):
        job.report(1, 2)
        job.check()
        pytest.fail("it went on")

    job = Job(lambda done, total: job.cancel())
    with pytest.raises(CancelledError):
        read(computed(compute), np.s_[:400, :400], job=job)
