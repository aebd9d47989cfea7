"""Every HDF5 type, layout, chunk index, filter and kind of link, against h5py."""

import ctypes
import itertools
import json

import h5py
import hdf5plugin
import numpy as np
import pytest
from h5py import h5d, h5p, h5s, h5t

import explorer
from tests.helpers.strategies import assert_same, assert_stored_equal, creation_list, noise

PAIR = np.dtype([("a", ">i2"), ("b", "<f8")])
TEXT = h5py.string_dtype()
ENUM = h5py.enum_dtype({"off": 0, "on": 300}, ">i2")


def ragged(dtype, *rows):
    values = np.empty(len(rows), h5py.vlen_dtype(np.dtype(dtype)))
    values[:] = [np.array(row, dtype) for row in rows]
    return values


TYPES = {
    "float16": np.array([1.5, -0.0, np.inf], ">f2"),
    "long double": np.array([1, 2, 3], np.longdouble) / 3,
    "complex": np.array([1 + 2j, 3, -4j], ">c8"),
    "bool": np.array([True, False, True]),
    "enum": np.array([0, 300, 7], ENUM),
    "opaque": np.array([b"ab\0", b"\xff\0c", b"xyz"], "V3"),
    "fixed text": np.array([b"ab", "é".encode(), b""], "S4"),
    "text": np.array(["ab", "é", ""], TEXT),
    "ragged": ragged("i4", [1, 2], [], [3]),
    "compound": np.array([(1, 2.5), (3, 4), (5, 6)], PAIR),
    "padded compound": np.array([(1, 2.5), (3, 4), (5, 6)], np.dtype(PAIR.descr, align=True)),
    "nested compound": np.array(
        [((n, 2), [n, 4], b"x", 300) for n in range(3)], [("p", PAIR), ("q", ">u4", 2), ("s", "S2"), ("e", ENUM)]
    ),
    "compound with text": np.array([(1, "a"), (2, "é"), (3, "")], [("n", ">i4"), ("s", TEXT)]),
}
LAYOUTS = {"contiguous": {}, "chunked": {"chunks": (2,)}, "deflated": {"chunks": (2,), "compression": "gzip"}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def assert_like_h5py(path, h5nc=None):
    with h5py.File(path) as file, explorer.open(path) as store:
        for name, dataset in file.items():
            assert_stored_equal(store[name].raw[...], dataset[...], file)
            assert np.shape(store[name][...]) == store[name].shape
            if h5nc:
                json.loads(h5nc("info", path, name, "--json")[1])
                assert len(json.loads(h5nc("export", path, name)[1])) == len(dataset)


@pytest.mark.parametrize("kind", TYPES)
def test_types_in_every_layout(path, h5nc, kind):
    values = TYPES[kind]
    with h5py.File(path, "w") as file:
        for name, options in LAYOUTS.items():
            file.create_dataset(name, data=values, **options).attrs["same"] = values
        compact = h5p.create(h5p.DATASET_CREATE)
        compact.set_layout(h5d.COMPACT)
        file.create_dataset("compact", data=values, dcpl=compact)
        file.create_dataset("part", (5,), values.dtype, chunks=(3,))[:3] = values
        file.create_dataset("unwritten", (2,), values.dtype)
    assert_like_h5py(path, h5nc)
    assert len(explorer.open(path)["chunked"].attrs["same"]) == 3


def custom(base, **settings):
    made = base.copy()
    for name, value in settings.items():
        getattr(made, f"set_{name}")(*np.atleast_1d(value).tolist())
    return made


@pytest.mark.parametrize(
    ("stored_type", "values"),
    [
        (h5t.STD_B8LE, np.uint8([1, 255])),
        (h5t.STD_B32BE, np.uint32([1, 2**31])),
        (custom(h5t.STD_I16BE, precision=12, offset=2), np.int16([-2000, 5])),
        (custom(h5t.IEEE_F32LE, fields=(15, 7, 8, 0, 7), size=2), np.float32([1.5, -256])),  # bfloat16
        (custom(h5t.FORTRAN_S1, size=4), np.array([b"ab", b"c d"], "S4")),
        (custom(h5t.C_S1, size=4), np.array([b"ab", b"c d"], "S4")),
        (getattr(h5t, "COMPLEX_IEEE_F64BE", None), np.array([1 + 2j, -3j])),
        (h5t.array_create(h5t.STD_I16BE, (2, 3)), np.arange(12, dtype="i2").reshape(2, 2, 3)),
    ],
    ids=["bits8", "bits32", "12-bit", "bfloat16", "space-padded", "nul-terminated", "native complex", "array"],
)
@pytest.mark.parametrize("filters", [None, ("shuffle", "deflate")])
def test_types_that_numpy_does_not_write(path, stored_type, values, filters):
    if stored_type is None:
        pytest.skip("libhdf5 has had this type since version 2")
    with h5py.File(path, "w", libver="latest") as file:
        creation = filters and creation_list((1,), filters)
        dataset = h5d.create(file.id, b"v", stored_type, h5s.create_simple((2,)), creation)
        as_stored = stored_type.get_class() in (h5t.BITFIELD, h5t.ARRAY) or values.dtype.kind == "c"
        data = values.astype(stored_type.dtype.base) if as_stored else values
        dataset.write(h5s.ALL, h5s.ALL, data, stored_type if as_stored else None)
    variable = explorer.open(path)["v"]
    np.testing.assert_array_equal(variable.raw[...], values)
    np.testing.assert_array_equal(variable.raw[1], values[1])


def test_references_are_paths(path):
    with h5py.File(path, "w") as file:
        target = file.create_dataset("g/target", data=[1, 2, 3])
        file.create_dataset("objects", data=[target.ref, file["g"].ref, h5py.Reference()], dtype=h5py.ref_dtype)
        file.create_dataset("regions", data=[target.regionref[1:]], dtype=h5py.regionref_dtype)
        file.attrs["pointer"] = target.ref
    store = explorer.open(path)
    assert store["objects"][:].tolist() == ["/g/target", "/g", ""]
    assert store["regions"][0] == store.attrs["pointer"] == "/g/target"


def test_odd_nodes_leave_their_neighbours_alone(path, h5nc):
    with h5py.File(path, "w") as file:
        file["committed"] = PAIR
        file["committed"].attrs["note"] = "a type"
        file.create_dataset("typed", data=TYPES["compound"], dtype=file["committed"])
        file["null"], file["scalar"], file["empty"] = h5py.Empty("f4"), 2.5, np.zeros((0, 3))
        file[b"caf\xe9"] = [1]
        wide = custom(h5t.STD_I64LE, size=16)
        for name, kind in {b"time": h5t.UNIX_D32LE, b"wide": wide}.items():
            h5d.create(file.id, name, kind, h5s.create_simple((2,)))
            h5py.h5a.create(file.id, name, kind, h5s.create(h5s.SCALAR))
        file.attrs.update(null=h5py.Empty("S1"), latin=np.bytes_(b"\xb0C"), fine=1)
        file.create_dataset("exotic", (2,), "i4", chunks=(2,), compression=40000, allow_unknown_filter=True)
        file["exotic"].id.write_direct_chunk((0,), b"abc")
    store = explorer.open(path)
    assert (store["committed"].kind, store["committed"].attrs) == ("type", {"note": "a type"})
    assert store["typed"][1].tolist() == (3, 4)
    assert (store["null"][...].size, store["scalar"][()], store["empty"][...].shape) == (0, 2.5, (0, 3))
    assert [store[name][0] for name in store.children if name.startswith("caf")] == [1]
    for name, cause in {"time": "32-bit time", "wide": "128-bit integer", "exotic": "filter.*40000"}.items():
        with pytest.raises(explorer.ExplorerError, match=cause):
            store[name][...]
    assert [store.attrs[name] for name in ("null", "latin", "fine")] == ["", "\ufffdC", 1]
    assert "unreadable" in store.attrs["time"]
    assert h5nc("info", path)[0] == 0


INDEXES = {
    "B-tree": ("earliest", {"maxshape": (None, 30, 9)}),
    "single chunk": ("latest", {"chunks": (20, 30, 9)}),
    "implicit": ("latest", {"early": True}),
    "fixed array": ("latest", {}),
    "fixed array with room": ("latest", {"maxshape": (25, 41, 17)}),
    "extensible array": ("latest", {"maxshape": (None, 41, 9)}),
    "extensible array, middle axis": ("latest", {"maxshape": (25, None, 17)}),
    "extensible array, last axis": ("latest", {"maxshape": (20, 30, None)}),
    "version 2 B-tree": ("latest", {"maxshape": (None, None, 9)}),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("user_block", [0, 1024])
def test_chunk_indexes(path, index, user_block):
    libver, options = INDEXES[index]
    options, values = {"chunks": (1, 2, 4)} | options, noise((20, 30, 9), ">i4")
    early = options.pop("early", False)
    written = {"whole": ..., "corner": np.s_[11:14, 7:9, 5:], "start": np.s_[0, :5], "second": np.s_[1, 0, 0]}
    with h5py.File(path, "w", libver=libver, userblock_size=user_block) as file:
        for (name, key), compression in itertools.product(written.items(), (None, "gzip")):
            creation = h5p.create(h5p.DATASET_CREATE)
            creation.set_alloc_time(h5d.ALLOC_TIME_EARLY if early else h5d.ALLOC_TIME_INCR)
            settings = options | {"fillvalue": 9, "compression": compression, "dcpl": creation}
            file.create_dataset(f"{name} {compression}", values.shape, ">i4", **settings)[key] = values[key]
        file["contiguous"] = values
    with h5py.File(path) as file, explorer.open(path) as store:
        for name, key in itertools.product(file, (np.s_[12, 8], ...)):  # One chunk is found another way than all.
            assert_same(store[name][key], file[name][key])


def test_edge_chunks_that_a_layout_flag_leaves_unfiltered(path):
    values = noise((7, 7), "<i4")
    with h5py.File(path, "w", libver="latest") as file:
        for filters in (("shuffle",), ("shuffle", "deflate"), ("fletcher32",), ("bzip2",)):
            creation = creation_list((4, 4), filters)
            assert ctypes.PyDLL(h5p.__file__).H5Pset_chunk_opts(ctypes.c_int64(creation.id), 2) >= 0
            h5d.create(file.id, "+".join(filters).encode(), h5t.STD_I32LE, h5s.create_simple((7, 7)), creation)
            file["+".join(filters)][...] = values
    assert_like_h5py(path)


def test_every_order_of_filters_and_every_mask(path):
    values, names = noise((3, 40), "<i4"), ("shuffle", "deflate", "fletcher32")
    with h5py.File(path, "w") as file:

        def written(filters):
            name = "+".join(filters) or "none"
            if name not in file:
                creation = creation_list((1, 40), filters)
                h5py.Dataset(h5d.create(file.id, name.encode(), h5t.STD_I32LE, h5s.create_simple((3, 40)), creation))[
                    ...
                ] = values
            return file[name]

        for order, mask in itertools.product(itertools.permutations(names), range(1, 8)):
            applied = written([name for bit, name in enumerate(order) if not mask >> bit & 1])
            file.copy(written(order), name := f"{order} {mask}")
            stored = applied.id.read_direct_chunk((1, 0))[1]
            file[name].id.write_direct_chunk(
                (1, 0), stored + b"\0", mask
            )  # libhdf5 keeps the mask unless the size changes.
            file[name].id.write_direct_chunk((1, 0), stored, mask)
    store = explorer.open(path)
    for name in store.children:
        assert_same(store[name][...], values)


FILTERS = {
    "lzf": {"compression": "lzf"},
    "szip": {"compression": "szip"},
    "scaleoffset": {"scaleoffset": 2},
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle-zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "blosc": hdf5plugin.Blosc(),
    "blosc-zstd": hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    "blosc2": hdf5plugin.Blosc2(),
    "bzip2": hdf5plugin.BZip2(),
    "fcidecomp": hdf5plugin.FciDecomp(),
    "lz4": hdf5plugin.LZ4(),
    "sperr": hdf5plugin.Sperr(absolute=0.01),
    "sz": hdf5plugin.SZ(absolute=0.01),
    "sz3": hdf5plugin.SZ3(absolute=0.01),
    "zfp": hdf5plugin.Zfp(accuracy=0.01),
    "zstd": hdf5plugin.Zstd(),
}
SMOOTH = np.add.outer(np.arange(70), np.arange(50)) // 3


@pytest.mark.parametrize("name", FILTERS)
def test_filters(path, name):
    values = SMOOTH.astype("u2" if name == "fcidecomp" else "f4")
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("v", data=values, chunks=(35, 50 if name == "sperr" else 32), **FILTERS[name])
        assert dataset.id.read_direct_chunk((0, 0))[0] == 0
    assert_like_h5py(path)
    assert explorer.open(path)["v"].encoding["filters"][0]["name"] == name.partition("-")[0]


@pytest.mark.parametrize("name", ["lzf", "bitshuffle", "bitshuffle-zstd", "blosc", "blosc2", "bzip2", "lz4", "zstd"])
@pytest.mark.parametrize("length", [500, 2000])
def test_a_chunk_that_decodes_to_the_wrong_length_is_damage(path, name, length):
    with h5py.File(path, "w") as file:
        other = file.create_dataset("other", data=np.ones(length), chunks=(length,), **FILTERS[name])
        dataset = file.create_dataset("v", data=np.ones(2000), chunks=(1000,), **FILTERS[name])
        dataset.id.write_direct_chunk((1000,), other.id.read_direct_chunk((0,))[1])
    variable = explorer.open(path)["v"]
    with pytest.raises(explorer.DamagedDataError, match=r"a\.h5: /v: the chunk at \[1000\]"):
        variable[:]
    assert_same(variable.read(errors="mask"), np.repeat([1, np.nan], 1000))


def test_links(path, h5nc):
    with h5py.File(path.with_name("b.h5"), "w") as file:
        file.create_dataset("g/v", data=[4, 5], compression="gzip")
        file["back"], file["absolute"] = h5py.ExternalLink("a.h5", "/round"), h5py.SoftLink("/g/v")
    with h5py.File(path, "w") as file:
        file["g/v"] = [1, 2]
        file["hard"], file["g/up"] = file["g/v"], file
        for name, target in {
            "soft": "/g/v",
            "g/relative": "v",
            "dangling": "/no",
            "ping": "pong",
            "pong": "ping",
        }.items():
            file[name] = h5py.SoftLink(target)
        for name, target in {
            "far": "g/v",
            "far soft": "absolute",
            "round": "back",
            "far group": "/",
            "lost": "no",
        }.items():
            file[name] = h5py.ExternalLink("b.h5", target)
        file["gone"] = h5py.ExternalLink("c.h5", "/")
        for step in range(40):
            file[f"chain/{step}"] = h5py.SoftLink(f"/chain/{step - 1}" if step else "/hard")
        names = list(file)
    store = explorer.open(path)
    assert store.children == names
    for name in ("hard", "soft", "g/relative", "g/up/g/up/hard", "chain/20"):
        assert list(store[name][:]) == [1, 2]
    for name in ("far", "far soft", "far group/g/v"):
        assert list(store[name][:]) == [4, 5]
    causes = {"dangling": "/no", "ping": "loop", "round": "loop", "lost": "b.h5:no", "gone": "c.h5", "chain/39": "32"}
    for name, cause in causes.items():
        assert store[name].kind == "link" and cause in store[name].problem
    assert h5nc("info", path)[0] == 0


@pytest.mark.parametrize("track_order", [False, True])
def test_a_large_group_lists_in_h5pys_order(path, track_order):
    with h5py.File(path, "w", libver="latest", track_order=track_order) as file:
        for number in np.random.default_rng(0).permutation(700):
            file[str(number)] = h5py.SoftLink("/")
        del file["350"]
        expected = list(file["/"])
    children = explorer.open(path).children
    assert (children[:60], children[60:120], len(children), children[:]) == (
        expected[:60],
        expected[60:120],
        699,
        expected,
    )


def write_sources(folder, numbers, **options):
    for number in numbers:
        with h5py.File(folder / f"part{number}.h5", "w") as file:
            file.create_dataset("v", data=np.full((2, 3), number), **options)


@pytest.mark.parametrize("fault", ["missing", "truncated", "no dataset", "foreign"])
def test_a_virtual_source_that_is_absent_is_named_and_costs_only_its_cells(path, fault):
    write_sources(path.parent, range(3), **hdf5plugin.Zstd())
    layout = h5py.VirtualLayout((8, 3), "i8")
    for number in range(3):
        layout[number::4] = h5py.VirtualSource(f"part{number}.h5", "v", (2, 3))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("v", layout, fillvalue=-1)
    assert_like_h5py(path)
    part = path.with_name("part1.h5")
    data = part.read_bytes()
    part.unlink()
    if fault == "no dataset":
        h5py.File(part, "w").close()
    elif fault != "missing":
        part.write_bytes(data[:1000] if fault == "truncated" else b"<html>")
    variable = explorer.open(path)["v"]
    with pytest.raises(explorer.DamagedDataError, match=r"part1\.h5"):
        variable[:]
    assert variable[::2, 0].tolist() == [0, 2, 0, 2]
    assert variable.read(np.s_[:, 0], errors="mask").tolist() == [0, None, 2, -1] * 2


def test_numbered_virtual_sources_are_found_as_they_arrive(path):
    creation, space = h5p.create(h5p.DATASET_CREATE), h5s.create_simple((0, 3), (h5s.UNLIMITED, 3))
    space.select_hyperslab((0, 0), (h5s.UNLIMITED, 1), (2, 1), (2, 3))
    creation.set_virtual(space, b"part%b.h5", b"v", h5s.create_simple((2, 3)))
    with h5py.File(path, "w") as file:
        h5d.create(file.id, b"v", h5t.STD_I64LE, space, creation)
    variable = explorer.open(path)["v"]
    for count in range(3):
        write_sources(path.parent, range(count))
        assert variable[:, 0].tolist() == np.repeat(range(count), 2).tolist()


def test_virtual_sources_that_form_a_loop(path):
    layout = h5py.VirtualLayout((2,), "i8")
    layout[:] = h5py.VirtualSource(".", "v", (2,))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("v", layout)
    with pytest.raises(explorer.ExplorerError, match="loop"):
        explorer.open(path)["v"][:]


def test_dimension_scales_labels_and_made_up_names(path):
    with h5py.File(path, "w") as file:
        file["axes/energy"] = [1.0, 2.0]
        file["axes/energy"].make_scale()
        dataset = file.create_dataset("g/v", (2, 3, 3), "f4")
        dataset.dims[0].attach_scale(file["axes/energy"])
        dataset.dims[1].label = "row"
    variable = explorer.open(path)["g/v"]
    assert variable.dims == ("energy", "row", "phony_dim_2")
    assert variable.info.dims[0].scale == "/axes/energy"
