"""A small file on each kind of horizontal grid, with the places of its cells worked out here and not by the product."""

from dataclasses import dataclass

import h5py
import netCDF4
import numpy as np
import pyproj
from scipy.spatial import ConvexHull

import explorer
from explorer import formats
from tests.helpers.samples import put

RADIUS = 6371000.0
EAST, NORTH = {"units": "degrees_east"}, {"units": "degrees_north"}
STEPS, ROWS, COLUMNS = 3, 7, 9


@dataclass
class Sample:
    """`lon`, `lat` and `values` all have the variable's shape."""

    file: object
    path: str
    values: np.ndarray
    lon: np.ndarray
    lat: np.ndarray


def cone(lon, lat, parallel, lat0, lon0):
    """Lambert's conformal cone on a sphere, with one standard parallel (Snyder 1987, chapter 15)."""
    n, phi1 = np.sin(np.radians(parallel)), np.radians(parallel)

    def rho(phi):
        return RADIUS * np.cos(phi1) / n * (np.tan(np.pi / 4 + phi1 / 2) / np.tan(np.pi / 4 + np.radians(phi) / 2)) ** n

    turn = n * np.radians(lon - lon0)
    return rho(lat) * np.sin(turn), rho(lat0) - rho(lat) * np.cos(turn)


def from_south_polar(x, y, parallel):
    """The inverse of the stereographic projection about the South Pole (Snyder 1987, chapter 21)."""
    rho = np.hypot(x, y) / (RADIUS * (1 + np.sin(np.radians(parallel))))
    return np.degrees(np.arctan2(x, y)), np.degrees(2 * np.arctan(rho)) - 90


def sheared(lon0, lat0):
    j, i = np.mgrid[:ROWS, :COLUMNS]
    return (lon0 + 0.9 * i + 0.2 * j + 180) % 360 - 180, lat0 + 0.7 * j - 0.1 * i


def triangles(lon0, lat0):
    """The nodes and the faces of a mesh over a lattice."""
    j, i = np.mgrid[:ROWS, :COLUMNS]
    corner = (j * COLUMNS + i)[:-1, :-1].ravel()
    faces = np.r_[
        np.c_[corner, corner + 1, corner + COLUMNS + 1], np.c_[corner, corner + COLUMNS + 1, corner + COLUMNS]
    ]
    return (lon0 + 0.5 * i).ravel(), (lat0 + 0.5 * j).ravel(), faces


def unit_vectors(lon, lat):
    lon, lat = np.broadcast_arrays(np.radians(lon), np.radians(lat))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def apart_km(lon, lat, other_lon, other_lat):
    return np.linalg.norm(unit_vectors(lon, lat) - unit_vectors(other_lon, other_lat), axis=-1) * RADIUS / 1000


def _rectilinear(file, lon0, lat0, units="degrees_east", scale=1.0):
    lon, lat = (lon0 + np.arange(COLUMNS)) % 360, lat0 - np.arange(ROWS) * 1.5
    put(file, "lon", ("lon",), lon * scale, units=units)
    put(file, "lat", ("lat",), lat, **NORTH)
    return "v", ("lat", "lon"), lon, lat[:, None], {}


def _projected(file, lon0, lat0):
    x, y = lon0 * 1e4 + np.arange(COLUMNS) * 9e4, 1e6 - np.arange(ROWS) * 8e4
    for name, metres in (("x", x), ("y", y)):
        put(file, name, (name,), metres / 0.3048, units="ft", standard_name=f"projection_{name}_coordinate")
    pole = {"latitude_of_projection_origin": -90.0, "standard_parallel": 71.0, "longitude_of_projection_origin": 0.0}
    put(file, "crs", (), 0, grid_mapping_name="polar_stereographic", earth_radius=RADIUS, **pole)
    return "v", ("y", "x"), *from_south_polar(x, y[:, None], 71), {"grid_mapping": "crs"}


def _curvilinear(file, lon0, lat0, home="", name="v", attrs=None):
    lon, lat = sheared(lon0, lat0)
    for dim, length in (("y", ROWS), ("x", COLUMNS)):
        file.createDimension(dim, length)
    put(file, f"{home}longitude", ("x", "y"), lon.T, **EAST)
    put(file, f"{home}latitude", ("x", "y"), lat.T, **NORTH)
    return name, ("y", "x"), lon, lat, {"coordinates": f"{home}longitude {home}latitude"} if attrs is None else attrs


