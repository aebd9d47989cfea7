"""Seven formulas as whole commands that write a file, beside CDO, NCO and xarray in the same run.

    python -m benchmarks.computing [FOLDER] [--jobs 1 2 7] [--repeats 2] [--peers cdo nco xarray] [--more]

CDO and NCO are Debian's cdo and nco; a peer that is not installed is left out. CDO runs with one thread and with two,
and xarray with and without Dask; the quicker counts. Each time is the best of the repeats, from which a peer that is
far behind drops out. The memory is the peak of a command and its child processes together. Each run has a new cache
folder, so ours runs without its compiled kernels.

`--more` runs other jobs instead: the first two on other layouts of a part of daily.nc, and on a small file. For other
sizes, write the files with `python -m benchmarks.files FOLDER --scale 10`. The exit status is 1 if an answer differs.
"""

import importlib.util
import math
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import netCDF4
import numpy as np
import psutil

from benchmarks.files import parser_for, path_of

WEIGHTED = "{0}.weighted(np.cos(np.radians(ds.lat))).mean(('lat', 'lon'))"
XARRAY = """
import glob, sys, numpy as np, xarray as xr
source, out, dask = sys.argv[1:]
ds = xr.open_mfdataset(sorted(glob.glob(source))) if "*" in source else xr.open_dataset(source, chunks=dask or None)
({}).rename("result").to_netcdf(out)
"""


@dataclass(frozen=True)
class Job:
    file: str
    formula: str
    cdo: str
    xarray: str
    nco: str | None = None
    """The variable for ncra, which can do only a mean over time."""
    tolerance: float = 1e-5
    """Relative. Each tool has its own areas, and xarray adds in single precision."""


BOX = "tas.sel(lat=slice(-5, 5), lon=slice(190, 240))"
JOBS = [
    Job("daily.nc", "tas.mean('time')", "timmean", "ds.tas.mean('time')", "tas", 1e-4),
    Job("daily.nc", "tas.groupby('time.month').mean()", "ymonmean", "ds.tas.groupby('time.month').mean()"),
    Job(
        "daily.nc",
        "tas.area_mean().resample(time='YS').mean()",
        "yearmean -fldmean",
        WEIGHTED.format("ds.tas") + ".resample(time='YS').mean()",
        tolerance=1e-4,
    ),
    Job(
        "daily.nc",
        "(tas > 300).resample(time='YS').sum()",
        "yearsum -gtc,300",
        "(ds.tas > 300).resample(time='YS').sum()",
    ),
    Job(
        "daily.nc",
        f"{BOX}.area_mean()",
        "fldmean -sellonlatbox,190,240,-5,5",
        WEIGHTED.format("ds.tas.sel(lat=(abs(ds.lat) <= 5), lon=slice(190, 240))"),
    ),
    Job(
        "winds.nc",
        "hypot(u10, v10).max('time')",
        "timmax -expr,s=hypot(u10,v10)",
        "np.hypot(ds.u10, ds.v10).max('time')",
    ),
    Job("archive", "t2m.mean('time')", "timmean -select,name=t2m", "ds.t2m.mean('time')", "t2m", 1e-4),
]
LAYOUTS = {
    "boxes.nc": ("NETCDF4", 3650, (73, 24, 48)),
    "series.nc": ("NETCDF4", 3650, (3650, 4, 4)),
    "classic.nc": ("NETCDF3_64BIT_OFFSET", 3650, None),
    "small.nc": ("NETCDF4", 60, (1, 96, 192)),
}
"""The format, the number of days and the chunks."""


def write_layout(source, path):
    format, days, chunks = LAYOUTS[path.name]
    with netCDF4.Dataset(source) as old, netCDF4.Dataset(path, "w", format=format) as new:
        for name, dimension in old.dimensions.items():
            new.createDimension(name, None if name == "time" else len(dimension))
        for name, variable in old.variables.items():
            storage = {"zlib": True, "complevel": 1, "chunksizes": chunks} if chunks and name == "tas" else {}
            copy = new.createVariable(name, variable.dtype, variable.dimensions, **storage)
            copy.setncatts({key: value for key, value in variable.__dict__.items() if key != "_FillValue"})
            copy[:] = variable[:days] if "time" in variable.dimensions else variable[:]


def commands(job, source, out, peers):
    """Each tool's ways to do the job."""
    files, pattern = (sorted(source.glob("*.nc")), source / "*.nc") if source.is_dir() else ([source], source)
    found = {"h5nc": [[sys.executable, "-m", "explorer", "export", pattern, job.formula, "-o", out]]}
    if "cdo" in peers and shutil.which("cdo"):
        found["cdo"] = [["cdo", "-s", "-P", threads, "-b", "F32", *job.cdo.split(), *files, out] for threads in "12"]
    if "nco" in peers and job.nco and shutil.which("ncra"):
        found["nco"] = [["ncra", "-h", "-v", job.nco, *files, out]]
    if "xarray" in peers and importlib.util.find_spec("xarray"):
        ways = [""] if source.is_dir() or not importlib.util.find_spec("dask") else ["", "auto"]
        found["xarray"] = [[sys.executable, "-c", XARRAY.format(job.xarray), pattern, out, way] for way in ways]
    return found


