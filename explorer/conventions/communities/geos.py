"""The cubed spheres of GEOS and GCHP, which list the corners that neighbouring cells share."""

import functools

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.conventions.references import bounds_of, find_variable
from explorer.decode.array import Array
from explorer.decode.selection import as_slice

_DIMENSIONS = ("nf", "Ydim", "Xdim")
_UP, _ACROSS = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 0])


def applies(array: Array) -> bool:
    return tuple(dim.name for dim in array.dims[-2:]) == _DIMENSIONS[1:]


def refine(array: Array, hints: Hints) -> None:
    centres = [each for name in ("lons", "lats") if (each := find_variable(array, name))]
    rank = len(array.shape)
    if len(centres) < 2 or any(each.shape != array.shape[-len(each.shape) :] for each in centres):
        return
    # Xdim and Ydim have degrees for units, but are no positions.
    hints.coordinates |= {rank - 2: "", rank - 1: ""}
    hints.auxiliary += tuple(each.path for each in centres)
    if tuple(dim.name for dim in centres[0].dims) != _DIMENSIONS or bounds_of(centres[0]):
        return
    for each in centres:
        if not (corners := find_variable(array, f"corner_{each.info.name}")):
            continue
        if corners.shape != (each.shape[0], each.shape[1] + 1, each.shape[2] + 1):
            raise MetadataError(f"{corners.info.name} is not used: it does not have the corners of these cells")
        name, read = f"{each.info.name}_bnds", functools.partial(_corners_of_cells, corners)
        axes = tuple(range(rank - 3, rank))
        hints.implied.append(Implied(name, axes, read, further={"corner": 4}, is_coordinate=False, key=corners.path))
        hints.describe(each.path, bounds=name)
        hints.stated_in += (corners.path,)


def _corners_of_cells(
    corners: Array, tiles: np.ndarray, rows: np.ndarray, columns: np.ndarray, corner: np.ndarray
) -> np.ndarray:
    window = (slice(int(each.min()), int(each.max()) + 2) for each in (rows, columns))
    held = floats(corners, (as_slice(tiles.ravel()), *window))
    up, across = rows - rows.min() + _UP[corner], columns - columns.min() + _ACROSS[corner]
    return held[np.arange(tiles.size).reshape(tiles.shape), up, across]
