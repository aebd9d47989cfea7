"""The contract of the protocols that fetch a remote file."""

import hashlib
import time
from collections.abc import Hashable
from typing import Any, Protocol

from explorer.store.source import Version

ByteRange = tuple[int, int]
"""A start and a stop, as in a slice."""
TRUST_S = 2.0
"""How long metadata is served without asking the server again. Values are always confirmed."""


class Transport(Protocol):
    def probe(self, head_bytes: int) -> tuple[Version, bytes | None]:
        """The file's version now, and its first bytes if they come with the same request."""

    def fetch(self, version: Version, ranges: list[ByteRange]) -> tuple[list[bytes], list[Version]]:
        """The bytes of each range, and the versions that the server's answers showed, if they show any.

        Bytes that are known not to be of `version` may be left out.
        """


def identity_of(url: str, storage_options: dict[str, Any]) -> str:
    """The query and the options can choose the file, so they tell cached files apart, though never in plain text."""
    return hashlib.sha256(repr((url, storage_options)).encode()).hexdigest()


def unconfirmed_version(size: int, stamp: Hashable) -> Version:
    """For a file that could change without its server showing it. It equals no other, so it shares no cache."""
    return Version(size, stamp, doubt=time.time_ns())
