"""Selection along named dimensions, by position, by value, or by place on Earth."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.compute.elementwise import combine
from explorer.compute.features import picked
from explorer.compute.labels import Companion, Labels, axis_of, held, subset
from explorer.compute.lookup import Lookup, as_number
from explorer.conventions.alignment import floats
from explorer.conventions.axis import Axis
from explorer.conventions.coords import earth_pair
from explorer.conventions.earth.listed import ListedPlaces
from explorer.conventions.earth.sphere import EARTH_RADIUS_M, on_sphere
from explorer.conventions.meaning import Meaning
from explorer.conventions.references import bounds_of
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.selection import Selection
from explorer.errors import ExplorerError, SelectionError
from explorer.store.model import Box

_PLACES = {"lon": "lon", "longitude": "lon", "lat": "lat", "latitude": "lat"}
_BLOCK_CELLS = 2**20
_STATION_REACH_M = 100_000
_SLACK = 2e-5
"""In degrees. A place in single precision can lie this far from the edge that it was meant to be on."""


def by_key(array: Array, key: Any) -> Array:
    return _subset_with_bounds(array, array.select(key))


def by_position(array: Array, indexers: Mapping[str, Any]) -> Array:
    array, indexers = picked(array, indexers, by_name=False)
    keys = {axis_of(array, dim): key for dim, key in indexers.items()}
    if len(keys) < len(indexers):
        raise SelectionError(f"{array.label}: {' and '.join(indexers)} name one dimension twice")
    return _subset_with_bounds(array, _selection(array, keys))


def by_value(array: Array, indexers: Mapping[str, Any], nearest: bool = False) -> Array:
    array, indexers = picked(array, indexers, by_name=True)
    selection, turns, place = _looked_up(array, indexers, nearest)
    result = _subset_with_bounds(array, selection)
    for name, added in turns.items():
        result = _with_longitudes_moved(result, name, added)
    return _by_place(result, place, nearest) if place else result


def cells_by_value(array: Array, indexers: Mapping[str, Any]) -> Selection:
    """The stored cells that `by_value` takes."""
    selection, _, place = _looked_up(array, indexers, False)
    if place:
        raise SelectionError(f"{array.label} has no axes of longitude and latitude; select its cells by position")
    return selection


def _looked_up(
    array: Array, indexers: Mapping[str, Any], nearest: bool
) -> tuple[Selection, dict[str, np.ndarray], dict[str, Any]]:
    """Also gives what to add to longitudes that wrapped, and the place that is still to be found."""
    meaning = Meaning.of(array.sibling(array.path))
    keys, turns, place = {}, {}, {}
    for name, label in indexers.items():
        if isinstance(found := _axis_or_place(meaning, name), str):
            place[found] = label
            continue
        number, axis = found
        if number in keys:
            raise SelectionError(f"{array.label}: {' and '.join(indexers)} name one dimension twice")
        lookup = Lookup(axis, nearest)
        try:
            keys[number] = lookup.key(label)
        except SelectionError as error:
            raise SelectionError(f"{array.label}: {error}") from None
        if lookup.turns is not None and axis.coordinate:
            turns[axis.coordinate.info.name] = lookup.turns
    return _selection(array, keys), turns, place


def _selection(array: Array, keys: Mapping[int, Any]) -> Selection:
    return array.select(tuple(keys.get(axis, slice(None)) for axis in range(len(array.shape))))


def _axis_or_place(meaning: Meaning, name: str) -> tuple[int, Axis] | str:
    """The axis that a name stands for, or "lon" or "lat" where the grid has no axis for it."""
    array, places = meaning.array, meaning.places
    if name not in (dim.name for dim in array.dims):
        pair = earth_pair(meaning.coords.every) or ()
        role = (_PLACES | {each.array.info.name: role for each, role in zip(pair, ("lon", "lat"), strict=False)}).get(
            name
        )
        has_axes = not places or (isinstance(places, ListedPlaces) and places.separable)
        if role and not has_axes:
            return role
        for each in meaning.coords.every:
            if len(each.axes) == 1 and (number := each.axes[0]) is not None:
                axis = Axis(each.array.info.name, array.shape[number], each.array)
                if name == axis.name or (role and role == axis.role):
                    return number, axis
    number = axis_of(array, name)
    if array.dims[number].scale == array.path and len(array.shape) == 1:  # It is its own coordinate.
        return number, Axis(array.dims[number].name, array.shape[number], array)
    return number, meaning.axes[number]


def _subset_with_bounds(array: Array, selection: Selection) -> Array:
    """Scattered rows or columns get their old edges as bounds. They would otherwise grow to fill the gaps."""
    result = subset(array, selection)
    for at, number in enumerate(selection.kept_axes):
        if isinstance(selection.picks[number], range):
            continue
        axis, cells = Meaning.of(array.sibling(array.path)).axes[number], np.asarray(selection.indices(number))
        if not (axis.coordinate and axis.placed and axis.role in ("lon", "lat")) or bounds_of(axis.coordinate):
            continue
        wraps = axis.role == "lon" and set(np.diff(cells) % axis.length) in ({1}, {axis.length - 1})
        labels = Labels.of(result)
        if wraps or not (name := labels.scales.get(labels.dims[at])) or name == labels.name:
            continue
        old = result.sibling(f"/{name}")
        values = floats(old)
        ends = np.stack(axis.bounds(cells), axis=1) + (values - axis.centres(cells))[:, None]
        ends = ends.clip(-90, 90) if axis.role == "lat" and axis.in_degrees else ends
        labels = labels.with_coordinate(name, values.astype(old.dtype), (labels.dims[at],), old.attrs, ends)
        result = labels.describe(result, labels.dims)
    return result


def _with_longitudes_moved(array: Array, name: str, added: np.ndarray) -> Array:
    """Longitudes that wrapped are given as the slice gave them, so that they stay in order."""
    labels, old = Labels.of(array), array.sibling(f"/{name}")
    dtype, bounds = np.result_type(old.dtype, np.float32), bounds_of(old)
    ends = bounds and (floats(bounds) + added[:, None]).astype(dtype)
    attrs = {key: value for key, value in old.attrs.items() if not key.startswith("valid_")}
    labels = labels.with_coordinate(
        name, (floats(old) + added).astype(dtype), labels.companions[name].dims, attrs, ends
    )
    if name == labels.name:
        array, labels = labels.companions[name].array, replace(labels, attrs=labels.companions[name].attrs)
    return labels.describe(array, labels.dims)


def _by_place(array: Array, place: Mapping[str, Any], nearest: bool) -> Array:
    meaning = Meaning.of(array.sibling(array.path))
    if not (meaning.places and meaning.places.horizontal):
        raise SelectionError(f"{array.label} has no grid left on which to find a longitude and a latitude")
    if meaning.moves:
        raise SelectionError(f"{array.label}: its grid moves, so select one step together with lat and lon")
    lon, lat = (place.get(name, slice(None)) for name in ("lon", "lat"))
    if isinstance(lon, slice) and isinstance(lat, slice) and lon.step is None and lat.step is None:
        return _in_box(array, meaning, lon, lat)
    if any(isinstance(each, slice | list | tuple) for each in (lon, lat)):
        raise SelectionError(f"{array.label}: on its grid, lat and lon take two numbers, or slices with no step")
    point = [np.array([as_number(each, name)], np.float64) for each, name in ((lon, "lon"), (lat, "lat"))]
    if not (geometry := meaning.geometry_at()):
        raise ExplorerError(f"{array.label}: {' '.join(meaning.notes) or 'its cells make no map'}")
    if not (np.isfinite(point[0]) and abs(point[1]) <= 90):
        raise SelectionError(f"lat={lat}, lon={lon} is no place on Earth")
    cell = {axis: int(each[0]) for axis, each in zip(geometry.axes, geometry.locate(*point), strict=True)}
    if min(cell.values()) < 0:
        apart_m, cell = _nearest_cell(meaning, *point)
        if not (nearest or (geometry.scattered and apart_m <= _STATION_REACH_M)):
            hint = f"method='nearest' takes one that is {apart_m / 1000:,.0f} km away"
            raise SelectionError(f"{array.label} has no cell at lat={lat}, lon={lon}; {hint}")
    return subset(array, _selection(array, cell))


def _places_by_block(meaning: Meaning) -> Iterator[tuple[Box, np.ndarray, np.ndarray]]:
    """The longitudes and latitudes of the grid, over its own axes in the variable's order."""
    assert meaning.places
    axes = sorted(meaning.places.horizontal)
    shape = tuple(meaning.shape[axis] for axis in axes)
    for box in tiles.boxes(shape, tiles.grown_tile(shape, (1,) * len(shape), _BLOCK_CELLS)):
        key = tuple(box[axes.index(axis)] if axis in axes else 0 for axis in range(len(meaning.shape)))
        yield box, *meaning.lonlat(meaning.array.select(key))


