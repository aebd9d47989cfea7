"""The URLs that a pattern matches, by a file system's listing or by the links on an HTTP server's index pages."""

import fnmatch
import html
import re
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import aiohttp
import fsspec

from explorer.errors import ExplorerError
from explorer.store.remote.filesystems import reporting
from explorer.store.remote.http_client import HttpClient
from explorer.store.urls import redacted

_LINK = re.compile(r"""<a\s[^<>]*?href=["']([^"'?#]+)""", re.IGNORECASE)
_MOST_PAGE_BYTES = 2**25


def matches(pattern: str, storage_options: dict[str, Any]) -> list[str]:
    """Each keeps the pattern's login and query."""
    name = redacted(pattern)
    if pattern.lower().startswith(("http://", "https://")):
        return _linked(pattern, name, storage_options)
    head, separator, outer = pattern.partition("::")
    with reporting(name):
        filesystem, path = fsspec.core.url_to_fs(pattern, **storage_options)
        filesystem.invalidate_cache()
        found = filesystem.glob(path)
    start = head.removesuffix(path)
    return [
        (start + each if start != head else filesystem.unstrip_protocol(each)) + separator + outer for each in found
    ]


def _linked(pattern: str, name: str, storage_options: dict[str, Any]) -> list[str]:
    parts = urlsplit(pattern)
    if "**" in parts.path:
        raise ExplorerError(f"{name}: over HTTP, give a * for each level of folders in place of **")
    paths, accepted = [""], tuple[int, ...]()
    for step in parts.path.split("/")[1:]:
        if "*" not in step:
            paths = [f"{path}/{step}" for path in paths]
            continue
        paths = [
            f"{path}/{each}"
            for path in paths
            for each in _members(parts._replace(path=f"{path}/").geturl(), storage_options, accepted)
            if fnmatch.fnmatchcase(unquote(each), unquote(step))
        ]
        accepted = (HTTPStatus.NOT_FOUND,)  # What a star has matched may be a file, or lack the rest of the path.
    urls = [parts._replace(path=path).geturl() for path in paths]
    return urls if "*" in step else [each for each in urls if _exists(each, storage_options)]


def _exists(url: str, storage_options: dict[str, Any]) -> bool:
    async def read(response: aiohttp.ClientResponse) -> bool:
        return response.status != HTTPStatus.NOT_FOUND

    client = HttpClient(url, redacted(url), storage_options, [HTTPStatus.NOT_FOUND])
    return client.run(client.request, "GET", {"Range": "bytes=0-0"}, read)


def _members(folder: str, storage_options: dict[str, Any], accepted: tuple[int, ...]) -> list[str]:
    """The names that a page links to within its own folder. Other links never get the user's credentials."""

    async def read(response: aiohttp.ClientResponse) -> str:
        if response.status in accepted:
            return ""
        page = bytearray()
        async for piece in response.content.iter_any():
            page += piece
            if len(page) > _MOST_PAGE_BYTES:
                raise ExplorerError(f"{name}: this is too long to be a list of files")
        return page.decode(errors="replace")

    name = redacted(folder)
    client = HttpClient(folder, name, storage_options, accepted)
    links = (_resolved(name, each) for each in _LINK.findall(client.run(client.request, "GET", {}, read)))
    names = (each.removeprefix(name).removesuffix("/") for each in links if each.startswith(name))
    return [each for each in dict.fromkeys(names) if unquote(each).strip(".") and "/" not in unquote(each)]


def _resolved(page: str, link: str) -> str:
    try:
        return urljoin(page, html.unescape(link))
    except ValueError:
        return ""
