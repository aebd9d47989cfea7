"""The GPU device against the values that were written, and against the CPU bit for bit.

It needs neither netCDF4 nor hdf5plugin, so that it also runs on a bare GPU machine.
"""
# ruff: noqa: F811

import ctypes
import dataclasses
import gc
import itertools
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.decode import plan
from explorer.decode.gpu import client
from explorer.decode.gpu.auto import AUTO
from explorer.decode.gpu.device import GPU
from explorer.store.memory import is_array, memory_file
from explorer.store.source import LocalSource
from tests.helpers.cards import REAL, card, reset, stand_in_only, trouble  # noqa: F401
from tests.helpers.gpu_files import served_by, walk, write

PIPELINES = [
    (),
    ("deflate",),
    ("shuffle", "deflate"),
    ("fletcher32",),
    ("shuffle", "deflate", "fletcher32"),
    ("fletcher32", "shuffle", "deflate"),
    ("shuffle", "zstd"),
    ("zstd", "fletcher32"),
    ("bitshuffle",),
    ("bitshuffle", "fletcher32"),
]
PACKED = {"scale_factor": np.float32(0.0137), "add_offset": np.float32(271.3), "_FillValue": np.int16(7)}


def both(path, **options):
    return [explorer.open(path, device=device, **options)["v"] for device in ("gpu", "cpu")]


def assert_identical(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.ma.getmaskarray(found).tobytes() == np.ma.getmaskarray(expected).tobytes()
    assert np.ma.getdata(found).tobytes() == np.ma.getdata(expected).tobytes()


def assert_same_reductions(gpu, cpu, key=...):
    ours, theirs = (dataclasses.asdict(each.stats(key)) for each in (gpu, cpu))
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, rtol=1e-10 if name in ("mean", "std") else 0, err_msg=name)
    shape = (7,) * cpu[key].ndim
    for how in ("min", "max", "mean"):
        np.testing.assert_allclose(
            *(each.overview(shape, key, how=how) for each in (gpu, cpu)), rtol=1e-6 if how == "mean" else 0
        )


@pytest.fixture
def no_reading(monkeypatch):
    return lambda: monkeypatch.setattr(LocalSource, "read_into", None)


@pytest.mark.parametrize("names", PIPELINES, ids="+".join)
@pytest.mark.parametrize("dtype", ["u1", "<i2", ">u4", "<f4", ">f8"])
def test_the_card_undoes_each_pipeline_itself(card, tmp_path, names, dtype):
    values = walk((5, 61, 150), dtype)
    gpu, cpu = both(write(tmp_path, values, (2, 31, 77), names))
    assert served_by(gpu) == "GPU"
    assert_identical(gpu.raw[...], values)
    assert_identical(gpu[::-2, [5, 40, 3], 7::3], cpu[::-2, [5, 40, 3], 7::3])
    assert_same_reductions(gpu, cpu)


@given(
    dtype=st.sampled_from(["i1", "u2", ">i2", "i4", "i8", "f2", "f4", "f8"]),
    attrs=st.fixed_dictionaries(
        {},
        optional={
            "scale_factor": st.sampled_from([np.float32(0.0137), -0.3, np.float32(1e-42)]),
            "add_offset": st.sampled_from([np.float32(271.3), 1e9]),
            "_FillValue": st.just(2),
            "valid_max": st.just(9),
            "_Unsigned": st.just("true"),
        },
    ),
    key=st.sampled_from([np.s_[...], np.s_[3], np.s_[:, 11], np.s_[1::3, 20:90]]),
)
def test_the_recipe_gives_the_cpu_s_bits(card, tmp_path_factory, dtype, attrs, key):
    values = walk((9, 200), dtype)
    if values.dtype.kind == "f":
        values[:, 11::50] = [np.nan, -np.nan, -0.0, np.inf]
    path = write(
        tmp_path_factory.mktemp("recipe"), values, (4, 64), attrs=attrs, spoil=lambda at, data: any(at) and data
    )
    gpu, cpu = both(path)
    assert_identical(gpu[key], cpu[key])
    assert_same_reductions(gpu, cpu, key)


