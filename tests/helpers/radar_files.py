"""Small radar files, written as the specifications of ODIM_H5 and CfRadial describe them."""

import h5py
import netCDF4
import numpy as np

SITE = {"lon": 179.5, "lat": -41.0, "height": 120.0}
RANGES = 500.0 + 1000 * np.arange(100)


def _attributes(group, name, **attrs):
    group.require_group(name).attrs.update({k: np.bytes_(v) if isinstance(v, str) else v for k, v in attrs.items()})


def odim(path, sweeps=((4.0, 36), (0.5, 72)), version="V2_2", **where):
    """Each sweep is an elevation and a number of rays. A gate's stored number is 10 more than its ray's index."""
    with h5py.File(path, "w") as file:
        file.attrs["Conventions"] = np.bytes_(f"ODIM_H5/{version}")
        _attributes(file, "what", object="PVOL", date="20200102", time="030405")
        _attributes(file, "where", **SITE)
        for number, (elevation, rays) in enumerate(sweeps, 1):
            sweep = file.create_group(f"dataset{number}")
            _attributes(sweep, "what", startdate="20200102", starttime=f"03040{number}", gain=0.5, offset=-32.0)
            usual = {"elangle": elevation, "nrays": rays, "nbins": 100, "rscale": 1000.0, "rstart": 0.0}
            _attributes(sweep, "where", **usual | where)
            # The order of the quantities differs between sweeps.
            for position, quantity in enumerate(("VRADH", "DBZH")[:: 1 if number % 2 else -1], 1):
                sweep[f"data{position}/data"] = np.repeat(np.arange(10, 10 + rays, dtype="u1")[:, None], 100, axis=1)
                _attributes(sweep, f"data{position}/what", quantity=quantity, nodata=255.0, undetect=11.0)
            sweep["quality1/data"] = np.full((rays, 100), 3, "u1")
    return path


def _put(group, name, dims, values, **attrs):
    variable = group.createVariable(name, np.asarray(values).dtype, dims)
    variable.setncatts(attrs)
    variable[...] = values


def _rays(group, azimuth, elevation):
    group.createDimension("time", len(azimuth))
    group.createDimension("range", len(RANGES))
    _put(group, "time", ("time",), np.arange(len(azimuth)) * 1.0, units="seconds since 2020-01-02")
    _put(group, "range", ("range",), RANGES, units="meters")
    _put(group, "azimuth", ("time",), azimuth, units="degrees")
    _put(group, "elevation", ("time",), elevation, units="degrees")


def _root(path):
    file = netCDF4.Dataset(path, "w")
    file.Conventions = "CF/Radial"
    for name, units, value in zip(
        ("longitude", "latitude", "altitude"), ("degrees_east", "degrees_north", "meters"), SITE.values(), strict=True
    ):
        _put(file, name, (), value, units=units)
    return file


def numbered(rays):
    """A gate's value is 1000 times its ray's index, plus its own."""
    return 1000.0 * np.arange(rays)[:, None] + np.arange(len(RANGES))


def cfradial(path, gates=None, ends=(35, 71, 105)):
    """Two PPIs of 36 rays that begin at 95°, and an RHI at 30° through the zenith. `gates` makes it ragged."""
    turn = (95 + 10.0 * np.arange(36)) % 360
    with _root(path) as file:
        _rays(file, np.r_[turn, turn, np.full(34, 30.0)], np.r_[np.full(36, 1.0), np.full(36, 5.0), 5.0 * np.r_[1:35]])
        file.createDimension("sweep", 3)
        _put(file, "sweep_start_ray_index", ("sweep",), [0, 36, 72])
        _put(file, "sweep_end_ray_index", ("sweep",), ends)
        if gates is None:
            _put(file, "DBZ", ("time", "range"), numbered(106), units="dBZ")
            return path
        file.createDimension("n_points", sum(gates))
        _put(file, "ray_n_gates", ("time",), gates)
        _put(file, "ray_start_index", ("time",), np.cumsum(gates) - gates)
        rows = [row[:count] for row, count in zip(numbered(106), gates, strict=True)]
        _put(file, "DBZ", ("n_points",), np.concatenate(rows), units="dBZ")
    return path


def cfradial2(path):
    with _root(path) as file:
        for number, (elevation, rays) in enumerate(((3.0, 36), (1.0, 72))):
            group = file.createGroup(f"sweep_{number}")
            _rays(group, (np.arange(rays) + 0.5) * 360 / rays, np.full(rays, elevation))
            _put(group, "sweep_fixed_angle", (), elevation)
            _put(group, "DBZH", ("time", "range"), numbered(rays), units="dBZ")
    return path
