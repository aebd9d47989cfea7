"""Stores that are many objects under keys, as a Zarr folder is, and how their changes are noticed.

No one stamp covers such a store, and listing all of it for each read would take too long. So a `Watch` keeps the stamp
of each object that has been looked at. All that is cached was made from those, and is dropped when one of them changes.

On disk, metadata and coordinates are checked before every request. A read checks the chunks that it uses, and a cached
result those of its inputs. All objects are also checked in turn, which is how a picture on screen catches up.
"""

import functools
import math
import os
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

from cachetools import LRUCache

from explorer import locks
from explorer.errors import FileChangedError

MARKERS = ("zarr.json", ".zgroup", ".zarray", ".zmetadata")
"""A folder with one of these is a store."""
FROM_CACHE = math.inf
"""The time at which a read began, for one that was given a cached result and so has not looked at its inputs."""
_CHECKS_PER_S, _MOST_CHECKS = 50_000, 20_000
_MANY_DESCRIBING, _MOST_COSTLY_CHECKS = 1024, 64
Stamps = Callable[[Sequence[str]], Sequence[Hashable]]
"""Gives the present stamp of each key, which is None where there is no object."""
Read = tuple[str, int, Any]
"""A key, an offset in its object, and a byte buffer to fill."""


def is_store(path: str) -> bool:
    return any(os.path.isfile(os.path.join(path, name)) for name in MARKERS)


def is_plain_folder(path: str) -> bool:
    """A store is a folder too, but counts as one file."""
    return os.path.isdir(path) and not is_store(path)


class Objects(Protocol):
    """Keys have forward slashes, and a folder's key ends in one unless it is the top, which is ""."""

    slow: bool
    concurrency: int

    def sizes(self, keys: Sequence[str], prefetch_bytes: int = 0) -> list[int | None]:
        """None where there is no object. Those of up to `prefetch_bytes` are about to be read."""

    def read(self, reads: Sequence[Read]) -> list[int]:
        """Returns the counts, which are short where an object ends or is corrupt."""

    def members(self, folder: str) -> dict[str, bool] | None:
        """Whether each name in a folder is itself a folder; None if the store cannot be listed."""

    def confirm(self, keys: Sequence[str]) -> None:
        """Raises FileChangedError if one of these objects is no longer as it was when it was looked at."""

    def seen_in(self, folder: str) -> list[str]:
        """The keys below a folder that `confirm` knows, whoever looked at them."""

    def describes_others(self, keys: Sequence[str]) -> None:
        """Says that these objects hold metadata or coordinates, on which any request may rest."""

    def address(self, folder: str) -> int | None:
        """Equal for two folders that are one, where links make that possible."""


class Watch:
    """The objects of one store that have been looked at, with their stamps. It ends when one of them has changed."""

    def __init__(self, generation: int) -> None:
        self.generation, self.has_ended, self.checked_at = generation, False, time.monotonic()
        self._stamps: dict[str, int] = {}
        self._keys: list[str] = []
        self._turn = self._costly_checks = 0
        self.describing: set[str] = set()
        """The keys of metadata and coordinates."""

    def note(self, name: str, key: str, stamp: Hashable, sure: bool = True) -> None:
        """Without `sure`, the object could change and keep its stamp, so only the reads in progress may use it."""
        with locks.bookkeeping:
            if key not in self._stamps:
                self._stamps[key] = hash(stamp)
                self._keys.append(key)
        if self._stamps[key] != hash(stamp):
            self.has_ended = True
            raise changed(name)
        if not sure:
            self.has_ended = True

    def confirm(self, name: str, keys: Sequence[str], stamps: Stamps) -> None:
        if self._has_changed([key for key in keys if key in self._stamps], stamps):
            raise changed(name)

    def seen_in(self, folder: str) -> list[str]:
        return [key for key in self._keys[:] if key.startswith(folder)]

    def check_describing(self, stamps: Stamps) -> None:
        """Once a loop has spent longer on these checks than reading the objects again would take, the watch ends."""
        started, keys = time.monotonic(), [key for key in self.describing.copy() if key in self._stamps]
        self._has_changed(keys, stamps)
        if len(keys) > _MANY_DESCRIBING and time.monotonic() - started > started - self.checked_at:
            self._costly_checks += 1
        if self._costly_checks > _MOST_COSTLY_CHECKS:
            self.has_ended = True

    def check_next(self, count: int, stamps: Stamps) -> None:
        """Each call goes on where the last one stopped, so that all objects get their turn."""
        with locks.bookkeeping:
            count, start = min(count, len(self._keys)), self._turn
            keys = self._keys[start : start + count]
            keys += self._keys[: count - len(keys)]
            self._turn = (start + count) % max(1, len(self._keys))
        self._has_changed(keys, stamps)
        self.checked_at = time.monotonic()

    def _has_changed(self, keys: Sequence[str], stamps: Stamps) -> bool:
        if all(self._stamps[key] == hash(stamp) for key, stamp in zip(keys, stamps(keys), strict=True)):
            return False
        self.has_ended = True
        return True


_watches: LRUCache[Hashable, Watch] = LRUCache(2**16)


def watch_of(store: Hashable) -> Watch:
    """All who open one store share its watch, as they share the cache. A later one has a higher generation."""
    with locks.bookkeeping:
        if (watch := _watches.get(store)) is None or watch.has_ended:
            watch = _watches[store] = Watch(max(time.time_ns(), watch.generation + 1 if watch else 0))
        return watch


def folder_generation(top: str, since: float | None) -> int:
    """Before a read, it checks more chunks the longer the pause has been. A read confirms its own."""
    watch, stamps = watch_of(top), functools.partial(file_stamps, top)
    earned = min(int((time.monotonic() - watch.checked_at) * _CHECKS_PER_S), _MOST_CHECKS)
    watch.check_describing(stamps)
    watch.check_next(earned if since is None else sys.maxsize if since == FROM_CACHE else 0, stamps)
    return watch_of(top).generation


def watch_array(top: str, path: str) -> int:
    """Looks at all the objects of an array on disk, and at their folders. Returns how many there are."""
    watch, count = watch_of(top), 0
    # A store that is one array has no folder for it.
    for folder, _, names in os.walk(top + path if os.path.isdir(top + path) else top):
        prefix = f"{folder[len(top) :].replace(os.sep, '/')}/".lstrip("/")
        keys = [prefix, *(prefix + name for name in names)]
        for key, stamp in zip(keys, file_stamps(top, keys), strict=True):
            watch.note(top, key, stamp)
        count += len(names)
    return count


def changed(name: str) -> FileChangedError:
    return FileChangedError(f"{name}: the store changed while it was being read")


def file_stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def file_stamps(top: str, keys: Sequence[str]) -> list[Hashable]:
    found: list[Hashable] = []
    for key in keys:
        try:
            found.append(file_stamp(os.stat(f"{top}/{key}")))
        except OSError:
            found.append(None)
    return found
