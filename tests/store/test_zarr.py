"""Zarr stores read as zarr-python and xarray read them."""

import json
import pickle
import shutil
import subprocess
import sys
import zipfile

import netCDF4
import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, ShardingCodec, TransposeCodec

import explorer
from explorer.store.confinement import Confinement
from explorer.ui.folder import Entry, Folder
from tests.helpers.cards import card  # noqa: F401
from tests.helpers.clock import settle
from tests.helpers.http_server import FolderServer
from tests.helpers.zarr_stores import VALUES, contents, quiet, weather

pytestmark = quiet
OURS = {
    "zstd": {},
    "plain": {"compressors": None},
    "gzip, checksum": {"compressors": [GzipCodec(), Crc32cCodec()]},
    "big-endian": {"serializer": BytesCodec(endian="big"), "compressors": BloscCodec(shuffle="bitshuffle")},
    "shards": {"shards": (6, 8)},
    "plain shards": {"shards": {"shape": (6, 8), "index_location": "start"}, "compressors": None},
    "dotted keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "2: blosc": {"zarr_format": 2, "compressors": numcodecs.Blosc()},
    "2: lz4": {"zarr_format": 2, "compressors": numcodecs.LZ4()},
    "2: shuffle": {"zarr_format": 2, "filters": [numcodecs.Shuffle(4)], "compressors": numcodecs.Zlib()},
    "2: nested keys": {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
}
THEIRS = {
    "transposed": {"filters": [TransposeCodec(order=(1, 0))], "shards": (6, 8)},
    "compressed shards": {"serializer": ShardingCodec(chunk_shape=(1, 2)), "compressors": GzipCodec()},
    "2: Fortran": {"zarr_format": 2, "order": "F"},
    "2: delta": {"zarr_format": 2, "filters": [numcodecs.Delta("i4")], "compressors": numcodecs.LZMA()},
}


def write(path, values=VALUES, chunks=(3, 4), **options):
    group = zarr.open_group(path, mode="a", zarr_format=options.pop("zarr_format", 3))
    array = group.create_array(
        options.pop("name", "v"), shape=values.shape, dtype=values.dtype, chunks=chunks, **options
    )
    array[...] = values
    return array


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.zarr"


@pytest.fixture
def server(tmp_path):
    with FolderServer(tmp_path) as server:
        server.has_folders = True
        yield server


@pytest.mark.filterwarnings("ignore:Combining a `sharding_indexed`")
@pytest.mark.parametrize("layout", [*OURS, *THEIRS])
def test_codecs_and_absent_chunks(path, layout):
    values = VALUES.copy()
    values[3:6, 4:8] = values[6:, 8:] = 7
    write(path, values, fill_value=7, **(OURS | THEIRS)[layout])
    variable = explorer.open(path)["v"]
    assert variable.encoding["decoder"] == ("explorer" if layout in OURS else "zarr-python")
    for key in (np.s_[...], np.s_[4, 5], np.s_[1, 1], np.s_[::3, [9, 0]], np.s_[6]):
        assert_array_equal(variable[key], values[key])
    assert variable.stats().mean == pytest.approx(values.mean())


@pytest.mark.parametrize("version", [2, 3])
def test_a_dataset_is_what_xarray_reads(path, version):
    weather().to_zarr(path, zarr_format=version)
    before, theirs = contents(path.parent), xr.open_zarr(path, chunks=None).load()
    with explorer.open(path) as store:
        assert store.format == f"Zarr {version}"
        xr.testing.assert_equal(store.to_xarray().load(), theirs)
        assert not np.ma.is_masked(store["count"][:])
        assert_array_equal(store.compute("t.sel(lat=10) * 2")[:], theirs.t.sel(lat=10) * 2)
        assert_array_equal(pickle.loads(pickle.dumps(store["t"]))[:], theirs.t)
    assert contents(path.parent) == before


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"zarr_format": 2, "attributes": {"_ARRAY_DIMENSIONS": ["y", "x"]}}, 69),
        ({"zarr_format": 2}, 70),
        ({"dimension_names": ["y", "x"]}, 70),
    ],
)
def test_only_version_2_with_dimensions_masks_its_fill_value(path, options, count):
    write(path, fill_value=0, **options)
    assert explorer.open(path)["v"].stats().count == count


def test_times_and_text(path):
    times, words = np.array(["2001-02-03T04", "NaT"], "M8[h]"), np.array(["é", "abc"])
    write(path, times, (1,), name="times")
    write(path, words, (1,), name="words")
    store = explorer.open(path)
    assert_array_equal(store["times"][:], times)
    assert store["words"][:].tolist() == words.tolist()


