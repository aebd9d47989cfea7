"""Whether two variables lie on one grid, so that they can be taken cell by cell."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.axis import HELD_CELLS, Axis, cell_texts
from explorer.conventions.earth.flat_meshes import FlatMesh
from explorer.conventions.earth.geometry import lattice
from explorer.conventions.earth.listed import ListedPlaces
from explorer.conventions.earth.places import Places
from explorer.conventions.earth.projected import ProjectedPlaces
from explorer.conventions.earth.sphere import EARTH_RADIUS_M, blocks, on_sphere
from explorer.conventions.meaning import Meaning
from explorer.conventions.references import named
from explorer.conventions.roles import degrees_per_unit, is_identifier
from explorer.conventions.units import factor_between, measure, units_of
from explorer.decode import tiles
from explorer.decode.array import Array
from explorer.store.model import text_attribute

_TOLERANCE = 0.01
"""As a share of a cell."""
_SINGLE_PRECISION = 2.5e-7
_POINT_TOLERANCE_M = 100
_BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Match:
    reason: str | None = None
    """Why they do not lie on one grid, in words that can follow a colon."""
    orders: dict[int, np.ndarray] = field(default_factory=dict)
    """For each axis that has the same labels in another order: the second's index for each of the first's cells."""

    @property
    def identical(self) -> bool:
        return not (self.reason or self.orders)


def same_grid(ours: Meaning, theirs: Meaning, free_axes: Collection[int] = ()) -> Match:
    """Along `free_axes`, such as time, the lengths and the coordinates may differ.

    What only one of them states is taken to hold for both.
    """
    if len(ours.shape) != len(theirs.shape) or any(
        a != b and axis not in free_axes for axis, (a, b) in enumerate(zip(ours.shape, theirs.shape, strict=True))
    ):
        return Match(f"the shapes differ, {list(ours.shape)} and {list(theirs.shape)}")
    names = [[dim.name if dim.named else None for dim in each.array.dims] for each in (ours, theirs)]
    if names[0] != names[1] and None not in names[0] and set(names[0]) == set(names[1]):
        return Match(f"their dimensions are in another order, {names[0]} and {names[1]}")
    orders, by_name = {}, set()
    for number, (a, b) in enumerate(zip(ours.axes, theirs.axes, strict=True)):
        if number in free_axes or a is b or not (a.coordinate and b.coordinate):
            continue
        found = axis_order(a, b)
        if isinstance(found, str):
            return Match(found)
        if found is not None:
            orders[number] = found
        if not a.coordinate.numeric or is_identifier(a.coordinate):
            by_name.add(number)
    if ours.flat_mesh and theirs.flat_mesh and _flat_meshes_differ(ours.flat_mesh, theirs.flat_mesh, orders):
        return Match("the x and y of their meshes differ")
    first, second = ours.places, theirs.places
    # A station is the same station under the same name, though it has been moved or surveyed again.
    if first and second and first.key != second.key and not {*first.axes, *second.axes} <= by_name:
        if reason := _places_differ(first, second, orders, free_axes):
            return Match(reason)
    elif not (first and second) and (reason := _mappings_differ(ours, theirs)):
        return Match(reason)
    return Match(None, orders)


def same_axis(ours: Axis, theirs: Axis) -> bool:
    return ours is theirs or not (ours.coordinate and theirs.coordinate) or axis_order(ours, theirs) is None


def same_bounds(ours: Array, theirs: Array, coordinate: str) -> bool:
    """Whether two files' cells reach equally far from the centres that their coordinate at this path gives."""
    first, second = (each.sibling(coordinate) for each in (ours, theirs))
    if ours.shape != theirs.shape or not all(each.numeric for each in (ours, theirs, first, second)):
        return False
    factor = factor_between(units_of(second.info), units_of(first.info)) or 1.0
    edges = [floats(each, slice(None)) for each in (ours, theirs)]
    a, b = (each - floats(centres, slice(None))[:, None] for each, centres in zip(edges, (first, second), strict=True))
    widths = np.ptp(a, axis=1, keepdims=True)
    tolerance = np.maximum(_TOLERANCE * widths, np.minimum(_SINGLE_PRECISION * np.abs(edges[0]), widths / 4))
    return bool((np.abs(a - b * factor) <= tolerance).all())


def axis_order(ours: Axis, theirs: Axis) -> np.ndarray | str | None:
    """None where the labels are the same, the order that makes them so, or else why none does."""
    first, second = ours.coordinate, theirs.coordinate
    assert first and second
    differ = f"their {ours.name} coordinates differ"
    if first.identity == second.identity:
        return None
    if {ours.role, theirs.role} in ({"lon", "lat"}, {"x", "y"}):
        return f"{ours.name} in one is {theirs.name} in the other"
    if {text_attribute(each.attrs, "positive").lower() for each in (first, second)} == {"up", "down"}:
        return f"{differ}: one counts up, and the other down"
    if first.numeric != second.numeric or first.shape != second.shape:
        return differ
    if ours.length <= HELD_CELLS:
        return _order_at(ours, theirs, slice(None))
    # A sample finds most differences at once.
    if reason := _order_at(ours, theirs, lattice(range(ours.length), 2**16)):
        return reason
    for start in range(0, ours.length, HELD_CELLS):
        block = slice(start, start + HELD_CELLS)
        a, b = (each.read(each.select(block), "mask") for each in (first, second))
        if not np.array_equal(a, b) and (reason := _order_at(ours, theirs, block)):
            return reason
    return None


