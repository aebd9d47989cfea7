"""Small Zarr stores, written by xarray and zarr-python."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

quiet = pytest.mark.filterwarnings("ignore:(?s).*Zarr (format |V|version )3 specification")
VALUES = np.arange(7 * 10, dtype="i4").reshape(7, 10)


def weather(start="2000-01-01"):
    t = np.random.default_rng(0).normal(280, 5, (6, 4, 5)).astype("f4")
    t[1, 2] = np.nan
    data = {
        "t": (("time", "lat", "lon"), t, {"units": "K"}),
        "packed": (("time", "lat", "lon"), t.astype("f8")),
        "count": ("lat", np.array([0, 1, 65535, 3], "u2")),
        "name": ("lon", np.array(["a", "", "é", "dd", "e"], object)),
        "is_wet": ("lat", [True, False, True, True]),
        "height": ((), 2.5),
    }
    coords = {
        "time": pd.date_range(start, periods=6),
        "lat": ("lat", [0.0, 10, 20, 30], {"units": "degrees_north"}),
        "lon": ("lon", np.arange(5.0), {"units": "degrees_east"}),
    }
    dataset = xr.Dataset(data, coords, {"title": "weather"})
    dataset["packed"].encoding = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -999}
    dataset["t"].encoding = {"chunks": (2, 3, 5), "_FillValue": -1.0}
    return dataset


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
