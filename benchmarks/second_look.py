"""Each job in three new processes: without the disk cache, with an empty one, and then again with that.

    python -m benchmarks.second_look [FOLDER] [--jobs stats archive ...] [--repeats 3]

Opening is timed. Imports are not, so each process first does the job on two tiny files. Each time is the best of the
repeats. The cache is a temporary folder. The exit status is 1 if the answers differ.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import explorer
from benchmarks.files import VARIABLES, parser_for, path_of
from benchmarks.internals import use_disk_cache, wait_for_kernels


def statistics(variable):
    found = variable.stats()
    return [found.min, found.max, found.mean, found.std, found.count]


def time_mean(variable):
    return variable.mean("time")[...]


JOBS = {
    "stats": ("Statistics", "reanalysis.nc", statistics),
    "stats-trace": ("Statistics", "trace.h5", statistics),
    "overview": ("An overview of 600 × 1,100", "mosaic.nc", lambda each: each.overview((1, 600, 1100)[-each.ndim :])),
    "climatology": ("A monthly climatology", "daily.nc", lambda each: each.groupby("time.month").mean()[...]),
    "maximum": ("Where the maximum is", "reanalysis.nc", lambda each: each.locate("max")),
    "find": ("The cells within 0.01 of it", "reanalysis.nc", lambda each: (each > each.stats().max - 0.01).find()),
    "archive": ("Opening", "archive", lambda each: each.shape),
    "archive-mean": ("Opening, and the time mean", "archive", time_mean),
    "archive-grown": ("The same, with one more file the second time", "archive", time_mean),
}


def timed(job, path, tiny, cache):
    _, name, work = JOBS[job]
    work(explorer.open(tiny)["t2m"])
    wait_for_kernels()
    if cache:
        use_disk_cache(cache)
    started = time.perf_counter()
    answer = work(explorer.open(path)[VARIABLES.get(name, "t2m")])
    return time.perf_counter() - started, np.asarray(answer)


def in_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timed, *arguments).result()


def three_looks(job, path, tiny, scratch):
    cache, last = scratch / "cache", None
    shutil.rmtree(cache, ignore_errors=True)
    if job == "archive-grown":
        *others, last = sorted(path.resolve().iterdir())
        path = Path(tempfile.mkdtemp(dir=scratch))
        for each in others:
            os.symlink(each, path / each.name)
    first = in_new_process(job, path, tiny, cache)
    if last:
        os.symlink(last, path / last.name)
    second, plain = in_new_process(job, path, tiny, cache), in_new_process(job, path, tiny, None)
    if not np.allclose(second[1], plain[1], rtol=1e-6 if last else 0, atol=0, equal_nan=True):
        sys.exit(f"{job}: the answer from the cache differs")
    return plain[0], first[0], second[0]


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Job | File | Without, ms | First, ms | Second, ms | Times sooner |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        tiny = path_of(scratch, "archive", scale=0.002)
        for job in options.jobs:
            title, name, _ = JOBS[job]
            path = path_of(options.folder, name)
            runs = [three_looks(job, path, tiny, Path(scratch)) for _ in range(options.repeats)]
            plain, first, second = 1000 * np.min(runs, axis=0)
            print(
                f"| {title} | {name} | {plain:,.0f} | {first:,.0f} | {second:,.0f} | {plain / second:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
