"""Export and training speed, beside xarray and h5py in the same run.

    python -m benchmarks.export [FOLDER] [--jobs npy csv epoch] [--repeats 3]

Opening and writing are timed, and imports are not. Every run has a new process, so that no cache answers but the
system's. The exit status is 1 if the results differ.
"""

import contextlib
import functools
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import h5py
import numpy as np
import pandas as pd
import xarray

import explorer
from benchmarks.files import VARIABLES, parser_for, path_of
from explorer import training
from explorer.hosts import cli

JOBS = {  # The file, how many cells are taken from the start of each axis (None for all), and the kind of output.
    "npy": ("reanalysis.nc", (None,), "npy"),
    "npy-model": ("model.nc", (None,), "npy"),
    "npy-mosaic": ("mosaic.nc", (None,), "npy"),
    "csv": ("mosaic.nc", (2000, 4000), "csv"),
    "tidy": ("model.nc", (8,), "tidy"),
    "epoch": ("model.nc", (None,), "epoch"),
}
BATCH_SIZE = 16


def as_text(stops):
    return ",".join(f":{stop or ''}" for stop in stops)


def h5nc(*arguments):
    """Runs the command in this process, so that its imports can be left out of the time."""
    sys.argv = ["h5nc", *map(str, arguments)]
    try:
        cli.main()
    except SystemExit as stop:
        if stop.code:
            raise


def with_explorer(path, name, select, kind, output):
    if kind == "epoch":
        with explorer.open(path, device="cpu") as store:
            return [batch[:, 0, 0].copy() for batch in training.batches(store[name], batch_size=BATCH_SIZE, seed=0)]
    how = ["--tidy"] if kind == "tidy" else ["--format", kind]
    h5nc("export", path, name, "--select", as_text(select), *how, "--device", "cpu", "-o", output)


def with_xarray(engine, path, name, select, kind, output):
    with xarray.open_dataset(path, engine=engine) as dataset, open(output, "wb") as stream:
        values = dataset[name][tuple(map(slice, select))]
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

    with tempfile.TemporaryDirectory() as folder:
        with contextlib.redirect_stdout(io.StringIO()):
            h5nc("export", "--help")  # Imports the command.
        h5py.File(f"{folder}/empty.h5", "w").close()
        explorer.open(f"{folder}/empty.h5").close()  # The child that runs libhdf5 has imports too.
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
    parser = parser_for(__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--repeats", type=int, default=3)
    options, failed = parser.parse_args(), False
    print("| Job | Ours | Best peer | Times faster |\n|---|---|---|---|")
    for job in options.jobs:
        file, select, kind = JOBS[job]
        arguments = path_of(options.folder, file), VARIABLES[file], select, kind
        engines = ("netcdf4", "h5netcdf") if kind == "npy" else ("netcdf4",)  # Text takes far longer than reading.
        peers = [with_h5py] if kind == "epoch" else [functools.partial(with_xarray, each) for each in engines]
        ours = best(options.repeats, with_explorer, *arguments)
        theirs = min((best(options.repeats, peer, *arguments) for peer in peers), key=lambda run: run[0])
        same, ratio = np.array_equal(ours[2], theirs[2], equal_nan=True), theirs[0] / ours[0]
        verdict = f"{ratio:.1f}" if same else "RESULTS DIFFER"
        cells = " | ".join(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak, _ in (ours, theirs))
        print(f"| {job}: {file} `{as_text(select)}` | {cells} | {verdict} |", flush=True)
        failed |= not same
    sys.exit(failed)


if __name__ == "__main__":
    main()
