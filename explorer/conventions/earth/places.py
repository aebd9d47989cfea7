"""What every way of placing cells answers: their longitudes and latitudes, their areas and their map."""

import abc
import hashlib
import math
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from explorer.conventions.alignment import Aligned, Indices
from explorer.conventions.axis import Axis
from explorer.conventions.earth.curvilinear import Curvilinear
from explorer.conventions.earth.geometry import Centres, Geometry, lattice
from explorer.conventions.earth.meshes import Stations, check_size
from explorer.conventions.earth.sphere import (
    LonLat,
)
from explorer.conventions.features import FEATURE_DIMENSION
from explorer.conventions.roles import role_of
from explorer.decode.array import Array
from explorer.store.model import text_attribute

_TILES = ("nf", "tile", "tiles", "ntile", "ntiles", "face", "nface", "panel")
"""What models call the dimension along which the parts of a cubed sphere lie."""


class Places(abc.ABC):
    """Where the cells of one variable are. Indices and results have all its axes, and results broadcast."""

    def __init__(self, owner: Array, axes: Sequence[int], sources: Sequence[Array]) -> None:
        self.owner, self.sources = owner, tuple(sources)
        self.axes = tuple(dict.fromkeys(axes))
        """Those along which the place can change."""
        self.horizontal = _horizontal_axes(owner, self.axes, sources)
        """Those that make a map. The grid can move along the others, as a nest that follows a storm does."""
        self.key: Hashable = tuple(each.identity for each in sources), self.axes

    @abc.abstractmethod
    def lonlat(self, indices: Indices) -> LonLat: ...

    @abc.abstractmethod
    def geometry(self, index: Sequence[int]) -> Geometry | None:
        """The grid at these positions of the other axes; None if its cells make no map."""

    @abc.abstractmethod
    def areas(self, indices: Indices) -> np.ndarray | None:
        """In square metres, with NaN where unknown; None for points."""

    @cached_property
    def has_areas(self) -> bool:
        return self.areas((np.zeros(1, np.int64),) * len(self.owner.shape)) is not None

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(self.owner.shape[axis] for axis in self.horizontal)

    @property
    def other_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in self.axes if axis not in self.horizontal)

    def _indices_at(self, index: Sequence[int], along: Indices) -> Indices:
        """Those `along` the horizontal axes, with one position on each of the others."""
        axes = self.horizontal
        return tuple(along[axes.index(axis)] if axis in axes else np.array([at]) for axis, at in enumerate(index))

    def step_at(self, index: Sequence[int]) -> tuple[int, ...]:
        """What tells the grid at these positions from the others. It is empty if there is only one."""
        return tuple(index[axis] for axis in self.other_axes)

    def _centres_at(self, index: Sequence[int]) -> Centres:
        axes = self.horizontal

        def centres(along: Indices) -> LonLat:
            indices = self._indices_at(index, along)
            shape = tuple(map(len, indices))
            lon, lat = (
                np.moveaxis(np.broadcast_to(each, shape), axes, range(len(axes))).reshape([len(a) for a in along])
                for each in self.lonlat(indices)
            )
            return lon, lat

        return centres

    def _fingerprint(self, index: Sequence[int]) -> Hashable:
        """It is equal for steps that have the same places, to judge by a lattice of cells."""
        sample = self._centres_at(index)(tuple(lattice(range(length), 150) for length in self.lengths))
        return hashlib.sha256(np.array(sample).tobytes()).digest()

    def _key_at(self, index: Sequence[int]) -> Hashable:
        """Most models repeat the same places at each step, and those steps then share their maps."""
        return (self.key, self._fingerprint(index)) if self.other_axes else self.key

    def _points_at(self, index: Sequence[int]) -> Geometry:
        return Stations(self.horizontal, self.lengths, self._key_at(index), self._centres_at(index))

    def _listed_geometry(self, index: Sequence[int], signs: tuple[int, ...] = (1, 1)) -> Geometry:
        if len(self.horizontal) == 2:
            return Curvilinear(self.horizontal, self.lengths, self._key_at(index), self._centres_at(index), signs)
        check_size(math.prod(self.lengths))
        return self._points_at(index)


def _horizontal_axes(owner: Array, axes: tuple[int, ...], sources: Sequence[Array]) -> tuple[int, ...]:
    alone = text_attribute(owner.attrs, FEATURE_DIMENSION)
    if len(axes) == 2 and len(samples := [axis for axis in axes if owner.dims[axis].name != alone]) == 1:
        return tuple(samples)  # The map shows one track at a time.
    timeless = [axis for axis in axes if role_of(None, owner.dims[axis].name) != "t"]
    if len(timeless) > 2 and owner.dims[timeless[-3]].name.lower() in _TILES:
        return tuple(timeless[-3:])
    if len(axes) > 2:
        chosen = [*(axis for axis in axes if axis not in timeless), *timeless][-2:]
        return tuple(axis for axis in axes if axis in chosen)
    # The scans of a swath make a grid, but the tracks of drifters (CF 9.3) or of a mesh's nodes do not.
    features = text_attribute(owner.namespace.node("/").attrs, "featureType").lower()
    is_in_time = len(timeless) == 1 and (features.startswith("timeseries") or "mesh" in owner.attrs)
    are_points = features.startswith("trajectory") or is_in_time
    if len(axes) == 2 and are_points and len(sources[0].shape) > 1:
        return tuple(timeless[:1]) or axes
    return axes


def axis_of(coordinate: Array, as_degrees: bool) -> Axis:
    """A coordinate with one dimension, as an axis."""
    name, length = coordinate.info.name, coordinate.shape[0]
    key = "axis of places", coordinate.path, as_degrees
    return coordinate.namespace.remember(key, lambda: Axis(name, length, coordinate, as_degrees))


def own_axes(y: Aligned, x: Aligned, as_degrees: bool = True) -> tuple[Axis, Axis] | None:
    """None unless each runs in order along an axis of its own."""
    if not all(len(each.axes) == len(each.long_axes) == 1 for each in (y, x)) or y.axes == x.axes:
        return None
    up, across = (axis_of(each.array, as_degrees) for each in (y, x))
    return (up, across) if up.placed and across.placed else None