def _order_at(ours: Axis, theirs: Axis, key: slice | np.ndarray) -> np.ndarray | str | None:
    """Compares some cells. Only an axis that is short enough to be held whole can be put in order."""
    first, second = ours.coordinate, theirs.coordinate
    assert first and second
    differ, held = f"their {ours.name} coordinates differ", ours.length <= HELD_CELLS
    if not first.numeric or first.time or second.time or is_identifier(first):
        a, b = (np.array([text.strip() for text in cell_texts(each, key)]) for each in (first, second))
        if np.array_equal(a, b):
            return None
        if lacking := sorted(set(a.tolist()) - set(b.tolist())):
            return f"{differ}: only one has {lacking[0]!r:.60}"
        order = _pairing(a, b)
        return order if held and len(set(a)) == len(a) else f"{differ} in order, and some repeat"
    units = units_of(first.info), units_of(second.info)
    factor = factor_between(units[1], units[0]) if all(units) else 1.0
    if factor is None and all(map(measure, units)):
        return f"{differ}, and are in {units[0]} and {units[1]}"
    if ours.role in ("lon", "lat") and ours.role == theirs.role:
        a, b = (floats(each, key) * degrees_per_unit(each.info) for each in (first, second))
    else:
        a, b = floats(first, key), floats(second, key) * (factor or 1.0)
    steps = np.diff(np.unique(a[np.isfinite(a)]))
    tolerance = _SINGLE_PRECISION * np.abs(a[np.isfinite(a)]).max(initial=0)
    if steps.size:
        rounding = tolerance if any(each.dtype == "f4" for each in (first, second)) else 0
        tolerance = max(_TOLERANCE * steps.min(), min(rounding, steps.min() / 4))
    if ours.role == theirs.role == "lon":
        a, b = ((each + 2 * tolerance) % 360 for each in (a, b))
    if np.allclose(a, b, 0, tolerance, equal_nan=True):
        return None
    order = _pairing(a, b)
    if held and steps.size == len(a) - 1 == ours.length - 1 and np.allclose(a, b[order], 0, tolerance):
        return order
    return differ + (f", and are in {units[0]} and {units[1]}" if all(units) and factor != 1 else "")


def _pairing(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    order = np.empty(len(ours), np.int64)
    order[np.argsort(ours)] = np.argsort(theirs)
    return order


def _places_differ(
    ours: Places, theirs: Places, orders: dict[int, np.ndarray], free_axes: Collection[int]
) -> str | None:
    axes = {*ours.axes, *theirs.axes}
    if not axes - set(free_axes):
        return None
    # Two axes have been compared cell by cell already, so a lattice is enough to compare what they mean.
    by_axes = all(_has_two_axes(each) for each in (ours, theirs))
    lengths = [min(pair) for pair in zip(ours.owner.shape, theirs.owner.shape, strict=True)]
    cells = [
        lattice(range(length), 64 if by_axes or axis in free_axes else length)
        if axis in axes
        else np.zeros(1, np.int64)
        for axis, length in enumerate(lengths)
    ]
    shape, tolerance_m = tuple(map(len, cells)), _tolerance_m(ours)
    for box in tiles.boxes(shape, tiles.grown_tile(shape, (1,) * len(shape), _BLOCK_CELLS)):
        indices = tuple(each[side] for each, side in zip(cells, box, strict=True))
        a = on_sphere(*ours.lonlat(indices))
        b = on_sphere(
            *theirs.lonlat(tuple(orders[axis][at] if axis in orders else at for axis, at in enumerate(indices)))
        )
        apart_m = float(np.nan_to_num(np.linalg.norm(a - b, axis=-1)).max()) * EARTH_RADIUS_M
        if apart_m > tolerance_m:
            projected = any(isinstance(each, ProjectedPlaces) for each in (ours, theirs))
            distance = f"{apart_m / 1000:,.0f} km" if apart_m > 2000 else f"{apart_m:.0f} m"
            return f"their {'projections' if projected else 'longitudes and latitudes'} differ, by {distance} in places"
    return None


def _flat_meshes_differ(ours: FlatMesh, theirs: FlatMesh, orders: dict[int, np.ndarray]) -> bool:
    count = ours.geometry.lengths[0]
    if ours.places.key == theirs.places.key or count != theirs.geometry.lengths[0]:
        return False
    ends = np.array([ours.plane.x_ends, ours.plane.y_ends])
    tolerance = max(_TOLERANCE * math.sqrt(np.diff(ends).prod() / count), _SINGLE_PRECISION * np.abs(ends).max())
    order = orders.get(ours.axis)
    pairs = ((ours.centres(cells), theirs.centres(cells if order is None else order[cells])) for cells in blocks(count))
    return not all(np.allclose(a, b, 0, tolerance, equal_nan=True) for a, b in pairs)


def _has_two_axes(places: Places) -> bool:
    if isinstance(places, ListedPlaces):
        return places.separable
    return isinstance(places, ProjectedPlaces) and len(places.axes) == 2 and not places.listed


def _tolerance_m(places: Places) -> float:
    """A share of a typical cell, and no less than longitudes in single precision can tell."""
    shape = places.owner.shape
    areas = places.areas(
        tuple(lattice(range(n), 16 if axis in places.horizontal else 1) for axis, n in enumerate(shape))
    )
    known = np.empty(0) if areas is None else areas[areas > 0]
    return max(5, _TOLERANCE * math.sqrt(np.median(known))) if known.size else _POINT_TOLERANCE_M


def _mappings_differ(ours: Meaning, theirs: Meaning) -> str | None:
    """For grid mappings that give no places, all that can be compared is their attributes."""
    mappings = [named(each.array, "grid_mapping")[:1] for each in (ours, theirs)]
    if not all(mappings):
        return None
    first, second = (each[0].attrs for each in mappings)
    unequal = [name for name in first if name in second and not np.array_equal(first[name], second[name])]
    return f"their projections differ in {unequal[0]}" if unequal else None
