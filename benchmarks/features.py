"""Selections, formulas and reductions in Python, beside xarray, on layouts that no other benchmark has.

    python -m benchmarks.features [FOLDER] [--files tiny levels] [--jobs median trend] [--repeats 3]

Opening is timed and imports are not. The files fit in memory, so xarray reads them without Dask. The exit status is
1 if an answer differs.
"""

import shutil
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import xarray as xr

import explorer
from benchmarks.files import parser_for
from benchmarks.internals import wait_for_kernels

PACKED = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280, "_FillValue": -32767}
# Each has the step of its times, its shape, its format and its encoding.
FILES = {
    "tiny": ("MS", (36, 18, 36), "NETCDF4", {"zlib": True}),
    "classic": ("D", (1460, 90, 180), "NETCDF3_64BIT", PACKED),
    "contiguous": ("D", (1460, 90, 180), "NETCDF4", {}),
    "by-series": ("D", (1460, 90, 180), "NETCDF4", {"zlib": True, "complevel": 1, "chunksizes": (1460, 10, 10)}),
    "levels": ("MS", (120, 12, 90, 180), "NETCDF4", {"zlib": True, "complevel": 1, "chunksizes": (1, 6, 45, 90)}),
    "hourly": ("h", (87600, 12, 20), "NETCDF4", {"zlib": True, "complevel": 1, "chunksizes": (1, 12, 20), **PACKED}),
}


def weighted_mean(x):
    return x.weighted(np.cos(np.radians(x.lat))).mean(["lat", "lon"])


def yearly_trend(x):
    years = (x.time - x.time[0]) / np.timedelta64(1, "D") / 365.25
    return x.assign_coords(time=years).polyfit("time", 1).polyfit_coefficients.sel(degree=1)


def monthly_anomaly(x):
    return x.groupby("time.month") - x.groupby("time.month").mean()


# A second function is xarray's, where it differs.
JOBS = {
    "point": (lambda x: x.sel(lat=48.2, lon=16.4, method="nearest"),),
    "month": (lambda x: x.sel(time="2001-03"),),
    "box": (lambda x: x.sel(lat=slice(-20, 20), lon=slice(100, 160)),),
    "units": (lambda x: x.to_units("degC"), lambda x: x - 273.15),
    "where": (lambda x: x.where(x > 280).mean("time"),),
    "mean": (lambda x: x.mean("time"),),
    "zonal": (lambda x: x.mean("lon"),),
    "std": (lambda x: x.std("time"),),
    "area": (lambda x: x.area_mean(), weighted_mean),
    "idxmax": (lambda x: x.idxmax("lat"),),
    "median": (lambda x: x.median("time"),),
    "climatology": (lambda x: x.groupby("time.month").mean(),),
    "periods": (lambda x: x.resample(time="MS").max(),),
    "anomaly": (lambda x: x.anomaly("time.month"), monthly_anomaly),
    "rolling": (lambda x: x.rolling(time=5, center=True).mean(),),
    "diff": (lambda x: x.diff("time"),),
    "trend": (lambda x: x.trend("time"), yearly_trend),
}


def written(folder, name):
    step, shape, format, encoding = FILES[name]
    if not (path := folder / f"features-{name}.nc").exists():
        coords = {"time": xr.date_range("2000-01-01", periods=shape[0], freq=step)}
        coords |= {"level": np.arange(shape[1])} if len(shape) == 4 else {}
        edges = {"lat": np.linspace(-90, 90, shape[-2] + 1), "lon": np.linspace(0, 360, shape[-1] + 1)}
        for (axis, each), units in zip(edges.items(), ("degrees_north", "degrees_east"), strict=True):
            coords[axis] = (axis, (each[1:] + each[:-1]) / 2, {"units": units})
        values = np.round(280 + 10 * np.random.default_rng(0).standard_normal(shape, np.float32), 1)
        values[..., :3, :4] = np.nan
        folder.mkdir(parents=True, exist_ok=True)
        dataset = xr.Dataset({"x": (list(coords), values, {"units": "K"})}, coords)
        dataset.to_netcdf(path, format=format, encoding={"x": encoding})
    return path


def with_explorer(path, job):
    with explorer.open(path, device="cpu") as store:
        result = job(store["x"])
        return xr.DataArray(result[...], dims=result.dims)


def with_xarray(path, job):
    with xr.open_dataset(path) as dataset:
        return job(dataset["x"]).compute()


def timed(read, path, repeats):
    """Each repeat reads a fresh copy, so that no cache answers but the system's. A slow reader gets one."""
    times = []
    with tempfile.TemporaryDirectory() as scratch:
        while len(times) < repeats and min(times, default=0) < 1:
            copy = shutil.copy(path, Path(scratch, f"{len(times)}.nc"))
            time.sleep(0.05)  # A file written in the last clock tick is read as one that may still change.
            started = time.perf_counter()
            answer = read(copy)
            times.append(time.perf_counter() - started)
    return min(times), answer


def compare(path, name, repeats):
    ours, theirs = JOBS[name][0], JOBS[name][-1]
    seconds, answer = timed(lambda copy: with_explorer(copy, ours), path, repeats)
    peer, expected = timed(lambda copy: with_xarray(copy, theirs), path, repeats)
    # xarray adds single precision in single precision.
    same = np.allclose(answer, expected.transpose(*answer.dims), rtol=1e-3, atol=0.02, equal_nan=True)
    verdict = "" if same else "  DIFFERS"
    print(f"  {name:12}{seconds * 1e3:8.1f} ms{peer * 1e3:8.1f} ms{peer / seconds:7.1f} ×{verdict}", flush=True)
    return peer / seconds, same


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--repeats", type=int, default=3)
    args, agreed = parser.parse_args(), True
    warnings.simplefilter("ignore")
    wait_for_kernels()
    for job in args.jobs:  # This pays for the imports that both libraries defer.
        with_explorer(written(args.folder, "tiny"), JOBS[job][0])
        with_xarray(written(args.folder, "tiny"), JOBS[job][-1])
    for name in args.files:
        print(f"\n{name}: ours, xarray, and its time over ours")
        ratios, same = zip(*[compare(written(args.folder, name), job, args.repeats) for job in args.jobs], strict=True)
        print(f"  geometric mean {statistics.geometric_mean(ratios):.1f} ×, least {min(ratios):.1f} ×")
        agreed &= all(same)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
