"""Reading layouts and selections that benchmarks/reading.py leaves out, beside h5py and netCDF4 in the same run.

    python -m benchmarks.wide [--only zstd strings] [--corpus FOLDER] [--seed 1] [--repeats 3]

It writes its own files. Opening is timed, and our cache is emptied before each repeat. Imports are timed only for
the commands. The exit status is 1 if an answer differs from the peer's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np

import explorer
from benchmarks.internals import empty_cache, wait_for_kernels

hdf5plugin.register(force=True)  # netCDF4's plugins are built for its own copy of libhdf5.
SHAPE = (40, 361, 720)
CHUNKS = (1, 361, 720)
DEFLATE = {"shuffle": True, "compression": "gzip", "compression_opts": 1}
LAYOUTS = {
    "contiguous": {},
    "big-endian": {"dtype": ">f4"},
    "unfiltered": {"chunks": (8, 64, 64)},
    "deflate": {"chunks": (4, 100, 100), **DEFLATE},
    "zstd": {"chunks": CHUNKS, "shuffle": True, **hdf5plugin.Zstd(1)},
    "blosc": {"chunks": CHUNKS, **hdf5plugin.Blosc()},
    "lzf": {"chunks": CHUNKS, "shuffle": True, "compression": "lzf"},
}
SELECTIONS = {
    "whole": [np.s_[:]],
    "map": [7],
    "series": [np.s_[:, 180, 360]],
    "strided": [np.s_[::2, ::5, ::7]],
    "list": [np.s_[:, [3, 50, 51, 200, 360]]],
    "cell by cell": [(n % 40, n % 361, n) for n in range(200)],
}


def with_explorer(path, work):
    with explorer.open(path, device="cpu") as store:
        return work(store)


def with_peer(path, work):
    with netCDF4.Dataset(path) if path.suffix == ".nc" else h5py.File(path) as file:
        return work(file)


def reading(path, ours, theirs=None):
    return lambda: with_explorer(path, ours), lambda: with_peer(path, theirs or ours)


def picking(keys):
    def work(file):
        variable = file["v"]
        return [variable[key] for key in keys]

    return work


def our_statistics(store):
    found = store["v"].stats()
    return [found.min, found.max, found.mean, found.std]


def numpy_statistics(file):
    values = file["v"][:]
    return [values.min(), values.max(), values.mean(dtype="f8"), values.std(dtype="f8")]


def layout_cases(path):
    for name, keys in SELECTIONS.items():
        yield name, *reading(path, picking(keys))
    yield "statistics", *reading(path, our_statistics, numpy_statistics)


def field(rng):
    return (280 + rng.standard_normal(SHAPE, "f4").cumsum(axis=2)).round(2)


def hdf5_layout(name):
    def cases(folder, rng):
        with h5py.File(path := folder / f"{name}.h5", "w") as file:
            file.create_dataset("v", data=field(rng), **LAYOUTS[name])
        return layout_cases(path)

    return cases


def netcdf3(folder, rng):
    with netCDF4.Dataset(path := folder / "classic.nc", "w", format="NETCDF3_64BIT_OFFSET") as file:
        for name, length in zip("tyx", (None, *SHAPE[1:]), strict=True):
            file.createDimension(name, length)
        file.createVariable("t", "f8", ("t",))
        file.createVariable("v", "f4", tuple("tyx"))[:] = field(rng)
    return layout_cases(path)


def compound(folder, rng):
    rows = np.zeros(10**6, [("time", "f8"), ("energy", "f4"), ("pixel", "u2"), ("kind", "S4")])
    rows["time"], rows["energy"], rows["kind"] = np.arange(len(rows)), rng.integers(0, 999, len(rows)), b"hit"
    for name, options in (("contiguous", {}), ("deflate", {"chunks": (8192,), **DEFLATE})):
        with h5py.File(path := folder / f"compound-{name}.h5", "w") as file:
            file.create_dataset("v", data=rows, **options)
        yield name, *reading(path, picking([np.s_[:]]))


def strings(folder, rng):
    names = rng.integers(0, 10**9, 200_000).astype("S12")
    for name, values in (("fixed", names), ("variable", names.astype(h5py.string_dtype()))):
        with h5py.File(path := folder / f"strings-{name}.h5", "w") as file:
            file["v"] = values
        yield name, *reading(path, picking([np.s_[:]]), lambda file: [file["v"].asstr()[:]])


def many(folder, rng):
    names = [f"v{number:04}" for number in range(2000)]
    with netCDF4.Dataset(path := folder / "many.nc", "w") as file:
        dims = [file.createDimension(name, length).name for name, length in zip("yx", (18, 36), strict=True)]
        for variable in [file.createVariable(name, "f4", dims) for name in names]:
            variable.units = "1"
        for variable in file.variables.values():
            variable[:] = rng.random((18, 36))
    yield "one of 2,000", *reading(path, lambda file: [file["v1234"][:]])
    yield "all 2,000", *reading(path, lambda file: [file[name][:] for name in names])


def commands(folder, rng):
    with netCDF4.Dataset(path := folder / "small.nc", "w") as file:
        file.createVariable("v", "f8", (file.createDimension("x", 99).name,))[:] = rng.random(99)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def python(*args, parse=lambda output: []):
        run = subprocess.run
        return lambda: parse(run([sys.executable, *args], env=environment, capture_output=True, check=True).stdout)

    opened = f"import xarray; data = xarray.open_dataset({str(path)!r})"
    yield "info", python("-m", "explorer", "info", path), python("-c", f"{opened}; print(data)")
    yield (
        "stats",
        python("-m", "explorer", "stats", path, "v", "--json", parse=lambda output: [json.loads(output)["mean"]]),
        python("-c", f"{opened}; print(data.v.mean().item())", parse=lambda output: [float(output)]),
    )


def corpus(folder):
    """The largest numeric variable of each of the smallest files, as it is stored."""
    found = 0
    for path in sorted(folder.rglob("*.nc"), key=lambda path: path.stat().st_size)[::3]:
        try:
            with netCDF4.Dataset(path) as file:
                numeric = [each for each in file.variables.values() if np.dtype(each.dtype).kind in "iuf" and each.size]
                name = max(numeric, key=lambda each: each.size).name
        except (OSError, ValueError, TypeError):
            continue

        def stored(file, name=name):
            file.set_auto_maskandscale(False)
            return [file[name][...]]

        yield path.name[:22], *reading(path, lambda store, name=name: [store[name].raw[...]], stored)
        if (found := found + 1) == 8:
            return


GROUPS = {name: hdf5_layout(name) for name in LAYOUTS} | {
    each.__name__: each for each in (netcdf3, compound, strings, many, commands)
}


def agree(ours, theirs):
    for a, b in zip(map(np.asarray, ours), map(np.asarray, theirs), strict=True):
        if not (np.array_equal(a, b, equal_nan=a.dtype.kind == "f") or (not a.ndim and np.isclose(a, b, rtol=1e-9))):
            return False
    return True


def compare(ours, theirs, repeats):
    """The best time of each, taking turns, and whether they agree."""
    times, answers = [[], []], [None, None]
    for _ in range(repeats):
        for side, run in enumerate((ours, theirs)):
            empty_cache()
            answers[side], started = None, time.perf_counter()
            answers[side] = run()
            times[side].append(time.perf_counter() - started)
    return *map(min, times), agree(*answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="*", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--corpus", type=Path, help="a folder of real netCDF files")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    wait_for_kernels()
    print(f"{'':35}{'explorer':>12}{'peer':>12}   ratio")
    agreed = True
    with tempfile.TemporaryDirectory() as scratch:
        # The large files are written first: for ten seconds, reads of a netCDF-3 file check that it has not changed.
        groups = {name: GROUPS[name](Path(scratch), np.random.default_rng(args.seed)) for name in args.only}
        groups |= {"corpus": corpus(args.corpus)} if args.corpus else {}
        for group, cases in groups.items():
            for name, *sides in cases:
                time.sleep(0.03)  # A file written in the last clock tick is read as one that may still change.
                ours, theirs, same = compare(*sides, args.repeats)
                agreed &= same
                verdict = "  DIFFERS" if not same else "  slower" if ours > theirs + 1e-3 else ""
                print(f"{group:12}{name:23}{ours * 1e3:9.1f} ms{theirs * 1e3:9.1f} ms{theirs / ours:6.2f} ×{verdict}")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
