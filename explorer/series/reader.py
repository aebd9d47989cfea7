"""The reader contract over the files of a series."""

import contextlib
import math
import uuid
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from cachetools import LRUCache

from explorer import locks
from explorer.decode.array import Array
from explorer.decode.cpu import CPU
from explorer.errors import DamagedDataError, ExplorerError, FileChangedError, NodeNotFoundError
from explorer.series import grids, variables
from explorer.series.joining import Joined, Note
from explorer.series.survey import Form
from explorer.store.chunk_index import chunk_grid
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.listing import Listing
from explorer.store.model import Box, BoxValues, Cell, Reader, VariableInfo, text_attribute
from explorer.store.source import Source, Version
from explorer.wording import shape_text

_MOST_OPEN = 64
_MOST_NOTES = 20
_FEW_CHUNKS = 512


class SeriesSnapshot(Snapshot):
    """Its own version covers all its files, so it need not watch each."""

    def __init__(self, source: Source, version: Version, reader: Reader, notes: list[Note], has_links: bool) -> None:
        super().__init__(source, version, reader)
        self.all_notes = sorted(notes, key=lambda each: not each.remedy)
        """Conflicts come first."""
        self._serial = uuid.uuid4().int if has_links else None
        self.notes = [str(each) for each in self.all_notes[:_MOST_NOTES]]
        if len(notes) > _MOST_NOTES:
            self.notes.append(f"There are {len(notes) - _MOST_NOTES:,} more such notes; h5nc check lists them.")

    def identity(self, info: VariableInfo) -> Hashable:
        # The version does not cover linked files, so what is read through links is not kept for the next snapshot.
        return self.version, info.path, self._serial

    def watch_links(self, part: VariableInfo) -> None:
        """This snapshot stays current only as long as the files that a part of a variable links to."""
        super()._watch(part)

    def verify(self, info: VariableInfo, since: float) -> None:
        if not self.version.matches(self.source.version(since)):
            raise FileChangedError(f"{self.name}: a file changed while it was being read")

    def _watch(self, node: Any) -> Any:
        return node


