"""The one place to ask what a variable means. Maps, readouts, weights, series and exports all come here."""

import functools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from explorer.conventions import areas
from explorer.conventions.alignment import Indices
from explorer.conventions.axis import Axis
from explorer.conventions.communities import hints_for, may_name_axes
from explorer.conventions.coords import Coords
from explorer.conventions.earth.finding import find_places
from explorer.conventions.earth.flat_meshes import FlatMesh
from explorer.conventions.earth.geometry import Geometry, lattice
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.sphere import LonLat
from explorer.conventions.earth.topology import earth_nodes, plane_nodes
from explorer.conventions.features import Features, Samples, features_of, samples_of
from explorer.conventions.flags import Flags
from explorer.conventions.references import absent, named
from explorer.conventions.roles import earth_role
from explorer.conventions.supplement import as_in_file, supplemented
from explorer.conventions.units import units_of
from explorer.conventions.vertical import Vertical, find_vertical
from explorer.decode.array import Array
from explorer.decode.cache import cache
from explorer.decode.selection import Pick, Selection, as_array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.model import parent

Chosen = tuple[tuple[int, str], ...]
"""Axes, each with the path of the variable that a user chose as its coordinate, or "" for its index."""
_MESH_DIMENSIONS = re.compile(r"n(cells(_\d)?|edges|vertices|ele|col)|n_face|\w*mesh\w*_n?(face|node)s?", re.IGNORECASE)


