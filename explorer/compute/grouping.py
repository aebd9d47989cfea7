"""Lazy, labelled reductions over groups of cells along one axis: climatologies, periods and anomalies."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.compute.derived import digest
from explorer.compute.elementwise import combine, true_units
from explorer.compute.labels import Companion, Labels, axis_of, held
from explorer.compute.methods import (
    Method,
    float_type,
    of_another_quantity,
    single_cell,
    with_shape,
    with_units,
)
from explorer.compute.periods import FIELDS, Dates, Groups, periods
from explorer.compute.reducing import Reduction, attach, over, time_axis, with_mean_levels
from explorer.compute.statistics import require_numbers, summary
from explorer.conventions.alignment import as_floats
from explorer.conventions.meaning import Meaning
from explorer.decode.array import Array
from explorer.decode.blocks import Damage, Decoded
from explorer.decode.blockwise import BlockwiseChunks, Redescribed, undescribed
from explorer.decode.cache import cache
from explorer.decode.selection import Pick, Selection, as_index, as_slice
from explorer.decode.tasks import Step
from explorer.errors import ExplorerError, SelectionError
from explorer.job import Job
from explorer.wording import nearest_name

_MOST_GROUP_CELLS = 2**23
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
    coordinates = {each.array.info.name: each.array for each in Meaning.of(array).coords.every}
    if group in FIELDS and group not in (*coordinates, *Meaning.of(array).dims):
        time = next((each for each, found in coordinates.items() if found.time and found.shape), "time")
        raise SelectionError(f"{array.label} has no coordinate {group!r}; name the dates too, as in '{time}.{group}'")
    if not name or group in coordinates:
        axis, coordinate = _along(array, group)
        values = _values_of(coordinate)
        present = ~np.ma.getmaskarray(values) & (np.ma.getdata(values) == np.ma.getdata(values))
        groups = Groups.by_value(np.ma.getdata(values)[present], present)
        return Grouping(axis, groups, coordinate.info.name, dict(coordinate.attrs))
    axis, coordinate = _along(array, name.removesuffix(".dt"))
    if field not in FIELDS:
        raise SelectionError(f"dates cannot be grouped by {field!r:.60}; {nearest_name(field, FIELDS)}")
    groups = _of_dates(coordinate, field, lambda dates: Groups.by_value(FIELDS[field](dates), dates.present))
    return Grouping(axis, groups, field, {})


def by_period(array: Array, dim: Any, frequency: Any) -> Grouping:
    axis, coordinate = _along(array, dim)
    groups = _of_dates(coordinate, repr(frequency), lambda dates: periods(dates, frequency))
    return Grouping(axis, groups, coordinate.info.name, dict(coordinate.attrs), keeps_dim=True)


def grouped(array: Array, method: Method, group: Any) -> Array:
    return _reduced(array, method, by_group(array, group))


def resampled(array: Array, method: Method, dim: Any, frequency: Any) -> Array:
    return _reduced(array, method, by_period(array, dim, frequency))


def combined(array: Array, operation: np.ufunc, group: Any, per_group: Array) -> Array:
    """Combines each cell with the value of its group. A group that `per_group` lacks gives missing values."""
    return combine(operation, array, _for_each_cell(array, by_group(array, group), per_group))


def anomaly(array: Array, group: Any = None) -> Array:
    """Each cell less the mean of its group, by default its month. With a dimension, less the mean along that."""
    Method("mean").check(array)
    if array.time:
        raise ExplorerError(f"{array.label} holds dates, which have no anomaly; .raw has its numbers")
    labels = Labels.of(array)
    group = f"{labels.dims[time_axis(array)]}.month" if group is None else group
    if not isinstance(group, str) or group in labels.dims:
        difference = combine(np.subtract, array, over(array, Method("mean"), group))
    else:
        difference = combined(array, np.subtract, group, grouped(array, Method("mean"), group))
    values = Array(undescribed(difference.chunks), False, array.device)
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
    levels = with_mean_levels(array, labels, axis, groups, new).companions
    means = {name: each for name, each in levels.items() if each is not labels.companions[name]}
    labels = labels.without(old).with_coordinate(grouping.name, groups.values, (new,), grouping.attrs, groups.bounds)
    labels = replace(labels, companions={**labels.companions, **means})
    if groups.values.dtype.kind in "UO" and len(groups.values):
        labels = replace(labels, companions={**labels.companions, grouping.name: _as_characters(groups.values, new)})
    return attach(method.labelled(array, labels, f"{old}:"), values)


def _as_characters(names: np.ndarray, dim: str) -> Companion:
    """CDO cannot open a file in which the coordinate of a dimension is made of netCDF-4's strings."""
    characters, attrs = np.char.encode(names.astype(str), "utf-8")[:, None].view("S1"), {"_Encoding": "utf-8"}
    chunks = held(characters).chunks
    chunks = Redescribed(chunks, replace(chunks.info, netcdf=True, text_encoding="utf-8"))
    return Companion(Array(chunks), (dim, f"string{characters.shape[1]}"), attrs)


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


