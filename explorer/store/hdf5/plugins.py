"""Filter plugins, loaded when first needed: hdf5plugin's first, then any on HDF5_PLUGIN_PATH.

Importing netCDF4 points that variable at plugins built for another copy of libhdf5, which must not win.
"""

import functools

from h5py import h5pl

_held_back: list[bytes] = []


def hold_back() -> None:
    while h5pl.size():
        _held_back.append(h5pl.get(0))
        h5pl.remove(0)


@functools.cache
def load() -> None:
    import hdf5plugin  # noqa: F401

    for path in _held_back:
        h5pl.append(path)
