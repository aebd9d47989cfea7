"""The time mean and a point's series of an archive, beside NCO's ncra and ncrcat in the same run.

    python -m benchmarks.archives [FOLDER] [--kinds archive cdo] [--repeats 3] [--no-peer]

Each run is a new process with the disk cache off, and checks every file. The command's time is all of it; Python's
is from `open` to the values. Both have their compiled kernels. The exit status is 1 if an answer differs.

"archive" has 1,000 files from netCDF4. The other kinds hold its t2m, as other programs write it, and are made from it:
"xarray" gives each file its own history and time units, "nco" and "cdo" their own history, and "packed_archive" its own
packing and time units. "long" has 10,000 files, and "short" the first 1,000 of them.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import xarray

from benchmarks.computing import answer, run
from benchmarks.files import parser_for, path_of
from benchmarks.internals import wait_for_kernels

PYTHON = """
import sys, time, numpy as np, explorer, explorer.api.store, explorer.series.file
from benchmarks.internals import wait_for_kernels
wait_for_kernels()
started = time.perf_counter()
t2m = explorer.open(sys.argv[1])["t2m"]
values = {}
np.savez(sys.argv[2], values=values, seconds=time.perf_counter() - started)
"""
JOBS = {
    "Time mean": ("t2m.mean('time')", "t2m.mean('time')[...]", ["ncra"]),
    "A point's series": ("t2m[:, 40, 90]", "t2m[:, 40, 90]", ["ncrcat", "-d", "lat,40", "-d", "lon,90"]),
}


def by_xarray(source, target, day):
    with xarray.open_dataset(source) as old:
        new = old[["t2m"]].assign_attrs(history=f"Cut from {source.name}" + ", and checked" * (day % 7))
        new["time"].encoding = {}  # xarray then counts from the file's first time.
        new.to_netcdf(target)


def by_nco(source, target, day):
    subprocess.run(["ncks", "-v", "t2m", source, target], check=True)


def by_cdo(source, target, day):
    subprocess.run(["cdo", "-s", "-f", "nc4", "-z", "zip_1", "selname,t2m", source, target], check=True)


def shifted(source, target, day):
    with h5py.File(shutil.copy(source, target), "r+") as file:
        file["time"][:] = 24 * day + 6 * np.arange(4)


def archive_of(folder, kind):
    if kind in ("archive", "packed_archive"):
        return path_of(folder, kind)
    if not (path := folder / f"{kind}_archive").exists():
        write = {"xarray": by_xarray, "nco": by_nco, "cdo": by_cdo}.get(kind, shifted)
        sources = sorted(archive_of(folder, "xarray" if write is shifted else "archive").glob("*.nc"))
        sources = sources[:1] * (10_000 if kind == "long" else 1000) if write is shifted else sources
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            (made := Path(scratch, kind)).mkdir()
            for day, source in enumerate(sources):
                write(source, made / f"day_{day:05}.nc", day)
            made.rename(path)
    return path


def compare(archive, job, scratch, options):
    """Gives the cells of a row, and whether the answers agree."""
    (formula, code, nco), out, saved = JOBS[job], scratch / "out.nc", scratch / "out.npz"
    ways = {"command": [sys.executable, "-m", "explorer", "export", archive, formula, "-o", out]}
    if options.peer:
        ways["nco"] = [*nco, "-h", "-v", "t2m", *sorted(archive.glob("*.nc")), out]
    times, answers = {way: [] for way in [*ways, "python"]}, {}
    for _ in range(options.repeats):
        for way, command in ways.items():
            out.unlink(missing_ok=True)
            times[way].append(run(command, os.environ, None))
            answers[way] = answer(out)
        run([sys.executable, "-c", PYTHON.format(code), archive, saved], os.environ, None)
        with np.load(saved) as found:
            times["python"].append((float(found["seconds"]),))
            answers["python"] = found["values"]
    best = {way: min(each) for way, each in times.items()}
    theirs = best["nco"][0] if options.peer else np.nan
    if archive.name == "packed_archive":  # NCO joins the packed numbers of all files as if they were packed alike.
        answers.pop("nco", None)
    cells = [
        f"{theirs:.2f} s",
        *(f"{best[way][0]:.2f} s | {theirs / best[way][0]:.1f}" for way in ("python", "command")),
    ]
    agree = all(np.allclose(each, answers["python"], 1e-4, 0) for each in answers.values())
    return [*cells, f"{best['command'][2] / 1e6:.0f} MB{'' if agree else ' DIFFERS'}"], agree


def main():
    kinds = ["archive", "packed_archive", "xarray", "nco", "cdo", "short", "long"]
    parser = parser_for(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-peer", dest="peer", action="store_false")
    options = parser.parse_args()
    wait_for_kernels()
    print("| Files | Job | NCO | Python | Ratio | Command | Ratio | Its memory |\n" + "|---" * 8 + "|")
    agreed = True
    with tempfile.TemporaryDirectory() as scratch:
        for kind in options.kinds:
            for job in JOBS:
                cells, agree = compare(archive_of(options.folder, kind), job, Path(scratch), options)
                print("|", " | ".join([kind, job, *cells]), "|", flush=True)
                agreed &= agree
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
