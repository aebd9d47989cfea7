"""Lazy, labelled reductions over groups of cells along one axis: climatologies, periods and anomalies."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.compute.elementwise import combine
from explorer.compute.labels import Labels, axis_of
from explorer.compute.methods import Method, float_type, of_another_quantity, single_cell, true_units, with_shape
from explorer.compute.periods import FIELDS, Dates, Groups, periods
from explorer.compute.reducing import Reduction, attach, over, time_axis
from explorer.conventions.alignment import as_floats
from explorer.conventions.meaning import Meaning
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.blockwise import BlockwiseChunks, Pending, begin_read, offsets_of, undescribed
from explorer.decode.cache import cache
from explorer.decode.selection import Pick, Selection, as_index
from explorer.errors import ExplorerError, SelectionError
from explorer.job import Job
from explorer.wording import nearest_name

_MOST_MEAN_CELLS = 2**23
"""So many cells of a climatology are worked out in one pass."""
_LARGE_MAP_CELLS, _FEW_GROUPS = 2**14, 3


@dataclass(frozen=True, eq=False)
class Grouping:
    axis: int
    groups: Groups
    name: str
    """Of the coordinate of the groups."""
    attrs: dict[str, Any]
    """Of that coordinate."""
    keeps_dim: bool = False


def by_group(array: Array, group: Any) -> Grouping:
    """`group` is a field of dates, such as "time.month", or a coordinate whose equal values make the groups."""
    if not isinstance(group, str):
        raise ExplorerError(f"groupby takes a name such as 'time.month', not {group!r:.60}")
    name, _, field = group.rpartition(".")
    if not name or any(each.array.info.name == group for each in Meaning.of(array).coords.every):
        axis, coordinate = _along(array, group)
        values = coordinate.numbers(coordinate.select()) if coordinate.numeric else coordinate.read(coordinate.select())
        present = ~np.ma.getmaskarray(values) & (np.ma.getdata(values) == np.ma.getdata(values))
        groups = Groups.by_value(np.ma.getdata(values)[present], present)
        return Grouping(axis, groups, coordinate.info.name, dict(coordinate.attrs))
    axis, _, dates = _dates(array, name.removesuffix(".dt"))
    if field not in FIELDS:
        raise SelectionError(f"dates cannot be grouped by {field!r:.60}; {nearest_name(field, FIELDS)}")
    return Grouping(axis, Groups.by_value(FIELDS[field](dates), dates.present), field, {})


def by_period(array: Array, dim: Any, frequency: Any) -> Grouping:
    axis, coordinate, dates = _dates(array, dim)
    return Grouping(axis, periods(dates, frequency), coordinate.info.name, dict(coordinate.attrs), keeps_dim=True)


def grouped(array: Array, method: Method, group: Any) -> Array:
    return _reduced(array, method, by_group(array, group))


def resampled(array: Array, method: Method, dim: Any, frequency: Any) -> Array:
    return _reduced(array, method, by_period(array, dim, frequency))


def anomaly(array: Array, group: Any = None) -> Array:
    """Each cell less the mean of its group, by default its month. With a dimension, less the mean along that."""
    Method("mean").check(array)
    if array.time:
        raise ExplorerError(f"{array.label} holds dates, which have no anomaly; .raw has its numbers")
    labels = Labels.of(array)
    group = f"{labels.dims[time_axis(array)]}.month" if group is None else group
    if isinstance(group, list | tuple) or group in labels.dims:
        chunks = undescribed(combine(np.subtract, array, over(array, Method("mean"), group)).chunks)
        values = Array(chunks, False, array.device)
    else:
        values = _less_group_means(array, by_group(array, group), labels.dims)
    own = of_another_quantity(array, labels, "anomaly of", true_units(array), is_difference=True)
    own = own.with_attrs(cell_methods=labels.attrs.get("cell_methods"))
    return own.attach(values, labels.dims)


def _reduced(array: Array, method: Method, grouping: Grouping) -> Array:
    labels, axis, groups = Labels.of(array), grouping.axis, grouping.groups
    old = labels.dims[axis]
    new = old if grouping.keeps_dim else grouping.name
    dims = (*labels.dims[:axis], new, *labels.dims[axis + 1 :])
    if dims.count(new) > 1:
        raise ExplorerError(f"{array.label} has a dimension {new} already")
    values = Reduction.by(method, array, (axis,), groups).result(method, dims)
    labels = labels.without(old).with_coordinate(grouping.name, groups.values, (new,), grouping.attrs, groups.bounds)
    return attach(method.labelled(array, labels, f"{old}:"), values)


def _along(array: Array, name: Any) -> tuple[int, Array]:
    """An axis and a coordinate of it, by the name of either."""
    coords = Meaning.of(array).coords
    for each in coords.every:
        if each.array.info.name == name and len(each.axes) == 1 and each.axes[0] is not None:
            return each.axes[0], each.array
    axis = axis_of(array, name)
    found = array.sibling(array.path) if array.dims[axis].scale == array.path else coords.on_axes.get(axis)
    if not found or found.shape != (array.shape[axis],):
        raise SelectionError(f"{array.label}: {name} has no coordinate with a value for each cell")
    return axis, found


def _dates(array: Array, name: Any) -> tuple[int, Array, Dates]:
    axis, coordinate = _along(array, name)
    if not coordinate.time:
        why = next((f": {note}" for note in coordinate.notes if "into dates" in note), "")
        raise SelectionError(f"{coordinate.label} does not hold dates{why}")
    return axis, coordinate, Dates(coordinate.time, coordinate.numbers(coordinate.select()))


def _less_group_means(array: Array, grouping: Grouping, dims: tuple[str, ...]) -> Array:
    axis, groups, dtype = grouping.axis, grouping.groups, float_type(array)
    means = Reduction.by(Method("mean"), array, (axis,), groups).result(Method("mean"), dims)
    before: Any = (slice(None),) * axis

    def means_of(numbers: range, picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        """Each block along the axis wants the same means, so they are kept however the caller caches."""
        selection = Selection.in_storage_order((*picks[:axis], numbers, *picks[axis + 1 :]))
        if array.chunks.mutable:
            return means.with_damage(selection, job)
        key = ("group means", means.identity, selection.key)
        return cache.get_or_load(key, lambda: means.with_damage(selection, job, keep=False))

    def begin(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Pending:
        labels, count = groups.labels[as_index(picks[axis])], len(groups.values)
        wanted, in_group = np.unique(labels[labels >= 0]), math.prod(map(len, picks)) // len(labels)
        # One step of a large map needs only its own group, unless that group's chunks hold the others too.
        is_apart = array.chunks.shape[axis] == 1 and in_group >= _LARGE_MAP_CELLS and len(wanted) <= _FEW_GROUPS
        size = 1 if is_apart else max(1, _MOST_MEAN_CELLS // in_group)
        starts = np.unique(wanted // size * size).tolist()
        parts = {start: means_of(range(start, min(count, start + size)), picks, job) for start in starts}
        pending = begin_read(array, Selection.in_storage_order(picks), keep, job)

        def finish() -> Decoded:
            found = pending()
            values, cells = as_floats(found.values, dtype), found.cells
            values[(*before, labels < 0)] = np.nan
            damage: dict[Damage, None] = dict.fromkeys(found.damage)
            for start, part in parts.items():
                inside = (labels >= start) & (labels < start + size)
                where: Any = (*before, slice(None) if inside.all() else inside)
                with np.errstate(invalid="ignore"):
                    values[where] -= part.values.take(labels[inside] - start, axis)
                if part.cells is not None and (marks := part.cells.take(labels[inside] - start, axis)).any():
                    cells = np.zeros(values.shape, np.uint8) if cells is None else cells
                    cells[where] |= marks
                    damage |= dict.fromkeys(part.damage)
            return Decoded(values, cells, tuple(damage))

        return finish

    info = with_shape(single_cell(dtype), dims, array.shape, array.chunks.shape)
    chunks = BlockwiseChunks(info, begin, ("anomaly", means.identity), [array.chunks], offsets_of(array.chunks))
    return Array(chunks, False, array.device)
