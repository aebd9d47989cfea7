"""A file's owner can read, overwrite, replace and append to it while it is open here, and nothing stale shows."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time

import h5py
import netCDF4
import numpy as np
import pytest

import explorer
from explorer.store import file as file_module
from tests.helpers.clock import settle
from tests.helpers.strategies import assert_same

FORMATS = ["NETCDF4", "NETCDF3_CLASSIC"]


def write(path, value, format="NETCDF4", length=4):
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.createDimension("t", None)
        file.createDimension("x", 2**15)
        variable = file.createVariable("v", "f4", ("t", "x"), zlib=True)
        variable[:length] = np.full((length, 2**15), value)
        variable.note = f"run {value}"


@contextlib.contextmanager
def writer(script, *args):
    """Runs a script until its standard input closes, and requires that nothing disturbed it."""
    preamble = "import select, sys, h5py, netCDF4\ndef wanted(s): return not select.select([0], [], [], s)[0]\n"
    command = [sys.executable, "-c", preamble + script, *map(str, args)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield
    assert process.returncode == 0


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("pause_s", [0, 0.03])
def test_overwriting_from_this_process(tmp_path, format, pause_s):
    path = tmp_path / "a.nc"
    write(path, 0, format)
    variable = explorer.open(path)["v"]
    for value in range(1, 5):
        write(path, value, format)
        time.sleep(pause_s)  # Past the tick of the file's clock, values are cached.
        assert (variable[1, 5], variable.stats().max, variable.attrs["note"]) == (value, value, f"run {value}")
        with netCDF4.Dataset(path, "r+") as file:
            file["v"][1, 5] = -value
        assert (variable[1, 5], variable.stats().min) == (-value, -value)


def test_the_owner_is_never_locked_out(tmp_path):
    path = tmp_path / "a.h5"
    write(path, 1)
    store = explorer.open(path)
    assert store["v"][0, 0] == 1
    with h5py.File(path) as file:
        assert file["v"][0, 0] == 1
    script = "import h5py, sys\nwith h5py.File(sys.argv[1], 'w') as file: file['w'] = [7]"
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert (store.children, store["w"][0]) == (["w"], 7)


def test_a_change_that_keeps_size_and_date(tmp_path):
    path = tmp_path / "a.h5"
    for value in (1, 2):
        with h5py.File(path, "w") as file:
            file["v"] = [value]
        os.utime(path, ns=(10**18 + 1, 10**18 + 1))
        assert explorer.open(path)["v"].stats().max == value


def test_replacing_and_deleting(tmp_path):
    path = tmp_path / "a.nc"
    write(path, 1)
    variable = explorer.open(path)["v"]
    assert variable[0, 0] == 1
    write(tmp_path / "b.nc", 2, "NETCDF3_CLASSIC", length=6)
    os.replace(tmp_path / "b.nc", path)
    assert (variable.shape[0], variable[5, 0]) == (6, 2)
    path.unlink()
    with pytest.raises(explorer.ExplorerError, match="no such file"):
        variable[0]
    h5py.File(path, "w").close()
    with pytest.raises(KeyError, match="no group or variable /v"):
        variable[0]


def test_file_objects_that_are_written_again(tmp_path):
    def content(value):
        with h5py.File(stream := io.BytesIO(), "w") as file:
            file["v"] = [value]
        return stream.getvalue()

    path, memory = tmp_path / "a.h5", io.BytesIO(content(1))
    path.write_bytes(content(1))
    with path.open("rb") as stream:
        variables = [explorer.open(each)["v"] for each in (stream, memory)]
        assert [each[0] for each in variables] == [1, 1]
        path.write_bytes(content(2))
        memory.write(content(2))
        assert [each[0] for each in variables] == [2, 2]
    with pytest.raises(explorer.ExplorerError, match="closed file"):
        variables[0][0]


def test_linked_files_are_watched_too(tmp_path):
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file["link"] = h5py.ExternalLink("part.h5", "v")
        layout = h5py.VirtualLayout((1,), "i8")
        layout[:] = h5py.VirtualSource("part.h5", "v", (1,))
        file.create_virtual_dataset("virtual", layout)
    settle()
    store = explorer.open(tmp_path / "main.h5")
    assert "missing" in store["link"].problem
    assert store["virtual"].read(errors="mask").mask.all()
    for value in (1, 2):
        with h5py.File(tmp_path / "part.h5", "w") as file:
            file["v"] = [value]
        settle()
        assert (store["link"][0], store["virtual"][0], store["virtual"].stats().max) == (value,) * 3


@pytest.mark.parametrize(("libver", "swmr"), [("earliest", False), ("latest", False), ("latest", True)])
def test_a_file_that_this_process_holds_open_for_writing(tmp_path, libver, swmr):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        frames = file.create_dataset("v", (0, 3), "i4", maxshape=(None, 3), chunks=(2, 3), compression="gzip")
        if swmr:
            file.swmr_mode = True
        file.flush()
        store = explorer.open(tmp_path / "a.h5")
        assert store.file.snapshot().growing == swmr
        for count in range(1, 6):
            frames.resize(count, 0)
            frames[-1] = count
            file.flush()
            assert store["v"][:, 0].tolist() == list(range(1, count + 1))
        # What a crash or a copy leaves: the writer's mark is still there.
        assert_same(explorer.open((tmp_path / "a.h5").read_bytes())["v"][:], frames[:])


def test_a_file_that_is_not_flushed_yet_says_so(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = [1]
        with pytest.raises(explorer.ExplorerError, match="flush"):
            explorer.open(tmp_path / "a.h5")


def test_sources_with_a_swmr_writer(tmp_path):
    with h5py.File(tmp_path / "main.h5", "w") as file:
        file["link"] = h5py.ExternalLink("part.h5", "v")
        layout = h5py.VirtualLayout((1,), "i8", maxshape=(None,))
        layout[: h5py.h5s.UNLIMITED] = h5py.VirtualSource("part.h5", "v", (1,), maxshape=(None,))[: h5py.h5s.UNLIMITED]
        file.create_virtual_dataset("virtual", layout)
    store = explorer.open(tmp_path / "main.h5")
    with h5py.File(tmp_path / "part.h5", "w", libver="latest") as file:
        values = file.create_dataset("v", (0,), "i8", maxshape=(None,), chunks=(2,))
        file.swmr_mode = True
        for count in range(1, 5):
            values.resize(count, 0)
            values[-1] = count
            values.flush()
            assert store["virtual"][:].tolist() == store["link"][:].tolist() == list(range(1, count + 1))


NETCDF_APPENDER = """
with netCDF4.Dataset(sys.argv[1], "w", format=sys.argv[2]) as file:
    file.createDimension("t", None), file.createDimension("x", 2000)
    frames, times = file.createVariable("v", "i4", ("t", "x"), zlib=True), file.createVariable("t", "i4", ("t",))
    for number in range(10**6):
        frames[number], times[number] = number, number
        file.sync()
        if number == 99: print("ready", flush=True)
        if number > 99 and not wanted(0.003): break
