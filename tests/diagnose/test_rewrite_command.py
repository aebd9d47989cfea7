"""An offered command is pasted into a shell in another folder, and must do just what was estimated."""

import os
import subprocess
import sys

import h5py
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.api import explain
from tests.helpers import series_files, strategies


def paste(command, folder):
    folder.mkdir(exist_ok=True)
    script = f'h5nc() {{ "$PYTHON" -m explorer "$@"; }}\n{command}'
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | {"PYTHON": sys.executable}, check=True)
    assert not list(folder.iterdir())


@pytest.fixture
def two_fields(tmp_path):
    with h5py.File(tmp_path / "it's $a.h5", "w") as file:
        file["t, 2 m"] = strategies.noise((20, 30), "f4")
        file["pressure"] = 101_325 + np.arange(600, dtype="f4")
    return tmp_path / "it's $a.h5"


def test_only_the_estimated_variable_is_rounded(two_fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "it's $a-rewritten.h5").write_text("taken")
    estimate = explain.what_if(explorer.open(two_fields.name)["t, 2 m"], keep_bits=4)
    paste(estimate.command, tmp_path / "elsewhere")
    with h5py.File(two_fields) as old, h5py.File(tmp_path / "it's $a-rewritten-2.h5") as new:
        np.testing.assert_array_equal(new["pressure"], old["pressure"])
        assert new["pressure"].chunks is None
        assert np.abs(new["t, 2 m"][...] - old["t, 2 m"][...]).max() == estimate.largest_error > 0


def test_a_linked_variable_is_rewritten_in_its_own_file(two_fields, tmp_path):
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["data"] = h5py.ExternalLink(two_fields.name, "/")
    estimate = explain.what_if(explorer.open(tmp_path / "master.h5")["data/pressure"], codec="deflate")
    paste(estimate.command, tmp_path / "elsewhere")
    with h5py.File(tmp_path / "it's $a-rewritten.h5") as new:
        assert (new["pressure"].compression, new["t, 2 m"].compression) == ("gzip", None)


def test_a_series_gets_a_command_for_each_file(tmp_path):
    (tmp_path / "my days").mkdir()
    for day in (0, 4):
        series_files.write(tmp_path / "my days" / f"day {day}.nc", range(day, day + 4))
    estimate = explain.what_if(explorer.open(tmp_path / "my days")["t"], purpose="series", codec="none")
    paste(estimate.command, tmp_path / "elsewhere")
    stored = 0
    for day in (0, 4):
        with h5py.File(tmp_path / "my days-series" / f"day {day}.nc") as new:
            assert new["t"].chunks == estimate.chunks
            stored += new["t"].id.get_storage_size()
        with netCDF4.Dataset(tmp_path / "my days-series" / f"day {day}.nc") as new:
            np.testing.assert_array_equal(new["t"][:], series_files.field(range(day, day + 4)))
    assert estimate.stored_bytes == pytest.approx(stored, rel=0.05)


def test_bytes_in_memory_get_no_command(two_fields):
    assert explain.what_if(explorer.open(two_fields.read_bytes())["pressure"], codec="zstd").command == ""


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"apply_to": "pressure"}, "needs an encoding option"),
        ({"apply_to": "presure", "level": 1}, "did you mean pressure"),
        ({"apply_to": "pressure", "variables": "t, 2 m", "level": 1}, "not among the variables being copied"),
        ({"apply_to": "pressure", "chunks": (5, 5)}, "2 sides"),
    ],
)
def test_apply_to_takes_effect_or_raises(two_fields, tmp_path, options, reason):
    with pytest.raises(explorer.ExplorerError, match=reason):
        explorer.rewrite(two_fields, tmp_path / "out.h5", **options)
