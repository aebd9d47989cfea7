"""Prepares libhdf5 for reading: opens a file whoever else has it open, and loads the filter plugins."""

import ctypes
import functools
import os
from typing import IO

import h5py
from h5py import h5f, h5fd, h5p, h5pl

_CHUNK_CACHE_BYTES = 32 * 2**20
"""For virtual datasets, with whose sources' chunks we cannot align."""
_deferred_plugin_paths: list[bytes] = []


def open_file(target: str | IO[bytes], *, swmr: bool) -> h5py.File:
    access = h5p.create(h5p.FILE_ACCESS)
    metadata, slots, _, preemption = access.get_cache()
    access.set_cache(metadata, slots, _CHUNK_CACHE_BYTES, preemption)
    _ignore_writers_mark(access)
    if not isinstance(target, str):
        access.set_fileobj_driver(h5fd.fileobj_driver, target)
        return h5py.File(h5f.open(b"stream", h5f.ACC_RDONLY, access))
    flags = h5f.ACC_RDONLY | h5f.ACC_SWMR_READ if swmr else h5f.ACC_RDONLY
    return h5py.File(h5f.open(os.fsencode(target), flags, access))


def defer_plugin_paths() -> None:
    """Takes the folders of HDF5_PLUGIN_PATH out of the search, until `load_plugins` puts them behind hdf5plugin's.

    Importing netCDF4 points that variable at plugins built for another copy of libhdf5, which must not win.
    """
    while h5pl.size():
        _deferred_plugin_paths.append(h5pl.get(0))
        h5pl.remove(0)


@functools.cache
def load_plugins() -> None:
    import hdf5plugin  # noqa: F401

    for path in _deferred_plugin_paths:
        h5pl.append(path)


def _ignore_writers_mark(access: h5p.PropFAID) -> None:
    """libhdf5 refuses a newer file that a writer has open, or never closed, unless the mark is cleared.

    This is the property that h5clear sets. On a read-only file it changes only libhdf5's copy in memory.
    """
    if _set_property:
        _set_property(ctypes.c_int64(access.id), b"clear_status_flags", ctypes.byref(ctypes.c_uint64(1)))


try:
    _set_property = ctypes.PyDLL("hdf5" if os.name == "nt" else h5p.__file__).H5Pset
except (OSError, AttributeError):
    _set_property = None  # type: ignore[assignment]
