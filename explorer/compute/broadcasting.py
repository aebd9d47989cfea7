"""Lays several variables on one grid, by the names of their dimensions, or says why they do not fit."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.compute.labels import ABOUT_THE_GRID, Companion, Labels, subset
from explorer.conventions.alignment import floats
from explorer.conventions.axis import Axis, cell_texts
from explorer.conventions.meaning import Meaning
from explorer.conventions.references import words
from explorer.conventions.same_grid import same_grid
from explorer.conventions.time_axis import microseconds
from explorer.decode.array import Array
from explorer.decode.blockwise import Redescribed
from explorer.decode.selection import as_slice
from explorer.errors import ExplorerError


def on_one_grid(arrays: Sequence[Array]) -> tuple[list[Array], dict[str, int], Labels]:
    """The arrays with their cells in one order, the result's sizes, and the first's labels with all their companions.

    The dimensions come in the order in which they first appear, as in xarray.
    """
    sizes: dict[str, int] = {}
    aligned: list[Array] = []
    arrays = [_with_distinct_dims(each) for each in arrays]
    for first_at, second_at in itertools.combinations(range(len(arrays)), 2):
        arrays[second_at] = _with_names_of(arrays[first_at], arrays[second_at])
    widest = max(arrays, key=lambda each: (len(each.shape), -len(Labels.of(each).unnamed)))
    if any(Labels.of(each).unnamed for each in arrays):
        sizes = dict(zip(Labels.of(widest).dims, widest.shape, strict=True))
        arrays = [_along_axes_of(widest, each) for each in arrays]
    for array in arrays:
        for dim, length in zip(Labels.of(array).dims, array.shape, strict=True):
            if sizes.setdefault(dim, length) != length:
                first = next(each for each in (*aligned, widest) if dim in Labels.of(each).dims)
                raise _refusal(first, array, f"{dim} has {sizes[dim]} cells in one and {length} in the other")
        for earlier in aligned:
            array = _in_order_of(earlier, array)
        aligned.append(array)
    return aligned, sizes, _merged([Labels.of(each) for each in aligned])


def cut_to_fit(array: Array, other: Array) -> Array:
    """The cells of an array that a selection `other` has, along each shared axis on which it has more.

    It takes the nearest labels, unless those repeat, as the depths of ragged profiles do.
    Whether they are the same is for `on_one_grid` to tell.
    """
    if not (array.shape and other.shape):
        return array
    ours, theirs = (Labels.of(each) for each in (array, other))
    key: list[Any] = [slice(None)] * len(array.shape)
    for axis, dim in enumerate(ours.dims):
        if dim in theirs.dims and 0 < other.shape[at := theirs.dims.index(dim)] < array.shape[axis]:
            many, few = (Meaning.of(each.sibling(each.path)).axes[n] for each, n in ((array, axis), (other, at)))
            key[axis] = _nearest_cells(many, few)
    is_whole = all(isinstance(each, slice) and each == slice(None) for each in key)
    return array if is_whole else subset(array, array.select(tuple(key)))


def _nearest_cells(many: Axis, few: Axis) -> slice | np.ndarray:
    first, second = many.coordinate, few.coordinate
    if not (first and second and first.numeric == second.numeric and first.shape == (many.length,)):
        return slice(None)
    if not first.numeric:
        places = {text: at for at, text in enumerate(cell_texts(first, slice(None)))}
        if len(places) < many.length:
            return slice(None)
        return as_slice(np.array([places.get(text, 0) for text in cell_texts(second, slice(None))]))
    known, wanted = (
        microseconds(each.time, each.numbers(each.select())) * 1.0 if each.time else floats(each)
        for each in (first, second)
    )
    known, wanted = (known % 360, wanted % 360) if many.role == "lon" else (known, wanted)
    order = np.argsort(known)
    cells = order[np.searchsorted((known[order][1:] + known[order][:-1]) / 2, wanted)]
    repeated = known[order][1:][np.diff(known[order]) == 0]
    # A meridian may be stored at both ends, and is the same place at each.
    return slice(None) if many.role != "lon" and np.isin(known[cells], repeated).any() else as_slice(cells)


def _with_distinct_dims(array: Array) -> Array:
    """The second axis of a square matrix gets a name of its own."""
    labels = Labels.of(array)
    dims = tuple(dim if dim not in labels.dims[:axis] else f"{dim}_{axis + 1}" for axis, dim in enumerate(labels.dims))
    return array if dims == labels.dims else labels.describe(array, dims)


def _with_names_of(first: Array, second: Array) -> Array:
    """Two axes of one kind, such as lat and latitude, are one dimension. Crossing them would give no real place."""
    ours, theirs = Labels.of(first), Labels.of(second)
    if set(ours.dims) <= set(theirs.dims) or set(theirs.dims) <= set(ours.dims):
        return second
    own, other = _dims_by_kind(first, theirs.dims), _dims_by_kind(second, ours.dims)
    names: dict[str, str] = {}
    for kind in own.keys() & other.keys():
        sizes = [
            {dim: each.shape[Labels.of(each).dims.index(dim)] for dim in dims}
            for each, dims in ((first, own[kind]), (second, other[kind]))
        ]
        if list(sizes[0].values()) != list(sizes[1].values()):
            texts = (" and ".join(f"{n} cells along {dim}" for dim, n in each.items()) for each in sizes)
            raise _refusal(first, second, "one has {}, and the other {}".format(*texts))
        names |= zip(other[kind], own[kind], strict=True)
    labels = theirs.with_dims_renamed(names)
    return labels.describe(second, labels.dims) if names else second


def _dims_by_kind(array: Array, shared: Sequence[str]) -> dict[str, list[str]]:
    """Its other named dimensions that run along time, height or the Earth's surface."""
    labels, found = Labels.of(array), dict[str, list[str]]()
    for dim, axis in zip(labels.dims, Meaning.of(array.sibling(array.path)).axes, strict=False):
        role = axis.role if axis.coordinate else None
        kind = role or ("surface" if dim in labels.horizontal else None)
        if kind and dim not in shared and dim not in labels.unnamed:
            found.setdefault(kind, []).append(dim)
    return found


