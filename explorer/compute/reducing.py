"""Lazy, labelled reductions over whole dimensions, and the chunks that they share with reductions over groups."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.accumulator import Accumulator
from explorer.compute.bins import Bins, LabelledBins
from explorer.compute.derived import digest
from explorer.compute.elementwise import YEAR_LENGTH, true_units
from explorer.compute.labels import Companion, Labels, axis_of
from explorer.compute.methods import (
    Method,
    date_coding,
    float_type,
    of_another_quantity,
    single_cell,
    with_shape,
)
from explorer.compute.periods import Groups, days_in_year
from explorer.compute.quantiles import quantiles
from explorer.compute.saved import saved_values
from explorer.compute.statistics import require_numbers
from explorer.conventions import areas, unit_algebra
from explorer.conventions.alignment import floats, spread
from explorer.conventions.meaning import Meaning
from explorer.conventions.references import words
from explorer.conventions.roles import earth_role
from explorer.conventions.vertical import is_level_or_ground
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.decode.blocks import Decoded
from explorer.decode.computed import ComputedChunks, is_watched, offer_draft
from explorer.decode.selection import Pick, Selection, as_index, as_slice
from explorer.errors import ExplorerError, SelectionError
from explorer.job import Job
from explorer.store.model import PACKING_ATTRIBUTES, VariableInfo

_CHUNK_CELLS, _MOST_CHUNK_CELLS = 2**20, 2**22
"""Each chunk of a result takes a pass over its share of the input, and has its running sums in memory meanwhile."""


@dataclass(frozen=True, eq=False)
class Reduction:
    """How some axes of an array are reduced. Calling it computes some cells of the result."""

    array: Array
    axes: tuple[int, ...]
    info: VariableInfo
    """The type and coding of the result."""
    wanted: tuple[str, ...]
    finish: Callable[[Accumulator], np.ndarray]
    sorting: Method | None = None
    """A median or quantile, which takes the place of `wanted` and `finish`."""
    groups: Groups | None = None
    """With these there is one axis, and the result has the groups along it."""
    weights: Callable[[dict[int, Pick]], Sequence[np.ndarray]] | None = None
    coordinate: np.ndarray | None = None
    """Doubles along the only axis. Cells where it is NaN are left out."""

    @classmethod
    def by(cls, method: Method, array: Array, axes: tuple[int, ...], groups: Groups | None = None) -> "Reduction":
        method.check(array)
        if groups:
            has_empty_bins = not np.bincount(groups.labels + 1, minlength=len(groups.values) + 1)[1:].all()
        else:
            has_empty_bins = not all(array.shape[axis] for axis in axes)
        info = method.info(array, has_empty_bins)

        def finish(found: Accumulator) -> np.ndarray:
            return method.values(array, found, info, groups is not None)

        return cls(array, axes, info, method.wanted(array), finish, method if method.sorts else None, groups)

    def result(self, key: Hashable, dims: tuple[str, ...]) -> Array:
        """`dims` names the axes that stay. `key` tells the method from others."""
        array, kept = self.array, self._kept
        shape = tuple(len(self.groups.values) if self.groups and at in self.axes else array.shape[at] for at in kept)
        unit = [1 if axis in self.axes else min(array.chunks.shape[axis], array.shape[axis]) for axis in kept]
        if self.groups and array.chunks.shape[axis := self.axes[0]] > 1:  # Groups then share chunks of the input.
            unit[axis] = max(1, _MOST_CHUNK_CELLS // max(1, math.prod(unit)))
        tile = tiles.grown_tile(shape, tuple(unit), _CHUNK_CELLS // self._share_count)
        if self.sorting and self.sorting.name == "quantile" and "quantile" in dims:
            raise ExplorerError(f"{array.label} has a dimension quantile already; reduce or select along it first")
        if (at := self._quantile_axis) is not None:
            shape, tile = ((*each[:at], self._share_count, *each[at:]) for each in (shape, tile))
            dims = (*dims[:at], "quantile", *dims[at:])
        key = (key, self.axes, array.raw, self.groups and (digest(self.groups.labels), len(self.groups.values)))
        info = with_shape(self.info, dims, shape, tile)
        chunks = ComputedChunks(info, self, key, [array.chunks], keeps_parts=True, on_device=True)
        return Array(chunks, False, array.device)

    def __call__(self, picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        array, shape = self.array, tuple(map(len, picks))
        at = self._quantile_axis
        kept = dict(zip(self._kept, (pick for axis, pick in enumerate(picks) if axis != at), strict=True))
        inputs = dict(enumerate(map(range, array.shape))) | kept
        labels = coordinate = None
        if self.groups:
            numbers = np.full(len(self.groups.values) + 1, -1, np.int32)
            numbers[:-1][as_index(kept[self.axes[0]])] = np.arange(len(kept[self.axes[0]]))
            labels = numbers[self.groups.labels]
            inputs[self.axes[0]], labels = _as_pick(labels >= 0), labels[labels >= 0]
        if self.coordinate is not None:
            known = ~np.isnan(self.coordinate)
            inputs[self.axes[0]], coordinate = _as_pick(known), spread(self.coordinate[known], self.axes, len(inputs))
        selection = Selection.in_storage_order(tuple(inputs.values()))
        count = len(kept[self.axes[0]]) if self.groups else 1

        def shaped(found: Decoded) -> Decoded:
            cells = None if found.cells is None else np.reshape(found.cells, shape)
            return Decoded(found.values.astype(self.info.dtype, copy=False).reshape(shape), cells, found.damage)

        if method := self.sorting:
            shares = [method.shares[each] for each in ([0] if at is None else picks[at])]
            skips = method.skipna is not False
            arguments = self.axes, shares, skips
            sort = functools.partial(quantiles, array, selection.picks, *arguments, job, labels, count)
            exact = saved_values(array, selection.picks, ("quantiles", arguments, labels, count), job, sort)
            cells = None if exact.cells is None else np.moveaxis(exact.cells, 0, at or 0)
            return shaped(Decoded(np.moveaxis(exact.values, 0, at or 0), cells, exact.damage))
        if labels is None:
            bins = Bins.over(selection.picked_shape, self.axes)
        else:
            bins = LabelledBins.along(selection.picked_shape, self.axes[0], labels, count)
        wanted = (*self.wanted, "seen") if is_watched(job) else self.wanted
        found = Accumulator(array, selection, bins, wanted, self.weights(kept) if self.weights else (), coordinate)

        def so_far() -> Decoded:
            return shaped(Decoded(self.finish(found), found.cells(), found.damage))

        for _ in found.steps("mask", job):
            offer_draft(job, so_far)
        return so_far()

    @property
    def _kept(self) -> list[int]:
        return [axis for axis in range(len(self.array.shape)) if self.groups or axis not in self.axes]

    @property
    def _quantile_axis(self) -> int | None:
        """As in xarray, several quantiles come first, but after groups they come last."""
        if not (self.sorting and isinstance(self.sorting.q, tuple)):
            return None
        return len(self.array.shape) if self.groups else 0

    @property
    def _share_count(self) -> int:
        return len(self.sorting.shares) if self.sorting else 1


def over(array: Array, method: Method, dim: Any = None) -> Array:
    """Reduces over one dimension, several, or with None all of them, and drops them."""
    names = range(len(array.shape)) if dim is None or dim is ... else dim if isinstance(dim, list | tuple) else [dim]
    axes = tuple(sorted({axis_of(array, each) for each in names}))
    reduction, (labels, gone) = Reduction.by(method, array, axes), _without(array, axes)
    labels = method.labelled(array, labels, " ".join(f"{each}:" for each in gone))
    return attach(labels, reduction.result(method, labels.dims))


def area_mean(array: Array) -> Array:
    """The mean over the horizontal dimensions, with each cell weighted by its area."""
    method, meaning = Method("mean"), Meaning.of(array)
    stated = areas.stated_areas(array)
    on_earth = [axis for each in meaning.coords.every if earth_role(each.array.info) for axis in each.long_axes]
    single = [axis for axis, each in meaning.coords.on_axes.items() if earth_role(each.info)]
    found = meaning.layout.horizontal if meaning.layout else (stated.long_axes if stated else ()) or on_earth
    axes = tuple(sorted({*found, *single}))
    if not axes:
        raise ExplorerError(f"{array.label} has no horizontal dimension to take an area mean over")
    first_cell = {axis: range(1) for axis in range(len(array.shape))}
    if (
        math.prod(array.shape[axis] for axis in axes) > 1
        and all(array.shape)
        and not meaning.area_weights(axes, first_cell)
    ):
        dims = [array.dims[axis].name for axis in axes]
        raise ExplorerError(
            f"{array.label}: the file does not tell the areas of its cells; mean({dims}) weighs them alike"
        )

    def weights(picks: dict[int, Pick]) -> list[np.ndarray]:
        # Equal weights, as those of evenly spaced longitudes are, would only cost time.
        given = meaning.area_weights(axes, picks) if all(array.shape) else []
        return [each for each in given if not (each.min() > 0 and each.max() <= each.min() * (1 + 1e-13))]

    reduction, labels = replace(Reduction.by(method, array, axes), weights=weights), _without(array, axes)[0]
    sources = [each.array.identity for each in (*meaning.coords.every, *([stated] if stated else []))]
    labels = method.labelled(array, labels, "area:")
    return attach(labels, reduction.result(("area_mean", *sources), labels.dims))


def place_of_extreme(array: Array, extreme: str, dim: Any = None) -> Array:
    """The coordinate at which the "min" or the "max" first lies along one dimension, or without one the index."""
    require_numbers(array, f"idx{extreme}")
    axis, name = _only_axis(array, dim, f"idx{extreme}"), f"{extreme}_at"
    coordinate = _coordinate(array, axis)
    places = coordinate.numbers(coordinate.select()) if coordinate else np.arange(array.shape[axis])
    blank = np.float64(np.nan) if places.dtype.kind == "f" else np.int64(np.iinfo(np.int64).min)
    places = np.append(np.ma.filled(places.astype(blank.dtype), blank), blank)
    coding = (date_coding(coordinate) if coordinate else {}) | ({} if np.isnan(blank) else {"_FillValue": blank})

    def finish(found: Accumulator) -> np.ndarray:
        return np.asarray(places[np.nan_to_num(found.results([name])[name], nan=-1, posinf=-1).astype(np.int64)])

    positions = np.arange(array.shape[axis], dtype=np.float64)
    reduction = Reduction(array, (axis,), single_cell(blank.dtype, coding), (name,), finish, coordinate=positions)
    labels, (along,) = _without(array, (axis,))
    labels = of_another_quantity(
        array, labels, f"{along} of the {extreme}imum of", true_units(coordinate) if coordinate else ""
    )
    labels = replace(labels, period=None)
    values = reduction.result((name, digest(places), repr(coding)), labels.dims)
    return attach(labels, values, coordinate.info.name if coordinate else along)


def trend(array: Array, dim: Any = None) -> Array:
    """The slope of the least-squares line along one dimension: per year for dates, else per unit of the coordinate."""
    require_numbers(array, "a trend")
    axis = time_axis(array) if dim is None else axis_of(array, dim)
    coordinate, dtype = _coordinate(array, axis), float_type(array)
    x, per = (floats(coordinate), true_units(coordinate)) if coordinate else (np.arange(array.shape[axis]) * 1.0, "1")
    if coordinate and not per and coordinate.info.name == "year":  # What groupby("time.year") gives has no units.
        per = "year"
    x[~np.isfinite(x)] = np.nan
    if coordinate and coordinate.time:
        x[x == -(2.0**63)] = np.nan
    x -= np.nanmean(x) if not np.isnan(x).all() else 0  # Its squares would otherwise cancel.
    if coordinate and coordinate.time:
        x, per = x * (coordinate.time.unit_ns / 86_400e9 / days_in_year(coordinate.time)), "year"

    def finish(found: Accumulator) -> np.ndarray:
        return found.results(["slope"], dtype)["slope"]

    reduction = Reduction(array, (axis,), single_cell(dtype), ("slope",), finish, coordinate=x)
    units = unit_algebra.product(("1" if array.dtype == bool else true_units(array), 1), (per, -1))
    labels = of_another_quantity(array, _without(array, (axis,))[0], "trend of", units)
    if coordinate and coordinate.time:
        labels = labels.with_attrs(**{YEAR_LENGTH: np.float64(days_in_year(coordinate.time))})
    return attach(labels, reduction.result(("trend", digest(x)), labels.dims))


def time_axis(array: Array) -> int:
    found = [axis for axis, each in Meaning.of(array).coords.on_axes.items() if each.time]
    if len(found) != 1:
        raise SelectionError(f"{array.label} has {'several time axes' if found else 'no time axis'}; name a dimension")
    return found[0]


def attach(labels: Labels, values: Array, name: str | None = None) -> Array:
    return labels.attach(values, [dim.name for dim in values.dims], name)


def _without(array: Array, axes: tuple[int, ...]) -> tuple[Labels, list[str]]:
    """Its labels once these axes are gone, and the names of those."""
    labels = Labels.of(array)
    gone = list(dict.fromkeys(labels.dims[axis] for axis in axes))
    kept = tuple(dim for axis, dim in enumerate(labels.dims) if axis not in axes)
    if len(axes) == 1:
        labels = with_mean_levels(array, labels, axes[0])
    times = (each for axis, each in Meaning.of(array).coords.on_axes.items() if axis in axes and each.time)
    labels = labels.without(*(dim for dim in gone if dim not in kept))
    return replace(labels, dims=kept, period=next(times, labels.period)), gone


def with_mean_levels(array: Array, labels: Labels, axis: int, groups: Groups | None = None, new: str = "") -> Labels:
    """Levels that move in time are put at their mean heights, for a reduction over that axis.

    Their formulas are linear in the terms that move, so the means of those terms give the same. With `groups`, the
    dimension `new` takes the place of the axis.
    """
    dim, companions = labels.dims[axis], dict(labels.companions)
    formulas = (words(each.attrs, "formula_terms") for each in companions.values() if dim not in each.dims)
    terms = {word for each in formulas for word in each}
    for name, each in labels.companions.items():
        moves = dim in each.dims and len(each.dims) > 1 and (name in terms or is_level_or_ground(each.attrs))
        if moves and each.array.numeric and Meaning.of(array.sibling(array.path)).axes[axis].role == "t":
            own = each.dims.index(dim)
            dims = (*each.dims[:own], *([new] if groups else []), *each.dims[own + 1 :])
            mean = Reduction.by(Method("mean"), Array(each.array.chunks), (own,), groups).result("mean level", dims)
            attrs = {key: value for key, value in each.attrs.items() if key not in PACKING_ATTRIBUTES}
            companions[name] = Companion(mean, dims, attrs)
    return replace(labels, companions=companions)


def _only_axis(array: Array, dim: Any, purpose: str) -> int:
    if dim is None and len(array.shape) != 1:
        raise SelectionError(f"{array.label}: {purpose} needs the name of one dimension")
    return axis_of(array, 0 if dim is None else dim)


def _coordinate(array: Array, axis: int) -> Array | None:
    found = Meaning.of(array).coords.on_axes.get(axis)
    if found is None and array.dims[axis].scale == array.path:
        found = array.sibling(array.path)
    if found and not (found.numeric and found.shape == (array.shape[axis],)):
        raise ExplorerError(f"{array.label}: its coordinate {found.info.name} is not one number for each cell")
    return found


def _as_pick(chosen: np.ndarray) -> Pick:
    cells = as_slice(np.flatnonzero(chosen))
    return range(cells.start, cells.stop) if isinstance(cells, slice) else cells
