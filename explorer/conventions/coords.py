"""Finds a variable's coordinates: those that the file declares, and those that a convention implies.

It reads metadata only.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import Aligned, floats, matching_axes
from explorer.conventions.hints import Hints
from explorer.conventions.references import find_variable, named, variable_at, words
from explorer.conventions.roles import earth_role, is_identifier, role_of
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import join, parent, text_attribute

_USUAL_NAMES = (
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("Longitude", "Latitude"),
    ("LONGITUDE", "LATITUDE"),
    ("nav_lon", "nav_lat"),
    ("XLONG", "XLAT"),
    ("XLONG_U", "XLAT_U"),
    ("XLONG_V", "XLAT_V"),
    ("lonCell", "latCell"),
    ("lonEdge", "latEdge"),
    ("lonVertex", "latVertex"),
)
_USUAL_GROUPS = ("geolocation", "Geolocation Fields", "navigation_data")
_MOST_NAMES = 500


@dataclass(frozen=True, eq=False)
class Coords:
    on_axes: dict[int, Array]
    """The coordinate of each axis that has one. It is one longer if it holds the edges of bins."""
    every: list[Aligned]
    """All that have a value for each cell, those of the axes first. The variable itself is not among them."""

    @property
    def edges(self) -> dict[int, Array]:
        """Those of `on_axes` that hold the edges of bins."""
        per_cell = {each.array.path for each in self.every}
        return {axis: each for axis, each in self.on_axes.items() if each.path not in per_cell}

    @classmethod
    def of(cls, array: Array, hints: Hints) -> "Coords":
        on_axes = {
            axis: found
            for axis, path in hints.coordinates.items()
            if path != array.path and (found := variable_at(array, path)) and fits_axis(found, array.shape[axis])
        }
        every = [Aligned(each, (axis,)) for axis, each in sorted(on_axes.items()) if each.shape[0] == array.shape[axis]]

        def add(candidates: Sequence[Array | None]) -> None:
            for each in candidates:
                known = {array.path, *(aligned.array.path for aligned in every)}
                if each and each.path not in known and (aligned := _aligned(array, each, hints)):
                    every.append(aligned)

        add(named(array, "coordinates"))
        add(_scalars_of_file(array))
        add([variable_at(array, path) for path in hints.auxiliary])
        for mesh in named(array, "mesh"):
            add(named(mesh, f"{text_attribute(array.attrs, 'location')}_coordinates"))
        if not (earth_pair(every) or earth_role(array.info) or named(array, "mesh")):
            add(next(_usual_pairs(array), ()))
        for each in every:
            # A name, a time or a height stands in for an axis that has no coordinate of its own.
            stands_in = each.array.encoding or is_identifier(each.array) or role_of(each.array) in ("t", "z")
            if (
                len(each.axes) == 1
                and (axis := each.axes[0]) is not None
                and axis not in hints.coordinates
                and stands_in
            ):
                on_axes.setdefault(axis, each.array)
        return cls(on_axes, every)


def _scalars_of_file(array: Array) -> list[Array]:
    """The scalar coordinates that the file lists for all its variables, as xarray reads them."""
    is_axis = any(dim.scale == array.path for dim in array.dims)
    names = words(array.namespace.node("/").attrs, "coordinates") if array.info.netcdf and not is_axis else []
    return [each for name in names if (each := find_variable(array, name)) and not each.shape]


def _aligned(array: Array, other: Array, hints: Hints) -> Aligned | None:
    axes = hints.along.get(other.path)
    if axes is not None and other.shape == tuple(array.shape[axis] for axis in axes):
        return Aligned(other, axes)
    return Aligned.of(array, other)


def fits_axis(coordinate: Array, length: int) -> bool:
    return coordinate.shape == (length,) or (coordinate.numeric and coordinate.shape == (length + 1,))


def bin_ends(edges: Array, cells: np.ndarray) -> np.ndarray:
    """Where each of these bins of a histogram begins and ends, as a row of two numbers."""
    return np.stack([floats(edges, as_slice(cells + side)) for side in (0, 1)], axis=-1)


def earth_pair(coords: Sequence[Aligned]) -> tuple[Aligned, Aligned] | None:
    """The longitude and the latitude among some coordinates.

    Those with the most axes win: the others are nominal, or the positions of a platform.
    """
    ranked = sorted(coords, key=lambda each: -len(each.long_axes))
    lon, lat = (
        next((each for each in ranked if each.array.numeric and earth_role(each.array.info) == role), None)
        for role in ("lon", "lat")
    )
    return (lon, lat) if lon and lat else None


def _usual_pairs(array: Array) -> Iterator[tuple[Array, Array]]:
    """Longitudes and latitudes that fit the variable, under the names and in the groups that products use."""
    group = parent(array.path)
    homes = [group, parent(group), parent(parent(group)), *(join(parent(group), name) for name in _USUAL_GROUPS)]
    for home in dict.fromkeys(homes):
        for lon, lat in array.snapshot.remember(("usual places", home), functools.partial(_usual_paths, array, home)):
            pair = [
                aligned
                for path in (lon, lat)
                if (each := variable_at(array, path)) and (aligned := Aligned.of(array, each))
            ]
            # A length of one fits anything, so it must be the variable's own dimension.
            if earth_pair(pair) and all(each.long_axes or _shares_a_dimension(array, each.array) for each in pair):
                yield pair[0].array, pair[1].array


def _shares_a_dimension(array: Array, other: Array) -> bool:
    return any(axis is not None and array.dims[axis].named for axis in matching_axes(array, other))


def _usual_paths(array: Array, home: str) -> list[tuple[str, str]]:
    snapshot = array.snapshot
    try:
        names = set(snapshot.reader.names(home, 0, _MOST_NAMES)) if snapshot.node(home).kind == "group" else set()
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        return []
    return [(join(home, lon), join(home, lat)) for lon, lat in _USUAL_NAMES if lon in names and lat in names]