def _moving(file, lon0, lat0):
    lon, lat = np.stack([sheared(lon0 - 8 * step, lat0 + step) for step in range(STEPS)], axis=1)
    put(file, "XLONG", ("time", "y", "x"), lon, **EAST)
    put(file, "XLAT", ("time", "y", "x"), lat, **NORTH)
    return "v", ("y", "x"), lon, lat, {"coordinates": "XLONG XLAT"}


def _mesh(file, lon0, lat0, location):
    lon, lat, faces = triangles(lon0, lat0)
    put(file, "node_x", ("node",), lon, **EAST)
    put(file, "node_y", ("node",), lat, **NORTH)
    put(file, "corners", ("face", "corner"), faces + 1, "i4", start_index=1)
    put(
        file, "mesh", (), 0, cf_role="mesh_topology", node_coordinates="node_x node_y", face_node_connectivity="corners"
    )
    if location == "face":
        x, y, z = unit_vectors(lon, lat)[faces].sum(axis=1).T
        lon, lat = np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))
    return "v", (location,), lon, lat, {"mesh": "mesh", "location": location}


def _stations(file, lon0, lat0, to_units=np.asarray, units=None):
    lon, lat = (each.ravel() for each in sheared(lon0, lat0))
    put(file, "lon", ("station",), to_units(lon), **units or EAST)
    put(file, "lat", ("station",), to_units(lat), **units or NORTH)
    return "v", ("station",), lon, lat, {}


GRIDS = {
    "rectilinear": _rectilinear,
    "degrees west": lambda *args: _rectilinear(*args, "degree_west", -1.0),
    "projected": _projected,
    "curvilinear": _curvilinear,
    "paths in coordinates": lambda *args: _curvilinear(*args, "/geo/", "/data/inner/v"),
    "swath by name": lambda *args: _curvilinear(*args, "/navigation_data/", "/geophysical_data/v", {}),
    "moving nest": _moving,
    "faces": lambda *args: _mesh(*args, "face"),
    "nodes": lambda *args: _mesh(*args, "node"),
    "stations": _stations,
    "stations in radians": lambda *args: _stations(*args, np.radians, {"units": "radian"}),
    "swath without dimensions": None,
}


def write_grid(path, kind, lon0=10.0, lat0=40.0):
    """Each cell has a value of its own."""
    if kind == "swath without dimensions":
        lon, lat = sheared(lon0, lat0)
        values = np.arange(STEPS * lon.size, dtype="f4").reshape(STEPS, *lon.shape)
        with h5py.File(path, "w") as file:
            file.update({"NS/Longitude": lon, "NS/Latitude": lat, "NS/SLV/v": values})
        return Sample(path, "/NS/SLV/v", *np.broadcast_arrays(values, lon, lat))
    with netCDF4.Dataset(path, "w") as file:
        put(file, "time", ("time",), np.arange(STEPS), units="days since 2020-01-01")
        name, dims, lon, lat, attrs = GRIDS[kind](file, lon0, lat0)
        shape = (STEPS, *(len(file.dimensions[dim]) for dim in dims))
        values = np.arange(np.prod(shape), dtype="f4").reshape(shape)
        put(file, name, ("time", *dims), values, "f4", **attrs)
    return Sample(path, "/" + name.lstrip("/"), *np.broadcast_arrays(values, lon, lat))


def write_variables(path, variables, **attrs):
    """`variables` has the dimensions, the values and the attributes of each."""
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(attrs)
        for name, (dims, values, own) in variables.items():
            put(file, name, dims.split(), values, np.asarray(values).dtype, **own)
    return path


def lonlat_of(points):
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def even_points(count):
    """A Fibonacci lattice, whose points have nearly equal shares of the sphere."""
    turns = np.arange(count)
    return turns * 180 * (3 - 5**0.5) % 360, np.degrees(np.arcsin((2 * turns + 1) / count - 1))


def sphere_of_triangles(count):
    """The longitudes and latitudes of its nodes, three nodes for each triangle, and the triangles' centres."""
    lon, lat = even_points(count)
    points = unit_vectors(lon, lat)
    table = ConvexHull(points).simplices
    return lon, lat, table, lonlat_of(points[table].sum(axis=1))


def areas_by_pyproj(lon, lat):
    """Of polygons whose corners are along the last axis."""
    sphere, rows = pyproj.Geod(a=RADIUS, b=RADIUS), (each.reshape(-1, each.shape[-1]) for each in (lon, lat))
    return np.reshape(
        [abs(sphere.polygon_area_perimeter(*each)[0]) for each in zip(*rows, strict=True)], lon.shape[:-1]
    )


def exported(variable, path):
    """The variable as it reads from its own netCDF export."""
    path.write_bytes(formats.encode(variable, "netcdf"))
    return explorer.open(path)[variable.path]
