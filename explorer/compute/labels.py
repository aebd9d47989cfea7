"""The name, attributes and companions of a computed array: coordinates, bounds, grid mapping, mesh, cell measures.

An operation takes `Labels.of` its input, drops or replaces what no longer holds, and attaches them to its values:

    labels = Labels.of(array).without("time").with_coordinate("month", np.arange(1, 13), ("month",))
    result = labels.attach(monthly_means, ("month", "lat", "lon"))

The result has a `Namespace`, so `Meaning`, the exports and the views treat it as they do a stored variable.
"""

import hashlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.conventions.meaning import Meaning
from explorer.conventions.references import is_keyword, referring_attributes, words
from explorer.conventions.subset import flat_subset
from explorer.conventions.supplement import Supplement
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.blockwise import BlockwiseChunks, Redescribed, selected
from explorer.decode.computed import computed_info
from explorer.decode.namespace import Namespace
from explorer.decode.selection import Pick, Selection, as_index, outer_index
from explorer.errors import SelectionError
from explorer.job import Job
from explorer.store.model import (
    CODING_ATTRIBUTES,
    FLAG_ATTRIBUTES,
    PACKING_ATTRIBUTES,
    Attributes,
    Dimension,
    lineage,
    parent,
)
from explorer.wording import nearest_name

_LISTS = ("coordinates", "ancillary_variables")
"""These stay true when a name is taken out of them. Other attributes that name variables do not."""
ABOUT_THE_GRID = ("grid_mapping", "mesh", "location", "cell_measures")
_ABOUT_THE_VALUES = (
    *PACKING_ATTRIBUTES,
    *FLAG_ATTRIBUTES,
    *("actual_range", "ancillary_variables", "bounds", "climatology", "axis", "cf_role", "dtype", "formula_terms"),
)


@dataclass(frozen=True, eq=False)
class Companion:
    array: Array
    """Only its chunks and their coding count."""
    dims: tuple[str, ...]
    """One for each stored axis."""
    attrs: Attributes


