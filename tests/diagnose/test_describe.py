"""Details and sizes against what was written with h5py."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import explorer
from explorer.api import explain
from explorer.ui import reports
from tests.helpers import series_files, strategies


@pytest.fixture(scope="module")
def declared(tmp_path_factory):
    path = tmp_path_factory.mktemp("describe") / "declared.h5"
    values = np.arange(1024, dtype="i2")
    with h5py.File(path, "w") as file:
        file["types/pair"] = np.dtype([("a", "i2"), ("b", "f8", (3,))])
        file.create_dataset("pairs", (4,), file["types/pair"], maxshape=(1200,), chunks=(2,))
        file["pairs"].attrs.update(
            grid=np.ones((2, 3), "u2"), long=np.arange(500), one=np.float32(1), word=np.bytes_("abc"), text="é"
        )
        file["pairs"].attrs["none"] = h5py.Empty("f8")
        twelve = h5py.h5t.STD_I16LE.copy()
        twelve.set_precision(12)
        twelve.set_offset(2)
        h5py.h5d.create(file.id, b"twelve", twelve, h5py.h5s.create_simple((4,)))
        file.create_dataset("blosc", data=values, **hdf5plugin.Blosc("zstd", 7, hdf5plugin.Blosc.BITSHUFFLE))
        file.create_dataset("blosc2", data=values, **hdf5plugin.Blosc2("lz4", 3, hdf5plugin.Blosc2.SHUFFLE))
        file.create_dataset("szip", data=values, compression="szip", compression_opts=("nn", 16))
        file.create_dataset("scaled", data=values / 3, scaleoffset=2)
    return path


@pytest.mark.parametrize(
    ("path", "name", "text"),
    [
        ("/pairs", "dim_0", "4, at most 1,200"),
        ("/pairs", "Named type", "/types/pair"),
        ("/pairs", "grid\nuint16 [2 × 3]", "1, 1, 1, 1, 1, 1"),
        ("/pairs", "long\nint64 [500]", ", ".join(map(str, range(500)))),
        ("/pairs", "one\nfloat32", "1.0"),
        ("/pairs", "word\nstring(3)", "abc"),
        ("/pairs", "text\nstring", "é"),
        ("/pairs", "none\nfloat64, empty", ""),
        ("/types/pair", "Field b", "3 of float64"),
        ("/twelve", "Precision", "12 bits, from bit 2"),
        ("/blosc", "Filters", "blosc (zstd 7, bit shuffle)"),
        ("/blosc2", "Filters", "blosc2 (lz4 3, byte shuffle)"),
        ("/szip", "Filters", "szip (nearest neighbour, 16 pixels a block)"),
        ("/scaled", "Filters", "scaleoffset (2 decimal digits)"),
    ],
    ids=lambda value: value[:12],
)
def test_details_tell_what_was_declared(declared, path, name, text):
    snapshot = explorer.open(declared).file.snapshot()
    rows = dict(row for _, (block,) in reports.details(snapshot, snapshot.node(path)) for row in block["rows"])
    assert rows[name] == text


def test_attributes_of_netcdf3_have_types(tmp_path):
    snapshot = explorer.open(series_files.write(tmp_path / "a.nc", [0], format="NETCDF3_64BIT_DATA")).file.snapshot()
    (block,) = dict(reports.details(snapshot, snapshot.node("/t")))["Attributes"]
    assert dict(block["rows"]) == {"_FillValue\nfloat32": "-999.0", "units\ntext": "K"}


@pytest.mark.parametrize("victim", ["b", "g"])
def test_sizes_survive_a_damaged_object(tmp_path, victim):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        for name in ("a", "b", "g/c", "z"):
            file[name] = np.zeros(5000, "u1")
        address = h5py.h5o.get_info(file[victim].id).addr
    data = bytearray((tmp_path / "a.h5").read_bytes())
    data[address + 10] ^= 255
    shares = {each.name: each.stored_bytes for each in explain.sizes(explorer.open(bytes(data))).children}
    assert (shares["a"], shares["z"], sum(shares.values())) == (5000, 5000, len(data))
    assert shares[f"unreadable (/{victim}), unused"] >= 5000


def test_the_sizes_of_a_series_are_those_of_its_files(tmp_path):
    paths = [series_files.write(tmp_path / f"{day}.nc", range(day, day + 8)) for day in (0, 8, 16)]
    stored = 0
    for number, path in enumerate(paths):
        with h5py.File(path, "a") as file:
            file["t"][...] = strategies.noise(file["t"].shape, "f4") if number else 0
            file.flush()
            stored += file["t"].id.get_storage_size()
    top = explain.sizes(explorer.open(tmp_path))
    assert top.stored_bytes == sum(each.stat().st_size for each in paths)
    assert next(each.stored_bytes for each in top.children if each.path == "/t") == stored
