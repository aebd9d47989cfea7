"""Facts about a file that only libhdf5 knows. It runs in the child."""

from collections.abc import Callable
from typing import Any

from h5py import h5d, h5o

from explorer.store.hdf5.indirect import SourceFinder
from explorer.store.hdf5.links import Navigator, public_name


def absent_sources(navigator: Navigator, still_working: Callable[[], None], path: str) -> list[str]:
    """Why each absent source of a virtual dataset is absent."""
    return SourceFinder(navigator, still_working).find(navigator.walk(navigator.root(), path)).absent


def space(navigator: Navigator, still_working: Callable[[], None]) -> tuple[dict[str, int], int, int, bool]:
    """The bytes of each dataset, of all metadata and of the user block, and whether a heap holds values."""
    root = navigator.root().id
    stored, metadata, heaped = {}, _metadata_bytes(h5o.get_info(root)), False

    def note(name: bytes, info: Any) -> None:
        nonlocal metadata, heaped
        still_working()
        metadata += _metadata_bytes(info)
        if info.type == h5o.TYPE_DATASET:
            dataset = h5d.open(root, name)
            creation, size = dataset.get_create_plist(), dataset.get_storage_size()
            if size and not creation.get_external_count():
                stored["/" + "/".join(map(public_name, name.split(b"/")))] = size
                metadata -= size if creation.get_layout() == h5d.COMPACT else 0  # It lies in the object's header.
                heaped = heaped or _is_variable_length(dataset)

    h5o.visit(root, note, info=True)
    return stored, metadata, int(navigator.file(None).userblock_size), heaped


def _metadata_bytes(info: Any) -> int:
    indexes = (info.meta_size.obj, info.meta_size.attr)
    return int(info.hdr.space.total + sum(each.index_size + each.heap_size for each in indexes))


def _is_variable_length(dataset: Any) -> bool:
    try:
        return bool(dataset.dtype.hasobject)
    except (TypeError, ValueError, RuntimeError):
        return False