class SeriesReader(Listing):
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
        count = "1 file" if len(stretches) == 1 else f"{len(stretches):,} files"
        self._format = f"series of {count} ({first.remember('format', first.reader.format)})"
        paths = tuple(each.member.source.path for each in stretches if each.member.source.path)
        lengths = {time: int(starts[-1]) for time, starts in self._starts.items()}

        def described(path: str) -> VariableInfo:
            surveyed = path in outline.along and path in stretches[0].member.forms
            forms: list[Form | None] = [each.member.forms.get(path) for each in stretches] if surveyed else [None]
            return variables.describe(outline.array_at(first, path), outline, lengths, forms, paths)

        nodes = [described(node.path) if isinstance(node, VariableInfo) else node for node in outline.labels.nodes]
        super().__init__(source.name, nodes)
        has_links = any(node.files for node in outline.labels.nodes)
        self.snapshot = SeriesSnapshot(source, version, self, joined.notes, has_links)

    def format(self) -> str:
        return self._format

    def stored_bytes(self, path: str) -> int:
        """Estimated from the first file, since asking each would take as long as opening them all."""
        first = self._first.reader.stored_bytes(path)
        if path not in self._outline.along:
            return first
        sizes = [each.member.version.size for each in self._stretches if each.member.version]
        return first * sum(sizes) // sizes[0]

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        """The boxes of a block make a lattice, which is read from each file at once."""
        sides = [sorted({(box[axis].start, box[axis].stop) for box in boxes}) for axis in range(len(boxes[0]))]
        picks = [np.concatenate([np.arange(*side) for side in each]) for each in sides]
        values, cells, damage = self._read(Array.at(self.snapshot, path, False, CPU), picks)
        found = []
        for box in boxes:
            starts = (int(np.searchsorted(pick, side.start)) for pick, side in zip(picks, box, strict=True))
            where: Any = (*(slice(at, at + side.stop - side.start) for at, side in zip(starts, box, strict=True)), ...)
            lost = cells is not None and cells[where].any()
            found.append(BoxValues(values[where], cells[where], damage) if lost else BoxValues(values[where]))  # type: ignore[index]
        return found

    def _read(self, whole: Array, picks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray | None, str | None]:
        shape = tuple(map(len, picks))
        if whole.path in self._outline.times:
            return self.snapshot.remember(("times", whole.path), lambda: self._times(whole))[picks[0]], None, None
        values, cells, damage = np.zeros(shape, whole.info.dtype), None, None
        for number, where, key in self._parts(whole.path, picks):
            try:
                if whole.path not in self._outline.along and whole.path not in self._outline.constant:
                    self._check_constant(whole.path, key)
                part, lost, why = self._from_file(number, whole, key)
                if part.shape == shape and lost is None:
                    return part, None, None
                values[where] = part
            except FileChangedError:
                raise
            except ExplorerError as error:
                lost, why = True, str(error)
            if lost is not None:
                cells = np.zeros(shape, np.uint8) if cells is None else cells
                cells[where], damage = lost * np.uint8(Cell.DAMAGED), damage or why
        return values, cells, damage

    def _parts(self, path: str, picks: list[np.ndarray]) -> Iterator[tuple[int, Any, tuple[Any, ...]]]:
        """Each file's number, the place of its cells among those picked, and their key in the file."""
        if not (along := self._outline.along.get(path)):
            yield 0, ..., tuple(map(_as_slice, picks))
            return
        starts, steps = self._starts[along.time], picks[along.axis]
        owners = np.searchsorted(starts, steps, "right") - 1
        for number in np.unique(owners).tolist():
            key, sides = list(picks), [slice(None)] * len(picks)
            sides[along.axis] = slice(*np.searchsorted(owners, [number, number + 1]))
            key[along.axis] = steps[sides[along.axis]] - starts[number] + self._stretches[number].start(along.time)
            yield number, (*sides, ...), tuple(map(_as_slice, key[1:] if along.added else key))

    def _times(self, whole: Array) -> np.ndarray:
        """The survey has read them, so no file is opened again."""
        path, form = whole.path, Form.of(whole)
        as_stored = all(form.stores_like(each.member.forms[path]) for each in self._stretches)
        parts = [
            each.member.stored_times[path][each.start(path) :] if as_stored else each.times(path)
            for each in self._stretches
        ]
        return np.concatenate(parts).astype(whole.info.dtype)

    def _from_file(self, number: int, whole: Array, key: tuple[Any, ...]) -> tuple[np.ndarray, Any, str | None]:
        """The values, which of them are damaged, and why."""
        part = self._part(number, whole.path)
        self._check_shape(number, whole, part)
        raw = part.sibling(part.path, raw=True)
        selection = raw.select(grids.reordered(self._outline.labels.arrays[part.path], key, self._orders(number, part)))
        try:
            return variables.read_as(whole, part, selection, "raise"), None, None
        except DamagedDataError as error:
            lost = np.ma.getmaskarray(raw.numbers(selection, "mask"))
            return np.ma.getdata(variables.read_as(whole, part, selection, "mask")), lost, str(error)

    def _part(self, number: int, path: str) -> Array:
        member = self._stretches[number].member
        with locks.bookkeeping:
            file = self._open.get(number) or self._open.setdefault(number, File(member.source, self._confinement))
        # The child has one file open at a time, so threads that took turns with it would each open theirs thrice.
        with contextlib.nullcontext() if member.source.concurrency else self._opening:
            part = self._outline.array_at(member.confirmed(file.snapshot()), path)
            if (chunks := part.info.storage.chunks) and math.prod(chunk_grid(part.info.shape, chunks)) <= _FEW_CHUNKS:
                part.stored.index()
        self.snapshot.watch_links(part.info)
        return part

    def _check_shape(self, number: int, whole: Array, part: Array) -> None:
        shape, names = list(whole.info.shape), [dim.name for dim in whole.info.dims]
        if (along := self._outline.along.get(whole.path)) and along.added:
            shape, names = shape[1:], names[1:]
        elif along:
            shape[along.axis] = len(self._stretches[number].member.times[along.time])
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
        known, depth = self._stretches[number].member.digests, self._outline.labels.depth
        digests = (
            known[each] if each in known else grids.digest_at(part.snapshot, each, depth(each)) for each in fixed
        )
        return *digests, *(text_attribute(part.attrs, name) for name in ("coordinates", "grid_mapping", "mesh"))

    def _check_constant(self, path: str, key: tuple[Any, ...]) -> None:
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


def _as_slice(indices: np.ndarray) -> Any:
    return slice(int(indices[0]), int(indices[-1]) + 1) if indices[-1] - indices[0] + 1 == len(indices) else indices
