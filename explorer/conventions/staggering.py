"""Brings values onto cells that lie between theirs, as on the staggered grids of weather and ocean models."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from explorer.conventions.alignment import Aligned, Indices, matching_axes
from explorer.conventions.earth.geometry import lattice
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.sphere import LonLat, on_sphere, to_lonlat
from explorer.conventions.hints import Implied
from explorer.conventions.roles import degrees_per_unit
from explorer.decode.array import Array

Around = Callable[[np.ndarray], np.ndarray]
"""For each of some cells along an axis, a row of the other grid's cells that lie around it. It has -1 for none."""
Shifts = dict[int, float]
"""For some axes, where the first cell lies on the other grid, as an index of that grid."""

_ROMS_DIMENSION = re.compile(r"(xi|eta|s)_(rho|u|v|w|psi)")
_ROMS_STARTS = {"xi_u": 0.5, "xi_psi": 0.5, "eta_v": 0.5, "eta_psi": 0.5, "s_w": -0.5}
_MOST_SHIFT = 2


def shifted(by: float, length: int) -> Around:
    """For cells that lie `by` further on than those with the same index on an axis of this length."""
    steps = np.unique([math.floor(by), math.ceil(by)])

    def around(cells: np.ndarray) -> np.ndarray:
        found = cells[:, None] + steps
        return np.where((found >= 0) & (found < length), found, -1)

    return around


def averaged(at: Callable[[Indices], np.ndarray], around: Mapping[int, Around], indices: Indices) -> np.ndarray:
    """The mean of the values around each cell, without the missing ones. `at` takes the other grid's indices."""
    wanted, rows = list(indices), {}
    for axis, find in around.items():
        cells = find(indices[axis])
        wanted[axis] = np.unique(cells[cells >= 0])
        if not wanted[axis].size:
            return np.full((1,) * len(indices), np.nan)
        rows[axis] = np.where(cells >= 0, np.searchsorted(wanted[axis], cells), -1)
    values = np.array(at(tuple(wanted)), ndmin=len(indices), copy=None)
    rows = {axis: each for axis, each in rows.items() if values.shape[axis] == len(wanted[axis])}
    if not rows:
        return values
    counts = (~np.isnan(values)).astype(np.float32)
    totals = np.where(counts, values, 0)
    for axis, each in rows.items():
        # A last cell that holds nothing stands for those that are not there.
        padding = [(0, int(number == axis)) for number in range(values.ndim)]
        totals, counts = (np.pad(sums, padding).take(each, axis).sum(axis + 1) for sums in (totals, counts))
    with np.errstate(invalid="ignore"):
        return np.asarray(totals / counts)


def by_names(owner: Array, other: Array) -> tuple[list[int | None], Shifts]:
    """Like `matching_axes`, with the dimensions that WRF and ROMS name for their staggered points."""
    axes, shifts = matching_axes(owner, other), {}
    for theirs in (number for number, axis in enumerate(axes) if axis is None):
        family, start = _position(other.dims[theirs].name)
        for axis, dim in enumerate(owner.dims):
            own_family, own_start = _position(dim.name)
            # Both axes reach equally far at their two ends, unless they were cut.
            is_whole = owner.shape[axis] + 2 * own_start == other.shape[theirs] + 2 * start
            if own_family == family and is_whole and axis not in axes:
                axes[theirs], shifts[axis] = axis, own_start - start
    return axes, shifts


def _position(dimension: str) -> tuple[str, float]:
    """The direction that a dimension runs in, and where it starts, in cells from the first centre."""
    if found := _ROMS_DIMENSION.fullmatch(dimension):
        return found[1], _ROMS_STARTS.get(dimension, 0)
    return (dimension.removesuffix("_stag"), -0.5) if dimension.endswith("_stag") else (dimension, 0)


def reader_by_names(owner: Array, other: Array | None) -> tuple[tuple[int, ...], Callable[..., np.ndarray]] | None:
    """The owner's axes that `other` lies along, and its values there as `Implied` takes them. None if it cannot be."""
    if not (other and other.numeric and (aligned := _aligned_by_names(owner, other))):
        return None
    term, shifts = aligned
    around = {axis: shifted(by, other.shape[term.axes.index(axis)]) for axis, by in shifts.items()}
    return _along_own_axes(owner, term, lambda indices: averaged(term.floats, around, indices))


def _aligned_by_names(owner: Array, other: Array) -> tuple[Aligned, Shifts] | None:
    axes, shifts = by_names(owner, other)
    fits = all(axis is not None or length == 1 for axis, length in zip(axes, other.shape, strict=True))
    return (Aligned(other, tuple(axes)), shifts) if fits and not other.info.problem else None


def _along_own_axes(
    owner: Array, term: Aligned, at: Callable[[Indices], np.ndarray]
) -> tuple[tuple[int, ...], Callable[..., np.ndarray]]:
    """Turns a function of indices along all the owner's axes into one of those along the term's alone."""
    axes = tuple(sorted(axis for axis in term.axes if axis is not None))

    def values(*cells: np.ndarray) -> np.ndarray:
        given = dict(zip(axes, cells, strict=True))
        found = at(tuple(np.ravel(given.get(axis, 0)) for axis in range(len(owner.shape))))
        return found.reshape([found.shape[axis] for axis in axes])

    return axes, values


