"""Buffers that are about to be filled. Touching fresh memory page by page can cost more than decoding into it."""

import contextlib
import ctypes
import functools
import mmap
import sys
from typing import Any, cast

import numpy as np

_POPULATE_WRITE = 23
"""Of madvise(2). Linux before 5.14 refuses it, which does no harm."""
_HUGE_PAGE_BYTES = 2**21
_LEAST_BYTES, _MOST_BYTES = 2**17, 2**23
"""For more, NumPy's huge pages serve better, since the threads then share the work."""


def empty(shape: Any, dtype: Any = np.uint8) -> np.ndarray:
    """Like `np.empty`, with all its pages mapped in one call."""
    array = np.empty(shape, dtype)
    if _LEAST_BYTES <= array.nbytes <= _MOST_BYTES and sys.platform == "linux":
        start, resident = address(array), ctypes.c_ubyte()
        first, late = (each - each % mmap.PAGESIZE for each in (start, start + array.nbytes - 2 * mmap.PAGESIZE))
        mincore, madvise = _system_calls()
        # Memory that is being reused has its pages, and asking about one is quicker than walking over all.
        if mincore(late, 1, resident) or not resident.value & 1:
            madvise(first, start - first + array.nbytes, _POPULATE_WRITE)
    return array


def lasting(size: int) -> np.ndarray:
    """Bytes for the cache, which are fresh memory until it is full. Huge pages come five times as fast."""
    if not _suits_huge_pages(size):
        return empty(size)
    region = mmap.mmap(-1, footprint(size) + _HUGE_PAGE_BYTES, mmap.MAP_PRIVATE)
    whole = np.frombuffer(region, np.uint8)
    start = -address(whole) % _HUGE_PAGE_BYTES
    with contextlib.suppress(OSError):  # The kernel has none.
        region.madvise(mmap.MADV_HUGEPAGE, start, footprint(size))
    return whole[start : start + size]


def footprint(size: int) -> int:
    """The memory that `lasting` takes."""
    return size + -size % _HUGE_PAGE_BYTES if _suits_huge_pages(size) else size


def _suits_huge_pages(size: int) -> bool:
    return sys.platform == "linux" and size > 0 and -size % _HUGE_PAGE_BYTES < 0.4 * size


@functools.cache
def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones instead of faulting them in anew.

    That is the dynamic M_MMAP_THRESHOLD of mallopt(3). The block is never touched, so it costs nothing.
    """
    np.empty(31 * 2**20, np.uint8)


def address(array: np.ndarray) -> int:
    return cast(int, array.__array_interface__["data"][0])


@functools.cache
def _system_calls() -> tuple[Any, Any]:
    """Only the slow one releases the GIL."""
    span, library = (ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t), ctypes.CDLL(None)
    return (
        ctypes.PYFUNCTYPE(*span, ctypes.POINTER(ctypes.c_ubyte))(("mincore", library)),
        ctypes.CFUNCTYPE(*span, ctypes.c_int)(("madvise", library)),
    )