def _nearest_cell(meaning: Meaning, lon: np.ndarray, lat: np.ndarray) -> tuple[float, dict[int, int]]:
    assert meaning.places
    best = []
    for box, *places in _places_by_block(meaning):
        apart = np.nan_to_num(np.linalg.norm(on_sphere(*places) - on_sphere(lon, lat)[0], axis=-1), nan=np.inf)
        cell = np.unravel_index(apart.argmin(), apart.shape)
        best.append((apart[cell], [int(at) + side.start for at, side in zip(cell, box, strict=True)]))
    chord, nearest = min(best)
    return 2 * np.arcsin(min(1, chord / 2)) * EARTH_RADIUS_M, dict(
        zip(sorted(meaning.places.horizontal), nearest, strict=True)
    )


def _with_areas_kept(result: Array, whole: Meaning, axis: int, inside: np.ndarray) -> Array:
    """Some nodes of a mesh have no faces to tell their areas, so those become the result's cell measures."""
    first_cell = {each: range(1) for each in range(len(result.shape))}
    if not all(result.shape) or Meaning.of(result).area_weights([axis], first_cell):
        return result
    weights = whole.area_weights([axis], first_cell | {axis: np.flatnonzero(inside)})
    if len(weights) != 1:
        return result
    labels = Labels.of(result)
    areas = Companion(held(weights[0].ravel()), (labels.dims[axis],), {"standard_name": "cell_area", "units": "m2"})
    labels = replace(labels, companions={**labels.companions, "cell_area": areas})
    return labels.with_attrs(cell_measures="area: cell_area").describe(result, labels.dims)


