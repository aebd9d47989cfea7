"""Foreign, cut-short, damaged and oversized input ends promptly in values or in one clear error."""

import contextlib
import gzip
import io
import itertools
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import netCDF4
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.decode import pipeline
from explorer.decode.selection import Selection, parse_selection
from explorer.formats import plain_json
from explorer.store.model import Filter
from explorer.store.tree import walk
from tests.helpers.strategies import assert_same, creation_list, keys, noise, outer

VALUES = noise((6, 50), "<i2")


def zipped():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.nc", b"CDF\1")
    return stream.getvalue()


FOREIGN = {
    b"": "empty",
    b"\xef\xbb\xbf\r\n<!DOCTYPE HTML><title>Log in</title>": "HTML",
    b"<!-- -->" * 120 + b"?": "not an HDF5 or netCDF file",
    b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>': "XML",
    b'{"error": "expired"}': "JSON",
    b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n": "Git LFS",
    zipped(): "zip",
    gzip.compress(b"a,b,c", mtime=0): "gzip",
    b"\x0e\x03\x13\x01\0\x10": "HDF4",
    b"GRIB\0\0\0\2": "GRIB",
    b"\1\r\r\n123\r\r\nHTXA50 EGRR\r\r\nGRIB\0\1\0\1": "GRIB",
    bytes(4096): "zeros",
    b"\x89HDF\n\x1a\n\0\0": "text mode",
    b"\x89HD": "truncated",
}


@pytest.mark.parametrize("content", FOREIGN, ids=FOREIGN.values())
def test_a_foreign_file_is_called_what_it_is(tmp_path, h5nc, content):
    (tmp_path / "a.nc").write_bytes(content)
    status, output, errors = h5nc("info", tmp_path / "a.nc")
    assert (status, output, errors.count("\n")) == (2, b"", 1)
    assert FOREIGN[content] in errors.partition("a.nc: ")[2]


