"""A rewrite reads back equal through h5py and netCDF4, or is refused and leaves nothing."""

import os
import stat
import tracemalloc

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.api.rewrite import rewrite
from explorer.decode.array import Array
from explorer.write.subset import write_subset
from tests.helpers import strategies
from tests.helpers.commands import run_h5nc
from tests.helpers.public_files import SHARED
from tests.helpers.same_content import assert_same_hdf5, assert_same_netcdf

FILES = sorted(
    str(path.relative_to(SHARED)) for pattern in ("corpus/*/*", "cases/*.[nhm]*") for path in SHARED.glob(pattern)
)
REFUSED = {
    "corpus/punx/DLS_i03_i04_NXmx_Therm_6_2.nxs": "virtual source",
    "corpus/pytables/Tables_lzo2.h5": "filter",
    "corpus/hdfview/tfilters.h5": "missing|filter",
    "cases/cut_short.nc": "truncated",
    "cases/login_page.nc": "HTML",
    "cases/virtual_source_gone.h5": "virtual source",
}
choices = st.one_of(
    st.just({}),
    st.just({"contiguous": True}),
    st.fixed_dictionaries(
        {},
        optional={
            "purpose": st.sampled_from(["maps", "series", "samples"]),
            "codec": st.sampled_from(["deflate", "zstd", "bzip2", "none"]),
            "shuffle": st.booleans(),
            "fletcher32": st.booleans(),
        },
    ),
)


@pytest.fixture
def weather(tmp_path):
    with netCDF4.Dataset(tmp_path / "in.nc", "w") as file:
        file.title = "weather"
        for name, length in (("time", 12), ("lat", 30), ("lon", 40)):
            file.createDimension(name, None if name == "time" else length)
            file.createVariable(name, "f8", (name,))[:] = np.arange(length) + 0.1
        file["time"].units = "days since 2020-01-01"
        packed = file.createVariable(
            "t", "i2", ("time", "lat", "lon"), zlib=True, chunksizes=(1, 30, 40), fill_value=-1
        )
        packed[:] = strategies.noise((12, 30, 40), "i2")
        packed.scale_factor = np.float32(0.5)
        wind = file.createVariable("u", "f4", ("time", "lat", "lon"), fill_value=-999.9)
        wind[:] = np.ma.masked_less(strategies.noise((12, 30, 40), "f4"), -100)
    return tmp_path / "in.nc"