def _used_along_each_axis(inside: np.ndarray) -> Iterator[np.ndarray]:
    for axis in range(inside.ndim):
        yield np.flatnonzero(inside.any(axis=tuple(other for other in range(inside.ndim) if other != axis)))


def _in_box(array: Array, meaning: Meaning, lon: slice, lat: slice) -> Array:
    """The cells whose centres are in the box. A 2-D grid is cut to a rectangle, whose other cells become missing."""
    assert meaning.places
    axes = sorted(meaning.places.horizontal)
    south, north = sorted(
        as_number(end if each is None else each, "lat") for each, end in ((lat.start, -91), (lat.stop, 91))
    )
    west, east = (None if each is None else as_number(each, "lon") for each in (lon.start, lon.stop))
    inside = np.empty([meaning.shape[axis] for axis in axes], bool)
    for box, lons, lats in _places_by_block(meaning):
        if west is None or east is None or not np.isfinite([west, east]).all():
            across = (lons >= (-np.inf if west is None else west)) & (lons <= (np.inf if east is None else east))
        else:
            across = (lons - west + _SLACK) % 360 <= (east - west if east >= west else (east - west) % 360) + 2 * _SLACK
        inside[box] = across & (lats >= south - _SLACK) & (lats <= north + _SLACK)
    if not inside.any():
        raise SelectionError(f"{array.label} has no cell in that box of lat and lon")
    if len(axes) == 1:
        return _with_areas_kept(subset(array, _selection(array, {axes[0]: inside})), meaning, axes[0], inside)
    window = tuple(slice(cells.min(), cells.max() + 1) for cells in _used_along_each_axis(inside))
    result = subset(array, _selection(array, dict(zip(axes, window, strict=True))))
    if inside[window].all():
        return result
    labels = Labels.of(result)
    mask = replace(labels, unnamed=frozenset()).attach(held(inside[window]), [labels.dims[axis] for axis in axes])
    return combine("where", result, mask)
