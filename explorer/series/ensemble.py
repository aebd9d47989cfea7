"""Tells the members of an ensemble from files that overlap by mistake, such as a second download or a restart.

Files are members only on evidence: a coordinate that numbers them, attributes that name them, or, where the files
state neither, names that differ in one part while the times are equal throughout and the values are not.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from explorer.conventions.alignment import floats
from explorer.conventions.earth.geometry import lattice
from explorer.decode.array import Array
from explorer.errors import CancelledError, ExplorerError, FileChangedError
from explorer.series import breaks
from explorer.series.outline import Outline
from explorer.series.survey import SurveyedFile
from explorer.store.file import Snapshot
from explorer.store.finding import natural

Label = tuple[object, ...]
"""One value for each member that a file holds."""
Opener = Callable[[SurveyedFile], Snapshot]
Statement = dict[str, Label]
"""What a file says of its member, by the path of a coordinate or the name of an attribute."""

_VARIANTS = (
    ("variant_label",),
    ("realization_index", "initialization_index", "physics_index", "forcing_index"),
    ("realization", "initialization_method", "physics_version"),
    ("ensemble_member",),
    ("driving_variant_label",),
    ("driving_model_ensemble_member",),
    ("member_id",),
    ("member",),
)
"""The ways in which global attributes name a member, the clearest first."""
_MODELS = ("source_id", "model_id", "driving_source_id", "driving_model_id")
_EXPERIMENTS = ("experiment_id",)
_SEPARATORS = re.compile(r"[/\\_.\-\s]+")
_NO_MEMBER = re.compile(
    r"(v|ver|version|rev|r?e?try|attempt|part|f)\d+[a-z]?|\(\d+\)|.*[12]\d{3}.*"
    r"|(copy|old|new|orig|original|bak|backup|te?mp|final|fix|fixed|corrected|latest|prelim|preliminary|re?start|rst"
    r"|rerun|redo|(re)?download|dup|duplicate|year|month|day|hour|step|time)\d*",
    re.IGNORECASE,
)
"""Parts of a name that tell of a version, a copy or a date."""
_COUNTED = re.compile(
    r"[12]\d{3}|v|ver|version|rev|part|copy|re?start|rst|download|year|month|day|hour|step|time", re.IGNORECASE
)
"""The number that follows one of these is no member's."""
_SAMPLED_CELLS = 2**14
_SAMPLED_FIELDS = 16


@dataclass(frozen=True, eq=False)
class Ensemble:
    runs: dict[Label, list[SurveyedFile]]
    """The files of each member, in the order of the labels."""
    evidence: str
    """It can follow the word "by"."""
    coordinate: str | None = None
    """The path of the variable that holds the labels, if one does."""
    attributes: tuple[str, ...] = ()
    """The global attributes that differ between the members."""


def ensemble_of(files: Sequence[SurveyedFile], outline: Outline, opener: Opener) -> Ensemble | None:
    """None if the files, which all have dates, are one run. Each member's own files may still overlap."""
    overlapping = _overlapping(files, outline.time)
    if not (overlapping and outline.fields):
        return None
    coordinate = outline.numbering
    try:
        statements = {each: _statement(opener(each), coordinate) for each in overlapping}
        first = statements[overlapping[0]]
        if any(each != first for each in statements.values()):
            statements |= {each: _statement(opener(each), coordinate) for each in files if each not in statements}
            return _as_stated({each: statements[each] for each in files}, outline.time, coordinate)
        # Files that say they are the same member are that, whatever they are called.
        return None if first.keys() - {*_MODELS, *_EXPERIMENTS} else _as_named(files, outline, opener)
    except (CancelledError, FileChangedError):
        raise
    except ExplorerError:
        return None  # Without the evidence, their overlap is reported.


def _overlapping(files: Sequence[SurveyedFile], time: str) -> list[SurveyedFile]:
    return breaks.overlapping({each: each.dates(time) for each in files})


def _statement(snapshot: Snapshot, coordinate: str | None) -> Statement:
    attrs, found = snapshot.node("/").attrs, Statement()
    if coordinate:
        array = Array.at(snapshot, coordinate)
        values = array.read(array.select()).reshape(-1).tolist()
        if values and all(each is not None and each == each for each in values):
            found[coordinate] = tuple(int(x) if isinstance(x, float) and x.is_integer() else x for x in values)
    for name in (*(name for names in _VARIANTS for name in names), *_MODELS, *_EXPERIMENTS):
        if name in attrs and (text := " ".join(map(str, np.ravel(attrs[name]).tolist())).strip()):
            found[name] = (text,)
    return found


