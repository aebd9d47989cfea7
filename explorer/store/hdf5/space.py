"""Adds up what the bytes of an HDF5 file are used for. It runs in the child."""

from collections.abc import Callable
from typing import Any

from h5py import h5d, h5o

from explorer.store.hdf5.contract import Space
from explorer.store.hdf5.links import Navigator, public_name


def measure_space(navigator: Navigator, still_working: Callable[[], None]) -> Space:
    root = navigator.root().id
    stored, metadata, uses_heap = {}, _metadata_bytes(h5o.get_info(root)), False

    def note(name: bytes, info: Any) -> None:
        nonlocal metadata, uses_heap
        still_working()
        metadata += _metadata_bytes(info)
        if info.type == h5o.TYPE_DATASET:
            dataset = h5d.open(root, name)
            creation, size = dataset.get_create_plist(), dataset.get_storage_size()
            if size and not creation.get_external_count():
                stored["/" + "/".join(map(public_name, name.split(b"/")))] = size
                metadata -= size if creation.get_layout() == h5d.COMPACT else 0  # It lies in the object's header.
                uses_heap = uses_heap or _is_variable_length(dataset)

    h5o.visit(root, note, info=True)
    return Space(stored, metadata, int(navigator.file(None).userblock_size), uses_heap)


def _metadata_bytes(info: Any) -> int:
    indexes = (info.meta_size.obj, info.meta_size.attr)
    return int(info.hdr.space.total + sum(each.index_size + each.heap_size for each in indexes))


def _is_variable_length(dataset: Any) -> bool:
    try:
        return bool(dataset.dtype.hasobject)
    except (TypeError, ValueError, RuntimeError):
        return False
