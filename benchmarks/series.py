"""How soon 1,000 files show a first map, beside `xarray.open_mfdataset` in the same run.

    python -m benchmarks.series FOLDER [--files 1000]

It writes the files into FOLDER if they are not there: a day each, in four steps of 91 × 180 cells, each with its own
packing and time units. Imports are not timed. The exit status is 1 if the readers' values differ.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import dask.array  # noqa: F401
import netCDF4
import numpy as np
import xarray

import explorer
from explorer.conventions.main_variable import main_variable
from explorer.decode.cache import cache
from explorer.decode.cpu import CPU
from explorer.series.file import series_file
from explorer.views.frame import draw_first
from explorer.views.opening import request_for, scene_for
from explorer.views.view import View

AXES = {"time": np.arange(4) * 6, "lat": np.linspace(90, -90, 91), "lon": np.arange(180) * 2.0}


def write(path, day):
    units = {"time": f"hours since {np.datetime64('2000-01-01') + day}", "lat": "degrees_north", "lon": "degrees_east"}
    with netCDF4.Dataset(path, "w") as file:
        for name, values in AXES.items():
            file.createDimension(name, None if name == "time" else len(values))
            file.createVariable(name, "f8", (name,))[:] = values
            file[name].units = units[name]
        t2m = file.createVariable("t2m", "i2", tuple(AXES), zlib=True, chunksizes=(1, 91, 180), fill_value=-32767)
        t2m.setncatts({"units": "K", "scale_factor": 0.01 + day * 1e-6, "add_offset": 270.0})
        t2m[:] = 250 + 40 * np.cos(np.radians(AXES["lat"]))[:, None] + np.random.default_rng(day).random((4, 91, 180))


def picture(file):
    snapshot = file.snapshot()
    view = View(path=main_variable(snapshot))
    return draw_first(request_for(scene_for(snapshot, view, CPU), view, lambda name: snapshot)[0])


def timed(label, work, against=None):
    cache.clear()
    started = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    print(f"| {label} | {seconds:.2f} s | {f'{against / seconds:.1f}' if against else ''} |", flush=True)
    return result, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.folder.mkdir(parents=True, exist_ok=True)
    paths = [options.folder / f"t2m_{day:05}.nc" for day in range(options.files)]
    for day, path in enumerate(paths):
        if not path.exists():
            write(path, day)
    picture(series_file(paths[-2:]))
    explorer.open(paths[-2:])["t2m"].stats()
    xarray.open_mfdataset(paths[-2:])["t2m"].mean().compute()

    print("| Job | Time | Ratio |\n|---|---|---|")
    data, opening = timed("`open_mfdataset` returns", lambda: xarray.open_mfdataset(paths))
    timed("Every file checked, and the first map read", lambda: explorer.open(paths)["t2m"][0], opening)
    store = explorer.open(paths)
    theirs, seconds = timed("A point's series: xarray", lambda: data["t2m"][:, 40, 90].values)
    ours, _ = timed("A point's series", lambda: store["t2m"][:, 40, 90], seconds)
    mean, seconds = timed("The mean: xarray", lambda: float(data["t2m"].mean()))
    stats, _ = timed("All statistics", lambda: store["t2m"].stats(), seconds)
    timed("The app's first picture", lambda: picture(series_file(paths, progressive=True)), opening)
    return int(not (np.array_equal(ours, theirs) and np.isclose(stats.mean, mean, rtol=1e-10)))


if __name__ == "__main__":
    sys.exit(main())