def _along_axes_of(widest: Array, array: Array) -> Array:
    """Names that are made up say nothing, so such axes are paired from the last, as NumPy pairs them."""
    ours, theirs = Labels.of(widest), Labels.of(array)
    sizes, rank = dict(zip(ours.dims, widest.shape, strict=True)), len(array.shape)
    by_name = all(sizes.get(dim) == n for dim, n in zip(theirs.dims, array.shape, strict=True))
    by_coordinate = all(dim in theirs.scales and theirs.scales[dim] == ours.scales.get(dim) for dim in theirs.unnamed)
    if by_name and by_coordinate:
        return array
    # A coordinate that both have tells which axis is which, whatever the axes are called.
    by_scale = {(scale, sizes.get(dim)): dim for dim, scale in ours.scales.items()}
    matches = [by_scale.get((theirs.scales.get(dim, ""), n)) for dim, n in zip(theirs.dims, array.shape, strict=True)]
    names = {old: new for old, new in zip(theirs.dims, matches, strict=True) if new}
    if len(set(names.values())) == rank and (theirs.unnamed or ours.unnamed & set(names.values())):
        labels = theirs.with_dims_renamed(names)
        return labels.describe(array, labels.dims)
    names = dict(zip(theirs.dims, ours.dims[-rank:], strict=True))
    fits = all(old == new or old in theirs.unnamed or new in ours.unnamed for old, new in names.items())
    if not (fits and widest.shape[-rank:] == array.shape):
        if theirs.unnamed or fits:
            raise _refusal(widest, array, f"the shapes differ, {list(widest.shape)} and {list(array.shape)}")
        return array
    labels = theirs.with_dims_renamed(names)
    return array if labels.dims == theirs.dims else labels.describe(array, labels.dims)