@dataclass(frozen=True, eq=False)
class Labels:
    name: str
    attrs: Attributes
    dims: tuple[str, ...]
    """Those of the variable that they were taken from."""
    companions: Mapping[str, Companion]
    scales: Mapping[str, str]
    """The name of the coordinate of each dimension that has one."""
    unnamed: frozenset[str]
    """The dimensions whose names are made up."""
    horizontal: frozenset[str]
    """The dimensions that a grid mapping or a mesh describes."""
    file_attrs: Attributes
    files: tuple[str, ...]
    """The linked files and the members of a series that the values come from, which an export must not replace."""
    period: Array | None = None
    """The time coordinate that a reduction has taken away."""

    @classmethod
    def of(cls, array: Array) -> "Labels":
        return array.namespace.remember(("labels", array.path), lambda: _flattened(array, array.select())[1])

    def without(self, *dims: str) -> "Labels":
        """Drops every companion that lies along one of these dimensions."""
        gone = {name for name, each in self.companions.items() if set(each.dims) & set(dims)}
        attrs = _except(self.attrs, ABOUT_THE_GRID) if self.horizontal & set(dims) else self.attrs
        labels = replace(self.without_companions(gone), attrs=attrs, dims=tuple(d for d in self.dims if d not in dims))
        return labels.with_names_fixed() if dims else labels

    def with_names_fixed(self) -> "Labels":
        """Once an axis is dropped, only their names tell which the others were. A coordinate tells it too."""
        return replace(self, unnamed=self.unnamed & frozenset(self.scales))

    def without_companions(self, names: Collection[str]) -> "Labels":
        scales = {dim: name for dim, name in self.scales.items() if name not in names}
        return replace(self, companions=_except(self.companions, names), scales=scales)

    def with_coordinate(
        self,
        name: str,
        values: Any,
        dims: tuple[str, ...],
        attrs: Attributes | None = None,
        bounds: Any = None,
        bounds_attribute: str = "bounds",
    ) -> "Labels":
        """Adds or replaces a coordinate of numbers or text. Dates are numbers, with `units` and `calendar` in `attrs`.

        `bounds` has a further axis for the two ends. For a climatology, `bounds_attribute` is "climatology".
        """
        attrs = _except(attrs or {}, (*PACKING_ATTRIBUTES, "bounds", "climatology", "actual_range"))
        added = {}
        if bounds is not None:
            attrs[bounds_attribute] = f"{name}_bnds"
            added[f"{name}_bnds"] = Companion(held(bounds), (*dims, "bnds"), {})
        added[name] = Companion(held(values), dims, attrs)
        labels = replace(self, companions={**self.companions, **added}, unnamed=self.unnamed - {name})
        if dims == (name,):
            return replace(labels, scales={**self.scales, name: name})
        listed = dict.fromkeys([*words(self.attrs, "coordinates"), name])
        return replace(labels, attrs=self.attrs | {"coordinates": " ".join(listed)})

    def with_dims_renamed(self, names: Mapping[str, str]) -> "Labels":
        return replace(
            self,
            dims=_renamed(self.dims, names),
            companions={key: replace(each, dims=_renamed(each.dims, names)) for key, each in self.companions.items()},
            scales={names.get(dim, dim): name for dim, name in self.scales.items()},
            unnamed=frozenset(_renamed(tuple(self.unnamed), names)),
            horizontal=frozenset(_renamed(tuple(self.horizontal), names)),
        )

    def with_attrs(self, **attrs: Any) -> "Labels":
        """None or "" takes an attribute away."""
        removed = [name for name, value in attrs.items() if value is None or (isinstance(value, str) and not value)]
        return replace(self, attrs=_except(self.attrs | attrs, removed))

    def attach(self, values: Array, dims: Sequence[str], name: str | None = None) -> Array:
        """Labels new values, whose own `coding` and `attrs` take the place of the old packing, flags and ranges."""
        attrs = _except(self.attrs, _ABOUT_THE_VALUES) | (values.info.coding or {}) | values.attrs
        name = name or self.name
        while name in self.companions:
            name += "_values"
        return replace(self, name=name, attrs=attrs).describe(values, dims)

    def describe(self, values: Array, dims: Sequence[str]) -> Array:
        """Labels values that are still the variable's own, so that all its attributes hold."""
        members = {**self.companions, self.name: Companion(values, tuple(dims), self.attrs)}
        scales = {dim: f"/{name}" for dim, name in self.scales.items() if name in members}
        shared = {dim for each in self.companions.values() for dim in each.dims}
        variables = []
        for name, each in members.items():
            # Axes with no name are matched by their coordinate, or else by a length that may no longer tell them apart.
            named = (dim not in self.unnamed or (dim in shared and dim not in scales) for dim in each.dims)
            dimensions = tuple(map(Dimension, each.dims, map(scales.get, each.dims), itertools.repeat(False), named))
            attrs = _without_dangling(each.attrs, members)
            info = replace(each.array.info, path=f"/{name}", dims=dimensions, attrs=attrs, link=None, files=self.files)
            variables.append(Redescribed(each.array.chunks, info))
        namespace = Namespace(variables, self.file_attrs, period=self.period)
        return Array(variables[list(members).index(self.name)], values.raw, values.device, namespace)


def subset(array: Array, selection: Selection) -> Array:
    """Some cells of a variable, with the matching cells of its companions."""
    values, labels = _flattened(array, selection)
    return labels.describe(values, labels.dims)


def implied_coordinate(array: Array, path: str) -> Array:
    """A coordinate as the variable's convention implies it, which its path alone does not lead to."""
    found = Meaning.of(array).array.sibling(path)
    return subset(found, found.select())


def axis_of(array: Array, dim: str | int) -> int:
    """An axis by its position, by its name, or by the name of its coordinate."""
    names = [each.name for each in array.dims]
    if isinstance(dim, int | np.integer) and -len(names) <= dim < len(names):
        return int(dim) % len(names)
    if names.count(dim) > 1:  # type: ignore[arg-type]
        raise SelectionError(f"{array.label} has the dimension {dim} twice, so the name does not tell which is meant")
    if dim in names:
        return names.index(dim)
    meaning = Meaning.of(array)
    others = meaning.hints.names | {axis: each.info.name for axis, each in meaning.coords.on_axes.items()}
    if found := [axis for axis, name in others.items() if name == dim]:
        return found[0]
    raise SelectionError(f"{array.label} has no dimension {dim!r:.60}; {nearest_name(dim, list(meaning.dims))}")


