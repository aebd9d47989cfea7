"""What a subset must bring along, for its variables to mean in the new file what they meant in the old."""

import itertools
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.conventions.alignment import Aligned, matching_axes
from explorer.conventions.coords import bin_ends
from explorer.conventions.earth.mesh_places import MeshPlaces
from explorer.conventions.meaning import Meaning
from explorer.conventions.references import (
    bounds_of,
    find_variable,
    is_keyword,
    named,
    referring_attributes,
    variable_at,
    words,
)
from explorer.decode.array import Array
from explorer.decode.selection import Selection, as_array, as_key
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.store.memory import memory_file
from explorer.store.model import Attributes, text_attribute

_ABOUT_STORED_VALUES = re.compile(r"scale_factor|add_offset|_FillValue|missing_value|_Unsigned|valid_(min|max|range)")


def with_companions(arrays: Iterable[Array], left_out: Collection[str] = ()) -> list[Array]:
    """These variables, then all that they need, and all that those need in turn.

    The attributes `left_out` are not followed.
    """
    found = {array.path: array for array in arrays}
    for other in [each for array in found.values() for each in _implied(array, "mesh" not in left_out)]:
        found.setdefault(other.path, other)
    waiting = list(found.values())
    for array in waiting:
        scales = (variable_at(array, dim.scale) for dim in array.dims if dim.scale)
        attributes = (name for name in referring_attributes(array.attrs) if name not in left_out)
        for each in (*scales, *(other for name in attributes for other in named(array, name))):
            if each and each.path not in found:
                found[each.path] = each
                waiting.append(each)
    return waiting


def grid_variables(arrays: Iterable[Array]) -> set[str]:
    """The paths of the coordinates of these variables, and of their bounds and meshes."""
    found = [each for array in arrays for each in _grid(Meaning.of(array))]
    return {each.path for each in (*found, *filter(None, map(bounds_of, found)))}


def _grid(meaning: Meaning, with_mesh: bool = True) -> Iterator[Array]:
    yield from meaning.coords.on_axes.values()
    yield from (each.array for each in meaning.coords.every)
    yield from meaning.places.sources if meaning.places and with_mesh else ()


def _implied(array: Array, with_mesh: bool) -> Iterator[Array]:
    meaning = Meaning.of(array)
    yield from _grid(meaning, with_mesh)
    hinted = (variable_at(array, path) for path in (meaning.hints.errors, meaning.hints.palette) if path)
    yield from filter(None, hinted)


@dataclass(frozen=True, eq=False)
class Member:
    """A variable of a file that has no groups."""

    name: str
    array: Array
    """Of raw values."""
    selection: Selection
    dims: tuple[str, ...]
    """For the axes that the selection keeps."""
    attrs: Attributes


def flat_subset(array: Array, selection: Selection) -> list[Member]:
    """A selection of one variable, then the matching selections of its companions, all in one group.

    Attributes that name variables are made to name them there. A coordinate whose axis is dropped becomes a scalar.
    """
    meaning = Meaning.of(array.sibling(array.path))
    main = meaning.array
    left_out = _broken_by_cut(meaning, selection)
    if heights := _heights_to_write(meaning, selection):
        left_out.append("formula_terms")
    arrays = with_companions([main], left_out)
    axes = _axes_of(meaning, len(array.shape), arrays)
    names: dict[str, str] = {}
    for each in arrays:
        names[each.path] = unused_name(each.info.name, names.values())
    dimensions = _Dimensions(meaning, selection, names, axes)
    edges = {each.path: axis for axis, each in meaning.coords.edges.items()}
    members = []
    for each in arrays:
        attrs = renamed_attributes(each, names, left_out)
        if each.path in edges:
            members += dimensions.bins(each, edges[each.path], attrs)
        else:
            members.append(dimensions.member(each, attrs))
    coordinates = {names[each.array.path] for each in meaning.coords.every if each.array.path in names}
    coordinates |= {names[path] for path in edges}
    if "mesh" in left_out and isinstance(meaning.places, MeshPlaces):
        centre = _centre_of_cell(meaning, selection, names.values())
        members += centre
        coordinates |= {each.name for each in centre}
    for aligned in heights:
        members.append(dimensions.worked_out(aligned, [each.name for each in members]))
        coordinates.add(members[-1].name)
    auxiliary = [each.name for each in members if each.name in coordinates and each.dims[:1] != (each.name,)]
    if auxiliary:
        members[0].attrs["coordinates"] = " ".join(dict.fromkeys([*words(members[0].attrs, "coordinates"), *auxiliary]))
    return members


