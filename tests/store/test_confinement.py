"""A file cannot reach further than its reader."""

import os

import h5py
import numpy as np
import pytest

import explorer
from explorer.api.store import Store
from explorer.store.confinement import Confinement
from explorer.store.file import File
from explorer.store.source import LocalSource

PRIVATE, PUBLIC = [7, 7, 7], [1, 2, 3]


@pytest.fixture
def root(tmp_path):
    """The served folder. Beside it lies one whose name starts the same."""
    for name, values in (("served", PUBLIC), ("served-not", PRIVATE)):
        (tmp_path / name / "below").mkdir(parents=True)
        with h5py.File(tmp_path / name / f"{'public' if values is PUBLIC else 'private'}.h5", "w") as file:
            file.create_dataset("v", data=values, maxshape=(None,))
    (tmp_path / "served-not" / "raw.bin").write_bytes(bytes(PRIVATE))
    (tmp_path / "served" / "alias.h5").symlink_to(tmp_path / "served-not" / "private.h5")
    (tmp_path / "served" / "door").symlink_to(tmp_path / "served-not")
    return tmp_path / "served"


def served(root, name="main.h5"):
    return Store(File(LocalSource(str(root / name)), Confinement(str(root))))


def add_virtual(file, name, source, path="v"):
    layout = h5py.VirtualLayout((3,), "i8")
    layout[:] = h5py.VirtualSource(source, path, (3,))
    file.create_virtual_dataset(name, layout)


def write_links(path, target):
    """Every way for a file to lead to /v in another."""
    with h5py.File(path, "w") as file:
        file["external"] = h5py.ExternalLink(target, "v")
        file["group"] = h5py.ExternalLink(target, "/")
        file["soft"] = h5py.SoftLink("/group/v")
        add_virtual(file, "virtual", target)
        add_virtual(file, "through a link", ".", "external")
        add_virtual(file, "nested", ".", "virtual")
    return ["external", "group/v", "soft", "virtual", "through a link", "nested"]


@pytest.mark.parametrize("name", ["alias.h5", "door/private.h5", "../served-not/private.h5"])
def test_a_path_that_leaves_the_root(root, name):
    with pytest.raises(explorer.ExplorerError, match="--root"):
        served(root, name)
    assert list(explorer.open(root / name)["v"][:]) == PRIVATE


def test_a_file_that_becomes_a_link_to_outside(root):
    variable = served(root, "public.h5")["v"]
    os.replace(root / "alias.h5", root / "public.h5")
    with pytest.raises(explorer.ExplorerError, match="--root"):
        variable[:]


@pytest.mark.parametrize("target", ["../served-not/private.h5", "{root}-not/private.h5", "alias.h5", "door/private.h5"])
def test_links_and_sources_that_leave_the_root(root, target):
    for name in write_links(root / "main.h5", target.format(root=root)):
        for errors in ("raise", "mask"):
            with pytest.raises(explorer.ExplorerError, match="--root"):
                Store(served(root).file, errors)[name][:]
        assert list(explorer.open(root / "main.h5")[name][:]) == PRIVATE


@pytest.mark.parametrize("target", ["../public.h5", "{root}/public.h5", "{root}/moved/beside.h5"])
def test_links_and_sources_within_the_root(root, target):
    (root / "below" / "beside.h5").write_bytes((root / "public.h5").read_bytes())
    for name in write_links(root / "below" / "main.h5", target.format(root=root)):
        assert list(served(root, "below/main.h5")[name][:]) == PUBLIC