def test_bytes_with_the_fill_value_that_zarr_python_2_gave_them(path):
    (path / "v").mkdir(parents=True)
    (path / "v/0").write_bytes(numcodecs.VLenBytes().encode(np.array([b"a", b"bc"], object)))
    document = {"zarr_format": 2, "shape": [3], "chunks": [2], "dtype": "|O", "fill_value": 0, "order": "C"}
    (path / "v/.zarray").write_text(json.dumps(document | {"compressor": None, "filters": [{"id": "vlen-bytes"}]}))
    assert explorer.open(path / "v")["values"][:].tolist() == ["a", "bc", ""]


def test_nczarr(path):
    with netCDF4.Dataset(f"{path.as_uri()}#mode=nczarr,file", "w") as file:
        file.createDimension("x", 3)
        file.createVariable("x", "f8", ("x",))[:] = [1, 2, 4]
        file.createVariable("scalar", "f4", ())[...] = 3
        file.createVariable("word", "S1", ("x",))[:] = np.array(list("abc"), "S1")
        packed = file.createGroup("g").createVariable("v", "i2", ("x",), fill_value=-9)
        packed.scale_factor = np.float32(0.5)
        packed[:2] = [1, 2]
    store = explorer.open(path)
    assert (store.format, store["scalar"].shape, store["scalar"][...], store["word"][...]) == ("NCZarr", (), 3, "abc")
    assert_array_equal(store["g/v"][:], np.array([1, 2, np.nan], "f4"), strict=True)
    assert store["g/v"].sel(x=2)[...] == 2


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_a_folder_and_a_repeated_entry(path, server, compression):
    write(path, shards=(6, 8))
    with zipfile.ZipFile(path.with_name("a.zip"), "w", compression) as archive:
        archive.writestr("a.zarr/v/c/0/0", b"replaced")
        for file in contents(path):
            archive.write(file, file.relative_to(path.parent))
    for target in (path.with_name("a.zip"), f"{server.url}/a.zip"):
        assert_array_equal(explorer.open(target)["v"][:], VALUES)


def test_a_lone_array(path):
    write(path)
    assert_array_equal(explorer.open(path / "v")["values"][:], VALUES)


def test_an_unknown_type_or_a_pickle_costs_only_its_array(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    for name in ("v", "odd", "pickled", "broken"):
        write(path, name=name, zarr_format=2)
    for name, change in (("odd", {"dtype": "bfloat7"}), ("pickled", {"compressor": {"id": "pickle"}})):
        (path / name / ".zarray").write_text(json.dumps(json.loads((path / name / ".zarray").read_text()) | change))
    (path / "pickled/0.0").write_bytes(pickle.dumps(Trap()))
    (path / "broken/.zarray").write_text("{")
    store = explorer.open(path)
    assert_array_equal(store["v"][:], VALUES)
    for name, why in (("odd", "bfloat7"), ("pickled", "could run code"), ("broken", "not valid JSON")):
        with pytest.raises(explorer.ExplorerError, match=why):
            store[name][:]
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("layout", "key", "lost"),
    [("zstd", "c/1/1", 12), ("plain", "c/1/1", 12), ("shards", "c/0/0", 48), ("2: delta", "1.1", 12)],
)
def test_damage_costs_only_its_chunks(path, h5nc, layout, key, lost):
    write(path, **(OURS | THEIRS)[layout])
    (path / "v" / key).write_bytes((path / "v" / key).read_bytes()[:-5])
    with pytest.raises(explorer.DamagedDataError):
        explorer.open(path)["v"][:]
    found = explorer.open(path, errors="mask")["v"][:]
    assert found.mask.sum() == lost and found.mask[4, 5] and (found == VALUES).all()
    assert h5nc("check", path)[0] == 1


@pytest.mark.parametrize("layout", ["zstd", "shards"])
def test_a_changed_store_gives_its_new_values(path, layout, monkeypatch):
    array = write(path, **OURS[layout])
    settle()
    variable = explorer.open(path)["v"]
    assert (variable[4, 5], variable.stats().max, variable.max("phony_dim_0")[5]) == (45, 69, 65)
    monkeypatch.setattr("explorer.store.objects._MOST_CHECKS", 0)  # As in a store with too many chunks to check all.
    for value, read in enumerate((lambda: variable[4, 5], lambda: variable.stats().max), start=100):
        read()
        array[4, 5] = value
        settle()
        assert read() == value
    array.resize((8, 10))
    assert variable[:].shape == (8, 10)


