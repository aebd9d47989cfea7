"""The areas of cells, as the weights of a mean (CF 7.1 and 7.2)."""

import hashlib
import math
from collections.abc import Hashable, Sequence

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, spread
from explorer.conventions.axis import unordered_bounds
from explorer.conventions.earth.listed import ListedPlaces
from explorer.conventions.earth.places import Places, axis_of
from explorer.conventions.earth.sphere import blocks
from explorer.conventions.references import find_variable, terms
from explorer.conventions.roles import degrees_per_unit, earth_role
from explorer.decode.array import Array
from explorer.decode.cache import cache
from explorer.decode.selection import as_slice
from explorer.errors import ExplorerError

_BLOCK_CELLS = 2**17
_MOST_CELLS = 2**26


def stated_areas(array: Array) -> Aligned | None:
    """Those that `cell_measures` names, if they are to be had."""
    name = terms(array, "cell_measures").get("area")
    found = find_variable(array, name) if name else None
    return Aligned.of(array, found) if found and found.numeric else None


def area_weights(
    array: Array, coords: Sequence[Aligned], places: Places | None, axes: Sequence[int], indices: Indices
) -> list[np.ndarray]:
    """Arrays that broadcast against these cells, and whose product is in proportion to their areas along `axes`.

    There are none if those axes are not horizontal, or if the cells are points. An area that is unknown weighs nothing.
    """
    if (stated := stated_areas(array)) and set(stated.long_axes) & set(axes):
        return [_usable(stated.floats(indices))]
    if places and not (isinstance(places, ListedPlaces) and places.separable):
        areas = _cell_areas(places, indices) if set(places.horizontal) & set(axes) else None
        return [] if areas is None else [areas]
    # A zonal mean has latitudes and no longitudes, and its bands still differ in area.
    on_axes = (each for each in coords if len(each.axes) == 1 and each.axes[0] in axes and each.array.numeric)
    own = {earth_role(each.array.info): each for each in reversed(list(on_axes))}
    widths = (_widths(each, indices) for role, each in own.items() if role)
    return [each for each in widths if each is not None]


def _usable(areas: np.ndarray) -> np.ndarray:
    return np.where(areas > 0, areas, 0)


def _widths(coordinate: Aligned, indices: Indices) -> np.ndarray | None:
    axis = axis_of(coordinate.array, as_degrees=True)
    if not coordinate.long_axes:
        return None
    cells = indices[coordinate.long_axes[0]]
    if axis.placed:
        ends = np.array(axis.bounds(cells))
    elif (unordered := unordered_bounds(coordinate.array)) is not None:
        ends = unordered[:, cells] * degrees_per_unit(coordinate.array.info)
        if axis.role == "lon":  # The cell on the seam may have its bounds on both sides of it.
            ends[1] = ends[0] + (ends[1] - ends[0] + 180) % 360 - 180
    else:
        return None
    if axis.role == "lat":
        ends = np.sin(np.radians(ends.clip(-90, 90)))
    elif axis.placed and np.ptp(ends) > 360.01:  # A meridian that is stored at both ends counts once.
        middle = (ends.min() + ends.max()) / 2
        ends = ends.clip(middle - 180, middle + 180)
    return spread(_usable(np.abs(ends[1] - ends[0])), coordinate.long_axes, len(indices))


def _cell_areas(places: Places, indices: Indices) -> np.ndarray | None:
    indices = tuple(each if axis in places.axes else each[:1] for axis, each in enumerate(indices))
    shape = tuple(map(len, indices))
    key = "areas", places.key, tuple(map(_key_of, indices))
    if not places.has_areas:
        return None
    if math.prod(shape) > _MOST_CELLS:
        raise ExplorerError(f"the areas of {math.prod(shape):,} cells are over the limit of {_MOST_CELLS:,}; zoom in")

    def work_out() -> np.ndarray:
        areas, axis = np.empty(shape), places.horizontal[-2:][0]
        for block in blocks(shape[axis], max(1, _BLOCK_CELLS * shape[axis] // max(1, areas.size))):
            found = places.areas((*indices[:axis], indices[axis][block], *indices[axis + 1 :]))
            assert found is not None
            areas[(*[slice(None)] * axis, as_slice(block))] = _usable(found)
        return areas

    return cache.get_or_load(key, work_out)


def _key_of(cells: np.ndarray) -> Hashable:
    run = as_slice(cells)
    return (run.start, run.stop) if isinstance(run, slice) else hashlib.sha256(cells.tobytes()).digest()
