"""A small atmosphere on hybrid levels and a small tomogram, in which each cell has a value of its own."""

import netCDF4
import numpy as np

from tests.helpers.sampling_files import put

LON, LAT, B = np.arange(2.5, 360, 5), np.arange(-87.5, 90, 5), np.array([0.02, 0.1, 0.3, 0.6, 0.85, 0.97])
SURFACE = 100_000 - 30_000 * np.exp(-(((LON - 182) / 15) ** 2) - (LAT[:, None] / 25) ** 2) + np.zeros((3, 1, 1))
PRESSURE = 500 + B[:, None, None] * SURFACE[:, None]
AIR = np.arange(PRESSURE.size, dtype="f4").reshape(PRESSURE.shape)
VOLUME = np.random.default_rng(0).permutation(12 * 16 * 20).reshape(12, 16, 20).astype("i4")
Z, Y, X = 2.0 * np.arange(12), 0.5 * np.arange(16), 500.0 * np.arange(20)
"""In micrometres, but for x, which is in nanometres."""


def write_atmosphere(path, steps=slice(None), values=AIR):
    with netCDF4.Dataset(path, "w") as file:
        put(file, "time", ["time"], np.arange(3.0)[steps], units="days since 2020-01-01")
        put(file, "lat", ["lat"], LAT, units="degrees_north")
        put(file, "lon", ["lon"], LON, units="degrees_east")
        kind, terms = "atmosphere_hybrid_sigma_pressure_coordinate", "ap: ap b: b ps: ps"
        put(file, "lev", ["lev"], B, standard_name=kind, formula_terms=terms, positive="down")
        put(file, "ap", ["lev"], np.full(len(B), 500.0), units="Pa")
        put(file, "b", ["lev"], B)
        put(file, "ps", ["time", "lat", "lon"], SURFACE[steps], units="Pa")
        put(file, "air", ["time", "lev", "lat", "lon"], values[steps], units="K")
    return path


def write_tomogram(path, values=VOLUME, positions=(Z, Y, X), units=("um", "um", "nm")):
    with netCDF4.Dataset(path, "w") as file:
        for name, each, unit in zip("zyx", positions, units, strict=True):
            put(file, name, [name], each, units=unit)
        put(file, "density", ["z", "y", "x"], values)
    return path