def _broken_by_cut(meaning: Meaning, selection: Selection) -> list[str]:
    """The attributes of a mesh whose tables would number elements that the selection takes away or reorders."""
    location, places = text_attribute(meaning.array.attrs, "location"), meaning.layout
    if not (places and len(places.horizontal) == 1 and (meshes := named(meaning.array, "mesh"))):
        return []
    axis = places.horizontal[0]
    if axis in selection.kept_axes and np.array_equal(selection.indices(axis), np.arange(meaning.shape[axis])):
        return []
    if location == "node" or axis not in selection.kept_axes:
        return ["mesh", "location"]
    return [name for name in meshes[0].attrs if name.endswith(f"_{location}_connectivity")]


def _heights_to_write(meaning: Meaning, selection: Selection) -> list[Aligned]:
    """The levels and the ground, if their formula would not hold in the subset."""
    try:
        heights = meaning.heights
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        return []  # The subset has the same fault, and tells it when its heights are asked for.
    if not heights:
        return []
    axis = heights.counted_axis
    is_cut = axis is not None and not np.array_equal(selection.indices(axis), np.arange(meaning.shape[axis]))
    return [each for each in (heights.values, heights.ground) if each and (is_cut or not heights.is_own_formula)]


def _axes_of(meaning: Meaning, rank: int, arrays: list[Array]) -> dict[str, tuple[int | None, ...]]:
    """For the leading axes of each variable, the main variable's, or None where it has none."""
    main = arrays[0]
    found: dict[str, tuple[int | None, ...]] = {main.path: tuple(range(rank))}
    for coordinate in meaning.coords.every:
        found.setdefault(coordinate.array.path, coordinate.axes)
    for each in arrays:
        if (stated := meaning.hints.along.get(each.path)) is not None:
            found.setdefault(each.path, (*stated, *[None] * (len(each.shape) - len(stated))))
        if each.path not in found:
            matches, fits = matching_axes(main, each), Aligned.of(main, each)
            # A length alone tells nothing of a table that also has other axes.
            found[each.path] = tuple(
                axis if fits or dim.named else None for axis, dim in zip(matches, each.dims, strict=True)
            )
        if bounds := bounds_of(each):
            found.setdefault(bounds.path, found[each.path])
    return found


