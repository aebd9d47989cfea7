"""The objects of a store behind a URL."""

import contextlib
import functools
import html
import os
import re
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit

import aiohttp
import fsspec
from cachetools import LRUCache

from explorer import background, locks
from explorer.errors import ExplorerError
from explorer.store.objects import MARKERS, Read, changed, watch_of
from explorer.store.remote.filesystems import marks_of, reporting
from explorer.store.remote.http import UNENCODED, Validators, is_encoded
from explorer.store.remote.http_client import CONNECTIONS, HttpClient
from explorer.store.remote.transport import TRUST_S, identity_of
from explorer.store.source import Version

T = TypeVar("T")
R = TypeVar("R")
_HELD_BYTES = 2**27
_MOST_CHECKED = 64
_LISTING_BYTES = 2**24


class _Answer(NamedTuple):
    size: int
    stamp: Hashable
    """None if the server gives nothing that changes with the object."""
    data: bytes
    start: int = 0
    """Where `data` lies in the object."""


class _Http:
    def __init__(self, url: str, name: str, storage_options: dict[str, Any]) -> None:
        self._url, self._name, self._options = urlsplit(url), name, storage_options

    def get(self, key: str, start: int, stop: int) -> _Answer | None:
        asked_at, last = time.monotonic(), max(start, stop - 1)

        async def read(response: aiohttp.ClientResponse) -> _Answer | None:
            if response.status == 404:
                return None
            stamp = Validators.of(response, asked_at).reliable
            given = re.fullmatch(r"bytes (?:(\d+)-\d+|\*)/(\d+)", response.headers.get("Content-Range", ""), re.ASCII)
            if response.status == 416:
                return _Answer(int(given[2]) if given else 0, stamp, b"")
            if response.status == 206:
                if not given or int(given[1] or -1) != start:
                    raise ExplorerError(f"{self._name}: the server answers with another range than was asked for")
                return _Answer(int(given[2]), stamp, await response.read(), start)
            size = None if is_encoded(response) else response.content_length
            if size is not None and not stop:
                return _Answer(size, stamp, b"")
            # The server sends all of it. A small object is kept whole, since its other parts would cost the same again.
            low, high = (0, max(stop, _HELD_BYTES // 4)) if (size or 0) <= _HELD_BYTES // 4 else (start, stop)
            pieces, reached = [], 0
            async for piece in response.content.iter_any():
                pieces.append(piece[max(0, low - reached) : max(0, high - reached)])
                reached += len(piece)
                if size is not None and reached >= high:
                    break
            return _Answer(size or reached, stamp, b"".join(pieces), low)

        client = HttpClient(self._url_of(key), f"{self._name.rstrip('/')}/{key}", self._options, accepted=(404,))
        return client.run(client.request, "GET", {"Range": f"bytes={start}-{last}", **UNENCODED}, read)

    def members(self, folder: str) -> dict[str, bool] | None:
        """From the page of links that many servers give for a folder."""
        try:
            page = self.get(folder, 0, _LISTING_BYTES)
        except ExplorerError:
            return None
        if page is None or page.size > len(page.data):
            return None
        here = self._url_of(folder)
        links = re.findall(r"""(?i)<a\s[^>]*href=["']([^"']+)""", page.data.decode(errors="replace"))
        paths = (unquote(urlsplit(urljoin(here, html.unescape(link))).path) for link in links)
        top = unquote(urlsplit(here).path)
        names = (path[len(top) :] for path in paths if path.startswith(top))
        return {name.rstrip("/"): name.endswith("/") for name in names if re.fullmatch("[^/]+/?", name)} or None

    def _url_of(self, key: str) -> str:
        return self._url._replace(path=f"{self._url.path.rstrip('/')}/{quote(key)}").geturl()


class _Filesystem:
    def __init__(self, url: str, name: str, storage_options: dict[str, Any]) -> None:
        self._filesystem, top = fsspec.core.url_to_fs(url, **storage_options)
        self._top, self._name = f"{top.rstrip('/')}/" if top else "", name

    def get(self, key: str, start: int, stop: int) -> _Answer | None:
        path = self._top + key
        with reporting(f"{self._name.rstrip('/')}/{key}"), contextlib.suppress(FileNotFoundError):
            self._filesystem.invalidate_cache(path)
            # The stamp comes first, so that it is never newer than the bytes.
            if (info := self._filesystem.info(path))["type"] != "directory":
                stop = min(stop, info["size"])
                data = self._filesystem.cat_file(path, start=start, end=stop) if start < stop else b""
                return _Answer(info["size"], marks_of(info) or None, data, start)
        return None

    def members(self, folder: str) -> dict[str, bool] | None:
        path = (self._top + folder).rstrip("/")
        with reporting(self._name), contextlib.suppress(PermissionError):
            self._filesystem.invalidate_cache(path)
            try:
                listed = self._filesystem.ls(path, detail=True)
            except FileNotFoundError:
                return {}
            names = {each["name"].rstrip("/"): each["type"] == "directory" for each in listed}
            return {name.rpartition("/")[2]: is_folder for name, is_folder in names.items() if name != path}
        return None


class RemoteObjects:
    """One generation of a store."""

    slow = True
    concurrency = CONNECTIONS

    def __init__(self, url: str, name: str, storage_options: dict[str, Any]) -> None:
        self._name, self._arguments = name, (url, name, storage_options)
        identity = identity_of(url, storage_options)
        self._watch = watch_of(identity)
        self.version = Version(0, identity, self._watch.generation, is_folder=True)
        self._connection: tuple[int, _Http | _Filesystem] | None = None
        self._held: LRUCache[str, _Answer] = LRUCache(_HELD_BYTES, lambda answer: len(answer.data) + 256)
        """Whole objects between the request that found them and their read."""

    def exists(self) -> bool:
        def has(key: str) -> bool:
            with contextlib.suppress(ExplorerError):  # A bucket that may not be listed answers 403 for what it lacks.
                answer = self._server.get(key, 0, 64)
                return bool(answer and answer.data.lstrip().startswith(b"{"))
            return False

        return any(_each(has, MARKERS))

    def latest(self) -> "RemoteObjects":
        """Itself, until a change is found."""
        if not self._watch.has_ended and time.monotonic() - self._watch.checked_at > TRUST_S:
            self._watch.check_next(_MOST_CHECKED, self._stamps)
        return RemoteObjects(*self._arguments) if self._watch.has_ended else self

    def sizes(self, keys: Sequence[str], prefetch_bytes: int = 0) -> list[int | None]:
        answers = _each(lambda key: self._get(key, 0, prefetch_bytes), keys)
        return [answer.size if answer else None for answer in answers]

    def read(self, reads: Sequence[Read]) -> list[int]:
        def one(read: Read) -> int:
            key, start, buffer = read
            with locks.bookkeeping:
                answer = self._held.get(key)
                if answer and len(buffer) >= answer.size:
                    del self._held[key]
            count = 0
            while count < len(buffer):  # A server may send less than it is asked for.
                if not (answer := answer or self._get(key, start + count, start + len(buffer))):
                    raise changed(self._name)
                data = memoryview(answer.data)[start + count - answer.start :][: len(buffer) - count]
                memoryview(buffer)[count : count + len(data)] = data
                count += len(data)
                if not data or start + count >= answer.size:
                    break
                answer = None
            return count

        with locks.bookkeeping:
            are_held = all(key in self._held for key, _, _ in reads)
        return list(map(one, reads)) if are_held else _each(one, reads)

    def members(self, folder: str) -> dict[str, bool] | None:
        return self._server.members(folder)

    def confirm(self, keys: Sequence[str]) -> None:
        self._watch.confirm(self._name, keys, self._stamps)

    def seen_in(self, folder: str) -> list[str]:
        return self._watch.seen_in(folder)

    def describes_others(self, keys: Sequence[str]) -> None:
        self._watch.describing.update(keys)

    def address(self, folder: str) -> int | None:
        return None

    @property
    def _server(self) -> _Http | _Filesystem:
        if not self._connection or self._connection[0] != os.getpid():  # fsspec's event loop does not survive a fork.
            kind = _Http if self._name.lower().startswith(("http:", "https:")) else _Filesystem
            self._connection = os.getpid(), kind(*self._arguments)
        return self._connection[1]

    def _get(self, key: str, start: int, stop: int) -> _Answer | None:
        answer = self._server.get(key, start, stop)
        self._watch.note(self._name, key, _stamp_of(answer), sure=not answer or answer.stamp is not None)
        with locks.bookkeeping:
            if answer and 0 < len(answer.data) == answer.size < _HELD_BYTES // 2:
                self._held[key] = answer
            else:
                self._held.pop(key, None)
        return answer

    def _stamps(self, keys: Sequence[str]) -> list[Hashable]:
        return _each(lambda key: _stamp_of(self._server.get(key, 0, 0)), keys)


def _stamp_of(answer: _Answer | None) -> Hashable:
    return answer and (answer.size, answer.stamp)


def _each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(_pool().map(work, items) if len(items) > 1 else map(work, items))


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return background.pool("objects", CONNECTIONS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