def implied_places(owner: Array, lon: Array, lat: Array, names: Sequence[str]) -> list[Implied]:
    """The longitudes and latitudes of staggered points, from the centres'. Points beyond the edge continue the grid."""
    found = _aligned_by_names(owner, lon)
    if not (found and lon.dims == lat.dims and lon.numeric and lat.numeric):
        return []
    term, shifts = found
    lengths = {axis: lon.shape[term.axes.index(axis)] for axis in shifts}
    if min(lengths.values(), default=0) < 2:
        return []

    def lonlat(indices: Indices) -> LonLat:
        before = {
            axis: np.floor(indices[axis] + by).clip(0, lengths[axis] - 2).astype(int) for axis, by in shifts.items()
        }
        wanted = tuple(np.union1d(before[n], before[n] + 1) if n in before else at for n, at in enumerate(indices))
        points = on_sphere(*(term.with_array(each).floats(wanted) * degrees_per_unit(each.info) for each in (lon, lat)))
        for axis, cells in before.items():
            at = np.searchsorted(wanted[axis], cells)
            share = (indices[axis] + shifts[axis] - cells).reshape(-1, *[1] * (points.ndim - axis - 1))
            points = points.take(at, axis) * (1 - share) + points.take(at + 1, axis) * share
        return to_lonlat(points)

    def implied(side: int, units: str) -> Implied:
        axes, values = _along_own_axes(owner, term, lambda indices: lonlat(indices)[side])
        return Implied(names[side], axes, values, {"units": units}, key=lon.path)

    return [implied(0, "degrees_east"), implied(1, "degrees_north")]


def _by_places(ours: Places | None, theirs: Places | None) -> Shifts | None:
    """For two grids whose cells lie a whole or half number of cells apart. It is empty if the places do not tell.

    It is None if they lie in some other way.
    """
    if not (ours and theirs and len(ours.horizontal) == len(theirs.horizontal) == 2):
        return {}
    lengths = [min(pair) for pair in zip(ours.lengths, theirs.lengths, strict=True)]
    if min(lengths) < 2:
        return {}
    rows, columns = (lattice(range(length - 1), 7) for length in lengths)

    def points(places: Places, down: int = 0, across: int = 0) -> np.ndarray:
        cells = dict(zip(places.horizontal, (rows + down, columns + across), strict=True))
        indices = tuple(cells.get(axis, np.zeros(1, np.int64)) for axis in range(len(places.owner.shape)))
        found = np.broadcast_to(on_sphere(*places.lonlat(indices)), (*map(len, indices), 3))
        return np.moveaxis(found, places.horizontal, (0, 1)).reshape(-1, 3)

    origin = points(theirs)
    steps = np.stack([points(theirs, 1, 0) - origin, points(theirs, 0, 1) - origin], axis=-1)
    apart = points(ours) - origin
    usable = np.isfinite(apart).all(axis=1) & (np.linalg.norm(np.cross(steps[..., 0], steps[..., 1]), axis=-1) > 0)
    if not usable.any():
        return {}
    found = (np.linalg.pinv(steps[usable]) @ apart[usable, :, None])[..., 0]
    halves = np.round(2 * np.median(found, axis=0)) / 2
    # Grids are often distorted over land, and near their poles.
    agree = (np.abs(found - halves) < 0.2).all(axis=1).mean() > 0.6
    is_near = np.abs([*halves, *np.subtract(ours.lengths, theirs.lengths)]).max() <= _MOST_SHIFT
    return dict(zip(ours.horizontal, halves.tolist(), strict=True)) if agree and is_near else None


def half_a_cell_apart(ours: Places | None, theirs: Places | None) -> bool:
    """Whether they are two kinds of point of one staggered grid, with the same shape."""
    shifts = _by_places(ours, theirs) if ours and theirs and ours.horizontal == theirs.horizontal else None
    return bool(shifts) and max(map(abs, (shifts or {}).values())) == 0.5


def lay_on(
    owner: Array, ours: Places | None, other: Array, theirs: Places | None
) -> tuple[list[int | None], dict[int, Around]]:
    """The owner's axis for each of the other's, or None; and along the staggered ones, the cells to average.

    The places decide where they can, since an axis that was cut keeps its name.
    """
    axes, shifts = by_names(owner, other)
    if ours and theirs and ours.key != theirs.key and (measured := _by_places(ours, theirs)) != {}:
        for axis, own in zip(ours.horizontal, theirs.horizontal, strict=True):
            shifts.pop(axis, None)
            axes[own] = axis if measured else None
        shifts |= measured or {}
    lengths = dict(zip(axes, other.shape, strict=True))
    moved = {axis: by for axis, by in shifts.items() if axis in lengths and (by or lengths[axis] != owner.shape[axis])}
    return axes, {axis: shifted(by, lengths[axis]) for axis, by in moved.items()}
