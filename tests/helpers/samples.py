"""Small files whose every value can be worked out from its index."""

import os

import h5py
import netCDF4
import numpy as np

LAT, LON, HOURS = np.arange(87.5, -90, -5), np.arange(2.5, 360, 5), np.arange(6) * 6


def temperature():
    """200 + time * 10 + row + column / 100, and missing over a patch."""
    time, row, column = np.ogrid[:6, :36, :72]
    values = np.ma.array(200 + 10.0 * time + row + column / 100)
    values[:, 4:8, 10:20] = np.ma.masked
    return values


def grid(path, lat=LAT, lon=LON, **options):
    file = netCDF4.Dataset(path, "w", **options)
    for name, values, units in (
        ("time", HOURS, "hours since 2020-02-28"),
        ("lat", lat, "degrees_north"),
        ("lon", lon, "degrees_east"),
    ):
        file.createDimension(name, None if name == "time" else len(values))
        put(file, name, (name,), values, units=units)
    return file


def put(file, name, dims, values, dtype="f8", storage=None, **attrs):
    for dim, length in zip(dims, np.shape(values), strict=True):
        if dim not in file.dimensions:
            file.createDimension(dim, length)
    variable = file.createVariable(name, dtype, dims, **storage or {})
    variable.setncatts(attrs)
    variable[...] = values
    return variable


def weather(path, shift=0):
    with grid(path) as file:
        dims, storage = ("time", "lat", "lon"), {"fill_value": -1, "zlib": True, "chunksizes": (1, 18, 36)}
        attrs = {"units": "K", "scale_factor": 0.01, "add_offset": 100.0}
        put(file, "t", dims, temperature() + shift, "i2", storage, long_name="air temperature", **attrs)
        put(file, "skin", dims, temperature() + 2, "i2", storage, long_name="skin temperature", **attrs)
        put(file, "u", dims, np.full((6, 36, 72), 5.0), "f4", units="m/s")
        put(file, "v", dims, np.zeros((6, 36, 72)), "f4", units="m/s", comment="calm as a millpond")
        put(file, "height", (), 2.0, units="m")
    return path


def holes(path):
    """/image has a true zero at the top left, then a missing, an unwritten and a damaged quarter."""
    with h5py.File(path, "w") as file:
        image = file.create_dataset("image", (20, 20), "f4", chunks=(10, 10), compression="gzip", fletcher32=True)
        image[:10, :10], image[:10, 10:], image[10:, 10:] = 0, np.nan, 5
        image[0, :3] = [1, 2, 3]
        file.flush()
        offset = image.id.get_chunk_info_by_coord((10, 10)).byte_offset
    with open(path, "r+b") as stream:
        stream.seek(offset + 4, os.SEEK_SET)
        stream.write(b"\xff\xff")
    return path


MARKUP = "<img src=x onerror=alert(1)> **b** $$x^2$$"
