"""The profiles, stations and tracks that share one axis of samples, and what those samples are drawn against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import Aligned, floats
from explorer.conventions.roles import earth_role, is_identifier, role_of
from explorer.decode.array import Array
from explorer.decode.cache import cache
from explorer.store.model import text_attribute

FEATURE_TYPES = ("point", "timeseries", "trajectory", "profile", "timeseriesprofile", "trajectoryprofile")
FEATURE_DIMENSION = "feature_dimension"
"""This attribute names the dimension of features that a coordinate lay along, before it was repeated for each sample.

On a variable, it names the dimension along which its features are looked at one at a time.
"""
_BLOCK_CELLS, _FIRST_CELLS = 2**20, 2**14


@dataclass(frozen=True, eq=False)
class Rows:
    """The samples of each feature that has any. They are kept as runs, so a contiguous array takes little memory."""

    numbers: np.ndarray
    """Each feature's position in the file."""
    offsets: np.ndarray
    """Where each feature begins, and the last ends, among the samples when they are sorted by feature."""
    run_offsets: np.ndarray
    """The same for each run of neighbouring samples of one feature."""
    run_starts: np.ndarray
    """Where each run begins in the file."""

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values())

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def first_cells(self) -> np.ndarray:
        return self.in_file(self.offsets[:-1])

    def in_file(self, positions: np.ndarray) -> np.ndarray:
        """The cells at these positions among the sorted samples."""
        runs = np.searchsorted(self.run_offsets, positions, "right") - 1
        return np.asarray(self.run_starts[runs] + positions - self.run_offsets[runs])

    def table(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The cells of some samples of some features, with -1 past a feature's end."""
        positions = np.add.outer(self.offsets[rows], columns)
        return np.where(positions < self.offsets[rows + 1, None], self.in_file(positions), -1)

    def cells_of(self, rows: np.ndarray) -> np.ndarray:
        """All the cells of these features, one feature after the other."""
        lengths = self.lengths[rows]
        shifts = self.offsets[rows] - (np.cumsum(lengths) - lengths)
        return self.in_file(np.repeat(shifts, lengths) + np.arange(lengths.sum()))


@dataclass(frozen=True, eq=False)
class Features:
    """One kind of feature, each of which has several cells along an axis."""

    name: str
    axis: int
    index: Array | None
    """For each sample, its feature's position in the file. A table that repeats the identifiers has none."""
    identifier: Array | None
    """For each sample, its feature's name."""

    @property
    def labels(self) -> Array:
        found = self.identifier or self.index
        assert found
        return found

    @property
    def role(self) -> str:
        return text_attribute(self.labels.attrs, "cf_role")

    @property
    def count(self) -> int:
        """With the features that have no samples."""
        stated = np.ravel(self.index.attrs.get("valid_range", ()) if self.index else ())
        return int(stated[-1]) + 1 if stated.size else int(self.rows.numbers.max(initial=-1)) + 1

    @property
    def rows(self) -> Rows:
        """The first use reads the feature of every sample."""
        return cache.get_or_load(("features", (self.index or self.labels).identity), self._find_rows)

    def _find_rows(self) -> Rows:
        source, known = self.index or self.labels, dict[object, int]()
        length, found_starts, found_owners = source.shape[0], [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for start in range(0, length, _BLOCK_CELLS):
            key = slice(start, start + _BLOCK_CELLS)
            if source.numeric and self.index:
                values = np.nan_to_num(floats(source, key), nan=-1)
            else:
                read = source.read(source.select(key), "mask")
                values = np.where(np.ma.getmaskarray(read) | (read != read), "", np.ma.getdata(read).astype(str))
            changes = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
            owners = values[changes].tolist()
            if not (source.numeric and self.index):
                owners = [known.setdefault(each.strip(), len(known)) if each.strip() else -1 for each in owners]
            found_starts.append(start + changes)
            found_owners.append(np.array(owners, np.int64))
        starts, owners = np.concatenate(found_starts), np.concatenate(found_owners)
        order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
        ends = np.append(0, np.cumsum(np.diff(starts, append=length)[order]))
        numbers, first_runs = np.unique(owners[order], return_index=True)
        return Rows(numbers, np.append(ends[first_runs], ends[-1]), ends[:-1], starts[order])


def features_of(coords: Sequence[Aligned]) -> list[Features]:
    """It reads the first few identifiers that no index goes with, to see whether they repeat."""
    along = [(each.array, each.axes[0]) for each in coords if len(each.axes) == 1 and each.axes[0] is not None]
    found = []
    for array, axis in along:
        dim = text_attribute(array.attrs, FEATURE_DIMENSION)
        if dim and array.info.name == f"{dim}_index":
            named = (each for each, _ in along if text_attribute(each.attrs, FEATURE_DIMENSION) == dim)
            found.append(Features(dim, axis, array, next(filter(is_identifier, named), None)))
        elif is_identifier(array) and not dim and array.dims[0].name != array.info.name:
            first = np.ma.compressed(array.read(array.select(slice(_FIRST_CELLS)), "mask")).tolist()
            names = [name for each in first if each == each and (name := str(each).strip())]
            if len(set(names)) < len(names):
                found.append(Features(array.info.name, axis, None, array))
    return found


@dataclass(frozen=True, eq=False)
class Samples:
    """The axis along which one profile, series or track runs."""

    axis: int
    coordinate: Aligned
    """A profile's height, depth or pressure, or else the time. It may differ from feature to feature."""

    @property
    def are_levels(self) -> bool:
        return role_of(self.coordinate.array) == "z"


def samples_of(feature_type: str, coords: Sequence[Aligned]) -> Samples | None:
    if feature_type in ("", "point"):
        return None
    for role in ("z", "t") if "profile" in feature_type else ("t",):
        # What has one value for each feature is no coordinate of its samples.
        found = [each for each in coords if each.array.numeric and role_of(each.array) == role and each.long_axes]
        found.sort(key=lambda each: (FEATURE_DIMENSION in each.array.attrs, -len(each.long_axes)))
        if found and not (role == "z" and _is_one_level(found[0], coords)):
            is_fixed = role == "z" or not feature_type.startswith("trajectory")
            marks = (each for each in coords if is_identifier(each.array) or (is_fixed and earth_role(each.array.info)))
            taken = {axis for each in marks if len(each.long_axes) < len(found[0].long_axes) for axis in each.long_axes}
            axes = found[0].long_axes
            return Samples(next((axis for axis in reversed(axes) if axis not in taken), axes[-1]), found[0])
    return None


def _is_one_level(height: Aligned, coords: Sequence[Aligned]) -> bool:
    """Whether its cells are one of each profile, at different places, and not the levels of a profile."""
    axes = height.long_axes
    if len(axes) > 1 or not any(earth_role(each.array.info) and each.long_axes == axes for each in coords):
        return False
    return not any(each.axis == axes[0] and each.role != "trajectory_id" for each in features_of(coords))
