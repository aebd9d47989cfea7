"""Three years of monthly sea temperatures, with currents and flags."""

import numpy as np
import pandas as pd
import xarray as xr


def write_ocean(path, lat=None, lon=None):
    lat = np.arange(42.5, -45, -5) if lat is None else lat
    lon = np.arange(2.5, 360, 5) if lon is None else lon
    rng, dims, shape = np.random.default_rng(3), ("time", "lat", "lon"), (36, len(lat), len(lon))
    seasons = 3 * np.sin(np.arange(36) * np.pi / 6)[:, None, None]
    sst = 300 - 0.01 * lat[:, None] ** 2 + seasons + rng.normal(size=shape)
    sst[:, 8, 40] = np.nan
    quality = {"flag_values": np.int8([0, 1]), "flag_meanings": "good bad"}
    weather = {"flag_masks": np.int8([1, 2]), "flag_meanings": "cloud ice"}
    variables = {
        "sst": (dims, sst, {"units": "K", "long_name": "sea temperature"}),
        "u": (dims, rng.normal(size=shape), {"units": "m s-1"}),
        "v": (dims, rng.normal(size=shape), {"units": "m s-1"}),
        "qc": (dims, rng.integers(0, 2, shape, np.int8), quality),
        "sky": (dims[1:], rng.integers(0, 4, shape[1:], np.int8), weather),
        "sea level": (dims, rng.normal(size=shape)),
    }
    coords = {
        "time": pd.date_range("2001-01-01", periods=36, freq="MS"),
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    ocean = xr.Dataset(variables, coords)
    ocean.to_netcdf(path)
    return ocean


def anomaly(values):
    return (values.groupby("time.month") - values.groupby("time.month").mean()).drop_vars("month")


def area_mean(values):
    return values.weighted(np.cos(np.radians(values.lat))).mean(["lat", "lon"])
