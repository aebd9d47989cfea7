"""Stacks the members of an ensemble along a new axis, or along the one that numbers them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.conventions.subset import unused_name
from explorer.conventions.time_axis import NO_TIME, calendar_of, date_text, microseconds
from explorer.decode.array import Array
from explorer.series import variables
from explorer.series.ensemble import Ensemble, Label
from explorer.series.joining import Note
from explorer.series.parts import Alignment, Origin, Part, PartsReader, Piece, align, label_variable
from explorer.series.survey import Form
from explorer.store.model import Dimension, NodeInfo, VariableInfo
from explorer.store.source import Source, Version

_MOST_NAMED = 6


class Stack:
    """The members that fit, with notes on the others."""

    def __init__(self, ensemble: Ensemble, runs: dict[Label, Part]) -> None:
        self._ensemble = ensemble
        self.notes: list[Note] = []
        self._model = model = _usual(list(runs.values()))
        self.name = model.name
        self._numbering = model.labels.arrays[ensemble.coordinate] if ensemble.coordinate else None
        self._dim = self._dimension()
        self._runs: dict[Label, tuple[Part, Alignment]] = {}
        for label, run in runs.items():
            found = Alignment() if run is model else self._aligned(run)
            if found.reason:
                text = f"{run.name} is not a member like {model.name}: {found.reason}"
                self.notes.append(Note("sibling-grid", "/", text, "that member is left out", run.name))
            else:
                self._runs[label] = run, found
        names = self._names = [str(each) for label in self._runs for each in label]
        shown = names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 2], "…", names[-1]]
        text = f"Files that cover the same times are stacked along {self._dim.name} by"
        self.notes.append(Note(None, "/", f"{text} {ensemble.evidence}: {', '.join(shown)}"))

    def part(self, source: Source, version: Version, notes: list[Note]) -> Part:
        model, runs = self._model, [run for run, _ in self._runs.values()]
        nodes: list[NodeInfo] = []
        origins = {}
        for node in model.labels.nodes:
            if isinstance(node, VariableInfo):
                node, origins[node.path] = self._variable(model.labels.arrays[node.path])
            elif node.path == "/":
                node = replace(node, attrs={k: v for k, v in node.attrs.items() if k not in self._ensemble.attributes})
            nodes.append(node)
        path = self._ensemble.coordinate or f"/{self._dim.name}"
        if not self._numbering:
            attrs = {"long_name": f"ensemble member, by {self._ensemble.evidence}"}
            info, origins[path] = label_variable(self._dim, self._names, attrs)
            nodes.append(info)
        snapshot = PartsReader(source, version, runs, nodes, origins, notes).snapshot
        files = [each for run in runs for each in run.files]
        return replace(model, snapshot=snapshot, files=files, joined=model.joined | {path: self._dim})

    def _dimension(self) -> Dimension:
        if self._numbering:
            dims = self._numbering.dims
            return dims[0] if dims else Dimension(self._numbering.info.name, self._numbering.path)
        labels = self._model.labels
        taken = {*(each.name for each in labels.nodes), *(dim.name for a in labels.arrays.values() for dim in a.dims)}
        name = unused_name("member", taken)
        return Dimension(name, f"/{name}")

    def _aligned(self, run: Part) -> Alignment:
        model = self._model
        for path in model.joined:
            if reason := _times_differ(model.labels.arrays[path], run.labels.arrays.get(path)):
                return Alignment(reason)
        stacked = [path for path, each in model.labels.arrays.items() if self._always_stacks(each)]
        for path in stacked:
            if reason := self._layouts_differ(model.labels.arrays[path], run.labels.arrays.get(path)):
                return Alignment(reason)
        found = align(model, run, ((path, path) for path in stacked if path in model.labels.data), [self._dim.name])
        if found.reason:
            return found
        # Axes and their bounds cannot have a value for each member.
        for path in sorted(model.labels.axes & run.labels.arrays.keys() - found.agreed):
            ours, theirs = Piece(model, model.labels.arrays[path]), Piece(run, run.labels.arrays[path], found.orders)
            if self._is_part_of_axis(ours.array) and not theirs.seems_equal(ours):
                return Alignment(f"their values of {path} differ")
        return found

    def _layouts_differ(self, ours: Array, theirs: Array | None) -> str | None:
        if not theirs:
            return f"it has no {ours.path}"
        if (here := self._layout(theirs)) != (there := self._layout(ours)):
            return f"it has a mismatched grid at {ours.path}: {here}, not {there}"
        if (here := Form.of(theirs).units) != (there := Form.of(ours).units):
            return f"it has mismatched units at {ours.path}: {here!r}, not {there!r}"
        return None

    def _layout(self, array: Array) -> str:
        """Its dimensions, with the lengths that all members must have."""
        sides = zip((dim.name for dim in array.info.dims), array.info.shape, strict=True)
        return f"({', '.join(name if name == self._dim.name else f'{name} {length}' for name, length in sides)})"

    def _is_part_of_axis(self, array: Array) -> bool:
        return array.path in self._model.labels.axes and self._dim not in array.dims

    def _always_stacks(self, array: Array) -> bool:
        """Members may start alike, so what runs through time is not asked whether it differs."""
        if array is self._numbering or self._dim in array.dims:
            return True
        model = self._model
        if self._is_part_of_axis(array) or array.path in model.joined or not model.runs_through_files(array):
            return False
        return array.path in model.labels.data or len(array.shape) > 1

    def _variable(self, array: Array) -> tuple[VariableInfo, Origin]:
        path, info, model = array.path, array.info, self._model
        runs = self._runs.values()
        pieces = [Piece(run, run.labels.arrays[path], found.orders) for run, found in runs if path in run.labels.arrays]
        if not self._always_stacks(array):
            first = Piece(model, array)
            doubted = {run for run, found in runs if run is not model and path not in found.agreed}
            others = [each for each in pieces if each.part in doubted and path not in model.labels.mappings]
            can_stack = len(pieces) == len(runs) and not self._is_part_of_axis(array)
            can_stack = can_stack and not any(self._layouts_differ(array, each.array) for each in others)
            if info.problem or not can_stack or all(each.seems_equal(first) for each in others):
                origin = Origin([first, *others])
                return origin.described(info), origin
        added = self._dim not in array.dims
        axis = 0 if added else array.dims.index(self._dim)
        origin = Origin(pieces, axis, np.cumsum([0, *map(len, self._runs)]).tolist(), added)
        shape = (*info.shape[:axis], origin.starts[-1], *info.shape[axis + (not added) :])
        info = origin.described(replace(info, shape=shape, dims=(self._dim, *info.dims) if added else info.dims))
        return variables.in_one_form(array, info, [Form.of(each.array) for each in pieces]), origin


def _usual(runs: Sequence[Part]) -> Part:
    """The first of those that have the most usual shape, or of several such shapes the longest."""
    shapes = [
        tuple(run.labels.arrays[path].shape for path in (next(iter(run.joined)), *run.fields[:1])) for run in runs
    ]
    counts = Counter(shapes)
    return runs[shapes.index(max(counts, key=lambda each: (counts[each], each[0])))]


def _times_differ(ours: Array, theirs: Array | None) -> str | None:
    if not (ours.time and theirs and theirs.time):
        return f"it has no dates at {ours.path}"
    calendars = calendar_of(ours.time), calendar_of(theirs.time)
    if calendars[0] != calendars[1]:
        return f"their calendars are {calendars[1]} and {calendars[0]}"
    a, b = (
        microseconds(ours.time, ours.numbers(ours.select())),
        microseconds(theirs.time, theirs.numbers(theirs.select())),
    )
    if np.array_equal(a, b):
        return None
    lone = np.setxor1d(a, b)
    lone = lone[lone != NO_TIME]
    example = f", and only one has {date_text(int(lone[0]), calendars[0])}" if lone.size else ""
    return f"their times differ: they have {len(b):,} and {len(a):,} steps{example}"
