"""What one file says of its whole series: which axes are times, what runs along them, and what must stay the same."""

import copy
import functools
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from explorer.conventions.references import bounds_of, named
from explorer.conventions.roles import earth_role, is_identifier
from explorer.conventions.time_axis import time_coordinates
from explorer.decode.array import Array
from explorer.series.grids import Labels, holds_names
from explorer.store.file import Snapshot
from explorer.store.model import Dimension, text_attribute

_NUMBERING = re.compile(r"realization|number|ens|ensemble|(ensemble_)?member(_id)?", re.IGNORECASE)


@dataclass(frozen=True)
class Along:
    """How a variable runs through the files."""

    time: str
    """The path of the time coordinate."""
    axis: int
    """In the series."""
    added: bool = False
    """Whether the files do not have that axis. Each file's values then hold for all its steps."""


@dataclass(frozen=True, eq=False)
class Outline:
    labels: Labels
    times: dict[str, Dimension]
    """The time coordinates by path. The first puts the files in order."""
    along: dict[str, Along]
    """The variables that run through time."""
    described_by: dict[str, list[str]]
    """The labels of each variable."""
    grid: list[str]
    """The labels that must agree for a file to be joined: the other axes, their bounds, identifiers and mappings."""
    bounds: frozenset[str]
    """The cell bounds of labels."""
    moments: dict[str, str]
    """For the bounds of each scalar time, that time. They are counted in its units, which each file has for itself."""
    constant: frozenset[str] = frozenset()
    """The variables that are taken from the first file without asking the others."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Outline":
        labels = Labels.of(snapshot)
        arrays = labels.arrays
        coordinates = time_coordinates(snapshot.name, list(arrays.values()))
        main, along = coordinates[0], _along(coordinates, arrays.values())
        times = {
            each.path: each.dims[0] if each.shape else Dimension(each.info.name, each.path, unlimited=True)
            for each in coordinates
            if each is main or each.path in along
        }
        described_by = labels.described_by
        fixed = {label for each in described_by.values() for label in each}
        fixed |= {dim.scale for each in arrays.values() for dim in each.dims if dim.scale in arrays}
        bounds = frozenset(found.path for path in fixed - {main.path} if (found := bounds_of(arrays[path])))
        if main.shape in ((), (1,)) and all(arrays[path].time for path in along if along[path].time == main.path):
            # A formula term with several axes, such as the surface pressure, is a field too.
            fixed -= {term.path for each in arrays.values() for term in named(each, "formula_terms") if term.shape[1:]}
            fields = [path for path, each in arrays.items() if each.shape and path not in fixed and path not in bounds]
            along = dict.fromkeys([*fields, main.path], Along(main.path, 0, added=True)) | along
        scalar_times = (each for each in arrays.values() if each.time and not each.shape)
        moments = {found.path: each.path for each in scalar_times if (found := bounds_of(each))}
        along = dict.fromkeys(moments, Along(main.path, 0, added=True)) | along
        grid, essential = [], labels.mappings | bounds
        for path in along:
            grid += [*labels.on_axes(path).values(), *(dim.scale for dim in arrays[path].dims if dim.scale in arrays)]
            grid += [each for each in described_by[path] if is_identifier(arrays[each]) or each in essential]
        grid = [
            path for path in dict.fromkeys(grid) if path in arrays and (path not in along or path in labels.mappings)
        ]
        return cls(labels, times, along, described_by, grid, bounds, moments)

    @property
    def time(self) -> str:
        return next(iter(self.times))

    @functools.cached_property
    def fields(self) -> list[str]:
        """The variables that the file is for, among those that run through time."""
        return self.labels.fields(path for path in self.along if path not in self.times)

    @functools.cached_property
    def numbering(self) -> str | None:
        """The coordinate that numbers the members of an ensemble."""
        for path, array in self.labels.arrays.items():
            is_declared = "realization" in (array.info.name, text_attribute(array.attrs, "standard_name"))
            is_label = path not in self.labels.data and _NUMBERING.fullmatch(array.info.name)
            if (is_declared or is_label) and len(array.shape) <= 1 and path not in self.along:
                return path
        return None

    @functools.cached_property
    def static(self) -> list[str]:
        """The other variables with no time axis, which may or may not be the same in all files."""
        taken = {*self.along, *self.grid, *self.labels.mappings}
        return [path for path, each in self.labels.arrays.items() if path not in taken and not each.info.problem]

    def is_place(self, path: str) -> bool:
        """Whether it holds longitudes or latitudes that the same-grid rule compares. Named stations may move."""
        arrays = self.labels.arrays
        if not (arrays[path].shape and earth_role(arrays[path].info)):
            return False
        by_name = any(holds_names(arrays[each]) for each in self.labels.on_axes(path).values())
        return not by_name and any(path in self.described_by[each] for each in self.along)

    def array_at(self, snapshot: Snapshot, path: str) -> Array:
        """One file's variable. The bounds of a scalar time come as dates, as they do once they have a time axis."""
        array = Array.at(snapshot, path)
        if path in self.moments and not array.time:
            array = copy.copy(array)
            array.time = array.sibling(self.moments[path]).time
        return array

    def fixed_labels(self, path: str) -> list[str]:
        return [each for each in self.described_by[path] if each not in self.along or each in self.labels.mappings]

    def free_axes(self, path: str) -> list[int]:
        """The axis of a file's variable that is joined, if it has one."""
        along = self.along.get(path)
        return [along.axis] if along and not along.added else []

    def settled(self, still_times: Collection[str], varying: Collection[str], constant: Collection[str]) -> "Outline":
        """The outline once the files have been compared. `still_times` are the same in all, and so are not joined."""
        return replace(
            self,
            times={path: dim for path, dim in self.times.items() if path not in still_times},
            along={path: each for path, each in self.along.items() if each.time not in still_times}
            | dict.fromkeys(varying, Along(self.time, 0, added=True)),
            constant=frozenset([*constant, *still_times, *self.grid, *self.labels.mappings]),
        )


def _along(coordinates: list[Array], arrays: Collection[Array]) -> dict[str, Along]:
    """A variable is joined along one axis. If it has a second time axis, that is part of the grid."""
    found: dict[str, Along] = {}
    by_dim: dict[Dimension, list[Array]] = {}
    for each in coordinates:
        if each.shape:
            by_dim.setdefault(each.dims[0], []).append(each)
    for dim, namesakes in by_dim.items():
        users = [each for each in arrays if each.dims.count(dim) == 1]
        if not any(each.path in found for each in users):
            found |= {each.path: Along(_nearest(namesakes, each.path), each.dims.index(dim)) for each in users}
    return found


def _nearest(coordinates: list[Array], path: str) -> str:
    """Several groups can each have a dimension of one name."""
    return max(coordinates, key=lambda each: len(posixpath.commonpath([each.path, path]))).path
