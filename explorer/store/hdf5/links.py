"""Follows paths one link at a time, so that no link reaches further than it may."""

import os
from dataclasses import dataclass, replace
from typing import IO, Any

import h5py
from cachetools import LRUCache
from h5py import h5, h5g, h5l, h5o, h5p

from explorer import limits
from explorer.errors import ExplorerError, NodeNotFoundError
from explorer.store.confinement import Confinement
from explorer.store.hdf5.attributes import NON_COORDINATE
from explorer.store.hdf5.failures import NeedsSwmr
from explorer.store.hdf5.opening import open_file
from explorer.store.hdf5.superblock import has_swmr_writer
from explorer.store.source import LocalSource


class BrokenLinkError(ExplorerError):
    """A link that dangles, loops or leads out of reach."""

    link: str | None = None
    files: tuple[str, ...] = ()


class AbsentTargetError(BrokenLinkError):
    """The file or object is not there, so libhdf5 would not find it either."""


class UnusableFileError(BrokenLinkError):
    """The file is there and within reach, but libhdf5 cannot open it."""


@dataclass(frozen=True)
class Place:
    """An open object, and how it was reached."""

    id: Any
    file: str | None = None
    """None for the file that was opened."""
    link: str | None = None
    files: tuple[str, ...] = ()

    @property
    def address(self) -> tuple[str, int]:
        return self.file or "", address_of(self.id)


def address_of(object_id: Any) -> int:
    # h5o.get_info would walk the whole chunk index to report its size.
    low, high = h5g.get_objinfo(object_id).objno
    return int(low | high << 32)


def link_order(group: Any) -> dict[str, int]:
    """The arguments that iterate over a group's links in h5py's order: by creation where that is kept."""
    kept = group.get_create_plist().get_link_creation_order()
    # Asked for increasing order, libhdf5 first reads every link, though a large group's index is in that order.
    indexed = kept & h5p.CRT_ORDER_INDEXED and len(group) > 256
    return {
        "idx_type": h5.INDEX_CRT_ORDER if kept else h5.INDEX_NAME,
        "order": h5.ITER_NATIVE if indexed else h5.ITER_INC,
    }


def shown(name: bytes) -> str:
    """A name that is not UTF-8 stays distinct and can still be typed."""
    return name.decode(errors="backslashreplace")


