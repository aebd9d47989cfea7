"""A file behind a URL. It fetches only the ranges asked for, merged and in parallel."""

import os
import threading
import time
from collections.abc import Sequence
from typing import Any

from cachetools import LRUCache

from explorer.errors import FileChangedError
from explorer.store.source import Version
from explorer.store.transports import Span, Transport, transport_for
from explorer.store.urls import redacted

_PAGE_BYTES = 2**17
"""libhdf5 asks for metadata a few bytes at a time, so small reads fetch and keep a page."""
_PAGE_CACHE_BYTES = 2**25
_GAP_BYTES = 2**16
_REQUEST_BYTES = 2**23
_TRUST_S = 2.0
"""How long metadata is served without asking the server again. Values are always confirmed."""


class RemoteSource:
    path: str | None = None
    slow = True
    concurrency = 16

    def __init__(self, url: str, storage_options: dict[str, Any]) -> None:
        self.name = redacted(url)
        self._arguments = url, storage_options
        self._connection = os.getpid(), transport_for(url, self.name, storage_options)
        self._pages: LRUCache[tuple[Version, int], bytes] = LRUCache(_PAGE_CACHE_BYTES // _PAGE_BYTES)
        self._lock = threading.Lock()
        self._known: tuple[Version, float] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteSource, self._arguments

    @property
    def _transport(self) -> Transport:
        if self._connection[0] != os.getpid():  # fsspec's event loop does not survive a fork.
            self._connection = os.getpid(), transport_for(self._arguments[0], self.name, self._arguments[1])
        return self._connection[1]

    def version(self, since: float | None = None) -> Version:
        now, known = time.monotonic(), self._known
        if known and known[1] >= (now - _TRUST_S if since is None else since):
            return known[0]
        version, head = self._transport.probe(1 if known else _PAGE_BYTES)
        self._known = version, now
        if head is not None and len(head) == min(_PAGE_BYTES, version.size):
            with self._lock:
                self._pages[version, 0] = head
        return version

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        wanted = [(min(o, version.size), min(o + len(b), version.size)) for o, b in zip(offsets, buffers, strict=True)]
        if len(wanted) == 1 and wanted[0][1] - wanted[0][0] <= _PAGE_BYTES // 2:
            parts = self._paged(version, *wanted[0])
        else:
            spans = _requests(wanted)
            parts = list(zip((start for start, _ in spans), self._fetch(version, spans), strict=True))
        for (start, stop), buffer in zip(wanted, buffers, strict=True):
            for offset, data in parts:
                low, high = max(start, offset), min(stop, offset + len(data))
                if low < high:
                    memoryview(buffer)[low - start : high - start] = memoryview(data)[low - offset : high - offset]
        return [stop - start for start, stop in wanted]

    def _paged(self, version: Version, start: int, stop: int) -> list[tuple[int, bytes]]:
        with self._lock:
            pages = {at: self._pages.get((version, at)) for at in range(start - start % _PAGE_BYTES, stop, _PAGE_BYTES)}
        absent = [(at, min(at + _PAGE_BYTES, version.size)) for at, page in pages.items() if page is None]
        for (at, _), page in zip(absent, self._fetch(version, absent), strict=True):
            with self._lock:
                pages[at] = self._pages[version, at] = page
        return [(at, page or b"") for at, page in pages.items()]

    def _fetch(self, version: Version, spans: list[Span]) -> list[bytes]:
        if not spans:
            return []
        asked = time.monotonic()
        parts, seen = self._transport.fetch(spans)
        short = any(len(part) != stop - start for part, (start, stop) in zip(parts, spans, strict=True))
        if short or any(each != version for each in seen):
            self._known = None
            raise FileChangedError(f"{self.name}: the file changed on the server while it was being read")
        if seen:
            self._known = version, asked
        return parts


def _requests(wanted: list[Span]) -> list[Span]:
    """Joins ranges that lie close together, and splits long ones so that they come in parallel."""
    joined: list[list[int]] = []
    for start, stop in sorted(span for span in wanted if span[0] < span[1]):
        if joined and start - joined[-1][1] <= _GAP_BYTES:
            joined[-1][1] = max(joined[-1][1], stop)
        else:
            joined.append([start, stop])
    return [(at, min(at + _REQUEST_BYTES, stop)) for start, stop in joined for at in range(start, stop, _REQUEST_BYTES)]
