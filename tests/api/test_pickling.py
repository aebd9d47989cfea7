"""Stores, groups and variables in other processes."""

import multiprocessing
import operator
import pickle

import numpy as np
import pytest

import explorer
from tests.helpers.series_files import field, write


def copied(value):
    return pickle.loads(pickle.dumps(value))


def test_spawned_workers_read_files_series_and_bytes(tmp_path):
    path = write(tmp_path / "a.nc", [0, 1])
    write(tmp_path / "b.nc", [2, 3])
    variables = [explorer.open(each)["t"] for each in (path, tmp_path, path.read_bytes())]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found = pool.map(operator.itemgetter(-1), variables)
    np.testing.assert_array_equal(found, field([1, 3, 1]).filled(np.nan))


def test_a_copy_keeps_its_settings_and_closes_alone(tmp_path):
    store = explorer.open(write(tmp_path / "a.nc", [0], packing=(0.125, 250.0)), device="cpu", errors="mask")
    first, raw = copied(store), copied(store["t"].raw)
    assert (first.errors, first.device, list(copied(store["/"]))) == ("mask", store.device, list(store))
    first.close()
    store.close()
    assert raw[0, 0, :2].tolist() == [0, 1]


def test_a_missing_file_is_an_error_of_the_read(tmp_path):
    sent = pickle.dumps(explorer.open(write(tmp_path / "a.nc", [0]))["t"])
    (tmp_path / "a.nc").unlink()
    variable = pickle.loads(sent)
    with pytest.raises(explorer.ExplorerError, match="no such file"):
        variable[0]
