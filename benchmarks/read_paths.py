"""What each shortcut of the CPU's reads gains on the job that it exists for.

    python benchmarks/read_paths.py [--only "lone chunk" "huge pages"] [--repeats 15]

It writes its own files. Each job runs with its shortcut on and off in turn, each time in a new process. Opening the
file and listing its chunks are not timed. The gain is the best time without the shortcut over the best time with it,
less one. CPU time is that of all threads. It fails if an answer differs from h5py's.
"""

import argparse
import contextlib
import functools
import multiprocessing
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import h5py
import hdf5plugin
import numpy as np

import explorer
from explorer import limits
from explorer.decode import buffers, cpu, paths, threads
from explorer.decode.array import Array
from explorer.decode.kernels.library import library
from explorer.decode.stored import ReadAhead

MAPS, FRAMES = (64, 361, 720), (24, 2048, 2048)
DEFLATE = {"shuffle": True, "compression": "gzip", "compression_opts": 1}
LAYOUTS = {
    "contiguous": (MAPS, "f4", {}),
    "unfiltered": (MAPS, "f4", {"chunks": (16, 128, 128)}),
    "unfiltered maps": (MAPS, "f4", {"chunks": (1, 361, 720)}),
    "deflate": ((48, 721, 1440), "i2", {"chunks": (1, 721, 1440), **DEFLATE}),
    "deflate, deep": ((192, 360, 720), "f4", {"chunks": (24, 90, 180), **DEFLATE}),
    "deflate tiles": (MAPS, "f4", {"chunks": (1, 181, 240), **DEFLATE}),
    "bitshuffle": (FRAMES, "u4", {"chunks": (1, 2048, 2048), **hdf5plugin.Bitshuffle()}),
}
WHOLE = [np.s_[:]]
CELLS = [(number % 4, number % 361, number % 720) for number in range(1000)]
ROWS = [(number % 64, number % 361) for number in range(500)]


def without_path(name):
    assert name in [path.name for path in paths.PATHS]
    return mock.patch.object(paths, "PATHS", tuple(path for path in paths.PATHS if path.name != name))


class Job(NamedTuple):
    shortcut: str
    title: str
    layout: str
    keys: list
    """What is read, in turn."""
    switch: Any = None
    """What switches it off, unless it is a row of the table of paths."""


NOT_IN_PLACE = mock.patch.object(paths, "_place_in_result", lambda reader, block: None)
NO_HUGE_PAGES = mock.patch.object(buffers, "_suits_huge_pages", lambda size: False)
NO_RUNS = mock.patch.object(cpu, "_in_runs", threads.in_order)
NO_LARGER_BLOCKS = mock.patch.object(cpu, "_in_larger_blocks", lambda chunks, plan, keep: plan)
NO_READ_AHEAD = mock.patch.object(ReadAhead, "follow", lambda self, picks: False)
JOBS = [
    Job("cached cell", "1,000 cells", "deflate tiles", CELLS),
    Job("cached pieces", "48 maps in turn", "deflate, deep", list(range(48))),
    Job("unfiltered cell", "1,000 cells", "contiguous", CELLS),
    Job("unfiltered cell", "1,000 cells", "unfiltered", CELLS),
    Job("small unchunked", "500 rows", "contiguous", ROWS),
    Job("unchunked", "Every 2nd, 5th and 7th cell", "contiguous", [np.s_[::2, ::5, ::7]] * 5),
    Job("unchunked", "Whole variable", "contiguous", WHOLE),
    Job("unfiltered layers", "20 maps", "unfiltered", list(range(0, 60, 3))),
    Job("bitshuffle part", "One pixel's series", "bitshuffle", [np.s_[:, 1000, 1000]]),
    Job("lone chunk", "One point's series", "deflate tiles", [np.s_[:, 100, 100]]),
    Job("in place", "Ten frames", "bitshuffle", [np.s_[:10]], NOT_IN_PLACE),
    Job("in place", "Whole variable", "unfiltered maps", WHOLE, NOT_IN_PLACE),
    Job("huge pages", "One map", "deflate", [7], NO_HUGE_PAGES),
    Job("huge pages", "A series of 24 steps", "deflate", [np.s_[:24, 100, 100]], NO_HUGE_PAGES),
    Job("runs", "Whole variable", "deflate, deep", WHOLE, NO_RUNS),
    Job("larger blocks", "Whole variable", "deflate tiles", WHOLE, NO_LARGER_BLOCKS),
    Job("larger blocks", "Whole variable", "contiguous", WHOLE, NO_LARGER_BLOCKS),
    Job("read-ahead", "48 maps in turn", "deflate", list(range(48)), NO_READ_AHEAD),
]


