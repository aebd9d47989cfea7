"""Finds the text of MATLAB's `string` objects, whose variables hold only a handle into `#subsystem#`."""

import math
from dataclasses import dataclass

import numpy as np

from explorer.conventions.tables import objects
from explorer.decode.array import Array
from explorer.errors import ExplorerError
from explorer.job import Job
from explorer.store.file import Snapshot

_HANDLE = 0xDD000000
_MOST_AXES = 32
_MISSING = 2**64 - 1
"""The length of a missing string."""
_UNKNOWN = "its layout is not a known one"


@dataclass(frozen=True, eq=False)
class Strings:
    """The stored words are a version, the rank, the dimensions, each string's length, and then all their UTF-16."""

    words: Array
    shape: tuple[int, ...]
    """In reverse, as that of every stored array is."""

    @classmethod
    def of(cls, handle: Array) -> "Strings":
        """A handle is a mark, a rank, dimensions, an object's number and its class's."""
        numbers = _flat(handle, slice(7)).tolist()
        if len(numbers) != 6 or numbers[:4] != [_HANDLE, 2, 1, 1]:
            raise ExplorerError(_UNKNOWN)
        snapshot = handle.snapshot
        paths = snapshot.remember("MATLAB saved objects", lambda: _saved_objects(snapshot))
        words = Array.at(snapshot, paths[numbers[4]], raw=True)
        version, rank, *rest = _flat(words, slice(2 + _MOST_AXES)).tolist()
        if words.dtype != np.uint64 or version != 1 or not 2 <= rank <= len(rest):
            raise ExplorerError(_UNKNOWN)
        if 2 + rank + math.prod(rest[:rank]) > math.prod(words.shape):
            raise ExplorerError("it has fewer lengths than strings")
        return cls(words, tuple(reversed(rest[:rank])))

    def read(self, numbers: np.ndarray, job: Job | None) -> np.ndarray:
        """These strings, which are counted in the stored order, as UTF-8. A missing one is empty."""
        first, count = 2 + len(self.shape), math.prod(self.shape)
        lengths = _flat(self.words, slice(first, first + int(numbers.max()) + 1), job)
        lengths = np.where(lengths == _MISSING, 0, lengths)
        if lengths.sum(dtype=np.float64) > 4 * (math.prod(self.words.shape) - first - count):
            raise ExplorerError(f"{self.words.label}: its strings are longer than their text")
        stops = 2 * np.cumsum(lengths.astype(np.int64))[numbers]
        starts = stops - 2 * lengths[numbers].astype(np.int64)
        low, high = int(starts.min()) // 8, -(-int(stops.max()) // 8)
        text = _flat(self.words, slice(first + count + low, first + count + high), job).astype("<u8").tobytes()
        spans = zip((starts - 8 * low).tolist(), (stops - 8 * low).tolist(), strict=True)
        return objects(text[start:stop].decode("utf-16-le", "replace").encode() for start, stop in spans)


def _flat(vector: Array, part: slice, job: Job | None = None) -> np.ndarray:
    """Some of a row or a column."""
    key = tuple(part if length == max(vector.shape) else 0 for length in vector.shape)
    return vector.read(vector.select(key), job=job).reshape(-1)


def _saved_objects(snapshot: Snapshot) -> dict[int, str]:
    """The path of the value of each object that is saved as one value, by the object's number.

    The first cell of `MCOS` is a table of 32-bit words. Its words 3 to 5 are the offsets in bytes of the saved
    objects' properties, of the objects, and of their end. The values are the cells from the third on.
    """
    listed = Array.at(snapshot, "/#subsystem#/MCOS", raw=True)
    cells = _flat(listed, slice(None)).tolist()
    words = _flat(Array.at(snapshot, cells[0], raw=True), slice(None)).view("<u4")
    if words[0] not in (2, 3, 4):
        raise ExplorerError(_UNKNOWN)
    at, objects_start, objects_end = (words[3:6] // 4).tolist()
    values: list[str | None] = []
    while at < objects_start:
        # A count, and a name, a kind and a value for each property. Kind 1 is a cell. Blocks have an even length.
        count = int(words[at])
        values.append(cells[2 + int(words[at + 3])] if count == 1 and words[at + 2] == 1 else None)
        at += (3 * count + 2) // 2 * 2
    blocks = words[objects_start:objects_end].reshape(-1, 6)[:, 3].tolist()
    return {number: path for number, block in enumerate(blocks) if (path := values[block])}