@pytest.mark.parametrize("where", ["working directory", "HDF5_VDS_PREFIX", "HDF5_EXT_PREFIX"])
def test_the_other_places_where_libhdf5_looks(root, monkeypatch, where):
    from explorer.workers.hdf5 import pool

    names = write_links(root / "main.h5", "private.h5")
    with h5py.File(root / "main.h5", "r+") as file:  # With one source present, libhdf5 is asked for the box.
        layout = h5py.VirtualLayout((3, 3), "i8")
        for row, source in enumerate([("public.h5", "v"), ("private.h5", "v"), (".", "external")]):
            layout[row] = h5py.VirtualSource(*source, (3,))
        file.create_virtual_dataset("mixed", layout)
    if where == "working directory":
        monkeypatch.chdir(f"{root}-not")
        assert [list(explorer.open(root / "main.h5")[name][:]) for name in names] == [PRIVATE] * len(names)
    else:
        monkeypatch.setenv(where, f"{root}-not")
        pool.stop()
    for name in names:
        with pytest.raises(explorer.ExplorerError, match="missing"):
            served(root)[name][:]
    values = served(root)["mixed"].raw.read(errors="mask")
    assert values.tolist() == [PUBLIC, [None] * 3, [None] * 3]
    assert 7 not in np.ma.getdata(values)


def test_a_source_that_is_not_hdf5_does_not_send_libhdf5_further(root):
    (root / "below" / "x.h5").write_text("not HDF5")
    (root / "x.h5").symlink_to(root / "alias.h5")
    with h5py.File(root / "below" / "main.h5", "w") as file:
        add_virtual(file, "v", "x.h5")
    with pytest.raises(explorer.ExplorerError, match="cannot be used"):
        served(root, "below/main.h5")["v"].read(errors="mask")


def test_a_refused_source_does_not_give_away_its_length(root):
    with h5py.File(root / "main.h5", "w") as file:
        layout, endless = h5py.VirtualLayout((1,), "i8", maxshape=(None,)), slice(h5py.h5s.UNLIMITED)
        layout[endless] = h5py.VirtualSource("alias.h5", "v", (1,), maxshape=(None,))[endless]
        file.create_virtual_dataset("v", layout)
    assert explorer.open(root / "main.h5")["v"].shape == (3,)
    assert served(root)["v"].shape != (3,)


@pytest.mark.parametrize("name", ["../served-not/raw.bin", "{root}-not/raw.bin", "door/raw.bin"])
def test_raw_storage_outside_the_files_folder_is_refused_everywhere(root, h5nc, name):
    with h5py.File(root / "main.h5", "w") as file:
        file.create_dataset("raw", (3,), "u1", external=[(name.format(root=root), 0, 3)])
        add_virtual(file, "virtual", ".", "raw")
    for path in ("raw", "virtual"):
        for store in (served(root), explorer.open(root / "main.h5", errors="mask")):
            with pytest.raises(explorer.ExplorerError, match="outside the file's own folder"):
                store[path][:]
        assert h5nc("export", root / "main.h5", path)[:2] == (2, b"")


def test_raw_storage_beside_the_file(root, monkeypatch):
    with h5py.File(root / "main.h5", "w") as file:
        file.create_dataset("raw", (3,), "u1", external=[("raw.bin", 1, 2), ("below/rest.bin", 0, 1)])
    monkeypatch.chdir(f"{root}-not")  # It has a raw.bin too.
    (root / "below" / "rest.bin").write_bytes(b"\3")
    variable = explorer.open(root / "main.h5")["raw"]
    with pytest.raises(explorer.ExplorerError, match=r"raw\.bin, which is missing"):
        variable[:]
    (root / "raw.bin").write_bytes(b"\0\1")
    with pytest.raises(explorer.ExplorerError, match=r"raw\.bin, which is truncated"):
        variable[:]
    (root / "raw.bin").write_bytes(b"\0\1\2")
    assert list(variable[:]) == PUBLIC


def test_raw_storage_of_a_file_opened_through_a_symbolic_link(root):
    with h5py.File(f"{root}-not/main.h5", "w") as file:
        file.create_dataset("raw", (3,), "u1", external=[("raw.bin", 0, 3)])
    (root / "main.h5").symlink_to(f"{root}-not/main.h5")
    (root / "raw.bin").write_bytes(bytes(PUBLIC))
    assert list(explorer.open(root / "main.h5")["raw"][:]) == PUBLIC  # The folder that was checked.


def test_a_link_to_a_pipe_is_not_opened(root):
    os.mkfifo(root / "pipe")
    for name in write_links(root / "main.h5", "pipe"):
        with pytest.raises(explorer.ExplorerError, match="not a regular file"):
            served(root)[name][:]