@given(st.data(), strategies.shapes, st.sampled_from(strategies.NUMBER_TYPES), choices)
def test_any_hdf5_variable_reads_back_equal(tmp_path_factory, data, shape, dtype, options):
    folder = tmp_path_factory.mktemp("rewrite")
    filters = data.draw(st.sampled_from(strategies.OUR_PIPELINES + strategies.OTHER_PIPELINES))
    chunks, stop = data.draw(strategies.chunk_shapes(shape)), data.draw(st.integers(0, 2 * shape[0]))
    with h5py.File(folder / "in.h5", "w") as file:
        creation = strategies.creation_list(chunks, filters)
        file.create_dataset("v", shape, dtype, dcpl=creation, fillvalue=7)[:stop] = strategies.noise(
            shape, dtype, stop
        )[:stop]
    if not {"purpose", "contiguous"} & set(options) and data.draw(st.booleans()):
        options = options | {"chunks": data.draw(strategies.chunk_shapes(shape))}
    rewrite(folder / "in.h5", folder / "out.h5", memory_mb=data.draw(st.sampled_from([0.004, 256])), **options)
    assert_same_hdf5(folder / "in.h5", folder / "out.h5")
    with h5py.File(folder / "out.h5") as file:
        new = file["v"]
        assert (new.dtype, new.fillvalue, new.chunks) == (dtype, 7, options.get("chunks", new.chunks))
        assert new.fletcher32 == options.get("fletcher32", new.fletcher32)
        if new.chunks:
            written = (min(shape[0], -(-stop // chunks[0]) * chunks[0]), *shape[1:])
            assert new.id.get_num_chunks() == np.prod(-(-np.array(written) // new.chunks))


@settings(max_examples=30)
@given(st.data(), st.sampled_from(["NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"]), choices)
def test_any_netcdf_file_reads_back_equal(tmp_path_factory, data, kind, options):
    folder, full = tmp_path_factory.mktemp("rewrite"), kind == "NETCDF4"
    with netCDF4.Dataset(folder / "in.nc", "w", format=kind) as file:
        file.setncatts({"empty": "", "degrees": "°C", "pair": np.array([1, 2], "i2"), "latin": b"\xb0C"})
        for name, length in (("time", 6 if "contiguous" in options else None), ("y", 5), ("x", 7), ("unused", 3)):
            file.createDimension(name, length)
        group = file.createGroup("inner") if full else file
        names = data.draw(st.lists(st.sampled_from(["a", "b", "c", "x", "y"]), min_size=1, unique=True))
        for seed, name in enumerate(names):
            dims = data.draw(st.sampled_from([(), ("x",), ("time",), ("time", "y", "x"), ("y", "y")]))
            dtype = data.draw(st.sampled_from(["i1", "i2", "i4", "f4", "f8", "S1", *["u8", "text", "enum"] * full]))
            shape = tuple(
                {"time": 6 - seed * (full and "contiguous" not in options), "y": 5, "x": 7}[each] for each in dims
            )
            values = strategies.noise(shape, "u1" if dtype in ("S1", "text", "enum") else dtype, seed)
            fill = data.draw(st.sampled_from([None, 3])) if dtype[0] in "iuf" else None
            if dtype == "enum":
                dtype, values = group.createEnumType("u1", f"{name}_t", {"no": 0, "yes": 1, "unknown": 255}), values % 2
            elif dtype in ("S1", "text"):
                dtype, values = (
                    (str, values.astype(str).astype(object)) if dtype == "text" else (dtype, values.astype("S1"))
                )
            variable = (group if name in "ab" else file).createVariable(name, dtype, dims, fill_value=fill)
            variable[tuple(map(slice, shape)) or ...] = values
            variable.limit = np.float32(seed)
            if full:
                variable.setncattr_string("words", ["one", "two"])
    rewrite(folder / "in.nc", folder / "out.nc", **options)
    assert_same_netcdf(folder / "in.nc", folder / "out.nc")


@pytest.mark.parametrize("name", FILES or ["absent"])
def test_every_public_file_rewrites_equal_or_is_refused(shared, tmp_path, name):
    source, target = shared / name, tmp_path / "out"
    options = {"purpose": "series", "level": 1, "fletcher32": True}
    if name in REFUSED:
        with pytest.raises(explorer.ExplorerError, match=REFUSED[name]):
            rewrite(source, target, **options)
        assert not list(tmp_path.iterdir())
        return
    rewrite(source, target, **options)
    if explorer.open(source).format != "HDF5":
        assert_same_netcdf(source, target)
    else:
        assert_same_hdf5(source, target)


@pytest.mark.parametrize("name", ["hdf5plugin/bitshuffle.h5", "hdf5plugin/blosc.h5", "pytables/Tables_lzo2.h5"])
def test_unchanged_chunks_are_copied_as_stored(shared, tmp_path, name):
    source = shared / "corpus" / name
    assert rewrite(source, tmp_path / "out").encoded == 0
    assert_same_hdf5(source, tmp_path / "out")
    with h5py.File(source) as old, h5py.File(tmp_path / "out") as new:
        paths = []
        old.visititems(lambda path, node: paths.append(path) if getattr(node, "chunks", None) else None)
        assert paths
        for path in paths:
            origin = (0,) * old[path].ndim
            assert old[path].id.read_direct_chunk(origin) == new[path].id.read_direct_chunk(origin)


def test_command_chunks_and_choice_of_variables(h5nc, weather, tmp_path):
    assert h5nc("rewrite", weather, tmp_path / "out.nc", "--chunks", "time=12, lat=8", "--variables", "t")[0] == 0
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert list(file.variables) == ["time", "lat", "lon", "t"]
        assert (file["t"].chunking(), file["t"].filters()["zlib"]) == ([12, 8, 40], True)
        assert "h5netcdf" in file.getncattr("_NCProperties")


@pytest.mark.parametrize("spelling", [{"zlib": True, "complevel": 7}, {"compression": "gzip", "compression_opts": 7}])
def test_xarray_encodings(weather, tmp_path, spelling):
    with xarray.open_dataset(weather, engine="netcdf4") as dataset:
        encoding = {"t": dataset["t"].encoding, "u": spelling | {"chunksizes": (2, 3, 4)}}
    rewrite(weather, tmp_path / "out.nc", encoding=encoding)
    assert_same_netcdf(weather, tmp_path / "out.nc")
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert (file["u"].chunking(), file["u"].filters()["complevel"]) == ([2, 3, 4], 7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"encoding": {"t": {"zlib": True, "compression": "zstd"}}}, "contradicts"),
        ({"encoding": {"t": {"complevel": 1, "compression_opts": 2}}}, "contradicts"),
        ({"encoding": {"t": {"contiguous": True, "zlib": True}}}, "contradicts"),
        ({"encoding": {"t": {"dtype": "f4"}}}, "stored values"),
        ({"encoding": {"t": {"zlip": True}}}, "zlip"),
        ({"purpose": "maps", "chunks": "time=1"}, "contradict"),
        ({"chunks": "tme=3"}, "did you mean time"),
        ({"chunks": "time=1,024"}, "cannot read"),
        ({"contiguous": True}, "unlimited"),
        ({"codec": "lzf"}, "netCDF readers"),
        ({"level": 12}, "levels 1 to 9"),
        ({"variables": "tt"}, "did you mean t"),
    ],
)
def test_refusals_write_nothing(weather, tmp_path, options, cause):
    with pytest.raises(explorer.ExplorerError, match=cause):
        rewrite(weather, tmp_path / "out.nc", **options)
    assert list(tmp_path.iterdir()) == [weather]


def test_rounding_equals_netcdf_c(weather, tmp_path):
    rewrite(weather, tmp_path / "out.nc", keep_bits=7)
    with netCDF4.Dataset(weather) as old, netCDF4.Dataset(tmp_path / "out.nc") as new:
        with netCDF4.Dataset(tmp_path / "theirs.nc", "w") as theirs:
            theirs.createDimension("n", old["u"].size)
            rounded = theirs.createVariable("u", "f4", ("n",), significant_digits=7, quantize_mode="BitRound")
            rounded[:] = old["u"][:].ravel()
            expected = rounded[:]
        ties = old["u"][:].data.ravel().view("u4") & 0xFFFF == 0x8000  # netCDF-C rounds these away from zero.
        strategies.assert_same(new["u"][:].ravel()[~ties], expected[~ties])
        strategies.assert_same(new["lat"][:], old["lat"][:])
        assert new["u"].quantization() == (7, "BitRound")


def test_nothing_is_overwritten_or_left_behind(weather, tmp_path):
    resource = pytest.importorskip("resource")
    before, target = weather.read_bytes(), tmp_path / "out.nc"
    with pytest.raises(explorer.ExplorerError, match="never overwritten"):
        rewrite(weather, weather, force=True)
    target.write_text("mine")
    with pytest.raises(explorer.ExplorerError, match="--force"):
        rewrite(weather, target)
    job = explorer.Job(lambda done, total: job.cancel())
    with pytest.raises(explorer.CancelledError):
        rewrite(weather, target, force=True, job=job)
    full = run_h5nc(
        "rewrite",
        weather,
        target,
        "--force",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000,) * 2),
    )
    assert (full.returncode, full.stderr.count("\n")) == (2, 1)
    assert "cannot be written" in full.stderr
    assert (sorted(tmp_path.iterdir()), weather.read_bytes(), target.read_text()) == ([weather, target], before, "mine")


