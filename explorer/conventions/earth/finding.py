"""Works out a variable's geometry from CF, UGRID, or the names that products use."""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from explorer.conventions.axis import Axis, floats
from explorer.conventions.earth.geometry import Geometry, Indices, Projected, Rectilinear
from explorer.conventions.earth.irregular import Curvilinear, Mesh, Stations
from explorer.conventions.references import auxiliary_coordinates, find_variable
from explorer.conventions.roles import earth_role, units_of
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.store.model import NodeInfo, VariableInfo, join, parent, text_attribute

_MOST_MESH_CELLS = 2**23
_USUAL_NAMES = (
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("Longitude", "Latitude"),
    ("LONGITUDE", "LATITUDE"),
    ("nav_lon", "nav_lat"),
    ("XLONG", "XLAT"),
    ("lonCell", "latCell"),
    ("lonEdge", "latEdge"),
    ("lonVertex", "latVertex"),
)
_USUAL_GROUPS = ("geolocation", "Geolocation Fields", "navigation_data")


def find_geometry(array: Array, axes: list[Axis]) -> Geometry | None:
    """Raises if the file describes a map that cannot be made."""
    placed = {axis.role: number for number, axis in enumerate(axes) if axis.placed and axis.length > 1}
    failure = None
    for find in (_rectilinear, _projected, _ugrid, _listed):
        try:
            if geometry := find(array, axes, placed):
                if not len(geometry.outline[0]):
                    raise ExplorerError("its longitudes and latitudes are all missing")
                return geometry
        except ExplorerError as error:
            failure = failure or error
    if failure:
        raise failure
    return None


def _rectilinear(array: Array, axes: list[Axis], placed: dict[Any, int]) -> Geometry | None:
    if "lat" not in placed or "lon" not in placed:
        return None
    lat, lon = axes[placed["lat"]], axes[placed["lon"]]
    mapping = _mapping(array)
    if "rad" in lat.units or (mapping and text_attribute(mapping.attrs, "grid_mapping_name").startswith("rotated")):
        return None
    if np.abs(lat.centres(np.array([0, lat.length - 1]))).max() > 90.001:
        raise ExplorerError(f"{lat.name} goes beyond the poles")
    return Rectilinear((placed["lat"], placed["lon"]), lat, lon)


def _mapping(array: Array) -> NodeInfo | None:
    name = text_attribute(array.attrs, "grid_mapping").partition(":")[0]
    path = find_variable(array, name) if name else None
    return array.snapshot.node(path) if path else None


def _projected(array: Array, axes: list[Axis], placed: dict[Any, int]) -> Geometry | None:
    by_name = {axis.name.lower(): number for number, axis in enumerate(axes) if axis.placed}
    y, x = (placed.get(role, placed.get(angle, by_name.get(role))) for role, angle in (("y", "lat"), ("x", "lon")))
    if x is None or y is None or "grid_mapping" not in array.attrs:
        return None
    mapping = _mapping(array)
    if mapping is None:
        raise ExplorerError(f"its grid mapping {text_attribute(array.attrs, 'grid_mapping')!r} is not in the file")
    geometry = _in_plane(mapping, (y, x), axes)
    listed = _pair([array.sibling(path) for path in auxiliary_coordinates(array)])
    curvilinear = listed and _from_pair(array, *listed)
    if curvilinear and set(curvilinear.axes) == {y, x}:
        # Files often get a projection's parameters wrong. Where they also list the places, those decide.
        middle = {axis: axes[axis].length // 2 for axis in (y, x)}
        lon, lat = curvilinear.centres(tuple(np.array([middle[axis]]) for axis in curvilinear.axes))
        found = zip(geometry.locate(lon, lat), middle.values(), strict=True)
        if np.isfinite(lon).all() and any(at.item() != wanted for at, wanted in found):
            return curvilinear
    return geometry


def _in_plane(mapping: NodeInfo, numbers: tuple[int, int], axes: list[Axis]) -> Projected:
    import pyproj

    stated = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in mapping.attrs.items()}
    # Without a stated prime meridian, pyproj searches its whole database for one by name.
    usual = {} if "prime_meridian_name" in stated else {"longitude_of_prime_meridian": 0.0}
    y, x = (axes[number] for number in numbers)
    try:
        # CF gives the false origin in the units of the coordinates, and pyproj takes metres.
        for name, axis in (("false_northing", y), ("false_easting", x)):
            stated[name] = stated.get(name, 0) * (_metres(axis.units) or 1)
        with warnings.catch_warnings(action="ignore"):
            crs: Any = pyproj.CRS.from_cf(usual | stated)
        crs = crs.source_crs if crs.is_bound else crs
        return Projected(numbers, y, x, crs, (_to_plane(y, crs, stated), _to_plane(x, crs, stated)))
    except (pyproj.exceptions.ProjError, KeyError, TypeError, ValueError, IndexError):
        name = text_attribute(mapping.attrs, "grid_mapping_name") or mapping.name
        raise ExplorerError(f"the projection {name!r} is not known, or its parameters are incomplete") from None


