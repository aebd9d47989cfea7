"""The reader contract over the files of a series."""

import contextlib
import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from cachetools import LRUCache

from explorer import locks
from explorer.decode.array import Array
from explorer.decode.cpu import CPU
from explorer.errors import DamagedDataError, ExplorerError, FileChangedError
from explorer.series import variables
from explorer.series.joining import Stretch
from explorer.series.outline import Outline
from explorer.series.survey import Form, coordinate_text
from explorer.store.chunk_index import chunk_grid
from explorer.store.confinement import Confinement
from explorer.store.file import File, Snapshot
from explorer.store.listing import Listing
from explorer.store.model import Box, BoxValues, Cell, VariableInfo
from explorer.store.source import Source, Version
from explorer.wording import shape_text

_MOST_OPEN = 64
_FEW_CHUNKS = 512


class SeriesSnapshot(Snapshot):
    """Its own version covers all its files, so it need not watch each."""

    def identity(self, info: VariableInfo) -> Hashable:
        return self.version, info.path

    def verify(self, info: VariableInfo, since: float) -> None:
        if not self.version.matches(self.source.version(since)):
            raise FileChangedError(f"{self.name}: a file changed while it was being read")

    def _watch(self, node: Any) -> Any:
        return node


class SeriesReader(Listing):
    """What does not run through time, and all attributes, are those of the first file."""

    def __init__(
        self,
        source: Source,
        version: Version,
        first: Snapshot,
        outline: Outline,
        stretches: list[Stretch],
        confinement: Confinement,
    ) -> None:
        self._outline, self._stretches, self._confinement = outline, stretches, confinement
        self._first = first
        self._starts = np.cumsum([0, *(len(each.times) for each in stretches)])
        self._open: LRUCache[int, File] = LRUCache(_MOST_OPEN)
        self._opening = locks.Lock()
        self._format = f"series of {len(stretches):,} files ({first.remember('format', first.reader.format)})"
        paths = tuple(each.member.source.path for each in stretches if each.member.source.path)

        def described(path: str) -> VariableInfo:
            forms: list[Form | None] = (
                [each.member.forms.get(path) for each in stretches] if path in stretches[0].member.forms else [None]
            )
            return variables.describe(Array.at(first, path), outline, int(self._starts[-1]), forms, paths)

        nodes = [described(node.path) if isinstance(node, VariableInfo) else node for node in outline.nodes]
        super().__init__(source.name, nodes)
        self.snapshot = SeriesSnapshot(source, version, self)

    def format(self) -> str:
        return self._format

    def stored_bytes(self, path: str) -> int:
        """Estimated from the first file, since asking each would take as long as opening them all."""
        first = self._first.reader.stored_bytes(path)
        return (
            int(first * self._starts[-1] // len(self._stretches[0].member.times))
            if path in self._outline.axes
            else first
        )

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
        axis, shape = self._outline.axes.get(whole.path), tuple(map(len, picks))
        if whole.path == self._outline.time:
            return self.snapshot.remember("times", lambda: self._times(whole))[picks[0]], None, None
        owners = np.searchsorted(self._starts, picks[axis], "right") - 1 if axis is not None else np.zeros(1, int)
        values, cells, damage = np.zeros(shape, whole.info.dtype), None, None
        for number in np.unique(owners).tolist():
            key, sides = list(picks), [slice(None)] * len(shape)
            if axis is not None:
                sides[axis] = slice(*np.searchsorted(owners, [number, number + 1]))
                key[axis] = picks[axis][sides[axis]] - self._starts[number] + self._stretches[number].skipped
            where: Any = (*sides, ...)
            key = key[1:] if whole.path in self._outline.stacked else key
            try:
                part, lost, why = self._from_file(number, whole, tuple(map(_as_slice, key)))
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

    def _times(self, whole: Array) -> np.ndarray:
        """The survey has read them, so no file is opened again."""
        as_stored = all(Form.of(whole).stores_like(each.member.forms[whole.path]) for each in self._stretches)
        parts = (each.member.stored_times[each.skipped :] if as_stored else each.times for each in self._stretches)
        return np.concatenate(list(parts)).astype(whole.info.dtype)

    def _from_file(self, number: int, whole: Array, key: tuple[Any, ...]) -> tuple[np.ndarray, Any, str | None]:
        """The values, which of them are damaged, and why."""
        member = self._stretches[number].member
        # The child has one file open at a time, so threads that took turns with it would each open theirs thrice.
        with contextlib.nullcontext() if member.source.concurrency else self._opening:
            snapshot = self._file(number).snapshot()
            if not snapshot.version.matches(member.version):
                raise FileChangedError(f"{snapshot.name}: the file changed while it was being read")
            part = Array.at(snapshot, whole.path)
            if (chunks := part.info.storage.chunks) and math.prod(chunk_grid(part.info.shape, chunks)) <= _FEW_CHUNKS:
                part.stored.index()
        snapshot.remember(("fits", part.path), lambda: self._check_fit(number, whole, part))
        raw = part.sibling(part.path, raw=True)
        try:
            return variables.read_as(whole, part, raw.select(key), "raise"), None, None
        except DamagedDataError as error:
            lost = np.ma.getmaskarray(raw.numbers(raw.select(key), "mask"))
            return np.ma.getdata(variables.read_as(whole, part, raw.select(key), "mask")), lost, str(error)

    def _check_fit(self, number: int, whole: Array, part: Array) -> None:
        """What the survey did not look at."""
        axis, steps = self._outline.axes.get(whole.path), len(self._stretches[number].member.times)
        shape, names = list(whole.info.shape), [dim.name for dim in whole.info.dims]
        if whole.path in self._outline.stacked:
            shape, names = shape[1:] if steps == 1 else [steps, *shape[1:]], names[1:]
        elif axis is not None:
            shape[axis] = steps
        if list(part.info.shape) != shape or [dim.name for dim in part.info.dims] != names:
            here = f"{shape_text(part.info.shape)} ({', '.join(dim.name for dim in part.info.dims)})"
            raise ExplorerError(
                f"{part.label} has a mismatched grid: {here}, not {shape_text(tuple(shape))} ({', '.join(names)})"
            )
        for path in self._outline.places.get(whole.path, ()) if number else ():
            here = _coordinate(part.snapshot, path)
            there = _coordinate(self._first, path)
            if here != there:
                raise ExplorerError(
                    f"{part.label} has a mismatched grid: {path} has {here}, but in the first file {there}"
                )

    def _file(self, number: int) -> File:
        with locks.bookkeeping:
            if number not in self._open:
                self._open[number] = File(self._stretches[number].member.source, self._confinement)
            return self._open[number]


def _coordinate(snapshot: Snapshot, path: str) -> str:
    def text() -> str:
        array = Array.at(snapshot, path)
        return coordinate_text(array.read(array.select()))

    return snapshot.remember(("coordinate", path), text)


def _as_slice(indices: np.ndarray) -> Any:
    return slice(int(indices[0]), int(indices[-1]) + 1) if indices[-1] - indices[0] + 1 == len(indices) else indices
