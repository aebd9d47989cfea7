"""The same casts in each of CF's layouts for discrete sampling geometries, and a small Argo file."""

import netCDF4
import numpy as np

STATIONS = ["Ny-Ålesund", "Dateline", "Unused"]
PROFILES = [107, 103, 105, 109]
STATION_OF_PROFILE = np.array([1, 0, 0, 1])
COUNTS = np.array([3, 0, 4, 2])
STATION_LON, STATION_LAT = np.array([11.5, -179.5, 0]), np.array([78.5, -10, 0])
PROFILE_OF_SAMPLE = np.repeat(np.arange(4), COUNTS)
DEPTH = np.array([5.0, 10, 20, 2, 8, 6, 30, 1, 15])
TEMPERATURE = np.arange(9.0) + 0.5


def put(file, name, dims, values, **attrs):
    values = np.asanyarray(values)
    for dim, length in zip(dims, values.shape, strict=True):
        if dim not in file.dimensions:
            file.createDimension(dim, length)
    is_text = values.dtype.kind == "U"
    variable = file.createVariable(name, str if is_text else values.dtype, dims, fill_value=attrs.pop("fill", None))
    variable[...] = values.astype(object) if is_text else values
    variable.setncatts(attrs)


def write_casts(path, indexed=False, counts=COUNTS):
    """Profiles at stations (CF H.5.3). With `indexed` the samples are shuffled, and their order is returned."""
    order = np.array([3, 0, 7, 4, 1, 5, 8, 2, 6]) if indexed else np.arange(9)
    with netCDF4.Dataset(path, "w") as file:
        file.featureType = "timeSeriesProfile"
        put(file, "name", ["station"], STATIONS, cf_role="timeseries_id")
        put(file, "lon", ["station"], (STATION_LON * 2).astype("i2"), units="degrees_east", scale_factor=0.5)
        put(file, "lat", ["station"], STATION_LAT, units="degrees_north")
        put(file, "profile", ["profile"], PROFILES, cf_role="profile_id")
        put(file, "time", ["profile"], np.arange(4, dtype="i4"), units="days since 2020-01-01")
        put(file, "owner", ["profile"], STATION_OF_PROFILE, instance_dimension="station")
        if indexed:
            put(file, "parent", ["obs"], PROFILE_OF_SAMPLE[order], instance_dimension="profile")
        else:
            put(file, "row_size", ["profile"], counts, sample_dimension="obs")
        put(file, "depth", ["obs"], DEPTH[order], units="m", positive="down")
        put(file, "temp", ["obs"], TEMPERATURE[order], units="degC", coordinates="time lat lon depth")
    return order


TRACK_LON = np.array([[170.0, 175, -178, -170], [20, 25, 30, np.nan]])
TRACK_LAT = np.array([[0.0, 2, 4, 6], [40, 42, 41, np.nan]])


def write_tracks(path, layout):
    """Two drifters: as rows with padding, as a ragged array of either kind, or as a table that repeats their names."""
    rows, columns = np.nonzero(~np.isnan(TRACK_LON))
    if layout == "indexed":
        columns, rows = np.nonzero(~np.isnan(TRACK_LON.T))
    cells, dims = (np.s_[:, :], ["drifter", "obs"]) if layout == "incomplete" else ((rows, columns), ["obs"])
    names = np.array(["east", "west"])
    with netCDF4.Dataset(path, "w") as file:
        file.featureType = "trajectory"
        where = (["obs"], names[rows]) if layout == "table" else (["drifter"], names)
        put(file, "buoy", *where, cf_role="trajectory_id")
        if layout == "contiguous":
            put(file, "row_size", ["drifter"], [4, 3], sample_dimension="obs")
        if layout == "indexed":
            put(file, "parent", ["obs"], rows, instance_dimension="drifter")
        put(file, "time", dims, (TRACK_LAT * 0 + np.arange(4))[cells], units="hours since 2020-01-01")
        put(file, "lon", dims, TRACK_LON[cells], units="degrees_east")
        put(file, "lat", dims, TRACK_LAT[cells], units="degrees_north")
        put(file, "sst", dims, TRACK_LAT[cells] + 100, coordinates="time lon lat")
    return path


PRESSURE = np.array([[5.0, 50, 100, 500], [7, 60, 120, np.nan], [4, 40, 90, 450]])
QUALITY = ["1141", "121 ", "1111"]


def write_argo(path, modes):
    """Adjusted pressures are 1 dbar more than the measured ones, and temperatures 0.5 degrees more."""
    cells, in_real_time = ["N_PROF", "N_LEVELS"], np.array([[mode == "R"] for mode in modes])

    def letters(texts):
        return np.array([list(each) for each in texts], "S1")

    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.setncatts({"Conventions": "Argo-3.1 CF-1.6", "featureType": "trajectoryProfile"})
        put(file, "PLATFORM_NUMBER", ["N_PROF", "STRING8"], letters(["6901234 ", "6901234 ", "5900001 "]))
        put(file, "CYCLE_NUMBER", ["N_PROF"], np.array([1, 2, 9], "i4"))
        put(file, "DATA_MODE", ["N_PROF"], letters([modes])[0])
        put(file, "JULD", ["N_PROF"], [25000.0, 25010, 25020], units="days since 1950-01-01 00:00:00 UTC")
        put(file, "LATITUDE", ["N_PROF"], [10.0, 11, -30], units="degree_north")
        put(file, "LONGITUDE", ["N_PROF"], [-20.0, -21, 60], units="degree_east")
        for name, values, shift, attrs in (
            ("PRES", PRESSURE, 1, {"units": "decibar", "axis": "Z"}),
            ("TEMP", 25 - PRESSURE / 25, 0.5, {"units": "degree_Celsius"}),
        ):
            for own, stored in ((name, values), (f"{name}_ADJUSTED", np.where(in_real_time, np.nan, values + shift))):
                put(file, own, cells, np.ma.masked_invalid(stored), fill=99999.0, **attrs)
                put(file, f"{own}_QC", cells, letters(QUALITY), fill=b" ", conventions="Argo reference table 2")
    return path