def write(path, layout):
    shape, dtype, options = LAYOUTS[layout]
    random = np.random.default_rng(0)
    wave = 1000 * np.sin(np.arange(shape[1]) / 50)[:, None] * np.cos(np.arange(shape[2]) / 80)
    first = random.poisson(0.3, shape[1:]) if dtype == "u4" else wave + random.integers(0, 16, shape[1:])
    with h5py.File(path, "w") as file:
        steps = [np.roll(first.astype(dtype), step, axis=1) for step in range(shape[0])]
        file.create_dataset("v", data=np.stack(steps), **options)
        file.create_dataset("tiny", data=np.ones((2, 64, 64), dtype), **options | {"chunks": (1, 64, 64)})
    time.sleep(0.1)  # Nothing is cached of a file that may still be changing.


def in_new_process(function, *arguments):
    """Memory that an earlier job has freed would be reused, and would hide what fresh pages cost."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


@functools.cache
def opened(path):
    """The file, with its variables described. Each new process inherits it."""
    store = explorer.open(path, device="cpu")
    assert store["tiny"].encoding and store["v"].encoding
    return store


def run(path, number, off, check):
    """The seconds and the CPU seconds of one job."""
    job, store = JOBS[number], opened(path)
    with (job.switch or without_path(job.shortcut)) if off else contextlib.nullcontext():
        store["tiny"][:]  # The first use of a codec imports it.
        variable = store["v"]
        if variable.encoding["chunksizes"]:
            Array.at(store.file.snapshot(), "/v").stored.index()
        started, cpu_started = time.perf_counter(), time.process_time()
        answers = [variable[key] for key in job.keys]
        times = time.perf_counter() - started, time.process_time() - cpu_started
    if check:
        with h5py.File(path, rdcc_nbytes=2**26) as file:
            dataset = file["v"]
            assert all(np.array_equal(answer, dataset[key]) for key, answer in zip(job.keys, answers, strict=True))
    return times


def best_times(path, number, repeats):
    """A row for on and one for off, each with the wall time and the CPU time."""
    opened(path)
    times = np.empty((2, repeats, 2))
    for repeat in range(repeats):
        for off in (0, 1) if repeat % 2 else (1, 0):
            times[off, repeat] = in_new_process(run, path, number, off, repeat == 0)
    return times.min(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=list(dict.fromkeys(job.shortcut for job in JOBS)))
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    library.wait()
    limits.read_bytes()  # The first large read would import psutil for this.
    print("| Shortcut | Job | Layout | On, ms | Off, ms | Gain | Gain in CPU time |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for number, job in enumerate(JOBS):
            if options.only and job.shortcut not in options.only:
                continue
            if not (path := Path(folder, f"{job.layout}.h5")).exists():
                in_new_process(write, path, job.layout)
            on, off = best_times(path, number, options.repeats)
            times, gains = (f"{1000 * each[0]:.1f}" for each in (on, off)), (f"{each:.0%}" for each in off / on - 1)
            print("|", " | ".join([job.shortcut, job.title, job.layout, *times, *gains]), "|", flush=True)


if __name__ == "__main__":
    main()
