"""Small files in the layouts of WRF, ROMS and NEMO, whose fields are simple enough to be worked out by hand."""

import netCDF4
import numpy as np
import pyproj

from tests.helpers.samples import put

EAST, NORTH = {"units": "degree_east"}, {"units": "degree_north"}
ROWS, COLUMNS, STEP_M = 10, 12, 30000.0
WRF_PROJECTIONS = {
    1: ({"TRUELAT1": 30.0, "TRUELAT2": 60.0}, "+proj=lcc +lat_1=30 +lat_2=60 +lat_0=45"),
    2: ({"TRUELAT1": 60.0, "TRUELAT2": 90.0}, "+proj=stere +lat_0=90 +lat_ts=60"),
    3: ({"TRUELAT1": 20.0, "TRUELAT2": 0.0}, "+proj=merc +lat_ts=20"),
}


def wrf_projection(kind):
    return pyproj.Proj(WRF_PROJECTIONS[kind][1] + " +lon_0=-100 +R=6370000")


def wrf_places(kind, more_rows=0, more_columns=0):
    """The grid's centre is 30° east of its central meridian, so that it is turned against north."""
    x, y = wrf_projection(kind)(-70, 45)
    j, i = (np.arange(count) - (count - 1) / 2 for count in (ROWS + more_rows, COLUMNS + more_columns))
    return wrf_projection(kind)(*np.meshgrid(x + i * STEP_M, y + j * STEP_M), inverse=True)


def wrf_height(step, level, column):
    return 100.0 * level + 10 * column + step


def wrfout(
    path, times=("2020-01-31_18:00:00", "2020-02-01_00:00:00"), kind=1, places=("", "_U", "_V"), format="NETCDF4"
):
    """U is the number of its point along x, V is zero, and T2 is the hour."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.createDimension("Time", None)
        file.setncatts(WRF_PROJECTIONS[kind][0] | {"MAP_PROJ": kind, "STAND_LON": -100.0, "MOAD_CEN_LAT": 45.0})
        file.setncatts({"CEN_LON": -70.0, "CEN_LAT": 45.0, "DX": STEP_M, "DY": STEP_M})
        file.setncatts({"WEST-EAST_GRID_DIMENSION": COLUMNS + 1, "SOUTH-NORTH_GRID_DIMENSION": ROWS + 1})
        put(file, "Times", ("Time", "DateStrLen"), np.array([list(each) for each in times], "S1"), "S1")
        planes = {"": (0, 0), "_U": (0, 1), "_V": (1, 0)}

        def field(name, points, values, levels=(), **attrs):
            more = planes[points]
            dims = [each + ("_stag" if n else "") for each, n in zip(("south_north", "west_east"), more, strict=True)]
            shape = len(times), *(3 + each.endswith("_stag") for each in levels), ROWS + more[0], COLUMNS + more[1]
            attrs = {"coordinates": "XLONG XLAT XTIME"} | attrs
            put(file, name, ("Time", *levels, *dims), np.broadcast_to(values, shape), "f4", **attrs)

        for ending in places:
            points = ending.removesuffix("_M")
            for name, values in zip(("LONG", "LAT"), wrf_places(kind, *planes[points]), strict=True):
                units = (
                    {"units": f"degrees {name.lower()}itude"} if "_M" in places else EAST if name == "LONG" else NORTH
                )
                field(f"X{name}{ending}", points, values, **units)
        step, level, _, column = np.ogrid[: len(times), :4, :1, :COLUMNS]
        field("PH", "", 9.81 * step, ["bottom_top_stag"])
        field("PHB", "", 9.81 * wrf_height(0, level, column), ["bottom_top_stag"])
        field("HGT", "", 10.0 * np.arange(COLUMNS))
        field("T", "", level[:, :3] + column, ["bottom_top"])
        field("W", "", 0, ["bottom_top_stag"])
        field("U", "_U", np.arange(COLUMNS + 1), ["bottom_top"], units="m s-1")
        field("V", "_V", 0, ["bottom_top"], units="m s-1")
        field("T2", "", np.reshape([int(each[11:13]) for each in times], (-1, 1, 1)))
    return path


S_RHO, S_W = np.array([-5 / 6, -0.5, -1 / 6]), np.array([-1, -2 / 3, -1 / 3, 0])
DEPTH = 50.0 + 40 * np.arange(COLUMNS) + 7 * np.arange(ROWS)[:, None]
ZETA = np.array([0.5, -1.5])[:, None, None] + 0.1 * np.arange(COLUMNS) + np.zeros((ROWS, 1))
WATER = np.broadcast_to(np.arange(COLUMNS) < COLUMNS - 3, (ROWS, COLUMNS))
TURN = np.radians(30)


def roms_heights(form, s):
    """At rho points, by the two transformations as ROMS's documentation writes them, with C = s³ and hc = 20."""
    s, zeta = s[:, None, None], ZETA[:, None]
    if form == 1:
        still = 20 * (s - s**3) + DEPTH * s**3
        return still + zeta * (1 + still / DEPTH)
    return zeta + (zeta + DEPTH) * (20 * s + DEPTH * s**3) / (20 + DEPTH)