def run(command, environment, limit_s):
    """The seconds on the clock and of the processor, and the peak of memory in bytes; None if it was stopped."""
    peak, ended, before, started = 0, threading.Event(), os.times(), time.perf_counter()
    child = psutil.Popen(list(map(str, command)), env=environment, stderr=subprocess.PIPE)

    def watch():
        nonlocal peak
        family, looked = [child], 0
        while not ended.wait(0.02):
            try:
                family = family if (looked := looked + 1) % 10 else [child, *child.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            except psutil.Error:
                family = [child]

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        errors = child.communicate(timeout=limit_s)[1]
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
        errors = None
    seconds, after = time.perf_counter() - started, os.times()
    ended.set()
    watcher.join()
    if errors is None:
        return None
    if child.returncode:
        sys.exit(f"{command[:8]} gave status {child.returncode}: {errors.decode()}")
    return seconds, sum(after[2:4]) - sum(before[2:4]), peak


def answer(path):
    with netCDF4.Dataset(path) as file:
        data = [each for name, each in file.variables.items() if name not in file.dimensions and "bnds" not in name]
        return np.ma.filled(max(data, key=lambda each: each.size)[...].astype("f8"), np.nan).squeeze()


def compare(job, source, scratch, options):
    """Prints the job's figures. Gives how many times as fast as the fastest peer we are, and whether all agree."""
    out, best, answers = scratch / "out.nc", {}, {}
    tools = commands(job, source, out, options.peers)
    for _ in range(options.repeats):
        for tool, ways in tools.items():
            for command in list(ways):
                out.unlink(missing_ok=True)
                with tempfile.TemporaryDirectory(dir=scratch) as cache:
                    # CDO's threads would otherwise spin, which makes it ten times slower on a busy machine.
                    environment = os.environ | {"XDG_CACHE_HOME": cache, "OMP_WAIT_POLICY": "passive"}
                    took = run(command, environment, None if tool == "h5nc" else options.limit)
                if took:
                    best[tool], answers[tool] = min(took, best.get(tool, took)), answer(out)
                # A run that is far behind another cannot decide the result.
                fastest = min((each[0] for name, each in best.items() if name != "h5nc"), default=math.inf)
                if tool != "h5nc" and (not took or took[0] > 1.5 * fastest):
                    ways.remove(command)
    print(f"{job.file}: {job.formula}")
    agree = True
    for tool, (seconds, busy, peak) in best.items():
        ours, theirs = answers["h5nc"], answers[tool]
        same = ours.shape == theirs.shape and np.allclose(ours, theirs, job.tolerance, 0, equal_nan=True)
        agree &= same
        print(f"  {tool:7}{seconds:6.2f} s{busy:6.2f} s of processor{peak / 1e6:6.0f} MB{'' if same else '  DIFFERS'}")
    for tool in tools.keys() - best.keys():
        print(f"  {tool:7}was stopped after {options.limit:g} s, which counts as its time")
    times = [best[tool][0] if tool in best else options.limit for tool in tools if tool != "h5nc"]
    ratio = min(times, default=math.nan) / best["h5nc"][0]
    print(f"  {ratio:.2f} times as fast as the fastest peer, at a load of {psutil.getloadavg()[0]:.1f}", flush=True)
    return ratio, agree


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--jobs", nargs="+", type=int, choices=range(1, len(JOBS) + 1), default=range(1, len(JOBS) + 1))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--peers", nargs="*", choices=["cdo", "nco", "xarray"], default=["cdo", "nco", "xarray"])
    parser.add_argument("--limit", type=float, default=20, help="the seconds after which a peer is stopped")
    parser.add_argument("--more", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.more:
            for layout in LAYOUTS:
                write_layout(path_of(options.folder, "daily.nc"), scratch / layout)
            jobs = [(replace(job, file=layout), scratch / layout) for layout in LAYOUTS for job in JOBS[:2]]
        else:
            jobs = [(JOBS[number - 1], path_of(options.folder, JOBS[number - 1].file)) for number in options.jobs]
        found = [compare(job, source, scratch, options) for job, source in jobs]
    print(f"Geometric mean: {math.prod(ratio for ratio, _ in found) ** (1 / len(found)):.2f}")
    sys.exit(0 if all(agree for _, agree in found) else 1)


if __name__ == "__main__":
    main()
