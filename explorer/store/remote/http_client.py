"""The requests for one URL: redirects, credentials, proxies and retries."""

import asyncio
import base64
import contextlib
import email.utils
import functools
import http
import ipaddress
import netrc
import os
import re
import time
from collections.abc import Awaitable, Callable, Container, Mapping
from typing import Any, TypeVar
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

from explorer import limits
from explorer.errors import ExplorerError

T = TypeVar("T")
CONNECTIONS = 16
_PAUSES_S = (0.2, 0.6, 1.8)
_TEMPORARY_FAILURES = (408, 429, 500, 502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 20
_TARGET_LIFE_S, _SIGNED_TARGET_LIFE_S = 2.0, 60.0
_CREDENTIAL_OPTIONS = ("headers", "auth", "cookies")
_HEADERS_FOR_ANY_HOST = ("user-agent", "accept")
"""Any other header that the user gives may be a key."""


class _RequestError(Exception):
    """A request failed. The message holds no secret."""

    def __init__(self, why: str, *, temporary: bool = False, retry_after_s: float | None = None) -> None:
        super().__init__(why)
        self.temporary, self.retry_after_s = temporary, retry_after_s


class HttpClient:
    """It uses fsspec's event loop and options, but follows redirects itself.

    aiohttp would quote a signed `Location` anew, send custom headers on to other hosts, and forget where it was led.
    """

    def __init__(self, url: str, name: str, storage_options: dict[str, Any], accepted: Container[int] = ()) -> None:
        """The `accepted` statuses, such as 404, are answers like any other."""
        self._name, self._accepted = name, accepted
        # fsspec shares one session, with its connections and cookies, among all files that have the same options.
        self._filesystem = HTTPFileSystem(**{"get_client": _new_session, **storage_options})
        for_session, options = self._filesystem.client_kwargs, dict(self._filesystem.kwargs)
        self._url = _as_spelled(url).extend_query(options.pop("params", None) or {})
        self._headers = {**dict(for_session.get("headers") or {}), **dict(options.pop("headers", None) or {})}
        if auth := options.pop("auth", for_session.get("auth")):
            self._headers["Authorization"] = auth.encode()
        self._cookies = options.pop("cookies", for_session.get("cookies"))
        self._proxy = options.pop("proxy", for_session.get("proxy"))
        self._trusts_environment = for_session.get("trust_env", True)
        most_redirects = options.pop("max_redirects", _MOST_REDIRECTS)
        self._most_redirects = most_redirects if options.pop("allow_redirects", True) else 0
        timeout = for_session.get("timeout", aiohttp.ClientTimeout(sock_connect=15, sock_read=60))
        self._options = {"timeout": timeout, **options, "allow_redirects": False, "raise_for_status": False}
        self._slots, self._finding_target = asyncio.Semaphore(CONNECTIONS), asyncio.Lock()
        self._target: URL | None = None
        """Where the redirects last led."""
        self._target_found_at = 0.0
        self._paused_until = 0.0
        self._has_used_https = False

    def run(self, work: Callable[..., Awaitable[T]], *args: Any) -> T:
        """Runs a coroutine function on the event loop, and waits for its result."""
        return sync(self._filesystem.loop, work, *args)

    def forget_old_redirect(self) -> None:
        """A link such as "latest" moves. A target with a query is kept for longer, as signing it may take a login."""
        life_s = _SIGNED_TARGET_LIFE_S if self._target and self._target.raw_query_string else _TARGET_LIFE_S
        if time.monotonic() - self._target_found_at > life_s:
            self._target = None

    async def request(
        self, method: str, headers: dict[str, str], read: Callable[[aiohttp.ClientResponse], Awaitable[T]]
    ) -> T:
        """Gives `read` a response whose status is 416 or under 400, and tries again after a temporary failure."""
        pauses_s, waited_s, most_wait_s = iter(_PAUSES_S), 0.0, limits.server_wait_s()
        while True:
            try:
                return await self._try(method, headers, read)
            except _RequestError as error:
                if error.retry_after_s is not None:
                    pause_s = max(error.retry_after_s, 0.2)
                    waited_s += pause_s
                    if waited_s > most_wait_s:
                        raise ExplorerError(
                            f"{self._name}: {error}, and asks for a wait of {waited_s:.0f} s, "
                            f"which is over the limit of {most_wait_s:g} s (H5NC_SERVER_WAIT_S)"
                        ) from None
                    # The server means all of our requests, including those that it has not seen yet.
                    self._paused_until = max(self._paused_until, time.monotonic() + pause_s)
                elif error.temporary and (usual_pause_s := next(pauses_s, None)) is not None:
                    self._target = None
                    await asyncio.sleep(usual_pause_s)
                else:
                    raise ExplorerError(f"{self._name}: {error}") from None

    async def _try(
        self, method: str, headers: dict[str, str], read: Callable[[aiohttp.ClientResponse], Awaitable[T]]
    ) -> T:
        try:
            async with self._slots:
                while (pause_s := self._paused_until - time.monotonic()) > 0:
                    await asyncio.sleep(pause_s)
                async with await self._send(method, headers) as response:
                    if _is_failure(response) and response.status not in self._accepted:
                        raise self._failure(response)
                    return await read(response)
        except (aiohttp.ClientError, TimeoutError, ValueError, TypeError) as error:
            raise _explained(error) from None

    async def _send(self, method: str, headers: dict[str, str]) -> aiohttp.ClientResponse:
        """Goes straight to where the redirects last led, until that is refused, as a signed URL is once it expires."""
        for _ in range(2):
            async with self._finding_target:  # The first request finds the way for those that wait.
                if (target := self._target) is None:
                    return await self._follow(self._url, method, headers)
            response = await self._follow(target, method, headers)
            if target == self._url or not _is_failure(response) or response.status in _TEMPORARY_FAILURES:
                return response
            response.release()
            if self._target == target:
                self._target = None
        return await self._follow(self._url, method, headers)  # Each of its signed URLs may be good only once.

    async def _follow(self, start: URL, method: str, headers: dict[str, str]) -> aiohttp.ClientResponse:
        session, url = await self._filesystem.set_session(), start
        for _ in range(self._most_redirects + 1):
            self._has_used_https |= url.scheme == "https"
            response = await session.request(
                method,
                url.with_user(None),
                headers=self._headers_for(url) | headers,
                cookies=self._cookies if self._is_own(url) else None,
                proxy=self._proxy_for(url),
                **self._options,
            )
            if response.status not in _REDIRECTS:
                if not _is_failure(response) and (self._target is None or url != start):
                    self._target, self._target_found_at = url, time.monotonic()
                return response
            response.release()
            if "Location" not in response.headers:
                raise _RequestError(f"the server answers {response.status}, and does not say where the file is")
            url = _as_spelled(urljoin(str(url), response.headers["Location"]))
        raise _RequestError(f"the server redirects in a loop, or more than {self._most_redirects} times")

    def _is_own(self, url: URL) -> bool:
        """Whether it is on the server that the user named, or on its HTTPS port."""
        own = self._url
        moves = (own.scheme, own.port, url.scheme, url.port)
        return url.host == own.host and (moves[:2] == moves[2:] or moves == ("http", 80, "https", 443))

    def _headers_for(self, url: URL) -> dict[str, str]:
        """What the user gave goes to the server that they named. Any other gets only its own entry in .netrc."""
        own = self._is_own(url)
        headers = {name: value for name, value in self._headers.items() if own or name.lower() in _HEADERS_FOR_ANY_HOST}
        if "authorization" not in map(str.lower, headers) and (login := self._login_for(url, own)):
            headers["Authorization"] = f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"
        return headers

    def _login_for(self, url: URL, own: bool) -> tuple[str, str] | None:
        for each in (url, self._url) if own else (url,):
            if each.user or each.password:
                return each.user or "", each.password or ""
        if self._has_used_https and url.scheme == "http" and not own:
            return None  # A redirect must not make us send a password in the clear.
        entries = self._netrc or {}
        entry = entries.get(url.host or "") or (entries.get("default") if own else None)
        return (entry[0] or entry[1] or "", entry[2] or "") if entry else None

    @functools.cached_property
    def _netrc(self) -> Mapping[str, tuple[str, str | None, str | None]] | None:
        """Login, account and password by host. It is None if the file is there but cannot be read."""
        names = [os.environ["NETRC"]] if os.environ.get("NETRC") else ["~/.netrc", "~/_netrc"]
        paths = [path for path in map(os.path.expanduser, names) if os.path.isfile(path)]
        if not (paths and self._trusts_environment):
            return {}
        try:
            return {host.lower(): entry for host, entry in netrc.netrc(paths[0]).hosts.items()}
        except (OSError, UnicodeError, netrc.NetrcParseError):
            return None  # Public files still open, and a 401 names this as its cause.

    @functools.cached_property
    def _environment_proxies(self) -> dict[str, str]:
        return getproxies() if self._trusts_environment else {}

    def _proxy_for(self, url: URL) -> Any:
        if self._proxy:
            return self._proxy
        proxy = self._environment_proxies.get(url.scheme) or self._environment_proxies.get("all")
        exempt = self._environment_proxies.get("no", "")
        if not proxy or proxy_bypass(f"{url.host}:{url.port}") or _is_in_a_network(url.host or "", exempt):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if not proxy.lower().startswith(("http://", "https://")):
            raise _RequestError(f"the environment's proxy is not an HTTP proxy; add {url.host} to no_proxy to avoid it")
        return proxy

    def _failure(self, response: aiohttp.ClientResponse) -> _RequestError:
        status, host = response.status, response.url.host
        who = "the server" if host == self._url.host else f"{host}, to which the server redirects,"
        why = f"{'the proxy' if status == 407 else who} answers {_status_text(status)}"
        if status == 401:
            why += f"; it needs credentials for {host}, in ~/.netrc"
            if self._netrc is None:
                why += ", which cannot be read or parsed"
            elif self._is_own(response.url):
                why += " or in the storage options"
        elif status == 403:
            why += "; check the credentials, or whether the link has expired"
        temporary = status in _TEMPORARY_FAILURES
        return _RequestError(why, temporary=temporary, retry_after_s=_retry_after_s(response) if temporary else None)


async def _new_session(**options: Any) -> aiohttp.ClientSession:
    """A session would send its own credentials to every host, so `HttpClient` adds them to each request instead."""
    options = {name: value for name, value in options.items() if name not in (*_CREDENTIAL_OPTIONS, "trust_env")}
    if "connector" not in options:
        options["connector"] = aiohttp.TCPConnector(limit_per_host=CONNECTIONS)  # For all files of a series together.
    if "cookie_jar" not in options:
        options["cookie_jar"] = aiohttp.CookieJar(unsafe=True, quote_cookie=False)  # A numeric host may set them too.
    return aiohttp.ClientSession(**options)


def _as_spelled(text: str) -> URL:
    """A signature covers a URL as it is spelled, so only what cannot be sent is quoted."""
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https"):
        raise _RequestError("the server redirects to something other than HTTP")
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    target = quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", target), safe="%!$&'()*+,;=:@/?", errors="surrogateescape")
    return URL(str(URL(f"{parts.scheme}://{parts.netloc}")).rstrip("/") + target, encoded=True)


def _is_in_a_network(host: str, no_proxy: str) -> bool:
    """curl and requests take entries such as 10.0.0.0/8, which urllib does not."""
    for entry in no_proxy.split(","):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False


def _is_failure(response: aiohttp.ClientResponse) -> bool:
    return response.status >= 400 and response.status != http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE


def _status_text(status: int) -> str:
    return f"{status} {http.HTTPStatus(status).phrase}" if status in list(http.HTTPStatus) else str(status)


def _explained(error: Exception) -> _RequestError:
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return _RequestError(f"the proxy answers {_status_text(error.status)}", temporary=error.status >= 500)
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return _RequestError("the connection to the proxy failed; check http_proxy and https_proxy", temporary=True)
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return _RequestError("the server's certificate cannot be trusted; SSL_CERT_FILE can name your own authorities")
    if isinstance(error, aiohttp.ClientSSLError):
        return _RequestError("no secure connection can be agreed with the server; check that it speaks HTTPS")
    if isinstance(error, ValueError | TypeError):
        return _RequestError("the URL or its storage options are not valid")
    return _RequestError(f"the connection failed ({type(error).__name__})", temporary=True)


def _retry_after_s(response: aiohttp.ClientResponse) -> float | None:
    """The header holds seconds or a date (RFC 9110, 10.2.3)."""
    text = response.headers.get("Retry-After", "").strip()
    if re.fullmatch("[0-9]+", text):
        return float(text)
    then = header_time(response, "Retry-After")
    return None if then is None else then - server_time(response)


def header_time(response: aiohttp.ClientResponse, name: str) -> float | None:
    """A header's date, in seconds since 1970."""
    try:
        parsed = email.utils.parsedate_tz(response.headers.get(name, ""))
        return email.utils.mktime_tz(parsed) if parsed else None
    except (ValueError, OverflowError):
        return None


def server_time(response: aiohttp.ClientResponse) -> float:
    return header_time(response, "Date") or time.time()
