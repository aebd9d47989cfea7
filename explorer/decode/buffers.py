"""Memory to decode into. Touching fresh memory page by page can cost more than the decoding."""

import contextlib
import functools
import mmap
import sys
from typing import cast

import numpy as np

_HUGE_PAGE_BYTES = 2**21
_MOST_WASTE = 0.4
"""Rounding a buffer up to whole huge pages may add this share of its size."""


def for_cache(size: int) -> np.ndarray:
    """Bytes that will stay in the cache. They are fresh memory until it is full, so they get huge pages if they can."""
    if sys.platform != "linux" or not _suits_huge_pages(size):
        return np.empty(size, np.uint8)
    region = mmap.mmap(-1, footprint(size) + _HUGE_PAGE_BYTES, mmap.MAP_PRIVATE)
    whole = np.frombuffer(region, np.uint8)
    start = -address(whole) % _HUGE_PAGE_BYTES
    with contextlib.suppress(OSError):  # The kernel was built without huge pages.
        region.madvise(mmap.MADV_HUGEPAGE, start, footprint(size))
    return whole[start : start + size]


def footprint(size: int) -> int:
    """The memory that `for_cache` takes for so many bytes."""
    return size + -size % _HUGE_PAGE_BYTES if _suits_huge_pages(size) else size


def _suits_huge_pages(size: int) -> bool:
    return sys.platform == "linux" and size > 0 and -size % _HUGE_PAGE_BYTES < _MOST_WASTE * size


@functools.cache
def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones instead of faulting them in anew.

    That is the dynamic M_MMAP_THRESHOLD of mallopt(3). The block is never touched, so it costs nothing.
    """
    np.empty(31 * 2**20, np.uint8)


def address(array: np.ndarray) -> int:
    return cast(int, array.__array_interface__["data"][0])
