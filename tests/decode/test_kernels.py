"""The kernels give what NumPy gives, bit for bit, and getting them is never in the way."""
# ruff: noqa: F811

import ctypes
import io
import os
import subprocess
import sys
import zlib

import h5py
import hdf5plugin
import imagecodecs
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.decode import pipeline
from explorer.decode.kernels import code_cache, machine_code
from explorer.store.hdf5.datasets import filters_of
from tests.helpers.kernels import compiled, use  # noqa: F401
from tests.helpers.strategies import creation_list, keys, noise

SHAPE = (4, 50, 131)


def in_memory(values, attrs=(), **options):
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_dataset("v", data=values, **options).attrs.update(attrs)
    return stream.getvalue()


def both_ways(compiled, work):
    """The result with and without the kernels, and the kernels that ran."""
    ran, results = set(), []
    spies = {name: lambda *args, name=name: ran.add(name) or compiled[name](*args) for name in compiled}
    for functions in (spies, {}):
        with pytest.MonkeyPatch.context() as patch:
            use(patch, functions)
            results.append(work())
    return *results, ran


def assert_alike(compiled, content, key=...):
    def work():
        variable = explorer.open(content, device="cpu")["v"]
        values = variable[key]
        return np.ma.getdata(values).tobytes(), np.ma.getmaskarray(values).tobytes(), repr(variable.stats(key))

    ours, numpys, ran = both_ways(compiled, work)
    assert ours == numpys
    return ran


@given(
    dtype=st.sampled_from(["u1", "i1", "i2", ">i2", "u2", "i4", "u4", "f4", ">f4", "f8"]),
    seed=st.integers(0, 3),
    chunks=st.sampled_from([None, SHAPE, (3, 20, 64), (1, 7, 131)]),
    key=st.just(...) | st.just(np.s_[1:, 3:, 5:]) | keys(SHAPE),
    attrs=st.fixed_dictionaries(
        {},
        optional={
            "scale_factor": st.sampled_from([np.float32(0.0137), -0.3, np.float32(1e-42), np.float32(3e38), 0.0]),
            "add_offset": st.sampled_from([np.float32(273.15), 0.0, -0.0]),
            "_FillValue": st.sampled_from([0, 7]),
            "missing_value": st.sampled_from([[1], [2, 3]]),
            "valid_min": st.sampled_from([-50, 5, 99]),
            "valid_max": st.sampled_from([100, 30000]),
            "_Unsigned": st.just("true"),
        },
    ),
)
def test_values_and_statistics_are_the_same_bits(compiled, dtype, seed, chunks, key, attrs):
    values = noise(SHAPE, dtype, seed)
    values[0, :9], values[1, 4] = 7, 0
    if values.dtype.kind == "f" and seed:
        values[2, 5, 10:15] = [-0.0, -np.nan, 1e-42, *([np.inf, -np.inf] if seed == 3 else [1, 2])]
    options = {"chunks": chunks, "shuffle": True, "compression": "gzip"} if chunks else {}
    assert_alike(compiled, in_memory(values, attrs, **options), key)


def test_every_kernel_runs_and_agrees(compiled, monkeypatch):
    monkeypatch.setattr("explorer.decode.plan._SMALL_PIECE_CELLS", 0)
    ran = set()
    for name in compiled:
        _, stored, physical = [*name.split("."), "u2", "f4"][:3]
        attrs = {"_FillValue": 7} | ({"scale_factor": np.dtype(physical).type(0.3)} if stored[0] != "f" else {})
        filters = (
            hdf5plugin.Bitshuffle()
            if name in ("unbitshuffle", "walk_blocks")
            else {"shuffle": True, "compression": "gzip"}
        )
        ran |= assert_alike(compiled, in_memory(noise(SHAPE, stored), attrs, chunks=(1, 9, 131), **filters))
    assert ran == set(compiled)