@pytest.mark.parametrize("is_series", [False, True])
def test_nothing_that_is_cached_outlasts_a_change(tmp_path, is_series, monkeypatch):
    monkeypatch.setattr("explorer.store.objects._MOST_CHECKS", 0)  # Chunks never get their turn.
    paths = [tmp_path / f"{number}.zarr" for number in range(1 + is_series)]
    for path, start in zip(paths, ("2000-01-01", "2000-01-07"), strict=False):
        weather(start)[["t"]].fillna(0).to_zarr(path, encoding={"t": {"chunks": (1, 1, 1)}})
    target, written = paths if is_series else paths[0], zarr.open_group(paths[-1], use_consolidated=False)
    t = explorer.open(target)["t"]
    days = t.groupby("time.day")
    anomaly = days - days.max()
    for number, read in enumerate(
        [
            lambda: t[-6, 0, 0],
            lambda: explorer.open(target)["t"].stats().max,
            lambda: t.max("time")[...].max(),
            lambda: (t + t.max("time"))[-6, 0, 0] / 2,
            lambda: t[-6, 0, 0] + anomaly[...][-6, 0, 0],
        ]
    ):
        settle()
        read()
        written["t"][0, 0, 0] = value = 1000 + number
        settle()
        assert read() == value
    assert t.sel(lat=0, lon=0)[-6] == value
    if not is_series:
        written["lat"][:] = [30, 20, 10, 0]
        written["t"].attrs["units"] = "m"
        assert (t.sel(lat=30, lon=0)[-6], t.attrs["units"]) == (value, "m")


def test_a_series_of_stores(tmp_path):
    parts = [weather(start) for start in ("2000-01-01", "2000-01-07")]
    for number, part in enumerate(parts):
        part.to_zarr(tmp_path / f"{number}.zarr")
    settle()
    for target in (tmp_path, tmp_path / "*.zarr"):
        t = explorer.open(target)["t"]
        assert_array_equal(t[:], np.concatenate([part.t for part in parts]))
    zarr.open_array(tmp_path / "1.zarr/t")[0] = 5
    assert t[6, 0, 0] == 5


@pytest.mark.slow
def test_on_the_gpu_and_on_dask(path, card, monkeypatch):  # noqa: F811
    from distributed import Client, LocalCluster

    monkeypatch.setattr("explorer.decode.cluster.LEAST_TASK_BYTES", 0)
    monkeypatch.setattr("explorer.store.objects._MOST_CHECKS", 0)
    monkeypatch.setattr("explorer.store.zarr.chunks._SMALL_ARRAY", 0)
    values = np.random.default_rng(0).random((8, 64, 64), "f4")
    array = write(path, values, (1, 32, 32), shards=(2, 64, 64))
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **settings) as workers, Client(workers, set_as_default=False) as client:
        for device, options in (("gpu", {}), ("cpu", {"scheduler": client})):
            variable = explorer.open(path, device=device, **options)["v"]
            for _ in range(2):
                array[3, 4, 5] = values[3, 4, 5] = values.max() + 1
                settle()
                found = variable.stats()
                assert (found.max, found.mean) == (values.max(), pytest.approx(values.mean()))
            if not options:
                array[3, 4, 5] = values[3, 4, 5] = 9
                assert variable.isel(phony_dim_0=slice(2, 5)).stats().max == 9


def test_the_served_folder_confines_a_store(tmp_path):
    top, outside = tmp_path / "served", tmp_path / "outside.zarr"
    write(top / "a.zarr"), write(outside)
    (top / "a.zarr/linked").symlink_to(outside / "v")
    (top / "a.zarr/v/c/0/0").unlink()
    (top / "a.zarr/v/c/0/0").symlink_to(outside / "v/c/0/0")
    folder = Folder(str(top), Confinement(str(top)))
    assert folder.entries() == [Entry("a.zarr", False)]
    store = explorer.Store(folder.open("a.zarr"))
    assert store["v"][6, 9] == 69
    for name in ("v", "linked"):
        with pytest.raises(explorer.ExplorerError, match="outside the served folder"):
            store[name][0, 0]
    with pytest.raises(KeyError):
        store["../../outside.zarr/v"]


@pytest.mark.parametrize(("layout", "ranges"), [("2: blosc", True), ("shards", True), ("shards", False)])
def test_over_http(path, server, layout, ranges):
    array = write(path, fill_value=0, **OURS[layout])
    array[6:] = 0
    zarr.consolidate_metadata(path)
    server.ranges = ranges
    store = explorer.open(f"{server.url}/a.zarr?key=secret")
    assert list(store) == ["v"] and "secret" not in store.name
    server.requests.clear()
    assert store["v"][4, 5] == 45
    assert 1 <= len(server.requests) <= 4
    assert_array_equal(store["v"][:], array[:])
    array[4, 5] = -1
    assert_array_equal(store["v"][:], array[:])
    assert store["v"].stats().min == -1
    array[4, 5] = -2
    assert store["v"].stats().min == -2


