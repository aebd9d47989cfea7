"""Every format is read back by a reader that is not ours, and compared with what was written."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from unittest import mock

import cftime
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import explorer
from explorer import ExplorerError
from explorer.decode.array import Array
from explorer.formats import FORMATS, encode, slabs, table
from explorer.formats.slabs import Slabs
from explorer.store.memory import memory_file
from tests.helpers import series_files, strategies
from tests.helpers.record_schema import read_records, tensor
from tests.helpers.strategies import NUMBER_TYPES, assert_same, noise, outer

ARRAY_FORMATS = [each for each in FORMATS if not each.only_maps]
NAMES = [each.name for each in ARRAY_FORMATS]
TEXTS = ["plain", "a,b", 'say "x"', "two\nlines", "Ünï°", "", "-5"]


def rows_of(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


def written(array, format, key=..., errors="raise", job=None, **options):
    """As the download button does it."""
    stream = io.BytesIO()
    table.find(format).write(Slabs.of_selection(array, array.select(key), errors, job), stream, **options)
    return stream.getvalue()


def as_netcdf(data):
    return netCDF4.Dataset("memory.nc", memory=data)


@pytest.fixture(scope="module")
def climate(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "climate.nc"
    with netCDF4.Dataset(path, "w") as file:
        file.title = "made up"
        for name, values, units in (
            ("time", [0, 36, 48], "hours since 2020-02-28"),
            ("lat", [10.5, 0, -10.5, -21], "degrees_north"),
            ("lon", [0, 1.25, 2.5, 3.75, 5], "degrees_east"),
        ):
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
            file[name].units = units
        file.createVariable("height", "f4", ("lon", "lat"))[:] = np.arange(20).reshape(5, 4)
        t2m = file.createVariable("t2m", "i2", ("time", "lat", "lon"), zlib=True, fill_value=-32767)
        t2m.setncatts({"scale_factor": 0.25, "add_offset": 280.0, "units": "K", "coordinates": "height"})
        t2m[:] = np.ma.masked_inside(np.arange(60).reshape(3, 4, 5) + 250.25, 255, 261)
        file.createVariable("small", "i2", "lat", fill_value=-1)[:] = np.ma.masked_equal([1, 2, 3, 4], 2)
        file.createVariable("large", "i8", "lat", fill_value=-1)[:] = np.ma.masked_equal([2**63 - 1, 2, 3, 4], 2)
        file.createVariable("kind", "i8", "time")[:] = [7, 8, 9]
        file.createVariable("model_time", "f8", "time", fill_value=-1)[:] = np.ma.masked_equal([0, 1.5, 2], 2)
        file["model_time"].setncatts({"units": "days since 2020-02-29", "calendar": "360_day"})
        file.createDimension("text", len(TEXTS))
        file.createVariable("names", str, "text")[:] = np.array(TEXTS, object)
        ragged = file.createVariable("ragged", file.createVLType("i4", "row"), "time")
        for at in range(3):
            ragged[at] = np.arange(at + 1, dtype="i4")
    return path


@pytest.fixture
def store(climate):
    with explorer.open(climate) as store:
        yield store


@given(st.data(), st.lists(st.integers(1, 6), max_size=4).map(tuple), st.sampled_from(NUMBER_TYPES))
def test_any_split_into_slabs_gives_the_same_values(data, shape, dtype):
    values, key = noise(shape, dtype, data.draw(st.integers(0, 3))), data.draw(strategies.keys(shape))
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file.create_dataset("v", data=values, chunks=data.draw(strategies.chunk_shapes(shape)) or None)
    expected = outer(values, key)
    sizes = {"_SLAB_BYTES": data.draw(st.integers(8, 400)), "_PART_CELLS": data.draw(st.integers(1, 30))}
    with (
        explorer.open(stream) as store,
        mock.patch.multiple(slabs, cache=mock.Mock(budget=data.draw(st.integers(1, 900))), **sizes),
    ):
        array = Array.at(store.file.snapshot(), "/v")
        assert_same(np.load(io.BytesIO(written(array, "npy", key))), expected)
        assert json.loads(written(array, "json", key)) == expected.tolist()
        number = float if expected.dtype.kind == "f" else int
        tidy = rows_of(written(array, "csv", key, tidy=True))[1:]
        assert [number(row[-1]) for row in tidy] == expected.ravel().tolist()
        places = [
            outer(index, key).ravel().tolist()
            for index, part in zip(np.indices(shape), key, strict=True)
            if not isinstance(part, int)
        ]
        assert [[int(row[axis]) for row in tidy] for axis in range(expected.ndim)] == places
        if expected.ndim <= 2 and expected.size:
            grid = [list(map(number, row)) for row in rows_of(written(array, "csv", key))]
            assert grid == (expected if expected.ndim == 2 else expected.reshape(-1, 1)).tolist()
        if expected.dtype.kind == "f" or np.abs(expected.astype(float)).max(initial=0) < 2**31 - 1:
            found = [list(tensor(each.features).values) for each in read_records(written(array, "recordio", key))]
            assert found == [row.ravel().tolist() for row in np.atleast_2d(expected)]


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "f2"])
def test_floats_round_trip_through_text(dtype):
    limits = np.finfo(dtype)
    values = np.array([0.1, 1 / 3, -0.0, limits.max, limits.smallest_subnormal, np.inf, -np.inf, np.nan], dtype)
    for shape in ((8,), (4, 2)):
        assert_same(np.genfromtxt(io.BytesIO(encode(values.reshape(shape), "text/csv")), delimiter=",").ravel(), values)
    assert json.loads(encode(values, "json"), parse_constant=pytest.fail) == [*values[:-1].tolist(), None]


def test_missing_values_keep_their_rows(store, climate):
    with netCDF4.Dataset(climate) as file:
        expected = file["t2m"][0].filled(np.nan)
    assert np.isnan(expected[1]).all()
    data = encode(store["t2m"][0], "csv")
    assert rows_of(data)[1] == [""] * 5
    assert_same(np.genfromtxt(io.BytesIO(data), delimiter=","), expected)
    assert_same(pd.read_csv(io.BytesIO(encode(store["small"], "csv")), header=None)[0], [1, np.nan, 3, 4])
    assert_same(np.load(io.BytesIO(encode(store["small"], "npy"))), [1, np.nan, 3, 4])
    assert_same(tensor(read_records(encode(store["small"], "recordio"))[0].features).values, [1, np.nan, 3, 4])
    assert np.load(io.BytesIO(encode(store["kind"], "npy"))).dtype == np.int64
    assert json.loads(encode(store["large"], "json")) == [2**63 - 1, None, 3, 4]
    assert rows_of(encode(store["large"], "csv")) == [[str(2**63 - 1)], [""], ["3"], ["4"]]


def test_times_and_text(store):
    dates = ["2020-02-28T00:00:00", "2020-02-29T12:00:00", "2020-03-01T00:00:00"]
    assert json.loads(encode(store["time"], "json")) == dates
    assert_same(np.load(io.BytesIO(encode(store["time"], "npy"))), np.array(dates, "M8[s]"))
    assert json.loads(encode(store["model_time"], "json")) == ["2020-02-29T00:00:00", "2020-02-30T12:00:00", None]
    assert rows_of(encode(store["model_time"], "csv")) == [["2020-02-29T00:00:00"], ["2020-02-30T12:00:00"], [""]]
    assert (
        json.loads(encode(store["names"], "json"))
        == np.load(io.BytesIO(encode(store["names"], "npy"))).tolist()
        == TEXTS
    )
    assert rows_of(encode(store["names"], "csv")) == [[each] for each in TEXTS]
    assert json.loads(encode(store["ragged"], "json")) == [[0], [0, 1], [0, 1, 2]]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", '=A1&",x"'])
def test_a_formula_stays_text(text):
    assert rows_of(encode(np.array([[text, "x"]]), "csv")) == [["'" + text, "x"]]
    named = xr.DataArray([-1.5], coords={text + "x": [text]}, name=text)
    assert rows_of(encode(named, "csv", tidy=True)) == [[f"'{text}x", f"'{text}"], [f"'{text}", "-1.5"]]


def test_records_and_complex_numbers():
    records = np.array([(1, b"a", (2.5, 3), 1 - 2j)], [("n", ">i2"), ("s", "S3"), ("xy", "f4", 2), ("z", "c8")])
    assert np.load(io.BytesIO(encode(records, "npy"))) == records
    assert json.loads(encode(records, "json")) == [[1, "a", [2.5, 3], [1, -2]]]
    cells = ["1", "a", "2.5", "3.0", "1.0", "-2.0"]
    assert rows_of(encode(records, "csv")) == [cells]
    header = ["dim_0", "n", "s", "xy[0]", "xy[1]", "z.real", "z.imag"]
    assert rows_of(encode(records, "csv", tidy=True)) == [header, ["0", *cells]]


@pytest.mark.parametrize("select", ["", "1", "::-1,[3,0],1:3", ":,2,4"])
def test_tidy_is_what_xarray_makes(h5nc, climate, select):
    found = pd.read_csv(
        io.BytesIO(h5nc("export", climate, "t2m", "--tidy", "--select", select)[1]), parse_dates=["time"]
    )
    with xr.open_dataset(climate, engine="netcdf4", drop_variables=["ragged", "model_time"]) as dataset:
        expected = dataset["t2m"][eval(f"np.s_[{select or ':'}]")].to_dataframe().reset_index()
    assert list(found) == ["time", "lat", "lon", "height", "t2m"]
    pd.testing.assert_frame_equal(found, expected[list(found)], check_dtype=False)


@pytest.mark.parametrize("to_file", [True, False])
def test_netcdf_keeps_coordinates_attributes_and_packing(h5nc, climate, tmp_path, to_file):
    how = ("-o", tmp_path / "out.nc") if to_file else ("--format", "application/x-netcdf")
    status, output, _ = h5nc("export", climate, "t2m", "--select", "0,::-1,[1,4]", *how)
    assert status == 0
    with as_netcdf(how[1].read_bytes() if to_file else output) as found, netCDF4.Dataset(climate) as source:
        assert (found["t2m"].dtype, found["t2m"].scale_factor, found["t2m"].units, found.title) == (
            "i2",
            0.25,
            "K",
            "made up",
        )
        assert_same(found["t2m"][:], source["t2m"][0, ::-1, [1, 4]])
        assert_same(found["lat"][:], source["lat"][::-1])
        assert_same(found["height"][:], source["height"][[1, 4], ::-1])
        assert (found["time"][...], found["time"].units) == (0, source["time"].units)


def test_netcdf_of_values_in_memory():
    dates = [cftime.Datetime360Day(2020, 2, day) for day in (29, 30)]
    values = xr.DataArray([[1.5, np.nan], [3, 4]], {"time": dates, "x": [5, 6]}, name="rain", attrs={"units": "mm"})
    with as_netcdf(encode(values, "netcdf")) as file:
        assert_same(file["rain"][:].filled(np.nan), values)
        assert list(netCDF4.num2date(file["time"][:], file["time"].units, file["time"].calendar)) == dates
    masked = np.ma.masked_equal([2**62 + 1, 0], 0)
    with as_netcdf(encode(masked, "netcdf")) as file:
        assert_same(file["values"][:], masked)
    with pytest.raises(ExplorerError, match="JSON can"):
        encode(np.zeros(2, "V3"), "netcdf")


@pytest.mark.parametrize("format", NAMES)
def test_an_array_that_no_file_holds(climate, format):
    with netCDF4.Dataset(climate) as file:
        values = file["t2m"][:]
    array, expected = Array.at(memory_file(values).snapshot(), "/values"), values[0]
    read = {
        "npy": lambda data: np.load(io.BytesIO(data)),
        "csv": lambda data: np.genfromtxt(io.BytesIO(data), delimiter=","),
        "json": lambda data: np.array(json.loads(data), float),
        "netcdf": lambda data: as_netcdf(data)[array.info.name][:].filled(np.nan),
        "recordio": lambda data: np.array([tensor(each.features).values for each in read_records(data)]),
    }[format]
    assert_same(read(written(array, format, 0)), expected.filled(np.nan))


@pytest.mark.parametrize(
    ("dtype", "kind"), [("f4", "float32"), (">f8", "float64"), ("i8", "int32"), ("u1", "int32"), ("?", "int32")]
)
def test_recordio_dense_and_sparse_with_labels(dtype, kind):
    values = np.zeros((3, 300), int)
    values[0, [0, 127, 128, 299]], values[2, 5] = [-(2**31), 127, 128, 2**31 - 1], -1
    values, labels = values.astype(dtype), np.array([0.5, 1, 2], "f4")
    matrix = sparse.csr_matrix(values.astype(values.dtype.newbyteorder("=")))
    for source in (values, matrix, sparse.coo_array(matrix)):
        records = read_records(encode(source, "application/x-recordio-protobuf", labels=labels))
        assert [list(each.label["values"].float32_tensor.values) for each in records] == [[0.5], [1], [2]]
        for record, row in zip(records, values, strict=True):
            assert record.features["values"].WhichOneof("value") == f"{kind}_tensor"
            found, keys = tensor(record.features), np.flatnonzero(row).tolist()
            expected = (row.tolist(), [], []) if source is values else (row[keys].tolist(), keys, [300])
            assert (found.values, found.keys, found.shape) == expected
    assert json.loads(encode(matrix, "json")) == values.tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("stored", ["u1", "i8", ">f8"])
def test_recordio_in_a_chosen_type(h5nc, tmp_path, stored, dtype):
    values = np.array([[0, 200], [3, 4]], stored)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["y"] = values, [1, 0]
    data = h5nc("export", tmp_path / "a.h5", "x", "--labels", "y", "--format", "recordio", "--dtype", dtype)[1]
    assert data == encode(values, "recordio", labels=[1, 0], dtype=np.dtype(dtype))
    for record, row, label in zip(read_records(data), values.tolist(), [1, 0], strict=True):
        assert getattr(record.features["values"], f"{dtype}_tensor").values == row
        assert getattr(record.label["values"], f"{dtype}_tensor").values == [label]


def test_recordio_refuses_what_the_chosen_type_cannot_hold():
    missing = np.ma.masked_equal([2**40, 0], 0)
    (record,) = read_records(encode(missing, "recordio", dtype="float32"))
    np.testing.assert_array_equal(record.features["values"].float32_tensor.values, [2**40, np.nan])
    for values, dtype, words in (
        ([0.5], "int32", "fractions"),
        (np.ma.masked_equal(np.int16([1, 0]), 0), "int32", "missing"),
        ([3e9], "int32", "32 bits"),
        ([1e39], "float32", "beyond"),
        ([1], "int8", "one of float32"),
    ):
        with pytest.raises(ExplorerError, match=words):
            encode(values, "recordio", dtype=dtype)
    with pytest.raises(ExplorerError, match="option of the format recordio"):
        encode([1], "npy", dtype="float32")


@pytest.mark.parametrize(
    "attrs",
    [{}, {"scale_factor": np.float32(0.1)}, {"_Unsigned": "true"}, {"missing_value": 1}, {"_FillValue": "none"}],
)
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">u2", "i4", "u4", "i8", "u8", "f4", ">f8"])
@pytest.mark.filterwarnings("ignore:WARNING. _FillValue not used")
def test_netcdf_hides_no_value_that_equals_its_default_fill(tmp_path, dtype, attrs):
    largest = np.iinfo(dtype).max if "f" not in dtype else 5
    values = np.array([netCDF4.default_fillvals[dtype[-2:]], largest, 1], dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=values).attrs.update(attrs)
    variable = explorer.open(tmp_path / "a.h5")["v"]
    data = encode(variable, "netcdf")
    assert explorer.open(data)["v"][...].tolist()[:2] == variable[...].tolist()[:2]
    with as_netcdf(data) as file:
        file.set_auto_scale(False)
        assert file["v"][:].tolist() == [*values[:2].tolist(), None if "missing_value" in attrs else 1]


def test_xarray_takes_no_exported_integer_for_the_marker(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = np.array([netCDF4.default_fillvals["u8"], 1], "u8")
    (tmp_path / "b.nc").write_bytes(encode(explorer.open(tmp_path / "a.h5")["v"], "netcdf"))
    assert xr.load_dataset(tmp_path / "b.nc")["v"].values.tolist() == [2.0**64, 1]


@pytest.mark.parametrize("what", ["own --tidy", "linked*2", "linked*2 --format netcdf", "series"])
def test_no_file_that_an_export_reads_is_overwritten(h5nc, tmp_path, what):
    source, target = tmp_path / "a.h5", tmp_path / "b.csv"
    with h5py.File(target, "w") as file:
        file["x"] = [1.0, 2.0]
    with h5py.File(source, "w") as file:
        file["linked"], file["own"] = h5py.ExternalLink(target.name, "x"), [3.0, 4.0]
        file["own"].attrs["coordinates"] = "linked"
    if what == "series":
        source, target, what = tmp_path / "*.nc", series_files.write(tmp_path / "1.nc", [1]), "t*2"
    before = target.read_bytes()
    status, _, errors = h5nc("export", source, *what.split(), "-o", target, "--force")
    assert status == 2 and "never overwritten" in errors and target.read_bytes() == before


@pytest.mark.parametrize("letters", [[[b"a", b"b"], [b"c", b""]], [b"a", b"b"], b"a"])
def test_netcdf_keeps_strings_of_one_byte_apart(tmp_path, letters):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["v"] = np.array(letters)
    data, expected = encode(explorer.open(tmp_path / "a.h5")["v"], "netcdf"), np.array(letters).astype("U").tolist()
    with as_netcdf(data) as file:
        assert np.asarray(file["v"][...]).tolist() == np.asarray(explorer.open(data)["v"][...]).tolist() == expected


def test_recordio_labels_follow_the_selection(h5nc, climate):
    records = read_records(
        h5nc("export", climate, "t2m", "--select", "[2,0]", "--labels", "kind", "--format", "recordio")[1]
    )
    assert [(tensor(each.label).values, tensor(each.features).shape) for each in records] == [
        ([9], [4, 5]),
        ([7], [4, 5]),
    ]
    with pytest.raises(ExplorerError, match="2 rows"):
        encode(np.ones((2, 3)), "recordio", labels=[1, 2, 3])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("large --format npy", "missing values among int64 ones; JSON can"),
        ("large --format recordio", "JSON can"),
        ("large --raw --format recordio", "32 bits with a sign; NPY can"),
        ("ragged --format npy", "JSON can"),
        ("ragged --format csv", "ragged data; JSON can"),
        ("model_time --format npy", "JSON can"),
        ("names --format recordio", "JSON can"),
        ("t2m --format csv", "--tidy"),
        ("t2m --format npy --tidy", "option of the format csv"),
        ("t2m --format recordio --labels lat", "no label for each row"),
        ("t2m --format xlsx", "the formats are npy"),
    ],
)
def test_a_refusal_names_a_way_and_leaves_nothing(h5nc, climate, tmp_path, arguments, words):
    status, _, errors = h5nc("export", climate, *arguments.split(), "-o", tmp_path / "out")
    assert (status, errors.count("\n"), os.listdir(tmp_path)) == (2, 1, [])
    assert words in errors


@pytest.mark.parametrize("format", ARRAY_FORMATS, ids=NAMES)
def test_nothing_is_overwritten_without_force(h5nc, climate, tmp_path, format):
    assert (
        table.find(format.name) is table.find(format.suffixes[0].upper()) is table.find(format.content_type + "; q=1")
    )
    target, before = tmp_path / f"out{format.suffixes[0]}", climate.read_bytes()
    target.write_text("mine")
    status, _, errors = h5nc("export", climate, "lat", "-o", target)
    assert (status, "--force" in errors, target.read_text()) == (2, True, "mine")
    assert h5nc("export", climate, "lat", "-o", target, "--force")[0] == 0
    assert target.read_bytes() != b"mine"
    assert h5nc("export", climate, "lat", "--format", format.name, "-o", climate, "--force")[0] == 2
    assert (climate.read_bytes(), os.listdir(tmp_path)) == (before, [target.name])


@pytest.fixture(scope="module")
def vast(tmp_path_factory):
    """Its chunks were never written, so it is small on disk and takes long to export."""
    path = tmp_path_factory.mktemp("export") / "vast.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("v", (2**18, 2**12), "f4", chunks=(256, 1024), fillvalue=1.5)
    return path


@pytest.mark.parametrize("format", NAMES)
def test_progress_cancelling_and_memory(vast, format):
    def cancel_soon(done, total):
        seen.append(done)
        if done > 2**21:
            job.cancel()

    seen, job = [], explorer.Job(cancel_soon)
    with (
        explorer.open(vast) as store,
        open(os.devnull, "wb") as nowhere,
        mock.patch.object(slabs, "_SLAB_BYTES", 2**22),
    ):
        array = Array.at(store.file.snapshot(), "/v")
        tracemalloc.start()
        try:
            with pytest.raises(explorer.CancelledError):
                table.find(format).write(Slabs.of_selection(array, array.select(), job=job), nowhere)
            assert tracemalloc.get_traced_memory()[1] < 2**29  # Of 4 GiB.
        finally:
            tracemalloc.stop()
    assert len(seen) > 1 and seen == sorted(seen)


def start_export(*arguments, **options):
    command = [sys.executable, "-m", "explorer", "export", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, **options)


@pytest.mark.skipif(os.name == "nt", reason="it sends POSIX signals")
@pytest.mark.parametrize(("name", "stop"), [("out.json", "SIGINT"), ("out.nc", "SIGTERM"), ("out.npy", "SIGHUP")])
def test_an_interrupted_export_keeps_the_old_file(vast, tmp_path, name, stop):
    (tmp_path / name).write_text("mine")
    stop = getattr(signal, stop)
    as_in_a_terminal = {"preexec_fn": lambda: signal.signal(stop, signal.SIG_DFL)}
    with start_export(vast, "v", "-o", tmp_path / name, "--force", **as_in_a_terminal) as process:
        while process.poll() is None and not any(each.stat().st_size for each in tmp_path.glob(".*partial")):
            time.sleep(0.01)
        process.send_signal(stop)
        # If the interrupt passes through an exec(), as in some imports, Python ends by that signal after cleaning up.
        assert process.wait(60) in (2, -signal.SIGINT)
        assert process.stderr.read().strip() == b"h5nc: cancelled"
    assert (os.listdir(tmp_path), (tmp_path / name).read_text()) == ([name], "mine")


def test_a_closed_pipe_ends_it_quietly(vast):
    with start_export(vast, "v", "--format", "csv", stdout=subprocess.PIPE) as process:
        assert process.stdout.read(8) == b"1.5,1.5,"
        process.stdout.close()
        assert process.wait(60) != 0
        assert process.stderr.read() == b""