@pytest.mark.parametrize(("dtype", "extreme"), [("u2", 65535), ("i2", -32768), ("i4", -65535), ("u4", 65536)])
def test_sums_hold_at_the_edge_of_their_range(compiled, monkeypatch, dtype, extreme):
    use(monkeypatch, compiled)
    values = np.full(100_001, extreme, dtype)
    values[5] = 0
    found = explorer.open(in_memory(values), device="cpu")["v"].stats()
    assert (found.min, found.max) == (values.min(), values.max())
    assert (found.mean, found.std) == pytest.approx((values.mean(), values.std()), rel=1e-11)


@pytest.mark.parametrize("dtype", ["u2", "u4"])
def test_a_large_bitshuffle_chunk_is_shared_among_threads(compiled, dtype):
    values = noise(2**21 + 77, dtype, 1) >> np.repeat(np.arange(33, dtype=dtype) % 17, 2**16)[: 2**21 + 77]
    content = in_memory(values, chunks=values.shape, **hdf5plugin.Bitshuffle())
    *results, ran = both_ways(compiled, lambda: explorer.open(content, device="cpu")["v"][:])
    assert "unbitshuffle" in ran
    assert all(np.array_equal(each, values) for each in results)


@pytest.mark.parametrize("names", [("shuffle", "deflate"), ("bitshuffle",), ("blosc",), ("lzf",)], ids="+".join)
def test_damage_is_found_alike_and_stays_in_its_chunk(compiled, names):
    values = noise(3000, "u2")
    with h5py.File(io.BytesIO(in_memory(values, dcpl=creation_list(values.shape, names)))) as file:
        filters, stored = filters_of(file["v"].id.get_create_plist()), file["v"].id.read_direct_chunk((0,))[1]

    @given(st.integers(0, 24) | st.integers(0, len(stored)), st.integers(0, 4) | st.just(10**6), st.binary(max_size=4))
    def check(at, removed, inserted):
        chunks = [stored] * 4 + [stored[:at] + inserted + stored[at + removed :]] + [stored] * 4

        def work():
            out = np.zeros((9, values.nbytes), np.uint8)
            damage = pipeline.decode_chunks(filters, list(map(memoryview, chunks)), np.zeros(9, int), out)
            assert (np.delete(out, 4, axis=0).view("u2") == values).all()
            return damage

        ours, numpys, _ = both_ways(compiled, work)
        assert ours == numpys
        assert set(ours) <= {4}

    check()


