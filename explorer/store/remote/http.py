"""Byte ranges over HTTP, and the version of the file that each answer comes from."""

import asyncio
import contextlib
import functools
import hashlib
import re
import tempfile
import time
import weakref
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass
from typing import IO, Any, TypeVar

import aiohttp

from explorer import limits
from explorer.errors import ExplorerError
from explorer.store.remote.http_client import HttpClient, header_time, server_time
from explorer.store.remote.transport import ByteRange, unconfirmed_version
from explorer.store.source import Version
from explorer.wording import size_text

T = TypeVar("T")
_MIRROR_SAMPLES = 12
_LONGEST_CHECK_INTERVAL_S = 60.0
UNENCODED = {"Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Validators:
    """What a response's headers say about the version of the file."""

    etag: str | None
    modified: str | None
    just_modified: bool
    """Whether `modified` is the time of the request. The file may change again under that date, or be generated."""

    @classmethod
    def of(cls, response: aiohttp.ClientResponse, asked_at: float) -> "Validators":
        modified_s = header_time(response, "Last-Modified")
        # Dates count whole seconds, and a server may take its date before it starts on a slow answer.
        margin_s = 1 + time.monotonic() - asked_at
        just_modified = modified_s is not None and -1 <= server_time(response) - modified_s <= margin_s
        return cls(response.headers.get("ETag"), response.headers.get("Last-Modified"), just_modified)

    @property
    def settled_date(self) -> str | None:
        return None if self.just_modified else self.modified

    @property
    def reliable(self) -> str | None:
        """A value that changes whenever the file does, if the server gives one."""
        return self.etag or self.settled_date

    def conditions(self) -> dict[str, str]:
        """Headers that ask for 304 in place of the same file again.

        If-Modified-Since is not among them, because it takes a replacement with an earlier date for no change.
        """
        return {"If-None-Match": self.etag} if self.etag else {}


@dataclass(frozen=True)
class _Part:
    """The answer to a request for a range."""

    validators: Validators
    file_bytes: int | None
    """The size of the whole file, if the server states it."""
    data: bytes


class _Download:
    """A whole file, from a server that does not send ranges. It lies in a temporary file that has no name."""

    def __init__(self, stream: IO[bytes], version: Version, validators: Validators, started_at: float) -> None:
        self._stream, self.version, self.validators, self.started_at = stream, version, validators, started_at
        self.next_check_at, self.check_interval_s = 0.0, 1.0
        weakref.finalize(self, stream.close)

    def read(self, start: int, stop: int) -> bytes:
        self._stream.seek(start)
        return self._stream.read(stop - start)

    def has_size_of(self, response: aiohttp.ClientResponse) -> bool:
        return is_encoded(response) or response.content_length in (None, self.version.size)


class HttpTransport:
    """All of its state is used on the event loop's thread alone."""

    def __init__(self, url: str, name: str, storage_options: dict[str, Any], identity: str) -> None:
        self._client, self._name, self._identity = HttpClient(url, name, storage_options), name, identity
        self._download: _Download | None = None
        self._downloading = asyncio.Lock()
        self._latest: _Part | None = None
        """The answer that showed the current version, with its size filled in and no data."""
        self._uses_etags = self._uses_dates = True

    def probe(self, head_bytes: int) -> tuple[Version, bytes | None]:
        return self._client.run(self._probe, head_bytes)

    def fetch(self, version: Version, ranges: list[ByteRange]) -> tuple[list[bytes], list[Version]]:
        return self._client.run(self._fetch, version, ranges)

    async def _probe(self, head_bytes: int) -> tuple[Version, bytes | None]:
        self._client.forget_old_redirect()
        if self._download and not self._download.validators.reliable and await self._seems_current(self._download):
            return self._download.version, None
        # It is a GET, because a signed URL is good for one method only.
        answer = await self._get_range(0, head_bytes)
        if isinstance(answer, _Download):
            return answer.version, None
        self._download = None
        return await self._version_of(answer), answer.data

    async def _fetch(self, version: Version, ranges: list[ByteRange]) -> tuple[list[bytes], list[Version]]:
        answers = [] if self._download else await _together(self._get_range(*each) for each in ranges)
        if download := self._download:
            return [download.read(*each) if download.version == version else b"" for each in ranges], []
        parts = [each for each in answers if isinstance(each, _Part)]
        if len(parts) < len(ranges):  # The server has gone back to sending ranges meanwhile.
            return await self._fetch(version, ranges)
        return [each.data for each in parts], [
            await self._version_of(each, version.size) for each in parts if each.data
        ]

    async def _get_range(self, start: int, stop: int) -> _Part | _Download:
        """A server may send less than it is asked for, so this asks until it has all or the file has changed."""
        first = await self._ask(start, stop)
        if isinstance(first, _Download):
            return first
        pieces, reached = [first.data], start + len(first.data)
        while pieces[-1] and reached < min(stop, first.file_bytes or stop):
            later = await self._ask(reached, stop)
            if isinstance(later, _Download):
                return later
            if later.data and (later.file_bytes, self._stamp(later)) != (first.file_bytes, self._stamp(first)):
                return _Part(later.validators, later.file_bytes, b"")
            pieces.append(later.data)
            reached += len(later.data)
        return _Part(first.validators, first.file_bytes, b"".join(pieces)[: stop - start])

    async def _ask(self, start: int, stop: int) -> _Part | _Download:
        asked_at = time.monotonic()

        async def read(response: aiohttp.ClientResponse) -> _Part | _Download | None:
            if response.status == 416 and start:
                return _Part(Validators.of(response, asked_at), None, b"")  # The file ends before `start`.
            if response.status == 416 or (response.status == 206 and is_encoded(response)):
                return None  # It refuses every range, as ERDDAP does, or counts them in compressed bytes.
            if response.status != 206:
                return await self._keep_whole(asked_at, response)
            file_bytes = self._content_range(response, start)[1]
            return _Part(Validators.of(response, asked_at), file_bytes, await response.read())

        unless_same = self._download.validators.conditions() if self._download else {}
        answer = await self._client.request("GET", _range_headers(start, stop) | unless_same, read)
        keep_whole = functools.partial(self._keep_whole, asked_at)
        return answer or await self._client.request("GET", UNENCODED | unless_same, keep_whole)

    def _content_range(self, response: aiohttp.ClientResponse, start: int) -> tuple[int, int | None]:
        """Where the answer stops, and the file's size unless the server leaves it out."""
        given = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+|\*)", response.headers.get("Content-Range", ""), re.ASCII)
        if not given or int(given[1]) != start:
            raise ExplorerError(f"{self._name}: the server answers with another range than was asked for")
        return int(given[2]) + 1, None if given[3] == "*" else int(given[3])

    def _stamp(self, part: _Part) -> str | None:
        etag, modified = part.validators.etag, part.validators.modified
        if etag and self._uses_etags:
            return etag
        return modified if self._uses_dates else None

    async def _version_of(self, part: _Part, expected_size: int | None = None) -> Version:
        latest, size = self._latest, part.file_bytes or expected_size
        if not size and latest and part.validators.reliable and self._stamp(part) == self._stamp(latest):
            size = latest.file_bytes
        size = size or await self._measure()
        if latest and size == latest.file_bytes and self._stamp(part) != self._stamp(latest):
            await self._rule_out_false_change(latest.validators, part.validators)
        self._latest, stamp = _Part(part.validators, size, b""), self._stamp(part)
        if stamp and stamp in (part.validators.etag, part.validators.settled_date):
            # Many servers make the ETag of the date, which counts whole seconds.
            return Version(size, (self._identity, stamp), lasts=not part.validators.just_modified)
        return unconfirmed_version(size, (self._identity, stamp))

    async def _measure(self) -> int:
        """For a server that does not state the size: the answer to a range with no real end says where it stops."""

        async def read(response: aiohttp.ClientResponse) -> int | None:
            return self._content_range(response, 0)[0] if response.status == 206 else response.content_length

        size = await self._client.request("GET", _range_headers(0, 2**53), read)
        beyond = await self._ask(size, size + 1) if size else None
        if not size or not isinstance(beyond, _Part) or beyond.data:
            raise ExplorerError(f"{self._name}: the server does not say how large the file is; download it first")
        return size

    async def _rule_out_false_change(self, before: Validators, now: Validators) -> None:
        """The size is the same and the validator is not. Some servers give one file several validators."""
        if not (self._uses_etags and now.etag) and before.just_modified and now.just_modified:
            self._uses_dates = False  # It dates every answer anew.
            return
        answers = await _together(self._ask(0, 1) for _ in range(_MIRROR_SAMPLES))
        parts = [each for each in answers if isinstance(each, _Part)]
        if len({self._stamp(each) for each in parts}) <= 1:
            return
        dates = {each.settled_date for each in (before, now, *(part.validators for part in parts))}
        if len(dates) > 1 or None in dates:
            raise ExplorerError(
                f"{self._name}: the server gives different ETags or dates at the same time, as mirrors behind one "
                "address do, so parts of different files could be mixed; use one mirror's own address, or download it"
            )
        self._uses_etags = False  # The mirrors agree on size and date, and each makes its own ETag.

    async def _seems_current(self, download: _Download) -> bool:
        """For a download with no reliable validator, whose server may be generating the file for each request."""
        asked_at = time.monotonic()
        if asked_at < download.next_check_at:
            return True

        async def read(response: aiohttp.ClientResponse) -> tuple[Validators, bool]:
            return Validators.of(response, asked_at), download.has_size_of(response)

        try:
            validators, same_size = await self._client.request("HEAD", UNENCODED, read)
        except ExplorerError:
            validators, same_size = None, True  # Many servers answer only GET.
        if not same_size or (validators and validators.reliable):
            return False
        if validators is None or validators.just_modified:
            download.next_check_at = time.monotonic() + download.check_interval_s
            download.check_interval_s = min(2 * download.check_interval_s, _LONGEST_CHECK_INTERVAL_S)
        return True

    async def _keep_whole(self, asked_at: float, response: aiohttp.ClientResponse) -> _Download:
        """Downloads the response's body, unless the last download is of the same file."""
        validators = Validators.of(response, asked_at)
        async with self._downloading:
            known = self._download
            if known and response.status == 304:
                return known
            if known and known.has_size_of(response):
                same = validators.reliable and validators.reliable == known.validators.reliable
                if same or known.started_at >= asked_at:
                    return known
            started_at = time.monotonic()
            stream, digest = await self._save(response)
            version = Version(stream.tell(), (self._identity, validators.etag or digest))
            self._download = _Download(stream, version, validators, started_at)
            return self._download

    async def _save(self, response: aiohttp.ClientResponse) -> tuple[IO[bytes], str]:
        """The temporary file, at its end, and a digest of its bytes if the server gives no ETag."""
        if response.status in (206, 304, 416):
            raise ExplorerError(f"{self._name}: the server answers {response.status} to a request for the whole file")
        most = limits.download_bytes()
        too_large = ExplorerError(
            f"{self._name}: the server cannot send parts of a file, and the whole is over the limit of "
            f"{size_text(most)} (H5NC_DOWNLOAD_LIMIT_MB); download it first"
        )
        if (response.content_length or 0) > most:
            raise too_large
        digest, needs_digest = hashlib.sha256(), not response.headers.get("ETag")
        with contextlib.ExitStack() as on_failure:
            stream = on_failure.enter_context(tempfile.TemporaryFile())
            async for data in response.content.iter_any():
                try:
                    stream.write(data)
                except OSError as error:
                    raise ExplorerError(f"{self._name}: its temporary copy cannot be kept: {error.strerror}") from None
                if stream.tell() > most:
                    raise too_large
                if needs_digest:
                    digest.update(data)
            on_failure.pop_all()
        return stream, digest.hexdigest()


def _range_headers(start: int, stop: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{stop - 1}", **UNENCODED}


def is_encoded(response: aiohttp.ClientResponse) -> bool:
    return response.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate", "br", "zstd")


async def _together(requests: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The first failure cancels the others."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in requests]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]