class Navigator:
    def __init__(self, target: str | IO[bytes], confinement: Confinement, swmr: bool) -> None:
        self._target, self.confinement, self._swmr = target, confinement, swmr
        self._files: dict[str | None, h5py.File] = {}
        self._roots: dict[str | None, Place] = {}
        self._groups: LRUCache[str, Place] = LRUCache(1024)
        """Recent groups that hard links alone lead to, so that a deep path is not followed from the root each time."""

    def release(self) -> None:
        self._groups.clear()
        self._roots.clear()
        while self._files:
            self._files.popitem()[1].close()

    def file(self, path: str | None) -> h5py.File:
        if path not in self._files:
            if path and not self._swmr and has_swmr_writer(LocalSource(path)):
                self._swmr = True
                raise NeedsSwmr
            self._files[path] = open_file(path or self._target, swmr=self._swmr)
        return self._files[path]

    def root(self, file: str | None = None) -> Place:
        if file not in self._roots:
            self._roots[file] = Place(h5g.open(self.file(file).id, b"/"), file)
        return self._roots[file]

    def folder(self, place: Place, name: str) -> str:
        """The folder that the relative file names inside this object start from."""
        path = place.file or self._target
        if not isinstance(path, str):
            raise BrokenLinkError(f"it refers to the file {name}, which only a local file can do")
        return os.path.dirname(path)

    def candidates(self, place: Place, name: str) -> list[str]:
        """Where libhdf5 looks for a linked file, in its order (H5F_prefix_open_file)."""
        folder = self.folder(place, name)
        real_folder = os.path.dirname(os.path.realpath(place.file or str(self._target)))
        relative = os.path.basename(name) if os.path.isabs(name) else name
        absolute = [name] if os.path.isabs(name) else []
        nearby = (os.path.join(each, relative) for each in (folder, os.getcwd(), real_folder))
        return list(dict.fromkeys([*absolute, *nearby]))

    def other_file(self, place: Place, name: str) -> Place:
        paths = self.candidates(place, name)
        found = next((path for path in paths if os.path.exists(path)), None)
        try:
            # The same message whether or not a file outside exists.
            if not self.confinement.allows(found or paths[0]):
                raise BrokenLinkError(f"{name} is outside the served folder; --root widens it")
            if not found:
                raise AbsentTargetError(f"the file {name} is missing")
            if not os.path.isfile(found):
                raise BrokenLinkError(f"{name} is not a regular file")
            try:
                return replace(self.root(found), files=(*place.files, found))
            except OSError as error:
                why = "is truncated" if "truncated" in str(error) else "cannot be opened as HDF5"
                raise UnusableFileError(f"{name} {why}") from None
        except BrokenLinkError as error:
            error.files = (*place.files, *paths)
            raise

    def find(self, path: str) -> Place:
        """Like `walk`, for a normalised path from the root of the file that was opened."""
        reached = path.rstrip("/")
        while reached and reached not in self._groups:
            reached = reached.rpartition("/")[0]
        place, is_direct = self._groups[reached] if reached else self.root(), True
        for name in filter(None, path[len(reached) :].split("/")):
            place, reached = self._member(place, name, path, None), f"{reached}/{name}"
            is_direct = is_direct and not place.link
            if is_direct and isinstance(place.id, h5g.GroupID):
                self._groups[reached] = place
        return place

    def walk(self, start: Place, path: str, trail: list[bytes] | None = None) -> Place:
        """Raises NodeNotFoundError for a name that is not there, and BrokenLinkError for a bad link."""
        place = replace(self.root(start.file), files=start.files) if path.startswith("/") else start
        for name in path.split("/"):
            if name not in ("", "."):
                place = self._member(place, name, path, trail)
        return place

    def _member(self, group: Place, name: str, path: str, trail: list[bytes] | None) -> Place:
        stored = self._stored_name(group.id, name) if isinstance(group.id, h5g.GroupID) else None
        if stored is None:
            raise NodeNotFoundError(f"no group or variable {path}")
        return self.step(group, stored, trail)

    def step(self, group: Place, name: bytes, trail: list[bytes] | None = None) -> Place:
        kind = group.id.links.get_info(name).type
        if kind == h5l.TYPE_HARD:
            return Place(h5o.open(group.id, name), group.file, None, group.files)
        if kind not in (h5l.TYPE_SOFT, h5l.TYPE_EXTERNAL):
            raise BrokenLinkError("it is a user-defined link")
        value = group.id.links.get_val(name)
        file, path = (None, shown(value)) if kind == h5l.TYPE_SOFT else (os.fsdecode(value[0]), shown(value[1]))
        link = f"{shown(value[0])}:{path}" if file else path
        trail = [] if trail is None else trail
        trail.append(name)
        start = group
        try:
            if len(trail) > limits.LINK_DEPTH:
                raise BrokenLinkError(f"the links form a loop, or a chain of more than {limits.LINK_DEPTH}")
            start = self.other_file(group, file) if file else group
            return replace(self.walk(start, path, trail), link=link)
        except (BrokenLinkError, NodeNotFoundError) as cause:
            error = (
                cause if isinstance(cause, BrokenLinkError) else AbsentTargetError(f"its target {link} does not exist")
            )
            error.link, error.files = link, error.files or start.files
            raise error from None

    def _stored_name(self, group: Any, name: str) -> bytes | None:
        encoded = name.encode(errors="surrogatepass")
        if b"\0" in encoded:
            return None
        for candidate in (NON_COORDINATE + encoded, encoded):
            if group.links.exists(candidate):
                return candidate
        if "\\x" in name:
            return group.links.iterate(lambda stored: stored if shown(stored) == name else None)[0]
        return None


def public_name(stored: bytes) -> str:
    return shown(stored.removeprefix(NON_COORDINATE))
