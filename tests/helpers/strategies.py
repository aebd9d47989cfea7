"""What Hypothesis chooses from, and the NumPy oracle for outer indexing."""

import h5py
import hdf5plugin
import numpy as np
from hypothesis import strategies as st

# If netCDF4 was imported first, its plugins, built for another copy of libhdf5, have taken these filters' places.
hdf5plugin.register(force=True)

NUMBER_TYPES = ["i1", "u1", "<i2", ">i2", "<u2", "<i4", ">u4", "<i8", ">u8", "<f2", "<f4", ">f4", "<f8", ">f8"]
OUR_PIPELINES = [
    (),
    ("deflate",),
    ("shuffle",),
    ("shuffle", "deflate"),
    ("shuffle", "deflate", "fletcher32"),
    ("fletcher32", "shuffle", "deflate"),
    ("fletcher32",),
    ("deflate", "shuffle"),
    ("zstd",),
    ("shuffle", "zstd"),
    ("bitshuffle",),
    ("bitshuffle", "fletcher32"),
    ("blosc",),
    ("shuffle", "lzf"),
]
OTHER_PIPELINES = [("shuffle", "bzip2"), ("deflate", "zstd"), ("lz4",)]

shapes = st.lists(st.integers(1, 24), min_size=1, max_size=4).map(tuple) | st.tuples(st.integers(1, 9000))


def chunk_shapes(shape):
    return st.tuples(*(st.integers(max(1, length // 12), length) for length in shape))


def axis_keys(length):
    bounds = st.none() | st.integers(-length - 2, length + 2)
    slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, 3, 7, 50, -1, -3]))
    if not length:
        return slices
    index = st.integers(-length, length - 1)
    masks = st.integers(0, 99).map(lambda seed: np.random.default_rng(seed).random(length) < 0.4)
    return st.just(slice(None)) | slices | index | st.lists(index, max_size=6) | masks


def keys(shape):
    return st.tuples(*map(axis_keys, shape))


def outer(values, key):
    for axis, part in reversed(list(enumerate(key))):
        values = values[(slice(None),) * axis + (np.array(part, int) if isinstance(part, list) else part, ...)]
    return values


def noise(shape, dtype, seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return (rng.standard_normal(shape) * 100).astype(dtype)
    info = np.iinfo(dtype)
    most = info.max if seed % 2 else 100  # Incompressible, or not.
    return rng.integers(max(info.min, -most), most, shape, dtype.newbyteorder("="), endpoint=True).astype(dtype)


def creation_list(chunks, filters):
    """Applies the named filters in this order, which h5py's own keywords cannot."""
    plugins = {
        "zstd": hdf5plugin.Zstd(),
        "bitshuffle": hdf5plugin.Bitshuffle(nelems=64),
        "bzip2": hdf5plugin.BZip2(),
        "blosc": hdf5plugin.Blosc(),
        "lz4": hdf5plugin.LZ4(),
    }
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_chunk(chunks)
    for name in filters:
        if name in plugins:
            creation.set_filter(plugins[name].filter_id, h5py.h5z.FLAG_OPTIONAL, plugins[name].filter_options)
        elif name == "lzf":
            creation.set_filter(h5py.h5z.FILTER_LZF, h5py.h5z.FLAG_OPTIONAL)
        else:
            getattr(creation, f"set_{name}")()
    return creation


def assert_same(found, expected):
    found, expected = np.asanyarray(found), np.asanyarray(expected)
    assert found.shape == expected.shape
    np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.filled(found, 0), np.ma.filled(expected, 0))


def assert_stored_equal(found, expected, file):
    """Compares with what h5py read from `file`, where we give a reference as its path."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    if expected.dtype.names:
        for name in expected.dtype.names:
            assert_stored_equal(found[name], expected[name], file)
    elif expected.dtype.kind == "O":
        for ours, theirs in zip(found.flat, expected.flat, strict=True):
            if isinstance(theirs, h5py.Reference):
                assert (file[ours] == file[theirs]) if theirs else ours == ""
            elif isinstance(theirs, np.ndarray):
                assert_stored_equal(ours, theirs, file)
            else:
                assert ours == theirs
    else:
        np.testing.assert_array_equal(found, expected)
