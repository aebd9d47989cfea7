"""Byte ranges from S3 and fsspec's other file systems, whose clients do their own retrying."""

import contextlib
from collections.abc import Iterator
from typing import Any

import fsspec

from explorer.errors import ExplorerError
from explorer.store.remote.transport import ByteRange, unconfirmed_version
from explorer.store.source import Version

_OF_CONTENT = ("ETag", "etag", "generation", "VersionId")
"""The details that change with every write. Times may count whole seconds."""


class FilesystemTransport:
    def __init__(self, url: str, name: str, storage_options: dict[str, Any], identity: str) -> None:
        self._filesystem, self._path = fsspec.core.url_to_fs(url, **storage_options)
        self._name, self._identity = name, identity

    def probe(self, head_bytes: int) -> tuple[Version, bytes | None]:
        with reporting(self._name):
            self._filesystem.invalidate_cache(self._path)
            info = self._filesystem.info(self._path)
        if info["type"] == "directory":
            raise ExplorerError(f"{self._name}: this is a folder, not a file")
        if marks := marks_of(info):
            lasts = any(info.get(key) for key in _OF_CONTENT)
            return Version(info["size"], (self._identity, *marks), lasts=lasts), None
        return unconfirmed_version(info["size"], (self._identity,)), None

    def fetch(self, version: Version, ranges: list[ByteRange]) -> tuple[list[bytes], list[Version]]:
        with reporting(self._name):
            starts, stops = map(list, zip(*ranges, strict=True))
            parts = self._filesystem.cat_ranges([self._path] * len(ranges), starts, stops)
            for part in parts:
                if isinstance(part, Exception):
                    raise part
            return parts, []


def marks_of(info: dict[str, Any]) -> tuple[str, ...]:
    """Those of a file's details that change with it."""
    keys = (*_OF_CONTENT, "LastModified", "mtime", "modify", "created", "CRC")
    return tuple(str(info[key]) for key in keys if key in info)


@contextlib.contextmanager
def reporting(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ExplorerError(f"{name}: no such file (404)") from None
    except PermissionError:
        raise ExplorerError(f"{name}: access is denied (403); check the credentials") from None
    except Exception as error:
        hint = "; give credentials, or anon=true for public data" if "Credentials" in type(error).__name__ else ""
        raise ExplorerError(f"{name}: cannot be read ({type(error).__name__}){hint}") from None
