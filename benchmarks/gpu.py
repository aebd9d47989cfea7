"""The GPU's parity tests and benchmark, on a real card and from the source tree.

    python benchmarks/gpu.py [--scale 10] [--skip-tests]

It writes the detector stack and the trace with the package's own encoders, so it needs neither
netCDF4 nor hdf5plugin. docs/gpu.md lists what it does need. The exit status is 1 if a test fails or an
answer differs, and 2 if there is no card.
"""

import argparse
import contextlib
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import explorer  # noqa: E402
from benchmarks.files import DETECTOR_FRAME, TRACE_CHUNK, detector_frames, trace_values  # noqa: E402
from explorer.decode.cache import cache  # noqa: E402
from explorer.decode.cpu import CPU  # noqa: E402
from explorer.decode.device import Portable  # noqa: E402
from explorer.decode.gpu import rates, samples  # noqa: E402
from explorer.decode.gpu.auto import AUTO  # noqa: E402
from explorer.decode.gpu.device import GPU  # noqa: E402
from explorer.decode.recipe import Recipe  # noqa: E402
from explorer.decode.threads import in_order, thread_count  # noqa: E402

REPEATS = 3


def write_detector(path, frames, count):
    stored = [samples.encode(frame, ("bitshuffle",)) for frame in frames]
    (bitshuffle,) = samples.filters_named(("bitshuffle",), 4)
    with h5py.File(path, "w") as file:
        options = {"compression": bitshuffle.id, "compression_opts": bitshuffle.options, "allow_unknown_filter": True}
        dataset = file.create_dataset("v", (count, *DETECTOR_FRAME), "u4", chunks=(1, *DETECTOR_FRAME), **options)
        for number in range(count):
            dataset.id.write_direct_chunk((number, 0, 0), stored[number % len(stored)])


def write_trace(path, count):
    values = trace_values(np.random.default_rng(0), count)
    rows = values.reshape(count, TRACE_CHUNK)
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("v", values.shape, "f4", chunks=(TRACE_CHUNK,), shuffle=True, compression="gzip")
        for number, stored in enumerate(in_order(lambda row: samples.encode(row, ("shuffle", "deflate")), rows)):
            dataset.id.write_direct_chunk((number * TRACE_CHUNK,), stored)


def best(run, prepare=lambda: None, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        prepare()
        started = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - started)
    return min(times), answer


def with_explorer(path, device, key, reduce, resident):
    def run():
        with explorer.open(path, device=device) as store:
            if not reduce:
                return store["v"][key]
            found = store["v"].stats(key)
            return np.array([found.min, found.max, found.mean, found.std])

    def prepare():
        if resident:
            run()
            AUTO.wait()
            cache.clear()  # The card keeps its chunks, but no summary of ours may answer.
            explorer.open(path, device="cpu")["v"][(0,) * len(key)]  # The index is kept, as it would be.
        else:
            path.touch()  # To every cache, it is now another file.
            time.sleep(0.05)

    run()  # Compiles the kernels.
    AUTO.wait()
    return best(run, prepare)


def with_h5py(path, key, reduce):
    def run():
        with h5py.File(path) as file:
            values = file["v"][key]
        return (
            np.array([values.min(), values.max(), values.mean(dtype="f8"), values.std(dtype="f8")])
            if reduce
            else values
        )

    return best(run, repeats=1)


def show(title, seconds):
    cells = [
        f"{seconds[each] * 1e3:10.2f}" if each in seconds else f"{'-':>10}" for each in ("gpu", "auto", "cpu", "h5py")
    ]
    print(f"{title:42}{''.join(cells)}{seconds['cpu'] / seconds['gpu']:9.1f}", flush=True)


def compare(title, path, key, reduce=True, resident=False):
    results = {device: with_explorer(path, device, key, reduce, resident) for device in ("gpu", "auto", "cpu")}
    with contextlib.suppress(OSError):  # It lacks bitshuffle without hdf5plugin.
        results["h5py"] = with_h5py(path, key, reduce)
    show(title, {name: seconds for name, (seconds, _) in results.items()})
    exact, expected = 2 if reduce else None, results["cpu"][1]
    wrong = [
        name
        for name, (_, found) in results.items()
        if not (np.array_equal(found[:exact], expected[:exact]) and np.allclose(found, expected, rtol=1e-9))
    ]
    if wrong:
        print(f"  DIFFERS from the CPU: {', '.join(wrong)}")
    return not wrong


def frames_in_memory(frames, count):
    """Each frame is decoded whole, and one pixel of it is looked at."""
    chunks = samples.sample(frames.reshape(len(frames), -1), ("bitshuffle",), -(-count // len(frames)))
    count, pixel = chunks.info.shape[0], 1100 * DETECTOR_FRAME[1] + 1050
    plan, work = (
        chunks.plan((range(count), range(pixel, pixel + 1))),
        Portable(rates.extremes, Recipe.unchanged(frames.dtype)),
    )
    gpu = best(lambda: list(GPU.card.map(chunks, plan, work, False, "card", stay=False)))
    cpu = best(lambda: list(CPU.map(chunks, plan, work, False)))
    show("Bitshuffle-LZ4 from memory, a frame", {"gpu": gpu[0] / count, "cpu": cpu[0] / count})
    return max(step.result[0][1] for step in gpu[1]) == frames.reshape(len(frames), -1)[:, pixel].max()


def benchmark(folder, scale):
    frames, count = detector_frames(np.random.default_rng(0)), max(4, round(40 * scale))
    detector, trace = folder / "detector.h5", folder / "trace.h5"
    write_detector(detector, frames, count)
    write_trace(trace, round(25_000 * scale))
    with contextlib.suppress(ImportError):
        importlib.import_module("hdf5plugin")  # Not before writing, since it would add to the filter's options.
    AUTO.warm_up()
    AUTO.wait()
    print(f"\n{GPU.card.name}, {thread_count()} CPU threads, scale {scale:g}. Best of {REPEATS}, in ms.")
    print(f"{'':42}{'gpu':>10}{'auto':>10}{'cpu':>10}{'h5py':>10}{'cpu/gpu':>9}")
    return all(
        [
            frames_in_memory(frames, count),
            compare("Statistics, detector", detector, np.s_[:, :, :]),
            compare("Statistics, trace", trace, np.s_[:,]),
            compare("One frame, detector", detector, np.s_[3, :, :], reduce=False),
            compare("Resident: statistics, detector", detector, np.s_[:, 1:, :], resident=True),
            compare("Resident: statistics, trace", trace, np.s_[1:,], resident=True),
            compare("Resident: time series, detector", detector, np.s_[:, 1100, 1050], reduce=False, resident=True),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=10, help="1 is 40 frames, and 50 million points")
    parser.add_argument("--skip-tests", action="store_true")
    args = parser.parse_args()
    if not GPU.start():
        print(f"The GPU cannot be used: {GPU.problem}", file=sys.stderr)
        return 2
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        *(f"tests/decode/test_gpu{each}.py" for each in ("", "_auto", "_formulas")),
    ]
    failed = not args.skip_tests and subprocess.call(command, cwd=ROOT, env=os.environ | {"H5NC_TEST_REAL_GPU": "1"})
    with tempfile.TemporaryDirectory() as folder:
        agreed = benchmark(Path(folder), args.scale)
    return 0 if agreed and not failed and not GPU.notice else 1


if __name__ == "__main__":
    sys.exit(main())
