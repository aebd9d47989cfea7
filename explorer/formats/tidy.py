"""The columns that say which cell each row of a tidy table is."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, spread
from explorer.conventions.axis import duration_units
from explorer.conventions.coords import bin_ends
from explorer.conventions.earth.listed import ListedPlaces
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.projected import ProjectedPlaces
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
        # Raw text can be a row of characters, which fits no column.
        is_raw = array.raw and not coordinate.array.encoding
        return functools.partial(_values, coordinate.with_array(meaning.array.sibling(path, is_raw)), errors)

    usable = [each for each in meaning.coords.every if _fits_one_column(each)]
    columns: dict[str, Callable[[Indices], np.ndarray]] = {}

    def add(name: str, otherwise: str, read: Callable[[Indices], np.ndarray]) -> None:
        columns[otherwise if name in columns else name] = read

    for axis, dim in enumerate(array.dims):
        path = meaning.hints.coordinates.get(axis)
        own = next((each for each in usable if each.axes == (axis,) and each.array.path == path), None)
        edges = meaning.coords.edges.get(axis)
        coordinate = own.array if own else edges
        name = coordinate.info.name if coordinate and not (dim.named or dim.scale) else dim.name
        if own:
            usable.remove(own)
            add(name, f"{name}_{axis}", reader(own))
        elif edges:
            add(name, f"{name}_{axis}", functools.partial(_bin_centres, edges, axis))
        elif axis in kept_axes and dim.scale != array.path:
            add(name, f"{name}_{axis}", functools.partial(_index, axis))
    for each in usable:
        add(each.array.info.name, each.array.path, reader(each))
    if places and not in_degrees:
        for number, name in enumerate(("longitude", "latitude")):
            add(name, f"{name}_degrees", functools.partial(_known_place, places, number, np.dtype(np.float64)))
    return [Label(*each) for each in columns.items()]


def _bin_centres(edges: Array, axis: int, indices: Indices) -> np.ndarray:
    return spread(bin_ends(edges, indices[axis]).mean(axis=-1), [axis], len(indices))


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


def _fits_one_column(coordinate: Aligned) -> bool:
    array = coordinate.array
    return bool(array.numeric or array.encoding or array.dtype.kind in "SO") and not array.info.problem
