"""When the default device uses the card, and that it then neither waits for it nor is less safe than the CPU."""
# ruff: noqa: F811

import dataclasses
import multiprocessing
import os
import threading

import numpy as np
import pytest

import explorer
from explorer.decode.gpu import auto, rates
from explorer.decode.gpu.auto import AUTO
from explorer.decode.gpu.device import GPU
from tests.helpers.cards import REAL, card, stand_in_only, trouble  # noqa: F401
from tests.helpers.gpu_files import served_by, walk, write


@pytest.fixture
def quick_card(trouble):
    """`auto` has measured the card, and found it far quicker than the CPU at everything."""
    assert GPU.start()
    codecs = dict.fromkeys(rates._PIPELINES, rates.CodecRates(1e4, 1e12, 1e12))
    AUTO._rates = rates.Rates(1, codecs, core_work=1e3, card_work=1e12, download=1e12)


def test_auto_measures_the_card_and_then_takes_the_cheaper_way(trouble, tmp_path, monkeypatch):
    monkeypatch.setattr(rates, "_SAMPLE_MB", 32 if REAL else 2)
    values = walk((64, 5000))

    def route(**card_rates):
        variable = explorer.open(write(tmp_path, values, (1, 5000)))["v"]
        codecs = {0: rates.CodecRates(1e9, 1e12, 1e12), 1: rates.CodecRates(core=1e6, **card_rates)}
        AUTO._rates = dataclasses.replace(AUTO._rates, launch_s=1e-4, codecs=codecs, card_work=1e12)
        found = served_by(variable)
        AUTO.wait()
        return found

    variable = explorer.open(write(tmp_path, values, (1, 5000)))["v"]
    assert (served_by(variable), GPU.card) == ("CPU", None)
    monkeypatch.setattr(auto, "START_AFTER_S", 0)
    variable.stats()
    AUTO.wait()
    assert all(0 < rate < 1e14 for codec in AUTO._rates.codecs.values() for rate in dataclasses.astuple(codec))
    assert [route(stream=1e9, card=1e11) for _ in range(2)] == ["CPU", "GPU"]  # First its kernels are compiled.
    assert route(stream=1e3, card=1e11) == "CPU"
    AUTO._rates = dataclasses.replace(AUTO._rates, core_work=1e5)
    assert [route(stream=1e3, card=1e11) for _ in range(2)] == ["CPU", "CPU + GPU"]
    assert not AUTO.notice


@stand_in_only
@pytest.mark.parametrize("names", [("shuffle", "zstd"), ("shuffle", "zstd", "fletcher32")], ids="+".join)
def test_a_corrupt_zstd_chunk_is_damage_as_on_the_cpu(quick_card, tmp_path, names):
    values = walk((64, 5000))
    for _ in range(2):  # Each has a file of its own, since `auto` would learn how quick the CPU really is.
        served = served_by(explorer.open(write(tmp_path, values, (1, 5000), names))["v"])
        AUTO.wait()
    assert served == ("GPU" if "fletcher32" in names else "CPU + GPU")
    path = write(
        tmp_path, values, (1, 5000), names, spoil=lambda at, data: data[:-9] if at[0] == 9 else data, settle=True
    )
    served_by(explorer.open(path, device="gpu", errors="mask")["v"])  # It leaves its chunks on the card.
    with pytest.raises(explorer.DamagedDataError, match=r"chunk at \[9, 0\]"):
        served_by(explorer.open(path)["v"])


@stand_in_only
@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize(
    "ask",
    [lambda v, n: v.stats(), lambda v, n: v.overview((n, 3 * n), how="peak"), lambda v, n: v.reduce("std", 0)],
    ids=["stats", "overview", "reduce"],
)
def test_no_later_request_needs_a_kernel_that_was_not_compiled_beforehand(
    quick_card, trouble, card, tmp_path, dtype, ask
):
    def kernels_run(values, size, spoil=None):
        attrs = {"_FillValue": np.dtype(dtype).type(-999), "valid_max": np.dtype(dtype).type(9999)}
        trouble("log")
        (card / "log").write_text("")
        ask(explorer.open(write(tmp_path, values, (1, 5000), attrs=attrs, spoil=spoil))["v"], size)
        AUTO.wait()
        return {line for line in (card / "log").read_text().splitlines() if line.startswith("kernel")}

    values = walk((64, 5000), dtype)
    compiled = kernels_run(values, 4)
    values[5, 5:7] = -999, 10_000
    later = kernels_run(values, 9, spoil=lambda at, data: at[0] != 20 and data)
    assert later and later <= compiled


@stand_in_only
def test_a_request_does_not_queue_behind_a_compile(quick_card, tmp_path):
    variables = [explorer.open(write(tmp_path, walk((64, 5000)), (1, 5000)))["v"] for _ in range(3)]
    served_by(variables[0])
    AUTO.wait()
    compiled = threading.Event()
    AUTO._in_background(compiled.wait)
    during = served_by(variables[1])
    compiled.set()
    AUTO.wait()
    assert (during, served_by(variables[2])) == ("CPU", "GPU")


def test_reads_that_the_card_could_not_serve_never_start_it(trouble, tmp_path, monkeypatch):
    monkeypatch.setattr(auto, "START_AFTER_S", 0)
    explorer.open(write(tmp_path, walk((4, 50)), (1, 50)))["v"].stats()
    explorer.open(write(tmp_path, walk((64, 5000), "c8"), (1, 5000)))["v"][...]
    AUTO.wait()
    assert GPU.card is None


def starts_a_worker(path):
    auto.START_AFTER_S = 0
    explorer.open(path)["v"].stats()
    AUTO.wait()
    return GPU.card is not None


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn", "os.fork"])
def test_the_workers_of_a_data_loader_leave_the_card_alone(trouble, tmp_path, method):
    path = write(tmp_path, walk((64, 5000)), (1, 5000))
    if method != "os.fork":
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert not pool.apply(starts_a_worker, (path,))
        return
    if not (child := os.fork()):
        status = 2
        try:
            status = int(starts_a_worker(path))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