"""
SWMR_APPENDER = """
with h5py.File(sys.argv[1], "w", libver="latest") as file:
    frames = file.create_dataset("v", (0, 2000), "i4", maxshape=(None, 2000), chunks=(3, 2000), compression="gzip")
    file.swmr_mode = True
    for number in range(10**6):
        frames.resize(number + 1, 0)
        frames[number] = number
        frames.flush()
        if number == 99: print("ready", flush=True)
        if number > 99 and not wanted(0.003): break
"""


@pytest.mark.parametrize("format", [*FORMATS, "SWMR"])
def test_a_continuous_appender(tmp_path, h5nc, format):
    with writer(SWMR_APPENDER if format == "SWMR" else NETCDF_APPENDER, tmp_path / "a", format):
        variable, lengths = explorer.open(tmp_path / "a")["v"], []
        while len(set(lengths)) < 8:
            # Each pause lets the writer add more.
            values = variable.read(job=explorer.Job(lambda done, total: time.sleep(0.01)))
            assert (values[:-1] == np.arange(len(values) - 1)[:, None]).all()
            lengths.append(len(values))
        assert lengths == sorted(lengths)
        assert variable.stats(np.s_[:100]).mean == 49.5
        if format != "NETCDF4":
            assert json.loads(h5nc("export", tmp_path / "a", "v", "--select", ":100,7")[1]) == list(range(100))


@pytest.mark.parametrize("format", FORMATS)
def test_overwriting_during_a_read_never_mixes_two_versions(tmp_path, format):
    """The file grows too, so only its contents tell this from appending."""
    path = tmp_path / "a.nc"
    write(path, 1, format, length=80)
    with netCDF4.Dataset(path, "r+") as file:
        file["v"][80] = 1
        file.sync()
        pending, reported = [3, 2], [np.inf]

        def overwrite(done, total):
            if done <= reported[-1] and pending:  # At the start of a pass.
                file["v"][: len(file["v"]) + 1] = np.full((len(file["v"]) + 1, 2**15), pending.pop())
                file.sync()
            reported.append(done)

        values = explorer.open(path)["v"].read(job=explorer.Job(overwrite))
    assert (np.unique(values).tolist(), len(values)) == ([3], 83)


def test_a_writer_that_never_stops_overwriting_ends_in_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(file_module, "_RETRY_FOR_S", 0)
    write(tmp_path / "a.nc", 0, "NETCDF3_CLASSIC")
    values = iter(range(1, 99))
    job = explorer.Job(lambda done, total: write(tmp_path / "a.nc", next(values), "NETCDF3_CLASSIC"))
    with pytest.raises(explorer.FileChangedError, match="changed while it was being read"):
        explorer.open(tmp_path / "a.nc")["v"].read(job=job)


def test_a_file_that_has_come_to_rest_is_decoded_by_us_again(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=[1, 2], compression="gzip")
        file.flush()
        settle()
        variable = explorer.open(tmp_path / "a.h5")["v"]
        assert variable.encoding["decoder"] == "libhdf5"
        monkeypatch.setattr(file_module, "_LIVE_S", 0)
        assert (variable.encoding["decoder"], variable[1]) == ("explorer", 2)
