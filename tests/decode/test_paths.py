"""Each path of a read gives h5py's values, and damage costs no second read."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import explorer
from explorer.decode import paths
from explorer.decode.cache import Cache
from explorer.store.source import LocalSource
from tests.helpers.clock import settle
from tests.helpers.strategies import noise

VALUES = noise((4, 256, 256), "u2") % 64
DEFLATE = {"chunks": (1, 256, 256), "compression": "gzip"}
BITSHUFFLE = {"chunks": (1, 256, 256), **hdf5plugin.Bitshuffle()}
CASES = {
    "cached cell": (DEFLATE, [0, (0, 5, 6)]),
    "cached pieces": ({"chunks": (4, 128, 128), "compression": "gzip"}, [0, np.s_[2, [1, 200], 7:250:3]]),
    "unfiltered cell": ({}, [(1, 2, 3)]),
    "small unchunked": ({}, [(1, 2)]),
    "unchunked": ({"data": np.tile(VALUES, (4, 1, 1))}, [np.s_[:, ::2], ...]),
    "unfiltered layers": ({"chunks": (4, 64, 64)}, [2]),
    "cached block": (DEFLATE, [1, 1]),
    "bitshuffle part": (BITSHUFFLE, [np.s_[3, 100:102]]),
    "lone chunk": (DEFLATE, [2]),
    "any block": ({"chunks": (1, 9, 9), "compression": "gzip"}, [2]),
}


def written(path, options):
    with h5py.File(path, "w") as file:
        file.create_dataset("v", **{"data": VALUES} | options)
    settle()
    return path


# Queries need a server, and are tested with OPeNDAP.
@pytest.mark.parametrize("path", [each for each in paths.PATHS if each.name != "query"], ids=lambda path: path.name)
def test_a_path_serves_the_read_that_it_exists_for(tmp_path, monkeypatch, path):
    (options, keys), served = CASES[path.name], []

    def noting(*arguments):
        served.append(path.read(*arguments))
        return served[-1]

    table = tuple(each._replace(read=noting) if each is path else each for each in paths.PATHS)
    monkeypatch.setattr(paths, "PATHS", table)
    if options is BITSHUFFLE:
        monkeypatch.setattr(Cache, "budget", 0)
    variable = explorer.open(written(tmp_path / "f.h5", options), device="cpu")["v"]
    with h5py.File(tmp_path / "f.h5") as file:
        for key in keys:
            np.testing.assert_array_equal(variable[key], file["v"][key])
    assert served[-1] is not None


@pytest.mark.parametrize("budget", [0, 2**26])
@pytest.mark.parametrize("key", [2, np.s_[2, 5:7]])
@pytest.mark.parametrize("options", [DEFLATE, BITSHUFFLE])
def test_a_damaged_chunk_is_read_once(tmp_path, monkeypatch, options, key, budget):
    with h5py.File(path := written(tmp_path / "f.h5", options), "r+") as file:
        file["v"].id.write_direct_chunk((2, 0, 0), b"neither deflate nor bitshuffle")
        file.flush()
        offset = file["v"].id.get_chunk_info_by_coord((2, 0, 0)).byte_offset
    settle()
    offsets, read_into = [], LocalSource.read_into
    monkeypatch.setattr(LocalSource, "read_into", lambda *args: offsets.extend(args[2]) or read_into(*args))
    monkeypatch.setattr(Cache, "budget", budget)
    variable = explorer.open(path, device="cpu")["v"]
    with pytest.raises(explorer.DamagedDataError, match=r"\[2, 0, 0\]"):
        variable[key]
    assert offsets.count(offset) == 1
    assert variable.read(np.s_[1:3, 0, 0], errors="mask").tolist() == [VALUES[1, 0, 0], None]
