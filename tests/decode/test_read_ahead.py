"""A loop finds its next chunks decoded, or its next variables described, and gets the same values."""

import h5py
import numpy as np
import pytest

import explorer
from explorer.decode import paths, stored
from explorer.store.hdf5.isolated import IsolatedReader
from tests.helpers.clock import settle
from tests.helpers.strategies import noise

VALUES = noise((12, 300, 250), "i2")


@pytest.fixture
def path(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=VALUES, chunks=(2, 150, 250), compression="gzip")
    settle()
    return tmp_path / "a.h5"


@pytest.fixture
def decoded(monkeypatch):
    """The first step of each chunk that is decoded. What is read ahead is read at once."""
    steps, real = [], paths._decode_lone
    monkeypatch.setattr(paths, "_decode_lone", lambda *args: steps.append(2 * args[1].chunks[0][0]) or real(*args))
    monkeypatch.setattr(stored, "submit", lambda work, *args: work(*args))
    monkeypatch.setattr(stored, "thread_count", lambda: 2)
    return steps


@pytest.mark.parametrize("keys", [range(12), range(1, 12, 3), [np.s_[at : at + 2] for at in range(0, 12, 2)]])
def test_each_chunk_is_decoded_once_and_before_it_is_asked_for(path, decoded, keys):
    variable, before = explorer.open(path, device="cpu")["v"], set()
    for number, key in enumerate(keys):
        assert np.array_equal(variable[key], VALUES[key])
        assert number < 3 or np.min(np.arange(12)[key]) // 2 * 2 in before
        before = set(decoded)
    assert sorted(decoded) == sorted([*set(decoded)] * 2)


def test_nothing_is_read_ahead_without_a_loop_or_from_a_file_object(path, decoded):
    variable = explorer.open(path, device="cpu")["v"]
    for step in (0, 1, 4, 5, 0):
        variable[step]
    with path.open("rb") as stream:
        variable = explorer.open(stream, device="cpu")["v"]
        for step in range(4):
            variable[step]
    assert set(decoded) == {0, 2, 4}


def test_damage_ahead_is_reported_only_by_the_read_that_needs_it(path):
    with h5py.File(path, "r+") as file:
        file["v"].id.write_direct_chunk((8, 0, 0), b"not deflate")
    settle()
    variable = explorer.open(path, device="cpu")["v"]
    assert all(np.array_equal(variable[step], VALUES[step]) for step in range(8))
    with pytest.raises(explorer.DamagedDataError, match=r"\[8, 0, 0\]"):
        variable[8]


def test_what_was_read_ahead_does_not_outlive_the_file(path, decoded):
    variable = explorer.open(path, device="cpu")["v"]
    for step in range(4):
        variable[step]
    assert 4 in decoded
    with h5py.File(path, "r+") as file:
        file["v"][4] = 5
    assert (variable[4] == 5).all()


def test_a_loop_over_a_group_gets_its_members_a_page_at_a_time(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "wide.h5", "w") as file:
        for number in range(300):
            file.create_dataset(f"runs/r{number:03}", data=np.arange(number)).attrs["shot"] = number
        file["runs/r200x"] = h5py.SoftLink("/nowhere")
    settle()
    asked, real = [], IsolatedReader._ask
    monkeypatch.setattr(IsolatedReader, "_ask", lambda *args: asked.append(args[1]) or real(*args))
    runs = explorer.open(tmp_path / "wide.h5")["runs"]
    members = [runs[name] for name in runs]
    assert members.pop(201).problem == "its target /nowhere does not exist"
    assert [(each.attrs["shot"], each[:].tolist()) for each in members] == [(n, [*range(n)]) for n in range(300)]
    assert len(asked) < 60

    runs, asked[:] = explorer.open(tmp_path / "wide.h5")["runs"], []
    assert all(runs[f"r{number:03}"].shape == (number,) for number in range(299, 0, -3))
    assert "children" not in asked
