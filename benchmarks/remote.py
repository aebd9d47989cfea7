"""What a map, a time series and a list of variables cost over HTTP, beside xarray over fsspec in the same run.

    python -m benchmarks.remote [FOLDER] [--latency-ms 50] [--repeats 3]

A server on loopback, in a process of its own, serves the files and delays each request. Opening is timed,
and each repeat uses a new URL, so that no cache answers. The exit status is 1 if the readers' values differ.
"""

import itertools
import multiprocessing
import os
import sys
import time

import fsspec
import numpy as np
import xarray

import explorer
from benchmarks.files import parser_for, path_of
from tests.helpers.http_server import FolderServer

JOBS = {
    "One map": ("reanalysis.nc", 50),
    "One point's time series": ("reanalysis.nc", np.s_[:, 100, 720]),
    "2,000 variables described": ("many.nc", None),
}


def sizes(variables):
    return sorted(variables[name].size for name in variables)


def with_explorer(url, key):
    with explorer.open(url) as store:
        return sizes(store) if key is None else store["t2m"][key]


def with_xarray(**caching):
    def read(url, key):
        with (
            fsspec.filesystem("http").open(url, **caching) as stream,
            xarray.open_dataset(stream, engine="h5netcdf") as ds,
        ):
            return sizes(ds.variables) if key is None else ds["t2m"][key].values

    return read


READERS = {
    "explorer": with_explorer,
    "xarray, fsspec's defaults": with_xarray(),
    "xarray, 8 MB block cache": with_xarray(cache_type="blockcache", block_size=2**23),
}


def serve(folder, latency_s, pipe):
    with FolderServer(folder, latency_s) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send((len(server.requests), sum(server.sent)))
            server.requests, server.sent = [], []


def main():
    os.environ["no_proxy"] = "*"  # The server is on loopback.
    parser = parser_for(__doc__)
    parser.add_argument("--latency-ms", type=float, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    size_of = {file: path_of(options.folder, file).stat().st_size for file, _ in JOBS.values()}
    pipe, far_end = multiprocessing.Pipe()
    multiprocessing.Process(
        target=serve, args=(options.folder, options.latency_ms / 1000, far_end), daemon=True
    ).start()
    base, numbers, agree = pipe.recv(), itertools.count(), True

    def run(read, file, key):
        started = time.perf_counter()
        values = read(f"{base}/{file}?run={next(numbers)}", key)
        elapsed_s = time.perf_counter() - started
        pipe.send(True)
        return elapsed_s, *pipe.recv(), values

    for read in READERS.values():
        run(read, *JOBS["One map"])  # Imports.
    print("| Job | Reader | ms | Times ours | Requests | Share of the file |\n|---|---|---|---|---|---|")
    for job, (file, key) in JOBS.items():
        ours, size = None, size_of[file]
        for name, read in READERS.items():
            best = min((run(read, file, key) for _ in range(options.repeats)), key=lambda result: result[0])
            ours = ours or best
            elapsed_s, requests, sent, values = best
            agree &= np.allclose(values, ours[-1], equal_nan=True)
            row = job, name, f"{elapsed_s * 1000:.0f}", f"{elapsed_s / ours[0]:.1f}", requests, f"{sent / size:.1%}"
            print("|", " | ".join(map(str, row)), "|")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
