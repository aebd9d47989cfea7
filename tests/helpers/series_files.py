"""Files that continue each other in time."""

import cftime
import netCDF4
import numpy as np

from tests.helpers.samples import put

LAT, LON = np.arange(5.0), np.arange(7.0)


def field(days):
    day, row, column = np.ix_(np.asarray(days, float), LAT, LON)
    values = np.ma.array(250 + day + row / 2 + column / 8)
    values[:, 1, 2] = np.ma.masked
    return values


def write(path, days, lat=LAT, packing=None, units="K", calendar="standard", own_units=True, **options):
    """Each file counts hours from its own first day."""
    days = np.asarray(days)
    first = int(days[0]) * own_units if len(days) else 0
    start = cftime.num2date(first, "days since 2020-01-01", calendar)
    with netCDF4.Dataset(path, "w", **options) as file:
        file.createDimension("time", None)
        hours = (days - first) * 24
        put(file, "time", ("time",), hours, units=f"hours since {start}", calendar=calendar, bounds="ends")
        put(file, "ends", ("time", "two"), np.stack([hours, hours + 24], 1))
        put(file, "lat", ("lat",), lat, units="degrees_north")
        put(file, "lon", ("lon",), LON, units="degrees_east")
        attrs = {"scale_factor": packing[0], "add_offset": packing[1]} if packing else {}
        storage = {"fill_value": -999} | ({} if options else {"zlib": True, "chunksizes": (2, 3, 4)})
        put(file, "t", ("time", "lat", "lon"), field(days), "i2" if packing else "f4", storage, units=units, **attrs)
        put(file, "count", ("time",), np.ma.masked_equal(days, 4), "i8", {"fill_value": -1 - first})
        put(file, "height", ("lat",), LAT * 10, "i2")
    return path
