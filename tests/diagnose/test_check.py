"""Each finding is raised by a file built to have it, and sound files raise no fault."""

import json
import shlex

import h5py
import netCDF4
import numpy as np
import pytest

from explorer.api.check import check
from tests.helpers import strategies

UNSOUND = {
    "tfilters.h5": {"missing-source", "missing-filter"},
    "test_file.hdf5": {"dangling-link"},
    "DLS_i03_i04_NXmx_Therm_6_2.nxs": {"dangling-link", "missing-source"},
    "Tables_lzo2.h5": {"missing-filter"},
    "cut_short.nc": {"truncated"},
    "links.h5": {"dangling-link"},
    "login_page.nc": {"unreadable"},
    "virtual_source_gone.h5": {"missing-source"},
}
RAMP = np.arange(-30000, 30000, 30, dtype="i2")


def test_only_unsound_public_files_have_faults(shared):
    faults = {}
    for each in check(shared / "corpus", str(shared / "cases" / "*")):
        if each.severity == "fault":
            faults.setdefault(each.file.rpartition("/")[2], set()).add(each.code)
    assert faults == UNSOUND


def test_damage_is_named_by_chunk(h5nc, tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        data = file.create_dataset("v", data=strategies.noise((40, 40), "f4"), chunks=(10, 10), compression="gzip")
        offsets = [data.id.get_chunk_info_by_coord(origin).byte_offset for origin in ((10, 20), (30, 0))]
    assert h5nc("check", path, "--json")[:2] == (0, b"[]\n")
    with path.open("r+b") as stream:
        for offset in offsets:
            stream.seek(offset + 20)
            stream.write(bytes(8))
    status, output, _ = h5nc("check", path, "--json")
    assert status == 1
    found = [(each["file"], each["path"], each["code"], each["severity"], each["chunk"]) for each in json.loads(output)]
    assert found == [(str(path), "/v", "damaged-chunk", "fault", chunk) for chunk in ([10, 20], [30, 0])]
    path.write_bytes(path.read_bytes()[:-100])
    assert [each.code for each in check(path)] == ["truncated"]
    assert h5nc("check", tmp_path / "absent.nc")[0] == h5nc("check", tmp_path / "*.nc")[0] == 2


@pytest.mark.parametrize(
    ("name", "values", "attrs", "codes"),
    [
        ("v", RAMP, {"scale_factor": 0.1}, []),
        ("v", np.array([1, np.nan, 3, -9999], "f4"), {}, ["undeclared-fill"]),
        ("v", np.array([1, 2, 3, 1e20], "f4"), {"missing_value": np.float32(2)}, ["undeclared-fill"]),
        ("v", np.array([1, 2, 3, -9999], "f4"), {"missing_value": np.float32(-9999)}, []),
        ("v", np.arange(-999, 999, dtype="i2"), {}, []),
        ("v", np.array([1, 2, 1e20], "f4"), {"missing_value": 1e20}, ["attribute-type"]),
        ("v", np.array([1, 2], "i2"), {"valid_range": np.array([5, 1], "i2")}, ["attribute-ignored"]),
        ("v", np.array([1, 2, 50], "i2"), {"valid_max": np.int16(10)}, ["readers-differ"]),
        ("v", np.array([1, 2, -32767], "i2"), {}, ["readers-differ"]),
        ("v", np.r_[RAMP, [32767] * 50].astype("i2"), {"scale_factor": 0.1}, ["packing-clips"]),
        ("v", RAMP // 1000, {"scale_factor": 0.1}, ["packing-wastes"]),
        ("x", np.array([3.0, 2, 1]), {}, []),
        ("x", np.array([1.0, 2, 2, 3]), {}, ["coordinate-order"]),
    ],
)
def test_advice_on_values(h5nc, tmp_path, name, values, attrs, codes):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", len(values))
        variable = file.createVariable(name, values.dtype, ("x",))
        variable[:] = values
        variable.setncatts(attrs)
    assert [each.code for each in check(tmp_path / "a.nc")] == codes
    assert h5nc("check", tmp_path / "a.nc")[0] == 0


@pytest.mark.parametrize(
    ("shape", "chunks", "code"),
    [
        ((3000, 4), (1, 4), "chunks-small"),
        ((70, 1024, 1024), (70, 1024, 1024), "chunks-large"),
        ((80, 1024, 1024), (1, 1024, 1024), "chunks-shape"),
        ((2000, 40_000), (1, 40_000), "chunks-shape"),
    ],
)
def test_advice_on_chunks_gives_a_command_that_works(h5nc, tmp_path, shape, chunks, code):
    path = tmp_path / "it's $big.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("v", shape, "u1", chunks=chunks, compression="gzip")
    (found,) = check(path)
    words = shlex.split(found.command)
    assert (found.code, words[:3], h5nc(*words[1:])[0]) == (code, ["h5nc", "rewrite", str(path)], 0)
    assert found.message not in [each.message for each in check(words[3])]


def test_a_folder_names_the_odd_files(tmp_path):
    for number, start in enumerate([0, 4, 8, 16, 20, 23, 27]):
        with netCDF4.Dataset(tmp_path / f"{number}.nc", "w") as file:
            for name, values in (("time", np.arange(4) + 0.0), ("lat", np.array([0, 1 + (number == 4) / 2, 2]))):
                file.createDimension(name, len(values))
                file.createVariable(name, "f8", (name,))[:] = values
            file["time"].units = f"days since 2000-01-{start + 1}"
            variable = file.createVariable("v", "i2", ("time", "lat"), zlib=True, complevel=9 if number == 0 else 4)
            variable[:] = 1
            variable.scale_factor = 2.0 if number == 2 else 0.5
    (tmp_path / "notes.txt").write_text("not data")
    found = [(each.file[-4:], each.code) for each in check(tmp_path)]
    codes = {0: "sibling-encoding", 2: "sibling-packing", 3: "time-gap", 4: "sibling-grid", 5: "time-overlap"}
    assert found == [(f"{number}.nc", code) for number, code in codes.items()]
