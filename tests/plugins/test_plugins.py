"""Plug-ins, in processes of their own. The example's metadata is written here; .ci/check-install installs it."""

import gzip
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
FAULTY = """
from dataclasses import replace
from explorer.plugins.readers import Contents, StoredVariable, file_format
from h5nc_example.means import KIND

def applies(array): raise KeyError("oops")
def refine(array, hints): pass

RANK, TAKEN = replace(KIND, name="rank", rank=lambda scene: 1 / 0), replace(KIND, name="image")
DRAW, AXES = replace(KIND, name="draw", draw=lambda request: None), replace(KIND, name="axes", axes=lambda _: (0, 2))

class Stray:
    def applies(array): return True
    def refine(array, hints): hints.plane = (0, 7)

TEXTS = file_format(
    "Texts",
    suffixes=(),
    recognises=lambda head: head == b"texts",
    describe=lambda file: Contents({"v": StoredVariable({"x": 2}, str, lambda box: ["a", "\\xe9t\\xe9"][box[0]])}),
)
TRIPS = file_format("Trips", suffixes=(), recognises=lambda head: head[10**6], describe=None)
SHORT = file_format(
    "Short",
    suffixes=(),
    recognises=lambda head: head == b"short",
    describe=lambda file: Contents({"v": StoredVariable({"x": 3}, int, lambda box: [1])}),
)
"""


def declare(folder, package, groups):
    (metadata := folder / f"{package}-1.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    lines = (f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()) for group, points in groups.items())
    (metadata / "entry_points.txt").write_text("".join(lines))


@pytest.fixture
def python(tmp_path):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declare(tmp_path, "example", project["entry-points"])
    path = os.pathsep.join([str(tmp_path), str(EXAMPLE), str(EXAMPLE.parents[1])])

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": path, "H5NC_KERNELS": "0"}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=150
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.slow
def test_the_example_keeps_the_contracts(python):
    assert "13 passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", "--noconftest", EXAMPLE)


def test_faulty_plugins_are_named_and_cost_nothing_else(python, tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    (tmp_path / "exits.py").write_text("raise SystemExit('no licence')")
    readers = {"absent": "absent:X", "exits": "exits:X", "a": "faulty:TRIPS", "b": "faulty:SHORT", "odd": "faulty:RANK"}
    groups = {
        "h5nc.readers": readers | {"texts": "faulty:TEXTS"},
        "h5nc.conventions": {"raises": "faulty", "half": "faulty:applies", "stray": "faulty:Stray"},
        "h5nc.views": {"rank": "faulty:RANK", "taken": "faulty:TAKEN", "draw": "faulty:DRAW", "axes": "faulty:AXES"},
        "h5nc.view": {"typo": "faulty:RANK"},
    }
    declare(tmp_path, "faulty", groups)
    values = np.arange(12, dtype="u1").reshape(3, 4)
    (tmp_path / "a.pgm").write_bytes(b"P5 4 3 255\n" + values.tobytes())
    (tmp_path / "a.pgm.gz").write_bytes(gzip.compress((tmp_path / "a.pgm").read_bytes()))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=values).attrs["element_size_um"] = [2, 3]
    script = """import json, explorer
from explorer.hosts.cli import doctor
from explorer.ui.folder import Folder
from tests.helpers.drawing import curve, frame_of

found = {"x": explorer.open("a.h5")["v"].coords["x"][:].tolist()}
found["row"] = explorer.open("a.pgm.gz")["image"][1, ::2].tolist()
found["listed"] = [each.name for each in Folder(".").entries()]
found["means"] = curve(frame_of("a.h5", kind="means"))[1].round(6).tolist()
frame = frame_of("a.h5")
found |= {"kind": frame.request.view.kind, "notes": frame.drawn.notes, "doctor": doctor._plugins()}
try:
    explorer.open(b"short")["v"][:]
except explorer.ExplorerError as error:
    found["short"] = str(error)
for kind in ("draw", "axes"):
    try:
        frame_of("a.h5", kind=kind)
    except explorer.ExplorerError as error:
        found[kind] = str(error)
explorer.rewrite(b"texts", "texts.nc")
print(json.dumps(found))"""
    found = json.loads(python("-c", script.replace('Folder(".")', f"Folder({str(tmp_path)!r})")))
    assert (found["x"], found["row"], found["means"]) == ([0, 3, 6, 9], [4, 6], values.mean(axis=0).tolist())
    assert found["kind"] == "image" and "a.pgm" in found["listed"]
    assert "The plug-in raises failed: KeyError: 'oops'" in found["notes"]
    assert "the Short reader, on /v, failed: ValueError: it gave the shape (1,) for (3,)" in found["short"]
    assert "The plug-in stray failed: /v has no axis 7." in found["notes"]
    assert found["draw"].startswith("The view draw failed: TypeError: `draw` gave a NoneType")
    assert found["axes"].startswith("The view axes failed: ValueError: `axes` gave (0, 2)")
    with h5py.File(tmp_path / "texts.nc") as file:
        assert file["v"].asstr()[:].tolist() == ["a", "été"]
    failed = {name.split()[0]: text for name, text in found["doctor"].items() if text.startswith("failed")}
    assert set(failed) == {"absent", "exits", "odd", "half", "taken", "typo"}
    assert "No module named 'absent'" in failed["absent"] and "no licence" in failed["exits"]
    assert found["doctor"]["pgm (h5nc.readers)"] == "loaded from h5nc_example.pgm:FORMAT"


def test_a_file_of_our_own_formats_loads_no_reader_or_view(python, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = [1, 2]
    script = "import sys, explorer; explorer.open('a.h5')['v'].stats(); print(*sys.modules)"
    assert not {"h5nc_example.pgm", "h5nc_example.means"} & set(python("-c", script).split())
