"""Reads the shapes, coding and values of the same few variables in many files. It runs in the child process."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5s

from explorer.errors import NodeNotFoundError
from explorer.store.hdf5.dimensions import is_netcdf
from explorer.store.hdf5.failures import NeedsSwmr
from explorer.store.hdf5.links import Navigator
from explorer.store.hdf5.values import attribute_value, stored_type
from explorer.store.model import QuickScan, ScanDepth, is_scanned

_MOST_BYTES = 2**27


def quick_scan(
    navigator: Navigator, still_working: Callable[[], None], files: Sequence[str], wanted: dict[str, ScanDepth]
) -> list[dict[str, QuickScan] | None]:
    """See `Hdf5Contract.quick_scan`. Anything unusual in a file raises, which leaves that file to a full reader."""
    navigator.release()  # The open file may be among them, and libhdf5 would answer for it from its cache.
    found: list[dict[str, QuickScan] | None] = []
    for file in files:
        still_working()
        found.append(None)
        other = Navigator(file, navigator.confinement, swmr=False)
        with contextlib.suppress(Exception, NeedsSwmr), contextlib.ExitStack() as stack:
            stack.callback(other.release)
            netcdf = is_netcdf(other.root().id)
            scans = {}
            for path, depth in wanted.items():
                with contextlib.suppress(NodeNotFoundError):
                    scans[path] = _variable(other, path, netcdf, depth)
            found[-1] = scans
    return found


def _variable(navigator: Navigator, path: str, netcdf: bool, depth: ScanDepth) -> QuickScan:
    place = navigator.walk(navigator.root(), path)
    dataset: Any = place.id
    # To size a virtual dataset, which has no offset, libhdf5 would open files that may be out of reach.
    if place.file or (dataset.get_offset() is None and dataset.get_create_plist().get_layout() == h5d.VIRTUAL):
        raise ValueError
    kind, shape, values = stored_type(dataset.get_type()), dataset.shape, None
    if kind.dtype.kind != "S" and (kind.dtype.kind not in "iuf" or kind.dtype.metadata):
        raise ValueError
    names: list[bytes] = []
    h5a.iterate(dataset, names.append)
    scanned = [name for name in names if is_scanned(name.decode(errors="replace"), depth)]
    attrs = {name.decode(): attribute_value(dataset, name, netcdf) for name in scanned}
    if depth == "values":
        if math.prod(shape) * kind.dtype.itemsize > _MOST_BYTES or dataset.get_create_plist().get_external_count():
            raise ValueError
        values = np.empty(shape, kind.dtype)
        dataset.read(h5s.ALL, h5s.ALL, values, kind.in_memory)
    return QuickScan(shape, kind.dtype, attrs, netcdf, values)