class _Dimensions:
    """Gives each axis of each variable its selection, and a dimension that only its like share."""

    def __init__(
        self, meaning: Meaning, selection: Selection, names: dict[str, str], axes: dict[str, tuple[int | None, ...]]
    ) -> None:
        self._meaning, self._selection, self._names, self._axes = meaning, selection, names, axes
        self._known: dict[Hashable, str] = {}

    def member(self, array: Array, attrs: Attributes) -> Member:
        return self._member(self._names[array.path], array.undecoded(), self._axes[array.path], attrs)

    def worked_out(self, aligned: Aligned, taken: Collection[str]) -> Member:
        """For values that no variable of the file holds."""
        raw = aligned.array.undecoded()
        return self._member(unused_name(raw.info.name, taken), raw, aligned.axes, raw.attrs)

    def _member(self, name: str, raw: Array, axes: tuple[int | None, ...], attrs: Attributes) -> Member:
        dims = []
        key: list[Any] = []
        for own, axis in itertools.zip_longest(range(len(raw.shape)), axes):
            if axis is None:
                key.append(slice(None))
                dims.append(self._dimension(raw.dims[own].name, range(raw.shape[own])))
            elif axis in self._selection.kept_axes:
                key.append(as_key(self._selection.indices(axis)))
                dims.append(self._dimension_of(axis))
            else:
                key.append(int(self._selection.picks[axis][0]))
        return Member(name, raw, raw.select(tuple(key)), tuple(dims), attrs)

    def bins(self, edges: Array, axis: int, attrs: Attributes) -> list[Member]:
        """The edges of a histogram become centres and bounds, which hold for any choice of its bins."""
        ends, name = bin_ends(edges, as_array(self._selection.indices(axis))), self._names[edges.path]
        dims = (self._dimension_of(axis),) if axis in self._selection.kept_axes else ()
        ends = ends if dims else ends[0]
        bounds = unused_name(f"{name}_bounds", self._names.values())
        attrs = {key: value for key, value in attrs.items() if not _ABOUT_STORED_VALUES.fullmatch(key)}
        return [
            computed_member(name, ends.mean(axis=-1), dims, attrs | {"bounds": bounds}),
            computed_member(bounds, ends, (*dims, self._dimension("bnds", range(2))), {}),
        ]

    def _dimension_of(self, axis: int) -> str:
        cells = self._selection.indices(axis)
        return self._dimension(self._name(axis), cells if isinstance(cells, range) else cells.tobytes())

    def _name(self, axis: int) -> str:
        """An axis that has no name takes its coordinate's, which makes that a coordinate variable of netCDF."""
        meaning = self._meaning
        dim, coordinate = meaning.array.info.dims[axis], meaning.coords.on_axes.get(axis)
        if not dim.named and coordinate:
            return self._names.get(coordinate.path, dim.name)
        return dim.name if dim.named else meaning.hints.names.get(axis, dim.name)

    def _dimension(self, name: str, cells: Hashable) -> str:
        if (name, cells) not in self._known:
            self._known[name, cells] = unused_name(name.replace("/", "_"), self._known.values())
        return self._known[name, cells]


def unused_name(name: str, taken: Collection[str]) -> str:
    return next(each for n in range(1, len(taken) + 2) if (each := name if n == 1 else f"{name}_{n}") not in taken)


def renamed_attributes(array: Array, names: Mapping[str, str], left_out: Collection[str]) -> Attributes:
    attrs = {name: value for name, value in (array.attrs | (array.info.coding or {})).items() if name not in left_out}

    def new(attribute: str, word: str) -> str:
        found = None if is_keyword(attribute, word) else find_variable(array, word.removesuffix(":"))
        return names[found.path] + word[len(word.removesuffix(":")) :] if found and found.path in names else word

    for attribute in referring_attributes(attrs):
        if (renamed := [new(attribute, word) for word in words(attrs, attribute)]) != words(attrs, attribute):
            attrs[attribute] = " ".join(renamed)
    return attrs


def _centre_of_cell(meaning: Meaning, selection: Selection, taken: Collection[str]) -> list[Member]:
    """One face is no mesh, so its place is written out."""
    place = meaning.lonlat(meaning.array.select(tuple(int(pick[0]) if len(pick) else 0 for pick in selection.picks)))
    members = []
    for name, side, value in zip(("longitude", "latitude"), ("east", "north"), place, strict=True):
        members.append(
            computed_member(unused_name(name, taken), value, (), {"standard_name": name, "units": f"degrees_{side}"})
        )
    return members


def computed_member(name: str, values: np.ndarray, dims: tuple[str, ...], attrs: Attributes) -> Member:
    held = Array.at(memory_file(np.asarray(values)).snapshot(), "/values", raw=True)
    return Member(name, held, held.select(), dims, attrs)