def python(script, cache):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "H5NC_KERNELS": ""}
    script = f"import sys, time, psutil\nfrom explorer.decode.kernels.library import library\n{script}"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_short_job_loads_nothing(tmp_path):
    (path := tmp_path / "small.h5").write_bytes(in_memory(noise(SHAPE, "i2"), compression="gzip"))
    script = f"import explorer; explorer.open({str(path)!r})['v'].stats(); print(*sys.modules)"
    assert not {"numba", "llvmlite"} & set(python(script, tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache only on Linux")
def test_an_exit_stops_the_compiler(tmp_path):
    script = """library.note_work(9)
while not (children := psutil.Process().children()): time.sleep(0.01)
print(children[0].pid, bool(library.functions))"""
    pid, ready = python(script, tmp_path)
    assert ready == "False"
    assert not psutil.pid_exists(int(pid))


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache only on Linux")
def test_they_compile_where_nothing_can_be_cached(tmp_path):
    (tmp_path / "file").touch()
    assert python("print(library.wait(), 'numba' in sys.modules)", tmp_path / "file") == ["True", "False"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache only on Linux")
def test_without_the_c_functions_the_other_kernels_are_kept(tmp_path):
    """As on Windows. A second process, which has them, must not take the first one's code."""
    (path := tmp_path / "a.h5").write_bytes(in_memory(noise(SHAPE, "i2"), compression="gzip", shuffle=True))
    script = f"""from explorer.decode.kernels import code_cache, library as module, machine_code
import explorer, h5py
real = machine_code._C_FUNCTIONS
hide = "from explorer.decode.kernels import machine_code as m; m._C_FUNCTIONS = dict.fromkeys(m._C_FUNCTIONS, ['no'])"
exec(hide)
module._BOOT = module._BOOT.replace("serve()", hide + "; serve()")
assert library.wait(), library.problem
assert (explorer.open({str(path)!r})["v"][:] == h5py.File({str(path)!r})["v"][:]).all()
machine_code._C_FUNCTIONS = real
assert code_cache.load() is None
print(*library.functions)"""
    names = set(python(script, tmp_path))
    assert {"unshuffle", "unpack.i2.f4", "add_up.i2"} <= names and not {"inflate", "unbitshuffle"} & names


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache only on Linux")
def test_a_compiler_that_fails_is_started_again_only_on_request(tmp_path):
    script = """from explorer.decode.kernels import code_cache, library as module
module._BOOT, code_cache._CLAIM_S = "raise SystemExit('{}')", 0
{}
library._thread.join()
print(library.problem)"""
    assert python(script.format("first", "library.note_work(9)"), tmp_path) == ["first"]
    assert python(script.format("second", "library.note_work(9)"), tmp_path) == ["first"]
    assert python(script.format("third", "library.wait()"), tmp_path) == ["third"]


def test_without_numba_nothing_is_started(tmp_path):
    script = "sys.modules['numba'] = sys.modules['llvmlite'] = None\nprint(library.wait(), library.problem)"
    assert " ".join(python(script, tmp_path)) == "False numba is not installed (pip install numba)"


@pytest.mark.skipif(sys.platform == "win32", reason="its wheels for Windows export none")
def test_imagecodecs_still_has_the_c_functions_that_the_kernels_call():
    """They are not part of its API, and without them every read would quietly be slower."""
    addresses, data = machine_code.c_functions(), b"chunk" * 50
    word, out = ctypes.c_int64, ctypes.create_string_buffer(len(data))
    state = ctypes.CFUNCTYPE(word)(addresses["libdeflate_alloc_decompressor"])()
    inflate = ctypes.CFUNCTYPE(ctypes.c_int, word, ctypes.c_char_p, word, ctypes.c_void_p, word, word)
    stream = zlib.compress(data)
    assert inflate(addresses["libdeflate_zlib_decompress"])(state, stream, len(stream), out, len(data), 0) == 0
    assert out.raw == data
    ctypes.CFUNCTYPE(None, word)(addresses["libdeflate_free_decompressor"])(state)
    unlz4 = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int)
    stream = imagecodecs.lz4_encode(data.upper())
    assert unlz4(addresses["LZ4_decompress_safe"])(stream, out, len(stream), len(data)) == len(data)
    assert out.raw == data.upper()


@pytest.mark.skipif(sys.platform == "win32", reason="it calls a C function of imagecodecs")
def test_numba_s_code_still_runs_without_numba():
    """This leans on `ExternalFunction`, `native_name` and the form of a cfunc's wrapper, which numba may change."""
    script = """import numba
from numba import types
from explorer.decode.kernels import machine_code
free = types.ExternalFunction("h5nc_libdeflate_free_decompressor", types.void(types.int64))
def add(a, b):
    free(0)
    return a + b
def divide(a, b):
    return a // b
def built(function):
    return machine_code.build(lambda: {"kernel": numba.cfunc("int64(int64, int64)")(function)})
print(machine_code.link(built(add))["kernel"](40, 2))
try:
    built(divide)
except RuntimeError as error:
    print("refused")"""
    assert python(script, os.devnull) == ["42", "refused"]


def test_damaged_code_is_never_run(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    code_cache.save(b"machine code")
    assert code_cache.load() == b"machine code"
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for content in (whole[:-3], whole[:-1] + b"!", b""):
        path.write_bytes(content)
        assert code_cache.load() is None
