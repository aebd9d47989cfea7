"""CF's discrete sampling geometries: points, time series, trajectories and profiles (CF 9 and appendix H).

In a ragged array, each sample gets the coordinates of its profile, station or trajectory, and that feature's number.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.conventions.alignment import Aligned, floats
from explorer.conventions.features import FEATURE_DIMENSION, FEATURE_TYPES
from explorer.conventions.gathering import can_gather, gather, gathered_attrs, gathered_type
from explorer.conventions.hints import Hints, Implied, MetadataError
from explorer.conventions.references import named, referring_attributes, variable_at
from explorer.conventions.roles import Role, is_identifier, role_of
from explorer.conventions.supplement import supplemented
from explorer.conventions.units import size_of, units_of
from explorer.decode.array import Array
from explorer.store.model import VariableInfo, join, parent, text_attribute
from explorer.store.tree import members

_MOST_MEMBERS = 1000
_CHECKED_CELLS = 2**20
"""The rest of a longer index is checked as it is read."""
_ROLES: tuple[Role, ...] = ("t", "lon", "lat", "z")
_AXES = {"lon": "X", "lat": "Y", "z": "Z", "t": "T"}

Owners = Callable[[np.ndarray], np.ndarray]
"""From the indices of elements to those of the features that they belong to, or -1."""


@dataclass(frozen=True, eq=False)
class _Level:
    """A dimension of features, to which the samples belong."""

    name: str
    length: int
    owners: Owners
    stated_in: str
    """The path of the counts or of the index."""
    ends: np.ndarray | None = None
    """Where each feature's samples end, if they are contiguous."""


def applies(array: Array) -> bool:
    return bool(array.shape and _feature_type(array))


def refine(array: Array, hints: Hints) -> None:
    hints.feature_type = _feature_type(array)
    if not array.is_stored:
        return
    beside = _beside(array)
    axis, levels = _ragged_axis(array, beside)
    coordinates = _coordinates(array, hints, beside, levels)
    hints.auxiliary += tuple(each.path for each in coordinates if Aligned.of(array, each))
    for each in coordinates:
        if level := _level_of(each, levels):
            hints.implied.append(_repeated(each, axis, level, array))
            hints.stated_in += (each.path,)
        elif levels and (theirs := _parallel_level(each, levels[0], array, beside)):
            hints.implied.append(_in_step(each, theirs, axis, levels[0], array))
            hints.stated_in += (each.path, theirs.stated_in)
    hints.stated_in += tuple(level.stated_in for level in levels)
    hints.implied += [_numbers(axis, level, array) for level in levels if f"{level.name}_index" != array.info.name]
    # The first name, time or height that lies along an axis labels it.
    along = "z" if "profile" in hints.feature_type else "t"
    if levels:
        first = [each for each in coordinates if role_of(each) == along]
    else:
        first = [each for each in coordinates if is_identifier(each) and len(each.shape) == 1]
    if first and any(len(each.shape) == 1 and each.dims[0].scale != each.path for each in first):
        ordered = dict.fromkeys(
            each.info.name if _is_beside(each, array) else each.path for each in first + coordinates
        )
        hints.describe(array.path, coordinates=" ".join(ordered))


def along_samples(arrays: Sequence[Array]) -> list[Array]:
    """The columns of a table, in which the values of profiles, stations and tracks repeat for each of their samples."""
    columns = (each for each in arrays if each.is_stored and len(each.shape) == 1 and applies(each))
    found = [(each, _ragged_axis(each, _beside(each))[1]) for each in columns]
    samples, levels = max(found, key=lambda pair: len(pair[1]), default=(None, []))
    if not (samples and levels):
        return list(arrays)
    repeated = {each.path: _repeated(each, 0, level, samples) for each in arrays if (level := _level_of(each, levels))}
    around = supplemented(samples, Hints(implied=list(repeated.values())))
    return [around.sibling(each.path) if each.path in repeated else each for each in arrays]


