"""The entries on disk, one to a file.

An entry appears by a rename and never changes, so processes need no locks, which NFS may lack. Whatever goes wrong
with the folder only costs the pass that an entry would have saved.
"""

import contextlib
import math
import os
import re
import sys
import time
import uuid
from typing import Any, NamedTuple

from explorer import limits
from explorer.disk_cache import entries

_OURS = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{32}\.partial)?")
_MOST_ENTRIES = 4096
"""So many are quick to list."""
_LARGEST_SHARE = 4
"""An entry may take the limit divided by this."""
_RECOUNT_S = 1.0
_counted = -math.inf, 0
"""When this process last listed the folder, and the bytes that have been free since."""


class Entry(NamedTuple):
    used_s: float
    size: int
    path: str


def location() -> str:
    from platformdirs import user_cache_dir

    return os.path.join(user_cache_dir("h5nc-explorer"), "results")


def load(name: str) -> Any:
    """The value that was saved under this name, or None."""
    path = os.path.join(location(), name)
    with contextlib.suppress(OSError, ValueError, MemoryError), open(path, "rb") as stream:
        if _is_private(os.fstat(stream.fileno())):
            value = entries.decode(name, stream)
            with contextlib.suppress(OSError):
                os.utime(path)
            return value
    return None


def save(name: str, value: Any, most_bytes: float = math.inf) -> bool:
    """Tells whether the value was kept."""
    try:
        parts = entries.encode(name, value)
    except TypeError:  # It holds objects.
        return False
    limit, folder = limits.disk_cache_bytes(), location()
    size, partial = sum(map(len, parts)), os.path.join(folder, f"{name}.{uuid.uuid4().hex}.partial")
    if size > min(most_bytes, limit // _LARGEST_SHARE):
        return False
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        if not _is_private(os.stat(folder)):
            return False
        _make_room(size, limit)
        with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.writelines(parts)
        os.replace(partial, os.path.join(folder, name))
    except OSError:
        return False
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)
    return True


def listing() -> list[Entry]:
    """The entries, and what killed processes left half written. Those that were used longest ago come first."""
    found = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(location()) as members:
        for member in members:
            with contextlib.suppress(FileNotFoundError):
                if _OURS.fullmatch(member.name):
                    status = member.stat()
                    found.append(Entry(status.st_mtime, status.st_size, member.path))
    return sorted(found)


def remove(entry: Entry) -> None:
    with contextlib.suppress(FileNotFoundError):  # Another process was quicker.
        os.unlink(entry.path)


def problem() -> str | None:
    """Why nothing can be saved, as far as that can be told without writing."""
    nearest = folder = location()
    while not os.path.exists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
        return "the folder cannot be written to"
    return "other users have access to the folder" if nearest == folder and not _is_private(os.stat(folder)) else None


def _is_private(status: os.stat_result) -> bool:
    """On Windows, the folder inherits the rights of the user's own."""
    return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _make_room(size: int, limit: int) -> None:
    global _counted
    least = limit // _MOST_ENTRIES
    (counted_at, free), needed = _counted, max(size, least)
    if free < needed or time.monotonic() - counted_at > _RECOUNT_S:
        counted_at, present = time.monotonic(), listing()
        free = limit - sum(max(each.size, least) for each in present)
        for each in present if free < needed else ():
            remove(each)
            if (free := free + max(each.size, least)) >= needed + limit // 10:
                break
        free = min(free, needed + limit // 64)  # Other processes count on the same room.
    _counted = counted_at, free - needed