class Meaning:
    """Building one reads metadata only. Its answers read coordinates, and never the variable's values."""

    def __init__(self, array: Array, chosen: Chosen = ()) -> None:
        array = as_in_file(array)
        self.hints = hints_for(array)
        self.array, self.shape = supplemented(array, self.hints), array.shape
        """With what its convention implies."""
        self._chosen = {axis: path for axis, path in chosen if 0 <= axis < len(self.shape)}
        self.hints.coordinates |= self._chosen
        self.coords = Coords.of(self.array, self.hints)
        self.notes = list(self.hints.notes)
        """What the file or the user asked for, and could not be done."""

    @classmethod
    def of(cls, array: Array, chosen: Chosen = ()) -> Self:
        array = as_in_file(array)
        return array.namespace.remember(
            (cls.__name__, array.path, array.raw, array.device, chosen), lambda: cls(array, chosen)
        )

    @property
    def units(self) -> str:
        return units_of(self.array.info)

    @cached_property
    def dims(self) -> tuple[str, ...]:
        """An axis that the file leaves unnamed takes the name of its coordinate, or else its convention's."""
        names = [dim.name for dim in self.array.dims]
        for axis in (axis for axis, dim in enumerate(self.array.dims) if not dim.named):
            own = self.coords.on_axes.get(axis) if axis in self.hints.coordinates else None
            better = own and own.info.name, self.hints.names.get(axis)
            names[axis] = next((each for each in better if each and each not in names), names[axis])
        return tuple(names)

    @cached_property
    def flags(self) -> Flags:
        return Flags.of(self.array)

    @cached_property
    def axes(self) -> list[Axis]:
        return [self._axis(number) for number in range(len(self.shape))]

    @property
    def long_axes(self) -> list[int]:
        return [number for number, length in enumerate(self.shape) if length > 1]

    def with_role(self, *roles: str) -> int | None:
        """The first axis with several cells that measures one of these, such as "t" for the time axis."""
        return next((number for number in self.long_axes if self.axes[number].role in roles), None)

    @property
    def places(self) -> Places | None:
        """None if the file does not say where the cells are, or says it in a way that cannot be used."""
        return None if isinstance(self._places, ExplorerError) else self._places

    @cached_property
    def flat_mesh(self) -> FlatMesh | None:
        """Its mesh in a plane of x and y, if that is not placed on Earth."""
        mesh = next(iter(named(self.array, "mesh")), None)
        # Longitudes that give no map may be the zeros of a Cartesian run.
        if not (mesh and plane_nodes(mesh)) or (self.places and (not earth_nodes(mesh) or self._first_geometry)):
            return None
        try:
            return FlatMesh.of(self.array)
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            self.notes.append(f"No picture of the mesh: {error}")
            return None

    @property
    def layout(self) -> Places | None:
        """What tells the horizontal axes and the cells' areas: `places`, or those of a mesh in its own plane."""
        return self.flat_mesh.places if self.flat_mesh else self.places

    @cached_property
    def heights(self) -> Vertical | None:
        return find_vertical(self.array, self.coords.every, lambda each: Meaning.of(each).places)

    @cached_property
    def features(self) -> list[Features]:
        """The kinds of feature, such as profiles and their stations, that share an axis of a ragged array."""
        return features_of(self.coords.every) if self.hints.feature_type else []

    @cached_property
    def samples(self) -> Samples | None:
        return samples_of(self.hints.feature_type, self.coords.every)

    @property
    def may_lack_grid_file(self) -> bool:
        """Whether it has no places, though it names a mesh or has a dimension that meshes have."""
        if self._places or named(self.array, "mesh") or self.hints.is_metadata or "cf_role" in self.array.attrs:
            return False
        return "mesh" in self.array.attrs or any(_MESH_DIMENSIONS.fullmatch(dim.name) for dim in self.array.dims)

    def lonlat(self, selection: Selection) -> LonLat:
        """In degrees east and north, in the selection's shape, with NaN where unknown."""
        if isinstance(self._places, ExplorerError):
            raise ExplorerError(f"{self.array.label}: {self._places}")
        self.array.check_size(selection, np.dtype((np.float64, 2)))
        lon, lat = self._places.lonlat(_indices(selection)) if self._places and selection.size else (np.nan, np.nan)
        unknown = np.isnan(lon + lat)
        return _arranged(np.where(unknown, np.nan, lon), selection), _arranged(
            np.where(unknown, np.nan, lat), selection
        )

    def vertical(self, selection: Selection) -> np.ndarray:
        """The height, depth or pressure in the units of `heights`, in the selection's shape, with NaN where unknown."""
        self.array.check_size(selection, np.dtype(np.float64))
        return _arranged(self.heights.at(_indices(selection)) if self.heights and selection.size else np.nan, selection)

    def area_weights(self, axes: Sequence[int], picks: Mapping[int, Pick] | None = None) -> list[np.ndarray]:
        """The weights of a mean over `axes`, for these cells or all; see `areas.area_weights`."""
        places = self.layout
        others = places.other_axes if places else ()
        # Telling whether the grid moves reads many steps, so it is asked only where several are wanted.
        several = any(len((picks or {}).get(axis, range(self.shape[axis]))) > 1 for axis in others)
        fixed = others if several and not self.moves else ()
        needed = {*axes, *(places.axes if places else ())}
        if stated := areas.stated_areas(self.array):
            needed |= set(stated.long_axes)
        indices = tuple(
            as_array((picks or {}).get(axis, range(length)))[: 1 if axis in fixed else None]
            if axis in needed
            else np.zeros(1, np.int64)
            for axis, length in enumerate(self.shape)
        )
        return areas.area_weights(self.array, self.coords.every, places, axes, indices)

    def weights_of_cells(self, selection: Selection) -> np.ndarray:
        """The product of `area_weights`, in the selection's shape."""
        self.array.check_size(selection, np.dtype(np.float64))
        if not selection.size:
            return np.empty(selection.shape)
        if not (weights := self.area_weights(range(len(self.shape)), dict(enumerate(selection.picks)))):
            raise ExplorerError(f"{self.array.label}: the file does not tell the areas of its cells")
        return _arranged(functools.reduce(np.multiply, weights), selection)

    def geometry_at(self, index: Sequence[int] = ()) -> Geometry | None:
        """The grid of a map at these positions of the sliders. If there can be none, `notes` tells why."""
        places = self.places
        if not (places and self._first_geometry and index and (step := places.step_at(index))):
            return self._first_geometry

        def build() -> Geometry:
            geometry = places.geometry(index)
            assert geometry  # The first step has one.
            return geometry

        return cache.get_or_load(("geometry", places.key, step), build)

    @cached_property
    def moves(self) -> bool:
        """Whether the grid is not the same at every step, to judge by a few cells of each."""
        places = self.places
        if not (places and places.other_axes):
            return False
        most = dict.fromkeys(places.horizontal, 3) | dict.fromkeys(places.other_axes, 64)
        first = tuple(slice(1) if axis in places.other_axes else slice(None) for axis in range(len(self.shape)))
        found = places.lonlat(tuple(lattice(range(n), most.get(axis, 1)) for axis, n in enumerate(self.shape)))
        return not all(np.array_equal(each, np.broadcast_to(each[first], each.shape), equal_nan=True) for each in found)

    @cached_property
    def _places(self) -> Places | ExplorerError | None:
        try:
            return find_places(self.array, self.coords.every) if all(self.shape) else None
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            return error

    @cached_property
    def _first_geometry(self) -> Geometry | None:
        try:
            if isinstance(self._places, ExplorerError):
                raise self._places
            if not self._places:
                self.notes += self._why_unplaced()
            geometry = self._places.geometry((0,) * len(self.shape)) if self._places and self._places.axes else None
            if geometry and not (len(geometry.outline[0]) or self.moves):
                raise ExplorerError("its longitudes and latitudes are all missing")
            return geometry
        except (CancelledError, FileChangedError):
            raise
        except ExplorerError as error:
            self.notes.append(f"No map: {error}")
            return None

    def _why_unplaced(self) -> list[str]:
        lacking = ((attribute, absent(self.array, attribute)) for attribute in ("mesh", "coordinates"))
        texts = [
            f"Its {own} attribute names {names[0]!r:.60}, which is not in the file" for own, names in lacking if names
        ]
        if self.may_lack_grid_file and self.array.is_stored and not self.hints.notes:
            formula = f"{self.array.info.name}.with_grid(file('grid.nc'))"
            texts = [*texts[:1], f"If its grid is in another file, choose that under Compute → Grid from: {formula}"]
            return [". ".join(texts)]
        return texts

    def _axis(self, number: int) -> Axis:
        length, dim, coordinate = self.shape[number], self.array.dims[number], self.coords.on_axes.get(number)
        name = dim.name if dim.named else self.hints.names.get(number, f"dim_{number}")
        if (path := self._chosen.get(number)) and not coordinate and path != self.array.path:
            self.notes.append(f"{name} is shown by index: {path} is not a variable of its length, {length}")
        key = ("axis", name, length, coordinate and coordinate.path)
        return self.array.namespace.remember(key, lambda: Axis(name, length, coordinate))