@pytest.mark.parametrize("layout", ["zstd", "shards"])
def test_a_remote_array_too_large_to_list_is_compared_and_rewritten(path, server, layout, monkeypatch):
    monkeypatch.setattr("explorer.store.zarr.chunks._FEW_OBJECTS", 1)
    monkeypatch.setattr("explorer.store.zarr.chunks._MOST_REQUESTS", 1)
    monkeypatch.setattr("explorer.store.zarr.chunks._SAMPLED", 2)
    array = write(path, fill_value=0, **OURS[layout])
    array[6:] = 0
    zarr.consolidate_metadata(path)
    url, copy = f"{server.url}/a.zarr", path.with_name("b.zarr")
    explorer.rewrite(url, copy)
    explorer.rewrite(url, path.with_name("b.nc"))
    assert_array_equal(zarr.open_array(copy / "v")[:], array[:])
    assert_array_equal(xr.load_dataset(path.with_name("b.nc"))["v"], array[:])
    assert not [each for each in explorer.diff(url, copy) if each.kind == "values"]
    zarr.open_array(copy / "v")[6, 9] = 1
    assert [each.count for each in explorer.diff(url, copy) if each.kind == "values"] == [1]


@pytest.mark.slow
def test_on_s3(path, monkeypatch):
    import s3fs
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(path.with_name("none")))
    array = write(path, shards=(6, 8))
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    try:
        options = {"key": "testing", "secret": "testing"}
        options["endpoint_url"] = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
        bucket = s3fs.S3FileSystem(**options, skip_instance_cache=True)
        bucket.mkdir("stores")
        bucket.put(str(path), "stores/run", recursive=True)
        store = explorer.open("s3://stores/run", storage_options=options)
        assert list(store) == ["v"]
        assert_array_equal(store["v"][:], VALUES)
        array[0, 0] = -1
        bucket.put(str(path / "v/c/0/0"), "stores/run/v/c/0/0")
        bucket.rm("stores/run/v/c/1/1")
        array[6:, 8:] = 0
        assert_array_equal(store["v"][:], array[:])
    finally:
        moto.stop()


def test_a_refused_chunk_is_an_error_and_not_fill(path, server):
    write(path.with_suffix(""))
    server.intercept = lambda handler: handler.path.endswith("c/1/1") and handler.answer(403)
    store = explorer.open(f"{server.url}/a")
    assert "open by name" in store.problem
    assert store["v"][0, 1] == 1
    with pytest.raises(explorer.ExplorerError, match="403"):
        store["v"][:]


def test_a_server_that_lists_folders(path, server):
    write(path)
    page = b'<a href="../">up</a> <a href="v/">v/</a> <a href="zarr.json">zarr.json</a>'
    server.intercept = lambda h: h.path == "/a.zarr/" and h.answer(200, length=len(page)) and h.wfile.write(page)
    assert list(explorer.open(f"{server.url}/a.zarr")) == ["v"]


def test_anndata_has_its_categories(shared):
    path = shared / "communities/anndata-zarr/adata.zarr.zip"
    obs = zarr.open_group(zarr.storage.ZipStore(path), path="obs", mode="r")
    frame = explorer.open(path).to_pandas("/obs")
    assert list(frame.index) == obs["_index"][:].tolist()
    assert list(frame["obs_cat"]) == obs["__categories/obs_cat"][:][obs["obs_cat"][:]].tolist()


@pytest.mark.slow
def test_other_files_do_not_import_zarr(tmp_path):
    weather().to_netcdf(tmp_path / "a.nc")
    code = "import explorer, sys; explorer.open(sys.argv[1])['t'][:]; sys.exit('zarr' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.nc"]).returncode == 0


def test_the_commands(path, h5nc):
    weather().to_zarr(path)
    shutil.copytree(path, other := path.with_name("b.zarr"))
    assert h5nc("check", path)[0] == h5nc("diff", path, other)[0] == 0
    zarr.open_array(other / "t")[0, 0, 0] = 1
    assert h5nc("diff", path, other)[0] == 1
    assert "Zarr 3" in str(h5nc("info", path)[1])
    assert explorer.explain.sizes(explorer.open(path)).stored_bytes == sum(
        len(data) for file, data in contents(path).items() if file.name != "zarr.json"
    )


def test_without_the_extra_one_line_says_how_to_install_it(path, h5nc, monkeypatch):
    write(path)
    monkeypatch.setitem(sys.modules, "zarr", None)
    status, _, errors = h5nc("info", path)
    assert status and len(errors.splitlines()) == 1 and "pip install 'h5nc-explorer[zarr]'" in str(errors)
    (finding,) = explorer.check(path)
    assert finding.message.endswith("[zarr]'). Install that, and check the file again.")
