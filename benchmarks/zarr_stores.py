"""Zarr stores, beside xarray on zarr-python, xarray on zarrs, and tensorstore, in the same run.

    python -m benchmarks.zarr_stores [FOLDER] [--repeats 3] [--only WORD] [--cpu]

Each store holds 199 MB of float32. Opening is timed, imports are not, and our cache is emptied before each repeat.
The others compute the statistics with NumPy on the whole array. The exit status is 1 if the values differ.
"""

import functools
import gc
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import xarray
import zarr

import explorer
from benchmarks.files import parser_for
from benchmarks.internals import empty_cache, wait_for_kernels

STORES = {
    "Zarr 3, Zstandard, 4 MB maps": (3, {"chunks": (1, 721, 1440)}),
    "Zarr 2, Blosc LZ4, 4 MB maps": (2, {"chunks": (1, 721, 1440)}),
    "Zarr 3, Zstandard, 64 kB tiles": (3, {"chunks": (1, 128, 128)}),
    "Zarr 3, the same tiles in shards": (3, {"chunks": (1, 128, 128), "shards": (8, 768, 1536)}),
}


def written(folder, number, version, encoding):
    path = Path(folder, f"store{number}.zarr")
    if not path.exists():
        lat, lon = np.radians(np.linspace(-90, 90, 721))[:, None], np.radians(np.arange(1440) / 4)
        noise = np.random.default_rng(0).normal(0, 0.3, (48, 721, 1440)).astype("f4")
        values = (np.round((noise + (250 + 50 * np.cos(lat) + 5 * np.sin(3 * lon)).astype("f4")) * 64) / 64).astype(
            "f4"
        )
        dataset = xarray.Dataset({"t": (("time", "lat", "lon"), values)})
        dataset.to_zarr(path, zarr_format=version, encoding={"t": encoding})
    return path


def statistics(values):
    return np.array([each(values) for each in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)])


def with_explorer(path, is_whole):
    with explorer.open(path, device="cpu") as store:
        if is_whole:
            return store["t"][...]
        found = store["t"].stats()
        return np.array([found.min, found.max, found.mean, found.std])


def with_xarray(path, is_whole, pipeline="zarr.core.codec_pipeline.BatchedCodecPipeline"):
    with zarr.config.set({"codec_pipeline.path": pipeline}), xarray.open_zarr(path, chunks=None) as data:
        values = data["t"].values
    return values if is_whole else statistics(values)


def with_tensorstore(path, is_whole):
    import tensorstore

    driver = "zarr3" if (path / "zarr.json").exists() else "zarr"
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": str(path / "t")}}
    values = tensorstore.open(spec, read=True).result().read().result()
    return values if is_whole else statistics(values)


READERS = {
    "explorer": with_explorer,
    "xarray": with_xarray,
    "xarray on zarrs": functools.partial(with_xarray, pipeline="zarrs.ZarrsCodecPipeline"),
    "tensorstore": with_tensorstore,
}


def timed(read, path, is_whole, clock):
    empty_cache()
    gc.collect()
    started = clock()
    values = read(path, is_whole)
    return clock() - started, values.reshape(-1)[:: 97 if is_whole else 1].copy()


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="Run the jobs whose names hold this.")
    parser.add_argument("--cpu", action="store_true", help="Count the CPU time of all threads, for a busy machine.")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    warnings.simplefilter("ignore")
    wait_for_kernels()
    print(f"| Job | {' | '.join(READERS)} | Times xarray's speed |\n|---|---|---|---|---|---|")
    agree = True
    for number, (store, layout) in enumerate(STORES.items()):
        for job in ("Read", "Statistics"):
            if options.only in (name := f"{job}: {store}"):
                path = written(options.folder, number, *layout)
                runs = [
                    [timed(each, path, job == "Read", clock) for each in READERS.values()]
                    for _ in range(options.repeats)
                ]
                seconds = np.min([[each for each, _ in run] for run in runs], axis=0)
                agree &= all(np.allclose(runs[0][0][1], values, rtol=1e-4) for _, values in runs[0])
                cells = " | ".join(f"{each * 1000:,.0f} ms" for each in seconds)
                print(f"| {name} | {cells} | {seconds[1] / seconds[0]:.1f} |", flush=True)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
