"""Whole commands, start-up included, beside h5repack, nccopy and h5diff in the same run.

    python -m benchmarks.tools [FOLDER] [--jobs rewrite diff check estimate] [--repeats 3]

The peers are in Debian's hdf5-tools and netcdf-bin; one that is not installed is left out. Each time is the best of
the repeats. The exit status is 1 if a command fails or a rewrite does not read back equal.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from benchmarks.files import VARIABLES, parser_for, path_of

H5NC = [sys.executable, "-m", "explorer"]
CHECKED = ("reanalysis.nc", "model.nc", "mosaic.nc", "trace.h5", "detector.h5")


def best_time(command, repeats, output=None, status=0):
    times = []
    for _ in range(repeats):
        if output:
            output.unlink(missing_ok=True)
        started = time.perf_counter()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        times.append(time.perf_counter() - started)
        if done.returncode != status:
            sys.exit(f"{command} gave status {done.returncode}: {done.stderr or done.stdout}")
    return min(times)


def rewrite(folder, scratch, repeats):
    source, ours, theirs = path_of(folder, "reanalysis.nc"), scratch / "ours.nc", scratch / "theirs.nc"
    seconds = best_time([*H5NC, "rewrite", source, ours, "--for", "series"], repeats, ours)
    with h5py.File(source) as old, h5py.File(ours) as new:
        sides = new["t2m"].chunks
        if not np.array_equal(old["t2m"][...], new["t2m"][...]):
            sys.exit("the rewrite differs from its input")
    size = ours.stat().st_size
    print(f"Rechunk reanalysis.nc to {sides}: h5nc {seconds:.2f} s, {size / 1e6:.1f} MB")
    peers = {
        "h5repack": ["-l", "t2m:CHUNK=" + "x".join(map(str, sides)), "-f", "t2m:SHUF", "-f", "t2m:GZIP=4"],
        # A chunk cache that holds the whole variable, so that it encodes each chunk once.
        "nccopy": ["-c", "time/{},lat/{},lon/{}".format(*sides), "-h", "512M", "-e", "10007", "-m", "512M"],
    }
    for peer, options in peers.items():
        if shutil.which(peer):
            took = best_time([peer, *options, source, theirs], repeats, theirs)
            with h5py.File(theirs) as file:
                if (file["t2m"].chunks, file["t2m"].compression_opts, file["t2m"].shuffle) != (sides, 4, True):
                    sys.exit(f"{peer} did another job")
            larger = size / theirs.stat().st_size - 1
            print(f"  {peer} {took:.2f} s: h5nc is {took / seconds:.1f} times as fast, and its output {larger:+.1%}")


def diff(folder, scratch, repeats):
    source, other = path_of(folder, "reanalysis.nc"), scratch / "other.nc"
    shutil.copyfile(source, other)
    seconds = best_time([*H5NC, "diff", source, other], repeats)
    print(f"Diff reanalysis.nc against a copy: h5nc {seconds:.2f} s")
    if shutil.which("h5diff"):
        took = best_time(["h5diff", source, other], repeats)
        print(f"  h5diff {took:.2f} s: h5nc is {took / seconds:.1f} times as fast")
    best_time([*H5NC, "rewrite", source, other, "--for", "series"], 1, other)
    seconds = best_time([*H5NC, "diff", source, other, "--ignore", "encoding"], repeats)
    print(f"Diff reanalysis.nc against a rechunked copy: h5nc {seconds:.2f} s")


def check(folder, scratch, repeats):
    for name in CHECKED:
        file, path = path_of(folder, name), VARIABLES[name]
        checking, stats = (best_time([*H5NC, *each], repeats) for each in (["check", file], ["stats", file, path]))
        print(f"Check {name}: {checking:.2f} s, {checking / stats:.2f} times stats ({stats:.2f} s)")


def estimate(folder, scratch, repeats):
    for name in CHECKED:
        file, path = path_of(folder, name), VARIABLES[name]
        for options in (["--for", "series", "--level", "1"], ["--codec", "zstd"]):
            command = [*H5NC, "explain", "what-if", str(file), path, "--json", *options]
            guess = json.loads(subprocess.check_output(command))[0]["stored_bytes"]
            best_time([*H5NC, "rewrite", file, scratch / "real", *options], 1, scratch / "real")
            with h5py.File(scratch / "real") as real:
                print(f"Estimate for {name} {' '.join(options)}: {guess / real[path].id.get_storage_size() - 1:+.1%}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (rewrite, diff, check, estimate)}
    parser = parser_for(__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for job in arguments.jobs:
            jobs[job](arguments.folder, Path(scratch), arguments.repeats)
