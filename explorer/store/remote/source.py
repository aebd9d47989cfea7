"""A file behind a URL. It fetches only the ranges asked for, merged and in parallel."""

import os
import re
import time
from collections.abc import Iterable, Sequence
from typing import Any

import fsspec
from cachetools import LRUCache

from explorer import locks
from explorer.errors import ExplorerError, FileChangedError
from explorer.store.remote import dap
from explorer.store.remote.filesystems import FilesystemTransport
from explorer.store.remote.http import HttpTransport
from explorer.store.remote.http_client import CONNECTIONS
from explorer.store.remote.objects import RemoteObjects
from explorer.store.remote.transport import TRUST_S, ByteRange, Transport, identity_of
from explorer.store.source import Version, read_bytes
from explorer.store.urls import redacted

_PAGE_BYTES = 2**17
"""Metadata is read a few bytes at a time, so small reads fetch and keep a page."""
_PAGE_CACHE_BYTES = 2**25
_PRELOADED_PAGES, _PRELOADED_BYTES = 64, 2**10
"""With the gaps between them, so many pages still fit the cache."""
_GAP_BYTES = 2**16
_REQUEST_BYTES = 2**23


class RemoteSource:
    path: str | None = None
    slow = True
    concurrency = CONNECTIONS

    def __init__(self, url: str, storage_options: dict[str, Any]) -> None:
        self.name = redacted(url)
        self._arguments = url, storage_options
        self._connection = os.getpid(), _transport_for(url, self.name, storage_options)
        self._pages: LRUCache[tuple[Version, int], bytes] = LRUCache(_PAGE_CACHE_BYTES // _PAGE_BYTES)
        self._known: tuple[Version, float] | None = None
        self.objects: RemoteObjects | None = None
        """Set once the URL has turned out to be a store of many objects."""
        self.dap: dap.DapServer | None = None
        """Set once it has turned out to be an OPeNDAP dataset."""
        self._is_file = False

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteSource, self._arguments

    @property
    def _transport(self) -> Transport:
        if self._connection[0] != os.getpid():  # fsspec's event loop does not survive a fork.
            self._connection = os.getpid(), _transport_for(self._arguments[0], self.name, self._arguments[1])
        return self._connection[1]

    def version(self, since: float | None = None) -> Version:
        if self.dap:
            return self.dap.description().version
        if not (self._is_file or self.objects):
            return self._version_of_any_kind(since)
        if not self.objects:
            return self._file_version(since)
        self.objects = self.objects.latest()
        return self.objects.version

    def _version_of_any_kind(self, since: float | None) -> Version:
        """Looks for an OPeNDAP dataset where the URL says so, or where the server gives a page or refuses the URL."""
        url, options = self._arguments
        if not (dap.has_dap_scheme(url) or url.lower().startswith(("http://", "https://"))):
            return self._first_version(since)
        server, is_likely = dap.DapServer(url, self.name, options), dap.looks_like_dap(url)
        if is_likely and (server.find() or dap.has_dap_scheme(url)):
            return self._dap_version(server)
        try:
            version = self._first_version(since)
        except ExplorerError as error:
            if not is_likely and re.search(r"answers (400|404|405|500)\b", str(error)) and server.find():
                return self._dap_version(server)
            raise
        head = self._pages.get((version, 0), b"")[:64].lstrip()
        if not is_likely and head.startswith((b"<", b"Error")) and server.find():
            return self._dap_version(server)
        return version

    def _dap_version(self, server: dap.DapServer) -> Version:
        version = server.description().version
        self.dap, self.concurrency = server, dap.CONNECTIONS
        return version

    def _first_version(self, since: float | None) -> Version:
        """Looks for a store where the name says so, or where a name with no extension gives no file."""
        is_named = bool(re.search(r"(?i)\.(nc)?zarr(/|$)|/$", self.name))
        if is_named and (found := self._store_version()):
            return found
        may_be_store = not is_named and not re.search(r"\.[A-Za-z]\w*$", self.name)
        try:
            version = self._file_version(since)
        except ExplorerError as error:
            if may_be_store and re.search(r"\b40[34]\b|a folder", str(error)) and (found := self._store_version()):
                return found
            raise
        is_page = may_be_store and read_bytes(self, version, 0, 64).lstrip().startswith(b"<")
        if is_page and (found := self._store_version()):
            return found
        self._is_file = True
        return version

    def _store_version(self) -> Version | None:
        objects = RemoteObjects(self._arguments[0], self.name, self._arguments[1])
        if not objects.exists():
            return None
        self.objects = objects
        return objects.version

    def _file_version(self, since: float | None) -> Version:
        now, known = time.monotonic(), self._known
        if known and known[1] >= (now - TRUST_S if since is None else since):
            version = known[0]
        else:
            # The first page is needed again if this is the first version, or one that cannot be confirmed.
            version = self._probe(_PAGE_BYTES if not known or (known[0].doubt and since is None) else 1)
        if since and version.doubt:
            # A read has ended, and the server cannot vouch for what it left in the caches. The next one starts afresh.
            self._known = version, 0.0
        return version

    def _probe(self, head_bytes: int) -> Version:
        asked = time.monotonic()
        version, head = self._transport.probe(head_bytes)
        self._known = version, asked
        if head is not None and len(head) == min(_PAGE_BYTES, version.size):
            with locks.bookkeeping:
                self._pages[version, 0] = head
        return version

    def read_into(self, version: Version, offsets: Sequence[int], buffers: Sequence[Any]) -> list[int]:
        wanted = [(min(o, version.size), min(o + len(b), version.size)) for o, b in zip(offsets, buffers, strict=True)]
        if len(wanted) == 1 and wanted[0][1] - wanted[0][0] <= _PAGE_BYTES // 2:
            start, stop = wanted[0]
            parts = self._paged(version, range(start - start % _PAGE_BYTES, stop, _PAGE_BYTES))
        else:
            ranges = _requests(wanted)
            parts = list(zip((start for start, _ in ranges), self._fetch(version, ranges), strict=True))
        for (start, stop), buffer in zip(wanted, buffers, strict=True):
            for offset, data in parts:
                low, high = max(start, offset), min(stop, offset + len(data))
                if low < high:
                    memoryview(buffer)[low - start : high - start] = memoryview(data)[low - offset : high - offset]
        return [stop - start for start, stop in wanted]

    def preload(self, version: Version, offsets: Sequence[int]) -> int:
        """Fetches at once the pages that small reads at the first few offsets will need. Returns for how many."""
        starts, count = set[int](), 0
        while count < len(offsets) and len(starts) < _PRELOADED_PAGES:
            ends = (min(offsets[count] + shift, version.size - 1) for shift in (0, _PRELOADED_BYTES))
            starts.update(each - each % _PAGE_BYTES for each in ends)
            count += 1
        self._paged(version, starts)
        return count

    def _paged(self, version: Version, starts: Iterable[int]) -> list[tuple[int, bytes]]:
        with locks.bookkeeping:
            pages = {at: self._pages.get((version, at)) for at in starts}
        wanted = [(at, min(at + _PAGE_BYTES, version.size)) for at, page in pages.items() if page is None]
        absent = _requests(wanted, gap=2 * _PAGE_BYTES)
        for (start, stop), data in zip(absent, self._fetch(version, absent), strict=True):
            for at in range(start, stop, _PAGE_BYTES):
                with locks.bookkeeping:
                    pages[at] = self._pages[version, at] = data[at - start : at - start + _PAGE_BYTES]
        return [(at, page or b"") for at, page in pages.items()]

    def _fetch(self, version: Version, ranges: list[ByteRange]) -> list[bytes]:
        if not ranges:
            return []
        asked = time.monotonic()
        parts, seen = self._transport.fetch(version, ranges)
        short = any(len(part) != stop - start for part, (start, stop) in zip(parts, ranges, strict=True))
        if short or not all(map(version.matches, seen)):
            self._known = None
            raise FileChangedError(f"{self.name}: the file changed on the server while it was being read")
        if seen and not version.doubt:
            self._known = version, asked
        return parts


def _transport_for(url: str, name: str, storage_options: dict[str, Any]) -> Transport:
    url, protocol = dap.as_http(url), dap.as_http(name).partition(":")[0]
    identity = identity_of(url, storage_options)
    try:
        if protocol.lower() in ("http", "https"):  # fsspec would split an IPv6 address, or a query, at "::".
            return HttpTransport(url, name, storage_options, identity)
        return FilesystemTransport(url, name, storage_options, identity)
    except ImportError:
        package = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}.get(protocol)
        raise ExplorerError(f"{name}: {protocol} needs {package or 'a package'}, which is not installed") from None
    except Exception as error:
        known = protocol in fsspec.available_protocols()
        why = f"check the URL and its options ({type(error).__name__})" if known else "its protocol is not known"
        raise ExplorerError(f"{name}: cannot be opened: {why}") from None


def _requests(wanted: list[ByteRange], gap: int = _GAP_BYTES) -> list[ByteRange]:
    """Joins ranges that lie close together, and splits long ones so that they come in parallel."""
    joined: list[list[int]] = []
    for start, stop in sorted(each for each in wanted if each[0] < each[1]):
        if joined and start - joined[-1][1] <= gap:
            joined[-1][1] = max(joined[-1][1], stop)
        else:
            joined.append([start, stop])
    return [(at, min(at + _REQUEST_BYTES, stop)) for start, stop in joined for at in range(start, stop, _REQUEST_BYTES)]
