"""Limits on what one file or request may ask for. Each is far above real use."""

import functools
import os

from explorer.errors import ExplorerError

CHUNK_BYTES = 4 * 2**30
HEADER_BYTES = 2**30
LINK_DEPTH = 32
CELLS = 2**62


def setting(name: str, default: float) -> float:
    """A positive number from the environment."""
    text = os.environ.get(name)
    if not text:
        return default
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise ExplorerError(f"{name} must be a positive number, not {text!r}")


def cache_bytes() -> int:
    return int(setting("H5NC_CACHE_MB", 256) * 2**20)


def read_bytes() -> int:
    """The most that one read may return. Statistics, overviews and exports stream instead."""
    return int(setting("H5NC_READ_LIMIT_MB", _memory_bytes() / 2**20) * 2**20)


@functools.cache
def _memory_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


def attribute_bytes() -> int:
    return int(setting("H5NC_ATTRIBUTE_LIMIT_MB", 256) * 2**20)


def download_bytes() -> int:
    """The most that is fetched whole from a server that ignores ranges."""
    return int(setting("H5NC_DOWNLOAD_LIMIT_MB", 16 * 1024) * 2**20)


def server_wait_s() -> float:
    """How long one request may wait in all, where a server asks for that with Retry-After."""
    return setting("H5NC_SERVER_WAIT_S", 60)


def library_timeout_s() -> float:
    """How long libhdf5 may stay silent before it counts as hung."""
    return setting("H5NC_TIMEOUT_S", 15)
