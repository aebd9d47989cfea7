"""HEALPix and reduced Gaussian grids that are not described as CF asks: with no cell index, or as xdggs or CDO do."""

import numpy as np

from explorer.conventions.earth.finding import NUMBERED_GRIDS
from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.conventions.references import named, variable_at
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import Attributes, text_attribute

_CELL_NAMES = ("cell", "cells", "cell_ids", "cell_id", "cell_index", "healpix_index", "pix", "ipix", "pixel")


def applies(array: Array) -> bool:
    is_reduced = "CDI_grid_reduced_points" in array.attrs
    has_cells = any(dim.name in _CELL_NAMES for dim in array.dims)
    return is_reduced or has_cells or any(map(_grid_name, named(array, "grid_mapping")))


def refine(array: Array, hints: Hints) -> None:
    scales = (variable_at(array, path) for path in hints.coordinates.values())
    listed = [each for each in (*scales, *named(array, "coordinates")) if each and each.numeric]
    mapping = next(filter(_grid_name, named(array, "grid_mapping")), None)
    if not mapping:
        _without_mapping(array, listed, hints)
        return
    standard_name = f"{_grid_name(mapping)}_index"
    if any(text_attribute(each.attrs, "standard_name") == standard_name for each in listed):
        return
    try:
        size = NUMBERED_GRIDS[_grid_name(mapping)](mapping).size
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError as error:
        raise MetadataError(f"Its grid mapping is not used: {error}") from None
    index = next((each for each in listed if each.info.name in _CELL_NAMES and len(each.shape) < 2), None)
    if index and not (index.shape == (size,) and _counts_from_one(index)):
        hints.describe(index.path, standard_name=standard_name)
    elif size in array.shape:
        _number_in_order(max(axis for axis, n in enumerate(array.shape) if n == size), standard_name, hints)
    else:
        raise MetadataError(f"Its grid mapping is not used: that has {size:,} cells, and no index says which these are")


def _grid_name(mapping: Array) -> str:
    name = text_attribute(mapping.attrs, "grid_mapping_name")
    return name if name in NUMBERED_GRIDS else ""


def _counts_from_one(index: Array) -> bool:
    """Such a coordinate of a whole grid only labels the positions."""
    return np.array_equal(index.numbers(index.select([0, -1])), [1, index.shape[0]])


def _without_mapping(array: Array, listed: list[Array], hints: Hints) -> None:
    mapping: Attributes
    if index := next((each for each in listed if text_attribute(each.attrs, "grid_name") == "healpix"), None):
        mapping = {
            "grid_mapping_name": "healpix",
            "refinement_level": index.attrs.get("level", index.attrs.get("resolution", "")),
            "indexing_scheme": text_attribute(index.attrs, "indexing_scheme"),
        }
        hints.describe(index.path, standard_name="healpix_index")
    elif (counts := named(array, "CDI_grid_reduced_points")) and array.shape:
        if counts[0].numbers(counts[0].select()).sum() != array.shape[-1]:
            raise MetadataError(f"No map: {counts[0].info.name} does not add up to its {array.shape[-1]:,} cells")
        mapping = {
            "grid_mapping_name": "reduced_gaussian",
            "points_per_latitude": counts[0].info.name,
            "latitude_dimension": text_attribute(array.attrs, "CDI_grid_latitudes"),
        }
        _number_in_order(len(array.shape) - 1, "reduced_gaussian_index", hints)
    else:
        return
    name = mapping["grid_mapping_name"]
    hints.implied.append(Implied(name, (), 0, mapping, is_coordinate=False))
    hints.describe(array.path, grid_mapping=name)


def _number_in_order(axis: int, name: str, hints: Hints) -> None:
    """With an index, any part of the variable still knows where its cells are."""
    attrs = {"standard_name": name}
    hints.implied.append(Implied(name, (axis,), lambda cells: cells, attrs, np.int64, on_axis=False, key=name))
