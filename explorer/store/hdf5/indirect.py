"""Datasets whose values lie in other files. libhdf5 would silently give fill for any that is absent."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from h5py import h5d, h5s

from explorer import limits
from explorer.errors import NodeNotFoundError
from explorer.store.hdf5.links import BrokenLinkError, Navigator, Place
from explorer.store.model import Box, Cell
from explorer.store.reach import is_inside

Stripe = tuple[int, int, int, int]
"""Start, stride, count and block along one axis."""


@dataclass
class Sources:
    files: list[str] = field(default_factory=list)
    refusal: str | None = None
    """Why libhdf5 must not be asked for any of the values."""
    regions: list[tuple[list[Stripe], str | None]] = field(default_factory=list)
    """Each mapped region of a virtual dataset, and why it is absent if it is."""

    @property
    def absent(self) -> list[str]:
        return list(dict.fromkeys(reason for _, reason in self.regions if reason))

    def cells(self, box: Box) -> tuple[np.ndarray | None, str | None]:
        """The state of each cell of a box of a virtual dataset, and the first reason for damage."""
        cells = np.full([part.stop - part.start for part in box], Cell.UNWRITTEN, np.uint8)
        damage = None
        for stripes, reason in self.regions:
            pairs = list(zip(stripes, box, strict=False))
            if all(s[0] < part.stop and s[0] + s[1] * (s[2] - 1) + s[3] > part.start for s, part in pairs):
                inside = [_covered(stripe, part) for stripe, part in pairs]
                cells[np.ix_(*inside)] = Cell.DAMAGED if reason else Cell.VALID
                if all(len(each) for each in inside):
                    damage = damage or reason
        return (cells if cells.any() else None), damage


def _covered(stripe: Stripe, part: slice) -> np.ndarray:
    start, stride, count, block = (min(number, limits.CELLS) for number in stripe)
    along = np.arange(part.start, part.stop) - start
    if count == 1:
        return np.flatnonzero((along >= 0) & (along < block))
    return np.flatnonzero((along >= 0) & (along // stride < count) & (along % stride < block))


def find_sources(navigator: Navigator, place: Place, depth: int = 0) -> Sources:
    creation = place.id.get_create_plist()
    sources = Sources()
    try:
        if depth > limits.LINK_DEPTH:
            raise _Refusal("its virtual sources form a loop")
        if creation.get_layout() == h5d.VIRTUAL:
            for number in range(creation.get_virtual_count()):
                _add_mapping(navigator, place, creation, number, sources, depth)
        needed = place.id.get_storage_size() if creation.get_external_count() else 0
        for number in range(creation.get_external_count()):
            name, offset, size = creation.get_external(number)
            _add_raw_file(navigator, place, os.fsdecode(name), offset + min(size, needed) if needed else 0, sources)
            needed -= min(size, needed)
    except (_Refusal, BrokenLinkError) as error:
        sources.refusal = str(error)
    return sources


class _Refusal(Exception):
    pass


def _add_raw_file(navigator: Navigator, place: Place, name: str, needed: int, sources: Sources) -> None:
    folder = navigator.folder(place, name)
    path = os.path.join(folder, name)
    if not (is_inside(path, folder) and navigator.reach.allows(path)):
        raise _Refusal(f"its values are in {name}, outside the file's own folder, which is never read")
    sources.files.append(path)
    if needed and not os.path.isfile(path):
        raise _Refusal(f"its values are in {name}, which is missing")
    if needed and os.path.getsize(path) < needed:
        raise _Refusal(f"its values are in {name}, which is truncated")


def _add_mapping(navigator: Navigator, place: Place, creation: Any, number: int, sources: Sources, depth: int) -> None:
    name, path = creation.get_virtual_filename(number), creation.get_virtual_dsetname(number)
    reason = None
    for file, dataset in _expand(navigator, place, name, path):
        if file != "." and not all(navigator.reach.allows(p) for p in _tried(navigator, place, file)):
            raise _Refusal(f"its virtual source {file} is outside the served folder; --root widens it")
        try:
            root = (
                navigator.root(place.file) if file == "." else navigator.other_file(Place(place.id, place.file), file)
            )
            sources.files += root.files
            source = navigator.walk(root, dataset)
            if not isinstance(source.id, h5d.DatasetID):
                raise NodeNotFoundError
        except NodeNotFoundError:
            reason = f"its virtual source {dataset} is not in {'this file' if file == '.' else file}"
        except BrokenLinkError as error:
            sources.files += error.files
            # libhdf5 would go on to look in places that we have not checked.
            if "missing" not in str(error) and "does not exist" not in str(error):
                raise _Refusal(f"its virtual source cannot be used: {error}") from None
            reason = f"its virtual source is absent: {error}"
        else:
            inner = find_sources(navigator, source, depth + 1)
            if inner.refusal:
                raise _Refusal(inner.refusal)
            sources.files += [*source.files, *inner.files]
            reason = next(iter(inner.absent), reason)
    sources.regions += [(stripes, reason) for stripes in _stripes(creation.get_virtual_vspace(number))]


def _tried(navigator: Navigator, place: Place, name: str) -> list[str]:
    paths = navigator.candidates(place, name)
    return [next((path for path in paths if os.path.exists(path)), paths[0])]


def _expand(navigator: Navigator, place: Place, name: str, path: str) -> Iterator[tuple[str, str]]:
    """The sources of a mapping. With %b in a name there is one for each block, up to the first that is absent."""

    def numbered(pattern: str, block: str) -> str:
        return re.sub("%[%b]", lambda found: "%" if found[0] == "%%" else block, pattern)

    if (numbered(name, ""), numbered(path, "")) == (numbered(name, "0"), numbered(path, "0")):
        yield numbered(name, ""), numbered(path, "")
        return
    for block in map(str, range(2**31)):
        file, dataset = numbered(name, block), numbered(path, block)
        if file != "." and not any(os.path.exists(each) for each in navigator.candidates(place, file)):
            return
        if file == numbered(name, ""):
            root = navigator.root(place.file) if file == "." else navigator.other_file(place, file)
            try:
                navigator.walk(root, dataset)
            except NodeNotFoundError:
                return
        yield file, dataset


def _stripes(space: Any) -> list[list[Stripe]]:
    kind = space.get_select_type()
    if kind == h5s.SEL_NONE:
        return []
    if kind != h5s.SEL_HYPERSLABS:
        return [[(0, 1, 1, length) for length in space.shape]]
    if space.is_regular_hyperslab():
        return [list(zip(*space.get_regular_hyperslab(), strict=True))]
    return [
        [(int(low), 1, 1, int(high - low + 1)) for low, high in zip(*corners, strict=True)]
        for corners in space.get_select_hyper_blocklist()
    ]
