"""The reader contract over h5py. It runs in the child process."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5g, h5l, h5o

from explorer.errors import ExplorerError, NodeNotFoundError
from explorer.store.chunk_index import ChunkIndex
from explorer.store.confinement import Confinement
from explorer.store.definition import Definition
from explorer.store.hdf5 import datasets
from explorer.store.hdf5.boxes import BoxReader
from explorer.store.hdf5.contract import Declaration, Hdf5Contract, OpenRequest, Space
from explorer.store.hdf5.declarations import read_declaration
from explorer.store.hdf5.definitions import Definer
from explorer.store.hdf5.dimensions import Dimensions, is_bare_dimension, is_netcdf
from explorer.store.hdf5.failures import explain
from explorer.store.hdf5.indexing import chunk_index
from explorer.store.hdf5.indirect import SourceFinder
from explorer.store.hdf5.links import BrokenLinkError, Navigator, Place, link_order, public_name
from explorer.store.hdf5.space import measure_space
from explorer.store.hdf5.values import read_attribute, read_attributes, stored_type
from explorer.store.model import Box, BoxValues, Label, NodeInfo, join, parent

_FIRST_PAGES = 512


class Hdf5Reader(Hdf5Contract):
    def __init__(self, request: OpenRequest, target: Any, still_working: Callable[[], None]) -> None:
        self.navigator = Navigator(target, Confinement(request.root), request.swmr)
        self._dimensions = Dimensions(self.navigator)
        self._still_working = still_working
        self._listings: dict[str, list[bytes]] = {}
        self._netcdf: dict[str | None, bool] = {}
        self._sources = SourceFinder(self.navigator, still_working)
        self._definer = Definer(self.navigator, still_working)
        self._last_read: tuple[str, BoxReader] | None = None

    def release(self) -> None:
        self._last_read = None
        self._sources.forget()
        self.navigator.release()

    def format(self) -> str:
        root = self.navigator.root()
        if not self._is_netcdf(root):
            return "HDF5"
        return "netCDF-4 classic model" if h5a.exists(root.id, b"_nc3_strict") else "netCDF-4"

    def node(self, path: str) -> NodeInfo:
        try:
            place = self._place(path)
        except BrokenLinkError as error:
            if self.node(parent(path)).kind != "group":
                raise NodeNotFoundError(f"no group or variable {path}: {error}") from None
            return _broken(path, error)
        if is_bare_dimension(place.id):
            raise NodeNotFoundError(f"{path} is a dimension with no variable")
        return self._describe(place, path)

    def count(self, path: str) -> int:
        if path not in self._listings and not self._may_hide(group := self._place(path)):
            return len(group.id)
        return len(self._listing(path, None))

    def names(self, path: str, start: int, stop: int | None) -> list[str]:
        return [public_name(name) for name in self._listing(path, stop)[start:stop]]

    def children(self, path: str, start: int, stop: int) -> list[NodeInfo]:
        group, nodes = self._place(path), []
        for name in self._listing(path, stop)[start:stop]:
            self._still_working()
            nodes.append(self._child(group, name, join(path, public_name(name))))
        return nodes

    def _child(self, group: Place, name: bytes, path: str) -> NodeInfo:
        try:
            return self._describe(self.navigator.step(group, name), path)
        except Exception as error:
            return _broken(path, error)

    def labels(self, path: str, start: int, stop: int) -> list[Label]:
        group, labels = self._place(path), []
        for name in self._listing(path, stop)[start:stop]:
            self._still_working()
            try:
                place = self.navigator.step(group, name)
                attrs = read_attributes(place.id, self._is_netcdf(place), self._still_working)
                labels.append(Label(public_name(name), _kind(place.id), place.address, attrs))
            except Exception:
                labels.append(Label(public_name(name), "link", None, {}))
        return labels

    def stored_bytes(self, path: str) -> int:
        return int(self._place(path).id.get_storage_size())

    def chunk_index(self, path: str, coords: np.ndarray | None) -> ChunkIndex:
        dataset = self._place(path).id
        index = chunk_index(dataset, None if coords is None else coords[:, : dataset.rank], self._still_working)
        inner_axes = np.empty(0, stored_type(dataset.get_type()).dtype).ndim - 1
        return replace(index, grid=index.grid + (1,) * inner_axes)

    def read_boxes(self, path: str, boxes: list[Box]) -> list[BoxValues]:
        # Keeping the dataset open keeps libhdf5's chunk cache and virtual sources.
        if not self._last_read or self._last_read[0] != path:
            place = self._place(path)
            self._last_read = path, BoxReader(place.id, self._sources.find(place))
        return self._last_read[1].read(boxes, self._still_working)

    def space(self) -> Space:
        return measure_space(self.navigator, self._still_working)

    def declaration(self, path: str) -> Declaration:
        return read_declaration(self._place(path))

    def attribute_bytes(self, path: str, name: str) -> bytes:
        values = read_attribute(self._place(path).id, name.encode())
        return b"" if values is None else bytes(values.flat[0])

    def user_block_bytes(self) -> int:
        return int(self.navigator.file(None).userblock_size)

    def definitions(self, paths: list[str]) -> list[Definition | None]:
        found: list[Definition | None] = []
        for path in paths:
            try:
                place = self._place(path)
                found.append(self._definer.define(place, self._is_netcdf(place)))
            except (ExplorerError, KeyError, OSError, RuntimeError, TypeError, ValueError):
                found.append(None)
        return found

    def absent_sources(self, path: str) -> list[str]:
        return SourceFinder(self.navigator, self._still_working).find(self._place(path)).absent

    def _place(self, path: str) -> Place:
        return self.navigator.find(path)

    def _is_netcdf(self, place: Place) -> bool:
        if place.file not in self._netcdf:
            self._netcdf[place.file] = is_netcdf(self.navigator.root(place.file).id)
        return self._netcdf[place.file]

    def _describe(self, place: Place, path: str) -> NodeInfo:
        netcdf = self._is_netcdf(place)
        if isinstance(place.id, h5d.DatasetID):
            plain = not netcdf and self._is_outside_nexus(path)
            return datasets.describe(place, path, netcdf, plain, self._dimensions, self._sources, self._still_working)
        attrs = read_attributes(place.id, netcdf, self._still_working)
        return NodeInfo(
            path=path, kind=_kind(place.id), attrs=attrs, link=place.link, address=place.address, files=place.files
        )

    def _is_outside_nexus(self, path: str) -> bool:
        try:
            return parent(path) == "/" or not h5a.exists(self._place(parent(path)).id, b"NX_class")
        except (KeyError, OSError, RuntimeError, ValueError):
            return False  # The group says what is wrong with it.

    def _may_hide(self, group: Place) -> bool:
        """Whether the group can hold netCDF's dimensions, which are not listed."""
        return self._is_netcdf(group) or is_netcdf(group.id)

    def _listing(self, path: str, stop: int | None) -> list[bytes]:
        """A group's stored names, in h5py's order: at least the first `stop`."""
        if path in self._listings:
            return self._listings[path]
        group = self._place(path)
        may_hide = self._may_hide(group)
        most = stop if stop is not None and stop <= _FIRST_PAGES else None
        names: list[bytes] = []

        def note(name: bytes, link: Any) -> bool | None:
            hidden = False
            if may_hide and link.type == h5l.TYPE_HARD:
                with contextlib.suppress(KeyError, OSError, RuntimeError, TypeError, ValueError):
                    # A dimension scale has a NAME.
                    if h5a.exists(group.id, b"NAME", obj_name=name):
                        hidden = is_bare_dimension(h5o.open(group.id, name))
            if not hidden:
                names.append(name)
            if not len(names) % 256:
                self._still_working()
            return (most is not None and len(names) >= most) or None

        stopped, _ = group.id.links.iterate(note, info=True, **link_order(group.id))
        if not stopped:
            self._listings[path] = names
        return names


def _kind(object_id: Any) -> Any:
    return {h5g.GroupID: "group", h5d.DatasetID: "variable"}.get(type(object_id), "type")


def _broken(path: str, error: Exception) -> NodeInfo:
    if isinstance(error, BrokenLinkError):
        return NodeInfo(path=path, kind="link", link=error.link, problem=str(error), files=error.files)
    return NodeInfo(path=path, kind="link", problem=str(error) if isinstance(error, ExplorerError) else explain(error))
