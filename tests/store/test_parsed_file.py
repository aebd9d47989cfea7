"""Whatever is described from a file's bytes is described as libhdf5 describes it."""

import dataclasses
import itertools

import h5netcdf.legacyapi
import h5py
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.errors import NodeNotFoundError
from explorer.store.file import File
from explorer.store.hdf5 import heaps as heaps_module
from explorer.store.hdf5.isolated import IsolatedReader
from explorer.store.remote.http import HttpTransport
from explorer.store.source import LocalSource
from tests.helpers.http_server import FolderServer
from tests.helpers.public_files import CLASSIC, CORPUS, FILES


def texts(nodes):
    return [repr(dataclasses.asdict(each)) for each in nodes]


def compare_with_libhdf5(path, most=1000):
    """Returns how many nodes were compared, and how many of them were parsed."""
    snapshot = File(LocalSource(str(path))).snapshot()
    ours, theirs, groups, count, asked = snapshot.reader, snapshot.hdf5, ["/"], 0, []
    ask = theirs.node
    theirs.node = lambda path: asked.append(path) or ask(path)
    assert ours.format() == theirs.format() and texts([ours.node("/")]) == texts([ask("/")])
    for group in itertools.islice(groups, 20):
        nodes = theirs.children(group, 0, most)
        assert texts(ours.children(group, 0, most)) == texts(nodes) and ours.count(group) == theirs.count(group)
        assert texts(ours.labels(group, 1, 9)) == texts(theirs.labels(group, 1, 9))
        assert ours.names(group, 2, 5) == theirs.names(group, 2, 5)
        sound = [each for each in nodes if each.kind != "link"]
        assert texts(ours.node(each.path) for each in sound) == texts(sound)
        groups += [each.path for each in nodes if each.kind == "group"]
        count += len(sound)
    return count, count - len(set(asked) - {"/"})


@pytest.mark.slow
def test_corpus(shared):
    counts = [compare_with_libhdf5(CORPUS / name, 30) for name in sorted(set(FILES) - set(CLASSIC))]
    count, parsed = np.sum(counts, axis=0)
    assert parsed > count / 3


@pytest.mark.parametrize("library", [netCDF4, h5netcdf.legacyapi])
def test_variables_that_differ_in_one_thing(tmp_path, library):
    rng = np.random.default_rng(0)
    values = ["", "°C", "a\0b" * (library is netCDF4), "trailing ", ["one", "two"], np.float32([1, 2]), "long " * 999]
    with library.Dataset(tmp_path / "many.nc", "w") as file:
        for group in (file, file.createGroup("below")):
            for name, length in {"t": None, "y": 3, "x": 3}.items():
                group.createDimension(name, length)
            for number in range(40):
                dims = [("y", "x"), ("x", "y"), ("t", "x")][rng.integers(3)]
                storage = [{}, {}, {"zlib": True}, {"fill_value": 7}][rng.integers(4)]
                variable = group.createVariable(f"v{number}", ["f4", "i2"][rng.integers(2)], dims, **storage)
                for name in rng.permutation(40)[: rng.choice([0, 2, 3, 11, 40], p=[0.2, 0.3, 0.3, 0.15, 0.05])]:
                    variable.setncattr(f"a{name}", [*values, np.int8(3)][rng.integers(8)])
                if number % 9:
                    variable[: 3 - (dims[0] == "t") * (number % 2)] = number
    count, parsed = compare_with_libhdf5(tmp_path / "many.nc")
    assert count == 81 and parsed > 40


@pytest.mark.parametrize("options", [{}, {"libver": "v108"}, {"track_order": True}])
def test_types_fill_values_and_filters(tmp_path, options):
    storages = [{}, {"chunks": (2,)}, {"compression": "lzf", "fletcher32": True, "maxshape": (None,)}]
    with h5py.File(tmp_path / "a.h5", "w", **options) as file:
        for dtype, fill in itertools.product(["u1", ">i2", "i8", ">f4", "f8", "S1", "S5"], [None, 1]):
            for number, storage in enumerate(storages):
                fill_value = fill and np.array(fill).astype(dtype)[()]
                file.create_dataset(f"{dtype}/{fill}{number}", (4,), dtype, fillvalue=fill_value, **storage)
        file["scalar"], file["empty"], file["u1"].attrs["NX_class"] = 1.5, np.empty((0, 2)), "NXdata"
        file["f8/10"].attrs.update(b=1, a=np.bytes_("text"), c=np.ones((2, 2)))
    assert compare_with_libhdf5(tmp_path / "a.h5") == (51, 51)


def test_a_group_of_thousands(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="v108") as file:
        file["first"] = 1
        for number in range(2500):
            file.id.links.create_soft(b"%0200d" % number, b"/first")
    snapshot = File(LocalSource(str(tmp_path / "a.h5"))).snapshot()
    expected, snapshot.hdf5.names = snapshot.hdf5.names("/", 0, None), None
    assert snapshot.reader.names("/", 0, None) == expected


def test_a_servers_heaps_of_references_are_fetched_only_once_for_the_same_dimensions(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 1)
        for number in range(400):
            file.createVariable(f"v{number}", "f4", ("x",))
    heaps, real = set(), heaps_module._global_heap
    with FolderServer(tmp_path) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(heaps_module, "_global_heap", lambda file, at: heaps.add(at) or real(file, at))
        store = explorer.open(f"{server.url}/a.nc")
        assert [store[name].dims for name in store] == [("x",)] * 400
    assert len(heaps) == 1 < (tmp_path / "a.nc").read_bytes().count(b"GCOL")


def test_a_remote_file_is_browsed_in_few_rounds_and_without_libhdf5(tmp_path, monkeypatch):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 50_000)
        for number in range(30):
            file.createVariable(f"v{number}", "f4", ("time", "x"))[0] = number
    rounds, fetch = [], HttpTransport.fetch
    monkeypatch.setattr(HttpTransport, "fetch", lambda *args: rounds.append(args[2]) or fetch(*args))
    monkeypatch.setattr(IsolatedReader, "_ask", None)
    with FolderServer(tmp_path) as server:
        store = explorer.open(f"{server.url}/a.nc")
        assert [store[name].shape for name in store] == [(1, 50_000)] * 30 and len(rounds) < 10
        assert store["v7"][0, 5] == 7
        with pytest.raises(NodeNotFoundError, match="a dimension with no variable"):
            store["x"]
