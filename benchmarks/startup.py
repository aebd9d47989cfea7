"""From typing a command to its result, beside a peer that is started afresh in the same run.

    python -m benchmarks.startup [FOLDER] [--jobs view plot] [--cartopy PYTHON] [--repeats 5]

"view" needs the `bench` extra, and "plot" the PYTHON of an environment that has cartopy, xarray and netCDF4.
The browser is running already. The tools take turns, and each time is a median.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.files import parser_for, path_of
from benchmarks.viewer import hvplot_served, new_page
from explorer.hosts.demo import write_demo
from tests.helpers.browsing import chromium, served

H5NC = sys.executable, "-m", "explorer"
# It draws no coastlines, which cartopy would have to download. Ours does.
CARTOPY = (
    "import sys, cartopy.crs as ccrs, matplotlib.pyplot as plt, xarray as xr; "
    "xr.open_dataset(sys.argv[1])['t2m'][0].plot(ax=plt.axes(projection=ccrs.PlateCarree()), "
    "transform=ccrs.PlateCarree()); plt.savefig(sys.argv[2])"
)


def compare(title, peer, ours, theirs, repeats):
    """Each function gives seconds. The first turn is not counted, since it fills the caches of fonts and byte code."""
    turns = [(ours(), theirs()) for _ in range(1 + repeats)][1:]
    own, other = map(statistics.median, zip(*turns, strict=True))
    print(f"{title:20} ours {own:.2f} s   {peer} {other:.2f} s   {other / own:.1f} times", flush=True)


def command_time(*words):
    started = time.perf_counter()
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def picture_time(browser, server):
    """From starting the server to coloured pixels. The page is asked for as soon as the server gives its address."""
    with new_page(browser) as page:
        started = time.time()
        with server as address:
            page.goto(address if isinstance(address, str) else address[0], wait_until="commit", timeout=120_000)
            return page.wait_for_function("painted() && Date.now()", polling=20).json_value() / 1000 - started


def viewing(folder, repeats):
    path = path_of(folder, "reanalysis.nc")
    with chromium() as browser:
        compare(
            f"view {path.name}",
            "hvPlot",
            lambda: picture_time(browser, served(path)),
            lambda: picture_time(browser, hvplot_served(path)),
            repeats,
        )


def plotting(small, python, repeats):
    output = small.with_suffix(".png")
    compare(
        f"plot {small.name}",
        "xarray and cartopy",
        lambda: command_time(*H5NC, "plot", small, "t2m", "-o", output, "--force"),
        lambda: command_time(python, "-c", CARTOPY, small, output),
        repeats,
    )


def main():
    parser, jobs = parser_for(__doc__), ("view", "plot")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--cartopy", metavar="PYTHON", default=sys.executable)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    os.environ["H5NC_DISK_CACHE_MB"] = "0"  # No result may come from an earlier turn.
    if "view" in options.jobs:
        viewing(options.folder, options.repeats)
    if "plot" in options.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            plotting(Path(write_demo(scratch)[0]), options.cartopy, options.repeats)


if __name__ == "__main__":
    main()