@pytest.mark.parametrize("way", ["link", "group", "virtual", "storage"])
def test_a_file_that_is_several_links_away_is_never_overwritten(tmp_path, way):
    frames = tmp_path / "frames.h5"
    with h5py.File(frames, "w") as file:
        file["g/d"] = np.arange(5)
    with h5py.File(tmp_path / "mid.h5", "w") as file:
        group = file.create_group("g/deeper")
        if way == "virtual":
            layout = h5py.VirtualLayout((5,), "i8")
            layout[:] = h5py.VirtualSource("frames.h5", "g/d", (5,))
            group.create_virtual_dataset("d", layout)
        elif way == "storage":
            group.create_dataset("d", (5,), "u1", external=[("frames.h5", 0, 5)])
        else:
            group["d"] = h5py.ExternalLink("frames.h5", "/g" if way == "group" else "/g/d")
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["g"], file["own"] = h5py.ExternalLink("mid.h5", "/g"), [1]
    before = frames.read_bytes()
    for variables in (None, "own"):
        with pytest.raises(explorer.ExplorerError, match="never overwritten"):
            rewrite(tmp_path / "master.h5", frames, variables=variables, force=True)
    assert frames.read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="it checks POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_an_overwritten_file_keeps_its_permissions(weather, tmp_path, mode):
    target, seen = tmp_path / "out.nc", set()
    target.touch()
    target.chmod(mode)
    os.utime(target, (0, 0))
    job = explorer.Job(lambda *_: seen.update(stat.S_IMODE(each.stat().st_mode) for each in tmp_path.glob(".*partial")))
    rewrite(weather, target, force=True, job=job)
    assert (stat.S_IMODE(target.stat().st_mode), seen) == (mode, {0o600})
    assert target.stat().st_mtime >= weather.stat().st_mtime


