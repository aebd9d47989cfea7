"""Variables described from a header like another's are described as libhdf5 describes them."""

import dataclasses

import h5netcdf.legacyapi
import netCDF4
import numpy as np
import pytest

from explorer.store.hdf5 import reader
from explorer.store.hdf5.contract import OpenRequest
from tests.helpers.public_files import CLASSIC, CORPUS, FILES


def assert_pages_equal_single_nodes(path, monkeypatch):
    """Returns how many nodes the pages held, and how many of them libhdf5 was asked for."""
    monkeypatch.setattr(reader, "_MANY_NAMES", 0)
    ours, asked = reader.Hdf5Reader(OpenRequest(0, "", str(path), 0, None, False), str(path), lambda: None), []
    ask, groups, count = ours._child, ["/"], 0
    ours._child = lambda *args: asked.append(args) or ask(*args)
    try:
        for group in groups if ours.format() != "HDF5" else []:
            for node in ours.children(group, 0, 1000):
                assert repr(dataclasses.asdict(node)) == repr(dataclasses.asdict(ours.node(node.path)))
                groups += [node.path] * (node.kind == "group")
                count += 1
    finally:
        ours.release()
    return count, len(asked)


@pytest.mark.parametrize("name", sorted(set(FILES) - set(CLASSIC)))
def test_corpus(shared, name, monkeypatch):
    assert_pages_equal_single_nodes(CORPUS / name, monkeypatch)


@pytest.mark.parametrize("library", [netCDF4, h5netcdf.legacyapi])
def test_variables_that_differ_in_one_thing(tmp_path, monkeypatch, library):
    rng = np.random.default_rng(0)
    texts = ["", "°C", "a\0b" * (library is netCDF4), "trailing ", ["one", "two"], np.float32([1, 2]), np.int8(3)]
    with library.Dataset(tmp_path / "many.nc", "w") as file:
        for group in (file, file.createGroup("below")):
            for name, length in {"t": None, "y": 3, "x": 3}.items():
                group.createDimension(name, length)
            for number in range(150):
                dims = [("y", "x"), ("x", "y"), ("t", "x")][rng.integers(3)]
                storage = [{}, {}, {"zlib": True}, {"fill_value": 7}][rng.integers(4)]
                variable = group.createVariable(f"v{number}", ["f4", "i2"][rng.integers(2)], dims, **storage)
                for name in rng.permutation(12)[: rng.choice([0, 2, 3, 11])]:
                    variable.setncattr(f"a{name}", [*texts, f"text {number}"][rng.integers(8)])
                if number % 9:
                    variable[: 3 - (dims[0] == "t") * (number % 2)] = number
    count, asked = assert_pages_equal_single_nodes(tmp_path / "many.nc", monkeypatch)
    assert count == 301 and (asked < 240 or library is not netCDF4)
