"""The cache's folder is private and bounded, and no fault of it does harm."""

import errno
import json
import multiprocessing
import os
import pickle
import stat
import sys

import numpy as np
import pytest

from explorer import limits
from explorer.disk_cache import folder, keys
from explorer.errors import ExplorerError

NAME = "a" * 64
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs owners, modes and fork")


def test_values_come_back_with_their_types(disk):
    value = {"big": np.array([2**64 - 1], ">u8"), "none": np.empty((0, 3), "f4"), "one": np.float32(0.1)}
    value |= {"plain": [2**70, -0.0, float("inf"), None, "é\ud800"], "strided": np.arange(12).reshape(3, 4).T}
    assert folder.save(NAME, value)
    assert repr(folder.load(NAME)) == repr(value)


def test_no_damage_to_an_entry_goes_unnoticed(disk):
    folder.save(NAME, {"sums": np.arange(4.0)})
    whole = (disk.path / NAME).read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            (disk.path / NAME).write_bytes(damaged)
            assert folder.load(NAME) is None
    (disk.path / ("b" * 64)).write_bytes(whole)
    assert folder.load("b" * 64) is None


def test_nothing_is_unpickled(disk, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    folder.save(NAME, 1)
    (disk.path / NAME).write_bytes(pickle.dumps(MakesFolder()))
    assert folder.load(NAME) is None
    assert not (tmp_path / "unpickled").exists()
    assert not folder.save(NAME, np.array([MakesFolder()]))


@on_posix
def test_it_is_private(disk, monkeypatch):
    before = os.umask(0)
    try:
        folder.save(NAME, 1)
    finally:
        os.umask(before)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (disk.path, disk.path / NAME)] == [0o700, 0o600]
    disk.path.chmod(0o777)
    assert not folder.save("b" * 64, 1)
    assert "other users" in folder.problem()
    assert folder.load(NAME) == 1
    monkeypatch.setattr(os, "getuid", lambda: disk.path.stat().st_uid + 1)
    assert folder.load(NAME) is None


def test_it_stays_within_its_limit_and_drops_what_was_used_longest_ago(disk, monkeypatch):
    assert limits.disk_cache_bytes() == 10**9
    monkeypatch.setenv("H5NC_DISK_CACHE_MB", "1")
    names = [f"{number:064}" for number in range(30)]
    for number, name in enumerate(names):
        assert folder.save(name, np.zeros(100_000, np.uint8))
        os.utime(disk.path / name, (number, number))
        assert folder.load(names[0]) is not None
        assert sum(each.stat().st_size for each in disk.entries()) <= 2**20
    kept = [each.name for each in disk.entries()]
    assert len(kept) > 5
    assert kept == [names[0], *names[1 - len(kept) :]]
    assert not folder.save(NAME, np.zeros(2**19, np.uint8))


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.ESTALE])
@pytest.mark.parametrize("call", ["makedirs", "open", "replace", "scandir"])
def test_a_failing_file_system_leaves_nothing_behind(disk, monkeypatch, call, code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(os, call, fail)
        assert not folder.save(NAME, 1)
    assert not disk.entries()


def _save_and_load(seed):
    rng = np.random.default_rng(seed)
    for number in rng.integers(0, 40, 150).tolist():
        expected = np.full(5000, number)
        folder.save(f"{number:064}", expected)
        found = folder.load(f"{(other := number // 2):064}")
        assert found is None or np.array_equal(found, np.full(5000, other))
        for entry in folder.listing() if number == 0 else ():
            folder.remove(entry)


@on_posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_processes_that_save_load_and_clear_at_once_need_no_locks(disk, monkeypatch):
    monkeypatch.setenv("H5NC_DISK_CACHE_MB", "0.5")
    for name in ("flock", "lockf", "fcntl"):
        monkeypatch.delattr(f"fcntl.{name}")
    processes = [multiprocessing.get_context("fork").Process(target=_save_and_load, args=(n,)) for n in range(4)]
    for each in processes:
        each.start()
    for each in processes:
        each.join()
    assert [each.exitcode for each in processes] == [0] * 4
    sizes = [each.stat().st_size for each in disk.entries()]
    assert 0 < sum(sizes) <= 2**19 + 3 * max(sizes)


def test_unequal_keys_have_unequal_names(disk):
    parts = [None, 0, 0.0, -0.0, False, "0", b"0", (0,), ((0,),), range(1), frozenset([0]), np.add, np.subtract]
    parts += [
        np.zeros(1, "i4"),
        np.zeros(1, "f4"),
        np.zeros((1, 1), "i4"),
        np.zeros(9999),
        np.eye(9999, 1, -5000)[:, 0],
    ]
    assert len({keys.name_of(each) for each in parts} - {None}) == len(parts)
    assert [keys.name_of((each,)) for each in (object(), lambda: 0, np.array([None]))] == [None] * 3


def test_the_command_shows_and_clears_only_its_own(disk, h5nc, monkeypatch):
    assert json.loads(h5nc("cache", "--json")[1])["entries"] == 0
    folder.save(NAME, np.zeros(1000))
    (disk.path / "notes.txt").write_text("mine")
    (disk.path / f"{NAME}.{'0' * 32}.partial").touch()
    size = (disk.path / NAME).stat().st_size
    expected = {"folder": str(disk.path), "entries": 2, "bytes": size, "limit_bytes": 10**9, "problem": None}
    assert json.loads(h5nc("cache", "--json")[1]) == expected
    status, output, _ = h5nc("cache", "--clear")
    assert (status, output.splitlines()[1]) == (0, b"entries  0")
    assert [each.name for each in disk.entries()] == ["notes.txt"]
    monkeypatch.setenv("H5NC_DISK_CACHE_MB", "0")
    assert b"Nothing is saved, because H5NC_DISK_CACHE_MB is 0" in h5nc("cache")[1]
    monkeypatch.setenv("H5NC_DISK_CACHE_MB", "off")
    with pytest.raises(ExplorerError, match="H5NC_DISK_CACHE_MB must be a positive number, or 0, not 'off'"):
        limits.disk_cache_bytes()


def test_the_command_says_why_nothing_is_saved(disk, h5nc):
    disk.path.write_text("a file")
    assert b"the folder cannot be written to" in h5nc("cache", "--clear")[1]
