"""The reader contract over files that continue each other in time."""

import contextlib
import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from cachetools import LRUCache

from explorer import locks
from explorer.decode.array import Array
from explorer.decode.selection import as_slice
from explorer.errors import ExplorerError, NodeNotFoundError
from explorer.series import direct, grids, variables
from explorer.series.joining import Joined
from explorer.series.pieces import Cells, Key, PieceReader, SeriesSnapshot, read_piece, split_along
from explorer.series.survey import Form, physical
from explorer.store.archive import Archive
from explorer.store.chunk_index import chunk_grid
from explorer.store.file import Snapshot
from explorer.store.hdf5.headers import PARSING_ERRORS, UnusualError
from explorer.store.model import StepOrigins, VariableInfo, is_scanned, text_attribute
from explorer.store.source import HeldSource, Source, Version
from explorer.wording import shape_text

_MOST_OPEN = 64


class SeriesReader(PieceReader):
    """The list of variables and all attributes are those of the first file."""

    def __init__(self, source: Source, version: Version, first: Snapshot, joined: Joined, archive: Archive) -> None:
        outline, stretches = joined.outline, joined.stretches
        self._outline, self._stretches, self._archive = outline, stretches, archive
        self._first = first
        self._starts = {time: np.cumsum([0, *(len(each.times(time)) for each in stretches)]) for time in outline.times}
        self._open: LRUCache[int, Snapshot] = LRUCache(_MOST_OPEN)
        self._opening = locks.Lock()
        paths = tuple(each.file.source.path for each in stretches if each.file.source.path)
        lengths = {time: int(starts[-1]) for time, starts in self._starts.items()}

        def described(path: str) -> VariableInfo:
            surveyed = path in outline.along and path in stretches[0].file.forms
            forms: list[Form | None] = [each.file.forms.get(path) for each in stretches] if surveyed else [None]
            return variables.describe(outline.array_at(first, path), outline, lengths, forms, paths)

        nodes = [described(node.path) if isinstance(node, VariableInfo) else node for node in outline.labels.nodes]
        super().__init__(source.name, nodes, len(stretches), first.remember("format", first.reader.format))
        has_links = any(node.files for node in outline.labels.nodes)
        self.snapshot = SeriesSnapshot(source, version, self, joined.notes, has_links)

    def stored_bytes(self, path: str) -> int:
        """Estimated from the first file, since asking each would take as long as opening them all."""
        first = self._first.reader.stored_bytes(path)
        if path not in self._outline.along:
            return first
        sizes = [each.file.version.size or 1 for each in self._stretches if each.file.version]
        return first * sum(sizes) // sizes[0]

    def step_origins(self, info: VariableInfo) -> StepOrigins | None:
        if not (along := self._outline.along.get(info.path)):
            return None
        files, starts = [each.file for each in self._stretches], self._starts[along.time]
        tokens = [each.version and each.version.token(each.source) for each in files]
        if not all(tokens):
            return None
        skipped = [each.start(along.time) for each in self._stretches]
        firsts = np.array(tokens, np.int64) + (np.array(skipped) - starts[:-1])
        coding = [(name, np.asarray(value)) for name, value in info.attrs.items() if is_scanned(name, "coding")]
        # The first file decides the order of the cells in a step.
        context = tokens[0], info.path, info.dtype, coding, along
        return StepOrigins(along.axis, np.repeat(firsts, np.diff(starts)) + np.arange(starts[-1]), context)

    def _read(self, whole: Array, picks: list[np.ndarray]) -> Cells:
        if whole.path in self._outline.times:
            times = self.snapshot.remember(("times", whole.path), lambda: self._times(whole))
            return times[np.ix_(*picks)], None, None
        return super()._read(whole, picks)

    def _pieces(self, path: str, picks: list[np.ndarray]) -> Iterable[tuple[int, Any, Key]]:
        if not (along := self._outline.along.get(path)):
            return [(0, ..., tuple(map(as_slice, picks)))]
        starts, stretches = self._starts[along.time], self._stretches
        return split_along(picks, along.axis, along.added, starts, lambda number: stretches[number].start(along.time))

    def _from_piece(self, number: int, whole: Array, key: Key) -> Cells:
        if whole.path not in self._outline.along and whole.path not in self._outline.constant:
            self._check_constant(whole.path, key)
        with contextlib.suppress(ExplorerError, *PARSING_ERRORS):  # The way below meets any error again.
            return self._directly(number, whole, key), None, None
        part = self._part(number, whole.path)
        self._check_shape(number, whole, part.info, part.label)
        model = self._outline.labels.arrays[part.path]
        return read_piece(whole, part, grids.reordered(model, key, self._orders(number, part)))

    def _directly(self, number: int, whole: Array, key: Key) -> np.ndarray:
        """For a file whose bytes prove that the variable has the first file's labels, and needs at most unpacking."""
        file, path = self._stretches[number].file, whole.path
        fixed, labelling, ours = self.snapshot.remember(("direct", path), lambda: self._expected(whole))
        if not (labelling and file.source.path and file.version and all(type(each) is slice for each in key)):
            raise UnusualError
        with HeldSource(file.source) as held:
            opened = self._archive.open(held, file.version)
            if not (found := opened.variable(path)):
                raise UnusualError
            info, label = found.info, f"{file.source.name}: {path}"
            opened.shared(direct.require_plain, info)
            self._check_shape(number, whole, info, label)
            theirs = Form.stated(info.dtype, info.attrs, info.has_default_fill)
            means_the_same = (ours.units, ours.calendar, ours.flags) == (theirs.units, theirs.calendar, theirs.flags)
            if not means_the_same or (*[file.digests[each] for each in fixed], *_references(info)) != labelling:
                raise UnusualError
            raw = direct.read_box(opened, found, key)
        if not file.version.matches(file.source.version()):
            raise UnusualError
        if ours.stores_like(theirs) and raw.dtype.newbyteorder("=") == whole.info.dtype.newbyteorder("="):
            return raw.astype(whole.info.dtype, copy=False)
        return variables.converted(whole, theirs, label, physical(raw, theirs.recipe))

    def _expected(self, whole: Array) -> tuple[list[str], Hashable, Form]:
        """The variable's labels, what the first file has for them if the survey has seen all, and its form."""
        model, fixed = self._outline.labels.arrays[whole.path], self._outline.fixed_labels(whole.path)
        # Cell bounds can take their units from another variable, so dates are never read directly.
        is_plain = self._first.plain_hdf5 and whole.numeric and not (whole.time or model.info.translation)
        is_known = set(fixed) <= self._stretches[0].file.digests.keys()
        return fixed, self._labelling(0, model, fixed) if is_plain and is_known else None, Form.of(whole)

    def _times(self, whole: Array) -> np.ndarray:
        """The survey has read them, so no file is opened again."""
        path, form = whole.path, Form.of(whole)
        as_stored = all(form.stores_like(each.file.forms[path]) for each in self._stretches)
        parts = [
            each.file.stored_times[path][each.start(path) :] if as_stored else each.times(path)
            for each in self._stretches
        ]
        return np.concatenate(parts).astype(whole.info.dtype)

    def _part(self, number: int, path: str) -> Array:
        file = self._stretches[number].file
        with locks.bookkeeping:
            opened = self._open.get(number)
        version = file.source.version()
        # The child has one file open at a time, so threads that took turns with it would each open theirs thrice.
        with contextlib.nullcontext() if file.source.concurrency else self._opening:
            if not (opened and opened.is_current(version)):
                opened = self._archive.snapshot(file.source, version)
                with locks.bookkeeping:
                    self._open[number] = opened
            part = self._outline.array_at(file.confirmed(opened), path)
            if (chunks := part.info.storage.chunks) and math.prod(
                chunk_grid(part.info.shape, chunks)
            ) <= direct.FEW_CHUNKS:
                part.stored.index()
        self.snapshot.watch_links(part.info)
        return part

    def _check_shape(self, number: int, whole: Array, part: VariableInfo, label: str) -> None:
        shape, names = list(whole.info.shape), [dim.name for dim in whole.info.dims]
        if (along := self._outline.along.get(whole.path)) and along.added:
            shape, names = shape[1:], names[1:]
        elif along:
            shape[along.axis] = len(self._stretches[number].file.times[along.time])
        if list(part.shape) != shape or [dim.name for dim in part.dims] != names:
            here = f"{shape_text(part.shape)} ({', '.join(dim.name for dim in part.dims)})"
            raise ExplorerError(
                f"{label} has a mismatched grid: {here}, not {shape_text(tuple(shape))} ({', '.join(names)})"
            )

    def _orders(self, number: int, part: Array) -> grids.Orders:
        """How the file's cells line up with the first file's. It raises if they do not."""
        if not number:
            return {}
        outline, path = self._outline, part.path
        model, fixed = outline.labels.arrays[path], outline.fixed_labels(path)
        if (ours := self._labelling(0, model, fixed)) == (theirs := self._labelling(number, part, fixed)):
            return {}
        key = "match", model.dims, tuple(outline.free_axes(path)), tuple(fixed), ours, theirs
        found = self.snapshot.remember(key, lambda: outline.labels.match(model, part, outline.free_axes(path), fixed))
        if found.reason:
            raise ExplorerError(f"{part.label} has a mismatched grid beside {self._first.name}: {found.reason}")
        return grids.orders_of(model, found)

    def _labelling(self, number: int, part: Array, fixed: list[str]) -> Hashable:
        """Equal for two files only if they give the variable the same labels."""
        known, depth = self._stretches[number].file.digests, self._outline.labels.depth
        digests = (
            known[each] if each in known else grids.digest_at(part.snapshot, each, depth(each)) for each in fixed
        )
        return *digests, *_references(part.info)

    def _check_constant(self, path: str, key: Key) -> None:
        """For a variable with no time axis that the survey did not find the same in every file."""
        model = self._outline.labels.arrays[path]
        for number in range(1, len(self._stretches)):
            try:
                part = self._part(number, path)
            except NodeNotFoundError:
                continue
            if not grids.same_values(model, part, self._orders(number, part), key):
                raise ExplorerError(
                    f"{part.label} is not the same as in {self._first.name}, and has no time axis to be joined along; "
                    "open one file by itself"
                )


def _references(info: VariableInfo) -> list[str]:
    return [text_attribute(info.attrs, name) for name in ("coordinates", "grid_mapping", "mesh")]