def _feature_type(array: Array) -> str:
    for group in dict.fromkeys((parent(array.path), "/")):
        attrs = array.namespace.node(group).attrs
        if stated := (text_attribute(attrs, "featureType") or text_attribute(attrs, "CF:featureType")).lower():
            return stated if stated in FEATURE_TYPES else ""
    return ""


def _is_beside(other: Array, array: Array) -> bool:
    return parent(other.path) == parent(array.path)


def _beside(array: Array) -> list[Array]:
    """The variables of its group that could be coordinates, or could tie samples to features."""
    snapshot, group = array.snapshot, parent(array.path)

    def paths() -> list[str]:
        nodes = itertools.islice(members(snapshot, group), _MOST_MEMBERS)
        found = (array.sibling(node.path) for node in nodes if isinstance(node, VariableInfo) and not node.problem)
        ties = ("sample_dimension", "instance_dimension")
        return [each.path for each in found if role_of(each) or is_identifier(each) or each.attrs.keys() & ties]

    return [array.sibling(path) for path in snapshot.remember(("sampling geometry", group), paths)]


def _coordinates(array: Array, hints: Hints, beside: list[Array], levels: list[_Level]) -> list[Array]:
    """Those that it names, the identifiers, and what the file clearly marks for each role that is still open."""
    paths = (*hints.coordinates.values(), *hints.auxiliary)
    stated = [*named(array, "coordinates"), *filter(None, (variable_at(array, path) for path in paths))]
    fitting = [each for each in beside if Aligned.of(array, each) or _level_of(each, levels)]
    found = [*stated, *filter(is_identifier, fitting)]
    for role in _ROLES:
        if any(role_of(each) == role for each in (array, *stated)):
            continue
        candidates = [each for each in fitting if each.numeric and role_of(each) == role]
        marked = [each for each in candidates if text_attribute(each.attrs, "axis").upper() == _AXES[role]]
        if role == "z" and "profile" not in hints.feature_type:  # A station's pressure is a measurement.
            candidates = [each for each in candidates if not size_of(units_of(each.info), "pressure")]
        usual = [each for each in candidates if each.info.name.lower() in ("time", "depth", "z")]
        found += next((best for best in (marked, candidates, usual) if len(best) == 1), [])
    return list({each.path: each for each in found if each.path != array.path}.values())


def _ragged_axis(array: Array, beside: list[Array]) -> tuple[int, list[_Level]]:
    """The axis of samples, and its features from the smallest to the largest. There are none if it is not ragged."""
    for axis, dim in enumerate(array.dims):
        levels: list[_Level] = []
        name, length = dim.name, array.shape[axis]
        while len(levels) < 2 and (level := _level_above(name, length, beside)):
            if levels:
                level = replace(level, owners=functools.partial(_chained, levels[0].owners, level.owners))
            levels.append(level)
            name, length = level.name, level.length
        if levels:
            return axis, levels
    return 0, []


def _level_above(dim: str, length: int, beside: list[Array]) -> _Level | None:
    for each in beside:
        if text_attribute(each.attrs, "sample_dimension") == dim:
            ends = each.snapshot.remember(("row ends", each.path, length), functools.partial(_row_ends, each, length))
            return _Level(each.dims[0].name, len(ends), functools.partial(_by_counts, ends), each.path, ends)
        if (name := text_attribute(each.attrs, "instance_dimension")) and [own.name for own in each.dims] == [dim]:
            lengths = (
                n for other in beside for own, n in zip(other.dims, other.shape, strict=True) if own.name == name
            )
            if (count := next(lengths, None)) is None:
                return None  # Nothing in the file describes those features.
            owners = functools.partial(_by_index, each, count)
            each.snapshot.remember(
                ("index checked", each.path), functools.partial(_check, owners, min(length, _CHECKED_CELLS))
            )
            return _Level(name, count, owners, each.path)
    return None


