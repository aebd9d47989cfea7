"""Datasets whose values lie in other files. libhdf5 would silently give fill for any that is absent."""

import itertools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from h5py import h5d, h5s

from explorer import limits
from explorer.errors import NodeNotFoundError
from explorer.store.confinement import is_inside
from explorer.store.hdf5.links import AbsentTargetError, BrokenLinkError, Navigator, Place, UnusableFileError
from explorer.store.model import Box, Cell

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
        if self.regions:
            first, last = self._bounds
            rank = first.shape[1]
            touched = (first < [part.stop for part in box[:rank]]) & (last >= [part.start for part in box[:rank]])
            for number in np.flatnonzero(touched.all(axis=1)):
                stripes, reason = self.regions[number]
                inside = [_covered(stripe, part) for stripe, part in zip(stripes, box, strict=False)]
                cells[np.ix_(*inside)] = Cell.DAMAGED if reason else Cell.VALID
                if all(len(each) for each in inside):
                    damage = damage or reason
        return (cells if cells.any() else None), damage

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and last cell of each region: there can be one for each of many thousand frames."""
        ends = [
            [(min(s[0], limits.CELLS), min(s[0] + s[1] * (s[2] - 1) + s[3] - 1, limits.CELLS)) for s in stripes]
            for stripes, _ in self.regions
        ]
        both = np.array(ends, np.int64).reshape(len(ends), -1, 2)
        return both[..., 0], both[..., 1]


def _covered(stripe: Stripe, part: slice) -> np.ndarray:
    start, stride, count, block = (min(number, limits.CELLS) for number in stripe)
    along = np.arange(part.start, part.stop) - start
    if count == 1:
        return np.flatnonzero((along >= 0) & (along < block))
    return np.flatnonzero((along >= 0) & (along // stride < count) & (along % stride < block))


class SourceFinder:
    def __init__(self, navigator: Navigator, still_working: Callable[[], None]) -> None:
        self._navigator, self._still_working = navigator, still_working
        self._known: dict[tuple[str, int], Sources] = {}

    def forget(self) -> None:
        """libhdf5 shares the sources that the navigator has open, so they are found again once those are closed."""
        self._known.clear()

    def find(self, place: Place, creation: Any = None, depth: int = 0) -> Sources:
        creation = creation or place.id.get_create_plist()
        if creation.get_layout() != h5d.VIRTUAL and not creation.get_external_count():
            return Sources()
        if place.address not in self._known:
            sources = Sources()
            try:
                self._collect(place, creation, sources, depth)
            except (_Refusal, BrokenLinkError) as error:
                sources.refusal = str(error)
            sources.files = list(dict.fromkeys(sources.files))
            self._known[place.address] = sources
        return self._known[place.address]

    def _collect(self, place: Place, creation: Any, sources: Sources, depth: int) -> None:
        if depth > limits.LINK_DEPTH:
            raise _Refusal(f"its virtual sources form a loop, or a chain of more than {limits.LINK_DEPTH}")
        if creation.get_layout() == h5d.VIRTUAL:
            for number in range(creation.get_virtual_count()):
                self._add_mapping(place, creation, number, sources, depth)
        needed = place.id.get_storage_size() if creation.get_external_count() else 0
        for number in range(creation.get_external_count()):
            name, offset, size = creation.get_external(number)
            end = offset + min(size, needed) if needed else 0
            _add_raw_file(self._navigator, place, os.fsdecode(name), end, sources)
            needed -= min(size, needed)

    def _add_mapping(self, place: Place, creation: Any, number: int, sources: Sources, depth: int) -> None:
        names = creation.get_virtual_filename(number), creation.get_virtual_dsetname(number)
        regions, reason = _stripes(creation.get_virtual_vspace(number)), None
        if _numbered(names, 0) == _numbered(names, 1):
            source, reason = self._open(place, *_numbered(names, 0), sources, depth)
            if source and len(regions) == 1 and _is_endless(regions[0]) and not reason:
                regions = [_cut(regions[0], _cells_along(_stripes(creation.get_virtual_srcspace(number)), source))]
        else:
            # With %b in a name there is a source for each block, up to the first that is absent.
            for block in itertools.count():
                source, why = self._open(place, *_numbered(names, block), sources, depth)
                if not source:
                    break
                reason = reason or why
            regions = [[(s[0], s[1], min(s[2], block) if s[2] == h5s.UNLIMITED else s[2], s[3]) for s in regions[0]]]
        sources.regions += [(stripes, reason) for stripes in regions]

    def _open(self, place: Place, file: str, path: str, sources: Sources, depth: int) -> tuple[Any, str | None]:
        """The source dataset if it is there, and why some or all of its values are not."""
        self._still_working()
        navigator = self._navigator
        try:
            root = navigator.root(place.file) if file == "." else navigator.other_file(replace(place, files=()), file)
            sources.files += root.files
            source = navigator.walk(root, path)
            if not isinstance(source.id, h5d.DatasetID):
                raise NodeNotFoundError
        except NodeNotFoundError:
            return None, f"its virtual source {path} is not in {'this file' if file == '.' else file}"
        except BrokenLinkError as error:
            sources.files += error.files
            # libhdf5 goes on to the other places where the file might be.
            unusable = isinstance(error, UnusableFileError)
            if unusable and all(navigator.confinement.allows(each) for each in error.files if os.path.exists(each)):
                return None, f"its virtual source cannot be used: {error}"
            if not isinstance(error, AbsentTargetError):
                raise _Refusal(f"its virtual source cannot be used: {error}") from None
            return None, f"its virtual source is absent: {error}"
        inner = self.find(source, None, depth + 1)
        if inner.refusal:
            raise _Refusal(inner.refusal)
        sources.files += [*source.files, *inner.files]
        return source.id, next(iter(inner.absent), None)


class _Refusal(Exception):
    pass


def _add_raw_file(navigator: Navigator, place: Place, name: str, needed: int, sources: Sources) -> None:
    folder = navigator.folder(place, name)
    path = os.path.join(folder, name)
    if not (is_inside(path, folder) and navigator.confinement.allows(path)):
        raise _Refusal(f"its values are in {name}, outside the file's own folder, which is never read")
    sources.files.append(path)
    if needed and not os.path.isfile(path):
        raise _Refusal(f"its values are in {name}, which is missing")
    if needed and os.path.getsize(path) < needed:
        raise _Refusal(f"its values are in {name}, which is truncated")


def _numbered(patterns: tuple[str, str], block: int) -> tuple[str, str]:
    file, path = (re.sub("%[%b]", lambda found: "%" if found[0] == "%%" else str(block), each) for each in patterns)
    return file, path


def _is_endless(stripes: list[Stripe]) -> bool:
    return any(h5s.UNLIMITED in stripe for stripe in stripes)


def _cells_along(selection: list[list[Stripe]], source: Any) -> int:
    """How many cells a source has so far, along the axis where its mapping has no end."""
    for (start, stride, count, block), length in zip(selection[0], source.shape, strict=False):
        if h5s.UNLIMITED in (count, block):
            whole, rest = divmod(max(0, length - start), stride) if count == h5s.UNLIMITED else (0, length - start)
            return int(max(0, whole * block + min(rest, block)))
    return limits.CELLS


def _cut(stripes: list[Stripe], cells: int) -> list[Stripe]:
    """Ends a mapping where its source does: past that, libhdf5 gives fill."""
    return [
        (
            start,
            stride,
            -(-cells // block) if count == h5s.UNLIMITED else count,
            cells if block == h5s.UNLIMITED else block,
        )
        for start, stride, count, block in stripes
    ]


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