def _metres(units: str) -> float | None:
    found = re.fullmatch(r"(\d*) ?(k|kilo)?m(et(er|re)s?)?", units.lower())
    return int(found[1] or 1) * (1000.0 if found[2] else 1.0) if found else None


def _to_plane(axis: Axis, crs: Any, stated: dict[str, Any]) -> float:
    """What turns a coordinate into the projection's own units."""
    if crs.is_geographic or not axis.units or re.search("f(oo|ee)?t", axis.units):
        return 1.0
    if axis.units.startswith("rad"):  # A geostationary satellite's scanning angle.
        return float(stated["perspective_point_height"])
    if (metres := _metres(axis.units)) is None:
        raise ExplorerError(f"{axis.name} is in {axis.units!r}, which is not a length")
    return metres / crs.axis_info[0].unit_conversion_factor


def _ugrid(array: Array, axes: list[Axis], placed: dict[Any, int]) -> Geometry | None:
    name, location = text_attribute(array.attrs, "mesh"), text_attribute(array.attrs, "location")
    path = find_variable(array, name) if name and location else None
    if path is None:
        return None
    mesh = array.sibling(path)

    def named(attribute: str) -> list[Array]:
        return [
            array.sibling(p) for n in text_attribute(mesh.attrs, attribute).split() if (p := find_variable(mesh, n))
        ]

    nodes, links = _pair(named("node_coordinates")), named(f"{location}_node_connectivity")
    if not nodes or (location != "node" and not (links and len(links[0].shape) == 2)):
        return None
    if location == "node":
        return _from_pair(array, *nodes, cells=True)
    table = links[0]
    flipped = table.dims[1].name == text_attribute(mesh.attrs, f"{location}_dimension")
    axis = _axes_along(array, table, [int(flipped)])
    if axis is None:
        return None
    _check_size(array.shape[axis[0]])

    def corners() -> tuple[np.ndarray, np.ndarray]:
        numbers = floats(table) - int(np.ravel(table.attrs.get("start_index", 0))[0])
        numbers = numbers.T if flipped else numbers
        lon, lat = (np.append(_degrees(each, floats(each)), np.nan) for each in nodes)
        known = np.where((numbers >= 0) & (numbers < len(lon)), numbers, -1).astype(np.int64)
        return lon[known], lat[known]

    def centres(indices: Indices) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = (np.radians(each[indices[0]]) for each in corners())
        x, y, z = (
            np.nansum(each, axis=1) for each in (np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat))
        )
        return np.degrees(np.arctan2(y, x)), np.where(
            x * x + y * y + z * z > 0, np.degrees(np.arctan2(z, np.hypot(x, y))), np.nan
        )

    return Mesh(axis[0], array.shape[axis[0]], table.identity, centres, corners if location == "face" else None)


def _listed(array: Array, axes: list[Axis], placed: dict[Any, int]) -> Geometry | None:
    declared = _pair([array.sibling(path) for path in auxiliary_coordinates(array)])
    if declared and (geometry := _from_pair(array, *declared)):
        return geometry
    for lon, lat in _usual_pairs(array):
        on_mesh = lon.info.name.endswith(("Cell", "Edge", "Vertex"))
        if array.path not in (lon.path, lat.path) and (geometry := _from_pair(array, lon, lat, on_mesh)):
            return geometry
    return None


