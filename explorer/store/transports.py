"""Byte ranges over fsspec. A library's own message can hold a signed URL, so none is passed on."""

import asyncio
import contextlib
import email.utils
import hashlib
import http
import re
import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterator
from typing import IO, Any, Protocol

import aiohttp
import fsspec
import yarl
from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem

from explorer import limits
from explorer.errors import ExplorerError
from explorer.store.source import Version
from explorer.wording import size_text

Span = tuple[int, int]
_QUOTED = re.compile(r"https?://[a-z0-9.:-]+/(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*", re.ASCII)
_PAUSES_S = (0.2, 0.6, 1.8)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_ADVICE = {401: "; it needs credentials", 403: "; check the credentials, or whether the link has expired"}


class Transport(Protocol):
    def probe(self, head_bytes: int) -> tuple[Version, bytes | None]:
        """The file's version now, and its first bytes if they come for free."""

    def fetch(self, spans: list[Span]) -> tuple[list[bytes], list[Version]]:
        """The bytes of each span, and the versions that the answers showed, if they show any."""


def transport_for(url: str, name: str, storage_options: dict[str, Any]) -> Transport:
    protocol = name.partition(":")[0]
    # The query and the options can choose the file, so they tell cached files apart, though never in plain text.
    identity = hashlib.sha256(repr((url, storage_options)).encode()).hexdigest()
    try:
        if protocol.lower() in ("http", "https"):  # fsspec would split an IPv6 address, or a query, at "::".
            return _Http(HTTPFileSystem(**storage_options), url, name, identity)
        filesystem, path = fsspec.core.url_to_fs(url, **storage_options)
    except ImportError:
        package = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}.get(protocol)
        raise ExplorerError(f"{name}: {protocol} needs {package or 'a package'}, which is not installed") from None
    except Exception as error:
        known = protocol in fsspec.available_protocols()
        why = f"check the URL and its options ({type(error).__name__})" if known else "its protocol is not known"
        raise ExplorerError(f"{name}: cannot be opened: {why}") from None
    return _Filesystem(filesystem, path, name, identity)


class _Filesystem:
    """S3 and the rest, whose clients do their own retrying."""

    def __init__(self, filesystem: Any, path: str, name: str, identity: str) -> None:
        self._filesystem, self._path, self._name, self._identity = filesystem, path, name, identity
        self._opening = uuid.uuid4().hex

    def probe(self, head_bytes: int) -> tuple[Version, bytes | None]:
        with self._reporting():
            self._filesystem.invalidate_cache(self._path)
            info = self._filesystem.info(self._path)
        if info["type"] == "directory":
            raise ExplorerError(f"{self._name}: this is a folder, not a file")
        keys = ("ETag", "etag", "generation", "VersionId", "LastModified", "mtime", "created", "CRC")
        marks = [str(info[key]) for key in keys if key in info] or [self._opening]
        return Version(info["size"], (self._identity, *marks)), None

    def fetch(self, spans: list[Span]) -> tuple[list[bytes], list[Version]]:
        with self._reporting():
            starts, stops = map(list, zip(*spans, strict=True))
            parts = self._filesystem.cat_ranges([self._path] * len(spans), starts, stops)
            for part in parts:
                if isinstance(part, Exception):
                    raise part
            return parts, []

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise ExplorerError(f"{self._name}: no such file (404)") from None
        except PermissionError:
            raise ExplorerError(f"{self._name}: access is denied (403); check the credentials") from None
        except Exception as error:
            hint = "; give credentials, or anon=true for public data" if "Credentials" in type(error).__name__ else ""
            raise ExplorerError(f"{self._name}: cannot be read ({type(error).__name__}){hint}") from None


