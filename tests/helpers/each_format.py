"""The same values in each format that is read, written by that format's own library."""

import contextlib
import gzip
import subprocess
import sys
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import zarr
from pydap.handlers.lib import BaseHandler
from pydap.model import BaseType, DatasetType
from pyhdf.SD import SD, SDC

from tests.helpers.dap_server import served

VALUES = np.arange(24.0).reshape(4, 6)
_GRIB = "import sys; from tests.helpers.grib_files import field; sys.stdout.buffer.write(field(0, shortName='msl'))"


@contextlib.contextmanager
def each_format(folder):
    """Gives the path or URL of each, with the name of its variable."""
    folder.mkdir()
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("v", data=VALUES, compression="gzip")
    for name, kind in (("3.nc", "NETCDF3_CLASSIC"), ("4.nc", "NETCDF4")):
        with netCDF4.Dataset(folder / name, "w", format=kind) as file:
            file.createVariable("v", "f8", (file.createDimension("y", 4), file.createDimension("x", 6)))[:] = VALUES
    (folder / "3.nc.gz").write_bytes(gzip.compress((folder / "3.nc").read_bytes()))
    for version in (2, 3):
        group = zarr.open_group(folder / f"{version}.zarr", zarr_format=version)
        group.create_array("v", data=VALUES, fill_value=np.nan)
    file = SD(str(folder / "a.hdf"), SDC.WRITE | SDC.CREATE)
    file.create("v", SDC.FLOAT64, VALUES.shape)[:] = VALUES
    file.end()
    # ecCodes stays out of this process, as it does out of the product's.
    (folder / "a.grib2").write_bytes(
        subprocess.check_output([sys.executable, "-c", _GRIB], cwd=Path(__file__).parents[2])
    )
    dataset = DatasetType("a")
    dataset["v"] = BaseType("v", VALUES, dims=("y", "x"))
    names = {"HDF5": "a.h5", "netCDF-3": "3.nc", "netCDF-4": "4.nc", "gzip": "3.nc.gz", "HDF4": "a.hdf"}
    names |= {"Zarr 2": "2.zarr", "Zarr 3": "3.zarr"}
    with served(BaseHandler(dataset)) as (url, _):
        others = {"GRIB": (str(folder / "a.grib2"), "msl"), "OPeNDAP": (f"{url}/dodsC/a.nc", "v")}
        yield {name: (str(folder / file), "v") for name, file in names.items()} | others
