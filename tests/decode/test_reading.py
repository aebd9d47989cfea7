"""Stored and physical values against h5py and netCDF4, over layouts that Hypothesis chooses.

Each device meets the same contract.
"""
# ruff: noqa: F811

import io
import itertools
import warnings

import h5py
import netCDF4
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.decode import cpu, plan
from explorer.decode.cache import Cache
from explorer.store import source
from tests.helpers import strategies
from tests.helpers.cards import card, devices  # noqa: F401
from tests.helpers.clock import settle
from tests.helpers.fresh_files import fresh  # noqa: F401
from tests.helpers.kernels import compiled, use  # noqa: F401
from tests.helpers.strategies import assert_same, chunk_shapes, creation_list, keys, noise, outer, shapes


@pytest.mark.parametrize("filters", strategies.OUR_PIPELINES + strategies.OTHER_PIPELINES, ids="+".join)
@given(data=st.data(), shape=shapes, dtype=st.sampled_from(strategies.NUMBER_TYPES), seed=st.integers(0, 9))
def test_chunked_values_equal_h5py(fresh, devices, compiled, filters, data, shape, dtype, seed):
    path, chunks = fresh(), data.draw(chunk_shapes(shape))
    # Each mix of file version and unlimited axes gives another kind of chunk index.
    most = data.draw(st.tuples(*(st.sampled_from([length, length, 2 * length + 1, None]) for length in shape)))
    written = data.draw(st.tuples(*(st.just(slice(None)) | st.just(slice(length // 2, None)) for length in shape)))
    version, user_block = data.draw(st.sampled_from([("earliest", 0), ("latest", 0), ("latest", 1024)]))
    with h5py.File(path, "w", libver=version, userblock_size=user_block) as file:
        dataset = file.create_dataset(
            "v", shape, dtype, chunks=chunks, maxshape=most, fillvalue=7, dcpl=creation_list(chunks, filters)
        )
        dataset[written] = noise(shape, dtype, seed)[written]
    with h5py.File(path) as file:
        expected = file["v"][...]
    key = data.draw(keys(shape))
    block_bytes = data.draw(st.sampled_from([1, 2000, 2**20]))
    for device in devices[: 1 if seed not in (2, 3) else None]:  # The stand-in is slow.
        with explorer.open(path, device=device) as store, pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                plan, "BLOCK_BYTES", block_bytes if device == "cpu" else max(block_bytes, expected.nbytes // 400)
            )
            use(patch, compiled if seed % 4 < 2 else {})
            if seed % 3 == 1:  # As for a large result.
                patch.setattr(plan, "_SMALL_PIECE_CELLS", 0)
                patch.setattr(cpu, "_RUN_BYTES", (500, 5000))
            if seed > 6:  # With nothing kept, whole chunks are decoded straight into the result.
                patch.setattr(Cache, "budget", 0)
            variable = store["v"]
            assert variable.encoding["decoder"] == ("explorer" if filters in strategies.OUR_PIPELINES else "libhdf5")
            assert_same(variable.raw[key], outer(expected, key))
            assert_same(variable[...], expected)
            assert variable.raw[...].dtype == expected.dtype
            assert variable[...].dtype == variable.dtype == expected.dtype.newbyteorder("=")


@given(data=st.data(), shape=shapes | st.just((3, 70, 130)), dtype=st.sampled_from(strategies.NUMBER_TYPES))
def test_contiguous_values_equal_h5py_from_every_kind_of_source(fresh, devices, data, shape, dtype):
    path, values = fresh(), noise(shape, dtype)
    with h5py.File(path, "w", userblock_size=data.draw(st.sampled_from([0, 512]))) as file:
        file["v"] = values
    key = data.draw(keys(shape))
    with path.open("rb") as stream:
        sources = (path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), stream)
        for each, device in zip(sources, itertools.cycle(devices)):
            assert_same(explorer.open(each, device=device)["v"][key], outer(values, key))


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"])
@given(data=st.data(), lengths=st.tuples(st.integers(0, 5), st.integers(1, 9), st.sampled_from([1, 2, 7, 5001])))
def test_netcdf_equals_netcdf4(fresh, devices, format, data, lengths):
    types = ["i1", "i2", "i4", "f4", "f8"] + ["u1", "u2", "u4", "i8", "u8"] * (format[-4:] in ("DATA", "CDF4"))
    layouts = st.sampled_from([(), ("t",), ("x",), ("t", "x"), ("y", "x"), ("t", "y", "x"), ("y", "y")])
    declared = data.draw(st.lists(st.tuples(st.sampled_from(types), layouts), min_size=1, max_size=4))
    path, sizes = fresh(), dict(zip("tyx", lengths, strict=True))
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.setncatts({"title": "é", "levels": np.float32([1, 2.5]), "run": np.int16(3)})
        for name, length in sizes.items():
            file.createDimension(name, None if name == "t" else length)
        for number, (dtype, dims) in enumerate(declared):
            variable = file.createVariable(f"v{number}", dtype, dims, fill_value=5)
            variable.set_auto_maskandscale(False)
            variable[...] = noise([sizes[dim] for dim in dims], dtype, 2 * number)
    with netCDF4.Dataset(path) as file, explorer.open(path, device=data.draw(st.sampled_from(devices))) as store:
        assert list(store["/"].children) == list(file.variables)
        np.testing.assert_equal(store.attrs, file.__dict__)
        for name, theirs in file.variables.items():
            ours, key = store[name], data.draw(keys(theirs.shape))
            assert (ours.shape, ours.dims) == (theirs.shape, theirs.dimensions)
            np.testing.assert_equal(ours.attrs, theirs.__dict__)
            expected = np.ma.array(theirs[...])
            assert_same(ours[key], outer(expected.filled(np.nan) if theirs.dtype.kind == "f" else expected, key))
            theirs.set_auto_maskandscale(False)
            assert_same(ours.raw[key], outer(np.asarray(theirs[...]), key))


@given(
    dtype=st.sampled_from(["i1", "u1", "i2", "u2", "i4"]),
    kind=st.sampled_from([np.float32, np.float64]),
    scale=st.floats(-50, 50, width=32).filter(lambda value: abs(value) > 1e-3 and value != 1),
    offset=st.floats(-1000, 1000, width=32),
)
def test_unpacking_equals_netcdf4_bit_for_bit(fresh, devices, dtype, kind, scale, offset):
    kind, path = np.float64 if dtype == "i4" else kind, fresh()
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("x", 500)
        variable = file.createVariable("v", dtype, ("x",), fill_value=3, zlib=True, chunksizes=(64,))
        variable[:] = noise(500, dtype)
        variable.setncatts(
            {"scale_factor": kind(scale), "add_offset": kind(offset), "valid_max": np.dtype(dtype).type(90)}
        )
    with netCDF4.Dataset(path) as file, warnings.catch_warnings(action="ignore"):
        expected = file["v"][:].filled(np.nan)
    for device in devices:
        found = explorer.open(path, device=device)["v"][:]
        assert found.dtype == kind
        assert_same(found, expected)


@pytest.mark.parametrize("size", [5, 8, 77, 2048, 2055, 300_001])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "f8"])
def test_bitshuffle_with_default_blocks(fresh, devices, size, dtype):
    import hdf5plugin

    path, values = fresh(), noise(size, dtype)
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=values, chunks=(size,), **hdf5plugin.Bitshuffle())
    for device in devices:
        assert_same(explorer.open(path, device=device)["v"][:], values)


@given(data=st.data(), dtype=st.sampled_from(["u1", ">u2", "u4"]))
def test_part_of_a_bitshuffle_chunk_that_is_not_kept(fresh, data, dtype):
    path, values = fresh(), noise((3, 37, 29), dtype)
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=values, dcpl=creation_list((1, 37, 29), ["bitshuffle"]))
    key = data.draw(keys(values.shape) | st.just((slice(None), -1, -1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "BLOCK_BYTES", 1)
        patch.setattr(Cache, "budget", 0)
        assert_same(explorer.open(path, device="cpu")["v"][key], outer(values, key))


@pytest.mark.parametrize("size", [5, 128, 133])
def test_bitshuffle_chunk_with_spare_bytes_at_its_end(fresh, devices, size):
    path = fresh()
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("v", data=noise((size,), "u2"), dcpl=creation_list((size,), ["bitshuffle"]))
        dataset.id.write_direct_chunk((0,), dataset.id.read_direct_chunk((0,))[1] + b"spare bytes")
    with h5py.File(path) as file:
        expected = file["v"][...]
    assert_same(expected, noise((size,), "u2"))
    for device in devices:
        assert_same(explorer.open(path, device=device)["v"][...], expected)


def test_bitshuffle_block_that_lz4_leaves_the_same_size(fresh, devices):
    path, rng = fresh(), np.random.default_rng(0)
    # Noise with a run of zeros of every length: for some of them, LZ4 saves exactly its own overhead.
    planes = rng.integers(1, 256, (400, 64), np.uint8)
    for row, block in enumerate(planes):
        block[8 : 8 + row % 20] = 0
    bits = np.unpackbits(planes.reshape(-1, 8, 8), axis=2, bitorder="little")
    values = np.packbits(bits.transpose(0, 2, 1), axis=2, bitorder="little").reshape(-1)
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("v", data=values, dcpl=creation_list(values.shape, ["bitshuffle"]))
        file.flush()
        assert (64).to_bytes(4) in dataset.id.read_direct_chunk((0,))[1][12:]
    for device in devices:
        assert_same(explorer.open(path, device=device)["v"][:], values)


@pytest.mark.parametrize("options", [{}, {"chunks": (2, 3, 4)}, {"chunks": (2, 3, 4), "compression": "gzip"}])
@pytest.mark.parametrize("dtype", [">i2", "f8", "i2,S3"])
def test_one_cell_at_a_time(fresh, options, dtype):
    path, values = fresh(), np.arange(3 * 7 * 9).reshape(3, 7, 9).astype(dtype)
    with h5py.File(path, "w") as file:
        file.create_dataset("v", values.shape, dtype, **options)[:, :5] = values[:, :5]
        expected = file["v"][...]
    settle()
    variable = explorer.open(path)["v"]
    for cell in np.ndindex(values.shape):
        assert variable[cell] == variable.raw[cell] == expected[cell]


@pytest.mark.parametrize("texts", [["", "a", "a\0b", "four"], ["é", "abc"]])
def test_fixed_width_text(fresh, texts):
    with h5py.File(path := fresh(), "w") as file:
        file["v"] = np.array([[text.encode() for text in texts]] * 2)
    variable = explorer.open(path)["v"]
    assert (variable[:, ::-1].tolist(), variable[1, -1]) == ([texts[::-1]] * 2, texts[-1])


def test_a_system_without_preadv(fresh, monkeypatch):
    monkeypatch.setattr(source, "_read_at", source._seek_and_read)
    with h5py.File(path := fresh(), "w") as file:
        file.create_dataset("v", data=noise((40, 50), "f4"), chunks=(7, 9), compression="gzip")
    assert_same(explorer.open(path)["v"][:], noise((40, 50), "f4"))


def test_few_chunks_of_a_large_index(fresh):
    path, values = fresh(), noise((40, 50, 6), "i4")
    for most in (None, (40, None, 6), (None, None, 6)):
        with h5py.File(path, "w", libver="latest") as file:
            file.create_dataset("v", data=values, chunks=(1, 2, 6), maxshape=most, compression="gzip")
        assert_same(explorer.open(path)["v"][37, 11:16], values[37, 11:16])


@pytest.mark.parametrize(
    "key", [9, -10, (0, 0, 0), [0, 9], 1.5, "a", None, slice(0, 3, 0), [[0]], (..., ...), [True, False], 2**70, True]
)
def test_a_wrong_index_is_an_index_error_that_names_the_variable(fresh, key):
    path = fresh()
    with h5py.File(path, "w") as file:
        file["grid"] = np.zeros((9, 4))
    with pytest.raises(IndexError, match="/grid") as caught:
        explorer.open(path)["grid"][key]
    assert isinstance(caught.value, explorer.ExplorerError)


def test_results_never_share_memory_with_the_cache(fresh):
    path = fresh()
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=np.arange(10.0), compression="gzip")
        file.create_dataset("ragged", (1,), h5py.vlen_dtype("i4"))[0] = [1, 2]
    store = explorer.open(path)
    for _ in range(2):
        for values in (store["v"][:], store["v"].raw[:], store["v"].overview(10)):
            assert values.tolist() == list(range(10))
            values[:] = -1
        row = store["ragged"][0]
        assert row.tolist() == [1, 2]
        row[:] = -1