def test_subnormal_floats_are_not_flushed(card, tmp_path):
    values = np.float32([[0, 1e-40, 3e-39, 0]])
    gpu, _ = both(write(tmp_path, values, (1, 4), attrs={"_FillValue": np.float32(0)}))
    assert (gpu.stats().count, gpu.stats().min) == (2, values[0, 1])
    assert gpu[0, 1] == values[0, 1]


def test_resident_chunks_answer_any_other_request(card, tmp_path, no_reading):
    values = walk((12, 40, 50))
    gpu, _ = both(write(tmp_path, values, (3, 10, 25), settle=True))
    gpu[:6], gpu[6:]
    no_reading()
    assert_identical(gpu[:, 17, 30], values[:, 17, 30])
    assert gpu.stats().max == values.max()
    assert gpu.overview((1, 1), 7, how="min") == values[7].min()


def test_work_larger_than_the_budget_and_the_staging_memory_is_batched(trouble, tmp_path, monkeypatch):
    monkeypatch.setenv("H5NC_GPU_CACHE_MB", "0.5")
    monkeypatch.setattr(client, "SLOT_BYTES", 2**18)
    monkeypatch.setattr(plan, "BLOCK_BYTES", 2**14)
    values = walk((200, 2000), "i4")
    for names in (("shuffle", "zstd"), ("deflate", "shuffle")):
        gpu, cpu = both(write(tmp_path, values, (1, 2000), names, settle=True))
        assert served_by(gpu) == ("GPU" if "zstd" in names else "CPU + GPU")
        assert_identical(gpu[...], values)
        assert_same_reductions(gpu, cpu)
        for start in range(0, 200, 40):
            assert_identical(gpu[start : start + 40], values[start : start + 40])
            assert 0 < GPU.card.resident.nbytes <= 2**19
    assert not GPU.notice


def test_a_rewritten_file_is_not_served_from_the_card(card, tmp_path):
    path = write(tmp_path, walk((4, 50)), (1, 50), settle=True)
    gpu, _ = both(path)
    gpu[...]
    with h5py.File(path, "r+") as file:
        file["v"][2] = 99
    assert gpu[2].tolist() == [99] * 50


@stand_in_only
@pytest.mark.parametrize("names", [each for each in PIPELINES[1:] if each != ("shuffle", "zstd")], ids="+".join)
@pytest.mark.parametrize("at", [0, 1, 13, 40, -6, -1])
def test_damage_is_reported_as_on_the_cpu(card, tmp_path, names, at):
    def spoil(origin, data):
        changed = bytearray(data)
        changed[at] ^= 0x10 * (origin == (2, 0))
        return bytes(changed)

    path = write(tmp_path, walk((4, 999)), (1, 999), names, spoil=spoil)
    gpu, cpu = both(path, errors="mask")
    assert_identical(np.ma.filled(gpu[...], -1), np.ma.filled(cpu[...], -1))
    if "deflate" in names or "fletcher32" in names:
        with pytest.raises(explorer.DamagedDataError, match=r"chunk at \[2, 0\]"):
            gpu.stats(errors="raise")


@stand_in_only
def test_a_sound_stream_of_the_wrong_values_fails_its_checksum(card, tmp_path):
    values = walk((1, 500))
    other = zlib.compress(values[:, ::-1].tobytes())  # The same bytes, so only Adler's weighted sum differs.
    gpu, _ = both(write(tmp_path, values, (1, 500), ("deflate",), spoil=lambda at, data: other[:-4] + data[-4:]))
    with pytest.raises(explorer.DamagedDataError):
        gpu[...]


@stand_in_only
def test_nothing_resident_is_trusted_after_a_corrupt_stream(card, tmp_path):
    values = walk((4, 999))
    sound, _ = both(write(tmp_path, values, (1, 999), settle=True))
    damaged, _ = both(write(tmp_path, values, (1, 999), spoil=lambda at, data: data[:20] + data[30:]), errors="mask")
    sound[...]
    assert GPU.card.resident.nbytes >= values.nbytes
    assert damaged.stats().count == 0
    assert GPU.card.resident.nbytes == 0
    assert_identical(sound[...], values)
    assert served_by(sound) == "GPU"