def _row_ends(counts: Array, samples: int) -> np.ndarray:
    """A missing count is that of a feature which has yet to be written."""
    name = counts.info.name
    if len(counts.shape) != 1 or not counts.numeric:
        raise MetadataError(f"The samples are not assigned to features: {name} is not a list of counts")
    numbers = np.nan_to_num(floats(counts))
    if (numbers < 0).any() or (numbers % 1).any() or numbers.sum() > samples:
        raise MetadataError(f"The samples are not assigned to features: {name} does not fit {samples:,} samples")
    return np.cumsum(numbers.astype(np.int64))


def _by_counts(ends: np.ndarray, cells: np.ndarray) -> np.ndarray:
    owners = np.searchsorted(ends, cells, "right")
    return np.where((owners < len(ends)) & (cells >= 0), owners, -1)


def _by_index(index: Array, count: int, cells: np.ndarray) -> np.ndarray:
    owners = gather(index, 0, cells).values if index.numeric else np.array(count)
    known = (owners >= 0) & (owners != gathered_attrs(index, {}).get("_FillValue"))
    if (owners[known] >= count).any():
        name = index.info.name
        raise MetadataError(f"The samples are not assigned to features: {name} must count from 0 to {count - 1:,}")
    return np.where(known, owners, -1).astype(np.int64)


def _check(owners: Owners, length: int) -> None:
    if length:
        owners(np.arange(length))


def _chained(inner: Owners, outer: Owners, cells: np.ndarray) -> np.ndarray:
    return outer(inner(cells))


def _level_of(array: Array, levels: list[_Level]) -> _Level | None:
    dims = [dim.name for dim in array.dims]
    return next((each for each in levels if dims == [each.name] and each.length and can_gather(array)), None)


def _repeated(source: Array, axis: int, level: _Level, owner: Array) -> Implied:
    """A variable of the features, with a value for each sample."""
    left_out = (*referring_attributes(source.attrs), "sample_dimension", "instance_dimension")
    attrs = gathered_attrs(source, {name: value for name, value in source.attrs.items() if name not in left_out})
    return Implied(
        source.info.name,
        (axis,),
        lambda cells: gather(source, 0, level.owners(cells)).values,
        attrs | {FEATURE_DIMENSION: level.name},
        gathered_type(source),
        on_axis=False,
        replaces=True,
        key=(source.path, owner.dims[axis].name),
    )


def _parallel_level(other: Array, ours: _Level, array: Array, beside: list[Array]) -> _Level | None:
    """The World Ocean Database gives the depths and each quantity an axis of their own, for the same profiles."""
    if len(other.shape) != 1 or not other.numeric or Aligned.of(array, other) or ours.ends is None:
        return None
    theirs = _level_above(other.dims[0].name, other.shape[0], beside)
    if not theirs or theirs.name != ours.name or theirs.ends is None:
        return None
    counts, their_counts = (np.diff(ends, prepend=0) for ends in (ours.ends, theirs.ends))
    return theirs if ((counts == their_counts) | (counts == 0)).all() else None


def _in_step(source: Array, theirs: _Level, axis: int, ours: _Level, owner: Array) -> Implied:
    """A coordinate from a parallel axis of samples."""

    def values(cells: np.ndarray) -> np.ndarray:
        assert ours.ends is not None and theirs.ends is not None
        owners = ours.owners(cells)
        return gather(source, 0, np.where(owners < 0, -1, cells + theirs.ends[owners] - ours.ends[owners])).values

    repeated = _repeated(source, axis, ours, owner)
    attrs = {name: value for name, value in repeated.attrs.items() if name != FEATURE_DIMENSION}
    return replace(repeated, values=values, attrs=attrs)


def _numbers(axis: int, level: _Level, owner: Array) -> Implied:
    attrs = {
        "long_name": f"position along {level.name}",
        FEATURE_DIMENSION: level.name,
        "_FillValue": np.int32(-1),
        "valid_range": np.array([0, level.length - 1], np.int32),
    }
    key = join(parent(owner.path), owner.dims[axis].name)
    return Implied(f"{level.name}_index", (axis,), level.owners, attrs, np.int32, on_axis=False, replaces=True, key=key)
