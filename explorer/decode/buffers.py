"""Buffers that are about to be filled. Touching fresh memory page by page can cost more than decoding into it."""

import ctypes
import functools
import mmap
import sys
from typing import Any

import numpy as np

_POPULATE_WRITE = 23
"""Of madvise(2). Linux before 5.14 refuses it, which does no harm."""
_LEAST_BYTES, _MOST_BYTES = 2**17, 2**23
"""For more, NumPy's huge pages serve better, since the threads then share the work."""


def empty(shape: Any, dtype: Any = np.uint8) -> np.ndarray:
    """Like `np.empty`, with all its pages mapped in one call."""
    array = np.empty(shape, dtype)
    if _LEAST_BYTES <= array.nbytes <= _MOST_BYTES and sys.platform == "linux":
        start, lead = divmod(array.ctypes.data, mmap.PAGESIZE)
        _madvise()(start * mmap.PAGESIZE, lead + array.nbytes, _POPULATE_WRITE)
    return array


@functools.cache
def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones instead of faulting them in anew.

    That is the dynamic M_MMAP_THRESHOLD of mallopt(3). The block is never touched, so it costs nothing.
    """
    np.empty(31 * 2**20, np.uint8)


@functools.cache
def _madvise() -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
        ("madvise", ctypes.CDLL(None))
    )