@pytest.mark.parametrize("options", [{}, {"chunks": {"x": 1}}])
@pytest.mark.parametrize("others", [0, 70], ids=["through h5netcdf", "object by object"])
def test_strings_with_a_fill_value(tmp_path, others, options):
    with netCDF4.Dataset(tmp_path / "in.nc", "w") as file:
        file.createDimension("x", 2)
        file.createDimension("t", None)
        for name, dims in (("some", "x"), ("none", "x"), ("growing", "t"), ("scalar", "")):
            file.createVariable(name, str, tuple(dims), fill_value="n/ä")
        file["some"][0] = file["growing"][1] = "a"
        for number in range(others):
            file.createVariable(f"v{number}", "i1")
    rewrite(tmp_path / "in.nc", tmp_path / "out.nc", **options)
    expected = {"some": ["a", "n/ä"], "none": ["n/ä"] * 2, "growing": ["n/ä", "a"], "scalar": "n/ä"}
    for name, values in expected.items():
        array = Array.at(explorer.open(tmp_path / "in.nc").file.snapshot(), f"/{name}")
        write_subset(array, array.select(), tmp_path / f"{name}.nc")
        for path in ("out.nc", f"{name}.nc"):
            with netCDF4.Dataset(tmp_path / path, "a") as file:  # libhdf5 writes in order to read such a fill value.
                assert (np.asarray(file[name][...]).tolist(), file[name]._FillValue) == (values, "n/ä")


def test_memory_stays_within_the_budget(tmp_path, monkeypatch):
    values = np.arange(256 * 256 * 256, dtype="i4").reshape(256, 256, 256)
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=(1, 256, 256))
    tracemalloc.start()
    rewrite(tmp_path / "in.h5", tmp_path / "out.h5", purpose="series", level=1, memory_mb=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["v"].chunks[0] == 256
        assert (file["v"][...] == values).all()


@pytest.mark.parametrize("key", [np.s_[3, 20:4:-2, [5, 1]], np.s_[2:9], np.s_[1, 2, 3], np.s_[:, 0:0]])
def test_subset_keeps_coordinates_and_packing(weather, tmp_path, key):
    array = Array.at(explorer.open(weather).file.snapshot(), "/t")
    write_subset(array, array.select(key), tmp_path / "part.nc")
    with (
        xarray.open_dataset(weather, engine="netcdf4") as old,
        xarray.open_dataset(tmp_path / "part.nc", engine="netcdf4") as new,
    ):
        xarray.testing.assert_identical(new["t"], old["t"].load()[key])
        assert (new["t"].encoding["dtype"], new.attrs) == ("i2", old.attrs)


def test_subset_keeps_a_saturated_pixel_and_ragged_rows(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["pixels"] = np.array([1, 65535], "u2")
        file.create_dataset("rows", (2,), h5py.vlen_dtype("i4"))[1] = [3, 4]
    for name in ("pixels", "rows"):
        array = Array.at(explorer.open(tmp_path / "in.h5").file.snapshot(), f"/{name}")
        write_subset(array, array.select(), tmp_path / f"{name}.nc")
    with netCDF4.Dataset(tmp_path / "pixels.nc") as pixels, netCDF4.Dataset(tmp_path / "rows.nc") as rows:
        assert pixels["pixels"][:].tolist() == [1, 65535]
        assert [row.tolist() for row in rows["rows"][:]] == [[], [3, 4]]


def test_links_types_and_unwritten_strings_of_plain_hdf5(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["type"] = np.dtype("i2")
        file.create_dataset("a", (4,), file["type"])
        file.create_dataset("text", (10,), h5py.string_dtype(), chunks=(2,), fillvalue="none")[:2] = "é"
        file["scale"], file["hard"], file["soft"] = np.arange(4), file["a"], h5py.SoftLink("/a")
        file["scale"].make_scale("n")
        file["a"].dims[0].attach_scale(file["scale"])
    rewrite(tmp_path / "in.h5", tmp_path / "out.h5", chunks=(3,))
    assert_same_hdf5(tmp_path / "in.h5", tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5", "r+") as file:
        assert (file["hard"], file["a"].dims[0]["n"]) == (file["a"], file["scale"])
        assert file["a"].id.get_type().committed()
        assert file["text"].asstr()[1:4].tolist() == ["é", "none", "none"]


def test_an_unlimited_dimension_lists_its_users_from_before_and_after_its_coordinate(tmp_path):
    names = ["a", "b", "time", "c", "d"]
    with netCDF4.Dataset(tmp_path / "in.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", None)
        for name in names:
            file.createVariable(name, "f4", ("time",))[:3] = [1, 2, 3]
    rewrite(tmp_path / "in.nc", tmp_path / "out.nc")
    with h5py.File(tmp_path / "out.nc") as file:
        users = [(file[reference].name, axis) for reference, axis in file["time"].attrs["REFERENCE_LIST"]]
        assert users == [("/a", 0), ("/b", 0), ("/c", 0), ("/d", 0)]
        assert all(h5py.h5ds.is_attached(file[name].id, file["time"].id, 0) for name in "abcd")