def _usual_pairs(array: Array) -> Iterator[tuple[Array, Array]]:
    group, snapshot = parent(array.path), array.snapshot
    lineage = [group, parent(group), parent(parent(group))]
    homes = dict.fromkeys([*lineage, *(join(parent(group), name) for name in _USUAL_GROUPS)])
    for home in homes:
        try:
            names = set(snapshot.reader.names(home, 0, 500)) if snapshot.node(home).kind == "group" else set()
        except ExplorerError:
            continue
        for pair in _USUAL_NAMES:
            nodes = [snapshot.node(join(home, name)) for name in pair if name in names]
            if found := _pair([array.sibling(node.path) for node in nodes if isinstance(node, VariableInfo)]):
                yield found


def _pair(arrays: list[Array]) -> tuple[Array, Array] | None:
    roles = {earth_role(each.info): each for each in reversed(arrays) if each.numeric}
    return (roles["lon"], roles["lat"]) if "lon" in roles and "lat" in roles else None


def _from_pair(array: Array, lon: Array, lat: Array, cells: bool = False) -> Geometry | None:
    spread = [axis for axis, length in enumerate(lon.shape) if length > 1][-2:]
    same = lon.shape == lat.shape and [dim.name for dim in lon.dims] == [dim.name for dim in lat.dims]
    # A nest that moves has a map for each time, which is not followed.
    fixed = sum(length > 1 for length in lon.shape) == len(spread) or lon.info.name == "XLONG"
    axes = _axes_along(array, lon, spread) if spread and same and fixed else None
    if axes is None:
        return None

    def read(indices: Indices) -> tuple[np.ndarray, np.ndarray]:
        key = tuple(indices[spread.index(axis)] if axis in spread else 0 for axis in range(len(lon.shape)))
        east, north = (_degrees(each, floats(each, key)) for each in (lon, lat))
        known = (np.abs(east) <= 720) & (np.abs(north) <= 90.001)  # Fill values that are not declared.
        return np.where(known, east, np.nan), np.where(known, north, np.nan)

    lengths, key = tuple(array.shape[axis] for axis in axes), (lon.identity, lat.identity)
    if len(axes) == 2:
        return Curvilinear(axes, lengths, key, read)
    _check_size(lengths[0])
    corners = _corners(lon, lat)
    return Mesh(axes[0], lengths[0], key, read, corners) if corners or cells else Stations(axes, lengths, key, read)


def _corners(lon: Array, lat: Array) -> Callable[[], Any] | None:
    paths = [find_variable(each, text_attribute(each.attrs, "bounds") or "?") for each in (lon, lat)]
    bounds = [lon.sibling(path) for path in paths if path]
    if (
        len(bounds) < 2
        or bounds[0].shape != bounds[1].shape
        or bounds[0].shape[:-1] != lon.shape
        or bounds[0].shape[-1] < 3
    ):
        return None
    return lambda: (_degrees(lon, floats(bounds[0])), _degrees(lat, floats(bounds[1])))


def _axes_along(array: Array, other: Array, theirs: list[int]) -> tuple[int, ...] | None:
    """The axes of `array` that match these of `other`: by name, or by length where there are no names."""
    found: list[int] = []
    for axis in theirs:
        dim = other.dims[axis]
        matches = [
            number
            for number, ours in enumerate(array.dims)
            if array.shape[number] == other.shape[axis]
            and number not in found
            and (ours.name == dim.name or not (ours.named and dim.named))
        ]
        if not matches:
            return None
        found.append(matches[0])
    return tuple(found)


def _degrees(coordinate: Array, values: np.ndarray) -> np.ndarray:
    units = units_of(coordinate.attrs)
    # MPAS gives radians, and often no units.
    radians = "rad" in units or (not units and coordinate.info.name.endswith(("Cell", "Edge", "Vertex")))
    return np.degrees(values) if radians else values


def _check_size(cells: int) -> None:
    if cells > _MOST_MESH_CELLS:
        raise ExplorerError(f"its mesh has {cells:,} cells, over the limit of {_MOST_MESH_CELLS:,}")
