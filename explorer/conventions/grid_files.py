"""Grids and cell areas that are kept in another file, whose variables then serve as the variable's own companions."""

import fnmatch
import functools
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence

from explorer.conventions.earth.topology import Connectivity, earth_nodes, element_table, plane_nodes
from explorer.conventions.hints import Hints, Implied
from explorer.conventions.references import bounds_of, named, referring_attributes
from explorer.conventions.roles import earth_role
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.file import File, Snapshot
from explorer.store.model import Attributes, VariableInfo, text_attribute
from explorer.store.source import LocalSource

_MOST_FILES, _MOST_VARIABLES = 12, 500
_SIDES = {"lon": "longitude", "lat": "latitude"}


def files_beside(array: Array, names: Sequence[str], patterns: Sequence[str]) -> Iterator[Snapshot]:
    """The files with these names in the folder of the variable's file, and then a few that match the patterns.

    Only the last part of a name counts, and only the served folder is reached. A URL has nothing beside it.
    """
    snapshot = array.snapshot
    own = snapshot.source.path or next(iter(array.info.files), None)
    if not (own and snapshot.origin):
        return
    folder, confinement = os.path.dirname(os.path.abspath(own)), snapshot.origin.confinement

    def matching() -> list[str]:
        try:
            listed = sorted(os.listdir(folder))
        except OSError:
            return []
        return [name for pattern in patterns for name in fnmatch.filter(listed, pattern)][:_MOST_FILES]

    def opened(path: str) -> Snapshot | None:
        snapshot.depends_on(path)
        try:
            return File(LocalSource(path), confinement).snapshot() if os.path.isfile(path) else None
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError:
            return None

    stated = [os.path.basename(name) for name in names if name and "\0" not in name]
    for name in dict.fromkeys([*stated, *snapshot.remember(("files beside", *patterns), matching)]):
        path = os.path.join(folder, name)
        if not name or path == os.path.abspath(own) or not confinement.allows(path):
            continue
        if other := snapshot.remember(("file beside", path), functools.partial(opened, path)):
            yield other


def variables_of(snapshot: Snapshot) -> list[Array]:
    nodes = snapshot.children("/", 0, _MOST_VARIABLES)
    return [Array.at(snapshot, node.path) for node in nodes if isinstance(node, VariableInfo) and not node.problem]


def borrowed(array: Array, attrs: Attributes, dimensions: Mapping[str, str]) -> Implied:
    """A variable of another file, with some of its dimensions under the names that they have in this one."""
    lengths = {dimensions.get(dim.name, dim.name): length for dim, length in zip(array.dims, array.shape, strict=True)}
    stated = {name: text_attribute(attrs, name) for name in attrs if name.endswith("_dimension")}
    attrs = attrs | {name: dimensions[dim] for name, dim in stated.items() if dim in dimensions}
    return Implied(array.info.name, (), array, attrs, further=lengths, is_coordinate=False, replaces=True)


def borrow_grid(array: Array, variables: Sequence[Array], hints: Hints) -> bool:
    """Gives the variable the mesh, or else the longitudes and latitudes, among another file's that fit its shape."""
    for dims, shape, heads, attrs in itertools.chain(_meshes(array, variables), _positions(variables)):
        if not (axes := _axes_for(array, dims, shape)):
            continue
        renamed = {dim: array.dims[axis].name for dim, axis in zip(dims, axes, strict=True)}
        sides = dict(zip((each.path for each in heads), _SIDES.values(), strict=False)) if "mesh" not in attrs else {}
        for each in _with_named(heads):
            own = each.attrs | ({"standard_name": sides[each.path]} if each.path in sides else {})
            hints.implied.append(borrowed(each, own, renamed))
        if "coordinates" in attrs:
            present = [each.info.name for each in named(array, "coordinates") if not earth_role(each.info)]
            attrs = {"coordinates": " ".join([*present, attrs["coordinates"]])}
        hints.describe(array.path, **attrs)
        return True
    return False


_Grid = tuple[list[str], tuple[int, ...], list[Array], Attributes]
"""The dimensions and the shape of its cells, the variables that describe it, and the attributes that name those."""


def _meshes(array: Array, variables: Sequence[Array]) -> Iterator[_Grid]:
    meshes = [each for each in variables if text_attribute(each.attrs, "cf_role") == "mesh_topology"]
    stated = text_attribute(array.attrs, "location")
    for location in [stated] if stated else ["face", "node", "edge"]:
        for mesh in sorted(meshes, key=lambda each: each.info.name != text_attribute(array.attrs, "mesh")):
            table = element_table(mesh, "face" if location == "node" else location)
            if not (table and (nodes := earth_nodes(mesh) or plane_nodes(mesh))):
                continue
            cells, axis = (nodes[0], 0) if location == "node" else table
            users = (each for each in variables if text_attribute(each.attrs, "mesh") == mesh.info.name)
            mappings = [] if earth_nodes(mesh) else [found for each in users for found in named(each, "grid_mapping")]
            attrs = {"mesh": mesh.info.name, "location": location}
            attrs |= {"grid_mapping": mappings[0].info.name} if mappings else {}
            yield [cells.dims[axis].name], (cells.shape[axis],), [mesh, *mappings[:1]], attrs


def _positions(variables: Sequence[Array]) -> Iterator[_Grid]:
    corners = {bounds.path for each in variables if (bounds := bounds_of(each))}
    lons = [each for each in variables if _side(each) == "lon" and each.path not in corners]
    for lon in sorted(lons, key=lambda each: bounds_of(each) is None):
        lats = [each for each in variables if _side(each) == "lat" and each.dims == lon.dims and each.shape]
        partner = lon.info.name.replace("lon", "lat")
        if lat := min(lats, key=lambda each: each.info.name != partner, default=None):
            faces = Connectivity.of_mpas(lon)
            long = [axis for axis, length in enumerate(lon.shape) if length > 1]
            dims, shape = [lon.dims[axis].name for axis in long], tuple(lon.shape[axis] for axis in long)
            heads = [lon, lat, *(faces.sources if faces else ())]
            yield dims, shape, heads, {"coordinates": f"{lon.info.name} {lat.info.name}"}


def _side(array: Array) -> str | None:
    """A grid file's rotated longitudes are true ones if they are ICON's."""
    name = array.info.name
    is_icons = name[:1] in "cev" and name[1:] in _SIDES
    return None if not array.numeric else name[1:] if is_icons else earth_role(array.info)


def _axes_for(array: Array, dims: list[str], shape: tuple[int, ...]) -> range | None:
    """Neighbouring axes of that shape: those with the same names, or else the last."""
    runs = (range(start, start + len(shape)) for start in reversed(range(len(array.shape) - len(shape) + 1)))
    fitting = (run for run in runs if array.shape[run.start : run.stop] == shape)
    return min(fitting, key=lambda run: [array.dims[axis].name for axis in run] != dims, default=None)


def _with_named(heads: Sequence[Array]) -> list[Array]:
    """These variables, and all that their attributes name."""
    found = list(heads)
    for each in found:
        for other in (other for attribute in referring_attributes(each.attrs) for other in named(each, attribute)):
            if all(other.path != known.path for known in found):
                found.append(other)
    return found
