"""An OPeNDAP dataset on its server: which URLs name one, and the requests for its description and values."""

import asyncio
import hashlib
import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import aiohttp

from explorer import limits
from explorer.errors import ExplorerError
from explorer.job import served_jobs
from explorer.store.remote.http import Validators
from explorer.store.remote.http_client import HttpClient
from explorer.store.remote.transport import identity_of
from explorer.store.source import Version
from explorer.store.urls import without_secrets

CONNECTIONS = 4
"""Each request makes the server decode a file, and many servers ban clients that ask for more at once."""
_TRUST_S, _CHECK_S = 30.0, 0.05
_SCHEME = re.compile(r"(?i)^(dap[24]?|dods)://")
_SERVICE = re.compile(r"(?i)/(dodsC|dods|dap4?|opendap|hyrax|griddap|tabledap)/")
_ENDING = re.compile(r"(\.dmr\.html|\.dmr\.xml|\.(html|dds|das|dods|dmr|dap|info|ascii|asc))$")
_MARK = re.compile(r"(?i)(^|[=&,])dap([24])\b")
_LOOPBACK = re.compile(r"(?i)localhost|127(\.\d+){3}|::1")
_REFUSALS = (400, 403, 404, 405, 413, 415, 422, 500, 501)
"""Servers answer a request that they cannot serve with one of these, and say why in the body."""
_STARTS = {2: re.compile(rb"(?i)\s*dataset\s*\{"), 4: re.compile(rb"\s*(<\?xml[^>]*>\s*)?<Dataset\b")}


def has_dap_scheme(url: str) -> bool:
    return bool(_SCHEME.match(url))


def looks_like_dap(url: str) -> bool:
    parts = urlsplit(url)
    is_marked = _SERVICE.search(parts.path) or _ENDING.search(parts.path) or _MARK.search(parts.fragment)
    return has_dap_scheme(url) or (parts.scheme in ("http", "https") and bool(is_marked or "dap4.ce=" in parts.query))


def as_http(url: str) -> str:
    """dap4:// and its like stand for HTTPS, except on this machine."""
    if not has_dap_scheme(url):
        return url
    return _SCHEME.sub("http://" if _LOOPBACK.fullmatch(urlsplit(url).hostname or "") else "https://", url)


@dataclass(frozen=True)
class Description:
    protocol: int
    structure: str
    """The DDS, or DAP4's DMR."""
    attributes: str
    """The DAS, which DAP4 does not have."""
    version: Version


@dataclass(frozen=True)
class _Answer:
    status: int
    body: bytes
    validators: Validators
    is_hyrax: bool


class DapServer:
    """The protocol cannot tell whether values have changed, so a version is that of the description."""

    def __init__(self, url: str, name: str, storage_options: dict[str, Any]) -> None:
        self._name, self._options, self._identity = name, storage_options, identity_of(url, storage_options)
        parts = urlsplit(as_http(url))
        ending, mark = _ENDING.search(parts.path), _MARK.search(parts.fragment)
        self._base = f"{parts.scheme}://{parts.netloc}{parts.path[: ending.start()] if ending else parts.path}"
        terms = [each for each in parts.query.split("&") if each and not each.startswith("dap4.checksum=")]
        self._parameters = [each for each in terms if "=" in each and not each.startswith("dap4.ce=")]
        self.constraint = ",".join(unquote(t).removeprefix("dap4.ce=") for t in terms if t not in self._parameters)
        """The variables and ranges that the URL asks for."""
        says_4 = url.lower().startswith("dap4:") or "/dap4/" in parts.path or "dap4.ce=" in parts.query
        says_4 = says_4 or bool(ending and ending[0].startswith((".dmr", ".dap")))
        says_2 = url.lower().startswith(("dap2:", "dods:"))
        self._protocol = int(mark[2]) if mark else 4 if says_4 else 2 if says_2 else None
        self._known: tuple[Description, float] | None = None
        self.refusal = "the server gives no OPeNDAP description of it"
        """Why `find` last found nothing."""

    def find(self) -> Description | None:
        """None if the URL is not that of a dataset."""
        if self._known and time.monotonic() - self._known[1] < _TRUST_S:
            return self._known[0]
        protocol = self._protocol or 2
        answer = self._structure(protocol)
        if not self._protocol and (answer is None or answer.is_hyrax):
            # DAP2 has no groups or 64-bit integers, so Hyrax leaves such variables out of it.
            protocol, answer = (4, newer) if (newer := self._structure(4)) else (2, answer)
        if answer is None:
            return None
        attributes = self.get(".das") if protocol == 2 else b""
        stamp = self._identity, hashlib.sha256(answer.body + attributes).hexdigest(), answer.validators.settled_date
        # What another opening has cached is not used, since the values may have changed.
        version = Version(0, stamp, doubt=time.time_ns())
        if self._known and version.matches(self._known[0].version):
            version = self._known[0].version
        self._protocol = protocol
        self._known = Description(protocol, _text(answer.body), _text(attributes), version), time.monotonic()
        return self._known[0]

    def description(self) -> Description:
        if found := self.find():
            return found
        raise ExplorerError(f"{self._name}: {self.refusal}")

    def get(self, ending: str, query: str = "") -> bytes:
        answer = self._ask(ending, query)
        if answer.status >= 400 or re.match(rb"\s*Error\s*\{", answer.body):
            raise ExplorerError(f"{self._name}: {_refusal(answer)}")
        return answer.body

    def _structure(self, protocol: int) -> _Answer | None:
        answer = self._ask(".dds" if protocol == 2 else ".dmr", "")
        if answer.status < 400 and _STARTS[protocol].match(answer.body):
            return answer
        if answer.status >= 400 and protocol == (self._protocol or 2):
            self.refusal = _refusal(answer)
        return None

    def _ask(self, ending: str, query: str) -> _Answer:
        terms = "&".join(filter(None, [quote(query, safe="=/:%"), *self._parameters]))
        url, asked_at = f"{self._base}{ending}{'?' if terms else ''}{terms}", time.monotonic()

        async def read(response: aiohttp.ClientResponse) -> _Answer:
            body = bytearray()
            async for data in response.content.iter_any():
                body += data
                # A plain server may send a whole file, whatever the ending.
                if len(body) > limits.HEADER_BYTES // 4 or (ending in (".dds", ".dmr") and b"\0" in data):
                    break
            server = " ".join(response.headers.get(name, "") for name in ("XOPeNDAP-Server", "X-DAP-Server"))
            is_hyrax = bool(re.search(r"(?i)hyrax|\bbes/", server))
            return _Answer(response.status, bytes(body), Validators.of(response, asked_at), is_hyrax)

        async def unless_cancelled() -> _Answer:
            request = asyncio.ensure_future(client.request("GET", {}, read))
            try:
                while not request.done():
                    for job in jobs:
                        job.check()
                    await asyncio.wait([request], timeout=_CHECK_S)
                return request.result()
            finally:
                request.cancel()

        client, jobs = HttpClient(url, self._name, self._options, accepted=_REFUSALS), served_jobs()
        return client.run(unless_cancelled)


def _text(body: bytes) -> str:
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body.decode("latin-1")


def _refusal(answer: _Answer) -> str:
    said = re.search(r'(?s)message\s*=\s*"(.*)"\s*;|<Message>(.*?)</Message>', _text(answer.body[: 2**16]))
    why = " ".join(without_secrets(said[1] or said[2] or "").split()) if said else ""
    status = f"answers {answer.status}" if answer.status >= 400 else "reports an error"
    return f"the server {status}{f' ({why[-200:]})' if why else ''}"