@stand_in_only
def test_the_next_batch_is_uploaded_while_one_is_decompressed(trouble, card, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "SLOT_BYTES", 2**18)
    values = np.random.default_rng(0).integers(0, 2**15, (40, 2**14), "i2")
    gpu, _ = both(write(tmp_path, values, (1, 2**14), ("deflate",)))
    trouble("log"), trouble("slow")
    assert gpu.stats().max == values.max()
    events = [line for line in (card / "log").read_text().splitlines() if not line.startswith("kernel")]
    assert ("decompression begins", "upload") in itertools.pairwise(events)


@stand_in_only
def test_the_binding_s_structs_have_the_layout_of_nvcomp_s_headers(card):
    from nvidia import libnvcomp

    from explorer.decode.gpu import nvcomp

    pairs = [
        (nvcomp.Alignments, libnvcomp.Alignments),
        *((nvcomp.Options, each) for each in libnvcomp.OPTIONS.values()),
    ]
    for ours, theirs in pairs:
        assert (ctypes.sizeof(ours), ctypes.alignment(ours)) == (ctypes.sizeof(theirs), ctypes.alignment(theirs))
        for name, _ in ours._fields_:
            if name != "others":
                assert repr(getattr(ours, name)) == repr(getattr(theirs, name))


@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f4"])
@pytest.mark.parametrize("factor", [2, 65, 5000, 9000])
def test_long_bins_are_folded_in_stages(card, dtype, factor):
    import cupy

    from explorer.decode.gpu import kernels

    values = np.random.default_rng(0).integers(0, 120, (2, 8191, 3)).astype(dtype)
    for skipped, merge in itertools.product((0, factor - 1), (np.add, np.minimum, np.maximum)):
        starts = np.arange(-skipped, 8191, factor).clip(0)
        found = kernels.fold(cupy.asarray(values), 1, skipped, factor, merge).get()
        np.testing.assert_array_equal(found, merge.reduceat(values.astype("f8"), starts, axis=1))


@pytest.mark.parametrize("byte", [0, 255])
def test_checksums_of_large_even_chunks(card, tmp_path, byte):
    values = np.full((1, 3_000_001), byte, np.uint8)
    path = tmp_path / "f.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=values, chunks=(1, 3_000_001), compression="gzip", fletcher32=True)
        file.create_dataset("w", data=values[:, 1:], chunks=(1, 3_000_000), fletcher32=True)
    assert [served_by(explorer.open(path, device="gpu")[name]) for name in "vw"] == ["GPU", "GPU"]


@stand_in_only
@pytest.mark.parametrize(
    ("kind", "reason"), [("fault", "illegal"), ("crash", "crashed"), ("hang", "no answer"), ("full", "memory is full")]
)
def test_the_cpu_takes_over_midway_and_says_so_once(trouble, tmp_path, monkeypatch, caplog, kind, reason):
    values = walk((40, 300))
    gpu, _ = both(write(tmp_path, values, (1, 300)))
    monkeypatch.setenv("H5NC_GPU_TIMEOUT_S", "1")
    monkeypatch.setattr(plan, "BLOCK_BYTES", 50)
    job = explorer.Job(lambda done, total: done <= 5 and trouble(kind))
    assert_identical(gpu.read(job=job), values)
    assert gpu.stats().max == values.max()
    assert served_by(gpu) == "CPU"
    assert reason in gpu.store.device.notice
    assert [each.getMessage() for each in caplog.records] == [gpu.store.device.notice]
    assert GPU.card.worker.process.poll() is not None


@stand_in_only
@pytest.mark.parametrize(("kind", "reason"), [("absent", "no CUDA-capable device"), ("wrong-LZ4", "self-check")])
def test_a_card_that_is_absent_or_wrong_is_never_used(trouble, tmp_path, h5nc, kind, reason):
    trouble(kind)
    path = write(tmp_path, walk((4, 50)), (1, 50))
    AUTO.warm_up()
    AUTO.wait()
    assert served_by(explorer.open(path)["v"]) == "CPU"
    assert bool(AUTO.notice) == (kind != "absent")
    with pytest.raises(explorer.ExplorerError, match=reason):
        explorer.open(path, device="gpu")
    status, _, errors = h5nc("stats", path, "v", "--device", "gpu")
    assert (status, errors.count("\n")) == (2, 1)
    assert reason in h5nc("doctor")[1].decode()


