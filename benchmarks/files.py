"""Writes the benchmark files. Their values are made up; their shapes, chunks and codecs are those of real products.

    python -m benchmarks.files [FOLDER] [--only reanalysis.nc trace.h5] [--seed 0] [--scale 1]

Each benchmark writes the files that it needs, so this command is only for another seed or scale. The scale multiplies
the length of each file's first axis. A file that exists is left as it is.
"""

import argparse
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np

FOLDER = Path(__file__).resolve().parents[1] / "build" / "benchmark-files"
DETECTOR_FRAME = (2167, 2070)
TRACE_CHUNK = 2000
VARIABLES = {
    "reanalysis.nc": "t2m",
    "model.nc": "tas",
    "mosaic.nc": "sst",
    "trace.h5": "signal",
    "detector.h5": "entry/data/data",
    "daily.nc": "tas",
    "winds.nc": "v10",
}
"""The variable that is timed in each of the large files."""


def terrain(rng, rows, columns):
    """Noise of unit variance that is smoother at small scales, as weather is, and so compresses about as well."""
    total, side = np.zeros((rows, columns), "f4"), 1
    while side <= 64:
        knots = rng.standard_normal((rows // side + 2, columns // side + 2), "f4")
        for axis, length in enumerate((rows, columns)):
            before, share = np.divmod(np.arange(length), side)
            share = np.expand_dims(share.astype("f4") / side, 1 - axis)
            knots = knots.take(before, axis) * (1 - share) + knots.take(before + 1, axis) * share
        total += knots * side**1.05
        side *= 2
    return (total - total.mean()) / total.std()


class Temperatures:
    """Maps in kelvins, by step: a warm equator, and two patterns that drift past each other."""

    def __init__(self, rng, rows, columns):
        self._climate = 295 - 30 * np.linspace(-1, 1, rows, dtype="f4")[:, None] ** 2
        self._patterns = 4 * terrain(rng, rows, columns), 4 * terrain(rng, rows, columns)

    def __call__(self, step):
        eastward, westward = self._patterns
        return self._climate + np.roll(eastward, 2 * step, axis=1) + np.roll(westward, -7 * step, axis=1)


@dataclass(frozen=True)
class Storage:
    """How a netCDF variable is stored. With chunks, it is shuffled and deflated."""

    dtype: str
    chunks: tuple[int, ...] | None = None
    level: int = 4
    fill: float | None = None
    attrs: dict = field(default_factory=lambda: {"units": "K"})

    @classmethod
    def packed(cls, chunks, scale, offset, level=4, units="K", fill=-32767):
        return cls("i2", chunks, level, fill, {"units": units, "scale_factor": scale, "add_offset": offset})

    def add(self, file, name, dims=("time", "lat", "lon")):
        compression = {"zlib": True, "complevel": self.level, "chunksizes": self.chunks} if self.chunks else {}
        variable = file.createVariable(name, self.dtype, dims, fill_value=self.fill, **compression)
        variable.setncatts(self.attrs)
        return variable


def global_grid(path, times, rows, columns, unlimited=False, **time_attrs):
    """An open netCDF-4 file with its three coordinates."""
    import netCDF4  # Here, because the GPU's benchmark uses this module on machines that lack it.

    file = netCDF4.Dataset(path, "w")
    file.Conventions = "CF-1.8"
    axes = {
        "time": (times, {"units": "hours since 2020-01-01", **time_attrs}),
        "lat": (np.linspace(90, -90, rows), {"units": "degrees_north"}),
        "lon": (np.arange(columns) * 360 / columns, {"units": "degrees_east"}),
    }
    for name, (values, attrs) in axes.items():
        file.createDimension(name, None if name == "time" and unlimited else len(values))
        Storage("f8", attrs=attrs).add(file, name, (name,))[:] = values
    return file


def fill_in(variable, values_at, length):
    """Writes one layer of whole chunks at a time, so that each is compressed once and memory stays small."""
    side = variable.chunking()[0]
    for start in range(0, length, side):
        steps = range(start, min(start + side, length))
        variable[steps.start : steps.stop] = np.ma.stack([values_at(step) for step in steps])


def reanalysis(path, rng, steps):
    temperatures, land = Temperatures(rng, 721, 1440), terrain(rng, 721, 1440) > 1
    with global_grid(path, np.arange(steps), 721, 1440) as file:
        t2m = Storage.packed((1, 721, 1440), np.float32(0.002), np.float32(280)).add(file, "t2m")
        fill_in(t2m, lambda step: np.ma.array(temperatures(step), mask=land), steps)


def model(path, rng, steps):
    with global_grid(path, np.arange(steps), 360, 720) as file:
        tas = Storage("f4", (min(24, steps), 90, 180), fill=1e20).add(file, "tas")
        fill_in(tas, Temperatures(rng, 360, 720), steps)


def mosaic(path, rng, rows):
    columns, band_rows = 18_085, min(rows, 1000)
    band = terrain(rng, band_rows, columns)
    sea = np.ma.array(290 + 4 * band, mask=band > 0.6)
    with global_grid(path, [0], rows, columns) as file:
        storage = Storage.packed((min(250, rows), 500), np.float32(0.01), np.float32(298.15), fill=-32768)
        sst = storage.add(file, "sst", ("lat", "lon"))
        fill_in(sst, lambda row: np.roll(sea[row % band_rows], 777 * (row // band_rows)), rows)


def daily(path, rng, days):
    temperatures, hemispheres = Temperatures(rng, 96, 192), np.linspace(-12, 12, 96, dtype="f4")[:, None]
    time_attrs = {"units": "days since 1985-01-01", "calendar": "noleap"}
    with global_grid(path, np.arange(days), 96, 192, unlimited=True, **time_attrs) as file:
        tas = Storage("f4", (1, 96, 192), level=1, fill=1e20).add(file, "tas")
        fill_in(tas, lambda day: temperatures(day) + hemispheres * np.cos(day / 365 * 2 * np.pi) + day / 1e4, days)


def winds(path, rng, steps):
    with global_grid(path, np.arange(steps), 721, 1440) as file:
        for name, chunks in {"u10": (1, 721, 1440), "v10": (min(8, steps), 181, 360)}.items():
            wind = Storage.packed(chunks, np.float32(0.002), np.float32(0), level=1, units="m s-1").add(file, name)
            pattern = Temperatures(rng, 721, 1440)
            fill_in(wind, lambda step, pattern=pattern: (pattern(step) - 285) / 2, steps)


def many(path, rng, count):
    with global_grid(path, np.arange(4), 18, 36) as file:
        for number in range(count):
            storage = Storage("f4", attrs={"units": "1", "long_name": f"diagnostic {number}"})
            storage.add(file, f"v{number:04}")[:] = rng.random((4, 18, 36))


def archive(folder, rng, days):
    """A file a day, each with four steps of four fields."""
    folder.mkdir()
    temperatures, storage = Temperatures(rng, 91, 180), Storage("f4", (1, 91, 180), level=1)
    for day in range(days):
        steps = np.arange(4 * day, 4 * day + 4)
        values = np.stack([temperatures(step) for step in steps])
        with global_grid(folder / f"day_{day:05}.nc", 6 * steps, 91, 180, unlimited=True) as file:
            for offset, name in enumerate(("t2m", "d2m", "skt", "sst")):
                storage.add(file, name)[:] = values - offset


def packed_archive(folder, rng, days):
    """A file a day with one field, whose packing and time units are the file's own."""
    folder.mkdir()
    climate = 250 + 40 * np.cos(np.radians(np.linspace(90, -90, 91)))[:, None]
    for day in range(days):
        units = f"hours since {np.datetime64('2000-01-01') + day}"
        with global_grid(folder / f"day_{day:05}.nc", 6 * np.arange(4), 91, 180, unlimited=True, units=units) as file:
            t2m = Storage.packed((1, 91, 180), 0.01 + day * 1e-6, 270.0).add(file, "t2m")
            t2m[:] = climate + rng.random((4, 91, 180))


def detector_frames(rng):
    """Four frames of photon counts: powder rings that fade outwards, over a faint background."""
    row, column = np.indices(DETECTOR_FRAME, "f4", sparse=True)
    distance = np.hypot(row - 1080, column - 1035)
    rings = np.exp(-(((distance % 80 - 40) / 12) ** 2) - distance / 300)
    return rng.poisson(0.3 + 30 * rings, (4, *DETECTOR_FRAME)).astype("u4")


def detector(path, rng, count):
    import hdf5plugin  # Here, for the same reason as netCDF4.

    frames = detector_frames(rng)
    with h5py.File(path, "w") as file:
        stack = file.create_dataset(
            "entry/data/data", (count, *DETECTOR_FRAME), "u4", chunks=(1, *DETECTOR_FRAME), **hdf5plugin.Bitshuffle()
        )
        for number in range(count):
            stack[number] = np.roll(frames[number % len(frames)], number, axis=1)
        file["entry/data"].attrs.update(NX_class="NXdata", signal="data")
        file["entry"].attrs.update(NX_class="NXentry", default="data")
        file.attrs["default"] = "entry"


def trace_values(rng, chunks):
    """A random walk in tenths, with a spike of one sample that an overview must not lose."""
    walk = rng.standard_normal(chunks * TRACE_CHUNK, "f4").cumsum().round(1)
    walk[len(walk) * 5 // 7] = 1e6
    return walk


def trace(path, rng, chunks):
    with h5py.File(path, "w") as file:
        storage = {"chunks": (TRACE_CHUNK,), "shuffle": True, "compression": "gzip"}
        file.create_dataset("signal", data=trace_values(rng, chunks), **storage)


def wide(path, rng, count):
    with h5py.File(path, "w") as file:
        runs = file.create_group("runs")
        for number, values in enumerate(rng.random((count, 8))):
            runs.create_dataset(f"run_{number:06}", data=values).attrs["shot"] = number


WRITERS = {
    "reanalysis.nc": (reanalysis, 99),
    "model.nc": (model, 246),
    "mosaic.nc": (mosaic, 9000),
    "detector.h5": (detector, 43),
    "trace.h5": (trace, 25_000),
    "wide.h5": (wide, 50_000),
    "many.nc": (many, 2000),
    "daily.nc": (daily, 30 * 365),
    "winds.nc": (winds, 99),
    "archive": (archive, 1000),
    "packed_archive": (packed_archive, 1000),
}
"""Each file's writer, and its count of steps, rows, chunks, variables or days at scale 1."""


def path_of(folder, name, seed=0, scale=1):
    """The path of a benchmark file, which is written first if it is not there."""
    path, (write, count) = Path(folder, name), WRITERS[name]
    if not path.exists():
        print(f"Writing {path}", file=sys.stderr)
        scratch = path.with_name(f".writing-{name}")  # So that an interrupted run leaves nothing under the real name.
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        write(scratch / name, np.random.default_rng(seed), max(1, round(count * scale)))
        (scratch / name).rename(path)
        scratch.rmdir()
    return path


def parser_for(description):
    """The command line of a benchmark, with the folder of its files."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=FOLDER, help="by default, build/benchmark-files")
    return parser


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    for name in options.only:
        path_of(options.folder, name, options.seed, options.scale)


if __name__ == "__main__":
    main()
