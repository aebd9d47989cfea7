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
from explorer.series import grids, variables
from explorer.series.joining import Joined
from explorer.series.pieces import Cells, Key, PieceReader, SeriesSnapshot, read_piece, split_along
from explorer.series.survey import Form
from explorer.store.chunk_index import chunk_grid
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.model import VariableInfo, text_attribute
from explorer.store.source import Source, Version
from explorer.wording import shape_text

_MOST_OPEN = 64
_FEW_CHUNKS = 512


class SeriesReader(PieceReader):
    """The list of variables and all attributes are those of the first file."""

    def __init__(
        self, source: Source, version: Version, first: Snapshot, joined: Joined, confinement: Confinement
    ) -> None:
        outline, stretches = joined.outline, joined.stretches
        self._outline, self._stretches, self._confinement = outline, stretches, confinement
        self._first = first
        self._starts = {time: np.cumsum([0, *(len(each.times(time)) for each in stretches)]) for time in outline.times}
        self._open: LRUCache[int, File] = LRUCache(_MOST_OPEN)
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
        part = self._part(number, whole.path)
        self._check_shape(number, whole, part)
        model = self._outline.labels.arrays[part.path]
        return read_piece(whole, part, grids.reordered(model, key, self._orders(number, part)))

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
            opened = self._open.get(number) or self._open.setdefault(number, File(file.source, self._confinement))
        # The child has one file open at a time, so threads that took turns with it would each open theirs thrice.
        with contextlib.nullcontext() if file.source.concurrency else self._opening:
            part = self._outline.array_at(file.confirmed(opened.snapshot()), path)
            if (chunks := part.info.storage.chunks) and math.prod(chunk_grid(part.info.shape, chunks)) <= _FEW_CHUNKS:
                part.stored.index()
        self.snapshot.watch_links(part.info)
        return part

    def _check_shape(self, number: int, whole: Array, part: Array) -> None:
        shape, names = list(whole.info.shape), [dim.name for dim in whole.info.dims]
        if (along := self._outline.along.get(whole.path)) and along.added:
            shape, names = shape[1:], names[1:]
        elif along:
            shape[along.axis] = len(self._stretches[number].file.times[along.time])
        if list(part.info.shape) != shape or [dim.name for dim in part.info.dims] != names:
            here = f"{shape_text(part.info.shape)} ({', '.join(dim.name for dim in part.info.dims)})"
            raise ExplorerError(
                f"{part.label} has a mismatched grid: {here}, not {shape_text(tuple(shape))} ({', '.join(names)})"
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
        return *digests, *(text_attribute(part.attrs, name) for name in ("coordinates", "grid_mapping", "mesh"))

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
