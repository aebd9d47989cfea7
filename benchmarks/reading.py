"""Reading speed and memory, beside xarray, h5py and hidefix in the same run.

    python -m benchmarks.reading [FOLDER] [--jobs map series] [--peers h5py hidefix] [--repeats 3]

Opening is timed and imports are not. Each reader gets a process of its
own, and each repeat a fresh copy of the file, so that no cache answers but the system's. The exit status is
1 if a reader's answer differs from the others'.

Loading our compiled kernels counts as an import. With H5NC_KERNELS=0, the times are those before they have loaded.
"""

import contextlib
import hashlib
import importlib
import math
import multiprocessing
import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.files import VARIABLES, parser_for, path_of


class Job(NamedTuple):
    title: str
    file: str
    keys: list | None = None
    """What is read, in turn; None for the statistics of the whole variable."""


JOBS = {
    "map": Job("One map", "reanalysis.nc", [7]),
    "series": Job("One point's time series", "reanalysis.nc", [np.s_[:, 360, 720]]),
    "maps": Job("48 maps in turn", "model.nc", list(range(48))),
    "whole": Job("Whole variable", "model.nc", [np.s_[:]]),
    "packed": Job("Whole packed variable", "reanalysis.nc", [np.s_[:]]),
    "stats-reanalysis": Job("Statistics", "reanalysis.nc"),
    "stats-mosaic": Job("Statistics", "mosaic.nc"),
    "stats-trace": Job("Statistics", "trace.h5"),
    "frames": Job("Ten frames", "detector.h5", [np.s_[:10]]),
}
MORE_JOBS = {
    "map-model": Job("One map", "model.nc", [7]),
    "map-mosaic": Job("One map", "mosaic.nc", [np.s_[:]]),
    "map-detector": Job("One frame", "detector.h5", [7]),
    "series-model": Job("One point's time series", "model.nc", [np.s_[:, 180, 360]]),
    "series-detector": Job("One pixel's time series", "detector.h5", [np.s_[:, 1000, 1000]]),
    "stats-model": Job("Statistics", "model.nc"),
    "stats-detector": Job("Statistics", "detector.h5"),
    "series-daily": Job("One point's time series", "daily.nc", [np.s_[:, 40, 90]]),
    "stats-daily": Job("Statistics", "daily.nc"),
    "stats-winds": Job("Statistics", "winds.nc"),
}


def with_explorer(path, name, keys):
    import explorer

    with explorer.open(path, device="cpu") as store:
        variable = store[name]
        if keys:
            return [variable[key] for key in keys]
        found = variable.stats()
        return found.min, found.max, found.mean, found.std


def with_xarray(path, name, keys, **options):
    import xarray

    group, _, name = name.rpartition("/")
    if options["engine"] == "h5netcdf":
        options["phony_dims"] = "sort"
    with xarray.open_dataset(path, group=group or None, **options) as dataset:
        variable = dataset[name]
        if keys:
            return [variable[key].values for key in keys]
        variable = variable if variable.chunks else variable.load()
        found = {each: getattr(variable, each)() for each in ("min", "max", "mean", "std")}
        return tuple(each.item() for each in xarray.Dataset(found).compute().values())


def with_numpy(read, attrs, keys):
    """What a user of h5py or hidefix writes around it."""

    def physical(key):
        stored = read(key)
        values = stored * attrs["scale_factor"] + attrs["add_offset"] if "scale_factor" in attrs else stored
        if "_FillValue" in attrs:
            values[stored == attrs["_FillValue"]] = np.nan
        return values

    if keys:
        return [physical(key) for key in keys]
    values = physical(np.s_[:])
    prefix = "nan" if "_FillValue" in attrs else ""
    return tuple(getattr(np, prefix + each)(values).item() for each in ("min", "max", "mean", "std"))


def packing(dataset):
    return {key: dataset.attrs[key][0] for key in ("scale_factor", "add_offset", "_FillValue") if key in dataset.attrs}


def with_h5py(path, name, keys):
    import h5py

    with h5py.File(path) as file:
        dataset = file[name]
        return with_numpy(dataset.__getitem__, packing(dataset), keys)


def with_hidefix(path, name, keys):
    import h5py
    import hidefix

    with h5py.File(path) as file:
        attrs, shape = packing(file[name]), file[name].shape
    group, _, name = name.rpartition("/")
    dataset = hidefix.Index(str(path)).dataset(name, group or None)

    def read(key):  # It takes only slices with both bounds.
        parts = [*np.index_exp[key], *[slice(None)] * len(shape)][: len(shape)]
        spans = [
            slice(*part.indices(length)[:2]) if isinstance(part, slice) else slice(part, part + 1)
            for part, length in zip(parts, shape, strict=True)
        ]
        return dataset[tuple(spans)]

    return with_numpy(read, attrs, keys)