class _Http:
    """fsspec's session and options, with our own requests: fsspec neither retries nor checks for a range."""

    def __init__(self, filesystem: HTTPFileSystem, url: str, name: str, identity: str) -> None:
        self._filesystem, self._url, self._name, self._identity = filesystem, url, name, identity
        self._opening = uuid.uuid4().hex
        self._copy: tuple[Version, IO[bytes]] | None = None
        self._copying = threading.Lock()

    def probe(self, head_bytes: int) -> tuple[Version, bytes | None]:
        # A GET, because a signed URL is good for one method only.
        return self._all([(0, head_bytes)])[0]

    def fetch(self, spans: list[Span]) -> tuple[list[bytes], list[Version]]:
        answers = [] if self._copy else self._all(spans)
        if self._copy:
            with self._copying:
                version, stream = self._copy
                return [(stream.seek(start), stream.read(stop - start))[1] for start, stop in spans], [version]
        return [data or b"" for _, data in answers], [version for version, _ in answers]

    def _all(self, spans: list[Span]) -> list[tuple[Version, bytes | None]]:
        async def together() -> Any:
            return await asyncio.gather(*(self._patiently(span) for span in spans), return_exceptions=True)

        answers = sync(self._filesystem.loop, together)
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return answers

    async def _patiently(self, span: Span) -> tuple[Version, bytes | None]:
        for pause_s in (*_PAUSES_S, None):
            try:
                return await self._get(span)
            except aiohttp.TooManyRedirects:
                why, pause_s = "the server redirects in a loop", None
            except aiohttp.ClientResponseError as error:
                phrase = http.HTTPStatus(error.status).phrase if error.status in list(http.HTTPStatus) else "Error"
                why = f"the server answers {error.status} {phrase}{_ADVICE.get(error.status, '')}"
                pause_s = pause_s if error.status in _PASSING_STATUSES else None
            except aiohttp.ClientSSLError:
                why, pause_s = "the server's certificate cannot be trusted", None
            except (aiohttp.InvalidURL, ValueError, TypeError):
                why, pause_s = "the URL or its storage options are not valid", None
            except (aiohttp.ClientError, TimeoutError) as error:
                why = f"the connection failed ({type(error).__name__})"
            if pause_s is not None:
                await asyncio.sleep(pause_s)
            else:
                break
        raise ExplorerError(f"{self._name}: {why}")

    async def _get(self, span: Span) -> tuple[Version, bytes | None]:
        options = {"timeout": aiohttp.ClientTimeout(sock_connect=15, sock_read=60)} | self._filesystem.kwargs
        ours = {"Range": f"bytes={span[0]}-{span[1] - 1}", "Accept-Encoding": "identity"}
        options["headers"] = dict(options.get("headers", {})) | ours
        session = await self._filesystem.set_session()
        # A signature covers the URL as it is spelled, so one that is already quoted is sent unchanged.
        url = yarl.URL(self._url, encoded=bool(_QUOTED.fullmatch(self._url)))
        async with session.get(url, **options) as response:
            stamp = self._stamp(response.headers)
            if response.status == 416:  # The file is empty, or has shrunk.
                return Version(0, stamp), b""
            response.raise_for_status()
            if response.status != 206:
                return await self._keep_whole(response, stamp), None
            given = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            if not given or int(given[1]) != span[0]:
                raise ExplorerError(f"{self._name}: the server answers with another range than was asked for")
            self._copy = None
            version, data = Version(int(given[2]), stamp), await response.read()
        if data and (reached := span[0] + len(data)) < min(span[1], version.size):  # A server may send less.
            later, rest = await self._get((reached, span[1]))
            return (version, data + rest) if later == version and rest else (later, b"")
        return version, data

    def _stamp(self, headers: Any) -> tuple[Any, ...]:
        tag, modified = headers.get("ETag"), headers.get("Last-Modified")
        if tag:
            return self._identity, tag
        # Without an ETag a change can go unseen, so nothing is carried over from an earlier opening. A date counts
        # whole seconds, so neither is anything read in the second that it names.
        dates = [email.utils.parsedate_tz(each or "") for each in (modified, headers.get("Date"))]
        age_s = email.utils.mktime_tz(dates[1]) - email.utils.mktime_tz(dates[0]) if dates[0] and dates[1] else None
        return self._opening, modified, age_s == 0

    async def _keep_whole(self, response: aiohttp.ClientResponse, stamp: tuple[Any, ...]) -> Version:
        """A server that ignores ranges is read once, into a temporary file."""
        copy = self._copy
        if copy and copy[0].stamp == stamp and response.content_length in (None, copy[0].size):
            return copy[0]
        most = limits.download_bytes()
        refusal = ExplorerError(
            f"{self._name}: the server cannot send parts of a file, and the whole is over the limit of "
            f"{size_text(most)} (H5NC_DOWNLOAD_LIMIT_MB); download it first"
        )
        if (response.content_length or 0) > most:
            raise refusal
        stream = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, stream.close)
        async for data in response.content.iter_any():
            stream.write(data)
            if stream.tell() > most:
                raise refusal
        self._copy = Version(stream.tell(), stamp), stream
        return self._copy[0]