def _of_dates(coordinate: Array, key: str, sort: Callable[[Dates], Groups]) -> Groups:
    if not (coding := coordinate.time):
        why = next((f": {note}" for note in coordinate.notes if "into dates" in note), "")
        raise SelectionError(f"{coordinate.label} does not hold dates{why}")
    return summary(coordinate, ("groups", key), lambda: sort(Dates(coding, _values_of(coordinate))))


def _for_each_cell(array: Array, grouping: Grouping, per_group: Array) -> Array:
    """The values of `per_group`, with the array's grouped dimension in place of that of the groups."""
    require_numbers(per_group, "arithmetic with groups")
    axis, coordinate = _along(per_group, grouping.name)
    ours, theirs, dtype = Labels.of(array), Labels.of(per_group), float_type(per_group)
    dim = ours.dims[grouping.axis]
    if per_group.time or dim in theirs.dims[:axis] + theirs.dims[axis + 1 :]:
        raise ExplorerError(f"{per_group.label} must have a number for each {grouping.name}, and no dimension {dim}")
    places = {value: number for number, value in enumerate(_values_of(coordinate).tolist())}
    rows = np.array([*(places.get(each, -1) for each in grouping.groups.values.tolist()), -1])[grouping.groups.labels]

    def read(numbers: range, picks: tuple[Pick, ...], job: Job | None) -> Decoded:
        """Each block along the axis wants the same groups, so they are kept however the caller caches."""
        selection = Selection.in_storage_order((*picks[:axis], numbers, *picks[axis + 1 :]))
        if per_group.chunks.mutable:
            return per_group.with_damage(selection, job)
        key = ("groups", per_group.identity, selection.key)
        return chunks.cached(key) or cache.get_or_load(key, lambda: per_group.with_damage(selection, job, keep=False))

    def task_for(picks: tuple[Pick, ...], keep: bool, job: Job | None) -> Step:
        own, shape = rows[as_index(picks[axis])], tuple(map(len, picks))
        wanted, in_group = np.unique(own[own >= 0]), math.prod(shape) // len(own)
        # One step of a large map needs only its own group, unless that group's chunks hold the others too.
        is_apart = (
            array.chunks.shape[grouping.axis] == 1 and in_group >= _LARGE_MAP_CELLS and len(wanted) <= _FEW_GROUPS
        )
        size = 1 if is_apart else max(1, _MOST_GROUP_CELLS // in_group)
        starts = np.unique(wanted // size * size).tolist()
        parts = tuple(read(range(at, min(per_group.shape[axis], at + size)), picks, job) for at in starts)
        return Step(functools.partial(_repeated, shape, dtype, axis, own, starts), parts)

    dims = (*theirs.dims[:axis], dim, *theirs.dims[axis + 1 :])
    shape = (*per_group.shape[:axis], len(rows), *per_group.shape[axis + 1 :])
    # Chunks of one cell leave it to the array to decide the blocks of the arithmetic.
    info, key = with_shape(single_cell(dtype), dims, shape, (1,) * len(dims)), (axis, digest(rows), per_group.raw)
    chunks: BlockwiseChunks = BlockwiseChunks(
        info, task_for, ("for each cell", key), [per_group.chunks], (0,) * len(dims)
    )
    along, labels = ours.without(*(each for each in ours.dims if each != dim)), theirs.without(theirs.dims[axis])
    companions = {name: each for name, each in along.companions.items() if dim in each.dims}
    labels = replace(labels, companions={**labels.companions, **companions}, scales={**labels.scales, **along.scales})
    return with_units(per_group, labels, true_units(per_group)).attach(Array(chunks), dims)


def _repeated(
    shape: tuple[int, ...], dtype: np.dtype, axis: int, groups: np.ndarray, starts: list[int], *parts: Decoded
) -> Decoded:
    """Gives each cell along `axis` the value of its group. Each part holds a run of groups, from one of `starts`."""
    values, cells, damage = np.full(shape, np.nan, dtype), None, dict[Damage, None]()
    for start, part in zip(starts, parts, strict=True):
        inside = np.flatnonzero((groups >= start) & (groups < start + part.values.shape[axis]))
        where: Any = (*[slice(None)] * axis, as_slice(inside))
        values[where] = as_floats(part.values.take(groups[inside] - start, axis), dtype)
        if part.cells is not None and (marks := part.cells.take(groups[inside] - start, axis)).any():
            cells = np.zeros(shape, np.uint8) if cells is None else cells
            cells[where] = marks
            damage |= dict.fromkeys(part.damage)
    return Decoded(values, cells, tuple(damage))


def _values_of(coordinate: Array) -> np.ndarray:
    """Its text or its numbers. Dates stay numbers."""
    return (coordinate.numbers if coordinate.numeric else coordinate.read)(coordinate.select())