def only_inflate(path, name, keys):
    """A lower bound: reads and inflates each chunk that the job touches, on all cores. Gives its own time."""
    import h5py
    import imagecodecs

    with h5py.File(path) as file:
        dataset, chunks = file[name], []
        if dataset.compression != "gzip":
            raise NotImplementedError("not deflate")
        dataset.id.chunk_iter(chunks.append)
        touched = np.zeros([-(-n // side) for n, side in zip(dataset.shape, dataset.chunks, strict=True)], bool)
        for key in keys or [np.s_[:]]:
            parts = zip(np.index_exp[key], dataset.chunks, strict=False)
            touched[tuple(part if isinstance(part, slice) else part // side for part, side in parts)] = True
        chunks = [each for each in chunks if touched[tuple(np.floor_divide(each.chunk_offset, dataset.chunks))]]
        size = math.prod(dataset.chunks) * dataset.dtype.itemsize

    def inflate(share):
        out = np.empty(size, np.uint8)
        with open(path, "rb", buffering=2**20) as stream:
            for chunk in share:
                stream.seek(chunk.byte_offset)
                imagecodecs.deflate_decode(stream.read(chunk.size), out=out)

    cores = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else psutil.cpu_count()
    each = -(-len(chunks) // cores)
    started = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(inflate, [chunks[start : start + each] for start in range(0, len(chunks), each)]))
    return time.perf_counter() - started


READERS = {
    "explorer": (with_explorer, {}, ["explorer"]),
    "hidefix": (with_hidefix, {}, ["h5py", "hidefix"]),
    "xarray-h5netcdf": (with_xarray, {"engine": "h5netcdf"}, ["xarray", "h5netcdf", "hdf5plugin"]),
    "xarray-netcdf4": (with_xarray, {"engine": "netcdf4"}, ["xarray", "netCDF4"]),
    "xarray-dask": (with_xarray, {"engine": "h5netcdf", "chunks": "auto"}, ["dask.array", "h5netcdf", "hdf5plugin"]),
    "h5py": (with_h5py, {}, ["h5py", "hdf5plugin"]),
    "inflate": (only_inflate, {}, ["h5py", "imagecodecs"]),
}
PEERS = [name for name in READERS if name != "explorer"]


class Outcome(NamedTuple):
    seconds: float
    peak_mb: float
    answer: object


def measure(reader, job, folder, repeats, too_slow_s):
    """Runs in a process of its own. One round more than `repeats` pays for the imports that libraries defer.

    A reader that takes longer than `too_slow_s` gets only two rounds, or one if that takes over 1.5 s.
    """
    run, options, modules = READERS[reader]
    for module in modules:
        importlib.import_module(module)
    if reader == "explorer":
        importlib.import_module("benchmarks.internals").wait_for_kernels()
    times = []
    with tempfile.TemporaryDirectory() as scratch:
        for repeat in range(repeats + 1):
            answer = None
            path = shutil.copy(folder / job.file, Path(scratch, f"{repeat}-{job.file}"))
            time.sleep(0.05)  # A file written in the last clock tick is read as one that may still change.
            started = time.perf_counter()
            try:
                answer = run(path, VARIABLES[job.file], job.keys, **options)
            except BaseException as error:  # A Rust panic is no Exception.
                raise RuntimeError(f"{error}".splitlines()[0]) from None
            times.append(answer if reader == "inflate" else time.perf_counter() - started)
            os.remove(path)
            if min(times) > max(too_slow_s, 0 if repeat else 1.5):
                break
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peak += sum(child.memory_info().rss for child in psutil.Process().children(recursive=True))
    return Outcome(min(times), peak / 1e6, digest(answer) if isinstance(answer, list) else answer)


def digest(arrays):
    """Equal only for equal values, whichever NaN stands for the missing ones."""
    hashed = hashlib.sha256()
    for values in arrays:
        for part in np.array_split(np.asarray(values).reshape(-1), 64):
            hashed.update(np.fmin(part, np.inf, dtype=np.float64))
    return hashed.hexdigest()


def agree(ours, theirs):
    if isinstance(ours, str):
        return ours == theirs
    # The peers add up float32 values in float32.
    return ours[:2] == theirs[:2] and np.allclose(ours[2:], theirs[2:], rtol=1e-3)


def peer_seconds(outcomes):
    return [found.seconds for reader, found in outcomes.items() if reader not in ("explorer", "inflate")]


def run_job(job, peers, folder, repeats):
    """Prints a row for each reader. Gives the ratio to the fastest peer, and whether all answers agree."""
    path_of(folder, job.file)
    print(f"\n{job.title} ({job.file})")
    outcomes, agreed = {}, True
    for reader in ["explorer", *peers]:
        too_slow_s = max(0.3, 1.5 * min(peer_seconds(outcomes), default=math.inf))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                found = outcomes[reader] = process.submit(measure, reader, job, folder, repeats, too_slow_s).result()
            except (RuntimeError, ImportError) as error:
                if reader == "explorer":
                    raise
                print(f"  {reader:16} cannot do it: {error!s:.70}")
                continue
        same = reader == "inflate" or agree(outcomes["explorer"].answer, found.answer)
        agreed &= same
        ratio = found.seconds / outcomes["explorer"].seconds
        verdict = "" if same else f"  DIFFERS: {found.answer}, not {outcomes['explorer'].answer}"
        print(f"  {reader:16}{found.seconds * 1e3:9.1f} ms{ratio:7.2f} ×{found.peak_mb:7.0f} MB{verdict}", flush=True)
    theirs = peer_seconds(outcomes)
    return min(theirs) / outcomes["explorer"].seconds if theirs else None, agreed


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, *MORE_JOBS], default=list(JOBS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("Best time, that time over explorer's, and the peak memory of all of a reader's processes")
    results = {name: run_job((JOBS | MORE_JOBS)[name], args.peers, args.folder, args.repeats) for name in args.jobs}
    ratios = {name: ratio for name, (ratio, _) in results.items() if ratio}
    with contextlib.suppress(statistics.StatisticsError):
        mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
        print(f"\nAgainst each job's fastest peer: geometric mean {mean:.2f} ×, least {ratios[worst]:.2f} × ({worst})")
    return 0 if all(agreed for _, agreed in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
