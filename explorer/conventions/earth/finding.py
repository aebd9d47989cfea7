"""Chooses how a variable's cells are placed, from its coordinates, its grid mapping and its mesh."""

from collections.abc import Callable, Sequence

from explorer.conventions.alignment import Aligned, matching_axes
from explorer.conventions.coords import earth_pair
from explorer.conventions.earth.clouds import are_observations
from explorer.conventions.earth.grid_mapping import GridMapping, leaves_places_alone
from explorer.conventions.earth.healpix import healpix_grid
from explorer.conventions.earth.listed import ListedPlaces
from explorer.conventions.earth.mesh_places import MeshPlaces, NodePlaces
from explorer.conventions.earth.numbered import NumberedGrid, NumberedPlaces
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.projected import ProjectedPlaces
from explorer.conventions.earth.rows import GatheredGrid, ReducedGrid
from explorer.conventions.earth.sweeps import SweepPlaces
from explorer.conventions.earth.topology import Connectivity, Plane, earth_nodes, plane_nodes
from explorer.conventions.references import find_variable, named, words
from explorer.conventions.roles import MPAS_LOCATIONS, earth_role, role_of
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import text_attribute

NUMBERED_GRIDS: dict[str, Callable[[Array], NumberedGrid]] = {
    "healpix": healpix_grid,
    "reduced_gaussian": ReducedGrid.of_mapping,
}
"""By `grid_mapping_name`. The standard name of the coordinate that numbers the cells is that, and then "_index"."""


def find_places(array: Array, coords: Sequence[Aligned]) -> Places | None:
    """None if the file does not say. It raises if the file says it in a way that cannot be used."""
    if sweeps := SweepPlaces.of(array, coords):
        return sweeps
    itself = [Aligned(array, tuple(range(len(array.shape))))] if coords and earth_role(array.info) else []
    pair = earth_pair([*coords, *itself])
    if places := on_mesh(array, pair, _mapping_of_nodes(array, pair)):
        return places
    listed = pair and _listed(array, *pair, coords)
    try:
        return _numbered(array, coords) or _projected(array, coords, listed) or listed
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        if listed and not listed.separable:
            return listed
        raise


def _listed(array: Array, lon: Aligned, lat: Aligned, coords: Sequence[Aligned]) -> ListedPlaces:
    if lon.array.info.name.endswith(MPAS_LOCATIONS):
        faces = Connectivity.of_mpas(lon.array)
        return ListedPlaces(array, lon, lat, faces, "face" if faces else "node")
    return ListedPlaces(array, lon, lat, may_be_cells=not are_observations(array, lon.long_axes, coords))


def _numbered(array: Array, coords: Sequence[Aligned]) -> Places | None:
    mapping = next(iter(named(array, "grid_mapping")), None)
    name = text_attribute(mapping.attrs, "grid_mapping_name") if mapping else ""
    for each in coords:
        grid: NumberedGrid | None = None
        if mapping and name in NUMBERED_GRIDS and text_attribute(each.array.attrs, "standard_name") == f"{name}_index":
            grid = NUMBERED_GRIDS[name](mapping)
        elif "compress" in each.array.attrs:
            grid = GatheredGrid.of_list(each.array)
        if grid:
            return NumberedPlaces(array, each, grid)
    return None


def _mapping_of_nodes(array: Array, pair: tuple[Aligned, Aligned] | None) -> GridMapping | None:
    """It is needed where a mesh's nodes have no longitudes. The variable, the mesh or its x may name it."""
    mesh = next(iter(named(array, "mesh")), None)
    if not mesh or earth_nodes(mesh) or not (nodes := plane_nodes(mesh)):
        return None
    mappings = (_mapping_for(each, nodes[0]) for each in (array, mesh, *nodes) if words(each.attrs, "grid_mapping"))
    if not (mapping := next(filter(None, mappings), None)):
        return None
    try:
        key = "grid mapping", mapping.path, *(each.path for each in nodes)
        return array.namespace.remember(key, lambda: GridMapping(mapping, *nodes))
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        if pair:
            return None
        raise


def on_mesh(array: Array, pair: tuple[Aligned, Aligned] | None, plane: Plane | None) -> Places | None:
    """`pair` are the variable's own longitudes and latitudes, and `plane` is that of its nodes' x and y."""
    location, mesh = text_attribute(array.attrs, "location"), next(iter(named(array, "mesh")), None)
    if not (mesh and location):
        return None
    faces = Connectivity.of_ugrid(mesh, "face", plane)
    elements = faces if location == "face" else Connectivity.of_ugrid(mesh, location, plane)
    if pair and len(pair[0].long_axes) == 1:
        length = array.shape[pair[0].long_axes[0]]
        # Other programs cut the values and the coordinates, and leave the table as it was.
        fits = {"face": faces and faces.length, "node": faces and faces.lon.shape[0]}.get(location, length) == length
        return ListedPlaces(array, *pair, faces if fits else None, location)
    if location == "node" and plane and faces and (axis := matching_axes(array, faces.lon)[0]) is not None:
        return NodePlaces(array, axis, faces)
    if elements and (axis := matching_axes(array, elements.table)[elements.axis]) is not None:
        return MeshPlaces(array, axis, elements, faces)
    return None


def _projected(array: Array, coords: Sequence[Aligned], listed: ListedPlaces | None) -> Places | None:
    if not words(array.attrs, "grid_mapping"):
        return None
    x, y = _in_plane(coords, "x"), _in_plane(coords, "y")
    if listed and listed.separable and listed.axes:
        mapping = _mapping_for(array, listed.lon.array)
        if not mapping or leaves_places_alone(mapping):
            return None
        # They pass for longitudes and latitudes, but they are those of a turned sphere.
        x, y, listed = listed.lon, listed.lat, None
    if not (x and y):
        return None
    if not (mapping := _mapping_for(array, x.array)):
        raise ExplorerError(f"its grid mapping {text_attribute(array.attrs, 'grid_mapping')!r} is not in the file")
    # One place for a whole grid is that of its middle, or of its instrument.
    fitting = listed and {*x.long_axes, *y.long_axes} <= set(listed.axes)
    return ProjectedPlaces(array, x, y, mapping, listed if fitting else None)


def _in_plane(coords: Sequence[Aligned], role: str) -> Aligned | None:
    numeric = [each for each in coords if each.array.numeric]
    angle = {"x": "lon", "y": "lat"}[role]
    tests = (
        lambda each: role_of(each.array) == role,
        lambda each: each.array.info.name.lower() in (role, f"r{angle}"),
        lambda each: role_of(each.array) == angle and len(each.axes) == 1 and _is_turned(coords),
    )
    return next((each for test in tests for each in numeric if test(each)), None)


def _is_turned(coords: Sequence[Aligned]) -> bool:
    """Whether there are two longitudes, of which that on an axis must then be the grid's own."""
    return sum(role_of(each.array) == "lon" for each in coords) > 1


def _mapping_for(array: Array, coordinate: Array) -> Array | None:
    """The long form of the attribute names several, each followed by its coordinates (CF 5.6)."""
    found = words(array.attrs, "grid_mapping")
    chosen = found[0]
    for word in found:
        if word.endswith(":"):
            chosen = word
        elif word.rpartition("/")[2] == coordinate.info.name:
            return find_variable(array, chosen.removesuffix(":"))
    return find_variable(array, found[0].removesuffix(":"))