def test_what_is_not_a_file(tmp_path):
    causes = {tmp_path: "folder", tmp_path / "no": "no such file", "a\0b": "cannot be read", 5: "cannot open"}
    for source, cause in (causes | {io.StringIO(): "text mode"}).items():
        with pytest.raises(explorer.ExplorerError, match=cause):
            explorer.open(source)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for format in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"):
        with netCDF4.Dataset(folder / format, "w", format=format) as file:
            file.createDimension("t", None), file.createDimension("x", 50)
            file.title = "sample"
            file.createVariable("name", "S1", ("x",))[:2] = ["a", "b"]
            file.createVariable("t", "f8", ("t",)).units = "days since 2000-01-01"
            file.createVariable("v", "i2", ("t", "x"), zlib=True, fletcher32=True)[:] = VALUES
            file["t"][:], file["v"].scale_factor = range(6), 0.5
    for libver in ("earliest", "latest"):
        with h5py.File(folder / libver, "w", libver=libver) as file:
            file.create_dataset("v", data=VALUES, chunks=(2, 50), compression="gzip", track_times=False)
            file.create_dataset("g/lzf", data=VALUES // 50, chunks=(3, 50), compression="lzf")
            file["g/text"], file["g/link"] = ["a", "bc"], h5py.SoftLink("/v")
            file["g/table"] = np.zeros(2, "i2,f4")
            file["g"].attrs["note"] = "sample"
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def read_everything(source):
    """Any exception but an ExplorerError gets out."""
    with contextlib.suppress(explorer.ExplorerError), explorer.open(source) as store:
        for info in itertools.islice(walk(store.file.snapshot()), 30):
            plain_json.dumps(info.attrs)
            for raw in (False, True) * (info.kind == "variable"):
                with contextlib.suppress(explorer.ExplorerError):
                    variable = store[info.path].raw if raw else store[info.path]
                    plain_json.dumps(variable.encoding)
                    corner = tuple(slice(60) for _ in variable.shape)
                    plain_json.dumps(variable.read(corner, errors="mask" if raw else "raise"))
                    variable.stats(corner)


@pytest.mark.parametrize("name", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4", "earliest", "latest"])
def test_a_download_cut_anywhere_says_truncated(samples, name):
    data = samples[name]
    for length in [1, 3, 7, 8, 9, 20, 47, 95, *np.random.default_rng(0).integers(1, len(data), 12), len(data) - 1]:
        with pytest.raises(explorer.ExplorerError, match="truncated"):
            explorer.open(data[:length])["v"][...]


def test_what_arrived_of_a_classic_file_can_be_read(samples, tmp_path, h5nc):
    (tmp_path / "a.nc").write_bytes(samples["NETCDF3_CLASSIC"][:-1])
    variable = explorer.open(tmp_path / "a.nc")["v"].raw
    assert_same(variable[:5], VALUES[:5])
    assert variable.read(errors="mask").mask.all(axis=1).tolist() == [False] * 5 + [True]
    assert b"truncated" in h5nc("info", tmp_path / "a.nc")[1]


@pytest.mark.parametrize("name", ["NETCDF4", "earliest", "latest"])
def test_flipped_bytes(samples, monkeypatch, name):
    monkeypatch.setenv("H5NC_TIMEOUT_S", "2")
    rng, data = np.random.default_rng(1), np.frombuffer(samples[name], np.uint8)
    used = np.flatnonzero(np.convolve(data != 0, np.ones(8), "same"))  # Much of a small file is empty space.
    for _ in range(25 * settings().max_examples // 60):
        damaged = data.copy()
        damaged[rng.choice(used, 3)] ^= rng.integers(1, 256, 3, np.uint8)
        read_everything(damaged.tobytes())


words = st.sampled_from([0, 1, 2, 5, 10, 11, 12, 33, 2**16, 2**31 - 1, 2**31, 2**32 - 1]) | st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("name", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
@given(changes=st.lists(st.tuples(st.integers(1, 110), words), min_size=1, max_size=3))
def test_any_classic_header(samples, name, changes):
    data = bytearray(samples[name])
    for word, value in changes:
        struct.pack_into(">I", data, 4 * word, value)
    read_everything(data)


@pytest.mark.parametrize("length", [0x22, 0xCE000032])
def test_a_changed_length_in_a_classic_header_does_not_pass(samples, length):
    data = samples["NETCDF3_CLASSIC"].replace(b"x\0\0\0\0\0\0\x32", b"x\0\0\0" + length.to_bytes(4))
    with pytest.raises(explorer.ExplorerError, match="header is damaged"):
        explorer.open(data)


def test_a_classic_file_that_claims_billions_of_records(samples):
    data = samples["NETCDF3_CLASSIC"]
    with pytest.raises(explorer.ExplorerError, match="truncated"):
        explorer.open(data[:4] + b"\x7f" + data[5:], errors="mask")["v"].stats()


@pytest.mark.parametrize("format", ["NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_a_classic_variable_past_4_gb_is_not_taken_for_damage(tmp_path, format):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=format) as file:
        file.set_fill_off()  # So the file is sparse on disk.
        file.createDimension("x", 2**30 + 1)
        file.createVariable("v", "f8", ("x",))[-1] = 5
    assert explorer.open(tmp_path / "a.nc")["v"][-1] == 5


@pytest.mark.timeout(10)
def test_a_sparse_variable_that_is_shorter_than_its_unlimited_dimension(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("t", None), file.createDimension("x", 10**9)
        file.createVariable("short", "f4", ("t", "x"), chunksizes=(1, 100))[0, 5] = 3
        file.createVariable("long", "f4", ("t",), chunksizes=(100,))[10**6 - 1] = 1
    stats = explorer.open(tmp_path / "a.nc")["short"].stats()
    assert (stats.max, stats.count, stats.missing) == (3, 1, 10**15 - 1)


@pytest.mark.parametrize("filters", [("shuffle", "deflate"), ("fletcher32",), ("zstd",), ("bitshuffle",)], ids="+".join)
def test_any_chunk_framing(filters):
    with h5py.File(io.BytesIO(), "w") as file:
        creation = creation_list(VALUES.shape, filters)
        dataset = h5py.h5d.create(file.id, b"v", h5py.h5t.STD_I16LE, h5py.h5s.create_simple(VALUES.shape), creation)
        h5py.Dataset(dataset)[...] = VALUES
        stored, creation = dataset.read_direct_chunk((0, 0))[1], dataset.get_create_plist()
    found = [Filter(code, "", options) for code, _, options, _ in map(creation.get_filter, range(len(filters)))]

    @given(st.integers(0, 24) | st.integers(0, len(stored)), st.integers(0, 4) | st.just(10**6), st.binary(max_size=4))
    def check(at, removed, inserted):
        out = np.zeros((3, VALUES.nbytes), np.uint8)
        chunks = [stored, stored[:at] + inserted + stored[at + removed :], stored]
        damage = pipeline.decode_chunks(found, list(map(memoryview, chunks)), np.zeros(3, int), out)
        assert set(damage) <= {1}
        has_checksum = filters[-1] in ("deflate", "fletcher32")
        for row in (0, 2, 1)[: 3 if has_checksum and not damage else 2]:
            assert out[row].tobytes() == VALUES.tobytes()

    check()


@given(st.text("0123456789:,-+[](). e_\n\0'*x", max_size=12) | st.text(max_size=8))
def test_any_selection_text(text):
    with contextlib.suppress(explorer.SelectionError):
        assert Selection.of(parse_selection(text), (5, 6)).size <= 30


@given(keys(VALUES.shape))
def test_a_selection_means_what_it_does_in_python(key):
    def spelled(part):
        if isinstance(part, slice):
            return ":".join("" if each is None else str(each) for each in (part.start, part.stop, part.step))
        return str(np.flatnonzero(part).tolist() if isinstance(part, np.ndarray) else part)

    assert_same(outer(VALUES, parse_selection(", ".join(map(spelled, key)))), outer(VALUES, key))


@pytest.mark.parametrize(
    "text",
    [
        "7,:,-2:20",
        " 7 , : , -2 : 20 ",
        "[7, :, -2:20]",
        "(7,:,-2:20)",
        "7,:,−2:20,",
        "007,:,-02:020",
        "7,\xa0:,–2:20\r\n",
        "".join(chr(ord(each) + 0xFEE0) for each in "7,:,-2:20"),
        "\ufeff7,:,-2:20",
        "'7,:,-2:20'",
    ],
)
def test_selections_as_people_type_them(text):
    assert parse_selection(text) == (7, slice(None), slice(-2, 20))


@pytest.mark.parametrize(
    "text",
    ["1.5", "1;2", "1 2", "1-5", "x", "0][0", "0] # ", "1,,2", "[" * 500, "-" * 10**5 + "1", "2**9"],
    ids=lambda text: text[:9],
)
def test_selections_that_are_refused(text):
    with pytest.raises(explorer.SelectionError, match="cannot read the selection"):
        parse_selection(text)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import explorer, explorer.limits
store = explorer.open(sys.argv[1])
for name, key in (("chunk", 0), ("sparse", ...), ("sparse", slice(None, None, 2)), ("bomb", 0)):
    try:
        store[name][key]
    except explorer.ExplorerError as error:
        print(error)
stats = store["sparse"].stats()
print(stats.count, stats.max, store["sparse"].overview((10, 10), how="max").max())
print(store.attrs["huge"], store.attrs["small"])
"""


def test_limits_under_a_cap_on_memory_and_time(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        file.create_dataset("chunk", (2**33,), "u1", chunks=(2**33,), compression="gzip")
        file.create_dataset("sparse", (10**8, 10**7), "f4", chunks=(10, 10), maxshape=(None, None))[5, 10**6] = 3
        bomb = file.create_dataset("bomb", (10**5,), "u1", chunks=(10**5,), compression="gzip")
        bomb.id.write_direct_chunk((0,), zlib.compress(bytes(2**25), 1))
        file.attrs["small"] = 1
        h5py.h5a.create(file.id, b"huge", h5py.h5t.STD_U8LE, h5py.h5s.create_simple((2**20 + 1,)))
    environment = {"H5NC_THREADS": "2", "OPENBLAS_NUM_THREADS": "1", "H5NC_ATTRIBUTE_LIMIT_MB": "1"}
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path / "a.h5"], capture_output=True, text=True, env=environment
    )
    assert result.stderr == ""
    chunk, whole, strided, bomb, sparse, attrs = result.stdout.splitlines()
    assert all("over the limit" in line for line in (chunk, whole, strided, attrs))
    assert "chunk at [0]" in bomb
    assert (sparse, attrs[-1]) == (f"{10**15} 3.0 3.0", "1")