def _in_order_of(first: Array, second: Array) -> Array:
    ours, theirs = Labels.of(first), Labels.of(second)
    shared = {dim: n for dim, n in zip(ours.dims, first.shape, strict=True) if dim in theirs.dims}
    if not shared or not all(shared.values()) or _grid_key(ours, shared) == _grid_key(theirs, shared):
        return second
    match = same_grid(_grid(first, shared), _grid(second, shared))
    if match.reason:
        raise _refusal(first, second, match.reason)
    orders = {list(shared)[axis]: order for axis, order in match.orders.items()}
    key = tuple(_as_slice(orders[dim]) if dim in orders else slice(None) for dim in theirs.dims)
    return subset(second, second.select(key)) if orders else second


def _as_slice(order: np.ndarray) -> slice | np.ndarray:
    """A flipped axis keeps its chunks whole."""
    return slice(None, None, -1) if np.array_equal(order, np.arange(len(order))[::-1]) else order


def _grid_key(labels: Labels, shared: Mapping[str, int]) -> object:
    """Equal where both have the very same companions along these dimensions, which then need not be read."""
    along = {name: each.array.identity for name, each in labels.companions.items() if set(each.dims) & set(shared)}
    return along, [
        labels.companions[name].array.identity
        for name in words(labels.attrs, "grid_mapping")
        if name in labels.companions
    ]


def _grid(array: Array, shared: Mapping[str, int]) -> Meaning:
    """The meaning of a variable that has only the shared dimensions, in this order. Its values are never read."""
    labels = Labels.of(array)
    labels = labels.without(*(dim for dim in labels.dims if dim not in shared))
    outline = Redescribed(array.chunks, replace(array.info, shape=tuple(shared.values())))
    return Meaning.of(labels.attach(Array(outline, False, array.device), tuple(shared)))


def _refusal(first: Array, second: Array, reason: str) -> ExplorerError:
    return ExplorerError(f"{first.label} and {second.label} are not on one grid: {reason}")


def _merged(every: Sequence[Labels]) -> Labels:
    """A single value, such as the time of one step, is dropped where the variables disagree on it."""
    merged = every[0]
    dims = {dim for each in every for dim in each.dims}
    disputed: set[str] = set()
    for labels in every[1:]:
        second_names = {name for dim, name in labels.scales.items() if merged.scales.get(dim, name) != name}
        labels = labels.without_companions(second_names)
        companions = dict(merged.companions)
        for name, theirs in labels.companions.items():
            ours = companions.setdefault(name, theirs)
            if ours is theirs or set(ours.dims) & dims:
                continue
            if set(theirs.dims) & dims:
                companions[name] = theirs
            elif name in words(labels.attrs, "coordinates") and not _same_values(ours, theirs):
                disputed.add(name)
        attrs = {name: labels.attrs[name] for name in ABOUT_THE_GRID if name in labels.attrs} | merged.attrs
        listed = dict.fromkeys([*words(merged.attrs, "coordinates"), *words(labels.attrs, "coordinates")])
        merged = replace(
            merged,
            attrs=attrs | ({"coordinates": " ".join(listed)} if listed else {}),
            companions=companions,
            files=tuple(dict.fromkeys(merged.files + labels.files)),
            scales={**labels.scales, **merged.scales},
            unnamed=merged.unnamed | (labels.unnamed - set(merged.dims)),
            horizontal=merged.horizontal | labels.horizontal,
        )
    periods = {each.period.identity: each.period for each in every if each.period}
    period = next(iter(periods.values())) if len(periods) == 1 else None
    merged = replace(merged, period=None if period and period.info.name in merged.companions else period)
    auxiliary = [name for name in words(merged.attrs, "coordinates") if merged.scales.get(name) != name]
    return merged.without_companions(disputed).with_attrs(coordinates=" ".join(auxiliary))


def _same_values(ours: Companion, theirs: Companion) -> bool:
    if ours.array.identity == theirs.array.identity:
        return True
    first, second = (Array(each.array.chunks) for each in (ours, theirs))
    same_units = first.time or ours.attrs.get("units") == theirs.attrs.get("units")
    return bool(same_units) and repr(first.read(first.select()).tolist()) == repr(second.read(second.select()).tolist())
