"""xarray with the engine "explorer" beside its engines "h5netcdf" and "netcdf4", in the same run.

    python -m benchmarks.xarray_engine [FOLDER] [--repeats 3] [--only WORD]

Opening is timed, imports are not, and our cache is emptied before each repeat.
The exit status is 1 if the engines' values differ.
"""

import gc
import sys
import time
import warnings

import hdf5plugin  # noqa: F401
import numpy as np
import xarray

from benchmarks.files import parser_for, path_of
from benchmarks.internals import empty_cache

ENGINES = ("explorer", "h5netcdf", "netcdf4")


def main_variable(key):
    return lambda data: max(data.data_vars.values(), key=lambda each: each.size)[key].values


JOBS = {
    "Open many.nc": ("many.nc", lambda data: np.array(len(data.variables))),
    "Load many.nc": ("many.nc", lambda data: data.load()["v1999"].values),
    "One map (reanalysis)": ("reanalysis.nc", main_variable(50)),
    "One point's series (reanalysis)": ("reanalysis.nc", main_variable(np.s_[:, 100, 720])),
    "Load (reanalysis)": ("reanalysis.nc", main_variable(...)),
    "Load (model)": ("model.nc", main_variable(...)),
    "Load (mosaic)": ("mosaic.nc", main_variable(...)),
}


def timed(path, engine, job):
    empty_cache()
    gc.collect()
    started = time.perf_counter()
    with xarray.open_dataset(path, engine=engine) as data:
        values = job(data)
    return time.perf_counter() - started, values.reshape(-1)[::97].copy()


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="Run the jobs whose names hold this.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for engine in ENGINES:
        timed(path_of(options.folder, "model.nc"), engine, main_variable(0))
    print(f"| Job | {' | '.join(ENGINES)} | Ratio |\n|---|---|---|---|---|")
    agree = True
    for name, (file, job) in JOBS.items():
        if options.only in name:
            path = path_of(options.folder, file)
            runs = [[timed(path, engine, job) for engine in ENGINES] for _ in range(options.repeats)]
            seconds = np.min([[each for each, _ in run] for run in runs], axis=0)
            agree &= all(np.allclose(runs[0][0][1], values, rtol=1e-6, equal_nan=True) for _, values in runs[0])
            cells = " | ".join(f"{each * 1000:,.0f} ms" for each in seconds)
            print(f"| {name} | {cells} | {seconds[1:].min() / seconds[0]:.1f} |", flush=True)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
