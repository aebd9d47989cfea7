"""Picks profiles, stations or tracks out of a ragged array, or lays them side by side."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.compute.labels import Companion, Labels, held, subset
from explorer.compute.lookup import Lookup
from explorer.compute.methods import date_coding
from explorer.conventions.axis import Axis
from explorer.conventions.features import FEATURE_DIMENSION, Features
from explorer.conventions.gathering import can_gather, gather, gathered_attrs, gathered_type
from explorer.conventions.meaning import Meaning
from explorer.conventions.subset import unused_name
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.blockwise import selected
from explorer.decode.computed import ComputedChunks, computed_info
from explorer.decode.selection import Pick, Selection, as_array, as_index, as_key, as_slice
from explorer.errors import SelectionError
from explorer.job import Job
from explorer.store.model import Dimension, text_attribute
from explorer.wording import nearest_name

_CHUNK_CELLS = 2**16


def picked(array: Array, indexers: Mapping[str, Any], by_name: bool) -> tuple[Array, dict[str, Any]]:
    """The samples of the features that some indexers name, and the other indexers."""
    rest = {}
    for name, key in indexers.items():
        is_dimension = any(dim.name == name for dim in array.dims)
        if is_dimension or not (features := _named(array, name)):
            rest[name] = key
            continue
        rows = (
            _rows_by_name(array, features, key) if by_name and features.identifier else _rows_at(array, features, key)
        )
        cells = as_slice(features.rows.cells_of(rows)) if len(rows) else slice(0)
        result = subset(array, array.select((*[slice(None)] * features.axis, cells)))
        if len(rows) == 1 and not isinstance(key, slice) and not np.ndim(key):
            labels = _per_feature(Labels.of(result), array, features, 0, ())
            result = labels.describe(result, labels.dims)
        array = result
    return array, rest


def by_feature(array: Array, name: str) -> Array:
    """CF's incomplete multidimensional array: a row for each feature that has samples, padded with missing values."""
    labels = Labels.of(array)
    if name in labels.dims:
        return labels.with_attrs(**{FEATURE_DIMENSION: name}).describe(array, labels.dims)
    if not (features := _named(array, name)):
        known = [*(each.name for each in _meaning(array).features), *labels.dims]
        raise SelectionError(f"{array.label} has no features {name!r:.60}; {nearest_name(name, known)}")
    if not (len(features.rows.numbers) and can_gather(array)):
        raise SelectionError(f"{array.label} has no samples of any {features.name} that are numbers or text")
    name, old = features.name, labels.dims[features.axis]
    new = unused_name("sample", [*labels.companions, *labels.dims]) if old in labels.companions else old
    firsts = as_key(features.rows.first_cells)
    labels = _per_feature(labels, array, features, firsts, (name,))

    def laid_out(each: Companion, source: Array) -> Companion:
        axis, dims = each.dims.index(old), each.dims[: len(source.shape)]
        values = _side_by_side(source, axis, features)
        return Companion(values, (*dims[:axis], name, new, *dims[axis + 1 :]), gathered_attrs(source, each.attrs))

    along = {key: Array(each.array.chunks) for key, each in labels.companions.items() if old in each.dims}
    changed = {key: laid_out(labels.companions[key], source) for key, source in along.items() if can_gather(source)}
    labels = labels.without_companions(along)
    main = laid_out(Companion(array, labels.dims, labels.attrs), array)
    listed = dict.fromkeys([*text_attribute(main.attrs, "coordinates").split(), *changed.keys() & {old}])
    labels = replace(
        labels,
        companions={**labels.companions, **changed},
        scales={**labels.scales, name: features.labels.info.name},
        attrs=main.attrs | {FEATURE_DIMENSION: name, "coordinates": " ".join(listed)},
    )
    return labels.describe(main.array, main.dims)


def _meaning(array: Array) -> Meaning:
    return Meaning.of(array.sibling(array.path))


def _named(array: Array, name: str) -> Features | None:
    return next((each for each in _meaning(array).features if name in (each.name, each.labels.info.name)), None)


def _rows_at(array: Array, features: Features, key: Any) -> np.ndarray:
    try:
        if isinstance(key, str) or (isinstance(key, list) and any(isinstance(each, str) for each in key)):
            key = Lookup(Axis(features.name, features.count, None)).key(key)
        numbers = as_array(Selection.of((key,), (features.count,)).indices(0))
    except SelectionError as error:
        raise SelectionError(f"{array.label}: along {features.name}, {error}") from None
    known = features.rows.numbers
    return np.searchsorted(known, numbers[np.isin(numbers, known)])


def _rows_by_name(array: Array, features: Features, key: Any) -> np.ndarray:
    """The profiles of different stations may have the same name, which then picks them all."""
    source = features.labels
    names = np.ma.getdata(source.read(source.select(as_key(features.rows.first_cells)), "mask"))
    labels = Labels.of(array).without(*Labels.of(array).dims)
    coordinate = labels.attach(held(names, {"cf_role": features.role}), (features.name,))
    try:
        rows = np.atleast_1d(np.arange(len(names))[Lookup(Axis(features.name, len(names), coordinate)).key(key)])
    except SelectionError as error:
        raise SelectionError(f"{array.label}: {error}") from None
    if len(np.unique(names)) == len(names):
        return rows
    return np.flatnonzero(np.isin(names, names[rows]))


def _per_feature(labels: Labels, array: Array, features: Features, cells: Any, dims: tuple[str, ...]) -> Labels:
    """The coordinates that are the same for all of a feature's samples, taken at one sample of each."""
    count = len(features.rows.numbers)
    # A profile has one station, but a station has several profiles.
    fixed = [
        each for each in _meaning(array).features if each.axis == features.axis and len(each.rows.numbers) <= count
    ]
    names, identifiers = {each.name for each in fixed}, {each.labels.info.name for each in fixed}
    companions = dict(labels.companions)
    for key, each in labels.companions.items():
        own = text_attribute(each.attrs, FEATURE_DIMENSION)
        if (own in names or key in identifiers) and each.dims[:1] == (labels.dims[features.axis],):
            stored = Array(each.array.chunks, raw=True)
            attrs = {name: value for name, value in each.attrs.items() if name != FEATURE_DIMENSION}
            companions[key] = Companion(
                selected(stored, stored.select((cells,))),
                (*dims, *each.dims[1:]),
                attrs if own == features.name or not dims else each.attrs,
            )
    return replace(labels, companions=companions)


def _side_by_side(source: Array, axis: int, features: Features) -> Array:
    rows, dtype = features.rows, gathered_type(source)
    width = int(rows.lengths.max())
    shape = (*source.shape[:axis], len(rows.numbers), width, *source.shape[axis + 1 :])
    tile: list[int] = []
    for length in reversed(shape):
        tile.insert(0, max(1, min(length, _CHUNK_CELLS // math.prod(tile))))

    def compute(picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        cells = rows.table(as_array(picks[axis]), as_array(picks[axis + 1]))
        return gather(source, axis, cells, tuple(map(as_index, (*picks[:axis], *picks[axis + 2 :]))), job)

    dims = tuple(Dimension(f"dim_{number}", named=False) for number in range(len(shape)))
    info = computed_info("/values", shape, dims, dtype, tuple(tile), None, gathered_attrs(source, date_coding(source)))
    info = replace(info, text_encoding="utf-8" if dtype.hasobject else None, enum=source.info.enum)
    key = "by feature", source.raw, axis, (features.index or features.labels).identity
    return Array(ComputedChunks(info, compute, key, [source.chunks]), False, source.device)
