"""Expands a gzipped file, which cannot be read in parts, into a temporary file that has no name."""

import contextlib
import gc
import gzip
import io
import tempfile
import weakref
import zlib
from typing import Any

from explorer import limits, locks
from explorer.errors import ExplorerError
from explorer.store.source import Source, StreamSource, Version, read_bytes
from explorer.wording import size_text

SIGNATURE = b"\x1f\x8b"
_BLOCK_BYTES = 2**22
_COLLECT_AFTER_FILES, _COLLECT_AFTER_BYTES = 48, 2**30
_uncollected: weakref.WeakKeyDictionary[Source, int] = weakref.WeakKeyDictionary()
"""The size of each copy that has been made since garbage was last collected."""


class _Stream(io.RawIOBase):
    def __init__(self, source: Source, version: Version) -> None:
        self._source, self._version, self._position = source, version, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = read_bytes(self._source, self._version, self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def first_bytes(source: Source, version: Version, count: int) -> bytes:
    """The start of what the file expands to, as far as that is sound."""
    head, packed = b"", io.BytesIO(read_bytes(source, version, 0, 2 * count))
    with contextlib.suppress(EOFError, gzip.BadGzipFile, zlib.error), gzip.open(packed) as stream:
        while data := stream.read1(count - len(head)):
            head += data
    return head


def expanded(source: Source, version: Version) -> Source:
    """The temporary file lasts as long as the source that this returns."""
    most = limits.gunzip_bytes()
    _free_unused_copies()
    try:
        with contextlib.ExitStack() as on_failure:
            copy = on_failure.enter_context(tempfile.TemporaryFile())
            with gzip.open(io.BufferedReader(_Stream(source, version), _BLOCK_BYTES)) as stream:
                while data := stream.read(_BLOCK_BYTES):
                    if copy.tell() + len(data) > most:
                        raise ExplorerError(
                            f"{source.name}: it expands to more than the limit of {size_text(most)} "
                            "(H5NC_GUNZIP_LIMIT_MB); unpack it first"
                        )
                    copy.write(data)
            copy.flush()
            on_failure.pop_all()
    except EOFError:
        raise ExplorerError(f"{source.name}: the file is truncated: its gzip stream has no end") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ExplorerError(f"{source.name}: its gzip stream is damaged ({error})") from None
    except OSError as error:
        raise ExplorerError(f"{source.name}: its temporary copy cannot be kept: {error.strerror}") from None
    found = StreamSource(copy, source.name)
    found.slow = False
    weakref.finalize(found, copy.close)
    with locks.bookkeeping:
        _uncollected[found] = copy.tell()
    return found


def _free_unused_copies() -> None:
    """Snapshots lie in reference cycles, so a pass over a series could run out of descriptors or disk before Python
    collected them."""
    with locks.bookkeeping:
        if len(_uncollected) < _COLLECT_AFTER_FILES and sum(_uncollected.values()) < _COLLECT_AFTER_BYTES:
            return
        _uncollected.clear()
    gc.collect()
