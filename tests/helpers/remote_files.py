"""The file that the tests of remote reading serve."""

import os

import netCDF4

from tests.helpers.strategies import noise

VALUES = noise((40, 128, 256), "<f4")


def write(path, values=VALUES, format="NETCDF4"):
    with netCDF4.Dataset(f"{path}.part", "w", format=format) as file:
        for name, length in zip("tyx", values.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("v", "f4", tuple("tyx"), chunksizes=(1, *values.shape[1:]), fletcher32=True)[:] = values
    os.replace(f"{path}.part", path)
