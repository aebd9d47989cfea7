"""CMIP, which keeps the areas of cells in a file of their own, named after their variable."""

import glob

import numpy as np

from explorer.conventions.alignment import Aligned, floats
from explorer.conventions.earth.geometry import lattice
from explorer.conventions.grid_files import borrowed, files_beside
from explorer.conventions.hints import Hints
from explorer.conventions.references import find_variable, named, terms, variable_at
from explorer.conventions.roles import earth_role
from explorer.decode.array import Array
from explorer.store.model import VariableInfo, text_attribute

_OF_THE_GRID = ("source_id", "model_id", "grid_label", "CORDEX_domain", "domain_id")


def applies(array: Array) -> bool:
    return "cell_measures" in array.attrs and array.is_stored


def refine(array: Array, hints: Hints) -> None:
    name = terms(array, "cell_measures").get("area", "")
    if not name or "/" in name or find_variable(array, name):
        return
    ours = array.namespace.node("/").attrs
    stated = terms(array, "associated_files").get(name.lower(), "")
    model = text_attribute(ours, "source_id") or text_attribute(ours, "model_id")
    patterns = [f"{glob.escape(name)}_*{glob.escape(model)}*", f"{glob.escape(name)}.nc*"]
    for other in files_beside(array, [stated], patterns):
        theirs = other.node("/").attrs
        is_ours = all(str(ours[each]) == str(theirs[each]) for each in _OF_THE_GRID if each in ours and each in theirs)
        if not (is_ours and name in other.reader.names("/", 0, 100)):
            continue
        if isinstance(other.node(f"/{name}"), VariableInfo) and _fits(array, areas := Array.at(other, f"/{name}")):
            kept = {
                key: areas.attrs[key] for key in areas.attrs.keys() - {"coordinates", "cell_measures", "grid_mapping"}
            }
            hints.implied.append(borrowed(areas, kept, {}))
            return


def _fits(array: Array, areas: Array) -> bool:
    """Whether the cells are the same, to judge by some of the longitudes and latitudes that both files have."""
    if not (areas.numeric and Aligned.of(array, areas)):
        return False
    scales = (variable_at(areas, dim.scale) for dim in areas.dims if dim.scale)
    for theirs in (each for each in (*scales, *named(areas, "coordinates")) if each and earth_role(each.info)):
        if not ((ours := find_variable(array, theirs.info.name)) and ours.numeric and theirs.numeric):
            continue
        key = tuple(lattice(range(length), 16) for length in theirs.shape)
        if ours.shape != theirs.shape or not np.allclose(floats(ours, key), floats(theirs, key), 0, 1e-3, True):
            return False
    return True