def _as_stated(statements: dict[SurveyedFile, Statement], time: str, coordinate: str | None) -> Ensemble | None:
    """Takes the least evidence that leaves the fewest files overlapping within a member."""
    every = list(statements.values())
    varying = [
        name for name in every[0] if all(name in each for each in every) and len({each[name] for each in every}) > 1
    ]
    ways = [[name for name in names if name in varying] for names in ((coordinate,), *_VARIANTS)]
    models, experiments = ([name for name in names if name in varying] for names in (_MODELS, _EXPERIMENTS))
    variants = [each for each in ways if each]
    choices = [*variants, *([*models, *each] for each in variants or [[]])]
    choices += [[*models, *experiments, *each] for each in variants or [[]] if experiments]
    best, fewest = None, len(_overlapping(list(statements), time)) + 1
    for names in filter(None, choices):
        is_numbered = names == [coordinate]
        runs = defaultdict(list)
        for file, stated in statements.items():
            text = "_".join(str(value) for name in names for value in stated[name])
            runs[stated[names[0]] if is_numbered else (text,)].append(file)
        members = [each for label in runs for each in label]
        # One experiment often continues another, with a few steps in common.
        if len(set(members)) < len(members) or (set(experiments) & set(names) and not _cover_same_times(runs, time)):
            continue
        if (left := sum(len(_overlapping(each, time)) for each in runs.values())) < fewest:
            evidence = "their " + " and ".join(name.rpartition("/")[2] for name in names)
            best, fewest = (
                Ensemble(_in_order(runs), evidence, coordinate if is_numbered else None, tuple(varying)),
                left,
            )
    return best


def _as_named(files: Sequence[SurveyedFile], outline: Outline, opener: Opener) -> Ensemble | None:
    periods: dict[bytes, list[SurveyedFile]] = defaultdict(list)
    for file in files:
        periods[file.times[outline.time].tobytes()].append(file)
    runs: dict[Label, list[SurveyedFile]] = defaultdict(list)
    for alike in periods.values():
        if not (labels := _differing_parts([each.name for each in alike])):
            return None
        for text, file in zip(labels, alike, strict=True):
            runs[text,].append(file)
    if any(len(each) != len(periods) for each in runs.values()):
        return None
    # A copy goes with its original, which it overlaps.
    distinct: dict[Label, list[SurveyedFile]] = {}
    samples: dict[Label, list[tuple[np.ndarray, float]]] = {}
    for label, run in _in_order(runs).items():
        last = opener(max(run, key=lambda each: int(each.dates(outline.time).max())))
        own = [_sample(Array.at(last, path), outline) for path in outline.fields[:_SAMPLED_FIELDS]]
        original = next((each for each, theirs in samples.items() if all(map(_is_copy, own, theirs))), label)
        samples.setdefault(original, own)
        distinct.setdefault(original, []).extend(run)
    return Ensemble(distinct, "their names") if len(distinct) > 1 else None


def _differing_parts(names: list[str]) -> list[str] | None:
    """The one part in which some names differ. A folder and the file in it may both have that part."""
    parts = [_SEPARATORS.split(name) for name in names]
    if len({len(each) for each in parts}) > 1:
        return None
    places = [place for place, column in enumerate(zip(*parts, strict=True)) if len(set(column)) > 1]
    if not places or places[-1] == len(parts[0]) - 1 or any(len({each[at] for at in places}) > 1 for each in parts):
        return None
    labels = [each[places[0]] for each in parts]
    is_counted = any(at and _COUNTED.fullmatch(parts[0][at - 1]) for at in places) and all(map(str.isdigit, labels))
    if is_counted or len(set(labels)) < len(labels) or any(map(_NO_MEMBER.fullmatch, labels)):
        return None
    return labels


def _sample(array: Array, outline: Outline) -> tuple[np.ndarray, float]:
    """Some values of the first, middle and last steps, and how far packing may have moved them."""
    if not (array.numeric and all(array.shape)):
        return np.empty(0), 0.0
    joined = outline.free_axes(array.path)
    plane = [axis for axis in range(len(array.shape)) if axis not in joined][-2:]
    side = round(_SAMPLED_CELLS ** (1 / max(1, len(plane))))
    key = tuple(lattice(range(n), side if axis in plane else 3) for axis, n in enumerate(array.shape))
    return floats(array, key), abs(float(array.recipe.scale or 0)) if array.recipe.packed else 0.0


def _is_copy(ours: tuple[np.ndarray, float], theirs: tuple[np.ndarray, float]) -> bool:
    """A second download may be packed anew, or be in another precision."""
    (a, our_step), (b, their_step) = ours, theirs
    return a.shape == b.shape and np.allclose(a, b, 2e-7, 0.51 * (our_step + their_step), equal_nan=True)


def _cover_same_times(runs: dict[Label, list[SurveyedFile]], time: str) -> bool:
    return len({np.unique(np.concatenate([each.dates(time) for each in run])).tobytes() for run in runs.values()}) == 1


def _in_order(runs: dict[Label, list[SurveyedFile]]) -> dict[Label, list[SurveyedFile]]:
    return {label: runs[label] for label in sorted(runs, key=lambda label: natural(str(label[0])))}
