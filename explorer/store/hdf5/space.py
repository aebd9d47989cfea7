"""Adds up what the bytes of an HDF5 file are used for. It runs in the child."""

from collections.abc import Callable
from typing import Any

from h5py import h5d, h5g, h5l, h5o

from explorer.store.hdf5.contract import Space
from explorer.store.hdf5.links import Navigator, address_of, public_name


def measure_space(navigator: Navigator, still_working: Callable[[], None]) -> Space:
    """libhdf5's own walk ends at the first damaged object, so this one goes from group to group by itself."""
    root = navigator.root().id
    stored, unreadable, metadata, uses_heap = {}, [], _metadata_bytes(h5o.get_info(root)), False
    seen, pending = {address_of(root)}, _hard_links(root, "")
    while pending:
        group, name, path, address = pending.pop()
        if address in seen:
            continue
        seen.add(address)
        still_working()
        try:
            info = h5o.get_info(group, name)
            metadata += _metadata_bytes(info)
            if info.type == h5o.TYPE_GROUP:
                pending += _hard_links(h5g.open(group, name), path)
            elif info.type == h5o.TYPE_DATASET:
                member = h5d.open(group, name)
                creation, size = member.get_create_plist(), member.get_storage_size()
                if size and not creation.get_external_count():
                    stored[path] = size
                    metadata -= size if creation.get_layout() == h5d.COMPACT else 0  # It lies in the object's header.
                    uses_heap = uses_heap or _is_variable_length(member)
        except (KeyError, OSError, RuntimeError, ValueError):
            unreadable.append(path)
    return Space(stored, metadata, int(navigator.file(None).userblock_size), uses_heap, tuple(unreadable))


def _hard_links(group: Any, path: str) -> list[tuple[Any, bytes, str, int]]:
    """The group, and the name, path and address of each member, with the first name last."""
    found = []

    def note(name: bytes, link: Any) -> None:
        if link.type == h5l.TYPE_HARD:
            found.append((group, name, f"{path}/{public_name(name)}", link.u))

    group.links.iterate(note, info=True)
    return found[::-1]


def _metadata_bytes(info: Any) -> int:
    indexes = (info.meta_size.obj, info.meta_size.attr)
    return int(info.hdr.space.total + sum(each.index_size + each.heap_size for each in indexes))


def _is_variable_length(dataset: Any) -> bool:
    try:
        return bool(dataset.dtype.hasobject)
    except (TypeError, ValueError, RuntimeError):
        return False