@stand_in_only
def test_without_the_packages_gpu_says_what_to_install(trouble, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    path = write(tmp_path, walk((4, 50)), (1, 50))
    with pytest.raises(explorer.ExplorerError, match=r"cupy-cuda13x.*h5nc-explorer\[gpu\]"):
        explorer.open(path, device="gpu")
    with pytest.raises(explorer.ExplorerError, match="'auto', 'cpu' or 'gpu'"):
        explorer.open(path, device="tpu")


@pytest.mark.parametrize("device", ["gpu", "cpu"])
@pytest.mark.parametrize("key", [np.s_[...], np.s_[::-1, [9, 2]], np.s_[3, 4], np.s_[:0]], ids=str)
def test_to_cupy_gives_a_buffer_of_the_caller_s_own(card, tmp_path, device, key):
    path = write(tmp_path, walk((30, 3000), ">i2"), (8, 1000), attrs=PACKED)
    expected = np.asarray(explorer.open(path, device="cpu")["v"][key])
    for _ in range(2):
        with explorer.open(path, device=device) as store:
            found = store["v"].to_cupy(key)
        assert found.__cuda_array_interface__["stream"] and found.__dlpack_device__()[0] == 2
        assert found.flags.c_contiguous
        assert_identical(found.get(), expected)
        found[...] = 0


def test_what_to_cupy_gave_outlives_the_worker(trouble, tmp_path):
    values = walk((30, 3000))
    found = both(write(tmp_path, values, (8, 1000)))[0].to_cupy()
    reset()
    gc.collect()
    assert_identical(found.get(), values)


@stand_in_only
@pytest.mark.parametrize("refusal", ["no-export", "no-import"])
def test_a_system_that_cannot_share_the_card_s_memory_keeps_its_gpu(trouble, tmp_path, refusal):
    values = walk((30, 3000))
    gpu, _ = both(write(tmp_path, values, (8, 1000)))
    trouble(refusal)
    assert_identical(gpu.to_cupy().get(), values)
    assert (served_by(gpu), GPU.notice) == ("GPU", None)


def test_to_cupy_never_loses_a_mask(card, tmp_path):
    values = walk((4, 50))
    gpu, _ = both(write(tmp_path, values, (1, 50), attrs={"_FillValue": values[0, 0]}))
    with pytest.raises(explorer.ExplorerError, match="dtype=float"):
        gpu.to_cupy()
    assert_identical(gpu.to_cupy(dtype="f4").get(), np.where(values == values[0, 0], np.nan, values).astype("f4"))
    assert_identical(gpu.raw.to_cupy().get(), values)


@pytest.mark.parametrize("protocol", ["cupy", "__cuda_array_interface__", "__dlpack__"])
def test_a_gpu_array_is_reduced_where_it_lies(card, protocol, monkeypatch):
    import cupy

    values = np.where(walk((20, 300)) % 9, walk((20, 300)), np.nan).astype("f4")
    array = cupy.asarray(values)[::2, 5:]
    members = {
        "__cuda_array_interface__": {"__cuda_array_interface__": array.__cuda_array_interface__},
        "__dlpack__": {
            "__dlpack__": lambda _, **options: array.__dlpack__(**options),
            "__dlpack_device__": lambda _: array.__dlpack_device__(),
        },
    }
    given = array if protocol == "cupy" else type("Tensor", (), members[protocol])()
    assert is_array(given)
    gpu, cpu = (explorer.Store(memory_file(each))["values"] for each in (given, values[::2, 5:]))
    gpu.store.file.snapshot().reader.read_boxes = None
    assert served_by(gpu) == "GPU"
    assert_identical(gpu[[4, 1], ::-3], cpu[[4, 1], ::-3])
    assert_same_reductions(gpu, cpu)
    array[0, 0] = 1e6
    assert gpu.stats().max == 1e6


@pytest.mark.skipif(not REAL, reason="PyTorch needs a real card")
def test_pytorch_takes_it_without_a_copy(card, tmp_path):
    torch = pytest.importorskip("torch")
    values = walk((30, 3000), "f4")
    array = both(write(tmp_path, values, (8, 1000)))[0].to_cupy()
    tensor = torch.from_dlpack(array)
    assert tensor.data_ptr() == array.data.ptr
    del array
    assert explorer.Store(memory_file(tensor))["values"].stats().max == values.max()
