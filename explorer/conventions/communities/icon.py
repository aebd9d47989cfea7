"""ICON, whose output names its grid file by an address and a UUID. The address is never fetched."""

import posixpath

from explorer.conventions.grid_files import borrow_grid, files_beside, variables_of
from explorer.conventions.hints import Hints, MetadataError
from explorer.conventions.references import find_variable, named
from explorer.conventions.roles import earth_role
from explorer.decode.array import Array
from explorer.store.file import Snapshot
from explorer.store.model import text_attribute

_POSITIONS = {
    f"{location}{side}": name for location in "cev" for side, name in (("lon", "longitude"), ("lat", "latitude"))
}


def applies(array: Array) -> bool:
    return any(dim.name.startswith(("ncells", "cell", "edge", "vertex", "values")) for dim in array.dims)


def refine(array: Array, hints: Hints) -> None:
    listed = named(array, "coordinates")
    for each in listed:
        # Some grid files give true longitudes the standard name of rotated ones.
        if each.info.name in _POSITIONS and not earth_role(each.info) and "grid_mapping" not in array.attrs:
            hints.describe(each.path, standard_name=_POSITIONS[each.info.name])
    attrs = array.namespace.node("/").attrs
    uuid, name = _uuid(text_attribute(attrs, "uuidOfHGrid")), posixpath.basename(text_attribute(attrs, "grid_file_uri"))
    has_places = any(each.info.name in _POSITIONS or earth_role(each.info) for each in listed)
    if not (uuid or name) or has_places or not array.is_stored or find_variable(array, "clon"):
        return
    for other in files_beside(array, [name], ["*grid*", "*R[0-9]*B[0-9]*"] if uuid else []):
        is_ours = not uuid or _uuid(text_attribute(other.node("/").attrs, "uuidOfHGrid")) == uuid
        if is_ours and borrow_grid(array, _positions_in(other), hints):
            return
    wanted = f"Its grid file, {name:.80}," if name else f"Its grid file, whose uuidOfHGrid is {uuid:.40},"
    example = f"{array.info.name}.with_grid(file('grid.nc'))"
    raise MetadataError(
        f"{wanted} is not in this folder, or lacks these cells. Put it there, or name it in a formula: {example}"
    )


def _uuid(text: str) -> str:
    return text.strip().lower().replace("-", "")


def _positions_in(snapshot: Snapshot) -> list[Array]:
    return [each for each in variables_of(snapshot) if each.info.name in _POSITIONS]