def turned_places(down=0.0, across=0.0, rows=ROWS, columns=COLUMNS):
    """A grid on the equator whose x points 30° north of east."""
    j, i = np.mgrid[:rows, :columns]
    place = (i + across + 1j * (j + down)) * np.exp(1j * TURN) / 10
    return place.real, place.imag


def roms_history(path, form=2, stated_in="variables"):
    """`stated_in` is "formula_terms", "variables" or "attributes". Land holds zeros, and the flow is along x."""
    with netCDF4.Dataset(path, "w") as file:
        file.type = "ROMS/TOMS history file"
        put(file, "ocean_time", ("ocean_time",), [0, 40], units="days since 2020-01-01")
        rho = ("eta_rho", "xi_rho")
        lon, lat = turned_places()
        grid = {
            "lon_rho": lon,
            "lat_rho": lat,
            "h": DEPTH,
            "mask_rho": WATER,
            "angle": TURN,
            "pm": 1 / DEPTH,
            "pn": 0.01,
        }
        for name, values in grid.items():
            put(file, name, rho, np.broadcast_to(values, WATER.shape), **({"units": "meter"} if name == "h" else {}))
        put(file, "zeta", ("ocean_time", *rho), ZETA, units="meter")
        points = {"temp": (0, 0, "rho"), "u": (0, 1, "u"), "v": (1, 0, "v"), "vort": (1, 1, "psi")}
        for name, (rows, columns, at) in points.items():
            value = {"temp": (10 + np.arange(COLUMNS)) * WATER, "v": 0}.get(name, 1)
            shape = 2, 3, ROWS - rows, COLUMNS - columns
            put(file, name, ("ocean_time", "s_rho", f"eta_{at}", f"xi_{at}"), np.broadcast_to(value, shape))
        put(file, "w", ("ocean_time", "s_w", *rho), np.ones((2, 4, ROWS, COLUMNS)))
        if stated_in == "attributes":
            file.setncatts({"sc_r": S_RHO, "Cs_r": S_RHO**3, "sc_w": S_W, "Cs_w": S_W**3, "hc": 20.0})
            file.setncatts({"VertCoordType": "NEW"} if form == 2 else {})
            return path
        put(file, "hc", (), 20)
        put(file, "Vtransform", (), form, "i4")
        for name, stretching, s in (("s_rho", "Cs_r", S_RHO), ("s_w", "Cs_w", S_W)):
            terms = f"s: {name} C: {stretching} eta: zeta depth: h depth_c: hc"
            formula = {"standard_name": f"ocean_s_coordinate_g{form}", "formula_terms": terms}
            put(file, name, (name,), s, **(formula if stated_in == "formula_terms" else {}))
            put(file, stretching, (name,), s**3)
    return path


def nemo_files(folder, days=(0, 1)):
    """run_grid_T.nc, run_grid_U.nc and run_grid_V.nc. On the second day, u is the number of its point along x."""
    fields = {"T": ("votemper", "", 0, 0), "U": ("vozocrtx", "Zonal", 0, 0.5), "V": ("vomecrty", "Meridional", 0.5, 0)}
    for points, (name, title, down, across) in fields.items():
        with netCDF4.Dataset(folder / f"run_grid_{points}.nc", "w") as file:
            own, depth = np.array((0, 1) if points == "T" else days), f"depth{points.lower()}"
            put(file, "time_counter", ("time_counter",), own, units="days since 2020-01-01")
            put(file, depth, (depth,), [5, 15], units="m", positive="down")
            lon, lat = turned_places(down, across)
            put(file, "nav_lon", ("y", "x"), lon, **EAST)
            put(file, "nav_lat", ("y", "x"), lat, **NORTH)
            values = np.where(own[:, None, None, None] == 1, np.arange(COLUMNS), -1) * (points != "V")
            dims = "time_counter", depth, "y", "x"
            put(
                file,
                name,
                dims,
                np.broadcast_to(values, (len(own), 2, ROWS, COLUMNS)),
                long_name=f"{title} Current",
                coordinates="nav_lat nav_lon",
            )
    return folder / "run_grid_T.nc"
