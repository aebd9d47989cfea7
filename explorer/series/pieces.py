"""What all readers of a series share: their snapshot, and how a block is put together from pieces of several files."""

import abc
import itertools
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.decode.array import Array
from explorer.decode.cpu import CPU
from explorer.decode.selection import as_slice
from explorer.disk_cache.keys import TransientError
from explorer.errors import DamagedDataError, ExplorerError, FileChangedError
from explorer.series import variables
from explorer.series.joining import Note
from explorer.series.source import PartSource, SeriesSource
from explorer.store.file import Snapshot
from explorer.store.listing import Listing
from explorer.store.model import Box, BoxValues, Cell, NodeInfo, Reader, StepOrigins, VariableInfo
from explorer.store.nested_reads import is_nested
from explorer.store.objects import FROM_CACHE
from explorer.store.source import Source, Version

Key = tuple[Any, ...]
Cells = tuple[np.ndarray, Any, str | None]
"""Values, which of them are damaged if any are, and why."""
_MOST_NOTES = 20


class SeriesSnapshot(Snapshot):
    """Its own version covers all its files, so it need not watch each."""

    def __init__(
        self,
        source: Source,
        version: Version,
        reader: Reader,
        notes: list[Note],
        has_links: bool = False,
        parts: Sequence[Snapshot] = (),
    ) -> None:
        """`parts` are the snapshots that it stacks or merges."""
        super().__init__(source, version, reader)
        notes = list(dict.fromkeys(notes))  # Each variable of an ensemble gives the same note.
        self.all_notes = sorted(notes, key=lambda each: (not each.remedy, bool(each.code)))
        """Conflicts come first, and then what was done."""
        self.runs: list[list[str]] = []
        """The names of all its files, in groups that hold the same variables of one member."""
        self.trusts_disk_cache = False
        """Whether what it says of its files may have been found out by an earlier process."""
        self._parts = parts
        self.has_links: bool = has_links or any(isinstance(each, SeriesSnapshot) and each.has_links for each in parts)
        # The version does not cover linked files, nor tell the parts of one series apart.
        self._serial = uuid.uuid4().int if self.has_links or isinstance(source, PartSource) else None
        self.notes = [str(each) for each in self.all_notes[:_MOST_NOTES]]
        if len(notes) > _MOST_NOTES:
            self.notes.append(f"There are {len(notes) - _MOST_NOTES:,} more such notes; h5nc check lists them.")

    def identity(self, info: VariableInfo) -> Hashable:
        return self.version, info.path, self._serial

    def lasting_key(self) -> Hashable:
        if self._serial or self._meets_links():
            raise TransientError
        return self.version, *self.all_notes  # A passing fault may have left a file out.

    def first_hand(self) -> Snapshot:
        return self.origin.first_hand().snapshot() if self.origin and self.trusts_disk_cache else self

    def share_no_values(self) -> None:
        """Keeps it from what other snapshots of these files have put into any cache."""
        self._serial = uuid.uuid4().int

    @property
    def is_scattered(self) -> bool:
        return True

    def step_origins(self, info: VariableInfo) -> StepOrigins | None:
        assert isinstance(self.reader, PieceReader)
        return None if self.has_links or self._meets_links() else self.reader.step_origins(info)

    def _meets_links(self) -> bool:
        """Whether a read has led out of the series' own files."""
        return bool(self._others) or any(
            each._meets_links() if isinstance(each, SeriesSnapshot) else each._others for each in self._parts
        )

    def is_current(self, version: Version) -> bool:
        return super().is_current(version) and all(each.is_current(each.version) for each in self._parts)

    def local_files(self) -> list[str]:
        """Also those that were left out."""
        files = self.source.files() if isinstance(self.source, SeriesSource) else []
        return [*(each.path for each in files if each.path), *super().local_files()]

    def watch_links(self, part: VariableInfo) -> None:
        """This snapshot stays current only as long as the files that a part of a variable links to."""
        super()._watch(part)

    def verify(self, info: VariableInfo, since: float) -> None:
        if is_nested.get():  # Each piece has confirmed its own file, and to ask all for each block would be quadratic.
            return
        now = self.source.version(since)
        # Only its generation tells that a store has changed since a result was cached.
        is_exact = since == FROM_CACHE and now.is_folder and not self.source.concurrency
        if not self.version.matches(now) or (is_exact and now != self.version):
            raise FileChangedError(f"{self.name}: a file changed while it was being read")

    def _watch(self, node: Any) -> Any:
        return node