def held(values: Any, attrs: Attributes | None = None) -> Array:
    """A copy of a few numbers or strings, as an array with no companions."""
    values = np.array(values)
    is_text = values.dtype.kind in "UO"
    if is_text:
        values = np.array([str(each).encode() for each in values.flat], object).reshape(values.shape)
    dims = tuple(Dimension(f"dim_{axis}", named=False) for axis in range(values.ndim))
    info = computed_info("/values", values.shape, dims, values.dtype, tuple(max(1, n) for n in values.shape), attrs)
    info = replace(info, coding=None, text_encoding="utf-8" if is_text else None)

    def picked(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Decoded:
        return Decoded(np.array(outer_index(values, tuple(map(as_index, picks)))))

    digest = hashlib.sha256(repr(values.tolist()).encode() if is_text else values.tobytes()).digest()
    return Array(BlockwiseChunks(info, picked, (values.dtype.str, values.shape, digest), (), (0,) * values.ndim))


def _flattened(array: Array, selection: Selection) -> tuple[Array, Labels]:
    physical = array.sibling(array.path)
    meaning, members = Meaning.of(physical), flat_subset(physical, _of_physical(array, physical, selection))
    main, kept = members[0], selection.kept_axes
    # Those that only a convention names, and no coordinate, would be nameless once the result has left its file.
    by_convention = {n: name for n, name in enumerate(meaning.dims) if n not in meaning.hints.coordinates}
    own = [by_convention.get(axis, array.dims[axis].name) for axis in kept]
    # The variable keeps the names of its dimensions, even where an export would find better ones.
    renamed = dict(zip(main.dims, own, strict=False)) if len(set(own)) == len(own) else {}
    parts = {
        each.name: Companion(selected(each.array, each.selection), _renamed(each.dims, renamed), each.attrs)
        for each in members
    }
    dims = parts[main.name].dims
    if array.raw and physical.is_corrected:  # No attribute could turn these values into physical ones.
        main = replace(main, attrs=_except(main.attrs, CODING_ATTRIBUTES))
        parts[main.name] = Companion(selected(array, selection), dims, main.attrs)
    scales = {name: name for name, each in parts.items() if each.dims[:1] == (name,) and len(each.array.shape) == 1}
    scales |= {name: name for name, each in parts.items() if each.dims == (name,)}
    scales |= {new: old for old, new in renamed.items() if old in parts and parts[old].dims == (new,)}
    names = {each.array.path: each.name for each in members}
    for axis, dim in zip(kept, dims, strict=False):
        if (path := meaning.hints.coordinates.get(axis)) in names:
            scales.setdefault(dim, names[path])
    horizontal = meaning.layout.horizontal if meaning.layout else ()
    if isinstance(namespace := array.namespace, Namespace) and not isinstance(namespace, Supplement):
        inherited = namespace.attrs
    else:
        groups = reversed(lineage(parent(array.path)))
        inherited = {name: value for group in groups for name, value in namespace.node(group).attrs.items()}
    labels = Labels(
        main.name,
        main.attrs,
        dims,
        parts if main.name in scales.values() else _except(parts, [main.name]),
        scales,
        frozenset(dim for axis, dim in zip(kept, dims, strict=False) if not array.dims[axis].named),
        frozenset(dim for axis, dim in zip(kept, dims, strict=False) if axis in horizontal),
        inherited,
        array.info.files,
        namespace.period if isinstance(namespace, Namespace) else None,
    )
    if len(kept) < len(array.shape):
        labels = labels.with_names_fixed()
    return Array(parts[main.name].array.chunks, array.raw, array.device), labels


def _of_physical(array: Array, physical: Array, selection: Selection) -> Selection:
    """Raw text has a further axis, for its characters."""
    rank = len(physical.shape)
    if rank < len(array.shape) and (rank not in selection.kept_axes or selection.shape[-1] != array.shape[-1]):
        raise SelectionError(f"{array.label}: its characters can be indexed, but not selected lazily")
    return Selection(selection.picks[:rank], selection.orders[:rank])


def _renamed(dims: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(names.get(dim, dim) for dim in dims)


def _except(mapping: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name not in names}


def _without_dangling(attrs: Attributes, present: Collection[str]) -> Attributes:
    """An attribute must not name a companion that has been dropped."""
    attrs = dict(attrs)
    for attribute in referring_attributes(attrs):
        names = [word for word in words(attrs, attribute) if not is_keyword(attribute, word)]
        left = [name for name in names if name.removesuffix(":") in present]
        if left != names and left and attribute in _LISTS:
            attrs[attribute] = " ".join(left)
        elif left != names:
            del attrs[attribute]
    return attrs