def dims_of(array: Array) -> tuple[str, ...]:
    """`Meaning.dims`, with no search for coordinates where nothing could change a name."""
    unnamed = [dim for dim in array.dims if not dim.named]
    if unnamed and (any(dim.scale for dim in unnamed) or may_name_axes(array)):
        return Meaning.of(array).dims
    return tuple(dim.name for dim in array.dims)


def coords_of_each(arrays: Iterable[Array]) -> Iterator[Coords]:
    """Large groups hold many variables on one grid, whose coordinates are then looked for once."""
    known: dict[Hashable, tuple[Coords, set[str]]] = {}
    for array in arrays:
        stated = [(name, str(array.attrs[name])) for name in ("coordinates", "mesh", "location") if name in array.attrs]
        key = parent(array.path), array.dims, array.shape, *stated
        coords, paths = known.get(key, (None, set()))
        # A variable is not among its own coordinates, so one that is a coordinate cannot answer for the others.
        if not coords or array.path in paths:
            coords = Coords.of(array, hints_for(array))
            if not (earth_role(array.info) or any(dim.scale == array.path for dim in array.dims)):
                known.setdefault(key, (coords, {each.array.path for each in coords.every}))
        yield coords


def _indices(selection: Selection) -> Indices:
    return tuple(as_array(pick) for pick in selection.picks)


def _arranged(values: np.ndarray | float, selection: Selection) -> np.ndarray:
    return np.array(selection.arrange(np.broadcast_to(values, selection.picked_shape)), np.float64)