class PieceReader(Listing, abc.ABC):
    """A piece that cannot be read, or does not fit, is damage to its own cells."""

    snapshot: SeriesSnapshot

    def __init__(self, name: str, nodes: Iterable[NodeInfo], file_count: int, file_format: str) -> None:
        super().__init__(name, nodes)
        self._file_count, self._file_format = file_count, file_format

    def format(self) -> str:
        count = "1 file" if self._file_count == 1 else f"{self._file_count:,} files"
        return f"series of {count} ({self._file_format})"

    def step_origins(self, info: VariableInfo) -> StepOrigins | None:
        return None

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        """The boxes of a block make a lattice, which is read from each file at once."""
        sides = [sorted({(box[axis].start, box[axis].stop) for box in boxes}) for axis in range(len(boxes[0]))]
        picks = [np.concatenate([np.arange(*side) for side in each]) for each in sides]
        values, cells, damage = self._read(Array.at(self.snapshot, path, False, CPU), picks)
        places = [_places_of(each) for each in sides]
        found = []
        for box in boxes:
            where: Any = (*[place[side.start] for place, side in zip(places, box, strict=True)], ...)
            lost = cells is not None and cells[where].any()
            found.append(BoxValues(values[where], cells[where], damage) if lost else BoxValues(values[where]))
        return found

    def _read(self, whole: Array, picks: list[np.ndarray]) -> Cells:
        shape = tuple(map(len, picks))
        values, cells, damage = np.empty(shape, whole.info.dtype), None, None
        for number, where, key in self._pieces(whole.path, picks):
            try:
                piece, lost, why = self._from_piece(number, whole, key)
                if piece.shape == shape and lost is None:
                    return piece, None, None
                values[where] = piece
            except FileChangedError:
                raise
            except ExplorerError as error:
                values[where], lost, why = np.zeros((), values.dtype), True, str(error)
            if lost is not None:
                cells = np.zeros(shape, np.uint8) if cells is None else cells
                cells[where], damage = lost * np.uint8(Cell.DAMAGED), damage or why
        return values, cells, damage

    @abc.abstractmethod
    def _pieces(self, path: str, picks: list[np.ndarray]) -> Iterable[tuple[int, Any, Key]]:
        """Each piece's number, the place of its cells among those picked, and their key in the piece."""

    @abc.abstractmethod
    def _from_piece(self, number: int, whole: Array, key: Key) -> Cells: ...


def _places_of(spans: list[tuple[int, int]]) -> dict[int, slice]:
    """Where each span lies, by its start, once they are laid end to end."""
    edges = itertools.pairwise([0, *itertools.accumulate(stop - start for start, stop in spans)])
    return {start: slice(*place) for (start, _), place in zip(spans, edges, strict=True)}


def split_along(
    picks: list[np.ndarray], axis: int, added: bool, starts: np.ndarray, skipped: Callable[[int], int] = lambda _: 0
) -> Iterator[tuple[int, Any, Key]]:
    """The pieces of a variable that begin at `starts` along one axis. With `added`, they lack that axis, the first."""
    steps = picks[axis]
    owners = np.searchsorted(starts, steps, "right") - 1
    edges = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(steps)]
    key, sides = list(map(as_slice, picks)), [slice(None)] * len(picks)
    is_run = type(key[axis]) is slice
    for first, stop in itertools.pairwise(edges) if len(steps) else ():
        number = int(owners[first])
        shift, sides[axis] = skipped(number) - int(starts[number]), slice(first, stop)
        start = int(steps[first]) + shift
        key[axis] = slice(start, start + stop - first) if is_run else as_slice(steps[first:stop] + shift)
        yield number, (*sides, ...), tuple(key[1:] if added else key)


def read_piece(whole: Array, piece: Array, key: Key) -> Cells:
    """The values are as `whole` stores them."""
    raw = piece.sibling(piece.path, raw=True)
    selection = raw.select(key)
    try:
        return variables.read_as(whole, piece, selection, "raise"), None, None
    except DamagedDataError as error:
        lost = np.ma.getmaskarray(raw.numbers(selection, "mask"))
        return np.ma.getdata(variables.read_as(whole, piece, selection, "mask")), lost, str(error)
