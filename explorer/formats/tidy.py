"""The columns that say which cell each row of a tidy table is."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, spread
from explorer.conventions.axis import duration_units
from explorer.conventions.earth.places import ListedPlaces, Places, ProjectedPlaces
from explorer.conventions.meaning import Meaning
from explorer.conventions.roles import degrees_per_unit
from explorer.conventions.units import is_timedelta, units_of
from explorer.decode.array import Array, Errors


@dataclass(frozen=True)
class Label:
    name: str
    read: Callable[[Indices], np.ndarray]
    """Its values at some cells, in a shape that broadcasts against them."""


def labels_of(array: Array, kept_axes: Collection[int], errors: Errors) -> list[Label]:
    """Each axis's coordinate or index, the other coordinates, and the place in degrees if those do not give it."""
    meaning = Meaning.of(array.sibling(array.path))
    places = meaning.places
    in_degrees = _listed_in_degrees(places)

    def reader(coordinate: Aligned) -> Callable[[Indices], np.ndarray]:
        path = coordinate.array.path
        if places and path in in_degrees and not array.raw:
            return functools.partial(_known_place, places, in_degrees.index(path), coordinate.array.dtype)
        return functools.partial(_values, coordinate.with_array(array.sibling(path, array.raw)), errors)

    usable = [
        each for each in meaning.coords.every if _fits_one_column(array.sibling(each.array.path, array.raw), each)
    ]
    columns: list[tuple[str, Callable[[Indices], np.ndarray]]] = []
    for axis, dim in enumerate(array.dims):
        path = meaning.hints.coordinates.get(axis)
        own = next((each for each in usable if each.axes == (axis,) and each.array.path == path), None)
        name = dim.name if dim.named or not own or dim.scale else own.array.info.name
        name += f"_{axis}" if any(name == earlier for earlier, _ in columns) else ""
        if own:
            usable.remove(own)
            columns.append((name, reader(own)))
        elif axis in kept_axes and dim.scale != array.path:
            columns.append((name, functools.partial(_index, axis)))
    columns += [(each.array.info.name, reader(each)) for each in usable]
    if places and not in_degrees:
        for number, name in enumerate(("longitude", "latitude")):
            name += "_degrees" if any(name == earlier for earlier, _ in columns) else ""
            columns.append((name, functools.partial(_known_place, places, number, np.dtype(np.float64))))
    return [Label(*each) for each in columns]


def _index(axis: int, indices: Indices) -> np.ndarray:
    return spread(indices[axis], [axis], len(indices))


def _listed_in_degrees(places: Places | None) -> list[str]:
    """The paths of the longitude and the latitude, if the file lists them in degrees east and north."""
    listed = places.listed if isinstance(places, ProjectedPlaces) else places
    pair = (listed.lon.array, listed.lat.array) if isinstance(listed, ListedPlaces) else ()
    return [each.path for each in pair] if all(degrees_per_unit(each.info) == 1 for each in pair) else []


def _known_place(places: Places, number: int, dtype: np.dtype, indices: Indices) -> np.ndarray:
    """In the coordinate's own type, so that it is written in the digits that the file has."""
    degrees = places.lonlat(indices)[number]
    if dtype.kind == "f":
        return degrees.astype(dtype)
    whole = np.nan_to_num(degrees)
    return np.ma.array(whole.astype(dtype), mask=np.isnan(degrees)) if not (whole % 1).any() else degrees


def _values(coordinate: Aligned, errors: Errors, indices: Indices) -> np.ndarray:
    array = coordinate.array
    if not (is_timedelta(array.info) and array.numeric and not array.raw):
        return coordinate.laid_out(array.read(array.select(coordinate.key(indices)), errors), len(indices))
    # A bare number would be in whichever unit the duration happens to be stored in.
    stored = coordinate.floats(indices)
    units, factor = duration_units(stored, units_of(array.info))
    texts = [None if np.isnan(each) else f"{each * factor:.15g} {units}" for each in stored.flat]
    return np.array(texts, object).reshape(stored.shape)


def _fits_one_column(array: Array, aligned: Aligned) -> bool:
    simple = array.numeric or array.encoding or array.dtype.kind in "SO"
    return bool(simple) and len(array.shape) == len(aligned.axes) and not array.info.problem
