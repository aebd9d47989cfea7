"""Export and training speed, beside xarray and h5py in the same run.

    python benchmarks/export.py FOLDER [--jobs npy csv epoch] [--repeats 3]

FOLDER holds the benchmark files. Opening and writing are timed, and imports are not. Every run has a new
process, so that no cache answers but the system's. The exit status is 1 if the results differ or a goal is missed.
"""

import argparse
import functools
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray

import explorer
from explorer import training
from explorer.decode.selection import parse_selection
from explorer.hosts.cli import export

JOBS = {  # The file, the variable, the selection, the kind of output and how many times faster we aim to be.
    "npy": ("reanalysis.nc", "t2m", ":", "npy", 2),
    "npy-model": ("model.nc", "tas", ":", "npy", 2),
    "npy-mosaic": ("mosaic.nc", "sst", ":", "npy", 2),
    "csv": ("mosaic.nc", "sst", ":2000,:4000", "csv", 2),
    "tidy": ("model.nc", "tas", ":8", "tidy", 2),
    "epoch": ("model.nc", "tas", ":", "epoch", 5),
}
BATCH_SIZE = 16


def with_explorer(path, name, select, kind, output):
    if kind == "epoch":
        with explorer.open(path, device="cpu") as store:
            return [batch[:, 0, 0].copy() for batch in training.batches(store[name], batch_size=BATCH_SIZE, seed=0)]
    how = ["--tidy"] if kind == "tidy" else ["--format", kind]
    export.command.main(
        [str(path), name, "--select", select, *how, "--device", "cpu", "-o", output], standalone_mode=False
    )


def with_xarray(engine, path, name, select, kind, output):
    with xarray.open_dataset(path, engine=engine) as dataset, open(output, "wb") as stream:
        values = dataset[name][parse_selection(select)]
        if kind == "npy":
            np.save(stream, values.values)
        elif kind == "csv":
            values.to_pandas().to_csv(stream, header=False, index=False)
        else:
            values.to_dataframe().to_csv(stream)


def with_h5py(path, name, select, kind, output):
    with h5py.File(path) as file:
        dataset = file[name]
        order = np.random.default_rng(0).permutation(len(dataset))
        batches = (
            np.stack([dataset[at] for at in order[first : first + BATCH_SIZE]])
            for first in range(0, len(order), BATCH_SIZE)
        )
        return [batch[:, 0, 0].copy() for batch in batches]


def measure(work, path, name, select, kind):
    """Seconds, peak megabytes, and a sample of the result."""
    import h5netcdf  # noqa: F401
    import netCDF4  # noqa: F401

    explorer.open(path.with_name("trace.h5")).close()  # The child that runs libhdf5 has imports too.
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/out"
        started = time.perf_counter()
        result = work(path, name, select, kind, output)
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        if kind == "epoch":
            return seconds, peak, np.sort(np.concatenate(result))
        if kind == "npy":
            return seconds, peak, np.array(np.load(output, mmap_mode="r").reshape(-1)[::997])
        table = pd.read_csv(output, header=0 if kind == "tidy" else None)
        return seconds, peak, table.select_dtypes("number").to_numpy(np.float32)[::97]


def best(repeats, *arguments):
    runs = []
    while len(runs) < repeats and sum(run[0] for run in runs) < 4:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            runs.append(pool.submit(measure, *arguments).result())
    return min(runs, key=lambda run: run[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--repeats", type=int, default=3)
    options, failed = parser.parse_args(), False
    print("| Job | Ours | Best peer | Times faster | Goal |\n|---|---|---|---|---|")
    for job in options.jobs:
        file, name, select, kind, goal = JOBS[job]
        arguments = options.folder / file, name, select, kind
        engines = ("netcdf4", "h5netcdf") if kind == "npy" else ("netcdf4",)  # Text takes far longer than reading.
        peers = [with_h5py] if kind == "epoch" else [functools.partial(with_xarray, each) for each in engines]
        ours = best(options.repeats, with_explorer, *arguments)
        theirs = min((best(options.repeats, peer, *arguments) for peer in peers), key=lambda run: run[0])
        same, ratio = np.array_equal(ours[2], theirs[2], equal_nan=True), theirs[0] / ours[0]
        verdict = "RESULTS DIFFER" if not same else f"{goal}, {'met' if ratio >= goal else 'MISSED'}"
        cells = " | ".join(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak, _ in (ours, theirs))
        print(f"| {job}: {file} `{select}` | {cells} | {ratio:.1f} | {verdict} |", flush=True)
        failed |= not same or ratio < goal
    sys.exit(failed)


if __name__ == "__main__":
    main()
