"""How soon 1,000 files show a first map, beside `xarray.open_mfdataset` in the same run.

    python -m benchmarks.series [FOLDER] [--series archive]

Each file is a day, in four steps of 91 × 180 cells. In "archive" it has four fields. In "packed_archive" it has one,
with its own packing and time units. Imports are not timed. The exit status is 1 if the readers' values differ.
"""

import sys
import time
import warnings

import dask.array  # noqa: F401
import numpy as np
import xarray

import explorer
from benchmarks.files import parser_for, path_of
from benchmarks.internals import empty_cache


def first_picture(paths):
    app = explorer.explore(paths)
    assert app.view.kind == "map"  # Asking for the view waits until it is drawn.
    return app


def timed(label, work, against=None):
    empty_cache()
    started = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    print(f"| {label} | {seconds:.2f} s | {f'{against / seconds:.1f}' if against else ''} |", flush=True)
    return result, seconds


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--series", choices=("archive", "packed_archive"), default="archive")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = sorted(path_of(options.folder, options.series).glob("*.nc"))
    first_picture(paths[-2:]).close()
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
    app, _ = timed("The app's first picture", lambda: first_picture(paths), opening)
    app.close()
    tolerance = 1e-10 if ours.dtype == "f8" else 1e-6  # xarray adds up float32 values in float32.
    return int(not (np.array_equal(ours, theirs) and np.isclose(stats.mean, mean, rtol=tolerance)))


if __name__ == "__main__":
    sys.exit(main())
